//! IO::Buffer: a range of a String or of mapped memory. This file creates, resizes and frees buffers.

mod bytes;
mod inspect;
mod memory;
mod transfer;
mod values;

use std::ops::Range;

use jrun_os::mapping::{Mapping, MappingOptions};
use jrun_vm::module::Allocator;
use jrun_vm::prelude::*;
use memory::Memory;

use super::read::with_locked_string;
use super::{IoArgument, stream};
use crate::sys::SystemResult;

const EXTERNAL: i32 = 1;
const INTERNAL: i32 = 2;
const MAPPED: i32 = 4;
const SHARED: i32 = 8;
const FILE: i32 = 16;
const LOCKED: i32 = 32;
const PRIVATE: i32 = 64;
const READONLY: i32 = 128;
const LITTLE_ENDIAN: i32 = 4;
const BIG_ENDIAN: i32 = 8;
const DEFAULT_SIZE: usize = 64 << 10;

#[derive(Clone, Copy, Default)]
struct Buffer {
    /// `None` for a null buffer.
    memory: Option<Native<Memory>>,
    offset: usize,
    size: usize,
    flags: i32,
    /// The buffer that it is a slice of, or the String that it exposes.
    source: Option<Value>,
}

trace_fields!(Buffer: memory, source);

type RBuffer = Native<Buffer>;

pub fn install(vm: &mut Vm) {
    vm.autoload_builtin(vm.classes().io, "Buffer", |vm| {
        get_class(vm);
        Ok(())
    });
}

fn get_class(vm: &Vm) -> RModule {
    if let Some(class) = vm.builtin("IO::Buffer") {
        return class;
    }
    let classes = vm.classes();
    let class = vm.define_class("IO::Buffer", classes.object);
    class.set_allocator(Allocator::Native(|heap, class| Native::new(heap, class, Buffer::default()).value()));
    class.include_builtin(vm, classes.comparable);
    vm.state::<ErrorClasses>().get_mut(vm).0 = vec![
        vm.define_class("IO::Buffer::LockedError", classes.runtime_error),
        vm.define_class("IO::Buffer::AllocationError", classes.runtime_error),
        vm.define_class("IO::Buffer::AccessError", classes.runtime_error),
        vm.define_class("IO::Buffer::InvalidatedError", classes.runtime_error),
        vm.define_class("IO::Buffer::MaskError", classes.argument_error),
    ];
    class.define_constant(vm, "PAGE_SIZE", rustix::param::page_size());
    class.define_constant(vm, "DEFAULT_SIZE", DEFAULT_SIZE);
    for (name, value) in [
        ("EXTERNAL", EXTERNAL),
        ("INTERNAL", INTERNAL),
        ("MAPPED", MAPPED),
        ("SHARED", SHARED),
        ("LOCKED", LOCKED),
        ("PRIVATE", PRIVATE),
        ("READONLY", READONLY),
        ("LITTLE_ENDIAN", LITTLE_ENDIAN),
        ("BIG_ENDIAN", BIG_ENDIAN),
        ("HOST_ENDIAN", if cfg!(target_endian = "little") { LITTLE_ENDIAN } else { BIG_ENDIAN }),
        ("NETWORK_ENDIAN", BIG_ENDIAN),
    ] {
        class.define_constant(vm, name, value);
    }
    class
}

/// The class of each [`BufferError`], in the order of the variants.
#[derive(Default)]
struct ErrorClasses(Vec<RModule>);

trace_fields!(ErrorClasses: 0);

#[derive(Clone, Copy)]
enum BufferError {
    Locked,
    Allocation,
    Access,
    Invalidated,
    Mask,
}

impl BufferError {
    #[cold]
    fn create(self, heap: &Heap, message: &str) -> Error {
        heap.error(heap.state::<ErrorClasses>().get(heap).0[self as usize], message)
    }
}

