//! Time zones: UTC, fixed offsets, the system's zone, and objects that programs provide.

use std::ops::Range;
use std::path::Path;

use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};
use jrun_numbers::{Fraction, Int, Rounding};
use jrun_vm::prelude::*;

use crate::calendar::{DAYS_PER_CYCLE, SECONDS_PER_DAY, seconds_from_epoch};
use crate::leap_seconds::{Leap, LeapSeconds};
use crate::{Exact, RTime, Time, TimeObject, tm, to_nanoseconds};

#[derive(Clone, Copy)]
pub enum Zone {
    Utc,
    Local,
    /// An offset, with the abbreviation that Marshal has stored, if any.
    Fixed(Fraction, Option<Symbol>),
    /// It has `utc_to_local` or `local_to_utc`.
    Object(Value),
}

/// A zone, with what it says about one instant.
#[derive(Clone, Copy)]
pub struct Placement {
    pub zone: Zone,
    /// In seconds east of Greenwich.
    pub offset: Fraction,
    pub abbreviation: Option<Symbol>,
    pub is_summer: bool,
    pub leap: Leap,
}

/// A date and a time of day, before a zone is applied.
#[derive(Clone, Copy)]
pub struct ClockReading {
    /// The seconds since the epoch if the zone were UTC, without leap seconds.
    pub seconds: Int,
    pub subsecond: Fraction,
    pub is_second_60: bool,
}

impl Trace for Placement {
    fn trace(&self, tracer: &mut Tracer<'_>) {
        self.offset.trace(tracer);
        if let Zone::Object(object) = self.zone {
            tracer.mark(object);
        }
    }
}

impl Placement {
    #[inline]
    pub fn fixed(zone: Zone, offset: Fraction) -> Self {
        let abbreviation = match zone {
            Zone::Utc => Some(sym!("UTC")),
            Zone::Fixed(_, abbreviation) => abbreviation,
            Zone::Local | Zone::Object(_) => None,
        };
        Self { zone, offset, abbreviation, is_summer: false, leap: Leap::default() }
    }
}

/// The system's zone, loaded when it is first needed.
#[derive(Default)]
struct LocalZone {
    rules: Option<Rules>,
    /// The stretches between two changes of the clocks that have been asked about, in order.
    periods: Vec<Period>,
}

trace_fields!(LocalZone);

struct Rules {
    transitions: TimeZone,
    leap_seconds: LeapSeconds,
    /// Earlier instants have the offset of this one. The C library applies the rules in a `TZ` string from 1970 on.
    start: Timestamp,
}

impl Rules {
    fn new(transitions: TimeZone, start: Timestamp) -> Self {
        Self { transitions, leap_seconds: LeapSeconds::default(), start }
    }
}

#[derive(Clone)]
struct Period {
    seconds: Range<i64>,
    offset: i32,
    abbreviation: Symbol,
    is_summer: bool,
}

/// To be called when `TZ` changes.
pub fn forget_local_zone(heap: &Heap) {
    *heap.state::<LocalZone>().get_mut(heap) = LocalZone::default();
}

/// Only the one file is read: listing the whole database would cost more than starting up does.
fn load_rules() -> Option<Rules> {
    let setting = std::env::var_os("TZ");
    let name = setting.as_ref().map_or(Some("/etc/localtime"), |setting| setting.to_str())?.trim_start_matches(':');
    let directory = std::env::var_os("TZDIR").filter(|directory| !directory.is_empty());
    let path = directory.as_ref().map_or(Path::new("/usr/share/zoneinfo"), Path::new).join(name);
    if let Some(file) = path.is_file().then(|| std::fs::read(path).ok()).flatten() {
        let rules = Rules::new(TimeZone::tzif(name, &file).ok()?, Timestamp::MIN);
        return Some(Rules { leap_seconds: LeapSeconds::parse(&file)?, ..rules });
    }
    let transitions =
        ["", ",M3.2.0,M11.1.0", "0"].iter().find_map(|rules| TimeZone::posix(&format!("{name}{rules}")).ok())?;
    Some(Rules::new(transitions, Timestamp::UNIX_EPOCH))
}

fn saturate_seconds(seconds: Int) -> i64 {
    seconds.as_small().unwrap_or(if seconds.is_negative() { i64::MIN } else { i64::MAX })
}

impl LocalZone {
    #[inline]
    fn rules(&mut self) -> &Rules {
        self.rules.get_or_insert_with(|| load_rules().unwrap_or(Rules::new(TimeZone::UTC, Timestamp::MIN)))
    }

