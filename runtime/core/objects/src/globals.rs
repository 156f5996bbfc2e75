//! The special global variables of the language itself, and the constants that describe this Ruby.

use jrun_vm::Verbosity;
use jrun_vm::prelude::*;

pub fn install(vm: &mut Vm) {
    vm.define_global("$!", |vm, _| Ok(vm.error_info()), None);
    vm.define_global("$@", error_position, Some(set_error_position));
    vm.define_global("$_", |vm, _| Ok(vm.last_line()), Some(set_last_line));
    vm.define_global("$VERBOSE", verbose, Some(set_verbose));
    vm.define_global("$-W", |vm, _| Ok(Value::fixnum(vm.verbosity.get() as i64)), None);
    vm.define_global(
        "$=",
        |vm, _| vm.warn_deprecated("variable $= is no longer effective").map(|()| Value::FALSE),
        Some(|vm, _, _| vm.warn_deprecated("variable $= is no longer effective; ignored")),
    );
    vm.define_global("$0", stored, Some(set_program_name));
    store(vm, sym!("$0"), RString::utf8(vm, "jrun"));
    store(vm, sym!("$DEBUG"), false);
    for name in ["$-a", "$-l", "$-p"] {
        vm.define_global(name, stored, None);
        store(vm, Symbol::new(name), false);
    }
    for (new, old) in [("$-v", "$VERBOSE"), ("$-w", "$VERBOSE"), ("$-d", "$DEBUG"), ("$PROGRAM_NAME", "$0")] {
        vm.alias_global(Symbol::new(new), Symbol::new(old));
    }
}

/// The getter of a special variable that keeps its value like an ordinary one.
pub fn stored(vm: &mut Vm, name: Symbol) -> Result {
    Ok(vm.global_variable(name).value.get().defined().into())
}

/// Sets what [`stored`] gives.
pub fn store(vm: &Vm, name: Symbol, value: impl Into<Value>) {
    vm.global_variable(name).write(vm).value.set(value.into());
}

pub fn program_name(vm: &Vm) -> RString {
    vm.global_variable(sym!("$0")).value.get().as_string().unwrap_or_else(|| RString::utf8(vm, "jrun"))
}

fn set_program_name(vm: &mut Vm, name: Symbol, value: Value) -> Result<()> {
    let text = vm.coerce::<RString>(value)?.copy(vm);
    set_title(vm, text);
    store(vm, name, vm.freeze(text));
    Ok(())
}

fn set_last_line(vm: &mut Vm, _: Symbol, line: Value) -> Result<()> {
    vm.set_last_line(line);
    Ok(())
}

fn error_position(vm: &mut Vm, _: Symbol) -> Result {
    vm.error_info().non_nil().map_or(Ok(Value::NIL), |exception| vm.call(exception, sym!("backtrace"), &[]))
}

fn set_error_position(vm: &mut Vm, _: Symbol, backtrace: Value) -> Result<()> {
    let exception = vm.error_info().non_nil().ok_or_else(|| vm.argument_error("$! not set"))?;
    vm.call(exception, sym!("set_backtrace"), &[backtrace]).map(drop)
}

fn verbose(vm: &mut Vm, _: Symbol) -> Result {
    let verbosity = vm.verbosity.get();
    Ok((verbosity != Verbosity::Silent).then_some(verbosity == Verbosity::Verbose).into())
}

fn set_verbose(vm: &mut Vm, _: Symbol, value: Value) -> Result<()> {
    vm.verbosity.set(match value {
        Value::NIL => Verbosity::Silent,
        Value::FALSE => Verbosity::Normal,
        _ => Verbosity::Verbose,
    });
    Ok(())
}

#[method(Kernel, "global_variables", module_function)]
fn global_variables(vm: &mut Vm) -> Result<Vec<Symbol>> {
    if !vm.is_main_ractor() {
        return Err(vm.create_isolation_error("can not access global variables from non-main Ractors"));
    }
    let mut names = vm.global_names();
    names.sort_unstable();
    let match_parts = "&`'+123456789".chars().map(|part| Symbol::new(&format!("${part}")));
    let missing: Vec<_> = match_parts.filter(|name| !names.contains(name)).collect();
    Ok([names, missing].concat())
}

#[method(Kernel, "trace_var", module_function)]
fn trace_var(vm: &mut Vm, name: Symbol, observer: Option<Value>, block: Option<Block>) -> Result<Option<RArray>> {
    let observer = match observer {
        Some(Value::NIL) => return untrace_var(vm, name, OrNil(None)),
        Some(observer) => observer,
        None => crate::block::block_for_proc(vm, block)?.to_proc(vm).value(),
    };
    let variable = vm.global_variable(name);
    let observers = variable.observers.get().unwrap_or_else(|| RArray::new(vm));
    observers.unshift(vm, observer);
    variable.write(vm).observers.set(Some(observers));
    vm.break_assumption(jrun_vm::tier::Assumption::Everything);
    Ok(None)
}

#[method(Kernel, "untrace_var", module_function)]
fn untrace_var(vm: &mut Vm, name: Symbol, observer: OrNil<Value>) -> Result<Option<RArray>> {
    if !vm.global_names().contains(&name) {
        return Err(vm.name_error(format!("undefined global variable {name}"), Value::NIL, name));
    }
    let variable = vm.global_variable(name);
    let Some(observer) = observer.0 else { return Ok(variable.observers.take().or_else(|| Some(RArray::new(vm)))) };
    Ok(variable.observers.get().and_then(|observers| {
        let at = observers.iter().position(|other| other == observer)?;
        observers.splice(vm, at..at + 1, &[]);
        Some(RArray::from_slice(vm, &[observer]))
    }))
}

/// Overwrites the command line that `ps` shows, as far as there is room, on a system that tells where it lies.
#[method(Process, "setproctitle", module_function)]
fn set_title(heap: &Heap, title: RString) -> RString {
    const FIRST_ADDRESS_FIELD: usize = 45;
    let status = std::fs::read_to_string("/proc/self/stat").unwrap_or_default();
    let fields = status.rsplit_once(')').unwrap_or_default().1.split_whitespace();
    let mut addresses = fields.skip(FIRST_ADDRESS_FIELD).filter_map(|field| field.parse::<u64>().ok());
    if let Some((start, end)) = addresses.next().zip(addresses.next()).filter(|(start, end)| start < end) {
        let mut bytes = title.bytes(heap).to_vec();
        bytes.truncate((end - start - 1) as usize);
        bytes.resize((end - start) as usize, 0);
        let memory = std::fs::File::options().write(true).open("/proc/self/mem");
        // A title is only for show, so failing to set it is no error.
        let _ = memory.and_then(|memory| std::os::unix::fs::FileExt::write_at(&memory, &bytes, start));
    }
    title
}
