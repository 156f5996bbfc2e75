//! `require`, `require_relative` and `load`.

use foldhash::HashMap;
use jrun_concurrency::{RMutex, blocking, create_internal_lock, is_locked, is_owned, with_internal_lock};
use jrun_objects::{FilePath, LoadWrapper, path};
use jrun_vm::bytecode::ChunkKind;
use jrun_vm::frame::{Context, Lexical};
use jrun_vm::module::{Module, ModuleKind};
use jrun_vm::prelude::*;
use jrun_vm::{Program, Verbosity};
use rustix::buffer::spare_capacity;
use rustix::fs::{Mode, OFlags};

use crate::autoload::{self, FileState};
use crate::builtin_gems::strip_standard_directory;
use crate::installation::get_installation;
use crate::load_path::{is_explicit_path, is_loadable, list_candidates};
use crate::resolution::{LoadedFeaturePolicy, Resolution, resolve, strip_extension};
use crate::{loaded_features, rubygems};

/// A `require` that has not returned yet.
struct ActiveRequire {
    file: Vec<u8>,
    real_path: Vec<u8>,
    /// The Fiber that runs the file holds it. In a forked child, the locks of the other Threads are free.
    lock: RMutex,
}

trace_fields!(ActiveRequire: lock);

#[derive(Default)]
struct RequireState {
    active: Vec<ActiveRequire>,
    /// The entry of `$LOADED_FEATURES` for each real path that has been required.
    entries_by_real_path: HashMap<Vec<u8>, Vec<u8>>,
}

trace_fields!(RequireState: active);

/// Returns the files that are being required, outermost first.
pub fn list_active_files(heap: &Heap) -> Vec<Vec<u8>> {
    heap.state::<RequireState>().get(heap).active.iter().map(|entry| entry.file.clone()).collect()
}

fn create_load_error(heap: &Heap, name: RString, reason: Option<&str>) -> Error {
    let message = RString::new(heap, b"cannot load such file -- ", name.encoding());
    message.push_bytes(heap, name.bytes(heap));
    if let Some(reason) = reason {
        message.push_bytes(heap, format!(" ({reason})").as_bytes());
    }
    heap.error_with(heap.classes().load_error, message.value()).with(heap, sym!("path"), name)
}

/// The error for a feature that no readable file supplies. Its message gives any cause other than absence.
fn create_not_found_error(vm: &mut Vm, name: RString) -> Result<Error> {
    let file_name = [strip_extension(name.bytes(vm)), b".rb"].concat();
    let unreadable = list_candidates(vm, &file_name)?.into_iter().find(|file| path::from_bytes(file).is_file());
    let reason = match unreadable.filter(|file| !is_loadable(file)) {
        Some(file) => Some(format!("{} is not readable", String::from_utf8_lossy(&file))),
        None if is_explicit_path(&file_name) => None,
        None => get_installation().err().map(str::to_owned),
    };
    Ok(create_load_error(vm, name, reason.as_deref()))
}

/// The error for the C extension `file`. It names the gem, or else the library.
fn create_extension_error(heap: &Heap, file: &[u8]) -> Error {
    let file_path = path::from_bytes(file);
    let is_full_gem_name =
        |name: &&str| name.split('-').skip(1).any(|part| part.starts_with(|first: char| first.is_ascii_digit()));
    let mut directory_names = file_path.ancestors().skip(1).filter_map(|directory| directory.file_name()?.to_str());
    let owner = match (strip_standard_directory(file_path), directory_names.find(is_full_gem_name)) {
        (None, Some(full_name)) => format!("the gem {full_name}"),
        (relative_path, _) => {
            let library = relative_path.map_or(file_path.file_name(), |it| Some(it.as_os_str())).unwrap_or_default();
            format!("the library {}", library.to_string_lossy().trim_end_matches(".so"))
        }
    };
    let message = format!("{owner} needs a C extension, which jrun cannot load - {}", file_path.display());
    heap.error(heap.classes().load_error, message).with(heap, sym!("path"), RString::utf8(heap, file))
}

/// Reads `file`. If it is a pipe or a device, other Threads run while this waits for it.
fn read_source(vm: &mut Vm, file: &[u8]) -> Result<std::io::Result<Vec<u8>>> {
    const CHUNK_SIZE: usize = 8 << 10;
    if path::from_bytes(file).is_file() {
        return blocking::retry_after_collection(vm, |_| Ok(std::fs::read(path::from_bytes(file))));
    }
    let open = || rustix::fs::open(file, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty());
    let descriptor = match blocking::run_blocking(vm, &[], open)? {
        Ok(descriptor) => descriptor,
        Err(error) => return Ok(Err(error)),
    };
    let mut text = Vec::new();
    loop {
        text.reserve(CHUNK_SIZE);
        match blocking::run_blocking(vm, &[], || rustix::io::read(&descriptor, spare_capacity(&mut text)))? {
            Ok(1..) => {}
            result => return Ok(result.map(|_| text)),
        }
    }
}

