//! Emitting: each call is one of libyaml's events, and gives the text that is complete so far.

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_void};
use std::mem::MaybeUninit;
use std::ptr::{null, null_mut};

use jrun_vm::prelude::*;

struct State {
    emitter: MaybeUninit<yaml::yaml_emitter_t>,
    output: Vec<u8>,
}

/// It owns the state, which libyaml holds a pointer into.
pub struct Emitter(*mut State);

trace_fields!(Emitter);

impl Emitter {
    pub fn new() -> Self {
        unsafe fn append(output: *mut c_void, bytes: *mut u8, length: u64) -> i32 {
            // SAFETY: libyaml passes back the pointer that it was given, with a valid buffer.
            unsafe {
                (*output.cast::<Vec<u8>>()).extend_from_slice(std::slice::from_raw_parts(bytes, length as usize))
            };
            1
        }
        let this = Self(Box::into_raw(Box::new(State { emitter: MaybeUninit::zeroed(), output: Vec::new() })));
        // SAFETY: the state never moves.
        unsafe {
            let _ = yaml::yaml_emitter_initialize(this.emitter());
            yaml::yaml_emitter_set_unicode(this.emitter(), true);
            yaml::yaml_emitter_set_output(this.emitter(), append, (&raw mut (*this.0).output).cast());
        }
        this
    }

    fn emitter(&self) -> *mut yaml::yaml_emitter_t {
        // SAFETY: the state lives as long as `self`.
        unsafe { (&raw mut (*self.0).emitter).cast() }
    }
}

impl Drop for Emitter {
    fn drop(&mut self) {
        // SAFETY: `new` has made both.
        unsafe {
            yaml::yaml_emitter_delete(self.emitter());
            drop(Box::from_raw(self.0));
        }
    }
}

/// Returns whether `text` has a character beyond U+FFFF, such as an emoji. CRuby's libyaml 0.2.5 escapes those, which
/// requires double quotes; `libyaml-rs` does not.
fn has_supplementary_character(text: &[u8]) -> bool {
    text.iter().any(|&byte| byte >= 0xf0)
}

/// It stands for the backslash of an escape until the output is complete. It is one column wide, like the backslash.
const BACKSLASH_MARKER: char = '\u{1fffd}';

/// Spells out the escapes of a scalar that may be folded, so that the emitter counts their columns.
fn expand_supplementary_characters(value: &[u8]) -> Cow<'_, [u8]> {
    let Some(text) = str::from_utf8(value).ok().filter(|_| has_supplementary_character(value)) else {
        return value.into();
    };
    let is_foldable = text.contains(' ');
    let mut expanded = String::with_capacity(text.len());
    for character in text.chars() {
        match u32::from(character) {
            code @ 0x1_0000.. if is_foldable || character == BACKSLASH_MARKER => {
                expanded.push_str(&format!("{BACKSLASH_MARKER}U{code:08X}"));
            }
            _ => expanded.push(character),
        }
    }
    expanded.into_bytes().into()
}

/// Such characters occur only in double-quoted scalars, and libyaml never flushes a part of one.
fn escape_supplementary_characters(output: Vec<u8>) -> Vec<u8> {
    if !has_supplementary_character(&output) {
        return output;
    }
    let mut escaped = String::with_capacity(output.len());
    for character in String::from_utf8_lossy(&output).chars() {
        match u32::from(character) {
            _ if character == BACKSLASH_MARKER => escaped.push('\\'),
            code @ 0x1_0000.. => escaped.push_str(&format!("\\U{code:08X}")),
            _ => escaped.push(character),
        }
    }
    escaped.into_bytes()
}

#[method(Primitive, "yaml_configure", singleton)]
fn configure(heap: &Heap, emitter: Native<Emitter>, indentation: i32, width: i32, canonical: bool) {
    let emitter = emitter.get(heap).emitter();
    // SAFETY: the emitter is initialised.
    unsafe {
        yaml::yaml_emitter_set_indent(emitter, indentation);
        yaml::yaml_emitter_set_width(emitter, width);
        yaml::yaml_emitter_set_canonical(emitter, canonical);
    }
}

