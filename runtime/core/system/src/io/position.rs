//! A stream's position.

use jrun_vm::prelude::*;
use rustix::fs::SeekFrom;

use super::stream::{self, RIo, get_descriptor};
use crate::sys::{self};

fn seek_descriptor(vm: &mut Vm, io: RIo, offset: i64, whence: Option<Value>) -> Result<u64> {
    let whence = match whence.map(|whence| whence.as_symbol().map(Symbol::bytes).ok_or(whence)) {
        None | Some(Ok(b"SET")) => libc::SEEK_SET,
        Some(Ok(b"CUR")) => libc::SEEK_CUR,
        Some(Ok(b"END")) => libc::SEEK_END,
        Some(Ok(b"DATA")) => libc::SEEK_DATA,
        Some(Ok(b"HOLE")) => libc::SEEK_HOLE,
        _ => vm.coerce(whence.into())?,
    };
    let target = match whence {
        libc::SEEK_SET => SeekFrom::Start(offset as u64),
        libc::SEEK_CUR => SeekFrom::Current(offset),
        libc::SEEK_END => SeekFrom::End(offset),
        libc::SEEK_DATA => SeekFrom::Data(offset as u64),
        libc::SEEK_HOLE => SeekFrom::Hole(offset as u64),
        _ => return Err(stream::create_error(vm, io, rustix::io::Errno::INVAL, "rb_io_seek")),
    };
    let position = rustix::fs::seek(stream::sync_position(vm, io)?, target)
        .map_err(|error| stream::create_error(vm, io, error, "rb_io_seek"))?;
    io.get_mut(vm).discard_input();
    Ok(position)
}

#[method(IO, "seek")]
fn seek(vm: &mut Vm, this: RIo, offset: i64, whence: Option<Value>) -> Result<i32> {
    seek_descriptor(vm, this, offset, whence).map(|_| 0)
}

#[method(IO, "sysseek")]
fn seek_unbuffered(vm: &mut Vm, this: RIo, offset: i64, whence: Option<Value>) -> Result<u64> {
    stream::check_unbuffered(vm, this, "sysseek")?;
    if !this.get(vm).output.is_empty() {
        vm.warn("sysseek for buffered IO")?;
    }
    seek_descriptor(vm, this, offset, whence)
}

#[method(IO, "pos", "tell")]
fn position(vm: &mut Vm, this: RIo) -> Result<i64> {
    super::output::flush(vm, this)?;
    let fd = sys::borrow(get_descriptor(vm, this)?);
    let position = rustix::fs::tell(fd).map_err(|error| stream::create_error(vm, this, error, "rb_io_tell"))?;
    Ok(position as i64 - this.get(vm).input.len() as i64)
}

#[method(IO, "pos=")]
pub fn set_position(vm: &mut Vm, this: RIo, position: i64) -> Result<u64> {
    seek_descriptor(vm, this, position, None)
}

#[method(IO, "rewind")]
fn rewind(vm: &mut Vm, this: RIo) -> Result<u64> {
    set_position(vm, this, 0).inspect(|_| this.get_mut(vm).line_number = 0)
}
