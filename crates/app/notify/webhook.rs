//! A chat service's incoming webhook, in the form that Slack defined and others accept.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use chrono::Utc;
use reqwest::Method;
use serde::Serialize;
use serde_json::json;
use sqlx::PgPool;
use url::Url;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::{FRESH, Place, queued};
use crate::config::{self, Filter};
use crate::report::list::{Scope, Wanted};
use crate::report::notice::{self, Standing, WorkerTold};
use crate::report::worker;
use crate::sources::http::{Host, Hosts, had_no_effect};
use crate::sources::journal::Journal;
use crate::sources::poller::Source;
use crate::store::outbox::{self, TARGET};
use crate::store::sources::Identity;
use crate::web::{Site, Wording};

pub struct Webhook {
    /// These two tell nothing of its address, which is a secret.
    key: String,
    name: String,
    url: Url,
    host: Arc<Host>,
    filter: Filter,
    site: Site,
}

impl Webhook {
    pub fn new(
        nth: usize,
        settings: &config::Webhook,
        site: &Site,
        hosts: &mut Hosts,
    ) -> Result<Self> {
        let url = Url::parse(&settings.url.read()?)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| {
            anyhow!("the address of webhook {nth} must start with http:// or https://")
        })?;
        let filter = settings.filter();
        let has_incident_filter = filter.verdict.len() + filter.tag.len() + filter.branch.len() > 0;
        ensure!(
            filter.worker.is_empty() || !has_incident_filter,
            "webhook {nth} has `worker`, so it hears of no incident and takes no `verdict`, `tag` or `branch`"
        );
        Ok(Self {
            key: format!(
                "{TARGET} {:032x}",
                xxh3_128(&serde_json::to_vec(&(url.as_str(), &filter))?)
            ),
            name: format!("Webhook {nth}"),
            host: hosts.get(&url)?,
            url,
            filter,
            site: site.clone(),
        })
    }
}

impl Source for Webhook {
    type Position = Place;

    fn identity(&self) -> Identity {
        Identity {
            kind: TARGET,
            key: self.key.clone(),
            name: self.name.clone(),
        }
    }

    fn interval(&self) -> Duration {
        Duration::from_secs(5)
    }

    async fn poll(&self, journal: &Journal<Place>) -> Result<()> {
        match self.filter.worker.is_empty() {
            true => self.tell_of_incidents(journal).await,
            false => self.tell_of_workers(journal.pool()).await,
        }
    }
}

/// A subject, what the webhook was told of it before, and what it is told now.
struct Retold<T> {
    subject: i64,
    before: Option<T>,
    now: T,
}

impl Webhook {
    async fn tell_of_incidents(&self, journal: &Journal<Place>) -> Result<()> {
        let (pool, place, queued) = queued(journal).await?;
        let Some(last) = queued.last() else {
            return Ok(());
        };
        let ids = Vec::from_iter(queued.iter().filter_map(|it| it.incident_id));
        let subjects = {
            let db = &mut *pool.acquire().await?;
            let scope = Scope::new(db, &self.filter.tag, &self.filter.branch).await?;
            notice::subjects(db, &ids, &scope).await?
        };
        let (wanted, wording) = (
            Wanted::new(self.filter.verdict.clone()),
            Wording::new(&self.site, pool).await,
        );
        let (mut notices, mut retold) = (Vec::new(), Vec::new());
        for subject in &subjects {
            let said: Option<Standing> = outbox::told(pool, &self.key, subject.key).await?;
            let news = subject.standing.news(said.as_ref(), &wanted);
            if !news.is_empty()
                && (said.is_some() || place.is_fresh(subject.failure.at, subject.last_failed_at))
            {
                notices.extend(
                    news.into_iter()
                        .map(|news| wording.notice(subject, subject.standing.label, news)),
                );
                retold.push(Retold {
                    subject: subject.key,
                    before: said,
                    now: subject.standing.clone(),
                });
            }
        }
        self.send(pool, &wording.chat(&notices, "/incidents"), &retold)
            .await?;
        journal.note(|place| place.after = last.id).await
    }

    /// A webhook has few workers, so each is looked at every time and no queue is needed.
    async fn tell_of_workers(&self, pool: &PgPool) -> Result<()> {
        let wording = Wording::new(&self.site, pool).await;
        let (mut notices, mut retold) = (Vec::new(), Vec::new());
        for name in BTreeSet::from_iter(&self.filter.worker) {
            let Some(answer) = worker::answer(&mut *pool.acquire().await?, name).await? else {
                continue;
            };
            let subject = xxh3_64(name.as_bytes()).cast_signed();
            let before: Option<WorkerTold> = outbox::told(pool, &self.key, subject).await?;
            let said = before.clone().unwrap_or_default();
            let (news, now) = answer.news(&said, Utc::now() - FRESH);
            notices.extend(news.iter().map(|news| wording.worker_notice(name, news)));
            if now != said {
                retold.push(Retold {
                    subject,
                    before,
                    now,
                });
            }
        }
        self.send(pool, &wording.chat(&notices, "/workers"), &retold)
            .await
    }

    /// Records what the webhook is told, and sends it `text` unless that is empty.
    ///
    /// A webhook cannot be asked what it got. So it counts as told from the start, and is told again
    /// only if it certainly was not.
    async fn send<T: Serialize + Sync>(
        &self,
        pool: &PgPool,
        text: &str,
        retold: &[Retold<T>],
    ) -> Result<()> {
        if !retold.is_empty() {
            let now = Vec::from_iter(retold.iter().map(|it| (it.subject, Some(&it.now))));
            outbox::tell(pool, &self.key, &now).await?;
        }
        if text.is_empty() {
            return Ok(());
        }
        let request = self.host.request(Method::POST, self.url.clone());
        let sent = self.host.send(request.json(&json!({ "text": text }))).await;
        if sent.as_ref().is_err_and(had_no_effect) {
            let before = Vec::from_iter(retold.iter().map(|it| (it.subject, it.before.as_ref())));
            outbox::tell(pool, &self.key, &before).await?;
        }
        sent.map(drop)
    }
}
