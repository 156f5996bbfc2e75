//! String. This file has what makes, compares and joins Strings; each other topic has its own.

mod bytes;
pub(crate) mod case;
mod character_set;
mod crypt;
mod dump;
pub mod inspect;
mod iteration;
pub mod scrub;
pub(crate) mod search;
pub(crate) mod slice;
mod split;
mod substitute;
pub mod successor;
mod translate;
mod trim;
mod unicode;

use std::cmp::Ordering;

use jrun_vm::heap::flags;
use jrun_vm::object::characters::{self, EncodedCharacter, Scheme};
use jrun_vm::object::{CodeRange, ShapeId};
use jrun_vm::prelude::*;

use crate::encoding::{self, EncodingArgument};
use crate::view::{Layout, Text, spell};

pub(crate) fn install(vm: &mut Vm) {
    vm.define_ruby_methods("string/iteration.rb", include_str!("iteration.rb"));
    split::install(vm);
}

/// Finishes a method with `!`: gives `this` the content of `changed`, if there is one.
#[inline]
fn adopt(heap: &Heap, this: RString, changed: Option<RString>) -> Option<RString> {
    this.replace(heap, changed?);
    Some(this)
}

/// Fails if a block has changed the length of `string`, which was `length`.
fn check_unmodified(heap: &Heap, string: RString, length: usize) -> Result<()> {
    if string.len() == length { Ok(()) } else { Err(heap.runtime_error("string modified")) }
}

/// Marks `result`, which is made of whole characters of the sources, as ASCII if they are all known to be.
#[inline]
fn inherit_ascii<const N: usize>(result: RString, sources: [RString; N]) -> RString {
    if sources.iter().all(|source| source.known_code_range() == Some(CodeRange::Ascii)) {
        result.set_code_range(Some(CodeRange::Ascii));
    }
    result
}

#[method(String, "try_convert", singleton)]
fn try_convert(vm: &mut Vm, value: Value) -> Result<Option<RString>> {
    vm.try_string(value)
}

#[method(Kernel, "String", module_function)]
fn kernel_string(vm: &mut Vm, value: Value) -> Result<RString> {
    vm.try_string(value)?.map_or_else(|| vm.convert(value, "String", sym!("to_s")), Ok)
}

#[method(String, "initialize")]
fn initialize(vm: &mut Vm, this: RString, source: Option<RString>, keywords: Keywords) -> Result<RString> {
    let [encoding, capacity] = keywords.take(vm, [sym!("encoding"), sym!("capacity")])?;
    if let Some(source) = source {
        replace(vm, this, source)?;
    }
    if let Some(capacity) = capacity.and_then(Value::non_nil) {
        let capacity = vm.coerce::<i64>(capacity)?.max(0) as usize;
        vm.check_frozen(this)?;
        vm.check_allocation(capacity)?;
        this.reserve(vm, capacity.saturating_sub(this.len()));
    }
    if let Some(encoding) = encoding.and_then(Value::non_nil) {
        let encoding = vm.coerce(encoding)?;
        force_encoding(vm, this, encoding)?;
    }
    Ok(this)
}

fn replace(heap: &Heap, this: RString, other: RString) -> Result<RString> {
    heap.check_frozen(this)?;
    this.replace(heap, other);
    Ok(this)
}

#[method(String, "replace", mutates)]
fn replace_with(vm: &mut Vm, this: RString, other: Value) -> Result<RString> {
    vm.check_frozen(this)?;
    let other = vm.coerce(other)?;
    replace(vm, this, other)
}

#[method(String, "initialize_copy")]
fn initialize_copy(heap: &Heap, this: RString, other: RString) -> Result<RString> {
    replace(heap, this, other)
}

#[inline(always)]
fn copy_if_bare(heap: &Heap, this: Value, _: [Value; 3]) -> Option<Value> {
    let string =
        this.as_string().filter(|string| this.shape() == ShapeId::STRING && !string.header().has(flags::SIDE_IVARS))?;
    Some(string.copy(heap).value())
}

#[method(String, "dup", shortcut = copy_if_bare)]
fn dup(vm: &mut Vm, this: RString) -> Result {
    if let Some(copy) = copy_if_bare(vm, this.value(), [Value::UNDEFINED; 3]) {
        return Ok(copy);
    }
    let copy = RString::with_class(vm, vm.real_class_of(this.value())).value();
    vm.copy_ivars(this.value(), copy);
    vm.call(copy, sym!("initialize_dup"), &[this.value()])?;
    Ok(copy)
}

#[method(String, "clear", mutates)]
fn clear(heap: &Heap, this: RString) -> Result<RString> {
    heap.check_frozen(this)?;
    this.retain(0..0);
    Ok(this)
}

