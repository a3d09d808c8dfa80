use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use botwatch::config::Config;
use botwatch::ingest::Ingest;
use botwatch::store::{Database, Location};
use botwatch_localpg::Cluster;
use botwatch_sim::{Event, Mail};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rustix::process::Pid;
use tempfile::TempDir;

use super::{Process, Server};

/// An empty database and an empty folder, both removed on drop. Commands run in the folder.
pub struct Sandbox {
    dir: TempDir,
    /// The database on the cluster that all tests share, unless botwatch is to start its own.
    shared: Option<(Cluster, String)>,
}

impl Sandbox {
    pub fn new() -> Self {
        let data_dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("postgres");
        let cluster = Cluster::start(&data_dir).unwrap_or_else(|error| panic!("{error}"));
        let name = format!("test_{:016x}", fastrand::u64(..));
        psql(&cluster, "postgres", &format!("CREATE DATABASE {name}"));
        Self {
            dir: TempDir::new().unwrap(),
            shared: Some((cluster, name)),
        }
    }

    /// Gives commands no database URL, so that they run a private cluster in [`Self::data_dir`].
    pub fn private() -> Self {
        Self {
            dir: TempDir::new().unwrap(),
            shared: None,
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn data_dir(&self) -> PathBuf {
        self.path("data")
    }

    /// Writes a file, and any folders above it.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// Writes mail as one archive.
    pub fn write_mail(&self, name: &str, mail: &[Mail]) -> PathBuf {
        self.write(
            name,
            mail.iter().map(|mail| &*mail.text).collect::<String>(),
        )
    }

    /// The process of the private cluster's server, while it has one.
    pub fn postgres_pid(&self) -> Option<Pid> {
        let text = fs::read_to_string(self.data_dir().join("postgres/data/postmaster.pid")).ok()?;
        Pid::from_raw(text.lines().next()?.parse().ok()?)
    }

    pub fn database_url(&self) -> Option<String> {
        let (cluster, name) = self.shared.as_ref()?;
        let socket = utf8_percent_encode(cluster.socket_dir().to_str().unwrap(), NON_ALPHANUMERIC);
        Some(format!(
            "postgres://{}@{socket}:{}/{name}",
            cluster.user(),
            cluster.port()
        ))
    }

    /// `botwatch ARGS`, with none of the developer's own settings.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_botwatch"));
        command.args(args).current_dir(self.dir.path()).env_clear();
        command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.envs(self.database_url().map(|url| ("DATABASE_URL", url)));
        command.env("BOTWATCH_DATA_DIR", self.data_dir());
        command
    }

    /// Runs a command to its end.
    pub async fn output(&self, args: &[&str]) -> Output {
        let mut command = tokio::process::Command::from(self.command(args));
        command.kill_on_drop(true).output().await.unwrap()
    }

    /// Runs a command that must succeed, and returns its standard output.
    pub async fn run(&self, args: &[&str]) -> String {
        let output = self.output(args).await;
        assert!(
            output.status.success(),
            "{args:?} failed: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    /// Runs a command that must fail, and returns its standard error.
    pub async fn fail(&self, args: &[&str]) -> String {
        let output = self.output(args).await;
        assert!(!output.status.success(), "{args:?} succeeded");
        String::from_utf8(output.stderr).unwrap()
    }

    /// `botwatch status --json`
    pub async fn status(&self) -> serde_json::Value {
        serde_json::from_str(&self.run(&["status", "--json"]).await).unwrap()
    }

    /// Starts a command in the background.
    pub fn spawn(&self, args: &[&str]) -> Process {
        Process::spawn(self.command(args))
    }

    /// Starts `botwatch serve ARGS` on a free port.
    pub async fn serve(&self, args: &[&str]) -> Server {
        Server::wait_for(self.spawn(&[&["serve", "--listen", "127.0.0.1:0"], args].concat())).await
    }

    /// The ingest path, in this process, on a migrated database. Its `pool()` takes any query.
    pub async fn ingest(&self) -> Ingest {
        let url = self
            .database_url()
            .expect("a private cluster is for the binary to open");
        let database = Database::open(&Location::Server(url)).await.unwrap();
        Ingest::new(database.pool, &Config::default())
    }

    /// Stores and judges a made-up lab, such as `story.lab()`.
    pub async fn store(&self, events: impl Iterator<Item = Event> + Send + 'static) {
        let ingest = self.ingest().await;
        botwatch::demo::store(&ingest, events).await.unwrap();
        ingest.pool().close().await;
    }

    /// A query's rows, one a line, with `|` between columns.
    pub fn sql(&self, query: &str) -> String {
        match &self.shared {
            Some((cluster, name)) => psql(cluster, name, query),
            None => psql(
                &Cluster::start(&self.data_dir()).unwrap(),
                "postgres",
                query,
            ),
        }
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // A panic here would hide the test's own.
        if let Some((cluster, name)) = &self.shared {
            let _ = cluster.program("dropdb").args(["--force", name]).output();
        }
        let _ = botwatch_localpg::stop(&self.data_dir());
    }
}

fn psql(cluster: &Cluster, database: &str, query: &str) -> String {
    let output = cluster
        .program("psql")
        .args(["-XAtq", "-d", database, "-c", query])
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{query}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout)
        .unwrap()
        .trim_end()
        .to_owned()
}
