//! Hashes: entries in insertion order, searched linearly while they are few and through an index after that.
//!
//! Deleting leaves a hole, so it takes constant time and positions stay valid while a Hash is iterated. Holes are
//! squeezed out when the entries run out of room, which cannot happen during iteration because adding is then an error.

use std::cell::Cell;

use jrun_bytecode::{Encoding, sym};

use super::ShapeId;
use crate::heap::{Header, Kind, flags, handle};
use crate::{Heap, RModule, RProc, RString, Result, Tracer, Value, Vm};

const MOST_LINEAR: usize = 8;

#[derive(Clone, Copy)]
#[repr(C)]
struct Entry {
    hash: u64,
    /// Undefined in a hole.
    key: Value,
    value: Value,
}

#[repr(C)]
pub struct HashCell {
    pub header: Header,
    pub length: Cell<u32>,
    /// How many entries have been written, holes included.
    used: Cell<u32>,
    capacity: Cell<u32>,
    /// Every entry before this one is a hole.
    first: Cell<u32>,
    /// Above [`MOST_LINEAR`] the capacity is a power of two, and the entries are followed by an open-addressed index of
    /// twice as many `u32`: an entry's position plus one, or zero.
    entries: Cell<*mut Entry>,
    default: Cell<Value>,
}

handle!(
    /// The header's `extra` counts the iterations under way.
    RHash,
    HashCell,
    Kind::Hash,
    as_hash
);

impl RHash {
    #[inline]
    pub fn new(heap: &Heap) -> Self {
        Self::with_capacity(heap, 0)
    }

    pub fn with_class(heap: &Heap, class: RModule) -> Self {
        let hash = Self::new(heap);
        hash.header().shape.set(class.bare_shape(heap));
        hash
    }

    #[inline]
    pub fn with_capacity(heap: &Heap, capacity: usize) -> Self {
        let inline = if capacity <= MOST_LINEAR { capacity } else { 0 };
        let hash = Self(heap.allocate(inline * size_of::<Entry>(), |entries, _| HashCell {
            header: Header::new(ShapeId::HASH, Kind::Hash, 0, 0),
            length: Cell::new(0),
            used: Cell::new(0),
            capacity: Cell::new(inline as u32),
            first: Cell::new(0),
            entries: Cell::new(entries.cast()),
            default: Cell::new(Value::NIL),
        }));
        if inline != capacity {
            hash.rebuild(heap, &[], capacity.min(1 << 24));
        }
        hash
    }

