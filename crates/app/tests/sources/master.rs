//! A mock of Buildbot's REST API, with the quirks of the real one.

use std::collections::HashMap;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use chrono::{DateTime, Utc};
use serde_json::{Value, json};

use super::archives::gzip;
use super::mock::{self, Mock, Request};

pub const PASSED: Option<u8> = Some(0);
pub const WARNED: Option<u8> = Some(1);
pub const FAILED: Option<u8> = Some(2);
pub const RUNNING: Option<u8> = None;

/// The ids of a build's given steps, and of their logs, start at this multiple of its own id.
const STEP_IDS: usize = 1_000_000;

/// 2026-06-01, from which builds start an hour apart.
const EPOCH: i64 = 1_780_272_000;

pub fn finish_of(build: u32) -> DateTime<Utc> {
    DateTime::from_timestamp(EPOCH + i64::from(build) * 3600 + 600, 0).unwrap()
}

#[derive(Clone)]
pub struct MockBuild {
    pub id: u32,
    pub builder: u32,
    pub number: u32,
    pub result: Option<u8>,
    /// Sets its time and its commit. It goes on counting when ids start again.
    pub hour: u32,
    /// Its row is not committed yet.
    pub hidden: bool,
    pub log_expired: bool,
    /// Replaces the usual log, and makes its step the only one.
    pub log: Option<&'static str>,
    /// Failed steps that replace the usual steps, each as its name and its log.
    pub failed_steps: Vec<(&'static str, String)>,
    /// The same for steps that passed, which come first.
    pub passed_steps: Vec<(&'static str, String)>,
    /// Fields that are laid over those of its row, its buildset and its change.
    /// The master fails on a buildset or change that is null.
    pub row: Value,
    pub buildset: Value,
    pub change: Value,
}

impl MockBuild {
    /// The steps that replace the usual steps, each with its result.
    fn given_steps(&self) -> impl Iterator<Item = (&(&'static str, String), Option<u8>)> {
        let passed = self.passed_steps.iter().map(|step| (step, PASSED));
        passed.chain(self.failed_steps.iter().map(|step| (step, FAILED)))
    }
}

#[derive(Default)]
pub struct Master {
    pub builds: Vec<MockBuild>,
    pub workers: Vec<Value>,
    /// Fields that are laid over those of builders, by their ids.
    pub builders: HashMap<u32, Value>,
    /// The builders for which a build request has long been waiting.
    pub waiting: Vec<u32>,
    /// If there is one, the API needs it as its cookie, and `me` gets it with the password `hunter2`.
    pub session: Option<&'static str>,
    hour: u32,
}

impl Master {
    pub async fn start(results: impl IntoIterator<Item = Option<u8>>) -> Mock<Self> {
        let mut master = Self::default();
        results
            .into_iter()
            .for_each(|result| _ = master.push(1, result));
        Mock::start(master, Self::answer).await
    }

    /// Lands a commit and builds it. Builder 1 is `linux`.
    pub fn push(&mut self, builder: u32, result: Option<u8>) -> &mut MockBuild {
        self.hour += 1;
        let number = self
            .builds
            .iter()
            .filter(|build| build.builder == builder)
            .count() as u32
            + 1;
        let id = self.builds.len() as u32 + 1;
        self.builds.push(MockBuild {
            id,
            builder,
            number,
            result,
            hour: self.hour,
            hidden: false,
            log_expired: false,
            log: None,
            failed_steps: Vec::new(),
            passed_steps: Vec::new(),
            row: json!({}),
            buildset: json!({}),
            change: json!({}),
        });
        self.builds.last_mut().unwrap()
    }

    /// What Buildbot's login says instead of the API, if anything.
    fn guard(&self, request: &Request) -> Option<Response> {
        let cookie = format!("TWISTED_SESSION={}", self.session?);
        if request.uri.path() != "/auth/login" {
            return (request.header("cookie") != Some(&cookie))
                .then(|| StatusCode::FORBIDDEN.into_response());
        }
        if request.header("authorization") != Some("Basic bWU6aHVudGVyMg==") {
            return Some(StatusCode::UNAUTHORIZED.into_response());
        }
        let headers = [
            ("set-cookie", "TWISTED_SESSION=anonymous; Path=/".into()),
            ("set-cookie", format!("{cookie}; Path=/")),
            ("location", "/".into()),
        ];
        Some((StatusCode::FOUND, axum::response::AppendHeaders(headers)).into_response())
    }

    fn answer(&mut self, request: &Request) -> Response {
        if let Some(response) = self.guard(request) {
            return response;
        }
        let path = request.uri.path().trim_start_matches("/api/v2/");
        let by_number = self.builds.iter().find(|build| {
            path == format!("builders/{}/builds/{}/steps", build.builder, build.number)
        });
        let path = by_number.map_or(path.to_owned(), |build| {
            format!("builds/{}/steps", build.id)
        });
        let path = Vec::from_iter(path.split('/'));
        let build = |id: &str| &self.builds[id.parse::<usize>().unwrap() - 1];
        let given_log = |id: &str| {
            let id = id.parse::<usize>().unwrap();
            let build = self.builds.get((id / STEP_IDS).checked_sub(1)?)?;
            Some(&build.given_steps().nth(id % STEP_IDS)?.0.1)
        };
        let (plural, rows) = match path[..] {
            ["builders", builder, "builds"] => {
                let is_earlier_pass = |build: &&MockBuild| {
                    build.builder.to_string() == builder
                        && Some(build.number) < request.value("number__lt")
                        && matches!(build.result, PASSED | WARNED)
                };
                let last = self.builds.iter().rfind(is_earlier_pass);
                ("builds", Vec::from_iter(last.map(build_row)))
            }
            ["builds", id, "steps"] if build(id).given_steps().next().is_some() => {
                let first = build(id).id as usize * STEP_IDS;
                let step = |(nth, ((name, _), result)): (usize, (&(&str, String), _))| {
                    let id = first + nth;
                    json!({"stepid": id, "number": nth, "name": name, "results": result})
                };
                (
                    "steps",
                    build(id).given_steps().enumerate().map(step).collect(),
                )
            }
            ["steps", id, "logs"] if given_log(id).is_some() => {
                let log =
                    json!({"logid": id.parse::<usize>().unwrap(), "name": "stdio", "type": "s"});
                ("logs", vec![log])
            }
            ["logs", id, "raw"] if given_log(id).is_some() => {
                return given_log(id).unwrap().clone().into_response();
            }
            ["builders"] => {
                let ids = 1..=self
                    .builds
                    .iter()
                    .map(|build| build.builder)
                    .max()
                    .unwrap_or(1);
                let row = |id| {
                    let row = json!({"builderid": id, "name": name(id), "tags": ["arm"], "masterids": [1]});
                    overlaid(row, self.builders.get(&id).unwrap_or(&json!({})))
                };
                ("builders", ids.map(row).collect())
            }
            ["builds"] => (
                "builds",
                self.select("buildid", request)
                    .into_iter()
                    .map(build_row)
                    .collect(),
            ),
            ["changes"] => {
                let builds = self.select("changeid", request);
                if builds.iter().any(|build| build.change.is_null()) {
                    return StatusCode::INTERNAL_SERVER_ERROR.into_response();
                }
                let rows = Value::from_iter(builds.into_iter().rev().map(change_row));
                // Rust's strings cannot hold half a surrogate pair, but Python's can.
                return json!({"changes": rows})
                    .to_string()
                    .replace("SURROGATE", r"\udce9")
                    .into_response();
            }
            ["workers"] => ("workers", self.workers.clone()),
            ["buildrequests"] if request.value("claimed") == Some(false) => {
                let row = |builder| {
                    json!({
                        "buildrequestid": 0, "buildsetid": 0, "builderid": builder, "submitted_at": EPOCH,
                    })
                };
                ("buildrequests", self.waiting.iter().map(row).collect())
            }
            ["buildrequests"] => {
                let builds = self.select("buildrequestid", request).into_iter();
                (
                    "buildrequests",
                    builds
                        .map(|build| json!({"buildrequestid": build.id, "buildsetid": build.id}))
                        .collect(),
                )
            }
            ["buildsets"] => {
                let builds = self.select("bsid", request);
                if builds.iter().any(|build| build.buildset.is_null()) {
                    return StatusCode::INTERNAL_SERVER_ERROR.into_response();
                }
                ("buildsets", builds.into_iter().map(buildset_row).collect())
            }
            ["builds", id, "steps"] => {
                let MockBuild {
                    id, result, log, ..
                } = *build(id);
                let step = |id, number, name, results| json!({"stepid": id, "number": number, "name": name, "results": results});
                let mut steps = vec![step(id, 6, "check", result)];
                if log.is_none() {
                    steps.insert(0, step(0, 5, "build", PASSED));
                }
                ("steps", steps)
            }
            ["steps", id, "logs"] if id == "0" || build(id).result == PASSED => {
                ("logs", Vec::new())
            }
            ["steps", id, "logs"] => {
                let id = build(id).id;
                let copy =
                    json!({"logid": 0, "name": format!("FAIL: Demo::a{id}.test"), "type": "t"});
                let mut logs =
                    vec![json!({"logid": id, "name": "stdio", "type": "s", "num_lines": 7000})];
                logs.extend(Some(copy).filter(|_| !self.builds[id as usize - 1].log_expired));
                ("logs", logs)
            }
            ["logs", id, "raw"] if id != "0" && !build(id).log_expired => {
                let build = build(id);
                let text = build.log.map_or_else(|| log(build.id), String::from);
                assert_eq!(request.header("accept-encoding"), Some("gzip"));
                return ([("content-encoding", "gzip")], gzip(text)).into_response();
            }
            ["logs", id, "contents"] => {
                let lines = log(build(id).id)
                    .lines()
                    .map(|line| format!("o{line}\n"))
                    .collect::<String>();
                ("logchunks", vec![json!({"content": lines})])
            }
            _ => return mock::not_found(),
        };
        mock::json(json!({plural: Value::from(rows), "meta": {}}))
    }

    fn select(&self, key: &str, request: &Request) -> Vec<&MockBuild> {
        let (from, below) = (
            request.value(&format!("{key}__ge")),
            request.value(&format!("{key}__lt")),
        );
        let ids = request.values(key);
        let wanted = |build: &&MockBuild| {
            (from.unwrap_or(0)..below.unwrap_or(u32::MAX)).contains(&build.id)
                && (ids.is_empty() || ids.contains(&build.id.to_string()))
                && !request
                    .values(&format!("{key}__ne"))
                    .contains(&build.id.to_string())
                && (request.value("complete") != Some(false) || build.result.is_none())
                && request
                    .value("revision")
                    .is_none_or(|wanted: String| wanted == sha(build))
                && !(build.hidden && key == "buildid")
        };
        let mut rows: Vec<_> = self.builds.iter().filter(wanted).collect();
        if request.values("order")[0].starts_with('-') {
            rows.reverse();
        }
        rows.truncate(
            request
                .value("limit")
                .expect("every list is asked for with a limit"),
        );
        rows
    }
}

fn name(builder: u32) -> String {
    if builder == 1 {
        "linux".into()
    } else {
        format!("bot{builder}")
    }
}

pub fn sha(build: &MockBuild) -> String {
    format!("{:08x}", build.hour.wrapping_mul(0x9e37_79b9)).repeat(5)
}

fn build_row(build: &MockBuild) -> Value {
    let end = finish_of(build.hour).timestamp();
    let row = json!({
        "buildid": build.id, "buildrequestid": build.id, "builderid": build.builder, "number": build.number,
        "started_at": end - 600, "complete_at": build.result.map(|_| end), "results": build.result,
        "properties": {"revision": [sha(build), "Build"], "branch": ["main", "Build"], "workername": ["box\0", "Worker"], "scheduler": [7, "odd"]},
    });
    overlaid(row, &build.row)
}

fn buildset_row(build: &MockBuild) -> Value {
    let row = json!({
        "bsid": build.id, "reason": "scheduler", "parent_buildid": null,
        "sourcestamps": [{"codebase": "", "branch": "main", "revision": sha(build), "patch": null}],
    });
    overlaid(row, &build.buildset)
}

fn change_row(build: &MockBuild) -> Value {
    let row = json!({
        "changeid": build.id, "revision": sha(build), "author": "dev1 <dev1@example.org>",
        "comments": format!("Change (#{})", build.hour), "files": ["a.c"], "branch": "main", "project": "",
        "when_timestamp": finish_of(build.hour).timestamp() - 700,
    });
    overlaid(row, &build.change)
}

fn overlaid(mut row: Value, fields: &Value) -> Value {
    for (name, value) in fields.as_object().unwrap() {
        row[name] = match &row[name] {
            Value::Object(_) => overlaid(row[name].take(), value),
            _ => value.clone(),
        };
    }
    row
}

/// Two failures, one in each half, so that a cut log shows.
fn log(id: u32) -> String {
    let stars = "*".repeat(20);
    let failure = |test: String| {
        format!(
            "FAIL: Demo :: {test} (1 of 9)\n{stars} TEST 'Demo :: {test}' FAILED {stars}\nExit Code: 1\n\n--\n\n{stars}\n"
        )
    };
    failure(format!("a{id}.test"))
        + &"PASS: Demo :: fine.test (2 of 9)\n".repeat(50)
        + &failure("b.test".into())
}
