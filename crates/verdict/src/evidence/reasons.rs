//! The sentence that each fact is told in, and what the sentence links to.

use std::collections::BTreeSet;

use botwatch_domain::{ChangeRef, Label};

use super::facts::Fact;
use crate::bisection::{Bisection, Experiment};
use crate::ending::{Beside, Ending, GoodBuild};
use crate::episode::Episode;
use crate::history::{ChangeIx, History};
use crate::lesson::{Changed, LabOdds};
use crate::record::Record;
use crate::snapshot::EARLY_BUILDERS;
use crate::streak::{COUNTED, Streak};
use crate::symptom::Sign;
use crate::time::DAY;
use crate::touch::Touch;
use crate::verdict::{FAILING_BEFORE, Reason, Source, count};

/// A reason cites this many builds at most. Its sentence has the whole count.
pub const CITED: usize = 12;

impl Fact<'_> {
    pub fn reason(
        self,
        supports: Label,
        history: &History,
        episode: &Episode,
        record: &Record,
    ) -> Reason {
        let say = |kind: &str, text: String| Reason::new(kind, supports, text);
        let builder = |streak: &Streak| &history.builders[streak.builder].name;
        let opening = |streak: &Streak| history.cite(streak.builder, streak.first);
        let openings = |episodes: &[&Episode]| {
            let latest = episodes.iter().rev().take(CITED);
            Vec::from_iter(latest.map(|episode| opening(episode.opening())))
        };
        let name = |change: ChangeIx| &history.changes[change].name;
        let own_build = [opening(episode.opening())];
        match self {
            Self::LabOdds(odds, changed) => {
                say("base_rate", describe_lab(odds, changed, episode)).citing([Source::Accuracy])
            }
            Self::Sign(sign) => {
                let (kind, text) = describe_sign(sign);
                say(kind, text.to_owned()).citing(own_build)
            }
            Self::SeveralBuilders => {
                let builders = match episode.streaks.len() {
                    EARLY_BUILDERS.. => format!("{EARLY_BUILDERS} builders or more"),
                    builders => count(builders, "builder"),
                };
                let text = match episode.is_proposal() {
                    true => format!("This version failed in the same way on {builders}."),
                    false => format!(
                        "The same failure began at the same point in history on {builders}."
                    ),
                };
                say("several_builders", text)
                    .citing(episode.streaks.iter().take(CITED).map(opening))
            }
            Self::Persisted(streak) => {
                let (builds, last) = match streak.length() {
                    COUNTED => (format!("{COUNTED} or more"), None),
                    builds => (
                        builds.to_string(),
                        Some(history.cite(streak.builder, streak.last)),
                    ),
                };
                let how = if streak.has_lucky_pass {
                    "nearly in a row"
                } else {
                    "in a row"
                };
                let text = format!("It failed in {builds} builds {how} on {}.", builder(streak));
                say("persisted", text)
                    .citing([opening(streak)])
                    .citing(last)
            }
            Self::SamePull => {
                let builds = count(record.same_pull.len(), "other build");
                let text = format!("It failed in the same way in {builds} of this pull request.");
                say("other_versions", text).citing(openings(&record.same_pull))
            }
            Self::NoNewCode => {
                let (streak, good) = episode.on_unchanged_code().expect("the fact was found so");
                let text = format!(
                    "Build {} of {} had built the same code without this failure, so no new commit started it.",
                    good.number,
                    builder(streak)
                );
                say("no_new_code", text)
                    .citing([history.cite(streak.builder, good), opening(streak)])
            }
            Self::Bisected => describe_bisection(history, &episode.bisection, supports),
            Self::Touches(suspect) => {
                let (kind, text) = describe_touch(history, suspect.change, &suspect.touch);
                say(kind, text).citing([Source::Files(name(suspect.change).clone())])
            }
            Self::RelandFailsAgain(suspect) => {
                let original = name(suspect.relands.expect("the fact was found so"));
                let text = format!(
                    "{} relands {original}, which failed in the same way.",
                    name(suspect.change)
                );
                say("reland_fails_again", text).citing([Source::Change(original.clone())])
            }
            Self::CameAndWent if record.flakes.is_empty() => {
                let builds = count(episode.retries.len(), "build");
                let text = format!("The test failed and then passed on a retry in {builds}.");
                let latest = episode.retries.iter().rev().take(CITED);
                say("passed_on_retry", text).citing(latest.map(|it| it.build.clone()))
            }
            Self::CameAndWent => {
                let text = match record.flakes.iter().all(|it| it.ending.is_some()) {
                    true => format!("The same failure came and went {}.", spread(&record.flakes)),
                    false => format!(
                        "The same failure was seen {}, on unrelated changes.",
                        spread(&record.flakes)
                    ),
                };
                say("came_and_went", text).citing(openings(&record.flakes))
            }
            Self::FailingBefore(streak) => {
                let text = format!(
                    "{} failed in the same way on earlier code, and no fix is known to have landed in between.",
                    builder(streak)
                );
                say(FAILING_BEFORE, text).citing([opening(streak)])
            }
            Self::Ended(ending) => describe_ending(history, ending, supports),
        }
    }
}

