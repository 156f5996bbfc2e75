//! Integer, Float and Math.

use jrun_exec::{Kinds, Operator};
use jrun_vm::bytecode::Symbol;
use jrun_vm::object::ShapeId;
use jrun_vm::{Gc, Method};

use super::Handled;
use crate::build::Builder;
use crate::build::call::Send;
use crate::build::path::Misses;
use crate::ir::{FloatFunction, Id, Op, Repr, Type};
use crate::runtime::helpers;

impl Builder<'_> {
    /// What the first argument is known or expected to be.
    pub(in crate::build) fn argument_kinds(&mut self, argument: Id, send: Send<'_>) -> Kinds {
        match self.known_shapes(argument).as_deref() {
            Some([ShapeId::FIXNUM]) => Kinds::FIXNUM,
            Some([ShapeId::FLOAT]) => Kinds::FLOAT,
            Some(_) => Kinds::OTHER,
            None => self.site().filter(|_| send.is_instruction).map_or(Kinds::NUMBERS, |site| site.argument_kinds()),
        }
    }

    /// Runs `body` on the argument as an Int and as a Float, for whichever it is expected to be.
    fn on_number(
        &mut self,
        argument: Id,
        kinds: Kinds,
        misses: &mut Misses<'_>,
        body: &dyn Fn(&mut Self, Id, &mut Misses<'_>) -> Option<Id>,
    ) -> Option<Id> {
        let attempt = |builder: &mut Self, repr, tests: &mut Misses<'_>| builder.unbox(argument, repr, tests);
        if !Kinds::NUMBERS.is_within(kinds) {
            let number = attempt(self, if Kinds::FLOAT.is_within(kinds) { Repr::Float } else { Repr::Int }, misses)?;
            return body(self, number, misses);
        }
        let (mut others, mut results) = (Vec::new(), Vec::new());
        let result = attempt(self, Repr::Int, &mut Some(&mut others)).and_then(|number| body(self, number, misses));
        self.collect(&mut results, result);
        let result = self
            .merge(others)
            .and_then(|_| attempt(self, Repr::Float, misses))
            .and_then(|number| body(self, number, misses));
        self.collect(&mut results, result);
        self.merge(results)
    }

    fn widen(&mut self, number: Id) -> Id {
        if self.graph[number].repr == Repr::Int { self.emit(Op::IntToFloat, &[number]) } else { number }
    }

    /// `number`, where it is in `0..bound`.
    pub(in crate::build) fn require_below(&mut self, number: Id, bound: Id, misses: &mut Misses<'_>) -> Option<Id> {
        let condition = self.emit(Op::Below, &[number, bound]);
        self.refine(condition, number, Type::Any, misses)
    }

    fn compare_with(&mut self, operator: Operator, number: Id, constant: i64) -> Id {
        let constant = self.graph.int(constant);
        if self.graph[number].repr == Repr::Int {
            return self.emit(Op::IntCompare(operator), &[number, constant]);
        }
        let constant = self.widen(constant);
        self.emit(Op::FloatCompare(operator), &[number, constant])
    }

    fn with_constant(&mut self, operator: Operator, number: Id, constant: i64) -> Id {
        let constant = self.graph.int(constant);
        self.emit_guarded(Op::IntArithmetic(operator), &[number, constant])
    }

    /// Where an operation can overflow it exits. So once it has, it is narrowed to the operands for which it cannot.
    fn narrow(&mut self, operator: Operator, number: Id, misses: &mut Misses<'_>) -> Option<()> {
        let bits = if matches!(operator, Operator::Add | Operator::Subtract) { 61 } else { 31 };
        for (comparison, bound) in [(Operator::Less, 1 << bits), (Operator::Greater, -(1 << bits))]
            .into_iter()
            .filter(|_| misses.is_some())
            .collect::<Vec<_>>()
        {
            let condition = self.compare_with(comparison, number, bound);
            self.require(condition, misses)?;
        }
        Some(())
    }

    fn integer_operation(
        &mut self,
        operator: Operator,
        left: Id,
        mut right: Id,
        misses: &mut Misses<'_>,
    ) -> Option<Id> {
        match operator {
            _ if operator.outcomes().is_some() => return Some(self.emit(Op::IntCompare(operator), &[left, right])),
            Operator::Divide | Operator::Modulo => {
                let is_positive = self.compare_with(Operator::Greater, right, 0);
                right = self.refine(is_positive, right, Type::Any, misses)?;
            }
            Operator::ShiftLeft | Operator::ShiftRight => {
                let is_narrowed = operator == Operator::ShiftLeft && misses.is_some();
                let bound = self.graph.int(if is_narrowed { 31 } else { 62 });
                right = self.require_below(right, bound, misses)?;
                is_narrowed.then_some(()).map_or(Some(()), |()| self.narrow(operator, left, misses))?;
            }
            Operator::Add | Operator::Subtract | Operator::Multiply => {
                [left, right].into_iter().try_for_each(|number| self.narrow(operator, number, misses))?
            }
            _ => {}
        }
        Some(self.emit_guarded(Op::IntArithmetic(operator), &[left, right]))
    }

    fn operation_on(&mut self, operator: Operator, left: Id, right: Id, misses: &mut Misses<'_>) -> Option<Id> {
        let result = if self.graph[left].repr == Repr::Int && self.graph[right].repr == Repr::Int {
            self.integer_operation(operator, left, right, misses)?
        } else if operator.outcomes().is_some() {
            // A comparison must not see an Integer rounded.
            for number in
                [left, right].into_iter().filter(|&number| self.graph[number].repr == Repr::Int).collect::<Vec<_>>()
            {
                for (comparison, bound) in [(Operator::Less, 1 << 53), (Operator::Greater, -(1 << 53))] {
                    let condition = self.compare_with(comparison, number, bound);
                    self.require(condition, misses)?;
                }
            }
            let operands = [self.widen(left), self.widen(right)];
            self.emit(Op::FloatCompare(operator), &operands)
        } else {
            let operands = [self.widen(left), self.widen(right)];
            self.emit(Op::FloatArithmetic(operator), &operands)
        };
        Some(self.graph.boxed(result))
    }

    /// A method of a small Integer or a Float.
    pub(in crate::build) fn number_method(
        &mut self,
        receiver: Id,
        name: Symbol,
        send: Send<'_>,
        method: Gc<Method>,
    ) -> Handled {
        let repr = match self.known_shape(receiver)? {
            ShapeId::FIXNUM => Repr::Int,
            ShapeId::FLOAT => Repr::Float,
            _ => return None,
        };
        let slow = |builder: &mut Self| builder.call_native(method, receiver, send);
        let &[argument] = send.args else {
            return if send.args.is_empty() { self.unary_method(receiver, repr, name.bytes(), method) } else { None };
        };
        let mut kinds = self.argument_kinds(argument, send);
        let operator = Operator::named(name);
        let takes_floats = operator.is_some_and(|operator| operator.outcomes().is_some())
            || matches!(name.bytes(), b"+" | b"-" | b"*" | b"/" | b"**");
        if !takes_floats {
            kinds = if Kinds::FIXNUM.is_within(kinds) && repr == Repr::Int {
                Kinds::FIXNUM.with(kinds.without(Kinds::FLOAT))
            } else {
                Kinds::OTHER
            };
        }
        let is_supported =
            operator.is_some() || matches!((name.bytes(), repr), (b"[]" | b"<=>", Repr::Int) | (b"**", Repr::Float));
        if kinds.is_within(Kinds::OTHER) || !is_supported {
            return None;
        }
        let fast = |builder: &mut Self, misses: &mut Misses<'_>| {
            let left = builder.unbox(receiver, repr, &mut None)?;
            builder.on_number(argument, kinds, misses, &|builder, right, misses| match operator {
                Some(operator) => builder.operation_on(operator, left, right, misses),
                None => {
                    builder.binary_method(name.bytes(), left, right, misses).map(|result| builder.graph.boxed(result))
                }
            })
        };
        Some(if kinds.is_within(Kinds::NUMBERS) { self.speculate(fast, slow) } else { self.with_fallback(fast, slow) })
    }

    fn binary_method(&mut self, name: &[u8], left: Id, right: Id, misses: &mut Misses<'_>) -> Option<Id> {
        match name {
            b"[]" => {
                let shifted = self.integer_operation(Operator::ShiftRight, left, right, misses)?;
                Some(self.with_constant(Operator::And, shifted, 1))
            }
            b"<=>" => {
                let [less, greater] = [Operator::Less, Operator::Greater]
                    .map(|operator| self.emit(Op::IntCompare(operator), &[left, right]));
                let [below, same, above] = [-1, 0, 1].map(|sign| self.graph.int(sign));
                let not_less = self.emit(Op::Select, &[greater, above, same]);
                Some(self.emit(Op::Select, &[less, below, not_less]))
            }
            _ if self.graph.as_int(right) == Some(2) => {
                Some(self.emit(Op::FloatArithmetic(Operator::Multiply), &[left, left]))
            }
            _ => {
                // A negative number to a fractional power is a Complex.
                if self.graph[right].repr == Repr::Float {
                    let is_real = self.compare_with(Operator::GreaterOrEqual, left, 0);
                    self.require(is_real, misses)?;
                }
                let right = self.widen(right);
                Some(self.emit(
                    Op::FloatFunction(FloatFunction::External(helpers::power as *const () as usize)),
                    &[left, right],
                ))
            }
        }
    }

    fn unary_method(&mut self, receiver: Id, repr: Repr, name: &[u8], method: Gc<Method>) -> Handled {
        // Numeric's own versions ask `==`, `<` and `>`, which may have been redefined.
        if !self.may_speculate()
            || (method.home == self.vm.classes().numeric && self.vm.assumptions.operators_redefined.get())
        {
            return None;
        }
        let number = self.unbox(receiver, repr, &mut None)?;
        let float = |builder: &mut Self, function| builder.emit(Op::FloatFunction(function), &[number]);
        let result = match (name, repr) {
            (b"zero?", _) => self.compare_with(Operator::Equal, number, 0),
            (b"positive?", _) => self.compare_with(Operator::Greater, number, 0),
            (b"negative?", _) => self.compare_with(Operator::Less, number, 0),
            (b"to_f", _) => self.widen(number),
            (b"to_i" | b"to_int" | b"floor" | b"ceil" | b"round" | b"truncate" | b"ord", Repr::Int) => number,
            (b"succ" | b"next", Repr::Int) => self.with_constant(Operator::Add, number, 1),
            (b"pred", Repr::Int) => self.with_constant(Operator::Subtract, number, 1),
            (b"~", Repr::Int) => self.with_constant(Operator::Xor, number, -1),
            (b"even?" | b"odd?", Repr::Int) => {
                let lowest = self.with_constant(Operator::And, number, 1);
                self.compare_with(if name == b"even?" { Operator::Equal } else { Operator::NotEqual }, lowest, 0)
            }
            (b"-@" | b"abs" | b"magnitude", Repr::Int) => {
                let zero = self.graph.int(0);
                let negated = self.emit_guarded(Op::IntArithmetic(Operator::Subtract), &[zero, number]);
                let is_negative = self.compare_with(Operator::Less, number, 0);
                if name == b"-@" { negated } else { self.emit(Op::Select, &[is_negative, negated, number]) }
            }
            (b"-@", _) => float(self, FloatFunction::Negate),
            (b"abs" | b"magnitude", _) => float(self, FloatFunction::Abs),
            (b"nan?", Repr::Float) => self.emit(Op::FloatCompare(Operator::NotEqual), &[number, number]),
            (b"to_i" | b"to_int" | b"truncate", _) => self.emit_guarded(Op::FloatToInt, &[number]),
            (b"floor" | b"ceil", _) => {
                let whole = float(self, if name == b"floor" { FloatFunction::Floor } else { FloatFunction::Ceil });
                self.emit_guarded(Op::FloatToInt, &[whole])
            }
            _ => return None,
        };
        Some(Some(self.graph.boxed(result)))
    }

    pub(super) fn math_function(&mut self, method: Gc<Method>, receiver: Id, send: Send<'_>) -> Handled {
        let &[argument] = send.args else { return None };
        let external = |function: extern "C" fn(f64) -> f64| FloatFunction::External(function as usize);
        // The second part says that the argument must be positive: elsewhere the method raises or treats zeros itself.
        let (function, is_partial) = match method.original_name.bytes() {
            b"sqrt" => (FloatFunction::Sqrt, true),
            b"log" => (external(helpers::log), true),
            b"sin" => (external(helpers::sin), false),
            b"cos" => (external(helpers::cos), false),
            b"exp" => (external(helpers::exp), false),
            _ => return None,
        };
        let kinds = Some(self.argument_kinds(argument, send)).filter(|kinds| kinds.is_within(Kinds::NUMBERS))?;
        let apply = |builder: &mut Self, number: Id, misses: &mut Misses<'_>| {
            let mut number = builder.widen(number);
            if function == FloatFunction::Sqrt {
                let is_defined = builder.compare_with(Operator::GreaterOrEqual, number, 0);
                builder.require(is_defined, misses)?;
                number = builder.emit(Op::FloatFunction(FloatFunction::Abs), &[number]);
            } else if is_partial {
                let is_defined = builder.compare_with(Operator::Greater, number, 0);
                builder.require(is_defined, misses)?;
            }
            let result = builder.emit(Op::FloatFunction(function), &[number]);
            Some(builder.graph.boxed(result))
        };
        Some(self.speculate(
            |builder, misses| builder.on_number(argument, kinds, misses, &apply),
            |builder| builder.call_native(method, receiver, send),
        ))
    }
}
