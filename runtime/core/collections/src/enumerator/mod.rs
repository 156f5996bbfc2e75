//! Enumerators. Each is a call that is waiting for its block: a receiver, a method and arguments.
//!
//! Most subclasses wait to call a method of `Primitive`, and have a label for `inspect` to show in its place. An
//! arithmetic sequence keeps its beginning, end, stride and exclusion in the field of the label.

use jrun_vm::heap::flags;
use jrun_vm::module::Allocator;
use jrun_vm::prelude::*;

use crate::nested::{append_inspected, create_description};
use crate::ruby_methods;

/// `size` is a number, something to `call` with the arguments, or the name of a method of `Primitive` to call with the
/// receiver and the arguments. `label` is `nil` or another receiver, method and arguments. `cursor` is for `next`.
const FIELDS: [&str; 6] = ["receiver", "method", "arguments", "size", "label", "cursor"];

#[derive(Clone, Copy)]
struct Enumerator(RObject);

impl Enumerator {
    fn receiver(self) -> Value {
        self.0.field(0)
    }

    fn method(self) -> Symbol {
        self.0.field(1).as_symbol().unwrap_or(sym!("each"))
    }

    fn arguments(self, heap: &Heap) -> RArray {
        self.0.field(2).as_array().unwrap_or_else(|| RArray::new(heap))
    }

    /// Calls a method with `first`, the arguments, and `more` arguments.
    fn call(self, vm: &mut Vm, receiver: Value, name: Symbol, first: Option<Value>, more: Arguments<'_>) -> Result {
        let own = self.arguments(vm);
        if own.is_empty() && first.is_none() {
            return vm.call_with(receiver, name, more);
        }
        let kept = RArray::collect(vm, first.into_iter().chain(own.iter()).chain(more.values.iter().copied()));
        let keywords =
            own.at(-1).as_hash().filter(|hash| more.values.is_empty() && hash.header().has(flags::RUBY2_KEYWORDS));
        keywords.into_iter().for_each(|hash| kept.set(vm, kept.len() - 1, hash.copy(vm)));
        let values = kept.items(vm).to_vec();
        let result = vm.call_with(
            receiver,
            name,
            Arguments { values: &values, keywords: more.keywords || keywords.is_some(), ..more },
        );
        std::hint::black_box(kept);
        result
    }
}

impl FromValue for Enumerator {
    fn exactly(_: &Heap, value: Value) -> Option<Self> {
        value.as_object().filter(|object| object.field(1).is_symbol()).map(Self)
    }

    fn coerce(vm: &mut Vm, _: Value) -> Result<Self> {
        Err(vm.argument_error("uninitialized enumerator"))
    }
}

pub(crate) fn install(vm: &mut Vm) {
    let (base, object) = (vm.classes().enumerator, vm.classes().object);
    base.set_fields(&FIELDS.map(Symbol::new));
    vm.define_class("Enumerator::Lazy", base);
    for path in ["Enumerator::Chain", "Enumerator::Product"] {
        let class = vm.define_class(path, base);
        for name in ["next", "next_values", "peek", "peek_values", "feed"] {
            class.undefine_builtin(vm, name);
        }
    }
    let sequence = vm.define_class("Enumerator::ArithmeticSequence", base);
    sequence.set_allocator(Allocator::Undefined);
    vm.singleton_class(sequence.value()).into_iter().for_each(|singleton| singleton.undefine_builtin(vm, "new"));
    for path in ["Enumerator::Generator", "Enumerator::Yielder", "Enumerator::Producer"] {
        vm.define_class(path, object).set_fields(&[sym!("block")]);
    }
    vm.define_class("Enumerator::Generator", object).include_builtin(vm, vm.classes().enumerable);
    ruby_methods!(vm, "enumerator/enumerator.rb", "enumerator/lazy.rb", "enumerator/composite.rb");
}

/// The arguments as an Array in which keywords stay recognisable.
fn keep_arguments(heap: &Heap, arguments: Arguments<'_>) -> RArray {
    arguments.split_keywords().1.0.into_iter().for_each(|hash| hash.header().set(flags::RUBY2_KEYWORDS, true));
    RArray::from_slice(heap, arguments.values)
}

