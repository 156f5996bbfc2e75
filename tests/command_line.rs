//! The command as a user runs it: options, errors, exit statuses and reports.

mod support;

use std::process::Command;

use support::{counter, jrun, jrun_with};

#[test]
fn runs_inline_code_with_its_arguments() {
    assert_eq!(jrun(&["-e", "a = ARGV", "-e", "p a, $0", "one", "-two"]).stdout, "[\"one\", \"-two\"]\n\"-e\"\n");
}

#[test]
fn reads_the_program_from_standard_input() {
    assert_eq!(jrun_with(&[], &[], b"p __FILE__").stdout, "\"-\"\n");
    assert_eq!(jrun_with(&[], &["-", "x"], b"p ARGV").stdout, "[\"x\"]\n");
}

#[test]
fn accepts_a_byte_order_mark_and_crlf() {
    let program = "\u{feff}text = <<~END\r\n  é\r\nEND\r\np text, __LINE__\r\n";
    assert_eq!(jrun_with(&[], &[], program.as_bytes()).stdout, "\"é\\n\"\n4\n");
}

#[test]
fn requires_libraries_from_added_directories() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("greeting.rb"), "GREETING = :hello").unwrap();
    assert_eq!(jrun(&["-I", folder.path().to_str().unwrap(), "-rgreeting", "-e", "p GREETING"]).stdout, ":hello\n");
}

#[test]
fn prints_its_version_and_its_help() {
    assert!(jrun(&["-v"]).stdout.starts_with("jrun "));
    assert!(jrun(&["--help"]).stdout.contains("--bench-boxing"));
}

#[test]
fn reports_an_uncaught_exception() {
    let run = jrun(&["-e", "def fail_now = raise('no')\nputs 1\nfail_now"]);
    assert_eq!((run.status, &*run.stdout), (Some(1), "1\n"));
    assert_eq!(run.stderr, "-e:1:in 'Object#fail_now': no (RuntimeError)\n\tfrom -e:3:in '<main>'\n");
}

#[test]
fn reports_a_syntax_error_before_running_anything() {
    let run = jrun(&["-e", "puts 1; def"]);
    assert_eq!((run.status, &*run.stdout), (Some(1), ""));
    assert!(run.stderr.starts_with("-e: -e:1: syntax error") && run.stderr.contains("(SyntaxError)"), "{}", run.stderr);
}

#[test]
fn reports_a_missing_file() {
    let run = jrun(&["absent.rb"]);
    assert_eq!((run.status, &*run.stderr), (Some(1), "jrun: No such file or directory -- absent.rb (LoadError)\n"));
}

#[test]
fn exits_with_the_program_s_status() {
    assert_eq!(jrun(&["-e", "exit 7"]).status, Some(7));
}

#[test]
fn bad_options_and_toggles_name_the_valid_ones() {
    assert!(jrun(&["--fast"]).stderr.contains("--boxing"));
    assert!(jrun(&["--boxing=some"]).stderr.contains("selective, all"));
    let run = jrun_with(&[("JRUN_TIER", "turbo")], &["-e", "1"], b"");
    assert_eq!((run.status, run.stderr.contains("auto, interp, jit")), (Some(1), true));
}

#[test]
fn the_repl_keeps_its_state_over_lines_and_errors() {
    let input = b"a = 20\ndef twice(n)\n  n * 2\nend\nraise 'no'\np 'unterminated')\n{b: twice(a),\n}[:b] +\n2\n_ + 1\nexit\n:unread\n";
    let run = jrun_with(&[], &["--repl"], input);
    assert_eq!((run.status, &*run.stdout), (Some(0), "=> 20\n=> :twice\n=> 42\n=> 43\n"));
    assert!(run.stderr.starts_with("no (RuntimeError)\n") && run.stderr.contains("SyntaxError"), "{}", run.stderr);
}

#[test]
fn binding_irb_changes_the_locals_of_a_running_method() {
    let run = jrun_with(&[], &["-e", "def f(a) = (binding.irb; p a); f(5)"], b"a += 1\n");
    assert_eq!(run.stdout, "=> 6\n6\n");
}

