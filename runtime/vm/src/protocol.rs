//! The questions that every core class asks of any object: its class, equality, `to_s` and `inspect`.

use jrun_bytecode::{Symbol, sym};

use crate::object::ShapeId;
use crate::{Heap, RModule, RString, Result, Value, Vm};

impl Heap {
    /// `#<Class:0x...>`, as `Kernel#to_s` gives it.
    pub fn default_to_s(&self, value: Value) -> String {
        format!("#<{}:0x{:016x}>", self.class_name(value), value.bits())
    }

    /// The class, skipping a singleton class.
    #[inline]
    pub fn real_class_of(&self, value: Value) -> RModule {
        self.class_of(value).real_class()
    }

    #[inline]
    pub fn is_a(&self, value: impl Into<Value>, module: RModule) -> bool {
        self.class_of(value.into()).has_ancestor(module)
    }
}

impl Vm {
    /// `left == right`, with identical objects always equal.
    #[inline]
    pub fn is_equal(&mut self, left: Value, right: Value) -> Result<bool> {
        if left == right {
            return Ok(true);
        }
        match self.quick_equality(left, right).filter(|_| !self.assumptions.operators_redefined.get()) {
            Some(equal) => Ok(equal),
            None => Ok(self.call(left, sym!("=="), &[right])?.is_truthy()),
        }
    }

    /// `left.eql?(right)`, with identical objects always equal.
    #[inline]
    pub fn is_eql(&mut self, left: Value, right: Value) -> Result<bool> {
        if left == right {
            return Ok(true);
        }
        match self.quick_equality(left, right) {
            Some(equal) => Ok(equal),
            None => Ok(self.call(left, sym!("eql?"), &[right])?.is_truthy()),
        }
    }

    /// The answer for two different values where both `==` and `eql?` are built in and agree.
    #[inline(always)]
    fn quick_equality(&self, left: Value, right: Value) -> Option<bool> {
        match (left.shape(), right.shape()) {
            (ShapeId::FIXNUM, ShapeId::FIXNUM)
            | (ShapeId::SYMBOL | ShapeId::NIL | ShapeId::TRUE | ShapeId::FALSE, _) => Some(false),
            (ShapeId::STRING, ShapeId::STRING) => Some(left.as_string()?.equals(right.as_string()?)),
            _ => None,
        }
    }

    /// The value as `"#{value}"` shows it. A String is given as it is.
    #[inline]
    pub fn stringify(&mut self, value: Value) -> Result<RString> {
        if let Some(string) = value.as_string() {
            return Ok(string);
        }
        let result = self.call(value, sym!("to_s"), &[])?;
        Ok(result.as_string().unwrap_or_else(|| RString::utf8(self, self.default_to_s(value))))
    }

    /// `value.inspect`, as a String.
    pub fn inspect(&mut self, value: Value) -> Result<RString> {
        let result = self.call(value, sym!("inspect"), &[])?;
        // Each level of a nested value copies the text of the one inside it, and only returns.
        self.poll()?;
        self.stringify(result)
    }

    /// `value.inspect`, for a message.
    pub fn inspect_text(&mut self, value: Value) -> Result<String> {
        Ok(self.inspect(value)?.text(self).into_owned())
    }

    /// Runs `body`, unless this Fiber is already inside a `body` for the same purpose and objects: then gives `None`.
    pub fn guard_recursion<T>(
        &mut self,
        purpose: Symbol,
        object: impl Into<Value>,
        partner: Value,
        body: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        self.poll()?;
        let key = (purpose, object.into(), partner);
        if !self.coroutine().visiting.borrow_mut().insert(key) {
            return Ok(None);
        }
        let result = body(self);
        self.coroutine().visiting.borrow_mut().remove(&key);
        result.map(Some)
    }
}