fn create(vm: &mut Vm, mut receiver: Value, name: Symbol, size: Value, arguments: Arguments<'_>) -> Value {
    let mut class = vm.classes().enumerator;
    if receiver.as_object().is_some() && vm.is_a(receiver, class) {
        if let Some(lazy) = vm.builtin("Enumerator::Lazy").filter(|&lazy| vm.is_a(receiver, lazy)) {
            class = lazy;
        } else if vm.builtin("Enumerator::Chain").is_some_and(|chain| vm.is_a(receiver, chain)) {
            // As in CRuby, the receiver becomes a plain Enumerator over the chain, which has no size.
            let fields = [receiver, sym!("each").into(), RArray::new(vm).value()];
            receiver = RObject::with_fields(vm, class, &fields).value();
        }
    }
    let fields = [receiver, name.into(), keep_arguments(vm, arguments).value(), size];
    RObject::with_fields(vm, class, &fields).value()
}

/// An Enumerator whose size the method `size` of `Primitive` computes from the receiver and the arguments.
pub fn sized(vm: &mut Vm, receiver: Value, name: Symbol, size: Symbol, arguments: &[Value]) -> Result {
    Ok(create(vm, receiver, name, size.into(), Arguments::new(arguments)))
}

/// What a built-in method gives when it has no block.
#[method(Primitive, "enumerator", singleton)]
fn for_builtin(vm: &mut Vm, receiver: Value, name: Symbol, size: Value, arguments: Arguments<'_>) -> Value {
    let name = called_name(vm, name);
    create(vm, receiver, name, size, arguments)
}

/// The name by which the running built-in method `name` was called, which may be that of an alias.
#[method(Primitive, "called_name", singleton)]
fn called_name(vm: &mut Vm, name: Symbol) -> Symbol {
    let helpers = vm.class_of(vm.classes().primitive.value());
    let running = vm.walk(|activity| activity.method.filter(|method| method.home != helpers));
    let alias =
        running.filter(|running| running.home.own_method(vm, name).is_some_and(|named| named.has_same_body(running)));
    alias.map_or(name, |alias| alias.original_name)
}

#[method(Kernel, "to_enum", "enum_for")]
fn to_enum(vm: &mut Vm, this: Value, name: Option<Symbol>, arguments: Arguments<'_>) -> Value {
    let size = arguments.block.map(|block| block.to_proc(vm));
    create(vm, this, name.unwrap_or(sym!("each")), size.into(), arguments)
}

/// Sets all the fields of `enumerator`, or of a new instance if that is a class.
#[method(Primitive, "enumerator_fill", singleton)]
fn fill(
    heap: &Heap,
    target: Value,
    receiver: Value,
    name: Symbol,
    arguments: RArray,
    size: Value,
    label: Value,
) -> Result<RObject> {
    let enumerator = target.as_object().or_else(|| Some(RObject::new(heap, target.as_module()?)));
    let enumerator = enumerator.ok_or_else(|| heap.wrong_type_error(target, "Enumerator"))?;
    heap.check_frozen(enumerator)?;
    let fields = [receiver, name.into(), arguments.value(), size, label, Value::NIL];
    fields.into_iter().enumerate().for_each(|(index, field)| enumerator.set_field(heap, index, field));
    Ok(enumerator)
}

#[method(Primitive, "enumerator_run", singleton)]
fn run(vm: &mut Vm, enumerator: Enumerator, more: Arguments<'_>) -> Result {
    enumerator.call(vm, enumerator.receiver(), enumerator.method(), None, more)
}

#[method(Enumerator, "each")]
fn each(vm: &mut Vm, this: Value, more: Arguments<'_>) -> Result {
    let enumerator: Enumerator = vm.coerce(this)?;
    if more.block.is_some() {
        return run(vm, enumerator, more);
    } else if more.values.is_empty() {
        return Ok(this);
    }
    let arguments = RArray::collect(vm, enumerator.arguments(vm).iter().chain(keep_arguments(vm, more).iter()));
    let class = vm.real_class_of(this).value();
    fill(vm, class, enumerator.receiver(), enumerator.method(), arguments, Value::NIL, enumerator.0.field(4))
        .into_value(vm)
}

#[method(Enumerator, "size")]
fn size(vm: &mut Vm, this: Value) -> Result {
    let enumerator: Enumerator = vm.coerce(this)?;
    let size = enumerator.0.field(3);
    match size.as_symbol() {
        Some(name) => {
            enumerator.call(vm, vm.classes().primitive.value(), name, Some(enumerator.receiver()), Arguments::default())
        }
        None if vm.responds_to(size, sym!("call"))? => {
            enumerator.call(vm, size, sym!("call"), None, Arguments::default())
        }
        None => Ok(size),
    }
}

