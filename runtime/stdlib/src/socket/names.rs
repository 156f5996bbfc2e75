//! Constants by name: `:INET` and `"AF_INET"` both stand for `Socket::AF_INET`.

use jrun_vm::prelude::*;

use super::constants::CONSTANTS;
use super::errors::create_socket_error;

/// The constants that have one prefix.
#[derive(Clone, Copy)]
pub struct Group {
    prefix: &'static str,
    description: &'static str,
}

pub const FAMILIES: Group = Group { prefix: "AF_", description: "socket domain" };
pub const PROTOCOL_FAMILIES: Group = Group { prefix: "PF_", ..FAMILIES };
pub const SOCKET_TYPES: Group = Group { prefix: "SOCK_", description: "socket type" };
pub const PROTOCOLS: Group = Group { prefix: "IPPROTO_", description: "protocol level" };
pub const SHUTDOWN_MODES: Group = Group { prefix: "SHUT_", description: "shutdown argument" };

impl Group {
    fn list_members(self) -> impl Iterator<Item = (&'static str, i32)> {
        CONSTANTS
            .iter()
            .filter(move |(name, _)| name.starts_with(self.prefix))
            .map(|&(name, value)| (name, value as i32))
    }

    /// Returns the value of `name`, in which the prefix is optional.
    pub fn find_value(self, name: &[u8]) -> Option<i32> {
        let prefix = if self.prefix == "AF_" && name.starts_with(b"PF_") { "PF_" } else { self.prefix };
        let suffix = name.strip_prefix(prefix.as_bytes()).unwrap_or(name);
        let is_match = |name: &str| name.len() == prefix.len() + suffix.len() && name.as_bytes().ends_with(suffix);
        let member = CONSTANTS.iter().find(|(name, _)| is_match(name) && name.starts_with(prefix));
        member.map(|&(_, value)| value as i32)
    }

    pub fn find_name(self, value: i32) -> Option<&'static str> {
        self.list_members().find(|member| member.1 == value).map(|(name, _)| name)
    }

    pub fn find_short_name(self, value: i32) -> Option<&'static str> {
        self.find_name(value).map(|name| &name[self.prefix.len()..])
    }

    /// Converts a Symbol, a String or an Integer.
    pub fn parse(self, vm: &mut Vm, value: Value) -> Result<i32> {
        parse_constant(vm, value, self.description, |name| self.find_value(name))
    }

    /// Like [`Self::parse`], but `nil` means 0.
    pub fn parse_optional(self, vm: &mut Vm, value: OrNil<Value>) -> Result<i32> {
        value.0.map_or(Ok(0), |value| self.parse(vm, value))
    }
}

fn parse_constant(vm: &mut Vm, value: Value, description: &str, find: impl Fn(&[u8]) -> Option<i32>) -> Result<i32> {
    let name = match value.as_symbol() {
        Some(symbol) => Some(RString::from_symbol(vm, symbol)),
        None if value.is_fixnum() => None,
        None => vm.try_string(value)?,
    };
    let Some(name) = name else { return vm.coerce(value) };
    find(name.bytes(vm)).ok_or_else(|| create_socket_error(vm, format!("unknown {description}: {}", name.text(vm))))
}

pub fn is_ip_family(family: i32) -> bool {
    matches!(family, libc::AF_INET | libc::AF_INET6)
}

pub fn parse_level(vm: &mut Vm, family: i32, value: Value) -> Result<i32> {
    parse_constant(vm, value, PROTOCOLS.description, |name| match name {
        b"SOCKET" | b"SOL_SOCKET" => Some(libc::SOL_SOCKET),
        _ => PROTOCOLS.find_value(name).filter(|_| is_ip_family(family)),
    })
}

/// What a number within a protocol level identifies.
#[derive(Clone, Copy, PartialEq)]
pub enum Namespace {
    Options,
    ControlMessages,
}

impl Namespace {
    pub fn find_group(self, family: i32, level: i32) -> Option<Group> {
        let (prefix, option, message) = match level {
            libc::SOL_SOCKET if self == Self::Options => ("SO_", "socket level option name", ""),
            libc::SOL_SOCKET => ("SCM_", "", "UNIX control message"),
            _ if !is_ip_family(family) => return None,
            libc::IPPROTO_IP => ("IP_", "IP level option name", "IP control message"),
            libc::IPPROTO_IPV6 => ("IPV6_", "IPv6 level option name", "IPv6 control message"),
            libc::IPPROTO_TCP => ("TCP_", "TCP level option name", "TCP control message"),
            libc::IPPROTO_UDP => ("UDP_", "UDP level option name", "UDP control message"),
            _ => return None,
        };
        Some(Group { prefix, description: if self == Self::Options { option } else { message } })
    }

    /// Converts a level and a name within it.
    pub fn parse(self, vm: &mut Vm, family: i32, level: Value, name: Value) -> Result<(i32, i32)> {
        let level = parse_level(vm, family, level)?;
        let name = match self.find_group(family, level) {
            Some(group) => group.parse(vm, name)?,
            None => vm.coerce(name)?,
        };
        Ok((level, name))
    }
}
