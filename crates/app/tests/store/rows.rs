//! Rows that are stored in bulk go through JSON, where Postgres ignores a field that matches no
//! column and stores NULL for a column that matches no field.

use std::collections::BTreeSet;

use botwatch::store::builders::Crew;
use botwatch::store::builds::{self, Facts, NewBuild, StoredLog};
use botwatch::store::changes::{self, NewChange, NewMention, NewProposal, NewPull, StoredCommit};
use botwatch::store::failures::{self, Kept, NewCrash, NewFailure, NewRetry};
use botwatch::store::messages::{self, Filed, Text};
use botwatch::store::readings::{self, NewAttendance};
use botwatch::store::renames::{self, NewRename};
use botwatch::store::workers::{self, StoredWorker};
use botwatch::store::{builders, time};
use botwatch_domain::*;
use botwatch_sim::{Builder, Change, Story, Symptom};
use serde::Serialize;
use serde_json::{Map, Value};
use sqlx::types::Json;
use sqlx::{AssertSqlSafe, PgConnection};

use crate::support::Sandbox;

/// Checks that the only row of `table` holds every field of `row`, other than those that are not stored.
async fn assert_stored(
    db: &mut PgConnection,
    table: &str,
    row: &impl Serialize,
    not_stored: &[&str],
) {
    let query = format!(
        "SELECT to_jsonb(stored), to_jsonb(jsonb_populate_record(NULL::{table}, $1)) FROM {table} AS stored"
    );
    let query = sqlx::query_as(AssertSqlSafe(query)).bind(Json(row));
    let rows: Vec<(Value, Value)> = query.fetch_all(db).await.unwrap();
    let [(stored, sent)] = &rows[..] else {
        panic!("{table} has {} rows", rows.len())
    };
    let fields: Map<_, _> = serde_json::from_value(serde_json::to_value(row).unwrap()).unwrap();
    for field in fields
        .keys()
        .filter(|it| !not_stored.contains(&it.as_str()))
    {
        assert!(
            !sent[field].is_null(),
            "{table} has no column {field}, or this test leaves it empty"
        );
        assert_eq!(stored[field], sent[field], "{table}.{field}");
    }
}

fn text(word: &str) -> Option<String> {
    Some(word.to_owned())
}

