//! Raw, cooked and silent modes of a terminal, and IO::ConsoleMode.

use jrun_system::io::stream::RIo;
use jrun_vm::prelude::*;
use rustix::termios::{self, InputModes, LocalModes, OptionalActions, OutputModes, SpecialCodeIndex, Termios};

use super::call_on_terminal;

const ECHO_MODES: LocalModes =
    LocalModes::ECHO.union(LocalModes::ECHOE).union(LocalModes::ECHOK).union(LocalModes::ECHONL);

/// `None` until it has been copied from another mode.
struct ConsoleMode(Option<Termios>);

trace_fields!(ConsoleMode);

pub fn allocate(heap: &Heap, class: RModule) -> Value {
    Native::new(heap, class, ConsoleMode(None)).value()
}

#[derive(Clone, Copy)]
enum Change {
    Raw { min_length: u8, deciseconds: u8, keeps_signals: bool },
    Cooked,
    Echo(bool),
}

impl Change {
    fn parse_raw(vm: &mut Vm, keywords: Keywords) -> Result<Self> {
        let [min_length, seconds, signals] =
            keywords.take(vm, [sym!("min"), sym!("time"), sym!("intr")])?.map(|option| option.and_then(Value::non_nil));
        let min_length = min_length.map_or(Ok(seconds.is_none().into()), |length| vm.coerce::<i32>(length))?;
        let deciseconds = match seconds {
            Some(seconds) => {
                vm.call(seconds, sym!("*"), &[Value::fixnum(10)]).and_then(|time| vm.coerce::<i32>(time))?
            }
            None => 0,
        };
        if let Some(signals) = signals.filter(|&signals| !matches!(signals, Value::TRUE | Value::FALSE)) {
            let text = vm.stringify(signals)?;
            return Err(vm.argument_error(format!("true or false expected as intr: {}", text.text(vm))));
        }
        Ok(Self::Raw {
            min_length: min_length as u8,
            deciseconds: deciseconds as u8,
            keeps_signals: signals == Some(Value::TRUE),
        })
    }

    fn apply(self, mut mode: Termios) -> Termios {
        match self {
            Self::Raw { min_length, deciseconds, keeps_signals } => {
                mode.make_raw();
                mode.local_modes -= ECHO_MODES;
                mode.special_codes[SpecialCodeIndex::VMIN] = min_length;
                mode.special_codes[SpecialCodeIndex::VTIME] = deciseconds;
                mode.input_modes.set(InputModes::BRKINT, keeps_signals);
                mode.local_modes.set(LocalModes::ISIG, keeps_signals);
                mode.output_modes.set(OutputModes::OPOST, keeps_signals);
            }
            Self::Cooked => {
                mode.input_modes |= InputModes::BRKINT | InputModes::ISTRIP | InputModes::ICRNL | InputModes::IXON;
                mode.output_modes |= OutputModes::OPOST;
                mode.local_modes |= ECHO_MODES | LocalModes::ICANON | LocalModes::ISIG | LocalModes::IEXTEN;
            }
            Self::Echo(is_enabled) => mode.local_modes.set(ECHO_MODES, is_enabled),
        }
        mode
    }
}

fn read_mode(heap: &Heap, io: RIo) -> Result<Termios> {
    call_on_terminal(heap, io, termios::tcgetattr)
}

fn write_mode(heap: &Heap, io: RIo, mode: &Termios) -> Result<()> {
    call_on_terminal(heap, io, |fd| rustix::io::retry_on_intr(|| termios::tcsetattr(fd, OptionalActions::Now, mode)))
}

fn change_mode(heap: &Heap, io: RIo, change: Change) -> Result<RIo> {
    write_mode(heap, io, &change.apply(read_mode(heap, io)?)).map(|()| io)
}

fn run_with_mode(vm: &mut Vm, io: RIo, change: Change, body: impl FnOnce(&mut Vm) -> Result) -> Result {
    let saved = read_mode(vm, io)?;
    write_mode(vm, io, &change.apply(saved.clone()))?;
    let result = body(vm);
    write_mode(vm, io, &saved).and(result)
}

#[method(IO, "raw", feature = "io/console")]
fn run_raw(vm: &mut Vm, this: RIo, keywords: Keywords, block: Option<Block>) -> Result {
    let change = Change::parse_raw(vm, keywords)?;
    let block = block.ok_or_else(|| vm.no_block_error())?;
    run_with_mode(vm, this, change, |vm| vm.call_block(block, &[this.value()]))
}

