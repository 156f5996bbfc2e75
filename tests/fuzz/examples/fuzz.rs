//! The command for a long run.

#![forbid(unsafe_code)]

use std::ops::Range;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result};
use clap::Parser;
use jrun_fuzz::{Counts, Fuzzer, batches};

/// Runs generated programs in jrun's modes, and saves a small form of each that does not print the same in all.
#[derive(Parser)]
struct Arguments {
    /// The seeds, such as 0..200000. To resume a run, start from the last seed that it printed.
    #[arg(value_parser = parse_seeds)]
    seeds: Range<u64>,
    #[arg(long, default_value = "target/release/jrun")]
    jrun: PathBuf,
    /// Also compare with this CRuby 4.0.
    #[arg(long)]
    ruby: Option<PathBuf>,
    /// The folder for the programs that fail.
    #[arg(long, default_value = "target/fuzz")]
    failures: PathBuf,
    /// Print the programs instead of running them.
    #[arg(long)]
    print: bool,
}

fn parse_seeds(text: &str) -> Result<Range<u64>> {
    let (start, end) = text.split_once("..").context("expected a range such as 0..1000")?;
    Ok(start.parse()?..end.parse()?)
}

fn main() -> Result<ExitCode> {
    let Arguments { seeds, jrun, ruby, failures, print } = Arguments::parse();
    if print {
        print!("{}", jrun_fuzz::source(seeds));
        return Ok(ExitCode::SUCCESS);
    }
    let (fuzzer, started) = (Fuzzer { jrun, cruby: ruby }, Instant::now());
    let (mut counts, mut failed) = (Counts::default(), 0);
    for batch in batches(seeds.clone()) {
        if let Some(failure) = fuzzer.check(batch.clone(), &mut counts)? {
            let file = failures.join(format!("{}.rb", failure.seed));
            std::fs::create_dir_all(&failures).and_then(|()| std::fs::write(&file, failure.report))?;
            println!("seed {} fails: {}", failure.seed, file.display());
            failed += 1;
        }
        if batch.end % 1000 == 0 || batch.end == seeds.end {
            println!("up to seed {}, {} s: {failed} failures; {counts}", batch.end, started.elapsed().as_secs());
        }
    }
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
