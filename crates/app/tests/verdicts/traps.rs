//! Each rule of thumb, and each way in which it misleads.

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_lone_new_failure_far_from_the_change_is_unknown() {
    let mut story = story(&["a"]);
    story.land(breaking(2, FAR));
    let dashboard = Dashboard::from_mail(&story).await;
    assert_eq!(dashboard.label(2).await, "unknown");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failure_that_starts_on_several_builders_is_real() {
    let mut story = story(&["a", "b", "c"]);
    story.land(breaking(2, FAR)).land_harmless([3]);
    let dashboard = Dashboard::of(&story).await;
    assert_eq!(dashboard.label(2).await, "real");
    assert!(dashboard.reasons(2).await.contains("on 3 builders"));
    assert_eq!(
        dashboard.then_and_now(3, "a").await,
        ["preexisting", "preexisting"]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failure_that_came_and_went_is_flaky_from_mail_alone() {
    let mut story = story(&["a"]);
    flake_on(&mut story, "a", &Symptom::mismatch(TEST), &[10, 20, 30, 40]);
    let dashboard = Dashboard::from_mail(&story).await;
    assert_eq!(dashboard.then_and_now(10, "a").await, ["unknown", "flaky"]);
    assert_eq!(dashboard.then_and_now(40, "a").await, ["flaky", "flaky"]);
    assert!(dashboard.reasons(40).await.contains("3 other times"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_later_comment_shows_that_the_builder_recovered_by_itself() {
    let mut story = story(&["a"]);
    flake_on(&mut story, "a", &Symptom::mismatch(TEST), &[10]);
    flake_on(
        &mut story,
        "a",
        &Symptom::timeout("LLVM :: Other/slow.ll"),
        &[20],
    );
    let dashboard = Dashboard::from_mail(&story).await;
    assert_eq!(dashboard.then_and_now(10, "a").await, ["unknown", "flaky"]);
    assert_eq!(
        dashboard.incidents(),
        "flaky|over|1|1|\nflaky|unobserved|1|1|"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_flaky_test_can_catch_a_real_fault() {
    let mut story = story(&["a"]);
    flake_on(&mut story, "a", &Symptom::timeout(TEST), &[10, 20, 30, 40]);
    story.land(breaking(50, OWN_FILE));
    let dashboard = Dashboard::of(&story).await;
    assert_eq!(dashboard.then_and_now(50, "a").await, ["real", "real"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_reverted_breaks_of_a_fragile_test_do_not_excuse_the_next() {
    let mut story = story(&["a"]);
    for number in [10, 20, 30] {
        let bad = breaking(number, NEAR);
        story
            .land(bad.clone())
            .land(Change::revert(number + 1, &bad));
    }
    let bad = breaking(40, NEAR);
    story.land(bad.clone()).land(Change::revert(41, &bad));
    for dashboard in [
        Dashboard::of(&story).await,
        Dashboard::from_mail(&story).await,
    ] {
        assert_eq!(dashboard.then_and_now(40, "a").await, ["unknown", "real"]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_silent_fix_can_land_in_the_very_next_commit() {
    // Without a title that says so, it may just as well be more work on the same file.
    for (title, label) in [("Attempt to fix the bots", "real"), ("Tidy up", "unknown")] {
        let bad = breaking(2, FAR);
        let mut fix = Change::new(3, FAR).mends(&bad);
        fix.title = title.into();
        let mut story = story(&["a"]);
        story.land(bad).land(fix);
        let dashboard = Dashboard::of(&story).await;
        assert_eq!(dashboard.then_and_now(2, "a").await, ["unknown", label]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_change_can_be_reverted_for_a_reason_that_no_bot_saw() {
    let innocent = Change::new(2, FAR);
    let mut story = story(&["a"]);
    story
        .flake("a", Symptom::mismatch(TEST))
        .land(innocent.clone())
        .land_harmless([3]);
    story.land(Change::revert(4, &innocent));
    let dashboard = Dashboard::of(&story).await;
    assert_eq!(dashboard.label(2).await, "flaky");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_flake_can_fail_three_times_running() {
    let mut story = story(&["a"]);
    let flake = Symptom::timeout(TEST);
    flake_on(&mut story, "a", &flake, &[10, 20, 30]);
    for number in [40, 41, 42] {
        story.flake("a", flake.clone()).land_harmless([number]);
    }
    let dashboard = Dashboard::of(&story).await;
    for number in [40, 41, 42] {
        assert_eq!(
            dashboard.then_and_now(number, "a").await,
            ["flaky", "flaky"]
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_known_flake_that_stops_passing_is_a_break() {
    let mut story = story(&["a"]);
    flake_on(
        &mut story,
        "a",
        &Symptom::mismatch(TEST),
        &[10, 20, 30, 40, 50, 60],
    );
    story.land(breaking(70, FAR)).land_harmless(71..85);
    let dashboard = Dashboard::of(&story).await;
    assert_eq!(dashboard.then_and_now(70, "a").await, ["flaky", "real"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_build_that_failed_to_compile_says_nothing_about_its_tests() {
    let typo = Change::new(3, FAR).breaks(Symptom::compile(FAR));
    let mut story = story(&["a"]);
    story
        .land(breaking(2, OWN_FILE))
        .land(typo.clone())
        .land(Change::fix(4, &typo));
    let dashboard = Dashboard::of(&story).await;
    assert_eq!(dashboard.label(4).await, "preexisting");
    assert_eq!(dashboard.incidents(), "real|open|1|2|2\nreal|over|1|1|3");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_incremental_build_can_hide_a_fault_until_a_later_commit() {
    let bad = Change::new(2, FAR).breaks(Symptom::compile(FAR)).hidden();
    let mut story = Story::new([Builder::new("clean"), Builder::new("quick").incremental()]);
    story
        .land_harmless([1])
        .land(bad.clone())
        .land(Change::new(3, NEAR).exposes(&bad))
        .land_harmless([4]);
    for dashboard in [
        Dashboard::of(&story).await,
        Dashboard::from_mail(&story).await,
    ] {
        assert_eq!(dashboard.then_and_now(3, "quick").await[1], "preexisting");
        assert_eq!(dashboard.incidents().lines().count(), 1);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reland_that_fails_as_the_original_did_is_real() {
    let bad = breaking(2, FAR);
    let mut story = story(&["a"]);
    story
        .land(bad.clone())
        .land(Change::revert(3, &bad))
        .land(Change::reland_unmended(4, &bad));
    let dashboard = Dashboard::from_mail(&story).await;
    assert_eq!(dashboard.then_and_now(2, "a").await, ["unknown", "real"]);
    assert_eq!(dashboard.then_and_now(4, "a").await, ["real", "real"]);
    assert!(dashboard.reasons(4).await.contains("#4 relands #2"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pass_on_the_same_revision_clears_even_a_change_to_the_test() {
    let mut story = story(&["a"]);
    story
        .flake("a", Symptom::mismatch(TEST))
        .land(Change::new(2, OWN_FILE))
        .rebuild("a");
    let dashboard = Dashboard::of(&story).await;
    assert_eq!(dashboard.then_and_now(2, "a").await, ["real", "flaky"]);
    assert!(dashboard.reasons(2).await.contains("the same code"));
}

#[tokio::test(flavor = "multi_thread")]
async fn trouble_with_the_machine_is_infra_at_once() {
    let mut story = story(&["a"]);
    for (number, trouble) in [
        (2, Symptom::DiskFull),
        (4, Symptom::OutOfMemory),
        (6, Symptom::Checkout),
    ] {
        story
            .trouble("a-1", trouble, 1)
            .land_harmless([number, number + 1]);
    }
    let dashboard = Dashboard::of(&story).await;
    for number in [2, 4, 6] {
        assert_eq!(
            dashboard.then_and_now(number, "a").await,
            ["infra", "infra"]
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_test_that_fails_on_one_worker_alone_is_infra() {
    let mut story = Story::new([Builder::new("a").workers(3)]);
    story
        .land_harmless(1..4)
        .trouble("a-1", Symptom::mismatch(TEST), 99)
        .land_harmless(4..50);
    let dashboard = Dashboard::of(&story).await;
    assert_eq!(
        dashboard.sandbox.sql("SELECT DISTINCT label FROM verdicts"),
        "infra"
    );
}
