//! What the tests share: a database and a folder of one's own, and the real binary to run in them.

mod archive;
mod contents;
mod process;
mod sandbox;
mod server;

use std::time::{Duration, Instant};

use botwatch_sim::{Lab, Size};

pub use archive::Archive;
pub use contents::Contents;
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

/// The last `days` of the demo's lab, up to a fixed time in the past.
pub fn lab(days: u32) -> Lab {
    let end = chrono::DateTime::from_timestamp_secs(1_780_600_000).unwrap();
    Lab::random(Size { days, ..Size::DEMO }, end, 0)
}
