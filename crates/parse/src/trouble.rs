//! What can go wrong with a machine, as opposed to the code that it builds.

use serde::{Deserialize, Serialize};

/// What went wrong with the worker.
///
/// A commit can use up memory or disk. The other kinds are outages, whatever is being built.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trouble {
    /// An allocation failed, or the kernel killed a job.
    Memory,
    /// The disk or its quota is full.
    Disk,
    /// Another host could not be reached.
    Network,
    /// The connection to the worker was lost, or its checkout, files, cache or device are broken.
    Worker,
}

impl Trouble {
    /// Whether it strikes whatever is being built, so that no commit can have caused it.
    pub fn is_outage(self) -> bool {
        matches!(self, Self::Network | Self::Worker)
    }
}
