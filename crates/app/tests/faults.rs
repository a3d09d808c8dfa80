//! After kills, restarts and a full disk, the data equals an undisturbed run's.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use botwatch_sim::Mail;
use rustix::process::{Signal, kill_process};
use tokio::time::sleep;

use crate::support::{Archive, Contents, Sandbox, Server, eventually, lab};

const KILLS: u32 = 8;

/// What importing `mail` leaves when nothing goes wrong.
async fn undisturbed(mail: &[Mail]) -> Contents {
    let sandbox = Sandbox::new();
    sandbox.write_mail("mail.txt", mail);
    sandbox.run(&["import", "mail.txt"]).await;
    Contents::of(&sandbox)
}

async fn time_of(sandbox: &Sandbox, args: &[&str]) -> Duration {
    let began = Instant::now();
    sandbox.run(args).await;
    began.elapsed()
}

/// Starts a command again and again, and kills it at a random point of each eighth of `whole_run`.
async fn kill_repeatedly(sandbox: &Sandbox, args: &[&str], whole_run: Duration) {
    let mut killed = 0;
    for nth in 0..KILLS {
        let delay = whole_run.mul_f64(f64::from(nth) + fastrand::f64()) / KILLS;
        let mut process = sandbox.spawn(args);
        sleep(delay).await;
        let status = process.stop(Signal::KILL).await;
        println!("after {delay:?}: {status}");
        assert!(
            status.success() || status.signal().is_some(),
            "it could not carry on"
        );
        killed += u32::from(!status.success());
    }
    assert!(killed > 0, "every run finished before its kill");
}

/// `serve` on a private cluster, looking at `archive` every second.
async fn follow(sandbox: &Sandbox, archive: &Archive) -> Server {
    sandbox.write("botwatch.toml", "interval_seconds = 1");
    sandbox
        .serve(&[&archive.args()[..], &["--config", "botwatch.toml"]].concat())
        .await
}

async fn recovers(server: &Server) {
    eventually("pages are served again", async || {
        server.get("/builders").await.status == 200
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_killed_import_is_finished_by_the_next() {
    // Several batches, and a private cluster, so that kills also land in its creation.
    let mail: Vec<_> = lab(45).mail().collect();
    let (calm, sandbox) = (Sandbox::private(), Sandbox::private());
    let path = calm.write_mail("mail.txt", &mail);
    let args = ["import", path.to_str().unwrap()];

    kill_repeatedly(&sandbox, &args, time_of(&calm, &args).await).await;
    sandbox.run(&args).await;
    assert_eq!(sandbox.postgres_pid(), None);
    Contents::of(&calm).assert_in(&sandbox);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_killed_poll_resumes_with_nothing_missed_or_doubled() {
    let mail: Vec<_> = lab(20).mail().collect();
    let archive = Archive::start(&mail).await;
    let args = [&["poll"], &archive.args()[..]].concat();
    let sandbox = Sandbox::new();

    // Each run starts where the last was killed, so each needs only part of the time.
    kill_repeatedly(&sandbox, &args, time_of(&Sandbox::new(), &args).await / 2).await;
    sandbox.run(&args).await;
    undisturbed(&mail).await.assert_in(&sandbox);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_killed_reparse_is_finished_by_serve() {
    let sandbox = Sandbox::new();
    sandbox.store(lab(5)).await;
    let before = Contents::of(&sandbox);
    let whole_run = time_of(&sandbox, &["reparse"]).await;
    before.assert_in(&sandbox);

    // As rules of another release might have left them.
    sandbox.sql("UPDATE failures SET detail = jsonb_set(detail, '{title}', '\"outdated\"')");
    kill_repeatedly(&sandbox, &["reparse"], whole_run.mul_f64(0.9)).await;
    let _server = sandbox.serve(&[]).await;
    before.await_in(&sandbox).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn serve_recovers_by_itself_when_postgres_dies_under_load() {
    let mail: Vec<_> = lab(12).mail().collect();
    let (first, rest) = mail.split_at(mail.len() / 4);
    let archive = Archive::start(first).await;
    let sandbox = Sandbox::private();
    let server = follow(&sandbox, &archive).await;

    let visitor = async || {
        for path in ["/", "/builders", "/status", "/healthz"]
            .into_iter()
            .cycle()
        {
            let page = server.get(path).await;
            assert!(
                matches!(page.status, 200 | 500 | 503),
                "{path}: {}",
                page.status
            );
            assert!(
                !page.body.contains("terminating connection"),
                "{}",
                page.body
            );
            sleep(Duration::from_millis(20)).await;
        }
    };
    let restarts = async {
        // A clean shutdown, an abrupt one, and none at all.
        let signals = [Signal::INT, Signal::QUIT, Signal::KILL];
        for (more, signal) in rest.chunks(rest.len().div_ceil(signals.len())).zip(signals) {
            archive.append(more);
            sleep(Duration::from_millis(fastrand::u64(..1500))).await;
            let pid = sandbox.postgres_pid().unwrap();
            kill_process(pid, signal).unwrap();
            let is_back = async || sandbox.postgres_pid().is_some_and(|new| new != pid);
            eventually("serve restarts Postgres", is_back).await;
            recovers(&server).await;
        }
    };
    tokio::select! {
        () = restarts => {}
        _ = futures::future::join_all((0..4).map(|_| visitor())) => {}
    }
    undisturbed(&mail).await.await_in(&sandbox).await;
}

/// A file system of 200 MB over a sandbox's data directory.
struct SmallDisk(PathBuf);

impl SmallDisk {
    fn mount(dir: PathBuf) -> Self {
        fs::create_dir(&dir).unwrap();
        let options = ["-t", "tmpfs", "-o", "size=200m,mode=700", "tmpfs"];
        assert!(
            Command::new("mount")
                .args(options)
                .arg(&dir)
                .status()
                .unwrap()
                .success()
        );
        Self(dir)
    }

    /// Takes all the space that is left, until the result is dropped.
    fn fill(&self) -> File {
        let mut ballast = tempfile::tempfile_in(&self.0).unwrap();
        while ballast.write_all(&[0; 1 << 16]).is_ok() {}
        ballast
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        let _ = botwatch_localpg::stop(&self.0);
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "mounts a small file system, which needs root on Linux"]
async fn a_full_disk_loses_nothing() {
    let mail: Vec<_> = lab(12).mail().collect();
    let (first, rest) = mail.split_at(mail.len() / 4);
    let archive = Archive::start(first).await;
    let sandbox = Sandbox::private();
    sandbox.write_mail("mail.txt", &mail);
    let disk = SmallDisk::mount(sandbox.data_dir());
    let mut server = follow(&sandbox, &archive).await;
    undisturbed(first).await.await_in(&sandbox).await;

    let ballast = disk.fill();
    archive.append(rest);
    eventually("serve logs the cause", async || {
        server.process.log().contains("No space left")
    })
    .await;
    let error = sandbox.fail(&["import", "mail.txt"]).await;
    assert!(error.contains("No space left"), "{error}");

    drop(ballast);
    recovers(&server).await;
    undisturbed(&mail).await.await_in(&sandbox).await;

    // Nor can Postgres start on a full disk, and then it cannot even write why.
    assert!(server.process.stop(Signal::TERM).await.success());
    let ballast = disk.fill();
    let error = sandbox.fail(&["status"]).await;
    assert!(error.contains("No space left"), "{error}");
    drop(ballast);
    assert_eq!(sandbox.status().await["messages"], mail.len());
}
