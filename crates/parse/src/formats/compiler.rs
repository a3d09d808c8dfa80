//! Errors in the style of clang, GCC and MSVC. TableGen, flang and the assemblers follow the first.

use botwatch_profile::Profile;

use super::gcc;
use crate::draft::{Draft, Strength};
use crate::format::{Format, Found};
use crate::landmark::ends_output;
use crate::particular::is_particular;
use crate::pattern::{capture, contains_any, ends_with_any, named, regex};
use crate::text::{Role, Row, following, preceding, unwrapped};
use crate::{Kind, crash, fingerprint, path};

pub(super) const FORMAT: Format = Format {
    markers: &[
        "ror:", "ror :", "ror C", "ror D8", "ror gen", "rors gen", "as error",
    ],
    read,
    landmark: None,
};

struct Diagnostic {
    file: Option<String>,
    message: String,
}

fn read(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    let counts = [
        " error generated.",
        " errors generated.",
        "warnings being treated as errors",
    ];
    if ends_with_any(rows[at].text, &counts) {
        let draft = Draft::new(Kind::Compile, &rows[at], String::new(), rows[at].text);
        return Found::one(draft.with_strength(Strength::Symptom), at + 1);
    }
    let Diagnostic { file, mut message } = diagnostic(rows, at, profile)?;
    if gcc::is_own_complaint(rows, at) {
        return None;
    }
    // MSVC's error only announces the warning that it is about.
    if rows[at].text.contains("error C2220") {
        let warning =
            |(_, row): (usize, &Row)| Some(row.text.split_once(": warning ")?.1.to_owned());
        message = following(rows, at)
            .take(2)
            .find_map(warning)
            .unwrap_or(message);
    }
    // MSBuild appends the project.
    if message.ends_with("proj]") {
        message.truncate(message.rfind(" [").unwrap_or(message.len()));
    }
    let name = file.as_deref().map(path::base_name);
    let identity = format!("{} {}", name.unwrap_or_default(), essence(&message));
    let summary = name.map_or_else(|| message.clone(), |name| format!("{name}: {message}"));

    // The source line, if a caret below it shows that this is one.
    let quote: Vec<_> = following(rows, at).take(2).map(|(_, row)| row).collect();
    let has_caret = quote.get(1).is_some_and(|row| row.text.contains('^'));
    let mut draft = Draft::new(Kind::Compile, &rows[at], identity, &summary)
        .in_file(file.as_deref(), profile)
        .showing(quote.iter().copied().filter(|_| has_caret));
    // A message such as "expected ';'" can be said of any line in the file.
    if has_caret && !is_particular(&message) {
        let source = regex!(r"^\d+ \|").replace(quote[0].text, "");
        draft.place += &fingerprint::literal(&source);
    }

    if file.is_none() && !message.contains("[-W") {
        draft = draft.identified_by(&message);
    }
    // A job's later errors follow from its first, and differ from compiler to compiler.
    let above = preceding(rows, at).map(|(_, row)| row);
    let unit = [&rows[at]]
        .into_iter()
        .chain(above)
        .find_map(source_named_by);
    let mut end = at + 1;
    for (next, row) in (at + 1..).zip(&rows[at + 1..]) {
        let is_other_unit =
            source_named_by(row).is_some_and(|it| unit.is_some_and(|own| own != it));
        if row.role == Role::Routine
            || ends_output(row)
            || is_other_unit
            || row.text.ends_with(" generated.")
            || row.text.contains(": *** ")
        {
            break;
        }
        if crash::is_announced(row) {
            break;
        }
        if row.role == Role::Output && contains_any(row.text, FORMAT.markers) {
            match diagnostic(rows, next, profile) {
                Some(later) if later.file.is_some() && (unit.is_some() || later.file == file) => {
                    end = next + 1
                }
                // The assembler names the source in some of its errors, and its own input in others.
                Some(later)
                    if later.file.as_ref().and(file.as_ref()).is_none()
                        && row.text.contains(": Error: ") =>
                {
                    end = next + 1
                }
                _ => break,
            }
        }
    }
    Found::one(draft.covering(&rows[end - 1]), end)
}

/// The source file that is being compiled, if the row starts with its name. A header belongs to any job.
fn source_named_by<'a>(row: &Row<'a>) -> Option<&'a str> {
    // a.cpp: In function        In file included from a.cpp:9:        from a.cpp:9,
    let source =
        regex!(r"^(?:(?:In file included )?from )?(\S+\.(?:c|cc|cpp|cxx|C|m|mm|cu))(?:[:(]|$)");
    capture(source, row.text).map(path::base_name)
}

