//! What cannot be stored or judged whole is cut or set aside, is shown, and stops nothing else.

use botwatch::demo;
use botwatch::ingest::{Cursor, Step};
use botwatch_sim::{Event, Ordeal, Plight};
use chrono::Utc;

use crate::support::Sandbox;

fn ordeal() -> Ordeal {
    Ordeal::new(Plight::RedTests, Utc::now() - chrono::TimeDelta::days(1))
}

#[tokio::test(flavor = "multi_thread")]
async fn a_flood_of_errors_in_a_mail_is_cut_and_its_page_says_so() {
    for (lines, is_cut) in [(900, false), (1500, true), (70_000, true)] {
        let sandbox = Sandbox::new();
        sandbox.write_mail("mail.txt", &[ordeal().flood(lines)]);
        sandbox.run(&["import", "mail.txt"]).await;
        let stored = sandbox.status().await["failures"].as_u64().unwrap();
        assert!(
            (1..=1000).contains(&stored) && (is_cut || stored == 900),
            "{stored}"
        );
        let key = sandbox.sql("SELECT lpad(to_hex(key), 16, '0') FROM texts");
        let page = sandbox
            .serve(&[])
            .await
            .text(&format!("/messages/{key}"))
            .await;
        assert_eq!(page.contains("at most 1,000"), is_cut);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn what_the_database_refuses_is_found_and_the_rest_of_its_batch_is_stored() {
    let (sandbox, mut ordeal) = (Sandbox::new(), ordeal());
    let ingest = sandbox.ingest().await;
    sandbox.sql(
        "ALTER TABLE texts ADD CHECK (body NOT LIKE '%baaaa%'); ALTER TABLE commits ADD CHECK (pr <> 5);
         ALTER TABLE builds ADD CHECK (number <> 7)",
    );
    let mut events = ordeal.opening(9);
    events.extend([1, 2].map(|lines| Event::Mail(ordeal.flood(lines))));
    let mut batch = demo::batch(events);
    batch.master.as_mut().unwrap().builds[2].failed_steps[0].name = "\0".into();
    batch.cursor = Some(Cursor {
        source: "lab".into(),
        position: 7.into(),
    });
    ingest.store(batch).await.unwrap();
    ingest.settle().await.unwrap();

    let stored = "SELECT (SELECT count(*) FROM texts), (SELECT count(*) FROM changes), builds, failed_builds, cursor FROM totals, sources";
    assert_eq!(sandbox.sql(stored), "1|9|9|8|7");
    let status = sandbox.serve(&[]).await.text("/status").await;
    for shown in [
        "/pull/1",
        ": commit ",
        "build 7 of bot1",
        "/builders/bot1/builds/3",
    ] {
        assert!(status.contains(shown), "{shown}: {status}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn old_failures_do_not_excuse_a_step_whose_log_could_not_be_read() {
    let (sandbox, mut ordeal) = (Sandbox::new(), ordeal());
    sandbox.store(ordeal.opening(8).into_iter()).await;
    let mut batch = demo::batch(ordeal.step());
    let build = &mut batch.master.as_mut().unwrap().builds[0];
    build.is_partial = true;
    build.failed_steps.push(Step {
        number: 99,
        name: "package".into(),
        logs: Vec::new(),
    });
    let ingest = sandbox.ingest().await;
    ingest.store(batch).await.unwrap();
    ingest.settle().await.unwrap();

    let server = sandbox.serve(&["--web-only"]).await;
    for (pr, label) in [(9, "preexisting"), (10, "unknown")] {
        let answer = server.json(&format!("/api/v1/pr/{pr}")).await;
        assert_eq!(answer["verdict"]["label"], label, "{answer}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cause_that_cannot_be_judged_waits_for_its_next_news() {
    let (sandbox, mut ordeal) = (Sandbox::new(), ordeal());
    let ingest = sandbox.ingest().await;
    ingest.store(demo::batch(ordeal.opening(3))).await.unwrap();
    sandbox
        .sql("UPDATE failures SET symptom = jsonb_build_array(symptom) WHERE test LIKE '%case1%'");
    ingest.settle().await.unwrap();
    assert_eq!(sandbox.sql("SELECT count(*) FROM verdicts"), "6");
    let server = sandbox.serve(&["--web-only"]).await;
    let status = server.text("/status").await;
    assert!(status.contains("could not be judged") && status.contains("case1.ll"));

    sandbox.sql("UPDATE failures SET symptom = symptom -> 0 WHERE test LIKE '%case1%'");
    sandbox.store(ordeal.step().into_iter()).await;
    assert_eq!(sandbox.sql("SELECT count(*) FROM verdicts"), "12");
    assert_eq!(server.json("/api/v1/status").await["unjudged"], 0);
}
