//! Stores what the parser found.

use std::collections::{BTreeMap, HashMap, HashSet};

use botwatch_domain::{BuildId, BuilderId, CauseId, MessageKey, SignatureId};
use botwatch_parse::{Failure, group_crashes};
use chrono::{DateTime, Utc};
use sqlx::PgConnection;

use crate::judge::symptom;
use crate::store::failures::{self, Kept, NewCrash, NewFailure, StoredFailure};
use crate::store::renames::Renames;
use crate::store::{events, rulings, stale};

/// Whether the stored failures were found by this release's rules, or may have other signatures now.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rules {
    Same,
    New,
}

/// What a failure belongs to.
#[derive(PartialEq, Eq, Hash)]
enum Owner {
    Build(BuildId),
    Report(Option<MessageKey>),
}

impl Owner {
    fn of(build: Option<BuildId>, text: Option<MessageKey>) -> Self {
        build.map_or(Self::Report(text), Self::Build)
    }
}

/// Where a failure was found.
#[derive(Clone, Copy, Default)]
pub struct Origin {
    /// A build's id and its builder's.
    pub build: Option<(BuildId, BuilderId)>,
    pub log_ordinal: Option<i32>,
    pub text_key: Option<MessageKey>,
    pub step_number: Option<i32>,
    pub at: Option<DateTime<Utc>>,
}

pub fn row(origin: Origin, failure: Failure) -> NewFailure {
    NewFailure {
        build_id: origin.build.map(|(build, _)| build),
        builder_id: origin.build.map(|(_, builder)| builder),
        log_ordinal: origin.log_ordinal,
        text_key: origin.text_key,
        step_number: origin.step_number,
        at: origin.at.unwrap_or(DateTime::UNIX_EPOCH),
        signature: SignatureId::of_hash(failure.signature.0),
        cause: CauseId::of_hash(failure.cause.0),
        kind: failure.kind.as_str(),
        title: failure.title.clone(),
        test: failure.test.as_ref().map(|test| test.id.clone()),
        crash_variant: failure
            .crash
            .as_ref()
            .map(|crash| SignatureId::of_hash(crash.variant().0)),
        symptom: symptom(&failure),
        detail: failure,
    }
}

/// Makes `rows` the failures of some builds and reports, and has the old and the new judged.
pub async fn replace(
    db: &mut PgConnection,
    builds: &[BuildId],
    reports: &[MessageKey],
    mut rows: Vec<NewFailure>,
    rules: Rules,
) -> sqlx::Result<()> {
    let mut seen = HashSet::new();
    rows.retain(|row| seen.insert((Owner::of(row.build_id, row.text_key), row.signature)));
    let stored = failures::of(db, builds, reports).await?;
    if stored.is_empty() && rows.is_empty() {
        return Ok(());
    }
    let renames = Renames::load(db).await?;
    for row in &mut rows {
        row.cause = renames.cause(row.cause);
    }
    let old = stored.iter().map(|failure| (failure.cause, failure.at));
    let (causes, dates): (Vec<_>, Vec<_>) = old
        .chain(rows.iter().map(|row| (row.cause, row.at)))
        .unzip();
    stale::causes(db, &causes, &dates).await?;
    if rules == Rules::New {
        carry_over(db, &stored, &rows).await?;
    }

    let mut gone: HashMap<_, _> = stored
        .iter()
        .map(|failure| {
            (
                (
                    Owner::of(failure.build_id, failure.text_key),
                    failure.signature,
                ),
                failure.id,
            )
        })
        .collect();
    let (mut kept, mut new) = (Vec::new(), Vec::new());
    for row in &rows {
        match gone.remove(&(Owner::of(row.build_id, row.text_key), row.signature)) {
            Some(id) => kept.push(Kept { id, row }),
            None => new.push(row),
        }
    }
    failures::replace(db, &gone.into_values().collect::<Vec<_>>(), &kept, &new).await?;

    let crashes = rows
        .iter()
        .filter_map(|row| row.crash_variant.zip(row.detail.crash.as_ref()));
    let crashes: BTreeMap<_, _> = crashes.collect();
    let variants = crashes.into_iter().map(|(variant, detail)| NewCrash {
        variant,
        family: SignatureId::of_hash(detail.family.0),
        detail,
    });
    let variants: Vec<_> = variants.collect();
    if !variants.is_empty() {
        let grown = failures::save_crashes(db, &variants).await?;
        regroup(db, &grown).await?;
    }
    Ok(())
}

/// Lets rulings and feed items follow their failures. A failure under new rules is the old one if it alone
/// has that kind and that test's name in its build.
async fn carry_over(
    db: &mut PgConnection,
    stored: &[StoredFailure],
    rows: &[NewFailure],
) -> sqlx::Result<()> {
    let mut successors: HashMap<_, Vec<&NewFailure>> = HashMap::new();
    for row in rows {
        successors
            .entry((
                Owner::of(row.build_id, row.text_key),
                row.kind,
                row.detail.test.as_ref().map(|test| test.name.as_str()),
            ))
            .or_default()
            .push(row);
    }
    let pairs = stored.iter().filter_map(|old| {
        match successors.get(&(
            Owner::of(old.build_id, old.text_key),
            &old.kind,
            old.test_name.as_deref(),
        ))?[..]
        {
            [new] => Some((old, new)),
            _ => None,
        }
    });
    let pairs = Vec::from_iter(pairs);
    let moved = pairs.iter().filter(|(old, new)| old.cause != new.cause);
    let moved = moved.filter_map(|(old, new)| Some((old.build_id?, old.cause, new.cause)));
    let (builds, old, new): (Vec<_>, Vec<_>, Vec<_>) = moved.collect();
    events::carry_over(db, &builds, &old, &new).await?;

    let names = pairs.iter().flat_map(|(old, new)| {
        [
            (old.signature, new.signature),
            (old.cause.into(), new.cause.into()),
        ]
    });
    let (old, new): (Vec<_>, Vec<_>) = names.filter(|(old, new)| old != new).unzip();
    rulings::carry_over(db, &old, &new).await
}

pub async fn regroup(db: &mut PgConnection, families: &[SignatureId]) -> sqlx::Result<()> {
    if families.is_empty() {
        return Ok(());
    }
    let members = failures::families(db, families).await?;
    let groups = group_crashes(
        &members
            .iter()
            .map(|member| &*member.detail)
            .collect::<Vec<_>>(),
    );
    let (variants, groups): (Vec<_>, Vec<_>) = members
        .iter()
        .zip(groups)
        .map(|(member, group)| (member.variant, SignatureId::of_hash(group.0)))
        .unzip();
    failures::save_groups(db, &variants, &groups).await
}
