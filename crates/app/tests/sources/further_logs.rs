//! What further logs show: tests that were disabled or renamed, and what changed besides the code.

use std::time::Duration;

use serde_json::{Value, json};

use super::buildbot::following;
use super::master::{FAILED, Master, MockBuild, PASSED};
use super::mock::{self, Fault, Mock, Request};
use super::purposes::properties;
use super::{CONFIG, POLL, configure};
use crate::support::{Contents, Sandbox, Server, eventually};

const FILE: &str = "tests/test_cart.py";
const FAILS: &str = "FAILED";

/// Lands a change to a file, and runs `pytest -v` on some tests, each given with its result.
fn run<'a>(master: &'a mut Master, file: &str, tests: &[(&str, &str)]) -> &'a mut MockBuild {
    let mut log = format!("{FILE}::test_fine PASSED [ 10%]\n");
    log.extend(
        tests
            .iter()
            .map(|(name, word)| format!("{FILE}::{name} {word} [ 90%]\n")),
    );
    let failed = Vec::from_iter(tests.iter().filter(|it| it.1 == FAILS));
    log.extend(
        failed
            .iter()
            .map(|(name, _)| format!("FAILED {FILE}::{name} - KeyError: 'tea'\n")),
    );
    log += "=== 3 passed in 0.10s ===\n";
    let build = master.push(1, if failed.is_empty() { PASSED } else { FAILED });
    build.change = json!({"files": [file]});
    match failed.is_empty() {
        true => build.passed_steps = vec![("test", log)],
        false => build.failed_steps = vec![("test", log)],
    }
    build
}

/// #3 breaks some tests, which then fail in builds 3 to 6.
async fn broken(tests: &[&str]) -> Mock<Master> {
    let master = Master::start([]).await;
    master.edit(|master| {
        for word in ["PASSED", "PASSED", FAILS, FAILS, FAILS, FAILS] {
            let results = Vec::from_iter(tests.iter().map(|&test| (test, word)));
            run(master, "shop/cart.py", &results);
        }
    });
    master
}

/// Notices tell only of what happens after their target is set up.
fn make_recent(build: &mut MockBuild) {
    let time = chrono::Utc::now().timestamp() + 60 * i64::from(build.hour);
    build.row = json!({"started_at": time, "complete_at": time + 30});
    build.change["when_timestamp"] = time.into();
}

/// The numbers of the builds whose logs have been fetched since the last call.
fn logs_read(master: &Mock<Master>) -> Vec<usize> {
    let requests = master.take_requests();
    let id = |path: &str| {
        path.strip_prefix("/api/v2/logs/")?
            .strip_suffix("/raw")?
            .parse::<usize>()
            .ok()
    };
    let mut builds = Vec::from_iter(
        requests
            .iter()
            .filter_map(|it| Some(id(it.uri.path())? / 1_000_000)),
    );
    builds.sort_unstable();
    builds
}

async fn incident(server: &Server, test: &str) -> Value {
    let path = format!(
        "/api/v1/incidents/linux/3/tests-test-cart-py-{}",
        test.replace('_', "-")
    );
    server.json(&path).await
}

async fn disabled(server: &Server) -> Vec<String> {
    let list = server.json("/api/v1/disabled").await;
    let row = |it: &Value| {
        format!(
            "{} {}",
            it["test"]["text"].as_str().unwrap(),
            it["how"].as_str().unwrap()
        )
    };
    list["tests"].as_array().unwrap().iter().map(row).collect()
}

