//! Rewrites a Ruby pattern in the engine's dialect.
//!
//! In Ruby `\w`, `\d` and `\s` mean ASCII while `\b` and POSIX brackets mean Unicode, and `(?a)` and `(?u)` make them
//! all mean one or the other. In the engine they all mean Unicode.

use jrun_vm::prelude::Encoding;

use crate::regexp::options;
use crate::regexp::source::{Element, Elements, Scope};
use crate::view::Text;

/// The members of the ASCII class that `\letter` stands for.
fn ascii_members(letter: u8) -> Option<&'static str> {
    match letter.to_ascii_lowercase() {
        b'w' => Some("0-9A-Z_a-z"),
        b'd' => Some("0-9"),
        b's' => Some("\\t-\\r\\x20"),
        _ => None,
    }
}

/// What replaces `\letter`, unless it stays.
fn rewrite_escape(letter: u8, scope: Scope, in_class: bool, is_ascii: bool) -> Option<String> {
    match letter {
        b'y' | b'Y' | b'o' => Some(char::from(letter).into()),
        _ if is_ascii || scope.character_set == b'u' => None,
        b'b' | b'B' if scope.character_set == b'a' && !in_class => {
            let (after_word, after_other) = if letter == b'b' { ('!', '=') } else { ('=', '!') };
            Some(format!("(?-i:(?<=W)(?{after_word}W)|(?<!W)(?{after_other}W))").replace('W', "[0-9A-Z_a-z]"))
        }
        _ => {
            let class = format!("[{}{}]", if letter.is_ascii_uppercase() { "^" } else { "" }, ascii_members(letter)?);
            Some(if scope.ignores_case && !in_class { format!("(?-i:{class})") } else { class })
        }
    }
}

/// Ruby lets an anchor or a lookaround be repeated, and the engine does only if it `wraps_anchors` in a group.
pub fn translate(pattern: &[u8], flags: u32, encoding: Encoding, wraps_anchors: bool) -> Vec<u8> {
    let mut wrapped_depths = Vec::new();
    let is_ascii = matches!(encoding, Encoding::BINARY | Encoding::US_ASCII);
    let mut elements = Elements::new(Text::new(pattern, encoding), flags & options::PATTERN);
    let mut output = Vec::with_capacity(pattern.len() + 16);
    while let Some((element, range)) = elements.next() {
        let ascii = || pattern[range.clone()].iter().map(|&byte| char::from(byte));
        let wrapper = || if elements.scope().ignores_case { "(?i:" } else { "(?-i:" }.chars().chain(ascii());
        let rewritten = match element {
            Element::Anchor | Element::Escape(b'A' | b'z' | b'Z' | b'G' | b'K' | b'b' | b'B')
                if wraps_anchors && !elements.in_class() =>
            {
                Some(wrapper().chain([')']).collect())
            }
            Element::Lookaround if wraps_anchors => {
                wrapped_depths.push(elements.depth() - 1);
                Some(wrapper().collect())
            }
            Element::Close if wrapped_depths.pop_if(|depth| *depth == elements.depth()).is_some() => Some("))".into()),
            Element::Escape(letter) => rewrite_escape(letter, elements.scope(), elements.in_class(), is_ascii),
            Element::Options => Some(ascii().filter(|letter| !"adu".contains(*letter)).collect::<String>())
                .map(|kept| kept.replace("(?)", "(?:)")),
            Element::PosixBracket
                if !is_ascii
                    && elements.scope().character_set != b'a'
                    && ascii().collect::<String>().ends_with("punct:]") =>
            {
                Some(format!("[{}\\p{{P}}$+<=>^`|~]", if ascii().any(|letter| letter == '^') { "^" } else { "" }))
            }
            // Only in a class does the engine apply case folding to a property.
            Element::Property if elements.scope().ignores_case && !elements.in_class() => {
                Some(format!("[{}]", ascii().collect::<String>()))
            }
            Element::PosixBracket if elements.scope().character_set == b'a' && !is_ascii => {
                let bracket: String = ascii().collect();
                Some(format!(
                    "[{}{}&&[\\x00-\\x7f]]",
                    if bracket.contains('^') { "^" } else { "" },
                    bracket.replace('^', "")
                ))
            }
            _ => None,
        };
        match rewritten {
            Some(text) => output.extend(text.bytes()),
            None => output.extend_from_slice(&pattern[range]),
        }
    }
    output
}
