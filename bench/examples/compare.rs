//! Times whole processes of several Rubies on a folder of programs, and prints a Markdown table.

#![forbid(unsafe_code)]

use std::path::{Path, PathBuf};
use std::process::{ExitCode, Stdio};
use std::time::Instant;

use clap::Parser;
use jrun_bench::{Contest, Ruby, exit_code, geometric_mean, median, print_head, print_row};

/// Times jrun beside other Rubies. They take turns, each one's median counts, and all must print the same.
#[derive(Parser)]
struct Arguments {
    /// Ruby programs, or folders of them.
    #[arg(default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/programs"))]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    contest: Contest,
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
}

/// The median time of each Ruby, in seconds.
fn race(program: &Path, rubies: &[Ruby], rounds: u32) -> Result<Vec<f64>, String> {
    let (mut times, mut expected) = (vec![Vec::new(); rubies.len()], None);
    for _ in 0..rounds {
        for (ruby, times) in rubies.iter().zip(&mut times) {
            let started = Instant::now();
            let output = ruby.output(|command| command.arg(program).stdin(Stdio::null()))?;
            times.push(started.elapsed().as_secs_f64());
            if *expected.get_or_insert_with(|| output.clone()) != output {
                return Err(format!("{} printed different output", ruby.label));
            }
        }
    }
    Ok(times.iter().map(|times| median(times)).collect())
}

fn run(arguments: &Arguments) -> Result<(), String> {
    let entries = arguments.paths.iter().flat_map(|path| walkdir::WalkDir::new(path).sort_by_file_name());
    let mut programs = entries
        .map(|entry| entry.map(walkdir::DirEntry::into_path))
        .collect::<Result<Vec<_>, _>>()
        .map_err(|error| error.to_string())?;
    programs.retain(|path| path.extension() == Some("rb".as_ref()));
    if programs.is_empty() {
        return Err("no Ruby programs found".to_owned());
    }
    let rubies = &arguments.contest.rubies;
    print_head("Program", rubies);
    let mut table = Vec::new();
    for program in &programs {
        let times =
            race(program, rubies, arguments.rounds).map_err(|fault| format!("{}: {fault}", program.display()))?;
        let cell = |(index, time): (usize, &f64)| {
            if index == 0 { format!("{time:.2} s") } else { format!("{time:.2} s, {:.2}x", times[0] / time) }
        };
        print_row(&program.file_stem().unwrap_or_default().to_string_lossy(), times.iter().enumerate().map(cell));
        table.push(times);
    }
    let mean = |index: usize| geometric_mean(table.iter().map(|times| times[0] / times[index]));
    print_row("Geometric mean", (0..rubies.len()).map(|index| format!("{:.2}x", mean(index))));
    Ok(())
}

fn main() -> ExitCode {
    exit_code("compare", run(&Arguments::parse()))
}
