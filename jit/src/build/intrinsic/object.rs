//! Identity, class tests, construction, and the primitives of the runtime's own Ruby.

use jrun_exec::Kinds;
use jrun_vm::bytecode::{Symbol, sym};
use jrun_vm::heap::Kind;
use jrun_vm::module::Body;
use jrun_vm::object::{ObjectCell, ShapeId};
use jrun_vm::{Gc, Method, RModule, Value, Visibility};

use super::Handled;
use crate::build::Builder;
use crate::build::call::Send;
use crate::build::path::{Misses, Shapes};
use crate::ir::{Effects, Id, Op, Place, Repr, Type};
use crate::runtime::helpers;
use crate::unit::Dependency;

fn field_offset(index: usize) -> i32 {
    (size_of::<ObjectCell>() + index * 8) as i32
}

impl Builder<'_> {
    /// A call that means the same for every receiver, as long as no program has defined a method of its name.
    pub(in crate::build) fn universal_method(&mut self, receiver: Id, send: Send<'_>) -> Option<Id> {
        let is_ordinary = send.args.is_empty() && !matches!(send.kind, jrun_vm::bytecode::CallKind::Super { .. });
        if !is_ordinary
            || !matches!(send.name.bytes(), b"!" | b"nil?")
            || self.vm.assumptions.methods.of(send.name) != 0
        {
            return None;
        }
        self.depend(Dependency::Name(send.name));
        let truthy = self.emit(Op::IsTruthy, &[receiver]);
        let condition =
            if send.name == sym!("!") { self.graph.not(truthy) } else { self.is_value(receiver, Value::NIL) };
        Some(self.graph.boxed(condition))
    }

    /// Whether the object has no such method, nor any way of its own to claim one.
    pub(super) fn lacks(&mut self, object: Value, name: &str) -> bool {
        let class = self.vm.class_of(object);
        let hooks = [sym!("respond_to?"), sym!("respond_to_missing?")];
        self.lookup(class, Symbol::new(name)).is_none()
            && hooks.into_iter().all(|hook| self.lookup(class, hook).is_none_or(|hook| hook.is_builtin()))
    }

    /// Chooses a constant by the class of a value whose shapes are known.
    fn by_class(&mut self, value: Id, mut answer: impl FnMut(&mut Self, RModule) -> Option<Value>) -> Handled {
        let shapes = self.known_shapes(value)?;
        let answers = shapes
            .iter()
            .map(|&shape| Some((shape, self.vm.shapes.class_if_alive(shape).and_then(|class| answer(self, class))?)));
        let answers: Vec<_> = answers.collect::<Option<_>>()?;
        let classify = |_: &mut Self, shape| answers.iter().find(|known| known.0 == shape).map(|known| known.1);
        Some(self.dispatch(
            value,
            (Shapes::new(), false),
            classify,
            |builder, &answer, _| Some(builder.value(answer)),
            |builder| builder.exit(crate::ir::ExitReason::Guard),
        ))
    }

    fn is_a(&mut self, value: Id, module: RModule, kinds: Option<Kinds>) -> Option<Id> {
        if !module.is_class() {
            self.depend(Dependency::Ancestor(module));
        }
        if let Some(known) = self.by_class(value, |_, class| Some(class.has_ancestor(module).into())) {
            return known;
        }
        let classes = self.vm.classes();
        let test =
            [(classes.float, Op::IsFloat), (classes.symbol, Op::IsSymbol)].into_iter().find(|test| test.0 == module);
        let kind = [
            (classes.string, Kind::String),
            (classes.array, Kind::Array),
            (classes.hash, Kind::Hash),
            (classes.integer, Kind::BigInteger),
        ];
        let by_kind = |builder: &mut Self, kind| {
            builder.with_fallback(
                |builder, misses| builder.require_kind(value, kind, misses).map(|_| builder.value(Value::TRUE)),
                |builder| Some(builder.value(Value::FALSE)),
            )
        };
        match (test, kind.into_iter().find(|kind| kind.0 == module)) {
            (Some((_, test)), _) => {
                let condition = self.emit(test, &[value]);
                Some(self.graph.boxed(condition))
            }
            (_, Some((_, Kind::BigInteger))) => {
                let small = |builder: &mut Self, misses: &mut Misses<'_>| {
                    builder.unbox(value, Repr::Int, misses).map(|_| builder.value(Value::TRUE))
                };
                let big = |builder: &mut Self| by_kind(builder, Kind::BigInteger);
                if kinds == Some(Kinds::FIXNUM) { self.speculate(small, big) } else { self.with_fallback(small, big) }
            }
            (_, Some((_, kind))) => by_kind(self, kind),
            (None, None) => {
                let module = self.value(module.value());
                let result =
                    self.emit(Op::Helper(helpers::is_a as *const () as usize, Effects::None), &[value, module]);
                self.graph[result].ty = Type::Special;
                Some(result)
            }
        }
    }

    pub(super) fn object_method(&mut self, method: Gc<Method>, owner: &str, receiver: Id, send: Send<'_>) -> Handled {
        let constant = |builder: &Self, id| builder.graph.as_constant(builder.graph.identity(id));
        let is_immediate = |builder: &mut Self| {
            builder
                .known_shapes(receiver)
                .is_some_and(|shapes| shapes.iter().all(|shape| (ShapeId::SYMBOL..=ShapeId::FALSE).contains(shape)))
        };
        let condition = match (owner, method.original_name.bytes(), send.args) {
            // Two boxes of one Float need not be the same word.
            (_, b"equal?" | b"==", _) if self.graph[receiver].ty == Type::Float => return None,
            ("BasicObject", b"==" | b"equal?", &[other]) | ("Symbol", b"==" | b"===", &[other]) => {
                self.emit(Op::Same, &[receiver, other])
            }
            (_, b"==" | b"===" | b"eql?", &[other])
                if is_immediate(self) && !self.vm.assumptions.operators_redefined.get() =>
            {
                self.emit(Op::Same, &[receiver, other])
            }
            ("BasicObject", b"!=", &[other]) => return self.not_equal(method, receiver, other, send),
            ("BasicObject" | "TrueClass" | "FalseClass", b"!", []) => {
                let truthy = self.emit(Op::IsTruthy, &[receiver]);
                self.graph.not(truthy)
            }
            ("Kernel" | "NilClass", b"nil?", []) => self.is_value(receiver, Value::NIL),
            ("Kernel", b"itself", []) => receiver,
            ("Kernel", b"class", []) => return self.by_class(receiver, |_, class| Some(class.real_class().value())),
            ("Kernel", b"is_a?" | b"kind_of?", &[module]) => {
                return Some(self.is_a(receiver, constant(self, module)?.as_module()?, None));
            }
            ("Kernel", b"instance_of?", &[module]) => {
                let module = constant(self, module)?.as_module()?;
                return self.by_class(receiver, |_, class| Some((class.real_class() == module).into()));
            }
            ("Module", b"===", &[value]) => {
                let (module, kinds) = (constant(self, receiver)?.as_module()?, self.argument_kinds(value, send));
                return Some(self.is_a(value, module, Some(kinds)));
            }
            ("Kernel", b"respond_to?", &[name]) if !self.is_refined() => {
                let name = constant(self, name)?.as_symbol()?;
                return self.by_class(receiver, |builder, class| match builder.lookup(class, name) {
                    Some(method) if method.visibility == Visibility::Public => Some(Value::TRUE),
                    _ => builder
                        .lookup(class, sym!("respond_to_missing?"))
                        .filter(|hook| hook.is_builtin())
                        .map(|_| Value::FALSE),
                });
            }
            _ => return None,
        };
        Some(Some(self.graph.boxed(condition)))
    }

    fn not_equal(&mut self, method: Gc<Method>, receiver: Id, other: Id, send: Send<'_>) -> Handled {
        let shapes = self.known_shapes(receiver)?;
        let mut equalities = shapes
            .iter()
            .map(|&shape| self.vm.shapes.class_if_alive(shape).and_then(|class| self.lookup(class, sym!("=="))));
        let equality = equalities.next()?.filter(|&first| equalities.all(|next| next == Some(first)))?;
        let Body::Native(native) = equality.body(self.vm) else { return None };
        let is_nil = self.graph.as_constant(other) == Some(Value::NIL);
        let same = match native.owner {
            "Integer" | "Float" => return self.number_method(receiver, sym!("!="), send, method),
            "BasicObject" | "Symbol" | "NilClass" => self.emit(Op::Same, &[receiver, other]),
            "Array" if is_nil && self.lacks(Value::NIL, "to_ary") => self.graph.float(Op::Bool(false), &[]),
            "String" => {
                let different = |builder: &mut Self, misses: &mut Misses<'_>| {
                    let equal = builder.emit(
                        Op::Helper(helpers::strings_equal as *const () as usize, Effects::None),
                        &[receiver, other],
                    );
                    let is_decided = builder.is_not_value(equal, Value::UNDEFINED);
                    builder.require(is_decided, misses)?;
                    let different = builder.is_value(equal, Value::FALSE);
                    Some(builder.graph.boxed(different))
                };
                return Some(self.with_fallback(different, |builder| builder.invoke_slowly(method, receiver, send)));
            }
            _ => return None,
        };
        let different = self.graph.not(same);
        Some(Some(self.graph.boxed(different)))
    }

    /// Performs a built-in `initialize` on a new object, and gives the object.
    pub(in crate::build) fn initialize_natively(
        &mut self,
        initialize: Gc<Method>,
        class: RModule,
        object: Id,
        send: Send<'_>,
    ) -> Option<Id> {
        let Body::Native(native) = initialize.body(self.vm) else { return None };
        let fills_fields = native.owner == "Struct"
            && send.args.len() == class.fields().len()
            && class
                .find_ancestor(|ancestor| self.vm.ivar(ancestor, sym!("keyword_init")))
                .is_none_or(|flag| !flag.is_truthy());
        (send.is_plain() && (fills_fields || (native.owner == "BasicObject" && send.args.is_empty()))).then_some(())?;
        for (index, &value) in send.args.iter().enumerate() {
            self.store(Place::Field(index as u32), field_offset(index), object, value);
        }
        Some(object)
    }

    pub(super) fn primitive(&mut self, method: Gc<Method>, receiver: Id, send: Send<'_>) -> Handled {
        let slow = |builder: &mut Self| builder.call_native(method, receiver, send);
        match (method.original_name.bytes(), send.args) {
            (b"field", &[object, index]) => {
                let index = usize::try_from(self.graph.as_constant(index)?.as_fixnum()?).ok()?;
                let has_field = |builder: &mut Self, shape| {
                    builder.vm.shapes.class_if_alive(shape).filter(|class| index < class.fields().len()).map(|_| ())
                };
                let load = |builder: &mut Self, (): &(), object| {
                    Some(builder.emit(Op::Load(Place::Field(index as u32), field_offset(index)), &[object]))
                };
                // Code that is compiled apart from its caller knows nothing of `self`, which is nearly always a Range.
                let expected = (smallvec::SmallVec::from([self.vm.classes().frozen_range_shape]), false);
                Some(self.dispatch(object, expected, has_field, load, slow))
            }
            (b"array_store", &[array, index, value]) => {
                let store = |builder: &mut Self, misses: &mut Misses<'_>| {
                    builder
                        .require_kind(array, Kind::Array, misses)
                        .and_then(|array| builder.store_element(array, index, value, misses))
                };
                Some(self.with_fallback(store, slow))
            }
            (b"to_long" | b"to_any_integer", &[number]) => {
                Some(self.speculate(|builder, misses| builder.unbox(number, Repr::Int, misses).map(|_| number), slow))
            }
            // A block literal is no lambda, so only its parameters matter.
            (b"counts_values?", &[_]) => {
                let Op::BlockOf(_, function) = self.graph[send.block].op else { return None };
                let function = function.as_gc::<jrun_vm::frame::Function>()?;
                let is_variadic = function.chunk.parameters.rest || function.chunk.parameters.optional > 0;
                (!is_variadic).then(|| Some(self.value(Value::FALSE)))
            }
            // It looks only at the methods of the object's class.
            (b"yields_singly?", &[source]) => {
                let class = self.known_shape(source).and_then(|shape| self.vm.shapes.class_if_alive(shape))?;
                let classes = self.vm.classes();
                let each = self
                    .lookup(class, sym!("each"))
                    .filter(|each| each.is_builtin() && each.original_name == sym!("each"))?;
                [classes.array, classes.range].contains(&each.home).then_some(())?;
                Some(Some(self.value(Value::TRUE)))
            }
            _ => None,
        }
    }
}
