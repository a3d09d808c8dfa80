//! Pipermail on a server that knows neither Range nor ETag, and HyperKitty.

use std::collections::HashMap;
use std::io::Write;

use axum::response::{Html, IntoResponse};
use chrono::{Days, NaiveDate, Utc};

use super::mock::{Fault, Mock, not_found};
use super::{POLL, configure, counts, mbox};
use crate::support::Sandbox;

const VOLUME: &str = "/dev/2026-June.txt";

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

type Files = Mock<HashMap<String, Vec<u8>>>;

async fn pipermail() -> (Files, Sandbox) {
    let server = Files::start(HashMap::new(), |files, request| match request.uri.path() {
        "/dev/" => {
            Html(r#"<a HREF="2026-June.txt.gz">x</a> <a href="http://elsewhere.invalid/a.txt">"#)
                .into_response()
        }
        path => files
            .get(path)
            .map_or_else(not_found, |bytes| bytes.clone().into_response()),
    })
    .await;
    let sandbox = Sandbox::new();
    configure(
        &sandbox,
        &format!("[[archive]]\nurl = '{}/dev'", server.url),
    );
    (server, sandbox)
}

fn put(server: &Files, path: &str, bytes: impl Into<Vec<u8>>) {
    server.edit(|files| files.insert(path.into(), bytes.into()));
}

#[tokio::test]
async fn a_file_that_is_cut_anywhere_ends_up_whole() {
    let (server, sandbox) = pipermail().await;
    let whole = mbox(1..=3);
    let blank_lines = whole.match_indices("\n\n").map(|(at, _)| at + 2);
    let mut cuts: Vec<_> = (0..whole.len()).step_by(97).chain(blank_lines).collect();
    cuts.sort_unstable();
    for cut in cuts {
        put(&server, VOLUME, &whole[..cut]);
        sandbox.run(POLL).await;
        let complete = whole[..cut]
            .split_inclusive('\n')
            .filter(|line| line.contains("/pull/") && line.ends_with('\n'));
        assert_eq!(
            counts(&sandbox).await,
            [complete.count() as i64; 4],
            "cut at {cut}"
        );
    }
}

#[tokio::test]
async fn a_message_that_only_looked_whole_is_replaced() {
    let (server, sandbox) = pipermail().await;
    let first = "From a at example.org  Mon Jun  1 00:00:00 2026\nFrom: a at example.org (A)\nSubject: Help\nMessage-ID: <1>\n\nIt says:\n\n";
    put(&server, VOLUME, first);
    sandbox.run(POLL).await;
    assert_eq!(counts(&sandbox).await, [1, 0, 0, 0]);
    put(
        &server,
        VOLUME,
        format!("{first}opt: lib/IR/A.cpp:7: void f(): Assertion `x && \"no x\"' failed.\n\n"),
    );
    sandbox.run(POLL).await;
    assert_eq!(counts(&sandbox).await, [1, 0, 0, 1]);
}

#[tokio::test]
async fn a_gzipped_volume_is_followed_in_one_layer_or_two() {
    let (server, sandbox) = pipermail().await;
    put(&server, &format!("{VOLUME}.gz"), gzip(mbox(1..=3)));
    sandbox.run(POLL).await;
    put(&server, &format!("{VOLUME}.gz"), gzip(gzip(mbox(1..=5))));
    sandbox.run(POLL).await;
    assert_eq!(counts(&sandbox).await, [5; 4]);
}

#[tokio::test]
async fn an_archive_loses_nothing_to_a_bad_reply() {
    let (server, sandbox) = pipermail().await;
    for (round, fault) in (1..).zip([
        Fault::Cut,
        Fault::Html,
        Fault::Rubbish,
        Fault::Hang,
        Fault::status(502),
    ]) {
        put(&server, VOLUME, mbox(1..=round * 11));
        server.fail(".txt", fault, 1);
        sandbox.run(POLL).await;
        assert_eq!(counts(&sandbox).await, [i64::from(round) * 11; 4]);
    }
    server.fail("/", Fault::Html, usize::MAX);
    assert!(sandbox.fail(POLL).await.contains("links no text archives"));
}

#[tokio::test]
async fn two_lists_share_their_messages() {
    let (server, sandbox) = pipermail().await;
    put(&server, VOLUME, mbox(1..=4));
    put(&server, "/other/all.txt", mbox(3..=6));
    sandbox
        .run(
            &[
                POLL,
                &["--archive", &format!("{}/other/all.txt", server.url)],
            ]
            .concat(),
        )
        .await;
    assert_eq!(counts(&sandbox).await, [6; 4]);
}

#[tokio::test]
async fn hyperkitty_is_read_by_days() {
    let days_ago = |days| Utc::now().date_naive() - Days::new(days);
    let mails: Vec<(NaiveDate, u32)> = (0..30)
        .map(|days| (days_ago(days), days as u32 + 1))
        .collect();
    let server = Mock::start(mails, |mails, request| {
        if request.uri.path() != "/archives/list/dev@example.org/export/dev@example.org.mbox.gz" {
            return not_found();
        }
        let days = request.value("start").unwrap()..request.value("end").unwrap();
        gzip(mbox(
            mails
                .iter()
                .filter(|(day, _)| days.contains(day))
                .map(|(_, build)| *build),
        ))
        .into_response()
    })
    .await;
    let (sandbox, since) = (Sandbox::new(), days_ago(19).to_string());
    configure(
        &sandbox,
        &format!(
            "[[archive]]\nurl = '{}/archives/list/dev@example.org/latest'",
            server.url
        ),
    );
    let poll = [POLL, &["--since", &since]].concat();
    server.fail("/", Fault::Cut, 1);
    sandbox.run(&poll).await;
    assert_eq!(counts(&sandbox).await, [20; 4]);

    server.edit(|mails| mails.push((Utc::now().date_naive() - Days::new(1), 99)));
    server.take_requests();
    sandbox.run(&poll).await;
    assert_eq!(
        (counts(&sandbox).await, server.take_requests().len()),
        ([21; 4], 1)
    );

    server.fail("/", Fault::status(400), usize::MAX);
    assert!(
        sandbox
            .fail(&poll)
            .await
            .contains("exports seem to be turned off")
    );
}

#[tokio::test]
async fn a_missing_volume_is_recorded_and_passed_over_until_it_is_there() {
    let index = "<a href=2026.txt><a href=2025.txt><a href=2024.txt><a href=2023.txt>";
    let (server, sandbox) = pipermail().await;
    put(&server, "/old/", index);
    for (year, build) in [(2026, 1), (2025, 2), (2023, 4)] {
        put(&server, &format!("/old/{year}.txt"), mbox([build]));
    }
    configure(
        &sandbox,
        &format!("[[archive]]\nurl = '{}/old'", server.url),
    );
    sandbox.run(POLL).await;
    assert_eq!(counts(&sandbox).await, [3; 4]);
    let dashboard = sandbox.serve(&["--web-only"]).await;
    let status = dashboard.text("/status").await;
    assert!(status.contains("/old/2024.txt") && status.contains("404 Not Found"));

    put(&server, "/old/2024.txt", mbox([3]));
    sandbox.run(POLL).await;
    assert_eq!(counts(&sandbox).await, [4; 4]);
    assert_eq!(dashboard.json("/api/v1/status").await["unreadable"], 0);
}
