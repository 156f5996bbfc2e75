//! StringIO. This file has its state; `read` and `write` have what moves data.

mod read;
mod write;

use std::cell::Cell;

use jrun_objects::system_error;
use jrun_system::io::mode::{Encodings, Opening};
use jrun_text::encoding;
use jrun_vm::module::Allocator;
use jrun_vm::prelude::*;

/// What a StringIO shares with its copies.
#[derive(Default)]
struct Buffer {
    /// A String, or `nil` for a stream that takes everything and gives nothing.
    string: Cell<Value>,
    encoding: Cell<Option<Encoding>>,
    position: Cell<usize>,
    line_number: Cell<i64>,
    mode: Cell<Mode>,
}

trace_fields!(Buffer: string);

#[derive(Clone, Copy, Default)]
struct Mode {
    reads: bool,
    writes: bool,
    appends: bool,
}

struct StringIo {
    buffer: Cell<Gc<Buffer>>,
    /// The sides that this object has not closed.
    open: Cell<Mode>,
}

trace_fields!(StringIo: buffer);

type Stream = Gc<StringIo>;

pub fn load(vm: &mut Vm) -> Result<()> {
    if vm.builtin("StringIO").is_some() {
        return Ok(());
    }
    let class = vm.define_class("StringIO", vm.classes().object);
    class.include_builtin(vm, vm.classes().enumerable);
    class.include_builtin(vm, crate::console::define_readable_module(vm));
    class.set_allocator(Allocator::Native(|heap, class| {
        Gc::new(heap, class, StringIo { buffer: Cell::new(Gc::hidden(heap, Buffer::default())), open: Cell::default() })
            .value()
    }));
    class.define_constant(vm, "VERSION", RString::interned(vm, b"3.2.0", Encoding::US_ASCII));
    class.define_constant(vm, "MAX_LENGTH", vm.integer(i64::MAX));

    vm.define_ruby_methods("string_io/blocks.rb", include_str!("blocks.rb"));
    Ok(())
}

impl StringIo {
    #[inline]
    fn buffer<'a>(&self) -> &'a Buffer {
        self.buffer.get().data()
    }

    #[inline]
    fn string(&self) -> Option<RString> {
        self.buffer().string.get().as_string()
    }

    #[inline]
    fn encoding(&self) -> Encoding {
        self.buffer().encoding.get().or(self.string().map(RString::encoding)).unwrap_or(Encoding::BINARY)
    }

    fn len(&self) -> usize {
        self.string().map_or(0, RString::len)
    }

    #[inline]
    fn is_readable(&self) -> bool {
        self.open.get().reads && self.buffer().mode.get().reads
    }

    #[inline]
    fn is_writable(&self) -> bool {
        self.open.get().writes && self.buffer().mode.get().writes
    }
}

#[method(StringIO, "initialize")]
fn initialize(
    vm: &mut Vm,
    this: Stream,
    string: Option<Value>,
    mode: Option<Value>,
    keywords: Keywords,
) -> Result<Stream> {
    let opening = Opening::parse(vm, mode, libc::O_RDWR, keywords)?;
    let is_string_given = string.is_some();
    let string = match string {
        Some(string) => string.non_nil().map(|string| vm.coerce::<RString>(string)).transpose()?,
        None => Some(RString::new(vm, b"", encoding::default_external(vm))),
    };
    let given_encoding = string.filter(|_| is_string_given).map(RString::encoding);
    let is_frozen = string.is_some_and(|string| string.value().is_frozen());
    let (given, writes) = (opening.mode, opening.mode.writes && (opening.is_mode_given || !is_frozen));
    let mode = Mode { reads: given.reads, writes, appends: given.flags & libc::O_APPEND != 0 };
    if is_frozen && mode.writes {
        return Err(system_error(vm, libc::EACCES, "", ""));
    }
    if let Some(string) = string.filter(|_| given.flags & libc::O_TRUNC != 0) {
        vm.check_frozen(string)?;
        string.retain(0..0);
    }
    let shared = this.buffer.get();
    let buffer = shared.write(vm);
    buffer.string.set(string.into());
    let names_encoding = opening.is_mode_given || keywords.0.is_some();
    buffer.encoding.set(if names_encoding { opening.encodings.external } else { given_encoding });
    buffer.mode.set(mode);
    this.open.set(mode);
    rewind(this);
    if opening.encodings.awaits_mark {
        read::skip_byte_order_mark(vm, this);
    }
    Ok(this)
}

