//! The text forms of binary data that `pack` knows: Base64, uuencoding and quoted-printable, with Ruby's leniency.

use std::io::Write;

use crate::escape::leading_hex;

const BASE64: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
const UUENCODE: &[u8; 64] = b"`!\"#$%&'()*+,-./0123456789:;<=>?@ABCDEFGHIJKLMNOPQRSTUVWXYZ[\\]^_";
const NOT_A_DIGIT: u8 = 0xff;
const BASE64_VALUES: [u8; 256] = {
    let (mut values, mut value) = ([NOT_A_DIGIT; 256], 0);
    while value < 64 {
        values[BASE64[value] as usize] = value as u8;
        value += 1;
    }
    values
};

fn push_sextets(output: &mut Vec<u8>, bytes: &[u8], digits: &[u8; 64], padding: u8) {
    let digit = |bits: u8| digits[usize::from(bits & 63)];
    let spell = |[a, b, c]: [u8; 3]| [digit(a >> 2), digit(a << 4 | b >> 4), digit(b << 2 | c >> 6), digit(c)];
    let (triples, rest) = bytes.as_chunks();
    let start = output.len();
    output.resize(start + triples.len() * 4, 0);
    output[start..].as_chunks_mut().0.iter_mut().zip(triples).for_each(|(quad, &triple)| *quad = spell(triple));
    if let [first, ..] = *rest {
        let mut last = spell([first, rest.get(1).copied().unwrap_or(0), 0]);
        last[rest.len() + 1..].fill(padding);
        output.extend(last);
    }
}

/// Each line holds `line` bytes. Zero means one line with no end.
pub fn encode_base64(output: &mut Vec<u8>, bytes: &[u8], line: usize) {
    for chunk in bytes.chunks(if line == 0 { usize::MAX } else { line }) {
        push_sextets(output, chunk, BASE64, b'=');
        output.extend((line > 0).then_some(b'\n'));
    }
}

pub fn uuencode(output: &mut Vec<u8>, bytes: &[u8], line: usize) {
    for chunk in bytes.chunks(line) {
        output.push(b' ' + chunk.len() as u8);
        push_sextets(output, chunk, UUENCODE, b'`');
        output.push(b'\n');
    }
}

fn join_sextets([a, b, c, d]: [u8; 4]) -> [u8; 3] {
    [a << 2 | b >> 4, b << 4 | c >> 2, c << 6 | d]
}

/// Skips what is not a digit, and stops at padding.
pub fn decode_base64(text: &[u8]) -> Vec<u8> {
    let (mut output, mut group, mut count) = (Vec::with_capacity(text.len() / 4 * 3 + 2), [0; 4], 0);
    let (mut rest, value_of) = (text, |byte: u8| BASE64_VALUES[usize::from(byte)]);
    loop {
        while count == 0
            && let &[a, b, c, d, ref tail @ ..] = rest
            && let values = [value_of(a), value_of(b), value_of(c), value_of(d)]
            && values[0] | values[1] | values[2] | values[3] != NOT_A_DIGIT
        {
            output.extend_from_slice(&join_sextets(values));
            rest = tail;
        }
        let Some(&byte) = rest.split_off_first() else { break };
        match value_of(byte) {
            NOT_A_DIGIT if byte == b'=' && count >= 2 => break,
            NOT_A_DIGIT => continue,
            value => group[count] = value,
        }
        count = (count + 1) % 4;
        if count == 0 {
            output.extend(join_sextets(group));
        }
    }
    output.extend(&join_sextets(group)[..count.saturating_sub(1)]);
    output
}

/// Takes only the one canonical spelling of the data.
pub fn decode_strict_base64(text: &[u8]) -> Option<Vec<u8>> {
    let (bytes, mut canonical) = (decode_base64(text), Vec::with_capacity(text.len()));
    encode_base64(&mut canonical, &bytes, 0);
    (canonical == text).then_some(bytes)
}

/// Also gives how much of `text` it has read.
pub fn uudecode(text: &[u8]) -> (Vec<u8>, usize) {
    let (mut output, mut bytes) = (Vec::new(), text.iter().copied().peekable());
    while let Some(marker) = bytes.next_if(|byte| (b'!'..b'a').contains(byte)) {
        // The result is never longer than three quarters of the text.
        let end = (output.len() + usize::from((marker - b' ') & 63)).min(text.len() * 3 / 4);
        while output.len() < end && bytes.peek().is_some() {
            let mut digit =
                || bytes.next_if(|byte| (b' '..b'a').contains(byte)).map_or(0, |byte| byte.wrapping_sub(b' ') & 63);
            output.extend(join_sextets([digit(), digit(), digit(), digit()]));
        }
        output.resize(end, 0);
        // A line may end in a checksum.
        bytes.next_if(|&byte| byte != b'\r' && byte != b'\n');
        bytes.next_if_eq(&b'\r');
        bytes.next_if_eq(&b'\n');
    }
    (output, text.len() - bytes.count())
}

pub fn encode_quoted_printable(output: &mut Vec<u8>, bytes: &[u8], line: usize) {
    let (mut column, mut follows_blank) = (0, false);
    for &byte in bytes {
        match byte {
            b'\n' => {
                output.extend_from_slice(if follows_blank { b"=\n\n" } else { b"\n" });
                column = 0;
            }
            b'\t' | b' '..=b'<' | b'>'..=b'~' => {
                output.push(byte);
                column += 1;
            }
            _ => {
                drop(write!(output, "={byte:02X}"));
                column += 3;
            }
        }
        follows_blank = matches!(byte, b' ' | b'\t');
        if column > line {
            output.extend_from_slice(b"=\n");
            (column, follows_blank) = (0, false);
        }
    }
    if column > 0 {
        output.extend_from_slice(b"=\n");
    }
}

/// Everything from a malformed escape on is kept as it is.
pub fn decode_quoted_printable(mut text: &[u8]) -> Vec<u8> {
    let mut output = Vec::with_capacity(text.len());
    loop {
        text = match text {
            [b'=', b'\n', rest @ ..] | [b'=', b'\r', b'\n', rest @ ..] => rest,
            [b'=', rest @ ..] => {
                let (byte, 2) = leading_hex(rest, 2) else { break };
                output.push(byte as u8);
                &rest[2..]
            }
            [byte, rest @ ..] => {
                output.push(*byte);
                rest
            }
            [] => break,
        };
    }
    output.extend_from_slice(text);
    output
}