fn describe_lab(odds: LabOdds, changed: Changed, episode: &Episode) -> String {
    let (breaks, all) = (odds.plain(changed).yes, odds.plain(changed).all());
    let kind = match changed {
        Changed::Nothing => "on code that had passed",
        Changed::DistantCode => "far from any new commit",
        Changed::NearCode => "that a new commit may bear on",
    };
    if episode.is_proposal() {
        "Code that has not landed starts from cautious odds, whatever became of the lab's other failures.".into()
    } else if episode.began_with_many() {
        let failures = episode.failures_begun();
        format!(
            "{failures} failures began in one build. That is no usual flake, so the verdict starts from cautious odds."
        )
    } else if !odds.is_learnt() || all == 0 {
        "This lab has shown too few failures like it to learn from, so the verdict starts from a cautious default.".into()
    } else {
        format!(
            "In this lab, {breaks} of the last {} {kind} turned out to be real breaks.",
            count(all as usize, "new failure")
        )
    }
}

fn describe_bisection(history: &History, bisection: &Bisection, supports: Label) -> Reason {
    let commit = |it: &Experiment| {
        history
            .head(it.build)
            .map(|head| head.name.clone())
            .unwrap_or_default()
    };
    let contradiction = bisection.contradiction();
    let (good, bad) = (
        contradiction.or(bisection.last_good()),
        bisection.first_bad(),
    );
    let text = match (good, bad) {
        (Some(good), _) if contradiction.is_some() => format!(
            "A forced build of {} passed although the same or older code has failed, so the failure comes and goes.",
            commit(good)
        ),
        (_, Some(bad)) if bad.level == 0 => {
            format!(
                "A forced build of {}, which had passed, now fails in the same way.",
                commit(bad)
            )
        }
        (Some(good), Some(bad)) => format!(
            "In forced builds, {} passed and {} failed.",
            commit(good),
            commit(bad)
        ),
        (None, Some(bad)) => format!("A forced build of {} failed in the same way.", commit(bad)),
        (good, None) => format!(
            "A forced build of {} passed.",
            good.map(commit).unwrap_or_default()
        ),
    };
    let builds = good
        .into_iter()
        .chain(bad)
        .map(|it| history.cite(it.builder, it.build));
    Reason::new("forced_builds", supports, text).citing(builds)
}

