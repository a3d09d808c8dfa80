//! Buildbot's REST API, as far as it is the same in 3.11 and 4.x.

use anyhow::{Context, Result, bail};
use reqwest::header::ACCEPT;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::histories::Skipped;
use super::origin::CodeProperties;
use super::rows::{
    Build, BuildRequest, Builder, Buildset, Change, Log, LogChunk, Row, Step, WARNINGS, Worker,
};
use super::session::{Login, Session};
use crate::config::{self, Address};
use crate::sources::http::{Host, Hosts, Refused, Reply};

/// For lists that are read in one request. Without a limit, a master sends its whole history.
pub const WHOLE_LIST: usize = 10_000;
/// Each id lengthens the URL, of which proxies allow 8 KiB.
const IDS_A_REQUEST: usize = 200;
/// A builder's last pass is looked for among this many builds. A master counts every row that matches.
const PASS_WITHIN: u32 = 200;

pub struct Api {
    pub session: Session,
    pub base: Address,
    pub skipped: Skipped,
    pub code: CodeProperties,
}

/// Every reply is `{"PLURAL": [...], "meta": {...}}`.
#[derive(Deserialize)]
struct List<T> {
    #[serde(
        rename = "builds",
        alias = "builders",
        alias = "buildrequests",
        alias = "buildsets",
        alias = "changes",
        alias = "forceschedulers",
        alias = "workers",
        alias = "steps",
        alias = "logs",
        alias = "logchunks"
    )]
    rows: Vec<T>,
}

pub type Query = Vec<(String, String)>;

pub fn pair(key: impl ToString, value: impl ToString) -> (String, String) {
    (key.to_string(), value.to_string())
}

impl Api {
    pub fn new(master: &config::Buildbot, hosts: &mut Hosts) -> Result<Self> {
        let base: Address = master.url.without_api().parse()?;
        let login = match (&master.username, &master.password) {
            (Some(user), Some(password)) => Some(Login {
                user: user.clone(),
                password: password.read()?,
                url: base.join("auth/login"),
            }),
            (None, None) => None,
            _ => bail!(
                "{} needs both `username` and `password`, or neither",
                master.url.as_str()
            ),
        };
        Ok(Self {
            session: Session::new(hosts.get(master.url.url())?, login),
            base,
            skipped: Default::default(),
            code: CodeProperties {
                branch: master.branch_property.clone(),
                revision: master.revision_property.clone(),
            },
        })
    }

    pub async fn builds(&self, ids: &[i64]) -> Result<Vec<Build>> {
        let rows: Vec<Box<RawValue>> = self
            .by_id(Build::PATH, Build::ID, ids, &self.properties::<Build>())
            .await?;
        Ok(rows.iter().filter_map(|row| self.read(row.get())).collect())
    }

    /// The properties to ask for with a row.
    pub fn properties<R: Row>(&self) -> Vec<&str> {
        let named = self.code.names().filter(|_| R::PATH == Build::PATH);
        R::PROPERTIES.iter().copied().chain(named).collect()
    }

    /// The id of the last build of the same builder that passed before `build`.
    pub async fn pass_before(&self, build: &Build) -> Result<Option<i64>> {
        let number = build.number.unwrap_or_default();
        let query = vec![
            pair("number__ge", number.saturating_sub(PASS_WITHIN)),
            pair("number__lt", number),
            pair("results__le", WARNINGS),
            pair("order", "-number"),
        ];
        let path = format!("builders/{}/builds", build.builderid);
        let passes: Vec<Build> = self.list(&path, query, 1).await?;
        Ok(passes.first().map(Row::id))
    }

    /// The ids of the unfinished builds from `id` on: one request, however many builders are busy.
    pub async fn running_from(&self, id: i64) -> Result<Vec<i64>> {
        let query = vec![
            pair("buildid__ge", id),
            pair("complete", false),
            pair("order", "buildid"),
        ];
        Ok(self
            .list::<Build>("builds", query, WHOLE_LIST)
            .await?
            .iter()
            .map(Row::id)
            .collect())
    }

    pub async fn builders(&self) -> Result<Vec<Builder>> {
        self.list("builders", vec![pair("order", "builderid")], WHOLE_LIST)
            .await
    }

    pub async fn workers(&self) -> Result<Vec<Worker>> {
        self.list("workers", vec![pair("order", "workerid")], WHOLE_LIST)
            .await
    }

    pub async fn requests(&self, ids: &[i64]) -> Result<Vec<BuildRequest>> {
        self.by_id("buildrequests", "buildrequestid", ids, &[])
            .await
    }

    /// The build requests that no worker has taken.
    pub async fn unclaimed_requests(&self) -> Result<Vec<BuildRequest>> {
        let query = vec![
            pair("complete", false),
            pair("claimed", false),
            pair("order", "buildrequestid"),
        ];
        self.list("buildrequests", query, WHOLE_LIST).await
    }

    pub async fn buildsets(&self, ids: &[i64]) -> Result<Vec<Buildset>> {
        self.by_id("buildsets", "bsid", ids, &[]).await
    }

    /// The last few changes that have this revision.
    pub async fn changes_of(&self, revision: &str) -> Result<Vec<Change>> {
        let query = vec![pair("revision", revision), pair("order", "-changeid")];
        self.rows(query, 10).await
    }

    pub async fn steps(&self, build: i64) -> Result<Vec<Step>> {
        self.list(
            &format!("builds/{build}/steps"),
            vec![pair("order", "number")],
            WHOLE_LIST,
        )
        .await
    }

    /// The steps of a build that is known only by its builder's id and its number.
    pub async fn steps_by_number(&self, builder: i64, number: i64) -> Result<Vec<Step>> {
        let path = format!("builders/{builder}/builds/{number}/steps");
        self.list(&path, vec![pair("order", "number")], WHOLE_LIST)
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
        let url = self.base.join(&format!("api/v2/logs/{log}/raw"));
        match self.session.send(|host| host.download(url.clone())).await {
            Err(error) if matches!(Refused::status_of(&error), Some(404 | 410)) => Ok(None),
            reply => reply?.not_html().await.map(Some),
        }
    }

    /// Some of a log's lines, from the one at `offset`.
    pub async fn lines(&self, log: i64, offset: u64, count: usize) -> Result<Vec<LogChunk>> {
        let path = format!("logs/{log}/contents");
        self.list(&path, vec![pair("offset", offset)], count).await
    }

    async fn by_id<T: DeserializeOwned>(
        &self,
        path: &str,
        key: &str,
        ids: &[i64],
        properties: &[&str],
    ) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        for ids in ids.chunks(IDS_A_REQUEST) {
            let mut query = vec![pair("order", key)];
            query.extend(ids.iter().map(|id| pair(key, id)));
            query.extend(properties.iter().map(|name| pair("property", name)));
            rows.extend(self.list(path, query, ids.len()).await?);
        }
        Ok(rows)
    }

    pub async fn list<T: DeserializeOwned>(
        &self,
        path: &str,
        mut query: Query,
        limit: usize,
    ) -> Result<Vec<T>> {
        query.push(pair("limit", limit));
        let url = self.base.join(&format!("api/v2/{path}"));
        let request = |host: &Host| {
            host.get(url.clone())
                .query(&query)
                .header(ACCEPT, "application/json")
        };
        let list: Result<List<T>> = async { self.session.send(request).await?.json().await }.await;
        Ok(list
            .with_context(|| format!("cannot read api/v2/{path}"))?
            .rows)
    }
}
