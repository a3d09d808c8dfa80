//! Finds failing tests, build errors and crashes in build logs and mail, and gives each a
//! [`Signature`] that stays the same whenever that fault happens again.
//!
//! - [`Scanner`] reads a log of any size as it arrives. It also picks the [`Passage`]s worth
//!   storing, from which [`scan_passages`] gives the same failures later.
//! - [`read_passages`] also gives the tests that passed on retry, and [`likeliest`] the lines that
//!   best explain a failed step whose log matches no format.
//! - [`Audit`] adds what the formats pass over, for someone who must account for all of a log.
//! - [`scan_text`] reads a message: a Buildbot [`Notification`], or a person's report with its
//!   [`Reproducer`].
//! - A failing [`Test`] has a [`Status`], and a name that [`TestName`] splits into its parts.
//! - [`merge`] joins the logs of one build, and [`group_crashes`] the reports of one bug.
//! - [`RollCall`] says whether a test that stopped failing still runs, and [`renamed`] whether it fails
//!   under another name. [`Versions`] finds the versions of tools and packages in a build's logs.
//!
//! What the parser needs to know of a repository's layout, and a lab's own rules, come from the
//! [`Profile`](botwatch_profile::Profile) that it is given.
//!
//! Nothing here touches a clock, a file or the network, and no input is an error.
//!
//! ```
//! use botwatch_parse::{Kind, Scanner, scan_text};
//! use botwatch_profile::LLVM;
//!
//! let mut scanner = Scanner::new(&LLVM);
//! scanner.feed(b"[1/2] Building CXX object Use.cpp.o\nFAILED: Use.cpp.o\n");
//! scanner.feed(b"/b/llvm/lib/IR/Use.cpp:9:3: error: use of undeclared identifier 'Next'\n");
//! let from_log = &scanner.finish().failures[0];
//! assert_eq!(from_log.kind, Kind::Compile);
//! assert_eq!(from_log.file.as_deref(), Some("llvm/lib/IR/Use.cpp"));
//!
//! // The same fault from another compiler, quoted in a mail.
//! let mail = r"> C:\w\llvm\lib\IR\Use.cpp(11): error C2065: 'Next': undeclared identifier";
//! assert_eq!(scan_text(mail, &LLVM).failures[0].signature, from_log.signature);
//! ```

#![warn(missing_docs)]

mod audit;
mod command_files;
mod crash;
mod draft;
mod fingerprint;
mod format;
mod formats;
mod landmark;
mod likeliest;
mod markers;
mod merge;
mod model;
mod notification;
mod particular;
mod path;
mod pattern;
mod renamed;
mod reproducer;
mod rerun;
mod roll_call;
mod scan;
mod scanner;
mod signature;
mod symbol;
mod test_name;
mod test_result;
mod text;
mod title;
mod trouble;
mod versions;

pub use audit::{Audit, LaterError, build_errors, may_be_own_trouble};
pub use command_files::input_name;
pub use crash::group_crashes;
pub use likeliest::{is_explained, likeliest};
pub use merge::merge;
pub use model::*;
pub use notification::looks_like_notification;
pub use renamed::renamed;
pub use roll_call::RollCall;
pub use scan::{LONGEST_TEXT, read_passages, scan_failed_passages, scan_passages, scan_text};
pub use scanner::Scanner;
pub use signature::Signature;
pub use test_name::{TestName, unittest_id};
pub use test_result::{Status, Test};
pub use title::split_title;
pub use trouble::Trouble;
pub use versions::Versions;

/// Changes whenever the same text could give other failures or signatures.
pub const RULES_VERSION: u32 = 4;
