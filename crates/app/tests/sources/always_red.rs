//! On a builder that never passes, what is new comes first and nothing is out of reach.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::POLL;
use super::buildbot::following;
use super::master::{FAILED, Master, PASSED, finish_of};
use crate::support::{Sandbox, Server};

/// DejaGnu's output for a run in which each of some tests fails with two sets of options.
fn run(tests: impl IntoIterator<Item = String>) -> String {
    let variants =
        |test| ["-O1", "-O2"].map(|flag| format!("FAIL: gcc.dg/{test}.c {flag} execution test\n"));
    let lines = String::from_iter(tests.into_iter().flat_map(variants));
    format!(
        "Running gcc.dg/dg.exp ...\n{lines}\n\t\t=== gcc Summary ===\n\n# of expected passes\t\t900\n"
    )
}

fn numbered(stem: &str, count: usize) -> impl Iterator<Item = String> {
    (0..count).map(move |nth| format!("{stem}{nth}"))
}

/// `linux` passes, and then fails with each of some logs, `hours` apart.
async fn serve(logs: Vec<String>, hours: u32) -> (Server, Sandbox) {
    let master = Master::start([PASSED]).await;
    master.edit(|master| {
        for (nth, log) in (1..).zip(logs) {
            let at = finish_of(1 + nth * hours).timestamp();
            let build = master.push(1, FAILED);
            build.log = Some(log.leak());
            build.row = json!({"started_at": at - 60, "complete_at": at});
        }
    });
    let sandbox = following(&master);
    sandbox.run(POLL).await;
    (sandbox.serve(&["--web-only"]).await, sandbox)
}

/// The members of a list, from all of its pages.
async fn whole(server: &Server, path: &str, list: &str, link: &str) -> Vec<Value> {
    let (mut all, mut next) = (Vec::new(), Some(format!("/api/v1{path}")));
    while let Some(path) = next {
        let page = server.json(&path).await;
        all.extend(page[list].as_array().unwrap().iter().cloned());
        next = page[link].as_str().map(|url| url.replace(&server.url, ""));
    }
    all
}

fn titles(all: &[Value]) -> BTreeSet<&str> {
    all.iter().map(|it| it["title"].as_str().unwrap()).collect()
}

/// Builds 2 to 4 share 120 failures. Build 3 also has those of `gone`, and build 4 those of `new`.
async fn with_many_standing() -> (Server, Sandbox) {
    let and = |test: &str| run(numbered("old", 60).chain([test.to_owned()]));
    serve(vec![run(numbered("old", 60)), and("gone"), and("new")], 1).await
}

