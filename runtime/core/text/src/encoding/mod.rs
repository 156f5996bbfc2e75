//! Encoding: the objects that stand for encodings, the process's defaults, and conversion between encodings.

pub(crate) mod character_types;
mod converter;
mod converter_class;
mod encode;
mod iso2022;
mod options;
mod step;
mod table;
mod transcoder;
mod unicode_forms;

use std::sync::LazyLock;

pub use converter::{ConversionError, Converter, ErrorKind, Request, Status, convert_bytes};
pub use encode::{transcode, transcode_with};
use jrun_vm::module::Allocator;
use jrun_vm::prelude::*;
pub use options::{Options, Replacement, flags, parse_options};
pub(crate) use table::read_ber_number;

use crate::regexp;

/// The data of an Encoding object.
struct Identity(Encoding);

trace_fields!(Identity);

#[derive(Default)]
struct Registry {
    objects: Vec<Value>,
    /// The locale's, until it is set.
    external: Option<Encoding>,
    internal: Option<Encoding>,
}

trace_fields!(Registry: objects);

static CHARMAP: LazyLock<String> = LazyLock::new(jrun_os::text::locale_charmap);

/// The names that stand for whichever encoding has that role now.
const ROLES: [&str; 4] = ["locale", "external", "filesystem", "internal"];

pub(crate) fn install(vm: &mut Vm) {
    let class = vm.classes().encoding;
    class.set_allocator(Allocator::Undefined);

    if let Ok(singleton) = vm.singleton_class(class.value()) {
        singleton.undefine_builtin(vm, "new");
    }
    let mut constant = String::new();
    for encoding in Encoding::all() {
        let object = vm.freeze(Gc::new(vm, class, Identity(encoding))).value();
        vm.state::<Registry>().get_mut(vm).objects.push(object);
        for name in encoding.names().iter().filter(|name| name.starts_with(char::is_alphabetic)) {
            constant.clear();
            constant.extend(name.chars().map(|letter| if letter.is_ascii_alphanumeric() { letter } else { '_' }));
            let capitals = if name.contains(char::is_uppercase) { 1 } else { name.len() };
            constant[..capitals].make_ascii_uppercase();
            class.define_constant(vm, &constant, object);
            if constant.contains(char::is_lowercase) {
                constant.make_ascii_uppercase();
                class.define_constant(vm, &constant, object);
            }
        }
    }
    class.define_constant(vm, "UNICODE_VERSION", frozen_name(vm, "17.0.0"));
    converter_class::install(vm);
    vm.hooks.new_encoding = Some(object);
}

/// The Encoding object of `encoding`.
#[inline]
pub fn object(heap: &Heap, encoding: Encoding) -> Value {
    heap.state::<Registry>().get(heap).objects[usize::from(encoding.index())]
}

/// The encoding that `value` stands for, if it is an Encoding object.
#[inline]
pub(crate) fn from_object(value: Value) -> Option<Encoding> {
    value.as_gc::<Identity>().map(|identity| identity.0)
}

pub fn locale() -> Encoding {
    static LOCALE: LazyLock<Encoding> =
        LazyLock::new(|| Encoding::find(CHARMAP.as_bytes()).unwrap_or(Encoding::US_ASCII));
    *LOCALE
}

pub fn default_external(heap: &Heap) -> Encoding {
    heap.state::<Registry>().get(heap).external.unwrap_or_else(locale)
}

pub fn default_internal(heap: &Heap) -> Option<Encoding> {
    heap.state::<Registry>().get(heap).internal
}

pub(crate) fn set_default_external(heap: &Heap, encoding: Encoding) {
    heap.state::<Registry>().get_mut(heap).external = Some(encoding);
}

pub(crate) fn set_default_internal(heap: &Heap, encoding: Option<Encoding>) {
    heap.state::<Registry>().get_mut(heap).internal = encoding;
}

/// The encoding with this name, alias or role, in any letter case.
pub fn find(heap: &Heap, name: &[u8]) -> Option<Encoding> {
    Encoding::find(name).or_else(|| match &name.to_ascii_lowercase()[..] {
        b"locale" => Some(locale()),
        b"external" | b"filesystem" => Some(default_external(heap)),
        b"internal" => default_internal(heap),
        _ => None,
    })
}

