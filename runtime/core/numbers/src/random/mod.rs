//! Random, and the default generator behind `rand`.

mod source;
mod twister;

use jrun_vm::module::Allocator;
use jrun_vm::prelude::*;
pub use source::Source;
use source::{from_words, to_words};
use twister::{Twister, WORDS};

use crate::Int;

#[derive(Clone, PartialEq, Eq)]
pub struct Generator {
    twister: Box<Twister>,
    seed: Int,
}

trace_fields!(Generator: seed);

impl Generator {
    fn new(seed: Int) -> Self {
        Self { twister: Box::new(Twister::new(&to_words(seed))), seed }
    }
}

#[derive(Default)]
struct DefaultGenerator(Option<Native<Generator>>);

trace_fields!(DefaultGenerator: 0);

#[inline]
fn default_generator(heap: &Heap) -> Result<Native<Generator>> {
    let state = heap.state::<DefaultGenerator>();
    if let Some(generator) = state.get(heap).0 {
        return Ok(generator);
    }
    let generator = Native::hidden(heap, Generator::new(new_seed(heap)?));
    Ok(*state.get_mut(heap).0.insert(generator))
}

/// Gives the default generator a new seed when it is next used, as a forked process must.
pub fn forget_seed(heap: &Heap) {
    heap.state::<DefaultGenerator>().get_mut(heap).0 = None;
}

pub(crate) fn install(vm: &mut Vm) {
    vm.autoload_builtin(vm.classes().object, "Random", |vm| {
        let class = vm.define_class("Random", vm.classes().object);
        class.set_allocator(Allocator::Native(|heap, class| {
            Native::new(heap, class, Generator::new(Int::ZERO)).value()
        }));
        let formatter = vm.define_module("Random::Formatter");
        class.include_builtin(vm, formatter);
        vm.singleton_class(class.value()).map(|singleton| singleton.include_builtin(vm, formatter))
    });
}

fn entropy(heap: &Heap, bytes: &mut [u8]) -> Result<()> {
    getrandom::fill(bytes).map_err(|_| heap.runtime_error("failed to get urandom"))
}

fn byte_count(heap: &Heap, count: i64) -> Result<usize> {
    let count = usize::try_from(count).map_err(|_| heap.argument_error("negative string size (or size too big)"))?;
    heap.check_allocation(count).map(|()| count)
}

#[method(Random, "urandom", singleton)]
fn urandom(heap: &Heap, count: i64) -> Result<RString> {
    let mut bytes = vec![0; byte_count(heap, count)?];
    entropy(heap, &mut bytes).map(|()| RString::binary(heap, bytes))
}

#[method(Random, "new_seed", singleton)]
fn new_seed(heap: &Heap) -> Result<Int> {
    let mut bytes = [0; 16];
    entropy(heap, &mut bytes).map(|()| Int::from_big(heap, u128::from_le_bytes(bytes)))
}

#[method(Random, "initialize")]
fn initialize(vm: &mut Vm, this: Native<Generator>, seed: Option<Value>) -> Result<Native<Generator>> {
    vm.check_frozen(this)?;
    let seed = seed.map(|seed| vm.coerce(seed)).transpose()?;
    set_seed(vm, this, seed).map(|()| this)
}

fn set_seed(heap: &Heap, this: Native<Generator>, seed: Option<Int>) -> Result<()> {
    *this.get_mut(heap) = Generator::new(seed.map_or_else(|| new_seed(heap), Ok)?);
    Ok(())
}

#[method(Random, "initialize_copy")]
fn initialize_copy(heap: &Heap, this: Native<Generator>, source: Native<Generator>) -> Result<Native<Generator>> {
    heap.check_frozen(this)?;
    let copy = source.get(heap).clone();
    *this.get_mut(heap) = copy;
    Ok(this)
}

#[method(Random, "==")]
fn is_equal(heap: &Heap, this: Native<Generator>, other: Value) -> bool {
    heap.real_class_of(this.value()) == heap.real_class_of(other)
        && other.as_native::<Generator>().is_some_and(|other| *this.get(heap) == *other.get(heap))
}

#[method(Random, "seed")]
fn seed(heap: &Heap, this: Native<Generator>) -> Int {
    this.get(heap).seed
}

#[method(Random, "seed", singleton)]
fn default_seed(heap: &Heap) -> Result<Int> {
    Ok(seed(heap, default_generator(heap)?))
}

#[method(Random, "srand", singleton)]
fn reseed(heap: &Heap, seed: Option<Int>) -> Result<Int> {
    let old = default_seed(heap)?;
    set_seed(heap, default_generator(heap)?, seed).map(|()| old)
}

#[method(Kernel, "srand", module_function)]
fn srand(heap: &Heap, seed: Option<Int>) -> Result<Int> {
    reseed(heap, seed)
}

