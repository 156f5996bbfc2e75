//! Passing an unshareable object to another Ractor, by copying or moving its graph. Shareable parts are passed as they are.

use foldhash::{HashMap, HashSet};
use jrun_vm::module::Body;
use jrun_vm::object::ShapeId;
use jrun_vm::prelude::*;

use super::references::{Category, categorize, get_default, get_table, list_variables, visit_references};
use super::sharing::is_shareable;
use super::{STREAM_OPERATIONS, create_ractor_error, get_class};

/// Returns a duplicate of an object that refers to the same objects as the original.
type Duplicate = fn(&mut Vm, Value) -> Result;

/// The duplication of a graph, in breadth-first order.
struct Transfer {
    duplicate: Duplicate,
    /// These two have the same length, and keep the objects alive while Ruby code runs.
    originals: RArray,
    duplicates: RArray,
    duplicates_by_original: HashMap<Value, Value>,
    /// The Hashes whose keys have been replaced.
    stale_tables: RArray,
}

impl Transfer {
    /// Duplicates the graph of `root`, which is not shareable. Its duplicate is the first of `duplicates`.
    fn run(vm: &mut Vm, root: Value, duplicate: Duplicate) -> Result<Self> {
        let mut transfer = Self {
            duplicate,
            originals: RArray::hidden(vm, 4),
            duplicates: RArray::hidden(vm, 4),
            duplicates_by_original: HashMap::default(),
            stale_tables: RArray::hidden(vm, 0),
        };
        transfer.translate(vm, root)?;
        let mut index = 0;
        while let Some(object) = transfer.duplicates.get(index) {
            if transfer.originals.get(index) != Some(object) {
                transfer.replace_references(vm, object)?;
            }
            index += 1;
        }
        // A key's hash may depend on the tables in it, which were found later.
        while let Some(table) = transfer.stale_tables.pop().and_then(Value::as_hash) {
            table.rehash(vm, table.compares_by_identity())?;
        }
        Ok(transfer)
    }

    /// Returns what stands for `value` in the new graph.
    #[inline]
    fn translate(&mut self, vm: &mut Vm, value: Value) -> Result {
        if !value.is_pointer() || is_shareable(vm, value) {
            return Ok(value);
        }
        if let Some(&duplicate) = self.duplicates_by_original.get(&value) {
            return Ok(duplicate);
        }
        let duplicate = (self.duplicate)(vm, value)?;
        self.originals.push(vm, value);
        self.duplicates.push(vm, duplicate);
        self.duplicates_by_original.insert(value, duplicate);
        Ok(duplicate)
    }

    fn replace_references(&mut self, vm: &mut Vm, object: Value) -> Result<()> {
        for (name, _) in list_variables(vm, object) {
            // It is read again, because Ruby code may have run since the list was made.
            let Some(value) = vm.ivar(object, name) else { continue };
            let translated = self.translate(vm, value)?;
            vm.force_ivar(object, name, translated);
        }
        if let Some(array) = object.as_array() {
            let mut index = 0;
            while let Some(item) = array.get(index) {
                let translated = self.translate(vm, item)?;
                if translated != item {
                    array.set(vm, index, translated);
                }
                index += 1;
            }
        } else if let Some(table) = get_table(vm, object) {
            self.replace_entries(vm, table)?;
        }
        Ok(())
    }

    fn replace_entries(&mut self, vm: &mut Vm, table: RHash) -> Result<()> {
        let default = self.translate(vm, get_default(table))?;
        table.set_default(vm, default, table.default_proc().is_some());
        let entries = RArray::hidden(vm, table.len() * 2);
        let mut has_new_key = false;
        for (key, value) in table.iter() {
            let new_key = self.translate(vm, key)?;
            let new_value = self.translate(vm, value)?;
            has_new_key |= new_key != key;
            entries.extend(vm, &[new_key, new_value]);
        }
        let (pairs, _) = entries.items(vm).as_chunks::<2>();
        if has_new_key {
            // The new keys are incomplete, so their indices stand in for their hashes until the table is rehashed.
            table.clear();
            for (index, &[key, value]) in (0..).zip(pairs) {
                table.append_as_is(vm, vm.hash_word(index), key, value);
            }
            self.stale_tables.push(vm, table);
        } else {
            let positions = std::iter::successors(table.next_position(0), |position| table.next_position(position + 1));
            positions.zip(pairs).for_each(|(position, &[_, value])| table.set_value_at(vm, position, value));
        }
        Ok(())
    }
}

