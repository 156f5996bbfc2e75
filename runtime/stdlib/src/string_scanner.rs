//! StringScanner.

use std::cell::{Cell, RefCell};
use std::ops::Range;

use dashu_int::IBig;
use jrun_text::escape::dumped;
use jrun_text::regexp::{self, Direction, Groups, Name};
use jrun_text::view::{Text, find_bytes, resolve_position};
use jrun_vm::module::Allocator;
use jrun_vm::object::characters;
use jrun_vm::prelude::*;

#[derive(Default, Clone)]
struct State {
    /// `nil` until it is initialised.
    string: Cell<Value>,
    position: Cell<usize>,
    /// The position before the last match, if the last attempt was one.
    previous: Cell<Option<usize>>,
    groups: RefCell<Groups>,
    /// The Regexp of the last attempt, or `nil`.
    pattern: Cell<Value>,
    /// Whether `\A` means the start of the String rather than the position.
    has_fixed_anchor: Cell<bool>,
}

trace_fields!(State: string, pattern);

/// A scanner that has been initialised.
#[derive(Clone, Copy)]
struct Scanner {
    state: Gc<State>,
    string: RString,
}

impl FromValue for Scanner {
    #[inline(always)]
    fn exactly(_: &Heap, value: Value) -> Option<Self> {
        let state = value.as_gc::<State>()?;
        Some(Self { state, string: state.string.get().as_string()? })
    }
}

pub fn load(vm: &mut Vm) -> Result<()> {
    let class = vm.define_class("StringScanner", vm.classes().object);
    class.set_allocator(Allocator::Native(|heap, class| Gc::new(heap, class, State::default()).value()));
    vm.classes().object.define_constant(vm, "ScanError", error_class(vm));
    class.define_constant(vm, "Version", RString::interned(vm, b"3.1.6", Encoding::US_ASCII));
    class.define_constant(vm, "Id", RString::interned(vm, b"$Id$", Encoding::US_ASCII));
    Ok(())
}

fn error_class(vm: &Vm) -> RModule {
    vm.define_class("StringScanner::Error", vm.classes().standard_error)
}

impl Scanner {
    #[inline]
    fn position(self) -> usize {
        self.state.position.get()
    }

    #[inline]
    fn rest(self, heap: &Heap) -> &[u8] {
        self.string.bytes(heap).get(self.position()..).unwrap_or_default()
    }

    /// As much of `range` as the String, which may have shrunk, still has.
    #[inline]
    fn extract(self, heap: &Heap, range: Range<usize>) -> Option<RString> {
        (range.start <= self.string.len())
            .then(|| self.string.slice(heap, range.start..range.end.min(self.string.len())))
    }

    #[inline]
    fn group(self, index: usize) -> Option<Range<usize>> {
        self.state.previous.get()?;
        self.state.groups.borrow().range(index)
    }

    fn group_count(self) -> Option<usize> {
        self.state.previous.get().map(|_| self.state.groups.borrow().count())
    }

    fn move_to(self, position: usize) -> Gc<State> {
        self.state.position.set(position);
        self.state.previous.set(None);
        self.state.pattern.set(Value::NIL);
        self.state
    }

    /// Records the next `length` bytes as a match and moves past them; without a length, records a failure.
    #[inline]
    fn consume(self, length: Option<usize>) -> Option<Range<usize>> {
        let start = self.position();
        self.state.previous.set(length.map(|_| start));
        self.state.pattern.set(Value::NIL);
        let range = start..start + length?;
        self.state.groups.borrow_mut().set_whole(range.clone());
        self.state.position.set(range.end);
        Some(range)
    }

    /// Where a Regexp sees the start of the String.
    #[inline(always)]
    fn origin(self) -> usize {
        if self.state.has_fixed_anchor.get() { 0 } else { self.position() }
    }

    /// Looks for `pattern` where that needs no conversion and does not take long. The groups count from the origin.
    #[inline(always)]
    fn look(self, heap: &Heap, pattern: Value, direction: Direction) -> Option<bool> {
        let (origin, groups) = (self.origin(), &mut *self.state.groups.borrow_mut());
        let from = self.position() - origin;
        let Some(needle) = pattern.as_string() else {
            return regexp::search_briefly(heap, pattern.as_gc()?, self.string, origin, from, direction, Some(groups));
        };
        self.string.compatible_encoding(needle)?;
        let (rest, needle) = (self.rest(heap), needle.bytes(heap));
        let found =
            if direction == Direction::Here { rest.starts_with(needle).then_some(0) } else { find_bytes(rest, needle) };
        let found = found.filter(|_| self.position() <= self.string.len());
        Some(found.map(|found| groups.set_whole(from + found..from + found + needle.len())).is_some())
    }

