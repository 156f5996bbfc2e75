//! The conversion tables, which `scripts/conversion_tables.rb` derives from CRuby's results.
//!
//! A table is a trie over the bytes of a source character. Each line of `data/conversions.tsv` has the names of a
//! table's source and destination, the offset of its zlib stream in `data/conversions.bin`, and its inflated size. A table
//! is inflated and decoded at its first use.
//!
//! A stream is a list of nodes, children before parents, so the root is last. A node is its first byte, its last byte, and
//! an entry for each byte in that range. An entry is a tag and its operands, where numbers are BER-compressed:
//!
//! | Tag | Entry | Operands |
//! | --- | --- | --- |
//! | 0 to 3 | invalid, undefined, copied, or a supplementary character of GB18030 | |
//! | 4 | a child | how many nodes earlier it is |
//! | 5 | an output of any length | its length and its bytes |
//! | 8 + n | an output of n bytes | its zigzag-encoded difference from the previous one, as big-endian integers |

use std::sync::OnceLock;

use super::step::{Stop, convert_characters, copy_ascii_run};

const INDEX: &str = include_str!("../../data/conversions.tsv");
static ARCHIVE: &[u8] = include_bytes!("../../data/conversions.bin");

const MAX_SHORT_OUTPUT: usize = 6;

/// A table that is decoded on demand.
pub struct LazyTable {
    pub source_name: &'static str,
    pub destination_name: &'static str,
    offset: usize,
    inflated_size: usize,
    table: OnceLock<Table>,
}

impl LazyTable {
    /// Returns all tables. Those with an empty `source_name` are parts of stateful conversions.
    pub fn all() -> &'static [Self] {
        static TABLES: OnceLock<Vec<LazyTable>> = OnceLock::new();
        TABLES.get_or_init(|| INDEX.lines().map(|line| Self::parse(line).expect("the index is well formed")).collect())
    }

    fn parse(line: &'static str) -> Option<Self> {
        let mut fields = line.split('\t');
        Some(Self {
            source_name: fields.next()?,
            destination_name: fields.next()?,
            offset: fields.next()?.parse().ok()?,
            inflated_size: fields.next()?.parse().ok()?,
            table: OnceLock::new(),
        })
    }

    /// Returns the table with an empty source and the destination `name`.
    pub fn find_auxiliary(name: &str) -> &'static Table {
        Self::all().iter().rfind(|table| table.destination_name == name).expect("the index has the table").load()
    }

    #[inline]
    pub fn load(&self) -> &Table {
        self.table.get_or_init(|| {
            let stream = &ARCHIVE[self.offset..];
            let bytes = miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(stream, self.inflated_size);
            Table::decode(&bytes.expect("the archive is well formed"))
        })
    }
}

#[derive(Clone, Copy)]
struct Node {
    /// The index in `Table::entries` of the entry for `first_byte`.
    start: u32,
    first_byte: u8,
    last_byte: u8,
}

#[derive(Clone, Copy)]
enum Entry {
    Invalid,
    Undefined,
    Copy,
    Gb18030Supplementary,
    Child {
        first_byte: u8,
        last_byte: u8,
        start: u32,
    },
    ShortOutput {
        length: u8,
        bytes: [u8; MAX_SHORT_OUTPUT],
    },
    /// `start` is an index in `Table::long_outputs`.
    LongOutput {
        length: u8,
        start: u32,
    },
}

pub struct Table {
    entries: Vec<Entry>,
    long_outputs: Vec<u8>,
    root: Node,
    copies_ascii: bool,
}

/// Reads an inflated stream.
struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn read_byte(&mut self) -> u8 {
        *self.0.split_off_first().expect("the stream is complete")
    }

    fn read_number(&mut self) -> u64 {
        read_ber_number(&mut self.0).expect("the stream is complete")
    }
}

/// Removes a number from the start of `bytes`, in the format of the `w` directive of `pack`.
pub fn read_ber_number(bytes: &mut &[u8]) -> Option<u64> {
    let mut number = 0;
    loop {
        let byte = *bytes.split_off_first()?;
        number = number << 7 | u64::from(byte & 0x7f);
        if byte < 0x80 {
            return Some(number);
        }
    }
}

