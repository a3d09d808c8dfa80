//! What a subscriber is told, and how often.

use std::collections::BTreeSet;

use botwatch_sim::Event;

use super::*;

/// Each item's id and title.
pub async fn items(server: &Server, path: &str) -> Vec<(String, String)> {
    let channel: rss::Channel = server.text(path).await.parse().unwrap();
    let item = |item: rss::Item| {
        (
            item.guid.unwrap().value.replace("botwatch:", ""),
            item.title.unwrap(),
        )
    };
    channel.items.into_iter().map(item).collect()
}

async fn ids(server: &Server, path: &str) -> Vec<String> {
    items(server, path)
        .await
        .into_iter()
        .map(|(id, _)| id)
        .collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn an_incident_is_one_item_and_its_recovery_another() {
    let (server, sandbox) = serve(&until_the_break(), &[]).await;
    let feed = "/builders/win/feed.xml";
    let broken = items(&server, feed).await;
    assert_eq!(
        broken.len(),
        1,
        "two red builds and three tests: {broken:?}"
    );
    assert!(broken[0].1.starts_with("Real break on win and 1 other: "));
    assert!(server.text(feed).await.contains("Uses.empty()"));

    sandbox.store(whole_story().lab()).await;
    let real = ids(&server, "/builders/win/feed.xml?verdict=real").await;
    assert!(real[0].starts_with("win/16/failed"), "{real:?}");
    assert_eq!(real[1..], ["win/14/recovered", "win/12/failed"]);
    assert_eq!(
        ids(&server, "/feed.xml?tag=windows").await,
        ids(&server, feed).await
    );
    assert_eq!(ids(&server, "/feed.xml?verdict=real").await.len(), 3);
    assert_eq!(
        ids(&server, "/test/feed.xml?name=LLVM+::+IR/b.ll")
            .await
            .len(),
        2,
        "the failure and the recovery"
    );
    let pull = ids(&server, "/pr/112/feed.xml").await;
    assert!(
        pull.iter().any(|id| id.starts_with("report/")) && pull[0].ends_with("/recovered"),
        "{pull:?}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_changed_verdict_is_a_new_item_that_replaces_the_earlier_item() {
    let sandbox = Sandbox::new();
    let is_early = |event: &Event| match event {
        Event::Build(build) => build.number <= 4,
        event => !matches!(event, Event::Mail(_)),
    };
    sandbox
        .store(until_the_break().lab().filter(is_early))
        .await;
    let server = sandbox.serve(&[]).await;
    let of_build = async |verdict: &str| {
        let mut all = items(
            &server,
            &format!("/builders/linux/feed.xml?verdict={verdict}"),
        )
        .await;
        all.retain(|(id, _)| id.starts_with("linux/4/"));
        all
    };
    let first = of_build("").await;
    assert!(
        first.len() == 1 && first[0].1.starts_with("Unexplained failure"),
        "{first:?}"
    );

    sandbox.store(until_the_break().lab()).await;
    // Whoever heard that it was unknown hears how it ended. Whoever wants flakes hears of it once.
    for verdict in ["", "unknown", "flaky"] {
        let [(id, title)] = &of_build(verdict).await[..] else {
            panic!("{verdict} has not one item");
        };
        assert_eq!(id, "linux/4/failed/flaky");
        assert!(title.starts_with("Now flaky, at first unknown"));
    }
    assert!(of_build("real").await.is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backfill_does_not_announce_one_incident_again_at_each_step() {
    let mut story = until_the_break();
    story.land_harmless(120..126);
    let is_build = |event: &Event| matches!(event, Event::Build(_));
    let (builds, rest): (Vec<_>, Vec<_>) = story
        .lab()
        .filter(|event| !matches!(event, Event::Mail(_)))
        .partition(is_build);
    let sandbox = Sandbox::new();
    sandbox.store(rest.into_iter()).await;
    let server = sandbox.serve(&[]).await;

    let mut seen = BTreeSet::new();
    for step in builds.rchunks(4).map(<[Event]>::to_vec) {
        sandbox.store(step.into_iter()).await;
        seen.extend(ids(&server, "/builders/win/feed.xml").await);
    }
    assert_eq!(Vec::from_iter(seen), ["win/12/failed"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reader_that_is_up_to_date_gets_304() {
    let (server, sandbox) = serve(&until_the_break(), &[]).await;
    let feed = "/builders/win/feed.xml";
    let first = server.get(feed).await;
    let known = [("if-none-match", first.headers["etag"].to_str().unwrap())];
    let again = server.get_with(feed, &known).await;
    assert_eq!((again.status, again.body.as_str()), (304, ""));

    sandbox.store(whole_story().lab()).await;
    assert_eq!(server.get_with(feed, &known).await.status, 200);
}

#[tokio::test(flavor = "multi_thread")]
async fn builds_that_finish_out_of_order_give_one_failure_and_one_recovery() {
    let is_build = |event: &Event| matches!(event, Event::Build(_));
    let events = whole_story()
        .lab()
        .filter(|event| !matches!(event, Event::Mail(_)));
    let (builds, rest): (Vec<_>, Vec<_>) = events.partition(is_build);
    let sandbox = Sandbox::new();
    sandbox.store(rest.into_iter()).await;
    let server = sandbox.serve(&[]).await;

    let mut seen = BTreeSet::new();
    for numbers in [1..=11, 13..=13, 12..=12, 15..=15, 14..=14] {
        let is_next = move |event: &Event| matches!(event, Event::Build(it) if it.builder.name == "win" && numbers.contains(&it.number));
        sandbox
            .store(builds.clone().into_iter().filter(is_next))
            .await;
        seen.extend(ids(&server, "/builders/win/feed.xml").await);
    }
    sandbox.run(&["reparse"]).await;
    seen.extend(ids(&server, "/feed.xml").await);
    assert_eq!(Vec::from_iter(seen), ["win/13/failed", "win/15/recovered"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn only_a_green_builder_has_recovered_and_every_first_failure_is_news() {
    let breaking = |number, name: &str| {
        Change::new(number, &format!("llvm/test/{name}"))
            .breaks(Symptom::mismatch(&format!("LLVM :: {name}")))
    };
    let (first, second) = (breaking(1, "a.ll"), breaking(2, "b.ll"));
    let mut story = Story::new([Builder::new("new")]);
    story
        .land(first.clone())
        .land(second.clone())
        .land(Change::revert(3, &first))
        .land(Change::revert(4, &second));
    story
        .flake("new", Symptom::mismatch(FLAKY_TEST))
        .land_harmless([5]);
    let (server, sandbox) = serve(&story, &[]).await;
    sandbox.store(story.land_harmless([6]).lab()).await;
    let told = BTreeMap::from_iter(items(&server, "/builders/new/feed.xml").await);
    assert!(told.contains_key("new/1/failed"), "{told:?}");
    assert!(told["new/3/recovered"].starts_with("Stopped, but new still fails"));
    assert!(told["new/4/recovered"].starts_with("Recovered on new"));
    assert!(
        told["new/6/recovered"].starts_with("Recovered on new"),
        "it was unknown at first"
    );
}
