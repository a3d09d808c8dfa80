//! The volumes that a Mailman 2 archive's index lists.

use std::sync::LazyLock;

use anyhow::{Result, bail};
use chrono::{DateTime, NaiveDate, NaiveTime, Utc};
use regex::Regex;

use crate::sources::filter;

#[derive(Clone)]
pub struct Volume {
    /// `Week-of-Mon-20261102.txt`
    pub file: String,
    pub start: Option<DateTime<Utc>>,
}

/// The volumes that an index page links, newest first. Only plain file names are followed.
pub fn volumes_in(page: &str) -> Result<Vec<Volume>> {
    // <A href="Week-of-Mon-20261102.txt.gz">
    static LINK: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?i-u)href\s*=\s*["']?(?:\./)?((\w[\w-]{0,60})\.txt)(?:\.gz)?["'\s>]"#)
            .expect("a valid pattern")
    });
    let mut seen = std::collections::HashSet::new();
    let mut volumes: Vec<_> = LINK
        .captures_iter(page)
        .filter(|link| seen.insert(link[1].to_owned()))
        .map(|link| Volume {
            file: link[1].to_owned(),
            start: start_of(&link[2]),
        })
        .collect();
    volumes.sort_by_key(|volume| std::cmp::Reverse(volume.start));
    if volumes.is_empty() && !page.contains("there are no archives") {
        filter::check(page.as_bytes())?;
        bail!("the page links no text archives");
    }
    Ok(volumes)
}

/// Volumes are named `Week-of-Mon-20261102`, `20261102`, `2026-November`, `2026q4` or `2026`.
fn start_of(name: &str) -> Option<DateTime<Utc>> {
    let (year, quarter) = name.split_once('q').unwrap_or((name, "1"));
    let by_quarter = || {
        NaiveDate::from_ymd_opt(
            year.parse().ok()?,
            u32::from(quarter.parse::<u8>().ok()?.checked_sub(1)?) * 3 + 1,
            1,
        )
    };
    let day = match name.trim_start_matches("Week-of-Mon-") {
        day if day.len() == 8 && !day.contains('-') => {
            NaiveDate::parse_from_str(day, "%Y%m%d").ok()
        }
        _ => NaiveDate::parse_from_str(&format!("{name}-1"), "%Y-%B-%d")
            .ok()
            .or_else(by_quarter),
    };
    Some(day?.and_time(NaiveTime::MIN).and_utc())
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_style_of_volume_name_has_a_start() {
        let names = [
            "Week-of-Mon-20261102",
            "20261108",
            "2026-May",
            "2026-November",
            "2026q4",
            "2026",
            "notes",
        ];
        let days = names.map(|name| {
            super::start_of(name)
                .map(|start| start.date_naive().to_string())
                .unwrap_or_default()
        });
        assert_eq!(
            days,
            [
                "2026-11-02",
                "2026-11-08",
                "2026-05-01",
                "2026-11-01",
                "2026-10-01",
                "2026-01-01",
                ""
            ]
        );
    }
}