#[test]
fn rubyopt_yields_to_the_command_line_and_cannot_name_a_program() {
    let arguments = ["-Ke", "-W0", "-e", "p [__ENCODING__.name, Encoding.default_external.name, $VERBOSE]"];
    assert_eq!(jrun_with(&[("RUBYOPT", "-w -Eascii")], &arguments, b"").stdout, "[\"EUC-JP\", \"EUC-JP\", nil]\n");
    let run = jrun_with(&[("RUBYOPT", "-e0")], &["-e", "1"], b"");
    assert_eq!((run.status, &*run.stderr), (Some(1), "jrun: invalid switch in RUBYOPT: -e (RuntimeError)\n"));
}

#[test]
fn a_closed_pipe_is_no_error_for_the_version_or_the_help() {
    for option in ["-v", "--help"] {
        let (_, writer) = std::io::pipe().unwrap();
        let output = Command::new(env!("CARGO_BIN_EXE_jrun")).arg(option).stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), &*output.stderr), (Some(0), &b""[..]));
    }
}

#[test]
fn a_missing_standard_library_says_how_to_provide_one() {
    let run = jrun_with(&[("PATH", ""), ("JRUN_RUBY_HOME", "")], &["-e", "require 'optparse'"], b"");
    assert!(run.stderr.contains("on PATH, or set JRUN_RUBY_HOME) (LoadError)"), "{}", run.stderr);
}

#[test]
fn dumps_each_form_of_the_code() {
    let dump = |form| jrun(&[form, "-e", "def twice(n) = n * 2; 3000.times { twice(it) }"]).stderr;
    assert!(dump("--dump=bytecode").contains("twice"));
    assert!(dump("--dump=ir").contains("IntArithmetic(Multiply)"));
    assert!(dump("--dump=clif").contains("smul_overflow"));
}

#[test]
fn bench_boxing_compares_the_modes_and_their_output() {
    let same = jrun(&["--bench-boxing", "-e", "p [1, 2].sum { it }"]).stdout;
    assert!(same.contains("heap scopes") && same.contains("x the speed") && !same.contains("different"), "{same}");
    let different = jrun(&["--bench-boxing", "-e", "p ENV['JRUN_BOXING']"]).stdout;
    assert!(different.contains("the two modes printed different output"), "{different}");
}

#[test]
fn a_block_that_never_becomes_a_proc_costs_no_heap_scope() {
    let program =
        |calls: u32| format!("def foo; a = 1; 1.times {{ }}; a += 2; a; end; i = 0; (foo; i += 1) while i < {calls}");
    for (tier, units) in [("interp", 0..1), ("auto", 1..100), ("jit", 1..100)] {
        let count = |boxing, calls, name| {
            counter(&[("JRUN_TIER", tier), ("JRUN_JIT_SYNC", "1"), ("JRUN_BOXING", boxing)], &program(calls), name)
        };
        let added = |boxing| count(boxing, 1_000_000, "heap_scopes") - count(boxing, 0, "heap_scopes");
        assert_eq!(added("selective"), 0, "{tier}");
        assert!(added("all") >= 1_000_000, "{tier}");
        assert!(units.contains(&count("selective", 1_000_000, "compiled_units")), "{tier}");
    }
}

#[test]
fn asking_for_the_block_costs_no_heap_scope() {
    let program = "module Optional
          def plain = block_given? ? yield : 0
          def nested = [1].sum { block_given? ? yield : 0 }
          def sent(name) = send(name)
        end
        objects = Array.new(20) { Class.new { include Optional }.new }
        300.times { objects.each { |it| it.plain + it.plain { 1 } + it.nested + it.nested { 1 }; it.sent(:block_given?) } }";
    for environment in [[("JRUN_TIER", "interp")], [("JRUN_JIT_SYNC", "1")]] {
        assert_eq!(counter(&environment, program, "heap_scopes"), counter(&environment, "1", "heap_scopes"));
    }
}

