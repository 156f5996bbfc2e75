//! Set: an object whose one field is a Hash with the members as keys. Methods that take blocks are in `iteration.rb`.

mod elements;

use std::cmp::Ordering;

use jrun_vm::module::Allocator;
use jrun_vm::prelude::*;

use self::elements::{Operands, any_element};
use crate::hash::find_quickly;
use crate::nested::{append_inspected, guard_hash, hash_element, inspect_items, mix};
use crate::ruby_methods;

pub(crate) fn install(vm: &mut Vm) {
    let class = vm.classes().set;
    class.include_builtin(vm, vm.classes().enumerable);
    class.set_fields(&[sym!("members")]);
    class.set_allocator(Allocator::Native(|heap, class| Set::new(heap, class, RHash::new(heap)).value()));
    vm.define_class("Set::CoreSet", class);
    ruby_methods!(vm, "set/iteration.rb");
}

#[derive(Clone, Copy)]
pub(super) struct Set {
    object: RObject,
    members: RHash,
}

/// The Hash of the members, if `value` is a Set.
#[inline(always)]
pub(crate) fn members(heap: &Heap, value: Value) -> Option<RHash> {
    value
        .as_object()?
        .field(0)
        .as_hash()
        .filter(|_| heap.class_of(value) == heap.classes().set || heap.is_a(value, heap.classes().set))
}

impl FromValue for Set {
    #[inline(always)]
    fn exactly(heap: &Heap, value: Value) -> Option<Self> {
        Some(Self { object: value.as_object()?, members: members(heap, value)? })
    }

    fn coerce(vm: &mut Vm, _: Value) -> Result<Self> {
        Err(vm.argument_error("value must be a set"))
    }
}

impl IntoValue for Set {
    #[inline(always)]
    fn into_value(self, _: &Heap) -> Result {
        Ok(self.value())
    }
}

impl Set {
    fn new(heap: &Heap, class: RModule, members: RHash) -> Self {
        Self { object: RObject::with_fields(heap, class, &[members.value()]), members }
    }

    fn value(self) -> Value {
        self.object.value()
    }

    fn iter(self) -> impl Iterator<Item = Value> {
        self.members.iter().map(|entry| entry.0)
    }

    /// An empty Set of the same class that compares in the same way.
    fn emptied(self, heap: &Heap) -> Self {
        Self::new(heap, heap.real_class_of(self.value()), crate::hash::empty_like(heap, self.members))
    }

    fn duplicate(self, vm: &mut Vm) -> Result<Self> {
        let copy = vm.call(self.value(), sym!("dup"), &[])?;
        vm.coerce(copy)
    }

    /// Whether the member is new.
    #[inline]
    fn insert(self, vm: &mut Vm, member: Value) -> Result<bool> {
        vm.check_frozen(self.object)?;
        match self.members.find(vm, member)? {
            (_, Some(_)) => Ok(false),
            _ if self.members.is_iterating() => Err(vm.runtime_error("can't add a new item into set during iteration")),
            (hash, None) => self.members.store(vm, hash, None, member, Value::TRUE).map(|()| true),
        }
    }

    fn check_rebuildable(self, heap: &Heap, complaint: &str) -> Result<()> {
        heap.check_frozen(self.object)?;
        if self.members.is_iterating() { Err(heap.runtime_error(complaint)) } else { Ok(()) }
    }
}

/// Adds the elements of `source`, through `add` if a subclass has its own.
fn add_all(vm: &mut Vm, set: Set, source: Value, block: Option<Block>) -> Result<Set> {
    fn member(vm: &mut Vm, block: Option<Block>, item: Value) -> Result {
        block.map_or(Ok(item), |block| vm.call_block(block, &[item]))
    }
    let operands = Operands { block, ..set.into() };
    if vm.has_builtin_method(set.value(), sym!("add")) {
        any_element(vm, source, operands, |vm, Operands { set, block, .. }, item| {
            member(vm, block, item).and_then(|member| set.insert(vm, member)).map(|_| false)
        })?;
    } else {
        any_element(vm, source, operands, |vm, Operands { set, block, .. }, item| {
            member(vm, block, item).and_then(|member| vm.call(set.value(), sym!("add"), &[member])).map(|_| false)
        })?;
    }
    Ok(set)
}

