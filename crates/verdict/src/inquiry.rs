//! What the engine wants read in builds' logs, and what was read there.
//!
//! A passing build's logs are not fetched with the build, because nearly all of them tell nothing. The engine
//! asks for the few that may, by rules that rest on the history alone and not on the order in which it arrived.

use std::collections::BTreeMap;

use botwatch_domain::{Attendance, BuildId, SignatureId};
use rustc_hash::FxHashMap;

/// The versions that a build's logs print, by the name of the tool or package.
pub type Versions = BTreeMap<String, String>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Inquiry {
    /// Did the tests that failed in the build `failed` run in `build`?
    Tests { build: BuildId, failed: BuildId },
    /// Which versions does `build` print? If `unlike` is given, they matter only if that build's versions differ.
    Versions {
        build: BuildId,
        unlike: Option<BuildId>,
    },
}

/// The answers to earlier inquiries, and what is known of builds that lie beyond those that are loaded.
#[derive(Clone, Debug, Default)]
pub struct Readings {
    /// By the later build, and the signature with which the test had failed.
    pub attendance: FxHashMap<(BuildId, SignatureId), Attendance>,
    pub versions: FxHashMap<BuildId, Versions>,
    /// For a build that has `versions`: its builder's latest earlier build of other code.
    pub build_before: FxHashMap<BuildId, BuildId>,
    /// For a failed build of a builder that has several workers: the same worker's build before it.
    pub before_on_worker: FxHashMap<BuildId, BuildId>,
}
