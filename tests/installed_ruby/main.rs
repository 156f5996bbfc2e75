//! The standard library, gems and Bundler of the Ruby 4.0 in `JRUN_RUBY_HOME`. Its CRuby builds and installs the gems.

mod discovery;
mod programs;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// A Ruby expression for the name of the runtime that evaluates it.
const RUNTIME_NAME: &str = "(defined?(JRUN_VERSION) ? 'jrun' : 'ruby')";

/// Someone with an empty home folder, who works in it.
struct User {
    home: tempfile::TempDir,
    ruby: PathBuf,
}

/// The standard output of a command that must succeed.
fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

impl User {
    fn new() -> Self {
        let ruby = std::env::var_os("JRUN_RUBY_HOME").expect("JRUN_RUBY_HOME names a Ruby 4.0");
        Self { home: tempfile::tempdir().unwrap(), ruby: fs::canonicalize(ruby).unwrap() }
    }

    fn write(&self, name: &str, text: &str) {
        let file = self.home.path().join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, text).unwrap();
        fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn command(&self, program: &Path, arguments: &[&str]) -> Command {
        let home = self.home.path();
        let folders = [home.join(".local/share/gem/ruby/4.0.0/bin"), self.ruby.join("bin"), "/usr/bin".into()];
        let mut command = Command::new(program);
        command.args(arguments).current_dir(home).env_clear().env("HOME", home).env("LC_ALL", "C.UTF-8");
        command.env("PATH", std::env::join_paths(folders).unwrap());
        command
    }

    fn jrun_command(&self, arguments: &[&str]) -> Command {
        self.command(Path::new(env!("CARGO_BIN_EXE_jrun")), arguments)
    }

    fn jrun(&self, arguments: &[&str]) -> String {
        output(&mut self.jrun_command(arguments))
    }

    fn cruby(&self, arguments: &[&str]) -> String {
        output(&mut self.command(&self.ruby.join("bin/ruby"), arguments))
    }

    /// The gem sets `$version`, and has a command `run-NAME` that prints the engine and its arguments.
    fn build_gem(&self, name: &str, version: &str, file: &str) {
        self.write(&format!("source/lib/{name}.rb"), &format!("$version = '{version}'"));
        self.write(
            &format!("source/bin/run-{name}"),
            &format!("#!/usr/bin/env ruby\nputs [{RUNTIME_NAME}, *ARGV].join(' ')"),
        );
        let fields =
            format!("it.summary = it.author = 'test'; it.files = ['lib/{name}.rb']; it.executable = 'run-{name}'");
        self.write("source/test.gemspec", &format!("Gem::Specification.new('{name}', '{version}') {{ {fields} }}"));
        let file = self.home.path().join(file);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        self.cruby(&["-C", "source", "-S", "gem", "build", "test.gemspec", "-o", file.to_str().unwrap()]);
    }

    fn install_gem(&self, name: &str, version: &str) {
        self.build_gem(name, version, "test.gem");
        self.cruby(&["-S", "gem", "install", "--local", "--user-install", "--no-document", "test.gem"]);
    }

    fn bundle(&self, gemfile: &str) {
        self.write("Gemfile", &format!("source 'https://gems.invalid'\n{gemfile}"));
        self.cruby(&["-S", "bundle", "install", "--local"]);
    }
}

#[test]
#[ignore = "needs Ruby 4.0"]
fn picks_the_versions_of_user_installed_gems_that_cruby_picks() {
    let user = User::new();
    user.install_gem("tiny", "1.9");
    user.install_gem("tiny", "1.10");
    assert_eq!(user.jrun(&["-rtiny", "-e", "puts $version"]), "1.10\n");
    assert_eq!(user.jrun(&["-e", "gem 'tiny', '< 1.10'; require 'tiny'; puts $version"]), "1.9\n");
    assert_eq!(user.jrun(&["-S", "run-tiny", "one"]), "jrun one\n");
}

