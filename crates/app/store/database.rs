//! Opening the database: a server named by URL, or a private cluster.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use botwatch_localpg::Cluster;
use sqlx::migrate::{MigrateError, Migrator};
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{ConnectOptions, Connection, PgPool};

use super::planner::SETTINGS;
use super::settings;

static MIGRATOR: Migrator = sqlx::migrate!();

const NEWER: &str = "this database was written by a newer release of botwatch. \
    Upgrade botwatch, or restore a backup made with this release";

#[derive(Clone)]
pub enum Location {
    Server(String),
    Private(PathBuf),
}

/// A connection pool, and the lease that keeps a private cluster running.
pub struct Database {
    pub pool: PgPool,
    pub cluster: Option<Arc<Cluster>>,
}

impl Database {
    /// Connects and applies any new migrations.
    pub async fn open(location: &Location) -> Result<Self> {
        let database = Self::connect(location).await?;
        match MIGRATOR.run(&database.pool).await {
            Err(MigrateError::VersionMissing(_)) => bail!(NEWER),
            result => result.context("cannot prepare the database's tables")?,
        }
        settings::set_defaults(&database.pool).await?;
        Ok(database)
    }

    /// Connects without writing, as a read replica needs. The schema must be this release's.
    pub async fn open_read_only(location: &Location) -> Result<Self> {
        const OLDER: &str = "the database is not ready for this release of botwatch. \
            Run `botwatch status` against the primary server first";
        let database = Self::connect(location).await?;
        let stored: i64 = sqlx::query_scalar("SELECT max(version) FROM _sqlx_migrations")
            .fetch_one(&database.pool)
            .await
            .context(OLDER)?;
        ensure!(MIGRATOR.version_exists(stored), NEWER);
        ensure!(MIGRATOR.iter().all(|step| step.version <= stored), OLDER);
        Ok(database)
    }

    /// Connects, whatever the database holds.
    pub async fn connect(location: &Location) -> Result<Self> {
        let (options, cluster) = match location {
            Location::Server(url) => {
                let options = url.parse().context("the database URL is not valid")?;
                (options, None)
            }
            Location::Private(dir) => {
                let cluster = tokio::task::block_in_place(|| Cluster::start(dir))?;
                let options = PgConnectOptions::new_without_pgpass()
                    .socket(cluster.socket_dir())
                    .port(cluster.port())
                    .username(cluster.user())
                    .database("postgres");
                (options, Some(Arc::new(cluster)))
            }
        };
        let options = options
            .application_name("botwatch")
            .disable_statement_logging();

        // A pool retries until it times out and then hides the cause, so try once by hand.
        let probe = options.connect().await.with_context(|| {
            let (host, port) = (options.get_host(), options.get_port());
            format!("cannot connect to Postgres at {host}:{port}")
        })?;
        probe.close().await?;

        let pool = PgPoolOptions::new()
            .max_connections(16)
            .acquire_timeout(Duration::from_secs(10))
            .test_before_acquire(false)
            // A ping costs a round trip, so only a connection that has sat idle gets one.
            .before_acquire(|connection, state| {
                Box::pin(async move {
                    if state.idle_for > Duration::from_millis(200) {
                        connection.ping().await?;
                    }
                    Ok(true)
                })
            })
            .after_connect(|connection, _| {
                Box::pin(async move { sqlx::raw_sql(SETTINGS).execute(connection).await.map(drop) })
            })
            .connect_lazy_with(options);
        Ok(Self { pool, cluster })
    }

    /// Whether botwatch has never opened it.
    pub async fn is_blank(&self) -> sqlx::Result<bool> {
        let blank =
            sqlx::query_scalar!(r#"SELECT to_regclass('_sqlx_migrations') IS NULL AS "blank!""#);
        blank.fetch_one(&self.pool).await
    }

    /// Gives the planner the statistics that a restored database lacks.
    pub async fn analyze(&self) -> sqlx::Result<()> {
        sqlx::raw_sql("ANALYZE").execute(&self.pool).await.map(drop)
    }

    /// Drops every table.
    pub async fn erase(&self) -> sqlx::Result<()> {
        let erase = sqlx::raw_sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public");
        erase.execute(&self.pool).await.map(drop)
    }

    /// Restarts a private cluster whenever it has died. Never returns.
    pub async fn keep_running(&self) {
        let Some(cluster) = &self.cluster else {
            return std::future::pending().await;
        };
        loop {
            tokio::time::sleep(Duration::from_secs(2)).await;
            let cluster = Arc::clone(cluster);
            let restart = tokio::task::spawn_blocking(move || cluster.ensure_running());
            if let Ok(Err(error)) = restart.await {
                tracing::error!("cannot restart Postgres: {error}");
            }
        }
    }
}
