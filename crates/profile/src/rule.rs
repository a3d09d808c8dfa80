//! A line that a lab's own tools print, and what the line means.

use regex::Regex;
use serde::{Deserialize, Serialize};

/// What a line that a [`Rule`] matches says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Meaning {
    /// A test has failed.
    Test,
    /// A tool rejected a source file.
    Compile,
    /// A program or a package could not be put together.
    Link,
    /// The build could not be set up.
    Configure,
    /// The machine is in trouble, and no commit is to blame.
    Infra,
    /// The line is no failure, whatever it looks like.
    Ignore,
}

/// A pattern for one line of a log, with its meaning.
#[derive(Clone, Debug)]
pub struct Rule {
    pattern: Regex,
    meaning: Meaning,
    command: Option<String>,
}

/// Why a [`Rule`] cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum BadRule {
    /// The pattern is no regular expression.
    #[error("{0}")]
    Syntax(#[from] regex::Error),
    /// The pattern would match every line.
    #[error("the pattern matches an empty line; it must hold some text that marks the line")]
    MatchesAll,
    /// The pattern can match only across lines.
    #[error(
        "the pattern holds a line break or a control character, but it is matched against one line at a time; write it between single quotes"
    )]
    Control,
    /// A group's name is misspelt, or means nothing for this kind of rule.
    #[error("the pattern has a group `{name}`, but this kind of rule knows {known}")]
    UnknownGroup {
        /// The group's name.
        name: String,
        /// The groups that the rule may have, in words.
        known: &'static str,
    },
    /// A rule for tests does not say which test failed.
    #[error("a rule of kind `test` needs a group (?<test>...) for the test's name")]
    NoTest,
    /// A command cannot be given the test's name.
    #[error(
        "`command` is for a rule of kind `test`, and must hold {{test}} with no quotes before it"
    )]
    Command,
}

impl Rule {
    /// `command` runs one test, whose name it has as `{test}`.
    pub fn new(pattern: &str, meaning: Meaning, command: Option<&str>) -> Result<Self, BadRule> {
        if pattern.contains(|c: char| c.is_control() && c != '\t') {
            return Err(BadRule::Control);
        }
        let pattern = Regex::new(pattern)?;
        let (groups, known): (&[&str], _) = match meaning {
            Meaning::Test => (
                &["test", "reason", "file"],
                "only `test`, `reason` and `file`",
            ),
            Meaning::Infra => (&["reason"], "only `reason`"),
            Meaning::Ignore => (&[], "no groups"),
            _ => (&["reason", "file"], "only `reason` and `file`"),
        };
        let names = Vec::from_iter(pattern.capture_names().flatten());
        if let Some(&name) = names.iter().find(|name| !groups.contains(name)) {
            let name = name.to_owned();
            return Err(BadRule::UnknownGroup { name, known });
        }
        if meaning == Meaning::Test && !names.contains(&"test") {
            return Err(BadRule::NoTest);
        }
        if pattern.is_match("") {
            return Err(BadRule::MatchesAll);
        }
        if command.is_some_and(|command| meaning != Meaning::Test || !takes_name(command)) {
            return Err(BadRule::Command);
        }
        Ok(Self {
            pattern,
            meaning,
            command: command.map(str::to_owned),
        })
    }

    /// It is searched for in a line without its timestamp, colour and outer spaces.
    pub fn pattern(&self) -> &Regex {
        &self.pattern
    }

    /// What a line that matches says.
    pub fn meaning(&self) -> Meaning {
        self.meaning
    }

    /// The command that runs one test, whose name it has as `{test}`.
    pub fn command(&self) -> Option<&str> {
        self.command.as_deref()
    }
}

/// The name is quoted as it is filled in, and quotes of the command's own would undo that.
fn takes_name(command: &str) -> bool {
    let before_last = command.rsplit_once("{test}").map(|(before, _)| before);
    !command.contains("{}") && before_last.is_some_and(|it| !it.contains(['\'', '"', '`', '\\']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_that_cannot_work_is_refused() {
        for (pattern, meaning, command, complaint) in [
            ("a(", Meaning::Ignore, None, "unclosed group"),
            ("a|", Meaning::Ignore, None, "matches an empty line"),
            ("\u{8}a", Meaning::Ignore, None, "single quotes"),
            ("(?<name>a)", Meaning::Test, None, "a group `name`"),
            ("(?<test>a)", Meaning::Infra, None, "only `reason`"),
            ("a", Meaning::Test, None, "needs a group"),
            ("(?<test>a)", Meaning::Test, Some("run"), "must hold {test}"),
            (
                "(?<test>a)",
                Meaning::Test,
                Some("run '{test}'"),
                "no quotes",
            ),
        ] {
            let error = Rule::new(pattern, meaning, command).unwrap_err();
            assert!(error.to_string().contains(complaint), "{error}");
        }
    }
}
