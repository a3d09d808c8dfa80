//! A pull request or a commit: was it this change, and what now?

mod parts;
pub mod wording;

use askama::Template;
use axum::extract::Path;
use botwatch_domain::{Label, Mark};
use chrono::{DateTime, Utc};
use serde::Serialize;
use sqlx::PgConnection;
use utoipa::ToSchema;

use self::parts::{BlamedCauseView, CoverageView, FailedBuild, Landing, RelatedView, VersionView};
use crate::report::change::{ChangeAnswer, Finding, IN_FULL, Subject};
use crate::web::find::{self, PullPath};
use crate::web::links::{self, Link, Links};
use crate::web::params::{Pin, Pinned};
use crate::web::problem::{ProblemBody, Reply};
use crate::web::views::{MessageView, OutlookView, VerdictView};
use crate::web::visit::{Head, Page, Visit};
use crate::web::words;

/// How many of a cause's builds the page names before it folds the rest.
const NAMED_BUILDS: usize = 6;

#[derive(Serialize, ToSchema, Template)]
#[template(path = "change.html")]
#[schema(as = ChangeReport)]
pub struct ChangePage {
    repo: String,
    /// The pull request's.
    number: Option<i32>,
    title: Option<String>,
    author: Option<String>,
    author_url: Option<String>,
    link: Link,
    /// For a commit: its pull request.
    pull: Option<Link>,
    github_url: Option<String>,
    commits: Vec<Landing>,
    pinned_at: Option<DateTime<Utc>>,
    /// The answer, in a sentence.
    summary: String,
    /// What to do next.
    advice: String,
    /// Sums up the builds and reports. Absent if no failure is known.
    verdict: Option<VerdictView>,
    /// The verdict rests on builds that only mail tells of, which anyone can send.
    from_mail: bool,
    /// What will settle an unknown verdict.
    outlook: Option<OutlookView>,
    /// The builds' failures by cause, gravest first.
    causes: Vec<BlamedCauseView>,
    /// Every failed build that was the first on its builder to hold the change, that the bot reported on it,
    /// or that built its latest version before a merge.
    builds: Vec<FailedBuild>,
    reports: Vec<MessageView>,
    /// Reverts, relands, fixes and backports.
    related: Vec<RelatedView>,
    /// Its versions before a merge, newest first.
    versions: Vec<VersionView>,
    builders: CoverageView,
    files: Vec<String>,
    /// Its builds have more causes, or it has more reports, than are listed.
    more_failures: bool,
    more_reports: bool,
    /// The changes that the summary and the advice may name.
    #[serde(skip)]
    named: Vec<Link>,
    /// The summary speaks of a person's report, so those come first.
    #[serde(skip)]
    is_reported: bool,
    #[serde(skip)]
    tone: Mark,
    #[serde(skip)]
    reply: String,
    /// Feeds and badges are of pull requests.
    #[serde(skip)]
    pull_url: Option<String>,
}

/// A pull request of the default repository: did it cause a failure?
///
/// `/{owner}/{name}/pull/{number}` gives the same for any repository.
#[utoipa::path(get, path = "/pr/{number}", operation_id = "pull", params(("number" = i32, Path), Pin),
    responses((status = OK, body = ChangePage), (status = NOT_FOUND, body = ProblemBody)))]
pub async fn pull(visit: Visit, Path(path): Path<PullPath>, pinned: Pinned) -> Reply {
    let db = &mut *visit.db().await?;
    let subject = find::pull(db, &path, &visit.links).await?;
    show(db, &visit, subject, pinned.at).await
}

/// A commit: did it cause a failure?
#[utoipa::path(get, path = "/commit/{sha}", operation_id = "commit",
    params(("sha" = String, Path, description = "At least 7 digits"), Pin),
    responses((status = OK, body = ChangePage), (status = NOT_FOUND, body = ProblemBody)))]
