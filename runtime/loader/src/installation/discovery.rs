//! Finds the installation that `JRUN_RUBY_HOME` names, or that of the first Ruby 4.0 on `PATH`.
//!
//! An installation is described by its `rbconfig.rb`. That file is first searched for under the prefix, which takes
//! microseconds. If it is not there, as behind the shim of a version manager, the executable is run to report it.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::Installation;
use super::config::BuildConfig;

/// The language version that jrun implements.
const VERSION_PREFIX: &str = "4.0.";

/// Prints the path of `rbconfig.rb` and the load path. Every Ruby since 1.9 can run it.
const QUERY_SCRIPT: &str = r#"print [$".grep(/\/rbconfig\.rb\z/).first, *$:].join("\0")"#;

/// The environment at start-up. A program may change its own before it first needs the installation.
pub struct StartupEnvironment {
    variables: Vec<(OsString, OsString)>,
    working_directory: PathBuf,
}

impl StartupEnvironment {
    pub fn capture() -> Self {
        Self {
            variables: std::env::vars_os().collect(),
            working_directory: std::env::current_dir().unwrap_or_default(),
        }
    }

    /// Returns the variable `name`, unless it is unset or empty.
    pub fn get_variable(&self, name: &str) -> Option<&OsStr> {
        self.variables.iter().find(|(key, value)| key == name && !value.is_empty()).map(|(_, value)| &**value)
    }
}

/// Returns the entries of `directory` whose names satisfy `predicate`, in a fixed order.
fn list_entries(directory: &Path, predicate: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let entries = directory.read_dir().into_iter().flatten().flatten();
    let mut paths: Vec<_> =
        entries.filter(|entry| entry.file_name().to_str().is_some_and(&predicate)).map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// Returns the configurations under `prefix`, at `LIB[/ARCH]/ruby[/VERSION[/ARCH]]/rbconfig.rb`.
fn find_configs(prefix: &Path) -> impl Iterator<Item = BuildConfig> {
    let is_architecture = |name: &str| name.contains(std::env::consts::OS);
    let is_version = |name: &str| name.starts_with(|first: char| first.is_ascii_digit());
    let multiarch = std::iter::once_with(move || list_entries(&prefix.join("lib"), is_architecture)).flatten();
    let library_directories = [prefix.join("lib"), prefix.join("lib64")].into_iter().chain(multiarch);
    let candidates = library_directories.flat_map(move |library_directory| {
        let mut directories = vec![library_directory.join("ruby")];
        for version_directory in list_entries(&directories[0], is_version) {
            directories.extend(list_entries(&version_directory, is_architecture));
            directories.push(version_directory);
        }
        directories
    });
    candidates.filter_map(|directory| BuildConfig::read(&directory.join("rbconfig.rb")))
}

/// Runs `executable` to learn its installation. The error says why that failed.
fn query_executable(executable: &Path, environment: &StartupEnvironment) -> Result<Installation, String> {
    let mut command = Command::new(executable);
    command.args(["--disable=gems", "-rrbconfig", "-e", QUERY_SCRIPT]);
    command.env_clear().envs(environment.variables.iter().cloned()).env_remove("RUBYLIB").env_remove("RUBYOPT");
    // If `executable` starts jrun, that process must not search `PATH` and run `executable` again.
    command.env("JRUN_RUBY_HOME", "/dev/null");
    if environment.working_directory.is_dir() {
        command.current_dir(&environment.working_directory);
    }
    let output = command.stdin(Stdio::null()).output().map_err(|error| format!("cannot be run: {error}"))?;
    if !output.status.success() {
        let message = String::from_utf8_lossy(&output.stderr);
        return Err(format!("failed with {}: {}", output.status, message.lines().next().unwrap_or_default()));
    }
    let mut paths = output.stdout.split(|&byte| byte == 0).map(|path| PathBuf::from(OsStr::from_bytes(path)));
    let config = paths.next().and_then(|file| BuildConfig::read(&file));
    let config = config.ok_or("has no rbconfig.rb, so it starts jrun or is not Ruby")?;
    Ok(Installation { config, load_path: paths.collect() })
}

fn check_version(installation: Installation) -> Result<Installation, String> {
    match installation.config.get_version() {
        version if version.starts_with(VERSION_PREFIX) => Ok(installation),
        version => Err(format!("is Ruby {version}")),
    }
}

impl From<BuildConfig> for Installation {
    fn from(config: BuildConfig) -> Self {
        Self { load_path: config.get_load_path(), config }
    }
}

fn inspect_home(home: &Path, environment: &StartupEnvironment) -> Result<Installation, String> {
    let prefix = home.canonicalize().ok().filter(|prefix| prefix.is_dir()).ok_or("is not a directory")?;
    let mut version_error = None;
    for config in find_configs(&prefix) {
        match check_version(config.into()) {
            Ok(installation) => return Ok(installation),
            Err(reason) => version_error = Some(reason),
        }
    }
    let executable = prefix.join("bin/ruby");
    match version_error {
        Some(reason) => Err(reason),
        None if executable.exists() => match query_executable(&executable, environment) {
            Ok(installation) => check_version(installation),
            Err(reason) => Err(format!("has a bin/ruby that {reason}")),
        },
        None => Err("has neither bin/ruby nor an rbconfig.rb under lib/ruby/4.0.0".to_owned()),
    }
}

/// `real_path` is `executable` with its symbolic links resolved.
fn inspect_executable(
    executable: &Path,
    real_path: &Path,
    environment: &StartupEnvironment,
) -> Result<Installation, String> {
    if std::env::current_exe().is_ok_and(|own_path| own_path == real_path) {
        return Err("is jrun".to_owned());
    }
    let describes_executable =
        |config: &BuildConfig| config.get_executable().canonicalize().is_ok_and(|path| path == real_path);
    match real_path.ancestors().nth(2).and_then(|prefix| find_configs(prefix).find(describes_executable)) {
        Some(config) => check_version(config.into()),
        None => check_version(query_executable(executable, environment)?),
    }
}

/// Returns the installation, or a message that names each Ruby that was rejected and says what to do.
pub fn find_installation(environment: &StartupEnvironment) -> Result<Installation, String> {
    if let Some(home) = environment.get_variable("JRUN_RUBY_HOME") {
        return inspect_home(&environment.working_directory.join(home), environment).map_err(|reason| {
            format!("JRUN_RUBY_HOME={} {reason}; set it to the prefix of a Ruby 4.0, or unset it", home.display())
        });
    }
    let mut visited_paths = Vec::new();
    let mut rejections = Vec::new();
    for directory in std::env::split_paths(environment.get_variable("PATH").unwrap_or_default()) {
        let executable = environment.working_directory.join(directory).join("ruby");
        let Ok(real_path) = executable.canonicalize() else { continue };
        if visited_paths.contains(&real_path) {
            continue;
        }
        match inspect_executable(&executable, &real_path, environment) {
            Ok(installation) => return Ok(installation),
            Err(reason) => rejections.push(format!("{} {reason}", executable.display())),
        }
        visited_paths.push(real_path);
    }
    let findings = if rejections.is_empty() { "PATH has no `ruby`".to_owned() } else { rejections.join("; ") };
    Err(format!("no Ruby 4.0 was found: {findings}. Put the `ruby` of a Ruby 4.0 on PATH, or set JRUN_RUBY_HOME"))
}
