//! A failure's one line for a person: what failed, a colon, and how.

use crate::TestName;
use crate::path::base_name;

/// The title of a failing test. A name that has a colon of its own is put in quotation marks.
pub(crate) fn of_test(name: &str, summary: &str) -> String {
    let reason = without_name(summary, name);
    let title = format!("{name}: {reason}");
    match split_title(&title).0 == name {
        true => title,
        false => format!("“{name}”: {reason}"),
    }
}

/// Drops the test's name where a program labels its message with it, or a crash is placed in it.
fn without_name<'a>(summary: &'a str, name: &str) -> &'a str {
    let is_name = |word: &str| {
        name.ends_with(word) && {
            let parts = TestName::parse(name);
            let case = parts.case.and_then(|case| case.rsplit(':').next());
            [Some(name), Some(base_name(parts.path)), case].contains(&Some(word))
        }
    };
    let label = summary.find(": ").filter(|&at| is_name(&summary[..at]));
    let summary = label.map_or(summary, |at| &summary[at + ": ".len()..]);
    let place = summary
        .rfind(" in ")
        .filter(|&at| is_name(&summary[at + " in ".len()..]));
    place.map_or(summary, |at| &summary[..at])
}

/// Splits a title into what failed and how.
///
/// ```
/// # use botwatch_parse::split_title;
/// assert_eq!(split_title("LLVM :: a.ll: timed out"), ("LLVM :: a.ll", ": timed out"));
/// assert_eq!(split_title("“a.exp: print x”: failed"), ("“a.exp: print x”", ": failed"));
/// ```
pub fn split_title(title: &str) -> (&str, &str) {
    let end = if title.starts_with('“') {
        title.find("”: ").map(|at| at + '”'.len_utf8())
    } else {
        let mut colons = memchr::memchr_iter(b':', title.as_bytes());
        colons.find(|&at| title[at..].starts_with(": ") && !title[..at].ends_with(':'))
    };
    title.split_at(end.unwrap_or(title.len()))
}
