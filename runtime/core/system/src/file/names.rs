//! Taking file names apart and putting them together.

use std::io;
use std::path::{Component, Path, PathBuf};

use jrun_objects::{FilePath, path};
use jrun_vm::object::characters::{character_length, character_start, is_valid};
use jrun_vm::prelude::*;

use crate::file::PathResult;
use crate::sys::SystemResult;

/// A name that is derived from `original`, in its encoding.
pub fn like(heap: &Heap, original: FilePath, bytes: &[u8]) -> RString {
    let encoding = original.0.encoding();
    if encoding == Encoding::US_ASCII && !bytes.is_ascii() {
        crate::external_string(heap, bytes)
    } else {
        RString::new(heap, bytes, encoding)
    }
}

fn without_trailing_slashes(path: &[u8]) -> &[u8] {
    &path[..path.iter().rposition(|&byte| byte != b'/').map_or(0, |last| last + 1)]
}

fn last_part(path: &[u8]) -> &[u8] {
    match without_trailing_slashes(path) {
        b"" => &path[..path.len().min(1)],
        trimmed => trimmed.rsplit(|&byte| byte == b'/').next().unwrap_or(trimmed),
    }
}

/// The end of a name from its last dot on. Dots at its start do not count.
fn extension(name: &[u8]) -> &[u8] {
    let rest = &name[name.iter().take_while(|&&byte| byte == b'.').count()..];
    &rest[rest.iter().rposition(|&byte| byte == b'.').unwrap_or(rest.len())..]
}

/// The length of `name` without `suffix`. A suffix of a character and `*` removes all from the last such character on.
fn get_stem_length(name: &[u8], suffix: &[u8], encoding: Encoding) -> usize {
    let starts_character = |&offset: &usize| offset > 0 && character_start(name, offset, encoding) == offset;
    let length = match suffix {
        b"" => None,
        b".*" => Some(name.len() - extension(name).len()),
        [marker @ .., b'*'] if !marker.is_empty() && character_length(marker, encoding) == marker.len() => {
            (0..name.len()).rfind(|offset| name[*offset..].starts_with(marker) && starts_character(offset))
        }
        _ => name.strip_suffix(suffix).map(<[u8]>::len).filter(starts_character),
    };
    length.unwrap_or(name.len())
}

#[method(File, "basename", singleton)]
fn basename(heap: &Heap, path: FilePath, suffix: Option<RString>) -> Result<RString> {
    let mut name = last_part(path.bytes(heap));
    if let Some(suffix) = suffix {
        jrun_text::encoding::check_ascii_compatible(heap, suffix.encoding())?;
        if let Some(encoding) = path.0.compatible_encoding(suffix) {
            check_no_null_byte(heap, suffix)?;
            name = &name[..get_stem_length(name, suffix.bytes(heap), encoding)];
        }
    }
    Ok(like(heap, path, name))
}

pub fn check_no_null_byte(heap: &Heap, text: RString) -> Result<()> {
    if text.bytes(heap).contains(&0) { Err(heap.argument_error("string contains null byte")) } else { Ok(()) }
}

#[method(File, "extname", singleton)]
fn extname(heap: &Heap, path: FilePath) -> RString {
    match extension(last_part(path.bytes(heap))) {
        b"" => RString::binary(heap, ""),
        extension => like(heap, path, extension),
    }
}

#[method(File, "dirname", singleton)]
fn dirname(heap: &Heap, path: FilePath, levels: Option<i32>) -> Result<RString> {
    let (levels, bytes) = (levels.unwrap_or(1), path.bytes(heap));
    let levels = usize::try_from(levels).map_err(|_| heap.argument_error(format!("negative level: {levels}")))?;
    Ok(like(heap, path, (0..levels.min(bytes.len() + 1)).fold(bytes, |bytes, _| path::directory_of(bytes))))
}

#[method(File, "split", singleton)]
fn split(heap: &Heap, path: FilePath) -> Result<(RString, RString)> {
    Ok((dirname(heap, path, None)?, basename(heap, path, None)?))
}

#[method(File, "path", singleton)]
fn to_path(heap: &Heap, path: FilePath) -> RString {
    heap.freeze(path.0.copy(heap))
}

fn join_all(vm: &mut Vm, parts: impl Iterator<Item = Value>) -> Result<RString> {
    let mut joined: Option<RString> = None;
    for part in parts {
        let part = match (part.as_array(), part.as_string()) {
            (Some(nested), _) => {
                let inner =
                    vm.guard_recursion(sym!("File.join"), nested, Value::NIL, |vm| join_all(vm, nested.iter()))?;
                inner.ok_or_else(|| vm.argument_error("recursive array"))?
            }
            (_, Some(text)) if text.encoding().is_ascii_compatible() && text.bytes(vm).contains(&0) => {
                return Err(vm.argument_error("string contains null byte"));
            }
            _ => vm.coerce::<FilePath>(part)?.0,
        };
        let Some(joined) = joined else {
            joined = Some(part.copy(vm));
            continue;
        };
        if part.bytes(vm).starts_with(b"/") {
            joined.retain(0..without_trailing_slashes(joined.bytes(vm)).len());
        } else if !joined.bytes(vm).ends_with(b"/") {
            joined.push_ascii(vm, b"/");
        }
        joined.append(vm, part)?;
    }
    Ok(joined.unwrap_or_else(|| RString::binary(vm, "")))
}

