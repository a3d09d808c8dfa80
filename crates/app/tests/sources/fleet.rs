//! What becomes of a master's builders and workers.

use chrono::Utc;
use serde_json::{Value, json};

use super::POLL;
use super::buildbot::following;
use super::master::{FAILED, Master, MockBuild, PASSED, finish_of};
use super::purposes::properties;
use crate::support::Server;

const RETRY: Option<u8> = Some(5);

/// A row of the master's list of workers, which works for `linux`.
pub fn worker(name: &str, is_connected: bool) -> Value {
    json!({
        "name": name, "connected_to": Vec::from_iter(is_connected.then_some(1)),
        "configured_on": [{"builderid": 1}], "workerinfo": {"admin": "Ann Lee"},
    })
}

/// Builds a commit on `linux`, with one of its workers.
pub fn build_on<'a>(master: &'a mut Master, worker: &str, result: Option<u8>) -> &'a mut MockBuild {
    let build = master.push(1, result);
    build.row = json!({"properties": properties(json!({"workername": worker}))});
    build.log = Some("FAILED t.py::test_a - KeyError: 'tea'\n=== 1 failed in 0.10s ===\n");
    build
}

async fn state(server: &Server, builder: &str) -> Value {
    server.json(&format!("/api/v1/builders/{builder}")).await["builder"]["state"].take()
}

async fn feed_titles(server: &Server, worker: &str) -> Vec<String> {
    let feed = server.text(&format!("/workers/{worker}/feed.xml")).await;
    let items = rss::Channel::read_from(feed.as_bytes()).unwrap().items;
    items.into_iter().filter_map(|item| item.title).collect()
}

#[tokio::test]
async fn a_builder_that_its_master_drops_is_retired_and_its_break_is_closed() {
    let master = Master::start([PASSED]).await;
    master.edit(|master| {
        for (builder, result) in [(2, PASSED), (2, FAILED), (2, FAILED), (3, PASSED)] {
            master.push(builder, result);
        }
    });
    let sandbox = following(&master);
    sandbox.run(POLL).await;
    let server = sandbox.serve(&["--web-only"]).await;
    let open = server.json("/api/v1/tree").await["broken"].take();
    let incident = open[0]["url"]
        .as_str()
        .unwrap()
        .replace(&server.url, "/api/v1");

    master.edit(|master| {
        master.builders.insert(2, json!({"masterids": []}));
        master
            .builders
            .insert(3, json!({"masterids": [], "tags": ["_virtual_"]}));
    });
    sandbox.run(POLL).await;
    assert_eq!(state(&server, "bot2").await, "retired");
    assert_eq!(state(&server, "bot3").await, "passing");
    assert!(
        server
            .text("/builders/bot2")
            .await
            .contains("its master has dropped it")
    );
    assert!(
        server
            .text("/builders/bot2/badge.svg")
            .await
            .contains("retired")
    );
    let tree = server.json("/api/v1/tree").await;
    assert_eq!([&tree["broken"], &tree["failing"]], [&json!([]), &json!(0)]);
    let closed = server.json(&incident).await["incident"].take();
    assert_eq!(
        [&closed["state"], &closed["retired"]],
        [&json!("over"), &json!(true)]
    );

    // A master that is starting has no builder yet, and has dropped none.
    master.edit(|master| {
        master
            .builders
            .extend((1..=3).map(|id| (id, json!({"masterids": []}))))
    });
    sandbox.run(POLL).await;
    assert_eq!(state(&server, "linux").await, "passing");
    assert_eq!(state(&server, "bot2").await, "failing");
    assert_eq!(server.json("/api/v1/tree").await["broken"], open);
}

#[tokio::test]
async fn a_builder_is_retired_while_it_is_thirty_days_behind_the_others() {
    let master = Master::start([PASSED, FAILED]).await;
    let sandbox = following(&master);
    sandbox.run(POLL).await;
    let server = sandbox.serve(&["--web-only"]).await;
    for (builder, days, expected) in [(2, 29, "failing"), (2, 31, "retired"), (1, 32, "passing")] {
        let at = finish_of(24 * days).timestamp();
        master.edit(|master| {
            master.push(builder, PASSED).row = json!({"started_at": at, "complete_at": at})
        });
        sandbox.run(POLL).await;
        assert_eq!(state(&server, "linux").await, expected, "after {days} days");
    }
}

