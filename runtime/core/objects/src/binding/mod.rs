//! Binding.
//!
//! A Binding holds a boxed scope. The variables that are defined through it live in further records, each the child of
//! the one before, whose chunks declare them and have no code.

pub mod eval;
pub mod main_scope;
mod ruby_vm;

use std::cell::Cell;
use std::rc::Rc;

use jrun_vm::bytecode::{Capture, Chunk, ChunkKind, Local, Register, Source, Variable};
use jrun_vm::call::native::Role;
use jrun_vm::frame::{Activity, Context, Function, Lexical, Record};
use jrun_vm::prelude::*;

use crate::names;

#[derive(Clone)]
pub struct Binding {
    record: Cell<Record>,
    receiver: Value,
    context: Gc<Context>,
    lexical: Gc<Lexical>,
    source: Rc<Source>,
    line: i32,
}

trace_fields!(Binding: record, receiver, context, lexical);

type RBinding = Gc<Binding>;

pub fn install(vm: &mut Vm) {
    vm.class_of(vm.classes().binding.value()).undefine_builtin(vm, "new");
    main_scope::await_main_scope(vm);
    ruby_vm::install(vm);
}

/// A chunk that only declares variables, within `outer` if it is nested.
fn declaring_chunk(outer: Option<&Chunk>, names: &[Symbol]) -> Rc<Chunk> {
    let main = || Rc::new(Source { path: (*b"main").into(), real_path: None, builtin: false });
    Rc::new(Chunk {
        kind: if outer.is_some() { ChunkKind::Eval } else { ChunkKind::Main },
        label: outer.map_or(sym!("<main>"), |outer| outer.label),
        block_depth: outer.map_or(0, |outer| outer.block_depth),
        source: outer.map_or_else(main, |outer| outer.source.clone()),
        first_line: 0,
        last_line: 0,
        parameters: Default::default(),
        locals: names
            .iter()
            .map(|&name| Local { name, capture: Capture::Written, assignment_count: 0, capture_line: 0, block_line: 0 })
            .collect(),
        visible_locals: (1..=names.len() as u16).map(Register).collect(),
        block_parameter: None,
        window_size: 1 + names.len() as u16,
        code: Box::default(),
        positions: Box::default(),
        handlers: Box::default(),
        literals: Box::default(),
        children: Box::default(),
        once_cells: 0,
        boxing_hint: None,
        proc_hint: None,
    })
}

/// A scope that belongs to no running frame.
fn detached_record(heap: &Heap, function: Gc<Function>, context: Gc<Context>, receiver: Value, outer: Value) -> Record {
    let record = Record::allocate(heap, function, context, receiver, outer);
    record.finish(heap);
    record
}

impl Binding {
    fn of_record(vm: &Vm, record: Record, line: i32) -> Self {
        vm.box_record(record);
        Self {
            record: Cell::new(record),
            receiver: record.self_value(),
            context: record.context,
            lexical: record.function.lexical.copy_at(vm, if line == 0 { i32::MAX } else { line }),
            source: record.function.chunk.source.clone(),
            line,
        }
    }

    pub fn of_activity(vm: &Vm, activity: Activity) -> Option<Self> {
        let line = activity.function?.line(activity.pc);
        Some(Self::of_record(vm, vm.box_activity(activity)?, line))
    }

    fn of_caller(vm: &Vm) -> Self {
        vm.caller().and_then(|caller| Self::of_activity(vm, caller)).unwrap_or_else(|| Self::empty(vm, vm.main))
    }

    /// One with no variables, at the top level.
    fn empty(vm: &Vm, receiver: Value) -> Self {
        let (lexical, context) = vm.top_level();
        let function = Function::new(vm, declaring_chunk(None, &[]), lexical, false);
        Self::of_record(vm, detached_record(vm, function, context, receiver, Value::NIL), 0)
    }

    pub fn wrap(self, heap: &Heap) -> RBinding {
        Gc::new(heap, heap.classes().binding, self)
    }

