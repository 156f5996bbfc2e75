//! Zlib. The streams and checksums are native; their classes are in `zlib.rb`, and the gzip format in `gzip.rb`.

mod stream;

use jrun_vm::prelude::*;
use stream::{Stream, Z_BUF_ERROR, Z_NEED_DICT, Z_OK, Z_STREAM_END};

trace_fields!(Stream);

/// zlib's statuses, with their exceptions and default messages.
const FAILURES: [(i32, &str, &str); 7] = [
    (1, "Zlib::StreamEnd", "stream end"),
    (2, "Zlib::NeedDict", "need dictionary"),
    (-2, "Zlib::StreamError", "stream error"),
    (-3, "Zlib::DataError", "data error"),
    (-4, "Zlib::MemError", "insufficient memory"),
    (-5, "Zlib::BufError", "buffer error"),
    (-6, "Zlib::VersionError", "incompatible version"),
];

pub fn load(vm: &mut Vm) -> Result<()> {
    crate::string_io::load(vm)?;
    vm.define_module("Zlib").define_constant(vm, "ZLIB_VERSION", vm.freeze(RString::ascii(vm, stream::version())));
    let base = vm.define_class("Zlib::Error", vm.classes().standard_error);
    for (_, path, _) in FAILURES {
        vm.define_class(path, base);
    }
    vm.run_builtin("zlib/zlib.rb", include_str!("zlib.rb"))?;
    vm.run_builtin("zlib/gzip.rb", include_str!("gzip.rb")).map(drop)
}

#[cold]
fn failure(vm: &Vm, status: i32, message: Option<String>) -> Error {
    let (_, path, default) =
        FAILURES.into_iter().find(|known| known.0 == status).unwrap_or((0, "Zlib::Error", "unknown zlib error"));
    vm.error(vm.define_class(path, vm.classes().standard_error), message.as_deref().unwrap_or(default))
}

fn check(vm: &Vm, stream: &Stream, status: i32) -> Result<()> {
    if status == Z_OK { Ok(()) } else { Err(failure(vm, status, stream.message())) }
}

#[method(Primitive, "zlib_open", singleton)]
fn open(
    vm: &mut Vm,
    window_bits: i32,
    level: Option<i32>,
    memory: Option<i32>,
    strategy: Option<i32>,
) -> Result<Native<Stream>> {
    let deflating = level.map(|level| [level, memory.unwrap_or(8), strategy.unwrap_or(0)]);
    // Streams that are closed give their memory back by themselves, so only a pile of open ones calls for a collection.
    if stream::bytes_in_use() > 1 << 22 {
        vm.add_pressure(if deflating.is_some() { 1 << 18 } else { 1 << 15 });
    }
    Stream::new(window_bits, deflating)
        .map(|stream| Native::new(vm, vm.classes().object, stream))
        .map_err(|status| failure(vm, status, None))
}

/// Moves data from the front of `input` to the end of `output`, until that is `most` bytes long or nothing is left to do.
#[method(Primitive, "zlib_run", singleton)]
fn run(
    vm: &mut Vm,
    stream: Native<Stream>,
    input: RString,
    output: RString,
    flush: i32,
    most: OrNil<i64>,
) -> Result<Symbol> {
    const FINISH: i32 = 4;
    let (most, mut chunk) = (most.0.map_or(usize::MAX, |most| most as usize), Vec::new());
    loop {
        let room = (input.len() * 4).max(output.len()).clamp(1 << 10, 1 << 18).min(most.saturating_sub(output.len()));
        if room == 0 {
            return Ok(sym!("full"));
        }
        chunk.clear();
        let progress = stream.get_mut(vm).run(input.bytes(vm), &mut chunk, room, flush);
        input.retain(progress.consumed..input.len());
        vm.check_allocation(output.len() + chunk.len())?;
        output.push_bytes(vm, &chunk);
        match progress.status {
            Z_STREAM_END => return Ok(sym!("finished")),
            Z_NEED_DICT => return Ok(sym!("needs_dictionary")),
            Z_OK | Z_BUF_ERROR if chunk.len() == room || (progress.consumed > 0 && !input.is_empty()) => vm.poll()?,
            Z_OK | Z_BUF_ERROR if flush != FINISH => return Ok(sym!("waiting")),
            status => {
                return Err(failure(vm, if status == Z_OK { Z_BUF_ERROR } else { status }, stream.get(vm).message()));
            }
        }
    }
}

#[method(Primitive, "zlib_parameters", singleton)]
fn set_parameters(vm: &mut Vm, stream: Native<Stream>, level: i32, strategy: i32) -> Result<RString> {
    let mut output = Vec::new();
    let status = stream.get_mut(vm).set_parameters(&mut output, level, strategy);
    check(vm, &stream.get(vm), status).map(|()| RString::binary(vm, output))
}

