//! Waiting for child processes, and Process::Status.

use jrun_concurrency::{blocking, fiber_scheduler, signal, thread};
use jrun_vm::prelude::*;

use crate::sys::{self, SystemResult};

#[derive(Clone, Copy)]
pub struct Status {
    pid: i32,
    pub raw: i32,
}

impl FromValue for Status {
    fn exactly(heap: &Heap, value: Value) -> Option<Self> {
        let number = |name| heap.ivar(value, name)?.as_fixnum().map(|number| number as i32);
        Some(Self { pid: number(sym!("pid"))?, raw: number(sym!("status"))? })
    }
}

pub fn install(vm: &mut Vm) {
    vm.class_of(class(vm).value()).undefine_builtin(vm, "new");
}

fn class(vm: &Vm) -> RModule {
    vm.define_class("Process::Status", vm.classes().object)
}

impl Status {
    /// That of a child which could not run its program.
    pub const NOT_STARTED: Self = Self { pid: -1, raw: 127 << 8 };

    fn wrap(self, vm: &Vm) -> Value {
        let status = RObject::new(vm, class(vm));
        vm.force_ivar(status, sym!("status"), self.raw);
        vm.force_ivar(status, sym!("pid"), self.pid);
        vm.freeze(status).value()
    }

    /// As in `exit 1` or `SIGKILL (signal 9)`.
    pub fn outcome(self) -> String {
        let named = |number| {
            signal::name_of(number)
                .map_or_else(|| format!("signal {number}"), |name| format!("SIG{name} (signal {number})"))
        };
        match (exit_status(self), terminating_signal(self), stopping_signal(self)) {
            (Some(status), ..) => format!("exit {status}"),
            (_, Some(number), _) => named(number) + if has_dumped_core(self) { " (core dumped)" } else { "" },
            (.., Some(number)) => format!("stopped {}", named(number)),
            _ => format!("status {}", self.raw),
        }
    }
}

pub fn set_last_status(vm: &Vm, status: Option<Status>) {
    thread::current(vm).get_mut(vm).last_status = status.map(|status| status.wrap(vm)).into();
}

#[method(Process, "last_status", singleton)]
pub fn last_status(vm: &mut Vm) -> Value {
    thread::current(vm).get(vm).last_status
}

/// Waits in `waitpid`, while other Threads run.
fn wait_in_kernel(vm: &mut Vm, pid: i32, flags: i32) -> Result<std::io::Result<Option<Status>>> {
    let result = blocking::run_blocking(vm, &[], || sys::wait_for_child(pid, flags))?;
    Ok(result.map(|(pid, raw)| (pid != 0).then_some(Status { pid, raw })))
}

/// Returns the status of a child, or `None` if `flags` say not to wait for it.
fn wait_for(vm: &mut Vm, pid: i32, flags: i32) -> Result<std::io::Result<Option<Status>>> {
    let may_block = flags & libc::WNOHANG == 0;
    let hook_result = if may_block {
        fiber_scheduler::call_hook(vm, sym!("process_wait"), &[pid.into(), flags.into()])?
    } else {
        None
    };
    let Some(result) = hook_result else { return wait_in_kernel(vm, pid, flags) };
    if result.is_nil() {
        return Ok(Ok(None));
    }
    let status = Status::exactly(vm, result).ok_or_else(|| vm.wrong_type_error(result, "Process::Status"))?;
    Ok(if status.pid == -1 { Err(std::io::Error::from_raw_os_error(libc::ECHILD)) } else { Ok(Some(status)) })
}

/// Waits for a child and sets `$?`. It is `nil` if the program has waited for the child itself.
pub fn reap(vm: &mut Vm, pid: i32) -> Result<Option<Status>> {
    Ok(wait_for(vm, pid, 0)?.ok().flatten()).inspect(|&status| set_last_status(vm, status))
}

#[method(Process, "wait", "waitpid", module_function)]
fn wait(vm: &mut Vm, pid: Option<i32>, flags: OrNil<i32>) -> Result<Option<i32>> {
    let status = wait_for(vm, pid.unwrap_or(-1), flags.0.unwrap_or(0))?.or_raise(vm)?;
    set_last_status(vm, status);
    Ok(status.map(|status| status.pid))
}

#[method(Process, "wait2", "waitpid2", module_function)]
fn wait_with_status(vm: &mut Vm, pid: Option<i32>, flags: OrNil<i32>) -> Result<Option<(i32, Value)>> {
    Ok(wait(vm, pid, flags)?.map(|pid| (pid, last_status(vm))))
}

#[method(Process, "waitall", module_function)]
fn wait_for_all(vm: &mut Vm) -> Result<RArray> {
    let ended = RArray::new(vm);
    while let Ok(Some(status)) = wait_for(vm, -1, 0)? {
        set_last_status(vm, Some(status));
        let object = last_status(vm);
        ended.push(vm, RArray::pair(vm, status.pid, object));
    }
    Ok(ended)
}

#[method(Process::Status, "wait", singleton)]
fn wait_quietly(vm: &mut Vm, pid: Option<i32>, flags: OrNil<i32>) -> Result<Option<Value>> {
    let status = wait_for(vm, pid.unwrap_or(-1), flags.0.unwrap_or(0))?.unwrap_or(Some(Status { pid: -1, raw: 0 }));
    Ok(status.map(|status| status.wrap(vm)))
}

#[method(Process::Status, "pid")]
fn pid(this: Status) -> i32 {
    this.pid
}

#[method(Process::Status, "to_i")]
fn to_i(this: Status) -> i32 {
    this.raw
}

#[method(Process::Status, "==")]
fn is_equal(vm: &mut Vm, this: Status, other: Value) -> Result<bool> {
    vm.is_equal(this.raw.into(), other)
}

#[method(Process::Status, "exitstatus")]
fn exit_status(this: Status) -> Option<i32> {
    has_exited(this).then(|| libc::WEXITSTATUS(this.raw))
}

#[method(Process::Status, "termsig")]
fn terminating_signal(this: Status) -> Option<i32> {
    is_signaled(this).then(|| libc::WTERMSIG(this.raw))
}

#[method(Process::Status, "stopsig")]
fn stopping_signal(this: Status) -> Option<i32> {
    is_stopped(this).then(|| libc::WSTOPSIG(this.raw))
}

#[method(Process::Status, "success?")]
fn is_success(this: Status) -> Option<bool> {
    exit_status(this).map(|status| status == 0)
}

#[method(Process::Status, "exited?")]
fn has_exited(this: Status) -> bool {
    libc::WIFEXITED(this.raw)
}

#[method(Process::Status, "signaled?")]
fn is_signaled(this: Status) -> bool {
    libc::WIFSIGNALED(this.raw)
}

#[method(Process::Status, "stopped?")]
fn is_stopped(this: Status) -> bool {
    libc::WIFSTOPPED(this.raw)
}

#[method(Process::Status, "coredump?")]
fn has_dumped_core(this: Status) -> bool {
    is_signaled(this) && libc::WCOREDUMP(this.raw)
}

#[method(Process::Status, "to_s")]
fn to_s(this: Status) -> String {
    format!("pid {} {}", this.pid, this.outcome())
}

#[method(Process::Status, "inspect")]
fn inspect(heap: &Heap, this: Value) -> String {
    let description = Status::exactly(heap, this).map_or_else(|| "uninitialized".into(), to_s);
    format!("#<{}: {description}>", heap.class_name(this))
}
