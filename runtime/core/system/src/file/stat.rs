//! File::Stat, and the questions that File and FileTest answer from one.

use std::cmp::Ordering;
use std::fs::Metadata;
use std::mem::ManuallyDrop;
use std::os::unix::fs::{FileTypeExt, MetadataExt};

use jrun_objects::FilePath;
use jrun_time::local_time;
use jrun_vm::module::Allocator;
use jrun_vm::prelude::*;
use rustix::fs::{Access, AtFlags, CWD};
use rustix::process::{getegid, geteuid, getgid, getgroups, getuid};

use crate::file::PathResult;
use crate::io::{self, RIo, stream};
use crate::sys::{self, SystemResult};

#[derive(Default)]
pub struct Slot(Option<Metadata>);

trace_fields!(Slot);

/// The receiver of File::Stat's methods.
pub struct Stat(Metadata);

impl FromValue for Stat {
    fn exactly(heap: &Heap, value: Value) -> Option<Self> {
        value.as_native::<Slot>()?.get(heap).0.clone().map(Self)
    }
}

pub fn class(vm: &Vm) -> RModule {
    vm.builtin("File::Stat").unwrap_or_else(|| {
        let class = vm.define_class("File::Stat", vm.classes().object);
        class.include_builtin(vm, vm.classes().comparable);
        class.set_allocator(Allocator::Native(|heap, class| Native::new(heap, class, Slot::default()).value()));
        class
    })
}

fn wrap(vm: &Vm, metadata: Metadata) -> Native<Slot> {
    Native::new(vm, class(vm), Slot(Some(metadata)))
}

fn of_stream(vm: &mut Vm, io: RIo) -> Result<Metadata> {
    let file: ManuallyDrop<std::fs::File> = sys::as_file(stream::sync_position(vm, io)?);
    file.metadata().map_err(|error| stream::create_error(vm, io, error, "rb_io_stat"))
}

/// The status of a stream or of a named file, and the name.
fn look_up(vm: &mut Vm, subject: Value) -> Result<(std::io::Result<Metadata>, RString)> {
    if subject.as_string().is_none()
        && let Some(io) = io::try_convert(vm, subject)?
    {
        return Ok((Ok(of_stream(vm, io)?), RString::utf8(vm, "")));
    }
    let path: FilePath = vm.coerce(subject)?;
    Ok((path.as_path(vm).metadata(), path.0))
}

fn if_present(vm: &mut Vm, subject: Value) -> Result<Option<Metadata>> {
    Ok(look_up(vm, subject)?.0.ok())
}

#[method(File::Stat, "initialize")]
fn initialize(heap: &Heap, this: Native<Slot>, path: FilePath) -> Result<()> {
    this.get_mut(heap).0 = Some(path.as_path(heap).metadata().at_path(heap, "rb_stat_init", path)?);
    Ok(())
}

#[method(File::Stat, "initialize_copy")]
fn initialize_copy(heap: &Heap, this: Native<Slot>, original: Stat) -> Native<Slot> {
    this.get_mut(heap).0 = Some(original.0);
    this
}

#[method(File, "stat", singleton)]
fn stat(vm: &mut Vm, path: FilePath) -> Result<Native<Slot>> {
    Ok(wrap(vm, path.as_path(vm).metadata().at_path(vm, "rb_file_s_stat", path)?))
}

#[method(File, "lstat", singleton)]
fn link_stat(vm: &mut Vm, path: FilePath) -> Result<Native<Slot>> {
    Ok(wrap(vm, path.as_path(vm).symlink_metadata().at_path(vm, "rb_file_s_lstat", path)?))
}

#[method(IO, "stat")]
fn stream_stat(vm: &mut Vm, this: RIo) -> Result<Native<Slot>> {
    of_stream(vm, this).map(|metadata| wrap(vm, metadata))
}

