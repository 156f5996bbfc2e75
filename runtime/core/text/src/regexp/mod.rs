//! Regexp.

mod engine;
mod literal;
mod match_data;
mod program;
mod search;
mod show;
mod source;
mod union;

use std::cell::{Cell, OnceCell};
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

pub(crate) use engine::unicode;

use jrun_vm::module::Allocator;
use jrun_vm::prelude::*;
pub use literal::check_literal;
pub use match_data::{Match, named_group, unknown_group_error};
pub use program::{Name, Program};
pub use search::{Direction, Groups, search, search_briefly, search_within};

use crate::encoding;
use crate::view::Text;

/// The bits of `Regexp#options`.
pub mod options {
    pub(crate) const IGNORE_CASE: u32 = 1;
    pub const EXTENDED: u32 = 2;
    pub(crate) const MULTILINE: u32 = 4;
    pub(crate) const FIXED_ENCODING: u32 = 16;
    pub(crate) const NO_ENCODING: u32 = 32;
    /// Those that a pattern can also switch itself.
    pub(crate) const PATTERN: u32 = IGNORE_CASE | EXTENDED | MULTILINE;
    pub const ALL: u32 = PATTERN | FIXED_ENCODING | NO_ENCODING;
}

#[derive(Default)]
pub struct Regexp {
    /// Empty until it is initialised.
    program: OnceCell<Rc<Program>>,
    timeout: Cell<Option<Duration>>,
}

trace_fields!(Regexp);

pub type RRegexp = Gc<Regexp>;

/// `Regexp.timeout` in nanoseconds, or zero if there is none.
static DEFAULT_TIMEOUT: AtomicU64 = AtomicU64::new(0);

#[inline]
fn default_timeout() -> Option<Duration> {
    Some(Duration::from_nanos(DEFAULT_TIMEOUT.load(Ordering::Relaxed))).filter(|timeout| !timeout.is_zero())
}

pub(crate) fn install(vm: &mut Vm) {
    let classes = vm.classes();
    classes.regexp.set_allocator(Allocator::Native(|heap, class| Gc::new(heap, class, Regexp::default()).value()));
    classes.match_data.set_allocator(Allocator::Undefined);
    if let Ok(singleton) = vm.singleton_class(classes.match_data.value()) {
        ["new", "allocate"].into_iter().for_each(|name| singleton.undefine_builtin(vm, name));
    }
    use options::*;
    for (name, bit) in [
        ("IGNORECASE", IGNORE_CASE),
        ("EXTENDED", EXTENDED),
        ("MULTILINE", MULTILINE),
        ("FIXEDENCODING", FIXED_ENCODING),
        ("NOENCODING", NO_ENCODING),
    ] {
        classes.regexp.define_constant(vm, name, bit);
    }
    vm.define_class("Regexp::TimeoutError", classes.regexp_error);
    match_data::define_globals(vm);
    vm.hooks.new_regexp = Some(literal::build);
    vm.hooks.match_part = Some(|vm, found, part| Ok(match_data::part(vm, found, part)));
}

#[inline]
pub fn program<'a>(heap: &Heap, regexp: RRegexp) -> Result<&'a Program> {
    regexp.data().program.get().map(Rc::as_ref).ok_or_else(|| heap.type_error("uninitialized Regexp"))
}

fn wrap(heap: &Heap, program: Rc<Program>) -> RRegexp {
    Gc::new(heap, heap.classes().regexp, Regexp { program: program.into(), timeout: Cell::new(None) })
}

/// `Regexp.new(source, flags)`.
pub fn new(heap: &Heap, source: RString, flags: u32) -> Result<RRegexp> {
    Ok(wrap(heap, Program::checked(heap, source.bytes(heap), source.encoding(), flags)?))
}

fn parse_flags(vm: &mut Vm, value: Value) -> Result<u32> {
    if let Some(bits) = value.as_fixnum() {
        return Ok(bits as u32 & options::ALL);
    }
    if let Some(letters) = vm.try_string(value)? {
        let bit = |letter: &u8| b"ixm".iter().position(|known| known == letter).map(|position| 1 << position);
        let flags = letters.bytes(vm).iter().try_fold(0, |flags, letter| Some(flags | bit(letter)?));
        return flags.ok_or_else(|| vm.argument_error(format!("unknown regexp option: {}", letters.text(vm))));
    }
    if value.is_truthy() && value != Value::TRUE {
        let shown = vm.inspect_text(value)?;
        vm.warn_verbose(format!("expected true or false as ignorecase: {shown}"))?;
    }
    Ok(value.is_truthy().into())
}

