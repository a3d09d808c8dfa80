//! What broke, where, and is it fixed already?

use std::collections::{BTreeSet, HashMap, HashSet};

use botwatch_domain::{BuildRef, ChangeRef, IncidentId, IncidentState};
use sqlx::PgConnection;

use super::failure::{self, FoundFailure, ListedFailure};
use super::fault::{self, Origin};
use super::list::{Cursor, Paged, ROWS, Scope, Wanted};
use super::message::{self, Message};
use super::names::{ChangeNames, FailureRef, NamedChange, Title};
use super::outlook::{self, Outlook};
use crate::store::read::builds::StoredBuild;
use crate::store::read::failures;
use crate::store::read::faults::{self, Member};
use crate::store::read::forced;
pub use crate::store::read::forced::StoredRequest;
pub use crate::store::read::incidents::StoredStreak;
use crate::store::read::incidents::{self, StoredIncident};
use crate::store::{Time, time};

/// How many suspects are named where incidents are listed, and in one incident's answer.
const LISTED_SUSPECTS: usize = 3;
const SUSPECTS: usize = 10;
/// How many of its failures a page of an incident's answer has.
const SYMPTOMS: usize = 100;
/// A page of the list of incidents has at most this many, however few faults they are of.
const LISTED_INCIDENTS: usize = 200;

/// An incident in a line or two.
pub struct IncidentSummary {
    pub stored: StoredIncident,
    pub title: Title,
    pub first_failure: FailureRef,
    pub culprit: Option<NamedChange>,
    /// Likeliest first, each with what singles it out. Empty once there is a culprit.
    pub suspects: Vec<(NamedChange, Option<String>)>,
    /// The change that ended it.
    pub remedy: Option<NamedChange>,
    /// If its test was disabled: the first few of the changes that may have done that.
    pub disablers: Vec<NamedChange>,
    /// Where it is the first of its fault in a list: how many more incidents it stands for.
    pub others: usize,
    /// Where it is not: the first failure of the incident that is.
    pub folded_into: Option<FailureRef>,
}

pub struct IncidentAnswer {
    pub summary: IncidentSummary,
    /// How many other failures its culprit caused, and how many builders those and this one hit in all.
    pub culprit_also: Option<(usize, usize)>,
    pub last_good: Option<NamedChange>,
    pub first_bad: Option<NamedChange>,
    /// Its first failure.
    pub failure: Option<FoundFailure>,
    pub streaks: Vec<StoredStreak>,
    /// One page of the distinct ways in which it showed, such as the tests that one crash kills, and then of the
    /// other incidents of its fault.
    pub symptoms: Vec<ListedFailure>,
    pub symptom_count: usize,
    pub more_symptoms: bool,
    /// People's reports of the same crash.
    pub reports: Vec<Message>,
    pub outlook: Option<Outlook>,
    /// The builds that botwatch asked for, oldest first.
    pub requests: Vec<StoredRequest>,
}

