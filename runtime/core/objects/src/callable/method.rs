//! Method and UnboundMethod.

use jrun_vm::bytecode::ParameterKind;
use jrun_vm::frame::Function;
use jrun_vm::module::{Allocator, Body, ModuleKind};
use jrun_vm::object::{Proc, ProcBody};
use jrun_vm::prelude::*;
use jrun_vm::{Method, Visibility};

use super::parameters::{Parameter, describe_parameters, parameter_list};

#[derive(Clone, Copy)]
pub struct MethodObject {
    pub method: Gc<Method>,
    /// None for an UnboundMethod.
    pub receiver: Option<Value>,
    /// Where the search for it started.
    class: RModule,
    /// It stands for `method_missing`, on the word of `respond_to_missing?`.
    is_missing: bool,
}

trace_fields!(MethodObject: method, receiver, class);

type RMethod = Gc<MethodObject>;

pub fn install(vm: &mut Vm) {
    for name in ["Method", "UnboundMethod"] {
        let class = vm.define_class(name, vm.classes().object);
        class.set_allocator(Allocator::Undefined);
        vm.class_of(class.value()).undefine_builtin(vm, "new");
    }
}

impl MethodObject {
    fn wrap(self, vm: &Vm) -> RMethod {
        let name = if self.receiver.is_some() { "Method" } else { "UnboundMethod" };
        Gc::new(vm, vm.define_class(name, vm.classes().object), self)
    }
}

pub fn copy(vm: &Vm, original: Value) -> Option<Value> {
    Some(original.as_gc::<MethodObject>()?.wrap(vm).value())
}

/// The program's own Ruby code that a method runs.
pub fn function_of(heap: &Heap, method: Gc<Method>) -> Option<Gc<Function>> {
    match method.loaded_body() {
        Body::Ruby(function) => Some(function).filter(|function| !function.is_builtin()),
        Body::Proc(block) => super::procs::function_of(heap, block),
        _ => None,
    }
}

fn find(vm: &mut Vm, class: RModule, receiver: Option<Value>, name: Symbol, public_only: bool) -> Result<RMethod> {
    let caller = if vm.may_be_refined(name) { vm.caller() } else { None };
    let found = match caller.and_then(|caller| Some((caller.function?, caller.pc))) {
        Some((function, pc)) => vm.find_refined_method(class, name, function.lexical, function.line(pc)),
        None => vm.find_method(class, name),
    };
    if let Some(method) = found {
        if public_only && method.visibility != Visibility::Public {
            let kind = if class.is_class() { "class" } else { "module" };
            let visibility = if method.visibility == Visibility::Private { "private" } else { "protected" };
            let message = format!("method '{name}' for {kind} '{}' is {visibility}", class.display_name(vm));
            return Err(vm.name_error(message, class, name));
        }
        return Ok(MethodObject { method, receiver, class, is_missing: false }.wrap(vm));
    }
    match receiver {
        Some(object) if vm.responds_by_default(object, name, !public_only)? => {
            let method = Gc::hidden(vm, Method::new(class, name, Visibility::Public, Body::Undefined));
            Ok(MethodObject { method, receiver, class, is_missing: true }.wrap(vm))
        }
        _ => Err(vm.undefined_method_error(class, name)),
    }
}

#[method(Kernel, "method")]
fn method(vm: &mut Vm, this: Value, name: Symbol) -> Result<RMethod> {
    find(vm, vm.class_of(this), Some(this), name, false)
}

#[method(Kernel, "public_method")]
fn public_method(vm: &mut Vm, this: Value, name: Symbol) -> Result<RMethod> {
    find(vm, vm.class_of(this), Some(this), name, true)
}

#[method(Kernel, "singleton_method")]
fn singleton_method(vm: &mut Vm, this: Value, name: Symbol) -> Result<RMethod> {
    let holds = |class: &RModule| {
        vm.find_method(*class, name).is_some_and(|method| class.own_ancestors().contains(&method.owner))
    };
    if vm.existing_singleton_class(this).filter(holds).is_some() {
        return method(vm, this, name);
    }
    let message = format!("undefined singleton method '{name}' for {}", vm.inspect_text(this)?);
    Err(vm.name_error(message, this, name))
}

