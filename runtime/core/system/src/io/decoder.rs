//! Converting the text that is read from a stream to its internal encoding.

use jrun_text::encoding::{Converter, Request, flags};
use jrun_vm::prelude::*;

use super::input;
use super::read_buffer::ReadBuffer;
use super::stream::{RIo, Stream, check_readable};

pub struct Decoder {
    converter: Converter,
    /// The converter's state at the start of a text, to which it returns at the end of the stream.
    initial_converter: Converter,
    pub output: ReadBuffer,
}

/// How much one call of [`fill_text`] may convert. What it leaves in the input buffer can still be read as bytes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Step {
    Character,
    /// Up to the next character that may be a newline.
    Line,
    All,
}

impl Stream {
    /// Returns the buffer that characters and lines are read from.
    #[inline]
    pub(super) fn get_text_buffer(&self) -> &ReadBuffer {
        self.decoder.as_ref().map_or(&self.input, |decoder| &decoder.output)
    }

    #[inline]
    pub(super) fn get_text_buffer_mut(&mut self) -> &mut ReadBuffer {
        self.decoder.as_mut().map_or(&mut self.input, |decoder| &mut decoder.output)
    }
}

/// Checks that `io` is readable, and creates its decoder if it needs one. Returns the encoding of its text buffer.
#[inline]
pub(super) fn prepare_text_read(vm: &mut Vm, io: RIo) -> Result<Encoding> {
    check_readable(vm, io)?;
    let (encoding, lacks_decoder) = {
        let Stream { encodings, decoder, .. } = &*io.get(vm);
        let is_converted = encodings.internal.is_some() || encodings.flags & flags::UNIVERSAL_NEWLINE != 0;
        (encodings.internal.unwrap_or_else(|| encodings.get_external(vm)), is_converted && decoder.is_none())
    };
    if lacks_decoder {
        create_decoder(vm, io, encoding)?;
    }
    Ok(encoding)
}

#[cold]
fn create_decoder(vm: &Vm, io: RIo, destination: Encoding) -> Result<()> {
    let encodings = io.get(vm).encodings;
    let mut options = encodings.get_options(vm);
    options.flags &= flags::UNIVERSAL_NEWLINE | flags::INVALID_MASK | flags::UNDEF_MASK;
    let converter = Converter::new(vm, encodings.get_external(vm), destination, &options)?;
    let decoder = Decoder { initial_converter: converter.clone(), converter, output: ReadBuffer::default() };
    io.get_mut(vm).decoder = Some(Box::new(decoder));
    Ok(())
}

/// Adds to the text buffer. Returns false at the end of the stream.
pub(super) fn fill_text(vm: &mut Vm, io: RIo, step: Step) -> Result<bool> {
    if io.get(vm).decoder.is_none() {
        return input::read_ahead(vm, io);
    }
    loop {
        let is_last = io.get(vm).input.is_empty() && !input::read_ahead(vm, io)?;
        let Stream { input, decoder, .. } = &mut *io.get_mut(vm);
        let Some(decoder) = decoder else { return Ok(!is_last) };
        let output = decoder.output.compact();
        let initial_length = output.len();
        let run_length = match step {
            Step::Character => 0,
            Step::Line => memchr::memchr2(b'\n', b'\r', input.as_slice()).unwrap_or(input.len()),
            Step::All => input.len(),
        };
        let (mut source, request) = match run_length {
            0 if !is_last => (input.as_slice(), Request { output_limit: initial_length, is_last, reads_ahead: false }),
            _ => (&input.as_slice()[..run_length], Request { is_last, ..Request::WHOLE }),
        };
        let source_length = source.len();
        let result = decoder.converter.convert(&mut source, output, request);
        let has_output = output.len() > initial_length;
        let consumed_count = source_length - source.len();
        input.take(consumed_count);
        if let Err(error) = result {
            input.push_front(&decoder.converter.put_back(usize::MAX));
            // As in CRuby, the call that raises has consumed the text before the error.
            decoder.output.clear();
            return Err(decoder.converter.to_exception(vm, &error));
        }
        if is_last {
            decoder.converter = decoder.initial_converter.clone();
        }
        if has_output || is_last {
            return Ok(has_output);
        }
    }
}

/// Fills the text buffer one character at a time until it has `count` bytes. Returns false if the stream ends first.
#[inline]
pub(super) fn fill_text_to(vm: &mut Vm, io: RIo, count: usize) -> Result<bool> {
    while io.get(vm).get_text_buffer().len() < count {
        if !fill_text(vm, io, Step::Character)? {
            return Ok(false);
        }
    }
    Ok(true)
}
