//! Reads all that bears on a change: builds, reports, and other changes.

use std::collections::HashSet;
use std::sync::Arc;

use botwatch_domain::{BuildRef, ChangeRef, Label, Mark, Outcome, Relation};
use botwatch_verdict::{Judgement, Verdict, Verdicts};
use sqlx::PgConnection;

use super::causes::{BlamedCause, BlamedFailure, causes};
use super::subject::Subject;
use crate::config::profile;
use crate::report::failure::{FoundFailure, Judged};
use crate::report::message::{self, Message};
use crate::report::moment::{self, Moment};
use crate::report::names::NamedChange;
use crate::report::outlook::{self, Outlook};
use crate::store::Time;
use crate::store::read::builds::{self, StoredBuild};
use crate::store::read::changes::{self, FirstBuild, REPORTS, Relative};
use crate::store::read::{failures, incidents};

/// The builds of a change share this many failures among them.
const FAILURES: i64 = 200;

pub struct ChangeAnswer {
    /// It has only the commits that had landed at the time asked about.
    pub subject: Subject,
    /// Sums up the causes and reports. Absent if no failure is known.
    pub verdict: Option<Arc<Verdict>>,
    /// What will settle it, while it is unknown.
    pub outlook: Option<Outlook>,
    pub causes: Vec<BlamedCause>,
    /// Each failed build that was the first on its builder to hold the change, or that the bot
    /// reported on it, or that built its latest version before a merge, in the order in which they finished.
    /// Where the first stopped before its tests, the first to reach them is here too, if the change is or was a suspect in it.
    pub builds: Vec<BlamedBuild>,
    pub reports: Vec<Message>,
    /// Who made the first of those that counts against the change.
    pub(super) reporter: Option<String>,
    pub related: Vec<Related>,
    pub coverage: Coverage,
    pub files: Vec<String>,
    /// Its builds have more failures, or it has more reports, than the answer covers.
    pub more_failures: bool,
    pub more_reports: bool,
    /// The same answer is given for this time.
    pub pin: Time,
}

pub struct BlamedBuild {
    pub build: StoredBuild,
    /// Did the change cause any of its failures?
    pub verdicts: Verdicts,
    /// If they were asked for: its gravest failures with their labels, and how many it has in all.
    pub failures: Vec<(FoundFailure, Label)>,
    pub failure_count: i64,
}

/// A revert, reland or fix.
pub struct Related {
    pub relation: Relation,
    /// The other change does it to this one.
    pub inbound: bool,
    pub change: NamedChange,
}

/// What the builders that have not failed made of the change.
#[derive(Default)]
pub struct Coverage {
    pub passed: Vec<BuildRef>,
    pub not_yet_built: Vec<String>,
    /// How many builders' known history begins after the change.
    pub not_observed: usize,
}

