//! Maps the argument of `require` to a file or a built-in library.

use std::os::unix::ffi::OsStrExt;

use foldhash::HashSet;
use jrun_objects::{FilePath, path};
use jrun_vm::Loader;
use jrun_vm::prelude::*;

use crate::builtin_gems::{BUNDLED_GEM_NAMES, strip_replaceable_directory};
use crate::installation::get_installation;
use crate::installed_gems::GemIndex;
use crate::load_path::{is_loadable, list_candidates};
use crate::loaded_features;

/// What `require` does with a name.
pub enum Resolution {
    /// Runs the Ruby file at this absolute path.
    RubyFile(Vec<u8>),
    /// Fails, because this file is a C extension.
    Extension(Vec<u8>),
    Builtin(BuiltinFeature),
    AlreadyLoaded,
    NotFound,
}

impl Resolution {
    /// Returns the entry that `$LOADED_FEATURES` would get.
    pub fn get_file(&self) -> Option<&[u8]> {
        match self {
            Self::RubyFile(file) | Self::Extension(file) | Self::Builtin(BuiltinFeature { file, .. }) => Some(file),
            Self::AlreadyLoaded | Self::NotFound => None,
        }
    }
}

pub struct BuiltinFeature {
    /// The name under which `loader` is registered.
    name: String,
    /// The file that it replaces, or its name with `.so` if there is none.
    pub file: Vec<u8>,
    loader: Loader,
}

/// The names of the built-in features whose loaders have started. Several files may map to one of them.
#[derive(Default)]
struct StartedBuiltins(HashSet<String>);

trace_fields!(StartedBuiltins);

impl BuiltinFeature {
    /// Runs the loader, and lists the feature if that succeeds.
    pub fn load(self, vm: &mut Vm) -> Result<()> {
        let started = vm.state::<StartedBuiltins>();
        started.get_mut(vm).0.insert(self.name.clone());
        if let Err(error) = (self.loader)(vm) {
            started.get_mut(vm).0.remove(&self.name);
            return Err(error);
        }
        loaded_features::add_feature(vm, &self.file)
    }
}

/// Returns `name` without the extension `.rb` or `.so`.
pub fn strip_extension(name: &[u8]) -> &[u8] {
    name.strip_suffix(b".rb").or(name.strip_suffix(b".so")).unwrap_or(name)
}

/// Whether features that are loaded already resolve to their files all the same.
#[derive(Clone, Copy, PartialEq)]
pub enum LoadedFeaturePolicy {
    Report,
    Ignore,
}

/// Returns the built-in feature for the library file `relative_path`, which was found as `file`. A feature that is
/// registered without an extension replaces both the `.rb` and the `.so` file.
fn find_builtin(vm: &Vm, relative_path: &[u8], file: &[u8], policy: LoadedFeaturePolicy) -> Option<Resolution> {
    let names = [strip_extension(relative_path), relative_path].map(str::from_utf8);
    let registered = names.into_iter().flatten().find_map(|name| Some((name, vm.builtin_feature(name)?)));
    let (name, loader): (_, Loader) = match registered {
        Some(registered) => registered,
        // CRuby has an extension for each encoding and each converter. All of jrun's are always there.
        None if relative_path.starts_with(b"enc/") && file.starts_with(b"/") => (names[0].ok()?, |_| Ok(())),
        None => return None,
    };
    if policy == LoadedFeaturePolicy::Report && vm.state::<StartedBuiltins>().get(vm).0.contains(name) {
        return Some(Resolution::AlreadyLoaded);
    }
    Some(Resolution::Builtin(BuiltinFeature { name: name.to_owned(), file: file.to_vec(), loader }))
}

/// Returns whether `stem` belongs to an installed gem that only RubyGems puts on the load path. Whether it loads then
/// depends on the bundle, and on which versions are installed.
fn needs_activation(stem: &[u8]) -> bool {
    let top_level_name = stem.split(|&byte| byte == b'/').next().unwrap_or(stem);
    let Some(name) = BUNDLED_GEM_NAMES.into_iter().find(|name| name.as_bytes() == top_level_name) else { return false };
    get_installation().is_ok() && GemIndex::get().is_none_or(|index| index.contains_gem(name))
}

/// Resolves `name`. As in CRuby, a `.rb` file anywhere on the load path precedes any `.so` file.
pub fn resolve(vm: &mut Vm, name: RString, policy: LoadedFeaturePolicy) -> Result<Resolution> {
    let name = name.bytes(vm).to_vec();
    let stem = strip_extension(&name);
    let native_name = [stem, b".so"].concat();
    let is_loaded = |heap: &Heap, file_name: &[u8], candidates: &[Vec<u8>]| {
        policy == LoadedFeaturePolicy::Report
            && loaded_features::contains_any(heap, candidates.iter().map(Vec::as_slice).chain([file_name]))
    };
    for file_name in [&[stem, b".rb"].concat(), &native_name] {
        if name != stem && name != *file_name {
            continue;
        }
        let candidates = list_candidates(vm, file_name)?;
        if is_loaded(vm, file_name, &candidates) {
            return Ok(Resolution::AlreadyLoaded);
        }
        if let Some(file) = candidates.into_iter().find(|candidate| is_loadable(candidate)) {
            let relative_path = strip_replaceable_directory(path::from_bytes(&file));
            let builtin = relative_path.and_then(|it| find_builtin(vm, it.as_os_str().as_bytes(), &file, policy));
            let create_resolution =
                if *file_name == native_name { Resolution::Extension } else { Resolution::RubyFile };
            return Ok(builtin.unwrap_or_else(|| create_resolution(file)));
        }
    }
    let relative_path = if name == stem { &native_name } else { &name };
    match find_builtin(vm, relative_path, &native_name, policy) {
        Some(builtin) if !needs_activation(stem) => Ok(builtin),
        _ if is_loaded(vm, &name, &[]) => Ok(Resolution::AlreadyLoaded),
        _ => Ok(Resolution::NotFound),
    }
}

#[method("$LOAD_PATH", "resolve_feature_path")]
fn resolve_feature_path(vm: &mut Vm, name: FilePath) -> Result<Option<(Symbol, RString)>> {
    let resolution = resolve(vm, name.0, LoadedFeaturePolicy::Ignore)?;
    let get_kind = |file: &[u8]| if file.ends_with(b".rb") { sym!("rb") } else { sym!("so") };
    Ok(resolution.get_file().map(|file| (get_kind(file), RString::utf8(vm, file))))
}
