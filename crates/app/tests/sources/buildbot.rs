use std::iter::repeat_n;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::master::{FAILED, Master, PASSED, RUNNING, WARNED, sha};
use super::mock::{Fault, Mock};
use super::{CONFIG, POLL, bot_mail, configure, counts};
use crate::support::{Sandbox, eventually};

pub fn following(master: &Mock<Master>) -> Sandbox {
    let sandbox = Sandbox::new();
    configure(&sandbox, &format!("[[buildbot]]\nurl = '{}'", master.url));
    sandbox
}

/// Every tenth fails.
pub fn history(builds: u32) -> impl Iterator<Item = Option<u8>> {
    (1..=builds).map(|number| if number % 10 == 0 { FAILED } else { PASSED })
}

#[tokio::test]
async fn history_is_read_newest_first_and_once() {
    let master = Master::start(history(1200)).await;
    let sandbox = following(&master);
    sandbox.run(POLL).await;
    assert_eq!(counts(&sandbox).await, [0, 1200, 120, 240]);
    assert_eq!(sandbox.sql("SELECT count(*) FROM changes"), "1200");
    assert_eq!(
        sandbox.sql("SELECT name, tags FROM builders"),
        "linux|{arm}"
    );

    let requests = master.take_requests();
    let logs: Vec<_> = requests
        .iter()
        .map(|request| request.uri.path())
        .filter(|path| path.ends_with("/raw"))
        .collect();
    assert_eq!(
        logs.len(),
        120,
        "a test's own log is not fetched when stdio has shown it"
    );
    assert!(logs[..10].contains(&"/api/v2/logs/1200/raw"));
    assert!(requests.iter().all(|request| {
        request
            .header("user-agent")
            .unwrap()
            .starts_with("botwatch/")
    }));

    master.edit(|master| history(600).for_each(|result| _ = master.push(2, result)));
    sandbox.run(POLL).await;
    assert_eq!(counts(&sandbox).await, [0, 1800, 180, 360]);
}

#[tokio::test]
async fn since_bounds_the_backfill_and_can_be_moved() {
    let master = Master::start(history(100)).await;
    let sandbox = following(&master);
    sandbox
        .run(&[POLL, &["--since", "2026-06-04"]].concat())
        .await;
    assert_eq!(
        sandbox.sql("SELECT min(number), count(*) FROM builds"),
        "72|29"
    );
    sandbox.run(POLL).await;
    assert_eq!(counts(&sandbox).await[1], 100);
}

#[tokio::test]
async fn an_idle_cycle_costs_at_most_five_requests_with_hundreds_of_busy_builders() {
    let master = Master::start([PASSED]).await;
    master.edit(|master| (1..=400).for_each(|builder| _ = master.push(builder, RUNNING)));
    let sandbox = following(&master);
    sandbox.run(POLL).await;
    master.take_requests();
    sandbox.run(POLL).await;
    assert!((1..=5).contains(&master.take_requests().len()));

    master.edit(|master| {
        master
            .builds
            .iter_mut()
            .for_each(|build| build.result = PASSED)
    });
    sandbox.run(POLL).await;
    assert_eq!(counts(&sandbox).await[1], 401);
}

#[tokio::test]
async fn builds_that_finish_or_appear_out_of_order_are_not_missed() {
    let master = Master::start([]).await;
    let sandbox = following(&master);
    sandbox.run(POLL).await;
    master.edit(|master| _ = master.push(1, RUNNING));
    sandbox.run(POLL).await;
    master.edit(|master| {
        master.push(2, FAILED).hidden = true;
        master.push(3, PASSED);
    });
    sandbox.run(POLL).await;
    assert_eq!(counts(&sandbox).await[1..3], [1, 0]);

    master.edit(|master| (master.builds[0].result, master.builds[1].hidden) = (FAILED, false));
    sandbox.run(POLL).await;
    assert_eq!(counts(&sandbox).await[1..3], [3, 2]);
}