    /// Records the outcome of looking for `pattern`, and gives the text or the length up to the end of the match.
    #[inline(always)]
    fn settle(self, heap: &Heap, pattern: Value, is_found: bool, advances: bool, gives_text: bool) -> Value {
        let start = self.position();
        self.state.previous.set(is_found.then_some(start));
        self.state.write(heap).pattern.set(pattern);
        if !is_found {
            return Value::NIL;
        }
        let groups = &mut *self.state.groups.borrow_mut();
        groups.shift(self.origin());
        let end = groups.whole().end.max(start);
        self.state.position.set(if advances { end } else { start });
        if gives_text { self.extract(heap, start..end).into() } else { (end - start).into() }
    }

    fn run(self, vm: &mut Vm, pattern: Value, direction: Direction, advances: bool, gives_text: bool) -> Result {
        let is_found = match pattern.as_gc() {
            Some(regexp) => {
                let (origin, mut groups) = (self.origin(), Groups::new());
                let is_found = regexp::search_within(
                    vm,
                    regexp,
                    self.string,
                    origin,
                    self.position() - origin,
                    direction,
                    Some(&mut groups),
                )?;
                self.state.groups.replace(groups);
                is_found
            }
            None => {
                let needle = vm.coerce(pattern)?;
                self.string.joint_encoding(vm, needle)?;
                self.look(vm, needle.value(), direction) == Some(true)
            }
        };
        Ok(self.settle(vm, pattern, is_found, advances, gives_text))
    }

    fn names<'a>(self, heap: &Heap) -> Result<&'a [Name]> {
        self.state.pattern.get().as_gc().map_or(Ok(&[]), |pattern| regexp::program(heap, pattern)?.names(heap))
    }

    fn named(self, heap: &Heap, name: &[u8]) -> Result<Option<RString>> {
        let index = regexp::named_group(self.names(heap)?, name, |index| self.group(index).is_some());
        Ok(self
            .group(index.ok_or_else(|| regexp::unknown_group_error(heap, name))?)
            .and_then(|range| self.extract(heap, range)))
    }
}

macro_rules! scanning_methods {
    ($($name:literal $function:ident: $direction:ident, advances $advances:literal, text $gives_text:literal;)*) => {$(
        const _: () = {
            fn briefly(heap: &Heap, this: Value, [pattern, ..]: [Value; 3]) -> Option<Value> {
                let this = Scanner::exactly(heap, this)?;
                Some(this.settle(heap, pattern, this.look(heap, pattern, Direction::$direction)?, $advances, $gives_text))
            }

            #[method(StringScanner, $name, shortcut = briefly)]
            fn $function(vm: &mut Vm, this: Scanner, pattern: Value) -> Result {
                this.run(vm, pattern, Direction::$direction, $advances, $gives_text)
            }
        };
    )*};
}

scanning_methods! {
    "scan" scan: Here, advances true, text true;
    "skip" skip: Here, advances true, text false;
    "check" check: Here, advances false, text true;
    "match?" matches: Here, advances false, text false;
    "scan_until" scan_until: Forward, advances true, text true;
    "skip_until" skip_until: Forward, advances true, text false;
    "check_until" check_until: Forward, advances false, text true;
    "exist?" exists: Forward, advances false, text false;
}

#[method(StringScanner, "scan_full")]
fn scan_full(vm: &mut Vm, this: Scanner, pattern: Value, advances: bool, gives_text: bool) -> Result {
    this.run(vm, pattern, Direction::Here, advances, gives_text)
}

#[method(StringScanner, "search_full")]
fn search_full(vm: &mut Vm, this: Scanner, pattern: Value, advances: bool, gives_text: bool) -> Result {
    this.run(vm, pattern, Direction::Forward, advances, gives_text)
}

#[method(StringScanner, "initialize")]
fn initialize(heap: &Heap, this: Gc<State>, string: RString, options: Option<Value>) {
    let fixed = options.and_then(Value::as_hash).and_then(|options| options.get_plain(heap, sym!("fixed_anchor")));
    this.has_fixed_anchor.set(fixed.is_some_and(Value::is_truthy));
    this.write(heap).string.set(string.value());
}

#[method(StringScanner, "initialize_copy")]
fn initialize_copy(heap: &Heap, this: Gc<State>, other: Gc<State>) -> Gc<State> {
    let (copy, state) = (State::clone(&other), this.write(heap));
    state.string.swap(&copy.string);
    state.position.swap(&copy.position);
    state.previous.swap(&copy.previous);
    state.groups.swap(&copy.groups);
    state.pattern.swap(&copy.pattern);
    state.has_fixed_anchor.swap(&copy.has_fixed_anchor);
    this
}

#[method(StringScanner, "must_C_version", singleton)]
fn must_be_native(this: Value) -> Value {
    this
}

