//! Asking an object about its methods, and changing them.

use jrun_vm::Visibility;
use jrun_vm::call::MissReason;
use jrun_vm::frame::Definee;
use jrun_vm::prelude::*;

use crate::module::methods::{self, list_methods};

#[method(Kernel, "respond_to?")]
#[method(Exception, "respond_to?")]
fn responds_to(vm: &mut Vm, this: Value, name: Symbol, private: Option<bool>) -> Result<bool> {
    let is_callable = |method: Gc<jrun_vm::Method>| private == Some(true) || method.visibility == Visibility::Public;
    Ok(vm.find_method_for_caller(this, name).is_some_and(is_callable)
        || vm.responds_by_default(this, name, private == Some(true))?)
}

#[method(Kernel, "respond_to_missing?", effect = pure)]
#[method(Exception, "respond_to_missing?", effect = pure)]
fn responds_to_missing(_name: Value, _private: Value) -> bool {
    false
}

#[method(Kernel, "public_send")]
fn public_send(vm: &mut Vm, this: Value, arguments: Arguments) -> Result {
    let name = *arguments.values.first().ok_or_else(|| vm.argument_error("no method name given"))?;
    let (name, arguments) = (vm.coerce(name)?, arguments.skip(1));
    let reason = match vm.find_method_for_caller(this, name) {
        Some(method) if method.visibility == Visibility::Public => return vm.call_method(method, this, &arguments),
        Some(method) if method.visibility == Visibility::Private => MissReason::Private,
        Some(_) => MissReason::Protected,
        None => MissReason::Undefined,
    };
    vm.call_missing(this, name, reason, &arguments)
}

/// The object's ancestors; unless `all`, only up to its class.
fn method_holders(heap: &Heap, object: Value, all: Option<bool>) -> Vec<RModule> {
    let mut ancestors = heap.class_of(object).ancestors();
    if all == Some(false) {
        let class = heap.real_class_of(object);
        ancestors.truncate(ancestors.iter().position(|&module| module == class).map_or(0, |at| at + 1));
    }
    ancestors
}

#[method(Kernel, "methods")]
fn methods(heap: &Heap, this: Value, regular: Option<bool>) -> RArray {
    if regular == Some(false) {
        return singleton_methods(heap, this, regular);
    }
    list_methods(heap, &method_holders(heap, this, None), methods::VISIBLE)
}

#[method(Kernel, "public_methods")]
fn public_methods(heap: &Heap, this: Value, all: Option<bool>) -> RArray {
    list_methods(heap, &method_holders(heap, this, all), &[Visibility::Public])
}

#[method(Kernel, "protected_methods")]
fn protected_methods(heap: &Heap, this: Value, all: Option<bool>) -> RArray {
    list_methods(heap, &method_holders(heap, this, all), &[Visibility::Protected])
}

#[method(Kernel, "private_methods")]
fn private_methods(heap: &Heap, this: Value, all: Option<bool>) -> RArray {
    list_methods(heap, &method_holders(heap, this, all), &[Visibility::Private])
}

#[method(Kernel, "singleton_methods")]
fn singleton_methods(heap: &Heap, this: Value, all: Option<bool>) -> RArray {
    let holders: Vec<_> = if all == Some(false) {
        heap.existing_singleton_class(this).into_iter().collect()
    } else {
        let classes = std::iter::successors(Some(heap.class_of(this)), |class| class.superclass());
        classes.take_while(|class| class.is_singleton()).flat_map(RModule::own_ancestors).collect()
    };
    list_methods(heap, &holders, methods::VISIBLE)
}

#[method(Kernel, "define_singleton_method")]
fn define_singleton_method(
    vm: &mut Vm,
    this: Value,
    name: Symbol,
    body: Option<Value>,
    block: Option<Block>,
) -> Result<Symbol> {
    let method = methods::method_from(vm, vm.singleton_class(this)?, name, body, block)?;
    vm.add_method(method).map(|_| name)
}

#[method(Kernel, "extend")]
fn extend(vm: &mut Vm, this: Value, modules: &[Value]) -> Result {
    crate::module::mix_in_all(vm, this, modules, [sym!("extend_object"), sym!("extended")], "extend object with")
}

#[method(BasicObject, "instance_exec")]
pub fn instance_exec(vm: &mut Vm, this: Value, arguments: Arguments) -> Result {
    let block = arguments.block.ok_or_else(|| vm.no_block_error())?;
    vm.call_block_as(block, this, Definee::SingletonOf(this), arguments.with_block(None))
}

#[method(BasicObject, "instance_eval")]
fn instance_eval(vm: &mut Vm, this: Value, arguments: &[Value], block: Option<Block>) -> Result {
    if block.is_none() {
        return crate::binding::eval::evaluate_under(vm, this, Definee::SingletonOf(this), arguments);
    }
    vm.check_arity(arguments.len(), 0, 0)?;
    instance_exec(vm, this, Arguments::new(&[this]).with_block(block))
}

#[method(Kernel, "__method__", module_function)]
fn current_method(vm: &mut Vm) -> Option<Symbol> {
    Some(vm.caller()?.method?.original_name)
}

#[method(Kernel, "__callee__", module_function)]
fn current_callee(vm: &mut Vm) -> Option<Symbol> {
    Some(vm.caller()?.method?.name)
}
