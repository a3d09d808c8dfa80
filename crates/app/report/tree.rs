//! What is broken now?

use std::cmp::Reverse;
use std::collections::BTreeSet;

use botwatch_domain::{BuilderState, IncidentState, Label, Mark};
use chrono::TimeDelta;
use sqlx::PgConnection;

use super::builder;
use super::incident::{self, IncidentSummary};
use super::list::{Cursor, Scope};
use super::message::{self, Message};
use crate::store::read::builders::{self, Census};
use crate::store::read::incidents::{self, Recent};
use crate::store::read::messages;
use crate::store::read::site::{self, Provenance};
use crate::store::sources::{self, Health};
use crate::store::{Time, outbox};

/// How many incidents are listed as broken, and in each other section.
const BROKEN: usize = 20;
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
}

pub struct TreeAnswer {
    pub provenance: Provenance,
    pub sources: Vec<Health>,
    pub census: Census,
    /// Open incidents come widest and then oldest first, and the others newest first.
    pub incidents: Vec<(Section, IncidentSummary)>,
    pub reports: Vec<Message>,
    /// Every incident that belongs in a section, whether it is listed or not.
    placed: Vec<(Section, Label, IncidentState)>,
}

pub async fn answer(db: &mut PgConnection, scope: &Scope) -> sqlx::Result<TreeAnswer> {
    let provenance = site::provenance(db).await?;
    let recent = incidents::recent(db, scope, 3 * OTHERS as i64).await?;
    let all = Vec::from_iter(
        recent
            .iter()
            .filter_map(|row| Some((section(row, provenance.newest)?, row))),
    );
    let listed = arrange(all.clone());
    let ids: Vec<_> = listed.iter().map(|(_, rows)| rows[0].id).collect();
    let placed = |summary: IncidentSummary| {
        let (section, rows) = listed.iter().find(|it| it.1[0].id == summary.stored.id)?;
        let mut summary = IncidentSummary {
            others: rows.len() - 1,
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
    // A target that cannot be told leaves what is known as current as it was.
    sources.retain(|source| source.kind != outbox::TARGET);
    Ok(TreeAnswer {
        provenance,
        incidents: summaries.into_iter().filter_map(placed).collect(),
        sources,
        census: census(db, scope).await?,
        placed: all
            .iter()
            .map(|&(section, row)| (section, row.label, row.state))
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

/// The rows to list, in order. Each stands for one incident or several, and shows the first.
fn arrange(mut placed: Vec<(Section, &Recent)>) -> Vec<(Section, Vec<&Recent>)> {
    // Incidents with one culprit, or else with one first build, show as the widest of them.
    let origin = |row: &Recent| {
        let build = row.first_build.filter(|_| row.culprit_sha.is_none());
        (row.label, row.state, row.culprit_sha.clone(), build)
    };
    let widest = |row: &Recent| (Reverse(row.builder_ids.len()), row.first_at);
    placed.sort_by_cached_key(|(_, row)| (origin(row), widest(row), row.cause));
    let folded = placed.chunk_by(|a, b| origin(a.1) == origin(b.1));
    let mut folded: Vec<_> = folded
        .map(|all| (all[0].0, Vec::from_iter(all.iter().map(|it| it.1))))
        .collect();

    folded.sort_by_cached_key(|(section, rows)| {
        let (section, row) = (*section, rows[0]);
        let is_fixed = row.state == IncidentState::CatchingUp;
        let if_open = matches!(section, Section::Broken | Section::Noise)
            .then(|| (Reverse(breadth(rows)), row.first_at));
        let latest = Reverse(row.ended_at.unwrap_or(row.last_at));
        (section, is_fixed, if_open, latest, row.cause)
    });
    let room = |section| {
        if section == Section::Broken {
            BROKEN
        } else {
            OTHERS
        }
    };
    let sections = folded.chunk_by(|a, b| a.0 == b.0);
    let shown = sections.flat_map(|rows| rows.iter().take(room(rows[0].0)));
    shown.cloned().collect()
}

fn section(row: &Recent, newest: Option<Time>) -> Option<Section> {
    let is_undated = row.last_at == Time::UNIX_EPOCH;
    let lingers = is_undated || row.last_at > newest.unwrap_or_default() - MAIL_LINGERS;
    match (row.state, row.label.is_noise()) {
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

    /// How many incidents with a label are still failing.
    pub fn open(&self, label: Label) -> usize {
        let wanted = (Section::Broken, label, IncidentState::Open);
        self.placed.iter().filter(|&&each| each == wanted).count()
    }

    /// How many of a section's incidents no row stands for.
    pub fn unlisted(&self, section: Section) -> usize {
        let listed: usize = self.section(section).map(|row| 1 + row.others).sum();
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
        match [Label::Real, Label::External, Label::Unknown].map(|label| self.open(label)) {
            [(1..), _, _] => Label::Real.into(),
            [0, (1..), _] => Label::External.into(),
            [0, 0, 0] if self.is_observed() && self.is_current() => Mark::Passed,
            _ => Label::Unknown.into(),
        }
    }
}
