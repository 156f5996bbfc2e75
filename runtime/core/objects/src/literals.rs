//! `nil`, `true` and `false`.

use jrun_vm::prelude::*;

pub fn install(vm: &mut Vm) {
    let classes = vm.classes();
    for class in [classes.nil_class, classes.true_class, classes.false_class] {
        vm.class_of(class.value()).undefine_builtin(vm, "new");
    }
}

#[method(NilClass, "to_s")]
#[method(TrueClass, "to_s", "inspect")]
#[method(FalseClass, "to_s", "inspect")]
fn to_s(heap: &Heap, this: Value) -> RString {
    let text = match this {
        Value::TRUE => "true",
        Value::FALSE => "false",
        _ => "",
    };
    RString::interned(heap, text.as_bytes(), Encoding::US_ASCII)
}

#[method(NilClass, "inspect")]
fn inspect_nil(heap: &Heap) -> RString {
    RString::ascii(heap, "nil")
}

#[method(NilClass, "to_a")]
fn to_a(heap: &Heap) -> RArray {
    RArray::new(heap)
}

#[method(NilClass, "to_h")]
fn to_h(heap: &Heap) -> RHash {
    RHash::new(heap)
}

#[method(NilClass, "to_i", effect = pure)]
fn to_i() -> i32 {
    0
}

#[method(NilClass, "to_f", effect = pure)]
fn to_f() -> f64 {
    0.0
}

#[method(NilClass, "=~", effect = pure)]
fn matches(_other: Value) {}

#[method(NilClass, "nil?", effect = pure)]
fn is_nil() -> bool {
    true
}

#[method(NilClass, "&", effect = pure)]
#[method(TrueClass, "&", effect = pure)]
#[method(FalseClass, "&", effect = pure)]
fn and(this: bool, other: bool) -> bool {
    this && other
}

#[method(TrueClass, "|", effect = pure)]
fn or(_other: Value) -> bool {
    true
}

#[method(NilClass, "|", "^", effect = pure)]
#[method(TrueClass, "^", effect = pure)]
#[method(FalseClass, "|", "^", effect = pure)]
fn differs(this: bool, other: bool) -> bool {
    this != other
}

#[method(NilClass, "===", shortcut = compare_words)]
#[method(TrueClass, "===", shortcut = compare_words)]
#[method(FalseClass, "===", shortcut = compare_words)]
fn case_equal(vm: &mut Vm, this: Value, other: Value) -> Result<bool> {
    Ok(this == other || (vm.assumptions.operators_redefined.get() && vm.call(this, sym!("=="), &[other])?.is_truthy()))
}

fn compare_words(heap: &Heap, this: Value, [other, extra, _]: [Value; 3]) -> Option<Value> {
    let is_plain = !heap.assumptions.operators_redefined.get() && !other.is_undefined() && extra.is_undefined();
    is_plain.then(|| (this == other).into())
}

#[method(TrueClass, "!", effect = pure)]
#[method(FalseClass, "!", effect = pure)]
fn not(this: bool) -> bool {
    !this
}

#[method(NilClass, "to_r")]
fn to_r(heap: &Heap) -> Value {
    heap.reduced_rational(Value::fixnum(0), Value::fixnum(1))
}

#[method(NilClass, "rationalize")]
fn rationalize(heap: &Heap, _tolerance: Option<Value>) -> Value {
    to_r(heap)
}

#[method(NilClass, "to_c")]
fn to_c(heap: &Heap) -> Value {
    heap.complex(Value::fixnum(0), Value::fixnum(0))
}
