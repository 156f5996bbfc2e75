//! The operations on streams that Ractors need.

use jrun_concurrency::ractor::{STREAM_OPERATIONS, StreamOperations};
use jrun_vm::prelude::*;

use crate::io::Stream;
use crate::io::mode::Mode;

pub fn install() {
    STREAM_OPERATIONS.get_or_init(|| StreamOperations { create_standard_streams, take_stream });
}

fn create_standard_streams(heap: &Heap) -> [Value; 3] {
    [(0, "<STDIN>"), (1, "<STDOUT>"), (2, "<STDERR>")].map(|(descriptor, name)| {
        let access = if descriptor == 0 { libc::O_RDONLY } else { libc::O_WRONLY };
        let mut stream = Stream::new(descriptor, Mode::from_flags(access));
        stream.path = Some(RString::ascii(heap, name));
        stream.is_sync = descriptor == 2;
        stream.detect_terminal();
        Native::new(heap, heap.classes().io, stream).value()
    })
}

fn take_stream(heap: &Heap, io: Value) -> Option<Value> {
    let stream = std::mem::take(&mut *io.as_native::<Stream>()?.get_mut(heap));
    Some(Native::new(heap, heap.real_class_of(io), stream).value())
}
