//! Breaks that no commit made, wherever people meet them.

use super::*;
use crate::support::client;

const LIBRARY_USER: &str = "llvm/lib/Support/Compression.cpp";

/// Both builders stop compiling #1, which had passed. Then #2 lands.
fn upgraded() -> Story {
    let mut story = story(&["a", "b"]);
    for builder in ["a", "b"] {
        story
            .upgrade(builder, Symptom::compile(LIBRARY_USER), 9)
            .rebuild(builder);
    }
    story.land_harmless([2]);
    story
}

#[tokio::test(flavor = "multi_thread")]
async fn an_external_break_is_open_and_blames_nobody() {
    let dashboard = Dashboard::of(&upgraded()).await;
    assert_eq!(dashboard.incidents(), "external|open|2|4|");
    for number in [1, 2] {
        let pr = dashboard.pr(number).await;
        assert_eq!(pr["verdict"]["label"], "external", "#{number}");
        assert!(pr["verdict"]["probability"].as_f64().unwrap() < 0.1);
        assert!(pr["verdict"]["probability_broken"].as_f64().unwrap() > 0.9);
        assert!(text(&pr["advice"]).contains("The builder's owner should look"));
    }
    let listed = async |label| {
        let list = dashboard
            .server
            .json(&format!("/api/v1/incidents?verdict={label}"))
            .await;
        list["incidents"].as_array().unwrap().len()
    };
    assert_eq!([listed("external").await, listed("real").await], [1, 0]);
    for path in [
        "/",
        "/builders/a",
        "/feed.xml",
        "/feed.xml?verdict=external",
    ] {
        let page = dashboard.server.text(path).await;
        assert!(
            page.contains("Compression.cpp") && page.to_lowercase().contains("external"),
            "{path}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_external_break_explains_the_same_failure_in_someones_own_run() {
    let dashboard = Dashboard::of(&upgraded()).await;
    let mut build = upgraded().lab().builds().last().unwrap();
    let url = format!(
        "{}/api/v1/explain?base={}",
        dashboard.server.url,
        build.revision.change.sha()
    );
    let reply = client()
        .post(url)
        .body(build.failed_steps.remove(0).log)
        .send()
        .await
        .unwrap();
    let answer: Value = reply.json().await.unwrap();
    assert_eq!(answer["failures"][0]["verdict"]["label"], "external");
    assert_eq!(answer["explained"], true);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_person_can_rule_that_no_commit_made_a_break() {
    let mut story = story(&["a"]);
    story
        .upgrade("a", Symptom::compile(LIBRARY_USER), 9)
        .land_harmless([2]);
    let dashboard = Dashboard::of(&story).await;
    let mark = ["mark", "external", "--build", "a/2", "--note", "A new zstd"];
    dashboard.sandbox.run(&mark).await;
    assert_eq!(dashboard.label(2).await, "external");
    assert_eq!(dashboard.incidents(), "external|open|1|1|");
}
