//! Process: identity, limits, signals and `fork`.

mod clock;
mod spawn;
mod status;

use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicU32, Ordering};

use jrun_concurrency::{blocking, signal};
use jrun_os::accounts;
use jrun_vm::prelude::*;
use rustix::process::{self as system, Pid};
pub use spawn::spawn_in_terminal;
pub(crate) use status::reap;

use crate::sys::{self, SystemResult};
use crate::{flag, io, named};

const FLAGS: &[(&str, i32)] = named! { WNOHANG WUNTRACED PRIO_PROCESS PRIO_PGRP PRIO_USER };

const RESOURCES: &[(&str, i32)] = named! {
    RLIMIT_AS RLIMIT_CORE RLIMIT_CPU RLIMIT_DATA RLIMIT_FSIZE RLIMIT_MEMLOCK RLIMIT_NOFILE RLIMIT_NPROC RLIMIT_RSS
    RLIMIT_STACK #[cfg(target_os = "linux")] RLIMIT_MSGQUEUE #[cfg(target_os = "linux")] RLIMIT_NICE
    #[cfg(target_os = "linux")] RLIMIT_RTPRIO #[cfg(target_os = "linux")] RLIMIT_RTTIME
    #[cfg(target_os = "linux")] RLIMIT_SIGPENDING
};

pub fn install(vm: &mut Vm) {
    let process = vm.define_module("Process");
    [clock::CLOCKS, FLAGS, RESOURCES]
        .into_iter()
        .flatten()
        .for_each(|&(name, value)| process.define_constant(vm, name, value));
    let unlimited = vm.big_integer(libc::RLIM_INFINITY);
    ["RLIM_INFINITY", "RLIM_SAVED_MAX", "RLIM_SAVED_CUR"]
        .into_iter()
        .for_each(|name| process.define_constant(vm, name, unlimited));
    status::install(vm);
    for name in ["Tms", "Waiter", "UID", "GID", "Sys"] {
        vm.autoload_builtin(process, name, load_library);
    }
    vm.define_global("$$", |_, _| Ok(id().into()), None);
    vm.define_global("$?", |vm, _| Ok(status::last_status(vm)), None);
}

fn load_library(vm: &mut Vm) -> Result<()> {
    let process = vm.define_module("Process");
    if vm.ivar(process, sym!("has_library")).is_none() {
        vm.force_ivar(process, sym!("has_library"), true);
        ["Tms", "Waiter", "UID", "GID", "Sys"]
            .into_iter()
            .for_each(|name| process.put_constant(vm, Symbol::new(name), None));
        vm.define_module("Process::Sys");
        vm.run_builtin("process.rb", include_str!("process.rb"))?;
    }
    Ok(())
}

fn library_class(vm: &mut Vm, name: Symbol) -> Result {
    vm.constant(jrun_vm::module::ConstantSearch::Own(vm.define_module("Process")), name)
}

/// The id of this process, or zero until it is asked for. Loggers ask for every line.
static KNOWN_ID: AtomicU32 = AtomicU32::new(0);

#[method(Process, "pid", module_function)]
fn id() -> u32 {
    if KNOWN_ID.load(Ordering::Relaxed) == 0 {
        KNOWN_ID.store(std::process::id(), Ordering::Relaxed);
    }
    KNOWN_ID.load(Ordering::Relaxed)
}

#[method(Process, "ppid", module_function)]
fn parent_id() -> i32 {
    Pid::as_raw(system::getppid())
}

#[method(Process, "argv0", module_function)]
fn script_name(vm: &mut Vm) -> Option<Value> {
    vm.ivar(vm.define_module("Process"), sym!("argv0"))
}

#[method(Process, "times", module_function)]
fn times(vm: &mut Vm) -> Result {
    let ([user, system], [children_user, children_system]) = (sys::processor_time(false), sys::processor_time(true));
    let class = library_class(vm, sym!("Tms"))?;
    vm.call(class, sym!("new"), &[user, system, children_user, children_system].map(|seconds| vm.float(seconds)))
}

