//! An answer names the right things, and claims no more than is known.

use botwatch_sim::Event;

use super::*;

/// A change that fails a test by changing it.
fn breaking(number: u32, test: &str) -> Change {
    Change::new(number, &format!("llvm/test/{test}"))
        .breaks(Symptom::mismatch(&format!("LLVM :: {test}")))
}

fn lab(builders: &[&str]) -> Story {
    let mut story = Story::new(builders.iter().map(|name| Builder::new(name)));
    story.land_harmless([1]);
    story
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pin_keeps_a_ruling_that_was_undone_later_and_its_links_keep_the_pin() {
    let (server, sandbox) = serve(&whole_story(), &[]).await;
    sandbox
        .run(&["mark", "infra", "--build", "win/16", "--note", "A bad disk"])
        .await;
    let pin = server.get("/pr/116?at=now").await.headers["location"]
        .to_str()
        .unwrap()
        .to_owned();
    sandbox.run(&["mark", "--undo", "1"]).await;
    assert_eq!(
        server.json("/api/v1/pr/116").await["verdict"]["label"],
        "real"
    );
    assert_eq!(
        server.json(&format!("/api/v1{pin}")).await["verdict"]["label"],
        "infra"
    );

    let (page, (_, query)) = (server.text(&pin).await, pin.split_once('?').unwrap());
    let links = all(r#"href="(/builders/[a-z]+/builds/\d+[^"/]*)""#, &page);
    assert!(
        !links.is_empty() && links.iter().all(|link| link.ends_with(query)),
        "{links:?}"
    );
    assert!(page.contains("Older evidence that arrives late"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reason_about_a_file_leads_to_the_files_and_the_page_says_how_to_repeat_it() {
    let (server, _sandbox) = serve(&whole_story(), &[]).await;
    let pull = server.json("/api/v1/pr/112").await;
    let reasons = pull["verdict"]["reasons"].as_array().unwrap();
    let reason = reasons
        .iter()
        .find(|it| it["kind"] == "touches_file")
        .unwrap();
    assert!(reason["url"].as_str().unwrap().ends_with("/pr/112#files"));
    assert_eq!(pull["files"], serde_json::json!(crasher().files));
    let page = server.text("/pr/112").await;
    assert!(page.contains(&format!("git checkout {}", crasher().sha())));
    assert!(page.contains("cmake -G Ninja"));
    assert!(page.contains(r#"It has been reverted by <a href="/pr/114">#114</a>."#));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_command_that_was_cut_is_not_offered_for_copying() {
    let mut story = lab(&["a"]);
    story.land(breaking(2, "a.ll"));
    let log = format!(
        "FAILED: a.o\n/usr/bin/c++ {} -c a.cpp\na.cpp:1:1: error: expected ';'\n",
        "-DFLAG ".repeat(9000)
    );
    let events = story.lab().map(move |mut event| {
        if let Event::Build(build) = &mut event {
            build
                .failed_steps
                .iter_mut()
                .for_each(|step| step.log.clone_from(&log));
        }
        event
    });
    let sandbox = Sandbox::new();
    sandbox.store(events).await;
    let page = sandbox.serve(&[]).await.text("/pr/2").await;
    assert_eq!(all("…</code><(small|button)", &page), ["small"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_build_names_the_culprit_that_an_earlier_build_hid() {
    let file = "llvm/lib/Typo.cpp";
    let typo = Change::new(2, file).breaks(Symptom::compile(file));
    let mut story = lab(&["a"]);
    story
        .land(typo.clone())
        .land(breaking(3, "a.ll"))
        .land(Change::fix(4, &typo))
        .land_harmless([5, 6]);
    let (server, _sandbox) = serve(&story, &[]).await;
    let build = server.json("/api/v1/builders/a/builds/4").await;
    assert_eq!(
        build["summary"],
        "Failed because of #3. Earlier builds could not show it."
    );
    assert_eq!(each(&build["hidden_changes"], "/change/text"), ["#3"]);
    assert_eq!(
        server.json("/api/v1/builders/a").await["builds"][0]["culprit"]["text"],
        "#3"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn several_breaks_are_each_named_with_their_own_start() {
    let mut story = Story::new([Builder::new("a").tags(&["one"]), Builder::new("b")]);
    let shared = breaking(2, "a.ll");
    story
        .land_harmless([1])
        .land(shared)
        .land(breaking(3, "b.ll").only_on("one"))
        .land_harmless([4]);
    let (server, _sandbox) = serve(&story, &[]).await;
    let pull = server.json("/api/v1/pr/4").await;
    assert_eq!(pull["summary"], "Not this change: #2 and #3 broke it.");
    assert_eq!(
        each(&pull["causes"], "/incident/culprit/text"),
        ["#2", "#3"]
    );
    assert!(
        server
            .text("/pr/4")
            .await
            .contains(r#"<a href="/pr/2">#2</a> and <a href="/pr/3">#3</a> broke it."#)
    );

    let builder = server.json("/api/v1/builders/a").await;
    assert_eq!(
        builder["summary"],
        "Failing of 2 causes, 1 of them on other builders too."
    );
    assert_eq!(each(&builder["open"], "/since_build/text"), ["3", "2"]);
    assert_eq!(
        each(&builder["open"], "/incident/culprit/text"),
        ["#3", "#2"]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_builder_that_alone_is_still_red_fails_only_here() {
    let bad = breaking(2, "a.ll");
    let mut story = lab(&["quick", "slow"]);
    story.land(bad.clone()).land(Change::revert(3, &bad));
    let is_late = |event: &Event| matches!(event, Event::Build(it) if it.builder.name == "slow" && it.number == 3);
    let sandbox = Sandbox::new();
    sandbox
        .store(story.lab().filter(move |event| !is_late(event)))
        .await;
    let server = sandbox.serve(&[]).await;
    assert_eq!(
        server.json("/api/v1/builders/slow").await["summary"],
        "Failing only here."
    );
    let page = server.text("/incidents/slow/2/any").await;
    assert!(page.contains(r#"class="answer passed""#), "it is fixed");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_change_that_broke_three_builders_in_three_ways_broke_three_builders() {
    let file = "llvm/lib/Shared.cpp";
    let mut story = lab(&["a", "b", "c"]);
    story.land(Change::new(2, file).breaks(Symptom::compile(file)));
    let events = story.lab().filter_map(|mut event| {
        if let Event::Build(build) = &mut event {
            let log = format!(
                "FAILED: a.o\n{}.cpp:1:1: error: expected ';'\n",
                build.builder.name
            );
            build
                .failed_steps
                .iter_mut()
                .for_each(|step| step.log.clone_from(&log));
        }
        (!matches!(event, Event::Mail(_))).then_some(event)
    });
    let sandbox = Sandbox::new();
    sandbox.store(events).await;
    let server = sandbox.serve(&[]).await;
    let summary = async |path: &str| {
        server.json(&format!("/api/v1{path}")).await["summary"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    assert!(
        summary("/pr/2")
            .await
            .ends_with("caused 3 failures on 3 builders.")
    );
    assert!(
        summary("/incidents/a/2/any")
            .await
            .starts_with("#2 broke 3 builders")
    );
    assert_eq!(summary("/tree").await, "1 real break is open.");
    assert_eq!(
        each(&server.json("/api/v1/tree").await["broken"], "/builders"),
        [3]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn mail_gives_only_a_bound_on_how_long_a_break_lasted() {
    let bad = breaking(2, "a.ll");
    let mut story = lab(&["a"]);
    story
        .land(bad.clone())
        .land(Change::new(3, "llvm/lib/B.cpp").mends(&bad))
        .wait(1800)
        .land(breaking(4, "b.ll"));
    let sandbox = Sandbox::new();
    sandbox.store(story.lab().mail().map(Event::Mail)).await;
    let server = sandbox.serve(&[]).await;
    let incident = &server.json("/api/v1/incidents/a/2/any").await["incident"];
    assert_eq!(
        (&incident["state"], &incident["ended_at"]),
        (&"over".into(), &Value::Null)
    );
    let page = server.text("/incidents").await;
    assert!(page.contains("at the latest") && !page.contains("Fixed after"));
}

#[tokio::test(flavor = "multi_thread")]
async fn flakes_are_counted_over_30_days_and_ranked_without_a_bot() {
    let mut story = lab(&["retired", "busy"]);
    let flake = |story: &mut Story, builder, test, numbers: &[u32]| {
        for &number in numbers {
            story
                .flake(builder, Symptom::mismatch(test))
                .land_harmless([number, number + 1]);
        }
    };
    flake(&mut story, "retired", FLAKY_TEST, &[10, 12, 14, 16]);
    let retired_at = story.now();
    story.wait(200 * 24 * 60);
    flake(&mut story, "busy", FLAKY_TEST, &[20]);
    flake(&mut story, "busy", "lld :: often.s", &[30, 32]);
    let is_kept = move |event: &Event| match event {
        Event::Build(build) => build.builder.name == "busy" || build.started_at < retired_at,
        other => !matches!(other, Event::Mail(_)),
    };
    let sandbox = Sandbox::new();
    sandbox.store(story.lab().filter(is_kept)).await;
    let flakes = sandbox.serve(&[]).await.json("/api/v1/flakes").await;
    assert_eq!(each(&flakes["flakes"], "/flakes"), [2, 1]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cause_that_fails_many_tests_hides_no_other_from_the_figures() {
    let (file, tests) = (
        "llvm/lib/IR/Use.cpp",
        Vec::from_iter((0..27).map(|n| format!("LLVM :: IR/{n}.ll"))),
    );
    let crash = Symptom::assertion(
        &Vec::from_iter(tests.iter().map(String::as_str)),
        file,
        "Next",
    );
    let mut story = lab(&["a"]);
    story
        .flake("a", Symptom::timeout(FLAKY_TEST))
        .land(Change::new(2, file).breaks(crash));
    let (server, _sandbox) = serve(&story, &[]).await;
    assert_eq!(
        each(&server.json("/api/v1/flakes").await["flakes"], "/flakes"),
        [1]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_date_filter_goes_by_the_finish_time_that_the_table_shows() {
    let mut story = Story::new([Builder::new("slow").minutes(300)]);
    story.wait(22 * 60).land(breaking(2, "a.ll"));
    let (server, _sandbox) = serve(&story, &[]).await;
    for (day, builds) in [("2026-06-01", 0), ("2026-06-02", 1)] {
        let page = server
            .json(&format!("/api/v1/builders/slow?from={day}&to={day}"))
            .await;
        assert_eq!(each(&page["builds"], "/number").len(), builds, "{day}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn tags_and_branches_filter_every_list_and_feed() {
    let builders = [
        Builder::new("arm").tags(&["arm"]),
        Builder::new("mips").tags(&["mips"]),
        Builder::new("old").tags(&["x86"]).branch("release/2"),
    ];
    let mut story = Story::new(builders);
    story
        .land_harmless([1])
        .land(Change::new(2, "llvm/a.md").onto("release/2"));
    story
        .flake("mips", Symptom::timeout(FLAKY_TEST))
        .land_harmless([3, 4]);
    story
        .land(breaking(5, "arm.ll").only_on("arm"))
        .land(breaking(6, "old.ll").onto("release/2"));
    let (server, _sandbox) = serve(&story, &[]).await;
    for (query, expected) in [
        ("tag=arm", &["arm"][..]),
        ("tag=arm,x86", &["arm", "old"]),
        ("tag=mips&tag=x86", &["mips", "old"]),
        ("branch=release/2", &["old"]),
        ("branch=main", &["arm", "mips"]),
        ("branch=main,release/2&tag=x86", &["old"]),
    ] {
        let shown = async |path: &str, field: &str| {
            let page = server.text(&format!("{path}?{query}")).await;
            let mut names = all(&format!("{field}(arm|mips|old)\\b"), &page);
            names.sort();
            names.dedup();
            names
        };
        for path in [
            "/api/v1/builders",
            "/api/v1/incidents",
            "/feed.xml",
            "/feeds.opml",
        ] {
            assert_eq!(shown(path, "/builders/").await, expected, "{path}?{query}");
        }
        let (flaky, broken): (Vec<&str>, Vec<&str>) =
            expected.iter().partition(|name| **name == "mips");
        assert_eq!(
            shown("/api/v1/flakes", "/builders/").await,
            flaky,
            "{query}"
        );
        assert_eq!(shown("/api/v1/tree", "/builders/").await, broken, "{query}");
        assert_eq!(
            server.json(&format!("/api/v1/tree?{query}")).await["failing"],
            broken.len()
        );
    }
    assert_eq!(server.get("/?tag=amr").await.status, 404);
    assert_eq!(server.get("/flakes?branch=release/3").await.status, 404);
}
