//! Ruby objects that Rust holds.

use std::fmt;
use std::sync::{Arc, Weak};

use jrun_vm::{Heap, Trace, Tracer};

/// A Ruby object. The collector keeps it for as long as this handle or a clone of it exists, wherever that is stored.
///
/// ```
/// # let mut ruby = jrun::Runtime::new(Default::default())?;
/// let words: Vec<jrun::Value> = ruby.eval("%w[still here].map(&:upcase)")?;
/// ruby.eval::<()>("GC.start")?;
/// assert_eq!(ruby.convert::<String>(&words[0])?, "STILL");
/// # Ok::<(), jrun::Error>(())
/// ```
#[derive(Clone)]
pub struct Value(Arc<jrun_vm::Value>);

/// The roots that handles stand for.
#[derive(Default)]
struct Held(Vec<Weak<jrun_vm::Value>>);

impl Trace for Held {
    fn trace(&self, tracer: &mut Tracer<'_>) {
        self.0.iter().filter_map(Weak::upgrade).for_each(|value| tracer.mark(*value));
    }
}

impl Value {
    pub(super) fn hold(heap: &Heap, value: impl Into<jrun_vm::Value>) -> Self {
        let handle = Arc::new(value.into());
        if handle.is_pointer() || handle.is_symbol() {
            let held = &mut heap.state::<Held>().get_mut(heap).0;
            // Each sweep leaves half of the list free, so a handle costs constant time.
            if held.len() == held.capacity() {
                held.retain(|handle| handle.strong_count() > 0);
                held.reserve(held.len());
            }
            held.push(Arc::downgrade(&handle));
        }
        Self(handle)
    }

    /// A process has one runtime, so this is always a live value of the caller's.
    pub(super) fn raw(&self) -> jrun_vm::Value {
        *self.0
    }

    pub fn is_nil(&self) -> bool {
        self.0.is_nil()
    }
}

/// A handle may be on any thread, so this does not look at the object. Call its `inspect` for that.
impl fmt::Debug for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Value({:#x})", self.0.bits())
    }
}
