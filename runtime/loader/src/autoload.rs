//! `autoload`. The VM triggers it; this module registers it, and keeps it consistent with an explicit `require`.

use foldhash::HashMap;
use jrun_objects::{FilePath, is_constant_name};
use jrun_vm::module::{Autoload, Constant};
use jrun_vm::prelude::*;

use crate::resolution::{LoadedFeaturePolicy, Resolution, resolve, strip_extension};

/// The constants that have an autoload, by the base name of its file.
#[derive(Default)]
struct AutoloadIndex(HashMap<Symbol, Vec<(RModule, Symbol)>>);

trace_fields!(AutoloadIndex: 0);

/// The progress of a `require`.
#[derive(Clone, Copy, PartialEq)]
pub enum FileState {
    Loading,
    Loaded,
    Failed,
}

fn get_index_key(file: &[u8]) -> Symbol {
    let base_name = file.rsplit(|&byte| byte == b'/').next().unwrap_or(file);
    Symbol::from_bytes(strip_extension(base_name), Encoding::BINARY)
}

/// Records `state` in the constants that autoload `file`, so that a reference during its `require` does not start another.
pub fn update_constants(vm: &mut Vm, file: &[u8], state: FileState) -> Result<()> {
    let constants = vm.state::<AutoloadIndex>().get(vm).0.get(&get_index_key(file)).cloned();
    for (module, name) in constants.unwrap_or_default() {
        let Some(Autoload::File { path, .. } | Autoload::Spent(path)) =
            module.own_constant(name).and_then(|constant| constant.autoload)
        else {
            continue;
        };
        if resolve(vm, path, LoadedFeaturePolicy::Ignore)?.get_file() != Some(file) {
            continue;
        }
        let Some(mut constant) = module.own_constant(name) else { continue };
        constant.autoload = match state {
            FileState::Loading => Some(Autoload::File { path, loading: vm.running.get() }),
            _ if !constant.value.is_undefined() => None,
            FileState::Loaded => Some(Autoload::Spent(path)),
            FileState::Failed => Some(Autoload::File { path, loading: Value::NIL }),
        };
        module.put_constant(vm, name, Some(constant));
    }
    Ok(())
}

fn register_autoload(vm: &mut Vm, module: RModule, name: Symbol, path: RString) -> Result<()> {
    let key = get_index_key(path.bytes(vm));
    vm.state::<AutoloadIndex>().get_mut(vm).0.entry(key).or_default().push((module, name));
    match crate::require::list_active_files(vm).into_iter().rfind(|file| get_index_key(file) == key) {
        Some(file) => update_constants(vm, &file, FileState::Loading),
        None => Ok(()),
    }
}

#[method(Module, "autoload")]
fn autoload(vm: &mut Vm, this: RModule, name: Symbol, path: FilePath) -> Result<()> {
    if !is_constant_name(name) {
        return Err(vm.name_error(format!("autoload must be constant name: {name}"), this, name));
    }
    if path.0.is_empty() {
        return Err(vm.argument_error("empty file name"));
    }
    vm.check_frozen(this)?;
    let is_replaceable = |entry: &Constant| match entry.autoload {
        Some(Autoload::File { loading, .. }) => loading.is_nil(),
        Some(Autoload::Spent(_)) => true,
        Some(Autoload::Builtin(_)) => false,
        None => entry.value.is_undefined(),
    };
    if !this.own_constant(name).as_ref().is_none_or(is_replaceable) {
        return Ok(());
    }
    let autoload = Some(Autoload::File { path: vm.freeze(path.0.copy(vm)), loading: Value::NIL });
    this.put_constant(vm, name, Some(Constant { autoload, ..Constant::new(Value::UNDEFINED, vm.source_position()) }));
    register_autoload(vm, this, name, path.0)?;
    vm.call(this.value(), sym!("const_added"), &[name.into()]).map(drop)
}

#[method(Module, "autoload?")]
fn get_autoload_path(vm: &mut Vm, this: RModule, name: Symbol, inherit: Option<bool>) -> Result<Option<RString>> {
    let modules = if inherit == Some(false) { vec![this] } else { this.ancestors() };
    let path = match modules.into_iter().find_map(|module| module.own_constant(name)).and_then(|it| it.autoload) {
        Some(Autoload::Spent(path)) => path,
        Some(Autoload::File { path, loading }) if loading != vm.running.get() => path,
        _ => return Ok(None),
    };
    let is_loaded = matches!(resolve(vm, path, LoadedFeaturePolicy::Report)?, Resolution::AlreadyLoaded);
    Ok((!is_loaded).then_some(path))
}

/// Returns the module in which the caller of `Kernel#autoload` defines constants.
fn get_caller_module(vm: &Vm) -> RModule {
    let definee = vm.caller().and_then(|caller| caller.context?.definee.module(vm).ok());
    definee.map_or(vm.classes().object, RModule::real_class)
}

#[method(Kernel, "autoload", module_function)]
fn autoload_in_caller(vm: &mut Vm, name: Symbol, path: FilePath) -> Result<()> {
    autoload(vm, get_caller_module(vm), name, path)
}

#[method(Kernel, "autoload?", module_function)]
fn get_autoload_path_in_caller(vm: &mut Vm, name: Symbol, inherit: Option<bool>) -> Result<Option<RString>> {
    get_autoload_path(vm, get_caller_module(vm), name, inherit)
}
