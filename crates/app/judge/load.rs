//! Turns stored rows into what the engine is told.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use botwatch_verdict::{
    Build, Builder, ChangeId, History, Label, Outcome, Ruling, Sighting, Stage,
};
use chrono::{DateTime, Utc};
use sqlx::PgConnection;

use super::changes::Changes;
use crate::store::{history, rulings};

/// Failures further apart than this on a builder get their neighbouring builds loaded apart.
const NEIGHBOURHOOD: i64 = 60 * 60;

/// The history around some causes' failures.
pub struct Loaded {
    pub history: History,
    /// The id of each of the history's builders.
    pub builder_ids: Vec<i32>,
    /// By cause.
    pub sightings: HashMap<i64, Vec<Sighting>>,
}

pub async fn load(db: &mut PgConnection, failures: Vec<history::Failure>) -> sqlx::Result<Loaded> {
    let times = failures.iter().filter_map(|failure| {
        Some((
            failure.builder_id?,
            failure.at.timestamp(),
            failure.at.timestamp(),
        ))
    });
    let spans = merge_spans(times, NEIGHBOURHOOD).into_iter();
    let (ids, since, until): (Vec<_>, Vec<_>, Vec<_>) = spans
        .map(|(id, since, until)| (id, super::date(since), super::date(until + 1)))
        .collect();
    let builders = history::builders(db, &ids).await?;
    let index_of: HashMap<_, _> = builders
        .iter()
        .enumerate()
        .map(|(index, builder)| (builder.id, index))
        .collect();
    let mut builds = history::builds(db, &ids, &since, &until).await?;

    // Each span's builds come in a run, and one range of commits covers them.
    let runs = builds.chunk_by(|a, b| {
        a.builder_id == b.builder_id && (b.number - a.number).abs() <= botwatch_verdict::REACH / 8
    });
    let positions = runs.filter_map(|run| {
        let positions = || run.iter().filter_map(|build| build.position);
        Some((
            builders[index_of[&run[0].builder_id]].master_id,
            positions().min()?,
            positions().max()?,
        ))
    });
    let blamed = builds
        .iter()
        .filter_map(|build| Some((&*builders[index_of[&build.builder_id]].repo, build.pr?)));
    let (positions, blamed): (_, BTreeSet<_>) = (merge_spans(positions, 1), blamed.collect());
    let changes = Changes::load(db, &builders, positions, blamed).await?;

    builds.sort_unstable_by_key(|build| (build.sort_at, build.number, build.id));
    let mut timelines: Vec<_> = builders
        .iter()
        .map(|builder| Builder {
            name: builder.slug.clone(),
            builds: Vec::new(),
        })
        .collect();
    let (mut places, mut shared) = (HashMap::new(), Shared::default());
    for row in builds {
        let index = index_of[&row.builder_id];
        places.insert(row.id, (index, timelines[index].builds.len()));
        timelines[index]
            .builds
            .push(shared.build(row, &builders[index], &changes));
    }

    let mut sightings: HashMap<_, Vec<_>> = HashMap::new();
    for failure in failures {
        let Some(&(builder, build)) = failure.build_id.and_then(|id| places.get(&id)) else {
            continue;
        };
        let (id, signature, step) = (failure.id, failure.signature as u64, failure.step_number);
        sightings.entry(failure.cause).or_default().push(Sighting {
            id,
            builder,
            build,
            signature,
            step,
            symptom: failure.symptom,
        });
    }

    let rulings = rulings::standing(db)
        .await?
        .into_iter()
        .map(ruling)
        .collect();
    let history = History {
        builders: timelines,
        changes: changes.all,
        branches: changes.branches,
        rulings,
    };
    Ok(Loaded {
        history,
        builder_ids: builders.iter().map(|builder| builder.id).collect(),
        sightings,
    })
}

/// Joins each owner's spans where they are at most `gap` apart.
fn merge_spans(spans: impl Iterator<Item = (i32, i64, i64)>, gap: i64) -> Vec<(i32, i64, i64)> {
    let mut merged: Vec<(i32, i64, i64)> = Vec::new();
    for (owner, start, end) in spans.collect::<BTreeSet<_>>() {
        match merged.last_mut() {
            Some(last) if last.0 == owner && start <= last.2 + gap => last.2 = last.2.max(end),
            _ => merged.push((owner, start, end)),
        }
    }
    merged
}

/// Strings that thousands of builds have in common.
#[derive(Default)]
struct Shared {
    workers: BTreeMap<String, Arc<str>>,
    projects: BTreeMap<String, Arc<[String]>>,
}

impl Shared {
    fn build(
        &mut self,
        row: history::Build,
        builder: &history::Builder,
        changes: &Changes,
    ) -> Build {
        let stage = Stage::ALL
            .get(row.stage.unwrap_or_default() as usize)
            .copied()
            .unwrap_or_default();
        let split = |projects: &String| projects.split_terminator(',').map(str::to_owned).collect();
        Build {
            id: row.id,
            number: row.number,
            edition: row.edition,
            worker: row.worker.map(|name| {
                Arc::clone(
                    self.workers
                        .entry(name)
                        .or_insert_with_key(|name| name.as_str().into()),
                )
            }),
            started: row.sort_at.timestamp(),
            finished: seconds(row.finished_at),
            outcome: match &*row.outcome {
                "passed" => Outcome::Passed,
                "failed" => Outcome::Failed {
                    stage,
                    last_step: row.last_step,
                },
                _ => Outcome::Void,
            },
            confirmed: row.confirmed,
            head: row
                .position
                .and_then(|position| changes.at(builder.master_id, position)),
            projects: Arc::clone(self.projects.entry(row.projects).or_insert_with_key(split)),
            blamed: row.pr.and_then(|pr| changes.of_pull(&builder.repo, pr)),
        }
    }
}

pub fn seconds(date: Option<DateTime<Utc>>) -> Option<i64> {
    date.map(|date| date.timestamp())
}

fn ruling(row: rulings::Ruling) -> Ruling {
    Ruling {
        build: row.build_id,
        signatures: row
            .signatures
            .into_iter()
            .flatten()
            .map(|signature| signature as u64)
            .collect(),
        label: row.label.parse().unwrap_or(Label::Unknown),
        culprit: row.culprit_pr.map(|pr| ChangeId {
            pr: Some(pr as u32),
            sha: None,
        }),
        note: row.note,
        link: row.link,
        author: row.author,
        made: row.made_at.timestamp(),
        expires: seconds(row.expires_at),
    }
}
