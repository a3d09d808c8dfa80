use std::io;
use std::path::{Path, PathBuf};

use crate::programs::{OLDEST_SUPPORTED, install_command};

/// Why there is no cluster. Each message says what to do about it.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "PostgreSQL {OLDEST_SUPPORTED} or later is not installed.\n\
         Install it:\n    {}\n\
         Or set DATABASE_URL to a server of your own, or run `docker compose up`.",
        install_command()
    )]
    NotInstalled,

    #[error(
        "the database in {data_dir} was made by PostgreSQL {needed}, but only {installed} is installed.\n\
         Install PostgreSQL {needed} to open it. To move to {installed}, then take a backup and \
         restore it into a new data directory. Nothing was changed."
    )]
    OtherVersion {
        data_dir: PathBuf,
        needed: u32,
        installed: u32,
    },

    #[error("{0} belongs to another user. Run as that user, or choose another data directory.")]
    OtherUser(PathBuf),

    #[error(
        "PostgreSQL does not run as root, and there is no `postgres` or `nobody` account to run it as. \
         Run as an ordinary user."
    )]
    NoAccount,

    #[error(
        "the database in {0} is in use. It stops by itself when the last program using it exits."
    )]
    InUse(PathBuf),

    #[error("PostgreSQL could not {action}:\n{output}")]
    Server {
        action: &'static str,
        output: String,
    },

    #[error("{path}: {error}")]
    Io { path: PathBuf, error: io::Error },
}

/// Names the path that an I/O error is about.
pub(crate) trait Context<T> {
    fn at(self, path: &Path) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> Context<T> for Result<T, E> {
    fn at(self, path: &Path) -> Result<T, Error> {
        self.map_err(|error| Error::Io {
            path: path.to_owned(),
            error: error.into(),
        })
    }
}
