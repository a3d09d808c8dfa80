//! Lists the failures in a log: `cargo run --release -p botwatch-parse --example scan < build.log`

use std::io::{self, BufWriter, Read, Write};

use botwatch_parse::Scanner;
use botwatch_profile::LLVM;

fn main() -> io::Result<()> {
    let mut scanner = Scanner::new(&LLVM);
    let mut buffer = vec![0; 256 << 10];
    let mut input = io::stdin().lock();
    while let length @ 1.. = input.read(&mut buffer)? {
        scanner.feed(&buffer[..length]);
    }
    let mut output = BufWriter::new(io::stdout().lock());
    for failure in scanner.finish().failures {
        let (line, signature) = (failure.lines.first, failure.signature);
        writeln!(output, "{line}\t{signature}\t{}", failure.title)?;
    }
    output.flush()
}
