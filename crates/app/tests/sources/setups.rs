//! Labs whose steps, builders and branches are set up in other ways than the usual.

use serde_json::json;

use super::buildbot::following;
use super::master::{FAILED, Master, PASSED};
use super::purposes::properties;
use super::{POLL, configure};
use crate::support::Sandbox;

/// pytest's summary of some tests that failed.
fn failing(tests: &[&str]) -> String {
    let line = |test| format!("FAILED t.py::{test} - KeyError: 'tea'\n");
    String::from_iter(tests.iter().map(line)) + "=== 1 failed in 0.10s ===\n"
}

/// Each build's outcome, why it has none, and its failing tests.
fn builds(sandbox: &Sandbox) -> Vec<String> {
    let rows = sandbox.sql(
        "SELECT concat_ws(' ', outcome, no_result,
                (SELECT string_agg(coalesce(test, kind), ' ' ORDER BY test) FROM failures WHERE build_id = b.id))
         FROM builds AS b ORDER BY number",
    );
    rows.lines().map(String::from).collect()
}

#[tokio::test]
async fn a_step_that_failed_in_the_last_pass_is_no_news_when_another_fails() {
    let master = Master::start([]).await;
    master.edit(|master| {
        let extra = || ("extra", failing(&["test_extra"]));
        let check = || ("check", failing(&["test_main"]));
        master.push(1, PASSED).failed_steps = vec![extra()];
        master.push(1, FAILED).failed_steps = vec![extra(), check()];
        master.push(1, FAILED).failed_steps = vec![extra()];
        master.push(1, PASSED);
        master.push(1, FAILED).failed_steps = vec![extra(), check()];
    });
    let sandbox = following(&master);
    sandbox.run(POLL).await;
    let expected = [
        "passed",
        "failed t.py::test_main",
        "failed t.py::test_extra",
        "passed",
        "failed t.py::test_extra t.py::test_main",
    ];
    assert_eq!(builds(&sandbox), expected);
}

#[tokio::test]
async fn a_step_that_only_waits_for_other_builds_is_no_failure() {
    let master = Master::start([]).await;
    master.edit(|master| {
        let wait = || ("trigger", String::new());
        master.push(1, FAILED).failed_steps = vec![wait()];
        master.push(1, FAILED).failed_steps = vec![wait(), ("check", failing(&["test_a"]))];
        master.push(1, FAILED).failed_steps = vec![("trigger docs", "no such job\n".into())];
    });
    let sandbox = following(&master);
    sandbox.run(POLL).await;
    let expected = ["void triggered", "failed t.py::test_a", "failed other"];
    assert_eq!(builds(&sandbox), expected);
}

#[tokio::test]
async fn what_also_fails_without_the_change_is_not_its_failure() {
    let master = Master::start([]).await;
    master.edit(|master| {
        let mut build = |with: String, without: String| {
            master.push(1, FAILED).failed_steps =
                vec![("tests", with), ("tests-without-change", without)];
        };
        build(
            failing(&["test_new", "test_old"]),
            failing(&["test_old", "test_rare"]),
        );
        build(failing(&["test_old"]), failing(&["test_old"]));
        build("it went wrong\n".into(), "it went wrong\n".into());
    });
    let sandbox = following(&master);
    let expected = ["failed t.py::test_new", "void base", "failed other"];
    for command in [POLL, &["reparse"]] {
        sandbox.run(command).await;
        assert_eq!(builds(&sandbox), expected);
    }
}

#[tokio::test]
async fn virtual_builders_are_kept_apart() {
    let master = Master::start([]).await;
    master.edit(|master| {
        for (id, name, result) in [(1, "linux", PASSED), (2, "bot2", FAILED)] {
            let names = json!({"buildername": "runner", "virtual_builder_name": name});
            master.push(id, result).row = json!({"properties": properties(names)});
        }
    });
    let sandbox = following(&master);
    sandbox.run(POLL).await;
    let states = sandbox.sql("SELECT slug, state FROM builder_summaries ORDER BY slug");
    assert_eq!(states, "bot2|failing\nlinux|passing");
}

#[tokio::test]
async fn the_config_file_names_the_properties_that_hold_the_code() {
    let master = Master::start([]).await;
    master.edit(|master| {
        let code = json!({"own_branch": "next", "own_revision": "c0ffee1"});
        master.push(1, PASSED).row = json!({"properties": properties(code)});
    });
    let sandbox = Sandbox::new();
    let names = "branch_property = 'own_branch'\nrevision_property = 'own_revision'";
    configure(
        &sandbox,
        &format!("[[buildbot]]\nurl = '{}'\n{names}", master.url),
    );
    sandbox.run(POLL).await;
    assert_eq!(
        sandbox.sql("SELECT branch, revision FROM builds"),
        "next|c0ffee1"
    );
}