#[method(StringScanner, "fixed_anchor?", effect = reads)]
fn has_fixed_anchor(this: Gc<State>) -> bool {
    this.has_fixed_anchor.get()
}

#[method(StringScanner, "string", effect = reads)]
fn string(this: Scanner) -> RString {
    this.string
}

#[method(StringScanner, "string=")]
fn set_string(heap: &Heap, this: Gc<State>, string: RString) -> RString {
    this.write(heap).string.set(string.value());
    Scanner { state: this, string }.move_to(0);
    string
}

#[method(StringScanner, "concat", "<<")]
fn concat(heap: &Heap, this: Scanner, more: RString) -> Result<Gc<State>> {
    heap.check_frozen(this.string)?;
    this.string.append(heap, more).map(|()| this.state)
}

#[method(StringScanner, "reset")]
fn reset(this: Scanner) -> Gc<State> {
    this.move_to(0)
}

#[method(StringScanner, "terminate")]
fn terminate(this: Scanner) -> Gc<State> {
    this.move_to(this.string.len())
}

#[method(StringScanner, "unscan")]
fn unscan(vm: &mut Vm, this: Scanner) -> Result<Gc<State>> {
    this.state
        .previous
        .get()
        .map(|previous| this.move_to(previous))
        .ok_or_else(|| vm.error(error_class(vm), "unscan error: can't unscan"))
}

#[method(StringScanner, "pos", "pointer", effect = reads)]
fn position(this: Scanner) -> usize {
    this.position()
}

#[method(StringScanner, "pos=", "pointer=")]
fn set_position(heap: &Heap, this: Scanner, position: i64) -> Result<usize> {
    this.state
        .position
        .set(resolve_position(position, this.string.len()).ok_or_else(|| heap.range_error("index out of range"))?);
    Ok(this.position())
}

#[method(StringScanner, "charpos", effect = reads)]
fn character_position(heap: &Heap, this: Scanner) -> usize {
    let (text, end) = (Text::of(heap, this.string), this.position().min(this.string.len()));
    (if text.is_boundary(end) { text } else { Text::new(text.bytes, text.encoding) }).index_of(end)
}

#[method(StringScanner, "getch")]
fn getch(heap: &Heap, this: Scanner) -> Option<RString> {
    let length = characters::character_length(this.rest(heap), this.string.encoding());
    this.extract(heap, this.consume((length > 0).then_some(length))?)
}

#[method(StringScanner, "get_byte")]
fn get_byte(heap: &Heap, this: Scanner) -> Option<RString> {
    this.extract(heap, this.consume(this.rest(heap).first().map(|_| 1))?)
}

#[method(StringScanner, "scan_byte")]
fn scan_byte(heap: &Heap, this: Scanner) -> Option<u8> {
    let byte = peek_byte(heap, this);
    this.consume(byte.map(|_| 1));
    byte
}

#[method(StringScanner, "peek_byte", effect = reads)]
fn peek_byte(heap: &Heap, this: Scanner) -> Option<u8> {
    this.rest(heap).first().copied()
}

#[method(StringScanner, "peek")]
fn peek(heap: &Heap, this: Scanner, length: i64) -> Result<RString> {
    let rest = this.rest(heap);
    let length = usize::try_from(length).or_else(|_| {
        if rest.is_empty() { Ok(0) } else { Err(heap.argument_error("negative string size (or size too big)")) }
    })?;
    Ok(RString::new(heap, &rest[..length.min(rest.len())], this.string.encoding()))
}

#[method(StringScanner, "scan_integer")]
fn scan_integer(vm: &mut Vm, this: Scanner, keywords: Keywords) -> Result<Option<Value>> {
    let [base] = keywords.take(vm, [sym!("base")])?;
    let radix = match base.map(|base| (base, base.as_fixnum())) {
        None => 10,
        Some((_, Some(radix @ (10 | 16)))) => radix as u32,
        Some((other, _)) => {
            let shown = vm.inspect_text(other)?;
            return Err(vm.argument_error(format!("Unsupported integer base: {shown}, expected 10 or 16")));
        }
    };
    jrun_text::encoding::check_ascii_compatible(vm, this.string.encoding())?;
    let rest = this.rest(vm);
    let sign = usize::from(matches!(rest, [b'+' | b'-', ..]));
    let start = sign
        + if radix == 16 && matches!(rest[sign..], [b'0', b'x', digit, ..] if digit.is_ascii_hexdigit()) {
            2
        } else {
            0
        };
    let end = start + rest[start..].iter().take_while(|&&byte| char::from(byte).is_digit(radix)).count();
    let magnitude = IBig::from_str_radix(&String::from_utf8_lossy(&rest[start..end]), radix).ok();
    this.consume(magnitude.as_ref().map(|_| end));
    Ok(magnitude.map(|magnitude| vm.big_integer(if rest[0] == b'-' { -magnitude } else { magnitude })))
}

