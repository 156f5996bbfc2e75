//! Encoding::Converter, and the exceptions of conversion.

use jrun_vm::module::Allocator;
use jrun_vm::prelude::*;

use super::converter::{ConversionError, Converter, ErrorKind, Request, Status, decorate_path, not_found_error};
use super::encode::{Endpoint, transcode};
use super::object;
use super::options::{Options, Replacement, flags, parse_options};
use super::transcoder::{Path, Transcoder};

struct Stream {
    converter: Converter,
    /// The source and the destination, unless there are only decorators.
    encodings: Option<(Encoding, Encoding)>,
    /// Output for which the destination buffer had no capacity.
    pending_output: Vec<u8>,
    /// An error that follows `pending_output`.
    pending_error: Option<ConversionError>,
    last_status: Symbol,
    last_error: Option<ConversionError>,
}

/// Empty until it is initialised.
struct Slot(Option<Stream>);

trace_fields!(Slot);

pub fn install(vm: &mut Vm) {
    for path in
        ["Encoding::UndefinedConversionError", "Encoding::InvalidByteSequenceError", "Encoding::ConverterNotFoundError"]
    {
        vm.define_class(path, vm.classes().encoding_error);
    }
    let class = vm.define_class("Encoding::Converter", vm.classes().object);
    class.set_allocator(Allocator::Native(|heap, class| Native::new(heap, class, Slot(None)).value()));
    for (name, flag) in [
        ("INVALID_MASK", flags::INVALID_MASK),
        ("INVALID_REPLACE", flags::INVALID_REPLACE),
        ("UNDEF_MASK", flags::UNDEF_MASK),
        ("UNDEF_REPLACE", flags::UNDEF_REPLACE),
        ("UNDEF_HEX_CHARREF", flags::UNDEF_HEX_CHARREF),
        ("PARTIAL_INPUT", flags::PARTIAL_INPUT),
        ("AFTER_OUTPUT", flags::AFTER_OUTPUT),
        ("UNIVERSAL_NEWLINE_DECORATOR", flags::UNIVERSAL_NEWLINE),
        ("LF_NEWLINE_DECORATOR", flags::LF_NEWLINE),
        ("CRLF_NEWLINE_DECORATOR", flags::CRLF_NEWLINE),
        ("CR_NEWLINE_DECORATOR", flags::CR_NEWLINE),
        ("XML_TEXT_DECORATOR", flags::XML_TEXT),
        ("XML_ATTR_CONTENT_DECORATOR", flags::XML_ATTR_CONTENT),
        ("XML_ATTR_QUOTE_DECORATOR", flags::XML_ATTR_QUOTE),
    ] {
        class.define_constant(vm, name, Value::fixnum(flag.into()));
    }
}

fn with_stream<T>(heap: &Heap, this: Native<Slot>, action: impl FnOnce(&mut Stream) -> T) -> Result<T> {
    this.get_mut(heap).0.as_mut().map(action).ok_or_else(|| heap.type_error("uninitialized encoding converter"))
}

/// Returns the transcoders from `source` to `destination`. After an empty source, the destination names a decorator.
fn find_path(source: &Endpoint, destination: &Endpoint) -> Option<Path> {
    match (source, destination) {
        (Endpoint::Known(source), Endpoint::Known(destination)) => Transcoder::find_path(*source, *destination),
        _ if source.name().is_empty() => Some(Path::from(&[Transcoder::find_decorator(destination.name())?])),
        _ => None,
    }
}

/// Reads `(source, destination, flags)` or `(source, destination, **options)`.
fn parse_arguments(vm: &mut Vm, values: &[Value], keywords: Keywords) -> Result<(Endpoint, Endpoint, Options)> {
    vm.check_arity(values.len(), 2, 3)?;
    let options = match values.get(2).and_then(|flags| flags.non_nil()) {
        Some(flags) => {
            vm.check_arity(values.len() + usize::from(keywords.0.is_some()), 2, 3)?;
            Options { flags: vm.coerce(flags)?, replacement: None }
        }
        None => parse_options(vm, keywords)?,
    };
    Ok((Endpoint::parse(vm, values[0])?, Endpoint::parse(vm, values[1])?, options))
}

