//! One build: the lines that decide, then the log.

use std::fmt::Write;

use askama::Template;
use axum::extract::{Path, Query};
use botwatch_domain::{BuildRef, ChangeRef, Label, Mark, NoResult, Purpose};
use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use crate::report::build::{self, BuildAnswer, CHANGES, FailureAnswer, Text};
use crate::report::failure::TextRef;
use crate::web::links::{self, Link, Links};
use crate::web::params::{Numbered, Pin, Pinned};
use crate::web::problem::{Problem, ProblemBody, Reply};
use crate::web::views::{
    ChangeView, ComparisonView, FailureView, LogView, MessageView, OutlookView, VerdictView,
    VerdictsView, leaning,
};
use crate::web::visit::{Head, Page, Visit};
use crate::web::{find, markdown, words};

/// How many causes the page shows in full.
const IN_FULL: usize = 5;
/// How many of the failures that are gone it names.
const FIXED: usize = 10;

#[derive(Serialize, ToSchema, Template)]
#[template(path = "build.html")]
#[schema(as = Build)]
pub struct BuildPage {
    #[serde(skip)]
    links: Links,
    builder: Link,
    number: i64,
    link: Link,
    summary: String,
    result: Mark,
    /// Where the result is `void`: why, if that is known.
    no_result: Option<NoResult>,
    /// Buildbot confirmed it. Otherwise it is known from mail, which anyone can send.
    confirmed: bool,
    /// Mail told of it, and Buildbot's history has no room for it.
    refuted: bool,
    /// Some of its logs could not be fetched whole, so it may have more failures.
    partial: bool,
    purpose: Purpose,
    /// Unless it is the main one.
    branch: Option<String>,
    worker: Option<String>,
    started_at: Option<DateTime<Utc>>,
    finished_at: Option<DateTime<Utc>>,
    pinned_at: Option<DateTime<Utc>>,
    revision: Option<String>,
    /// For a failed build: the command that configured it.
    configure: Option<String>,
    buildbot_url: Option<String>,
    github_url: Option<String>,
    previous: Option<Link>,
    next: Option<Link>,
    /// The changes that it was the first on its builder to hold, newest first.
    changes: Vec<BuiltChange>,
    more_changes: bool,
    /// Earlier changes that may be to blame, because the builds between could not show the failure.
    hidden_changes: Vec<BuiltChange>,
    /// The changes that caused the failures that decide `verdict`, as far as they are known.
    culprits: Vec<Link>,
    #[serde(skip)]
    reply: String,
    /// Did any of its changes cause a failure?
    verdict: Option<VerdictView>,
    first_verdict: Option<VerdictView>,
    /// What will settle an unknown verdict.
    outlook: Option<OutlookView>,
    /// For a failed build: what to do next.
    advice: Option<String>,
    /// How it differs from the build before it on its branch. Absent if either has no result, if only mail tells of it,
    /// or if the two have over 2,000 failures. `compare_url` answers in those cases too.
    since_before: Option<ComparisonView>,
    compare_url: String,
    /// Up to 100 of `failure_count`: new ones first, and then the gravest. The list goes on at `next_url`.
    failures: Vec<JudgedFailure>,
    failure_count: i64,
    next_url: Option<String>,
    /// The first 10 of the failures that the build before it had, and that it is free of.
    fixed: Vec<Link>,
    /// The tests that failed, and passed when it tried them again.
    retried: Vec<String>,
    logs: Vec<Link>,
    /// Failed steps whose logs had expired before they were read.
    expired_steps: Vec<String>,
    notifications: Vec<MessageView>,
    #[serde(skip)]
    is_first_page: bool,
    /// The page of the log that holds the first failure.
    #[serde(skip)]
    log: Option<LogView>,
}

#[derive(Serialize, ToSchema)]
pub struct BuiltChange {
    change: ChangeView,
    /// Did it cause any of the build's failures?
    label: Option<Label>,
    /// Among several suspects: 1 for the likeliest. A change that is cleared has none.
    rank: Option<usize>,
}

