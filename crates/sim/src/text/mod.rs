//! What programs print and people write, in the forms of the real ones.

mod crash;
mod lit;
pub(crate) mod log;
pub(crate) mod mail;

use crate::Builder;

#[derive(Clone, Copy, PartialEq)]
enum Toolchain {
    Clang,
    Gcc,
    Apple,
    Msvc,
}

/// The machine on which a text was printed.
struct Host {
    toolchain: Toolchain,
    root: String,
}

impl Host {
    fn of(builder: &Builder) -> Self {
        let name = &builder.name;
        let (toolchain, root) = if builder.is("windows") {
            (Toolchain::Msvc, format!("C:/buildbot/{name}"))
        } else if builder.is("macos") {
            (Toolchain::Apple, format!("/Users/buildbot/{name}"))
        } else {
            let parent =
                ["/b", "/home/buildbot/worker", "/var/lib/buildbot"][builder.id as usize % 3];
            (
                if builder.is("gcc") {
                    Toolchain::Gcc
                } else {
                    Toolchain::Clang
                },
                format!("{parent}/{name}"),
            )
        };
        Self { toolchain, root }
    }

    /// The path of one of the repository's files.
    fn source(&self, file: &str) -> String {
        self.path(&format!("llvm-project/{file}"))
    }

    /// The path of a program that was built.
    fn tool(&self, name: &str) -> String {
        self.path(&format!(
            "build/bin/{name}{}",
            if self.toolchain == Toolchain::Msvc {
                ".exe"
            } else {
                ""
            }
        ))
    }

    fn path(&self, below_root: &str) -> String {
        let path = format!("{}/{below_root}", self.root);
        if self.toolchain == Toolchain::Msvc {
            path.replace('/', "\\")
        } else {
            path
        }
    }
}

/// A line number that depends on what is at the line, so that it stays put from build to build.
fn line_of(text: &str) -> u32 {
    text.bytes().fold(0u32, |hash, byte| {
        hash.wrapping_mul(31).wrapping_add(byte.into())
    }) % 900
        + 20
}
