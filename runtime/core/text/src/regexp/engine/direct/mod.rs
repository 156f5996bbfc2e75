//! A backtracking matcher for every encoding that is compatible with ASCII.
//!
//! It knows for each instruction which bytes can come next if the rest of the pattern is to match. So it seldom has a
//! choice to remember, a run of one class is a tight loop, and a search skips to where a match could start.
//!
//! A search that takes more steps than the text it has covered explains goes on with a second program, which memoises.

mod alphabet;
mod compile;
mod machine;
mod memo;
mod parse;
mod program;
mod set;
mod start;
mod tree;

use std::cell::{OnceCell, RefCell};

use alphabet::{Alphabet, Form};
use compile::{Style, compile};
use jrun_vm::prelude::Encoding;
use machine::{Machine, Scratch, Thread};
pub use parse::ParseError;
use program::Program;
use start::Starts;
use tree::{Node, Tree};

use super::{Direction, Effort, Groups, Name, Outcome, Warning};

const STEPS_BETWEEN_CHECKS: isize = 1 << 12;
const MOST_STEPS_PER_BYTE: usize = 8;
/// Four gigabytes of them.
const MOST_FRAMES: usize = 1 << 28;

pub struct Matcher {
    program: Program,
    memoising: OnceCell<Option<Program>>,
    pattern: Box<[u8]>,
    flags: u32,
    pub names: Vec<Name>,
    pub warnings: Vec<Warning>,
    starts: Starts,
    scratch: RefCell<Scratch>,
}

/// How far a search has come.
#[derive(Clone, Copy)]
struct Position {
    from: usize,
    direction: Direction,
    thread: Thread,
    /// For `Starts::next`.
    clear_before: usize,
    /// The steps since the last check. One long run can take many more than were allowed.
    spent: usize,
}

/// A search that has not ended within its first few steps.
pub struct LongSearch {
    position: Position,
    scratch: Scratch,
    steps: usize,
    /// The greatest distance from its start at which it has been seen.
    span: usize,
    memoises: bool,
}

impl Matcher {
    /// Returns the warnings about `pattern`, which may be invalid.
    pub fn collect_warnings(pattern: &[u8], flags: u32, encoding: Encoding) -> Vec<Warning> {
        parse::collect_warnings(pattern, flags, Alphabet::new(encoding))
    }

    /// Parses `pattern`, and returns its warnings.
    pub fn check(pattern: &[u8], flags: u32, encoding: Encoding) -> Result<Vec<Warning>, ParseError> {
        Ok(parse::parse(pattern, flags, Alphabet::new(encoding))?.warnings)
    }

    pub fn compile(pattern: &[u8], flags: u32, encoding: Encoding) -> Result<Self, ParseError> {
        let alphabet = Alphabet::new(encoding);
        let tree = parse::parse(pattern, flags, alphabet)?;
        let program = compile(&tree, alphabet, Style::Quick).ok_or(ParseError::Unsupported)?;
        Ok(Self {
            starts: Starts::new(&tree, &program),
            program,
            memoising: OnceCell::new(),
            pattern: pattern.into(),
            flags,
            warnings: tree.warnings,
            names: tree.names,
            scratch: RefCell::default(),
        })
    }

    /// The pattern again, if it is regular. Few searches need it, so it is not kept.
    fn regular_tree(&self) -> Option<Tree> {
        parse::parse(&self.pattern, self.flags, self.program.alphabet).ok().filter(|tree| tree.root.is_regular())
    }

    fn memoising(&self) -> Option<&Program> {
        self.memoising.get_or_init(|| compile(&self.regular_tree()?, self.program.alphabet, Style::Memoising)).as_ref()
    }

    /// A lookahead that captures has to run again at each place, for the sake of its groups.
    pub fn is_linear(&self) -> bool {
        let captures_aside = |node: &Node| matches!(node, Node::Look { body, is_behind: false, .. } if body.captures());
        self.regular_tree().is_some_and(|tree| tree.root.find(&captures_aside).is_none())
    }

    #[inline(always)]
    pub fn search(
        &self,
        subject: &[u8],
        from: usize,
        direction: Direction,
        groups: Option<&mut Groups>,
        effort: &mut Effort,
    ) -> Outcome {
        if let Some(paused) = effort.paused.take() {
            return self.go_on(paused, subject, groups, effort);
        }
        let mut clear_before = 0;
        let start = match direction {
            // A StringScanner can start inside a character, whose remaining bytes then match one at a time.
            _ if matches!(subject.get(from), Some(0x80..0xc0)) => Some(from),
            Direction::Here => self.starts.first.admits(subject, from).then_some(from),
            Direction::Forward => self.starts.next(subject, from, from, &mut clear_before),
            Direction::Backward => Some(from),
        };
        let Some(start) = start else { return Outcome::NotFound };
        self.begin(
            Position { from, direction, thread: Thread::new(start), clear_before, spent: 0 },
            subject,
            groups,
            effort,
        )
    }

