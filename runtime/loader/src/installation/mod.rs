//! The Ruby installation that supplies the standard library and the gems.

mod config;
mod discovery;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use self::config::BuildConfig;
use self::discovery::StartupEnvironment;

static STARTUP_ENVIRONMENT: LazyLock<StartupEnvironment> = LazyLock::new(StartupEnvironment::capture);

/// An installation of CRuby 4.0.
#[derive(Debug)]
pub struct Installation {
    pub(crate) config: BuildConfig,
    /// The initial `$LOAD_PATH` of its `ruby`.
    pub(crate) load_path: Vec<PathBuf>,
}

impl Installation {
    /// Returns the directory that the entry `key` of `RbConfig::CONFIG` names.
    pub fn get_directory(&self, key: &str) -> PathBuf {
        self.config.get(key).into()
    }
}

pub(crate) fn capture_startup_environment() {
    LazyLock::force(&STARTUP_ENVIRONMENT);
}

/// Returns the value that the environment variable `name` had at start-up, unless it was unset or empty.
pub(crate) fn get_startup_variable(name: &str) -> Option<&'static OsStr> {
    STARTUP_ENVIRONMENT.get_variable(name)
}

/// Returns the installation, or a message that says why there is none. The first call searches for it.
pub fn get_installation() -> Result<&'static Installation, &'static str> {
    static RESULT: LazyLock<Result<Installation, String>> =
        LazyLock::new(|| discovery::find_installation(&STARTUP_ENVIRONMENT));
    RESULT.as_ref().map_err(String::as_str)
}

/// Returns the file of the command `name`: in the directories that the environment `variables` list, or else in the
/// installation. The shims of a version manager are not Ruby programs, so the installation's commands precede them.
pub fn find_command(variables: &[&str], name: &OsStr) -> Option<PathBuf> {
    let find_in = |directory: &Path| Some(directory.join(name)).filter(|file| file.is_file());
    let find_in_installation = || find_in(&get_installation().ok()?.get_directory("bindir"));
    let lists: Vec<_> = variables.iter().filter_map(std::env::var_os).collect();
    let listed = lists.iter().flat_map(std::env::split_paths).find_map(|directory| {
        let behind_shim = if directory.ends_with("shims") { find_in_installation() } else { None };
        behind_shim.or_else(|| find_in(&directory))
    });
    listed.or_else(find_in_installation)
}