#[method(Enumerator, "initialize_copy")]
fn initialize_copy(vm: &mut Vm, this: Value, source: Enumerator) -> Result<RObject> {
    if source.0.field(5).as_array().is_some_and(|cursor| cursor.at(0).is_truthy()) {
        return Err(vm.type_error("can't copy execution context"));
    }
    fill(vm, this, source.receiver(), source.method(), source.arguments(vm), source.0.field(3), source.0.field(4))
}

/// Appends `arguments` as a call spells them.
#[method(Primitive, "append_arguments", singleton)]
fn append_arguments(vm: &mut Vm, text: RString, arguments: RArray) -> Result<RString> {
    for (index, argument) in arguments.iter().enumerate() {
        text.push_ascii(vm, if index == 0 { b"(" } else { b", " });
        let is_last = index + 1 == arguments.len();
        match argument
            .as_hash()
            .filter(|hash| is_last && !hash.is_empty() && hash.iter().all(|(key, _)| key.is_symbol()))
        {
            Some(keywords) => {
                let shown = vm.inspect(keywords.copy(vm).value())?;
                text.append(
                    vm,
                    shown.slice(vm, shown.len().min(1)..shown.len().saturating_sub(1).max(shown.len().min(1))),
                )?;
            }
            None => append_inspected(vm, text, argument)?,
        }
    }
    text.push_ascii(vm, if arguments.is_empty() { b"" } else { b")" });
    Ok(text)
}

#[method(Enumerator, "inspect")]
fn inspect(vm: &mut Vm, this: RObject) -> Result<RString> {
    let text = create_description(vm, &format!("#<{}: ", vm.class_name(this.value())));
    let call = this.field(4).as_array().unwrap_or_else(|| RArray::collect(vm, (0..3).map(|index| this.field(index))));
    let shown = vm.guard_recursion(sym!("inspect"), this, Value::NIL, |vm| {
        if this.field(1).is_nil() {
            text.push_ascii(vm, b"uninitialized");
            return Ok(());
        }
        append_inspected(vm, text, call.at(0))?;
        if let Some((name, arguments)) = call.at(1).as_symbol().zip(call.at(2).as_array()) {
            text.append(vm, RString::from_symbol(vm, name.affixed(":", "")))?;
            append_arguments(vm, text, arguments)?;
        }
        Ok(())
    })?;
    text.push_ascii(vm, if shown.is_some() { b">" } else { b"...>" });
    Ok(text)
}

/// The beginning, the end, the stride and the exclusion of an arithmetic sequence.
pub(crate) fn sequence_parts(vm: &Vm, value: Value) -> Option<[Value; 4]> {
    let sequence = Enumerator::exactly(vm, value)
        .filter(|_| vm.builtin("Enumerator::ArithmeticSequence") == Some(vm.real_class_of(value)))?;
    sequence.0.field(4).as_array()?.items(vm).try_into().ok()
}

/// The name of the method that an Enumerator calls.
pub(crate) fn get_method_name(heap: &Heap, enumerator: Value) -> Option<Symbol> {
    Enumerator::exactly(heap, enumerator).map(Enumerator::method)
}

/// Returns whether `source` is a stage of a lazy chain whose `each` is the built-in one.
#[method(Primitive, "lazy_stage?", singleton, effect = reads)]
fn is_lazy_stage(heap: &Heap, source: Value) -> bool {
    Enumerator::exactly(heap, source)
        .is_some_and(|stage| stage.receiver() == heap.classes().primitive.value() && stage.method() == sym!("lazy_run"))
        && heap.has_builtin_method(source, sym!("each"))
}

#[method(Primitive, "stop_iteration", singleton)]
fn stop_iteration(heap: &Heap, result: Value) -> Value {
    heap.error(heap.classes().stop_iteration, "iteration reached an end").with(heap, sym!("result"), result).value()
}

#[method(Primitive, "endless_size", singleton, effect = pure)]
fn endless_size(_receiver: Value) -> f64 {
    f64::INFINITY
}

/// How many values an Enumerator yields at a time, where its built-in method tells.
pub(crate) fn value_count(heap: &Heap, value: Value) -> Option<u8> {
    let enumerator = Enumerator::exactly(heap, value).filter(|_| heap.is_a(value, heap.classes().enumerator))?;
    let count = match enumerator.method().bytes() {
        b"times" | b"upto" | b"downto" | b"step" | b"%" | b"each_char" | b"each_index" | b"each_slice"
        | b"each_cons" | b"lazy_run" => 1,
        b"each" if crate::enumerable::is_builtin_collection(heap, enumerator.receiver()) => 1,
        b"each_with_index" | b"with_index" => 2,
        _ => return None,
    };
    heap.has_builtin_method(enumerator.receiver(), enumerator.method()).then_some(count)
}
