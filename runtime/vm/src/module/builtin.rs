//! Built-in methods, which cost nothing at start-up: a module gets its table only when it is first searched, and a
//! method that is written in Ruby is compiled only when it is first called.

use std::cell::Cell;
use std::sync::LazyLock;

use jrun_bytecode::Symbol;

use super::{Body, Method, Visibility};
use crate::call::native::{NATIVE_METHODS, NativeMethod, Placement, group_key};
use crate::frame::{Function, Lexical};
use crate::tier::Assumption;
use crate::{Gc, Heap, Program, RModule, Vm};

static BY_GROUP: LazyLock<Vec<&'static NativeMethod>> = LazyLock::new(|| {
    let mut methods: Vec<_> = NATIVE_METHODS.iter().collect();
    methods.sort_unstable_by_key(|method| method.group);
    methods
});

/// Methods for a module's table. With `singleton`, they are those meant for the singleton class of their owner.
#[derive(Clone, Copy)]
pub(super) enum Batch {
    Natives { methods: &'static [&'static NativeMethod], singleton: bool },
    Ruby { section: Section, singleton: bool },
    Undefined(&'static str),
}

/// The lines between `class Name` and `end` in one of the runtime's Ruby files.
#[derive(Clone, Copy)]
pub(super) struct Section {
    file: &'static str,
    whole: &'static str,
    text: &'static str,
    /// A built-in module, which is always alive.
    module: RModule,
}

/// One `def` in a section.
pub struct RubyText {
    section: Section,
    text: &'static str,
    compiled: Cell<Option<Gc<Function>>>,
}

impl RubyText {
    pub(super) fn is_compiled_as(&self, function: Gc<Function>) -> bool {
        self.compiled.get() == Some(function)
    }

    #[cold]
    pub(super) fn function(&self, heap: &Heap) -> Gc<Function> {
        self.compiled.get().unwrap_or_else(|| {
            let Section { file, whole, module, .. } = self.section;
            let before = &whole.as_bytes()[..self.text.as_ptr() as usize - whole.as_ptr() as usize];
            let first_line = memchr::memchr_iter(b'\n', before).count() as i32 + 1;
            let compiled = heap.compile_silently(Program { first_line, ..Program::builtin(self.text, file) }, None);
            let chunk = compiled.ok().and_then(|compiled| compiled.chunk.children.first().cloned());
            let chunk = chunk.unwrap_or_else(|| panic!("{file}:{first_line}: the runtime's own Ruby does not compile"));
            let lexical = Lexical::new(heap, module, Some(Lexical::new(heap, heap.classes().object, None)));
            let function = Function::new(heap, chunk, lexical, false);
            heap.make_permanent(function);
            self.compiled.set(Some(function));
            function
        })
    }
}

impl RModule {
    fn add_batch(self, heap: &Heap, batch: Batch) {
        self.unloaded.borrow_mut().push(batch);
        // If the table has been searched, caches may hold what the batch is about to change.
        if !self.methods.borrow().is_empty() {
            self.load_builtin_methods(heap);
        }
    }

    /// Makes a built-in module lack a method that it would inherit, such as `Integer.new`.
    pub fn undefine_builtin(self, heap: &Heap, name: &'static str) {
        self.add_batch(heap, Batch::Undefined(name));
    }

    #[inline(always)]
    pub(super) fn load_builtin_methods(self, heap: &Heap) {
        if !self.unloaded.borrow().is_empty() {
            self.load_batches(heap);
        }
    }

    #[cold]
    fn load_batches(self, heap: &Heap) {
        let was_searched = !self.methods.borrow().is_empty();
        let mut changed = Vec::new();
        let mut add = |name: &str, visibility, body| {
            let name = Symbol::new(name);
            let private = !self.is_singleton() && Method::is_always_private(name);
            let method = Method::new(self, name, if private { Visibility::Private } else { visibility }, body);
            self.write(heap).methods.borrow_mut().insert(name, Gc::hidden(heap, method));
            changed.extend(was_searched.then_some(name));
        };
        let mut aliases = Vec::new();
        for batch in self.unloaded.take() {
            match batch {
                Batch::Natives { methods, singleton } => {
                    for &native in methods {
                        if let Some(visibility) = placed(native.placement, native.visibility, singleton) {
                            native.names.iter().for_each(|name| add(name, visibility, Body::Native(native)));
                        }
                    }
                }
                Batch::Ruby { section, singleton } => {
                    for (name, placement, visibility, text) in definitions(section.text) {
                        if let Some(visibility) = placed(placement, visibility, singleton) {
                            let text = Box::leak(Box::new(RubyText { section, text, compiled: Cell::new(None) }));
                            add(name, visibility, Body::Unloaded(text));
                        }
                    }
                    let lines = section.text.lines().filter(|_| !singleton);
                    aliases.extend(lines.filter_map(|line| line.strip_prefix("  alias ")?.split_once(' ')));
                }
                Batch::Undefined(name) => add(name, Visibility::Public, Body::Undefined),
            }
        }
        for (name, old) in aliases {
            let old = self.methods.borrow().get(&Symbol::new(old.trim())).copied();
            old.into_iter().for_each(|old| add(name, old.visibility, old.loaded_body()));
        }
        changed.into_iter().for_each(|name| heap.break_assumption(Assumption::Method(name)));
    }
}

