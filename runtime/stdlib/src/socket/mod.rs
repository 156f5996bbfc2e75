//! The socket library. `convenience.rb` and `tcp_connector.rb` hold the methods that only combine others.
//!
//! Sockets are created in non-blocking mode, but nothing relies on that: a call either passes MSG_DONTWAIT or releases
//! the global lock.

mod address_format;
mod addrinfo;
mod ancillary;
mod background_lookup;
mod connection;
mod constants;
mod descriptor;
mod errors;
mod inet;
mod interfaces;
mod lookup;
mod message;
mod name_service;
mod names;
mod option;
mod option_format;
mod payload;
mod transfer;
mod unix;

use jrun_vm::module::Allocator;
use jrun_vm::prelude::*;

/// Each class with its superclass, which comes before it.
const CLASSES: [(&str, &str); 16] = [
    ("BasicSocket", "IO"),
    ("Addrinfo", "Object"),
    ("Socket", "BasicSocket"),
    ("IPSocket", "BasicSocket"),
    ("TCPSocket", "IPSocket"),
    ("TCPServer", "TCPSocket"),
    ("UDPSocket", "IPSocket"),
    ("UNIXSocket", "BasicSocket"),
    ("UNIXServer", "UNIXSocket"),
    ("SocketError", "StandardError"),
    ("Socket::ResolutionError", "SocketError"),
    ("Socket::Option", "Object"),
    ("Socket::AncillaryData", "Object"),
    ("Socket::Ifaddr", "Object"),
    ("Socket::UDPSource", "Object"),
    ("Socket::TCPConnector", "Object"),
];

/// The classes in the order of [`CLASSES`], for code that has no `Vm`.
#[derive(Default)]
struct DefinedClasses(Vec<RModule>);

trace_fields!(DefinedClasses: 0);

pub fn load(vm: &mut Vm) -> Result<()> {
    if vm.builtin("BasicSocket").is_some() {
        return Ok(());
    }
    for (path, superclass) in CLASSES {
        let class = vm.define_class(path, vm.builtin(superclass).unwrap_or(vm.classes().object));
        vm.state::<DefinedClasses>().get_mut(vm).0.push(class);
    }
    get_class(vm, "BasicSocket").undefine_builtin(vm, "initialize");
    get_class(vm, "IPSocket").undefine_builtin(vm, "getpeereid");
    get_class(vm, "Addrinfo").set_allocator(Allocator::Native(addrinfo::allocate));
    get_class(vm, "Socket::Ifaddr").set_allocator(Allocator::Undefined);
    let socket = get_class(vm, "Socket");
    for module in [socket, vm.define_module("Socket::Constants")] {
        for &(name, value) in constants::CONSTANTS {
            module.define_constant(vm, name, Value::fixnum(value));
        }
    }
    vm.call(socket.value(), sym!("private_constant"), &[sym!("TCPConnector").into()])?;
    vm.define_ruby_methods("socket/convenience.rb", include_str!("convenience.rb"));
    vm.define_ruby_methods("socket/tcp_connector.rb", include_str!("tcp_connector.rb"));
    Ok(())
}

/// Returns a class that [`load`] has defined.
fn get_class(heap: &Heap, path: &str) -> RModule {
    let index = CLASSES.iter().position(|&(other, _)| other == path);
    index
        .and_then(|index| heap.state::<DefinedClasses>().get(heap).0.get(index).copied())
        .unwrap_or(heap.classes().object)
}
