//! Turning random words into numbers of each kind, in the way that gives CRuby's sequences.

use dashu_int::UBig;
use dashu_int::ops::UnsignedAbs;
use jrun_vm::prelude::*;

use super::{Generator, default_generator};
use crate::arithmetic::{add, subtract};
use crate::{Int, is_numeric};

#[derive(Clone, Copy)]
pub enum Source {
    Builtin(Native<Generator>),
    /// An object that has `bytes`, or `rand` where an index is wanted.
    Foreign(Value),
}

/// The words of 32 bits of a magnitude, the least significant first.
pub(super) fn to_words(number: Int) -> Vec<u32> {
    let bytes = (&*number.big()).unsigned_abs().to_le_bytes();
    bytes.chunks(4).map(|chunk| chunk.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte))).collect()
}

pub(super) fn from_words(heap: &Heap, words: &[u32]) -> Int {
    Int::from_big(heap, UBig::from_le_bytes(&words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>()))
}

#[cold]
pub(super) fn out_of_domain(vm: &mut Vm) -> Error {
    const EDOM: i32 = 33;
    let exception = vm.new_instance(vm.classes().system_call_error, Arguments::new(&[EDOM.into()]));
    exception.map_or_else(|error| error, |exception| vm.raise(exception))
}

impl Source {
    /// The source that a Random, the class Random or any other object stands for.
    #[inline]
    pub fn of(vm: &mut Vm, object: Value) -> Result<Self> {
        match object.as_native() {
            Some(generator) => Ok(Self::Builtin(generator)),
            None if object.as_module().is_some() && object.as_module() == vm.builtin("Random") => Self::default(vm),
            None => Ok(Self::Foreign(object)),
        }
    }

    #[inline]
    pub fn default(heap: &Heap) -> Result<Self> {
        default_generator(heap).map(Self::Builtin)
    }

    #[inline]
    fn word(self, vm: &mut Vm) -> Result<u32> {
        match self {
            Self::Builtin(generator) => Ok(generator.get_mut(vm).twister.word()),
            Self::Foreign(object) => {
                let bytes = vm.call_public(object, sym!("bytes"), Arguments::new(&[4.into()]))?;
                let bytes = bytes.as_string().ok_or_else(|| vm.wrong_type_error(bytes, "String"))?;
                let side = if bytes.len() < 4 { "short" } else { "long" };
                bytes
                    .bytes(vm)
                    .try_into()
                    .map(u32::from_le_bytes)
                    .map_err(|_| vm.range_error(format!("random data too {side}")))
            }
        }
    }

    /// A Float from 0 up to 1.
    #[inline]
    pub fn real(self, vm: &mut Vm, exclusive: bool) -> Result<f64> {
        let (high, low) = (self.word(vm)?, self.word(vm)?);
        if exclusive {
            return Ok(super::twister::to_real(high, low));
        }
        let steps = ((u128::from(high) << 32 | u128::from(low)) * (1 << 53 | 1)) >> 64;
        Ok(steps as u64 as f64 / (1u64 << 53) as f64)
    }

