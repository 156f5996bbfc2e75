//! A String's bytes, characters and code points as Arrays, and the primitives of the loops in `iteration.rb`.

use jrun_vm::prelude::*;

use crate::view::{Layout, Text};

#[method(Primitive, "string_byte", singleton, effect = reads)]
fn byte(heap: &Heap, string: RString, index: i64) -> Option<u8> {
    string.bytes(heap).get(index as usize).copied()
}

#[method(Primitive, "string_snapshot", singleton)]
fn snapshot(heap: &Heap, string: RString) -> RString {
    crate::view::snapshot(heap, string)
}

#[method(Primitive, "string_character_end", singleton, effect = reads)]
fn character_end(heap: &Heap, string: RString, offset: i64) -> Option<usize> {
    let offset = offset as usize;
    (offset < string.len()).then(|| offset + Text::of(heap, string).length_at(offset))
}

#[method(Primitive, "string_part", singleton)]
fn part(heap: &Heap, string: RString, start: i64, end: i64) -> RString {
    string.slice(heap, start as usize..end as usize)
}

#[method(Primitive, "string_code_point", singleton, effect = reads)]
fn code_point(heap: &Heap, string: RString, offset: i64) -> Result<u32> {
    match Text::of(heap, string) {
        Text { layout: Layout::Bytes, bytes, .. } => Ok(bytes[offset as usize].into()),
        text => Ok(text.valid_code_at(heap, offset as usize)?.0),
    }
}

/// Gives `items`, or with a block yields each and gives `this`.
pub fn deliver(vm: &mut Vm, this: RString, items: RArray, block: Option<Block>) -> Result {
    let Some(block) = block else { return Ok(items.value()) };
    items.iter().try_for_each(|item| vm.call_block(block, &[item]).map(drop)).map(|()| this.value())
}

fn array_for(heap: &Heap, count: usize) -> Result<RArray> {
    RArray::check_size(heap, count).map(|()| RArray::with_capacity(heap, count))
}

#[method(String, "bytes")]
fn bytes(vm: &mut Vm, this: RString, block: Option<Block>) -> Result {
    let items = array_for(vm, this.len())?;
    items.resize(vm, this.len(), Value::NIL);
    items
        .with_items_mut(vm, |items| items.iter_mut().zip(this.bytes(vm)).for_each(|(item, &byte)| *item = byte.into()));
    deliver(vm, this, items, block)
}

#[method(String, "chars")]
fn chars(vm: &mut Vm, this: RString, block: Option<Block>) -> Result {
    let text = Text::of(vm, this);
    let items = array_for(vm, text.count())?;
    text.ranges().for_each(|range| items.push(vm, this.slice(vm, range)));
    deliver(vm, this, items, block)
}

#[method(String, "codepoints")]
fn codepoints(vm: &mut Vm, this: RString, block: Option<Block>) -> Result {
    let text = Text::of(vm, this);
    if text.layout == Layout::Bytes {
        return bytes(vm, this, block);
    }
    let items = array_for(vm, text.count())?;
    for range in text.ranges() {
        items.push(vm, text.valid_code_at(vm, range.start)?.0);
    }
    deliver(vm, this, items, block)
}
