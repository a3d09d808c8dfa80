//! Runs the installed PostgreSQL.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, thread};

use botwatch_localpg::{Cluster, Error, stop};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

/// As `mktemp -d` makes it: under root, the server's account cannot enter it.
fn private_dir() -> TempDir {
    tempfile::Builder::new()
        .permissions(fs::Permissions::from_mode(0o700))
        .tempdir()
        .unwrap()
}

fn sql(cluster: &Cluster, query: &str) -> String {
    let output = cluster
        .program("psql")
        .args(["-XAtqc", query])
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

fn server_pid(data_dir: &Path) -> Option<Pid> {
    let text = fs::read_to_string(data_dir.join("postgres/data/postmaster.pid")).ok()?;
    Pid::from_raw(text.lines().next()?.parse().ok()?)
}

#[test]
fn simultaneous_leases_share_one_durable_server_and_the_last_stops_it() {
    let dir = private_dir();
    let mut leases: Vec<_> = thread::scope(|scope| {
        let starts: Vec<_> = (0..6)
            .map(|_| scope.spawn(|| Cluster::start(dir.path()).unwrap()))
            .collect();
        starts
            .into_iter()
            .map(|start| start.join().unwrap())
            .collect()
    });
    sql(&leases[0], "create table kept as select 'é' as word");
    let last = leases.pop().unwrap();
    drop(leases);

    for (setting, value) in [
        ("fsync", "on"),
        ("server_encoding", "UTF8"),
        ("listen_addresses", ""),
        ("jit", "off"),
    ] {
        assert_eq!(sql(&last, &format!("show {setting}")), value);
    }
    assert!(matches!(stop(dir.path()), Err(Error::InUse(_))));
    drop(last);
    assert_eq!(server_pid(dir.path()), None);
    assert_eq!(
        fs::metadata(dir.path()).unwrap().permissions().mode() & 0o777,
        0o700
    );
    assert_eq!(
        sql(
            &Cluster::start(dir.path()).unwrap(),
            "select word from kept"
        ),
        "é"
    );
}

#[test]
fn any_path_will_do() {
    let dir = private_dir();
    let to_root: PathBuf = std::env::current_dir()
        .unwrap()
        .iter()
        .skip(1)
        .map(|_| "..")
        .collect();
    let relative = to_root
        .join(dir.path().strip_prefix("/").unwrap())
        .join("mes données d'été");
    let long = dir.path().join("a, \"b\" $c").join("long ".repeat(40));
    for path in [relative, long] {
        let cluster = Cluster::start(&path).unwrap();
        assert_eq!(sql(&cluster, "select 1"), "1");
        assert_eq!(
            fs::metadata(cluster.socket_dir())
                .unwrap()
                .permissions()
                .mode()
                & 0o777,
            0o700
        );
    }
}

#[test]
fn a_killed_server_comes_back_with_its_rows() {
    let dir = private_dir();
    let cluster = Cluster::start(dir.path()).unwrap();
    sql(&cluster, "create table kept as select 7 as n");
    let killed = server_pid(dir.path()).unwrap();
    kill_process(killed, Signal::KILL).unwrap();
    while server_pid(dir.path()) == Some(killed) {
        thread::sleep(Duration::from_millis(20));
        cluster.ensure_running().unwrap();
    }
    assert_eq!(sql(&cluster, "select n from kept"), "7");
}

#[test]
fn an_orphan_is_adopted_or_stopped() {
    let dir = private_dir();
    assert!(!stop(dir.path()).unwrap());
    // A lock on a deleted file binds nobody, just like the lock of a killed process.
    let abandon = || {
        std::mem::forget(Cluster::start(dir.path()).unwrap());
        fs::remove_file(dir.path().join("users.lock")).unwrap();
        server_pid(dir.path()).unwrap()
    };
    assert_eq!(abandon(), abandon());
    assert!(stop(dir.path()).unwrap());
    assert_eq!(server_pid(dir.path()), None);
    assert!(!stop(dir.path()).unwrap());
}

#[test]
fn a_cluster_of_another_major_version_is_refused_with_what_to_do() {
    let dir = private_dir();
    let version = dir.path().join("postgres/data/PG_VERSION");
    fs::create_dir_all(version.parent().unwrap()).unwrap();
    fs::write(&version, "99\n").unwrap();
    let message = Cluster::start(dir.path()).unwrap_err().to_string();
    assert!(message.contains("Install PostgreSQL 99"), "{message}");
    assert_eq!(fs::read_to_string(version).unwrap(), "99\n");
}

#[test]
fn a_server_that_cannot_start_says_why() {
    let dir = private_dir();
    drop(Cluster::start(dir.path()).unwrap());
    fs::write(
        dir.path().join("postgres/data/postgresql.conf"),
        "shared_bufers = 1GB\n",
    )
    .unwrap();
    let message = Cluster::start(dir.path()).unwrap_err().to_string();
    assert!(message.contains("shared_bufers"), "{message}");
}
