//! `RubyVM::InstructionSequence`, as far as it compiles text now and runs it later.

use std::rc::Rc;

use jrun_vm::Program;
use jrun_vm::bytecode::{Chunk, ChunkKind};
use jrun_vm::prelude::*;

use super::eval::Text;

struct CompiledProgram(Rc<Chunk>);

trace_fields!(CompiledProgram);

pub fn install(vm: &mut Vm) {
    vm.autoload_builtin(vm.classes().object, "RubyVM", |vm| {
        vm.run_builtin("ruby_vm.rb", include_str!("ruby_vm.rb")).map(drop)
    });
}

/// `frozen_string_literal` is `true`, `false` or `nil`.
#[method(Primitive, "compile_program", singleton)]
fn compile_program(
    vm: &mut Vm,
    code: RString,
    path: RString,
    real_path: Value,
    line: i32,
    frozen_string_literal: Value,
) -> Result<Native<CompiledProgram>> {
    let text = Text::new(vm, code, Some(path), Some(line))?;
    let mut program = Program { kind: ChunkKind::File, ..text.program(&[]) };
    program.source.real_path = real_path.as_string().map(|real_path| real_path.bytes(vm).into());
    let default =
        std::mem::replace(&mut vm.frozen_string_literals, frozen_string_literal.non_nil().map(Value::is_truthy));
    let result = vm.compile(program);
    vm.frozen_string_literals = default;
    Ok(Native::new(vm, vm.classes().object, CompiledProgram(result?.chunk)))
}

#[method(Primitive, "run_program", singleton)]
fn run_program(vm: &mut Vm, program: Native<CompiledProgram>) -> Result {
    let chunk = program.get(vm).0.clone();
    vm.run_file(chunk)
}

#[method(Primitive, "frozen_string_literal", singleton)]
fn get_frozen_string_literal(vm: &mut Vm) -> Option<bool> {
    vm.frozen_string_literals
}

#[method(Primitive, "set_frozen_string_literal", singleton)]
fn set_frozen_string_literal(vm: &mut Vm, setting: Value) {
    vm.frozen_string_literals = setting.non_nil().map(Value::is_truthy);
}
