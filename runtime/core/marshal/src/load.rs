//! `Marshal.load`.

use dashu_int::{IBig, UBig};
use jrun_text::regexp;
use jrun_vm::heap::flags;
use jrun_vm::module::{Allocator, ConstantSearch};
use jrun_vm::prelude::*;

use crate::source::Source;
use crate::{VERSION, is_set, is_struct, tag};

struct Loader {
    source: Source,
    symbols: Vec<Symbol>,
    objects: RArray,
    /// For each object, whether all of it has been read.
    complete: Vec<bool>,
    visitor: Option<Value>,
    freezes: bool,
}

/// What the tags in front of an item have said about it.
#[derive(Default)]
struct Prefix {
    has_variables: bool,
    /// The outermost comes first. The modules before a class are prepended, and the others are included.
    extensions: Option<RArray>,
    subclass: Option<RModule>,
    compares_by_identity: bool,
}

/// The module with this path.
pub fn find_path(vm: &mut Vm, path: Symbol) -> Result<RModule> {
    let (bytes, mut module, mut start) = (path.bytes(), vm.classes().object, 0);
    if matches!(bytes, [] | [b'#', ..]) {
        return Err(vm.argument_error(format!("can't retrieve anonymous class {path}")));
    }
    while start <= bytes.len() {
        let end = jrun_text::view::find_bytes(&bytes[start..], b"::").map_or(bytes.len(), |length| start + length);
        let Some((_, constant)) =
            vm.find_constant(ConstantSearch::Own(module), Symbol::from_bytes(&bytes[start..end], path.encoding()))?
        else {
            return Err(vm.argument_error([b"undefined class/module ", &bytes[..bytes.len().min(end + 2)]].concat()));
        };
        module = constant
            .value
            .as_module()
            .ok_or_else(|| vm.type_error(format!("{path} does not refer to class/module")))?;
        start = end + 2;
    }
    Ok(module)
}

fn find_kind(vm: &mut Vm, path: Symbol, is_class: bool) -> Result<RModule> {
    let module = find_path(vm, path)?;
    let kind = if is_class { "class" } else { "module" };
    if module.is_class() == is_class {
        Ok(module)
    } else {
        Err(vm.argument_error(format!("{path} does not refer to {kind}")))
    }
}

fn parse_float(text: &[u8]) -> f64 {
    // Old dumps have further bits of the mantissa after a zero byte, which the digits already determine.
    String::from_utf8_lossy(text.split(|&byte| byte == 0).next().unwrap_or_default()).parse().unwrap_or(0.0)
}

#[cold]
fn format_error(heap: &Heap, detail: &str) -> Error {
    heap.argument_error(format!("dump format error{detail}"))
}

#[cold]
fn create_module_variable_error(heap: &Heap, module: RModule) -> Error {
    let kind = if module.is_class() { "class" } else { "module" };
    heap.type_error(format!("can't override instance variable of {kind} '{}'", module.display_name(heap)))
}

fn convert_name(heap: &Heap, bytes: RString) -> Result<Symbol> {
    bytes.to_symbol(heap).map_err(|_| {
        let quoted = jrun_text::string::inspect::quoted(heap, bytes);
        heap.argument_error(format!("invalid byte sequence in {}: {quoted}", bytes.encoding().name()))
    })
}

/// Removes the backslash from the escapes that meant only their letter in Ruby 1.8, whose Regexps have no encoding.
fn remove_obsolete_escapes(heap: &Heap, source: RString) {
    const LETTERS: &[u8] = b"ghijklmopquyEFHIJKLNOPQRSTUVXY";
    let mut bytes = Vec::with_capacity(source.len());
    let mut is_escaped = false;
    for &byte in source.bytes(heap) {
        if is_escaped && LETTERS.contains(&byte) {
            bytes.pop();
        }
        bytes.push(byte);
        is_escaped = byte == b'\\' && !is_escaped;
    }
    source.splice(heap, 0..source.len(), &bytes);
}

