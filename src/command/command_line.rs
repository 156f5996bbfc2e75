//! Parsing the command line, `RUBYOPT` and a `#!` line.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use clap_complete::Shell;
use jrun::settings::{choose, parse_boxing};
use jrun_vm::{Options, Verbosity};

use crate::manual;
use crate::switches::Switches;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Text,
    Json,
}

#[derive(Default)]
pub struct CommandLine {
    pub options: Options,
    pub inline_script: Option<Vec<u8>>,
    pub program: Option<OsString>,
    pub arguments: Vec<OsString>,
    pub load_path: Vec<OsString>,
    pub libraries: Vec<OsString>,
    pub verbosity: Option<Verbosity>,
    pub check_syntax: bool,
    pub print_version: bool,
    pub print_copyright: bool,
    /// Nothing is run after the version is printed.
    pub stop_early: bool,
    /// A part of the manual, to print in place of running anything.
    pub page: Option<String>,
    pub bench_boxing: bool,
    pub explain_boxing: Option<Format>,
    pub profile_file: Option<std::path::PathBuf>,
    pub searches_path: bool,
    pub doctor: bool,
    pub stats: Option<Format>,
    pub switches: Switches,
    is_in_rubyopt: bool,
}

/// The long options whose argument is required, and may be the next word.
const OPTIONS_WITH_ARGUMENT: [&str; 7] = [
    "--enable",
    "--disable",
    "--encoding",
    "--external-encoding",
    "--internal-encoding",
    "--backtrace-limit",
    "--dump",
];

type Words = std::vec::IntoIter<OsString>;

impl CommandLine {
    pub fn parse(options: Options, words: Vec<OsString>) -> Result<Self, String> {
        let mut line = Self { options, ..Self::default() };
        let mut words = line.take_options(words)?;
        line.program = if line.inline_script.is_none() { words.next() } else { None };
        line.arguments = words.collect();
        if let Some(name) = line.program.as_mut().filter(|_| line.searches_path) {
            jrun_loader::installation::find_command(&["RUBYPATH", "PATH"], name)
                .into_iter()
                .for_each(|file| *name = file.into());
        }
        if let Some(more) = std::env::var_os("RUBYOPT").filter(|_| !line.switches.ignores_rubyopt) {
            line.take_rubyopt(more.as_bytes().trim_ascii())?;
        }
        Ok(line)
    }

    /// Where both make the same choice, the command line wins.
    fn take_rubyopt(&mut self, text: &[u8]) -> Result<(), String> {
        let (verbosity, frozen) = (self.verbosity, self.switches.frozen_string_literals);
        let backtrace_limit = self.switches.backtrace_limit;
        let categories = std::mem::take(&mut self.switches.warning_categories);
        self.is_in_rubyopt = true;
        self.take_options_in(&[b"-", text.strip_prefix(b"-").unwrap_or(text)].concat())?;
        self.is_in_rubyopt = false;
        self.verbosity = verbosity.or(self.verbosity);
        self.switches.frozen_string_literals = frozen.or(self.switches.frozen_string_literals);
        self.switches.backtrace_limit = backtrace_limit.or(self.switches.backtrace_limit);
        self.switches.warning_categories.extend(categories);
        Ok(())
    }

    /// Takes the options on the `#!` line of a program, if that names Ruby.
    pub fn take_shebang(&mut self, text: &[u8]) -> Result<(), String> {
        let line_count = if self.switches.script.skip_to_shebang { usize::MAX } else { 1 };
        let command = text.split(|&byte| byte == b'\n').take(line_count).find_map(|line| {
            let line = String::from_utf8_lossy(line.strip_prefix(b"#!")?);
            Some(line[line.find("ruby").or(line.find("jrun"))?..].to_owned())
        });
        let options = command.as_deref().and_then(|command| command.split_once(" -"));
        options.map_or(Ok(()), |(_, options)| self.take_options_in(format!("-{options}").as_bytes()))
    }

    fn take_options_in(&mut self, text: &[u8]) -> Result<(), String> {
        let words = text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
        let chosen = std::mem::take(&mut self.switches.encodings);
        self.take_options(words.map(|word| OsString::from_vec(word.to_vec())).collect())?;
        self.switches.encodings.prefer(chosen);
        Ok(())
    }

