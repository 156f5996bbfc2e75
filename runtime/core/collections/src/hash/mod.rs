//! Hash. The methods that loop over a block are in `iteration.rb`.

mod combine;
mod compare;

pub(crate) use combine::empty_like;
use jrun_vm::heap::flags;
use jrun_vm::prelude::*;

use crate::nested::{self, append_inspected, inspect_items};

#[method(Hash, "initialize")]
fn initialize(
    vm: &mut Vm,
    this: RHash,
    default: Option<Value>,
    keywords: Keywords,
    block: Option<Block>,
) -> Result<RHash> {
    vm.check_frozen(this)?;
    if let [Some(capacity)] = keywords.take(vm, [sym!("capacity")])? {
        let capacity: i64 = vm.coerce(capacity)?;
        if this.is_empty() && !this.is_iterating() {
            this.reserve(vm, capacity.max(0) as usize);
        }
    }
    match block {
        Some(block) => {
            vm.check_arity(default.iter().len(), 0, 0)?;
            let proc = block.to_proc(vm);
            set_default_proc(vm, this, proc.value())?;
        }
        None => this.set_default(vm, default.unwrap_or(Value::NIL), false),
    }
    Ok(this)
}

#[method(Hash, "[]", singleton)]
fn from_pairs(vm: &mut Vm, this: RModule, arguments: &[Value]) -> Result<RHash> {
    let hash = RHash::with_class(vm, this);
    if let &[source] = arguments {
        if let Some(source) = vm.try_hash(source)? {
            source.iter().try_for_each(|(key, value)| hash.insert(vm, key, value))?;
            return Ok(hash);
        }
        if let Some(pairs) = vm.try_array(source)? {
            for (index, item) in pairs.iter().enumerate() {
                match vm.try_array(item)? {
                    Some(pair) if matches!(pair.len(), 1 | 2) => hash.insert(vm, pair.at(0), pair.at(1))?,
                    Some(pair) => {
                        return Err(vm.argument_error(format!("invalid number of elements ({} for 1..2)", pair.len())));
                    }
                    None => {
                        return Err(vm.argument_error(format!(
                            "wrong element type {} at {index} (expected array)",
                            vm.type_name(item)
                        )));
                    }
                }
            }
            return Ok(hash);
        }
    }
    let (pairs, []) = arguments.as_chunks() else { return Err(vm.argument_error("odd number of arguments for Hash")) };
    pairs.iter().try_for_each(|&[key, value]| hash.insert(vm, key, value))?;
    Ok(hash)
}

#[method(Hash, "try_convert", singleton)]
fn try_convert(vm: &mut Vm, value: Value) -> Result<Option<RHash>> {
    vm.try_hash(value)
}

#[method(Kernel, "Hash", module_function)]
fn convert(vm: &mut Vm, value: Value) -> Result<RHash> {
    match if value.is_nil() { None } else { vm.try_hash(value)? } {
        Some(hash) => Ok(hash),
        None if value.is_nil() || value.as_array().is_some_and(RArray::is_empty) => Ok(RHash::new(vm)),
        None => Err(vm.type_error(format!("can't convert {} into Hash", vm.class_name(value)))),
    }
}

#[method(Hash, "ruby2_keywords_hash?", singleton)]
fn is_marked_as_keywords(heap: &Heap, hash: Value) -> Result<bool> {
    Ok(hash.as_hash().ok_or_else(|| heap.wrong_type_error(hash, "Hash"))?.header().has(flags::RUBY2_KEYWORDS))
}

#[method(Hash, "ruby2_keywords_hash", singleton)]
fn mark_as_keywords(heap: &Heap, hash: Value) -> Result<RHash> {
    let source = hash.as_hash().ok_or_else(|| heap.wrong_type_error(hash, "Hash"))?;
    let copy = combine::duplicate(heap, source);
    heap.copy_ivars(hash, copy.value());
    copy.header().set(flags::RUBY2_KEYWORDS, true);
    Ok(copy)
}

