//! Symbol. Most methods run the String method on the Symbol's name.

use std::cmp::Ordering;

use jrun_vm::bytecode::is_identifier;
use jrun_vm::object::Spelling;
use jrun_vm::prelude::*;

use crate::encoding::result_encoding;
use crate::string::inspect::{self, is_printable};
use crate::string::{case, search, slice, successor};
use crate::view::Text;

#[method(Symbol, "all_symbols", singleton)]
fn all_symbols(heap: &Heap) -> RArray {
    RArray::collect(heap, heap.all_symbols())
}

#[method(Symbol, "to_s", "id2name")]
fn to_s(heap: &Heap, this: Spelling) -> RString {
    let name = this.to_string(heap);
    name.chill_as_symbol_name();
    name
}

#[method(Symbol, "name")]
fn name(heap: &Heap, this: Spelling) -> RString {
    RString::interned(heap, this.bytes(heap), this.encoding())
}

#[method(Symbol, "to_sym", "intern", effect = pure)]
fn to_sym(this: Value) -> Value {
    this
}

#[method(Symbol, "to_proc")]
fn to_proc(vm: &mut Vm, this: Symbol) -> RProc {
    jrun_vm::object::Proc::of_symbol(vm, this)
}

#[method(Symbol, "==",  "===", effect = pure)]
fn equals(this: Value, other: Value) -> bool {
    this == other
}

#[method(Symbol, "<=>", effect = pure)]
fn compare(heap: &Heap, this: Spelling, other: Value) -> Option<Ordering> {
    let key = |symbol: Spelling| (symbol.bytes(heap), symbol.encoding().index());
    Some(key(this).cmp(&key(heap.spelling(other)?)))
}

#[method(Symbol, "length", "size", effect = pure)]
fn length(heap: &Heap, this: Spelling) -> usize {
    if this.encoding() == Encoding::US_ASCII {
        this.bytes(heap).len()
    } else {
        Text::new(this.bytes(heap), this.encoding()).count()
    }
}

#[method(Symbol, "empty?", effect = pure)]
fn is_empty(heap: &Heap, this: Spelling) -> bool {
    this.bytes(heap).is_empty()
}

#[method(Symbol, "encoding", effect = reads)]
fn encoding(heap: &Heap, this: Spelling) -> Value {
    crate::encoding::object(heap, this.encoding())
}

#[method(Symbol, "succ", "next")]
fn successor(heap: &Heap, this: Spelling) -> Result {
    successor::successor(heap, this.to_string(heap)).intern(heap)
}

#[method(Symbol, "casecmp")]
fn casecmp(heap: &Heap, this: Spelling, other: Value) -> Result<Option<Ordering>> {
    heap.spelling(other)
        .map_or(Ok(None), |other| case::compare_ignoring_case(heap, this.to_string(heap), other.to_string(heap)))
}

#[method(Symbol, "casecmp?")]
fn is_casecmp(heap: &Heap, this: Spelling, other: Value) -> Result<Option<bool>> {
    heap.spelling(other)
        .map_or(Ok(None), |other| case::equals_ignoring_case(heap, this.to_string(heap), other.to_string(heap)))
}

#[method(Symbol, "[]", "slice")]
fn element(vm: &mut Vm, this: Spelling, first: Value, second: Option<Value>) -> Result<Option<RString>> {
    slice::element(vm, this.to_string(vm), first, second)
}

#[method(Symbol, "start_with?")]
fn starts_with(vm: &mut Vm, this: Spelling, prefixes: &[Value]) -> Result<bool> {
    search::starts_with(vm, this.to_string(vm), prefixes)
}

#[method(Symbol, "end_with?")]
fn ends_with(vm: &mut Vm, this: Spelling, suffixes: &[Value]) -> Result<bool> {
    search::ends_with(vm, this.to_string(vm), suffixes)
}

#[method(Symbol, "=~")]
fn match_operator(vm: &mut Vm, this: Spelling, pattern: Value) -> Result {
    search::match_operator(vm, this.to_string(vm), pattern)
}

#[method(Symbol, "match")]
fn match_pattern(vm: &mut Vm, this: Spelling, arguments: &[Value], block: Option<Block>) -> Result {
    search::match_pattern(vm, this.to_string(vm), arguments, block)
}

#[method(Symbol, "match?")]
fn matches(vm: &mut Vm, this: Spelling, pattern: Value, position: Option<i64>) -> Result<bool> {
    search::matches(vm, this.to_string(vm), pattern, position)
}

/// Whether `:name` is a literal of this name.
fn is_bare_name(name: &[u8]) -> bool {
    const OPERATORS: [&str; 28] = [
        "+", "-", "*", "/", "%", "**", "+@", "-@", "~", "!", "!=", "!~", "==", "===", "=~", "<=>", "<", "<=", ">",
        ">=", "<<", ">>", "&", "|", "^", "[]", "[]=", "`",
    ];
    match name {
        [b'$', special] if b"~*$?!@/\\;,.=:<>\"&`'+0".contains(special) => true,
        [b'$', b'-', option] => option.is_ascii_alphanumeric() || *option == b'_',
        [b'$', b'1'..=b'9', digits @ ..] => digits.iter().all(u8::is_ascii_digit),
        [b'@', b'@', rest @ ..] | [b'@' | b'$', rest @ ..] => is_identifier(rest),
        [rest @ .., b'?' | b'!' | b'='] if is_identifier(rest) => true,
        _ => is_identifier(name) || OPERATORS.iter().any(|operator| operator.as_bytes() == name),
    }
}

/// Whether `inspect` shows the Symbol without quotes.
pub fn is_bare(heap: &Heap, symbol: Spelling) -> bool {
    if symbol.encoding() == Encoding::US_ASCII {
        return is_bare_name(symbol.bytes(heap));
    }
    let text = Text::new(symbol.bytes(heap), symbol.encoding());
    // The later bytes of a character may look like ASCII, so each is judged by its first.
    let leads: Vec<u8> = text.characters().map(|character| character[0]).collect();
    symbol.encoding() == result_encoding(heap)
        && is_bare_name(&leads)
        && text
            .ranges()
            .all(|range| text.code_at(range.start).is_some_and(|(code, _)| is_printable(code, text.encoding)))
}

#[method(Symbol, "inspect")]
fn inspect_symbol(heap: &Heap, this: Spelling) -> RString {
    let name = this.to_string(heap);
    let name = if is_bare(heap, this) { name } else { inspect::inspect(heap, name) };
    let shown = RString::with_capacity(heap, name.len() + 1, name.encoding());
    shown.push_bytes(heap, b":");
    shown.push_bytes(heap, name.bytes(heap));
    shown
}
