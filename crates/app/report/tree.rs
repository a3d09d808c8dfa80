//! What is broken now?

use std::cmp::Reverse;
use std::collections::BTreeSet;

use botwatch_domain::{BuilderState, IncidentState, Label, Mark};
use chrono::TimeDelta;
use sqlx::PgConnection;

use super::builder;
use super::cut::Cut;
use super::fault::{self, Origin};
use super::incident::{self, IncidentSummary};
use super::list::{Cursor, ROWS, Scope};
use super::message::{self, Message};
use crate::store::forced::ASKER;
use crate::store::read::builders::{self, Census};
use crate::store::read::incidents::{self, Recent};
use crate::store::read::messages;
use crate::store::read::site::{self, Provenance};
use crate::store::sources::{self, Health};
use crate::store::{Time, outbox};

/// How many faults are listed in each section but the broken one, which has pages.
const OTHERS: usize = 6;
const REPORTS: i64 = 4;
/// Mail shows no recovery, so its incidents leave this long before the newest build.
const MAIL_LINGERS: TimeDelta = TimeDelta::days(14);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Section {
    /// Real, external or undecided, and not over.
    Broken,
    /// A flake or a worker holds a builder red.
    Noise,
    /// The same two, where only mail tells of them.
    MailedBroken,
    MailedNoise,
    Fixed,
    /// Over only because the test no longer runs.
    Disabled,
}

pub struct TreeAnswer {
    pub provenance: Provenance,
    pub sources: Vec<Health>,
    pub census: Census,
    /// One incident for each fault, newest first. Of broken ones, those that are fixed but not yet built everywhere
    /// come between the new and the standing.
    pub incidents: Vec<(Section, IncidentSummary)>,
    pub reports: Vec<Message>,
    /// How many of the broken ones are shown before the rest are folded, and whether there is a further page.
    pub unfolded: usize,
    pub more_broken: bool,
    /// Every fault that belongs in a section, whether it is listed or not.
    placed: Vec<(Section, Label, IncidentState)>,
}

/// `page` chooses the broken faults that are listed, and the first is 1.
pub async fn answer(db: &mut PgConnection, scope: &Scope, page: usize) -> sqlx::Result<TreeAnswer> {
    let provenance = site::provenance(db).await?;
    let recent = incidents::recent(db, scope, 3 * OTHERS as i64).await?;
    let all = Vec::from_iter(
        recent
            .iter()
            .filter_map(|row| Some((section(row, provenance.newest)?, row))),
    );
    let new_since = fault::new_since(provenance.newest);
    let all = arrange(all, new_since);
    let sections = all.chunk_by(|a, b| a.0 == b.0);
    let listed = Vec::from_iter(sections.flat_map(|faults| match faults[0].0 {
        Section::Broken => Cut::page(faults, page, ROWS).rows,
        _ => Cut::page(faults, 1, OTHERS).rows,
    }));
    let broken = || all.iter().filter(|it| it.0 == Section::Broken);
    let news = broken()
        .filter(|it| !is_standing(it.1[0], new_since))
        .count();
    let on_page = listed.iter().filter(|it| it.0 == Section::Broken).count();
    let ids: Vec<_> = listed.iter().map(|(_, rows)| rows[0].id).collect();
    let placed = |summary: IncidentSummary| {
        let (section, rows) = listed.iter().find(|it| it.1[0].id == summary.stored.id)?;
        let mut summary = IncidentSummary {
            others: fault::others(rows.iter().map(|it| it.followers)),
            ..summary
        };
        summary.stored.builders = breadth(rows) as i32;
        Some((*section, summary))
    };
    let summaries = incident::summaries(db, &ids).await?;
    let reports = messages::reports(
        db,
        Cursor::default(),
        if scope.is_all() { REPORTS } else { 0 },
    )
    .await?;
    let mut sources = sources::health(&mut *db).await?;
    // A notice or a request for a build that cannot be sent leaves what is known as current as it was.
    sources.retain(|source| ![outbox::TARGET, ASKER].contains(&&*source.kind));
    Ok(TreeAnswer {
        provenance,
        incidents: summaries.into_iter().filter_map(placed).collect(),
        sources,
        census: census(db, scope).await?,
        unfolded: fault::unfolded(on_page, news, page),
        more_broken: broken().count() > page * ROWS,
        placed: all
            .iter()
            .map(|(section, rows)| (*section, rows[0].label, rows[0].state))
            .collect(),
        reports: message::by_keys(db, &reports).await?,
    })
}