/// What `RHash::find` gives, if that takes no Ruby code.
#[inline(always)]
pub(crate) fn find_quickly(heap: &Heap, hash: RHash, key: Value) -> Option<(u64, Option<usize>)> {
    hash.plain_hash(heap, key).map(|code| (code, hash.find_plain(code, key)))
}

#[inline(always)]
fn get_quickly(heap: &Heap, this: Value, key: Value) -> Option<Option<Value>> {
    let hash = this.as_hash()?;
    Some(find_quickly(heap, hash, key)?.1.map(|position| hash.entry_at(position).1))
}

fn element_quickly(heap: &Heap, this: Value, [key, ..]: [Value; 3]) -> Option<Value> {
    let is_plain = |hash: &RHash| hash.default_proc().is_none() && heap.has_builtin_method(this, sym!("default"));
    get_quickly(heap, this, key)?.or_else(|| this.as_hash().filter(is_plain).map(RHash::default_value))
}

fn assign_quickly(heap: &Heap, this: Value, [key, value, _]: [Value; 3]) -> Option<Value> {
    let hash = this.as_hash().filter(|_| !this.is_frozen())?;
    let (code, position) = find_quickly(heap, hash, key)?;
    hash.store(heap, code, position, key, value).ok().map(|()| value)
}

#[method(Hash, "[]", shortcut = element_quickly)]
fn element(vm: &mut Vm, this: RHash, key: Value) -> Result {
    match this.get(vm, key)? {
        Some(value) => Ok(value),
        None if vm.has_builtin_method(this.value(), sym!("default")) => default(vm, this, Some(key)),
        None => vm.call(this.value(), sym!("default"), &[key]),
    }
}

#[method(Hash, "[]=", "store", shortcut = assign_quickly)]
fn assign(vm: &mut Vm, this: RHash, key: Value, value: Value) -> Result {
    vm.check_frozen(this)?;
    this.insert(vm, key, value).map(|()| value)
}

#[method(Hash, "fetch", shortcut = |heap, this, [key, default, _]| get_quickly(heap, this, key)?.or(default.defined()))]
fn fetch(vm: &mut Vm, this: RHash, key: Value, default: Option<Value>, block: Option<Block>) -> Result {
    if default.is_some() && block.is_some() {
        vm.warn("block supersedes default value argument")?;
    }
    match (this.get(vm, key)?, block, default) {
        (Some(value), ..) | (None, None, Some(value)) => Ok(value),
        (None, Some(block), _) => vm.call_block(block, &[key]),
        (None, None, None) => Err(missing_key(vm, this, key)),
    }
}

#[cold]
fn missing_key(vm: &mut Vm, hash: RHash, key: Value) -> Error {
    const MOST_SHOWN: usize = 65;
    let mut shown = vm.inspect_text(key).unwrap_or_else(|_| vm.default_to_s(key));
    if shown.chars().count() > MOST_SHOWN {
        shown = shown.chars().take(MOST_SHOWN - 3).chain("...".chars()).collect();
    }
    vm.error(vm.classes().key_error, format!("key not found: {shown}")).with(vm, sym!("receiver"), hash).with(
        vm,
        sym!("key"),
        key,
    )
}

fn look_up_all(vm: &mut Vm, keys: &[Value], look_up: impl Fn(&mut Vm, Value) -> Result) -> Result<RArray> {
    let values = RArray::with_capacity(vm, keys.len());
    keys.iter().try_for_each(|&key| look_up(vm, key).map(|value| values.push(vm, value)))?;
    Ok(values)
}

#[method(Hash, "fetch_values")]
fn fetch_values(vm: &mut Vm, this: RHash, keys: &[Value], block: Option<Block>) -> Result<RArray> {
    look_up_all(vm, keys, |vm, key| fetch(vm, this, key, None, block))
}

