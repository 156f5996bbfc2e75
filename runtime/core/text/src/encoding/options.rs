//! The options of a conversion, as the keywords of `String#encode` and the flags of Encoding::Converter give them.

use jrun_vm::object::CodeRange;
use jrun_vm::prelude::*;

use crate::escape::dumped;

/// The values of the constants of Encoding::Converter.
pub mod flags {
    pub const INVALID_MASK: i32 = 0xf;
    pub const INVALID_REPLACE: i32 = 0x2;
    pub const UNDEF_MASK: i32 = 0xf0;
    pub const UNDEF_REPLACE: i32 = 0x20;
    pub const UNDEF_HEX_CHARREF: i32 = 0x30;
    pub const UNIVERSAL_NEWLINE: i32 = 0x100;
    pub const CRLF_NEWLINE: i32 = 0x1000;
    pub const CR_NEWLINE: i32 = 0x2000;
    pub const LF_NEWLINE: i32 = 0x4000;
    pub const NEWLINE_MASK: i32 = 0x7f00;
    pub const XML_TEXT: i32 = 0x8000;
    pub const XML_ATTR_CONTENT: i32 = 0x10000;
    pub const XML_ATTR_QUOTE: i32 = 0x100000;
    pub const PARTIAL_INPUT: i32 = 0x20000;
    pub const AFTER_OUTPUT: i32 = 0x40000;
}

/// The decorators with their flags, in the order in which they apply.
const DECORATORS: [(i32, &str); 7] = [
    (flags::XML_TEXT, "xml_text_escape"),
    (flags::XML_ATTR_CONTENT, "xml_attr_content_escape"),
    (flags::XML_ATTR_QUOTE, "xml_attr_quote"),
    (flags::UNIVERSAL_NEWLINE, "universal_newline"),
    (flags::CRLF_NEWLINE, "crlf_newline"),
    (flags::CR_NEWLINE, "cr_newline"),
    (flags::LF_NEWLINE, "lf_newline"),
];

/// The text that replaces what cannot be converted.
#[derive(Clone, PartialEq)]
pub struct Replacement {
    pub bytes: Vec<u8>,
    pub encoding: Encoding,
}

impl Replacement {
    pub fn of(heap: &Heap, string: RString) -> Self {
        Self { bytes: string.bytes(heap).to_vec(), encoding: string.encoding() }
    }

    pub fn to_string(&self, heap: &Heap) -> RString {
        RString::new(heap, &self.bytes, self.encoding)
    }
}

#[derive(Clone, Default, PartialEq)]
pub struct Options {
    /// A union of [`flags`].
    pub flags: i32,
    pub replacement: Option<Replacement>,
}

impl Options {
    /// Whether the text is rewritten even between equal encodings.
    pub fn decorates(&self) -> bool {
        self.flags & (flags::NEWLINE_MASK | flags::XML_TEXT | flags::XML_ATTR_CONTENT | flags::XML_ATTR_QUOTE) != 0
    }

    /// Returns the names of the decorators, or `None` if two of them exclude each other.
    pub(super) fn list_decorators(&self) -> Option<impl Iterator<Item = &'static str>> {
        let exclusive_groups = [flags::NEWLINE_MASK, flags::XML_TEXT | flags::XML_ATTR_CONTENT];
        if exclusive_groups.iter().any(|group| (self.flags & group).count_ones() > 1) {
            return None;
        }
        Some(DECORATORS.iter().filter(|(flag, _)| self.flags & flag != 0).map(|&(_, name)| name))
    }

    /// Describes a conversion with these options, as `inspect` and errors do.
    pub(super) fn describe(&self, source_name: &str, destination_name: &str) -> String {
        let (xml, newlines) = DECORATORS.split_at(3);
        let decorators: Vec<&str> = (newlines.iter().chain(xml))
            .filter(|(flag, _)| self.flags & flag != 0)
            .map(|(_, name)| name.trim_end_matches("_escape"))
            .collect();
        let encodings = match (source_name, destination_name) {
            ("", "") if decorators.is_empty() => return "no-conversion".into(),
            ("", "") => return decorators.join(","),
            ("", name) | (name, "") => name.into(),
            _ => format!("{source_name} to {destination_name}"),
        };
        if decorators.is_empty() { encodings } else { format!("{encodings} with {}", decorators.join(",")) }
    }
}

