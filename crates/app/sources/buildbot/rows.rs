//! What the master's API answers with.
//!
//! Only a row's id has to be sound. Any other odd value is read as a missing one, so that one row
//! cannot make a whole page unreadable.

use std::collections::HashMap;

use botwatch_mail::one_line;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

// The results of builds and steps.
pub const SUCCESS: i64 = 0;
pub const WARNINGS: i64 = 1;
pub const FAILURE: i64 = 2;
pub const SKIPPED: i64 = 3;
pub const EXCEPTION: i64 = 4;
pub const RETRY: i64 = 5;
pub const CANCELLED: i64 = 6;

/// A row of one of the master's two histories, builds and changes.
pub trait Row: DeserializeOwned {
    const PATH: &str;
    const ID: &str;
    /// Asked for by name, because `*` can bring megabytes.
    const PROPERTIES: &[&str] = &[];

    fn id(&self) -> i64;
    /// In epoch seconds. It never changes, so it tells a row from a later one with the same id.
    fn time(&self) -> i64;
}

fn or_missing<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: DeserializeOwned + Default,
{
    Ok(T::deserialize(Value::deserialize(deserializer)?).unwrap_or_default())
}

/// Each is `[VALUE, ORIGIN]`, and the value may be of any type.
#[derive(Default, Deserialize)]
pub struct Properties(HashMap<String, Value>);

impl Properties {
    pub fn value(&self, name: &str) -> Option<&Value> {
        self.0.get(name)?.get(0)
    }

    pub fn text(&self, name: &str) -> Option<String> {
        filled(self.value(name)?.as_str())
    }
}

/// As one line, or `None` if that is empty.
pub fn filled(text: Option<&str>) -> Option<String> {
    text.map(one_line).filter(|text| !text.is_empty())
}

#[derive(Deserialize)]
pub struct Build {
    pub buildid: u32,
    #[serde(default, deserialize_with = "or_missing")]
    pub builderid: i64,
    #[serde(default, deserialize_with = "or_missing")]
    pub buildrequestid: Option<i64>,
    #[serde(default, deserialize_with = "or_missing")]
    pub number: Option<u32>,
    #[serde(default, deserialize_with = "or_missing")]
    pub started_at: Option<u32>,
    #[serde(default, deserialize_with = "or_missing")]
    pub complete_at: Option<u32>,
    #[serde(default, deserialize_with = "or_missing")]
    pub results: Option<i64>,
    #[serde(default, deserialize_with = "or_missing")]
    pub state_string: String,
    #[serde(default, deserialize_with = "or_missing")]
    pub properties: Properties,
}

impl Build {
    pub fn is_finished(&self) -> bool {
        self.complete_at.is_some() || self.results.is_some()
    }
}

impl Row for Build {
    const PATH: &str = "builds";
    const ID: &str = "buildid";
    const PROPERTIES: &[&str] = &[
        "revision",
        "got_revision",
        "branch",
        "scheduler",
        "reason",
        "workername",
        "buildername",
        "virtual_builder_name",
        "pullrequesturl",
        "basename",
        "github.base.ref",
        "source_branch",
        "target_branch",
    ];

    fn id(&self) -> i64 {
        self.buildid.into()
    }

    fn time(&self) -> i64 {
        self.started_at.unwrap_or_default().into()
    }
}

#[derive(Deserialize)]
pub struct Change {
    pub changeid: u32,
    #[serde(default, deserialize_with = "or_missing")]
    pub revision: Option<String>,
    #[serde(default, deserialize_with = "or_missing")]
    pub author: String,
    #[serde(default, deserialize_with = "or_missing")]
    pub comments: String,
    #[serde(default, deserialize_with = "or_missing")]
    pub files: Vec<String>,
    #[serde(default, deserialize_with = "or_missing")]
    pub branch: Option<String>,
    #[serde(default, deserialize_with = "or_missing")]
    pub project: String,
    #[serde(default, deserialize_with = "or_missing")]
    pub repository: String,
    #[serde(default, deserialize_with = "or_missing")]
    pub revlink: String,
    /// A commit's own date, which may be anything.
    #[serde(default, deserialize_with = "or_missing")]
    pub when_timestamp: Option<i64>,
    #[serde(default, deserialize_with = "or_missing")]
    pub sourcestamp: Option<SourceStamp>,
    #[serde(default, deserialize_with = "or_missing")]
    pub properties: Properties,
}

