//! Writing values as JSON text.

use std::fmt::NumBuffer;
use std::io::Write;

use jrun_text::view::Text;
use jrun_vm::object::{CodeRange, ShapeId};
use jrun_vm::prelude::*;
use smallvec::SmallVec;

use super::{error, float, plain_length};

/// What a `JSON::State` says about the text.
#[derive(Default)]
struct Style {
    indent: SmallVec<u8, 16>,
    before_colon: SmallVec<u8, 16>,
    after_colon: SmallVec<u8, 16>,
    object_newline: SmallVec<u8, 16>,
    array_newline: SmallVec<u8, 16>,
    allows_nan: bool,
    is_ascii_only: bool,
    is_script_safe: bool,
    is_strict: bool,
    /// `None` allows keys with the same text, with a deprecation warning.
    allows_duplicate_key: Option<bool>,
    /// Zero means no limit.
    max_nesting: i64,
    initial_depth: i64,
}

impl Style {
    /// Applies one setting. Returns `None` if `value` needs a conversion, or if only a `JSON::State` can hold it.
    #[inline(always)]
    fn set(&mut self, heap: &Heap, name: &[u8], value: Value) -> Option<()> {
        let get_text = || Some(value.as_string()?.bytes(heap).into());
        let get_integer = || if value.is_truthy() { value.as_fixnum() } else { Some(0) };
        match name {
            b"indent" => self.indent = get_text()?,
            b"space_before" => self.before_colon = get_text()?,
            b"space" => self.after_colon = get_text()?,
            b"object_nl" => self.object_newline = get_text()?,
            b"array_nl" => self.array_newline = get_text()?,
            b"allow_nan" => self.allows_nan = value.is_truthy(),
            b"ascii_only" => self.is_ascii_only = value.is_truthy(),
            b"script_safe" | b"escape_slash" => self.is_script_safe = value.is_truthy(),
            b"strict" => self.is_strict = value.is_truthy(),
            b"allow_duplicate_key" => self.allows_duplicate_key = Some(value.is_truthy()),
            b"max_nesting" => self.max_nesting = get_integer()?,
            b"depth" => self.initial_depth = get_integer()?,
            b"as_json" | b"buffer_initial_length" => return None,
            _ => {}
        }
        Some(())
    }

    fn set_option(&mut self, heap: &Heap, name: Value, value: Value) -> Option<()> {
        heap.spelling(name).map_or(Some(()), |name| self.set(heap, name.bytes(heap), value))
    }
}

/// Returns whether `options` is a Hash that the generator can use without creating a `JSON::State`.
#[method(Primitive, "json_plain_options?", singleton, effect = reads)]
fn has_plain_options(heap: &Heap, options: Value) -> bool {
    let mut style = Style::default();
    options
        .as_hash()
        .is_some_and(|options| options.iter().all(|(name, value)| style.set_option(heap, name, value).is_some()))
}

struct Generator {
    output: Vec<u8>,
    style: Style,
    depth: i64,
    /// It is `nil` until some object's own `to_json` needs one.
    state: Value,
    /// The options from which `state` is created, if any.
    options: Option<RHash>,
    /// Whether Symbols still have their built-in `to_json` and `to_s`, once one has been met.
    has_plain_symbols: Option<bool>,
}

#[cold]
fn generator_error(vm: &Vm, message: impl AsRef<[u8]>, object: impl Into<Value>) -> Error {
    error(vm, "JSON::GeneratorError", message).with(vm, sym!("@invalid_object"), object)
}

fn json_constant(vm: &mut Vm, name: Symbol) -> Value {
    vm.builtin("JSON").and_then(|json| json.own_constant(name)).map_or(Value::NIL, |constant| constant.value)
}

#[inline]
fn is_valid_utf8(string: RString) -> bool {
    string.is_ascii() || (string.encoding() == Encoding::UTF_8 && string.code_range() == CodeRange::Valid)
}

#[cold]
fn malformed_string_error(vm: &Vm, string: RString) -> Error {
    generator_error(vm, "source sequence is illegal/malformed utf-8", string)
}

/// Returns the error for a `value` whose class cannot be written as `role`.
#[cold]
fn unsupported_class_error(vm: &Vm, value: Value, role: &str) -> Error {
    generator_error(vm, format!("{} not allowed {role}", vm.class_of(value).display_name(vm)), value)
}

