//! Core methods that compile to a few operations. Each covers the common case and leaves the rest to the method itself.
//!
//! A function here gives `None` if it has nothing for the call, in which case it has added nothing to the graph.

mod array;
mod number;
mod object;

use jrun_vm::call::native::{NativeMethod, Placement};
use jrun_vm::{Gc, Method};

use super::Builder;
use super::call::Send;
use crate::ir::Id;

/// The outcome of a call that was handled: its value, unless the path has ended.
type Handled = Option<Option<Id>>;

impl Builder<'_> {
    pub(super) fn intrinsic(
        &mut self,
        method: Gc<Method>,
        native: &NativeMethod,
        receiver: Id,
        send: Send<'_>,
    ) -> Handled {
        let name = method.original_name;
        match native.owner {
            "Primitive" => self.primitive(method, receiver, send),
            "Math" => self.math_function(method, receiver, send),
            _ if native.placement == Placement::Singleton => None,
            "Integer" | "Float" | "Numeric" => self.number_method(receiver, name, send, method),
            "Array" => self.array_method(method, receiver, send),
            "String" | "Hash" => self.container_method(method, native.owner, receiver, send),
            _ => self.object_method(method, native.owner, receiver, send),
        }
    }
}
