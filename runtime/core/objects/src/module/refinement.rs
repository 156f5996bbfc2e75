//! Refinements. A module keeps its own in the hidden variable `refinements`, and the scopes of its `refine` blocks, in
//! which they are all active, in `refine_scopes`.

use jrun_vm::Method;
use jrun_vm::bytecode::Instruction;
use jrun_vm::frame::{Definee, Function, Lexical};
use jrun_vm::module::{Body, Module, ModuleKind};
use jrun_vm::object::Proc;
use jrun_vm::prelude::*;

fn hidden_list(heap: &Heap, module: RModule, name: Symbol) -> RArray {
    heap.ivar(module, name).and_then(Value::as_array).unwrap_or_else(|| {
        let list = RArray::hidden(heap, 1);
        heap.force_ivar(module, name, list);
        list
    })
}

#[method(Module, "refinements")]
fn refinements(heap: &Heap, this: RModule) -> Vec<RModule> {
    let list = heap.ivar(this, sym!("refinements")).and_then(Value::as_array);
    list.into_iter().flat_map(RArray::iter).filter_map(Value::as_module).collect()
}

fn activate(heap: &Heap, lexical: Gc<Lexical>, refinement: RModule, line: i32) {
    heap.assumptions.has_refinements.set(true);
    if lexical.refinements.borrow().iter().all(|active| active.1 != refinement) {
        lexical.write(heap).refinements.borrow_mut().push((line, refinement));
        refinement.method_names(heap).into_iter().for_each(|name| refinement.method_changed(heap, name));
    }
}

/// The block with its code moved to another lexical scope.
fn in_scope(heap: &Heap, block: Block, lexical: Gc<Lexical>) -> Block {
    block.target().map_or(block, |target| {
        let function = Function::new(heap, target.function.chunk.clone(), lexical, target.function.is_lambda);
        Proc::of_block(heap, function, target.parent.to_heap(heap)).into()
    })
}

/// Gives a block that is a module's body a scope of its own if it calls `using`, whose effect ends with the body.
pub fn isolate_if_using(heap: &Heap, block: Block) -> Block {
    let is_using =
        |instruction: &Instruction| matches!(instruction, Instruction::Call(call) if call.name == sym!("using"));
    match block.target().map(|target| target.function).filter(|function| function.chunk.code.iter().any(is_using)) {
        Some(function) => in_scope(heap, block, function.lexical.copy_at(heap, function.chunk.first_line)),
        None => block,
    }
}

#[method(Module, "refine", private)]
fn refine(vm: &mut Vm, this: RModule, target: Value, block: Option<Block>) -> Result<RModule> {
    let block = block.ok_or_else(|| vm.argument_error("no block given"))?;
    let literal = block.target().filter(|_| crate::block::is_literal_block(vm));
    let literal = literal.ok_or_else(|| vm.argument_error("can't pass a Proc as a block to Module#refine"))?;
    let kind =
        ModuleKind::Refinement(target.as_module().ok_or_else(|| vm.wrong_type_error(target, "Class or Module"))?);
    let refinement = refinements(vm, this).into_iter().find(|known| known.kind.get() == kind).unwrap_or_else(|| {
        let refinement = Module::allocate(vm, vm.classes().refinement, kind, None);
        vm.force_ivar(refinement, sym!("defined_in"), this);
        hidden_list(vm, this, sym!("refinements")).push(vm, refinement);
        refinement
    });
    let lexical = Lexical::new(vm, refinement, Some(literal.function.lexical));
    vm.force_ivar(refinement, sym!("scope"), lexical);
    let scopes = hidden_list(vm, this, sym!("refine_scopes"));
    scopes.push(vm, lexical);
    for scope in scopes.iter().filter_map(Value::as_gc) {
        refinements(vm, this).into_iter().for_each(|sibling| activate(vm, scope, sibling, i32::MIN));
    }
    let block = in_scope(vm, block, lexical);
    vm.call_block_as(block, refinement.value(), Definee::Module(refinement), Arguments::default()).map(|_| refinement)
}

#[method(Module, "using", private)]
#[method("main", "using", private)]
fn using(vm: &mut Vm, this: Value, module: Value) -> Result {
    let Some((caller, function)) = vm.caller().and_then(|caller| Some((caller, caller.function?))) else {
        return Ok(this);
    };
    let is_in_method = caller.context.is_some_and(|context| context.is_shared);
    let refusal = match this.as_module() {
        None if is_in_method || function.lexical.nesting().any(|m| Some(m) != super::get_load_wrapper(vm)) => {
            "main.using is permitted only at toplevel"
        }
        Some(_) if is_in_method => "Module#using is not permitted in methods",
        Some(_) if caller.receiver != this => "Module#using is not called on self",
        _ => "",
    };
    if !refusal.is_empty() {
        return Err(vm.runtime_error(refusal));
    }
    let module = super::mixin(vm, module)?;
    if matches!(module.kind.get(), ModuleKind::Refinement(_)) {
        return Err(vm.argument_error("refinement module is not allowed"));
    }
    for refinement in module.ancestors().into_iter().rev().flat_map(|ancestor| refinements(vm, ancestor)) {
        activate(vm, function.lexical, refinement, function.line(caller.pc));
    }
    Ok(this)
}

#[method(Module, "used_refinements", singleton)]
fn used_refinements(vm: &mut Vm) -> Vec<RModule> {
    let scope = vm.caller().and_then(|caller| caller.function.map(|f| f.lexical.copy_at(vm, f.line(caller.pc))));
    scope.map(|scope| scope.refinements.borrow().iter().rev().map(|active| active.1).collect()).unwrap_or_default()
}

#[method(Module, "used_modules", singleton)]
fn used_modules(vm: &mut Vm) -> Vec<Value> {
    let mut modules: Vec<_> =
        used_refinements(vm).into_iter().filter_map(|used| vm.ivar(used, sym!("defined_in"))).collect();
    modules.dedup();
    modules
}

#[method(Refinement, "target")]
fn target(this: RModule) -> Option<RModule> {
    if let ModuleKind::Refinement(target) = this.kind.get() { Some(target) } else { None }
}

#[method(Refinement, "import_methods", private)]
fn import_methods(vm: &mut Vm, this: RModule, modules: &[Value]) -> Result<RModule> {
    for &module in modules {
        let module = super::mixin(vm, module)?;
        if module.own_ancestors().len() > 1 {
            let name = module.display_name(vm);
            vm.warn(format!("{name} has ancestors, but Refinement#import_methods doesn't import their methods"))?;
        }
    }
    let scope = vm.ivar(this, sym!("scope")).and_then(Value::as_gc::<Lexical>);
    for module in modules.iter().filter_map(|module| module.as_module()) {
        for method in RArray::collect(vm, module.own_methods(vm)).iter().filter_map(Value::as_gc::<Method>) {
            let (Body::Ruby(function), false) = (method.loaded_body(), method.is_builtin()) else {
                let name = format!("{}#{}", module.display_name(vm), method.name);
                return Err(
                    vm.argument_error(format!("Can't import method which is not defined with Ruby code: {name}"))
                );
            };
            let lexical = function.lexical.copy_at(vm, function.chunk.first_line);
            lexical.refinements.borrow_mut().extend(scope.iter().flat_map(|scope| scope.refinements.borrow().clone()));
            let body = Body::Ruby(Function::new(vm, function.chunk.clone(), lexical, false));
            vm.add_method(Method::new(this, method.name, method.visibility, body))?;
        }
    }
    Ok(this)
}
