//! A server's reply, read within limits.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use chrono::{DateTime, Utc};
use futures::TryStreamExt;
use reqwest::header::{AsHeaderName, CONTENT_TYPE, HeaderValue, RETRY_AFTER, SET_COOKIE};
use reqwest::{Response, StatusCode};
use serde::de::DeserializeOwned;
use tokio_util::io::{StreamReader, SyncIoBridge};

use super::filter;
use super::http::plain;

/// For JSON and an archive's index.
const MAX_REPLY_BYTES: usize = 64 << 20;
/// A bot filter shows what it is within this many bytes.
const PAGE_START_BYTES: usize = 64 << 10;
const MAX_RETRY_AFTER: Duration = Duration::from_secs(6 * 3600);

pub struct Reply(pub(super) Response);

impl Reply {
    pub fn status(&self) -> StatusCode {
        self.0.status()
    }

    pub fn is_unchanged(&self) -> bool {
        self.status() == StatusCode::NOT_MODIFIED
    }

    pub fn header(&self, name: impl AsHeaderName) -> Option<&str> {
        self.0.headers().get(name)?.to_str().ok()
    }

    pub(super) fn cookies(&self) -> Option<HeaderValue> {
        let lines = self.0.headers().get_all(SET_COOKIE).iter();
        // Of two with one name, the later counts.
        let by_name: BTreeMap<_, _> = lines
            .filter_map(|line| {
                let cookie = line.to_str().ok()?.split(';').next()?.trim();
                Some((cookie.split_once('=')?.0, cookie))
            })
            .collect();
        let mut header =
            HeaderValue::try_from(Vec::from_iter(by_name.into_values()).join("; ")).ok()?;
        header.set_sensitive(true);
        (!header.is_empty()).then_some(header)
    }

    /// How many requests are left, and for how long, where the server says so as GitHub does.
    pub fn allowance(&self) -> Option<(u64, Duration)> {
        let reset = DateTime::from_timestamp(self.header("x-ratelimit-reset")?.parse().ok()?, 0)?;
        Some((
            self.header("x-ratelimit-remaining")?.parse().ok()?,
            time_until(reset) + Duration::from_secs(1),
        ))
    }

    pub(super) fn asks_to_wait(&self) -> Option<Duration> {
        let retry_after = self.header(RETRY_AFTER).and_then(|value| {
            let date = || {
                DateTime::parse_from_rfc2822(value)
                    .ok()
                    .map(|date| time_until(date.to_utc()))
            };
            value.parse().ok().map(Duration::from_secs).or_else(date)
        });
        let used_up = || {
            self.allowance()
                .filter(|(left, _)| *left == 0)
                .map(|(_, reset)| reset)
        };
        retry_after
            .or_else(used_up)
            .map(|wait| wait.min(MAX_RETRY_AFTER))
    }

    fn is_html(&self) -> bool {
        self.header(CONTENT_TYPE)
            .is_some_and(|kind| kind.to_ascii_lowercase().contains("text/html"))
    }

    /// A proxy's login page or bot filter comes as a 200 too.
    pub async fn not_html(self) -> Result<Self> {
        if !self.is_html() {
            return Ok(self);
        }
        self.check_for_filter().await?;
        bail!("the server answered with a web page instead of data")
    }

    pub(super) async fn check_for_filter(mut self) -> Result<(), filter::BotFilter> {
        let mut page = Vec::new();
        while self.is_html()
            && page.len() < PAGE_START_BYTES
            && let Ok(Some(chunk)) = self.chunk().await
        {
            page.extend_from_slice(chunk.as_ref());
        }
        filter::check(&page)
    }

    pub async fn chunk(&mut self) -> Result<Option<impl AsRef<[u8]> + use<>>> {
        self.0.chunk().await.map_err(plain)
    }

    pub async fn bytes(mut self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            bytes.extend_from_slice(chunk.as_ref());
            ensure!(
                bytes.len() <= MAX_REPLY_BYTES,
                "the reply is larger than the limit of {} MiB",
                MAX_REPLY_BYTES >> 20
            );
        }
        Ok(bytes)
    }

    pub async fn json<T: DeserializeOwned>(self) -> Result<T> {
        // The parser's own message would put a stranger's words on the status page.
        serde_json::from_slice(&self.not_html().await?.bytes().await?).map_err(|error| match error
            .is_eof()
        {
            true => anyhow!("the reply was cut short"),
            false => anyhow!(
                "the reply is not the JSON expected (line {}, column {})",
                error.line(),
                error.column()
            ),
        })
    }

    /// The body, to read on a blocking thread.
    pub fn into_reader(self) -> impl Read + Send + 'static {
        let chunks = self
            .0
            .bytes_stream()
            .map_err(|error| io::Error::other(plain(error)));
        SyncIoBridge::new(StreamReader::new(chunks))
    }
}

fn time_until(time: DateTime<Utc>) -> Duration {
    (time - Utc::now()).to_std().unwrap_or_default()
}