#[method(Module, "instance_method")]
fn instance_method(vm: &mut Vm, this: RModule, name: Symbol) -> Result<RMethod> {
    find(vm, this, None, name, false)
}

#[method(Module, "public_instance_method")]
fn public_instance_method(vm: &mut Vm, this: RModule, name: Symbol) -> Result<RMethod> {
    find(vm, this, None, name, true)
}

#[method(Method, "call", "[]", "===")]
fn call(vm: &mut Vm, this: RMethod, arguments: Arguments) -> Result {
    vm.call_method(this.method, this.receiver.into(), &arguments)
}

#[method(Method, "to_proc")]
fn to_proc(heap: &Heap, this: RMethod) -> RProc {
    let call =
        |vm: &mut Vm, data: Value, arguments: Arguments<'_>| vm.coerce(data).and_then(|this| call(vm, this, arguments));
    Proc::of_body(heap, ProcBody::Native { call, data: this.value(), lambda: true, arity: arity(heap, this) })
}

#[method(Method, "curry")]
fn curry(vm: &mut Vm, this: RMethod, count: OrNil<i32>) -> Result {
    super::procs::curry(vm, to_proc(vm, this), count)
}

#[method(Method, "receiver")]
fn receiver(this: RMethod) -> Option<Value> {
    this.receiver
}

#[method(Method, "unbind")]
fn unbind(vm: &mut Vm, this: RMethod) -> RMethod {
    MethodObject { receiver: None, ..*this }.wrap(vm)
}

fn check_receiver(heap: &Heap, method: Gc<Method>, receiver: Value) -> Result<()> {
    let owner = if let ModuleKind::Refinement(target) = method.owner.kind.get() { target } else { method.owner };
    match owner {
        owner if !owner.is_class() || heap.is_a(receiver, owner) => Ok(()),
        owner if owner.is_singleton() => Err(heap.type_error("singleton method called for a different object")),
        owner => Err(heap.type_error(format!("bind argument must be an instance of {}", owner.display_name(heap)))),
    }
}

#[method(UnboundMethod, "bind")]
fn bind(vm: &mut Vm, this: RMethod, receiver: Value) -> Result<RMethod> {
    check_receiver(vm, this.method, receiver)?;
    Ok(MethodObject { receiver: Some(receiver), class: vm.class_of(receiver), ..*this }.wrap(vm))
}

#[method(UnboundMethod, "bind_call")]
fn bind_call(vm: &mut Vm, this: RMethod, receiver: Value, arguments: Arguments) -> Result {
    check_receiver(vm, this.method, receiver)?;
    vm.call_method(this.method, receiver, &arguments)
}

#[method(Method, "arity")]
#[method(UnboundMethod, "arity")]
fn arity(heap: &Heap, this: RMethod) -> i32 {
    let Some(parameters) = listed_parameters(heap, this.method) else { return this.method.arity(heap) };
    let required = parameters.iter().filter(|parameter| parameter.0 == ParameterKind::Required).count();
    if required == parameters.len() { required as i32 } else { -1 - required as i32 }
}

fn listed_parameters(heap: &Heap, method: Gc<Method>) -> Option<Vec<Parameter>> {
    // Unlike an attribute writer, the writer of a Struct member names its parameter.
    if matches!(method.loaded_body(), Body::Writer(name) if !name.bytes().starts_with(b"@")) {
        return Some(vec![(ParameterKind::Required, Some(sym!("_")))]);
    }
    method.is_builtin().then(|| super::signatures::find(heap, method.home, method.original_name)).flatten()
}

/// `Ruby::Box` is always disabled, so no method is in one.
#[method(Method, "box")]
fn box_of() {}

#[method(Method, "name")]
#[method(UnboundMethod, "name")]
fn name(this: RMethod) -> Symbol {
    this.method.name
}

#[method(Method, "original_name")]
#[method(UnboundMethod, "original_name")]
fn original_name(this: RMethod) -> Symbol {
    this.method.original_name
}

#[method(Method, "owner")]
#[method(UnboundMethod, "owner")]
fn owner(this: RMethod) -> RModule {
    this.method.owner
}

#[method(Method, "super_method")]
#[method(UnboundMethod, "super_method")]
fn super_method(vm: &mut Vm, this: RMethod) -> Option<RMethod> {
    let method = vm.find_super_method(this.class, this.method).filter(|_| !this.is_missing)?;
    Some(MethodObject { method, ..*this }.wrap(vm))
}

