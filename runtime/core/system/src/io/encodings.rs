//! A stream's encodings and binary mode.

use jrun_text::encoding;
use jrun_vm::prelude::*;

use super::mode::{Encodings, Internal};
use super::read::take_byte_order_mark;
use super::stream::{RIo, get_descriptor, get_write_half};

#[method(IO, "binmode")]
pub fn set_binary(heap: &Heap, this: RIo) -> Result<RIo> {
    get_descriptor(heap, this)?;
    for half in [this, get_write_half(heap, this)] {
        let stream = &mut *half.get_mut(heap);
        stream.mode.is_binary = true;
        stream.mode.is_text = false;
        stream.set_encodings(Encodings::BINARY);
    }
    Ok(this)
}

#[method(IO, "binmode?")]
fn is_binary(heap: &Heap, this: RIo) -> Result<bool> {
    get_descriptor(heap, this).map(|_| this.get(heap).mode.is_binary)
}

#[method(IO, "external_encoding")]
fn get_external_encoding(heap: &Heap, this: RIo) -> Option<Value> {
    let stream = this.get(heap);
    let external =
        stream.encodings.external.or_else(|| (!stream.mode.writes).then(|| encoding::default_external(heap)));
    external.map(|external| encoding::object(heap, external))
}

#[method(IO, "internal_encoding")]
fn get_internal_encoding(heap: &Heap, this: RIo) -> Option<Value> {
    this.get(heap).encodings.internal.map(|internal| encoding::object(heap, internal))
}

/// Replaces the name of an unknown encoding by the default external encoding, with a warning.
fn replace_unknown_name(vm: &mut Vm, name: Value) -> Result {
    let Some(text) = name.as_string().filter(|text| text.bytes(vm) != b"-") else { return Ok(name) };
    if !text.encoding().is_ascii_compatible() {
        return Err(vm.argument_error("invalid encoding name (non ASCII)"));
    }
    if encoding::find(vm, text.bytes(vm)).is_some() {
        return Ok(name);
    }
    vm.warn(format!("Unsupported encoding {} ignored", text.text(vm)))?;
    Ok(encoding::object(vm, encoding::default_external(vm)))
}

#[method(IO, "set_encoding")]
pub fn set_encoding(
    vm: &mut Vm,
    this: RIo,
    external: Value,
    internal: OrNil<Value>,
    keywords: Keywords,
) -> Result<RIo> {
    let encodings = match internal.0 {
        Some(_) if external.is_nil() => return Err(vm.conversion_error(external, "String")),
        Some(internal) => {
            let (external, internal) = (replace_unknown_name(vm, external)?, replace_unknown_name(vm, internal)?);
            Encodings::from_values(vm, Some(external), Some(internal))?
        }
        None => Encodings::from_values(vm, external.non_nil(), None)?,
    };
    let (mode, current_flags) = (this.get(vm).mode, this.get(vm).encodings.flags);
    let encodings = encodings.with_options(vm, mode, current_flags, keywords)?;
    for half in [this, get_write_half(vm, this)] {
        half.get_mut(vm).set_encodings(encodings);
    }
    Ok(this)
}

/// Sets the external encoding from a byte order mark, and returns it.
pub(super) fn apply_byte_order_mark(vm: &mut Vm, io: RIo) -> Result<Option<Encoding>> {
    let marked = take_byte_order_mark(vm, io)?;
    let (mode, current) = (io.get(vm).mode, io.get(vm).encodings);
    let chosen = match marked {
        Some(_) => Encodings::new(vm, marked, current.internal.map_or(Internal::Default, Internal::Given)),
        // As in CRuby, text without a mark is taken to be in the internal encoding already.
        None => Encodings { external: current.internal.or(current.external), ..Encodings::default() },
    };
    let encodings = Encodings { external: chosen.external, internal: chosen.internal, awaits_mark: false, ..current };
    encodings.check_readable_as_text(vm, mode)?;
    io.get_mut(vm).set_encodings(encodings);
    Ok(marked)
}

#[method(IO, "set_encoding_by_bom")]
fn set_encoding_by_mark(vm: &mut Vm, this: RIo) -> Result<Option<Value>> {
    vm.check_frozen(this)?;
    let encodings = this.get(vm).encodings;
    if !is_binary(vm, this)? {
        return Err(vm.argument_error("ASCII incompatible encoding needs binmode"));
    }
    if encodings.internal.is_some() {
        return Err(vm.argument_error("encoding conversion is set"));
    }
    if let Some(external) = encodings.external.filter(|&external| external != Encoding::BINARY) {
        return Err(vm.argument_error(format!("encoding is set to {} already", external.name())));
    }
    Ok(apply_byte_order_mark(vm, this)?.map(|marked| encoding::object(vm, marked)))
}
