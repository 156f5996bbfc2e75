//! The gems that jrun has built in, and the files that they replace.
//!
//! A built-in library replaces the copy in the installation's standard library, and an installed gem of the same
//! version. Any other file that the load path supplies is loaded as it is.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::installation::get_installation;

/// The name and the version of each gem whose native code jrun implements.
const BUILTIN_GEMS: [(&str, &str); 16] = [
    ("benchmark", "0.5.0"),
    ("bigdecimal", "4.0.1"),
    ("date", "3.5.1"),
    ("digest", "3.2.1"),
    ("erb", "6.0.1.1"),
    ("etc", "1.4.6"),
    ("fcntl", "1.3.0"),
    ("io-console", "0.8.2"),
    ("io-nonblock", "0.3.2"),
    ("io-wait", "0.4.0"),
    ("json", "2.18.0"),
    ("prism", "1.8.1"),
    ("psych", "5.3.1"),
    ("stringio", "3.2.0"),
    ("strscan", "3.1.6"),
    ("zlib", "3.2.3"),
];

/// The built-in gems that CRuby does not have on its initial load path, so that RubyGems must activate them.
pub const BUNDLED_GEM_NAMES: [&str; 2] = ["benchmark", "bigdecimal"];

/// Returns whether `full_name`, as in `json-2.18.0`, is the name and the version of a built-in gem.
pub fn is_builtin_version(full_name: &str) -> bool {
    full_name.rsplit_once('-').is_some_and(|name_and_version| BUILTIN_GEMS.contains(&name_and_version))
}

/// Returns the directories of the standard library, with the more deeply nested one first.
fn get_standard_directories() -> &'static [PathBuf] {
    static DIRECTORIES: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
        let Ok(installation) = get_installation() else { return Vec::new() };
        let directories = ["rubyarchdir", "rubylibdir"].map(|key| installation.get_directory(key));
        directories.iter().filter_map(|directory| directory.canonicalize().ok()).collect()
    });
    &DIRECTORIES
}

/// Returns the path of `file` within the standard library, if it is there.
pub fn strip_standard_directory(file: &Path) -> Option<&Path> {
    get_standard_directories().iter().find_map(|directory| file.strip_prefix(directory).ok())
}

/// Returns the directory on the load path that `directory` contributes, if RubyGems installed a built-in version there.
/// A copy that a Gemfile names by its path has no such record, and may have been changed.
fn get_builtin_gem_library(directory: &Path) -> Option<PathBuf> {
    let full_name = directory.file_name()?.to_str().filter(|name| is_builtin_version(name))?;
    if directory.join(format!("../../specifications/{full_name}.gemspec")).exists() {
        return Some(directory.join("lib"));
    }
    directory.join("gem.build_complete").exists().then(|| directory.to_owned())
}

/// Returns the path of `file` within its library, if a built-in library may replace it.
pub fn strip_replaceable_directory(file: &Path) -> Option<&Path> {
    strip_standard_directory(file)
        .or_else(|| file.strip_prefix(file.ancestors().skip(1).find_map(get_builtin_gem_library)?).ok())
}
