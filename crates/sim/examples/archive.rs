//! Prints a made-up pipermail archive of a lab as busy as LLVM's.
//!
//! `cargo run -p botwatch-sim --example archive -- DAYS > archive.txt`

use std::io::{BufWriter, Write, stdout};

use botwatch_sim::{Lab, Size};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let days = std::env::args()
        .nth(1)
        .ok_or("usage: archive DAYS")?
        .parse()?;
    let mut out = BufWriter::new(stdout().lock());
    for mail in Lab::random(Size::llvm(days), chrono::Utc::now(), 0).mail() {
        out.write_all(mail.text.as_bytes())?;
    }
    Ok(out.flush()?)
}
