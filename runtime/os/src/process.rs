//! Processes, their limits and their clocks.

use crate::checked;

/// The time on a clock, or its resolution, in nanoseconds.
#[inline]
pub fn read_clock(clock: i32, resolution: bool) -> std::io::Result<i64> {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: both only write to `time`.
    checked(unsafe {
        if resolution { libc::clock_getres(clock as _, &mut time) } else { libc::clock_gettime(clock as _, &mut time) }
    })?;
    Ok(time.tv_sec * 1_000_000_000 + time.tv_nsec)
}

/// The child's id in the parent, and zero in the child. The caller holds the compile thread still.
pub fn fork() -> std::io::Result<i32> {
    // SAFETY: the child runs only this thread, on its own copy of memory. A lock that another thread holds can stall it, but
    // not corrupt it.
    let pid = checked(unsafe { libc::fork() })?;
    if pid == 0 {
        crate::environment::forget_readers();
    }
    Ok(pid)
}

/// The id and the raw status of a child that has changed its state. The id is zero if none has.
pub fn wait_for_child(pid: i32, flags: i32) -> std::io::Result<(i32, i32)> {
    let mut status = 0;
    // SAFETY: it only writes to `status`.
    checked(unsafe { libc::waitpid(pid, &mut status, flags) }).map(|pid| (pid, status))
}

pub fn exit_at_once(status: i32) -> ! {
    // SAFETY: it has no preconditions.
    unsafe { libc::_exit(status) }
}

pub fn resource_limit(resource: i32) -> std::io::Result<(u64, u64)> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: it only writes to `limit`.
    checked(unsafe { libc::getrlimit(resource as _, &mut limit) }).map(|_| (limit.rlim_cur, limit.rlim_max))
}

pub fn set_resource_limit(resource: i32, (soft, hard): (u64, u64)) -> std::io::Result<()> {
    // SAFETY: it only reads the structure.
    checked(unsafe { libc::setrlimit(resource as _, &libc::rlimit { rlim_cur: soft, rlim_max: hard }) }).map(drop)
}

/// The seconds of user and of system time that this process, or its ended children, have used.
pub fn processor_time(of_children: bool) -> [f64; 2] {
    // SAFETY: all zeroes is a valid `rusage`, and the call only writes to it.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(if of_children { libc::RUSAGE_CHILDREN } else { libc::RUSAGE_SELF }, &mut usage);
        usage
    };
    [usage.ru_utime, usage.ru_stime].map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6)
}

macro_rules! calls_with_numbers {
    ($($name:ident($($argument:ident),*);)*) => {$(
        pub fn $name($($argument: i64),*) -> std::io::Result<i32> {
            // SAFETY: it takes no pointer.
            checked(unsafe { libc::$name($($argument as _),*) })
        }
    )*};
}

calls_with_numbers! {
    kill(pid, signal);
    getpgid(pid);
    setpgid(pid, group);
    getsid(pid);
    setsid();
    setpriority(kind, id, priority);
    setreuid(real, effective);
    setregid(real, effective);
    setuid(id);
    setgid(id);
    setresuid(real, effective, saved);
    setresgid(real, effective, saved);
}

pub fn limit(name: i32) -> Option<i64> {
    // SAFETY: it takes no pointer.
    Some(unsafe { libc::sysconf(name) }).filter(|&limit| limit != -1)
}
