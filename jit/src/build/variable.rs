//! Instance variables, class variables, constants and global variables.

use std::mem::offset_of;

use jrun_vm::bytecode::{Definition, Register, Symbol};
use jrun_vm::heap::{GcCell, Header};
use jrun_vm::module::ConstantSearch;
use jrun_vm::object::{IvarLocation, ObjectCell, ShapeId};
use jrun_vm::ractor::RactorId;
use jrun_vm::{Global, Value};
use smallvec::SmallVec;

use super::Builder;
use super::path::{Misses, Shapes};
use crate::ir::{Effects, Id, Op, Place};
use crate::runtime::helpers;
use crate::unit::Dependency;

impl Builder<'_> {
    fn ivar_place(&self, shape: ShapeId, name: Symbol) -> Place {
        match self.vm.shapes.slot_of(shape, name).filter(|_| !name.bytes().starts_with(b"@")) {
            Some(slot) => Place::Field(slot as u32),
            None => Place::Ivar(name),
        }
    }

    /// Whether the shape describes the variables of its objects. Strings, Arrays and Hashes keep theirs elsewhere.
    fn has_slots(&self, shape: ShapeId) -> bool {
        self.vm.shapes.slot_count(shape) > 0 || self.vm.shapes.inline_slots(shape) > 0
    }

    fn has_unrestricted_slots(&self, shape: ShapeId) -> bool {
        self.has_slots(shape) && !self.vm.is_restricted_shape(shape)
    }

    /// Builds `access`, which only the Ractor `owner` may make. With no `owner`, every Ractor may. Others take `slow`.
    pub(super) fn restrict_to_ractor(
        &mut self,
        owner: Option<RactorId>,
        access: impl FnOnce(&mut Self) -> Option<Id>,
        slow: impl FnOnce(&mut Self) -> Option<Id>,
    ) -> Option<Id> {
        let Some(owner) = owner.filter(|_| self.vm.is_isolation_enabled()) else { return access(self) };
        let fast = |builder: &mut Self, misses: &mut Misses<'_>| {
            let running = builder.emit(Op::Helper(helpers::get_ractor_id as *const () as usize, Effects::None), &[]);
            let is_owner = builder.is_value(running, Value::fixnum(owner.0.into()));
            builder.require(is_owner, misses)?;
            access(builder)
        };
        self.speculate(fast, slow)
    }

    /// Reads a constant.
    pub(super) fn get_constant(&mut self, scope: Option<Id>, name: Symbol) -> Option<Id> {
        let slow = |builder: &mut Self| builder.block.and_then(|_| builder.slow_instruction(scope, None, &[]));
        let Some(constant) = self.settled_constant(scope, name) else { return slow(self) };
        let is_restricted = !self.level().function.is_builtin()
            && self.graph.as_constant(constant).is_some_and(|value| self.vm.is_restricted_constant(value));
        self.restrict_to_ractor(is_restricted.then_some(RactorId::MAIN), |_| Some(constant), slow)
    }

    /// Returns the only Ractor that may access the global variable `name`, unless all may.
    pub(super) fn find_global_owner(&self, name: Symbol) -> Option<RactorId> {
        let is_unrestricted = self.level().function.is_builtin() || self.vm.global_variable(name).is_unrestricted.get();
        (!is_unrestricted).then_some(RactorId::MAIN)
    }

    /// What to load from or store to, and at which offset.
    fn ivar_address(&mut self, object: Id, location: IvarLocation) -> Option<(Id, i32)> {
        match location {
            IvarLocation::Absent => None,
            IvarLocation::Inline(offset) => Some((object, offset as i32)),
            IvarLocation::Overflow(index) => Some((
                self.emit(Op::Load(Place::Overflow, offset_of!(ObjectCell, overflow) as i32), &[object]),
                index as i32 * 8,
            )),
        }
    }

    pub(super) fn get_ivar(
        &mut self,
        object: Id,
        name: Symbol,
        expected: (Shapes, bool),
        fallback: impl FnOnce(&mut Self) -> Option<Id>,
    ) -> Option<Id> {
        if let Some(frozen) =
            self.graph.as_constant(object).filter(|object| object.is_frozen() && name.bytes().starts_with(b"@"))
            && !self.vm.is_restricted_shape(frozen.shape())
        {
            return Some(self.value(self.vm.ivar(frozen, name).unwrap_or(Value::NIL)));
        }
        let classify = |builder: &mut Self, shape| {
            builder
                .has_unrestricted_slots(shape)
                .then(|| (builder.vm.ivar_location(shape, name), builder.ivar_place(shape, name)))
        };
        let load = |builder: &mut Self, &(location, place): &(IvarLocation, Place), object| {
            Some(match builder.ivar_address(object, location) {
                Some((base, offset)) => builder.emit(Op::Load(place, offset), &[base]),
                None => builder.value(Value::NIL),
            })
        };
        self.dispatch(object, expected, classify, load, fallback)
    }

    pub(super) fn set_ivar(
        &mut self,
        object: Id,
        name: Symbol,
        value: Id,
        expected: (Shapes, bool),
        fallback: impl FnOnce(&mut Self) -> Option<Id>,
    ) -> Option<Id> {
        let classify = |builder: &mut Self, shape| {
            let shapes = &builder.vm.shapes;
            let exists = shapes.slot_of(shape, name).is_some();
            (builder.has_unrestricted_slots(shape) && !shapes.is_frozen(shape) && (exists || !shapes.is_stable(shape)))
                .then_some(())?;
            let after = if exists { shape } else { shapes.with_variable(shape, name) };
            let location = builder.vm.ivar_location(after, name);
            // Adding to the overflow may have to grow it.
            (exists || matches!(location, IvarLocation::Inline(_)))
                .then(|| (location, builder.ivar_place(after, name), (!exists).then_some((shape, after))))
        };
        let store = |builder: &mut Self,
                     &(location, place, transition): &(IvarLocation, Place, Option<(ShapeId, ShapeId)>),
                     object| {
            // Only plain objects show in their shape that they are frozen.
            if matches!(location, IvarLocation::Overflow(_)) {
                builder.require_flags_clear(object, jrun_vm::heap::flags::FROZEN, &mut None)?;
            }
            let (base, offset) = builder.ivar_address(object, location)?;
            builder.emit(Op::Store(place, offset), &[base, value]);
            builder.barrier(object, value);
            transition.into_iter().for_each(|(before, after)| builder.change_shape(object, before, after));
            Some(value)
        };
        self.dispatch(object, expected, classify, store, fallback)
    }

    pub(super) fn change_shape(&mut self, object: Id, before: ShapeId, after: ShapeId) {
        let word = self.graph.word(after.0.into());
        self.emit(Op::Store(Place::Shape, offset_of!(Header, shape) as i32), &[object, word]);
        self.path.facts.retain(|fact| !fact.shapes.contains(&before));
        self.learn(object, object, SmallVec::from([after]));
    }

    pub(super) fn require_flags_clear(&mut self, object: Id, mask: u8, misses: &mut Misses<'_>) -> Option<()> {
        let flags = self.emit(Op::Load(Place::Flags, offset_of!(Header, flags) as i32), &[object]);
        let any = self.emit(Op::HasBits(mask.into()), &[flags]);
        let none = self.graph.not(any);
        self.require(none, misses)
    }

    /// The constant, if the code can rely on it until it is told otherwise.
    fn settled_constant(&mut self, scope: Option<Id>, name: Symbol) -> Option<Id> {
        let search = match scope {
            None => ConstantSearch::Lexical(self.level().function.lexical),
            Some(scope) => {
                let profiled = || self.site().filter(|site| !site.is_megamorphic() && self.may_speculate())?.guard();
                let module = self.graph.as_constant(scope).or_else(profiled)?.as_module()?;
                ConstantSearch::Scoped(module).settled(self.vm, name)?;
                let is_same = self.is_value(scope, module.value());
                self.guard(is_same)?;
                ConstantSearch::Scoped(module)
            }
        };
        let value = search.settled(self.vm, name)?;
        self.depend(Dependency::Constant(search, name, value));
        Some(self.value(value))
    }

    /// Reads the variable, or assigns `value` to it. It misses where that raises.
    pub(super) fn class_variable(&mut self, name: Symbol, value: Option<Id>, misses: &mut Misses<'_>) -> Option<Id> {
        let scope = self.level().function.lexical.class_variable_scope(self.vm).ok();
        let exists = self.graph.float(Op::Bool(scope.is_some()), &[]);
        self.require(exists, misses)?;
        let (scope, name) = (self.value(scope.into()), self.value(name.into()));
        let result = match value {
            Some(value) => self.emit(
                Op::Helper(helpers::set_class_variable as *const () as usize, Effects::Place(Place::Global)),
                &[scope, name, value],
            ),
            None => self.emit(Op::Helper(helpers::class_variable as *const () as usize, Effects::None), &[scope, name]),
        };
        let succeeded = self.is_not_value(result, Value::UNDEFINED);
        self.require(succeeded, misses).map(|()| result)
    }

    /// The answer to `defined?`, where it needs no frame.
    pub(super) fn is_defined(&mut self, definition: Definition, operands: &[Id]) -> Option<Id> {
        match definition {
            Definition::InstanceVariable(name) => {
                let this = self.read(Register::SELF);
                if let Some(shape) = self.known_shape(this).filter(|&shape| self.has_slots(shape)) {
                    return Some(self.value(self.vm.shapes.slot_of(shape, name).is_some().into()));
                }
                let name = self.value(name.into());
                Some(self.emit(Op::Helper(helpers::has_ivar as *const () as usize, Effects::None), &[this, name]))
            }
            Definition::Constant(name) => {
                let search = match operands {
                    &[scope] => ConstantSearch::Scoped(self.graph.as_constant(scope)?.as_module()?),
                    _ => ConstantSearch::Lexical(self.level().function.lexical),
                };
                let value = search.settled(self.vm, name);
                let is_absent = search.modules(self.vm).iter().all(|module| module.own_constant(name).is_none());
                self.depend(
                    value
                        .map(|value| Dependency::Constant(search, name, value))
                        .or(is_absent.then_some(Dependency::ConstantName(name)))?,
                );
                Some(self.value(value.is_some().into()))
            }
            _ => None,
        }
    }

    /// The cell of a global variable that is neither special nor traced, and the offset of its value.
    pub(super) fn plain_global(&mut self, name: Symbol) -> Option<(Id, i32)> {
        let global = self.vm.global_variable(name);
        let is_plain =
            global.accessors.get().is_none() && global.observers.get().is_none() && !global.value.get().is_undefined();
        is_plain.then(|| {
            (self.value(global.value()), (offset_of!(GcCell<Global>, data) + offset_of!(Global, value)) as i32)
        })
    }
}
