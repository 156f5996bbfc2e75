//! The optimiser's passes, one behaviour at a time: Ruby in, verified IR out.

use insta::assert_snapshot;
use jrun::Options;
use jrun_jit::Pass;
use jrun_vm::Program;
use jrun_vm::bytecode::sym;
use jrun_vm::module::Body;

/// The graph of the top-level method `subject` after `program` has run and the passes have been applied.
fn ir(program: &str, passes: &[Pass]) -> String {
    jrun::new_vm(Options { threshold: u32::MAX, ..Options::default() }).enter(|vm| {
        let compiled = vm.compile(Program::new(program.as_bytes(), b"test")).unwrap();
        vm.run_file(compiled.chunk).unwrap();
        let method = vm.find_method(vm.classes().object, sym!("subject")).unwrap();
        let Body::Ruby(function) = method.body(vm) else { panic!("`subject` is not written in Ruby") };
        jrun_jit::describe(vm, function, passes).unwrap()
    })
}

#[test]
fn uncaptured_locals_of_a_hot_loop_touch_no_memory() {
    let program = "def subject(n); sum = 0.0; i = 0; (1.times { }; sum += i; i += 1) while i < n; sum; end; subject(3)";
    let ir = ir(program, &Pass::PIPELINE);
    assert!(ir.contains(": Float, ") && ir.contains(": Int)"), "the loop's variables are unboxed:\n{ir}");
    for touches_memory in ["Load", "Store", "Call", "Helper", "Allocate", "FillRecord"] {
        assert!(!ir.contains(touches_memory), "{touches_memory} in\n{ir}");
    }
}

#[test]
fn a_captured_local_of_an_inlined_block_is_a_register() {
    assert_snapshot!(ir(
        "def subject(list); sum = 0; list.each { sum += it }; sum; end; subject([1, 2])",
        &Pass::PIPELINE
    ));
}

#[test]
fn a_variable_that_the_loop_never_changes_has_no_parameter() {
    let program = "def subject(n); kept = :same; (kept = kept; n -= 1) while n > 0; kept; end; subject(2)";
    assert_snapshot!(ir(program, &[Pass::TrivialPhis, Pass::DeadCode]));
}

#[test]
fn a_float_stays_unboxed_around_a_loop() {
    let program = "def subject(x); x *= 0.5 while x > 1.0; x; end; subject(4.0)";
    assert_snapshot!(ir(program, &[Pass::Unbox, Pass::Numbering, Pass::DeadCode]));
}

#[test]
fn a_second_read_of_an_element_reuses_the_first() {
    assert_snapshot!(ir("def subject(a, i) = a[i] + a[i]; subject([1], 0)", &[Pass::Numbering, Pass::DeadCode]));
}

#[test]
fn an_object_is_allocated_only_where_it_escapes() {
    let program = "Pair = Struct.new(:a, :b)
        def subject(x); pair = Pair.new(x, 2); return pair if x > 5; pair.a + pair.b; end; subject(1); subject(9)";
    assert_snapshot!(ir(program, &[Pass::Escape, Pass::Numbering, Pass::DeadCode]));
}

#[test]
fn invariant_guards_and_loads_leave_the_loop() {
    let program = "def subject(a, n); (a[n]; n -= 1) while n > 0; end; subject([1, 2, 3], 2)";
    assert_snapshot!(ir(program, &[Pass::Unbox, Pass::Numbering, Pass::Hoist, Pass::DeadCode]));
}

#[test]
fn an_unused_result_is_not_computed() {
    assert_snapshot!(ir("def subject(x); [x, x * 2.0]; nil; end; subject(1.0)", &[Pass::DeadCode]));
}
