//! JSON. Parsing and generating are native; the module's functions and its classes are in `json.rb`.

mod float;
mod generator;
mod parser;

use jrun_vm::prelude::*;

pub fn load(vm: &mut Vm) -> Result<()> {
    if vm.builtin("JSON").is_some() {
        return Ok(());
    }
    vm.define_module("JSON");
    let base = vm.define_class("JSON::JSONError", vm.classes().standard_error);
    vm.define_class("JSON::NestingError", vm.define_class("JSON::ParserError", base));
    vm.define_class("JSON::GeneratorError", base);
    vm.run_builtin("json/state.rb", include_str!("state.rb"))?;
    vm.run_builtin("json/json.rb", include_str!("json.rb")).map(drop)
}

#[cold]
fn error(vm: &Vm, class: &'static str, message: impl AsRef<[u8]>) -> Error {
    vm.error(get_error_class(vm, class), message)
}

fn get_error_class(vm: &Vm, path: &str) -> RModule {
    vm.builtin(path).unwrap_or(vm.classes().standard_error)
}

/// Warns that `feature` is deprecated, at the location of the calling program.
#[method(Primitive, "json_deprecate", singleton)]
fn warn_of_removal(vm: &mut Vm, feature: RString, replacement: Option<RString>) -> Result<()> {
    let advice = replacement.map(|name| format!(", just use {}", name.text(vm))).unwrap_or_default();
    vm.warn_deprecated(format!("{} is deprecated and will be removed in json 3.0.0{advice}", feature.text(vm)))
}

#[method(JSON, "deprecation_warning", singleton)]
fn warn_deprecated(vm: &mut Vm, message: RString, _uplevel: Option<Value>) -> Result<()> {
    let message = message.bytes(vm).to_vec();
    vm.warn_deprecated(message)
}

/// The length of the run of bytes that stand for themselves in a JSON string.
#[inline]
fn plain_length(bytes: &[u8]) -> usize {
    const ONES: u64 = u64::MAX / 0xff;
    let (words, rest) = bytes.as_chunks();
    for (index, &word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(word);
        let below = |word: u64, bound: u64| word.wrapping_sub(ONES * bound) & !word & (ONES * 0x80);
        // A borrow can flag a byte by mistake, but only after one that is rightly flagged.
        let special =
            below(word, 0x20) | below(word ^ (ONES * u64::from(b'"')), 1) | below(word ^ (ONES * u64::from(b'\\')), 1);
        if special != 0 {
            return index * 8 + special.trailing_zeros() as usize / 8;
        }
    }
    bytes.len() - rest.len() + rest.iter().take_while(|&&byte| byte >= 0x20 && byte != b'"' && byte != b'\\').count()
}
