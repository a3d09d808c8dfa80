//! The sentence that each kind of evidence is told in, and what it links to.

use std::collections::BTreeSet;

use botwatch_domain::{ChangeRef, Label, Nearness};

use super::kinds::Evidence;
use crate::episode::Episode;
use crate::history::{Build, History};
use crate::streak::{COUNTED, Streak};
use crate::symptom::Sign;
use crate::time::DAY;
use crate::touch::Touch;
use crate::verdict::{Reason, Source, VAIN_REVERT, count};

/// A reason cites this many builds at most. Its sentence has the whole count.
const CITED: usize = 12;

impl Evidence<'_> {
    pub fn reason(&self, supports: Label, history: &History) -> Reason {
        let say = |kind: &str, text: String| Reason::new(kind, supports, text);
        let builder = |streak: &Streak| &history.builders[streak.builder].name;
        let opening = |streak: &Streak| history.cite(streak.builder, streak.first);
        let openings = |episodes: &[&Episode]| -> Vec<_> {
            let latest = episodes.iter().rev().take(CITED);
            latest.map(|episode| opening(episode.opening())).collect()
        };
        let change = |name: &ChangeRef| [Source::Change(name.clone())];
        match *self {
            Self::Sign(sign, streak) => {
                let (kind, text) = describe_sign(sign);
                say(kind, text.to_owned()).citing([opening(streak)])
            }
            Self::SeveralBuilders(streaks) => {
                let builders = streaks.len();
                let text = match streaks[0].first.purpose.is_proposal() {
                    true => format!("This version failed in the same way on {builders} builders."),
                    false => format!(
                        "The same failure began at the same point in history on {builders} builders."
                    ),
                };
                say("several_builders", text).citing(streaks.iter().take(CITED).map(opening))
            }
            Self::Persisted(streak) => {
                let (builds, last) = match streak.length() {
                    count @ ..=COUNTED => (count.to_string(), Some(streak.last)),
                    _ => (format!("more than {COUNTED}"), None),
                };
                let builder = builder(streak);
                let how = if streak.lucky.is_empty() {
                    "in a row"
                } else {
                    "nearly in a row"
                };
                let text = format!("It failed in {builds} builds {how} on {builder}.");
                let last = last.map(|last| history.cite(streak.builder, last));
                say("persisted", text)
                    .citing([opening(streak)])
                    .citing(last)
            }
            Self::LuckyPass(streak) => {
                let (builds, builder) = (count(streak.lucky.len(), "build"), builder(streak));
                let text = format!(
                    "{builder} was free of it in {builds} between failures, with nothing fixed."
                );
                let cite = |good: &&Build| history.cite(streak.builder, good);
                say("lucky_pass", text).citing(streak.lucky.iter().take(CITED).map(cite))
            }
            Self::Together(streak, failures) => {
                let text = format!(
                    "{failures} failures began in one build, and so many do not flake together."
                );
                say("together", text).citing([opening(streak)])
            }
            Self::Frequent(odds, streak) => {
                let (kind, end) = match supports {
                    Label::Real => ("turned_steady", "far too seldom to explain this"),
                    _ => ("frequent", "often enough to do this by chance"),
                };
                let (hits, runs) = (odds.hits, odds.runs);
                let text =
                    format!("By itself it has shown in {hits} of {runs} builds, which is {end}.");
                say(kind, text).citing([opening(streak)])
            }
            Self::RevertDidNotHelp {
                suspect,
                revert,
                streak,
                build,
            } => {
                let (suspect, revert, builder) = (&suspect.name, &revert.change, builder(streak));
                let text = format!(
                    "{suspect} was reverted by {revert}, and {builder} still failed in the same way."
                );
                say(VAIN_REVERT, text)
                    .citing(change(revert))
                    .citing([history.cite(streak.builder, build)])
            }
            Self::PassedOnRetry(retries) => {
                let builds = count(retries.len(), "build");
                let text = format!("The test failed and then passed on a retry in {builds}.");
                let latest = retries.iter().rev().take(CITED);
                say("passed_on_retry", text).citing(latest.map(|it| it.build.clone()))
            }
            Self::BaseRate(ref rate, streak) => {
                let (all, went_away) = (rate.lessons.len(), rate.went_away);
                let place = match rate.is_own {
                    true => format!("on {}", builder(streak)),
                    false => "in this lab".to_owned(),
                };
                let text = format!(
                    "Of {all} earlier first-time failures like this {place}, {went_away} went away by themselves."
                );
                say("base_rate", text)
                    .citing(rate.lessons.iter().take(CITED).map(|it| it.build.clone()))
            }
            Self::Touches { suspect, touch, .. } => {
                let (kind, text) = describe_touch(&suspect.name, touch);
                say(kind, text).citing([Source::Files(suspect.name.clone())])
            }
            Self::Remedied {
                suspect,
                remedy,
                stopped,
            } => {
                let kind = if remedy.is_revert {
                    "reverted"
                } else {
                    "fixed"
                };
                let end = stopped.map_or("", |_| ", and the failure stopped there");
                let text = format!("{} was {kind} by {}{end}.", suspect.name, remedy.change);
                say(kind, text)
                    .citing(change(&remedy.change))
                    .citing(stopped.map(|(builder, good)| history.cite(builder, good)))
            }
            Self::FollowedUp { suspect, cure } => {
                let how = match cure.has_author_of(suspect) {
                    true => "a follow-up by the author of",
                    false => "which changes some of the same files as",
                };
                let text = format!(
                    "The failure stopped with {}, {how} {}.",
                    cure.name, suspect.name
                );
                say("followed_up", text).citing(change(&cure.name))
            }
            Self::RelandFailsAgain { reland, original } => {
                let (reland, original) = (&reland.name, &original.name);
                let text = format!("{reland} relands {original}, which failed in the same way.");
                say("reland_fails_again", text).citing(change(original))
            }
            Self::RecoveredAlone {
                streak,
                good,
                nearness,
            } => {
                let (number, builder) = (good.number, builder(streak));
                let end = match nearness {
                    Nearness::Touching => {
                        ", though a file of the failure or of its suspect had changed"
                    }
                    Nearness::Near => ", though code that may bear on the failure had changed",
                    Nearness::Apart | Nearness::Elsewhere => {
                        " and nothing near the failure changed"
                    }
                };
                let text = format!(
                    "Build {number} of {builder} no longer failed this way, with nothing reverted{end}."
                );
                say("recovered_alone", text).citing([history.cite(streak.builder, good)])
            }
            Self::GreenAgain { streak, later } => {
                let (number, builder) = (later.number, builder(streak));
                let text = format!(
                    "{builder} was green again before build {number}, and no revert or fix is known."
                );
                say("green_again", text).citing([history.cite(streak.builder, later)])
            }
            Self::SameRevision { streak, good } => {
                let (number, builder) = (good.number, builder(streak));
                let text = format!(
                    "Build {number} of {builder} built the same code without this failure."
                );
                say("same_revision", text).citing([history.cite(streak.builder, good)])
            }
            Self::FailingBefore { streak, proven } => {
                let builder = builder(streak);
                let end = match proven {
                    true => "still did at this point",
                    false => "no fix is known to have landed since",
                };
                let text = format!("{builder} failed in the same way on earlier code, and {end}.");
                say("failing_before", text).citing([opening(streak)])
            }
            Self::CameAndWent(ref episodes) => {
                let spread = spread(episodes, "unrelated change");
                let text = format!("The same failure came and went on {spread}.");
                say("came_and_went", text).citing(openings(episodes))
            }
            Self::OtherVersions(ref episodes) => {
                let text = format!(
                    "It failed in the same way in {} of this pull request.",
                    count(episodes.len(), "other version")
                );
                say("other_versions", text).citing(openings(episodes))
            }
            Self::BrokenBefore(ref episodes) => {
                let spread = spread(episodes, "other change");
                let text = format!("The same failure was a real break with {spread}.");
                say("broken_before", text).citing(openings(episodes))
            }
            Self::OneWorker(worker, ref episodes) => {
                let times = episodes.len() + 1;
                let text = format!(
                    "All {times} times, it failed on the worker {worker}; the builder's other workers were free of it."
                );
                say("one_worker", text).citing(openings(episodes))
            }
        }
    }
}

