//! Finds the installed PostgreSQL programs.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::Error;

pub(crate) const OLDEST_SUPPORTED: u32 = 14;

/// Packagers keep the server off `PATH`, in `PARENT/PREFIX<version>/bin`.
const VERSIONED_DIRS: [(&str, &str); 6] = [
    ("/usr/lib/postgresql", ""),
    ("/usr", "pgsql-"),
    ("/usr/lib", "postgresql"),
    ("/opt/homebrew/opt", "postgresql"),
    ("/usr/local/opt", "postgresql"),
    ("/Applications/Postgres.app/Contents/Versions", ""),
];

/// One installation of PostgreSQL.
#[derive(Debug)]
pub(crate) struct Programs {
    dir: PathBuf,
    major: u32,
}

impl Programs {
    pub fn newest() -> Result<Self, Error> {
        installed()
            .max_by_key(|programs| programs.major)
            .ok_or(Error::NotInstalled)
    }

    /// The installation that can open the cluster in `data_dir`, which version `major` made.
    pub fn of_version(major: u32, data_dir: &Path) -> Result<Self, Error> {
        match installed().find(|programs| programs.major == major) {
            Some(programs) => Ok(programs),
            None => Err(Error::OtherVersion {
                data_dir: data_dir.to_owned(),
                needed: major,
                installed: Self::newest()?.major,
            }),
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.join(name)
    }

    fn in_dir(dir: PathBuf) -> Option<Self> {
        // A link on `PATH` leads to the directory that has the other programs too.
        let server = fs::canonicalize(dir.join("postgres")).ok()?;
        let output = Command::new(&server).arg("--version").output().ok()?;
        let major = major_version(&String::from_utf8_lossy(&output.stdout))?;
        let dir = server.parent()?.to_owned();
        (major >= OLDEST_SUPPORTED).then_some(Self { dir, major })
    }
}

fn installed() -> impl Iterator<Item = Programs> {
    let on_path: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let versioned = VERSIONED_DIRS.into_iter().flat_map(|(parent, prefix)| {
        let entries = fs::read_dir(parent).into_iter().flatten().flatten();
        entries
            .filter(move |entry| entry.file_name().to_string_lossy().starts_with(prefix))
            .map(|entry| entry.path().join("bin"))
    });
    on_path
        .into_iter()
        .chain(versioned)
        .filter_map(Programs::in_dir)
}

/// The first number in `postgres (PostgreSQL) 15.18 (Debian …)`, or in a `PG_VERSION` file.
pub(crate) fn major_version(text: &str) -> Option<u32> {
    text.split(|c: char| !c.is_ascii_digit())
        .find(|digits| !digits.is_empty())?
        .parse()
        .ok()
}

pub(crate) fn install_command() -> &'static str {
    const BY_MANAGER: [(&str, &str); 5] = [
        ("/usr/bin/apt-get", "sudo apt-get install postgresql"),
        (
            "/usr/bin/dnf",
            "sudo dnf install postgresql-server postgresql-contrib",
        ),
        (
            "/usr/bin/zypper",
            "sudo zypper install postgresql-server postgresql-contrib",
        ),
        ("/usr/bin/pacman", "sudo pacman -S postgresql"),
        ("/sbin/apk", "sudo apk add postgresql postgresql-contrib"),
    ];
    let found = BY_MANAGER
        .into_iter()
        .find(|(manager, _)| Path::new(manager).exists());
    found.map_or("brew install postgresql@17", |(_, command)| command)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_release_and_preview_versions() {
        assert_eq!(
            major_version("postgres (PostgreSQL) 15.18 (Debian 15.18-0+deb12u1)"),
            Some(15)
        );
        assert_eq!(major_version("postgres (PostgreSQL) 19beta1"), Some(19));
        assert_eq!(major_version("16\n"), Some(16));
        assert_eq!(major_version(""), None);
    }

    #[test]
    fn a_missing_installation_names_the_command_that_installs_it() {
        assert!(Error::NotInstalled.to_string().contains(install_command()));
    }
}
