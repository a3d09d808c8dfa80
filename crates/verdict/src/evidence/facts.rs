//! The facts that say whether an episode is a real break, and what each adds to the logarithm of the odds.

use crate::ending::{Beside, Ending};
use crate::episode::Episode;
use crate::history::{Change, History};
use crate::lesson::{Changed, LabOdds};
use crate::model::{Factor, Score, stated};
use crate::record::{Record, USUAL_REPEAT_RATE};
use crate::snapshot::EARLY_BUILDERS;
use crate::streak::{COUNTED, Streak};
use crate::suspect::Suspect;
use crate::symptom::Sign;
use crate::time::Time;
use crate::touch::Touch;

/// However high a lab's odds are for a new failure, one recent flake of a cause brings them below one to this.
const FLAKES_PER_BREAK: f64 = 10.0;
/// From there on, the fitted weight says how much further flakes count. This only sets the scale.
const SCALE: f64 = 30.0;
/// Each builder after the second counts this much of what the second does.
const FURTHER_BUILDER: f64 = 0.125;

/// A fact about an episode. The episode and its record hold the details that a sentence needs.
#[derive(Clone, Copy)]
pub enum Fact<'a> {
    /// What became of the lab's earlier first-time failures. These are the odds that the other facts change.
    LabOdds(LabOdds, Changed),
    /// What the failure's own text suggests.
    Sign(Sign),
    /// It began on several builders at once.
    SeveralBuilders,
    /// The builder failed this way again and again.
    Persisted(&'a Streak<'a>),
    /// The pull request's other builds failed in the same way.
    SamePull,
    /// It began on code that had passed. That rules out every commit, and leaves open whether anything is broken.
    NoNewCode,
    /// Forced builds tested older code.
    Bisected,
    /// This suspect comes nearest to the failure.
    Touches(&'a Suspect<'a>),
    /// A suspect relands a change that failed in the same way.
    RelandFailsAgain(&'a Suspect<'a>),
    /// The cause came and went at other times, or its test passed on a retry.
    CameAndWent,
    /// A break with the same cause began on older code, and has not ended.
    FailingBefore(&'a Streak<'a>),
    Ended(&'a Ending<'a>),
}

/// The facts about an episode, each with its score. The first is the lab's odds.
pub fn facts<'a>(
    history: &History,
    episode: &'a Episode,
    record: &Record,
    lab: LabOdds,
    time: Time,
) -> Vec<(Fact<'a>, Score)> {
    let changed = episode.changed(history, time);
    let odds = lab.of_break(changed);
    let reland = episode.suspects.iter().find(|it| it.relands.is_some());
    let facts = [
        Some((Fact::LabOdds(lab, changed), Score::stated(odds.ln()))),
        sign(episode),
        breadth(episode, record),
        persistence(episode, record),
        episode
            .on_unchanged_code()
            .map(|_| (Fact::NoNewCode, Score::default())),
        bisected(episode, record),
        nearness(history, episode, lab, time),
        reland.map(|it| (Fact::RelandFailsAgain(it), Score::stated(stated::RELAND))),
        came_and_went(record, odds),
        episode
            .ending
            .as_ref()
            .map(|it| (Fact::Ended(it), Score::stated(ending(episode, it)))),
    ];
    facts.into_iter().flatten().collect()
}

fn sign<'a>(episode: &Episode) -> Option<(Fact<'a>, Score)> {
    let sign = episode.symptom.sign?;
    let score = match sign {
        Sign::BuildError => Score::fitted(Factor::BuildError, 1.0),
        Sign::StaticError => Score::fitted(Factor::StaticError, 1.0),
        Sign::TestTimeout => Score::fitted(Factor::TestTimeout, 1.0),
        Sign::StepTimeout => Score::fitted(Factor::StepTimeout, 1.0),
        Sign::SanitizerRuntime => Score::stated(stated::SANITIZER_RUNTIME),
        Sign::Machine | Sign::OutOfMemory => return None,
    };
    Some((Fact::Sign(sign), score))
}

/// A cause's own flakes add to the flakes that any cause has in this lab. So the first few count for much where
/// flakes are rare, and for little where most new failures are flakes anyway.
fn came_and_went<'a>(record: &Record, odds: f64) -> Option<(Fact<'a>, Score)> {
    let flakiness = Some(record.flakiness).filter(|&it| it > 0.0)?;
    let fall = 1.0 + FLAKES_PER_BREAK * flakiness.min(1.0) * odds;
    let mut score = Score::fitted(
        Factor::CameAndWent,
        (SCALE * flakiness * odds / fall).ln_1p(),
    );
    score.stated = -fall.ln();
    Some((Fact::CameAndWent, score))
}

