//! The cluster's place on disk, and the account that runs its server.
//!
//! ```text
//! DATA_DIR/start.lock       held while a process starts, joins or leaves the cluster
//! DATA_DIR/users.lock       held shared by every lease
//! DATA_DIR/postgres.log
//! DATA_DIR/postgres/        mode 0700, owned by the server's account; holds the socket
//! DATA_DIR/postgres/data/   the cluster
//! ```

use std::fs::{self, DirBuilder, File};
use std::io::ErrorKind;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, lchown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::fs::OFlags;
use rustix::process::geteuid;

use crate::error::{Context, Error};
use crate::programs::major_version;

const SERVER_DIR: &str = "postgres";
pub(crate) const CLUSTER_DIR: &str = "data";

/// A socket's path ends at 103 bytes on macOS, and its file name takes 14 of them.
const LONGEST_SOCKET_DIR: usize = 89;

#[derive(Debug)]
pub(crate) struct Home {
    data_dir: PathBuf,
    socket_dir: PathBuf,
}

/// The right to start, join or leave the cluster.
pub(crate) struct Turn(File);

impl Drop for Turn {
    fn drop(&mut self) {
        // Closing is not enough: a child that another thread has just forked shares the lock.
        let _ = self.0.unlock();
    }
}

impl Home {
    pub fn create(data_dir: &Path) -> Result<Self, Error> {
        match DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(data_dir.join(SERVER_DIR))
        {
            Err(error) if error.kind() == ErrorKind::PermissionDenied && data_dir.exists() => {
                return Err(Error::OtherUser(data_dir.to_owned()));
            }
            result => result.at(data_dir)?,
        }
        let home = Self::open(data_dir)?;
        // PostgreSQL refuses to run as root.
        if home.owner()?.0 == 0 {
            let (uid, gid) = ["postgres", "nobody"]
                .into_iter()
                .find_map(account)
                .ok_or(Error::NoAccount)?;
            lchown(home.server_dir(), Some(uid), Some(gid)).at(data_dir)?;
        }
        Ok(home)
    }

    pub fn existing(data_dir: &Path) -> Result<Option<Self>, Error> {
        let exists = data_dir.join(SERVER_DIR).try_exists().at(data_dir)?;
        exists.then(|| Self::open(data_dir)).transpose()
    }

    fn open(data_dir: &Path) -> Result<Self, Error> {
        let data_dir = fs::canonicalize(data_dir).at(data_dir)?;
        let server_dir = data_dir.join(SERVER_DIR);
        let metadata = fs::metadata(&server_dir).at(&server_dir)?;
        if !is_root() && metadata.uid() != geteuid().as_raw() {
            return Err(Error::OtherUser(data_dir));
        }
        // PostgreSQL reads a socket directory as a list, split at commas and quoted with `"`.
        let fits = |dir: &str| dir.len() <= LONGEST_SOCKET_DIR && !dir.contains([',', '"', '\n']);
        let socket_dir = if server_dir.to_str().is_some_and(fits) {
            server_dir
        } else {
            format!("/tmp/localpg-{:x}-{:x}", metadata.dev(), metadata.ino()).into()
        };
        Ok(Self {
            data_dir,
            socket_dir,
        })
    }

    pub fn data_dir(&self) -> &Path {
        &self.data_dir
    }

    pub fn server_dir(&self) -> PathBuf {
        self.data_dir.join(SERVER_DIR)
    }

    pub fn cluster_dir(&self) -> PathBuf {
        self.server_dir().join(CLUSTER_DIR)
    }

    pub fn socket_dir(&self) -> &Path {
        &self.socket_dir
    }

    pub fn log_path(&self) -> PathBuf {
        self.data_dir.join("postgres.log")
    }

    /// The version that made the cluster, if there is one yet.
    pub fn major_version(&self) -> Result<Option<u32>, Error> {
        let path = self.cluster_dir().join("PG_VERSION");
        if !self.cluster_dir().exists() {
            return Ok(None);
        }
        let text = fs::read_to_string(&path).at(&path)?;
        major_version(&text)
            .ok_or(ErrorKind::InvalidData)
            .at(&path)
            .map(Some)
    }