#[tokio::test(flavor = "multi_thread")]
async fn each_row_that_ingest_stores_reads_back_whole() {
    let sandbox = Sandbox::new();
    let ingest = sandbox.ingest().await;
    let db = &mut *ingest.pool().acquire().await.unwrap();
    let master_id = builders::master(db, "http://ci", "a/b", true)
        .await
        .unwrap();
    let builder_id = builders::add(db, "arm", "arm", master_id, None)
        .await
        .unwrap();
    let (id, pr, key, words) = (
        BuildId(5),
        Some(PrNumber(7)),
        MessageKey(-9),
        vec!["w".to_owned()],
    );
    let (at, later) = (Some(time(1_000_000_000)), Some(time(1_000_000_060)));

    let pull = [NewPull {
        repo: "a/b".into(),
        number: PrNumber(7),
        title: text("t"),
        title_at: at,
        files: Some(words.clone()),
        files_at: later,
        author: text("a"),
        opened_at: at,
        pushed_at: later,
    }];
    changes::save_pulls(db, &pull).await.unwrap();
    assert_stored(db, "pulls", &pull[0], &[]).await;

    let mut commit = [StoredCommit {
        sha: "abc".into(),
        repo: "a/b".into(),
        pr,
        author: "a".into(),
        landed_at: at,
        title: "t".into(),
        message: "m".into(),
        files: words.clone(),
        confirmed: true,
    }];
    changes::save_commits(db, &commit).await.unwrap();
    assert_stored(db, "commits", &commit[0], &[]).await;
    (commit[0].pr, commit[0].title) = (Some(PrNumber(8)), "u".into());
    changes::retitle(db, &commit).await.unwrap();
    assert_stored(db, "commits", &commit[0], &[]).await;

    let mention = [NewMention {
        sha: "abc",
        relation: Relation::Fixes,
        target_pr: pr,
        target_sha: text("def"),
    }];
    changes::save_mentions(db, &[], &mention).await.unwrap();
    assert_stored(db, "mentions", &mention[0], &[]).await;

    let change = [NewChange {
        master_id,
        position: 3,
        sha: "abc".into(),
        branch: "main".into(),
        branch_id: changes::branch(db, master_id, "a/b", "main").await.unwrap(),
        projects: words.clone(),
        seen_at: at,
    }];
    changes::save_changes(db, &change).await.unwrap();
    assert_stored(db, "changes", &change[0], &[]).await;

    let proposal = [NewProposal {
        master_id,
        position: 4,
        repo: "a/b".into(),
        pr: PrNumber(7),
        sha: "abc".into(),
        title: "t".into(),
        author: "a".into(),
        pushed_at: at,
        files: words.clone(),
    }];
    changes::save_proposals(db, &proposal).await.unwrap();
    assert_stored(db, "proposals", &proposal[0], &[]).await;

    let crew = [Crew {
        name: "arm",
        is_offline: true,
        owners: ["o"].into(),
    }];
    builders::save_crews(db, master_id, &crew).await.unwrap();
    assert_stored(db, "builders", &crew[0], &[]).await;

    let worker = [StoredWorker {
        name: "w".into(),
        owner: text("o"),
        builders: words.clone(),
        is_connected: true,
        is_paused: true,
        pause_reason: text("p"),
        listed_at: later,
        connected_since: at,
        away_since: later,
        last_away_at: at,
        is_awaited: true,
        is_latent: true,
        is_gone: true,
    }];
    workers::replace(db, master_id, &worker).await.unwrap();
    assert_stored(db, "workers", &worker[0], &[]).await;

    let retry = [NewRetry {
        build_id: id,
        test: "t".into(),
        at: time(5),
        cause: Some(CauseId(1)),
    }];
    failures::replace_retries(db, &[], &retry).await.unwrap();
    assert_stored(db, "retries", &retry[0], &[]).await;

    let build = [NewBuild {
        id,
        builder_id,
        number: 764,
        edition: 2,
        outcome: Outcome::Passed,
        confirmed: true,
        worker: Some("w"),
        started_at: at,
        finished_at: at,
        purpose: Purpose::Periodic,
        pr: Some(PrNumber(6)),
        revision: Some("def"),
        revisions: Some(&words),
        branch: Some("main"),
        projects: &words,
        configure: Some("cmake"),
        no_result: Some(NoResult::Lost),
        is_partial: true,
        lacks_buildset: true,
    }];
    builds::save(db, &build).await.unwrap();
    assert_stored(db, "builds", &build[0], &[]).await;

    let facts = [Facts {
        outcome: Outcome::Failed,
        no_result: Some(NoResult::Base),
        worker: text("x"),
        finished_at: later,
        revision: text("abc"),
        pr,
        stage: Some(Stage::Test),
        last_step: Some(4),
        failures: 2,
        sort_at: time(5),
        ..builds::facts(db, &[id]).await.unwrap().remove(0)
    }];
    builds::save_facts(db, &facts).await.unwrap();
    assert_stored(db, "builds", &facts[0], &["is_placed", "head_pr"]).await;

    let log = [StoredLog {
        build_id: id,
        ordinal: 1,
        step_number: 2,
        step_name: "s".into(),
        name: text("stdio"),
        lines: 3,
        passages: Some(Json(Vec::new())),
    }];
    builds::replace_logs(db, &[id], &log).await.unwrap();
    assert_stored(db, "logs", &log[0], &[]).await;

    let body = "opt: a.cpp:1: void f(): Assertion `x' failed.\nStack dump:\n0.\tProgram arguments: opt a.ll\n";
    let found = botwatch_parse::scan_text(body, botwatch::config::profile());
    let reproducer = botwatch_parse::Reproducer {
        command: text("opt"),
        input: None,
    };
    let kept = Text {
        key,
        voice: Voice::Bot,
        subject: "s".into(),
        author: text("a"),
        sender: text("A"),
        sent_at: at,
        repo: text("a/b"),
        pr,
        url: text("u"),
        body: body.into(),
    };
    let filed = [Filed {
        text: &kept,
        role: Role::Report,
        is_cut: true,
        build_id: Some(id),
        reproducer: Some(&reproducer),
    }];
    messages::save_texts(db, &filed).await.unwrap();
    assert_stored(db, "texts", &filed[0], &[]).await;
    assert_eq!(
        messages::texts_after(db, None, 1).await.unwrap()[0].body,
        body
    );

    let detail = found.failures[0].clone();
    let crash = [NewCrash {
        variant: SignatureId(1),
        family: SignatureId(2),
        detail: detail.crash.as_ref().unwrap(),
    }];
    failures::save_crashes(db, &crash).await.unwrap();
    assert_stored(db, "crashes", &crash[0], &[]).await;

    let failure = |number: i32| NewFailure {
        build_id: Some(id),
        builder_id: Some(builder_id),
        log_ordinal: Some(number),
        text_key: Some(MessageKey(number.into())),
        step_number: Some(number),
        at: time(number.into()),
        signature: SignatureId(3),
        cause: CauseId(number.into()),
        kind: "test",
        title: number.to_string(),
        test: Some(number.to_string()),
        crash_variant: Some(SignatureId(number.into())),
        detail: detail.clone(),
        symptom: Default::default(),
    };
    failures::replace(db, &[], &[], &[&failure(1)])
        .await
        .unwrap();
    assert_stored(db, "failures", &failure(1), &[]).await;
    let again = [Kept {
        id: failures::of(db, &[id], &[]).await.unwrap()[0].id,
        row: &failure(2),
    }];
    failures::replace(db, &[], &again, &[]).await.unwrap();
    assert_stored(db, "failures", &again[0], &[]).await;

    let attendance = [NewAttendance {
        failed_id: BuildId(4),
        signature: SignatureId(3),
        test: "a".into(),
        attendance: Attendance::Skipped,
    }];
    readings::save(db, id, &attendance, None).await.unwrap();
    assert_stored(db, "attendances", &attendance[0], &[]).await;
    let rename = [NewRename {
        build_id: id,
        new_signature: SignatureId(1),
        old_signature: SignatureId(2),
    }];
    renames::replace(db, &[], &rename).await.unwrap();
    assert_stored(db, "renames", &rename[0], &[]).await;
}

