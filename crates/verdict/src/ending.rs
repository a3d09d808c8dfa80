//! How an episode ended, or what was done to end it. The verdict's reason and the incident's fix both come
//! from this one answer, so they cannot contradict each other.

use crate::cause::Cause;
use crate::disabled::Disabling;
use crate::history::{Build, BuilderIx, ChangeIx, Remedy};
use crate::streak::{LASTING, Streak};
use crate::suspect::Suspect;
use crate::time::Time;
use crate::touch::Touch;

/// A build that was free of the cause, with its builder.
pub type GoodBuild<'a> = (BuilderIx, &'a Build);

pub enum Ending<'a> {
    /// A commit reverts or fixes a suspect by name.
    Remedied {
        suspect: ChangeIx,
        remedy: Remedy,
        /// The build in which the failure was seen to stop.
        stopped: Option<GoodBuild<'a>>,
    },
    /// The failure stopped because its test no longer ran.
    Disabled(Disabling<'a>),
    /// The code that failed was built again without the failure.
    SameCode(GoodBuild<'a>),
    /// The failure stopped with a commit that repairs a suspect without naming it.
    FollowedUp { suspect: ChangeIx, cure: ChangeIx },
    /// The failure stopped with a commit that may well be its fix, though nothing links that to a suspect.
    StoppedWith { cure: ChangeIx, good: GoodBuild<'a> },
    /// The failure stopped, and no commit looks like its fix.
    WentAway { good: GoodBuild<'a>, beside: Beside },
    /// Mail shows that the builder was green again before this later build.
    GreenAgain(GoodBuild<'a>),
}

/// What had changed when a failure went away.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Beside {
    NothingNear,
    NearCode,
    /// The files of the new commits are not known, or the log names no file to compare them with.
    UnknownCode,
}

impl<'a> Ending<'a> {
    /// `cures` are the changes that could have ended the failure on every builder that has recovered.
    pub fn of(
        cause: &Cause<'a>,
        streaks: &[Streak<'a>],
        suspects: &[Suspect],
        cures: &[ChangeIx],
        disabling: Option<Disabling<'a>>,
        time: Time,
    ) -> Option<Self> {
        if let Some(disabling) = disabling {
            let remedied = Self::remedied(cause, streaks, suspects);
            let repaired = remedied.filter(|it| it.outranks(cause, &disabling));
            return repaired.or(Some(Self::Disabled(disabling)));
        }
        let has_mostly_ended = {
            let ended = streaks.iter().filter(|it| it.good_after().is_some());
            2 * ended.count() >= streaks.len()
        };
        let followed_up = || {
            let (suspect, cure) = suspects
                .iter()
                .find_map(|it| Some((it.change, it.follow_up?)))?;
            Some(Self::FollowedUp { suspect, cure })
        };
        let green_again = || match streaks {
            [only] => Some(Self::GreenAgain((only.builder, only.green_by?))),
            _ => None,
        };
        Self::same_code(cause, streaks, time)
            .or_else(|| Self::remedied(cause, streaks, suspects))
            .or_else(followed_up)
            .or_else(|| {
                has_mostly_ended.then(|| Self::stopped(cause, streaks, suspects, cures, time))?
            })
            .or_else(green_again)
    }

    /// The commit that ended the failure, if the failure was a real break.
    pub fn fix(&self, cause: &Cause) -> Option<Remedy> {
        match *self {
            Self::Remedied { ref remedy, .. } => Some(remedy.clone()),
            Self::FollowedUp { cure, .. } | Self::StoppedWith { cure, .. } => {
                Some(Remedy::by(&cause.history.changes[cure]))
            }
            Self::Disabled(_) | Self::SameCode(_) | Self::WentAway { .. } | Self::GreenAgain(_) => {
                None
            }
        }
    }

    /// The suspect that someone reverted or repaired.
    pub fn repaired_suspect(&self) -> Option<ChangeIx> {
        match *self {
            Self::Remedied { suspect, .. } | Self::FollowedUp { suspect, .. } => Some(suspect),
            _ => None,
        }
    }

    /// Whether a failure was repaired although its test was disabled on some builder. A revert takes the test that
    /// its original added with it. A commit that calls itself a fix counts only if it is not what disabled the test.
    fn outranks(&self, cause: &Cause, disabling: &Disabling) -> bool {
        let Self::Remedied {
            remedy,
            stopped: Some(_),
            ..
        } = self
        else {
            return false;
        };
        let mut disablers = disabling.range.iter().map(|&it| &cause.history.changes[it]);
        remedy.is_revert || !disablers.any(|it| it.name.is(&remedy.change))
    }

    pub fn disabling(&self) -> Option<&Disabling<'a>> {
        match self {
            Self::Disabled(disabling) => Some(disabling),
            _ => None,
        }
    }

    /// One builder's lucky pass does not outweigh the builders that still fail, so half of them must pass.
    fn same_code(cause: &Cause<'a>, streaks: &[Streak<'a>], time: Time) -> Option<Self> {
        let pass = |streak: &Streak<'a>| {
            let good = streak.same_code_passed();
            Some((
                streak.builder,
                good.or_else(|| cause.good_rebuild(streak.opening(), time))?,
            ))
        };
        let mut passes = streaks.iter().filter_map(pass).peekable();
        let first = *passes.peek()?;
        (2 * passes.count() >= streaks.len()).then_some(Self::SameCode(first))
    }

    fn remedied(cause: &Cause, streaks: &[Streak<'a>], suspects: &[Suspect]) -> Option<Self> {
        let remedied = suspects.iter().filter(|it| it.remedy.is_some());
        let suspect = remedied.max_by_key(|it| (it.remedy_fits, it.touch.clone()))?;
        let remedy = suspect.remedy.clone()?;
        let mut recoveries = streaks
            .iter()
            .filter_map(|it| Some((it.builder, it.good_after()?)));
        Some(Self::Remedied {
            suspect: suspect.change,
            stopped: recoveries.find(|(_, good)| Some(cause.history.code(good)) >= remedy.code()),
            remedy,
        })
    }

    fn stopped(
        cause: &Cause,
        streaks: &[Streak<'a>],
        suspects: &[Suspect],
        cures: &[ChangeIx],
        time: Time,
    ) -> Option<Self> {
        let (streak, good) = streaks.iter().find_map(|it| Some((it, it.good_after()?)))?;
        let (history, good) = (cause.history, (streak.builder, good));
        let touch = |cure: ChangeIx| cause.touch(cure, streak.opening(), time);
        let looks_like_the_fix = |&cure: &ChangeIx| {
            let change = &history.changes[cure];
            // It takes a fix to end a lasting failure, and a document is no fix.
            let is_only_candidate = cures.len() == 1 && streak.length() >= LASTING;
            let continues = |only: &Suspect| change.continues(&history.changes[only.change], time);
            match touch(cure) {
                Touch::File(file) if change.is_seldom_changed(&file) => true,
                _ if matches!(suspects, [only] if continues(only)) => true,
                _ => {
                    !change.is_prose()
                        && (is_only_candidate || change.is_repair && streaks.len() > 1)
                }
            }
        };
        if let Some(cure) = cures.iter().copied().find(looks_like_the_fix) {
            return Some(Self::StoppedWith { cure, good });
        }

        let is_near =
            |&cure: &ChangeIx| touch(cure) > Touch::Apart || history.changes[cure].is_repair;
        let is_unknown = |&cure: &ChangeIx| history.changes[cure].files_at(time).is_empty();
        let is_comparable =
            cause.failed[streak.opening()].symptom().has_paths() && streak.last.head.is_some();
        let beside = match () {
            () if cures.iter().any(is_near) => Beside::NearCode,
            () if !is_comparable || cures.iter().any(is_unknown) => Beside::UnknownCode,
            () => Beside::NothingNear,
        };
        Some(Self::WentAway { good, beside })
    }
}
