//! The REPL's line editor. The loop itself is `repl.rb`.

use std::path::PathBuf;

use jrun_vm::prelude::*;
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;

#[derive(Default)]
struct LineEditor(Option<Box<DefaultEditor>>);

trace_fields!(LineEditor);

fn history_file() -> Option<PathBuf> {
    Some(std::env::home_dir()?.join(".jrun_history"))
}

pub fn install(vm: &Vm) {
    vm.define_ruby_methods("repl.rb", include_str!("repl.rb"));
}

/// A line from the terminal; `nil` at the end of the input, and `false` after Ctrl-C.
#[method(Primitive, "edit_line", singleton)]
fn edit_line(heap: &Heap, prompt: RString) -> Result {
    let failure = |error: ReadlineError| heap.io_error(error.to_string());
    let state = &mut heap.state::<LineEditor>().get_mut(heap).0;
    let editor = match state {
        Some(editor) => editor,
        None => {
            let editor = state.insert(Box::new(DefaultEditor::new().map_err(failure)?));
            // A history that cannot be read or written does not stop anyone from typing.
            history_file().into_iter().for_each(|file| drop(editor.load_history(&file)));
            editor
        }
    };
    match editor.readline(&*prompt.text(heap)) {
        Ok(line) => {
            editor.add_history_entry(&line).map_err(failure)?;
            history_file().into_iter().for_each(|file| drop(editor.append_history(&file)));
            Ok(RString::utf8(heap, line).value())
        }
        Err(ReadlineError::Eof) => Ok(Value::NIL),
        Err(ReadlineError::Interrupted) => Ok(Value::FALSE),
        Err(error) => Err(failure(error)),
    }
}

/// Whether the text fails to compile only because it ends too soon.
#[method(Primitive, "is_unfinished", singleton)]
fn is_unfinished(heap: &Heap, text: RString) -> bool {
    let error = heap.compile_silently(jrun_vm::Program::new(text.bytes(heap), b"(repl)"), None).err();
    let message = error.and_then(|error| error.exception()?.field(Error::MESSAGE).as_string());
    message.is_some_and(|message| {
        let message = message.text(heap);
        // The other lines of the message quote the text.
        let remarks: Vec<_> = message.lines().filter(|line| line.trim_start().starts_with('|')).collect();
        let says = |remark: &str, signs: &[&str]| signs.iter().any(|sign| remark.contains(sign));
        let is_stray = |remark: &&str| {
            remark.contains("unexpected") && !says(remark, &["unexpected end-of-input", "`,` in parameters"])
        };
        let lacks = |remark: &&str| says(remark, &["end-of-input", "unterminated", "meets end of file", "expected a"]);
        remarks.iter().any(lacks) && !remarks.iter().any(is_stray)
    })
}
