//! The Linux kernel's oopses and panics, as a console shows them.

use botwatch_profile::Profile;

use super::panic::{Death, Frame};
use crate::draft::Strength;
use crate::format::{Format, Found};
use crate::landmark::ends_output;
use crate::pattern::{capture, contains_any, named, regex, starts_with_any};
use crate::text::{Row, following};
use crate::{CrashKind, path};

pub(super) const FORMAT: Format = Format {
    markers: &[
        "BUG: ",
        "kernel BUG",
        "handle kernel",
        "protection fault",
        "Oops",
        "Kernel panic",
    ],
    read,
    landmark: None,
};

/// The scanner keeps this many rows of a report.
const LONGEST: usize = 62;

/// The functions that report a fault, and are on the stack whatever the fault is.
const MACHINERY: &[&str] = &[
    "dump_",
    "__dump_",
    "show_stack",
    "panic",
    "vpanic",
    "die",
    "__die",
    "oops_",
    "print_",
    "kasan_",
    "__kasan",
    "__asan",
    "check_memory",
    "asm_",
    "exc_",
    "page_fault",
    "do_trap",
    "do_error_trap",
    "unwind_",
    "walk_stack",
];

fn read(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    let headline = regex!(
        r"^(?:(?:watchdog: )?BUG: (?<bug>kernel NULL pointer dereference|unable to handle (?:kernel )?[a-zA-Z ]+?|soft lockup|K[A-Z]+: [\w-]+)(?:,| at | for | in | - |$)",
        r"|(?<arm>Unable to handle kernel [a-zA-Z ]+?) at |kernel BUG at (?<file>\S+):\d+!",
        r"|(?:Oops: )?(?<fault>general protection fault)[,:].*\[#\d+\]|(?:Internal error: )?(?<oops>Oops)\b.*\[#\d+\]",
        r"|(?<panic>Kernel panic) - not syncing: (?<why>.+))",
    );
    let text = rows[at].text;
    contains_any(text, FORMAT.markers).then_some(())?;
    let groups = headline.captures(text)?;
    let what = ["bug", "arm", "fault", "oops"]
        .iter()
        .find_map(|group| named(&groups, group));
    let message = match named(&groups, "why") {
        Some(why) => format!("Kernel panic: {why}"),
        None => format!("Kernel: {}", what.unwrap_or("BUG")),
    };
    let mut report = Vec::new();
    for (index, row) in following(rows, at)
        .take(LONGEST)
        .take_while(|(_, row)| !ends_output(row))
    {
        let is_part =
            function(row).is_some() || contains_any(row.text, &["Oops", "Kernel panic", "[ end "]);
        report.extend(is_part.then_some((index, row)));
        if contains_any(row.text, &["Kernel panic", "[ end "]) {
            break;
        }
    }
    let frames = report.iter().filter_map(|&(_, row)| {
        let name = function(row).filter(|name| !starts_with_any(name, MACHINERY))?;
        Some(Frame {
            name,
            file: None,
            is_library: false,
            row,
        })
    });
    let mut frames = Vec::from_iter(frames);
    frames.dedup_by_key(|frame| frame.name);
    // Such a panic only follows an oops or the death of init, so its stack is always the same.
    let is_consequence = contains_any(
        &message,
        &[
            "Fatal exception",
            "Attempted to kill",
            "panic_on_",
            "softlockup",
        ],
    );
    if is_consequence {
        frames.clear();
    }
    let death = Death {
        kind: CrashKind::FatalError,
        message: &message,
        file: None,
        frames,
    };
    let end = report.last().map_or(at, |(last, _)| *last) + 1;
    let mut draft = death.draft(&rows[at], profile).covering(&rows[end - 1]);
    // One file has many calls of `BUG`, so the function identifies the fault and the file only places it.
    if let Some(crash) = &mut draft.crash {
        crash.file = named(&groups, "file").map(|file| path::in_repository(file, profile));
    }
    Found::one(
        if is_consequence {
            draft.with_strength(Strength::Symptom)
        } else {
            draft
        },
        end,
    )
}

/// The function at the instruction pointer or in a frame. The kernel marks its guesses with `?`.
fn function<'a>(row: &Row<'a>) -> Option<&'a str> {
    let frame = regex!(
        r"^(?:RIP: \w+:|EIP: |e?pc +: (?:\w+ )?|PC is at |NIP |)(?:\[<?[[:xdigit:]]+>?\] +)*",
        r"([A-Za-z_]\w*)[\w.]*\+0x[[:xdigit:]]+/0x",
    );
    capture(frame, row.text)
}
