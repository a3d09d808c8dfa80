//! Stores what the parser found.

use std::collections::{BTreeMap, HashMap, HashSet};

use botwatch_parse::{Failure, Kind, Status, TestName, group_crashes};
use botwatch_verdict::{Sign, Stage, Symptom};
use chrono::{DateTime, Utc};
use sqlx::PgConnection;

use crate::store::failures::{self, Kept, Row, Stored, Variant};
use crate::store::{rulings, stale};

/// Files deeper in a stack than this are on the way to most crashes.
const TOP_FRAMES: usize = 4;

/// Whether what is parsed was parsed before, by rules that may have been others.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rules {
    Same,
    New,
}

/// Where a failure was found.
#[derive(Clone, Copy, Default)]
pub struct Origin {
    /// A build's id and its builder's.
    pub build: Option<(i64, i32)>,
    pub log_ordinal: Option<i32>,
    pub text_key: Option<i64>,
    pub step_number: Option<i32>,
    pub at: Option<DateTime<Utc>>,
}

pub fn row(origin: Origin, failure: Failure) -> Row {
    Row {
        build_id: origin.build.map(|(build, _)| build),
        builder_id: origin.build.map(|(_, builder)| builder),
        log_ordinal: origin.log_ordinal,
        text_key: origin.text_key,
        step_number: origin.step_number,
        at: origin.at.unwrap_or(DateTime::UNIX_EPOCH),
        signature: failure.signature.0 as i64,
        cause: failure.cause.0 as i64,
        kind: failure.kind.as_str(),
        title: failure.title.clone(),
        test: failure.test.as_ref().map(|test| test.id.clone()),
        crash_variant: failure.crash.as_ref().map(|crash| crash.variant().0 as i64),
        symptom: symptom(&failure),
        detail: failure,
    }
}

fn symptom(failure: &Failure) -> Symptom {
    let (crash, test) = (failure.crash.as_ref(), failure.test.as_ref());
    let (stage, sign) = match failure.kind {
        Kind::Test if test.is_some_and(|test| test.status == Status::Timeout) => {
            (Stage::Test, Some(Sign::TestTimeout))
        }
        Kind::Test => (Stage::Test, None),
        Kind::Compile | Kind::Link => (Stage::Compile, Some(Sign::BuildError)),
        Kind::Configure => (Stage::Configure, Some(Sign::BuildError)),
        Kind::Crash => (Stage::Compile, None),
        Kind::Timeout => (Stage::Anywhere, Some(Sign::StepTimeout)),
        Kind::Infra => (Stage::Anywhere, Some(Sign::Machine)),
        Kind::Other => (Stage::Anywhere, None),
    };
    let crash_files = crash.into_iter().flat_map(|crash| {
        crash
            .file
            .iter()
            .chain(crash.frame_files.iter().take(TOP_FRAMES))
    });
    let mut files: Vec<_> = failure.file.iter().chain(crash_files).cloned().collect();
    files.dedup();
    let suite = |id: &str| TestName::parse(id).suite.unwrap_or_default().to_owned();
    Symptom {
        stage,
        sign: sign.or(crash
            .filter(|crash| crash.runtime_only)
            .map(|_| Sign::SanitizerRuntime)),
        weak: failure.weak,
        test: test.map(|test| (suite(&test.id), test.parts().after_suite.to_owned())),
        files,
    }
}

/// Makes `rows` the failures of some builds and reports, and has the old and the new judged.
pub async fn replace(
    db: &mut PgConnection,
    builds: &[i64],
    reports: &[i64],
    mut rows: Vec<Row>,
    rules: Rules,
) -> sqlx::Result<()> {
    let mut seen = HashSet::new();
    rows.retain(|row| seen.insert((owner(row), row.signature)));
    let stored = failures::of(db, builds, reports).await?;
    if stored.is_empty() && rows.is_empty() {
        return Ok(());
    }
    let old = stored.iter().map(|failure| (failure.cause, failure.at));
    let (causes, dates): (Vec<_>, Vec<_>) = old
        .chain(rows.iter().map(|row| (row.cause, row.at)))
        .unzip();
    stale::causes(db, &causes, &dates).await?;
    if rules == Rules::New {
        carry_rulings_over(db, &stored, &rows).await?;
    }

    let mut gone: HashMap<_, _> = stored
        .iter()
        .map(|failure| ((failure.owner, failure.signature), failure.id))
        .collect();
    let (mut kept, mut new) = (Vec::new(), Vec::new());
    for row in &rows {
        match gone.remove(&(owner(row), row.signature)) {
            Some(id) => kept.push(Kept { id, row }),
            None => new.push(row),
        }
    }
    failures::replace(db, &gone.into_values().collect::<Vec<_>>(), &kept, &new).await?;

    let crashes = rows
        .iter()
        .filter_map(|row| row.crash_variant.zip(row.detail.crash.as_ref()));
    let crashes: BTreeMap<_, _> = crashes.collect();
    let variants = crashes.into_iter().map(|(variant, detail)| Variant {
        variant,
        family: detail.family.0 as i64,
        detail,
    });
    let variants: Vec<_> = variants.collect();
    if !variants.is_empty() {
        let grown = failures::save_crashes(db, &variants).await?;
        regroup(db, &grown).await?;
    }
    Ok(())
}

fn owner(row: &Row) -> i64 {
    row.build_id.or(row.text_key).unwrap_or_default()
}

/// A failure under new rules is the old one if it alone has that kind and test in its build.
async fn carry_rulings_over(
    db: &mut PgConnection,
    stored: &[Stored],
    rows: &[Row],
) -> sqlx::Result<()> {
    let mut successors: HashMap<_, Vec<&Row>> = HashMap::new();
    for row in rows {
        successors
            .entry((owner(row), row.kind, row.test.as_deref()))
            .or_default()
            .push(row);
    }
    let pairs = stored.iter().filter_map(|old| {
        match successors.get(&(old.owner, &old.kind, old.test.as_deref()))?[..] {
            [new] => Some([(old.signature, new.signature), (old.cause, new.cause)]),
            _ => None,
        }
    });
    let (old, new): (Vec<_>, Vec<_>) = pairs.flatten().filter(|(old, new)| old != new).unzip();
    rulings::carry_over(db, &old, &new).await
}

pub async fn regroup(db: &mut PgConnection, families: &[i64]) -> sqlx::Result<()> {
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
        .map(|(member, group)| (member.variant, group.0 as i64))
        .unzip();
    failures::save_groups(db, &variants, &groups).await
}