#[method(String, "freeze")]
fn freeze(heap: &Heap, this: RString) -> RString {
    heap.freeze(this)
}

#[method(String, "+@")]
fn unfrozen(heap: &Heap, this: RString) -> RString {
    if this.header().has(flags::FROZEN | flags::CHILLED) { copy_with_class(heap, this) } else { this }
}

fn copy_with_class(heap: &Heap, this: RString) -> RString {
    let (copy, class) = (this.copy(heap), heap.real_class_of(this.value()));
    if class != heap.classes().string {
        heap.set_class(copy.value(), class);
    }
    copy
}

#[method(String, "-@", "dedup")]
fn deduplicate(heap: &Heap, this: RString) -> RString {
    let is_bare = heap.class_of(this.value()) == heap.classes().string && heap.all_ivars(this).is_empty();
    match this.value().is_frozen() {
        true if !is_bare => this,
        true => this.intern_in_place(heap),
        false if heap.real_class_of(this.value()) != heap.classes().string => heap.freeze(copy_with_class(heap, this)),
        _ => RString::interned(heap, this.bytes(heap), this.encoding()),
    }
}

#[method(String, "to_s", "to_str")]
fn to_s(heap: &Heap, this: RString) -> RString {
    let is_plain = this.value().shape() == ShapeId::STRING || heap.real_class_of(this.value()) == heap.classes().string;
    if is_plain { this } else { this.copy(heap) }
}

#[method(String, "to_sym", "intern")]
fn to_sym(heap: &Heap, this: RString) -> Result {
    this.intern(heap)
}

#[method(String, "length", "size", effect = reads)]
fn length(heap: &Heap, this: RString) -> usize {
    Text::of(heap, this).count()
}

#[method(String, "empty?", effect = reads)]
fn is_empty(this: RString) -> bool {
    this.is_empty()
}

#[method(String, "hash", effect = reads)]
fn hash(heap: &Heap, this: RString) -> u64 {
    heap.hash_string(this)
}

#[inline(always)]
fn equals_plainly(_: &Heap, this: Value, [other, ..]: [Value; 3]) -> Option<Value> {
    Some((other.is_pointer() && this.as_string()?.equals(other.as_string()?)).into())
}

#[method(String, "==", "===", shortcut = equals_plainly)]
fn equals(vm: &mut Vm, this: RString, other: Value) -> Result<bool> {
    match other.as_string() {
        Some(other) => Ok(this.equals(other)),
        None if other.is_pointer() && vm.responds_to(other, sym!("to_str"))? => vm.is_equal(other, this.value()),
        None => Ok(false),
    }
}

#[method(String, "eql?", effect = reads)]
fn is_eql(this: RString, other: Value) -> bool {
    other.as_string().is_some_and(|other| this.equals(other))
}

/// The order of `<=>`.
#[inline]
pub fn compare(heap: &Heap, left: RString, right: RString) -> Ordering {
    let by_encoding =
        || if left.equals(right) { Ordering::Equal } else { left.encoding().index().cmp(&right.encoding().index()) };
    left.bytes(heap).cmp(right.bytes(heap)).then_with(by_encoding)
}

#[inline(always)]
fn compare_strings(heap: &Heap, this: Value, [other, ..]: [Value; 3]) -> Option<Value> {
    Some(Value::fixnum(compare(heap, this.as_string()?, other.as_string()?) as i64))
}

#[method(String, "<=>", shortcut = compare_strings)]
fn compare_with(vm: &mut Vm, this: RString, other: Value) -> Result<Option<Ordering>> {
    if let Some(other) = vm.try_string(other)? {
        return Ok(Some(compare(vm, this, other)));
    }
    let inverse =
        vm.guard_recursion(sym!("<=>"), this, other, |vm| vm.try_call(other, sym!("<=>"), &[this.value()]))?;
    let Some(inverse) = inverse.flatten().and_then(Value::non_nil) else { return Ok(None) };
    let mut holds = |operator| Ok::<_, Error>(vm.call(inverse, operator, &[Value::fixnum(0)])?.is_truthy());
    Ok(Some(if holds(sym!(">"))? { Ordering::Less } else { holds(sym!("<"))?.cmp(&false) }))
}

#[method(String, "+")]
fn plus(heap: &Heap, this: RString, other: RString) -> Result<RString> {
    this.sum(heap, other, false)
}

/// Appends `length` bytes of `unit` repeated.
fn push_repeated(heap: &Heap, target: RString, unit: &[u8], length: usize) {
    let start = target.len();
    target.resize(heap, start + length);
    target.with_bytes_mut(heap, |bytes| match (&mut bytes[start..], unit) {
        (room, &[byte]) => room.fill(byte),
        (room, _) => {
            let mut filled = unit.len().min(length);
            room[..filled].copy_from_slice(&unit[..filled]);
            while filled < length {
                room.copy_within(..filled.min(length - filled), filled);
                filled *= 2;
            }
        }
    });
}

