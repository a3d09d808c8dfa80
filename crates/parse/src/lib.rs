//! Finds failing tests, build errors and crashes in LLVM build logs.

mod model;
mod signature;

pub use model::*;
pub use signature::Signature;

/// Changes whenever the same text could give other failures or signatures.
pub const RULES_VERSION: u32 = 1;

/// Reads a message's body.
pub fn scan_text(_text: &str) -> Findings {
    Findings::default()
}

/// Whether a text reads like Buildbot's word on a build, understood or not.
pub fn looks_like_notification(text: &str) -> bool {
    text.contains("Buildbot has detected")
}

/// Reads what [`Scanner`] kept of a log.
pub fn scan_passages(_passages: &[Passage]) -> Vec<Failure> {
    Vec::new()
}

/// Keeps the fullest of each failure that several logs of one build show.
pub fn merge<T>(failures: Vec<(T, Failure)>) -> Vec<(T, Failure)> {
    failures
}

/// Gives each crash its group's id, which is the [`Crash::variant`] of one member.
pub fn group_crashes(crashes: &[&Crash]) -> Vec<Signature> {
    crashes.iter().map(|crash| crash.variant()).collect()
}

/// Reads a log of any size in one pass.
#[derive(Default)]
pub struct Scanner {}

impl Scanner {
    /// Starts a log.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads the next bytes, cut anywhere.
    pub fn feed(&mut self, _bytes: &[u8]) {}

    /// Ends the log.
    pub fn finish(self) -> Scanned {
        Scanned::default()
    }
}
