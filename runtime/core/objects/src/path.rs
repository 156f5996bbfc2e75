//! File names as Ruby passes and expands them.

use std::ffi::OsStr;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use jrun_vm::prelude::*;

/// An argument that names a file: a String with no zero byte, or what `to_path` gives.
#[derive(Clone, Copy)]
pub struct FilePath(pub RString);

impl FromValue for FilePath {
    fn exactly(heap: &Heap, value: Value) -> Option<Self> {
        value.as_string().filter(|name| name.is_ascii() && !name.bytes(heap).contains(&0)).map(Self)
    }

    fn coerce(vm: &mut Vm, value: Value) -> Result<Self> {
        let named = if value.as_string().is_some() { None } else { vm.try_call(value, sym!("to_path"), &[])? };
        let name: RString = vm.coerce(named.unwrap_or(value))?;
        if !name.encoding().is_ascii_compatible() {
            let message = format!("incompatible character encoding: {}", name.encoding().name());
            return Err(vm.error(vm.classes().compatibility_error, message));
        }
        if name.bytes(vm).contains(&0) {
            return Err(vm.argument_error("path name contains null byte"));
        }
        Ok(Self(transcode_for_file_system(vm, name)?))
    }
}

/// While `Encoding.default_internal` is set, names are read in it, so they are converted back to the external encoding.
fn transcode_for_file_system(vm: &mut Vm, name: RString) -> Result<RString> {
    let encodings = vm.classes().encoding.value();
    if name.is_ascii()
        || matches!(name.encoding(), Encoding::BINARY | Encoding::US_ASCII)
        || vm.call(encodings, sym!("default_internal"), &[])?.is_nil()
    {
        return Ok(name);
    }
    let external = vm.call(encodings, sym!("default_external"), &[])?;
    match vm.call(name.value(), sym!("encode"), &[external]) {
        Ok(converted) => {
            Ok(converted.as_string().filter(|converted| !converted.bytes(vm).contains(&0)).unwrap_or(name))
        }
        Err(error) if error.is_a(vm, vm.classes().encoding_error) => Ok(name),
        Err(error) => Err(error),
    }
}

impl FilePath {
    pub fn bytes(self, heap: &Heap) -> &[u8] {
        self.0.bytes(heap)
    }

    pub fn as_path(self, heap: &Heap) -> &Path {
        from_bytes(self.bytes(heap))
    }
}

pub fn from_bytes(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

pub fn into_bytes(path: PathBuf) -> Vec<u8> {
    path.into_os_string().into_vec()
}

pub fn working_directory(heap: &Heap) -> Result<Vec<u8>> {
    let failure =
        |error: std::io::Error| crate::system_error(heap, error.raw_os_error().unwrap_or(libc::EIO), "", "getcwd");
    std::env::current_dir().map(into_bytes).map_err(failure)
}

/// The home directory of `user`, or with an empty name that of the current one.
pub fn home_directory(heap: &Heap, user: &[u8]) -> Result<Vec<u8>> {
    if user.is_empty() {
        let home = std::env::var_os("HOME").map(PathBuf::from).or_else(std::env::home_dir);
        return home
            .map(into_bytes)
            .ok_or_else(|| heap.argument_error("couldn't find HOME environment -- expanding '~'"));
    }
    let home = jrun_os::accounts::Key::name(user).and_then(|key| jrun_os::accounts::user(&key)?.home);
    home.ok_or_else(|| heap.argument_error(format!("user {} doesn't exist", String::from_utf8_lossy(user))))
}

/// The absolute form of `path`, relative to `base` or the working directory. It does not look at the file system.
pub fn absolute(heap: &Heap, path: &[u8], base: Option<&[u8]>) -> Result<Vec<u8>> {
    let mut whole = match base {
        _ if path.starts_with(b"/") => b"/".repeat(path.iter().take_while(|&&byte| byte == b'/').count()),
        Some(base) => absolute(heap, base, None)?,
        None => working_directory(heap)?,
    };
    let roots = whole.iter().take_while(|&&byte| byte == b'/').count();
    whole.reserve(path.len() + 1);
    for part in path.split(|&byte| byte == b'/') {
        match part {
            b"" | b"." => {}
            b".." => whole.truncate(whole.iter().rposition(|&byte| byte == b'/').unwrap_or(0).max(roots)),
            _ => {
                whole.extend((whole.len() > roots).then_some(b'/'));
                whole.extend_from_slice(part);
            }
        }
    }
    Ok(whole)
}

/// Like [`absolute`], but a leading `~` or `~user` means a home directory.
pub fn expand(heap: &Heap, path: &[u8], base: Option<&[u8]>) -> Result<Vec<u8>> {
    let Some(rest) = path.strip_prefix(b"~") else {
        let home = base.filter(|base| base.starts_with(b"~") && !path.starts_with(b"/"));
        return absolute(heap, path, home.map(|home| expand(heap, home, None)).transpose()?.as_deref().or(base));
    };
    let (user, rest) = rest.split_at(rest.iter().position(|&byte| byte == b'/').unwrap_or(rest.len()));
    let home = home_directory(heap, user)?;
    if !home.starts_with(b"/") {
        return Err(heap.argument_error("non-absolute home"));
    }
    absolute(heap, &[&home, rest].concat(), None)
}

/// `path` with every symbolic link resolved, or as it is if that fails.
pub fn real(path: &[u8]) -> Vec<u8> {
    from_bytes(path).canonicalize().map_or_else(|_| path.to_vec(), into_bytes)
}

/// The real path of each folder that a file was loaded from, with the inode that its name led to and its last change.
#[derive(Default)]
struct RealFolders(foldhash::HashMap<PathBuf, ((u64, i64, i64), PathBuf)>);

trace_fields!(RealFolders);

/// [`real`] for a file, in two system calls where that takes one for every part of the path.
pub fn real_file(heap: &Heap, file: &[u8]) -> Vec<u8> {
    let in_known_folder = || {
        let whole = Some(from_bytes(file)).filter(|whole| whole.is_absolute() && !whole.is_symlink())?;
        let (folder, name) = whole.parent().zip(whole.file_name())?;
        let stamp = folder.metadata().map(|found| (found.ino(), found.ctime(), found.ctime_nsec())).ok()?;
        let known = &mut heap.state::<RealFolders>().get_mut(heap).0;
        if known.get(folder).is_none_or(|known| known.0 != stamp) {
            known.insert(folder.into(), (stamp, folder.canonicalize().ok()?));
        }
        Some(known.get(folder)?.1.join(name))
    };
    in_known_folder().map_or_else(|| real(file), into_bytes)
}

/// All but the last part of `path`.
pub fn directory_of(path: &[u8]) -> &[u8] {
    let is_slash = |byte: &u8| *byte == b'/';
    let roots = path.iter().take_while(|byte| is_slash(byte)).count();
    let trim = |bytes: &[u8]| bytes.iter().rposition(|byte| !is_slash(byte)).map_or(0, |last| last + 1);
    let name_start = path[..trim(path)].iter().rposition(is_slash).unwrap_or(0);
    match trim(&path[..name_start]) {
        0 if roots > 0 => b"/",
        0 => b".",
        end => &path[roots.saturating_sub(1)..end],
    }
}