#[tokio::test]
async fn retries_and_cancellations_are_not_failures() {
    let master = Master::start((0..=6).map(Some)).await;
    let sandbox = following(&master);
    sandbox.run(POLL).await;
    let outcomes = sandbox.sql("SELECT string_agg(outcome, ' ' ORDER BY number) FROM builds");
    assert_eq!(outcomes, "passed passed failed void void void void");
}

#[tokio::test]
async fn numbers_that_start_again_leave_history_whole() {
    // The new era may be shorter or longer than the old one when it is first seen.
    for later in [2, 5] {
        let master = Master::start([PASSED, FAILED, PASSED]).await;
        let sandbox = following(&master);
        sandbox.run(POLL).await;
        master.edit(|master| {
            master.builds.clear();
            repeat_n(PASSED, later).for_each(|result| _ = master.push(1, result));
        });
        sandbox.run(POLL).await;
        assert_eq!(counts(&sandbox).await, [0, 3 + later as i64, 1, 2]);
        let out_of_order = "SELECT count(*) FROM builds a JOIN builds b ON a.sort_at < b.sort_at \
            WHERE (a.position < b.position) IS NOT TRUE";
        assert_eq!(sandbox.sql(out_of_order), "0");
    }
}

#[tokio::test]
async fn a_comment_and_the_api_describe_one_build_in_either_order() {
    for mail_first in [true, false] {
        let master = Master::start([PASSED, FAILED]).await;
        let sandbox = following(&master);
        sandbox.write("comment.eml", bot_mail(&master.url, 2));
        let mut commands = [POLL, &["import", "comment.eml"]];
        commands.rotate_left(mail_first.into());
        for command in commands {
            sandbox.run(command).await;
        }
        assert_eq!(counts(&sandbox).await, [1, 2, 1, 2]);
    }
}

#[tokio::test]
async fn two_masters_keep_their_builds_apart() {
    let (first, second) = (
        Master::start(history(10)).await,
        Master::start(history(20)).await,
    );
    let sandbox = following(&first);
    sandbox
        .run(
            &[
                POLL,
                &[
                    "--buildbot",
                    &second.url,
                    "--buildbot",
                    &format!("{}/#/builders", first.url),
                ],
            ]
            .concat(),
        )
        .await;
    assert_eq!(counts(&sandbox).await[1..3], [30, 3]);
    assert_eq!(
        sandbox.status().await["sources"].as_array().unwrap().len(),
        2
    );
}