#[method(File, "lstat")]
fn stream_link_stat(vm: &mut Vm, this: RIo) -> Result<Option<Native<Slot>>> {
    let path = stream::get_descriptor(vm, this).map(|_| this.get(vm).path)?;
    path.map(|path| link_stat(vm, FilePath(path))).transpose()
}

fn is_in_group(group: u32, effective: bool) -> bool {
    let own = if effective { getegid() } else { getgid() };
    own.as_raw() == group || getgroups().is_ok_and(|groups| groups.iter().any(|other| other.as_raw() == group))
}

/// Whether the permission bits grant `access`, which is 4, 2 or 1, to this process.
fn grants(metadata: &Metadata, access: u32, effective: bool) -> bool {
    let user = if effective { geteuid() } else { getuid() };
    if user.is_root() {
        return access != 1 || metadata.is_dir() || metadata.mode() & 0o111 != 0;
    }
    let shift = if metadata.uid() == user.as_raw() { 6 } else { 3 * u32::from(is_in_group(metadata.gid(), effective)) };
    metadata.mode() >> shift & access != 0
}

/// Each is a method of File::Stat, and one of File and FileTest that gives the default for a missing file.
macro_rules! questions {
    ($($name:literal $($alias:literal)? -> $type:ty: |$metadata:ident| $answer:expr;)*) => {$(
        const _: () = {
            fn answer($metadata: &Metadata) -> $type {
                $answer
            }

            #[method(File::Stat, $name)]
            fn of_stat(this: Stat) -> $type {
                answer(&this.0)
            }

            #[method(File, $name $(, $alias)?, singleton)]
            #[method(FileTest, $name $(, $alias)?, module_function)]
            fn of_file(vm: &mut Vm, subject: Value) -> Result<$type> {
                Ok(if_present(vm, subject)?.as_ref().map(answer).unwrap_or_default())
            }
        };
    )*};
}

questions! {
    "file?" -> bool: |file| file.is_file();
    "directory?" -> bool: |file| file.is_dir();
    "pipe?" -> bool: |file| file.file_type().is_fifo();
    "socket?" -> bool: |file| file.file_type().is_socket();
    "blockdev?" -> bool: |file| file.file_type().is_block_device();
    "chardev?" -> bool: |file| file.file_type().is_char_device();
    "zero?" "empty?" -> bool: |file| file.len() == 0;
    "size?" -> Option<u64>: |file| Some(file.len()).filter(|&size| size > 0);
    "owned?" -> bool: |file| file.uid() == geteuid().as_raw();
    "grpowned?" -> bool: |file| is_in_group(file.gid(), true);
    "setuid?" -> bool: |file| file.mode() & 0o4000 != 0;
    "setgid?" -> bool: |file| file.mode() & 0o2000 != 0;
    "sticky?" -> bool: |file| file.mode() & 0o1000 != 0;
    "world_readable?" -> Option<u32>: |file| Some(file.mode() & 0o777).filter(|mode| mode & 4 != 0);
    "world_writable?" -> Option<u32>: |file| Some(file.mode() & 0o777).filter(|mode| mode & 2 != 0);
}

macro_rules! permissions {
    ($($name:literal: $access:ident, $effective:literal;)*) => {$(
        const _: () = {
            #[method(File::Stat, $name)]
            fn of_stat(this: Stat) -> bool {
                grants(&this.0, Access::$access.bits() as u32, $effective)
            }

            #[method(File, $name, singleton)]
            #[method(FileTest, $name, module_function)]
            fn of_file(heap: &Heap, path: FilePath) -> bool {
                let flags = if $effective { AtFlags::EACCESS } else { AtFlags::empty() };
                rustix::fs::accessat(CWD, path.bytes(heap), Access::$access, flags).is_ok()
            }
        };
    )*};
}

permissions! {
    "readable?": READ_OK, true;
    "writable?": WRITE_OK, true;
    "executable?": EXEC_OK, true;
    "readable_real?": READ_OK, false;
    "writable_real?": WRITE_OK, false;
    "executable_real?": EXEC_OK, false;
}

