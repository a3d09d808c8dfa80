//! Why did this build fail?

use std::collections::{BTreeSet, HashSet};

use botwatch_domain::{BuildNumber, ChangeRef, Label, Mark, Outcome};
use botwatch_parse::{Failure, Passage};
use botwatch_verdict::{Place, Verdicts};
use sqlx::PgConnection;

use super::comparison::{self, Comparison};
use super::failure::{FoundFailure, Judged, TextRef};
use super::message::{self, Message};
use super::moment::{self, Moment};
use super::names::{ChangeNames, FailureRef, NamedChange};
use super::outlook::{self, Outlook};
use crate::config::profile;
use crate::store::Time;
pub use crate::store::read::builds::{LogName, StoredBuild, find, log_names};
use crate::store::read::{builds, failures, messages, retries};

/// A page of an answer has at most this many of a build's failures, and of its changes.
pub const FAILURES: i64 = crate::store::summaries::SHOWN_FAILURES;
pub const CHANGES: usize = 30;
/// An answer compares two builds only if they have no more failures than this between them, because all are read.
const COMPARED_FAILURES: i32 = 2000;

/// A change, and whether it caused any of a build's failures.
pub type BuiltChange = (NamedChange, Option<Verdicts>);

pub struct BuildAnswer {
    pub build: StoredBuild,
    pub previous: Option<BuildNumber>,
    pub next: Option<BuildNumber>,
    /// Did any of its changes cause a failure?
    pub verdicts: Option<Verdicts>,
    /// What will settle that, while it is unknown.
    pub outlook: Option<Outlook>,
    /// The changes that it was the first on its builder to hold, newest first, each with whether
    /// it caused any of the failures.
    pub changes: Vec<BuiltChange>,
    pub more_changes: bool,
    /// Earlier changes that may be to blame, because the builds between could not show the failure.
    pub hidden: Vec<BuiltChange>,
    /// Those that are known of the failures that have the build's label.
    pub culprits: Vec<ChangeRef>,
    /// The same answer is given for this time.
    pub pin: Time,
    /// How it differs from the build before it, where both have results and the comparison is cheap.
    pub since_before: Option<Comparison>,
    /// One page of them. New failures come before standing ones. Within each, one of each cause comes before a second of any.
    pub failures: Vec<FailureAnswer>,
    pub more_failures: bool,
    /// How many causes the first page has, and how many failures the build has in all.
    pub cause_count: usize,
    pub failure_count: i64,
    /// The tests that failed, and passed when it tried them again.
    pub retried: Vec<String>,
    pub logs: Vec<LogName>,
    pub notifications: Vec<Message>,
}

pub struct FailureAnswer {
    pub reference: FailureRef,
    pub found: FoundFailure,
    pub verdicts: Verdicts,
    pub has_incident: bool,
    /// It began in this build.
    pub is_new: bool,
    /// How many of the build's failures share its cause.
    pub of_cause: i64,
    /// It is the first that is listed of its cause, and of the variants of its test.
    pub is_first_of_kind: bool,
}