fn parse_timeout(vm: &mut Vm, value: Value) -> Result<Option<Duration>> {
    let Some(seconds) = value.non_nil().map(|value| vm.coerce::<f64>(value)).transpose()? else { return Ok(None) };
    if seconds <= 0.0 {
        let shown = vm.stringify(value)?;
        return Err(vm.argument_error(format!("invalid timeout: {}", shown.text(vm))));
    }
    Ok(Some(Duration::from_nanos((seconds * 1e9) as u64)))
}

/// The program for the arguments of `Regexp.new`.
fn program_from(vm: &mut Vm, source: Value, flags: Option<Value>) -> Result<Rc<Program>> {
    if let Some(other) = source.as_gc::<Regexp>() {
        let other = program(vm, other)?;
        let copy = Program::checked(vm, &other.source, other.encoding, other.options)?;
        return flags.and_then(Value::non_nil).map_or(Ok(()), |_| vm.warn("flags ignored")).map(|()| copy);
    }
    let flags = flags.map_or(Ok(0), |flags| parse_flags(vm, flags))?;
    let source: RString = vm.coerce(source)?;
    Program::compile_and_warn(vm, source, flags)
}

#[method(Regexp, "initialize")]
fn initialize(vm: &mut Vm, this: RRegexp, source: Value, flags: Option<Value>, keywords: Keywords) -> Result<RRegexp> {
    let [timeout] = keywords.take(vm, [sym!("timeout")])?;
    let program = program_from(vm, source, flags)?;
    vm.check_frozen(this)?;
    let timeout = parse_timeout(vm, timeout.unwrap_or_default())?;
    this.program.set(program).map_err(|_| vm.type_error("already initialized regexp"))?;
    this.timeout.set(timeout);
    Ok(this)
}

#[method(Regexp, "initialize_copy")]
fn initialize_copy(vm: &mut Vm, this: RRegexp, other: Value) -> Result<RRegexp> {
    let Some(other) = other.as_gc::<Regexp>() else {
        return Err(vm.type_error("initialize_copy should take same class object"));
    };
    if this != other {
        initialize(vm, this, other.value(), None, Keywords::default())?;
        this.timeout.set(other.timeout.get());
    }
    Ok(this)
}

#[method(Regexp, "compile", singleton)]
fn compile(vm: &mut Vm, this: RModule, arguments: Arguments<'_>) -> Result {
    vm.new_instance(this, arguments)
}

#[method(Regexp, "try_convert", singleton)]
fn try_convert(vm: &mut Vm, value: Value) -> Result<Option<RRegexp>> {
    vm.try_convert(value, "Regexp", sym!("to_regexp"))
}

#[method(Regexp, "last_match", singleton)]
fn last_match(vm: &mut Vm, group: Option<Value>) -> Result {
    let last = vm.last_match();
    match (last.as_gc::<Match>(), group) {
        (Some(found), Some(group)) => found.select(vm, group).map(Value::from),
        _ => Ok(last),
    }
}

#[method(Regexp, "timeout", singleton)]
fn global_timeout() -> Option<f64> {
    default_timeout().as_ref().map(Duration::as_secs_f64)
}

#[method(Regexp, "timeout=", singleton)]
fn set_global_timeout(vm: &mut Vm, seconds: Value) -> Result {
    let nanoseconds =
        parse_timeout(vm, seconds)?.map_or(0, |timeout| timeout.as_nanos().try_into().unwrap_or(u64::MAX));
    DEFAULT_TIMEOUT.store(nanoseconds, Ordering::Relaxed);
    Ok(seconds)
}

#[method(Regexp, "timeout")]
fn timeout(this: RRegexp) -> Option<f64> {
    this.timeout.get().as_ref().map(Duration::as_secs_f64)
}

#[method(Regexp, "linear_time?", singleton)]
fn is_linear(vm: &mut Vm, source: Value, flags: Option<Value>, keywords: Keywords) -> Result<bool> {
    keywords.take(vm, [sym!("timeout")])?;
    let program = program_from(vm, source, flags)?;
    Ok(program.matcher(vm, program.encoding)?.is_linear())
}

#[method(Regexp, "source")]
fn source(heap: &Heap, this: RRegexp) -> Result<RString> {
    program(heap, this).map(|program| RString::interned(heap, &program.source, program.encoding))
}

#[method(Regexp, "options")]
fn flags(heap: &Heap, this: RRegexp) -> Result<u32> {
    Ok(program(heap, this)?.options)
}

#[method(Regexp, "casefold?")]
fn ignores_case(heap: &Heap, this: RRegexp) -> Result<bool> {
    Ok(flags(heap, this)? & options::IGNORE_CASE != 0)
}

#[method(Regexp, "fixed_encoding?")]
fn has_fixed_encoding(this: RRegexp) -> bool {
    this.program.get().is_some_and(|program| program.is_fixed())
}

