//! Finding out the shape of a value, and choosing code by it.

use std::mem::offset_of;

use jrun_vm::Value;
use jrun_vm::heap::{Header, Kind};
use jrun_vm::object::ShapeId;
use smallvec::SmallVec;

use super::Builder;
use super::path::{Fact, Misses, Shapes};
use crate::ir::{Id, Op, Place, Repr, Type};
use crate::unit::Dependency;

const MOST_FACTS: usize = 40;

fn is_immediate(shape: ShapeId) -> bool {
    (ShapeId::FIXNUM..=ShapeId::FALSE).contains(&shape)
}

impl Builder<'_> {
    /// The shapes that a value is known to be among.
    pub(super) fn known_shapes(&mut self, id: Id) -> Option<Shapes> {
        let identity = self.graph.identity(id);
        if let Some(fact) = self.path.facts.iter().rev().find(|fact| fact.value == identity) {
            return Some(fact.shapes.clone());
        }
        match (self.graph[id].ty, self.graph.as_constant(identity)) {
            (Type::Fixnum, _) => Some(SmallVec::from([ShapeId::FIXNUM])),
            (Type::Float, _) => Some(SmallVec::from([ShapeId::FLOAT])),
            (Type::Cell(Kind::StackRecord), _) => Some(SmallVec::from([ShapeId::STACK_BLOCK])),
            (_, Some(constant)) => self.are_stable(&[constant.shape()]).then(|| SmallVec::from([constant.shape()])),
            _ => self.graph.unboxed(id, Repr::Bool).map(|_| SmallVec::from([ShapeId::TRUE, ShapeId::FALSE])),
        }
    }

    pub(super) fn known_shape(&mut self, id: Id) -> Option<ShapeId> {
        self.known_shapes(id).filter(|shapes| shapes.len() == 1).map(|shapes| shapes[0])
    }

    /// Whether no object leaves these shapes, which the code then relies on.
    fn are_stable(&mut self, shapes: &[ShapeId]) -> bool {
        let all_stable = shapes.iter().all(|&shape| self.vm.shapes.is_stable(shape));
        shapes
            .iter()
            .filter(|&&shape| all_stable && !is_immediate(shape))
            .for_each(|&shape| self.depend(Dependency::StableShape(shape)));
        all_stable
    }

    pub(super) fn learn(&mut self, value: Id, refined: Id, shapes: Shapes) {
        let (value, is_stable) = (self.graph.identity(value), self.are_stable(&shapes));
        self.path.facts.retain(|fact| fact.value != value);
        if self.path.facts.len() == MOST_FACTS {
            // The oldest facts are about `self` and the arguments, which stay useful.
            self.path.facts.remove(MOST_FACTS / 2);
        }
        self.path.facts.push(Fact { value, refined, shapes, is_stable });
    }

    /// The value as an Int or a Float.
    pub(super) fn unbox(&mut self, value: Id, repr: Repr, misses: &mut Misses<'_>) -> Option<Id> {
        let (test, convert, ty, shape) = match repr {
            Repr::Int => (Op::IsFixnum, Op::ToInt, Type::Fixnum, ShapeId::FIXNUM),
            _ => (Op::IsFloat, Op::ToFloat, Type::Float, ShapeId::FLOAT),
        };
        let value = self.path.refined(&self.graph, value);
        if let Some(number) = self.graph.unboxed(value, repr) {
            return Some(number);
        }
        let condition = self.emit(test, &[value]);
        let is_decided = misses.is_some() || self.graph.as_bool(condition).is_some();
        let tested = if is_decided { self.refine(condition, value, ty, misses)? } else { value };
        let number = self.emit_guarded(convert, &[tested]);
        let boxed = self.graph.boxed(number);
        self.learn(value, boxed, SmallVec::from([shape]));
        Some(number)
    }

    pub(super) fn require_pointer(&mut self, value: Id, misses: &mut Misses<'_>) -> Option<Id> {
        let condition = self.emit(Op::IsPointer, &[value]);
        self.refine(condition, value, Type::Pointer, misses)
    }

    pub(super) fn is_kind(&mut self, pointer: Id, kind: Kind) -> Id {
        let actual = self.emit(Op::Load(Place::Kind, offset_of!(Header, kind) as i32), &[pointer]);
        self.is_word(actual, kind as u64)
    }

    /// The value, where it is a cell of this kind, whatever its class.
    pub(super) fn require_kind(&mut self, value: Id, kind: Kind, misses: &mut Misses<'_>) -> Option<Id> {
        let pointer = self.require_pointer(self.path.refined(&self.graph, value), misses)?;
        let condition = self.is_kind(pointer, kind);
        self.refine(condition, pointer, Type::Cell(kind), misses)
    }

    fn type_of(&self, shapes: &[ShapeId]) -> Type {
        let type_of = |&shape: &ShapeId| match shape {
            ShapeId::ARRAY => Type::Cell(Kind::Array),
            ShapeId::STRING => Type::Cell(Kind::String),
            ShapeId::HASH => Type::Cell(Kind::Hash),
            ShapeId::PROC => Type::Cell(Kind::Proc),
            _ if self.vm.shapes.inline_slots(shape) > 0 => Type::Cell(Kind::Object),
            _ => Type::Pointer,
        };
        shapes.iter().map(type_of).reduce(|a, b| if a == b { a } else { Type::Pointer }).unwrap_or(Type::Pointer)
    }

    fn require_immediate(&mut self, value: Id, shape: ShapeId, misses: &mut Misses<'_>) -> Option<Id> {
        let constant = match shape {
            ShapeId::FIXNUM | ShapeId::FLOAT => {
                let number =
                    self.unbox(value, if shape == ShapeId::FIXNUM { Repr::Int } else { Repr::Float }, misses)?;
                return Some(self.graph.boxed(number));
            }
            ShapeId::SYMBOL => {
                let condition = self.emit(Op::IsSymbol, &[value]);
                return self.refine(condition, value, Type::Special, misses);
            }
            ShapeId::TRUE => Value::TRUE,
            ShapeId::FALSE => Value::FALSE,
            _ => Value::NIL,
        };
        let condition = self.is_value(value, constant);
        self.require(condition, misses)?;
        Some(self.value(constant))
    }

    /// The shapes that the current instruction's profile has seen, and whether there can be no others.
    pub(super) fn profiled_shapes(&self) -> (Shapes, bool) {
        let Some(site) = self.site() else { return (Shapes::new(), false) };
        let mut shapes = site.shapes();
        shapes.retain(|shape| self.vm.shapes.class_if_alive(shape.0).is_some());
        if site.is_megamorphic() {
            shapes.truncate(3);
        }
        (shapes.iter().map(|shape| shape.0).collect(), !site.is_megamorphic() && !shapes.is_empty())
    }

    /// Runs `case` for each group of the value's shapes that `classify` finds alike, and `fallback` for any others.
    ///
    /// `expected` is the profile, which counts only if the shapes are not known.
    pub(super) fn dispatch<K: PartialEq>(
        &mut self,
        value: Id,
        expected: (Shapes, bool),
        mut classify: impl FnMut(&mut Self, ShapeId) -> Option<K>,
        mut case: impl FnMut(&mut Self, &K, Id) -> Option<Id>,
        fallback: impl FnOnce(&mut Self) -> Option<Id>,
    ) -> Option<Id> {
        let value = self.path.refined(&self.graph, value);
        let known = self.known_shapes(value);
        let constant =
            self.graph.as_constant(self.graph.identity(value)).filter(|_| self.trust > super::Trust::Nothing);
        let expected = constant.map_or(expected, |constant| (SmallVec::from([constant.shape()]), true));
        let (shapes, mut is_complete) = known.clone().map_or(expected, |shapes| (shapes, true));
        let mut groups: Vec<(K, Shapes)> = Vec::new();
        for shape in shapes {
            // Keeping the class alive keeps the shape meaningful.
            self.value(self.vm.shapes.class_if_alive(shape).into());
            match classify(self, shape) {
                None => is_complete = false,
                Some(key) => match groups.iter_mut().find(|group| group.0 == key) {
                    Some(group) => group.1.push(shape),
                    None => groups.push((key, SmallVec::from([shape]))),
                },
            }
        }
        if let ([(key, _)], true) = (&groups[..], is_complete && known.is_some()) {
            return case(self, key, value);
        }

        let mut tests: Vec<(&K, Shapes)> = Vec::new();
        for (key, shapes) in &groups {
            tests.extend(
                shapes.iter().filter(|&&shape| is_immediate(shape)).map(|&shape| (key, SmallVec::from([shape]))),
            );
        }
        let immediates = tests.len();
        let pointers = groups.iter().map(|(key, shapes)| {
            (key, shapes.iter().copied().filter(|&shape| !is_immediate(shape)).collect::<Shapes>())
        });
        tests.extend(pointers.filter(|test| !test.1.is_empty()));
        let all_pointers: Shapes = tests[immediates..].iter().flat_map(|test| test.1.clone()).collect();

        let (mut results, mut others, mut loaded) = (Vec::new(), Vec::new(), None);
        for (index, (key, shapes)) in tests.iter().enumerate() {
            let mut rest = Vec::new();
            let is_last = is_complete && index + 1 == tests.len();
            let refined = if index < immediates {
                self.require_immediate(value, shapes[0], &mut (!is_last).then_some(&mut rest))
            } else {
                loaded = loaded
                    .or_else(|| self.load_shape(value, &all_pointers, &mut (!is_complete).then_some(&mut others)));
                loaded.and_then(|(pointer, actual)| {
                    let each: Vec<_> = shapes.iter().map(|shape| self.is_word(actual, shape.0.into())).collect();
                    let condition = each.into_iter().reduce(|a, b| self.emit(Op::Or, &[a, b]))?;
                    self.refine(condition, pointer, self.type_of(shapes), &mut (!is_last).then_some(&mut rest))
                })
            };
            let result = refined.and_then(|refined| {
                self.learn(value, refined, shapes.clone());
                case(self, key, refined)
            });
            self.collect(&mut results, result);
            if self.merge(rest).is_none() {
                break;
            }
        }
        others.extend(self.suspend(Id::DEAD));
        if self.merge(others).is_some() {
            let result = fallback(self);
            self.collect(&mut results, result);
        }
        self.merge(results)
    }

    /// The value as a pointer, and its shape, which will be compared with `shapes`.
    fn load_shape(&mut self, value: Id, shapes: &[ShapeId], misses: &mut Misses<'_>) -> Option<(Id, Id)> {
        let pointer = self.require_pointer(value, misses)?;
        let place = match shapes {
            &[only] if self.are_stable(shapes) => Place::StableShape(only),
            _ => Place::Shape,
        };
        Some((pointer, self.emit(Op::Load(place, offset_of!(Header, shape) as i32), &[pointer])))
    }
}
