//! Letter case: mapping it, and comparing without it.

use std::cmp::Ordering;

use jrun_vm::bytecode::unicode::is_later_character;
use jrun_vm::object::{CodeRange, characters};
use jrun_vm::prelude::*;

use super::{adopt, inherit_ascii};
use crate::encoding::character_types::{CaseMap, CharacterTypes};
use crate::regexp::unicode::fold_case;
use crate::view::{Layout, Text, ascii_prefix_length};

#[derive(Clone, Copy, PartialEq)]
pub enum Mapping {
    Up,
    Down,
    Capitalize,
    Swap,
}

#[derive(Clone, Copy, PartialEq)]
enum Rules {
    Unicode,
    Ascii,
    Turkic,
    Fold,
}

impl Rules {
    fn parse(heap: &Heap, mapping: Mapping, options: &[Value]) -> Result<Self> {
        let name = |option: &Value| option.as_symbol().ok_or_else(|| heap.wrong_type_error(*option, "Symbol"));
        let message = match options {
            [] => return Ok(Self::Unicode),
            [first] | [first, _] => match (
                name(first)?.bytes(),
                options.get(1).and_then(|second| second.as_symbol()).map(Symbol::bytes),
                options.len(),
            ) {
                (b"turkic", _, 1) | (b"turkic", Some(b"lithuanian"), _) | (b"lithuanian", Some(b"turkic"), _) => {
                    return Ok(Self::Turkic);
                }
                (b"turkic" | b"lithuanian", _, 2) => format!("invalid second option: {}", name(&options[1])?),
                (_, _, 2) => "no option after option".to_owned(),
                (b"lithuanian", ..) => return Ok(Self::Unicode),
                (b"ascii", ..) => return Ok(Self::Ascii),
                (b"fold", ..) if mapping == Mapping::Down => return Ok(Self::Fold),
                (b"fold", ..) => "option :fold only allowed for downcasing".to_owned(),
                _ => format!("invalid option: {}", name(first)?),
            },
            _ => "too many options".to_owned(),
        };
        Err(heap.argument_error(message))
    }
}

pub fn check_not_dummy(heap: &Heap, encoding: Encoding) -> Result<()> {
    match encoding.is_dummy() {
        true => Err(heap.error(
            heap.classes().compatibility_error,
            format!("incompatible encoding with this operation: {}", encoding.name()),
        )),
        false => Ok(()),
    }
}

#[inline]
fn map_ascii(bytes: &mut [u8], mapping: Mapping) {
    match mapping {
        Mapping::Up => bytes.make_ascii_uppercase(),
        Mapping::Down => bytes.make_ascii_lowercase(),
        Mapping::Swap => bytes.iter_mut().for_each(|byte| *byte ^= u8::from(byte.is_ascii_alphabetic()) << 5),
        Mapping::Capitalize => {
            bytes.make_ascii_lowercase();
            bytes.iter_mut().take(1).for_each(u8::make_ascii_uppercase);
        }
    }
}

fn push_title_case(character: char, output: &mut String) {
    let code = u32::from(character);
    let title = match code {
        0x1c4..=0x1cc => code - (code - 0x1c4) % 3 + 1,
        0x1f1..=0x1f3 => 0x1f2,
        0x10d0..=0x10ff => code,
        0x1c90..=0x1cba | 0x1cbd..=0x1cbf => code - 0x1c90 + 0x10d0,
        0x1f80..=0x1faf => code | 8,
        0x1fb3 | 0x1fbc | 0x1fc3 | 0x1fcc | 0x1ff3 | 0x1ffc => code & !0xf | 0xc,
        0x149 => return output.extend(character.to_uppercase()),
        _ => {
            let mut letters = character.to_uppercase();
            output.extend(letters.next());
            // An iota that upper case has written out goes back under its letter.
            return output
                .extend(letters.flat_map(|letter| if letter == 'Ι' { '\u{345}' } else { letter }.to_lowercase()));
        }
    };
    output.extend(char::from_u32(title));
}

fn push_mapped(character: char, mapping: Mapping, rules: Rules, output: &mut String) {
    let lowers = mapping == Mapping::Down || (mapping == Mapping::Swap && !character.to_lowercase().eq([character]));
    match (rules, character) {
        (Rules::Ascii, '\u{80}'..) => output.push(character),
        (Rules::Turkic, 'I') if lowers => output.push('ı'),
        (Rules::Turkic, 'İ') if lowers => output.push('i'),
        (Rules::Turkic, 'i') if !lowers => output.push('İ'),
        (_, ..'\u{80}') => {
            output.push(if lowers { character.to_ascii_lowercase() } else { character.to_ascii_uppercase() })
        }
        (Rules::Fold, _) => fold_case(character, output),
        (_, 'ǅ' | 'ǈ' | 'ǋ' | 'ǲ') if mapping == Mapping::Swap => {
            unicode_normalization::char::decompose_compatible(character, |part| {
                push_mapped(part, mapping, rules, output)
            });
            *output = unicode_normalization::UnicodeNormalization::nfc(output.as_str()).collect();
        }
        // The iota under a capital counts as a small letter.
        (_, 'ᾈ'..='ῼ') if mapping == Mapping::Swap && lowers && character.to_uppercase().len() == 2 => {
            output.extend(character.to_uppercase().take(1).flat_map(char::to_lowercase).chain(['Ι']));
        }
        _ if lowers => output.extend(character.to_lowercase()),
        _ if mapping == Mapping::Capitalize => push_title_case(character, output),
        _ => output.extend(character.to_uppercase()),
    }
}

