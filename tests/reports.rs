//! The reports on a program's speed, and the manual that the command prints.

mod support;

use std::process::Command;

use support::{Run, jrun, jrun_with};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/slow_spots.rb");
/// Runs the block for a tenth of a second of processor time.
const BUSY: &str = "
    def processor_time = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)
    def busy(start = processor_time) = (10_000.times { yield it } until processor_time > start + 0.1)
";

fn profile(arguments: &[&str]) -> Run {
    jrun_with(&[("JRUN_JIT_SYNC", "1")], arguments, b"")
}

/// The rows under a title.
fn section<'a>(report: &'a str, title: &str) -> Vec<&'a str> {
    report.lines().skip_while(|line| !line.starts_with(title)).skip(1).take_while(|line| !line.is_empty()).collect()
}

#[test]
fn the_profile_names_the_hot_method_the_deoptimisation_and_the_boxing() {
    let Run { status, stdout, stderr } = profile(&["--profile", EXAMPLE]);
    assert_eq!((status, &*stdout), (Some(0), &*jrun(&[EXAMPLE]).stdout));
    let hottest = section(&stderr, "Hottest methods");
    let weight = hottest[..4].iter().find(|row| row.ends_with(&format!("Object#weight ({EXAMPLE}:3)")));
    assert!(weight.is_some_and(|row| row.contains("inlined")), "{stderr}");
    let deoptimisation = format!("1x  {EXAMPLE}:11: in Object#double: `+` was called on Float, Integer");
    assert!(section(&stderr, "Deoptimised").iter().any(|row| row.ends_with(&deoptimisation)), "{stderr}");
    let boxing = format!("      1x  {EXAMPLE}:15: Kernel#eval boxed the locals of Object#label");
    assert_eq!(section(&stderr, "Boxed at run time"), [boxing]);
    let runtime = section(&stderr, "Time in the runtime");
    assert!(runtime[0].contains("garbage collection: ") && runtime[1].contains("compilation: "), "{stderr}");
}

#[test]
fn the_explanation_of_the_same_program_has_what_its_source_shows() {
    let explanation = jrun(&["--explain-boxing", EXAMPLE]).stdout;
    assert!(section(&explanation, "total")[1].ends_with("stack record  captured and written by the block at line 7"));
    assert!(explanation.contains("title (line 18): all boxed: `binding` at line 18"), "{explanation}");
}

#[test]
fn samples_reach_into_fibers_threads_and_native_methods() {
    let program = format!(
        "{BUSY} def scan = ('a' * 99).count('a'); Thread.new {{ Fiber.new {{ busy {{ scan; Object.new }} }}.resume }}.join"
    );
    let stressed = [("JRUN_GC_STRESS", "100000"), ("JRUN_DEOPT_STRESS", "100000")];
    let report = jrun_with(&stressed, &["--profile", "-e", &program], b"").stderr;
    assert!(section(&report, "Hottest methods").iter().any(|row| row.contains("Object#scan")), "{report}");
}

#[test]
fn the_program_s_names_stay_text() {
    let folder = tempfile::tempdir().unwrap();
    let picture = folder.path().join("graph.svg");
    let program =
        format!("{BUSY} eval 'busy {{ it.to_s }}', binding, %(<script>&\"a;b\\e[31m\\n\\xff.rb); Dir.chdir '/'");
    let run = profile(&["-C", folder.path().to_str().unwrap(), "--profile=graph.svg", "-e", &program]);
    assert!(run.stderr.contains("(<script>&\"a;b\\u{1b}[31m\\n\u{fffd}.rb:1)"), "{}", run.stderr);
    let picture = std::fs::read_to_string(picture).unwrap();
    assert!(picture.contains("&lt;script&gt;&amp;") && !picture.contains("<script>") && !picture.contains('\x1b'));
}

#[test]
fn a_profile_that_cannot_be_written_leaves_the_program_s_output_and_status() {
    for file in ["/no/such/folder/graph.svg", "/dev/full"] {
        let run = profile(&[&format!("--profile={file}"), "-e", "print 1; exit 3"]);
        assert_eq!((run.status, &*run.stdout), (Some(3), "1"));
        assert!(run.stderr.contains(&format!("jrun: cannot write the profile to {file}: No ")), "{}", run.stderr);
    }
}

#[test]
fn only_the_first_process_reports_even_if_it_fails() {
    let run = profile(&["--profile", "-e", "Process.wait(fork {}); raise 'late'"]);
    assert_eq!((run.status, run.stderr.matches("Hottest methods").count()), (Some(1), 1), "{}", run.stderr);
}

#[test]
fn compiled_code_is_named_for_perf_and_events_are_logged() {
    let settings = [("JRUN_PERF_MAP", "1"), ("JRUN_LOG", "jit,deopt,gc"), ("JRUN_JIT_SYNC", "1")];
    let run =
        jrun_with(&settings, &["-e", "def hot(n) = n + n; 5000.times { hot(it) }; hot(0.5); GC.start; print $$"], b"");
    let map = format!("/tmp/perf-{}.map", run.stdout);
    let names = std::fs::read_to_string(&map).unwrap();
    std::fs::remove_file(map).unwrap();
    let is_entry = |line: &str| line.split(' ').take(2).all(|number| u64::from_str_radix(number, 16).is_ok());
    assert!(names.contains("hot") && names.lines().all(is_entry), "{names}");
    assert!(["jit: ", "deopt: ", "gc: "].iter().all(|topic| run.stderr.lines().any(|line| line.starts_with(topic))));
}

#[test]
fn every_long_option_is_in_the_man_page_and_the_completions() {
    let help = jrun(&["--help"]).stdout;
    let rows = help.lines().filter_map(|line| line.strip_prefix("  --"));
    let options: Vec<_> = rows.filter_map(|row| row.split([' ', '=', '[']).next()).collect();
    assert!(options.contains(&"explain-boxing"));
    for request in ["--man", "--completions=bash", "--completions=zsh", "--completions=fish"] {
        let page = jrun(&[request]).stdout.replace("\\-", "-");
        assert!(options.iter().all(|option| page.contains(option)), "{page}");
    }
}

#[test]
fn bash_completes_an_option() {
    let script = r#"eval "$("$0" --completions=bash)"; COMP_WORDS=(jrun --prof) COMP_CWORD=1; _jrun jrun --prof jrun; echo $COMPREPLY"#;
    let output = Command::new("bash").args(["-c", script, env!("CARGO_BIN_EXE_jrun")]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "--profile\n");
}

#[test]
fn profiling_changes_neither_the_program_s_collections_nor_its_files() {
    let program = format!(
        "{BUSY} def deep(n, &) = n == 0 ? 6.times {{ busy(&) }} : deep(n - 1, &)
        GC.disable; $stderr.reopen($stdout); deep(600) {{}}; print GC.count"
    );
    let run = profile(&["--profile", "-e", &program]);
    assert_eq!((&*run.stdout, run.stderr.starts_with("Hottest methods")), ("0", true));
}
