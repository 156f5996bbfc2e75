//! Compiles Ruby source to register bytecode.
//!
//! Prism parses the text, and one walk over its tree emits the code. Capture analysis rides on that walk (`emit::scopes`):
//! no instruction depends on whether a local is captured, so a chunk's modes are final when the chunk closes.
//!
//! Start at [`compile`], then `emit::expressions`, which sends each kind of node to the code for it.

#![deny(unsafe_code)]

mod emit;
mod lines;
#[allow(unsafe_code)]
pub mod parse;
mod syntax_error;
mod verify;

use jrun_bytecode::{CompileError, CompileFailure, CompileRequest, Compiled};
use jrun_os::stack::SpareStack;

use crate::emit::Compiler;
use crate::parse::Parsed;
use crate::syntax_error::SourceText;
pub use crate::verify::verify;

/// Enough for the deepest tree that Prism and the compiler accept.
const STACK_SIZE: usize = 256 << 20;

static STACK: SpareStack<STACK_SIZE> = SpareStack::new();

/// Compiles a file or an eval. It needs almost none of the caller's stack.
pub fn compile(request: &CompileRequest<'_>) -> Result<Compiled, CompileFailure> {
    let create_failure = |error| CompileFailure { error, warnings: Vec::new(), encoding: request.encoding };
    if !request.encoding.is_ascii_compatible() {
        return Err(create_failure(CompileError::Argument(b"ASCII incompatible encoding".to_vec())));
    }
    on_large_stack(|| parse_and_compile(request))
        .map_err(|message| create_failure(CompileError::Syntax(message.into_bytes())))?
}

fn on_large_stack<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    STACK.run(work).map_err(|error| format!("cannot start the parser: {error}"))
}

fn parse_and_compile(request: &CompileRequest<'_>) -> Result<Compiled, CompileFailure> {
    let parsed = Parsed::new(request);
    let encoding = parsed.get_encoding();
    let mut warnings = parsed.list_warnings();
    let source = SourceText {
        path: &request.source.path,
        text: request.text,
        encoding,
        line_offsets: parsed.get_line_offsets(),
        first_line: parsed.get_first_line(),
    };
    let result = match source.create_error(&parsed.list_errors()) {
        Some(error) => Err(error),
        None => {
            let mut compiler = Compiler::new(request, &parsed);
            let result = compiler.program(&parsed.get_program());
            warnings.append(&mut compiler.warnings);
            result
        }
    };
    match result {
        Ok(chunk) => Ok(Compiled { chunk, warnings, encoding, data_offset: parsed.get_data_offset() }),
        Err(error) => Err(CompileFailure { error, warnings, encoding }),
    }
}
