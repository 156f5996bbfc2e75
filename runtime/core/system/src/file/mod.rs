//! File: its constants, and the calls that change the file system.

pub mod names;
mod stat;

use std::os::unix::fs::PermissionsExt;

use jrun_objects::{FilePath, path};
use jrun_vm::prelude::*;
use rustix::fs::{AtFlags, CWD, FlockOperation, Timespec, Timestamps};
use rustix::io::Errno;

use crate::io::{RIo, control, open, stream};
use crate::sys::{self, SystemResult};

pub const FNM_NOESCAPE: i32 = 1;
pub const FNM_PATHNAME: i32 = 2;
pub const FNM_DOTMATCH: i32 = 4;
pub const FNM_CASEFOLD: i32 = 8;
pub const FNM_EXTGLOB: i32 = 16;

const CONSTANTS: &[(&str, i32)] = &[
    ("RDONLY", libc::O_RDONLY),
    ("WRONLY", libc::O_WRONLY),
    ("RDWR", libc::O_RDWR),
    ("APPEND", libc::O_APPEND),
    ("CREAT", libc::O_CREAT),
    ("EXCL", libc::O_EXCL),
    ("NONBLOCK", libc::O_NONBLOCK),
    ("TRUNC", libc::O_TRUNC),
    ("NOCTTY", libc::O_NOCTTY),
    ("BINARY", 0),
    ("SHARE_DELETE", 0),
    ("SYNC", libc::O_SYNC),
    ("DSYNC", libc::O_DSYNC),
    ("NOFOLLOW", libc::O_NOFOLLOW),
    #[cfg(target_os = "linux")]
    ("RSYNC", libc::O_RSYNC),
    #[cfg(target_os = "linux")]
    ("DIRECT", libc::O_DIRECT),
    #[cfg(target_os = "linux")]
    ("TMPFILE", libc::O_TMPFILE),
    #[cfg(target_os = "linux")]
    ("NOATIME", libc::O_NOATIME),
    ("LOCK_SH", libc::LOCK_SH),
    ("LOCK_EX", libc::LOCK_EX),
    ("LOCK_UN", libc::LOCK_UN),
    ("LOCK_NB", libc::LOCK_NB),
    ("FNM_NOESCAPE", FNM_NOESCAPE),
    ("FNM_PATHNAME", FNM_PATHNAME),
    ("FNM_DOTMATCH", FNM_DOTMATCH),
    ("FNM_CASEFOLD", FNM_CASEFOLD),
    ("FNM_EXTGLOB", FNM_EXTGLOB),
    ("FNM_SYSCASE", 0),
    ("FNM_SHORTNAME", 0),
];

pub fn install(vm: &mut Vm) {
    let (file, constants) = (vm.classes().file, vm.define_module("File::Constants"));
    CONSTANTS.iter().for_each(|&(name, value)| constants.define_constant(vm, name, value));
    constants.define_constant(vm, "NULL", vm.freeze(RString::ascii(vm, "/dev/null")));
    vm.classes().io.include_builtin(vm, constants);
    for (name, separator) in [("SEPARATOR", "/"), ("Separator", "/"), ("PATH_SEPARATOR", ":")] {
        file.define_constant(vm, name, RString::interned(vm, separator.as_bytes(), Encoding::US_ASCII));
    }
    file.define_constant(vm, "ALT_SEPARATOR", Value::NIL);
    vm.define_module("FileTest");
    stat::class(vm);
}

pub trait PathResult<T> {
    /// [`SystemResult::at`] with a message in the encoding of `path`.
    fn at_path(self, heap: &Heap, function: &str, path: FilePath) -> Result<T>;
}

impl<T, E: Into<std::io::Error>> PathResult<T> for std::result::Result<T, E> {
    #[inline]
    fn at_path(self, heap: &Heap, function: &str, path: FilePath) -> Result<T> {
        self.at(heap, function, path.bytes(heap)).inspect_err(|error| {
            let message = error.exception().and_then(|exception| exception.field(Error::MESSAGE).as_string());
            if let Some(message) = message.filter(|_| !path.0.is_ascii()) {
                message.set_encoding(path.0.encoding());
            }
        })
    }
}

