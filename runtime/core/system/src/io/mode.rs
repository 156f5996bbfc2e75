//! Modes such as `"rb:utf-8"`, and the options and encodings that go with them.

use jrun_text::encoding::{self, EncodingArgument, Options, Replacement, flags};
use jrun_vm::prelude::*;

#[derive(Clone, Copy, Default)]
pub struct Mode {
    pub reads: bool,
    pub writes: bool,
    pub is_binary: bool,
    pub is_text: bool,
    /// For `open`.
    pub flags: i32,
}

impl Mode {
    pub(crate) fn from_flags(flags: i32) -> Self {
        let access = flags & libc::O_ACCMODE;
        Self { reads: access != libc::O_WRONLY, writes: access != libc::O_RDONLY, flags, ..Self::default() }
    }

    fn parse(text: &[u8]) -> Option<Self> {
        let (&first, rest) = text.split_first()?;
        let has = |letter| rest.contains(&letter);
        let (access, creation) = match first {
            b'r' => (libc::O_RDONLY, 0),
            b'w' => (libc::O_WRONLY, libc::O_CREAT | libc::O_TRUNC | if has(b'x') { libc::O_EXCL } else { 0 }),
            b'a' => (libc::O_WRONLY, libc::O_CREAT | libc::O_APPEND),
            _ => return None,
        };
        let is_valid = rest.iter().all(|letter| b"bt+x".contains(letter))
            && !(has(b'b') && has(b't'))
            && (first == b'w' || !has(b'x'));
        let mode = Self::from_flags(creation | if has(b'+') { libc::O_RDWR } else { access });
        is_valid.then_some(Self { is_binary: has(b'b'), is_text: has(b't'), ..mode })
    }
}

#[derive(Clone, Copy, Default)]
pub struct Encodings {
    /// None follows the default.
    pub external: Option<Encoding>,
    /// What is read is converted to it.
    pub internal: Option<Encoding>,
    /// The options of `String#encode`: a union of [`flags`], `replace:` and `fallback:`.
    pub flags: i32,
    pub replacement: Option<RString>,
    pub fallback: Option<Value>,
    /// Whether a byte order mark may still choose the external encoding.
    pub awaits_mark: bool,
}

trace_fields!(Encodings: replacement, fallback);

/// The internal encoding that a program has asked for.
#[derive(Clone, Copy)]
pub enum Internal {
    Default,
    Nothing,
    Given(Encoding),
}

fn find_or_warn(vm: &mut Vm, name: &str) -> Result<Option<Encoding>> {
    let found = encoding::find(vm, name.as_bytes());
    if found.is_none() {
        vm.warn(format!("Unsupported encoding {name} ignored"))?;
    }
    Ok(found)
}

impl Encodings {
    pub const BINARY: Self = Self {
        external: Some(Encoding::BINARY),
        internal: None,
        flags: 0,
        replacement: None,
        fallback: None,
        awaits_mark: false,
    };

    pub fn new(heap: &Heap, external: Option<Encoding>, internal: Internal) -> Self {
        let actual = external.unwrap_or_else(|| encoding::default_external(heap));
        let internal = match internal {
            _ if actual == Encoding::BINARY => None,
            Internal::Default => encoding::default_internal(heap),
            Internal::Nothing => None,
            Internal::Given(internal) => Some(internal),
        };
        Self {
            external: external.or(internal.map(|_| actual)),
            internal: internal.filter(|&internal| internal != actual),
            ..Self::default()
        }
    }

