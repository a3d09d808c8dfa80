//! A pinned link says for ever what its page said at the time.

use botwatch::demo;
use botwatch_sim::{Event, Lab, Size};
use chrono::{DateTime, TimeDelta, Utc};

use super::*;

/// What a page said, and the link that pins it.
struct Kept {
    pinned: String,
    said: Value,
}

/// The parts of an answer that a reader acts on.
fn gist(answer: &Value) -> Value {
    let pin = Regex::new(r"\?at=[0-9T:.Z-]+").unwrap();
    let parts = [
        "summary", "advice", "verdict", "outlook", "culprits", "builders", "related", "versions",
    ];
    let mut gist = serde_json::Map::from_iter(parts.map(|key| (key.into(), answer[key].clone())));
    let causes = answer["causes"].as_array().into_iter().flatten();
    let causes = causes.map(|it| Value::from([&it["title"], &it["verdict"]].map(Value::clone)));
    gist.insert("causes".into(), causes.collect());
    serde_json::from_str(&pin.replace_all(&Value::from(gist).to_string(), "")).unwrap()
}

async fn keep(server: &Server, path: &str, now: DateTime<Utc>) -> Kept {
    Kept {
        pinned: format!("{path}?at={}", now.format("%FT%TZ")),
        said: gist(&server.json(&format!("/api/v1{path}")).await),
    }
}

/// Stores a lab's events in steps. After each step it keeps what the newest pages say, and at the end it compares
/// each of those answers with its pin. Gives how many of the pages say something else by then.
async fn assert_pins_hold(events: impl Iterator<Item = Event>, step: TimeDelta) -> usize {
    let sandbox = Sandbox::new();
    let (ingest, server) = (sandbox.ingest().await, sandbox.serve(&["--web-only"]).await);
    let (mut events, mut kept) = (events.peekable(), Vec::new());
    while let Some(next) = events.peek() {
        let until = next.known_at().max(DateTime::<Utc>::UNIX_EPOCH) + step;
        let news = Vec::from_iter(std::iter::from_fn(|| {
            events.next_if(|it| it.known_at() <= until)
        }));
        ingest.store(demo::batch(news)).await.unwrap();
        ingest.settle().await.unwrap();
        let paths = sandbox.sql(
            "(SELECT '/pr/' || pr FROM commits WHERE pr IS NOT NULL ORDER BY landed_at DESC LIMIT 4)
             UNION (SELECT '/pr/' || pr FROM proposals ORDER BY position DESC LIMIT 2)
             UNION (SELECT '/pr/' || culprit_pr FROM incidents WHERE culprit_pr > 0 ORDER BY last_at DESC LIMIT 3)
             UNION (SELECT format('/builders/%s/builds/%s', slug, number)
                    FROM builds JOIN builders ON builders.id = builder_id
                    WHERE outcome = 'failed' AND confirmed ORDER BY finished_at DESC LIMIT 3)",
        );
        for path in paths.lines() {
            kept.push(keep(&server, path, until).await);
        }
    }
    let mut outdated = 0;
    for Kept { pinned, said } in kept {
        let then = gist(&server.json(&format!("/api/v1{pinned}")).await);
        for (key, value) in said.as_object().unwrap() {
            assert_eq!(&then[key], value, "{pinned}: {key}");
        }
        let (path, _) = pinned.split_once('?').unwrap();
        let now = server.json(&format!("/api/v1{path}")).await;
        outdated += usize::from(now["summary"] != said["summary"]);
    }
    outdated
}

#[tokio::test(flavor = "multi_thread")]
async fn every_earlier_answer_of_a_growing_lab_is_what_its_pin_says() {
    let size = Size {
        days: 3,
        builders: 6,
        commits_per_day: 60,
    };
    let end = DateTime::from_timestamp_secs(1_780_600_000).unwrap();
    for seed in 0..2 {
        let outdated = assert_pins_hold(Lab::random(size, end, seed), TimeDelta::hours(4)).await;
        assert!(outdated > 10, "seed {seed} changed only {outdated} answers");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_culprit_whose_revert_did_not_help_is_still_named_at_its_pin() {
    let file = "llvm/lib/IR/Wall.cpp";
    let wall = Change::new(3, file).breaks(Symptom::compile(file));
    let innocent = Change::new(4, "llvm/lib/Target/X86/Select.cpp");
    let other = "llvm/lib/Target/X86/Select.cpp";
    let guilty = Change::new(5, "llvm/lib/Object/Far.cpp").breaks(Symptom::compile(other));
    let mut story = Story::new([Builder::new("linux")]);
    story
        .land_harmless([1, 2])
        .land(wall.clone())
        .land(innocent.clone())
        .land(guilty)
        .land(Change::revert(6, &wall))
        .land_harmless([7, 8])
        .land(Change::revert(9, &innocent))
        .land_harmless([10]);
    assert!(assert_pins_hold(story.lab(), TimeDelta::minutes(50)).await > 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pin_keeps_the_workers_of_its_time() {
    let mut story = Story::new([Builder::new("linux")]);
    story.land_harmless([1, 2]);
    story
        .flake("linux", Symptom::mismatch(FLAKY_TEST))
        .land_harmless([3]);
    let (server, sandbox) = serve(&story, &["--web-only"]).await;
    let pin_of_reply = async || {
        let page = server.text("/pr/3").await;
        let pin = all(r"(/pr/3\?at=[0-9T:.Z-]+)", &page).pop().unwrap();
        (pin, server.json("/api/v1/pr/3").await["advice"].clone())
    };
    let connected = pin_of_reply().await;
    let mut without_worker = story.clone();
    sandbox
        .store(without_worker.disconnect("linux-1").lab())
        .await;
    let offline = pin_of_reply().await;
    sandbox.store(story.lab()).await;

    assert_ne!(connected.1, offline.1);
    for (pin, advice) in [connected, offline] {
        assert_eq!(
            server.json(&format!("/api/v1{pin}")).await["advice"],
            advice
        );
    }
}
