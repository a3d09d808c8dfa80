//! A pull request or a commit: was it this change, and what now?

mod answer;
mod evidence;
mod subject;

use askama::Template;
use axum::extract::{Path, Query};
use serde::{Deserialize, Serialize};
use sqlx::pool::PoolConnection;
use sqlx::{PgConnection, Postgres};
use utoipa::ToSchema;

pub use self::evidence::Cause;
use self::evidence::{Evidence, FailedBuild};
pub use self::subject::Subject;
use super::build;
use super::params::Pin;
use crate::store::read::Time;
use crate::store::read::changes::{Coverage, Relative};
use crate::store::summaries::Mark;
use crate::web::http::{Problem, ProblemBody, Reply};
use crate::web::links::{self, Link, Links};
use crate::web::views::{ChangeView, MessageView, VerdictView};
use crate::web::visit::{Head, Page, Visit};
use crate::web::words;

/// How many causes the page shows in full.
const IN_FULL: usize = 4;
/// How many of a cause's builds the page names before it folds the rest.
const NAMED_BUILDS: usize = 6;

#[derive(Serialize, ToSchema, Template)]
#[template(path = "change.html")]
#[schema(as = ChangeReport)]
pub struct Change {
    #[serde(skip)]
    links: Links,
    repo: String,
    /// The pull request's.
    number: Option<i32>,
    pub title: Option<String>,
    author: Option<String>,
    pub link: Link,
    /// For a commit: its pull request.
    pull: Option<Link>,
    github_url: Option<String>,
    commits: Vec<Landing>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pinned_at: Option<Time>,
    /// The answer, in a sentence.
    pub summary: String,
    /// What to do next.
    advice: String,
    /// Sums up the builds and reports. Absent if no failure is known.
    pub verdict: Option<VerdictView>,
    /// The builds' failures by cause, gravest first.
    pub causes: Vec<Cause>,
    /// Every failed build that was the first on its builder to hold the change, or that the bot reported on it.
    builds: Vec<FailedBuild>,
    pub reports: Vec<MessageView>,
    /// Reverts, relands and fixes.
    related: Vec<Related>,
    pub builders: Builders,
}

#[derive(Serialize, ToSchema)]
pub struct Landing {
    sha: String,
    link: Link,
    #[schema(value_type = Option<String>, format = DateTime)]
    landed_at: Option<Time>,
}

#[derive(Serialize, ToSchema)]
pub struct Related {
    /// `Reverted by`, `Relanded as`, `Fixed by`, `Reverts`, `Relands` or `Fixes`.
    relation: &'static str,
    change: ChangeView,
}

/// What each builder made of the change.
#[derive(Default, Serialize, ToSchema)]
#[schema(as = Coverage)]
pub struct Builders {
    failed: Vec<MarkedBuild>,
    pub passed: Vec<Link>,
    not_yet_built: Vec<Link>,
    /// Builders whose known history begins after the change.
    not_observed: usize,
}

#[derive(Serialize, ToSchema)]
pub struct MarkedBuild {
    build: Link,
    /// Did this change cause it?
    label: Mark,
}

#[derive(Deserialize)]
pub struct PullPath {
    owner: Option<String>,
    name: Option<String>,
    number: i32,
}

impl PullPath {
    pub async fn find(self, db: &mut PgConnection, links: &Links) -> Reply<Subject> {
        let named = self
            .owner
            .zip(self.name)
            .map(|(owner, name)| format!("{owner}/{name}"));
        if named.as_deref().is_some_and(|repo| !links::is_repo(repo)) {
            return Err(Problem::not_found(
                "That is not a repository",
                "Write its address as GitHub does.",
            ));
        }
        let repo = named.filter(|repo| !repo.eq_ignore_ascii_case(&links.repo));
        Subject::pull(
            db,
            repo.unwrap_or_else(|| links.repo.to_string()),
            self.number,
        )
        .await
    }
}

/// A pull request of the default repository: did it cause a failure?
///
/// `/{owner}/{name}/pull/{number}` gives the same for any repository.
#[utoipa::path(get, path = "/pr/{number}", operation_id = "pull", params(("number" = i32, Path), Pin),
    responses((status = OK, body = Change), (status = NOT_FOUND, body = ProblemBody)))]
pub async fn pull(visit: Visit, Path(path): Path<PullPath>, Query(pin): Query<Pin>) -> Reply {
    let mut db = visit.db().await?;
    let subject = path.find(&mut db, &visit.links).await?;
    show(&visit, db, &subject, &pin).await
}

/// A commit: did it cause a failure?
#[utoipa::path(get, path = "/commit/{sha}", operation_id = "commit",
    params(("sha" = String, Path, description = "At least 7 digits"), Pin),
    responses((status = OK, body = Change), (status = NOT_FOUND, body = ProblemBody)))]
pub async fn commit(visit: Visit, Path(sha): Path<String>, Query(pin): Query<Pin>) -> Reply {
    let mut db = visit.db().await?;
    let subject = Subject::commit(&mut db, &sha.to_ascii_lowercase(), &visit.links).await?;
    show(&visit, db, &subject, &pin).await
}

async fn show(
    visit: &Visit,
    mut db: PoolConnection<Postgres>,
    subject: &Subject,
    pin: &Pin,
) -> Reply {
    if let Some(redirect) = pin.redirect(visit) {
        return Ok(redirect);
    }
    let mut evidence = Evidence::read(&mut db, subject, pin.time(), visit.is_api).await?;
    if let Some(time) = pin.time() {
        drop(db);
        evidence.rewind(build::judged_at(visit, &evidence.build_ids(), time).await?);
        db = visit.db().await?;
    }
    let change = Change::of(&mut db, subject, &evidence, &visit.links).await?;
    visit.show(&mut db, &change).await
}

