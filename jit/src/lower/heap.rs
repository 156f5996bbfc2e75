//! Loads, stores, write barriers and inline allocation.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self as clif, InstBuilder};
use jrun_vm::RArray;
use jrun_vm::heap::{Header, Kind, Run, cell_size, flags};
use jrun_vm::object::{ArrayCell, ObjectCell, ShapeId};

use super::{Lowering, TRUSTED};
use crate::ir::{Id, Layout, Place};
use crate::runtime::helpers;

const FLAGS: i32 = offset_of!(Header, flags) as i32;
const LENGTH: i32 = offset_of!(ArrayCell, length) as i32;
const ITEMS: i32 = offset_of!(ArrayCell, items) as i32;

impl Lowering<'_, '_> {
    pub(super) fn load(&mut self, place: Place, base: clif::Value, offset: i32) -> clif::Value {
        let word = match place {
            Place::Kind | Place::Flags | Place::Byte => self.b.ins().uload8(I64, TRUSTED, base, offset),
            Place::Arity => self.b.ins().uload16(I64, TRUSTED, base, offset),
            Place::Shape | Place::StableShape(_) | Place::Length => self.b.ins().uload32(TRUSTED, base, offset),
            _ => self.b.ins().load(I64, TRUSTED, base, offset),
        };
        if matches!(place, Place::Length | Place::ByteLength | Place::Byte) {
            self.b.ins().iadd(word, word)
        } else {
            word
        }
    }

    pub(super) fn store(&mut self, place: Place, base: clif::Value, offset: i32, value: Id) {
        let value = if place == Place::Length { self.halved(value) } else { self.value(value) };
        match place {
            Place::Shape | Place::Length => self.b.ins().istore32(TRUSTED, value, base, offset),
            _ => self.b.ins().store(TRUSTED, value, base, offset),
        };
    }

    /// The address of an element or a byte, as a base and an offset.
    pub(super) fn indexed(&mut self, place: Place, storage: Id, index: Id) -> (clif::Value, i32) {
        let (storage, size) = (self.value(storage), if place == Place::Byte { 1 } else { 8 });
        if let Some(offset) =
            self.graph.as_int(self.graph.identity(index)).and_then(|index| i32::try_from(index.checked_mul(size)?).ok())
        {
            return (storage, offset);
        }
        let offset = if size == 1 {
            self.halved(index)
        } else {
            let doubled = self.value(index);
            self.b.ins().ishl_imm_s(doubled, 2)
        };
        (self.b.ins().iadd(storage, offset), 0)
    }

    fn has_flag(&mut self, cell: clif::Value, flag: u8) -> clif::Value {
        let flags = self.b.ins().uload8(I64, TRUSTED, cell, FLAGS);
        self.b.ins().band_imm_s(flags, i64::from(flag))
    }

    /// Runs `record` if a young `value` has been stored in a watched `owner`.
    pub(super) fn barrier(&mut self, owner: clif::Value, id: Id, record: impl FnOnce(&mut Self) -> clif::Value) {
        let ty = self.graph[id].ty;
        if !ty.may_be_pointer() {
            return;
        }
        let (value, done) = (self.value(id), self.b.create_block());
        if !ty.is_pointer() {
            let tag = self.b.ins().band_imm_s(value, 7);
            self.leave_if(tag, done.into());
        }
        let is_watched = self.has_flag(owner, flags::WATCHED);
        self.leave_unless(is_watched, done.into());
        if !ty.is_pointer() {
            self.leave_unless(value, done.into());
        }
        let is_old = self.has_flag(value, flags::OLD);
        self.leave_coldly(is_old, true, done.into());
        record(self);
        self.jump(done, &[]);
        self.b.switch_to_block(done);
    }

    pub(super) fn push(&mut self, array: clif::Value, item: Id) {
        let value = self.value(item);
        let length = self.b.ins().uload32(TRUSTED, array, LENGTH);
        let capacity = self.b.ins().uload32(TRUSTED, array, offset_of!(ArrayCell, capacity) as i32);
        let has_room = self.b.ins().icmp(IntCC::UnsignedLessThan, length, capacity);
        self.unless_cold(has_room, array, |lowering| lowering.call_preserving(helpers::make_room as _, &[array]));
        let (items, offset) = (self.b.ins().load(I64, TRUSTED, array, ITEMS), self.b.ins().ishl_imm_s(length, 3));
        let (slot, grown) = (self.b.ins().iadd(items, offset), self.b.ins().iadd_imm_s(length, 1));
        self.b.ins().store(TRUSTED, value, slot, 0);
        self.b.ins().istore32(TRUSTED, grown, array, LENGTH);
        self.barrier(array, item, |lowering| lowering.call_preserving(helpers::remember_element as _, &[array, slot]));
    }

    fn store_word(&mut self, word: u64, cell: clif::Value, offset: usize) {
        let word = self.word(word);
        self.b.ins().store(TRUSTED, word, cell, offset as i32);
    }

    pub(super) fn allocate(&mut self, layout: Layout, slots: &[Id]) -> clif::Value {
        let (head, room) = match layout {
            Layout::Array => {
                (size_of::<ArrayCell>(), if slots.is_empty() { RArray::EMPTY_CAPACITY } else { slots.len() })
            }
            _ => (size_of::<ObjectCell>(), slots.len()),
        };
        let size = cell_size(head + room * 8);
        let run = self.word((self.target.runs + size / 8 * size_of::<Run>()) as u64);
        let [cursor, limit] = [offset_of!(Run, cursor), offset_of!(Run, limit)]
            .map(|offset| self.b.ins().load(I64, TRUSTED, run, offset as i32));
        let has_room = self.b.ins().icmp(IntCC::UnsignedLessThan, cursor, limit);
        let cell = self.unless_cold(has_room, cursor, |lowering| {
            let size = lowering.word(size as u64);
            lowering.call_preserving(helpers::allocate as _, &[size])
        });
        let end = self.b.ins().iadd_imm_s(cell, size as i64);
        self.b.ins().store(TRUSTED, end, run, offset_of!(Run, cursor) as i32);
        match layout {
            Layout::Array => {
                self.store_word(Header::new(ShapeId::ARRAY, Kind::Array, 0, 0).bits(), cell, 0);
                self.store_word((room as u64) << 32 | slots.len() as u64, cell, LENGTH as usize);
                let items = self.b.ins().iadd_imm_s(cell, head as i64);
                self.b.ins().store(TRUSTED, items, cell, ITEMS);
            }
            Layout::Jump { .. } => unreachable!("a jump is only ever virtual"),
            Layout::Object { shape, frozen } => {
                self.store_word(
                    Header::new(shape, Kind::Object, if frozen { flags::FROZEN } else { 0 }, room as u16).bits(),
                    cell,
                    0,
                );
                self.store_word(0, cell, offset_of!(ObjectCell, overflow));
            }
        }
        for (index, &slot) in slots.iter().enumerate() {
            let value = self.value(slot);
            self.b.ins().store(TRUSTED, value, cell, (head + index * 8) as i32);
        }
        cell
    }
}
