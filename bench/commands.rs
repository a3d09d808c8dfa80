//! Times whole commands.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;
use axum::response::Html;
use axum::routing::get;
use botwatch_localpg::Cluster;
use botwatch_sim::{Lab, MASTER_URL, Size};

use crate::database::Database;
use crate::pages::{Crowd, client, everyday, fetch};
use crate::process::{ANY_PORT, Run, Server};
use crate::report::Report;
use crate::routes::{Request, Route};

/// Writes the archive of another lab, so that all of it is new to any history.
pub fn write_mail(dir: &Path, count: usize) -> Result<PathBuf> {
    let path = dir.join("mail.txt");
    let mut file = BufWriter::new(File::create(&path)?);
    let days = u32::try_from(count / 500 + 1)?;
    for mail in Lab::random(Size::llvm(days), chrono::Utc::now(), 1)
        .mail()
        .take(count)
    {
        file.write_all(
            mail.text
                .replace(MASTER_URL, "https://other.example")
                .as_bytes(),
        )?;
    }
    file.flush()?;
    Ok(path)
}

pub async fn on_history(
    database: &Database<'_>,
    routes: &[Route],
    dir: &Path,
    report: &mut Report,
) -> Result<()> {
    let commonest = database.sql(
        "SELECT lpad(to_hex(signature), 16, '0') FROM failures GROUP BY signature ORDER BY count(*) DESC LIMIT 1",
    )?;
    let backup = tempfile::tempdir_in(dir)?;
    let backup = backup
        .path()
        .join("all.dump")
        .to_string_lossy()
        .into_owned();
    for (name, args) in [
        ("`status`", &["status"][..]),
        ("`backtest`", &["backtest"]),
        (
            "`mark`, the commonest signature",
            &[
                "mark",
                "flaky",
                "--signature",
                &commonest,
                "--note",
                "Timed",
            ],
        ),
        ("`mark --undo`", &["mark", "--undo", "1"]),
        ("`db backup`", &["db", "backup", &backup]),
    ] {
        Run::of(database.command(args)).await?.report(name, report);
    }
    let restored = Database::create(database.cluster, "restored", None)?;
    Run::of(restored.command(&["db", "restore", &backup]))
        .await?
        .report("`db restore`", report);
    restored.remove()?;

    // Web only, or the server would join in the work that is being timed.
    let server = Server::start(database.command(&["serve", ANY_PORT, "--web-only"])).await?;
    let reparse = Run::of(database.command(&["reparse"]));
    let (reparse, crowd) = Crowd::during(reparse, 1, &server.url, everyday(routes)).await?;
    server.stop().await?;
    reparse?.report("`reparse`, with one client browsing", report);
    crowd.report("One client during `reparse`", report);

    let prune = database.command(&["prune", "--older-than", "1"]);
    Run::of(prune)
        .await?
        .report("`prune`, all but a day", report);
    Ok(())
}

pub async fn from_nothing(
    cluster: &Cluster,
    mail: &Path,
    dir: &Path,
    report: &mut Report,
) -> Result<()> {
    let path = mail.to_string_lossy();
    let database = Database::create(cluster, "scratch", None)?;
    for (name, args) in [
        ("`parse`", &["parse", "--json", &path][..]),
        ("`import`", &["import", &path]),
        ("`import` again", &["import", &path]),
    ] {
        Run::of(database.command(args)).await?.report(name, report);
    }
    database.describe(report)?;

    let database = Database::create(cluster, "scratch", None)?;
    let archive = serve_archive(fs::read(mail)?).await?;
    let poll = database.command(&["poll", "--archive", &archive, "--since", "2000-01-01"]);
    Run::of(poll)
        .await?
        .report("`poll`, the same mail from an archive", report);

    let data_dir = tempfile::tempdir_in(dir)?;
    let began = Instant::now();
    let demo = database.command(&[
        "demo",
        ANY_PORT,
        "--data-dir",
        &data_dir.path().to_string_lossy(),
    ]);
    let server = Server::start(demo).await?;
    fetch(
        &client()?,
        &server.url,
        &Request {
            path: "/".into(),
            body: None,
        },
    )
    .await?;
    let seconds = began.elapsed().as_secs_f64();
    report.add(
        "Command",
        "`demo`, to its first page",
        seconds,
        format!("{seconds:.2} s"),
    );
    report.add_memory("`demo`", server.stop().await?);
    database.remove()
}

/// Serves a pipermail archive of one volume on loopback, and gives its URL.
async fn serve_archive(volume: Vec<u8>) -> Result<String> {
    let routes = axum::Router::new()
        .route("/", get(Html("<a href=\"2026.txt\">Text</a>")))
        .route("/2026.txt", get(axum::body::Bytes::from(volume)));
    crate::master::on_loopback(routes).await
}
