//! Collects the evidence on each episode of a cause.

use std::cmp::Reverse;

use crate::episode::{Episode, episodes};
use crate::evidence::Evidence;
use crate::streak::{Streak, Trail};
use crate::touch::Touch;
use crate::weigh::{weigh, weights};
use crate::{Confidence, DAY, LOOK_AHEAD, LOOK_BACK, Label, Reason, Time, Verdict};

/// Without passes to show its end, a break is taken to last this long after it was last seen.
const LINGERS: Time = DAY;

/// What was known of a cause at one time.
pub struct Picture<'a> {
    pub trail: &'a Trail<'a>,
    pub time: Time,
    pub episodes: Vec<Episode<'a>>,
    /// For each episode that looks like a real break even without the others, how much so.
    as_break: Vec<Option<Confidence>>,
    /// For each hit known at the time, its episode and its streak in that.
    places: Vec<Option<(usize, usize)>>,
}

impl<'a> Picture<'a> {
    pub fn new(trail: &'a Trail<'a>, time: Time) -> Self {
        let episodes = episodes(trail, time);
        let mut places = vec![None; trail.hits.len()];
        for (e, episode) in episodes.iter().enumerate() {
            for (s, streak) in episode.streaks.iter().enumerate() {
                streak
                    .hits
                    .iter()
                    .for_each(|&hit| places[hit] = Some((e, s)));
            }
        }
        let mut picture = Self {
            trail,
            time,
            episodes,
            as_break: Vec::new(),
            places,
        };
        let looks_real = |episode| {
            let (label, confidence) = weigh(&weights(
                &picture.own_evidence(episode),
                picture.is_weak(episode),
            ));
            matches!(label, Label::Real | Label::Preexisting).then_some(confidence)
        };
        picture.as_break = picture.episodes.iter().map(looks_real).collect();
        picture
    }

    /// The episode and streak of a hit that was known at the time.
    pub fn place(&self, hit: usize) -> (usize, &Streak<'a>) {
        let (episode, streak) = self.places[hit].expect("a hit is not judged before it is known");
        (episode, &self.episodes[episode].streaks[streak])
    }

    /// Whether the episode is a real break, whichever of its suspects made it.
    pub fn verdict(&self, index: usize) -> Verdict {
        let evidence = self.evidence(index);
        let weights = weights(&evidence, self.is_weak(&self.episodes[index]));
        let (label, confidence) = weigh(&weights);
        let mut facts: Vec<_> = evidence.iter().zip(weights).collect();
        if label == Label::Infra && confidence == Confidence::High {
            // Whose change the broken machine was building is beside the point.
            facts.retain(|(_, (supports, _))| *supports == Label::Infra);
        }
        facts.sort_by_key(|&(_, (supports, points))| (supports != label, Reverse(points)));
        let mut reasons: Vec<_> = facts
            .iter()
            .map(|(fact, (supports, _))| fact.reason(*supports, self.trail.history))
            .collect();
        if label == Label::Unknown {
            reasons.insert(0, self.why_unknown(index, &evidence));
        }
        Verdict {
            label,
            confidence,
            reasons,
        }
    }

    fn why_unknown(&self, index: usize, evidence: &[Evidence]) -> Reason {
        let episode = &self.episodes[index];
        let is_repeat = evidence.iter().any(Evidence::compares_failures);
        let text = match () {
            () if episode.opening().first.finished.is_none() => {
                "The report has no date, so it cannot be compared with other builds."
            }
            () if self.is_weak(episode) => {
                "The log shows too little to tell this failure from others."
            }
            () if is_repeat => "The evidence so far does not decide.",
            () => "No other builder or change is known to have failed in this way.",
        };
        Reason::plain("undecided", Label::Unknown, text)
    }

    fn is_weak(&self, episode: &Episode) -> bool {
        self.trail.hits[episode.opening().hits[0]].symptom().weak
    }

    fn evidence(&self, index: usize) -> Vec<Evidence<'_>> {
        let episode = &self.episodes[index];
        let mut evidence = self.own_evidence(episode);
        let Some(began) = episode.opening().first.finished else {
            return evidence;
        };
        let earlier_break = self.earlier_break(index);
        evidence.extend(
            earlier_break.map(|(_, streak, proven)| Evidence::FailingBefore { streak, proven }),
        );

        let window = began - LOOK_BACK..=began + LOOK_AHEAD;
        let in_window = |other: &Episode| {
            other
                .opening()
                .first
                .finished
                .is_some_and(|time| window.contains(&time))
        };
        let others = || {
            self.episodes
                .iter()
                .enumerate()
                .filter(|&(other, episode)| other != index && in_window(episode))
        };
        let breaks: Vec<_> = others()
            .filter(|&(other, _)| self.as_break[other] > Some(Confidence::Low))
            .map(|(_, episode)| episode)
            .collect();
        // A builder that was late to notice a break is no sign of a flake.
        let is_alarm =
            |other: usize| self.as_break[other].is_none() && self.earlier_break(other).is_none();
        let alarms: Vec<_> = others()
            .filter(|&(other, _)| is_alarm(other))
            .map(|(_, episode)| episode)
            .collect();

