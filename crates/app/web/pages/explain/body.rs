//! Reads a log from a request's body as it arrives.

use std::io::{self, ErrorKind, Write};

use axum::body::Body;
use axum::extract::Request;
use axum::http::{StatusCode, header};
use botwatch_parse::Scanner;
use flate2::write::MultiGzDecoder;
use futures::StreamExt;

use super::too_large;
use crate::config::profile;
use crate::web::problem::{Problem, Reply};

const MAX_LOG_BYTES: usize = 64 << 20;

/// A scanner that refuses a log past the limit.
struct Limited {
    scanner: Scanner,
    room: usize,
}

impl Write for Limited {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.room = (self.room.checked_sub(bytes.len())).ok_or(ErrorKind::FileTooLarge)?;
        self.scanner.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub async fn scan(request: Request) -> Reply<Scanner> {
    let mut log = Limited {
        scanner: Scanner::thorough(profile()),
        room: MAX_LOG_BYTES,
    };
    let encoding = request.headers().get(header::CONTENT_ENCODING);
    let encoding = encoding.map(|name| name.as_bytes().to_ascii_lowercase());
    let read = match encoding.as_deref() {
        None | Some(b"identity") => copy(request.into_body(), &mut log).await,
        Some(b"gzip" | b"x-gzip") => {
            let mut unpacker = MultiGzDecoder::new(&mut log);
            let copied = copy(request.into_body(), &mut unpacker).await;
            copied.and_then(|()| unpacker.try_finish())
        }
        Some(_) => {
            return Err(Problem::new(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "That encoding cannot be read",
                "Send the log as it is, or with `Content-Encoding: gzip`.",
            ));
        }
    };
    match read.map_err(|error| error.kind()) {
        Ok(()) => Ok(log.scanner),
        Err(ErrorKind::FileTooLarge) => Err(too_large(
            "A log may have 64 MiB once unpacked. `botwatch explain` sends only what shows failures.",
        )),
        Err(_) => Err(Problem::bad_request(
            "The log was cut short, or is not packed as its header says.",
        )),
    }
}

async fn copy(body: Body, log: &mut impl Write) -> io::Result<()> {
    let mut chunks = body.into_data_stream();
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(io::Error::other)?;
        // A small chunk can unpack to megabytes.
        tokio::task::block_in_place(|| log.write_all(&chunk))?;
    }
    Ok(())
}
