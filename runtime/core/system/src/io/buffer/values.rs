//! Reading and writing numbers in an IO::Buffer.

use std::ops::Range;

use jrun_vm::prelude::*;

use super::{RBuffer, modify, parse_amount, parse_offset};

#[derive(Clone, Copy, PartialEq)]
enum NumberKind {
    Unsigned,
    Signed,
    Float,
}

/// A type such as `:u16`. A capital letter makes it big-endian.
#[derive(Clone, Copy)]
struct ValueType {
    kind: NumberKind,
    size: usize,
    is_big_endian: bool,
}

impl ValueType {
    const BYTE: Self = Self { kind: NumberKind::Unsigned, size: 1, is_big_endian: true };

    fn parse(heap: &Heap, name: Value) -> Result<Self> {
        let name = name.as_symbol().ok_or_else(|| heap.wrong_type_error(name, "symbol"))?;
        Self::from_name(name.bytes()).ok_or_else(|| heap.argument_error("Invalid type name!"))
    }

    fn from_name(name: &[u8]) -> Option<Self> {
        let (letter, bit_count) = name.split_first()?;
        let kind = match letter.to_ascii_lowercase() {
            b'u' => NumberKind::Unsigned,
            b's' => NumberKind::Signed,
            b'f' => NumberKind::Float,
            _ => return None,
        };
        let (is_integer, is_big_endian) = (kind != NumberKind::Float, letter.is_ascii_uppercase());
        let size = match bit_count {
            b"8" if is_integer && is_big_endian => 1,
            b"16" if is_integer => 2,
            b"32" => 4,
            b"64" => 8,
            b"128" if is_integer => 16,
            _ => return None,
        };
        Some(Self { kind, size, is_big_endian })
    }

    fn get_range(self, heap: &Heap, buffer: RBuffer, offset: usize) -> Result<Range<usize>> {
        let (size, buffer_size) = (self.size, buffer.get(heap).size);
        let end = offset.checked_add(size).filter(|&end| end <= buffer_size).ok_or_else(|| {
            heap.argument_error(format!("Type extends beyond end of buffer (offset={offset} > size={buffer_size})!"))
        })?;
        Ok(offset..end)
    }

    fn read(self, heap: &Heap, buffer: RBuffer, offset: usize) -> Result {
        let (range, mut bytes) = (self.get_range(heap, buffer, offset)?, [0; size_of::<u128>()]);
        buffer.get(heap).read(heap, |source| bytes[..self.size].copy_from_slice(&source[range]))?;
        if self.is_big_endian {
            bytes[..self.size].reverse();
        }
        let (bits, unused_bit_count) = (u128::from_le_bytes(bytes), u128::BITS as usize - 8 * self.size);
        let signed = (bits << unused_bit_count).cast_signed() >> unused_bit_count;
        Ok(match self.kind {
            NumberKind::Float if self.size == size_of::<f32>() => heap.float(f32::from_bits(bits as u32).into()),
            NumberKind::Float => heap.float(f64::from_bits(bits as u64)),
            NumberKind::Unsigned => {
                i64::try_from(bits).map_or_else(|_| heap.big_integer(bits), |small| heap.integer(small))
            }
            NumberKind::Signed => {
                i64::try_from(signed).map_or_else(|_| heap.big_integer(signed), |small| heap.integer(small))
            }
        })
    }

    /// Returns the bits of `value`. An Integer may have the range of either signedness, and at least that of 32 bits.
    fn convert_to_bits(self, vm: &mut Vm, value: Value) -> Result<u128> {
        if self.kind == NumberKind::Float {
            let number: f64 = vm.coerce(value)?;
            return Ok(if self.size == size_of::<f32>() {
                (number as f32).to_bits().into()
            } else {
                number.to_bits().into()
            });
        }
        let integer = vm.to_integer(value)?;
        let signed = integer.as_fixnum().map(i128::from).or_else(|| integer.to_big()?.try_into().ok());
        let bit_count = 8 * self.size.max(size_of::<u32>());
        let bits = match signed {
            Some(signed) if self.size == size_of::<u128>() => Some(signed.cast_unsigned()),
            Some(signed) => {
                (-(1 << (bit_count - 1))..1 << bit_count).contains(&signed).then_some(signed.cast_unsigned())
            }
            None => integer.to_big().and_then(|big| big.try_into().ok()).filter(|_| self.size == size_of::<u128>()),
        };
        match bits {
            Some(bits) => Ok(bits),
            None => {
                let formatted = vm.inspect_text(integer)?;
                Err(vm.range_error(format!("integer {formatted} does not fit in {bit_count} bits")))
            }
        }
    }

    /// Returns the offset after the value.
    fn write(self, vm: &mut Vm, buffer: RBuffer, offset: usize, value: Value) -> Result<usize> {
        let bytes = &mut self.convert_to_bits(vm, value)?.to_le_bytes()[..self.size];
        if self.is_big_endian {
            bytes.reverse();
        }
        modify(vm, buffer, self.get_range(vm, buffer, offset)?, |target| target.copy_from_slice(bytes))?;
        Ok(offset + self.size)
    }
}

