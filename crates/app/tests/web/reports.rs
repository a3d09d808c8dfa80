//! A person's report, and where else its crashes were seen.

use super::*;

/// Serves a mail for each sender and text.
pub async fn serve_reports(reports: &[(&str, String)]) -> (Server, Sandbox) {
    let mail = |(nth, (sender, text)): (usize, &(&str, String))| {
        format!(
            "From dev@example.org Mon Jun  1 00:00:00 2026\nFrom: {sender} <dev@example.org>\n\
             Date: Mon, 1 Jun 2026 10:{nth:02}:00 +0000\nSubject: Crash {nth}\nMessage-ID: <{nth}@mx.example>\n\n{text}\n\n"
        )
    };
    let sandbox = Sandbox::new();
    sandbox.write(
        "reports.mbox",
        String::from_iter(reports.iter().enumerate().map(mail)),
    );
    sandbox.run(&["import", "reports.mbox"]).await;
    (sandbox.serve(&[]).await, sandbox)
}

fn assertion(name: &str) -> String {
    format!(
        "opt: /s/llvm/lib/IR/{name}.cpp:7: void f(): Assertion `is{name}()' failed.\n\nAnd then:\n\n"
    )
}

async fn latest_report(server: &Server) -> String {
    path_of(&server.json("/api/v1/reports").await["reports"][0]["url"])
}

#[tokio::test(flavor = "multi_thread")]
async fn each_crash_of_a_report_is_looked_up_and_no_list_is_cut_silently() {
    let mut reports = vec![("ann", assertion("B")); 26];
    reports.push((
        "bob",
        ('A'..='L').map(|it| assertion(&it.to_string())).collect(),
    ));
    let (server, _sandbox) = serve_reports(&reports).await;
    let path = latest_report(&server).await;
    let report = server.json(&format!("/api/v1{path}")).await;
    assert_eq!(
        each(&report["elsewhere"], "/familiarity")[..3],
        ["new", "seen", "new"]
    );
    let page = server.text(&path).await;
    assert!(page.contains("These are only the latest 25"));
    assert!(page.contains("Not listed here: 2 more failures"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_suggested_fix_is_not_the_reproducer() {
    let program = "int main() { return 1; }";
    let fixes = [
        "```suggestion\n#include <map>\nint x;\n```",
        "```suggestion\ndefine void @f() {\n  ret void\n}\n```",
        "```diff\n #include <map>\n-int x;\n+long x;\n```",
        "```cpp\nif (V) {\n-  use(V);\n+  keep(V);\n}\n```",
        "diff --git a/a.c b/a.c\n--- a/a.c\n+++ b/a.c\n@@ -1,2 +1,2 @@\n #include <map>\n-int x;\n+long x;",
    ];
    let texts = fixes.into_iter().flat_map(|fix| {
        let alone = format!("{}{fix}\n", assertion("A"));
        [format!("{alone}\nIt dies on:\n```c\n{program}\n```"), alone]
    });
    let (server, _sandbox) = serve_reports(&Vec::from_iter(texts.map(|text| ("ann", text)))).await;
    let reports = server.json("/api/v1/reports").await;
    let reports = reports["reports"].as_array().unwrap().iter();
    let inputs: Vec<_> = reports
        .map(|it| it["reproducer"]["input"].as_str())
        .collect();
    assert_eq!(inputs, [None, Some(program)].repeat(fixes.len()));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reproducer_is_downloaded_under_the_name_of_the_commands_input() {
    let input = "define void @f() {\n  ret void\n}\n";
    let text = format!("{input}\n$ opt -S -o out.ll /tmp/in.ll\n{}", assertion("A"));
    let (server, _sandbox) = serve_reports(&[("ann", text)]).await;
    let path = latest_report(&server).await;
    let file = server.get(&format!("{path}/reproducer")).await;
    assert_eq!(
        file.headers["content-disposition"],
        "attachment; filename=\"in.ll\""
    );
    assert_eq!(file.body, input);
}
