//! The kinds of evidence.

use botwatch_domain::Nearness;

use crate::chance::Odds;
use crate::episode::Episode;
use crate::history::{Build, BuilderIx, Change, Remedy, Retry};
use crate::lesson::BaseRate;
use crate::streak::Streak;
use crate::symptom::Sign;
use crate::touch::Touch;

/// One fact about an episode.
pub enum Evidence<'a> {
    /// What the failure's own text suggests.
    Sign(Sign, &'a Streak<'a>),
    /// It began with the same change on each of these builders.
    SeveralBuilders(&'a [Streak<'a>]),
    /// The builder failed this way again and again, on newer and newer code.
    Persisted(&'a Streak<'a>),
    /// The builder was free of it in single builds between failures.
    LuckyPass(&'a Streak<'a>),
    /// This many failures began in one build, which flakes do not do.
    Together(&'a Streak<'a>, u32),
    /// The cause often shows by itself, which may or may not explain an episode of this size.
    Frequent(Odds, &'a Streak<'a>),
    /// How near the likeliest suspect comes to the failure.
    Touches {
        suspect: &'a Change,
        touch: &'a Touch,
        is_only_suspect: bool,
    },
    /// A suspect was reverted or fixed.
    Remedied {
        suspect: &'a Change,
        remedy: &'a Remedy,
        /// The build in which the failure was seen to stop.
        stopped: Option<(BuilderIx, &'a Build)>,
    },
    /// A suspect was reverted, and this streak went on.
    RevertDidNotHelp {
        suspect: &'a Change,
        revert: &'a Remedy,
        streak: &'a Streak<'a>,
        /// Its first build with the revert.
        build: &'a Build,
    },
    /// It stopped with a commit that repairs a suspect without naming it.
    FollowedUp {
        suspect: &'a Change,
        cure: &'a Change,
    },
    /// A suspect relands a change that failed in the same way.
    RelandFailsAgain {
        reland: &'a Change,
        original: &'a Change,
    },
    /// It stopped though nothing was reverted or fixed.
    RecoveredAlone {
        streak: &'a Streak<'a>,
        good: &'a Build,
        /// How near the nearest of the changes that came with the recovery is.
        nearness: Nearness,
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
    /// Its test failed and passed within each of these builds.
    PassedOnRetry(&'a [Retry]),
    /// It is the first of its cause, and this is what became of others like it.
    BaseRate(BaseRate<'a>, &'a Streak<'a>),
    /// It was failing on older code, and nothing had cured that.
    FailingBefore {
        streak: &'a Streak<'a>,
        /// It was still failing there on code as new as this, or as this proposal's base.
        proven: bool,
    },
    /// Other episodes, on unrelated changes, that look like no real break.
    CameAndWent(Vec<&'a Episode<'a>>),
    /// Other versions of its pull request failed in the same way.
    OtherVersions(Vec<&'a Episode<'a>>),
    /// Other episodes that were real breaks. The test is fragile, not flaky.
    BrokenBefore(Vec<&'a Episode<'a>>),
    /// These other episodes were on the same worker, while the builder's other workers were free of it.
    OneWorker(&'a str, Vec<&'a Episode<'a>>),
}

impl Evidence<'_> {
    /// Whether it rests on two failures being the same, which a weak signature cannot promise.
    pub fn compares_failures(&self) -> bool {
        matches!(
            self,
            Self::SeveralBuilders(_)
                | Self::RelandFailsAgain { .. }
                | Self::FailingBefore { .. }
                | Self::CameAndWent(_)
                | Self::BrokenBefore(_)
                | Self::OtherVersions(_)
                | Self::OneWorker(..)
                | Self::Frequent(..)
        )
    }

    /// Whether it would be the same whichever change had made the break.
    pub fn shows_only_a_break(&self) -> bool {
        matches!(
            self,
            Self::SeveralBuilders(_)
                | Self::Persisted(_)
                | Self::OtherVersions(_)
                | Self::Together(..)
                | Self::Sign(Sign::BuildError, _)
        )
    }
}
