//! Recognises the row at which a crash starts.

use super::headline::Headline;
use super::{allocator, assertion, fatal, projects, sanitizer, verifier};
use crate::text::Row;

/// The first row of a crash holds one of these.
pub(super) const MARKERS: &[&str] = &[
    "ror:",
    "ROR:",
    "ror :",
    "ssertion",
    "' failed",
    "UNREACHABLE",
    "zer:",
    "CHECK f",
    "(): ",
    "corrupt",
    "malloc: ",
    "Bad machine",
    "not dominate",
    "terminat",
    "ure virtual",
    "PLEASE sub",
    "Stack dump",
    "Running pass",
    "Exception Code",
    "egmentation f",
    "Abort",
    "core dumped",
    "Illegal inst",
    " signal",
    " 0x0",
    "kTrace",
    "\t0x0",
    " 0x5",
    " 0x7",
    "m arguments:",
    "be checked",
    "ASSERT",
    "VERIFY",
    "TRAP: ",
    "Check failed",
];

/// Reads the message of a crash that starts at this row. A bare signal has no message, so it is not
/// found here.
pub(super) fn headline(rows: &[Row], at: usize) -> Option<Headline> {
    [
        sanitizer::read,
        allocator::read,
        projects::read,
        assertion::read,
        verifier::read,
        fatal::read,
    ]
    .iter()
    .find_map(|read| read(rows, at))
}
