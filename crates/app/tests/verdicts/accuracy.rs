//! Verdicts against the known causes of a random lab.

use std::collections::{BTreeMap, BTreeSet};

use botwatch_domain::{ChangeRef, Label};
use botwatch_sim::{Cause, Event, Lab, Size};
use botwatch_verdict::Judgement;

use super::properties::end;
use crate::support::Sandbox;

fn lab(seed: u64) -> Lab {
    Lab::random(
        Size {
            builders: 24,
            days: 21,
            commits_per_day: 100,
        },
        end(),
        seed,
    )
}

/// Shares of the bot's comments, in percent.
#[derive(Debug)]
struct Score {
    /// Of false alarms.
    cleared: f64,
    blamed: f64,
    /// Of real breaks.
    confirmed: f64,
    excused: f64,
}

/// Whether the bot blamed the right change, and the labels at first sight and in hindsight.
type Comment = (bool, [Label; 2]);

fn comments(sandbox: &Sandbox, seed: u64) -> Vec<Comment> {
    let rows = sandbox.sql(
        "SELECT name, number, pr, judgement FROM builds AS b JOIN builders AS r ON r.id = b.builder_id
         JOIN failures AS f ON build_id = b.id JOIN verdicts ON failure_id = f.id WHERE pr IS NOT NULL",
    );
    let mut said: BTreeMap<(String, u32), (u32, [Label; 2])> = BTreeMap::new();
    for row in rows.lines() {
        let [builder, number, pr, json] = row.splitn(4, '|').collect::<Vec<_>>()[..] else {
            panic!("{row}")
        };
        let (pr, judgement): (u32, Judgement) =
            (pr.parse().unwrap(), serde_json::from_str(json).unwrap());
        let verdicts = judgement.on(&[ChangeRef::pull(pr.into())], &[]);
        let (_, sum) = said
            .entry((builder.into(), number.parse().unwrap()))
            .or_insert((pr, [Label::Infra; 2]));
        *sum = [
            sum[0].min(verdicts.first().label),
            sum[1].min(verdicts.label()),
        ];
    }
    let comments = lab(seed).builds().filter_map(|build| {
        let (pr, labels) = said.get(&(build.builder.name.clone(), build.number))?;
        Some((
            build
                .faults
                .iter()
                .any(|fault| fault.cause == Cause::Change(*pr)),
            *labels,
        ))
    });
    comments.collect()
}

fn scores(comments: Vec<Comment>) -> [Score; 2] {
    let (real, alarms): (Vec<_>, Vec<_>) = comments.into_iter().partition(|(is_real, _)| *is_real);
    println!("{} real breaks, {} false alarms", real.len(), alarms.len());
    assert!(real.len() > 100 && alarms.len() > 100);
    [0, 1].map(|when| {
        let share = |of: &[Comment], is: fn(Label) -> bool| {
            100.0 * of.iter().filter(|(_, labels)| is(labels[when])).count() as f64
                / of.len() as f64
        };
        let is_real = |label| label == Label::Real;
        Score {
            cleared: share(&alarms, Label::clears),
            blamed: share(&alarms, is_real),
            confirmed: share(&real, is_real),
            excused: share(&real, Label::clears),
        }
    })
}

fn assert_sound(mode: &str, [first, later]: &[Score; 2]) {
    println!("{mode}, at first sight: {first:.1?}\n{mode}, in hindsight: {later:.1?}");
    assert!(first.excused.max(later.excused) <= 1.5 && first.blamed.max(later.blamed) <= 2.0);
    assert!(first.confirmed >= 90.0);
}

#[tokio::test(flavor = "multi_thread")]
async fn mail_alone_is_seldom_wrong() {
    // One hidden break can blame a change on many builders, so a single lab's shares are noisy.
    let mut all = Vec::new();
    for seed in 7..13 {
        let sandbox = Sandbox::new();
        sandbox.store(lab(seed).mail().map(Event::Mail)).await;
        all.extend(comments(&sandbox, seed));
    }
    let scores = scores(all);
    assert_sound("From mail", &scores);
    assert!(scores[1].cleared >= 90.0 && scores[1].confirmed >= 95.0);
}

#[tokio::test(flavor = "multi_thread")]
async fn buildbots_history_settles_nearly_everything_and_names_the_culprits() {
    let sandbox = Sandbox::new();
    sandbox.store(lab(7)).await;
    let scores = scores(comments(&sandbox, 7));

    let landed = lab(7).filter_map(|event| match event {
        Event::Commit(commit) => commit.change.pr(),
        _ => None,
    });
    let pulls: BTreeSet<_> = landed.collect();
    let faults = lab(7).builds().flat_map(|build| build.faults);
    let culprits: BTreeSet<_> = faults
        .filter_map(|fault| {
            pulls
                .iter()
                .copied()
                .find(|&pr| fault.cause == Cause::Change(pr))
        })
        .collect();
    let named = sandbox.sql("SELECT culprit_pr FROM incidents WHERE culprit_pr IS NOT NULL");
    let named: BTreeSet<u32> = named.lines().map(|pr| pr.parse().unwrap()).collect();
    let right = named.intersection(&culprits).count();
    println!(
        "Named {right} of {} culprits, and {} bystanders",
        culprits.len(),
        named.len() - right
    );

    assert_sound("With Buildbot", &scores);
    assert!(scores[1].cleared >= 98.0 && scores[1].confirmed >= 98.0);
    assert!(100 * right >= 90 * culprits.len() && 100 * right >= 95 * named.len());
}
