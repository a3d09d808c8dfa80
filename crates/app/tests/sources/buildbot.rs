use std::iter::repeat_n;

use rustix::process::Signal;

use super::master::{FAILED, Master, PASSED, RUNNING};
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