/// Gives `object` each instance variable of `state` that it lacks.
fn copy_missing_variables(heap: &Heap, state: Value, object: Value) -> Result<()> {
    if state.as_module().is_some() {
        return Ok(());
    }
    for (name, value) in heap.ivars(state) {
        if heap.ivar(object, name).is_none() {
            heap.set_ivar(object, name, value)?;
        }
    }
    Ok(())
}

impl Loader {
    /// Reads the path of a class or a module, and the variable that gives its encoding.
    fn read_module(&mut self, vm: &mut Vm, kind: u8, has_variables: bool) -> Result<RModule> {
        let bytes = self.source.read_bytes(vm)?;
        if has_variables {
            self.variables(vm, bytes.value())?;
        }
        let path = convert_name(vm, bytes)?;
        let module =
            if kind == tag::CLASS_OR_MODULE { find_path(vm, path)? } else { find_kind(vm, path, kind == tag::CLASS)? };
        if vm.all_ivars(bytes).is_empty() { Ok(module) } else { Err(create_module_variable_error(vm, module)) }
    }

    fn new_symbol(&mut self, vm: &mut Vm, has_variables: bool) -> Result<Symbol> {
        let index = self.symbols.len();
        let bytes = self.source.read_bytes(vm)?;
        // The variables may refer to the Symbol before its encoding is known.
        self.symbols.push(if has_variables && !bytes.is_ascii() { sym!("") } else { convert_name(vm, bytes)? });
        if has_variables {
            self.variables(vm, bytes.value())?;
            self.symbols[index] = convert_name(vm, bytes)?;
        }
        Ok(self.symbols[index])
    }

    /// Reads one of the items that `Source::pending_count` counts.
    #[inline]
    fn read_pending_item(&mut self, vm: &mut Vm) -> Result {
        self.source.pending_count -= 1;
        self.item(vm)
    }

    fn linked_symbol(&mut self, vm: &mut Vm) -> Result<Symbol> {
        let index = self.source.read_number(vm)? as usize;
        self.symbols.get(index).copied().ok_or_else(|| vm.argument_error("bad symbol"))
    }

    fn symbol(&mut self, vm: &mut Vm) -> Result<Symbol> {
        let first = self.source.read_byte(vm)?;
        let has_variables = first == tag::WITH_VARIABLES;
        match if has_variables { self.source.read_byte(vm)? } else { first } {
            tag::SYMBOL => vm.poll().and_then(|()| self.new_symbol(vm, has_variables)),
            tag::SYMBOL_LINK if has_variables => Err(format_error(vm, " (symlink with encoding)")),
            tag::SYMBOL_LINK => self.linked_symbol(vm),
            other => Err(format_error(vm, &format!(" for symbol(0x{other:x})"))),
        }
    }

    fn class(&mut self, vm: &mut Vm) -> Result<RModule> {
        let path = self.symbol(vm)?;
        find_kind(vm, path, true)
    }

    fn variables(&mut self, vm: &mut Vm, object: Value) -> Result<()> {
        for _ in 0..self.source.read_number(vm)? {
            if let Some(module) = object.as_module() {
                return Err(create_module_variable_error(vm, module));
            }
            let name = self.symbol(vm)?;
            let value = self.item(vm)?;
            set_variable(vm, object, name, value)?;
        }
        Ok(())
    }

    /// Gives `object` the next link number.
    fn register<T: Into<Value> + Copy>(&mut self, heap: &Heap, object: T) -> T {
        self.objects.push(heap, object);
        self.complete.push(false);
        object
    }

    fn visit(&self, vm: &mut Vm, value: Value) -> Result {
        self.visitor.map_or(Ok(value), |visitor| vm.call(visitor, sym!("call"), &[value]))
    }