/// `page` chooses the failures that are listed, and the first is 1. The verdicts are the same on every page.
pub async fn answer(
    db: &mut PgConnection,
    build: StoredBuild,
    at: Option<Time>,
    page: usize,
) -> sqlx::Result<BuildAnswer> {
    let moment = Moment::new(db, &[build.id], at).await?;
    let judged = judged(db, &build, &moment).await?;
    let failures = failure_answers(db, &build, &judged).await?;
    let around = builds::surroundings(
        db,
        build.id,
        CHANGES as i64 + 1,
        &profile().separate_projects(),
        at,
    )
    .await?;
    let notifications = messages::about(db, build.id).await?;
    let verdicts = Verdicts::sum_up(failures.iter().map(|failure| &failure.verdicts));
    let outlook = match verdicts.as_ref().zip(
        judged
            .iter()
            .min_by_key(|it| it.judgement.overall().label()),
    ) {
        Some((verdicts, first)) if verdicts.label() == Label::Unknown => {
            let incident = moment
                .incidents(db, &[&first.row])
                .await?
                .pop()
                .map(|it| it.1);
            outlook::of_failure(db, &build, incident.as_ref(), &verdicts.current, at).await?
        }
        _ => None,
    };
    let more_changes = around.commits.len() > CHANGES;
    let (changes, hidden) = changes(db, &build, &around.commits, &judged).await?;
    let label = verdicts
        .as_ref()
        .map(Verdicts::label)
        .filter(|it| it.of_cause() == Label::Real);
    let deciding = judged
        .iter()
        .filter(|it| Some(it.judgement.overall().label()) == label);
    let incidents = moment
        .incidents(db, &Vec::from_iter(deciding.map(|it| &it.row)))
        .await?;
    let mut culprits = BTreeSet::from_iter(
        incidents
            .into_iter()
            .filter_map(|(_, it)| it.detail.0.culprit),
    );
    // A pull request's build is in no incident.
    culprits.extend(
        build
            .pr
            .filter(|_| build.purpose.is_proposal() && label == Some(Label::Real))
            .map(ChangeRef::pull),
    );
    let failure_count = if build.refuted {
        0
    } else {
        build.failures.into()
    };
    let listed = FAILURES * page as i64;
    let failures = match page {
        1 => failures,
        _ if build.refuted => Vec::new(),
        _ => {
            let skip = listed - 2 * FAILURES;
            let rows = failures::after_foremost(db, build.id, FAILURES, skip, FAILURES).await?;
            failure_answers(db, &build, &Judged::all(rows, &moment)).await?
        }
    };
    Ok(BuildAnswer {
        since_before: since_before(db, &build, at).await?,
        more_failures: failure_count > listed,
        culprits: culprits.into_iter().collect(),
        pin: moment::pin(db, at, build.pr, build.finished_at).await?,
        hidden,
        previous: around.previous,
        next: around.next,
        verdicts,
        outlook,
        more_changes,
        changes,
        failures,
        cause_count: HashSet::<_>::from_iter(judged.iter().map(|it| it.row.cause)).len(),
        failure_count,
        retried: retries::of_build(db, build.id).await?,
        logs: log_names(db, build.id).await?,
        notifications: message::by_keys(db, &notifications).await?,
        build,
    })
}

async fn since_before(
    db: &mut PgConnection,
    build: &StoredBuild,
    at: Option<Time>,
) -> sqlx::Result<Option<Comparison>> {
    if !build.confirmed || build.outcome == Outcome::Void {
        return Ok(None);
    }
    match comparison::usual_base(db, build, at).await? {
        Some(base) if base.failures + build.failures <= COMPARED_FAILURES => {
            Comparison::read(db, base, build).await.map(Some)
        }
        _ => Ok(None),
    }
}

impl BuildAnswer {
    pub fn mark(&self) -> Mark {
        Mark::of(
            self.build.outcome,
            self.verdicts.as_ref().map(Verdicts::label),
        )
    }
}

/// The gravest of a build's failures, as they stand now.
pub async fn failures(
    db: &mut PgConnection,
    build: &StoredBuild,
) -> sqlx::Result<Vec<FailureAnswer>> {
    let now = Moment::new(db, &[], None).await?;
    let judged = judged(db, build, &now).await?;
    failure_answers(db, build, &judged).await
}

async fn judged(
    db: &mut PgConnection,
    build: &StoredBuild,
    moment: &Moment,
) -> sqlx::Result<Vec<Judged>> {
    let counted = (!build.refuted).then_some(build.id);
    let mut judged = Judged::read(db, counted.as_slice(), (FAILURES, FAILURES), moment).await?;
    judged.sort_by_key(|failure| !failure.row.is_new);
    Ok(judged)
}

