//! Signals. The system's handler only records one and wakes the main Thread, which runs Ruby's handler at a safepoint.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use foldhash::HashMap;
use jrun_objects::exception;
pub use jrun_os::signal::die_of;
use jrun_os::signal::{self as system, Disposition};
use jrun_vm::prelude::*;
use jrun_vm::{Interrupt, Interrupts};

/// The highest signal number.
pub(crate) const LIMIT: i32 = 64;

macro_rules! named {
    ($($(#[$condition:meta])* $name:ident)*) => { &[("SIGEXIT", 0), $($(#[$condition])* (stringify!($name), libc::$name)),*] };
}

const NAMES: &[(&str, i32)] = named! {
    SIGHUP SIGINT SIGQUIT SIGILL SIGTRAP SIGABRT SIGIOT SIGFPE SIGKILL SIGBUS SIGSEGV SIGSYS SIGPIPE SIGALRM SIGTERM
    SIGURG SIGSTOP SIGTSTP SIGCONT SIGCHLD SIGTTIN SIGTTOU SIGIO SIGXCPU SIGXFSZ SIGVTALRM SIGPROF SIGWINCH SIGUSR1
    SIGUSR2  #[cfg(target_os = "linux")] SIGPWR #[cfg(target_os = "linux")] SIGPOLL
};

/// The signals that raise an exception unless they are trapped.
const RAISING: [i32; 7] =
    [libc::SIGINT, libc::SIGHUP, libc::SIGTERM, libc::SIGQUIT, libc::SIGALRM, libc::SIGUSR1, libc::SIGUSR2];
const RESERVED: [i32; 5] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGVTALRM];

static INTERRUPTS: OnceLock<&'static Interrupts> = OnceLock::new();
static ARRIVALS: [AtomicU32; LIMIT as usize + 1] = [const { AtomicU32::new(0) }; LIMIT as usize + 1];
static IS_PENDING: AtomicBool = AtomicBool::new(false);
static IS_HANDLING: AtomicBool = AtomicBool::new(false);

/// What `trap` was given for each signal.
#[derive(Default)]
struct Traps(HashMap<i32, Value>);

trace_fields!(Traps: 0);

/// It runs in a signal handler, on any thread.
fn record_signal(number: i32) {
    ARRIVALS[number as usize].fetch_add(1, Ordering::SeqCst);
    IS_PENDING.store(true, Ordering::SeqCst);
    if let Some(interrupts) = INTERRUPTS.get() {
        interrupts.request(Interrupt::Attend);
        interrupts.notify_main_thread();
    }
}

pub(crate) fn discard_pending_signals() {
    ARRIVALS.iter().for_each(|count| count.store(0, Ordering::SeqCst));
    IS_HANDLING.store(false, Ordering::Relaxed);
}

pub(crate) fn install(vm: &mut Vm) {
    vm.define_module("Signal");
    INTERRUPTS.get_or_init(|| vm.shared_interrupts());
    system::note_with(record_signal);
    if vm.options.handles_signals {
        system::set(libc::SIGPIPE, Disposition::Discard);
    }
    for number in RAISING.into_iter().filter(|_| vm.options.handles_signals) {
        // What the parent has chosen to ignore, as `nohup` does, stays ignored.
        if system::set(number, Disposition::Note) == Some(Disposition::Ignore) {
            system::set(number, Disposition::Ignore);
        }
    }
}

/// Whether a signal waits for its handler, and no other handler is running.
pub(crate) fn is_pending() -> bool {
    IS_PENDING.load(Ordering::SeqCst) && !IS_HANDLING.load(Ordering::Relaxed)
}

/// Whether the main Thread is inside a Ruby handler.
pub(crate) fn is_handling() -> bool {
    IS_HANDLING.load(Ordering::Relaxed)
}

/// Runs the handlers of the signals that have arrived, and tells whether there were any.
pub(crate) fn run_handlers(vm: &mut Vm) -> Result<bool> {
    let mut has_run = false;
    IS_PENDING.store(false, Ordering::SeqCst);
    while let Some(number) = ARRIVALS.iter().position(|count| count.load(Ordering::SeqCst) > 0) {
        ARRIVALS[number].fetch_sub(1, Ordering::SeqCst);
        IS_HANDLING.store(true, Ordering::Relaxed);
        let handled = handle(vm, number as i32);
        IS_HANDLING.store(false, Ordering::Relaxed);
        handled.inspect_err(|_| IS_PENDING.store(true, Ordering::SeqCst))?;
        has_run = true;
    }
    Ok(has_run)
}

fn handle(vm: &mut Vm, number: i32) -> Result<()> {
    let trap = vm.state::<Traps>().get(vm).0.get(&number).copied();
    let command = trap.and_then(Value::as_string).map(|command| command.bytes(vm).to_vec());
    match (trap, command.as_deref()) {
        (None, _) | (_, Some(b"DEFAULT")) => {
            // It is queued, so that `Thread.handle_interrupt` can defer it.
            crate::thread::interrupts::send(vm, crate::thread::main(vm), signal_error(vm, number));
            Ok(())
        }
        (Some(Value::NIL), _) | (_, Some(b"IGNORE" | b"SYSTEM_DEFAULT")) => Ok(()),
        (_, Some(b"EXIT")) => Err(exception::exit_error(vm, 0, RString::utf8(vm, "exit"))),
        (Some(code), Some(_)) => vm.call(vm.main, sym!("eval"), &[code]).map(drop),
        (Some(handler), None) => vm.call(handler, sym!("call"), &[number.into()]).map(drop),
    }
}

fn signal_error(heap: &Heap, number: i32) -> Error {
    let error = match number {
        libc::SIGINT => heap.error(heap.classes().interrupt, ""),
        _ => heap.error(heap.classes().signal_exception, format!("SIG{}", name_of(number).unwrap_or_default())),
    };
    error.with(heap, sym!("signo"), number)
}

/// Removes and returns the handler of `EXIT`.
pub(crate) fn take_exit_trap(heap: &Heap) -> Option<Value> {
    let handler = heap.state::<Traps>().get_mut(heap).0.remove(&0)?;
    (!handler.is_nil() && handler.as_string().is_none()).then_some(handler)
}

/// The name without `SIG`.
#[method(Signal, "signame", module_function)]
pub fn name_of(number: i32) -> Option<&'static str> {
    NAMES.iter().find(|entry| entry.1 == number).map(|entry| &entry.0["SIG".len()..])
}

#[method(Signal, "list", module_function)]
fn list(heap: &Heap) -> RHash {
    let list = RHash::new(heap);
    let names = NAMES.iter().map(|&(name, number)| (&name["SIG".len()..], number)).chain([("CLD", libc::SIGCHLD)]);
    names.for_each(|(name, number)| {
        list.insert_plain(heap, RString::interned(heap, name.as_bytes(), Encoding::US_ASCII), number)
    });
    list
}

/// The number of a signal that is named with or without `SIG`.
pub fn number_named(heap: &Heap, name: &str) -> Result<i32> {
    let name = name.strip_prefix("SIG").unwrap_or(name);
    let number = NAMES.iter().find(|entry| entry.0["SIG".len()..] == *name).map(|entry| entry.1);
    number
        .or((name == "CLD").then_some(libc::SIGCHLD))
        .ok_or_else(|| heap.argument_error(format!("unsupported signal 'SIG{name}'")))
}

/// The text of a Symbol or a String that names a signal.
pub fn name_in(vm: &mut Vm, signal: Value) -> Result<String> {
    if let Some(name) = signal.as_symbol() {
        return Ok(name.to_string());
    }
    let name = vm
        .try_string(signal)?
        .ok_or_else(|| vm.argument_error(format!("bad signal type {}", vm.class_name(signal))))?;
    Ok(name.text(vm).into_owned())
}

pub(crate) fn number_of(vm: &mut Vm, signal: Value) -> Result<i32> {
    match signal.as_fixnum() {
        Some(number) if (0..=LIMIT.into()).contains(&number) => Ok(number as i32),
        Some(number) => Err(vm.argument_error(format!("invalid signal number ({number})"))),
        None => match name_in(vm, signal)? {
            name if name.starts_with('-') => Err(vm.argument_error(format!("negative signal name: {name}"))),
            name => number_named(vm, &name),
        },
    }
}

#[method(Signal, "trap", module_function)]
#[method(Kernel, "trap", module_function)]
fn trap(vm: &mut Vm, signal: Value, command: Option<Value>, block: Option<Block>) -> Result {
    let number = number_of(vm, signal)?;
    let name = name_of(number).unwrap_or_default();
    if RESERVED.contains(&number) || number == jrun_os::thread::get_interruption_signal() {
        return Err(vm.argument_error(format!("can't trap reserved signal: SIG{name}")));
    }
    let command = command
        .map_or_else(|| jrun_objects::block::block_for_proc(vm, block).map(|block| block.to_proc(vm).value()), Ok)?;
    // The main Ractor runs the handler.
    let command = match command.as_proc() {
        Some(body) if !vm.is_main_ractor() && !vm.is_shareable(command) => {
            jrun_objects::isolate_proc(vm, body, Value::NIL)?.value()
        }
        _ => command,
    };
    let word = command.as_symbol().map(Symbol::bytes).or(command.as_string().map(|command| command.bytes(vm)));
    let (word, disposition) = match word {
        Some(b"" | b"SIG_IGN" | b"IGNORE") => (Some("IGNORE"), Disposition::Ignore),
        Some(b"SIG_DFL" | b"DEFAULT") if RAISING.contains(&number) => (Some("DEFAULT"), Disposition::Note),
        Some(b"SIG_DFL" | b"DEFAULT") if number == libc::SIGPIPE => (Some("DEFAULT"), Disposition::Discard),
        Some(b"SIG_DFL" | b"DEFAULT") => (Some("DEFAULT"), Disposition::Default),
        Some(b"SYSTEM_DEFAULT") => (Some("SYSTEM_DEFAULT"), Disposition::Default),
        Some(b"EXIT") => (Some("EXIT"), Disposition::Note),
        _ => (None, if command.is_nil() { Disposition::Ignore } else { Disposition::Note }),
    };
    let former = if number == 0 { Some(Disposition::Note) } else { system::set(number, disposition) };
    let former = former.ok_or_else(|| jrun_objects::system_error(vm, libc::EINVAL, "", format!("SIG{name}")))?;
    let replaced =
        vm.state::<Traps>().get_mut(vm).0.insert(number, word.map_or(command, |word| RString::utf8(vm, word).value()));
    match (replaced, former) {
        (Some(replaced), _) => Ok(replaced),
        (None, _) if number == libc::SIGPIPE => Ok(Value::NIL),
        (None, Disposition::Ignore) => "IGNORE".into_value(vm),
        (None, Disposition::Note) => "DEFAULT".into_value(vm),
        (None, _) => "SYSTEM_DEFAULT".into_value(vm),
    }
}

#[method(SignalException, "initialize")]
fn initialize_signal_exception(vm: &mut Vm, this: RObject, which: Value, message: Option<Value>) -> Result<()> {
    let is_name = which.is_symbol() || which.as_string().is_some();
    let number = if is_name {
        vm.check_arity(1 + usize::from(message.is_some()), 1, 1)?;
        number_of(vm, which)?
    } else if vm.responds_to(which, sym!("to_int"))? {
        vm.coerce(which)?
    } else {
        number_of(vm, which)?
    };
    if !(0..=LIMIT).contains(&number) {
        return Err(vm.argument_error(format!("invalid signal number ({number})")));
    }
    let name = name_of(number).map_or_else(|| format!("SIG{number}"), |name| format!("SIG{name}"));
    this.set_field(vm, Error::MESSAGE, message.unwrap_or_else(|| RString::utf8(vm, name).value()));
    vm.force_ivar(this, sym!("signo"), number);
    Ok(())
}

#[method(SignalException, "signm")]
fn signal_message(vm: &mut Vm, this: Value) -> Result {
    vm.call(this, sym!("message"), &[])
}

#[method(Interrupt, "initialize")]
fn initialize_interrupt(heap: &Heap, this: RObject, message: Option<Value>) {
    this.set_field(heap, Error::MESSAGE, message.unwrap_or_else(|| RString::utf8(heap, "Interrupt").value()));
    heap.force_ivar(this, sym!("signo"), libc::SIGINT);
}
