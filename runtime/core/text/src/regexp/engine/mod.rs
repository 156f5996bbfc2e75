//! Matching. The `direct` matcher takes nearly every pattern. The `general` one, ferroni, is slower and does not memoise.
//! It takes the patterns that are left.

mod dialect;
mod direct;
mod encodings;
mod general;
#[cfg(test)]
mod tests;
pub mod unicode;
mod wide;

use std::borrow::Cow;
use std::time::Instant;

use jrun_vm::prelude::Encoding;

use super::{Direction, Groups, Name};

/// Why a pattern is invalid. It may quote the pattern, in that one's encoding.
pub type ErrorMessage = Vec<u8>;

/// A report of something valid in a pattern that is probably not intended.
#[derive(Clone)]
pub struct Warning {
    pub message: Cow<'static, str>,
    /// Whether it is only shown if `$VERBOSE` is true.
    pub is_verbose: bool,
}

#[expect(clippy::large_enum_variant, reason = "the large one is the common one")]
pub enum Matcher {
    Direct(direct::Matcher),
    General(Box<general::Matcher>),
    Wide(Box<wide::Matcher>),
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Outcome {
    Found,
    NotFound,
    /// The search has used up its steps, and goes on when it is run again with the same effort and subject.
    OutOfSteps,
    OutOfTime,
    OutOfMemory,
}

/// What a search may spend before it pauses, and where it has paused.
pub struct Effort {
    steps: u64,
    /// The general matcher cannot pause. It starts again with twice the steps, so it has to watch the time itself.
    pub deadline: Option<Instant>,
    paused: Option<Box<direct::LongSearch>>,
}

impl Effort {
    #[inline(always)]
    pub fn new(steps: u64) -> Self {
        Self { steps, deadline: None, paused: None }
    }
}

impl Matcher {
    /// `pattern` has no escapes of characters outside ASCII left.
    pub fn compile(pattern: &[u8], flags: u32, encoding: Encoding) -> Result<Self, ErrorMessage> {
        if !encoding.is_ascii_compatible() {
            return wide::Matcher::compile(pattern, flags, encoding).map(|matcher| Self::Wide(Box::new(matcher)));
        }
        match direct::Matcher::compile(pattern, flags, encoding) {
            Ok(matcher) => Ok(Self::Direct(matcher)),
            Err(direct::ParseError::Invalid(message)) => Err(message),
            Err(direct::ParseError::Unsupported) => {
                Ok(Self::General(Box::new(general::Matcher::compile(pattern, flags, encoding)?)))
            }
        }
    }

    /// Returns the warnings or the error that [`Self::compile`] would give, at the cost of parsing only.
    pub fn check(pattern: &[u8], flags: u32, encoding: Encoding) -> Result<Vec<Warning>, ErrorMessage> {
        match encoding.is_ascii_compatible().then(|| direct::Matcher::check(pattern, flags, encoding)) {
            Some(Ok(warnings)) => Ok(warnings),
            _ => Ok(Self::compile(pattern, flags, encoding)?.warnings().to_vec()),
        }
    }

    /// Returns the warnings about a `pattern` that does not compile.
    pub fn collect_warnings(pattern: &[u8], flags: u32, encoding: Encoding) -> Vec<Warning> {
        if encoding.is_ascii_compatible() {
            direct::Matcher::collect_warnings(pattern, flags, encoding)
        } else {
            Vec::new()
        }
    }

    pub fn warnings(&self) -> &[Warning] {
        match self {
            Self::Direct(matcher) => &matcher.warnings,
            Self::General(_) => &[],
            Self::Wide(matcher) => matcher.narrow.warnings(),
        }
    }

    /// The named groups, in the order in which they first occur.
    pub fn names(&self) -> Vec<Name> {
        match self {
            Self::Direct(matcher) => matcher.names.clone(),
            Self::General(matcher) => matcher.names(),
            Self::Wide(matcher) => matcher.names(),
        }
    }

    /// Whether a search takes time in proportion to the subject.
    pub fn is_linear(&self) -> bool {
        match self {
            Self::Direct(matcher) => matcher.is_linear(),
            Self::General(_) => false,
            Self::Wide(matcher) => matcher.narrow.is_linear(),
        }
    }

    /// `subject` is shorter than 2 GiB. The groups are written only if there is a match.
    #[inline(always)]
    pub fn search(
        &self,
        subject: &[u8],
        from: usize,
        direction: Direction,
        groups: Option<&mut Groups>,
        effort: &mut Effort,
    ) -> Outcome {
        match self {
            Self::Direct(matcher) => matcher.search(subject, from, direction, groups, effort),
            Self::General(matcher) => matcher.search(subject, from, direction, groups, effort),
            Self::Wide(matcher) => matcher.search(subject, from, direction, groups, effort),
        }
    }
}
