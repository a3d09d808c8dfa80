//! A failing test and the way in which it failed.

use std::fmt;

use botwatch_profile::Profile;
use serde::{Deserialize, Serialize};

use crate::test_name::{self, TestName};

/// A failing test. Its suite, path and case are the [`parts`](Self::parts) of its name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Test {
    /// As printed: `AddressSanitizer-x86_64-linux :: TestCases/a.cpp`.
    pub name: String,
    /// How it failed.
    pub status: Status,
    /// The name without the suite's platform or a shard's number, which is equal on every builder.
    pub id: String,
    /// The file that holds the test, where the log shows it. It is relative to the repository if the
    /// path shows the root, and otherwise as printed, which for Go is only the file's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The shell command that runs just this test, if its runner has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rerun: Option<String>,
}

impl Test {
    /// A test with the name that its runner printed.
    pub fn new(name: &str, status: Status, profile: &Profile) -> Self {
        Self {
            name: name.to_owned(),
            status,
            id: test_name::id(name, profile),
            file: None,
            rerun: None,
        }
    }

    /// Adds the command that one of the functions in `rerun` gives.
    pub(crate) fn run_by(self, command: impl FnOnce(&Self) -> Option<String>) -> Self {
        let rerun = command(&self);
        Self { rerun, ..self }
    }

    /// The suite, path and case in its name.
    pub fn parts(&self) -> TestName<'_> {
        TestName::parse(&self.name)
    }
}

/// How a test failed. It is shown and stored as lit's code, whichever runner ran the test.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", from = "String")]
pub enum Status {
    /// `FAIL`: it ran and failed.
    Fail,
    /// `TIMEOUT`: it ran out of time.
    Timeout,
    /// `UNRESOLVED`: the runner could not run it, or could not tell the result.
    Unresolved,
    /// `XPASS`: it passed, although it is marked as expected to fail.
    UnexpectedPass,
    /// `NOEXE`: its program was not built.
    NoExecutable,
    /// Any other code. Make it with [`Status::from`], which never puts one of the codes above here.
    Other(String),
}

impl Status {
    /// The code used in JSON.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Fail => "FAIL",
            Self::Timeout => "TIMEOUT",
            Self::Unresolved => "UNRESOLVED",
            Self::UnexpectedPass => "XPASS",
            Self::NoExecutable => "NOEXE",
            Self::Other(code) => code,
        }
    }
}

impl From<&str> for Status {
    fn from(code: &str) -> Self {
        match code {
            "FAIL" => Self::Fail,
            "TIMEOUT" => Self::Timeout,
            "UNRESOLVED" => Self::Unresolved,
            "XPASS" => Self::UnexpectedPass,
            "NOEXE" => Self::NoExecutable,
            _ => Self::Other(code.to_owned()),
        }
    }
}

impl From<String> for Status {
    fn from(code: String) -> Self {
        code.as_str().into()
    }
}

impl From<Status> for String {
    fn from(status: Status) -> Self {
        status.as_str().to_owned()
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_is_stored_as_its_name_code_and_id() {
        for (code, status) in [
            ("FAIL", Status::Fail),
            ("TIMEOUT", Status::Timeout),
            ("UNRESOLVED", Status::Unresolved),
            ("XPASS", Status::UnexpectedPass),
            ("NOEXE", Status::NoExecutable),
            ("FLAKYPASS", Status::Other("FLAKYPASS".into())),
        ] {
            let stored = format!(r#"{{"name":"A-x86 :: a.c","status":"{code}","id":"A :: a.c"}}"#);
            let test: Test = serde_json::from_str(&stored).unwrap();
            assert_eq!(test.status, status);
            assert_eq!(serde_json::to_string(&test).unwrap(), stored);
        }
    }
}
