//! `String#unpack`.

use dashu_int::UBig;
use jrun_vm::prelude::*;

use super::{Count, Directive, Kind, armor, parse, pointees};

struct Unpacker<'a> {
    heap: &'a Heap,
    source: RString,
    at: usize,
    results: RArray,
    /// How many results the caller needs at most.
    wanted: usize,
    /// Whether numbers for which no bytes are left give `nil`.
    pads: bool,
}

#[inline(always)]
fn read_bits(bytes: &[u8], big_endian: bool) -> u64 {
    let bits = match *bytes {
        [a] => a.into(),
        [a, b] => u16::from_le_bytes([a, b]).into(),
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        _ => bytes.first_chunk().copied().map_or(0, u64::from_le_bytes),
    };
    if big_endian { bits.swap_bytes() >> (64 - 8 * bytes.len()) } else { bits }
}

impl<'a> Unpacker<'a> {
    fn rest(&self) -> &'a [u8] {
        &self.source.bytes(self.heap)[self.at..]
    }

    /// Reads up to `count` bytes.
    fn take(&mut self, count: usize) -> &'a [u8] {
        let taken = &self.rest()[..count.min(self.rest().len())];
        self.at += taken.len();
        taken
    }

    #[inline]
    fn push(&self, value: impl IntoValue) -> Result<()> {
        value.into_value(self.heap).map(|value| self.results.push(self.heap, value))
    }

    #[inline]
    fn numbers(&mut self, count: Count, size: usize, convert: impl Fn(&[u8]) -> Value) -> Result<()> {
        let count = count.or(self.rest().len() / size).min(self.wanted);
        let present = count.min(self.rest().len() / size);
        let total = if self.pads { count } else { present };
        RArray::check_size(self.heap, self.results.len() + total)?;
        self.results.reserve(self.heap, total);
        self.take(present * size).chunks_exact(size).for_each(|bytes| self.results.push(self.heap, convert(bytes)));
        self.results.resize(self.heap, self.results.len() + total - present, Value::NIL);
        Ok(())
    }

    /// Reads a character of the UTF-8 that has surrogates and sequences of up to six bytes.
    fn code_point(&mut self) -> Result<u32> {
        let (rest, malformed) =
            (self.rest(), |note: &str| self.heap.argument_error(format!("malformed UTF-8 character{note}")));
        let length = match rest[0].leading_ones() as usize {
            0 => return Ok(self.take(1)[0].into()),
            length @ 2..=6 => length,
            _ => return Err(malformed("")),
        };
        let tails = rest
            .get(1..length)
            .ok_or_else(|| malformed(&format!(" (expected {length} bytes, given {} bytes)", rest.len())))?;
        let shift_in = |code: u32, tail: &u8| (tail & 0xc0 == 0x80).then_some(code << 6 | u32::from(tail & 0x3f));
        let code =
            tails.iter().try_fold(u32::from(rest[0] & (0x7f >> length)), shift_in).ok_or_else(|| malformed(""))?;
        self.at += length;
        if code < 0x80.max(1 << (5 * length - 4)) {
            Err(self.heap.argument_error("redundant UTF-8 sequence"))
        } else {
            Ok(code)
        }
    }

    fn pointee(&mut self) -> Result<Option<&'a [u8]>> {
        let address = read_bits(self.take(8), cfg!(target_endian = "big"));
        if address == 0 {
            return Ok(None);
        }
        let known =
            pointees(self.heap, self.source).ok_or_else(|| self.heap.argument_error("no associated pointer"))?;
        let pointee = known.iter().find(|pointee| pointee.bits() == address).and_then(Value::as_string);
        pointee
            .map(|pointee| Some(pointee.bytes(self.heap)))
            .ok_or_else(|| self.heap.argument_error("non associated pointer"))
    }

    fn move_to(&mut self, offset: Option<usize>, letter: char) -> Result<()> {
        self.at = offset
            .filter(|&offset| offset <= self.source.len())
            .ok_or_else(|| self.heap.argument_error(format!("{letter} outside of string")))?;
        Ok(())
    }

    fn run(&mut self, Directive { kind, count }: Directive) -> Result<()> {
        let (heap, left) = (self.heap, self.rest().len());
        let until_zero = |bytes: &'a [u8]| &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())];
        let letter = match kind {
            Kind::Integer { size, signed, big_endian } => {
                return self.numbers(count, size.into(), |bytes| match (read_bits(bytes, big_endian), 64 - 8 * size) {
                    (bits, unused) if signed => heap.integer((bits << unused) as i64 >> unused),
                    (bits, _) => {
                        i64::try_from(bits).map_or_else(|_| heap.big_integer(bits), |number| heap.integer(number))
                    }
                });
            }
            Kind::Float { size: 4, big_endian } => {
                return self
                    .numbers(count, 4, |bytes| heap.float(f32::from_bits(read_bits(bytes, big_endian) as u32).into()));
            }
            Kind::Float { big_endian, .. } => {
                return self.numbers(count, 8, |bytes| heap.float(f64::from_bits(read_bits(bytes, big_endian))));
            }
            Kind::Letter(letter) => letter,
        };
        let bytes = match letter {
            b'a' => self.take(count.or(left)),
            b'A' => {
                let bytes = self.take(count.or(left));
                &bytes[..bytes.iter().rposition(|&byte| byte != b' ' && byte != 0).map_or(0, |last| last + 1)]
            }
            b'Z' => until_zero(self.take(count.or(until_zero(self.rest()).len() + 1))),
            b'b' | b'B' | b'h' | b'H' => {
                let bits = if letter | 0x20 == b'b' { 1 } else { 4 };
                let count = count.or(usize::MAX).min(left * 8 / bits);
                let (bytes, order) =
                    (self.take((count * bits).div_ceil(8)), if letter.is_ascii_uppercase() { 8 - bits } else { 0 });
                let digit = |bit: usize| usize::from(bytes[bit / 8] >> ((bit % 8) ^ order)) & ((1 << bits) - 1);
                let text: Vec<u8> = (0..count).map(|index| b"0123456789abcdef"[digit(index * bits) & 0xf]).collect();
                return self.push(RString::ascii(heap, text));
            }
            b'm' if count == Count::Exactly(0) => {
                &armor::decode_strict_base64(self.take(left)).ok_or_else(|| heap.argument_error("invalid base64"))?
            }
            b'm' => &armor::decode_base64(self.take(left)),
            b'M' => &armor::decode_quoted_printable(self.take(left)),
            b'u' => {
                let (bytes, length) = armor::uudecode(self.rest());
                self.at += length;
                return self.push(RString::binary(heap, bytes));
            }
            b'x' => return self.move_to(self.at.checked_add(count.or(left)), 'x'),
            b'X' => return self.move_to(self.at.checked_sub(count.or(left)), 'X'),
            b'@' => return self.move_to(Some(if count == Count::Absent { 0 } else { count.or(left) }), '@'),
            b'P' if left < 8 => return Ok(()),
            b'P' => {
                return self.pointee().and_then(|bytes| {
                    self.push(bytes.map(|bytes| RString::binary(heap, &bytes[..count.or(left).min(bytes.len())])))
                });
            }
            _ => {
                for _ in 0..count.or(left).min(self.wanted) {
                    match letter {
                        b'U' if !self.rest().is_empty() => self.code_point().and_then(|code| self.push(code))?,
                        b'p' if self.rest().len() >= 8 => self
                            .pointee()
                            .and_then(|bytes| self.push(bytes.map(|bytes| RString::binary(heap, until_zero(bytes)))))?,
                        b'w' => {
                            let Some(last) = self.rest().iter().position(u8::is_ascii) else {
                                return self.move_to(Some(self.source.len()), 'w');
                            };
                            let number = self
                                .take(last + 1)
                                .iter()
                                .fold(UBig::ZERO, |number, byte| (number << 7) + (byte & 0x7f));
                            self.push(heap.big_integer(number))?;
                        }
                        _ => break,
                    }
                }
                return Ok(());
            }
        };
        self.push(RString::binary(heap, bytes))
    }
}

