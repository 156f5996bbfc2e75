//! Runs a program at one place in the subject. All its state is in a `Scratch` and a `Thread`, so it can stop when its
//! fuel is spent and go on later.

mod rare;

use super::alphabet::{Alphabet, Form};
use super::memo::{Memo, Verdict};
use super::program::{Instruction, Program, Run, UNBOUNDED};
use super::set::Class;
use super::tree::Anchor;

const UNSET: u32 = u32::MAX;

/// A step of fuel is one failure, or this many bytes of a run.
const BYTES_PER_STEP: usize = 8;

/// What backtracking finds on the stack.
#[derive(Clone, Copy)]
enum Frame {
    Choice {
        target: u32,
        at: u32,
    },
    /// The run at `origin` ends at `at`, and may give back down to `floor`.
    GiveBack {
        origin: u32,
        at: u32,
        floor: u32,
    },
    /// The lazy run at `origin` ends at `at`, and may take `left` more.
    TakeMore {
        origin: u32,
        at: u32,
        left: u32,
    },
    Restore {
        slot: u32,
        value: [u32; 2],
    },
    /// The same for a group outside lookarounds, which an iteration that consumes nothing leaves empty.
    Reopen {
        slot: u32,
        value: [u32; 2],
    },
    Atomic,
    /// A negative lookaround goes on at `otherwise` if its body fails.
    Lookaround {
        at: u32,
        otherwise: Option<u32>,
    },
    /// The exploration from this visit is under way, and has left `cuts` atomic groups that it was in.
    Visit {
        visit: u32,
        at: u32,
        cuts: u8,
    },
}

#[derive(Default)]
pub struct Scratch {
    stack: Vec<Frame>,
    pub slots: Vec<[u32; 2]>,
    /// The records of calls: see `Machine::call`.
    calls: Vec<[u32; 2]>,
    pub memo: Memo,
}

impl Scratch {
    #[inline(always)]
    pub fn reset(&mut self, program: &Program) {
        self.stack.clear();
        self.slots.resize(program.slot_count, [UNSET; 2]);
        self.slots.iter_mut().for_each(|slot| *slot = [UNSET; 2]);
    }

    #[inline(always)]
    pub fn is_large(&self) -> bool {
        self.stack.capacity() > 1 << 10
    }

    pub fn depth(&self) -> usize {
        self.stack.len()
    }
}

/// An attempt to match from `start`, which is about to carry out the instruction `counter` at the place `at`.
#[derive(Clone, Copy)]
pub struct Thread {
    pub start: usize,
    counter: usize,
    pub at: usize,
}

impl Thread {
    pub fn new(start: usize) -> Self {
        Self { start, counter: 0, at: start }
    }
}

pub struct Machine<'a> {
    pub program: &'a Program,
    pub scratch: &'a mut Scratch,
    pub subject: &'a [u8],
    pub search_start: usize,
    pub fuel: isize,
}

#[inline(never)]
fn step_wide(alphabet: Alphabet, subject: &[u8], class: &Class, at: usize) -> Option<usize> {
    let (code, length) = alphabet.decode(subject, at);
    class.wide.as_ref().map_or(class.table[0x80], |members| members.contains(code)).then_some(at + length)
}

