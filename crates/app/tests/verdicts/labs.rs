//! Labs in which not every build is of the newest commit on one branch.

use botwatch_sim::{Builder, Change, Story, Symptom};
use serde_json::Value;

use super::{Dashboard, FAR, NEAR, breaking, story, text};

/// A change to this is blamed for the first failure of the test. Others take a longer streak.
const TEST_FILE: &str = "llvm/test/CodeGen/X86/select.ll";
const RELEASE: &str = "release/23.x";

impl Dashboard {
    async fn builder(&self, name: &str) -> Value {
        self.server.json(&format!("/api/v1/builders/{name}")).await["builder"].take()
    }

    async fn state(&self, builder: &str) -> String {
        text(&self.builder(builder).await["state"])
    }

    async fn assert_label(&self, number: u32, label: &str) {
        if self.label(number).await != label {
            let summary = text(&self.pr(number).await["summary"]);
            panic!(
                "#{number} is not {label}: {summary}\n{}",
                self.reasons(number).await
            );
        }
    }

    async fn assert_cleared(&self, numbers: impl IntoIterator<Item = u32>) {
        for number in numbers {
            let label = self.label(number).await;
            assert!(
                ["none", "preexisting"].contains(&&*label),
                "#{number} is {label}"
            );
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn forcing_the_last_good_commit_ends_no_break() {
    let (good, bad) = (Change::new(2, FAR), breaking(3, FAR));
    let mut story = story(&["linux"]);
    story.land(good.clone()).land(bad).force("linux", &good);
    story.land_harmless(4..=7).force("linux", &good);

    let dashboard = Dashboard::of(&story).await;
    dashboard.assert_label(3, "real").await;
    dashboard.assert_cleared([2, 4, 5, 6, 7]).await;
    assert_eq!(dashboard.state("linux").await, "failing");
    assert_eq!(dashboard.incidents(), "real|open|1|5|3");
}

#[tokio::test(flavor = "multi_thread")]
async fn forcing_a_reverted_commit_opens_no_new_break() {
    let bad = breaking(2, TEST_FILE);
    let mut story = story(&["linux"]);
    story
        .land(bad.clone())
        .land(Change::revert(3, &bad))
        .land_harmless([4])
        .force("linux", &bad);

    let dashboard = Dashboard::of(&story).await;
    dashboard.assert_label(2, "real").await;
    dashboard.assert_cleared([3, 4]).await;
    assert_eq!(dashboard.state("linux").await, "passing");
    assert_eq!(dashboard.incidents().lines().count(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn forced_builds_find_the_culprit_of_a_batch() {
    // The change that looks guilty is not.
    let batch = [
        Change::new(2, FAR),
        Change::new(3, NEAR),
        Change::new(4, FAR),
        breaking(5, FAR),
        Change::new(6, FAR),
    ];
    let mut story = story(&["linux"]);
    story.land_together(batch.clone()).land_harmless(7..=9);
    story.force("linux", &batch[2]).force("linux", &batch[3]);

    let dashboard = Dashboard::of(&story).await;
    dashboard.assert_label(5, "real").await;
    dashboard.assert_cleared([2, 3, 4, 6, 7]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backports_failure_and_revert_are_its_own() {
    let original = Change::new(3, NEAR);
    let pick = Change::backport(4, &original, RELEASE).breaks(Symptom::Compile {
        file: NEAR.into(),
        name: "selectWide".into(),
    });
    let mut story = Story::new([
        Builder::new("linux"),
        Builder::new("stable").branch(RELEASE),
    ]);
    story
        .land_harmless([1])
        .land(Change::new(2, FAR).onto(RELEASE));
    story.land(original).land(pick.clone()).land_harmless([5]);

    let dashboard = Dashboard::of(&story).await;
    assert_eq!(dashboard.state("linux").await, "passing");
    assert_eq!(dashboard.state("stable").await, "failing");
    assert_eq!(dashboard.builder("stable").await["branch"], RELEASE);

    story.land(Change::revert(6, &pick));
    let dashboard = Dashboard::of(&story).await;
    dashboard.assert_cleared([3, 5]).await;
    let summary = text(&dashboard.pr(3).await["summary"]);
    assert!(!summary.to_lowercase().contains("revert"), "{summary}");
    let backport = dashboard
        .server
        .json(&format!("/api/v1/commit/{}", pick.sha()))
        .await;
    assert_eq!(backport["verdict"]["label"], "real");
    assert_eq!(dashboard.state("stable").await, "passing");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pull_request_that_fails_leaves_its_branch_alone() {
    let mut story = story(&["linux"]);
    story.propose("linux", &breaking(2, TEST_FILE));
    let dashboard = Dashboard::of(&story).await;
    dashboard.assert_label(2, "real").await;
    assert_eq!(dashboard.pr(2).await["title"], "Change 2 to select.ll");
    assert_eq!(dashboard.state("linux").await, "passing");
    assert_eq!(dashboard.incidents(), "");

    // Only its latest version counts.
    story.propose("linux", &Change::new(2, TEST_FILE));
    Dashboard::of(&story).await.assert_cleared([2]).await;
    story.land(Change::new(2, TEST_FILE));
    Dashboard::of(&story).await.assert_cleared([2]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pull_request_is_not_blamed_for_its_base() {
    let bad = breaking(2, TEST_FILE);
    let mut story = story(&["linux"]);
    story
        .land(bad.clone())
        .propose("linux", &Change::new(3, NEAR));
    story.propose("linux", &Change::fix(4, &bad));

    let dashboard = Dashboard::of(&story).await;
    dashboard.assert_label(2, "unknown").await;
    dashboard.assert_label(3, "preexisting").await;
    dashboard.assert_cleared([4]).await;
    assert_eq!(dashboard.state("linux").await, "failing");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_try_build_with_the_fix_proves_no_flake() {
    let bad = breaking(2, TEST_FILE);
    let mut story = story(&["linux"]);
    story
        .land(bad.clone())
        .land_harmless([3])
        .try_patch("linux", &Change::fix(4, &bad));

    let dashboard = Dashboard::of(&story).await;
    dashboard.assert_label(2, "real").await;
    assert_eq!(dashboard.state("linux").await, "failing");
    assert_eq!(dashboard.incidents(), "real|open|1|2|2");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_try_build_that_fails_blames_no_commit() {
    let mut story = story(&["linux"]);
    story
        .land(Change::new(2, NEAR))
        .try_patch("linux", &breaking(3, NEAR));

    let dashboard = Dashboard::of(&story).await;
    dashboard.assert_label(2, "none").await;
    assert_eq!(dashboard.state("linux").await, "passing");
    assert_eq!(dashboard.incidents(), "");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_periodic_builder_suspects_the_commits_since_its_last_build() {
    let bad = Change::new(3, NEAR).breaks(Symptom::Compile {
        file: NEAR.into(),
        name: "selectWide".into(),
    });
    let mut story = Story::new([Builder::new("nightly").only_when_asked()]);
    story.land_harmless([1]).periodic("nightly");
    story
        .land_harmless([2])
        .land(bad)
        .land_harmless([4])
        .periodic("nightly");
    story.land_harmless([5]).periodic("nightly");

    let dashboard = Dashboard::of(&story).await;
    dashboard.assert_label(3, "real").await;
    dashboard.assert_cleared([1, 2, 4, 5]).await;
    assert_eq!(dashboard.state("nightly").await, "failing");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_builder_is_offline_once_all_its_workers_are_gone() {
    let mut story = Story::new([
        Builder::new("sparc").owner("dev7"),
        Builder::new("linux").workers(2),
    ]);
    story
        .land_harmless([1])
        .disconnect("sparc-1")
        .disconnect("linux-1")
        .land_harmless([2]);

    let dashboard = Dashboard::of(&story).await;
    assert_eq!(dashboard.state("sparc").await, "offline");
    assert!(
        dashboard
            .server
            .text("/builders/sparc")
            .await
            .contains("dev7")
    );
    assert_eq!(dashboard.state("linux").await, "passing");
}
