//! Array, and the little of String and Hash that needs no call.

use std::mem::offset_of;

use jrun_exec::{Kinds, Operator};
use jrun_vm::heap::{Kind, flags};
use jrun_vm::object::{ArrayCell, HashCell, ShapeId, StringCell};
use jrun_vm::{Gc, Method, Value};

use super::Handled;
use crate::build::Builder;
use crate::build::call::Send;
use crate::build::path::Misses;
use crate::ir::{Effects, Id, Layout, Op, Place, Repr};
use crate::runtime::helpers;

const LENGTH: i32 = offset_of!(ArrayCell, length) as i32;

impl Builder<'_> {
    pub(in crate::build) fn array_length(&mut self, array: Id) -> Id {
        self.emit(Op::Load(Place::Length, LENGTH), &[array])
    }

    fn array_items(&mut self, array: Id) -> Id {
        self.emit(Op::Load(Place::Items, offset_of!(ArrayCell, items) as i32), &[array])
    }

    /// The element at an index from 0 up to the length.
    fn element(&mut self, array: Id, index: Id, misses: &mut Misses<'_>) -> Option<Id> {
        let length = self.array_length(array);
        let (index, items) = (self.require_below(index, length, misses)?, self.array_items(array));
        Some(self.emit(Op::LoadIndexed(Place::Element), &[items, index]))
    }

    /// An index that counts from the end if it is negative, as one from the start.
    fn counted_from_start(&mut self, array: Id, index: Id) -> Id {
        let (length, zero) = (self.array_length(array), self.graph.int(0));
        let is_negative = self.emit(Op::IntCompare(Operator::Less), &[index, zero]);
        let offset = self.emit(Op::Select, &[is_negative, length, zero]);
        self.emit(Op::IntArithmetic(Operator::Add), &[index, offset])
    }

    /// `array[index]`
    pub(in crate::build) fn array_at(&mut self, array: Id, mut index: Id) -> Option<Id> {
        if !self.may_speculate() || self.graph.range(index).1 < 0 {
            index = self.counted_from_start(array, index);
        }
        self.speculate(
            |builder, misses| builder.element(array, index, misses),
            |builder| Some(builder.value(Value::NIL)),
        )
    }

    pub(in crate::build) fn first_elements(
        &mut self,
        array: Id,
        count: usize,
        misses: &mut Misses<'_>,
    ) -> Option<Vec<Id>> {
        let indices: Vec<_> = (0..count as i64).map(|index| self.graph.int(index)).collect();
        indices.into_iter().map(|index| self.element(array, index, misses)).collect()
    }

    pub(in crate::build) fn exact_elements(
        &mut self,
        array: Id,
        count: usize,
        misses: &mut Misses<'_>,
    ) -> Option<Vec<Id>> {
        let (length, expected) = (self.array_length(array), self.graph.int(count as i64));
        let is_exact = self.emit(Op::IntCompare(Operator::Equal), &[length, expected]);
        self.require(is_exact, misses)?;
        self.first_elements(array, count, misses)
    }

    pub(super) fn store_element(&mut self, array: Id, index: Id, value: Id, misses: &mut Misses<'_>) -> Option<Id> {
        let mut index = self.unbox(index, Repr::Int, misses)?;
        if misses.is_some() || self.graph.range(index).1 < 0 {
            index = self.counted_from_start(array, index);
        }
        self.require_flags_clear(array, flags::FROZEN | flags::SHARED, misses)?;
        let length = self.array_length(array);
        let (index, items) = (self.require_below(index, length, misses)?, self.array_items(array));
        self.emit(Op::StoreElement, &[items, index, value]);
        if self.graph[value].ty.may_be_pointer() {
            self.emit(Op::ElementBarrier, &[array, items, index, value]);
        }
        Some(value)
    }

    /// Runs `fast` as a speculation if the first argument has only been a small Integer, and otherwise beside `method`.
    fn with_index(
        &mut self,
        method: Gc<Method>,
        receiver: Id,
        send: Send<'_>,
        fast: impl FnOnce(&mut Self, &mut Misses<'_>) -> Option<Id>,
    ) -> Handled {
        let slow = |builder: &mut Self| builder.call_native(method, receiver, send);
        match self.argument_kinds(send.args[0], send) {
            Kinds::FIXNUM => Some(self.speculate(fast, slow)),
            kinds => Kinds::FIXNUM.is_within(kinds).then(|| self.with_fallback(fast, slow)),
        }
    }

    pub(super) fn array_method(&mut self, method: Gc<Method>, receiver: Id, send: Send<'_>) -> Handled {
        let slow = |builder: &mut Self| builder.call_native(method, receiver, send);
        let array = self.require_kind(receiver, Kind::Array, &mut None)?;
        let result = match (method.original_name.bytes(), send.args) {
            (b"length" | b"size", []) => self.array_length(array),
            (b"empty?", []) => {
                let operands = [self.array_length(array), self.graph.int(0)];
                self.emit(Op::IntCompare(Operator::Equal), &operands)
            }
            (end @ (b"first" | b"last"), []) => {
                let index = self.graph.int(if end == b"first" { 0 } else { -1 });
                return Some(self.array_at(array, index));
            }
            (b"[]" | b"at" | b"slice", &[index])
                if self.argument_kinds(index, send) == Kinds::FIXNUM && !self.may_speculate() =>
            {
                return Some(self.with_fallback(
                    |builder, misses| {
                        builder.unbox(index, Repr::Int, misses).and_then(|index| builder.array_at(array, index))
                    },
                    slow,
                ));
            }
            (name @ (b"[]" | b"at" | b"slice" | b"fetch"), &[index]) => {
                return self.with_index(method, receiver, send, |builder, misses| {
                    let index = builder.unbox(index, Repr::Int, misses)?;
                    if name == b"fetch" {
                        builder.element(array, index, misses)
                    } else {
                        builder.array_at(array, index)
                    }
                });
            }
            (b"[]=", &[index, value]) => {
                return self.with_index(method, receiver, send, |builder, misses| {
                    builder.store_element(array, index, value, misses)
                });
            }
            (b"<<" | b"push" | b"append", &[item]) => {
                let push = |builder: &mut Self, misses: &mut Misses<'_>| {
                    builder.require_flags_clear(array, flags::FROZEN, misses)?;
                    builder.emit(Op::Push, &[array, item]);
                    Some(array)
                };
                return Some(self.speculate(push, slow));
            }
            (b"pop", []) => {
                let pop = |builder: &mut Self, misses: &mut Misses<'_>| {
                    builder.require_flags_clear(array, flags::FROZEN, misses)?;
                    let minus_one = builder.graph.int(-1);
                    let last = builder.counted_from_start(array, minus_one);
                    let item = builder.element(array, last, misses)?;
                    builder.emit(Op::Store(Place::Length, LENGTH), &[array, last]);
                    Some(item)
                };
                return Some(self.speculate(pop, slow));
            }
            (b"==", &[other])
                if self.graph.as_constant(other) == Some(Value::NIL) && self.lacks(Value::NIL, "to_ary") =>
            {
                self.value(Value::FALSE)
            }
            (name @ (b"min" | b"max"), []) => {
                return self.extreme(
                    method,
                    array,
                    send,
                    if name == b"min" { Operator::Less } else { Operator::Greater },
                );
            }
            _ => return None,
        };
        Some(Some(self.graph.boxed(result)))
    }

    /// `[a, b].min` or `max` on small Integers.
    fn extreme(&mut self, method: Gc<Method>, array: Id, send: Send<'_>, operator: Operator) -> Handled {
        let literal = &self.graph[self.graph.identity(array)];
        let count = Some(literal.args.len())
            .filter(|count| literal.op == Op::Allocate(Layout::Array) && (2..=4).contains(count))?;
        self.lookup(self.vm.classes().integer, jrun_vm::bytecode::sym!("<=>"))
            .filter(|comparison| comparison.is_builtin())?;
        let fast = |builder: &mut Self, misses: &mut Misses<'_>| {
            let elements = builder.exact_elements(array, count, misses)?;
            let numbers = elements
                .into_iter()
                .map(|element| builder.unbox(element, Repr::Int, misses))
                .collect::<Option<Vec<_>>>()?;
            let chosen = numbers.into_iter().reduce(|best, next| {
                let is_better = builder.emit(Op::IntCompare(operator), &[next, best]);
                builder.emit(Op::Select, &[is_better, next, best])
            })?;
            Some(builder.graph.boxed(chosen))
        };
        Some(self.with_fallback(fast, |builder| builder.call_native(method, array, send)))
    }

    pub(super) fn container_method(
        &mut self,
        method: Gc<Method>,
        owner: &str,
        receiver: Id,
        send: Send<'_>,
    ) -> Handled {
        let shape = self
            .known_shape(receiver)
            .filter(|&shape| shape == if owner == "Hash" { ShapeId::HASH } else { ShapeId::STRING })?;
        let length = match shape {
            ShapeId::HASH => Op::Load(Place::Length, offset_of!(HashCell, length) as i32),
            _ => Op::Load(Place::ByteLength, offset_of!(StringCell, length) as i32),
        };
        // These helpers give up with the undefined marker wherever Ruby code could be involved.
        let attempt = |builder: &mut Self, helper: *const (), effects: Effects| {
            let fast = |builder: &mut Self, misses: &mut Misses<'_>| {
                let result = builder.emit(Op::Helper(helper as usize, effects), &[&[receiver], send.args].concat());
                let succeeded = builder.is_not_value(result, Value::UNDEFINED);
                builder.require(succeeded, misses).map(|()| result)
            };
            let slow = |builder: &mut Self| builder.invoke_slowly(method, receiver, send);
            Some(if effects == Effects::None {
                builder.speculate(fast, slow)
            } else {
                builder.with_fallback(fast, slow)
            })
        };
        let result = match (shape, method.original_name.bytes(), send.args) {
            (ShapeId::HASH, b"size" | b"length", []) | (ShapeId::STRING, b"bytesize", []) => {
                self.emit(length, &[receiver])
            }
            (_, b"empty?", []) => {
                let operands = [self.emit(length, &[receiver]), self.graph.int(0)];
                self.emit(Op::IntCompare(Operator::Equal), &operands)
            }
            (ShapeId::STRING, b"getbyte", &[index]) => {
                return self.with_index(method, receiver, send, |builder, misses| {
                    let (index, length) = (builder.unbox(index, Repr::Int, misses)?, builder.emit(length, &[receiver]));
                    let index = builder.require_below(index, length, misses)?;
                    let bytes = builder.emit(Op::Load(Place::Bytes, offset_of!(StringCell, bytes) as i32), &[receiver]);
                    let byte = builder.emit(Op::LoadIndexed(Place::Byte), &[bytes, index]);
                    Some(builder.graph.boxed(byte))
                });
            }
            (ShapeId::STRING, b"==", &[other])
                if self.graph.as_constant(other) == Some(Value::NIL) && self.lacks(Value::NIL, "to_str") =>
            {
                self.value(Value::FALSE)
            }
            (ShapeId::STRING, b"==" | b"===" | b"eql?", [_]) => {
                return attempt(self, helpers::strings_equal as _, Effects::None);
            }
            (ShapeId::HASH, b"[]", [_])
                if self
                    .lookup(self.vm.classes().hash, jrun_vm::bytecode::sym!("default"))
                    .is_some_and(|default| default.is_builtin()) =>
            {
                return attempt(self, helpers::hash_get as _, Effects::None);
            }
            (ShapeId::HASH, b"key?" | b"has_key?" | b"include?" | b"member?", [_]) => {
                return attempt(self, helpers::hash_has_key as _, Effects::None);
            }
            (ShapeId::HASH, b"[]=" | b"store", [_, _]) => {
                return attempt(self, helpers::hash_set as _, Effects::Place(Place::Length));
            }
            _ => return None,
        };
        Some(Some(self.graph.boxed(result)))
    }
}
