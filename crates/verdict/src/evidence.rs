//! The kinds of evidence, and the sentence that each is told in.

use crate::episode::Episode;
use crate::streak::Streak;
use crate::touch::Touch;
use crate::{Build, Change, ChangeId, DAY, History, Label, Link, Reason, Remedy, Sign};

/// A reason links to this many builds at most. Its sentence has the whole count.
const LINKS: usize = 12;

/// One fact about an episode.
#[derive(Clone)]
pub enum Evidence<'a> {
    /// What the failure's own text suggests.
    Sign(Sign),
    /// It began with the same change on each of these builders.
    SeveralBuilders(&'a [Streak<'a>]),
    /// The builder failed this way again and again, on newer and newer code.
    Persisted(&'a Streak<'a>),
    /// How near the likeliest suspect comes, and how many suspects there are.
    Touches(&'a Change, &'a Touch, usize),
    /// A suspect was reverted or fixed. With a build, the failure was seen to stop there.
    Remedied(&'a Change, &'a Remedy, Option<(usize, &'a Build)>),
    /// It stopped with a commit that changes a suspect's files again.
    FollowedUp {
        suspect: &'a Change,
        cure: &'a Change,
    },
    /// A suspect relands a change that failed in the same way.
    RelandFailsAgain {
        reland: &'a Change,
        original: &'a Change,
    },
    /// It was failing on older code, and nothing had cured that. `proven` if it was still
    /// failing there on code as new as this.
    FailingBefore {
        streak: &'a Streak<'a>,
        proven: bool,
    },
    /// Other episodes, on unrelated changes, that look like no real break.
    CameAndWent(Vec<&'a Episode<'a>>),
    /// Other episodes that were real breaks: the test is fragile, not flaky.
    BrokenBefore(Vec<&'a Episode<'a>>),
    /// It stopped though nothing was reverted or fixed. `near_change` if something near did change.
    RecoveredAlone {
        streak: &'a Streak<'a>,
        good: &'a Build,
        near_change: bool,
    },
    /// Mail shows that the builder was green again before this later build, and no revert or fix.
    GreenAgain {
        streak: &'a Streak<'a>,
        later: &'a Build,
    },
    /// The same code failed and passed.
    SameRevision {
        streak: &'a Streak<'a>,
        good: &'a Build,
    },
    /// Each episode was on one worker, while the builder's other workers were free of it.
    OneWorker(&'a str, Vec<&'a Episode<'a>>),
}

impl Evidence<'_> {
    /// Whether it rests on two failures being the same, which a weak signature cannot promise.
    pub fn compares_failures(&self) -> bool {
        use Evidence::*;
        matches!(
            self,
            SeveralBuilders(_)
                | RelandFailsAgain { .. }
                | FailingBefore { .. }
                | CameAndWent(_)
                | BrokenBefore(_)
                | OneWorker(..)
        )
    }

    /// Whether it would be the same whichever change had made the break.
    pub fn shows_only_a_break(&self) -> bool {
        matches!(
            self,
            Self::SeveralBuilders(_) | Self::Persisted(_) | Self::Sign(Sign::BuildError)
        )
    }

    pub fn reason(&self, supports: Label, history: &History) -> Reason {
        let name = |builder: usize| &history.builders[builder].name;
        let opening = |streak: &Streak| history.link(streak.builder, streak.first);
        let openings = |episodes: &[&Episode]| {
            episodes
                .iter()
                .rev()
                .take(LINKS)
                .map(|episode| opening(episode.opening()))
                .collect()
        };
        let changes = |ids: &[&ChangeId]| ids.iter().map(|&id| Link::Change(id.clone())).collect();
        let (kind, text, links): (_, _, Vec<Link>) = match self {
            Self::Sign(sign) => {
                let (kind, text) = describe(*sign);
                (kind, text.to_owned(), Vec::new())
            }
            Self::SeveralBuilders(streaks) => (
                "several_builders",
                format!(
                    "The same failure began at the same point in history on {} builders.",
                    streaks.len()
                ),
                streaks.iter().take(LINKS).map(opening).collect(),
            ),
            Self::Persisted(streak) => (
                "persisted",
                format!(
                    "It failed in {} builds in a row on {}.",
                    streak.hits.len(),
                    name(streak.builder)
                ),
                vec![opening(streak), history.link(streak.builder, streak.last)],
            ),
            Self::Touches(change, touch, _) => {
                let (kind, text) = describe_touch(&change.id, touch);
                (kind, text, changes(&[&change.id]))
            }
            Self::Remedied(change, remedy, stopped) => {
                let mut links: Vec<_> = changes(&[&remedy.change]);
                links.extend(stopped.map(|(builder, good)| history.link(builder, good)));
                let end = if stopped.is_some() {
                    ", and the failure stopped there"
                } else {
                    ""
                };
                let kind = if remedy.is_revert {
                    "reverted"
                } else {
                    "fixed"
                };
                (
                    kind,
                    format!("{} was {kind} by {}{end}.", change.id, remedy.change),
                    links,
                )
            }
            Self::FollowedUp { suspect, cure } => (
                "followed_up",
                format!(
                    "The failure stopped with {}, which changes a file that {} changed.",
                    cure.id, suspect.id
                ),
                changes(&[&cure.id]),
            ),
            Self::RelandFailsAgain { reland, original } => (
                "reland_fails_again",
                format!(
                    "{} relands {}, which failed in the same way.",
                    reland.id, original.id
                ),
                changes(&[&original.id]),
            ),
            Self::FailingBefore { streak, proven } => (
                "failing_before",
                format!(
                    "{} failed in the same way on earlier code, and {}.",
                    name(streak.builder),
                    if *proven {
                        "still did at this point"
                    } else {
                        "no fix is known to have landed since"
                    }
                ),
                vec![opening(streak)],
            ),
            Self::CameAndWent(episodes) => (
                "came_and_went",
                format!(
                    "The same failure came and went on {}.",
                    spread(episodes, "unrelated change")
                ),
                openings(episodes),
            ),
            Self::BrokenBefore(episodes) => (
                "broken_before",
                format!(
                    "The same failure was a real break with {}.",
                    spread(episodes, "other change")
                ),
                openings(episodes),
            ),
            Self::RecoveredAlone {
                streak,
                good,
                near_change,
            } => (
                "recovered_alone",
                format!(
                    "Build {} of {} no longer failed this way, with nothing reverted{}.",
                    good.label(),
                    name(streak.builder),
                    if *near_change {
                        ", though code near the failure had changed"
                    } else {
                        " and nothing near the failure changed"
                    }
                ),
                vec![history.link(streak.builder, good)],
            ),
            Self::GreenAgain { streak, later } => (
                "green_again",
                format!(
                    "{} was green again before build {}, and no revert or fix is known.",
                    name(streak.builder),
                    later.label()
                ),
                vec![history.link(streak.builder, later)],
            ),
            Self::SameRevision { streak, good } => (
                "same_revision",
                format!(
                    "Build {} of {} built the same code without this failure.",
                    good.label(),
                    name(streak.builder)
                ),
                vec![history.link(streak.builder, good)],
            ),
            Self::OneWorker(worker, episodes) => (
                "one_worker",
                format!(
                    "All {} times, it failed on the worker {worker}; the builder's other workers were free of it.",
                    episodes.len() + 1
                ),
                openings(episodes),
            ),
        };
        Reason {
            kind: kind.to_owned(),
            supports,
            text,
            links,
        }
    }
}

fn describe(sign: Sign) -> (&'static str, &'static str) {
    match sign {
        Sign::Machine => (
            "machine",
            "The log shows trouble with the worker or its network, not with the code.",
        ),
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

pub fn describe_touch(change: &ChangeId, touch: &Touch) -> (&'static str, String) {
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
    let mut builders: Vec<_> = episodes
        .iter()
        .flat_map(|episode| &episode.streaks)
        .map(|streak| streak.builder)
        .collect();
    builders.sort_unstable();
    builders.dedup();
    let times = || {
        episodes
            .iter()
            .filter_map(|episode| episode.opening().first.finished)
    };
    let days = (times().max().unwrap_or(0) - times().min().unwrap_or(0)) / DAY + 1;
    match episodes.len() {
        1 => format!("1 {noun}"),
        n => format!(
            "{}, on {} in {}",
            count(n, noun),
            count(builders.len(), "builder"),
            count(days as usize, "day")
        ),
    }
}

pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}
