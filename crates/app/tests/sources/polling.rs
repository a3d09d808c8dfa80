//! What all pollers share: pace, patience, leases and secrets.

use std::time::Duration;

use rustix::process::Signal;

use super::buildbot::{following, history};
use super::master::{Master, PASSED};
use super::mock::Fault;
use super::{CONFIG, POLL, configure, counts};
use crate::support::{Sandbox, eventually};

#[tokio::test]
async fn poll_needs_a_source() {
    assert!(
        Sandbox::new()
            .fail(&["poll"])
            .await
            .contains("no source is named")
    );
}

#[tokio::test]
async fn the_default_pace_is_a_few_requests_a_second() {
    let master = Master::start([PASSED]).await;
    Sandbox::new()
        .run(&["poll", "--buildbot", &master.url])
        .await;
    let requests = master.take_requests();
    let span = requests.last().unwrap().at - requests[0].at;
    assert!(requests.len() > 5 && requests.len() as f64 <= 3.0 * span.as_secs_f64() + 3.0);
}

#[tokio::test]
async fn retry_after_is_obeyed() {
    let master = Master::start([PASSED]).await;
    master.fail("/", Fault::Reply(429, vec![("retry-after", "2".into())]), 1);
    let sandbox = following(&master);
    sandbox.run(POLL).await;
    let requests = master.take_requests();
    assert!(requests[1].at - requests[0].at >= Duration::from_secs(2));

    // `poll` does not sit out a long pause.
    let tomorrow = (chrono::Utc::now() + chrono::Days::new(1)).format("%a, %d %b %Y %T GMT");
    master.fail(
        "/",
        Fault::Reply(503, vec![("retry-after", tomorrow.to_string())]),
        1,
    );
    assert!(sandbox.fail(POLL).await.contains("told to wait"));
    assert_eq!(master.take_requests().len(), 1);
}

#[tokio::test]
async fn a_source_that_answers_rubbish_holds_up_no_other() {
    let (good, bad) = (Master::start(history(20)).await, Master::start([]).await);
    bad.fail("/", Fault::Rubbish, usize::MAX);
    let sandbox = following(&good);
    let error = sandbox
        .fail(&[POLL, &["--buildbot", &bad.url]].concat())
        .await;
    assert!(
        error.contains(&format!("botwatch: {}: cannot read", bad.url)),
        "{error}"
    );
    assert_eq!(counts(&sandbox).await[1], 20);
    assert_eq!(bad.take_requests().len(), 5);
    let status = sandbox.run(&["status"]).await;
    assert!(
        status.contains("not the JSON expected") && !status.contains("<script>"),
        "{status}"
    );
}

#[tokio::test]
async fn one_process_polls_a_source_and_another_takes_over() {
    let master = Master::start([PASSED]).await;
    let sandbox = following(&master);
    let mut first = sandbox.serve(CONFIG).await;
    eventually("the first polls", async || counts(&sandbox).await[1] == 1).await;
    let second = sandbox.serve(CONFIG).await;

    // `poll` waits for the process that has the source.
    master.edit(|master| _ = master.push(1, PASSED));
    sandbox.run(POLL).await;
    assert_eq!(counts(&sandbox).await[1], 2);
    assert!(!second.process.log().contains("polling"));

    first.process.stop(Signal::KILL).await;
    master.edit(|master| _ = master.push(1, PASSED));
    eventually("the second polls", async || counts(&sandbox).await[1] == 3).await;

    // It also finds its way back when Postgres drops it.
    sandbox.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()");
    eventually("it has the lease again", async || {
        second.process.log().matches("polling").count() > 1
    })
    .await;
    master.edit(|master| _ = master.push(1, PASSED));
    eventually("it polls again", async || counts(&sandbox).await[1] == 4).await;
}

#[tokio::test]
async fn a_password_goes_only_to_its_own_host() {
    let (master, other) = (Master::start([PASSED]).await, Master::start([]).await);
    master.fail(
        "/",
        Fault::Reply(302, vec![("location", format!("{}/elsewhere", other.url))]),
        1,
    );
    let sandbox = Sandbox::new();
    sandbox.write("secret", "hunter2\r\n");
    configure(
        &sandbox,
        &format!(
            "[[buildbot]]\nurl = '{}'\nusername = 'me'\npassword = {{ file = 'secret' }}",
            master.url
        ),
    );
    let mut command = tokio::process::Command::from(sandbox.command(POLL));
    let output = command.env("RUST_LOG", "trace").output().await.unwrap();
    assert!(output.status.success());

    let encoded = "bWU6aHVudGVyMg==";
    assert!(
        master
            .take_requests()
            .iter()
            .all(|request| request.header("authorization") == Some(&format!("Basic {encoded}")))
    );
    assert_eq!(other.take_requests()[0].header("authorization"), None);
    let shown =
        String::from_utf8(output.stderr).unwrap() + &sandbox.run(&["status", "--json"]).await;
    assert!(!shown.contains("hunter2") && !shown.contains(encoded));

    let in_url = master.url.replace("//", "//me:hunter2@");
    let error = sandbox.fail(&["poll", "--buildbot", &in_url]).await;
    assert!(error.contains("may hold no login") && !error.contains("hunter2"));
}
