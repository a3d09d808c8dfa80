//! Times one new failed build: stored, judged and shown on its page.

use std::time::Instant;

use anyhow::{Context, Result};
use botwatch::ingest::Batch;
use botwatch_sim::{Builder, Change, Event, Story, Symptom};
use chrono::{TimeDelta, Utc};

use crate::database::Database;
use crate::pages::{client, fetch};
use crate::process::{ANY_PORT, Server};
use crate::report::{Report, Times};
use crate::routes::Request;

const TRIES: usize = 30;

pub async fn run(database: &Database<'_>, report: &mut Report) -> Result<()> {
    // Web only, so that this process does all the judging and knows when it is done.
    let server = Server::start(database.command(&["serve", ANY_PORT, "--web-only"])).await?;
    let (client, ingest) = (client()?, database.ingest().await?);
    let last_builds = database.sql(
        "SELECT name, (SELECT max(number) FROM builds WHERE builder_id = builders.id)
         FROM builders ORDER BY md5(name)",
    )?;
    let mut last_builds = last_builds.lines().filter_map(|line| line.split_once('|'));
    let mut position: u32 = database.sql("SELECT max(position) FROM changes")?.parse()?;

    let new_break: fn(u32) -> Symptom =
        |position| Symptom::mismatch(&format!("LLVM :: Other/new-{position}.ll"));
    let kinds = [
        ("A cause never seen", new_break),
        ("A cause seen all through the history", |_| {
            Symptom::DiskFull
        }),
    ];
    for (kind, symptom) in kinds {
        let mut times = Vec::new();
        for (builder, last) in last_builds.by_ref().take(TRIES) {
            position += 1;
            let number = last.parse::<i64>()? + 1;
            let batch = failed_build(builder, number, position, symptom(position))?;
            let page = Request {
                path: format!("/builders/{builder}/builds/{number}"),
                body: None,
            };

            let began = Instant::now();
            ingest.store(batch).await?;
            ingest.settle().await?;
            fetch(&client, &server.url, &page).await?;
            times.push(began.elapsed());
        }
        report.add_times("One new failed build", kind, &Times::new(times), "");
    }
    ingest.pool().close().await;
    server.stop().await.map(drop)
}

/// The branch's next commit, and a builder's failed build of it.
fn failed_build(builder: &str, number: i64, position: u32, symptom: Symptom) -> Result<Batch> {
    let mut story = Story::new([Builder::new(builder)]);
    story.land(Change::new(position, "llvm/lib/IR/Value.cpp").breaks(symptom));
    let events = story
        .lab()
        .filter(|event| matches!(event, Event::Commit(_) | Event::Build(_)));
    let mut batch = botwatch::demo::batch(events);

    let news = batch.master.as_mut().context("the story has no build")?;
    let (change, build, now) = (&mut news.changes[0], &mut news.builds[0], Utc::now());
    (change.position, change.commit.landed_at) = (position.into(), Some(now));
    (build.number, build.started_at, build.finished_at) =
        (number, now, now + TimeDelta::seconds(1));
    Ok(batch)
}
