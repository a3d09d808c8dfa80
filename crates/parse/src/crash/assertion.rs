//! `assert` as each C library words it, the standard libraries' own checks, and Flang's `CHECK`.

use regex::Regex;

use super::headline::{Headline, is_mention, is_quoted};
use super::{noise, tool};
use crate::pattern::{capture, contains_any, named, regex, starts_with_any};
use crate::text::{Row, following, preceding, unwrapped};
use crate::{CrashKind, fingerprint, symbol};

/// Mail can wrap the assertion of a template over this many rows.
const MOST_ROWS: usize = 10;

pub(super) fn read(rows: &[Row], at: usize) -> Option<Headline> {
    let text = rows[at].text;
    if contains_any(
        text,
        &["static assertion", "AssertionError", "error: Assertion"],
    ) {
        return None;
    }
    if text.starts_with("Assertion failed!") {
        return mingw(rows, at);
    }
    if let Some(start) = text.find("Assertion failed: ") {
        // Unfinished output can read like a sentence, but only the whole message names its place.
        let before = &text[..start];
        return condition_first(rows, at)
            .filter(|said| !is_mention(before) || (said.file.is_some() && !is_quoted(before)));
    }
    if contains_any(text, &["CHECK(", "Assertion failure at ", "assertion "]) {
        return other(rows, at);
    }
    contains_any(text, &["Assertion", "' failed"]).then(|| glibc(rows, at))?
}

/// The text from row `first` to the first row, from `at` on, at which it is complete.
fn completed(rows: &[Row], first: usize, at: usize, complete: &Regex) -> Option<(String, usize)> {
    let is_part = |(_, row): &(usize, &Row)| !row.is_fence() && !row.text.starts_with("PLEASE sub");
    let ends = following(rows, at)
        .take(MOST_ROWS)
        .take_while(is_part)
        .map(|(index, _)| index);
    ([at].into_iter().chain(ends))
        .map(|last| (unwrapped(&rows[first..=last]), last + 1))
        .find(|(text, _)| complete.is_match(text))
}

