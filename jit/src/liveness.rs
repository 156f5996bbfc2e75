//! What the builder needs to know about a chunk in advance: which temporaries are live, and where its loops are.
//!
//! Locals are always live, since a Binding can ask for them at any time.

use jrun_vm::bytecode::{Chunk, HandlerKind, Instruction, Pc, Register};

pub struct Liveness {
    local_end: usize,
    words: usize,
    /// For each instruction, a bit for each temporary that is live before it.
    before: Vec<u64>,
    /// The same for while it runs: those needed after it or by a handler, apart from its result.
    across: Vec<u64>,
    /// The first and the last instruction of each loop.
    loops: Vec<(Pc, Pc)>,
}

impl Liveness {
    pub fn new(chunk: &Chunk) -> Self {
        let (local_end, length) = (chunk.local_end(), chunk.code.len());
        let words = (chunk.window_size as usize - local_end).div_ceil(64);
        let mut liveness = Self {
            local_end,
            words,
            before: vec![0; words * length],
            across: vec![0; words * length],
            loops: Vec::new(),
        };
        for (pc, instruction) in (0..).zip(&chunk.code) {
            if let Instruction::Loop { target } = *instruction {
                liveness.loops.retain(|known| known.0 != target);
                liveness.loops.push((target, pc));
            }
        }
        while (0..length as Pc).rev().fold(false, |changed, pc| liveness.update(chunk, pc) | changed) {}
        liveness
    }

    fn set(&self, bits: &mut [u64], register: Register, live: bool) {
        if let Some(index) = register.index().checked_sub(self.local_end) {
            bits[index / 64] = bits[index / 64] & !(1 << (index % 64)) | u64::from(live) << (index % 64);
        }
    }

    fn row(&self, pc: Pc) -> std::ops::Range<usize> {
        pc as usize * self.words..(pc as usize + 1) * self.words
    }

    /// Tells whether anything changed.
    fn update(&mut self, chunk: &Chunk, pc: Pc) -> bool {
        let instruction = &chunk.code[pc as usize];
        let mut live: smallvec::SmallVec<u64, 2> = std::iter::repeat_n(0, self.words).collect();
        let add = |live: &mut [u64], other: &[u64]| live.iter_mut().zip(other).for_each(|(word, other)| *word |= other);
        instruction.for_each_successor(pc, |next| add(&mut live, self.before.get(self.row(next)).unwrap_or_default()));
        instruction.destination().into_iter().for_each(|dst| self.set(&mut live, dst, false));
        for handler in chunk.handlers_at(pc) {
            let saved = Register(handler.register.0 + 1);
            if handler.kind == HandlerKind::RestoreErrorInfo {
                self.set(&mut live, saved, true);
            } else {
                let mut needed = self.before[self.row(handler.target)].to_vec();
                [handler.register, saved].into_iter().for_each(|register| self.set(&mut needed, register, false));
                add(&mut live, &needed);
            }
        }
        let row = self.row(pc);
        self.across[row.clone()].copy_from_slice(&live);
        instruction.for_each_input(|input| self.set(&mut live, input, true));
        let changed = self.before[row.clone()] != live[..];
        self.before[row].copy_from_slice(&live);
        changed
    }

    pub fn is_live(&self, pc: Pc, register: usize, across: bool) -> bool {
        let bits = &(if across { &self.across } else { &self.before })[self.row(pc)];
        register.checked_sub(self.local_end).is_none_or(|index| bits[index / 64] >> (index % 64) & 1 != 0)
    }

    /// The last instruction of the loop that starts at `header`.
    pub fn loop_end(&self, header: Pc) -> Option<Pc> {
        self.loops.iter().find(|known| known.0 == header).map(|known| known.1)
    }
}
