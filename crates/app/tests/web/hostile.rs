//! Anyone can post to the list, so every field may hold markup.

use botwatch_sim::Crash;

use super::*;

/// Breaks out of HTML, an attribute, XML, CDATA, a text area and Markdown, if anything lets it.
const MARKUP: &str = "x<evil>\"'onx=]]></textarea>&evil;[a](javascript:b)\u{1}\u{ffff}é%2F?#";

#[tokio::test(flavor = "multi_thread")]
async fn a_huge_report_makes_no_huge_page() {
    let (server, sandbox) = serve(&until_the_break(), &[]).await;
    sandbox.sql(
        "UPDATE texts SET body = body || filler, reproducer = jsonb_set(reproducer, '{input}', to_jsonb(filler))
         FROM (SELECT string_agg(md5(n::text), E'\n') AS filler FROM generate_series(1, 200000) n) f WHERE role = 'report'",
    );
    let report = path_of(&server.json("/api/v1/reports").await["reports"][0]["url"]);
    for path in ["/", "/api/v1/tree", "/api/v1/pr/112", &report] {
        assert!(server.text(path).await.len() < 150_000, "{path}");
    }
    assert!(
        server
            .text(&format!("{report}/raw"))
            .await
            .ends_with("too long to show.]")
    );
    assert!(
        server
            .get(&format!("{report}/reproducer"))
            .await
            .body
            .contains("over 1 MiB")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn markup_in_every_field_stays_text() {
    let name = format!("../{MARKUP}");
    let mut builder = Builder::new(&name).tags(&[MARKUP]);
    builder.workers = vec![MARKUP.to_owned()];
    let test = format!("LLVM :: ../{MARKUP}.ll");
    let Symptom::Crash { crash, tests } =
        Symptom::assertion(&[&test], "llvm/lib/IR/Value.cpp", MARKUP)
    else {
        unreachable!("an assertion is a crash");
    };
    let crash = Crash {
        pass: MARKUP.to_owned(),
        frames: vec![format!("llvm::{MARKUP}")],
        ..crash
    };
    let mut bad = Change::new(2, "llvm/lib/IR/Value.cpp").breaks(Symptom::Crash {
        tests,
        crash: crash.clone(),
    });
    (bad.title, bad.author, bad.description) =
        (MARKUP.to_owned(), MARKUP.to_owned(), MARKUP.to_owned());
    let mut story = Story::new([builder]);
    story
        .land_harmless([1])
        .land(bad.clone())
        .report(&bad, &crash)
        .land(Change::revert(3, &bad));
    for number in [4, 6, 8] {
        story
            .flake(MARKUP, Symptom::exit(&test, MARKUP))
            .land_harmless([number, number + 1]);
    }
    let (server, sandbox) = serve(&story, &[]).await;
    sandbox.sql("UPDATE texts SET url = 'javascript:alert(1)', author = author || '<evil>'");
    sandbox.sql("UPDATE masters SET url = 'javascript:alert(' || id || ')'");
    sandbox.sql("UPDATE logs SET step_name = '<evil>', name = '<evil>'");

    // The crawl also fails on any link that is not a path, http or https.
    let search = "/search?q=%3Cevil%3E%22%27onx%3D";
    let pages = crawl(&server, &server.url, &["/", search]).await;
    let code = Regex::new(r"(?s)```.*?```|``.*?``|`[^`]*`").unwrap();
    let mut kinds = BTreeMap::<&str, usize>::new();
    for (path, page) in &pages {
        let kind = page.headers["content-type"]
            .to_str()
            .unwrap()
            .split(';')
            .next()
            .unwrap();
        if !page.body.contains("evil") {
            continue;
        }
        *kinds.entry(kind).or_default() += 1;
        assert_eq!(page.headers["x-content-type-options"], "nosniff");
        if kind == "text/plain" || kind == "application/json" {
            continue;
        }
        for escaped in ["<evil", "\"'onx", "&evil;"] {
            assert!(!page.body.contains(escaped), "{escaped} in {path}");
        }
        if kind != "text/html" {
            assert!(
                !page.body.contains(['\u{1}', '\u{ffff}']),
                "{path} is not XML"
            );
        }
        if kind == "application/rss+xml" {
            let channel: rss::Channel = page.body.parse().unwrap();
            assert!(
                channel
                    .items
                    .iter()
                    .all(|item| !item.title().unwrap().contains('<')),
                "{path}"
            );
        }
        for markdown in all(r"(?s)readonly>(.*?)</textarea>", &page.body) {
            let prose = code.replace_all(&markdown, "");
            assert!(!prose.contains("[a](javascript"), "{path}: {markdown}");
        }
    }
    for kind in [
        "text/html",
        "application/rss+xml",
        "image/svg+xml",
        "text/x-opml",
        "text/plain",
    ] {
        assert!(
            kinds.contains_key(kind),
            "no {kind} showed the markup: {kinds:?}"
        );
    }
    let missing = server.get("/builders/%3Cevil%3E").await;
    assert!(missing.status == 404 && !missing.body.contains("<evil"));
}
