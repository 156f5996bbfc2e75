//! Programs that need the standard library or a reference Ruby.

use std::fs;
use std::path::Path;

use crate::{User, output};

fn check_programs(directory: &str) {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join(directory);
    let files = fs::read_dir(&directory).unwrap().map(|entry| entry.unwrap().path());
    let programs: Vec<_> = files.filter(|file| file.extension() == Some("rb".as_ref())).collect();
    assert!(!programs.is_empty(), "{} has no programs", directory.display());
    let user = User::new();
    for program in programs {
        let expected = fs::read_to_string(program.with_extension("out")).unwrap();
        for variables in [&[][..], &[("JRUN_GC_STRESS", "1000"), ("JRUN_JIT_THRESHOLD", "50"), ("JRUN_JIT_SYNC", "1")]]
        {
            let mut command = user.jrun_command(&[program.file_name().unwrap().to_str().unwrap()]);
            command.current_dir(&directory).envs(variables.iter().copied());
            assert_eq!(output(&mut command), expected, "{} with {variables:?}", program.display());
        }
    }
}

#[test]
#[ignore = "needs Ruby 4.0"]
fn library_programs_print_their_expected_output() {
    check_programs("tests/installed_programs");
}

#[test]
#[ignore = "needs Ruby 4.0"]
fn io_programs_print_their_expected_output() {
    check_programs("tests/installed_programs/io");
}

#[test]
#[ignore = "needs Ruby 4.0"]
fn the_differential_sweep_finds_no_difference() {
    let user = User::new();
    let entry = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/robustness/run.rb");
    let reference = format!("--ruby={}", user.ruby.join("bin/ruby").display());
    let targets = "^(Array|Hash|Range|Set|Struct|Data|Integer|Float|Rational|Complex|Math)[#.]";
    let report = user.jrun(&[entry.to_str().unwrap(), &reference, "--calls=60", "--share=4", targets]);
    let target_count = report.strip_prefix("0 of ").and_then(|rest| rest.split(' ').next()?.parse::<u32>().ok());
    assert!(target_count > Some(100), "{report}");
}
