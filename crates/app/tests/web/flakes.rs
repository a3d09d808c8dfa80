//! A flake's figures are of the flake.

use super::*;

const TEST_PAGE: &str = "/test?name=lldb-shell+::+Process/attach.test";

/// The test flakes four times on `linux`. Before and after that, it is really broken on both builders in the
/// same way for `broken_builds` builds.
fn flake_between_breaks(broken_builds: u32) -> Story {
    let mut story = Story::new([Builder::new("linux"), Builder::new("win")]);
    let really_break = |story: &mut Story, number: u32| {
        let change = Change::new(number, "lldb/test/Shell/Process/attach.test");
        let change = change.breaks(Symptom::mismatch(FLAKY_TEST));
        story.land(change.clone());
        story.land_harmless(number + 1..number + broken_builds);
        story.land(Change::revert(number + broken_builds, &change));
    };
    story.land_harmless(1..=3);
    really_break(&mut story, 100);
    story.wait(3 * 24 * 60);
    for number in [200, 210, 220, 230] {
        story.land_harmless(number..number + 3);
        story.flake("linux", Symptom::mismatch(FLAKY_TEST));
        story.land_harmless(number + 3..number + 6);
    }
    really_break(&mut story, 300);
    story
}

#[tokio::test(flavor = "multi_thread")]
async fn real_breaks_of_the_same_test_change_no_figure_of_its_flake() {
    for broken_builds in [4, 15] {
        let (server, _sandbox) = serve(&flake_between_breaks(broken_builds), &[]).await;
        let listed = server.json("/api/v1/flakes").await["flakes"][0].take();
        let history = path_of(&listed["latest"]["history_url"]);
        let mut of_cause = server.json(&format!("/api/v1{history}")).await;
        let mut of_test = server.json(&format!("/api/v1{TEST_PAGE}")).await;
        assert!(
            of_test["first_at"]
                .as_str()
                .unwrap()
                .starts_with("2026-06-01")
        );
        for flake in [&listed, &of_cause["cause"], &of_test["cause"]] {
            assert_eq!([&flake["flakes"], &flake["builders"]], [4, 1], "{flake}");
            assert_eq!([&flake["rate"]["hits"], &flake["rate"]["runs"]], [4, 29]);
            assert_eq!(flake["latest"]["label"], "flaky");
            assert!(
                flake["first_at"]
                    .as_str()
                    .unwrap()
                    .starts_with("2026-06-04"),
                "{flake}"
            );
        }
        let worst = &server.json("/api/v1/builders/linux").await["flakes"][0];
        assert_eq!(
            [&worst["latest"], &worst["builders"]],
            [&listed["latest"], &listed["builders"]]
        );
        for draft in [of_cause["draft"].take(), of_test["draft"].take()] {
            for words in [
                "It has failed 4 builds on 1 builder",
                "It first flaked on 4 Jun 2026.",
                "only on the worker `linux-1`",
                "The command:\n\n```\n",
            ] {
                assert!(draft.as_str().unwrap().contains(words), "{words}: {draft}");
            }
        }
        assert!(server.text(TEST_PAGE).await.contains("4 of 29 recent runs"));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_draft_lists_only_the_builds_that_it_counts_and_says_how_to_run_the_test() {
    let mut story = Story::new([Builder::new("linux")]);
    for number in [200, 210, 220, 230] {
        story.land_harmless(number..number + 3);
        story.flake("linux", Symptom::mismatch(FLAKY_TEST));
        if number == 230 {
            story.propose("linux", &Change::new(900, "docs/a.md"));
        }
        story.land_harmless(number + 3..number + 6);
    }
    let log = "FAILED tests/test_a.py::test_a - assert 4 == 1\n== 1 failed in 0.04s ==\n";
    let (server, _sandbox) = super::accounting::serve_with_log(&story, log).await;
    let test = server
        .json("/api/v1/test?name=tests/test_a.py::test_a")
        .await;
    assert_eq!(each(&test["sightings"], "/label"), ["flaky"; 4]);
    let draft = test["draft"].as_str().unwrap();
    assert!(draft.contains("It has failed 3 builds"), "{draft}");
    assert_eq!(draft.matches("\n- ").count(), 3, "{draft}");
    let rerun = test["failure"]["test"]["rerun"].as_str().unwrap();
    assert!(draft.contains(rerun), "{draft}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_draft_names_no_worker_if_several_have_the_flake() {
    let (server, _sandbox) = serve(&until_the_break(), &[]).await;
    let test = server.json(&format!("/api/v1{TEST_PAGE}")).await;
    let workers = each(&test["sightings"], "/worker");
    assert!(workers.iter().any(|worker| *worker != workers[0]));
    assert!(!test["draft"].as_str().unwrap().contains("worker `"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_historys_headline_is_the_same_on_every_page() {
    let (server, _sandbox) = serve(&flake_between_breaks(15), &[]).await;
    let flake = server.json("/api/v1/flakes").await["flakes"][0].take();
    for path in [&*path_of(&flake["latest"]["history_url"]), TEST_PAGE] {
        let mut pages = vec![server.json(&format!("/api/v1{path}")).await];
        while pages.last().unwrap()["older_url"].is_string() {
            let older = path_of(&pages.last().unwrap()["older_url"]);
            pages.push(server.json(&older).await);
        }
        let listed = pages
            .iter()
            .map(|page| each(&page["sightings"], "/url").len());
        assert_eq!(Vec::from_iter(listed), [25, 25, 14]);
        for field in ["summary", "label", "failure", "cause", "draft"] {
            assert!(
                pages.iter().all(|page| page[field] == pages[0][field]),
                "{field}"
            );
        }
    }
}
