//! A person's page and feed.

use super::*;

async fn titles(server: &Server, author: &str) -> Vec<String> {
    let feed = server.text(&format!("/authors/{author}/feed.xml")).await;
    all(r"<item>\s*<title>([^<]*)", &feed)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_persons_page_lists_their_changes_and_their_feed_speaks_only_of_their_breaks() {
    let (server, sandbox) = serve(&whole_story(), &[]).await;
    let page = server.json("/api/v1/authors/DEV112").await;
    assert_eq!(each(&page["changes"], "/number"), [114, 112]);
    assert_eq!(each(&page["changes"], "/built_by"), [2, 2]);
    assert_eq!(page["changes"][0]["verdict"], Value::Null);
    assert_eq!(page["changes"][1]["verdict"]["label"], "real");
    assert!(
        server
            .text("/pr/112")
            .await
            .contains(r#"href="/authors/dev112""#)
    );
    assert_eq!(server.get("/authors/nobody").await.status, 404);

    let told = titles(&server, "dev112").await;
    assert!(
        told.len() == 2 && told[0].starts_with("Recovered"),
        "{told:?}"
    );
    for bystander in ["dev110", "dev113", "dev115"] {
        assert_eq!(titles(&server, bystander).await, [""; 0]);
    }

    assert_eq!(titles(&server, "dev116").await.len(), 1);
    sandbox
        .run(&["mark", "infra", "--build", "win/16", "--note", "A bad disk"])
        .await;
    let told = titles(&server, "dev116").await;
    assert!(
        told.len() == 1 && told[0].starts_with("No longer"),
        "{told:?}"
    );
}