macro_rules! numbers {
    ($($name:literal: |$metadata:ident| $number:expr;)*) => {$(
        const _: () = {
            #[method(File::Stat, $name)]
            fn number(this: Stat) -> u64 {
                let $metadata = this.0;
                u64::from($number)
            }
        };
    )*};
}

numbers! {
    "dev": |file| file.dev();
    "dev_major": |file| rustix::fs::major(file.dev() as _);
    "dev_minor": |file| rustix::fs::minor(file.dev() as _);
    "rdev": |file| file.rdev();
    "rdev_major": |file| rustix::fs::major(file.rdev() as _);
    "rdev_minor": |file| rustix::fs::minor(file.rdev() as _);
    "ino": |file| file.ino();
    "mode": |file| file.mode();
    "nlink": |file| file.nlink();
    "uid": |file| file.uid();
    "gid": |file| file.gid();
    "size": |file| file.len();
    "blksize": |file| file.blksize();
    "blocks": |file| file.blocks();
}

fn birth_time(vm: &mut Vm, metadata: &Metadata) -> Result {
    let age = metadata.created().ok().and_then(|birth| birth.duration_since(std::time::UNIX_EPOCH).ok());
    let age = age.ok_or_else(|| vm.not_implemented_error("birthtime is unimplemented on this filesystem"))?;
    local_time(vm, age.as_secs() as i64, age.subsec_nanos().into())
}

/// Each is a method of File::Stat and of an open File, and one of File that fails for a missing file.
macro_rules! times {
    ($($name:literal: |$vm:ident, $metadata:ident| $time:expr;)*) => {$(
        const _: () = {
            #[method(File::Stat, $name)]
            fn of_stat($vm: &mut Vm, this: Stat) -> Result {
                let $metadata = this.0;
                $time
            }

            #[method(File, $name)]
            fn of_open_file(vm: &mut Vm, this: RIo) -> Result {
                of_stream(vm, this).and_then(|metadata| of_stat(vm, Stat(metadata)))
            }

            #[method(File, $name, singleton)]
            fn of_file(vm: &mut Vm, subject: Value) -> Result {
                let (metadata, name) = look_up(vm, subject)?;
                of_stat(vm, Stat(metadata.at(vm, concat!("rb_file_s_", $name), name.bytes(vm))?))
            }
        };
    )*};
}

times! {
    "atime": |vm, file| local_time(vm, file.atime(), file.atime_nsec());
    "mtime": |vm, file| local_time(vm, file.mtime(), file.mtime_nsec());
    "ctime": |vm, file| local_time(vm, file.ctime(), file.ctime_nsec());
    "birthtime": |vm, file| birth_time(vm, &file);
}

#[method(File, "exist?", singleton)]
#[method(FileTest, "exist?", module_function)]
fn exists(vm: &mut Vm, subject: Value) -> Result<bool> {
    Ok(if_present(vm, subject)?.is_some())
}

#[method(Dir, "exist?", singleton)]
fn directory_exists(vm: &mut Vm, subject: Value) -> Result<bool> {
    Ok(if_present(vm, subject)?.is_some_and(|metadata| metadata.is_dir()))
}

#[method(File, "size", singleton)]
#[method(FileTest, "size", module_function)]
fn size(vm: &mut Vm, subject: Value) -> Result<u64> {
    let (metadata, name) = look_up(vm, subject)?;
    Ok(metadata.at_path(vm, "rb_file_s_size", FilePath(name))?.len())
}

#[method(File, "size")]
fn size_of_open_file(vm: &mut Vm, this: Value) -> Result<u64> {
    size(vm, this)
}

#[method(File, "identical?", singleton)]
#[method(FileTest, "identical?", module_function)]
fn is_identical(vm: &mut Vm, first: Value, second: Value) -> Result<bool> {
    let Some(first) = if_present(vm, first)? else { return Ok(false) };
    Ok(if_present(vm, second)?.is_some_and(|second| (first.dev(), first.ino()) == (second.dev(), second.ino())))
}

