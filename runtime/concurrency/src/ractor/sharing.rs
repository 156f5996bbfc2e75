//! Shareable objects: testing for them and making them.
//!
//! An object is shareable if it and all that it refers to are frozen. Modules, Ractors and ENV always are.

use std::cell::RefCell;

use foldhash::HashSet;
use jrun_vm::heap::{Liveness, WeakTable};
use jrun_vm::object::ShapeId;
use jrun_vm::prelude::*;
use smallvec::SmallVec;

use super::references::{Category, categorize, is_trivially_shareable, visit_references};
use super::{create_ractor_error, load_ractor_class, transfer};

/// The objects that are known to be shareable. That never changes, so no graph is traversed twice.
#[derive(Default)]
struct ShareableObjects(RefCell<WeakTable<()>>);

impl Trace for ShareableObjects {
    const HAS_WEAK_REFERENCES: bool = true;

    fn trace(&self, _tracer: &mut Tracer<'_>) {}

    fn forget_dead(&self, liveness: &Liveness<'_>) {
        self.0.borrow_mut().sweep(liveness);
    }
}

impl ShareableObjects {
    fn contains(&self, object: Value) -> bool {
        self.0.borrow().get(object).is_some()
    }

    fn insert(&self, object: Value) {
        self.0.borrow_mut().get_or_insert(object, || ());
    }
}

/// Returns whether `object` would be shareable if all that it refers to were.
fn is_immutable(heap: &Heap, object: Value) -> bool {
    object.is_frozen()
        && match categorize(heap, object) {
            Category::Ordinary | Category::Clonable | Category::Stream | Category::Immovable | Category::Method => true,
            Category::CopyOnly | Category::Confined | Category::Location => false,
            Category::Proc => object
                .as_proc()
                .is_some_and(|body| jrun_objects::is_isolated(body) || Block::from(body).as_symbol().is_some()),
        }
}

#[method(Ractor, "shareable?", singleton)]
pub(super) fn is_shareable(heap: &Heap, root: Value) -> bool {
    if is_trivially_shareable(heap, root) {
        return true;
    }
    if !root.is_frozen() {
        return false;
    }
    let known = heap.state::<ShareableObjects>().get(heap);
    if known.contains(root) {
        return true;
    }
    let mut visited = HashSet::from_iter([root]);
    let mut pending = vec![root];
    while let Some(object) = pending.pop() {
        if !is_immutable(heap, object) {
            return false;
        }
        visit_references(heap, object, |value| {
            if !is_trivially_shareable(heap, value) && !known.contains(value) && visited.insert(value) {
                pending.push(value);
            }
        });
    }
    visited.into_iter().for_each(|object| known.insert(object));
    true
}

fn call_freeze(vm: &mut Vm, object: Value) -> Result<()> {
    if object.is_frozen() {
        return Ok(());
    }
    let is_plain = matches!(object.shape(), ShapeId::STRING | ShapeId::ARRAY | ShapeId::HASH);
    if is_plain && vm.has_builtin_method(object, sym!("freeze")) {
        vm.freeze(object);
    } else {
        vm.call(object, sym!("freeze"), &[])?;
    }
    if object.is_frozen() { Ok(()) } else { Err(create_ractor_error(vm, "#freeze does not freeze object correctly")) }
}

/// Makes [`is_immutable`] hold for `object`.
fn make_immutable(vm: &mut Vm, object: Value) -> Result<()> {
    if let Some(body) = object.as_proc() {
        jrun_objects::detach_proc(vm, body, None)?;
        vm.freeze(body);
        return Ok(());
    }
    let reason = match categorize(vm, object) {
        Category::CopyOnly | Category::Confined | Category::Location => "",
        Category::Method if !has_shareable_references(vm, object) => " because it refers unshareable objects",
        _ => return call_freeze(vm, object),
    };
    let description = vm.inspect_text(object)?;
    Err(create_ractor_error(vm, format!("can not make shareable object for {description}{reason}")))
}

fn has_shareable_references(heap: &Heap, object: Value) -> bool {
    let mut are_shareable = true;
    visit_references(heap, object, |value| are_shareable = are_shareable && is_shareable(heap, value));
    are_shareable
}

/// Freezes the graph of `root` in depth-first order. An object is frozen before its references are read, because its
/// `freeze` may change them.
#[method(Primitive, "make_shareable", singleton)]
fn make_shareable(vm: &mut Vm, root: Value) -> Result {
    load_ractor_class(vm);
    let known = vm.state::<ShareableObjects>();
    let pending = RArray::hidden(vm, 4);
    let containers = RArray::hidden(vm, 4);
    let mut visited = HashSet::default();
    let mut references = SmallVec::<Value, 8>::new();
    pending.push(vm, root);
    while let Some(object) = pending.pop() {
        let is_done = object.is_frozen() && (known.get(vm).contains(object) || visited.contains(&object));
        if is_trivially_shareable(vm, object) || is_done {
            continue;
        }
        if !is_immutable(vm, object) {
            make_immutable(vm, object)?;
        }
        if is_trivially_shareable(vm, object) {
            continue;
        }
        visited.insert(object);
        containers.push(vm, object);
        references.clear();
        visit_references(vm, object, |value| {
            if value.is_pointer() {
                references.push(value);
            }
        });
        references.reverse();
        pending.extend(vm, &references);
    }
    containers.iter().for_each(|object| known.get(vm).insert(object));
    Ok(root)
}

#[method(Primitive, "make_shareable_copy", singleton)]
fn make_shareable_copy(vm: &mut Vm, root: Value) -> Result {
    let copy = transfer::copy_graph(vm, root)?;
    make_shareable(vm, copy)
}

#[method(Ractor, "make_shareable", singleton)]
fn make_shareable_with_options(vm: &mut Vm, root: Value, keywords: Keywords) -> Result {
    let [is_copy] = keywords.take(vm, [sym!("copy")])?;
    if is_copy.is_some_and(Value::is_truthy) { make_shareable_copy(vm, root) } else { make_shareable(vm, root) }
}

/// Returns `value`, which is to be assigned to the constant at `path`, or fails if it is not shareable.
#[method(Primitive, "ensure_shareable", singleton)]
fn ensure_shareable(vm: &mut Vm, value: Value, path: RString) -> Result {
    load_ractor_class(vm);
    if is_shareable(vm, value) {
        return Ok(value);
    }
    Err(vm.create_isolation_error(format!("cannot assign unshareable object to {}", path.text(vm))))
}

/// Returns a shareable copy of `body`, whose `self` is the keyword `self`.
fn create_shareable_proc(vm: &mut Vm, body: RProc, keywords: Keywords) -> Result<RProc> {
    let [receiver] = keywords.take(vm, [sym!("self")])?;
    let receiver = receiver.unwrap_or(Value::NIL);
    if !is_shareable(vm, receiver) {
        let description = vm.stringify(receiver)?.text(vm).into_owned();
        return Err(vm.create_isolation_error(format!("self should be shareable: {description}")));
    }
    let copy = body.copy(vm);
    jrun_objects::detach_proc(vm, copy, Some(receiver))?;
    Ok(vm.freeze(copy))
}

#[method(Ractor, "shareable_proc", singleton)]
fn make_shareable_proc(vm: &mut Vm, keywords: Keywords, block: Option<Block>) -> Result<RProc> {
    let body = jrun_objects::block::block_for_proc(vm, block)?.to_proc(vm);
    create_shareable_proc(vm, body, keywords)
}

#[method(Ractor, "shareable_lambda", singleton)]
fn make_shareable_lambda(vm: &mut Vm, keywords: Keywords, block: Option<Block>) -> Result<RProc> {
    let block = jrun_objects::block::block_for_proc(vm, block)?;
    let body = if jrun_objects::block::is_literal_block(vm) { block.to_lambda(vm) } else { block.to_proc(vm) };
    create_shareable_proc(vm, body, keywords)
}