#[tokio::test]
async fn a_build_lists_what_is_new_then_what_is_gone_and_folds_the_rest() {
    let (server, _sandbox) = with_many_standing().await;
    let path = "/builders/linux/builds/4";
    let all = whole(&server, path, "failures", "next_url").await;
    assert_eq!((all.len(), titles(&all).len()), (122, 122));
    let is_new = Vec::from_iter(all.iter().map(|it| it["is_new"] == true));
    assert!(is_new[..2] == [true; 2] && !is_new[2..].contains(&true));

    let build = server.json(&format!("/api/v1{path}")).await;
    assert_eq!(
        build["since_before"]["summary"],
        "Compared with build 3, 2 failures are new, 2 are gone and 120 are still there."
    );
    let second = server.json(&format!("/api/v1{path}?page=2")).await;
    assert_eq!(second["verdict"], build["verdict"]);
    assert!(
        server
            .text(&format!("{path}?page=2"))
            .await
            .contains("22 standing failures")
    );

    let page = server.text(path).await;
    let marks = [
        "gcc.dg/new.c",
        "gcc.dg/gone.c",
        r#"<details class="card" id="standing">"#,
        ">gcc.dg/old",
    ];
    assert!(marks.iter().map(|it| page.find(it).unwrap()).is_sorted());
    assert_eq!(
        page.matches(r#"class="card cause""#).count(),
        1,
        "a test's variants share a card"
    );

    let line = server.json("/api/v1/builders/linux").await["builds"][0].take();
    assert!(line["is_new"] == true && line["failure"].as_str().unwrap().contains("new.c"));
}

#[tokio::test]
async fn any_two_builds_can_be_compared() {
    let (server, _sandbox) = with_many_standing().await;
    let differences = async |path: &str| {
        let all = whole(
            &server,
            &format!("/builders/linux/builds/{path}"),
            "failures",
            "next_url",
        )
        .await;
        let runs = all.chunk_by(|a, b| a["difference"] == b["difference"]);
        Value::from_iter(runs.map(|run| json!([run[0]["difference"], run.len()])))
    };
    assert_eq!(
        differences("4/compare").await,
        json!([["new", 2], ["fixed", 2], ["standing", 120]])
    );
    assert_eq!(
        differences("4/compare?with=2").await,
        json!([["new", 2], ["standing", 120]])
    );
    assert_eq!(
        differences("1/compare?with=4").await,
        json!([["fixed", 122]])
    );
    assert_eq!(differences("1/compare").await, json!([]));
    for (query, status) in [
        ("with=9", 404),
        ("with=x", 404),
        ("with=", 200),
        ("page=x", 400),
        ("page=65535", 200),
    ] {
        let page = server
            .get(&format!("/builders/linux/builds/4/compare?{query}"))
            .await;
        assert_eq!(page.status, status, "{query}");
    }
}

#[tokio::test]
async fn a_build_that_does_not_compile_fixes_no_test() {
    let broken = "FAILED: a.o\na.cpp:1:1: error: expected ';'\n".to_owned();
    let (server, _sandbox) = serve(
        vec![run(numbered("a", 1)), broken, run(numbered("a", 1))],
        1,
    )
    .await;
    let since = async |build: u32| {
        let path = format!("/api/v1/builders/linux/builds/{build}");
        server.json(&path).await["since_before"]["summary"].take()
    };
    assert_eq!(
        since(3).await,
        "Compared with build 2, 1 failure is new and 2 were not tested again."
    );
    assert_eq!(
        since(4).await,
        "Compared with build 3, no failure is new, 2 may have been hidden before and 1 is gone."
    );
}

#[tokio::test]
async fn lists_have_one_row_for_each_fault_and_the_newest_first() {
    // Each of 28 builds breaks one more test, and three more builds show that the last break stays.
    let logs = (1..=31).map(|build| run(numbered("t", build.min(28))));
    let (server, _sandbox) = serve(logs.collect(), 12).await;
    let tests = |rows: &[Value], title: &str| {
        let test = |row: &Value| {
            row.pointer(title)
                .unwrap()
                .as_str()
                .unwrap()
                .split(' ')
                .next()
                .unwrap()
                .to_owned()
        };
        Vec::from_iter(rows.iter().map(test))
    };
    let newest_first = Vec::from_iter((0..28).rev().map(|nth| format!("gcc.dg/t{nth}.c")));

    let broken = whole(&server, "/tree", "broken", "next_url").await;
    assert_eq!(tests(&broken, "/title"), newest_first);
    assert!(broken.iter().all(|row| row["others"] == 1));
    let summary = server.json("/api/v1/tree").await["summary"].take();
    let words = summary.as_str().unwrap().split(' ');
    assert_eq!(
        words
            .filter_map(|it| it.parse::<usize>().ok())
            .sum::<usize>(),
        28,
        "{summary}"
    );

    let mut open = whole(&server, "/builders/linux", "open", "next_url").await;
    assert_eq!(open.len(), 56);
    open.retain(|row| row["incident"]["folded_into"].is_null());
    assert_eq!(tests(&open, "/incident/title"), newest_first);
    assert_eq!(
        server.json("/api/v1/builders/linux").await["summary"],
        "Failing only here, of 28 causes."
    );

    let mut incidents = whole(&server, "/incidents", "incidents", "older_url").await;
    assert_eq!(titles(&incidents).len(), 56);
    incidents.retain(|row| row["folded_into"].is_null());
    assert_eq!(tests(&incidents, "/title"), newest_first);

    for path in ["/", "/builders/linux"] {
        let page = server.text(path).await;
        let (shown, folded) = page.split_once(r#"<details id="standing">"#).unwrap();
        assert!(
            shown.contains("t27.c") && !shown.contains("t5.c") && folded.contains("t5.c"),
            "{path}"
        );
        assert!(
            server
                .text(&format!("{path}?page=2"))
                .await
                .contains("t0.c")
        );
        server.text(&format!("{path}?page=9")).await;
    }
}

#[tokio::test]
async fn an_incident_lists_all_the_failures_of_its_fault() {
    let (server, _sandbox) = with_many_standing().await;
    let all = whole(&server, "/incidents/linux/2/any", "symptoms", "next_url").await;
    assert_eq!((all.len(), titles(&all).len()), (120, 120));
    assert!(
        titles(&all)
            .iter()
            .all(|title| title.starts_with("gcc.dg/old"))
    );
}

#[tokio::test]
async fn an_error_that_stops_many_modules_from_loading_is_one_row() {
    let error = |module| format!("ERROR tests/{module}.py - SyntaxError: invalid syntax\n");
    let errors = String::from_iter(numbered("test_m", 26).map(error));
    let log = format!("=== short test summary info ===\n{errors}=== 26 errors in 0.10s ===\n");
    let (server, _sandbox) = serve(vec![log; 4], 1).await;
    let tree = server.json("/api/v1/tree").await;
    assert_eq!(tree["summary"], "1 real break is open.");
    let incident = server.json("/api/v1/incidents/linux/2/any").await;
    assert_eq!(incident["symptom_count"], 26);
}

#[tokio::test]
async fn a_builder_that_is_still_red_tells_what_was_fixed() {
    let logs = (0..10).map(|nth| {
        run(numbered("old", 1).chain(numbered("mended", usize::from((1..7).contains(&nth)))))
    });
    let (server, _sandbox) = serve(logs.collect(), 1).await;
    let fixed = server.json("/api/v1/builders/linux").await["fixed"].take();
    assert_eq!(fixed.as_array().unwrap().len(), 1, "{fixed}");
    assert!(fixed[0]["title"].as_str().unwrap().contains("mended0.c"));
}

#[tokio::test]
async fn a_build_says_why_it_has_no_result() {
    const CANCELLED: Option<u8> = Some(6);
    let master = Master::start([PASSED, CANCELLED]).await;
    let sandbox = following(&master);
    sandbox.run(POLL).await;
    let server = sandbox.serve(&["--web-only"]).await;
    let path = "/builders/linux/builds/2";
    assert!(
        server
            .text(path)
            .await
            .contains("No result. It was cancelled.")
    );
    assert_eq!(
        server.json(&format!("/api/v1{path}")).await["no_result"],
        "cancelled"
    );
}