#[method(IO, "cooked", feature = "io/console")]
fn run_cooked(vm: &mut Vm, this: RIo, block: Block) -> Result {
    run_with_mode(vm, this, Change::Cooked, |vm| vm.call_block(block, &[this.value()]))
}

#[method(IO, "noecho", feature = "io/console")]
fn run_without_echo(vm: &mut Vm, this: RIo, block: Block) -> Result {
    run_with_mode(vm, this, Change::Echo(false), |vm| vm.call_block(block, &[this.value()]))
}

#[method(IO, "getch", feature = "io/console")]
fn read_key(vm: &mut Vm, this: RIo, keywords: Keywords) -> Result {
    let change = Change::parse_raw(vm, keywords)?;
    run_with_mode(vm, this, change, |vm| vm.call(this.value(), sym!("getc"), &[]))
}

#[method(IO, "raw!", feature = "io/console")]
fn set_raw(vm: &mut Vm, this: RIo, keywords: Keywords) -> Result<RIo> {
    Change::parse_raw(vm, keywords).and_then(|change| change_mode(vm, this, change))
}

#[method(IO, "cooked!", feature = "io/console")]
fn set_cooked(vm: &mut Vm, this: RIo) -> Result<RIo> {
    change_mode(vm, this, Change::Cooked)
}

#[method(IO, "echo=", feature = "io/console")]
fn set_echo(vm: &mut Vm, this: RIo, is_enabled: bool) -> Result<RIo> {
    change_mode(vm, this, Change::Echo(is_enabled))
}

#[method(IO, "echo?", feature = "io/console")]
fn has_echo(heap: &Heap, this: RIo) -> Result<bool> {
    Ok(read_mode(heap, this)?.local_modes.intersects(LocalModes::ECHO | LocalModes::ECHONL))
}

fn get_stored_mode(heap: &Heap, object: Native<ConsoleMode>) -> Result<Termios> {
    object.get(heap).0.clone().ok_or_else(|| heap.type_error("uninitialized console mode"))
}

#[method(IO, "console_mode", feature = "io/console")]
fn get_console_mode(vm: &mut Vm, this: RIo) -> Result<Native<ConsoleMode>> {
    let class = vm.define_class("IO::ConsoleMode", vm.classes().object);
    Ok(Native::new(vm, class, ConsoleMode(Some(read_mode(vm, this)?))))
}

#[method(IO, "console_mode=", feature = "io/console")]
fn set_console_mode(vm: &mut Vm, this: RIo, mode: Native<ConsoleMode>) -> Result<Native<ConsoleMode>> {
    write_mode(vm, this, &get_stored_mode(vm, mode)?).map(|()| mode)
}

fn store_mode(heap: &Heap, object: Native<ConsoleMode>, mode: Termios) -> Native<ConsoleMode> {
    object.get_mut(heap).0 = Some(mode);
    object
}

#[method(IO::ConsoleMode, "initialize_copy")]
fn initialize_copy(
    heap: &Heap,
    this: Native<ConsoleMode>,
    original: Native<ConsoleMode>,
) -> Result<Native<ConsoleMode>> {
    Ok(store_mode(heap, this, get_stored_mode(heap, original)?))
}

#[method(IO::ConsoleMode, "echo=")]
fn store_echo(heap: &Heap, this: Native<ConsoleMode>, is_enabled: bool) -> Result<Native<ConsoleMode>> {
    Ok(store_mode(heap, this, Change::Echo(is_enabled).apply(get_stored_mode(heap, this)?)))
}

#[method(IO::ConsoleMode, "raw!")]
fn store_raw(vm: &mut Vm, this: Native<ConsoleMode>, keywords: Keywords) -> Result<Native<ConsoleMode>> {
    let mode = Change::parse_raw(vm, keywords)?.apply(get_stored_mode(vm, this)?);
    Ok(store_mode(vm, this, mode))
}

#[method(IO::ConsoleMode, "raw")]
fn create_raw(vm: &mut Vm, this: Native<ConsoleMode>, keywords: Keywords) -> Result<Native<ConsoleMode>> {
    let mode = Change::parse_raw(vm, keywords)?.apply(get_stored_mode(vm, this)?);
    Ok(Native::new(vm, vm.real_class_of(this.value()), ConsoleMode(Some(mode))))
}
