//! Defining, listing and hiding a module's methods.

use foldhash::HashSet;
use jrun_vm::frame::{Activity, Context, Definee};
use jrun_vm::module::{Body, DefaultVisibility};
use jrun_vm::prelude::*;
use jrun_vm::{Method, Visibility};

use super::ModuleOrMain;
use crate::callable::method::MethodObject;
use crate::callable::parameters::mark_ruby2_keywords;

/// What `methods` and `method_defined?` see.
pub const VISIBLE: &[Visibility] = &[Visibility::Public, Visibility::Protected];

/// The names of the methods that have one of these visibilities in the first of `modules` that mentions them.
pub fn list_methods(heap: &Heap, modules: &[RModule], visibilities: &[Visibility]) -> RArray {
    let mut seen = HashSet::default();
    let firsts = modules.iter().flat_map(|module| module.own_methods(heap)).filter(|method| seen.insert(method.name));
    let chosen = firsts.filter(|method| !is_undefined(method) && visibilities.contains(&method.visibility));
    RArray::collect(heap, chosen.map(|method| method.name))
}

fn is_undefined(method: &Method) -> bool {
    matches!(method.loaded_body(), Body::Undefined)
}

fn has_method(heap: &Heap, module: RModule, name: Symbol, inherit: Option<bool>, visibilities: &[Visibility]) -> bool {
    let method = if inherit == Some(false) { module.own_method(heap, name) } else { heap.find_method(module, name) };
    method.is_some_and(|method| !is_undefined(&method) && visibilities.contains(&method.visibility))
}

macro_rules! queries {
    ($($list:literal, $test:literal => $visibilities:expr;)*) => {$(
        const _: () = {
            #[method(Module, $list)]
            fn list(heap: &Heap, this: RModule, inherit: Option<bool>) -> RArray {
                list_methods(heap, &if inherit == Some(false) { vec![this] } else { this.ancestors() }, $visibilities)
            }

            #[method(Module, $test)]
            fn test(heap: &Heap, this: RModule, name: Symbol, inherit: Option<bool>) -> bool {
                has_method(heap, this, name, inherit, $visibilities)
            }
        };
    )*};
}

queries! {
    "instance_methods", "method_defined?" => VISIBLE;
    "public_instance_methods", "public_method_defined?" => &[Visibility::Public];
    "protected_instance_methods", "protected_method_defined?" => &[Visibility::Protected];
    "private_instance_methods", "private_method_defined?" => &[Visibility::Private];
}

#[method(Module, "undefined_instance_methods")]
fn undefined_instance_methods(heap: &Heap, this: RModule) -> Vec<Symbol> {
    this.own_methods(heap).into_iter().filter(|method| is_undefined(method)).map(|method| method.name).collect()
}

/// The innermost Ruby frame, even if it is one of the runtime's own files.
fn direct_caller(vm: &Vm) -> Option<Activity> {
    vm.walk(|activity| activity.function.map(|_| activity))
}

/// The caller's context, if it is a body of `module`, whose default visibility then applies.
fn defining_context(vm: &Vm, module: RModule) -> Option<Gc<Context>> {
    let caller = direct_caller(vm).filter(|caller| caller.receiver == module.value())?;
    caller.context.filter(|context| matches!(context.definee, Definee::Module(definee) if definee == module))
}

/// The public method that `define_method` makes of a Proc, a Method or a block.
pub fn method_from(vm: &Vm, owner: RModule, name: Symbol, body: Option<Value>, block: Option<Block>) -> Result<Method> {
    if let Some(source) = body.and_then(Value::as_gc::<MethodObject>) {
        let source = source.method;
        if source.owner.is_class() && !owner.has_ancestor(source.owner) {
            return Err(vm.type_error(match source.owner.is_singleton() {
                true => "can't bind singleton method to a different class".to_owned(),
                false => format!("bind argument must be a subclass of {}", source.owner.display_name(vm)),
            }));
        }
        let mut method = Method::new(owner, name, Visibility::Public, source.loaded_body());
        (method.original_name, method.definee) = (source.original_name, source.definee);
        method.ractor_id = source.ractor_id;
        return Ok(method);
    }
    let block = match body {
        Some(body) => body
            .as_proc()
            .ok_or_else(|| {
                vm.type_error(format!(
                    "wrong argument type {} (expected Proc/Method/UnboundMethod)",
                    vm.class_name(body)
                ))
            })?
            .into(),
        None => crate::block::block_for_proc(vm, block)?,
    };
    let lambda = block.to_lambda(vm);
    let mut method = Method::new(owner, name, Visibility::Public, Body::Proc(lambda));
    let is_shareable = block.as_proc().is_some_and(|body| vm.is_shareable(body.value()))
        || lambda.block.is_some_and(|block| block.function.is_builtin());
    method.ractor_id = (!is_shareable).then(|| vm.get_ractor_id());
    if let Some((_, context)) = lambda.environment() {
        method.definee = context.definee;
    }
    Ok(method)
}

