//! A backup made by each release, of a made-up lab, must open whole in this one.
//!
//! To add a release's, run this with `BLESS=1`. A released one is never made again.

use std::fs;
use std::path::{Path, PathBuf};

use botwatch_sim::{Builder, Change, Story, Symptom};

use crate::support::Sandbox;

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("crates/app/tests/releases")
}

/// What people can see of the data and may have linked to.
async fn outline(sandbox: &Sandbox) -> String {
    let status = sandbox.status().await;
    let counts = ["messages", "builds", "failed_builds", "failures"]
        .map(|count| format!("{count} {}", status[count]));
    let mut lines = Vec::from(counts);
    let server = sandbox.serve(&[]).await;
    for number in 1..=8 {
        let pr = server.json(&format!("/api/v1/pr/{number}")).await;
        let [builds, reports] =
            ["builds", "reports"].map(|list| pr[list].as_array().unwrap().len());
        lines.push(format!(
            "#{number} {} {} {builds} {reports}",
            pr["title"], pr["verdict"]["label"]
        ));
    }
    let feed =
        rss::Channel::read_from(server.text("/builders/linux/feed.xml").await.as_bytes()).unwrap();
    lines.extend(feed.items.into_iter().map(|item| item.guid.unwrap().value));
    lines.push(sandbox.sql("SELECT md5(string_agg(body, '' ORDER BY key)) FROM texts"));
    lines
        .push(sandbox.sql(
            "SELECT md5(string_agg(passages::text, '' ORDER BY build_id, ordinal)) FROM logs",
        ));
    lines.push(
        sandbox.sql(
            "SELECT label, note FROM rulings UNION ALL SELECT reason, raw::text FROM unreadable",
        ),
    );
    lines.join("\n") + "\n"
}

async fn freeze(backup: &Path) {
    let crash = Symptom::assertion(
        &["LLVM :: IR/a.ll", "LLVM :: IR/b.ll"],
        "llvm/lib/IR/Use.cpp",
        "Next",
    );
    let Symptom::Crash { crash: report, .. } = crash.clone() else {
        unreachable!()
    };
    let bad = Change::new(2, "llvm/lib/IR/Use.cpp").breaks(crash);
    let mut story = Story::new([
        Builder::new("linux"),
        Builder::new("win").tags(&["windows"]),
    ]);
    story
        .land_harmless([1])
        .land(bad.clone())
        .report(&bad, &report)
        .land_harmless([3])
        .land(Change::revert(4, &bad));
    story
        .flake("linux", Symptom::timeout("lld :: ELF/slow.s"))
        .land_harmless([5, 6]);
    story
        .trouble("win-1", Symptom::DiskFull, 1)
        .land_harmless([7, 8]);

    let sandbox = Sandbox::new();
    sandbox.store(story.lab()).await;
    sandbox.write("binary", [0, 1].repeat(20));
    sandbox.fail(&["import", "binary"]).await;
    let signature = sandbox.sql("SELECT detail->>'signature' FROM failures WHERE test LIKE 'lld%'");
    sandbox
        .run(&[
            "mark",
            "infra",
            "--signature",
            &signature,
            "--note",
            "A slow disk",
        ])
        .await;
    sandbox
        .run(&["db", "backup", backup.to_str().unwrap()])
        .await;
    fs::write(backup.with_extension("txt"), outline(&sandbox).await).unwrap();
}

/// Until 0.2.0, a feed kept a failure's first item beside the item on its changed verdict.
fn without_replaced_items(outline: &str) -> String {
    let is_replaced = |line: &str| {
        line.starts_with("botwatch:") && outline.contains(&format!("{}/", line.trim_end()))
    };
    let lines = outline.split_inclusive('\n');
    lines.filter(|line| !is_replaced(line)).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn every_releases_data_opens_whole() {
    let current = folder().join(concat!(env!("CARGO_PKG_VERSION"), ".dump"));
    if std::env::var_os("BLESS").is_some() && !current.exists() {
        freeze(&current).await;
    }
    assert!(
        current.exists(),
        "this release has no backup here; run with BLESS=1"
    );

    let files = fs::read_dir(folder())
        .unwrap()
        .map(|entry| entry.unwrap().path());
    for backup in files.filter(|path| {
        path.extension()
            .is_some_and(|extension| extension == "dump")
    }) {
        let expected = fs::read_to_string(backup.with_extension("txt")).unwrap();
        let expected = without_replaced_items(&expected);
        let sandbox = Sandbox::private();
        sandbox
            .run(&["db", "restore", backup.to_str().unwrap()])
            .await;
        assert_eq!(outline(&sandbox).await, expected, "{}", backup.display());
        sandbox.run(&["reparse"]).await;
        assert_eq!(
            outline(&sandbox).await,
            expected,
            "{} after reparse",
            backup.display()
        );
    }
}
