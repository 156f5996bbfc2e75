//! Warning and `Kernel#warn`.

use jrun_vm::Verbosity;
use jrun_vm::frame::BacktraceEntry;
use jrun_vm::prelude::*;

const CATEGORIES: [&str; 4] = ["deprecated", "experimental", "performance", "strict_unused_block"];

/// Whether each category is on. The VM itself keeps the first and the last.
struct Categories([bool; 4]);

impl Default for Categories {
    fn default() -> Self {
        Self([false, true, false, false])
    }
}

trace_fields!(Categories);

pub fn install(vm: &mut Vm) {
    let warning = vm.classes().warning;
    vm.singleton_class(warning.value()).into_iter().for_each(|singleton| singleton.include_builtin(vm, warning));
}

pub fn write_to_stderr(vm: &mut Vm, text: RString) -> Result<()> {
    let stream = vm.global(sym!("$stderr"))?;
    vm.call(stream, sym!("write"), &[text.value()]).map(drop)
}

fn category_index(heap: &Heap, category: Value) -> Result<usize> {
    let name = category.as_symbol().ok_or_else(|| heap.wrong_type_error(category, "Symbol"))?;
    let index = CATEGORIES.iter().position(|known| known.as_bytes() == name.bytes());
    index.ok_or_else(|| heap.argument_error(format!("unknown category: {name}")))
}

#[method(Warning, "[]", singleton)]
pub fn is_enabled(vm: &mut Vm, category: Value) -> Result<bool> {
    match category_index(vm, category)? {
        0 => Ok(vm.warns_of_deprecation.get()),
        3 => Ok(vm.is_strict_about_unused_blocks.get()),
        index => Ok(vm.state::<Categories>().get(vm).0[index]),
    }
}

#[method(Warning, "[]=", singleton)]
fn set_enabled(vm: &mut Vm, category: Value, enabled: Value) -> Result {
    match category_index(vm, category)? {
        0 => vm.warns_of_deprecation.set(enabled.is_truthy()),
        3 => vm.is_strict_about_unused_blocks.set(enabled.is_truthy()),
        index => vm.state::<Categories>().get_mut(vm).0[index] = enabled.is_truthy(),
    }
    Ok(enabled)
}

#[method(Warning, "categories", singleton)]
fn categories() -> Vec<Symbol> {
    CATEGORIES.map(Symbol::new).to_vec()
}

#[method(Warning, "warn")]
fn write(vm: &mut Vm, message: Value, keywords: Keywords) -> Result<()> {
    let [category] = keywords.take(vm, [sym!("category")])?;
    let message = message.as_string().ok_or_else(|| vm.wrong_type_error(message, "String"))?;
    if !message.encoding().is_ascii_compatible() {
        let text = format!("ASCII incompatible encoding: {}", message.encoding().name());
        return Err(vm.error(vm.classes().compatibility_error, text));
    }
    match category.and_then(Value::non_nil) {
        Some(category) if !is_enabled(vm, category)? => Ok(()),
        _ => write_to_stderr(vm, message),
    }
}

/// Passes `write` the pieces of text that `puts` makes of `values`.
pub fn each_line_piece(
    vm: &mut Vm,
    values: &[Value],
    write: &mut dyn FnMut(&mut Vm, RString, bool) -> Result<()>,
) -> Result<()> {
    for &value in values {
        let line = match if value.as_string().is_some() || !value.is_pointer() { None } else { vm.try_array(value)? } {
            Some(array) => {
                let listed = vm.guard_recursion(sym!("puts"), value, Value::NIL, |vm| {
                    array.iter().try_for_each(|item| each_line_piece(vm, &[item], write))
                })?;
                if listed.is_some() {
                    continue;
                }
                RString::utf8(vm, "[...]")
            }
            None => vm.stringify(value)?,
        };
        let needs_newline = match line.encoding() {
            encoding if encoding.is_ascii_compatible() => !line.bytes(vm).ends_with(b"\n"),
            encoding => {
                let newline = jrun_vm::object::characters::encode(b'\n'.into(), encoding);
                newline.is_none_or(|newline| !line.bytes(vm).ends_with(&newline))
            }
        };
        write(vm, line, needs_newline)?;
    }
    Ok(())
}

#[method(Kernel, "warn", module_function)]
fn warn(vm: &mut Vm, this: Value, messages: &[Value], keywords: Keywords) -> Result<()> {
    let [level, category] = keywords.take(vm, [sym!("uplevel"), sym!("category")])?.map(|value| value?.non_nil());
    if vm.verbosity.get() == Verbosity::Silent {
        return Ok(());
    }
    let text = RString::utf8(vm, "");
    each_line_piece(vm, messages, &mut |vm, line, needs_newline| {
        text.append(vm, line).map(|()| text.push_bytes(vm, if needs_newline { b"\n" } else { b"" }))
    })?;
    if text.is_empty() {
        return Ok(());
    }
    if let Some(level) = level {
        let level = usize::try_from(vm.coerce::<i64>(level)?)
            .map_err(|_| vm.argument_error("negative level for uplevel option"))?;
        let entry = BacktraceEntry::all(vm, vm.capture_backtrace(level + 1, 1)).pop();
        let place =
            entry.and_then(|entry| Some([&*entry.source()?.path, format!(":{}: ", entry.line).as_bytes()].concat()));
        text.splice(vm, 0..0, &[&place.unwrap_or_default(), &b"warning: "[..]].concat());
    }
    let category = match category {
        Some(category) if !category.is_symbol() => {
            let converted = vm.try_call(category, sym!("to_sym"), &[])?.and_then(Value::as_symbol);
            Some(converted.ok_or_else(|| vm.conversion_error(category, "Symbol"))?)
        }
        category => category.and_then(Value::as_symbol),
    };
    match category {
        Some(category) if !is_enabled(vm, category.into())? => Ok(()),
        // A `Warning.warn` that calls this must not be called again.
        _ if this == vm.classes().warning.value() => write_to_stderr(vm, text),
        _ => vm.pass_warning(text, category),
    }
}