#[method(Primitive, "zlib_dictionary", singleton)]
fn set_dictionary(vm: &mut Vm, stream: Native<Stream>, dictionary: RString) -> Result<()> {
    let status = stream.get_mut(vm).set_dictionary(dictionary.bytes(vm));
    check(vm, &stream.get(vm), status)
}

#[method(Primitive, "zlib_synchronise", singleton)]
fn synchronise(heap: &Heap, stream: Native<Stream>, input: RString) -> bool {
    let progress = stream.get_mut(heap).synchronise(input.bytes(heap));
    input.retain(progress.consumed..input.len());
    progress.status == Z_OK
}

#[method(Primitive, "zlib_sync_point?", singleton)]
fn is_at_sync_point(heap: &Heap, stream: Native<Stream>) -> bool {
    stream.get_mut(heap).is_at_sync_point()
}

#[method(Primitive, "zlib_copy", singleton)]
fn duplicate(vm: &mut Vm, stream: Native<Stream>) -> Result<Native<Stream>> {
    let copy = stream.get_mut(vm).duplicate().map_err(|status| failure(vm, status, None))?;
    vm.add_pressure(1 << 18);
    Ok(Native::new(vm, vm.classes().object, copy))
}

#[method(Primitive, "zlib_reset", singleton)]
fn reset(vm: &mut Vm, stream: Native<Stream>) -> Result<()> {
    let status = stream.get_mut(vm).reset();
    check(vm, &stream.get(vm), status)
}

#[method(Primitive, "zlib_close", singleton)]
fn close(heap: &Heap, stream: Native<Stream>) {
    stream.get_mut(heap).close();
}

#[method(Primitive, "zlib_counters", singleton)]
fn counters(heap: &Heap, stream: Native<Stream>) -> Vec<u64> {
    stream.get(heap).counters().into()
}

#[method(Primitive, "zlib_bytes", singleton)]
fn bytes(heap: &Heap, data: RString) -> RString {
    let copy = data.copy(heap);
    copy.set_encoding(Encoding::BINARY);
    copy
}

fn checksum(vm: &mut Vm, is_crc: bool, data: Option<Value>, initial: Option<Value>) -> Result<u32> {
    let start = u32::from(!is_crc);
    let initial = initial.map_or(Ok(start), |initial| sum_from(vm, initial))?;
    let Some(mut data) = data else { return Ok(start) };
    if vm.is_a(data, vm.classes().io) {
        data = vm.call(data, sym!("read"), &[])?;
    }
    Ok(stream::checksum(is_crc, initial, vm.coerce::<RString>(data)?.bytes(vm)))
}

fn sum_from(vm: &mut Vm, value: Value) -> Result<u32> {
    if let Some(small) = value.as_fixnum() {
        return Ok(small as u32);
    }
    let number: dashu_int::IBig = vm.coerce(value)?;
    let bits = u64::try_from(&number).ok().or(i64::try_from(&number).ok().map(|number| number as u64));
    bits.map(|bits| bits as u32).ok_or_else(|| vm.range_error("bignum too big to convert into 'unsigned long'"))
}

#[method(Zlib, "crc32", module_function)]
fn crc32(vm: &mut Vm, data: OrNil<Value>, initial: OrNil<Value>) -> Result<u32> {
    checksum(vm, true, data.0, initial.0)
}

#[method(Zlib, "adler32", module_function)]
fn adler32(vm: &mut Vm, data: OrNil<Value>, initial: OrNil<Value>) -> Result<u32> {
    checksum(vm, false, data.0, initial.0)
}

#[method(Zlib, "crc32_combine", module_function)]
fn crc32_combine(first: i64, second: i64, length: i64) -> u32 {
    stream::combine(true, first as u32, second as u32, length.max(0) as u64)
}

#[method(Zlib, "adler32_combine", module_function)]
fn adler32_combine(first: i64, second: i64, length: i64) -> u32 {
    stream::combine(false, first as u32, second as u32, length.max(0) as u64)
}

#[method(Zlib, "crc_table", module_function)]
fn crc_table() -> Vec<u32> {
    (0..=u8::MAX).map(|byte| !stream::checksum(true, u32::MAX, &[byte])).collect()
}

#[method(Primitive, "zlib_contains?", singleton, effect = reads)]
fn contains(heap: &Heap, data: RString, needle: RString, from: i64) -> bool {
    data.bytes(heap)
        .get(from as usize..)
        .is_some_and(|rest| jrun_text::view::find_bytes(rest, needle.bytes(heap)).is_some())
}

#[method(Primitive, "zlib_remember_line", singleton)]
fn remember_line(vm: &mut Vm, line: Value) -> Value {
    vm.set_last_line(line);
    line
}
