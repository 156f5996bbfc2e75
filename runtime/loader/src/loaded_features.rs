//! `$LOADED_FEATURES`, with an index that follows the changes that a program makes to it.

use foldhash::HashSet;
use jrun_vm::prelude::*;

/// The features that are part of the core, which programs still require.
const PRELOADED_FEATURES: [&str; 8] = [
    "enumerator.so",
    "thread.rb",
    "fiber.so",
    "rational.so",
    "complex.so",
    "pathname.so",
    "ruby2_keywords.rb",
    "set.rb",
];

#[derive(Default)]
struct LoadedFeatures {
    list: Option<RArray>,
    /// The entries of `list` that `index` was built from.
    indexed_entries: Vec<Value>,
    index: HashSet<Vec<u8>>,
}

trace_fields!(LoadedFeatures: list, indexed_entries);

/// Returns `$LOADED_FEATURES`.
pub fn get_list(heap: &Heap) -> RArray {
    let create_list = || RArray::collect(heap, PRELOADED_FEATURES.map(|name| heap.freeze(RString::ascii(heap, name))));
    *heap.state::<LoadedFeatures>().get_mut(heap).list.get_or_insert_with(create_list)
}

/// Appends `file` to `$LOADED_FEATURES`.
pub fn add_feature(heap: &Heap, file: &[u8]) -> Result<()> {
    let list = get_list(heap);
    if list.value().is_frozen() {
        return Err(heap.runtime_error("$LOADED_FEATURES is frozen; cannot append feature"));
    }
    list.push(heap, heap.freeze(RString::utf8(heap, file)));
    Ok(())
}

/// Returns whether `$LOADED_FEATURES` contains one of `names`.
pub fn contains_any<'a>(heap: &Heap, names: impl IntoIterator<Item = &'a [u8]>) -> bool {
    let entries = get_list(heap).items(heap);
    let state = &mut *heap.state::<LoadedFeatures>().get_mut(heap);
    if !entries.starts_with(&state.indexed_entries) {
        state.indexed_entries.clear();
        state.index.clear();
    }
    let added = &entries[state.indexed_entries.len()..];
    state.index.extend(added.iter().filter_map(|entry| Some(entry.as_string()?.bytes(heap).to_vec())));
    state.indexed_entries.extend(added);
    names.into_iter().any(|name| state.index.contains(name))
}
