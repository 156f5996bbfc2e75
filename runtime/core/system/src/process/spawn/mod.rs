//! Running other programs: `spawn`, `exec` and `system`.

mod attributes;
mod command;
mod popen;
mod redirections;

use std::io;
use std::os::fd::RawFd;

use attributes::{AttributeError, Attributes};
use command::Command;
use jrun_os::spawn::Child;
use jrun_vm::prelude::*;
use redirections::Redirections;

use super::status::{self, Status};
use crate::flag;
use crate::io::flush_standard_streams;
use crate::sys::SystemResult;

/// The arguments of `spawn`.
struct Launch {
    command: Command,
    redirections: Redirections,
    attributes: Attributes,
}

/// Converts the environment or the options. A String or an Array in their position is part of the command.
fn try_hash(vm: &mut Vm, value: Option<&Value>) -> Result<Option<RHash>> {
    value
        .filter(|value| value.as_string().is_none() && value.as_array().is_none())
        .map_or(Ok(None), |&value| vm.try_hash(value))
}

impl Launch {
    /// Parses an optional environment, the command, and optional options. A single word is a command line if `may_be_line`.
    ///
    /// `take_option` sees each option that has a name first, and returns whether the caller handles it.
    fn parse(
        vm: &mut Vm,
        mut values: &[Value],
        may_be_line: bool,
        mut take_option: impl FnMut(Symbol, Value) -> bool,
    ) -> Result<Self> {
        let options = try_hash(vm, values.last())?;
        values = &values[..values.len() - options.iter().len()];
        let environment = try_hash(vm, values.first())?;
        values = &values[environment.iter().len()..];
        vm.check_arity(values.len(), 1, usize::MAX)?;
        let command = Command::parse(vm, values[0], &values[1..], may_be_line)?;
        let mut launch = Self { command, redirections: Redirections::default(), attributes: Attributes::default() };
        for (name, value) in environment.into_iter().flat_map(RHash::iter) {
            launch.command.set_variable(vm, name, value)?;
        }
        for (key, value) in options.into_iter().flat_map(RHash::iter) {
            match key.as_symbol().filter(|name| !matches!(name.bytes(), b"in" | b"out" | b"err")) {
                Some(name) if take_option(name, value) => {}
                Some(name) if name == sym!("close_others") => {
                    launch.redirections.closes_others = flag(vm, name, value)?
                }
                Some(name) if name == sym!("unsetenv_others") => {
                    launch.command.clears_environment = flag(vm, name, value)?
                }
                Some(name) if name == sym!("exception") => {
                    return Err(vm.argument_error("exception option is not allowed"));
                }
                Some(name) => launch.attributes.add_option(vm, name, value)?,
                None if key.as_string().is_some() => return Err(vm.argument_error("wrong exec option")),
                None => launch.redirections.add_option(vm, key, value)?,
            }
        }
        Ok(launch)
    }

    /// Applies everything but the command to the current process. A failure records what it concerns in `subject`.
    fn apply<'a>(&'a self, subject: &mut &'a [u8]) -> io::Result<()> {
        self.attributes.apply().map_err(|AttributeError { error, subject: attribute }| {
            *subject = attribute;
            error
        })?;
        self.redirections.apply()
    }

    /// Returns the child's id. The inner error is a failure to execute the program, which also sets `$?`.
    fn try_start(mut self, vm: &mut Vm) -> Result<Result<i32>> {
        flush_standard_streams(vm)?;
        self.redirections.prepare(vm)?;
        let mut subject = self.command.get_name();
        let child = jrun_os::spawn::spawn(&self.command.build_program(), || self.apply(&mut subject));
        let error = match child {
            Ok(Child { pid, error: None }) => return Ok(Ok(pid)),
            Ok(Child { pid, error: Some(error) }) => status::reap(vm, pid).map(|_| error)?,
            Err(error) => {
                status::set_last_status(vm, Some(Status::NOT_STARTED));
                error
            }
        };
        Ok(Err(error).at(vm, "", subject))
    }

    fn start(self, vm: &mut Vm) -> Result<i32> {
        self.try_start(vm)?
    }
}

#[method(Process, "spawn", singleton)]
#[method(Kernel, "spawn", module_function)]
fn spawn(vm: &mut Vm, values: &[Value]) -> Result<i32> {
    Launch::parse(vm, values, true, |_, _| false)?.start(vm)
}

/// Like `spawn`, but the child leads a new session, and `terminal` is its controlling terminal and standard streams.
pub fn spawn_in_terminal(vm: &mut Vm, arguments: &[Value], terminal: RawFd) -> Result<i32> {
    let mut launch = Launch::parse(vm, arguments, true, |_, _| false)?;
    launch.attributes.terminal = Some(terminal);
    for fd in libc::STDIN_FILENO..=libc::STDERR_FILENO {
        launch.redirections.redirect_by_default(fd, terminal);
    }
    launch.start(vm)
}

#[method(Process, "exec", singleton)]
#[method(Kernel, "exec", module_function)]
fn exec(vm: &mut Vm, values: &[Value]) -> Result {
    let mut launch = Launch::parse(vm, values, true, |_, _| false)?;
    flush_standard_streams(vm)?;
    launch.redirections.prepare(vm)?;
    let (program, mut subject) = (launch.command.build_program(), launch.command.get_name());
    let error = launch.apply(&mut subject).err().unwrap_or_else(|| jrun_os::spawn::execute(&program));
    // As in CRuby, the attributes and redirections stay in effect after a failure.
    Err(error).at(vm, "", subject)
}

#[method(Kernel, "system", module_function)]
fn run_command(vm: &mut Vm, values: &[Value]) -> Result<Option<bool>> {
    let mut exception_option = Value::NIL;
    let launch = Launch::parse(vm, values, true, |name, value| {
        if name == sym!("exception") {
            exception_option = value;
        }
        name == sym!("exception")
    })?;
    let (raises, name) = (flag(vm, sym!("exception"), exception_option)?, launch.command.get_name().to_vec());
    let status = match launch.try_start(vm)? {
        Ok(pid) => status::reap(vm, pid)?,
        Err(error) => return if raises { Err(error) } else { Ok(None) },
    };
    match status {
        Some(status) if raises && status.raw != 0 => {
            Err(vm.runtime_error([format!("Command failed with {}: ", status.outcome()).as_bytes(), &name].concat()))
        }
        status => Ok(status.map(|status| status.raw == 0)),
    }
}
