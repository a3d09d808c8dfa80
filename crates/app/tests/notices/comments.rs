//! Comments on pull requests.

use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use botwatch_sim::{Event, REPO};
use serde_json::{Value, json};

use super::*;
use crate::sources::mock::{self, Fault, Mock, Request};

/// Each comment's pull request and text. Its id is its place.
pub type Posted = Vec<(u32, String)>;

const LOCKED: u32 = 66;

fn answer(posted: &mut Posted, request: &Request) -> Response {
    assert_eq!(request.header("authorization"), Some("Bearer t0ken"));
    let path = request
        .uri
        .path()
        .strip_prefix(&format!("/repos/{REPO}/issues/"));
    let (first, second) = path.unwrap().split_once('/').unwrap();
    let body = || {
        let sent: Value = serde_json::from_slice(&request.body).unwrap();
        sent["body"].as_str().unwrap().to_owned()
    };
    let id = match request.method {
        Method::PATCH => {
            let id: usize = second.parse().unwrap();
            posted[id].1 = body();
            id
        }
        Method::POST if first.parse() == Ok(LOCKED) => {
            return StatusCode::FORBIDDEN.into_response();
        }
        Method::POST => {
            posted.push((first.parse().unwrap(), body()));
            posted.len() - 1
        }
        _ => {
            let own = posted
                .iter()
                .enumerate()
                .filter(|(_, it)| first.parse() == Ok(it.0));
            let page = own
                .skip(100 * (request.value::<usize>("page").unwrap() - 1))
                .take(100);
            return mock::json(
                page.map(|(id, it)| json!({"id": id, "body": it.1}))
                    .collect(),
            );
        }
    };
    mock::json(json!({"id": id, "body": posted[id].1}))
}

pub async fn github() -> Mock<Posted> {
    Mock::start(Posted::new(), answer).await
}

impl Mock<Posted> {
    pub fn settings(&self) -> String {
        format!(
            "[[comment]]\nrepo = \"{REPO}\"\napi_url = \"{}\"\ntoken = {}\n",
            self.url,
            secret("t0ken")
        )
    }

    pub fn comments(&self) -> Posted {
        self.edit(|posted| posted.clone())
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_culprit_in_a_batch_gets_one_comment_that_is_edited_in_place() {
    let github = github().await;
    let lab = Lab::with(&github.settings()).await;
    let harmless = |number| Change::new(number, "llvm/docs/Notes.rst");
    let mut story = story(4);
    story.land_together([
        harmless(2),
        harmless(3),
        breaking(4),
        breaking(LOCKED),
        harmless(5),
    ]);
    lab.play(&story).await;
    let [(4, first)] = &github.comments()[..] else {
        panic!("{:?}", github.comments())
    };
    assert!(
        first.contains("caused a test failure") && first.contains("/pr/4"),
        "{first}"
    );

    lab.play(story.land(Change::revert(7, &breaking(4)))).await;
    let [(4, edited)] = &github.comments()[..] else {
        panic!("{:?}", github.comments())
    };
    assert!(
        edited.contains("reverted") && !first.contains("reverted"),
        "{edited}"
    );

    github.take_requests();
    lab.play(story.land_harmless([8])).await;
    assert!(
        !github
            .take_requests()
            .iter()
            .any(|it| it.method == Method::PATCH)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pull_request_is_cleared_only_if_the_bot_blamed_it() {
    let mut story = story(2);
    story
        .trouble("a-1", Symptom::DiskFull, 1)
        .land_harmless([2]);
    for has_bot in [false, true] {
        let github = github().await;
        let lab = Lab::with(&github.settings()).await;
        let events = story
            .lab()
            .filter(move |it| has_bot || !matches!(it, Event::Mail(_)));
        lab.sandbox.store(events).await;
        lab.settle().await;
        let comments = github.comments();
        assert_eq!(comments.len(), usize::from(has_bot), "{comments:?}");
        assert!(
            comments
                .iter()
                .all(|(pr, text)| *pr == 2 && text.contains("Not this change")),
            "{comments:?}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn one_persons_crash_report_causes_no_comment() {
    let change = Change::new(2, "llvm/lib/IR/UseList.cpp");
    let Symptom::Crash { crash, .. } = Symptom::assertion(&[], &change.files[0], "Uses.empty()")
    else {
        unreachable!("an assertion is a crash");
    };
    let mut story = story(2);
    story.land(change.clone()).report(&change, &crash);
    let github = github().await;
    let lab = Lab::with(&github.settings()).await;
    lab.sandbox.store(story.lab()).await;
    lab.settle().await;
    assert_eq!(
        lab.sandbox
            .sql("SELECT count(*) FROM texts WHERE role = 'report'"),
        "1"
    );
    assert!(github.comments().is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_comment_that_a_kill_leaves_in_doubt_is_found_again() {
    let github = github().await;
    github.edit(|posted| posted.resize(150, (2, "<!-- botwatch 0 --> LGTM".into())));
    let lab = Lab::with(&github.settings()).await;
    github.fail("/2/comments", Fault::Hang, 1);
    let mut story = story(3);
    lab.sandbox.store(story.land(breaking(2)).lab()).await;
    eventually("it is posted", async || github.comments().len() == 151).await;
    let lab = lab.restart().await;
    lab.play(story.land(Change::revert(3, &breaking(2)))).await;
    let comments = github.comments();
    assert_eq!(comments.len(), 151);
    assert!(comments[150].1.contains("reverted") && comments[0].1.ends_with("LGTM"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_token_for_reading_starts_no_comment() {
    let github = Mock::start((), |(), _| mock::json(json!([]))).await;
    let reading = format!(
        "[[github]]\nrepo = \"{REPO}\"\napi_url = \"{}\"\ntoken = {}",
        github.url,
        secret("t0ken")
    );
    let lab = Lab::new_with(Sandbox::new(), &reading).await;
    lab.play(story(2).land(breaking(2))).await;
    let mut requests = Vec::new();
    eventually("it has polled", async || {
        requests.extend(github.take_requests());
        !requests.is_empty()
    })
    .await;
    assert!(requests.iter().all(|it| it.method == Method::GET));
    assert_eq!(lab.sandbox.sql("SELECT count(*) FROM outbox"), "0");
}
