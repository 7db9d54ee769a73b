//! `cargo xtask`: commands that do their own set-up and leave no server behind.

mod arguments;
mod bench;
mod demo;
mod lint;
mod package;
mod setup;
mod snapshot;
mod test;

use std::process::ExitCode;

use anyhow::{Result, bail};

use arguments::Arguments;

const USAGE: &str = "\
usage: cargo xtask COMMAND [--pg MAJOR|PG_CONFIG] [OPTION...]

  demo      walk through the extension on a throwaway server, then open psql
  test      run the tests whose names hold FILTER, or all
              [--store embedded|minio|seaweedfs] [--suite all|unit|e2e] [--areas AREA,...] [FILTER]
  lint      check formatting and run clippy on all code
  bench     measure against the peers, in the rows whose names hold FILTER, or all
              [--scale 1] [--runs 3] [--profile release] [--chart FILE.svg] [FILTER]
  package   make a .deb and a tarball, and check each on its own
              [--profile dist] [--out target/package]
  snapshot  record what a released version stores, for the tests of the upgrade
              --library FILE VERSION";

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<()> {
    let mut words = std::env::args().skip(1);
    let command = words.next().unwrap_or_default();
    let arguments = Arguments::new(words);
    match command.as_str() {
        "demo" => demo::run(arguments),
        "test" => test::run(arguments),
        "lint" => lint::run(arguments),
        "bench" => bench::run(arguments),
        "package" => package::run(arguments),
        "snapshot" => snapshot::run(arguments),
        "" | "help" | "--help" | "-h" => {
            println!("{USAGE}");
            Ok(())
        }
        unknown => bail!("unknown command {unknown:?}\n\n{USAGE}"),
    }
}
