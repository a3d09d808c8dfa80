//! Programs that died: what they said, where they were, and which reports show one bug.

mod assertion;
mod fatal;
mod frame;
mod group;
mod headline;
mod noise;
mod remark;
mod sanitizer;
mod signal;
mod start;
mod tool;
mod trace;
mod verifier;

pub use group::group_crashes;
pub(crate) use tool::{command_line, tool_name};

use botwatch_profile::Profile;

use crate::draft::{Draft, Strength};
use crate::format::{Format, Found};
use crate::pattern::contains_any;
use crate::text::{Row, clip};
use crate::{Crash, CrashKind, Kind, Signature, path, symbol};
use headline::Headline;
use noise::Blame;
use trace::Trace;

pub(crate) const FORMAT: Format = Format {
    markers: start::MARKERS,
    read,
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
        ],
    )
}

fn complete(rows: &[Row], at: usize, mut headline: Headline, profile: &Profile) -> Found {
    let trace = Trace::read(rows, &headline);
    // An excerpt that starts among a sanitizer's frames still ends in its summary.
    let summary = trace
        .summary_row
        .filter(|_| headline.kind == CrashKind::Signal);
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
    let tool = (trace.tool.clone().or(headline.tool.take()))
        .or_else(|| tool::of_frames(&trace.frames))
        .or_else(|| tool::of_command_before(rows, headline.rows.start))
        .or(trace.hinted_tool.clone());
    let is_wordless = headline.kind == CrashKind::Signal || sanitizer::is_preface(&headline);
    let is_bare = is_wordless && trace.frames.is_empty() && !trace.has_dump;
    let shown = headline.rows.clone().take(6).chain(trace.pass_row);
    let blamed = blame.frames.iter().take(2).chain(&blame.runtime_frame);
    let shown: Vec<_> = shown.chain(blamed.map(|frame| frame.row)).collect();

    let crash = crash(headline, &blame, tool, trace.pass, profile);
    let strength = match crash.weak {
        true if is_bare => Strength::Symptom,
        true => Strength::Weak,
        false => Strength::Strong,
    };
    let mut draft = Draft::new(
        Kind::Crash,
        &rows[at],
        crash.signature.to_string(),
        &title(&crash),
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

    // Where the message is a catch-all, the first thing shown that narrows it down.
    let frame = blame.frames.get(blame.inlined).or(blame.frames.first());
    let frame = frame.map(|frame| symbol::tail(&frame.name, 2));
    let narrowing = clues
        .detail
        .as_deref()
        .or(frame.filter(|_| clues.catch_all));
    let last_resort = pass.as_deref().filter(|_| clues.catch_all);
    let signature = match narrowing.or(last_resort) {
        Some(detail) => Signature::of(&[&family.to_string(), detail]),
        None => family,
    };
    let mut frame_files: Vec<String> = Vec::new();
    for file in blame
        .frames
        .iter()
        .filter_map(|frame| frame.file.as_deref())
    {
        let file = path::in_repository(file, profile);
        if !frame_files.contains(&file) {
            frame_files.push(file);
        }
    }
    Crash {
        kind,
        signature,
        family,
        weak: clues.catch_all && narrowing.is_none(),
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
    }
}

fn title(crash: &Crash) -> String {
    let file = crash.file.as_deref().map(path::base_name);
    let frame = crash
        .frames
        .first()
        .map(|frame| frame.strip_prefix("llvm::").unwrap_or(frame));
    let place = if crash.clues.catch_all {
        frame.or(crash.pass.as_deref()).or(file)
    } else {
        file
    };
    let place = place
        .map(|place| format!(" in {place}"))
        .unwrap_or_default();
    let message = &crash.message;
    match crash.kind {
        CrashKind::Assertion => format!("Assertion failed{place}: {message}"),
        CrashKind::Unreachable if message.is_empty() => format!("UNREACHABLE{place}"),
        CrashKind::Unreachable => format!("UNREACHABLE{place}: {message}"),
        CrashKind::FatalError => format!("Fatal error{place}: {message}"),
        CrashKind::Signal | CrashKind::Sanitizer => format!("{message}{place}"),
    }
}
