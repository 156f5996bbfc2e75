//! Dir. An open one reads all its entries at once, and again after `rewind`.

mod glob;
mod pattern;

use std::os::fd::{IntoRawFd, RawFd};

use jrun_concurrency::blocking::retry_after_collection;
use jrun_concurrency::thread::{self, RThread};
use jrun_objects::{FilePath, path};
use jrun_text::encoding::{self, EncodingArgument};
use jrun_vm::module::Allocator;
use jrun_vm::prelude::*;
use rustix::fs::{Mode, OFlags};

use crate::file::PathResult;
use crate::sys::{self, SystemResult};

#[derive(Default)]
struct Directory {
    fd: Option<RawFd>,
    path: Option<RString>,
    encoding: Option<Encoding>,
    entries: Option<Vec<Vec<u8>>>,
    position: usize,
}

trace_fields!(Directory: path);

impl Drop for Directory {
    fn drop(&mut self) {
        // One from `for_fd` has no path, and does not own its descriptor.
        self.fd.filter(|_| self.path.is_some()).map(sys::close);
    }
}

type RDir = Native<Directory>;

/// The `chdir` block that is running.
#[derive(Clone, Default)]
struct ChdirBlock {
    thread: Option<RThread>,
    /// `file:line` of the outermost call.
    source_location: Vec<u8>,
}

trace_fields!(ChdirBlock: thread);

pub fn install(vm: &mut Vm) {
    let class = vm.define_class("Dir", vm.classes().object);
    class.include_builtin(vm, vm.classes().enumerable);
    class.set_allocator(Allocator::Native(|heap, class| Native::new(heap, class, Directory::default()).value()));
    vm.autoload_builtin(vm.classes().object, "Pathname", |vm| {
        vm.run_builtin("pathname.rb", include_str!("pathname.rb")).map(drop)
    });
}

#[method(Kernel, "Pathname", module_function)]
fn to_pathname(vm: &mut Vm, path: Value) -> Result {
    let class = vm.constant(jrun_vm::module::ConstantSearch::Own(vm.classes().object), sym!("Pathname"))?;
    if vm.real_class_of(path).value() == class { Ok(path) } else { vm.call(class, sym!("new"), &[path]) }
}

#[method(Dir, "initialize")]
fn initialize(vm: &mut Vm, this: RDir, path: FilePath, keywords: Keywords) -> Result<RDir> {
    let [encoding] = keywords.take(vm, [sym!("encoding")])?;
    let encoding =
        encoding.and_then(Value::non_nil).map(|encoding| vm.coerce::<EncodingArgument>(encoding)).transpose()?;
    let open = |vm: &mut Vm| {
        Ok(rustix::fs::open(path.bytes(vm), OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()).map_err(Into::into))
    };
    let fd = retry_after_collection(vm, open)?.at_path(vm, "dir_initialize", path)?;
    let (fd, path, encoding) = (Some(fd.into_raw_fd()), Some(path.0.copy(vm)), encoding.map(|encoding| encoding.0));
    *this.get_mut(vm) = Directory { fd, path, encoding, entries: None, position: 0 };
    Ok(this)
}

#[method(Dir, "open", singleton)]
fn open(vm: &mut Vm, this: RModule, path: FilePath, keywords: Keywords, block: Option<Block>) -> Result {
    let directory = initialize(vm, Native::new(vm, this, Directory::default()), path, keywords)?;
    let Some(block) = block else { return Ok(directory.value()) };
    let result = vm.call_block(block, &[directory.value()]);
    close(vm, directory).and(result)
}

#[method(Dir, "for_fd", singleton)]
fn for_descriptor(heap: &Heap, this: RModule, fd: i32) -> Result<RDir> {
    rustix::fs::Dir::read_from(sys::borrow(fd)).at(heap, "", "fdopendir")?;
    Ok(Native::new(heap, this, Directory { fd: Some(fd), path: None, encoding: None, entries: None, position: 0 }))
}

#[method(Dir, "close")]
fn close(heap: &Heap, this: RDir) -> Result<()> {
    this.get_mut(heap).fd.take().map_or(Ok(()), sys::close).at(heap, "", "closedir")
}

#[method(Dir, "fileno")]
fn descriptor(heap: &Heap, this: RDir) -> Result<i32> {
    this.get(heap).fd.ok_or_else(|| heap.io_error("closed directory"))
}

#[method(Dir, "path", "to_path")]
fn path_of(heap: &Heap, this: RDir) -> Option<RString> {
    this.get(heap).path.map(|path| path.copy(heap))
}

#[method(Dir, "inspect")]
fn inspect(heap: &Heap, this: RDir) -> Result<RString> {
    let Some(path) = this.get(heap).path else { return Ok(RString::utf8(heap, heap.default_to_s(this.value()))) };
    let prefix = format!("#<{}:", heap.class_name(this.value()));
    let text = if prefix.is_ascii() { RString::binary(heap, prefix) } else { RString::utf8(heap, prefix) };
    text.append(heap, path)?;
    text.push_ascii(heap, b">");
    Ok(text)
}

