//! Reflection on constants and class variables.

use foldhash::HashSet;
use jrun_vm::module::{Autoload, Constant, ConstantSearch};
use jrun_vm::prelude::*;

use crate::names;

/// Follows a name or a path such as `A::B` to its last part. `step` gives the value of each part before that.
fn follow_path(
    vm: &mut Vm,
    module: RModule,
    path: Value,
    inherit: Option<bool>,
    step: fn(&mut Vm, ConstantSearch, Symbol) -> Result<Option<Value>>,
) -> Result<Option<(ConstantSearch, Symbol)>> {
    let inherit = inherit != Some(false);
    let first = |module| if inherit { ConstantSearch::Inherited(module) } else { ConstantSearch::Own(module) };
    if path.is_symbol() {
        return Ok(Some((first(module), names::constant(vm, module, path)?)));
    }
    let whole = vm.coerce::<RString>(path)?.to_symbol(vm)?;
    let (mut search, mut rest) = match whole.bytes().strip_prefix(b"::") {
        Some(rest) => (first(vm.classes().object), rest),
        None => (first(module), whole.bytes()),
    };
    loop {
        let end = rest.windows(2).position(|pair| pair == b"::");
        let part = &rest[..end.unwrap_or(rest.len())];
        let name = Symbol::from_bytes(part, whole.encoding());
        if !names::is_constant_name(name) || rest.ends_with(b"::") {
            return Err(vm.name_error(format!("wrong constant name {whole}"), module, whole));
        }
        let Some(end) = end else { return Ok(Some((search, name))) };
        let Some(value) = step(vm, search, name)? else { return Ok(None) };
        let Some(inner) = value.as_module() else {
            let shown = vm.inspect_text(value)?;
            return Err(vm.type_error(format!("{shown} does not refer to class/module")));
        };
        search = if inherit { ConstantSearch::Scoped(inner) } else { ConstantSearch::Own(inner) };
        rest = &rest[end + 2..];
    }
}

fn value_if_defined(vm: &mut Vm, search: ConstantSearch, name: Symbol) -> Result<Option<Value>> {
    Ok(vm.find_constant(search, name)?.map(|(_, constant)| constant.value))
}

/// A public constant of the module itself, if reading it has no effect. Its name was checked when it was set.
#[inline]
fn plain_constant(module: RModule, name: Symbol) -> Option<Value> {
    match module.own_constant(name)? {
        Constant { value, autoload: None, private: false, deprecated: false, .. } if !value.is_undefined() => {
            Some(value)
        }
        _ => None,
    }
}

#[method(Module, "const_get", shortcut = |_, this, [name, ..]| plain_constant(this.as_module()?, name.as_symbol()?))]
fn const_get(vm: &mut Vm, this: RModule, path: Value, inherit: Option<bool>) -> Result<Option<Value>> {
    let get = |vm: &mut Vm, search: ConstantSearch, name| match plain_constant(search.module(), name) {
        Some(value) => Ok(Some(value)),
        None => vm.constant(search, name).map(Some),
    };
    follow_path(vm, this, path, inherit, get)?.map_or(Ok(None), |(search, name)| get(vm, search, name))
}

#[method(Module, "const_defined?")]
fn is_const_defined(vm: &mut Vm, this: RModule, path: Value, inherit: Option<bool>) -> Result<bool> {
    let last = follow_path(vm, this, path, inherit, value_if_defined)?;
    Ok(last.is_some_and(|(search, name)| vm.is_constant_defined(search, name)))
}

#[method(Module, "const_source_location")]
fn const_source_location(vm: &mut Vm, this: RModule, path: Value, inherit: Option<bool>) -> Result<Option<RArray>> {
    let Some((search, name)) = follow_path(vm, this, path, inherit, value_if_defined)? else { return Ok(None) };
    let constant = search.modules(vm).into_iter().find_map(|module| module.own_constant(name));
    Ok(constant.map(|constant| match constant.position.filter(|(source, _)| !source.builtin) {
        Some((source, line)) => RArray::pair(vm, RString::utf8(vm, &source.path), line),
        None => RArray::new(vm),
    }))
}

#[method(Module, "const_set")]
fn const_set(vm: &mut Vm, this: RModule, name: Value, value: Value) -> Result {
    let name = names::constant(vm, this, name)?;
    vm.set_constant(this, name, value).map(|()| value)
}

#[method(Module, "const_missing")]
fn const_missing(vm: &mut Vm, this: RModule, name: Symbol) -> Result {
    let hidden = this.find_ancestor(|module| module.own_constant(name).filter(|entry| entry.private).map(|_| module));
    let error = match hidden {
        Some(owner) => {
            vm.name_error(format!("private constant {}::{name} referenced", owner.display_name(vm)), owner, name)
        }
        None => vm.uninitialized_constant_error(this, name),
    };
    Err(crate::exception::raise_from_caller(vm, error.value()))
}

fn existing_constant(heap: &Heap, module: RModule, name: Symbol) -> Result<Constant> {
    let missing =
        || heap.name_error(format!("constant {}::{name} not defined", module.display_name(heap)), module, name);
    module.own_constant(name).ok_or_else(missing)
}

