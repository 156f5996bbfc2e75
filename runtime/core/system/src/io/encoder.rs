//! Converting the text that is written to a stream to its external encoding.

use jrun_text::encoding::{self, Converter, Options, Request, flags, transcode_with};
use jrun_vm::prelude::*;

use super::mode::Encodings;
use super::stream::RIo;

/// The part of the conversion whose state lasts from one write to the next: a shift state, or the quotes of an attribute.
pub struct Encoder {
    converter: Converter,
}

impl Encoder {
    pub fn finish(mut self, output: &mut Vec<u8>) {
        // Every write has converted whole characters, so no input is left that could be invalid.
        self.converter.convert(&mut &[][..], output, Request::WHOLE).ok();
    }
}

/// Returns whether `text` is written as it is.
#[inline]
pub(super) fn is_unconverted(encodings: &Encodings, text: RString) -> bool {
    let is_compatible = |external: Encoding| {
        external == Encoding::BINARY
            || (external.is_ascii_compatible() && (external == text.encoding() || text.is_ascii()))
    };
    encodings.flags == 0 && encodings.external.is_none_or(is_compatible)
}

/// Returns `text` in the external encoding of `io`.
#[inline]
pub(super) fn encode(vm: &mut Vm, io: RIo, text: RString) -> Result<RString> {
    if is_unconverted(&io.get(vm).encodings, text) { Ok(text) } else { encode_slow_path(vm, io, text) }
}

/// Lets the `fallback:` option replace the characters that `destination` lacks.
fn apply_fallback(vm: &mut Vm, text: RString, destination: Encoding, fallback: Value) -> Result<RString> {
    let keywords = RHash::new(vm);
    keywords.insert_plain(vm, sym!("fallback"), fallback);
    let values = [encoding::object(vm, destination), keywords.value()];
    let encoded =
        vm.call_with(text.value(), sym!("encode"), Arguments { values: &values, keywords: true, block: None })?;
    vm.coerce(encoded)
}

fn encode_slow_path(vm: &mut Vm, io: RIo, mut text: RString) -> Result<RString> {
    let encodings = io.get(vm).encodings;
    let mut options = encodings.get_options(vm);
    options.flags &= !flags::UNIVERSAL_NEWLINE;
    let external = encodings.external.filter(|&external| external != Encoding::BINARY);
    if external.is_none() && encodings.flags & flags::NEWLINE_MASK != 0 && !text.encoding().is_ascii_compatible() {
        let name = text.encoding().name();
        let message = format!("ASCII incompatible string written for text mode IO without encoding conversion: {name}");
        return Err(vm.argument_error(message));
    }
    // The stateless steps end in an ASCII-compatible encoding, from which the stream's converter continues.
    let destination = external.unwrap_or(text.encoding());
    let intermediate = external.and_then(encoding::find_ascii_compatible).unwrap_or(destination);
    let stateful_options = Options {
        flags: options.flags & (flags::XML_ATTR_QUOTE | flags::INVALID_MASK | flags::UNDEF_MASK),
        replacement: options.replacement.clone(),
    };
    options.flags &= !flags::XML_ATTR_QUOTE;
    if let Some(fallback) = encodings.fallback {
        text = apply_fallback(vm, text, intermediate, fallback)?;
    }
    let text = transcode_with(vm, text, text.encoding(), intermediate, &options)?;
    if intermediate == destination && stateful_options.flags & flags::XML_ATTR_QUOTE == 0 {
        return Ok(text);
    }
    let encoder = io.get_mut(vm).encoder.take();
    let mut encoder = match encoder {
        Some(encoder) => encoder,
        None => Box::new(Encoder { converter: Converter::new(vm, intermediate, destination, &stateful_options)? }),
    };
    let mut output = Vec::new();
    let result =
        encoder.converter.convert(&mut text.bytes(vm), &mut output, Request { is_last: false, ..Request::WHOLE });
    let result = result.map_err(|error| encoder.converter.to_exception(vm, &error));
    io.get_mut(vm).encoder = Some(encoder);
    result.map(|_| RString::new(vm, &output, destination))
}
