//! Bazel's own errors. The compilers' and linkers' follow them in their usual forms.

use botwatch_profile::Profile;

use crate::draft::{Draft, Strength};
use crate::format::{Format, Found};
use crate::pattern::{capture, contains_any, regex};
use crate::rerun;
use crate::text::{Row, following, unwrapped};
use crate::{Kind, Status, Test, fingerprint, path};

pub(super) const FORMAT: Format = Format {
    markers: &["ROR:", "FAIL"],
    read,
    landmark: None,
};

fn read(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    let row = &rows[at];
    if row.text.contains(" FAILED in ") {
        // @llvm-project//llvm/unittests:ir_tests    FAILED in 1.2s
        let target = capture(regex!(r"^(\S*//\S+) +FAILED in "), row.text)?;
        let mut draft = Draft::new(Kind::Test, row, String::new(), "failed");
        draft.test = Some(Test::new(target, Status::Fail, profile).run_by(rerun::bazel));
        return Found::one(draft.with_strength(Strength::Weak), at + 1);
    }
    row.text.starts_with("ERROR: ").then_some(())?;
    // ERROR: /w/llvm/BUILD.bazel:481:8: Compiling llvm/lib/IR/Use.cpp failed: (Exit 1)
    let placed = regex!(r"^ERROR: \S*(?:BUILD|WORKSPACE|\.bazel|\.bzl):\d+:\d+: (.+)");
    let is_wrapped = row.full.len() <= 80 && !row.text.contains(" failed");
    let last = following(rows, at)
        .next()
        .filter(|_| is_wrapped)
        .map_or(at, |(next, _)| next);
    let text = unwrapped(&rows[at..=last]);
    let message = capture(placed, &text)?;
    let action = message.split_once(" failed").map(|(action, _)| action);
    let kind = match action {
        Some(action) if action.starts_with("Linking") => Kind::Link,
        Some(_) if !contains_any(message, &["Analysis of", "no such "]) => Kind::Compile,
        _ => Kind::Configure,
    };
    // Otherwise the tool's own error follows.
    let is_cause = kind == Kind::Configure || message.contains("undeclared inclusion");
    let identity = fingerprint::message(action.unwrap_or(message));
    let mut draft = Draft::new(kind, row, identity, message).with_strength(if is_cause {
        Strength::Strong
    } else {
        Strength::Symptom
    });
    if is_cause {
        draft = draft.identified_by(message);
    }
    let compiled = action.and_then(|action| action.strip_prefix("Compiling ")?.split(' ').next());
    draft.file = compiled.map(|file| path::in_repository(file, profile));
    Found::one(draft, at + 1)
}
