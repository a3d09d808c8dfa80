//! Finds what an episode shows by itself.

use botwatch_domain::Nearness;

use super::kinds::Evidence;
use crate::cause::Cause;
use crate::chance::Odds;
use crate::episode::Episode;
use crate::history::{Build, ChangeIx};
use crate::streak::Streak;
use crate::time::Time;
use crate::touch::Touch;

/// This many failures do not begin in one build by chance.
pub const MANY_FAILURES: u32 = 30;

/// Of facts that weigh the same, the one found first here is told first.
pub fn own_evidence<'a>(
    cause: &Cause<'a>,
    episode: &'a Episode,
    odds: Option<Odds>,
    time: Time,
) -> Vec<Evidence<'a>> {
    let repair = remedied(cause, episode).or_else(|| followed_up(cause, episode));
    let recovery = same_revision(cause, episode, time).or_else(|| match repair {
        Some(_) => None,
        None => recovered_alone(cause, episode, time),
    });
    let facts = [
        (episode.symptom.sign).map(|sign| Evidence::Sign(sign, episode.opening())),
        several_builders(episode),
        persisted(episode),
        lucky_pass(episode),
        together(episode).map(|count| Evidence::Together(episode.opening(), count)),
        odds.map(|odds| Evidence::Frequent(odds, episode.opening())),
        touches(cause, episode, time),
        reland_fails_again(cause, episode),
        revert_did_not_help(cause, episode),
        repair,
        recovery,
        green_again(episode),
        (!episode.retries.is_empty()).then_some(Evidence::PassedOnRetry(episode.retries)),
    ];
    facts.into_iter().flatten().collect()
}

fn several_builders<'a>(episode: &'a Episode) -> Option<Evidence<'a>> {
    (episode.streaks.len() > 1).then_some(Evidence::SeveralBuilders(&episode.streaks))
}

fn persisted<'a>(episode: &'a Episode) -> Option<Evidence<'a>> {
    let streaks = episode.streaks.iter();
    let longest = streaks.max_by_key(|streak| streak.length())?;
    (longest.failed.len() > 2).then_some(Evidence::Persisted(longest))
}

fn lucky_pass<'a>(episode: &'a Episode) -> Option<Evidence<'a>> {
    let mut streaks = episode.streaks.iter();
    streaks
        .find(|it| !it.lucky.is_empty())
        .map(Evidence::LuckyPass)
}

/// How many failures began in the episode's opening build, if they are many.
pub fn together(episode: &Episode) -> Option<u32> {
    let opening = episode.opening();
    let before = opening.good_before.map_or(0, |good| good.failures);
    opening
        .first
        .failures
        .checked_sub(before)
        .filter(|&new| new >= MANY_FAILURES)
}

fn revert_did_not_help<'a>(cause: &Cause<'a>, episode: &'a Episode) -> Option<Evidence<'a>> {
    let reverted = episode.suspects.last()?;
    let vain = reverted.vain_revert?;
    Some(Evidence::RevertDidNotHelp {
        suspect: &cause.history.changes[reverted.change],
        revert: vain.revert,
        streak: &episode.streaks[vain.streak],
        build: vain.build,
    })
}

fn touches<'a>(cause: &Cause<'a>, episode: &'a Episode, time: Time) -> Option<Evidence<'a>> {
    let likeliest = episode
        .suspects
        .first()
        .filter(|it| it.vain_revert.is_none())?;
    let suspect = &cause.history.changes[likeliest.change];
    let is_only_suspect = episode.suspects.len() == 1;
    // That a change is far from a failure is a fact only where the files of both are known.
    let has_paths = !suspect.files_at(time).is_empty() && episode.symptom.has_paths();
    (likeliest.touch > Touch::Apart || is_only_suspect && has_paths).then_some(Evidence::Touches {
        suspect,
        touch: &likeliest.touch,
        is_only_suspect,
    })
}

fn reland_fails_again<'a>(cause: &Cause<'a>, episode: &Episode) -> Option<Evidence<'a>> {
    let likeliest = episode.suspects.first()?;
    Some(Evidence::RelandFailsAgain {
        reland: &cause.history.changes[likeliest.change],
        original: &cause.history.changes[likeliest.relands?],
    })
}

fn remedied<'a>(cause: &Cause<'a>, episode: &'a Episode) -> Option<Evidence<'a>> {
    let likeliest = episode.suspects.first()?;
    let remedy = likeliest.remedy.as_ref()?;
    let mut recoveries = episode.recoveries();
    let stopped = recoveries.find(|(_, good)| Some(cause.history.code(good)) >= remedy.code());
    Some(Evidence::Remedied {
        suspect: &cause.history.changes[likeliest.change],
        remedy,
        stopped: stopped.map(|(streak, good)| (streak.builder, good)),
    })
}

fn followed_up<'a>(cause: &Cause<'a>, episode: &Episode) -> Option<Evidence<'a>> {
    let likeliest = episode.suspects.first()?;
    Some(Evidence::FollowedUp {
        suspect: &cause.history.changes[likeliest.change],
        cure: &cause.history.changes[likeliest.follow_up?],
    })
}

fn same_revision<'a>(cause: &Cause<'a>, episode: &'a Episode, time: Time) -> Option<Evidence<'a>> {
    let same_as =
        |failed: &'a Build| move |good: &&Build| good.head.is_some() && good.head == failed.head;
    episode.streaks.iter().find_map(|streak| {
        let before = streak.good_before.filter(same_as(streak.first));
        let after = streak.good_after().filter(same_as(streak.last));
        let good = before
            .or(after)
            .or_else(|| cause.good_rebuild(streak.opening(), time))?;
        Some(Evidence::SameRevision { streak, good })
    })
}

fn recovered_alone<'a>(cause: &Cause, episode: &'a Episode, time: Time) -> Option<Evidence<'a>> {
    let (streak, good) = episode.recoveries().next()?;
    let cures = episode.cures.as_ref()?.iter().copied();
    let nearness = |cure: ChangeIx| {
        let files = |change: ChangeIx| cause.history.changes[change].files_at(time);
        let mut suspects = episode
            .suspects
            .iter()
            .filter(|_| episode.suspects.len() == 1);
        match suspects.any(|it| {
            files(it.change)
                .iter()
                .any(|file| files(cure).contains(file))
        }) {
            true => Nearness::Touching,
            false => cause.touch(cure, streak.opening(), time).nearness(),
        }
    };
    let nearness = cures.map(nearness).max();
    // Where the log names nothing, any change may have been the fix of what kept failing.
    let is_blind = !episode.symptom.has_paths() && !episode.is_seen_once();
    let least = if is_blind {
        Nearness::Near
    } else {
        Nearness::Apart
    };
    let nearness = nearness.unwrap_or(least).max(least);
    Some(Evidence::RecoveredAlone {
        streak,
        good,
        nearness,
    })
}

fn green_again<'a>(episode: &'a Episode) -> Option<Evidence<'a>> {
    let [streak]: &[Streak; 1] = episode.streaks[..].try_into().ok()?;
    let later = streak.green_by?;
    Some(Evidence::GreenAgain { streak, later })
}
