//! Follows a GitHub repository's issues, issue comments and review comments.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use botwatch_mail::{GitHubItem, GitHubKind, Message};
use chrono::{DateTime, SubsecRound, TimeDelta, Utc};
use reqwest::header::{ACCEPT, ETAG, IF_NONE_MATCH, LINK};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use url::Url;

use super::http::{Host, Hosts, Refused, is_loopback};
use super::poller::{Backfill, RetryAfter, Source};
use crate::config::{self, Address, Secret};
use crate::ingest::Batch;
use crate::store::sources::Identity;

type Journal = super::journal::Journal<[Option<Progress>; FEEDS.len()]>;

const API: &str = "https://api.github.com";
const TOKEN_VARIABLE: &str = "GITHUB_TOKEN";
const API_VERSION: &str = "2022-11-28";

const FEEDS: [(GitHubKind, &str); 3] = [
    (GitHubKind::IssueComment, "issues/comments"),
    (GitHubKind::ReviewComment, "pulls/comments"),
    (GitHubKind::Issue, "issues"),
];

/// An item may show up after one with a later time.
const OVERLAP: TimeDelta = TimeDelta::minutes(1);
/// Backfill goes back in windows, the first of this length, each reaching four times as far as the last.
const FIRST_WINDOW: TimeDelta = TimeDelta::hours(6);
/// What GitHub asks for after a refusal that names no time.
const SECONDARY_WAIT: Duration = Duration::from_secs(60);
/// Pages in a row whose items all have one time.
const MAX_LINKS: usize = 100;

pub struct GitHub {
    host: Arc<Host>,
    api: Address,
    repo: String,
    token: Option<String>,
    since: DateTime<Utc>,
    /// How many requests the rate limit has left, and until when.
    allowance: Mutex<Option<(u64, Instant)>>,
}

/// One feed's position, in times of last update.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    newest: DateTime<Utc>,
    etag: Option<String>,
    back_to: DateTime<Utc>,
    /// The start of the window below `back_to` that is being read, and how far that has come.
    window: Option<(DateTime<Utc>, DateTime<Utc>)>,
}

#[derive(Deserialize)]
struct Item {
    id: u64,
    /// An issue has these. A comment has one of the two URLs that end in the number.
    number: Option<u32>,
    title: Option<String>,
    pull_request: Option<IgnoredAny>,
    #[serde(alias = "pull_request_url")]
    issue_url: Option<String>,
    html_url: String,
    body: Option<String>,
    user: Option<User>,
    created_at: DateTime<Utc>,
    updated_at: DateTime<Utc>,
}

#[derive(Deserialize)]
struct User {
    login: String,
}

/// What one request brought.
struct Page {
    batch: Batch,
    latest: Option<DateTime<Utc>>,
    etag: Option<String>,
    next: Option<Url>,
}

impl Source for GitHub {
    type Position = [Option<Progress>; FEEDS.len()];

    fn identity(&self) -> Identity {
        let key = format!("github {}/{}", self.api.as_str(), self.repo);
        Identity {
            kind: "github",
            key,
            name: format!("GitHub {}", self.repo),
        }
    }

    /// Without a token, 60 requests an hour are all that there is.
    fn interval(&self) -> Duration {
        Duration::from_secs(if self.token.is_some() { 60 } else { 300 })
    }

    async fn poll(&self, journal: &Journal) -> Result<()> {
        for feed in 0..FEEDS.len() {
            // An hour back, in case this machine's clock is ahead.
            let start = Utc::now().trunc_subsecs(0) - TimeDelta::hours(1);
            let fresh = Progress {
                newest: start,
                etag: None,
                back_to: start,
                window: None,
            };
            let before = journal.position().await[feed].clone().unwrap_or(fresh);
            let (mut from, mut etag) = (before.newest - OVERLAP, before.etag.clone());
            while let Some(page) = self.page_from(journal, feed, from, etag.take()).await? {
                let advance = |feeds: &mut Self::Position| {
                    let progress = feeds[feed].get_or_insert(before.clone());
                    progress.newest = page.latest.unwrap_or(from).max(progress.newest);
                    // A tag stands for one page, so it says nothing of those after it.
                    let is_whole = page.next.is_none() && progress.newest - OVERLAP == from;
                    progress.etag = page.etag.filter(|_| is_whole);
                };
                journal.commit(page.batch, advance).await?;
                match page.next.and(page.latest) {
                    Some(latest) => from = latest,
                    None => break,
                }
            }
        }
        Ok(())
    }

