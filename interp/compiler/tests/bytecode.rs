//! Ruby in, verified bytecode out.

use std::rc::Rc;

use insta::assert_snapshot;
use jrun_bytecode::{Chunk, ChunkKind, CompileError, CompileRequest, Compiled, Encoding, Source};

fn try_compile(text: &str, builtin: bool, enclosing: &[Rc<Chunk>]) -> Result<Compiled, CompileError> {
    jrun_compiler::compile(&CompileRequest {
        text: text.as_bytes(),
        source: Rc::new(Source { path: b"test.rb"[..].into(), real_path: None, builtin }),
        kind: if enclosing.is_empty() { ChunkKind::File } else { ChunkKind::Eval },
        first_line: 1,
        encoding: Encoding::UTF_8,
        enclosing,
        frozen_string_literals: None,
        switches: Default::default(),
    })
    .map_err(|failure| failure.error)
}

fn verified(result: Result<Compiled, CompileError>) -> Rc<Chunk> {
    match result {
        Ok(Compiled { chunk, .. }) => {
            assert_eq!(jrun_compiler::verify(&chunk), Ok(()), "{chunk}");
            chunk
        }
        Err(CompileError::Syntax(text) | CompileError::Argument(text) | CompileError::Load(text)) => {
            panic!("{}", String::from_utf8_lossy(&text))
        }
    }
}

fn file(text: &str) -> Rc<Chunk> {
    verified(try_compile(text, false, &[]))
}

fn method(text: &str) -> Rc<Chunk> {
    file(text).children[0].clone()
}

fn syntax_error(text: &str) -> String {
    match try_compile(text, false, &[]) {
        Err(CompileError::Syntax(message)) => String::from_utf8_lossy(&message).into_owned(),
        _ => panic!("no syntax error"),
    }
}

