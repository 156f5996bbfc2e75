//! Running the `jrun` command.

// Each test binary uses its own part of this.
#![allow(dead_code)]

use std::io::Write;
use std::process::{Command, Stdio};

pub struct Run {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub fn jrun_with(environment: &[(&str, &str)], arguments: &[&str], input: &[u8]) -> Run {
    let mut command = Command::new(env!("CARGO_BIN_EXE_jrun"));
    command.args(arguments).envs(environment.iter().copied()).env("LC_ALL", "C.UTF-8");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Run { status: output.status.code(), stdout, stderr }
}

pub fn jrun(arguments: &[&str]) -> Run {
    jrun_with(&[], arguments, b"")
}

pub fn counter(environment: &[(&str, &str)], program: &str, name: &str) -> u64 {
    let run = jrun_with(environment, &["--stats=json", "-e", program], b"");
    assert_eq!(run.status, Some(0), "{}", run.stderr);
    serde_json::from_str::<serde_json::Value>(&run.stderr).unwrap()[name].as_u64().unwrap()
}
