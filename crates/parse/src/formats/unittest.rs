//! Python's unittest, which lldb's API tests use.

use botwatch_profile::Profile;

use super::python;
use crate::draft::{Draft, Strength};
use crate::format::{Format, Found};
use crate::landmark::{Landmark, end_of_output};
use crate::pattern::{capture, regex, starts_with_any};
use crate::text::Row;
use crate::{Kind, Status, Test, fingerprint, path};

pub(super) const FORMAT: Format = Format {
    markers: &["FAIL", "ROR:"],
    read,
    landmark: Some(landmark),
};

fn landmark(text: &str) -> Option<Landmark> {
    let is_totals = text.starts_with("Ran ") && text.contains(" test") && text.ends_with('s');
    if is_totals || text == "ok" || text.ends_with(" ... ok") {
        return Some(Landmark::Passed);
    }
    let name = (text.strip_prefix("FAIL: ")).or_else(|| text.strip_prefix("ERROR: "))?;
    (starts_with_any(name, &["test", "setUp", "tearDown"]) && name.contains(" ("))
        .then_some(Landmark::Failure)
}

fn read(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    let row = &rows[at];
    starts_with_any(row.text, &["FAIL: ", "ERROR: "]).then_some(())?;
    // FAIL: test_step (TestStep.Case)        FAIL: LLDB (/bin/clang-arm) :: test_step (TestStep.Case)
    let name = capture(
        regex!(r"^\w+: (?:LLDB \(.*\) :: )?((?:test|setUp|tearDown)\w* \([\w.]+\))"),
        row.text,
    )?;

    let is_next = |row: &Row| starts_with_any(row.text, &["FAIL: ", "ERROR: ", "======"]);
    let end = end_of_output(rows, at + 1, is_next);
    let exception = regex!(r"^[\w.]*(?:Error|Exception|TIMEOUT|EOF)(?::|$)");
    let traceback = rows[at..end]
        .iter()
        .position(|row| row.text.starts_with("Traceback"));
    let raised =
        traceback.and_then(|from| (at + from..end).find(|&n| exception.is_match(rows[n].text)));

    let mut draft = match raised {
        Some(raised) => {
            // One test runs once for each kind of debug information, and which kinds varies.
            let method = name.split(' ').next().unwrap_or(name);
            let method = regex!(r"_(?:dwarf|dwo|dsym|gmodules|pdb)$").replace(method, "");
            let text = rows[raised].text;
            let identity = format!("{method} {}", fingerprint::message(text));
            let draft = Draft::new(Kind::Test, row, identity, &format!("{method}: {text}"));
            draft.showing(&rows[raised - 1..=raised])
        }
        None => Draft::new(Kind::Test, row, String::new(), "failed").with_strength(Strength::Weak),
    };
    let file = python::raised(&rows[at..end]).and_then(|raised| raised.test_file());
    draft.test_file = file.map(|file| path::in_repository(file, profile));
    draft.test = Some(Test::new(name, Status::Fail, profile));
    Found::one(draft, raised.unwrap_or(at) + 1)
}
