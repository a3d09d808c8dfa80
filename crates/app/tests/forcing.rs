//! Asking for builds: a made-up lab's history, and a mock of its master's force scheduler.

use std::collections::BTreeSet;

use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use botwatch_sim::{Builder, Change, MASTER_URL, Story, Symptom};
use chrono::{SubsecRound, TimeDelta, Utc};
use serde_json::{Value, json};

use crate::sources::mock::{self, Fault, Mock, Request};
use crate::support::{Sandbox, Server, eventually};

const CONFIG: &[&str] = &["--config", "botwatch.toml"];
const ALLOWED: &str = "force_scheduler = 'blue'";

/// A master that takes requests, and builds nothing.
struct Scheduler {
    fields: Value,
    /// The parameters of each call, whether or not it was refused.
    calls: Vec<Value>,
    pending: Vec<Value>,
    refusal: Option<(StatusCode, Value)>,
}

impl Scheduler {
    async fn start() -> Mock<Self> {
        let field =
            |name| json!({"fullName": name, "type": "text", "required": false, "default": ""});
        let scheduler = Self {
            fields: json!([field("reason"), {"fullName": null, "type": "nested", "fields": [field("branch"), field("revision")]}]),
            calls: Vec::new(),
            pending: Vec::new(),
            refusal: None,
        };
        Mock::start(scheduler, Self::answer).await
    }

    fn answer(&mut self, request: &Request) -> Response {
        match (&request.method, request.uri.path()) {
            (&Method::GET, "/api/v2/forceschedulers") => mock::json(json!({"forceschedulers": [
                {"name": "blue", "builder_names": ["fast", "slow"], "all_fields": self.fields},
            ]})),
            (&Method::GET, "/api/v2/buildrequests") => {
                mock::json(json!({"buildrequests": self.pending}))
            }
            (&Method::POST, "/api/v2/forceschedulers/blue") => {
                let call: Value = serde_json::from_slice(&request.body).unwrap();
                self.calls.push(call["params"].clone());
                match &self.refusal {
                    Some((status, body)) => (*status, axum::Json(body)).into_response(),
                    None => mock::json(json!({"result": [1, {"1": self.calls.len()}]})),
                }
            }
            _ => mock::not_found(),
        }
    }
}

struct Lab {
    server: Server,
    sandbox: Sandbox,
    master: Mock<Scheduler>,
}

impl Lab {
    async fn new(story: &Story, settings: &str, master: Mock<Scheduler>) -> Self {
        let sandbox = Sandbox::new();
        sandbox.store(story.lab()).await;
        Self::on(sandbox, settings, master).await
    }

    async fn on(sandbox: Sandbox, settings: &str, master: Mock<Scheduler>) -> Self {
        let fast = "requests_per_second = 2000\ninterval_seconds = 1\ntimeout_seconds = 2";
        let source = format!(
            "[[buildbot]]\nurl = '{}'\npublic_url = '{MASTER_URL}'",
            master.url
        );
        sandbox.write("botwatch.toml", format!("{fast}\n{source}\n{settings}"));
        let server = sandbox.serve(CONFIG).await;
        Self {
            server,
            sandbox,
            master,
        }
    }

    /// Waits until a poll has begun and ended, and gives every call so far.
    async fn calls(&self) -> Vec<Value> {
        let ended =
            "SELECT succeeded_at, failed_at FROM source_health WHERE kind = 'forced builds'";
        let mut polls = BTreeSet::new();
        let has_polled = async || {
            polls.extend(Some(self.sandbox.sql(ended)).filter(|it| it.len() > 1));
            polls.len() > 2
        };
        eventually("the asker polls twice", has_polled).await;
        self.master.edit(|it| it.calls.clone())
    }

    /// The builder and the commit of each call so far.
    async fn asked(&self) -> Vec<(String, String)> {
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let order = |call: &Value| (text(&call["builderNames"][0]), text(&call["revision"]));
        self.calls().await.iter().map(order).collect()
    }

