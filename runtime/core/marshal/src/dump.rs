//! `Marshal.dump`.

use dashu_int::IBig;
use dashu_int::ops::UnsignedAbs;
use foldhash::{HashMap, HashSet};
use jrun_numbers::ShortestDigits;
use jrun_text::regexp;
use jrun_vm::heap::flags;
use jrun_vm::prelude::*;

use crate::{VERSION, io_needed_error, is_set, is_struct, tag};

struct Dumper {
    output: Vec<u8>,
    symbols: HashMap<Symbol, usize>,
    links: HashMap<Value, usize>,
    /// Every object that has a link number, which keeps it alive.
    objects: RArray,
    /// The objects whose `_dump` result is being written. They have no link number yet.
    unfinished: HashSet<Value>,
}

/// What follows an item: its encoding, and then pairs of names and values.
#[derive(Clone, Copy)]
struct Variables {
    encoding: Option<Encoding>,
    pairs: Option<RArray>,
}

impl Variables {
    fn new(heap: &Heap, encoding: Option<Encoding>, pairs: Vec<(Symbol, Value)>) -> Self {
        let pairs = (!pairs.is_empty())
            .then(|| RArray::collect(heap, pairs.into_iter().flat_map(|(name, value)| [name.into(), value])));
        Self { encoding: encoding.filter(|&encoding| encoding != Encoding::BINARY), pairs }
    }

    fn of_name(heap: &Heap, name: Symbol) -> Self {
        Self::new(heap, Some(name.encoding()).filter(|&encoding| encoding != Encoding::US_ASCII), Vec::new())
    }

    fn count(self) -> usize {
        self.encoding.iter().len() + self.pairs.map_or(0, RArray::len) / 2
    }
}

fn float_text(number: f64) -> String {
    let sign = if number.is_sign_negative() { "-" } else { "" };
    if !number.is_finite() || number == 0.0 {
        return if number.is_nan() { "nan".into() } else { format!("{sign}{}", number.abs()) };
    }
    let ShortestDigits { digits, point } = ShortestDigits::of(number.abs());
    let with_point =
        |at: usize| if at == digits.len() { digits.clone() } else { format!("{}.{}", &digits[..at], &digits[at..]) };
    match point {
        -3..=0 => format!("{sign}0.{}{digits}", "0".repeat(point.unsigned_abs() as usize)),
        1.. if point as usize <= digits.len() => format!("{sign}{}", with_point(point as usize)),
        _ => format!("{sign}{}e{}", with_point(1), point - 1),
    }
}

/// The name by which `module` can be found again.
fn path_of(vm: &mut Vm, module: RModule) -> Result<Symbol> {
    let Some(path) = module.permanent_name() else {
        return Err(vm.type_error(format!(
            "can't dump anonymous {} {}",
            if module.is_class() { "class" } else { "module" },
            module.display_name(vm)
        )));
    };
    let is_plain_constant =
        module.value() == vm.classes().object.own_constant(path).map_or(Value::NIL, |constant| constant.value);
    if is_plain_constant || crate::load::find_path(vm, path)? == module {
        Ok(path)
    } else {
        Err(vm.type_error(format!("{path} can't be referred to")))
    }
}

/// Calls `object.name`. A result of the same class is an error, because dumping it would never end.
fn call_dump_hook(vm: &mut Vm, object: Value, name: Symbol, arguments: &[Value]) -> Result {
    let result = vm.call(object, name, arguments)?;
    if vm.class_of(result) == vm.class_of(object) {
        return Err(vm.runtime_error(format!("{}#{name} returned same class instance", vm.class_name(object))));
    }
    Ok(result)
}

impl Dumper {
    fn length(&mut self, number: i64) {
        match number {
            0 => self.output.push(0),
            -123..=122 => self.output.push((number + 5 * number.signum()) as u8),
            _ => {
                let size = 8 - (if number < 0 { !number } else { number }).leading_zeros() as i64 / 8;
                self.output.push((size * number.signum()) as u8);
                self.output.extend_from_slice(&number.to_le_bytes()[..size as usize]);
            }
        }
    }

    fn tagged_length(&mut self, tag: u8, length: usize) {
        self.output.push(tag);
        self.length(length as i64);
    }

    fn bytes(&mut self, bytes: &[u8]) {
        self.length(bytes.len() as i64);
        self.output.extend_from_slice(bytes);
    }

    fn tagged_bytes(&mut self, tag: u8, bytes: &[u8]) {
        self.output.push(tag);
        self.bytes(bytes);
    }

    fn remember(&mut self, heap: &Heap, object: Value) {
        self.links.insert(object, self.objects.len());
        self.objects.push(heap, object);
    }

