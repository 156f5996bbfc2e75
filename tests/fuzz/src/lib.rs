//! Generates Ruby programs that aim at what the optimiser assumes, runs them in several modes, and shrinks any that
//! does not print the same in all of them.
//!
//! A seed decides a program. Starting a process costs more than running one, so consecutive seeds share a *batch*.

#![forbid(unsafe_code)]

mod grammar;
mod mode;
mod program;
mod shrink;

use std::ops::Range;
use std::path::PathBuf;

use anyhow::Result;
pub use mode::Counts;
use mode::Mode;
use program::{Climate, Program};

pub const BATCH_SIZE: u64 = 100;

pub struct Fuzzer {
    pub jrun: PathBuf,
    pub cruby: Option<PathBuf>,
}

/// A difference between the interpreter and another mode.
pub struct Failure {
    pub seed: u64,
    /// A small program that still shows it, after comments that say how to run it and what each mode prints.
    pub report: String,
}

/// The text of the programs of `seeds`.
pub fn source(seeds: Range<u64>) -> String {
    program::render(&seeds.map(Program::new).collect::<Vec<_>>())
}

/// Splits `seeds` at the ends of batches.
pub fn batches(seeds: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    let starts = (seeds.start / BATCH_SIZE..seeds.end.div_ceil(BATCH_SIZE)).map(|batch| batch * BATCH_SIZE);
    starts.map(move |start| start.max(seeds.start)..(start + BATCH_SIZE).min(seeds.end))
}

impl Fuzzer {
    /// Runs the programs of `seeds`, which must be in one batch, and gives the first failure.
    pub fn check(&self, seeds: Range<u64>, counts: &mut Counts) -> Result<Option<Failure>> {
        let programs: Vec<_> = seeds.clone().map(Program::new).collect();
        let (text, reference) = (program::render(&programs), Mode::interpreter(&self.jrun));
        let expected = reference.run(&text, counts)?;
        let others = Mode::compiled(&self.jrun, seeds.start / BATCH_SIZE)
            .into_iter()
            .chain(self.cruby.as_deref().map(Mode::cruby));
        for mode in others {
            if let Some(index) = mode.run(&text, counts)?.first_difference(&expected) {
                let index = index.min(programs.len() - 1);
                let report = shrink::report(&programs[..=index], &reference, &mode)?;
                return Ok(Some(Failure { seed: seeds.start + index as u64, report }));
            }
        }
        counts.programs += programs.len() as u64;
        counts.against_cruby += if self.cruby.is_some() { programs.len() as u64 } else { 0 };
        Ok(None)
    }
}

/// The climate of the batch that has `seed`.
fn climate_of(seed: u64) -> Climate {
    match seed / BATCH_SIZE % 10 {
        1 => Climate::Refinements,
        2 => Climate::Redefinitions,
        _ => Climate::Plain,
    }
}