/// opt: /b/Value.cpp:519: void llvm::Value::f(): Assertion `New && "text"' failed.
fn glibc(rows: &[Row], at: usize) -> Option<Headline> {
    let place = regex!(r"(?:(?<tool>[^\s:]+): )?(?<file>(?:\b[A-Za-z]:)?[^\s:]+):\d+:(?: |$)");
    let is_own = |row: &Row| {
        !starts_with_any(row.text, &["+ ", "# "])
            && !contains_any(row.text, &["rror: ", "warning: ", "note: "])
    };
    let above = preceding(rows, at)
        .take(MOST_ROWS)
        .take_while(|(_, row)| is_own(row));
    let has_place =
        |row: &Row| place.is_match(row.text.split("Assertion").next().unwrap_or_default());
    let placed = [(at, &rows[at])]
        .into_iter()
        .chain(above)
        .find(|(_, row)| has_place(row));
    let mut first = placed.map_or(at, |(index, _)| index);
    // The wrap may have come right after the tool's name, or inside the path.
    if let Some((index, row)) = preceding(rows, first).next().filter(|_| placed.is_some())
        && regex!(r"^[\w.+-]+:(?: \S{70,})?$").is_match(row.text)
        && tool::is_known(row.text.split(':').next()?)
    {
        first = index;
    }
    let whole = completed(
        rows,
        first,
        at,
        regex!(r#"Assertion.*(?:['’?`"] ?failed|failed\.$)"#),
    );
    let is_cut = whole.is_none();
    let (text, end) = whole.unwrap_or_else(|| (unwrapped(&rows[first..=at]), at + 1));

    let (before, after) = text.split_at(regex!(r"(?:^|:|\. ) ?Assertion\b").find(&text)?.start());
    let after = after.split_once("Assertion")?.1.trim_start();
    let before = format!("{before}:");
    let found = place.captures(&before);
    if found.is_none() && (is_cut || !after.starts_with(['`', '\'', '‘'])) {
        return None;
    }
    let condition = after
        .rsplit_once("failed")
        .filter(|_| !is_cut)
        .map_or(after, |(c, _)| c);
    let quotes = ['`', '\'', '‘', '’', '?'];
    let condition = condition
        .trim()
        .trim_start_matches(quotes)
        .trim_end_matches(quotes);

    let group = |name| found.as_ref().and_then(|found| named(found, name));
    let function = found
        .as_ref()
        .map(|found| &before[found.get_match().end()..]);
    let function = function.map(|function| function.trim_end_matches(':'));
    let mut headline = assertion(condition, group("file"), function, first..end);
    headline.tool = group("tool")
        .and_then(|tool| tool.rsplit("..").next())
        .map(tool::tool_name);
    if headline.clues.catch_all {
        headline.clues.detail = function.and_then(template_types);
    }
    headline.clues.catch_all |= is_cut;
    Some(headline)
}

/// macOS, the BSDs, Windows, Solaris and musl.
fn condition_first(rows: &[Row], at: usize) -> Option<Headline> {
    let forms = regex!(
        r"Assertion failed: (?:",
        // (x && "text"), function f, file a.cpp, line 7.
        r"\((?<bsd>.*)\), ?function (?<bsd_function>.*), ?file (?<bsd_file>.*), ?line \d",
        // x && "text", file C:\a.cpp, line 7
        r"|(?<win>.*), ?file (?<win_file>.*), ?line \d",
        // x && "text" (a.cpp: f: 7)
        r"|(?<musl>.*) \((?<musl_file>\S+): (?<musl_function>.+): \d+\))",
    );
    let Some((text, end)) = completed(rows, at, at, forms) else {
        let (before, condition) = rows[at].text.split_once("Assertion failed: ")?;
        // C:\include\vector(1899) : Assertion failed: vector subscript out of range
        // refcount.h:520: _Py_NegativeRefcount: Assertion failed: object has negative ref count
        let file = capture(regex!(r"(\S+)\(\d+\) ?: $|(\S+):\d+: \w+: $"), before);
        let mut headline = assertion(condition, file, None, at..at + 1);
        headline.clues.catch_all = true;
        return Some(headline);
    };
    let found = forms.captures(&text)?;
    let form = ["bsd", "win", "musl"]
        .into_iter()
        .find(|form| found.name(form).is_some())?;
    let group = |suffix: &str| named(&found, &format!("{form}{suffix}"));
    Some(assertion(
        group("")?,
        group("_file"),
        group("_function"),
        at..end,
    ))
}

/// MinGW prints `File:` and `Expression:` on lines of their own.
fn mingw(rows: &[Row], at: usize) -> Option<Headline> {
    let field = |label: &str| {
        let mut below = following(rows, at).take(4);
        below.find_map(|(index, row)| Some((index, row.text.strip_prefix(label)?)))
    };
    let (last, condition) = field("Expression: ")?;
    let file = field("File: ").and_then(|(_, file)| file.split(", Line").next());
    let mut headline = assertion(condition, file, None, at..last + 1);
    headline.tool = field("Program: ").map(|(_, program)| tool::tool_name(program));
    Some(headline)
}

fn other(rows: &[Row], at: usize) -> Option<Headline> {
    let forms: [&Regex; 5] = [
        // fatal internal error: CHECK(x) failed at a.cpp(7)
        regex!(
            r"internal error: CHECK\((?<condition>.*)\) failed(?:: (?<text>.*))? at (?<file>\S+)\(\d+\)"
        ),
        // OpenMP: Assertion failure at kmp.cpp(7): x.
        regex!(r"Assertion failure at (?<file>\S+)\(\d+\): (?<condition>.*)"),
        // NetBSD and Cygwin: assertion "x" failed: file "a.cpp", line 7, function "f"
        regex!(r#"assertion "(?<condition>.*)" failed: file "(?<file>[^"]+)""#),
        // Android: a.cpp:7: void f(): assertion "x" failed
        regex!(r#"(?<file>\S+):\d+: (?<function>.+): assertion "(?<condition>.*)" failed"#),
        // libc++: span:507: libc++ Hardening assertion x failed: text
        regex!(
            r"(?<file>\S+):\d+: (?:libc\+\+ Hardening )?assertion (?<condition>.*?) failed(?:\.|: ?(?<text>.+))"
        ),
    ];
    let read = |form: &&Regex| {
        let (text, end) = completed(rows, at, at, form)?;
        let found = form.captures(&text)?;
        let condition = match named(&found, "text").filter(|text| !text.is_empty()) {
            Some(text) => format!("{}: {text}", &found["condition"]),
            None => found["condition"].to_owned(),
        };
        Some(assertion(
            &condition,
            named(&found, "file"),
            named(&found, "function"),
            at..end,
        ))
    };
    forms.iter().find_map(read).or_else(|| glibc(rows, at))
}

pub(super) fn assertion(
    condition: &str,
    file: Option<&str>,
    function: Option<&str>,
    rows: std::ops::Range<usize>,
) -> Headline {
    // `assert(false)` says nothing of which check in its file has failed.
    let is_bare = ["0", "false", "FALSE"].contains(&condition.trim()) && function.is_none();
    let catch_all =
        is_bare || file.is_some_and(noise::is_library_file) || condition.contains("cast<Ty>()");
    // A library rewords its conditions from release to release, but keeps their messages.
    let quoted = condition.split('"').nth(1).filter(|_| catch_all);
    // GitHub takes `<Ty>` for a tag, and hides it.
    let gist = fingerprint::literal(&quoted.unwrap_or(condition).replace("<Ty>", ""));
    let mut headline = Headline::new(CrashKind::Assertion, condition, gist, rows.start);
    headline.rows = rows;
    headline.file = file.map(str::to_owned);
    headline.clues.catch_all = catch_all;
    // Only some platforms name a lambda's function, or a template's scope.
    let name = function.filter(|_| !catch_all).map(symbol::function_name);
    let name = name.map(|name| symbol::tail(&name, 1).to_owned());
    headline.clues.function = name.filter(|name| !name.is_empty() && name != "operator()");
    headline
}

/// The types in `[with To = A; From = const B*]`, spelled alike by GCC and clang.
fn template_types(function: &str) -> Option<String> {
    const DEFAULTS: &[&str] = &[
        "",
        "const",
        "class",
        "struct",
        "int",
        "void",
        "true",
        "false",
        "anonymous",
        "namespace",
        "std",
        "llvm",
        "__1",
        "__cxx11",
        "allocator",
        "char_traits",
        "default_delete",
    ];
    let parameters = regex!(r"(?:\[ ?(?:with ?)?|[;,] ?)(\w+|<[\w-]+>|[\w:]+<[^=]*>::\w+) ?= ?");
    let starts: Vec<_> = parameters.captures_iter(function).take(3).collect();
    let value = |n: usize| {
        let end = starts
            .get(n + 1)
            .map_or(function.len(), |next| next.get_match().start());
        let value = function[starts[n].get_match().end()..end]
            .split(';')
            .next()
            .unwrap_or_default();
        let mut words: Vec<_> = value
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .collect();
        words.retain(|word| !DEFAULTS.contains(word) && !word.starts_with(char::is_numeric));
        words.sort_unstable();
        words.dedup();
        words.join(" ")
    };
    starts.first()?;
    let is_cast = starts
        .get(1)
        .is_some_and(|second| ["From", "Y"].contains(&&second[1]));
    Some(if is_cast {
        format!("{} from {}", value(0), value(1))
    } else {
        value(0)
    })
}
