//! What Struct and Data share. The members of a class are its fields, so reading one is like reading a variable.

mod data;
mod mutable;

use jrun_vm::module::{Allocator, Body, Module};
use jrun_vm::prelude::*;
use jrun_vm::{Method, Visibility};

use crate::nested::{Equality, append_inspected, hash_parts, inspect_items};

pub(crate) fn install(vm: &mut Vm) {
    [vm.classes().structure, vm.classes().data].into_iter().for_each(|class| class.set_allocator(Allocator::Undefined));
    vm.singleton_class(vm.classes().data.value())
        .into_iter()
        .for_each(|singleton| singleton.undefine_builtin(vm, "new"));
}

/// An instance of a class that `Struct.new` or `Data.define` has made.
#[derive(Clone, Copy)]
struct Record {
    object: RObject,
    class: RModule,
}

impl FromValue for Record {
    #[inline(always)]
    fn exactly(heap: &Heap, value: Value) -> Option<Self> {
        Some(Self { object: value.as_object()?, class: heap.real_class_of(value) })
    }
}

impl Record {
    fn value(self) -> Value {
        self.object.value()
    }

    #[inline]
    fn len(self) -> usize {
        self.class.fields().len()
    }

    fn values(self) -> impl Iterator<Item = Value> {
        (0..self.len()).map(move |index| self.object.field(index))
    }

    fn entries(self) -> impl Iterator<Item = (Symbol, Value)> {
        self.values().enumerate().map(move |(index, value)| (self.class.fields()[index], value))
    }

    fn position_of(self, name: Symbol) -> Option<usize> {
        self.class.fields().iter().position(|&member| member == name)
    }

    /// The position of the member that a name or an index stands for.
    fn find(self, vm: &mut Vm, key: Value) -> Result<Option<usize>> {
        if key.is_symbol() || key.as_string().is_some() || self.class.has_ancestor(vm.classes().data) {
            return Ok(self.position_of(vm.coerce(key)?));
        }
        Ok(crate::array::from_start(vm.coerce(key)?, self.len()).filter(|&position| position < self.len()))
    }

    fn is_like(self, vm: &mut Vm, other: Value, equality: Equality) -> Result<bool> {
        match Self::exactly(vm, other).filter(|other| other.class == self.class) {
            Some(other) => equality.test_parts(vm, self.value(), other.value(), self.values().zip(other.values())),
            None => Ok(false),
        }
    }

    fn inspect(self, vm: &mut Vm, kind: &str) -> Result<RString> {
        let name = self.class.permanent_name().map(|name| name.to_string());
        let Some(members) = vm.guard_recursion(sym!("inspect members"), self.object, Value::NIL, |vm| {
            let space = if name.is_some() && self.len() > 0 { " " } else { "" };
            let open = format!("#<{kind} {}{space}", name.as_deref().unwrap_or_default());
            inspect_items(vm, self.value(), [&open, ">"], self.entries(), |vm, text, (member, value)| {
                let is_plain = member.bytes().iter().enumerate().all(|(at, &byte)| {
                    byte.is_ascii_alphabetic() || byte == b'_' || !byte.is_ascii() || (at > 0 && byte.is_ascii_digit())
                });
                if is_plain {
                    text.append(vm, RString::from_symbol(vm, member))?
                } else {
                    append_inspected(vm, text, member.into())?
                }
                text.push_ascii(vm, b"=");
                append_inspected(vm, text, value)
            })
        })?
        else {
            return Ok(RString::utf8(vm, format!("#<{kind} {}:...>", self.class.display_name(vm))));
        };
        Ok(members)
    }
}

/// A new subclass of `parent` with readers for `members`. Each of its `class_methods` has a name, and is borrowed
/// from a module where it may have another.
fn create_class(
    vm: &mut Vm,
    parent: RModule,
    members: &[Value],
    class_methods: &[(&str, RModule, &str)],
) -> Result<RModule> {
    let mut names = Vec::with_capacity(members.len());
    for &member in members {
        let name: Symbol = vm.coerce(member)?;
        if names.contains(&name) {
            return Err(vm.argument_error(format!("duplicate member: {name}")));
        }
        names.push(name);
    }
    let class = Module::allocate_class(vm, parent);
    class.set_allocator(Allocator::Object);
    class.set_fields(&names);
    for name in names {
        class.put_method(vm, Method::new(class, name, Visibility::Public, Body::Reader(name)));
    }
    let singleton = vm.singleton_class(class.value())?;
    for &(name, source, original) in class_methods {
        let body = vm.find_method(source, Symbol::new(original)).map_or(Body::Undefined, |method| method.loaded_body());
        singleton.put_method(vm, Method::new(singleton, Symbol::new(name), Visibility::Public, body));
    }
    Ok(class)
}