    /// From `external` or `external:internal`, where the first may follow `BOM|`.
    pub fn parse(vm: &mut Vm, text: &str) -> Result<Self> {
        let (mut external, internal) =
            text.split_once(':').map_or((text, None), |(external, internal)| (external, Some(internal)));
        let mut awaits_mark = false;
        if let Some(rest) = external.get(4..).filter(|_| external[..4].eq_ignore_ascii_case("bom|")) {
            (external, awaits_mark) = (rest, rest.to_ascii_lowercase().starts_with("utf"));
            if !awaits_mark {
                vm.warn(format!("BOM with non-UTF encoding {rest} is nonsense"))?;
            }
        }
        let external = find_or_warn(vm, external)?;
        let internal = match internal {
            Some("-") => Internal::Nothing,
            Some(name) => find_or_warn(vm, name)?.map_or(Internal::Default, Internal::Given),
            None => Internal::Default,
        };
        let mut encodings = Self { awaits_mark, ..Self::new(vm, external, internal) };
        if awaits_mark {
            // The mark may choose another external encoding, from which the text must still be converted.
            encodings.internal = Self::new(vm, Some(Encoding::UTF_16), internal).internal;
        }
        Ok(encodings)
    }

    /// From an Encoding or a name for each side. A lone name may hold both.
    pub fn from_values(vm: &mut Vm, external: Option<Value>, internal: Option<Value>) -> Result<Self> {
        if let (Some(external), None) = (external, internal)
            && let Some(text) = vm.try_string(external)?
        {
            encoding::check_ascii_compatible(vm, text.encoding())
                .map_err(|_| vm.argument_error("invalid encoding name (non ASCII)"))?;
            let names = text.text(vm).into_owned();
            return Self::parse(vm, &names);
        }
        let external = external.map(|external| vm.coerce::<EncodingArgument>(external)).transpose()?;
        let internal = match internal {
            None => Internal::Default,
            Some(Value::NIL) => Internal::Nothing,
            Some(internal) => match vm.try_string(internal)? {
                Some(name) if name.bytes(vm) == b"-" => Internal::Nothing,
                name => Internal::Given(vm.coerce::<EncodingArgument>(name.map_or(internal, RString::value))?.0),
            },
        };
        Ok(Self::new(vm, external.map(|external| external.0), internal))
    }

    /// Adds the conversion options in `keywords` to `default_flags`, and checks the result against `mode`.
    pub(crate) fn with_options(
        mut self,
        vm: &mut Vm,
        mode: Mode,
        default_flags: i32,
        keywords: Keywords,
    ) -> Result<Self> {
        let options = encoding::parse_options(vm, keywords)?;
        let newline_keywords =
            [sym!("newline"), sym!("universal_newline"), sym!("crlf_newline"), sym!("cr_newline"), sym!("lf_newline")];
        let sets_newline =
            newline_keywords.into_iter().any(|name| keywords.get(vm, name).is_some_and(|value| !value.is_nil()));
        self.flags = options.flags | if sets_newline { default_flags & !flags::NEWLINE_MASK } else { default_flags };
        self.replacement = options.replacement.map(|replacement| replacement.to_string(vm));
        self.fallback = keywords.get(vm, sym!("fallback")).and_then(Value::non_nil);
        if mode.is_binary && self.flags & flags::NEWLINE_MASK != 0 {
            return Err(vm.argument_error("newline decorator with binary mode"));
        }
        self.check_readable_as_text(vm, mode).map(|()| self)
    }

