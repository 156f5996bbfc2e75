//! Reading characters.

use jrun_text::encoding;
use jrun_text::view::Text;
use jrun_vm::object::characters::{self, Scan};
use jrun_vm::prelude::*;

use super::decoder::{Step, fill_text, fill_text_to, prepare_text_read};
use super::read::{create_eof_error, push_back};
use super::stream::RIo;

/// Fills the text buffer until its first character is complete, and returns its length.
#[inline]
fn complete_character(vm: &mut Vm, io: RIo, encoding: Encoding) -> Result<usize> {
    let mut is_at_end = false;
    loop {
        {
            let stream = io.get(vm);
            // Another Thread may have consumed the bytes.
            let bytes @ [_, ..] = stream.get_text_buffer().as_slice() else { return Ok(0) };
            if is_at_end || !matches!(characters::scan(bytes, encoding), Scan::Incomplete) {
                return Ok(characters::character_length(bytes, encoding));
            }
        }
        is_at_end = !fill_text(vm, io, Step::Character)?;
    }
}

#[method(IO, "getc")]
fn get_character(vm: &mut Vm, this: RIo) -> Result<Option<RString>> {
    let encoding = prepare_text_read(vm, this)?;
    while fill_text_to(vm, this, 1)? {
        if let length @ 1.. = complete_character(vm, this, encoding)? {
            return Ok(Some(RString::new(vm, this.get_mut(vm).get_text_buffer_mut().take(length), encoding)));
        }
    }
    Ok(None)
}

#[method(IO, "readchar")]
fn read_character(vm: &mut Vm, this: RIo) -> Result<RString> {
    get_character(vm, this)?.ok_or_else(|| create_eof_error(vm))
}

#[method(IO, "each_char")]
fn each_character(vm: &mut Vm, this: RIo, block: Option<Block>) -> Result {
    let Some(block) = block else { return jrun_text::enumerator(vm, this, sym!("each_char"), Arguments::default()) };
    while let Some(character) = get_character(vm, this)? {
        vm.call_block(block, &[character.value()])?;
    }
    Ok(this.value())
}

#[method(IO, "each_codepoint")]
fn each_code_point(vm: &mut Vm, this: RIo, block: Option<Block>) -> Result {
    let Some(block) = block else {
        return jrun_text::enumerator(vm, this, sym!("each_codepoint"), Arguments::default());
    };
    while let Some(character) = get_character(vm, this)? {
        let (code, _) = Text::of(vm, character).valid_code_at(vm, 0)?;
        vm.call_block(block, &[code.into()])?;
    }
    Ok(this.value())
}

#[method(IO, "ungetc")]
fn unget_character(vm: &mut Vm, this: RIo, mut character: Value) -> Result<()> {
    let encoding = prepare_text_read(vm, this)?;
    if character.is_integer() {
        character = vm.call(character, sym!("chr"), &[encoding::object(vm, encoding)])?;
    }
    let text: RString = vm.coerce(character)?;
    let stream = &mut *this.get_mut(vm);
    let method = if stream.decoder.is_some() { "ungetc" } else { "ungetbyte" };
    push_back(vm, stream.get_text_buffer_mut(), text, method)
}
