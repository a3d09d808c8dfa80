//! Running botwatch: starting, stopping, upgrading, backing up, pruning and scaling out.

use botwatch_sim::{Event, Lab, Size};
use rustix::process::Signal;

use crate::support::Sandbox;

#[test]
fn every_made_up_mail_is_understood() {
    let lab = Lab::random(
        Size {
            days: 3,
            ..Size::DEMO
        },
        chrono::Utc::now(),
        0,
    );
    let batch = botwatch::demo::batch(lab.filter(|event| matches!(event, Event::Mail(_))));
    assert!(batch.unreadable.is_empty());
    assert!(batch.messages.len() > 100);
    for message in batch.messages {
        assert!(
            !matches!(message.content, botwatch_mail::Content::Text { .. }),
            "{message:?}"
        );
        assert!(message.date.is_some(), "{message:?}");
    }
}

#[tokio::test]
async fn sigterm_ends_cleanly_and_leaves_no_postgres() {
    let sandbox = Sandbox::private();
    let pid_file = sandbox.data_dir().join("postgres/data/postmaster.pid");
    for signal in [Signal::TERM, Signal::INT] {
        let mut server = sandbox.serve(&[]).await;
        server.get("/healthz").await;
        assert!(pid_file.exists());
        assert!(server.process.stop(signal).await.success());
        assert!(!pid_file.exists());
    }
}

#[tokio::test]
async fn a_database_from_a_newer_release_is_refused_with_what_to_do() {
    let sandbox = Sandbox::new();
    sandbox.ingest().await;
    sandbox.sql("INSERT INTO _sqlx_migrations VALUES (9999, 'later', now(), true, '', 0)");
    let listen = ["serve", "--listen", "127.0.0.1:0"];
    for args in [
        &["status"][..],
        &listen,
        &[&listen[..], &["--web-only"]].concat(),
    ] {
        let error = sandbox.fail(args).await;
        assert!(
            error.contains("newer release") && error.contains("Upgrade botwatch"),
            "{error}"
        );
    }
}
