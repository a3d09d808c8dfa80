//! Works out why a build ran, and on what code.
//!
//! Properties alone cannot tell. Schedulers' names are the operator's choice, a try build's patch is
//! only on its source stamp, and a rebuild has the very properties of the build that it repeats.

use std::collections::BTreeMap;

use botwatch_domain::{PrNumber, Purpose};
use serde_json::Value;

use super::pulls;
use super::rows::{Build, Buildset, SourceStamp, filled};

/// The properties in which the operator says that builds name the code under test. In some labs `branch`
/// and `revision` are of a repository of scripts.
#[derive(Default)]
pub struct CodeProperties {
    pub branch: Option<String>,
    pub revision: Option<String>,
}

impl CodeProperties {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.branch.iter().chain(&self.revision).map(String::as_str)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Origin {
    pub purpose: Purpose,
    pub pull: Option<PrNumber>,
    pub branch: Option<String>,
    /// In the order of their codebases' names.
    pub revisions: Vec<String>,
    /// What was checked out, which for a pull request is a merge that no change names.
    checked_out: Vec<String>,
    /// Its buildset was not seen, so it may be a try build or a rebuild, whatever `purpose` says.
    pub lacks_buildset: bool,
}

impl Origin {
    /// Without its buildset, a build is taken for what its properties suggest.
    pub fn of(build: &Build, buildset: Option<&Buildset>, code: &CodeProperties) -> Self {
        let properties = &build.properties;
        let named = |property: &Option<String>| properties.text(property.as_deref()?);
        let mut stamps = Vec::from_iter(buildset.iter().flat_map(|set| &set.sourcestamps));
        stamps.sort_by_key(|stamp| &stamp.codebase);

        // With several codebases, a build has no `branch` or `revision` of its own.
        let mut branches = vec![named(&code.branch).or_else(|| properties.text("branch"))];
        branches.extend(stamps.iter().map(|stamp| filled(stamp.branch.as_deref())));
        let pull = branches
            .iter()
            .flatten()
            .find_map(|branch| pulls::number_in(branch))
            .or_else(|| pulls::number_from(properties));
        let is_pull = pull.is_some() || pulls::is_merge_request(properties);
        let first_branch = branches.into_iter().take(2).flatten().next();
        let branch = match is_pull {
            true => pulls::base(properties),
            false => first_branch,
        };

        let purpose = if stamps.iter().any(|stamp| stamp.patch.is_some()) {
            Purpose::Try
        } else if is_pull {
            Purpose::Pull
        } else {
            purpose_on_a_branch(build, buildset)
        };
        let got = got_revisions(build);
        Self {
            purpose,
            pull: pull.filter(|_| purpose == Purpose::Pull),
            branch: branch.as_deref().map(branch_name),
            revisions: revision(named(&code.revision).as_deref())
                .map_or_else(|| revisions(build, &stamps, &got), |named| vec![named]),
            lacks_buildset: buildset.is_none(),
            checked_out: got.into_values().collect(),
        }
    }