#[method(Module, "define_method")]
#[method("main", "define_method", private)]
fn define_method(
    vm: &mut Vm,
    this: ModuleOrMain,
    name: Symbol,
    body: Option<Value>,
    block: Option<Block>,
) -> Result<Symbol> {
    let method = method_from(vm, this.0, name, body, block)?;
    match defining_context(vm, this.0) {
        Some(context) => vm.add_method_in(context, method).map(|()| name),
        None => vm.add_method(method).map(|_| name),
    }
}

fn define_attributes(vm: &mut Vm, module: RModule, names: &[Value], reader: bool, writer: bool) -> Result<Vec<Symbol>> {
    let visibility = match defining_context(vm, module).map(|context| context.default_visibility.get()) {
        Some(DefaultVisibility::Private) => Visibility::Private,
        Some(DefaultVisibility::Protected) => Visibility::Protected,
        Some(DefaultVisibility::ModuleFunction) => {
            vm.warn_verbose("attribute accessor as module_function")?;
            Visibility::Private
        }
        _ => Visibility::Public,
    };
    let mut defined = Vec::new();
    for &name in names {
        let name: Symbol = vm.coerce(name)?;
        if !jrun_vm::bytecode::is_identifier(name.bytes()) {
            return Err(vm.name_error(format!("invalid attribute name '{name}'"), module, name));
        }
        let variable = name.affixed("@", "");
        let accessors = [
            reader.then_some((name, Body::Reader(variable))),
            writer.then(|| (name.affixed("", "="), Body::Writer(variable))),
        ];
        for (name, body) in accessors.into_iter().flatten() {
            let mut method = Method::new(module, name, visibility, body);
            method.position = direct_caller(vm)
                .and_then(|caller| caller.user_function().map(|f| (f.chunk.source.clone(), f.line(caller.pc))));
            defined.push(vm.add_method(method)?.name);
        }
    }
    Ok(defined)
}

#[method(Module, "attr_reader")]
fn attr_reader(vm: &mut Vm, this: RModule, names: &[Value]) -> Result<Vec<Symbol>> {
    define_attributes(vm, this, names, true, false)
}

#[method(Module, "attr_writer")]
fn attr_writer(vm: &mut Vm, this: RModule, names: &[Value]) -> Result<Vec<Symbol>> {
    define_attributes(vm, this, names, false, true)
}

#[method(Module, "attr_accessor")]
fn attr_accessor(vm: &mut Vm, this: RModule, names: &[Value]) -> Result<Vec<Symbol>> {
    define_attributes(vm, this, names, true, true)
}

#[method(Module, "attr")]
fn attr(vm: &mut Vm, this: RModule, names: &[Value]) -> Result<Vec<Symbol>> {
    if let [name, writable @ (Value::TRUE | Value::FALSE)] = *names {
        vm.warn_deprecated("optional boolean argument is obsoleted")?;
        return define_attributes(vm, this, &[name], true, writable.is_truthy());
    }
    attr_reader(vm, this, names)
}

#[method(Module, "alias_method")]
fn alias_method(vm: &mut Vm, this: RModule, name: Symbol, old_name: Symbol) -> Result<Symbol> {
    vm.alias_method(this, name, old_name).map(|()| name)
}

#[method(Module, "undef_method")]
fn undef_method(vm: &mut Vm, this: RModule, names: &[Value]) -> Result<RModule> {
    names.iter().try_for_each(|&name| vm.coerce(name).and_then(|name| vm.undefine_method(this, name))).map(|()| this)
}

#[method(Module, "remove_method")]
fn remove_method(vm: &mut Vm, this: RModule, names: &[Value]) -> Result<RModule> {
    for &name in names {
        let name: Symbol = vm.coerce(name)?;
        this.check_modifiable(vm)?;
        if matches!(name.bytes(), b"object_id" | b"__id__" | b"__send__" | b"initialize") {
            vm.warn(format!("removing '{name}' may cause serious problems"))?;
        }
        if this.own_method(vm, name).is_none_or(|method| is_undefined(&method)) {
            return Err(vm.name_error(format!("method '{name}' not defined in {}", this.display_name(vm)), this, name));
        }
        this.take_method(vm, name);
        vm.call_method_hook(this, "removed", name)?;
    }
    Ok(this)
}

