//! Runs the binary, and watches its time and memory.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Child;

use crate::report::Report;

pub const BOTWATCH: &str = env!("CARGO_BIN_EXE_botwatch");
pub const ANY_PORT: &str = "--listen=127.0.0.1:0";

pub struct Run {
    pub took: Duration,
    /// As last seen, up to 10 ms before the end.
    peak: Option<f64>,
}

impl Run {
    /// Runs a command that must succeed.
    pub async fn of(command: Command) -> Result<Self> {
        let (began, shown) = (Instant::now(), format!("{command:?}"));
        let mut child = spawn(command, Stdio::null())?;
        let mut peak = None;
        loop {
            peak = peak_memory(&child).or(peak);
            if let Ok(status) = tokio::time::timeout(Duration::from_millis(10), child.wait()).await
            {
                ensure!(status?.success(), "{shown} failed");
                return Ok(Self {
                    took: began.elapsed(),
                    peak,
                });
            }
        }
    }

    pub fn report(&self, name: &str, report: &mut Report) {
        let seconds = self.took.as_secs_f64();
        report.add("Command", name, seconds, format!("{seconds:.2} s"));
        report.add_memory(name, self.peak);
    }
}

pub struct Server {
    child: Child,
    /// With no slash at the end.
    pub url: String,
}

impl Server {
    pub async fn start(command: Command) -> Result<Self> {
        let mut child = spawn(command, Stdio::piped())?;
        let mut line = String::new();
        BufReader::new(child.stdout.as_mut().context("no output")?)
            .read_line(&mut line)
            .await?;
        let url = line
            .strip_prefix("Serving on ")
            .context("the server did not start")?;
        Ok(Self {
            url: url.trim_end().trim_end_matches('/').into(),
            child,
        })
    }

    /// Stops it, and gives its peak memory.
    pub async fn stop(mut self) -> Result<Option<f64>> {
        let peak = peak_memory(&self.child);
        let pid = self
            .child
            .id()
            .and_then(|id| Pid::from_raw(id.cast_signed()));
        kill_process(pid.context("the server exited")?, Signal::TERM)?;
        ensure!(
            self.child.wait().await?.success(),
            "the server did not end cleanly"
        );
        Ok(peak)
    }
}

fn spawn(command: Command, stdout: Stdio) -> Result<Child> {
    let mut command = tokio::process::Command::from(command);
    Ok(command
        .env("RUST_LOG", "warn")
        .stdout(stdout)
        .kill_on_drop(true)
        .spawn()?)
}

/// The most that has been resident so far, in MiB. Only Linux tells.
fn peak_memory(child: &Child) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{}/status", child.id()?)).ok()?;
    let kibibytes: f64 = status
        .split_once("VmHWM:")?
        .1
        .split_whitespace()
        .next()?
        .parse()
        .ok()?;
    Some(kibibytes / 1024.0)
}
