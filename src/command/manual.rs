//! The one table of options, and what is made of it: the help, the man page and the completions for shells.

use clap::{Arg, ArgAction, Command, ValueHint};
use clap_complete::Shell;
use roff::{Roff, bold, roman};

const SYNOPSIS: &str = "[options] [--] [program file] [arguments]";
const INPUT: &str = "With no program file, or with `-`, the program is read from standard input.";

/// How each is spelled, and what it does. After `=` stands the name of a value, or its choices with `|` between them.
#[rustfmt::skip]
const OPTIONS: &[(&str, &str)] = &[
    ("-e 'code'", "run this line of code; may be repeated"),
    ("-I directory", "add a directory to $LOAD_PATH"),
    ("-r library", "require a library before the program"),
    ("-c", "check the syntax only"),
    ("-w", "turn warnings on"),
    ("-W[0|1|2|:[no-]category]", "set the level of warnings, or switch one category"),
    ("-d", "set $DEBUG"),
    ("-n", "run the program for each line of input"),
    ("-p", "the same, and print each line"),
    ("-a", "with -n or -p, split each line into $F"),
    ("-F pattern", "the separator for -a, with no space before it"),
    ("-l", "chomp each line read, and end each line printed"),
    ("-0[octal]", "the separator of input records"),
    ("-i[extension]", "edit the files in ARGV in place"),
    ("-s", "turn leading -name[=value] arguments into globals"),
    ("-x[directory]", "skip the text before the #!ruby line, and change to the directory"),
    ("-S", "look for the program in RUBYPATH and PATH"),
    ("-C directory", "change to a directory first"),
    ("-E external[:internal]", "set the default encodings"),
    ("-U", "set the default internal encoding to UTF-8"),
    ("-K(e|s|u|n)", "set the source and external encoding: EUC-JP, Windows-31J, UTF-8 or none"),
    ("--enable=frozen-string-literal", "freeze string literals; also --disable"),
    ("--backtrace-limit=count", "print at most this many frames of a backtrace"),
    ("-v", "print the version, then turn warnings on"),
    ("--version", "print the version"),
    ("--copyright", "print the copyright"),
    ("--repl", "read, run and print Ruby interactively"),
    ("--doctor", "show the Ruby installation in use, and the bundle's gems that cannot be loaded"),
    ("--boxing=selective|all", "box only the locals that need it (default), or all of them"),
    ("--explain-boxing[=text|json]", "print where each local variable lives and why, without running the program"),
    ("--profile[=file]", "report the hottest methods and why code is slow; a file.svg gets a flame graph"),
    ("--bench-boxing", "time the program under both boxing modes"),
    ("--stats[=table|json]", "print the runtime's counters on standard error at exit"),
    ("--dump=bytecode|ir|clif|asm", "print that form of the code on standard error as it is made"),
    ("--completions=bash|zsh|fish", "print the completions of these options for a shell"),
    ("--man", "print the man page"),
    ("-h, --help", "print the options"),
];

const DESCRIPTION: &str = "jrun runs Ruby 4.0 programs in place of ruby, with the same results. It compiles the code that runs often to machine code.";

const ENVIRONMENT: &[(&str, &str)] = &[
    (
        "JRUN_RUBY_HOME",
        "the Ruby 4.0 installation that has the standard library and the gems; by default, that of the first ruby on PATH",
    ),
    ("RUBYOPT, RUBYLIB, RUBYPATH", "as for ruby"),
    ("JRUN_TIER, JRUN_LOG, ...", "steer and trace the compiler and the collector; docs/usage.md lists them"),
];

/// The option itself, without its value.
fn flag(spelling: &str) -> &str {
    spelling.split([' ', ',', '=', '[', '(']).next().unwrap_or(spelling)
}

pub fn flags() -> Vec<&'static str> {
    OPTIONS.iter().map(|option| flag(option.0)).collect()
}

pub fn help() -> String {
    let rows: String = OPTIONS.iter().map(|(spelling, effect)| format!("\n  {spelling:<31} {effect}")).collect();
    format!("Usage: jrun {SYNOPSIS}\n\n{INPUT}\n{rows}")
}

pub fn man_page() -> String {
    let mut page = Roff::new();
    page.control("TH", ["JRUN", "1", "\"\"", concat!("jrun ", env!("CARGO_PKG_VERSION"))]);
    page.control("SH", ["NAME"]).text([roman(format!("jrun - {}", env!("CARGO_PKG_DESCRIPTION")))]);
    page.control("SH", ["SYNOPSIS"]).text([bold("jrun "), roman(SYNOPSIS)]);
    page.control("SH", ["DESCRIPTION"]).text([roman(format!("{DESCRIPTION} {INPUT}"))]);
    for (title, rows) in [("OPTIONS", OPTIONS), ("ENVIRONMENT", ENVIRONMENT)] {
        page.control("SH", [title]);
        for &(name, effect) in rows {
            page.control("TP", []).text([bold(name)]).text([roman(effect)]);
        }
    }
    page.control("SH", ["SEE ALSO"]).text([bold("ruby"), roman("(1)")]).render()
}

fn argument(spelling: &'static str, effect: &'static str) -> Arg {
    let (flag, value) = spelling.split_at(flag(spelling).len());
    let argument = Arg::new(flag).help(effect).action(ArgAction::Count);
    let argument = match flag.strip_prefix("--") {
        Some(name) => argument.long(name),
        None => argument.short(flag.chars().nth(1)),
    };
    if let Some(alias) = value.strip_prefix(", --") {
        return argument.long(alias);
    } else if !value.contains('=') && !value.starts_with(' ') {
        return argument;
    }
    let argument = argument.action(ArgAction::Append).require_equals(value.contains('='));
    let argument = argument.num_args(usize::from(!value.starts_with('['))..=1);
    match value.trim_matches([' ', '[', '=', ']']) {
        "directory" => argument.value_hint(ValueHint::DirPath),
        "file" => argument.value_hint(ValueHint::FilePath),
        choices if choices.contains(['|', '-']) => argument.value_parser(choices.split('|').collect::<Vec<_>>()),
        _ => argument.value_hint(ValueHint::Other),
    }
}

/// clap only describes the options here, since it cannot parse the forms that `ruby` takes.
pub fn completions(shell: Shell) -> String {
    let options = OPTIONS.iter().map(|&(spelling, effect)| argument(spelling, effect));
    let files = Arg::new("program").num_args(0..).value_hint(ValueHint::FilePath);
    let mut script = Vec::new();
    clap_complete::generate(
        shell,
        &mut Command::new("jrun").disable_help_flag(true).args(options).arg(files),
        "jrun",
        &mut script,
    );
    String::from_utf8_lossy(&script).into_owned()
}
