//! A streaming conversion: a pipeline of transcoders, each with the bytes that wait for it.
//!
//! A stage stops before the bytes that it cannot convert, and they are only consumed once all later stages have converted
//! what precedes them. So errors are reported in the order of the text.

use std::borrow::Cow;

use jrun_vm::object::characters::{self, EncodedCharacter, Scan};
use jrun_vm::prelude::*;
use smallvec::SmallVec;

use super::object;
use super::options::{Options, Replacement, flags};
use super::step::Stop;
use super::transcoder::{Algorithm, Path, Transcoder};
use crate::escape::dumped;

/// How many bytes a stage writes before the next stage converts them.
const BATCH_SIZE: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    Invalid,
    Incomplete,
    Undefined,
}

/// Bytes that a conversion has consumed but could not convert.
#[derive(Clone)]
pub struct ConversionError {
    pub kind: ErrorKind,
    pub transcoder: &'static Transcoder,
    pub bytes: EncodedCharacter,
    /// The bytes that were read to find that `bytes` is invalid. They are converted next.
    pub lookahead: EncodedCharacter,
    stage_index: usize,
}

impl ConversionError {
    /// The encoding of `bytes`.
    pub fn encoding(&self) -> Encoding {
        self.transcoder.encodings.map_or(Encoding::BINARY, |(source, _)| source)
    }
}

/// Why [`Converter::convert`] has returned without an error.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    SourceEmpty,
    /// The output is longer than the limit, or would be with more of the input.
    LimitExceeded,
    Finished,
}

/// The parameters of one call of [`Converter::convert`].
#[derive(Clone, Copy)]
pub struct Request {
    /// The conversion stops after the character that makes the output longer than this.
    pub output_limit: usize,
    /// Whether no more input follows.
    pub is_last: bool,
    /// Whether the input may be consumed beyond an error or the limit, which is faster with several stages.
    pub reads_ahead: bool,
}

impl Request {
    /// Converts all of a text.
    pub const WHOLE: Self = Self { output_limit: usize::MAX, is_last: true, reads_ahead: true };
}

#[derive(Clone)]
struct Stage {
    transcoder: &'static Transcoder,
    algorithm: Algorithm,
    /// The input that has been taken from the source or the previous stage, and not yet converted.
    queue: Vec<u8>,
}

#[derive(Clone)]
pub struct Converter {
    stages: SmallVec<Stage, 2>,
    finished_count: usize,
    /// How many bytes at the end of the first queue [`Self::put_back`] can return.
    lookahead_count: usize,
    /// The names of the source and the destination, which are empty if there are only decorators.
    pub(super) names: (&'static str, &'static str),
    pub(super) options: Options,
}

#[cold]
pub fn not_found_error(vm: &Vm, source_name: &str, destination_name: &str, options: &Options) -> Error {
    let class = vm.define_class("Encoding::ConverterNotFoundError", vm.classes().encoding_error);
    vm.error(class, format!("code converter not found ({})", options.describe(source_name, destination_name)))
}

/// Converts all of `bytes` without options.
pub fn convert_bytes(bytes: &[u8], source: Encoding, destination: Encoding) -> Option<Cow<'_, [u8]>> {
    if source == destination || (source == Encoding::US_ASCII && destination.is_ascii_compatible() && bytes.is_ascii())
    {
        return Some(bytes.into());
    }
    let mut output = Vec::new();
    let mut converter = Converter::from_path(Transcoder::find_path(source, destination)?, ("", ""));
    converter.convert(&mut &*bytes, &mut output, Request::WHOLE).ok()?;
    Some(output.into())
}

/// Adds the decorators of `options` to `path`, before a last transcoder whose output they could not read.
pub(super) fn decorate_path(mut path: Path, options: &Options) -> Option<Path> {
    let encoder = path.pop_if(|last| last.encodings.is_some() && last.is_encoder());
    path.extend(options.list_decorators()?.filter_map(Transcoder::find_decorator));
    path.extend(encoder);
    Some(path)
}