    /// A build that another one triggered on the same code serves the same purpose.
    pub fn triggered_by(self, parent: Self) -> Self {
        let is_shared = |revision: &String| {
            parent.revisions.contains(revision) || parent.checked_out.contains(revision)
        };
        let is_same_code = self.revisions.is_empty() || self.revisions.iter().any(is_shared);
        match parent.purpose {
            _ if !is_same_code || self.purpose == Purpose::Try => self,
            // It was handed the parent's merge, which stands for the version that the parent names.
            Purpose::Pull if self.revisions.len() <= parent.revisions.len() => Self {
                checked_out: [self.revisions, self.checked_out].concat(),
                ..parent
            },
            Purpose::Pull | Purpose::Try => Self {
                purpose: parent.purpose,
                pull: parent.pull,
                branch: parent.branch,
                ..self
            },
            _ if matches!(self.purpose, Purpose::Pull | Purpose::Forced) => self,
            purpose => Self { purpose, ..self },
        }
    }
}

/// Some change sources give a branch's full name, and others its short one.
pub fn branch_name(branch: &str) -> String {
    branch
        .strip_prefix("refs/heads/")
        .unwrap_or(branch)
        .to_owned()
}

fn purpose_on_a_branch(build: &Build, buildset: Option<&Buildset>) -> Purpose {
    let reason = buildset.map_or("", |set| set.reason.as_str());
    // The Nightly scheduler named 'x' triggered this build
    let class = reason
        .strip_prefix("The ")
        .and_then(|rest| rest.split_once(" scheduler named "))
        .map(|(class, _)| class);
    match class {
        Some("Periodic" | "Nightly" | "NightlyTriggerable") => return Purpose::Periodic,
        Some("SingleBranchScheduler" | "AnyBranchScheduler") => return Purpose::Landed,
        _ => {}
    }
    let properties = &build.properties;
    let is_triggered = buildset.is_some_and(|set| set.parent_buildid.is_some());
    // A try job whose patch is empty builds whichever commit its author had.
    let is_asked_for = reason == "rebuild"
        || reason.starts_with("'try' job")
        || reason.starts_with("A build was forced")
        || (properties.value("reason").is_some() && !is_triggered);
    // Only a timer asks for no revision.
    let is_for_the_newest = match (properties.value("revision"), buildset) {
        (Some(_), _) => properties.text("revision").is_none(),
        (None, Some(set)) => set
            .sourcestamps
            .iter()
            .all(|stamp| filled(stamp.revision.as_deref()).is_none()),
        (None, None) => false,
    };
    if is_asked_for {
        Purpose::Forced
    } else if is_for_the_newest {
        Purpose::Periodic
    } else {
        Purpose::Landed
    }
}

/// What its checkout steps found, by codebase.
fn got_revisions(build: &Build) -> BTreeMap<&str, String> {
    let found = match build.properties.value("got_revision") {
        Some(Value::Object(codebases)) => codebases
            .iter()
            .map(|(name, got)| (name.as_str(), got))
            .collect(),
        got => Vec::from_iter(got.map(|got| ("", got))),
    };
    found
        .into_iter()
        .filter_map(|(codebase, got)| Some((codebase, revision(got.as_str())?)))
        .collect()
}

fn revisions(build: &Build, stamps: &[&SourceStamp], got: &BTreeMap<&str, String>) -> Vec<String> {
    if let Some(asked) = revision(build.properties.text("revision").as_deref()) {
        let only = got.values().next().filter(|_| got.len() == 1);
        return vec![resolve(asked, only)];
    }
    let mut all = got.clone();
    for stamp in stamps {
        if let Some(asked) = revision(stamp.revision.as_deref()) {
            all.insert(&stamp.codebase, resolve(asked, got.get(&*stamp.codebase)));
        }
    }
    all.into_values().collect()
}

/// The revision that was asked for counts, because the last checkout may be of a build's own scripts.
/// But whoever forces a build may type a tag, or the start of a hash.
fn resolve(asked: String, got: Option<&String>) -> String {
    let is_hash = asked.bytes().all(|byte| byte.is_ascii_hexdigit());
    got.filter(|got| !is_hash || got.starts_with(&asked))
        .map_or(asked, String::clone)
}

fn revision(text: Option<&str>) -> Option<String> {
    filled(text).map(|revision| revision.to_ascii_lowercase())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn origin(properties: Value, mut buildset: Value) -> Origin {
        let properties = properties.as_object().unwrap().iter();
        let properties =
            Value::from_iter(properties.map(|(name, value)| (name, json!([value, ""]))));
        let build =
            serde_json::from_value(json!({"buildid": 1, "properties": properties})).unwrap();
        let buildset = buildset.is_object().then(|| {
            buildset["bsid"] = 1.into();
            serde_json::from_value(buildset).unwrap()
        });
        let code = CodeProperties {
            branch: Some("own_branch".into()),
            revision: Some("own_revision".into()),
        };
        Origin::of(&build, buildset.as_ref(), &code)
    }

    fn told(origin: Origin) -> String {
        let pull = origin.pull.map(|number| format!(" #{number}"));
        let (branch, revisions) = (
            origin.branch.unwrap_or("?".into()),
            origin.revisions.join("+"),
        );
        format!(
            "{}{} {branch} {revisions}",
            origin.purpose,
            pull.unwrap_or_default()
        )
    }

    fn landed() -> Value {
        json!({"branch": "main", "revision": "A1", "got_revision": "ff"})
    }

    fn pull() -> Value {
        json!({"branch": "refs/pull/7/merge", "basename": "main", "revision": "a1", "got_revision": "ee"})
    }

    #[test]
    fn properties_and_buildset_tell_the_origin() {
        let reason = |reason| json!({"reason": reason});
        let forced = |revision| json!({"reason": "why", "branch": "refs/heads/main", "revision": revision, "got_revision": "a1b2"});
        let timed = json!({"branch": null, "revision": null, "got_revision": "b2"});
        let both = json!({"got_revision": {"lib": "b2", "app": "ee"}, "basename": "main"});
        let stamps = |branch| {
            json!({"sourcestamps": [
                {"codebase": "lib", "branch": "stable", "revision": null},
                {"codebase": "app", "branch": branch, "revision": "a1"},
            ]})
        };
        let merge_request = json!({"branch": "main", "revision": "a1", "source_branch": "x", "target_branch": "main"});
        let cases = [
            (landed(), reason("scheduler"), "landed main a1"),
            (landed(), Value::Null, "landed main a1"),
            (landed(), reason("rebuild"), "forced main a1"),
            (landed(), reason("'try' job by user dev1"), "forced main a1"),
            (
                landed(),
                json!({"sourcestamps": [{"patch": {"level": 1}}]}),
                "try main a1",
            ),
            (
                landed(),
                reason("The Nightly scheduler named 'n' triggered this build"),
                "periodic main a1",
            ),
            (forced("c3"), Value::Null, "forced main c3"),
            (forced(""), reason("why"), "forced main a1b2"),
            (forced("a1"), reason("why"), "forced main a1b2"),
            (forced("v1.0"), reason("why"), "forced main a1b2"),
            (timed, reason("Good night"), "periodic ? b2"),
            (pull(), reason("rebuild"), "pull #7 main a1"),
            (merge_request, Value::Null, "pull main a1"),
            (both.clone(), stamps("main"), "landed main a1+b2"),
            (
                both.clone(),
                stamps("refs/pull/8/head"),
                "pull #8 main a1+b2",
            ),
            (both, Value::Null, "landed ? ee+b2"),
            (
                json!({"branch": "tools", "revision": "a1", "own_branch": "next", "own_revision": "C3"}),
                Value::Null,
                "landed next c3",
            ),
        ];
        for (properties, buildset, expected) in cases {
            let case = format!("{properties} {buildset}");
            assert_eq!(told(origin(properties, buildset)), expected, "{case}");
        }
    }

    #[test]
    fn a_triggered_build_of_the_same_code_has_its_parents_purpose() {
        let patched = || json!({"sourcestamps": [{"patch": {}}]});
        let cases = [
            (
                pull(),
                json!({}),
                "refs/pull/7/merge",
                "ee",
                "pull #7 main a1",
            ),
            (pull(), json!({}), "main", "ee", "pull #7 main a1"),
            (pull(), json!({}), "main", "c3", "landed main c3"),
            (landed(), patched(), "main", "a1", "try main a1"),
            (
                landed(),
                json!({"reason": "rebuild"}),
                "main",
                "a1",
                "forced main a1",
            ),
            (landed(), json!({}), "main", "a1", "landed main a1"),
        ];
        for (properties, buildset, branch, revision, expected) in cases {
            let child = json!({"branch": branch, "revision": revision, "reason": "stage 2"});
            let child = origin(child, json!({"parent_buildid": 1}));
            assert_eq!(
                told(child.triggered_by(origin(properties, buildset))),
                expected
            );
        }
    }
}
