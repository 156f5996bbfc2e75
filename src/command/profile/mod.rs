//! `--profile`: runs the sampler around the program, and writes its reports.

mod flame_graph;
mod text;

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use jrun_vm::Vm;
use jrun_vm::profile::{Place, Routine, Tier};

pub struct Session {
    /// It is made absolute at the start, because the program may change its directory.
    file: Option<PathBuf>,
    /// The standard error that the program starts with, since it may reopen its own.
    errors: Option<File>,
}

impl Session {
    pub fn start(vm: &Vm, file: Option<&Path>) -> Result<Self, String> {
        vm.start_profile().map_err(|error| format!("cannot profile: {error}"))?;
        let file = file.map(|file| std::path::absolute(file).unwrap_or(file.into()));
        // A high number leaves the program the descriptors that it would get otherwise.
        let errors = rustix::io::fcntl_dupfd_cloexec(std::io::stderr(), 200).ok().map(File::from);
        Ok(Self { file, errors })
    }

    fn report(&self, text: &str) {
        self.errors.iter().for_each(|mut errors| _ = writeln!(errors, "{text}"));
    }

    pub fn finish(&self, vm: &Vm) {
        let report = vm.finish_profile();
        let text = text::describe(&report, &vm.statistics);
        let Some(file) = &self.file else { return self.report(text.trim_end()) };
        let content = if file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("svg")) {
            self.report(text.trim_end());
            flame_graph::draw(&report)
        } else {
            Ok(text.into_bytes())
        };
        if let Err(error) = content.and_then(|content| std::fs::write(file, content)) {
            self.report(&format!("jrun: cannot write the profile to {}: {error}", file.display()));
        }
    }
}

/// Text from the program, with what would steer a terminal or end a line spelled out.
fn printable(text: &str) -> String {
    let is_unsafe = |character: char| character.is_control() || matches!(character, '\u{fffe}' | '\u{ffff}');
    text.chars().map(|it| if is_unsafe(it) { it.escape_default().to_string() } else { it.to_string() }).collect()
}

fn place_text(place: &Place) -> String {
    format!("{}:{}", printable(&place.path), place.line)
}

fn routine_text(routine: &Routine) -> String {
    let place = routine.place.as_ref().map(|place| format!(" ({})", place_text(place)));
    printable(&routine.name) + &place.unwrap_or_default()
}

fn tier_name(tier: Tier) -> &'static str {
    match tier {
        Tier::Interpreted => "interpreted",
        Tier::Compiled => "compiled",
        Tier::Inlined => "inlined",
        Tier::Native => "native",
        Tier::Runtime => "runtime",
    }
}
