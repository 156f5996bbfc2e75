//! IO, and the standard streams.

mod buffer;
mod characters;
pub mod close;
pub(crate) mod control;
mod copy;
mod decoder;
mod encoder;
mod encodings;
mod input;
pub mod lines;
pub mod mode;
pub mod open;
pub mod output;
mod position;
pub mod read;
mod read_buffer;
pub mod stream;
pub mod transfer;
pub mod wait;
mod whole_file;
pub mod write;

use std::cell::RefCell;

use jrun_objects::globals::{store, stored};
use jrun_vm::module::Allocator;
use jrun_vm::prelude::*;
use mode::Mode;
pub use stream::{RIo, Stream};

/// An argument that is an IO, or has `to_io`.
#[derive(Clone, Copy)]
pub struct IoArgument(pub RIo);

impl FromValue for IoArgument {
    fn exactly(_: &Heap, value: Value) -> Option<Self> {
        value.as_native().map(Self)
    }

    fn coerce(vm: &mut Vm, value: Value) -> Result<Self> {
        vm.convert(value, "IO", sym!("to_io"))
    }
}

#[method(IO, "try_convert", singleton)]
pub fn try_convert(vm: &mut Vm, value: Value) -> Result<Option<RIo>> {
    vm.try_convert(value, "IO", sym!("to_io"))
}

/// The initial values of `$stdin`, `$stdout` and `$stderr`.
#[derive(Default)]
struct StandardStreams(Vec<RIo>);

trace_fields!(StandardStreams: 0);

pub fn install(vm: &mut Vm) {
    let (io, file) = (vm.classes().io, vm.classes().file);
    for class in [io, file] {
        class.set_allocator(Allocator::Native(|heap, class| Native::new(heap, class, Stream::default()).value()));
    }
    vm.salvage_on_exhaustion(Stream::write_last_output);
    control::install(vm);
    wait::install(vm);
    buffer::install(vm);
    for (fd, name, global) in [(0, "STDIN", "$stdin"), (1, "STDOUT", "$stdout"), (2, "STDERR", "$stderr")] {
        let mut stream = Stream::new(fd, Mode::from_flags(if fd == 0 { libc::O_RDONLY } else { libc::O_WRONLY }));
        (stream.path, stream.is_sync) = (Some(RString::ascii(vm, format!("<{name}>"))), fd == 2);
        stream.detect_terminal();
        let stream = Native::new(vm, io, stream);
        vm.make_permanent(stream);
        vm.state::<StandardStreams>().get_mut(vm).0.push(stream);
        vm.classes().object.define_constant(vm, name, stream);
        store(vm, Symbol::new(global), stream);
    }
    vm.define_global("$stdout", stored, Some(set_output));
    vm.define_global("$stderr", stored, Some(set_output));
    for name in ["$/", "$\\", "$,"] {
        vm.define_global(name, stored, Some(set_separator));
    }
    store(vm, sym!("$/"), RString::interned(vm, b"\n", Encoding::US_ASCII));
    vm.define_global(
        "$.",
        |_, _| Ok(lines::last_line_number().into()),
        Some(|vm, _, number| {
            let number = vm.coerce(number)?;
            lines::set_last_line_number(number);
            crate::argf::set_line_number(vm, number.into());
            Ok(())
        }),
    );
    vm.alias_global(sym!("$>"), sym!("$stdout"));
    vm.alias_global(sym!("$-0"), sym!("$/"));
}

fn set_output(vm: &mut Vm, name: Symbol, stream: Value) -> Result<()> {
    if !vm.responds_to(stream, sym!("write"))? {
        return Err(vm.type_error(format!("{name} must have write method, {} given", vm.class_name(stream))));
    }
    store(vm, name, stream);
    Ok(())
}

fn set_separator(vm: &mut Vm, name: Symbol, mut separator: Value) -> Result<()> {
    if !separator.is_nil() {
        let text = separator.as_string().ok_or_else(|| vm.type_error(format!("value of {name} must be String")))?;
        vm.warn_deprecated(format!("non-nil '{name}' is deprecated"))?;
        if matches!(name.bytes(), b"$/" | b"$-0")
            && !(separator.is_frozen() && vm.class_of(separator) == vm.classes().string)
        {
            separator = vm.freeze(text.copy(vm)).value();
        }
    }
    store(vm, name, separator);
    Ok(())
}

/// Shows a prompt that waits in the buffer of `$stdout`.
fn flush_terminal(vm: &mut Vm) -> Result<()> {
    let output = stored(vm, sym!("$stdout"))?.as_native::<Stream>();
    output.filter(|output| output.get(vm).is_terminal).map_or(Ok(()), |output| output::flush(vm, output))
}

/// Flushes `$stdout`, before other code of this process writes to the same descriptor.
pub fn flush_output(vm: &mut Vm) {
    if let Some(output) = stored(vm, sym!("$stdout")).ok().and_then(Value::as_native) {
        // The bytes stay in the buffer, so the program's next flush reports the error.
        output::flush(vm, output).ok();
    }
}

/// Flushes `$stdout`, `$stderr` and the streams that they were at the start, before a child inherits their descriptors.
pub(crate) fn flush_standard_streams(vm: &mut Vm) -> Result<()> {
    let initial = vm.state::<StandardStreams>().get(vm).0.clone();
    let current = [stored(vm, sym!("$stdout"))?, stored(vm, sym!("$stderr"))?];
    for io in current.into_iter().filter_map(Value::as_native).chain(initial) {
        output::flush(vm, io)?;
    }
    Ok(())
}

/// Writes what every stream has buffered, when the process ends. As in CRuby, errors are not reported.
///
/// If `waits_for_readers`, standard streams and those in blocking mode wait for a slow reader until a signal arrives.
pub(crate) fn flush_at_exit(vm: &mut Vm, waits_for_readers: bool) {
    let streams = RArray::collect(vm, vm.all::<RefCell<Stream>>());
    for io in streams.iter().filter_map(Value::as_native::<Stream>) {
        io.get_mut(vm).finish_encoding();
        let fd = io.get(vm).fd;
        let may_block = |fd| fd <= libc::STDERR_FILENO || matches!(control::is_nonblocking(vm, io), Ok(false));
        if waits_for_readers && !io.get(vm).output.is_empty() && fd.is_some_and(may_block) {
            output::flush(vm, io).ok();
        }
        output::flush_or_discard(vm, io);
    }
}

/// The child of `popen("-")` may end with `exit!`, and its parent must still get what it has written.
pub(crate) fn sync_standard_output(vm: &mut Vm) -> Result<()> {
    stored(vm, sym!("$stdout"))?.as_native::<Stream>().into_iter().for_each(|output| output.get_mut(vm).is_sync = true);
    Ok(())
}
