//! Over a whole random lab, every page, reply, badge, feed and pin tells the same story.

use std::collections::BTreeSet;

use botwatch_sim::{Lab, Size};

use super::*;

/// A page's headline, and the reply that it offers, as plain text.
async fn words_of(server: &Server, path: &str) -> (String, Option<String>) {
    let page = server.text(path).await;
    let plain = |html: &String| {
        Regex::new("<[^>]*>")
            .unwrap()
            .replace_all(html, "")
            .replace("&#39;", "'")
            .replace("&#60;", "<")
            .replace("&#62;", ">")
    };
    let headline = all(
        r#"(?s)<section class="answer [a-z]*">\s*<h2>(.*?)</h2>"#,
        &page,
    );
    (
        plain(&headline[0]),
        all(r"(?s)<textarea[^>]*>(.*?)</textarea>", &page)
            .first()
            .map(plain),
    )
}

/// Checks that a page, its JSON and its reply say the same, and gives the JSON.
async fn agreed(server: &Server, path: &str) -> Value {
    let json = server.json(&format!("/api/v1{path}")).await;
    let (headline, reply) = words_of(server, path).await;
    assert_eq!(headline, json["summary"], "{path}");
    if let Some(reply) = reply.map(|markdown| markdown.replace('\\', "")) {
        assert!(
            reply.starts_with(&format!("**{headline}**")),
            "{path}: {reply}"
        );
        assert!(
            reply.contains(json["advice"].as_str().unwrap_or_default()),
            "{path}: {reply}"
        );
    }
    json
}

/// Checks that an answer is the same when pinned now, and at the link in its reply.
async fn assert_pins_agree(server: &Server, path: &str, json: &Value) {
    let pin = Regex::new(r"\?at=[0-9T:.Z-]+").unwrap();
    let now = server.get(&format!("{path}?at=now")).await;
    let mut pins = vec![now.headers["location"].to_str().unwrap().to_owned()];
    if let (_, Some(reply)) = words_of(server, path).await {
        let last_link = all(r"\(<([^>]*)>\)", &reply).pop().unwrap();
        assert!(pin.is_match(&last_link), "{path}: {reply}");
        pins.push(path_of(&last_link.into()));
    }
    for pinned in pins {
        let text = server.text(&format!("/api/v1{pinned}")).await;
        let mut then: Value = serde_json::from_str(&pin.replace_all(&text, "")).unwrap();
        then["pinned_at"] = Value::Null;
        for (key, value) in json.as_object().unwrap() {
            assert_eq!(&then[key], value, "{pinned}: {key}");
        }
    }
}

async fn feed(server: &Server, path: &str) -> Vec<rss::Item> {
    server
        .text(path)
        .await
        .parse::<rss::Channel>()
        .unwrap()
        .items
}

async fn check_pull(server: &Server, number: &str) {
    let path = format!("/pr/{number}");
    let pull = agreed(server, &path).await;
    let label = pull["verdict"]["label"].as_str();
    let badge = server.text(&format!("{path}/badge.svg")).await;
    assert!(
        label.is_none_or(|label| badge.contains(label)),
        "{path}: {badge}"
    );
    assert_eq!(
        label.is_none(),
        badge.contains("passed on") || badge.contains("not observed"),
        "{path}"
    );
    let items = feed(server, &format!("{path}/feed.xml")).await;
    let told = items.iter().map(|item| {
        item.categories[0]
            .name
            .parse::<botwatch_domain::Label>()
            .unwrap()
    });
    assert_eq!(told.min().map(|it| it.as_str()), label, "{path}");
    assert_pins_agree(server, &path, &pull).await;
}

async fn check_build(server: &Server, path: &str, listed: &Value) {
    let build = agreed(server, path).await;
    assert_eq!(build["result"], listed["result"], "{path}");
    if build["result"] == "real" {
        let changes = ["changes", "hidden_changes"]
            .iter()
            .flat_map(|list| each(&build[list], "/label"));
        assert!(
            Vec::from_iter(changes).contains(&&"real".into()),
            "{path} names no culprit"
        );
    }
    for change in build["changes"].as_array().unwrap() {
        if each(&build["culprits"], "/text").contains(&&change["change"]["text"]) {
            assert_eq!(change["label"], "real", "{path}");
            assert!(!build["summary"].to_string().contains("earlier"), "{path}");
        }
    }
    if build["result"] != "passed" {
        assert_pins_agree(server, path, &build).await;
    }
}