#[method(Dir, "read")]
fn read(vm: &mut Vm, this: RDir) -> Result<Option<RString>> {
    let fd = sys::borrow(descriptor(vm, this)?);
    if this.get(vm).entries.is_none() {
        let listing = retry_after_collection(vm, |_| Ok(rustix::fs::Dir::read_from(fd).map_err(Into::into)))?;
        let entries = listing.or_raise(vm)?.map(|entry| entry.map(|entry| entry.file_name().to_bytes().to_vec()));
        this.get_mut(vm).entries = Some(entries.collect::<rustix::io::Result<_>>().or_raise(vm)?);
    }
    let name = {
        let directory = &mut *this.get_mut(vm);
        let Some(name) = directory.entries.as_ref().and_then(|entries| entries.get(directory.position)) else {
            return Ok(None);
        };
        directory.position += 1;
        directory.encoding.map_or_else(|| crate::external_string(vm, name), |encoding| RString::new(vm, name, encoding))
    };
    Ok(encoding::default_internal(vm).and_then(|internal| encoding::transcode(vm, name, internal).ok()).or(Some(name)))
}

#[method(Dir, "tell", "pos")]
fn position(heap: &Heap, this: RDir) -> Result<usize> {
    descriptor(heap, this).map(|_| this.get(heap).position)
}

#[method(Dir, "seek")]
fn seek(heap: &Heap, this: RDir, position: i64) -> Result<RDir> {
    descriptor(heap, this)?;
    this.get_mut(heap).position = position.max(0) as usize;
    Ok(this)
}

#[method(Dir, "pos=")]
fn set_position(vm: &mut Vm, this: RDir, position: Value) -> Result {
    let offset = vm.coerce(position)?;
    seek(vm, this, offset).map(|_| position)
}

#[method(Dir, "rewind")]
fn rewind(heap: &Heap, this: RDir) -> Result<RDir> {
    seek(heap, this, 0).inspect(|_| this.get_mut(heap).entries = None)
}

fn list(vm: &mut Vm, directory: RDir, with_dots: bool) -> Result<RArray> {
    let names = rewind(vm, directory).map(|_| RArray::new(vm))?;
    while let Some(name) = read(vm, directory)? {
        if with_dots || !matches!(name.bytes(vm), b"." | b"..") {
            names.push(vm, name);
        }
    }
    Ok(names)
}

fn list_named(vm: &mut Vm, path: FilePath, keywords: Keywords, with_dots: bool) -> Result<RArray> {
    let directory = initialize(vm, Native::new(vm, vm.classes().object, Directory::default()), path, keywords)?;
    let names = list(vm, directory, with_dots);
    close(vm, directory).and(names)
}

/// Yields the names that `list` gives, or without a block gives an Enumerator over `method`.
fn each_of(vm: &mut Vm, receiver: Value, method: Symbol, arguments: Arguments<'_>, with_dots: bool) -> Result {
    let (values, keywords) = arguments.split_keywords();
    let directory = receiver.as_native();
    if directory.is_some() {
        vm.check_arity(arguments.values.len(), 0, 0)?;
    }
    let Some(block) = arguments.block else { return jrun_text::enumerator(vm, receiver, method, arguments) };
    let names = match directory {
        Some(directory) => list(vm, directory, with_dots)?,
        None => vm
            .check_arity(values.len(), 1, 1)
            .and_then(|()| vm.coerce(values[0]))
            .and_then(|path| list_named(vm, path, keywords, with_dots))?,
    };
    names.iter().try_for_each(|name| vm.call_block(block, &[name]).map(drop)).map(|()| directory.into())
}

#[method(Dir, "each", arity = 0)]
fn each(vm: &mut Vm, this: Value, arguments: Arguments) -> Result {
    each_of(vm, this, sym!("each"), arguments, true)
}

#[method(Dir, "foreach", singleton)]
fn each_entry(vm: &mut Vm, this: Value, arguments: Arguments) -> Result {
    each_of(vm, this, sym!("foreach"), arguments, true)
}

#[method(Dir, "each_child", arity = 0)]
#[method(Dir, "each_child", singleton)]
fn each_child(vm: &mut Vm, this: Value, arguments: Arguments) -> Result {
    each_of(vm, this, sym!("each_child"), arguments, false)
}

#[method(Dir, "children")]
fn children(vm: &mut Vm, this: RDir) -> Result<RArray> {
    list(vm, this, false)
}

#[method(Dir, "children", singleton)]
fn children_of(vm: &mut Vm, path: FilePath, keywords: Keywords) -> Result<RArray> {
    list_named(vm, path, keywords, false)
}

#[method(Dir, "entries", singleton)]
fn entries_of(vm: &mut Vm, path: FilePath, keywords: Keywords) -> Result<RArray> {
    list_named(vm, path, keywords, true)
}

