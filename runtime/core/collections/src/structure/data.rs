//! Data.

use jrun_vm::prelude::*;

use super::{Record, create_class, finish_class, helpers, to_hash};

#[method(Data, "define", singleton)]
fn define(vm: &mut Vm, this: RModule, members: &[Value], block: Option<Block>) -> Result<RModule> {
    let helpers = helpers(vm);
    let class_methods =
        [("new", helpers, "data_new"), ("[]", helpers, "data_new"), ("members", helpers, "class_members")];
    let class = create_class(vm, this, members, &class_methods)?;
    vm.singleton_class(class.value())?.undefine_builtin(vm, "define");
    if let Some(name) = class.fields().iter().find(|name| name.bytes().ends_with(b"=")) {
        return Err(vm.argument_error(format!("invalid data member: {name}")));
    }
    finish_class(vm, this, class, block)
}

/// Positional arguments become keywords, unless `initialize` is the built-in one and nobody could tell.
#[method(Primitive, "data_new", singleton)]
fn new(vm: &mut Vm, this: RModule, arguments: Arguments<'_>) -> Result {
    let (values, size) = (arguments.values, this.fields().len());
    if arguments.keywords {
        return vm.new_instance(this, arguments);
    } else if values.len() == size && vm.find_method(this, sym!("initialize")).is_some_and(|method| method.is_builtin())
    {
        return Ok(vm.freeze(RObject::with_fields(vm, this, values)).value());
    } else if values.len() > size {
        vm.check_arity(values.len(), if size > 1 { 0 } else { size }, size)?;
    }
    let keywords = RHash::with_capacity(vm, values.len());
    this.fields().iter().zip(values).for_each(|(&name, &value)| keywords.insert_plain(vm, name, value));
    instantiate(vm, this, keywords, arguments.block)
}

fn instantiate(vm: &mut Vm, class: RModule, keywords: RHash, block: Option<Block>) -> Result {
    let values = (!keywords.is_empty()).then_some(keywords.value());
    vm.new_instance(class, Arguments { values: values.as_slice(), keywords: values.is_some(), block })
}

/// The key as a String, if it is no Symbol and can be converted.
pub(super) fn member_name(vm: &mut Vm, key: Value) -> Result {
    Ok(if key.is_symbol() { key } else { vm.try_string(key)?.map_or(key, RString::value) })
}

#[method(Data, "initialize")]
fn initialize(vm: &mut Vm, this: Record, values: &[Value]) -> Result<()> {
    vm.check_frozen(this.object)?;
    let keywords = match values {
        [] => RHash::new(vm),
        _ => values[0].as_hash().filter(|_| values.len() == 1).ok_or_else(|| {
            vm.argument_error(format!("wrong number of arguments (given {}, expected 0)", values.len()))
        })?,
    };
    let (mut unknown, mut is_given) =
        (None, smallvec::SmallVec::<bool, 16>::from_iter(std::iter::repeat_n(false, this.len())));
    for (key, value) in keywords.iter() {
        let key = member_name(vm, key)?;
        match this.find(vm, key)? {
            Some(position) => {
                this.object.set_field(vm, position, value);
                is_given[position] = true;
            }
            None => unknown.get_or_insert_with(|| RArray::new(vm)).push(vm, key),
        }
    }
    if is_given.contains(&false) {
        let missing = RArray::collect(
            vm,
            this.entries().zip(is_given).filter(|(_, is_given)| !is_given).map(|(entry, _)| entry.0),
        );
        return Err(vm.keyword_error("missing", missing));
    }
    vm.freeze(this.object);
    unknown.map_or(Ok(()), |unknown| Err(vm.keyword_error("unknown", unknown)))
}

#[method(Data, "with")]
fn with(vm: &mut Vm, this: Record, changes: Keywords) -> Result {
    let Some(changes) = changes.0 else { return Ok(this.value()) };
    let members = to_hash(vm, this, None)?;
    changes.iter().try_for_each(|(key, value)| members.insert(vm, key, value))?;
    instantiate(vm, this.class, members, None)
}