    #[inline(always)]
    fn begin(
        &self,
        mut position: Position,
        subject: &[u8],
        groups: Option<&mut Groups>,
        effort: &mut Effort,
    ) -> Outcome {
        let scratch = &mut *self.scratch.borrow_mut();
        scratch.reset(&self.program);
        let Some(is_found) = self.advance(&self.program, scratch, &mut position, subject) else {
            let search = LongSearch { position, scratch: std::mem::take(scratch), steps: 0, span: 0, memoises: false };
            return self.go_on(Box::new(search), subject, groups, effort);
        };
        let outcome = self.conclude(is_found, scratch, groups);
        if scratch.is_large() {
            *scratch = Scratch::default();
        }
        outcome
    }

    #[inline(always)]
    fn conclude(&self, is_found: bool, scratch: &Scratch, groups: Option<&mut Groups>) -> Outcome {
        if let (true, Some(groups)) = (is_found, groups) {
            groups.0.clear();
            scratch.slots[..self.program.group_count].iter().for_each(|&group| groups.0.push(group));
        }
        if is_found { Outcome::Found } else { Outcome::NotFound }
    }

    /// Tries one start after another, and says whether there is a match unless it takes many steps to tell.
    #[inline(never)]
    fn advance(
        &self,
        program: &Program,
        scratch: &mut Scratch,
        position: &mut Position,
        subject: &[u8],
    ) -> Option<bool> {
        let mut machine =
            Machine { program, scratch, subject, search_start: position.from, fuel: STEPS_BETWEEN_CHECKS };
        loop {
            match machine.run(&mut position.thread) {
                Some(true) => return Some(true),
                Some(false) => {}
                None => break,
            }
            let (start, alphabet) = (position.thread.start, program.alphabet);
            let next = match position.direction {
                Direction::Here => None,
                Direction::Forward => {
                    // Both programs number their classes alike.
                    let failed = self.starts.leading_run.map_or(start, |class| machine.run_end(class, start));
                    let is_wide = alphabet.form == Form::MultiByte && failed < subject.len();
                    let after = failed + if is_wide { alphabet.decode(subject, failed).1 } else { 1 };
                    self.starts.next(subject, after, position.from, &mut position.clear_before)
                }
                Direction::Backward => std::iter::successors(Some(start), |&at| alphabet.previous(subject, at))
                    .skip(1)
                    .find(|&at| self.starts.first.admits(subject, at)),
            };
            let Some(next) = next else { return Some(false) };
            position.thread = Thread::new(next);
        }
        position.spent = (STEPS_BETWEEN_CHECKS - machine.fuel) as usize;
        None
    }

    #[cold]
    fn go_on(
        &self,
        mut search: Box<LongSearch>,
        subject: &[u8],
        groups: Option<&mut Groups>,
        effort: &mut Effort,
    ) -> Outcome {
        let mut left = effort.steps;
        while left > 0 {
            let LongSearch { position, scratch, steps, span, memoises } = &mut *search;
            *steps += position.spent;
            left = left.saturating_sub(position.spent as u64);
            *span = position.thread.at.abs_diff(position.from).max(*span);
            if !*memoises
                && *steps > (*span + 256) * MOST_STEPS_PER_BYTE
                && let Some(program) = self.memoising()
            {
                (*memoises, position.thread) = (true, Thread::new(position.thread.start));
                scratch.reset(program);
            }
            if position.direction == Direction::Forward {
                scratch.memo.forget_before(position.thread.start);
            }
            let program = if *memoises { self.memoising().unwrap_or(&self.program) } else { &self.program };
            match self.advance(program, scratch, position, subject) {
                Some(is_found) => return self.conclude(is_found, scratch, groups),
                None if scratch.depth() > MOST_FRAMES => return Outcome::OutOfMemory,
                None => {}
            }
        }
        effort.paused = Some(search);
        Outcome::OutOfSteps
    }

    /// An effort with which a search memoises from its first step.
    #[cfg(test)]
    pub fn memoising_effort(&self, from: usize, direction: Direction) -> Effort {
        let position = Position { from, direction, thread: Thread::new(from), clear_before: 0, spent: 0 };
        let mut scratch = Scratch::default();
        scratch.reset(self.memoising().unwrap_or(&self.program));
        let search = LongSearch { position, scratch, steps: 0, span: 0, memoises: true };
        Effort { paused: Some(Box::new(search)), ..Effort::new(1 << 24) }
    }
}