    /// Gives the words that follow the options.
    fn take_options(&mut self, words: Vec<OsString>) -> Result<Words, String> {
        let mut words = words.into_iter();
        while let Some(word) =
            words.as_slice().first().filter(|word| word.len() > 1 && word.as_bytes()[0] == b'-').cloned()
        {
            words.next();
            match word.as_bytes() {
                b"--" => break,
                name if OPTIONS_WITH_ARGUMENT.iter().any(|option| option.as_bytes() == name) => {
                    self.long_option(&format!("{}={}", word.display(), words.next().unwrap_or_default().display()))?;
                }
                [b'-', b'-', ..] => self.long_option(&word.to_string_lossy())?,
                letters => self.short_options(&letters[1..], &mut words)?,
            }
        }
        Ok(words)
    }

    fn long_option(&mut self, option: &str) -> Result<(), String> {
        let (name, value) = option.split_once('=').map_or((option, None), |(name, value)| (name, Some(value)));
        match (name, value) {
            (
                "--help" | "--man" | "--completions" | "--version" | "--repl" | "--doctor" | "--bench-boxing"
                | "--explain-boxing" | "--dump" | "--copyright",
                _,
            ) if self.is_in_rubyopt => {
                return Err(invalid_in_rubyopt(option));
            }
            (_, Some("")) if OPTIONS_WITH_ARGUMENT.contains(&name) => return Err(missing_argument(name)),
            ("--copyright", None) => (self.print_copyright, self.stop_early) = (true, true),
            ("--help", None) => self.page = Some(manual::help()),
            ("--man", None) => self.page = Some(manual::man_page()),
            ("--completions", _) => {
                let shells = [("bash", Shell::Bash), ("zsh", Shell::Zsh), ("fish", Shell::Fish)];
                self.page = Some(manual::completions(choose(name, value.unwrap_or_default(), &shells)?));
            }
            ("--version", None) => (self.print_version, self.stop_early) = (true, true),
            ("--repl", None) => self.inline_script = Some(b"binding.irb".to_vec()),
            ("--doctor", None) => (self.doctor, self.inline_script) = (true, Some(Vec::new())),
            ("--verbose", None) => self.verbosity = Some(Verbosity::Verbose),
            ("--debug", None) => self.switches.is_debugging = true,
            ("--yjit" | "--zjit" | "--jit", None) | ("--parser", Some("prism")) => {}
            _ if name.starts_with("--yjit-") || name.starts_with("--zjit-") => {}
            ("--enable" | "--disable", Some(features)) => self.switches.set_features(features, name == "--enable"),
            (_, None) if let Some(features) = name.strip_prefix("--enable-") => {
                self.switches.set_features(features, true)
            }
            (_, None) if let Some(features) = name.strip_prefix("--disable-") => {
                self.switches.set_features(features, false)
            }
            ("--encoding", Some(names)) => self.switches.encodings.set(name, names)?,
            ("--external-encoding", Some(encoding)) => self.switches.encodings.set(name, encoding)?,
            ("--internal-encoding", Some(encoding)) => self.switches.encodings.set(name, &format!(":{encoding}"))?,
            ("--backtrace-limit", Some(limit)) => {
                let limit = limit
                    .parse::<i64>()
                    .ok()
                    .filter(|&limit| limit >= -1)
                    .ok_or("wrong limit for backtrace length (RuntimeError)")?;
                self.switches.backtrace_limit = Some(limit);
            }
            ("--profile", file) => (self.options.profiles, self.profile_file) = (true, file.map(Into::into)),
            ("--bench-boxing", None) => self.bench_boxing = true,
            ("--explain-boxing", _) => {
                let formats = [("text", Format::Text), ("json", Format::Json)];
                self.explain_boxing = Some(choose(name, value.unwrap_or("text"), &formats)?);
            }
            ("--boxing", _) => self.options.boxing = parse_boxing(name, value.unwrap_or_default())?,
            ("--stats", _) => {
                let formats = [("table", Format::Text), ("json", Format::Json)];
                self.stats = Some(choose(name, value.unwrap_or("table"), &formats)?);
            }
            ("--dump", _) => {
                for form in value.unwrap_or_default().split(',') {
                    let dump = &mut self.options.dump;
                    let flags = [&mut dump.bytecode, &mut dump.ir, &mut dump.clif, &mut dump.assembly];
                    *flags[choose(name, form, &[("bytecode", 0), ("ir", 1), ("clif", 2), ("asm", 3)])?] = true;
                }
            }
            _ => return Err(invalid_option(option)),
        }
        Ok(())
    }

