//! The wide benchmark: single methods and libraries on a small and a large input, worst first.
//!
//! The rows are in `bench/wide/areas`, and `bench/wide/harness.rb` times them inside each Ruby.

#![forbid(unsafe_code)]

use std::collections::BTreeMap;
use std::error::Error;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use jrun_bench::{Contest, Ruby, exit_code, geometric_mean, print_head, print_row};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/wide");
const SMALL: u32 = 8;
const LARGE: u32 = 2_000;
/// Caches and noise move the growth of a cost by up to this factor. A worse algorithm moves it by about ten.
const GROWTH_TOLERANCE: f64 = 2.0;

/// Times single methods and libraries under jrun and other Rubies, and lists them by the last Ruby's speed, worst first.
#[derive(Parser)]
struct Arguments {
    /// Runs only the rows whose AREA/NAME matches this Ruby regexp.
    #[arg(default_value = "")]
    filter: String,
    #[command(flatten)]
    contest: Contest,
    /// The fastest of this many runs counts.
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Also runs the large input at ten times its size, and lists the rows whose cost grows faster than under the first Ruby.
    #[arg(long)]
    growth: bool,
}

/// For a row's name and size: the seconds that one operation took, for each Ruby and each round.
type Costs = BTreeMap<(String, u32), Vec<Vec<f64>>>;

/// Runs one area under each Ruby in turn, and adds what it measured to `costs`.
fn run_area(area: &Path, arguments: &Arguments, sizes: [u32; 2], costs: &mut Costs) -> Result<(), Box<dyn Error>> {
    let rubies = &arguments.contest.rubies;
    let plan = tempfile::NamedTempFile::new()?;
    let mut checksums = BTreeMap::new();
    for (index, ruby) in rubies.iter().enumerate() {
        let (directory, input) = (tempfile::tempdir()?, File::open(&plan)?);
        let output = ruby.output(|command| {
            command.arg(Path::new(FOLDER).join("harness.rb")).arg(area).arg(&arguments.filter);
            command.arg(format!("{},{}", sizes[0], sizes[1])).args(&ruby.words).current_dir(&directory).stdin(input)
        })?;
        fs::write(&plan, &output)?;
        for line in String::from_utf8(output)?.lines() {
            let [name, size, _batches, operations, seconds, checksum] = line.split('\t').collect::<Vec<_>>()[..] else {
                return Err(format!("{} printed {line:?}", ruby.label).into());
            };
            let key = (format!("{}/{name}", area.file_stem().unwrap_or_default().display()), size.parse()?);
            if checksums.entry(key.clone()).or_insert_with(|| checksum.to_owned()) != checksum {
                return Err(format!("{} has a different checksum for {name} at size {size}", ruby.label).into());
            }
            let cost = seconds.parse::<f64>()? / operations.parse::<f64>()?;
            costs.entry(key).or_insert_with(|| vec![Vec::new(); rubies.len()])[index].push(cost);
        }
    }
    Ok(())
}

/// A row takes milliseconds, and a busy host can slow whole seconds by half, so a median would often be of slowed runs.
fn fastest(costs: &[f64]) -> f64 {
    costs.iter().copied().fold(f64::INFINITY, f64::min)
}

/// A title, and a figure for each Ruby, of which less is better.
type Row = (String, Vec<f64>);

fn advantage((_, figures): &Row) -> f64 {
    figures[0] / figures[figures.len() - 1]
}

fn print_worst_first(title: &str, rubies: &[Ruby], rows: &mut [Row], show: fn(f64) -> String) {
    rows.sort_by(|left, right| advantage(left).total_cmp(&advantage(right)));
    print_head(title, rubies);
    for (title, figures) in rows {
        let others = figures[1..].iter().map(|&figure| format!("{}, {:.2}x", show(figure), figures[0] / figure));
        print_row(title, [show(figures[0])].into_iter().chain(others));
    }
}

fn duration(seconds: f64) -> String {
    match seconds {
        ..1e-6 => format!("{:.1} ns", seconds * 1e9),
        ..1e-3 => format!("{:.1} µs", seconds * 1e6),
        _ => format!("{:.1} ms", seconds * 1e3),
    }
}

fn report_speed(costs: &Costs, rubies: &[Ruby]) {
    let row = |((name, size), rounds): (&(String, u32), &Vec<Vec<f64>>)| {
        (format!("{name}, {size}"), rounds.iter().map(|costs| fastest(costs)).collect())
    };
    let mut rows: Vec<Row> = costs.iter().map(row).collect();
    print_worst_first("Row, size", rubies, &mut rows, duration);
    let mean = |index: usize| geometric_mean(rows.iter().map(|(_, costs)| costs[0] / costs[index]));
    print_row(&format!("Geometric mean of {}", rows.len()), (0..rubies.len()).map(|at| format!("{:.2}x", mean(at))));
}

fn report_growth(costs: &Costs, rubies: &[Ruby]) {
    let entries: Vec<_> = costs.iter().collect();
    let growths = entries.as_chunks().0.iter().map(|[((name, _), before), (_, after)]| {
        (name.clone(), before.iter().zip(*after).map(|(before, after)| fastest(after) / fastest(before)).collect())
    });
    let mut rows: Vec<Row> = growths.collect();
    let all = rows.len();
    rows.retain(|row| advantage(row) < 1.0 / GROWTH_TOLERANCE);
    print_worst_first("Cost at ten times the size", rubies, &mut rows, |factor| format!("{factor:.1} times"));
    println!("\n{} of {all} rows grow over {GROWTH_TOLERANCE} times as much as under {}.", rows.len(), rubies[0].label);
}

fn run(arguments: &Arguments) -> Result<(), String> {
    let areas = fs::read_dir(Path::new(FOLDER).join("areas")).and_then(|all| all.map(|one| Ok(one?.path())).collect());
    let areas: Vec<PathBuf> = areas.map_err(|error| format!("{FOLDER}: {error}"))?;
    let sizes = if arguments.growth { [LARGE, LARGE * 10] } else { [SMALL, LARGE] };
    let mut costs = Costs::new();
    for area in (0..arguments.rounds).flat_map(|_| &areas) {
        run_area(area, arguments, sizes, &mut costs).map_err(|fault| format!("{}: {fault}", area.display()))?;
    }
    if costs.is_empty() {
        return Err(format!("no row matches {:?}", arguments.filter));
    }
    (if arguments.growth { report_growth } else { report_speed })(&costs, &arguments.contest.rubies);
    Ok(())
}

fn main() -> ExitCode {
    exit_code("wide", run(&Arguments::parse()))
}
