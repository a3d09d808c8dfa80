//! Finds the versions of tools and packages that a build's logs print.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::pattern::{compile, named, regex};
use crate::scanner::EachLine;

/// No more names than this are kept of one build.
const MOST_NAMES: usize = 2000;

/// Stand for a tool's or package's name, and for its version, in [`LINES`].
const NAME: &str = r"(?<name>[A-Za-z][\w.+-]{0,59})";
const VERSION: &str = r"(?<version>\d+(?:[.:]\d+)+[\w.+~-]{0,40})";

/// Lines that give one version each, or a `list` of words such as `pytest-8.3.4`. The first that matches decides.
const LINES: [&str; 14] = [
    // CMake
    r"^-- The (?<name>\w{1,10} compiler) identification is (?<version>\w{1,20} [\d.]{3,30})",
    r"^-- Found NAME: .*\(found (?:suitable )?version \x22VERSION\x22",
    // Meson
    r"^(?<name>[\w+]{1,10} compiler) for the host machine: .*?\(\w+ VERSION",
    r"^Run-time dependency NAME found: YES VERSION",
    // pip, with `freeze` and `list`, and uv and conda
    r"^Successfully installed (?<list>.+)",
    r"^Requirement already satisfied: NAME.* \(VERSION\)$",
    r"^(?:\+ )?NAME==VERSION$",
    r"^NAME {2,}(?<version>\d+(?:\.\d+){1,4}(?:\.?[a-z]{1,4}\d+)?)(?: +\w*_\w+(?: +[\w/-]+)?)?$",
    // pytest
    r"^(?:platform \w+ --|plugins:) (?<list>.+)",
    // apt
    r"^Setting up NAME(?::\w+)? \(VERSION\) \.\.\.$",
    // Cargo. The project's own crates have their paths after their versions.
    r"^(?:Compiling|Checking|Downloaded) NAME vVERSION$",
    // gcc (Debian 12.2.0-14) 12.2.0        rustc 1.80.0 (051478957 2024-07-21)
    r"^(?<name>gcc|g\+\+|cc|c\+\+|GNU ld|ldd|rustc|cargo) (?:\(.*?\) )?VERSION",
    // Debian clang version 14.0.6        go version go1.22.1 linux/amd64
    r"^(?:[A-Z]\w+ )?NAME version:? (?:go|v)?VERSION",
    r"^(?<name>GNU Make|Python) VERSION",
];

static PATTERNS: LazyLock<(Regex, Vec<Regex>)> = LazyLock::new(|| {
    let lines = LINES.map(|it| it.replace("NAME", NAME).replace("VERSION", VERSION));
    let any = regex!(r"\?<\w+>")
        .replace_all(&lines.join("|"), "?:")
        .into_owned();
    (compile(&any), lines.iter().map(|it| compile(it)).collect())
});

/// Reads the logs of one build. It never looks at a command's environment, which may hold secrets.
pub struct Versions {
    lines: EachLine,
    found: BTreeMap<String, String>,
}

impl Default for Versions {
    fn default() -> Self {
        Self {
            lines: EachLine::new(),
            found: BTreeMap::new(),
        }
    }
}

impl Versions {
    /// Reads the next bytes of a log. Where they are cut makes no difference to the result.
    pub fn feed(&mut self, bytes: &[u8]) {
        self.lines.feed(bytes, |line| read(line, &mut self.found));
    }

    /// Ends a log, which may have been read only in part. A last line that was cut could give a wrong version.
    pub fn end_log(&mut self) {
        self.lines = EachLine::new();
    }

    /// Each version by its name. A build may upgrade a package, so the last version that was printed counts.
    pub fn finish(self) -> BTreeMap<String, String> {
        self.found
    }
}

fn read(line: &str, found: &mut BTreeMap<String, String>) {
    let (any, patterns) = &*PATTERNS;
    let first_match = || patterns.iter().find_map(|it| it.captures(line));
    let Some(groups) = any.is_match(line).then(first_match).flatten() else {
        return;
    };
    // Python 3.11.7, pytest-8.3.4, pluggy-1.5.0
    let item = regex!(r"(?:^| )([A-Za-z][\w.-]{0,59})[- ](\d+\.\d[\w.+]{0,40})");
    let items = item.captures_iter(named(&groups, "list").unwrap_or_default());
    let items = items.map(|it| it.extract().1).map(|[name, it]| (name, it));
    for (name, version) in items.chain(named(&groups, "name").zip(named(&groups, "version"))) {
        // Python's tools spell one package's name in several ways.
        let name = match name.contains(' ') {
            true => name.to_owned(),
            false => name.to_ascii_lowercase().replace('_', "-"),
        };
        if found.len() < MOST_NAMES || found.contains_key(&name) {
            found.insert(name, version.to_owned());
        }
    }
}
