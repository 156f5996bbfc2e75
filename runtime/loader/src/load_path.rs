//! `$LOAD_PATH`, and the files that a relative name denotes in it.

use std::path::Path;

use foldhash::HashMap;
use jrun_objects::{FilePath, path};
use jrun_vm::prelude::*;

use crate::installation::{get_installation, get_startup_variable};

#[derive(Default)]
struct LoadPath {
    list: Option<RArray>,
    /// Whether `list` has the entries of `RUBYLIB` and of the installation yet.
    is_complete: bool,
    /// The real path of each absolute entry.
    real_directories: HashMap<Vec<u8>, Vec<u8>>,
    /// The entries at the last search.
    searched_entries: Vec<Value>,
}

trace_fields!(LoadPath: list, searched_entries);

/// RubyGems inserts the directories of gems before the first entry that has this instance variable.
fn get_installation_marker() -> Symbol {
    sym!("@gem_prelude_index")
}

fn get_partial_load_path(vm: &Vm) -> RArray {
    *vm.state::<LoadPath>().get_mut(vm).list.get_or_insert_with(|| {
        let list = RArray::new(vm);
        if let Ok(singleton) = vm.singleton_class(list.value()) {
            vm.attach_natives(singleton, "$LOAD_PATH", "");
        }
        list
    })
}

/// Adds `directory` to `$LOAD_PATH` as `-I` does.
pub fn add_load_path(vm: &mut Vm, directory: &Path) {
    let given = path::into_bytes(directory.to_owned());
    let expanded = path::expand(vm, &given, None).unwrap_or(given);
    get_partial_load_path(vm).push(vm, RString::utf8(vm, expanded));
}

/// Returns `$LOAD_PATH`.
pub fn get_load_path(vm: &Vm) -> RArray {
    let list = get_partial_load_path(vm);
    if std::mem::replace(&mut vm.state::<LoadPath>().get_mut(vm).is_complete, true) {
        return list;
    }
    for directory in get_startup_variable("RUBYLIB").into_iter().flat_map(std::env::split_paths) {
        if !directory.as_os_str().is_empty() {
            list.push(vm, RString::utf8(vm, path::into_bytes(directory)));
        }
    }
    for directory in get_installation().into_iter().flat_map(|installation| &installation.load_path) {
        let entry = RString::utf8(vm, path::into_bytes(directory.clone()));
        vm.force_ivar(entry, get_installation_marker(), entry);
        list.push(vm, entry);
    }
    list
}

/// Inserts `directory` where RubyGems would put a gem's. Returns the new entry, or `None` if it was listed already.
pub fn insert_gem_directory(vm: &Vm, directory: &[u8]) -> Option<RString> {
    let list = get_load_path(vm);
    if list.iter().filter_map(Value::as_string).any(|entry| entry.bytes(vm) == directory) {
        return None;
    }
    let entry = RString::utf8(vm, directory);
    let index = list.iter().position(|entry| vm.ivar(entry, get_installation_marker()).is_some()).unwrap_or(list.len());
    list.splice(vm, index..index, &[entry.value()]);
    Some(entry)
}

/// Returns whether `name` denotes one file, so that the load path does not apply.
pub fn is_explicit_path(name: &[u8]) -> bool {
    [&b"/"[..], b"./", b"../", b"~"].iter().any(|prefix| name.starts_with(prefix))
}

/// Appends `name` to the real path of the absolute `directory`.
fn join_real_directory(heap: &Heap, directory: &[u8], name: &[u8]) -> Result<Vec<u8>> {
    let join = |real: &[u8]| [real, if real.ends_with(b"/") { b"" } else { b"/" }, name].concat();
    let state = heap.state::<LoadPath>();
    if let Some(real) = state.get(heap).real_directories.get(directory) {
        return Ok(join(real));
    }
    let real = path::real(&path::absolute(heap, directory, None)?);
    Ok(join(state.get_mut(heap).real_directories.entry(directory.to_vec()).or_insert(real)))
}

/// Symbolic links are resolved again after any change of the load path but growth, which happens once for each gem.
fn invalidate_real_directories(heap: &Heap, entries: &[Value]) {
    let state = &mut *heap.state::<LoadPath>().get_mut(heap);
    if state.searched_entries != entries {
        if state.searched_entries.len() >= entries.len() {
            state.real_directories.clear();
        }
        entries.clone_into(&mut state.searched_entries);
    }
}

/// Returns the absolute paths that `name` may denote, in search order.
pub fn list_candidates(vm: &mut Vm, name: &[u8]) -> Result<Vec<Vec<u8>>> {
    if is_explicit_path(name) {
        return Ok(vec![path::expand(vm, name, None)?]);
    }
    let is_normalized = name.split(|&byte| byte == b'/').all(|part| !matches!(part, b"" | b"." | b".."));
    let load_path = get_load_path(vm);
    let mut candidates = Vec::with_capacity(load_path.len());
    invalidate_real_directories(vm, load_path.items(vm));
    for entry in load_path.iter() {
        let directory: FilePath = vm.coerce(entry)?;
        let candidate = match directory.bytes(vm) {
            absolute @ [b'/', ..] => join_real_directory(vm, absolute, name)?,
            relative => join_real_directory(vm, &path::expand(vm, relative, None)?, name)?,
        };
        candidates.push(if is_normalized { candidate } else { path::absolute(vm, &candidate, None)? });
    }
    Ok(candidates)
}

/// Returns whether `file` exists, is readable and is not a directory.
pub fn is_loadable(file: &[u8]) -> bool {
    std::fs::metadata(path::from_bytes(file)).is_ok_and(|metadata| !metadata.is_dir())
        && rustix::fs::access(file, rustix::fs::Access::READ_OK).is_ok()
}