/// Applies a change to each named file, and gives their number.
fn change_each<E: Into<std::io::Error>>(
    vm: &mut Vm,
    files: &[Value],
    change: impl Fn(&std::path::Path) -> std::result::Result<(), E>,
) -> Result<usize> {
    // An invalid argument raises before any file is changed.
    let paths = RArray::with_capacity(vm, files.len());
    for &file in files {
        let path: FilePath = vm.coerce(file)?;
        paths.push(vm, path.0);
    }
    for file in paths.iter() {
        let file: FilePath = vm.coerce(file)?;
        change(file.as_path(vm)).at_path(vm, "apply2files", file)?;
    }
    Ok(files.len())
}

#[method(File, "delete", "unlink", singleton)]
fn delete(vm: &mut Vm, files: &[Value]) -> Result<usize> {
    change_each(vm, files, |file| std::fs::remove_file(file))
}

#[method(File, "chmod", singleton)]
fn change_mode(vm: &mut Vm, mode: i32, files: &[Value]) -> Result<usize> {
    change_each(vm, files, |file| std::fs::set_permissions(file, PermissionsExt::from_mode(mode as u32)))
}

/// Linux has no permissions on symbolic links, so for one of those it raises `Errno::EOPNOTSUPP`.
#[method(File, "lchmod", singleton)]
fn change_link_mode(vm: &mut Vm, mode: i32, files: &[Value]) -> Result<usize> {
    change_each(vm, files, |file| {
        if file.symlink_metadata()?.is_symlink() {
            return Err(Errno::OPNOTSUPP.into());
        }
        std::fs::set_permissions(file, PermissionsExt::from_mode(mode as u32))
    })
}

#[method(File, "chmod")]
fn change_own_mode(vm: &mut Vm, this: RIo, mode: i32) -> Result<i32> {
    let changed =
        sys::as_file(stream::sync_position(vm, this)?).set_permissions(PermissionsExt::from_mode(mode as u32));
    changed.map(|()| 0).map_err(|error| stream::create_error(vm, this, error, "rb_file_chmod"))
}

/// A user or a group, where `nil` and -1 mean no change.
fn identity(vm: &mut Vm, value: Value) -> Result<Option<u32>> {
    let Some(number) = value.non_nil().map(|value| vm.coerce::<i64>(value)).transpose()? else { return Ok(None) };
    if !(i32::MIN.into()..=u32::MAX.into()).contains(&number) {
        let side = if number < 0 { "small" } else { "big" };
        return Err(vm.range_error(format!("integer {number} too {side} to convert to 'unsigned int'")));
    }
    Ok(Some(number as u32))
}

#[method(File, "chown", singleton)]
fn change_owner(vm: &mut Vm, user: Value, group: Value, files: &[Value]) -> Result<usize> {
    let (user, group) = (identity(vm, user)?, identity(vm, group)?);
    change_each(vm, files, |file| std::os::unix::fs::chown(file, user, group))
}

#[method(File, "lchown", singleton)]
fn change_link_owner(vm: &mut Vm, user: Value, group: Value, files: &[Value]) -> Result<usize> {
    let (user, group) = (identity(vm, user)?, identity(vm, group)?);
    change_each(vm, files, |file| std::os::unix::fs::lchown(file, user, group))
}

#[method(File, "chown")]
fn change_own_owner(vm: &mut Vm, this: RIo, user: Value, group: Value) -> Result<i32> {
    let changed =
        std::os::unix::fs::fchown(stream::sync_position(vm, this)?, identity(vm, user)?, identity(vm, group)?);
    changed.map(|()| 0).map_err(|error| stream::create_error(vm, this, error, "rb_file_chown"))
}

fn timestamp(vm: &mut Vm, time: Value) -> Result<Timespec> {
    if time.is_nil() {
        return Ok(Timespec { tv_sec: 0, tv_nsec: rustix::fs::UTIME_NOW });
    }
    if !vm.is_a(time, vm.classes().time) && !vm.is_a(time, vm.classes().numeric) {
        return Err(vm.type_error(format!("can't convert {} into time", vm.class_name(time))));
    }
    let time = vm.call(vm.classes().time.value(), sym!("at"), &[time])?;
    let mut part = |name| vm.call(time, name, &[]).and_then(|part| vm.coerce(part));
    Ok(Timespec { tv_sec: part(sym!("to_i"))?, tv_nsec: part(sym!("nsec"))? })
}

fn change_times(vm: &mut Vm, accessed: Value, modified: Value, files: &[Value], flags: AtFlags) -> Result<usize> {
    let times = Timestamps { last_access: timestamp(vm, accessed)?, last_modification: timestamp(vm, modified)? };
    change_each(vm, files, |file| rustix::fs::utimensat(CWD, file, &times, flags))
}

