//! The ways to run a file of programs.

use std::fmt;
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::Duration;

use anyhow::{Context, Result};
use wait_timeout::ChildExt;

/// A batch takes well under a second, so one that is still running after this is stuck.
const PATIENCE: Duration = Duration::from_secs(60);

/// What the runs so far have covered.
#[derive(Default)]
pub struct Counts {
    pub programs: u64,
    pub against_cruby: u64,
    pub compiled_units: u64,
    pub deopts: u64,
    pub invalidations: u64,
}

impl fmt::Display for Counts {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { programs, against_cruby, compiled_units, deopts, invalidations } = self;
        write!(out, "{programs} programs agree, {against_cruby} of them with CRuby too; ")?;
        write!(out, "{compiled_units} compilations, {deopts} deoptimisations, {invalidations} invalidations")
    }
}

pub struct Mode {
    command: PathBuf,
    is_jrun: bool,
    environment: Vec<(&'static str, String)>,
}

pub struct Outcome {
    /// One for each program that ended.
    pub lines: Vec<String>,
    /// If the run as a whole failed, how it ended and what it reported.
    pub fault: Option<(ExitStatus, String)>,
}

impl Outcome {
    /// The index of the first program that did not end in the same way.
    pub fn first_difference(&self, other: &Self) -> Option<usize> {
        let common = self.lines.iter().zip(&other.lines).take_while(|(ours, theirs)| ours == theirs).count();
        (self.lines != other.lines || self.fault.is_some() || other.fault.is_some()).then_some(common)
    }
}

impl Mode {
    fn jrun(command: &Path, environment: &[(&'static str, &dyn ToString)]) -> Self {
        let environment = environment.iter().map(|(name, value)| (*name, value.to_string())).collect();
        Self { command: command.to_owned(), is_jrun: true, environment }
    }

    pub fn interpreter(jrun: &Path) -> Self {
        Self::jrun(jrun, &[("JRUN_TIER", &"interp")])
    }

    pub fn cruby(ruby: &Path) -> Self {
        Self { is_jrun: false, ..Self::jrun(ruby, &[]) }
    }

    /// The JIT, the JIT with everything boxed, and the JIT with failing guards. Their settings vary with the batch.
    pub fn compiled(jrun: &Path, batch: u64) -> [Self; 3] {
        let variant = match batch % 14 {
            0 | 7 => ("JRUN_GC_STRESS", "400"),
            3 => ("JRUN_JIT_INLINE", "0"),
            5 => ("JRUN_TIER", "jit"),
            _ => ("JRUN_TIER", "auto"),
        };
        let stress = ["5", "13", "29"][(batch % 3) as usize];
        let mut place = 0..;
        [variant, ("JRUN_BOXING", "all"), ("JRUN_DEOPT_STRESS", stress)].map(|(name, value)| {
            // A low threshold also compiles each block and helper by itself, which costs three times as much.
            let threshold = if place.next() == Some(batch % 13) { 12 } else { 100 };
            let mut mode =
                Self::jrun(jrun, &[("JRUN_JIT_SYNC", &1), ("JRUN_JIT_THRESHOLD", &threshold), (name, &value)]);
            mode.environment.extend((name == "JRUN_GC_STRESS").then(|| ("JRUN_GC_VERIFY", "1".to_owned())));
            mode
        })
    }

    pub fn run(&self, text: &str, counts: &mut Counts) -> Result<Outcome> {
        let [mut input, mut output, mut errors] = [tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?];
        input.write_all(text.as_bytes())?;
        input.rewind()?;
        let mut command = Command::new(&self.command);
        command.arg("--disable-gems").args(self.is_jrun.then_some("--stats=json"));
        command.envs(self.environment.iter().cloned()).env("LC_ALL", "C.UTF-8");
        command.stdin(input).stdout(output.try_clone()?).stderr(errors.try_clone()?);
        let mut child = command.spawn().with_context(|| format!("cannot run {}", self.command.display()))?;
        if child.wait_timeout(PATIENCE)?.is_none() {
            child.kill()?;
        }
        let status = child.wait()?;
        let read = |file: &mut std::fs::File| {
            let mut bytes = Vec::new();
            file.rewind()
                .and_then(|()| file.read_to_end(&mut bytes))
                .map(|_| String::from_utf8_lossy(&bytes).into_owned())
        };
        let (output, errors) = (read(&mut output)?, read(&mut errors)?);
        let statistics: serde_json::Value =
            serde_json::from_str(errors.lines().last().unwrap_or_default()).unwrap_or_default();
        let counter = |name| statistics[name].as_u64().unwrap_or(0);
        counts.compiled_units += counter("compiled_units");
        counts.deopts += counter("deopts");
        counts.invalidations += counter("invalidations");
        let fault = (!status.success() || counter("failed_units") > 0).then_some((status, errors));
        Ok(Outcome { lines: output.lines().map(str::to_owned).collect(), fault })
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.environment.iter().try_for_each(|(name, value)| write!(out, "{name}={value} "))?;
        out.write_str(if self.is_jrun { "jrun" } else { "ruby" })
    }
}
