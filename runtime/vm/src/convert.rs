//! Conversions between Ruby values and Rust types, and Ruby's implicit conversions.

use dashu_int::IBig;
use jrun_bytecode::{Symbol, sym};

use crate::{Gc, Heap, Native, RArray, RHash, RObject, RRange, RString, Result, Value, Vm};

/// A type that a native method can take as its receiver or as an argument.
pub trait FromValue: Sized {
    /// The conversion where it needs no Ruby code and cannot fail.
    fn exactly(heap: &Heap, value: Value) -> Option<Self>;

    /// The implicit conversion of a value that [`Self::exactly`] has turned down.
    fn coerce(vm: &mut Vm, value: Value) -> Result<Self> {
        let name = std::any::type_name::<Self>().trim_end_matches('>').rsplit("::").next().unwrap_or_default();
        Err(vm.wrong_type_error(value, name))
    }
}

/// A type that a native method can return.
pub trait IntoValue {
    fn into_value(self, heap: &Heap) -> Result;
}

/// An optional argument for which `nil` means absence.
pub struct OrNil<T>(pub Option<T>);

macro_rules! from_value {
    ($($type:ty, |$heap:pat_param, $value:ident| $exactly:expr $(, |$vm:ident| $coerce:expr)?;)*) => {$(
        impl FromValue for $type {
            #[inline(always)]
            fn exactly($heap: &Heap, $value: Value) -> Option<Self> {
                $exactly
            }

            $(fn coerce($vm: &mut Vm, $value: Value) -> Result<Self> {
                $coerce
            })?
        }
    )*};
}

from_value! {
    Value, |_, value| Some(value);
    bool, |_, value| Some(value.is_truthy());
    RObject, |_, value| value.as_object();
    RRange, |heap, value| RRange::from_value(heap, value), |vm| Err(vm.wrong_type_error(value, "Range"));
    RString, |_, value| value.as_string(), |vm| vm.convert(value, "String", sym!("to_str"));
    RArray, |_, value| value.as_array(), |vm| vm.convert(value, "Array", sym!("to_ary"));
    RHash, |_, value| value.as_hash(), |vm| vm.convert(value, "Hash", sym!("to_hash"));
    IBig, |_, value| value.to_big(), |vm| Ok(vm.to_integer(value)?.to_big().unwrap_or_default());
    i64, |_, value| value.as_fixnum(), |vm| vm.coerce_long(value);
    i32, |_, value| value.as_fixnum()?.try_into().ok(), |vm| {
        let number = vm.coerce_long(value)?;
        let side = if number < 0 { "small" } else { "big" };
        number.try_into().map_err(|_| vm.range_error(format!("integer {number} too {side} to convert to 'int'")))
    };
    f64, |_, value| value.as_float().or_else(|| Some(value.as_fixnum()? as f64)), |vm| vm.coerce_double(value);
    Symbol, |_, value| value.as_symbol(), |vm| match vm.try_convert::<RString>(value, "String", sym!("to_str"))? {
        Some(string) => string.to_symbol(vm),
        None => {
            let shown = vm.inspect_text(value)?;
            Err(vm.type_error(format!("{shown} is not a symbol nor a string")))
        }
    };
}

impl<T: 'static> FromValue for Gc<T> {
    #[inline(always)]
    fn exactly(_: &Heap, value: Value) -> Option<Self> {
        value.as_gc()
    }
}

impl<T: 'static> FromValue for Native<T> {
    #[inline(always)]
    fn exactly(_: &Heap, value: Value) -> Option<Self> {
        value.as_native()
    }
}

macro_rules! into_value {
    ($($type:ty),* => |$heap:pat_param, $this:pat_param| $convert:expr) => {$(
        impl IntoValue for $type {
            #[inline(always)]
            fn into_value(self, $heap: &Heap) -> Result {
                let $this = self;
                Ok($convert)
            }
        }
    )*};
}

into_value!(Value, bool, Symbol, u8, u16, u32, i32, usize, RObject, RRange, RString, RArray, RHash => |_, this| Value::from(Some(this)));
into_value!(() => |_, ()| Value::NIL);
into_value!(i64 => |heap, this| heap.integer(this));
into_value!(u64, i128, IBig => |heap, this| heap.big_integer(this));
into_value!(f64 => |heap, this| heap.float(this));
into_value!(String, &str => |heap, this| RString::utf8(heap, this).value());
into_value!(std::cmp::Ordering => |_, this| Value::fixnum(this as i64));

impl<T: 'static> IntoValue for Gc<T> {
    #[inline(always)]
    fn into_value(self, _: &Heap) -> Result {
        Ok(self.value())
    }
}

impl<T: 'static> IntoValue for Native<T> {
    #[inline(always)]
    fn into_value(self, _: &Heap) -> Result {
        Ok(self.value())
    }
}

impl<T: IntoValue> IntoValue for Option<T> {
    #[inline(always)]
    fn into_value(self, heap: &Heap) -> Result {
        self.map_or(Ok(Value::NIL), |some| some.into_value(heap))
    }
}

impl<T: IntoValue> IntoValue for Result<T> {
    #[inline(always)]
    fn into_value(self, heap: &Heap) -> Result {
        self?.into_value(heap)
    }
}

impl<T: IntoValue> IntoValue for Vec<T> {
    fn into_value(self, heap: &Heap) -> Result {
        let array = RArray::with_capacity(heap, self.len());
        self.into_iter().try_for_each(|item| item.into_value(heap).map(|item| array.push(heap, item)))?;
        Ok(array.value())
    }
}

