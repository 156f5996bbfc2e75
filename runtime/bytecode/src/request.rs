//! What the VM asks of the compiler, and what it gets back.

use std::rc::Rc;

use crate::{Chunk, ChunkKind, Encoding, Source};

/// The command-line switches that change how the main program is parsed.
#[derive(Clone, Copy, Default)]
pub struct ScriptSwitches {
    pub inline_script: bool,
    pub loop_over_lines: bool,
    pub print_each_line: bool,
    pub split_fields: bool,
    pub chomp_lines: bool,
    pub skip_to_shebang: bool,
}

pub struct CompileRequest<'a> {
    pub text: &'a [u8],
    pub source: Rc<Source>,
    /// [`ChunkKind::Main`], [`ChunkKind::File`] or [`ChunkKind::Eval`].
    pub kind: ChunkKind,
    pub first_line: i32,
    /// The encoding of the text, unless a magic comment names another.
    pub encoding: Encoding,
    /// For an eval, the frames that it sees, innermost first. The last one is not nested. A main program takes
    /// their variables as its parameters.
    pub enclosing: &'a [Rc<Chunk>],
    /// The default, unless a magic comment says otherwise.
    pub frozen_string_literals: Option<bool>,
    pub switches: ScriptSwitches,
}

pub struct Warning {
    pub line: i32,
    pub message: Vec<u8>,
    /// It is shown only under `-w`.
    pub verbose: bool,
}

pub struct Compiled {
    pub chunk: Rc<Chunk>,
    pub warnings: Vec<Warning>,
    /// The encoding that the text was read in.
    pub encoding: Encoding,
    /// Where the text after `__END__` starts.
    pub data_offset: Option<usize>,
}

pub enum CompileError {
    /// The message of a SyntaxError.
    Syntax(Vec<u8>),
    /// The message of an ArgumentError, as for an unknown encoding in a magic comment.
    Argument(Vec<u8>),
    /// The message of a LoadError, as when `-x` finds no script.
    Load(Vec<u8>),
}

/// Why a text was not compiled.
pub struct CompileFailure {
    pub error: CompileError,
    /// They are reported before the error.
    pub warnings: Vec<Warning>,
    /// The encoding of the text, and so of the message.
    pub encoding: Encoding,
}

/// The compiler, as the VM reaches it.
pub type Compiler = fn(&CompileRequest<'_>) -> Result<Compiled, CompileFailure>;