#[tokio::test]
async fn a_disabled_test_is_fixed_nowhere_and_its_log_is_read_once_in_either_order() {
    let mut first: Option<Contents> = None;
    for is_live in [true, false] {
        let master = broken(&["test_a", "test_b", "test_c", "test_d"]).await;
        let sandbox = following(&master);
        if is_live {
            sandbox.run(POLL).await;
        }
        master.edit(|master| {
            let results = [
                ("test_a", "SKIPPED (later)"),
                ("test_b", "XFAIL"),
                ("test_d", "PASSED"),
            ];
            run(master, FILE, &results).change["comments"] = "Fix the tests after #3 (#7)".into();
        });
        sandbox.run(POLL).await;
        sandbox.run(POLL).await;
        assert_eq!(logs_read(&master).iter().filter(|&&it| it == 7).count(), 1);

        let server = sandbox.serve(&["--web-only"]).await;
        let skipped = incident(&server, "test_a").await;
        assert!(
            skipped["summary"]
                .as_str()
                .unwrap()
                .ends_with("The test was disabled by #7, not fixed.")
        );
        assert_eq!(skipped["incident"]["culprit"]["text"], "#3");
        assert_eq!(skipped["incident"]["remedy"], Value::Null);
        assert_eq!(
            incident(&server, "test_d").await["incident"]["remedy"]["text"],
            "#7"
        );
        let expected = ["test_a skipped", "test_b expected_to_fail", "test_c gone"];
        assert_eq!(
            disabled(&server).await,
            expected.map(|it| format!("{FILE}::{it}"))
        );

        let tree = server.json("/api/v1/tree").await;
        assert_eq!(
            (&tree["disabled"][0]["others"], &tree["fixed"][0]["others"]),
            (&json!(2), &json!(0))
        );
        for path in ["/pr/3", "/feed.xml", "/pr/3/feed.xml"] {
            let text = server.text(path).await;
            assert!(text.contains("not fixed"), "{path}");
        }
        assert_eq!(server.json("/api/v1/pr/3").await["related"], json!([]));
        first
            .get_or_insert_with(|| Contents::of(&sandbox))
            .assert_in(&sandbox);
    }
}

#[tokio::test]
async fn a_webhook_never_hears_that_a_skipped_test_recovered() {
    let master = broken(&["test_a"]).await;
    let told = |said: &mut String, request: &Request| {
        said.push_str(&String::from_utf8_lossy(&request.body));
        mock::json(json!({}))
    };
    let chat = Mock::start(String::new(), told).await;
    let sandbox = Sandbox::new();
    let targets = format!(
        "[[buildbot]]\nurl = '{}'\n[[webhook]]\nurl = {{ file = 'hook' }}",
        master.url
    );
    sandbox.write("hook", &chat.url);
    configure(&sandbox, &targets);
    master.edit(|master| master.builds.iter_mut().for_each(make_recent));
    let later = master.edit(|master| master.builds.split_off(2));
    let server = sandbox.serve(CONFIG).await;
    let heard = async |words: &str| {
        eventually(words, async || chat.edit(|said| said.contains(words))).await
    };
    eventually("the passes are read", async || {
        sandbox.sql("SELECT count(*) FROM builds") == "2"
    })
    .await;
    master.edit(|master| master.builds.extend(later));
    heard("Culprit: #3").await;
    master.edit(|master| {
        let build = run(master, FILE, &[("test_a", "SKIPPED")]);
        build.change["comments"] = "Fix the test after #3 (#7)".into();
        make_recent(build);
    });
    heard("Test disabled by #7, not fixed").await;
    assert!(!chat.edit(|said| said.contains("Recovered")));
    for path in [
        "/",
        "/incidents",
        "/builders/linux",
        "/pr/3",
        "/pr/7",
        "/incidents/linux/3/a",
        "/feed.xml",
    ] {
        let text = server
            .text(path)
            .await
            .to_lowercase()
            .replace("not fixed", "");
        let claim = ["fixed", "fixes", "recovered", ">fix<"]
            .into_iter()
            .find(|word| {
                // Feed items keep the id of a recovery.
                text.replace("/recovered", "").contains(word)
            });
        assert_eq!(claim, None, "{path}: {text}");
    }
}

