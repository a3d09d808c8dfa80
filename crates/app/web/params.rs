//! Query parameters that several pages take.

use std::fmt::Display;
use std::str::FromStr;
use std::sync::Arc;

use axum::extract::{FromRequestParts, Query};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Redirect, Response};
use chrono::{DateTime, Datelike, NaiveDate, NaiveTime, SubsecRound, Utc};
use serde::{Deserialize, Deserializer};
use tokio::sync::OwnedSemaphorePermit;
use utoipa::IntoParams;

use super::visit::{App, Visit};
use super::words;
use crate::report::Time;
use crate::report::list::{Cursor, Wanted};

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
pub struct Numbered {
    /// A page of the list, from `next_url`. The first is 1.
    page: Option<u16>,
}

impl Numbered {
    pub fn page(&self) -> usize {
        self.page.unwrap_or(1).max(1).into()
    }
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
pub struct LabelFilter {
    /// Labels, joined by commas.
    #[param(value_type = Option<String>, example = "real,unknown")]
    #[serde(deserialize_with = "labels")]
    pub verdict: Wanted,
}

fn labels<'de, D: Deserializer<'de>>(input: D) -> Result<Wanted, D::Error> {
    let text = String::deserialize(input)?;
    let words = text.split(',').map(str::trim).filter(|it| !it.is_empty());
    let labels: Result<_, _> = words.map(str::parse).collect();
    labels.map(Wanted::new).map_err(serde::de::Error::custom)
}

impl LabelFilter {
    pub fn joined(&self, by: &str) -> String {
        Vec::from_iter(self.verdict.chosen().iter().map(|label| label.as_str())).join(by)
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Test {
    /// The test's name, without the platform in its suite's name.
    #[param(example = "LLVM :: CodeGen/X86/cmov.ll")]
    #[serde(deserialize_with = "test_id")]
    pub name: String,
}

/// A Python test may be asked for as unittest names it.
fn test_id<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    let name = String::deserialize(input)?;
    Ok(botwatch_parse::unittest_id(&name).unwrap_or(name))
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

/// The time that a page is pinned to, if any, and a turn at judging as of then.
pub struct Pinned {
    pub at: Option<Time>,
    _turn: Option<OwnedSemaphorePermit>,
}

impl FromRequestParts<Arc<App>> for Pinned {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Response> {
        let pin = Query::<Pin>::try_from_uri(&parts.uri).map_err(IntoResponse::into_response)?;
        let (at, _turn) = match pin.at {
            None => (None, None),
            Some(When::At(time)) => {
                let turn = app.pins.take().await.map_err(IntoResponse::into_response)?;
                (Some(time), Some(turn))
            }
            // This leads to an address with the time in it, so that no page needs the clock.
            Some(When::Now) => {
                let Ok(visit) = Visit::from_request_parts(parts, app).await;
                let url = visit.with("at", Some(&words::stamp(&Utc::now().trunc_subsecs(3))));
                return Err(Redirect::to(&url.replace("%3A", ":")).into_response());
            }
        };
        Ok(Self { at, _turn })
    }
}
