//! A String's bytes seen as characters: counting, indexing and searching, with fast paths for single bytes and UTF-8.

use std::ops::Range;

use jrun_vm::object::CodeRange;
use jrun_vm::object::characters::{self, EncodedCharacter, Scan, Scheme};
use jrun_vm::prelude::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// Each byte is a character.
    Bytes,
    ValidUtf8,
    Other,
}

#[derive(Clone, Copy)]
pub struct Text<'a> {
    pub bytes: &'a [u8],
    pub encoding: Encoding,
    pub layout: Layout,
}

#[inline(always)]
fn starts_utf8_character(byte: u8) -> bool {
    byte as i8 >= -0x40
}

#[inline]
fn count_utf8(bytes: &[u8]) -> usize {
    // Summing in bytes lets the loop use the full width of a vector register.
    let count = |chunk: &[u8]| chunk.iter().fold(0u8, |count, &byte| count + u8::from(starts_utf8_character(byte)));
    bytes.chunks(224).map(|chunk| usize::from(count(chunk))).sum()
}

/// The number of ASCII bytes that `bytes` starts with.
#[inline]
pub(crate) fn ascii_prefix_length(bytes: &[u8]) -> usize {
    let (words, rest) = bytes.as_chunks::<8>();
    for (index, &word) in words.iter().enumerate() {
        let high_bits = u64::from_le_bytes(word) & 0x8080_8080_8080_8080;
        if high_bits != 0 {
            return index * 8 + high_bits.trailing_zeros() as usize / 8;
        }
    }
    words.len() * 8 + rest.iter().take_while(|byte| byte.is_ascii()).count()
}

impl<'a> Text<'a> {
    #[inline(always)]
    pub fn of(heap: &'a Heap, string: RString) -> Self {
        let (bytes, encoding) = (string.bytes(heap), string.encoding());
        let layout =
            if string.known_code_range() == Some(CodeRange::Ascii) { Layout::Bytes } else { Self::layout_of(string) };
        Self { bytes, encoding, layout }
    }

    fn layout_of(string: RString) -> Layout {
        match characters::scheme(string.encoding()) {
            Scheme::SingleByte | Scheme::Ascii => Layout::Bytes,
            _ if string.is_ascii() => Layout::Bytes,
            Scheme::Utf8 if string.code_range() == CodeRange::Valid => Layout::ValidUtf8,
            _ => Layout::Other,
        }
    }

    /// Bytes about which nothing is known.
    pub fn new(bytes: &'a [u8], encoding: Encoding) -> Self {
        Self { bytes, encoding, layout: Layout::Other }
    }

    /// The part in `range`, whose ends lie between characters.
    #[inline]
    pub fn part(self, range: Range<usize>) -> Self {
        Self { bytes: &self.bytes[range], ..self }
    }

    #[inline]
    pub fn after(self, offset: usize) -> Self {
        self.part(offset..self.bytes.len())
    }

    /// The number of characters.
    #[inline]
    pub fn count(self) -> usize {
        match self.layout {
            Layout::Bytes => self.bytes.len(),
            Layout::ValidUtf8 => count_utf8(self.bytes),
            Layout::Other => self.characters().count(),
        }
    }

    /// The index of the character at a byte offset.
    #[inline]
    pub fn index_of(self, offset: usize) -> usize {
        self.part(0..offset).count()
    }

    /// The byte offset of the character at `index`, which may be one past the last.
    #[inline]
    pub fn offset(self, index: usize) -> Option<usize> {
        match self.layout {
            _ if index > self.bytes.len() => None,
            Layout::Bytes => Some(index),
            _ => self.seek(index),
        }
    }

