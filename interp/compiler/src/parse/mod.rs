//! Runs Prism. Its Rust crate cannot pass options, so the parser is driven through the C interface.

mod options;
mod serialization;

use std::ffi::{CStr, c_char};
use std::marker::PhantomData;
use std::ptr::NonNull;

use jrun_bytecode::{CompileRequest, Encoding, Warning};
use ruby_prism::{Node, ProgramNode};
use ruby_prism_sys::{self as sys, pm_diagnostic_t, pm_list_t, pm_node_t, pm_options_t, pm_parser_t};

pub use self::options::{EnclosingScope, ParseOptions, SyntaxVersion};
pub use self::serialization::{Content, serialize};
use crate::syntax_error::{ErrorLevel, ParseError};

unsafe extern "C" {
    fn pm_options_read(options: *mut pm_options_t, data: *const c_char);
    fn pm_options_free(options: *mut pm_options_t);
}

/// Returns `text` with a NUL after it, as a Ruby String has, so that a look-ahead at its end stays within the allocation.
fn terminate(text: &[u8]) -> Vec<u8> {
    [text, b"\0"].concat()
}

/// The result of parsing a text, with or without errors.
pub(crate) struct Parsed {
    /// From a `Box`. The nodes point to it.
    parser: NonNull<pm_parser_t>,
    root: *mut pm_node_t,
    /// The parser points into both.
    text: Vec<u8>,
    _options: Vec<u8>,
}

impl Drop for Parsed {
    fn drop(&mut self) {
        // SAFETY: `new` created both, and no node outlives `self`.
        unsafe {
            sys::pm_node_destroy(self.parser.as_ptr(), self.root);
            sys::pm_parser_free(self.parser.as_ptr());
            drop(Box::from_raw(self.parser.as_ptr()));
        }
    }
}

impl Parsed {
    pub fn new(request: &CompileRequest<'_>) -> Self {
        let text = terminate(request.text);
        let serialized_options = ParseOptions::for_request(request).serialize();
        let parser = NonNull::from(Box::leak(Box::<pm_parser_t>::default()));
        let mut options = pm_options_t::default();
        // SAFETY: the options are well formed. The parser copies what it keeps of `options`, except for the bytes of
        // `serialized_options`, which live as long as it does.
        let root = unsafe {
            pm_options_read(&raw mut options, serialized_options.as_ptr().cast());
            sys::pm_parser_init(parser.as_ptr(), text.as_ptr(), request.text.len(), &raw const options);
            let root = sys::pm_parse(parser.as_ptr());
            pm_options_free(&raw mut options);
            root
        };
        Self { parser, root, text, _options: serialized_options }
    }

    fn get_parser(&self) -> &pm_parser_t {
        // SAFETY: it lives until `self` is dropped, and nothing changes it after parsing.
        unsafe { self.parser.as_ref() }
    }

    fn get_offset(&self, pointer: *const u8) -> usize {
        pointer.addr().saturating_sub(self.text.as_ptr().addr()).min(self.text.len() - 1)
    }

    pub fn get_program(&self) -> ProgramNode<'_> {
        let root = Node::ProgramNode { parser: self.parser, pointer: self.root.cast(), marker: PhantomData };
        root.as_program_node().expect("the variant was chosen above")
    }

    /// Returns the offset at which each line starts. The first is 0.
    pub fn get_line_offsets(&self) -> &[usize] {
        let list = &self.get_parser().newline_list;
        // SAFETY: the list always has at least one entry.
        unsafe { std::slice::from_raw_parts(list.offsets, list.size) }
    }

    /// Returns the number of the first line, which differs from the requested one when `-x` has skipped text.
    pub fn get_first_line(&self) -> i32 {
        self.get_parser().start_line
    }

    pub fn get_encoding(&self) -> Encoding {
        // SAFETY: the encoding and its name are static.
        let name = unsafe { CStr::from_ptr((*self.get_parser().encoding).name) };
        Encoding::find(name.to_bytes()).unwrap_or(Encoding::UTF_8)
    }

    /// Returns what the magic comment or the request chose, if either did.
    pub fn get_frozen_string_literals(&self) -> Option<bool> {
        let setting = self.get_parser().frozen_string_literal;
        (setting != 0).then_some(setting > 0)
    }

    /// Returns the diagnostics of `list`, each with its message.
    fn list_diagnostics(list: &pm_list_t) -> impl Iterator<Item = (&pm_diagnostic_t, &[u8])> {
        // SAFETY: the parser's lists of errors and warnings link diagnostics, whose messages are C strings.
        unsafe {
            let first = list.head.cast::<pm_diagnostic_t>().as_ref();
            std::iter::successors(first, |diagnostic| diagnostic.node.next.cast::<pm_diagnostic_t>().as_ref())
                .map(|diagnostic| (diagnostic, CStr::from_ptr(diagnostic.message).to_bytes()))
        }
    }

    pub fn list_errors(&self) -> Vec<ParseError<'_>> {
        let errors = Self::list_diagnostics(&self.get_parser().error_list).map(|(diagnostic, message)| ParseError {
            span: self.get_offset(diagnostic.location.start)..self.get_offset(diagnostic.location.end),
            level: match diagnostic.level {
                0 => ErrorLevel::Syntax,
                1 => ErrorLevel::Argument,
                _ => ErrorLevel::Load,
            },
            message,
        });
        errors.collect()
    }

    pub fn list_warnings(&self) -> Vec<Warning> {
        let lines = crate::lines::Lines::new(self.get_line_offsets(), self.get_first_line());
        let warnings = Self::list_diagnostics(&self.get_parser().warning_list).map(|(diagnostic, message)| Warning {
            line: lines.at(self.get_offset(diagnostic.location.start)),
            message: message.to_vec(),
            verbose: diagnostic.level != 0,
        });
        warnings.collect()
    }

    /// Returns the offset of the line after `__END__`.
    pub fn get_data_offset(&self) -> Option<usize> {
        let marker = self.get_parser().data_loc.start;
        if marker.is_null() {
            return None;
        }
        let text = &self.text[..self.text.len() - 1];
        let offset = self.get_offset(marker);
        Some(offset + text[offset..].split_inclusive(|&byte| byte == b'\n').next()?.len())
    }
}
