//! Whose word counts: a master's, the bot's and people's.

use botwatch::store::Time;
use botwatch_sim::{Mail, REPO};
use chrono::TimeDelta;

use super::*;

const CRASH: &str = "opt: /b/llvm/lib/IR/Use.cpp:9: void llvm::Use::set(): Assertion `Next' failed.\n\
    Stack dump:\n0.\tProgram arguments: opt a.ll\n";

/// A comment on a pull request, as the list sends it.
fn comment(login: &str, pr: u32, date: Option<Time>, text: &str) -> Event {
    let sender = match login {
        "llvm-ci" => "LLVM Continuous Integration",
        _ => login,
    };
    let header = date.map(|date| format!("Date: {}\n", date.to_rfc2822()));
    Event::Mail(Mail {
        sent_at: date.unwrap_or_default(),
        text: format!(
            "From: {sender} via dev <dev@example.org>\n{}Subject: [llvm] Another title (PR #{pr})\n\
             Message-ID: <{}@mx.example>\n\n{login} wrote:\n\n{text}\n\nhttps://github.com/{REPO}/pull/{pr}\n",
            header.unwrap_or_default(),
            fastrand::u64(..),
        ),
    })
}

/// What looks like the bot's comment on a failed build.
fn notice(builder: &str, build: u32, pr: u32, date: Option<Time>) -> Event {
    let text = format!(
        "LLVM Buildbot has detected a new failure on builder `{builder}` running on `box` while building \
         `llvm` at step 6 \"check\".\n\nFull details are available at: {}/#/builders/1/builds/{build}\n\n\
         ```\nFAIL: {TEST} (1 of 9)\n**** TEST '{TEST}' FAILED ****\nExit Code: 1\n\
         a.ll:4:10: error: CHECK: expected string not found in input\n; CHECK: select\n****\n```",
        botwatch_sim::MASTER_URL
    );
    comment("llvm-ci", pr, date, &text)
}