impl Machine<'_> {
    /// The end of the character at `at`, if it is in `class`.
    #[inline(always)]
    fn step(&self, class: &Class, at: usize) -> Option<usize> {
        let byte = *self.subject.get(at)?;
        if byte < 0x80 || self.program.alphabet.form == Form::SingleByte {
            return class.table[usize::from(byte)].then_some(at + 1);
        }
        step_wide(self.program.alphabet, self.subject, class, at)
    }

    #[inline(always)]
    fn previous(&self, at: usize) -> Option<usize> {
        self.program.alphabet.previous(self.subject, at)
    }

    /// The end of all the characters of a class from `at` on.
    #[inline(always)]
    pub fn run_end(&self, class: u32, mut at: usize) -> usize {
        let (class, subject) = (&self.program.classes[class as usize], self.subject);
        if let Some([a, b, c]) = class.few_others {
            return memchr::memchr3(a, b, c, &subject[at..]).map_or(subject.len(), |length| at + length);
        }
        loop {
            while subject.get(at).is_some_and(|&byte| class.table[usize::from(byte)]) {
                at += 1;
            }
            match class.wide.as_ref().and_then(|_| self.step(class, at)) {
                Some(end) => at = end,
                None => return at,
            }
        }
    }

    /// The end of the characters that a run must have.
    #[inline(always)]
    fn least_end(&self, run: Run, at: usize) -> Option<usize> {
        let class = &self.program.classes[run.class as usize];
        (0..run.least).try_fold(at, |at, _| self.step(class, at))
    }

    #[inline(always)]
    fn is_word_at(&self, at: usize, is_ascii: bool) -> bool {
        let alphabet = self.program.alphabet;
        match self.subject.get(at) {
            Some(0x80..) => !is_ascii && alphabet.is_word(alphabet.decode(self.subject, at).0),
            byte => byte.is_some_and(|&byte| byte.is_ascii_alphanumeric() || byte == b'_'),
        }
    }

    #[inline(always)]
    fn holds(&self, anchor: Anchor, at: usize) -> bool {
        let subject = self.subject;
        match anchor {
            Anchor::LineStart => at == 0 || (subject[at - 1] == b'\n' && at < subject.len()),
            Anchor::LineEnd => subject.get(at).is_none_or(|&byte| byte == b'\n'),
            Anchor::SubjectStart => at == 0,
            Anchor::SubjectEnd => at == subject.len(),
            Anchor::LastLineEnd => matches!(subject[at..], [] | [b'\n']),
            Anchor::SearchStart => at == self.search_start,
            Anchor::WordBoundary { is_negated, is_ascii } => {
                let follows_word = self.previous(at).is_some_and(|before| self.is_word_at(before, is_ascii));
                (follows_word != self.is_word_at(at, is_ascii)) != is_negated
            }
        }
    }

    #[inline(always)]
    fn burn(&mut self, bytes: usize) {
        self.fuel -= (bytes / BYTES_PER_STEP) as isize;
    }

    /// Whether an iteration that has consumed nothing is over (`true`) or goes on because it has changed a group. It
    /// fails if it has only moved an empty group. These are Onigmo's rules.
    #[inline(never)]
    fn ends_loop(&self, iteration: u32, at: usize) -> Option<bool> {
        let mut outcome = Some(true);
        for frame in self.scratch.stack.iter().rev() {
            match *frame {
                Frame::Restore { slot, .. } if slot == iteration => break,
                Frame::Reopen { value: [start, end], .. } if end == UNSET || start != end => return Some(false),
                Frame::Reopen { value: [_, end], .. } if end as usize != at => outcome = None,
                _ => {}
            }
        }
        outcome
    }

    /// Removes the mark of the innermost atomic group or lookaround with the choices after it, and gives the mark.
    fn commit(&mut self, is_lookaround: bool) -> Option<Frame> {
        let Scratch { stack, memo, .. } = &mut *self.scratch;
        let base = stack.iter().rposition(|frame| match frame {
            Frame::Lookaround { .. } => is_lookaround,
            Frame::Atomic => !is_lookaround,
            _ => false,
        })?;
        let (mark, mut kept) = (stack[base], base);
        self.fuel -= (stack.len() - base) as isize;
        for index in base..stack.len() {
            stack[kept] = match stack[index] {
                frame @ (Frame::Restore { .. } | Frame::Reopen { .. }) => frame,
                Frame::Visit { visit, at, .. } if is_lookaround => {
                    memo.set(visit, at, Verdict::Succeeds);
                    continue;
                }
                Frame::Visit { visit, at, cuts } => Frame::Visit { visit, at, cuts: cuts.saturating_add(1) },
                _ => continue,
            };
            kept += 1;
        }
        stack.truncate(kept);
        Some(mark)
    }

    /// Takes characters of a lazy run until what follows it may match, and remembers that it can take more.
    #[inline(always)]
    fn take_lazily(&mut self, origin: usize, class: u32, start: usize, mut left: u32) -> Option<usize> {
        let (class, viable) = (&self.program.classes[class as usize], &self.program.viable[origin + 1]);
        let mut at = start;
        while !viable.admits(self.subject, at) {
            let Some(further) = self.step(class, at).zip(left.checked_sub(1)) else {
                self.burn(at - start);
                return None;
            };
            (at, left) = further;
        }
        self.burn(at - start);
        self.scratch.stack.push(Frame::TakeMore { origin: origin as u32, at: at as u32, left });
        Some(at)
    }

    /// Shortens a run from the end `at` on until what follows it may match, and remembers that it can give back more.
    #[inline(always)]
    fn give_back(&mut self, origin: usize, mut at: usize, floor: usize) -> Option<usize> {
        let viable = &self.program.viable[origin + 1];
        while !viable.admits(self.subject, at) {
            at = self.previous(at).filter(|&at| at >= floor)?;
        }
        if at > floor {
            self.scratch.stack.push(Frame::GiveBack { origin: origin as u32, at: at as u32, floor: floor as u32 });
        }
        Some(at)
    }

    /// Goes back to the last choice, and gives the instruction and the place to go on from.
    #[inline(always)]
    fn backtrack(&mut self) -> Option<(usize, usize)> {
        loop {
            let resumed = match self.scratch.stack.pop()? {
                Frame::Choice { target, at } | Frame::Lookaround { at, otherwise: Some(target) } => {
                    return Some((target as usize, at as usize));
                }
                Frame::Restore { slot, value } | Frame::Reopen { slot, value } => {
                    self.scratch.slots[slot as usize] = value;
                    self.fuel -= 1;
                    continue;
                }
                Frame::Visit { visit, at, cuts } => {
                    self.scratch.memo.set(visit, at, Verdict::Fails { cuts });
                    continue;
                }
                Frame::Atomic | Frame::Lookaround { .. } => continue,
                Frame::GiveBack { origin, at, floor } => {
                    let shorter = self.previous(at as usize).filter(|&at| at >= floor as usize);
                    shorter.and_then(|at| self.give_back(origin as usize, at, floor as usize)).map(|at| (origin, at))
                }
                Frame::TakeMore { origin, at, left } => {
                    let (Instruction::LazyRun(Run { class, .. }), 1..) = (self.program.code[origin as usize], left)
                    else {
                        continue;
                    };
                    let next = self.step(&self.program.classes[class as usize], at as usize);
                    next.and_then(|at| self.take_lazily(origin as usize, class, at, left - 1)).map(|at| (origin, at))
                }
            };
            if let Some((origin, at)) = resumed {
                return Some((origin as usize + 1, at));
            }
        }
    }

    /// Changes a slot until backtracking comes by.
    #[inline(always)]
    fn set_slot(&mut self, slot: u32, value: [u32; 2]) {
        let value = std::mem::replace(&mut self.scratch.slots[slot as usize], value);
        self.scratch.stack.push(Frame::Restore { slot, value });
    }

    #[inline(always)]
    fn run_greedily(&mut self, counter: usize, run: Run, at: usize) -> Option<usize> {
        let floor = self.least_end(run, at)?;
        let end = if run.most == UNBOUNDED {
            self.run_end(run.class, floor)
        } else {
            let class = &self.program.classes[run.class as usize];
            (run.least..run.most).try_fold(floor, |end, _| self.step(class, end).ok_or(end)).unwrap_or_else(|end| end)
        };
        self.burn(end - at);
        if run.gives_back { self.give_back(counter, end, floor) } else { Some(end) }
    }

    /// Gives the instruction to go on at, unless the memo knows that it would fail.
    #[inline(never)]
    fn visit(&mut self, counter: usize, at: usize, ending: Option<u32>) -> Option<usize> {
        match (self.scratch.memo.get(counter, at), ending) {
            (Verdict::Fails { cuts }, _) => {
                (0..cuts).for_each(|_| _ = self.commit(false));
                return None;
            }
            (Verdict::Succeeds, Some(ending)) => return Some(ending as usize),
            _ => self.scratch.stack.push(Frame::Visit { visit: counter as u32, at: at as u32, cuts: 0 }),
        }
        self.fuel -= 1;
        Some(counter + 1)
    }

    /// Carries out one instruction, and gives the new place unless it fails. `next` starts as the following instruction.
    #[inline(always)]
    fn execute(&mut self, counter: usize, next: &mut usize, at: usize) -> Option<usize> {
        let (program, subject) = (self.program, self.subject);
        let literal = |start: u32, end: u32| &program.literals[start as usize..end as usize];
        match program.code[counter] {
            Instruction::Byte(byte) => return (subject.get(at) == Some(&byte)).then_some(at + 1),
            Instruction::Literal { start, end } => {
                let literal = literal(start, end);
                return subject.get(at..at + literal.len())?.iter().eq(literal).then_some(at + literal.len());
            }
            Instruction::Caseless { start, end } => {
                return program.alphabet.match_folded(subject, at, literal(start, end));
            }
            Instruction::Class(class) => return self.step(&program.classes[class as usize], at),
            Instruction::Run(run) => return self.run_greedily(counter, run, at),
            Instruction::LazyRun(run) => {
                return self.take_lazily(counter, run.class, self.least_end(run, at)?, run.most - run.least);
            }
            Instruction::Assert(anchor) => self.holds(anchor, at).then_some(())?,
            Instruction::Split { first, second } => {
                let is_viable = |target: u32| program.viable[target as usize].admits(subject, at);
                *next = if is_viable(first) { first } else { second } as usize;
                if *next == first as usize && is_viable(second) {
                    self.scratch.stack.push(Frame::Choice { target: second, at: at as u32 });
                }
            }
            Instruction::Jump(target) => {
                *next = target as usize;
                self.fuel -= 1;
            }
            Instruction::Open { slot, is_in_lookaround: true } => self.set_slot(slot, [at as u32, UNSET]),
            Instruction::Open { slot, .. } => {
                let value = std::mem::replace(&mut self.scratch.slots[slot as usize], [at as u32, UNSET]);
                self.scratch.stack.push(Frame::Reopen { slot, value });
            }
            // Whatever backtracks into the group closes it again, or goes back to before it was opened.
            Instruction::Close(slot) => self.scratch.slots[slot as usize][1] = at as u32,
            Instruction::Note(slot) => self.set_slot(slot, [at as u32; 2]),
            Instruction::EndIteration { slot, exit } => {
                if self.scratch.slots[slot as usize][0] as usize == at && self.ends_loop(slot, at)? {
                    *next = exit as usize;
                }
            }
            Instruction::Mark { after: None, .. } => self.scratch.stack.push(Frame::Atomic),
            Instruction::Mark { after, is_negative } => {
                self.scratch.stack.push(Frame::Lookaround { at: at as u32, otherwise: after.filter(|_| is_negative) });
            }
            Instruction::EndAtomic => _ = self.commit(false),
            Instruction::EndLookaround { is_negative } => {
                let Frame::Lookaround { at, .. } = self.commit(true)? else { return None };
                return (!is_negative).then_some(at as usize);
            }
            Instruction::StepBack(count) => return (0..count).try_fold(at, |at, _| self.previous(at)),
            Instruction::Visit { ending } => *next = self.visit(counter, at, ending)?,
            Instruction::Rare(rare) => {
                let (target, end) = self.execute_rare(rare, *next, at)?;
                *next = target;
                return Some(end);
            }
            Instruction::Match => *next = usize::MAX,
        }
        Some(at)
    }

    /// Whether the attempt matches, or `None` if the fuel has run out. After a match the slots hold the groups, and after
    /// a failure they are as they were.
    #[inline(always)]
    pub fn run(&mut self, thread: &mut Thread) -> Option<bool> {
        let (mut counter, mut at) = (thread.counter, thread.at);
        while counter != usize::MAX {
            if self.fuel < 0 {
                (thread.counter, thread.at) = (counter, at);
                return None;
            }
            let mut next = counter + 1;
            if let Some(end) = self.execute(counter, &mut next, at) {
                (counter, at) = (next, end);
                continue;
            }
            self.fuel -= 1;
            let Some(resumed) = self.backtrack() else { return Some(false) };
            (counter, at) = resumed;
        }
        let whole = &mut self.scratch.slots[0];
        *whole = [if whole[0] == UNSET { thread.start as u32 } else { whole[0].min(at as u32) }, at as u32];
        Some(true)
    }
}
