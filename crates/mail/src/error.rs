//! The ways in which reading a message fails.

use crate::limits::{MAX_HEADER_BYTES, MAX_MESSAGE_BYTES, MAX_MIME_DEPTH};

/// Why some bytes could not be read as a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the message is empty")]
    Empty,
    #[error(
        "this is no text: it is binary, packed by another tool than gzip, or UTF-16 without a byte-order mark"
    )]
    Binary,
    #[error("its lines end in CR alone; save it with LF or CRLF")]
    OnlyCarriageReturns,
    #[error("the message is larger than the limit of {} MiB", MAX_MESSAGE_BYTES >> 20)]
    TooLarge,
    #[error("the message's headers are larger than the limit of {} KiB", MAX_HEADER_BYTES >> 10)]
    HeadersTooLarge,
    #[error("the message's MIME parts nest deeper than the limit of {MAX_MIME_DEPTH}")]
    TooDeep,
    #[error("the message's body is not the base64 that its header declares")]
    BadBase64,
}