    async fn health(&self) -> String {
        let status = self.server.json("/api/v1/status").await;
        let mut sources = status["sources"].as_array().unwrap().iter();
        sources.find(|it| it["kind"] == "forced builds").unwrap()["summary"].to_string()
    }
}

fn change(number: u32) -> Change {
    Change::new(number, &format!("llvm/lib/Far/File{number}.cpp"))
}

fn breaking(number: u32) -> Change {
    change(number).breaks(Symptom::mismatch(&format!("LLVM :: t{number}.ll")))
}

fn order(builder: &str, number: u32) -> (String, String) {
    (builder.to_owned(), change(number).sha())
}

/// Both builders passed #1 and #2. They then took #3 to #6 together, of which #5 breaks a test.
fn batch() -> Story {
    let builders = [
        Builder::new("slow").minutes(25).tags(&["big"]),
        Builder::new("fast").minutes(10),
    ];
    let mut story =
        Story::new(builders).beginning(Utc::now().trunc_subsecs(0) - TimeDelta::hours(20));
    story.land(change(1));
    story.land_together([change(2), change(3), change(4), breaking(5), change(6)]);
    story
}

#[tokio::test(flavor = "multi_thread")]
async fn each_result_leads_to_the_next_request_until_the_culprit_is_known() {
    let mut story = batch();
    let lab = Lab::new(&story, ALLOWED, Scheduler::start().await).await;
    let pr = lab.server.json("/api/v1/pr/5").await;
    let incident = pr["causes"][0]["incident"]["url"]
        .as_str()
        .unwrap()
        .to_owned();
    let incident = &incident[incident.find("/incidents").unwrap()..];

    let mut answered = 0;
    while let Some((builder, sha)) = lab.asked().await.get(answered) {
        let outlook = &lab.server.json(&format!("/api/v1{incident}")).await["outlook"];
        assert_eq!(
            (&outlook["build"]["revision"], builder.as_str()),
            (&json!(sha), "fast")
        );
        assert!(outlook["build"]["asked_at"].is_string(), "{outlook}");
        story.force(
            builder,
            &(1..=6).map(change).find(|it| it.sha() == *sha).unwrap(),
        );
        lab.sandbox.store(story.lab()).await;
        answered += 1;
    }
    assert_eq!(
        lab.server.json("/api/v1/pr/5").await["verdict"]["label"],
        "real"
    );
    assert_eq!(
        lab.server.json("/api/v1/pr/6").await["verdict"]["label"],
        "preexisting"
    );

    let call = &lab.calls().await[0];
    assert_eq!(call["branch"], "main");
    assert!(
        call["reason"].as_str().unwrap().ends_with(incident),
        "{call}"
    );
    let page = lab.server.text(incident).await;
    assert_eq!(page.matches("botwatch asks to build").count(), answered);
    assert!(page.contains("A pass at #4 in") && page.contains("The same failure at #5 in"));
}

