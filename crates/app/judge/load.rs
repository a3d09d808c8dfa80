//! Turns stored rows into what the engine is told.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use botwatch_domain::{CauseId, ChangeRef, Span};
use botwatch_verdict::{
    Build, Builder, DAY, Failure, History, LOOK_AHEAD, LOOK_BACK, REACH, Ruling,
};
use chrono::TimeDelta;
use sqlx::PgConnection;

use super::changes::Changes;
use crate::config::PROFILE;
use crate::store::history::{self, FailureRow};
use crate::store::rulings::{self, StoredRuling};
use crate::store::{CauseSpan, seconds};

/// Failures further apart than this on a builder get their neighbouring builds loaded apart.
const NEIGHBOURHOOD: TimeDelta = TimeDelta::hours(1);
/// Failures are filed by when their builds started, and are evidence by when those ended.
const LONGEST_BUILD: i64 = 2 * DAY;

/// The failures that those in some spans are evidence for: earlier ones in hindsight, and later ones.
pub fn affected_by(spans: &[CauseSpan]) -> Vec<CauseSpan> {
    widen(spans, LOOK_AHEAD + LONGEST_BUILD, LOOK_BACK + LONGEST_BUILD)
}

/// The failures that are evidence for those in some spans.
pub fn evidence_for(spans: &[CauseSpan]) -> Vec<CauseSpan> {
    let slack = 2 * LONGEST_BUILD;
    widen(spans, LOOK_BACK + slack, LOOK_AHEAD + slack)
}

fn widen(spans: &[CauseSpan], before: i64, after: i64) -> Vec<CauseSpan> {
    let (before, after) = (TimeDelta::seconds(before), TimeDelta::seconds(after));
    Vec::from_iter(spans.iter().map(|span| span.widened(before, after)))
}

/// Some causes' failures, and the history around them.
pub struct Loaded {
    pub history: History,
    pub failures: HashMap<CauseId, Vec<Failure>>,
}

pub async fn load(db: &mut PgConnection, rows: Vec<FailureRow>) -> sqlx::Result<Loaded> {
    let moment = |row: &FailureRow| Some(Span::new(row.builder_id?, row.at, row.at));
    let spans = Span::merge(rows.iter().filter_map(moment), NEIGHBOURHOOD);
    let mut history = History::new(PROFILE);
    let mut builders = HashMap::new();
    for row in history::builders(db, &Span::columns(&spans).0).await? {
        let index = history.builders.push(Builder::new(row.id, &row.slug));
        builders.insert(row.id, (index, row));
    }
    let mut builds = history::builds(db, &spans).await?;

    // Each span's builds come in a run, and one range of commits covers them.
    let runs = builds.chunk_by(|a, b| {
        a.builder_id == b.builder_id && (b.number.number - a.number.number).abs() <= REACH / 8
    });
    let ranges = runs.filter_map(|run| {
        let positions = || run.iter().filter_map(|build| build.position);
        let master = builders[&run[0].builder_id].1.master_id;
        Some(Span::new(master, positions().min()?, positions().max()?))
    });
    let ranges = Span::merge(ranges, 1);
    let blamed = builds.iter().filter_map(|build| {
        let repo = &*builders[&build.builder_id].1.repo;
        Some((repo, build.pr?))
    });
    let blamed = BTreeSet::from_iter(blamed);
    let repos = builders
        .values()
        .map(|(_, row)| (row.master_id, &*row.repo));
    let repos = HashMap::from_iter(repos);
    let changes = Changes::load(db, &mut history, &repos, &ranges, blamed).await?;

    builds.sort_unstable_by_key(|build| (build.sort_at, build.number.number, build.id));
    // Thousands of builds have the same worker and projects, so each of those is kept once.
    let (mut workers, mut projects) = (HashMap::new(), HashMap::new());
    let split = |list: &String| list.split_terminator(',').map(str::to_owned).collect();
    let mut indexes = HashMap::new();
    for row in builds {
        let (builder, owner) = &builders[&row.builder_id];
        let share = |name: String| {
            let shared = workers
                .entry(name)
                .or_insert_with_key(|name| Arc::from(&**name));
            Arc::clone(shared)
        };
        let build = history.builders[*builder].builds.push(Build {
            id: row.id,
            number: row.number,
            worker: row.worker.map(share),
            started: row.sort_at.timestamp(),
            finished: seconds(row.finished_at),
            outcome: row.outcome,
            stage: row.stage.unwrap_or_default(),
            last_step: row.last_step,
            confirmed: row.confirmed,
            head: row.position.and_then(|at| changes.at(owner.master_id, at)),
            projects: Arc::clone(projects.entry(row.projects).or_insert_with_key(split)),
            blamed: row.pr.and_then(|pr| changes.of_pull(&owner.repo, pr)),
        });
        indexes.insert(Some(row.id), (*builder, build));
    }

    let mut failures: HashMap<_, Vec<_>> = HashMap::new();
    for row in rows {
        if let Some(&(builder, build)) = indexes.get(&row.build_id) {
            failures.entry(row.cause).or_default().push(Failure {
                id: row.id,
                builder,
                build,
                signature: row.signature,
                step: row.step_number,
                symptom: row.symptom.0,
            });
        }
    }
    let rulings = rulings::in_force(db).await?;
    history.rulings = rulings.into_iter().map(ruling).collect();
    Ok(Loaded { history, failures })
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
