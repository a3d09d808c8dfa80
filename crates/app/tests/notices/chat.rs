//! Webhooks.

use std::time::{Duration, Instant};

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use botwatch_sim::Event;
use serde_json::Value;

use super::*;
use crate::sources::fleet::{build_on, worker};
use crate::sources::master::{FAILED, Master, PASSED};
use crate::sources::mock::{Fault, Mock, Request};

#[derive(Default)]
struct Chat {
    /// Each message's path and text.
    messages: Vec<(String, String)>,
    refused_at: Option<Instant>,
}

fn answer(chat: &mut Chat, request: &Request) -> Response {
    let path = request.uri.path().to_owned();
    if path.contains("gone") {
        return StatusCode::NOT_FOUND.into_response();
    }
    if path.contains("busy") && chat.refused_at.is_none() {
        chat.refused_at = Some(request.at);
        return (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "3")]).into_response();
    }
    assert_eq!(request.header("content-type"), Some("application/json"));
    let body: Value = serde_json::from_slice(&request.body).unwrap();
    let text = body["text"].as_str().unwrap().to_owned();
    assert!(text.encode_utf16().count() <= 2000);
    chat.messages.push((path, text));
    "ok".into_response()
}

async fn chat() -> Mock<Chat> {
    Mock::start(Chat::default(), answer).await
}

impl Mock<Chat> {
    fn webhook(&self, path: &str, filter: &str) -> String {
        let url = secret(&format!("{}/{path}", self.url));
        format!("[[webhook]]\nurl = {url}\n{filter}\n")
    }

    /// The notices that a webhook has had since the last call.
    fn take(&self, path: &str) -> Vec<String> {
        self.edit(|chat| {
            let own = chat.messages.extract_if(.., |(at, _)| at[1..] == *path);
            own.flat_map(|(_, text)| Vec::from_iter(text.split("\n\n").map(String::from)))
                .collect()
        })
    }

