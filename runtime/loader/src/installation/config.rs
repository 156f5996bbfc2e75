//! Reads an installation's `rbconfig.rb` without running it, which would double the start-up time of a short program.

use std::path::{Path, PathBuf};

use foldhash::HashMap;

/// The nesting limit of `$(name)` references. It ends the expansion of a cyclic definition.
const MAX_EXPANSION_DEPTH: usize = 16;

/// The entries of `RbConfig::CONFIG` that are string literals, before expansion.
#[derive(Debug)]
pub struct BuildConfig {
    /// The `rbconfig.rb` that was read.
    pub file: PathBuf,
    entries: HashMap<String, String>,
}

/// Returns the contents of the first string literal in `source`.
fn parse_string_literal(source: &str) -> Option<String> {
    let mut characters = source[source.find(['"', '\''])?..].chars();
    let quote = characters.next()?;
    let mut contents = String::new();
    loop {
        match characters.next()? {
            '\\' => contents.push(characters.next()?),
            character if character == quote => return Some(contents),
            character => contents.push(character),
        }
    }
}

impl BuildConfig {
    /// Returns `None` if `file` cannot be read or does not define a version.
    pub fn read(file: &Path) -> Option<Self> {
        let source = std::fs::read(file).ok()?;
        Self::parse(file.to_owned(), &String::from_utf8_lossy(&source))
    }

    fn parse(file: PathBuf, source: &str) -> Option<Self> {
        let mut entries = HashMap::default();
        // `TOPDIR` is the file's directory without a fixed suffix, so that an installation can be moved.
        let mut top_directory = None;
        for line in source.lines().map(str::trim_start) {
            if let Some(expression) = line.strip_prefix("TOPDIR = ") {
                let suffix = parse_string_literal(expression);
                top_directory = suffix.and_then(|suffix| file.parent()?.to_str()?.strip_suffix(&suffix));
            } else if let Some((name, expression)) =
                line.strip_prefix("CONFIG[\"").and_then(|rest| rest.split_once("\"] = "))
            {
                let relocated = top_directory.filter(|_| expression.starts_with("(TOPDIR")).map(str::to_owned);
                let value = relocated.or_else(|| parse_string_literal(expression));
                entries.insert(name.to_owned(), value.unwrap_or_default());
            }
        }
        entries.contains_key("MAJOR").then_some(Self { file, entries })
    }

    /// Returns the entry `name` with its references expanded, or an empty string if there is none.
    pub fn get(&self, name: &str) -> String {
        self.expand_entry(name, MAX_EXPANSION_DEPTH)
    }

    fn expand_entry(&self, name: &str, remaining_depth: usize) -> String {
        let Some(mut rest) = self.entries.get(name).filter(|_| remaining_depth > 0).map(String::as_str) else {
            return String::new();
        };
        let mut expanded = String::new();
        while let Some((before, after)) = rest.split_once('$')
            && let Some((reference, after)) = after.strip_prefix(['(', '{']).and_then(|it| it.split_once([')', '}']))
        {
            expanded += before;
            expanded += &self.expand_entry(reference, remaining_depth - 1);
            rest = after;
        }
        expanded + rest
    }

    /// Returns the version, as in `4.0.6`.
    pub fn get_version(&self) -> String {
        ["MAJOR", "MINOR", "TEENY"].map(|part| self.get(part)).join(".")
    }

    /// Returns the path of the installation's `ruby`.
    pub fn get_executable(&self) -> PathBuf {
        Path::new(&self.get("bindir")).join(self.get("ruby_install_name"))
    }

    /// Returns the directories that are compiled into the installation's `ruby` as its initial `$LOAD_PATH`.
    pub fn get_load_path(&self) -> Vec<PathBuf> {
        // Only Fedora's builds have `rubygemsdir`.
        const DIRECTORY_KEYS: [&str; 9] = [
            "sitelibdir",
            "sitearchdir",
            "sitedir",
            "vendorlibdir",
            "vendorarchdir",
            "vendordir",
            "rubygemsdir",
            "rubylibdir",
            "rubyarchdir",
        ];
        let search_path = self.get("RUBY_SEARCH_PATH");
        let configured = DIRECTORY_KEYS.map(|key| self.get(key));
        let mut directories = Vec::new();
        for directory in search_path.split(':').chain(configured.iter().map(String::as_str)) {
            let directory = PathBuf::from(directory.trim_end_matches('/'));
            if directory.is_absolute() && !directories.contains(&directory) {
                directories.push(directory);
            }
        }
        directories
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: &str = r#"
  TOPDIR = File.dirname(__FILE__).chomp!("/lib64/ruby")
  CONFIG["DESTDIR"] = DESTDIR
  CONFIG["MAJOR"] = "4"
  CONFIG["prefix"] = (TOPDIR || DESTDIR + "/usr")
  CONFIG["sitedir"] = '$(DESTDIR)/usr/local/share/ruby/site_ruby'
  CONFIG["sitelibdir"] = "$(sitedir)/"
  CONFIG["vendordir"] = "no"
  CONFIG["rubygemsdir"] = "${prefix}/share/rubygems"
  CONFIG["rubylibdir"] = "$(prefix)/share/ruby"
  CONFIG["cycle"] = "a$(cycle)"
"#;

    #[test]
    fn load_path_follows_a_moved_installation() {
        let config = BuildConfig::parse("/opt/moved/lib64/ruby/rbconfig.rb".into(), SOURCE).unwrap();
        let expected = ["/usr/local/share/ruby/site_ruby", "/opt/moved/share/rubygems", "/opt/moved/share/ruby"];
        assert_eq!(config.get_load_path(), expected.map(PathBuf::from));
    }

    #[test]
    fn prefix_is_the_configured_one_when_the_suffix_differs() {
        let config = BuildConfig::parse("/elsewhere/rbconfig.rb".into(), SOURCE).unwrap();
        assert_eq!(config.get("rubylibdir"), "/usr/share/ruby");
    }

    #[test]
    fn expansion_of_a_cycle_ends() {
        let config = BuildConfig::parse("/rbconfig.rb".into(), SOURCE).unwrap();
        assert_eq!(config.get("cycle").len(), MAX_EXPANSION_DEPTH);
    }
}