impl BuiltChange {
    fn new((change, verdicts): &build::BuiltChange, links: &Links) -> Self {
        Self {
            change: ChangeView::new(change, links),
            label: verdicts.as_ref().map(|it| it.label()),
            rank: verdicts.as_ref().and_then(|it| it.rank),
        }
    }
}

#[derive(Serialize, ToSchema)]
pub struct JudgedFailure {
    #[serde(flatten)]
    pub failure: FailureView,
    #[serde(flatten)]
    pub verdicts: VerdictsView,
    pub history_url: String,
    pub incident_url: Option<String>,
    /// How many of the build's failures share its cause.
    pub of_cause: i64,
    /// It began in this build. Otherwise the builder was failing in this way already.
    pub is_new: bool,
    /// The page shows its lines and its reasons, and not only its title.
    #[serde(skip)]
    in_full: bool,
}

impl JudgedFailure {
    fn new(failure: &FailureAnswer, repo: &str, links: &Links) -> Self {
        Self {
            failure: FailureView::new(&failure.found, links),
            verdicts: VerdictsView::new(&failure.verdicts, repo, links),
            history_url: links.history(&failure.reference),
            incident_url: failure
                .has_incident
                .then(|| links.incident(&failure.reference)),
            of_cause: failure.of_cause,
            is_new: failure.is_new,
            in_full: false,
        }
    }
}

/// A build, with its failures and their verdicts
#[utoipa::path(get, path = "/builders/{builder}/builds/{build}", operation_id = "build",
    params(("builder" = String, Path), ("build" = String, Path, description = "Its number"), Pin, Numbered),
    responses((status = OK, body = BuildPage), (status = NOT_FOUND, body = ProblemBody)))]
pub async fn show(
    visit: Visit,
    Path((slug, number)): Path<(String, String)>,
    Query(place): Query<Numbered>,
    pinned: Pinned,
) -> Reply {
    let db = &mut *visit.db().await?;
    let build = find::build(db, &slug, &number, &visit.links).await?;
    if let Some(time) = pinned.at.filter(|&time| build.finished_at > Some(time)) {
        let time = words::moment(&time);
        let advice = format!("The link is pinned to {time} UTC, and the build finished later.");
        return Err(Problem::not_found("This build was not known yet", advice)
            .or_see("The build as it is now", visit.with("at", None)));
    }
    let answer = build::answer(db, build, pinned.at, place.page()).await?;
    let mut page = BuildPage::new(&answer, pinned.at, &visit.links.pinned(pinned.at));
    page.next_url = visit.next(place.page(), answer.more_failures);
    page.is_first_page = place.page() == 1;
    if page.is_first_page {
        page.choose_in_full(&answer);
        page.reply = page.reply(&answer);
    }
    let first = (answer.failures.first()).filter(|_| !visit.is_api && page.is_first_page);
    if let Some(source) = first.and_then(|failure| failure.found.found_in.as_ref())
        && let Some(text) = build::text(db, &answer.build, source).await?
    {
        page.add_log(&answer, source, &text);
    }
    visit.show(db, &page).await
}

