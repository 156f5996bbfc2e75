//! Module and Class: creation, names and ancestors.

mod constants;
pub mod methods;
mod refinement;

use std::cmp::Ordering;

use jrun_vm::frame::Definee;
use jrun_vm::module::{Allocator, Module, ModuleKind};
use jrun_vm::prelude::*;

use crate::names;

pub fn install(vm: &mut Vm) {
    let classes = vm.classes();
    for name in ["module_function", "refine", "append_features", "prepend_features", "extend_object"] {
        classes.class.undefine_builtin(vm, name);
    }
    for name in ["append_features", "prepend_features", "extend_object"] {
        classes.refinement.undefine_builtin(vm, name);
    }
    vm.class_of(classes.module.value()).undefine_builtin(vm, "allocate");
    vm.autoload_builtin(vm.define_module("Ruby"), "Box", |vm| {
        vm.run_builtin("box.rb", include_str!("box.rb")).map(drop)
    });
}

/// The module of the innermost running `load(file, true)`.
#[derive(Default)]
pub struct LoadWrapper(pub Option<RModule>);

trace_fields!(LoadWrapper: 0);

fn get_load_wrapper(heap: &Heap) -> Option<RModule> {
    heap.state::<LoadWrapper>().get(heap).0
}

/// The receiver of one of Module's methods that main has too, where it means Object or the [`LoadWrapper`].
pub struct ModuleOrMain(pub RModule);

impl FromValue for ModuleOrMain {
    fn exactly(heap: &Heap, value: Value) -> Option<Self> {
        // In a wrapped `load`, `self` is a copy of main that the wrapper extends.
        let find_wrapper = || get_load_wrapper(heap).filter(|&wrapper| heap.is_a(value, wrapper));
        Some(Self(value.as_module().or_else(find_wrapper).unwrap_or(heap.classes().object)))
    }
}

/// `value` as a module that is not a class.
fn mixin(heap: &Heap, value: Value) -> Result<RModule> {
    value.as_module().filter(|module| !module.is_class()).ok_or_else(|| heap.wrong_type_error(value, "Module"))
}

#[method(Module, "module_exec", "class_exec")]
fn module_exec(vm: &mut Vm, this: RModule, arguments: Arguments) -> Result {
    let block = refinement::isolate_if_using(vm, arguments.block.ok_or_else(|| vm.no_block_error())?);
    vm.call_block_as(block, this.value(), Definee::Module(this), arguments.with_block(None))
}

#[method(Module, "module_eval", "class_eval")]
fn module_eval(vm: &mut Vm, this: RModule, arguments: &[Value], block: Option<Block>) -> Result {
    if block.is_none() {
        return crate::binding::eval::evaluate_under(vm, this.value(), Definee::Module(this), arguments);
    }
    vm.check_arity(arguments.len(), 0, 0)?;
    module_exec(vm, this, Arguments::new(&[this.value()]).with_block(block))
}

#[method(Module, "initialize")]
fn initialize(vm: &mut Vm, this: RModule, block: Option<Block>) -> Result<()> {
    block.map_or(Ok(()), |_| module_eval(vm, this, &[], block).map(drop))
}

/// A class needs its superclass from the start, so it is not allocated first and initialised later.
#[method(Class, "new", singleton)]
fn new_class(vm: &mut Vm, this: RModule, superclass: Option<Value>, block: Option<Block>) -> Result {
    if this != vm.classes().class {
        return vm.allocate_instance(this);
    }
    let superclass = superclass.map_or(Ok(vm.classes().object), |superclass| vm.check_inheritable(superclass))?;
    if is_uninitialized(vm, superclass) {
        return Err(vm.type_error("can't inherit uninitialized class"));
    }
    let class = Module::allocate_class(vm, superclass);
    vm.call(superclass.value(), sym!("inherited"), &[class.value()])?;
    initialize(vm, class, block).map(|()| class.value())
}

fn is_uninitialized(heap: &Heap, class: RModule) -> bool {
    class.superclass().is_none() && class != heap.classes().basic_object
}

#[method(Class, "initialize")]
fn initialize_class(heap: &Heap, _superclass: Option<Value>) -> Result {
    Err(heap.type_error("already initialized class"))
}

#[method(Class, "allocate")]
#[method(Class, "allocate", singleton)]
fn allocate(vm: &mut Vm, this: RModule) -> Result {
    if this != vm.classes().class {
        return vm.allocate_instance(this);
    }
    let class = Module::allocate(vm, this, ModuleKind::Class, None);
    class.set_allocator(Allocator::Undefined);
    Ok(class.value())
}