#[tokio::test]
async fn reading_ahead_does_not_wait_behind_the_requests_for_later_builds() {
    let master = broken(&["test_a"]).await;
    let sandbox = following(&master);
    sandbox.run(POLL).await;
    master.edit(|master| {
        for word in [
            "SKIPPED", FAILS, "SKIPPED", FAILS, "SKIPPED", FAILS, "SKIPPED",
        ] {
            run(master, FILE, &[("test_a", word)]);
        }
    });
    // At this pace several builds may be fetched at once, and their requests stand in line.
    let paced = [POLL, &["--requests-per-second", "40"]].concat();
    let polling = tokio::time::timeout(Duration::from_secs(120), sandbox.run(&paced));
    polling.await.expect("the poll hangs");
    assert_eq!(sandbox.sql("SELECT count(*) FROM builds"), "13");
}

#[tokio::test]
async fn a_test_leaves_the_list_once_it_passes_or_fails_again() {
    let master = broken(&["test_a", "test_b", "test_c"]).await;
    let sandbox = following(&master);
    let results = |a, b| [("test_a", a), ("test_b", b), ("test_c", "SKIPPED")];
    let step = async |file, a, b| {
        master.edit(|master| _ = run(master, file, &results(a, b)));
        master.take_requests();
        sandbox.run(POLL).await;
        sandbox.sql("SELECT string_agg(right(test, 1), '' ORDER BY test) FROM disabled_tests")
    };
    assert_eq!(step(FILE, "SKIPPED", "SKIPPED").await, "abc");
    assert_eq!(step("shop/other.py", "SKIPPED", "SKIPPED").await, "abc");
    assert_eq!(logs_read(&master), [0; 0]);
    assert_eq!(step(FILE, "PASSED", "SKIPPED").await, "bc");
    assert_eq!(step("shop/other.py", "PASSED", FAILS).await, "c");
}

#[tokio::test]
async fn a_log_that_is_deleted_proves_nothing_and_a_log_that_fails_is_tried_again() {
    for (status, expected) in [(404, "not_shown"), (500, "skipped")] {
        let master = broken(&["test_a"]).await;
        master.edit(|master| _ = run(master, FILE, &[("test_a", "SKIPPED")]));
        master.fail("logs/7000000/raw", Fault::status(status), usize::MAX);
        let sandbox = following(&master);
        sandbox.run(POLL).await;
        master.recover();
        sandbox.sql("UPDATE inquiries SET due_at = now()");
        sandbox.run(POLL).await;
        assert_eq!(sandbox.sql("SELECT attendance FROM attendances"), expected);
        assert_eq!(sandbox.sql("SELECT count(*) FROM inquiries"), "0");
    }
}

#[tokio::test]
async fn a_long_history_of_one_flake_costs_few_further_logs() {
    let master = Master::start([]).await;
    master.edit(|master| {
        for nth in 1..=301 {
            let word = if nth % 5 == 0 { FAILS } else { "PASSED" };
            run(master, "web/page.js", &[("test_a", word)]);
        }
    });
    following(&master).run(POLL).await;
    let mut passes = logs_read(&master);
    passes.retain(|number| number % 5 != 0);
    assert_eq!(passes, [4, 6, 11]);
}

#[tokio::test]
async fn a_renamed_test_continues_its_break_in_either_order() {
    let mut first: Option<Contents> = None;
    for is_live in [true, false] {
        let master = broken(&["test_a"]).await;
        let sandbox = following(&master);
        for (file, name) in [
            (FILE, "test_b"),
            ("shop/other.py", "test_b"),
            (FILE, "test_c"),
        ] {
            if is_live {
                sandbox.run(POLL).await;
            }
            master.edit(|master| _ = run(master, file, &[(name, FAILS)]));
        }
        for command in [POLL, &["reparse"]] {
            sandbox.run(command).await;
            let incidents =
                sandbox.sql("SELECT state, builds, culprit_pr, detail ->> 'remedy' FROM incidents");
            assert_eq!(incidents, "open|7|3|");
        }
        let server = sandbox.serve(&["--web-only"]).await;
        for renamer in [7, 9] {
            let verdict = &server.json(&format!("/api/v1/pr/{renamer}")).await["verdict"];
            assert_eq!(verdict["label"], "preexisting");
            assert_eq!(verdict["reasons"][1]["kind"], "renamed");
        }
        sandbox.write(
            "own.log",
            format!("FAILED {FILE}::test_c - KeyError: 'tea'\n"),
        );
        let explained = sandbox
            .run(&["explain", "own.log", "--json", "--server", &server.url])
            .await;
        assert!(explained.contains("preexisting"), "{explained}");
        first
            .get_or_insert_with(|| Contents::of(&sandbox))
            .assert_in(&sandbox);
    }
}