#[method(Random, "bytes")]
fn bytes(heap: &Heap, this: Native<Generator>, count: i64) -> Result<RString> {
    let (count, mut generator) = (byte_count(heap, count)?, this.get_mut(heap));
    let bytes: Vec<_> =
        std::iter::repeat_with(|| generator.twister.word()).flat_map(u32::to_le_bytes).take(count).collect();
    Ok(RString::binary(heap, bytes))
}

#[method(Random, "bytes", singleton)]
fn default_bytes(heap: &Heap, count: i64) -> Result<RString> {
    bytes(heap, default_generator(heap)?, count)
}

#[cold]
fn invalid_limit(vm: &mut Vm, limit: Value) -> Error {
    let shown = if limit.is_nil() { Ok(RString::ascii(vm, "nil")) } else { vm.stringify(limit) };
    shown.map_or_else(|error| error, |shown| vm.argument_error(format!("invalid argument - {}", shown.text(vm))))
}

/// A fraction, or an Integer below a small limit.
#[inline]
fn draw_quickly(heap: &Heap, generator: Native<Generator>, limit: Value) -> Option<Value> {
    let twister = &mut generator.get_mut(heap).twister;
    Some(if limit.is_undefined() {
        heap.float(twister.real())
    } else {
        twister.up_to((limit.as_fixnum()? - 1).try_into().ok()?).into()
    })
}

#[method(Random, "rand", shortcut = |heap, this, [limit, ..]| draw_quickly(heap, this.as_native()?, limit))]
fn number(vm: &mut Vm, this: Native<Generator>, limit: Option<Value>) -> Result {
    Source::Builtin(this).number(vm, limit)?.ok_or_else(|| invalid_limit(vm, limit.into()))
}

#[method(Random, "rand", singleton)]
fn default_number(vm: &mut Vm, limit: Option<Value>) -> Result {
    number(vm, default_generator(vm)?, limit)
}

#[method(Random::Formatter, "random_number", "rand")]
fn lenient_number(vm: &mut Vm, this: Value, limit: OrNil<Value>) -> Result {
    let source = Source::of(vm, this)?;
    if let Some(limit) =
        limit.0.filter(|&limit| !crate::is_numeric(vm, limit) && RRange::from_value(vm, limit).is_none())
        && !vm.responds_to(limit, sym!("to_int"))?
    {
        return Err(invalid_limit(vm, limit));
    }
    source.number(vm, limit.0)?.map_or_else(|| source.real(vm, true).into_value(vm), Ok)
}

#[method(Kernel, "rand", module_function, shortcut = |heap, _, [limit, ..]| draw_quickly(heap, default_generator(heap).ok()?, limit))]
fn rand(vm: &mut Vm, limit: Option<Value>) -> Result {
    let (source, limit) = (Source::default(vm)?, limit.filter(|limit| limit.is_truthy()).unwrap_or(0.into()));
    if let Some(range) = RRange::from_value(vm, limit) {
        return source.within(vm, range).map(Value::from);
    }
    let limit: Int = vm.coerce(limit)?;
    source.up_to(vm, limit.abs(vm).subtract(vm, Int::ONE))?.map_or_else(|| source.real(vm, true).into_value(vm), Ok)
}

#[method(Random, "state", private)]
fn state(heap: &Heap, this: Native<Generator>) -> Int {
    from_words(heap, &this.get(heap).twister.state)
}

#[method(Random, "left", private)]
fn left(heap: &Heap, this: Native<Generator>) -> usize {
    WORDS + 1 - this.get(heap).twister.used
}

#[method(Random, "marshal_dump", private)]
fn marshal_dump(heap: &Heap, this: Native<Generator>) -> Vec<Value> {
    vec![state(heap, this).value(), left(heap, this).into(), seed(heap, this).value()]
}

#[method(Random, "marshal_load", private)]
fn marshal_load(vm: &mut Vm, this: Native<Generator>, parts: RArray) -> Result<Native<Generator>> {
    vm.check_frozen(this)?;
    if !(1..=3).contains(&parts.len()) {
        return Err(vm.argument_error("wrong dump data"));
    }
    let state = vm.coerce(parts.at(0))?;
    let (left, seed): (i64, Int) =
        (vm.coerce(parts.get(1).unwrap_or(1.into()))?, vm.coerce(parts.get(2).unwrap_or(0.into()))?);
    if !(1..=WORDS as i64).contains(&left) {
        return Err(vm.argument_error("wrong value"));
    }
    let words = to_words(state);
    let state = std::array::from_fn(|at| words.get(at).copied().unwrap_or(0));
    *this.get_mut(vm) = Generator { twister: Box::new(Twister { state, used: WORDS + 1 - left as usize }), seed };
    Ok(this)
}
