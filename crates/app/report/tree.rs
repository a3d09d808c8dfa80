//! What is broken now?

use std::cmp::Reverse;

use botwatch_domain::{IncidentState, Label, Mark};
use chrono::TimeDelta;
use sqlx::PgConnection;

use super::incident::{self, IncidentSummary};
use super::list::Cursor;
use super::message::{self, Message};
use crate::store::Time;
use crate::store::read::builders::{self, Census};
use crate::store::read::incidents::{self, Recent};
use crate::store::read::messages;
use crate::store::read::site::{self, Provenance};
use crate::store::sources::{self, Health};

/// How many incidents are listed as broken, and in each other section.
const BROKEN: usize = 20;
const OTHERS: usize = 6;
const REPORTS: i64 = 4;
/// Mail shows no recovery, so its incidents leave this long before the newest build.
const MAIL_LINGERS: TimeDelta = TimeDelta::days(14);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Section {
    /// Real or undecided, and not over.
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
}

pub async fn answer(db: &mut PgConnection) -> sqlx::Result<TreeAnswer> {
    let provenance = site::provenance(db).await?;
    let recent = incidents::recent(db, 3 * OTHERS as i64).await?;
    let listed = arrange(&recent, provenance.newest);
    let ids: Vec<_> = listed.iter().map(|(_, row, _)| row.id).collect();
    let placed = |summary: IncidentSummary| {
        let &(section, _, others) = listed.iter().find(|it| it.1.id == summary.stored.id)?;
        Some((section, IncidentSummary { others, ..summary }))
    };
    let summaries = incident::summaries(db, &ids).await?;
    let reports = messages::reports(db, Cursor::default(), REPORTS).await?;
    Ok(TreeAnswer {
        provenance,
        incidents: summaries.into_iter().filter_map(placed).collect(),
        sources: sources::health(&mut *db).await?,
        census: builders::census(db).await?,
        reports: message::by_keys(db, &reports).await?,
    })
}

/// The incidents to list, in order, each with how many others it stands for.
fn arrange(recent: &[Recent], newest: Option<Time>) -> Vec<(Section, &Recent, usize)> {
    let placed = recent
        .iter()
        .filter_map(|row| Some((section(row, newest)?, row)));
    let mut placed: Vec<_> = placed.collect();
    // Incidents with one culprit, or else with one first build, show as the widest of them.
    let origin = |row: &Recent| {
        let build = row.first_build.filter(|_| row.culprit_sha.is_none());
        (row.label, row.state, row.culprit_sha.clone(), build)
    };
    let widest = |row: &Recent| (Reverse(row.builders), row.first_at);
    placed.sort_by_cached_key(|(_, row)| (origin(row), widest(row), row.cause));
    let folded = placed.chunk_by(|a, b| origin(a.1) == origin(b.1));
    let mut folded: Vec<_> = folded
        .map(|all| (all[0].0, all[0].1, all.len() - 1))
        .collect();

    folded.sort_by_key(|&(section, row, _)| {
        let is_fixed = row.state == IncidentState::CatchingUp;
        let if_open = matches!(section, Section::Broken | Section::Noise).then(|| widest(row));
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
    shown.copied().collect()
}

fn section(row: &Recent, newest: Option<Time>) -> Option<Section> {
    let is_undated = row.last_at == Time::UNIX_EPOCH;
    let lingers = is_undated || row.last_at > newest.unwrap_or_default() - MAIL_LINGERS;
    match (row.state, row.label.clears()) {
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

    /// How many of the listed breaks with a label are still failing.
    pub fn open(&self, label: Label) -> usize {
        let broken = self.section(Section::Broken).map(|it| &it.stored.detail);
        let open = broken.filter(|incident| incident.state == IncidentState::Open);
        open.filter(|incident| incident.verdict.label == label)
            .count()
    }

    /// Whether more may be broken than is listed.
    pub fn is_cut(&self) -> bool {
        self.section(Section::Broken).count() == BROKEN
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
        match (self.open(Label::Real), self.open(Label::Unknown)) {
            (1.., _) => Label::Real.into(),
            (0, 0) if self.is_observed() && self.is_current() => Mark::Passed,
            _ => Label::Unknown.into(),
        }
    }
}
