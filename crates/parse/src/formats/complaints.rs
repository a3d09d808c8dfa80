//! Tools whose errors differ only in their patterns.

use botwatch_profile::Profile;

use crate::draft::Draft;
use crate::format::{Format, Found};
use crate::pattern::{Pattern, named};
use crate::text::{Row, Window};
use crate::{Kind, path};

pub(super) const FORMAT: Format = Format {
    markers: &[
        "ror:",
        "ROR:",
        "missing dependencies",
        "config:",
        "can't find file",
        "can't open file",
        ".java:[",
        "resolve all",
    ],
    read,
    landmark: None,
};

/// A pattern has the `reason`, and may have a `detail` on a later line and the `file` at fault. The first match wins.
static COMPLAINTS: [(Kind, Pattern); 11] = [
    // autoconf. An error that config.log explains starts with a line that gives only the directory.
    (
        Kind::Configure,
        Pattern::containing(
            "configure: error:",
            r"^(?:checking .*\.\.\. ?)?configure: error:(?: in .*:\nconfigure: error:)?\s+(?:[=*-]+\n)?(?<reason>.+)",
        ),
    ),
    // Meson
    (
        Kind::Configure,
        Pattern::containing(
            "ERROR: ",
            r"^(?<file>\S*meson(?:\.build|_options\.txt|\.options)):\d+:\d+: ERROR: (?<reason>.+)",
        ),
    ),
    (
        Kind::Configure,
        Pattern::containing(
            "ERROR: ",
            r"^ERROR: (?<reason>.+)\nA full log can be found at ",
        ),
    ),
    // BitBake, before it runs any task
    (
        Kind::Configure,
        Pattern::starting(
            "ERROR: ",
            r"^ERROR: (?<reason>Nothing R?PROVIDES '[^']+'|ParseError (?:at|in) .+|No recipes in default available for:)(?:\n(?<detail>\S+\.bbappend))?",
        ),
    ),
    // Kconfig
    (
        Kind::Configure,
        Pattern::containing(
            "config",
            concat!(
                r"^(?<file>\S*Kconfig[\w.-]*):\d+: ?(?:error: )?",
                r"(?<reason>(?:syntax error|can't open|recursive |invalid |unknown |unexpected |missing ).*|syntax error)",
                r"(?:\n\S+:\d+:\s+(?<detail>(?:symbol|unknown) .+))?",
            ),
        ),
    ),
    (
        Kind::Configure,
        Pattern::containing(
            "can't open file",
            r#"^(?<file>\S+):\d+: (?<reason>can't open file ".+)"#,
        ),
    ),
    (
        Kind::Configure,
        Pattern::containing(
            "can't find file",
            r"^(?<reason>can't find file \S*(?:Kconfig|Config\.in)\S*)\n",
        ),
    ),
    // Gradle
    (
        Kind::Configure,
        Pattern::starting(
            "Could not resolve all ",
            r"^Could not resolve all .+\n(?<reason>Could not find .+)",
        ),
    ),
    // OpenWrt's check of what a package's programs are linked with
    (
        Kind::Link,
        Pattern::containing(
            "missing dependencies",
            r"^(?<reason>Package \S+ is missing dependencies for the following libraries:)\n(?<detail>\S+)\n",
        ),
    ),
    // javac, as Maven rewrites its errors
    (
        Kind::Compile,
        Pattern::containing(
            ".java:[",
            r"^\[ERROR\] (?<file>\S+\.java):\[\d+,\d+\] (?:error: )?(?<reason>.+)(?:\n(?:\[ERROR\] +)?symbol: +(?<detail>.+))?",
        ),
    ),
    // javac itself, which names the missing symbol below the source line and its caret
    (
        Kind::Compile,
        Pattern::containing(
            "error: cannot find symbol",
            r"^(?<file>\S+\.java):\d+: error: (?<reason>cannot find symbol)\n.*\n\^\nsymbol: +(?<detail>.+)",
        ),
    ),
];

fn read(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    let mut cued = COMPLAINTS
        .iter()
        .filter(|(_, it)| it.is_cued_by(rows[at].text))
        .peekable();
    cued.peek()?;
    let window = Window::at(rows, at);
    let (kind, groups) =
        cued.find_map(|(kind, it)| Some((*kind, it.regex().captures(&window.text)?)))?;
    let end = window.end_of(groups.get_match().end());
    let reason = ["reason", "detail"].map(|group| named(&groups, group));
    let reason = Vec::from_iter(reason.into_iter().flatten()).join(" ");
    let draft = complaint(kind, &rows[at], &reason, named(&groups, "file"), profile);
    Found::one(
        draft.showing(rows[at..end].iter().filter(|row| !row.is_blank())),
        end,
    )
}

/// A failure outside any test, from what a pattern found.
pub(super) fn complaint(
    kind: Kind,
    row: &Row,
    reason: &str,
    file: Option<&str>,
    profile: &Profile,
) -> Draft {
    let name = file.map(path::base_name);
    let draft = match name {
        // Every project's build files have the same names, so those names identify nothing.
        Some(name) if kind != Kind::Configure => {
            Draft::stating(kind, row, &format!("{name}: {reason}"))
        }
        _ => Draft::stating(kind, row, reason),
    };
    draft.in_file(file, profile)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pattern_has_a_reason() {
        for (_, pattern) in &COMPLAINTS {
            assert!(
                pattern
                    .regex()
                    .capture_names()
                    .any(|name| name == Some("reason"))
            );
        }
    }
}
