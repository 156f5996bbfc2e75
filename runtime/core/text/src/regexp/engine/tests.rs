//! Holds the matchers equal on generated patterns and subjects. `PROPTEST_CASES` makes the run longer.

use jrun_vm::prelude::Encoding;
use proptest::prelude::*;
use proptest::sample::select;

use super::{Effort, Matcher, Outcome, direct, general};
use crate::regexp::source::Unescaped;
use crate::regexp::{Direction, Groups, options};

const ATOMS: &[&str] = &[
    "a",
    "a",
    "b",
    "b",
    "c",
    "A",
    "ab",
    "é",
    "É",
    "日",
    " ",
    "1",
    ".",
    "\\n",
    "\\w",
    "\\W",
    "\\d",
    "\\s",
    "\\S",
    "\\h",
    "[ab]",
    "[^a]",
    "[a-cé]",
    "[^\\s1]",
    "[a-z&&[^b]]",
    "[[:upper:]&&[^ẞ]&&[A-É]]",
    "\\R",
    "\\X",
];
const ASSERTIONS: &[&str] =
    &["^", "$", "\\A", "\\z", "\\Z", "\\b", "\\B", "(?<=a)", "(?<!b)", "(?<=é|ab)", "(?<!\\s.)"];
const OPENINGS: &[&str] = &["(", "(", "(?:", "(?>", "(?i:", "(?m:", "(?-i:", "(?a:", "(?u:"];
const REPEATS: &[&str] = &["*", "+", "?", "*?", "+?", "??", "*+", "++", "?+", "{2}", "{1,3}", "{2,}", "{,2}?"];

fn text(choices: &'static [&'static str]) -> impl Strategy<Value = String> {
    select(choices).prop_map(String::from)
}

/// A pattern, and whether it may match nothing. The engines' ancestors disagree about the iterations of those, so they
/// are repeated only if it `repeats_empty`.
fn pattern(repeats_empty: bool) -> impl Strategy<Value = String> {
    let leaf = prop_oneof![
        5 => text(ATOMS).prop_map(|atom| (atom, false)),
        1 => text(ASSERTIONS).prop_map(|assertion| (assertion, true)),
    ];
    let tree = leaf.prop_recursive(5, 24, 3, move |part| {
        let pair = || (part.clone(), part.clone());
        prop_oneof![
            4 => pair().prop_map(|(a, b)| (a.0 + &b.0, a.1 && b.1)),
            2 => (text(OPENINGS), pair()).prop_map(|(open, (a, b))| (format!("{open}{}|{})", a.0, b.0), a.1 || b.1)),
            2 => (text(OPENINGS), part.clone()).prop_map(|(open, body)| (format!("{open}{})", body.0), body.1)),
            1 => (text(&["(?=", "(?!"]), part.clone()).prop_map(|(open, body)| (format!("{open}{})", body.0), true)),
            4 => (part.clone(), text(REPEATS)).prop_map(move |((body, is_empty), repeat)| match is_empty {
                true if !repeats_empty => (body, true),
                _ => (format!("(?:{body}){repeat}"), is_empty || repeat.starts_with(['*', '?']) || repeat.contains("{,")),
            }),
        ]
    });
    tree.prop_map(|(pattern, _)| pattern)
}

/// Patterns whose matches depend on their groups.
fn referring_pattern() -> impl Strategy<Value = String> {
    let references = &["\\1", "(?i:\\1)", "\\g<1>", "\\g<1>+", "(?(1)a|b)", "\\Kb", "(\\(\\g<1>*\\))"];
    (text(ATOMS), text(&["", "?"]), pattern(false), text(references))
        .prop_map(|(first, repeat, middle, reference)| format!("({first}+){repeat}{middle}{reference}"))
}

fn subject() -> impl Strategy<Value = String> {
    prop_oneof!["[ab]{0,8}", "[aaabbcAB1 \néÉ日]{0,10}", "[abc1 ]{24,40}"]
}

fn flags() -> impl Strategy<Value = u32> {
    select(&[0, 0, options::IGNORE_CASE, options::MULTILINE][..])
}

fn direction() -> impl Strategy<Value = Direction> {
    select(&[Direction::Forward, Direction::Forward, Direction::Here, Direction::Backward][..])
}

/// The groups of the match that `search` finds, if it finds one. The outer `None` is for a search that is too long.
fn found(search: impl FnOnce(Option<&mut Groups>) -> Outcome) -> Option<Option<Vec<Option<std::ops::Range<usize>>>>> {
    let mut groups = Groups::new();
    match search(Some(&mut groups)) {
        Outcome::Found => Some(Some((0..groups.count()).map(|index| groups.range(index)).collect())),
        Outcome::NotFound => Some(None),
        _ => None,
    }
}

