//! The text that `Time.new` accepts, such as `2024-12-25 00:00:00.5 +09:00`.

use jrun_numbers::parse::Scanner;
use jrun_numbers::{Fraction, Int};
use jrun_vm::prelude::*;

use crate::Time;
use crate::parts::from_parts;
use crate::zone::Zone;

struct Reader<'a> {
    heap: &'a Heap,
    text: &'a [u8],
    at: usize,
}

impl<'a> Reader<'a> {
    fn take(&mut self, byte: u8) -> bool {
        let is_next = self.text.get(self.at) == Some(&byte);
        self.at += usize::from(is_next);
        is_next
    }

    fn take_while(&mut self, accepts: fn(&u8) -> bool) -> &'a [u8] {
        let start = self.at;
        self.at += self.text[start..].iter().take_while(|byte| accepts(byte)).count();
        &self.text[start..self.at]
    }

    fn number(&self, digits: &[u8]) -> Int {
        Scanner(digits).integer(self.heap, 10).unwrap_or(Int::ZERO)
    }

    /// An error that quotes the text from `start` up to `end`.
    fn complaint(&self, problem: &str, start: usize, end: usize) -> Error {
        self.heap.argument_error([problem.as_bytes(), b": ", &self.text[start..end.min(self.text.len())]].concat())
    }

    /// Reads the field `name`, which must fit in `bit_count` bits.
    fn two_digits(&mut self, name: &str, bit_count: u32) -> Result {
        let start = self.at - 1;
        match (self.take_while(u8::is_ascii_digit), self.text[start]) {
            (&[tens, ones], _) => match i32::from((tens - b'0') * 10 + (ones - b'0')) {
                number if number >> bit_count == 0 => Ok(number.into()),
                _ => Err(self.heap.argument_error(format!("{name} out of range"))),
            },
            (_, mark @ (b'-' | b':')) => Err(self.complaint(
                &format!("two digits {name} is expected after '{}'", mark as char),
                start,
                start + 11,
            )),
            _ => Err(self.complaint(&format!("two digits {name} is expected"), start, start + 11)),
        }
    }

    /// Adds the hour, the minute and the second to `parts`, and gives the fraction of a second.
    fn clock(&mut self, parts: &mut Vec<Value>, precision: usize) -> Result<Option<Fraction>> {
        let start = self.at;
        for (name, bit_count, next) in [("hour", 5, "min"), ("min", 6, "sec")] {
            parts.push(self.two_digits(name, bit_count)?);
            if self.take(b'.') {
                return Err(self.complaint(&format!("fraction {name} is not supported"), start, self.at));
            } else if !self.take(b':') {
                return Err(self.complaint(&format!("missing {next} part"), start, self.at + 1));
            }
        }
        parts.push(self.two_digits("sec", 6)?);
        if !self.take(b'.') {
            return Ok(None);
        }
        let (point, digits) = (self.at, self.take_while(u8::is_ascii_digit));
        match &digits[..digits.len().min(precision)] {
            [] => Err(self.complaint("subsecond expected after dot", start, point + 1)),
            kept => {
                Fraction::new(self.heap, self.number(kept), Int::power_of_ten(self.heap, kept.len() as u64)?).map(Some)
            }
        }
    }
}

pub fn time(
    vm: &mut Vm,
    class: RModule,
    string: RString,
    zone: Option<Value>,
    precision: Option<Value>,
) -> Result<Time> {
    if !string.encoding().is_ascii_compatible() {
        return Err(vm.argument_error("time string should have ASCII compatible encoding"));
    }
    let precision =
        precision.unwrap_or(9.into()).non_nil().map_or(Ok(-1), |precision| vm.coerce::<i64>(precision))? as usize;
    let mut reader = Reader { heap: vm, text: string.bytes(vm), at: 0 };
    // CRuby counts the sign among the four digits of the year.
    let sign_length = usize::from(reader.take(b'-') || reader.take(b'+'));
    match reader.take_while(u8::is_ascii_digit).len() {
        digits if digits == 0 || matches!(reader.text.last(), Some(b' ' | b'\t'..=b'\r')) => {
            let inspected = vm.inspect_text(string.value())?;
            return Err(vm.argument_error(format!("can't parse: {inspected}")));
        }
        digits if digits + sign_length < 4 => {
            return Err(reader.complaint("year must be 4 or more digits", 0, reader.at));
        }
        _ => {}
    }
    let (year, is_bare_year) = (reader.number(&reader.text[..reader.at]).value(), reader.at == reader.text.len());
    let mut parts = vec![year];
    for (name, bit_count) in [("mon", 4), ("mday", 5)] {
        if reader.take(b'-') {
            parts.push(reader.two_digits(name, bit_count)?);
        }
    }
    let has_clock = parts.len() == 3 && matches!(reader.text[reader.at..], [b' ' | b'T', b'0'..=b'9', ..]);
    reader.at += usize::from(has_clock);
    let subsecond = if has_clock { reader.clock(&mut parts, precision)? } else { None };
    reader.take_while(u8::is_ascii_whitespace);
    let own_zone = reader.take_while(|byte| !byte.is_ascii_whitespace());
    reader.take_while(u8::is_ascii_whitespace);
    if reader.at < reader.text.len() {
        return Err(reader.complaint("can't parse at", reader.at, usize::MAX));
    } else if own_zone.is_empty() && !has_clock && !is_bare_year {
        return Err(vm.argument_error("no time information"));
    }
    let zone = if own_zone.is_empty() { zone } else { Some(RString::new(vm, own_zone, string.encoding()).value()) };
    let zone = Zone::from_argument(vm, class, zone)?;
    parts[0] = std::hint::black_box(year);
    from_parts(vm, &parts, subsecond, zone, true)
}