/// A step in an incident's course.
pub enum Milestone<'a> {
    CulpritLands(&'a NamedChange),
    FirstFailure(BuildRef),
    RemedyLands(&'a NamedChange),
    LatestFailure(BuildRef),
    FirstRecovery(BuildRef),
    LastRecovery(BuildRef),
    Asked(&'a StoredRequest),
    Answered(&'a StoredRequest, &'a BuildRef),
}

impl IncidentSummary {
    /// With no titles for its changes, and none of its suspects.
    pub(super) fn brief(stored: StoredIncident) -> Self {
        Self::new(stored, 0, &ChangeNames::default())
    }

    fn new(stored: StoredIncident, suspects: usize, names: &ChangeNames) -> Self {
        let name = |change: &ChangeRef| names.of(&stored.repo, change);
        let suspects = stored.detail.open_suspects().iter().take(suspects);
        Self {
            title: Title::new(&stored.title, stored.alike).leading(stored.followers),
            first_failure: FailureRef::new(&stored.build, stored.test.as_deref(), &stored.title),
            culprit: stored.detail.culprit.as_ref().map(name),
            suspects: suspects
                .map(|each| (name(&each.change), each.why.clone()))
                .collect(),
            remedy: stored.detail.remedy.as_ref().map(|each| name(&each.change)),
            disablers: stored.detail.disablers().iter().map(name).collect(),
            others: 0,
            folded_into: None,
            stored,
        }
    }

    /// When it ended, if that is known. Mail shows only a time by which a builder was green again.
    pub fn ended_at(&self) -> Option<Time> {
        let detail = &self.stored.detail;
        self.stored
            .ended_at
            .filter(|_| !detail.from_mail || detail.remedy.is_some())
    }

    pub fn state(&self) -> IncidentState {
        match self.stored.retired_at {
            Some(_) => IncidentState::Over,
            None => self.stored.detail.state,
        }
    }
}

/// The changes that a summary names.
fn changes_in(row: &StoredIncident, suspects: usize) -> impl Iterator<Item = &ChangeRef> {
    let remedy = row.detail.remedy.iter().map(|remedy| &remedy.change);
    let suspects = row.detail.open_suspects().iter().take(suspects);
    let suspects = suspects.map(|suspect| &suspect.change);
    let enders = remedy.chain(row.detail.disablers());
    row.detail.culprit.iter().chain(enders).chain(suspects)
}

/// In the order of `ids`.
pub(super) async fn summaries(
    db: &mut PgConnection,
    ids: &[IncidentId],
) -> sqlx::Result<Vec<IncidentSummary>> {
    let rows = incidents::by_ids(db, ids).await?;
    let named = rows.iter().flat_map(|row| changes_in(row, LISTED_SUSPECTS));
    let names = ChangeNames::read(db, &Vec::from_iter(named)).await?;
    let summary = |row| IncidentSummary::new(row, LISTED_SUSPECTS, &names);
    Ok(rows.into_iter().map(summary).collect())
}

/// `None` if the incident has been judged anew and is gone.
pub async fn summary(
    db: &mut PgConnection,
    id: IncidentId,
) -> sqlx::Result<Option<IncidentSummary>> {
    Ok(summaries(db, &[id]).await?.pop())
}

/// The first incident of each fault. With `each_incident`, the others of its fault follow it.
pub(super) async fn of_faults(
    db: &mut PgConnection,
    faults: &[Vec<Member>],
    each_incident: bool,
) -> sqlx::Result<Vec<IncidentSummary>> {
    let most = if each_incident { usize::MAX } else { 1 };
    let listed = faults.iter().flat_map(|fault| fault.iter().take(most));
    let mut rows = summaries(db, &Vec::from_iter(listed.map(|it| it.id))).await?;
    let mut firsts = HashMap::new();
    let places = faults.iter().enumerate();
    let places = HashMap::<_, _>::from_iter(
        places.flat_map(|(place, fault)| fault.iter().map(move |it| (it.id, place))),
    );
    for row in &mut rows {
        let place = places[&row.stored.id];
        row.folded_into = firsts.get(&place).cloned();
        if row.folded_into.is_none() {
            row.others = fault::others(faults[place].iter().map(|it| it.followers));
            firsts.insert(place, row.first_failure.clone());
        }
    }
    Ok(rows)
}

/// Incidents by their first failure, newest first, as [`of_faults`] gives them. A page has up to [`ROWS`] faults.
pub async fn list(
    db: &mut PgConnection,
    scope: &Scope,
    wanted: &Wanted,
    start: Cursor,
    each_incident: bool,
) -> sqlx::Result<Paged<IncidentSummary>> {
    let limit = LISTED_INCIDENTS as i64 + 1;
    let mut members = faults::newest(db, scope, &wanted.of_incidents(), start, limit).await?;
    let mut origins = HashSet::new();
    let fits = |member: &&Member| {
        origins.insert(Origin::of(member));
        origins.len() <= ROWS
    };
    let shown = members
        .iter()
        .take(LISTED_INCIDENTS)
        .take_while(fits)
        .count();
    let older = start.after(&members, shown, |member| member.at);
    members.truncate(shown);
    let rows = of_faults(db, &fault::fold(members, Origin::of), each_incident).await?;
    Ok(Paged { rows, older })
}

/// The incident of a build's failure. `None` if the build has no failure that is in one.
pub async fn answer(
    db: &mut PgConnection,
    build: &StoredBuild,
    failure: &str,
    page: usize,
) -> sqlx::Result<Option<IncidentAnswer>> {
    let failure = failure::named(db, build, failure).await?;
    let id = failure.and_then(|failure| failure.incident_id);
    let Some(row) = incidents::by_ids(db, id.as_slice()).await?.pop() else {
        return Ok(None);
    };
    let bounds = row.detail.last_good.iter().chain(&row.detail.first_bad);
    let named = Vec::from_iter(changes_in(&row, SUSPECTS).chain(bounds));
    let names = ChangeNames::read(db, &named).await?;
    let name = |change| names.of(&row.repo, change);
    let skip = (page - 1) * SYMPTOMS;
    let symptoms = faults::failures(db, row.id, skip as i64, SYMPTOMS as i64).await?;
    let symptom_count = symptoms.first().map_or(0, |it| it.total as usize);
    let symptoms = Vec::from_iter(symptoms.iter().map(|it| it.id));
    let caused = match &row.detail.culprit {
        Some(culprit) => incidents::caused_by(db, culprit).await?,
        None => Vec::new(),
    };
    Ok(Some(IncidentAnswer {
        culprit_also: (caused.len() > 1).then(|| {
            (
                caused.len() - 1,
                BTreeSet::from_iter(caused.iter().flatten()).len(),
            )
        }),
        last_good: row.detail.last_good.as_ref().map(name),
        first_bad: row.detail.first_bad.as_ref().map(name),
        failure: FoundFailure::read(db, row.id.first_failure()).await?,
        streaks: incidents::streaks(db, row.id).await?,
        symptoms: failures::by_ids(db, &symptoms).await?,
        symptom_count,
        more_symptoms: symptom_count > skip + SYMPTOMS,
        reports: message::reports_of(db, row.cause).await?,
        outlook: outlook::of_incident(db, &row).await?,
        requests: forced::requests(db, row.id).await?,
        summary: IncidentSummary::new(row, SUSPECTS, &names),
    }))
}

impl IncidentAnswer {
    /// The milestones that have a date, in order.
    pub fn timeline(&self) -> Vec<(Time, Milestone<'_>)> {
        use Milestone::*;
        let (summary, streaks) = (&self.summary, &self.streaks);
        let build = |streak: &StoredStreak, number| BuildRef::new(&streak.builder, number);
        let remedy = summary.stored.detail.remedy.as_ref();
        let remedied_at = remedy.and_then(|remedy| remedy.landed_at).map(time);
        let latest = streaks.iter().max_by_key(|streak| streak.last_at);
        let is_answer = |it: &StoredStreak| {
            let last = build(it, it.last_build);
            self.requests
                .iter()
                .any(|request| request.result.as_ref() == Some(&last))
        };
        let latest = latest
            .filter(|it| (streaks.len() > 1 || it.last_build != it.first_build) && !is_answer(it));
        let recoveries = || {
            let streaks = streaks.iter();
            streaks.filter_map(|each| Some((each.ended_at, build(each, each.good_after?))))
        };
        let first_recovery = recoveries().min_by_key(|&(at, _)| at);
        let last_recovery = recoveries().max_by_key(|&(at, _)| at);
        let is_all_over = streaks.len() > 1 && summary.state() == IncidentState::Over;
        let milestones = [
            (summary.culprit.as_ref()).map(|culprit| (culprit.landed_at, CulpritLands(culprit))),
            (streaks.first()).map(|it| (it.began_at, FirstFailure(build(it, it.first_build)))),
            (summary.remedy.as_ref()).map(|remedy| (remedied_at, RemedyLands(remedy))),
            latest.map(|it| (it.last_at, LatestFailure(build(it, it.last_build)))),
            first_recovery.map(|(at, build)| (at, FirstRecovery(build))),
            (last_recovery.filter(|_| is_all_over)).map(|(at, build)| (at, LastRecovery(build))),
        ];
        let asked = self
            .requests
            .iter()
            .map(|it| (Some(it.asked_at), Asked(it)));
        let answered = self
            .requests
            .iter()
            .filter_map(|it| Some((it.finished_at, Answered(it, it.result.as_ref()?))));
        let milestones = milestones
            .into_iter()
            .flatten()
            .chain(asked)
            .chain(answered);
        let mut dated: Vec<_> = milestones.filter_map(|(at, it)| Some((at?, it))).collect();
        dated.sort_by_key(|&(at, _)| at);
        dated
    }
}