impl Stream {
    fn new(converter: Converter, encodings: Option<(Encoding, Encoding)>) -> Self {
        Self {
            converter,
            encodings,
            pending_output: Vec::new(),
            pending_error: None,
            last_status: sym!("source_buffer_empty"),
            last_error: None,
        }
    }

    fn from_arguments(vm: &mut Vm, values: &[Value], keywords: Keywords) -> Result<Self> {
        let (source, destination, options) = parse_arguments(vm, values, keywords)?;
        let is_unnamed = source.name().is_empty() && destination.name().is_empty();
        let path = if is_unnamed { Some(Path::new()) } else { find_path(&source, &destination) };
        let encodings = source.encoding().zip(destination.encoding());
        let converter = path.and_then(|path| {
            let names = match encodings {
                Some((source, destination)) => (source.name(), destination.name()),
                None => ("", path.first().map_or("", |decorator| decorator.destination_name)),
            };
            Converter::with_options(path, names, &options)
        });
        let converter = converter.ok_or_else(|| not_found_error(vm, source.name(), destination.name(), &options))?;
        Ok(Self::new(converter, encodings))
    }

    /// `steps` has pairs of encodings and names of decorators.
    fn from_steps(vm: &mut Vm, steps: RArray) -> Result<Self> {
        let mut path = Path::new();
        for step in steps.iter() {
            let (source, destination) = match vm.try_array(step)? {
                Some(pair) if pair.len() == 2 => (Endpoint::parse(vm, pair.at(0))?, Endpoint::parse(vm, pair.at(1))?),
                Some(_) => return Err(vm.argument_error("not a 2-element array in convpath")),
                None => {
                    (Endpoint::Unknown(String::new()), Endpoint::Unknown(vm.coerce::<RString>(step)?.text(vm).into()))
                }
            };
            path.extend(find_path(&source, &destination).ok_or_else(|| {
                vm.argument_error(match source.name() {
                    "" => format!("decoration failed: {}", destination.name()),
                    source_name => format!("adding conversion failed: {source_name} to {}", destination.name()),
                })
            })?);
        }
        let mut conversions = path.iter().filter(|transcoder| transcoder.encodings.is_some());
        let Some((first, last)) = conversions.clone().next().zip(conversions.next_back()) else {
            return Ok(Self::new(Converter::from_path(path, ("", "")), None));
        };
        let names = (first.source_name, last.destination_name);
        let encodings =
            first.encodings.zip(last.encodings).map(|((source, _), (_, destination))| (source, destination));
        Ok(Self::new(Converter::from_path(path, names), encodings))
    }

    /// Converts from `input`, and returns at most `capacity` bytes of output. `flags` are those of `primitive_convert`.
    fn convert(&mut self, input: &mut &[u8], capacity: usize, flags: i32) -> Vec<u8> {
        let stops_after_output = flags & flags::AFTER_OUTPUT != 0;
        // Without transcoders, bytes are copied only if they fit.
        let only_copies = self.converter.path().is_empty();
        let output_limit = if stops_after_output { usize::from(only_copies).min(capacity) } else { capacity };
        let request = Request { output_limit, is_last: flags & flags::PARTIAL_INPUT == 0, reads_ahead: false };
        let mut output = std::mem::take(&mut self.pending_output);
        let result = match self.pending_error.take() {
            Some(error) => Err(error),
            None if output.len() > output_limit => Ok(Status::LimitExceeded),
            None => self.converter.convert(input, &mut output, request),
        };
        self.last_error = None;
        if output.len() > capacity {
            self.pending_output = output.split_off(capacity);
            self.pending_error = result.err();
            self.last_status = sym!("destination_buffer_full");
            return output;
        }
        self.last_status = match result.as_ref().map_err(|error| error.kind) {
            Ok(status)
                if stops_after_output && !output.is_empty() && (only_copies || *status == Status::LimitExceeded) =>
            {
                sym!("after_output")
            }
            Ok(Status::SourceEmpty) => sym!("source_buffer_empty"),

            Ok(Status::LimitExceeded) => sym!("destination_buffer_full"),
            Ok(Status::Finished) => sym!("finished"),
            Err(ErrorKind::Invalid) => sym!("invalid_byte_sequence"),
            Err(ErrorKind::Incomplete) => sym!("incomplete_input"),
            Err(ErrorKind::Undefined) => sym!("undefined_conversion"),
        };
        self.last_error = result.err();
        output
    }

