//! What must hold for any lab, tried on seeded random ones.

use std::collections::BTreeMap;

use botwatch::demo;
use botwatch_domain::ChangeRef;
use botwatch_sim::{Lab, Size};
use botwatch_verdict::{Judgement, Verdict};
use chrono::{DateTime, TimeDelta, Utc};

use crate::support::Sandbox;

const SEEDS: std::ops::Range<u64> = 0..3;
const SIZE: Size = Size {
    builders: 8,
    days: 8,
    commits_per_day: 60,
};

pub fn end() -> DateTime<Utc> {
    DateTime::from_timestamp_secs(1_780_272_000).unwrap()
}

/// Each failure's judgement, by its builder, build number and signature.
pub fn judgements(sandbox: &Sandbox) -> BTreeMap<String, Judgement> {
    let rows = sandbox.sql(
        "SELECT concat_ws('/', slug, number, signature, CASE WHEN build_id IS NULL THEN text_key END), judgement
         FROM failures AS f LEFT JOIN verdicts ON failure_id = f.id
         LEFT JOIN builds AS b ON b.id = build_id LEFT JOIN builders AS r ON r.id = b.builder_id",
    );
    let rows = rows.lines().map(|row| row.split_once('|').unwrap());
    rows.map(|(key, json)| (key.to_owned(), serde_json::from_str(json).expect(key)))
        .collect()
}

pub fn incidents(sandbox: &Sandbox) -> String {
    sandbox.sql("SELECT cause, first_at, last_at, builders, builds, detail FROM incidents ORDER BY 1, 2, 3, 4, 5, 6")
}

/// A verdict's words. Its links may gain the number of a PR that the bot blamed a moment later.
fn words(verdict: &Verdict) -> impl PartialEq + std::fmt::Debug {
    (
        verdict.label,
        verdict.confidence,
        verdict
            .reasons
            .iter()
            .map(|reason| &reason.text)
            .collect::<Vec<_>>(),
    )
}

#[tokio::test(flavor = "multi_thread")]
async fn arrival_order_changes_no_verdict() {
    for seed in SEEDS {
        let in_order = Sandbox::new();
        in_order.store(Lab::random(SIZE, end(), seed)).await;

        // Runs of events come shuffled, some of them twice, and are judged as they come.
        let mut rng = fastrand::Rng::with_seed(seed);
        let lab = || Lab::random(SIZE, end(), seed);
        let mut runs: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (index, event) in lab().enumerate().chain(lab().enumerate().step_by(7)) {
            runs.entry((index / 400, rng.u8(..3)))
                .or_default()
                .push(event);
        }
        let mut runs: Vec<_> = runs.into_values().collect();
        rng.shuffle(&mut runs);
        let shuffled = Sandbox::new();
        let ingest = shuffled.ingest().await;
        for run in runs {
            ingest.store(demo::batch(run)).await.unwrap();
            ingest.settle().await.unwrap();
        }

        let (expected, got) = (judgements(&in_order), judgements(&shuffled));
        assert!(
            expected.len() > 100,
            "seed {seed} has only {} failures",
            expected.len()
        );
        assert!(expected.keys().eq(got.keys()), "seed {seed}");
        for (key, judgement) in &expected {
            assert_eq!(&got[key], judgement, "seed {seed}, {key}");
        }
        assert_eq!(incidents(&shuffled), incidents(&in_order), "seed {seed}");
        assert_eq!(
            shuffled.status().await,
            in_order.status().await,
            "seed {seed}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn later_events_change_no_first_verdict() {
    for seed in SEEDS {
        let sandbox = Sandbox::new();
        let ingest = sandbox.ingest().await;
        let mut lab = Lab::random(SIZE, end(), seed).peekable();
        let mut firsts: BTreeMap<String, Judgement> = BTreeMap::new();
        for hours_left in (0..24 * SIZE.days).step_by(7).rev() {
            let now = end() - TimeDelta::hours(hours_left.into());
            ingest
                .store(demo::batch(std::iter::from_fn(|| {
                    lab.next_if(|event| event.known_at() <= now)
                })))
                .await
                .unwrap();
            ingest.settle().await.unwrap();
            for (key, judgement) in judgements(&sandbox) {
                let then = firsts
                    .entry(key.clone())
                    .or_insert_with(|| judgement.clone());
                let mut changes: Vec<_> = then.changes().cloned().collect();
                if changes.is_empty() {
                    changes.push(ChangeRef::default());
                }
                for change in changes.chunks(1) {
                    let [later, earlier] = [&judgement, then].map(|it| it.on(change, &[]));
                    assert_eq!(
                        words(later.first()),
                        words(earlier.first()),
                        "seed {seed}, {key}, {change:?}"
                    );
                }
            }
        }
        assert!(
            firsts.len() > 100,
            "seed {seed} has only {} failures",
            firsts.len()
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn reparse_changes_nothing_while_the_rules_are_the_same() {
    let sandbox = Sandbox::new();
    sandbox.store(Lab::random(SIZE, end(), 0)).await;
    let before = (
        judgements(&sandbox),
        incidents(&sandbox),
        sandbox.status().await,
    );
    sandbox.sql("DELETE FROM own_verdicts; DELETE FROM repeats; DELETE FROM incidents; DELETE FROM failures; DELETE FROM mentions; DELETE FROM crashes");
    sandbox.run(&["reparse"]).await;
    assert!(
        before
            == (
                judgements(&sandbox),
                incidents(&sandbox),
                sandbox.status().await
            )
    );
}
