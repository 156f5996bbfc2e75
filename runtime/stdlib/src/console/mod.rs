//! io/console. This file has a terminal's size, queues and name; `console.rb` has the prompts and escape sequences.

mod mode;

use std::os::fd::BorrowedFd;

use jrun_system::io::stream::{RIo, get_descriptor, get_write_half};
use jrun_vm::module::Allocator;
use jrun_vm::prelude::*;
use rustix::termios::{self, QueueSelector, Winsize};

const FEATURE: &str = "io/console";

pub fn load(vm: &mut Vm) -> Result<()> {
    if vm.builtin("IO::ConsoleMode").is_some() {
        return Ok(());
    }
    let class = vm.define_class("IO::ConsoleMode", vm.classes().object);
    class.set_allocator(Allocator::Native(mode::allocate));
    class.undefine_builtin(vm, "initialize");
    class.define_constant(vm, "VERSION", RString::interned(vm, b"0.8.2", Encoding::US_ASCII));
    // StringIO gains `getch` and `getpass` whichever library is required first.
    define_readable_module(vm);
    vm.attach_feature(FEATURE);
    vm.define_ruby_methods("console/console.rb", include_str!("console.rb"));
    Ok(())
}

/// Returns the module that StringIO includes. Its name is not that of a constant, so programs cannot refer to it.
pub fn define_readable_module(vm: &Vm) -> RModule {
    let module = vm.define_module("IO::GenericReadable");
    // CRuby's name for it is not a valid constant, so programs cannot refer to it.
    vm.classes().io.put_constant(vm, sym!("GenericReadable"), None);
    module.set_name(Some(sym!("IO::generic_readable")), true);
    module
}

fn call_on_terminal<T>(
    heap: &Heap,
    io: RIo,
    call: impl FnOnce(BorrowedFd<'static>) -> rustix::io::Result<T>,
) -> Result<T> {
    call(jrun_os::descriptor::borrow(get_descriptor(heap, io)?)).map_err(|error| {
        let path = io.get(heap).path.map_or(&b""[..], |path| path.bytes(heap));
        jrun_objects::system_error(heap, error.raw_os_error(), "", path)
    })
}

#[method(IO, "winsize", feature = "io/console")]
fn get_size(heap: &Heap, this: RIo) -> Result<(u16, u16)> {
    call_on_terminal(heap, get_write_half(heap, this), termios::tcgetwinsize).map(|size| (size.ws_row, size.ws_col))
}

#[method(IO, "winsize=", feature = "io/console")]
fn set_size(vm: &mut Vm, this: RIo, size: Value) -> Result<RIo> {
    let size = vm.splat(size)?;
    if !matches!(size.len(), 2 | 4) {
        return Err(vm.argument_error(format!("wrong number of arguments (given {}, expected 2 or 4)", size.len())));
    }
    let mut get_field =
        |index| size.at(index).non_nil().map_or(Ok(0), |field| vm.coerce::<i32>(field)).map(|field| field as u16);
    let size =
        Winsize { ws_row: get_field(0)?, ws_col: get_field(1)?, ws_xpixel: get_field(2)?, ws_ypixel: get_field(3)? };
    call_on_terminal(vm, get_write_half(vm, this), |fd| termios::tcsetwinsize(fd, size)).map(|()| this)
}

#[method(IO, "iflush", feature = "io/console")]
fn discard_input(vm: &mut Vm, this: RIo) -> Result<RIo> {
    call_on_terminal(vm, this, |fd| termios::tcflush(fd, QueueSelector::IFlush)).map(|()| this)
}

#[method(IO, "oflush", feature = "io/console")]
fn discard_output(vm: &mut Vm, this: RIo) -> Result<RIo> {
    call_on_terminal(vm, get_write_half(vm, this), |fd| termios::tcflush(fd, QueueSelector::OFlush)).map(|()| this)
}

#[method(IO, "ioflush", feature = "io/console")]
fn discard_queues(vm: &mut Vm, this: RIo) -> Result<RIo> {
    discard_input(vm, this).and_then(|io| discard_output(vm, io))
}

#[method(IO, "ttyname", feature = "io/console")]
fn get_name(heap: &Heap, this: RIo) -> Result<Option<RString>> {
    let name =
        call_on_terminal(heap, this, |fd| termios::isatty(fd).then(|| termios::ttyname(fd, Vec::new())).transpose())?;
    Ok(name.map(|name| RString::interned(heap, name.as_bytes(), Encoding::US_ASCII)))
}

/// The stream that `IO.console` has opened.
#[derive(Default)]
struct Console(Value);

trace_fields!(Console: 0);

#[method(Primitive, "console", singleton)]
fn get_console(heap: &Heap) -> Value {
    heap.state::<Console>().get(heap).0
}

#[method(Primitive, "console=", singleton)]
fn set_console(heap: &Heap, console: Value) {
    heap.state::<Console>().get_mut(heap).0 = console;
}

#[method(Primitive, "console_integer", singleton)]
fn convert_integer(number: i32) -> i32 {
    number
}

/// Writes the control sequence that ends with `forward`, or with `backward` if `count` is negative.
#[method(Primitive, "console_move", singleton)]
fn write_movement(vm: &mut Vm, io: Value, count: i32, forward: RString, backward: RString) -> Result {
    if count != 0 {
        let command = if count < 0 { backward } else { forward };
        let sequence = RString::ascii(vm, format!("\x1b[{}{}", count.unsigned_abs(), command.text(vm)));
        vm.call(io, sym!("write"), &[sequence.value()])?;
    }
    Ok(io)
}

#[method(Primitive, "console_erase_mode", singleton)]
fn check_erase_mode(vm: &mut Vm, mode: Value, max_mode: i64, area: RString) -> Result<i64> {
    let number = if mode.is_nil() { Some(0) } else { mode.as_fixnum() };
    if let Some(number) = number.filter(|number| (0..=max_mode).contains(number)) {
        return Ok(number);
    }
    let text = vm.stringify(mode)?;
    Err(vm.argument_error(format!("wrong {} erase mode: {}", area.text(vm), text.text(vm))))
}
