//! A position in a byte string, with the tokens that the date grammars share. Letters match in either case.

use std::ops::RangeInclusive;

use jrun_time::calendar::{DAY_NAMES, MONTH_NAMES};

/// The range for `take_digits` that accepts any non-empty run.
pub const ANY_LENGTH: RangeInclusive<usize> = 1..=usize::MAX;

/// A `take_*` method that returns `None` leaves `index` unchanged.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub text: &'a [u8],
    pub index: usize,
}

pub fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

/// Non-ASCII bytes count as letters.
fn is_letter(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || !byte.is_ascii()
}

fn is_word_byte(byte: u8) -> bool {
    is_letter(byte) || byte.is_ascii_digit() || byte == b'_'
}

impl<'a> Cursor<'a> {
    #[inline]
    pub fn new(text: &'a [u8]) -> Self {
        Self { text, index: 0 }
    }

    #[inline]
    pub fn remaining(&self) -> &'a [u8] {
        &self.text[self.index..]
    }

    #[inline]
    pub fn previous_byte(&self) -> Option<u8> {
        self.text[..self.index].last().copied()
    }

    /// Runs `read`, and restores `index` if it returns `None`.
    #[inline]
    pub fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let start = self.index;
        let result = read(self);
        if result.is_none() {
            self.index = start;
        }
        result
    }

    /// Like `attempt`, but returns the bytes that `read` consumed.
    #[inline]
    pub fn capture<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<&'a [u8]> {
        let start = self.index;
        self.attempt(read)?;
        Some(&self.text[start..self.index])
    }

    /// Consumes one of the lowercase `choices`, and returns it.
    #[inline]
    pub fn take_byte(&mut self, choices: &[u8]) -> Option<u8> {
        let byte = self.text.get(self.index)?.to_ascii_lowercase();
        let choice = choices.iter().copied().find(|&choice| choice == byte)?;
        self.index += 1;
        Some(choice)
    }

    #[inline]
    pub fn take_word(&mut self, word: &str) -> Option<()> {
        if !self.remaining().get(..word.len())?.eq_ignore_ascii_case(word.as_bytes()) {
            return None;
        }
        self.index += word.len();
        Some(())
    }

    /// Consumes the first of `words` that matches, and returns its index.
    #[inline]
    pub fn take_any_word(&mut self, words: &[&str]) -> Option<usize> {
        words.iter().position(|word| self.take_word(word).is_some())
    }

    #[inline]
    pub fn take_while(&mut self, accepts: impl Fn(u8) -> bool) -> &'a [u8] {
        let remaining = self.remaining();
        let length = remaining.iter().take_while(|&&byte| accepts(byte)).count();
        self.index += length;
        &remaining[..length]
    }

    /// Consumes as many digits as `lengths` allows.
    #[inline]
    pub fn take_digits(&mut self, lengths: RangeInclusive<usize>) -> Option<&'a [u8]> {
        let remaining = self.remaining();
        let length = remaining.iter().take(*lengths.end()).take_while(|byte| byte.is_ascii_digit()).count();
        if length < *lengths.start() {
            return None;
        }
        self.index += length;
        Some(&remaining[..length])
    }

    /// Consumes one of `separators` and the digits after it, and returns the digits.
    #[inline]
    pub fn take_digits_after(&mut self, separators: &[u8], lengths: RangeInclusive<usize>) -> Option<&'a [u8]> {
        self.attempt(|cursor| {
            cursor.take_byte(separators)?;
            cursor.take_digits(lengths)
        })
    }

    /// Consumes digits after an optional one of `signs`, and returns both.
    #[inline]
    pub fn take_signed_digits(&mut self, signs: &[u8], lengths: RangeInclusive<usize>) -> Option<&'a [u8]> {
        self.capture(|cursor| {
            cursor.take_byte(signs);
            cursor.take_digits(lengths)
        })
    }

    #[inline]
    pub fn skip_spaces(&mut self) -> &mut Self {
        self.take_while(is_space);
        self
    }

    /// Consumes at least one whitespace character.
    #[inline]
    pub fn take_spaces(&mut self) -> Option<&mut Self> {
        if self.take_while(is_space).is_empty() { None } else { Some(self) }
    }

    /// Succeeds at a word boundary.
    #[inline]
    pub fn expect_boundary(&self) -> Option<()> {
        let follows_word = self.previous_byte().is_some_and(is_word_byte);
        let precedes_word = self.remaining().first().copied().is_some_and(is_word_byte);
        (follows_word != precedes_word).then_some(())
    }

    /// Succeeds if only whitespace remains.
    #[inline]
    pub fn expect_end(&mut self) -> Option<()> {
        self.skip_spaces().remaining().is_empty().then_some(())
    }

    #[inline]
    fn take_abbreviation(&mut self, names: &[&str]) -> Option<usize> {
        let prefix = self.remaining().first_chunk::<3>().filter(|prefix| prefix[0].is_ascii_alphabetic())?;
        let prefix = [prefix[0].to_ascii_uppercase(), prefix[1].to_ascii_lowercase(), prefix[2].to_ascii_lowercase()];
        let index = names.iter().position(|name| name.as_bytes().first_chunk() == Some(&prefix))?;
        self.index += prefix.len();
        Some(index)
    }

    /// Consumes a three-letter month name. January is 1.
    #[inline]
    pub fn take_month(&mut self) -> Option<usize> {
        Some(self.take_abbreviation(&MONTH_NAMES)? + 1)
    }

    /// Consumes a three-letter weekday name. Sunday is 0.
    #[inline]
    pub fn take_weekday(&mut self) -> Option<usize> {
        self.take_abbreviation(&DAY_NAMES)
    }

    /// Consumes a zone such as `GMT+9:30`, `W. Europe Standard Time` or `MET DST`.
    pub fn take_zone(&mut self) -> Option<&'a [u8]> {
        self.capture(Self::skip_numeric_zone)
            .or_else(|| self.capture(Self::skip_long_zone_name))
            .or_else(|| self.capture(Self::skip_zone_abbreviation))
    }

    fn skip_numeric_zone(&mut self) -> Option<()> {
        self.take_any_word(&["gmt", "utc", "ut"]);
        self.take_digits_after(b"+-", ANY_LENGTH)?;
        if self.take_digits_after(b",.:", ANY_LENGTH).is_some() {
            self.take_digits_after(b":", ANY_LENGTH);
        }
        Some(())
    }

    /// The name extends to the last `standard time` or `daylight time` in a run of words.
    fn skip_long_zone_name(&mut self) -> Option<()> {
        let start = self.index;
        self.take_while(|byte| is_letter(byte) || byte == b'.' || is_space(byte));
        (start + 1..self.index.saturating_sub("standard time".len() - 1)).rev().find_map(|index| {
            self.index = index;
            self.take_any_word(&["standard", "daylight"])?;
            self.take_spaces()?.take_word("time")?;
            self.expect_boundary()
        })
    }

    fn skip_zone_abbreviation(&mut self) -> Option<()> {
        self.take_while(is_letter).first()?;
        self.attempt(|cursor| {
            cursor.take_spaces()?.take_word("dst")?;
            cursor.expect_boundary()
        });
        self.expect_boundary()
    }
}
