//! A worker's page.

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_worker_has_a_state_an_owner_and_a_record_beside_its_siblings() {
    let mut story = Story::new([Builder::new("linux").workers(2).owner("Ann Lee")]);
    story
        .land_harmless(101..=104)
        .trouble("linux-2", Symptom::DiskFull, 2);
    story.land_harmless(105..=124).disconnect("linux-2");
    let (server, _sandbox) = serve(&story, &[]).await;

    let gone = server.json("/api/v1/workers/linux-2").await;
    assert_eq!(
        (&gone["state"], &gone["owners"][0]),
        (&"gone".into(), &"Ann Lee".into())
    );
    let work = &gone["builders"][0];
    assert_eq!([&work["own"]["failed"], &work["own"]["infra"]], [2, 2]);
    assert_eq!(each(&work["siblings"], "/worker/text"), ["linux-1"]);
    let page = server.text("/workers/linux-2").await;
    assert!(
        page.contains("builds have waited for it. It failed 2 of")
            && page.contains("its siblings failed 0 of")
    );
    server.text(&path_of(&work["own"]["builds_url"])).await;

    assert_eq!(
        server.json("/api/v1/workers/linux-1").await["state"],
        "connected"
    );
    assert_eq!(server.get("/workers/nobody").await.status, 404);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_worker_known_from_mail_has_no_state_and_no_rate() {
    let sandbox = Sandbox::new();
    sandbox.write("bot.mbox", crate::sources::mbox([1, 2]));
    sandbox.run(&["import", "bot.mbox"]).await;
    let page = sandbox.serve(&[]).await.text("/workers/box").await;
    assert!(page.contains("No master has said whether it is connected."));
    assert!(
        page.contains(">2</a></td>") && !page.contains("<small>of"),
        "{page}"
    );
}
