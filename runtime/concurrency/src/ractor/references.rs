//! The object graph as Ractors see it: what kind of object each node is, and which objects it refers to.

use jrun_objects::MethodObject;
use jrun_vm::heap::flags;
use jrun_vm::object::ShapeId;
use jrun_vm::prelude::*;

/// How an object can be shared, copied and moved.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Category {
    /// A String, an Array, a Hash or a plain object: it can be frozen and shared, copied and moved.
    Ordinary,
    /// A Regexp or a MatchData: the same, but only `clone` can duplicate it.
    Clonable,
    /// An IO: the same, but moving it transfers its descriptor.
    Stream,
    /// It can be frozen and shared, or copied, as a Time can.
    Immovable,
    /// It has mutable native state, so it can only be copied.
    CopyOnly,
    /// Its native state refers to mutable objects, so it never leaves its Ractor.
    Confined,
    /// A backtrace location, which never changes.
    Location,
    Proc,
    /// A Method or an UnboundMethod.
    Method,
}

fn categorize_native_class(module: RModule) -> Option<Category> {
    Some(match module.name()?.bytes() {
        b"Regexp" | b"MatchData" => Category::Clonable,
        b"IO" => Category::Stream,
        b"Time" | b"Date" | b"BigDecimal" | b"Encoding" | b"Ractor::Port" => Category::Immovable,
        b"StringIO" | b"StringScanner" | b"Monitor" | b"Binding" | b"Zlib::ZStream" => Category::Confined,
        b"Thread::Backtrace::Location" => Category::Location,
        b"Method" | b"UnboundMethod" => Category::Method,
        _ => return None,
    })
}

pub fn categorize(heap: &Heap, object: Value) -> Category {
    if object.as_object().is_some() {
        let classes = heap.classes();
        let category = heap.class_of(object).find_ancestor(|module| match module {
            _ if module == classes.set => Some(Category::Immovable),
            _ if module == classes.enumerator => Some(Category::Confined),
            // Its state is native under CRuby.
            _ if module.name() == Some(sym!("Psych::Parser")) => Some(Category::Confined),
            _ => None,
        });
        category.unwrap_or(Category::Ordinary)
    } else if object.as_proc().is_some() {
        Category::Proc
    } else if object.as_ivar_holder().is_some() {
        heap.class_of(object).find_ancestor(categorize_native_class).unwrap_or(Category::CopyOnly)
    } else {
        Category::Ordinary
    }
}

/// Returns whether `value` is shareable whatever it refers to, or is frozen and can refer to nothing.
#[inline]
pub fn is_trivially_shareable(heap: &Heap, value: Value) -> bool {
    let Some(header) = value.header() else { return true };
    match header.shape.get() {
        ShapeId::HIDDEN | ShapeId::FLOAT | ShapeId::BIG_INTEGER => true,
        ShapeId::STRING => header.has(flags::FROZEN) && !header.has(flags::SIDE_IVARS),
        ShapeId::ARRAY | ShapeId::HASH => false,
        _ => value.as_module().is_some() || heap.has_shareable_instances(heap.class_of(value)),
    }
}

/// Returns the Hash that holds the entries of `object`: itself, or the hidden one of a Set.
pub fn get_table(heap: &Heap, object: Value) -> Option<RHash> {
    match object.as_object() {
        Some(set) => set.field(0).as_hash().filter(|_| heap.is_a(object, heap.classes().set)),
        None => object.as_hash(),
    }
}

/// Returns the default value or the default Proc.
pub fn get_default(hash: RHash) -> Value {
    hash.default_proc().map_or(hash.default_value(), RProc::value)
}

/// Returns the variables and fields of `object`, without the table of a Set and the hidden state of a native object.
pub fn list_variables(heap: &Heap, object: Value) -> Vec<(Symbol, Value)> {
    if object.as_object().is_some() && get_table(heap, object).is_none() {
        heap.all_ivars(object)
    } else {
        heap.ivars(object)
    }
}

/// Calls `visit` with each value that `object` refers to.
pub fn visit_references(heap: &Heap, object: Value, mut visit: impl FnMut(Value)) {
    list_variables(heap, object).into_iter().for_each(|(_, value)| visit(value));
    if let Some(array) = object.as_array() {
        array.iter().for_each(visit);
    } else if let Some(table) = get_table(heap, object) {
        for (key, value) in table.iter() {
            visit(key);
            visit(value);
        }
        visit(get_default(table));
    } else if let Some(method) = object.as_gc::<MethodObject>() {
        visit(method.receiver.into());
    }
}