#[method(Hash, "values_at")]
fn values_at(vm: &mut Vm, this: RHash, keys: &[Value]) -> Result<RArray> {
    look_up_all(vm, keys, |vm, key| element(vm, this, key))
}

#[method(Hash, "dig")]
fn dig(vm: &mut Vm, this: RHash, key: Value, keys: &[Value]) -> Result {
    let found = element(vm, this, key)?;
    nested::dig(vm, found, keys)
}

#[method(Hash, "key?", "has_key?", "include?", "member?", shortcut = |heap, this, [key, ..]| {
    Some(get_quickly(heap, this, key)?.is_some())
})]
fn has_key(vm: &mut Vm, this: RHash, key: Value) -> Result<bool> {
    Ok(this.find(vm, key)?.1.is_some())
}

#[method(Hash, "rassoc")]
fn entry_with_value(vm: &mut Vm, this: RHash, wanted: Value) -> Result<Option<(Value, Value)>> {
    this.iter()
        .find_map(|entry| vm.is_equal(entry.1, wanted).map(|equal| equal.then_some(entry)).transpose())
        .transpose()
}

#[method(Hash, "assoc")]
fn entry_with_key(vm: &mut Vm, this: RHash, wanted: Value) -> Result<Option<(Value, Value)>> {
    let position = this.find(vm, wanted)?.1;
    if position.is_some() {
        return Ok(position.map(|position| this.entry_at(position)));
    }
    this.iter()
        .find_map(|entry| vm.is_equal(wanted, entry.0).map(|equal| equal.then_some(entry)).transpose())
        .transpose()
}

#[method(Hash, "value?", "has_value?")]
fn has_value(vm: &mut Vm, this: RHash, value: Value) -> Result<bool> {
    Ok(entry_with_value(vm, this, value)?.is_some())
}

#[method(Hash, "key")]
fn key_of(vm: &mut Vm, this: RHash, value: Value) -> Result<Option<Value>> {
    Ok(entry_with_value(vm, this, value)?.map(|entry| entry.0))
}

#[method(Hash, "default")]
fn default(vm: &mut Vm, this: RHash, key: Option<Value>) -> Result {
    match this.default_proc().zip(key) {
        Some((proc, key)) => vm.call_block(proc.into(), &[this.value(), key]),
        None => Ok(this.default_value()),
    }
}

#[method(Hash, "default=")]
fn set_default(heap: &Heap, this: RHash, default: Value) -> Result {
    heap.check_frozen(this)?;
    this.set_default(heap, default, false);
    Ok(default)
}

#[method(Hash, "default_proc", effect = reads)]
fn default_proc(this: RHash) -> Option<RProc> {
    this.default_proc()
}

#[method(Hash, "default_proc=")]
fn set_default_proc(vm: &mut Vm, this: RHash, callable: Value) -> Result {
    if callable.is_nil() {
        return set_default(vm, this, callable);
    }
    vm.check_frozen(this)?;
    let Some(proc) = vm.try_convert::<RProc>(callable, "Proc", sym!("to_proc"))? else {
        return Err(vm.type_error(format!("wrong default_proc type {} (expected Proc)", vm.class_name(callable))));
    };
    let arity = Block::from(proc).arity();
    if proc.is_lambda() && arity != 2 && !(-3..0).contains(&arity) {
        return Err(vm.type_error(format!("default_proc takes two arguments (2 for {})", arity.max(-arity - 1))));
    }
    this.set_default(vm, proc.value(), true);
    Ok(proc.value())
}

#[method(Hash, "size", "length", effect = reads)]
fn size(this: RHash) -> usize {
    this.len()
}

#[method(Primitive, "hash_size", singleton, effect = reads)]
fn enumerator_size(hash: RHash) -> usize {
    hash.len()
}

#[method(Hash, "empty?", effect = reads)]
fn is_empty(this: RHash) -> bool {
    this.is_empty()
}