    fn symbol(&mut self, vm: &mut Vm, symbol: Symbol) -> Result<()> {
        if let Some(&index) = self.symbols.get(&symbol) {
            self.tagged_length(tag::SYMBOL_LINK, index);
            return Ok(());
        }
        self.symbols.insert(symbol, self.symbols.len());
        self.name(vm, tag::SYMBOL, symbol)
    }

    fn name(&mut self, vm: &mut Vm, tag: u8, name: Symbol) -> Result<()> {
        self.with_variables(vm, Variables::of_name(vm, name), -1, |this, _| {
            this.tagged_bytes(tag, name.bytes());
            Ok(())
        })
    }

    fn class(&mut self, vm: &mut Vm, tag: u8, class: RModule) -> Result<()> {
        let path = path_of(vm, class)?;
        self.output.push(tag);
        self.symbol(vm, path)
    }

    /// Writes the modules that extend `object`.
    fn extensions(&mut self, vm: &mut Vm, object: Value) -> Result<()> {
        let class = vm.class_of(object);
        if !class.is_singleton() {
            return Ok(());
        }
        if !class.own_methods(vm).is_empty() || !vm.ivars(class).is_empty() {
            return Err(vm.type_error("singleton can't be dumped"));
        }
        // The object's class stands between the prepended modules and the included ones, if any is prepended.
        let ancestors = class.own_ancestors();
        let skipped_count = usize::from(ancestors.first() == Some(&class));
        let get_entry = |&module: &RModule| if module == class { class.real_class() } else { module };
        let modules = RArray::collect(vm, ancestors.iter().skip(skipped_count).map(get_entry));
        modules.iter().filter_map(Value::as_module).try_for_each(|module| match module.permanent_name() {
            Some(_) => self.class(vm, tag::EXTENDED, module),
            None => Err(vm.type_error(format!("can't dump anonymous class {}", module.display_name(vm)))),
        })
    }

    /// Writes what makes `object` more than a plain instance of `base`.
    fn specialisation(&mut self, vm: &mut Vm, object: Value, base: RModule) -> Result<()> {
        self.extensions(vm, object)?;
        let class = vm.real_class_of(object);
        if class == base { Ok(()) } else { self.class(vm, tag::SUBCLASS, class) }
    }

    fn variables(&mut self, vm: &mut Vm, variables: Variables, limit: i32) -> Result<()> {
        self.length(variables.count() as i64);
        match variables.encoding {
            Some(encoding @ (Encoding::UTF_8 | Encoding::US_ASCII)) => {
                self.symbol(vm, sym!("E"))?;
                self.output.push(if encoding == Encoding::UTF_8 { tag::TRUE } else { tag::FALSE });
            }
            Some(encoding) => {
                self.symbol(vm, sym!("encoding"))?;
                self.item(vm, RString::interned(vm, encoding.name().as_bytes(), Encoding::BINARY).value(), -1)?;
            }
            None => {}
        }
        variables.pairs.into_iter().flat_map(RArray::iter).try_for_each(|item| self.item(vm, item, limit))
    }

    fn with_variables(
        &mut self,
        vm: &mut Vm,
        variables: Variables,
        limit: i32,
        body: impl FnOnce(&mut Self, &mut Vm) -> Result<()>,
    ) -> Result<()> {
        if variables.count() == 0 {
            return body(self, vm);
        }
        self.output.push(tag::WITH_VARIABLES);
        body(self, vm)?;
        self.variables(vm, variables, limit)
    }

    fn big_integer(&mut self, number: IBig) {
        self.output.extend([tag::BIG_INTEGER, if number < IBig::ZERO { b'-' } else { b'+' }]);
        let bytes = number.unsigned_abs().to_le_bytes();
        self.length(bytes.len().div_ceil(2) as i64);
        self.output.extend(bytes.iter().copied().chain((bytes.len() % 2 == 1).then_some(0)));
    }

    /// `limit` is how many more levels may follow, or negative for any number.
    fn item(&mut self, vm: &mut Vm, value: Value, limit: i32) -> Result<()> {
        if limit == 0 {
            return Err(vm.argument_error("exceed depth limit"));
        }
        match (value, value.as_fixnum(), value.as_symbol()) {
            (Value::NIL, ..) => self.output.push(tag::NIL),
            (Value::TRUE, ..) => self.output.push(tag::TRUE),
            (Value::FALSE, ..) => self.output.push(tag::FALSE),
            (_, Some(number @ -0x4000_0000..0x4000_0000), _) => {
                self.output.push(tag::SMALL_INTEGER);
                self.length(number);
            }
            (_, Some(number), _) => {
                self.objects.push(vm, value);
                self.big_integer(number.into());
            }
            (.., Some(symbol)) => self.symbol(vm, symbol)?,
            _ => match self.links.get(&value) {
                Some(&index) => self.tagged_length(tag::OBJECT_LINK, index),
                None => self.new_object(vm, value, if limit > 0 { limit - 1 } else { limit })?,
            },
        }
        Ok(())
    }