    /// Returns the offset with which the clocks show `reading`. See `Zone::resolve` for `is_later`.
    fn find_offset(&mut self, heap: &Heap, reading: Int, is_later: bool) -> Int {
        let rules = self.rules();
        // The transitions of a zone with leap seconds include them.
        let correction = rules.leap_seconds.get_correction(saturate_seconds(reading), false);
        let date_time =
            Offset::UTC.to_datetime(representative(heap, reading.add(heap, Int::small(correction))).max(rules.start));
        let offset = match rules.transitions.to_ambiguous_timestamp(date_time).offset() {
            AmbiguousOffset::Fold { after, .. } if is_later => after,
            AmbiguousOffset::Unambiguous { offset } => offset,
            AmbiguousOffset::Fold { before, .. } | AmbiguousOffset::Gap { before, .. } => before,
        };
        Int::small(offset.seconds())
    }

    #[inline]
    fn place(&mut self, instant: Timestamp) -> Placement {
        let instant = instant.max(self.rules().start);
        let second = instant.as_second();
        let at = self.periods.partition_point(|period| period.seconds.end <= second);
        if self.periods.get(at).is_none_or(|period| second < period.seconds.start) {
            self.look_up(instant, at);
        }
        let Period { offset, abbreviation, is_summer, .. } = self.periods[at];
        Placement {
            abbreviation: Some(abbreviation),
            is_summer,
            ..Placement::fixed(Zone::Local, Int::small(offset).into())
        }
    }

    #[cold]
    fn look_up(&mut self, instant: Timestamp, at: usize) {
        let (rules, just_after) = (&self.rules().transitions, instant + SignedDuration::from_secs(1));
        let start = rules.preceding(just_after).next().map_or(i64::MIN, |change| change.timestamp().as_second());
        let end = rules.following(instant).next().map_or(i64::MAX, |change| change.timestamp().as_second());
        let rule = rules.to_offset_info(instant);
        let (offset, abbreviation) = (rule.offset().seconds(), Symbol::new(rule.abbreviation()));
        let period = Period { seconds: start..end, offset, abbreviation, is_summer: rule.dst().is_dst() };
        self.periods.insert(at, period);
    }
}

/// An instant with the same rules as `seconds`, within the years that the database covers.
#[inline]
fn representative(heap: &Heap, seconds: Int) -> Timestamp {
    const CYCLE: i64 = DAYS_PER_CYCLE as i64 * SECONDS_PER_DAY as i64;
    let seconds = match seconds.as_small().filter(|seconds| seconds.abs() < CYCLE * 10) {
        Some(seconds) => seconds,
        None if seconds.is_negative() => -CYCLE * 10,
        None => CYCLE + seconds.modulo(heap, Int::new(heap, CYCLE)).as_small().unwrap_or(0),
    };
    Timestamp::from_second(seconds).unwrap_or_default()
}

/// The seconds at which a clock in UTC shows what a zone object has answered.
fn clock_reading(vm: &mut Vm, answer: Value) -> Result<Int> {
    if let Some(time) = Time::exactly(vm, answer) {
        return Ok(time.clock_reading(vm));
    }
    if !vm.responds_to(answer, sym!("year"))? || !vm.responds_to(answer, sym!("mday"))? {
        return vm.call(answer, sym!("to_i"), &[]).and_then(|seconds| vm.coerce(seconds));
    }
    let mut field = |name| vm.call(answer, name, &[]).and_then(|field| vm.coerce::<Int>(field));
    let year = field(sym!("year"))?;
    let mut fields = [0; 5];
    for (slot, name) in fields.iter_mut().zip([sym!("mon"), sym!("mday"), sym!("hour"), sym!("min"), sym!("sec")]) {
        *slot = field(name)?.as_small().map_or(0, |number| number.clamp(0, 99) as i32);
    }
    Ok(seconds_from_epoch(vm, year, fields))
}

pub fn checked_offset(heap: &Heap, offset: Fraction) -> Result<Fraction> {
    let is_within_day = offset.abs(heap).compare(heap, Int::small(SECONDS_PER_DAY).into()).is_lt();
    if is_within_day { Ok(offset) } else { Err(heap.argument_error("utc_offset out of range")) }
}

fn ask(vm: &mut Vm, object: Value, question: Symbol, seconds: Int) -> Result<Int> {
    let answer = vm.try_call(object, question, &[tm::create_instance(vm, seconds)])?;
    let answer =
        answer.ok_or_else(|| vm.type_error(format!("can't convert {} into an exact number", vm.class_name(object))))?;
    match Time::exactly(vm, answer).filter(|_| question == sym!("local_to_utc")) {
        Some(instant) => Ok(instant.whole_seconds(vm)),
        None => clock_reading(vm, answer),
    }
}