#[method(Method, "source_location")]
#[method(UnboundMethod, "source_location")]
fn source_location(heap: &Heap, this: RMethod) -> Option<(RString, i32)> {
    let written =
        function_of(heap, this.method).map(|function| (function.chunk.source.clone(), function.chunk.first_line));
    written.or_else(|| this.method.position.clone()).map(|(source, line)| (RString::utf8(heap, &source.path), line))
}

#[method(Method, "parameters")]
#[method(UnboundMethod, "parameters")]
fn parameters(heap: &Heap, this: RMethod) -> RArray {
    let method = this.method;
    let described = listed_parameters(heap, method)
        .unwrap_or_else(|| describe_parameters(function_of(heap, method), arity(heap, this)));
    parameter_list(heap, &described, true)
}

fn signature(parameters: &[Parameter]) -> String {
    let shown = parameters.iter().map(|&(kind, name)| {
        let name = name.map(Symbol::text).filter(|name| !name.starts_with(['*', '&'])).unwrap_or_default();
        match kind {
            ParameterKind::Required if name.is_empty() => "_".to_owned(),
            ParameterKind::Required => name.into_owned(),
            ParameterKind::Optional => format!("{name}=..."),
            ParameterKind::Rest => format!("*{name}"),
            ParameterKind::RequiredKeyword => format!("{name}:"),
            ParameterKind::Keyword => format!("{name}: ..."),
            ParameterKind::KeywordRest => format!("**{name}"),
            ParameterKind::NoKeywords => "**nil".to_owned(),
            ParameterKind::Block => format!("&{name}"),
        }
    });
    shown.collect::<Vec<_>>().join(", ").replace("*, **, &", "...")
}

#[method(Method, "inspect", "to_s")]
#[method(UnboundMethod, "inspect", "to_s")]
fn inspect(vm: &mut Vm, this: RMethod) -> Result<RString> {
    let method = this.method;
    let defined_in = method.home;
    let place = match (this.receiver, defined_in.attached_object()) {
        (None, _) => format!("{}#", vm.inspect_text(defined_in.value())?),
        (Some(receiver), Some(object)) if receiver == object => format!("{}.", vm.inspect_text(object)?),
        (Some(receiver), Some(object)) => format!("{}({}).", vm.inspect_text(receiver)?, vm.inspect_text(object)?),
        (Some(receiver), None) => {
            let class = if receiver.as_module().is_some() { this.class } else { this.class.real_class() };
            match vm.inspect_text(class.value())? {
                shown if class == defined_in => format!("{shown}#"),
                shown => format!("{shown}({})#", vm.inspect_text(defined_in.value())?),
            }
        }
    };
    let alias = if method.name == method.original_name { String::new() } else { format!("({})", method.original_name) };
    let signature = signature(&describe_parameters(function_of(vm, method), arity(vm, this)));
    let location =
        source_location(vm, this).map(|(path, line)| format!(" {}:{line}", path.text(vm))).unwrap_or_default();
    let text = format!("#<{}: {place}{}{alias}({signature}){location}>", vm.class_name(this.value()), method.name);
    Ok(crate::kernel::create_description(vm, text))
}

#[method(Method, "==", "eql?")]
#[method(UnboundMethod, "==", "eql?")]
fn is_equal(heap: &Heap, this: RMethod, other: Value) -> bool {
    let has_same_class = heap.class_of(this.value()) == heap.class_of(other);
    other.as_gc::<MethodObject>().filter(|_| has_same_class).is_some_and(|other| {
        let both_missing = this.is_missing && other.is_missing && this.method.name == other.method.name;
        this.receiver == other.receiver
            && this.method.home == other.method.home
            && (both_missing || this.method.has_same_body(&other.method))
    })
}

#[method(Method, "hash")]
#[method(UnboundMethod, "hash")]
fn hash(heap: &Heap, this: RMethod) -> i64 {
    let code = function_of(heap, this.method).map_or(this.method.home.value(), Gc::value);
    heap.hash_word(code.bits() ^ heap.hash_word(Value::from(this.receiver).bits())) as i64 >> 2
}