    /// Converts all of `input`, and fails if the conversion stops at an error.
    fn convert_all(&mut self, vm: &Vm, mut input: &[u8], flags: i32) -> Result<RString> {
        let output = self.convert(&mut input, usize::MAX, flags);
        if let Some(error) = &self.last_error {
            return Err(self.converter.to_exception(vm, error));
        }
        Ok(RString::new(vm, &output, self.encodings.map_or(Encoding::BINARY, |(_, destination)| destination)))
    }
}

#[method(Encoding::Converter, "initialize")]
fn initialize(vm: &mut Vm, this: Native<Slot>, arguments: Arguments<'_>) -> Result<()> {
    if this.get(vm).0.is_some() {
        return Err(vm.type_error("already initialized"));
    }
    let (values, keywords) = arguments.split_keywords();
    let stream = if let ([steps], None) = (values, keywords.0)
        && let Some(steps) = vm.try_array(*steps)?
    {
        Stream::from_steps(vm, steps)?
    } else {
        Stream::from_arguments(vm, values, keywords)?
    };
    this.get_mut(vm).0 = Some(stream);
    Ok(())
}

fn path_to_array(heap: &Heap, path: &Path) -> RArray {
    let steps = path.iter().map(|transcoder| match transcoder.encodings {
        Some((source, destination)) => RArray::pair(heap, object(heap, source), object(heap, destination)).value(),
        None => RString::binary(heap, transcoder.destination_name).value(),
    });
    RArray::collect(heap, steps)
}

#[method(Encoding::Converter, "search_convpath", singleton)]
fn search_path(vm: &mut Vm, arguments: Arguments<'_>) -> Result<RArray> {
    let (values, keywords) = arguments.split_keywords();
    let (source, destination, options) = parse_arguments(vm, values, keywords)?;
    let path = find_path(&source, &destination).and_then(|path| decorate_path(path, &options));
    Ok(path_to_array(vm, &path.ok_or_else(|| not_found_error(vm, source.name(), destination.name(), &options))?))
}

#[method(Encoding::Converter, "convpath")]
fn get_path(heap: &Heap, this: Native<Slot>) -> Result<RArray> {
    with_stream(heap, this, |stream| path_to_array(heap, &stream.converter.path()))
}

#[method(Encoding::Converter, "asciicompat_encoding", singleton)]
fn find_ascii_compatible_encoding(vm: &mut Vm, encoding: Value) -> Result<Option<Value>> {
    let encoding = Endpoint::parse(vm, encoding)?.encoding().and_then(Transcoder::find_ascii_compatible);
    Ok(encoding.map(|encoding| object(vm, encoding)))
}

#[method(Encoding::Converter, "source_encoding")]
fn get_source_encoding(heap: &Heap, this: Native<Slot>) -> Result<Option<Value>> {
    with_stream(heap, this, |stream| stream.encodings.map(|(source, _)| object(heap, source)))
}

#[method(Encoding::Converter, "destination_encoding")]
fn get_destination_encoding(heap: &Heap, this: Native<Slot>) -> Result<Option<Value>> {
    with_stream(heap, this, |stream| stream.encodings.map(|(_, destination)| object(heap, destination)))
}

