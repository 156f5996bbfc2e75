//! `getsockopt`, `setsockopt` and Socket::Option.

use jrun_os::socket as os;
use jrun_system::io::stream::{RIo, get_descriptor};
use jrun_vm::prelude::*;

use super::descriptor::get_family;
use super::errors::CallResult;
use super::names::Namespace::Options;
use super::option_format::format_option;
use super::payload::{self, Payload, read_integer, read_integers};

#[method(BasicSocket, "getsockopt")]
fn get_option(vm: &mut Vm, this: RIo, level: Value, name: Value) -> Result {
    let family = get_family(vm, this)?;
    let (level, name) = Options.parse(vm, family, level, name)?;
    let data = os::get_option(get_descriptor(vm, this)?, level, name).or_raise(vm, "getsockopt(2)")?;
    Payload { family, level, name, data: RString::binary(vm, data) }.create_object(vm, Options)
}

#[method(BasicSocket, "setsockopt")]
fn set_option(vm: &mut Vm, this: RIo, arguments: &[Value]) -> Result<i32> {
    let [level, name, value] = if let [option] = *arguments {
        if !vm.responds_to(option, sym!("optname"))? {
            return Err(vm.type_error("wrong number of arguments (given 1, expected 3)"));
        }
        [
            vm.call(option, sym!("level"), &[])?,
            vm.call(option, sym!("optname"), &[])?,
            vm.call(option, sym!("data"), &[])?,
        ]
    } else {
        vm.check_arity(arguments.len(), 3, 3)?;
        [arguments[0], arguments[1], arguments[2]]
    };
    // The family only decides which names are known.
    let family = if level.is_fixnum() && name.is_fixnum() { libc::AF_UNSPEC } else { get_family(vm, this)? };
    let (level, name) = Options.parse(vm, family, level, name)?;
    let data = match value {
        Value::TRUE | Value::FALSE => i32::from(value.is_truthy()).to_ne_bytes().to_vec(),
        _ if value.is_fixnum() => vm.coerce::<i32>(value)?.to_ne_bytes().to_vec(),
        _ => vm.coerce::<RString>(value)?.bytes(vm).to_vec(),
    };
    os::set_option(get_descriptor(vm, this)?, level, name, &data).or_raise(vm, "setsockopt(2)").map(|()| 0)
}

#[method(Socket::Option, "initialize")]
fn initialize(vm: &mut Vm, this: Value, family: Value, level: Value, name: Value, data: RString) -> Result {
    Payload::parse(vm, Options, [family, level, name], data)?.store(vm, Options, this)
}

fn create(vm: &mut Vm, key: [Value; 3], data: &[u8]) -> Result {
    Payload::parse(vm, Options, key, RString::binary(vm, data))?.create_object(vm, Options)
}

#[method(Socket::Option, "int", singleton)]
fn create_integer(vm: &mut Vm, family: Value, level: Value, name: Value, number: i32) -> Result {
    create(vm, [family, level, name], &number.to_ne_bytes())
}

#[method(Socket::Option, "byte", singleton)]
fn create_byte(vm: &mut Vm, family: Value, level: Value, name: Value, number: i32) -> Result {
    create(vm, [family, level, name], &[number as u8])
}

#[method(Socket::Option, "bool", singleton)]
fn create_boolean(vm: &mut Vm, family: Value, level: Value, name: Value, is_enabled: bool) -> Result {
    create_integer(vm, family, level, name, is_enabled.into())
}

#[method(Socket::Option, "linger", singleton)]
fn create_linger(vm: &mut Vm, state: Value, seconds: i32) -> Result {
    let state = if vm.responds_to(state, sym!("to_int"))? { vm.coerce(state)? } else { i32::from(state.is_truthy()) };
    let key = [libc::AF_UNSPEC, libc::SOL_SOCKET, libc::SO_LINGER].map(Value::from);
    create(vm, key, [state, seconds].map(i32::to_ne_bytes).as_flattened())
}

#[method(Socket::Option, "ipv4_multicast_loop", singleton)]
fn create_multicast_loop(vm: &mut Vm, number: i32) -> Result {
    create(vm, [libc::AF_INET, libc::IPPROTO_IP, libc::IP_MULTICAST_LOOP].map(Value::from), &number.to_ne_bytes())
}

#[method(Socket::Option, "ipv4_multicast_ttl", singleton)]
fn create_multicast_ttl(vm: &mut Vm, number: i32) -> Result {
    create(vm, [libc::AF_INET, libc::IPPROTO_IP, libc::IP_MULTICAST_TTL].map(Value::from), &number.to_ne_bytes())
}

#[method(Socket::Option, "byte")]
fn read_byte(heap: &Heap, this: Payload) -> Result<u8> {
    this.read_bytes(heap, "char").map(|[byte]| byte)
}

#[method(Socket::Option, "bool")]
fn read_boolean(heap: &Heap, this: Payload) -> Result<bool> {
    match this.data.bytes(heap) {
        &[byte] => Ok(byte != 0),
        _ => read_integer(heap, this).map(|number| number != 0),
    }
}

#[method(Socket::Option, "linger")]
fn read_linger(heap: &Heap, this: Payload) -> Result<(Value, i32)> {
    if !this.is(libc::SOL_SOCKET, libc::SO_LINGER) {
        return Err(heap.type_error("linger socket option expected"));
    }
    let data = this.read_bytes::<{ size_of::<libc::linger>() }>(heap, "struct linger")?;
    let [state, seconds] = read_integers(&data).unwrap_or_default();
    Ok((if matches!(state, 0 | 1) { (state == 1).into() } else { state.into() }, seconds))
}

fn read_ipv4_option(heap: &Heap, option: Payload, name: i32, description: &str) -> Result<i32> {
    if option.family != libc::AF_INET || !option.is(libc::IPPROTO_IP, name) {
        return Err(heap.type_error(format!("{description} socket option expected")));
    }
    read_integer(heap, option)
}

#[method(Socket::Option, "ipv4_multicast_loop")]
fn read_multicast_loop(heap: &Heap, this: Payload) -> Result<i32> {
    read_ipv4_option(heap, this, libc::IP_MULTICAST_LOOP, "ipv4_multicast_loop")
}

#[method(Socket::Option, "ipv4_multicast_ttl")]
fn read_multicast_ttl(heap: &Heap, this: Payload) -> Result<i32> {
    read_ipv4_option(heap, this, libc::IP_MULTICAST_TTL, "ipv4_multicast_ttl")
}

#[method(Socket::Option, "unpack")]
fn unpack(vm: &mut Vm, this: Payload, template: Value) -> Result {
    vm.call(this.data.value(), sym!("unpack"), &[template])
}

#[method(Socket::Option, "inspect")]
fn inspect(vm: &mut Vm, this: Value) -> Result<String> {
    payload::inspect(vm, this, Options, |vm, option| {
        Ok(format_option(option.level, option.name, option.data.bytes(vm)))
    })
}
