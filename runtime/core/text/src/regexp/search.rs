//! Running a Regexp on a String.

use std::ops::Range;
use std::time::Instant;

use jrun_vm::object::CodeRange;
use jrun_vm::prelude::*;
use smallvec::SmallVec;

use super::engine::{Effort, Matcher, Outcome};
use super::program::Program;
use super::{RRegexp, options, program};
use crate::encoding::display_name;
use crate::view::check_valid;

/// The steps of a search that cannot pause: a fraction of a millisecond.
const BRIEF_STEPS: u64 = 1 << 14;

/// The steps after which a search lets other Threads and signals in, and looks at the time.
const STEPS_BETWEEN_POLLS: u64 = 1 << 18;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Direction {
    Forward,
    Backward,
    /// Only a match that starts at the given offset counts.
    Here,
}

/// The byte offsets of the groups of a match. Both are `u32::MAX` for a group that took no part.
#[derive(Clone, Default)]
pub struct Groups(pub(super) SmallVec<[u32; 2], 8>);

#[inline(always)]
pub(super) fn range_of([start, end]: [u32; 2]) -> Option<Range<usize>> {
    (start != u32::MAX).then(|| start.min(end) as usize..end as usize)
}

impl Groups {
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }

    /// The number of groups, with the whole match.
    #[inline]
    pub fn count(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn range(&self, index: usize) -> Option<Range<usize>> {
        range_of(*self.0.get(index)?)
    }

    #[inline]
    pub fn whole(&self) -> Range<usize> {
        self.range(0).unwrap_or(0..0)
    }

    /// Makes them those of a match with no captures.
    #[inline]
    pub fn set_whole(&mut self, range: Range<usize>) {
        self.0.clear();
        self.0.push([range.start as u32, range.end as u32]);
    }

    /// Moves every offset `distance` bytes to the right.
    #[inline]
    pub fn shift(&mut self, distance: usize) {
        self.0.iter_mut().flatten().for_each(|offset| *offset = offset.saturating_add(distance as u32));
    }
}

/// The matcher of `program` for the encoding of `subject`, if the two fit together.
#[inline]
fn matcher_for<'a>(vm: &mut Vm, program: &'a Program, subject: RString) -> Result<&'a Matcher> {
    let (encoding, is_ascii) = (subject.encoding(), subject.code_range() == CodeRange::Ascii);
    if is_ascii && program.encoding.is_ascii_compatible() {
        return program.matcher(vm, program.encoding);
    }
    check_valid(vm, subject)?;
    if encoding != program.encoding && (program.is_fixed() || !encoding.is_ascii_compatible()) {
        let (wanted, given) = (display_name(program.encoding), display_name(encoding));
        return Err(vm.error(
            vm.classes().compatibility_error,
            format!("incompatible encoding regexp match ({wanted} regexp with {given} string)"),
        ));
    }
    if program.options & options::NO_ENCODING != 0 && encoding != Encoding::BINARY {
        vm.warn(format!("historical binary regexp match /.../n against {} string", encoding.name()))?;
    }
    program.matcher(vm, encoding)
}

/// Looks for `regexp` in `subject` from the byte `from` on. It does not set `$~`.
#[inline]
pub fn search(
    vm: &mut Vm,
    regexp: RRegexp,
    subject: RString,
    from: usize,
    direction: Direction,
    groups: &mut Groups,
) -> Result<bool> {
    search_within(vm, regexp, subject, 0, from, direction, Some(groups))
}

/// Like [`search_within`], but gives up where it would have to warn, fail or take long.
#[inline(always)]
pub fn search_briefly(
    heap: &Heap,
    regexp: RRegexp,
    subject: RString,
    origin: usize,
    from: usize,
    direction: Direction,
    groups: Option<&mut Groups>,
) -> Option<bool> {
    let program = regexp.program.get()?;
    let encoding = match subject.code_range() {
        CodeRange::Ascii if program.encoding.is_ascii_compatible() => program.encoding,
        CodeRange::Valid
            if subject.encoding() == Encoding::UTF_8
                && (program.encoding == Encoding::UTF_8 || program.options & !options::PATTERN == 0) =>
        {
            Encoding::UTF_8
        }
        _ => return None,
    };
    let bytes =
        subject.bytes(heap).get(origin..).filter(|bytes| from <= bytes.len() && subject.len() <= i32::MAX as usize)?;
    match program.matcher(heap, encoding).ok()?.search(bytes, from, direction, groups, &mut Effort::new(BRIEF_STEPS)) {
        Outcome::Found => Some(true),
        Outcome::NotFound => Some(false),
        _ => None,
    }
}

/// Like [`search`], as if `subject` began at the byte `origin`, which all offsets are then relative to.
#[inline]
pub fn search_within(
    vm: &mut Vm,
    regexp: RRegexp,
    subject: RString,
    origin: usize,
    from: usize,
    direction: Direction,
    mut groups: Option<&mut Groups>,
) -> Result<bool> {
    match search_briefly(vm, regexp, subject, origin, from, direction, groups.as_deref_mut()) {
        Some(found) => Ok(found),
        None => search_patiently(vm, regexp, subject, origin, from, direction, groups),
    }
}

fn search_patiently(
    vm: &mut Vm,
    regexp: RRegexp,
    subject: RString,
    origin: usize,
    from: usize,
    direction: Direction,
    mut groups: Option<&mut Groups>,
) -> Result<bool> {
    let program = program(vm, regexp)?;
    let timeout = regexp.timeout.get().or_else(super::default_timeout);
    let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    loop {
        let matcher = matcher_for(vm, program, subject)?;
        if subject.len() > i32::MAX as usize {
            return Err(vm.range_error("string too long for a regexp match"));
        }
        // Each poll costs a comparison of the subject, which another Thread may have changed.
        let mut effort = Effort::new(STEPS_BETWEEN_POLLS.max(subject.len() as u64 / 16));
        effort.deadline = deadline;
        let mut original = None;
        loop {
            let bytes = subject.bytes(vm).get(origin..).filter(|bytes| from <= bytes.len());
            let Some(bytes) = bytes else { return Ok(false) };
            match matcher.search(bytes, from, direction, groups.as_deref_mut(), &mut effort) {
                Outcome::Found => return Ok(true),
                Outcome::NotFound => return Ok(false),
                Outcome::OutOfMemory => return Err(vm.error(vm.classes().regexp_error, "match-stack limit over")),
                Outcome::OutOfSteps if deadline.is_none_or(|deadline| Instant::now() < deadline) => {}
                Outcome::OutOfSteps | Outcome::OutOfTime => {
                    let class = vm.define_class("Regexp::TimeoutError", vm.classes().regexp_error);
                    return Err(vm.error(class, "regexp match timeout"));
                }
            }
            let original = *original.get_or_insert_with(|| crate::view::snapshot(vm, subject));
            vm.poll()?;
            // The Regexp owns the program, so it has to outlive the poll.
            std::hint::black_box(regexp);
            if original.bytes(vm) != subject.bytes(vm) || original.encoding() != subject.encoding() {
                break;
            }
        }
    }
}
