//! The character sets that `count`, `delete`, `squeeze`, `strip` and `tr` take, such as `"^a-z_"`.

use std::cell::{Cell, OnceCell};
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use jrun_vm::object::characters::{self, Scheme};
use jrun_vm::prelude::*;
use smallvec::SmallVec;

use crate::view::Text;

/// The code points of one set, in the order in which they are written.
pub struct CharacterSet {
    pub ranges: SmallVec<RangeInclusive<u32>, 8>,
    pub negated: bool,
    scans: Cell<u32>,
    index: OnceCell<Index>,
}

/// Answers for a long set without a scan. A *position* counts the code points as they are written, ranges spelt out.
struct Index {
    /// From each key up to the next, what to add to a code point to get its last position, if it has one.
    offsets: BTreeMap<i64, Option<i64>>,
    /// The position of the start of each range.
    starts: Vec<i64>,
}

fn size(range: &RangeInclusive<u32>) -> i64 {
    i64::from(range.end() - range.start()) + 1
}

impl Index {
    fn new(ranges: &[RangeInclusive<u32>]) -> Self {
        let (mut index, mut position) = (Self { offsets: BTreeMap::new(), starts: Vec::new() }, 0);
        for range in ranges {
            let start = i64::from(*range.start());
            let end = start + size(range);
            let following = index.offset(end);
            index.offsets.extract_if(start..end, |_, _| true).for_each(drop);
            index.offsets.extend([(start, Some(position - start)), (end, following)]);
            index.starts.push(position);
            position += size(range);
        }
        index
    }

    fn offset(&self, code: i64) -> Option<i64> {
        *self.offsets.range(..=code).next_back()?.1
    }
}

impl CharacterSet {
    pub fn parse(heap: &Heap, source: RString, may_negate: bool) -> Result<Self> {
        let (text, mut codes, mut at) = (Text::of(heap, source), SmallVec::<u32, 32>::new(), 0);
        while at < source.len() {
            let (code, length) = text.valid_code_at(heap, at)?;
            codes.push(code);
            at += length;
        }
        const CARET: u32 = b'^' as u32;
        const DASH: u32 = b'-' as u32;
        const BACKSLASH: u32 = b'\\' as u32;
        let negated = may_negate && matches!(*codes, [CARET, _, ..]);
        let (mut rest, mut ranges) = (&codes[usize::from(negated)..], SmallVec::new());
        loop {
            if let [BACKSLASH, _, ..] = rest {
                rest = &rest[1..];
            }
            match *rest {
                [first, DASH, last, ..] if first > last => return Err(reversed_range_error(heap, first, last)),
                [first, DASH, last, ref tail @ ..] | [first @ last, ref tail @ ..] => {
                    push_range(&mut ranges, first..=last, text.encoding);
                    rest = tail;
                }
                [] => return Ok(Self { ranges, negated, scans: Cell::new(0), index: OnceCell::new() }),
            }
        }
    }

    /// An index costs about as much as a few hundred scans, so it is made only after those.
    #[inline]
    fn index(&self) -> Option<&Index> {
        let pays = self.ranges.len() > 32 && self.scans.replace(self.scans.get().saturating_add(1)) > 256;
        pays.then(|| self.index.get_or_init(|| Index::new(&self.ranges)))
    }

    pub fn contains(&self, code: u32) -> bool {
        let is_listed = match self.index() {
            Some(index) => index.offset(code.into()).is_some(),
            None => self.ranges.iter().any(|range| range.contains(&code)),
        };
        is_listed != self.negated
    }

    /// The last position at which `code` is listed.
    #[inline]
    pub fn position_of(&self, code: u32) -> Option<i64> {
        if let Some(index) = self.index() {
            return Some(i64::from(code) + index.offset(code.into())?);
        }
        let holder = self.ranges.iter().rposition(|range| range.contains(&code))?;
        Some(self.ranges[..holder].iter().map(size).sum::<i64>() + i64::from(code - self.ranges[holder].start()))
    }

    #[inline]
    pub fn code_at(&self, mut position: i64) -> Option<u32> {
        let mut skipped = 0;
        if let Some(index) = self.index() {
            skipped = index.starts.partition_point(|&start| start <= position) - 1;
            position -= index.starts[skipped];
        }
        for range in &self.ranges[skipped..] {
            if position < size(range) {
                return Some(range.start() + position as u32);
            }
            position -= size(range);
        }
        None
    }

    /// The members below 256, as bits.
    fn low_members(&self) -> [u64; 4] {
        let mut bits = [0; 4];
        for code in self.ranges.iter().flat_map(|range| *range.start()..=255.min(*range.end())) {
            bits[code as usize / 64] |= 1 << (code % 64);
        }
        bits.map(|word| if self.negated { !word } else { word })
    }
}

/// Adds `range` without the codes in it that are not characters, in the Shift_JIS family, whose rows have gaps.
#[inline]
fn push_range(ranges: &mut SmallVec<RangeInclusive<u32>, 8>, range: RangeInclusive<u32>, encoding: Encoding) {
    if *range.end() < 0x80 || characters::scheme(encoding) != Scheme::ShiftJis {
        return ranges.push(range);
    }
    let first_index = ranges.len();
    for code in range.filter(|&code| characters::encode(code, encoding).is_some()) {
        match ranges[first_index..].last_mut() {
            Some(last) if last.end() + 1 == code => *last = *last.start()..=code,
            _ => ranges.push(code..=code),
        }
    }
}

#[cold]
fn reversed_range_error(heap: &Heap, first: u32, last: u32) -> Error {
    heap.argument_error(match first < 0x80 && last < 0x80 {
        true => format!("invalid range \"{}-{}\" in string transliteration", first as u8 as char, last as u8 as char),
        false => "invalid range in string transliteration".to_owned(),
    })
}

/// The characters that are in all of several sets.
pub struct Selector {
    sets: SmallVec<CharacterSet, 1>,
    low_members: [u64; 4],
}

impl Selector {
    pub fn new(vm: &mut Vm, subject: RString, sources: &[Value]) -> Result<Self> {
        let mut selector = Self { sets: SmallVec::new(), low_members: [u64::MAX; 4] };
        for &source in sources {
            let source = vm.coerce(source)?;
            subject.joint_encoding(vm, source)?;
            let set = CharacterSet::parse(vm, source, true)?;
            selector.low_members.iter_mut().zip(set.low_members()).for_each(|(all, bits)| *all &= bits);
            selector.sets.push(set);
        }
        Ok(selector)
    }

    #[inline(always)]
    pub fn contains(&self, code: u32) -> bool {
        match self.low_members.get(code as usize / 64) {
            Some(bits) => bits >> (code % 64) & 1 == 1,
            None => self.sets.iter().all(|set| set.contains(code)),
        }
    }
}
