//! A private PostgreSQL cluster, run from the programs installed on this machine.
//!
//! Every process that wants the database takes a lease with [`Cluster::start`]. The first creates
//! and starts the server, later ones join it, and the last to leave stops it. Leases are file
//! locks, so a killed process gives its lease back, and the next one adopts the server it left.
//!
//! The server listens on a Unix socket that only its owner can reach, and on no TCP port.

mod error;
mod home;
mod programs;
mod server;

use std::env;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::process::Command;

pub use error::Error;

use error::Context;
use home::Home;
use programs::Programs;
use server::{PORT, SUPERUSER};

/// A lease on a running cluster. Dropping the last one, in any process, stops the server.
#[derive(Debug)]
pub struct Cluster {
    home: Home,
    programs: Programs,
    lease: File,
}

impl Cluster {
    /// Creates, starts or joins the cluster in `data_dir`, and blocks until it takes connections.
    pub fn start(data_dir: &Path) -> Result<Self, Error> {
        let home = Home::create(data_dir)?;
        let _turn = home.take_turn()?;
        let programs = match home.major_version()? {
            Some(major) => Programs::of_version(major, home.data_dir())?,
            None => {
                let programs = Programs::newest()?;
                server::initialise(&home, &programs)?;
                programs
            }
        };
        server::start(&home, &programs)?;
        let lease = home.lease_file()?;
        lease.lock_shared().at(home.data_dir())?;
        Ok(Self {
            home,
            programs,
            lease,
        })
    }

    /// The directory of the server's socket. It stays the same when the server restarts.
    pub fn socket_dir(&self) -> &Path {
        self.home.socket_dir()
    }

    /// The number in the socket's name.
    pub fn port(&self) -> u16 {
        PORT
    }

    /// The superuser, who needs no password.
    pub fn user(&self) -> &str {
        SUPERUSER
    }

    /// Starts the server again if it has died. Cheap when it has not.
    pub fn ensure_running(&self) -> Result<(), Error> {
        let _turn = self.home.take_turn()?;
        server::start(&self.home, &self.programs)
    }

    /// A client program such as `pg_dump`, of the server's version and set up to connect to it.
    pub fn program(&self, name: &str) -> Command {
        let mut command = Command::new(self.programs.path(name));
        // Settings meant for another server, such as PGHOSTADDR or PGSERVICE, would outrank ours.
        for (key, _) in env::vars_os().filter(|(key, _)| key.as_encoded_bytes().starts_with(b"PG"))
        {
            command.env_remove(key);
        }
        command
            .env("PGHOST", self.socket_dir())
            .env("PGPORT", PORT.to_string())
            .env("PGUSER", SUPERUSER);
        command
    }

    fn release(&self) -> Result<bool, Error> {
        let _turn = self.home.take_turn()?;
        self.lease.unlock().at(self.home.data_dir())?;
        stop_unless_leased(&self.home)
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // Others still use the server, or it would not stop: either way the next lease adopts it.
        let _ = self.release();
    }
}

/// Stops a server that a killed process left behind, and says whether there was one.
/// A server that is still leased stays up: that is [`Error::InUse`].
pub fn stop(data_dir: &Path) -> Result<bool, Error> {
    let Some(home) = Home::existing(data_dir)? else {
        return Ok(false);
    };
    let _turn = home.take_turn()?;
    stop_unless_leased(&home)
}

fn stop_unless_leased(home: &Home) -> Result<bool, Error> {
    let lease = home.lease_file()?;
    match lease.try_lock() {
        Ok(()) => lease.unlock().at(home.data_dir())?,
        Err(TryLockError::WouldBlock) => return Err(Error::InUse(home.data_dir().to_owned())),
        Err(TryLockError::Error(error)) => return Err(error).at(home.data_dir()),
    }
    server::stop(home)
}

/// Where an application keeps its data unless told otherwise: `/var/lib/NAME` for root, and
/// `$XDG_DATA_HOME/NAME` or `~/.local/share/NAME` for everyone else.
pub fn default_data_dir(app_name: &str) -> PathBuf {
    let of_user = || {
        let xdg = env::var_os("XDG_DATA_HOME")
            .map(PathBuf::from)
            .filter(|dir| dir.is_absolute());
        xdg.or_else(|| Some(env::home_dir()?.join(".local/share")))
    };
    let base = if home::is_root() { None } else { of_user() };
    base.unwrap_or_else(|| "/var/lib".into()).join(app_name)
}
