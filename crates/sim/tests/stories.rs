//! The lab's mechanics, each shown by a story.

use botwatch_sim::{Builder, Cause, Change, Outcome, Story, Symptom};

const FILE: &str = "llvm/lib/IR/Value.cpp";
const TEST: &str = "LLVM :: IR/uses.ll";

/// A builder's builds in the order in which they started: `.` passed, `r` was retried, and a
/// failure is its culprit's number, `f` for a flake or `w` for the worker.
fn history(story: &Story, builder: &str) -> String {
    let mut builds: Vec<_> = story
        .lab()
        .builds()
        .filter(|build| build.builder.name == builder)
        .collect();
    builds.sort_by_key(|build| build.number);
    let cause = |cause| match cause {
        Cause::Change(number) => number.to_string(),
        Cause::Flake => "f".into(),
        Cause::Worker => "w".into(),
        Cause::Outside => "o".into(),
    };
    let marks = builds.iter().map(|build| match build.outcome {
        Outcome::Passed => ".".into(),
        Outcome::Retried => "r".into(),
        Outcome::Failed => build
            .faults
            .iter()
            .map(|fault| cause(fault.cause))
            .collect::<Vec<_>>()
            .join("+"),
    });
    marks.collect::<Vec<String>>().join(" ")
}

/// The pull requests on which the bot commented.
fn blamed(story: &Story) -> Vec<u32> {
    let comments = story
        .lab()
        .mail()
        .filter(|mail| mail.text.contains("llvm-ci wrote:"));
    comments
        .map(|mail| {
            mail.text
                .trim_end()
                .rsplit('/')
                .next()
                .unwrap()
                .parse()
                .unwrap()
        })
        .collect()
}

#[test]
fn a_break_lasts_until_its_revert_and_returns_with_an_unmended_reland() {
    let bad = Change::new(2, FILE)
        .breaks(Symptom::mismatch(TEST))
        .only_on("windows");
    let mut story = Story::new([
        Builder::new("linux"),
        Builder::new("win").tags(&["windows"]),
    ]);
    story
        .land_harmless([1])
        .land(bad.clone())
        .land_harmless([3])
        .land(Change::revert(4, &bad));
    story.land(Change::reland_unmended(5, &bad));
    assert_eq!(history(&story, "win"), ". 2 2 . 5");
    assert_eq!(history(&story, "linux"), ". . . . .");
    assert_eq!(blamed(&story), [2, 5]);
}

#[test]
fn the_bot_is_silent_on_batches_direct_pushes_and_builders_already_red() {
    let bad = |number, test| Change::new(number, FILE).breaks(Symptom::mismatch(test));
    let mut story = Story::new([Builder::new("linux")]);
    story.land_together([Change::new(1, FILE), bad(2, TEST), Change::new(3, FILE)]);
    story.land(bad(4, "LLVM :: other.ll"));
    assert_eq!(history(&story, "linux"), ". 2 2+4");
    assert!(blamed(&story).is_empty());

    let mut story = Story::new([Builder::new("linux")]);
    let mut pushed = bad(6, TEST);
    pushed.pushed_directly = true;
    story.land_harmless([5]).land(pushed);
    assert_eq!(history(&story, "linux"), ". 6");
    assert!(blamed(&story).is_empty());
}

#[test]
fn a_compile_error_hides_a_failing_test() {
    let no_build = Change::new(2, FILE).breaks(Symptom::compile(FILE));
    let mut story = Story::new([Builder::new("linux")]);
    story.land(Change::new(1, FILE).breaks(Symptom::mismatch(TEST)));
    story.land(no_build.clone()).land(Change::fix(3, &no_build));
    assert_eq!(history(&story, "linux"), "1 2 1");
}

#[test]
fn a_slow_builder_fails_after_the_fix_has_landed() {
    let bad = Change::new(1, FILE).breaks(Symptom::mismatch(TEST));
    let mut story = Story::new([Builder::new("slow").minutes(600)]);
    story.land(bad.clone()).land(Change::fix(2, &bad));
    assert_eq!(history(&story, "slow"), "1 .");
    assert!(story.lab().builds().next().unwrap().finished_at > story.now());
}

