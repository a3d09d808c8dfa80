//! JUnit XML, as a file of its own or printed into a step's log.
//!
//! A report is read before the rest of a log, because undoing a mail's escapes would damage it. Each
//! `<testcase>` is parsed by itself, so a report that is cut short, or of which only passages were
//! kept, still gives the cases that it shows.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use botwatch_profile::Profile;
use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use super::{premerge, pytest, results, test_output};
use crate::draft::Draft;
use crate::format::Format;
use crate::landmark::Landmark;
use crate::pattern::{contains_any, starts_with_any};
use crate::text::{self, Row};
use crate::{Status, Test};

/// This only has the scanner keep the right lines. [`Reports::read`] reads them.
pub(super) const FORMAT: Format = Format {
    markers: &[
        "<testsuite",
        "</testsuite",
        "<failure",
        "</failure",
        "<error",
        "</error",
        "<flaky",
    ],
    read: |_, _, _| None,
    landmark: Some(landmark),
};

/// Some tools write a whole report on one line. It is broken after this `>`, so that the scanner's
/// limit on a line loses no case.
pub(crate) const CASE_WITHIN_LINE: &str = "><testcase ";

fn landmark(text: &str) -> Option<Landmark> {
    // A line of a report has a whole tag, or ends inside one that it starts with.
    (text.starts_with('<') || text.ends_with('>')).then_some(())?;
    if contains_any(
        text,
        &[
            "<failure",
            "<error ",
            "<error>",
            "<flakyFailure",
            "<flakyError",
        ],
    ) {
        (text.starts_with('<')).then_some(Landmark::Failure)
    } else if contains_any(text, &["</failure>", "</error>"]) {
        Some(Landmark::Divider)
    } else {
        contains_any(text, &["<testsuite", "</testsuite"]).then_some(Landmark::Note)
    }
}

/// Breaks a text as the scanner does, so that both number its lines alike.
pub(crate) fn with_a_line_for_each_case(text: &str) -> Cow<'_, str> {
    match text.contains(CASE_WITHIN_LINE) {
        true => text.replace(CASE_WITHIN_LINE, ">\n<testcase ").into(),
        false => text.into(),
    }
}

/// The reports in a text.
#[derive(Default)]
pub(crate) struct Reports {
    pub drafts: Vec<Draft>,
    /// The lines of each, in order.
    spans: Vec<RangeInclusive<u64>>,
}

impl Reports {
    /// Reads runs of lines, each given with the number of its first.
    pub fn read(runs: &[(u64, &str)], profile: &Profile) -> Self {
        let mut reports = Self::default();
        if !runs.iter().any(|(_, text)| text.contains("<testsuite")) {
            return reports;
        }
        let lines = runs
            .iter()
            .flat_map(|(first, text)| (0..).map(|n| first.saturating_add(n)).zip(text.lines()));
        let mut case: Vec<(u64, &str)> = Vec::new();
        let (mut start, mut last) = (None, 0);
        for (number, line) in lines {
            let text = text::prefix::strip(line)
                .text
                .trim_start_matches(['\u{feff}', ' ', '\t']);
            if start.is_none()
                && text.starts_with('<')
                && contains_any(text, &["<testsuite", "<testcase"])
            {
                start = Some(number);
            }
            let Some(first) = start else { continue };
            last = number;
            for piece in split_before_cases(line) {
                if piece.starts_with("<testcase") {
                    reports
                        .drafts
                        .extend(read_case(&std::mem::take(&mut case), profile));
                    case.push((number, piece));
                } else if !case.is_empty() {
                    case.push((number, piece));
                }
            }
            if line.trim_end().ends_with("</testsuites>")
                || line.trim_end().ends_with("</testsuite>")
            {
                reports
                    .drafts
                    .extend(read_case(&std::mem::take(&mut case), profile));
                reports.spans.push(first..=number);
                start = None;
            }
        }
        reports.drafts.extend(read_case(&case, profile));
        reports.spans.extend(start.map(|first| first..=last));
        reports
    }

