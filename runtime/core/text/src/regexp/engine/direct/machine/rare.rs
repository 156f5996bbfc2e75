//! The instructions that few patterns have.

use unicode_segmentation::UnicodeSegmentation;

use super::super::program::Rare;
use super::{Machine, UNSET};

/// The length of the grapheme cluster that `bytes` start with. It reads little more than that.
fn grapheme_length(bytes: &[u8]) -> Option<usize> {
    let mut window = 16;
    loop {
        let text = bytes[..window.min(bytes.len())].utf8_chunks().next()?.valid();
        let length = text.graphemes(true).next().map_or(1, str::len);
        if length < text.len() || text.len() + 4 < window {
            return Some(length);
        }
        window *= 4;
    }
}

impl Machine<'_> {
    /// Gives the instruction and the place to go on from, unless it fails.
    #[inline(never)]
    pub(super) fn execute_rare(&mut self, rare: Rare, next: usize, at: usize) -> Option<(usize, usize)> {
        let (subject, alphabet) = (self.subject, self.program.alphabet);
        self.fuel -= 1;
        match rare {
            Rare::Grapheme => return Some((next, at + grapheme_length(&subject[at..])?)),
            Rare::BackReference { group, ignores_case } => {
                let [start, end] = self.scratch.slots[group as usize];
                let text = subject.get(start as usize..end as usize)?;
                self.burn(text.len());
                if ignores_case {
                    return Some((next, alphabet.match_folded(subject, at, &alphabet.fold_all(text))?));
                }
                return subject[at..].starts_with(text).then_some((next, at + text.len()));
            }
            Rare::JumpUnlessMatched { group, target } if self.scratch.slots[group as usize][1] == UNSET => {
                return Some((target as usize, at));
            }
            Rare::JumpUnlessMatched { .. } => {}
            Rare::Call { group, start, .. } => {
                self.call(group, next, at);
                return Some((start as usize, at));
            }
            Rare::Return { group } => return Some((self.finish_call(group, at)?, at)),
            Rare::BeginAbsent(slot) => self.set_slot(slot, [UNSET; 2]),
            Rare::LowerBound(slot) => {
                let [bound, least] = &mut self.scratch.slots[slot as usize];
                if (at as u32) < *bound {
                    *bound = (at as u32).max(*least);
                    self.commit(false);
                }
                return None;
            }
            Rare::HasRoom(slot) => {
                let end = at + subject.get(at).map(|_| alphabet.decode(subject, at).1)?;
                let [bound, least] = &mut self.scratch.slots[slot as usize];
                // As in CRuby, an empty match of the body rules its own place out only at the start.
                *least = if *least == UNSET { 0 } else { at as u32 + 1 };
                ((end as u32) < *bound).then_some(())?;
            }
            Rare::BelowBound(slot) => ((at as u32) < self.scratch.slots[slot as usize][0]).then_some(())?,
        }
        Some((next, at))
    }

    /// A record has the instruction to return to and the place, and then the slots that are not groups. The first of those
    /// has the start of the innermost record and the end of all that backtracking may need.
    fn call(&mut self, group: u32, next: usize, at: usize) {
        let (own, scratch) = (self.program.group_count, &mut *self.scratch);
        scratch.calls.truncate(Some(scratch.slots[own][1]).filter(|&end| end != UNSET).unwrap_or(0) as usize);
        let record = scratch.calls.len() as u32;
        scratch.calls.push([next as u32, at as u32]);
        scratch.calls.extend_from_slice(&scratch.slots[own..]);
        let end = scratch.calls.len() as u32;
        self.set_slot(own as u32, [record, end]);
        if group > 0 {
            self.set_slot(group, [at as u32, UNSET]);
        }
    }

    /// Gives the instruction to return to.
    fn finish_call(&mut self, group: u32, at: usize) -> Option<usize> {
        let own = self.program.group_count;
        let [record, end] = self.scratch.slots[own];
        let [next, start] = *self.scratch.calls.get(record as usize)?;
        for slot in own..self.program.slot_count {
            let saved = self.scratch.calls[record as usize + 1 + slot - own];
            let value = if slot == own { [saved[0], end] } else { saved };
            if value != self.scratch.slots[slot] {
                self.set_slot(slot as u32, value);
            }
        }
        if group > 0 {
            self.set_slot(group, [start, at as u32]);
        }
        Some(next as usize)
    }
}