    fn item(&mut self, vm: &mut Vm) -> Result {
        let mut prefix = Prefix::default();
        let value = loop {
            match self.source.read_byte(vm)? {
                tag::WITH_VARIABLES => prefix.has_variables = true,
                tag::EXTENDED => {
                    let path = self.symbol(vm)?;
                    let module = find_path(vm, path)?;
                    prefix.extensions.get_or_insert_with(|| RArray::new(vm)).push(vm, module);
                }
                tag::SUBCLASS => match self.class(vm)? {
                    class if class == vm.classes().hash => prefix.compares_by_identity = true,
                    class => prefix.subclass = Some(class),
                },
                tag::NIL => break Value::NIL,
                tag::TRUE => break Value::TRUE,
                tag::FALSE => break Value::FALSE,
                tag::SMALL_INTEGER => break Value::fixnum(self.source.read_number(vm)?),
                tag::SYMBOL => break self.new_symbol(vm, prefix.has_variables)?.into(),
                tag::SYMBOL_LINK => return self.linked_symbol(vm).map(Value::from),
                tag::OBJECT_LINK => {
                    let index = self.source.read_number(vm)? as usize;
                    let object = self.objects.get(index).ok_or_else(|| format_error(vm, " (unlinked)"))?;
                    if object.is_undefined() {
                        return Err(format_error(vm, " (bad link)"));
                    } else if prefix.has_variables {
                        self.variables(vm, object)?;
                    }
                    return if self.complete[index] { self.visit(vm, object) } else { Ok(object) };
                }
                other => break self.object(vm, other, prefix)?,
            }
        };
        self.visit(vm, value)
    }

    /// Reads an item that has a link number.
    fn object(&mut self, vm: &mut Vm, kind: u8, mut prefix: Prefix) -> Result {
        vm.poll()?;
        let mut index = self.objects.len();
        let mut object = self.body(vm, kind, &mut prefix)?;
        if kind == tag::USER_BYTES {
            index = self.objects.len() - 1;
        }
        if let Some(class) = prefix.subclass {
            let (base, classes) = (vm.class_of(object), vm.classes());
            if ![classes.string, classes.array, classes.hash, classes.regexp].contains(&base)
                || !(class.has_ancestor(base)
                    || vm.allocate_instance(class).is_ok_and(|other| has_same_kind(object, other)))
                || class.is_singleton()
                || kind == tag::USER_BYTES
            {
                return Err(format_error(vm, " (user class)"));
            }
            vm.set_class(object, class);
        }
        if prefix.has_variables {
            self.variables(vm, object)?;
        }
        extend(vm, object, &mut prefix)?;
        let is_initialized_range = |range: RRange| !range.object().field(2).is_nil();
        let is_always_frozen = (vm.class_of(object) == vm.classes().range
            && RRange::from_value(vm, object).is_some_and(is_initialized_range))
            || vm.is_a(object, vm.classes().data);
        if (self.freezes && object.as_module().is_none()) || is_always_frozen {
            object = match object
                .as_string()
                .filter(|_| vm.class_of(object) == vm.classes().string && vm.all_ivars(object).is_empty())
            {
                Some(string) => RString::interned(vm, string.bytes(vm), string.encoding()).value(),
                None => vm.freeze(object),
            };
        }
        self.objects.set(vm, index, object);
        // CRuby never shows the visitor a second reference to an object that has loaded itself.
        self.complete[index] = !matches!(kind, tag::USER_BYTES | tag::USER_OBJECT);
        Ok(object)
    }

