//! What all transcoders share: the loop over characters, and the reasons for which it stops.

use crate::view::ascii_prefix_length;

/// Why a transcoder cannot convert the start of its input.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Stop {
    /// The input ends inside a character.
    Incomplete,
    /// The input ends inside a code unit that is already invalid.
    TruncatedInvalid,
    /// The first `length` bytes are invalid, which took `lookahead` more bytes to find.
    Invalid { length: usize, lookahead: usize },
    /// The first `length` bytes are a character that the destination lacks.
    Undefined { length: usize },
}

impl Stop {
    /// The stop for `input` whose first `examined` bytes cannot start a character. Whole code units of `unit_length` bytes
    /// are discarded, and at least one.
    pub fn invalid(input: &[u8], examined: usize, unit_length: usize) -> Self {
        if input.len() < unit_length {
            return Self::TruncatedInvalid;
        }
        let length = ((examined - 1) / unit_length).max(1) * unit_length;
        Self::Invalid { length, lookahead: examined.saturating_sub(length) }
    }
}

/// Advances `input` by the lengths that `convert_character` returns, until it is empty, `output` is longer than `limit`,
/// or `convert_character` fails. The bytes that it fails on stay in `input`.
#[inline(always)]
pub fn convert_characters(
    input: &mut &[u8],
    output: &mut Vec<u8>,
    limit: usize,
    mut convert_character: impl FnMut(&[u8], &mut Vec<u8>) -> Result<usize, Stop>,
) -> Option<Stop> {
    let mut rest = *input;
    let mut stop = None;
    while !rest.is_empty() && output.len() <= limit {
        match convert_character(rest, output) {
            Ok(length) => rest = &rest[length..],
            Err(reason) => {
                stop = Some(reason);
                break;
            }
        }
    }
    *input = rest;
    stop
}

/// Returns the longest prefix of `input` whose last byte is the only one that could make `output` longer than `limit`.
#[inline]
pub fn clamp_input<'a>(input: &'a [u8], output: &[u8], limit: usize) -> &'a [u8] {
    &input[..input.len().min(limit.saturating_sub(output.len()).saturating_add(1))]
}

/// Copies the ASCII bytes that `input` starts with, at least one, and returns their count.
#[inline(always)]
pub fn copy_ascii_run(input: &[u8], output: &mut Vec<u8>, limit: usize) -> usize {
    if !input.get(1).is_some_and(u8::is_ascii) {
        output.push(input[0]);
        return 1;
    }
    let length = ascii_prefix_length(clamp_input(input, output, limit));
    output.extend_from_slice(&input[..length]);
    length
}

/// Checks that each byte of `input` from `start` on satisfies `is_valid`, up to `end`.
#[inline(always)]
pub fn check_bytes(input: &[u8], start: usize, end: usize, is_valid: impl Fn(u8) -> bool) -> Result<(), Stop> {
    for index in start..end {
        if !is_valid(*input.get(index).ok_or(Stop::Incomplete)?) {
            return Err(Stop::invalid(input, index + 1, 1));
        }
    }
    Ok(())
}