#[test]
fn a_chain_of_sums_allocates_one_result() {
    for operand in ["'x' * 1000", "[1] * 125"] {
        for environment in [[("JRUN_TIER", "interp")], [("JRUN_JIT_SYNC", "1")]] {
            let bytes = |expression: &str| {
                let program =
                    format!("a, b, c, d = Array.new(4) {{ {operand} }}; bc = b + c; 5000.times {{ d = {expression} }}");
                counter(&environment, &program, "allocated_bytes")
            };
            assert!(bytes("a + b + c") < bytes("a + bc") * 21 / 20, "{operand}");
        }
    }
}

#[test]
fn compiled_idioms_allocate_nothing_per_iteration() {
    let definitions = "
        class Vec
          attr_reader :x, :y
          def initialize(x, y) = (@x = x; @y = y)
          def +(other) = Vec.new(x + other.x, y + other.y)
          def length = Math.sqrt(x * x + y * y)
        end
        def pair(x) = [x, x + 1]
        def scale(value:, by: 2) = value * by
        ARRAY = [1, 2, 3]
        V = Vec.new(1.5, 2.5)";
    for idiom in [
        "sum = 0; ARRAY.each { |item| sum += item }; sum",
        "sum = 0.0; 3.times { |a| 3.times { |b| sum += a * 1e-60 + b * 1e-60 } }; sum > x",
        "a, b = pair(x); a + b",
        "scale(value: x, by: 3) + scale(value: x)",
        "(Vec.new(x * 0.5, x * 2.0) + V).length",
    ] {
        let program = |count: u32| format!("{definitions}\ndef work(x) = ({idiom})\n{count}.times {{ |x| work(x) }}");
        let bytes = |count| counter(&[("JRUN_JIT_SYNC", "1")], &program(count), "allocated_bytes");
        // Allocation is counted a block at a time, so a single byte per iteration would show.
        assert!(bytes(1_020_000).saturating_sub(bytes(20_000)) < 100_000, "{idiom}");
    }
}

#[test]
fn the_main_program_starts_with_the_variables_of_the_top_level_binding() {
    let folder = tempfile::tempdir().unwrap();
    let library = folder.path().join("early.rb");
    std::fs::write(&library, "eval('a = 1; b = 2', TOPLEVEL_BINDING); TOPLEVEL_BINDING.local_variable_set(:c, 3)")
        .unwrap();
    let program = "d = 4; [1].each { a += 10 }; p [a, b, c], TOPLEVEL_BINDING.local_variables.sort; return; p 0";
    assert_eq!(jrun(&["-r", library.to_str().unwrap(), "-e", program]).stdout, "[11, 2, 3]\n[:a, :b, :c, :d]\n");
}

#[test]
fn resolves_the_links_in_the_load_path() {
    let folder = tempfile::tempdir().unwrap();
    let [real, link] = ["real", "link"].map(|name| folder.path().join(name));
    std::fs::create_dir(&real).unwrap();
    std::fs::write(real.join("here.rb"), "puts __FILE__").unwrap();
    std::os::unix::fs::symlink(&real, &link).unwrap();
    assert!(jrun(&["-I", link.to_str().unwrap(), "-rhere", "-e", ""]).stdout.ends_with("/real/here.rb\n"));
}

#[test]
fn applies_the_options_of_an_embedded_script() {
    let run = jrun_with(&[], &["-x"], b"preamble\n#!/usr/bin/ruby -w\np $VERBOSE\n");
    assert_eq!(run.stdout, "true\n");
}

#[test]
fn reports_that_a_text_holds_no_script() {
    let run = jrun_with(&[], &["-x"], b"no script\n");
    assert!(run.stderr.contains("no Ruby script found in input (LoadError)"), "{}", run.stderr);
}

const PROGRAM_WITH_EVERY_HOME: &str = "abort 'it ran'
def total_of(prices, rate)
  total = 0
  prices.each do |price|
    total += price * rate
  end
