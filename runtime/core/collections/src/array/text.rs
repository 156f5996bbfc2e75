//! Arrays as text.

use jrun_vm::prelude::*;

use crate::nested::{append_inspected, inspect_items};

#[method(Array, "inspect", "to_s")]
fn inspect(vm: &mut Vm, this: RArray) -> Result<RString> {
    inspect_items(vm, this.value(), ["[", "]"], this.iter(), append_inspected)
}

struct Joiner {
    text: RString,
    separator: Option<RString>,
    /// The first String decides the encoding.
    is_started: bool,
}

impl Joiner {
    fn add_all(&mut self, vm: &mut Vm, array: RArray) -> Result<()> {
        for (position, item) in array.iter().enumerate() {
            if let Some(separator) = self.separator.filter(|_| position > 0) {
                self.text.append(vm, separator)?;
            }
            self.add(vm, item)?;
        }
        Ok(())
    }

    #[inline]
    fn add(&mut self, vm: &mut Vm, item: Value) -> Result<()> {
        let string = match item.as_string() {
            Some(string) => string,
            None if item.is_fixnum() || item.is_flonum() => vm.stringify(item)?,
            None => match if item.as_array().is_some() { None } else { vm.try_string(item)? } {
                Some(string) => string,
                None => match vm.try_array(item)? {
                    Some(array) => {
                        self.is_started = true;
                        let joined =
                            vm.guard_recursion(sym!("join"), item, Value::NIL, |vm| self.add_all(vm, array))?;
                        return joined.ok_or_else(|| vm.argument_error("recursive array join"));
                    }
                    None => vm.stringify(item)?,
                },
            },
        };
        if !std::mem::replace(&mut self.is_started, true)
            && string.encoding().is_ascii_compatible()
            && self.text.is_ascii()
        {
            self.text.set_encoding(string.encoding());
        }
        self.text.append(vm, string)
    }
}

#[method(Array, "join")]
pub(crate) fn join(vm: &mut Vm, this: RArray, separator: Option<Value>) -> Result<RString> {
    let mut separator = separator.and_then(Value::non_nil);
    if separator.is_none() {
        separator = vm.global(sym!("$,"))?.non_nil();
        if separator.is_some() {
            vm.warn_deprecated("$, is set to non-nil value")?;
        }
    }
    let separator: Option<RString> =
        separator.filter(|_| !this.is_empty()).map(|separator| vm.coerce(separator)).transpose()?;
    // CRuby calls `to_str` on the first element that is no String once before it appends anything.
    if let Some(item) = this.iter().find(|item| item.as_string().is_none()).filter(|item| item.as_object().is_some()) {
        vm.try_string(item)?;
    }
    let gap = separator.map_or(0, RString::len);
    let size = this.iter().map(|item| item.as_string().map_or(2, RString::len) + gap).sum();
    vm.check_allocation(size)?;
    let mut joiner =
        Joiner { text: RString::with_capacity(vm, size, Encoding::US_ASCII), separator, is_started: false };
    joiner.add_all(vm, this)?;
    Ok(joiner.text)
}