    pub fn take_turn(&self) -> Result<Turn, Error> {
        let file = append_to(&self.data_dir.join("start.lock"))?;
        file.lock().at(&self.data_dir)?;
        Ok(Turn(file))
    }

    pub fn lease_file(&self) -> Result<File, Error> {
        append_to(&self.data_dir.join("users.lock"))
    }

    /// Makes the socket's directory where it lies outside the data directory.
    pub fn create_socket_dir(&self) -> Result<(), Error> {
        let dir = self.socket_dir();
        let (uid, gid) = self.owner()?;
        match DirBuilder::new().mode(0o700).create(dir) {
            Ok(()) if is_root() => lchown(dir, Some(uid), Some(gid)).at(dir),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                // Whoever can reach the socket is a superuser, and anyone can write to /tmp.
                let found = fs::symlink_metadata(dir).at(dir)?;
                let is_ours = dir == self.server_dir() || (found.is_dir() && found.uid() == uid);
                if is_ours {
                    Ok(())
                } else {
                    Err(Error::OtherUser(dir.to_owned()))
                }
            }
            other => other.at(dir),
        }
    }

    pub fn remove_socket_dir(&self) {
        if self.socket_dir != self.server_dir() {
            // An empty directory left in /tmp harms nothing.
            let _ = fs::remove_dir(&self.socket_dir);
        }
    }

    /// Lets the server's programs in, for as long as the result lives.
    pub fn access(&self) -> Result<Access, Error> {
        let dir = self.server_dir();
        let account = if is_root() { Some(self.owner()?) } else { None };
        if account.is_none() || !cfg!(target_os = "linux") {
            return Ok(Access {
                dir,
                account,
                _inherited: None,
            });
        }
        // The server's account cannot walk through /root or a directory made by `mktemp -d`, and
        // their modes are not ours to loosen. An inherited descriptor starts the walk below them.
        let inherited = rustix::io::dup(File::open(&dir).at(&dir)?).at(&dir)?;
        let dir = format!("/proc/self/fd/{}", inherited.as_raw_fd()).into();
        Ok(Access {
            dir,
            account,
            _inherited: Some(inherited),
        })
    }

    fn owner(&self) -> Result<(u32, u32), Error> {
        let metadata = fs::metadata(self.server_dir()).at(&self.data_dir)?;
        Ok((metadata.uid(), metadata.gid()))
    }
}

/// How the server's programs run, and how they reach their directory.
pub(crate) struct Access {
    /// [`Home::server_dir`], as those programs must spell it.
    pub dir: PathBuf,
    account: Option<(u32, u32)>,
    _inherited: Option<OwnedFd>,
}

impl Access {
    pub fn command(&self, program: PathBuf) -> Command {
        let mut command = Command::new(program);
        // In a process group of its own, Ctrl-C does not take the server from other leases.
        command
            .env_clear()
            .env("LC_ALL", "C")
            .current_dir("/")
            .stdin(Stdio::null())
            .process_group(0);
        if let Some((uid, gid)) = self.account {
            command.uid(uid).gid(gid);
        }
        command
    }
}

pub(crate) fn is_root() -> bool {
    geteuid().is_root()
}

/// Opens or creates a private file. Root may be working in another user's directory, so no link is followed.
pub(crate) fn append_to(path: &Path) -> Result<File, Error> {
    let mut options = File::options();
    options
        .read(true)
        .append(true)
        .create(true)
        .mode(0o600)
        .custom_flags(OFlags::NOFOLLOW.bits().cast_signed());
    options.open(path).at(path)
}

fn account(name: &str) -> Option<(u32, u32)> {
    let id = |flag| {
        let output = Command::new("/usr/bin/id")
            .args([flag, name])
            .output()
            .ok()?;
        String::from_utf8_lossy(&output.stdout).trim().parse().ok()
    };
    Some((id("-u")?, id("-g")?))
}
