//! Runs a command with `PATH` and the `PG*` variables leading to a private cluster.
//!
//! `cargo run -p botwatch-localpg --example with-postgres -- DATA_DIR psql`

use std::env;
use std::path::Path;
use std::process::{Command, ExitCode};

use botwatch_localpg::Cluster;

fn main() -> ExitCode {
    run().unwrap_or_else(|error| {
        eprintln!("{error}");
        ExitCode::FAILURE
    })
}

fn run() -> Result<ExitCode, Box<dyn std::error::Error>> {
    let args: Vec<_> = env::args_os().skip(1).collect();
    let [data_dir, program, args @ ..] = &args[..] else {
        return Err("usage: with-postgres DATA_DIR PROGRAM [ARG...]".into());
    };
    let cluster = Cluster::start(data_dir.as_ref())?;
    let psql = cluster.program("psql");
    let mut path: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    path.extend(Path::new(psql.get_program()).parent().map(Path::to_owned));

    let settings = psql
        .get_envs()
        .filter_map(|(name, value)| Some((name, value?)));
    let status = Command::new(program)
        .args(args)
        .envs(settings)
        .env("PATH", env::join_paths(path)?)
        .status()?;
    Ok(ExitCode::from(u8::from(!status.success())))
}