#[method(Process, "warmup", module_function)]
fn warm_up(vm: &mut Vm) -> bool {
    vm.collect(jrun_vm::heap::Collection::Major);
    true
}

#[method(Process, "detach", module_function)]
fn detach(vm: &mut Vm, pid: i32) -> Result {
    library_class(vm, sym!("Waiter")).and_then(|class| vm.call(class, sym!("watch"), &[pid.into()]))
}

#[method(Process, "exit!", singleton)]
#[method(Kernel, "exit!", module_function)]
fn exit_at_once(vm: &mut Vm, status: Option<Value>) -> Result {
    sys::exit_at_once(status.map_or(Ok(1), |status| jrun_objects::exit_status(vm, status))?)
}

#[method(Process, "kill", module_function)]
fn kill(vm: &mut Vm, which: Value, pids: &[Value]) -> Result<usize> {
    vm.check_arity(pids.len() + 1, 2, usize::MAX)?;
    let number = match which.as_fixnum() {
        Some(number) => number,
        None => match signal::name_in(vm, which)? {
            name if name.starts_with('-') => -signal::number_named(vm, &name[1..])?,
            name => signal::number_named(vm, &name)?,
        }
        .into(),
    };
    for &pid in pids {
        let pid = i64::from(vm.coerce::<i32>(pid)?);
        sys::kill(if number < 0 { -pid } else { pid }, number.abs().min(i32::MAX.into())).or_raise(vm)?;
    }
    blocking::check_interrupts(vm).map(|()| pids.len())
}

#[method(Process, "_fork", singleton)]
fn fork_plainly(vm: &mut Vm) -> Result<i32> {
    jrun_concurrency::ractor::require_main_ractor(vm, "fork")?;
    io::flush_standard_streams(vm)?;
    let forked = jrun_concurrency::fork_process(vm);
    KNOWN_ID.store(0, Ordering::Relaxed);
    if matches!(forked, Ok(0)) {
        jrun_numbers::random::forget_seed(vm);
    }
    forked.at(vm, "", "fork(2)")
}

#[method(Process, "fork", singleton)]
#[method(Kernel, "fork", module_function)]
fn fork(vm: &mut Vm, block: Option<Block>) -> Result<Option<i32>> {
    let pid = vm.call(vm.define_module("Process").value(), sym!("_fork"), &[]).and_then(|pid| vm.coerce(pid))?;
    if let (0, Some(block)) = (pid, block) {
        let result = vm.call_block(block, &[]);
        std::process::exit(crate::finish(vm, result));
    }
    Ok((pid != 0).then_some(pid))
}

#[method(Process, "daemon", module_function)]
fn daemon(vm: &mut Vm, keeps_directory: Option<Value>, keeps_streams: Option<Value>) -> Result<i32> {
    let keeps_directory = flag(vm, sym!("nochdir"), keeps_directory.into())?;
    let keeps_streams = flag(vm, sym!("noclose"), keeps_streams.into())?;
    if fork_plainly(vm)? != 0 {
        sys::exit_at_once(0);
    }
    new_session(vm)?;
    (!keeps_directory).then(|| std::env::set_current_dir("/")).transpose().or_raise(vm)?;
    if !keeps_streams {
        let null = std::fs::File::options().read(true).write(true).open("/dev/null").or_raise(vm)?;
        (0..=2).try_for_each(|fd| sys::duplicate_onto(null.as_raw_fd(), fd)).or_raise(vm)?;
    }
    Ok(0)
}

#[method(Process, "setsid", module_function)]
fn new_session(heap: &Heap) -> Result<i32> {
    sys::setsid().or_raise(heap)
}

#[method(Process, "getsid", module_function)]
fn session(heap: &Heap, pid: OrNil<i32>) -> Result<i32> {
    sys::getsid(pid.0.unwrap_or(0).into()).or_raise(heap)
}