/// Replaces `letters` by what `character` maps to.
#[inline]
fn map_letter(character: char, mapping: Mapping, rules: Rules, letters: &mut String) {
    letters.clear();
    push_mapped(character, mapping, rules, letters);
    if is_later_character(character) || letters.chars().any(is_later_character) {
        letters.clear();
        letters.push(character);
    }
}

fn map_characters(heap: &Heap, this: RString, mapping: Mapping, rules: Rules) -> Result<RString> {
    let (text, encoding) = (Text::of(heap, this), this.encoding());
    let (mut output, mut letters) = (Vec::with_capacity(this.len()), String::new());

    if !characters::is_unicode(encoding) {
        return Ok(RString::new(heap, &map_by_table(text, mapping, rules), encoding));
    }
    if let Some(mut rest) = text.as_utf8().filter(|_| rules != Rules::Turkic) {
        let (mut output, mut mapping) = (output, mapping);
        while !rest.is_empty() {
            let (run, wide) = rest.split_at(ascii_prefix_length(rest.as_bytes()));
            let (start, mut characters) = (output.len(), wide.chars());
            output.extend_from_slice(run.as_bytes());
            map_ascii(&mut output[start..], mapping);
            let later = if mapping == Mapping::Capitalize { Mapping::Down } else { mapping };
            if let Some(character) = characters.next() {
                map_letter(character, if run.is_empty() { mapping } else { later }, rules, &mut letters);
                output.extend_from_slice(letters.as_bytes());
            }
            (rest, mapping) = (characters.as_str(), later);
        }
        return Ok(RString::new(heap, &output, encoding));
    }
    for range in text.ranges() {
        let mapping = if mapping == Mapping::Capitalize && range.start > 0 { Mapping::Down } else { mapping };
        match text.code_at(range.start).and_then(|(code, _)| char::from_u32(code)) {
            Some(character) => {
                map_letter(character, mapping, rules, &mut letters);
                output
                    .extend(letters.chars().filter_map(|letter| characters::encode(letter.into(), encoding)).flatten());
            }
            None => output.extend_from_slice(&text.bytes[range]),
        }
    }
    Ok(RString::new(heap, &output, encoding))
}

/// Maps `text` in an encoding that is not Unicode, where only characters of one byte have cases.
fn map_by_table(text: Text<'_>, mapping: Mapping, rules: Rules) -> Vec<u8> {
    let types = CharacterTypes::of(text.encoding);
    let find_tables = |mapping: Mapping| {
        let (name, turkic_name) = match mapping {
            Mapping::Up => ("upcase", "upcase_turkic"),
            Mapping::Down => ("downcase", "downcase_turkic"),
            Mapping::Capitalize => ("capitalize", "capitalize_turkic"),
            Mapping::Swap => ("swapcase", "swapcase_turkic"),
        };
        let names = match rules {
            Rules::Unicode => ["", name],
            Rules::Ascii => ["", ""],
            Rules::Turkic => [turkic_name, name],
            Rules::Fold => ["downcase_fold", name],
        };
        (mapping, names.map(|name| types.get_mapping(name)))
    };
    let map_character = |character: &[u8], (mapping, tables): (Mapping, [&CaseMap; 2]), output: &mut Vec<u8>| {
        let &[byte] = character else { return output.extend_from_slice(character) };
        let mut ascii = [byte];
        map_ascii(&mut ascii, mapping);
        output.extend_from_slice(tables.iter().find_map(|table| table.get(byte.into())).unwrap_or(&ascii));
    };
    let mut output = Vec::with_capacity(text.bytes.len());
    let Some(first) = text.characters().next() else { return output };
    map_character(first, find_tables(mapping), &mut output);
    let later_tables = find_tables(if mapping == Mapping::Capitalize { Mapping::Down } else { mapping });
    // The byte that each byte has been found to map to, or zero.
    let mut known_bytes = [0; 256];
    for character in text.after(first.len()).characters() {
        match *character {
            [byte] if let mapped @ 1.. = known_bytes[usize::from(byte)] => output.push(mapped),
            _ => {
                let start = output.len();
                map_character(character, later_tables, &mut output);
                if let (&[byte], &[mapped]) = (character, &output[start..]) {
                    known_bytes[usize::from(byte)] = mapped;
                }
            }
        }
    }
    output
}

