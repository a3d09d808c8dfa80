//! One box for everything.

use super::*;
use crate::support::client;

fn encoded(name: &str, text: &str) -> String {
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
            .contains("shows no failure")
    );
    assert_eq!(sandbox.status().await, before);
}