#[method(Encoding::Converter, "inspect")]
fn inspect(heap: &Heap, this: Native<Slot>) -> RString {
    let description = match &this.get(heap).0 {
        Some(Stream { converter, .. }) => converter.options.describe(converter.names.0, converter.names.1),
        None => "uninitialized".into(),
    };
    RString::binary(heap, format!("#<{}: {description}>", heap.class_name(this.value())))
}

#[method(Encoding::Converter, "==")]
fn equals(heap: &Heap, this: Native<Slot>, other: Value) -> Result<Option<bool>> {
    let get_identity = |slot| {
        with_stream(heap, slot, |Stream { converter, .. }| {
            let path: Vec<_> = converter.path().into_iter().map(std::ptr::from_ref).collect();
            (converter.names, converter.options.clone(), path)
        })
    };
    let identity = get_identity(this)?;
    Ok(other.as_native().map(|other| get_identity(other).is_ok_and(|other| other == identity)))
}

#[method(Encoding::Converter, "replacement")]
fn get_replacement(heap: &Heap, this: Native<Slot>) -> Result<RString> {
    with_stream(heap, this, |stream| stream.converter.replacement().to_string(heap))
}

#[method(Encoding::Converter, "replacement=")]
fn set_replacement(vm: &mut Vm, this: Native<Slot>, text: Value) -> Result {
    let replacement = vm.coerce(text).map(|text| Replacement::of(vm, text))?;
    if with_stream(vm, this, |stream| stream.converter.set_replacement(&replacement))?.is_none() {
        let class = vm.define_class("Encoding::UndefinedConversionError", vm.classes().encoding_error);
        return Err(vm.error(class, "replacement character setup failed"));
    }
    Ok(text)
}

#[method(Encoding::Converter, "insert_output")]
fn insert_output(vm: &mut Vm, this: Native<Slot>, text: RString) -> Result<()> {
    let encoding = with_stream(vm, this, |stream| stream.converter.insertion_encoding())?.unwrap_or(Encoding::BINARY);
    let text = transcode(vm, text, encoding)?;
    with_stream(vm, this, |stream| stream.converter.insert(text.bytes(vm), encoding, &mut stream.pending_output))?
        .ok_or_else(|| vm.argument_error("too big string"))
}

#[method(Encoding::Converter, "primitive_convert")]
fn primitive_convert(vm: &mut Vm, this: Native<Slot>, arguments: Arguments<'_>) -> Result<Symbol> {
    let (values, keywords) = arguments.split_keywords();
    vm.check_arity(values.len(), 2, 5)?;
    let optional = |index: usize| values.get(index).and_then(|value| value.non_nil());
    let offset: Option<i64> = optional(2).map(|offset| vm.coerce(offset)).transpose()?;
    let size: Option<i64> = optional(3).map(|size| vm.coerce(size)).transpose()?;
    let flags = if let Some(flags) = optional(4) {
        vm.check_arity(values.len() + usize::from(keywords.0.is_some()), 2, 5)?;
        vm.coerce(flags)?
    } else {
        let flag_if = |name, flag| if keywords.get(vm, name).is_some_and(Value::is_truthy) { flag } else { 0 };
        flag_if(sym!("partial_input"), flags::PARTIAL_INPUT) | flag_if(sym!("after_output"), flags::AFTER_OUTPUT)
    };
    let destination: RString = vm.coerce(values[1])?;
    let source: Option<RString> = optional(0).map(|source| vm.coerce(source)).transpose()?;
    vm.check_frozen(destination)?;
    let offset = offset.unwrap_or(destination.len() as i64);
    let message = match size {
        _ if offset < 0 => Some("negative output_byteoffset"),
        _ if offset as usize > destination.len() => Some("output_byteoffset too big"),
        Some(..0) => Some("negative output_bytesize"),
        Some(size) if offset.checked_add(size).is_none() => Some("output_byteoffset+output_bytesize too big"),
        _ => None,
    };
    if let Some(message) = message {
        return Err(vm.argument_error(message));
    }
    if let Some(source) = source {
        vm.check_frozen(source)?;
    }
    with_stream(vm, this, |stream| {
        let mut input = source.map_or(&[][..], |source| source.bytes(vm));
        let output = stream.convert(&mut input, size.map_or(usize::MAX, |size| size as usize), flags);
        let remaining_length = input.len();
        if let Some(source) = source {
            source.retain(source.len() - remaining_length..source.len());
        }
        destination.resize(vm, offset as usize);
        destination.push_bytes(vm, &output);
        if let Some((_, encoding)) = stream.encodings {
            destination.set_encoding(encoding);
        }
        stream.last_status
    })
}