end
def counter(count, &report) = -> { report.call(count) }
def render(template, größe)
  [template].map { it.result(binding) }
end
";

#[test]
fn explains_where_each_local_lives_without_running_the_program() {
    let run = jrun(&["--explain-boxing", "-e", PROGRAM_WITH_EVERY_HOME]);
    let expected = "\
total_of (line 2)
  prices  register      not captured
  rate    stack record  captured and read by the block at line 4, on line 5
  total   stack record  captured and written by the block at line 4, on line 5

block in total_of (line 4)
  price  register  not captured

counter (line 8): `->` at line 8 makes a Proc
  count   heap record  captured and read by the block at line 8
  report  heap record  captured and used by the block at line 8

render (line 9): all boxed: `binding` at line 10
  template  boxed scope  not captured
  größe     boxed scope  not captured

block in render (line 10): all boxed: `binding` at line 10
  it  boxed scope  not captured
";
    assert_eq!((run.status, &*run.stderr, &*run.stdout), (Some(0), "", expected));
}

#[test]
fn explains_boxing_as_json() {
    let explain = |boxing| {
        let run = jrun(&["--explain-boxing=json", boxing, "-e", PROGRAM_WITH_EVERY_HOME]);
        serde_json::from_str::<serde_json::Value>(&run.stdout).unwrap()["scopes"].take()
    };
    let scopes = explain("--boxing=selective");
    let total = serde_json::json!({ "name": "total", "capture": "written", "block_line": 4, "use_line": 5, "home": "stack record" });
    assert_eq!(scopes[0]["locals"][2], total);
    assert_eq!(scopes[2]["proc_made_by"], serde_json::json!({ "cause": "->", "line": 8 }));
    assert_eq!(scopes[3]["boxed_by"], serde_json::json!({ "cause": "binding", "line": 10 }));
    assert_eq!(explain("--boxing=all")[0]["locals"][0]["home"], "boxed scope");
}

#[test]
fn explaining_a_program_with_a_syntax_error_prints_the_error() {
    let run = jrun(&["--explain-boxing", "-e", "def"]);
    assert_eq!((run.status, &*run.stdout), (Some(1), ""));
    assert!(run.stderr.contains("(SyntaxError)"), "{}", run.stderr);
}

#[test]
fn reports_an_option_without_its_argument() {
    for option in ["--enable", "--encoding", "--backtrace-limit", "--dump", "-E"] {
        let run = jrun(&[option]);
        assert_eq!(
            (run.status, run.stderr),
            (Some(1), format!("jrun: missing argument for {option} (RuntimeError)\n"))
        );
    }
}

#[test]
fn prefers_the_backtrace_limit_of_the_command_line_to_that_of_rubyopt() {
    let arguments = ["--backtrace-limit", "-1", "-e", "p Thread::Backtrace.limit"];
    assert_eq!(jrun_with(&[("RUBYOPT", "--backtrace-limit=5")], &arguments, b"").stdout, "-1\n");
}

#[test]
fn prints_its_copyright() {
    assert_eq!(jrun(&["--copyright"]).stdout, jrun(&["-e", "puts RUBY_COPYRIGHT"]).stdout);
}

#[test]
fn rejects_a_switch_that_cannot_name_a_global() {
    let run = jrun(&["-s", "-e", "", "--", "-a.b=1"]);
    assert!(run.stderr.contains("invalid name for global variable - -a.b (NameError)"), "{}", run.stderr);
}

#[test]
fn defines_data_for_a_program_on_standard_input() {
    let run = jrun_with(&[], &[], b"p DATA.equal?(STDIN), DATA.read\n__END__\ntext\n");
    assert_eq!(run.stdout, "true\n\"text\\n\"\n");
}

#[test]
fn warns_of_an_argument_to_a_top_level_return() {
    let run = jrun(&["-e", "return 3"]);
    assert_eq!(run.status, Some(0));
    assert!(run.stderr.ends_with("warning: argument of top-level return is ignored\n"), "{}", run.stderr);
}