#[method(StringScanner, "beginning_of_line?", "bol?", effect = reads)]
fn is_at_line_start(heap: &Heap, this: Scanner) -> Option<bool> {
    this.string.bytes(heap).get(..this.position()).map(|before| matches!(before, [] | [.., b'\n']))
}

#[method(StringScanner, "eos?", effect = reads)]
fn is_at_end(this: Scanner) -> bool {
    this.position() >= this.string.len()
}

#[method(StringScanner, "rest?", effect = reads)]
fn has_rest(this: Scanner) -> bool {
    !is_at_end(this)
}

#[method(StringScanner, "rest")]
fn rest(heap: &Heap, this: Scanner) -> RString {
    this.string.slice(heap, this.position().min(this.string.len())..this.string.len())
}

#[method(StringScanner, "rest_size", effect = reads)]
fn rest_size(heap: &Heap, this: Scanner) -> usize {
    this.rest(heap).len()
}

#[method(StringScanner, "matched?", effect = reads)]
fn has_matched(this: Scanner) -> bool {
    this.state.previous.get().is_some()
}

#[method(StringScanner, "matched")]
fn matched(heap: &Heap, this: Scanner) -> Option<RString> {
    this.extract(heap, this.group(0)?)
}

#[method(StringScanner, "matched_size", effect = reads)]
fn matched_size(this: Scanner) -> Option<usize> {
    this.group(0).map(|range| range.len())
}

#[method(StringScanner, "pre_match")]
fn pre_match(heap: &Heap, this: Scanner) -> Option<RString> {
    this.extract(heap, 0..this.group(0)?.start)
}

#[method(StringScanner, "post_match")]
fn post_match(heap: &Heap, this: Scanner) -> Option<RString> {
    this.extract(heap, this.group(0)?.end..usize::MAX)
}

#[method(StringScanner, "size", effect = reads)]
fn size(this: Scanner) -> Option<usize> {
    this.group_count()
}

#[method(StringScanner, "[]")]
fn element(vm: &mut Vm, this: Scanner, reference: Value) -> Result<Option<RString>> {
    let Some(count) = this.group_count() else { return Ok(None) };
    if let Some(name) = reference.as_symbol().map(Symbol::bytes).or(reference.as_string().map(|name| name.bytes(vm))) {
        return this.named(vm, name);
    }
    let index = resolve_position(vm.coerce(reference)?, count);
    Ok(index.and_then(|index| this.extract(vm, this.group(index)?)))
}

#[method(StringScanner, "captures")]
fn captures(heap: &Heap, this: Scanner) -> Option<RArray> {
    Some(RArray::collect(heap, (1..this.group_count()?).map(|index| this.extract(heap, this.group(index)?))))
}

#[method(StringScanner, "values_at")]
fn values_at(vm: &mut Vm, this: Scanner, references: &[Value]) -> Result<Option<RArray>> {
    let values = RArray::new(vm);
    for &reference in references {
        let value = element(vm, this, reference)?;
        values.push(vm, value);
    }
    Ok(has_matched(this).then_some(values))
}

#[method(StringScanner, "named_captures")]
fn named_captures(heap: &Heap, this: Scanner) -> Result<RHash> {
    let table = RHash::new(heap);
    for name in this.names(heap)? {
        table.insert_plain(heap, RString::interned(heap, &name.text, Encoding::UTF_8), this.named(heap, &name.text)?);
    }
    Ok(table)
}

#[method(StringScanner, "inspect")]
fn inspect(heap: &Heap, this: Value) -> String {
    const CONTEXT: usize = 5;
    let class = heap.class_name(this);
    let Some(scanner) = Scanner::exactly(heap, this) else { return format!("#<{class} (uninitialized)>") };
    let Some((before, after)) =
        scanner.string.bytes(heap).split_at_checked(scanner.position()).filter(|(_, after)| !after.is_empty())
    else {
        return format!("#<{class} fin>");
    };
    let dots = |all: &[u8]| if all.len() > CONTEXT { &b"..."[..] } else { b"" };
    let dump = |parts: [&[u8]; 2]| String::from_utf8_lossy(&dumped(&parts.concat(), Encoding::BINARY)).into_owned();
    let left = if before.is_empty() {
        String::new()
    } else {
        dump([dots(before), &before[before.len().saturating_sub(CONTEXT)..]]) + " "
    };
    format!(
        "#<{class} {}/{} {left}@ {}>",
        before.len(),
        scanner.string.len(),
        dump([&after[..after.len().min(CONTEXT)], dots(after)])
    )
}
