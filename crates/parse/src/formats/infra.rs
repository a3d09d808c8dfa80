//! Trouble with the worker, whichever tool reports it.

use std::sync::LazyLock;

use botwatch_profile::Profile;

use super::aftermath;
use crate::draft::Draft;
use crate::format::{Format, Found};
use crate::markers::Markers;
use crate::pattern::{contains_any, ends_with_any, starts_with_any};
use crate::text::{Row, preceding};
use crate::{Kind, Trouble, crash};

pub(super) const FORMAT: Format = Format {
    markers: &[
        "ror:",
        "ROR:",
        "ror C",
        "ror LNK",
        "fatal: ",
        "space left",
        "enough space",
        "quota exc",
        " is full",
        "Killed",
        " memory",
        "Connection",
        "resolve host",
        "svn: E",
        "remoteFailed",
        "FAIL",
        "terminat",
        "SIGKILL",
        "signal: killed",
        "to signal 9",
        "ownload failed",
        "to download",
        "to fetch",
        "versions: none",
        "not transfer",
        "not GET",
        "unreachable",
        "to connect",
        "not known",
        "getaddrinfo",
        "no such host",
        "route to host",
    ],
    read,
    landmark: None,
};

/// It means memory when a process or thread is being made, and little otherwise.
const NO_RESOURCE: &str = "Resource temporarily unavailable";

/// cargo says this of any program that it ran, which may be a test.
const RUSTC_KILLED: &str = "signal: 9, SIGKILL";
const MEMORY: &str = "The worker ran out of memory";

/// A server on the worker itself belongs to the build, so a change can keep it from starting.
const LOOPBACK: &[&str] = &["localhost", "127.0.0.1", "::1"];
const NETWORK: &str = "The network failed";

/// Each kind of trouble has one signature, since which file or host it struck is chance.
const TROUBLES: &[(Trouble, &str, &[&str])] = &[
    (
        Trouble::Disk,
        "The worker's disk is full",
        &[
            "No space left on device",
            "no space left on device",
            "not enough space on the disk",
            "There is not enough space",
            "not enough space in the file system",
            "Disk quota exceeded",
            "disk quota exceeded",
            "Disc quota exceeded",
            "file system is full",
            "filesystem is full",
            "disk is full",
            "Disk full",
            "ENOSPC",
            "LNK1180",
        ],
    ),
    (
        Trouble::Memory,
        MEMORY,
        &[
            "Killed signal terminated program",
            "compiler error: Killed",
            "execute command: Killed",
            "terminated with signal 9",
            "died due to signal 9",
            RUSTC_KILLED,
            "compile: signal: killed",
            "link: signal: killed",
            "virtual memory exhausted",
            "out of memory",
            "Out of memory",
            "Cannot allocate memory",
            "memory exhausted",
            "out of heap space",
            "paging file is too small",
            "Failed to create virtual memory",
            "instance of 'std::bad_alloc'",
            "There is not enough memory",
            "Not enough memory resources",
            "Insufficient system resources",
            // Solaris and AIX mean memory by this.
            "Not enough space",
            NO_RESOURCE,
        ],
    ),
    (
        Trouble::Worker,
        "The connection to the worker was lost",
        &[
            "error.ConnectionLost",
            "error.ConnectionDone",
            "Connection to the other side was lost",
            "remoteFailed",
            "DeadReferenceError",
            "slave lost",
            "worker lost",
        ],
    ),
    (
        Trouble::Network,
        NETWORK,
        &[
            "Could not resolve host",
            "Couldn't resolve host",
            "unable to resolve host",
            "Failed to connect to",
            "Couldn't connect to server",
            "Network is unreachable",
            "No route to host",
            "Name or service not known",
            "getaddrinfo ENOTFOUND",
            "getaddrinfo EAI_AGAIN",
            "UnknownHostException",
            "Unknown host",
            "no such host",
            "Connection timed out",
            "Failed to establish a new connection",
            "fatal: unable to access",
            "RPC failed",
            "fatal: early EOF",
            "remote end hung up",
            "failure in name resolution",
            "Temporary failure resolving",
            "unable to connect to",
            "fatal: read error",
            "Could not read from remote repository",
            "Unable to connect to a repository",
            "urlopen error",
            "The requested URL returned error: 5",
        ],
    ),
    (
        Trouble::Worker,
        "The checkout failed",
        &[
            "index.lock': File exists",
            "fatal: reference is not a tree",
            "fatal: Could not parse object",
            "fatal: bad object",
            "fatal: Could not reset index",
            "fatal: index file",
            "fatal: loose object",
            "fatal: destination path",
            "fatal: couldn't find remote ref",
            "cannot lock ref",
            "unable to unlink old",
            "fatal: unable to write",
            "detected dubious ownership",
            "svn: E",
        ],
    ),
    (
        Trouble::Worker,
        "The worker's files are damaged or locked",
        &[
            "Input/output error",
            "Read-only file system",
            "Stale file handle",
            "error C1051",
            "error C1041",
            "error C1033",
            "LNK1201",
            "LNK1318",
            "failed recompaction",
            "being used by another process",
        ],
    ),
    (
        Trouble::Worker,
        "The compiler cache failed",
        &["ccache: error: "],
    ),
    (
        Trouble::Worker,
        "The test device is unreachable",
        &["no devices/emulators found", "error: device offline"],
    ),
];