/// The encodings that can hold both texts, with the texts in each.
fn encoded(pattern: &str, subject: &str) -> Vec<(Encoding, Vec<u8>, Vec<u8>)> {
    let convert = |text: &str, encoding| {
        Some(crate::encoding::convert_bytes(text.as_bytes(), Encoding::UTF_8, encoding)?.into_owned())
    };
    let wanted = ["US-ASCII", "UTF-8", "ISO-8859-1", "Shift_JIS"];
    Encoding::all()
        .filter(|encoding| wanted.contains(&encoding.name()))
        .filter_map(|encoding| Some((encoding, convert(pattern, encoding)?, convert(subject, encoding)?)))
        .collect()
}

fn start(subject: &[u8], direction: Direction) -> usize {
    if direction == Direction::Backward { subject.len() } else { 0 }
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::with_cases(cases()) })]

    #[test]
    fn both_engines_find_the_same_groups(
        pattern in prop_oneof![4 => pattern(false), 1 => referring_pattern()],
        subjects in proptest::collection::vec(subject(), 3),
        flags in flags(),
        direction in direction(),
    ) {
        for (encoding, pattern, subject) in subjects.iter().flat_map(|subject| encoded(&pattern, subject)) {
            let ours = direct::Matcher::compile(&pattern, flags, encoding).expect("the direct matcher takes it");
            let theirs = general::Matcher::compile(&pattern, flags, encoding).expect("the general matcher takes it");
            // ferroni folds the members of a class as if they were Unicode's.
            let folds = flags == options::IGNORE_CASE || pattern.windows(3).any(|text| text == b"?i:");
            if folds && encoding != Encoding::UTF_8 && !subject.is_ascii() {
                continue;
            }
            let (from, effort) = (start(&subject, direction), || Effort::new(1 << 18));
            let ours = found(|groups| ours.search(&subject, from, direction, groups, &mut effort()));
            let theirs = found(|groups| theirs.search(&subject, from, direction, groups, &mut effort()));
            if ours.is_some() && theirs.is_some() {
                prop_assert_eq!(ours, theirs, "in {}, on {:?}", encoding.name(), String::from_utf8_lossy(&subject));
            }
        }
    }

    #[test]
    fn memoising_changes_no_match(
        pattern in prop_oneof![pattern(false), pattern(true).prop_map(|pattern| without_groups(&pattern))],
        subjects in proptest::collection::vec(subject(), 3),
        flags in flags(),
        direction in direction(),
    ) {
        let matcher = direct::Matcher::compile(pattern.as_bytes(), flags, Encoding::UTF_8).expect("it is valid");
        for subject in subjects.iter().map(String::as_bytes) {
            let from = start(subject, direction);
            let search = |mut effort| found(|groups| matcher.search(subject, from, direction, groups, &mut effort));
            prop_assert_eq!(search(Effort::new(1 << 24)), search(matcher.memoising_effort(from, direction)));
        }
    }

    #[test]
    fn a_damaged_pattern_is_refused_or_searched(
        pattern in prop_oneof![pattern(true), referring_pattern()],
        damage in proptest::collection::vec((any::<prop::sample::Index>(), 0..3usize, text(DEBRIS)), 1..4),
        subject in subject(),
        flags in 0..8u32,
    ) {
        let mut pattern = pattern.into_bytes();
        for (at, removed, debris) in damage {
            let at = at.index(pattern.len() + 1);
            pattern.splice(at..pattern.len().min(at + removed), debris.bytes());
        }
        for encoding in [Encoding::UTF_8, Encoding::BINARY] {
            let Ok(unescaped) = Unescaped::new(&pattern, encoding, flags) else { continue };
            super::dialect::translate(&unescaped.pattern, flags, encoding, true);
            let Ok(matcher) = Matcher::compile(&unescaped.pattern, flags, encoding) else { continue };
            let subject = subject.as_bytes();
            let groups = found(|groups| matcher.search(subject, 0, Direction::Forward, groups, &mut Effort::new(1 << 16)));
            prop_assert!(groups.flatten().into_iter().flatten().flatten().all(|range| range.end <= subject.len()));
        }
    }
}

const DEBRIS: &[&str] = &[
    "",
    "(",
    ")",
    "[",
    "]",
    "\\",
    "{",
    "}",
    "?",
    "*",
    "|",
    "-",
    "^",
    "&&",
    "#",
    "(?<",
    "(?#",
    "(?~",
    "(?(",
    "(?<n>",
    "\\k<n>",
    "\\k<-1>",
    "\\g<0>",
    "\\g'n'",
    "\\p{",
    "[:",
    ":]",
    "\\x",
    "\\u",
    "\\u{",
    "\\M-",
    "\\c",
    "\\7",
    "\\12",
    "{99999999999}",
    "ß",
];

/// What an empty iteration does depends on the groups, of which the memo knows nothing, here as in CRuby.
fn without_groups(pattern: &str) -> String {
    pattern.replace('(', "(?:").replace("(?:?", "(?")
}

fn cases() -> u32 {
    std::env::var("PROPTEST_CASES").ok().and_then(|cases| cases.parse().ok()).unwrap_or(800)
}