impl Converter {
    /// Between equal encodings it only applies the decorators of `options`.
    pub fn new(vm: &Vm, source: Encoding, destination: Encoding, options: &Options) -> Result<Self> {
        let (path, names) = match source == destination {
            true => (Some(Path::new()), ("", "")),
            false => (Transcoder::find_path(source, destination), (source.name(), destination.name())),
        };
        path.and_then(|path| Self::with_options(path, names, options))
            .ok_or_else(|| not_found_error(vm, names.0, names.1, options))
    }

    pub(super) fn from_path(path: Path, names: (&'static str, &'static str)) -> Self {
        let stages = path
            .into_iter()
            .map(|transcoder| Stage { transcoder, algorithm: transcoder.algorithm.clone(), queue: Vec::new() })
            .collect();
        Self { stages, finished_count: 0, lookahead_count: 0, names, options: Options::default() }
    }

    /// Returns `None` if the decorators exclude each other or the replacement cannot be converted.
    pub(super) fn with_options(path: Path, names: (&'static str, &'static str), options: &Options) -> Option<Self> {
        let mut converter =
            Self::from_path(if options.decorates() { decorate_path(path, options)? } else { path }, names);
        converter.options.flags = options.flags;
        if let Some(replacement) = &options.replacement {
            converter.set_replacement(replacement)?;
        }
        Some(converter)
    }

    pub(super) fn path(&self) -> Path {
        self.stages.iter().map(|stage| stage.transcoder).collect()
    }

    /// The encoding that inserted text is converted to. There is none if there are only decorators.
    pub(super) fn insertion_encoding(&self) -> Option<Encoding> {
        self.stages.iter().rev().find_map(|stage| {
            let (source, destination) = stage.transcoder.encodings?;
            Some(if stage.transcoder.is_encoder() { source } else { destination })
        })
    }

    fn default_replacement(&self) -> (&'static [u8], Encoding) {
        match self.insertion_encoding() {
            Some(Encoding::UTF_8) => ("\u{fffd}".as_bytes(), Encoding::UTF_8),
            Some(_) => (b"?", Encoding::US_ASCII),
            None => (b"?", Encoding::BINARY),
        }
    }

    pub(super) fn replacement(&self) -> Replacement {
        let (bytes, encoding) = self.default_replacement();
        self.options.replacement.clone().unwrap_or_else(|| Replacement { bytes: bytes.into(), encoding })
    }

    /// Returns `None` if `replacement` cannot be converted.
    pub(super) fn set_replacement(&mut self, replacement: &Replacement) -> Option<()> {
        let encoding = self.insertion_encoding().unwrap_or(replacement.encoding);
        let bytes = convert_bytes(&replacement.bytes, replacement.encoding, encoding)?.into_owned();
        self.options.replacement = Some(Replacement { bytes, encoding });
        Some(())
    }

    /// Writes `bytes` of any `encoding` to `output`. Returns `None` if they cannot be converted.
    pub fn insert(&mut self, bytes: &[u8], encoding: Encoding, output: &mut Vec<u8>) -> Option<()> {
        if bytes.is_empty() {
            return Some(());
        }
        let bytes = convert_bytes(bytes, encoding, self.insertion_encoding().unwrap_or(encoding))?;
        match self.stages.last_mut().filter(|stage| stage.transcoder.is_encoder()) {
            Some(encoder) => encoder.algorithm.convert(&mut &*bytes, output, usize::MAX).is_none().then_some(()),
            None => {
                output.extend_from_slice(&bytes);
                Some(())
            }
        }
    }

    /// Writes the substitute that the options give for `error`. Returns `None` if there is none.
    fn substitute(&mut self, error: &ConversionError, output: &mut Vec<u8>) -> Option<()> {
        let mask = if error.kind == ErrorKind::Undefined { flags::UNDEF_MASK } else { flags::INVALID_MASK };
        match self.options.flags & mask {
            flags::INVALID_REPLACE | flags::UNDEF_REPLACE => {
                let custom = self.options.replacement.take();
                let (bytes, encoding) = match &custom {
                    Some(replacement) => (&replacement.bytes[..], replacement.encoding),
                    None => self.default_replacement(),
                };
                let result = self.insert(bytes, encoding, output);
                self.options.replacement = custom;
                result
            }
            flags::UNDEF_HEX_CHARREF => {
                let utf8 = convert_bytes(&error.bytes, error.encoding(), Encoding::UTF_8)?;
                str::from_utf8(&utf8).ok()?.chars().try_for_each(|character| {
                    self.insert(format!("&#x{:X};", u32::from(character)).as_bytes(), Encoding::US_ASCII, output)
                })
            }
            _ => None,
        }
    }