/// Converts `string` to valid UTF-8.
#[cold]
fn convert_to_utf8(vm: &mut Vm, string: RString) -> Result<RString> {
    if string.encoding() == Encoding::UTF_8 {
        return Err(malformed_string_error(vm, string));
    }
    if string.encoding() == Encoding::BINARY && std::str::from_utf8(string.bytes(vm)).is_ok() {
        vm.warn("JSON.generate: UTF-8 string passed as BINARY, this will raise an encoding error in json 3.0")?;
        return Ok(RString::utf8(vm, string.bytes(vm)));
    }
    let failure = match jrun_text::encoding::transcode(vm, string, Encoding::UTF_8) {
        Ok(converted) if is_valid_utf8(converted) => return Ok(converted),
        Ok(converted) => return Err(malformed_string_error(vm, converted)),
        Err(failure) => vm.finish_raising(failure),
    };
    let message = failure.exception().and_then(|cause| cause.field(Error::MESSAGE).as_string()).ok_or(failure)?;
    let error = generator_error(vm, message.text(vm).replace("BINARY (ASCII-8BIT)", "ASCII-8BIT"), string);
    if let Some(exception) = error.exception() {
        exception.set_field(vm, Error::CAUSE, failure.value());
    }
    Err(error)
}

/// Calls `to_s`, which must return a String.
fn call_to_s(vm: &mut Vm, value: Value) -> Result<RString> {
    let text = vm.call(value, sym!("to_s"), &[])?;
    text.as_string().ok_or_else(|| vm.wrong_type_error(text, "String"))
}

#[derive(Clone, Copy, PartialEq)]
enum KeyType {
    String,
    Symbol,
    Other,
}

impl KeyType {
    #[inline]
    fn of(key: Value) -> Self {
        if key.as_string().is_some() {
            Self::String
        } else if key.is_symbol() {
            Self::Symbol
        } else {
            Self::Other
        }
    }
}

impl Generator {
    /// `settings` is a `JSON::State`, a Hash for which `has_plain_options` holds, or `nil` for the defaults.
    fn new(heap: &Heap, settings: Value) -> Self {
        let options = settings.as_hash();
        let mut style = Style { max_nesting: 100, ..Style::default() };
        match options {
            Some(options) => options.iter().for_each(|(name, value)| _ = style.set_option(heap, name, value)),
            None if settings.is_nil() => {}
            None => {
                macro_rules! read_variables {
                    ($($variable:literal)*) => {$(
                        if let Some(value) = heap.ivar(settings, sym!($variable)) {
                            style.set(heap, &$variable.as_bytes()[1..], value);
                        }
                    )*};
                }
                read_variables!("@indent" "@space_before" "@space" "@object_nl" "@array_nl" "@allow_nan" "@ascii_only");
                read_variables!("@script_safe" "@strict" "@allow_duplicate_key" "@max_nesting" "@depth");
            }
        }
        let state = if options.is_some() { Value::NIL } else { settings };
        Self {
            output: Vec::with_capacity(256),
            depth: style.initial_depth,
            style,
            state,
            options,
            has_plain_symbols: None,
        }
    }

    fn escape(&mut self, code: u32) {
        match b"\"\\/\x08\x0c\n\r\t".iter().position(|&known| code == known.into()) {
            Some(position) => self.output.extend([b'\\', b"\"\\/bfnrt"[position]]),
            None => char::from_u32(code)
                .unwrap_or_default()
                .encode_utf16(&mut [0; 2])
                .iter()
                .for_each(|unit| drop(write!(self.output, "\\u{unit:04x}"))),
        }
    }

    #[inline]
    fn quote(&mut self, mut bytes: &[u8]) {
        self.output.reserve(bytes.len() + 2);
        self.output.push(b'"');
        if self.style.is_ascii_only || self.style.is_script_safe {
            self.push_cautiously(Text::new(bytes, Encoding::UTF_8));
        } else {
            loop {
                let (plain, rest) = bytes.split_at(plain_length(bytes));
                self.output.extend_from_slice(plain);
                let Some((&special, rest)) = rest.split_first() else { break };
                self.escape(special.into());
                bytes = rest;
            }
        }
        self.output.push(b'"');
    }

