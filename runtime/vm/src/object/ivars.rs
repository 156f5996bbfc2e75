//! Instance variables, freezing and class changes of any value.
//!
//! A variable whose name does not start with `@` is hidden from reflection. Strings, Arrays and Hashes have no slots;
//! their variables live in a plain object in a side table.

use jrun_bytecode::Symbol;

use super::{ObjectCell, ShapeId};
use crate::heap::{Kind, flags};
use crate::{Heap, RModule, RObject, Result, Value};

/// Where objects of one shape keep a variable.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum IvarLocation {
    Absent,
    /// At this many bytes from the start of the object.
    Inline(u32),
    /// At this index of the overflow.
    Overflow(u32),
}

impl Heap {
    pub fn ivar_location(&self, shape: ShapeId, name: Symbol) -> IvarLocation {
        let inline = self.shapes.inline_slots(shape);
        match self.shapes.slot_of(shape, name) {
            None => IvarLocation::Absent,
            Some(slot) if slot < inline => IvarLocation::Inline((size_of::<ObjectCell>() + slot * 8) as u32),
            Some(slot) => IvarLocation::Overflow((slot - inline) as u32),
        }
    }

    #[inline]
    fn ivar_holder(&self, object: Value) -> Option<RObject> {
        object.as_ivar_holder().or_else(|| {
            object.header().filter(|header| header.has(flags::SIDE_IVARS))?;
            self.side_ivars.borrow().get(object).copied()
        })
    }

    #[inline]
    pub fn ivar(&self, object: impl Into<Value>, name: Symbol) -> Option<Value> {
        let holder = self.ivar_holder(object.into())?;
        Some(holder.field(self.shapes.slot_of(holder.header().shape.get(), name)?))
    }

    /// Sets a variable, or fails if the object is frozen.
    pub fn set_ivar(&self, object: impl Into<Value>, name: Symbol, value: impl Into<Value>) -> Result<()> {
        let object = object.into();
        self.check_frozen(object)?;
        self.force_ivar(object, name, value);
        Ok(())
    }

    /// Sets a variable even if the object is frozen. An immediate has none.
    pub fn force_ivar(&self, object: impl Into<Value>, name: Symbol, value: impl Into<Value>) {
        let object = object.into();
        let Some(header) = object.header() else { return };
        let holder = self.ivar_holder(object).unwrap_or_else(|| {
            header.set(flags::SIDE_IVARS, true);
            self.remember(header);
            *self.side_ivars.borrow_mut().get_or_insert(object, || RObject::new(self, self.classes().side_table))
        });
        let shape = holder.header().shape.get();
        let slot = self.shapes.slot_of(shape, name).unwrap_or_else(|| {
            let slot = self.shapes.slot_count(shape);
            let grown = self.shapes.with_variable(shape, name);
            self.reshape(holder.value(), grown);
            if slot >= holder.header().extra.get() as usize && holder.header().kind == Kind::Object {
                self.class_of(holder.value()).expect_slots(slot + 1);
            }
            slot
        });
        holder.set_field(self, slot, value);
    }

    /// Moves a cell to `shape`, or to its frozen twin if it is a frozen plain object.
    fn reshape(&self, object: Value, shape: ShapeId) {
        let Some(header) = object.header() else { return };
        let frozen = header.kind == Kind::Object && header.has(flags::FROZEN);
        self.destabilize(header.shape.replace(if frozen { self.shapes.frozen(shape) } else { shape }));
    }

    /// Every variable in order, hidden ones included.
    pub fn all_ivars(&self, object: impl Into<Value>) -> Vec<(Symbol, Value)> {
        let Some(holder) = self.ivar_holder(object.into()) else { return Vec::new() };
        let names = self.shapes.names(holder.header().shape.get());
        names.into_iter().enumerate().map(|(slot, name)| (name, holder.field(slot))).collect()
    }

