//! Evaluating a String in a Binding: `eval`, `instance_eval` and `class_eval`.

use std::rc::Rc;

use jrun_vm::Program;
use jrun_vm::bytecode::{Chunk, ChunkKind};
use jrun_vm::frame::{Context, Definee, Lexical};
use jrun_vm::prelude::*;

use super::{Binding, RBinding, declare, enclosing_chunks};

/// Text to evaluate, and the place that it claims.
pub(super) struct Text {
    code: Vec<u8>,
    encoding: Encoding,
    path: Vec<u8>,
    line: i32,
}

impl Text {
    pub fn new(vm: &Vm, code: RString, path: Option<RString>, line: Option<i32>) -> Result<Self> {
        if !code.encoding().is_ascii_compatible() {
            return Err(vm.argument_error("ASCII incompatible encoding"));
        }
        let path = match (path, vm.source_position()) {
            (Some(path), _) => path.bytes(vm).to_vec(),
            (None, Some((source, line))) => [b"(eval at ", &*source.path, format!(":{line})").as_bytes()].concat(),
            (None, None) => b"(eval)".to_vec(),
        };
        Ok(Self { code: code.bytes(vm).to_vec(), encoding: code.encoding(), path, line: line.unwrap_or(1) })
    }

    pub fn program<'a>(&'a self, enclosing: &'a [Rc<Chunk>]) -> Program<'a> {
        let program = Program::new(&self.code, &self.path);
        Program { kind: ChunkKind::Eval, first_line: self.line, encoding: self.encoding, enclosing, ..program }
    }

    fn compile(&self, vm: &mut Vm, binding: &Binding) -> Result<Rc<Chunk>> {
        let chunk = vm.compile(self.program(&enclosing_chunks(binding)))?.chunk;
        crate::callable::isolation::check_eval(vm, &chunk, binding.record.get())?;
        if vm.assumptions.tracing.get() {
            crate::tracepoint::report(vm, "script_compiled", RString::new(vm, &self.code, self.encoding).value())?;
        }
        Ok(chunk)
    }
}

fn run(vm: &mut Vm, binding: &Binding, chunk: Rc<Chunk>) -> Result {
    // What `private` or `using` does in the text ends with it.
    let context = Context::new(vm, binding.context.method, binding.context.definee, false);
    context.default_visibility.set(binding.context.default_visibility.get());
    let lexical = binding.lexical.copy_at(vm, i32::MAX);
    vm.run_chunk(chunk, lexical, context, binding.receiver, binding.record.get().value())
}

#[method(Binding, "eval")]
fn evaluate_in(vm: &mut Vm, this: RBinding, code: RString, path: OrNil<RString>, line: OrNil<i32>) -> Result {
    let text = Text::new(vm, code, path.0, line.0)?;
    let mut chunk = text.compile(vm, &this)?;
    let names: Vec<_> = chunk.visible_names().collect();
    if !names.is_empty() {
        // The new variables must outlast the text, so the Binding gets them and the text is compiled to refer to those.
        declare(vm, this, &names)?;
        chunk = vm.compile_silently(text.program(&enclosing_chunks(&this)), vm.frozen_string_literals)?.chunk;
    }
    run(vm, &this, chunk)
}

#[method(Kernel, "eval", module_function)]
fn eval(
    vm: &mut Vm,
    this: Value,
    code: RString,
    binding: OrNil<Value>,
    path: OrNil<RString>,
    line: OrNil<i32>,
) -> Result {
    if let Some(binding) = binding.0 {
        let binding = binding.as_gc().ok_or_else(|| vm.wrong_type_error(binding, "binding"))?;
        return evaluate_in(vm, binding, code, path, line);
    }
    let binding = Binding { receiver: this, ..Binding::of_caller(vm) };
    let chunk = Text::new(vm, code, path.0, line.0)?.compile(vm, &binding)?;
    run(vm, &binding, chunk)
}

/// `instance_eval` or `class_eval` with a String, and optionally a file and a line.
pub fn evaluate_under(vm: &mut Vm, receiver: Value, definee: Definee, arguments: &[Value]) -> Result {
    vm.check_arity(arguments.len(), 1, 3)?;
    let code = vm.coerce(arguments[0])?;
    let line = arguments.get(2).map(|&line| vm.coerce(line)).transpose()?;
    let path = arguments.get(1).and_then(|path| path.non_nil()).map(|path| vm.coerce(path)).transpose()?;
    let caller = Binding::of_caller(vm);
    let module = definee.module(vm).unwrap_or_else(|_| vm.class_of(receiver));
    let is_plain_object = matches!(definee, Definee::SingletonOf(object) if object.as_module().is_none());
    let class = is_plain_object.then(|| vm.real_class_of(receiver)).filter(|&class| class != vm.classes().object);
    let lexical = match definee {
        Definee::SingletonOf(_) => Lexical::for_instance_eval(vm, module, caller.lexical, class),
        Definee::Module(_) => Lexical::new(vm, module, Some(caller.lexical)),
    };
    let binding =
        Binding { receiver, lexical, context: Context::new(vm, caller.context.method, definee, false), ..caller };
    let chunk = Text::new(vm, code, path, line)?.compile(vm, &binding)?;
    run(vm, &binding, chunk)
}
