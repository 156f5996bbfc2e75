//! `--bench-boxing`: one program under both boxing modes, side by side.

use std::ffi::OsString;
use std::process::{Command, Stdio};
use std::time::Instant;

use crate::show;

const ROUNDS: usize = 5;
const MODES: [&str; 2] = ["selective", "all"];

#[derive(Default)]
struct Runs {
    seconds: Vec<f64>,
    outputs: Vec<Vec<u8>>,
    statistics: serde_json::Value,
}

impl Runs {
    fn add(&mut self, mode: &str, words: &[OsString]) -> Result<(), String> {
        let mut command = Command::new(std::env::current_exe().map_err(|error| error.to_string())?);
        command.env("JRUN_BOXING", mode).arg("--stats=json").args(words).stdin(Stdio::null());
        let started = Instant::now();
        let output = command.output().map_err(|error| error.to_string())?;
        self.seconds.push(started.elapsed().as_secs_f64());
        let errors = String::from_utf8_lossy(&output.stderr);
        let (messages, statistics) = errors.split_at(errors.rfind("{\"compiled_units\"").unwrap_or(errors.len()));
        if !output.status.success() {
            return Err(format!(
                "the program failed under --boxing={mode} ({})\n{}",
                output.status,
                messages.trim_end()
            ));
        }
        self.statistics =
            serde_json::from_str(statistics).map_err(|_| "the program ended without reporting its counters")?;
        self.outputs.push(output.stdout);
        self.seconds.sort_by(f64::total_cmp);
        Ok(())
    }

    fn median(&self) -> f64 {
        self.seconds[self.seconds.len() / 2]
    }
}

/// `words` is the command line. The modes take turns, so that a change in the machine's load hits both.
pub fn run(words: &[OsString], own_words: usize) -> Result<(), String> {
    let is_ours = |word: &OsString| {
        ["--bench-boxing", "--boxing", "--stats"].iter().any(|name| word.to_string_lossy().starts_with(name))
    };
    let words: Vec<_> = words
        .iter()
        .enumerate()
        .filter(|(at, word)| *at >= own_words || !is_ours(word))
        .map(|word| word.1.clone())
        .collect();
    let mut modes: [Runs; 2] = Default::default();
    for _ in 0..ROUNDS {
        MODES.iter().zip(&mut modes).try_for_each(|(mode, runs)| runs.add(mode, &words))?;
    }
    let row = |title: &str, cell: &dyn Fn(&Runs) -> String| {
        show(&format!("{title:<22}{:>20}{:>20}", cell(&modes[0]), cell(&modes[1])))
    };
    show(&format!("{:<22}{:>20}{:>20}", "", MODES[0], MODES[1]));
    row(&format!("median of {ROUNDS} runs"), &|runs| format!("{:.3} s", runs.median()));
    row("fastest to slowest", &|runs| format!("{:.3} to {:.3} s", runs.seconds[0], runs.seconds[ROUNDS - 1]));
    row("heap scopes", &|runs| runs.statistics["heap_scopes"].to_string());
    row("heap scope bytes", &|runs| runs.statistics["heap_scope_bytes"].to_string());
    row("all bytes allocated", &|runs| runs.statistics["allocated_bytes"].to_string());
    show(&format!("selective boxing runs at {:.2}x the speed of boxing all", modes[1].median() / modes[0].median()));
    if modes[0].outputs.iter().any(|output| *output != modes[0].outputs[0]) {
        show("the program prints different output from run to run, so the two modes cannot be compared by it");
    } else if modes[0].outputs != modes[1].outputs {
        show("the two modes printed different output");
    }
    Ok(())
}