/// The answer now, or at a time. `None` if nothing has ever named the change.
///
/// Without `each_failure`, builds do not list their failures, and much less is read.
pub async fn answer(
    db: &mut PgConnection,
    mut subject: Subject,
    at: Option<Time>,
    each_failure: bool,
) -> sqlx::Result<Option<ChangeAnswer>> {
    let by_then = |time: Option<Time>| at.zip(time).is_none_or(|(at, time)| time <= at);
    let (repo, shas) = (&subject.change.repo, subject.shas());
    let has_landed = subject
        .commits
        .iter()
        .any(|commit| by_then(commit.landed_at));
    let mut firsts = match subject.pr {
        Some(pr) if !has_landed => changes::builds_of_proposal(db, repo, pr, at).await?,
        _ => changes::first_builds(db, &shas, &profile().separate_projects(), at).await?,
    };
    firsts.sort_unstable_by(|a, b| (&a.builder, a.finished_at).cmp(&(&b.builder, b.finished_at)));
    let mentions = changes::mentions(db, repo, subject.pr, &shas).await?;

    let failed = firsts
        .iter()
        .filter(|it| it.observed && it.outcome == Some(Outcome::Failed));
    let mut ids = Vec::from_iter(failed.filter_map(|it| it.build_id));
    let mut later = changes::first_to_test(db, &ids, at).await?;
    ids.extend(mentions.builds);
    later.retain(|build| !ids.contains(build));
    ids.extend(&later);
    let mut builds = builds::by_ids(db, &ids).await?;
    builds.retain(|build| by_then(build.finished_at));
    let mut caused = incidents::by_ids(db, &mentions.incidents).await?;
    caused.retain(|incident| incident.repo == *repo);
    let more_reports = mentions.reports.len() > REPORTS;
    let mut reports =
        message::by_keys(db, &mentions.reports[..mentions.reports.len().min(REPORTS)]).await?;
    reports.reverse();
    let relatives = match mentions.has_relatives {
        true => changes::relatives(db, repo, subject.pr, &shas).await?,
        false => Vec::new(),
    };
    if !subject.is_known
        && firsts.len() + builds.len() + caused.len() + reports.len() + relatives.len() == 0
    {
        return Ok(None);
    }
    reports.retain(|report| by_then(report.stored.sent_at));

    let ids: Vec<_> = builds.iter().map(|build| build.id).collect();
    let each = (FAILURES / builds.len().max(1) as i64).clamp(4, 100);
    let first_builds = caused.iter().map(|incident| incident.build_id);
    let moment = Moment::new(
        db,
        &Vec::from_iter(first_builds.chain(ids.iter().copied())),
        at,
    )
    .await?;
    let names = subject.names();
    caused = caused
        .into_iter()
        .filter_map(|it| moment.incident(it.id.first_failure(), it))
        .collect();
    caused.retain(|it| {
        let is_own = it
            .detail
            .culprit
            .as_ref()
            .is_some_and(|culprit| names.iter().any(|name| name.is(culprit)));
        is_own && it.detail.verdict.label == Label::Real
    });
    let mut judged = Judged::read(
        db,
        &ids,
        (each, if each_failure { each } else { 1 }),
        &moment,
    )
    .await?;
    // A later build bears on the change only through the failures that the change may have caused.
    judged.retain(|it| !later.contains(&it.row.build_id) || has_suspected(&it.judgement, &subject));
    builds.retain(|build| {
        !later.contains(&build.id) || judged.iter().any(|it| it.row.build_id == build.id)
    });
    let failures = blamed_failures(&builds, &judged, &subject);
    let causes = causes(db, &moment, &failures, &caused).await?;
    let is_full = |same: &[Judged]| {
        same.len() as i64 == each
            && same
                .iter()
                .all(|it| it.row.of_cause == 1 && it.row.followers.is_none())
    };
    let more_failures = judged
        .chunk_by(|a, b| a.row.build_id == b.row.build_id)
        .any(is_full);
    let files = changes::files(db, repo, subject.pr, &shas).await?;
    let pin = moment::pin(
        db,
        at,
        subject.pr,
        builds.iter().filter_map(|it| it.finished_at).max(),
    )
    .await?;
    let of_reports = reports.iter().filter_map(|report| report.verdict_at(at));
    let verdicts = causes
        .iter()
        .map(|cause| &cause.verdicts.current)
        .chain(of_reports);
    let verdict = verdicts.min_by_key(|verdict| verdict.gravity()).cloned();
    let reporter = reports
        .iter()
        .find(|report| report.verdict_at(at).is_some());
    let mut undecided = None;
    if let Some((cause, verdict)) = causes.first().zip(verdict.as_ref())
        && let Some(build) = builds
            .iter()
            .find(|build| build.name == cause.reference.build)
    {
        undecided = outlook::of_failure(
            db,
            build,
            cause.incident.as_ref().map(|it| &it.stored),
            verdict,
            at,
        )
        .await?;
    }

    let related = relatives.into_iter().filter(|it| by_then(it.landed_at));
    let related = related
        .map(|relative| Related::new(relative, repo))
        .collect();
    subject.commits.retain(|commit| by_then(commit.landed_at));
    Ok(Some(ChangeAnswer {
        verdict,
        outlook: undecided,
        reporter: reporter.and_then(|report| report.stored.author.clone()),
        builds: blamed_builds(db, &builds, &failures, each_failure).await?,
        coverage: Coverage::new(firsts, by_then),
        subject,
        causes,
        reports,
        related,
        files,
        more_failures,
        more_reports,
        pin,
    }))
}

