//! The bytes of a String, borrowed for a system call during which other Threads run.

use super::RString;
use crate::Vm;

impl RString {
    /// Passes `body` the current bytes, which stay valid and unchanged whatever happens to this String.
    pub fn with_pinned_bytes<T>(self, vm: &mut Vm, body: impl FnOnce(&mut Vm, &[u8]) -> T) -> T {
        let pinned = vm.freeze(self.copy(vm));
        let bytes = std::ptr::from_ref(pinned.bytes(vm));
        // SAFETY: nothing changes a frozen String, the collector does not move storage, and the volatile read below keeps
        // the String in this frame or in a register until `body` has returned.
        let result = body(vm, unsafe { &*bytes });
        // SAFETY: `pinned` is a valid local variable.
        unsafe { std::ptr::read_volatile(&raw const pinned) };
        result
    }
}
