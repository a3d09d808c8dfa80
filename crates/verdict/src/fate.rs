//! What later builds and people showed an episode to be.
//!
//! Lessons, the fitted weights and the backtest all rest on fates. A fate therefore uses no weight and no
//! verdict, and an episode that showed nothing clear has no fate.

use botwatch_domain::Label;
use serde::{Deserialize, Serialize};

use crate::cause::FailedIx;
use crate::ending::{Beside, Ending};
use crate::episode::EpisodeIx;
use crate::lesson::{LEARNT_AFTER, Lesson};
use crate::record::{Record, WIDE};
use crate::snapshot::Snapshot;
use crate::streak::MANY_FAILURES;
use crate::symptom::Sign;
use crate::touch::Touch;

/// A streak shows a break only if a flake of its cause lasts so long less often than this.
const SELDOM: f64 = 0.05;
/// Flakes come in bursts, so each known flake of a cause makes a lasting streak this much less telling.
const FLAKE_BURSTS: f64 = 10.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    /// The failure stopped at a revert, a fix or a follow-up of a suspect.
    Repaired,
    /// The failure went on for longer than a flake of its cause would.
    Lasted,
    RuledBreak,
    /// The same code was built again without the failure.
    PassedOnSameCode,
    /// The failure soon stopped. Nothing near it had changed, or its cause comes and goes.
    WentAway,
    RuledChance,
}

impl Fate {
    pub fn is_break(self) -> bool {
        self <= Self::RuledBreak
    }

    pub(crate) fn of(snapshot: &Snapshot, index: EpisodeIx) -> Option<Self> {
        let episode = &snapshot.episodes[index];
        if let Some(ruling) = snapshot.ruling(index, |it| it.label != Label::Unknown) {
            return Some(if ruling.label.is_break() {
                Self::RuledBreak
            } else {
                Self::RuledChance
            });
        }
        // Mail shows no passes, and a full disk lasts without anything being wrong with the code.
        if !episode.is_confirmed() || episode.symptom.is_machine_trouble() {
            return None;
        }
        let record = || Record::of(snapshot, index);
        match episode.ending {
            // A known flake stops at once whatever lands, so a repair that happens to land there shows nothing.
            Some(
                Ending::Remedied {
                    stopped: Some(_), ..
                }
                | Ending::FollowedUp { .. },
            ) => (episode.has_lasted() || record().flakiness < 1.0).then_some(Self::Repaired),
            _ if episode.has_lasted() => {
                let (length, record) = (episode.typical_streak().length(), record());
                let by_chance = record.repeat_rate().powi(length as i32 - 1)
                    * (1.0 + FLAKE_BURSTS * record.flakiness);
                (by_chance < SELDOM).then_some(Self::Lasted)
            }
            // A short failure on many builders at once may as well have been a break that was soon mended.
            _ if episode.streaks.len() >= WIDE && record().flakes.is_empty() => None,
            Some(Ending::SameCode(_)) => Some(Self::PassedOnSameCode),
            Some(Ending::WentAway { beside, .. }) => (beside == Beside::NothingNear
                || !record().flakes.is_empty())
            .then_some(Self::WentAway),
            _ => None,
        }
    }
}

/// The lesson of a failed build, if no builder had shown its cause lately and its fate was soon clear.
pub fn lesson(now: &Snapshot, failed: FailedIx) -> Option<Lesson> {
    let (cause, build) = (now.cause, now.cause.failed[failed].build);
    let finished = build
        .finished
        .filter(|&time| !cause.was_seen_lately(time))?;
    let learnt_at = Some(build.started + LEARNT_AFTER).filter(|&time| time >= finished)?;
    let good = cause.before(failed, finished).good()?;
    // Thousands of lessons from one build would crowd out all others.
    (build.failures < good.failures + MANY_FAILURES).then_some(())?;

    let later = now.earlier(failed, learnt_at);
    let fate = Fate::of(&later, later.place(failed).0)?;
    let first_sight = now.earlier(failed, finished);
    let episode = &first_sight.episodes[first_sight.place(failed).0];
    (episode.opening().opening() == failed).then(|| Lesson {
        started: build.started,
        is_break: fate.is_break(),
        is_plain: episode.streaks.len() == 1
            && !matches!(
                episode.symptom.sign,
                Some(Sign::BuildError | Sign::StaticError)
            )
            && !episode
                .suspects
                .iter()
                .any(|it| matches!(it.touch, Touch::File(_))),
        changed: episode.changed(cause.history, finished),
    })
}