    fn seek(self, mut index: usize) -> Option<usize> {
        let mut at = 0;
        if self.layout == Layout::ValidUtf8 {
            // No character is shorter than a byte, so `index` bytes can be skipped without passing the goal.
            while index >= 16 {
                let skipped = self.bytes.get(at..at + index)?;
                (at, index) = (at + index, index - count_utf8(skipped));
            }
            at += self.bytes[at..].iter().take_while(|&&byte| !starts_utf8_character(byte)).count();
        }
        for _ in 0..index {
            if at == self.bytes.len() {
                return None;
            }
            at += self.length_at(at);
        }
        Some(at)
    }

    /// Like [`Self::offset`], counting from the end when `index` is negative.
    #[inline(always)]
    pub(crate) fn signed_offset(self, index: i64) -> Option<usize> {
        if self.layout == Layout::Bytes { resolve_position(index, self.bytes.len()) } else { self.seek_signed(index) }
    }

    fn seek_signed(self, index: i64) -> Option<usize> {
        let distance = index.unsigned_abs() as usize;
        match self.layout {
            _ if index >= 0 => self.offset(distance),
            Layout::ValidUtf8 => self
                .bytes
                .iter()
                .enumerate()
                .rev()
                .filter(|(_, byte)| starts_utf8_character(**byte))
                .nth(distance - 1)
                .map(|(at, _)| at),
            _ => self.offset(self.count().checked_sub(distance)?),
        }
    }

    /// The bytes of at most `count` characters from `index` on.
    #[inline]
    pub fn span(self, index: i64, count: usize) -> Option<Range<usize>> {
        let start = self.signed_offset(index)?;
        Some(start..self.after(start).offset(count).map_or(self.bytes.len(), |length| start + length))
    }

    /// The length of the character at `offset`, which lies before the end.
    #[inline(always)]
    pub fn length_at(self, offset: usize) -> usize {
        match self.layout {
            Layout::Bytes => 1,
            Layout::ValidUtf8 => (self.bytes[offset].leading_ones() as usize).max(1),
            Layout::Other => characters::character_length(&self.bytes[offset..], self.encoding),
        }
    }

    /// Where the character that holds the byte at `offset` starts.
    #[inline]
    pub(crate) fn start_of(self, offset: usize) -> usize {
        match self.layout {
            Layout::Bytes => offset,
            Layout::ValidUtf8 if self.bytes.get(offset).is_none_or(|&byte| starts_utf8_character(byte)) => offset,
            _ => characters::character_start(self.bytes, offset, self.encoding),
        }
    }

    #[inline]
    pub fn is_boundary(self, offset: usize) -> bool {
        self.start_of(offset) == offset
    }

    /// Like [`Self::start_of`], but a malformed sequence counts as one character, as for the ends of a cut in CRuby.
    #[inline]
    pub(crate) fn start_of_sequence(self, offset: usize) -> usize {
        match characters::scheme(self.encoding) {
            _ if self.layout != Layout::Other || offset >= self.bytes.len() => self.start_of(offset),
            Scheme::Utf8 => self.bytes[..=offset].iter().rposition(|&byte| starts_utf8_character(byte)).unwrap_or(0),
            Scheme::Gb18030 => {
                let start = self.start_of(offset);
                let is_truncated =
                    |&lead: &usize| characters::scan(&self.bytes[lead..], self.encoding) == Scan::Incomplete;
                self.ranges_before(start).take(2).map(|range| range.start).filter(is_truncated).last().unwrap_or(start)
            }
            _ => self.start_of(offset),
        }
    }

    /// Where the character that ends at `offset` starts.
    #[inline]
    pub fn previous(self, offset: usize) -> Option<usize> {
        Some(self.start_of(offset.checked_sub(1)?))
    }

