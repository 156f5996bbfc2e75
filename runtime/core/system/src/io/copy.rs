//! `IO.copy_stream`

use jrun_concurrency::blocking;
use jrun_vm::prelude::*;
use rustix::event::PollFlags;
use rustix::fs::FileType;

use super::encodings::set_binary;
use super::open::with_file;
use super::stream::{self, RIo, Stream};
use super::{input, output, transfer};
use crate::sys::{self, SystemResult};

const CHUNK_SIZE: usize = 64 << 10;
/// The most bytes that one call of `sendfile` copies, so that interrupts are handled in between.
const MAX_KERNEL_COPY_SIZE: usize = 64 << 20;

/// Passes `body` one end of a copy: a stream, a file that is open meanwhile, or an object that reads or writes itself.
fn with_copy_end(
    vm: &mut Vm,
    end: Value,
    flags: i32,
    body: impl FnOnce(&mut Vm, Value) -> Result<usize>,
) -> Result<usize> {
    if end.as_string().is_none() && !vm.responds_to(end, sym!("to_path"))? {
        return body(vm, end);
    }
    if let Some(io) = super::try_convert(vm, end)? {
        return body(vm, io.value());
    }
    let path = vm.coerce(end)?;
    with_file(vm, path, flags | libc::O_NOCTTY, Keywords(None), |vm, file| body(vm, file.value()))
}

struct StreamCopy {
    source: Value,
    destination: Value,
    remaining_length: usize,
    /// The offset in the source, if the copy does not use and advance the stream's position.
    offset: Option<i64>,
}

impl StreamCopy {
    fn advance(&mut self, count: usize) {
        self.remaining_length = self.remaining_length.saturating_sub(count);
        self.offset = self.offset.map(|offset| offset.saturating_add(count as i64));
    }

    /// Returns the next bytes of the source, or `None` at its end. An object that is not an IO reads into `buffer`.
    fn read_chunk(&self, vm: &mut Vm, buffer: RString) -> Result<Option<RString>> {
        let length = CHUNK_SIZE.min(self.remaining_length);
        if let Some(io) = self.source.as_native::<Stream>() {
            let chunk = match self.offset {
                None if !io.get(vm).input.is_empty() => io.get_mut(vm).input.take(length).to_vec(),
                None => input::read_bytes(vm, io, length, "read")?,
                offset => transfer::read_once(vm, io, length, offset)?.at(vm, "", "pread")?,
            };
            return Ok((!chunk.is_empty()).then(|| RString::binary(vm, chunk)));
        }
        let method = if vm.responds_to(self.source, sym!("readpartial"))? { sym!("readpartial") } else { sym!("read") };
        match vm.call(self.source, method, &[length.into(), buffer.value()]) {
            Err(error) if error.is_a(vm, vm.classes().eof_error) => Ok(None),
            Ok(Value::NIL) if method == sym!("read") => Ok(None),
            result => result.map(|_| Some(buffer)),
        }
    }

    fn copy_chunk(&mut self, vm: &mut Vm, buffer: RString) -> Result<bool> {
        let Some(chunk) = self.read_chunk(vm, buffer)? else { return Ok(false) };
        let count = match self.destination.as_native() {
            Some(io) if self.source.as_native::<Stream>().is_some() => {
                let writer = stream::get_writer(vm, io)?;
                chunk.with_pinned_bytes(vm, |vm, bytes| output::write_through(vm, writer, bytes, "write"))?;
                chunk.len()
            }
            _ => {
                let length = chunk.len();
                vm.call(self.destination, sym!("write"), &[chunk.value()])?;
                length
            }
        };
        self.advance(count);
        Ok(true)
    }

    /// Lets the kernel copy from a regular file, for as long as it can.
    fn copy_in_kernel(&mut self, vm: &mut Vm, reader: RIo, writer: RIo) -> Result<()> {
        let status = rustix::fs::fstat(sys::borrow(stream::get_descriptor(vm, reader)?)).at(vm, "", "fstat")?;
        while self.remaining_length > 0 && FileType::from_raw_mode(status.st_mode) == FileType::RegularFile {
            let (length, mut offset) =
                (self.remaining_length.min(MAX_KERNEL_COPY_SIZE), self.offset.map(|offset| offset as u64));
            let result = transfer::retry_until_ready(vm, writer, PollFlags::OUT, |vm, destination| {
                let source = sys::borrow(stream::get_descriptor(vm, reader)?);
                let send = || rustix::fs::sendfile(destination, source, offset.as_mut(), length);
                Ok(blocking::call_without_lock(vm, &[reader.value(), writer.value()], send))
            })?;
            match result {
                Ok(0) => break,
                // The descriptors do not support the call, as when the destination is open for appending.
                Err(error) if error.raw_os_error() == Some(libc::EINVAL) => break,
                result => self.advance(result.at(vm, "", "sendfile")?),
            }
        }
        Ok(())
    }

    fn run(&mut self, vm: &mut Vm) -> Result<()> {
        let (reader, buffer) = (self.source.as_native::<Stream>(), RString::binary(vm, ""));
        match reader {
            Some(reader) => stream::check_byte_readable(vm, reader)?,
            None if self.offset.is_some() => return Err(vm.argument_error("cannot specify src_offset for non-IO")),
            None => {}
        }
        let writer = self.destination.as_native().map(|io| stream::get_writer(vm, io)).transpose()?;
        if let Some(writer) = writer {
            set_binary(vm, writer)?;
            output::flush(vm, writer)?;
        }
        if let Some((reader, writer)) = reader.zip(writer) {
            while self.offset.is_none() && self.remaining_length > 0 && !reader.get(vm).input.is_empty() {
                self.copy_chunk(vm, buffer)?;
            }
            output::with_write_lock(vm, writer, |vm| self.copy_in_kernel(vm, reader, writer))?;
        }
        while self.remaining_length > 0 && self.copy_chunk(vm, buffer)? {
            vm.poll()?;
        }
        Ok(())
    }
}

#[method(IO, "copy_stream", singleton)]
fn copy_stream(
    vm: &mut Vm,
    source: Value,
    destination: Value,
    length: OrNil<i64>,
    offset: OrNil<i64>,
) -> Result<usize> {
    let length = length.0.and_then(|length| length.try_into().ok()).unwrap_or(usize::MAX);
    with_copy_end(vm, source, libc::O_RDONLY, |vm, source| {
        with_copy_end(vm, destination, libc::O_WRONLY | libc::O_CREAT | libc::O_TRUNC, |vm, destination| {
            let offset = offset.0.filter(|&offset| offset >= 0);
            let mut copy = StreamCopy { source, destination, remaining_length: length, offset };
            copy.run(vm).map(|()| length - copy.remaining_length)
        })
    })
}
