//! `format`, `sprintf` and `String#%`.

mod number;
mod tie;

use std::fmt::NumBuffer;

use jrun_vm::prelude::*;
pub use number::scientific;
use smallvec::SmallVec;

use crate::encoding::check_ascii_compatible;
use crate::string::encode_code_point;
use crate::view::Text;

type Buffer = SmallVec<u8, 64>;

/// What stands between `%` and the letter of a directive.
#[derive(Default, Clone, Copy, PartialEq)]
struct Specification {
    alternate: bool,
    left: bool,
    zero: bool,
    /// What precedes a number that is not negative.
    sign: Option<u8>,
    width: Option<usize>,
    precision: Option<usize>,
}

/// The way in which the directives so far have chosen their arguments. A template keeps to one.
#[derive(Clone, Copy, PartialEq)]
enum Style {
    /// This many have been taken in order.
    Sequential(usize),
    Numbered,
    Named,
}

struct Formatter<'a> {
    template: RString,
    at: usize,
    arguments: &'a [Value],
    style: Style,
    output: RString,
}

/// The error for `reference`, a name with its brackets, where it follows what `predecessor` describes.
#[cold]
fn misplaced_name_error(heap: &Heap, reference: RString, predecessor: &[u8]) -> Error {
    let message = [b"named", reference.bytes(heap), b" after ", predecessor].concat();
    heap.error_with(heap.classes().argument_error, RString::new(heap, &message, reference.encoding()).value())
}

