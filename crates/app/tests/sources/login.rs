//! A master that wants a login.

use super::buildbot::following;
use super::master::{FAILED, Master, PASSED};
use super::mock::{Fault, Mock};
use super::{CONFIG, POLL, configure, counts};
use crate::support::{Sandbox, eventually};

fn logging_in(master: &Mock<Master>, password: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("secret", password);
    let login = "username = 'me'\npassword = { file = 'secret' }";
    configure(
        &sandbox,
        &format!("[[buildbot]]\nurl = '{}'\n{login}", master.url),
    );
    sandbox
}

#[tokio::test]
async fn a_login_is_renewed_when_it_expires() {
    let master = Master::start([PASSED, FAILED]).await;
    master.edit(|master| master.session = Some("first"));
    let sandbox = logging_in(&master, "hunter2");
    let _server = sandbox.serve(CONFIG).await;
    eventually("it has logged in", async || {
        counts(&sandbox).await == [0, 2, 1, 2]
    })
    .await;

    master.edit(|master| {
        master.session = Some("second");
        master.push(1, FAILED);
    });
    eventually("it has logged in again", async || {
        counts(&sandbox).await == [0, 3, 2, 4]
    })
    .await;
    let requests = master.take_requests();
    let logins = requests
        .iter()
        .filter(|request| request.uri.path() == "/auth/login");
    assert_eq!(logins.count(), 2);
}

#[tokio::test]
async fn a_missing_or_wrong_password_is_named() {
    let master = Master::start([PASSED]).await;
    master.edit(|master| master.session = Some("first"));
    let (without, wrong) = (following(&master), logging_in(&master, "guess"));
    let (without, wrong) = tokio::join!(without.fail(POLL), wrong.fail(POLL));
    assert!(
        without.contains("may need a `username` and a `password`"),
        "{without}"
    );
    assert!(
        wrong.contains("cannot log in as me: the server answered 401"),
        "{wrong}"
    );
}

#[tokio::test]
async fn a_cookie_goes_only_to_its_own_host() {
    let (master, other) = (Master::start([FAILED]).await, Master::start([]).await);
    master.edit(|master| master.session = Some("sesame"));
    let elsewhere = vec![("location", format!("{}/elsewhere", other.url))];
    master.fail("/raw", Fault::Reply(302, elsewhere), 1);
    let sandbox = logging_in(&master, "hunter2");
    let mut command = tokio::process::Command::from(sandbox.command(POLL));
    let output = command.env("RUST_LOG", "trace").output().await.unwrap();
    assert!(output.status.success());
    assert_eq!(other.take_requests()[0].header("cookie"), None);
    assert!(!String::from_utf8(output.stderr).unwrap().contains("sesame"));
}
