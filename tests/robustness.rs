//! A quick run of the sweep in `tests/robustness`.

use std::path::Path;
use std::process::{Command, Stdio};

#[test]
fn awkward_calls_give_a_result_or_an_exception() {
    let (entry, folder) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/robustness/run.rb"), tempfile::tempdir().unwrap());
    let mut command = Command::new(env!("CARGO_BIN_EXE_jrun"));
    // With no Ruby to be found, the targets are the same on every machine.
    command.env_clear().env("LC_ALL", "C.UTF-8").env("TMPDIR", folder.path()).stdin(Stdio::null());
    let output = command.arg(entry).args(["--seed=0", "--calls=20", "--share=8"]).output().unwrap();
    let [report, errors] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{report}{errors}");
    let targets = report.strip_prefix("0 of ").and_then(|rest| rest.split(' ').next()?.parse::<u32>().ok());
    assert!(targets > Some(300), "{report}");
}
