//! What Socket::Option and Socket::AncillaryData have in common: bytes with a family, a level and a name.

use jrun_vm::prelude::*;

use super::get_class;
use super::names::{FAMILIES, Namespace, PROTOCOLS, is_ip_family};

/// An object keeps the fields in hidden instance variables, whose names are part of CRuby's Marshal format.
#[derive(Clone, Copy)]
pub struct Payload {
    pub family: i32,
    pub level: i32,
    pub name: i32,
    pub data: RString,
}

impl FromValue for Payload {
    fn exactly(heap: &Heap, object: Value) -> Option<Self> {
        let get_number = |name| i32::exactly(heap, heap.ivar(object, name)?);
        Some(Self {
            family: get_number(sym!("family"))?,
            level: get_number(sym!("level"))?,
            name: get_number(sym!("optname")).or_else(|| get_number(sym!("type")))?,
            data: heap.ivar(object, sym!("data"))?.as_string()?,
        })
    }
}

impl Payload {
    pub fn parse(vm: &mut Vm, namespace: Namespace, [family, level, name]: [Value; 3], data: RString) -> Result<Self> {
        let family = FAMILIES.parse(vm, family)?;
        let (level, name) = namespace.parse(vm, family, level, name)?;
        Ok(Self { family, level, name, data })
    }

    pub fn store(self, heap: &Heap, namespace: Namespace, object: Value) -> Result {
        let name_key = if namespace == Namespace::Options { sym!("optname") } else { sym!("type") };
        heap.set_ivar(object, sym!("family"), self.family)?;
        heap.set_ivar(object, sym!("level"), self.level)?;
        heap.set_ivar(object, name_key, self.name)?;
        heap.set_ivar(object, sym!("data"), self.data).map(|()| object)
    }

    pub fn create_object(self, heap: &Heap, namespace: Namespace) -> Result {
        let path = if namespace == Namespace::Options { "Socket::Option" } else { "Socket::AncillaryData" };
        self.store(heap, namespace, RObject::new(heap, get_class(heap, path)).into())
    }

    pub fn is(self, level: i32, name: i32) -> bool {
        (self.level, self.name) == (level, name)
    }

    /// Returns the data, or raises TypeError unless it has the size of the C type `type_name`.
    pub fn read_bytes<const N: usize>(self, heap: &Heap, type_name: &str) -> Result<[u8; N]> {
        self.data.bytes(heap).try_into().map_err(|_| {
            heap.type_error(format!("size differ.  expected as sizeof({type_name})={N} but {}", self.data.len()))
        })
    }
}

/// Reads a C structure that consists of `N` ints.
pub fn read_integers<const N: usize>(data: &[u8]) -> Option<[i32; N]> {
    let (words, []) = data.as_chunks() else { return None };
    <[[u8; 4]; N]>::try_from(words).ok().map(|words| words.map(i32::from_ne_bytes))
}

/// Reads a `timeval` or a `timespec`.
pub fn read_time(data: &[u8]) -> Option<[i64; 2]> {
    let (&[seconds, fraction], []) = data.as_chunks() else { return None };
    Some([seconds, fraction].map(i64::from_ne_bytes))
}

/// Returns the result of `inspect`. The data is dumped unless `format_data` knows its structure.
pub fn inspect(
    vm: &mut Vm,
    object: Value,
    namespace: Namespace,
    format_data: impl FnOnce(&mut Vm, Payload) -> Result<Option<String>>,
) -> Result<String> {
    let payload: Payload = vm.coerce(object)?;
    let Payload { family, level, name, data } = payload;
    let (level_label, name_label) =
        if namespace == Namespace::Options { ("level", "optname") } else { ("cmsg_level", "cmsg_type") };
    let format_name =
        |name: Option<&str>, label, number| name.map_or_else(|| format!("{label}:{number}"), str::to_owned);
    let level_name = match level {
        libc::SOL_SOCKET => Some("SOCKET"),
        _ => PROTOCOLS.find_short_name(level).filter(|_| is_ip_family(family)),
    };
    let words = [
        format_name(FAMILIES.find_short_name(family), "family", family),
        format_name(level_name, level_label, level),
        format_name(
            namespace.find_group(family, level).and_then(|group| group.find_short_name(name)),
            name_label,
            name,
        ),
    ];
    let formatted = if level_name.is_some() { format_data(vm, payload)? } else { None };
    let data = match formatted {
        Some(text) => text,
        None => vm.call(data.value(), sym!("dump"), &[]).and_then(|text| vm.stringify(text))?.text(vm).into_owned(),
    };
    Ok(format!("#<{}: {} {data}>", vm.class_name(object), words.join(" ")))
}

#[method(Socket::Option, "family")]
#[method(Socket::AncillaryData, "family")]
fn get_family(this: Payload) -> i32 {
    this.family
}

#[method(Socket::Option, "level")]
#[method(Socket::AncillaryData, "level")]
fn get_level(this: Payload) -> i32 {
    this.level
}

#[method(Socket::Option, "optname")]
#[method(Socket::AncillaryData, "type")]
fn get_name(this: Payload) -> i32 {
    this.name
}

#[method(Socket::Option, "data", "to_s")]
#[method(Socket::AncillaryData, "data")]
fn get_data(this: Payload) -> RString {
    this.data
}

#[method(Socket::Option, "int")]
#[method(Socket::AncillaryData, "int")]
pub fn read_integer(heap: &Heap, this: Payload) -> Result<i32> {
    this.read_bytes(heap, "int").map(i32::from_ne_bytes)
}
