//! lld, GNU ld and gold, mold, Apple's and AIX's ld, and Microsoft's link.

use std::borrow::Cow;

use botwatch_profile::Profile;

use crate::draft::{Draft, Strength};
use crate::format::{Format, Found};
use crate::landmark::ends_output;
use crate::pattern::{capture, contains_any, ends_with_any, regex, starts_with_any};
use crate::text::{Role, Row, following};
use crate::{Kind, crash, fingerprint, symbol};

pub(super) const FORMAT: Format = Format {
    markers: &[
        "ror:",
        "ror LNK",
        "ld: ",
        "bfd: ",
        "ndefined",
        "multiple def",
        "duplicate sym",
        "ted to fit",
        "ced from:",
    ],
    read,
    landmark: None,
};

fn read(rows: &[Row], at: usize, _: &Profile) -> Option<Found> {
    let draft = error(rows, at)?;
    // One missing library brings hundreds of errors.
    let mut end = at + 1;
    let is_same_job =
        |row: &Row| row.role != Role::Routine && !ends_output(row) && !crash::is_announced(row);
    for (next, row) in following(rows, at).take_while(|(_, row)| is_same_job(row)) {
        let is_error = contains_any(row.text, FORMAT.markers) && error(rows, next).is_some();
        if is_error || row.text.starts_with(">>>") {
            end = next + 1;
        } else if next > end + 8 || row.text.contains("rror") {
            break;
        }
    }
    let references = rows[at + 1..end]
        .iter()
        .take_while(|row| row.text.starts_with(">>>"))
        .take(2);
    Found::one(draft.showing(references).covering(&rows[end - 1]), end)
}

fn error(rows: &[Row], at: usize) -> Option<Draft> {
    let row = &rows[at];
    let text = &*whole_line(rows, at);
    let is_context = text.ends_with(':') && text.contains("n function");
    if is_context || contains_any(text, &["warning: ", "warning LNK"]) {
        return None;
    }
    if text.starts_with("Undefined symbols for architecture") {
        //   "llvm::f()", referenced from:
        let (_, first) = following(rows, at).next().unwrap_or((at, row));
        let name = first
            .text
            .split(", referenced from")
            .next()?
            .trim_matches('"');
        let is_c = name.starts_with('_') && !name.starts_with("__Z") && !name.contains('(');
        return Some(about_symbol(row, "undefined", &name[usize::from(is_c)..]).showing([first]));
    }
    let undefined = regex!(
        r"(?:rror|ERROR): [uU]ndefined (?:\w+ )?(?:symbol|reference[^:]*): \.?(.+)",
        r"|: undefined symbol: (.+)|(?:^|: )undefined reference to (?:symbol )?.(.+).$",
        // The kernel's modpost.
        r#"|^ERROR: (?:modpost: )?"([^"]+)" \[\S+\] undefined!"#,
        r#"|unresolved external symbol (?:"(?:__declspec\(\w+\) )?([^"]+)"|(\S+))"#,
    );
    if let Some(name) = capture(undefined, text) {
        return Some(about_symbol(row, "undefined", name));
    }
    let duplicate = regex!(
        r"rror: duplicate symbol: (.+)|^(?:ld: )?duplicate symbol '?([^']+?)'? in",
        r#"|: multiple definition of .([^;]+?)\S(?:;|$)|LNK2005: "?([^"]+?)"? .*already defined"#,
    );
    if let Some(name) = capture(duplicate, text) {
        return Some(about_symbol(row, "duplicate", name));
    }
    let is_trailer = contains_any(
        text,
        &[
            "linker command failed",
            "ld returned 1 exit status",
            "lto-wrapper failed",
        ],
    );
    if is_trailer && text.contains("rror: ") {
        let draft = Draft::new(Kind::Link, row, String::new(), "The linker failed");
        return Some(draft.with_strength(Strength::Symptom));
    }
    let other = regex!(
        r"^(?:\S*[\\/-])?(?:ld\.lld|ld64\.lld|lld-link|wasm-ld|lld|mold|nvlink)(?:\.exe)?(?:-\d+)? ?: (?:error|fatal) ?: (.+)",
        r"|^(?:\S*[\\/-])?ld(?:\.gold|\.bfd)?(?:\.exe)?: (?:error: )?(.+)",
        r"|rror (LNK\d+: .+)|: (relocation truncated to fit.*|ld terminated with .*)",
    );
    let message =
        capture(other, text).filter(|message| !message.contains("skipping incompatible"))?;
    Some(Draft::stating(Kind::Link, row, message))
}

/// The row with those that mail wrapped it onto. Symbols are long, so the break is often before one.
fn whole_line<'a>(rows: &[Row<'a>], at: usize) -> Cow<'a, str> {
    const OPEN_ENDS: &[&str] = &[
        "undefined",
        "undefined reference",
        "reference to",
        "reference to symbol",
        " symbol:",
        "undefined hidden",
        "duplicate",
        "definition of",
        "unresolved",
        "unresolved external",
        "external symbol",
    ];
    let mut text = Cow::from(rows[at].text);
    for (_, next) in following(rows, at).take(5) {
        let is_unclosed = text.matches('(').count() > text.matches(')').count()
            || text.matches('<').count() > text.matches('>').count()
            || text.matches('"').count() % 2 == 1;
        let is_open = ends_with_any(&text, OPEN_ENDS)
            || (is_unclosed && contains_any(&text, &["symbol", "reference to", "definition of"]))
            || (text.ends_with("error:")
                && starts_with_any(next.text, &["undefined", "duplicate", "multiple"]));
        if !is_open
            || next.is_fence()
            || next.text.starts_with(">>>")
            || next.text.contains("rror: ")
        {
            break;
        }
        text = format!("{text} {}", next.text).into();
    }
    text
}

fn about_symbol(row: &Row, problem: &str, printed: &str) -> Draft {
    let printed = symbol::demangled(printed);
    let name = symbol::function_name(printed.trim_start_matches("__declspec(dllimport) "));
    let identity = format!("{problem} {}", fingerprint::literal(&name));
    Draft::new(
        Kind::Link,
        row,
        identity,
        &format!("{problem} symbol: {printed}"),
    )
}
