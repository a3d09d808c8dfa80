//! The files of `static/`, built into the program.

use std::sync::LazyLock;

use axum::extract::Path;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use xxhash_rust::xxh3::Xxh3;

#[derive(rust_embed::Embed)]
#[folder = "static"]
struct Assets;

/// Changes with any asset. It is in their addresses, so browsers may keep them for good.
pub fn version() -> &'static str {
    static VERSION: LazyLock<String> = LazyLock::new(|| {
        let mut hash = Xxh3::new();
        Assets::iter()
            .filter_map(|name| Assets::get(&name))
            .for_each(|file| hash.update(&file.data));
        format!("{:08x}", hash.digest() as u32)
    });
    &VERSION
}

pub async fn show(Path(name): Path<String>) -> Response {
    let Some(file) = Assets::get(&name) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let kind = match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        _ => "image/svg+xml",
    };
    let headers = [
        (header::CONTENT_TYPE, kind),
        (header::CACHE_CONTROL, "public, max-age=31536000, immutable"),
    ];
    (headers, file.data).into_response()
}

/// Keeps crawlers out of the endless filters, pins and searches.
pub async fn robots() -> &'static str {
    "User-agent: *\nAllow: /*static/\nAllow: /*test?name=\nDisallow: /*?\n"
}