fn set_visibility(vm: &mut Vm, module: RModule, names: &[Value], visibility: Visibility) -> Result<()> {
    vm.check_frozen(module)?;
    let list = if let [only] = names { vm.try_array(*only)? } else { None };
    for name in list.unwrap_or_else(|| RArray::from_slice(vm, names)).iter() {
        let name = vm.coerce(name)?;
        if let Some(own) = module.own_method(vm, name).filter(|own| !is_undefined(own)) {
            let mut changed = own.derived();
            changed.visibility = visibility;
            module.put_method(vm, changed);
        } else if vm.method_to_change(module, name)?.visibility != visibility {
            module.put_method(vm, Method::new(module, name, visibility, Body::Inherited));
            vm.call_method_hook(module, "added", name)?;
        }
    }
    Ok(())
}

/// Sets the visibility of the named methods, or with no names that of the caller's next ones.
fn choose_visibility(
    vm: &mut Vm,
    module: RModule,
    names: &[Value],
    default: DefaultVisibility,
    visibility: Visibility,
) -> Result {
    if !names.is_empty() {
        set_visibility(vm, module, names, visibility)?;
        return Ok(if let [only] = names { *only } else { RArray::from_slice(vm, names).value() });
    }
    match direct_caller(vm).and_then(|caller| caller.context) {
        Some(context) if !context.is_shared => context.default_visibility.set(default),
        _ if let Some(method) = vm.walk(|activity| activity.method) => {
            let name = method.original_name;
            vm.warn(format!("calling {name} without arguments inside a method may not have the intended effect"))?;
        }
        _ => {}
    }
    Ok(Value::NIL)
}

#[method(Module, "public", private)]
#[method("main", "public", private)]
fn public(vm: &mut Vm, this: Value, names: &[Value]) -> Result {
    super::warn_of_wrapped_main(vm, this, "public")?;
    let ModuleOrMain(module) = vm.coerce(this)?;
    choose_visibility(vm, module, names, DefaultVisibility::Public, Visibility::Public)
}

#[method(Module, "protected", private)]
fn protected(vm: &mut Vm, this: RModule, names: &[Value]) -> Result {
    choose_visibility(vm, this, names, DefaultVisibility::Protected, Visibility::Protected)
}

#[method(Module, "private", private)]
#[method("main", "private", private)]
fn private(vm: &mut Vm, this: Value, names: &[Value]) -> Result {
    super::warn_of_wrapped_main(vm, this, "private")?;
    let ModuleOrMain(module) = vm.coerce(this)?;
    choose_visibility(vm, module, names, DefaultVisibility::Private, Visibility::Private)
}

#[method(Module, "module_function", private)]
fn module_function(vm: &mut Vm, this: RModule, names: &[Value]) -> Result {
    if this.is_class() {
        return Err(vm.type_error("module_function must be called for modules"));
    }
    let result = choose_visibility(vm, this, names, DefaultVisibility::ModuleFunction, Visibility::Private)?;
    for &name in names {
        let name = vm.coerce(name)?;
        let own =
            this.own_method(vm, name).filter(|own| !matches!(own.loaded_body(), Body::Inherited | Body::Undefined));
        let mut method = own.map_or_else(|| vm.method_to_change(this, name), Ok)?.derived();
        let singleton = vm.singleton_class(this.value())?;
        (method.owner, method.home, method.visibility) = (singleton, singleton, Visibility::Public);
        vm.add_method(method)?;
    }
    Ok(result)
}

#[method(Module, "public_class_method")]
fn public_class_method(vm: &mut Vm, this: Value, names: &[Value]) -> Result {
    set_visibility(vm, vm.singleton_class(this)?, names, Visibility::Public).map(|()| this)
}

#[method(Module, "private_class_method")]
fn private_class_method(vm: &mut Vm, this: Value, names: &[Value]) -> Result {
    set_visibility(vm, vm.singleton_class(this)?, names, Visibility::Private).map(|()| this)
}

#[method(Module, "ruby2_keywords", private)]
#[method("main", "ruby2_keywords", private)]
fn ruby2_keywords(vm: &mut Vm, this: ModuleOrMain, names: &[Value]) -> Result<()> {
    vm.check_arity(names.len(), 1, usize::MAX)?;
    vm.check_frozen(this.0)?;
    for &name in names {
        let name = vm.coerce(name)?;
        vm.method_to_change(this.0, name)?;
        let obstacle = match this.0.own_method(vm, name).map(|method| crate::callable::method::function_of(vm, method))
        {
            None => "can only set in method defining module",
            Some(None) => "method not defined in Ruby",
            Some(Some(function)) if mark_ruby2_keywords(function) => continue,
            Some(Some(_)) => "method accepts keywords or post arguments or method does not accept argument splat",
        };
        vm.warn(format!("Skipping set of ruby2_keywords flag for {name} ({obstacle})"))?;
    }
    Ok(())
}
