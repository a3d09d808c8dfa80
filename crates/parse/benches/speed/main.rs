//! Times the scanner beside ripgrep on each shape of log: `cargo bench -p botwatch-parse [-- SHAPE]`
//!
//! Each run is a new process that reads a file, so start-up and compiling patterns count. ripgrep only
//! counts the lines that hold one of a few literals. The logs stay in `target/tmp/speed`.

mod shapes;

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, iter};

use botwatch_parse::Scanner;
use botwatch_profile::LLVM;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The best of this many runs counts, since other work on the machine only ever adds time.
const RUNS: usize = 7;

/// What a person might search a log for.
const LITERALS: &str = "FAIL:|FAILED|TIMEOUT:|UNRESOLVED:|XPASS:|not ok|***Failed|: error: |error[E|\
    CMake Error|undefined symbol|undefined reference|Assertion |UNREACHABLE|LLVM ERROR|Stack dump|\
    Sanitizer:|Segmentation fault|Traceback (most|panicked at|panic: |command timed out|\
    build stopped|No space left|core dumped";

fn main() -> io::Result<()> {
    let arguments: Vec<_> = env::args().skip(1).filter(|a| a != "--bench").collect();
    if let [flag, log] = &arguments[..]
        && flag == "--scan"
    {
        return scan(log);
    }
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("speed");
    fs::create_dir_all(&folder)?;
    println!(
        "| Shape | MB | Failures | Scanner | ripgrep | Times as fast |\n|---|--:|--:|--:|--:|--:|"
    );
    for (name, write) in shapes::ALL {
        if !arguments.iter().all(|wanted| name.contains(wanted)) {
            continue;
        }
        let (log, text) = (folder.join(name), write());
        fs::write(&log, &text)?;
        let mut ours = Command::new(env::current_exe()?);
        ours.arg("--scan").arg(&log);
        let mut ripgrep = Command::new("rg");
        let literals = LITERALS.split('|').flat_map(|literal| ["-e", literal]);
        ripgrep.args(["-j1", "-c", "-F"]).args(literals).arg(&log);

        let failures = String::from_utf8_lossy(&ours.output()?.stdout)
            .trim()
            .to_owned();
        let mut best = [Duration::MAX; 2];
        for _ in 0..RUNS {
            for (best, command) in iter::zip(&mut best, [&mut ours, &mut ripgrep]) {
                let start = Instant::now();
                command.stdout(Stdio::null()).status()?;
                *best = start.elapsed().min(*best);
            }
        }
        let [ours, ripgrep] = best.map(|time| time.as_secs_f64() * 1e3);
        let (size, ratio) = (text.len() / 1_000_000, ripgrep / ours);
        println!("| {name} | {size} | {failures} | {ours:.1} ms | {ripgrep:.1} ms | {ratio:.1} |");
    }
    Ok(())
}

fn scan(log: &str) -> io::Result<()> {
    let (mut file, mut scanner) = (File::open(log)?, Scanner::new(&LLVM));
    let mut buffer = vec![0; 64 << 10];
    while let length @ 1.. = file.read(&mut buffer)? {
        scanner.feed(&buffer[..length]);
    }
    println!("{}", scanner.finish().failures.len());
    Ok(())
}
