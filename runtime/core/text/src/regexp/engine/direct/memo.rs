//! What a search has learnt about going on from a choice at a place in the subject.
//!
//! In a regular pattern that does not depend on the way there, so each pair is explored once and a search is linear.
//! A verdict is recorded only when the exploration is over: an empty iteration may come back to a pair before then.

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Unknown,
    /// It reaches the end of the lookaround that it is in.
    Succeeds,
    /// It fails after it has left this many of the atomic groups that it is in, whose other choices are then gone.
    Fails {
        cuts: u8,
    },
}

const PAGE: usize = 1 << 10;

/// For each part of the subject and each instruction, a page of verdicts. Only the pages that are written take room.
#[derive(Default)]
pub struct Memo {
    parts: Vec<Vec<Option<Box<[u8; PAGE]>>>>,
    forgotten: usize,
}

impl Memo {
    #[inline]
    pub fn get(&self, visit: usize, at: usize) -> Verdict {
        let page = self.parts.get(at / PAGE).and_then(|pages| pages.get(visit)?.as_ref());
        match page.map_or(0, |page| page[at % PAGE]) {
            0 => Verdict::Unknown,
            1 => Verdict::Succeeds,
            code => Verdict::Fails { cuts: code - 2 },
        }
    }

    #[inline]
    pub fn set(&mut self, visit: u32, at: u32, verdict: Verdict) {
        let page = grown(grown(&mut self.parts, at as usize / PAGE), visit as usize);
        page.get_or_insert_with(|| Box::new([0; PAGE]))[at as usize % PAGE] = match verdict {
            Verdict::Unknown => 0,
            Verdict::Succeeds => 1,
            Verdict::Fails { cuts } => cuts.checked_add(2).unwrap_or(0),
        };
    }

    pub fn forget_before(&mut self, at: usize) {
        let end = self.parts.len().min(at / PAGE).max(self.forgotten);
        self.parts[self.forgotten..end].fill(Vec::new());
        self.forgotten = end;
    }
}

#[inline(always)]
fn grown<T: Default>(list: &mut Vec<T>, index: usize) -> &mut T {
    if index >= list.len() {
        list.resize_with(index + 1, T::default);
    }
    &mut list[index]
}