        evidence.extend(self.one_worker(episode, &alarms));
        if breaks.len() > alarms.len() {
            evidence.extend(
                earlier_break
                    .is_none()
                    .then_some(Evidence::BrokenBefore(breaks)),
            );
        } else if !alarms.is_empty() {
            evidence.push(Evidence::CameAndWent(alarms));
        }
        evidence
    }

    /// What an episode shows by itself.
    fn own_evidence<'s>(&'s self, episode: &'s Episode) -> Vec<Evidence<'s>> {
        let history = self.trail.history;
        let symptom = self.trail.hits[episode.opening().hits[0]].symptom();
        let mut evidence: Vec<_> = symptom.sign.map(Evidence::Sign).into_iter().collect();
        if episode.streaks.len() > 1 {
            evidence.push(Evidence::SeveralBuilders(&episode.streaks));
        }
        let longest = episode
            .streaks
            .iter()
            .max_by_key(|streak| streak.hits.len());
        evidence.extend(
            longest
                .filter(|streak| streak.hits.len() > 2)
                .map(Evidence::Persisted),
        );

        let mut is_cured = false;
        if let Some(suspect) = episode.suspects().first() {
            let (change, suspects) = (&history.changes[suspect.change], episode.suspects().len());
            let can_compare = !change.files_at(self.time).is_empty()
                && (symptom.test.is_some() || !symptom.files.is_empty());
            if suspect.touch > Touch::Apart || suspects == 1 && can_compare {
                evidence.push(Evidence::Touches(change, &suspect.touch, suspects));
            }
            if let Some(original) = suspect.relands {
                evidence.push(Evidence::RelandFailsAgain {
                    reland: change,
                    original: &history.changes[original],
                });
            }
            if let Some(remedy) = suspect.remedy {
                let stopped = episode
                    .recoveries()
                    .find(|(_, good)| Some(history.code_time(good)) >= remedy.landed_at);
                evidence.push(Evidence::Remedied(
                    change,
                    remedy,
                    stopped.map(|(streak, good)| (streak.builder, good)),
                ));
            } else if let Some(cure) = suspect.follow_up {
                evidence.push(Evidence::FollowedUp {
                    suspect: change,
                    cure: &history.changes[cure],
                });
            }
            is_cured = suspect.remedy.is_some() || suspect.follow_up.is_some();
        }
        evidence.extend(
            self.same_revision(episode)
                .or_else(|| self.recovered_alone(episode).filter(|_| !is_cured)),
        );
        // Every builder turns green in the end. That tells something only if nothing else does.
        if let [
            streak @ Streak {
                green_before: Some(later),
                ..
            },
        ] = &episode.streaks[..]
            && weights(&evidence, false)
                .iter()
                .all(|(label, _)| *label != Label::Real)
        {
            evidence.push(Evidence::GreenAgain { streak, later });
        }
        evidence
    }

    fn same_revision<'s>(&self, episode: &'s Episode) -> Option<Evidence<'s>> {
        episode.streaks.iter().find_map(|streak| {
            let before = streak
                .good_before
                .filter(|good| good.head.is_some() && good.head == streak.first.head);
            let after = streak
                .good_after()
                .filter(|good| good.head.is_some() && good.head == streak.last.head);
            Some(Evidence::SameRevision {
                streak,
                good: before.or(after)?,
            })
        })
    }

    fn recovered_alone<'s>(&self, episode: &'s Episode) -> Option<Evidence<'s>> {
        let (streak, good) = episode.recoveries().next()?;
        let cures = episode.cures(self.trail)?;
        let near_change = cures
            .iter()
            .any(|&cure| self.trail.touch(cure, streak.hits[0], self.time) > Touch::Apart);
        Some(Evidence::RecoveredAlone {
            streak,
            good,
            near_change,
        })
    }

    /// A real break that began on older code and had not ended when this episode began:
    /// its index, a streak that shows it, and whether that was still failing on code as new.
    pub fn earlier_break(&self, index: usize) -> Option<(usize, &Streak<'a>, bool)> {
        let history = self.trail.history;
        let episode = &self.episodes[index];
        let began = episode.opening().bad_from;
        let earlier = self.episodes[..index].iter().enumerate().rev();
        let (other, earlier) = earlier.take(16).find(|&(other, earlier)| {
            self.as_break[other].is_some() && earlier.opening().first.finished.is_some()
        })?;

        let is_older = |streak: &&Streak| streak.bad_from < began || streak.suspects.is_none();
        if let Some(streak) = earlier
            .streaks
            .iter()
            .filter(is_older)
            .find(|streak| streak.bad_until >= began)
        {
            return Some((other, streak, true));
        }
        let latest = earlier
            .streaks
            .iter()
            .max_by_key(|streak| streak.bad_until)?;
        let remedied = earlier
            .suspects()
            .iter()
            .filter_map(|suspect| suspect.remedy?.landed_at)
            .any(|landed| landed <= began);
        let recovered = earlier
            .recoveries()
            .any(|(_, good)| history.code_time(good) <= began);
        // To fail anew, a builder must have been free of the earlier break.
        let same_builder = |streak: &Streak| {
            earlier
                .streaks
                .iter()
                .any(|other| other.builder == streak.builder)
        };
        let is_over = remedied || recovered || episode.streaks.iter().any(same_builder);
        (!is_over && began - latest.bad_until <= LINGERS).then_some((other, latest, false))
    }

    fn one_worker<'s>(
        &self,
        episode: &'s Episode,
        alarms: &[&'s Episode<'s>],
    ) -> Option<Evidence<'s>> {
        let worker = episode.opening().first.worker.as_deref()?;
        let streaks = || {
            alarms
                .iter()
                .copied()
                .chain([episode])
                .flat_map(|episode| &episode.streaks)
        };
        let mut hits = streaks()
            .flat_map(|streak| &streak.hits)
            .map(|&hit| self.trail.hits[hit].build);
        let clear =
            streaks().flat_map(|streak| streak.good_before.into_iter().chain(streak.good_after()));
        let on_siblings =
            clear.filter(|build| build.worker.as_deref().is_some_and(|other| other != worker));
        let is_alone =
            alarms.len() >= 4 && hits.all(|build| build.worker.as_deref() == Some(worker));
        (is_alone && on_siblings.count() > alarms.len())
            .then(|| Evidence::OneWorker(worker, alarms.to_vec()))
    }
}