#[inline]
fn collect<T: Into<Value>>(heap: &Heap, hash: RHash, part: impl Fn(Value, Value) -> T) -> RArray {
    RArray::collect_expecting(heap, hash.len(), hash.pairs(heap).map(|(key, value)| part(key, value)))
}

#[method(Hash, "keys")]
pub(crate) fn keys(heap: &Heap, this: RHash) -> RArray {
    collect(heap, this, |key, _| key)
}

#[method(Hash, "values")]
fn values(heap: &Heap, this: RHash) -> RArray {
    collect(heap, this, |_, value| value)
}

#[method(Hash, "to_a")]
fn to_a(heap: &Heap, this: RHash) -> RArray {
    collect(heap, this, |key, value| RArray::pair(heap, key, value))
}

#[method(Hash, "flatten")]
fn flatten(vm: &mut Vm, this: RHash, depth: Option<i32>) -> Result<RArray> {
    crate::array::flatten(vm, to_a(vm, this), OrNil(depth.or(Some(1))))
}

#[method(Hash, "to_hash", effect = pure)]
fn to_hash(this: Value) -> Value {
    this
}

#[method(Hash, "deconstruct_keys", effect = pure)]
fn deconstruct_keys(this: Value, _keys: Value) -> Value {
    this
}

#[method(Hash, "freeze")]
fn freeze(heap: &Heap, this: RHash) -> RHash {
    heap.freeze(this)
}

#[method(Hash, "delete", shortcut = |heap, this, [key, ..]| {
    let hash = this.as_hash().filter(|_| !this.is_frozen())?;
    Some(find_quickly(heap, hash, key)?.1.map(|position| hash.remove_at(position)))
})]
fn delete(vm: &mut Vm, this: RHash, key: Value, block: Option<Block>) -> Result {
    vm.check_frozen(this)?;
    match (this.remove(vm, key)?, block) {
        (None, Some(block)) => vm.call_block(block, &[key]),
        (removed, _) => Ok(removed.into()),
    }
}

#[method(Hash, "shift")]
fn shift(heap: &Heap, this: RHash) -> Result<Option<(Value, Value)>> {
    heap.check_frozen(this)?;
    Ok(this.next_position(0).map(|position| (this.entry_at(position).0, this.remove_at(position))))
}

#[method(Hash, "clear")]
fn clear(heap: &Heap, this: RHash) -> Result<RHash> {
    heap.check_frozen(this)?;
    this.clear();
    Ok(this)
}

fn check_rebuildable(heap: &Heap, hash: RHash, complaint: &str) -> Result<()> {
    heap.check_frozen(hash)?;
    if hash.is_iterating() { Err(heap.runtime_error(complaint)) } else { Ok(()) }
}

#[method(Hash, "rehash")]
fn rehash(vm: &mut Vm, this: RHash) -> Result<RHash> {
    check_rebuildable(vm, this, "rehash during iteration")?;
    this.rehash(vm, this.compares_by_identity()).map(|()| this)
}

#[method(Hash, "compare_by_identity")]
fn compare_by_identity(vm: &mut Vm, this: RHash) -> Result<RHash> {
    if !this.compares_by_identity() {
        check_rebuildable(vm, this, "compare_by_identity during iteration")?;
        this.rehash(vm, true)?;
    }
    Ok(this)
}

#[method(Hash, "compare_by_identity?", effect = reads)]
fn compares_by_identity(this: RHash) -> bool {
    this.compares_by_identity()
}

/// Whether a Symbol can stand before a colon without quotes.
fn is_bare_key(name: &[u8]) -> bool {
    let stem = name.strip_suffix(b"?").or(name.strip_suffix(b"!")).unwrap_or(name);
    stem.first().is_some_and(|first| !first.is_ascii_digit())
        && stem.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii())
}

