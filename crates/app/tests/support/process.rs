use std::fs;
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

use super::eventually;

/// A command running in the background. Dropping it is `kill -9`.
pub struct Process {
    child: Child,
    log: NamedTempFile,
}

impl Process {
    pub fn spawn(mut command: Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        let to_log = || log.as_file().try_clone().unwrap();
        let child = command
            .stdin(Stdio::null())
            .stdout(to_log())
            .stderr(to_log())
            .spawn()
            .unwrap();
        Self { child, log }
    }

    /// Everything that it has printed so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log.path()).unwrap()).into_owned()
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    pub async fn wait(&mut self) -> ExitStatus {
        eventually("the process exits", async || self.exit_status().is_some()).await;
        self.child.wait().unwrap()
    }

    /// Sends a signal, and waits for it to exit.
    pub async fn stop(&mut self, signal: Signal) -> ExitStatus {
        if self.exit_status().is_none() {
            kill_process(Pid::from_child(&self.child), signal).unwrap();
        }
        self.wait().await
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!(
                "--- output of process {} ---\n{}",
                self.child.id(),
                self.log()
            );
        }
    }
}
