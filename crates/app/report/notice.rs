//! What is worth a notice. It rests on the stories that feeds tell, and never on mail alone.

use std::collections::BTreeSet;

use botwatch_domain::{CauseId, ChangeRef, IncidentId, IncidentState, Label};
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

use super::change::{ChangeAnswer, Finding};
use super::events::{Event, failure_in};
use super::failure::ListedFailure;
use super::list::{Cursor, Scope, Wanted};
use super::names::{ChangeNames, NamedChange};
use super::worker::{LoneCause, WorkerAnswer, WorkerState};
use crate::store::Time;
use crate::store::read::{incidents, news};

/// How an incident stands, as far as notices tell.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    pub label: Label,
    pub culprit: Option<ChangeRef>,
    pub is_over: bool,
    /// Only retired builders have not recovered from it.
    #[serde(default)]
    pub is_closed: bool,
}

/// An incident that a notice may be about.
pub struct Subject {
    /// It stays the same however the incident is judged again.
    pub key: i64,
    pub standing: Standing,
    pub first_label: Label,
    pub last_failed_at: Time,
    pub failure: Event,
    pub culprit: Option<NamedChange>,
    pub remedy: Option<NamedChange>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum News {
    Failed,
    /// It has another label or culprit than was told.
    Reversed,
    Recovered,
    /// The builders that had not recovered are retired.
    Closed,
}

/// Those of some incidents that are within a scope, oldest first.
pub async fn subjects(
    db: &mut PgConnection,
    ids: &[IncidentId],
    scope: &Scope,
) -> sqlx::Result<Vec<Subject>> {
    let mut stories = news::stories(db, ids, scope.builders.as_deref().unwrap_or_default()).await?;
    stories.retain(|story| {
        let branch = story.detail.branch.clone().unwrap_or_default();
        let is_watched = scope
            .branches
            .as_ref()
            .is_none_or(|all| all.contains(&branch))
            && scope.builders.as_ref().is_none_or(|all| !all.is_empty());
        is_watched && !story.detail.from_mail
    });
    stories.sort_by_key(|story| story.began_at);
    let named = stories.iter().flat_map(|it| {
        it.detail
            .culprit
            .iter()
            .chain(it.detail.remedy.iter().map(|it| &it.change))
    });
    let names = ChangeNames::read(db, &Vec::from_iter(named)).await?;
    let subject = |story: &news::Story| {
        let (incident, label) = (&story.detail, story.detail.verdict.label);
        let culprit = incident.culprit.clone().filter(|_| label == Label::Real);
        Some(Subject {
            key: story.event_id?,
            first_label: story.first_label.map_or(label, Label::of_cause),
            last_failed_at: story.last_failed_at,
            failure: failure_in(story),
            culprit: culprit.as_ref().map(|it| names.of(&story.repo, it)),
            remedy: incident
                .remedy
                .as_ref()
                .map(|it| names.of(&story.repo, &it.change)),
            standing: Standing {
                label,
                culprit,
                is_over: incident.state == IncidentState::Over,
                is_closed: story.retired_at.is_some(),
            },
        })
    };
    Ok(stories.iter().filter_map(subject).collect())
}

/// The same, of the latest `limit` incidents.
pub async fn latest(
    db: &mut PgConnection,
    scope: &Scope,
    limit: i64,
) -> sqlx::Result<Vec<Subject>> {
    let ids = incidents::list(db, scope, &Label::ALL, Cursor::default(), limit).await?;
    subjects(db, &ids, scope).await
}

impl Standing {
    /// With no label asked for, a first notice needs someone who can act on it: the culprit of a real break,
    /// or the builder's owner if the break came from outside the code.
    fn is_wanted(&self, wanted: &Wanted) -> bool {
        match wanted.is_any() {
            true => self.culprit.is_some() || self.label == Label::External,
            false => wanted.admits_incident(self.label),
        }
    }

    /// What is new to someone who was last told `said`.
    pub fn news(&self, said: Option<&Self>, wanted: &Wanted) -> Vec<News> {
        let is_wanted = self.is_wanted(wanted);
        let verdict = match said {
            None => is_wanted.then_some(News::Failed),
            Some(said) if (said.label, &said.culprit) == (self.label, &self.culprit) => None,
            Some(said) => (is_wanted || said.is_wanted(wanted)).then_some(News::Reversed),
        };
        let end = match said {
            Some(said) if said.is_over => None,
            _ if self.is_over => Some(News::Recovered),
            Some(said) if said.is_closed => None,
            _ => self.is_closed.then_some(News::Closed),
        };
        let end = end.filter(|_| is_wanted && self.label != Label::Flaky);
        verdict.into_iter().chain(end).collect()
    }
}

impl Subject {
    /// What would have been told over its course, as far as its first and current verdicts show.
    pub fn replay(&self, wanted: &Wanted) -> Vec<(Label, News)> {
        let label = self.standing.label;
        let was_told = self.first_label != label
            && if wanted.is_any() {
                self.first_label.is_break()
            } else {
                wanted.admits_incident(self.first_label)
            };
        let later = self
            .standing
            .news(None, wanted)
            .into_iter()
            .map(|news| (label, news));
        match was_told {
            true => [(self.first_label, News::Failed), (label, News::Reversed)]
                .into_iter()
                .chain(later.skip(1))
                .collect(),
            false => later.collect(),
        }
    }
}

impl ChangeAnswer {
    /// If a comment on the pull request is called for: when the failure that calls for it came.
    /// That is so for a culprit, and for one that the lab's bot blamed and is cleared.
    pub fn calls_for_comment(&self) -> Option<Time> {
        let is_blamed = |build: &&super::build::StoredBuild| {
            build.confirmed && build.pr == self.subject.pr && !build.purpose.is_proposal()
        };
        let mut builds = self.builds.iter().map(|it| &it.build);
        match self.finding() {
            _ if self.is_from_mail() => None,
            Finding::Broke { .. } if !self.subject.commits.is_empty() => {
                self.deciding().filter_map(|cause| cause.began_at).max()
            }
            _ if self.mark().is_false_alarm() => builds.rfind(is_blamed)?.finished_at,
            _ => None,
        }
    }
}

/// What a worker's owner has been told of it.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct WorkerTold {
    is_gone: bool,
    /// The causes that it alone shows.
    alone: BTreeSet<CauseId>,
}

pub enum WorkerNews<'a> {
    Gone,
    Back,
    Alone(&'a LoneCause, &'a ListedFailure),
}

impl WorkerAnswer {
    /// What is new to someone who was told `said`, and what they will then have been told.
    /// A cause that has not shown since `fresh_since` is no news.
    pub fn news(&self, said: &WorkerTold, fresh_since: Time) -> (Vec<WorkerNews<'_>>, WorkerTold) {
        let state = self.presence.state;
        let mut told = WorkerTold {
            is_gone: state == WorkerState::Gone,
            alone: BTreeSet::new(),
        };
        let mut news = Vec::from_iter(match (said.is_gone, told.is_gone) {
            (false, true) => Some(WorkerNews::Gone),
            (true, false) if state < WorkerState::Retired => Some(WorkerNews::Back),
            _ => None,
        });
        for (lone, failure) in &self.alone.rows {
            if said.alone.contains(&lone.cause) {
                told.alone.insert(lone.cause);
            } else if lone.last_at > fresh_since && told.alone.insert(lone.cause) {
                news.push(WorkerNews::Alone(lone, failure));
            }
        }
        (news, told)
    }
}
