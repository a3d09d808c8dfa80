//! What each page says of a story whose truth is known.

use botwatch_sim::{Builder, Change, Event, Story, Symptom};
use serde_json::json;

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_pull_request_is_told_whether_it_was_to_blame() {
    let (server, _sandbox) = serve(&whole_story(), &[]).await;

    let culprit = server.json("/api/v1/pr/112").await;
    assert_eq!(culprit["verdict"]["label"], "real");
    assert_eq!(
        culprit["summary"],
        "This change caused a crash on 2 builders."
    );
    assert!(
        culprit["advice"]
            .as_str()
            .unwrap()
            .contains("reverted by #114")
    );
    assert_eq!(
        each(&culprit["causes"], "/failures"),
        [3],
        "three tests are one cause"
    );
    assert_eq!(each(&culprit["builds"], "/verdict/label"), ["real", "real"]);
    assert_eq!(each(&culprit["reports"], "/author"), ["dev0"]);
    assert_eq!(each(&culprit["related"], "/relation"), ["Reverted by"]);

    let bystander = server.json("/api/v1/pr/113").await;
    assert_eq!(bystander["summary"], "Not this change: #112 broke it.");

    let flaked = server.json("/api/v1/pr/110").await;
    assert_eq!(flaked["verdict"]["label"], "flaky");
    assert_eq!(each(&flaked["builders"]["passed"], "/text"), ["win 10"]);
    assert!(
        server
            .text("/pr/110")
            .await
            .contains("Not this change: the failure is flaky.")
    );

    let clean = server.json("/api/v1/pr/115").await;
    assert_eq!(
        (&clean["verdict"], &clean["builds"]),
        (&json!(null), &json!([]))
    );
    assert!(
        server
            .text("/pr/115/badge.svg")
            .await
            .contains("passed on 2 of 2")
    );

    assert_eq!(server.get("/api/v1/pr/999").await.status, 404);
    assert_eq!(
        server.json("/api/v1/llvm/llvm-project/pull/112").await,
        culprit
    );
    assert_eq!(server.get("/other/repo/pull/112").await.status, 404);
    let by_commit = server
        .json(&format!("/api/v1/commit/{:.8}", crasher().sha()))
        .await;
    assert_eq!(by_commit["verdict"], culprit["verdict"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn passed_failed_and_not_observed_are_three_states() {
    let mut story = Story::new([Builder::new("quick"), Builder::new("slow").minutes(300)]);
    story.land_harmless(1..=12);
    let now = story.now();
    let finished =
        move |event: &Event| !matches!(event, Event::Build(build) if build.finished_at > now);
    let sandbox = Sandbox::new();
    sandbox.store(story.lab().filter(finished)).await;
    let server = sandbox.serve(&[]).await;

    // The story is long past, so its green is not today's.
    assert!(server.text("/").await.contains("that may be out of date"));
    let newest = server.json("/api/v1/pr/12").await;
    assert_eq!(
        newest["summary"],
        "No failure so far: passed on 1 of 2 builders."
    );
    assert_eq!(
        each(&newest["builders"]["not_yet_built"], "/text"),
        ["slow"]
    );
    // No earlier build shows that the first builds were the first to hold it.
    let oldest = server.json("/api/v1/pr/1").await;
    assert_eq!(oldest["builders"]["not_observed"], 2);
    assert_eq!(oldest["builders"]["passed"], json!([]));
    assert!(
        server.json("/api/v1/builders/slow").await["behind"]
            .as_i64()
            .unwrap()
            > 0
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn mail_alone_never_reads_as_green() {
    let sandbox = Sandbox::new();
    sandbox
        .store(whole_story().lab().mail().map(Event::Mail))
        .await;
    let server = sandbox.serve(&[]).await;

    assert!(
        server
            .text("/")
            .await
            .contains("what is broken now is not known")
    );
    assert!(server.text("/pr/115").await.contains("this is not a pass"));
    assert!(
        server
            .text("/builders/linux/badge.svg")
            .await
            .contains("not observed")
    );
    assert!(
        server
            .text("/builders/linux/builds/4")
            .await
            .contains("from mail")
    );
    assert_eq!(
        each(&server.json("/api/v1/flakes").await["flakes"], "/rate"),
        [&json!(null)]
    );
    crawl(&server, &server.url, &["/"]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_tree_shows_what_is_open_and_what_was_fixed() {
    let (server, _sandbox) = serve(&whole_story(), &[]).await;
    let tree = server.json("/api/v1/tree").await;
    assert_eq!(tree["summary"], "1 real break is open.");
    assert_eq!(each(&tree["broken"], "/culprit/text"), ["#116"]);
    assert_eq!(each(&tree["fixed"], "/remedy/text"), ["#114"]);

    let path = path_of(&tree["fixed"][0]["url"]);
    let incident = server.json(&format!("/api/v1{path}")).await;
    assert_eq!(
        incident["summary"],
        "#112 broke 2 builders. It was reverted by #114."
    );
    assert_eq!(
        [
            &incident["last_good"]["text"],
            &incident["first_bad"]["text"]
        ],
        ["#111", "#112"]
    );
    assert_eq!(incident["symptoms"].as_array().unwrap().len(), 3);
    let reproducer = server
        .get(&path_of(&incident["reports"][0]["reproducer"]["url"]))
        .await;
    assert!(
        reproducer.headers["content-disposition"]
            .to_str()
            .unwrap()
            .starts_with("attachment")
    );
    // Any of its builds leads to it, under any name.
    assert_eq!(
        server.json("/api/v1/incidents/win/13/renamed").await,
        incident
    );
    assert_eq!(
        server.get("/incidents/win/2/passed").await.headers["location"],
        "/builders/win/builds/2"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn one_change_that_fails_in_two_ways_takes_one_row() {
    let mut story = Story::new([Builder::new("linux"), Builder::new("win")]);
    let bad = Change::new(2, "llvm/lib/IR/Value.cpp").breaks(Symptom::mismatch("LLVM :: IR/a.ll"));
    story.land_harmless([1]).land(bad).land_harmless(3..6);
    let second_test = |mut event: Event| {
        if let Event::Build(build) = &mut event {
            for step in &mut build.failed_steps {
                step.log += &step.log.replace("IR/a.ll", "IR/b.ll");
            }
        }
        event
    };
    let sandbox = Sandbox::new();
    sandbox.store(story.lab().map(second_test)).await;
    let server = sandbox.serve(&[]).await;
    assert_eq!(
        each(
            &server.json("/api/v1/incidents").await["incidents"],
            "/builders"
        ),
        [2, 2]
    );
    assert_eq!(
        each(&server.json("/api/v1/tree").await["broken"], "/others"),
        [1]
    );
    assert_eq!(
        server
            .text("/feed.xml?verdict=real")
            .await
            .matches("<item>")
            .count(),
        1
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_builder_shows_since_when_and_whose_trouble_it_is() {
    let (server, _sandbox) = serve(&whole_story(), &[]).await;
    let win = server.json("/api/v1/builders/win").await;
    assert_eq!(win["summary"], "Failing only here.");
    assert_eq!(win["builder"]["red_build"]["text"], "16");
    assert_eq!(each(&win["causes"], "/builders"), [1, 2]);

    let linux = server.json("/api/v1/builders/linux").await;
    assert_eq!(
        [
            &linux["builder"]["false_alarms"],
            &linux["builder"]["alarms"]
        ],
        [3, 4]
    );
    let flake = &linux["flakes"][0];
    assert_eq!(
        [
            &flake["blamed"],
            &flake["rate"]["hits"],
            &flake["rate"]["runs"]
        ],
        [3, 3, 17]
    );

    for (query, numbers) in [
        ("", vec![13, 12, 10, 7, 4]),
        ("verdict=flaky", vec![10, 7, 4]),
        ("verdict=real,preexisting&kind=test", vec![13, 12]),
        ("kind=compile", vec![]),
        ("worker=nobody", vec![]),
        ("from=2026-06-02", vec![]),
        (
            "show=&verdict=flaky&kind=&worker=&from=2026-06-01&to=2026-06-01",
            vec![10, 7, 4],
        ),
    ] {
        let page = server
            .json(&format!("/api/v1/builders/linux?{query}"))
            .await;
        assert_eq!(each(&page["builds"], "/number"), numbers, "{query}");
    }
    for (query, names) in [
        ("", vec!["win", "linux"]),
        ("sort=alarms", vec!["linux", "win"]),
        ("tag=clang", vec!["linux"]),
        ("state=failing&q=WIN", vec!["win"]),
    ] {
        let page = server.json(&format!("/api/v1/builders?{query}")).await;
        assert_eq!(each(&page["builders"], "/name"), names, "{query}");
    }
    assert!(
        server
            .text("/test?name=lldb-shell+::+Process/attach.test")
            .await
            .contains("### Flaky: ")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn paging_reaches_every_build_once_however_rare_the_match() {
    let mut story = Story::new([Builder::new("linux").workers(1)]);
    let bad =
        Change::new(2, "llvm/lib/IR/Value.cpp").breaks(Symptom::compile("llvm/lib/IR/Value.cpp"));
    story
        .land_harmless([1])
        .land(bad.clone())
        .land(Change::fix(3, &bad))
        .land_harmless(4..=1100);
    let (server, sandbox) = serve(&story, &[]).await;
    sandbox.sql("UPDATE builds SET worker = 'old' WHERE number = 1");
    // Builds that start in one second must not be lost between two pages.
    sandbox.sql("UPDATE builds SET started_at = '2026-06-05' WHERE number BETWEEN 60 AND 130");

    for (query, wanted) in [
        ("show=all", (1..=1100).collect()),
        ("show=all&worker=old", vec![1]),
    ] {
        let (mut numbers, mut next) = (Vec::new(), Some(format!("/api/v1/builders/linux?{query}")));
        while let Some(path) = next {
            let page = server.json(&path).await;
            numbers.extend(
                each(&page["builds"], "/number")
                    .iter()
                    .map(|number| number.as_i64().unwrap()),
            );
            next = page["older_url"]
                .is_string()
                .then(|| path_of(&page["older_url"]));
        }
        numbers.sort_unstable();
        assert_eq!(numbers, wanted, "{query}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pinned_link_shows_what_was_known_then() {
    let (server, _sandbox) = serve(&whole_story(), &[]).await;
    let now = server.json("/api/v1/pr/104").await;
    let build = &now["builds"][0];
    assert_eq!(
        [&build["first_verdict"]["label"], &build["verdict"]["label"]],
        ["unknown", "flaky"]
    );
    assert!(
        server
            .text("/pr/104")
            .await
            .contains("At first sight this was unknown. It became flaky on")
    );

    let at = build["finished_at"].as_str().unwrap();
    let unpinned = async |path: &str| -> Value {
        let text = server.text(&format!("{path}?at={at}")).await;
        serde_json::from_str(&text.replace(&format!("?at={at}"), "")).unwrap()
    };
    let then = unpinned("/api/v1/pr/104").await;
    assert_eq!(then["verdict"], build["first_verdict"]);
    let then = unpinned("/api/v1/builders/linux/builds/4").await;
    assert_eq!(then["verdict"]["label"], "unknown");

    let before = server.json(&format!("/api/v1/pr/112?at={at}")).await;
    assert_eq!(
        [&before["builds"], &before["reports"], &before["related"]],
        [&json!([]); 3]
    );
    assert_eq!(
        server
            .get(&format!("/builders/linux/builds/12?at={at}"))
            .await
            .status,
        404
    );
    let pin = server.get("/pr/104?at=now").await;
    assert!(
        pin.headers["location"]
            .to_str()
            .unwrap()
            .starts_with("/pr/104?at=20")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn no_link_is_dead_and_neither_arrival_order_nor_reparse_changes_a_page() {
    let args = ["--public-url", "https://ci.example"];
    let (server, sandbox) = serve(&whole_story(), &args).await;
    // A worker's page says when its master was asked, which is by the clock.
    let ask_at_once =
        "UPDATE workers SET (listed_at, connected_since) = ('2026-01-02', '2026-01-01')";
    sandbox.sql(ask_at_once);
    let pages = crawl(&server, "https://ci.example", &["/"]).await;
    assert!(pages.len() > 150, "only {} pages were reached", pages.len());

    sandbox.run(&["reparse"]).await;
    let reversed = Sandbox::new();
    let mut events: Vec<Event> = whole_story().lab().collect();
    while !events.is_empty() {
        let last = events.split_off(events.len().saturating_sub(12));
        reversed.store(last.into_iter()).await;
    }
    reversed.sql(ask_at_once);
    let other = reversed.serve(&args).await;
    for (path, page) in pages
        .iter()
        .filter(|(path, _)| !path.ends_with("at=now") && *path != "/metrics")
    {
        assert_eq!(server.text(path).await, page.body, "{path} after a reparse");
        assert_eq!(
            other.text(path).await,
            page.body,
            "{path} with the data in reverse"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_empty_dashboard_says_what_to_do() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve(&[]).await;
    let pages = crawl(&server, &server.url, &["/"]).await;
    assert!(pages["/"].body.contains("botwatch import FILE"));
    assert!(
        server
            .get("/pr/7")
            .await
            .body
            .contains("That is not a pass")
    );
}