#[method(Dir, "empty?", singleton)]
fn is_empty(vm: &mut Vm, path: FilePath) -> Result<bool> {
    match retry_after_collection(vm, |vm| Ok(path.as_path(vm).read_dir()))? {
        Err(error) if error.kind() == std::io::ErrorKind::NotADirectory => Ok(false),
        entries => Ok(entries.at_path(vm, "rb_dir_s_empty_p", path)?.next().is_none()),
    }
}

#[method(Dir, "pwd", "getwd", singleton)]
fn working_directory(heap: &Heap) -> Result<RString> {
    Ok(crate::external_string(heap, path::working_directory(heap)?))
}

#[method(Dir, "home", singleton)]
fn home(heap: &Heap, user: OrNil<RString>) -> Result<RString> {
    Ok(crate::external_string(heap, path::home_directory(heap, user.0.map_or(b"", |user| user.bytes(heap)))?))
}

#[method(Dir, "mkdir", singleton)]
fn create(heap: &Heap, path: FilePath, mode: Option<i32>) -> Result<i32> {
    rustix::fs::mkdir(path.bytes(heap), Mode::from_bits_truncate(mode.unwrap_or(0o777) as _))
        .at_path(heap, "dir_s_mkdir", path)
        .map(|()| 0)
}

#[method(Dir, "rmdir", "delete", "unlink", singleton)]
fn remove(heap: &Heap, path: FilePath) -> Result<i32> {
    std::fs::remove_dir(path.as_path(heap)).at_path(heap, "dir_s_rmdir", path).map(|()| 0)
}

#[method(Dir, "chroot", singleton)]
fn change_root(heap: &Heap, path: FilePath) -> Result<i32> {
    std::os::unix::fs::chroot(path.as_path(heap)).at_path(heap, "dir_s_chroot", path).map(|()| 0)
}

/// Changes the working directory by `enter`, for good or only while the block runs.
fn visit(vm: &mut Vm, block: Option<Block>, yielded: &[Value], enter: impl FnOnce(&Heap) -> Result<()>) -> Result {
    let (outer, current) = (vm.state::<ChdirBlock>().get(vm).clone(), thread::current(vm));
    if outer.thread.is_some_and(|thread| thread != current) {
        return Err(vm.runtime_error("conflicting chdir during another chdir block"));
    }
    let Some(block) = block else {
        if outer.thread.is_some() {
            let warning = b"conflicting chdir during another chdir block\n";
            vm.warn([warning, &outer.source_location[..], b": note: previous chdir was here"].concat())?;
        }
        return enter(vm).map(|()| Value::fixnum(0));
    };
    // A call that was given a descriptor returns by one too, which works even if the directory has been removed.
    let former_fd = if yielded.is_empty() {
        Some(rustix::fs::open(".", OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()).at(vm, "dir_initialize", ".")?)
    } else {
        None
    };
    let former = if former_fd.is_some() { Vec::new() } else { path::working_directory(vm)? };
    enter(vm)?;
    if outer.thread.is_none() {
        let position = vm.source_position();
        let source_location = position.map(|(source, line)| [&source.path, format!(":{line}").as_bytes()].concat());
        *vm.state::<ChdirBlock>().get_mut(vm) =
            ChdirBlock { thread: Some(current), source_location: source_location.unwrap_or_default() };
    }
    let result = vm.call_block(block, yielded);
    *vm.state::<ChdirBlock>().get_mut(vm) = outer;
    match former_fd {
        Some(fd) => rustix::process::fchdir(fd).at(vm, "", "fchdir").and(result),
        None => std::env::set_current_dir(path::from_bytes(&former)).at(vm, "dir_chdir0", &former).and(result),
    }
}

#[method(Dir, "chdir", singleton)]
fn change_to(vm: &mut Vm, path: Option<FilePath>, block: Option<Block>) -> Result {
    let default = || {
        std::env::var_os("HOME")
            .or_else(|| std::env::var_os("LOGDIR"))
            .map(|home| FilePath(crate::external_string(vm, home.as_encoded_bytes())))
    };
    let path = path.or_else(default).ok_or_else(|| vm.argument_error("HOME/LOGDIR not set"))?;
    visit(vm, block, &[path.0.value()], |heap| {
        std::env::set_current_dir(path.as_path(heap)).at_path(heap, "dir_chdir0", path)
    })
}

#[method(Dir, "fchdir", singleton)]
fn change_to_descriptor(vm: &mut Vm, fd: i32, block: Option<Block>) -> Result {
    visit(vm, block, &[], |heap| rustix::process::fchdir(sys::borrow(fd)).at(heap, "", "fchdir"))
}

#[method(Dir, "chdir")]
fn change_to_this(vm: &mut Vm, this: RDir, block: Option<Block>) -> Result {
    change_to_descriptor(vm, descriptor(vm, this)?, block)
}