    /// Passes one batch of `input` through the stages from `index` on. Returns whether it has made progress, which it
    /// cannot if `input` is empty or only the start of a character.
    fn convert_batch(
        &mut self,
        index: usize,
        input: &mut &[u8],
        output: &mut Vec<u8>,
        request: Request,
    ) -> Result<bool, ConversionError> {
        let initial_length = input.len();
        let stop = match &mut self.stages[index..] {
            [stage, next, ..] => {
                let limit = next.queue.len() + if request.reads_ahead { BATCH_SIZE } else { 0 };
                let stop = stage.algorithm.convert(input, &mut next.queue, limit);
                self.drain_queue(index + 1, output, false)?;
                stop
            }
            stages => stages[0].algorithm.convert(input, output, request.output_limit),
        };
        let (kind, length, lookahead) = match stop {
            Some(Stop::Invalid { length, lookahead }) => (ErrorKind::Invalid, length, lookahead),
            Some(Stop::Undefined { length }) => (ErrorKind::Undefined, length, 0),
            Some(Stop::Incomplete) if request.is_last => (ErrorKind::Incomplete, input.len(), 0),
            Some(Stop::TruncatedInvalid) if request.is_last => (ErrorKind::Invalid, input.len(), 0),
            _ => return Ok(input.len() < initial_length),
        };
        let error = ConversionError {
            kind,
            transcoder: self.stages[index].transcoder,
            bytes: input[..length].into(),
            lookahead: input[length..length + lookahead].into(),
            stage_index: index,
        };
        *input = &input[length..];
        self.substitute(&error, output).map(|()| true).ok_or(error)
    }

    /// Converts the queue of the stage at `index`, except for an incomplete character unless the queue `is_last`.
    fn drain_queue(&mut self, index: usize, output: &mut Vec<u8>, is_last: bool) -> Result<(), ConversionError> {
        if self.stages[index].queue.is_empty() {
            return Ok(());
        }
        let mut queue = std::mem::take(&mut self.stages[index].queue);
        let mut rest = &queue[..];
        let mut result = Ok(true);
        while !rest.is_empty() && matches!(result, Ok(true)) {
            result = self.convert_batch(index, &mut rest, output, Request { is_last, ..Request::WHOLE });
        }
        let consumed = queue.len() - rest.len();
        queue.drain(..consumed);
        self.stages[index].queue = queue;
        result.map(drop)
    }

    /// Converts from `input` to `output`, and advances `input` past what it has consumed. After an error, the next call
    /// continues behind the bytes of that error.
    pub fn convert(
        &mut self,
        input: &mut &[u8],
        output: &mut Vec<u8>,
        request: Request,
    ) -> Result<Status, ConversionError> {
        self.lookahead_count = 0;
        if self.stages.is_empty() {
            let (copied, rest) = input.split_at(input.len().min(request.output_limit.saturating_sub(output.len())));
            output.extend_from_slice(copied);
            *input = rest;
            if !rest.is_empty() {
                return Ok(Status::LimitExceeded);
            }
        } else if self.finished_count == 0 {
            self.convert_input(input, output, request).inspect_err(|error| {
                if error.stage_index == 0 {
                    self.lookahead_count = error.lookahead.len();
                    let queue = &mut self.stages[0].queue;
                    queue.extend(
                        input.split_off(..self.lookahead_count.saturating_sub(queue.len())).unwrap_or_default(),
                    );
                }
            })?;
        }
        if output.len() > request.output_limit {
            return Ok(Status::LimitExceeded);
        }
        if !request.is_last && self.finished_count == 0 {
            return Ok(Status::SourceEmpty);
        }
        while self.finished_count < self.stages.len() {
            self.drain_queue(self.finished_count, output, true)?;
            match &mut self.stages[self.finished_count..] {
                [stage, next, ..] => stage.algorithm.finish(&mut next.queue),
                stages => stages[0].algorithm.finish(output),
            }
            self.finished_count += 1;
        }
        Ok(Status::Finished)
    }

