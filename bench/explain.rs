//! Times `explain` on long logs, each with a failure and a base drawn from the whole history.

use std::time::Instant;

use anyhow::{Result, ensure};

use crate::database::Database;
use crate::pages::{client, fetch};
use crate::process::{ANY_PORT, Server};
use crate::report::{Report, Times};
use crate::routes::Request;

const LOG_BYTES: usize = 10_000_000;

const SAMPLES: &str = "SELECT json_build_array(body, sha) FROM (
    SELECT body, pr FROM texts WHERE role = 'notification' ORDER BY key LIMIT 40) AS drawn JOIN commits USING (pr)";

pub async fn run(database: &Database<'_>, report: &mut Report) -> Result<()> {
    let server = Server::start(database.command(&["serve", ANY_PORT])).await?;
    let (client, file) = (client()?, tempfile::NamedTempFile::new()?);
    let mut progress = String::new();
    for nth in 0.. {
        progress += &format!("PASS: LLVM :: CodeGen/Generic/test-{nth}.ll ({nth} of 200000)\n");
        if progress.len() >= LOG_BYTES {
            break;
        }
    }
    let (mut by_api, mut by_command) = (Vec::new(), Vec::new());
    for row in database.sql(SAMPLES)?.lines() {
        let (failure, base): (String, String) = serde_json::from_str(row)?;
        let log = format!("{progress}{failure}");
        std::fs::write(&file, &log)?;

        let mut command = database.command(&["explain", "--server", &server.url, "--base", &base]);
        let began = Instant::now();
        let output = command.arg(file.path()).output()?;
        by_command.push(began.elapsed());
        ensure!(matches!(output.status.code(), Some(0 | 1)), "{output:?}");

        let request = Request {
            path: format!("/api/v1/explain?base={base}"),
            body: Some(log),
        };
        by_api.push(fetch(&client, &server.url, &request).await?.0);
    }
    for (name, times) in [
        ("`botwatch explain`", by_command),
        ("`POST /api/v1/explain`", by_api),
    ] {
        report.add_times("A 10 MB log", name, &Times::new(times), "");
    }
    server.stop().await.map(drop)
}