fn map_by(heap: &Heap, this: RString, mapping: Mapping, rules: Rules) -> Result<RString> {
    let is_plain = |encoding| encoding == Encoding::BINARY || encoding == Encoding::US_ASCII;
    if (rules != Rules::Turkic && this.is_ascii())
        || is_plain(this.encoding())
        || (rules == Rules::Ascii && this.encoding() == Encoding::UTF_8)
    {
        let output = RString::new(heap, this.bytes(heap), this.encoding());
        output.with_bytes_mut(heap, |bytes| map_ascii(bytes, mapping));
        return Ok(inherit_ascii(output, [this]));
    }
    check_not_dummy(heap, this.encoding())?;
    if this.code_range() == CodeRange::Broken {
        return Err(heap.argument_error("input string invalid"));
    }
    map_characters(heap, this, mapping, rules)
}

/// The options of a case method. Two fit in the registers of a direct call, and a third is only ever an error.
pub type Options = [Option<Value>; 3];

#[inline]
pub fn map(heap: &Heap, this: RString, mapping: Mapping, options: Options) -> Result<RString> {
    let rules = match options {
        [None, ..] => Rules::Unicode,
        _ => Rules::parse(heap, mapping, &options.into_iter().flatten().collect::<Vec<_>>())?,
    };
    map_by(heap, this, mapping, rules)
}

macro_rules! case_methods {
    ($($mapping:ident: $name:literal $copy:ident, $bang:literal $in_place:ident, $of_symbol:ident;)*) => {$(
        #[method(String, $name)]
        fn $copy(heap: &Heap, this: RString, first: Option<Value>, second: Option<Value>, third: Option<Value>) -> Result<RString> {
            map(heap, this, Mapping::$mapping, [first, second, third])
        }

        #[method(String, $bang, mutates)]
        fn $in_place(heap: &Heap, this: RString, first: Option<Value>, second: Option<Value>, third: Option<Value>) -> Result<Option<RString>> {
            let mapped = $copy(heap, this, first, second, third)?;
            heap.check_frozen(this)?;
            Ok(adopt(heap, this, Some(mapped).filter(|mapped| !mapped.equals(this))))
        }

        #[method(Symbol, $name)]
        fn $of_symbol(heap: &Heap, this: jrun_vm::object::Spelling, first: Option<Value>, second: Option<Value>, third: Option<Value>) -> Result {
            $copy(heap, this.to_string(heap), first, second, third)?.intern(heap)
        }
    )*};
}

case_methods! {
    Up: "upcase" upcase, "upcase!" upcase_in_place, upcase_symbol;
    Down: "downcase" downcase, "downcase!" downcase_in_place, downcase_symbol;
    Capitalize: "capitalize" capitalize, "capitalize!" capitalize_in_place, capitalize_symbol;
    Swap: "swapcase" swapcase, "swapcase!" swapcase_in_place, swapcase_symbol;
}

pub fn compare_ignoring_case(heap: &Heap, this: RString, other: RString) -> Result<Option<Ordering>> {
    if this.compatible_encoding(other).is_none() {
        return Ok(None);
    }
    if [this, other].iter().all(|&string| Text::of(heap, string).layout != Layout::Other) {
        const BLOCK: usize = 16;
        let blocks = |string: RString| string.bytes(heap).as_chunks::<BLOCK>().0.iter();
        let same = BLOCK * blocks(this).zip(blocks(other)).take_while(|(a, b)| a.eq_ignore_ascii_case(*b)).count();
        let lower = |string: RString| string.bytes(heap)[same..].iter().map(u8::to_ascii_lowercase);
        return Ok(Some(lower(this).cmp(lower(other))));
    }
    let lower = |string| map_characters(heap, string, Mapping::Down, Rules::Ascii);
    Ok(Some(lower(this)?.bytes(heap).cmp(lower(other)?.bytes(heap))))
}

pub fn equals_ignoring_case(heap: &Heap, this: RString, other: RString) -> Result<Option<bool>> {
    if this.is_ascii() && other.is_ascii() {
        return Ok(Some(this.bytes(heap).eq_ignore_ascii_case(other.bytes(heap))));
    }
    let fold = |string| map_by(heap, string, Mapping::Down, Rules::Fold);
    this.compatible_encoding(other).map(|_| Ok(fold(this)?.equals(fold(other)?))).transpose()
}

#[method(String, "casecmp")]
fn casecmp(vm: &mut Vm, this: RString, other: Value) -> Result<Option<Ordering>> {
    vm.try_string(other)?.map_or(Ok(None), |other| compare_ignoring_case(vm, this, other))
}

#[method(String, "casecmp?")]
fn is_casecmp(vm: &mut Vm, this: RString, other: Value) -> Result<Option<bool>> {
    vm.try_string(other)?.map_or(Ok(None), |other| equals_ignoring_case(vm, this, other))
}
