//! Times large but ordinary events: all of one through `poll`, and then one more build of it.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use axum::body::Bytes;
use axum::response::Html;
use axum::routing::get;
use botwatch::ingest::Batch;
use botwatch_localpg::Cluster;
use botwatch_sim::{Event, Ordeal, Plight};
use chrono::{TimeDelta, Utc};

use crate::database::Database;
use crate::master;
use crate::pages::{client, fetch};
use crate::process::{ANY_PORT, Run, Server};
use crate::report::{Report, Times};
use crate::routes::Request;

const TRIES: usize = 60;

/// Each is played at a tenth of its size too.
pub async fn run(cluster: &Cluster, filter: &str, report: &mut Report) -> Result<()> {
    for (column, scale) in [("A tenth", 1), ("Whole", 10)] {
        report.column(column.into());
        let absence = Plight::Absence {
            commits: 700 * scale,
            tests: 100 * scale,
        };
        let events = [
            (
                "60,000 tests fail on 6 builders",
                Plight::ManyTests(6000 * scale),
                1,
            ),
            (
                "A test fails on 1,000 builders",
                Plight::ManyBuilders(100 * scale),
                2,
            ),
            ("1,000 tests fail after 7,000 commits", absence, 1),
            (
                "A test fails half the time on 10 builders, 3,000 commits",
                Plight::HalfFlaky,
                300 * scale,
            ),
            (
                "3 tests fail in 3,000 builds",
                Plight::RedTests,
                300 * scale,
            ),
            (
                "A file fails to compile in 3,000 builds",
                Plight::RedCompile,
                300 * scale,
            ),
            (
                "A disk is full in 3,000 builds",
                Plight::FullDisk,
                300 * scale,
            ),
        ];
        for (name, plight, steps) in events.into_iter().filter(|it| it.0.contains(filter)) {
            let database = Database::create(cluster, "scratch", None)?;
            play(&database, name, plight, steps, report).await?;
        }
        let name = "A mail of 400,000 errors, above a volume that is missing";
        if name.contains(filter) {
            flood(
                &Database::create(cluster, "scratch", None)?,
                name,
                40_000 * scale,
                report,
            )
            .await?;
        }
    }
    Ok(())
}

fn new_ordeal(plight: Plight) -> Ordeal {
    Ordeal::new(plight, Utc::now() - TimeDelta::days(60))
}

async fn play(
    database: &Database<'_>,
    name: &str,
    plight: Plight,
    steps: u32,
    report: &mut Report,
) -> Result<()> {
    let mut ordeal = new_ordeal(plight);
    let unreadable = matches!(plight, Plight::Absence { .. }).then_some(300);
    let url = master::serve(ordeal.opening(steps), unreadable).await?;
    poll(database, "--buildbot", &url, name, report).await?;
    let set_aside = database.sql("SELECT count(*) FROM unreadable")?;
    ensure!(
        set_aside == unreadable.iter().count().to_string(),
        "{set_aside} were set aside"
    );
    // An event that went on for weeks would have had autovacuum's care.
    database.sql("VACUUM ANALYZE")?;

    // Web only, so that this process does all the judging and knows when it is done.
    let server = Server::start(database.command(&["serve", ANY_PORT, "--web-only"])).await?;
    let (client, ingest) = (client()?, database.ingest().await?);
    let page =
        async |path: String| fetch(&client, &server.url, &Request { path, body: None }).await;
    for path in [
        "/",
        "/builders/bot1",
        "/builders/bot1/builds/2",
        "/pr/2",
        "/feed.xml",
    ] {
        let mut times = Vec::new();
        for _ in 0..5 {
            times.push(page(path.into()).await?.0);
        }
        report.add_times(
            "Its pages",
            &format!("{name}: `{path}`"),
            &Times::new(times),
            "",
        );
    }

    // What failed only once is over after the next commit.
    let is_long = steps > 1;
    if !is_long {
        let (batch, began) = (batch(ordeal.recovery(), &url)?, Instant::now());
        ingest.store(batch).await?;
        ingest.settle().await?;
        report.add_times("Its end", name, &Times::new(vec![began.elapsed()]), "");
    }
    let mut times = Vec::new();
    while times.len() < TRIES {
        let events = if is_long {
            ordeal.step()
        } else {
            ordeal.recovery()
        };
        // A commit arrives with the first of its builds.
        let builds = events.split_inclusive(|it| matches!(it, Event::Build(_)));
        for news in builds.take(TRIES) {
            let Some(Event::Build(build)) = news.last() else {
                anyhow::bail!("a step ends in no build");
            };
            let path = format!("/builders/{}/builds/{}", build.builder.name, build.number);
            let batch = batch(news.to_vec(), &url)?;

            let began = Instant::now();
            ingest.store(batch).await?;
            ingest.settle().await?;
            page(path).await?;
            times.push(began.elapsed());
        }
    }
    report.add_times("One more build, to its page", name, &Times::new(times), "");
    ingest.pool().close().await;
    report.add_memory(&format!("{name}: `serve`"), server.stop().await?);
    Ok(())
}

/// What the master at `url` would report.
fn batch(events: Vec<Event>, url: &str) -> Result<Batch> {
    let mut batch = botwatch::demo::batch(events);
    batch.master.as_mut().context("a step has no news")?.url = url.into();
    Ok(batch)
}

async fn flood(database: &Database<'_>, name: &str, lines: u32, report: &mut Report) -> Result<()> {
    let ordeal = new_ordeal(Plight::RedTests);
    let index = "<a href=2026.txt><a href=2025.txt><a href=2024.txt>";
    let routes = axum::Router::new()
        .route("/", get(Html(index)))
        .route("/2026.txt", get(Bytes::from(ordeal.flood(lines).text)))
        .route("/2024.txt", get(Bytes::from(ordeal.flood(1).text)));
    poll(
        database,
        "--archive",
        &master::on_loopback(routes).await?,
        name,
        report,
    )
    .await?;
    let stored = database.sql("SELECT count(*), (SELECT count(*) FROM unreadable) FROM texts")?;
    ensure!(stored == "2|1", "stored and set aside: {stored}");
    Ok(())
}

async fn poll(
    database: &Database<'_>,
    option: &str,
    url: &str,
    name: &str,
    report: &mut Report,
) -> Result<()> {
    let command = database.command(&[
        "poll",
        option,
        url,
        "--since=2000-01-01",
        "--requests-per-second=10000",
    ]);
    Run::of(command)
        .await?
        .report(&format!("{name}: `poll`"), report);
    let unjudged =
        database.sql("SELECT (SELECT count(*) FROM failures) - count(*) FROM verdicts")?;
    ensure!(unjudged == "0", "{unjudged} failures have no verdict");
    let stored = database.sql(
        "SELECT failures, sum(pg_total_relation_size(name)) / 1e6
         FROM totals, unnest(ARRAY['own_verdicts', 'shared_judgements', 'repeats']) AS name
         GROUP BY failures",
    )?;
    let (failures, megabytes) = stored.split_once('|').context("no totals")?;
    let megabytes: f64 = megabytes.parse()?;
    report.add(
        "Stored",
        name,
        megabytes,
        format!("{failures} failures, {megabytes:.1} MB of verdicts"),
    );
    Ok(())
}