/// Duplicates an object of [`Category::Ordinary`] without running Ruby code.
fn duplicate_ordinary(heap: &Heap, object: Value) -> Result {
    let class = heap.real_class_of(object);
    let duplicate = if let Some(string) = object.as_string() {
        string.copy(heap).value()
    } else if let Some(array) = object.as_array() {
        RArray::from_slice(heap, array.items(heap)).value()
    } else if let Some(hash) = object.as_hash() {
        let duplicate = RHash::new(heap);
        duplicate.replace_entries(heap, hash);
        duplicate.set_default(heap, get_default(hash), hash.default_proc().is_some());
        duplicate.value()
    } else {
        RObject::new(heap, class).value()
    };
    if heap.class_of(duplicate) != class {
        heap.set_class(duplicate, class);
    }
    complete_duplicate(heap, object, duplicate)
}

/// Gives `duplicate` the variables, the singleton methods and the frozen state of `object`.
fn complete_duplicate(heap: &Heap, object: Value, duplicate: Value) -> Result {
    heap.copy_ivars(object, duplicate);
    jrun_objects::copy_singleton_class(heap, object, duplicate)?;
    Ok(if object.is_frozen() { heap.freeze(duplicate) } else { duplicate })
}

/// Calls the built-in `clone` of `object`, even if its class overrides that. The `initialize_copy` hooks run.
fn clone_object(vm: &mut Vm, object: Value) -> Result {
    let is_native = |method: &Gc<jrun_vm::Method>| matches!(method.loaded_body(), Body::Native(_));
    let find_native = |module: RModule| module.own_method(vm, sym!("clone")).filter(is_native);
    match vm.class_of(object).find_ancestor(find_native).filter(|_| object.as_object().is_none()) {
        Some(method) => vm.call_method(method, object, &Arguments::default()),
        None => jrun_objects::clone_object(vm, object, Keywords(None)),
    }
}

fn create_transfer_error(vm: &Vm, verb: &str, object: Value) -> Error {
    create_ractor_error(vm, format!("can not {verb} {} object.", vm.class_name(object)))
}

fn copy_object(vm: &mut Vm, object: Value) -> Result {
    if matches!(object.shape(), ShapeId::STRING | ShapeId::ARRAY | ShapeId::HASH) {
        return duplicate_ordinary(vm, object);
    }
    match categorize(vm, object) {
        Category::Location => Ok(object),
        Category::Confined if !vm.is_a(object, vm.classes().binding) => Err(create_transfer_error(vm, "copy", object)),
        Category::Confined | Category::Proc | Category::Method => {
            Err(vm.type_error(format!("allocator undefined for {}", vm.class_name(object))))
        }
        _ => clone_object(vm, object),
    }
}

/// Returns `root` if it is shareable, and otherwise a deep copy.
pub fn copy_graph(vm: &mut Vm, root: Value) -> Result {
    if is_shareable(vm, root) {
        return Ok(root);
    }
    Ok(Transfer::run(vm, root, copy_object)?.duplicates.at(0))
}

fn move_object(vm: &mut Vm, object: Value) -> Result {
    match categorize(vm, object) {
        Category::Ordinary => duplicate_ordinary(vm, object),
        Category::Location => Ok(object),
        Category::Stream if let Some(stream) = STREAM_OPERATIONS.get().and_then(|io| (io.take_stream)(vm, object)) => {
            complete_duplicate(vm, object, stream)
        }
        _ => clone_object(vm, object),
    }
}

/// Fails if the graph of `root` has an object that cannot be moved.
fn check_movable(vm: &Vm, root: Value) -> Result<()> {
    let mut visited = HashSet::from_iter([root]);
    let mut pending = vec![root];
    while let Some(object) = pending.pop() {
        if !matches!(
            categorize(vm, object),
            Category::Ordinary | Category::Clonable | Category::Stream | Category::Location
        ) {
            return Err(create_transfer_error(vm, "move", object));
        }
        visit_references(vm, object, |value| {
            if !is_shareable(vm, value) && visited.insert(value) {
                pending.push(value);
            }
        });
    }
    Ok(())
}

/// Returns `root` if it is shareable. Otherwise returns its successor, and turns each unshareable object of its graph
/// into a Ractor::MovedObject. If one of them cannot be moved, none is.
pub fn move_graph(vm: &mut Vm, root: Value) -> Result {
    if is_shareable(vm, root) {
        return Ok(root);
    }
    check_movable(vm, root)?;
    let transfer = Transfer::run(vm, root, move_object)?;
    let moved_class = get_class(vm, "Ractor::MovedObject");
    for (original, successor) in transfer.originals.iter().zip(transfer.duplicates.iter()) {
        if original != successor {
            vm.invalidate_moved_object(original, successor, moved_class);
        }
    }
    Ok(transfer.duplicates.at(0))
}

#[method(Ractor::MovedObject, "method_missing", "__send__", "!", "==", "!=", "__id__", "equal?")]
#[method(Ractor::MovedObject, "instance_eval", "instance_exec")]
fn reject_call(vm: &mut Vm, _arguments: Arguments) -> Result {
    Err(vm.error(get_class(vm, "Ractor::MovedError"), "can not send any methods to a moved object"))
}
