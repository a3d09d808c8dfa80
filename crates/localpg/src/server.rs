//! Creates, starts and stops the server. The caller holds the cluster's turn.

use std::fs;
use std::io::Write;
use std::os::unix::net::UnixStream;
use std::process::Child;
use std::thread;
use std::time::{Duration, Instant};

use rustix::fs::statvfs;
use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process};

use crate::error::{Context, Error};
use crate::home::{CLUSTER_DIR, Home, append_to};
use crate::programs::Programs;

pub(crate) const PORT: u16 = 5432;
pub(crate) const SUPERUSER: &str = "postgres";

const POLL: Duration = Duration::from_millis(10);
/// How long the processes of a killed server may take to go; until then a new one refuses to start.
const LINGERING: Duration = Duration::from_secs(15);
/// Recovery and shutdown may have gigabytes to write.
const PATIENCE: Duration = Duration::from_secs(600);
const LONGEST_LOG: u64 = 8 << 20;

/// Written once to `postgresql.conf`, where the operator can change them.
const SETTINGS: &str = "
max_connections = 200
shared_buffers = 256MB
work_mem = 16MB
maintenance_work_mem = 128MB
random_page_cost = 1.1
jit = off
max_wal_size = 2GB
checkpoint_timeout = 15min
log_checkpoints = off
log_min_error_statement = panic
";
const LZ4: &str = "default_toast_compression=lz4";

/// Makes the cluster under another name first, so that an interrupted attempt is never taken for one.
pub(crate) fn initialise(home: &Home, programs: &Programs) -> Result<(), Error> {
    // The `initdb` of a killed process may still be at work, so each attempt has a name of its own.
    for entry in fs::read_dir(home.server_dir())
        .at(home.data_dir())?
        .flatten()
    {
        if entry.file_name().to_string_lossy().starts_with("draft-") {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
    let name = format!("draft-{}", std::process::id());
    let access = home.access()?;
    let run = |program, args: &[&str]| {
        let path = programs.path(program);
        access
            .command(path.clone())
            .arg("-D")
            .arg(access.dir.join(&name))
            .args(args)
            .output()
            .at(&path)
    };

    let made = run(
        "initdb",
        &[
            "--encoding=UTF8",
            "--locale=C",
            "--auth=trust",
            "--username",
            SUPERUSER,
        ],
    )?;
    if !made.status.success() {
        let output = String::from_utf8_lossy(&made.stderr).trim().to_owned();
        return Err(Error::Server {
            action: "create its cluster",
            output,
        });
    }
    let has_lz4 = run("postgres", &["-C", "port", "-c", LZ4])?
        .status
        .success();

    let draft = home.server_dir().join(&name);
    let mut settings = append_to(&draft.join("postgresql.conf"))?;
    writeln!(settings, "{SETTINGS}{}", if has_lz4 { LZ4 } else { "" }).at(&draft)?;
    settings.sync_all().at(&draft)?;
    fs::rename(&draft, home.cluster_dir()).at(&draft)
}

/// Returns once a server takes connections, starting one if none does.
pub(crate) fn start(home: &Home, programs: &Programs) -> Result<(), Error> {
    let began = Instant::now();
    let mut child: Option<Child> = None;
    while !(answers(home)
        && pid_file_line(home, STATUS_LINE).is_some_and(|status| status == "ready"))
    {
        let exited = match &mut child {
            Some(child) => child.try_wait().at(home.data_dir())?.is_some(),
            None => false,
        };
        if began.elapsed() > PATIENCE
            || (exited && (began.elapsed() > LINGERING || !predecessor_lingers(home)))
        {
            // On a full disk the server cannot even log why it stopped.
            if statvfs(home.data_dir()).is_ok_and(|disk| disk.f_bavail * disk.f_frsize < 1 << 20) {
                return Err(Errno::NOSPC).at(home.data_dir());
            }
            return Err(Error::Server {
                action: "start",
                output: log_tail(home),
            });
        }
        if exited {
            child = None;
            thread::sleep(POLL * 20);
        } else if child.is_none() && !answers(home) {
            child = Some(spawn(home, programs)?);
        }
        thread::sleep(POLL);
    }
    if let Some(mut child) = child {
        // A dead server that nobody reaps would count as running, and block its successor.
        thread::spawn(move || child.wait());
    }
    Ok(())
}

/// Asks for a fast, clean shutdown and waits for it. Says whether a server was running.
pub(crate) fn stop(home: &Home) -> Result<bool, Error> {
    // Without an answer, the number in the file may be some other process's by now.
    let pid = pid_file_line(home, PID_LINE).and_then(|line| Pid::from_raw(line.parse().ok()?));
    let Some(pid) = pid.filter(|_| answers(home)) else {
        return Ok(false);
    };
    kill_process(pid, Signal::INT).at(home.data_dir())?;
    let began = Instant::now();
    // The server removes this file last of all; one that crashes on the way out only stops answering.
    let mut last_answer = began;
    while pid_file_line(home, PID_LINE).is_some() && last_answer.elapsed() < Duration::from_secs(2)
    {
        if began.elapsed() > PATIENCE {
            return Err(Error::Server {
                action: "stop",
                output: log_tail(home),
            });
        }
        if answers(home) {
            last_answer = Instant::now();
        }
        thread::sleep(POLL);
    }
    home.remove_socket_dir();
    Ok(true)
}

fn spawn(home: &Home, programs: &Programs) -> Result<Child, Error> {
    home.create_socket_dir()?;
    let log_path = home.log_path();
    let log = append_to(&log_path)?;
    if log.metadata().at(&log_path)?.len() > LONGEST_LOG {
        log.set_len(0).at(&log_path)?;
    }
    let access = home.access()?;
    let socket_dir = if home.socket_dir() == home.server_dir() {
        &access.dir
    } else {
        home.socket_dir()
    };
    let program = programs.path("postgres");
    let mut command = access.command(program.clone());
    command
        .arg("-D")
        .arg(access.dir.join(CLUSTER_DIR))
        .arg("-k")
        .arg(socket_dir);
    command.args([
        "-p",
        &PORT.to_string(),
        "-c",
        "listen_addresses=",
        "-c",
        "unix_socket_permissions=0700",
    ]);
    command
        .stdout(log.try_clone().at(&log_path)?)
        .stderr(log)
        .spawn()
        .at(&program)
}

/// The socket is the only honest sign of life: the process table counts zombies and reused numbers.
fn answers(home: &Home) -> bool {
    UnixStream::connect(home.socket_dir().join(format!(".s.PGSQL.{PORT}"))).is_ok()
}

const PID_LINE: usize = 0;
const STATUS_LINE: usize = 7;

fn pid_file_line(home: &Home, index: usize) -> Option<String> {
    let text = fs::read_to_string(home.cluster_dir().join("postmaster.pid")).ok()?;
    Some(text.lines().nth(index)?.trim().to_owned())
}

/// Whether the last attempt failed only because the previous server has not quite gone.
fn predecessor_lingers(home: &Home) -> bool {
    let tail = log_tail(home);
    let fatal = tail.lines().rfind(|line| line.contains("FATAL"));
    fatal.is_some_and(|line| line.contains("already exists") || line.contains("still in use"))
}

fn log_tail(home: &Home) -> String {
    let log = fs::read(home.log_path()).unwrap_or_default();
    let log = String::from_utf8_lossy(&log);
    let lines: Vec<_> = log.lines().collect();
    format!(
        "{}\n(from {})",
        lines[lines.len().saturating_sub(8)..].join("\n"),
        home.log_path().display()
    )
}
