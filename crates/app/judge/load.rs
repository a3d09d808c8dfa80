//! Turns stored rows into what the engine is told.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::Hash;
use std::sync::Arc;

use botwatch_domain::{CauseId, ChangeRef, MasterId, Outcome, Purpose, Span, side_branch};
use botwatch_verdict::{
    Build, Code, DAY, Failure, History, LOOK_AHEAD, LOOK_BACK, Lessons, NEEDED, Place, Retry,
    Ruling, Sightings, Source,
};
use sqlx::PgConnection;

use super::changes::Changes;
use crate::config::profile;
use crate::store::history::{self, BuildRow, BuilderRow, FailureRow, Reach};
use crate::store::repeats::StoredRepeats;
use crate::store::rulings::{self, StoredRuling};
use crate::store::{CauseSpan, Time, lessons, readings, seconds};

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
    causes: HashMap<CauseId, Sightings>,
    nothing: Sightings,
}

impl Loaded {
    pub fn of(&self, cause: CauseId) -> &Sightings {
        self.causes.get(&cause).unwrap_or(&self.nothing)
    }

    /// Adds the repeats whose failures were not loaded.
    pub fn add_repeats<'a>(&mut self, stored: impl IntoIterator<Item = &'a StoredRepeats>) {
        for row in stored {
            self.causes
                .entry(row.cause)
                .or_default()
                .repeats
                .push(row.repeats);
        }
    }
}

/// Gives `history` the lessons that it needs to judge the failures of some spans.
pub async fn load_lessons(
    db: &mut PgConnection,
    history: &mut History,
    spans: impl Iterator<Item = CauseSpan> + Clone,
) -> sqlx::Result<()> {
    let (first, last) = (
        spans.clone().map(|it| it.first).min(),
        spans.map(|it| it.last).max(),
    );
    if let Some((first, last)) = first.zip(last) {
        history.lessons = Lessons::new(lessons::teaching(db, first, last).await?);
    }
    Ok(())
}

/// `rows` are the failures that are needed of `spans`. Those of people's reports are passed over.
/// The rulings are those that stood at `at`, if that is given.
pub async fn load(
    db: &mut PgConnection,
    spans: &[CauseSpan],
    rows: &[FailureRow],
    at: Option<Time>,
) -> sqlx::Result<Loaded> {
    let mut history = History::new(profile());
    load_builds(db, &mut history, rows).await?;
    history.rulings = rulings::in_force(&mut *db, at)
        .await?
        .into_iter()
        .map(ruling)
        .collect();

    let mut causes: HashMap<_, Sightings> = HashMap::new();
    for row in rows {
        causes
            .entry(row.cause)
            .or_default()
            .failures
            .extend(row.build_id.map(|build| Failure {
                id: row.id,
                build,
                signature: row.signature,
                step: row.step_number,
                symptom: Arc::clone(&row.symptom),
            }));
    }
    for row in history::retries(db, spans).await? {
        causes.entry(row.cause).or_default().retries.push(Retry {
            build: Source::Build {
                builder: row.build.builder,
                number: row.build.number,
                pr: None,
            },
            finished: row.known_at.timestamp(),
            is_same_cause: row.is_same_cause,
        });
    }
    Ok(Loaded {
        history,
        causes,
        nothing: Sightings::default(),
    })
}

/// Adds to `history` the builds around some failures, and the changes that they built.
async fn load_builds(
    db: &mut PgConnection,
    history: &mut History,
    failures: &[FailureRow],
) -> sqlx::Result<()> {
    let failed: HashSet<_> = failures.iter().filter_map(|row| row.build_id).collect();
    let mut builds = BTreeMap::<_, Vec<_>>::new();
    for row in history::builds(db, &Vec::from_iter(failed.iter().copied())).await? {
        builds.entry(row.builder_id).or_default().push(row);
    }
    let all = Vec::from_iter(builds.values().flatten().map(|row| row.id));
    let shared = builds
        .values()
        .filter(|rows| rows.iter().any(|row| row.worker != rows[0].worker));
    let shared = Vec::from_iter(
        shared
            .flatten()
            .map(|row| row.id)
            .filter(|id| failed.contains(id)),
    );
    history.readings = readings::of_builds(db, &all, &shared).await?;
    let builders = history::builders(db, &Vec::from_iter(builds.keys().copied())).await?;
    let of_builder =
        |builder: BuilderRow| (builds.remove(&builder.id).unwrap_or_default(), builder);
    let builders = Vec::from_iter(builders.into_iter().map(of_builder));

    let spans = builders
        .iter()
        .flat_map(|(builds, builder)| commit_spans(builder.master_id, builds));
    let spans = Span::merge(spans, 1);
    let changes = Changes::load(db, history, &builders, &spans).await?;
    let missed = crate::store::changes::missed(db, &spans).await?.into_iter();
    history.missed = missed
        .map(|(master, position)| Place { master, position })
        .collect();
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
            may_be_patched: row.lacks_buildset,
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

/// The commits that the engine may ask about: each build's own, and those since the build before it, if that is
/// loaded too. Nothing began or ended between two passes, unless one of them was not yet known when it mattered.
fn commit_spans(master: MasterId, builds: &[BuildRow]) -> Vec<Span<MasterId, i64>> {
    let mut placed = Vec::from_iter(builds.iter().filter_map(|it| Some((it.position?, it))));
    placed.sort_unstable_by_key(|&(position, build)| Reverse((position, build.number)));
    // For each commit: whether all its builds passed, were not forced, and were known before any build of newer code was.
    let (mut is_quiet, mut newer_known) = (HashMap::new(), None);
    for &(position, build) in &placed {
        let is_late = newer_known.is_some_and(|newer| build.known_at > Some(newer));
        *is_quiet.entry(position).or_insert(true) &=
            build.outcome == Outcome::Passed && build.purpose != Purpose::Forced && !is_late;
        newer_known = newer_known.into_iter().chain(build.known_at).min();
    }
    let span = |&(position, build): &(i64, &BuildRow)| {
        let matters = |before: &i64| {
            is_quiet
                .get(before)
                .is_some_and(|&it| !(it && is_quiet[&position]))
        };
        Span::new(
            master,
            build.built_before.filter(matters).unwrap_or(position),
            position,
        )
    };
    placed.iter().map(span).collect()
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
