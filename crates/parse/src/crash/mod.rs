//! Programs that died: what they said, where they were, and which reports show one bug.

mod allocator;
mod assertion;
mod blame;
mod fatal;
mod frame;
mod group;
mod headline;
mod identity;
mod noise;
mod pass;
mod pieces;
mod projects;
mod remark;
mod sanitizer;
mod signal;
mod start;
mod tool;
mod trace;
mod verifier;

pub use group::group_crashes;
pub(crate) use pieces::join_pieces;
pub(crate) use tool::{command_line, of_command as tool_of_command, tool_name};

use botwatch_profile::Profile;

use crate::draft::{Draft, Strength};
use crate::format::{Format, Found};
use crate::pattern::contains_any;
use crate::text::{Row, clip};
use crate::{Crash, CrashKind, Kind, Signature, path};
use blame::Blame;
use headline::Headline;
use trace::Trace;

pub(crate) const FORMAT: Format = Format {
    markers: start::MARKERS,
    read,
    landmark: None,
};

fn read(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    let headline = start::headline(rows, at).or_else(|| signal::read(rows, at))?;
    Some(complete(rows, at, headline, profile))
}

/// In FileCheck's input only an assertion counts: tests provoke the other reports on purpose.
pub(crate) fn read_echoed(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    let headline = match rows[at].text {
        text if text.contains("ssertion") => assertion::read(rows, at),
        text if text.contains("UNREACHABLE") => fatal::read(rows, at),
        text if text.contains("CHECK failed") => sanitizer::read(rows, at),
        _ => None,
    };
    Some(complete(rows, at, headline?, profile))
}

/// Whether the row is sure to belong to a crash, so that no other format should swallow it.
pub(crate) fn is_announced(row: &Row) -> bool {
    contains_any(
        row.text,
        &[
            "PLEASE submit",
            "Stack dump",
            "Assertion `",
            "UNREACHABLE",
            "LLVM ERROR",
            "internal compiler error",
        ],
    )
}

fn complete(rows: &[Row], at: usize, mut headline: Headline, profile: &Profile) -> Found {
    let trace = Trace::read(rows, &headline);
    // An excerpt that starts among a sanitizer's frames still ends in its summary.
    let summary = trace
        .summary_row
        .filter(|_| headline.kind == CrashKind::Signal || headline.is_partial);
    if let Some(summary) = summary.and_then(|summary| sanitizer::read(rows, summary)) {
        headline = Headline {
            rows: headline.rows,
            ..summary
        };
    }
    let blame = Blame::of(&trace.frames, headline.clues.function.as_deref());
    if headline.kind == CrashKind::Signal {
        signal::refine(&mut headline, &trace, &blame);
    }
    if headline.kind == CrashKind::Assertion {
        verifier::refine_assertion(rows, &mut headline);
    }
    let tool = (trace.tool.clone().or(headline.tool.take()))
        .or_else(|| tool::of_frames(&trace.frames))
        .or_else(|| tool::of_command_before(rows, headline.rows.start))
        .or(trace.hinted_tool.clone())
        .or_else(|| tool::of_entry_point(&trace.frames));
    let suspect = verifier::suspect(
        rows,
        &headline,
        trace.pass.as_deref(),
        trace.command.as_deref(),
    );
    headline.clues.found_later = suspect.is_some();
    let is_wordless = (headline.kind == CrashKind::Signal && headline.clues.catch_all)
        || sanitizer::is_preface(&headline);
    let is_bare = is_wordless && !trace.has_dump && (trace.frames.is_empty() || blame.is_bottom);
    let shown = headline.rows.clone().take(6).chain(trace.pass_row);
    let blamed = blame.frames.iter().take(2).chain(&blame.runtime_frame);
    let shown: Vec<_> = shown.chain(blamed.map(|frame| frame.row)).collect();

    let crash = crash(headline, &blame, tool, suspect.or(trace.pass), profile);
    let strength = match crash.weak {
        _ if is_bare => Strength::Symptom,
        true => Strength::Weak,
        false => Strength::Strong,
    };
    let mut draft = Draft::new(
        Kind::Crash,
        &rows[at],
        crash.signature.to_string(),
        &identity::title(&crash),
    )
    .with_strength(strength)
    .showing(
        shown
            .into_iter()
            .map(|index| &rows[index])
            .filter(|row| !row.is_blank()),
    )
    .covering(&rows[trace.end - 1]);
    if draft.decisive.len() > 1 {
        draft
            .decisive
            .retain(|line| !line.text.contains("PLEASE submit"));
    }
    draft.command = trace.command;
    draft.crash = Some(Box::new(crash));
    Found {
        drafts: vec![draft],
        end: trace.end,
    }
}

fn crash(
    headline: Headline,
    blame: &Blame,
    tool: Option<String>,
    pass: Option<String>,
    profile: &Profile,
) -> Crash {
    let Headline {
        kind,
        message,
        gist,
        file,
        mut clues,
        ..
    } = headline;
    clues.inlined = blame.inlined;
    clues.nameless_top = blame.nameless_top;
    let name = file.as_deref().map(path::base_name).unwrap_or_default();
    let family = Signature::of(&[kind.as_str(), &gist, name]);

    let mut frame_files: Vec<String> = Vec::new();
    let frames = blame.accessors.iter().chain(&blame.frames);
    for file in frames.filter_map(|frame| frame.file.as_deref()) {
        let file = path::in_repository(file, profile);
        if !frame_files.contains(&file) {
            frame_files.push(file);
        }
    }
    let mut crash = Crash {
        kind,
        signature: family,
        family,
        weak: false,
        message: clip(&message, 1000),
        file: file
            .as_deref()
            .map(|file| path::in_repository(file, profile)),
        tool,
        pass,
        frames: blame
            .frames
            .iter()
            .map(|frame| frame.name.clone())
            .collect(),
        frame_files,
        runtime_only: blame.runtime_frame.is_some(),
        clues,
    };
    identity::sign(&mut crash);
    crash
}