#[test]
#[ignore = "needs Ruby 4.0"]
fn prefers_an_upgraded_default_gem() {
    let user = User::new();
    user.install_gem("shellwords", "99.0");
    assert_eq!(user.jrun(&["-rshellwords", "-e", "puts $version"]), "99.0\n");
}

#[test]
#[ignore = "needs Ruby 4.0"]
fn uses_a_vendored_bundle() {
    let user = User::new();
    user.build_gem("tiny", "1.0", "vendor/cache/tiny-1.0.gem");
    user.write(".bundle/config", "BUNDLE_PATH: vendor/bundle\n");
    user.bundle("ruby '~> 4.0'\ngem 'tiny', platforms: :mri");
    assert_eq!(user.jrun(&["-rbundler/setup", "-rtiny", "-e", "puts $version"]), "1.0\n");
    assert_eq!(user.jrun(&["-S", "bundle", "exec", "run-tiny", "one"]), "jrun one\n");
    assert!(user.jrun(&["--doctor"]).ends_with("Every gem can be loaded.\n"));
}

#[test]
#[ignore = "needs Ruby 4.0"]
fn a_gemfile_may_name_gems_that_are_built_in() {
    let user = User::new();
    user.bundle("gem 'json'\ngem 'bigdecimal', platforms: :ruby");
    let lock = || fs::read_to_string(user.home.path().join("Gemfile.lock")).unwrap();
    let before = lock();
    let program = "Bundler.require; puts JSON.generate([BigDecimal('1.5') * 2])";
    assert_eq!(user.jrun(&["-rbundler/setup", "-e", program]), "[\"0.3e1\"]\n");
    assert_eq!(lock(), before);
}

#[test]
#[ignore = "needs Ruby 4.0"]
fn bundle_exec_and_rake_stay_in_jrun() {
    let user = User::new();
    user.install_gem("tiny", "1.0");
    user.bundle("gem 'rake'\ngem 'tiny'");
    user.write(
        "Rakefile",
        &format!("task(:default) {{ ruby '-e', \"puts '#{{{RUNTIME_NAME}}} ' + {RUNTIME_NAME}\" }}"),
    );
    assert_eq!(user.jrun(&["-S", "rake"]), "jrun jrun\n");
    let exec = |words: &[&str]| user.jrun(&[&["-S", "bundle", "exec"], words].concat());
    assert_eq!(exec(&["rake"]), "jrun jrun\n");
    assert_eq!(exec(&["run-tiny", "one"]), "jrun one\n");
    assert_eq!(exec(&["ruby", "-e", &format!("puts {RUNTIME_NAME}, defined?(Bundler)")]), "jrun\nconstant\n");
    assert_eq!(exec(&["sh", "-c", "echo shell"]), "shell\n");
}

#[test]
#[ignore = "needs Ruby 4.0"]
fn binstubs_and_standalone_bundles_run() {
    let user = User::new();
    user.build_gem("tiny", "1.0", "vendor/cache/tiny-1.0.gem");
    user.write(".bundle/config", "BUNDLE_PATH: bundle\n");
    user.bundle("gem 'tiny'");
    user.jrun(&["-S", "bundle", "binstubs", "tiny"]);
    assert_eq!(user.jrun(&["bin/run-tiny", "one"]), "jrun one\n");
    user.cruby(&["-S", "bundle", "install", "--local", "--standalone"]);
    let program = "require './bundle/bundler/setup'; require 'tiny'; puts $version";
    assert_eq!(user.jrun(&["--disable-gems", "-e", program]), "1.0\n");
    // Unpacking a gem needs OpenSSL, so jrun's own bundle takes it from its source directory.
    for directory in ["bundle", "vendor"] {
        fs::remove_dir_all(user.home.path().join(directory)).unwrap();
    }
    user.write("Gemfile", "gem 'tiny', path: 'source'");
    user.jrun(&["-S", "bundle", "install", "--local", "--standalone"]);
    assert_eq!(user.cruby(&["--disable-gems", "-e", program]), "1.0\n");
}

