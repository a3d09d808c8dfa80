//! An incident that only retired builders have not recovered from is closed, and nobody is told that it recovered.

use axum::response::{IntoResponse, Response};
use botwatch_sim::Event;
use serde_json::Value;

use super::*;
use crate::sources::mock::{Mock, Request};

#[allow(clippy::ptr_arg, reason = "a mock is handed its own state")]
fn record(texts: &mut Vec<String>, request: &Request) -> Response {
    let body: Value = serde_json::from_slice(&request.body).unwrap();
    texts.push(body["text"].as_str().unwrap().to_owned());
    "ok".into_response()
}

#[tokio::test(flavor = "multi_thread")]
async fn the_break_of_a_retired_builder_is_closed_once_in_chat_and_in_feeds() {
    let chat = Mock::start(Vec::new(), record).await;
    let lab = Lab::with(&format!("[[webhook]]\nurl = {}\n", secret(&chat.url))).await;
    let mut story = story(6);
    lab.play(story.land(breaking(2).only_on("b")).land_harmless([3, 4]))
        .await;
    let told = chat.edit(std::mem::take);
    assert!(
        told.len() == 1 && told[0].starts_with("New: a real break on `b`"),
        "{told:?}"
    );

    lab.sandbox
        .sql("UPDATE builders SET dropped_at = now() WHERE slug = 'b'");
    for number in [5, 6] {
        let is_of_a = |event: &Event| matches!(event, Event::Build(it) if it.builder.name == "a");
        lab.sandbox
            .store(story.land_harmless([number]).lab().filter(is_of_a))
            .await;
        lab.settle().await;
    }
    let told = chat.edit(std::mem::take);
    assert!(
        told.len() == 1 && told[0].starts_with("Closed on `b`"),
        "{told:?}"
    );

    for path in ["/feed.xml", "/builders/b/feed.xml", "/pr/2/feed.xml"] {
        let feed: rss::Channel = lab.server.text(path).await.parse().unwrap();
        let newest = &feed.items[0];
        assert!(newest.title().unwrap().starts_with("Closed, as"), "{path}");
        assert!(
            newest.guid().unwrap().value.ends_with("b/2/closed"),
            "{path}"
        );
        assert!(!feed.to_string().contains("Recovered"), "{path}");
    }
}