#[method(Class, "superclass", effect = reads)]
fn superclass(heap: &Heap, this: RModule) -> Result<Option<RModule>> {
    if is_uninitialized(heap, this) { Err(heap.type_error("uninitialized class")) } else { Ok(this.superclass()) }
}

#[method(Class, "subclasses")]
fn subclasses(heap: &Heap, this: RModule) -> RArray {
    this.subclasses(heap)
}

#[method(Class, "attached_object")]
fn attached_object(heap: &Heap, this: RModule) -> Result {
    let refusal = || heap.type_error(format!("'{}' is not a singleton class", this.display_name(heap)));
    this.attached_object().ok_or_else(refusal)
}

#[method(Class, "inherited", private, effect = pure)]
#[method(Module, "included", "extended", "prepended", "const_added", private, effect = pure)]
#[method(Module, "method_added", "method_removed", "method_undefined", private, effect = pure)]
fn ignore_change(_subject: Value) {}

#[method(Module, "name")]
fn name(heap: &Heap, this: RModule) -> Option<RString> {
    let name = this.name()?;
    let known = this.name_string.get().filter(|known| known.0 == name);
    let entry = known.unwrap_or_else(|| (name, RString::interned(heap, name.bytes(), name.encoding())));
    if known.is_none() {
        this.write(heap).name_string.set(Some(entry));
    }
    Some(entry.1)
}

#[method(Module, "to_s", "inspect")]
fn to_s(vm: &mut Vm, this: RModule) -> Result<RString> {
    let text = match (this.kind.get(), this.name()) {
        (ModuleKind::Singleton(object), _) if object.as_module().is_some() => {
            format!("#<Class:{}>", vm.inspect_text(object)?)
        }
        (ModuleKind::Refinement(target), _) => {
            let owner = vm.ivar(this, sym!("defined_in")).into();
            format!("#<refinement:{}@{}>", vm.inspect_text(target.value())?, vm.inspect_text(owner)?)
        }
        (ModuleKind::Module | ModuleKind::Class, Some(name)) => return Ok(RString::from_symbol(vm, name)),
        _ => this.display_name(vm),
    };
    Ok(crate::kernel::create_description(vm, text))
}

#[method(Module, "set_temporary_name")]
fn set_temporary_name(vm: &mut Vm, this: RModule, name: Value) -> Result<RModule> {
    if this.permanent_name().is_some() {
        return Err(vm.runtime_error("can't change permanent name"));
    }
    let name = name.non_nil().map(|name| vm.coerce::<RString>(name)?.to_symbol(vm)).transpose()?;
    if let Some(text) = name.map(Symbol::text) {
        if text.is_empty() {
            return Err(vm.argument_error("empty class/module name"));
        }
        if text.strip_prefix("::").unwrap_or(&text).split("::").all(|part| names::is_constant(part.as_bytes())) {
            return Err(vm.argument_error("the temporary name must not be a constant path to avoid confusion"));
        }
    }
    rename(this, name, &mut Vec::new());
    Ok(this)
}

/// Changes the temporary name of a module, and those of the modules in it.
fn rename(module: RModule, path: Option<Symbol>, renamed: &mut Vec<RModule>) {
    if module.permanent_name().is_some() || renamed.contains(&module) {
        return;
    }
    renamed.push(module);
    module.set_name(path, false);
    for (name, constant) in module.constants.borrow().iter() {
        if let Some(inner) = constant.value.as_module() {
            rename(inner, path.map(|path| name.affixed(&format!("{path}::"), "")), renamed);
        }
    }
}

#[method(Module, "singleton_class?", effect = reads)]
fn is_singleton_class(this: RModule) -> bool {
    this.is_singleton()
}

#[method(Module, "===", effect = reads)]
fn has_instance(heap: &Heap, this: RModule, object: Value) -> bool {
    heap.is_a(object, this)
}

#[method(Module, "<=>", effect = reads)]
fn compare(this: RModule, other: Value) -> Option<Ordering> {
    match other.as_module()? {
        other if other == this => Some(Ordering::Equal),
        other if this.has_ancestor(other) => Some(Ordering::Less),
        other => other.has_ancestor(this).then_some(Ordering::Greater),
    }
}

fn relation(heap: &Heap, this: RModule, other: Value, test: fn(Ordering) -> bool) -> Result<Option<bool>> {
    other.as_module().ok_or_else(|| heap.type_error("compared with non class/module"))?;
    Ok(compare(this, other).map(test))
}

#[method(Module, "<", effect = reads)]
fn is_below(heap: &Heap, this: RModule, other: Value) -> Result<Option<bool>> {
    relation(heap, this, other, Ordering::is_lt)
}

