//! From source text to a running frame: files, evals, and the runtime's own Ruby files.

use std::rc::Rc;

use foldhash::HashSet;
use jrun_bytecode::{
    Chunk, ChunkKind, CompileError, CompileFailure, CompileRequest, Compiled, Encoding, Instruction, Literal,
    Operation, ScriptSwitches, Source, Warning, sym,
};

use crate::frame::{Context, Function, Lexical};
use crate::{Arguments, Error, Gc, Heap, RString, Result, Value, Verbosity, Vm};

/// Defines a built-in feature or class when a program first asks for it.
pub type Loader = fn(&mut Vm) -> Result<()>;

/// Text to compile, with the defaults of a required file.
pub struct Program<'a> {
    pub text: &'a [u8],
    pub source: Source,
    pub kind: ChunkKind,
    pub first_line: i32,
    pub encoding: Encoding,
    pub enclosing: &'a [Rc<Chunk>],
    pub switches: ScriptSwitches,
}

impl<'a> Program<'a> {
    pub fn new(text: &'a [u8], path: &[u8]) -> Self {
        Self {
            text,
            source: Source { path: path.into(), real_path: None, builtin: false },
            kind: ChunkKind::File,
            first_line: 1,
            encoding: Encoding::UTF_8,
            enclosing: &[],
            switches: ScriptSwitches::default(),
        }
    }

    pub(crate) fn builtin(text: &'a str, name: &str) -> Self {
        let mut program = Self::new(text.as_bytes(), format!("<internal:{name}>").as_bytes());
        program.source.builtin = true;
        program
    }
}

/// Appends the Regexp literals of `root` and of the chunks in it to `literals`, each with its line.
fn collect_regexp_literals<'a>(root: &'a Chunk, literals: &mut Vec<(i32, &'a Literal)>) {
    let is_regexp = |literal: &Literal| matches!(literal, Literal::Regexp { .. });
    let mut pending = vec![root];
    while let Some(chunk) = pending.pop() {
        pending.extend(chunk.children.iter().rev().map(|child| &**child));
        if !chunk.literals.iter().any(is_regexp) {
            continue;
        }
        for (instruction, position) in chunk.code.iter().zip(&chunk.positions) {
            if let Instruction::Perform { operation: Operation::Literal(index), .. } = *instruction
                && is_regexp(&chunk.literals[index as usize])
            {
                literals.push((position.line, &chunk.literals[index as usize]));
            }
        }
    }
}

impl Heap {
    fn run_compiler(
        &self,
        program: Program<'_>,
        frozen_string_literals: Option<bool>,
    ) -> (Rc<Source>, Result<Compiled, CompileFailure>) {
        let Program { text, source, kind, first_line, encoding, enclosing, switches } = program;
        let source = Rc::new(source);
        let request =
            CompileRequest { text, source, kind, first_line, encoding, enclosing, frozen_string_literals, switches };
        let result = (self.tiers().compile)(&request);
        (request.source, result)
    }

    fn create_compile_error(&self, failure: &CompileFailure, source: &Source) -> Error {
        match &failure.error {
            CompileError::Argument(message) => self.argument_error(message),
            CompileError::Load(message) => self.error(self.classes().load_error, message),
            CompileError::Syntax(message) => {
                let message = RString::new(self, message, failure.encoding).value();
                let path = RString::utf8(self, &source.path);
                self.error_with(self.classes().syntax_error, message).with(self, sym!("path"), path)
            }
        }
    }

    /// Compiles a program, and discards its warnings.
    pub fn compile_silently(&self, program: Program<'_>, frozen_string_literals: Option<bool>) -> Result<Compiled> {
        let (source, result) = self.run_compiler(program, frozen_string_literals);
        result.map_err(|failure| self.create_compile_error(&failure, &source))
    }
}

