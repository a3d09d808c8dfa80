//! `botwatch backtest`, the page that shows the same, and `botwatch fit`.

use botwatch_sim::{Lab, Size};
use serde_json::json;

use super::properties::end;
use super::*;

/// Three flakes of one test, and then a compile error that is reverted.
fn flakes_and_a_break() -> Story {
    let mut story = story(&["a"]);
    flake_on(&mut story, "a", &Symptom::mismatch(TEST), &[10, 20, 30]);
    let bad = Change::new(40, FAR).breaks(Symptom::compile(FAR));
    story.land(bad.clone()).land(Change::revert(41, &bad));
    story
}

async fn backtest(dashboard: &Dashboard) -> Value {
    serde_json::from_str(&dashboard.sandbox.run(&["backtest", "--json"]).await).unwrap()
}

fn answers(broken: u32, undecided: u32, excused: u32) -> Value {
    json!({"broken": broken, "undecided": undecided, "excused": excused, "named_wrongly": 0})
}

#[tokio::test(flavor = "multi_thread")]
async fn first_verdicts_are_scored_against_later_builds_beside_the_simple_rules() {
    let dashboard = Dashboard::of(&flakes_and_a_break()).await;
    let report = backtest(&dashboard).await;
    let [engine, failed_lately, one_builder] = &report["methods"].as_array().unwrap()[..] else {
        panic!("{report}")
    };
    assert_eq!(engine["of_breaks"], answers(1, 0, 0));
    assert_eq!(engine["of_flakes"], answers(0, 1, 2));
    assert_eq!(failed_lately["of_flakes"], answers(1, 0, 2));
    assert_eq!(one_builder["of_breaks"], answers(0, 0, 1));
    let bands = report["calibration"].as_array().unwrap();
    assert_eq!(
        bands
            .iter()
            .filter_map(|it| it["events"].as_u64())
            .sum::<u64>(),
        4
    );
    assert_eq!(bands.last().unwrap()["happened"], 1.0);

    let printed = dashboard.sandbox.run(&["backtest"]).await;
    assert!(printed.contains("real breaks: 1, flakes: 3"), "{printed}");
    let page = dashboard.server.text("/accuracy").await;
    assert!(
        page.contains("Flaky if it failed on one builder only")
            && page.contains("still a cautious default")
    );
    assert_eq!(
        dashboard.server.json("/api/v1/accuracy").await["backtest"],
        report
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_engines_own_hindsight_is_no_outcome() {
    let dashboard = Dashboard::from_mail(&flakes_and_a_break()).await;
    assert_eq!(dashboard.label(20).await, "flaky");
    assert_eq!(backtest(&dashboard).await["flakes"], 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn fit_writes_weights_and_says_what_each_factor_is_worth() {
    let sandbox = Sandbox::new();
    let refusal = sandbox.fail(&["fit", "--write", "weights.json"]).await;
    assert!(refusal.contains("nothing was written"), "{refusal}");

    let size = Size {
        builders: 12,
        days: 14,
        commits_per_day: 100,
    };
    sandbox.store(Lab::random(size, end(), 3)).await;
    let printed = sandbox.run(&["fit", "--write", "weights.json"]).await;
    assert!(
        printed.contains("Worth") && printed.contains("came_and_went"),
        "{printed}"
    );
    let written = std::fs::read(sandbox.path("weights.json")).unwrap();
    let weights: botwatch_verdict::Weights = serde_json::from_slice(&written).unwrap();
    assert!(weights[&botwatch_verdict::Factor::CameAndWent] < 0.0);
    assert!(weights[&botwatch_verdict::Factor::BuildError] > 0.0);
}
