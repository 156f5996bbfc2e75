//! Copying, comparing and combining the bytes of an IO::Buffer.

use std::cmp::Ordering;
use std::ops::Range;

use jrun_text::encoding::EncodingArgument;
use jrun_vm::prelude::*;

use super::{
    Buffer, BufferError, RBuffer, check_range, duplicate, expect_buffer, get_class, modify, parse_amount, parse_offset,
};

#[method(IO::Buffer, "get_string")]
fn get_string(
    heap: &Heap,
    this: RBuffer,
    offset: Option<Value>,
    length: Option<Value>,
    encoding: OrNil<EncodingArgument>,
) -> Result<RString> {
    let state = *this.get(heap);
    let range = state.parse_range(heap, offset, length)?;
    state.read(heap, |bytes| {
        RString::new(heap, &bytes[range], encoding.0.map_or(Encoding::BINARY, |encoding| encoding.0))
    })
}

/// The ranges of a copy, from the arguments `offset`, `length` and `source_offset`.
struct CopyRanges {
    source: Range<usize>,
    destination: Range<usize>,
}

impl CopyRanges {
    fn parse(heap: &Heap, arguments: &[Value], source_size: usize) -> Result<Self> {
        heap.check_arity(arguments.len() + 1, 1, 4)?;
        let get_argument = |index: usize| arguments.get(index).and_then(|argument| argument.non_nil());
        let (offset, source_offset) = (parse_offset(heap, get_argument(0))?, parse_offset(heap, get_argument(2))?);
        let available_length = source_size.checked_sub(source_offset);
        let available_length = available_length
            .ok_or_else(|| heap.argument_error("The given source offset is bigger than the buffer size!"))?;
        let length = get_argument(1).map_or(Ok(available_length), |length| parse_amount(heap, length, "Length"))?;
        if length > available_length {
            return Err(heap.argument_error("Specified source offset+length is bigger than the buffer size!"));
        }
        Ok(Self {
            source: source_offset..source_offset + length,
            destination: check_range(heap, offset, length, usize::MAX)?,
        })
    }
}

#[method(IO::Buffer, "set_string")]
fn set_string(heap: &Heap, this: RBuffer, string: RString, arguments: &[Value]) -> Result<usize> {
    let CopyRanges { source, destination } = CopyRanges::parse(heap, arguments, string.len())?;
    // The String may be the buffer's own memory.
    let bytes = string.bytes(heap)[source].to_vec();
    modify(heap, this, destination, |target| target.copy_from_slice(&bytes)).map(|()| bytes.len())
}

#[method(IO::Buffer, "copy")]
fn copy_from(heap: &Heap, this: RBuffer, other: Value, arguments: &[Value]) -> Result<usize> {
    let other = *expect_buffer(heap, other)?.get(heap);
    let CopyRanges { source, destination } = CopyRanges::parse(heap, arguments, other.size)?;
    let bytes = other.copy_range(heap, source)?;
    modify(heap, this, destination, |target| target.copy_from_slice(&bytes)).map(|()| bytes.len())
}

#[method(IO::Buffer, "clear")]
fn clear(
    heap: &Heap,
    this: RBuffer,
    byte: Option<i64>,
    offset: Option<Value>,
    length: Option<Value>,
) -> Result<RBuffer> {
    let range = this.get(heap).parse_range(heap, offset, length)?;
    modify(heap, this, range, |bytes| bytes.fill(byte.unwrap_or(0) as u8)).map(|()| this)
}

#[method(IO::Buffer, "<=>")]
fn compare(heap: &Heap, this: RBuffer, other: Value) -> Result<Ordering> {
    let (state, other) = (*this.get(heap), *expect_buffer(heap, other)?.get(heap));
    state.read(heap, |left| other.read(heap, |right| left.len().cmp(&right.len()).then_with(|| left.cmp(right))))?
}

fn create_copy(vm: &Vm, buffer: RBuffer) -> Result<RBuffer> {
    duplicate(vm, buffer, Native::new(vm, get_class(vm), Buffer::default()))
}

/// Combines each byte of `buffer` with one of `mask`, which repeats.
fn apply_mask(heap: &Heap, buffer: RBuffer, mask: Value, combine: impl Fn(u8, u8) -> u8) -> Result<RBuffer> {
    let (state, mask) = (*buffer.get(heap), *expect_buffer(heap, mask)?.get(heap));
    let mask_bytes = mask.copy_range(heap, 0..mask.size)?;
    if mask_bytes.is_empty() {
        return Err(BufferError::Mask.create(heap, "Zero-length mask given!"));
    }
    state.check_valid(heap)?;
    if state.memory == mask.memory && state.offset < mask.offset + mask.size && mask.offset < state.offset + state.size
    {
        return Err(BufferError::Mask.create(heap, "Mask overlaps source buffer!"));
    }
    modify(heap, buffer, 0..state.size, |bytes| {
        for (byte, &mask_byte) in bytes.iter_mut().zip(mask_bytes.iter().cycle()) {
            *byte = combine(*byte, mask_byte);
        }
        buffer
    })
}

macro_rules! define_bitwise_methods {
    ($($name:literal, $in_place_name:literal => $operator:tt;)*) => {$(
        const _: () = {
            #[method(IO::Buffer, $in_place_name)]
            fn combine_in_place(heap: &Heap, this: RBuffer, mask: Value) -> Result<RBuffer> {
                apply_mask(heap, this, mask, |byte, mask_byte| byte $operator mask_byte)
            }

            #[method(IO::Buffer, $name)]
            fn combine(vm: &mut Vm, this: RBuffer, mask: Value) -> Result<RBuffer> {
                combine_in_place(vm, create_copy(vm, this)?, mask)
            }
        };
    )*};
}

define_bitwise_methods! {
    "&", "and!" => &;
    "|", "or!" => |;
    "^", "xor!" => ^;
}

#[method(IO::Buffer, "not!")]
fn invert_in_place(heap: &Heap, this: RBuffer) -> Result<RBuffer> {
    let size = this.get(heap).size;
    modify(heap, this, 0..size, |bytes| bytes.iter_mut().for_each(|byte| *byte = !*byte)).map(|()| this)
}

#[method(IO::Buffer, "~")]
fn invert(vm: &mut Vm, this: RBuffer) -> Result<RBuffer> {
    invert_in_place(vm, create_copy(vm, this)?)
}