    fn push_cautiously(&mut self, text: Text<'_>) {
        for range in text.ranges() {
            match text.code_at(range.start).map_or(0xfffd, |(code, _)| code) {
                code @ (..0x20 | 0x22 | 0x5c) => self.escape(code),
                code @ (0x2f | 0x2028 | 0x2029) if self.style.is_script_safe => self.escape(code),
                code @ 0x80.. if self.style.is_ascii_only => self.escape(code),
                _ => self.output.extend_from_slice(&text.bytes[range]),
            }
        }
    }

    #[inline]
    fn string(&mut self, vm: &mut Vm, string: RString) -> Result<()> {
        let string = if is_valid_utf8(string) { string } else { convert_to_utf8(vm, string)? };
        self.quote(string.bytes(vm));
        Ok(())
    }

    #[inline]
    fn symbol(&mut self, vm: &mut Vm, symbol: jrun_vm::object::Spelling) -> Result<()> {
        if symbol.encoding() != Encoding::US_ASCII {
            return self.string(vm, symbol.to_string(vm));
        }
        self.quote(symbol.bytes(vm));
        Ok(())
    }

    /// Starts a line inside an Array or an object.
    #[inline]
    fn new_line(&mut self, in_object: bool, is_closing: bool) {
        let newline = if in_object { &self.style.object_newline } else { &self.style.array_newline };
        if !newline.is_empty() || !(is_closing || self.style.indent.is_empty()) {
            // These are a byte or two, for which a call to copy memory costs more than the copy.
            newline.iter().for_each(|&byte| self.output.push(byte));
            (0..self.depth).for_each(|_| self.style.indent.iter().for_each(|&byte| self.output.push(byte)));
        }
    }

    #[inline]
    fn check_depth(&self, vm: &Vm) -> Result<()> {
        if self.style.max_nesting != 0 && self.depth >= self.style.max_nesting {
            let message = format!(
                "nesting of {} is too deep. Did you try to serialize objects with circular references?",
                self.depth
            );
            return Err(error(vm, "JSON::NestingError", message));
        }
        Ok(())
    }

    /// Writes an Array or an object, whose members `members` writes.
    #[inline]
    fn nest(
        &mut self,
        vm: &mut Vm,
        [open, close]: [u8; 2],
        is_empty: bool,
        members: impl FnOnce(&mut Self, &mut Vm) -> Result<()>,
    ) -> Result<()> {
        self.check_depth(vm)?;
        self.output.push(open);
        if !is_empty {
            vm.poll()?;
            self.depth += 1;
            members(self, vm)?;
            self.depth -= 1;
            self.new_line(open == b'{', true);
        }
        self.output.push(close);
        Ok(())
    }

    fn array(&mut self, vm: &mut Vm, array: RArray) -> Result<()> {
        self.nest(vm, *b"[]", array.is_empty(), |this, vm| {
            array.iter().enumerate().try_for_each(|(index, element)| {
                if index > 0 {
                    this.output.push(b',');
                }
                this.new_line(false, false);
                this.value(vm, element, true)
            })
        })
    }

    #[inline]
    fn key(&mut self, vm: &mut Vm, key: Value) -> Result<()> {
        if let Some(symbol) = vm.spelling(key) {
            return self.symbol(vm, symbol);
        }
        match key.as_string().filter(|&string| key.shape() == ShapeId::STRING && is_valid_utf8(string)) {
            Some(string) => self.quote(string.bytes(vm)),
            None => self.write_converted_key(vm, key)?,
        }
        Ok(())
    }