#[method(StringIO, "new", singleton)]
fn new(vm: &mut Vm, this: RModule, arguments: Arguments<'_>) -> Result {
    if arguments.block.is_some() {
        let name = this.display_name(vm);
        vm.warn(format!("{name}::new() does not take block; use {name}::open() instead"))?;
    }
    vm.new_instance(this, arguments.with_block(None))
}

#[method(StringIO, "open", singleton)]
fn open(vm: &mut Vm, this: RModule, arguments: Arguments<'_>) -> Result {
    let object = vm.new_instance(this, arguments.with_block(None))?;
    let (Some(block), Some(stream)) = (arguments.block, object.as_gc::<StringIo>()) else { return Ok(object) };
    let result = vm.call_block(block, &[object]);
    stream.buffer().string.set(Value::NIL);
    stream.buffer().mode.take();
    result
}

#[method(StringIO, "initialize_copy")]
fn initialize_copy(vm: &mut Vm, this: Stream, other: Value) -> Result<Stream> {
    let other: Stream = vm.convert(other, "StringIO", sym!("to_strio"))?;
    this.write(vm).buffer.set(other.buffer.get());
    this.open.set(other.open.get());
    Ok(this)
}

#[method(StringIO, "reopen")]
fn reopen(vm: &mut Vm, this: Stream, source: Option<Value>, mode: Option<Value>, keywords: Keywords) -> Result<Stream> {
    vm.check_frozen(this)?;
    match (source, mode) {
        (None, _) => {
            this.buffer().mode.update(|mode| Mode { reads: true, writes: true, ..mode });
            this.open.set(this.buffer().mode.get());
        }
        (Some(other), None) if other.as_string().is_none() => return initialize_copy(vm, this, other),
        _ => drop(initialize(vm, this, source, mode, keywords)?),
    }
    rewind(this);
    Ok(this)
}

#[method(StringIO, "string", effect = reads)]
fn string(this: Stream) -> Option<RString> {
    this.string()
}

#[method(StringIO, "string=", arity = 1)]
fn set_string(heap: &Heap, this: Stream, string: OrNil<RString>) -> Result<Option<RString>> {
    heap.check_frozen(this)?;
    let writes = string.0.is_some_and(|string| !string.value().is_frozen());
    this.buffer.get().write(heap).string.set(string.0.into());
    this.buffer().mode.set(Mode { reads: string.0.is_some(), writes, appends: false });
    rewind(this);
    Ok(string.0)
}

#[method(StringIO, "lineno", effect = reads)]
fn line_number(this: Stream) -> i64 {
    this.buffer().line_number.get()
}

#[method(StringIO, "lineno=")]
fn set_line_number(this: Stream, number: i64) -> i64 {
    this.buffer().line_number.set(number);
    number
}

#[method(StringIO, "pos", "tell", effect = reads)]
fn position(this: Stream) -> i64 {
    this.buffer().position.get() as i64
}

#[method(StringIO, "pos=")]
fn set_position(vm: &mut Vm, this: Stream, position: i64) -> Result<i64> {
    this.buffer().position.set(usize::try_from(position).map_err(|_| system_error(vm, libc::EINVAL, "", ""))?);
    Ok(position)
}

#[method(StringIO, "rewind")]
fn rewind(this: Stream) -> i32 {
    this.buffer().position.set(0);
    this.buffer().line_number.set(0);
    0
}

