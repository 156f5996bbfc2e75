//! An index of the installed gems, which answers the common questions of `require` without loading RubyGems.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::installation::{Installation, get_installation, get_startup_variable};

pub struct InstalledGem {
    pub name: String,
    /// The gem's `lib` directory.
    pub library_directory: PathBuf,
}

pub struct GemIndex {
    gems: Vec<InstalledGem>,
    /// The indices of the gems that RubyGems considers in place of a default gem.
    default_gem_replacements: Vec<usize>,
}

/// Returns the name and the full name of each gem that has a specification in `directory`.
fn list_specifications(directory: &Path) -> impl Iterator<Item = (String, String)> + use<> {
    directory.read_dir().into_iter().flatten().flatten().filter_map(|entry| {
        let full_name = entry.file_name().to_str()?.strip_suffix(".gemspec")?.to_owned();
        let starts_version = |index: usize| full_name.as_bytes().get(index + 1).is_some_and(u8::is_ascii_digit);
        let (name_length, _) = full_name.match_indices('-').find(|&(index, _)| starts_version(index))?;
        Some((full_name[..name_length].to_owned(), full_name))
    })
}

/// Returns `Gem.path` as RubyGems computes it from its own defaults.
fn list_gem_homes(installation: &Installation, default_home: &Path) -> Vec<PathBuf> {
    let api_version = installation.config.get("ruby_version");
    let user_home = std::env::home_dir().unwrap_or_default();
    let user_directory = match user_home.join(".gem") {
        legacy_directory if legacy_directory.exists() => legacy_directory,
        _ => get_startup_variable("XDG_DATA_HOME").map_or(user_home.join(".local/share"), PathBuf::from).join("gem"),
    };
    let vendor_directory = get_startup_variable("GEM_VENDOR")
        .map_or_else(|| installation.get_directory("vendordir").join("gems").join(&api_version), PathBuf::from);
    let mut homes: Vec<_> = get_startup_variable("GEM_PATH").into_iter().flat_map(std::env::split_paths).collect();
    // A trailing separator in `GEM_PATH` stands for the default path.
    if homes.last().is_none_or(|last| last.as_os_str().is_empty()) {
        homes.extend([user_directory.join("ruby").join(api_version), default_home.to_owned(), vendor_directory]);
    }
    homes.push(get_startup_variable("GEM_HOME").map_or(default_home, Path::new).to_owned());
    homes.sort();
    homes.dedup();
    homes
}

impl GemIndex {
    /// Returns `None` if only RubyGems can tell where the gems are: if the distribution has changed its defaults, or if
    /// it has been updated since Ruby was installed.
    fn build(installation: &Installation) -> Option<Self> {
        let standard_library = installation.get_directory("rubylibdir");
        let is_customized = installation.load_path.iter().any(|directory| {
            directory.join("rubygems/defaults/operating_system.rb").exists()
                || (*directory != standard_library && directory.join("rubygems.rb").exists())
        });
        if is_customized {
            return None;
        }
        let default_home = installation.get_directory("rubylibprefix").join("gems");
        let default_home = default_home.join(installation.config.get("ruby_version"));
        let default_gems: Vec<_> = list_specifications(&default_home.join("specifications/default")).collect();
        let mut index = Self { gems: Vec::new(), default_gem_replacements: Vec::new() };
        for home in list_gem_homes(installation, &default_home) {
            for (name, full_name) in list_specifications(&home.join("specifications")) {
                if default_gems.iter().any(|(default_name, _)| *default_name == name) {
                    index.default_gem_replacements.push(index.gems.len());
                }
                index
                    .gems
                    .push(InstalledGem { name, library_directory: home.join("gems").join(full_name).join("lib") });
            }
        }
        Some(index)
    }

    /// Returns the index, or `None` if there is no installation or its gems cannot be listed without RubyGems.
    pub fn get() -> Option<&'static Self> {
        static INDEX: LazyLock<Option<GemIndex>> = LazyLock::new(|| GemIndex::build(get_installation().ok()?));
        INDEX.as_ref()
    }

    pub fn contains_gem(&self, name: &str) -> bool {
        self.gems.iter().any(|gem| gem.name == name)
    }

    /// Returns whether an installed version of a default gem may supply `feature`, which has no extension.
    pub fn may_replace_default_feature(&self, feature: &[u8]) -> bool {
        let gem_name: Vec<_> = feature.iter().map(|&byte| if byte == b'/' { b'-' } else { byte }).collect();
        let mut replacements = self.default_gem_replacements.iter().map(|&index| &self.gems[index]);
        replacements.any(|gem| gem.name.as_bytes() == gem_name || gem.has_feature(feature))
    }

    /// Returns the gem that supplies `feature`, if there is exactly one and no other version of it is installed.
    pub fn find_only_provider(&self, feature: &[u8]) -> Option<&InstalledGem> {
        let mut providers = self.gems.iter().filter(|gem| gem.has_feature(feature));
        let provider = providers.next().filter(|_| providers.next().is_none())?;
        (self.gems.iter().filter(|gem| gem.name == provider.name).count() == 1).then_some(provider)
    }
}

impl InstalledGem {
    fn has_feature(&self, feature: &[u8]) -> bool {
        let has_file =
            |extension: &[u8]| self.library_directory.join(OsStr::from_bytes(&[feature, extension].concat())).is_file();
        has_file(b".rb") || has_file(b".so")
    }
}