impl Vm {
    /// Compiles a program, and reports its warnings.
    pub fn compile(&mut self, program: Program<'_>) -> Result<Compiled> {
        self.add_pressure(program.text.len() * 8);
        let (source, result) = self.run_compiler(program, self.frozen_string_literals);
        match result.and_then(|compiled| self.check_regexps(compiled)) {
            Ok(compiled) => {
                if self.options.dump.bytecode && !source.builtin {
                    eprint!("{}", compiled.chunk);
                }
                self.report_warnings(&source, &compiled.warnings, compiled.encoding).map(|()| compiled)
            }
            Err(failure) => {
                self.report_warnings(&source, &failure.warnings, failure.encoding)?;
                Err(self.create_compile_error(&failure, &source))
            }
        }
    }

    /// Adds the warnings about the Regexp literals of `compiled`, or fails at the first malformed one.
    fn check_regexps(&self, mut compiled: Compiled) -> Result<Compiled, CompileFailure> {
        let is_verbose = self.verbosity.get() == Verbosity::Verbose;
        let mut literals = Vec::new();
        collect_regexp_literals(&compiled.chunk, &mut literals);
        literals.sort_by_key(|&(line, _)| line);
        // An `ensure` clause is compiled once for each way out, with its literals.
        let mut reported = HashSet::default();
        for (line, literal) in literals {
            let Literal::Regexp { source, encoding, options } = literal else { continue };
            match (self.tiers().check_regexp)(source, *encoding, *options, is_verbose) {
                Ok(messages) => {
                    for message in messages.into_iter().filter(|message| reported.insert((line, message.clone()))) {
                        compiled.warnings.push(Warning { line, message, verbose: false });
                    }
                }
                Err(message) => {
                    let text = [&compiled.chunk.source.path, format!(":{line}: ").as_bytes(), &message].concat();
                    let error = CompileError::Syntax(text);
                    return Err(CompileFailure { error, warnings: compiled.warnings, encoding: compiled.encoding });
                }
            }
        }
        Ok(compiled)
    }

    fn report_warnings(&mut self, source: &Source, warnings: &[Warning], encoding: Encoding) -> Result<()> {
        let is_verbose = self.verbosity.get() == Verbosity::Verbose;
        for warning in warnings.iter().filter(|warning| is_verbose || !warning.verbose) {
            let location = format!(":{}: warning: ", warning.line);
            let text = [&source.path, location.as_bytes(), &warning.message, b"\n"].concat();
            self.pass_warning(RString::new(self, &text, encoding), None)?;
        }
        Ok(())
    }

    /// Runs a chunk that takes no parameters. `parent` is the heap record that an eval sees, and otherwise `nil`.
    pub fn run_chunk(
        &mut self,
        chunk: Rc<Chunk>,
        lexical: Gc<Lexical>,
        context: Gc<Context>,
        this: Value,
        parent: Value,
    ) -> Result {
        let function = Function::new(self, chunk, lexical, false);
        self.invoke(function, context, this, parent, &Arguments::default())
    }

    /// Runs a file at the top level.
    pub fn run_file(&mut self, chunk: Rc<Chunk>) -> Result {
        let (lexical, context) = self.top_level();
        self.run_chunk(chunk, lexical, context, self.main, Value::NIL)
    }

    /// Runs the main program, with the values of the variables that it was compiled to start with.
    pub fn run_main(&mut self, chunk: Rc<Chunk>, values: crate::RArray) -> Result {
        let (lexical, context) = self.top_level();
        let (function, copied) = (Function::new(self, chunk, lexical, false), values.items(self).to_vec());
        let result = self.invoke(function, context, self.main, Value::NIL, &Arguments::new(&copied));
        std::hint::black_box(values);
        result
    }

    /// Runs one of the runtime's own Ruby files.
    pub fn run_builtin(&mut self, name: &str, text: &str) -> Result {
        let compiled = self.compile_silently(Program::builtin(text, name), None)?;
        self.run_file(compiled.chunk)
    }

    /// Makes `require` find `name` built in.
    pub fn provide_feature(&self, name: &'static str, loader: Loader) {
        self.features.borrow_mut().insert(name, loader);
    }

    pub fn builtin_feature(&self, name: &str) -> Option<Loader> {
        self.features.borrow().get(name).copied()
    }
}
