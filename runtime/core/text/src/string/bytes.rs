//! The methods that see a String as bytes.

use std::ops::Range;

use dashu_int::IBig;
use jrun_vm::object::CodeRange;
use jrun_vm::prelude::*;

use super::slice::{outside_error, range_outside_error, splice};
use crate::view::{Bounds, Text, resolve_position};

#[method(String, "bytesize", effect = reads)]
fn bytesize(this: RString) -> usize {
    this.len()
}

#[method(String, "getbyte", effect = reads)]
fn getbyte(heap: &Heap, this: RString, index: i64) -> Option<u8> {
    this.bytes(heap).get(resolve_position(index, this.len())?).copied()
}

/// An Integer of any size, of which the lowest byte counts.
struct LowByte(u8, Value);

impl FromValue for LowByte {
    #[inline(always)]
    fn exactly(_: &Heap, value: Value) -> Option<Self> {
        Some(Self(value.as_fixnum()? as u8, value))
    }

    fn coerce(vm: &mut Vm, value: Value) -> Result<Self> {
        Ok(Self(u8::try_from(vm.coerce::<IBig>(value)? & IBig::from(0xff)).unwrap_or_default(), value))
    }
}

#[method(String, "setbyte", mutates)]
fn setbyte(heap: &Heap, this: RString, index: i64, byte: LowByte) -> Result {
    let at =
        resolve_position(index, this.len()).filter(|&at| at < this.len()).ok_or_else(|| outside_error(heap, index))?;
    heap.check_frozen(this)?;
    let range = this.known_code_range().filter(|&range| range == CodeRange::Ascii && byte.0.is_ascii());
    this.with_bytes_mut(heap, |bytes| bytes[at] = byte.0);
    this.set_code_range(range);
    Ok(byte.1)
}

#[inline]
fn span(length: usize, index: i64, count: i64) -> Option<Range<usize>> {
    let start = resolve_position(index, length)?;
    Some(start..start + usize::try_from(count).ok()?.min(length - start))
}

/// The first argument of `byteslice`.
enum Start {
    Index(i64),
    Bounds(Bounds, Value),
}

impl FromValue for Start {
    #[inline(always)]
    fn exactly(heap: &Heap, value: Value) -> Option<Self> {
        value
            .as_fixnum()
            .map(Self::Index)
            .or_else(|| Some(Self::Bounds(Bounds::exactly(RRange::from_value(heap, value)?)?, value)))
    }

    fn coerce(vm: &mut Vm, value: Value) -> Result<Self> {
        match RRange::from_value(vm, value) {
            Some(range) => Ok(Self::Bounds(Bounds::of(vm, range)?, value)),
            None => vm.coerce(value).map(Self::Index),
        }
    }
}

#[method(String, "byteslice")]
fn byteslice(heap: &Heap, this: RString, start: Start, count: Option<i64>) -> Result<Option<RString>> {
    let range = match (start, count) {
        (Start::Index(index), Some(count)) => span(this.len(), index, count),
        (Start::Index(index), None) => span(this.len(), index, 1).filter(|range| !range.is_empty()),
        (Start::Bounds(bounds, _), None) => bounds.resolve(this.len()),
        (Start::Bounds(_, range), Some(_)) => return Err(heap.conversion_error(range, "Integer")),
    };
    Ok(range.map(|range| this.slice(heap, range)))
}

pub fn check_boundary(heap: &Heap, this: RString, offset: usize) -> Result<()> {
    match Text::of(heap, this).start_of_sequence(offset) == offset {
        true => Ok(()),
        false => Err(heap.index_error(format!("offset {offset} does not land on character boundary"))),
    }
}

/// The whole characters that a Range, or an index and a length, select by bytes.
fn spliced_bytes(vm: &mut Vm, string: RString, selection: &[Value]) -> Result<Range<usize>> {
    let range = match *selection {
        [index, count] => {
            let (index, count) = (vm.coerce(index)?, vm.coerce(count)?);
            if count < 0 {
                return Err(vm.index_error(format!("negative length {count}")));
            }
            span(string.len(), index, count).ok_or_else(|| outside_error(vm, index))?
        }
        [range] => {
            let range = vm.coerce(range)?;
            Bounds::of(vm, range)?.resolve(string.len()).ok_or_else(|| range_outside_error(vm, range))?
        }
        _ => 0..string.len(),
    };
    check_boundary(vm, string, range.start)?;
    check_boundary(vm, string, range.end).map(|()| range)
}

#[method(String, "bytesplice", mutates)]
fn bytesplice(vm: &mut Vm, this: RString, arguments: &[Value]) -> Result<RString> {
    let at = match arguments.len() {
        2 => 1,
        3 if !arguments[0].is_integer() => 1,
        3 | 5 => 2,
        given => {
            return Err(vm.argument_error(format!("wrong number of arguments (given {given}, expected 2, 3, or 5)")));
        }
    };
    let range = spliced_bytes(vm, this, &arguments[..at])?;
    let source: RString = vm.coerce(arguments[at])?;
    let taken = spliced_bytes(vm, source, &arguments[at + 1..])?;
    let encoding = this.joint_encoding(vm, source)?;
    splice(vm, this, range.start.min(this.len())..range.end.min(this.len()), source.slice(vm, taken))?;
    this.set_encoding(encoding);
    Ok(this)
}

#[method(String, "append_as_bytes", mutates)]
fn append_as_bytes(vm: &mut Vm, this: RString, parts: &[Value]) -> Result<RString> {
    vm.check_frozen(this)?;
    if let Some(&other) = parts.iter().find(|part| !part.is_integer() && part.as_string().is_none()) {
        return Err(vm.wrong_type_error(other, "String or Integer"));
    }
    let length = this.len();
    for &part in parts {
        match part.as_string() {
            Some(string) => {
                this.push_bytes(vm, &string.bytes(vm)[..if string == this { length } else { string.len() }])
            }
            None => {
                let LowByte(byte, _) = vm.coerce(part)?;
                this.push_bytes(vm, &[byte]);
            }
        }
    }
    Ok(this)
}

#[method(String, "sum")]
fn sum(heap: &Heap, this: RString, bits: Option<i32>) -> u64 {
    let total: u64 = this.bytes(heap).iter().map(|&byte| u64::from(byte)).sum();
    match bits.unwrap_or(16) {
        bits @ 1..64 => total & ((1 << bits) - 1),
        _ => total,
    }
}
