//! What every object answers: identity, class, instance variables and `inspect`.

use jrun_vm::call::MissReason;
use jrun_vm::prelude::*;

use crate::names;

#[method(BasicObject, "initialize", effect = pure)]
fn initialize() {}

#[method(BasicObject, "==", "equal?", effect = pure)]
#[method(Kernel, "eql?", effect = pure)]
#[method(Module, "==", effect = pure)]
fn is_identical(this: Value, other: Value) -> bool {
    this == other
}

#[method(BasicObject, "!", effect = pure)]
fn not(this: bool) -> bool {
    !this
}

#[method(BasicObject, "!=")]
fn differs(vm: &mut Vm, this: Value, other: Value) -> Result<bool> {
    Ok(!vm.call(this, sym!("=="), &[other])?.is_truthy())
}

#[method(BasicObject, "__id__")]
#[method(Kernel, "object_id")]
fn object_id(heap: &Heap, this: Value) -> Value {
    heap.object_id(this)
}

/// Exception has its own copy, so that `raise` does not call a catch-all of Object when it checks for `to_str`.
#[method(BasicObject, "method_missing", private)]
#[method(Exception, "method_missing", private)]
fn method_missing(vm: &mut Vm, this: Value, arguments: &[Value]) -> Result {
    let name = arguments.first().and_then(|name| name.as_symbol());
    let name = name.ok_or_else(|| vm.argument_error("no method name given"))?;
    let reason = vm.last_miss.replace(MissReason::Undefined);
    let error = vm.missing_method_error(this, name, reason, &arguments[1..]);
    Err(crate::exception::raise_from_caller(vm, error.value()))
}

#[method(BasicObject, "singleton_method_added", "singleton_method_removed", private, effect = pure)]
#[method(BasicObject, "singleton_method_undefined", private, effect = pure)]
fn ignore_change(_name: Value) {}

#[method(Kernel, "===")]
fn case_equal(vm: &mut Vm, this: Value, other: Value) -> Result<bool> {
    vm.is_equal(this, other)
}

#[method(Kernel, "<=>")]
fn compare(vm: &mut Vm, this: Value, other: Value) -> Result<Option<i32>> {
    Ok(vm.is_equal(this, other)?.then_some(0))
}

#[method(Kernel, "!~")]
fn does_not_match(vm: &mut Vm, this: Value, other: Value) -> Result<bool> {
    Ok(!vm.call(this, sym!("=~"), &[other])?.is_truthy())
}

#[method(Kernel, "hash", effect = reads)]
pub fn hash(heap: &Heap, this: Value) -> Value {
    let immediate = heap.plain_hash(this).filter(|_| !this.is_pointer());
    Value::fixnum(immediate.unwrap_or_else(|| heap.hash_word(this.bits()) >> 2) as i64)
}

#[method(Kernel, "nil?", effect = pure)]
fn is_nil() -> bool {
    false
}

#[method(Kernel, "itself", effect = pure)]
fn itself(this: Value) -> Value {
    this
}

#[method(Kernel, "class", effect = reads)]
fn class(heap: &Heap, this: Value) -> RModule {
    heap.real_class_of(this)
}

#[method(Kernel, "singleton_class", mutates)]
fn singleton_class(heap: &Heap, this: Value) -> Result<RModule> {
    heap.visible_singleton_class(this)
}

fn required_module(heap: &Heap, value: Value) -> Result<RModule> {
    value.as_module().ok_or_else(|| heap.type_error("class or module required"))
}

#[method(Kernel, "is_a?", "kind_of?", effect = reads)]
fn is_a(heap: &Heap, this: Value, module: Value) -> Result<bool> {
    Ok(heap.is_a(this, required_module(heap, module)?))
}

#[method(Kernel, "instance_of?", effect = reads)]
fn is_instance_of(heap: &Heap, this: Value, class: Value) -> Result<bool> {
    Ok(heap.real_class_of(this) == required_module(heap, class)?)
}

#[method(Kernel, "freeze")]
#[method(Module, "freeze")]
fn freeze(heap: &Heap, this: Value) -> Value {
    heap.freeze(this)
}

#[method(Kernel, "frozen?", effect = reads)]
fn is_frozen(this: Value) -> bool {
    this.is_frozen()
}

