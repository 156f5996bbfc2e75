//! Lookups that `tcp_connector.rb` runs side by side, each on a native thread.

use std::sync::mpsc::{self, Receiver};

use jrun_concurrency::blocking::retry_after_collection;
use jrun_os::descriptor::borrow;
use jrun_os::environment::Reading;
use jrun_os::socket::resolver::{self, Hints};
use jrun_system::io::stream::{RIo, get_descriptor};
use jrun_vm::prelude::*;

use super::addrinfo::Addrinfo;
use super::errors::{CallResult, create_lookup_error};
use super::lookup::{Lookup, convert_host, convert_service};

/// The name of the call in CRuby's messages for these lookups.
const CALL: &str = "getaddrinfo(3)";

struct PendingLookup(Receiver<Lookup>);

trace_fields!(PendingLookup);

/// Starts to resolve `host` for a TCP connection. A byte is written to `wakeup_pipe` once the result is ready.
#[method(Primitive, "socket_start_lookup", singleton)]
fn start_lookup(
    vm: &mut Vm,
    host: Value,
    service: Value,
    family: i32,
    wakeup_pipe: RIo,
) -> Result<Native<PendingLookup>> {
    let (host, service) = (convert_host(vm, host)?, convert_service(vm, service)?);
    let hints = Hints { family, socket_type: libc::SOCK_STREAM, ..Hints::default() };
    let duplicate = |vm: &mut Vm| Ok(borrow(get_descriptor(vm, wakeup_pipe)?).try_clone_to_owned());
    let wakeup_pipe = retry_after_collection(vm, duplicate)?.or_raise(vm, "dup(2)")?;
    let (sender, receiver) = mpsc::channel();
    let reading = Reading::begin();
    let run_lookup = move || {
        // Both steps fail only if the connection no longer needs this family.
        if sender.send(resolver::find_addresses(&reading, host.as_deref(), service.as_deref(), hints)).is_ok() {
            rustix::io::write(&wakeup_pipe, b".").ok();
        }
    };
    std::thread::Builder::new().spawn(run_lookup).or_raise(vm, CALL)?;
    Ok(Native::new(vm, vm.classes().object, PendingLookup(receiver)))
}

/// Returns the addresses or an exception, or `nil` if the result is not ready or has been taken.
#[method(Primitive, "socket_take_lookup_result", singleton)]
fn take_result(vm: &mut Vm, lookup: Native<PendingLookup>) -> Result {
    let Ok(result) = lookup.get(vm).0.try_recv() else { return Ok(Value::NIL) };
    let matches = match result {
        Ok(matches) => matches,
        Err(error) => return Ok(create_lookup_error(vm, CALL, error).value()),
    };
    let addresses = RArray::new(vm);
    for found in matches {
        addresses.push(vm, Addrinfo::from_match(vm, found, None).into_value(vm)?);
    }
    Ok(addresses.value())
}
