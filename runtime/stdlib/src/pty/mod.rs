//! PTY: pseudo-terminals, and programs that run in one.

use std::os::fd::{AsRawFd, IntoRawFd, OwnedFd};

use jrun_concurrency::blocking::retry_after_collection;
use jrun_system::io::close::close;
use jrun_system::io::mode::Opening;
use jrun_system::io::open::{attach, blank};
use jrun_system::io::stream::RIo;
use jrun_system::process::spawn_in_terminal;
use jrun_vm::prelude::*;
use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};

pub fn load(vm: &mut Vm) -> Result<()> {
    vm.define_module("PTY");
    vm.define_class("PTY::ChildExited", vm.classes().runtime_error);
    vm.define_ruby_methods("pty/pty.rb", include_str!("pty.rb"));
    Ok(())
}

struct Terminal {
    master: OwnedFd,
    slave: OwnedFd,
    path: String,
}

fn open_terminal() -> std::io::Result<Terminal> {
    let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC)?;
    pty::grantpt(&master)?;
    pty::unlockpt(&master)?;
    let path = pty::ptsname(&master, Vec::new())?;
    let slave = rustix::fs::open(&path, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty())?;
    Ok(Terminal { master, slave, path: path.to_string_lossy().into_owned() })
}

fn allocate<T>(vm: &mut Vm, open: impl Fn() -> std::io::Result<T>) -> Result<T> {
    retry_after_collection(vm, |_| Ok(open()))?.map_err(|_| vm.runtime_error("can't get Master/Slave device"))
}

fn wrap(vm: &mut Vm, class: RModule, fd: OwnedFd, access: i32, path: &str) -> Result<RIo> {
    let opening = Opening::parse(vm, None, access, Keywords(None))?;
    let io = attach(vm, blank(vm, class), fd.into_raw_fd(), opening, Some(RString::ascii(vm, path)))?;
    io.get_mut(vm).is_sync = opening.mode.writes;
    Ok(io)
}

#[method(PTY, "open", singleton)]
fn open(vm: &mut Vm, block: Option<Block>) -> Result {
    let Terminal { master, slave, path } = allocate(vm, || {
        let terminal = open_terminal()?;
        rustix::fs::fchmod(&terminal.slave, Mode::RUSR | Mode::WUSR)?;
        Ok(terminal)
    })?;
    let master = wrap(vm, vm.classes().io, master, libc::O_RDWR, &format!("masterpty:{path}"))?;
    let slave = wrap(vm, vm.classes().file, slave, libc::O_RDWR, &path)?;
    let pair = RArray::pair(vm, master, slave).value();
    let Some(block) = block else { return Ok(pair) };
    let result = vm.call_block(block, &[pair]);
    close(vm, master).and(close(vm, slave)).and(result)
}

/// Returns the child's output, its input and its process ID.
#[method(Primitive, "pty_spawn", singleton)]
fn spawn(vm: &mut Vm, arguments: &[Value]) -> Result<RArray> {
    let (writer, Terminal { master, slave, path }) = allocate(vm, || {
        let terminal = open_terminal()?;
        Ok((terminal.master.try_clone()?, terminal))
    })?;
    let pid = spawn_in_terminal(vm, arguments, slave.as_raw_fd())?;
    let reader = wrap(vm, vm.classes().file, master, libc::O_RDONLY, &path)?;
    let writer = wrap(vm, vm.classes().file, writer, libc::O_WRONLY, &path)?;
    Ok(RArray::from_slice(vm, &[reader.value(), writer.value(), pid.into()]))
}

#[method(Primitive, "pty_child_exited", singleton)]
fn create_child_error(heap: &Heap, class: RModule, message: RString, status: Value) -> Value {
    heap.error_with(class, message.value()).with(heap, sym!("status"), status).value()
}

#[method(PTY::ChildExited, "status")]
fn get_status(heap: &Heap, this: Value) -> Option<Value> {
    heap.ivar(this, sym!("status"))
}
