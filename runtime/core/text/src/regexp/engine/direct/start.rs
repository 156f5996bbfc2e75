//! Finds the places where a match could start, much faster than trying each would.

use std::cell::OnceCell;

use memchr::memmem::Finder;
use smallvec::SmallVec;

use super::alphabet::{Alphabet, Form};
use super::program::{Instruction, Program, UNBOUNDED};
use super::set::{Bytes, Class};
use super::tree::{Anchor, Node, Tree};
use crate::view::find_bytes;

/// A text to look for. Preparing a fast search is left until a subject is long enough to repay it.
struct Needle {
    text: SmallVec<u8, 16>,
    finder: OnceCell<Box<Finder<'static>>>,
}

impl Needle {
    fn new(text: &[u8]) -> Self {
        Self { text: text.into(), finder: OnceCell::new() }
    }

    #[inline]
    fn find(&self, subject: &[u8]) -> Option<usize> {
        if subject.len() < 64 {
            return find_bytes(subject, &self.text);
        }
        self.finder.get_or_init(|| Box::new(Finder::new(&self.text).into_owned())).find(subject)
    }
}

enum Kind {
    /// Only at the start of the subject or of the search.
    Once,
    Line,
    Prefix(Box<Needle>),
    OneOf([u8; 3]),
    Anywhere(Box<[bool; 256]>),
    /// Only decoding finds the starts of characters.
    AnyCharacter(Alphabet),
}

/// A text that every match has somewhere after its start, or else the end of the subject.
struct Landmark {
    finder: Option<Needle>,
    /// The bytes that a match can have before it, and how many at most.
    before: Bytes,
    reach: usize,
}

pub struct Starts {
    pub first: Bytes,
    kind: Kind,
    landmark: Option<Box<Landmark>>,
    /// The class of an unbounded run that the pattern starts with. If a match fails there, so do all within the run.
    pub leading_run: Option<u32>,
}

/// On less of a subject than this, looking for a landmark costs more than it saves.
const LEAST_FOR_LANDMARK: usize = 24;

/// The bytes that a node can consume, and how many at most.
fn extent(node: &Node, alphabet: Alphabet) -> (Bytes, usize) {
    let widest = if alphabet.form == Form::Utf8 { 4 } else { 1 };
    let high = if alphabet.is_ascii() { Bytes::default() } else { Bytes::range(0x80, 0xff) };
    if let &Node::Character(code @ ..0x80) = node {
        return (Bytes::range(code as u8, code as u8), 1);
    }
    let of = |bytes: &[u8]| bytes.iter().fold(Bytes::default(), |all, &byte| all.or(Bytes::range(byte, byte)));
    let inside = |join: fn(usize, usize) -> usize| {
        let parts = node.children().iter().map(|child| extent(child, alphabet));
        parts.fold((Bytes::default(), 0), |all, part| (all.0.or(part.0), join(all.1, part.1)))
    };
    match node {
        Node::Character(code) => alphabet.encode(*code).map_or((Bytes::ALL, widest), |bytes| (of(&bytes), bytes.len())),
        Node::Caseless { folded, .. } => {
            (of(folded).or(of(&folded.to_ascii_uppercase())).or(high), folded.len() * widest)
        }
        Node::Class(members) => match Class::new(members, alphabet.form).first {
            first if first.and(high).is_empty() => (first, 1),
            first => (first.or(high), widest),
        },
        Node::Anchor(_) | Node::Keep | Node::Look { .. } => (Bytes::default(), 0),
        Node::Sequence(_) | Node::Capture(..) | Node::Atomic(_) => inside(usize::saturating_add),
        Node::Choice(_) | Node::Condition(..) => inside(usize::max),
        Node::Repeat { most, .. } => {
            let (bytes, length) = inside(usize::max);
            (bytes, length.saturating_mul(most.map_or(usize::MAX, |most| most as usize)))
        }
        Node::Grapheme | Node::Absent(_) | Node::BackReference { .. } | Node::Call(_) => (Bytes::ALL, usize::MAX),
    }
}

/// The parts that every match goes through, in order.
fn flatten<'a>(node: &'a Node, parts: &mut Vec<&'a Node>) {
    match node {
        Node::Sequence(_) | Node::Capture(..) => node.children().iter().for_each(|child| flatten(child, parts)),
        _ => parts.push(node),
    }
}