fn describe_ending(history: &History, ending: &Ending, supports: Label) -> Reason {
    let say = |kind: &str, text: String| Reason::new(kind, supports, text);
    let change = |index: ChangeIx| &history.changes[index];
    let link = |name: &ChangeRef| [Source::Change(name.clone())];
    let cite = |(builder, build): GoodBuild| history.cite(builder, build);
    let builder = |good: GoodBuild| &history.builders[good.0].name;
    match *ending {
        Ending::Remedied {
            suspect,
            ref remedy,
            stopped,
        } => {
            let kind = if remedy.is_revert {
                "reverted"
            } else {
                "fixed"
            };
            let end = stopped.map_or("", |_| ", and the failure stopped there");
            let text = format!(
                "{} was {kind} by {}{end}.",
                change(suspect).name,
                remedy.change
            );
            say(kind, text)
                .citing(link(&remedy.change))
                .citing(stopped.map(cite))
        }
        Ending::Disabled(ref disabling) => {
            let (disabled, good) = (disabling.named(history), disabling.good);
            let text = format!(
                "The test was {}: it {} in build {} of {}.",
                disabled.in_words(ChangeRef::to_string),
                disabled.how.in_words(),
                good.1.number,
                builder(good)
            );
            say("disabled", text)
                .citing(disabled.by.into_iter().map(Source::Change))
                .citing([cite(good)])
        }
        Ending::SameCode(good) => {
            let text = format!(
                "Build {} of {} built the same code without this failure.",
                good.1.number,
                builder(good)
            );
            say("same_revision", text).citing([cite(good)])
        }
        Ending::FollowedUp { suspect, cure } => {
            let (suspect, cure) = (change(suspect), change(cure));
            let how = match cure.has_author_of(suspect) {
                true => "a follow-up by the author of",
                false => "which changes a file that few commits change but",
            };
            let text = format!(
                "The failure stopped with {}, {how} {}.",
                cure.name, suspect.name
            );
            say("followed_up", text).citing(link(&cure.name))
        }
        Ending::StoppedWith { cure, good } => {
            let cure = &change(cure).name;
            let text = format!("The failure stopped with {cure}, which may have fixed it.");
            say("stopped_with", text)
                .citing(link(cure))
                .citing([cite(good)])
        }
        Ending::WentAway { good, beside } => {
            let end = match beside {
                Beside::NothingNear => " and nothing near the failure changed",
                Beside::NearCode => ", though code that may bear on the failure had changed",
                Beside::UnknownCode => ", though a new commit may have fixed it without saying so",
            };
            let text = format!(
                "Build {} of {} no longer failed this way, with nothing reverted{end}.",
                good.1.number,
                builder(good)
            );
            say("recovered_alone", text).citing([cite(good)])
        }
        Ending::GreenAgain(later) => {
            let text = format!(
                "{} was green again before build {}, and no revert or fix is known.",
                builder(later),
                later.1.number
            );
            say("green_again", text).citing([cite(later)])
        }
    }
}

/// The kind of a sign's reason, and its sentence.
pub fn describe_sign(sign: Sign) -> (&'static str, &'static str) {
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
        Sign::StaticError => (
            "static_error",
            "The test failed at compiling or loading its code, which seldom happens by chance.",
        ),
        Sign::TestTimeout => (
            "test_timeout",
            "The test timed out, which a busy worker often causes.",
        ),
        Sign::StepTimeout => (
            "step_timeout",
            "A whole step timed out. A hang in the code can cause that, and so can a busy worker.",
        ),
        Sign::SanitizerRuntime => (
            "sanitizer_runtime",
            "The crash is inside the sanitizer's own runtime, with none of the tested code on the stack.",
        ),
    }
}

/// The kind of the reason that says how near a change comes to a failure, and its sentence.
pub fn describe_touch(
    history: &History,
    change: ChangeIx,
    touch: &Touch,
) -> (&'static str, String) {
    let change = &history.changes[change];
    let name = &change.name;
    match touch {
        Touch::File(file) if change.is_seldom_changed(file) => (
            "touches_file",
            format!("{name} changes {file}, which the failure names."),
        ),
        Touch::File(file) => (
            "touches_file",
            format!(
                "{name} changes {file}, which the failure names, though many commits change that file."
            ),
        ),
        Touch::Component(directory) => (
            "touches_component",
            format!("{name} changes {directory}, which is close to what fails."),
        ),
        _ if change.is_prose() => (
            "touches_nothing",
            format!("{name} changes nothing but documents."),
        ),
        Touch::Apart => (
            "touches_nothing",
            format!("{name} changes no file close to what fails."),
        ),
        Touch::OutOfReach => (
            "out_of_reach",
            format!("{name} changes only a project that the failing test does not depend on."),
        ),
        Touch::OtherProject => (
            "other_project",
            format!("{name} changes nothing in the failing test's project."),
        ),
    }
}

/// "9 other times, on 2 builders in 14 days"
fn spread(episodes: &[&Episode]) -> String {
    let occasions = count(episodes.len(), "other time");
    if episodes.len() == 1 {
        return occasions;
    }
    let streaks = episodes.iter().flat_map(|episode| &episode.streaks);
    let builders = BTreeSet::from_iter(streaks.map(|streak| streak.builder));
    let times = || episodes.iter().filter_map(|episode| episode.began());
    let days = (times().max().unwrap_or(0) - times().min().unwrap_or(0)) / DAY + 1;
    let (builders, days) = (
        count(builders.len(), "builder"),
        count(days as usize, "day"),
    );
    format!("{occasions}, on {builders} in {days}")
}
