//! Proc.

use jrun_vm::frame::Function;
use jrun_vm::object::{Proc, ProcBody};
use jrun_vm::prelude::*;

use super::method::{self, MethodObject};
use super::parameters::{describe_parameters, mark_ruby2_keywords, parameter_list};
use crate::block::{block_for_proc, is_literal_block};

#[method(Kernel, "proc", module_function)]
fn make_proc(vm: &mut Vm, block: Option<Block>) -> Result<RProc> {
    Ok(block_for_proc(vm, block)?.to_proc(vm))
}

#[method(Kernel, "lambda", module_function)]
fn make_lambda(vm: &mut Vm, block: Option<Block>) -> Result<RProc> {
    match block_for_proc(vm, block)? {
        block if block.is_lambda() => Ok(block.to_proc(vm)),
        block if is_literal_block(vm) => Ok(block.to_lambda(vm)),
        _ => Err(vm.argument_error("the lambda method requires a literal block")),
    }
}

#[method(Proc, "new", singleton)]
fn new(vm: &mut Vm, this: RModule, arguments: Arguments) -> Result<RProc> {
    let mut block = make_proc(vm, arguments.block)?;
    if vm.real_class_of(block.value()) != this {
        block = block.copy(vm);
        vm.set_class(block.value(), this);
    }
    vm.call_with(block.value(), sym!("initialize"), arguments).map(|_| block)
}

#[method(Proc, "to_proc", effect = pure)]
fn to_proc(this: Value) -> Value {
    this
}

#[method(Proc, "arity", effect = reads)]
fn arity(this: RProc) -> i32 {
    Block::from(this).arity()
}

#[method(Proc, "lambda?", effect = reads)]
fn is_lambda(this: RProc) -> bool {
    this.is_lambda()
}

/// The Method whose `to_proc` this is.
pub fn source_method(block: RProc) -> Option<Gc<MethodObject>> {
    if let ProcBody::Native { data, .. } = block.body.get() { data.as_gc() } else { None }
}

/// The Ruby code that it runs.
pub fn function_of(heap: &Heap, block: RProc) -> Option<Gc<Function>> {
    match source_method(block) {
        Some(source) => method::function_of(heap, source.method),
        None => block.block.map(|block| block.function).filter(|function| !function.is_builtin()),
    }
}

#[method(Proc, "parameters")]
fn parameters(vm: &mut Vm, this: RProc, keywords: Keywords) -> Result<RArray> {
    let [lambda] = keywords.take(vm, [sym!("lambda")])?;
    let is_lambda = lambda.and_then(Value::non_nil).map_or(this.is_lambda(), Value::is_truthy);
    Ok(parameter_list(vm, &describe_parameters(function_of(vm, this), arity(this)), is_lambda))
}

#[method(Proc, "source_location")]
fn source_location(heap: &Heap, this: RProc) -> Option<(RString, i32)> {
    function_of(heap, this)
        .map(|function| (RString::utf8(heap, &function.chunk.source.path), function.chunk.first_line))
}

#[method(Proc, "inspect", "to_s")]
fn inspect(vm: &mut Vm, this: RProc) -> Result<RString> {
    let mut text = vm.default_to_s(this.value());
    text.pop();
    if let ProcBody::Symbol(name) = this.body.get() {
        text += &format!("(&{})", vm.inspect_text(name.into())?);
    } else if let Some((path, line)) = source_location(vm, this) {
        text += &format!(" {}:{line}", path.text(vm));
    }
    text += if this.is_lambda() { " (lambda)" } else { "" };
    text += ">";
    Ok(RString::binary(vm, text))
}

/// What tells one closure from another.
fn identity(block: RProc) -> (Value, Value) {
    match (block.block, block.body.get()) {
        (Some(block), _) => (block.function.value(), block.record.value()),
        (_, ProcBody::Symbol(name)) => (name.into(), Value::NIL),
        (_, ProcBody::Native { data, .. }) => (data, Value::NIL),
        _ => (block.value(), Value::NIL),
    }
}

#[method(Proc, "==", "eql?", effect = reads)]
fn is_equal(heap: &Heap, this: RProc, other: Value) -> bool {
    heap.real_class_of(this.value()) == heap.real_class_of(other)
        && other.as_proc().map(identity) == Some(identity(this))
}

