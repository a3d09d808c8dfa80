//! One GitHub comment on a pull request, edited in place as the verdict changes.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use botwatch_domain::PrNumber;
use reqwest::{Method, RequestBuilder};
use serde::{Deserialize, Serialize};
use sqlx::PgPool;

use super::{Place, queued};
use crate::config::{self, Address};
use crate::report::change::{self, Subject};
use crate::sources::http::{Host, Hosts, Refused, is_loopback};
use crate::sources::journal::Journal;
use crate::sources::poller::{RetryAfter, Source};
use crate::store::outbox::{self, TARGET};
use crate::store::sources::Identity;
use crate::web::{Site, Wording};

const PER_PAGE: usize = 100;

pub struct Comments {
    repo: String,
    api: Address,
    token: String,
    host: Arc<Host>,
    site: Site,
}

/// What is known of the comment on one pull request. It is stored before that is posted.
#[derive(Serialize, Deserialize)]
struct Comment {
    /// Hidden in its text. Nobody can guess it, so nobody can plant a comment that passes for this one.
    mark: String,
    /// `None` while it is in doubt whether it was posted.
    id: Option<u64>,
    gist: String,
}

#[derive(Deserialize)]
struct Posted {
    id: u64,
    body: Option<String>,
}

impl Comments {
    pub fn new(settings: &config::Comment, site: &Site, hosts: &mut Hosts) -> Result<Self> {
        let api: Address = settings
            .api_url
            .clone()
            .map_or_else(|| "https://api.github.com".parse(), Ok)?;
        ensure!(
            is_loopback(api.url()) || !is_loopback(&site.public_url),
            "comments link to the dashboard, so they need its --public-url"
        );
        Ok(Self {
            repo: settings.repo.0.clone(),
            token: settings.token.read()?,
            host: hosts.get(api.url())?,
            api,
            site: site.clone(),
        })
    }

    fn key(&self) -> String {
        format!("{TARGET} {}/{}", self.api.as_str(), self.repo)
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.host.request(
            method,
            self.api.join(&format!("repos/{}/issues/{path}", self.repo)),
        );
        request
            .bearer_auth(&self.token)
            .header("accept", "application/vnd.github+json")
    }

    async fn update(&self, pool: &PgPool, place: &Place, number: PrNumber) -> Result<()> {
        let answer = {
            let db = &mut *pool.acquire().await?;
            let subject = Subject::pull(db, &self.repo, number).await?;
            change::answer(db, subject, None, false).await?
        };
        let Some(answer) = answer.filter(|answer| !answer.is_from_mail()) else {
            return Ok(());
        };
        let (key, wording) = (self.key(), Wording::new(&self.site, pool).await);
        let save = async |comment: &Comment| {
            outbox::tell(pool, &key, &[(number.0.into(), Some(comment))]).await
        };
        let (gist, failed_at) = (wording.gist(&answer), answer.calls_for_comment());
        let mut comment = match outbox::told::<Comment>(pool, &key, number.0.into()).await? {
            Some(comment) if comment.gist == gist => return Ok(()),
            Some(comment) if comment.id.is_some() => comment,
            Some(comment) => Comment {
                id: self.find(number, &comment.mark).await?,
                ..comment
            },
            None if failed_at.is_some_and(|at| place.is_fresh(failed_at, at)) => {
                let comment = Comment {
                    mark: format!("<!-- botwatch {:032x} -->", fastrand::u128(..)),
                    id: None,
                    gist: String::new(),
                };
                save(&comment).await?;
                comment
            }
            None => return Ok(()),
        };
        let request = match comment.id {
            Some(id) => self.request(Method::PATCH, &format!("comments/{id}")),
            None if failed_at.is_none() => return Ok(()),
            None => self.request(Method::POST, &format!("{number}/comments")),
        };
        let body = serde_json::json!({ "body": format!("{}\n{}", wording.comment(&answer), comment.mark) });
        let posted: Posted = self.host.send(request.json(&body)).await?.json().await?;
        (comment.id, comment.gist) = (Some(posted.id), gist);
        Ok(save(&comment).await?)
    }

    /// The first comment on a pull request that has a mark. A later one would be a quotation of it.
    async fn find(&self, number: PrNumber, mark: &str) -> Result<Option<u64>> {
        for page in 1.. {
            let request = self.request(Method::GET, &format!("{number}/comments"));
            let request = request.query(&[("per_page", PER_PAGE), ("page", page)]);
            let comments: Vec<Posted> = self.host.send(request).await?.json().await?;
            let own = comments
                .iter()
                .find(|it| it.body.as_ref().is_some_and(|body| body.contains(mark)));
            if own.is_some() || comments.len() < PER_PAGE {
                return Ok(own.map(|comment| comment.id));
            }
        }
        Ok(None)
    }
}

impl Source for Comments {
    type Position = Place;

    fn identity(&self) -> Identity {
        Identity {
            kind: TARGET,
            key: self.key(),
            name: format!("Comments on {}", self.repo),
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
        let mut refusal = Ok(());
        for number in BTreeSet::from_iter(queued.iter().filter_map(|it| it.pr)) {
            if let Err(error) = self.update(pool, &place, number).await {
                // A locked pull request or a deleted comment must hold up no other.
                let is_final = matches!(Refused::status_of(&error), Some(403 | 404 | 410 | 422))
                    && !error.is::<RetryAfter>();
                refusal = Err(error.context(format!("cannot comment on #{number}")));
                if !is_final {
                    return refusal;
                }
            }
        }
        journal.note(|place| place.after = last.id).await?;
        refusal
    }
}