fn diagnostic(rows: &[Row], at: usize, profile: &Profile) -> Option<Diagnostic> {
    // Mail may wrap the line after its place, and MSVC's messages may start on the next.
    let is_placeless =
        rows[at].text.starts_with("error") || rows[at].text.starts_with("fatal error");
    let above = preceding(rows, at)
        .next()
        .filter(|(_, row)| is_placeless && row.text.trim_end_matches(" fatal").ends_with(':'));
    let below = following(rows, at)
        .next()
        .filter(|_| rows[at].text.ends_with(':'));
    let text = unwrapped(&rows[above.map_or(at, |(n, _)| n)..=below.map_or(at, |(n, _)| n)]);

    let severity = regex!(r" ?: (?:[fF]atal |Command line )?[eE]rror(?: [A-Z]\d{4})? ?: *");
    let Some(found) = severity
        .find(&text)
        .filter(|_| !is_placeless || above.is_some())
    else {
        // Without a place, only a compiler's own wording makes an error its own.
        let (severity, message) = text.split_once(": ").filter(|_| is_placeless)?;
        let is_own =
            severity.contains("error C") || contains_any(message, &["[-W", "file not found"]);
        return is_own.then(|| Diagnostic {
            file: None,
            message: message.to_owned(),
        });
    };
    let (place, message) = (&text[..found.start()], &text[found.end()..]);
    // The assembler's name for its standard input has a space in it.
    let place = &place.replace("{standard input}", "<stdin>");
    // a.cpp:1:2        C:\Program Files\a.h(1,2)        a.cpp        <inline asm>:1:2
    let located = regex!(
        r"(?<file>(?:\b[A-Za-z]:[\\/][^:]*?|<[\w -]+>|[^\s:(`]+))",
        r"(?<line>(?::\d+){1,2}|\(\d+(?:,\d+)*\))?$",
    );
    let place = located.captures(place)?;
    let file = named(&place, "file")?;
    let tool = crash::tool_name(file);
    let is_driver = ["clang", "flang", "cl", "cc", "cc1", "cc1plus", "nvcc"].contains(&&*tool)
        || ends_with_any(&tool, &["gcc", "g++", "c++", "tblgen"]);
    // An error that the assembler finds at the end of its input has no line.
    let is_source = named(&place, "line").is_some()
        || found.as_str().contains("error C")
        || (found.as_str() == ": Error: " && ends_with_any(file, &[".s", ".S"]));
    let is_consequence = contains_any(message, &["command failed", "errors emitted"]);
    ((is_source || is_driver) && !is_consequence).then(|| Diagnostic {
        file: (is_source && !file.starts_with('<') && !path::is_temporary(file))
            .then(|| path::in_repository(file, profile)),
        message: message.to_owned(),
    })
}

/// What different compilers say alike about one fault: a class of error and the name at fault.
fn essence(message: &str) -> String {
    // GCC's curly quotes become `?` in pipermail.
    let message = message.replace(['‘', '’', '?', '`'], "'");
    let quoted = |n: usize| message.split('\'').nth(2 * n + 1);
    let has = |phrases: &[&str]| contains_any(&message, phrases);
    let (class, subject) = if has(&["has no member named"]) {
        (
            "undeclared",
            message
                .split("named '")
                .nth(1)
                .and_then(|rest| rest.split('\'').next()),
        )
    } else if has(&[
        "undeclared",
        "was not declared",
        "has not been declared",
        "identifier not found",
        "no member named",
        "no type named",
        "no template named",
        "is not a member of",
        "unknown type name",
        "does not name a type",
    ]) {
        ("undeclared", quoted(0))
    } else if has(&[
        "file not found",
        "No such file or directory",
        "Cannot open include file",
    ]) {
        ("no file", quoted(0).or(message.split(':').next()))
    } else if has(&[
        "no matching",
        "overloaded function",
        "function does not take",
        "too few arg",
        "too many arg",
    ]) {
        ("bad call", quoted(0))
    } else if has(&["incomplete type", "undefined type"]) {
        (
            "incomplete",
            message
                .rsplit("type '")
                .next()
                .and_then(|rest| rest.split('\'').next()),
        )
    } else if has(&["redefinition", "redeclaration"]) {
        ("redefined", quoted(0))
    } else if has(&["static assertion failed", "static_assert failed"]) {
        (
            "static_assert",
            Some(
                message
                    .rsplit([':', '\''])
                    .find(|s| !s.trim().is_empty())
                    .unwrap_or_default(),
            ),
        )
    } else if message.ends_with(']')
        // [-Werror,-Wunused-variable]        [-Werror=unused-variable]
        && let Some(warning) = capture(regex!(r"\[-Werror(?:=|,-W)([\w+-]+)=?\]$"), &message)
    {
        (warning, Some(quoted(0).unwrap_or_default()))
    } else {
        ("", None)
    };
    match subject {
        Some(subject) => {
            let name = subject.split(['(', '<']).next().unwrap_or(subject);
            let name = name.rsplit("::").next().unwrap_or(name);
            format!("{class} {}", fingerprint::literal(name))
        }
        None => fingerprint::message(message.split("; did you mean").next().unwrap_or(&message)),
    }
}