    fn heads(&self, path: &str) -> Vec<String> {
        let head = |notice: &String| notice.split(": `").next().unwrap().to_owned();
        self.take(path).iter().map(head).collect()
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_break_its_reversal_and_its_recovery_are_each_told_once_by_two_processes() {
    let chat = chat().await;
    let lab = Lab::with(&chat.webhook("hook", "")).await;
    let _second = lab.sandbox.serve(CONFIG).await;
    let mut story = story(5);
    story.flake("a", Symptom::timeout("LLVM :: slow.ll"));
    lab.play(story.land_harmless([2]).land(breaking(3))).await;
    let told = chat.take("hook");
    assert_eq!(told.len(), 1, "{told:?}");
    let lines = Vec::from_iter(told[0].lines());
    assert!(lines[0].starts_with("New: a real break on `") && lines[0].contains("t3.ll"));
    assert_eq!(lines[1], "Culprit: #3 `Change 3 to t3.ll` by `dev3`");
    let page = lines[2].split_once("/incidents/").unwrap().1;
    lab.server.text(&format!("/incidents/{page}")).await;

    let lab = lab.restart().await;
    lab.play(story.land_harmless([4])).await;
    lab.sandbox.run(&["reparse"]).await;
    lab.settle().await;
    assert_eq!(chat.take("hook"), [""; 0]);

    lab.play(story.land(Change::revert(5, &breaking(3)))).await;
    let told = chat.take("hook");
    assert!(
        told.len() == 1 && told[0].starts_with("Recovered on"),
        "{told:?}"
    );
    assert!(told[0].contains("Ended by: #5"));

    lab.play(story.land(breaking(6).only_on("a"))).await;
    lab.sandbox
        .run(&["mark", "infra", "--build", "a/6", "--note", "A bad disk"])
        .await;
    lab.settle().await;
    assert_eq!(
        chat.heads("hook"),
        [
            "New: a real break on `a`",
            "Correction: this is worker trouble, and no change is blamed, on `a`"
        ]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_break_that_no_commit_made_is_told_with_no_culprit() {
    let chat = chat().await;
    let lab = Lab::with(&chat.webhook("hook", "")).await;
    let mut story = story(3);
    story.upgrade("a", Symptom::compile("llvm/lib/Support/Compression.cpp"), 9);
    lab.play(story.rebuild("a").rebuild("a")).await;
    let told = chat.take("hook");
    assert!(
        told.len() == 1 && told[0].contains("outside the code") && !told[0].contains("Culprit"),
        "{told:?}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn filters_choose_what_each_webhook_hears() {
    let chat = chat().await;
    let targets = [
        chat.webhook("arm", "tag = \"arm\""),
        chat.webhook("infra", "verdict = [\"infra\"]"),
        chat.webhook("release", "branch = \"release/1.x\""),
        chat.webhook("main", "branch = \"main\""),
    ];
    let lab = Lab::with(&targets.concat()).await;
    let mut story = story(4);
    story
        .land(breaking(2).only_on("b"))
        .land(breaking(3).only_on("a"));
    lab.play(
        story
            .trouble("b-1", Symptom::DiskFull, 1)
            .land_harmless([4]),
    )
    .await;
    assert_eq!(chat.heads("arm"), ["New: a real break on `a`"]);
    assert_eq!(chat.heads("infra"), ["New: worker trouble on `b`"]);
    assert_eq!(chat.heads("release"), [""; 0]);
    assert_eq!(chat.heads("main").len(), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn history_old_news_and_mail_are_not_told() {
    let chat = chat().await;
    let mut recent = story(2);
    recent.land(breaking(2));

    // A new target, with a backfill.
    let lab = Lab::new_with(Sandbox::new(), &chat.webhook("new", "")).await;
    lab.sandbox.store(recent.lab().take(2)).await;
    let known = "SELECT count(*) FROM sources WHERE name LIKE 'notice%'";
    eventually("it starts", async || lab.sandbox.sql(known) == "1").await;
    lab.play(&recent).await;
    assert_ne!(lab.sandbox.sql("SELECT count(*) FROM outbox"), "0");

    // A break that came and went during an outage.
    let mut old = story(30);
    old.land(breaking(2)).land(Change::revert(3, &breaking(2)));
    Lab::with(&chat.webhook("outage", ""))
        .await
        .play(&old)
        .await;

    let lab = Lab::with(&chat.webhook("mail", "verdict = [\"real\", \"unknown\"]")).await;
    lab.sandbox
        .store(recent.lab().mail().map(Event::Mail))
        .await;
    lab.settle().await;
    assert_eq!(
        lab.server.json("/api/v1/pr/2").await["verdict"]["label"],
        "real"
    );
    assert_eq!(chat.edit(|chat| chat.messages.clone()), []);
    lab.play(&recent).await;
    assert_eq!(chat.take("mail").len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_title_mentions_nobody_and_many_breaks_are_one_message() {
    let chat = chat().await;
    let lab = Lab::with(&chat.webhook("hook", "")).await;
    let mut story = story(4);
    let loud = |number| {
        let mut change = breaking(number);
        change.title = "` @here <!channel> @**all** [x](https://evil.example) <@U1>".into();
        change
    };
    lab.play(story.land_together((2..22).map(loud))).await;
    let messages = chat.edit(|chat| chat.messages.clone());
    let [(_, text)] = &messages[..] else {
        panic!("{messages:?}")
    };
    assert!(
        text.contains("here") && text.contains(" more: http"),
        "{text}"
    );
    for live in ["@here", "<!", "@**", "<@", "https://evil", "``"] {
        assert!(!text.contains(live), "{live} in {text}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failing_webhook_is_shown_keeps_its_secret_and_holds_up_no_other() {
    let (chat, busy) = (chat().await, chat().await);
    let targets = [
        chat.webhook("gone/s3cret", ""),
        busy.webhook("busy", ""),
        chat.webhook("hook", ""),
    ];
    let lab = Lab::with(&targets.concat()).await;
    lab.sandbox.store(story(2).land(breaking(2)).lab()).await;
    for mock in [&chat, &busy] {
        eventually("it is told", async || {
            mock.edit(|chat| chat.messages.len()) == 1
        })
        .await;
    }
    let asked = busy.take_requests();
    assert_eq!(asked.len(), 2);
    assert!(asked[1].at - asked[0].at >= Duration::from_secs(3));

    let (status, metrics) = (
        lab.server.get("/status").await.body,
        lab.server.text("/metrics").await,
    );
    assert!(
        status.contains("Webhook 1") && status.contains("404"),
        "{status}"
    );
    let is_down = |line: &str| {
        line.starts_with("botwatch_source_up") && line.contains("Webhook 1") && line.ends_with(" 0")
    };
    assert!(metrics.lines().any(is_down), "{metrics}");
    let stored = lab
        .sandbox
        .sql("SELECT s::text FROM sources s UNION ALL SELECT t::text FROM told t");
    for text in [status, metrics, stored, lab.server.process.log()] {
        assert!(!text.contains("s3cret"), "{text}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_notice_that_a_kill_leaves_in_doubt_is_not_repeated() {
    let chat = chat().await;
    let lab = Lab::with(&chat.webhook("hook", "")).await;
    chat.fail("hook", Fault::Hang, 1);
    lab.sandbox.store(story(2).land(breaking(2)).lab()).await;
    eventually("it is sent", async || {
        chat.edit(|chat| chat.messages.len()) == 1
    })
    .await;
    lab.restart().await.settle().await;
    assert_eq!(chat.take("hook").len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn kills_at_random_points_repeat_no_notice_and_no_comment() {
    let (chat, github) = (chat().await, super::comments::github().await);
    let mut lab = Lab::with(&(chat.webhook("hook", "") + &github.settings())).await;
    let mut story = story(5);
    story.land_together((2..12).map(breaking));
    let mut events = Vec::from_iter(story.lab());
    while !events.is_empty() {
        let some = Vec::from_iter(events.drain(..events.len().min(6)));
        drop(lab.server);
        lab.sandbox.store(some.into_iter()).await;
        for _ in 0..3 {
            let _killed = lab.sandbox.serve(CONFIG).await;
            tokio::time::sleep(Duration::from_millis(fastrand::u64(..150))).await;
        }
        lab.server = lab.sandbox.serve(CONFIG).await;
    }
    lab.settle().await;
    let mut told = chat.take("hook");
    told.retain(|notice| notice.starts_with("New"));
    let distinct =
        std::collections::HashSet::<_>::from_iter(told.iter().map(|it| it.lines().last()));
    assert!(
        !told.is_empty() && distinct.len() == told.len(),
        "{told:#?}"
    );
    let mut commented = Vec::from_iter(github.comments().into_iter().map(|(number, _)| number));
    commented.sort();
    assert_eq!(commented, Vec::from_iter(2..12));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dry_run_shows_the_history_and_sends_nothing() {
    let (chat, sandbox) = (chat().await, Sandbox::new());
    let mut story = story(100);
    story
        .land(breaking(2))
        .land(Change::revert(3, &breaking(2)));
    sandbox.store(story.lab()).await;
    sandbox.write("botwatch.toml", chat.webhook("s3cret", ""));
    let shown = sandbox.run(&["notices", "--config", "botwatch.toml"]).await;
    for words in [
        "Webhook 1: New: a real break",
        "Webhook 1: Recovered",
        "Comment on llvm/llvm-project#2",
        "2 notices to webhook 1, and 1 comment if",
    ] {
        assert!(shown.contains(words), "{shown}");
    }
    assert!(!shown.contains("s3cret") && chat.take_requests().is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_workers_owner_hears_once_that_it_is_offline_is_back_or_alone_fails() {
    let (chat, master) = (chat().await, Master::start([]).await);
    master.edit(|master| master.workers = vec![worker("odd", true), worker("even", true)]);
    let sandbox = Sandbox::new();
    // Each `poll` lists the workers at once, where `serve` would wait ten cycles.
    let poll = [
        "poll",
        "--buildbot",
        &master.url,
        "--requests-per-second",
        "2000",
    ];
    sandbox.run(&poll).await;
    let lab = Lab::new_with(sandbox, &chat.webhook("owner", "worker = 'odd'")).await;
    let hears = async |start: &str| {
        lab.sandbox.run(&poll).await;
        let mut told = Vec::new();
        eventually(start, async || {
            told.extend(chat.take("owner"));
            !told.is_empty()
        })
        .await;
        assert!(told.len() == 1 && told[0].starts_with(start), "{told:?}");
        assert!(told[0].ends_with("/workers/odd"));
    };

    master.edit(|master| master.workers = vec![worker("odd", false), worker("even", false)]);
    hears("Worker `odd` is offline").await;
    master.edit(|master| master.workers[0] = worker("odd", true));
    hears("Worker `odd` is back").await;
    master.edit(|master| {
        for (minute, name) in (0..).zip(["odd", "even"].repeat(3)) {
            let at = Utc::now().timestamp() - 60 * (9 - minute);
            let row = &mut build_on(master, name, if name == "odd" { FAILED } else { PASSED }).row;
            (row["started_at"], row["complete_at"]) = (at.into(), at.into());
        }
    });
    hears("Only worker `odd` fails on `linux`: `t.py::test_a").await;
    let dry_run = lab.sandbox.run(&[&["notices"], CONFIG].concat()).await;
    assert!(dry_run.contains("1 notice to webhook 1"), "{dry_run}");
    master.edit(|master| master.workers[0] = worker("odd", false));
    hears("Worker `odd` is offline").await;
}

#[tokio::test]
async fn a_webhook_for_workers_takes_no_filter_of_incidents() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "botwatch.toml",
        chat().await.webhook("owner", "worker = 'a'\ntag = 'arm'"),
    );
    let serve = [&["serve", "--listen", "127.0.0.1:0"], CONFIG].concat();
    assert!(
        sandbox
            .fail(&serve)
            .await
            .contains("webhook 1 has `worker`")
    );
}
