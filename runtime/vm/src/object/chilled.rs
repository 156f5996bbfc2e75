//! Chilled Strings: literals and results of `Symbol#to_s`, which a later Ruby will freeze. The first change to one is
//! reported if `Warning[:deprecated]` is set.

use crate::heap::flags;
use crate::{Heap, RString, Result, Value, Vm};

impl RString {
    /// Marks a new String as the result of `Symbol#to_s`.
    #[inline]
    pub fn chill_as_symbol_name(self) {
        self.header().set(flags::CHILLED | flags::SYMBOL_NAME, true);
    }

    /// Makes this String chilled in the way that `original` is, if it is.
    pub fn copy_chilled_state(self, original: Self) {
        for flag in [flags::CHILLED, flags::SYMBOL_NAME] {
            self.header().set(flag, original.header().has(flag) && !self.value().is_frozen());
        }
    }
}

impl Heap {
    /// Whether a change to `object` has to be preceded by [`Vm::warn_if_chilled`].
    #[inline(always)]
    pub fn needs_chilled_warning(&self, object: Value) -> bool {
        self.warns_of_deprecation.get() && object.as_string().is_some_and(|string| string.header().has(flags::CHILLED))
    }
}

impl Vm {
    /// Warns that `object` is about to be changed, if it is a chilled String. Afterwards it is an ordinary one.
    #[inline(always)]
    pub fn warn_if_chilled(&mut self, object: Value) -> Result<()> {
        match object.as_string() {
            Some(string) if self.needs_chilled_warning(object) => self.warn_of_chilled_string(string),
            _ => Ok(()),
        }
    }

    #[cold]
    fn warn_of_chilled_string(&mut self, string: RString) -> Result<()> {
        string.header().set(flags::CHILLED, false);
        if string.header().has(flags::SYMBOL_NAME) {
            let message = [b"string returned by :", string.bytes(self), b".to_s will be frozen in the future"].concat();
            return self.warn_deprecated(message);
        }
        self.warn_deprecated(
            "literal string will be frozen in the future (run with --debug-frozen-string-literal for more information)",
        )
    }
}
