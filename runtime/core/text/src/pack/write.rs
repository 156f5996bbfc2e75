//! `Array#pack`.

use dashu_int::ops::BitTest;
use dashu_int::{IBig, UBig};
use jrun_vm::prelude::*;

use super::{Directive, Kind, armor, parse};

struct Packer {
    items: RArray,
    taken: usize,
    output: Vec<u8>,
    pointees: Option<RArray>,
}

/// The lowest 64 bits of an Integer.
#[inline]
fn low_bits(vm: &mut Vm, value: Value) -> Result<u64> {
    match value.as_fixnum() {
        Some(number) => Ok(number as u64),
        None => Ok(u64::try_from(vm.coerce::<IBig>(value)? & IBig::from(u64::MAX)).unwrap_or_default()),
    }
}

impl Packer {
    #[inline]
    fn take(&mut self, heap: &Heap) -> Result {
        self.taken += 1;
        self.items.get(self.taken - 1).ok_or_else(|| heap.argument_error("too few arguments"))
    }

    /// `nil` counts as an empty String.
    fn take_string(&mut self, vm: &mut Vm) -> Result<RString> {
        let item = self.take(vm)?;
        if item.is_nil() { Ok(RString::binary(vm, "")) } else { vm.coerce(item) }
    }

    #[inline]
    fn push_bits(&mut self, bits: u64, size: u8, big_endian: bool) {
        // Writing a whole word and cutting it is faster than a copy of varying length.
        let end = self.output.len() + usize::from(size);
        self.output
            .extend_from_slice(&(if big_endian { bits.swap_bytes() >> (64 - 8 * size) } else { bits }).to_le_bytes());
        self.output.truncate(end);
    }

    fn resize(&mut self, heap: &Heap, length: usize, filler: u8) -> Result<()> {
        heap.check_allocation(length).map(|()| self.output.resize(length, filler))
    }

    /// Packs one element for a directive that takes as many as its count says.
    #[inline]
    fn pack_one(&mut self, vm: &mut Vm, kind: Kind) -> Result<()> {
        let item = self.take(vm)?;
        match kind {
            Kind::Integer { size, big_endian, .. } => self.push_bits(low_bits(vm, item)?, size, big_endian),
            Kind::Float { size, big_endian } => {
                let number: f64 = vm.coerce(item)?;
                self.push_bits(
                    if size == 4 { (number as f32).to_bits().into() } else { number.to_bits() },
                    size,
                    big_endian,
                );
            }
            Kind::Letter(b'U') => {
                let code = vm.to_integer(item).and_then(|code| vm.coerce::<i64>(code))?;
                let code = i32::try_from(code)
                    .ok()
                    .and_then(|code| u32::try_from(code).ok())
                    .ok_or_else(|| vm.range_error("pack(U): value out of range"))?;
                // Unlike real UTF-8, this has surrogates, and sequences of up to six bytes.
                let tails = if code < 0x80 { 0 } else { (code.ilog2() - 1) / 5 };
                self.output
                    .push(if tails == 0 { 0 } else { (0xff80_u32 >> tails) as u8 } | (code >> (6 * tails)) as u8);
                self.output.extend((0..tails).rev().map(|tail| 0x80 | (code >> (6 * tail)) as u8 & 0x3f));
            }
            Kind::Letter(b'w') => {
                let number = UBig::try_from(vm.coerce::<IBig>(item)?)
                    .map_err(|_| vm.argument_error("can't compress negative numbers"))?;
                let septet = |index: usize| {
                    (0..7)
                        .fold(u8::from(index > 0) << 7, |byte, bit| byte | u8::from(number.bit(index * 7 + bit)) << bit)
                };
                self.output.extend((0..number.bit_len().div_ceil(7).max(1)).rev().map(septet));
            }
            Kind::Letter(_) => {
                let pointee = item.non_nil().map(|item| vm.coerce::<RString>(item)).transpose()?;
                pointee
                    .into_iter()
                    .for_each(|pointee| self.pointees.get_or_insert_with(|| RArray::new(vm)).push(vm, pointee));
                self.output.extend(pointee.map_or(0, |pointee| pointee.value().bits()).to_ne_bytes());
            }
        }
        Ok(())
    }

    /// `b`, `B`, `h` and `H`: each character is a digit of `bits` bits.
    fn pack_digits(&mut self, heap: &Heap, text: &[u8], count: usize, bits: usize, high_first: bool) -> Result<()> {
        let value = |byte: u8| {
            if bits == 1 {
                byte & 1
            } else if byte.is_ascii_alphabetic() {
                ((byte & 15) + 9) & 15
            } else {
                byte & 15
            }
        };
        let shift = |index: usize| if high_first { 8 - bits - index * bits } else { index * bits };
        let join = |digits: &[u8]| {
            digits.iter().enumerate().fold(0, |byte, (index, &digit)| byte | value(digit) << shift(index))
        };
        self.output.extend(text[..count.min(text.len())].chunks(8 / bits).map(join));
        let padding = if bits == 1 {
            count.saturating_sub(text.len()).div_ceil(2)
        } else {
            count.div_ceil(2).saturating_sub(text.len().div_ceil(2))
        };
        self.resize(heap, self.output.len() + padding, 0)
    }