    #[inline]
    pub fn ranges(self) -> impl Iterator<Item = Range<usize>> + 'a {
        let mut at = 0;
        std::iter::from_fn(move || {
            let start = at;
            (start < self.bytes.len()).then(|| {
                at += self.length_at(start);
                start..at
            })
        })
    }

    /// The characters before the boundary `end`, from the last to the first.
    #[inline]
    pub(crate) fn ranges_before(self, mut end: usize) -> impl Iterator<Item = Range<usize>> + 'a {
        let (mut starts, mut stride) = (Vec::new(), 1);
        std::iter::from_fn(move || {
            // Finding one boundary in EUC-JP or Shift_JIS may read all that precedes it, so each serves twice as many.
            if self.layout == Layout::Other && starts.is_empty() && end > 0 {
                let first = self.start_of(end.saturating_sub(stride));
                let later = |&start: &usize| Some(start + self.length_at(start)).filter(|&next| next < end);
                starts.extend(std::iter::successors(Some(first), later));
                stride *= 2;
            }
            let start = starts.pop().or_else(|| self.previous(end))?;
            Some(start..std::mem::replace(&mut end, start))
        })
    }

    #[inline]
    pub fn characters(self) -> impl Iterator<Item = &'a [u8]> {
        self.ranges().map(move |range| &self.bytes[range])
    }

    /// The code point and the length of the character at `offset`, if there is a valid one.
    #[inline]
    pub fn code_at(self, offset: usize) -> Option<(u32, usize)> {
        let rest = self.bytes.get(offset..)?;
        let length = match *rest.first()? {
            byte @ ..0x80 if self.encoding.is_ascii_compatible() => return Some((byte.into(), 1)),
            _ if self.layout == Layout::ValidUtf8 => self.length_at(offset),
            _ => match characters::scan(rest, self.encoding) {
                Scan::Character(length) => length,
                _ => return None,
            },
        };
        Some((characters::code_point(&rest[..length], self.encoding), length))
    }

    /// The text, if it is known to be valid UTF-8 and is not ASCII.
    #[inline]
    pub(crate) fn as_utf8(self) -> Option<&'a str> {
        (self.layout == Layout::ValidUtf8).then(|| std::str::from_utf8(self.bytes).ok())?
    }

    /// Like [`Self::code_at`], but fails with ArgumentError.
    #[inline]
    pub fn valid_code_at(self, heap: &Heap, offset: usize) -> Result<(u32, usize)> {
        self.code_at(offset).ok_or_else(|| invalid_bytes_error(heap, self.encoding))
    }

    /// Whether `length` bytes from `offset` on are whole characters.
    #[inline]
    fn is_whole(self, offset: usize, length: usize) -> bool {
        self.is_boundary(offset) && self.is_boundary(offset + length)
    }

    /// The first occurrence of `needle` as whole characters, at or after the boundary `from`.
    #[inline]
    pub fn find(self, needle: &[u8], mut from: usize) -> Option<usize> {
        loop {
            let distance = find_bytes(self.bytes.get(from..)?, needle)?;
            // Leaving out what precedes a known boundary keeps the search for the next one short.
            let start = from + self.after(from).start_of(distance);
            if start == from + distance {
                return Some(start);
            }
            from = start + self.length_at(start);
        }
    }

    /// The last occurrence of `needle` that starts at or before `latest`.
    pub fn rfind(self, needle: &[u8], latest: usize) -> Option<usize> {
        let found = rfind_bytes(&self.bytes[..self.bytes.len().min(latest + needle.len())], needle)?;
        let holder = self.start_of(found);
        if holder == found {
            return Some(found);
        }
        let earlier = self.ranges_before(holder).map(|range| range.start);
        std::iter::once(holder).chain(earlier).find(|&start| self.bytes[start..].starts_with(needle))
    }

    #[inline]
    pub fn starts_with(self, prefix: &[u8]) -> bool {
        self.bytes.starts_with(prefix) && self.is_whole(0, prefix.len())
    }

    #[inline]
    pub fn ends_with(self, suffix: &[u8]) -> bool {
        let start = self.bytes.len().wrapping_sub(suffix.len());
        self.bytes.ends_with(suffix) && self.start_of_sequence(start) == start
    }
}

