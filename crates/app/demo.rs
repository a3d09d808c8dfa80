//! Feeds a made-up lab through the real ingest path.

use anyhow::Result;
use botwatch_domain::{NoResult, Outcome, Purpose};
use botwatch_mail::{Commit, Message, Via};
use botwatch_parse::Scanner;
use botwatch_sim::{self as sim, Event, Lab};
use tokio::sync::mpsc;

use crate::config::profile;
use crate::ingest::{
    Batch, Builder, Change, FinishedBuild, Ingest, Log, MasterNews, Proposal, Step, Unreadable,
    Worker,
};

const EVENTS_PER_BATCH: usize = 2000;

/// Stores a made-up lab that ends now in an empty database.
pub async fn fill(ingest: &Ingest) -> Result<()> {
    store(ingest, Lab::demo(chrono::Utc::now())).await
}

/// Stores a lab's events as if its master and its list had been polled, and judges them.
pub async fn store(
    ingest: &Ingest,
    events: impl Iterator<Item = Event> + Send + 'static,
) -> Result<()> {
    // The next batch is made up and parsed while Postgres stores this one.
    let (sender, mut receiver) = mpsc::channel(1);
    let reader = tokio::task::spawn_blocking(move || {
        let mut events = events.peekable();
        while events.peek().is_some() {
            let batch = batch(events.by_ref().take(EVENTS_PER_BATCH));
            if sender.blocking_send(batch).is_err() {
                break;
            }
        }
    });
    while let Some(batch) = receiver.recv().await {
        ingest.store(batch).await?;
    }
    reader.await?;
    ingest.settle().await
}

/// What the sources would hand over for these events.
pub fn batch(events: impl IntoIterator<Item = Event>) -> Batch {
    let mut batch = Batch::default();
    let mut all_workers = Vec::new();
    for event in events {
        match event {
            Event::Builder(new) => {
                news(&mut batch).builders.push(builder(&new));
                all_workers.extend(workers(&new));
            }
            Event::Commit(new) if new.is_merged => news(&mut batch).changes.push(change(&new)),
            Event::Commit(new) => news(&mut batch).proposals.push(proposal(&new)),
            Event::Build(new) => news(&mut batch).builds.push(build(new)),
            Event::Mail(mail) => match Message::parse(mail.text.as_bytes(), Via::List, profile()) {
                Ok(message) => batch.messages.push(message),
                Err(error) => batch.unreadable.push(Unreadable {
                    place: format!("made-up mail of {}", mail.sent_at),
                    reason: error.to_string(),
                    raw: mail.text.into_bytes(),
                }),
            },
        }
    }
    // A lab's builders all come first, so one batch has every worker.
    if !all_workers.is_empty() {
        news(&mut batch).workers = Some(all_workers);
    }
    batch
}

fn news(batch: &mut Batch) -> &mut MasterNews {
    batch.master.get_or_insert_with(|| MasterNews {
        url: sim::MASTER_URL.into(),
        repo: Some(sim::REPO.into()),
        ..MasterNews::default()
    })
}

fn builder(builder: &sim::Builder) -> Builder {
    Builder {
        name: builder.name.clone(),
        upstream_id: builder.id.into(),
        tags: builder.tags.clone(),
        is_dropped: false,
    }
}

fn workers(builder: &sim::Builder) -> impl Iterator<Item = Worker> {
    builder.workers.iter().map(|name| Worker {
        name: name.clone(),
        owner: builder.owner.clone(),
        is_connected: !builder.gone_workers.contains(name),
        is_awaited: builder.gone_workers.contains(name),
        is_paused: false,
        pause_reason: None,
        builders: vec![builder.name.clone()],
    })
}

fn change(landed: &sim::Commit) -> Change {
    let change = &landed.change;
    Change {
        position: landed.position.into(),
        commit: commit(landed, &change.message()),
        projects: change.projects().into_iter().map(String::from).collect(),
        seen_at: Some(landed.landed_at),
    }
}

fn proposal(version: &sim::Commit) -> Proposal {
    let change = &version.change;
    Proposal {
        position: version.position.into(),
        number: change.number.into(),
        title: change.title.clone(),
        commit: commit(
            version,
            &format!("{}\n{}", change.title, change.description),
        ),
    }
}

fn commit(commit: &sim::Commit, message: &str) -> Commit {
    let change = &commit.change;
    let files = change.files.iter().map(String::as_str);
    Commit {
        repo: Some(sim::REPO.into()),
        branch: Some(change.branch.clone()),
        landed_at: Some(commit.landed_at),
        ..Commit::new(&commit.sha, &change.author, message, files)
    }
}

fn build(build: sim::SimulatedBuild) -> FinishedBuild {
    let purpose = match build.purpose {
        sim::Purpose::Landed => Purpose::Landed,
        sim::Purpose::Forced => Purpose::Forced,
        sim::Purpose::Periodic => Purpose::Periodic,
        sim::Purpose::Pull => Purpose::Pull,
        sim::Purpose::Try => Purpose::Try,
    };
    let change = &build.revision.change;
    FinishedBuild {
        builder: build.builder.name.clone(),
        number: build.number.into(),
        outcome: match build.outcome {
            sim::Outcome::Passed => Outcome::Passed,
            sim::Outcome::Failed => Outcome::Failed,
            sim::Outcome::Retried => Outcome::Void,
        },
        no_result: (build.outcome == sim::Outcome::Retried).then_some(NoResult::Lost),
        worker: Some(build.worker),
        started_at: build.started_at,
        finished_at: build.finished_at,
        purpose,
        pull: (purpose == Purpose::Pull).then(|| change.number.into()),
        revisions: vec![build.revision.sha.clone()],
        branch: Some(change.branch.clone()),
        // Only the scheduler that follows commits is named after its projects.
        projects: match purpose {
            Purpose::Landed => build.builder.projects.clone(),
            _ => Vec::new(),
        },
        configure: (build.outcome == sim::Outcome::Failed)
            .then(|| "cmake -G Ninja ../llvm -DLLVM_ENABLE_ASSERTIONS=ON".into()),
        is_partial: false,
        lacks_buildset: false,
        failed_steps: build.failed_steps.iter().map(step).collect(),
    }
}

fn step(step: &sim::Step) -> Step {
    let mut scanner = Scanner::new(profile());
    scanner.feed(step.log.as_bytes());
    let scanned = scanner.finish();
    Step {
        number: step.number.cast_signed(),
        name: step.name.into(),
        logs: vec![Log {
            name: "stdio".into(),
            lines: scanned.lines,
            passages: scanned.passages,
        }],
    }
}
