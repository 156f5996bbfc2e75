//! What a long run must not use up, what happens at the limits, and the verifier that guards the heap.

mod support;

use std::cell::Cell;
use std::hint::black_box;

use jrun::Options;
use jrun_vm::heap::Collection;
use jrun_vm::prelude::*;
use support::{counter, jrun_with};

const EAGER: [(&str, &str); 2] = [("JRUN_JIT_THRESHOLD", "2"), ("JRUN_JIT_SYNC", "1")];
const MAKES_CODE: &str = "
    def hot(n) = eval(\"total = 0; 30.times { |step| total += step * #{n} }; total\")
    sum = 0
    200.times { |n| sum += hot(n); GC.start if n % 20 == 0 }
    raise unless sum == 435 * 19_900";

#[test]
fn the_code_of_dead_functions_is_freed_and_its_room_reused() {
    let limited = [EAGER[0], EAGER[1], ("JRUN_JIT_CODE_LIMIT", "20000")];
    assert!(counter(&limited, MAKES_CODE, "code_bytes") > 40_000);
    assert!(counter(&limited, MAKES_CODE, "freed_code_bytes") > 20_000);
}

#[test]
fn a_program_goes_on_when_the_code_budget_is_spent() {
    for limit in ["1", "700", "3000"] {
        let limited = [EAGER[0], EAGER[1], ("JRUN_JIT_CODE_LIMIT", limit)];
        let [made, freed] = ["code_bytes", "freed_code_bytes"].map(|name| counter(&limited, MAKES_CODE, name));
        assert!(made <= freed + limit.parse::<u64>().unwrap());
    }
}

#[test]
fn symbols_and_classes_that_nothing_holds_are_collected() {
    let program = "
        symbols, classes = Symbol.all_symbols.size, ObjectSpace.each_object(Class).count
        require 'json'
        5_000.times do |n|
          name = \"name #{n}\".to_sym
          [{ name => 1 }.inspect, name.to_s, name.size, :\"other #{n}\".upcase, JSON.parse(%({\"key #{n}\":1}), symbolize_names: true).to_json]
          Class.new { def value = @value = 1 }.new.value
        end
        GC.start
        p [Symbol.all_symbols.size - symbols < 2_000, ObjectSpace.each_object(Class).count - classes < 100]";
    assert_eq!(jrun_with(&[], &["-e", program], b"").stdout, "[true, true]\n");
}

#[test]
fn the_shapes_of_dead_classes_are_reused() {
    jrun::new_vm(Options::default()).enter(|vm| {
        let highest = (0..20_000).map(|turn| {
            if turn % 1000 == 0 {
                vm.collect(Collection::Major);
            }
            jrun_vm::module::Module::allocate_class(vm, vm.classes().object).value().shape()
        });
        assert!(highest.max().unwrap().0 < 5_000);
    });
}

fn with_memory_limit(program: &str) -> std::process::Output {
    let limited = ["-c", "ulimit -v 1000000; exec \"$0\" -e \"$1\"", env!("CARGO_BIN_EXE_jrun"), program];
    std::process::Command::new("sh").args(limited).output().unwrap()
}

#[test]
fn exhausted_memory_raises_or_ends_with_a_clear_message() {
    let raised = with_memory_limit("begin; 'x' * 2_000_000_000; rescue NoMemoryError; print :raised; end");
    assert_eq!(raised.stdout, b"raised");
    let churned = with_memory_limit(
        "kept = Array.new(30) { 'x' * 10_000_000 }; 200.times { kept[it % 30] = 'y' * 10_000_000 }; print :done",
    );
    assert_eq!(churned.stdout, b"done");
    let rescued = with_memory_limit(
        "kept = []; begin; loop { kept << 'x' * 100_000 }; rescue NoMemoryError; kept.clear; print :raised; end",
    );
    assert_eq!(rescued.stdout, b"raised");
    let ended = with_memory_limit("print :buffered; kept = []; loop { kept << (1 << 8_000_000) + kept.size }");
    assert_eq!(ended.stdout, b"buffered");
    assert_eq!(ended.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&ended.stderr).contains("failed to allocate memory (NoMemoryError)"));
}

fn verified(body: impl FnOnce(&mut Vm)) {
    jrun::new_vm(Options { verifies_heap: true, ..Options::default() }).enter(body);
}

#[test]
#[should_panic(expected = "a write barrier is missing")]
fn the_verifier_catches_a_missed_write_barrier() {
    #[inline(never)]
    fn store_without_barrier(heap: &Heap, slots: Gc<Vec<Cell<Value>>>) {
        slots.iter().for_each(|slot| slot.set(RString::utf8(heap, "young").value()));
    }
    verified(|vm| {
        let slots = Gc::hidden(vm, vec![Cell::new(Value::NIL); 100]);
        vm.make_permanent(slots);
        vm.collect(Collection::Minor);
        store_without_barrier(vm, slots);
        vm.collect(Collection::Minor);
    });
}

#[test]
#[should_panic(expected = "a value was not rooted")]
fn the_verifier_catches_an_unrooted_value() {
    verified(|vm| {
        let unseen: Vec<Value> = black_box((0..100).map(|_| RArray::new(vm).value()).collect());
        vm.collect(Collection::Minor);
        vm.make_permanent(RArray::from_slice(vm, &unseen));
        vm.collect(Collection::Minor);
    });
}

/// Keeps the compiler busy with new methods, and defines `total` for what they add up to.
const BUSY: &str = r##"
    def total(round) = 12.times.sum do |n|
      eval "def work#{round}_#{n}(x) = x.times.sum { |i| [i, #{n}].map { it * 2 }.max }"
      3.times.sum { send(:"work#{round}_#{n}", 60) }
    end
"##;

#[test]
fn a_panic_in_the_compiler_leaves_the_function_interpreted() {
    let program = format!("{BUSY} 6.times {{ p total(it); sleep 0.02 }}");
    let expected = jrun_with(&[("JRUN_TIER", "interp")], &["-e", &program], b"").stdout;
    for is_synchronous in ["0", "1"] {
        let stress = [("JRUN_PANIC_STRESS", "7"), ("JRUN_JIT_THRESHOLD", "2"), ("JRUN_JIT_SYNC", is_synchronous)];
        let run = jrun_with(&stress, &["-e", &program], b"");
        assert_eq!((run.status, &*run.stdout, &*run.stderr), (Some(0), &*expected, ""));
        // This counter is what makes `tests/programs.rs` and the generated programs fail.
        assert!(counter(&stress, &program, "failed_units") > 0);
    }
}

#[test]
fn the_compiler_recovers_from_a_panic_in_each_stage() {
    for (period, stage) in [("1", "building"), ("2", "the passes"), ("3", "lowering"), ("11", " bytes, ")] {
        let stress =
            [("JRUN_PANIC_STRESS", period), ("JRUN_JIT_THRESHOLD", "2"), ("JRUN_JIT_SYNC", "1"), ("JRUN_LOG", "jit")];
        let run = jrun_with(&stress, &["-e", &format!("{BUSY} p total(0)")], b"");
        assert_eq!(run.stdout, "129156\n");
        assert!(run.stderr.split_once("failed").is_some_and(|(_, rest)| rest.contains(stage)), "{}", run.stderr);
    }
}

#[test]
fn forks_and_exits_while_the_compiler_is_busy() {
    let program = "
        statuses = 40.times.map do |round|
          total(round)
          Process.wait2(fork { exit(total(100 + round) == 129_156 ? 7 : 1) }).last.exitstatus
        end
        p statuses.uniq";
    let run = jrun_with(&[("JRUN_JIT_THRESHOLD", "2")], &["-e", &format!("{BUSY}{program}")], b"");
    assert_eq!((run.status, &*run.stdout, &*run.stderr), (Some(0), "[7]\n", ""));
}

#[test]
fn a_forked_child_compiles() {
    let program = "
        def in_child(n) = n * 3
        total(0)
        Process.wait(fork { 30.times { 2000.times { in_child(it) }; sleep 0.01 } })";
    let run =
        jrun_with(&[("JRUN_LOG", "jit"), ("JRUN_JIT_THRESHOLD", "100")], &["-e", &format!("{BUSY}{program}")], b"");
    // Only the child runs these, and the method may be inlined into the block before it is compiled by itself.
    let is_child_unit = |line: &str| line.contains("in_child") || line.contains("block in <main>");
    assert!(run.stderr.lines().any(|line| is_child_unit(line) && line.contains(" bytes, ")), "{}", run.stderr);
}

/// Each of these makes hundreds of megabytes of garbage after its deepest call.
#[test]
fn garbage_is_collected_while_a_recursion_unwinds() {
    let program = r##"
        def joined(n) = n == 0 ? [] : [n] + joined(n - 1)
        def quoted(n) = n == 0 ? "" : "[[[[#{quoted(n - 1)}]]]]"
        def nested = 8000.times.inject([]) { |inner, _| yield inner }
        padded = ->(n) { return "" if n == 0; return padded.(n - 1) + "twenty more letters " }
        p [joined(8000), quoted(8000), padded.(4000), nested { [1000, it] }.inspect, nested { { key: it } }.inspect].map(&:size)
        puts File.read("/proc/self/status")[/VmHWM:\s*(\d+)/, 1].to_i < 100_000"##;
    for settings in [&[("JRUN_TIER", "interp")][..], &EAGER] {
        assert_eq!(jrun_with(settings, &["-e", program], b"").stdout, "[8000, 64000, 80000, 64002, 56002]\ntrue\n");
    }
}