/// The second builder says most. But a known flake shows on several builders by chance, so there each further
/// builder counts only by how surprising it is.
fn breadth<'a>(episode: &Episode, record: &Record) -> Option<(Fact<'a>, Score)> {
    let builders =
        Some(episode.streaks.len().min(EARLY_BUILDERS) as f64).filter(|&count| count > 1.0)?;
    let as_flake = record.flakiness.min(1.0);
    let surprise = (builders - 1.0) * record.spread().recip().ln_1p();
    let amounts = vec![
        (
            Factor::SeveralBuilders,
            (1.0 - as_flake) * (1.0 + (builders - 2.0) * FURTHER_BUILDER),
        ),
        (Factor::FlakeOnSeveralBuilders, as_flake * surprise),
    ];
    Some((
        Fact::SeveralBuilders,
        Score {
            stated: 0.0,
            amounts,
        },
    ))
}

/// Each further failed build counts by how much likelier a break makes it than a flake of this cause does.
fn persistence<'a>(episode: &'a Episode, record: &Record) -> Option<(Fact<'a>, Score)> {
    let score = |repeats: usize, flake_rate: f64| {
        let each = (stated::BREAK_FAILS_AGAIN / flake_rate.max(USUAL_REPEAT_RATE)).ln();
        (repeats > 0).then(|| Score::stated(repeats as f64 * each.max(0.0)))
    };
    if episode.is_proposal() {
        return Some((
            Fact::SamePull,
            score(record.same_pull.len(), record.repeat_rate())?,
        ));
    }
    // A builder that has failed this often is simply red, however flaky the test has been.
    let (streak, flake_rate) = match episode.streaks.iter().find(|it| it.length() == COUNTED) {
        Some(long) => (long, USUAL_REPEAT_RATE),
        None => (episode.typical_streak(), record.repeat_rate()),
    };
    Some((
        Fact::Persisted(streak),
        score(streak.length() - 1, flake_rate)?,
    ))
}

/// A failure that follows the code, and not the time, is seldom chance. A known flake can do that by luck.
fn bisected<'a>(episode: &Episode, record: &Record) -> Option<(Fact<'a>, Score)> {
    let bisection = Some(&episode.bisection).filter(|it| !it.is_empty())?;
    let follows_code = bisection.first_bad().and(bisection.last_good()).is_some()
        && bisection.contradiction().is_none();
    let weight = f64::from(follows_code) * stated::BISECTED * (1.0 - record.flakiness.min(1.0));
    Some((Fact::Bisected, Score::stated(weight)))
}

fn nearness<'a>(
    history: &History,
    episode: &'a Episode,
    lab: LabOdds,
    time: Time,
) -> Option<(Fact<'a>, Score)> {
    let change = |suspect: &Suspect| -> &Change { &history.changes[suspect.change] };
    let suspects = || {
        episode
            .suspects
            .iter()
            .filter(|it| it.vain_revert.is_none())
    };
    let nearest = suspects().max_by(|a, b| a.touch.cmp(&b.touch))?;
    let is_far = |it: &Suspect| it.touch == Touch::OutOfReach || change(it).is_prose();
    // Mail and proposals teach no odds, so there is nothing to wait for in their case.
    let is_new_lab = !lab.is_learnt() && episode.is_confirmed() && !episode.is_proposal();
    let score = match &nearest.touch {
        Touch::File(file) if is_new_lab => {
            Score::stated(stated::TOUCHES_FILE_IN_NEW_LAB * change(nearest).rarity(file))
        }
        Touch::File(file) => Score::fitted(Factor::TouchesFile, change(nearest).rarity(file)),
        // The lab's odds have already taken that into account.
        Touch::Component(_) => Score::default(),
        _ if change(nearest).files_at(time).is_empty() || !episode.symptom.has_paths() => {
            return None;
        }
        _ if suspects().all(is_far) => Score::stated(stated::OUT_OF_REACH),
        _ if episode.suspect_count() == 1 => Score::default(),
        _ => return None,
    };
    Some((Fact::Touches(nearest), score))
}

fn ending(episode: &Episode, ending: &Ending) -> f64 {
    // The more suspects there are, the likelier it is that one of them is repaired for some other reason.
    let for_any_suspect = |weight: f64| (weight - (episode.suspect_count() as f64).ln()).max(0.0);
    match ending {
        Ending::Remedied { stopped: None, .. } => for_any_suspect(stated::REMEDIED),
        Ending::Remedied { suspect, .. } => {
            let mut suspects = episode.suspects.iter();
            let is_far = suspects.any(|it| it.change == *suspect && it.touch < Touch::Apart);
            for_any_suspect(if is_far {
                stated::REMEDIED
            } else {
                stated::STOPPED_AT_REMEDY
            })
        }
        Ending::FollowedUp { .. } => for_any_suspect(stated::FOLLOWED_UP),
        Ending::SameCode(_) => stated::PASSED_ON_SAME_CODE,
        Ending::StoppedWith { .. } | Ending::Disabled(_) => 0.0,
        // What fails hundreds of tests is far from most of them, and so is its fix.
        Ending::WentAway {
            beside: Beside::NothingNear,
            ..
        } if !episode.began_with_many() => stated::WENT_AWAY,
        Ending::WentAway { .. } | Ending::GreenAgain(_) => stated::MAY_HAVE_GONE_AWAY,
    }
}