/// The name as messages show it.
pub fn display_name(encoding: Encoding) -> &'static str {
    if encoding == Encoding::BINARY { "BINARY (ASCII-8BIT)" } else { encoding.name() }
}

/// The encoding that the results of `inspect` have.
pub(crate) fn result_encoding(heap: &Heap) -> Encoding {
    let encoding = default_internal(heap).unwrap_or_else(|| default_external(heap));
    if encoding.is_ascii_compatible() { encoding } else { Encoding::US_ASCII }
}

pub fn check_ascii_compatible(heap: &Heap, encoding: Encoding) -> Result<()> {
    match encoding.is_ascii_compatible() {
        true => Ok(()),
        false => {
            Err(heap
                .error(heap.classes().compatibility_error, format!("ASCII incompatible encoding: {}", encoding.name())))
        }
    }
}

/// An argument that is an Encoding or the name of one.
#[derive(Clone, Copy)]
pub struct EncodingArgument(pub Encoding);

impl FromValue for EncodingArgument {
    #[inline]
    fn exactly(heap: &Heap, value: Value) -> Option<Self> {
        let name = || value.as_string().filter(|name| name.encoding().is_ascii_compatible());
        from_object(value).or_else(|| find(heap, name()?.bytes(heap))).map(Self)
    }

    fn coerce(vm: &mut Vm, value: Value) -> Result<Self> {
        Ok(Self(find_by_value(vm, value)?.unwrap_or(Encoding::BINARY)))
    }
}

/// Only the role `internal` can stand for no encoding.
fn find_by_value(vm: &mut Vm, value: Value) -> Result<Option<Encoding>> {
    if let Some(encoding) = from_object(value) {
        return Ok(Some(encoding));
    }
    let name: RString = vm.coerce(value)?;
    match find(vm, name.bytes(vm)) {
        _ if !name.encoding().is_ascii_compatible() => Err(vm.argument_error("invalid encoding name (non ASCII)")),
        None if name.bytes(vm).contains(&0) => Err(vm.argument_error("invalid encoding name (NUL byte)")),
        None if !name.bytes(vm).eq_ignore_ascii_case(b"internal") => {
            Err(vm.argument_error([b"unknown encoding name - ", name.bytes(vm)].concat()))
        }
        found => Ok(found),
    }
}

fn frozen_name(heap: &Heap, name: &str) -> RString {
    RString::interned(heap, name.as_bytes(), Encoding::US_ASCII)
}

fn all_names(heap: &Heap, encoding: Encoding) -> impl Iterator<Item = &'static str> {
    encoding
        .names()
        .iter()
        .copied()
        .chain(ROLES.into_iter().filter(move |role| find(heap, role.as_bytes()) == Some(encoding)))
}

#[method(Encoding, "name", "to_s")]
fn name(heap: &Heap, this: Gc<Identity>) -> RString {
    frozen_name(heap, this.0.name())
}

#[method(Encoding, "_dump")]
fn dump(heap: &Heap, this: Gc<Identity>, _depth: Option<Value>) -> RString {
    name(heap, this)
}

#[method(Encoding, "_load", singleton)]
fn load(name: Value) -> Value {
    name
}

#[method(Encoding, "names")]
fn names(heap: &Heap, this: Gc<Identity>) -> RArray {
    RArray::collect(heap, all_names(heap, this.0).map(|name| frozen_name(heap, name)))
}

#[method(Encoding, "inspect")]
fn inspect(heap: &Heap, this: Gc<Identity>) -> RString {
    RString::ascii(
        heap,
        format!("#<Encoding:{}{}>", display_name(this.0), if this.0.is_dummy() { " (dummy)" } else { "" }),
    )
}

#[method(Encoding, "dummy?", effect = pure)]
fn is_dummy(this: Gc<Identity>) -> bool {
    this.0.is_dummy()
}

#[method(Encoding, "ascii_compatible?", effect = pure)]
fn is_ascii_compatible(this: Gc<Identity>) -> bool {
    this.0.is_ascii_compatible()
}

