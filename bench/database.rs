//! The databases that are timed, all on one private cluster with its default settings.

use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use botwatch::config::Config;
use botwatch::ingest::Ingest;
use botwatch::store::{self, Location};
use botwatch_localpg::Cluster;
use botwatch_sim::{Lab, Size};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::process::BOTWATCH;
use crate::report::Report;

pub struct Database<'a> {
    pub cluster: &'a Cluster,
    name: String,
}

impl<'a> Database<'a> {
    /// An empty database or a copy, in place of any of that name.
    pub fn create(cluster: &'a Cluster, name: &str, original: Option<&Self>) -> Result<Self> {
        let database = Self {
            cluster,
            name: name.into(),
        };
        database.remove()?;
        let template = original.map_or("template1", |original| &original.name);
        psql(
            cluster,
            "postgres",
            &format!("CREATE DATABASE {name} TEMPLATE {template}"),
        )?;
        psql(cluster, "postgres", "CHECKPOINT")?;
        Ok(database)
    }

    /// A history of `days` that ended when it was made.
    pub async fn filled(cluster: &'a Cluster, days: u32, refill: bool) -> Result<Self> {
        let history = Self {
            cluster,
            name: format!("history_{days}"),
        };
        if refill || history.sql("SELECT").is_err() {
            history.remove()?;
            eprintln!("Filling {days} days");
            let began = Instant::now();
            // Under another name until it is whole.
            let draft = Self::create(cluster, "draft", None)?;
            let ingest = draft.ingest().await?;
            botwatch::demo::store(
                &ingest,
                Lab::random(Size::llvm(days), chrono::Utc::now(), 0),
            )
            .await?;
            ingest.pool().close().await;
            eprintln!("  stored and judged in {:.0?}", began.elapsed());
            // A history that grew over months would have had autovacuum's care.
            draft.sql("VACUUM ANALYZE")?;
            psql(
                cluster,
                "postgres",
                &format!("ALTER DATABASE draft RENAME TO {}", history.name),
            )?;
            history.sql("CHECKPOINT")?;
        }
        let ingest = history
            .ingest()
            .await
            .context("the kept history is of another schema; pass --refill")?;
        ingest.settle().await?;
        ingest.pool().close().await;
        Ok(history)
    }

    pub fn remove(&self) -> Result<()> {
        let drop_it = format!("DROP DATABASE IF EXISTS {} WITH (FORCE)", self.name);
        psql(self.cluster, "postgres", &drop_it).map(drop)
    }

    pub fn describe(&self, report: &mut Report) -> Result<()> {
        for (name, query) in [
            ("Builds", "builds FROM totals"),
            ("Failed builds", "failed_builds FROM totals"),
            ("Failures", "failures FROM totals"),
            ("Messages", "messages FROM totals"),
            (
                "Database, MB",
                "pg_database_size(current_database()) / 1000000",
            ),
        ] {
            let count = self.sql(&format!("SELECT {query}"))?;
            report.add("History", name, count.parse()?, count);
        }
        Ok(())
    }

    pub async fn ingest(&self) -> Result<Ingest> {
        let database = store::Database::open(&Location::Server(self.url())).await?;
        Ok(Ingest::new(database.pool, &Config::default()))
    }

    /// `botwatch ARGS` on this database.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(BOTWATCH);
        command
            .args(args)
            .env("DATABASE_URL", self.url())
            .env_remove("BOTWATCH_CONFIG");
        command
    }

    /// A query's rows, one a line, with `|` between columns.
    pub fn sql(&self, query: &str) -> Result<String> {
        psql(self.cluster, &self.name, query)
    }

    fn url(&self) -> String {
        let socket = self.cluster.socket_dir().to_string_lossy();
        let socket = utf8_percent_encode(&socket, NON_ALPHANUMERIC);
        format!(
            "postgres://{}@{socket}:{}/{}",
            self.cluster.user(),
            self.cluster.port(),
            self.name
        )
    }
}

fn psql(cluster: &Cluster, database: &str, query: &str) -> Result<String> {
    let output = cluster
        .program("psql")
        .args(["-XAtq", "-d", database, "-c", query])
        .output()?;
    ensure!(
        output.status.success(),
        "{query}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(String::from_utf8(output.stdout)?.trim_end().into())
}