#[tokio::test]
async fn a_test_that_merely_fails_like_another_is_a_break_of_its_own() {
    let alone = &[("test_b", FAILS)][..];
    for (file, results) in [
        (FILE, &[("test_a", "PASSED"), ("test_b", FAILS)][..]),
        ("shop/tax.py", alone),
    ] {
        let master = broken(&["test_a"]).await;
        master.edit(|master| _ = run(master, file, results));
        let sandbox = following(&master);
        sandbox.run(POLL).await;
        assert_eq!(
            sandbox.sql("SELECT state, builds FROM incidents ORDER BY first_at"),
            "over|4\nopen|1"
        );
    }
}

#[tokio::test]
async fn an_incident_shows_the_versions_that_changed_and_no_value_of_the_environment() {
    for (file, origin) in [("shop/cart.py", "outside"), ("requirements.txt", "suspect")] {
        let master = broken(&["test_a"]).await;
        master.edit(|master| {
            master.builds[2].change = json!({"files": [file]});
            for (nth, build) in master.builds.iter_mut().enumerate() {
                let ink = if nth < 2 { "1.9" } else { "2.0" };
                let header = format!(
                    "pip install\n environment:\n  KEY=a\nhush=={nth}.1\n using PTY: False\n"
                );
                let log =
                    format!("{header}Successfully installed ink-{ink} shop-0.{nth} tea-1.0\n");
                build.passed_steps.insert(0, ("install", log));
            }
        });
        let sandbox = following(&master);
        sandbox.run(POLL).await;
        sandbox.run(POLL).await;
        // Beside the failed steps, it reads both steps of three builds.
        assert_eq!(logs_read(&master), [1, 1, 2, 2, 3, 3, 3, 4, 5, 6]);
        assert!(!sandbox.sql("TABLE versions").contains("hush"));

        let server = sandbox.serve(&["--web-only"]).await;
        let page = incident(&server, "test_a").await;
        let expected = json!([
            {"name": "ink", "good": "1.9", "bad": "2.0", "origin": origin},
            {"name": "shop", "good": "0.1", "bad": "0.2", "origin": "every_build"},
        ]);
        assert_eq!(page["differences"]["versions"], expected);
        let mut reasons = page["verdict"]["reasons"].as_array().unwrap().iter();
        let reason = reasons.find(|it| it["kind"] == "new_versions");
        let link = reason.and_then(|it| it["links"][0]["text"].as_str());
        assert_eq!(link, (origin == "outside").then_some("linux 2"));
        assert_eq!(page["incident"]["culprit"].is_null(), origin == "outside");
    }
}

#[tokio::test]
async fn a_worker_is_at_fault_from_its_second_failure_unless_it_passed_in_between() {
    for (workers, is_at_fault) in [("ababbbba", true), ("ababbabba", false)] {
        let master = Master::start([]).await;
        master.edit(|master| {
            for (nth, worker) in workers.chars().enumerate() {
                let word = if nth == 2 || nth == workers.len() - 1 {
                    FAILS
                } else {
                    "PASSED"
                };
                let build = run(master, "shop/cart.py", &[("test_a", word)]);
                build.row = json!({"properties": properties(json!({"workername": worker}))});
            }
        });
        let sandbox = following(&master);
        sandbox.run(POLL).await;
        let server = sandbox.serve(&["--web-only"]).await;
        let verdict = &server.json(&format!("/api/v1/pr/{}", workers.len())).await["verdict"];
        assert_eq!(
            verdict["reasons"][0]["kind"] == "one_worker",
            is_at_fault,
            "{verdict}"
        );
    }
}
