//! Prism's results in its serialized form, which the Ruby half of the prism library reads.

use std::ffi::c_char;

use super::ParseOptions;

/// Prism's `pm_buffer_t`.
#[repr(C)]
#[derive(Default)]
struct Buffer {
    length: usize,
    capacity: usize,
    value: *mut u8,
}

type Serializer = unsafe extern "C" fn(*mut Buffer, *const u8, usize, *const c_char);

unsafe extern "C" {
    fn pm_serialize_parse(buffer: *mut Buffer, text: *const u8, length: usize, options: *const c_char);
    fn pm_serialize_lex(buffer: *mut Buffer, text: *const u8, length: usize, options: *const c_char);
    fn pm_serialize_parse_lex(buffer: *mut Buffer, text: *const u8, length: usize, options: *const c_char);
    fn pm_buffer_free(buffer: *mut Buffer);
}

/// Which part of the result to serialize.
#[derive(Clone, Copy)]
pub enum Content {
    Tree,
    Tokens,
    TreeAndTokens,
}

/// Parses `text` and returns `content`. It fails only if the parser's stack cannot be allocated.
pub fn serialize(text: &[u8], options: &ParseOptions, content: Content) -> Result<Vec<u8>, String> {
    let serializer: Serializer = match content {
        Content::Tree => pm_serialize_parse,
        Content::Tokens => pm_serialize_lex,
        Content::TreeAndTokens => pm_serialize_parse_lex,
    };
    let options = options.serialize();
    let text = super::terminate(text);
    let mut buffer = Buffer::default();
    // SAFETY: a zeroed buffer is an empty one, `options` is well formed, and every serializer writes at least one byte.
    // The bytes are copied before the buffer is freed.
    crate::on_large_stack(|| unsafe {
        serializer(&raw mut buffer, text.as_ptr(), text.len() - 1, options.as_ptr().cast());
        let bytes = std::slice::from_raw_parts(buffer.value, buffer.length).to_vec();
        pm_buffer_free(&raw mut buffer);
        bytes
    })
}
