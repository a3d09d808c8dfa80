//! The limits that bound the time and memory spent on one message.

/// The largest message that is read.
pub const MAX_MESSAGE_BYTES: usize = 64 << 20;
/// How deep MIME parts may nest.
pub const MAX_MIME_DEPTH: usize = 20;
/// The largest header block of a mail or a MIME part.
pub const MAX_HEADER_BYTES: usize = 256 << 10;
/// The most files that are kept for one change. GitHub's own lists stop at the same number.
pub const MAX_FILES: usize = 3000;
