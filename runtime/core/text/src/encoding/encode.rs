//! Converting a whole String: `String#encode`.

use jrun_vm::object::CodeRange;
use jrun_vm::object::characters::{self, Scheme};
use jrun_vm::prelude::*;

use super::converter::{Converter, ErrorKind, Request, not_found_error};
use super::options::{Options, flags, parse_options};
use super::{default_internal, find, from_object};
use crate::string::scrub::scrubbed;

/// The source or the destination of a conversion.
pub enum Endpoint {
    Known(Encoding),
    /// A name that no encoding has.
    Unknown(String),
}

impl Endpoint {
    pub fn parse(vm: &mut Vm, value: Value) -> Result<Self> {
        if let Some(encoding) = from_object(value) {
            return Ok(Self::Known(encoding));
        }
        let name: RString = vm.coerce(value)?;
        match find(vm, name.bytes(vm)) {
            Some(encoding) => Ok(Self::Known(encoding)),
            None if name.bytes(vm).contains(&0) => Err(vm.argument_error("string contains null byte")),
            None => Ok(Self::Unknown(name.text(vm).into_owned())),
        }
    }

    pub fn encoding(&self) -> Option<Encoding> {
        if let Self::Known(encoding) = self { Some(*encoding) } else { None }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Known(encoding) => encoding.name(),
            Self::Unknown(name) => name,
        }
    }
}

/// `string.encode(destination)`.
pub fn transcode(vm: &mut Vm, string: RString, destination: Encoding) -> Result<RString> {
    transcode_with(vm, string, string.encoding(), destination, &Options::default())
}

/// `string.encode(destination, source, **options)`.
pub fn transcode_with(
    vm: &mut Vm,
    string: RString,
    source: Encoding,
    destination: Encoding,
    options: &Options,
) -> Result<RString> {
    convert(vm, string, source, destination, options, None)
}

/// Converts between encodings where that needs no transcoder.
fn convert_trivially(
    vm: &mut Vm,
    string: RString,
    source: Encoding,
    destination: Encoding,
    options: &Options,
) -> Result<Option<RString>> {
    let is_ascii = || if source == string.encoding() { string.is_ascii() } else { string.bytes(vm).is_ascii() };
    let shares_ascii = source.is_ascii_compatible() && destination.is_ascii_compatible();
    if options.decorates() || !(source == destination || (shares_ascii && is_ascii())) {
        return Ok(None);
    }
    let copy = string.copy(vm);
    copy.set_encoding(destination);
    if source != destination || options.flags & flags::INVALID_MASK == 0 {
        return Ok(Some(copy));
    }
    let replacement = options.replacement.as_ref().map(|replacement| replacement.to_string(vm).value());
    Ok(scrubbed(vm, copy, replacement, None)?.or(Some(copy)))
}

fn convert(
    vm: &mut Vm,
    mut string: RString,
    mut source: Encoding,
    destination: Encoding,
    options: &Options,
    fallback: Option<Value>,
) -> Result<RString> {
    if let Some(converted) = convert_trivially(vm, string, source, destination, options)? {
        return Ok(converted);
    }
    if options.decorates() && !source.is_ascii_compatible() && !destination.is_ascii_compatible() {
        // Decorators read ASCII-compatible text.
        string = transcode_with(vm, string, source, Encoding::UTF_8, &Options::default()).unwrap_or(string);
        source = Encoding::UTF_8;
    }
    if fallback.is_some() {
        // The fallback could change the receiver.
        string = string.copy(vm);
    }
    let mut converter = Converter::new(vm, source, destination, options)?;
    let mut output = Vec::with_capacity(string.len() + string.len() / 2 + 16);
    let mut offset = 0;
    loop {
        let mut input = &string.bytes(vm)[offset..];
        let Err(error) = converter.convert(&mut input, &mut output, Request::WHOLE) else {
            let converted = RString::new(vm, &output, destination);
            if source != destination && characters::scheme(destination) == Scheme::Big5 && !output.is_ascii() {
                // As in CRuby, the result counts as valid although the extensions of Big5 use bytes that Big5 rejects.
                converted.set_code_range(Some(CodeRange::Valid));
            }
            return Ok(converted);
        };
        offset = string.len() - input.len();
        let mut substitute = Value::NIL;
        if let Some(fallback) = fallback.filter(|_| error.kind == ErrorKind::Undefined) {
            let character = RString::new(vm, &error.bytes, error.encoding());
            substitute = vm.call(fallback, sym!("[]"), &[character.value()])?;
        }
        let substitute: RString = vm.coerce(substitute.non_nil().ok_or_else(|| converter.to_exception(vm, &error))?)?;
        converter
            .insert(substitute.bytes(vm), substitute.encoding(), &mut output)
            .ok_or_else(|| vm.argument_error("too big fallback string"))?;
    }
}

fn encode_with_arguments(
    vm: &mut Vm,
    this: RString,
    destination: Option<Value>,
    source: Option<Value>,
    keywords: Keywords,
) -> Result<RString> {
    let mut options = parse_options(vm, keywords)?;
    let mut fallback = keywords.get(vm, sym!("fallback")).and_then(Value::non_nil);
    if let Some(given) = fallback {
        fallback = vm.try_hash(given)?.map(RHash::value).or(vm.responds_to(given, sym!("[]"))?.then_some(given));
    }
    let destination = match destination {
        Some(destination) => Endpoint::parse(vm, destination)?,
        None => {
            let destination = default_internal(vm).unwrap_or(this.encoding());
            if destination != this.encoding() {
                options.flags |= flags::INVALID_REPLACE | flags::UNDEF_REPLACE;
            }
            Endpoint::Known(destination)
        }
    };
    let source = match source.and_then(Value::non_nil) {
        Some(source) => Endpoint::parse(vm, source)?,
        None => Endpoint::Known(this.encoding()),
    };
    match (&source, &destination) {
        (Endpoint::Known(source), Endpoint::Known(destination)) => {
            convert(vm, this, *source, *destination, &options, fallback)
        }
        _ if source.name().eq_ignore_ascii_case(destination.name()) && !options.decorates() => {
            Ok(RString::binary(vm, this.bytes(vm)))
        }
        _ => Err(not_found_error(vm, source.name(), destination.name(), &options)),
    }
}

#[method(String, "encode")]
fn encode(
    vm: &mut Vm,
    this: RString,
    destination: Option<Value>,
    source: Option<Value>,
    keywords: Keywords,
) -> Result<RString> {
    let encoded = encode_with_arguments(vm, this, destination, source, keywords)?;
    let class = vm.real_class_of(this.value());
    if class == vm.classes().string {
        return Ok(encoded);
    }
    let instance = RString::with_class(vm, class);
    instance.replace(vm, encoded);
    Ok(instance)
}

#[method(String, "encode!", mutates)]
fn encode_in_place(
    vm: &mut Vm,
    this: RString,
    destination: Option<Value>,
    source: Option<Value>,
    keywords: Keywords,
) -> Result<RString> {
    vm.check_frozen(this)?;
    let encoded = encode_with_arguments(vm, this, destination, source, keywords)?;
    vm.check_frozen(this)?;
    this.replace(vm, encoded);
    Ok(this)
}
