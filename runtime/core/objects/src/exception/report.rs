//! The text that reports an exception: `detailed_message` and `full_message`.

use std::io::IsTerminal;

use jrun_vm::prelude::*;

use super::location::BacktraceLimit;

const BOLD: &str = "\x1b[1m";
const BOLD_UNDERLINE: &str = "\x1b[1;4m";
const RESET: &str = "\x1b[m";

/// Lets the loader load a library that overrides `detailed_message`. If it does, the function returns that method's result.
#[derive(Default)]
pub struct DetailedMessageHook(pub Option<DetailedMessageFunction>);

type DetailedMessageFunction = fn(&mut Vm, Value, Arguments<'_>) -> Result<Option<Value>>;

trace_fields!(DetailedMessageHook);

fn highlight_option(vm: &mut Vm, keywords: Keywords) -> Result<Option<bool>> {
    match keywords.get(vm, sym!("highlight")).and_then(Value::non_nil) {
        Some(other) if other != Value::TRUE && other != Value::FALSE => {
            let shown = vm.inspect_text(other)?;
            Err(vm.argument_error(format!("expected true or false as highlight: {shown}")))
        }
        choice => Ok(choice.map(Value::is_truthy)),
    }
}

/// The message with the name of the class after its first line.
fn decorate(heap: &Heap, class: RModule, message: &[u8], highlight: bool) -> Vec<u8> {
    let [bold, underline, reset] = [BOLD, BOLD_UNDERLINE, RESET].map(|style| if highlight { style } else { "" });
    let name = class.display_name(heap);
    if message.is_empty() {
        let name = if class == heap.classes().runtime_error { "unhandled exception" } else { &name };
        return format!("{underline}{name}{reset}").into_bytes();
    }
    let mut lines = message.split(|&byte| byte == b'\n');
    let mut text = [bold.as_bytes(), lines.next().unwrap_or_default()].concat();
    if !name.starts_with('#') {
        text.extend(format!(" ({underline}{name}{reset}{bold})").as_bytes());
    }
    text.extend(reset.as_bytes());
    for line in lines {
        text.push(b'\n');
        if !line.is_empty() {
            text.extend([bold.as_bytes(), line, reset.as_bytes()].concat());
        }
    }
    text
}

#[method(Exception, "detailed_message")]
fn detailed_message(vm: &mut Vm, this: Value, keywords: Keywords) -> Result {
    let highlight = highlight_option(vm, keywords)? == Some(true);
    let options = keywords.0.map(RHash::value);
    let arguments = Arguments { values: options.as_slice(), keywords: options.is_some(), block: None };
    let hook = vm.state::<DetailedMessageHook>().get(vm).0;
    if let Some(hook) = hook
        && let Some(message) = hook(vm, this, arguments)?
    {
        return Ok(message);
    }
    let message = vm.call(this, sym!("message"), &[])?;
    let message = vm.try_string(message)?.unwrap_or_else(|| RString::utf8(vm, ""));
    Ok(RString::new(vm, &decorate(vm, vm.real_class_of(this), message.bytes(vm), highlight), message.encoding())
        .value())
}

struct Report {
    text: Vec<u8>,
    /// That of the last message which is not ASCII.
    encoding: Encoding,
    highlight: bool,
    /// The keywords for `detailed_message`.
    options: RHash,
}

impl Report {
    fn new(heap: &Heap, highlight: bool, keywords: Keywords) -> Self {
        let options = keywords.0.unwrap_or_else(|| RHash::new(heap));
        options.insert_plain(heap, sym!("highlight"), highlight);
        Self { text: Vec::new(), encoding: Encoding::UTF_8, highlight, options }
    }

    fn backtrace(vm: &mut Vm, exception: Value) -> Vec<Vec<u8>> {
        let lines = vm.call(exception, sym!("backtrace"), &[]).ok().and_then(Value::as_array);
        lines.into_iter().flat_map(RArray::iter).filter_map(|line| Some(line.as_string()?.bytes(vm).to_vec())).collect()
    }

    fn add_headline(&mut self, vm: &mut Vm, exception: Value, backtrace: &[Vec<u8>]) {
        let place = backtrace.first().cloned().unwrap_or_else(|| {
            let here = jrun_vm::frame::BacktraceEntry::all(vm, vm.capture_backtrace(0, 1));
            here.first().map_or_else(
                || crate::globals::program_name(vm).bytes(vm).to_vec(),
                |entry| {
                    let path = entry.source().map(|source| source.path.to_vec()).unwrap_or_default();
                    [path, format!(":{}:in '{}'", entry.line, entry.base_label()).into_bytes()].concat()
                },
            )
        });
        let values = [self.options.copy(vm).value()];
        let detailed = vm.call_with(
            exception,
            sym!("detailed_message"),
            Arguments { values: &values, keywords: true, block: None },
        );
        let message = match detailed.and_then(|detailed| vm.try_string(detailed)) {
            Ok(Some(message)) if !message.is_empty() => {
                if !message.is_ascii() && message.encoding().is_ascii_compatible() {
                    self.encoding = message.encoding();
                }
                message.bytes(vm).to_vec()
            }
            _ if self.highlight => format!("{BOLD_UNDERLINE}{}{RESET}", vm.class_name(exception)).into_bytes(),
            _ => vm.class_name(exception).into_bytes(),
        };
        self.text.extend([&place, &b": "[..], &message].concat());
    }

    fn end_line(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with(b"\n") {
            self.text.push(b'\n');
        }
    }

    fn add_frames(&mut self, heap: &Heap, exception: Value, backtrace: &[Vec<u8>], reversed: bool) {
        const OVERFLOW_HEAD: usize = 8;
        const OVERFLOW_TAIL: usize = 4;
        let frames = backtrace.get(1..).unwrap_or_default();
        let is_overflow = heap.is_a(exception, heap.classes().system_stack_error);
        let skipped = match heap.state::<BacktraceLimit>().get(heap).0 {
            Some(limit) if frames.len() > limit + 1 => limit..frames.len(),
            _ if is_overflow && frames.len() > OVERFLOW_HEAD + OVERFLOW_TAIL + 5 => {
                OVERFLOW_HEAD..frames.len() - OVERFLOW_TAIL
            }
            _ => frames.len()..frames.len(),
        };
        let width = frames.len().to_string().len() + 4;
        for shown in (0..frames.len()).filter(|index| *index == skipped.start || !skipped.contains(index)) {
            let index = if reversed { frames.len() - 1 - shown } else { shown };
            let number = if reversed { format!("{:width$}: ", index + 1) } else { String::new() };
            self.end_line();
            self.text.extend(match shown == skipped.start {
                true => format!("\t ... {} levels...\n", skipped.len()).into_bytes(),
                false => [format!("\t{number}from ").as_bytes(), &frames[index], b"\n"].concat(),
            });
        }
    }

    /// Adds `exception` and its causes, up to but excluding `reported_cause`.
    fn add_all(&mut self, vm: &mut Vm, exception: Value, reported_cause: Value, reversed: bool) {
        let is_unreported = |link: &RObject| link.value() == exception || link.value() != reported_cause;
        let chain = RArray::collect(vm, super::causes(exception).take_while(is_unreported));
        if reversed {
            chain.with_items_mut(vm, <[Value]>::reverse);
            let title = if self.highlight { format!("{BOLD}Traceback{RESET}") } else { "Traceback".to_owned() };
            self.text.extend(format!("{title} (most recent call last):\n").as_bytes());
        }
        for link in chain.iter() {
            let backtrace = Self::backtrace(vm, link);
            if reversed {
                self.add_frames(vm, link, &backtrace, true);
            }
            self.end_line();
            self.add_headline(vm, link, &backtrace);
            self.end_line();
            if !reversed {
                self.add_frames(vm, link, &backtrace, false);
            }
        }
    }
}

#[method(Exception, "to_tty?", singleton)]
fn is_reported_to_terminal(vm: &mut Vm) -> bool {
    let original = vm.classes().object.own_constant(sym!("STDERR")).map(|constant| constant.value);
    vm.global(sym!("$stderr")).ok() == original && std::io::stderr().is_terminal()
}

#[method(Exception, "full_message")]
fn full_message(vm: &mut Vm, this: Value, keywords: Keywords) -> Result<RString> {
    let highlight = highlight_option(vm, keywords)?.unwrap_or_else(|| is_reported_to_terminal(vm));
    let reversed = match keywords.get(vm, sym!("order")).and_then(Value::non_nil) {
        Some(order) if order == sym!("bottom").into() => true,
        Some(order) if order != sym!("top").into() => {
            let shown = vm.inspect_text(order)?;
            return Err(vm.argument_error(format!("expected :top or :bottom as order: {shown}")));
        }
        _ => false,
    };
    let mut report = Report::new(vm, highlight, keywords);
    report.add_all(vm, this, Value::NIL, reversed);
    Ok(RString::new(vm, &report.text, report.encoding))
}

/// Writes the report of an exception that nothing has rescued to `$stderr`.
pub fn write_error_report(vm: &mut Vm, exception: Value) {
    write_error_report_until(vm, exception, Value::NIL);
}

/// The same without `reported_cause` and its causes, which have a report of their own.
pub fn write_error_report_until(vm: &mut Vm, exception: Value, reported_cause: Value) {
    let highlight = is_reported_to_terminal(vm);
    let mut report = Report::new(vm, highlight, Keywords(None));
    report.add_all(vm, exception, reported_cause, false);
    if crate::warning::write_to_stderr(vm, RString::new(vm, &report.text, report.encoding)).is_err() {
        // There is nowhere left to report a failure of this.
        let _ = std::io::Write::write_all(&mut std::io::stderr(), &report.text);
    }
}