/// The judge makes its rows itself, so they are checked from the other side: after a lab in which
/// everything happens, no column of its tables is empty throughout.
#[tokio::test(flavor = "multi_thread")]
async fn each_column_that_the_judge_stores_gets_a_value() {
    let bad = Change::new(2, "llvm/lib/Far.cpp").breaks(Symptom::mismatch("LLVM :: IR/a.ll"));
    let mut story = Story::new([Builder::new("a")]);
    story
        .land_harmless([1])
        .land(bad.clone())
        .land(Change::revert(3, &bad));
    story
        .land_harmless([4])
        .flake("a", Symptom::timeout("LLVM :: IR/b.ll"))
        .land_harmless([5]);
    let sandbox = Sandbox::new();
    sandbox.store(story.lab()).await;

    for table in [
        "verdicts",
        "incidents",
        "streaks",
        "lessons",
        "events",
        "builder_flakes",
        "builder_summaries",
        "builder_overviews",
        "builder_causes",
    ] {
        let columns = |condition: &str| {
            let query =
                format!("SELECT key FROM {table} AS t, jsonb_each(to_jsonb(t)) WHERE {condition}");
            BTreeSet::from_iter(sandbox.sql(&query).lines().map(String::from))
        };
        assert!(!columns("true").is_empty(), "{table} is empty");
        // Other stories fill those that tell of side branches, and of hundreds of failures at once.
        let is_filled = "value <> 'null' OR key IN ('branch', 'began_with_many', 'lead_id')";
        assert_eq!(columns(is_filled), columns("true"), "{table}");
    }
}