/// Returns a generated text such as `#<Object:0x...>`. As in CRuby, it is binary unless it has other characters than ASCII.
pub fn create_description(heap: &Heap, text: String) -> RString {
    if text.is_ascii() { RString::binary(heap, text) } else { RString::utf8(heap, text) }
}

#[method(Kernel, "to_s")]
fn to_s(heap: &Heap, this: Value) -> RString {
    create_description(heap, heap.default_to_s(this))
}

#[method(Kernel, "inspect")]
fn inspect(vm: &mut Vm, this: Value) -> Result<RString> {
    let chosen = vm.try_call(this, sym!("instance_variables_to_inspect"), &[])?.and_then(Value::non_nil);
    let mut variables = vm.ivars(this);
    if let Some(chosen) = chosen {
        let chosen = chosen.as_array().ok_or_else(|| {
            let class = vm.class_name(chosen);
            vm.type_error(format!(
                "Expected #instance_variables_to_inspect to return an Array or nil, but it returned {class}"
            ))
        })?;
        variables.retain(|&(name, _)| chosen.items(vm).contains(&name.into()));
    }
    // `inspect` of one value may change the variables, so they are read first.
    let names: Vec<Symbol> = variables.iter().map(|&(name, _)| name).collect();
    let values = RArray::collect(vm, variables.into_iter().map(|(_, value)| value));
    if names.is_empty() {
        return Ok(to_s(vm, this));
    }
    let text = RString::utf8(vm, vm.default_to_s(this));
    text.retain(0..text.len() - 1);
    let listed = vm.guard_recursion(sym!("inspect"), this, Value::NIL, |vm| {
        names.iter().enumerate().try_for_each(|(index, &name)| {
            let shown = vm.inspect(values.at(index as i64))?;
            text.push_bytes(vm, &[if index == 0 { &b" "[..] } else { b", " }, name.bytes(), b"="].concat());
            text.append(vm, shown)
        })
    })?;
    text.push_ascii(vm, if listed.is_some() { b">" } else { b" ...>" });
    Ok(text)
}

#[method(Kernel, "instance_variables_to_inspect", private, effect = pure)]
fn instance_variables_to_inspect() {}

#[method(Kernel, "instance_variables")]
fn instance_variables(heap: &Heap, this: Value) -> RArray {
    RArray::collect(heap, heap.ivars(this).into_iter().map(|variable| variable.0))
}

fn get_by_symbol(heap: &Heap, this: Value, [name, ..]: [Value; 3]) -> Option<Value> {
    heap.read_ivar(this, name.as_symbol().filter(|&name| names::is_instance_variable(name))?).ok()
}

fn set_by_symbol(heap: &Heap, this: Value, [name, value, _]: [Value; 3]) -> Option<Value> {
    heap.write_ivar(this, name.as_symbol().filter(|&name| names::is_instance_variable(name))?, value)
        .ok()
        .map(|()| value)
}

#[method(Kernel, "instance_variable_get", shortcut = get_by_symbol)]
fn instance_variable_get(vm: &mut Vm, this: Value, name: Value) -> Result {
    let name = names::instance_variable(vm, this, name)?;
    vm.read_ivar(this, name)
}

#[method(Kernel, "instance_variable_set", mutates, shortcut = set_by_symbol)]
fn instance_variable_set(vm: &mut Vm, this: Value, name: Value, value: Value) -> Result {
    let name = names::instance_variable(vm, this, name)?;
    vm.write_ivar(this, name, value).map(|()| value)
}

#[method(Kernel, "instance_variable_defined?")]
fn has_instance_variable(vm: &mut Vm, this: Value, name: Value) -> Result<bool> {
    let name = names::instance_variable(vm, this, name)?;
    Ok(vm.ivar(this, name).is_some())
}

#[method(Kernel, "remove_instance_variable")]
fn remove_instance_variable(vm: &mut Vm, this: Value, name: Value) -> Result {
    let name = names::instance_variable(vm, this, name)?;
    vm.check_frozen(this)?;
    vm.check_ivar_write(this)?;
    vm.remove_ivar(this, name).ok_or_else(|| {
        vm.name_error(format!("instance variable {name} not defined for {}", vm.default_to_s(this)), this, name)
    })
}