    fn short_options(&mut self, mut letters: &[u8], words: &mut Words) -> Result<(), String> {
        while let Some((&letter, rest)) = letters.split_first() {
            letters = rest;
            let mut take_value = || match std::mem::take(&mut letters) {
                [] => words.next(),
                attached => Some(OsString::from_vec(attached.to_vec())),
            };
            match letter {
                _ if self.is_in_rubyopt && !b"dEIKrUvwW".contains(&letter) => {
                    return Err(invalid_in_rubyopt(&format!("-{}", letter.escape_ascii())));
                }
                b'e' => {
                    let code = take_value().ok_or("no code specified for -e (RuntimeError)")?;
                    self.inline_script.get_or_insert_default().extend([code.as_bytes(), b"\n"].concat());
                }
                b'I' => self.load_path.extend(take_value()),
                b'r' => self.libraries.extend(take_value()),
                b'C' | b'X' => change_directory(&take_value().ok_or("Can't chdir (fatal)")?)?,
                b'E' => {
                    let names = take_value().ok_or_else(|| missing_argument("-E"))?;
                    self.switches.encodings.set("-E", &names.to_string_lossy())?;
                }
                // A `#!` line that ends in CRLF leaves this after the options.
                b'\r' if rest.is_empty() => {}
                b'U' => self.switches.encodings.set("-U", ":UTF-8")?,
                b'K' => {
                    letters.split_off_first().into_iter().for_each(|&code| self.switches.encodings.set_source(code))
                }
                b'F' => self.switches.field_separator = Some(OsString::from_vec(std::mem::take(&mut letters).to_vec())),
                b'i' => {
                    self.switches.backup_extension = Some(OsString::from_vec(std::mem::take(&mut letters).to_vec()))
                }
                b'd' => (self.switches.is_debugging, self.verbosity) = (true, Some(Verbosity::Verbose)),
                b's' => self.switches.parses_arguments = true,
                b'n' => self.switches.script.loop_over_lines = true,
                b'p' => (self.switches.script.loop_over_lines, self.switches.script.print_each_line) = (true, true),
                b'a' => self.switches.script.split_fields = true,
                b'l' => self.switches.script.chomp_lines = true,
                b'x' => {
                    self.switches.script.skip_to_shebang = true;
                    if !letters.is_empty() {
                        change_directory(OsStr::from_bytes(std::mem::take(&mut letters)))?;
                    }
                }
                b'0' => {
                    let digits;
                    (digits, letters) = letters
                        .split_at(letters.iter().take(3).take_while(|digit| (b'0'..b'8').contains(digit)).count());
                    let code = digits.iter().fold(0, |code, digit| code * 8 + u32::from(digit - b'0'));
                    let is_paragraph = code == 0 && !digits.is_empty();
                    self.switches.record_separator =
                        Some(u8::try_from(code).ok().map(|byte| vec![byte; usize::from(!is_paragraph)]));
                }
                b'W' if letters.starts_with(b":") => {
                    let category = String::from_utf8_lossy(&std::mem::take(&mut letters)[1..]);
                    self.switches
                        .warning_categories
                        .push((category.trim_start_matches("no-").to_owned(), !category.starts_with("no-")));
                }
                b'W' => {
                    let level = letters.first().copied().filter(u8::is_ascii_digit);
                    letters = &letters[level.iter().len()..];
                    self.verbosity = Some(match level {
                        Some(b'0') => Verbosity::Silent,
                        Some(b'1') => Verbosity::Normal,
                        _ => Verbosity::Verbose,
                    });
                }
                b'c' => self.check_syntax = true,
                b'S' => self.searches_path = true,
                b'w' => self.verbosity = Some(Verbosity::Verbose),
                b'v' => (self.print_version, self.verbosity) = (true, Some(Verbosity::Verbose)),
                b'h' => self.page = Some(manual::help()),
                _ => return Err(invalid_option(&format!("-{}", letter.escape_ascii()))),
            }
        }
        Ok(())
    }
}

fn change_directory(directory: &OsStr) -> Result<(), String> {
    std::env::set_current_dir(directory).map_err(|_| format!("Can't chdir to {} (fatal)", directory.display()))
}

fn missing_argument(option: &str) -> String {
    format!("missing argument for {option} (RuntimeError)")
}

fn invalid_in_rubyopt(option: &str) -> String {
    format!("invalid switch in RUBYOPT: {option} (RuntimeError)")
}

fn invalid_option(option: &str) -> String {
    format!("invalid option {option}  (valid options: {}) (RuntimeError)", manual::flags().join(" "))
}