impl<A: IntoValue, B: IntoValue> IntoValue for (A, B) {
    #[inline]
    fn into_value(self, heap: &Heap) -> Result {
        Ok(RArray::pair(heap, self.0.into_value(heap)?, self.1.into_value(heap)?).value())
    }
}

impl Vm {
    /// The implicit conversion that an argument of type `T` gets.
    #[inline(always)]
    pub fn coerce<T: FromValue>(&mut self, value: Value) -> Result<T> {
        match T::exactly(self, value) {
            Some(converted) => Ok(converted),
            None => T::coerce(self, value),
        }
    }

    /// Converts by calling `method`, and fails if the value has none. `target` names the class in messages.
    pub fn convert<T: FromValue>(&mut self, value: Value, target: &str, method: Symbol) -> Result<T> {
        if let Some(converted) = T::exactly(self, value) {
            return Ok(converted);
        }
        let result =
            self.try_call(value, method, &[])?.ok_or_else(|| self.missing_conversion(value, target, method))?;
        T::exactly(self, result).ok_or_else(|| self.bad_conversion(value, target, method, result))
    }

    /// Converts by calling `method`; `None` if the value has none or it gives `nil`.
    #[inline]
    pub fn try_convert<T: FromValue>(&mut self, value: Value, target: &str, method: Symbol) -> Result<Option<T>> {
        if let Some(converted) = T::exactly(self, value) {
            return Ok(Some(converted));
        }
        let Some(result) = self.try_call(value, method, &[])?.and_then(Value::non_nil) else { return Ok(None) };
        T::exactly(self, result).map(Some).ok_or_else(|| self.bad_conversion(value, target, method, result))
    }

    #[inline]
    pub fn try_array(&mut self, value: Value) -> Result<Option<RArray>> {
        self.try_convert(value, "Array", sym!("to_ary"))
    }

    #[inline]
    pub fn try_string(&mut self, value: Value) -> Result<Option<RString>> {
        self.try_convert(value, "String", sym!("to_str"))
    }

    #[inline]
    pub fn try_hash(&mut self, value: Value) -> Result<Option<RHash>> {
        self.try_convert(value, "Hash", sym!("to_hash"))
    }

    #[cold]
    pub fn missing_conversion(&self, value: Value, target: &str, method: Symbol) -> crate::Error {
        match method.bytes() {
            b"to_int" | b"to_ary" | b"to_str" | b"to_sym" | b"to_hash" | b"to_proc" | b"to_io" => {
                self.conversion_error(value, target)
            }
            _ => self.type_error(format!("can't convert {} into {target}", self.type_name(value))),
        }
    }

    #[cold]
    pub fn bad_conversion(&self, value: Value, target: &str, method: Symbol, result: Value) -> crate::Error {
        let (class, given) = (self.class_name(value), self.class_name(result));
        self.type_error(format!("can't convert {class} to {target} ({class}#{method} gives {given})"))
    }

    /// An Integer of any size, by `to_int`.
    pub fn to_integer(&mut self, value: Value) -> Result {
        if value.is_integer() {
            return Ok(value);
        }
        let result =
            self.try_call(value, sym!("to_int"), &[])?.ok_or_else(|| self.conversion_error(value, "Integer"))?;
        if result.is_integer() {
            Ok(result)
        } else {
            Err(self.bad_conversion(value, "Integer", sym!("to_int"), result))
        }
    }

    fn coerce_long(&mut self, value: Value) -> Result<i64> {
        if value.is_nil() {
            return Err(self.type_error("no implicit conversion from nil to integer"));
        }
        if let Some(number) = value.as_float() {
            if (i64::MIN as f64..i64::MAX as f64).contains(&number) {
                return Ok(number as i64);
            }
            let shown = match number.is_finite() {
                true => format!("{number:.9e}").split_once('e').map_or_else(String::new, |(digits, exponent)| {
                    format!("{}e+{exponent}", digits.trim_end_matches('0').trim_end_matches('.'))
                }),
                false => number.to_string().replace("inf", "Inf"),
            };
            return Err(self.range_error(format!("float {shown} out of range of integer")));
        }
        let integer = self.to_integer(value)?;
        let small = integer.as_fixnum().or_else(|| i64::try_from(&*integer.as_big_integer()?).ok());
        small.ok_or_else(|| self.range_error("bignum too big to convert into 'long'"))
    }

    /// Any Numeric as a Float.
    fn coerce_double(&mut self, value: Value) -> Result<f64> {
        if let Some(big) = value.as_big_integer() {
            return Ok(big.to_f64().value());
        }
        if let Some((numerator, denominator)) = self.rational_parts(value)
            && self.has_builtin_method(value, sym!("to_f"))
            && let Some(number) = crate::object::divide_rounded_parts(numerator, denominator)
        {
            return Ok(number);
        }
        if !self.is_a(value, self.classes().numeric) {
            return Err(self.missing_conversion(value, "Float", sym!("to_f")));
        }
        let result = self
            .try_call(value, sym!("to_f"), &[])?
            .ok_or_else(|| self.missing_conversion(value, "Float", sym!("to_f")))?;
        result.as_float().ok_or_else(|| self.bad_conversion(value, "Float", sym!("to_f"), result))
    }
}