/// The visibility that a declared method has in its owner's table, or in that of the singleton class.
fn placed(placement: Placement, visibility: Visibility, singleton: bool) -> Option<Visibility> {
    match placement {
        Placement::ModuleFunction => Some(if singleton { Visibility::Public } else { Visibility::Private }),
        _ => (singleton == (placement == Placement::Singleton)).then_some(visibility),
    }
}

/// The name, the placement, the visibility and the text of each `def` that is indented by two spaces.
fn definitions(section: &'static str) -> impl Iterator<Item = (&'static str, Placement, Visibility, &'static str)> {
    let mut rest = section;
    std::iter::from_fn(move || {
        loop {
            let (line, _) = rest.split_once('\n')?;
            let start = std::mem::take(&mut rest);
            rest = &start[line.len() + 1..];
            let (keyword, mut placement, visibility) =
                match line.strip_prefix("  ").and_then(|line| line.split_once(' ')) {
                    Some(("def", _)) => ("", Placement::Instance, Visibility::Public),
                    Some(("private", _)) => ("private ", Placement::Instance, Visibility::Private),
                    Some(("protected", _)) => ("protected ", Placement::Instance, Visibility::Protected),
                    Some(("module_function", _)) => ("module_function ", Placement::ModuleFunction, Visibility::Public),
                    _ => continue,
                };
            let belongs = |line: &&str| {
                line.starts_with("   ")
                    || line.trim().is_empty()
                    || ["  rescue", "  ensure", "  else"].iter().any(|word| line.starts_with(word))
            };
            rest = &rest[rest.split_inclusive('\n').take_while(belongs).map(str::len).sum()..];
            rest = rest.strip_prefix("  end\n").unwrap_or(rest);
            let text = &start[2 + keyword.len()..start.len() - rest.len()];
            let mut name = text.strip_prefix("def ")?.split(['(', ' ', '\n', ';']).next()?;
            if let Some(own) = name.strip_prefix("self.") {
                (name, placement) = (own, Placement::Singleton);
            }
            return Some((name, placement, visibility, text));
        }
    })
}

impl Vm {
    /// Gives `module` the native methods that are declared for `path` and `feature`.
    pub fn attach_natives(&self, module: RModule, path: &str, feature: &str) {
        let key = group_key(path, feature);
        let methods =
            &BY_GROUP[BY_GROUP.partition_point(|m| m.group < key)..BY_GROUP.partition_point(|m| m.group <= key)];
        if !methods.is_empty() {
            self.add_to_both(module, |singleton| Batch::Natives { methods, singleton });
        }
    }

    fn add_to_both(&self, module: RModule, batch: impl Fn(bool) -> Batch) {
        module.add_batch(self, batch(false));
        self.singleton_class(module.value()).into_iter().for_each(|singleton| singleton.add_batch(self, batch(true)));
    }

    /// Gives built-in modules the methods in one of the runtime's Ruby files, without running or even parsing it.
    ///
    /// The file holds only sections from `class Path`, `module Path` or `class << Path` to `end`, both in column 0. In
    /// them stand, indented by two spaces, `alias new old` and `def`, which may follow `private`, `protected` or
    /// `module_function`.
    pub fn define_ruby_methods(&self, file: &'static str, whole: &'static str) {
        let mut start = 0;
        for end in memchr::memmem::find_iter(whole.as_bytes(), "\nend\n") {
            let mut text = &whole[start..=end];
            start = end + "\nend\n".len();
            while let Some((line, rest)) = text.split_once('\n') {
                text = rest;
                let Some(path) = line.strip_prefix("class ").or_else(|| line.strip_prefix("module ")) else { continue };
                let owner = path.trim_start_matches("<< ").split(' ').next().and_then(|path| self.builtin(path));
                let module = owner.unwrap_or_else(|| panic!("{file}: {path} is not a built-in module"));
                let section = Section { file, whole, text, module };
                match self.singleton_class(module.value()).ok().filter(|_| path.starts_with("<< ")) {
                    Some(singleton) => singleton.add_batch(self, Batch::Ruby { section, singleton: false }),
                    None => self.add_to_both(module, |singleton| Batch::Ruby { section, singleton }),
                }
                break;
            }
        }
    }
}
