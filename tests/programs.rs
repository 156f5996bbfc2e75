//! Runs every `NAME.rb` under `tests/programs` in every mode, and compares its output with `NAME.out`.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use libtest_mimic::{Arguments, Failed, Trial};

const EAGER: [(&str, &str); 2] = [("JRUN_JIT_THRESHOLD", "2"), ("JRUN_JIT_SYNC", "1")];

const MODES: [(&str, &[(&str, &str)]); 8] = [
    ("default", &[]),
    ("interp", &[("JRUN_TIER", "interp")]),
    ("jit", &[("JRUN_TIER", "jit")]),
    ("eager", &EAGER),
    ("boxed", &[("JRUN_BOXING", "all"), ("JRUN_JIT_THRESHOLD", "50"), ("JRUN_JIT_SYNC", "1")]),
    ("no_inlining", &[("JRUN_JIT_INLINE", "0"), ("JRUN_JIT_THRESHOLD", "50"), ("JRUN_JIT_SYNC", "1")]),
    ("deopt_stress", &[("JRUN_DEOPT_STRESS", "7"), ("JRUN_JIT_THRESHOLD", "50"), ("JRUN_JIT_SYNC", "1")]),
    (
        "gc_stress",
        &[("JRUN_GC_STRESS", "1000"), ("JRUN_GC_VERIFY", "1"), ("JRUN_JIT_THRESHOLD", "50"), ("JRUN_JIT_SYNC", "1")],
    ),
];

fn check(program: &Path, environment: &[(&str, &str)]) -> Result<(), Failed> {
    let (Some(folder), Some(name)) = (program.parent(), program.file_name()) else { return Err("not a file".into()) };
    let mut command = Command::new(env!("CARGO_BIN_EXE_jrun"));
    command.arg("--stats=json").arg(name).current_dir(folder).stdin(Stdio::null());
    let output = command.env("LC_ALL", "C.UTF-8").envs(environment.iter().copied()).output()?;
    let errors = String::from_utf8_lossy(&output.stderr);
    if !output.status.success() || !errors.contains("\"failed_units\":0,") {
        return Err(format!("{}\n{errors}", output.status).into());
    }
    let expected = std::fs::read(program.with_extension("out"))?;
    if output.stdout == expected {
        return Ok(());
    }
    let [expected, actual] = [&expected, &output.stdout].map(|bytes| String::from_utf8_lossy(bytes));
    Err(similar::TextDiff::from_lines(&*expected, &*actual)
        .unified_diff()
        .header("expected", "actual")
        .to_string()
        .into())
}

fn main() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs");
    let files =
        walkdir::WalkDir::new(&root).sort_by_file_name().into_iter().flatten().map(walkdir::DirEntry::into_path);
    let programs: Vec<PathBuf> =
        files.filter(|file| file.extension() == Some("rb".as_ref()) && file.with_extension("out").exists()).collect();
    let trials = programs.iter().flat_map(|program| {
        let name = program.strip_prefix(&root).unwrap_or(program).with_extension("");
        MODES.map(|(mode, environment)| {
            let program = program.clone();
            Trial::test(format!("{}::{mode}", name.display()), move || check(&program, environment))
        })
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit();
}
