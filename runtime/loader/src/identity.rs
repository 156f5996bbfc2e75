//! The constants that describe this Ruby, and `RbConfig`. Those that depend on the installation are defined at their
//! first use.

use jrun_objects::path;
use jrun_vm::prelude::*;

use crate::installation::get_installation;

const JRUN_VERSION: &str = env!("CARGO_PKG_VERSION");

/// `RUBY_VERSION` when there is no installation: the release of CRuby that jrun is tested against.
const REFERENCE_VERSION: &str = "4.0.6";

/// Each is a constant of `Ruby`, and with the prefix `RUBY_` one of `Object`.
const INSTALLATION_CONSTANTS: [&str; 5] = ["VERSION", "ENGINE_VERSION", "PATCHLEVEL", "PLATFORM", "DESCRIPTION"];

fn create_frozen_string(heap: &Heap, text: &str) -> Value {
    heap.freeze(RString::ascii(heap, text)).value()
}

fn define_constant(vm: &Vm, name: &str, value: Value) {
    vm.classes().object.define_constant(vm, &format!("RUBY_{name}"), value);
    vm.define_module("Ruby").define_constant(vm, name, value);
}

pub fn install(vm: &mut Vm) {
    let object = vm.classes().object;
    object.define_constant(vm, "JRUN_VERSION", create_frozen_string(vm, JRUN_VERSION));
    for (name, text) in [
        ("ENGINE", "ruby"),
        ("RELEASE_DATE", "2027-01-08"),
        ("REVISION", JRUN_VERSION),
        ("COPYRIGHT", "jrun - Copyright (C) the jrun authors"),
    ] {
        define_constant(vm, name, create_frozen_string(vm, text));
    }
    for name in INSTALLATION_CONSTANTS {
        vm.autoload_builtin(object, &format!("RUBY_{name}"), define_installation_constants);
        vm.autoload_builtin(vm.define_module("Ruby"), name, define_installation_constants);
    }
    vm.autoload_builtin(object, "RbConfig", |vm| crate::require::require_silently(vm, "rbconfig"));
    vm.provide_feature("rbconfig", define_rbconfig);
}

fn define_installation_constants(vm: &mut Vm) -> Result<()> {
    let config = get_installation().ok().map(|installation| &installation.config);
    let version = config.map_or_else(|| REFERENCE_VERSION.to_owned(), |config| config.get_version());
    let patch_level = config.and_then(|config| config.get("PATCHLEVEL").parse().ok()).unwrap_or(0);
    let platform = match config {
        Some(config) => config.get("arch"),
        None => format!("{}-{}", std::env::consts::ARCH, std::env::consts::OS),
    };
    let description = format!("jrun {JRUN_VERSION} (ruby {version}) +PRISM [{platform}]");
    let [version, platform, description] = [version, platform, description].map(|text| create_frozen_string(vm, &text));
    let values = [version, version, Value::fixnum(patch_level), platform, description];
    for (name, value) in INSTALLATION_CONSTANTS.into_iter().zip(values) {
        // A program may have assigned one of them already, as tests of version checks do.
        let existing = vm.classes().object.own_constant(Symbol::new(&format!("RUBY_{name}")));
        define_constant(vm, name, existing.and_then(|constant| constant.value.defined()).unwrap_or(value));
    }
    Ok(())
}

/// Runs the installation's `rbconfig.rb`, or a minimal one, and then makes it name jrun as the Ruby executable.
fn define_rbconfig(vm: &mut Vm) -> Result<()> {
    vm.cancel_builtin_autoload(vm.classes().object, sym!("RbConfig"));
    match get_installation() {
        Ok(installation) => {
            let file = path::into_bytes(installation.config.file.clone());
            crate::require::run_file(vm, &file, &file, None)?;
        }
        Err(_) => _ = vm.run_builtin("standalone_rbconfig.rb", include_str!("standalone_rbconfig.rb"))?,
    }
    vm.run_builtin("rbconfig.rb", include_str!("rbconfig.rb")).map(drop)
}

#[method(Primitive, "executable_path", singleton)]
fn get_executable_path(heap: &Heap) -> Result<RString> {
    let executable = std::env::current_exe().map_err(|error| heap.io_error(format!("cannot locate jrun: {error}")))?;
    Ok(RString::utf8(heap, path::into_bytes(executable)))
}

/// Returns the directory that the installation's own configuration has under `key`, or `nil` if there is no installation.
#[method(Primitive, "installation_directory", singleton)]
fn get_installation_directory(heap: &Heap, key: RString) -> Option<String> {
    Some(get_installation().ok()?.config.get(&key.text(heap)))
}

/// Returns why there is no installation, or `nil` if there is one.
#[method(Primitive, "installation_error", singleton)]
fn get_installation_error() -> Option<String> {
    get_installation().err().map(str::to_owned)
}
