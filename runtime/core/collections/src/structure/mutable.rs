//! Struct.

use jrun_vm::module::Body;
use jrun_vm::prelude::*;
use jrun_vm::{Method, Visibility};

use super::{Record, create_class, finish_class, helpers};
use crate::nested;
use crate::range::Bounds;

#[method(Struct, "new", singleton)]
fn define(
    vm: &mut Vm,
    this: RModule,
    arguments: &[Value],
    keywords: Keywords,
    block: Option<Block>,
) -> Result<RModule> {
    let keyword_init = keywords.take(vm, [sym!("keyword_init")])?[0].and_then(Value::non_nil);
    let (name, members) = match arguments.split_first() {
        Some((name, members)) if !name.is_symbol() => (name.non_nil(), members),
        _ => (None, arguments),
    };
    let (classes, helpers) = (vm.classes().class, helpers(vm));
    let class_methods = [
        ("new", classes, "new"),
        ("[]", classes, "new"),
        ("members", helpers, "class_members"),
        ("keyword_init?", helpers, "struct_keyword_init"),
        ("inspect", helpers, "struct_class_inspect"),
    ];
    let class = create_class(vm, this, members, &class_methods)?;
    if let Some(name) = class.fields().iter().find(|name| name.bytes().ends_with(b"=")) {
        return Err(vm.argument_error(format!("invalid struct member: {name}")));
    }
    for &member in class.fields().iter() {
        class.put_method(vm, Method::new(class, member.affixed("", "="), Visibility::Public, Body::Writer(member)));
    }
    vm.force_ivar(class, sym!("keyword_init"), keyword_init.map(Value::is_truthy));
    if let Some(name) = name {
        let name = vm.coerce::<RString>(name)?.to_symbol(vm)?;
        if !name.text().starts_with(char::is_uppercase) {
            return Err(vm.name_error(format!("identifier {name} needs to be constant"), this, name));
        } else if vm.call(this.value(), sym!("const_defined?"), &[name.into(), Value::FALSE])?.is_truthy() {
            vm.warn(format!("redefining constant {}::{name}", this.display_name(vm)))?;
            vm.call(this.value(), sym!("remove_const"), &[name.into()])?;
        }
        vm.call(this.value(), sym!("const_set"), &[name.into(), class.value()])?;
    }
    finish_class(vm, this, class, block)
}

#[method(Primitive, "struct_keyword_init", singleton, effect = reads)]
#[inline]
fn keyword_init(heap: &Heap, this: RModule) -> Option<Value> {
    std::iter::successors(Some(this), |class| class.superclass())
        .find_map(|class| heap.ivar(class, sym!("keyword_init")))
}

#[method(Primitive, "struct_class_inspect", singleton)]
fn inspect_class(heap: &Heap, this: RModule) -> String {
    this.display_name(heap) + if keyword_init(heap, this) == Some(Value::TRUE) { "(keyword_init: true)" } else { "" }
}

#[method(Struct, "initialize")]
fn initialize(vm: &mut Vm, this: Record, arguments: Arguments<'_>) -> Result<()> {
    vm.check_frozen(this.object)?;
    let (values, size) = (arguments.values, this.len());
    let by_keywords = match keyword_init(vm, this.class) {
        Some(Value::TRUE) => !values.is_empty(),
        Some(Value::FALSE) => false,
        _ => arguments.keywords && values.len() == 1,
    };
    if by_keywords {
        return match values[0].as_hash().filter(|_| values.len() == 1) {
            Some(hash) => assign_keywords(vm, this, hash),
            None => vm.check_arity(values.len(), 0, 0),
        };
    } else if values.len() > size {
        return Err(vm.argument_error("struct size differs"));
    }
    (0..size).for_each(|index| this.object.set_field(vm, index, values.get(index).copied()));
    Ok(())
}

fn assign_keywords(vm: &mut Vm, this: Record, keywords: RHash) -> Result<()> {
    (0..this.len()).for_each(|index| this.object.set_field(vm, index, Value::NIL));
    let mut unknown = Vec::new();
    for (key, value) in keywords.iter() {
        match this.find(vm, key)? {
            Some(position) => this.object.set_field(vm, position, value),
            None => unknown.push(vm.stringify(key)?.text(vm).into_owned()),
        }
    }
    if unknown.is_empty() {
        Ok(())
    } else {
        Err(vm.argument_error(format!("unknown keywords: {}", unknown.join(", "))))
    }
}

fn position(vm: &mut Vm, this: Record, key: Value) -> Result<usize> {
    if !key.is_symbol() && key.as_string().is_none() {
        let index = vm.coerce(key)?;
        return position_at(vm, this, index);
    }
    let name = vm.coerce(key)?;
    this.position_of(name).ok_or_else(|| vm.name_error(format!("no member '{name}' in struct"), this.object, key))
}

fn position_at(heap: &Heap, this: Record, index: i64) -> Result<usize> {
    crate::array::from_start(index, this.len()).filter(|&position| position < this.len()).ok_or_else(|| {
        let side = if index < 0 { "small" } else { "large" };
        heap.index_error(format!("offset {index} too {side} for struct(size:{})", this.len()))
    })
}

#[method(Struct, "[]")]
fn element(vm: &mut Vm, this: Record, key: Value) -> Result {
    Ok(this.object.field(position(vm, this, key)?))
}

#[method(Struct, "[]=")]
fn assign(vm: &mut Vm, this: Record, key: Value, value: Value) -> Result {
    let position = position(vm, this, key)?;
    vm.check_frozen(this.object)?;
    this.object.set_field(vm, position, value);
    Ok(value)
}

#[method(Struct, "dig")]
fn dig(vm: &mut Vm, this: Record, key: Value, keys: &[Value]) -> Result {
    let found = this.find(vm, key)?.map(|position| this.object.field(position));
    nested::dig(vm, found.into(), keys)
}

#[method(Struct, "size", "length", effect = reads)]
fn size(this: Record) -> usize {
    this.len()
}

#[method(Struct, "values_at")]
fn values_at(vm: &mut Vm, this: Record, indexes: &[Value]) -> Result<RArray> {
    let values = RArray::new(vm);
    for &index in indexes {
        let positions = if RRange::from_value(vm, index).is_some() {
            vm.coerce::<Bounds>(index)?.demand(vm, this.len())?
        } else {
            let index = vm.coerce(index)?;
            position_at(vm, this, index).map(|position| position..position + 1)?
        };
        RArray::check_size(vm, values.len().saturating_add(positions.len()))?;
        positions.for_each(|position| values.push(vm, (position < this.len()).then(|| this.object.field(position))));
    }
    Ok(values)
}
