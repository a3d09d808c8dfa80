//! The assertions that projects word in their own ways.

use super::assertion::assertion;
use super::headline::Headline;
use crate::pattern::{Pattern, named};
use crate::text::{Row, Window};

/// A pattern has the `condition` and may have a `text` about it, a `file` and a `function`.
static FORMS: [Pattern; 10] = [
    // InnoDB in MariaDB, and in MySQL
    Pattern::containing(
        "Assertion failure in ",
        r"^.*InnoDB: Assertion failure in (?:thread \w+ in )?file (?<file>\S+) line \d+\n(?:.*Failing assertion: (?<condition>.+))?",
    ),
    Pattern::containing(
        "Assertion failure: ",
        r"^.*\[InnoDB\] Assertion failure: (?<file>[^\s:]+):\d+(?::(?<condition>.+?))?(?: thread \w+)?\n",
    ),
    // CPython's checks of an object
    Pattern::containing(
        "Assertion \"",
        r#"^(?:.*\.\.\. )?(?<file>\S+):\d+: (?<function>\w+): Assertion "(?<condition>.*)" failed(?:: (?<text>.+))?\n"#,
    ),
    // WebKit
    Pattern::containing(
        "ASSERTION FAILED: ",
        r"^(?:STDERR: )?ASSERTION FAILED: (?<condition>.+)\n(?:.*\n)??(?:STDERR: )?(?<file>\S+)\(\d+\) : (?<function>.+)",
    ),
    // OpenZFS, in the kernel and outside it
    Pattern::containing(
        "VERIFY",
        r"^VERIFY\w*\((?<condition>.*)\) failed.*\nPANIC at (?<file>\S+):\d+:(?<function>\w+)",
    ),
    Pattern::containing(
        "ASSERT at ",
        r"^ASSERT at (?<file>\S+):\d+:(?<function>\w+)\(\)\n(?<condition>.+?)(?: \(0x.*\))?\n",
    ),
    // PostgreSQL
    Pattern::containing(
        "TRAP: ",
        r#"^TRAP: (?:failed Assert|FailedAssertion)\("(?<condition>.*)"\)?, File: "(?<file>[^"]+)""#,
    ),
    // GLib
    Pattern::containing(
        "assertion failed",
        r"^(?:Bail out! )?\S*ERROR:(?<file>[^\s:]+):\d+:(?<function>\w+): assertion failed:? \((?<condition>.*?)\)(?:: .*)?\n",
    ),
    // Mozilla
    Pattern::containing(
        "Assertion failure: ",
        r"^(?:\[\d+\] )?Assertion failure: (?<condition>.+), at (?<file>\S+):\d+",
    ),
    // glog, Abseil and Chromium, which follow the condition with its values
    Pattern::containing(
        "Check failed: ",
        r"^(?:F\d{4} .* |\[.*FATAL:)(?<file>[^\s:(]+)[:(]\d+\)?\] Check failed: (?<condition>.+?)(?: \(.* vs\. .*|\. .*)?\n",
    ),
];

pub(super) fn read(rows: &[Row], at: usize) -> Option<Headline> {
    let mut cued = FORMS
        .iter()
        .filter(|form| form.is_cued_by(rows[at].text))
        .peekable();
    cued.peek()?;
    let window = Window::at(rows, at);
    let groups = cued.find_map(|form| form.regex().captures(&window.text))?;
    let said = ["condition", "text"].map(|group| named(&groups, group));
    let said = Vec::from_iter(said.into_iter().flatten()).join(": ");
    let end = window.end_of(groups.get_match().end());
    let mut headline = assertion(
        &said,
        named(&groups, "file"),
        named(&groups, "function"),
        at..end,
    );
    headline.clues.catch_all |= said.is_empty();
    Some(headline)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_has_a_condition() {
        for form in &FORMS {
            assert!(
                form.regex()
                    .capture_names()
                    .any(|name| name == Some("condition"))
            );
        }
    }
}
