//! Keeps a panic in the compiler from reaching the program.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

thread_local! {
    static IS_COMPILING: Cell<bool> = const { Cell::new(false) };
    static MESSAGE: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Runs a stage of the compiler. A panic in it prints nothing, and its message is the error.
pub fn contain<T>(stage: impl FnOnce() -> T) -> Result<T, String> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |report| match IS_COMPILING.get() {
            true => MESSAGE.set(report.to_string().replace('\n', " ")),
            false => usual(report),
        }));
    });
    IS_COMPILING.set(true);
    let result = panic::catch_unwind(AssertUnwindSafe(stage));
    IS_COMPILING.set(false);
    result.map_err(|_| MESSAGE.take())
}

static PERIOD: AtomicUsize = AtomicUsize::new(0);

/// Makes every `period`th [`checkpoint`] panic, for tests.
pub fn set_stress(period: Option<usize>) {
    PERIOD.store(period.unwrap_or(0), Relaxed);
}

pub fn checkpoint(stage: &str) {
    static PASSED: AtomicUsize = AtomicUsize::new(0);
    let period = PERIOD.load(Relaxed);
    assert!(period == 0 || !(PASSED.fetch_add(1, Relaxed) + 1).is_multiple_of(period), "stress in {stage}");
}