#[method(Encoding, "list", singleton)]
fn list(heap: &Heap) -> RArray {
    RArray::from_slice(heap, &heap.state::<Registry>().get(heap).objects)
}

#[method(Encoding, "name_list", singleton)]
fn name_list(heap: &Heap) -> RArray {
    RArray::collect(heap, Encoding::all().flat_map(Encoding::names).chain(&ROLES).map(|name| frozen_name(heap, name)))
}

#[method(Encoding, "aliases", singleton)]
fn aliases(heap: &Heap) -> RHash {
    let table = RHash::new(heap);
    for encoding in Encoding::all() {
        all_names(heap, encoding)
            .skip(1)
            .for_each(|alias| table.insert_plain(heap, frozen_name(heap, alias), frozen_name(heap, encoding.name())));
    }
    table
}

#[method(Encoding, "find", singleton)]
fn find_object(vm: &mut Vm, name: Value) -> Result<Option<Value>> {
    Ok(find_by_value(vm, name)?.map(|encoding| object(vm, encoding)))
}

#[method(Encoding, "locale_charmap", singleton)]
fn locale_charmap(heap: &Heap) -> RString {
    RString::ascii(heap, &*CHARMAP)
}

#[method(Encoding, "default_external", singleton)]
fn external_object(heap: &Heap) -> Value {
    object(heap, default_external(heap))
}

#[method(Encoding, "default_internal", singleton)]
fn internal_object(heap: &Heap) -> Option<Value> {
    default_internal(heap).map(|encoding| object(heap, encoding))
}

#[method(Encoding, "default_external=", singleton)]
fn assign_external(vm: &mut Vm, value: Value) -> Result {
    vm.warn_verbose("setting Encoding.default_external")?;
    let EncodingArgument(encoding) =
        vm.coerce(value.non_nil().ok_or_else(|| vm.argument_error("default external can not be nil"))?)?;
    set_default_external(vm, encoding);
    Ok(value)
}

#[method(Encoding, "default_internal=", singleton)]
fn assign_internal(vm: &mut Vm, value: Value) -> Result {
    vm.warn_verbose("setting Encoding.default_internal")?;
    let encoding = value.non_nil().map(|value| vm.coerce::<EncodingArgument>(value)).transpose()?;
    set_default_internal(vm, encoding.map(|encoding| encoding.0));
    Ok(value)
}

/// The encoding that an object has, if it is of a kind that has one.
fn encoding_of(vm: &mut Vm, value: Value) -> Result<Option<Encoding>> {
    if vm.is_a(value, vm.classes().io) {
        let internal = from_object(vm.call(value, sym!("internal_encoding"), &[])?);
        return Ok(internal.or(from_object(vm.call(value, sym!("external_encoding"), &[])?)));
    }
    let of_text = value.as_string().map(RString::encoding).or(value.as_symbol().map(Symbol::encoding));
    Ok(of_text.or(value.as_gc().map(regexp::encoding_of)).or(from_object(value)))
}

#[method(Encoding, "compatible?", singleton)]
fn compatible(vm: &mut Vm, first: Value, second: Value) -> Result<Option<Value>> {
    let (Some(left), Some(right)) = (encoding_of(vm, first)?, encoding_of(vm, second)?) else { return Ok(None) };
    let joint = match (first.as_string(), second.as_string()) {
        (Some(first), Some(second)) => first.compatible_encoding(second),
        (_, second) if left == right || second.is_some_and(RString::is_empty) => Some(left),
        _ if !left.is_ascii_compatible() || !right.is_ascii_compatible() => None,
        (_, None) if right == Encoding::US_ASCII => Some(left),
        (None, _) if left == Encoding::US_ASCII => Some(right),
        (first, second) => first.or(second).filter(|string| string.is_ascii()).map(|_| right),
    };
    Ok(joint.map(|encoding| object(vm, encoding)))
}

/// Returns the ASCII-compatible encoding that a stateful or wide `encoding` is converted through.
pub fn find_ascii_compatible(encoding: Encoding) -> Option<Encoding> {
    transcoder::Transcoder::find_ascii_compatible(encoding)
}
