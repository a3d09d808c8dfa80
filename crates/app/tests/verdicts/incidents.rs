//! Grouping by cause, and naming the culprit in a batch.

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn many_tests_that_die_of_one_assertion_are_one_incident() {
    let tests = ["LLVM :: IR/a.ll", "LLVM :: IR/b.ll", "LLVM :: Other/c.ll"];
    let bad = Change::new(2, FAR).breaks(Symptom::assertion(&tests, FAR, "Size > 0"));
    let mut story = story(&["a", "b"]);
    story
        .land(bad.clone())
        .land_harmless([3])
        .land(Change::revert(4, &bad));
    let dashboard = Dashboard::of(&story).await;
    assert_eq!(dashboard.incidents(), "real|over|2|4|2");
    let ends = "SELECT detail#>'{last_good,pr}', detail#>'{first_bad,pr}', detail#>'{remedy,change,pr}' FROM incidents";
    assert_eq!(dashboard.sandbox.sql(ends), "1|2|4");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_new_failure_on_a_red_builder_is_a_new_incident() {
    let other = "llvm/test/MC/ARM/thumb.s";
    let mut story = story(&["a"]);
    story
        .land(breaking(2, OWN_FILE))
        .land(Change::new(3, other).breaks(Symptom::mismatch("LLVM :: MC/ARM/thumb.s")))
        .land_harmless([4]);
    let dashboard = Dashboard::of(&story).await;
    assert_eq!(dashboard.incidents(), "real|open|1|3|2\nreal|open|1|2|3");
    assert_eq!(dashboard.label(3).await, "real");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_slow_builder_is_catching_up_not_still_broken() {
    let bad = breaking(2, NEAR);
    let mut story = Story::new([Builder::new("fast"), Builder::new("slow").minutes(300)]);
    story
        .land_harmless([1])
        .wait(600)
        .land(bad.clone())
        .land(Change::revert(3, &bad));
    let before_it_recovers = story.lab().filter(|event| match event {
        Event::Build(build) => build.builder.name == "fast" || build.revision.change.number < 3,
        _ => true,
    });
    assert_eq!(
        Dashboard::of_events(before_it_recovers).await.incidents(),
        "real|catching_up|2|2|2"
    );
    assert_eq!(Dashboard::of(&story).await.incidents(), "real|over|2|2|2");
}

#[tokio::test(flavor = "multi_thread")]
async fn silence_in_the_mail_is_no_recovery() {
    let bad = breaking(2, OWN_FILE);
    let mut story = story(&["a"]);
    story
        .land(bad.clone())
        .land(Change::new(3, FAR).mends(&bad));
    assert_eq!(
        Dashboard::from_mail(&story).await.incidents(),
        "real|unobserved|1|1|2"
    );
}

/// The builder takes #2 alone, then #3, #4 and #5 as one batch.
fn batch(bad: &Change) -> [Change; 4] {
    let harmless = |number| Change::new(number, &format!("llvm/lib/Remarks/R{number}.cpp"));
    [harmless(2), harmless(3), bad.clone(), harmless(5)]
}

#[tokio::test(flavor = "multi_thread")]
async fn nobody_in_a_batch_is_named_until_something_singles_one_out() {
    let bad = breaking(4, FAR);
    let mut story = story(&["a"]);
    story.land_together(batch(&bad)).land_harmless(6..10);
    let dashboard = Dashboard::of(&story).await;
    assert_eq!(dashboard.incidents(), "real|open|1|5|");
    for number in 3..=5 {
        assert_eq!(dashboard.label(number).await, "unknown");
    }

    story.land(Change::revert(10, &bad));
    let dashboard = Dashboard::of(&story).await;
    assert_eq!(dashboard.then_and_now(4, "a").await, ["unknown", "real"]);
    assert_eq!(
        dashboard.then_and_now(5, "a").await,
        ["unknown", "preexisting"]
    );
    assert!(
        dashboard
            .reasons(5)
            .await
            .contains("#4 caused this failure")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_batch_is_narrowed_by_a_builder_that_builds_each_commit() {
    let each = Builder {
        batches: false,
        ..Builder::new("each")
    };
    let mut story = Story::new([Builder::new("batching"), each]);
    story
        .land_harmless([1])
        .land_together(batch(&breaking(4, FAR)));
    let dashboard = Dashboard::of(&story).await;
    assert_eq!(dashboard.then_and_now(4, "batching").await[1], "real");
    assert_eq!(
        dashboard.then_and_now(3, "batching").await[1],
        "preexisting"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_break_hidden_behind_a_compile_error_finds_its_change() {
    let typo = Change::new(2, FAR).breaks(Symptom::compile(FAR));
    let culprit = Change::new(3, "llvm/test/CodeGen/X86/select.ll").breaks(Symptom::mismatch(TEST));
    let mut story = story(&["a"]);
    story
        .land(typo.clone())
        .land(culprit)
        .land(Change::fix(4, &typo));
    assert_eq!(Dashboard::of(&story).await.label(3).await, "unknown");

    let dashboard = Dashboard::of(story.land_harmless([5, 6])).await;
    assert_eq!(dashboard.label(3).await, "real");
    assert_eq!(dashboard.label(4).await, "preexisting");
}