#[method(Hash, "inspect", "to_s")]
fn inspect(vm: &mut Vm, this: RHash) -> Result<RString> {
    inspect_items(vm, this.value(), ["{", "}"], this.iter(), |vm, text, (key, value)| {
        match vm.spelling(key).map(|name| name.to_string(vm)) {
            Some(spelling) => {
                let is_bare = if spelling.is_ascii() {
                    is_bare_key(spelling.bytes(vm))
                } else {
                    // A byte inside a multibyte character may look like punctuation, so `Symbol#inspect` decides.
                    let inspected = vm.inspect(key)?;
                    !matches!(inspected.bytes(vm), [b':', b'"' | b'@' | b'$', ..] | [.., b'='])
                };
                if is_bare {
                    nested::append_text(vm, text, spelling)?
                } else {
                    append_inspected(vm, text, spelling.value())?
                }
            }
            None => append_inspected(vm, text, key)?,
        }
        text.push_ascii(vm, if key.is_symbol() { b": " } else { b" => " });
        append_inspected(vm, text, value)
    })
}

#[method(Primitive, "hash_iterating", singleton)]
fn set_iterating(hash: RHash, is_starting: bool) {
    hash.set_iterating(is_starting);
}

/// The first position from `position` on that holds an entry, or -1.
#[method(Primitive, "hash_next", singleton, effect = reads)]
fn next_position(hash: RHash, position: i64) -> i32 {
    hash.next_position(position as usize).map_or(-1, |position| position as i32)
}

#[method(Primitive, "hash_key", singleton, effect = reads)]
fn key_at(hash: RHash, position: i64) -> Value {
    hash.entry_at(position as usize).0
}

#[method(Primitive, "hash_value", singleton, effect = reads)]
fn value_at(hash: RHash, position: i64) -> Value {
    hash.entry_at(position as usize).1
}

#[method(Primitive, "hash_set_value", singleton)]
fn set_value_at(heap: &Heap, hash: RHash, position: i64, value: Value) -> Result<()> {
    heap.check_frozen(hash).map(|()| hash.set_value_at(heap, position as usize, value))
}

#[method(Primitive, "hash_remove", singleton)]
fn remove_at(heap: &Heap, hash: RHash, position: i64) -> Result {
    heap.check_frozen(hash).map(|()| hash.remove_at(position as usize))
}

#[method(Primitive, "hash_store", singleton)]
fn store(vm: &mut Vm, hash: RHash, key: Value, value: Value) -> Result {
    assign(vm, hash, key, value)
}

#[method(Primitive, "hash_fetch", singleton)]
fn fetch_or(vm: &mut Vm, hash: RHash, key: Value, default: Value) -> Result {
    Ok(hash.get(vm, key)?.unwrap_or(default))
}

/// Stores a pair for `to_h`. Complaints name the `index` of the element if it has one.
#[method(Primitive, "hash_add_pair", singleton)]
pub(crate) fn add_pair(vm: &mut Vm, hash: RHash, item: Value, index: OrNil<i64>) -> Result<()> {
    match (vm.try_array(item)?, index.0) {
        (Some(pair), _) if pair.len() == 2 => hash.insert(vm, pair.at(0), pair.at(1)),
        (Some(pair), Some(index)) => {
            Err(vm.argument_error(format!("wrong array length at {index} (expected 2, was {})", pair.len())))
        }
        (Some(pair), None) => {
            Err(vm.argument_error(format!("element has wrong array length (expected 2, was {})", pair.len())))
        }
        (None, index) => {
            let place = index.map(|index| format!(" at {index}")).unwrap_or_default();
            Err(vm.type_error(format!("wrong element type {}{place} (expected array)", vm.class_name(item))))
        }
    }
}

#[method(Primitive, "hash_element", singleton)]
fn element_of(vm: &mut Vm, hash: RHash, key: Value) -> Result {
    element(vm, hash, key)
}

#[method(Primitive, "hash_delete", singleton)]
fn delete_from(vm: &mut Vm, hash: RHash, key: Value) -> Result {
    delete(vm, hash, key, None)
}