fn describe_sign(sign: Sign) -> (&'static str, &'static str) {
    match sign {
        Sign::Machine => (
            "machine",
            "The log shows trouble with the worker or its network, not with the code.",
        ),
        Sign::OutOfMemory => ("out_of_memory", "The worker ran out of memory."),
        Sign::BuildError => (
            "build_error",
            "The code does not build, which seldom happens by chance.",
        ),
        Sign::TestTimeout => (
            "test_timeout",
            "The test timed out, which a busy worker often causes.",
        ),
        Sign::StepTimeout => (
            "step_timeout",
            "A whole step timed out, which a stuck or busy worker often causes.",
        ),
        Sign::SanitizerRuntime => (
            "sanitizer_runtime",
            "The crash is inside the sanitizer's own runtime, with none of the tested code on the stack.",
        ),
    }
}

pub fn describe_touch(change: &ChangeRef, touch: &Touch) -> (&'static str, String) {
    match touch {
        Touch::File(file) => (
            "touches_file",
            format!("{change} changes {file}, which the failure names."),
        ),
        Touch::Component(directory) => (
            "touches_component",
            format!("{change} changes {directory}, which is close to what fails."),
        ),
        Touch::Apart => (
            "touches_nothing",
            format!("{change} changes no file close to what fails."),
        ),
        Touch::OutOfReach => (
            "out_of_reach",
            format!("{change} changes only a project that the failing test does not depend on."),
        ),
        Touch::OtherProject => (
            "other_project",
            format!("{change} changes nothing in the failing test's project."),
        ),
    }
}

/// "9 unrelated changes, on 2 builders in 14 days"
fn spread(episodes: &[&Episode], noun: &str) -> String {
    let changes = count(episodes.len(), noun);
    if episodes.len() == 1 {
        return changes;
    }
    let streaks = episodes.iter().flat_map(|episode| &episode.streaks);
    let builders: BTreeSet<_> = streaks.map(|streak| streak.builder).collect();
    let times = || episodes.iter().filter_map(|episode| episode.began());
    let days = (times().max().unwrap_or(0) - times().min().unwrap_or(0)) / DAY + 1;
    let (builders, days) = (
        count(builders.len(), "builder"),
        count(days as usize, "day"),
    );
    format!("{changes}, on {builders} in {days}")
}
