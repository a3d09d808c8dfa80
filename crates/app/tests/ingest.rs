//! Which reports are of one build, and whose word counts.

use botwatch::config::profile;
use botwatch::ingest::{Batch, FinishedBuild, Ingest, MasterNews, Step};
use botwatch_domain::{Outcome, Purpose};
use botwatch_mail::{Message, Via};
use chrono::{DateTime, TimeDelta, Utc};

use crate::support::Sandbox;

const MASTER: &str = "https://ci.example/main";
const BOT: (&str, &str) = ("LLVM Continuous Integration", "llvm-ci");

fn hour(hour: i64) -> DateTime<Utc> {
    DateTime::from_timestamp_secs(1_780_272_000).unwrap() + TimeDelta::hours(hour)
}

fn notification(master: &str, number: i64) -> String {
    format!(
        "LLVM Buildbot has detected a new failure on builder `arm` running on `w1` while building `llvm` at step 5 \"check\".\n\n\
         Full details are available at: {master}/#/builders/3/builds/{number}\n\n\
         Here is the relevant piece of the build log for the reference:\n```\n\
         Step 5 (check) failure: test (failure)\n\
         ******************** TEST 'LLVM :: IR/a.ll' FAILED ********************\n\
         opt: /src/llvm/lib/IR/Use.cpp:9: void f(): Assertion `Next != this' failed.\n```\n"
    )
}

/// A comment on PR 7, as a list delivers it.
fn comment((sender, login): (&str, &str), text: &str, at: i64) -> Batch {
    let mail = format!(
        "From: {sender} via llvm-commits <list@example.org>\nDate: {}\nSubject: [llvm] Sort uses (PR #7)\n\
         Message-ID: <{}@example.org>\n\n{login} wrote:\n\n{text}\n\nhttps://github.com/llvm/llvm-project/pull/7\n",
        hour(at).to_rfc2822(),
        fastrand::u64(..),
    );
    Batch {
        messages: vec![Message::parse(mail.as_bytes(), Via::List, profile()).unwrap()],
        ..Batch::default()
    }
}

/// Builds of `arm` whose logs have expired, each as its number, the hour it ended and its outcome.
fn polled(master: &str, builds: &[(i64, i64, Outcome)]) -> Batch {
    let build = |&(number, at, outcome): &(i64, i64, Outcome)| FinishedBuild {
        builder: "arm".into(),
        number,
        outcome,
        worker: Some("w1".into()),
        started_at: hour(at) - TimeDelta::minutes(30),
        finished_at: hour(at),
        purpose: Purpose::Landed,
        pull: None,
        revisions: Vec::new(),
        branch: None,
        projects: Vec::new(),
        no_result: None,
        is_partial: false,
        lacks_buildset: false,
        configure: None,
        failed_steps: vec![Step {
            number: 5,
            name: "check".into(),
            logs: Vec::new(),
        }],
    };
    let news = MasterNews {
        url: master.into(),
        repo: Some("llvm/llvm-project".into()),
        builds: builds.iter().map(build).collect(),
        ..MasterNews::default()
    };
    Batch {
        master: Some(news),
        ..Batch::default()
    }
}

async fn store(ingest: &Ingest, batches: impl IntoIterator<Item = Batch>) {
    for batch in batches {
        ingest.store(batch).await.unwrap();
        ingest.settle().await.unwrap();
    }
}

/// `slug|number|edition|outcome|confirmed|pr|failures' kinds` of each build that counts.
fn builds(sandbox: &Sandbox) -> String {
    sandbox.sql(
        "SELECT slug, number, edition, outcome, confirmed, pr, (SELECT string_agg(kind, ',') FROM failures WHERE build_id = b.id)
         FROM builds AS b JOIN builders AS r ON r.id = builder_id WHERE NOT refuted ORDER BY 1, 2, 3",
    )
}