#[tokio::test]
async fn a_force_push_leaves_only_the_new_commits_as_suspects_in_either_order() {
    for is_live in [true, false] {
        let master = Master::start([PASSED]).await;
        let sandbox = following(&master);
        // `bot2` builds #2, #3 and #4. Then #3 is dropped, and the other two are pushed again.
        for (builder, result, number) in [
            (2, PASSED, 2),
            (2, PASSED, 3),
            (2, PASSED, 4),
            (2, PASSED, 2),
            (1, FAILED, 4),
        ] {
            if is_live {
                sandbox.run(POLL).await;
            }
            let message = format!("Merge pull request #{number} from dev1/work\n\nWork {number}");
            master
                .edit(|master| master.push(builder, result).change = json!({"comments": message}));
        }
        sandbox.run(POLL).await;
        let server = sandbox.serve(&["--web-only"]).await;
        let changes_in = async |build: &str| {
            let build = server.json(&format!("/api/v1/builders/{build}")).await;
            let changes = build["changes"].as_array().unwrap().iter();
            Vec::from_iter(changes.map(|it| it["change"]["text"].as_str().unwrap().to_owned()))
        };
        let mut suspects = changes_in("linux/builds/2").await;
        suspects.sort();
        assert_eq!(suspects, ["#2", "#4"]);
        assert_eq!(changes_in("bot2/builds/2").await, ["#3"]);
        assert!(server.json("/api/v1/pr/3").await["verdict"].is_null());
    }
}

#[tokio::test]
async fn a_tests_history_is_found_by_the_name_that_unittest_gives_it() {
    let master = Master::start([]).await;
    master.edit(|master| {
        master.push(1, FAILED).log = Some("FAILED a/test_b.py::Cart::test_c - KeyError\n");
    });
    let sandbox = following(&master);
    sandbox.run(POLL).await;
    let server = sandbox.serve(&["--web-only"]).await;
    let history = server
        .json("/api/v1/test?name=test_c+(a.test_b.Cart)")
        .await;
    assert_eq!(history["title"], "a/test_b.py::Cart::test_c");
}

#[tokio::test]
async fn a_ruling_follows_a_test_to_which_new_rules_give_another_id() {
    let master = Master::start([PASSED]).await;
    master
        .edit(|master| master.push(1, FAILED).failed_steps = vec![("check", failing(&["test_a"]))]);
    let sandbox = following(&master);
    sandbox.run(POLL).await;
    sandbox.sql("UPDATE failures SET (test, signature, cause) = ('an older id', 1, 1)");
    sandbox
        .run(&[
            "mark",
            "infra",
            "--signature",
            "0000000000000001",
            "--note",
            "A slow disk",
        ])
        .await;
    sandbox.run(&["reparse"]).await;
    let judged = sandbox.sql("SELECT test, label FROM failures JOIN verdicts ON failure_id = id");
    assert_eq!(judged, "t.py::test_a|infra");
}

#[tokio::test]
async fn the_commits_that_come_with_one_merge_are_its_pull_requests() {
    let master = Master::start([]).await;
    let merge = |number| format!("Merge pull request #{number} from dev1/work\n\nWork");
    let pushes = [
        vec!["Push directly".into()],
        vec!["Tidy".into(), merge(7)],
        vec!["Tidy".into(), merge(8)],
        vec!["Belong to either".into(), merge(9), merge(10)],
    ];
    master.edit(|master| {
        for (minute, messages) in (1..).zip(pushes) {
            for message in messages {
                let stamp = json!({"created_at": 1_780_000_000 + 60 * minute});
                master.push(1, PASSED).change = json!({"comments": message, "sourcestamp": stamp});
            }
        }
    });
    let sandbox = following(&master);
    for command in [POLL, &["reparse"]] {
        sandbox.run(command).await;
        let pulls = sandbox.sql(
            "SELECT string_agg(coalesce(pr::text, '-'), ' ' ORDER BY position)
             FROM changes JOIN commits USING (sha) WHERE stands_on IS NULL",
        );
        assert_eq!(pulls, "- 7 7 8 8 - 9 10");
    }
    let server = sandbox.serve(&["--web-only"]).await;
    assert_eq!(server.json("/api/v1/pr/7").await["title"], "Work");
}
