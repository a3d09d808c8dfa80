//! Asks a master for the builds that would decide its undecided incidents, where the config file allows that.
//!
//! The engine chooses each build. This module decides whether to ask for it now. It is driven like a source, so one
//! process has it at a time, it backs off, and its health is shown.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use botwatch_verdict::Choice;
use chrono::TimeDelta;
use sqlx::{PgConnection, PgPool};
use tokio::sync::Mutex;

use crate::config::Config;
use crate::report::incident;
use crate::sources::Sources;
use crate::sources::buildbot::force::{ForceScheduler, Form, Order, Pending, Rejected};
use crate::sources::http::is_of_whole_host;
use crate::sources::journal::Journal;
use crate::sources::poller::{LeftForLater, Source};
use crate::store::Time;
use crate::store::forced::{self, ASKER, Candidate, Request, Undecided};
use crate::store::sources::{Identity, clock};
use crate::web::{Site, Wording};

/// The budget counts the requests of this long a time, and a refusal is shown for as long.
const BUDGET_PERIOD: TimeDelta = TimeDelta::days(1);
/// An incident that is over is still worth a build for this long, because its suspects wait for a verdict.
const LATELY: TimeDelta = TimeDelta::days(3);
/// One poll looks at this many incidents.
const INCIDENTS: i64 = 200;
/// After a refusal, the master is left alone for the first time, and the builder for the second.
const PAUSE_OF_MASTER: TimeDelta = TimeDelta::minutes(10);
const PAUSE_OF_BUILDER: TimeDelta = TimeDelta::hours(1);
/// A request is given up if the master has not had it for this long, and its build has not been stored.
const LOST_AFTER: TimeDelta = TimeDelta::minutes(10);
/// The scheduler's form is read again after this long.
const FORM_LASTS: Duration = Duration::from_secs(600);

/// Adds an asker to `sources` for each master of the config file that names a force scheduler.
pub fn add_askers(sources: &mut Sources, config: &Config, site: &Site) -> Result<()> {
    for master in &config.buildbot {
        if let Some(scheduler) = ForceScheduler::of(master, sources.hosts())? {
            sources.add(Asker {
                master: master.public_address().to_owned(),
                scheduler,
                site: site.clone(),
                form: Mutex::default(),
            });
        }
    }
    Ok(())
}

struct Asker {
    /// The master's public address.
    master: String,
    scheduler: ForceScheduler,
    site: Site,
    /// The scheduler's form if the master has that scheduler, and when it was read.
    form: Mutex<Option<(Instant, Option<Form>)>>,
}

/// What the master has been asked within the budget's period.
struct Ledger {
    now: Time,
    requests: Vec<Request>,
}

impl Ledger {
    fn spent(&self) -> usize {
        let counts = |it: &&Request| it.refusal.is_none() && it.asked_at > self.now - BUDGET_PERIOD;
        self.requests.iter().filter(counts).count()
    }

    fn outstanding(&self) -> impl Iterator<Item = &Request> {
        self.requests.iter().filter(|it| it.is_outstanding)
    }

    fn refusals_within(&self, time: TimeDelta) -> impl Iterator<Item = &Request> {
        let since = self.now - time;
        self.requests
            .iter()
            .filter(move |it| it.refusal.is_some() && it.asked_at > since)
    }

    /// Whether a build that is under way will tell something about an incident. Several failures of one batch are
    /// settled by the same builds.
    fn awaits_answer(&self, incident: &Undecided) -> bool {
        let choices = &incident.deciding_build.choices;
        let is_wanted = |it: &Request| {
            choices
                .iter()
                .any(|choice| choice.commit.sha.as_ref() == Some(&it.revision))
        };
        self.outstanding()
            .any(|it| it.cause == incident.cause || is_wanted(it))
    }

    fn is_taken(&self, builder: &Candidate) -> bool {
        let mut requests = self
            .outstanding()
            .chain(self.refusals_within(PAUSE_OF_BUILDER));
        requests.any(|it| it.builder_id == builder.builder_id)
    }
}

impl Source for Asker {
    type Position = ();

    fn identity(&self) -> Identity {
        Identity::public(ASKER, &self.master)
    }

    fn interval(&self) -> Duration {
        Duration::from_secs(30)
    }

    async fn poll(&self, journal: &Journal<()>) -> Result<()> {
        let (form, pool) = (self.form().await?, journal.pool());
        // The master's queue is read at most once in a poll, and not at all while nothing is wanted of the master.
        let mut queue = None;
        forced::find_results(&mut *pool.acquire().await?, BUDGET_PERIOD).await?;
        let mut ledger = self.ledger(pool).await?;
        if ledger.outstanding().next().is_some() {
            track(pool, &ledger, queue.insert(self.scheduler.pending().await?)).await?;
        }
        // These are read after the results, so that no incident is asked about again before it has heard its answer.
        let incidents = forced::undecided(&mut *pool.acquire().await?, LATELY, INCIDENTS).await?;
        for incident in &incidents {
            let is_paused = ledger.refusals_within(PAUSE_OF_MASTER).next().is_some();
            if is_paused || ledger.spent() >= self.scheduler.settings.per_day {
                break;
            }
            if !ledger.awaits_answer(incident)
                && self
                    .ask_about(pool, incident, (&form, &ledger), &mut queue)
                    .await?
            {
                ledger = self.ledger(pool).await?;
            }
        }
        match ledger
            .requests
            .last()
            .and_then(|it| Some((it, it.refusal.as_deref()?)))
        {
            Some((request, refusal)) => {
                let refused = format!(
                    "{} was not forced to build {:.10}",
                    request.builder, request.revision
                );
                Err(anyhow!("{refusal}").context(LeftForLater(refused)))
            }
            None => Ok(()),
        }
    }
}