#[inline]
pub fn find_bytes(haystack: &[u8], needle: &[u8]) -> Option<usize> {
    match needle {
        [] => Some(0),
        &[byte] => memchr::memchr(byte, haystack),
        &[first, ..] => {
            // Building a vectorised searcher costs more than a few candidates do, and most searches end sooner.
            let mut from = 0;
            for _ in 0..8 {
                from += memchr::memchr(first, &haystack[from..])?;
                if haystack[from..].starts_with(needle) {
                    return Some(from);
                }
                from += 1;
            }
            Some(from + memchr::memmem::find(&haystack[from..], needle)?)
        }
    }
}

fn rfind_bytes(haystack: &[u8], needle: &[u8]) -> Option<usize> {
    let Some(&first) = needle.first() else { return Some(haystack.len()) };
    // Only the search for one byte is vectorised backwards. It goes on while its candidates are few.
    let mut end = (haystack.len() + 1).checked_sub(needle.len())?;
    for tries in 0.. {
        end = memchr::memrchr(first, &haystack[..end])?;
        if haystack[end..].starts_with(needle) {
            return Some(end);
        } else if tries * needle.len().max(16) > haystack.len() - end + 128 {
            break;
        }
    }
    memchr::memmem::rfind(&haystack[..end + needle.len()], needle)
}

/// An ASCII character as `encoding` spells it.
pub fn spell(ascii: u8, encoding: Encoding) -> EncodedCharacter {
    characters::encode(ascii.into(), encoding).unwrap_or_default()
}

#[cold]
pub(crate) fn invalid_bytes_error(heap: &Heap, encoding: Encoding) -> Error {
    heap.argument_error(format!("invalid byte sequence in {}", encoding.name()))
}

#[inline]
pub(crate) fn check_valid(heap: &Heap, string: RString) -> Result<()> {
    if string.code_range() == CodeRange::Broken { Err(invalid_bytes_error(heap, string.encoding())) } else { Ok(()) }
}

/// The ends of a Range, converted to integers.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub begin: i64,
    pub end: i64,
    pub exclusive: bool,
}

impl Bounds {
    #[inline]
    fn new(range: RRange, begin: Option<i64>, end: Option<i64>) -> Self {
        Self { begin: begin.unwrap_or(0), end: end.unwrap_or(-1), exclusive: range.is_exclusive() && end.is_some() }
    }

    pub fn of(vm: &mut Vm, range: RRange) -> Result<Self> {
        let mut convert = |end: Value| end.non_nil().map(|end| vm.coerce(end)).transpose();
        Ok(Self::new(range, convert(range.begin())?, convert(range.end())?))
    }

    /// The bounds where they need no conversion.
    #[inline]
    pub fn exactly(range: RRange) -> Option<Self> {
        let convert = |end: Value| if end.is_nil() { Some(None) } else { end.as_fixnum().map(Some) };
        Some(Self::new(range, convert(range.begin())?, convert(range.end())?))
    }

    /// The indices that they select among `length` elements, unless the first lies outside.
    #[inline]
    pub fn resolve(self, length: usize) -> Option<Range<usize>> {
        let length = length as i64;
        let absolute = |index: i64| if index < 0 { index + length } else { index };
        let (begin, end) = (absolute(self.begin), absolute(self.end).saturating_add(i64::from(!self.exclusive)));
        (0..=length).contains(&begin).then(|| begin as usize..end.clamp(begin, length) as usize)
    }
}

/// `index` as a position among `length` elements, from the end when negative. It may be one past the last.
#[inline(always)]
pub fn resolve_position(index: i64, length: usize) -> Option<usize> {
    let position = if index < 0 { index + length as i64 } else { index };
    (position as u64 <= length as u64).then_some(position as usize)
}

/// A frozen String with the content that `string` has now.
#[inline]
pub fn snapshot(heap: &Heap, string: RString) -> RString {
    if string.value().is_frozen() { string } else { heap.freeze(string.copy(heap)) }
}