/// Returns the addresses of the incidents that are open on it.
async fn check_builder(server: &Server, listed: &Value) -> Vec<String> {
    let path = path_of(&listed["url"]);
    let builder = agreed(server, &path).await;
    assert_eq!(&builder["builder"], listed);
    let state = listed["state"]
        .as_str()
        .unwrap()
        .replace("unobserved", "not observed");
    assert!(
        server
            .text(&format!("{path}/badge.svg"))
            .await
            .contains(&state),
        "{path}"
    );
    assert_eq!(
        state == "failing",
        builder["summary"].as_str().unwrap().starts_with("Failing"),
        "{path}"
    );
    for item in feed(server, &format!("{path}/feed.xml")).await {
        let id = item.guid.unwrap().value;
        let number = id.split('/').nth(1).unwrap();
        let build = server.json(&format!("/api/v1{path}/builds/{number}")).await;
        assert_eq!(
            item.title.unwrap().starts_with("Recovered"),
            build["result"] == "passed",
            "{id}"
        );
    }
    let mut page = Some(format!("/api/v1{path}?show=all"));
    while let Some(address) = page {
        let list = server.json(&address).await;
        for build in list["builds"].as_array().unwrap() {
            check_build(server, &path_of(&build["link"]["url"]), build).await;
        }
        page = list["older_url"]
            .is_string()
            .then(|| path_of(&list["older_url"]));
    }
    each(&builder["open"], "/incident/url")
        .into_iter()
        .map(path_of)
        .collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn every_format_of_every_answer_agrees() {
    let size = Size {
        days: 2,
        builders: 8,
        ..Size::DEMO
    };
    let end = chrono::DateTime::from_timestamp_secs(1_780_600_000).unwrap();
    let sandbox = Sandbox::new();
    sandbox.store(Lab::random(size, end, 3)).await;
    let server = sandbox.serve(&[]).await;

    for number in sandbox.sql("SELECT number FROM pulls").lines() {
        check_pull(&server, number).await;
    }
    let mut open_on_builders = BTreeSet::new();
    for builder in server.json("/api/v1/builders").await["builders"]
        .as_array()
        .unwrap()
    {
        open_on_builders.extend(check_builder(&server, builder).await);
    }

    let (mut page, mut open, mut labels) = (
        Some("/api/v1/incidents".to_owned()),
        Vec::new(),
        BTreeSet::new(),
    );
    while let Some(address) = page {
        let list = server.json(&address).await;
        for listed in list["incidents"].as_array().unwrap() {
            let path = path_of(&listed["url"]);
            let incident = agreed(&server, &path).await;
            for key in ["label", "state", "builders", "culprit", "remedy"] {
                assert_eq!(incident["incident"][key], listed[key], "{path}: {key}");
            }
            if let Some(culprit) = listed["culprit"].get("url") {
                assert_eq!(
                    agreed(&server, &path_of(culprit)).await["verdict"]["label"],
                    "real",
                    "{path}"
                );
            }
            let is_red = listed["state"] == "open" || listed["state"] == "catching_up";
            assert_eq!(open_on_builders.contains(&path), is_red, "{path}");
            open.extend((listed["state"] == "open" && listed["label"] == "real").then_some(path));
            labels.insert(listed["label"].to_string());
        }
        page = list["older_url"]
            .is_string()
            .then(|| path_of(&list["older_url"]));
    }
    assert!(
        labels.len() >= 2 && !open.is_empty(),
        "the lab is too quiet to show anything"
    );
    let tree = server.json("/api/v1/tree").await;
    assert!(
        tree["summary"]
            .as_str()
            .unwrap()
            .starts_with(&format!("{} real break", open.len())),
        "{}",
        tree["summary"]
    );
}
