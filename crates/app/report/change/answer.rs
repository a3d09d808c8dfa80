//! Reads all that bears on a change: builds, reports, and other changes.

use std::collections::BTreeSet;
use std::sync::Arc;

use botwatch_domain::{BuildId, Label, Mark, Outcome, Stage};
use botwatch_verdict::{Judgement, Verdict, Verdicts};
use sqlx::PgConnection;

use super::causes::{BlamedCause, BlamedFailure, causes};
use super::coverage::Coverage;
use super::related::{self, Related};
use super::subject::Subject;
use super::suspicions;
use super::versions::{self, Version};
use crate::report::failure::{FoundFailure, Judged};
use crate::report::message::{self, Message};
use crate::report::moment::{self, Moment, is_known_by};
use crate::report::outlook::{self, Outlook};
use crate::store::Time;
use crate::store::read::builds::{self, StoredBuild};
use crate::store::read::changes::{self, Mentions, REPORTS};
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
    /// A later build is here too if the change is a suspect of a failure that the first could not show.
    pub builds: Vec<BlamedBuild>,
    pub reports: Vec<Message>,
    /// Who made the first of those that counts against the change.
    pub(super) reporter: Option<String>,
    pub related: Vec<Related>,
    /// Its versions before a merge, newest first.
    pub versions: Vec<Version>,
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

/// The answer now, or at a time. `None` if nothing has ever named the change.
///
/// Without `each_failure`, builds do not list their failures, and much less is read.
pub async fn answer(
    db: &mut PgConnection,
    subject: Subject,
    at: Option<Time>,
    each_failure: bool,
) -> sqlx::Result<Option<ChangeAnswer>> {
    let mut answer = answer_alone(db, subject, at, each_failure).await?;
    if let Some(answer) = &mut answer {
        related::answer_copies(db, &mut answer.related, at).await?;
    }
    Ok(answer)
}

/// The answer without those of the change's relands and backports.
pub(super) async fn answer_alone(
    db: &mut PgConnection,
    mut subject: Subject,
    at: Option<Time>,
    each_failure: bool,
) -> sqlx::Result<Option<ChangeAnswer>> {
    subject.commits.retain(|it| is_known_by(it.landed_at, at));
    let (repo, shas) = (&subject.change.repo, subject.shas());
    let mentions = changes::mentions(db, repo, subject.pr, &shas).await?;
    let versions = match subject.pr.filter(|_| mentions.has_versions) {
        Some(pr) => versions::read(db, repo, pr, at).await?,
        None => Vec::new(),
    };
    let mut coverage = Coverage::read(db, &shas, &versions, at).await?;
    let related = match mentions.has_relatives {
        true => related::read(db, &subject, at).await?,
        false => Vec::new(),
    };
    let mut reports =
        message::by_keys(db, &mentions.reports[..mentions.reports.len().min(REPORTS)]).await?;
    reports.reverse();
    let failed = Failed::read(db, &subject, &mentions, &mut coverage, (at, each_failure)).await?;
    let is_unheard_of = !subject.is_known
        && coverage.is_empty()
        && versions.len()
            + failed.causes.len()
            + failed.builds.len()
            + reports.len()
            + related.len()
            == 0;
    if is_unheard_of {
        return Ok(None);
    }
    reports.retain(|report| is_known_by(report.stored.sent_at, at));

    let of_reports = reports.iter().filter_map(|report| report.verdict_at(at));
    let of_causes = failed.causes.iter().map(|cause| &cause.verdicts.current);
    let verdict = of_causes.chain(of_reports).min_by_key(|it| it.gravity());
    let reporter = reports
        .iter()
        .find(|report| report.verdict_at(at).is_some());
    let builds = || failed.builds.iter().map(|it| &it.build);
    let mut outlook = None;
    // A merged pull request cannot be built again as a pull request.
    if let Some((cause, verdict)) = failed.causes.first().zip(verdict)
        && let Some(build) = builds().find(|build| build.name == cause.reference.build)
        && (shas.is_empty() || !build.purpose.is_proposal())
    {
        let incident = cause.incident.as_ref().map(|it| &it.stored);
        outlook = outlook::of_failure(db, build, incident, verdict, at).await?;
    }
    let last_finish = builds().filter_map(|build| build.finished_at).max();
    Ok(Some(ChangeAnswer {
        verdict: verdict.cloned(),
        outlook,
        reporter: reporter.and_then(|report| report.stored.author.clone()),
        files: changes::files(db, repo, subject.pr, &shas).await?,
        pin: moment::pin(db, at, subject.pr, last_finish).await?,
        more_reports: mentions.reports.len() > REPORTS,
        more_failures: failed.has_more,
        builds: failed.builds,
        causes: failed.causes,
        coverage,
        subject,
        reports,
        related,
        versions,
    }))
}

