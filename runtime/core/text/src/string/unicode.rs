//! Grapheme clusters and normalisation.

use jrun_vm::object::characters::{self, Scan};
use jrun_vm::prelude::*;
use unicode_normalization::UnicodeNormalization;
use unicode_segmentation::UnicodeSegmentation;

use super::iteration::deliver;
use crate::view::{Text, check_valid};

/// The characters that valid text in a Unicode encoding starts with.
fn decode(text: Text<'_>) -> String {
    text.ranges().map_while(|range| char::from_u32(text.code_at(range.start)?.0)).collect()
}

fn encode(heap: &Heap, characters: impl Iterator<Item = char>, encoding: Encoding) -> RString {
    let bytes: Vec<u8> =
        characters.filter_map(|character| characters::encode(character.into(), encoding)).flatten().collect();
    RString::new(heap, &bytes, encoding)
}

#[method(String, "grapheme_clusters")]
fn grapheme_clusters(vm: &mut Vm, this: RString, block: Option<Block>) -> Result {
    let (mut rest, clusters) = (Text::of(vm, this), RArray::new(vm));
    while !rest.bytes.is_empty() {
        let valid =
            if characters::is_unicode(rest.encoding) { characters::valid_length(rest.bytes, rest.encoding) } else { 0 };
        decode(rest.part(0..valid))
            .graphemes(true)
            .for_each(|cluster| clusters.push(vm, encode(vm, cluster.chars(), rest.encoding)));
        rest = rest.after(valid);
        // CRuby leaves out a last character that is cut short.
        if characters::is_unicode(rest.encoding) && characters::scan(rest.bytes, rest.encoding) == Scan::Incomplete {
            break;
        }
        if let Some(single) = rest.characters().next() {
            clusters.push(vm, RString::new(vm, single, rest.encoding));
            rest = rest.after(single.len());
        }
    }
    deliver(vm, this, clusters, block)
}

#[method(String, "unicode_normalize")]
fn normalize(vm: &mut Vm, this: RString, form: Option<Value>) -> Result<RString> {
    let encoding = this.encoding();
    if encoding == Encoding::US_ASCII {
        return Ok(this.copy(vm));
    }
    if !characters::is_unicode(encoding) {
        return Err(vm.error(
            vm.classes().compatibility_error,
            format!("Unicode Normalization not appropriate for {}", encoding.name()),
        ));
    }
    let form = form.unwrap_or(sym!("nfc").into());
    let normalize: fn(&str) -> String = match form.as_symbol().map(Symbol::bytes) {
        Some(b"nfc") => |text| text.nfc().collect(),
        Some(b"nfd") => |text| text.nfd().collect(),
        Some(b"nfkc") => |text| text.nfkc().collect(),
        Some(b"nfkd") => |text| text.nfkd().collect(),
        _ => {
            let shown = vm.stringify(form)?;
            return Err(vm.argument_error(format!("Invalid normalization form {}.", shown.text(vm))));
        }
    };
    check_valid(vm, this)?;
    Ok(if this.is_ascii() {
        this.copy(vm)
    } else {
        encode(vm, normalize(&decode(Text::of(vm, this))).chars(), encoding)
    })
}

#[method(String, "unicode_normalize!", mutates)]
fn normalize_in_place(vm: &mut Vm, this: RString, form: Option<Value>) -> Result<RString> {
    let normalized = normalize(vm, this, form)?;
    super::replace(vm, this, normalized)
}

#[method(String, "unicode_normalized?")]
fn is_normalized(vm: &mut Vm, this: RString, form: Option<Value>) -> Result<bool> {
    Ok(normalize(vm, this, form)?.equals(this))
}