#[method(Set, "[]", singleton)]
fn of(vm: &mut Vm, this: RModule, members: &[Value]) -> Result {
    vm.new_instance(this, Arguments::new(&[RArray::from_slice(vm, members).value()]))
}

#[method(Set, "initialize")]
fn initialize(vm: &mut Vm, this: Set, source: OrNil<Value>, block: Option<Block>) -> Result<Set> {
    vm.check_frozen(this.object)?;
    source.0.map_or(Ok(this), |source| add_all(vm, this, source, block))
}

#[method(Set, "initialize_copy")]
fn initialize_copy(heap: &Heap, this: Set, source: Set) -> Result<Set> {
    heap.check_frozen(this.object)?;
    this.object.set_field(heap, 0, source.members.copy(heap));
    Ok(this)
}

/// What `Set::insert` does, if that takes no Ruby code.
#[inline(always)]
fn insert_quickly(heap: &Heap, this: Value, member: Value) -> Option<bool> {
    let members = members(heap, this).filter(|_| !this.is_frozen())?;
    let (hash, position) = find_quickly(heap, members, member)?;
    members.store(heap, hash, position, member, Value::TRUE).ok().map(|()| position.is_none())
}

#[method(Set, "add", "<<", shortcut = |heap, this, [member, ..]| insert_quickly(heap, this, member).map(|_| this))]
fn add(vm: &mut Vm, this: Set, member: Value) -> Result<Set> {
    this.insert(vm, member).map(|_| this)
}

#[method(Set, "add?", shortcut = |heap, this, [member, ..]| Some(insert_quickly(heap, this, member)?.then_some(this)))]
fn add_if_new(vm: &mut Vm, this: Set, member: Value) -> Result<Option<Set>> {
    Ok(this.insert(vm, member)?.then_some(this))
}

#[method(Set, "delete")]
fn delete(vm: &mut Vm, this: Set, member: Value) -> Result<Set> {
    delete_if_present(vm, this, member).map(|_| this)
}

#[method(Set, "delete?")]
fn delete_if_present(vm: &mut Vm, this: Set, member: Value) -> Result<Option<Set>> {
    vm.check_frozen(this.object)?;
    Ok(this.members.remove(vm, member)?.map(|_| this))
}

#[method(Set, "include?", "member?", "===", shortcut = |heap, this, [member, ..]| {
    Some(find_quickly(heap, members(heap, this)?, member)?.1.is_some())
})]
fn includes(vm: &mut Vm, this: Set, member: Value) -> Result<bool> {
    Ok(this.members.find(vm, member)?.1.is_some())
}

#[method(Set, "size", "length", effect = reads)]
fn size(this: Set) -> usize {
    this.members.len()
}

#[method(Set, "empty?", effect = reads)]
fn is_empty(this: Set) -> bool {
    this.members.is_empty()
}

#[method(Set, "to_a")]
fn to_a(heap: &Heap, this: Set) -> RArray {
    crate::hash::keys(heap, this.members)
}

#[method(Set, "join")]
fn join(vm: &mut Vm, this: Set, separator: Option<Value>) -> Result<RString> {
    crate::array::join(vm, to_a(vm, this), separator)
}

#[method(Set, "clear")]
fn clear(heap: &Heap, this: Set) -> Result<Set> {
    heap.check_frozen(this.object)?;
    this.members.clear();
    Ok(this)
}

#[method(Set, "replace")]
fn replace(vm: &mut Vm, this: Set, source: Value) -> Result<Set> {
    this.check_rebuildable(vm, "cannot replace set during iteration")?;
    let source = match Set::exactly(vm, source) {
        Some(set) => set,
        None => add_all(vm, this.emptied(vm), source, None)?,
    };
    this.members.replace_entries(vm, source.members.copy(vm));
    Ok(this)
}