    /// The variables that have a name in each of its scopes, innermost first.
    fn scopes(&self) -> impl Iterator<Item = impl Iterator<Item = (Symbol, Variable)>> {
        (0..).zip(self.record.get().chain()).map(|(depth, record)| {
            let chunk = &record.function.data().chunk;
            chunk
                .visible_locals
                .iter()
                .filter_map(move |&slot| Some((chunk.local(slot)?.name, Variable { depth, slot })))
        })
    }

    #[inline]
    fn find(&self, name: Symbol) -> Option<Variable> {
        let found = self.scopes().find_map(|mut scope| scope.find(|variable| variable.0 == name))?;
        (!name.is_numbered_parameter()).then_some(found.1)
    }

    #[inline]
    fn read(&self, heap: &Heap, variable: Variable) -> Value {
        let record = self.record.get();
        if record.ancestor(variable.depth).function.chunk.block_parameter == Some(variable.slot) {
            return record.block_parameter(heap, variable);
        }
        record.get(variable).defined().into()
    }

    /// The parameters of its own block that have no name in the source: `it`, or `_1` and its kin.
    fn implicit_parameters(&self) -> Vec<(Symbol, Variable)> {
        let frame =
            (0..).zip(self.record.get().chain()).find(|(_, record)| record.function.chunk.kind != ChunkKind::Eval);
        let Some((depth, record)) = frame else { return Vec::new() };
        let chunk = &record.function.chunk;
        let parameters = (1..=chunk.parameters.required).map(Register).zip(&chunk.locals);
        let implicit = parameters.filter_map(|(slot, local)| match local.name {
            name if name.is_numbered_parameter() => Some((name, Variable { depth, slot })),
            name if name.text().trim_matches(['<', '>']) == "it" && !chunk.visible_locals.contains(&slot) => {
                Some((sym!("it"), Variable { depth, slot }))
            }
            _ => None,
        });
        implicit.collect()
    }
}

pub fn copy(heap: &Heap, original: Value) -> Option<Value> {
    Some(Binding::clone(&*original.as_gc()?).wrap(heap).value())
}

/// Adds variables to a Binding, each `nil`.
fn declare(vm: &Vm, binding: RBinding, names: &[Symbol]) -> Result<()> {
    let outer = binding.record.get();
    if outer.chain().count() >= usize::from(u16::MAX / 2) {
        return Err(vm.stack_overflow_error());
    }
    let function = Function::new(vm, declaring_chunk(Some(&outer.function.chunk), names), binding.lexical, false);
    let record = detached_record(vm, function, binding.context, binding.receiver, outer.value());
    vm.box_record(record);
    binding.write(vm).record.set(record);
    Ok(())
}

fn enclosing_chunks(binding: &Binding) -> Vec<Rc<Chunk>> {
    binding.record.get().chain().map(|record| record.function.chunk.clone()).collect()
}

#[method(Kernel, "binding", module_function)]
fn binding(vm: &mut Vm) -> Result<RBinding> {
    let mut frames = 0;
    let is_native = |activity: Activity| activity.function.is_none();
    let through_native = vm.walk(|activity| {
        frames += 1;
        (frames > 1 && activity.method.is_none_or(|method| method.role() == Role::Ordinary))
            .then(|| is_native(activity))
    });
    if through_native == Some(true) {
        return Err(vm.runtime_error("Cannot create Binding object for non-Ruby caller"));
    }
    Ok(Binding::of_caller(vm).wrap(vm))
}

#[method(Proc, "binding")]
fn proc_binding(vm: &mut Vm, this: RProc) -> Result<RBinding> {
    if crate::callable::isolation::is_isolated(this) {
        return Err(vm.argument_error("Can't create Binding from isolated Proc"));
    }
    let binding =
        match (this.block.filter(|block| !block.function.is_builtin()), crate::callable::procs::source_method(this)) {
            (Some(block), _) => Binding::of_record(vm, block.record, block.function.chunk.first_line),
            (_, Some(source)) if let Some(function) = crate::callable::method::function_of(vm, source.method) => {
                let empty = Binding::empty(vm, source.receiver.into());
                Binding {
                    source: function.chunk.source.clone(),
                    line: function.chunk.first_line,
                    lexical: function.lexical,
                    ..empty
                }
            }
            _ => return Err(vm.argument_error("Can't create Binding from C level Proc")),
        };
    Ok(binding.wrap(vm))
}