async fn failure_answers(
    db: &mut PgConnection,
    build: &StoredBuild,
    judged: &[Judged],
) -> sqlx::Result<Vec<FailureAnswer>> {
    let ids: Vec<_> = judged.iter().map(|failure| failure.row.id).collect();
    let mut details = failures::details(db, &ids).await?;
    let (mut causes, mut tests) = (HashSet::new(), HashSet::new());
    let answer = |failure: &Judged| {
        let detail = details.remove(&failure.row.id)?;
        let is_first_of_kind = causes.insert(failure.row.cause)
            && varied_test(&detail).is_none_or(|file| tests.insert(file.to_owned()));
        Some(FailureAnswer {
            is_first_of_kind,
            reference: failure.reference(&build.name),
            found: FoundFailure::new(detail, failure.text(&build.name)),
            verdicts: failure.judgement.overall(),
            has_incident: failure.row.incident_id.is_some(),
            is_new: failure.row.is_new,
            of_cause: failure.row.of_cause,
        })
    };
    Ok(judged.iter().filter_map(answer).collect())
}

/// The file of a test that is named by its file and then its options, as in `gcc.dg/a.c -O2 execution test`.
fn varied_test(failure: &Failure) -> Option<&str> {
    let test = failure.test.as_ref()?;
    let file = test.file.as_deref()?;
    test.id.strip_prefix(file)?.starts_with(' ').then_some(file)
}

/// The build's commits or, where those are not known, the one change that it is said to be of.
/// Then the others that are not cleared.
async fn changes(
    db: &mut PgConnection,
    build: &StoredBuild,
    commits: &[(String, Place)],
    judged: &[Judged],
) -> sqlx::Result<(Vec<BuiltChange>, Vec<BuiltChange>)> {
    let mut changes: Vec<_> = commits
        .iter()
        .take(CHANGES)
        .map(|(sha, _)| ChangeRef::commit(sha.clone()))
        .collect();
    if changes.is_empty() && !build.refuted && (build.pr.is_some() || !build.confirmed) {
        changes.extend(ChangeRef::known(
            build.pr,
            build
                .revision
                .clone()
                .filter(|_| !build.purpose.is_proposal()),
        ));
    }
    let blamed = BTreeSet::from_iter(judged.iter().flat_map(|it| it.judgement.blamed()));
    let hidden = blamed
        .into_iter()
        .filter(|blamed| !changes.iter().any(|own| own.is(blamed)));
    let hidden = Vec::from_iter(hidden.take(CHANGES));
    let names = ChangeNames::read(
        db,
        &Vec::from_iter(changes.iter().chain(hidden.iter().copied())),
    )
    .await?;
    let labelled = |change: &ChangeRef| {
        let own = commits
            .iter()
            .filter(|it| change.sha.as_ref() == Some(&it.0));
        let places = Vec::from_iter(own.map(|it| it.1));
        let verdicts = Vec::from_iter(
            judged
                .iter()
                .map(|it| it.judgement.on(std::slice::from_ref(change), &places)),
        );
        (names.of(&build.repo, change), Verdicts::sum_up(&verdicts))
    };
    Ok((
        changes.iter().map(labelled).collect(),
        hidden.into_iter().map(labelled).collect(),
    ))
}

/// What is kept of a log or a message.
pub struct Text {
    /// `None` once pruned, or if the log had expired before it was read.
    pub passages: Option<Vec<Passage>>,
    /// How many lines a log had. A message is kept whole, and has 0 here.
    pub lines: u64,
}

impl Text {
    pub fn whole(text: String) -> Self {
        Self {
            passages: Some(vec![Passage {
                first_line: 1,
                text,
            }]),
            lines: 0,
        }
    }
}

/// One of the texts that a build's failures were found in.
pub async fn text(
    db: &mut PgConnection,
    build: &StoredBuild,
    text: &TextRef,
) -> sqlx::Result<Option<Text>> {
    Ok(match *text {
        TextRef::Log(_, nth) => builds::log(db, build.id, nth).await?.map(|log| Text {
            passages: log.passages.map(|json| json.0),
            lines: log.lines.unsigned_abs(),
        }),
        TextRef::Message(key) => messages::body(db, key).await?.map(Text::whole),
    })
}
