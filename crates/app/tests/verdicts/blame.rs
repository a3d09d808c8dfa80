//! What people are told where no one change is singled out, and what logs add besides failures.

use botwatch_sim::{Outcome, Step};

use super::*;

/// A story's events without its mail, and with another log in some of its builds.
fn with_logs(
    story: &Story,
    log: impl Fn(u32) -> Option<String> + Send + 'static,
) -> impl Iterator<Item = Event> + Send + 'static {
    story.lab().filter_map(move |event| match event {
        Event::Build(mut build) => {
            let step = log(build.number).map(|log| Step {
                number: 5,
                name: "test",
                log,
            });
            build.failed_steps = step.map_or(build.failed_steps, |step| vec![step]);
            Some(Event::Build(build))
        }
        Event::Mail(_) => None,
        other => Some(other),
    })
}

#[tokio::test(flavor = "multi_thread")]
async fn the_likeliest_suspect_is_ranked_first_and_is_not_blamed() {
    let mut story = story(&["a"]);
    let near = "llvm/lib/Target/X86/Lowering.cpp";
    let mut likeliest = breaking(3, near);
    likeliest.title = "Lower select to a move".into();
    story.land_together([
        Change::new(9, near),
        Change::new(2, near),
        likeliest,
        Change::new(4, FAR),
    ]);
    let dashboard = Dashboard::of(&story).await;
    for (number, rank) in [(3, 1), (2, 2), (4, 3)] {
        let pr = dashboard.pr(number).await;
        for verdict in [
            &pr["verdict"],
            &pr["builds"][0]["verdict"],
            &pr["builds"][0]["first_verdict"],
        ] {
            assert_eq!(
                (&verdict["label"], &verdict["rank"]),
                (&"unknown".into(), &rank.into()),
                "#{number}"
            );
        }
    }
    for path in [
        "/",
        "/incidents",
        "/pr/2",
        "/builders/a/builds/3",
        "/feed.xml",
    ] {
        let page = dashboard.server.text(path).await;
        assert!(
            page.contains("likeliest") && page.contains("share “select”"),
            "{path}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_unknown_says_how_it_leans_what_will_settle_it_and_when() {
    let mut story = story(&["a"]);
    story.land(breaking(2, OWN_FILE));
    let pr = Dashboard::of(&story).await.pr(2).await;
    assert_eq!(
        pr["summary"],
        "Not decided yet, but the evidence leans to a real break."
    );
    assert!(text(&pr["advice"]).contains("The next build of a may tell too"));
    assert!(text(&pr["outlook"]["due_at"]) > text(&pr["builds"][0]["finished_at"]));

    let mut story = super::story(&["a"]);
    story.land(breaking(2, NEAR));
    let pr = Dashboard::from_mail(&story).await.pr(2).await;
    assert!(text(&pr["advice"]).contains("mail shows no passes"));
    assert_eq!(pr["outlook"]["due_at"], Value::Null);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_test_that_passed_on_a_retry_is_a_proved_flake() {
    let mut story = story(&["a"]);
    story.land_harmless([2, 3]).land(breaking(4, FAR));
    let retried = |build| (build == 2).then(|| format!("FLAKYPASS: {TEST} (3 of 9)\n"));
    let dashboard = Dashboard::of_events(with_logs(&story, retried)).await;
    assert_eq!(dashboard.label(2).await, "none");
    assert_eq!(dashboard.then_and_now(4, "a").await, ["flaky", "flaky"]);
    assert!(
        dashboard
            .reasons(4)
            .await
            .contains("passed on a retry in 1 build")
    );
    assert_eq!(
        dashboard.server.json("/api/v1/builders/a/builds/2").await["retried"][0],
        TEST
    );
    assert_eq!(
        dashboard.server.json("/api/v1/flakes").await["retried"][0]["test"],
        TEST
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn hundreds_of_tests_that_start_and_stop_together_are_one_incident() {
    let bad = breaking(2, FAR);
    let mut story = story(&["a"]);
    story.land(bad.clone()).land(Change::revert(3, &bad));
    let failing = |nth| format!("FAIL: LLVM :: Many/t{nth}.ll ({nth} of 900)\n");
    let many = move |build| (build == 2).then(|| (1..=300).map(failing).collect());
    let dashboard = Dashboard::of_events(with_logs(&story, many)).await;
    let listed = dashboard.server.json("/api/v1/incidents").await;
    for list in [&listed["incidents"], &dashboard.pr(2).await["causes"]] {
        assert_eq!(list.as_array().unwrap().len(), 1);
        assert!(text(&list[0]["title"]).starts_with("300 failures at once"));
    }
    assert_eq!(dashboard.label(2).await, "real");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_log_that_matches_no_format_is_titled_by_its_likeliest_line_and_excuses_nothing() {
    let mut story = story(&["a"]);
    flake_on(&mut story, "a", &Symptom::mismatch(TEST), &[10, 20, 30]);
    story
        .land(breaking(40, FAR))
        .land_harmless([41, 42, 43, 44]);
    let failed = story
        .lab()
        .builds()
        .filter(|build| build.outcome == Outcome::Failed);
    let failed = Vec::from_iter(failed.map(|build| build.number));
    let log = "checking the manual\nmanlint: cannot open chapter.xml: Permission denied\nleaving the directory\n";
    let dashboard = Dashboard::of_events(with_logs(&story, move |build| {
        failed.contains(&build).then(|| log.into())
    }))
    .await;
    assert_eq!(dashboard.then_and_now(40, "a").await, ["unknown", "real"]);
    assert!(
        text(&dashboard.pr(40).await["causes"][0]["title"]).contains("cannot open chapter.xml")
    );
    assert_eq!(
        dashboard.server.json("/api/v1/flakes").await["flakes"],
        serde_json::json!([])
    );
}