fn unique_names(binding: &Binding) -> Vec<Symbol> {
    let mut seen = foldhash::HashSet::default();
    binding
        .scopes()
        .flatten()
        .map(|variable| variable.0)
        .filter(|&name| !name.is_numbered_parameter() && seen.insert(name))
        .collect()
}

#[method(Kernel, "local_variables", module_function)]
fn caller_local_variables(vm: &mut Vm) -> Vec<Symbol> {
    unique_names(&Binding::of_caller(vm))
}

#[method(Binding, "local_variables")]
fn local_variables(this: RBinding) -> Vec<Symbol> {
    unique_names(&this)
}

fn check_name(heap: &Heap, binding: RBinding, name: Symbol) -> Result<()> {
    let message = if name.is_numbered_parameter() {
        format!("numbered parameter '{name}' is not a local variable")
    } else if names::is_local(name.bytes()) {
        return Ok(());
    } else {
        format!("'{name}' is not allowed as a local variable name")
    };
    Err(heap.name_error(message, binding, name))
}

#[method(Binding, "local_variable_defined?")]
fn has_local_variable(heap: &Heap, this: RBinding, name: Symbol) -> Result<bool> {
    check_name(heap, this, name).map(|()| this.find(name).is_some())
}

#[method(Binding, "local_variable_get")]
fn local_variable_get(heap: &Heap, this: RBinding, name: Symbol) -> Result {
    if let Some(variable) = this.find(name) {
        return Ok(this.read(heap, variable));
    }
    check_name(heap, this, name)?;
    let message = format!("local variable '{name}' is not defined for {}", heap.default_to_s(this.value()));
    Err(heap.name_error(message, this, name))
}

#[method(Binding, "local_variable_set")]
fn local_variable_set(vm: &mut Vm, this: RBinding, name: Symbol, value: Value) -> Result {
    check_name(vm, this, name)?;
    vm.check_frozen(this)?;
    let variable = match this.find(name) {
        Some(variable) => variable,
        None => declare(vm, this, &[name]).map(|()| Variable { depth: 0, slot: Register(1) })?,
    };
    this.record.get().set(vm, variable, value);
    Ok(value)
}

#[method(Binding, "implicit_parameters")]
fn implicit_parameters(this: RBinding) -> Vec<Symbol> {
    this.implicit_parameters().into_iter().map(|parameter| parameter.0).collect()
}

fn find_implicit(heap: &Heap, binding: RBinding, name: Symbol) -> Result<Option<Variable>> {
    if !name.is_numbered_parameter() && name != sym!("it") {
        return Err(heap.name_error(format!("'{name}' is not an implicit parameter"), binding, name));
    }
    Ok(binding.implicit_parameters().into_iter().find(|parameter| parameter.0 == name).map(|parameter| parameter.1))
}

#[method(Binding, "implicit_parameter_defined?")]
fn has_implicit_parameter(heap: &Heap, this: RBinding, name: Symbol) -> Result<bool> {
    Ok(find_implicit(heap, this, name)?.is_some())
}

#[method(Binding, "implicit_parameter_get")]
fn implicit_parameter_get(heap: &Heap, this: RBinding, name: Symbol) -> Result {
    let missing = || {
        heap.name_error(
            format!("implicit parameter '{name}' is not defined for {}", heap.default_to_s(this.value())),
            this,
            name,
        )
    };
    Ok(this.read(heap, find_implicit(heap, this, name)?.ok_or_else(missing)?))
}

#[method(Binding, "receiver")]
fn receiver(this: RBinding) -> Value {
    this.receiver
}

#[method(Binding, "source_location")]
fn source_location(heap: &Heap, this: RBinding) -> (RString, i32) {
    (RString::utf8(heap, &this.source.path), this.line)
}
