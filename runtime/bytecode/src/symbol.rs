//! Interned names. One table serves the whole process, so the compiler and the VM agree on every id.
//!
//! A name that a program makes while it runs is only *lent* to its VM, as an odd id, and can be given back.
//!
//! Invariant: the name of a [`Symbol`] is permanent. Making one from a lent id keeps that name for good, so Rust code may
//! store a `Symbol` anywhere without the collector's knowledge.

use std::borrow::Cow;
use std::fmt;
use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;
use foldhash::fast::{FixedState, RandomState};
use hashbrown::HashTable;

use crate::Encoding;

/// A name: the id of a Ruby Symbol, and of every method, variable and constant.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(transparent)]
pub struct Symbol(u32);

struct Entry {
    bytes: Box<[u8]>,
    hash: u64,
    id: u32,
    encoding: Encoding,
    /// The number of `@` that it starts with, if an identifier follows those. Reflection asks at every call.
    sigils: Option<u8>,
}

/// The permanent names. An even id is twice its index here.
static ENTRIES: boxcar::Vec<Entry> = boxcar::Vec::new();
/// For each odd id, by its half: the index of its entry plus one, or zero while it is lent or free.
static KEPT: boxcar::Vec<AtomicU32> = boxcar::Vec::new();
/// The ids, plus one, of permanent names that were asked for lately. Finding one here takes no lock.
static RECENT: [AtomicU32; 2048] = [const { AtomicU32::new(0) }; 2048];

#[derive(Default)]
struct Index {
    ids: HashTable<u32>,
    hasher: RandomState,
    /// Each lent name, with its borrower.
    lent: HashMap<u32, (Entry, usize)>,
    free: Vec<u32>,
}

fn index() -> MutexGuard<'static, Index> {
    static INDEX: LazyLock<Mutex<Index>> =
        LazyLock::new(|| Mutex::new(Index { ids: HashTable::with_capacity(3500), ..Index::default() }));
    INDEX.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Entry {
    #[inline(always)]
    fn permanent(id: u32) -> Option<&'static Self> {
        let half = id as usize / 2;
        let position =
            if id & 1 == 0 { half } else { (KEPT.get(half)?.load(Ordering::Acquire) as usize).checked_sub(1)? };
        ENTRIES.get(position)
    }

    fn spells(&self, bytes: &[u8], encoding: Encoding) -> bool {
        *self.bytes == *bytes && self.encoding == encoding
    }
}

impl Index {
    /// The id of a name. With a borrower, a new name is lent to it; any other use keeps the name.
    fn intern(&mut self, bytes: &[u8], encoding: Encoding, borrower: Option<usize>) -> u32 {
        let (hash, Self { ids, lent, free, .. }) = (self.hasher.hash_one(bytes), &mut *self);
        let entry_of = |id: &u32| Entry::permanent(*id).or_else(|| Some(&lent.get(id)?.0));
        let same = |id: &u32| entry_of(id).is_some_and(|entry| entry.spells(bytes, encoding));
        let place = ids.entry(hash, same, |id| entry_of(id).map_or(0, |entry| entry.hash));
        let add = || {
            let count = bytes.iter().take(2).take_while(|&&byte| byte == b'@').count();
            let sigils = is_identifier(&bytes[count..]).then_some(count as u8);
            let entry = |id| Entry { bytes: bytes.into(), hash, id, encoding, sigils };
            let Some(borrower) = borrower else { return ENTRIES.push_with(|at| entry(at as u32 * 2)) as u32 * 2 };
            let id = free.pop().unwrap_or_else(|| KEPT.push(AtomicU32::new(0)) as u32 * 2 + 1);
            lent.insert(id, (entry(id), borrower));
            id
        };
        let id = *place.or_insert_with(add).get();
        if id & 1 == 1 && lent.get(&id).is_some_and(|loan| Some(loan.1) != borrower) {
            self.keep(id);
        }
        id
    }

    fn keep(&mut self, id: u32) {
        if let Some((entry, _)) = self.lent.remove(&id) {
            KEPT[id as usize / 2].store(ENTRIES.push(entry) as u32 + 1, Ordering::Release);
        }
    }
}

#[inline]
fn intern(bytes: &[u8], encoding: Encoding, borrower: Option<usize>) -> u32 {
    let recent = &RECENT[FixedState::default().hash_one(bytes) as usize % RECENT.len()];
    let encoding = Symbol::canonical_encoding(bytes, encoding);
    let known = recent.load(Ordering::Acquire).checked_sub(1).and_then(Entry::permanent);
    known.filter(|known| known.spells(bytes, encoding)).map(|known| known.id).unwrap_or_else(|| {
        let id = index().intern(bytes, encoding, borrower);
        recent.store(id + 1, Ordering::Release);
        id
    })
}

