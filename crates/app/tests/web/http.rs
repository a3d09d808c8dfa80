//! Headers, limits, errors and probes.

use std::collections::BTreeSet;

use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use super::search::paste;
use super::*;
use crate::support::eventually;

#[tokio::test(flavor = "multi_thread")]
async fn links_follow_the_public_url_and_never_the_host_header() {
    let (server, _sandbox) = serve(
        &whole_story(),
        &["--public-url", "https://ci.example/watch/"],
    )
    .await;
    let pages = crawl(&server, "https://ci.example", &["/watch/"]).await;
    assert!(
        pages.len() > 150 && pages.keys().all(|path| path.starts_with("/watch/")),
        "{:?}",
        pages.keys()
    );

    let forged = [
        ("host", "evil.example"),
        ("x-forwarded-host", "evil.example"),
    ];
    // The proxy may also have stripped the prefix.
    for path in [
        "/builders/win/feed.xml",
        "/pr/112",
        "/api/v1/pr/112",
        "/feeds.opml",
    ] {
        let page = server.get_with(path, &forged).await;
        assert!(
            page.body.contains("https://ci.example/watch/") && !page.body.contains("evil.example"),
            "{path}"
        );
    }
    assert_eq!(
        server.get("/watch/search?q=112").await.headers["location"],
        "/watch/pr/112"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn pages_are_locked_down_and_assets_are_cached() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve(&[]).await;
    for path in ["/", "/missing"] {
        let page = server.get(path).await;
        let policy = page.headers["content-security-policy"].to_str().unwrap();
        assert!(
            policy.starts_with("default-src 'none'") && !policy.contains("unsafe"),
            "{policy}"
        );
        assert!(page.body.contains("og:description"));
    }
    let assets = all(r#""(/static/[^"]+)""#, &server.text("/").await);
    assert!(assets.len() >= 3);
    for asset in assets {
        let page = server.get(&asset).await;
        assert!(
            page.headers["cache-control"]
                .to_str()
                .unwrap()
                .contains("immutable"),
            "{asset}"
        );
    }
    assert_eq!(
        server
            .get_with("/", &[("accept-encoding", "gzip")])
            .await
            .headers["content-encoding"],
        "gzip"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_bad_request_is_refused_in_words() {
    let (server, _sandbox) = serve(&until_the_break(), &[]).await;
    for (path, status, words) in [
        ("/nowhere", 404, "no such page"),
        ("/builders/lnux", 404, "No builder is called lnux"),
        ("/builders/linux/builds/9999", 404, "may still be running"),
        ("/builders/linux/builds/1~x", 404, "is not known"),
        ("/builders/linux/builds/12/logs/7", 404, "not kept"),
        ("/commit/abc", 404, "at least 7 digits"),
        ("/messages/zz", 404, "no such message"),
        ("/test?name=Never", 404, "once it has failed"),
        ("/pr/99999999999", 400, "99999999999"),
        ("/pr/112?at=tuesday", 400, "write a time as"),
        ("/builders/linux?verdict=rael", 400, "is not one of real"),
        ("/builders/linux?kind=tset", 400, "is one of test"),
        ("/builders/linux?from=1.6.2026", 400, "YYYY-MM-DD"),
        ("/builders/linux?to=-9999-01-01", 400, "YYYY-MM-DD"),
        (
            "/builders/linux?before=9223372036854775807.0",
            400,
            "not a place",
        ),
        ("/builders?sort=colour", 400, "is one of state"),
        ("/builders/%FF", 400, "UTF-8"),
        ("/search?q=a%00b", 400, "NUL"),
        (
            &format!("/search?q={}", "a".repeat(1001)),
            400,
            "1,000 characters",
        ),
        (&format!("/search?q={}", "a".repeat(9000)), 414, "8 KiB"),
    ] {
        for (prefix, kind) in [("", "text/html"), ("/api/v1", "application/json")] {
            let page = server.get(&format!("{prefix}{path}")).await;
            assert_eq!(page.status, status, "{prefix}{path:.80}");
            assert!(page.body.contains(words), "{path:.80}: {}", page.body);
            assert!(
                page.headers["content-type"]
                    .to_str()
                    .unwrap()
                    .starts_with(kind)
            );
        }
    }
    let too_long = paste(&server, "/search", &"a".repeat((2 << 20) + 1)).await;
    assert_eq!(too_long.status(), 413);
    assert!(too_long.text().await.unwrap().contains("2 MiB"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_fault_shows_no_internals() {
    let (server, sandbox) = serve(&until_the_break(), &[]).await;
    sandbox.sql("ALTER TABLE builder_causes RENAME TO gone");
    let page = server.get("/builders/linux").await;
    assert_eq!(page.status, 500);
    assert!(!page.body.contains("builder_causes"));
    eventually("the cause is logged", async || {
        server.process.log().contains("builder_causes")
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn stalled_clients_do_not_starve_the_rest() {
    let (server, _sandbox) = serve(&until_the_break(), &[]).await;
    let form = "POST /search HTTP/1.1\r\nHost: a\r\nContent-Type: application/x-www-form-urlencoded\r\nContent-Length: 99\r\n\r\ntext=";
    let mut stalled = Vec::new();
    for start in ["GET / HTTP/1.1\r\nHo", form].repeat(50) {
        let mut stream = TcpStream::connect(server.url.trim_start_matches("http://"))
            .await
            .unwrap();
        stream.write_all(start.as_bytes()).await.unwrap();
        stalled.push(stream);
    }
    for path in ["/healthz", "/pr/112", "/search?q=attach"] {
        server.text(path).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn status_and_metrics_show_a_notification_that_was_not_understood() {
    let (server, sandbox) = serve(&until_the_break(), &[]).await;
    let mail = "From: LLVM Continuous Integration via llvm-commits <list@example.org>\nMessage-ID: <new@mx.example>\n\
        Subject: [llvm] A change (PR #5)\n\nllvm-ci wrote:\n\nLLVM Buildbot has detected something, in new words.\n\n\
        https://github.com/llvm/llvm-project/pull/5\n";
    sandbox.write("new.eml", mail);
    sandbox.run(&["import", "new.eml"]).await;

    assert!(
        server
            .text("/status")
            .await
            .contains("messages were not understood")
    );
    let metrics = server.text("/metrics").await;
    for line in [
        "botwatch_messages_not_understood 1",
        "botwatch_builds 26",
        "botwatch_http_requests_total{route=\"/status\",status=\"200\"} 1",
    ] {
        assert!(
            metrics.lines().any(|found| found == line),
            "{line} is not in {metrics}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_description_of_the_api_matches_its_replies() {
    let (server, _sandbox) = serve(&whole_story(), &[]).await;
    let text = server.text("/api/v1/openapi.json").await;
    let description: Value = serde_json::from_str(&text).unwrap();
    for reference in all(r##""\$ref":"#([^"]+)""##, &text) {
        assert!(
            description.pointer(&reference).is_some(),
            "{reference} is not described"
        );
    }
    let report = path_of(&server.json("/api/v1/reports").await["reports"][0]["url"]);
    for (path, operations) in description["paths"].as_object().unwrap() {
        let address = [
            ("{builder}", "linux"),
            ("{worker}", "linux-1"),
            ("{name}", "dev112"),
            ("{build}", "12"),
            ("{log}", "0"),
            ("{failure}", "any"),
            ("{number}", "112"),
            ("{sha}", &crasher().sha()),
            ("/messages/{key}", &report),
            ("/test", "/test?name=LLVM+::+IR/a.ll"),
        ]
        .iter()
        .fold(format!("/api/v1{path}"), |address, (name, value)| {
            address.replace(name, value)
        });
        let (method, reply) = match operations.get("get") {
            Some(_) => ("get", server.json(&address).await),
            None => {
                let request = crate::support::client().post(format!("{}{address}", server.url));
                ("post", request.send().await.unwrap().json().await.unwrap())
            }
        };
        let schema = operations[method]
            .pointer("/responses/200/content/application~1json/schema")
            .unwrap();
        assert_eq!(keys(&reply), fields(schema, &description), "{path}");
    }
}

fn keys(object: &Value) -> BTreeSet<String> {
    object.as_object().unwrap().keys().cloned().collect()
}

/// The fields of the object that a schema describes, itself or through other schemas.
fn fields(schema: &Value, description: &Value) -> BTreeSet<String> {
    match (schema["$ref"].as_str(), schema["allOf"].as_array()) {
        (Some(reference), _) => fields(description.pointer(&reference[1..]).unwrap(), description),
        (_, Some(parts)) => parts
            .iter()
            .flat_map(|it| fields(it, description))
            .collect(),
        _ => keys(&schema["properties"]),
    }
}