    fn body(&mut self, vm: &mut Vm, kind: u8, prefix: &mut Prefix) -> Result {
        Ok(match kind {
            tag::FLOAT => {
                let number = parse_float(self.source.read_bytes(vm)?.bytes(vm));
                self.register(vm, vm.float(number))
            }
            tag::BIG_INTEGER => {
                let (sign, words) = (self.source.read_byte(vm)?, self.source.read_count(vm)?);
                if !matches!(sign, b'+' | b'-') {
                    return Err(vm.argument_error("invalid Bignum sign"));
                }
                let magnitude = IBig::from(UBig::from_le_bytes(self.source.read_exactly(vm, words * 2)?.bytes(vm)));
                self.register(vm, vm.big_integer(if sign == b'-' { -magnitude } else { magnitude }))
            }
            tag::STRING => self.source.read_bytes(vm).map(|string| self.register(vm, string).value())?,
            tag::REGEXP => {
                let (source, options) = (self.source.read_bytes(vm)?, self.source.read_byte(vm)?);
                self.register(vm, Value::UNDEFINED);
                if std::mem::take(&mut prefix.has_variables) {
                    self.variables(vm, source.value())?;
                }
                if source.encoding() == Encoding::BINARY {
                    remove_obsolete_escapes(vm, source);
                }
                let pattern = regexp::new(vm, source, u32::from(options) & regexp::options::ALL)?.value();
                vm.copy_ivars(source.value(), pattern);
                pattern
            }
            tag::ARRAY => {
                let length = self.source.read_count(vm)?;
                let array = self.register(vm, RArray::with_capacity(vm, length.min(1 << 12)));
                self.source.pending_count += length;
                (0..length)
                    .try_for_each(|_| self.read_pending_item(vm).map(|element| array.push(vm, element)))
                    .map(|()| array.value())?
            }
            tag::HASH | tag::HASH_WITH_DEFAULT => {
                let length = self.source.read_count(vm)?;
                let hash = self.register(vm, RHash::with_capacity(vm, length.min(1 << 12)));
                if prefix.compares_by_identity {
                    hash.rehash(vm, true)?;
                }
                self.source.pending_count += length * 2;
                for _ in 0..length {
                    let (key, value) = (self.read_pending_item(vm)?, self.read_pending_item(vm)?);
                    hash.insert(vm, key, value)?;
                }
                if kind == tag::HASH_WITH_DEFAULT {
                    self.item(vm).map(|default| hash.set_default(vm, default, false))?;
                }
                hash.value()
            }
            tag::CLASS | tag::MODULE | tag::CLASS_OR_MODULE => {
                self.register(vm, Value::NIL);
                self.read_module(vm, kind, std::mem::take(&mut prefix.has_variables))?.value()
            }
            tag::USER_BYTES => {
                let (class, bytes) = (self.class(vm)?, self.source.read_bytes(vm)?.value());
                if !vm.responds_to_including(class.value(), sym!("_load"), true)? {
                    return Err(vm.type_error(format!("class {} needs to have method '_load'", class.display_name(vm))));
                }
                if std::mem::take(&mut prefix.has_variables) {
                    self.variables(vm, bytes)?;
                }
                let object = vm.call(
                    class.value(),
                    if class == vm.classes().encoding { sym!("find") } else { sym!("_load") },
                    &[bytes],
                )?;
                self.register(vm, object)
            }
            tag::OBJECT | tag::STRUCT | tag::USER_OBJECT | tag::USER_DATA => {
                let index = self.objects.len();
                self.register(vm, Value::NIL);
                let class = self.class(vm)?;
                if matches!(kind, tag::USER_OBJECT | tag::OBJECT)
                    && [vm.classes().rational, vm.classes().complex].contains(&class)
                {
                    return self.number_pair(vm, kind, class);
                }
                let object = vm.allocate_instance(class)?;
                self.objects.set(vm, index, object);
                self.fill(vm, kind, object, class, prefix).map(|()| object)?
            }
            other => return Err(format_error(vm, &format!("(0x{other:x})"))),
        })
    }

    /// Reads the parts of a Rational or a Complex from the instance variables that Ruby 1.8 wrote.
    fn read_legacy_parts(&mut self, vm: &mut Vm, class: RModule) -> Result {
        let holder = RObject::new(vm, vm.classes().object).value();
        self.variables(vm, holder)?;
        let names = if class == vm.classes().complex {
            [sym!("@real"), sym!("@image")]
        } else {
            [sym!("@numerator"), sym!("@denominator")]
        };
        Ok(RArray::collect(vm, names.map(|name| vm.ivar(holder, name))).value())
    }