    pub(crate) fn check_readable_as_text(&self, heap: &Heap, mode: Mode) -> Result<()> {
        if mode.reads && !mode.is_binary && self.internal.is_none() && !self.get_external(heap).is_ascii_compatible() {
            return Err(heap.argument_error("ASCII incompatible encoding needs binmode"));
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn get_external(&self, heap: &Heap) -> Encoding {
        self.external.unwrap_or_else(|| encoding::default_external(heap))
    }

    pub(crate) fn get_options(&self, heap: &Heap) -> Options {
        Options {
            flags: self.flags,
            replacement: self.replacement.map(|replacement| Replacement::of(heap, replacement)),
        }
    }
}

/// How a stream is to be opened.
#[derive(Clone, Copy)]
pub struct Opening {
    pub mode: Mode,
    pub encodings: Encodings,
    pub is_mode_given: bool,
}

impl Opening {
    pub fn parse(vm: &mut Vm, mode: Option<Value>, default_flags: i32, keywords: Keywords) -> Result<Self> {
        let option = |vm: &Vm, name| keywords.get(vm, name).and_then(Value::non_nil);
        let given = match (mode.and_then(Value::non_nil), option(vm, sym!("mode"))) {
            (Some(_), Some(_)) => return Err(vm.argument_error("mode specified twice")),
            (positional, keyword) => positional.or(keyword),
        };
        let (mut mode, mut encodings) = (Mode::from_flags(default_flags), None);
        if let Some(given) = given {
            let is_number =
                given.as_string().is_none() && (given.is_integer() || vm.responds_to(given, sym!("to_int"))?);
            if is_number {
                mode = Mode::from_flags(vm.coerce(given)?);
            } else {
                let text = vm.coerce::<RString>(given)?.text(vm).into_owned();
                let (letters, names) =
                    text.split_once(':').map_or((&*text, None), |(letters, names)| (letters, Some(names)));
                mode = Mode::parse(letters.as_bytes())
                    .ok_or_else(|| vm.argument_error(format!("invalid access mode {text}")))?;
                encodings = names.map(|names| Encodings::parse(vm, names)).transpose()?;
            }
        }
        if keywords.0.is_some() {
            mode.apply_options(vm, keywords)?;
            let (both, external, internal) = (
                option(vm, sym!("encoding")),
                option(vm, sym!("external_encoding")),
                keywords.get(vm, sym!("internal_encoding")),
            );
            let is_split = external.is_some() || internal.is_some();
            if encodings.is_some() && (is_split || both.is_some()) {
                return Err(vm.argument_error("encoding specified twice"));
            }
            if let Some(both) = both.filter(|_| is_split) {
                let (name, side) = (
                    vm.stringify(both)?.text(vm).into_owned(),
                    if external.is_some() { "external" } else { "internal" },
                );
                vm.warn(format!("Ignoring encoding parameter '{name}': {side}_encoding is used"))?;
            }
            if is_split || both.is_some() {
                encodings = Some(Encodings::from_values(vm, if is_split { external } else { both }, internal)?);
            }
        }
        let default = || if mode.is_binary { Encodings::BINARY } else { Encodings::new(vm, None, Internal::Default) };
        let default_flags = if mode.is_text && mode.reads { flags::UNIVERSAL_NEWLINE } else { 0 };
        let encodings = encodings.unwrap_or_else(default).with_options(vm, mode, default_flags, keywords)?;
        Ok(Self { mode, encodings, is_mode_given: given.is_some() })
    }
}

impl Mode {
    fn apply_options(&mut self, vm: &mut Vm, keywords: Keywords) -> Result<()> {
        let option = |vm: &Vm, name| keywords.get(vm, name).and_then(Value::non_nil);
        if let Some(flags) = option(vm, sym!("flags")) {
            *self = Self {
                is_binary: self.is_binary,
                is_text: self.is_text,
                ..Self::from_flags(self.flags | vm.coerce::<i32>(flags)?)
            };
        }
        let (text, binary) = (option(vm, sym!("textmode")), option(vm, sym!("binmode")));
        let (wants_text, wants_binary) = (text.is_some_and(Value::is_truthy), binary.is_some_and(Value::is_truthy));
        let conflict = match (text, binary) {
            (Some(_), _) if self.is_text => "textmode specified twice",
            (_, Some(_)) if self.is_binary => "binmode specified twice",
            (Some(_), _) | (_, Some(_)) if self.is_text || self.is_binary || (wants_text && wants_binary) => {
                "both textmode and binmode specified"
            }
            _ => {
                (self.is_text, self.is_binary) = (self.is_text || wants_text, self.is_binary || wants_binary);
                return Ok(());
            }
        };
        Err(vm.argument_error(conflict))
    }
}
