//! Loads RubyGems on demand. It takes longer to load than most programs take to run, so it is loaded only when it could
//! change the result: when a program names it, or requires a feature that more than one directory may supply.

use std::os::unix::ffi::OsStrExt;

use jrun_objects::path;
use jrun_vm::prelude::*;

use crate::builtin_gems::strip_standard_directory;
use crate::installation::{find_command, get_installation, get_startup_variable};
use crate::installed_gems::GemIndex;
use crate::load_path::{insert_gem_directory, is_explicit_path};
use crate::loaded_features;
use crate::require::{list_active_files, require_silently};
use crate::resolution::{Resolution, strip_extension};

#[derive(Default)]
struct RubyGemsState {
    /// Whether RubyGems is loaded, being loaded or disabled.
    is_decided: bool,
    /// The entries of `$LOAD_PATH` for the gems that were added without RubyGems.
    preactivated_directories: Vec<RString>,
    is_bundle_exec_patched: bool,
}

trace_fields!(RubyGemsState: preactivated_directories);

pub fn install(vm: &mut Vm) {
    vm.autoload_builtin(vm.classes().object, "Gem", |vm| load_rubygems(vm).map(drop));
    // RubyGems requires this feature for the defaults of the engine, and CRuby does not have it.
    vm.provide_feature("rubygems/defaults/ruby", |vm| {
        vm.run_builtin("rubygems_defaults.rb", include_str!("rubygems_defaults.rb")).map(drop)
    });
}

/// Implements `--disable-gems`.
pub fn disable_gems(vm: &mut Vm) {
    mark_decided(vm);
    crate::disable_suggestions(vm);
    vm.classes().kernel.take_method(vm, sym!("gem"));
}

/// Loads RubyGems at once if the process runs under `bundle exec`, where RubyGems sets up the bundle as it loads.
pub fn load_bundle_from_environment(vm: &mut Vm) -> Result<()> {
    if get_startup_variable("BUNDLER_SETUP").is_some() {
        load_rubygems(vm)?;
    }
    Ok(())
}

/// Returns whether RubyGems was still waiting to be loaded.
fn mark_decided(vm: &Vm) -> bool {
    vm.cancel_builtin_autoload(vm.classes().object, sym!("Gem"));
    !std::mem::replace(&mut vm.state::<RubyGemsState>().get_mut(vm).is_decided, true)
}

/// Returns whether this call loaded RubyGems.
fn load_rubygems(vm: &mut Vm) -> Result<bool> {
    if !mark_decided(vm) || get_installation().is_err() {
        return Ok(false);
    }
    let loaded_files =
        loaded_features::get_list(vm).iter().filter_map(|entry| Some(entry.as_string()?.bytes(vm).to_vec()));
    let standard_features = loaded_files.chain(list_active_files(vm)).filter_map(|file| {
        let relative_path = strip_standard_directory(path::from_bytes(&file))?;
        Some(RString::utf8(vm, strip_extension(relative_path.as_os_str().as_bytes())))
    });
    let standard_features = RArray::collect(vm, standard_features);
    require_silently(vm, "rubygems")?;
    require_silently(vm, "bundled_gems")?;
    let activate = vm.run_builtin("activate_gems.rb", include_str!("activate_gems.rb"))?;
    let directories = RArray::collect(vm, vm.state::<RubyGemsState>().get(vm).preactivated_directories.iter().copied());
    vm.call(activate, sym!("call"), &[standard_features.value(), directories.value()]).map(|_| true)
}

/// Called before `require` acts on `resolution`. Loads RubyGems, or adds a gem to the load path, if RubyGems would have
/// changed the result. Returns whether `name` must then be required again.
pub fn prepare_gems(vm: &mut Vm, name: RString, resolution: &Resolution) -> Result<bool> {
    let state = vm.state::<RubyGemsState>();
    if state.get(vm).is_decided || is_explicit_path(name.bytes(vm)) || get_installation().is_err() {
        return Ok(false);
    }
    let feature = strip_extension(name.bytes(vm)).to_vec();
    let top_level_name = feature.split(|&byte| byte == b'/').next().unwrap_or_default();
    if matches!(top_level_name, b"rubygems" | b"bundler" | b"bundled_gems") {
        return load_rubygems(vm);
    }
    match resolution.get_file() {
        None if matches!(resolution, Resolution::AlreadyLoaded) => Ok(false),
        None => {
            let provider = GemIndex::get().and_then(|index| index.find_only_provider(&feature));
            match provider.and_then(|gem| insert_gem_directory(vm, gem.library_directory.as_os_str().as_bytes())) {
                Some(entry) => state.get_mut(vm).preactivated_directories.push(entry),
                None => return load_rubygems(vm),
            }
            Ok(true)
        }
        Some(file) => {
            let is_standard = !file.starts_with(b"/") || strip_standard_directory(path::from_bytes(file)).is_some();
            if is_standard && GemIndex::get().is_none_or(|index| index.may_replace_default_feature(&feature)) {
                return load_rubygems(vm);
            }
            Ok(false)
        }
    }
}

/// Makes `bundle exec` run Ruby commands under jrun, as soon as Bundler has defined the class for it.
pub fn patch_bundle_exec(vm: &mut Vm) -> Result<()> {
    let state = vm.state::<RubyGemsState>();
    let find_inner = |outer: RModule, name| outer.own_constant(name)?.value.as_module();
    let class = [sym!("Bundler"), sym!("CLI"), sym!("Exec")].into_iter().try_fold(vm.classes().object, find_inner);
    if class.is_none() || std::mem::replace(&mut state.get_mut(vm).is_bundle_exec_patched, true) {
        return Ok(());
    }
    vm.run_builtin("bundle_exec.rb", include_str!("bundle_exec.rb")).map(drop)
}

#[method(Kernel, "gem", private)]
fn gem(vm: &mut Vm, this: Value, arguments: Arguments<'_>) -> Result {
    if !load_rubygems(vm)? {
        let reason = get_installation().err().unwrap_or("it failed to load");
        return Err(vm.error(vm.classes().load_error, format!("RubyGems is not available: {reason}")));
    }
    vm.call_with(this, sym!("gem"), arguments)
}

#[method(Primitive, "find_command", singleton)]
fn find_command_on_path(heap: &Heap, name: RString) -> Option<RString> {
    let file = find_command(&["PATH"], path::from_bytes(name.bytes(heap)).as_os_str())?;
    Some(RString::utf8(heap, path::into_bytes(file)))
}

#[method(Primitive, "builtin_gem?", singleton)]
fn is_builtin_gem(heap: &Heap, full_name: RString) -> bool {
    crate::builtin_gems::is_builtin_version(&full_name.text(heap))
}