fn unpack_some(
    vm: &mut Vm,
    this: RString,
    template: RString,
    keywords: Keywords,
    wanted: usize,
    pads: bool,
) -> Result<RArray> {
    let [offset] = keywords.take(vm, [sym!("offset")])?;
    let at = match usize::try_from(offset.map_or(Ok(0), |offset| vm.coerce::<i64>(offset))?) {
        Ok(at) if at <= this.len() => at,
        Ok(_) => return Err(vm.argument_error("offset outside of string")),
        Err(_) => return Err(vm.argument_error("offset can't be negative")),
    };
    let mut unpacker = Unpacker { heap: vm, source: this, at, results: RArray::new(vm), wanted, pads };
    for &directive in &parse(vm, template, "unpack")? {
        if unpacker.results.len() < wanted {
            unpacker.run(directive)?;
        }
    }
    Ok(unpacker.results)
}

#[method(String, "unpack", arity = -2)]
fn unpack(
    vm: &mut Vm,
    this: RString,
    template: RString,
    keywords: Keywords,
    block: Option<Block>,
) -> Result<Option<RArray>> {
    let results = unpack_some(vm, this, template, keywords, usize::MAX, block.is_none())?;
    let Some(block) = block else { return Ok(Some(results)) };
    results.iter().try_for_each(|result| vm.call_block(block, &[result]).map(drop)).map(|()| None)
}

#[method(String, "unpack1", arity = -2)]
fn unpack_first(vm: &mut Vm, this: RString, template: RString, keywords: Keywords) -> Result {
    Ok(unpack_some(vm, this, template, keywords, 1, false)?.at(0))
}