/// Returns the flags that `choices` pairs with the value of the keyword `name`, or zero if the keyword is absent.
fn parse_choice(vm: &Vm, keywords: Keywords, name: Symbol, choices: &[(Symbol, i32)]) -> Result<i32> {
    let Some(value) = keywords.get(vm, name).and_then(Value::non_nil) else { return Ok(0) };
    if let Some(&(_, flags)) = choices.iter().find(|&&(choice, _)| value == choice.into()) {
        return Ok(flags);
    }
    Err(vm.argument_error(match (name.bytes(), value.as_symbol()) {
        (b"invalid", _) => "unknown value for invalid character option".into(),
        (b"undef", _) => "unknown value for undefined character option".into(),
        (_, Some(symbol)) => format!("unexpected value for {name} option: {symbol}"),
        (_, None) => format!("unexpected value for {name} option"),
    }))
}

fn parse_newline_flags(vm: &mut Vm, keywords: Keywords) -> Result<i32> {
    let newline_flags = [flags::UNIVERSAL_NEWLINE, flags::CRLF_NEWLINE, flags::CR_NEWLINE, flags::LF_NEWLINE];
    let choices = [sym!("universal"), sym!("crlf"), sym!("cr"), sym!("lf")];
    let choices: [_; 4] = std::array::from_fn(|index| (choices[index], newline_flags[index]));
    let chosen = parse_choice(vm, keywords, sym!("newline"), &choices)?;
    let switches = [sym!("universal_newline"), sym!("crlf_newline"), sym!("cr_newline"), sym!("lf_newline")]
        .map(|name| keywords.get(vm, name).and_then(Value::non_nil));
    if chosen == 0 {
        let enabled = switches.iter().zip(newline_flags).filter(|(value, _)| value.is_some_and(Value::is_truthy));
        return Ok(enabled.map(|(_, flag)| flag).sum());
    }
    if switches.iter().any(Option::is_some) {
        vm.warn_verbose(":newline option precedes other newline options")?;
    }
    Ok(chosen)
}

/// Reads the options of `String#encode` from `keywords`, and ignores any others.
pub fn parse_options(vm: &mut Vm, keywords: Keywords) -> Result<Options> {
    if keywords.0.is_none() {
        return Ok(Options::default());
    }
    let mut flags = parse_choice(vm, keywords, sym!("invalid"), &[(sym!("replace"), flags::INVALID_REPLACE)])?;
    flags |= parse_choice(vm, keywords, sym!("undef"), &[(sym!("replace"), flags::UNDEF_REPLACE)])?;
    let replacement = keywords.get(vm, sym!("replace")).and_then(Value::non_nil);
    if replacement.is_some() && flags & flags::INVALID_REPLACE == 0 {
        flags |= flags::UNDEF_REPLACE;
    }
    let xml_choices = [
        (sym!("text"), flags::XML_TEXT | flags::UNDEF_HEX_CHARREF),
        (sym!("attr"), flags::XML_ATTR_CONTENT | flags::XML_ATTR_QUOTE | flags::UNDEF_HEX_CHARREF),
    ];
    flags |= parse_choice(vm, keywords, sym!("xml"), &xml_choices)?;
    flags |= parse_newline_flags(vm, keywords)?;
    let Some(replacement) = replacement else { return Ok(Options { flags, replacement: None }) };
    let replacement: RString = vm.coerce(replacement)?;
    if replacement.code_range() == CodeRange::Broken {
        let encoding = replacement.encoding();
        let literal = dumped(replacement.bytes(vm), encoding);
        let message = [b"replacement string is broken: ", &literal[..], b" as ", encoding.name().as_bytes()];
        return Err(vm.argument_error(message.concat()));
    }
    Ok(Options { flags, replacement: Some(Replacement::of(vm, replacement)) })
}
