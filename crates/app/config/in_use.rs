//! The profile that this process reads logs and judges failures with.
//!
//! A dashboard has one profile, which nearly every layer needs. It can change while the process runs,
//! because a master's repository is learnt from its changes.

use std::sync::{PoisonError, RwLock};

use botwatch_parse::RULES_VERSION;
use botwatch_profile::{LLVM, Profile};
use xxhash_rust::xxh3::xxh3_64;

use super::teaching::{Mistake, Teaching, is_llvms};

/// The profile, and the fingerprint that [`adopt_profile`] gave for it.
static IN_USE: RwLock<(&Profile, i64)> = RwLock::new((&LLVM, RULES_VERSION as i64));

/// LLVM's profile, until another is adopted.
pub fn profile() -> &'static Profile {
    IN_USE.read().unwrap_or_else(PoisonError::into_inner).0
}

/// Uses the profile of `repo` from now on, with what [`Config::teaching`](super::Config::teaching) adds.
///
/// Returns a fingerprint, which changes whenever the same log could give other failures.
pub fn adopt_profile(teaching: &str, repo: Option<&str>) -> Result<i64, Mistake> {
    let own_repo = repo.filter(|_| !is_llvms(repo));
    let fingerprint = match format!("{}{teaching}", own_repo.unwrap_or_default()).as_str() {
        "" => RULES_VERSION.into(),
        own => xxh3_64(format!("{RULES_VERSION} {own}").as_bytes()).cast_signed(),
    };
    let mut in_use = IN_USE.write().unwrap_or_else(PoisonError::into_inner);
    if in_use.1 != fingerprint {
        let teaching: Teaching = toml::from_str(teaching)?;
        *in_use = (teaching.into_profile(own_repo)?, fingerprint);
    }
    Ok(fingerprint)
}
