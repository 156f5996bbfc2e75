//! Child processes whose standard streams are pipes: `IO.popen` and backticks.

use std::os::fd::{AsRawFd, IntoRawFd};

use jrun_vm::prelude::*;

use super::Launch;
use crate::io::mode::{Mode, Opening};
use crate::io::{self, RIo, open};
use crate::sys::{self, SystemResult};

const STREAM_OPTIONS: &str = "mode flags encoding external_encoding internal_encoding textmode binmode autoclose invalid \
    undef replace fallback xml newline universal_newline crlf_newline cr_newline lf_newline";

/// Starts a child whose standard streams are connected to a new IO. Without `launch` it forks, and returns `None` in the child.
fn open_child(vm: &mut Vm, class: RModule, launch: Option<Launch>, opening: Opening) -> Result<Option<RIo>> {
    let from_child = opening.mode.reads.then(|| open::new_pipe(vm)).transpose()?;
    let to_child = opening.mode.writes.then(|| open::new_pipe(vm)).transpose()?;
    let child_output = from_child.iter().map(|pipe| (libc::STDOUT_FILENO, pipe.1.as_raw_fd()));
    let mut child_ends = child_output.chain(to_child.iter().map(|pipe| (libc::STDIN_FILENO, pipe.0.as_raw_fd())));
    let pid = if let Some(mut launch) = launch {
        child_ends.try_for_each(|(target, end)| launch.redirections.redirect(vm, target, end))?;
        launch.start(vm)?
    } else if let Some(pid) = crate::process::fork(vm, None)? {
        pid
    } else {
        child_ends.try_for_each(|(target, end)| sys::duplicate_onto(end, target)).or_raise(vm)?;
        return io::sync_standard_output(vm).map(|()| None);
    };
    let mut io = None;
    for (end, flags) in [(to_child.map(|pipe| pipe.1), libc::O_WRONLY), (from_child.map(|pipe| pipe.0), libc::O_RDONLY)]
    {
        let Some(end) = end else { continue };
        rustix::io::ioctl_fionbio(&end, true).or_raise(vm)?;
        let mode = Mode { is_binary: opening.mode.is_binary, is_text: opening.mode.is_text, ..Mode::from_flags(flags) };
        let half = open::attach(vm, open::blank(vm, class), end.into_raw_fd(), Opening { mode, ..opening }, None)?;
        let stream = &mut *half.get_mut(vm);
        stream.is_sync = true;
        stream.child = Some(pid);
        stream.write_half = io.replace(half);
    }
    Ok(io)
}

/// Merges a Hash from inside the command's Array with one from outside it.
fn merge_hashes(vm: &mut Vm, inner: Option<Value>, outer: Option<RHash>) -> Result<Option<Value>> {
    match (inner, outer) {
        (Some(inner), Some(outer)) => vm.call(inner, sym!("merge"), &[outer.value()]).map(Some),
        _ => Ok(inner.or(outer.map(RHash::value))),
    }
}

fn parse_launch(vm: &mut Vm, environment: Option<RHash>, command: Value, options: Option<RHash>) -> Result<Launch> {
    let list = vm.try_array(command)?;
    let words = list.map_or_else(|| RArray::from_slice(vm, &[command]), |list| list.copy(vm));
    let options = merge_hashes(vm, words.at(-1).as_hash().and_then(|_| words.pop()), options)?;
    let environment = merge_hashes(vm, words.at(0).as_hash().and_then(|_| words.shift()), environment)?;
    let values: Vec<_> = environment.into_iter().chain(words.iter()).chain(options).collect();
    let is_stream_option = |name: Symbol, _| STREAM_OPTIONS.split(' ').any(|option| option.as_bytes() == name.bytes());
    let launch = Launch::parse(vm, &values, list.is_none(), is_stream_option);
    std::hint::black_box((words, options, environment));
    launch
}

#[method(IO, "popen", singleton)]
fn popen(vm: &mut Vm, this: RModule, mut values: &[Value], block: Option<Block>) -> Result {
    let options = values.last().and_then(|last| last.as_hash()).filter(|_| values.len() > 1);
    values = &values[..values.len() - options.iter().len()];
    let environment = values.first().and_then(|first| first.as_hash()).filter(|_| values.len() > 1);
    values = &values[environment.iter().len()..];
    vm.check_arity(values.len(), 1, 2)?;
    let opening = Opening::parse(vm, values.get(1).copied(), libc::O_RDONLY, Keywords(options))?;
    let forks = values[0].as_string().is_some_and(|line| line.bytes(vm) == b"-");
    let launch = (!forks).then(|| parse_launch(vm, environment, values[0], options)).transpose()?;
    match (open_child(vm, this, launch, opening)?, block) {
        (Some(io), _) => open::yield_and_close(vm, io.value(), block),
        (None, None) => Ok(Value::NIL),
        (None, Some(block)) => {
            // As in CRuby, the child never returns to the caller, and its exception is dropped.
            vm.call_block(block, &[Value::NIL]).ok();
            io::flush_standard_streams(vm).ok();
            sys::exit_at_once(0)
        }
    }
}

#[method(Kernel, "`", module_function)]
fn capture_output(vm: &mut Vm, line: RString) -> Result<Option<RString>> {
    let launch = Launch::parse(vm, &[line.value()], true, |_, _| false)?;
    let opening = Opening::parse(vm, None, libc::O_RDONLY, Keywords(None))?;
    let Some(io) = open_child(vm, vm.classes().io, Some(launch), opening)? else { return Ok(None) };
    let output = io::read::read(vm, io, OrNil(None), OrNil(None));
    io::close::close(vm, io).and(output)
}
