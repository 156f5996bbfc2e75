//! The attributes that the subclasses of Exception add. They are hidden variables, named like their readers.

use jrun_vm::frame::BacktraceEntry;
use jrun_vm::prelude::*;

macro_rules! readers {
    ($($class:ident: $name:literal),* $(,)?) => {$(
        const _: () = {
            #[method($class, $name, effect = reads)]
            fn read(heap: &Heap, this: Value) -> Option<Value> {
                heap.ivar(this, sym!($name))
            }
        };
    )*};
}

readers! {
    NameError: "name", NoMethodError: "args", LoadError: "path", SyntaxError: "path", StopIteration: "result",
    LocalJumpError: "reason", LocalJumpError: "exit_value", UncaughtThrowError: "tag", UncaughtThrowError: "value",
    SystemExit: "status", SystemCallError: "errno", SignalException: "signo",
}

fn required_attribute(heap: &Heap, exception: Value, name: Symbol) -> Result {
    heap.ivar(exception, name).ok_or_else(|| heap.argument_error(format!("no {name} is available")))
}

#[method(NameError, "receiver")]
#[method(FrozenError, "receiver")]
#[method(KeyError, "receiver")]
fn receiver(heap: &Heap, this: Value) -> Result {
    required_attribute(heap, this, sym!("receiver"))
}

#[method(KeyError, "key")]
#[method(NoMatchingPatternKeyError, "key")]
fn key(heap: &Heap, this: Value) -> Result {
    required_attribute(heap, this, sym!("key"))
}

#[method(NoMatchingPatternKeyError, "matchee")]
fn matchee(heap: &Heap, this: Value) -> Result {
    required_attribute(heap, this, sym!("matchee"))
}

/// Stores the message, and the keywords in `names` that were given.
fn initialize_with<const N: usize>(
    vm: &mut Vm,
    this: RObject,
    message: Option<Value>,
    keywords: Keywords,
    names: [Symbol; N],
) -> Result<()> {
    this.set_field(vm, Error::MESSAGE, message);
    for (name, value) in names.into_iter().zip(keywords.take(vm, names)?) {
        value.into_iter().for_each(|value| vm.force_ivar(this, name, value));
    }
    Ok(())
}

#[method(FrozenError, "initialize")]
fn initialize_frozen_error(vm: &mut Vm, this: RObject, message: Option<Value>, keywords: Keywords) -> Result<()> {
    initialize_with(vm, this, message, keywords, [sym!("receiver")])
}

#[method(KeyError, "initialize")]
fn initialize_key_error(vm: &mut Vm, this: RObject, message: Option<Value>, keywords: Keywords) -> Result<()> {
    initialize_with(vm, this, message, keywords, [sym!("receiver"), sym!("key")])
}

#[method(NoMatchingPatternKeyError, "initialize")]
fn initialize_pattern_error(vm: &mut Vm, this: RObject, message: Option<Value>, keywords: Keywords) -> Result<()> {
    initialize_with(vm, this, message, keywords, [sym!("matchee"), sym!("key")])
}

#[method(NameError, "initialize")]
fn initialize_name_error(
    vm: &mut Vm,
    this: RObject,
    message: Option<Value>,
    name: Option<Value>,
    keywords: Keywords,
) -> Result<()> {
    vm.force_ivar(this, sym!("name"), name);
    initialize_frozen_error(vm, this, message, keywords)
}

#[method(NoMethodError, "initialize")]
fn initialize_no_method_error(vm: &mut Vm, this: RObject, arguments: &[Value], keywords: Keywords) -> Result<()> {
    vm.check_arity(arguments.len(), 0, 4)?;
    let argument = |index: usize| arguments.get(index).copied();
    vm.force_ivar(this, sym!("args"), argument(2));
    vm.force_ivar(this, sym!("private_call"), argument(3));
    initialize_name_error(vm, this, argument(0), argument(1), keywords)
}

#[method(NameError, "local_variables")]
fn local_variables(vm: &mut Vm, this: RObject) -> Vec<Symbol> {
    let mut names: Vec<_> = match vm.ivar(this, sym!("local_variables")).and_then(Value::as_array) {
        Some(recorded) => recorded.iter().filter_map(Value::as_symbol).collect(),
        None => {
            let entries = this.field(Error::LOCATIONS).as_array().map(|captured| BacktraceEntry::all(vm, captured));
            let function = entries.and_then(|entries| entries.first()?.place);
            function.iter().flat_map(|function| function.chunk.visible_names()).collect()
        }
    };
    let mut seen = foldhash::HashSet::default();
    names.retain(|&name| seen.insert(name));
    names
}

#[method(NoMethodError, "private_call?")]
fn is_private_call(heap: &Heap, this: Value) -> bool {
    heap.ivar(this, sym!("private_call")).is_some_and(Value::is_truthy)
}

#[method(SyntaxError, "initialize")]
fn initialize_syntax_error(heap: &Heap, this: RObject, message: Option<Value>) {
    this.set_field(heap, Error::MESSAGE, message.unwrap_or_else(|| RString::utf8(heap, "compile error").value()));
}

#[method(SystemExit, "initialize")]
fn initialize_system_exit(vm: &mut Vm, this: RObject, arguments: &[Value]) -> Result<()> {
    let (status, rest) = match arguments {
        [first, rest @ ..] if first.is_fixnum() || matches!(*first, Value::TRUE | Value::FALSE) => {
            (exit_status(vm, *first)?, rest)
        }
        _ => (0, arguments),
    };
    vm.check_arity(rest.len(), 0, 1)?;
    vm.force_ivar(this, sym!("status"), status);
    this.set_field(vm, Error::MESSAGE, rest.first().copied());
    Ok(())
}

#[method(SystemExit, "success?")]
fn is_success(heap: &Heap, this: Value) -> bool {
    heap.ivar(this, sym!("status")).is_none_or(|status| status == Value::fixnum(0))
}

/// The process status that `true`, `false` or an Integer stands for.
pub fn exit_status(vm: &mut Vm, status: Value) -> Result<i32> {
    match status {
        Value::TRUE => Ok(0),
        Value::FALSE => Ok(1),
        _ => vm.coerce(status),
    }
}

pub fn exit_error(heap: &Heap, status: i32, message: RString) -> Error {
    heap.error_with(heap.classes().system_exit, message.value()).with(heap, sym!("status"), status)
}

#[method(UncaughtThrowError, "initialize")]
fn initialize_uncaught_throw(heap: &Heap, this: RObject, tag: Value, value: Value, message: Option<Value>) {
    this.set_field(heap, Error::MESSAGE, message);
    heap.force_ivar(this, sym!("tag"), tag);
    heap.force_ivar(this, sym!("value"), value);
}