    /// Whether a line is part of a report.
    pub fn covers(&self, line: u64) -> bool {
        let next = self.spans.partition_point(|span| *span.end() < line);
        self.spans
            .get(next)
            .is_some_and(|span| span.contains(&line))
    }
}

/// The pieces of a line, of which each but the first starts with a case.
fn split_before_cases(line: &str) -> impl Iterator<Item = &str> {
    let ends = memchr::memchr_iter(b'<', line.as_bytes())
        .filter(|&at| at > 0 && line[at..].starts_with("<testcase"));
    let mut start = 0;
    ends.chain([line.len()])
        .map(move |end| &line[std::mem::replace(&mut start, end)..end])
}

/// What one `<testcase>` says.
#[derive(Default)]
struct Case {
    class: String,
    name: String,
    file: String,
    /// The element that reports the first failed attempt: `failure`, `error` or a flaky one.
    element: Option<String>,
    message: String,
    /// That element's text.
    details: Text,
    /// What the test printed.
    output: Text,
}

#[derive(Default)]
struct Text {
    /// Where it starts in the case's XML.
    offset: usize,
    text: String,
}

impl Case {
    /// Reads as far as the XML is well formed.
    fn parse(xml: &str) -> Self {
        let mut case = Self::default();
        let mut reader = Reader::from_str(xml);
        reader.config_mut().allow_dangling_amp = true;
        reader.config_mut().expand_empty_elements = true;
        let (mut in_details, mut in_output) = (false, false);
        loop {
            let piece = match reader.read_event() {
                Ok(Event::Start(tag)) => {
                    let name = String::from_utf8_lossy(tag.name().into_inner());
                    let offset = usize::try_from(reader.buffer_position()).unwrap_or_default();
                    let is_final = name == "failure" || name == "error";
                    if name == "testcase" && case.name.is_empty() {
                        [case.class, case.name, case.file] =
                            ["classname", "name", "file"].map(|key| attribute(&tag, key));
                    } else if (is_final && !case.has_failed())
                        || (name.starts_with("flaky") && case.element.is_none())
                    {
                        (case.element, case.message) =
                            (Some(name.into_owned()), attribute(&tag, "message"));
                        case.details = Text {
                            offset,
                            text: String::new(),
                        };
                        in_details = true;
                    } else if name.starts_with("system-") {
                        (in_details, in_output) = (false, true);
                        if case.output.text.is_empty() {
                            case.output.offset = offset;
                        }
                    }
                    continue;
                }
                Ok(Event::End(tag)) if tag.name().as_ref() != b"testcase" => {
                    (in_details, in_output) = (false, false);
                    continue;
                }
                Ok(Event::Text(text)) => String::from_utf8_lossy(&text).into_owned(),
                Ok(Event::CData(text)) => String::from_utf8_lossy(&text).into_owned(),
                Ok(Event::GeneralRef(name)) => {
                    unescaped(&format!("&{};", String::from_utf8_lossy(&name)))
                }
                Ok(Event::End(_) | Event::Eof) | Err(_) => return case,
                Ok(_) => continue,
            };
            if in_details {
                case.details.text += &piece;
            } else if in_output {
                case.output.text += &piece;
            }
        }
    }

    fn has_failed(&self) -> bool {
        matches!(self.element.as_deref(), Some("failure" | "error"))
    }
}

fn attribute(tag: &BytesStart, key: &str) -> String {
    let found = tag.try_get_attribute(key).ok().flatten();
    found.map_or_else(String::new, |found| {
        unescaped(&String::from_utf8_lossy(&found.value))
    })
}

/// A reference that XML does not define stays as it is.
fn unescaped(text: &str) -> String {
    quick_xml::escape::unescape(text).map_or_else(|_| text.to_owned(), Cow::into_owned)
}