impl Landmark {
    fn find(tree: &Tree, alphabet: Alphabet) -> Option<Self> {
        let (mut parts, mut best, mut text) = (Vec::new(), (0, Vec::new()), Vec::new());
        flatten(&tree.root, &mut parts);
        // Blanks are everywhere.
        let worth = |text: &[u8]| text.iter().filter(|&&byte| byte != b' ').count();
        let mut start = 0;
        for (index, part) in parts.iter().enumerate() {
            match part {
                Node::Character(code @ ..0x80) => text.push(*code as u8),
                Node::Character(code) => text.extend(alphabet.encode(*code)?),
                _ => {
                    start = index + 1;
                    text.clear();
                }
            }
            let is_whole = !matches!(parts.get(index + 1), Some(Node::Character(_)));
            if is_whole && worth(&text) > worth(&best.1) {
                best = (start, text.clone());
            }
        }
        let after = |parts: &[&Node], finder| {
            let extents = parts.iter().map(|part| extent(part, alphabet));
            let (before, reach) =
                extents.fold((Bytes::default(), 0usize), |all, part| (all.0.or(part.0), all.1.saturating_add(part.1)));
            Self { finder, before, reach }
        };
        let is_anchored = matches!(parts.last(), Some(Node::Anchor(Anchor::SubjectEnd | Anchor::LastLineEnd)));
        // The end says little about a pattern that can cross ordinary text.
        let end = is_anchored
            .then(|| after(&parts, None))
            .filter(|end| end.reach < 256 || !end.before.contains(b' ') || !end.before.contains(b'e'));
        end.or_else(|| (!best.1.is_empty()).then(|| after(&parts[..best.0], Some(Needle::new(&best.1)))))
    }
}

impl Starts {
    pub fn new(tree: &Tree, program: &Program) -> Self {
        let (alphabet, mut first) = (program.alphabet, program.viable[0]);
        if alphabet.form == Form::Utf8 {
            first = first.without(Bytes::range(0x80, 0xbf));
        }
        let leader = program.code.iter().copied().find(|instruction| !matches!(instruction, Instruction::Open { .. }));
        let kind = match (leader, first.as_few()) {
            (Some(Instruction::Assert(Anchor::SubjectStart | Anchor::SearchStart)), _) => Kind::Once,
            (Some(Instruction::Assert(Anchor::LineStart)), _) => Kind::Line,
            _ if alphabet.form == Form::MultiByte => Kind::AnyCharacter(alphabet),
            (Some(Instruction::Literal { start, end }), _) => {
                Kind::Prefix(Box::new(Needle::new(&program.literals[start as usize..end as usize])))
            }
            (_, Some(few)) if !first.has_end => Kind::OneOf(few),
            _ => Kind::Anywhere(Box::new(first.table())),
        };
        let leading_run = match leader {
            Some(Instruction::Run(run) | Instruction::LazyRun(run))
                if run.most == UNBOUNDED && tree.root.is_regular() =>
            {
                Some(run.class)
            }
            _ => None,
        };
        let has_use = !matches!(kind, Kind::Once) && alphabet.form != Form::MultiByte;
        let adds_something = |landmark: &Landmark| match kind {
            Kind::Prefix(_) => landmark.finder.is_none(),
            Kind::OneOf(_) => landmark.reach > 0 || landmark.finder.as_ref().is_none_or(|finder| finder.text.len() > 1),
            _ => true,
        };
        let landmark = has_use.then(|| Landmark::find(tree, alphabet)).flatten().filter(adds_something).map(Box::new);
        Self { first, kind, landmark, leading_run }
    }

    /// The first place from `at` on that is worth trying, in a search that began at `from`. The landmark has been seen at
    /// `clear_before - 1`, so it says nothing new before there.
    #[inline(always)]
    pub fn next(&self, subject: &[u8], mut at: usize, from: usize, clear_before: &mut usize) -> Option<usize> {
        if let Some(landmark) = &self.landmark
            && at >= *clear_before
            && at + if landmark.finder.is_some() { LEAST_FOR_LANDMARK } else { 0 } < subject.len()
        {
            let found = match &landmark.finder {
                Some(finder) => at + finder.find(&subject[at..])?,
                None => subject.len() - usize::from(subject.ends_with(b"\n")),
            };
            let near = subject[at..found].iter().rev().take(landmark.reach);
            (at, *clear_before) = (found - near.take_while(|&&byte| landmark.before.contains(byte)).count(), found + 1);
        }
        let rest = subject.get(at..)?;
        match &self.kind {
            Kind::Once => (at == from && self.first.admits(subject, at)).then_some(at),
            Kind::Line => loop {
                if (at == 0 || subject[at - 1] == b'\n') && self.first.admits(subject, at) {
                    return Some(at);
                }
                at += memchr::memchr(b'\n', &subject[at..])? + 1;
            },
            Kind::Prefix(finder) => Some(at + finder.find(rest)?),
            &Kind::OneOf([a, b, c]) => Some(at + memchr::memchr3(a, b, c, rest)?),
            Kind::Anywhere(table) => {
                let skipped = rest.iter().position(|&byte| table[usize::from(byte)]);
                Some(at + skipped.or(self.first.has_end.then_some(rest.len()))?)
            }
            Kind::AnyCharacter(alphabet) => {
                while !self.first.admits(subject, at) {
                    at += subject.get(at).map(|_| alphabet.decode(subject, at).1)?;
                }
                Some(at)
            }
        }
    }
}