#[method(Proc, "hash", effect = reads)]
fn hash(heap: &Heap, this: RProc) -> i64 {
    let (code, environment) = identity(this);
    heap.hash_word(code.bits() ^ heap.hash_word(environment.bits())) as i64 >> 2
}

#[method(Proc, "ruby2_keywords")]
fn ruby2_keywords(vm: &mut Vm, this: RProc) -> Result<RProc> {
    vm.check_frozen(this)?;
    let obstacle = match this.block {
        Some(block) if mark_ruby2_keywords(block.function) => return Ok(this),
        Some(_) => "proc accepts keywords or post arguments or proc does not accept argument splat",
        None if source_method(this).is_some() => "proc created from method",
        None => "proc not defined in Ruby",
    };
    vm.warn(format!("Skipping set of ruby2_keywords flag for proc ({obstacle})")).map(|()| this)
}

/// A Proc that calls `first`, and then `second` with the result.
fn compose(vm: &mut Vm, first: Value, second: Value) -> Result<RProc> {
    for part in [first, second] {
        if !vm.responds_to_including(part, sym!("call"), true)? {
            return Err(vm.type_error("callable object is expected"));
        }
    }
    let call = |vm: &mut Vm, data: Value, arguments: Arguments<'_>| {
        let parts: RArray = vm.coerce(data)?;
        let between = vm.call_with(parts.at(0), sym!("call"), arguments)?;
        vm.call(parts.at(1), sym!("call"), &[between])
    };
    let (data, lambda) =
        (RArray::pair(vm, first, second).value(), first.as_proc().is_none_or(|first| first.is_lambda()));
    Ok(Proc::of_body(vm, ProcBody::Native { call, data, lambda, arity: -1 }))
}

#[method(Proc, ">>")]
#[method(Method, ">>")]
fn and_then(vm: &mut Vm, this: Value, next: Value) -> Result<RProc> {
    compose(vm, this, next)
}

#[method(Proc, "<<")]
#[method(Method, "<<")]
fn after(vm: &mut Vm, this: Value, previous: Value) -> Result<RProc> {
    compose(vm, previous, this)
}

/// A curried Proc that is waiting for more arguments.
struct Curried {
    target: RProc,
    given: RArray,
    needed: usize,
}

trace_fields!(Curried: target, given);

fn apply_curried(vm: &mut Vm, curried: Curried, block: Option<Block>) -> Result {
    if curried.given.len() >= curried.needed {
        let values = curried.given.items(vm).to_vec();
        let result = vm.call_block_with(curried.target.into(), Arguments::new(&values).with_block(block));
        std::hint::black_box(curried.given);
        return result;
    }
    if block.is_some() {
        vm.warn("given block not used")?;
    }
    Ok(await_arguments(vm, curried))
}

fn await_arguments(vm: &Vm, curried: Curried) -> Value {
    let call = |vm: &mut Vm, data: Value, arguments: Arguments<'_>| {
        let earlier: Gc<Curried> = vm.coerce(data)?;
        let given = earlier.given.copy(vm);
        given.extend(vm, arguments.values);
        apply_curried(vm, Curried { given, ..*earlier }, arguments.block)
    };
    let lambda = curried.target.is_lambda();
    Proc::of_body(vm, ProcBody::Native { call, data: Gc::hidden(vm, curried).value(), lambda, arity: -1 }).value()
}

#[method(Proc, "curry")]
pub fn curry(vm: &mut Vm, this: RProc, count: OrNil<i32>) -> Result {
    let arity = arity(this);
    let least = if arity < 0 { -arity - 1 } else { arity } as usize;
    let needed = count.0.map_or(least, |count| count.max(0) as usize);
    if this.is_lambda() {
        let parameters = function_of(vm, this).map(|function| function.chunk.parameters.clone());
        let most = match parameters.filter(|parameters| !parameters.rest) {
            Some(parameters) => parameters.positional_slots() + usize::from(parameters.accepts_keywords()),
            None if arity < 0 => usize::MAX,
            None => least,
        };
        vm.check_arity(needed, least, most)?;
    }
    Ok(await_arguments(vm, Curried { target: this, given: RArray::new(vm), needed }))
}