impl Formatter<'_> {
    fn argument(&self, heap: &Heap, index: usize) -> Result {
        self.arguments.get(index).copied().ok_or_else(|| heap.argument_error("too few arguments"))
    }

    #[inline]
    fn next_argument(&mut self, heap: &Heap) -> Result {
        let Style::Sequential(taken) = self.style else {
            return Err(heap.argument_error(format!(
                "unnumbered(1) mixed with {}",
                if self.style == Style::Named { "named" } else { "numbered" }
            )));
        };
        self.style = Style::Sequential(taken + 1);
        self.argument(heap, taken)
    }

    fn numbered_argument(&mut self, heap: &Heap, number: usize) -> Result {
        match std::mem::replace(&mut self.style, Style::Numbered) {
            Style::Sequential(taken @ 1..) => {
                Err(heap.argument_error(format!("numbered({number}) after unnumbered({taken})")))
            }
            Style::Named => Err(heap.argument_error(format!("numbered({number}) after named"))),
            _ if number == 0 => Err(heap.argument_error("invalid index - 0$")),
            _ => self.argument(heap, number - 1),
        }
    }

    /// `reference` is the name with its brackets.
    fn named_argument(&mut self, vm: &mut Vm, reference: RString) -> Result {
        match std::mem::replace(&mut self.style, Style::Named) {
            Style::Sequential(taken @ 1..) => {
                return Err(misplaced_name_error(vm, reference, format!("unnumbered({taken})").as_bytes()));
            }
            Style::Numbered => return Err(misplaced_name_error(vm, reference, b"numbered")),
            _ => {}
        }
        let table = if let [only] = *self.arguments { vm.try_hash(only)? } else { None };
        let table = table.ok_or_else(|| vm.argument_error("one hash required"))?;
        let key = Value::from(reference.slice(vm, 1..reference.len() - 1).to_symbol(vm)?);
        if let Some(value) = table.get(vm, key)? {
            return Ok(value);
        }
        vm.call(table.value(), sym!("default"), &[key])?.non_nil().ok_or_else(|| {
            let message =
                RString::new(vm, &[b"key", reference.bytes(vm), b" not found"].concat(), reference.encoding());
            vm.error_with(vm.classes().key_error, message.value()).with(vm, sym!("receiver"), table).with(
                vm,
                sym!("key"),
                key,
            )
        })
    }

    #[inline]
    fn peek(&self, heap: &Heap) -> Option<u8> {
        self.template.bytes(heap).get(self.at).copied()
    }

    fn take(&mut self, heap: &Heap, byte: u8) -> bool {
        let is_next = self.peek(heap) == Some(byte);
        self.at += usize::from(is_next);
        is_next
    }

    fn number(&mut self, heap: &Heap, what: &str) -> Result<usize> {
        let mut number = 0;
        while let Some(digit @ b'0'..=b'9') = self.peek(heap) {
            (number, self.at) = (number * 10 + usize::from(digit - b'0'), self.at + 1);
            if number > i32::MAX as usize {
                return Err(heap.argument_error(format!("{what} too big")));
            }
        }
        self.peek(heap).map(|_| number).ok_or_else(|| heap.argument_error("malformed format string - %*[0-9]"))
    }

    /// The argument of a `*` that has just been read.
    fn starred(&mut self, vm: &mut Vm, what: &str) -> Result<i32> {
        let (start, number) = (self.at, self.number(vm, what)?);
        let value = if self.take(vm, b'$') {
            self.numbered_argument(vm, number)?
        } else {
            self.at = start;
            self.next_argument(vm)?
        };
        vm.coerce(value)
    }

    /// Reads and carries out the directive whose `%` has just been read.
    fn directive(&mut self, vm: &mut Vm) -> Result<()> {
        if self.at == self.template.len() {
            return Err(vm.argument_error("incomplete format specifier; use %% (double %) instead"));
        }
        let (mut specification, mut chosen, mut name, mut has_precision) =
            (Specification::default(), None, None::<RString>, false);
        let letter = loop {
            let byte = self.peek(vm).ok_or_else(|| vm.argument_error("malformed format string"))?;
            self.at += 1;
            let is_width = byte == b'*' || matches!(byte, b'1'..=b'9');
            let problem = match byte {
                b' ' | b'#' | b'+' | b'-' | b'0' if specification.width.is_some() => "flag after width",
                b' ' | b'#' | b'+' | b'-' | b'0' if has_precision => "flag after precision",
                b'.' if has_precision => "precision given twice",
                _ => "",
            };
            if !problem.is_empty() {
                return Err(vm.argument_error(problem));
            }
            match byte {
                b' ' => specification.sign = specification.sign.or(Some(b' ')),
                b'+' => specification.sign = Some(b'+'),
                b'#' => specification.alternate = true,
                b'-' => specification.left = true,
                b'0' => specification.zero = true,
                _ if is_width => {
                    self.at -= usize::from(byte != b'*');
                    let width =
                        if byte == b'*' { self.starred(vm, "width")?.into() } else { self.number(vm, "width")? as i64 };
                    if width == i32::MIN.into() {
                        return Err(vm.argument_error("width too big"));
                    }
                    if byte != b'*' && self.take(vm, b'$') {
                        if chosen.replace(self.numbered_argument(vm, width as usize)?).is_some() {
                            return Err(vm.argument_error(format!("value given twice - {width}$")));
                        }
                    } else if specification.width.replace(width.unsigned_abs() as usize).is_some() || has_precision {
                        return Err(vm.argument_error(if has_precision {
                            "width after precision"
                        } else {
                            "width given twice"
                        }));
                    }
                    specification.left |= width < 0;
                }
                b'.' => {
                    has_precision = true;
                    specification.precision = if self.take(vm, b'*') {
                        self.starred(vm, "prec")?.try_into().ok()
                    } else {
                        Some(self.number(vm, "precision")?)
                    };
                }
                b'<' | b'{' => {
                    let end = Text::of(vm, self.template)
                        .find(&[byte + 2], self.at)
                        .ok_or_else(|| vm.argument_error("malformed name - unmatched parenthesis"))?;
                    let reference = self.template.slice(vm, self.at - 1..end + 1);
                    if let Some(earlier) = name.replace(reference) {
                        let name = &earlier.bytes(vm)[1..earlier.len() - 1];
                        return Err(misplaced_name_error(vm, reference, &[b"<", name, b">"].concat()));
                    }
                    (chosen, self.at) = (Some(self.named_argument(vm, reference)?), end + 1);
                    if byte == b'{' {
                        break b's';
                    }
                }
                b'%' if has_precision || specification != Specification::default() => {
                    return Err(vm.argument_error("invalid format character - %"));
                }
                b'%' => {
                    self.output.push_ascii(vm, b"%");
                    return Ok(());
                }
                b'c' | b's' | b'p' | b'd' | b'i' | b'u' | b'o' | b'x' | b'X' | b'b' | b'B' | b'f' | b'e' | b'E'
                | b'g' | b'G' | b'a' | b'A' => break byte,
                _ if (0x20..0x7f).contains(&byte) => {
                    return Err(vm.argument_error(format!("malformed format string - %{}", char::from(byte))));
                }
                _ => return Err(vm.argument_error("malformed format string")),
            }
        };
        let value = chosen.map_or_else(|| self.next_argument(vm), Ok)?;
        vm.check_allocation(specification.width.max(specification.precision).unwrap_or(0))?;
        let text = match letter {
            b's' => vm.stringify(value)?,
            b'p' => vm.inspect(value)?,
            b'd' if let (Some(number @ 0..), None, None) =
                (value.as_fixnum(), specification.sign, specification.precision) =>
            {
                self.push_natural(vm, number.format_into(&mut NumBuffer::new()).as_bytes(), specification);
                return Ok(());
            }
            b'c' => {
                specification.precision = Some(1);
                self.character(vm, value)?
            }
            _ => {
                let digits = number::format(vm, value, letter, specification)?;
                self.output.push_ascii(vm, &digits);
                return Ok(());
            }
        };
        self.push_padded(vm, text, specification)
    }

    fn character(&self, vm: &mut Vm, value: Value) -> Result<RString> {
        if let Some(string) = vm.try_string(value)? {
            return Ok(string);
        }
        let code = u32::try_from(vm.coerce::<i32>(value)?).map_err(|_| vm.argument_error("invalid character"))?;
        let encoding = match self.output.encoding() {
            Encoding::US_ASCII if (0x80..0x100).contains(&code) => Encoding::BINARY,
            encoding => encoding,
        };
        let invalid = |error| {
            if jrun_vm::object::characters::is_single_byte(encoding) {
                error
            } else {
                vm.argument_error("invalid character")
            }
        };
        Ok(RString::new(vm, &encode_code_point(vm, code, encoding).map_err(invalid)?, encoding))
    }

    #[inline]
    fn push_filler(&self, heap: &Heap, filler: u8, count: usize) {
        (0..count).step_by(16).for_each(|done| self.output.push_ascii(heap, &[filler; 16][..(count - done).min(16)]));
    }

    fn push_natural(&self, heap: &Heap, digits: &[u8], specification: Specification) {
        let missing = specification.width.unwrap_or(0).saturating_sub(digits.len());
        let before = if specification.left { 0 } else { missing };
        self.push_filler(heap, if specification.zero { b'0' } else { b' ' }, before);
        self.output.push_ascii(heap, digits);
        self.push_filler(heap, b' ', missing - before);
    }

    #[inline]
    fn push_padded(&self, heap: &Heap, mut text: RString, specification: Specification) -> Result<()> {
        if let Some(end) = specification.precision.and_then(|precision| Text::of(heap, text).offset(precision)) {
            text = text.slice(heap, 0..end);
        }
        let Some(width) = specification.width else { return self.output.append(heap, text) };
        let missing = width.saturating_sub(Text::of(heap, text).count());
        let before = if specification.left { 0 } else { missing };
        self.push_filler(heap, b' ', before);
        self.output.append(heap, text)?;
        self.push_filler(heap, b' ', missing - before);
        Ok(())
    }
}