impl Row for Change {
    const PATH: &str = "changes";
    const ID: &str = "changeid";

    fn id(&self) -> i64 {
        self.changeid.into()
    }

    fn time(&self) -> i64 {
        self.when_timestamp.unwrap_or_default()
    }
}

#[derive(Deserialize)]
pub struct BuildRequest {
    pub buildrequestid: i64,
    pub buildsetid: i64,
    #[serde(default, deserialize_with = "or_missing")]
    pub builderid: i64,
    #[serde(default, deserialize_with = "or_missing")]
    pub submitted_at: Option<i64>,
}

/// What a scheduler asked of one or more builders.
#[derive(Clone, Deserialize)]
pub struct Buildset {
    pub bsid: i64,
    #[serde(default, deserialize_with = "or_missing")]
    pub reason: String,
    /// The build that triggered it.
    #[serde(default, deserialize_with = "or_missing")]
    pub parent_buildid: Option<i64>,
    #[serde(default, deserialize_with = "or_missing")]
    pub sourcestamps: Vec<SourceStamp>,
}

/// What was asked for of one codebase.
#[derive(Clone, Deserialize)]
pub struct SourceStamp {
    #[serde(default, deserialize_with = "or_missing")]
    pub codebase: String,
    #[serde(default, deserialize_with = "or_missing")]
    pub branch: Option<String>,
    #[serde(default, deserialize_with = "or_missing")]
    pub revision: Option<String>,
    pub patch: Option<IgnoredAny>,
    /// When the master first heard of it.
    #[serde(default, deserialize_with = "or_missing")]
    pub created_at: Option<i64>,
}

#[derive(Deserialize)]
pub struct Builder {
    pub builderid: i64,
    pub name: String,
    #[serde(default, deserialize_with = "or_missing")]
    pub tags: Vec<String>,
    /// The running masters that have it in their configuration.
    #[serde(default, deserialize_with = "or_missing")]
    pub masterids: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
pub struct Worker {
    pub name: String,
    #[serde(default, deserialize_with = "or_missing")]
    pub connected_to: Vec<IgnoredAny>,
    #[serde(default, deserialize_with = "or_missing")]
    pub configured_on: Vec<Post>,
    #[serde(default, deserialize_with = "or_missing")]
    pub paused: bool,
    #[serde(default, deserialize_with = "or_missing")]
    pub pause_reason: Option<String>,
    /// What it said of itself when it last connected. Empty if it never has.
    #[serde(default, deserialize_with = "or_missing")]
    pub workerinfo: HashMap<String, Value>,
}

/// A builder that a worker works for.
#[derive(Deserialize)]
pub struct Post {
    pub builderid: i64,
}

#[derive(Default, Deserialize)]
pub struct Step {
    pub stepid: i64,
    #[serde(default, deserialize_with = "or_missing")]
    pub number: i32,
    #[serde(default, deserialize_with = "or_missing")]
    pub name: String,
    #[serde(default, deserialize_with = "or_missing")]
    pub results: Option<i64>,
    #[serde(default, deserialize_with = "or_missing")]
    pub state_string: String,
    #[serde(default, deserialize_with = "or_missing")]
    pub urls: Vec<StepLink>,
    #[serde(default, deserialize_with = "or_missing")]
    pub started_at: Option<i64>,
}

#[derive(Deserialize)]
pub struct StepLink {
    pub url: String,
}

#[derive(Deserialize)]
pub struct Log {
    pub logid: i64,
    #[serde(default, deserialize_with = "or_missing")]
    pub name: String,
    /// `s` for stdio, `t` for text, `h` for HTML, `d` once deleted.
    #[serde(rename = "type", default, deserialize_with = "or_missing")]
    pub kind: String,
    #[serde(default, deserialize_with = "or_missing")]
    pub num_lines: u64,
}

impl Log {
    pub fn is_text(&self) -> bool {
        matches!(self.kind.as_str(), "s" | "t")
    }
}

#[derive(Deserialize)]
pub struct LogChunk {
    pub content: String,
}
