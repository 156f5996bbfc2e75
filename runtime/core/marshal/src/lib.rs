//! Marshal: objects as bytes, in CRuby's format 4.8.
//!
//! Start at `dump`, which writes the format; `load` reads it.

#![forbid(unsafe_code)]

mod dump;
mod load;
mod source;

use jrun_vm::prelude::*;

const VERSION: [u8; 2] = [4, 8];

/// The byte that each kind of item starts with.
mod tag {
    pub const NIL: u8 = b'0';
    pub const TRUE: u8 = b'T';
    pub const FALSE: u8 = b'F';
    pub const SMALL_INTEGER: u8 = b'i';
    pub const BIG_INTEGER: u8 = b'l';
    pub const FLOAT: u8 = b'f';
    pub const SYMBOL: u8 = b':';
    pub const SYMBOL_LINK: u8 = b';';
    pub const OBJECT_LINK: u8 = b'@';
    pub const STRING: u8 = b'"';
    pub const REGEXP: u8 = b'/';
    pub const ARRAY: u8 = b'[';
    pub const HASH: u8 = b'{';
    pub const HASH_WITH_DEFAULT: u8 = b'}';
    pub const STRUCT: u8 = b'S';
    pub const OBJECT: u8 = b'o';
    pub const CLASS: u8 = b'c';
    pub const MODULE: u8 = b'm';
    pub const CLASS_OR_MODULE: u8 = b'M';
    /// What `_dump` gave.
    pub const USER_BYTES: u8 = b'u';
    /// What `marshal_dump` gave.
    pub const USER_OBJECT: u8 = b'U';
    /// What `_dump_data` gave.
    pub const USER_DATA: u8 = b'd';
    /// The next item is followed by variables.
    pub const WITH_VARIABLES: u8 = b'I';
    /// The next item is extended by a module.
    pub const EXTENDED: u8 = b'e';
    /// The next item is of a subclass of its kind.
    pub const SUBCLASS: u8 = b'C';
}

pub fn install(vm: &mut Vm) {
    let module = vm.define_module("Marshal");
    module.define_constant(vm, "MAJOR_VERSION", VERSION[0]);
    module.define_constant(vm, "MINOR_VERSION", VERSION[1]);
}

fn is_struct(heap: &Heap, class: RModule) -> bool {
    class.has_ancestor(heap.classes().structure) || class.has_ancestor(heap.classes().data)
}

fn is_set(vm: &Vm, class: RModule) -> bool {
    vm.builtin("Set").is_some_and(|set| class.has_ancestor(set))
}

#[cold]
fn io_needed_error(heap: &Heap) -> Error {
    heap.type_error("instance of IO needed")
}