#[method(Encoding::Converter, "convert")]
fn convert(vm: &mut Vm, this: Native<Slot>, source: RString) -> Result<RString> {
    with_stream(vm, this, |stream| {
        let output = stream.convert_all(vm, source.bytes(vm), flags::PARTIAL_INPUT)?;
        if stream.last_status == sym!("finished") {
            return Err(vm.argument_error("converter already finished"));
        }
        Ok(output)
    })?
}

#[method(Encoding::Converter, "finish")]
fn finish(vm: &mut Vm, this: Native<Slot>) -> Result<RString> {
    with_stream(vm, this, |stream| stream.convert_all(vm, &[], 0))?
}

#[method(Encoding::Converter, "primitive_errinfo")]
fn get_error_information(heap: &Heap, this: Native<Slot>) -> Result<RArray> {
    with_stream(heap, this, |stream| {
        let details = stream.last_error.as_ref().map_or([None; 4], |error| {
            let Transcoder { source_name, destination_name, .. } = error.transcoder;
            [source_name.as_bytes(), destination_name.as_bytes(), &error.bytes, &error.lookahead]
                .map(|bytes| Some(RString::binary(heap, bytes)))
        });
        RArray::collect(heap, std::iter::once(Value::from(stream.last_status)).chain(details.map(Value::from)))
    })
}

#[method(Encoding::Converter, "last_error")]
fn get_last_error(vm: &mut Vm, this: Native<Slot>) -> Result<Option<Value>> {
    with_stream(vm, this, |stream| {
        stream.last_error.as_ref().map(|error| stream.converter.to_exception(vm, error).value())
    })
}

#[method(Encoding::Converter, "putback")]
fn put_back(heap: &Heap, this: Native<Slot>, max_count: OrNil<i32>) -> Result<RString> {
    let max_count = max_count.0.map_or(Ok(usize::MAX), usize::try_from);
    let max_count = max_count.map_err(|_| heap.argument_error("negative string size (or size too big)"))?;
    with_stream(heap, this, |stream| {
        let encoding = stream.encodings.map_or(Encoding::BINARY, |(source, _)| source);
        RString::new(heap, &stream.converter.put_back(max_count), encoding)
    })
}

macro_rules! error_attributes {
    ($($class:ident: $($name:literal $function:ident $attribute:literal),*;)*) => {$($(
        #[method(Encoding::$class, $name)]
        fn $function(heap: &Heap, this: Value) -> Option<Value> {
            heap.ivar(this, sym!($attribute))
        }
    )*)*};
}

error_attributes! {
    UndefinedConversionError:
        "error_char" get_undefined_character "error_char",
        "source_encoding" get_undefined_source "source_encoding",
        "destination_encoding" get_undefined_destination "destination_encoding",
        "source_encoding_name" get_undefined_source_name "source_encoding_name",
        "destination_encoding_name" get_undefined_destination_name "destination_encoding_name";
    InvalidByteSequenceError:
        "error_bytes" get_invalid_bytes "error_bytes",
        "readagain_bytes" get_lookahead_bytes "readagain_bytes",
        "incomplete_input?" is_incomplete "incomplete_input",
        "source_encoding" get_invalid_source "source_encoding",
        "destination_encoding" get_invalid_destination "destination_encoding",
        "source_encoding_name" get_invalid_source_name "source_encoding_name",
        "destination_encoding_name" get_invalid_destination_name "destination_encoding_name";
}
