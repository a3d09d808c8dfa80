//! A chat service's incoming webhook, in the form that Slack defined and others accept.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use reqwest::Method;
use url::Url;
use xxhash_rust::xxh3::xxh3_128;

use super::{Place, queued};
use crate::config::{self, Filter};
use crate::report::list::{Scope, Wanted};
use crate::report::notice::{self, Standing};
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
        let (mut notices, mut changed) = (Vec::new(), Vec::new());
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
                changed.push((subject, said));
            }
        }
        if !notices.is_empty() {
            // A webhook cannot be asked what it got. So it counts as told from the start, and is told
            // again only if it certainly was not.
            let now = Vec::from_iter(
                changed
                    .iter()
                    .map(|(subject, _)| (subject.key, Some(&subject.standing))),
            );
            outbox::tell(pool, &self.key, &now).await?;
            let message = serde_json::json!({ "text": wording.chat(&notices) });
            if let Err(error) = self
                .host
                .send(
                    self.host
                        .request(Method::POST, self.url.clone())
                        .json(&message),
                )
                .await
            {
                if had_no_effect(&error) {
                    let before = Vec::from_iter(
                        changed
                            .iter()
                            .map(|(subject, said)| (subject.key, said.as_ref())),
                    );
                    outbox::tell(pool, &self.key, &before).await?;
                }
                return Err(error);
            }
        }
        journal.note(|place| place.after = last.id).await
    }
}