    /// The variables that reflection shows, in order.
    pub fn ivars(&self, object: impl Into<Value>) -> Vec<(Symbol, Value)> {
        let mut all = self.all_ivars(object);
        all.retain(|(name, _)| name.bytes().starts_with(b"@"));
        all
    }

    /// Copies every variable and field, as `dup` does.
    pub fn copy_ivars(&self, from: Value, to: Value) {
        let (Some(source), Some(target)) = (from.as_object(), to.as_object()) else {
            return self.all_ivars(from).into_iter().for_each(|(name, value)| self.force_ivar(to, name, value));
        };
        let (shape, fresh) = (source.header().shape.get(), target.header().shape.get());
        let same_layout = self.class_of(from) == self.class_of(to) && source.header().extra == target.header().extra;
        if same_layout && !from.is_frozen() && self.shapes.slot_count(fresh) == self.class_of(to).fields().len() {
            (0..self.shapes.slot_count(shape)).for_each(|slot| target.set_field(self, slot, source.field(slot)));
            if shape != fresh {
                self.reshape(to, shape);
            }
        } else {
            self.all_ivars(from).into_iter().for_each(|(name, value)| self.force_ivar(to, name, value));
        }
    }

    pub fn remove_ivar(&self, object: Value, name: Symbol) -> Option<Value> {
        let (holder, removed) = (self.ivar_holder(object)?, self.ivar(object, name)?);
        let mut remaining = self.all_ivars(object);
        remaining.retain(|variable| variable.0 != name);
        holder.set_field(self, remaining.len(), Value::NIL);
        self.lay_out(holder, self.class_of(holder.value()), &remaining);
        Some(removed)
    }

    /// Makes `object` an instance of `class`, and removes the variables and fields that lie in its slots.
    pub(super) fn clear_ivars(&self, object: Value, class: RModule) {
        let Some(holder) = object.as_ivar_holder() else { return self.set_class(object, class) };
        (0..self.shapes.slot_count(object.shape())).for_each(|slot| holder.set_field(self, slot, Value::NIL));
        self.lay_out(holder, class, &[]);
        self.remember(holder.header());
    }

    fn lay_out(&self, holder: RObject, class: RModule, variables: &[(Symbol, Value)]) {
        let mut shape = class.root_shape(self, holder.header().extra.get());
        for (slot, &(name, value)) in variables.iter().enumerate() {
            shape = self.shapes.with_variable(shape, name);
            holder.set_field(self, slot, value);
        }
        self.reshape(holder.value(), shape);
    }

    /// Makes a cell an instance of `class`, which is a subclass or its new singleton class.
    pub fn set_class(&self, object: Value, class: RModule) {
        match object.as_ivar_holder() {
            Some(holder) => self.lay_out(holder, class, &self.all_ivars(object)),
            None => self.reshape(object, class.bare_shape(self)),
        }
        object.header().into_iter().for_each(|header| self.remember(header));
    }

    #[inline]
    pub fn freeze<T: Into<Value> + Copy>(&self, object: T) -> T {
        let value = object.into();
        if let Some(header) = value.header().filter(|header| !header.has(flags::FROZEN)) {
            header.set(flags::FROZEN, true);
            if header.kind == Kind::Object {
                self.reshape(value, header.shape.get());
            }
            if header.kind == Kind::String {
                header.set(flags::CHILLED, false);
            }
            if let Some(singleton) = self.existing_singleton_class(value) {
                singleton.header().set(flags::FROZEN, true);
            }
        }
        object
    }

    #[inline(always)]
    pub fn check_frozen(&self, object: impl Into<Value>) -> Result<()> {
        let object = object.into();
        if let Some(string) = object.as_string() {
            // A literal that has been changed is an ordinary String.
            string.header().set(flags::CHILLED, false);
            if string.header().has(flags::LOCKED) {
                return Err(self.runtime_error("can't modify string; temporarily locked"));
            }
        }
        if object.is_frozen() { Err(self.frozen_error(object)) } else { Ok(()) }
    }
}