    #[inline(never)]
    fn write_converted_key(&mut self, vm: &mut Vm, mut key: Value) -> Result<()> {
        const ROLE: &str = "as object key in JSON";
        let needs_replacement = self.style.is_strict && KeyType::of(key) == KeyType::Other;
        if needs_replacement {
            key = self.as_json(vm, key, true)?.unwrap_or(key);
            if KeyType::of(key) == KeyType::Other {
                return Err(unsupported_class_error(vm, key, ROLE));
            }
        }
        let converted = if vm.class_of(key) == vm.classes().string { key } else { vm.call(key, sym!("to_s"), &[])? };
        let mut text =
            converted.as_string().ok_or_else(|| vm.bad_conversion(key, "String", sym!("to_s"), converted))?;
        if !is_valid_utf8(text)
            && !needs_replacement
            && let Some(replacement) = self.replace_invalid_string(vm, text)?
        {
            text = replacement.as_string().ok_or_else(|| unsupported_class_error(vm, replacement, ROLE))?;
        }
        if vm.class_of(text.value()) == vm.classes().string {
            self.string(vm, text)
        } else {
            self.foreign(vm, text.value(), true)
        }
    }

    fn object(&mut self, vm: &mut Vm, hash: RHash) -> Result<()> {
        self.nest(vm, *b"{}", hash.is_empty(), |this, vm| {
            let mut first_key_type = KeyType::Other;
            let mut checks_duplicates = this.style.allows_duplicate_key != Some(true);
            hash.iter().enumerate().try_for_each(|(index, (key, value))| {
                let key_type = KeyType::of(key);
                if index == 0 {
                    first_key_type = key_type;
                } else {
                    this.output.push(b',');
                }
                // As in CRuby, only a mixture of key types triggers the search for duplicates.
                if key_type != first_key_type && key_type != KeyType::Other && std::mem::take(&mut checks_duplicates) {
                    this.check_duplicate_keys(vm, hash)?;
                }
                this.new_line(true, false);
                this.key(vm, key)?;
                this.style.before_colon.iter().for_each(|&byte| this.output.push(byte));
                this.output.push(b':');
                this.style.after_colon.iter().for_each(|&byte| this.output.push(byte));
                this.value(vm, value, true)
            })
        })
    }

    #[cold]
    fn check_duplicate_keys(&self, vm: &mut Vm, hash: RHash) -> Result<()> {
        let names = RHash::with_capacity(vm, hash.len());
        for (key, _) in hash.iter() {
            let name = vm.call(key, sym!("to_s"), &[])?;
            let previous_count = names.len();
            names.insert(vm, name, Value::TRUE)?;
            if names.len() > previous_count
                || (self.style.allows_duplicate_key.is_none() && !vm.warns_of_deprecation.get())
            {
                continue;
            }
            let message =
                format!("detected duplicate key {} in {}", vm.inspect_text(name)?, vm.inspect_text(hash.value())?);
            if self.style.allows_duplicate_key.is_some() {
                return Err(generator_error(vm, message, Value::NIL));
            }
            vm.warn_deprecated(format!(
                "{message}.\nThis will raise an error in json 3.0 unless enabled via `allow_duplicate_key: true`"
            ))?;
        }
        Ok(())
    }

    /// Returns the replacement from `as_json` for a `string` that is not valid UTF-8, if there is a different one.
    #[cold]
    fn replace_invalid_string(&self, vm: &mut Vm, string: RString) -> Result<Option<Value>> {
        let replacement = self.as_json(vm, string.value(), false)?.filter(|&replacement| replacement != string.value());
        if replacement.and_then(Value::as_string).is_some_and(|replacement| !is_valid_utf8(replacement)) {
            return Err(malformed_string_error(vm, string));
        }
        Ok(replacement)
    }

    /// What the `as_json` callback makes of a value that JSON cannot hold, if there is one.
    fn as_json(&self, vm: &mut Vm, value: Value, is_key: bool) -> Result<Option<Value>> {
        vm.ivar(self.state, sym!("@as_json"))
            .filter(|callback| self.style.is_strict && callback.is_truthy())
            .map(|callback| vm.call(callback, sym!("call"), &[value, is_key.into()]))
            .transpose()
    }

    #[inline]
    fn value(&mut self, vm: &mut Vm, value: Value, may_convert: bool) -> Result<()> {
        let is_builtin = match value.shape() {
            ShapeId::STRING | ShapeId::HASH | ShapeId::ARRAY | ShapeId::FLOAT | ShapeId::BIG_INTEGER => true,
            ShapeId::SYMBOL => {
                let ask = || [sym!("to_json"), sym!("to_s")].into_iter().all(|name| vm.has_builtin_method(value, name));
                self.style.is_strict || *self.has_plain_symbols.get_or_insert_with(ask)
            }
            _ => {
                !value.is_pointer()
                    || [vm.classes().string, vm.classes().hash, vm.classes().array].contains(&vm.class_of(value))
            }
        };
        if is_builtin { self.builtin(vm, value, may_convert) } else { self.foreign(vm, value, may_convert) }
    }