fn expect_array(heap: &Heap, value: Value, name: &str) -> Result<RArray> {
    value.as_array().ok_or_else(|| heap.argument_error(format!("Argument {name} should be an array!")))
}

#[method(IO::Buffer, "size_of", singleton)]
fn get_size_of(heap: &Heap, types: Value) -> Result<usize> {
    let get_size = |name| ValueType::parse(heap, name).map(|value_type| value_type.size);
    types.as_array().map_or_else(|| get_size(types), |names| names.iter().map(get_size).sum())
}

#[method(IO::Buffer, "get_value")]
fn get_value(heap: &Heap, this: RBuffer, name: Value, offset: Value) -> Result {
    ValueType::parse(heap, name)?.read(heap, this, parse_amount(heap, offset, "Offset")?)
}

#[method(IO::Buffer, "set_value")]
fn set_value(vm: &mut Vm, this: RBuffer, name: Value, offset: Value, value: Value) -> Result<usize> {
    let offset = parse_amount(vm, offset, "Offset")?;
    ValueType::parse(vm, name)?.write(vm, this, offset, value)
}

#[method(IO::Buffer, "get_values")]
fn get_values(heap: &Heap, this: RBuffer, names: Value, offset: Value) -> Result<RArray> {
    let (mut offset, values) = (parse_amount(heap, offset, "Offset")?, RArray::new(heap));
    for name in expect_array(heap, names, "buffer_types")?.iter() {
        let value_type = ValueType::parse(heap, name)?;
        values.push(heap, value_type.read(heap, this, offset)?);
        offset += value_type.size;
    }
    Ok(values)
}

#[method(IO::Buffer, "set_values")]
fn set_values(vm: &mut Vm, this: RBuffer, names: Value, offset: Value, values: Value) -> Result<usize> {
    let (names, values) = (expect_array(vm, names, "buffer_types")?, expect_array(vm, values, "values")?);
    if names.len() != values.len() {
        return Err(vm.argument_error("Argument buffer_types and values must have equal length!"));
    }
    let offset = parse_amount(vm, offset, "Offset")?;
    names
        .iter()
        .zip(values.iter())
        .try_fold(offset, |offset, (name, value)| ValueType::parse(vm, name)?.write(vm, this, offset, value))
}

/// Passes `visit` the offset and the value of each number that the arguments `offset` and `count` select.
fn visit_values(
    vm: &mut Vm,
    buffer: RBuffer,
    value_type: ValueType,
    arguments: &[Value],
    mut visit: impl FnMut(&mut Vm, usize, Value) -> Result<()>,
) -> Result<()> {
    vm.check_arity(arguments.len(), 0, 2)?;
    let (start, buffer_size) = (parse_offset(vm, arguments.first().copied())?, buffer.get(vm).size);
    let count = match arguments.get(1) {
        Some(&count) => parse_amount(vm, count, "Count")?,
        None if start > buffer_size => {
            return Err(vm.argument_error("The given offset is bigger than the buffer size!"));
        }
        None => (buffer_size - start) / value_type.size,
    };
    (0..count).try_for_each(|index| {
        let offset = start + index * value_type.size;
        let value = value_type.read(vm, buffer, offset)?;
        visit(vm, offset, value)
    })
}

fn split_type<'a>(heap: &Heap, arguments: &'a [Value]) -> Result<(ValueType, &'a [Value])> {
    arguments
        .split_first()
        .map_or(Ok((ValueType::BYTE, arguments)), |(&name, rest)| Ok((ValueType::parse(heap, name)?, rest)))
}

#[method(IO::Buffer, "values")]
fn collect_values(vm: &mut Vm, this: RBuffer, arguments: &[Value]) -> Result<RArray> {
    let ((value_type, arguments), values) = (split_type(vm, arguments)?, RArray::new(vm));
    visit_values(vm, this, value_type, arguments, |vm, _, value| {
        values.push(vm, value);
        Ok(())
    })?;
    Ok(values)
}

#[method(IO::Buffer, "each")]
fn each_value(vm: &mut Vm, this: RBuffer, arguments: Arguments) -> Result {
    let Some(block) = arguments.block else { return jrun_text::enumerator(vm, this, sym!("each"), arguments) };
    let (value_type, arguments) = split_type(vm, arguments.values)?;
    visit_values(vm, this, value_type, arguments, |vm, offset, value| {
        vm.call_block(block, &[offset.into(), value]).map(drop)
    })?;
    Ok(this.value())
}

#[method(IO::Buffer, "each_byte")]
fn each_byte(vm: &mut Vm, this: RBuffer, arguments: Arguments) -> Result {
    let Some(block) = arguments.block else { return jrun_text::enumerator(vm, this, sym!("each_byte"), arguments) };
    visit_values(vm, this, ValueType::BYTE, arguments.values, |vm, _, byte| vm.call_block(block, &[byte]).map(drop))?;
    Ok(this.value())
}
