//! `explain` is green only if it has accounted for everything, and says what it knows.

use std::io::Write;

use botwatch_sim::Event;
use flate2::write::GzEncoder;

use super::explain::{NEW, explain, log_of, sha_of};
use super::search::pasted;
use super::*;
use crate::support::client;

/// Serves a lab whose newest commit breaks its builder in a way that prints `log`.
async fn serve_break(log: &str) -> (Server, Sandbox) {
    let file = "llvm/lib/IR/Use.cpp";
    let mut story = Story::new([Builder::new("linux")]);
    story
        .land_harmless(1..=3)
        .land(Change::new(4, file).breaks(Symptom::compile(file)))
        .land_harmless(5..=7);
    serve_with_log(&story, log).await
}

/// Serves a story in which every failed step prints `log`.
pub async fn serve_with_log(story: &Story, log: &str) -> (Server, Sandbox) {
    let log = log.to_owned();
    let events = story.lab().filter_map(move |event| match event {
        Event::Mail(_) => None,
        Event::Build(mut build) => {
            for step in &mut build.failed_steps {
                step.log.clone_from(&log);
            }
            Some(Event::Build(build))
        }
        other => Some(other),
    });
    let sandbox = Sandbox::new();
    sandbox.store(events).await;
    (sandbox.serve(&[]).await, sandbox)
}

/// The answer of the API, which the paste box must share.
async fn answer(server: &Server, log: &str) -> Value {
    let (status, answer) = explain(server, "", log.to_owned()).await;
    assert_eq!(status, 200, "{answer}");
    assert_eq!(pasted(server, log).await["run"], answer);
    answer
}

fn lit_test(name: &str, output: &str) -> String {
    let rule = "********************";
    format!(
        "FAIL: LLVM :: {name} (1 of 9)\n{rule} TEST 'LLVM :: {name}' FAILED {rule}\nExit Code: 1\n\n\
         Command Output (stderr):\n--\n{output}\n--\n\n{rule}\n"
    )
}

fn crash_in(pass: &str, class: &str) -> String {
    format!(
        "opt: /s/llvm/lib/IR/UseList.cpp:7: void drop(): Assertion `Uses.empty()' failed.\nStack dump:\n\
         0.\tProgram arguments: opt -passes={pass} a.ll\n1.\tRunning pass \"{pass}\" on function \"f\"\n \
         #0 0x0000550000001000 llvm::{class}::fold(int) (/b/opt+0x1)\n \
         #1 0x0000550000002000 llvm::{class}::walk(int) (/b/opt+0x2)\n"
    )
}

#[tokio::test(flavor = "multi_thread")]
async fn an_own_error_is_found_behind_known_errors_of_the_same_job() {
    let undefined = |name: &str| {
        format!("ld.lld: error: undefined symbol: {name}()\n>>> referenced by Use.cpp\n")
    };
    let undeclared = |name: &str| {
        format!("/s/llvm/lib/IR/Use.cpp:3:7: error: use of undeclared identifier '{name}'\n")
    };
    for error in [undefined as fn(&str) -> String, undeclared] {
        let job = |names: &[&str]| {
            let errors = String::from_iter(names.iter().map(|name| error(name)));
            format!(
                "FAILED: lib/Use.o\nc++ -o lib/Use.o Use.cpp\n{errors}ninja: build stopped: subcommand failed.\n"
            )
        };
        let (server, _sandbox) = serve_break(&job(&["getWidth", "getDepth"])).await;
        for known in [&["getWidth"][..], &["getWidth", "getDepth"]] {
            let answer = answer(&server, &job(known)).await;
            assert_eq!(answer["summary"], "The failure is explained.");
        }
        let own = answer(&server, &job(&["getWidth", "getDepth", "mine"])).await;
        assert_eq!(own["summary"], "1 of 2 failures is new.");
        assert!(own["failures"][0]["title"].to_string().contains("mine"));
    }
}