impl BuildPage {
    fn new(answer: &BuildAnswer, pinned_at: Option<DateTime<Utc>>, links: &Links) -> Self {
        let (build, name, repo) = (&answer.build, &answer.build.name, &answer.build.repo);
        let sibling = |number| links.build(&BuildRef::new(&name.builder, number));
        let verdicts = answer.verdicts.as_ref();
        let commit = build.revision.clone().map(ChangeRef::commit);
        let kept = answer.logs.iter().filter_map(|log| {
            let url = links.text(&TextRef::Log(name.clone(), log.ordinal));
            Some(Link::new(log.title()?, url))
        });
        let expired = answer.logs.iter().filter(|log| log.name.is_none());
        let before = answer.since_before.as_ref();
        let fixed = before.into_iter().flat_map(|it| it.fixed()).take(FIXED);
        Self {
            links: links.clone(),
            builder: links.builder(&name.builder),
            number: name.number.number,
            link: links.pinned(None).build(name),
            summary: sum_up(answer, links),
            result: answer.mark(),
            no_result: build.no_result,
            confirmed: build.confirmed,
            refuted: build.refuted,
            partial: build.is_partial,
            purpose: build.purpose,
            branch: build.branch.clone(),
            worker: build.worker.clone(),
            started_at: build.started_at,
            finished_at: build.finished_at,
            pinned_at,
            revision: build.revision.clone(),
            configure: build.configure.clone(),
            buildbot_url: links::buildbot(
                &build.master,
                build.upstream_id,
                Some(name.number.number),
            ),
            github_url: commit.and_then(|commit| links::change_on_github(repo, &commit)),
            previous: answer.previous.map(sibling),
            next: answer.next.map(sibling),
            changes: links.each(&answer.changes, BuiltChange::new),
            hidden_changes: links.each(&answer.hidden, BuiltChange::new),
            culprits: links.each(&answer.culprits, |it, links| links.change(repo, it)),
            reply: String::new(),
            more_changes: answer.more_changes,
            verdict: verdicts.map(|it| VerdictView::new(&it.current, repo, links)),
            first_verdict: verdicts.map(|it| VerdictView::new(it.first(), repo, links)),
            advice: advise(answer, links),
            outlook: links.each(&answer.outlook, OutlookView::new).pop(),
            failures: links.each(&answer.failures, |it, links| {
                JudgedFailure::new(it, repo, links)
            }),
            failure_count: answer.failure_count,
            since_before: before.map(|it| ComparisonView::new(it, links)),
            compare_url: links.comparison(name, None),
            next_url: None,
            fixed: Vec::from_iter(fixed.map(|(title, it)| Link::new(title, links.history(&it)))),
            is_first_page: true,
            retried: answer.retried.clone(),
            logs: kept.collect(),
            expired_steps: expired.map(|log| log.step_name.clone()).collect(),
            notifications: links.each(&answer.notifications, MessageView::new),
            log: None,
        }
    }

    /// Puts the first failure's log on the page, and points the decisive lines that it shows at it.
    fn add_log(&mut self, answer: &BuildAnswer, source: &TextRef, text: &Text) {
        let pairs = self.failures.iter_mut().zip(&answer.failures);
        let in_source = pairs.filter(|(_, it)| it.found.found_in.as_ref() == Some(source));
        let lines = Vec::from_iter(in_source.flat_map(|(view, _)| &mut view.failure.decisive));
        let numbers: Vec<u64> = lines.iter().map(|line| line.number).collect();
        let first = numbers.first().copied().unwrap_or(1);
        let log = LogView::new(text, &self.links.text(source), first, &numbers);
        for line in lines.into_iter().filter(|line| log.shows(line.number)) {
            line.url = Some(format!("#L{}", line.number));
        }
        self.log = Some(log).filter(|log| !log.blocks.is_empty());
    }

    /// Chooses one failure for each of the first new faults. Standing ones are chosen only in a build with few causes.
    fn choose_in_full(&mut self, answer: &BuildAnswer) {
        let has_few = answer.cause_count <= IN_FULL;
        let pairs = self.failures.iter_mut().zip(&answer.failures);
        let chosen = pairs.filter(|(_, it)| it.is_first_of_kind && (it.is_new || has_few));
        for (view, _) in chosen.take(IN_FULL) {
            view.in_full = true;
        }
    }

    fn shown(&self, is_new: bool, in_full: bool) -> Vec<&JudgedFailure> {
        let is_wanted = |it: &&JudgedFailure| (it.is_new, it.in_full) == (is_new, in_full);
        self.failures.iter().filter(is_wanted).collect()
    }

    fn purpose_in_words(&self) -> Option<&'static str> {
        match self.purpose {
            Purpose::Landed => None,
            Purpose::Forced => Some("forced build"),
            Purpose::Periodic => Some("periodic build"),
            Purpose::Pull => Some("pull request build"),
            Purpose::Try => Some("try build"),
        }
    }

    fn took(&self) -> Option<i64> {
        Some((self.finished_at? - self.started_at?).num_seconds())
    }

    fn reply(&self, answer: &BuildAnswer) -> String {
        let (links, mut body) = (&self.links.pinned(Some(answer.pin)), String::new());
        let firsts = answer.failures.iter().filter(|it| it.is_first_of_kind);
        let shown = Vec::from_iter(firsts.take(3));
        for failure in &shown {
            let verdict = VerdictView::new(&failure.verdicts.current, &answer.build.repo, links);
            let _ = writeln!(
                body,
                "- {}: {}",
                markdown::code(&failure.found.detail.title),
                verdict.label
            );
            body += &markdown::evidence(links, &verdict, 2, "  ");
        }
        body += &markdown::more(answer.cause_count, shown.len());
        let more = markdown::link_to(
            links,
            &self.head().title,
            &links.build(&answer.build.name).url,
        );
        let advice = self.advice.as_deref().unwrap_or_default();
        markdown::reply(&self.summary, advice, !self.confirmed, &body, &more)
    }
}