/// `queried_seconds` is the argument of the conversion that returned `offset`; `dst?` receives it too.
fn object_placement(vm: &mut Vm, object: Value, offset: Int, queried_seconds: Int) -> Result<Placement> {
    let offset = checked_offset(vm, offset.into())?;
    let argument = tm::create_instance(vm, queried_seconds);
    let is_summer = vm.try_call(object, sym!("dst?"), &[argument])?.is_some_and(Value::is_truthy);
    Ok(Placement { is_summer, ..Placement::fixed(Zone::Object(object), offset) })
}

impl Zone {
    /// The zone that an argument stands for. `class` may know more names, through `find_timezone`.
    pub fn from_argument(vm: &mut Vm, class: RModule, argument: Option<Value>) -> Result<Self> {
        let Some(argument) = argument.and_then(Value::non_nil) else { return Ok(Self::Local) };
        if argument.as_string().is_none()
            && (vm.responds_to(argument, sym!("utc_to_local"))? || vm.responds_to(argument, sym!("local_to_utc"))?)
        {
            return Ok(Self::Object(argument));
        }
        let Some(text) = vm.try_string(argument)? else {
            let Exact(offset) = vm.coerce(argument)?;
            return checked_offset(vm, offset).map(|offset| Self::Fixed(offset, None));
        };
        if let Some(zone) = Self::parse(vm, text.bytes(vm)).filter(|_| text.encoding().is_ascii_compatible()) {
            return zone;
        }
        vm.try_call(class.value(), sym!("find_timezone"), &[text.value()])?
            .and_then(Value::non_nil)
            .map(Self::Object)
            .ok_or_else(|| {
                vm.argument_error(format!(
                    "\"+HH:MM\", \"-HH:MM\", \"UTC\" or \"A\"..\"I\",\"K\"..\"Z\" expected for utc_offset: {}",
                    text.text(vm)
                ))
            })
    }

    fn parse(heap: &Heap, text: &[u8]) -> Option<Result<Self>> {
        let hours = |hours: i32| Some(Ok(Self::Fixed(Int::small(hours * 3600).into(), None)));
        let (sign, digits) = match *text {
            [b'Z'] | [b'U' | b'u', b'T' | b't', b'C' | b'c'] => return Some(Ok(Self::Utc)),
            [letter @ b'A'..=b'I'] => return hours((letter - b'A' + 1).into()),
            [letter @ b'K'..=b'M'] => return hours((letter - b'A').into()),
            [letter @ b'N'..=b'Y'] => return hours(-i32::from(letter - b'M')),
            [sign, a, b] => (sign, [a, b, b'0', b'0', b'0', b'0']),
            [sign, a, b, c, d] | [sign, a, b, b':', c, d] => (sign, [a, b, c, d, b'0', b'0']),
            [sign, a, b, c, d, e, f] | [sign, a, b, b':', c, d, b':', e, f] => (sign, [a, b, c, d, e, f]),
            _ => return None,
        };
        if !b"+-".contains(&sign) || !digits.iter().all(u8::is_ascii_digit) {
            return None;
        }
        let [hours, minutes, seconds] =
            [0, 2, 4].map(|at| i32::from((digits[at] - b'0') * 10 + (digits[at + 1] - b'0')));
        Some(match hours * 3600 + minutes * 60 + seconds {
            _ if minutes > 59 || seconds > 59 => return None,
            _ if hours > 23 => Err(heap.argument_error("utc_offset out of range")),
            0 if sign == b'-' => Ok(Self::Utc),
            size => Ok(Self::Fixed(Int::small(if sign == b'-' { -size } else { size }).into(), None)),
        })
    }

    /// How the zone shows an instant.
    pub fn place(self, vm: &mut Vm, seconds: Int) -> Result<Placement> {
        let Self::Object(object) = self else {
            return Ok(self.place_builtin(vm, seconds).unwrap_or(Placement::fixed(self, Int::ZERO.into())));
        };
        let reading = ask(vm, object, sym!("utc_to_local"), seconds)?;
        object_placement(vm, object, reading.subtract(vm, seconds), seconds)
    }

    /// The same, unless that takes running Ruby code.
    #[inline(always)]
    pub fn place_builtin(self, heap: &Heap, seconds: Int) -> Option<Placement> {
        let state = heap.state::<LocalZone>();
        let mut local_zone = state.get_mut(heap);
        let placement = match self {
            Self::Utc => Placement::fixed(self, Int::ZERO.into()),
            Self::Fixed(offset, _) => Placement::fixed(self, offset),
            Self::Local => local_zone.place(representative(heap, seconds)),
            Self::Object(_) => return None,
        };
        let leap_seconds = &local_zone.rules().leap_seconds;
        if leap_seconds.is_empty() {
            return Some(placement);
        }
        Some(Placement { leap: leap_seconds.get_leap(saturate_seconds(seconds)), ..placement })
    }

