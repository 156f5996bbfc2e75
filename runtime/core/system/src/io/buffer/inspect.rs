//! Describing an IO::Buffer.

use jrun_vm::prelude::*;

use super::{EXTERNAL, FILE, INTERNAL, LOCKED, MAPPED, PRIVATE, RBuffer, READONLY, SHARED, parse_amount, parse_offset};

const DEFAULT_ROW_WIDTH: usize = 16;
const MAX_ROW_WIDTH: usize = 1024;
const MAX_INSPECTED_SIZE: usize = 512;

fn format_rows(bytes: &[u8], start_offset: usize, width: usize) -> String {
    let format_row = |(index, row): (usize, &[u8])| {
        let digits: Vec<_> = row.iter().map(|byte| format!(" {byte:02x}")).collect();
        let text: String =
            row.iter().map(|&byte| if matches!(byte, b' '..=b'~') { char::from(byte) } else { '.' }).collect();
        format!(
            "0x{:08x}:{:padded_width$} {text}",
            start_offset + index * width,
            digits.concat(),
            padded_width = 3 * width
        )
    };
    bytes.chunks(width).enumerate().map(format_row).collect::<Vec<_>>().join("\n")
}

#[method(IO::Buffer, "hexdump")]
fn dump_hexadecimal(
    heap: &Heap,
    this: RBuffer,
    offset: Option<Value>,
    length: OrNil<Value>,
    width: Option<Value>,
) -> Result<Option<RString>> {
    let (state, offset) = (*this.get(heap), parse_offset(heap, offset)?);
    let length = length.0.map_or(Ok(usize::MAX), |length| parse_amount(heap, length, "Length"))?;
    let width = width.map_or(Ok(DEFAULT_ROW_WIDTH), |width| parse_amount(heap, width, "Width"))?;
    if !(1..=MAX_ROW_WIDTH).contains(&width) {
        let limit = if width == 0 { "at least 1".into() } else { format!("at most {MAX_ROW_WIDTH}") };
        return Err(heap.argument_error(format!("Width must be {limit}!")));
    }
    if state.memory.is_none() || !state.is_valid(heap) {
        return Ok(None);
    }
    let range = offset.min(state.size)..offset.saturating_add(length).min(state.size);
    state.read(heap, |bytes| Some(RString::binary(heap, format_rows(&bytes[range], offset, width))))
}

#[method(IO::Buffer, "to_s")]
fn describe(heap: &Heap, this: RBuffer) -> RString {
    let state = *this.get(heap);
    let address = state.memory.map_or(0, |memory| memory.get(heap).as_slice(heap).as_ptr().addr() + state.offset);
    let has_flag = |flag| state.flags & flag != 0;
    let labels = [
        (" NULL", state.memory.is_none()),
        (" EXTERNAL", has_flag(EXTERNAL)),
        (" INTERNAL", has_flag(INTERNAL)),
        (" MAPPED", has_flag(MAPPED)),
        (" FILE", has_flag(FILE)),
        (" SHARED", has_flag(SHARED)),
        (" LOCKED", has_flag(LOCKED)),
        (" READONLY", has_flag(READONLY)),
        (" PRIVATE", has_flag(PRIVATE)),
        (" STRING", state.source.and_then(Value::as_string).is_some()),
        (" SLICE", state.source.is_some()),
        (" INVALID", !state.is_valid(heap)),
    ];
    let labels: String = labels.into_iter().filter_map(|(label, applies)| applies.then_some(label)).collect();
    RString::binary(heap, format!("#<{} 0x{address:016x}+{}{labels}>", heap.class_name(this.value()), state.size))
}

#[method(IO::Buffer, "inspect")]
fn inspect(heap: &Heap, this: RBuffer) -> Result<RString> {
    let (text, state) = (describe(heap, this), *this.get(heap));
    if state.size > 0 && state.is_valid(heap) {
        let rows = state
            .read(heap, |bytes| format_rows(&bytes[..state.size.min(MAX_INSPECTED_SIZE)], 0, DEFAULT_ROW_WIDTH))?;
        text.push_bytes(heap, format!("\n{rows}").as_bytes());
        if state.size > MAX_INSPECTED_SIZE {
            text.push_bytes(
                heap,
                format!("\n(and {} more bytes not printed)", state.size - MAX_INSPECTED_SIZE).as_bytes(),
            );
        }
    }
    Ok(text)
}