    fn number_pair(&mut self, vm: &mut Vm, kind: u8, class: RModule) -> Result {
        let parts = if kind == tag::OBJECT { self.read_legacy_parts(vm, class)? } else { self.item(vm)? };
        let name = class.display_name(vm);
        let parts = parts.as_array().ok_or_else(|| vm.wrong_type_error(parts, "Array"))?;
        if parts.len() != 2 {
            return Err(vm.argument_error(format!(
                "marshaled {} must have an array whose length is 2 but {}",
                name.to_lowercase(),
                parts.len()
            )));
        }
        if class == vm.classes().complex {
            return Ok(vm.complex(parts.at(0), parts.at(1)));
        }
        let parts = [vm.to_integer(parts.at(0))?, vm.to_integer(parts.at(1))?];
        vm.call(vm.classes().kernel.value(), sym!("Rational"), &parts)
    }

    /// Reads the state of a freshly allocated object.
    fn fill(&mut self, vm: &mut Vm, kind: u8, object: Value, class: RModule, prefix: &mut Prefix) -> Result<()> {
        match (kind, object.as_object().filter(|_| is_struct(vm, class) == (kind == tag::STRUCT))) {
            (tag::OBJECT, Some(plain))
                if class.fields().is_empty() || !matches!(class.allocator(), Allocator::Undefined) =>
            {
                self.variables(vm, object)?;
                if let Some(range) = RRange::from_value(vm, plain.value()) {
                    RRange::check_ends(vm, range.begin(), range.end())?;
                }
                Ok(())
            }
            (tag::OBJECT, _) => Err(format_error(vm, "")),
            (tag::STRUCT, None) => Err(vm.type_error(format!("class {} not a struct", class.display_name(vm)))),
            (tag::STRUCT, Some(fields)) => {
                let incompatible = |heap: &Heap, why: String| {
                    heap.type_error(format!("struct {} not compatible ({why})", class.display_name(heap)))
                };
                let members = class.fields().to_vec();
                if self.source.read_count(vm)? != members.len() {
                    return Err(incompatible(vm, "struct size differs".into()));
                }
                for (index, member) in members.into_iter().enumerate() {
                    let name = self.symbol(vm)?;
                    if name != member {
                        return Err(incompatible(vm, format!(":{name} for :{member}")));
                    }
                    self.item(vm).map(|value| fields.set_field(vm, index, value))?;
                }
                Ok(())
            }
            (tag::USER_DATA, Some(_)) => Err(format_error(vm, "")),
            _ => {
                let method = if kind == tag::USER_DATA { sym!("_load_data") } else { sym!("marshal_load") };
                extend(vm, object, prefix)?;
                if !vm.responds_to_including(object, method, true)? {
                    let name = class.display_name(vm);
                    return Err(vm.type_error(match kind {
                        tag::USER_DATA => format!("class {name} needs to have instance method '_load_data'"),
                        _ => format!("instance of {name} needs to have method 'marshal_load'"),
                    }));
                }
                let state = self.item(vm)?;
                vm.call(object, method, &[state])?;
                if kind == tag::USER_OBJECT { copy_missing_variables(vm, state, object) } else { Ok(()) }
            }
        }
    }
}

fn has_same_kind(first: Value, second: Value) -> bool {
    (first.as_string().is_some() && second.as_string().is_some())
        || (first.as_array().is_some() && second.as_array().is_some())
        || (first.as_hash().is_some() && second.as_hash().is_some())
}

