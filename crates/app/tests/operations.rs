//! Running botwatch: starting, stopping, upgrading, backing up, pruning and scaling out.

use std::collections::HashSet;
use std::fs;
use std::mem::discriminant;

use botwatch::config::profile;
use botwatch_mail::Content;
use botwatch_parse::{Kind, scan_text};
use botwatch_sim::{Event, Outcome, Symptom};
use rustix::process::Signal;

use crate::support::{Archive, Contents, Sandbox, Server, eventually, lab};

/// The lists, then a builder's pages and those of the pull request that broke it.
fn tour(sandbox: &Sandbox) -> Vec<String> {
    let found = sandbox.sql(
        "SELECT slug, number, pr FROM builds JOIN builders ON builders.id = builder_id
         WHERE pr IS NOT NULL ORDER BY sort_at, slug LIMIT 1",
    );
    let [builder, number, pr] = found.split('|').collect::<Vec<_>>()[..] else {
        panic!("no build was reported on a pull request");
    };
    vec![
        "/".into(),
        "/builders".into(),
        format!("/builders/{builder}"),
        format!("/builders/{builder}/feed.xml"),
        format!("/builders/{builder}/builds/{number}"),
        format!("/pr/{pr}"),
        format!("/api/v1/pr/{pr}"),
    ]
}

/// Pages tell the time, so two servers are asked again until they answer within the same moment.
async fn assert_same_pages(paths: &[String], one: &Server, other: &Server) {
    for path in paths {
        let same = async || one.text(path).await == other.text(path).await;
        eventually(&format!("{path} is the same on both"), same).await;
    }
}

const PUBLIC_URL: [&str; 2] = ["--public-url", "https://bots.example.org"];

#[test]
fn every_made_up_mail_is_understood() {
    let batch = botwatch::demo::batch(lab(3).mail().map(Event::Mail));
    assert!(batch.unreadable.is_empty());
    assert!(batch.messages.len() > 100);
    for message in batch.messages {
        assert!(
            !matches!(message.content, Content::Text { .. }),
            "{message:?}"
        );
        assert!(message.date.is_some(), "{message:?}");
    }
}