    fn convert_input(
        &mut self,
        input: &mut &[u8],
        output: &mut Vec<u8>,
        request: Request,
    ) -> Result<(), ConversionError> {
        for index in (0..self.stages.len()).rev() {
            self.drain_queue(index, output, false)?;
        }
        while !input.is_empty() && output.len() <= request.output_limit {
            // A character that is split between two inputs is completed in the queue, one byte at a time.
            if !self.stages[0].queue.is_empty() || !self.convert_batch(0, input, output, request)? {
                self.stages[0].queue.extend(input.split_off_first());
                self.drain_queue(0, output, false)?;
            }
        }
        Ok(())
    }

    /// Removes and returns up to `max_count` of the bytes that were read beyond the last error.
    pub fn put_back(&mut self, max_count: usize) -> Vec<u8> {
        let count = self.lookahead_count.min(max_count);
        self.lookahead_count -= count;
        self.stages.first_mut().map_or_default(|stage| stage.queue.split_off(stage.queue.len() - count))
    }

    fn describe_undefined(&self, error: &ConversionError) -> String {
        let Transcoder { source_name, destination_name, .. } = *error.transcoder;
        let character = match characters::scan(&error.bytes, Encoding::UTF_8) {
            Scan::Character(length) if source_name == "UTF-8" && length == error.bytes.len() => {
                format!("U+{:04X}", characters::code_point(&error.bytes, Encoding::UTF_8))
            }
            _ => dump_bytes(&error.bytes),
        };
        if (source_name, destination_name) == self.names {
            return format!("{character} from {source_name} to {destination_name}");
        }
        let mut message = format!("{character} to {destination_name} in conversion from {}", self.names.0);
        for transcoder in self.path().iter().filter(|transcoder| transcoder.encodings.is_some()) {
            message.extend([" to ", transcoder.destination_name]);
        }
        message
    }

    /// Returns the exception that reports `error`.
    #[cold]
    pub fn to_exception(&self, vm: &Vm, error: &ConversionError) -> Error {
        let Transcoder { source_name, destination_name, encodings, .. } = *error.transcoder;
        let class = |path| vm.define_class(path, vm.classes().encoding_error);
        let exception = if error.kind == ErrorKind::Undefined {
            let character = RString::new(vm, &error.bytes, error.encoding());
            let exception = vm.error(class("Encoding::UndefinedConversionError"), self.describe_undefined(error));
            exception.with(vm, sym!("error_char"), character)
        } else {
            let bytes = dump_bytes(&error.bytes);
            let message = match error.kind {
                ErrorKind::Incomplete => format!("incomplete {bytes} on {source_name}"),
                _ if error.lookahead.is_empty() => format!("{bytes} on {source_name}"),
                _ => format!("{bytes} followed by {} on {source_name}", dump_bytes(&error.lookahead)),
            };
            let lookahead = (!error.lookahead.is_empty()).then(|| RString::binary(vm, &error.lookahead));
            vm.error(class("Encoding::InvalidByteSequenceError"), message)
                .with(vm, sym!("error_bytes"), RString::binary(vm, &error.bytes))
                .with(vm, sym!("readagain_bytes"), lookahead)
                .with(vm, sym!("incomplete_input"), error.kind == ErrorKind::Incomplete)
        };
        exception
            .with(vm, sym!("source_encoding_name"), RString::binary(vm, source_name))
            .with(vm, sym!("destination_encoding_name"), RString::binary(vm, destination_name))
            .with(vm, sym!("source_encoding"), encodings.map(|(source, _)| object(vm, source)))
            .with(vm, sym!("destination_encoding"), encodings.map(|(_, destination)| object(vm, destination)))
    }
}

fn dump_bytes(bytes: &[u8]) -> String {
    String::from_utf8_lossy_owned(dumped(bytes, Encoding::BINARY))
}
