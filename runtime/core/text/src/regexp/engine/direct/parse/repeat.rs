//! Parses quantifiers.

use super::super::set::Characters;
use super::super::tree::{Greed, Node};
use super::{Parser, Result};

const MAX_REPEAT_COUNT: u32 = 100_000;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Quantifier {
    min: u32,
    max: Option<u32>,
    is_lazy: bool,
}

/// What a quantifier directly around another is the same as.
enum Reduction {
    /// The inner one alone.
    Inner,
    Single(&'static str),
    /// `(?:x+)??`
    LazyOptionalPlus,
}

impl Quantifier {
    fn from_operator(operator: &str) -> Self {
        let (min, max) = match &operator[..1] {
            "?" => (0, Some(1)),
            "*" => (0, None),
            _ => (1, None),
        };
        Self { min, max, is_lazy: operator.len() == 2 }
    }

    /// Returns the operator that has the same bounds, if there is one.
    fn to_operator(self) -> Option<&'static str> {
        ["?", "*", "+", "??", "*?", "+?"].into_iter().find(|operator| Self::from_operator(operator) == self)
    }

    fn apply(self, body: Box<Node>) -> Node {
        Node::Repeat {
            body,
            least: self.min,
            most: self.max,
            greed: if self.is_lazy { Greed::Lazy } else { Greed::Greedy },
        }
    }
}

/// How Onigmo simplifies the operator `outer` around `inner`.
fn find_reduction(inner: &str, outer: &str) -> Option<Reduction> {
    Some(match (inner, outer) {
        ("?", "+?") | ("+", "??") | ("+?", "?" | "*" | "+") => return None,
        ("?", "*" | "+") | ("+", "?" | "*") => Reduction::Single("*"),
        ("?", "??") => Reduction::Single("??"),
        ("?", "*?") | ("??", "*" | "+" | "*?" | "+?") | ("+?", "??" | "*?") => Reduction::Single("*?"),
        ("*", "??" | "*?") | ("+", "*?") => Reduction::LazyOptionalPlus,
        _ => Reduction::Inner,
    })
}

impl Parser<'_> {
    fn parse_repeat_count(&mut self) -> Result<Option<u32>> {
        let digits = self.take_while(u8::is_ascii_digit);
        let count =
            digits.iter().fold(0u32, |count, digit| count.saturating_mul(10).saturating_add((digit - b'0').into()));
        if count > MAX_REPEAT_COUNT {
            return Err("too big number for repeat range".into());
        }
        Ok((!digits.is_empty()).then_some(count))
    }

    /// Parses `{n}`, `{n,}`, `{,m}` or `{n,m}`, with the `?` that makes all but the first lazy. Other braces are ordinary
    /// characters, and stay unread.
    #[inline]
    pub(super) fn parse_interval(&mut self) -> Result<Option<Quantifier>> {
        let start = self.rest;
        if !self.take("{") {
            return Ok(None);
        }
        let min = self.parse_repeat_count()?;
        let has_comma = self.take(",");
        let max = if has_comma { self.parse_repeat_count()? } else { min };
        if min.or(max).is_none() || !self.take("}") {
            self.rest = start;
            return Ok(None);
        }
        if max.is_some() && min > max {
            return Err("upper is smaller than lower in repeat range".into());
        }
        Ok(Some(Quantifier { min: min.unwrap_or(0), max, is_lazy: has_comma && self.take("?") }))
    }

    /// Returns `atom` with all the quantifiers that follow it.
    pub(super) fn parse_quantifiers(&mut self, atom: Node) -> Result<Node> {
        self.skip_blanks();
        if !matches!(self.rest, [b'*' | b'+' | b'?' | b'{', ..]) {
            return Ok(atom);
        }
        let node = match ["?", "*", "+"].into_iter().find(|operator| self.take(operator)) {
            Some(operator) => {
                let quantifier = Quantifier { is_lazy: self.take("?"), ..Quantifier::from_operator(operator) };
                let is_possessive = !quantifier.is_lazy && self.take("+");
                match self.build_repeat(atom, quantifier) {
                    Node::Repeat { body, least, most, greed: Greed::Greedy } if is_possessive => {
                        Node::Repeat { body, least, most, greed: Greed::Possessive }
                    }
                    node if is_possessive => Node::Atomic(Box::new(node)),
                    node => node,
                }
            }
            None => match self.parse_interval()? {
                Some(Quantifier { min: 1, max: Some(1), .. }) => atom,
                Some(quantifier) => self.build_repeat(atom, quantifier),
                None => return Ok(atom),
            },
        };
        self.parse_nested(|this| this.parse_quantifiers(node))
    }

    fn build_repeat(&mut self, atom: Node, quantifier: Quantifier) -> Node {
        let is_enclosed = std::mem::replace(&mut self.is_repeat_enclosed, false);
        match atom {
            Node::Repeat { body, least, most, greed } if !is_enclosed && greed != Greed::Possessive => self
                .build_nested_repeat(
                    body,
                    Quantifier { min: least, max: most, is_lazy: greed == Greed::Lazy },
                    quantifier,
                ),
            // A class is repeated in a tight loop.
            Node::Caseless { ref folded, .. } if self.alphabet.decode(folded, 0).1 == folded.len() => {
                let letter = Characters::single(self.alphabet.decode(folded, 0).0);
                let body = Box::new(Node::Class(self.alphabet.with_all_cases(letter.clone(), &letter).0));
                let Quantifier { min: min @ 2..=100, max, is_lazy: false } = quantifier else {
                    return quantifier.apply(body);
                };
                // The letters that it must have are one text, so that `s{2}` matches `ß`.
                let text = Node::Caseless { folded: folded.repeat(min as usize).into(), length: min };
                Node::Sequence(vec![
                    text,
                    Quantifier { min: 0, max: max.map(|max| max - min), ..quantifier }.apply(body),
                ])
            }
            _ => quantifier.apply(Box::new(atom)),
        }
    }

    fn build_nested_repeat(&mut self, body: Box<Node>, inner: Quantifier, outer: Quantifier) -> Node {
        let Some((inner_operator, outer_operator)) = inner.to_operator().zip(outer.to_operator()) else {
            return outer.apply(Box::new(inner.apply(body)));
        };
        let (replacement, node) = match find_reduction(inner_operator, outer_operator) {
            None => return outer.apply(Box::new(inner.apply(body))),
            Some(Reduction::Inner) => {
                self.warn(format!("regular expression has redundant nested repeat operator '{inner_operator}'"));
                return inner.apply(body);
            }
            Some(Reduction::Single(operator)) => (operator, Quantifier::from_operator(operator).apply(body)),
            Some(Reduction::LazyOptionalPlus) => {
                let plus = Quantifier::from_operator("+").apply(body);
                ("+ and ??", Quantifier::from_operator("??").apply(Box::new(plus)))
            }
        };
        self.warn(format!(
            "nested repeat operator '{inner_operator}' and '{outer_operator}' was replaced with '{replacement}' in regular expression"
        ));
        node
    }
}
