//! Ruby's exceptions as Rust errors, and back.

use std::fmt;

use jrun_vm::prelude::{RString, Vm, sym};

use super::Value;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An exception that Ruby has raised, or that a closure wants to raise.
///
/// ```
/// # let mut ruby = jrun::Runtime::new(Default::default())?;
/// let error = ruby.eval::<i64>("1 / 0").unwrap_err();
/// assert_eq!(error.class_name(), "ZeroDivisionError");
/// assert_eq!(error.to_string(), "divided by 0 (ZeroDivisionError)");
/// # Ok::<(), jrun::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Error {
    class_name: String,
    message: String,
    exception: Option<Value>,
}

impl Error {
    /// An error for a closure to return. It raises the class of this name, such as `ArgumentError` or `Shop::SoldOut`.
    pub fn new(class_name: impl Into<String>, message: impl fmt::Display) -> Self {
        Self { class_name: class_name.into(), message: message.to_string(), exception: None }
    }

    pub fn class_name(&self) -> &str {
        &self.class_name
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    /// The Ruby object, to ask for its `backtrace`, its `cause` or its `status`. An error from [`Self::new`] has none.
    pub fn exception(&self) -> Option<&Value> {
        self.exception.as_ref()
    }

    pub(super) fn of_exception(vm: &mut Vm, exception: jrun_vm::Value) -> Self {
        // An exception whose `message` fails is still worth reporting.
        let message = vm.call(exception, sym!("message"), &[]).ok().and_then(jrun_vm::Value::as_string);
        Self {
            class_name: vm.class_name(exception),
            message: message.map(|message| message.text(vm).into_owned()).unwrap_or_default(),
            exception: Some(Value::hold(vm, exception)),
        }
    }

    pub(super) fn raise(&self, vm: &mut Vm) -> jrun_vm::Result {
        if let Some(exception) = &self.exception {
            return Err(vm.raise(exception.raw()));
        }
        let name = RString::utf8(vm, &self.class_name).value();
        let class = vm.call(vm.classes().object.value(), sym!("const_get"), &[name])?;
        vm.call(vm.classes().kernel.value(), sym!("raise"), &[class, RString::utf8(vm, &self.message).value()])
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} ({})", self.message, self.class_name)
    }
}

impl std::error::Error for Error {}
