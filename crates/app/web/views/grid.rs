//! Builders against time.

use botwatch_domain::Mark;
use chrono::TimeDelta;

use crate::report::Time;
use crate::web::links::Link;

const TICKS: i32 = 3;
/// The least width of a stretch, as a percentage, so that a single build can be seen.
const LEAST_WIDTH: f64 = 0.9;

pub struct Grid {
    pub rows: Vec<GridRow>,
    start: Time,
    length: TimeDelta,
}

pub struct GridRow {
    pub builder: Link,
    pub stretches: Vec<Stretch>,
}

/// A time for which a builder is known to have stood one way. A blank is not observed.
pub struct Stretch {
    pub mark: Mark,
    pub from: Time,
    pub to: Time,
    pub title: String,
}

impl Grid {
    /// Rows come in the order of their first stretch in the list. `None` if there is no span to show.
    pub fn new(stretches: impl IntoIterator<Item = (Link, Stretch)>) -> Option<Self> {
        let mut rows = Vec::<GridRow>::new();
        for (builder, stretch) in stretches {
            match rows.iter_mut().find(|row| row.builder.text == builder.text) {
                Some(row) => row.stretches.push(stretch),
                None => rows.push(GridRow {
                    builder,
                    stretches: vec![stretch],
                }),
            }
        }
        let all = || rows.iter().flat_map(|row| &row.stretches);
        let start = all().map(|stretch| stretch.from).min()?;
        let length = all().map(|stretch| stretch.to).max()? - start;
        (length.num_seconds() > 0).then_some(Self {
            rows,
            start,
            length,
        })
    }

    pub fn ticks(&self) -> Vec<String> {
        let format = if self.length.num_days() < 7 {
            "%-d %b %H:%M"
        } else {
            "%-d %b %Y"
        };
        let tick = |nth| {
            (self.start + self.length * nth / (TICKS - 1))
                .format(format)
                .to_string()
        };
        (0..TICKS).map(tick).collect()
    }

    pub fn x(&self, stretch: &Stretch) -> String {
        format!("{:.1}%", self.percent(stretch.from - self.start))
    }

    pub fn width(&self, stretch: &Stretch) -> String {
        format!(
            "{:.1}%",
            self.percent(stretch.to - stretch.from).max(LEAST_WIDTH)
        )
    }

    fn percent(&self, time: TimeDelta) -> f64 {
        (100.0 - LEAST_WIDTH) * time.num_seconds() as f64 / self.length.num_seconds() as f64
    }
}
