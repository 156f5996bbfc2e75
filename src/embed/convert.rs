//! Conversions between Rust's types and Ruby's objects.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, Hash};

use dashu_int::IBig;
use jrun_vm::prelude::{IntoValue, RArray, RHash, RString, sym};

use super::{Result, Runtime, Value};

/// A type that can be passed to Ruby. A collection is copied.
pub trait ToRuby {
    fn to_ruby(&self, ruby: &mut Runtime<'_>) -> Result<Value>;
}

/// A type that a Ruby object can be read as. It converts as the core methods do with their arguments, so a number is
/// not a `String`, and anything with `to_str` is.
///
/// ```
/// use jrun::{FromRuby, Result, Runtime, Value};
///
/// struct Point(f64, f64);
///
/// impl FromRuby for Point {
///     fn from_ruby(value: &Value, ruby: &mut Runtime<'_>) -> Result<Self> {
///         Ok(Self(ruby.call(value, "x", ())?, ruby.call(value, "y", ())?))
///     }
/// }
///
/// let mut ruby = Runtime::new(Default::default())?;
/// let point: Point = ruby.eval("Data.define(:x, :y).new(3, 4.5)")?;
/// assert_eq!((point.0, point.1), (3.0, 4.5));
/// # Ok::<(), jrun::Error>(())
/// ```
pub trait FromRuby: Sized {
    fn from_ruby(value: &Value, ruby: &mut Runtime<'_>) -> Result<Self>;
}

/// The arguments of a call: a tuple, or a `Vec` of any length.
pub trait ToArguments {
    fn to_arguments(&self, ruby: &mut Runtime<'_>) -> Result<Vec<Value>>;
}

/// The parameters of a closure: a tuple, which also fixes their number, or a `Vec` of any length.
pub trait FromArguments: Sized {
    fn from_arguments(values: &[Value], ruby: &mut Runtime<'_>) -> Result<Self>;
}

macro_rules! to_ruby {
    ($($type:ty),* => |$heap:pat_param, $this:pat_param| $plain:expr) => {$(
        impl ToRuby for $type {
            fn to_ruby(&self, ruby: &mut Runtime<'_>) -> Result<Value> {
                ruby.run_for_object(|vm| {
                    let ($heap, $this) = (&**vm, self);
                    $plain.into_value(vm)
                })
            }
        }
    )*};
}

to_ruby!((), bool, f64 => |_, &this| this);
to_ruby!(i32, u32, i64, u64, i128, usize => |_, &this| IBig::from(this));
to_ruby!(str, String => |heap, this| RString::utf8(heap, this));
to_ruby!([u8], Vec<u8> => |heap, this| RString::binary(heap, this));

macro_rules! from_ruby {
    ($($type:ty),* => |$vm:pat_param, $value:ident| $convert:expr) => {$(
        impl FromRuby for $type {
            fn from_ruby(value: &Value, ruby: &mut Runtime<'_>) -> Result<Self> {
                let $value = value.raw();
                ruby.run(|$vm| $convert)
            }
        }
    )*};
}

from_ruby!(bool, f64 => |vm, value| vm.coerce(value));
from_ruby!(i32, u32, i64, u64, i128, usize => |vm, value| {
    let number: IBig = vm.coerce(value)?;
    Self::try_from(&number).map_err(|_| vm.range_error(format!("{number} is out of range of {}", std::any::type_name::<Self>())))
});
from_ruby!(Vec<u8> => |vm, value| Ok(vm.coerce::<RString>(value)?.bytes(vm).to_vec()));
from_ruby!(String => |vm, value| {
    let text: RString = if value.is_symbol() { vm.stringify(value)? } else { vm.coerce(value)? };
    let text = if text.is_ascii() { text.value() } else { vm.call(text.value(), sym!("encode"), &[RString::ascii(vm, "UTF-8").value()])? };
    Self::from_utf8(vm.coerce::<RString>(text)?.bytes(vm).to_vec()).map_err(|_| vm.argument_error("invalid byte sequence in UTF-8"))
});

/// It ignores the object.
impl FromRuby for () {
    fn from_ruby(_: &Value, _: &mut Runtime<'_>) -> Result<Self> {
        Ok(())
    }
}

impl ToRuby for Value {
    fn to_ruby(&self, _: &mut Runtime<'_>) -> Result<Value> {
        Ok(self.clone())
    }
}

impl FromRuby for Value {
    fn from_ruby(value: &Value, _: &mut Runtime<'_>) -> Result<Self> {
        Ok(value.clone())
    }
}

impl<T: ToRuby + ?Sized> ToRuby for &T {
    fn to_ruby(&self, ruby: &mut Runtime<'_>) -> Result<Value> {
        (**self).to_ruby(ruby)
    }
}

impl<T: ToRuby> ToRuby for Option<T> {
    fn to_ruby(&self, ruby: &mut Runtime<'_>) -> Result<Value> {
        match self {
            Some(some) => some.to_ruby(ruby),
            None => ().to_ruby(ruby),
        }
    }
}

impl<T: FromRuby> FromRuby for Option<T> {
    fn from_ruby(value: &Value, ruby: &mut Runtime<'_>) -> Result<Self> {
        (!value.is_nil()).then(|| T::from_ruby(value, ruby)).transpose()
    }
}

fn all_to_ruby<T: ToRuby>(items: &[T], ruby: &mut Runtime<'_>) -> Result<Vec<Value>> {
    items.iter().map(|item| item.to_ruby(ruby)).collect()
}

impl<T: ToRuby> ToRuby for [T] {
    fn to_ruby(&self, ruby: &mut Runtime<'_>) -> Result<Value> {
        let items = all_to_ruby(self, ruby)?;
        ruby.run_for_object(|vm| Ok(RArray::collect(vm, items.iter().map(Value::raw)).value()))
    }
}

impl<T: ToRuby> ToRuby for Vec<T> {
    fn to_ruby(&self, ruby: &mut Runtime<'_>) -> Result<Value> {
        self[..].to_ruby(ruby)
    }
}

impl<T: ToRuby> ToArguments for Vec<T> {
    fn to_arguments(&self, ruby: &mut Runtime<'_>) -> Result<Vec<Value>> {
        all_to_ruby(self, ruby)
    }
}

impl<T: FromRuby> FromArguments for Vec<T> {
    fn from_arguments(values: &[Value], ruby: &mut Runtime<'_>) -> Result<Self> {
        values.iter().map(|value| T::from_ruby(value, ruby)).collect()
    }
}

impl<T: FromRuby> FromRuby for Vec<T> {
    fn from_ruby(value: &Value, ruby: &mut Runtime<'_>) -> Result<Self> {
        let items: Vec<_> =
            ruby.run(|vm| Ok(vm.coerce::<RArray>(value.raw())?.iter().map(|item| Value::hold(vm, item)).collect()))?;
        Self::from_arguments(&items, ruby)
    }
}

macro_rules! maps {
    ($($map:ty, [$($parameter:tt)*] $($key:path)*;)*) => {$(
        impl<K: ToRuby, V: ToRuby, $($parameter)*> ToRuby for $map {
            fn to_ruby(&self, ruby: &mut Runtime<'_>) -> Result<Value> {
                let hash = ruby.run_for_object(|vm| Ok(RHash::new(vm).value()))?;
                self.iter().try_for_each(|entry| ruby.call::<()>(&hash, "store", entry)).map(|()| hash)
            }
        }

        impl<K: FromRuby $(+ $key)*, V: FromRuby, $($parameter)*> FromRuby for $map {
            fn from_ruby(value: &Value, ruby: &mut Runtime<'_>) -> Result<Self> {
                entries(value, ruby)?.iter().map(|entry| <(K, V)>::from_arguments(entry, ruby)).collect()
            }
        }
    )*};
}

maps! {
    HashMap<K, V, S>, [S: BuildHasher + Default] Eq Hash;
    BTreeMap<K, V>, [] Ord;
}

fn entries(hash: &Value, ruby: &mut Runtime<'_>) -> Result<Vec<[Value; 2]>> {
    ruby.run(|vm| {
        Ok(vm
            .coerce::<RHash>(hash.raw())?
            .iter()
            .map(|(key, value)| [key, value].map(|it| Value::hold(vm, it)))
            .collect())
    })
}

macro_rules! tuples {
    ($($count:literal: $($type:ident $index:tt)*;)*) => {$(
        impl<$($type: ToRuby),*> ToArguments for ($($type,)*) {
            fn to_arguments(&self, _ruby: &mut Runtime<'_>) -> Result<Vec<Value>> {
                Ok(vec![$(self.$index.to_ruby(_ruby)?),*])
            }
        }

        impl<$($type: FromRuby),*> FromArguments for ($($type,)*) {
            fn from_arguments(values: &[Value], ruby: &mut Runtime<'_>) -> Result<Self> {
                ruby.run(|vm| vm.check_arity(values.len(), $count, $count))?;
                Ok(($($type::from_ruby(&values[$index], ruby)?,)*))
            }
        }
    )*};
}

tuples! {
    0: ;
    1: A 0;
    2: A 0 B 1;
    3: A 0 B 1 C 2;
    4: A 0 B 1 C 2 D 3;
    5: A 0 B 1 C 2 D 3 E 4;
    6: A 0 B 1 C 2 D 3 E 4 F 5;
}
