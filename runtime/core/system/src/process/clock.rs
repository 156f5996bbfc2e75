//! Clocks.

use jrun_vm::prelude::*;

use crate::sys::{self, SystemResult};

pub const CLOCKS: &[(&str, i32)] = &[
    ("CLOCK_REALTIME", libc::CLOCK_REALTIME as _),
    ("CLOCK_MONOTONIC", libc::CLOCK_MONOTONIC as _),
    ("CLOCK_PROCESS_CPUTIME_ID", libc::CLOCK_PROCESS_CPUTIME_ID as _),
    ("CLOCK_THREAD_CPUTIME_ID", libc::CLOCK_THREAD_CPUTIME_ID as _),
    ("CLOCK_MONOTONIC_RAW", libc::CLOCK_MONOTONIC_RAW as _),
    #[cfg(target_os = "linux")]
    ("CLOCK_REALTIME_COARSE", libc::CLOCK_REALTIME_COARSE),
    #[cfg(target_os = "linux")]
    ("CLOCK_MONOTONIC_COARSE", libc::CLOCK_MONOTONIC_COARSE),
    #[cfg(target_os = "linux")]
    ("CLOCK_BOOTTIME", libc::CLOCK_BOOTTIME),
    #[cfg(target_os = "linux")]
    ("CLOCK_TAI", libc::CLOCK_TAI),
];

/// A clock that is named by a Symbol, and the nanoseconds in which it ticks. A name such as `TIME_BASED_CLOCK_REALTIME`
/// asks for the coarseness of an older system call.
fn named_clock(name: &str) -> Option<(i32, i64)> {
    let (source, name) = name.rsplit_once("_BASED_").unwrap_or(("", name));
    let tick = match source {
        "" | "MACH_ABSOLUTE_TIME" => 1,
        "GETTIMEOFDAY" | "GETRUSAGE" | "CLOCK" => 1_000,
        "TIMES" => 10_000_000,
        "TIME" => 1_000_000_000,
        _ => return None,
    };
    CLOCKS.iter().find(|clock| clock.0 == name).map(|clock| (clock.1, tick))
}

#[inline]
fn read(heap: &Heap, clock: Value, unit: Option<Value>, resolution: bool) -> Result {
    let (id, tick) = match (clock.as_fixnum(), clock.as_symbol()) {
        (Some(id), _) => (id.try_into().unwrap_or(i32::MAX), 1),
        (_, Some(name)) => named_clock(&name.text()).unwrap_or((i32::MAX, 1)),
        _ => return Err(heap.conversion_error(clock, "Integer")),
    };
    let nanoseconds = sys::read_clock(id, resolution).or_else(|error| {
        let function = if resolution { "clock_getres" } else { "clock_gettime" };
        let argument = clock.as_symbol().map_or_else(|| id.to_string(), |name| format!(":{name}"));
        Err(error).at(heap, "", format!("{function}({argument})"))
    })?;
    let nanoseconds = if resolution { nanoseconds.max(tick) } else { nanoseconds - nanoseconds % tick };
    Ok(match unit.map_or(Some(&b"float_second"[..]), |unit| unit.as_symbol().map(Symbol::bytes)) {
        Some(b"float_second") => heap.float(nanoseconds as f64 / 1e9),
        Some(b"float_millisecond") => heap.float(nanoseconds as f64 / 1e6),
        Some(b"float_microsecond") => heap.float(nanoseconds as f64 / 1e3),
        Some(b"second") => heap.integer(nanoseconds / 1_000_000_000),
        Some(b"millisecond") => heap.integer(nanoseconds / 1_000_000),
        Some(b"microsecond") => heap.integer(nanoseconds / 1_000),
        Some(b"nanosecond") => heap.integer(nanoseconds),
        Some(b"hertz") if resolution => heap.float(1e9 / nanoseconds as f64),
        other => {
            return Err(
                heap.argument_error(format!("unexpected unit: {}", String::from_utf8_lossy(other.unwrap_or(b"?"))))
            );
        }
    })
}

#[method(Process, "clock_gettime", module_function)]
fn time(heap: &Heap, clock: Value, unit: OrNil<Value>) -> Result {
    read(heap, clock, unit.0, false)
}

#[method(Process, "clock_getres", module_function)]
fn resolution(heap: &Heap, clock: Value, unit: OrNil<Value>) -> Result {
    read(heap, clock, unit.0, true)
}