fn checked_size(heap: &Heap, size: Option<usize>) -> Result<usize> {
    let size = size.filter(|&size| size <= i64::MAX as usize).ok_or_else(|| heap.argument_error("argument too big"))?;
    heap.check_allocation(size).map(|()| size)
}

#[method(String, "*")]
fn times(heap: &Heap, this: RString, count: i64) -> Result<RString> {
    let count = usize::try_from(count).map_err(|_| heap.argument_error("negative argument"))?;
    let length = checked_size(heap, this.len().checked_mul(count))?;
    let product = RString::with_capacity(heap, length, this.encoding());
    push_repeated(heap, product, this.bytes(heap), length);
    Ok(inherit_ascii(product, [this]))
}

/// What `<<` takes.
pub enum Appendage {
    String(RString),
    CodePoint(Value),
}

impl FromValue for Appendage {
    #[inline(always)]
    fn exactly(_: &Heap, value: Value) -> Option<Self> {
        value.as_string().map(Self::String).or_else(|| value.is_integer().then_some(Self::CodePoint(value)))
    }

    fn coerce(vm: &mut Vm, value: Value) -> Result<Self> {
        vm.coerce(value).map(Self::String)
    }
}

fn code_of(heap: &Heap, integer: Value) -> Result<u32> {
    let number = integer.as_fixnum().ok_or_else(|| heap.range_error("bignum out of char range"))?;
    u32::try_from(number).map_err(|_| heap.range_error(format!("{number} out of char range")))
}

/// The character with this code point, or the RangeError of `chr`.
pub fn encode_code_point(heap: &Heap, code: u32, encoding: Encoding) -> Result<EncodedCharacter> {
    characters::encode(code, encoding).ok_or_else(|| {
        let max_code = match characters::scheme(encoding) {
            Scheme::SingleByte | Scheme::Ascii => 0xff,
            Scheme::ShiftJis | Scheme::Big5 | Scheme::Cp949 | Scheme::Euc | Scheme::Gbk => 0xffff,
            Scheme::Utf8 | Scheme::Cesu8 => char::MAX.into(),
            Scheme::EucJp => 0xff_ffff,
            _ => u32::MAX,
        };
        heap.range_error(match code > max_code {
            true => format!("{code} out of char range"),
            false => format!("invalid codepoint 0x{code:X} in {}", encoding.name()),
        })
    })
}

#[method(String, "<<", mutates)]
fn append(heap: &Heap, this: RString, other: Appendage) -> Result<RString> {
    heap.check_frozen(this)?;
    match other {
        Appendage::String(other) => this.append(heap, other)?,
        Appendage::CodePoint(code) => append_code_point(heap, this, code_of(heap, code)?)?,
    }
    Ok(this)
}

fn append_code_point(heap: &Heap, this: RString, code: u32) -> Result<()> {
    if code < 0x80 && this.encoding().is_ascii_compatible() {
        this.push_ascii(heap, &[code as u8]);
        return Ok(());
    }
    let encoding = if this.encoding() == Encoding::US_ASCII { Encoding::BINARY } else { this.encoding() };
    let was_valid = matches!(this.known_code_range(), Some(CodeRange::Ascii | CodeRange::Valid));
    this.push_bytes(heap, &encode_code_point(heap, code, encoding)?);
    this.set_encoding(encoding);
    this.set_code_range(was_valid.then_some(CodeRange::Valid));
    Ok(())
}

#[method(String, "concat", mutates)]
fn concat(vm: &mut Vm, this: RString, others: &[Value]) -> Result<RString> {
    vm.check_frozen(this)?;
    // With several arguments, one of them may be the receiver.
    let joined = if others.len() > 1 { RString::with_capacity(vm, 0, this.encoding()) } else { this };
    for &other in others {
        let other = vm.coerce(other)?;
        append(vm, joined, other)?;
    }
    if joined == this { Ok(this) } else { append(vm, this, Appendage::String(joined)) }
}

#[method(String, "prepend", mutates)]
fn prepend(vm: &mut Vm, this: RString, others: &[Value]) -> Result<RString> {
    vm.check_frozen(this)?;
    let joined = RString::with_capacity(vm, 0, this.encoding());
    for &other in others {
        let other = vm.coerce(other)?;
        joined.append(vm, other)?;
    }
    slice::splice(vm, this, 0..0, joined).map(|()| this)
}