    fn new_object(&mut self, vm: &mut Vm, object: Value, limit: i32) -> Result<()> {
        vm.poll()?;
        let class = vm.real_class_of(object);
        if vm.responds_to_including(object, sym!("marshal_dump"), true)? {
            self.remember(vm, object);
            let substitute = call_dump_hook(vm, object, sym!("marshal_dump"), &[])?;
            if vm.rational_parts(object).or(vm.complex_parts(object)).is_some() {
                vm.ivars(object).into_iter().for_each(|(name, value)| vm.force_ivar(substitute, name, value));
            }
            self.class(vm, tag::USER_OBJECT, class)?;
            return self.item(vm, substitute, limit);
        }
        if vm.responds_to_including(object, sym!("_dump"), true)? {
            if !self.unfinished.insert(object) {
                return Err(vm.runtime_error("can't dump recursive object using _dump()"));
            }
            let bytes = call_dump_hook(vm, object, sym!("_dump"), &[limit.into()])?
                .as_string()
                .ok_or_else(|| vm.type_error("_dump() must return string"))?;
            let mut pairs = vm.all_ivars(bytes);
            pairs.sort_by_key(|(name, _)| !name.bytes().starts_with(b"@"));
            self.with_variables(vm, Variables::new(vm, Some(bytes.encoding()), pairs), limit, |this, vm| {
                this.class(vm, tag::USER_BYTES, class).map(|()| this.bytes(bytes.bytes(vm)))
            })?;
            self.unfinished.remove(&object);
            self.remember(vm, object);
            return Ok(());
        }
        self.remember(vm, object);
        if let Some(number) = object.as_float() {
            self.tagged_bytes(tag::FLOAT, float_text(number).as_bytes());
        } else if let Some(number) = object.to_big() {
            self.big_integer(number);
        } else if let Some(module) = object.as_module() {
            if module.is_singleton() {
                return Err(vm.type_error("singleton class can't be dumped"));
            }
            let path = path_of(vm, module)?;
            self.name(vm, if module.is_class() { tag::CLASS } else { tag::MODULE }, path)?;
        } else if let Some(plain) = object.as_object().filter(|_| !is_struct(vm, class)) {
            self.plain_object(vm, plain, class, limit)?;
        } else {
            let encoding = object.as_string().map(RString::encoding).or(object.as_gc().map(regexp::encoding_of));
            let mut pairs = vm.ivars(object);
            if object.as_hash().is_some_and(|hash| hash.header().has(flags::RUBY2_KEYWORDS)) {
                pairs.insert(0, (sym!("K"), Value::TRUE));
            }
            self.with_variables(vm, Variables::new(vm, encoding, pairs), limit, |this, vm| {
                this.contents(vm, object, class, limit)
            })?;
        }
        Ok(())
    }

    fn plain_object(&mut self, vm: &mut Vm, object: RObject, class: RModule, limit: i32) -> Result<()> {
        let mut pairs = Vec::new();
        if let Some(range) = RRange::from_value(vm, object.value()) {
            pairs = vec![
                (sym!("excl"), range.object().field(2)),
                (sym!("begin"), range.begin()),
                (sym!("end"), range.end()),
            ];
        } else if class.has_ancestor(vm.classes().exception) {
            // A plain Exception spells out the backtrace, because the class may override the method.
            let plain = RObject::with_fields(vm, vm.classes().exception, &[]);
            for field in [Error::BACKTRACE, Error::LOCATIONS] {
                plain.set_field(vm, field, object.field(field));
            }
            let backtrace = vm.call(plain.value(), sym!("backtrace"), &[])?;
            pairs = vec![(sym!("mesg"), object.field(Error::MESSAGE)), (sym!("bt"), backtrace)];
            pairs.extend(Some((sym!("cause"), object.field(Error::CAUSE))).filter(|(_, cause)| cause.is_truthy()));
            let is_kept = |name: Symbol| {
                !name.bytes().starts_with(b"@")
                    && (name != sym!("receiver") || !class.has_ancestor(vm.classes().name_error))
            };
            pairs
                .extend(vm.all_ivars(object).into_iter().skip(class.fields().len()).filter(|&(name, _)| is_kept(name)));
        } else if is_set(vm, class) {
            let members = object.field(0).as_hash().map_or_else(|| RHash::new(vm), |members| members.copy(vm));
            members.set_default(vm, Value::FALSE, false);
            pairs.push((sym!("@hash"), members.value()));
        } else if has_dumped_hidden_variables(vm, class) {
            pairs.extend(vm.all_ivars(object).into_iter().filter(|(name, _)| !name.bytes().starts_with(b"@")));
        } else if !class.fields().is_empty() {
            return self.contents(vm, object.value(), class, limit);
        }
        pairs.extend(vm.ivars(object));
        let variables = Variables::new(vm, None, pairs);
        self.extensions(vm, object.value())?;
        self.class(vm, tag::OBJECT, class)?;
        self.variables(vm, variables, limit)
    }