#[method(Module, "<=", effect = reads)]
fn is_at_most(heap: &Heap, this: RModule, other: Value) -> Result<Option<bool>> {
    relation(heap, this, other, Ordering::is_le)
}

#[method(Module, ">", effect = reads)]
fn is_above(heap: &Heap, this: RModule, other: Value) -> Result<Option<bool>> {
    relation(heap, this, other, Ordering::is_gt)
}

#[method(Module, ">=", effect = reads)]
fn is_at_least(heap: &Heap, this: RModule, other: Value) -> Result<Option<bool>> {
    relation(heap, this, other, Ordering::is_ge)
}

#[method(Module, "ancestors")]
fn ancestors(this: RModule) -> Vec<RModule> {
    this.ancestors()
}

#[method(Module, "included_modules")]
fn included_modules(this: RModule) -> Vec<RModule> {
    this.ancestors().into_iter().filter(|&module| module != this && !module.is_class()).collect()
}

#[method(Module, "include?", effect = reads)]
fn includes(heap: &Heap, this: RModule, module: Value) -> Result<bool> {
    let module = mixin(heap, module)?;
    Ok(module != this && this.has_ancestor(module))
}

/// Calls both `hooks` of each module with `target`, from the last module to the first.
pub fn mix_in_all(vm: &mut Vm, target: Value, modules: &[Value], hooks: [Symbol; 2], action: &str) -> Result {
    vm.check_arity(modules.len(), 1, usize::MAX)?;
    for &module in modules {
        if matches!(mixin(vm, module)?.kind.get(), ModuleKind::Refinement(_)) {
            return Err(vm.type_error(format!("Cannot {action} refinement")));
        }
    }
    for &module in modules.iter().rev() {
        hooks.into_iter().try_for_each(|hook| vm.call(module, hook, &[target]).map(drop))?;
    }
    Ok(target)
}

fn refuse_refinement(heap: &Heap, module: RModule, action: &str) -> Result<()> {
    match module.kind.get() {
        ModuleKind::Refinement(_) => Err(heap.type_error(format!("Refinement#{action} has been removed"))),
        _ => Ok(()),
    }
}

#[method(Module, "include")]
#[method("main", "include", private)]
fn include(vm: &mut Vm, this: Value, modules: &[Value]) -> Result {
    let ModuleOrMain(target) = vm.coerce(this)?;
    refuse_refinement(vm, target, "include")?;
    warn_of_wrapped_main(vm, this, "include")?;
    mix_in_all(vm, target.value(), modules, [sym!("append_features"), sym!("included")], "include")
}

/// Warns if `receiver` is the main object of a wrapped `load`, on which `method_name` affects only the wrapper.
fn warn_of_wrapped_main(vm: &mut Vm, receiver: Value, method_name: &str) -> Result<()> {
    if receiver.as_module().is_some() || !get_load_wrapper(vm).is_some_and(|wrapper| vm.is_a(receiver, wrapper)) {
        return Ok(());
    }
    vm.warn_verbose(format!("main.{method_name} in the wrapped load is effective only in the toplevel module"))
}

#[method(Module, "prepend")]
fn prepend(vm: &mut Vm, this: RModule, modules: &[Value]) -> Result {
    refuse_refinement(vm, this, "prepend")?;
    mix_in_all(vm, this.value(), modules, [sym!("prepend_features"), sym!("prepended")], "prepend")
}

fn add_features(vm: &mut Vm, module: Value, target: Value, prepend: bool) -> Result {
    let target = target.as_module().ok_or_else(|| vm.wrong_type_error(target, "Class"))?;
    target.check_modifiable(vm)?;
    target.mix_in(vm, mixin(vm, module)?, prepend).map(|()| module)
}

#[method(Module, "append_features", private)]
fn append_features(vm: &mut Vm, this: Value, target: Value) -> Result {
    add_features(vm, this, target, false)
}

#[method(Module, "prepend_features", private)]
fn prepend_features(vm: &mut Vm, this: Value, target: Value) -> Result {
    add_features(vm, this, target, true)
}

#[method(Module, "extend_object", private)]
fn extend_object(vm: &mut Vm, this: Value, object: Value) -> Result {
    let singleton = vm.singleton_class(object)?;
    if object.is_pointer() {
        vm.check_frozen(object)?;
    }
    add_features(vm, this, singleton.value(), false).map(|_| object)
}

#[method(Module, "nesting", singleton)]
fn nesting(vm: &mut Vm) -> Vec<RModule> {
    vm.caller().and_then(|caller| Some(caller.function?.lexical.nesting().collect())).unwrap_or_default()
}