/// The failed builds that bear on a change, and their causes.
struct Failed {
    builds: Vec<BlamedBuild>,
    causes: Vec<BlamedCause>,
    /// The builds have more causes than were read.
    has_more: bool,
}

impl Failed {
    /// This also notes in `coverage` which builders have not reached their tests.
    async fn read(
        db: &mut PgConnection,
        subject: &Subject,
        mentions: &Mentions,
        coverage: &mut Coverage,
        (at, each_failure): (Option<Time>, bool),
    ) -> sqlx::Result<Self> {
        let stopped = changes::stopped(db, &coverage.failed, at).await?;
        let mut own = [&coverage.failed[..], &mentions.builds].concat();
        let failed_tests = stopped
            .iter()
            .filter(|it| it.outcome == Some(Outcome::Failed));
        let first_to_test = failed_tests.filter_map(|it| it.tested_in);
        let first_to_test = Vec::from_iter(first_to_test.filter(|id| !own.contains(id)));
        own.extend(&first_to_test);
        let mut builds = builds::by_ids(db, &[&own[..], &mentions.suspected_in].concat()).await?;
        builds.retain(|it| is_known_by(it.finished_at, at));
        let is_untested = |build: &&StoredBuild| {
            let stop = stopped.iter().find(|it| it.id == build.id);
            stop.is_some_and(|it| it.tested_in.is_none())
                && matches!(
                    build.stage,
                    Some(Stage::Configure | Stage::Compile | Stage::Load)
                )
        };
        let untested = builds.iter().filter(is_untested);
        coverage.not_tested = untested.map(|it| it.name.builder.clone()).collect();

        let named_now = incidents::by_ids(db, &mentions.incidents).await?;
        let ids = builds.iter().map(|build| build.id);
        let (own, later): (Vec<BuildId>, Vec<BuildId>) = ids.partition(|id| own.contains(id));
        let first_builds = Vec::from_iter(named_now.iter().map(|it| it.build_id));
        let moment = Moment::new(db, &[&own[..], &later, &first_builds].concat(), at).await?;

        let each = (FAILURES / own.len().max(1) as i64).clamp(4, 100);
        let per_cause = if each_failure { each } else { 1 };
        let mut judged = Judged::read(db, &own, (each, per_cause), &moment).await?;
        let is_full = |same: &[Judged]| {
            let stands_alone = |it: &Judged| it.row.of_cause == 1 && it.row.followers.is_none();
            same.len() as i64 == each && same.iter().all(stands_alone)
        };
        // A later build bears on the change only through the failures that the change may have caused.
        judged.retain(|it| {
            !first_to_test.contains(&it.row.build_id)
                || suspicions::has_suspected(&it.judgement, subject)
        });
        let has_more = judged
            .chunk_by(|a, b| a.row.build_id == b.row.build_id)
            .any(is_full);
        let of_later = suspicions::later_failures(db, &moment, subject, &later).await?;
        let all = judged.iter().chain(&of_later);
        let caused = suspicions::caused(
            db,
            (&moment, subject),
            named_now,
            all,
            &mentions.suspected_in,
        )
        .await?;
        let undecided = suspicions::undecided(of_later, &judged, subject);
        judged.extend(undecided);
        builds.retain(|build| {
            let is_later = later.contains(&build.id) || first_to_test.contains(&build.id);
            !is_later || judged.iter().any(|it| it.row.build_id == build.id)
        });

        let failures = blamed_failures(&builds, &judged, subject);
        Ok(Self {
            causes: causes(db, &moment, &failures, &caused, at).await?,
            builds: blamed_builds(db, &builds, &failures, each_failure).await?,
            has_more,
        })
    }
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

impl ChangeAnswer {
    pub fn mark(&self) -> Mark {
        match &self.verdict {
            Some(verdict) => verdict.label.into(),
            None if self.coverage.passed.is_empty() => Mark::Void,
            None => Mark::Passed,
        }
    }

    /// The builders that have built the change.
    pub fn have_built(&self) -> BTreeSet<&str> {
        let failed = self.builds.iter().map(|it| &it.build.name);
        let builds = failed.chain(&self.coverage.passed);
        builds.map(|build| &*build.builder).collect()
    }

    /// How many builders have built the change, or will.
    pub fn builders(&self) -> usize {
        let mut builders = self.have_built();
        builders.extend(self.coverage.not_yet_built.iter().map(String::as_str));
        builders.len()
    }
}