/// Whether a change is among those that may have caused a failure, or was at first sight.
fn has_suspected(judgement: &Judgement, subject: &Subject) -> bool {
    let names = subject.names();
    let verdicts = judgement.on(&names, &subject.places());
    // Of very many suspects, all have a rank and only some are named. An only suspect has no rank.
    let is_weighed = verdicts.rank.or(verdicts.first_rank).is_some()
        || (judgement.changes()).any(|change| names.iter().any(|name| name.is(change)));
    is_weighed && !(verdicts.label().clears() && verdicts.first().label.clears())
}

/// In the order of `builds`.
fn blamed_failures<'a>(
    builds: &'a [StoredBuild],
    judged: &'a [Judged],
    subject: &Subject,
) -> Vec<BlamedFailure<'a>> {
    let (names, places) = (&subject.names(), &subject.places());
    let of_build = |build: &'a StoredBuild| {
        let own = judged.iter().filter(move |it| it.row.build_id == build.id);
        own.map(move |failure| BlamedFailure {
            build,
            failure,
            verdicts: failure.judgement.on(names, places),
        })
    };
    builds.iter().flat_map(of_build).collect()
}

async fn blamed_builds(
    db: &mut PgConnection,
    builds: &[StoredBuild],
    failures: &[BlamedFailure<'_>],
    each_failure: bool,
) -> sqlx::Result<Vec<BlamedBuild>> {
    let (mut details, mut counts) = Default::default();
    if each_failure {
        let (ids, builds): (Vec<_>, Vec<_>) = failures
            .iter()
            .map(|it| (it.failure.row.id, it.build.id))
            .unzip();
        (details, counts) = (
            failures::details(db, &ids).await?,
            failures::counts(db, &builds).await?,
        );
    }
    let blamed = |build: &StoredBuild| {
        let own = failures.iter().filter(|it| it.build.id == build.id);
        let found = |it: &BlamedFailure| {
            let (detail, text) = (
                details.remove(&it.failure.row.id)?,
                it.failure.text(&build.name),
            );
            Some((FoundFailure::new(detail, text), it.verdicts.label()))
        };
        BlamedBuild {
            build: build.clone(),
            verdicts: Verdicts::sum_up(own.clone().map(|it| &it.verdicts))
                .unwrap_or_else(|| Judgement::pending().overall()),
            failures: own.filter_map(found).collect(),
            failure_count: counts.remove(&build.id).unwrap_or(0),
        }
    };
    Ok(builds.iter().map(blamed).collect())
}

impl Related {
    fn new(row: Relative, repo: &str) -> Self {
        Self {
            relation: row.relation,
            inbound: row.inbound,
            change: NamedChange {
                title: row.title,
                author: row.author,
                landed_at: row.landed_at,
                ..NamedChange::bare(repo, ChangeRef::new(row.pr, row.sha))
            },
        }
    }
}

impl Coverage {
    fn new(firsts: Vec<FirstBuild>, by_then: impl Fn(Option<Time>) -> bool) -> Self {
        let mut coverage = Self::default();
        for first in firsts {
            let builder = first.builder;
            match first.number.filter(|_| by_then(first.finished_at)) {
                _ if !first.observed => coverage.not_observed += 1,
                None => coverage.not_yet_built.push(builder),
                Some(_) if first.outcome == Some(Outcome::Failed) => {}
                Some(number) => coverage.passed.push(BuildRef { builder, number }),
            }
        }
        coverage
    }
}

impl ChangeAnswer {
    pub fn mark(&self) -> Mark {
        match &self.verdict {
            Some(verdict) => verdict.label.into(),
            None if self.coverage.passed.is_empty() => Mark::Void,
            None => Mark::Passed,
        }
    }

    /// How many builders have built the change, or will.
    pub fn builders(&self) -> usize {
        let failed = HashSet::<_>::from_iter(self.builds.iter().map(|it| it.build.builder_id));
        failed.len() + self.coverage.passed.len() + self.coverage.not_yet_built.len()
    }
}
