//! Transcoders, which are the single steps of a conversion, and the search for a path of them between two encodings.

use std::sync::LazyLock;

use jrun_vm::prelude::Encoding;
use smallvec::SmallVec;

use super::iso2022::{Dialect, Iso2022};
use super::step::{Stop, clamp_input, convert_characters};
use super::table::LazyTable;
use super::unicode_forms::{ByteOrder, MacComposer, WideForm, convert_cesu8};

/// The algorithm of a transcoder, with its state.
#[derive(Clone)]
pub enum Algorithm {
    Table(&'static LazyTable),
    WideDecoder(WideForm),
    WideEncoder(WideForm),
    Cesu8 {
        source: Encoding,
        destination: Encoding,
    },
    MacComposer(MacComposer),
    Iso2022Decoder(Iso2022),
    Iso2022Encoder(Iso2022),
    /// Replaces each of the bytes by its text.
    Escape(&'static [(u8, &'static str)]),
    /// Replaces `\r\n` and `\r` by `\n`.
    UniversalNewline {
        follows_return: bool,
    },
    Quote {
        is_open: bool,
    },
}

impl Algorithm {
    /// Converts characters as [`convert_characters`] does.
    pub fn convert(&mut self, input: &mut &[u8], output: &mut Vec<u8>, limit: usize) -> Option<Stop> {
        match self {
            Self::Table(table) => table.load().convert(input, output, limit),
            Self::WideDecoder(form) => form.decode(input, output, limit),
            Self::WideEncoder(form) => form.encode(input, output, limit),
            _ => convert_characters(input, output, limit, |input, output| self.convert_run(input, output, limit)),
        }
    }

    /// Converts one character of `input`, or a run of bytes that stay as they are. Returns the length.
    #[inline]
    fn convert_run(&mut self, input: &[u8], output: &mut Vec<u8>, limit: usize) -> Result<usize, Stop> {
        let available = clamp_input(input, output, limit);
        let run_length = match self {
            Self::Cesu8 { source, destination } => return convert_cesu8(input, output, *source, *destination),
            Self::MacComposer(composer) => return composer.convert_run(input, output, limit),
            Self::Iso2022Decoder(state) => return state.decode_character(input, output),
            Self::Iso2022Encoder(state) => return state.encode_character(input, output),
            Self::Escape(escapes) => {
                if let Some((_, text)) = escapes.iter().find(|(byte, _)| *byte == input[0]) {
                    output.extend_from_slice(text.as_bytes());
                    return Ok(1);
                }
                match **escapes {
                    [(escaped, _)] => memchr::memchr(escaped, available),
                    _ => available.iter().position(|byte| escapes.iter().any(|(escaped, _)| escaped == byte)),
                }
            }
            Self::UniversalNewline { follows_return } => {
                if std::mem::replace(follows_return, input[0] == b'\r') && input[0] != b'\n' {
                    output.push(b'\n');
                }
                if *follows_return {
                    return Ok(1);
                }
                memchr::memchr(b'\r', clamp_input(input, output, limit))
            }
            Self::Quote { is_open } => {
                if !std::mem::replace(is_open, true) {
                    output.push(b'"');
                }
                None
            }
            Self::Table(_) | Self::WideDecoder(_) | Self::WideEncoder(_) => unreachable!("they have their own loops"),
        };
        let run_length = run_length.unwrap_or_else(|| clamp_input(input, output, limit).len());
        output.extend_from_slice(&input[..run_length]);
        Ok(run_length)
    }

    /// Writes what has to follow the last character.
    pub fn finish(&mut self, output: &mut Vec<u8>) {
        match self {
            Self::MacComposer(composer) => composer.finish(output),
            Self::Iso2022Encoder(state) => state.finish_encoding(output),
            Self::UniversalNewline { follows_return: true } => output.push(b'\n'),
            Self::Quote { is_open } => output.extend_from_slice(if *is_open { b"\"" } else { b"\"\"" }),
            _ => {}
        }
    }
}

/// A conversion between two encodings, or a decorator, which rewrites ASCII characters in any compatible encoding.
pub struct Transcoder {
    /// The names as errors report them. A decorator has an empty `source_name`.
    pub source_name: &'static str,
    pub destination_name: &'static str,
    /// The source and the destination. A decorator has none.
    pub encodings: Option<(Encoding, Encoding)>,
    /// The algorithm in its initial state.
    pub algorithm: Algorithm,
}

const fn define_decorator(name: &'static str, algorithm: Algorithm) -> Transcoder {
    Transcoder { source_name: "", destination_name: name, encodings: None, algorithm }
}

static DECORATORS: [Transcoder; 8] = [
    define_decorator("amp_escape", Algorithm::Escape(&[(b'&', "&amp;")])),
    define_decorator("xml_text_escape", Algorithm::Escape(&[(b'&', "&amp;"), (b'<', "&lt;"), (b'>', "&gt;")])),
    define_decorator(
        "xml_attr_content_escape",
        Algorithm::Escape(&[(b'&', "&amp;"), (b'<', "&lt;"), (b'>', "&gt;"), (b'"', "&quot;"), (b'\'', "&apos;")]),
    ),
    define_decorator("xml_attr_quote", Algorithm::Quote { is_open: false }),
    define_decorator("crlf_newline", Algorithm::Escape(&[(b'\n', "\r\n")])),
    define_decorator("cr_newline", Algorithm::Escape(&[(b'\n', "\r")])),
    define_decorator("lf_newline", Algorithm::UniversalNewline { follows_return: false }),
    define_decorator("universal_newline", Algorithm::UniversalNewline { follows_return: false }),
];

