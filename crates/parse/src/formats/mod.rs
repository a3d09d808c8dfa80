//! The log formats, with one module for each tool.
//!
//! `lit` and `ninja` find the output of one test or job, and have the formats in `tools` read it.

mod aftermath;
mod bazel;
mod cmake;
mod compiler;
mod filecheck;
mod googletest;
mod infra;
mod linker;
mod lit;
mod ninja;
mod premerge;
mod reader;
mod sphinx;
mod test_output;
mod timeout;
mod tools;
mod unittest;
mod verify;

use std::sync::LazyLock;

use botwatch_profile::Profile;

use crate::draft::Draft;
use crate::format::Format;
use crate::text::Row;
pub(crate) use infra::of_test as trouble_of_test;
use reader::Reader;

/// Formats that wrap other tools' output. They are offered each row before the tools are.
const SCOPES: &[Format] = &[lit::FORMAT, ninja::FORMAT, premerge::FORMAT];

static ALL: LazyLock<Reader> = LazyLock::new(|| Reader::new(SCOPES.iter().chain(tools::TOOLS)));

/// Every failure in the rows, in order.
pub(crate) fn read(rows: &[Row], profile: &Profile) -> Vec<Draft> {
    ALL.read(rows, profile)
}

/// A small number that identifies the first of any format's markers in the text.
pub(crate) fn marker_in(text: &[u8]) -> Option<usize> {
    ALL.marker_in(text)
}