fn read_case(lines: &[(u64, &str)], profile: &Profile) -> Option<Draft> {
    let fails = |(_, line): &(u64, &str)| contains_any(line, &["<failure", "<error", "<flaky"]);
    lines.iter().any(fails).then_some(())?;
    let xml = Vec::from_iter(lines.iter().map(|(_, line)| *line)).join("\n");
    let case = Case::parse(&xml);
    case.element.as_ref().filter(|_| !case.name.is_empty())?;
    let rows_of = |text| rows(text, &xml, lines);
    let (details, output) = (rows_of(&case.details), rows_of(&case.output));
    let mut draft = explain(
        &case,
        text::rows([lines[0]]).first()?,
        &details,
        &output,
        profile,
    )?;
    draft.passed_on_retry = !case.has_failed();
    Some(draft)
}

/// The rows of an element's text, numbered by the lines of the log that they stand on.
fn rows<'a>(text: &'a Text, xml: &str, lines: &[(u64, &str)]) -> Vec<Row<'a>> {
    let first = xml
        .bytes()
        .take(text.offset)
        .filter(|byte| *byte == b'\n')
        .count();
    let mut rows = text::rows([(1, &*text.text)]);
    for (at, row) in (first..).zip(&mut rows) {
        row.number = lines[at.min(lines.len() - 1)].0;
    }
    rows
}

/// Where the report shows which runner wrote it, a test gets the id and signature that it has in
/// that runner's log, so that a report and a log can be compared.
fn explain(
    case: &Case,
    head: &Row,
    details: &[Row],
    output: &[Row],
    profile: &Profile,
) -> Option<Draft> {
    let Case { class, name, .. } = case;
    if details
        .iter()
        .take(3)
        .any(|row| starts_with_any(row.text, &["Exit Code: ", "Script:"]))
        && let Some((suite, directory)) = class.split_once('.')
    {
        let name = premerge::lit_name(suite, &format!("{directory}/{name}"), details);
        let test = Test::new(&name, Status::Fail, profile);
        let drafts = test_output::explain(head, Some(test), details, profile);
        return drafts.into_iter().next().map(|draft| draft.covering(head));
    }
    let joined = match class.as_str() {
        "" => name.clone(),
        _ if name.starts_with(class) => name.clone(),
        _ => format!("{class}.{name}"),
    };
    let file = Some(&*case.file).filter(|file| !file.is_empty());
    let test = results::in_file(results::test(&joined, Status::Fail), file, profile);
    let message = case
        .message
        .lines()
        .map(str::trim)
        .find(|line| !line.is_empty())
        .unwrap_or_default();
    let is_pytest = message.starts_with("[XPASS(strict)]")
        || details.iter().any(|row| row.text.starts_with("E   "));
    if is_pytest {
        let native = pytest::test(&pytest_name(class, name), profile);
        let test = Test {
            name: joined,
            ..native
        };
        return Some(Draft {
            in_teardown: message.starts_with("failed on teardown"),
            ..pytest::explain(test, head, details, message)
        });
    }
    let said = if details.iter().all(Row::is_blank) {
        output
    } else {
        details
    };
    let general = results::explained(test.clone(), head, "", said, profile);
    let is_stock = ["", "failed", "failure", "error"].contains(&&*message.to_ascii_lowercase());
    if general.crash.is_some() || is_stock {
        return Some(general);
    }
    let shown = details.iter().filter(|row| !row.is_blank()).take(3);
    Some(
        results::saying(test, head, message)
            .showing(shown)
            .spanning(details),
    )
}

/// `tests.test_cart.TestCart` and `test_total` were `tests/test_cart.py::TestCart::test_total`.
fn pytest_name(class: &str, name: &str) -> String {
    if class.is_empty() {
        return format!("{}.py", name.replace('.', "/"));
    }
    let parts: Vec<_> = class.split('.').collect();
    let is_class = |part: &&&str| part.starts_with(char::is_uppercase);
    let (module, classes) =
        parts.split_at(parts.len() - parts[1..].iter().rev().take_while(is_class).count());
    format!(
        "{}.py::{}",
        module.join("/"),
        [classes, &[name]].concat().join("::")
    )
}
