//! The exceptions of the socket library.

use std::io;

use jrun_os::socket::Address;
use jrun_os::socket::resolver::{self, LookupError};
use jrun_system::io::transfer::create_timeout_error;
use jrun_vm::prelude::*;

use super::address_format::format_address;
use super::get_class;

pub fn create_socket_error(heap: &Heap, message: impl AsRef<[u8]>) -> Error {
    heap.error(get_class(heap, "SocketError"), message)
}

pub fn create_lookup_error(heap: &Heap, function: &str, error: LookupError) -> Error {
    match error {
        LookupError::System(number) => jrun_objects::system_error(heap, number, "", function),
        LookupError::Resolver(code) => {
            let message = format!("{function}: {}", resolver::describe_error(code));
            heap.error(get_class(heap, "Socket::ResolutionError"), message).with(heap, sym!("error_code"), code)
        }
    }
}

#[method(Socket::ResolutionError, "error_code")]
fn get_error_code(heap: &Heap, this: Value) -> Option<Value> {
    heap.ivar(this, sym!("error_code"))
}

pub fn create_call_error(heap: &Heap, error: impl Into<io::Error>, call: impl AsRef<[u8]>) -> Error {
    jrun_objects::system_error(heap, error.into().raw_os_error().unwrap_or(libc::EINVAL), "", call)
}

pub trait CallResult<T> {
    /// Turns a failure into the Errno exception whose message names `call`.
    fn or_raise(self, heap: &Heap, call: &str) -> Result<T>;
}

impl<T, E: Into<io::Error>> CallResult<T> for std::result::Result<T, E> {
    fn or_raise(self, heap: &Heap, call: &str) -> Result<T> {
        self.map_err(|error| create_call_error(heap, error, call))
    }
}

pub fn create_address_error(heap: &Heap, error: io::Error, call: &str, address: &Address) -> Error {
    create_call_error(heap, error, format!("{call} for {}", format_address(address)))
}

pub fn create_path_error(heap: &Heap, error: io::Error, call: &str, path: RString) -> Error {
    create_call_error(heap, error, format!("{call} for {}", path.text(heap).replace('\0', "\\0")))
}

#[cold]
pub fn create_endpoint_error(vm: &mut Vm, error: io::Error, call: &str, host: Value, port: Value) -> Error {
    let message = vm.inspect_text(host).and_then(|host| {
        let port = vm.stringify(port)?;
        Ok(format!("{call} for {host} port {}", port.text(vm)))
    });
    match message {
        Ok(message) if error.raw_os_error() == Some(libc::ETIMEDOUT) => create_timeout_error(vm, &message),
        Ok(message) => create_call_error(vm, error, message),
        Err(error) => error,
    }
}

#[method(Primitive, "socket_resolution_error", singleton)]
fn create_resolution_error(heap: &Heap, code: i32) -> Value {
    create_lookup_error(heap, "getaddrinfo", LookupError::Resolver(code)).value()
}
