//! Strings. Short ones lie in their object; long ones lie in a payload, which slices may share.

use std::borrow::Cow;
use std::cell::Cell;
use std::hash::BuildHasher;
use std::ops::Range;

use hashbrown::HashTable;
use jrun_bytecode::{Encoding, Symbol};

use super::{ShapeId, characters};
use crate::heap::{Header, Kind, LARGEST_EXACT, Liveness, flags, handle};
use crate::{Heap, RModule, Result, Tracer};

/// The header's `extra` holds the encoding in its low byte, and the code range or zero in its high byte.
#[repr(C)]
pub struct StringCell {
    pub header: Header,
    pub length: Cell<usize>,
    /// The bytes from `bytes` on that may be written. It is zero while the storage is shared.
    pub capacity: Cell<usize>,
    pub bytes: Cell<*mut u8>,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(u8)]
pub enum CodeRange {
    /// Only ASCII, in an encoding that is compatible with it.
    Ascii = 1,
    Valid = 2,
    Broken = 3,
}

handle!(RString, StringCell, Kind::String, as_string);

impl RString {
    const MOST_INLINE: usize = LARGEST_EXACT - size_of::<StringCell>();

    /// A size that a program chose must pass `Heap::check_allocation` first.
    #[inline(always)]
    pub fn with_capacity(heap: &Heap, capacity: usize, encoding: Encoding) -> Self {
        let inline = if capacity <= Self::MOST_INLINE { capacity } else { 0 };
        let string = Self(heap.allocate(inline, |bytes, room| StringCell {
            header: Header::new(ShapeId::STRING, Kind::String, 0, encoding.index().into()),
            length: Cell::new(0),
            capacity: Cell::new(room),
            bytes: Cell::new(bytes),
        }));
        if inline != capacity {
            string.reallocate(heap, capacity);
        }
        string
    }

