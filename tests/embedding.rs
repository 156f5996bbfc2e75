//! The embedding API, with the collector stressed and the heap verified. A process has one runtime, so one test lends it to
//! each case.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use jrun::{Error, Options, Result, Runtime, Value};

#[test]
fn embedding() -> Result<()> {
    let stressed =
        Options { gc_stress: Some(50), verifies_heap: true, threshold: 20, synchronous: true, ..Options::default() };
    let mut ruby = Runtime::new(stressed)?;
    values_survive_collections(&mut ruby)?;
    dropped_handles_let_their_objects_go(&mut ruby)?;
    values_convert_both_ways(&mut ruby)?;
    failures_are_errors(&mut ruby)?;
    closures_are_methods(&mut ruby)?;
    errors_and_panics_of_closures_are_raised(&mut ruby)?;
    jumps_pass_through_closures(&mut ruby)?;
    a_fiber_may_stay_suspended_in_a_closure(&mut ruby)?;
    dropping_the_runtime_ends_the_program(ruby)
}

fn class_of<T>(result: Result<T>) -> String {
    result.err().map(|error| error.class_name().to_owned()).unwrap_or_default()
}

fn values_survive_collections(ruby: &mut Runtime<'_>) -> Result<()> {
    let held = (0..200).map(|n| ruby.eval(&format!("['text ' + {n}.to_s, ('name ' + {n}.to_s).to_sym].sample")));
    let held: Vec<Value> = held.collect::<Result<_>>()?;
    let held = std::thread::spawn(move || held).join().unwrap();
    ruby.eval::<()>("3.times { Array.new(500) { 'other' * 3 }; GC.start }")?;
    for (n, value) in held.iter().enumerate() {
        assert_eq!(ruby.convert::<String>(value)?[5..], n.to_string());
    }
    Ok(())
}

fn dropped_handles_let_their_objects_go(ruby: &mut Runtime<'_>) -> Result<()> {
    let held: Vec<Value> = ruby.eval("class Held; end; Array.new(500) { Held.new }")?;
    let count = "ObjectSpace.each_object(Held).count";
    assert_eq!(ruby.eval::<usize>(count)?, 500);
    drop(held);
    assert!(ruby.eval::<usize>(count)? < 50);
    Ok(())
}

fn values_convert_both_ways(ruby: &mut Runtime<'_>) -> Result<()> {
    let show: Value = ruby.eval("->(*values) { values.inspect }")?;
    let arguments = ((), true, u64::MAX, 1e300, vec![Some("e"), None], BTreeMap::from([("key", vec![255u8])]));
    let expected = r#"[nil, true, 18446744073709551615, 1.0e+300, ["e", nil], {"key" => "\xFF"}]"#;
    assert_eq!(ruby.call::<String>(&show, "call", arguments)?, expected);
    let table: HashMap<String, Vec<Option<i128>>> = ruby.eval("{ a: [2 ** 100, nil], 'b' => [] }")?;
    assert_eq!(table, HashMap::from([("a".into(), vec![Some(1 << 100), None]), ("b".into(), vec![])]));
    assert_eq!(ruby.eval::<String>("'é'.encode('ISO-8859-1')")?, "é");
    assert_eq!(ruby.eval::<String>("'é'.encode('UTF-16LE')")?, "é");
    assert_eq!(ruby.eval::<f64>("1r / 4")?, 0.25);
    Ok(())
}

