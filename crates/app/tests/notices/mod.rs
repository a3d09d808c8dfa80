//! Notices, sent by the real binary to mocks of a chat service and of GitHub.

mod chat;
mod comments;
mod retirement;

use botwatch_sim::{Builder, Change, Story, Symptom};
use chrono::{SubsecRound, TimeDelta, Utc};

use crate::support::{Sandbox, Server, eventually};

const CONFIG: &[&str] = &["--config", "botwatch.toml"];

/// A lab that passed on #1, with room for this many more hours before now.
fn story(hours: i64) -> Story {
    let builders = [Builder::new("a").tags(&["arm"]), Builder::new("b")];
    // A master gives whole seconds. With finer times, a build that is stored again would not be recognised.
    let now = Utc::now().trunc_subsecs(0);
    let mut story = Story::new(builders).beginning(now - TimeDelta::hours(hours + 1));
    story.land_harmless([1]);
    story
}

/// A change whose file does not compile, which one build is enough to prove.
fn not_compiling(number: u32) -> Change {
    let file = format!("llvm/lib/File{number}.cpp");
    Change::new(number, &file).breaks(Symptom::compile(&file))
}

/// A change that fails a test of its own by changing it.
fn breaking(number: u32) -> Change {
    Change::new(number, &format!("llvm/test/t{number}.ll"))
        .breaks(Symptom::mismatch(&format!("LLVM :: t{number}.ll")))
}

/// Puts a secret in a file, and gives what the config file says of it.
fn secret(value: &str) -> String {
    let name = format!("secret-{:016x}", fastrand::u64(..));
    let path = format!("{}/{name}", env!("CARGO_TARGET_TMPDIR"));
    std::fs::write(&path, value).unwrap();
    format!("{{ file = {path:?} }}")
}

/// A lab's dashboard with some targets, which have been set up for two days.
struct Lab {
    server: Server,
    sandbox: Sandbox,
}

impl Lab {
    async fn with(targets: &str) -> Self {
        let lab = Self::new_with(Sandbox::new(), targets).await;
        let started = "SELECT count(cursor ->> 'since') FROM sources WHERE name LIKE 'notice%'";
        let all = targets.matches("[[").count().to_string();
        eventually("targets start", async || lab.sandbox.sql(started) == all).await;
        drop(lab.server);
        lab.sandbox.sql(
            "UPDATE sources SET cursor = jsonb_set(cursor, '{since}', to_jsonb(now() - interval '2 days')) WHERE name LIKE 'notice%'",
        );
        Self::new_with(lab.sandbox, targets).await
    }

    async fn new_with(sandbox: Sandbox, targets: &str) -> Self {
        let fast = "requests_per_second = 2000\ninterval_seconds = 1\ntimeout_seconds = 2";
        sandbox.write("botwatch.toml", format!("{fast}\n{targets}"));
        let server = sandbox.serve(CONFIG).await;
        Self { server, sandbox }
    }

    async fn restart(self) -> Self {
        drop(self.server);
        Self {
            server: self.sandbox.serve(CONFIG).await,
            sandbox: self.sandbox,
        }
    }

    /// Stores the story so far, and waits for what comes of it.
    async fn play(&self, story: &Story) {
        self.sandbox.store(story.lab()).await;
        self.settle().await;
    }

    /// Waits until every target has looked at the whole queue.
    async fn settle(&self) {
        let behind = "SELECT count(*) FROM sources WHERE name LIKE 'notice%'
            AND coalesce((cursor ->> 'after')::bigint, -1) < (SELECT coalesce(max(id), 0) FROM outbox)";
        eventually("targets catch up", async || self.sandbox.sql(behind) == "0").await;
    }
}