/// Converts the size, offset or count called `name`, which must be a non-negative Integer.
fn parse_amount(heap: &Heap, value: Value, name: &str) -> Result<usize> {
    if let Some(amount) = value.as_fixnum().and_then(|amount| amount.try_into().ok()) {
        return Ok(amount);
    }
    let amount = value.to_big().ok_or_else(|| heap.type_error("not an Integer"))?;
    if amount < 0.into() {
        return Err(heap.argument_error(format!("{name} can't be negative!")));
    }
    amount.try_into().map_err(|_| heap.range_error("bignum too big to convert into 'unsigned long'"))
}

fn expect_buffer(heap: &Heap, value: Value) -> Result<RBuffer> {
    value.as_native().ok_or_else(|| heap.wrong_type_error(value, "IO::Buffer"))
}

fn parse_offset(heap: &Heap, offset: Option<Value>) -> Result<usize> {
    offset.map_or(Ok(0), |offset| parse_amount(heap, offset, "Offset"))
}

fn check_range(heap: &Heap, offset: usize, length: usize, size: usize) -> Result<Range<usize>> {
    match offset.checked_add(length) {
        Some(end) if end <= size => Ok(offset..end),
        _ => Err(heap.argument_error("Specified offset+length is bigger than the buffer size!")),
    }
}

impl Buffer {
    fn with_memory(heap: &Heap, memory: Memory, flags: i32) -> Self {
        let size = memory.as_slice(heap).len();
        Self { memory: Some(Native::hidden(heap, memory)), offset: 0, size, flags, source: None }
    }

    fn with_string(heap: &Heap, string: RString, flags: i32) -> Self {
        Self { source: Some(string.value()), ..Self::with_memory(heap, Memory::String(string), flags) }
    }

    /// Allocates `size` zero bytes. Without `flags`, a page or more is mapped.
    fn allocate(heap: &Heap, size: usize, flags: Option<i32>) -> Result<Self> {
        let flags = flags.unwrap_or(if size >= rustix::param::page_size() { MAPPED } else { INTERNAL });
        let memory = if size == 0 {
            return Ok(Self::default());
        } else if flags & INTERNAL != 0 {
            heap.check_allocation(size)
                .map_err(|_| BufferError::Allocation.create(heap, "Could not allocate buffer!"))?;
            let storage = RString::binary(heap, "");
            storage.resize(heap, size);
            Memory::String(storage)
        } else if flags & MAPPED != 0 {
            let options = MappingOptions { is_writable: true, is_shared: flags & SHARED != 0, file: None };
            Memory::Mapped(Mapping::new(size, options).at(heap, "", "io_buffer_map_memory:mmap")?)
        } else {
            return Err(BufferError::Allocation.create(heap, "Could not allocate buffer!"));
        };
        Ok(Self::with_memory(heap, memory, flags))
    }

    fn is_valid(&self, heap: &Heap) -> bool {
        let Some(memory) = self.memory else { return true };
        let has_owner =
            self.source.and_then(Value::as_native::<Self>).is_none_or(|owner| owner.get(heap).memory == self.memory);
        has_owner && self.offset + self.size <= memory.get(heap).as_slice(heap).len()
    }

    fn check_valid(&self, heap: &Heap) -> Result<()> {
        if self.is_valid(heap) {
            Ok(())
        } else {
            Err(BufferError::Invalidated.create(heap, "Buffer has been invalidated!"))
        }
    }

    /// Converts an offset and a length, which defaults to the rest of the buffer.
    fn parse_range(&self, heap: &Heap, offset: Option<Value>, length: Option<Value>) -> Result<Range<usize>> {
        let offset = parse_offset(heap, offset.and_then(Value::non_nil))?;
        let length = match length.and_then(Value::non_nil) {
            Some(length) => parse_amount(heap, length, "Length")?,
            None => self
                .size
                .checked_sub(offset)
                .ok_or_else(|| heap.argument_error("The given offset is bigger than the buffer size!"))?,
        };
        check_range(heap, offset, length, self.size)
    }

    /// Passes all the bytes to `read`.
    fn read<T>(&self, heap: &Heap, read: impl FnOnce(&[u8]) -> T) -> Result<T> {
        self.check_valid(heap)?;
        Ok(match self.memory {
            Some(memory) => read(&memory.get(heap).as_slice(heap)[self.offset..self.offset + self.size]),
            None => read(&[]),
        })
    }