async fn assert_in_either_order(batches: impl Fn() -> Vec<Batch>, expected: &str) {
    for batches in [batches(), batches().into_iter().rev().collect()] {
        let sandbox = Sandbox::new();
        store(&sandbox.ingest().await, batches).await;
        assert_eq!(builds(&sandbox), expected);
        assert_eq!(sandbox.status().await["builds"], expected.lines().count());
        assert_eq!(
            sandbox.sql("SELECT count(*) FROM failures"),
            sandbox.sql("SELECT count(*) FROM verdicts")
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_comment_and_the_api_describe_one_build_and_the_excerpt_outlives_the_log() {
    for polled_as in [MASTER, "http://localhost:8010"] {
        let batches = || {
            vec![
                comment(BOT, &notification(MASTER, 9), 1),
                polled(polled_as, &[(9, 1, Outcome::Failed)]),
            ]
        };
        assert_in_either_order(batches, "arm|9|1|failed|t|7|test").await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn mail_that_says_a_passed_build_failed_stops_counting() {
    let batches = || {
        vec![
            comment(BOT, &notification(MASTER, 9), 1),
            polled(MASTER, &[(9, 1, Outcome::Passed)]),
        ]
    };
    assert_in_either_order(batches, "arm|9|1|passed|t||").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn mail_of_a_build_that_never_ran_stops_counting() {
    let real = [(8, 1, Outcome::Passed), (9, 3, Outcome::Passed)];
    let batches = || {
        vec![
            comment(BOT, &notification(MASTER, 5000), 2),
            polled(MASTER, &real),
        ]
    };
    assert_in_either_order(batches, "arm|8|1|passed|t||\narm|9|1|passed|t||").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_person_who_pastes_or_quotes_the_bot_adds_nothing() {
    let sandbox = Sandbox::new();
    let pasted = notification(MASTER, 9);
    let quoted: String = pasted.lines().map(|line| format!("> {line}\n")).collect();
    let person = ("Dev One", "dev1");
    let batches = [
        comment(person, &pasted, 1),
        comment(person, &quoted, 1),
        comment((person.0, BOT.1), &pasted, 1),
        comment((BOT.0, person.1), &pasted, 1),
    ];
    store(&sandbox.ingest().await, batches).await;
    let status = sandbox.status().await;
    assert_eq!(
        [&status["messages"], &status["builds"], &status["failures"]],
        [4, 0, 0]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_bots_comment_in_new_words_is_kept_as_not_understood() {
    let sandbox = Sandbox::new();
    store(
        &sandbox.ingest().await,
        [comment(BOT, "Something broke on arm.", 1)],
    )
    .await;
    assert_eq!(
        sandbox.sql("SELECT role, body FROM texts"),
        "unrecognised|Something broke on arm."
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn numbers_that_start_again_are_other_builds() {
    let sandbox = Sandbox::new();
    let before = || polled(MASTER, &[(1, 1, Outcome::Failed)]);
    store(
        &sandbox.ingest().await,
        [
            before(),
            polled(MASTER, &[(1, 5, Outcome::Passed)]),
            before(),
        ],
    )
    .await;
    assert_eq!(
        builds(&sandbox),
        "arm|1|1|failed|t||other\narm|1|2|passed|t||"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn two_masters_builders_of_one_name_stay_apart() {
    let sandbox = Sandbox::new();
    let staging = polled("https://ci.example/staging", &[(9, 1, Outcome::Passed)]);
    store(
        &sandbox.ingest().await,
        [
            comment(BOT, &notification(MASTER, 9), 1),
            staging,
            polled(MASTER, &[(8, 0, Outcome::Passed)]),
        ],
    )
    .await;
    assert_eq!(
        builds(&sandbox),
        "arm|8|1|passed|t||\narm|9|1|failed|f|7|test\narm~2|9|1|passed|t||"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_test_that_met_a_full_disk_is_infra() {
    let sandbox = Sandbox::new();
    let text = notification(MASTER, 9);
    let (head, _) = text.split_once("opt: /src").unwrap();
    let text = format!(
        "{head}cp: error writing 'a.o': No space left on device\n\n--\n\n********************\n```\n"
    );
    store(&sandbox.ingest().await, [comment(BOT, &text, 1)]).await;
    let verdicts =
        "SELECT kind, label FROM failures JOIN verdicts ON failure_id = id ORDER BY kind";
    assert_eq!(sandbox.sql(verdicts), "infra|infra\ntest|infra");
}
