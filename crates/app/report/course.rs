//! The course of a verdict: what a feed may have said of a failure before it said what it says now.

use std::collections::HashMap;

use botwatch_domain::IncidentId;
use sqlx::PgConnection;

use super::change::{BlamedCause, ChangeAnswer};
use crate::store::Time;
use crate::store::read::news::{self, FormerVerdict};

/// The states that a verdict has been in, as one feed tells them apart.
pub struct Course<T> {
    /// Oldest first, ending with the present state. Neighbours differ.
    states: Vec<T>,
    /// When the judge gave it the present state, if it has had another.
    changed_at: Option<Time>,
}

impl<T: Copy + PartialEq> Course<T> {
    pub fn new(former: &[FormerVerdict], state_of: impl Fn(&FormerVerdict) -> T, now: T) -> Self {
        let mut states = Vec::from_iter(former.iter().map(&state_of).chain([now]));
        states.dedup();
        let last_other = former.iter().rfind(|it| state_of(it) != now);
        Self {
            states,
            changed_at: last_other.map(|it| it.replaced_at),
        }
    }

    /// Makes `first` the first state, unless a change of state was seen.
    pub fn or_from(mut self, first: T) -> Self {
        if !self.has_changed() {
            self.states.insert(0, first);
            self.states.dedup();
        }
        self
    }

    pub fn first(&self) -> T {
        self.states[0]
    }

    pub fn has_changed(&self) -> bool {
        self.states.len() > 1
    }

    pub fn ever(&self, holds: impl Fn(T) -> bool) -> bool {
        self.states.iter().copied().any(holds)
    }

    /// How often it has been in the present state, this time included.
    pub fn times(&self) -> usize {
        let is_present = |state: &&T| Some(*state) == self.states.last();
        self.states.iter().filter(is_present).count()
    }

    /// When it came to the present state. The engine dates a first change by its evidence, but knows of no second.
    pub fn changed_at(&self, by_evidence: Option<Time>) -> Option<Time> {
        let is_first_change = self.states.len() <= 2;
        by_evidence.filter(|_| is_first_change).or(self.changed_at)
    }
}

/// The former verdicts of the incidents that bear on some changes.
pub struct Past(HashMap<IncidentId, Vec<FormerVerdict>>);

impl Past {
    pub async fn read(db: &mut PgConnection, answers: &[ChangeAnswer]) -> sqlx::Result<Self> {
        let causes = answers.iter().flat_map(|answer| &answer.causes);
        let ids = causes.filter_map(|cause| Some(cause.incident.as_ref()?.stored.id));
        let told = news::first_events(db, &Vec::from_iter(ids)).await?;
        let events = Vec::from_iter(told.iter().map(|&(_, event)| event));
        let mut former = news::former_verdicts(db, &events).await?;
        let of_incident = |(id, event)| Some((id, former.remove(&event)?));
        Ok(Self(told.into_iter().filter_map(of_incident).collect()))
    }

    pub fn of(&self, cause: &BlamedCause) -> &[FormerVerdict] {
        let incident = cause.incident.as_ref();
        let former = incident.and_then(|it| self.0.get(&it.stored.id));
        former.map_or(&[], Vec::as_slice)
    }
}