    /// Copies the bytes in `range`.
    fn copy_range(&self, heap: &Heap, range: Range<usize>) -> Result<Vec<u8>> {
        let range = check_range(heap, range.start, range.len(), self.size)?;
        self.read(heap, |bytes| bytes[range].to_vec())
    }
}

/// Lets `change` overwrite the bytes of `buffer` in `range`.
fn modify<T>(heap: &Heap, buffer: RBuffer, range: Range<usize>, change: impl FnOnce(&mut [u8]) -> T) -> Result<T> {
    let state = *buffer.get(heap);
    let create_access_error = || BufferError::Access.create(heap, "Buffer is not writable!");
    if state.flags & READONLY != 0 || buffer.value().is_frozen() {
        return Err(create_access_error());
    }
    state.check_valid(heap)?;
    let range = check_range(heap, range.start, range.len(), state.size)?;
    let Some(memory) = state.memory else { return Ok(change(&mut [])) };
    let range = state.offset + range.start..state.offset + range.end;
    memory.get_mut(heap).modify(heap, range, change).ok_or_else(create_access_error)
}

/// Passes `body` a locked buffer on `storage`, for a hook of the Fiber scheduler. Afterwards the buffer is null.
pub(super) fn with_locked_buffer(
    vm: &mut Vm,
    storage: RString,
    is_writable: bool,
    body: impl FnOnce(&mut Vm, Value) -> Result,
) -> Result {
    let state = Buffer::with_memory(vm, Memory::String(storage), LOCKED | if is_writable { 0 } else { READONLY });
    let buffer = Native::new(vm, get_class(vm), state);
    let result = body(vm, buffer.value());
    *buffer.get_mut(vm) = Buffer::default();
    result
}

#[derive(Default)]
struct ExperimentalWarning {
    is_reported: bool,
}

trace_fields!(ExperimentalWarning);

fn warn_once(vm: &mut Vm) -> Result<()> {
    let was_reported = std::mem::replace(&mut vm.state::<ExperimentalWarning>().get_mut(vm).is_reported, true);
    if was_reported || !jrun_objects::is_warning_enabled(vm, sym!("experimental").into())? {
        return Ok(());
    }
    vm.warn("IO::Buffer is experimental and both the Ruby and C interface may change in the future!")
}

#[method(IO::Buffer, "initialize")]
fn initialize(vm: &mut Vm, this: RBuffer, size: Option<Value>, flags: Option<Value>) -> Result<()> {
    warn_once(vm)?;
    let size = size.map_or(Ok(DEFAULT_SIZE), |size| parse_amount(vm, size, "Size"))?;
    let flags = flags.map(|flags| parse_amount(vm, flags, "Flags")).transpose()?;
    let state = Buffer::allocate(vm, size, flags.map(|flags| flags as i32))?;
    *this.get_mut(vm) = state;
    Ok(())
}

fn duplicate(heap: &Heap, original: RBuffer, copy: RBuffer) -> Result<RBuffer> {
    let original = *original.get(heap);
    let (bytes, state) = (original.copy_range(heap, 0..original.size)?, Buffer::allocate(heap, original.size, None)?);
    *copy.get_mut(heap) = state;
    modify(heap, copy, 0..bytes.len(), |target| target.copy_from_slice(&bytes)).map(|()| copy)
}

#[method(IO::Buffer, "initialize_copy")]
fn initialize_copy(heap: &Heap, this: RBuffer, original: Value) -> Result<RBuffer> {
    duplicate(heap, expect_buffer(heap, original)?, this)
}

/// Yields a buffer on `string`, which the program cannot change in another way meanwhile.
fn yield_string_buffer(vm: &mut Vm, class: RModule, string: RString, block: Block) -> Result {
    let is_frozen = string.value().is_frozen();
    let buffer =
        Native::new(vm, class, Buffer::with_string(vm, string, EXTERNAL | if is_frozen { READONLY } else { 0 }));
    let result = with_locked_string(vm, (!is_frozen).then_some(string), |vm| vm.call_block(block, &[buffer.value()]));
    *buffer.get_mut(vm) = Buffer::default();
    result
}

