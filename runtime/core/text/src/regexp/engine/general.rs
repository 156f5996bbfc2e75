//! The matcher that takes every pattern: ferroni, which is a port of Oniguruma.

use std::cell::Cell;
use std::time::Instant;

use corosensei::stack::DefaultStack;
use ferroni::oniguruma::*;
use ferroni::regexec::{self, OnigMatchParam};
use jrun_vm::prelude::Encoding;

use super::{Effort, Outcome, dialect, encodings};
use crate::regexp::{Direction, Groups, Name, options};
use crate::view::Text;

/// As under CRuby. ferroni counts two units of depth for each group.
const MOST_NESTED_GROUPS: usize = 4095;
const MOST_NODES: u32 = 1 << 17;

pub struct Matcher {
    regex: RegexType,
    encoding: Encoding,
    has_search_anchor: bool,
    /// Kept between searches for its buffers.
    region: Cell<Option<OnigRegion>>,
}

impl Matcher {
    /// `pattern` has no escapes of characters outside ASCII left.
    pub fn compile(pattern: &[u8], flags: u32, encoding: Encoding) -> Result<Self, String> {
        ferroni::regparse::onig_set_parse_depth_limit(2 * MOST_NESTED_GROUPS as u32);
        ferroni::regparse::onig_set_ast_node_limit(MOST_NODES);
        // ferroni recurses for each level of nesting, and for each item of a sequence. Its limit on nodes does not
        // cover those that it makes to ignore case.
        let size = (1 << 20) + pattern.len().min(MOST_NESTED_GROUPS) * (16 << 10) + pattern.len() * (1 << 10);
        let stack = DefaultStack::new(size).map_err(|_| "failed to allocate memory")?;
        corosensei::on_stack(stack, || Self::compile_here(pattern, flags, encoding))
    }

    fn compile_here(pattern: &[u8], flags: u32, encoding: Encoding) -> Result<Self, String> {
        let known = [
            (options::IGNORE_CASE, ONIG_OPTION_IGNORECASE),
            (options::EXTENDED, ONIG_OPTION_EXTEND),
            (options::MULTILINE, ONIG_OPTION_MULTILINE),
        ];
        let options = known
            .into_iter()
            .filter(|(flag, _)| flags & flag != 0)
            .fold(ONIG_OPTION_NONE, |all, (_, option)| all | option);
        let compile = |wraps_anchors| {
            let pattern = dialect::translate(pattern, flags, encoding, wraps_anchors);
            ferroni::regcomp::onig_new(
                &pattern,
                options,
                encodings::find(encoding),
                &ferroni::regsyntax::OnigSyntaxRuby,
            )
        };
        let has_search_anchor = crate::view::find_bytes(pattern, b"\\G").is_some();
        match compile(false).or_else(|error| {
            if error.code() == ONIGERR_TARGET_OF_REPEAT_OPERATOR_INVALID { compile(true) } else { Err(error) }
        }) {
            Ok(regex) => Ok(Self { regex, encoding, has_search_anchor, region: Cell::new(None) }),
            Err(
                ferroni::error::RegexError::Syntax { message, .. }
                | ferroni::error::RegexError::Encoding { message, .. },
            ) => Err(message),
            Err(error) => Err(ferroni::regerror::onig_error_code_to_str(error.code(), None)),
        }
    }

    /// The named groups, in the order in which they first occur.
    pub fn names(&self) -> Vec<Name> {
        let mut names = Vec::new();
        regexec::onig_foreach_name(&self.regex, |name, groups| {
            names.push(Name { text: name.into(), groups: groups.iter().map(|&group| group as usize).collect() });
            0
        });
        names.sort_by_key(|name| name.groups.first().copied());
        names
    }

    /// `subject` is shorter than 2 GiB. The groups are written only if there is a match.
    pub fn search(
        &self,
        subject: &[u8],
        from: usize,
        direction: Direction,
        mut groups: Option<&mut Groups>,
        effort: &mut Effort,
    ) -> Outcome {
        // The engine's own backward search lets no match reach far past where it starts.
        if direction == Direction::Backward && !self.has_search_anchor {
            let starts = std::iter::successors(Some(from), |&at| Text::new(subject, self.encoding).previous(at));
            let mut outcomes =
                starts.map(|at| self.search(subject, at, Direction::Here, groups.as_deref_mut(), effort));
            return outcomes.find(|&outcome| outcome != Outcome::NotFound).unwrap_or(Outcome::NotFound);
        }
        let parameters = OnigMatchParam {
            match_stack_limit: 0,
            retry_limit_in_match: 0,
            retry_limit_in_search: effort.steps,
            time_limit: effort
                .deadline
                .map_or(0, |end| end.saturating_duration_since(Instant::now()).as_millis() as u64 + 1),
            progress_callout: None,
            retraction_callout: None,
            callout_user_data: std::ptr::null_mut(),
        };
        let (regex, end) = (&self.regex, subject.len());
        let region = groups.is_some().then(|| self.region.take().unwrap_or_else(regexec::onig_region_new));
        let (status, region) = match direction {
            Direction::Here => {
                regexec::onig_match_with_param(regex, subject, end, from, region, ONIG_OPTION_NONE, &parameters)
            }
            Direction::Forward => {
                regexec::onig_search_with_param(regex, subject, end, from, end, region, ONIG_OPTION_NONE, &parameters)
            }
            Direction::Backward => {
                regexec::onig_search_with_param(regex, subject, end, from, 0, region, ONIG_OPTION_NONE, &parameters)
            }
        };
        if let (Some(groups), Some(region)) = (groups, region) {
            if status >= 0 {
                groups.0.clear();
                groups.0.extend(
                    region
                        .beg
                        .iter()
                        .zip(&region.end)
                        .take(region.num_regs as usize)
                        .map(|(&start, &end)| [start as u32, end as u32]),
                );
            }
            self.region.set(Some(region));
        }
        match status {
            0.. => Outcome::Found,
            ONIG_MISMATCH => Outcome::NotFound,
            ONIGERR_RETRY_LIMIT_IN_SEARCH_OVER | ONIGERR_RETRY_LIMIT_IN_MATCH_OVER => {
                effort.steps = effort.steps.saturating_mul(2);
                Outcome::OutOfSteps
            }
            ONIGERR_TIME_LIMIT_OVER => Outcome::OutOfTime,
            _ => Outcome::OutOfMemory,
        }
    }
}