    fn run(&mut self, vm: &mut Vm, Directive { kind, count }: Directive) -> Result<()> {
        let length = self.output.len();
        match kind {
            Kind::Letter(letter @ (b'a' | b'A' | b'Z')) => {
                let text = self.take_string(vm)?.bytes(vm);
                let size = count.or(text.len() + usize::from(letter == b'Z'));
                self.output.extend_from_slice(&text[..size.min(text.len())]);
                self.resize(vm, length + size, if letter == b'A' { b' ' } else { 0 })?;
            }
            Kind::Letter(letter @ (b'b' | b'B' | b'h' | b'H')) => {
                let text = self.take_string(vm)?.bytes(vm);
                self.pack_digits(
                    vm,
                    text,
                    count.or(text.len()),
                    if letter | 0x20 == b'b' { 1 } else { 4 },
                    letter.is_ascii_uppercase(),
                )?;
            }
            Kind::Letter(letter @ (b'm' | b'u')) => {
                let item = self.take(vm)?;
                let bytes = vm.coerce::<RString>(item)?.bytes(vm);
                match (letter, count.or(1)) {
                    (b'm', 0) => armor::encode_base64(&mut self.output, bytes, 0),
                    (b'm', line) => {
                        armor::encode_base64(&mut self.output, bytes, if line <= 2 { 45 } else { line / 3 * 3 })
                    }
                    (_, line) => {
                        armor::uuencode(&mut self.output, bytes, if line <= 2 { 45 } else { line.min(63) / 3 * 3 })
                    }
                }
            }
            Kind::Letter(b'M') => {
                let item = self.take(vm)?;
                armor::encode_quoted_printable(
                    &mut self.output,
                    vm.stringify(item)?.bytes(vm),
                    if count.or(1) <= 1 { 72 } else { count.or(1) },
                );
            }
            Kind::Letter(b'x') => self.resize(vm, length + count.or(0), 0)?,
            Kind::Letter(b'X') => self
                .output
                .truncate(length.checked_sub(count.or(0)).ok_or_else(|| vm.argument_error("X outside of string"))?),
            Kind::Letter(b'@') => self.resize(vm, count.or(0), 0)?,
            Kind::Letter(b'P') => {
                if let Some(pointee) =
                    self.items.get(self.taken).and_then(Value::as_string).filter(|pointee| pointee.len() < count.or(1))
                {
                    return Err(vm.argument_error(format!(
                        "too short buffer for P({} for {})",
                        pointee.len(),
                        count.or(1)
                    )));
                }
                self.pack_one(vm, kind)?;
            }
            _ => {
                (0..count.or(self.items.len().saturating_sub(self.taken))).try_for_each(|_| self.pack_one(vm, kind))?
            }
        }
        Ok(())
    }
}

#[method(Array, "pack", arity = -2)]
fn pack(vm: &mut Vm, this: RArray, template: RString, keywords: Keywords) -> Result<RString> {
    let [buffer] = keywords.take(vm, [sym!("buffer")])?;
    let not_a_string = |buffer| vm.type_error(format!("buffer must be String, not {}", vm.class_name(buffer)));
    let buffer = buffer
        .and_then(Value::non_nil)
        .map(|buffer| buffer.as_string().ok_or_else(|| not_a_string(buffer)))
        .transpose()?;
    let directives = parse(vm, template, "pack")?;
    // Only a template that can go backwards needs what the buffer holds.
    let goes_back = directives.iter().any(|directive| matches!(directive.kind, Kind::Letter(b'X' | b'@')));
    let output =
        buffer.filter(|_| goes_back).map_or_else(|| Vec::with_capacity(64), |buffer| buffer.bytes(vm).to_vec());
    let (mut packer, mut encoding) = (Packer { items: this, taken: 0, output, pointees: None }, Encoding::US_ASCII);
    let template_length = template.len();
    for &directive in &directives {
        if template.len() != template_length {
            return Err(vm.runtime_error("format string modified"));
        }
        encoding = match (directive.kind, encoding) {
            (_, Encoding::UTF_8) | (Kind::Letter(b'm' | b'M' | b'u'), _) => encoding,
            (Kind::Letter(b'U'), Encoding::US_ASCII) => Encoding::UTF_8,
            _ => Encoding::BINARY,
        };
        packer.run(vm, directive)?;
    }
    let result = buffer.unwrap_or_else(|| RString::with_capacity(vm, packer.output.len(), encoding));
    vm.check_frozen(result)?;
    result.retain(0..if goes_back { 0 } else { result.len() });
    result.push_bytes(vm, &packer.output);
    if encoding != Encoding::BINARY {
        result.set_encoding(encoding);
    }
    packer.pointees.into_iter().for_each(|pointees| vm.force_ivar(result, sym!("pointees"), pointees));
    Ok(result)
}
