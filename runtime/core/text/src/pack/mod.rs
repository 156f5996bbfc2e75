//! `Array#pack` and `String#unpack`, and the templates that they share.

mod armor;
mod read;
mod write;

use jrun_vm::prelude::*;
use smallvec::SmallVec;

#[derive(Clone, Copy, PartialEq)]
enum Count {
    Absent,
    Star,
    Exactly(usize),
}

#[derive(Clone, Copy)]
enum Kind {
    Integer {
        size: u8,
        signed: bool,
        big_endian: bool,
    },
    Float {
        size: u8,
        big_endian: bool,
    },
    /// Any other directive, by its letter.
    Letter(u8),
}

#[derive(Clone, Copy)]
struct Directive {
    kind: Kind,
    count: Count,
}

impl Count {
    /// The count, where `*` means `all`.
    fn or(self, all: usize) -> usize {
        match self {
            Self::Absent => 1,
            Self::Star => all,
            Self::Exactly(count) => count,
        }
    }
}

/// The Strings that `p` and `P` have packed, by the addresses that stand for them.
fn pointees(heap: &Heap, packed: RString) -> Option<RArray> {
    heap.ivar(packed, sym!("pointees"))?.as_array()
}

fn kind_of(letter: u8, is_native: bool, order: Option<u8>) -> Option<Kind> {
    let native_order = order.map_or(cfg!(target_endian = "big"), |order| order == b'>');
    let integer = |size| Kind::Integer { size, signed: letter.is_ascii_lowercase(), big_endian: native_order };
    Some(match letter {
        b'c' | b'C' => integer(1),
        b's' | b'S' => integer(2),
        b'l' | b'L' if is_native => integer(size_of::<std::ffi::c_long>() as u8),
        b'i' | b'I' | b'l' | b'L' => integer(4),
        b'q' | b'Q' | b'j' | b'J' => integer(8),
        b'n' | b'N' | b'v' | b'V' => Kind::Integer {
            size: if letter.is_ascii_lowercase() { 2 } else { 4 },
            signed: false,
            big_endian: letter | 0x20 == b'n',
        },
        b'f' | b'F' => Kind::Float { size: 4, big_endian: native_order },
        b'd' | b'D' => Kind::Float { size: 8, big_endian: native_order },
        b'e' | b'E' | b'g' | b'G' => {
            Kind::Float { size: if letter.is_ascii_lowercase() { 4 } else { 8 }, big_endian: letter | 0x20 == b'g' }
        }
        _ => b"aAZbBhHUwmMuxX@pP".contains(&letter).then_some(Kind::Letter(letter))?,
    })
}

/// `verb` is `pack` or `unpack`.
fn parse(heap: &Heap, template: RString, verb: &str) -> Result<SmallVec<Directive, 4>> {
    crate::encoding::check_ascii_compatible(heap, template.encoding())?;
    let (mut bytes, mut directives) = (template.bytes(heap).iter().copied().peekable(), SmallVec::new());
    while let Some(letter) = bytes.next() {
        match letter {
            b'\t'..=b'\r' | b' ' => continue,
            b'#' => {
                bytes.find(|&byte| byte == b'\n');
                continue;
            }
            b'%' => return Err(heap.argument_error("% is not supported")),
            _ => {}
        }
        let (mut is_native, mut order) = (false, None);
        while let Some(modifier) = bytes.next_if(|byte| b"_!<>".contains(byte)) {
            if !b"sSiIlLqQjJ".contains(&letter) {
                return Err(
                    heap.argument_error(format!("'{}' allowed only after types sSiIlLqQjJ", char::from(modifier)))
                );
            } else if matches!(modifier, b'_' | b'!') {
                is_native = true;
            } else if order.replace(modifier).is_some() {
                return Err(heap.range_error("Can't use both '<' and '>'"));
            }
        }
        let mut count = if bytes.next_if_eq(&b'*').is_some() { Count::Star } else { Count::Absent };
        while let Some(digit) = bytes.next_if(|byte| count != Count::Star && byte.is_ascii_digit()) {
            let before = if count == Count::Absent { 0 } else { count.or(0) as i64 };
            let more = before.checked_mul(10).and_then(|tens| tens.checked_add((digit - b'0').into()));
            count = Count::Exactly(more.ok_or_else(|| heap.range_error("pack length too big"))? as usize);
        }
        let unknown = || {
            let show = |byte: u8| {
                if (0x20..0x7f).contains(&byte) { char::from(byte).to_string() } else { format!("\\x{byte:02X}") }
            };
            let all: String = template.bytes(heap).iter().copied().map(show).collect();
            heap.argument_error(format!("unknown {verb} directive '{}' in '{all}'", show(letter)))
        };
        directives.push(Directive { kind: kind_of(letter, is_native, order).ok_or_else(unknown)?, count });
    }
    Ok(directives)
}