/// Compiles and runs `file`. With a `wrapper`, its constants and methods are defined in that module.
pub fn run_file(vm: &mut Vm, file: &[u8], real_path: &[u8], wrapper: Option<RModule>) -> Result<()> {
    let text = read_source(vm, file)?
        .map_err(|error| create_load_error(vm, RString::utf8(vm, file), Some(&error.to_string())))?;
    let mut program = Program::new(&text, file);
    program.source.real_path = Some(real_path.into());
    let compiled = vm.compile(program)?;
    record_script_lines(vm, file, &text, compiled.encoding)?;
    let chunk = compiled.chunk;
    drop(text);
    let (mut lexical, mut context) = vm.top_level();
    let mut receiver = vm.main;
    if let Some(wrapper) = wrapper {
        receiver = vm.call(receiver, sym!("clone"), &[])?;
        vm.singleton_class(receiver)?.mix_in(vm, wrapper, false)?;
        let visibility = context.default_visibility.get();
        lexical = Lexical::new(vm, wrapper, Some(lexical));
        context = Context::for_body(vm, wrapper);
        context.default_visibility.set(visibility);
    }
    let outer_wrapper = std::mem::replace(&mut vm.state::<LoadWrapper>().get_mut(vm).0, wrapper);
    let result = vm.run_chunk(chunk, lexical, context, receiver, Value::NIL);
    vm.state::<LoadWrapper>().get_mut(vm).0 = outer_wrapper;
    result.map(drop)
}

/// Returns the lock of the `require` that is running the file at `real_path`.
fn find_active_lock(heap: &Heap, real_path: &[u8]) -> Option<RMutex> {
    let active = &heap.state::<RequireState>().get(heap).active;
    active.iter().find(|entry| entry.real_path == real_path && is_locked(heap, entry.lock)).map(|entry| entry.lock)
}

/// Returns whether `file` was run by this call.
fn require_file(vm: &mut Vm, file: &[u8]) -> Result<bool> {
    let real_path = path::real_file(vm, file);
    while let Some(lock) = find_active_lock(vm, &real_path) {
        if is_owned(vm, lock) {
            let file = String::from_utf8_lossy(file);
            vm.warn_verbose(format!("loading in progress, circular require considered harmful - {file}"))?;
            return Ok(false);
        }
        with_internal_lock(vm, lock, |_| Ok(()))?;
    }
    let state = vm.state::<RequireState>();
    let entry = state.get(vm).entries_by_real_path.get(&real_path).cloned();
    if loaded_features::contains_any(vm, entry.as_deref()) {
        return Ok(false);
    }
    let lock = create_internal_lock(vm);
    state.get_mut(vm).active.push(ActiveRequire { file: file.to_vec(), real_path: real_path.clone(), lock });
    let result = with_internal_lock(vm, lock, |vm| {
        autoload::update_constants(vm, file, FileState::Loading).and_then(|()| run_file(vm, file, &real_path, None))
    });
    state.get_mut(vm).active.retain(|entry| entry.real_path != real_path);
    autoload::update_constants(vm, file, if result.is_ok() { FileState::Loaded } else { FileState::Failed })?;
    result?;
    state.get_mut(vm).entries_by_real_path.insert(real_path, file.to_vec());
    loaded_features::add_feature(vm, file)?;
    jrun_concurrency::ractor::wrap_require_override(vm)?;
    rubygems::patch_bundle_exec(vm).map(|()| true)
}

fn require_resolved(vm: &mut Vm, name: RString, resolution: Resolution) -> Result<bool> {
    if !vm.is_main_ractor() {
        return vm.run_in_main_ractor(|vm| require_resolved(vm, name, resolution));
    }
    match resolution {
        Resolution::RubyFile(file) => require_file(vm, &file),
        Resolution::Extension(file) => Err(create_extension_error(vm, &file)),
        Resolution::Builtin(feature) => feature.load(vm).map(|()| true),
        Resolution::AlreadyLoaded => Ok(false),
        Resolution::NotFound => Err(create_not_found_error(vm, name)?),
    }
}