#[test]
#[ignore = "needs Ruby 4.0"]
fn another_version_of_a_builtin_gem_replaces_it() {
    let user = User::new();
    user.install_gem("stringio", "99.0");
    assert_eq!(user.jrun(&["-rstringio", "-e", "p $version, defined?(StringIO)"]), "\"99.0\"\nnil\n");
}

#[test]
#[ignore = "needs Ruby 4.0"]
fn builtin_libraries_report_the_versions_of_cruby() {
    let user = User::new();
    let program = "%w[bigdecimal date digest etc io/console json psych stringio strscan zlib].each { require it }
        p BigDecimal::VERSION, Date::VERSION, Digest::VERSION, Etc::VERSION, IO::ConsoleMode::VERSION, JSON::VERSION,
          Psych::VERSION, StringIO::VERSION, StringScanner::Version, Zlib::VERSION, RUBY_VERSION, RUBY_ENGINE";
    assert_eq!(user.jrun(&["-e", program]), user.cruby(&["-e", program]));
}

#[test]
#[ignore = "needs Ruby 4.0"]
fn cgi_loads_without_warnings_about_redefinition() {
    let user = User::new();
    let arguments = ["-w", "-e", "$stderr = $stdout; require 'cgi'; puts CGI.escapeHTML('<')"];
    assert_eq!(user.jrun(&arguments), user.cruby(&arguments));
}

#[test]
#[ignore = "needs Ruby 4.0"]
fn names_what_needs_a_c_extension() {
    let user = User::new();
    let failure = |name| user.jrun(&["-e", "begin; require ARGV[0]; rescue LoadError; puts $!.message; end", name]);
    assert!(failure("openssl").contains("the library openssl needs a C extension"));
    assert!(failure("nkf").contains("the gem nkf-"));
    assert_eq!(failure("absent"), "cannot load such file -- absent\n");

    user.bundle("gem 'nkf'\ngem 'json'");
    let doctor = user.jrun_command(&["--doctor"]).output().unwrap();
    let report = String::from_utf8(doctor.stdout).unwrap();
    let problems: Vec<_> = report.lines().filter(|line| line.contains("needs a C extension")).collect();
    std::assert_matches!(problems[..], [only] if only.starts_with("  nkf "), "{report}");
    assert!(report.contains(user.ruby.to_str().unwrap()), "{report}");
    assert_eq!(doctor.status.code(), Some(1));
}

#[test]
#[ignore = "needs Ruby 4.0"]
fn bad_data_raises_the_library_s_own_error() {
    let user = User::new();
    for (library, call, error) in [
        ("yaml", "YAML.load('a: [1')", "Psych::SyntaxError"),
        ("yaml", "YAML.load('[' * 100_000 + ']' * 100_000)", "Psych::SyntaxError"),
        ("json", "JSON.parse('{1')", "JSON::ParserError"),
        ("json", "JSON.parse('[' * 100_000)", "JSON::NestingError"),
        ("zlib", "Zlib.inflate('abc')", "Zlib::DataError"),
        ("zlib", "Zlib.gunzip('abc')", "Zlib::GzipFile::Error"),
    ] {
        let program = format!("begin; {call}; rescue => error; print error.class; end");
        assert_eq!(user.jrun(&["-r", library, "-e", &program]), error, "{call}");
    }
}

#[test]
#[ignore = "needs Ruby 4.0"]
fn what_is_loaded_late_behaves_as_if_it_had_been_loaded_first() {
    let user = User::new();
    user.write("loud.rb", "p caller(0).map { File.basename(it) }; $stderr = $stdout; warn 'old', uplevel: 1");
    for program in [
        "Kernel.prepend(Module.new { def warn(*, **) = super }); Gem; require './loud'; p RUBY_ENGINE",
        "require 'shellwords'; require 'matrix'; p Gem.loaded_specs.keys & %w[matrix shellwords], $:.uniq == $:",
        "total = 1; [1].each { p((totl rescue $!.corrections)) }",
        "p(({ name: 1 }.fetch(:nmae) rescue $!.detailed_message(highlight: false)))",
        "p((1.tims rescue $!.full_message(highlight: false, error_highlight: false)))",
        "p DidYouMean::SpellChecker.new(dictionary: %w[apple]).correct('aple')",
    ] {
        assert_eq!(user.jrun(&["-e", program]), user.cruby(&["-e", program]), "{program}");
    }
    let program = "p defined?(DidYouMean), (1.tims rescue $!.detailed_message.lines.size)";
    assert_eq!(user.jrun(&["--disable-did_you_mean", "-e", program]), "nil\n1\n");
}