/// The arguments are those of the handler's method, with their Strings in UTF-8.
#[method(Primitive, "yaml_emit", singleton)]
fn emit(heap: &Heap, emitter: Native<Emitter>, event_name: Symbol, arguments: &[Value]) -> Result<Option<RString>> {
    let argument = |index: usize| arguments.get(index).copied().unwrap_or_default();
    let c_string = |value: Value| match value.as_string() {
        Some(text) => {
            CString::new(text.bytes(heap)).map(Some).map_err(|_| heap.argument_error("string contains null byte"))
        }
        None if value.is_nil() => Ok(None),
        None => Err(heap.wrong_type_error(value, "String")),
    };
    let pointer = |text: &Option<CString>| text.as_ref().map_or(null(), |text| text.as_ptr().cast::<u8>());
    let (flag, style) = (|index| argument(index).is_truthy(), |index| argument(index).as_fixnum().unwrap_or(0));
    let (emitter, mut event) = (emitter.get(heap), MaybeUninit::<yaml::yaml_event_t>::zeroed());
    let event = event.as_mut_ptr();
    // SAFETY: libyaml copies the strings, which outlive these calls, and the emitter takes over the event.
    unsafe {
        let made = match event_name.bytes() {
            b"start_stream" => yaml::yaml_stream_start_event_initialize(event, yaml::YAML_UTF8_ENCODING),
            b"end_stream" => yaml::yaml_stream_end_event_initialize(event),
            b"start_document" => {
                let [version, tags] =
                    [0, 1].map(|index| argument(index).as_array().unwrap_or_else(|| RArray::new(heap)));
                let mut directive: yaml::yaml_version_directive_t = std::mem::zeroed();
                [directive.major, directive.minor] =
                    [0, 1].map(|index| version.at(index).as_fixnum().unwrap_or(0) as i32);
                let texts = tags.iter().map(c_string).collect::<Result<Vec<_>>>()?;
                let mut tags: Vec<yaml::yaml_tag_directive_t> = Vec::new();
                for pair in texts.as_chunks::<2>().0.iter().filter(|pair| pair.iter().all(Option::is_some)) {
                    let mut tag: yaml::yaml_tag_directive_t = std::mem::zeroed();
                    (tag.handle, tag.prefix) = (pointer(&pair[0]).cast_mut(), pointer(&pair[1]).cast_mut());
                    tags.push(tag);
                }
                let (version, tags) =
                    (if version.is_empty() { null_mut() } else { &raw mut directive }, tags.as_mut_ptr_range());
                yaml::yaml_document_start_event_initialize(event, version, tags.start, tags.end, flag(2))
            }
            b"end_document" => yaml::yaml_document_end_event_initialize(event, flag(0)),
            b"alias" => {
                yaml::yaml_alias_event_initialize(event, pointer(&Some(c_string(argument(0))?.unwrap_or_default())))
            }
            b"scalar" => {
                let value =
                    argument(0).as_string().ok_or_else(|| heap.wrong_type_error(argument(0), "String"))?.bytes(heap);
                let value = &*expand_supplementary_characters(value);
                let length = i32::try_from(value.len()).map_err(|_| heap.argument_error("scalar is too long"))?;
                let (anchor, tag) = (c_string(argument(1))?, c_string(argument(2))?);
                let styles = [
                    yaml::YAML_ANY_SCALAR_STYLE,
                    yaml::YAML_PLAIN_SCALAR_STYLE,
                    yaml::YAML_SINGLE_QUOTED_SCALAR_STYLE,
                    yaml::YAML_DOUBLE_QUOTED_SCALAR_STYLE,
                    yaml::YAML_LITERAL_SCALAR_STYLE,
                    yaml::YAML_FOLDED_SCALAR_STYLE,
                ];
                let style = match styles.get(style(5) as usize) {
                    _ if has_supplementary_character(value) => yaml::YAML_DOUBLE_QUOTED_SCALAR_STYLE,
                    style => *style.unwrap_or(&styles[0]),
                };
                yaml::yaml_scalar_event_initialize(
                    event,
                    pointer(&anchor),
                    pointer(&tag),
                    value.as_ptr(),
                    length,
                    flag(3),
                    flag(4),
                    style,
                )
            }
            b"start_sequence" => {
                let (anchor, tag) = (c_string(argument(0))?, c_string(argument(1))?);
                let style =
                    if style(3) == 2 { yaml::YAML_FLOW_SEQUENCE_STYLE } else { yaml::YAML_BLOCK_SEQUENCE_STYLE };
                yaml::yaml_sequence_start_event_initialize(event, pointer(&anchor), pointer(&tag), flag(2), style)
            }
            b"start_mapping" => {
                let (anchor, tag) = (c_string(argument(0))?, c_string(argument(1))?);
                let style = if style(3) == 2 { yaml::YAML_FLOW_MAPPING_STYLE } else { yaml::YAML_BLOCK_MAPPING_STYLE };
                yaml::yaml_mapping_start_event_initialize(event, pointer(&anchor), pointer(&tag), flag(2), style)
            }
            b"end_sequence" => yaml::yaml_sequence_end_event_initialize(event),
            _ => yaml::yaml_mapping_end_event_initialize(event),
        };
        if made.fail {
            return Err(heap.runtime_error("invalid byte sequence in UTF-8"));
        }
        if yaml::yaml_emitter_emit(emitter.emitter(), event).fail {
            let problem = (&*emitter.emitter()).problem;
            return Err(heap.runtime_error(if problem.is_null() {
                b"cannot emit"
            } else {
                CStr::from_ptr(problem).to_bytes()
            }));
        }
        let output = escape_supplementary_characters(std::mem::take(&mut (*emitter.0).output));
        Ok((!output.is_empty()).then(|| RString::utf8(heap, output)))
    }
}
