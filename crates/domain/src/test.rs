//! Tests that have stopped failing.

use crate::text::words;

words! {
    /// What a build's log shows of a test that failed in an earlier build, and does not fail in this build.
    pub enum Attendance {
        Ran = "ran",
        Skipped = "skipped",
        ExpectedToFail = "expected_to_fail",
        /// The log lists the tests that ran, and lacks this test.
        Gone = "gone",
        /// The log is quiet or was deleted, which proves nothing either way.
        NotShown = "not_shown",
    }
}

impl Attendance {
    /// Whether the test can no longer fail a build.
    pub fn is_disabled(self) -> bool {
        matches!(self, Self::Skipped | Self::ExpectedToFail | Self::Gone)
    }

    /// In words that can follow "the test".
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Ran => "ran",
            Self::Skipped => "was skipped",
            Self::ExpectedToFail => "was marked as expected to fail",
            Self::Gone => "was left out of the run",
            Self::NotShown => "is not shown",
        }
    }
}