#[method(File, "utime", singleton)]
fn set_times(vm: &mut Vm, accessed: Value, modified: Value, files: &[Value]) -> Result<usize> {
    change_times(vm, accessed, modified, files, AtFlags::empty())
}

#[method(File, "lutime", singleton)]
fn set_link_times(vm: &mut Vm, accessed: Value, modified: Value, files: &[Value]) -> Result<usize> {
    change_times(vm, accessed, modified, files, AtFlags::SYMLINK_NOFOLLOW)
}

fn relate(heap: &Heap, from: FilePath, to: FilePath, function: &str, result: std::io::Result<()>) -> Result<i32> {
    result.map(|()| 0).at(heap, function, [b"(", from.bytes(heap), b", ", to.bytes(heap), b")"].concat())
}

#[method(File, "rename", singleton)]
fn rename(heap: &Heap, from: FilePath, to: FilePath) -> Result<i32> {
    relate(heap, from, to, "rb_file_s_rename", std::fs::rename(from.as_path(heap), to.as_path(heap)))
}

#[method(File, "link", singleton)]
fn link(heap: &Heap, from: FilePath, to: FilePath) -> Result<i32> {
    relate(heap, from, to, "rb_file_s_link", std::fs::hard_link(from.as_path(heap), to.as_path(heap)))
}

#[method(File, "symlink", singleton)]
fn symbolic_link(heap: &Heap, from: FilePath, to: FilePath) -> Result<i32> {
    relate(heap, from, to, "rb_file_s_symlink", std::os::unix::fs::symlink(from.as_path(heap), to.as_path(heap)))
}

#[method(File, "readlink", singleton)]
fn read_link(heap: &Heap, link: FilePath) -> Result<RString> {
    let target = link.as_path(heap).read_link().at_path(heap, "rb_readlink", link)?;
    Ok(crate::external_string(heap, path::into_bytes(target)))
}

#[method(File, "mkfifo", singleton)]
fn make_pipe(heap: &Heap, file: FilePath, mode: Option<i32>) -> Result<i32> {
    sys::make_fifo(file.bytes(heap), mode.unwrap_or(0o666)).at_path(heap, "rb_file_s_mkfifo", file)
}

#[method(File, "umask", singleton)]
fn umask(mask: Option<i32>) -> i32 {
    let former = rustix::process::umask(rustix::fs::Mode::from_bits_truncate(mask.unwrap_or(0) as _));
    if mask.is_none() {
        rustix::process::umask(former);
    }
    former.bits() as i32
}

#[method(File, "truncate")]
fn truncate(vm: &mut Vm, this: RIo, size: i64) -> Result<i32> {
    let truncated = rustix::fs::ftruncate(stream::sync_position(vm, stream::get_writer(vm, this)?)?, size as u64);
    truncated.map(|()| 0).map_err(|error| stream::create_error(vm, this, error, "rb_file_truncate"))
}

#[method(File, "truncate", singleton)]
fn truncate_named(vm: &mut Vm, file: FilePath, size: i64) -> Result<i32> {
    open::with_file(vm, file, libc::O_WRONLY, Keywords(None), |vm, file| truncate(vm, file, size))
}

#[method(File, "flock")]
fn lock(vm: &mut Vm, this: RIo, request: i32) -> Result {
    stream::get_descriptor(vm, this)?;
    let (immediate, waiting) = match request & !libc::LOCK_NB {
        libc::LOCK_SH => (FlockOperation::NonBlockingLockShared, FlockOperation::LockShared),
        libc::LOCK_EX => (FlockOperation::NonBlockingLockExclusive, FlockOperation::LockExclusive),
        libc::LOCK_UN => (FlockOperation::NonBlockingUnlock, FlockOperation::Unlock),
        _ => return Err(stream::create_error(vm, this, Errno::INVAL, "rb_file_flock")),
    };
    match rustix::fs::flock(stream::sync_position(vm, this)?, immediate) {
        Err(Errno::AGAIN) if request & libc::LOCK_NB != 0 => return Ok(Value::FALSE),
        Err(Errno::AGAIN) => {
            control::call_blocking(vm, this, "rb_file_flock", move |fd| rustix::fs::flock(fd, waiting))?
        }
        result => result.map_err(|error| stream::create_error(vm, this, error, "rb_file_flock"))?,
    }
    Ok(Value::fixnum(0))
}
