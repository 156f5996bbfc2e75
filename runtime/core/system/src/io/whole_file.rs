//! The class methods that open a file for one read or write.

use jrun_objects::FilePath;
use jrun_vm::prelude::*;

use super::open::with_file;
use super::stream::{self, RIo};
use super::{read, write};

fn seek_to(vm: &mut Vm, file: RIo, offset: Option<i64>) -> Result<()> {
    offset.map_or(Ok(()), |offset| super::position::set_position(vm, file, offset).map(drop))
}

#[method(IO, "read", singleton)]
fn read_file(
    vm: &mut Vm,
    path: FilePath,
    length: OrNil<i64>,
    offset: OrNil<i64>,
    keywords: Keywords,
) -> Result<Option<RString>> {
    if let Some(offset) = offset.0.filter(|&offset| offset < 0) {
        return Err(vm.argument_error(format!("negative offset {offset} given")));
    }
    with_file(vm, path, libc::O_RDONLY, keywords, |vm, file| {
        seek_to(vm, file, offset.0)?;
        read::read(vm, file, length, OrNil(None))
    })
}

#[method(IO, "binread", singleton)]
fn read_binary_file(vm: &mut Vm, path: FilePath, length: OrNil<i64>, offset: OrNil<i64>) -> Result<Option<RString>> {
    with_file(vm, path, libc::O_RDONLY, Keywords(None), |vm, file| {
        seek_to(vm, super::encodings::set_binary(vm, file)?, offset.0)?;
        read::read(vm, file, length, OrNil(None))
    })
}

fn write_file_as(
    vm: &mut Vm,
    path: FilePath,
    text: Value,
    offset: Option<i64>,
    keywords: Keywords,
    is_binary: bool,
) -> Result<usize> {
    let flags = libc::O_WRONLY | libc::O_CREAT | if offset.is_none() { libc::O_TRUNC } else { 0 };
    with_file(vm, path, flags, keywords, |vm, file| {
        seek_to(vm, if is_binary { super::encodings::set_binary(vm, file)? } else { file }, offset)?;
        stream::get_writer(vm, file).and_then(|_| write::write(vm, file, &[text]))
    })
}

#[method(IO, "write", singleton)]
fn write_file(vm: &mut Vm, path: FilePath, text: Value, offset: OrNil<i64>, keywords: Keywords) -> Result<usize> {
    write_file_as(vm, path, text, offset.0, keywords, false)
}

#[method(IO, "binwrite", singleton)]
fn write_binary_file(
    vm: &mut Vm,
    path: FilePath,
    text: Value,
    offset: OrNil<i64>,
    keywords: Keywords,
) -> Result<usize> {
    write_file_as(vm, path, text, offset.0, keywords, true)
}