    #[inline(always)]
    pub fn header<'a>(self) -> &'a Header {
        &self.cell().header
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.cell().length.get() as usize
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    fn entries<'a>(self) -> &'a [Cell<Entry>] {
        // SAFETY: the first `used` entries are initialised, and no caller keeps the slice across a poll.
        unsafe { std::slice::from_raw_parts(self.cell().entries.get().cast(), self.cell().used.get() as usize) }
    }

    #[inline(always)]
    fn index<'a>(self) -> &'a [Cell<u32>] {
        let capacity = self.cell().capacity.get() as usize;
        let slots = if capacity > MOST_LINEAR { capacity * 2 } else { 0 };
        // SAFETY: the layout that `entries` describes.
        unsafe { std::slice::from_raw_parts(self.cell().entries.get().add(capacity).cast(), slots) }
    }

    /// The first position at or after `position` that holds an entry.
    #[inline]
    pub fn next_position(self, position: usize) -> Option<usize> {
        let entries = self.entries();
        (position.max(self.cell().first.get() as usize)..entries.len())
            .find(|&at| !entries[at].get().key.is_undefined())
    }

    /// The key and the value at a position; two `nil`s if it holds none.
    #[inline]
    pub fn entry_at(self, position: usize) -> (Value, Value) {
        let entry = self.entries().get(position).map(Cell::get).filter(|entry| !entry.key.is_undefined());
        entry.map_or((Value::NIL, Value::NIL), |entry| (entry.key, entry.value))
    }

    /// The keys and values, read one by one, so the loop may run Ruby code.
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = (Value, Value)> {
        let mut next = 0;
        std::iter::from_fn(move || {
            next = self.next_position(next)? + 1;
            Some(self.entry_at(next - 1))
        })
    }

    /// The same, more quickly, while no Ruby code can run.
    #[inline]
    pub fn pairs(self, _heap: &Heap) -> impl Iterator<Item = (Value, Value)> {
        self.entries()
            .iter()
            .map(Cell::get)
            .filter(|entry| !entry.key.is_undefined())
            .map(|entry| (entry.key, entry.value))
    }

    /// Brackets an iteration that runs Ruby code, during which adding a key is an error.
    #[inline]
    pub fn set_iterating(self, starting: bool) {
        self.header().extra.update(|count| if starting { count.saturating_add(1) } else { count.saturating_sub(1) });
    }

    #[inline]
    pub fn is_iterating(self) -> bool {
        self.header().extra.get() != 0
    }

    #[inline(always)]
    pub fn compares_by_identity(self) -> bool {
        self.header().has(flags::BY_IDENTITY)
    }

    /// The default value; `nil` if there is a default Proc.
    #[inline]
    pub fn default_value(self) -> Value {
        if self.header().has(flags::DEFAULT_PROC) { Value::NIL } else { self.cell().default.get() }
    }

    #[inline]
    pub fn default_proc(self) -> Option<RProc> {
        self.cell().default.get().as_proc().filter(|_| self.header().has(flags::DEFAULT_PROC))
    }

    pub fn set_default(self, heap: &Heap, default: Value, is_proc: bool) {
        self.cell().default.set(default);
        self.header().set(flags::DEFAULT_PROC, is_proc);
        heap.write_barrier(self.header(), default);
    }

    /// The hash of `key`, if neither hashing nor comparing it runs Ruby code.
    #[inline(always)]
    pub fn plain_hash(self, heap: &Heap, key: Value) -> Option<u64> {
        if self.compares_by_identity() { Some(heap.hash_word(key.bits())) } else { heap.plain_hash(key) }
    }

    /// Where the search for a hash starts. A program's own hashes may differ only in their high bits.
    #[inline(always)]
    fn home(hash: u64) -> usize {
        (hash.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize
    }

    /// The first entry with this hash, from probe `start` on, whose key `accept` takes: its probe and its position.
    #[inline(always)]
    fn probe(self, hash: u64, start: usize, accept: impl Fn(Value) -> bool) -> Option<(usize, usize)> {
        let (entries, index) = (self.entries(), self.index());
        let mut probe = start;
        // One loop serves both layouts, so that `accept` is inlined once.
        loop {
            let position = match index.is_empty() {
                true => probe,
                false => index[Self::home(hash).wrapping_add(probe) & (index.len() - 1)].get().wrapping_sub(1) as usize,
            };
            let entry = entries.get(position)?.get();
            if entry.hash == hash && accept(entry.key) {
                return Some((probe, position));
            }
            probe += 1;
        }
    }

    /// The position of a key that has a [`Self::plain_hash`].
    #[inline(always)]
    pub fn find_plain(self, hash: u64, key: Value) -> Option<usize> {
        let by_content = (key.is_pointer() || key.is_flonum()) && !self.compares_by_identity();
        self.probe(hash, 0, |other| other == key || (by_content && plain_keys_equal(key, other))).map(|found| found.1)
    }

    /// The hash of `key`, and its position if it is present.
    #[inline(always)]
    pub fn find(self, vm: &mut Vm, key: Value) -> Result<(u64, Option<usize>)> {
        match self.plain_hash(vm, key) {
            Some(hash) => Ok((hash, self.find_plain(hash, key))),
            None => self.find_by_calling(vm, key),
        }
    }

    #[inline(never)]
    fn find_by_calling(self, vm: &mut Vm, key: Value) -> Result<(u64, Option<usize>)> {
        let hash = vm.hash_of(key)?;
        let mut start = 0;
        while let Some((probe, position)) = self.probe(hash, start, |other| !other.is_undefined()) {
            let (storage, other) = (self.cell().entries.get(), self.entry_at(position).0);
            let equal = vm.is_eql(key, other)?;
            let undisturbed = storage == self.cell().entries.get() && self.entry_at(position).0 == other;
            if equal && undisturbed {
                return Ok((hash, Some(position)));
            }
            start = if undisturbed { probe + 1 } else { 0 };
        }
        Ok((hash, None))
    }

    /// The value for `key`, ignoring the default.
    #[inline]
    pub fn get(self, vm: &mut Vm, key: Value) -> Result<Option<Value>> {
        Ok(self.find(vm, key)?.1.map(|position| self.entry_at(position).1))
    }

    /// The value for a Symbol, an Integer or a String.
    #[inline]
    pub fn get_plain(self, heap: &Heap, key: impl Into<Value>) -> Option<Value> {
        let key = key.into();
        Some(self.entry_at(self.find_plain(self.plain_hash(heap, key)?, key)?).1)
    }

    /// `hash[key] = value`, without looking at whether it is frozen.
    #[inline]
    pub fn insert(self, vm: &mut Vm, key: Value, value: Value) -> Result<()> {
        let (hash, position) = self.find(vm, key)?;
        self.store(vm, hash, position, key, value)
    }

    /// Stores under a Symbol, an Integer or a String, in a Hash that is not being iterated.
    #[inline]
    pub fn insert_plain(self, heap: &Heap, key: impl Into<Value>, value: impl Into<Value>) {
        let key = key.into();
        let hash = self.plain_hash(heap, key).unwrap_or_default();
        match self.find_plain(hash, key) {
            Some(position) => self.set_value_at(heap, position, value.into()),
            None => self.append(heap, hash, key, value.into()),
        }
    }

    /// Stores with what [`Self::find`] has just given.
    #[inline]
    pub fn store(self, heap: &Heap, hash: u64, position: Option<usize>, key: Value, value: Value) -> Result<()> {
        match position {
            Some(position) => self.set_value_at(heap, position, value),
            None if self.is_iterating() => {
                return Err(heap.runtime_error("can't add a new key into hash during iteration"));
            }
            None => self.append(heap, hash, key, value),
        }
        Ok(())
    }

    #[inline]
    pub fn set_value_at(self, heap: &Heap, position: usize, value: Value) {
        if let Some(entry) = self.entries().get(position) {
            entry.set(Entry { value, ..entry.get() });
            heap.slot_barrier(self.header(), self.len(), entry.as_ptr().cast::<Value>().wrapping_add(2), value);
        }
    }

    #[inline]
    fn append(self, heap: &Heap, hash: u64, mut key: Value, value: Value) {
        if let Some(string) = key.as_string().filter(|_| !key.is_frozen())
            && (key.shape() == ShapeId::STRING || heap.real_class_of(key) == heap.classes().string)
            && !self.compares_by_identity()
        {
            key = string.copy(heap).value();
            key.header().into_iter().for_each(|header| header.set(flags::FROZEN, true));
        }
        self.append_as_is(heap, hash, key, value);
    }

    /// Makes room for `capacity` entries, in a Hash that is not being iterated.
    pub fn reserve(self, heap: &Heap, capacity: usize) {
        if capacity > self.cell().capacity.get() as usize {
            self.rebuild(heap, self.entries(), capacity.min(1 << 24).max(self.len()));
        }
    }

    /// Adds a key that [`Self::find`] has just missed, without copying a String.
    #[inline]
    pub fn append_as_is(self, heap: &Heap, hash: u64, key: Value, value: Value) {
        let cell = self.cell();
        if cell.used.get() == cell.capacity.get() {
            self.rebuild(heap, self.entries(), (self.len() * 2).max(4));
        }
        let entry = self.push_entry(Entry { hash, key, value });
        heap.slot_barrier(self.header(), self.len(), entry.wrapping_add(1), key);
        heap.slot_barrier(self.header(), self.len(), entry.wrapping_add(2), value);
    }

    /// There is room for the entry. Gives its address.
    #[inline(always)]
    fn push_entry(self, entry: Entry) -> *const Value {
        let (cell, index) = (self.cell(), self.index());
        let slot = cell.entries.get().wrapping_add(cell.used.get() as usize);
        // SAFETY: `used` is below the capacity.
        unsafe { slot.write(entry) };
        cell.used.update(|used| used + 1);
        cell.length.update(|length| length + 1);
        if !index.is_empty() {
            let mut at = Self::home(entry.hash);
            while index[at & (index.len() - 1)].get() != 0 {
                at = at.wrapping_add(1);
            }
            index[at & (index.len() - 1)].set(cell.used.get());
        }
        slot.cast()
    }

    /// Moves to new storage that holds `entries` without their holes.
    #[inline(never)]
    fn rebuild(self, heap: &Heap, entries: &[Cell<Entry>], capacity: usize) {
        let capacity = if capacity > MOST_LINEAR { capacity.next_power_of_two() } else { capacity };
        let words = capacity * if capacity > MOST_LINEAR { 4 } else { 3 };
        let cell = self.cell();
        cell.entries.set(heap.allocate_payload::<u64>(words).0.cast());
        cell.capacity.set(capacity as u32);
        self.clear();
        entries.iter().map(Cell::get).filter(|entry| !entry.key.is_undefined()).for_each(|entry| {
            self.push_entry(entry);
        });
        heap.remember(&cell.header);
    }

    pub fn clear(self) {
        [&self.cell().length, &self.cell().used, &self.cell().first].into_iter().for_each(|count| count.set(0));
        self.index().iter().for_each(|slot| slot.set(0));
    }

    #[inline]
    pub fn remove(self, vm: &mut Vm, key: Value) -> Result<Option<Value>> {
        Ok(self.find(vm, key)?.1.map(|position| self.remove_at(position)))
    }

    /// Deletes the entry at a position, and gives its value.
    pub fn remove_at(self, position: usize) -> Value {
        let cell = self.cell();
        let Some(entry) = self.entries().get(position).filter(|entry| !entry.get().key.is_undefined()) else {
            return Value::NIL;
        };
        let removed = entry.replace(Entry { hash: 0, key: Value::UNDEFINED, value: Value::NIL });
        cell.length.update(|length| length - 1);
        if position == cell.first.get() as usize {
            cell.first.set(self.next_position(position).map_or(cell.used.get(), |next| next as u32));
        }
        removed.value
    }

    /// Takes the entries of `other` and its way of comparing keys, but not its default.
    pub fn replace_entries(self, heap: &Heap, other: Self) {
        self.header().set(flags::BY_IDENTITY, other.compares_by_identity());
        let (cell, capacity) = (self.cell(), other.cell().capacity.get() as usize);
        if capacity <= MOST_LINEAR || other.entries().len() != other.len() || other.len() * 2 <= capacity {
            return self.rebuild(heap, other.entries(), other.len());
        }
        // With no holes and the same capacity, the index can be copied instead of built.
        let (entries, index) = (other.entries(), other.index());
        let storage = heap.allocate_payload::<u64>(capacity * 4).0.cast::<Entry>();
        // SAFETY: the storage is fresh, and has the layout that `entries` describes.
        unsafe {
            storage.copy_from_nonoverlapping(entries.as_ptr().cast(), entries.len());
            storage.add(capacity).cast::<u32>().copy_from_nonoverlapping(index.as_ptr().cast(), index.len());
        }
        cell.entries.set(storage);
        cell.capacity.set(capacity as u32);
        cell.first.set(0);
        [&cell.length, &cell.used].into_iter().for_each(|count| count.set(entries.len() as u32));
        heap.remember(&cell.header);
    }

    /// A new, plain Hash with the same entries and way of comparing keys.
    pub fn copy(self, heap: &Heap) -> Self {
        let copy = Self::with_capacity(heap, if self.len() <= MOST_LINEAR { self.len() } else { 0 });
        copy.header().set(flags::BY_IDENTITY, self.compares_by_identity());
        if (copy.cell().capacity.get() as usize) < self.len() {
            copy.replace_entries(heap, self);
        } else {
            self.entries().iter().map(Cell::get).filter(|entry| !entry.key.is_undefined()).for_each(|entry| {
                copy.push_entry(entry);
            });
        }
        copy
    }

    /// Hashes every key anew, from now on by identity or not.
    pub fn rehash(self, vm: &mut Vm, by_identity: bool) -> Result<()> {
        let fresh = Self::with_capacity(vm, self.len());
        fresh.header().set(flags::BY_IDENTITY, by_identity);
        self.iter().try_for_each(|(key, value)| fresh.insert(vm, key, value))?;
        self.replace_entries(vm, fresh);
        Ok(())
    }

    pub(crate) fn trace_contents(self, tracer: &mut Tracer<'_>) {
        tracer.mark_payload(self.cell().entries.get() as usize);
        tracer.mark(self.cell().default.get());
        for entry in self.entries().iter().map(Cell::get) {
            tracer.mark_all(&[entry.key, entry.value]);
        }
    }
}

/// Whether two different values, the first of which has a plain hash, are the same key.
#[inline(never)]
fn plain_keys_equal(key: Value, other: Value) -> bool {
    if let Some(string) = key.as_string() {
        other.as_string().is_some_and(|other: RString| string.equals(other))
    } else if let Some(big) = key.as_big_integer() {
        other.as_big_integer().is_some_and(|other| *big == *other)
    } else {
        key.as_float().is_some_and(|number| other.as_float() == Some(number))
    }
}

impl Heap {
    /// `String#hash`. Strings with the same bytes hash alike only if they are ASCII or have the same encoding.
    #[inline(always)]
    pub fn hash_string(&self, string: RString) -> u64 {
        // UTF-8 adds nothing to the hash, which saves the scan of `is_ascii` in the common case.
        let is_plain = string.encoding() == Encoding::UTF_8 || string.is_empty() || string.is_ascii();
        let hash = self.hash_bytes(string.bytes(self));
        (if is_plain { hash } else { self.hash_word(hash ^ u64::from(string.encoding().index())) }) >> 2
    }

    /// What `hash` gives for the values whose `hash` and `eql?` a Hash never calls. It fits an immediate Integer.
    #[inline(always)]
    pub fn plain_hash(&self, key: Value) -> Option<u64> {
        let hash = match key.header() {
            None if Some(key) == const { Value::try_flonum(-0.0) } => self.hash_word(self.float(0.0).bits()),
            None => self.hash_word(key.bits()),
            Some(header) => match header.shape.get() {
                ShapeId::STRING => return Some(self.hash_string(key.as_string()?)),
                ShapeId::FLOAT => self.hash_word(key.as_float()?.to_bits()),
                ShapeId::BIG_INTEGER => std::hash::BuildHasher::hash_one(&self.hasher, &*key.as_big_integer()?),
                _ => return None,
            },
        };
        Some(hash >> 2)
    }
}

impl Vm {
    /// `key.hash`, as a Hash takes it.
    pub fn hash_of(&mut self, key: Value) -> Result<u64> {
        if let Some(hash) = self.plain_hash(key) {
            return Ok(hash);
        }
        let code = self.call(key, sym!("hash"), &[])?;
        let code = if code.is_integer() { code } else { self.to_integer(code)? };
        // What gives the hash of a plain key must meet that key, as an instance of a subclass of String does.
        Ok(match code.as_fixnum() {
            Some(code) => code as u64,
            None => self.plain_hash(code).unwrap_or_default(),
        })
    }
}
