//! Finds the command that configured a failed build, which people need to repeat the failure.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;

use super::api::Api;
use super::rows::{Build, SUCCESS, Step};

/// A step's log opens with its command, so no more of it is read than this.
const HEAD_BYTES: usize = 16 << 10;
const DAY: i64 = 86_400;

/// Each builder's command, and the day of the build that it was read from. Commands seldom change,
/// so a red builder costs two more requests a day, and not two for each build.
#[derive(Default)]
pub struct Commands(Mutex<HashMap<i64, (i64, Option<String>)>>);

impl Commands {
    /// `None` if no step configures, or if its log cannot be read. That holds up no build.
    pub async fn of(&self, api: &Api, build: &Build, steps: &[Step]) -> Option<String> {
        let configures = |step: &&Step| {
            let name = step.name.to_lowercase();
            step.results == Some(SUCCESS)
                && ["configure", "cmake", "meson"]
                    .iter()
                    .any(|word| name.contains(word))
        };
        let step = steps.iter().find(configures)?;
        let (builder, day) = (build.builderid, i64::from(build.started_at?) / DAY);
        let known = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, command)) = known().get(&builder).filter(|it| it.0 == day) {
            return command.clone();
        }
        let command = read(api, step).await.ok()?;
        known().insert(builder, (day, command.clone()));
        command
    }
}

async fn read(api: &Api, step: &Step) -> Result<Option<String>> {
    let logs = api.logs(step.stepid).await?;
    let mut head = Vec::new();
    if let Some(log) = logs.iter().find(|log| log.name == "stdio")
        && let Some(mut reply) = api.raw(log.logid).await?
    {
        while head.len() < HEAD_BYTES
            && let Some(chunk) = reply.chunk().await?
        {
            head.extend_from_slice(chunk.as_ref());
        }
    }
    head.truncate(HEAD_BYTES);
    // A worker writes the command, and on the next line where it runs.
    let head = String::from_utf8_lossy(&head);
    let command = head
        .split_once("\n in dir ")
        .and_then(|(before, _)| before.lines().next_back());
    Ok(command.map(|line| line.trim().replace('\0', "")))
}
