//! The text of `Addrinfo#inspect_sockaddr`.

use jrun_os::socket::{Address, interfaces};

use super::lookup::find_numeric_host;
use super::names::FAMILIES;

pub fn format_address(address: &Address) -> String {
    match (address.as_bytes().len(), address.get_family()) {
        (0, _) => "empty-sockaddr".into(),
        (1, _) => "too-short-sockaddr".into(),
        (_, libc::AF_UNSPEC) => "UNSPEC".into(),
        (_, libc::AF_INET) => format_ipv4(address),
        (_, libc::AF_INET6) => format_ipv6(address),
        (_, libc::AF_UNIX) => format_path(address.get_unix_path()),
        (_, libc::AF_PACKET) => format_link(address.as_bytes()),
        (_, family) => match FAMILIES.find_name(family) {
            Some(name) => format!("{name} address format unknown"),
            None => format!("unknown address family {family}"),
        },
    }
}

/// Returns the interface's name, or else `prefix` and the index.
pub fn format_interface(index: i32, prefix: &str) -> String {
    interfaces::find_name(index as u32).unwrap_or_else(|| format!("{prefix}{index}"))
}

fn format_hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(":")
}

fn format_ipv4(address: &Address) -> String {
    let (bytes, expected) = (address.as_bytes(), size_of::<libc::sockaddr_in>());
    let mut text = [4, 5, 6, 7].map(|offset| bytes.get(offset).map_or("?".into(), u8::to_string)).join(".");
    match address.get_port() {
        _ if bytes.len() <= 4 => text += ":?",
        0 => {}
        port => text += &format!(":{port}"),
    }
    if bytes.len() != expected {
        text += &format!(" ({} bytes for {expected} bytes sockaddr_in)", bytes.len());
    }
    text
}

fn format_ipv6(address: &Address) -> String {
    let length = address.as_bytes().len();
    let (Some(excess), Ok(host)) = (length.checked_sub(size_of::<libc::sockaddr_in6>()), find_numeric_host(address))
    else {
        return format!("too-short-AF_INET6-sockaddr {length} bytes");
    };
    let text = match address.get_port() {
        0 => host,
        port => format!("[{host}]:{port}"),
    };
    if excess == 0 { text } else { format!("{text}(sockaddr {excess} bytes too long)") }
}

fn format_path(path: &[u8]) -> String {
    match path {
        [] => "empty-path-AF_UNIX-sockaddr".into(),
        _ if !path.iter().all(u8::is_ascii_graphic) => format!("UNIX:{}", format_hexadecimal(path)),
        [b'/', ..] => String::from_utf8_lossy(path).into(),
        _ => format!("UNIX {}", String::from_utf8_lossy(path)),
    }
}

/// Formats a `sockaddr_ll`, which may be truncated.
fn format_link(bytes: &[u8]) -> String {
    const PACKET_TYPES: [&str; 5] = ["HOST", "BROADCAST", "MULTICAST", "OTHERHOST", "OUTGOING"];
    let mut fields = Vec::new();
    if let Some(&[high, low]) = bytes.get(2..4) {
        fields.push(format!("protocol={}", u16::from_be_bytes([high, low])));
    }
    if let Some(&index) = bytes.get(4..).and_then(<[u8]>::first_chunk) {
        fields.push(format_interface(i32::from_ne_bytes(index), "ifindex="));
    }
    if let Some(&hardware_type) = bytes.get(8..).and_then(<[u8]>::first_chunk) {
        fields.push(format!("hatype={}", u16::from_ne_bytes(hardware_type)));
    }
    if let Some(&number) = bytes.get(10) {
        fields.push(
            PACKET_TYPES.get(usize::from(number)).map_or_else(|| format!("pkttype={number}"), |&name| name.into()),
        );
    }
    let mut is_complete = false;
    if let Some((&length, hardware)) = bytes.get(11..).and_then(<[u8]>::split_first) {
        is_complete = hardware.len() == usize::from(length);
        if !is_complete {
            fields.push(format!("halen={length}"));
        }
        if !hardware.is_empty() {
            let digits = format_hexadecimal(&hardware[..hardware.len().min(length.into())]);
            fields.push(if length == 0 { "hwaddr".into() } else { format!("hwaddr={digits}") });
        }
    }
    if !is_complete {
        fields.push(format!("({} bytes for {} bytes sockaddr_ll)", bytes.len(), size_of::<libc::sockaddr_ll>()));
    }
    format!("PACKET[{}]", fields.join(" "))
}
