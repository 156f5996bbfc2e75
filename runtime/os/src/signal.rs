//! What the process does when a signal arrives.

use std::sync::OnceLock;

#[derive(Clone, Copy, PartialEq)]
pub enum Disposition {
    Default,
    Ignore,
    /// Has no effect. Unlike `Ignore`, it becomes `Default` in an executed program.
    Discard,
    /// Calls the function that [`note_with`] was given.
    Note,
}

static NOTE: OnceLock<fn(i32)> = OnceLock::new();

/// `note` may interrupt any thread anywhere, so it must use only atomics and system calls.
pub fn note_with(note: fn(i32)) {
    NOTE.get_or_init(|| note);
}

extern "C" fn note(number: i32) {
    if let Some(note) = NOTE.get() {
        crate::thread::preserve_errno(|| note(number));
    }
}

extern "C" fn discard_signal(_number: i32) {}

/// Gives the former disposition, unless the signal cannot be handled. A handler interrupts system calls.
pub fn set(number: i32, disposition: Disposition) -> Option<Disposition> {
    // SAFETY: all zeroes is a valid `sigaction`, and `note` does only what a signal handler may.
    unsafe {
        let (mut action, mut former): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
        action.sa_sigaction = match disposition {
            Disposition::Default => libc::SIG_DFL,
            Disposition::Ignore => libc::SIG_IGN,
            Disposition::Discard => discard_signal as extern "C" fn(i32) as usize,
            Disposition::Note => note as extern "C" fn(i32) as usize,
        };
        (libc::sigaction(number, &action, &mut former) == 0).then_some(match former.sa_sigaction {
            libc::SIG_DFL => Disposition::Default,
            libc::SIG_IGN => Disposition::Ignore,
            _ => Disposition::Note,
        })
    }
}

/// Ends the process as if it had never handled this signal.
pub fn die_of(number: i32) {
    set(number, Disposition::Default);
    // SAFETY: it has no preconditions.
    unsafe { libc::raise(number) };
}

/// Runs `body` while the calling thread receives no signal. Those that arrive meanwhile are delivered afterwards.
pub fn block_all_during<T>(body: impl FnOnce() -> T) -> T {
    // SAFETY: all zeroes is a valid `sigset_t`, and the calls write only to the two sets.
    unsafe {
        let (mut all, mut previous): (libc::sigset_t, libc::sigset_t) = std::mem::zeroed();
        libc::sigfillset(&raw mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &raw const all, &raw mut previous);
        let result = body();
        libc::pthread_sigmask(libc::SIG_SETMASK, &raw const previous, std::ptr::null_mut());
        result
    }
}