#[method(File, "symlink?", singleton)]
#[method(FileTest, "symlink?", module_function)]
fn is_link(heap: &Heap, path: FilePath) -> bool {
    path.as_path(heap).is_symlink()
}

#[method(File::Stat, "symlink?")]
fn describes_link(this: Stat) -> bool {
    this.0.is_symlink()
}

#[method(File::Stat, "ftype")]
fn type_name(heap: &Heap, this: Stat) -> RString {
    let name = match this.0.file_type() {
        kind if kind.is_file() => "file",
        kind if kind.is_dir() => "directory",
        kind if kind.is_symlink() => "link",
        kind if kind.is_char_device() => "characterSpecial",
        kind if kind.is_block_device() => "blockSpecial",
        kind if kind.is_fifo() => "fifo",
        kind if kind.is_socket() => "socket",
        _ => "unknown",
    };
    RString::ascii(heap, name)
}

#[method(File, "ftype", singleton)]
fn type_of_file(heap: &Heap, path: FilePath) -> Result<RString> {
    Ok(type_name(heap, Stat(path.as_path(heap).symlink_metadata().at_path(heap, "rb_file_s_ftype", path)?)))
}

#[method(File::Stat, "<=>")]
fn compare(heap: &Heap, this: Stat, other: Value) -> Option<Ordering> {
    let modified = |stat: Stat| (stat.0.mtime(), stat.0.mtime_nsec());
    Some(modified(this).cmp(&modified(Stat::exactly(heap, other)?)))
}

#[method(File::Stat, "inspect")]
fn inspect(vm: &mut Vm, this: Value) -> Result<String> {
    let Some(Stat(metadata)) = Stat::exactly(vm, this) else { return Ok("#<File::Stat: uninitialized>".to_owned()) };
    let names = "dev ino mode nlink uid gid rdev size blksize blocks atime mtime ctime".split(' ');
    let parts = names.map(|name| {
        Ok(match name {
            "dev" => format!("dev=0x{:x}", metadata.dev()),
            "rdev" => format!("rdev=0x{:x}", metadata.rdev()),
            "mode" => format!("mode=0{:o}", metadata.mode()),
            _ => format!("{name}={}", vm.call(this, Symbol::new(name), &[]).and_then(|value| vm.inspect_text(value))?),
        })
    });
    let parts = parts.collect::<Result<Vec<_>>>()?;
    Ok(format!("#<{} {}>", vm.class_name(this), parts.join(", ")))
}

#[method(Kernel, "test", module_function)]
fn test(vm: &mut Vm, command: Value, files: &[Value]) -> Result {
    const QUESTIONS: &str = "A atime b blockdev? c chardev? C ctime d directory? e exist? f file? g setgid? G grpowned? \
        k sticky? l symlink? M mtime o owned? O owned? p pipe? r readable? R readable_real? s size? S socket? \
        u setuid? w writable? W writable_real? x executable? X executable_real? z zero? - identical?";
    let letter = match command.as_string().and_then(|command| command.bytes(vm).first().copied()) {
        Some(letter) => char::from(letter),
        None => char::from(vm.coerce::<i32>(command)? as u8),
    };
    if let Some(wanted) = "<=>".find(letter) {
        vm.check_arity(files.len() + 1, 3, 3)?;
        let both = if_present(vm, files[0])?.zip(if_present(vm, files[1])?);
        return Ok(both
            .is_some_and(|(first, second)| {
                first.modified().ok().cmp(&second.modified().ok()) as i32 + 1 == wanted as i32
            })
            .into());
    }
    let words: Vec<_> = QUESTIONS.split(' ').collect();
    let question = words.chunks(2).find(|pair| pair[0].starts_with(letter));
    let question = question.ok_or_else(|| vm.argument_error(format!("unknown command '{letter}'")))?;
    vm.call(vm.classes().file.value(), Symbol::new(question[1]), files)
}