/// `format(template, *arguments)`.
pub fn format(vm: &mut Vm, template: RString, arguments: &[Value]) -> Result<RString> {
    check_ascii_compatible(vm, template.encoding())?;
    let (template, is_ascii) = (crate::view::snapshot(vm, template), template.is_ascii());
    let output = RString::with_capacity(vm, template.len() + 8 * arguments.len() + 8, template.encoding());
    let mut formatter = Formatter { template, at: 0, arguments, style: Style::Sequential(0), output };
    loop {
        let rest = &template.bytes(vm)[formatter.at..];
        let literal = rest.iter().position(|&byte| byte == b'%').unwrap_or(rest.len());
        match is_ascii && output.encoding().is_ascii_compatible() {
            true => output.push_ascii(vm, &rest[..literal]),
            false => output.append(vm, template.slice(vm, formatter.at..formatter.at + literal))?,
        }
        if literal == rest.len() {
            break;
        }
        formatter.at += literal + 1;
        formatter.directive(vm)?;
    }
    if matches!(formatter.style, Style::Sequential(taken) if taken < arguments.len())
        && !matches!(arguments, [only] if only.as_hash().is_some())
    {
        const UNUSED: &str = "too many arguments for format string";
        if vm.global(sym!("$DEBUG"))?.is_truthy() {
            return Err(vm.argument_error(UNUSED));
        }
        vm.warn_verbose(UNUSED)?;
    }
    Ok(output)
}

#[method(Kernel, "sprintf", "format", module_function)]
fn sprintf(vm: &mut Vm, arguments: &[Value]) -> Result<RString> {
    let (&template, arguments) = arguments.split_first().ok_or_else(|| vm.argument_error("too few arguments"))?;
    let template = vm.coerce(template)?;
    format(vm, template, arguments)
}

#[method(String, "%")]
fn format_operator(vm: &mut Vm, this: RString, argument: Value) -> Result<RString> {
    let Some(array) = vm.try_array(argument)? else { return format(vm, this, &[argument]) };
    // The copy keeps the arguments alive whatever their `to_s` does to the Array.
    let (copy, arguments) = (array.copy(vm), SmallVec::<Value, 8>::from(array.items(vm)));
    let result = format(vm, this, &arguments);
    std::hint::black_box(copy);
    result
}
