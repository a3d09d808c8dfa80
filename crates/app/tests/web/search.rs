//! One box for everything.

use super::*;
use crate::support::client;

pub fn encoded(name: &str, text: &str) -> String {
    url::form_urlencoded::Serializer::new(String::new())
        .append_pair(name, text)
        .finish()
}

pub async fn paste(server: &Server, path: &str, text: &str) -> reqwest::Response {
    let request = client().post(format!("{}{path}", server.url));
    let request = request.header("content-type", "application/x-www-form-urlencoded");
    request.body(encoded("text", text)).send().await.unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_number_a_sha_or_a_link_goes_straight_to_its_page() {
    let (server, _sandbox) = serve(&whole_story(), &[]).await;
    let sha = crasher().sha();
    let build = server.json("/api/v1/builders/win/builds/12").await;
    for (query, target) in [
        (" 112 ", "/pr/112"),
        ("#112", "/pr/112"),
        ("(#112)", "/pr/112"),
        ("Mend the use list (#112)", "/pr/112"),
        ("<github.com/llvm/llvm-project/pull/112>.", "/pr/112"),
        (
            "[it](https://github.com/llvm/llvm-project/pull/112)",
            "/pr/112",
        ),
        (&format!("`{sha}`,"), &format!("/commit/{sha}")),
        (
            &format!("llvm/llvm-project@{sha}"),
            &format!("/commit/{sha}"),
        ),
        ("lab.example/buildbot/#/builders/linux.", "/builders/linux"),
        ("llvm/llvm-project#112", "/pr/112"),
        (
            "https://github.com/llvm/llvm-project/pull/112/files#diff-1",
            "/pr/112",
        ),
        ("https://github.com/other/repo/pull/5", "/other/repo/pull/5"),
        (&sha[..7].to_uppercase(), &format!("/commit/{}", &sha[..7])),
        (
            &format!("https://github.com/llvm/llvm-project/commit/{sha}"),
            &format!("/commit/{sha}"),
        ),
        (
            &format!(
                "{}/steps/2/logs/stdio",
                build["buildbot_url"].as_str().unwrap()
            ),
            "/builders/win/builds/12",
        ),
        (
            "https://lab.example/buildbot/#builders/linux",
            "/builders/linux",
        ),
    ] {
        let page = server
            .get(&format!("/search?{}", encoded("q", query)))
            .await;
        assert_eq!(
            page.headers.get("location").map(|to| to.to_str().unwrap()),
            Some(target),
            "{query}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn words_find_tests_assertions_frames_builders_and_authors() {
    let (server, _sandbox) = serve(&whole_story(), &[]).await;
    let author = crasher().author;
    for (query, list, wanted) in [
        ("Process/attach.test", "failures", "attach.test"),
        ("ATTAC", "failures", "attach.test"),
        ("Uses.empty()", "failures", "Uses.empty()"),
        ("llvm::UseList::runImpl", "failures", "Uses.empty()"),
        ("Impl", "failures", "Uses.empty()"),
        ("Path.cpp", "failures", "Path.cpp"),
        (
            "lldb/test/Shell/Process/attach.test",
            "failures",
            "attach.test",
        ),
        ("/src/llvm/test/IR/b.ll", "failures", "IR/b.ll"),
        (
            "lldb-shell-arm :: Process/attach.test",
            "failures",
            "attach.test",
        ),
        (
            "3 tests: Assertion failed in UseList.cpp: Uses.emp…",
            "failures",
            "Uses.empty()",
        ),
        ("UseList.cpp:519", "failures", "Uses.empty()"),
        (&crasher().title, "changes", "/pr/112"),
        ("CLANG", "builders", "linux"),
        ("lin", "builders", "linux"),
        (author.split(' ').next().unwrap(), "changes", "/pr/"),
        ("@dev0", "reports", "/messages/"),
    ] {
        let results = server
            .json(&format!("/api/v1/search?{}", encoded("q", query)))
            .await;
        assert!(
            results[list].to_string().contains(wanted),
            "{query}: {results}"
        );
    }
    let crash = server.json("/api/v1/search?q=Uses.empty").await;
    assert_eq!(
        each(&crash["failures"], "/title").len(),
        1,
        "three tests and a report are one cause"
    );
    for query in ["nothing like it", "' & !:* \\ %_", "&"] {
        let page = server
            .text(&format!("/search?{}", encoded("q", query)))
            .await;
        assert!(page.contains("Nothing has all of those words"), "{query}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pasted_log_is_recognised_and_not_stored() {
    let (server, sandbox) = serve(&whole_story(), &[]).await;
    let before = sandbox.status().await;
    let log = server.text("/builders/linux/builds/12/logs/0/raw").await;
    let seen = async |text: &str| {
        let reply = paste(&server, "/api/v1/search", text)
            .await
            .text()
            .await
            .unwrap();
        let results: Value = serde_json::from_str(&reply).unwrap();
        results["recognised"][0]["seen"].as_array().unwrap().len()
    };
    assert_eq!(seen(&log).await, 5);
    assert_eq!(seen(&log.replace('\n', "\r\n")).await, 5);
    assert_eq!(
        seen(&log.replace("Uses.empty()", "Uses.size() == 1")).await,
        0
    );
    assert!(
        paste(&server, "/search", "hello\0")
            .await
            .text()
            .await
            .unwrap()
            .contains("shows neither a failure nor a run that passed")
    );
    assert_eq!(sandbox.status().await, before);
}

pub async fn pasted(server: &Server, text: &str) -> Value {
    let reply = paste(server, "/api/v1/search", text).await;
    serde_json::from_str(&reply.text().await.unwrap()).unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_piece_of_a_known_failure_shows_too_little_and_lists_what_is_like_it() {
    let (server, _sandbox) = serve(&whole_story(), &[]).await;
    let log = server.text("/builders/linux/builds/12/logs/0/raw").await;
    let frames = log
        .lines()
        .filter(|it| it.contains(" 0x") && it.contains("UseList"));
    let stack =
        Vec::from_iter(frames.take(2)).join("\n") + "\n #9 0x0000550000001000 main (/b/opt+0x1)";
    for piece in [
        "FAIL: LLVM :: IR/a.ll (3 of 40)",
        "Assertion `Uses.empty()' failed.",
        &stack,
    ] {
        let found = &pasted(&server, piece).await["recognised"][0];
        assert_eq!(found["familiarity"], "too_little", "{piece}");
        assert!(
            found["near"].to_string().contains("Uses.empty()"),
            "{piece}"
        );
    }
    let words = pasted(&server, "Uses.empty()").await;
    assert_eq!(each(&words["failures"], "/title").len(), 1);

    let page = server.text("/search?q=abc1234").await;
    assert!(page.contains("looks like the start of a commit"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_paste_is_looked_up_by_cause_and_says_what_it_leaves_out() {
    let (server, _sandbox) = serve(&whole_story(), &[]).await;
    let log = server.text("/builders/linux/builds/12/logs/0/raw").await;
    let found = pasted(&server, &log).await;
    assert_eq!(each(&found["recognised"], "/failures"), [3]);

    let others = (1..=30).map(|n| format!("FAIL: LLVM :: New/t{n}.ll ({n} of 40)\n"));
    let found = pasted(&server, &(String::from_iter(others) + &log)).await;
    assert_eq!(found["recognised"][0]["familiarity"], "seen");
    assert_eq!(found["not_looked_up"], 6);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failed_cast_is_seen_before_only_if_its_stack_agrees() {
    let cast = "opt: /s/llvm/include/llvm/Support/Casting.h:578: decltype(auto) llvm::cast(From*) \
        [with To = Instruction; From = Value]: Assertion `isa<To>(Val) && \"cast<Ty>() argument of incompatible type!\"' failed.\n";
    let dying_in = |class: &str| {
        format!(
            "{cast}Stack dump:\n #0 0x0000550000001000 llvm::{class}::fold(int) (/b/opt+0x1)\n \
             #1 0x0000550000002000 llvm::{class}::walk(int) (/b/opt+0x2)\n"
        )
    };
    let known = [("ann", dying_in("Hoister")), ("bob", cast.to_owned())];
    let (server, _sandbox) = super::reports::serve_reports(&known).await;
    for (text, wanted) in [
        (dying_in("Hoister"), "seen"),
        (dying_in("Sinker"), "new"),
        (cast.to_owned(), "too_little"),
    ] {
        let found = pasted(&server, &text).await;
        assert_eq!(found["recognised"][0]["familiarity"], wanted, "{text}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn any_name_of_a_reporter_or_an_assertions_function_finds_the_report() {
    let crash = "opt: /s/llvm/lib/IR/Value.cpp:519: void llvm::Keeper::swapAll(int): Assertion `New' failed.";
    let reports = vec![("Zoë van Östberg", crash.to_owned()); 11];
    let (server, _sandbox) = super::reports::serve_reports(&reports).await;
    for (query, list, count) in [
        ("ZOË", "reports", 10),
        ("van", "reports", 10),
        ("östberg", "reports", 10),
        ("Östberg, Zoë", "reports", 10),
        ("Zoë Other", "reports", 0),
        ("llvm::Keeper::swapAll", "failures", 1),
        ("Value.cpp:519", "failures", 1),
    ] {
        let found = server
            .json(&format!("/api/v1/search?{}", encoded("q", query)))
            .await;
        assert_eq!(each(&found[list], "/url").len(), count, "{query}");
        assert_eq!(found["more_reports"], count == 10, "{query}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_report_is_found_by_its_subject_and_by_either_name_of_its_reporter() {
    let subject = "[llvm] [IR] Keep the use list in order (PR #77)";
    let sandbox = Sandbox::new();
    sandbox.write(
        "report.txt",
        format!(
            "{subject}\n\n[Zoë Östberg via llvm-commits]\n\nzo77 wrote:\n\nThis dies:\n\n\
             opt: /s/llvm/lib/IR/Value.cpp:519: void f(): Assertion `New' failed.\n"
        ),
    );
    sandbox.run(&["import", "report.txt"]).await;
    sandbox.run(&["reparse"]).await;
    let server = sandbox.serve(&[]).await;
    for (query, count) in [
        ("zo77", 1),
        ("Zoë Östberg", 1),
        ("Zoë Östberg via llvm-commits", 1),
        (subject, 1),
        (&format!("Re: {subject}"), 1),
        ("use list order", 1),
        ("Keep the free list in order", 0),
    ] {
        let path = format!("/api/v1/search?{}", encoded("q", query));
        let (typed, pasted) = (server.json(&path).await, pasted(&server, query).await);
        assert_eq!(each(&typed["reports"], "/url").len(), count, "{query}");
        assert_eq!(typed["reports"], pasted["reports"], "{query}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_latest_sightings_are_in_the_order_of_the_times_that_they_show() {
    let file = "llvm/lib/IR/Use.cpp";
    let mut story = Story::new([Builder::new("linux"), Builder::new("win")]);
    story.land_harmless(1..=3);
    story.land(Change::new(4, file).breaks(Symptom::compile(file)));
    story.land_harmless(5..=7);
    let mut log = String::new();
    let events = Vec::from_iter(story.lab().filter_map(|event| match event {
        botwatch_sim::Event::Build(mut build) => {
            if build.builder.name == "win" {
                build.finished_at += chrono::TimeDelta::hours(5);
            }
            log.extend(build.failed_steps.iter().map(|it| &*it.log));
            Some(botwatch_sim::Event::Build(build))
        }
        botwatch_sim::Event::Mail(_) => None,
        other => Some(other),
    }));
    let sandbox = Sandbox::new();
    sandbox.store(events.into_iter()).await;
    let found = pasted(&sandbox.serve(&[]).await, &log).await;
    let times = each(&found["recognised"][0]["seen"], "/at");
    assert_eq!(times.len(), 5, "{found}");
    assert!(
        times.is_sorted_by(|a, b| a.as_str() >= b.as_str()),
        "{times:?}"
    );
}
