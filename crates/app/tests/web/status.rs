//! What is said when a source, a message or an address is at fault.

use super::*;
use crate::support::{Archive, eventually};

#[tokio::test(flavor = "multi_thread")]
async fn a_dead_source_says_what_to_do() {
    // A port that is bound and not listening refuses connections, and nobody else can take it.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    let sandbox = Sandbox::new();
    let server = sandbox.serve(&["--buildbot", &url]).await;
    eventually("it fails", async || {
        server
            .text("/status")
            .await
            .contains("Not being read: 1 of 1")
    })
    .await;
    let page = server.text("/status").await;
    assert!(
        page.contains("Connection refused. Check its address") && !page.contains("os error"),
        "{page}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_source_is_not_green_before_its_first_answer() {
    let silent = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", silent.local_addr().unwrap());
    let sandbox = Sandbox::new();
    let server = sandbox.serve(&["--buildbot", &url]).await;
    let _asked = silent.accept().await.unwrap();
    let page = server.text("/status").await;
    assert_eq!(
        all(r#"class="(?:answer|mark) (\w+)"#, &page),
        ["unknown", "void"]
    );
    assert!(page.contains("Waiting for the first poll"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_source_that_nothing_polls_is_no_fault_and_leaves_the_list() {
    let sandbox = Sandbox::new();
    let mail = Vec::from_iter(whole_story().lab().filter_map(|event| match event {
        botwatch_sim::Event::Mail(mail) => Some(mail),
        _ => None,
    }));
    let archives = [Archive::start(&mail).await, Archive::start(&mail).await];
    for archive in &archives {
        sandbox
            .run(&[&["poll"], &archive.args()[..]].concat())
            .await;
    }
    let server = sandbox.serve(&[]).await;
    let marks_after = async |silence: &str, archive: &Archive| {
        let url = archive.url.trim_end_matches('/');
        sandbox.sql(&format!(
            "UPDATE source_health SET heartbeat_at = now() - interval '{silence}' WHERE name LIKE '{url}%'"
        ));
        let mut marks = all(
            r#"class="(?:answer|mark) (\w+)"#,
            &server.text("/status").await,
        );
        marks[1..].sort();
        marks
    };
    assert_eq!(
        marks_after("1 hour", &archives[0]).await,
        ["passed", "passed", "void"]
    );
    let home = server.json("/api/v1/tree").await;
    assert_eq!(each(&home["sources"], "/state"), ["ok"]);
    assert_eq!(
        marks_after("2 days", &archives[0]).await,
        ["passed", "passed"]
    );
    assert_eq!(
        marks_after("1 hour", &archives[1]).await,
        ["unknown", "void"]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn unreadable_messages_are_listed_without_their_directories() {
    let sandbox = Sandbox::new();
    for nth in 0..11 {
        sandbox.write(
            &format!("private/{nth}.eml"),
            format!("Subject: {nth}\rFrom: a\r\rtext\r"),
        );
    }
    sandbox.fail(&["import", "private"]).await;
    let page = sandbox.serve(&[]).await.text("/status").await;
    assert_eq!(page.matches("its lines end in CR alone").count(), 10);
    assert!(
        page.contains("the latest 10 of 11") && page.contains(".eml") && !page.contains("private")
    );
    assert!(sandbox.run(&["status"]).await.contains("private/"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_bad_address_is_explained_in_plain_words_and_githubs_lead_somewhere() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve(&[]).await;
    for (path, words) in [
        ("/pr/abc", "The address has “abc” where a number"),
        ("/a/b/pull/x", "The address has “x” where a number"),
        ("/messages/1?line=x", "line: write a whole number"),
        ("/test", "The parameter “name” is missing"),
        ("/search?q=a&q=b", "Give the parameter “q” only once"),
    ] {
        let page = server.get(&format!("/api/v1{path}")).await;
        assert!(page.body.contains(words), "{path}: {}", page.body);
    }
    for (path, target) in [
        ("/llvm/llvm-project/pull/7/files", "/pr/7"),
        ("/a/b/pull/7/commits/1a2b3c4", "/a/b/pull/7"),
        ("/pr/7/checks", "/pr/7"),
        ("/llvm/llvm-project/commit/1a2b3c4", "/commit/1a2b3c4"),
    ] {
        assert_eq!(server.get(path).await.headers["location"], target);
    }
    assert_eq!(server.get("/pr/7/nonsense").await.status, 404);
}
