//! What the commands that compare Rubies share: naming and running a Ruby, statistics, and Markdown tables.

#![forbid(unsafe_code)]

use std::process::{Command, ExitCode};

/// The Rubies to time, and how often.
#[derive(clap::Args)]
pub struct Contest {
    /// A Ruby to time, as LABEL=COMMAND. The others are compared with the first.
    #[arg(short, long = "ruby", value_name = "RUBY", value_parser = parse_ruby)]
    #[arg(default_values = ["YJIT=ruby --yjit", "jrun=target/release/jrun"])]
    pub rubies: Vec<Ruby>,
}

#[derive(Clone)]
pub struct Ruby {
    pub label: String,
    pub words: Vec<String>,
}

fn parse_ruby(text: &str) -> Result<Ruby, String> {
    let (label, command) = text.split_once('=').ok_or("expected LABEL=COMMAND")?;
    let mut words =
        shlex::split(command).filter(|words| !words.is_empty()).ok_or("expected a command after the label")?;
    // The command may be started in another directory.
    if words[0].contains('/') {
        words[0] = std::path::absolute(&words[0]).map_err(|error| error.to_string())?.to_string_lossy().into_owned();
    }
    Ok(Ruby { label: label.to_owned(), words })
}

impl Ruby {
    /// What this Ruby prints, once `prepare` has given it its arguments.
    pub fn output(&self, prepare: impl FnOnce(&mut Command) -> &mut Command) -> Result<Vec<u8>, String> {
        let output = prepare(Command::new(&self.words[0]).args(&self.words[1..])).output();
        let output = output.map_err(|error| format!("{}: {error}", self.words[0]))?;
        if !output.status.success() {
            return Err(format!("{} failed: {}", self.label, String::from_utf8_lossy(&output.stderr).trim_end()));
        }
        Ok(output.stdout)
    }
}

pub fn median(values: &[f64]) -> f64 {
    let mut values = values.to_vec();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn geometric_mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    (values.map(f64::ln).sum::<f64>() / count).exp()
}

pub fn print_row(title: &str, cells: impl IntoIterator<Item = String>) {
    let cells: Vec<_> = [title.to_owned()].into_iter().chain(cells).map(|cell| cell.replace('|', "\\|")).collect();
    println!("| {} |", cells.join(" | "));
}

/// The head of a table with a column for each Ruby.
pub fn print_head(title: &str, rubies: &[Ruby]) {
    print_row(title, rubies.iter().map(|ruby| ruby.label.clone()));
    print_row("---", rubies.iter().map(|_| "--:".to_owned()));
}

pub fn exit_code(command: &str, outcome: Result<(), String>) -> ExitCode {
    let Err(message) = outcome else { return ExitCode::SUCCESS };
    eprintln!("{command}: {message}");
    ExitCode::FAILURE
}