#[test]
fn a_counting_loop_works_on_its_locals_in_place() {
    assert_snapshot!(method("def m(n); i = 0; i += 1 while i < n; i; end"), @r"
    Method m (line 1, 4 registers)
      parameters: Required n
      locals: r1 n, r2 i
       0  r2 = 0
       1  r3 = call r2.<(r1)
       2  jump 5 unless r3
       3  r2 = call r2.+(1)
       4  loop 1
       5  return r2
    ");
}

#[test]
fn a_local_is_copied_before_code_that_could_assign_it() {
    assert_snapshot!(method("def m(a) = a.f(a, g, a)"), @r"
    Method m (line 1, 5 registers)
      parameters: Required a
      locals: r1 a
       0  r2 = r1
       1  r3 = r1
       2  r4 = call_variable self.g()
       3  r2 = call r2.f(r3, r4, r1)
       4  return r2
    ");
}

#[test]
fn a_swap_builds_no_array() {
    assert_snapshot!(method("def m(a, b); a, b = b, a; nil; end"), @r"
    Method m (line 1, 5 registers)
      parameters: Required a, Required b
      locals: r1 a, r2 b
       0  r3 = r2
       1  r4 = r1
       2  r1 = r3
       3  r2 = r4
       4  r3 = nil
       5  return r3
    ");
}

#[test]
fn blocks_give_each_local_its_strictest_use() {
    assert_snapshot!(method("def m(a, b, c, &d) = f { g { b = a; d.call } }"), @r"
    Method m (line 1, 6 registers)
      parameters: Required a, Required b, Required c, Block d
      locals: r1 a (captured, read), r2 b (captured, written), r3 c, r4 d (captured, written)
       0  r4 = undefined
       1  r5 = call_private self.f(&child 0)
       2  return r5
      child 0: Block m (line 1, 2 registers)
         0  r1 = call_private self.g(&child 0)
         1  return r1
        child 0: Block m (line 1, 2 registers)
           0  r1 = ^^r1
           1  ^^r2 = r1
           2  r1 = peek_block ^^r4
           3  r1 = call r1.call()
           4  return r1
    ");
}

#[test]
fn bare_super_in_a_for_loop_captures_the_parameters() {
    assert_snapshot!(method("def m(a, *b, k: 1); for x, y in a do super end; end"), @r"
    Method m (line 1, 7 registers)
      parameters: Required a, Rest b, Keyword k
      locals: r1 a (captured, read), r2 b (captured, read), r3 k (captured, read), r4 x (captured, written), r5 y (captured, written)
       0  jump 2 if_given r3
       1  r3 = 1
       2  r6 = call r1.each(&child 0)
       3  return r6
      child 0: Block m (line 1, 7 registers)
        parameters: Required, Required (spreads)
        locals: r1 ?, r2 ?
         0  ^r4 = r1
         1  ^r5 = r2
         2  r3 = ^r1
         3  r4 = ^r2
         4  r5 = ^r3
         5  r6 = bare_super(r3, *r4, k: r5, &^inherited)
         6  return r6
    ");
}

#[test]
fn a_return_runs_the_ensure_body_outside_its_range() {
    assert_snapshot!(method("def m(a); return a if f; g; ensure h; end"), @r"
    Method m (line 1, 6 registers)
      parameters: Required a
      locals: r1 a
       0  r3 = call_variable self.f()
       1  jump 5 unless r3
       2  r3 = r1
       3  r4 = call_variable self.h()
       4  return r3
       5  r2 = call_variable self.g()
       6  r3 = call_variable self.h()
       7  return r2
       8  r5 = call_variable self.h()
       9  rethrow r3
      ensure 0...3 at 8 in r3
      ensure 5...6 at 8 in r3
      handling 8...10 in r3
    ");
}

#[test]
fn retry_restores_the_error_info_and_loops() {
    assert_snapshot!(method("def m; f; rescue E => e; retry if e; end"), @r"
    Method m (line 1, 6 registers)
      locals: r1 e
       0  r2 = call_variable self.f()
       1  return r2
       2  r4 = E
       3  r5 = RescueMatches r2, r4
       4  jump 6 if r5
       5  jump 13
       6  r1 = r2
       7  jump 10 unless r1
       8  r5 = RestoreErrorInfo r3
       9  jump 14
      10  r4 = nil
      11  r5 = RestoreErrorInfo r3
      12  return r4
      13  rethrow r2
      14  loop 0
      rescue 0...2 at 2 in r2
      handling 2...8 in r2
      handling 10...14 in r2
    ");
}

#[test]
fn array_patterns_share_one_deconstruct() {
    assert_snapshot!(method("def m(v); case v; in [a] then a; in [*, 1] then 2; end; end"), @r"
    Method m (line 1, 10 registers)
      parameters: Required v
      locals: r1 v, r2 a
       0  r3 = r1
       1  r4 = undefined
       2  jump 4 if_given r4
       3  r4 = Deconstruct r3
       4  jump 11 unless r4
       5  r5 = array_length r4
       6  r6 = call_private r5.==(1)
       7  jump 11 unless r6
       8  r7 = array_at r4, 0
       9  r2 = r7
      10  return r2
      11  jump 13 if_given r4
      12  r4 = Deconstruct r3
      13  jump 23 unless r4
      14  r5 = array_length r4
      15  r6 = call_private r5.>=(1)
      16  jump 23 unless r6
      17  r7 = array_at r4, -1
      18  r8 = 1
      19  r9 = call_private r8.===(r7)
      20  jump 23 unless r9
      21  r5 = 2
      22  return r5
      23  r5 = NoMatchingPattern r3
      24  rethrow r5
    ");
}

#[test]
fn an_eval_finds_the_variables_of_its_frames_by_name() {
    let enclosing = [method("def m(a, *, &) = binding")];
    assert_snapshot!(verified(try_compile("b = a; return f(b, *, &)", false, &enclosing)), @r"
    Eval m (line 1, 4 registers)
      locals: r1 b
       0  r1 = ^r1
       1  r2 = ^r2
       2  r3 = peek_block ^r3
       3  r2 = call_private self.f(r1, *r2, &r3)
       4  return_from_method r2
    ");
}

#[test]
fn builtin_sources_have_primitives() {
    let text = "def m(a = Primitive.undefined) = Primitive.given?(a) ? Primitive.array_at(self, a) : block_given?";
    assert_snapshot!(verified(try_compile(text, true, &[])).children[0], @r"
    Method m (line 1, 3 registers)
      parameters: Optional a
      locals: r1 a
       0  jump 2 if_given r1
       1  jump 4
       2  r2 = array_at self, r1
       3  return r2
       4  r2 = block_given
       5  return r2
    ");
}

#[test]
fn jumps_from_unusual_places_keep_the_rules() {
    file("begin; f; end while (next if g; h)");
    file("while f; begin; redo if g; break 1; rescue; next; ensure; break if h; end; end");
    file("f { begin; g; rescue; while h; retry if i; redo; end; ensure; next 1; end }");
    file("x = [1, (return if f), 2]; defined?(a(b).c::D)");
}

#[test]
fn long_literals_need_few_registers() {
    assert!(file(&format!("[{}]", "f, ".repeat(2_000))).window_size < 100);
    assert!(file(&format!("{{{}}}", "f => g, ".repeat(2_000))).window_size < 200);
}

#[test]
fn sources_past_the_limits_are_refused() {
    let chain = format!("1{}", " + 0".repeat(100_000));
    assert_eq!(syntax_error(&chain), "test.rb:1: expressions are nested more than 10000 deep");
    let blocks = "f {".repeat(600) + &"}".repeat(600);
    assert_eq!(syntax_error(&blocks), "test.rb:1: scopes are nested more than 500 deep");
    let arguments = format!("f({})", "g, ".repeat(70_000));
    assert_eq!(syntax_error(&arguments), "test.rb:1: a scope needs more than 65535 variables and intermediate values");
}

#[test]
fn the_deepest_sources_compile_and_drop_on_a_small_stack() {
    let sources = ["f {".repeat(499) + &"}".repeat(499), "[".repeat(4_000) + &"]".repeat(4_000)];
    let compile_all = move || sources.iter().all(|text| try_compile(text, false, &[]).is_ok());
    assert!(std::thread::Builder::new().stack_size(256 << 10).spawn(compile_all).unwrap().join().unwrap());
}

#[test]
fn syntax_errors_show_the_source() {
    assert_eq!(syntax_error("break"), "test.rb:1: syntax error found\n> 1 | break\n    | ^~~~~ Invalid break\n");
}

#[test]
fn data_starts_after_the_end_marker() {
    assert_eq!(
        try_compile("1\r\n__END__\r\ndata", false, &[]).ok().and_then(|compiled| compiled.data_offset),
        Some(12)
    );
}
