//! Making Hashes from Hashes.

use jrun_vm::prelude::*;

fn copy_default(heap: &Heap, from: RHash, to: RHash) {
    let proc = from.default_proc();
    to.set_default(heap, proc.map_or(from.default_value(), RProc::value), proc.is_some());
}

/// A copy with the same class and default.
pub(super) fn duplicate(heap: &Heap, source: RHash) -> RHash {
    let copy = source.copy(heap);
    copy.header().shape.set(heap.real_class_of(source.value()).bare_shape(heap));
    copy_default(heap, source, copy);
    copy
}

#[method(Primitive, "hash_copy", singleton)]
fn plain_copy(heap: &Heap, source: RHash) -> RHash {
    source.copy(heap)
}

/// An empty Hash that compares keys as `model` does.
#[method(Primitive, "hash_like", singleton)]
pub(crate) fn empty_like(heap: &Heap, model: RHash) -> RHash {
    let hash = RHash::new(heap);
    hash.header().set(jrun_vm::heap::flags::BY_IDENTITY, model.compares_by_identity());
    hash
}

#[method(Primitive, "hash_to_h", singleton)]
fn to_h(heap: &Heap, source: RHash) -> RHash {
    if heap.real_class_of(source.value()) == heap.classes().hash {
        return source;
    }
    let copy = source.copy(heap);
    copy_default(heap, source, copy);
    copy
}

#[method(Primitive, "to_hash", singleton)]
fn to_hash(hash: RHash) -> RHash {
    hash
}

#[method(Hash, "replace", "initialize_copy")]
fn replace(vm: &mut Vm, this: RHash, other: Value) -> Result<RHash> {
    vm.check_frozen(this)?;
    let other = vm.coerce(other)?;
    if this != other {
        super::check_rebuildable(vm, this, "can't replace hash during iteration")?;
        this.replace_entries(vm, other);
        copy_default(vm, other, this);
    }
    Ok(this)
}

#[method(Hash, "merge")]
fn merge(vm: &mut Vm, this: RHash, others: &[Value], block: Option<Block>) -> Result<RHash> {
    let copy = duplicate(vm, this);
    update(vm, copy, others, block)
}

#[method(Hash, "update", "merge!")]
fn update(vm: &mut Vm, this: RHash, others: &[Value], block: Option<Block>) -> Result<RHash> {
    vm.check_frozen(this)?;
    for &other in others {
        let other: RHash = vm.coerce(other)?;
        for (key, value) in other.iter().take(other.len()) {
            match (this.find(vm, key)?, block) {
                ((_, Some(position)), Some(block)) => {
                    let (key, old) = this.entry_at(position);
                    this.set_iterating(true);
                    let merged = vm.call_block(block, &[key, old, value]);
                    this.set_iterating(false);
                    super::assign(vm, this, key, merged?)?;
                }
                ((hash, position), _) => this.store(vm, hash, position, key, value)?,
            }
        }
    }
    Ok(this)
}

#[method(Hash, "slice")]
fn slice(vm: &mut Vm, this: RHash, keys: &[Value]) -> Result<RHash> {
    let slice = empty_like(vm, this);
    for &key in keys {
        if let Some(value) = this.get(vm, key)? {
            slice.insert(vm, key, value)?;
        }
    }
    Ok(slice)
}

#[method(Hash, "except")]
fn except(vm: &mut Vm, this: RHash, keys: &[Value]) -> Result<RHash> {
    let rest = this.copy(vm);
    keys.iter().try_for_each(|&key| rest.remove(vm, key).map(drop))?;
    Ok(rest)
}

#[method(Hash, "invert")]
fn invert(vm: &mut Vm, this: RHash) -> Result<RHash> {
    let inverse = RHash::with_capacity(vm, this.len());
    this.iter().try_for_each(|(key, value)| inverse.insert(vm, value, key))?;
    Ok(inverse)
}

#[method(Hash, "compact")]
fn compact(heap: &Heap, this: RHash) -> Result<RHash> {
    let copy = duplicate(heap, this);
    compact_in_place(heap, copy).map(|_| copy)
}

#[method(Hash, "compact!")]
fn compact_in_place(heap: &Heap, this: RHash) -> Result<Option<RHash>> {
    heap.check_frozen(this)?;
    let size = this.len();
    for position in std::iter::successors(this.next_position(0), |position| this.next_position(position + 1)) {
        if this.entry_at(position).1.is_nil() {
            this.remove_at(position);
        }
    }
    Ok((this.len() < size).then_some(this))
}