fn read(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    let row = &rows[at];
    if let Some(found) = failed_download(rows, at) {
        return Some(found);
    }
    let (trouble, title) = named_in(row.text)?;
    let mut draft = draft(row, trouble, title);
    // LLVM's tools follow such an error with a stack trace. It can explain only a lack of memory.
    let crash = (crash::FORMAT.read)(rows, at, profile);
    let end = crash.as_ref().map_or(at + 1, |found| found.end);
    if !is_fatal(row.text, trouble) && !aftermath::ended_step(rows, end, trouble, is_trouble) {
        return None;
    }
    let has_trace = rows[at + 1..end]
        .iter()
        .any(|row| contains_any(row.text, &["Stack dump", " 0x"]));
    let crash = crash.and_then(|found| found.drafts.into_iter().next()?.crash);
    draft.crash = crash.filter(|_| trouble == Trouble::Memory && has_trace);
    Found::one(draft.covering(&rows[end - 1]), end)
}

/// A tool says that a download failed, and on a line nearby that the host could not be reached.
fn failed_download(rows: &[Row], at: usize) -> Option<Found> {
    let verdicts = [
        "ownload failed",
        "ailed to download",
        "ailed to fetch",
        "(from versions: none)",
        "Could not transfer artifact",
        "Could not GET",
    ];
    contains_any(rows[at].text, &verdicts).then_some(())?;
    let end = aftermath::end_of_step(rows, at + 1)?;
    let around = || {
        preceding(rows, at)
            .map(|(_, row)| row)
            .chain(&rows[at..end])
    };
    let (.., phrases) = TROUBLES.iter().find(|(_, title, _)| *title == NETWORK)?;
    let why = around()
        .find(|row| contains_any(row.text, phrases) && !contains_any(row.text, LOOPBACK))?;
    (!around().any(|row| aftermath::is_answer(row.text))).then_some(())?;
    Found::one(
        draft(&rows[at], Trouble::Network, NETWORK).showing([why]),
        end,
    )
}

pub(super) fn is_trouble(text: &str) -> bool {
    named_in(text).is_some()
}

/// The trouble that a line reports, and its title.
fn named_in(text: &str) -> Option<(Trouble, &'static str)> {
    static PHRASES: LazyLock<Markers> = LazyLock::new(|| {
        Markers::new(
            TROUBLES
                .iter()
                .flat_map(|(_, _, phrases)| *phrases)
                .copied()
                .collect(),
        )
    });
    // Every error in a log comes here, and few name any trouble.
    PHRASES.is_in(text.as_bytes()).then_some(())?;
    let is_said = |phrase: &&str| {
        text.find(phrase)
            .is_some_and(|at| is_report(&text[..at], phrase))
            && (*phrase != RUSTC_KILLED || contains_any(text, &["rustc ", "rustc.exe "]))
            && (*phrase != NO_RESOURCE || contains_any(text, &["fork", "spawn", "hread", "exec"]))
    };
    let (trouble, title, _) = TROUBLES
        .iter()
        .find(|(_, _, phrases)| phrases.iter().any(is_said))?;
    // A change that names a wrong address gets a 404 from a network that works.
    let others = [
        "warning: ",
        "WARNING: ",
        "note: ",
        "Assertion",
        "Sanitizer",
        "error: 404",
        "Error 404",
    ];
    let is_local = *trouble == Trouble::Network && contains_any(text, LOOPBACK);
    (!is_local && !contains_any(text, &others) && !aftermath::is_retry(text))
        .then_some((*trouble, title))
}

/// Whether the line itself says that a compiler, a linker or the worker stopped. Other jobs of a
/// parallel build may go on for long after that.
fn is_fatal(text: &str, trouble: Trouble) -> bool {
    let stops = [
        "fatal error",
        "compiler error",
        "LLVM ERROR",
        "cc1",
        "execute command",
        "virtual memory exhausted",
        "error C",
        "error LNK",
        "ld: ",
        "remoteFailed",
        RUSTC_KILLED,
        "signal: killed",
    ];
    // error: failed to write `a.rmeta`: No space left on device (os error 28)
    let is_cargos =
        text.starts_with("error: ") && text.contains(" (os error ") && !trouble.is_outage();
    trouble != Trouble::Network && (is_cargos || contains_any(text, &stops))
}

/// The trouble that a test failed of, if its decisive line names one.
///
/// Tests print network and file errors on purpose, and a change can cause them. Only a lack of disk
/// or memory is the machine's.
pub(crate) fn of_test(text: &str) -> Option<Trouble> {
    contains_any(text, &["space", "emory", "quota", "full"]).then_some(())?;
    named_in(text)
        .map(|(trouble, _)| trouble)
        .filter(|trouble| !trouble.is_outage())
}

/// A tool puts a label before the phrase; a person's sentence just runs into it, or quotes it.
fn is_report(before: &str, phrase: &str) -> bool {
    let labels = [
        "rror",
        "ERROR",
        "fatal",
        "FAILED: ",
        "Failure instance",
        "cc1",
        "exception",
    ];
    let unquoted = String::from_iter(before.split('`').step_by(2));
    let is_labelled = contains_any(&unquoted, &labels) && contains_any(&unquoted, &[": ", " :"]);
    let ticks = before.matches('`').count();
    let is_quoted =
        (ticks % 2 == 1 && ticks > before.matches('\'').count()) || before.ends_with('"');
    let has_label = starts_with_any(phrase, &["fatal: ", "error", "LNK"]) || phrase.contains(": ");
    !is_quoted
        && (before.is_empty()
            || ends_with_any(before, &[": ", "] ", "(", ") ", "throwing an "])
            || is_labelled
            || has_label)
}

pub(super) fn draft(row: &Row, trouble: Trouble, title: &str) -> Draft {
    let mut draft = Draft::new(Kind::Infra, row, title.to_owned(), title);
    draft.trouble = Some(trouble);
    draft
}

/// For a job that the kernel killed.
pub(super) fn out_of_memory(row: &Row) -> Draft {
    draft(row, Trouble::Memory, MEMORY)
}