async fn census(db: &mut PgConnection, scope: &Scope) -> sqlx::Result<Census> {
    if scope.is_all() {
        return builders::census(db).await;
    }
    let all = builder::within(builders::list(db, None).await?, scope);
    let count = |state| all.iter().filter(|builder| builder.state == state).count() as i64;
    Ok(Census {
        passing: count(BuilderState::Passing),
        failing: count(BuilderState::Failing),
        offline: count(BuilderState::Offline),
        unobserved: count(BuilderState::Unobserved),
    })
}

fn breadth(incidents: &[&Recent]) -> usize {
    BTreeSet::from_iter(incidents.iter().flat_map(|row| &row.builder_ids)).len()
}

fn is_standing(row: &Recent, new_since: Time) -> bool {
    row.state == IncidentState::Open && row.first_at <= new_since
}

/// The faults in order, each with its widest incident first.
fn arrange(mut placed: Vec<(Section, &Recent)>, new_since: Time) -> Vec<(Section, Vec<&Recent>)> {
    placed.sort_by_key(|(_, row)| (Reverse(row.builder_ids.len()), row.first_at, row.cause));
    let origin = |(_, row): &(Section, &Recent)| {
        Origin::new(
            row.label,
            (row.state, row.is_disabled),
            &row.culprit_sha,
            row.first_build,
        )
    };
    let faults = fault::fold(placed, origin).into_iter();
    let mut faults =
        Vec::from_iter(faults.map(|all| (all[0].0, Vec::from_iter(all.iter().map(|it| it.1)))));
    faults.sort_by_cached_key(|(section, rows)| {
        let row = rows[0];
        let at = match section {
            Section::Broken | Section::Noise => row.first_at,
            _ => row.ended_at.unwrap_or(row.last_at),
        };
        let is_fixed = row.state == IncidentState::CatchingUp;
        let weight = (row.label, Reverse(breadth(rows)), row.cause);
        (
            *section,
            is_standing(row, new_since),
            is_fixed,
            Reverse(at),
            weight,
        )
    });
    faults
}

fn section(row: &Recent, newest: Option<Time>) -> Option<Section> {
    let is_undated = row.last_at == Time::UNIX_EPOCH;
    let lingers = is_undated || row.last_at > newest.unwrap_or_default() - MAIL_LINGERS;
    match (row.state, row.label.is_noise()) {
        (IncidentState::Over, _) if row.is_disabled => Some(Section::Disabled),
        (IncidentState::Over, _) => Some(Section::Fixed),
        (IncidentState::Unobserved, false) => lingers.then_some(Section::MailedBroken),
        (IncidentState::Unobserved, true) => lingers.then_some(Section::MailedNoise),
        (_, false) => Some(Section::Broken),
        (_, true) => Some(Section::Noise),
    }
}

impl TreeAnswer {
    pub fn section(&self, wanted: Section) -> impl Iterator<Item = &IncidentSummary> {
        let incidents = self.incidents.iter();
        incidents.filter_map(move |(section, incident)| (*section == wanted).then_some(incident))
    }

    /// How many faults with a label are still failing.
    pub fn open(&self, label: Label) -> usize {
        let wanted = (Section::Broken, label, IncidentState::Open);
        self.placed.iter().filter(|&&each| each == wanted).count()
    }

    /// How many of a section's faults have no row.
    pub fn unlisted(&self, section: Section) -> usize {
        let listed = self.section(section).count();
        self.placed
            .iter()
            .filter(|each| each.0 == section)
            .count()
            .saturating_sub(listed)
    }

    pub fn is_empty(&self) -> bool {
        !self.is_observed() && self.census.unobserved == 0 && self.reports.is_empty()
    }

    /// Whether passes are known, so that silence means something.
    pub fn is_observed(&self) -> bool {
        self.census.passing + self.census.failing + self.census.offline > 0
    }

    pub fn is_current(&self) -> bool {
        self.provenance.stale_since().is_none() && self.sources.iter().all(Health::is_well)
    }

    /// The tree is green only if that is known to be so now.
    pub fn mark(&self) -> Mark {
        match [Label::Real, Label::External, Label::Unknown].map(|label| self.open(label) > 0) {
            [true, _, _] => Label::Real.into(),
            [false, true, _] => Label::External.into(),
            [false, false, false] if self.is_observed() && self.is_current() => Mark::Passed,
            _ => Label::Unknown.into(),
        }
    }
}
