//! Changing the environment, which the C library's resolver reads without a lock.

use std::ffi::OsStr;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

static READERS: AtomicUsize = AtomicUsize::new(0);

/// While one lives, the environment does not change. It is made on the thread that runs Ruby, and may move to another.
pub struct Reading(());

impl Reading {
    pub fn begin() -> Self {
        READERS.fetch_add(1, SeqCst);
        Self(())
    }
}

impl Drop for Reading {
    fn drop(&mut self) {
        READERS.fetch_sub(1, SeqCst);
    }
}

pub(crate) fn forget_readers() {
    READERS.store(0, SeqCst);
}

/// It waits for the lookups of host names that are under way.
pub fn set(name: &OsStr, value: Option<&OsStr>) {
    while READERS.load(SeqCst) > 0 {
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    // SAFETY: the runtime's other threads read the environment only through `std`, which locks it, or with a `Reading`.
    unsafe { value.map_or_else(|| std::env::remove_var(name), |value| std::env::set_var(name, value)) }
}
