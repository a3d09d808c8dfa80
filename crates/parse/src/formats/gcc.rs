//! GCC's internal errors, which are crashes of the compiler and no fault of the file that it was given.

use botwatch_profile::Profile;

use super::panic::{Death, Frame};
use crate::CrashKind;
use crate::draft::Strength;
use crate::format::{Format, Found};
use crate::pattern::{capture, named, regex, starts_with_any};
use crate::text::{Row, following, preceding};

pub(super) const FORMAT: Format = Format {
    markers: &["ror:"],
    read,
    landmark: None,
};

/// The functions that report an internal error, or that check a precondition for their callers.
const MACHINERY: &[&str] = &[
    "crash_signal",
    "fancy_abort",
    "internal_error",
    "diagnostic_",
    "_fatal_insn",
    "tree_check",
    "tree_class_check",
    "contains_struct_check",
    "rtl_check",
    "__",
];

/// The compiler's own checks, which find the damage that any of its passes may have done.
const CHECKS: &[&str] = &[
    "verify_",
    "extract_insn",
    "extract_constrain_insn",
    "final_scan_insn",
];

/// Whether the error at `at` only says what one of those checks found, as `unrecognizable insn` does.
/// The compiler runs no pass on a file that has an error of its own.
pub(super) fn is_own_complaint(rows: &[Row], at: usize) -> bool {
    let Some((place, _)) = rows[at].text.split_once(": error: ") else {
        return false;
    };
    let below = (following(rows, at).take(60).map(|(_, row)| row.text))
        .take_while(|text| !text.contains(": error: ") || text.starts_with(place))
        .skip_while(|text| !text.starts_with("during "));
    let is_crash = |text: &str| {
        let rest = text.strip_prefix(place);
        rest.is_some_and(|rest| rest.starts_with(": internal compiler error: "))
    };
    below.take(3).any(is_crash)
}

fn read(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    let (place, said) = rows[at].text.split_once(": internal compiler error: ")?;
    (!place.contains(' ')).then_some(())?;
    // in fold_binary, at fold-const.cc:904        tree check: expected a, have b in f, at cp/pt.cc:7
    let placed = regex!(r"^(?<what>.*?)in (?<function>[^,]+), at (?<file>\S+):\d+$").captures(said);
    let message = match &placed {
        Some(groups) => format!(
            "Internal compiler error: {}{}",
            &groups["what"], &groups["function"]
        ),
        None => format!(
            "Internal compiler error: {}",
            said.split(" signal terminated").next()?
        ),
    };
    let is_over = |row: &Row| {
        starts_with_any(row.text, &["Please submit", "make"]) || row.text.contains("rror: ")
    };
    let report = following(rows, at)
        .take(60)
        .take_while(|(_, row)| !is_over(row));
    let report = Vec::from_iter(report.filter(|(_, row)| row.text.starts_with("0x")));
    // 0xc3a1f2 fold_binary(tree_code, tree_node*)
    let frames = report.iter().filter_map(|&(_, row)| {
        let name = row.text.split_once(' ')?.1.split('(').next()?;
        let is_library = starts_with_any(name, MACHINERY) || name == "???";
        Some(Frame {
            name,
            file: None,
            is_library,
            row,
        })
    });
    let death = Death {
        kind: CrashKind::FatalError,
        message: &message,
        file: placed.as_ref().and_then(|groups| named(groups, "file")),
        frames: frames.filter(|frame| !frame.is_library).collect(),
    };
    let end = report.last().map_or(at, |(last, _)| *last) + 1;
    let mut draft = death.draft(&rows[at], profile).covering(&rows[end - 1]);
    let pass = |(_, row): (usize, &Row)| {
        Some(capture(regex!(r"^during \w+ pass: (\S+)"), row.text)?.to_owned())
    };
    let function = placed.as_ref().and_then(|groups| named(groups, "function"));
    let complaint = preceding(rows, at).find(|&(above, _)| is_own_complaint(rows, above));
    let is_check = complaint.is_some() || starts_with_any(function.unwrap_or(said), CHECKS);
    if is_check {
        draft = (draft.with_strength(Strength::Weak)).showing(complaint.map(|(_, row)| row));
    }
    if let Some(crash) = &mut draft.crash {
        crash.weak |= is_check;
        crash.tool = Some("gcc".into());
        crash.pass = preceding(rows, at).take(4).find_map(pass);
    }
    Found::one(draft, end)
}
