//! Lets a failing test that is renamed keep its cause, so that its break goes on and the renamer is not blamed.

use std::collections::HashSet;

use botwatch_domain::{BuildId, CauseId, SignatureId};
use botwatch_parse::renamed;
use botwatch_verdict::Inquiry;
use sqlx::PgConnection;

use crate::judge::symptom;
use crate::store::inquiries::{self, NewInquiry};
use crate::store::renames::{self, NewRename, Renames};

/// Works out again the renames that some builds bear on, from all that is stored around those builds.
pub async fn review(db: &mut PgConnection, builds: &[BuildId]) -> sqlx::Result<()> {
    if builds.is_empty() {
        return Ok(());
    }
    let builds = renames::resting_on(db, builds).await?;
    if builds.is_empty() {
        return Ok(());
    }
    let (mut found, mut unread) = (Vec::new(), Vec::new());
    for exchange in renames::exchanges(db, &builds).await? {
        let mut pairs = renamed(&exchange.vanished, &exchange.appeared);
        pairs.retain(|(_, new)| symptom(new).may_be_named_in(&exchange.files));
        // If the log shows that the old test passed, then two tests merely fail alike.
        if !pairs.is_empty() && !exchange.is_read {
            let (build, failed) = (exchange.build_id, exchange.before_id);
            unread.push(NewInquiry::new(
                Inquiry::Tests { build, failed },
                None,
                exchange.at,
            ));
        }
        found.extend(pairs.into_iter().map(|(old, new)| NewRename {
            build_id: exchange.build_id,
            new_signature: SignatureId::of_hash(new.signature.0),
            old_signature: SignatureId::of_hash(old.signature.0),
        }));
    }
    if !unread.is_empty() {
        inquiries::replace(db, &[], &unread).await?;
    }
    let before = Renames::load(db).await?;
    if found.is_empty() && before.renamed().next().is_none() {
        return Ok(());
    }
    renames::replace(db, &builds, &found).await?;
    let after = Renames::load(db).await?;
    for signature in HashSet::<_>::from_iter(before.renamed().chain(after.renamed())) {
        let own = CauseId(signature.0);
        let (old, new) = (before.cause(own), after.cause(own));
        if old != new {
            renames::refile(db, signature, (old, new)).await?;
        }
    }
    Ok(())
}
