//! The `jrun` command.

#![forbid(unsafe_code)]

mod bench_boxing;
mod command_line;
mod explain_boxing;
mod manual;
mod profile;
mod switches;

use std::ffi::OsString;
use std::io::{Read, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::time::Duration;

use command_line::{CommandLine, Format};
use jrun_vm::bytecode::ChunkKind;
use jrun_vm::heap::ExitWhenExhausted;
use jrun_vm::module::ConstantSearch;
use jrun_vm::prelude::*;
use jrun_vm::{Program, Verbosity};

#[global_allocator]
static ALLOCATOR: ExitWhenExhausted<mimalloc::MiMalloc> = ExitWhenExhausted(mimalloc::MiMalloc);

/// A long compilation leaves megabytes of garbage. Giving memory back stalls the program's core too, so it is not done after
/// a short one.
fn return_garbage(compile_time: Duration) {
    if compile_time > Duration::from_millis(2) {
        mimalloc::collect(true);
    }
}

fn main() {
    // By default, freed memory stays resident for longer than most programs run.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 10);
    let status = run(std::env::args_os().skip(1).collect()).unwrap_or_else(|message| {
        report(&format!("jrun: {message}"));
        1
    });
    std::process::exit(status)
}

/// Prints a line on standard output. A reader that has gone away is no error.
fn show(text: &str) {
    _ = writeln!(std::io::stdout(), "{text}");
}

/// The same, on standard error.
fn report(text: &str) {
    _ = writeln!(std::io::stderr(), "{text}");
}

fn run(words: Vec<OsString>) -> std::result::Result<i32, String> {
    let mut line = CommandLine::parse(jrun::settings::from_environment()?, words.clone())?;
    let has_program = line.program.is_some() || line.inline_script.is_some();
    if let Some(page) = &line.page {
        show(page.trim_end());
        return Ok(0);
    }
    let vm =
        jrun::new_vm(jrun::Options { after_compiling: return_garbage, handles_signals: true, ..line.options.clone() });
    if line.print_version {
        print_constant(vm, sym!("RUBY_DESCRIPTION"));
    }
    if line.print_copyright {
        print_constant(vm, sym!("RUBY_COPYRIGHT"));
    }
    if line.stop_early || (line.print_version && !has_program) {
        return Ok(0);
    }
    if line.bench_boxing {
        has_program.then_some(()).ok_or("--bench-boxing needs a program file or -e")?;
        return bench_boxing::run(&words, words.len() - line.arguments.len()).map(|()| 0);
    }
    let (name, text) = read_program(&line)?;
    if line.inline_script.is_none() {
        line.take_shebang(&text)?;
    }
    let start_profile = || profile::Session::start(vm, line.profile_file.as_deref());
    let (profile, stats) = (vm.options.profiles.then(start_profile).transpose()?, line.stats);
    let process = std::process::id();
    vm.hooks.before_exit = Some(Box::new(move |vm| {
        // A forked child has a copy of this hook, and of the counters.
        if process == std::process::id() {
            profile.into_iter().for_each(|profile| profile.finish(vm));
            stats.into_iter().for_each(|format| print_statistics(vm, format));
        }
    }));
    Ok(vm.enter(|vm| {
        let result = run_program(vm, &line, &name, &text);
        jrun_system::finish(vm, result)
    }))
}

fn print_constant(vm: &mut Vm, name: Symbol) {
    let search = ConstantSearch::Own(vm.classes().object);
    if let Some(text) = vm.enter(|vm| vm.constant(search, name)).ok().and_then(Value::as_string) {
        show(&text.text(vm));
    }
}

/// Makes `DATA` the standard input, and puts back `data`, which was read from it along with the program.
fn set_data_from_standard_input(vm: &mut Vm, data: &[u8]) -> Result<()> {
    let object = vm.classes().object;
    let input = vm.constant(ConstantSearch::Own(object), sym!("STDIN"))?;
    vm.call(input, sym!("ungetbyte"), &[RString::binary(vm, data).value()])?;
    object.define_constant(vm, "DATA", input);
    Ok(())
}

/// The program's name and its text.
fn read_program(line: &CommandLine) -> std::result::Result<(Vec<u8>, Vec<u8>), String> {
    if let Some(script) = &line.inline_script {
        return Ok((b"-e".to_vec(), script.clone()));
    }
    let name = line.program.clone().unwrap_or_else(|| "-".into());
    let mut text = Vec::new();
    let read = if name == "-" {
        std::io::stdin().read_to_end(&mut text)
    } else {
        std::fs::File::open(&name).and_then(|mut file| file.read_to_end(&mut text))
    };
    read.map_err(|error| {
        format!(
            "{} -- {} (LoadError)",
            error.to_string().split(" (os error").next().unwrap_or_default(),
            name.display()
        )
    })?;
    Ok((name.into_vec(), text))
}

fn run_program(vm: &mut Vm, line: &CommandLine, name: &[u8], text: &[u8]) -> Result {
    if let Some(verbosity) = line.verbosity {
        vm.verbosity.set(verbosity);
        vm.warns_of_deprecation.set(verbosity == Verbosity::Verbose);
    }
    jrun_system::set_script(vm, name, &line.arguments);
    line.switches.apply(vm)?;
    line.load_path
        .iter()
        .flat_map(std::env::split_paths)
        .for_each(|directory| jrun_loader::add_load_path(vm, &directory));
    jrun_loader::load_bundle_from_environment(vm)?;
    for library in &line.libraries {
        vm.call(vm.main, sym!("require"), &[RString::utf8(vm, library.as_bytes()).value()])?;
    }
    if line.doctor {
        return vm.run_builtin("doctor.rb", include_str!("doctor.rb"));
    }
    let variables = jrun_objects::MainVariables::new(vm);
    jrun_objects::await_main_scope(vm);
    let file = line.program.as_deref().filter(|name| *name != "-").map(Path::new);
    let mut program = Program { kind: ChunkKind::Main, enclosing: &variables.chunks, ..Program::new(text, name) };
    program.source.real_path =
        file.and_then(|file| file.canonicalize().ok()).map(|path| path.into_os_string().into_vec().into());
    program.encoding = line.switches.encodings.source(vm).unwrap_or(program.encoding);
    program.switches = line.switches.script;
    program.switches.inline_script = line.inline_script.is_some();
    program.switches.skip_to_shebang &= line.inline_script.is_none();
    let compiled = vm.compile(program)?;
    if line.check_syntax {
        return vm.call(vm.main, sym!("puts"), &[RString::utf8(vm, "Syntax OK").value()]);
    }
    if let Some(format) = line.explain_boxing {
        show(&explain_boxing::explain(&compiled.chunk, vm.options.boxing, format));
        return Ok(Value::NIL);
    }
    match (file, compiled.data_offset) {
        (Some(file), Some(offset)) => jrun_system::set_data(vm, file, offset),
        (None, Some(offset)) if line.inline_script.is_none() => set_data_from_standard_input(vm, &text[offset..])?,
        _ => {}
    }
    vm.run_main(compiled.chunk, variables.values)
}

fn print_statistics(vm: &Vm, format: Format) {
    let rows = vm.statistics.rows();
    match format {
        Format::Text => {
            rows.iter().for_each(|(name, count)| report(&format!("{:<20}{count:>14}", name.replace('_', " "))))
        }
        Format::Json => report(&format!(
            "{{{}}}",
            rows.iter().map(|(name, count)| format!("\"{name}\":{count}")).collect::<Vec<_>>().join(",")
        )),
    }
}
