//! Query parameters that several pages take.

use std::fmt::Display;
use std::str::FromStr;

use axum::response::{IntoResponse, Redirect, Response};
use botwatch_verdict::Label;
use chrono::{DateTime, Datelike, NaiveDate, NaiveTime, Utc};
use serde::{Deserialize, Deserializer};
use utoipa::IntoParams;

use crate::store::read::{Cursor, Time};
use crate::web::visit::Visit;
use crate::web::words;

/// Reads a parameter that a form sends empty when it is not filled in.
pub fn optional<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
    input: D,
) -> Result<Option<T>, D::Error> {
    match String::deserialize(input)?.trim() {
        "" => Ok(None),
        text => text.parse().map(Some).map_err(serde::de::Error::custom),
    }
}

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default)]
pub struct Paging {
    /// A place in the list, from `older_url`.
    #[param(value_type = Option<String>)]
    pub before: Cursor,
}

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default)]
pub struct Lines {
    /// Shows the page of the text that holds this line.
    #[param(required = false)]
    pub line: u64,
}

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default)]
pub struct Verdicts {
    /// Labels, joined by commas.
    #[param(value_type = Option<String>, example = "real,unknown")]
    #[serde(deserialize_with = "labels")]
    verdict: Vec<Label>,
}

fn labels<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Label>, D::Error> {
    let text = String::deserialize(input)?;
    let labels = text
        .split(',')
        .map(str::trim)
        .filter(|label| !label.is_empty());
    labels
        .map(|label| label.parse().map_err(serde::de::Error::custom))
        .collect()
}

impl Verdicts {
    pub fn is_any(&self) -> bool {
        self.verdict.is_empty()
    }

    pub fn admits(&self, label: Label) -> bool {
        self.is_any() || self.verdict.contains(&label)
    }

    /// Those that were asked for, each once.
    pub fn chosen(&self) -> Vec<&'static str> {
        Label::ALL
            .into_iter()
            .filter(|label| self.verdict.contains(label))
            .map(Label::as_str)
            .collect()
    }

    /// Whether an incident with this label is wanted. What is preexisting to one change is a real incident.
    pub fn admits_incident(&self, label: Label) -> bool {
        match label {
            Label::Real | Label::Preexisting => {
                self.admits(Label::Real) || self.admits(Label::Preexisting)
            }
            _ => self.admits(label),
        }
    }

    pub fn of_incidents(&self) -> Vec<&'static str> {
        Label::ALL
            .into_iter()
            .filter(|&label| self.admits_incident(label))
            .map(Label::as_str)
            .collect()
    }
}

/// A day, in UTC.
#[derive(Clone, Copy)]
pub struct Day(NaiveDate);

impl Day {
    pub fn start(self) -> Time {
        self.0.and_time(NaiveTime::MIN).and_utc()
    }

    /// Its last second.
    pub fn end(self) -> Time {
        self.start() + chrono::TimeDelta::seconds(86_399)
    }
}

impl FromStr for Day {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let day = text
            .parse()
            .ok()
            .filter(|day: &NaiveDate| (1..=9999).contains(&day.year()));
        day.map(Self).ok_or("write a date as YYYY-MM-DD")
    }
}

impl Display for Day {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default)]
pub struct Pin {
    /// Shows what was known at an RFC 3339 time, or at the end of a day. `now` redirects to the present time.
    #[param(value_type = Option<String>)]
    #[serde(deserialize_with = "optional")]
    at: Option<When>,
}

#[derive(Clone, Copy)]
enum When {
    Now,
    At(Time),
}

impl FromStr for When {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text == "now" {
            return Ok(Self::Now);
        }
        // The plus sign of an offset arrives as a space.
        let time = DateTime::parse_from_rfc3339(&text.replace(' ', "+")).map(|time| time.to_utc());
        let time = time.or_else(|_| text.parse().map(Day::end));
        time.map(Self::At)
            .map_err(|_| "write a time as 2026-11-08T14:30:00Z, or a date")
    }
}

impl Pin {
    pub fn time(&self) -> Option<Time> {
        match self.at? {
            When::At(time) => Some(time),
            When::Now => None,
        }
    }

    /// `?at=now` leads to an address with the time in it, so that no page needs the clock.
    pub fn redirect(&self, visit: &Visit) -> Option<Response> {
        let pinned = || {
            Redirect::to(
                &visit
                    .with("at", Some(&words::stamp(&Utc::now())))
                    .replace("%3A", ":"),
            )
        };
        matches!(self.at?, When::Now).then(|| pinned().into_response())
    }
}
