//! Settings that are checked as they are read, from the configuration file or from the command line.

use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use chrono::NaiveDate;
use serde::Deserialize;
use url::Url;

use super::read_text;

/// An http(s) URL without credentials, query or fragment, so it is safe to show.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Address(Url);

impl Address {
    pub fn url(&self) -> &Url {
        &self.0
    }

    /// Without a slash at the end.
    pub fn as_str(&self) -> &str {
        self.0.as_str().trim_end_matches('/')
    }

    /// For a master: the address that people browse, even if that of its API was given.
    pub fn without_api(&self) -> &str {
        self.as_str().trim_end_matches("/api/v2")
    }

    /// The URL of `path` below this one.
    pub fn join(&self, path: &str) -> Url {
        let mut url = self.0.clone();
        url.set_path(&format!("{}/{path}", self.0.path().trim_end_matches('/')));
        url
    }
}

impl FromStr for Address {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let url = Url::parse(text.trim())
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.context("expected a URL that starts with http:// or https://")?;
        ensure!(
            url.username().is_empty() && url.password().is_none(),
            "a source's URL is shown on pages, so it may hold no login; set `username` and `password` in the config file"
        );
        url.set_query(None);
        url.set_fragment(None);
        Ok(Self(url))
    }
}

impl TryFrom<String> for Address {
    type Error = anyhow::Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

/// `owner/name`, in lower case.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Repo(pub String);

impl FromStr for Repo {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        ensure!(
            botwatch_mail::is_repo(text),
            "expected OWNER/NAME, such as llvm/llvm-project"
        );
        Ok(Self(text.to_ascii_lowercase()))
    }
}

impl TryFrom<String> for Repo {
    type Error = anyhow::Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

/// A day in UTC. TOML may write it with or without quotes.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Day(pub NaiveDate);

impl FromStr for Day {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let day = text
            .parse()
            .ok()
            .filter(|_| text.len() == "YYYY-MM-DD".len());
        day.map(Self).context("expected a date as YYYY-MM-DD")
    }
}

impl TryFrom<toml::Value> for Day {
    type Error = anyhow::Error;

    fn try_from(value: toml::Value) -> Result<Self> {
        match value {
            toml::Value::Datetime(date) => date.to_string().parse(),
            other => other.as_str().unwrap_or_default().parse(),
        }
    }
}

/// Requests a second.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "f64")]
pub struct Rate(pub f64);

impl TryFrom<f64> for Rate {
    type Error = anyhow::Error;

    fn try_from(rate: f64) -> Result<Self> {
        ensure!(
            rate >= 0.01 && rate.is_finite(),
            "expected a number of at least 0.01"
        );
        Ok(Self(rate))
    }
}

impl FromStr for Rate {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        text.parse().unwrap_or(f64::NAN).try_into()
    }
}

/// Where a password or a token is kept. The config file itself holds none.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub enum Secret {
    Env(String),
    File(PathBuf),
}

impl Secret {
    pub fn read(&self) -> Result<String> {
        let (text, place) = match self {
            Self::Env(name) => (
                std::env::var(name).unwrap_or_default(),
                format!("the environment variable {name}"),
            ),
            Self::File(path) => {
                let text =
                    read_text(path).with_context(|| format!("cannot read {}", path.display()))?;
                (text, path.display().to_string())
            }
        };
        let secret = text.trim_matches(['\r', '\n']);
        ensure!(
            !secret.is_empty(),
            "{place} should hold a secret, but is empty or not set"
        );
        ensure!(
            !secret.contains(char::is_control),
            "{place} should hold a secret on one line"
        );
        Ok(secret.to_owned())
    }

    pub(super) fn path(&mut self) -> Option<&mut PathBuf> {
        match self {
            Self::Env(_) => None,
            Self::File(path) => Some(path),
        }
    }
}

impl TryFrom<toml::Value> for Secret {
    type Error = anyhow::Error;

    fn try_from(value: toml::Value) -> Result<Self> {
        let only_entry = value
            .as_table()
            .filter(|table| table.len() == 1)
            .and_then(|table| table.iter().next());
        match only_entry.map(|(key, value)| (key.as_str(), value.as_str())) {
            Some(("env", Some(name))) => Ok(Self::Env(name.into())),
            Some(("file", Some(path))) => Ok(Self::File(path.into())),
            _ => bail!(
                r#"a secret is not written here: use {{ env = "NAME" }} or {{ file = "PATH" }}"#
            ),
        }
    }
}
