//! Feeds a made-up lab through the real ingest path.

use anyhow::Result;
use botwatch_domain::{Outcome, Purpose};
use botwatch_mail::{Commit, Message, Via};
use botwatch_parse::Scanner;
use botwatch_sim::{self as sim, Event, Lab, Size};
use tokio::sync::mpsc;

use crate::config::PROFILE;
use crate::ingest::{
    Batch, Builder, Change, FinishedBuild, Ingest, Log, MasterNews, Step, Unreadable,
};

const BRANCH: &str = "main";
const EVENTS_PER_BATCH: usize = 2000;

/// Stores a made-up lab that ends now in an empty database.
pub async fn fill(ingest: &Ingest) -> Result<()> {
    store(ingest, Lab::random(Size::DEMO, chrono::Utc::now(), 0)).await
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
    for event in events {
        match event {
            Event::Builder(new) => news(&mut batch).builders.push(builder(&new)),
            Event::Commit(new) => news(&mut batch).changes.push(change(&new)),
            Event::Build(new) => news(&mut batch).builds.push(build(new)),
            Event::Mail(mail) => match Message::parse(mail.text.as_bytes(), Via::List, PROFILE) {
                Ok(message) => batch.messages.push(message),
                Err(error) => batch.unreadable.push(Unreadable {
                    place: format!("made-up mail of {}", mail.sent_at),
                    reason: error.to_string(),
                    raw: mail.text.into_bytes(),
                }),
            },
        }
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
    }
}

fn change(commit: &sim::Commit) -> Change {
    let change = &commit.change;
    let files = change.files.iter().map(String::as_str);
    Change {
        position: commit.position.into(),
        commit: Commit {
            repo: Some(sim::REPO.into()),
            branch: Some(BRANCH.into()),
            landed_at: Some(commit.landed_at),
            ..Commit::new(&commit.sha, &change.author, &change.message(), files)
        },
        projects: change.projects().into_iter().map(String::from).collect(),
    }
}

fn build(build: sim::SimulatedBuild) -> FinishedBuild {
    FinishedBuild {
        builder: build.builder.name.clone(),
        number: build.number.into(),
        outcome: match build.outcome {
            sim::Outcome::Passed => Outcome::Passed,
            sim::Outcome::Failed => Outcome::Failed,
            sim::Outcome::Retried => Outcome::Void,
        },
        worker: Some(build.worker),
        started_at: build.started_at,
        finished_at: build.finished_at,
        purpose: Purpose::Landed,
        pull: None,
        revisions: vec![build.revision.sha.clone()],
        branch: Some(BRANCH.into()),
        projects: build.builder.projects.clone(),
        failed_steps: build.failed_steps.iter().map(step).collect(),
    }
}

fn step(step: &sim::Step) -> Step {
    let mut scanner = Scanner::new(PROFILE);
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
