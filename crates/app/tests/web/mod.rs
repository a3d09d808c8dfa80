//! Tests of pages, feeds and the API, on the real binary.

mod agreement;
mod answers;
mod authors;
mod changes;
mod explain;
mod feeds;
mod hidden_breaks;
mod hostile;
mod http;
mod pages;
mod pins;
mod reports;
mod search;
mod status;
mod workers;

use std::collections::{BTreeMap, VecDeque};

use botwatch_sim::{Builder, Change, Story, Symptom};
use regex::Regex;
use serde_json::Value;

use crate::support::{Page, Sandbox, Server};

const FLAKY_TEST: &str = "lldb-shell :: Process/attach.test";

/// The change that makes three tests die of one assertion.
fn crasher() -> Change {
    let tests = ["LLVM :: IR/a.ll", "LLVM :: IR/b.ll", "LLVM :: IR/c.ll"];
    let file = "llvm/lib/IR/UseList.cpp";
    Change::new(112, file).breaks(Symptom::assertion(&tests, file, "Uses.empty()"))
}

/// `linux` flakes on 104, 107 and 110. 112 breaks both builders and someone reports its crash.
fn until_the_break() -> Story {
    let mut story = Story::new([
        Builder::new("linux").tags(&["clang"]).workers(2),
        Builder::new("win").tags(&["windows"]),
    ]);
    story.land_harmless(101..=103);
    for number in [104, 107, 110] {
        story.flake("linux", Symptom::mismatch(FLAKY_TEST));
        story.land_harmless(number..(number + 3).min(112));
    }
    let file = "llvm/lib/IR/UseList.cpp";
    let Symptom::Crash { crash, .. } = Symptom::assertion(&[], file, "Uses.empty()") else {
        unreachable!("an assertion is a crash");
    };
    story
        .land(crasher())
        .report(&crasher(), &crash)
        .land_harmless([113]);
    story
}

/// Then 114 reverts 112, and 116 stops `win` compiling, which is never fixed.
fn whole_story() -> Story {
    let mut story = until_the_break();
    let file = "llvm/lib/Support/Path.cpp";
    story
        .land(Change::revert(114, &crasher()))
        .land_harmless([115]);
    story.land(
        Change::new(116, file)
            .breaks(Symptom::compile(file))
            .only_on("windows"),
    );
    story.land_harmless([117]);
    story
}

/// The server comes first, so that it stops before its database goes.
async fn serve(story: &Story, args: &[&str]) -> (Server, Sandbox) {
    let sandbox = Sandbox::new();
    sandbox.store(story.lab()).await;
    (sandbox.serve(args).await, sandbox)
}

/// What the first group of `pattern` matches, each time.
fn all(pattern: &str, text: &str) -> Vec<String> {
    let pattern = Regex::new(pattern).unwrap();
    pattern
        .captures_iter(text)
        .map(|found| found[1].to_owned())
        .collect()
}

/// One field of each member of a JSON list.
fn each<'a>(list: &'a Value, pointer: &str) -> Vec<&'a Value> {
    let members = list.as_array().unwrap().iter();
    members
        .map(|member| member.pointer(pointer).unwrap())
        .collect()
}

/// An absolute address as a path on its server.
fn path_of(url: &Value) -> String {
    let url = url::Url::parse(url.as_str().unwrap()).unwrap();
    url[url::Position::BeforePath..url::Position::AfterQuery].to_owned()
}

/// Follows every link from `start` that stays on the server, and fails on a dead one or a missing anchor.
async fn crawl(server: &Server, public: &str, start: &[&str]) -> BTreeMap<String, Page> {
    let link =
        Regex::new(r#"(?:href|src|action|xmlUrl|htmlUrl)="([^"]*)"|<link>([^<]*)</link>"#).unwrap();
    let mut waiting: VecDeque<_> = start
        .iter()
        .map(|path| (path.to_string(), String::new()))
        .collect();
    let mut pages = BTreeMap::<String, Page>::new();
    while let Some((address, from)) = waiting.pop_front() {
        let (path, anchor) = address.split_once('#').unwrap_or((&address, ""));
        if !pages.contains_key(path) {
            let mut page = server.get(path).await;
            // A pin leads to the present second, which would never end.
            if path.ends_with("at=now") {
                page = server.get(page.headers["location"].to_str().unwrap()).await;
            }
            assert_eq!(page.status, 200, "{path}, linked from {from}");
            let is_plain = page.headers["content-type"]
                .as_bytes()
                .starts_with(b"text/plain");
            for found in link.captures_iter(if is_plain { "" } else { &page.body }) {
                let target = found.get(1).or(found.get(2)).unwrap().as_str();
                let target = target.replace("&#38;", "&").replace("&amp;", "&");
                match target.strip_prefix(public).unwrap_or(&target) {
                    local if local.starts_with('/') => {
                        waiting.push_back((local.to_owned(), path.to_owned()))
                    }
                    local if local.starts_with('#') => {
                        waiting.push_back((format!("{path}{local}"), path.to_owned()))
                    }
                    outside => assert!(
                        outside.starts_with("https://") || outside.starts_with("http://"),
                        "{outside} on {path}"
                    ),
                }
            }
            pages.insert(path.to_owned(), page);
        }
        let has_anchor =
            anchor.is_empty() || pages[path].body.contains(&format!("id=\"{anchor}\""));
        assert!(has_anchor, "{address}, linked from {from}");
    }
    pages
}
