//! Writing, and the methods of Kernel that print.

use jrun_objects::each_line_piece;
use jrun_objects::globals::stored;
use jrun_text::view::Text;
use jrun_vm::prelude::*;
use rustix::event::PollFlags;

use super::encoder::{encode, is_unconverted};
use super::output::{self, write_bytes};
use super::stream::{self, RIo};
use super::{transfer, wait};

#[method(IO, "write")]
pub fn write(vm: &mut Vm, this: RIo, values: &[Value]) -> Result<usize> {
    let text = match *values {
        [value] => {
            let text = vm.stringify(value)?;
            if text.is_empty() && this.get(vm).is_initialized {
                return Ok(0);
            }
            encode(vm, stream::get_writer(vm, this)?, text)?
        }
        _ => {
            // The pieces are joined so that no other writer's bytes come between them.
            let joined = RString::binary(vm, "");
            for &value in values {
                let text = vm.stringify(value)?;
                let text = encode(vm, stream::get_writer(vm, this)?, text)?;
                joined.push_bytes(vm, text.bytes(vm));
            }
            joined
        }
    };
    let length = text.len();
    write_bytes(vm, stream::get_writer(vm, this)?, text, b"").map(|()| length)
}

/// Writes `text` to any object that has `write`, followed by a newline if `has_newline`.
#[inline]
pub(crate) fn write_to(vm: &mut Vm, target: Value, text: Value, has_newline: bool) -> Result<()> {
    let method = vm.find_method(vm.class_of(target), sym!("write"));
    if let Some(io) = target.as_native()
        && let Some(text) = text.as_string()
        && !text.is_empty()
        && method.is_some_and(|method| method.is_builtin())
    {
        let io = stream::get_writer(vm, io)?;
        if is_unconverted(&io.get(vm).encodings, text) {
            return write_bytes(vm, io, text, if has_newline { b"\n" } else { b"" });
        }
    }
    if !has_newline {
        return vm.call(target, sym!("write"), &[text]).map(drop);
    }
    let values = [text, RString::interned(vm, b"\n", Encoding::US_ASCII).value()];
    if !method.is_some_and(|method| method.arity(vm) == 1) {
        return vm.call(target, sym!("write"), &values).map(drop);
    }
    if vm.warns_of_deprecation.get() && target != stored(vm, sym!("$stderr"))? {
        let is_singleton = vm.class_of(target) != vm.real_class_of(target);
        let owner =
            if is_singleton { vm.stringify(target)?.text(vm).into_owned() + "." } else { vm.class_name(target) + "#" };
        vm.warn_deprecated(format!("{owner}write is outdated interface"))?;
    }
    values.into_iter().try_for_each(|value| vm.call(target, sym!("write"), &[value]).map(drop))
}

#[method(IO, "<<")]
pub fn shift_in(vm: &mut Vm, this: Value, value: Value) -> Result {
    write_to(vm, this, value, false).map(|()| this)
}

#[method(IO, "puts")]
pub fn puts(vm: &mut Vm, this: Value, values: &[Value]) -> Result<()> {
    if values.is_empty() {
        return write_to(vm, this, RString::ascii(vm, "\n").value(), false);
    }
    each_line_piece(vm, values, &mut |vm, line, needs_newline| match line.is_empty() {
        true => puts(vm, this, &[]),
        false => write_to(vm, this, line.value(), needs_newline),
    })
}

#[method(IO, "print")]
pub fn print(vm: &mut Vm, this: Value, values: &[Value]) -> Result<()> {
    let (between, after) = (stored(vm, sym!("$,"))?.non_nil(), stored(vm, sym!("$\\"))?.non_nil());
    if values.is_empty() {
        write_to(vm, this, vm.last_line(), false)?;
    }
    for (index, &value) in values.iter().enumerate() {
        between
            .filter(|_| index > 0)
            .into_iter()
            .chain([value])
            .try_for_each(|piece| write_to(vm, this, piece, false))?;
    }
    after.map_or(Ok(()), |after| write_to(vm, this, after, false))
}

#[method(IO, "printf")]
pub fn printf(vm: &mut Vm, this: Value, values: &[Value]) -> Result<()> {
    if values.is_empty() {
        return Ok(());
    }
    let text = vm.call(vm.classes().kernel.value(), sym!("sprintf"), values)?;
    write_to(vm, this, text, false)
}

#[method(IO, "putc")]
pub fn putc(vm: &mut Vm, this: Value, character: Value) -> Result {
    let text = match character.as_string() {
        Some(text) if text.is_empty() => text,
        Some(text) => text.slice(vm, 0..Text::of(vm, text).length_at(0)),
        None => {
            let byte = vm.coerce::<i32>(character)? as u8;
            RString::binary(vm, [byte])
        }
    };
    write_to(vm, this, text.value(), false).map(|()| character)
}