#[method(Integer, "chr")]
fn integer_chr(heap: &Heap, this: Value, encoding: Option<EncodingArgument>) -> Result<RString> {
    let code = code_of(heap, this)?;
    let encoding = match (encoding, code) {
        (Some(EncodingArgument(encoding)), _) => encoding,
        (None, ..0x80) => {
            let character = RString::ascii(heap, [code as u8]);
            character.set_code_range(Some(CodeRange::Ascii));
            return Ok(character);
        }
        (None, 0x80..0x100) => Encoding::BINARY,
        _ => encoding::default_internal(heap).ok_or_else(|| heap.range_error(format!("{code} out of char range")))?,
    };
    Ok(RString::new(heap, &encode_code_point(heap, code, encoding)?, encoding))
}

#[method(String, "ord", effect = reads)]
fn ord(heap: &Heap, this: RString) -> Result<u32> {
    if this.is_empty() {
        return Err(heap.argument_error("empty string"));
    }
    Ok(Text::new(this.bytes(heap), this.encoding()).valid_code_at(heap, 0)?.0)
}

#[method(String, "reverse")]
fn reverse(heap: &Heap, this: RString) -> RString {
    let (text, reversed) = (Text::of(heap, this), RString::new(heap, this.bytes(heap), this.encoding()));
    reversed.with_bytes_mut(heap, |bytes| {
        if text.layout != Layout::Bytes {
            text.ranges().for_each(|range| bytes[range].reverse());
        }
        bytes.reverse();
    });
    inherit_ascii(reversed, [this])
}

#[method(String, "reverse!", mutates)]
fn reverse_in_place(heap: &Heap, this: RString) -> Result<RString> {
    replace(heap, this, reverse(heap, this))
}

/// Pads to `width` characters; `left_share` says how many of the added ones go in front.
fn justify(
    heap: &Heap,
    this: RString,
    width: i64,
    padding: Option<RString>,
    left_share: fn(usize) -> usize,
) -> Result<RString> {
    let space = spell(b' ', this.encoding());
    let (encoding, unit) = match padding {
        Some(padding) => (this.joint_encoding(heap, padding)?, Text::of(heap, padding)),
        None if space.len() == 1 => {
            (this.encoding(), Text { bytes: b" ", encoding: this.encoding(), layout: Layout::Bytes })
        }
        None => (this.encoding(), Text::new(&space, this.encoding())),
    };
    let unit_count = unit.count();
    if unit_count == 0 {
        return Err(heap.argument_error("zero width padding"));
    }
    let missing = (width.max(0) as usize).saturating_sub(length(heap, this));
    if missing == 0 {
        return Ok(this.copy(heap));
    }
    let size = |count: usize| {
        (count / unit_count).checked_mul(unit.bytes.len())?.checked_add(unit.offset(count % unit_count)?)
    };
    let left = checked_size(heap, size(left_share(missing)))?;
    let right = checked_size(heap, size(missing - left_share(missing)))?;
    let padded = RString::with_capacity(heap, left + this.len() + right, encoding);
    push_repeated(heap, padded, unit.bytes, left);
    padded.push_bytes(heap, this.bytes(heap));
    push_repeated(heap, padded, unit.bytes, right);
    Ok(inherit_ascii(padded, [this, padding.unwrap_or(this)]))
}

#[method(String, "ljust")]
fn ljust(heap: &Heap, this: RString, width: i64, padding: Option<RString>) -> Result<RString> {
    justify(heap, this, width, padding, |_| 0)
}

#[method(String, "rjust")]
fn rjust(heap: &Heap, this: RString, width: i64, padding: Option<RString>) -> Result<RString> {
    justify(heap, this, width, padding, |missing| missing)
}

#[method(String, "center")]
fn center(heap: &Heap, this: RString, width: i64, padding: Option<RString>) -> Result<RString> {
    justify(heap, this, width, padding, |missing| missing / 2)
}

#[method(String, "encoding", effect = reads)]
fn encoding_of(heap: &Heap, this: RString) -> Value {
    encoding::object(heap, this.encoding())
}

#[method(String, "force_encoding", mutates)]
fn force_encoding(heap: &Heap, this: RString, encoding: EncodingArgument) -> Result<RString> {
    heap.check_frozen(this)?;
    this.set_encoding(encoding.0);
    Ok(this)
}

#[method(String, "b")]
fn binary_copy(heap: &Heap, this: RString) -> RString {
    let copy = this.copy(heap);
    copy.set_encoding(Encoding::BINARY);
    copy
}

#[method(String, "valid_encoding?", effect = reads)]
fn is_valid(this: RString) -> bool {
    this.code_range() != CodeRange::Broken
}

#[method(String, "ascii_only?", effect = reads)]
fn is_ascii_only(this: RString) -> bool {
    this.is_ascii()
}
