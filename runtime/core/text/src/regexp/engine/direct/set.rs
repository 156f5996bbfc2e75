//! Sets of characters and of bytes.

use smallvec::SmallVec;

use super::alphabet::Form;

const LAST_CODE: u32 = u32::MAX - 1;

/// Code points, as inclusive ranges. After [`Self::tidy`] they are sorted, and do not touch.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Characters(pub SmallVec<(u32, u32), 4>);

impl Characters {
    pub fn single(code: u32) -> Self {
        Self::range(code, code)
    }

    pub fn range(first: u32, last: u32) -> Self {
        Self(SmallVec::from([(first, last)]))
    }

    pub fn all() -> Self {
        Self::range(0, LAST_CODE)
    }

    pub fn is_dot(&self) -> bool {
        matches!(self.0[..], [(0, LAST_CODE)] | [(0, 9), (11, LAST_CODE)])
    }

    /// Whether it is `.`, `\w` or `\W`, for which CRuby needs no table.
    pub fn has_own_instruction(&self) -> bool {
        let word = Self::ascii(b"09AZ__az");
        self.is_dot() || *self == word || *self == word.complement()
    }

    /// From the first and the last character of each range, in order.
    pub fn ascii(bounds: &[u8]) -> Self {
        Self(bounds.chunks(2).map(|range| (range[0].into(), range[1].into())).collect())
    }

    pub fn tidy(mut self) -> Self {
        self.0.sort_unstable();
        self.0.dedup_by(|next, kept| {
            let touches = next.0 <= kept.1.saturating_add(1);
            kept.1 = if touches { kept.1.max(next.1) } else { kept.1 };
            touches
        });
        self
    }

    pub fn complement(self) -> Self {
        let ranges = self.tidy().0;
        let starts = std::iter::once(0).chain(ranges.iter().map(|range| range.1.saturating_add(1)));
        let ends = ranges.iter().map(|range| range.0).chain([LAST_CODE + 1]);
        Self(starts.zip(ends).filter(|(start, end)| start < end).map(|(start, end)| (start, end - 1)).collect())
    }

    pub fn union(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    pub fn intersection(self, other: Self) -> Self {
        self.complement().union(other.complement()).complement()
    }

    /// With the other case of each ASCII letter.
    pub fn with_both_cases(self) -> Self {
        let letters = self.clone().intersection(Self::ascii(b"AZaz"));
        self.union(Self(letters.0.into_iter().map(|(first, last)| (first ^ 0x20, last ^ 0x20)).collect()))
    }

    pub fn contains(&self, code: u32) -> bool {
        self.0.get(self.0.partition_point(|range| range.1 < code)).is_some_and(|range| range.0 <= code)
    }
}

/// What may come next: some bytes, and perhaps the end of the subject.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Bytes {
    bits: [u64; 4],
    pub has_end: bool,
}

impl Bytes {
    pub const ALL: Self = Self { bits: [u64::MAX; 4], has_end: true };
    pub const END: Self = Self { bits: [0; 4], has_end: true };

    pub fn range(first: u8, last: u8) -> Self {
        let below = |bound: usize, word: usize| {
            u64::MAX.checked_shl(bound.saturating_sub(word * 64) as u32).map_or(u64::MAX, |above| !above)
        };
        Self {
            bits: std::array::from_fn(|word| below(usize::from(last) + 1, word) & !below(first.into(), word)),
            has_end: false,
        }
    }

    pub fn or(self, other: Self) -> Self {
        Self {
            bits: std::array::from_fn(|word| self.bits[word] | other.bits[word]),
            has_end: self.has_end | other.has_end,
        }
    }

    pub fn and(self, other: Self) -> Self {
        Self {
            bits: std::array::from_fn(|word| self.bits[word] & other.bits[word]),
            has_end: self.has_end & other.has_end,
        }
    }

    pub fn without(self, other: Self) -> Self {
        self.and(Self { bits: other.bits.map(|word| !word), has_end: !other.has_end })
    }

    pub fn is_empty(self) -> bool {
        self == Self::default()
    }

    pub fn table(self) -> [bool; 256] {
        let mut table = [false; 256];
        self.members().for_each(|byte| table[usize::from(byte)] = true);
        table
    }

    /// The bytes, with repetitions, if there are one to three.
    pub fn as_few(self) -> Option<[u8; 3]> {
        let mut members = self.members();
        let first = members.next()?;
        let few = [first, members.next().unwrap_or(first), members.next().unwrap_or(first)];
        members.next().is_none().then_some(few)
    }

    pub fn members(self) -> impl Iterator<Item = u8> {
        (0..4).flat_map(move |word| {
            let remainders = std::iter::successors(Some(self.bits[word]), |bits| Some(bits & bits.wrapping_sub(1)));
            remainders.take_while(|&bits| bits != 0).map(move |bits| (word * 64) as u8 + bits.trailing_zeros() as u8)
        })
    }

    #[inline(always)]
    pub fn contains(&self, byte: u8) -> bool {
        self.bits[usize::from(byte >> 6)] >> (byte & 63) & 1 != 0
    }

    #[inline(always)]
    pub fn admits(&self, subject: &[u8], at: usize) -> bool {
        subject.get(at).map_or(self.has_end, |&byte| self.contains(byte))
    }
}

/// A set of characters, ready for matching.
pub struct Class {
    /// The bytes that need no decoding to tell that they are, or belong to, a member.
    pub table: [bool; 256],
    /// The members, if some of them need decoding.
    pub wide: Option<Characters>,
    /// The bytes that a member can start with.
    pub first: Bytes,
    /// The bytes that are not in the table, if there are at most three.
    pub few_others: Option<[u8; 3]>,
}

/// The first byte of a code point in UTF-8.
fn lead_byte(code: u32) -> u8 {
    match code {
        ..0x800 => 0xc0 | (code.max(0x80) >> 6) as u8,
        0x800..0x1_0000 => 0xe0 | (code >> 12) as u8,
        _ => 0xf0 | (code >> 18).min(0x0f) as u8,
    }
}

impl Class {
    /// `characters` is tidy.
    pub fn new(characters: &Characters, form: Form) -> Self {
        let (mut table, mut first) = ([false; 256], Bytes::default());
        let has_all_wide = characters.0.last().is_some_and(|&(start, end)| start <= 0x80 && end == LAST_CODE);
        let last_byte = if form == Form::SingleByte || (form == Form::Utf8 && has_all_wide) { 0xff } else { 0x7f };
        for &(start, end) in characters.0.iter().take_while(|range| range.0 <= last_byte) {
            table[start as usize..=end.min(last_byte) as usize].fill(true);
            first = first.or(Bytes::range(start as u8, end.min(last_byte) as u8));
        }
        let few_others = Bytes::ALL.without(first).as_few();
        let mut wide = None;
        for &(start, end) in characters.0.iter().filter(|range| last_byte == 0x7f && range.1 > 0x7f) {
            let (low, high) = if form == Form::Utf8 { (lead_byte(start), lead_byte(end)) } else { (0x80, 0xff) };
            first = first.or(Bytes::range(low, high));
            wide.get_or_insert_with(|| characters.clone());
        }
        Self { table, first, wide, few_others }
    }
}
