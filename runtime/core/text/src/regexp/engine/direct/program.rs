//! The instructions of the direct matcher, and the bytes that can come next at each.

use super::alphabet::Alphabet;
use super::set::{Bytes, Class};
use super::tree::Anchor;

pub const UNBOUNDED: u32 = u32::MAX;

/// Some characters of one class.
#[derive(Clone, Copy)]
pub struct Run {
    pub class: u32,
    pub least: u32,
    pub most: u32,
    /// Whether taking fewer than all can ever lead to a match.
    pub gives_back: bool,
}

#[derive(Clone, Copy)]
pub enum Instruction {
    Byte(u8),
    /// These of the program's `literals`.
    Literal {
        start: u32,
        end: u32,
    },
    /// Characters whose folding is these of the `literals`.
    Caseless {
        start: u32,
        end: u32,
    },
    Class(u32),
    Run(Run),
    LazyRun(Run),
    Assert(Anchor),
    /// Goes on at `first`, and at `second` if that fails.
    Split {
        first: u32,
        second: u32,
    },
    Jump(u32),
    Open {
        slot: u32,
        is_in_lookaround: bool,
    },
    Close(u32),
    /// Notes the place in a slot: where an iteration starts, or where the match does.
    Note(u32),
    /// Goes to `exit` if the iteration has achieved nothing.
    EndIteration {
        slot: u32,
        exit: u32,
    },
    /// Starts a part that is not backtracked into. A lookaround goes on at `after`.
    Mark {
        after: Option<u32>,
        is_negative: bool,
    },
    EndAtomic,
    /// Ends a lookaround whose body has matched.
    EndLookaround {
        is_negative: bool,
    },
    StepBack(u32),
    /// Consults the memo. The lookaround that it is in ends at `ending`, if the way there may be skipped.
    Visit {
        ending: Option<u32>,
    },
    Rare(Rare),
    Match,
}

/// The instructions that are kept out of the matcher's loop.
#[derive(Clone, Copy)]
pub enum Rare {
    Grapheme,
    BackReference {
        group: u32,
        ignores_case: bool,
    },
    JumpUnlessMatched {
        group: u32,
        target: u32,
    },
    /// Runs the code of a group, from `start` to the `Return` at `end`.
    Call {
        group: u32,
        start: u32,
        end: u32,
    },
    Return {
        group: u32,
    },
    /// Starts `(?~body)`. The slot has the bound: the least end of a match of the body so far.
    BeginAbsent(u32),
    /// Lowers the bound to here, and leaves the body.
    LowerBound(u32),
    BelowBound(u32),
    /// Whether one more character ends below the bound.
    HasRoom(u32),
}

pub struct Program {
    pub code: Vec<Instruction>,
    /// For each instruction, what must come next for the pattern to match from there.
    pub viable: Vec<Bytes>,
    pub literals: Vec<u8>,
    pub classes: Vec<Class>,
    pub group_count: usize,
    /// The groups come first. Then, if there are calls, one for the innermost call; then those of loops and absences.
    pub slot_count: usize,
    pub alphabet: Alphabet,
}

impl Program {
    /// Finds what is viable, and with that the runs that never need to give back.
    pub fn analyse(&mut self) {
        self.viable = vec![Bytes::default(); self.code.len() + 1];
        let goes_back = |(at, instruction): (usize, &Instruction)| match *instruction {
            Instruction::Jump(target) => target as usize <= at,
            instruction => matches!(instruction, Instruction::Rare(Rare::Call { .. })),
        };
        let has_loop = self.code.iter().enumerate().any(goes_back);
        // The sets grow until they agree, which takes one more pass for each loop around a loop.
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            for at in (0..self.code.len()).rev() {
                has_grown |= self.grow(at, self.viable_at(at));
                if let Instruction::Rare(Rare::Call { end, .. }) = self.code[at] {
                    has_grown |= self.grow(end as usize, self.viable[at + 1]);
                }
            }
            has_grown &= has_loop;
        }
        for (instruction, next) in self.code.iter_mut().zip(&self.viable[1..]) {
            if let Instruction::Run(run) = instruction {
                run.gives_back &= !self.classes[run.class as usize].first.and(*next).is_empty();
            }
        }
    }

    fn grow(&mut self, at: usize, more: Bytes) -> bool {
        let grown = self.viable[at].or(more);
        std::mem::replace(&mut self.viable[at], grown) != grown
    }

    fn viable_at(&self, at: usize) -> Bytes {
        let (next, from) = (self.viable[at + 1], |target: u32| self.viable[target as usize]);
        let only = |byte: u8| Bytes::range(byte, byte);
        match self.code[at] {
            Instruction::Byte(byte) => only(byte),
            Instruction::Literal { start, .. } => only(self.literals[start as usize]),
            Instruction::Caseless { start, .. } => {
                let byte = self.literals[start as usize];
                // Only these letters start the folding of a character outside ASCII.
                let is_plain = self.alphabet.is_ascii() || (byte.is_ascii() && !b"afhijkstwy".contains(&byte));
                let others = if is_plain { Bytes::default() } else { Bytes::range(0x80, 0xff) };
                only(byte).or(only(byte.to_ascii_uppercase())).or(others)
            }
            Instruction::Class(class)
            | Instruction::Run(Run { class, least: 1.., .. })
            | Instruction::LazyRun(Run { class, least: 1.., .. }) => self.classes[class as usize].first,
            Instruction::Run(run) | Instruction::LazyRun(run) => self.classes[run.class as usize].first.or(next),
            Instruction::Assert(Anchor::SubjectEnd) => next.and(Bytes::END),
            Instruction::Assert(Anchor::LineEnd | Anchor::LastLineEnd) => next.and(Bytes::END.or(only(b'\n'))),
            Instruction::Split { first, second } => from(first).or(from(second)),
            Instruction::Jump(target)
            | Instruction::Mark { after: Some(target), is_negative: true }
            | Instruction::Rare(Rare::Call { start: target, .. }) => from(target),
            Instruction::Mark { after: Some(target), .. } => from(target).and(next),
            Instruction::EndIteration { exit: target, .. }
            | Instruction::Rare(Rare::JumpUnlessMatched { target, .. }) => next.or(from(target)),
            Instruction::Assert(_)
            | Instruction::Open { .. }
            | Instruction::Close(_)
            | Instruction::Note(_)
            | Instruction::Visit { .. }
            | Instruction::Mark { .. } => next,
            // Its calls add what follows them.
            Instruction::Rare(Rare::Return { .. }) => Bytes::default(),
            // What follows a marked part must not steer the choices inside it.
            Instruction::EndAtomic
            | Instruction::EndLookaround { .. }
            | Instruction::StepBack(_)
            | Instruction::Rare(_)
            | Instruction::Match => Bytes::ALL,
        }
    }
}
