//! Pollers against mock servers that misbehave on demand. `e2e/` has the real peers.

mod always_red;
pub mod archives;
mod buildbot;
mod config;
pub mod fleet;
mod further_logs;
mod github;
mod login;
mod maildir;
pub mod master;
pub mod mock;
mod polling;
mod purposes;
mod setups;
mod teaching;
mod trouble;

use crate::support::Sandbox;

const BOT_TEXT: &str = "LLVM Buildbot has detected a new failure on builder `linux` running on `box` \
    while building `llvm` at step 6 \"check\".";

/// The bot's comment about a failed build.
fn bot_comment(master: &str, build: u32) -> String {
    format!(
        "{BOT_TEXT}\n\nFull details are available at: {master}/#/builders/1/builds/{build}\n\n\
         ```\nStep 6 (check) failure: test (failure)\nFAIL: Demo :: a{build}.test (1 of 9)\n```"
    )
}

/// The same as list mail, on the pull request that has the build's number.
pub fn bot_mail(master: &str, build: u32) -> String {
    format!(
        "From: LLVM Continuous Integration via dev <dev@example.org>\nDate: {}\n\
         Subject: [llvm] Change (PR #{build})\nMessage-ID: <{build}@mx.example>\n\n\
         llvm-ci wrote:\n\n{}\n\nhttps://github.com/llvm/llvm-project/pull/{build}\n",
        master::finish_of(build).to_rfc2822(),
        bot_comment(master, build),
    )
}

/// An mbox of the bot's mail about these builds.
pub fn mbox(builds: impl IntoIterator<Item = u32>) -> String {
    let entry = |build| {
        format!(
            "From dev@example.org Mon Jun  1 00:00:00 2026\n{}\n",
            bot_mail("https://lab.example", build)
        )
    };
    builds.into_iter().map(entry).collect()
}

/// The counts of messages, builds, failed builds and failures.
pub async fn counts(sandbox: &Sandbox) -> [i64; 4] {
    let status = sandbox.status().await;
    ["messages", "builds", "failed_builds", "failures"].map(|name| status[name].as_i64().unwrap())
}

/// Writes `botwatch.toml`, with a fast pace and all history unless `rest` is to be tested otherwise.
fn configure(sandbox: &Sandbox, rest: &str) {
    let fast =
        "requests_per_second = 2000\ninterval_seconds = 1\ntimeout_seconds = 2\nsince = 2020-01-01";
    sandbox.write("botwatch.toml", format!("{fast}\n{rest}"));
}

const POLL: &[&str] = &["poll", "--config", "botwatch.toml"];
const CONFIG: &[&str] = &["--config", "botwatch.toml"];