fn advise(answer: &BuildAnswer, links: &Links) -> Option<String> {
    if let Some(outlook) = &answer.outlook {
        return Some(OutlookView::new(outlook, links).text);
    }
    let is_proposal = answer.build.purpose.is_proposal();
    let advice = match answer.mark().label()? {
        Label::Real if is_proposal => "Fix the change before it is merged.",
        Label::Real => {
            "The culprit needs a fix or a revert, unless its page says that it has had one."
        }
        Label::Unknown => "See whether the failure is near what the build's changes touch.",
        Label::Preexisting if is_proposal => "Rebuild the change once its base is fixed.",
        Label::Preexisting => {
            "The failure is the concern of whoever made the break, and not of the other changes in this build."
        }
        Label::External => words::ADVICE_ON_EXTERNAL,
        Label::Flaky => "No change in this build needs a fix or a revert.",
        Label::Infra => {
            "The worker's owner should look at it. No change in this build needs a fix or a revert."
        }
    };
    Some(advice.to_owned())
}

fn sum_up(answer: &BuildAnswer, links: &Links) -> String {
    if !answer.culprits.is_empty() {
        let names = words::few(&links.each(&answer.culprits, |it, links| {
            links.change(&answer.build.repo, it).text
        }));
        let is_culprit =
            |(change, _): &build::BuiltChange| answer.culprits.iter().any(|it| it.is(&change.name));
        let is_own = answer.changes.iter().any(is_culprit);
        return match answer.mark().label() {
            label if is_own || label == Some(Label::Real) && answer.more_changes => {
                format!("Failed because of {names}, in this build.")
            }
            Some(Label::Real) => {
                format!("Failed because of {names}. Earlier builds could not show it.")
            }
            _ => format!("Failed because of {names}, which landed earlier."),
        };
    }
    if let Some(label) = answer.verdicts.as_ref().and_then(|it| it.current.leans) {
        return format!(
            "Failed. The evidence leans to {}, but does not decide.",
            leaning(label)
        );
    }
    if let Some(why) = answer
        .build
        .no_result
        .filter(|_| answer.mark() == Mark::Void)
    {
        return format!("No result. It {}.", why.in_words());
    }
    let sentence = match answer.mark() {
        _ if answer.build.refuted => {
            "Mail told of this build, but Buildbot has no such build. It counts for nothing."
        }
        Mark::Passed => "Passed.",
        Mark::Void => {
            "No result: the build was cancelled, ended in an exception or tested nothing, so it says nothing about the code."
        }
        Mark::Failed(Label::Real) => "Failed because of a change in this build.",
        Mark::Failed(Label::Unknown) => "Failed, and the evidence does not decide why.",
        Mark::Failed(Label::Preexisting) => "Failed because of an earlier change.",
        Mark::Failed(Label::External) => {
            "Failed because something outside the code changed, not because of a commit."
        }
        Mark::Failed(Label::Flaky) => "Failed on a flake, not because of a change.",
        Mark::Failed(Label::Infra) => {
            "Failed because of the worker or its network, not because of a change."
        }
    };
    sentence.to_owned()
}

impl Page for BuildPage {
    fn head(&self) -> Head {
        let title = format!("{} build {}", self.builder.text, self.link.text);
        let first = self.failures.first().map_or("", |it| &it.failure.title);
        let feed = Some(format!("{}/feed.xml", self.builder.url));
        Head::new(title, format!("{} {first}", self.summary))
            .section("/builders")
            .feed(feed)
    }
}