#[test]
fn every_made_up_log_shows_its_faults_and_no_others() {
    let mut seen = HashSet::new();
    for build in lab(60)
        .builds()
        .filter(|build| build.outcome == Outcome::Failed)
    {
        let symptom = &*build.faults[0].symptom;
        if !seen.insert((discriminant(symptom), build.faults.len(), build.builder.id)) {
            continue;
        }
        let kind = match symptom {
            Symptom::Compile { .. } => Kind::Compile,
            Symptom::Link { .. } => Kind::Link,
            Symptom::Configure { .. } => Kind::Configure,
            Symptom::Hang => Kind::Timeout,
            Symptom::DiskFull | Symptom::OutOfMemory | Symptom::Checkout => Kind::Infra,
            _ => Kind::Test,
        };
        let count = build
            .faults
            .iter()
            .map(|fault| fault.symptom.tests().len().max(1))
            .sum();
        let log = &build.failed_steps[0].log;
        let found: Vec<_> = scan_text(log, profile())
            .failures
            .iter()
            .map(|failure| failure.kind)
            .collect();
        assert_eq!(found, vec![kind; count], "{log}");
    }
    assert!(seen.len() > 200);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_demo_says_it_is_made_up_and_touches_no_real_database() {
    let sandbox = Sandbox::new();
    let server = Server::wait_for(sandbox.spawn(&["demo", "--listen", "127.0.0.1:0"])).await;
    let home = server.text("/").await;
    assert!(
        home.contains("made up") || home.contains("made-up"),
        "{home}"
    );
    assert!(
        home.contains("/pr/9"),
        "no open incident names a pull request: {home}"
    );
    assert_eq!(
        sandbox.sql("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'"),
        "0"
    );
    drop(server);
    assert!(botwatch_localpg::stop(&sandbox.data_dir().join("demo")).unwrap());
}

#[tokio::test]
async fn a_signal_to_stop_ends_cleanly_and_leaves_no_postgres() {
    let sandbox = Sandbox::private();
    for signal in [Signal::TERM, Signal::INT] {
        let mut server = sandbox.serve(&[]).await;
        server.text("/healthz").await;
        assert!(sandbox.postgres_pid().is_some());
        assert!(server.process.stop(signal).await.success());
        assert_eq!(sandbox.postgres_pid(), None);
    }
}

#[tokio::test]
async fn a_server_that_is_stopped_while_it_stores_warns_of_nothing() {
    let sandbox = Sandbox::private();
    for (nth, mail) in lab(20).mail().enumerate() {
        sandbox.write(&format!("inbox/new/{nth}"), &*mail.text);
    }
    sandbox.write("inbox/cur/.keep", "");
    for delay in [0, 5, 20, 50] {
        let mut server = sandbox.serve(&["--maildir", "inbox"]).await;
        tokio::time::sleep(std::time::Duration::from_millis(delay)).await;
        assert!(server.process.stop(Signal::TERM).await.success());
        let log = server.process.log();
        assert!(!log.contains("WARN") && !log.contains("ERROR"), "{log}");
    }
}

#[tokio::test]
async fn a_signal_during_start_up_leaves_no_postgres_either() {
    let sandbox = Sandbox::private();
    sandbox.write_mail("mail.txt", &lab(20).mail().collect::<Vec<_>>());
    for args in [
        &["serve", "--listen", "127.0.0.1:0"][..],
        &["import", "mail.txt"],
    ] {
        let mut process = sandbox.spawn(args);
        while sandbox.postgres_pid().is_none() {
            assert_eq!(process.exit_status(), None);
            std::thread::yield_now();
        }
        process.stop(Signal::TERM).await;
        assert_eq!(sandbox.postgres_pid(), None, "{args:?}");
    }
}

#[tokio::test]
async fn an_import_joins_a_running_server_and_db_stop_ends_an_orphan() {
    let sandbox = Sandbox::private();
    sandbox.write_mail("mail.txt", &lab(3).mail().collect::<Vec<_>>());
    let server = sandbox.serve(&[]).await;
    sandbox.run(&["import", "mail.txt"]).await;
    for path in tour(&sandbox) {
        server.text(&path).await;
    }
    assert!(sandbox.fail(&["db", "stop"]).await.contains("in use"));

    drop(server);
    assert!(sandbox.postgres_pid().is_some());
    assert!(sandbox.run(&["db", "stop"]).await.contains("Stopped"));
    assert_eq!(sandbox.postgres_pid(), None);
}

#[tokio::test]
async fn a_database_from_a_newer_release_is_refused_with_what_to_do() {
    let sandbox = Sandbox::new();
    sandbox.status().await;
    sandbox.sql("INSERT INTO _sqlx_migrations VALUES (9999, 'later', now(), true, '', 0)");
    let serve = ["serve", "--listen", "127.0.0.1:0", "--web-only"];
    for args in [&["status"], &serve[..3], &serve] {
        let error = sandbox.fail(args).await;
        assert!(
            error.contains("newer release") && error.contains("Upgrade botwatch"),
            "{error}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_taken_while_serving_restores_the_same_dashboard() {
    let (original, copy) = (Sandbox::new(), Sandbox::private());
    original.store(lab(3)).await;
    let paths = tour(&original);
    let build = paths[4]
        .trim_start_matches("/builders/")
        .replace("/builds", "");
    original
        .run(&[
            "mark",
            "infra",
            "--build",
            &build,
            "--note",
            "The rack lost power",
        ])
        .await;
    let server = original.serve(&PUBLIC_URL).await;

    let backup = copy.path("all.dump");
    original
        .run(&["db", "backup", backup.to_str().unwrap()])
        .await;
    copy.run(&["db", "restore", "all.dump"]).await;

    let restored = copy.serve(&PUBLIC_URL).await;
    Contents::of(&original).assert_in(&copy);
    assert_same_pages(&paths, &server, &restored).await;
    assert!(
        copy.run(&["mark", "--list"])
            .await
            .contains("The rack lost power")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn backup_and_restore_overwrite_nothing_and_a_cut_backup_changes_nothing() {
    let (used, fresh) = (Sandbox::new(), Sandbox::new());
    used.store(lab(2)).await;
    used.run(&["db", "backup", "all.dump"]).await;
    assert!(
        used.fail(&["db", "backup", "all.dump"])
            .await
            .contains("exists already")
    );
    assert!(
        used.fail(&["db", "restore", "all.dump"])
            .await
            .contains("has been used")
    );

    let backup = fs::read(used.path("all.dump")).unwrap();
    fresh.write("cut.dump", &backup[..backup.len() * 3 / 4]);
    assert!(
        fresh
            .fail(&["db", "restore", "cut.dump"])
            .await
            .contains("nothing was changed")
    );
    fresh.write("all.dump", &backup);
    fresh.run(&["db", "restore", "all.dump"]).await;
    Contents::of(&used).assert_in(&fresh);
}

#[tokio::test(flavor = "multi_thread")]
async fn pruning_is_off_by_default_and_keeps_pages_and_verdicts() {
    let sandbox = Sandbox::new();
    sandbox.store(lab(3)).await;
    let before = Contents::of(&sandbox);
    let pruned = || sandbox.sql("SELECT count(*) FROM logs WHERE passages IS NULL");
    let server = sandbox.serve(&[]).await;
    sandbox.run(&["prune", "--older-than", "36500"]).await;
    assert_eq!(pruned(), "0");

    sandbox.write("botwatch.toml", "prune_after_days = 1");
    let _pruner = sandbox.serve(&["--config", "botwatch.toml"]).await;
    let logs = sandbox.sql("SELECT count(*) FROM logs");
    eventually("every log is pruned", async || pruned() == logs).await;
    for path in tour(&sandbox) {
        server.text(&path).await;
    }
    sandbox.run(&["reparse"]).await;
    before.assert_in(&sandbox);
}

#[tokio::test(flavor = "multi_thread")]
async fn two_servers_show_the_same_poll_once_and_one_takes_over() {
    let mail: Vec<_> = lab(6).mail().collect();
    let (early, late) = mail.split_at(mail.len() * 3 / 4);
    let archive = Archive::start(early).await;
    let sandbox = Sandbox::new();
    sandbox.write("botwatch.toml", "interval_seconds = 1");
    let args = [
        &archive.args()[..],
        &PUBLIC_URL,
        &["--config", "botwatch.toml"],
    ]
    .concat();
    let (mut poller, mut standby) = tokio::join!(sandbox.serve(&args), sandbox.serve(&args));
    let has_read = async |count: usize| sandbox.status().await["messages"] == count;
    eventually("the archive is read", async || has_read(early.len()).await).await;

    let polls = |server: &Server| server.process.log().contains("polling");
    if polls(&standby) {
        std::mem::swap(&mut poller, &mut standby);
    }
    assert!(polls(&poller) && !polls(&standby));
    assert_same_pages(&tour(&sandbox), &poller, &standby).await;

    drop(poller);
    archive.append(late);
    eventually("the other has taken over", async || {
        has_read(mail.len()).await
    })
    .await;
    assert_eq!(archive.downloads_of_oldest(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_web_only_server_writes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.store(lab(2)).await;
    sandbox.sql(
        "DO $$ BEGIN
             EXECUTE format('ALTER DATABASE %I SET default_transaction_read_only = on', current_database());
         END $$",
    );
    let server = sandbox.serve(&["--web-only"]).await;
    for path in tour(&sandbox)
        .iter()
        .map(String::as_str)
        .chain(["/status", "/healthz", "/metrics"])
    {
        server.text(path).await;
    }
    assert!(!server.process.log().contains("read-only"));
}

#[tokio::test]
async fn logs_can_be_json() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve(&["--log-format", "json"]).await;
    let log = server.process.log();
    let lines: Vec<_> = log
        .lines()
        .filter(|line| !line.starts_with("Serving on"))
        .collect();
    assert!(!lines.is_empty());
    for line in lines {
        let entry: serde_json::Value = serde_json::from_str(line).unwrap();
        assert!(
            entry["level"].is_string() && entry["timestamp"].is_string(),
            "{line}"
        );
    }
}

#[tokio::test]
async fn completions_and_help_need_no_database() {
    let sandbox = Sandbox::private();
    for shell in ["bash", "zsh", "fish"] {
        assert!(
            sandbox
                .run(&["completions", shell])
                .await
                .contains("public-url")
        );
    }
    assert!(sandbox.run(&["--help"]).await.contains("Examples:"));
    assert!(!sandbox.data_dir().exists());
}
