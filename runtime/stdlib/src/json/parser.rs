//! Reading JSON text.

use dashu_int::IBig;
use jrun_text::escape::leading_hex;
use jrun_text::view::find_bytes;
use jrun_vm::prelude::*;

use super::{error, plain_length};

#[derive(Default)]
struct Options {
    /// Zero means no limit.
    max_nesting: i64,
    allows_nan: bool,
    allows_trailing_comma: bool,
    allows_control_characters: bool,
    allows_duplicate_key: Option<bool>,
    symbolizes_names: bool,
    freezes: bool,
    on_load: Option<Value>,
    /// Turns the text of a number with a fraction into an object.
    on_decimal: Option<Value>,
}

struct Parser {
    /// Frozen, so that callbacks cannot move its bytes.
    source: RString,
    at: usize,
    options: Options,
    depth: i64,
    /// The members of the Arrays and objects that are still open.
    pending: RArray,
    keys: Native<RecentKeys>,
    unescaped: Vec<u8>,
}

/// Short keys that were read lately, each beside its spelling as one number. Documents repeat their keys, within one and
/// from one to the next.
struct RecentKeys(Vec<(u128, Value)>);

impl Default for RecentKeys {
    fn default() -> Self {
        Self(vec![(u128::MAX, Value::NIL); 1 << u8::BITS])
    }
}

impl Trace for RecentKeys {
    fn trace(&self, tracer: &mut Tracer<'_>) {
        self.0.iter().for_each(|&(_, key)| tracer.mark(key));
    }
}

/// Whether the options need none of the callbacks that `ParserConfig` makes.
#[method(Primitive, "json_plain?", singleton, effect = reads)]
fn needs_no_callbacks(options: Value) -> bool {
    let names =
        [sym!("on_load"), sym!("decimal_class"), sym!("array_class"), sym!("object_class"), sym!("create_additions")];
    let is_plain = |(name, _): (Value, Value)| name.as_symbol().is_none_or(|name| !names.contains(&name));
    options.is_nil() || options.as_hash().is_some_and(|options| options.iter().all(is_plain))
}

impl Options {
    fn new(vm: &mut Vm, given: Option<RHash>, on_decimal: Option<Value>) -> Result<Self> {
        let mut options = Self { max_nesting: 100, on_decimal, ..Self::default() };
        for (name, value) in given.into_iter().flat_map(RHash::iter) {
            let is_set = value.is_truthy();
            match name.as_symbol().map_or(&[][..], Symbol::bytes) {
                b"allow_nan" => options.allows_nan = is_set,
                b"allow_trailing_comma" => options.allows_trailing_comma = is_set,
                b"allow_control_characters" => options.allows_control_characters = is_set,
                b"allow_duplicate_key" => options.allows_duplicate_key = Some(is_set),
                b"symbolize_names" => options.symbolizes_names = is_set,
                b"freeze" => options.freezes = is_set,
                b"on_load" => options.on_load = is_set.then_some(value),
                b"max_nesting" if !is_set => options.max_nesting = 0,
                b"max_nesting" => {
                    options.max_nesting = value.as_fixnum().ok_or_else(|| vm.wrong_type_error(value, "Integer"))?
                }
                _ => {}
            }
        }
        Ok(options)
    }
}

