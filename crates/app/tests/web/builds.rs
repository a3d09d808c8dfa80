//! Lists of builders and builds, and what a build's page shows of each failure.

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn only_show_all_lists_the_builds_that_passed() {
    let (server, _sandbox) = serve(&whole_story(), &[]).await;
    for (query, count) in [("", 4), ("?show=failed", 4), ("?show=all", 17)] {
        let builder = server.json(&format!("/api/v1/builders/win{query}")).await;
        assert_eq!(each(&builder["builds"], "/number").len(), count, "{query}");
    }
    let refusal = server.get("/builders/win?show=passed").await;
    assert_eq!(refusal.status, 400);
    assert!(refusal.body.contains("`failed` or `all`"));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_empty_filter_says_how_many_builds_it_looked_at() {
    let mut story = Story::new([Builder::new("linux")]);
    story.land_harmless(1..=205);
    let (server, _sandbox) = serve(&story, &[]).await;
    let path = "/builders/linux?show=all&worker=nobody";
    assert!(server.text(path).await.contains("None of the 200 builds"));
    let older = path_of(&server.json(&format!("/api/v1{path}")).await["older_url"]);
    let rest = server.json(&older.replace("worker=nobody", "")).await;
    assert_eq!(each(&rest["builds"], "/number"), [5, 4, 3, 2, 1]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_page_hides_the_builders_without_the_words_and_the_api_leaves_them_out() {
    let (server, _sandbox) = serve(&whole_story(), &[]).await;
    let page = server.text("/builders?q=clang").await;
    assert_eq!(all(r"<tr><td><a[^>]*>(\w+)", &page), ["linux"]);
    assert_eq!(all(r"<tr hidden><td><a[^>]*>(\w+)", &page), ["win"]);
    let listed = server.json("/api/v1/builders?q=clang").await;
    assert_eq!(each(&listed["builders"], "/name"), ["linux"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_builds_page_has_the_signature_of_each_failure() {
    let (server, _sandbox) = serve(&whole_story(), &[]).await;
    for path in ["/builders/win/builds/12", "/builders/win/builds/13"] {
        let (build, page) = (
            server.json(&format!("/api/v1{path}")).await,
            server.text(path).await,
        );
        let signatures = each(&build["failures"], "/signature");
        assert_eq!(signatures.len(), 3);
        assert!(
            signatures
                .iter()
                .all(|it| page.contains(it.as_str().unwrap()))
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_empty_home_page_says_how_to_follow_a_master() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve(&[]).await;
    assert!(
        server
            .text("/")
            .await
            .contains("botwatch serve --buildbot URL")
    );
}
