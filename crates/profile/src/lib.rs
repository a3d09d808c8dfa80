//! What botwatch knows of a repository's layout: its projects, directories and test suites.
//!
//! General code is handed a [`Profile`] and never names one. The application chooses [`LLVM`] or
//! [`GENERIC`], and adds what the config file says. [`NONE`] knows nothing. How well-known tools word
//! their errors belongs to the parser; a [`Rule`] describes a line of a lab's own tools.
//!
//! ```
//! use botwatch_profile::{LLVM, NONE, Profile};
//!
//! assert_eq!(LLVM.project_of_suite("Clang-Unit"), Some("clang"));
//! assert_eq!(NONE.project_of_suite("Clang-Unit"), None);
//!
//! static ACME: Profile = Profile { projects: &["server"], sections: &["src"], ..NONE };
//! assert!(ACME.is_top_directory("server"));
//! ```

#![warn(missing_docs)]

mod llvm;
mod profile;
mod rule;

pub use llvm::LLVM;
pub use profile::{GENERIC, Leaf, NONE, Profile};
pub use rule::{BadRule, Meaning, Rule};