    async fn backfill(&self, journal: &Journal) -> Result<Backfill> {
        let feeds = journal.position().await.into_iter().enumerate();
        let due = feeds
            .filter_map(|(feed, progress)| Some((feed, progress?)))
            .filter(|(_, progress)| progress.back_to > self.since);
        let Some((
            feed,
            Progress {
                back_to, window, ..
            },
        )) = due.max_by_key(|(_, progress)| progress.back_to)
        else {
            return Ok(Backfill::Done);
        };
        self.spare_live_polling()?;
        let length = FIRST_WINDOW.max((Utc::now() - back_to) * 3);
        let start = (back_to - length).trunc_subsecs(0).max(self.since);
        let (start, from) = window.unwrap_or((start, start));

        let page = self
            .page_from(journal, feed, from, None)
            .await?
            .context("the server answered 304 unasked")?;
        let goes_on_at = page
            .next
            .and(page.latest)
            .filter(|&latest| latest <= back_to);
        let advance = |feeds: &mut Self::Position| {
            if let Some(progress) = &mut feeds[feed] {
                progress.window = goes_on_at.map(|latest| (start, latest));
                progress.back_to = if goes_on_at.is_some() { back_to } else { start };
            }
        };
        journal.commit(page.batch, advance).await?;
        Ok(Backfill::Reached(back_to))
    }
}

impl GitHub {
    pub fn new(
        repository: config::GitHub,
        since: DateTime<Utc>,
        hosts: &mut Hosts,
    ) -> Result<Self> {
        // The variable is a token for github.com, and goes nowhere else unless the config file says so.
        let is_set = std::env::var_os(TOKEN_VARIABLE).is_some_and(|token| !token.is_empty());
        let usual =
            (is_set && repository.api_url.is_none()).then(|| Secret::Env(TOKEN_VARIABLE.into()));
        let token = repository
            .token
            .or(usual)
            .map(|token| token.read())
            .transpose()?;
        let api = repository.api_url.map_or_else(|| API.parse(), Ok)?;
        ensure!(
            token.is_none() || api.url().scheme() == "https" || is_loopback(api.url()),
            "a token is sent only over https, and {} is not",
            api.as_str()
        );
        Ok(Self {
            host: hosts.get(api.url())?,
            api,
            repo: repository.repo.0,
            token,
            since,
            allowance: Mutex::default(),
        })
    }

    /// Backfill leaves the requests that live polling needs until the rate limit is renewed.
    fn spare_live_polling(&self) -> Result<()> {
        let Some((left, renewed_at)) = *self.allowance.lock().expect("no holder panics") else {
            return Ok(());
        };
        let wait = renewed_at.saturating_duration_since(Instant::now());
        let needed = wait.as_secs() / self.interval().as_secs() * FEEDS.len() as u64;
        if needed > 0 && left <= needed {
            let advice = if self.token.is_some() {
                ""
            } else {
                " (a token in GITHUB_TOKEN raises it)"
            };
            return Err(
                anyhow::anyhow!("backfill has used its share of the rate limit{advice}")
                    .context(RetryAfter(wait)),
            );
        }
        Ok(())
    }

