//! Buildbot's REST API, as far as it is the same in 3.11 and 4.x.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use reqwest::RequestBuilder;
use reqwest::header::ACCEPT;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::config::Address;
use crate::sources::http::{Host, Refused, Reply};

// The results of builds and steps. The others are skipped, retry and cancelled.
pub const SUCCESS: i64 = 0;
pub const WARNINGS: i64 = 1;
pub const FAILURE: i64 = 2;
pub const EXCEPTION: i64 = 4;

/// Asked for by name, because `*` can bring megabytes. `got_revision` is not the commit that was built.
const PROPERTIES: [&str; 5] = [
    "revision",
    "branch",
    "scheduler",
    "workername",
    "buildername",
];
/// For lists that are read in one request. Without a limit, a master sends its whole history.
const WHOLE_LIST: usize = 10_000;

pub struct Api {
    pub host: Arc<Host>,
    pub base: Address,
    /// A user name and a password.
    pub login: Option<(String, String)>,
}

/// A row of one of the master's two histories, builds and changes.
pub trait Row: DeserializeOwned {
    const PATH: &str;
    const ID: &str;
    const PROPERTIES: &[&str] = &[];

    fn id(&self) -> i64;
    /// In epoch seconds. It never changes, so it tells a row from a later one with the same id.
    fn time(&self) -> i64;
}

#[derive(Deserialize)]
pub struct RawBuild {
    pub buildid: u32,
    pub builderid: i64,
    pub number: u32,
    pub started_at: u32,
    pub complete_at: Option<u32>,
    pub results: Option<i64>,
    #[serde(default)]
    properties: HashMap<String, (serde_json::Value, IgnoredAny)>,
}

impl RawBuild {
    pub fn property(&self, name: &str) -> Option<String> {
        Some(botwatch_mail::one_line(
            self.properties.get(name)?.0.as_str()?,
        ))
        .filter(|value| !value.is_empty())
    }
}

impl Row for RawBuild {
    const PATH: &str = "builds";
    const ID: &str = "buildid";
    const PROPERTIES: &[&str] = &PROPERTIES;

    fn id(&self) -> i64 {
        self.buildid.into()
    }

    fn time(&self) -> i64 {
        self.started_at.into()
    }
}

#[derive(Deserialize)]
pub struct Change {
    pub changeid: u32,
    pub revision: Option<String>,
    pub author: Option<String>,
    pub comments: Option<String>,
    #[serde(default)]
    pub files: Vec<String>,
    pub branch: Option<String>,
    pub project: Option<String>,
    pub repository: Option<String>,
    /// A commit's own date, which may be anything.
    pub when_timestamp: i64,
}

impl Row for Change {
    const PATH: &str = "changes";
    const ID: &str = "changeid";

    fn id(&self) -> i64 {
        self.changeid.into()
    }

    fn time(&self) -> i64 {
        self.when_timestamp
    }
}

#[derive(Deserialize)]
pub struct Builder {
    pub builderid: i64,
    pub name: String,
    pub tags: Option<Vec<String>>,
}

#[derive(Deserialize)]
pub struct Step {
    pub stepid: i64,
    pub number: i32,
    pub name: String,
    pub results: Option<i64>,
}

#[derive(Deserialize)]
pub struct Log {
    pub logid: i64,
    pub name: String,
    /// `s` for stdio, `t` for text, `h` for HTML, `d` once deleted.
    #[serde(rename = "type")]
    pub kind: String,
}

/// Every reply is `{"PLURAL": [...], "meta": {...}}`.
#[derive(Deserialize)]
struct List<T> {
    #[serde(
        rename = "builds",
        alias = "builders",
        alias = "changes",
        alias = "steps",
        alias = "logs"
    )]
    rows: Vec<T>,
}

type Query = Vec<(String, String)>;

fn pair(key: impl ToString, value: impl ToString) -> (String, String) {
    (key.to_string(), value.to_string())
}

impl Api {
    /// The rows from `id` on, oldest first.
    pub async fn from<R: Row>(&self, id: i64, limit: usize) -> Result<Vec<R>> {
        self.rows(
            vec![pair(format!("{}__ge", R::ID), id), pair("order", R::ID)],
            limit,
        )
        .await
    }

    /// The rows below `id`, or the last of all, newest first.
    pub async fn before<R: Row>(&self, id: Option<i64>, limit: usize) -> Result<Vec<R>> {
        let mut query = vec![pair("order", format!("-{}", R::ID))];
        query.extend(id.map(|id| pair(format!("{}__lt", R::ID), id)));
        let mut rows = self.rows(query, limit).await?;
        rows.reverse();
        Ok(rows)
    }

    pub async fn builds(&self, ids: &[i64]) -> Result<Vec<RawBuild>> {
        let query = ids
            .iter()
            .map(|id| pair("buildid", id))
            .chain([pair("order", "buildid")]);
        self.rows(query.collect(), ids.len()).await
    }

    /// The ids of the unfinished builds from `id` on: one request, however many builders are busy.
    pub async fn running_from(&self, id: i64) -> Result<Vec<i64>> {
        let query = vec![
            pair("buildid__ge", id),
            pair("complete", false),
            pair("order", "buildid"),
        ];
        Ok(self
            .list::<RawBuild>("builds", query, WHOLE_LIST)
            .await?
            .iter()
            .map(Row::id)
            .collect())
    }

    pub async fn builders(&self) -> Result<Vec<Builder>> {
        self.list("builders", vec![pair("order", "builderid")], WHOLE_LIST)
            .await
    }

    pub async fn steps(&self, build: i64) -> Result<Vec<Step>> {
        self.list(
            &format!("builds/{build}/steps"),
            vec![pair("order", "number")],
            WHOLE_LIST,
        )
        .await
    }

    pub async fn logs(&self, step: i64) -> Result<Vec<Log>> {
        self.list(
            &format!("steps/{step}/logs"),
            vec![pair("order", "logid")],
            WHOLE_LIST,
        )
        .await
    }

    /// A log's text, or `None` if it has expired.
    pub async fn raw(&self, log: i64) -> Result<Option<Reply>> {
        let request = self
            .host
            .download(self.base.join(&format!("api/v2/logs/{log}/raw")));
        match self.send(request).await {
            Err(error) if matches!(Refused::status_of(&error), Some(404 | 410)) => Ok(None),
            reply => reply?.not_html().map(Some),
        }
    }

    /// In the order of their ids. A master picks its changes in the order asked for, but sends them reversed.
    async fn rows<R: Row>(&self, mut query: Query, limit: usize) -> Result<Vec<R>> {
        query.extend(R::PROPERTIES.iter().map(|name| pair("property", name)));
        let mut rows = self.list(R::PATH, query, limit).await?;
        rows.sort_by_key(R::id);
        Ok(rows)
    }

    async fn list<T: DeserializeOwned>(
        &self,
        path: &str,
        mut query: Query,
        limit: usize,
    ) -> Result<Vec<T>> {
        query.push(pair("limit", limit));
        let request = self.host.get(self.base.join(&format!("api/v2/{path}")));
        let request = request.query(&query).header(ACCEPT, "application/json");
        let list: Result<List<T>> = async { self.send(request).await?.json().await }.await;
        Ok(list
            .with_context(|| format!("cannot read api/v2/{path}"))?
            .rows)
    }

    async fn send(&self, request: RequestBuilder) -> Result<Reply> {
        let request = match &self.login {
            Some((user, password)) => request.basic_auth(user, Some(password)),
            None => request,
        };
        self.host.send(request).await
    }
}
