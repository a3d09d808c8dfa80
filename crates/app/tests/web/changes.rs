//! A change's page tells of everything that concerns the change.

use super::*;

const NOTHING_TO_DO: &str = "nothing for you to do";

fn failing_to_compile(number: u32, file: &str) -> Change {
    Change::new(number, file).breaks(Symptom::compile(file))
}

/// The summary and the advice of a pull request.
async fn said(server: &Server, number: u32) -> String {
    let pull = server.json(&format!("/api/v1/pr/{number}")).await;
    let [summary, advice] = ["summary", "advice"].map(|key| pull[key].as_str().unwrap());
    format!("{summary} {advice}")
}

async fn said_after(story: &Story, number: u32) -> String {
    let (server, _sandbox) = serve(story, &[]).await;
    said(&server, number).await
}

fn one_builder() -> Story {
    let mut story = Story::new([Builder::new("linux")]);
    story.land_harmless([1, 2]);
    story
}

#[tokio::test(flavor = "multi_thread")]
async fn a_change_that_landed_while_nothing_compiled_is_not_yet_cleared() {
    let wall = failing_to_compile(3, "llvm/lib/IR/Wall.cpp");
    let mut story = one_builder();
    story.land(wall.clone()).land_harmless([4]);
    assert_eq!(
        said_after(&story, 4).await,
        "Not this change: #3 broke it. Its tests have not run yet on linux, where the build stops before them. \
         Come back once that is fixed."
    );
    story.land(Change::revert(5, &wall));
    assert!(said_after(&story, 4).await.contains(NOTHING_TO_DO));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_original_and_its_backport_tell_of_each_other() {
    let original = Change::new(3, "llvm/lib/Support/Path.cpp");
    let picked = Change::backport(4, &original, "release/1.x")
        .breaks(Symptom::compile("llvm/lib/Support/Path.cpp"));
    let (mut only_numbered, mut with_own_pull) = (picked.clone(), picked.clone());
    only_numbered.description.clear();
    (with_own_pull.title, with_own_pull.pushed_directly) = (original.title.clone(), false);
    for backport in [picked, only_numbered] {
        let name = format!("{:.10}", backport.sha());
        check_backport(original.clone(), backport, &name).await;
    }
    check_backport(original, with_own_pull, "#4").await;
}

async fn check_backport(original: Change, backport: Change, name: &str) {
    let mut story = Story::new([
        Builder::new("linux"),
        Builder::new("release").branch("release/1.x"),
    ]);
    story
        .land_harmless([1])
        .land(Change::new(2, "llvm/CMakeLists.txt").onto("release/1.x"))
        .land(original)
        .land(backport.clone())
        .land(Change::revert(5, &backport));
    let (server, _sandbox) = serve(&story, &[]).await;

    let (words, sha) = (said(&server, 3).await, backport.sha());
    assert!(
        words.contains(&format!("This change's backport {name} broke 1 builder."))
            && words.contains("reverted by #5")
            && !words.contains(NOTHING_TO_DO),
        "{words}"
    );
    let related = &server.json("/api/v1/pr/3").await["related"];
    assert_eq!(each(related, "/relation"), ["Backported as"]);
    assert_eq!(each(related, "/state/result"), ["real"]);
    assert_eq!(each(related, "/state/branch"), ["release/1.x"]);

    let related = &server.json(&format!("/api/v1/commit/{sha}")).await["related"];
    assert_eq!(each(related, "/relation"), ["Backport of", "Reverted by"]);
    assert_eq!(related[0]["state"]["result"], "passed");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_original_tells_of_a_reland_only_if_that_fails() {
    let original = failing_to_compile(3, "llvm/lib/IR/Value.cpp");
    let with = |reland| {
        let mut story = one_builder();
        story.land(original.clone());
        story.land(Change::revert(4, &original)).land(reland);
        story
    };
    let words = said_after(&with(Change::reland_unmended(5, &original)), 3).await;
    assert!(
        words.contains("This change's reland #5 broke 1 builder.")
            && words.ends_with("About the reland #5: Fix it forward or revert it."),
        "{words}"
    );
    let words = said_after(&with(Change::reland(5, &original)), 3).await;
    assert!(words.ends_with("relanded as #5."), "{words}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_merge_does_not_hide_the_failure_of_a_builder_that_has_not_built_the_merged_commit() {
    let change = failing_to_compile(3, "llvm/lib/IR/Value.cpp").only_on("premerge");
    let mut story = Story::new([
        Builder::new("linux"),
        Builder::new("premerge").only_when_asked(),
    ]);
    story.land_harmless([1, 2]).periodic("premerge");
    story.propose("premerge", &change).land(change);
    let words = said_after(&story, 3).await;
    assert!(
        words.contains(
            "caused a compile error on 1 builder. It was merged although its own build had failed."
        ),
        "{words}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn every_version_and_rebuild_is_listed_and_a_new_push_hides_no_failure() {
    let file = "llvm/lib/IR/Value.cpp";
    let mut story = Story::new([Builder::new("linux"), Builder::new("win")]);
    story.land_harmless([1, 2]);
    story
        .propose("linux", &failing_to_compile(3, file))
        .rebuild("linux");
    story.propose("win", &Change::new(3, file));
    let (server, _sandbox) = serve(&story, &[]).await;

    let words = said(&server, 3).await;
    assert!(
        words.contains("An earlier version failed on linux"),
        "{words}"
    );
    let versions = &server.json("/api/v1/pr/3").await["versions"];
    assert_eq!(each(&versions[0]["builds"], "/outcome"), ["passed"]);
    assert_eq!(
        each(&versions[1]["builds"], "/outcome"),
        ["failed", "failed"]
    );
    assert!(server.text("/pr/3").await.contains("2 builds, 2 failed"));

    story.propose("linux", &Change::new(3, file));
    let (server, _sandbox) = serve(&story, &[]).await;
    assert!(!said(&server, 3).await.contains("earlier version"));
    for feed in ["/pr/3/feed.xml", "/authors/dev3/feed.xml"] {
        let channel: rss::Channel = server.text(feed).await.parse().unwrap();
        let titles = Vec::from_iter(channel.items.iter().filter_map(|it| it.title()));
        assert!(
            matches!(titles[..], [only] if only.starts_with("Recovered on linux") && only.contains("Value.cpp")),
            "{feed}: {titles:?}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_inherited_failure_names_its_culprit_and_says_when_to_rebuild() {
    let wall = failing_to_compile(3, "llvm/lib/IR/Wall.cpp");
    let mut story = one_builder();
    story.land(wall.clone());
    story.propose("linux", &Change::new(9, "llvm/lib/Object/Far.cpp"));
    let untested = "Not this change: #3 broke it. The base did not build on linux, so this change's tests never ran there.";
    assert_eq!(
        said_after(&story, 9).await,
        format!("{untested} Rebuild it once the base is fixed.")
    );
    story.land(Change::revert(4, &wall));
    assert_eq!(
        said_after(&story, 9).await,
        format!("{untested} #4 has fixed the base since, so rebuild it on top of that.")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn an_undecided_failure_of_the_base_is_not_called_a_break() {
    let symptom = Symptom::mismatch("LLVM :: IR/a.ll");
    let mut story = one_builder();
    story.land(Change::new(3, "llvm/test/IR/a.ll").breaks(symptom));
    story.propose("linux", &Change::new(9, "llvm/lib/Object/Far.cpp"));
    assert_eq!(
        said_after(&story, 9).await,
        "Not this change: its base fails in the same way. Rebuild it once the base is fixed."
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn an_author_keeps_their_open_pull_requests_and_their_open_breaks() {
    let by = |author: &str, mut change: Change| {
        change.author = author.into();
        change
    };
    let file = "llvm/lib/Object/Far.cpp";
    let mut story = one_builder();
    story.land(by("dev3", failing_to_compile(3, "llvm/lib/IR/Wall.cpp")));
    for number in 4..=20 {
        story.land(by("dev3", Change::new(number, file)));
    }
    story.propose("linux", &by("dev3", Change::new(30, file)));
    story.propose("linux", &by("maintainer", Change::new(30, file)));
    let without_mail = story
        .lab()
        .filter(|it| !matches!(it, botwatch_sim::Event::Mail(_)));
    let sandbox = Sandbox::new();
    sandbox.store(without_mail).await;
    let server = sandbox.serve(&[]).await;

    let page = server.json("/api/v1/authors/dev3").await;
    let numbers = each(&page["changes"], "/number");
    assert_eq!([numbers[0], numbers[1], numbers[15]], [30, 20, 3]);
    assert!(
        server
            .text("/authors/dev3/feed.xml")
            .await
            .contains("Wall.cpp")
    );
    assert_eq!(server.json("/api/v1/pr/30").await["author"], "dev3");
    assert_eq!(server.get("/authors/maintainer").await.status, 404);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_nightly_builders_next_build_is_due_a_night_later() {
    let mut story = Story::new([Builder::new("nightly").only_when_asked()]);
    for number in 1..=4 {
        if number == 4 {
            story.flake("nightly", Symptom::mismatch("LLVM :: IR/a.ll"));
        }
        story
            .land_harmless([number])
            .periodic("nightly")
            .wait(22 * 60);
    }
    let (server, _sandbox) = serve(&story, &[]).await;
    let build = server.json("/api/v1/builders/nightly/builds/4").await;
    let [finished, due] = [&build["finished_at"], &build["outlook"]["due_at"]]
        .map(|time| chrono::DateTime::parse_from_rfc3339(time.as_str().unwrap()).unwrap());
    assert!((23..=24).contains(&(due - finished).num_hours()), "{due}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_crash_report_alone_does_not_turn_a_badge_red() {
    let change = Change::new(3, "llvm/lib/IR/UseList.cpp");
    let Symptom::Crash { crash, .. } = Symptom::assertion(&[], &change.files[0], "Uses.empty()")
    else {
        unreachable!("an assertion is a crash");
    };
    let mut story = one_builder();
    story.land(change.clone()).report(&change, &crash);
    let (server, _sandbox) = serve(&story, &[]).await;
    let badge = server.text("/pr/3/badge.svg").await;
    assert!(
        badge.contains("crash reported") && !badge.contains("#c4252c"),
        "{badge}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn an_incident_shows_a_range_and_accuses_no_author_of_its_end() {
    let mut story = one_builder();
    let bystander = |number| Change::new(number, "llvm/lib/Object/Far.cpp");
    let culprit = failing_to_compile(4, "llvm/lib/IR/Wall.cpp");
    story.land_together([bystander(3), culprit, bystander(5)]);
    let (server, _sandbox) = serve(&story, &[]).await;
    let incident = path_of(&server.json("/api/v1/tree").await["broken"][0]["url"]);
    let page = server.text(&incident).await;
    let range = all(r"(?s)<dt>Range</dt><dd>(.*?)</dd>", &page);
    assert_eq!(all(">(#[0-9]+)<", &range[0]), ["#3", "#5"]);
    assert!(!page.contains("dev5"), "{page}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reply_keeps_contrary_evidence_marked_and_a_builds_reply_has_its_advice() {
    let mut story = one_builder();
    story.flake("linux", Symptom::mismatch("LLVM :: IR/a.ll"));
    story.land_harmless([3]);
    story.land(failing_to_compile(4, "llvm/lib/IR/Wall.cpp"));
    let (server, _sandbox) = serve(&story, &[]).await;
    let reply = async |path| {
        all(
            r"(?s)<textarea[^>]*>(.*?)</textarea>",
            &server.text(path).await,
        )
        .remove(0)
    };
    assert!(reply("/pr/3").await.contains("- Points to flaky: "));
    assert!(
        reply("/builders/linux/builds/4")
            .await
            .contains("needs a fix or a revert")
    );
}