#[method(StringIO, "seek")]
fn seek(vm: &mut Vm, this: Stream, amount: i64, whence: OrNil<i64>) -> Result<i32> {
    if is_closed(this) {
        return Err(vm.io_error("closed stream"));
    }
    let origin = match whence.0.unwrap_or(0) {
        0 => 0,
        1 => position(this),
        2 => this.len() as i64,
        _ => return Err(system_error(vm, libc::EINVAL, "", "Invalid whence")),
    };
    set_position(vm, this, origin.checked_add(amount).unwrap_or(-1)).map(|_| 0)
}

#[method(StringIO, "size", "length", effect = reads)]
fn size(this: Stream) -> usize {
    this.len()
}

#[method(StringIO, "close")]
fn close(this: Stream) {
    this.open.take();
}

#[method(StringIO, "close_read")]
fn close_read(heap: &Heap, this: Stream) -> Result<()> {
    this.buffer()
        .mode
        .get()
        .reads
        .then(|| this.open.update(|open| Mode { reads: false, ..open }))
        .ok_or_else(|| heap.io_error("closing non-duplex IO for reading"))
}

#[method(StringIO, "close_write")]
fn close_write(heap: &Heap, this: Stream) -> Result<()> {
    this.buffer()
        .mode
        .get()
        .writes
        .then(|| this.open.update(|open| Mode { writes: false, ..open }))
        .ok_or_else(|| heap.io_error("closing non-duplex IO for writing"))
}

#[method(StringIO, "closed?", effect = reads)]
fn is_closed(this: Stream) -> bool {
    !this.is_readable() && !this.is_writable()
}

#[method(StringIO, "closed_read?", effect = reads)]
fn is_closed_for_reading(this: Stream) -> bool {
    !this.is_readable()
}

#[method(StringIO, "closed_write?", effect = reads)]
fn is_closed_for_writing(this: Stream) -> bool {
    !this.is_writable()
}

#[method(StringIO, "external_encoding")]
fn external_encoding(heap: &Heap, this: Stream) -> Option<Value> {
    this.buffer()
        .encoding
        .get()
        .or(this.string().map(RString::encoding))
        .map(|encoding| encoding::object(heap, encoding))
}

fn assign_encoding(this: Stream, encoding: Encoding) -> Stream {
    this.buffer().encoding.set(Some(encoding));
    this.string()
        .filter(|string| this.is_writable() && !string.value().is_frozen())
        .into_iter()
        .for_each(|string| string.set_encoding(encoding));
    this
}

#[method(StringIO, "set_encoding")]
fn set_encoding(
    vm: &mut Vm,
    this: Stream,
    external: Value,
    _internal: Option<Value>,
    _options: Option<Value>,
) -> Result<Stream> {
    let named = Encodings::from_values(vm, external.non_nil(), None)?.external;
    Ok(assign_encoding(this, named.unwrap_or_else(|| encoding::default_external(vm))))
}

#[method(StringIO, "binmode")]
fn binmode(this: Stream) -> Stream {
    assign_encoding(this, Encoding::BINARY)
}

#[method(StringIO, "flush")]
fn flush(this: Stream) -> Stream {
    this
}

#[method(StringIO, "fsync")]
fn fsync() -> i32 {
    0
}

#[method(StringIO, "sync")]
fn is_synchronous() -> bool {
    true
}

#[method(StringIO, "sync=")]
fn set_synchronous(flag: Value) -> Value {
    flag
}

#[method(StringIO, "tty?", "isatty")]
fn is_terminal() -> bool {
    false
}

#[method(StringIO, "fileno", "pid", "internal_encoding")]
fn absent() {}

#[method(StringIO, "fcntl")]
fn fcntl(heap: &Heap, _arguments: &[Value]) -> Result {
    Err(heap.not_implemented_error("fcntl() function is unimplemented on this machine"))
}

#[method(StringIO, "inspect")]
fn inspect(heap: &Heap, this: Value) -> String {
    heap.default_to_s(this)
}