impl Table {
    fn decode(stream: &[u8]) -> Self {
        let mut reader = Reader(stream);
        let mut nodes: Vec<Node> = Vec::new();
        let mut entries = Vec::new();
        let mut long_outputs = Vec::new();
        let mut previous_output = 0u64;
        while !reader.0.is_empty() {
            let node =
                Node { start: entries.len() as u32, first_byte: reader.read_byte(), last_byte: reader.read_byte() };
            for _ in node.first_byte..=node.last_byte {
                entries.push(match reader.read_byte() {
                    0 => Entry::Invalid,
                    1 => Entry::Undefined,
                    2 => Entry::Copy,
                    3 => Entry::Gb18030Supplementary,
                    4 => {
                        let Node { start, first_byte, last_byte } = nodes[nodes.len() - reader.read_number() as usize];
                        Entry::Child { start, first_byte, last_byte }
                    }
                    5 => {
                        let start = long_outputs.len() as u32;
                        let length = reader.read_byte();
                        long_outputs.extend((0..length).map(|_| reader.read_byte()));
                        Entry::LongOutput { length, start }
                    }
                    tag => {
                        let length = tag - 8;
                        let zigzag = reader.read_number();
                        previous_output = previous_output.wrapping_add((zigzag >> 1) ^ (zigzag & 1).wrapping_neg());
                        let [bytes @ .., _, _] = (previous_output << (64 - 8 * length)).to_be_bytes();
                        Entry::ShortOutput { length, bytes }
                    }
                });
            }
            nodes.push(node);
        }
        entries.shrink_to_fit();
        let mut table = Self { entries, long_outputs, root: nodes[nodes.len() - 1], copies_ascii: false };
        table.copies_ascii = (0..0x80).all(|byte| matches!(table.find_entry(&[byte]), Some((Entry::Copy, _))));
        table
    }

    /// Returns the leaf that `input` leads to and the number of bytes read, or `None` if `input` ends before a leaf.
    #[inline(always)]
    fn find_entry(&self, input: &[u8]) -> Option<(&Entry, usize)> {
        let mut node = self.root;
        for (index, &byte) in input.iter().enumerate() {
            if byte < node.first_byte || byte > node.last_byte {
                return Some((&Entry::Invalid, index + 1));
            }
            match &self.entries[node.start as usize + usize::from(byte - node.first_byte)] {
                &Entry::Child { start, first_byte, last_byte } => node = Node { start, first_byte, last_byte },
                entry => return Some((entry, index + 1)),
            }
        }
        None
    }

    /// Converts the first character of `input` and returns its length.
    #[inline(always)]
    pub fn convert_character(&self, input: &[u8], output: &mut Vec<u8>) -> Result<usize, Stop> {
        let (entry, consumed) = self.find_entry(input).ok_or(Stop::Incomplete)?;
        match *entry {
            Entry::ShortOutput { length, ref bytes } => {
                // A copy of fixed size is inlined.
                let end = output.len() + usize::from(length);
                output.extend_from_slice(bytes);
                output.truncate(end);
            }
            Entry::LongOutput { length, start } => {
                output.extend_from_slice(&self.long_outputs[start as usize..][..length.into()]);
            }
            Entry::Copy => output.extend_from_slice(&input[..consumed]),
            Entry::Gb18030Supplementary => convert_gb18030_supplementary(&input[..consumed], output),
            Entry::Undefined => return Err(Stop::Undefined { length: consumed }),
            Entry::Invalid | Entry::Child { .. } => return Err(Stop::invalid(input, consumed, 1)),
        }
        Ok(consumed)
    }

    /// Converts characters as [`convert_characters`] does.
    pub fn convert(&self, input: &mut &[u8], output: &mut Vec<u8>, limit: usize) -> Option<Stop> {
        convert_characters(input, output, limit, |input, output| match input[0] {
            ..0x80 if self.copies_ascii => Ok(copy_ascii_run(input, output, limit)),
            _ => self.convert_character(input, output),
        })
    }
}

/// Converts a four-byte `character` from UTF-8 to GB18030 or the reverse. GB18030 numbers the supplementary planes
/// consecutively from 90 30 81 30, in the mixed radix of its four bytes.
fn convert_gb18030_supplementary(character: &[u8], output: &mut Vec<u8>) {
    const FIRST_CODE: [u8; 4] = [0x90, 0x30, 0x81, 0x30];
    const WEIGHTS: [u32; 4] = [12600, 1260, 10, 1];
    if character[1].is_ascii_digit() {
        let offset: u32 = (0..4).map(|index| u32::from(character[index] - FIRST_CODE[index]) * WEIGHTS[index]).sum();
        super::unicode_forms::push_utf8(0x10000 + offset, output);
    } else {
        let mut offset =
            jrun_vm::object::characters::code_point(character, jrun_vm::prelude::Encoding::UTF_8) - 0x10000;
        for (first_byte, weight) in FIRST_CODE.into_iter().zip(WEIGHTS) {
            output.push(first_byte + (offset / weight) as u8);
            offset %= weight;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_table_decodes() {
        for table in LazyTable::all() {
            assert!(!table.load().entries.is_empty(), "{} to {}", table.source_name, table.destination_name);
        }
    }
}
