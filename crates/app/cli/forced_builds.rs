//! `botwatch forced-builds`, which asks no master for anything.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io::Write;

use anyhow::Result;
use botwatch_verdict::{Choice, Rehearsal, Truth};
use chrono::{DateTime, NaiveDate, NaiveTime};
use serde::Serialize;
use sqlx::PgConnection;

use super::Context;
use super::style::safe;
use crate::config::{Config, Day};
use crate::judge;
use crate::store::{builders, time};
use crate::web::words;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Only incidents from this day on
    #[arg(long, value_name = "YYYY-MM-DD")]
    since: Option<Day>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Default, Serialize)]
struct DryRun {
    /// Oldest first. Failures that began together share their builds.
    builds: Vec<Asked>,
    builds_per_day: f64,
    most_in_a_day: usize,
    /// By what later builds showed each incident to be.
    breaks_by_a_commit: Tally,
    breaks_from_outside: Tally,
    chance: Tally,
    /// Later builds did not decide these, so only the first build of each is counted.
    never_decided: Tally,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct Asked {
    day: NaiveDate,
    #[serde(skip)]
    order: (i64, usize),
    builder: String,
    revision: String,
}

#[derive(Default, Serialize)]
struct Tally {
    incidents: usize,
    builds: usize,
    /// What botwatch would have concluded after those builds.
    right: usize,
    wrong: usize,
    undecided: usize,
}

pub async fn run(args: Args, context: Context) -> Result<()> {
    let (database, ingest) = context.open().await?;
    ingest.settle().await?;
    let db = &mut *database.pool.acquire().await?;
    let since = args.since.map_or(DateTime::UNIX_EPOCH, |day| {
        day.0.and_time(NaiveTime::MIN).and_utc()
    });
    let forbidden = forbidden_builders(db, &context.config).await?;
    let rehearsals =
        judge::rehearse_since(db, since, |choice| !forbidden.contains(&choice.builder)).await?;
    let (dry_run, out) = (DryRun::of(&rehearsals), &mut std::io::stdout());
    match args.json {
        true => writeln!(out, "{}", serde_json::to_string(&dry_run)?)?,
        false => dry_run.print(out)?,
    }
    Ok(())
}

/// The builders that the config file's `force_builders` and `force_tags` leave out.
async fn forbidden_builders(db: &mut PgConnection, config: &Config) -> Result<HashSet<String>> {
    let (all, mut forbidden) = (builders::all(db).await?, HashSet::new());
    for master in &config.buildbot {
        if let Some(forcing) = master.forcing()? {
            let own = all.iter().filter(|it| it.master == master.public_address());
            forbidden.extend(
                own.filter(|it| !forcing.allows(&it.name, &it.tags))
                    .map(|it| it.slug.clone()),
            );
        }
    }
    Ok(forbidden)
}

impl Asked {
    fn new(began: i64, nth: usize, choice: &Choice) -> Self {
        Self {
            day: time(began).date_naive(),
            order: (began, nth),
            builder: choice.builder.clone(),
            revision: choice.commit.sha.clone().unwrap_or_default(),
        }
    }
}

impl DryRun {
    fn of(rehearsals: &[Rehearsal]) -> Self {
        let (mut dry_run, mut builds) = (Self::default(), BTreeSet::new());
        for rehearsal in rehearsals {
            let asked = rehearsal.builds.iter().enumerate();
            builds.extend(asked.map(|(nth, choice)| Asked::new(rehearsal.began, nth, choice)));
            let tally = match rehearsal.truth {
                Some(Truth::Culprit(_)) => &mut dry_run.breaks_by_a_commit,
                Some(Truth::External) => &mut dry_run.breaks_from_outside,
                Some(Truth::Chance) => &mut dry_run.chance,
                None => &mut dry_run.never_decided,
            };
            tally.incidents += 1;
            tally.builds += rehearsal.builds.len();
            *match rehearsal.is_right() {
                Some(true) => &mut tally.right,
                Some(false) => &mut tally.wrong,
                None => &mut tally.undecided,
            } += 1;
        }
        let mut by_day = BTreeMap::<_, usize>::new();
        builds
            .iter()
            .for_each(|it| *by_day.entry(it.day).or_default() += 1);
        let days = || rehearsals.iter().map(|it| time(it.began).date_naive());
        let days = days()
            .min()
            .zip(days().max())
            .map_or(1, |(first, last)| (last - first).num_days() + 1);
        Self {
            builds_per_day: builds.len() as f64 / days as f64,
            most_in_a_day: by_day.into_values().max().unwrap_or(0),
            builds: builds.into_iter().collect(),
            ..dry_run
        }
    }

    fn print(&self, out: &mut impl Write) -> std::io::Result<()> {
        if !self.builds.is_empty() {
            writeln!(out, "{:<12}{:<12}Builder", "Day", "Commit")?;
        }
        for build in &self.builds {
            writeln!(
                out,
                "{}  {:.10}  {}",
                build.day,
                safe(&build.revision),
                safe(&build.builder)
            )?;
        }
        let columns = ["Incidents", "Builds", "Right", "Wrong", "Undecided"];
        writeln!(
            out,
            "\n{:<24}{}",
            "Later builds showed",
            columns.map(|it| format!("{it:>11}")).concat()
        )?;
        for (name, tally) in [
            ("A break by a commit", &self.breaks_by_a_commit),
            ("A break from outside", &self.breaks_from_outside),
            ("A flake or a machine", &self.chance),
            ("Nothing clear", &self.never_decided),
        ] {
            let counts = [
                tally.incidents,
                tally.builds,
                tally.right,
                tally.wrong,
                tally.undecided,
            ];
            writeln!(
                out,
                "{name:<24}{}",
                counts.map(|it| format!("{it:>11}")).concat()
            )?;
        }
        writeln!(
            out,
            "\nWith no budget, botwatch would have asked for {}: {:.1} a day, and at most {} in a day. None was asked for.",
            words::count(self.builds.len(), "build"),
            self.builds_per_day,
            self.most_in_a_day
        )
    }
}