#[tokio::test]
async fn a_builders_page_and_badge_follow_the_branch() {
    let master = Master::start([PASSED]).await;
    master.edit(|master| {
        for result in [PASSED, FAILED, FAILED] {
            let build = build_on(master, "box", result);
            build.row = json!({"properties": properties(json!({"branch": "stable"}))});
            build.change = json!({"branch": "stable"});
        }
        master.push(1, PASSED);
        master.push(2, PASSED);
    });
    let sandbox = following(&master);
    sandbox.run(POLL).await;
    let server = sandbox.serve(&["--web-only"]).await;

    let whole = server.json("/api/v1/builders/linux").await;
    assert_eq!(whole["summary"], "Passing on main, but failing on stable.");
    let stable = server.json("/api/v1/builders/linux?branch=stable").await;
    assert_eq!(stable["builder"]["state"], "failing");
    assert_eq!(stable["builder"]["red_build"]["text"], "3");
    assert_eq!(stable["open"][0]["since_build"]["text"], "3");
    assert_eq!(stable["overview"]["recent"].as_array().unwrap().len(), 3);
    let main = server.json("/api/v1/builders/linux?branch=main").await;
    assert_eq!(
        [&main["summary"], &main["builds"]],
        [&json!("Passing."), &json!([])]
    );

    for (path, word) in [
        ("linux/badge.svg", "passing"),
        ("linux/badge.svg?branch=stable", "failing"),
        ("bot2/badge.svg?branch=stable", "not observed"),
    ] {
        assert!(
            server
                .text(&format!("/builders/{path}"))
                .await
                .contains(word),
            "{path}"
        );
    }
    let list = server.text("/builders?branch=stable").await;
    assert!(list.contains(r#"href="/builders/linux?branch=stable""#));
    assert_eq!(server.get("/builders/bot2?branch=stable").await.status, 404);
}

#[tokio::test]
async fn lost_builds_count_against_their_worker() {
    let master = Master::start([]).await;
    master.edit(|master| {
        master.workers = ["fine", "shaky", "unused"]
            .map(|name| worker(name, true))
            .into();
        build_on(master, "fine", PASSED);
        build_on(master, "fine", RETRY).row["state_string"] = "retry (Master Shutdown)".into();
        for _ in 0..4 {
            build_on(master, "shaky", RETRY).row["state_string"] = "retry lost connection".into();
        }
    });
    let sandbox = following(&master);
    sandbox.run(POLL).await;
    let server = sandbox.serve(&["--web-only"]).await;

    for path in ["/api/v1/workers", "/api/v1/builders/linux"] {
        let workers = server.json(path).await["workers"].take();
        let workers = workers.as_array().unwrap().iter();
        let lost = Vec::from_iter(workers.map(|it| format!("{} {}", it["name"], it["lost"])));
        assert_eq!(
            lost,
            [r#""shaky" 4"#, r#""fine" 0"#, r#""unused" 0"#],
            "{path}"
        );
    }
    let page = server.text("/builders/linux").await;
    assert!(page.contains("its newest build lost its worker") && page.contains("/workers/unused"));
    let shaky = server.json("/api/v1/workers/shaky").await;
    assert_eq!(shaky["summary"], "Connected. It was lost in 4 of 4 builds.");
    assert_eq!(
        server.json("/api/v1/search?q=SHAK").await["workers"][0]["text"],
        "shaky"
    );
    let filtered = server.json("/api/v1/workers?q=ann+fin").await;
    assert_eq!(filtered["workers"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn a_workers_page_and_feed_say_what_its_master_said() {
    let master = Master::start([PASSED]).await;
    let sandbox = following(&master);
    sandbox.run(POLL).await;
    let server = sandbox.serve(&["--web-only"]).await;
    let listed_as = async |row: Value| {
        master.edit(|master| master.workers = vec![row]);
        sandbox.run(POLL).await;
        server.json("/api/v1/workers/box").await
    };
    for is_connected in [true, false, true] {
        listed_as(worker("box", is_connected)).await;
    }
    let stopped = listed_as(worker("box", false)).await;
    assert_eq!(
        [&stopped["state"], &stopped["summary"]],
        ["gone", "Not connected."]
    );
    assert!(stopped["since"].is_string() && stopped["since"] == stopped["listed_at"]);
    assert_eq!(state(&server, "linux").await, "offline");
    let titles = ["offline", "back", "offline"].map(|word| format!("Worker box is {word}"));
    assert_eq!(feed_titles(&server, "box").await, titles);

    let mut paused = worker("box", true);
    (paused["paused"], paused["pause_reason"]) = (true.into(), "a <new> disk".into());
    assert_eq!(listed_as(paused).await["state"], "paused");
    assert!(
        server
            .text("/workers/box")
            .await
            .contains("a &#60;new&#62; disk")
    );
}

#[tokio::test]
async fn a_latent_worker_is_offline_only_while_a_build_waits_for_it() {
    let master = Master::start([PASSED]).await;
    let sandbox = following(&master);
    let state_when = async |is_connected: bool| {
        master.edit(|master| master.workers = vec![worker("box", is_connected)]);
        sandbox.run(POLL).await;
        sandbox.sql("SELECT state FROM builder_summaries")
    };
    assert_eq!(state_when(false).await, "passing");
    let now = Utc::now().timestamp();
    master
        .edit(|master| master.push(1, PASSED).row = json!({"started_at": now, "complete_at": now}));
    assert_eq!(state_when(true).await, "passing");
    assert_eq!(state_when(false).await, "passing");
    master.edit(|master| master.waiting = vec![1]);
    assert_eq!(state_when(false).await, "offline");
}

#[tokio::test]
async fn a_workers_page_and_feed_name_what_it_alone_fails_of() {
    let master = Master::start([]).await;
    master.edit(|master| {
        for result in [PASSED, FAILED, FAILED, FAILED] {
            build_on(master, "odd", result);
            build_on(master, "even", PASSED);
        }
    });
    let sandbox = following(&master);
    sandbox.run(POLL).await;
    let server = sandbox.serve(&["--web-only"]).await;
    let alone = server.json("/api/v1/workers/odd").await["alone"].take();
    assert_eq!([&alone[0]["builds"], &alone[0]["sibling_builds"]], [3, 2]);
    assert_eq!(
        server.json("/api/v1/workers/even").await["alone"],
        json!([])
    );
    assert_eq!(
        server.json("/api/v1/workers").await["workers"][0]["alone"],
        1
    );
    let title = "Only odd fails on linux: t.py::test_a: KeyError: 'tea'";
    assert_eq!(feed_titles(&server, "odd").await, [title]);
}