    /// The time at which the zone's clocks show `reading`. Where they show it twice, it is the first unless `is_later`.
    pub fn resolve(self, vm: &mut Vm, reading: ClockReading, is_later: bool) -> Result<Time> {
        let subtract_offset = |heap: &Heap, offset| Fraction::from(reading.seconds).subtract(heap, offset);
        let state = vm.state::<LocalZone>();
        let offset = match self {
            Self::Utc => Int::ZERO.into(),
            Self::Fixed(offset, _) => offset,
            Self::Local => state.get_mut(vm).find_offset(vm, reading.seconds, is_later).into(),
            Self::Object(object) => {
                let seconds = ask(vm, object, sym!("local_to_utc"), reading.seconds)?;
                let placement = object_placement(vm, object, reading.seconds.subtract(vm, seconds), reading.seconds)?;
                let seconds = subtract_offset(vm, placement.offset).add(vm, reading.subsecond);
                return Ok(Time { nanoseconds: to_nanoseconds(vm, seconds), placement });
            }
        };
        let posix_seconds = subtract_offset(vm, offset);
        let whole_seconds = saturate_seconds(posix_seconds.round(vm, Rounding::Floor));
        let correction = state.get_mut(vm).rules().leap_seconds.get_correction(whole_seconds, reading.is_second_60);
        let seconds = posix_seconds.add(vm, Int::small(correction).into()).add(vm, reading.subsecond);
        Time::new(vm, to_nanoseconds(vm, seconds), self)
    }
}

/// What `%Z` shows.
pub fn abbreviation(vm: &mut Vm, time: Time) -> Result<String> {
    let Zone::Object(object) = time.placement.zone else {
        return Ok(time.placement.abbreviation.map(|name| name.to_string()).unwrap_or_default());
    };
    let moment = tm::create_instance(vm, time.whole_seconds(vm));
    let format = RString::ascii(vm, "%Z").value();
    for (name, arguments) in [(sym!("abbr"), &[moment][..]), (sym!("strftime"), &[format, moment]), (sym!("name"), &[])]
    {
        if let Some(answer) = vm.try_call(object, name, arguments)? {
            return Ok(vm.stringify(answer)?.text(vm).into_owned());
        }
    }
    Ok(String::new())
}

fn converted(vm: &mut Vm, this: Value, zone: Zone) -> Result<Time> {
    let time: Time = jrun_vm::declare::receiver(vm, this)?;
    Time::new(vm, time.nanoseconds, zone)
}

fn convert_in_place(vm: &mut Vm, this: RTime, zone: Zone) -> Result<RTime> {
    let current = this.get(vm).time.map(|time| time.placement.zone);
    if !matches!((current, zone), (Some(Zone::Utc), Zone::Utc) | (Some(Zone::Local | Zone::Object(_)), Zone::Local)) {
        let time = converted(vm, this.value(), zone)?;
        vm.check_frozen(this)?;
        *this.get_mut(vm) = TimeObject::from(time);
    }
    Ok(this)
}

#[method(Time, "localtime")]
fn make_local(vm: &mut Vm, this: RTime, zone: Option<Value>) -> Result<RTime> {
    let zone = Zone::from_argument(vm, vm.real_class_of(this.value()), zone)?;
    convert_in_place(vm, this, zone)
}

#[method(Time, "utc", "gmtime")]
fn make_utc(vm: &mut Vm, this: RTime) -> Result<RTime> {
    convert_in_place(vm, this, Zone::Utc)
}

#[method(Time, "getlocal")]
fn to_local(vm: &mut Vm, this: Value, zone: Option<Value>) -> Result {
    let class = vm.real_class_of(this);
    let zone = Zone::from_argument(vm, class, zone)?;
    Ok(converted(vm, this, zone)?.value(vm, class))
}

#[method(Time, "getutc", "getgm")]
fn to_utc(vm: &mut Vm, this: Value) -> Result {
    Ok(converted(vm, this, Zone::Utc)?.value(vm, vm.real_class_of(this)))
}

#[method(Time, "zone")]
pub fn name(heap: &Heap, this: Time) -> Value {
    match this.placement.zone {
        Zone::Object(object) => object,
        _ => this.placement.abbreviation.map(|name| RString::from_symbol(heap, name)).into(),
    }
}

#[method(Time, "utc?", "gmt?", effect = reads)]
pub fn is_utc(this: Time) -> bool {
    matches!(this.placement.zone, Zone::Utc)
}

#[method(Time, "dst?", "isdst", effect = reads)]
fn is_summer(this: Time) -> bool {
    this.placement.is_summer
}

#[method(Time, "utc_offset", "gmt_offset", "gmtoff")]
fn offset(heap: &Heap, this: Time) -> Value {
    this.placement.offset.simplest_value(heap)
}
