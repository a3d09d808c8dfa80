//! The last thing that a feed has told a reader of a failure is true.

use std::collections::HashSet;

use botwatch_sim::Event;

use super::*;

/// Shows each item once, as feed readers do.
struct Reader {
    path: &'static str,
    seen: HashSet<String>,
}

impl Reader {
    fn new(path: &'static str) -> Self {
        let seen = HashSet::new();
        Self { path, seen }
    }

    /// The label of each new item on the break in `Path.cpp`.
    async fn poll(&mut self, server: &Server) -> Vec<String> {
        let channel: rss::Channel = server.text(self.path).await.parse().unwrap();
        let is_news = |item: &&rss::Item| {
            item.title().unwrap().contains("Path.cpp")
                && self.seen.insert(item.guid().unwrap().value.clone())
        };
        let news = channel.items.iter().filter(is_news);
        news.map(|item| item.categories[0].name.clone()).collect()
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn each_turn_of_a_verdict_is_told_once_however_often_it_comes_back() {
    let (server, sandbox) = serve(&whole_story(), &[]).await;
    let mut readers = ["/feed.xml", "/builders/win/feed.xml", "/pr/116/feed.xml"].map(Reader::new);
    let mut only_real = ["/feed.xml?verdict=real", "/authors/dev116/feed.xml"].map(Reader::new);
    let mut seldom = Reader::new("/feed.xml");
    let failure = &server.json("/api/v1/builders/win/builds/16").await["failures"][0];
    let signature = failure["signature"].as_str().unwrap();
    let rule = async |label: &str| {
        let mut args = vec![
            "mark",
            label,
            "--signature",
            signature,
            "--note",
            "Looked again",
        ];
        if label == "real" {
            args.extend(["--pr", "116"]);
        }
        sandbox.run(&args).await
    };
    rule("real").await;
    for reader in readers
        .iter_mut()
        .chain(&mut only_real)
        .chain([&mut seldom])
    {
        assert_eq!(reader.poll(&server).await, ["real"], "{}", reader.path);
    }

    let (mut rng, mut last) = (fastrand::Rng::with_seed(25), "real");
    let random = (0..8).map(|_| rng.choice(["real", "flaky", "infra"]).unwrap());
    for label in ["unknown", "real", "unknown", "real"]
        .into_iter()
        .chain(random)
    {
        rule(label).await;
        let news = Vec::from_iter((label != last).then_some(label));
        for reader in &mut readers {
            assert_eq!(
                reader.poll(&server).await,
                news,
                "{} after {last}",
                reader.path
            );
        }
        for reader in &mut only_real {
            let told = reader.poll(&server).await;
            if [label, last].contains(&"real") {
                assert_eq!(told, news, "{} after {last}", reader.path);
            }
        }
        last = label;
    }
    sandbox.run(&["reparse"]).await;
    for reader in readers.iter_mut().chain(&mut only_real) {
        assert_eq!(reader.poll(&server).await, [""; 0], "{}", reader.path);
    }
    assert_eq!(seldom.poll(&server).await, [last]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_break_that_is_confirmed_between_two_polls_is_one_item() {
    let is_build = |event: &Event| matches!(event, Event::Build(_));
    let events = until_the_break().lab();
    let events = events.filter(|event| !matches!(event, Event::Mail(_)));
    let (mut early, rest): (Vec<_>, Vec<_>) = events.partition(is_build);
    let sandbox = Sandbox::new();
    sandbox.store(rest.into_iter()).await;
    let server = sandbox.serve(&[]).await;
    let late = early.split_off(22);
    sandbox.store(early.into_iter()).await;

    let mut titles = Vec::new();
    for build in late {
        sandbox.store([build].into_iter()).await;
        for path in [
            "/test/feed.xml?name=LLVM+::+IR/a.ll",
            "/feed.xml",
            "/pr/112/feed.xml",
        ] {
            let mut told = super::feeds::items(&server, path).await;
            told.retain(|(_, title)| title.contains("Uses.empty()"));
            assert_eq!(told.len(), 1, "{path}: {told:?}");
            titles.push(told.remove(0).1);
        }
    }
    assert!(titles[0].starts_with("Unexplained failure"), "{titles:?}");
    assert!(titles.last().unwrap().starts_with("Now real"), "{titles:?}");
}