#[method(Set, "reset")]
fn reset(vm: &mut Vm, this: Set) -> Result<Set> {
    this.check_rebuildable(vm, "reset during iteration")?;
    this.members.rehash(vm, this.members.compares_by_identity()).map(|()| this)
}

#[method(Set, "compare_by_identity")]
fn compare_by_identity(vm: &mut Vm, this: Set) -> Result<Set> {
    if !this.members.compares_by_identity() {
        this.check_rebuildable(vm, "compare_by_identity during iteration")?;
        this.members.rehash(vm, true)?;
    }
    Ok(this)
}

#[method(Set, "compare_by_identity?", effect = reads)]
fn compares_by_identity(this: Set) -> bool {
    this.members.compares_by_identity()
}

#[method(Set, "merge")]
fn merge(vm: &mut Vm, this: Set, sources: Arguments<'_>) -> Result<Set> {
    if sources.keywords {
        return Err(vm.argument_error("no keywords accepted"));
    }
    this.check_rebuildable(vm, "cannot add to set during iteration")?;
    sources.values.iter().try_fold(this, |this, &source| add_all(vm, this, source, None))
}

#[method(Set, "subtract")]
fn subtract(vm: &mut Vm, this: Set, source: Value) -> Result<Set> {
    vm.check_frozen(this.object)?;
    any_element(vm, source, this.into(), |vm, with, item| with.set.members.remove(vm, item).map(|_| false))
        .map(|_| this)
}

#[method(Set, "|", "+", "union")]
fn union(vm: &mut Vm, this: Set, other: Value) -> Result<Set> {
    let copy = this.duplicate(vm)?;
    add_all(vm, copy, other, None)
}

#[method(Set, "-", "difference")]
fn difference(vm: &mut Vm, this: Set, other: Value) -> Result<Set> {
    let copy = this.duplicate(vm)?;
    subtract(vm, copy, other)
}

/// Of two collections, a Set to look things up in and the other to walk through, which is the smaller if it can be.
fn by_size(heap: &Heap, this: Set, other: Value) -> (Set, Value) {
    Set::exactly(heap, other)
        .filter(|other| other.members.len() >= this.members.len())
        .map_or((this, other), |other| (other, this.value()))
}

#[method(Set, "&", "intersection")]
fn intersection(vm: &mut Vm, this: Set, other: Value) -> Result<Set> {
    let (common, (searched, walked)) =
        (Set::new(vm, vm.real_class_of(this.value()), RHash::new(vm)), by_size(vm, this, other));
    any_element(vm, walked, Operands { other: searched, ..common.into() }, |vm, with, item| {
        if includes(vm, with.other, item)? { with.set.insert(vm, item).map(|_| false) } else { Ok(false) }
    })?;
    Ok(common)
}

#[method(Set, "^")]
fn exclusive_union(vm: &mut Vm, this: Set, other: Value) -> Result<Set> {
    let (result, other) = (this.duplicate(vm)?, add_all(vm, this.emptied(vm), other, None)?);
    for item in other.iter() {
        if result.members.remove(vm, item)?.is_none() {
            result.insert(vm, item)?;
        }
    }
    Ok(result)
}

#[method(Set, "intersect?")]
fn intersects(vm: &mut Vm, this: Set, other: Value) -> Result<bool> {
    if !vm.is_a(other, vm.classes().enumerable) {
        return Err(vm.argument_error("value must be enumerable"));
    }
    let (searched, walked) = by_size(vm, this, other);
    any_element(vm, walked, searched.into(), |vm, with, item| includes(vm, with.set, item))
}

#[method(Set, "disjoint?")]
fn is_disjoint(vm: &mut Vm, this: Set, other: Value) -> Result<bool> {
    Ok(!intersects(vm, this, other)?)
}

