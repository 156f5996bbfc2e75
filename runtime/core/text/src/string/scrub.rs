//! Replacing invalid bytes.

use jrun_vm::object::CodeRange;
use jrun_vm::object::characters::{self, Scan};
use jrun_vm::prelude::*;

use super::inspect::quoted;

/// The length of the invalid sequence that `bytes` starts with: the longest start of a character, or else one unit.
fn invalid_length(bytes: &[u8], encoding: Encoding) -> usize {
    match characters::scan(bytes, encoding) {
        Scan::Invalid(length) => length.max(characters::unit_length(encoding)).min(bytes.len()),
        _ => bytes.len(),
    }
}

fn checked_replacement(vm: &mut Vm, value: Value, encoding: Encoding) -> Result<RString> {
    let replacement: RString = vm.coerce(value)?;
    match replacement.code_range() {
        CodeRange::Broken => {
            Err(vm.argument_error(format!("replacement must be valid byte sequence '{}'", quoted(vm, replacement))))
        }
        CodeRange::Ascii if characters::unit_length(encoding) == 1 => Ok(replacement),
        _ if replacement.encoding() == encoding => Ok(replacement),
        _ => Err(vm.incompatible_encodings(encoding, replacement.encoding())),
    }
}

/// `this` with each invalid sequence replaced, if it has any.
pub(crate) fn scrubbed(
    vm: &mut Vm,
    this: RString,
    replacement: Option<Value>,
    block: Option<Block>,
) -> Result<Option<RString>> {
    let (encoding, replacement) = (this.encoding(), replacement.and_then(Value::non_nil));
    if block.is_some() && replacement.is_some() {
        return Err(vm.argument_error("both of block and replacement given"));
    }
    if this.code_range() != CodeRange::Broken {
        return Ok(None);
    }
    let fixed = match replacement {
        Some(replacement) => checked_replacement(vm, replacement, encoding)?,
        None if encoding == Encoding::UTF_8 || characters::unit_length(encoding) > 1 => {
            RString::new(vm, &characters::encode(0xfffd, encoding).unwrap_or_default(), encoding)
        }
        None => RString::ascii(vm, "?"),
    };
    let (source, output, mut at) = (this.copy(vm), RString::with_capacity(vm, this.len(), encoding), 0);
    loop {
        let rest = &source.bytes(vm)[at..];
        let (valid, rest) = rest.split_at(characters::valid_length(rest, encoding));
        output.push_bytes(vm, valid);
        if rest.is_empty() {
            return Ok(Some(output));
        }
        let invalid = &rest[..invalid_length(rest, encoding)];
        at += valid.len() + invalid.len();
        let replacement = match block {
            Some(block) => {
                let invalid = RString::new(vm, invalid, encoding).value();
                let value = vm.call_block(block, &[invalid])?;
                super::check_unmodified(vm, this, source.len())?;
                checked_replacement(vm, value, encoding)?
            }
            None => fixed,
        };
        output.push_bytes(vm, replacement.bytes(vm));
    }
}

#[method(String, "scrub")]
fn scrub(vm: &mut Vm, this: RString, replacement: Option<Value>, block: Option<Block>) -> Result<RString> {
    Ok(scrubbed(vm, this, replacement, block)?.unwrap_or_else(|| this.copy(vm)))
}

#[method(String, "scrub!")]
fn scrub_in_place(vm: &mut Vm, this: RString, replacement: Option<Value>, block: Option<Block>) -> Result<RString> {
    let Some(result) = scrubbed(vm, this, replacement, block)? else { return Ok(this) };
    vm.warn_if_chilled(this.value())?;
    super::replace(vm, this, result)
}
