//! A pattern as a tree, and what can be told from it.

use super::alphabet::{Alphabet, Folded};
use super::set::Characters;
use crate::regexp::Name;
use crate::regexp::engine::Warning;

#[derive(Clone, Copy, PartialEq)]
pub enum Anchor {
    LineStart,
    LineEnd,
    SubjectStart,
    SubjectEnd,
    /// `\Z`
    LastLineEnd,
    SearchStart,
    /// `\b`, or `\B` if it `is_negated`.
    WordBoundary {
        is_negated: bool,
        is_ascii: bool,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Greed {
    Greedy,
    Lazy,
    Possessive,
}

pub enum Node {
    Character(u32),
    /// Text in any case, which was written as `length` characters.
    Caseless {
        folded: Folded,
        length: u32,
    },
    /// Tidy.
    Class(Characters),
    /// `\X`
    Grapheme,
    Anchor(Anchor),
    /// `\K`
    Keep,
    Sequence(Vec<Node>),
    Choice(Vec<Node>),
    Repeat {
        body: Box<Node>,
        least: u32,
        most: Option<u32>,
        greed: Greed,
    },
    Capture(u32, Box<Node>),
    Atomic(Box<Node>),
    Look {
        body: Box<Node>,
        is_behind: bool,
        is_negative: bool,
    },
    Absent(Box<Node>),
    BackReference {
        group: u32,
        ignores_case: bool,
    },
    /// The first branch if the group has matched, and otherwise the second.
    Condition(u32, Box<[Node; 2]>),
    Call(u32),
}

pub struct Tree {
    pub root: Node,
    /// With the whole match.
    pub group_count: usize,
    pub names: Vec<Name>,
    pub called_groups: Vec<u32>,
    pub warnings: Vec<Warning>,
}

impl Node {
    pub const EMPTY: Self = Self::Sequence(Vec::new());

    pub fn children(&self) -> &[Node] {
        match self {
            Self::Sequence(nodes) | Self::Choice(nodes) => nodes,
            Self::Condition(_, branches) => &branches[..],
            Self::Repeat { body, .. }
            | Self::Capture(_, body)
            | Self::Atomic(body)
            | Self::Look { body, .. }
            | Self::Absent(body) => std::slice::from_ref(body),
            _ => &[],
        }
    }

    pub fn branches(&self) -> &[Node] {
        if let Self::Choice(branches) = self { branches } else { std::slice::from_ref(self) }
    }

    /// The first of this node and those in it that is `wanted`.
    pub fn find(&self, wanted: &impl Fn(&Node) -> bool) -> Option<&Node> {
        if wanted(self) { Some(self) } else { self.children().iter().find_map(|child| child.find(wanted)) }
    }

    /// Whether what it matches depends on the place alone, and not on the way there.
    pub fn is_regular(&self) -> bool {
        let has_state = |node: &Node| {
            matches!(node, Self::BackReference { .. } | Self::Condition(..) | Self::Call(_) | Self::Absent(_))
        };
        self.find(&has_state).is_none()
    }

    /// Whether it changes the groups of the match.
    pub fn captures(&self) -> bool {
        self.find(&|node| matches!(node, Self::Capture(..) | Self::Keep)).is_some()
    }

    pub fn may_be_empty(&self) -> bool {
        match self {
            Self::Character(_) | Self::Caseless { .. } | Self::Class(_) | Self::Grapheme => false,
            Self::Sequence(_) | Self::Capture(..) | Self::Atomic(_) => self.children().iter().all(Self::may_be_empty),
            Self::Choice(_) | Self::Condition(..) => self.children().iter().any(Self::may_be_empty),
            Self::Repeat { body, least, .. } => *least == 0 || body.may_be_empty(),
            _ => true,
        }
    }

    /// The number of characters that it always matches, if it may stand in a lookbehind.
    pub fn width(&self, is_negative: bool) -> Option<u32> {
        match self {
            Self::Character(_) | Self::Class(_) => Some(1),
            Self::Caseless { length, .. } => Some(*length),
            Self::Anchor(anchor) => (!matches!(anchor, Anchor::SubjectEnd | Anchor::LastLineEnd)).then_some(0),
            Self::Keep => Some(0),
            Self::Sequence(nodes) => nodes.iter().try_fold(0u32, |sum, node| sum.checked_add(node.width(is_negative)?)),
            Self::Choice(nodes) => nodes[0]
                .width(is_negative)
                .filter(|&width| nodes[1..].iter().all(|node| node.width(is_negative) == Some(width))),
            Self::Repeat { body, least, most, greed: Greed::Greedy | Greed::Lazy } if Some(*least) == *most => {
                body.width(is_negative)?.checked_mul(*least)
            }
            Self::Capture(_, body) if !is_negative => body.width(is_negative),
            Self::Look { body, is_behind: true, .. } if !(is_negative && body.captures()) => Some(0),
            _ => None,
        }
    }

    /// The bytes of bytecode that CRuby has for it, nearly. It unrolls a counted repeat only if that stays small, and
    /// an empty iteration ends the repeat only if it does not, so the size can decide what matches.
    pub fn size_in_cruby(&self, alphabet: Alphabet) -> u32 {
        const JUMP: u32 = 5;
        const MARK: u32 = 3;
        let inside = self.children().iter().fold(0u32, |sum, node| sum.saturating_add(node.size_in_cruby(alphabet)));
        let inside = inside.min(1000);
        match self {
            Self::Character(code) => 1 + alphabet.encode(*code).map_or(1, |bytes| bytes.len() as u32),
            Self::Caseless { folded, length } => (if *length == 1 { 1 } else { 5 }) + folded.len() as u32,
            Self::Class(class) if class.has_own_instruction() => 1,
            Self::Class(_) | Self::Grapheme => 33,
            Self::Anchor(_) | Self::Keep | Self::BackReference { .. } => 1,
            Self::Sequence(nodes) => {
                let is_joined = |pair: &&[Node]| matches!(pair, [Self::Character(_), Self::Character(_)]);
                inside.saturating_sub(nodes.windows(2).filter(is_joined).count() as u32)
            }
            Self::Choice(nodes) => inside + 2 * JUMP * (nodes.len().min(1000) as u32 - 1),
            &Self::Repeat { ref body, least, most, greed } => {
                let checked = inside + if body.may_be_empty() { 2 * MARK } else { 0 };
                let is_any = matches!(&**body, Self::Class(class) if class.is_dot());
                (if greed == Greed::Possessive { 2 } else { 0 })
                    + match most {
                        Some(0) => 0,
                        None if is_any && greed != Greed::Lazy => least + 1,
                        None if unrolls(inside, least, most, greed) => inside * least + checked + 2 * JUMP,
                        Some(1) if greed == Greed::Lazy && least == 0 => inside + 2 * JUMP,
                        Some(most) if unrolls(inside, least, Some(most), greed) => {
                            inside * most + (most - least) * JUMP
                        }
                        _ => checked + 2 * JUMP,
                    }
            }
            Self::Capture(..) => inside + 2 * MARK,
            Self::Atomic(_) | Self::Look { is_behind: false, is_negative: false, .. } => inside + 2,
            Self::Look { is_behind, is_negative, .. } => {
                inside + JUMP * u32::from(*is_behind) + (JUMP + 1) * u32::from(*is_negative)
            }
            Self::Absent(_) | Self::Condition(..) | Self::Call(_) => inside + 7,
        }
    }
}

/// Whether CRuby writes out the counted iterations of a body of this size.
pub fn unrolls(size: u32, least: u32, most: Option<u32>, greed: Greed) -> bool {
    const MOST_SIZE: u32 = 50;
    match most {
        None => least <= 1 || size.saturating_mul(least) <= MOST_SIZE,
        Some(most) if greed == Greed::Lazy => most == 1 && least == 0,
        Some(most) => most == 1 || (size + 5).saturating_mul(most) <= MOST_SIZE,
    }
}
