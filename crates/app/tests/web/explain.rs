//! Explaining someone's own run, by the API and by the command.

use std::process::Command;

use super::*;
use crate::sources::mock::{self, Mock};
use crate::support::client;

/// The failed step's log of a build of [`whole_story`].
pub fn log_of(builder: &str, number: u32) -> String {
    let mut builds = whole_story().lab().builds();
    let build = builds.find(|it| it.builder.name == builder && it.number == number);
    build.unwrap().failed_steps[0].log.clone()
}

pub fn sha_of(number: u32) -> String {
    let mut builds = whole_story().lab().builds();
    let build = builds.find(|it| it.revision.change.number == number);
    build.unwrap().revision.change.sha()
}

pub const NEW: &str = "<testsuite><testcase classname=\"a\" name=\"mine\"><failure message=\"no\"/></testcase></testsuite>\n";

pub async fn explain(server: &Server, query: &str, log: String) -> (u16, Value) {
    let request = client().post(format!("{}/api/v1/explain?{query}", server.url));
    let reply = request.body(log).send().await.unwrap();
    (reply.status().as_u16(), reply.json().await.unwrap())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_break_explains_a_failure_only_at_a_base_that_has_it() {
    let (server, sandbox) = serve(&whole_story(), &[]).await;
    let before = sandbox.status().await;
    for (base, label) in [
        (111, "unknown"),
        (112, "preexisting"),
        (113, "preexisting"),
        (115, "unknown"),
    ] {
        let query = format!("base={}", &sha_of(base)[..10]);
        let (_, answer) = explain(&server, &query, log_of("win", 12)).await;
        assert_eq!(
            each(&answer["failures"], "/verdict/label"),
            [label; 3],
            "at {base}"
        );
        assert_eq!(answer["explained"], label == "preexisting");
        if label == "preexisting" {
            assert_eq!(
                answer["failures"][0]["summary"],
                "Broken at your base, by #112. Rebase onto #114 or later, which fixes it."
            );
        }
    }
    assert_eq!(
        explain(&server, "", log_of("win", 12)).await.1["explained"],
        false
    );
    assert_eq!(
        explain(&server, "", log_of("win", 16)).await.1["explained"],
        true
    );
    assert_eq!(sandbox.status().await, before);
}

#[tokio::test(flavor = "multi_thread")]
async fn flakes_and_the_machine_are_explained_and_the_rest_is_new() {
    let (server, _sandbox) = serve(&whole_story(), &[]).await;
    let (_, flake) = explain(&server, "", log_of("linux", 4)).await;
    assert!(
        flake["failures"][0]["summary"]
            .as_str()
            .unwrap()
            .starts_with("Flaky: it showed in 3 of"),
        "{flake}"
    );
    let disk = "FAILED: a.o\nc++ -c a.cpp\nfatal error: error in backend: IO failure on output stream: No space left on device\n";
    let (_, disk) = explain(&server, "", disk.into()).await;
    assert_eq!(each(&disk["failures"], "/verdict/label"), ["infra"]);
    let (_, new) = explain(&server, "", NEW.into()).await;
    assert_eq!(new["summary"], "The failure is new.");
    let (_, unread) = explain(&server, "failed=true", "it went wrong\n".into()).await;
    assert_eq!(unread["explained"], false);

    for (query, status) in [("base=abcdef123456", 404), ("base=main", 400)] {
        assert_eq!(explain(&server, query, NEW.into()).await.0, status);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_paste_box_gives_the_same_answer() {
    let (server, _sandbox) = serve(&whole_story(), &[]).await;
    let (log, base) = (log_of("win", 12), sha_of(113));
    let form = url::form_urlencoded::Serializer::new(String::new())
        .extend_pairs([("text", &log), ("base", &base)])
        .finish();
    let paste = async |path: &str| {
        let request = client()
            .post(format!("{}{path}", server.url))
            .header("content-type", "application/x-www-form-urlencoded");
        request
            .body(form.clone())
            .send()
            .await
            .unwrap()
            .text()
            .await
            .unwrap()
    };
    let pasted: Value = serde_json::from_str(&paste("/api/v1/search").await).unwrap();
    assert_eq!(
        pasted["run"],
        explain(&server, &format!("base={base}"), log).await.1
    );
    assert!(
        paste("/search")
            .await
            .contains("Broken at your base, by #112.")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_commands_status_lets_a_job_pass_only_if_all_is_explained() {
    let (server, sandbox) = serve(&whole_story(), &[]).await;
    sandbox.write("flake.log", log_of("linux", 4));
    sandbox.write("crash.log", log_of("win", 12));
    sandbox.write(
        "job.log",
        log_of("linux", 4) + "FAILED: gen/table.stamp\n./generate\n",
    );
    sandbox.write("empty.log", "");
    sandbox.write("new.xml", NEW);
    sandbox.write("odd.log", "it went wrong\n");
    sandbox.write(
        "stopped.log",
        "it went wrong\nError: Process completed with exit code 3.\n",
    );
    sandbox.write("passed.log", "XFAIL: a.ll (1 of 5)\nExpectedly Failed: 1\n100% tests passed, 0 tests failed out of 5\nexit code 0\n");
    sandbox.write(
        "passed.xml",
        r#"<testsuite errors="0" failures="0"><testcase name="a"/></testsuite>"#,
    );
    for (args, status, words) in [
        ("passed.log passed.xml", 0, "No failure"),
        (
            &format!("--base {} crash.log", sha_of(113)),
            0,
            " and 2 more\n",
        ),
        ("stopped.log", 1, "too little to tell"),
        ("odd.log", 1, "Cannot tell: the log shows neither"),
        ("passed.log odd.log", 1, "Cannot tell"),
        ("flake.log odd.log", 1, "Cannot tell about 1 log"),
        ("flake.log passed.log", 0, "The failure is explained."),
        ("job.log", 1, "vague FAILED: gen/table.stamp"),
        ("flake.log stopped.log", 2, "stopped.log ends in a failure"),
        ("flake.log", 0, "The failure is explained."),
        ("--markdown flake.log new.xml", 1, "1 of 2 failures is new."),
        ("--json new.xml", 1, r#""explained":false"#),
        ("--failed odd.log", 1, "it went wrong"),
        ("--base abcdef123456 flake.log", 2, "is not known"),
        ("empty.log", 2, "is empty"),
        ("missing.log", 2, "missing.log"),
    ] {
        let all = ["explain", "--server", &server.url]
            .into_iter()
            .chain(args.split(' '));
        let output = sandbox.output(&Vec::from_iter(all)).await;
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(status), "{args}: {printed}");
        assert!(printed.contains(words), "{args}: {printed}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_command_finds_its_base_and_sends_only_what_shows_failures() {
    let (server, sandbox) = (
        Mock::start((), |(), _| mock::not_found()).await,
        Sandbox::new(),
    );
    let git = |args: &str| {
        let mut command = Command::new("git");
        command
            .args("-c user.name=a -c user.email=a@example.org -c commit.gpgsign=false".split(' '));
        let output = command
            .args(args.split(' '))
            .current_dir(sandbox.path(""))
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    };
    git("init -b main");
    git("commit --allow-empty -m base");
    let base = git("rev-parse HEAD");
    git("switch -c mine");
    git("commit --allow-empty -m mine");
    let quiet = "[1/9] Building a.o\n".repeat(5000);
    sandbox.write(
        "log",
        format!("{quiet}PASSWORD=s3cret\n{quiet}{}", log_of("linux", 4)),
    );

    let output = sandbox
        .output(&["explain", "--server", &server.url, "log"])
        .await;
    assert_eq!(output.status.code(), Some(2));
    let request = server.take_requests().pop().unwrap();
    let sent = String::from_utf8_lossy(&request.body);
    assert_eq!(request.value("base"), Some(base));
    assert!(
        sent.contains(FLAKY_TEST) && !sent.contains("s3cret") && sent.len() < 20_000,
        "{}",
        sent.len()
    );
}