    /// The first page from `from` on that gets past that time, or `None` if `etag` still holds.
    ///
    /// Asking again from a page's last time is safer than a link to the next page: an edit shifts
    /// the pages, and deep ones are refused. Links are followed only through items of one time.
    async fn page_from(
        &self,
        journal: &Journal,
        feed: usize,
        from: DateTime<Utc>,
        etag: Option<String>,
    ) -> Result<Option<Page>> {
        let (kind, path) = FEEDS[feed];
        let mut url = self.api.join(&format!("repos/{}/{path}", self.repo));
        let since = from.format("%Y-%m-%dT%H:%M:%SZ").to_string();
        url.query_pairs_mut().extend_pairs([
            ("sort", "updated"),
            ("direction", "asc"),
            ("per_page", "100"),
            ("since", &since),
        ]);
        if kind == GitHubKind::Issue {
            url.query_pairs_mut().append_pair("state", "all");
        }
        let mut etag = etag;
        for links in 0..MAX_LINKS {
            let page = self
                .page(kind, url, etag.take())
                .await
                .with_context(|| format!("cannot read {path}"))?;
            match page {
                Some(Page {
                    batch,
                    latest,
                    next: Some(next),
                    ..
                }) if latest <= Some(from) => {
                    journal.commit(batch, |_| {}).await?;
                    url = next;
                }
                page => {
                    return Ok(page.map(|page| Page {
                        etag: page.etag.filter(|_| links == 0),
                        ..page
                    }));
                }
            }
        }
        anyhow::bail!("the pages of {path} never end")
    }

    async fn page(&self, kind: GitHubKind, url: Url, etag: Option<String>) -> Result<Option<Page>> {
        let mut request = self
            .host
            .get(url)
            .header(ACCEPT, "application/vnd.github+json")
            .header("X-GitHub-Api-Version", API_VERSION);
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        if let Some(etag) = etag {
            request = request.header(IF_NONE_MATCH, etag);
        }
        let reply =
            self.host
                .send(request)
                .await
                .map_err(|error| match Refused::status_of(&error) {
                    Some(403 | 429) if !error.is::<RetryAfter>() => {
                        error.context(RetryAfter(SECONDARY_WAIT))
                    }
                    Some(401) => error.context("the token was not accepted"),
                    _ => error,
                })?;
        let allowance = reply
            .allowance()
            .and_then(|(left, wait)| Some((left, Instant::now().checked_add(wait)?)));
        *self.allowance.lock().expect("no holder panics") = allowance;
        if reply.is_unchanged() {
            return Ok(None);
        }
        let (etag, next) = (
            reply.header(ETAG).map(str::to_owned),
            reply.header(LINK).and_then(next_link),
        );
        ensure!(
            next.as_ref()
                .is_none_or(|next| next.origin() == self.api.url().origin()),
            "its next page is on another host"
        );
        let items: Vec<Item> = reply.json().await?;
        let messages = items.iter().map(|item| self.message(kind, item)).collect();
        // One item dated far ahead must not carry the cursor past all that is still to come.
        let tomorrow = Utc::now() + TimeDelta::days(1);
        let latest = items
            .iter()
            .map(|item| item.updated_at)
            .filter(|&time| time < tomorrow)
            .max();
        Ok(Some(Page {
            batch: Batch {
                messages,
                ..Batch::default()
            },
            latest,
            etag,
            next,
        }))
    }

    fn message(&self, kind: GitHubKind, item: &Item) -> Message {
        let number_in_url = || item.issue_url.as_ref()?.rsplit('/').next()?.parse().ok();
        let number = item.number.or_else(number_in_url).unwrap_or_default();
        Message::from_github(GitHubItem {
            kind,
            id: item.id,
            repo: &self.repo,
            number,
            is_pull: item.pull_request.is_some()
                || item.html_url.contains(&format!("/pull/{number}")),
            title: item.title.as_deref(),
            user: item.user.as_ref().map(|user| user.login.as_str()),
            body: item.body.as_deref().unwrap_or_default(),
            html_url: &item.html_url,
            created_at: item.created_at,
            updated_at: item.updated_at,
        })
    }
}

/// Reads `<URL>; rel="next", <URL>; rel="last"`.
fn next_link(header: &str) -> Option<Url> {
    let mut links = header.split('<').filter_map(|link| link.split_once('>'));
    links
        .find(|(_, relation)| relation.contains(r#"rel="next""#))?
        .0
        .parse()
        .ok()
}
