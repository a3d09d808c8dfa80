//! The one rule by which a failure that is not stored is matched with stored failures.

use std::collections::{BTreeMap, HashMap};

use botwatch_domain::{CauseId, SignatureId};
use botwatch_parse::{Crash, Failure, Kind, Signature, group_crashes};
use sqlx::PgConnection;

use crate::store::read::search::{self, Kin};
use crate::store::renames::Renames;

/// Gives each failure the cause under which the same fault is stored. If there is no such cause, or the failure
/// shows too little to tell, it gets a cause that no stored failure has.
pub async fn file(db: &mut PgConnection, failures: &mut [Failure]) -> sqlx::Result<()> {
    let renames = Renames::load(db).await?;
    let mut families = BTreeMap::<Signature, Vec<&Crash>>::new();
    for crash in failures.iter().filter_map(telling_crash) {
        families.entry(crash.family).or_default().push(crash);
    }
    let mut by_variant = HashMap::new();
    for (family, crashes) in families {
        let kin = search::kin(db, SignatureId::of_hash(family.0)).await?;
        by_variant.extend(causes_among(kin, &crashes));
    }
    for failure in failures {
        let renamed = || renames.cause(CauseId::of_hash(failure.cause.0));
        failure.cause = match telling_crash(failure) {
            Some(crash) => by_variant[&crash.variant()],
            // The failures that look alike stay together, and apart from their stored likenesses.
            None if is_vague(failure) => Signature(!failure.cause.0),
            None => Signature(renamed().0.cast_unsigned()),
        };
    }
    Ok(())
}

/// Whether different faults would look just like this failure. Trouble with the machine says what it is.
pub(super) fn is_vague(failure: &Failure) -> bool {
    failure.trouble.is_none()
        && (failure.weak || failure.crash.as_ref().is_some_and(is_vague_crash))
}

/// Many bugs fail one `cast<>`, even with the same types. Only the stack tells them apart.
fn is_vague_crash(crash: &Crash) -> bool {
    crash.weak || (crash.clues.catch_all && crash.frames.is_empty())
}

/// The failure's crash, if the crash is what identifies it.
fn telling_crash(failure: &Failure) -> Option<&Crash> {
    let is_telling = |crash: &&Crash| !failure.weak && !is_vague_crash(crash);
    (failure.crash.as_ref()).filter(|crash| failure.kind != Kind::Infra && is_telling(crash))
}

/// The cause of each variant of some crashes of one family.
///
/// One bug has another signature on each platform, and two bugs can share a signature, so groups decide. Of a
/// group's stored causes, the one that a build showed last tells most about the present.
fn causes_among(mut kin: Vec<Kin>, crashes: &[&Crash]) -> HashMap<Signature, Signature> {
    kin.retain(|it| !is_vague_crash(&it.crash));
    let stored = kin.iter().map(|it| &it.crash.0);
    let groups = group_crashes(&Vec::from_iter(stored.chain(crashes.iter().copied())));
    let (of_kin, of_crashes) = groups.split_at(kin.len());
    let cause = |group: &Signature| {
        let members = kin.iter().zip(of_kin).filter(|(_, own)| *own == group);
        let latest = members.max_by_key(|(it, _)| (it.is_built, it.at));
        latest.map_or(*group, |(it, _)| Signature(it.cause.0.cast_unsigned()))
    };
    let variants = crashes.iter().map(|crash| crash.variant());
    variants.zip(of_crashes.iter().map(cause)).collect()
}