#[method(Module, "remove_const", private)]
fn remove_const(vm: &mut Vm, this: RModule, name: Symbol) -> Result<Option<Value>> {
    if !names::is_constant_name(name) {
        return Err(vm.name_error(format!("'{name}' is not allowed as a constant name"), this, name));
    }
    vm.check_frozen(this)?;
    if this.own_constant(name).is_some_and(|constant| matches!(constant.autoload, Some(Autoload::Builtin(_)))) {
        vm.load_constant(this, name)?;
    }
    let constant = existing_constant(vm, this, name)?;
    if constant.deprecated {
        vm.warn_deprecated(format!("constant {}::{name} is deprecated", this.display_name(vm)))?;
    }
    this.put_constant(vm, name, None);
    Ok(constant.value.defined())
}

fn list_constants(heap: &Heap, modules: &[RModule]) -> RArray {
    let (names, mut seen) = (RArray::new(heap), HashSet::default());
    for module in modules {
        let constants = module.constants.borrow();
        let visible = constants.iter().filter(|(name, constant)| seen.insert(**name) && !constant.private);
        visible.for_each(|(&name, _)| names.push(heap, name));
    }
    names
}

#[method(Module, "constants")]
fn constants(heap: &Heap, this: RModule, inherit: Option<bool>) -> RArray {
    let (mut modules, object) = (vec![this], heap.classes().object);
    if inherit != Some(false) {
        modules.extend(this.ancestors().into_iter().take_while(|&module| module != object || this == object));
    }
    list_constants(heap, &modules)
}

#[method(Module, "constants", singleton)]
fn visible_constants(vm: &mut Vm, this: RModule, inherit: Option<bool>) -> RArray {
    match vm.caller().and_then(|caller| caller.function).filter(|_| inherit.is_none() && this == vm.classes().module) {
        Some(function) => list_constants(vm, &ConstantSearch::Lexical(function.lexical).modules(vm)),
        None => constants(vm, this, inherit),
    }
}

fn change_constants(vm: &mut Vm, module: RModule, names: &[Value], change: fn(&mut Constant)) -> Result<RModule> {
    module.check_modifiable(vm)?;
    if let Some(method) = vm.walk(|activity| activity.method).filter(|_| names.is_empty()) {
        vm.warn_verbose(format!("{} with no argument is just ignored", method.name))?;
    }
    for &name in names {
        let name = vm.coerce(name)?;
        let mut constant = existing_constant(vm, module, name)?;
        change(&mut constant);
        module.put_constant(vm, name, Some(constant));
    }
    Ok(module)
}

#[method(Module, "private_constant")]
fn private_constant(vm: &mut Vm, this: RModule, names: &[Value]) -> Result<RModule> {
    change_constants(vm, this, names, |constant| constant.private = true)
}

#[method(Module, "public_constant")]
fn public_constant(vm: &mut Vm, this: RModule, names: &[Value]) -> Result<RModule> {
    change_constants(vm, this, names, |constant| constant.private = false)
}

#[method(Module, "deprecate_constant")]
fn deprecate_constant(vm: &mut Vm, this: RModule, names: &[Value]) -> Result<RModule> {
    change_constants(vm, this, names, |constant| constant.deprecated = true)
}

#[method(Module, "class_variable_get")]
fn class_variable_get(vm: &mut Vm, this: RModule, name: Value) -> Result {
    let name = names::class_variable(vm, this, name)?;
    this.class_variable(vm, name)
}

#[method(Module, "class_variable_set")]
fn class_variable_set(vm: &mut Vm, this: RModule, name: Value, value: Value) -> Result {
    let name = names::class_variable(vm, this, name)?;
    this.set_class_variable(vm, name, value).map(|()| value)
}

#[method(Module, "class_variable_defined?")]
fn has_class_variable(vm: &mut Vm, this: RModule, name: Value) -> Result<bool> {
    let name = names::class_variable(vm, this, name)?;
    Ok(!matches!(this.class_variable_holder(vm, name), Ok(None)))
}

#[method(Module, "class_variables")]
fn class_variables(this: RModule, inherit: Option<bool>) -> Vec<Symbol> {
    let holders = if inherit == Some(false) { vec![this] } else { this.class_variable_holders() };
    let mut seen = HashSet::default();
    let names = holders.iter().flat_map(|holder| holder.own_class_variables());
    names.filter(|&name| seen.insert(name)).collect()
}

#[method(Module, "remove_class_variable")]
fn remove_class_variable(vm: &mut Vm, this: RModule, name: Value) -> Result {
    let name = names::class_variable(vm, this, name)?;
    vm.check_frozen(this)?;
    let removed = this.remove_class_variable(vm, name);
    removed.ok_or_else(|| {
        let owner = this.display_name(vm);
        let message = match this.class_variable_holder(vm, name) {
            Ok(None) => format!("class variable {name} not defined for {owner}"),
            _ => format!("cannot remove {name} for {owner}"),
        };
        vm.name_error(message, this, name)
    })
}
