//! Finding the installation, in the layouts of distributions and behind version managers.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use crate::{RUNTIME_NAME, User, output};

const REPORT_LOAD_ERROR: &str = "begin; require 'shellwords'; rescue LoadError; puts $!.message; end";

/// Creates an installation under `prefix` that has only an `rbconfig.rb`, in `config_directory`, and an executable.
fn create_installation(
    user: &User,
    prefix: &str,
    version: [u32; 3],
    config_directory: &str,
    directories: &[(&str, &str)],
) {
    let [major, minor, teeny] = version;
    let mut config = format!(
        "module RbConfig
  TOPDIR = File.dirname(__FILE__).chomp!(\"/{config_directory}\")
  CONFIG = {{}}
  CONFIG[\"MAJOR\"] = \"{major}\"
  CONFIG[\"MINOR\"] = \"{minor}\"
  CONFIG[\"TEENY\"] = \"{teeny}\"
  CONFIG[\"prefix\"] = (TOPDIR || \"/usr\")
  CONFIG[\"bindir\"] = \"$(prefix)/bin\"
  CONFIG[\"ruby_install_name\"] = \"ruby\"\n"
    );
    for (key, directory) in directories {
        config += &format!("  CONFIG[\"{key}\"] = \"$(prefix)/{directory}\"\n");
        user.write(&format!("{prefix}/{directory}/origin.rb"), &format!("puts '{key}'"));
        user.write(&format!("{prefix}/{directory}/only_{key}.rb"), &format!("puts '{key}'"));
    }
    user.write(&format!("{prefix}/{config_directory}/rbconfig.rb"), &(config + "end\n"));
    user.write(&format!("{prefix}/bin/ruby"), "#!/bin/sh\nexit 1\n");
}

fn run_with_path(user: &User, directories: &[&Path], arguments: &[&str]) -> String {
    let directories = directories.iter().map(|directory| user.home.path().join(directory));
    output(user.jrun_command(arguments).env("PATH", std::env::join_paths(directories).unwrap()))
}

#[test]
#[ignore = "needs Ruby 4.0"]
fn takes_the_load_path_from_the_layout_of_each_distribution() {
    let user = User::new();
    let debian = [
        ("sitelibdir", "local/lib/site_ruby/4.0.0"),
        ("vendordir", "lib/ruby/vendor_ruby"),
        ("rubylibdir", "lib/ruby/4.0.0"),
    ];
    let fedora =
        [("sitedir", "local/share/ruby/site_ruby"), ("rubygemsdir", "share/rubygems"), ("rubylibdir", "share/ruby")];
    let lib64 = [
        ("sitelibdir", "lib64/ruby/site_ruby/4.0.0"),
        ("vendordir", "lib64/ruby/vendor_ruby"),
        ("rubylibdir", "lib64/ruby/4.0.0"),
    ];
    for (prefix, config_directory, directories) in [
        ("debian", "lib/x86_64-linux-gnu/ruby/4.0.0", debian),
        ("fedora", "lib64/ruby", fedora),
        ("lib64", "lib64/ruby/4.0.0/x86_64-linux", lib64),
    ] {
        create_installation(&user, prefix, [4, 0, 3], config_directory, &directories);
        let [first, second, third] = directories.map(|(key, _)| key);
        let program = format!("%w[origin only_{second} only_{third}].each {{ require it }}; puts RUBY_VERSION");
        let printed = run_with_path(&user, &[&Path::new(prefix).join("bin")], &["--disable-gems", "-e", &program]);
        assert_eq!(printed, format!("{first}\n{second}\n{third}\n4.0.3\n"), "{prefix}");
    }
}

#[test]
#[ignore = "needs Ruby 4.0"]
fn finds_the_installation_behind_shims() {
    let user = User::new();
    for name in ["ruby", "rake"] {
        user.write(&format!("shims/{name}"), &format!("#!/bin/sh\nexec '{}/bin/{name}' \"$@\"\n", user.ruby.display()));
    }
    user.write("Rakefile", &format!("task(:default) {{ puts({RUNTIME_NAME}) }}"));
    assert_eq!(run_with_path(&user, &["shims".as_ref()], &["-S", "rake"]), "jrun\n");
}

#[test]
#[ignore = "needs Ruby 4.0"]
fn skips_a_ruby_that_is_jrun_or_of_another_version() {
    let user = User::new();
    user.write("shims/ruby", &format!("#!/bin/sh\nexec '{}' \"$@\"\n", env!("CARGO_BIN_EXE_jrun")));
    fs::create_dir(user.home.path().join("links")).unwrap();
    symlink(env!("CARGO_BIN_EXE_jrun"), user.home.path().join("links/ruby")).unwrap();
    create_installation(&user, "old", [3, 4, 1], "lib/ruby/3.4.0/x86_64-linux", &[]);
    let directories: [&Path; 4] = ["shims".as_ref(), "links".as_ref(), "old/bin".as_ref(), &user.ruby.join("bin")];
    assert_eq!(run_with_path(&user, &directories, &["-e", REPORT_LOAD_ERROR]), "");
    let message = run_with_path(&user, &directories[..3], &["-e", REPORT_LOAD_ERROR]);
    for expected in
        ["shims/ruby has no rbconfig.rb", "links/ruby is jrun", "old/bin/ruby is Ruby 3.4.1", "set JRUN_RUBY_HOME"]
    {
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
#[ignore = "needs Ruby 4.0"]
fn names_what_a_wrong_ruby_home_lacks() {
    let user = User::new();
    fs::create_dir(user.home.path().join("empty")).unwrap();
    create_installation(&user, "old", [3, 4, 1], "lib/ruby/3.4.0/x86_64-linux", &[]);
    for (home, reason) in
        [("absent", "is not a directory"), ("empty", "has neither bin/ruby nor"), ("old", "is Ruby 3.4.1")]
    {
        let message = output(user.jrun_command(&["-e", REPORT_LOAD_ERROR]).env("JRUN_RUBY_HOME", home));
        assert!(message.contains(&format!("JRUN_RUBY_HOME={home} {reason}")), "{message}");
    }
}