/// Waits until `io` accepts data, and makes one system call for `text`.
fn write_once(vm: &mut Vm, io: RIo, text: RString, offset: Option<i64>, function: &str) -> Result<usize> {
    let result = text.with_pinned_bytes(vm, |vm, bytes| {
        transfer::retry_until_ready(vm, io, PollFlags::OUT, |vm, fd| {
            transfer::attempt_write(vm, io, fd, [&[], bytes], offset)
        })
    });
    result?.map_err(|error| stream::create_error(vm, io, error, function))
}

#[method(IO, "syswrite")]
fn write_unbuffered(vm: &mut Vm, this: RIo, value: Value) -> Result<usize> {
    let text = vm.stringify(value)?;
    let io = stream::get_writer(vm, this)?;
    if !io.get(vm).output.is_empty() {
        vm.warn("syswrite for buffered IO")?;
    }
    write_once(vm, io, text, None, "rb_io_syswrite")
}

#[method(IO, "pwrite")]
fn write_at_offset(vm: &mut Vm, this: RIo, value: Value, offset: i64) -> Result<usize> {
    let text = vm.stringify(value)?;
    write_once(vm, stream::get_writer(vm, this)?, text, Some(offset), "rb_io_pwrite")
}

#[method(IO, "write_nonblock")]
fn write_nonblock(vm: &mut Vm, this: RIo, value: Value, keywords: Keywords) -> Result {
    let text = vm.stringify(value)?;
    let raises = wait::parse_exception_option(vm, keywords)?;
    let io = stream::get_writer(vm, this)?;
    output::flush(vm, io)?;
    match transfer::write_without_blocking(vm, io, text.bytes(vm))? {
        Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => {
            wait::WaitError::Writable.report(vm, raises, "write would block")
        }
        result => result.map(Value::from).map_err(|error| stream::create_error(vm, io, error, "io_write_nonblock")),
    }
}

fn standard_output(vm: &mut Vm) -> Result {
    stored(vm, sym!("$stdout"))
}

#[method(Kernel, "puts", module_function)]
fn puts_to_standard_output(vm: &mut Vm, this: Value, values: &[Value]) -> Result {
    let output = standard_output(vm)?;
    if this == output { puts(vm, this, values).into_value(vm) } else { vm.call(output, sym!("puts"), values) }
}

#[method(Kernel, "putc", module_function)]
fn putc_to_standard_output(vm: &mut Vm, this: Value, character: Value) -> Result {
    let output = standard_output(vm)?;
    if this == output { putc(vm, this, character) } else { vm.call(output, sym!("putc"), &[character]) }
}

#[method(Kernel, "print", module_function)]
fn print_to_standard_output(vm: &mut Vm, values: &[Value]) -> Result<()> {
    standard_output(vm).and_then(|output| print(vm, output, values))
}

#[method(Kernel, "printf", module_function)]
fn printf_to_standard_output(vm: &mut Vm, values: &[Value]) -> Result<()> {
    match values {
        [output, rest @ ..] if output.as_string().is_none() => printf(vm, *output, rest),
        _ => standard_output(vm).and_then(|output| printf(vm, output, values)),
    }
}

#[method(Kernel, "p", module_function)]
fn p(vm: &mut Vm, values: &[Value]) -> Result {
    for &value in values {
        let (shown, output) = (vm.inspect(value)?, standard_output(vm)?);
        write_to(vm, output, shown.value(), true)?;
    }
    if let Some(output) = standard_output(vm)?.as_native().filter(|_| !values.is_empty()) {
        output::flush(vm, output)?;
    }
    Ok(if values.len() > 1 { RArray::from_slice(vm, values).value() } else { values.first().copied().into() })
}

/// The library replaces this method.
#[method(Kernel, "pp", module_function)]
fn pretty_print(vm: &mut Vm, arguments: Arguments) -> Result {
    vm.call(vm.main, sym!("require"), &[RString::utf8(vm, "pp").value()])?;
    if vm.has_builtin_method(vm.classes().kernel, sym!("pp")) {
        return Err(vm.error(vm.classes().load_error, "the pp library does not define Kernel#pp"));
    }
    vm.call_with(vm.classes().kernel.value(), sym!("pp"), arguments)
}

#[method(Kernel, "display")]
fn display(vm: &mut Vm, this: Value, output: Option<Value>) -> Result<()> {
    output.map_or_else(|| standard_output(vm), Ok).and_then(|output| write_to(vm, output, this, false))
}
