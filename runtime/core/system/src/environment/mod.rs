//! ENV, which is written in Ruby over these primitives and loaded on first use.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use jrun_text::encoding;
use jrun_vm::prelude::*;

use crate::sys::SystemResult;

pub fn install(vm: &mut Vm) {
    let object = vm.classes().object;
    vm.autoload_builtin(object, "ENV", |vm| vm.run_builtin("env.rb", include_str!("env.rb")).map(drop));
    vm.provide_feature("rbconfig/sizeof", |vm| vm.run_builtin("sizeof.rb", include_str!("sizeof.rb")).map(drop));
}

fn checked<'a>(heap: &'a Heap, text: RString, what: &str) -> Result<&'a OsStr> {
    let fault = match text.encoding() {
        encoding if !encoding.is_ascii_compatible() => format!("ASCII incompatible encoding: {}", encoding.name()),
        _ if text.bytes(heap).contains(&0) => "contains null byte".to_owned(),
        _ => return Ok(OsStr::from_bytes(text.bytes(heap))),
    };
    Err(heap.argument_error(format!("bad environment variable {what}: {fault}")))
}

fn frozen_text(vm: &mut Vm, text: &OsStr) -> RString {
    let text = RString::new(vm, text.as_bytes(), encoding::locale());
    let converted = encoding::default_internal(vm).and_then(|internal| encoding::transcode(vm, text, internal).ok());
    vm.freeze(converted.unwrap_or(text))
}

#[method(Primitive, "implicit_string", singleton)]
fn to_str(text: RString) -> RString {
    text
}

#[method(Primitive, "env_get", singleton)]
fn get(vm: &mut Vm, name: RString) -> Result<Option<RString>> {
    let value =
        Some(checked(vm, name, "name")?).filter(|name| !name.as_bytes().contains(&b'=')).and_then(std::env::var_os);
    Ok(value.map(|value| frozen_text(vm, &value)))
}

#[method(Primitive, "env_set", singleton)]
fn set(heap: &Heap, name: RString, value: OrNil<RString>) -> Result<()> {
    let (key, value) = (checked(heap, name, "name")?, value.0.map(|value| checked(heap, value, "value")).transpose()?);
    if !key.is_empty() && !key.as_bytes().contains(&b'=') {
        jrun_os::environment::set(key, value);
        if key == "TZ" {
            jrun_time::forget_local_zone(heap);
        }
    } else if value.is_some() {
        return Err(rustix::io::Errno::INVAL).at(heap, "", format!("setenv({})", key.display()));
    }
    Ok(())
}

#[method(Primitive, "env_to_hash", singleton)]
fn to_hash(vm: &mut Vm) -> RHash {
    let all = RHash::new(vm);
    for (name, value) in std::env::vars_os() {
        let (name, value) = (frozen_text(vm, &name), frozen_text(vm, &value));
        all.insert_plain(vm, name, value);
    }
    all
}
