//! A place in a list that runs from new to old.

use std::fmt;

use chrono::DateTime;
use serde::Deserialize;

use crate::store::Time;

/// The last second of the year 9999.
const END_OF_TIME: i64 = 253_402_300_799;

/// The rows of `second` and before, less the first `skip`, which were shown already.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Cursor {
    second: i64,
    skip: u16,
}

impl Default for Cursor {
    fn default() -> Self {
        Self {
            second: END_OF_TIME,
            skip: 0,
        }
    }
}

impl Cursor {
    pub fn at(time: Time) -> Self {
        Self {
            second: time.timestamp(),
            skip: 0,
        }
    }

    /// The rows are before this.
    pub fn bound(self) -> Time {
        DateTime::from_timestamp(self.second + 1, 0).unwrap_or_default()
    }

    pub fn skip(self) -> i64 {
        self.skip.into()
    }

    /// Where the list goes on after the first `shown` of the rows read from here, if there are more.
    pub fn after<T>(self, rows: &[T], shown: usize, time: impl Fn(&T) -> Time) -> Option<Self> {
        rows.get(shown)?;
        let second = time(&rows[shown - 1]).timestamp();
        let ties = rows[..shown]
            .iter()
            .filter(|row| time(row).timestamp() == second)
            .count();
        let earlier = if second == self.second { self.skip } else { 0 };
        Some(Self {
            second,
            skip: earlier.checked_add(ties as u16)?,
        })
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.second, self.skip)
    }
}

impl TryFrom<String> for Cursor {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let parse = || {
            let (second, skip) = text.split_once('.')?;
            let second = second
                .parse()
                .ok()
                .filter(|second| (-END_OF_TIME / 4..=END_OF_TIME).contains(second))?;
            Some(Self {
                second,
                skip: skip.parse().ok()?,
            })
        };
        parse().ok_or("not a place in this list; follow a link to the next page")
    }
}
