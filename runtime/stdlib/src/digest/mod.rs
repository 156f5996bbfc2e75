//! Digest: the hash functions. What they all share is in `digest.rb`.

use std::any::TypeId;

use digest::DynDigest;
use jrun_vm::module::Allocator;
use jrun_vm::prelude::*;

struct Hasher {
    state: Box<dyn DynDigest>,
    block_length: usize,
    algorithm: TypeId,
}

trace_fields!(Hasher);

fn allocate<T: DynDigest + digest::block_api::BlockSizeUser + Default + 'static>(heap: &Heap, class: RModule) -> Value {
    Native::new(
        heap,
        class,
        Hasher { state: Box::new(T::default()), block_length: T::block_size(), algorithm: TypeId::of::<T>() },
    )
    .value()
}

pub fn load(vm: &mut Vm) -> Result<()> {
    if vm.builtin("Digest").is_some() {
        return Ok(());
    }
    vm.define_module("Digest");
    let base = vm.define_class("Digest::Base", vm.define_class("Digest::Class", vm.classes().object));
    let algorithms = [
        ("Digest::MD5", Allocator::Native(allocate::<md5::Md5>)),
        ("Digest::RMD160", Allocator::Native(allocate::<ripemd::Ripemd160>)),
        ("Digest::SHA1", Allocator::Native(allocate::<sha1::Sha1>)),
        ("Digest::SHA256", Allocator::Native(allocate::<sha2::Sha256>)),
        ("Digest::SHA384", Allocator::Native(allocate::<sha2::Sha384>)),
        ("Digest::SHA512", Allocator::Native(allocate::<sha2::Sha512>)),
    ];
    algorithms.into_iter().for_each(|(path, allocator)| vm.define_class(path, base).set_allocator(allocator));
    vm.run_builtin("digest/digest.rb", include_str!("digest.rb")).map(drop)
}

pub fn load_bubblebabble(vm: &mut Vm) -> Result<()> {
    load(vm)?;
    vm.run_builtin("digest/bubblebabble.rb", include_str!("bubblebabble.rb")).map(drop)
}

#[method(Digest, "hexencode", module_function)]
fn hexencode(heap: &Heap, bytes: RString) -> RString {
    let digits = |byte: &u8| [byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)]);
    RString::ascii(heap, bytes.bytes(heap).iter().flat_map(digits).collect::<Vec<_>>())
}

#[method(Primitive, "digest_input", singleton)]
fn input(data: RString) -> RString {
    data
}

#[method(Digest::Base, "initialize")]
fn initialize(heap: &Heap, this: Value) -> Result<()> {
    if this.as_native::<Hasher>().is_some() {
        return Ok(());
    }
    Err(heap.not_implemented_error(format!("{} is an abstract class", heap.class_name(this))))
}

#[method(Digest::Base, "update", "<<")]
fn update(heap: &Heap, this: Native<Hasher>, data: RString) -> Native<Hasher> {
    this.get_mut(heap).state.update(data.bytes(heap));
    this
}

#[method(Digest::Base, "reset")]
fn reset(heap: &Heap, this: Native<Hasher>) -> Native<Hasher> {
    this.get_mut(heap).state.reset();
    this
}

#[method(Digest::Base, "finish", private)]
fn finish(heap: &Heap, this: Native<Hasher>) -> RString {
    RString::binary(heap, this.get_mut(heap).state.finalize_reset())
}

#[method(Digest::Base, "digest_length")]
fn digest_length(heap: &Heap, this: Native<Hasher>) -> usize {
    this.get(heap).state.output_size()
}

#[method(Digest::Base, "block_length")]
fn block_length(heap: &Heap, this: Native<Hasher>) -> usize {
    this.get(heap).block_length
}

#[method(Digest::Base, "initialize_copy")]
fn initialize_copy(heap: &Heap, this: Native<Hasher>, other: Native<Hasher>) -> Result<Native<Hasher>> {
    heap.check_frozen(this)?;
    if this.get(heap).algorithm != other.get(heap).algorithm {
        return Err(heap.type_error("different algorithms"));
    }
    let state = other.get(heap).state.box_clone();
    this.get_mut(heap).state = state;
    Ok(this)
}
