//! `bigdecimal`. Powers, roots and logarithms are built on its arithmetic, in `functions.rb`.

mod arithmetic;
mod coefficient;
mod convert;
mod decimal;

use decimal::{Decimal, Kind, Mode};
use jrun_vm::module::Allocator;
use jrun_vm::prelude::*;

/// The decimal digits that a Float can be trusted for.
const FLOAT_DIGITS: usize = 16;
const RAISES_ON_INFINITY: i32 = 1;
const RAISES_ON_NAN: i32 = 2;
const RAISES_ON_UNDERFLOW: i32 = 4;
const RAISES_ON_ZERO_DIVISOR: i32 = 16;
const ROUNDING_SETTING: i32 = 256;

const MODES: [(Mode, &str, &[&str]); 7] = [
    (Mode::Up, "ROUND_UP", &["up"]),
    (Mode::Down, "ROUND_DOWN", &["down", "truncate"]),
    (Mode::HalfUp, "ROUND_HALF_UP", &["half_up", "default"]),
    (Mode::HalfDown, "ROUND_HALF_DOWN", &["half_down"]),
    (Mode::Ceiling, "ROUND_CEILING", &["ceiling", "ceil"]),
    (Mode::Floor, "ROUND_FLOOR", &["floor"]),
    (Mode::HalfEven, "ROUND_HALF_EVEN", &["half_even", "banker"]),
];

pub fn load(vm: &mut Vm) -> Result<()> {
    if vm.builtin("BigDecimal").is_some() {
        return Ok(());
    }
    let class = vm.define_class("BigDecimal", vm.classes().numeric);
    class.set_allocator(Allocator::Undefined);
    vm.singleton_class(class.value())?.undefine_builtin(vm, "new");
    vm.state::<Class>().get_mut(vm).0 = Some(class);
    vm.define_module("BigMath");
    vm.define_module("BigDecimal::Internal");
    let numbers = [
        ("BASE", 1_000_000_000),
        ("EXCEPTION_ALL", 255),
        ("EXCEPTION_NaN", RAISES_ON_NAN),
        ("EXCEPTION_INFINITY", RAISES_ON_INFINITY),
        ("EXCEPTION_OVERFLOW", RAISES_ON_INFINITY),
        ("EXCEPTION_UNDERFLOW", RAISES_ON_UNDERFLOW),
        ("EXCEPTION_ZERODIVIDE", RAISES_ON_ZERO_DIVISOR),
        ("ROUND_MODE", ROUNDING_SETTING),
        ("SIGN_NaN", 0),
    ];
    for (name, number) in numbers.into_iter().chain(MODES.map(|(mode, name, _)| (name, mode as i32))) {
        class.define_constant(vm, name, Value::from(number));
    }
    for (size, name) in (1..).zip(["ZERO", "FINITE", "INFINITE"]) {
        class.define_constant(vm, &format!("SIGN_POSITIVE_{name}"), Value::fixnum(size));
        class.define_constant(vm, &format!("SIGN_NEGATIVE_{name}"), Value::fixnum(-size));
    }
    class.define_constant(vm, "VERSION", vm.freeze(RString::utf8(vm, "4.0.1")));
    class.define_constant(vm, "INFINITY", Decimal::special(Kind::Infinite, false).into_value(vm)?);
    class.define_constant(vm, "NAN", Decimal::NAN.into_value(vm)?);
    vm.attach_feature("bigdecimal");
    vm.define_ruby_methods("big_decimal/functions.rb", include_str!("functions.rb"));
    Ok(())
}

/// `bigdecimal/util`
pub fn load_conversions(vm: &mut Vm) -> Result<()> {
    load(vm).map(|()| vm.define_ruby_methods("big_decimal/conversions.rb", include_str!("conversions.rb")))
}

#[derive(Default)]
struct Class(Option<RModule>);

trace_fields!(Class: 0);

type RDecimal = Gc<Decimal>;

/// What a program has chosen for the running Fiber.
#[derive(Clone, Copy)]
struct Settings {
    exceptions: i32,
    mode: Mode,
    /// The most digits of a result, unless it is zero.
    limit: i64,
}

trace_fields!(Settings);

impl Settings {
    fn current(heap: &Heap) -> Self {
        let chosen = heap.ivar(heap.running.get(), sym!("BigDecimal settings")).and_then(Value::as_gc::<Self>);
        chosen.map_or(Self { exceptions: 0, mode: Mode::HalfUp, limit: 0 }, |chosen| *chosen)
    }