    /// Writes a value by its kind, whatever its class.
    fn builtin(&mut self, vm: &mut Vm, value: Value, may_convert: bool) -> Result<()> {
        if let Some(string) = value.as_string() {
            if is_valid_utf8(string) {
                self.quote(string.bytes(vm));
            } else if may_convert && let Some(replacement) = self.replace_invalid_string(vm, string)? {
                return self.value(vm, replacement, false);
            } else {
                return self.string(vm, string);
            }
        } else if let Some(number) = value.as_fixnum() {
            self.output.extend_from_slice(number.format_into(&mut NumBuffer::new()).as_bytes());
        } else if let Some(hash) = value.as_hash() {
            return self.object(vm, hash);
        } else if let Some(array) = value.as_array() {
            return self.array(vm, array);
        } else if let Some(symbol) = vm.spelling(value) {
            return self.symbol(vm, symbol);
        } else if let Some(number) = value.as_float().filter(|number| number.is_finite()) {
            float::push(&mut self.output, number);
        } else if value.as_float().is_some() && !self.style.allows_nan {
            return self.write_non_finite(vm, value);
        } else {
            self.output.extend_from_slice(match value {
                Value::NIL => b"null",
                Value::TRUE => b"true",
                Value::FALSE => b"false",
                _ => call_to_s(vm, value)?.bytes(vm),
            });
        }
        Ok(())
    }

    #[cold]
    fn write_non_finite(&mut self, vm: &mut Vm, value: Value) -> Result<()> {
        let Some(replacement) = self.as_json(vm, value, false)?.filter(|&replacement| replacement != value) else {
            let text = vm.stringify(value)?;
            return Err(generator_error(vm, format!("{} not allowed in JSON", text.text(vm)), value));
        };
        // The replacement counts as a level, so that a callback that alternates between such numbers terminates.
        self.check_depth(vm)?;
        vm.poll()?;
        self.depth += 1;
        self.value(vm, replacement, true)?;
        self.depth -= 1;
        Ok(())
    }

    #[inline(never)]
    fn foreign(&mut self, vm: &mut Vm, value: Value, may_convert: bool) -> Result<()> {
        let is_fragment = json_constant(vm, sym!("Fragment")) == vm.class_of(value).value();
        if self.style.is_strict && !is_fragment {
            let replacement = if may_convert { self.as_json(vm, value, false)? } else { None };
            let replacement = replacement.ok_or_else(|| unsupported_class_error(vm, value, "in JSON"))?;
            return self.value(vm, replacement, false);
        }
        if !vm.responds_to(value, sym!("to_json"))? {
            return call_to_s(vm, value).and_then(|text| self.string(vm, text));
        }
        if self.state.is_nil() {
            let class = json_constant(vm, sym!("NativeState"));
            self.state = vm.call(class, sym!("new"), &[self.options.into()])?;
        } else if self.state.is_frozen() {
            self.state = vm.call(self.state, sym!("dup"), &[])?;
        }
        let outer_depth = vm.ivar(self.state, sym!("@depth"));
        vm.force_ivar(self.state, sym!("@depth"), vm.integer(self.depth));
        let text = vm.call(value, sym!("to_json"), &[self.state]);
        vm.force_ivar(self.state, sym!("@depth"), outer_depth);
        let text = text?;
        self.output.extend_from_slice(text.as_string().ok_or_else(|| vm.wrong_type_error(text, "String"))?.bytes(vm));
        Ok(())
    }
}

/// With `by_kind` the value's own `to_json` is the caller, and so is not asked.
#[method(Primitive, "json_generate", singleton)]
fn generate(vm: &mut Vm, value: Value, settings: Value, by_kind: bool) -> Result<RString> {
    let mut generator = Generator::new(vm, settings);
    if by_kind {
        generator.builtin(vm, value, true)?
    } else {
        generator.value(vm, value, true)?
    }
    Ok(RString::utf8(vm, generator.output))
}