/// Whatever is explained by itself, and whatever is not, in either order.
#[tokio::test(flavor = "multi_thread")]
async fn no_known_failure_hides_a_failure_of_the_authors() {
    let (server, _sandbox) = serve(&whole_story(), &[]).await;
    let base = format!("base={}", sha_of(113));
    let disk = "FAILED: a.o\nc++ -c a.cpp\nfatal error: error in backend: IO failure on output stream: No space left on device\n";
    let known = [
        log_of("win", 12),
        log_of("linux", 12),
        log_of("linux", 4),
        disk.to_owned(),
    ];
    let own = [
        "FAILED: gen/table.stamp\n./generate.sh\nno luck today\n".to_owned(),
        "FAILED: lib/Mine.cpp.o\nc++ -c Mine.cpp\n".to_owned(),
        "make: *** [Makefile:9: docs] Error 3\n".to_owned(),
        "Makefile:12: *** missing separator.  Stop.\n".to_owned(),
        "FAIL: LLVM :: IR/mine.ll (3 of 9)\n".to_owned(),
        lit_test("IR/mine.ll", &crash_in("sinker", "Sinker")),
        lit_test("IR/mine.ll", "LLVM ERROR: out of memory\nAllocation failed"),
        lit_test(
            "IR/mine.ll",
            "terminate called after throwing an instance of 'std::bad_alloc'",
        ),
        crash_in("sinker", "Sinker"),
    ];
    for known in &known {
        let (_, alone) = explain(&server, &base, known.clone()).await;
        assert_eq!(alone["explained"], true, "{alone}");
        for own in &own {
            for log in [
                own.clone(),
                format!("{known}{own}"),
                format!("{own}{known}"),
            ] {
                let (_, answer) = explain(&server, &base, log.clone()).await;
                assert_eq!(answer["explained"], false, "{log}");
                assert_eq!(answer["failures"][0]["explained"], false, "{log}");
            }
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn trouble_that_a_change_can_cause_is_explained_only_if_the_builders_have_the_same() {
    let forms: [fn(&str) -> String; 4] = [
        |name| lit_test(name, "LLVM ERROR: out of memory\nAllocation failed"),
        |name| {
            lit_test(
                name,
                "LLVM ERROR: IO failure on output stream: No space left on device",
            )
        },
        |name| {
            format!(
                "FAILED: {name}.o\nc++ -c {name}.cpp\nc++: fatal error: Killed signal terminated program cc1plus\n"
            )
        },
        |name| {
            format!(
                "fatal: unable to access 'https://{name}.example/': Could not resolve host: {name}.example\nprogram finished with exit code 128\n"
            )
        },
    ];
    for form in forms {
        let (known, own) = (form("large"), form("mine"));
        let (server, _sandbox) = serve_break(&known).await;
        assert_eq!(answer(&server, &known).await["explained"], true, "{known}");
        for log in [known + &own, own, "LLVM ERROR: out of memory\n".to_owned()] {
            let failure = answer(&server, &log).await["failures"][0].take();
            assert_eq!(failure["account"], "too_little", "{log}");
            assert_eq!(failure["verdict"]["label"], "unknown", "{log}");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_known_test_hides_no_further_check_and_a_known_symbol_no_overload() {
    let checks = |wanted: &[&str]| {
        let error = |it| {
            format!(
                "/s/a.ll:7:10: error: CHECK: expected string not found in input\n; CHECK: {it}\n         ^\n"
            )
        };
        lit_test("IR/a.ll", &String::from_iter(wanted.iter().map(error)))
    };
    let link = |parameters: &str| format!("ld.lld: error: undefined symbol: fold({parameters})\n");
    for (known, own, summary) in [
        (
            checks(&["add", "sub"]),
            checks(&["add", "sub", "mine"]),
            "1 of 2 failures is new.",
        ),
        (link("Value*"), link("Value*, bool"), "The failure is new."),
        (
            link("Value*"),
            link("Value*") + &link("Type*"),
            "1 of 2 failures is new.",
        ),
    ] {
        let (server, _sandbox) = serve_break(&known).await;
        assert_eq!(answer(&server, &known).await["explained"], true, "{known}");
        assert_eq!(answer(&server, &own).await["summary"], summary, "{own}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn search_and_explain_recognise_a_crash_alike() {
    let stack = |class: &str| {
        format!(
            "Stack dump:\n #0 0x0000550000001000 llvm::{class}::fold(int) (/b/opt+0x1)\n \
             #1 0x0000550000002000 llvm::{class}::walk(int) (/b/opt+0x2)\n"
        )
    };
    let check = "isa<To>(Val) && \"cast<Ty>() argument of incompatible type!\"";
    let on_linux = format!(
        "opt: /s/llvm/include/llvm/Support/Casting.h:578: decltype(auto) llvm::cast(From*) \
         [with To = Instruction; From = Value]: Assertion `{check}' failed.\n"
    );
    let on_macos =
        format!("Assertion failed: ({check}), function cast, file Casting.h, line 578.\n");
    let (server, _sandbox) = serve_break(&lit_test(
        "IR/a.ll",
        &(on_linux.clone() + &stack("Hoister")),
    ))
    .await;
    for (text, familiarity, account) in [
        (on_linux.clone() + &stack("Hoister"), "seen", "explained"),
        (on_macos.clone() + &stack("Hoister"), "seen", "explained"),
        (on_linux.clone() + &stack("Sinker"), "new", "new"),
        (on_macos + &stack("Sinker"), "new", "new"),
        (on_linux, "too_little", "too_little"),
    ] {
        for log in [lit_test("IR/b.ll", &text), text] {
            let found = pasted(&server, &log).await;
            assert_eq!(found["recognised"][0]["familiarity"], familiarity, "{log}");
            assert_eq!(found["run"]["failures"][0]["account"], account, "{log}");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_packed_log_is_unpacked_within_the_limit() {
    let (server, _sandbox) = serve(&whole_story(), &[]).await;
    let send = async |encoding: &str, body: Vec<u8>| {
        let request = client().post(format!("{}/api/v1/explain", server.url));
        let request = request.header("content-encoding", encoding);
        let reply = request.body(body).send().await.unwrap();
        (
            reply.status().as_u16(),
            reply.json::<Value>().await.unwrap(),
        )
    };
    let packed = |text: &str| {
        let mut packer = GzEncoder::new(Vec::new(), flate2::Compression::fast());
        packer.write_all(text.as_bytes()).unwrap();
        packer.finish().unwrap()
    };
    let plain = explain(&server, "", NEW.into()).await;
    assert_eq!(plain.1["summary"], "The failure is new.");
    assert_eq!(send("gzip", packed(NEW)).await, plain);
    let (known, own) = (packed(&log_of("linux", 4)), packed(NEW));
    assert_eq!(
        send("gzip", [known, own].concat()).await.1["explained"],
        false
    );
    assert_eq!(send("gzip", packed(NEW)[..40].to_vec()).await.0, 400);
    assert_eq!(send("br", packed(NEW)).await.0, 415);
    let progress = format!("[1/2] Building {}\n", "a".repeat(1008));
    assert_eq!(
        send("gzip", packed(&progress.repeat(65 << 10))).await.0,
        413
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_log_without_failures_is_green_only_if_it_shows_a_pass() {
    let (server, _sandbox) = serve(&whole_story(), &[]).await;
    for (log, is_explained, summary) in [
        ("", false, "Cannot tell"),
        ("<html>Please sign in</html>\n", false, "Cannot tell"),
        (
            "Total Discovered Tests: 2\n  Passed: 2\n",
            true,
            "No failure",
        ),
    ] {
        let answer = answer(&server, log).await;
        assert_eq!(answer["explained"], is_explained, "{log}");
        assert!(answer["summary"].as_str().unwrap().starts_with(summary));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_test_without_output_is_too_little_to_tell_and_its_history_is_told() {
    let (server, _sandbox) = serve(&whole_story(), &[]).await;
    for (test, base, told) in [
        ("LLVM :: IR/a.ll", 113, "Broken at your base, by #112."),
        ("LLVM :: IR/a.ll", 115, "but not at your base."),
        (FLAKY_TEST, 113, "Flaky: it showed in 3 of"),
        (
            "LLVM :: IR/mine.ll",
            113,
            "No builder has failed this test.",
        ),
    ] {
        let log = format!("FAIL: {test} (3 of 40)\n");
        let (_, answer) = explain(&server, &format!("base={}", sha_of(base)), log).await;
        let failure = &answer["failures"][0];
        assert_eq!(failure["account"], "too_little");
        let summary = failure["summary"].as_str().unwrap();
        assert!(
            summary.contains("Run lit with -v.") && summary.contains(told),
            "{summary}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn without_a_base_a_break_that_was_reverted_says_so() {
    let (server, _sandbox) = serve(&whole_story(), &[]).await;
    let answer = answer(&server, &log_of("win", 12)).await;
    assert_eq!(answer["explained"], false);
    let summary = answer["failures"][0]["summary"].as_str().unwrap();
    assert!(
        summary.starts_with(
            "The builders had this break, by #112, and #114 reverted it. No base was given"
        ),
        "{summary}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn an_empty_database_is_said_to_be_empty() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve(&[]).await;
    for query in ["", "base=abcdef123456"] {
        let (_, answer) = explain(&server, query, NEW.into()).await;
        assert_eq!(answer["explained"], false);
        assert!(answer["summary"].to_string().contains("database is empty"));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn new_failures_come_first_and_are_never_cut_from_the_page() {
    let tests = |kind: &str, count: usize| {
        let test = |nth| {
            lit_test(
                &format!("{kind}/t{nth}.ll"),
                &format!("error: cannot open {kind}.txt"),
            )
        };
        String::from_iter((0..count).map(test))
    };
    let (server, _sandbox) = serve_break(&tests("Known", 35)).await;
    for count in [1, 30] {
        let log = tests("Known", 35) + &tests("Mine", count);
        let reply = super::search::paste(&server, "/search", &log).await;
        let page = reply.text().await.unwrap();
        let (shown, _form) = page.split_once("<textarea").unwrap();
        assert!(shown.contains(&format!("{count} of {} failures", 35 + count)));
        for nth in 0..count {
            let at = shown.find(&format!("Mine/t{nth}.ll")).unwrap();
            assert!(shown.find("Known/").is_none_or(|known| at < known));
        }
    }
}