#[method(File, "join", singleton)]
fn join(vm: &mut Vm, parts: &[Value]) -> Result<RString> {
    join_all(vm, parts.iter().copied())
}

#[method(File, "expand_path", singleton)]
fn expand_path(heap: &Heap, name: FilePath, base: OrNil<FilePath>) -> Result<RString> {
    let expanded = path::expand(heap, name.bytes(heap), base.0.map(|base| base.bytes(heap)))?;
    if name.bytes(heap).starts_with(b"~") && name.0.is_ascii() {
        return Ok(crate::external_string(heap, expanded));
    }
    encode_absolute_path(heap, name, base.0, &expanded)
}

#[method(File, "absolute_path", singleton)]
fn absolute_path(heap: &Heap, name: FilePath, base: OrNil<FilePath>) -> Result<RString> {
    encode_absolute_path(
        heap,
        name,
        base.0,
        &path::absolute(heap, name.bytes(heap), base.0.map(|base| base.bytes(heap)))?,
    )
}

/// The absolute path has the encoding of `name`, unless only the directory that was prepended has non-ASCII characters.
fn encode_absolute_path(heap: &Heap, name: FilePath, base: Option<FilePath>, bytes: &[u8]) -> Result<RString> {
    if !is_absolute(heap, name) && !base.is_some_and(|base| is_absolute(heap, base)) {
        jrun_text::encoding::check_ascii_compatible(heap, jrun_text::encoding::default_external(heap))?;
    }
    match base.filter(|base| !base.0.is_ascii() && !is_absolute(heap, name)) {
        Some(base) => Ok(RString::new(heap, bytes, name.0.joint_encoding(heap, base.0)?)),
        None if name.0.is_ascii() && !bytes.is_ascii() => Ok(crate::external_string(heap, bytes)),
        None => Ok(like(heap, name, bytes)),
    }
}

#[method(File, "absolute_path?", singleton)]
fn is_absolute(heap: &Heap, name: FilePath) -> bool {
    name.bytes(heap).starts_with(b"/")
}

fn relative_to(heap: &Heap, name: FilePath, base: Option<FilePath>) -> PathBuf {
    base.map_or(Path::new(""), |base| base.as_path(heap)).join(name.as_path(heap))
}

/// Resolves `path` one component at a time. Unlike `realpath(3)`, it lets `..` follow a file, and accepts a link in /proc
/// to a pipe or a socket, which leads to no path.
fn resolve_components(path: &Path) -> io::Result<PathBuf> {
    let mut resolved = if path.is_absolute() { PathBuf::new() } else { std::env::current_dir()? };
    for component in path.components() {
        if component == Component::ParentDir {
            resolved.pop();
            continue;
        }
        resolved.push(component);
        resolved.metadata()?;
        resolved = resolved.canonicalize().unwrap_or(resolved);
    }
    Ok(resolved)
}

/// `path` transcoded to the encoding of `name`; `None` if that lacks one of its characters.
fn transcode_like(vm: &mut Vm, name: FilePath, path: &[u8]) -> Option<RString> {
    let external = crate::external_string(vm, path);
    if !is_valid(path, external.encoding()) && !is_valid(path, name.0.encoding()) {
        return Some(RString::binary(vm, path));
    }
    if path.is_ascii() || [Encoding::BINARY, Encoding::US_ASCII, external.encoding()].contains(&name.0.encoding()) {
        return Some(like(vm, name, path));
    }
    jrun_text::encoding::transcode(vm, external, name.0.encoding()).ok()
}

#[method(File, "realpath", singleton)]
fn real_path(vm: &mut Vm, name: FilePath, base: OrNil<FilePath>) -> Result<RString> {
    let given = relative_to(vm, name, base.0);
    let real = match given.canonicalize() {
        Err(_) if !given.as_os_str().is_empty() => resolve_components(&given),
        real => real,
    };
    let real = path::into_bytes(real.at(vm, "rb_realpath_internal", given.as_os_str().as_encoded_bytes())?);
    Ok(transcode_like(vm, name, &real).unwrap_or_else(|| like(vm, name, &real)))
}

/// Like `realpath`, but the last part need not exist.
#[method(File, "realdirpath", singleton)]
fn real_directory_path(vm: &mut Vm, name: FilePath, base: OrNil<FilePath>) -> Result<RString> {
    let mut given = Path::new(".").join(relative_to(vm, name, base.0));
    let real = loop {
        let folder = given.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref());
        match (given.canonicalize(), given.file_name()) {
            (Err(error), Some(last)) if error.kind() == io::ErrorKind::NotFound => match given.read_link() {
                Ok(target) => given = folder.join(target),
                Err(_) => break folder.canonicalize().map(|folder| folder.join(last)),
            },
            (real, _) => break real,
        }
    };
    let real = path::into_bytes(real.at_path(vm, "realpath_rec", name)?);
    Ok(transcode_like(vm, name, &real).unwrap_or_else(|| crate::external_string(vm, real)))
}
