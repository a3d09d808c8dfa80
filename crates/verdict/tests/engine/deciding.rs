//! Which build is asked for, and what forced builds settle.

use botwatch_domain::Label;
use botwatch_verdict::*;

use crate::sketch::*;

/// Commits 1 to 16 look alike, and the one build that has them all fails.
fn batch_of_16() -> Sketch {
    lab(&[".               F"])
}

fn incident(sketch: &Sketch) -> Incident {
    sketch.judged().incidents.pop().unwrap().incident
}

fn column(choice: &Choice) -> usize {
    choice.commit.pr.unwrap().0 as usize
}

/// The builder and the commit that are asked for.
fn next(sketch: &Sketch) -> Option<(usize, usize)> {
    let choice = incident(sketch).deciding_build?.choices.remove(0);
    Some((
        (choice.builder.as_bytes()[0] - b'a').into(),
        column(&choice),
    ))
}

/// Forces each build that is asked for. Gives the commits that were built, and the incident after them.
fn settle(mut sketch: Sketch, result: impl Fn(usize) -> char) -> (Vec<usize>, Incident) {
    let mut built = Vec::new();
    while let Some((builder, commit)) = next(&sketch) {
        built.push(commit);
        assert!(built.len() <= MOST_FORCED_BUILDS, "{built:?}");
        sketch = sketch.then_forces(builder, commit, result(commit));
    }
    (built, incident(&sketch))
}

fn broken_from(culprit: usize) -> impl Fn(usize) -> char {
    move |commit| if commit >= culprit { 'F' } else { '.' }
}

/// The probabilities that the culprit and that an innocent commit end up named, if the test fails half of the time.
fn named_if_intermittent(sketch: Sketch, culprit: usize) -> (f64, f64) {
    let Some((builder, commit)) = next(&sketch) else {
        let named = incident(&sketch).culprit.map(|it| it == pr(culprit));
        return ((named == Some(true)).into(), (named == Some(false)).into());
    };
    let after = |letter| {
        named_if_intermittent(sketch.clone().then_forces(builder, commit, letter), culprit)
    };
    if commit < culprit {
        return after('.');
    }
    let (passes, fails) = (after('.'), after('F'));
    ((passes.0 + fails.0) / 2.0, (passes.1 + fails.1) / 2.0)
}

#[test]
fn explore() {
    for (name, s) in [
        ("new", batch_of_16()),
        ("mid", batch_of_16().taught(8, 42)),
        ("steady", batch_of_16().taught(40, 10)),
        ("compile", batch_of_16().sign(Sign::BuildError)),
    ] {
        println!("{name}");
        let mut sum = (0.0, 0.0);
        for culprit in 1..=16 {
            let (built, incident) = settle(s.clone(), broken_from(culprit));
            let half = named_if_intermittent(s.clone(), culprit);
            sum = (sum.0 + half.0 / 16.0, sum.1 + half.1 / 16.0);
            println!(
                "{culprit}: {} {built:?} {:?} {half:.2?}",
                built.len(),
                incident.culprit.map(|it| it.to_string())
            );
        }
        println!("half {sum:.3?}");
        for (what, f) in [("flake", '.'), ("outside", 'F')] {
            for sk in [
                s.clone(),
                lab(&[".F"]),
                lab(&[".F"]).changes(1, NEAR),
                lab(&[".F"]).changes(1, TEST),
            ] {
                let (built, incident) = settle(sk, |_| f);
                println!(
                    "{what} {built:?} {} {:?}",
                    incident.verdict.label, incident.culprit
                );
            }
        }
    }
    let _ = Label::Real;
}
