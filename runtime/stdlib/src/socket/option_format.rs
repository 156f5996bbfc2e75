//! The values of socket options as `Socket::Option#inspect` shows them.

use std::net::{Ipv4Addr, Ipv6Addr};

use libc::{IPPROTO_IP, IPPROTO_IPV6, IPPROTO_TCP, SOL_SOCKET};

use super::address_format::format_interface;
use super::names::SOCKET_TYPES;
use super::payload::{read_integers, read_time};

/// Returns `None` if the option is unknown or `data` has the wrong size.
pub fn format_option(level: i32, name: i32, data: &[u8]) -> Option<String> {
    let read_integer = || read_integers(data).map(|[number]| number);
    match (level, name) {
        (
            SOL_SOCKET,
            libc::SO_DEBUG | libc::SO_ACCEPTCONN | libc::SO_BROADCAST | libc::SO_REUSEADDR | libc::SO_KEEPALIVE,
        )
        | (SOL_SOCKET, libc::SO_OOBINLINE | libc::SO_SNDBUF | libc::SO_RCVBUF | libc::SO_DONTROUTE)
        | (SOL_SOCKET, libc::SO_RCVLOWAT | libc::SO_SNDLOWAT)
        | (IPPROTO_IP, libc::IP_MULTICAST_LOOP | libc::IP_MULTICAST_TTL)
        | (
            IPPROTO_IPV6,
            libc::IPV6_MULTICAST_HOPS | libc::IPV6_MULTICAST_LOOP | libc::IPV6_UNICAST_HOPS | libc::IPV6_V6ONLY,
        )
        | (IPPROTO_TCP, libc::TCP_NODELAY) => read_integer().map(|number| number.to_string()),
        (SOL_SOCKET, libc::SO_ERROR) => {
            read_integer().map(|number| format!("{} ({number})", jrun_objects::exception::errno::describe(number)))
        }
        (SOL_SOCKET, libc::SO_TYPE) => read_integer()
            .map(|number| SOCKET_TYPES.find_name(number).map_or_else(|| number.to_string(), str::to_owned)),
        (SOL_SOCKET, libc::SO_LINGER) => read_integers(data).map(|[state, seconds]| match state {
            0 => format!("off {seconds}sec"),
            1 => format!("on {seconds}sec"),
            _ => format!("on({state}) {seconds}sec"),
        }),
        (SOL_SOCKET, libc::SO_RCVTIMEO | libc::SO_SNDTIMEO) => {
            read_time(data).map(|[seconds, microseconds]| format!("{seconds}.{microseconds:06}sec"))
        }
        (SOL_SOCKET, libc::SO_PEERCRED) => read_integers(data)
            .map(|numbers| numbers.map(i32::cast_unsigned))
            .map(|[process, user, group]| format!("pid={process} euid={user} egid={group} (ucred)")),
        (IPPROTO_IP, libc::IP_MULTICAST_IF) => read_integer().map(format_ipv4).or_else(|| format_ipv4_request(data)),
        (IPPROTO_IP, libc::IP_ADD_MEMBERSHIP | libc::IP_DROP_MEMBERSHIP) => read_integers::<2>(data)
            .map(|addresses| addresses.map(format_ipv4).join(" "))
            .or_else(|| format_ipv4_request(data)),
        (IPPROTO_IPV6, libc::IPV6_MULTICAST_IF) => read_integer().map(|index| format_interface(index, "")),
        (IPPROTO_IPV6, libc::IPV6_ADD_MEMBERSHIP | libc::IPV6_DROP_MEMBERSHIP) => read_ipv6_with_index(data)
            .map(|(group, index)| format!("{group} {}", format_interface(index, "interface:"))),
        (IPPROTO_TCP, libc::TCP_INFO) => format_tcp_info(data),
        _ => None,
    }
}

pub fn format_ipv4(field: i32) -> String {
    Ipv4Addr::from(field.to_ne_bytes()).to_string()
}

/// Reads an `ipv6_mreq` or an `in6_pktinfo`.
pub fn read_ipv6_with_index(data: &[u8]) -> Option<(Ipv6Addr, i32)> {
    let (&octets, rest) = data.split_first_chunk::<16>()?;
    read_integers(rest).map(|[index]| (octets.into(), index))
}

/// Formats an `ip_mreqn`.
fn format_ipv4_request(data: &[u8]) -> Option<String> {
    let [group, local, index] = read_integers(data)?;
    Some(format!("{} {} {}", format_ipv4(group), format_ipv4(local), format_interface(index, "ifindex:")))
}

/// The 32-bit fields of `tcp_info`, each with the number of its digits that are a fraction of a second.
#[rustfmt::skip]
const TCP_COUNTERS: [(&str, usize); 24] = [
    ("rto", 6), ("ato", 6), ("snd_mss", 0), ("rcv_mss", 0), ("unacked", 0), ("sacked", 0), ("lost", 0), ("retrans", 0),
    ("fackets", 0), ("last_data_sent", 3), ("last_ack_sent", 3), ("last_data_recv", 3), ("last_ack_recv", 3),
    ("pmtu", 0), ("rcv_ssthresh", 0), ("rtt", 6), ("rttvar", 6), ("snd_ssthresh", 0), ("snd_cwnd", 0), ("advmss", 0),
    ("reordering", 0), ("rcv_rtt", 6), ("rcv_space", 0), ("total_retrans", 0),
];
#[rustfmt::skip]
const TCP_STATES: [&str; 12] = [
    "0", "ESTABLISHED", "SYN_SENT", "SYN_RECV", "FIN_WAIT1", "FIN_WAIT2", "TIME_WAIT", "CLOSED", "CLOSE_WAIT", "LAST_ACK",
    "LISTEN", "CLOSING",
];
const CONGESTION_STATES: [&str; 5] = ["Open", "Disorder", "CWR", "Recovery", "Loss"];
const TCP_OPTIONS: [&str; 6] = ["TIMESTAMPS", "SACK", "WSCALE", "ECN", "ECN_SEEN", "SYN_DATA"];

fn format_tcp_info(data: &[u8]) -> Option<String> {
    let (&[state, congestion, retransmits, probes, backoff, options, _, _], rest) = data.split_first_chunk()?;
    let (counters, excess) = rest.split_at_checked(TCP_COUNTERS.len() * size_of::<u32>())?;
    let get_name = |names: &[&str], number: u8| {
        names.get(usize::from(number)).map_or_else(|| number.to_string(), |&name| name.into())
    };
    let mut option_names: Vec<_> =
        (0..TCP_OPTIONS.len()).filter(|bit| options >> bit & 1 == 1).map(|bit| TCP_OPTIONS[bit].to_owned()).collect();
    let unknown_options = options >> TCP_OPTIONS.len() << TCP_OPTIONS.len();
    if unknown_options != 0 || option_names.is_empty() {
        option_names.push(unknown_options.to_string());
    }
    let mut text = format!(
        "state={} ca_state={} retransmits={retransmits} probes={probes} backoff={backoff} options={}",
        get_name(&TCP_STATES, state),
        get_name(&CONGESTION_STATES, congestion),
        option_names.join(","),
    );
    for ((name, digits), &bytes) in TCP_COUNTERS.into_iter().zip(counters.as_chunks().0) {
        let (value, scale) = (u32::from_ne_bytes(bytes), 10u32.pow(digits as u32));
        text += &match digits {
            0 => format!(" {name}={value}"),
            _ => format!(" {name}={}.{:0digits$}s", value / scale, value % scale),
        };
    }
    if !excess.is_empty() {
        text += &format!(" ({} bytes too long)", excess.len());
    }
    Some(text)
}
