use std::iter::repeat_n;

use rustix::process::Signal;
use serde_json::json;

use super::master::{FAILED, Master, PASSED, RUNNING, WARNED};
use super::mock::{Fault, Mock, Request};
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
    // A few builds begin an incident that is not plainly a flake, and are read again for their versions.
    let read_again: usize = sandbox
        .sql("SELECT count(*) FROM versions JOIN builds ON id = build_id WHERE outcome = 'failed'")
        .parse()
        .unwrap();
    assert!(read_again < 20);
    assert_eq!(
        logs.len(),
        120 + read_again,
        "a test's own log is not fetched when stdio has shown it"
    );
    let is_bounded = |request: &Request| {
        let query = request.uri.query().unwrap_or_default();
        !query.contains("__lt") || query.contains("__ge")
    };
    assert!(requests.iter().all(is_bounded));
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
    let reasons = sandbox.sql("SELECT string_agg(no_result, ' ' ORDER BY number) FROM builds");
    assert_eq!(reasons, "skipped exception retried cancelled");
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
async fn backfill_crosses_a_wide_gap_in_the_ids() {
    let master = Master::start(repeat_n(PASSED, 700)).await;
    master.edit(|master| {
        master.builds[600..]
            .iter_mut()
            .for_each(|build| build.id += 100_000)
    });
    let sandbox = following(&master);
    sandbox.run(POLL).await;
    assert_eq!(counts(&sandbox).await[1], 700);
    assert_eq!(sandbox.sql("SELECT count(*) FROM changes"), "700");
    assert!(master.take_requests().len() < 50);
}