impl Parser {
    #[inline(always)]
    fn rest<'a>(&self, heap: &'a Heap) -> &'a [u8] {
        &self.source.bytes(heap)[self.at..]
    }

    #[inline(always)]
    fn take(&mut self, heap: &Heap, byte: u8) -> bool {
        let is_next = self.rest(heap).first() == Some(&byte);
        self.at += usize::from(is_next);
        is_next
    }

    fn position(&self, heap: &Heap) -> (usize, usize) {
        let before = &self.source.bytes(heap)[..self.at.min(self.source.len())];
        let (newlines, last) = (memchr::memchr_iter(b'\n', before).count(), memchr::memrchr(b'\n', before));
        match last {
            _ if self.source.bytes(heap).get(self.at) == Some(&b'\n') => (newlines + 1, 0),
            Some(last) => (newlines, self.at - last),
            None => (1, self.at + 1),
        }
    }

    /// `%s` at the end of the message stands for the word at the position.
    #[cold]
    fn fail(&self, vm: &Vm, message: &str) -> Error {
        // After a final backslash, the position is past the end.
        let rest = self.source.bytes(vm).get(self.at..).unwrap_or_default();
        let word = &rest[..rest.iter().take(32).take_while(|byte| !b"\0\n \t\r".contains(byte)).count()];
        let snippet = if rest.is_empty() {
            b"EOF".to_vec()
        } else if word.is_empty() {
            rest.split(|&byte| byte == 0).next().unwrap_or_default().to_vec()
        } else {
            // CRuby drops a final multibyte character, whether or not the limit has truncated it.
            let end = word.iter().rposition(|byte| !matches!(byte, 0x80..0xc0));
            [b"'", &word[..end.map_or(0, |last| last + usize::from(word[last].is_ascii()))], b"'"].concat()
        };
        let (line, column) = self.position(vm);
        let location = format!(" at line {line} column {column}");
        let message = match message.strip_suffix("%s") {
            Some(prefix) => [prefix.as_bytes(), &snippet, location.as_bytes()].concat(),
            None => [message, &location].concat().into_bytes(),
        };
        let failure =
            vm.error_with(super::get_error_class(vm, "JSON::ParserError"), RString::utf8(vm, message).value());
        failure.with(vm, sym!("@line"), line).with(vm, sym!("@column"), column)
    }

    #[inline(always)]
    fn skip_blanks(&mut self, vm: &Vm) -> Result<()> {
        loop {
            match self.rest(vm).first() {
                Some(b' ' | b'\n' | b'\t' | b'\r') => self.at += 1,
                Some(b'/') => self.skip_comment(vm)?,
                _ => return Ok(()),
            }
        }
    }

    #[cold]
    fn skip_comment(&mut self, vm: &Vm) -> Result<()> {
        self.at += match self.rest(vm) {
            [_, b'/', text @ ..] => 2 + memchr::memchr(b'\n', text).unwrap_or(text.len()),
            [_, b'*', text @ ..] => {
                4 + find_bytes(text, b"*/")
                    .ok_or_else(|| self.fail(vm, "unterminated comment, expected closing '*/'"))?
            }
            _ => return Err(self.fail(vm, "unexpected token %s")),
        };
        Ok(())
    }

    /// Reads `\uXXXX`, and a second one after a high surrogate. Errors in its form are reported at `segment_start`.
    fn read_unicode_escape(&mut self, vm: &Vm, segment_start: usize, end: usize) -> Result<()> {
        const INCOMPLETE_ESCAPE: &str = "incomplete unicode character escape sequence at %s";
        let text = &self.source.bytes(vm)[..end];
        let start = self.at;
        let mut read_unit = |start: usize, message: &str| match text.get(start..start + 6) {
            Some([b'\\', b'u', digits @ ..]) => match leading_hex(digits, 4) {
                (unit, 4) => Ok(unit),
                _ => Err(self.fail_at(vm, start, INCOMPLETE_ESCAPE)),
            },
            _ => Err(self.fail_at(vm, segment_start, message)),
        };
        let mut code = read_unit(start, INCOMPLETE_ESCAPE)?;
        if let high @ 0xd800..0xdc00 = code {
            let low @ 0xdc00..0xe000 = read_unit(start + 6, "incomplete surrogate pair at %s")? else {
                return Err(self.fail_at(vm, segment_start, "invalid surrogate pair at %s"));
            };
            code = 0x10000 + ((high & 0x3ff) << 10 | low & 0x3ff);
            self.at += 6;
        }
        match char::from_u32(code) {
            Some(character) => self.unescaped.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
            None => self.unescaped.extend([0xed, 0x80 | (code >> 6 & 0x3f) as u8, 0x80 | (code & 0x3f) as u8]),
        }
        self.at += 6;
        Ok(())
    }

    #[cold]
    fn fail_at(&mut self, vm: &Vm, offset: usize, message: &str) -> Error {
        self.at = offset;
        self.fail(vm, message)
    }

    /// Returns the offset of the quote that closes the current string.
    fn find_string_end(&mut self, vm: &Vm) -> Result<usize> {
        let source = self.source.bytes(vm);
        let mut offset = self.at;
        while let Some(remaining) = source.get(offset..) {
            offset += plain_length(remaining);
            offset += match source.get(offset) {
                Some(b'"') => return Ok(offset),
                Some(b'\\') => 2,
                Some(_) if self.options.allows_control_characters => 1,
                Some(_) => return Err(self.fail_at(vm, offset, "invalid ASCII control character in string: %s")),
                None => break,
            };
        }
        Err(self.fail_at(vm, offset, "unexpected end of input, expected closing \""))
    }

    /// Reads the rest of a string that has an escape or an error in it.
    fn unescape(&mut self, vm: &Vm) -> Result<RString> {
        let end = self.find_string_end(vm)?;
        let text = &self.source.bytes(vm)[..end];
        let mut segment_start = self.at;
        self.unescaped.clear();
        while let Some(length) = memchr::memchr(b'\\', &text[self.at..]) {
            self.unescaped.extend_from_slice(&text[self.at..self.at + length]);
            self.at += length;
            let letter = text[self.at + 1];
            let byte = match letter {
                b'"' | b'\\' | b'/' => letter,
                b'b' => 0x08,
                b'f' => 0x0c,
                b'n' => b'\n',
                b'r' => b'\r',
                b't' => b'\t',
                b'u' => {
                    self.read_unicode_escape(vm, segment_start, end)?;
                    segment_start = self.at;
                    continue;
                }
                ..0x20 if self.options.allows_control_characters => letter,
                b'\n' => return Err(self.fail(vm, "Invalid unescaped newline character (\\n) in string: %s")),
                ..0x20 => return Err(self.fail(vm, "invalid ASCII control character in string: %s")),
                _ => return Err(self.fail(vm, "invalid escape character in string: %s")),
            };
            self.unescaped.push(byte);
            self.at += 2;
            segment_start = self.at - usize::from(matches!(letter, b'"' | b'/'));
        }
        self.unescaped.extend_from_slice(&text[self.at..]);
        self.at = end + 1;
        Ok(RString::utf8(vm, &self.unescaped))
    }

    /// Reads the rest of a string if it has no escapes.
    #[inline(always)]
    fn plain_string<'a>(&mut self, heap: &'a Heap) -> Option<&'a [u8]> {
        let (plain, rest) = self.rest(heap).split_at(plain_length(self.rest(heap)));
        (rest.first() == Some(&b'"')).then_some(plain).inspect(|_| self.at += plain.len() + 1)
    }

    #[inline]
    fn key(&mut self, vm: &Vm) -> Result {
        let window = self.rest(vm).first_chunk().map(|&window| u128::from_le_bytes(window));
        let Some(text) = self.plain_string(vm) else {
            return self.unescape(vm).and_then(|text| self.make_key(vm, text.bytes(vm)));
        };
        let Some(window) = window.filter(|_| text.len() < size_of::<u128>()) else { return self.make_key(vm, text) };
        // A plain string has no zero byte, so the length need not be part of it.
        let spelling = (window & ((1 << (8 * text.len())) - 1)) << 8 | u128::from(self.options.symbolizes_names);
        let slot = ((spelling as u64 ^ (spelling >> 64) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as usize;
        let recent = self.keys.get(vm).0[slot];
        match recent {
            (known, key) if known == spelling => Ok(key),
            _ => self.make_key(vm, text).inspect(|&key| self.keys.get_mut(vm).0[slot] = (spelling, key)),
        }
    }

    fn make_key(&self, heap: &Heap, text: &[u8]) -> Result {
        match self.options.symbolizes_names {
            true => RString::utf8(heap, text).intern(heap),
            false => Ok(RString::interned(heap, text, Encoding::UTF_8).value()),
        }
    }

    fn number(&mut self, vm: &mut Vm) -> Result {
        let rest = self.rest(vm);
        let digits_from = |at: usize| {
            Some(at + rest[at..].iter().take_while(|byte| byte.is_ascii_digit()).count()).filter(|&end| end > at)
        };
        let sign = usize::from(rest[0] == b'-');
        let whole = digits_from(sign).filter(|&end| rest[sign] != b'0' || end == sign + 1);
        let fraction = whole.and_then(|at| if rest.get(at) == Some(&b'.') { digits_from(at + 1) } else { Some(at) });
        let end = fraction.and_then(|at| match rest[at..] {
            [b'e' | b'E', b'+' | b'-', ..] => digits_from(at + 2),
            [b'e' | b'E', ..] => digits_from(at + 1),
            _ => Some(at),
        });
        let text = &rest[..end.ok_or_else(|| self.fail(vm, "invalid number: %s"))?];
        self.at += text.len();
        if end == whole && text.len() <= 18 {
            let magnitude = text[sign..].iter().fold(0, |number, digit| number * 10 + i64::from(digit - b'0'));
            return Ok(Value::fixnum(if sign == 1 { -magnitude } else { magnitude }));
        }
        // Up to 15 digits and their power of ten are exact Floats, so their quotient is rounded correctly.
        if let Some(point) = whole.filter(|_| end == fraction && text.len() <= 16 && self.options.on_decimal.is_none())
        {
            let digits = text
                .iter()
                .filter(|byte| byte.is_ascii_digit())
                .fold(0, |number, digit| number * 10 + i64::from(digit - b'0'));
            let magnitude = digits as f64 / 10i64.pow((text.len() - point - 1) as u32) as f64;
            return Ok(vm.float(if sign == 1 { -magnitude } else { magnitude }));
        }
        let text = std::str::from_utf8(text).unwrap_or_default();
        match self.options.on_decimal {
            _ if end == whole => Ok(vm.big_integer(text.parse::<IBig>().unwrap_or_default())),
            Some(convert) => {
                let text = RString::utf8(vm, text).value();
                vm.call(convert, sym!("call"), &[text])
            }
            None => Ok(vm.float(text.parse().unwrap_or_default())),
        }
    }

    #[inline(always)]
    fn word(&mut self, vm: &Vm, word: &str, is_allowed: bool, value: Value) -> Result {
        if !is_allowed || !self.rest(vm).starts_with(word.as_bytes()) {
            return Err(self.fail(vm, "unexpected token %s"));
        }
        self.at += word.len();
        Ok(value)
    }

    /// Reads the members of an Array or an object into `pending`, and gives where they start there.
    #[inline(always)]
    fn members(&mut self, vm: &mut Vm, close: u8) -> Result<usize> {
        let base = self.pending.len();
        self.at += 1;
        self.skip_blanks(vm)?;
        if self.take(vm, close) {
            return Ok(base);
        }
        self.depth += 1;
        if self.options.max_nesting != 0 && self.depth > self.options.max_nesting {
            return Err(error(vm, "JSON::NestingError", format!("nesting of {} is too deep", self.depth)));
        }
        vm.poll()?;
        loop {
            if close == b'}' {
                if !self.take(vm, b'"') {
                    return Err(self.fail(
                        vm,
                        if self.pending.len() == base {
                            "expected object key, got %s"
                        } else {
                            "expected object key, got: %s"
                        },
                    ));
                }
                let key = self.key(vm).and_then(|key| self.loaded(vm, key))?;
                self.pending.push(vm, key);
                self.skip_blanks(vm)?;
                if !self.take(vm, b':') {
                    return Err(self.fail(
                        vm,
                        if self.pending.len() == base + 1 {
                            "expected ':' after object key"
                        } else {
                            "expected ':' after object key, got: %s"
                        },
                    ));
                }
            }
            let value = self.value(vm)?;
            self.pending.push(vm, value);
            self.skip_blanks(vm)?;
            let has_comma = self.take(vm, b',');
            self.skip_blanks(vm)?;
            if (!has_comma || self.options.allows_trailing_comma) && self.take(vm, close) {
                self.depth -= 1;
                return Ok(base);
            } else if !has_comma {
                return Err(self.fail(
                    vm,
                    if close == b']' {
                        "expected ',' or ']' after array value"
                    } else {
                        "expected ',' or '}' after object value, got: %s"
                    },
                ));
            }
        }
    }

    fn object(&mut self, vm: &mut Vm) -> Result {
        let (start, base) = (self.at, self.members(vm, b'}')?);
        let (count, mut repeated) = ((self.pending.len() - base) / 2, None);
        let hash = RHash::with_capacity(vm, count);
        for index in 0..count {
            let (key, value) =
                (self.pending.at((base + 2 * index) as i64), self.pending.at((base + 2 * index + 1) as i64));
            hash.insert(vm, key, value)?;
            repeated = repeated.or((hash.len() <= index).then_some(key));
        }
        self.pending.truncate(base);
        if let Some(key) = repeated.filter(|_| self.options.allows_duplicate_key != Some(true)) {
            let shown = vm.inspect_text(vm.spelling(key).map_or(key, |name| name.to_string(vm).value()))?;
            let end = std::mem::replace(&mut self.at, start);
            if self.options.allows_duplicate_key.is_some() {
                return Err(self.fail(vm, &format!("duplicate key {shown}")));
            }
            let (line, column) = self.position(vm);
            self.at = end;
            vm.warn_deprecated(format!(
                "detected duplicate key {shown} in JSON object. This will raise an error in json 3.0 unless enabled via `allow_duplicate_key: true` at line {line} column {column}"
            ))?;
        }
        Ok(hash.value())
    }

    #[inline(always)]
    fn loaded(&self, vm: &mut Vm, value: Value) -> Result {
        self.options.on_load.map_or(Ok(value), |callback| vm.call(callback, sym!("call"), &[value]))
    }

    fn value(&mut self, vm: &mut Vm) -> Result {
        self.skip_blanks(vm)?;
        let allows_nan = self.options.allows_nan;
        let value = match self.rest(vm) {
            [b'"', ..] => {
                self.at += 1;
                let string =
                    self.plain_string(vm).map_or_else(|| self.unescape(vm), |plain| Ok(RString::utf8(vm, plain)))?;
                (if self.options.freezes { RString::interned(vm, string.bytes(vm), Encoding::UTF_8) } else { string })
                    .value()
            }
            [b'{', ..] => self.object(vm)?,
            [b'[', ..] => {
                let base = self.members(vm, b']')?;
                let array = RArray::from_slice(vm, &self.pending.items(vm)[base..]);
                self.pending.truncate(base);
                array.value()
            }
            rest @ [b'-', b'I', ..] if rest.starts_with(b"-Infinity") => {
                self.word(vm, "-Infinity", allows_nan, vm.float(f64::NEG_INFINITY))?
            }
            [b'-' | b'0'..=b'9', ..] => self.number(vm)?,
            [b'n', ..] => self.word(vm, "null", true, Value::NIL)?,
            [b't', ..] => self.word(vm, "true", true, Value::TRUE)?,
            [b'f', ..] => self.word(vm, "false", true, Value::FALSE)?,
            [b'N', ..] => self.word(vm, "NaN", allows_nan, vm.float(f64::NAN))?,
            [b'I', ..] => self.word(vm, "Infinity", allows_nan, vm.float(f64::INFINITY))?,
            [] | [0, ..] => return Err(self.fail(vm, "unexpected end of input")),
            _ => return Err(self.fail(vm, "unexpected character: %s")),
        };
        self.loaded(vm, if self.options.freezes { vm.freeze(value) } else { value })
    }
}

#[method(Primitive, "json_parse", singleton)]
fn parse(vm: &mut Vm, source: RString, options: OrNil<RHash>, on_decimal: OrNil<Value>) -> Result {
    let source = match source.encoding() {
        Encoding::UTF_8 | Encoding::BINARY => source,
        _ => jrun_text::encoding::transcode(vm, source, Encoding::UTF_8)?,
    };
    let mut parser = Parser {
        source: jrun_text::view::snapshot(vm, source),
        at: 0,
        options: Options::new(vm, options.0, on_decimal.0)?,
        depth: 0,
        pending: RArray::hidden(vm, 24),
        keys: vm.state(),
        unescaped: Vec::new(),
    };
    let value = parser.value(vm)?;
    parser.skip_blanks(vm)?;
    if parser.rest(vm).is_empty() { Ok(value) } else { Err(parser.fail(vm, "unexpected token at end of stream %s")) }
}