pub async fn commit(visit: Visit, Path(sha): Path<String>, pinned: Pinned) -> Reply {
    let db = &mut *visit.db().await?;
    let subject = find::commit(db, &sha.to_ascii_lowercase(), &visit.links).await?;
    show(db, &visit, subject, pinned.at).await
}

async fn show(
    db: &mut PgConnection,
    visit: &Visit,
    subject: Subject,
    at: Option<DateTime<Utc>>,
) -> Reply {
    let (now, links): (&Links, &Links) = (&visit.links, &visit.links.pinned(at));
    // The page shows causes, and only the API lists each build's failures.
    let answer = find::answer(db, subject, at, visit.is_api, links).await?;
    let listed = answer.builds.iter().filter(|_| visit.is_api);
    let Subject {
        change,
        pr,
        commits,
        ..
    } = &answer.subject;
    let (repo, name) = (&change.repo, &change.name);
    let pull = pr.map(|number| links.pull(repo, number));
    let page = ChangePage {
        repo: repo.clone(),
        number: pr.map(|number| number.0),
        title: change.title.clone(),
        author: change.author.clone(),
        author_url: change
            .author
            .as_ref()
            .filter(|_| !commits.is_empty() || !answer.versions.is_empty())
            .filter(|name| !matches!(name.as_str(), "" | "." | ".."))
            .map(|name| links.author(name).url),
        link: now.change(repo, name),
        pull_url: pr.map(|number| now.pull(repo, number).url),
        pull: pull.filter(|_| name.pr.is_none()),
        github_url: links::change_on_github(repo, name),
        commits: links.each(commits, |commit, links| Landing {
            sha: commit.sha.clone(),
            link: links.commit(&commit.sha),
            landed_at: commit.landed_at,
            branch: commit.branch.clone(),
            confirmed: commit.confirmed,
        }),
        pinned_at: at,
        summary: wording::summary(&answer, links),
        advice: wording::advice(&answer, links),
        verdict: (answer.verdict.as_ref()).map(|it| VerdictView {
            rank: answer
                .deciding()
                .filter_map(|cause| cause.verdicts.rank)
                .min(),
            ..VerdictView::new(it, repo, links)
        }),
        from_mail: answer.is_from_mail(),
        outlook: links.each(&answer.outlook, OutlookView::new).pop(),
        causes: links.each(&answer.causes, |it, links| {
            BlamedCauseView::new(it, repo, links)
        }),
        builds: links.each(listed, FailedBuild::new),
        reports: links.each(&answer.reports, MessageView::new),
        related: links.each(&answer.related, RelatedView::new),
        versions: links.each(&answer.versions, VersionView::new),
        builders: CoverageView::new(&answer, links),
        tone: tone(&answer),
        reply: wording::reply(&answer, links),
        named: wording::named(&answer, links),
        is_reported: matches!(answer.finding(), Finding::Reported { .. }),
        files: answer.files.clone(),
        more_failures: answer.more_failures,
        more_reports: answer.more_reports,
    };
    visit.show(db, &page).await
}

/// The colour of the answer. It is not a reassuring colour while the answer tells of a failure that may be the author's.
fn tone(answer: &ChangeAnswer) -> Mark {
    let has_doubt = answer.failing_copy().is_some()
        || answer.verdict.is_none() && !answer.coverage.failed_earlier.is_empty();
    match answer.mark() {
        mark if has_doubt && mark != Label::Real.into() => Label::Unknown.into(),
        mark => mark,
    }
}

impl Page for ChangePage {
    fn head(&self) -> Head {
        let title = self.title.as_deref().unwrap_or_default();
        let source = if self.from_mail {
            words::FROM_MAIL
        } else {
            &self.advice
        };
        let description = format!("{} {source}", self.summary);
        let feed = self.pull_url.as_ref().map(|url| format!("{url}/feed.xml"));
        Head::new(format!("{} {title}", self.link.text), description).feed(feed)
    }
}