#[method(Process, "getpgid", module_function)]
fn group_of(heap: &Heap, pid: i32) -> Result<i32> {
    sys::getpgid(pid.into()).or_raise(heap)
}

#[method(Process, "getpgrp", module_function)]
fn own_group(heap: &Heap) -> Result<i32> {
    group_of(heap, 0)
}

#[method(Process, "setpgid", module_function)]
fn set_group_of(heap: &Heap, pid: i32, group: i32) -> Result<i32> {
    sys::setpgid(pid.into(), group.into()).or_raise(heap)
}

#[method(Process, "setpgrp", module_function)]
fn lead_group(heap: &Heap) -> Result<i32> {
    set_group_of(heap, 0, 0)
}

#[method(Process, "getpriority", module_function)]
fn priority(heap: &Heap, kind: i32, id: i32) -> Result<i32> {
    let pid = Pid::from_raw(id.max(0));
    let priority = match kind {
        _ if kind == libc::PRIO_PROCESS as i32 => system::getpriority_process(pid),
        _ if kind == libc::PRIO_PGRP as i32 => system::getpriority_pgrp(pid),
        _ if kind == libc::PRIO_USER as i32 && id >= 0 => system::getpriority_user(system::Uid::from_raw(id as u32)),
        _ => Err(rustix::io::Errno::INVAL),
    };
    priority.at(heap, "", "getpriority")
}

#[method(Process, "setpriority", module_function)]
fn set_priority(heap: &Heap, kind: i32, id: i32, priority: i32) -> Result<i32> {
    sys::setpriority(kind.into(), id.into(), priority.into()).at(heap, "", "setpriority")
}

/// The text of a Symbol or a String, unless the value is to be a number.
fn name_in(vm: &mut Vm, value: Value) -> Result<Option<String>> {
    match value.as_symbol() {
        Some(name) => Ok(Some(name.to_string())),
        None => Ok(vm.try_string(value)?.map(|name| name.text(vm).into_owned())),
    }
}

fn resource_named(name: &str) -> Option<i32> {
    RESOURCES.iter().find(|resource| resource.0["RLIMIT_".len()..] == *name).map(|resource| resource.1)
}

fn resource(vm: &mut Vm, value: Value) -> Result<i32> {
    match name_in(vm, value)? {
        Some(name) => resource_named(&name).ok_or_else(|| vm.argument_error(format!("invalid resource name: {name}"))),
        None => vm.coerce(value),
    }
}

fn limit(vm: &mut Vm, value: Value) -> Result<u64> {
    match name_in(vm, value)?.as_deref() {
        Some("INFINITY" | "SAVED_MAX" | "SAVED_CUR") => Ok(libc::RLIM_INFINITY),
        Some(name) => Err(vm.argument_error(format!("invalid resource value: {name}"))),
        None => {
            let number = vm.to_integer(value)?.to_big().and_then(|number| u64::try_from(number).ok());
            number.ok_or_else(|| vm.range_error("resource limit out of range"))
        }
    }
}

#[method(Process, "getrlimit", module_function)]
fn resource_limit(vm: &mut Vm, which: Value) -> Result<(u64, u64)> {
    sys::resource_limit(resource(vm, which)?).at(vm, "", "getrlimit")
}

#[method(Process, "setrlimit", module_function)]
fn set_resource_limit(vm: &mut Vm, which: Value, soft: Value, hard: OrNil<Value>) -> Result<()> {
    let soft = limit(vm, soft)?;
    let hard = hard.0.map_or(Ok(soft), |hard| limit(vm, hard))?;
    sys::set_resource_limit(resource(vm, which)?, (soft, hard)).at(vm, "", "setrlimit")
}

/// A user or a group, by number or by name.
#[method(Primitive, "account_id", singleton)]
fn account(vm: &mut Vm, value: Value, is_group: bool) -> Result<i64> {
    let Some(name) = vm.try_string(value)? else { return vm.coerce(value) };
    let missing =
        || vm.argument_error(format!("can't find {} for {}", if is_group { "group" } else { "user" }, name.text(vm)));
    let find = |key| if is_group { Some(accounts::group(&key)?.id) } else { Some(accounts::user(&key)?.id) };
    accounts::Key::name(name.bytes(vm)).and_then(find).map(i64::from).ok_or_else(missing)
}