#[test]
fn an_incremental_builder_blames_a_later_change() {
    let bad = Change::new(2, FILE).breaks(Symptom::compile(FILE)).hidden();
    let mut story = Story::new([Builder::new("clean"), Builder::new("quick").incremental()]);
    story
        .land_harmless([1])
        .land(bad.clone())
        .land(Change::new(3, FILE).exposes(&bad));
    assert_eq!(history(&story, "clean"), ". 2 2");
    assert_eq!(history(&story, "quick"), ". . 2");
    assert_eq!(blamed(&story), [2, 3]);
}

#[test]
fn a_flake_passes_on_a_rebuild_of_the_same_revision() {
    let mut story = Story::new([Builder::new("linux")]);
    story
        .land_harmless([1])
        .flake("linux", Symptom::timeout(TEST))
        .land_harmless([2])
        .rebuild("linux");
    assert_eq!(history(&story, "linux"), ". f .");
    assert_eq!(
        story.lab().builds().last().unwrap().revision.change.number,
        2
    );
}

#[test]
fn one_worker_fails_while_its_sibling_passes_and_a_lost_worker_is_retried() {
    let mut story = Story::new([Builder::new("pair").workers(2), Builder::new("lone")]);
    story
        .trouble("pair-2", Symptom::DiskFull, 2)
        .trouble("lone-1", Symptom::LostWorker, 1)
        .land_harmless(1..=6);
    assert_eq!(history(&story, "pair"), ". w . w . .");
    assert_eq!(history(&story, "lone"), "r . . . . . .");
}

fn breaking(number: u32) -> Change {
    Change::new(number, FILE).breaks(Symptom::mismatch(TEST))
}

#[test]
fn a_forced_build_shows_its_commit_as_it_was() {
    let (good, bad) = (Change::new(1, FILE), breaking(2));
    let mut story = Story::new([Builder::new("linux")]);
    story
        .land(good.clone())
        .land(bad.clone())
        .force("linux", &good);
    story
        .land(Change::revert(3, &bad))
        .force("linux", &bad)
        .land_harmless([4]);
    assert_eq!(history(&story, "linux"), ". 2 . . 2 .");
    assert_eq!(blamed(&story), [2]);
}

#[test]
fn a_backport_breaks_only_its_own_branch() {
    let original = Change::new(1, FILE);
    let pick = Change::backport(2, &original, "stable").breaks(Symptom::mismatch(TEST));
    assert_eq!(pick.subject(), original.subject());
    let mut story = Story::new([
        Builder::new("linux"),
        Builder::new("release").branch("stable"),
    ]);
    story
        .land(original)
        .land(pick.clone())
        .land(breaking(3))
        .land(Change::revert(4, &pick));
    assert_eq!(history(&story, "linux"), ". 3");
    assert_eq!(history(&story, "release"), "2 .");
}

#[test]
fn a_patch_or_a_pull_request_changes_only_its_own_build() {
    let bad = breaking(3);
    let mut story = Story::new([Builder::new("linux")]);
    story
        .land_harmless([1])
        .propose("linux", &breaking(2))
        .land(bad.clone());
    story
        .try_patch("linux", &Change::fix(4, &bad))
        .propose("linux", &Change::new(5, FILE));
    assert_eq!(history(&story, "linux"), ". 2 3 . 3");
}

#[test]
fn some_builders_wait_for_a_timer_or_a_worker() {
    let mut story = Story::new([
        Builder::new("nightly").only_when_asked(),
        Builder::new("linux"),
    ]);
    story
        .land_harmless([1, 2])
        .periodic("nightly")
        .disconnect("linux-1");
    story
        .land(breaking(3))
        .land_harmless([4])
        .periodic("nightly");
    assert_eq!(history(&story, "nightly"), ". 3");
    assert_eq!(history(&story, "linux"), ". .");
}