impl Asker {
    async fn form(&self) -> Result<Form> {
        let mut known = self.form.lock().await;
        let form = match known
            .as_ref()
            .filter(|(read_at, _)| read_at.elapsed() < FORM_LASTS)
        {
            Some((_, form)) => form.clone(),
            None => known
                .insert((Instant::now(), self.scheduler.form().await?))
                .1
                .clone(),
        };
        let settings = &self.scheduler.settings;
        let checked = form
            .with_context(|| {
                format!(
                    "the master has no force scheduler `{}`. Correct `force_scheduler`",
                    settings.scheduler
                )
            })
            .and_then(|form| form.check(settings).map(|()| form));
        checked.context(LeftForLater("no build can be forced".into()))
    }

    async fn ledger(&self, pool: &PgPool) -> Result<Ledger> {
        let (now, db) = (clock(pool).await?, &mut *pool.acquire().await?);
        let requests = forced::requests(db, &self.master, now - BUDGET_PERIOD).await?;
        Ok(Ledger { now, requests })
    }

    /// Asks the fastest builder that is allowed and has no work waiting. Returns whether any was asked.
    async fn ask_about(
        &self,
        pool: &PgPool,
        incident: &Undecided,
        (form, ledger): (&Form, &Ledger),
        queue: &mut Option<Vec<Pending>>,
    ) -> Result<bool> {
        let db = &mut *pool.acquire().await?;
        for choice in &incident.deciding_build.choices {
            let revision = choice.commit.sha.as_deref().unwrap_or_default();
            let builder =
                forced::candidate(db, &self.master, incident.id, (&choice.builder, revision))
                    .await?;
            let Some(builder) = builder.filter(|it| {
                form.builder_names.contains(&it.name)
                    && self.scheduler.settings.allows(&it.name, &it.tags)
                    && !ledger.is_taken(it)
            }) else {
                continue;
            };
            let queue = match queue {
                Some(queue) => queue,
                None => queue.insert(self.scheduler.pending().await?),
            };
            if queue
                .iter()
                .any(|it| it.builderid == builder.upstream_id && !it.claimed)
            {
                continue;
            }
            let Some(summary) = incident::summary(db, incident.id).await? else {
                break;
            };
            let reason = Wording::new(&self.site, pool)
                .await
                .reason_to_force(&summary);
            if let Some(id) = forced::begin(db, &builder, revision, incident.cause).await? {
                self.force(db, id, form, (&builder, choice), &reason)
                    .await?;
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Makes the request that is stored as `id`. If the master's answer is lost, the request stays outstanding.
    async fn force(
        &self,
        db: &mut PgConnection,
        id: i64,
        form: &Form,
        (builder, choice): (&Candidate, &Choice),
        reason: &str,
    ) -> Result<()> {
        let order = Order {
            builder: (builder.upstream_id, &builder.name),
            branch: &builder.branch,
            revision: choice.commit.sha.as_deref().unwrap_or_default(),
            worker: choice.worker.as_deref(),
            reason,
        };
        match self.scheduler.force(form, &order).await {
            Ok(request_id) => {
                tracing::info!(
                    builder = builder.name,
                    revision = order.revision,
                    "asked for a build"
                );
                Ok(forced::accepted(db, id, request_id).await?)
            }
            Err(error) if error.is::<Rejected>() => Ok(forced::refused(
                db,
                id,
                &botwatch_mail::one_line(&format!("{:.500}", error.to_string())),
            )
            .await?),
            Err(error) => {
                if is_of_whole_host(&error) {
                    forced::forget(db, id).await?;
                }
                Err(error.context("cannot ask for a build"))
            }
        }
    }
}

/// Notes which outstanding requests the master still has, and gives up those that it has long been without.
async fn track(pool: &PgPool, ledger: &Ledger, queue: &[Pending]) -> Result<()> {
    let is_pending = |request: &&Request| {
        queue.iter().any(|it| match request.request_id {
            Some(id) => it.buildrequestid == id,
            None => Some(it.builderid) == request.upstream_id,
        })
    };
    let (pending, mut gone): (Vec<_>, Vec<_>) = ledger.outstanding().partition(is_pending);
    gone.retain(|it| it.pending_at < ledger.now - LOST_AFTER);
    let ids = |requests: Vec<&Request>| Vec::from_iter(requests.iter().map(|it| it.id));
    Ok(forced::track(&mut *pool.acquire().await?, &ids(pending), &ids(gone)).await?)
}