#[method(Set, "subset?", "<=")]
fn is_subset(vm: &mut Vm, this: Set, other: Set) -> Result<bool> {
    Ok(size(this) <= size(other)
        && !any_element(vm, this.value(), other.into(), |vm, with, item| Ok(!includes(vm, with.set, item)?))?)
}

#[method(Set, "proper_subset?", "<")]
fn is_proper_subset(vm: &mut Vm, this: Set, other: Set) -> Result<bool> {
    Ok(size(this) < size(other) && is_subset(vm, this, other)?)
}

#[method(Set, "superset?", ">=")]
fn is_superset(vm: &mut Vm, this: Set, other: Set) -> Result<bool> {
    is_subset(vm, other, this)
}

#[method(Set, "proper_superset?", ">")]
fn is_proper_superset(vm: &mut Vm, this: Set, other: Set) -> Result<bool> {
    is_proper_subset(vm, other, this)
}

#[method(Set, "<=>")]
fn compare(vm: &mut Vm, this: Set, other: Value) -> Result<Option<Ordering>> {
    let Some(other) = Set::exactly(vm, other) else { return Ok(None) };
    let order = size(this).cmp(&size(other));
    Ok(if order.is_gt() { is_subset(vm, other, this)? } else { is_subset(vm, this, other)? }.then_some(order))
}

#[method(Set, "==", "eql?")]
fn is_equal(vm: &mut Vm, this: Set, other: Value) -> Result<bool> {
    let is_alike =
        |other: &Set| size(this) == size(*other) && compares_by_identity(this) == compares_by_identity(*other);
    let Some(other) = Set::exactly(vm, other).filter(is_alike) else { return Ok(false) };
    Ok(this.object == other.object
        || vm.guard_recursion(sym!("=="), this.object, other.value(), |vm| is_subset(vm, this, other))? != Some(false))
}

#[method(Set, "hash")]
fn hash(vm: &mut Vm, this: Set) -> Result<u64> {
    guard_hash(vm, this.value(), |vm| {
        let sum =
            this.iter().try_fold(0u64, |sum, member| hash_element(vm, member).map(|hash| sum.wrapping_add(hash)))?;
        Ok(mix(vm, size(this) as u64, sum))
    })
}

#[method(Set, "inspect", "to_s")]
fn inspect(vm: &mut Vm, this: Set) -> Result<RString> {
    let (class, name) = (vm.real_class_of(this.value()), vm.class_name(this.value()));
    let is_core = class == vm.classes().set || vm.builtin("Set::CoreSet").is_some_and(|core| class.has_ancestor(core));
    let (open, close) = if is_core { (format!("{name}["), "]") } else { (format!("#<{name}: {{"), "}>") };
    inspect_items(vm, this.value(), [&open, close], this.iter(), append_inspected)
}

fn add_flattened(vm: &mut Vm, flat: Set, set: Set) -> Result<Set> {
    let added = vm.guard_recursion(sym!("flatten"), set.object, Value::NIL, |vm| {
        set.iter().try_for_each(|item| match Set::exactly(vm, item) {
            Some(inner) => add_flattened(vm, flat, inner).map(drop),
            None => add(vm, flat, item).map(drop),
        })
    })?;
    added.map(|()| flat).ok_or_else(|| vm.argument_error("tried to flatten recursive Set"))
}

#[method(Set, "flatten")]
fn flatten(vm: &mut Vm, this: Set) -> Result<Set> {
    add_flattened(vm, Set::new(vm, vm.real_class_of(this.value()), RHash::new(vm)), this)
}

#[method(Set, "flatten!")]
fn flatten_in_place(vm: &mut Vm, this: Set) -> Result<Option<Set>> {
    if !this.iter().any(|member| members(vm, member).is_some()) {
        return Ok(None);
    }
    let flat = flatten(vm, this)?;
    replace(vm, this, flat.value()).map(Some)
}
