//! The form in which a log is pasted.

use super::explain::{log_of, sha_of};
use super::*;
use crate::support::client;

async fn send(server: &Server, text: &str, base: &str) -> reqwest::Response {
    let mut form = url::form_urlencoded::Serializer::new(String::new());
    let form = form.extend_pairs([("text", text), ("base", base)]).finish();
    let request = client().post(format!("{}/search", server.url));
    let request = request.header("content-type", "application/x-www-form-urlencoded");
    request.body(form).send().await.unwrap()
}

async fn page(server: &Server, text: &str, base: &str) -> String {
    send(server, text, base).await.text().await.unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn the_base_may_be_a_link() {
    let (server, _sandbox) = serve(&whole_story(), &[]).await;
    let build = server.json("/api/v1/builders/win/builds/13").await;
    for base in [
        &format!(" {} ", sha_of(113).to_uppercase()),
        &format!(
            "https://github.com/llvm/llvm-project/commit/{}",
            sha_of(113)
        ),
        &format!("{:.9} Tidy the remarks", sha_of(113)),
        "https://github.com/llvm/llvm-project/pull/113",
        build["buildbot_url"].as_str().unwrap(),
    ] {
        let page = page(&server, &log_of("win", 12), base).await;
        assert!(page.contains("All 3 failures are explained."), "{base}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_box_keeps_its_text_and_shows_an_error_beside_the_field() {
    let (server, _sandbox) = serve(&whole_story(), &[]).await;
    let text = "FAIL: LLVM :: IR/a.ll (3 of 40)\n</textarea>";
    for (base, error) in [
        ("", None),
        ("main", Some("at least 7 digits")),
        ("abcdef123456", Some("is not known")),
        ("#999", Some("is not known to have landed")),
    ] {
        let page = page(&server, text, base).await;
        let kept = all(r"(?s)<textarea[^>]*>\n(.*?)</textarea>", &page);
        assert_eq!(kept, [text.replace('<', "&#60;").replace('>', "&#62;")]);
        assert_eq!(all(r#"name="base" value="([^"]*)""#, &page), [base]);
        let shown = all(r#"id="base-error"[^>]*>([^<]*)"#, &page);
        assert_eq!(shown.is_empty(), error.is_none());
        assert!(
            shown.concat().contains(error.unwrap_or_default()),
            "{shown:?}"
        );
    }
    let many = (0..2001).map(|nth| format!("FAIL: LLVM :: t{nth}.ll (1 of 9)\n"));
    let page = page(&server, &String::from_iter(many), "").await;
    assert!(all(r#"id="text-error"[^>]*>([^<]*)"#, &page)[0].contains("2,000 causes"));
}

#[tokio::test(flavor = "multi_thread")]
async fn whatever_names_a_page_in_the_small_box_does_so_in_the_large_one() {
    let (server, _sandbox) = serve(&whole_story(), &[]).await;
    let (sha, build) = (
        sha_of(112),
        server.json("/api/v1/builders/win/builds/12").await,
    );
    let (short, pull) = (&sha[..9], "https://github.com/llvm/llvm-project/pull/112");
    let mut cases = vec![
        (sha.clone(), format!("/commit/{sha}")),
        (
            format!("{short} Mend the use list"),
            format!("/commit/{short}"),
        ),
        (
            format!("* {short} (HEAD -> main, origin/main) Mend it (#112)"),
            format!("/commit/{short}"),
        ),
        (
            "abcdef123 Mend the use list (#112)".to_owned(),
            "/pr/112".to_owned(),
        ),
    ];
    for (sentence, target) in [
        ("is #112 the cause?".to_owned(), "/pr/112".to_owned()),
        (format!("did {short} break it?"), format!("/commit/{short}")),
        (
            format!("not 0123abcd, but `{sha}`?"),
            format!("/commit/{sha}"),
        ),
    ] {
        cases.push((sentence, target));
    }
    for (link, target) in [
        (pull.to_owned(), "/pr/112".to_owned()),
        (
            format!("github.com/llvm/llvm-project/commit/{sha}"),
            format!("/commit/{sha}"),
        ),
        (
            build["buildbot_url"].as_str().unwrap().to_owned(),
            "/builders/win/builds/12".to_owned(),
        ),
    ] {
        for sentence in [
            "@",
            "Did @ break it?",
            "See @.",
            "it is [here](@), I think",
            "Look:\n<@>\nThanks",
        ] {
            cases.push((sentence.replace('@', &link), target.clone()));
        }
    }
    for (text, target) in cases {
        let query = super::search::encoded("q", &text);
        let small = server.get(&format!("/search?{query}")).await.headers;
        let large = send(&server, &format!("{text}\r\n"), "").await;
        for headers in [&small, large.headers()] {
            assert_eq!(
                headers.get("location").map(|it| it.to_str().unwrap()),
                Some(&*target),
                "{text}"
            );
        }
    }
    let log = format!("From {pull}:\nFAIL: LLVM :: IR/a.ll (3 of 40)\n");
    assert_eq!(send(&server, &log, "").await.status(), 200);
    for words in [
        "#12 0x000055d0 llvm::fold(int)",
        "expected 112 rows",
        "bad hash 0123abcd0123abcd",
    ] {
        assert_eq!(send(&server, words, "").await.status(), 200, "{words}");
    }
}