macro_rules! identities {
    ($($getter:literal $setter:literal: $get:ident, $set:ident, $is_group:literal, $is_real:literal;)*) => {$(
        const _: () = {
            #[method(Process, $getter, module_function)]
            fn get() -> u32 {
                system::$get().as_raw()
            }

            #[method(Process, $setter, module_function)]
            fn set(vm: &mut Vm, value: Value) -> Result {
                let id = account(vm, value, $is_group)?;
                if $is_real { sys::$set(id, -1) } else { sys::$set(-1, id) }.or_raise(vm).map(|_| value)
            }
        };
    )*};
}

identities! {
    "uid" "uid=": getuid, setreuid, false, true;
    "euid" "euid=": geteuid, setreuid, false, false;
    "gid" "gid=": getgid, setregid, true, true;
    "egid" "egid=": getegid, setregid, true, false;
}

/// Defines the methods of Process::Sys, which pass their ids to the C function of the same name.
macro_rules! define_id_setters {
    ($($name:literal => $function:ident($($parameter:ident),*), $is_group:literal;)*) => {$(
        const _: () = {
            #[method(Process::Sys, $name, module_function)]
            fn set_ids(vm: &mut Vm, $($parameter: Value),*) -> Result<()> {
                sys::$function($(account(vm, $parameter, $is_group)?),*).or_raise(vm).map(drop)
            }
        };
    )*};
}

define_id_setters! {
    "setuid" => setuid(id), false;
    "setgid" => setgid(id), true;
    "setreuid" => setreuid(real, effective), false;
    "setregid" => setregid(real, effective), true;
    "setresuid" => setresuid(real, effective, saved), false;
    "setresgid" => setresgid(real, effective, saved), true;
}

#[method(Process, "groups", module_function)]
fn groups(heap: &Heap) -> Result<Vec<u32>> {
    Ok(system::getgroups().or_raise(heap)?.into_iter().map(|group| group.as_raw()).collect())
}

#[method(Process, "groups=", module_function)]
fn set_groups(vm: &mut Vm, list: RArray) -> Result<Vec<u32>> {
    if list.len() > most_groups(vm) {
        return Err(vm.argument_error(format!("too many groups, {} max", most_groups(vm))));
    }
    let ids = list.iter().map(|group| account(vm, group, true).map(|id| id as u32)).collect::<Result<Vec<_>>>()?;
    sys::set_groups(&ids).or_raise(vm).and_then(|_| groups(vm))
}

#[method(Process, "initgroups", module_function)]
fn initialize_groups(vm: &mut Vm, user: RString, group: Value) -> Result<Vec<u32>> {
    if user.bytes(vm).contains(&0) {
        return Err(vm.argument_error("string contains null byte"));
    }
    let group = account(vm, group, true)? as u32;
    sys::initialize_groups(user.bytes(vm), group).or_raise(vm).and_then(|_| groups(vm))
}

const MOST_GROUPS: usize = 1 << 16;

#[derive(Default)]
struct GroupLimit(Option<usize>);

trace_fields!(GroupLimit);

#[method(Process, "maxgroups", module_function)]
fn most_groups(heap: &Heap) -> usize {
    heap.state::<GroupLimit>().get(heap).0.unwrap_or(MOST_GROUPS)
}

#[method(Process, "maxgroups=", module_function)]
fn set_most_groups(heap: &Heap, count: i32) -> Result<usize> {
    if count <= 0 {
        return Err(heap.argument_error(format!("maxgroups {count} should be positive")));
    }
    Ok(*heap.state::<GroupLimit>().get_mut(heap).0.insert(MOST_GROUPS.min(count as usize)))
}
