//! Turns stored rows into what the engine is told.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::Hash;
use std::sync::Arc;

use botwatch_domain::{CauseId, ChangeRef, MasterId, Span, side_branch};
use botwatch_verdict::{
    Build, Code, DAY, Failure, History, LEARN_FROM, LOOK_AHEAD, LOOK_BACK, NEEDED, Place, Retry,
    Ruling, Source,
};
use chrono::TimeDelta;
use sqlx::PgConnection;

use super::changes::Changes;
use crate::config::PROFILE;
use crate::store::history::{self, BuildRow, BuilderRow, FailureRow, Reach};
use crate::store::rulings::{self, StoredRuling};
use crate::store::{CauseSpan, Time, lessons, seconds};

/// Failures are filed by when their builds started, and are evidence by when those ended.
const LONGEST_BUILD: i64 = 2 * DAY;

/// The failures that some are evidence for: earlier ones in hindsight, and later ones.
pub const AFFECTED: Reach = Reach {
    seconds: (LOOK_AHEAD + LONGEST_BUILD, LOOK_BACK + LONGEST_BUILD),
    incidents: (NEEDED.1, NEEDED.0),
};

/// The failures that are evidence for some.
pub const EVIDENCE: Reach = Reach {
    seconds: (
        LOOK_BACK + 2 * LONGEST_BUILD,
        LOOK_AHEAD + 2 * LONGEST_BUILD,
    ),
    incidents: NEEDED,
};

/// Some causes' failures, and the history around them.
pub struct Loaded {
    pub history: History,
    causes: HashMap<CauseId, (Vec<Failure>, Vec<Retry>)>,
}

impl Loaded {
    /// A cause's failures, and the retries of their tests.
    pub fn of(&self, cause: CauseId) -> (&[Failure], &[Retry]) {
        let found = self.causes.get(&cause);
        found.map_or((&[], &[]), |(failures, retries)| (failures, retries))
    }
}

/// `rows` are the failures that are needed of `spans`. Those of people's reports are passed over.
/// The rulings are those that stood at `at`, if that is given.
pub async fn load(
    db: &mut PgConnection,
    spans: &[CauseSpan],
    rows: &[FailureRow],
    at: Option<Time>,
) -> sqlx::Result<Loaded> {
    let mut history = History::new(PROFILE);
    load_builds(db, &mut history, rows).await?;
    let learnt = rows
        .iter()
        .map(|row| Span::new((), row.at - TimeDelta::seconds(LEARN_FROM + 1), row.at));
    history.lessons = lessons::during(db, &Span::merge(learnt, TimeDelta::seconds(1))).await?;
    history.rulings = rulings::in_force(&mut *db, at)
        .await?
        .into_iter()
        .map(ruling)
        .collect();

    let mut causes: HashMap<_, (Vec<_>, Vec<_>)> = HashMap::new();
    for row in rows {
        causes
            .entry(row.cause)
            .or_default()
            .0
            .extend(row.build_id.map(|build| Failure {
                id: row.id,
                build,
                signature: row.signature,
                step: row.step_number,
                symptom: Arc::clone(&row.symptom),
            }));
    }
    for row in history::retries(db, spans).await? {
        causes.entry(row.cause).or_default().1.push(Retry {
            build: Source::Build {
                builder: row.build.builder,
                number: row.build.number,
                pr: None,
            },
            finished: row.known_at.timestamp(),
            is_same_cause: row.is_same_cause,
        });
    }
    Ok(Loaded { history, causes })
}

/// Adds to `history` the builds around some failures, and the changes that they built.
async fn load_builds(
    db: &mut PgConnection,
    history: &mut History,
    failures: &[FailureRow],
) -> sqlx::Result<()> {
    let failed: HashSet<_> = failures.iter().filter_map(|row| row.build_id).collect();
    let mut builds = BTreeMap::<_, Vec<_>>::new();
    for row in history::builds(db, &Vec::from_iter(failed)).await? {
        builds.entry(row.builder_id).or_default().push(row);
    }
    let builders = history::builders(db, &Vec::from_iter(builds.keys().copied())).await?;
    let of_builder =
        |builder: BuilderRow| (builds.remove(&builder.id).unwrap_or_default(), builder);
    let builders = Vec::from_iter(builders.into_iter().map(of_builder));

    let spans = builders
        .iter()
        .flat_map(|(builds, builder)| commit_spans(builder.master_id, builds));
    let changes = Changes::load(db, history, &builders, &Span::merge(spans, 1)).await?;
    // Thousands of builds have the same worker, branch and projects, so each of those is kept once.
    let (mut names, mut codebases, mut projects) = (HashSet::new(), HashSet::new(), HashSet::new());
    for (mut rows, builder) in builders {
        rows.sort_unstable_by_key(|row| (row.sort_at, row.number.number, row.id));
        let place = |position| Place {
            master: builder.master_id,
            position,
        };
        let build = |row: BuildRow| Build {
            id: row.id,
            number: row.number,
            worker: row.worker.as_deref().map(|name| share(&mut names, name)),
            started: row.sort_at.timestamp(),
            finished: seconds(row.known_at),
            outcome: row.outcome,
            stage: row.stage.unwrap_or_default(),
            last_step: row.last_step,
            failures: row.failures.unsigned_abs(),
            confirmed: row.confirmed,
            purpose: row.purpose,
            branch: side_branch(row.branch.as_deref()).map(|name| share(&mut names, name)),
            head: row.position.map(place),
            // A pull request is merged into whatever is newest when its build starts.
            base: row.purpose.is_proposal().then(|| Code {
                time: row.base_landed_at.unwrap_or(row.sort_at).timestamp(),
                place: row.base_position.map(place),
            }),
            codebases: share(&mut codebases, &row.codebases),
            projects: share(&mut projects, &row.projects),
            blamed: changes.blamed_for(&builder, &row),
        };
        history.add_builder(
            builder.id,
            &builder.slug,
            rows.into_iter().map(build).collect(),
        );
    }
    Ok(())
}

fn share<T: Eq + Hash + ?Sized>(known: &mut HashSet<Arc<T>>, value: &T) -> Arc<T>
where
    for<'a> Arc<T>: From<&'a T>,
{
    known.get(value).cloned().unwrap_or_else(|| {
        let shared = Arc::from(value);
        known.insert(Arc::clone(&shared));
        shared
    })
}

/// The commits that the engine may ask about: each build's own, and those since the build before it, if
/// that is loaded too.
fn commit_spans(master: MasterId, builds: &[BuildRow]) -> Vec<Span<MasterId, i64>> {
    let heads = HashSet::<_>::from_iter(builds.iter().filter_map(|build| build.position));
    let span = |build: &BuildRow| {
        let before = build.built_before.filter(|head| heads.contains(head));
        Some(Span::new(
            master,
            before.or(build.position)?,
            build.position?,
        ))
    };
    builds.iter().filter_map(span).collect()
}

fn ruling(row: StoredRuling) -> Ruling {
    Ruling {
        build: row.build_id,
        signatures: row.signatures.unwrap_or_default(),
        label: row.label,
        culprit: row.culprit_pr.map(ChangeRef::pull),
        note: row.note,
        link: row.link,
        author: row.author,
        made: row.made_at.timestamp(),
        expires: seconds(row.expires_at),
    }
}
