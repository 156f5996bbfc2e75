//! `dup` and `clone`.

use jrun_vm::Method;
use jrun_vm::frame::{Definee, Function, Lexical};
use jrun_vm::module::{Body, Module, ModuleKind};
use jrun_vm::prelude::*;

/// Whether copying gives the value itself.
fn is_unique(heap: &Heap, value: Value) -> bool {
    !value.is_pointer()
        || value.is_integer()
        || value.as_float().is_some()
        || heap.rational_parts(value).is_some()
        || heap.complex_parts(value).is_some()
}

/// A new object of the same class, with the same instance variables.
fn blank_copy(vm: &mut Vm, original: Value) -> Result {
    let class = vm.real_class_of(original);
    let copy = match (original.as_module().filter(|module| module.is_class()), original.as_proc()) {
        (Some(original), _) if original.is_singleton() => return Err(vm.type_error("can't copy singleton class")),
        (Some(original), _) => {
            let superclass = original.superclass().ok_or_else(|| vm.type_error("can't copy the root class"))?;
            Module::allocate_class(vm, superclass).value()
        }
        (_, Some(block)) => {
            let copy = block.copy(vm).value();
            vm.set_class(copy, class);
            copy
        }
        _ => match crate::binding::copy(vm, original).or_else(|| crate::callable::method::copy(vm, original)) {
            Some(copy) => copy,
            None => vm.allocate_instance(class)?,
        },
    };
    vm.copy_ivars(original, copy);
    crate::object_space::copy_finalizers(vm, original, copy);
    Ok(copy)
}

/// Gives `copy` the ancestors, constants, class variables and methods of `original`.
fn copy_module(heap: &Heap, original: RModule, copy: RModule) {
    copy.copy_ancestry(heap, original);
    *copy.write(heap).constants.borrow_mut() = original.constants.borrow().clone();
    copy.copy_class_variables(heap, original);
    for method in original.own_methods(heap) {
        let mut body = method.loaded_body();
        // The copy of a method finds constants in the copy of its class.
        if let Body::Ruby(function) = body
            && function.lexical.module == original
            && !function.is_builtin()
        {
            let lexical = Lexical::new(heap, copy, function.lexical.parent);
            let moved = Function::new(heap, function.chunk.clone(), lexical, false);
            moved.ruby2_keywords.set(function.ruby2_keywords.get());
            body = Body::Ruby(moved);
        }
        let mut entry = Method::new(copy, method.name, method.visibility, body);
        entry.original_name = method.original_name;
        entry.ractor_id = method.ractor_id;
        if method.home != original {
            entry.home = method.home;
        }
        if !matches!(method.definee, Definee::Module(module) if module == original) {
            entry.definee = method.definee;
        }
        copy.put_method(heap, entry);
    }
}

pub fn copy_singleton_class(heap: &Heap, original: Value, copy: Value) -> Result<()> {
    if let Some(singleton) = heap.existing_singleton_class(original) {
        let target = heap.singleton_class(copy)?;
        copy_module(heap, singleton, target);
        heap.copy_ivars(singleton.value(), target.value());
        copy_singleton_class(heap, singleton.value(), target.value())?;
    }
    Ok(())
}

#[method(Module, "initialize_copy")]
fn initialize_module_copy(heap: &Heap, this: RModule, original: Value) -> Result<RModule> {
    if original != this.value() {
        heap.check_frozen(this)?;
    }
    let original = original.as_module().filter(|original| original.is_class() == this.is_class());
    let original = original.ok_or_else(|| heap.type_error("initialize_copy should take same class object"))?;
    if this == original {
        return Ok(this);
    }
    if this.name().is_some() || !this.method_names(heap).is_empty() || this.kind.get() != original.kind.get() {
        let is_module = this.kind.get() == ModuleKind::Module;
        return Err(heap.type_error(if is_module {
            "already initialized module"
        } else {
            "already initialized class"
        }));
    }
    copy_module(heap, original, this);
    copy_singleton_class(heap, original.value(), this.value())?;
    Ok(this)
}

#[method(Kernel, "dup")]
#[method(Proc, "dup")]
pub fn dup(vm: &mut Vm, this: Value) -> Result {
    if is_unique(vm, this) {
        return Ok(this);
    }
    let copy = blank_copy(vm, this)?;
    let hook = if vm.has_builtin_method(copy, sym!("initialize_dup")) {
        sym!("initialize_copy")
    } else {
        sym!("initialize_dup")
    };
    vm.call(copy, hook, &[this]).map(|_| copy)
}

#[method(Kernel, "clone")]
pub fn clone(vm: &mut Vm, this: Value, keywords: Keywords) -> Result {
    let [freeze] = keywords.take(vm, [sym!("freeze")])?;
    let freeze = freeze.and_then(Value::non_nil);
    if let Some(other) = freeze.filter(|freeze| !matches!(*freeze, Value::TRUE | Value::FALSE)) {
        let class_name = vm.stringify(vm.real_class_of(other).value())?;
        return Err(vm.argument_error(format!("unexpected value for freeze: {}", class_name.text(vm))));
    }
    if is_unique(vm, this) {
        let refusal = || vm.argument_error(format!("can't unfreeze {}", vm.class_name(this)));
        return if freeze == Some(Value::FALSE) { Err(refusal()) } else { Ok(this) };
    }
    let copy = blank_copy(vm, this)?;
    copy_singleton_class(vm, this, copy)?;
    let values = [this, keywords.0.into()];
    let arguments =
        Arguments { values: &values[..1 + freeze.is_some() as usize], keywords: freeze.is_some(), block: None };
    vm.call_with(copy, sym!("initialize_clone"), arguments)?;
    if let (Some(copy), Some(original), None) = (copy.as_string(), this.as_string(), freeze) {
        copy.copy_chilled_state(original);
    }
    Ok(if freeze.map_or(this.is_frozen(), Value::is_truthy) { vm.freeze(copy) } else { copy })
}

#[method(Kernel, "initialize_copy")]
fn initialize_copy(heap: &Heap, this: Value, original: Value) -> Result {
    if this != original {
        heap.check_frozen(this)?;
        if heap.real_class_of(this) != heap.real_class_of(original) {
            return Err(heap.type_error("initialize_copy should take same class object"));
        }
    }
    Ok(this)
}

#[method(Kernel, "initialize_dup")]
fn initialize_dup(vm: &mut Vm, this: Value, original: Value) -> Result {
    vm.call(this, sym!("initialize_copy"), &[original]).map(|_| this)
}

#[method(Kernel, "initialize_clone")]
fn initialize_clone(vm: &mut Vm, this: Value, original: Value, keywords: Keywords) -> Result {
    keywords.take(vm, [sym!("freeze")])?;
    initialize_dup(vm, this, original)
}