    #[inline]
    pub fn new(heap: &Heap, bytes: &[u8], encoding: Encoding) -> Self {
        let string = Self::with_capacity(heap, bytes.len(), encoding);
        // SAFETY: the new storage has room for the bytes.
        unsafe { string.cell().bytes.get().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        string.cell().length.set(bytes.len());
        string
    }

    #[inline]
    pub fn utf8(heap: &Heap, text: impl AsRef<[u8]>) -> Self {
        Self::new(heap, text.as_ref(), Encoding::UTF_8)
    }

    #[inline]
    pub fn ascii(heap: &Heap, text: impl AsRef<[u8]>) -> Self {
        Self::new(heap, text.as_ref(), Encoding::US_ASCII)
    }

    #[inline]
    pub fn binary(heap: &Heap, bytes: impl AsRef<[u8]>) -> Self {
        Self::new(heap, bytes.as_ref(), Encoding::BINARY)
    }

    pub fn from_symbol(heap: &Heap, symbol: Symbol) -> Self {
        Self::new(heap, symbol.bytes(), symbol.encoding())
    }

    /// An empty instance of a subclass.
    pub fn with_class(heap: &Heap, class: RModule) -> Self {
        let string = Self::with_capacity(heap, 0, Encoding::BINARY);
        string.header().shape.set(class.bare_shape(heap));
        string
    }

    /// The one frozen String with this content.
    pub fn interned(heap: &Heap, bytes: &[u8], encoding: Encoding) -> Self {
        Self::find_or_intern(heap, bytes, encoding, || heap.freeze(Self::new(heap, bytes, encoding)))
    }

    /// Like [`Self::interned`], but this String, which is frozen and has no other state, becomes the one if there is none.
    pub fn intern_in_place(self, heap: &Heap) -> Self {
        Self::find_or_intern(heap, self.bytes(heap), self.encoding(), || self)
    }

    #[inline]
    fn find_or_intern(heap: &Heap, bytes: &[u8], encoding: Encoding, create: impl FnOnce() -> Self) -> Self {
        let interned = &mut *heap.interned.borrow_mut();
        let same = |known: &Self| known.bytes(heap) == bytes && known.encoding() == encoding;
        let entry = interned.table.entry(heap.hash_bytes(bytes), same, |known| heap.hash_bytes(known.bytes(heap)));
        let add = || {
            let string = create();
            string.code_range();
            interned.recent.push(string);
            string
        };
        *entry.or_insert_with(add).get()
    }

    pub(crate) fn is_interned(self, heap: &Heap) -> bool {
        heap.interned.borrow().table.find(heap.hash_bytes(self.bytes(heap)), |known| *known == self).is_some()
    }

    #[inline(always)]
    pub fn header<'a>(self) -> &'a Header {
        &self.cell().header
    }

    /// The length in bytes.
    #[inline(always)]
    pub fn len(self) -> usize {
        self.cell().length.get()
    }

    #[inline(always)]
    pub(super) fn capacity(self) -> usize {
        self.cell().capacity.get()
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    pub fn bytes(self, _heap: &Heap) -> &[u8] {
        self.unbounded_bytes()
    }

    #[inline(always)]
    fn unbounded_bytes<'a>(self) -> &'a [u8] {
        // SAFETY: the first `length` bytes are initialised, and storage outlives every slice that does not span a poll.
        unsafe { std::slice::from_raw_parts(self.cell().bytes.get(), self.len()) }
    }

    /// The content as Rust text, with invalid bytes replaced.
    pub fn text(self, heap: &Heap) -> Cow<'_, str> {
        String::from_utf8_lossy(self.bytes(heap))
    }

    #[inline(always)]
    pub fn encoding(self) -> Encoding {
        Encoding::from_index(self.header().extra.get() as u8)
    }

    #[inline]
    pub fn set_encoding(self, encoding: Encoding) {
        let stays_ascii = self.known_code_range() == Some(CodeRange::Ascii) && encoding.is_ascii_compatible();
        if encoding != self.encoding() {
            self.header().extra.set(encoding.index().into());
            self.set_code_range(stays_ascii.then_some(CodeRange::Ascii));
        }
    }

    #[inline(always)]
    pub fn known_code_range(self) -> Option<CodeRange> {
        match self.header().extra.get() >> 8 {
            0 => None,
            1 => Some(CodeRange::Ascii),
            2 => Some(CodeRange::Valid),
            _ => Some(CodeRange::Broken),
        }
    }

    #[inline(always)]
    pub fn set_code_range(self, range: Option<CodeRange>) {
        self.header().extra.update(|extra| extra & 0xff | range.map_or(0, |range| range as u16) << 8);
    }

    #[inline(always)]
    pub fn code_range(self) -> CodeRange {
        self.known_code_range().unwrap_or_else(|| self.scan_code_range())
    }

    #[inline(never)]
    fn scan_code_range(self) -> CodeRange {
        let (bytes, encoding) = (self.unbounded_bytes(), self.encoding());
        let range = match encoding.is_ascii_compatible() && bytes.is_ascii() {
            true => CodeRange::Ascii,
            false if characters::is_valid(bytes, encoding) => CodeRange::Valid,
            false => CodeRange::Broken,
        };
        self.set_code_range(Some(range));
        range
    }

    #[inline(always)]
    pub fn is_ascii(self) -> bool {
        self.code_range() == CodeRange::Ascii
    }

    /// Whether the two are `==`: the same bytes, meaning the same characters.
    #[inline]
    pub fn equals(self, other: Self) -> bool {
        same_bytes(self.unbounded_bytes(), other.unbounded_bytes())
            && (self.encoding() == other.encoding() || self.is_empty() || (self.is_ascii() && other.is_ascii()))
    }

    /// The encoding that the two have when joined, if they can be.
    #[inline]
    pub fn compatible_encoding(self, other: Self) -> Option<Encoding> {
        let (mine, theirs) = (self.encoding(), other.encoding());
        if mine == theirs || other.is_empty() {
            Some(mine)
        } else if self.is_empty() {
            Some(if mine.is_ascii_compatible() && other.is_ascii() { mine } else { theirs })
        } else if !mine.is_ascii_compatible() || !theirs.is_ascii_compatible() {
            None
        } else if other.is_ascii() {
            Some(mine)
        } else {
            self.is_ascii().then_some(theirs)
        }
    }

    /// Like [`Self::compatible_encoding`], but fails with Encoding::CompatibilityError.
    #[inline]
    pub fn joint_encoding(self, heap: &Heap, other: Self) -> Result<Encoding> {
        self.compatible_encoding(other).ok_or_else(|| heap.incompatible_encodings(self.encoding(), other.encoding()))
    }

    /// Appends `other` by the rules of `<<`, without looking at whether this one is frozen.
    #[inline]
    pub fn append(self, heap: &Heap, other: Self) -> Result<()> {
        let encoding = self.joint_encoding(heap, other)?;
        let range = match (
            if self.is_empty() { Some(CodeRange::Ascii) } else { self.known_code_range() },
            other.known_code_range(),
        ) {
            _ if other.is_empty() => return Ok(()),
            (Some(CodeRange::Ascii), theirs) => theirs,
            (Some(CodeRange::Valid), _) if other.code_range() != CodeRange::Broken => Some(CodeRange::Valid),
            _ => None,
        };
        let was_ascii = self.known_code_range() == Some(CodeRange::Ascii);
        let range = range.or_else(|| was_ascii.then(|| other.code_range()));
        self.push_bytes(heap, other.bytes(heap));
        self.header().extra.set(encoding.index().into());
        self.set_code_range(range);
        Ok(())
    }

    /// Appends bytes, which may be its own.
    #[inline]
    pub fn push_bytes(self, heap: &Heap, bytes: &[u8]) {
        self.reserve(heap, bytes.len());
        // SAFETY: there is room after the content, which is where no slice of it reaches.
        unsafe { self.cell().bytes.get().add(self.len()).copy_from(bytes.as_ptr(), bytes.len()) };
        self.cell().length.update(|length| length + bytes.len());
        self.set_code_range(None);
    }

    /// Appends bytes that are all ASCII to a String in a compatible encoding, keeping what is known about it.
    #[inline]
    pub fn push_ascii(self, heap: &Heap, bytes: &[u8]) {
        let range = if self.is_empty() { Some(CodeRange::Ascii) } else { self.known_code_range() };
        self.push_bytes(heap, bytes);
        self.set_code_range(range.filter(|&range| range != CodeRange::Broken));
    }

    /// Lets `change` overwrite the bytes. It must not touch this String in another way.
    #[inline]
    pub fn with_bytes_mut<T>(self, heap: &Heap, change: impl FnOnce(&mut [u8]) -> T) -> T {
        self.reserve(heap, 0);
        self.set_code_range(None);
        // SAFETY: the storage is not shared, and the slice does not outlive the call.
        change(unsafe { std::slice::from_raw_parts_mut(self.cell().bytes.get(), self.len()) })
    }

    /// Cuts the String, or pads it with zero bytes.
    pub fn resize(self, heap: &Heap, length: usize) {
        let Some(added) = length.checked_sub(self.len()) else { return self.retain(0..length) };
        self.reserve(heap, added);
        // SAFETY: the capacity now covers `length`.
        unsafe { self.cell().bytes.get().add(self.len()).write_bytes(0, added) };
        self.cell().length.set(length);
        self.set_code_range(None);
    }

    /// Keeps only the bytes in `range`, which lies within the String, in constant time.
    #[inline]
    pub fn retain(self, range: Range<usize>) {
        let (cell, start, code_range) = (self.cell(), range.start, self.code_range_of(range.clone()));
        let kept = &self.unbounded_bytes()[range];
        cell.bytes.set(kept.as_ptr().cast_mut());
        cell.length.set(kept.len());
        cell.capacity.update(|capacity| capacity.saturating_sub(start));
        self.set_code_range(code_range);
    }

    /// The code range of a part, if it is known without reading much of it.
    #[inline(always)]
    fn code_range_of(self, range: Range<usize>) -> Option<CodeRange> {
        const SAMPLE: usize = 256;
        let known = self.known_code_range()?;
        if known == CodeRange::Ascii || range.len() == self.len() {
            return Some(known);
        }
        (range.len() > SAMPLE && known == CodeRange::Valid && self.encoding() == Encoding::UTF_8).then_some(())?;
        let bytes = self.unbounded_bytes();
        let is_boundary = |at: usize| bytes.get(at).is_none_or(|&byte| byte as i8 >= -0x40);
        let is_wide = |start: usize| !bytes[start..start + SAMPLE].is_ascii();
        (is_boundary(range.start) && is_boundary(range.end) && (is_wide(range.start) || is_wide(range.end - SAMPLE)))
            .then_some(known)
    }

    /// Replaces the bytes in `range`, which lies within the String, by `bytes`, which may be its own.
    pub fn splice(self, heap: &Heap, range: Range<usize>, bytes: &[u8]) {
        if self.unbounded_bytes().as_ptr_range().contains(&bytes.as_ptr()) {
            return self.splice(heap, range, Self::binary(heap, bytes).bytes(heap));
        }
        let (old, length) = (self.len(), self.len() - range.len() + bytes.len());
        self.resize(heap, old.max(length));
        self.with_bytes_mut(heap, |all| {
            all.copy_within(range.end..old, range.start + bytes.len());
            all[range.start..range.start + bytes.len()].copy_from_slice(bytes);
        });
        self.retain(0..length);
    }

    /// A new String of the bytes in `range`, which lies within this one. A long one shares the storage.
    #[inline]
    pub fn slice(self, heap: &Heap, range: Range<usize>) -> Self {
        let bytes = &self.bytes(heap)[range.clone()];
        // Sharing makes the next write copy the whole, so it must not be much more than what sharing saves.
        let cheap = || self.header().has(flags::SHARED | flags::FROZEN) || bytes.len() >= self.len() / 2;
        let slice = if bytes.len() > Self::MOST_INLINE && cheap() {
            let slice = Self::with_capacity(heap, 0, self.encoding());
            slice.share(self, bytes);
            slice
        } else {
            Self::new(heap, bytes, self.encoding())
        };
        slice.set_code_range(self.code_range_of(range));
        slice
    }

    /// `bytes` is too long to be inline in `owner`.
    fn share(self, owner: Self, bytes: &[u8]) {
        self.cell().bytes.set(bytes.as_ptr().cast_mut());
        self.cell().length.set(bytes.len());
        for sharer in [self, owner] {
            sharer.header().set(flags::SHARED, true);
            sharer.cell().capacity.set(0);
        }
    }

    /// A new, unfrozen String with the same content.
    #[inline]
    pub fn copy(self, heap: &Heap) -> Self {
        self.slice(heap, 0..self.len())
    }

    /// Takes the content and the encoding of `other`.
    pub fn replace(self, heap: &Heap, other: Self) {
        if other.len() > Self::MOST_INLINE {
            self.share(other, other.bytes(heap));
            heap.remember(self.header());
        } else if self != other {
            self.cell().length.set(0);
            self.push_bytes(heap, other.bytes(heap));
        }
        self.header().extra.set(other.header().extra.get());
    }

    /// Makes the storage this String's own, with room for `additional` more bytes.
    #[inline(always)]
    pub fn reserve(self, heap: &Heap, additional: usize) {
        let needed = self.len() + additional;
        if needed > self.cell().capacity.get() {
            self.reallocate(heap, if additional == 0 { needed } else { needed.max(self.len() * 2).max(56) });
        }
    }

    #[inline(never)]
    fn reallocate(self, heap: &Heap, capacity: usize) {
        let (cell, (bytes, room)) = (self.cell(), heap.allocate_payload::<u8>(capacity));
        // SAFETY: the new payload has room for the content.
        unsafe { bytes.copy_from_nonoverlapping(cell.bytes.get(), self.len()) };
        cell.bytes.set(bytes);
        cell.capacity.set(room);
        cell.header.set(flags::SHARED, false);
        heap.remember(&cell.header);
    }

    #[inline(always)]
    pub(crate) fn trace_contents(self, tracer: &mut Tracer<'_>) {
        let bytes = self.cell().bytes.get() as usize;
        if bytes != self.0.as_ptr() as usize + size_of::<StringCell>() {
            tracer.mark_payload(bytes);
        }
    }
}

/// Most Strings that are compared are short, and a call of `memcmp` would cost more than comparing them.
#[inline(always)]
fn same_bytes(left: &[u8], right: &[u8]) -> bool {
    fn same_ends<const N: usize>(left: &[u8], right: &[u8]) -> bool {
        left.first_chunk::<N>() == right.first_chunk() && left.last_chunk::<N>() == right.last_chunk()
    }
    left.len() == right.len()
        && match left.len() {
            0 => true,
            1 => left[0] == right[0],
            2..4 => same_ends::<2>(left, right),
            4..8 => same_ends::<4>(left, right),
            8..=16 => same_ends::<8>(left, right),
            _ => left == right,
        }
}

/// The deduplicated Strings, held weakly.
#[derive(Default)]
pub(crate) struct InternedStrings {
    table: HashTable<RString>,
    recent: Vec<RString>,
}

impl InternedStrings {
    /// The dead must still be intact.
    pub fn sweep(&mut self, heap: &Heap, liveness: &Liveness<'_>) {
        for dead in self.recent.drain(..).filter(|string| !liveness.is_alive(string.value())) {
            if let Ok(entry) = self.table.find_entry(heap.hash_bytes(dead.bytes(heap)), |known| *known == dead) {
                entry.remove();
            }
        }
        if liveness.is_major() {
            self.table.retain(|string| liveness.is_alive(string.value()));
        }
    }
}

impl Heap {
    /// A hash that is seeded anew in each process.
    #[inline]
    pub fn hash_bytes(&self, bytes: &[u8]) -> u64 {
        let mut hasher = self.hasher.build_hasher();
        std::hash::Hasher::write(&mut hasher, bytes);
        std::hash::Hasher::finish(&hasher)
    }

    #[inline(always)]
    pub fn hash_word(&self, word: u64) -> u64 {
        self.hasher.hash_one(word)
    }

    #[cold]
    pub fn incompatible_encodings(&self, first: Encoding, second: Encoding) -> crate::Error {
        let name =
            |encoding: Encoding| if encoding == Encoding::BINARY { "BINARY (ASCII-8BIT)" } else { encoding.name() };
        let message = format!("incompatible character encodings: {} and {}", name(first), name(second));
        self.error(self.classes().compatibility_error, message)
    }
}