#[tokio::test(flavor = "multi_thread")]
async fn with_no_set_up_the_pages_name_the_build_and_the_master_is_only_read() {
    let lab = Lab::new(&batch(), "", Scheduler::start().await).await;
    let outlook = &lab.server.json("/api/v1/pr/5").await["outlook"];
    let build = &outlook["build"];
    assert_eq!(
        (&build["aim"], &build["builder"]["text"]),
        (&json!("inside"), &json!("fast"))
    );
    assert_eq!(build["revision"], change(4).sha());
    assert_eq!(build["if_it_passes"], "A pass leaves 2 suspects.");
    assert_eq!(
        build["git_bisect"],
        format!(
            "git bisect start {:.12} {:.12}",
            change(6).sha(),
            change(2).sha()
        )
    );
    assert!(
        build["buildbot_url"]
            .as_str()
            .unwrap()
            .starts_with(MASTER_URL)
    );
    assert_eq!(
        &lab.server.json("/api/v1/builders/slow/builds/3").await["outlook"]["build"],
        build
    );
    assert!(lab.server.text("/pr/5").await.contains(&change(4).sha()));

    let mut requests = Vec::new();
    let is_polled = async || {
        requests.extend(lab.master.take_requests());
        requests.len() > 1
    };
    eventually("the master is polled", is_polled).await;
    assert!(
        requests
            .iter()
            .all(|it| it.method == Method::GET && !it.uri.path().contains("force"))
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn only_the_builders_that_are_allowed_and_have_no_work_waiting_are_asked() {
    for (settings, expected) in [
        ("force_tags = 'big'", vec![order("slow", 4)]),
        ("force_builders = ['other']", vec![]),
        ("forced_builds_per_day = 0", vec![]),
    ] {
        let lab = Lab::new(
            &batch(),
            &format!("{ALLOWED}\n{settings}"),
            Scheduler::start().await,
        )
        .await;
        assert_eq!(lab.asked().await, expected, "{settings}");
    }

    let master = Scheduler::start().await;
    let waiting = |builder| json!({"buildrequestid": 90, "builderid": builder, "claimed": false});
    master.edit(|it| it.pending = (0..=2).map(waiting).collect());
    let lab = Lab::new(&batch(), ALLOWED, master).await;
    assert_eq!(lab.asked().await, []);
    lab.master.edit(|it| {
        it.pending
            .iter_mut()
            .for_each(|request| request["claimed"] = true.into())
    });
    assert_eq!(lab.asked().await, [order("fast", 4)]);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_widest_incident_goes_first_and_the_budget_holds() {
    let mut story = batch();
    story.land(breaking(7).only_on("slow"));
    let settings = format!("{ALLOWED}\nforced_builds_per_day = 1");
    let lab = Lab::new(&story, &settings, Scheduler::start().await).await;
    assert_eq!(lab.asked().await, [order("fast", 4)]);

    lab.sandbox
        .store(story.force("fast", &change(4)).lab())
        .await;
    assert_eq!(lab.asked().await.len(), 1);
    lab.sandbox
        .sql("UPDATE forced_builds SET asked_at = asked_at - interval '25 hours'");
    assert_eq!(lab.asked().await.len(), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lost_answer_a_kill_and_a_second_process_never_ask_twice() {
    let master = Scheduler::start().await;
    master.fail("forceschedulers/blue", Fault::Hang, 1);
    let lab = Lab::new(
        &batch(),
        &format!("{ALLOWED}\nforce_builders = 'fast'"),
        master,
    )
    .await;
    eventually("it asks", async || {
        lab.master.edit(|it| !it.calls.is_empty())
    })
    .await;
    drop(lab.server);

    let lab = Lab::on(
        lab.sandbox,
        &format!("{ALLOWED}\nforce_builders = 'fast'"),
        lab.master,
    )
    .await;
    let _second = lab.sandbox.serve(CONFIG).await;
    assert_eq!(lab.asked().await, [order("fast", 4)]);

    // The master has long been without the request. Someone may have cancelled it, so it is not made again.
    lab.sandbox
        .sql("UPDATE forced_builds SET pending_at = now() - interval '1 hour'");
    assert_eq!(lab.asked().await.len(), 1);
    assert_eq!(
        lab.sandbox.sql("SELECT is_outstanding FROM forced_builds"),
        "f"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refusal_is_shown_with_what_to_do_and_is_not_hammered() {
    let invalid = json!({"error": {"message": {"ticket": "'ticket' needs to be specified"}}});
    for (refusal, advice) in [
        ((StatusCode::FORBIDDEN, json!({})), "allow to force builds"),
        ((StatusCode::BAD_REQUEST, invalid), "needs to be specified"),
    ] {
        let master = Scheduler::start().await;
        master.edit(|it| it.refusal = Some(refusal));
        let lab = Lab::new(&batch(), ALLOWED, master).await;
        assert_eq!(lab.asked().await.len(), 1);
        assert!(
            lab.health().await.contains(advice),
            "{}",
            lab.health().await
        );

        lab.master.edit(|it| it.refusal = None);
        lab.sandbox
            .sql("UPDATE forced_builds SET asked_at = asked_at - interval '2 hours'");
        assert_eq!(lab.asked().await, [order("fast", 4), order("fast", 4)]);
        assert!(lab.health().await.contains("Up to date"));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_form_with_other_fields_is_filled_as_the_config_file_says_or_not_at_all() {
    let renamed = "force_fields = { revision = 'sha' }";
    for (settings, outcome) in [
        (ALLOWED.to_owned(), Err("has no field `revision`")),
        (
            "force_scheduler = 'red'".to_owned(),
            Err("no force scheduler `red`"),
        ),
        (format!("{ALLOWED}\n{renamed}"), Err("requires `ticket`")),
        (
            format!("{ALLOWED}\n{renamed}\nforce_values = {{ ticket = 'T-1' }}"),
            Ok(()),
        ),
    ] {
        let master = Scheduler::start().await;
        let fields = json!([
            {"fullName": "revision", "type": "fixed"},
            {"fullName": "sha", "type": "text"},
            {"fullName": "workername", "type": "list"},
            {"fullName": "ticket", "type": "text", "required": true, "default": ""},
        ]);
        master.edit(|it| it.fields = fields);
        let lab = Lab::new(&batch(), &settings, master).await;
        match (outcome, &lab.calls().await[..]) {
            (Err(advice), []) => assert!(
                lab.health().await.contains(advice),
                "{}",
                lab.health().await
            ),
            (Ok(()), [call]) => {
                let given =
                    ["sha", "ticket", "workername", "revision"].map(|name| call[name].clone());
                assert_eq!(
                    given,
                    [
                        json!(change(4).sha()),
                        json!("T-1"),
                        json!("fast-1"),
                        Value::Null
                    ]
                );
            }
            (_, calls) => panic!("{settings}: {calls:?}"),
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn mail_and_pull_requests_cause_no_build() {
    let builders = [Builder::new("fast")];
    let mut story =
        Story::new(builders).beginning(Utc::now().trunc_subsecs(0) - TimeDelta::hours(9));
    story
        .land(change(1))
        .propose("fast", &breaking(2))
        .land(change(4));
    let sandbox = Sandbox::new();
    sandbox.store(story.lab()).await;
    let mail = Vec::from_iter(story.land(breaking(3)).lab().mail());
    sandbox
        .run(&[
            "import",
            sandbox.write_mail("list.txt", &mail).to_str().unwrap(),
        ])
        .await;

    let lab = Lab::on(sandbox, ALLOWED, Scheduler::start().await).await;
    for pr in [2, 3] {
        assert_eq!(
            lab.server.json(&format!("/api/v1/pr/{pr}")).await["verdict"]["label"],
            "unknown"
        );
    }
    assert_eq!(lab.asked().await, []);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dry_run_counts_the_builds_that_the_history_would_have_taken() {
    let mut story = batch();
    story.land(Change::revert(7, &breaking(5)));
    let sandbox = Sandbox::new();
    sandbox.store(story.lab()).await;
    let dry_run: Value =
        serde_json::from_str(&sandbox.run(&["forced-builds", "--json"]).await).unwrap();
    let (tally, builds) = (
        &dry_run["breaks_by_a_commit"],
        dry_run["builds"].as_array().unwrap(),
    );
    assert_eq!(
        (&tally["incidents"], &tally["right"]),
        (&json!(1), &json!(1))
    );
    assert_eq!(
        (&tally["builds"], &dry_run["most_in_a_day"]),
        (&json!(builds.len()), &json!(builds.len()))
    );
    assert_eq!(builds.last().unwrap()["revision"], change(5).sha());

    let master = format!("[[buildbot]]\nurl = '{MASTER_URL}'");
    sandbox.write(
        "botwatch.toml",
        format!("{master}\n{ALLOWED}\nforce_builders = []"),
    );
    let text = sandbox
        .run(&["forced-builds", "--config", "botwatch.toml"])
        .await;
    assert!(text.contains("would have asked for 0 builds"), "{text}");
    sandbox.write("botwatch.toml", format!("{master}\nforce_tags = 'big'"));
    let error = sandbox
        .fail(&["forced-builds", "--config", "botwatch.toml"])
        .await;
    assert!(error.contains("no `force_scheduler`"), "{error}");
}
