//! Literals and interpolation.

use std::fmt::NumBuffer;
use std::time::{Duration, Instant};

use dashu_int::ops::Gcd;
use jrun_bytecode::{Encoding, Instruction, Literal, LiteralIndex, Operation, Pc, RegexpOptions};

use crate::frame::{Activity, Function};
use crate::heap::flags;
use crate::object::CodeRange;
use crate::{Gc, Heap, Interrupt, RHash, RString, Result, Value, Vm};

impl RString {
    /// A mutable copy of a literal.
    #[inline]
    pub fn instantiate(self, heap: &Heap, chilled: bool) -> Self {
        let string = self.copy(heap);
        string.header().set(flags::CHILLED, chilled);
        string
    }
}

impl Heap {
    /// Joins Strings and small Integers.
    pub fn interpolate(&self, encoding: Encoding, parts: &[Value]) -> Result<RString> {
        let length = |part: &Value| {
            part.as_string().map_or_else(|| digit_count(part.as_fixnum().unwrap_or_default()), RString::len)
        };
        let total = parts.iter().map(length).sum();
        self.check_allocation(total)?;
        let result = RString::with_capacity(self, total, encoding);
        result.set_code_range(encoding.is_ascii_compatible().then_some(CodeRange::Ascii));
        for part in parts {
            let mut digits = NumBuffer::new();
            match (part.as_string(), part.as_fixnum()) {
                (Some(string), _) => {
                    result.append(self, string)?;
                    // US-ASCII gives way to the encoding of any part, also of one that is all ASCII.
                    if result.encoding() == Encoding::US_ASCII && string.encoding().is_ascii_compatible() {
                        result.set_encoding(string.encoding());
                    }
                }
                (_, Some(number)) if result.encoding().is_ascii_compatible() => {
                    result.push_ascii(self, number.format_into(&mut digits).as_bytes())
                }
                (_, number) => {
                    result.append(self, RString::ascii(self, number.unwrap_or_default().format_into(&mut digits)))?
                }
            }
        }
        Ok(result)
    }
}

fn digit_count(number: i64) -> usize {
    number.unsigned_abs().checked_ilog10().unwrap_or(0) as usize + 1 + usize::from(number < 0)
}

impl Vm {
    /// The shared object of a literal.
    #[inline]
    pub fn literal(&mut self, function: Gc<Function>, index: LiteralIndex) -> Result {
        match function.cells[index as usize].get().defined() {
            Some(value) => Ok(value),
            None => self.create_literal(function, index as usize),
        }
    }

    #[cold]
    fn create_literal(&mut self, function: Gc<Function>, index: usize) -> Result {
        let value = match &function.chunk.literals[index] {
            Literal::String { bytes, encoding } => RString::interned(self, bytes, *encoding).value(),
            Literal::BigInteger(number) => self.big_integer(number.clone()),
            Literal::Rational { numerator, denominator } => {
                let divisor = numerator.gcd(denominator);
                self.reduced_rational(self.big_integer(numerator / &divisor), self.big_integer(denominator / &divisor))
            }
            Literal::Regexp { source, encoding, options } => {
                self.new_regexp(&[RString::new(self, source, *encoding).value()], *options, false)?
            }
            Literal::Encoding(encoding) => self.hooks.new_encoding.map_or(Value::NIL, |hook| hook(self, *encoding)),
        };
        function.write(self).cells[index].set(value);
        Ok(value)
    }

    /// Waits while another thread is computing the once cell `index` of `function`.
    pub(super) fn wait_for_once_initializer(&mut self, function: Gc<Function>, index: u32) -> Result<()> {
        const POLL_INTERVAL: Duration = Duration::from_millis(1);
        let get_operation = |instruction: &Instruction| match instruction {
            Instruction::Perform { operation, .. } => Some(*operation),
            _ => None,
        };
        // An instruction is part of the initializer if the nearest operation on the cell before it is the `AwaitOnce`.
        let is_in_initializer = |pc: Pc| {
            let mut earlier = function.chunk.code[..pc as usize].iter().rev().filter_map(get_operation);
            earlier.find(|&other| other == Operation::AwaitOnce(index) || other == Operation::SetOnce(index))
                == Some(Operation::AwaitOnce(index))
        };
        let is_initializing = |vm: &Self, coroutine| {
            let visit = |activity: Activity| {
                (activity.function == Some(function) && is_in_initializer(activity.pc)).then_some(())
            };
            vm.walk_coroutine(coroutine, visit).is_some()
        };
        while self.list_other_coroutines().into_iter().any(|coroutine| is_initializing(self, coroutine)) {
            self.sleep_until(Instant::now().checked_add(POLL_INTERVAL));
            self.interrupts.request(Interrupt::Attend);
            self.poll()?;
        }
        Ok(())
    }

    pub(super) fn new_regexp(&mut self, parts: &[Value], options: RegexpOptions, interpolated: bool) -> Result {
        let hook = self.hooks.new_regexp.ok_or_else(|| self.not_implemented_error("Regexp is not installed"))?;
        let text =
            |part: &Value| part.as_fixnum().map_or(*part, |number| RString::ascii(self, number.to_string()).value());
        let parts = crate::RArray::collect(self, parts.iter().map(text));
        let result = hook(self, parts.unbounded_items(), options, interpolated);
        std::hint::black_box(parts);
        result
    }

    /// A String, or a small Integer that [`Heap::interpolate`] may write directly.
    #[inline]
    pub(crate) fn interpolation_part(&mut self, value: Value) -> Result {
        if value.as_string().is_some() || (value.is_fixnum() && !self.assumptions.operators_redefined.get()) {
            return Ok(value);
        }
        let name = jrun_bytecode::sym!("to_s");
        let result = match self.find_method_for_caller(value, name) {
            Some(method) => self.call_method(method, value, &crate::Arguments::default())?,
            None => self.call(value, name, &[])?,
        };
        Ok(result.as_string().unwrap_or_else(|| RString::utf8(self, self.default_to_s(value))).value())
    }

    pub(super) fn insert_pairs(&mut self, hash: RHash, pairs: &[Value]) -> Result {
        pairs.as_chunks().0.iter().try_for_each(|&[key, value]| hash.insert(self, key, value))?;
        Ok(hash.value())
    }

    pub(super) fn merge_into_literal(&mut self, literal: Value, other: Value) -> Result {
        if !other.is_nil() {
            let (hash, other) = (self.coerce::<RHash>(literal)?, self.coerce::<RHash>(other)?);
            other.iter().try_for_each(|(key, value)| hash.insert(self, key, value))?;
        }
        Ok(literal)
    }
}