/// Requires a feature that CRuby loads before the program. The program sees no call of `require`, no warning and no
/// change of `$!`.
pub fn require_silently(vm: &mut Vm, name: &str) -> Result<()> {
    if !vm.is_main_ractor() {
        return vm.run_in_main_ractor(|vm| require_silently(vm, name));
    }
    let name = RString::utf8(vm, name);
    let verbosity = vm.verbosity.replace(Verbosity::Silent);
    let error_info = vm.error_info();
    let result = resolve(vm, name, LoadedFeaturePolicy::Report).and_then(|found| require_resolved(vm, name, found));
    vm.verbosity.set(verbosity);
    vm.set_error_info(error_info);
    result.map(drop)
}

#[method(Kernel, "require", module_function)]
fn require(vm: &mut Vm, name: FilePath) -> Result<bool> {
    if !vm.is_main_ractor() {
        return vm.run_in_main_ractor(|vm| require(vm, name));
    }
    let resolution = resolve(vm, name.0, LoadedFeaturePolicy::Report)?;
    if !rubygems::prepare_gems(vm, name.0, &resolution)? {
        return require_resolved(vm, name.0, resolution);
    }
    // If RubyGems was loaded, this is the `require` that it defines. Any override has been passed already.
    match vm.classes().kernel.own_method(vm, sym!("require")) {
        Some(method) => Ok(vm.call_method(method, vm.main, &Arguments::new(&[name.0.value()]))?.is_truthy()),
        None => require(vm, name),
    }
}

/// Returns the directory of the caller's file. Evaluated text has one only if it was given a file name.
#[method(Kernel, "__dir__", module_function)]
fn get_caller_directory(vm: &mut Vm) -> Option<RString> {
    let function = vm.caller()?.function?;
    let source = &function.chunk.source;
    let is_unnamed = source.path.starts_with(b"(eval at ") && source.path.ends_with(b")");
    let file = source.real_path.as_ref().or((!is_unnamed).then_some(&source.path))?;
    Some(RString::utf8(vm, path::directory_of(file)))
}

#[method(Kernel, "require_relative", module_function)]
fn require_relative(vm: &mut Vm, name: FilePath) -> Result<bool> {
    let is_inline_script = vm
        .caller()
        .and_then(|caller| caller.function)
        .is_some_and(|function| function.chunk.kind == ChunkKind::Main && function.chunk.source.real_path.is_none());
    let directory = get_caller_directory(vm).filter(|_| !is_inline_script);
    let directory = directory.ok_or_else(|| vm.error(vm.classes().load_error, "cannot infer basepath"))?;
    let file = RString::utf8(vm, path::absolute(vm, name.bytes(vm), Some(directory.bytes(vm)))?);
    let resolution = resolve(vm, file, LoadedFeaturePolicy::Report)?;
    require_resolved(vm, file, resolution)
}

#[method(Kernel, "load", module_function)]
fn load(vm: &mut Vm, name: FilePath, wrap: Option<Value>) -> Result<bool> {
    let given = name.bytes(vm).to_vec();
    let is_relative = given.starts_with(b"./") || given.starts_with(b"../");
    let candidates = if is_relative { Vec::new() } else { list_candidates(vm, &given)? };
    let file = candidates.into_iter().chain([given]).find(|file| is_loadable(file));
    let file = file.ok_or_else(|| create_load_error(vm, name.0, None))?;
    let wrapper = wrap.filter(|wrap| wrap.is_truthy()).map(|wrap| {
        let given = wrap.as_module().filter(|module| !module.is_class());
        given.unwrap_or_else(|| Module::allocate(vm, vm.classes().module, ModuleKind::Module, None))
    });
    run_file(vm, &file, &path::real_file(vm, &file), wrapper).map(|()| true)
}

/// Stores the lines of `text` under `file` in `SCRIPT_LINES__`, if the program has defined that constant as a Hash.
fn record_script_lines(vm: &mut Vm, file: &[u8], text: &[u8], encoding: Encoding) -> Result<()> {
    let constant = vm.classes().object.own_constant(sym!("SCRIPT_LINES__"));
    let Some(table) = constant.and_then(|constant| constant.value.defined()?.as_hash()) else { return Ok(()) };
    let lines = text.split_inclusive(|&byte| byte == b'\n').map(|line| RString::new(vm, line, encoding));
    let entry = [RString::utf8(vm, file).value(), RArray::collect(vm, lines).value()];
    vm.call(table.value(), sym!("[]="), &entry).map(drop)
}