    fn choose(self, heap: &Heap) {
        heap.force_ivar(heap.running.get(), sym!("BigDecimal settings"), Gc::hidden(heap, self));
    }
}

impl Decimal {
    /// The error for a number that is not finite.
    fn domain_error(&self, heap: &Heap) -> Error {
        let note = if self.kind == Kind::NotANumber { " (Not a Number)" } else { "" };
        heap.error(
            heap.classes().float_domain_error,
            format!("Computation results in '{}'{note}", convert::spell(self, "")),
        )
    }
}

impl IntoValue for Decimal {
    fn into_value(self, heap: &Heap) -> Result {
        let flag = if self.kind == Kind::Infinite { RAISES_ON_INFINITY } else { RAISES_ON_NAN };
        if !self.is_finite() && Settings::current(heap).exceptions & flag != 0 {
            return Err(self.domain_error(heap));
        }
        heap.add_pressure(self.digits.get_byte_size());
        let class = heap.state::<Class>().get(heap).0.unwrap_or(heap.classes().numeric);
        Ok(heap.freeze(Gc::new(heap, class, self)).value())
    }
}

impl FromValue for Mode {
    fn exactly(heap: &Heap, value: Value) -> Option<Self> {
        let name = match value.as_hash().map(|options| options.get_plain(heap, sym!("half")).and_then(Value::non_nil)) {
            Some(None) => return Some(Settings::current(heap).mode),
            Some(Some(half)) => {
                format!("half_{}", half.as_symbol().or_else(|| half.as_string()?.to_symbol(heap).ok())?).to_lowercase()
            }
            None => value.as_symbol().map(|name| name.to_string()).unwrap_or_default(),
        };
        MODES
            .iter()
            .find(|(mode, _, names)| value == Value::fixnum(*mode as i64) || names.contains(&&*name))
            .map(|entry| entry.0)
    }

    fn coerce(vm: &mut Vm, value: Value) -> Result<Self> {
        let half = value.as_hash().and_then(|options| options.get_plain(vm, sym!("half")));
        let shown = vm.stringify(half.unwrap_or(value))?;
        Err(vm.argument_error(format!("invalid rounding mode ({})", shown.text(vm))))
    }
}

#[method(BigDecimal, "mode", singleton)]
fn mode(vm: &mut Vm, which: i32, choice: OrNil<Value>) -> Result<i32> {
    let mut settings = Settings::current(vm);
    let flags = which & (RAISES_ON_INFINITY | RAISES_ON_NAN | RAISES_ON_UNDERFLOW | RAISES_ON_ZERO_DIVISOR);
    match (which, choice.0) {
        (ROUNDING_SETTING, Some(mode)) => settings.mode = vm.coerce(mode)?,
        _ if which != ROUNDING_SETTING && which & 255 == 0 => {
            return Err(vm.argument_error("first argument for BigDecimal.mode invalid"));
        }
        (_, None) => {}
        (_, Some(Value::TRUE)) => settings.exceptions |= flags,
        (_, Some(Value::FALSE)) => settings.exceptions &= !flags,
        _ => return Err(vm.argument_error("second argument must be true or false")),
    }
    settings.choose(vm);
    Ok(if which == ROUNDING_SETTING { settings.mode as i32 } else { settings.exceptions })
}

#[method(BigDecimal, "limit", singleton)]
fn limit(heap: &Heap, digits: OrNil<i32>) -> Result<i64> {
    let settings = Settings::current(heap);
    match digits.0 {
        Some(..0) => return Err(heap.argument_error("argument must be positive")),
        Some(digits) => Settings { limit: digits.into(), ..settings }.choose(heap),
        None => {}
    }
    Ok(settings.limit)
}

macro_rules! savers {
    ($($name:literal $function:ident $setting:ident)*) => {$(
        #[method(BigDecimal, $name, singleton)]
        fn $function(vm: &mut Vm, block: Block) -> Result {
            let (saved, result) = (Settings::current(vm), vm.call_block(block, &[]));
            Settings { $setting: saved.$setting, ..Settings::current(vm) }.choose(vm);
            result
        }
    )*};
}

savers!("save_exception_mode" save_exceptions exceptions "save_rounding_mode" save_mode mode "save_limit" save_limit limit);

#[method(BigDecimal, "double_fig", singleton)]
fn float_digits() -> usize {
    FLOAT_DIGITS
}