/// Tells the superclass about a new class, and runs the block that goes on defining it.
fn finish_class(vm: &mut Vm, parent: RModule, class: RModule, block: Option<Block>) -> Result<RModule> {
    vm.call(parent.value(), sym!("inherited"), &[class.value()])?;
    if block.is_some() {
        vm.call_with(class.value(), sym!("class_eval"), Arguments::default().with_block(block))?;
    }
    Ok(class)
}

fn helpers(heap: &Heap) -> RModule {
    heap.class_of(heap.classes().primitive.value())
}

#[method(Primitive, "class_members", singleton)]
fn class_members(heap: &Heap, this: RModule) -> RArray {
    RArray::collect(heap, this.fields().iter().copied())
}

#[method(Primitive, "record_size", singleton, effect = reads)]
fn record_size(record: Record) -> usize {
    record.len()
}

#[method(Primitive, "record_member", singleton, effect = reads)]
fn record_member(record: Record, index: i64) -> Option<Symbol> {
    record.class.fields().get(index as usize).copied()
}

macro_rules! shared_methods {
    ($($module:ident $class:ident $kind:literal [$($to_a:literal),+])*) => {$(
        mod $module {
            use super::*;

            #[method($class, "members")]
            fn members(heap: &Heap, this: Record) -> RArray {
                class_members(heap, this.class)
            }

            #[method($class, $($to_a),+)]
            fn to_a(heap: &Heap, this: Record) -> RArray {
                RArray::collect(heap, this.values())
            }

            #[method($class, "==")]
            fn is_equal(vm: &mut Vm, this: Record, other: Value) -> Result<bool> {
                this.is_like(vm, other, Equality::Loose)
            }

            #[method($class, "eql?")]
            fn is_eql(vm: &mut Vm, this: Record, other: Value) -> Result<bool> {
                this.is_like(vm, other, Equality::Strict)
            }

            #[method($class, "hash")]
            fn hash(vm: &mut Vm, this: Record) -> Result<u64> {
                hash_parts(vm, this.value(), this.class.value().bits(), || this.values())
            }

            #[method($class, "inspect", "to_s")]
            fn inspect(vm: &mut Vm, this: Record) -> Result<RString> {
                this.inspect(vm, $kind)
            }

            #[method($class, "to_h")]
            fn to_h(vm: &mut Vm, this: Record, block: Option<Block>) -> Result<RHash> {
                to_hash(vm, this, block)
            }

            #[method($class, "deconstruct_keys")]
            fn deconstruct_keys(vm: &mut Vm, this: Record, keys: Value) -> Result<RHash> {
                select_members(vm, this, keys)
            }

            #[method($class, "initialize_copy")]
            fn initialize_copy(heap: &Heap, this: Record, source: Value) -> Result {
                copy_members(heap, this, source)
            }
        }
    )*};
}

shared_methods!(of_struct Struct "struct" ["to_a", "values", "deconstruct"] of_data Data "data" ["deconstruct"]);

fn to_hash(vm: &mut Vm, record: Record, block: Option<Block>) -> Result<RHash> {
    let hash = RHash::with_capacity(vm, record.len());
    for (name, value) in record.entries() {
        match block {
            Some(block) => vm
                .call_block(block, &[name.into(), value])
                .and_then(|pair| crate::hash::add_pair(vm, hash, pair, OrNil(None)))?,
            None => hash.insert_plain(vm, name, value),
        }
    }
    Ok(hash)
}

fn select_members(vm: &mut Vm, record: Record, keys: Value) -> Result<RHash> {
    if keys.is_nil() {
        return to_hash(vm, record, None);
    }
    let keys = keys
        .as_array()
        .ok_or_else(|| vm.type_error(format!("wrong argument type {} (expected Array or nil)", vm.class_name(keys))))?;
    let hash = RHash::with_capacity(vm, keys.len());
    for key in keys.iter().take_while(|_| keys.len() <= record.len()) {
        let key = if record.class.has_ancestor(vm.classes().data) { data::member_name(vm, key)? } else { key };
        let Some(position) = record.find(vm, key)? else { break };
        hash.insert(vm, key, record.object.field(position))?;
    }
    Ok(hash)
}

fn copy_members(heap: &Heap, record: Record, source: Value) -> Result {
    if source != record.value() {
        heap.check_frozen(record.object)?;
        let source = Record::exactly(heap, source).filter(|source| source.class == record.class);
        let source = source.ok_or_else(|| heap.type_error("initialize_copy should take same class object"))?;
        source.values().enumerate().for_each(|(index, value)| record.object.set_field(heap, index, value));
    }
    Ok(if record.class.has_ancestor(heap.classes().data) { heap.freeze(record.value()) } else { record.value() })
}