fn extend(vm: &mut Vm, object: Value, prefix: &mut Prefix) -> Result<()> {
    let mut prepends = false;
    while let Some(module) = prefix.extensions.and_then(RArray::pop).and_then(Value::as_module) {
        if !module.is_class() {
            vm.singleton_class(object)?.mix_in(vm, module, prepends)?;
        } else if module == vm.real_class_of(object) {
            prepends = true;
        } else {
            let names = (module.display_name(vm), vm.class_name(object));
            return Err(vm.argument_error(format!("prepended class {} differs from class {}", names.0, names.1)));
        }
    }
    prefix.extensions = None;
    Ok(())
}

/// Stores a variable, or the part of a built-in object that it stands for.
fn set_variable(vm: &mut Vm, object: Value, name: Symbol, value: Value) -> Result<()> {
    let (classes, is_internal) = (vm.classes(), !name.bytes().starts_with(b"@"));
    let field = match name.bytes() {
        _ if name.encoding() != Encoding::US_ASCII => return vm.set_ivar(object, name, value),
        b"E" | b"encoding" if object.as_string().is_some() => {
            let encoding = match value.as_string().map(|name| name.text(vm)) {
                Some(name) => Encoding::find(name.as_bytes())
                    .ok_or_else(|| vm.argument_error(format!("encoding \"{name}\" is not registered")))?,
                None if value.is_truthy() => Encoding::UTF_8,
                None => Encoding::US_ASCII,
            };
            object.as_string().into_iter().for_each(|string| string.set_encoding(encoding));
            return Ok(());
        }
        b"E" | b"encoding" => return Err(vm.argument_error(format!("{} is not enc_capable", vm.default_to_s(object)))),
        b"K" => {
            let hash =
                object.as_hash().ok_or_else(|| vm.argument_error("ruby2_keywords flag is given but not a Hash"))?;
            hash.header().set(flags::RUBY2_KEYWORDS, true);
            return Ok(());
        }
        b"@hash" if is_set(vm, vm.real_class_of(object)) => {
            let members: RHash = vm.coerce(value)?;
            let members = members.copy(vm);
            object.as_object().into_iter().for_each(|set| set.set_field(vm, 0, members));
            return Ok(());
        }
        b"excl" if vm.is_a(object, classes.range) => 2,
        b"begin" | b"end" if vm.is_a(object, classes.range) => usize::from(name == sym!("end")),
        b"mesg" if vm.is_a(object, classes.exception) => Error::MESSAGE,
        b"bt" | b"bt_locations" if vm.is_a(object, classes.exception) && value.as_array().is_none() => return Ok(()),
        b"bt" if vm.is_a(object, classes.exception) => Error::BACKTRACE,
        b"cause" if vm.is_a(object, classes.exception) && vm.is_a(value, classes.exception) => Error::CAUSE,
        // Any other field holds what native code relies on.
        _ if is_internal && (vm.real_class_of(object).fields().contains(&name) || name == sym!("bt_locations")) => {
            return Ok(());
        }
        _ => return vm.set_ivar(object, name, value),
    };
    object.as_object().into_iter().for_each(|object| object.set_field(vm, field, value));
    Ok(())
}

#[method(Marshal, "load", "restore", singleton, arity = -2)]
fn load(vm: &mut Vm, port: Value, visitor: OrNil<Value>, keywords: Keywords) -> Result {
    let [freezes] = keywords.take(vm, [sym!("freeze")])?;
    let source = Source::open(vm, port)?;
    let (visitor, freezes) = (visitor.0, freezes.is_some_and(Value::is_truthy));
    let mut loader =
        Loader { source, symbols: Vec::new(), objects: RArray::hidden(vm, 16), complete: Vec::new(), visitor, freezes };
    let (major, minor) = (loader.source.read_byte(vm)?, loader.source.read_byte(vm)?);
    if major != VERSION[0] || minor > VERSION[1] {
        return Err(vm.type_error(format!(
            "incompatible marshal file format (can't be read)\n\tformat version 4.8 required; {major}.{minor} given"
        )));
    }
    loader.item(vm)
}
