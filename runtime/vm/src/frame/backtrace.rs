//! Backtraces. Capturing one copies a few words for each frame; text is made only when someone asks.

use std::rc::Rc;

use jrun_bytecode::{ChunkKind, Source};

use super::Function;
use crate::call::native::Role;
use crate::fiber::Coroutine;
use crate::{Gc, Heap, Method, RArray, Value, Vm};

/// One line of a backtrace. A native method has the place of the Ruby code that called it.
#[derive(Clone, Copy)]
pub struct BacktraceEntry {
    pub place: Option<Gc<Function>>,
    pub line: i32,
    pub method: Option<Gc<Method>>,
    pub is_native: bool,
}

crate::trace_fields!(BacktraceEntry: place, method);

impl BacktraceEntry {
    const WORDS: usize = 3;

    /// The entries of what [`Vm::capture_backtrace`] gave.
    pub fn all(heap: &Heap, captured: RArray) -> Vec<Self> {
        let entries = captured.items(heap).as_chunks::<{ Self::WORDS }>().0.iter().map(|words| {
            let packed = words[2].as_fixnum().unwrap_or_default();
            Self {
                place: words[0].as_gc(),
                method: words[1].as_gc(),
                line: (packed >> 1) as i32,
                is_native: packed & 1 == 1,
            }
        });
        entries.collect()
    }

    fn push_to(self, heap: &Heap, captured: RArray) {
        let packed = Value::fixnum(i64::from(self.line) << 1 | i64::from(self.is_native));
        captured.extend(heap, &[self.place.into(), self.method.into(), packed]);
    }

    pub fn source(&self) -> Option<Rc<Source>> {
        self.place.map(|function| function.chunk.source.clone())
    }

    /// The name of the method or the scope alone.
    pub fn base_label(&self) -> String {
        match (self.place.filter(|_| !self.is_native), self.method) {
            (Some(function), _) => function.chunk.label.to_string(),
            (None, method) => method.map_or_else(String::new, |method| method.original_name.to_string()),
        }
    }

    /// As in `block (2 levels) in Ledger#split`.
    pub fn label(&self) -> String {
        let name = self.base_label();
        let in_method = self.method.filter(|method| method.original_name.text() == name);
        let qualifier = in_method.and_then(|method| match method.home.attached_object().and_then(Value::as_module) {
            Some(module) => module.permanent_name().map(|name| format!("{name}.")),
            None => method.home.permanent_name().map(|name| format!("{name}#")),
        });
        let chunk = self.place.as_ref().filter(|_| !self.is_native).map(|function| &function.chunk);
        let blocks = match chunk.filter(|chunk| chunk.kind.is_nested()).map_or(0, |chunk| chunk.block_depth) {
            0 => String::new(),
            1 => "block in ".to_owned(),
            depth => format!("block ({depth} levels) in "),
        };
        format!("{blocks}{}{name}", qualifier.unwrap_or_default())
    }

    /// As in `ledger.rb:18:in 'Ledger#split'`.
    pub fn describe(&self) -> Vec<u8> {
        let path = self.source().map_or_else(|| b"jrun".to_vec(), |source| source.path.to_vec());
        let line = if self.place.is_some() && self.line != 0 { format!(":{}", self.line) } else { String::new() };
        [path, format!("{line}:in '{}'", self.label()).into_bytes()].concat()
    }
}

impl Vm {
    /// At most `limit` entries of the running coroutine, after the innermost `skip`. See [`BacktraceEntry::all`].
    pub fn capture_backtrace(&self, skip: usize, limit: usize) -> RArray {
        self.capture_backtrace_of(self.coroutine(), skip, limit)
    }

    pub fn capture_backtrace_of(&self, coroutine: Gc<Coroutine>, mut skip: usize, limit: usize) -> RArray {
        let captured = RArray::hidden(self, 24);
        let mut add = |entry: BacktraceEntry| match skip.checked_sub(1) {
            Some(fewer) => skip = fewer,
            None if captured.len() / BacktraceEntry::WORDS < limit => entry.push_to(self, captured),
            None => {}
        };
        let mut natives = smallvec::SmallVec::<Gc<Method>, 8>::new();
        let primitive = self.class_of(self.classes().primitive.value());
        self.walk_coroutine(coroutine, |activity| {
            let Some(function) = activity.user_function() else {
                let is_method = activity.function.is_none_or(|function| function.chunk.kind == ChunkKind::Method);
                natives.extend(
                    activity
                        .method
                        .filter(|method| is_method && method.home != primitive && method.role() == Role::Ordinary),
                );
                return None;
            };
            // Code that calls itself internal, as RubyGems' `require` does, is one native frame with all that it calls.
            if function.chunk.source.path.starts_with(b"<internal:") {
                natives.clear();
                natives.extend(activity.method);
                return None;
            }
            let entry = BacktraceEntry {
                place: Some(function),
                line: function.line(activity.pc),
                method: activity.method,
                is_native: false,
            };
            natives.drain(..).for_each(|method| add(BacktraceEntry { method: Some(method), is_native: true, ..entry }));
            add(entry);
            (captured.len() / BacktraceEntry::WORDS >= limit).then_some(())
        });
        captured
    }

    /// Raises an error in the arguments of a call as if from the first line of the function that refuses them.
    pub(crate) fn raise_at_entry(
        &mut self,
        error: crate::Error,
        function: Gc<Function>,
        method: Option<Gc<Method>>,
    ) -> crate::Error {
        if let Some(exception) = error.exception().filter(|exception| exception.field(crate::Error::LOCATIONS).is_nil())
        {
            let (rest, captured) = (self.capture_backtrace(0, usize::MAX), RArray::hidden(self, 0));
            let entry = match BacktraceEntry::all(self, rest).first().filter(|_| function.is_builtin()) {
                Some(&caller) => BacktraceEntry { method, is_native: true, ..caller },
                None => {
                    BacktraceEntry { place: Some(function), line: function.chunk.first_line, method, is_native: false }
                }
            };
            entry.push_to(self, captured);
            captured.extend(self, rest.items(self));
            exception.set_field(self, crate::Error::LOCATIONS, captured);
        }
        self.finish_raising(error)
    }
}