    /// Fills `drawn` with a number of at most `limit`, starting afresh as soon as a word shows that it would be more.
    #[inline(always)]
    fn draw(self, vm: &mut Vm, limit: &[u32], drawn: &mut [u32]) -> Result<()> {
        'afresh: loop {
            let (mut mask, mut is_at_limit) = (0, true);
            for (slot, &most) in drawn.iter_mut().zip(limit).rev() {
                mask = if mask == 0 { u32::MAX.unbounded_shr(most.leading_zeros()) } else { u32::MAX };
                *slot = if mask == 0 { 0 } else { self.word(vm)? & mask };
                if is_at_limit && *slot > most {
                    continue 'afresh;
                }
                is_at_limit &= *slot == most;
            }
            return Ok(());
        }
    }

    #[inline]
    fn small_up_to(self, vm: &mut Vm, limit: u64) -> Result<u64> {
        if let (Self::Builtin(generator), Ok(limit)) = (self, u32::try_from(limit)) {
            return Ok(generator.get_mut(vm).twister.up_to(limit).into());
        }
        let mut drawn = [0; 2];
        self.draw(vm, &[limit as u32, (limit >> 32) as u32], &mut drawn)?;
        Ok(u64::from(drawn[1]) << 32 | u64::from(drawn[0]))
    }

    /// A number below `length`, which is positive, if drawing it runs no Ruby code.
    #[inline]
    pub fn builtin_index(self, heap: &Heap, length: usize) -> Option<usize> {
        let Self::Builtin(generator) = self else { return None };
        Some(generator.get_mut(heap).twister.up_to((length - 1).try_into().ok()?) as usize)
    }

    /// An Integer from 0 to `limit`; `None` if that is negative.
    #[inline]
    pub fn up_to(self, vm: &mut Vm, limit: Int) -> Result<Option<Value>> {
        if limit.is_negative() {
            return Ok(None);
        } else if let Some(limit) = limit.as_small() {
            return Ok(Some(Value::fixnum(self.small_up_to(vm, limit as u64)? as i64)));
        }
        let limit = to_words(limit);
        let mut drawn = limit.clone();
        self.draw(vm, &limit, &mut drawn)?;
        Ok(Some(from_words(vm, &drawn).value()))
    }

    /// A position below `length`, which is not zero.
    #[inline]
    pub fn index(self, vm: &mut Vm, length: usize) -> Result<usize> {
        let Self::Foreign(object) = self else { return Ok(self.small_up_to(vm, length as u64 - 1)? as usize) };
        let answer = vm.call_public(object, sym!("rand"), Arguments::new(&[length.into()]))?;
        let answer = vm.to_integer(answer)?;
        match vm.coerce::<i64>(answer)? {
            index @ ..0 => Err(vm.range_error(format!("random number too small {index}"))),
            index if index as usize >= length => Err(vm.range_error(format!("random number too big {index}"))),
            index => Ok(index as usize),
        }
    }

    /// A member of the Range; `None` if it has none, or its ends are no numbers.
    pub fn within(self, vm: &mut Vm, range: RRange) -> Result<Option<Value>> {
        let (begin, end, exclusive) = (range.begin(), range.end(), range.is_exclusive());
        if begin.is_nil() || end.is_nil() {
            return Err(out_of_domain(vm));
        } else if !end.is_fixnum() && !vm.responds_to(end, sym!("-"))? {
            return Ok(None);
        }
        let width = subtract(vm, end, begin)?;
        let whole =
            if width.as_float().is_some() { None } else { vm.try_convert::<Int>(width, "Integer", sym!("to_int"))? };
        let offset = match whole {
            Some(width) => self.up_to(vm, width.subtract(vm, Int::small(exclusive.into())))?,
            None if !is_numeric(vm, width) => None,
            None => match vm.coerce::<f64>(width)? {
                width if !width.is_finite() => {
                    let (low, high) = (vm.coerce::<f64>(begin)? / 2.0, vm.coerce::<f64>(end)? / 2.0);
                    if !(high - low).is_finite() {
                        return Err(out_of_domain(vm));
                    }
                    let real = self.real(vm, exclusive)?;
                    return Ok((high > low).then(|| vm.float((real - 0.5) * (high - low) * 2.0 + (high + low))));
                }
                width if width > 0.0 => Some(self.real(vm, exclusive).map(|real| vm.float(real * width))?),
                width => (width == 0.0 && !exclusive).then(|| vm.float(0.0)),
            },
        };
        offset.map(|offset| add(vm, begin, offset)).transpose()
    }

    /// What `Random#rand` gives; `None` if `limit` leaves no choice.
    #[inline]
    pub fn number(self, vm: &mut Vm, limit: Option<Value>) -> Result<Option<Value>> {
        let Some(limit) = limit else { return self.real(vm, true).map(|real| Some(vm.float(real))) };
        match (limit.as_float(), RRange::from_value(vm, limit)) {
            _ if limit.is_nil() => Ok(None),
            (Some(limit), _) if !limit.is_finite() => Err(out_of_domain(vm)),
            (Some(limit), _) => {
                (limit > 0.0).then(|| self.real(vm, true).map(|real| vm.float(real * limit))).transpose()
            }
            (_, Some(range)) => self.within(vm, range),
            _ => vm.coerce::<Int>(limit).and_then(|limit| self.up_to(vm, limit.subtract(vm, Int::ONE))),
        }
    }
}
