//! Executing a program, in this process or in a new one.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::io;
use std::mem::MaybeUninit;

use crate::checked;

const CHILD_STACK_SIZE: usize = 64 << 10;
const SHELL: &CStr = c"/bin/sh";

pub struct Program {
    pub path: CString,
    /// It starts with the name that the program sees as its own.
    pub arguments: Vec<CString>,
    /// Each entry is `NAME=value`.
    pub environment: Vec<CString>,
}

/// The arguments of `execve`, which a child that shares this process's memory can use without allocating.
struct ExecArguments<'a> {
    path: &'a CStr,
    arguments: Vec<*const c_char>,
    /// The arguments that run the file as a shell script, if it has no `#!` line.
    shell_arguments: Vec<*const c_char>,
    environment: Vec<*const c_char>,
}

fn collect_pointers<'a>(strings: impl IntoIterator<Item = &'a CStr>) -> Vec<*const c_char> {
    strings.into_iter().map(CStr::as_ptr).chain([std::ptr::null()]).collect()
}

impl<'a> ExecArguments<'a> {
    fn new(program: &'a Program) -> Self {
        let arguments = program.arguments.iter().map(CString::as_c_str);
        Self {
            path: &program.path,
            arguments: collect_pointers(arguments.clone()),
            shell_arguments: collect_pointers([c"sh", &program.path].into_iter().chain(arguments.skip(1))),
            environment: collect_pointers(program.environment.iter().map(CString::as_c_str)),
        }
    }

    fn execute(&self) -> io::Error {
        // SAFETY: each list ends with a null pointer, and its strings live as long as `'a`.
        unsafe { libc::execve(self.path.as_ptr(), self.arguments.as_ptr(), self.environment.as_ptr()) };
        let error = io::Error::last_os_error();
        if error.raw_os_error() == Some(libc::ENOEXEC) {
            // SAFETY: as above.
            unsafe { libc::execve(SHELL.as_ptr(), self.shell_arguments.as_ptr(), self.environment.as_ptr()) };
        }
        error
    }
}

/// Replaces this process with `program`. Returns only if that fails.
pub fn execute(program: &Program) -> io::Error {
    ExecArguments::new(program).execute()
}

struct ChildContext<'a> {
    arguments: ExecArguments<'a>,
    prepare: &'a mut dyn FnMut() -> io::Result<()>,
    error: Option<io::Error>,
}

/// Gives each handled signal its default action, so that no handler of the parent runs on the shared memory, and then
/// unblocks all signals.
fn reset_signals() {
    // SAFETY: all zeroes is a valid `sigaction`, with SIG_DFL, and an empty `sigset_t`. The child has its own handler table.
    unsafe {
        let (default, mut current, no_signals): (libc::sigaction, libc::sigaction, libc::sigset_t) = std::mem::zeroed();
        for number in 1..=libc::SIGRTMAX() {
            if libc::sigaction(number, std::ptr::null(), &raw mut current) == 0
                && !matches!(current.sa_sigaction, libc::SIG_DFL | libc::SIG_IGN)
            {
                libc::sigaction(number, &raw const default, std::ptr::null_mut());
            }
        }
        libc::sigprocmask(libc::SIG_SETMASK, &raw const no_signals, std::ptr::null_mut());
    }
}

extern "C" fn run_child(context: *mut c_void) -> c_int {
    // SAFETY: `spawn` passes its context, and is suspended until this function has executed the program or returned.
    let context = unsafe { &mut *context.cast::<ChildContext<'_>>() };
    reset_signals();
    context.error = Some((context.prepare)().err().unwrap_or_else(|| context.arguments.execute()));
    127
}

pub struct Child {
    pub pid: i32,
    /// Why it has ended without executing the program. The caller must still wait for it.
    pub error: Option<io::Error>,
}

/// Starts `program` in a child that first runs `prepare`. As after `vfork`, the child borrows this thread and its memory
/// until then, so the cost does not grow with the heap, and a failure is reported without a descriptor.
pub fn spawn(program: &Program, mut prepare: impl FnMut() -> io::Result<()>) -> io::Result<Child> {
    let mut context = ChildContext { arguments: ExecArguments::new(program), prepare: &mut prepare, error: None };
    let mut stack = Box::<[u128]>::new_uninit_slice(CHILD_STACK_SIZE / size_of::<u128>());
    let stack_top: *mut MaybeUninit<u128> = stack.as_mut_ptr_range().end;
    let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
    // SAFETY: the stack and the context outlive the child's use of them, since CLONE_VFORK suspends this thread.
    let start = || checked(unsafe { libc::clone(run_child, stack_top.cast(), flags, (&raw mut context).cast()) });
    Ok(Child { pid: crate::signal::block_all_during(start)?, error: context.error })
}