    fn contents(&mut self, vm: &mut Vm, object: Value, class: RModule, limit: i32) -> Result<()> {
        if let Some(string) = object.as_string() {
            self.specialisation(vm, object, vm.classes().string)?;
            self.tagged_bytes(tag::STRING, string.bytes(vm));
        } else if let Some(array) = object.as_array() {
            self.specialisation(vm, object, vm.classes().array)?;
            let length = array.len();
            self.tagged_length(tag::ARRAY, length);
            for element in array.iter() {
                self.item(vm, element, limit)?;
                if array.len() != length {
                    return Err(vm.runtime_error("array modified during dump"));
                }
            }
        } else if let Some(hash) = object.as_hash() {
            self.hash(vm, hash, limit)?;
        } else if let Some(pattern) = object.as_gc() {
            self.specialisation(vm, object, vm.classes().regexp)?;
            let program = regexp::program(vm, pattern)?;
            self.tagged_bytes(tag::REGEXP, &program.source);
            self.output.push(program.options as u8);
        } else if let Some(fields) = object.as_object().filter(|_| is_struct(vm, class)) {
            self.extensions(vm, object)?;
            self.class(vm, tag::STRUCT, class)?;
            let members = class.fields().to_vec();
            self.length(members.len() as i64);
            for (index, member) in members.into_iter().enumerate() {
                self.symbol(vm, member)?;
                self.item(vm, fields.field(index), limit)?;
            }
        } else if class.has_ancestor(vm.classes().io) {
            return Err(vm.type_error(format!("can't dump {}", class.display_name(vm))));
        } else if class == vm.classes().match_data {
            return Err(vm.type_error("can't dump MatchData"));
        } else {
            let data = vm.try_call(object, sym!("_dump_data"), &[])?;
            let data = data.ok_or_else(|| {
                vm.type_error(format!("no _dump_data is defined for class {}", class.display_name(vm)))
            })?;
            self.extensions(vm, object)?;
            self.class(vm, tag::USER_DATA, class)?;
            self.item(vm, data, limit)?;
        }
        Ok(())
    }

    fn hash(&mut self, vm: &mut Vm, hash: RHash, limit: i32) -> Result<()> {
        self.specialisation(vm, hash.value(), vm.classes().hash)?;
        if hash.default_proc().is_some() {
            return Err(vm.type_error("can't dump hash with default proc"));
        }
        if hash.compares_by_identity() {
            self.class(vm, tag::SUBCLASS, vm.classes().hash)?;
        }
        let default = hash.default_value().non_nil();
        self.tagged_length(if default.is_some() { tag::HASH_WITH_DEFAULT } else { tag::HASH }, hash.len());
        let items = RArray::collect(vm, hash.iter().flat_map(|(key, value)| [key, value]).chain(default));
        items.iter().try_for_each(|item| self.item(vm, item, limit))
    }
}

#[method(Marshal, "dump", module_function)]
fn dump(vm: &mut Vm, object: Value, second: Option<Value>, third: Option<Value>) -> Result {
    let (port, limit) =
        if third.is_none() && second.is_some_and(Value::is_fixnum) { (None, second) } else { (second, third) };
    let limit = limit.and_then(Value::non_nil).map_or(Ok(-1), |limit| vm.coerce(limit))?;
    if let Some(port) = port {
        if !vm.responds_to(port, sym!("write"))? {
            return Err(io_needed_error(vm));
        }
        vm.try_call(port, sym!("binmode"), &[])?;
    }
    let mut dumper = Dumper {
        output: VERSION.into(),
        symbols: HashMap::default(),
        links: HashMap::default(),
        objects: RArray::hidden(vm, 16),
        unfinished: HashSet::default(),
    };
    dumper.item(vm, object, limit)?;
    let bytes = RString::binary(vm, dumper.output).value();
    port.map_or(Ok(bytes), |port| vm.call(port, sym!("write"), &[bytes]).map(|_| port))
}

/// Returns whether CRuby keeps the state of `class` in instance variables without an `@`, and dumps them.
fn has_dumped_hidden_variables(vm: &Vm, class: RModule) -> bool {
    let paths = ["Process::Status", "Socket::Option", "Socket::AncillaryData"];
    paths.into_iter().filter_map(|path| vm.builtin(path)).any(|owner| class.has_ancestor(owner))
}