#[tokio::test]
async fn an_expired_log_leaves_a_failed_build_whose_cause_is_not_shown() {
    let master = Master::start([PASSED]).await;
    master.edit(|master| master.push(1, FAILED).log_expired = true);
    let sandbox = following(&master);
    sandbox.run(POLL).await;
    assert_eq!(counts(&sandbox).await, [0, 2, 1, 1]);
    assert_eq!(sandbox.sql("SELECT kind FROM failures"), "other");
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
async fn a_log_that_always_fails_holds_up_no_other_build() {
    let master = Master::start(history(40)).await;
    master.fail("/logs/40/raw", Fault::status(500), usize::MAX);
    let sandbox = following(&master);
    assert!(
        sandbox
            .fail(POLL)
            .await
            .contains("build 40 of linux waits for its logs")
    );
    assert_eq!(counts(&sandbox).await[1..3], [39, 3]);

    // A day later it is stored without them.
    sandbox.sql("UPDATE sources SET cursor = jsonb_set(cursor, '{waiting,40,since}', to_jsonb(extract(epoch FROM now())::int - 86400))");
    sandbox.run(POLL).await;
    assert_eq!(counts(&sandbox).await, [0, 40, 4, 7]);
}

#[tokio::test]
async fn a_poll_that_is_killed_midway_resumes() {
    let master = Master::start(history(1500)).await;
    let sandbox = following(&master);
    for stop_at in ["/logs/900/raw", "/builds/300/steps"] {
        master.fail(stop_at, Fault::Hang, 1);
        let mut poll = sandbox.spawn(POLL);
        let is_there = async || {
            master
                .take_requests()
                .iter()
                .any(|request| request.uri.path().ends_with(stop_at))
        };
        eventually("it is midway", is_there).await;
        poll.stop(Signal::KILL).await;
    }
    sandbox.run(POLL).await;
    assert_eq!(counts(&sandbox).await, [0, 1500, 150, 300]);
}

#[tokio::test]
async fn a_stuck_backfill_does_not_delay_live_polling() {
    let master = Master::start(history(600)).await;
    master.fail("/logs/10/raw", Fault::Hang, usize::MAX);
    let sandbox = Sandbox::new();
    sandbox.write("botwatch.toml", "interval_seconds = 1\ntimeout_seconds = 3600\nrequests_per_second = 2000\nsince = '2020-01-01'");
    let _server = sandbox
        .serve(&[CONFIG, &["--buildbot", &master.url]].concat())
        .await;
    eventually("the newest page is stored", async || {
        counts(&sandbox).await[1] == 500
    })
    .await;
    master.edit(|master| _ = master.push(1, FAILED));
    eventually("the new build is stored", async || {
        counts(&sandbox).await[1] == 501
    })
    .await;
    assert_eq!(sandbox.status().await["sources"][0]["state"], "backfilling");
}

#[tokio::test]
async fn wrong_dates_neither_end_nor_prolong_a_backfill() {
    let (long_ago, far_ahead) = (1_262_304_000, 4_000_000_000_u32);
    // At this pace a page has 500 builds. The first 71 are older than `--since`.
    let cases = [
        (701..=701, json!(60)),
        (701..=701, json!(long_ago)),
        (690..=710, json!(long_ago)),
        (150..=750, json!(60)),
        (1200..=1200, json!(null)),
        (72..=73, json!(-1)),
        (30..=30, json!(far_ahead)),
        (701..=701, json!(far_ahead)),
    ];
    for (ids, date) in cases {
        let master = Master::start(repeat_n(PASSED, 1200)).await;
        master.edit(|master| {
            for build in master
                .builds
                .iter_mut()
                .filter(|build| ids.contains(&build.id))
            {
                build.row = json!({"started_at": date, "complete_at": date});
                build.change = json!({"when_timestamp": date});
            }
        });
        let sandbox = following(&master);
        sandbox
            .run(&[POLL, &["--since", "2026-06-04"]].concat())
            .await;
        let stored = sandbox.sql(
            "SELECT min(number), count(*), (SELECT count(*) >= 1129 FROM changes) FROM builds",
        );
        assert_eq!(stored, "72|1129|t", "{ids:?} dated {date}");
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
async fn a_build_that_gave_up_with_a_warning_is_no_pass() {
    let master = Master::start([]).await;
    master.edit(|master| {
        master.push(1, WARNED).log =
            Some("fatal: reference is not a tree: a1b2\n@@@STEP_WARNINGS@@@\n");
        master.push(1, WARNED).log = Some("a.c:1:1: warning: unused variable 'x'\n");
    });
    let sandbox = following(&master);
    sandbox.run(POLL).await;
    let outcomes = sandbox.sql("SELECT string_agg(outcome, ' ' ORDER BY number) FROM builds");
    assert_eq!(outcomes, "void passed");
}

#[tokio::test]
async fn passing_builds_cost_requests_only_by_the_hundred() {
    let master = Master::start(repeat_n(PASSED, 1000)).await;
    following(&master).run(POLL).await;
    assert!(master.take_requests().len() < 40);
}

#[tokio::test]
async fn a_buildset_that_always_fails_holds_up_no_other_build() {
    let master = Master::start(history(20)).await;
    master.edit(|master| master.builds[14].buildset = Value::Null);
    let sandbox = following(&master);
    let error = sandbox.fail(POLL).await;
    assert!(
        error.contains("build 15 of linux waits for its buildset"),
        "{error}"
    );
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
    }
}

fn logging_in(master: &Mock<Master>, password: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("secret", password);
    let login = "username = 'me'\npassword = { file = 'secret' }";
    configure(
        &sandbox,
        &format!("[[buildbot]]\nurl = '{}'\n{login}", master.url),
    );
    sandbox
}

#[tokio::test]
async fn a_login_is_renewed_when_it_expires() {
    let master = Master::start([PASSED, FAILED]).await;
    master.edit(|master| master.session = Some("first"));
    let sandbox = logging_in(&master, "hunter2");
    let _server = sandbox.serve(CONFIG).await;
    eventually("it has logged in", async || {
        counts(&sandbox).await == [0, 2, 1, 2]
    })
    .await;

    master.edit(|master| {
        master.session = Some("second");
        master.push(1, FAILED);
    });
    eventually("it has logged in again", async || {
        counts(&sandbox).await == [0, 3, 2, 4]
    })
    .await;
    let requests = master.take_requests();
    let logins = requests
        .iter()
        .filter(|request| request.uri.path() == "/auth/login");
    assert_eq!(logins.count(), 2);
}

#[tokio::test]
async fn a_missing_or_wrong_password_is_named() {
    let master = Master::start([PASSED]).await;
    master.edit(|master| master.session = Some("first"));
    let (without, wrong) = (following(&master), logging_in(&master, "guess"));
    let (without, wrong) = tokio::join!(without.fail(POLL), wrong.fail(POLL));
    assert!(
        without.contains("may need a `username` and a `password`"),
        "{without}"
    );
    assert!(
        wrong.contains("cannot log in as me: the server answered 401"),
        "{wrong}"
    );
}

#[tokio::test]
async fn a_cookie_goes_only_to_its_own_host() {
    let (master, other) = (Master::start([FAILED]).await, Master::start([]).await);
    master.edit(|master| master.session = Some("sesame"));
    let elsewhere = vec![("location", format!("{}/elsewhere", other.url))];
    master.fail("/raw", Fault::Reply(302, elsewhere), 1);
    let sandbox = logging_in(&master, "hunter2");
    let mut command = tokio::process::Command::from(sandbox.command(POLL));
    let output = command.env("RUST_LOG", "trace").output().await.unwrap();
    assert!(output.status.success());
    assert_eq!(other.take_requests()[0].header("cookie"), None);
    assert!(!String::from_utf8(output.stderr).unwrap().contains("sesame"));
}

/// Properties as the API has them, each with its origin.
fn properties(values: Value) -> Value {
    let values = values.as_object().unwrap().iter();
    values
        .map(|(name, value)| (name, json!([value, "Change"])))
        .collect()
}

#[tokio::test]
async fn each_build_has_its_purpose_and_no_pull_request_has_landed() {
    let master = Master::start([PASSED]).await;
    master.edit(|master| {
        master.push(1, PASSED).buildset = json!({"reason": "rebuild"});
        let patched = master.push(1, PASSED);
        patched.buildset = json!({"sourcestamps": [{"patch": {"level": 1}}]});
        let (parent, base) = (patched.id, sha(patched));
        let triggered = master.push(1, PASSED);
        triggered.buildset = json!({"parent_buildid": parent});
        triggered.row = json!({"properties": properties(json!({"revision": base}))});

        let github = master.push(1, PASSED);
        let hook = properties(json!({"branch": "refs/pull/7/merge", "basename": "stable"}));
        github.row = json!({"properties": hook});
        github.change = json!({
            "branch": "refs/pull/7/merge", "properties": hook,
            "comments": "GitHub Pull Request #7 (2 commits)\nAdd a flag\nNone",
        });

        let gitlab = master.push(1, PASSED);
        let hook = properties(json!({"source_branch": "flag", "target_branch": "main"}));
        gitlab.row = json!({"properties": hook});
        gitlab.change = json!({
            "revlink": "https://git.example/acme/tool/-/merge_requests/8", "properties": hook,
            "comments": "MR#8: Drop a flag\n\nIt is unused.",
        });
    });
    let sandbox = following(&master);
    sandbox.run(POLL).await;
    assert_eq!(
        sandbox.sql("SELECT purpose, branch FROM builds ORDER BY number"),
        "landed|main\nforced|main\ntry|main\ntry|main\npull|stable\npull|main"
    );
    assert_eq!(
        sandbox.sql("SELECT pr, title FROM proposals JOIN builds USING (pr) ORDER BY pr"),
        "7|Add a flag\n8|Drop a flag"
    );
    assert_eq!(sandbox.sql("SELECT count(*) FROM changes"), "4");
}