fn failures_are_errors(ruby: &mut Runtime<'_>) -> Result<()> {
    assert_eq!(class_of(ruby.eval::<u32>("-1")), "RangeError");
    assert_eq!(class_of(ruby.eval::<String>("1")), "TypeError");
    assert_eq!(class_of(ruby.eval::<String>(r#""\xff""#)), "ArgumentError");
    assert_eq!(class_of(ruby.eval::<()>("def")), "SyntaxError");
    assert_eq!(class_of(ruby.eval::<()>("def deep = deep + 1; deep")), "SystemStackError");
    assert_eq!(class_of(ruby.eval::<()>("throw :nowhere")), "UncaughtThrowError");
    assert_eq!(class_of(ruby.call::<()>(1, "missing", ())), "NoMethodError");
    let exit = ruby.eval::<()>("exit 3").unwrap_err();
    assert_eq!(ruby.call::<i32>(exit.exception(), "status", ())?, 3);
    assert!(ruby.eval::<Value>("$!")?.is_nil());
    Ok(())
}

fn closures_are_methods(ruby: &mut Runtime<'_>) -> Result<()> {
    let integer: Value = ruby.eval("Integer")?;
    ruby.define_method(&integer, "scaled", |ruby, factors: Vec<i64>| {
        Ok(ruby.convert::<i64>(ruby.receiver())? * factors.iter().product::<i64>())
    })?;
    assert_eq!(ruby.eval::<i64>("300.times.sum { it.scaled(2, 5) }")?, 448_500);
    ruby.define_function("twice", |ruby, (start,): (Value,)| {
        (0..2).try_fold(start, |value, _| ruby.call::<Value>(ruby.block(), "call", (value,)))
    })?;
    assert_eq!(ruby.eval::<String>("twice('a') { twice(it, &:succ) }")?, "e");
    assert_eq!(
        ruby.eval::<()>("twice(1, 2)").unwrap_err().message(),
        "wrong number of arguments (given 2, expected 1)"
    );
    assert_eq!(class_of(ruby.eval::<()>("1.twice(2)")), "NoMethodError");
    assert_eq!(
        ruby.eval::<Vec<i64>>("2.times.map { |n| Thread.new { twice(n) { Thread.pass; it + 1 } } }.map(&:value)")?,
        [2, 3]
    );
    Ok(())
}

fn errors_and_panics_of_closures_are_raised(ruby: &mut Runtime<'_>) -> Result<()> {
    ruby.define_function("refuse", |_, (class,): (String,)| Err::<(), _>(Error::new(class, "no")))?;
    assert_eq!(ruby.eval::<String>("(refuse 'File::NotThere' rescue $!.class.name)")?, "NameError");
    assert_eq!(ruby.eval::<String>("(refuse 'Errno::EPERM' rescue $!.message)")?, "Operation not permitted - no");
    assert!(ruby.eval::<bool>("error = IOError.new; (twice(1) { raise error } rescue $!).equal?(error)")?);
    ruby.define_function("broken", |_, (n,): (i64,)| if n < 100 { Ok(n) } else { panic!("at {n}") })?;
    assert_eq!(ruby.eval::<()>("101.times { broken(it) }").unwrap_err().message(), "Rust panicked: at 100");
    Ok(())
}

fn jumps_pass_through_closures(ruby: &mut Runtime<'_>) -> Result<()> {
    let seen = Rc::new(RefCell::new(None));
    let (keeping, replaying) = (seen.clone(), seen);
    ruby.define_function("swallow", move |ruby, ()| {
        keeping.replace(ruby.call::<()>(ruby.block(), "call", ()).err());
        Ok(())
    })?;
    ruby.define_function("replay", move |_, ()| replaying.take().map_or(Ok(()), Err))?;
    let program =
        "def early = (swallow { return 1 }; 0); [early, swallow { break 2 }, catch { |tag| swallow { throw tag, 3 } }]";
    assert_eq!(ruby.eval::<Vec<i64>>(program)?, [1, 2, 3]);
    assert_eq!(class_of(ruby.eval::<()>("replay")), "LocalJumpError");
    Ok(())
}

fn a_fiber_may_stay_suspended_in_a_closure(ruby: &mut Runtime<'_>) -> Result<()> {
    ruby.eval::<()>("20.times { Fiber.new { twice(1) { Fiber.yield } }.resume }")?;
    assert!(ruby.eval::<usize>("ObjectSpace.each_object(Fiber).count(&:alive?)")? > 20);
    Ok(())
}

fn dropping_the_runtime_ends_the_program(mut ruby: Runtime<'_>) -> Result<()> {
    let (folder, has_ended) = (tempfile::tempdir().unwrap(), Rc::new(Cell::new(false)));
    let (file, flag) = (folder.path().join("log"), has_ended.clone());
    ruby.define_function("ended", move |_, ()| Ok(flag.replace(true)))?;
    let log: Value = ruby.call(ruby.receiver(), "open", (file.to_str(), "w"))?;
    ruby.call::<()>(&log, "write", ("unflushed",))?;
    ruby.eval::<()>("at_exit { ended }")?;
    drop(ruby);
    assert_eq!((has_ended.get(), &*std::fs::read_to_string(file).unwrap()), (true, "unflushed"));
    Ok(())
}
