//! What the tests share: a database and a folder of one's own, and the real binary to run in them.
#![allow(dead_code, unused_imports)]

mod process;
mod sandbox;
mod server;

use std::time::{Duration, Instant};

pub use process::Process;
pub use sandbox::Sandbox;
pub use server::{Page, Server, client};

/// Long enough for a busy machine. Only a failing test waits it out.
const PATIENCE: Duration = Duration::from_secs(120);

/// Waits until `condition` holds, and fails the test if it never does.
pub async fn eventually(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    let began = Instant::now();
    while !condition().await {
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}
