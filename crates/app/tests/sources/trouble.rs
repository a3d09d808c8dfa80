//! A master, or something in front of it, that misbehaves.

use botwatch::store::changes;
use botwatch_domain::{MasterId, Span};
use serde_json::{Value, json};

use super::buildbot::{following, history};
use super::master::{FAILED, Master, PASSED};
use super::mock::Fault;
use super::{CONFIG, POLL, counts};
use crate::support::{Sandbox, eventually};

/// Brings every waiting build's next try forward.
fn let_a_day_pass(sandbox: &Sandbox) {
    sandbox.sql(r#"UPDATE sources SET cursor = regexp_replace(cursor::text, '"since": [0-9]+', '"since": 0', 'g')::jsonb"#);
}

/// The positions at which the only master is known to have a change that is missing.
async fn missed(sandbox: &Sandbox) -> Vec<i64> {
    let ingest = sandbox.ingest().await;
    let db = &mut *ingest.pool().acquire().await.unwrap();
    let everything = [Span::new(MasterId(1), 0, i64::MAX)];
    let places = changes::missed(db, &everything).await.unwrap();
    places.into_iter().map(|(_, position)| position).collect()
}

#[tokio::test]
async fn a_change_that_the_database_refuses_or_that_names_no_commit_is_missed() {
    let master = Master::start([]).await;
    let sandbox = following(&master);
    sandbox.run(POLL).await;
    sandbox.sql("ALTER TABLE commits ADD CHECK (title <> 'Refused')");
    master.edit(|master| {
        master.push(1, PASSED);
        master.push(1, PASSED).change = json!({"comments": "Refused"});
        master.push(1, PASSED).change = json!({"revision": null});
        master.push(1, PASSED);
    });
    sandbox.run(POLL).await;
    assert_eq!(missed(&sandbox).await, [2, 3]);
    assert_eq!(sandbox.sql("SELECT count(*) FROM changes"), "2");
}

#[tokio::test]
async fn a_build_whose_log_fails_is_stored_at_once_and_mended_later() {
    let master = Master::start(history(40)).await;
    master.fail("/logs/40/", Fault::status(500), usize::MAX);
    let sandbox = following(&master);
    sandbox.run(POLL).await;
    assert_eq!(counts(&sandbox).await, [0, 40, 4, 7]);
    let server = sandbox.serve(&["--web-only"]).await;
    assert!(
        server
            .text("/builders/linux/builds/40")
            .await
            .contains("could not be read whole")
    );
    assert!(
        server
            .text("/status")
            .await
            .contains("/builders/linux/builds/40")
    );

    master.recover();
    let_a_day_pass(&sandbox);
    sandbox.run(POLL).await;
    assert_eq!(counts(&sandbox).await, [0, 40, 4, 8]);
    assert_eq!(server.json("/api/v1/status").await["partial_builds"], 0);
}

#[tokio::test]
async fn a_log_that_always_fails_gives_its_tail_and_is_asked_for_nine_times() {
    let master = Master::start([PASSED, FAILED]).await;
    master.fail("/raw", Fault::status(504), usize::MAX);
    let sandbox = following(&master);
    let mut tries = 0;
    for _ in 0..12 {
        sandbox.run(POLL).await;
        let requests = master.take_requests();
        tries += requests
            .iter()
            .filter(|it| it.uri.path().ends_with("/raw"))
            .count();
        let_a_day_pass(&sandbox);
    }
    // One more try is for the versions that it prints.
    assert_eq!(tries, 9 + 1);
    let lines = "SELECT test, detail #>> '{lines,first}' FROM failures ORDER BY 1";
    assert_eq!(
        sandbox.sql(lines),
        "Demo :: a2.test|5001\nDemo :: b.test|5058"
    );
}

#[tokio::test]
async fn a_change_that_the_master_fails_on_is_passed_over() {
    let master = Master::start(history(450)).await;
    master.edit(|master| master.builds[300].change = Value::Null);
    let sandbox = following(&master);
    sandbox.run(POLL).await;
    master.edit(|master| {
        master.push(1, PASSED).change = Value::Null;
        master.push(1, PASSED).change = json!({"changeid": "none"});
        master.push(1, PASSED).change = json!({"author": "dev SURROGATE"});
    });
    sandbox.run(POLL).await;
    let stored = "SELECT builds, (SELECT count(*) FROM changes), (SELECT count(*) FROM unreadable) FROM totals";
    assert_eq!(sandbox.sql(stored), "453|450|3");
    assert_eq!(missed(&sandbox).await, [301, 451, 452]);
    let status = sandbox.serve(&[]).await.text("/status").await;
    assert!(status.contains("changes/301") && status.contains("changes/451"));
}

#[tokio::test]
async fn a_master_that_fails_on_every_change_loses_none() {
    let master = Master::start([PASSED]).await;
    let sandbox = following(&master);
    sandbox.run(POLL).await;
    master.edit(|master| _ = master.push(1, PASSED));
    master.fail("/changes", Fault::status(500), usize::MAX);
    assert!(sandbox.fail(POLL).await.contains("commits are missing"));
    master.recover();
    sandbox.run(POLL).await;
    assert_eq!(
        sandbox.sql("SELECT count(*), (SELECT count(*) FROM unreadable) FROM changes"),
        "2|0"
    );
}

#[tokio::test]
async fn a_bot_filter_is_named_whatever_its_status() {
    let named = async |status| {
        let master = Master::start([PASSED]).await;
        master.fail("/", Fault::Challenge(status), usize::MAX);
        let sandbox = following(&master);
        let error = sandbox
            .fail(&[POLL, &["--archive", &master.url]].concat())
            .await;
        assert!(
            error.contains("a bot filter")
                && !error.contains("password")
                && !error.contains("links no"),
            "{error}"
        );
    };
    tokio::join!(named(200), named(403), named(503));
}

#[tokio::test]
async fn each_fault_shows_in_plain_words_and_loses_nothing() {
    let faults = [
        (
            Fault::Reply(429, vec![("retry-after", "1".into())]),
            "429 Too Many Requests",
        ),
        (Fault::status(503), "503 Service Unavailable"),
        (Fault::Html, "a web page instead of data"),
        (Fault::Cut, "cut short"),
        (Fault::Hang, "did not answer in time"),
    ];
    for (fault, words) in faults {
        let master = Master::start([PASSED]).await;
        let sandbox = following(&master);
        let _server = sandbox.serve(CONFIG).await;
        let health = async || sandbox.status().await["sources"][0].clone();
        eventually("it is polled", async || health().await["state"] == "ok").await;

        for (round, part) in (1..).zip(["/api/", "/raw"]) {
            master.fail(part, fault.clone(), usize::MAX);
            master.edit(|master| [FAILED, PASSED].map(|result| master.push(1, result).id));
            let is_shown = async || {
                health().await["error"]
                    .as_str()
                    .is_some_and(|error| error.contains(words))
            };
            eventually(words, is_shown).await;
            assert!(sandbox.run(&["status"]).await.contains("Failing"));

            master.recover();
            let expected = [0, 1 + 2 * round, round, 2 * round];
            eventually("all is read", async || counts(&sandbox).await == expected).await;
            eventually("it has recovered", async || health().await["state"] == "ok").await;
        }
    }
}

#[tokio::test]
async fn an_odd_row_blocks_no_other() {
    let master = Master::start([PASSED]).await;
    master.edit(|master| {
        master.push(1, PASSED).row =
            json!({"started_at": "noon", "complete_at": 1e30, "buildrequestid": null});
        master.push(1, PASSED).row =
            json!({"properties": {"revision": 7, "got_revision": [[1], "Git"]}});
        master.push(1, PASSED).change = json!({"files": null, "author": 7, "when_timestamp": null});
        master.push(1, PASSED).row = json!({"number": -1});
    });
    let sandbox = following(&master);
    sandbox.run(POLL).await;
    assert_eq!(counts(&sandbox).await[1], 4);
    assert_eq!(sandbox.sql("SELECT count(*) FROM changes"), "5");
}

#[tokio::test]
async fn a_buildset_that_always_fails_holds_up_no_other_build() {
    let master = Master::start(history(20)).await;
    master.edit(|master| master.builds[14].buildset = Value::Null);
    let sandbox = following(&master);
    let error = sandbox.fail(POLL).await;
    assert!(error.contains("waits for its buildset"), "{error}");
    assert_eq!(counts(&sandbox).await[1], 19);
}

#[tokio::test]
async fn a_master_that_hides_its_workers_or_buildsets_is_still_followed() {
    for part in ["/workers", "/buildsets"] {
        let master = Master::start(history(10)).await;
        master.fail(part, Fault::status(403), usize::MAX);
        let sandbox = following(&master);
        sandbox.run(POLL).await;
        assert_eq!(counts(&sandbox).await[1..3], [10, 1]);
        let in_doubt = sandbox.sql("SELECT DISTINCT lacks_buildset FROM builds");
        assert_eq!(in_doubt == "t", part == "/buildsets");
    }
}