/// The encoding of a Regexp.
pub fn encoding_of(regexp: RRegexp) -> Encoding {
    regexp.program.get().map_or(Encoding::BINARY, |program| program.encoding)
}

#[method(Regexp, "encoding")]
fn encoding_object(heap: &Heap, this: RRegexp) -> Value {
    encoding::object(heap, encoding_of(this))
}

#[method(Regexp, "==", "eql?")]
fn equals(heap: &Heap, this: RRegexp, other: Value) -> Result<bool> {
    let Some(other) = other.as_gc().filter(|&other| other != this) else { return Ok(other == this.value()) };
    let key = |regexp| {
        program(heap, regexp)
            .map(|program| (&program.source, program.encoding, program.options & !options::NO_ENCODING))
    };
    Ok(key(this)? == key(other)?)
}

#[method(Regexp, "hash")]
fn hash(heap: &Heap, this: RRegexp) -> Result<i64> {
    let program = program(heap, this)?;
    Ok(heap.hash_word(heap.hash_bytes(&program.source) ^ u64::from(program.options & options::PATTERN)) as i64 >> 2)
}

#[method(Regexp, "names")]
fn names(heap: &Heap, this: RRegexp) -> Result<Vec<RString>> {
    let program = program(heap, this)?;
    Ok(program.names(heap)?.iter().map(|name| RString::new(heap, &name.text, program.encoding)).collect())
}

#[method(Regexp, "named_captures")]
fn named_captures(heap: &Heap, this: RRegexp) -> Result<RHash> {
    let (program, table) = (program(heap, this)?, RHash::new(heap));
    for name in program.names(heap)? {
        table.insert_plain(
            heap,
            RString::interned(heap, &name.text, program.encoding),
            RArray::collect(heap, name.groups.iter().copied()),
        );
    }
    Ok(table)
}

/// A String or a Symbol as the subject of a match.
#[inline]
fn operand(vm: &mut Vm, value: Value) -> Result<RString> {
    vm.spelling(value).map(|symbol| symbol.to_string(vm)).map_or_else(|| vm.coerce(value), Ok)
}

/// Matches from the character at `position` on, and sets `$~`.
#[inline]
fn match_from(vm: &mut Vm, this: RRegexp, subject: Value, position: Option<i64>) -> Result<Option<Gc<Match>>> {
    if !subject.is_nil() {
        let subject = operand(vm, subject)?;
        let offset = position.map_or(Some(0), |position| {
            Text::of(vm, subject).signed_offset(position).or((position > 0).then_some(subject.len()))
        });
        if let Some(offset) = offset {
            return Match::search(vm, this, subject, offset);
        }
    }
    vm.set_last_match(Value::NIL);
    Ok(None)
}

#[method(Regexp, "=~")]
pub(crate) fn match_index(vm: &mut Vm, this: RRegexp, subject: Value) -> Result<Option<usize>> {
    Ok(match_from(vm, this, subject, None)?.map(|found| found.character_index(vm, found.whole(vm).start)))
}

#[method(Regexp, "~")]
fn match_last_line(vm: &mut Vm, this: RRegexp) -> Result<Option<usize>> {
    let line = vm.last_line().as_string();
    match_index(vm, this, line.into())
}

#[method(Regexp, "===")]
fn case_equals(vm: &mut Vm, this: RRegexp, subject: Value) -> Result<bool> {
    let subject = if subject.is_symbol() { subject } else { vm.try_string(subject)?.into() };
    Ok(match_from(vm, this, subject, None)?.is_some())
}

#[method(Regexp, "match")]
fn match_object(vm: &mut Vm, this: RRegexp, subject: Value, position: Option<i64>, block: Option<Block>) -> Result {
    program(vm, this)?;
    match (match_from(vm, this, subject, position)?, block) {
        (Some(found), Some(block)) => vm.call_block(block, &[found.value()]),
        (found, _) => Ok(found.into()),
    }
}

#[inline]
pub(crate) fn matches_string(heap: &Heap, this: Value, [subject, position, _]: [Value; 3]) -> Option<Value> {
    let subject = subject.as_string().filter(|_| position.is_undefined())?;
    search_briefly(heap, this.as_gc()?, subject, 0, 0, Direction::Forward, None).map(Value::from)
}

#[method(Regexp, "match?", shortcut = matches_string)]
pub(crate) fn matches(vm: &mut Vm, this: RRegexp, subject: Value, position: Option<i64>) -> Result<bool> {
    let Some(subject) = subject.non_nil().map(|subject| operand(vm, subject)).transpose()? else { return Ok(false) };
    let offset = position.map_or(Some(0), |position| Text::of(vm, subject).signed_offset(position));
    offset.map_or(Ok(false), |offset| search_within(vm, this, subject, 0, offset, Direction::Forward, None))
}
