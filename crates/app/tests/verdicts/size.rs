//! Large events. The judge leaves most of one alone as it grows, and must still come to the same.

use botwatch::demo;
use botwatch_sim::{Event, Ordeal, Outcome, Plight};

use super::properties::{end, incidents, judgements};
use super::*;

/// Stores `first`, and then each of `steps`, and checks that storing all at once gives the same.
async fn judged_in_steps(first: Vec<Event>, steps: Vec<Vec<Event>>) -> Sandbox {
    let (at_once, in_steps) = (Sandbox::new(), Sandbox::new());
    at_once
        .store([first.clone(), steps.concat()].into_iter().flatten())
        .await;
    let ingest = in_steps.ingest().await;
    for step in [first].into_iter().chain(steps) {
        ingest.store(demo::batch(step)).await.unwrap();
        ingest.settle().await.unwrap();
    }
    let (expected, got) = (judgements(&at_once), judgements(&in_steps));
    assert!(expected.keys().eq(got.keys()));
    for (key, judgement) in &expected {
        assert_eq!(&got[key], judgement, "{key}");
    }
    assert_eq!(incidents(&in_steps), incidents(&at_once));
    in_steps
}

fn steps(ordeal: &mut Ordeal, count: usize) -> Vec<Vec<Event>> {
    Vec::from_iter((0..count).map(|_| ordeal.step()))
}

#[tokio::test(flavor = "multi_thread")]
async fn a_long_streak_is_judged_alike_build_by_build_and_all_at_once() {
    for plight in [Plight::RedTests, Plight::RedCompile, Plight::FullDisk] {
        let mut ordeal = Ordeal::new(plight, end());
        let sandbox = judged_in_steps(ordeal.opening(55), steps(&mut ordeal, 15)).await;
        let shared = "SELECT DISTINCT builds, EXISTS (SELECT FROM repeats WHERE cause = i.cause) FROM incidents AS i";
        assert_eq!(sandbox.sql(shared), "70|t", "{plight:?}");
        assert_eq!(
            sandbox.sql("SELECT count(*) - count(DISTINCT cause) FROM events"),
            "0"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn what_was_left_out_is_judged_again_when_the_streak_ends_or_news_of_it_comes() {
    let mut ordeal = Ordeal::new(Plight::RedTests, end());
    let mut first = ordeal.opening(90);
    let is_late =
        |event: &mut Event| matches!(event, Event::Build(it) if (50..52).contains(&it.number));
    let mut late = Vec::from_iter(first.extract_if(.., is_late));
    for event in &mut late {
        if let Event::Build(build) = event {
            (build.outcome, build.failed_steps) = (Outcome::Passed, Vec::new());
        }
    }
    let sandbox = judged_in_steps(first, vec![ordeal.step(), late, ordeal.recovery()]).await;
    assert_eq!(
        sandbox.sql("SELECT DISTINCT builds, state FROM incidents ORDER BY 1"),
        "41|over\n48|over"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn one_more_build_does_not_read_the_middle_of_a_long_streak() {
    let (sandbox, mut ordeal) = (Sandbox::new(), Ordeal::new(Plight::RedCompile, end()));
    sandbox.store(ordeal.opening(80).into_iter()).await;
    sandbox.sql("UPDATE failures SET symptom = '7' WHERE build_id = (SELECT id FROM builds WHERE number = 50)");
    sandbox.store(ordeal.step().into_iter()).await;
    assert_eq!(
        sandbox.sql("SELECT builds, (SELECT count(*) FROM unjudged) FROM incidents"),
        "81|0"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_frequent_flake_is_judged_alike_commit_by_commit_and_all_at_once() {
    let mut ordeal = Ordeal::new(Plight::HalfFlaky, end());
    let sandbox = judged_in_steps(ordeal.opening(110), steps(&mut ordeal, 12)).await;
    let shares = "SELECT count(*) > 500, avg((label = 'real')::int) < 0.01, avg((label = 'unknown')::int) < 0.05 FROM verdicts";
    assert_eq!(sandbox.sql(shares), "t|t|t");
}

#[tokio::test(flavor = "multi_thread")]
async fn every_commit_of_a_long_absence_is_a_suspect_though_few_are_named() {
    let plight = Plight::Absence {
        commits: 600,
        tests: 40,
    };
    let mut events = Ordeal::new(plight, end()).opening(1);
    let touching = events.iter_mut().find_map(|event| match event {
        Event::Commit(commit) if commit.position == 77 => Some(commit),
        _ => None,
    });
    std::sync::Arc::make_mut(touching.unwrap()).change.files =
        vec!["llvm/test/CodeGen/X86/case0.ll".into()];
    let dashboard = Dashboard::of_events(events.into_iter()).await;

    assert_eq!(dashboard.pr(77).await["verdict"]["rank"], 1);
    for number in [2, 300, 601] {
        let pr = dashboard.pr(number).await;
        assert_eq!(pr["verdict"]["label"], "unknown");
        assert!(pr["builds"][0]["verdict"]["rank"].is_number(), "{pr}");
    }
    assert!(dashboard.reasons(300).await.contains("Of the 600 suspects"));
    let sizes = "SELECT max(length(judgement::text)) < 8000 FROM verdicts";
    assert_eq!(dashboard.sandbox.sql(sizes), "t");
}

#[tokio::test(flavor = "multi_thread")]
async fn one_new_failure_among_very_many_old_ones_decides_the_build() {
    let mut old = Ordeal::new(Plight::ManyTests(400), end());
    let mut new = Ordeal::new(Plight::ManyTests(401), end());
    new.opening(1);
    let events = old.opening(1).into_iter().chain(new.step());
    let dashboard = Dashboard::of_events(events).await;

    assert_eq!(
        [dashboard.label(2).await, dashboard.label(3).await],
        ["real", "real"]
    );
    let build = dashboard
        .server
        .json("/api/v1/builders/bot1/builds/3")
        .await;
    assert_eq!(
        (&build["failure_count"], &build["result"]),
        (&401.into(), &"real".into())
    );
    assert_eq!(
        build["failures"][0]["test"]["name"],
        "LLVM :: CodeGen/X86/case400.ll"
    );
    let unlisted = dashboard
        .server
        .text("/failures/bot1/3/llvm-codegen-x86-case96-ll")
        .await;
    assert!(unlisted.contains("case96.ll") && !unlisted.contains("case400.ll"));
    let standing = "SELECT followers FROM incidents WHERE lead_id IS NULL ORDER BY 1";
    assert_eq!(dashboard.sandbox.sql(standing), "0\n399");
}

#[tokio::test(flavor = "multi_thread")]
async fn many_failures_of_a_build_share_a_judgement_and_leave_no_old_one_behind() {
    let mut ordeal = Ordeal::new(Plight::ManyTests(100), end());
    let sandbox = judged_in_steps(ordeal.opening(1), vec![ordeal.recovery()]).await;
    let failures = "SELECT count(*), count(judgement) FROM verdicts";
    assert_eq!(sandbox.sql(failures), "600|600");
    // In each build, 75 tests have one judgement. The others are near a suspect's files, in groups too small to share.
    let stored = "SELECT count(shared_digest), (SELECT count(*) FROM shared_judgements) FROM own_verdicts";
    assert_eq!(sandbox.sql(stored), "450|6");
    let unused = "SELECT count(*) FROM shared_judgements
                  WHERE digest NOT IN (SELECT shared_digest FROM own_verdicts WHERE shared_digest IS NOT NULL)";
    assert_eq!(sandbox.sql(unused), "0");
}