#[method(IO::Buffer, "for", singleton)]
fn wrap_string(vm: &mut Vm, this: RModule, string: RString, block: Option<Block>) -> Result {
    match block {
        Some(block) => yield_string_buffer(vm, this, string, block),
        None => {
            Ok(Native::new(vm, this, Buffer::with_string(vm, vm.freeze(string.copy(vm)), EXTERNAL | READONLY)).value())
        }
    }
}

#[method(IO::Buffer, "string", singleton)]
fn build_string(vm: &mut Vm, this: RModule, length: i64, block: Option<Block>) -> Result<RString> {
    let length = usize::try_from(length).map_err(|_| vm.argument_error("negative string size (or size too big)"))?;
    vm.check_allocation(length)?;
    let block = block.ok_or_else(|| vm.local_jump_error("no block given", sym!("noreason"), Value::NIL))?;
    let string = RString::binary(vm, "");
    string.resize(vm, length);
    yield_string_buffer(vm, this, string, block).map(|_| string)
}

#[method(IO::Buffer, "map", singleton)]
fn map_file(
    vm: &mut Vm,
    this: RModule,
    file: IoArgument,
    size: OrNil<Value>,
    offset: Option<i64>,
    flags: Option<i32>,
) -> Result<RBuffer> {
    warn_once(vm)?;
    let fd = stream::sync_position(vm, file.0)?;
    let file_size = rustix::fs::fstat(fd).or_raise(vm)?.st_size as usize;
    let requested_size = size.0.map(|size| parse_amount(vm, size, "Size")).transpose()?;
    let offset = offset.unwrap_or(0);
    let available_size = file_size.saturating_sub(offset as usize);
    let size = requested_size.unwrap_or(available_size);
    let problem = match requested_size {
        _ if file_size == 0 => Some("Invalid negative or zero file size!"),
        Some(0) => Some("Size can't be zero!"),
        Some(size) if size > file_size => Some("Size can't be larger than file size!"),
        _ if offset < 0 => Some("Offset can't be negative!"),
        _ => (size > available_size || offset as usize > file_size).then_some("Offset too large!"),
    };
    if let Some(message) = problem {
        return Err(vm.argument_error(message));
    }
    let flags = flags.unwrap_or(0) & (READONLY | PRIVATE);
    let is_shared = flags & PRIVATE == 0;
    let file = Some((std::os::fd::AsRawFd::as_raw_fd(&fd), offset));
    let mapping = Mapping::new(size, MappingOptions { is_writable: flags & READONLY == 0, is_shared, file });
    let memory = Memory::Mapped(mapping.at(vm, "", "io_buffer_map_file:mmap")?);
    let flags = flags | MAPPED | FILE | if is_shared { EXTERNAL | SHARED } else { 0 };
    Ok(Native::new(vm, this, Buffer::with_memory(vm, memory, flags)))
}

#[method(IO::Buffer, "size")]
fn get_size(heap: &Heap, this: RBuffer) -> usize {
    this.get(heap).size
}

#[method(IO::Buffer, "empty?")]
fn is_empty(heap: &Heap, this: RBuffer) -> bool {
    this.get(heap).size == 0
}

#[method(IO::Buffer, "null?")]
fn is_null(heap: &Heap, this: RBuffer) -> bool {
    this.get(heap).memory.is_none()
}

#[method(IO::Buffer, "valid?")]
fn is_valid(heap: &Heap, this: RBuffer) -> bool {
    this.get(heap).is_valid(heap)
}

macro_rules! define_flag_predicates {
    ($($name:literal => $flag:ident),*) => {$(
        const _: () = {
            #[method(IO::Buffer, $name)]
            fn has_flag(heap: &Heap, this: RBuffer) -> bool {
                this.get(heap).flags & $flag != 0
            }
        };
    )*};
}

define_flag_predicates! {
    "external?" => EXTERNAL, "internal?" => INTERNAL, "mapped?" => MAPPED, "shared?" => SHARED, "locked?" => LOCKED,
    "private?" => PRIVATE, "readonly?" => READONLY
}