#[tokio::test(flavor = "multi_thread")]
async fn mail_adds_no_build_that_a_followed_master_contradicts() {
    let mut story = story(&["a", "b"]);
    let before = story.now() - TimeDelta::days(30);
    story.land_harmless([2, 3, 4, 5, 6]);
    let (now, ahead) = (story.now(), chrono::Utc::now() + TimeDelta::days(300));
    story.land(breaking(7, FAR)).land_harmless([8]);
    let forgeries = vec![
        notice("ghost", 1, 2, Some(now)),
        notice("ghost", 2, 3, None),
        notice("a", 900, 4, Some(ahead)),
        notice("a", 901, 5, Some(story.now())),
        notice("b", 99_999, 50, Some(story.now())),
        notice("b", 0, 6, Some(before)),
    ];
    for is_mail_first in [true, false] {
        let sandbox = Sandbox::new();
        let mut sources = [forgeries.clone(), story.lab().collect()];
        sources.rotate_left(usize::from(!is_mail_first));
        for events in sources {
            sandbox.store(events.into_iter()).await;
        }
        let dashboard = Dashboard {
            server: sandbox.serve(&[]).await,
            sandbox,
        };
        for framed in (2..=6).chain([50]) {
            assert_eq!(dashboard.label(framed).await, "none", "#{framed}");
        }
        assert_eq!(dashboard.incidents(), "real|open|2|4|7");
        assert_eq!(dashboard.server.get("/builders/ghost").await.status, 404);
        assert_eq!(dashboard.pr(2).await["title"], "Change 2 to Remark2.cpp");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_revert_that_the_master_never_saw_counts_for_nothing() {
    let innocent = Change::new(2, FAR);
    let mut story = story(&["a"]);
    story
        .flake("a", Symptom::mismatch(TEST))
        .land(innocent.clone());
    let truth = story.lab();
    story.land(Change::revert(3, &innocent));
    let dashboard = Dashboard::of_events(truth.chain(story.lab().mail().map(Event::Mail))).await;
    assert_eq!(dashboard.label(2).await, "unknown");
    assert_eq!(dashboard.pr(2).await["related"], serde_json::json!([]));
}

#[tokio::test(flavor = "multi_thread")]
async fn whatever_rests_on_mail_alone_says_so() {
    let mut story = story(&["a", "b"]);
    story.land(breaking(2, FAR));
    for (dashboard, is_from_mail) in [
        (Dashboard::from_mail(&story).await, true),
        (Dashboard::of(&story).await, false),
    ] {
        for (path, words, times) in [
            // Once on the page, once in the reply to paste, and in the two descriptions for link previews.
            ("/pr/2", "rests on mail alone", 4),
            ("/pr/2/badge.svg", "(from mail)<", 1),
            ("/pr/2/feed.xml", "rests on mail alone", 1),
            ("/feed.xml", "rests on mail alone", 1),
            ("/builders/a/builds/2", "rests on mail alone", 1),
            ("/incidents", "from mail", 1),
        ] {
            let found = dashboard.server.text(path).await.matches(words).count();
            assert_eq!(found >= times, is_from_mail, "{path} has it {found} times");
            assert!(is_from_mail || found == 0, "{path}");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_report_counts_only_if_it_is_another_persons_and_of_the_change_as_it_is() {
    let mut story = story(&["a"]);
    let early = Some(story.now() - TimeDelta::hours(1));
    let changes = [2, 3, 4, 5].map(|number| Change::new(number, FAR));
    story.land_together(changes.clone());
    let (late, text) = (Some(story.now()), format!("This crashes:\n```\n{CRASH}```"));
    let comments = [
        comment("reader", 2, late, &text),
        comment("reader", 3, early, &text),
        comment(&changes[2].author, 4, late, &text),
        comment("github-actions[bot]", 5, late, &text),
    ];
    let dashboard = Dashboard::of_events(comments.into_iter().chain(story.lab())).await;
    assert_eq!(dashboard.label(2).await, "real");
    for (number, why) in [
        (3, "before the change was last pushed"),
        (4, "wrote this change"),
        (5, "is a bot"),
    ] {
        assert_eq!(dashboard.label(number).await, "none");
        let page = dashboard.server.text(&format!("/pr/{number}")).await;
        assert!(
            page.contains("It does not count against the change.") && page.contains(why),
            "#{number}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_undated_message_takes_its_place_by_build_number() {
    let start = story(&[]).now();
    let dated = (1..=4).map(move |nth| {
        notice(
            "a",
            10 * nth,
            nth,
            Some(start + TimeDelta::days(nth.into())),
        )
    });
    let sandbox = Sandbox::new();
    sandbox.store([notice("a", 35, 9, None)].into_iter()).await;
    let dashboard = Dashboard {
        server: sandbox.serve(&[]).await,
        sandbox,
    };
    assert_eq!(dashboard.label(9).await, "unknown");

    dashboard.sandbox.store(dated).await;
    assert_eq!(dashboard.then_and_now(9, "a").await, ["flaky", "flaky"]);
    assert_eq!(
        dashboard.pr(9).await["builds"][0]["finished_at"],
        Value::Null
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wrong_clock_changes_no_answer() {
    let mut story = story(&["a"]);
    flake_on(&mut story, "a", &Symptom::mismatch(TEST), &[10, 20, 30]);
    for wrong in [TimeDelta::days(400), TimeDelta::days(-20_000)] {
        let events = story.lab().filter_map(move |event| match event {
            Event::Build(mut build) if build.number == 4 => {
                (build.started_at, build.finished_at) =
                    (build.started_at + wrong, build.finished_at + wrong);
                Some(Event::Build(build))
            }
            Event::Mail(_) => None,
            other => Some(other),
        });
        let dashboard = Dashboard::of_events(events).await;
        assert_eq!(dashboard.then_and_now(20, "a").await, ["flaky", "flaky"]);
        let builder = dashboard.server.json("/api/v1/builders/a").await;
        assert_eq!(builder["builder"]["state"], "passing");
        assert_eq!(builder["builds"][1]["number"], 4);
    }
}
