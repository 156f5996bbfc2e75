//! The control messages of `sendmsg` and `recvmsg`, in Linux's layout: a length word, a level, a type and padded data.

use std::os::fd::{FromRawFd, OwnedFd};

const ALIGNMENT: usize = size_of::<usize>();
pub const HEADER_SIZE: usize = size_of::<libc::cmsghdr>();

pub struct ControlMessage {
    pub level: i32,
    pub message_type: i32,
    pub data: Vec<u8>,
    /// The descriptors that SCM_RIGHTS has passed.
    pub descriptors: Vec<OwnedFd>,
}

pub fn append_message(buffer: &mut Vec<u8>, level: i32, message_type: i32, data: &[u8]) {
    buffer.extend((HEADER_SIZE + data.len()).to_ne_bytes());
    buffer.extend(level.to_ne_bytes());
    buffer.extend(message_type.to_ne_bytes());
    buffer.extend(data);
    buffer.resize(buffer.len().next_multiple_of(ALIGNMENT), 0);
}

/// # Safety
/// `buffer` must come from `recvmsg` and be parsed only once, since the result owns its descriptors.
pub(super) unsafe fn parse_messages(mut buffer: &[u8]) -> Vec<ControlMessage> {
    let mut messages = Vec::new();
    while let Some((&length, rest)) = buffer.split_first_chunk()
        && let Some((&level, rest)) = rest.split_first_chunk()
        && let Some((&message_type, rest)) = rest.split_first_chunk()
    {
        let (level, message_type) = (i32::from_ne_bytes(level), i32::from_ne_bytes(message_type));
        let data = &rest[..usize::from_ne_bytes(length).saturating_sub(HEADER_SIZE).min(rest.len())];
        let has_descriptors = (level, message_type) == (libc::SOL_SOCKET, libc::SCM_RIGHTS);
        let numbers = if has_descriptors { data.as_chunks().0 } else { &[] };
        // SAFETY: the caller's promise.
        let descriptors = numbers.iter().map(|&fd| unsafe { OwnedFd::from_raw_fd(i32::from_ne_bytes(fd)) }).collect();
        messages.push(ControlMessage { level, message_type, data: data.to_vec(), descriptors });
        buffer = rest.get(data.len().next_multiple_of(ALIGNMENT)..).unwrap_or_default();
    }
    messages
}
