//! What botwatch knows of a repository's layout: its projects, directories and test suites.
//!
//! General code is handed a [`Profile`] and never names one. The application chooses [`LLVM`].
//! [`NONE`] knows nothing, and is the starting point for another repository's profile. How tools
//! word their errors and crashes is not layout, and belongs to the parser.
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

pub use llvm::LLVM;
pub use profile::{Leaf, NONE, Profile};
