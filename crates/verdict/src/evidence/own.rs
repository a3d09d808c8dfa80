//! Finds what an episode shows by itself.

use super::kinds::Evidence;
use crate::cause::Cause;
use crate::episode::Episode;
use crate::history::Build;
use crate::streak::Streak;
use crate::suspect::cures;
use crate::time::Time;
use crate::touch::Touch;

/// Of facts that weigh the same, the one found first here is told first.
pub fn own_evidence<'a>(cause: &Cause<'a>, episode: &'a Episode, time: Time) -> Vec<Evidence<'a>> {
    let repair = remedied(cause, episode).or_else(|| followed_up(cause, episode));
    let recovery = same_revision(episode).or_else(|| match repair {
        Some(_) => None,
        None => recovered_alone(cause, episode, time),
    });
    let facts = [
        episode.symptom.sign.map(Evidence::Sign),
        several_builders(episode),
        persisted(episode),
        touches(cause, episode, time),
        reland_fails_again(cause, episode),
        repair,
        recovery,
        green_again(episode),
    ];
    facts.into_iter().flatten().collect()
}

fn several_builders<'a>(episode: &'a Episode) -> Option<Evidence<'a>> {
    (episode.streaks.len() > 1).then_some(Evidence::SeveralBuilders(&episode.streaks))
}

fn persisted<'a>(episode: &'a Episode) -> Option<Evidence<'a>> {
    let streaks = episode.streaks.iter();
    let longest = streaks.max_by_key(|streak| streak.failed.len())?;
    (longest.failed.len() > 2).then_some(Evidence::Persisted(longest))
}

fn touches<'a>(cause: &Cause<'a>, episode: &'a Episode, time: Time) -> Option<Evidence<'a>> {
    let likeliest = episode.suspects.first()?;
    let suspect = &cause.history.changes[likeliest.change];
    let is_only_suspect = episode.suspects.len() == 1;
    // That a change is far from a failure is a fact only where the files of both are known.
    let has_paths = !suspect.files_at(time).is_empty()
        && (episode.symptom.test.is_some() || !episode.symptom.files.is_empty());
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
    let remedy = likeliest.remedy?;
    let mut recoveries = episode.recoveries();
    let stopped =
        recoveries.find(|(_, good)| Some(cause.history.code_time(good)) >= remedy.landed_at);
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

fn same_revision<'a>(episode: &'a Episode) -> Option<Evidence<'a>> {
    let same_as =
        |failed: &'a Build| move |good: &&Build| good.head.is_some() && good.head == failed.head;
    episode.streaks.iter().find_map(|streak| {
        let before = streak.good_before.filter(same_as(streak.first));
        let good = before.or(streak.good_after().filter(same_as(streak.last)))?;
        Some(Evidence::SameRevision { streak, good })
    })
}

fn recovered_alone<'a>(cause: &Cause, episode: &'a Episode, time: Time) -> Option<Evidence<'a>> {
    let (streak, good) = episode.recoveries().next()?;
    let near_change = cures(cause.history, &episode.streaks)?
        .into_iter()
        .any(|cure| cause.touch(cure, streak.opening(), time) > Touch::Apart);
    Some(Evidence::RecoveredAlone {
        streak,
        good,
        near_change,
    })
}

fn green_again<'a>(episode: &'a Episode) -> Option<Evidence<'a>> {
    let [streak]: &[Streak; 1] = episode.streaks[..].try_into().ok()?;
    let later = streak.green_before?;
    Some(Evidence::GreenAgain { streak, later })
}