/// Whether the bytes could name a variable or a constant, once any sigil is taken off.
#[inline]
pub fn is_identifier(bytes: &[u8]) -> bool {
    bytes.first().is_some_and(|first| !first.is_ascii_digit())
        && bytes.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte >= 0x80)
}

impl Symbol {
    pub fn new(name: &str) -> Self {
        Self::from_bytes(name.as_bytes(), Encoding::UTF_8)
    }

    pub fn from_bytes(bytes: &[u8], encoding: Encoding) -> Self {
        Self(intern(bytes, encoding, None))
    }

    /// A name that is all ASCII is US-ASCII, whichever compatible encoding it came in.
    pub fn canonical_encoding(bytes: &[u8], encoding: Encoding) -> Encoding {
        if encoding.is_ascii_compatible() && bytes.is_ascii() { Encoding::US_ASCII } else { encoding }
    }

    /// The id of a name, which is lent to `borrower` if nobody else has it.
    pub fn borrow(bytes: &[u8], encoding: Encoding, borrower: usize) -> u32 {
        intern(bytes, encoding, Some(borrower))
    }

    /// Frees the ids that their borrower no longer uses, unless they have been kept.
    pub fn give_back(ids: impl Iterator<Item = u32>) {
        let index = &mut *index();
        for (entry, _) in ids.filter_map(|id| index.lent.remove(&id)) {
            if let Ok(place) = index.ids.find_entry(entry.hash, |&id| id == entry.id) {
                index.free.push(place.remove().0);
            }
        }
    }

    /// The permanent ones.
    pub fn all() -> impl Iterator<Item = Self> {
        ENTRIES.iter().map(|(_, entry)| Self(entry.id))
    }

    /// The inverse of [`Self::id`]. A lent name is kept.
    #[inline(always)]
    pub fn from_id(id: u32) -> Self {
        #[cold]
        #[inline(never)]
        fn keep(id: u32) {
            if Entry::permanent(id).is_none() {
                index().keep(id);
            }
        }
        if id & 1 == 1 {
            keep(id);
        }
        Self(id)
    }

    /// The same, but none for a name that is lent.
    #[inline(always)]
    pub fn if_permanent(id: u32) -> Option<Self> {
        (id & 1 == 0 || Entry::permanent(id).is_some()).then_some(Self(id))
    }

    #[inline]
    pub const fn id(self) -> u32 {
        self.0
    }

    #[inline]
    pub fn bytes(self) -> &'static [u8] {
        Entry::permanent(self.0).map_or(&[], |entry| &entry.bytes)
    }

    #[inline]
    pub fn encoding(self) -> Encoding {
        Entry::permanent(self.0).map_or(Encoding::US_ASCII, |entry| entry.encoding)
    }

    /// Whether it is an identifier after `count` times `@`.
    #[inline]
    pub fn is_identifier_with_sigils(self, count: u8) -> bool {
        Entry::permanent(self.0).is_some_and(|entry| entry.sigils == Some(count))
    }

    /// Whether it is one of `_1` to `_9`.
    #[inline]
    pub fn is_numbered_parameter(self) -> bool {
        matches!(self.bytes(), [b'_', b'1'..=b'9'])
    }

    /// The name as Rust text, with invalid bytes replaced.
    pub fn text(self) -> Cow<'static, str> {
        String::from_utf8_lossy(self.bytes())
    }

    /// This name with ASCII text around it, as in `@name` or `name=`.
    pub fn affixed(self, prefix: &str, suffix: &str) -> Self {
        Self::from_bytes(&[prefix.as_bytes(), self.bytes(), suffix.as_bytes()].concat(), self.encoding())
    }
}

impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text())
    }
}

impl fmt::Debug for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, ":{self}")
    }
}

/// What [`sym!`] keeps at each place where it is used.
pub struct SymbolCache(AtomicU32, &'static str);

impl SymbolCache {
    const EMPTY: u32 = u32::MAX;

    pub const fn new(name: &'static str) -> Self {
        Self(AtomicU32::new(Self::EMPTY), name)
    }

    #[inline]
    pub fn get(&self) -> Symbol {
        match self.0.load(Ordering::Acquire) {
            Self::EMPTY => self.fill(),
            id => Symbol(id),
        }
    }

    #[cold]
    fn fill(&self) -> Symbol {
        let symbol = Symbol::new(self.1);
        self.0.store(symbol.0, Ordering::Release);
        symbol
    }
}

/// The symbol for a string literal, interned on first use.
#[macro_export]
macro_rules! sym {
    ($name:expr) => {{
        static CACHE: $crate::SymbolCache = $crate::SymbolCache::new($name);
        CACHE.get()
    }};
}