#[test]
#[ignore = "needs Ruby 4.0"]
fn prism_and_ripper_see_a_program_as_under_cruby() {
    let user = User::new();
    user.write("sample.rb", "# \u{e9}\r\ndef f(a, k: 1e400) = a.map do it + 2.5 end # c\nputs <<A, \\\n  :\"\\xc3\\xa9\" while (x in {})\n b\nA\n");
    for call in [
        "Prism.parse_file('sample.rb').value",
        "Prism.parse('def (', line: 4).errors.take(1).map { [it.type, it.location.start_line, it.level] }",
        "Prism.parse('a', scopes: [[:a]], freeze: true).then { [it.value, it.frozen?] }",
        "Prism.parse_file_comments('sample.rb').map(&:slice)",
        "Ripper.sexp(File.read('sample.rb')), Ripper.sexp('def (')",
        "Ripper.lex(File.read('sample.rb')).map { it.take(3) }",
        "Ripper.tokenize('a  + b ')",
        "Class.new(Ripper::Filter) { def on_ident(name, all) = all << name }.new(File.open('sample.rb')).parse([])",
    ] {
        let arguments = ["-rprism", "-rripper", "-e", &format!("p({call})")];
        assert_eq!(user.jrun(&arguments), user.cruby(&arguments), "{call}");
    }
}

#[test]
#[ignore = "needs Ruby 4.0"]
fn timeout_stops_compiled_loops_and_long_matches() {
    let user = User::new();
    for work in [
        "x = 0.5; x = x * 0.99 + 1 while true",
        "(1 << 61).times {}",
        "loop { [1, 2].map { it + 1 }.each {} }",
        "def fibonacci(n) = n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); fibonacci(90)",
        r"/^(a*)*\1$/.match?('a' * 60 + '!')",
        r"/^(?<n>a*)*\k<n+0>$/.match?('a' * 60 + '!')",
    ] {
        let program = format!("p((Timeout.timeout(0.1) {{ {work} }} rescue $!.class))");
        assert_eq!(user.jrun(&["-rtimeout", "-e", &program]), "Timeout::Error\n", "{work}");
    }
}

#[test]
#[ignore = "needs Ruby 4.0"]
fn yaml_escapes_emoji_as_cruby_does() {
    let user = User::new();
    let program = r#"
        puts ["😀", { "ß 😀" => "a long line 😀 " * 9, "lines" => "one 🎉\ntwo\n", "plain" => '\uFFFF é' }].to_yaml
        11.times { puts ("x" * it + "😀" * 5000).to_yaml }"#;
    let arguments = ["-ryaml", "-e", program];
    assert_eq!(user.jrun(&arguments), output(&mut user.command(&user.ruby.join("bin/ruby"), &arguments)));
}

#[test]
#[ignore = "needs Ruby 4.0"]
fn test_unit_explains_a_failed_assertion_as_under_cruby() {
    let user = User::new();
    let program = "require 'test/unit'
        class Sample < Test::Unit::TestCase
          def twice(number) = number * 2
          def test_sum(list = [1, 2])
            assert { list.map { it + 1 }.sum == twice(list.size) }
          rescue Test::Unit::AssertionFailedError => failure
            File.write(defined?(JRUN_VERSION) ? 'jrun' : 'ruby', failure.message)
          end
        end";
    user.write("sample.rb", program);
    user.jrun(&["sample.rb"]);
    user.cruby(&["sample.rb"]);
    let [ours, theirs] = ["jrun", "ruby"].map(|engine| fs::read_to_string(user.home.path().join(engine)).unwrap());
    assert_eq!(ours, theirs);
    assert!(ours.contains("[2, 3]"), "{ours}");
}