fn check_unlocked(heap: &Heap, buffer: RBuffer, message: &str) -> Result<()> {
    if buffer.get(heap).flags & LOCKED == 0 { Ok(()) } else { Err(BufferError::Locked.create(heap, message)) }
}

#[method(IO::Buffer, "locked")]
fn run_locked(vm: &mut Vm, this: RBuffer, block: Block) -> Result {
    check_unlocked(vm, this, "Buffer already locked!")?;
    this.get_mut(vm).flags |= LOCKED;
    let result = vm.call_block(block, &[this.value()]);
    this.get_mut(vm).flags &= !LOCKED;
    result
}

#[method(IO::Buffer, "free")]
fn free(heap: &Heap, this: RBuffer) -> Result<RBuffer> {
    check_unlocked(heap, this, "Buffer is locked!")?;
    let state = std::mem::take(&mut *this.get_mut(heap));
    if let Some(memory) = state.memory.filter(|_| state.source.is_none()) {
        *memory.get_mut(heap) = Memory::Released;
    }
    Ok(this)
}

#[method(IO::Buffer, "transfer")]
fn transfer_memory(heap: &Heap, this: RBuffer) -> Result<RBuffer> {
    check_unlocked(heap, this, "Cannot transfer ownership of locked buffer!")?;
    let state = std::mem::take(&mut *this.get_mut(heap));
    Ok(Native::new(heap, heap.real_class_of(this.value()), state))
}

#[method(IO::Buffer, "slice")]
fn slice(heap: &Heap, this: RBuffer, offset: Option<Value>, length: Option<Value>) -> Result<RBuffer> {
    let state = *this.get(heap);
    let range = state.parse_range(heap, offset, length)?;
    let source = state.source.or(Some(this.value()));
    let slice = Buffer {
        offset: state.offset + range.start,
        size: range.len(),
        flags: state.flags & READONLY,
        source,
        ..state
    };
    Ok(Native::new(heap, heap.real_class_of(this.value()), slice))
}

/// Changes the size of `mapping`. The bytes that it gains are zero.
fn resize_mapping(mapping: &mut Mapping, size: usize, flags: i32) -> std::io::Result<()> {
    let kept_size = mapping.as_slice().len().min(size);
    if flags & (FILE | SHARED) != 0 {
        // The file or the shared memory behind it does not grow, and an access past its end would raise SIGBUS.
        let mut resized =
            Mapping::new(size, MappingOptions { is_writable: true, is_shared: flags & SHARED != 0, file: None })?;
        resized.as_mut_slice().unwrap_or_default()[..kept_size].copy_from_slice(&mapping.as_slice()[..kept_size]);
        *mapping = resized;
        return Ok(());
    }
    mapping.resize(size)?;
    let page_end = kept_size.next_multiple_of(rustix::param::page_size()).min(size);
    mapping.as_mut_slice().unwrap_or_default()[kept_size..page_end].fill(0);
    Ok(())
}

#[method(IO::Buffer, "resize")]
fn resize(heap: &Heap, this: RBuffer, size: Value) -> Result<RBuffer> {
    let (size, state) = (parse_amount(heap, size, "Size")?, *this.get(heap));
    check_unlocked(heap, this, "Cannot resize locked buffer!")?;
    if state.flags & EXTERNAL != 0 {
        return Err(BufferError::Access.create(heap, "Cannot resize external buffer!"));
    }
    let Some(memory) = state.memory.filter(|_| state.source.is_none()) else {
        let bytes = state.copy_range(heap, 0..state.size.min(size))?;
        let resized = Buffer::allocate(heap, size, None)?;
        *this.get_mut(heap) = resized;
        return modify(heap, this, 0..bytes.len(), |target| target.copy_from_slice(&bytes)).map(|()| this);
    };
    match &mut *memory.get_mut(heap) {
        Memory::Mapped(mapping) => {
            resize_mapping(mapping, size, state.flags).at(heap, "", "rb_io_buffer_resize:mremap")?
        }
        Memory::String(storage) => heap.check_allocation(size).map(|()| storage.resize(heap, size))?,
        Memory::Released => {}
    }
    this.get_mut(heap).size = size;
    if size == 0 { free(heap, this) } else { Ok(this) }
}