impl Change {
    /// The change as it stands now, for its feed and its badge.
    pub async fn read(db: &mut PgConnection, subject: &Subject, links: &Links) -> Reply<Self> {
        let evidence = Evidence::read(db, subject, None, false).await?;
        Self::of(db, subject, &evidence, links).await
    }

    async fn of(
        db: &mut PgConnection,
        subject: &Subject,
        evidence: &Evidence,
        links: &Links,
    ) -> Reply<Self> {
        let at = evidence.pinned_at;
        let by_then = |time: Option<Time>| at.zip(time).is_none_or(|(at, time)| time <= at);
        if !subject.is_known() && evidence.is_empty() {
            return Err(never_seen(subject, links));
        }
        let mut reports = MessageView::list(db, &evidence.reports, links).await?;
        reports.retain(|report| by_then(report.sent_at));

        let causes = evidence.causes(db, subject, links, IN_FULL).await?;
        let verdicts = causes
            .iter()
            .map(|cause| &cause.case.verdict)
            .chain(reports.iter().filter_map(|report| report.verdict.as_ref()));
        let verdict = verdicts.min_by_key(|verdict| verdict.label).cloned();
        let named = subject.view(links);
        let landings = subject
            .commits
            .iter()
            .filter(|commit| by_then(commit.landed_at));
        let related = evidence
            .relatives
            .iter()
            .filter(|relative| by_then(relative.landed_at));
        let mut change = Self {
            links: links.clone(),
            repo: subject.repo.clone(),
            number: subject.pr,
            title: named.title,
            author: named.author,
            link: subject.link(links),
            pull: subject
                .pr
                .filter(|_| subject.by_commit)
                .map(|pr| links.pull(&subject.repo, pr)),
            github_url: subject.github_url(),
            commits: landings
                .map(|commit| Landing {
                    sha: commit.sha.clone(),
                    link: links.commit(&commit.sha),
                    landed_at: commit.landed_at,
                })
                .collect(),
            pinned_at: at,
            summary: String::new(),
            advice: String::new(),
            verdict,
            causes,
            builds: evidence.builds(db, subject, links).await?,
            reports,
            related: related
                .filter_map(|relative| Related::new(relative, &subject.repo, links))
                .collect(),
            builders: Builders::new(
                evidence.marked_builds(subject, links),
                &evidence.coverage,
                by_then,
                links,
            ),
        };
        (change.summary, change.advice) = answer::answer(&change);
        Ok(change)
    }

    pub fn tone(&self) -> Mark {
        match &self.verdict {
            Some(verdict) => verdict.label,
            None if self.builders.passed.is_empty() => Mark::Void,
            None => Mark::Passed,
        }
    }

    fn reply(&self) -> String {
        answer::reply(self)
    }

    /// Feeds and badges are of pull requests.
    fn pull_url(&self) -> Option<String> {
        self.number
            .map(|number| self.links.pull(&self.repo, number).url)
    }
}

fn never_seen(subject: &Subject, links: &Links) -> Problem {
    let advice = "No mail, commit or build has named it. That is not a pass: it may be too new, or older than the history that was read.";
    Problem::not_found(
        format!("Nothing is known of {}", subject.link(links).text),
        advice,
    )
    .or_see("Look on GitHub", subject.github_url())
    .or_see("How fresh the data is", Some(links.to("/status")))
}

impl Related {
    fn new(row: &Relative, repo: &str, links: &Links) -> Option<Self> {
        let relation = match (row.relation.as_str(), row.inbound) {
            ("reverts", true) => answer::REVERTED,
            ("relands", true) => answer::RELANDED,
            (_, true) => answer::FIXED,
            ("reverts", false) => "Reverts",
            ("relands", false) => "Relands",
            (_, false) => "Fixes",
        };
        let link = row
            .pr
            .map(|pr| links.pull(repo, pr))
            .or_else(|| row.sha.as_deref().map(|sha| links.commit(sha)))?;
        Some(Self {
            relation,
            change: ChangeView::new(
                link,
                row.title.as_deref(),
                row.author.as_deref(),
                row.landed_at,
            ),
        })
    }
}

impl Builders {
    fn new(
        failed: Vec<MarkedBuild>,
        coverage: &[Coverage],
        by_then: impl Fn(Option<Time>) -> bool,
        links: &Links,
    ) -> Self {
        let mut builders = Self {
            failed,
            ..Self::default()
        };
        for row in coverage {
            match row.build.as_deref().filter(|_| by_then(row.finished_at)) {
                _ if !row.observed => builders.not_observed += 1,
                None => builders.not_yet_built.push(links.builder(&row.builder)),
                Some(_) if row.failed == Some(true) => {}
                Some(build) => builders.passed.push(links.named_build(&row.builder, build)),
            }
        }
        builders
    }

    pub fn total(&self) -> usize {
        self.failed.len() + self.passed.len() + self.not_yet_built.len()
    }

    /// Whether passes would have been seen.
    fn are_observed(&self) -> bool {
        !self.passed.is_empty() || !self.not_yet_built.is_empty()
    }
}

impl Page for Change {
    fn head(&self) -> Head {
        Head {
            title: format!(
                "{} {}",
                self.link.text,
                self.title.as_deref().unwrap_or_default()
            ),
            description: format!("{} {}", self.summary, self.advice),
            section: "",
            feed: self.pull_url().map(|url| url + "/feed.xml"),
        }
    }
}
