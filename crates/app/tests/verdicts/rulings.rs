//! `botwatch mark`

use super::*;

/// #2 and #4 hit one failure that the engine cannot decide.
async fn undecided() -> (Dashboard, String) {
    let mut story = story(&["a"]);
    story
        .flake("a", Symptom::mismatch(TEST))
        .land_harmless([2, 3])
        .wait(130 * 24 * 60);
    story.flake("a", Symptom::mismatch(TEST)).land_harmless([4]);
    let dashboard = Dashboard::from_mail(&story).await;
    assert_eq!(dashboard.label(4).await, "unknown");
    let signature = dashboard
        .sandbox
        .sql("SELECT DISTINCT detail->>'signature' FROM failures");
    (dashboard, signature)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_ruling_outranks_the_engine_until_it_is_undone() {
    let (dashboard, signature) = undecided().await;
    let mark = [
        "mark",
        "flaky",
        "--signature",
        &signature,
        "--note",
        "A race",
        "--by",
        "dev1",
        "--link",
        "https://bugs.example/7",
    ];
    assert!(
        dashboard
            .sandbox
            .run(&mark)
            .await
            .contains("2 stored failures")
    );
    assert_eq!(dashboard.then_and_now(4, "a").await, ["unknown", "flaky"]);
    assert_eq!(
        dashboard.reasons(2).await,
        "dev1 ruled this flaky: A race\n"
    );
    assert_eq!(
        dashboard.pr(2).await["verdict"]["reasons"][0]["url"],
        "https://bugs.example/7"
    );
    assert!(
        dashboard
            .sandbox
            .run(&["mark", "--list"])
            .await
            .contains(&signature)
    );

    dashboard.sandbox.run(&["mark", "--undo", "1"]).await;
    assert_eq!(dashboard.label(4).await, "unknown");
    assert!(
        dashboard
            .sandbox
            .fail(&["mark", "--undo", "1"])
            .await
            .contains("no ruling 1 stands")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_ruling_leaves_failures_after_its_expiry_to_the_engine() {
    let (dashboard, signature) = undecided().await;
    dashboard
        .sandbox
        .run(&[
            "mark",
            "infra",
            "--signature",
            &signature,
            "--note",
            "n",
            "--expires",
            "2026-06-10",
        ])
        .await;
    assert_eq!(
        [dashboard.label(2).await, dashboard.label(4).await],
        ["infra", "unknown"]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_ruling_follows_its_failure_to_the_signature_that_new_rules_give() {
    let (dashboard, _) = undecided().await;
    // As an older release might have stored it.
    dashboard
        .sandbox
        .sql("UPDATE failures SET signature = 255, cause = 255; UPDATE incidents SET cause = 255");
    dashboard
        .sandbox
        .run(&[
            "mark",
            "flaky",
            "--signature",
            "00000000000000ff",
            "--note",
            "n",
        ])
        .await;
    dashboard.sandbox.run(&["reparse"]).await;
    assert_eq!(
        dashboard
            .sandbox
            .sql("SELECT count(*) FROM failures WHERE signature = 255"),
        "0"
    );
    assert_eq!(dashboard.label(4).await, "flaky");
    assert_eq!(dashboard.incidents().lines().count(), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_person_can_name_the_culprit_of_a_batch() {
    let mut story = story(&["a"]);
    story.land_together([Change::new(2, FAR), Change::new(3, FAR), breaking(4, FAR)]);
    let dashboard = Dashboard::of(&story).await;
    let page = format!(
        "{}/builders/a/builds/{}",
        dashboard.server.url,
        dashboard.pr(4).await["builds"][0]["number"]
    );
    dashboard
        .sandbox
        .run(&[
            "mark", "real", "--build", &page, "--pr", "4", "--note", "Bisected",
        ])
        .await;
    assert_eq!(
        [dashboard.label(3).await, dashboard.label(4).await],
        ["preexisting", "real"]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_ruling_that_matches_nothing_is_refused() {
    let (dashboard, _) = undecided().await;
    for (target, complaint) in [
        (
            ["--signature", "0000000000000001"],
            "no stored failure matches",
        ),
        (["--build", "a/1"], "no build 1 of \"a\""),
        (["--build", "a"], "BUILDER/NUMBER"),
    ] {
        let error = dashboard
            .sandbox
            .fail(&[&["mark", "flaky", "--note", "n"], &target[..]].concat())
            .await;
        assert!(error.contains(complaint), "{error}");
    }
    assert_eq!(
        dashboard.sandbox.run(&["mark", "--list"]).await,
        "No rulings stand.\n"
    );
}
