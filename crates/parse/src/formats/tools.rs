//! The formats that can appear inside the output of one test or job.

use std::sync::LazyLock;

use botwatch_profile::Profile;

use super::reader::Reader;
use super::{
    bazel, cmake, compiler, complaints, filecheck, gcc, googletest, infra, kernel, linker, panic,
    python, rustc, sphinx, timeout, unittest, verify,
};
use crate::crash;
use crate::draft::Draft;
use crate::format::Format;
use crate::pattern::{contains_any, regex, starts_with_any};
use crate::text::{Role, Row};

/// A row goes to the first format that accepts it, so list a format before any more general one
/// that would accept the same rows.
pub(super) const TOOLS: &[Format] = &[
    timeout::FORMAT,
    infra::FORMAT,
    filecheck::FORMAT,
    googletest::FORMAT,
    unittest::FORMAT,
    verify::FORMAT,
    python::FATAL,
    panic::FORMAT,
    kernel::FORMAT,
    gcc::FORMAT,
    crash::FORMAT,
    rustc::FORMAT,
    sphinx::FORMAT,
    bazel::FORMAT,
    cmake::FORMAT,
    complaints::FORMAT,
    linker::FORMAT,
    compiler::FORMAT,
];

/// Every failure in the output of one test or job.
pub(super) fn read_output(rows: &[Row], profile: &Profile) -> Vec<Draft> {
    static READER: LazyLock<Reader> = LazyLock::new(|| Reader::new(TOOLS));
    READER.read(rows, profile)
}

/// The first row of a test's or job's output that reads like an error, where no format knows it.
pub(super) fn first_complaint<'r, 'a>(rows: &'r [Row<'a>]) -> Option<&'r Row<'a>> {
    rows.iter().find(|row| is_complaint(row))
}

pub(super) fn is_complaint(row: &Row) -> bool {
    let complaint = regex!(
        r"(?i-u:\b(?:error|fatal)\b ?:|\b(?:failed to|could not|couldn\x27t|cannot|unable to) )",
        r"|not found|^Test has no |No such file|Permission denied|^\w+(?:\.\w+)*(?:Error|Exception): ",
    );
    let is_commentary = |text: &str| {
        starts_with_any(
            text,
            &["# ", "error: command failed", "FileCheck ", "make", "gmake"],
        ) || contains_any(text, &["warning:", "note:", "RUN: at line"])
    };
    row.role == Role::Output && !is_commentary(row.text) && complaint.is_match(row.text)
}