/// The transcoders from each encoding, by the encoding's index.
static TRANSCODERS: LazyLock<Vec<Vec<Transcoder>>> = LazyLock::new(|| {
    let mut transcoders: Vec<Vec<Transcoder>> = Encoding::all().map(|_| Vec::new()).collect();
    let find = |name: &str| Encoding::find(name.as_bytes()).expect("a transcoder names known encodings");
    let mut add = |source_name: &'static str, destination_name: &'static str, algorithm: Algorithm| {
        let source = find(source_name);
        let encodings = Some((source, find(destination_name)));
        transcoders[usize::from(source.index())].push(Transcoder {
            source_name,
            destination_name,
            encodings,
            algorithm,
        });
    };
    for (name, unit_length, byte_order) in [
        ("UTF-16BE", 2, Some(ByteOrder::Big)),
        ("UTF-16LE", 2, Some(ByteOrder::Little)),
        ("UTF-16", 2, None),
        ("UTF-32BE", 4, Some(ByteOrder::Big)),
        ("UTF-32LE", 4, Some(ByteOrder::Little)),
        ("UTF-32", 4, None),
    ] {
        let form = WideForm { unit_length, byte_order, has_byte_order_mark: byte_order.is_none() };
        add(name, "UTF-8", Algorithm::WideDecoder(form));
        add("UTF-8", name, Algorithm::WideEncoder(form));
    }
    for table in LazyTable::all().iter().filter(|table| !table.source_name.is_empty()) {
        add(table.source_name, table.destination_name, Algorithm::Table(table));
    }
    for (source, destination) in [("UTF-8", "CESU-8"), ("CESU-8", "UTF-8")] {
        add(source, destination, Algorithm::Cesu8 { source: find(source), destination: find(destination) });
    }
    add("UTF8-MAC", "UTF-8", Algorithm::MacComposer(MacComposer::default()));
    for (name, decoded_name, encoded_name, dialect) in [
        ("ISO-2022-JP", "stateless-ISO-2022-JP", "stateless-ISO-2022-JP", Dialect::Standard),
        ("ISO-2022-JP-KDDI", "stateless-ISO-2022-JP-KDDI", "stateless-ISO-2022-JP-KDDI", Dialect::Standard),
        ("CP50220", "cp51932", "CP51932", Dialect::Cp50220),
        ("CP50221", "cp51932", "CP51932", Dialect::Cp50221),
    ] {
        add(name, decoded_name, Algorithm::Iso2022Decoder(Iso2022::new(dialect)));
        add(encoded_name, name, Algorithm::Iso2022Encoder(Iso2022::new(dialect)));
    }
    transcoders
});

pub type Path = SmallVec<&'static Transcoder, 4>;

impl Transcoder {
    pub fn find_decorator(name: &str) -> Option<&'static Self> {
        DECORATORS.iter().find(|decorator| decorator.destination_name.eq_ignore_ascii_case(name))
    }

    fn list_from(source: Encoding) -> &'static [Self] {
        &TRANSCODERS[usize::from(source.index())]
    }

    pub fn find(source: Encoding, destination: Encoding) -> Option<&'static Self> {
        Self::list_from(source).iter().find(|transcoder| transcoder.encodings == Some((source, destination)))
    }

    /// Returns a shortest path from `source` to `destination`, which differ.
    pub fn find_path(source: Encoding, destination: Encoding) -> Option<Path> {
        if source == destination {
            return None;
        }
        let mut predecessors: [Option<Encoding>; 128] = [None; 128];
        let mut queue: SmallVec<Encoding, 128> = SmallVec::from(&[source]);
        let mut visited_count = 0;
        let mut path = loop {
            let encoding = *queue.get(visited_count)?;
            visited_count += 1;
            if let Some(last) = Self::find(encoding, destination) {
                break Path::from(&[last]);
            }
            for (_, next) in Self::list_from(encoding).iter().filter_map(|transcoder| transcoder.encodings) {
                let predecessor = &mut predecessors[usize::from(next.index())];
                if next != source && predecessor.is_none() {
                    *predecessor = Some(encoding);
                    queue.push(next);
                }
            }
        };
        let mut encoding = queue[visited_count - 1];
        while let Some(predecessor) = predecessors[usize::from(encoding.index())] {
            path.insert(0, Self::find(predecessor, encoding)?);
            encoding = predecessor;
        }
        Some(path)
    }

    /// Returns the ASCII-compatible encoding that `encoding` is decoded to, if ASCII text cannot be inserted into it.
    pub fn find_ascii_compatible(encoding: Encoding) -> Option<Encoding> {
        match Self::list_from(encoding) {
            [decoder] if !encoding.is_ascii_compatible() || matches!(decoder.algorithm, Algorithm::Cesu8 { .. }) => {
                Some(decoder.encodings?.1)
            }
            _ => None,
        }
    }

    /// Whether inserted text must pass through this transcoder, because its output has state or is not ASCII-compatible.
    pub fn is_encoder(&self) -> bool {
        match self.algorithm {
            Algorithm::Quote { .. } | Algorithm::MacComposer(_) => true,
            Algorithm::Cesu8 { source, .. } => source == Encoding::UTF_8,
            _ => self.encodings.is_some_and(|(_, destination)| !destination.is_ascii_compatible()),
        }
    }
}
