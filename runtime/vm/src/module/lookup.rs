//! Finding methods: plainly, for `super`, and under refinements.

use std::cell::Cell;

use jrun_bytecode::Symbol;

use super::{Body, Method, ModuleKind};
use crate::frame::Lexical;
use crate::{Gc, Heap, RModule, Trace, Tracer, Value};

const CACHE_SIZE: usize = 2048;

#[derive(Clone, Copy, Default)]
struct CacheEntry {
    class: Option<RModule>,
    /// The method that calls `super`, if the entry is for that.
    below: Option<Gc<Method>>,
    /// The name, and in the high half its version.
    key: u64,
    method: Option<Gc<Method>>,
}

/// Serves the calls that have no inline cache, or too many receivers for it.
pub(crate) struct MethodCache(Box<[Cell<CacheEntry>; CACHE_SIZE]>);

impl Default for MethodCache {
    fn default() -> Self {
        Self(Box::new(std::array::from_fn(|_| Cell::default())))
    }
}

impl MethodCache {
    pub fn clear(&self) {
        self.0.iter().for_each(|entry| entry.set(CacheEntry::default()));
    }
}

impl Trace for MethodCache {
    fn trace(&self, tracer: &mut Tracer<'_>) {
        for entry in self.0.iter().map(Cell::get) {
            entry.class.trace(tracer);
            [entry.below, entry.method].trace(tracer);
        }
    }
}

impl Heap {
    /// The method that instances of `class` have under `name`, whatever its visibility.
    #[inline]
    pub fn find_method(&self, class: RModule, name: Symbol) -> Option<Gc<Method>> {
        self.cached(class, name, None, || self.search(&class.ancestors(), 0, name))
    }

    #[inline(always)]
    fn cached(
        &self,
        class: RModule,
        name: Symbol,
        below: Option<Gc<Method>>,
        search: impl FnOnce() -> Option<Gc<Method>>,
    ) -> Option<Gc<Method>> {
        let key = u64::from(self.assumptions.methods.of(name)) << 32 | u64::from(name.id());
        let mixed = class.value().bits() ^ u64::from(name.id()) ^ below.map_or(0, |below| below.value().bits() << 1);
        let cached =
            &self.method_cache.0[(mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - CACHE_SIZE.ilog2())) as usize];
        if cached.get().class != Some(class) || cached.get().key != key || cached.get().below != below {
            cached.set(CacheEntry { class: Some(class), below, key, method: search() });
        }
        cached.get().method
    }

    /// Whether `object` answers `name` with one of the runtime's own methods.
    #[inline]
    pub fn has_builtin_method(&self, object: impl Into<Value>, name: Symbol) -> bool {
        self.find_method(self.class_of(object.into()), name)
            .is_some_and(|method| method.is_builtin() && method.original_name == name)
    }

    #[inline(never)]
    fn search(&self, ancestors: &[RModule], start: usize, name: Symbol) -> Option<Gc<Method>> {
        let (index, method) =
            (start..ancestors.len()).find_map(|index| Some((index, ancestors[index].own_method(self, name)?)))?;
        let occurrence = ancestors[..index].iter().filter(|&&module| module == method.home).count() as u16;
        let mut changed = match method.loaded_body() {
            Body::Undefined => return None,
            Body::Inherited => {
                let fallback = || self.find_method(self.classes().object, name).filter(|_| !ancestors[0].is_class());
                self.search(ancestors, index + 1, name).or_else(fallback)?.derived()
            }
            _ if occurrence == 0 || method.home != method.owner => return Some(method),
            _ => method.derived(),
        };
        (changed.visibility, changed.owner) = (method.visibility, method.owner);
        changed.occurrence = changed.occurrence.max(if changed.home == method.home { occurrence } else { 0 });
        Some(Gc::hidden(self, changed))
    }

    /// What `super` in `method` calls for an instance of `class`.
    pub fn find_super_method(&self, class: RModule, method: Gc<Method>) -> Option<Gc<Method>> {
        self.cached(class, method.original_name, Some(method), || self.search_above(class, method))
    }

    fn search_above(&self, class: RModule, method: Gc<Method>) -> Option<Gc<Method>> {
        let mut ancestors = class.ancestors();
        let start = get_super_start(&ancestors, &method)?;
        let function = match method.loaded_body() {
            Body::Ruby(function) => Some(function),
            Body::Proc(body) => body.block.map(|block| block.function),
            _ => None,
        };
        let name = method.original_name;
        if let Some(function) = function.filter(|_| self.may_be_refined(name)) {
            // A refinement of the method's own class precedes the method, so `super` has passed it.
            let is_above = |refinement: &RModule| match refinement.kind.get() {
                ModuleKind::Refinement(target) => {
                    *refinement != method.home && !target.own_ancestors().contains(&method.home)
                }
                _ => false,
            };
            let mut refinements = active_refinements(function.lexical, function.chunk.first_line);
            refinements.retain(is_above);
            insert_refinements(&mut ancestors, start, refinements);
        }
        self.search(&ancestors, start, name)
    }

    /// Whether what `name` means can depend on the caller.
    #[inline]
    pub fn may_be_refined(&self, name: Symbol) -> bool {
        self.assumptions.has_refinements.get() && self.assumptions.refined_names.borrow().contains(&name)
    }

    /// Like [`Self::find_method`], for a call at `line` in `lexical`.
    #[inline]
    pub fn find_refined_method(
        &self,
        class: RModule,
        name: Symbol,
        lexical: Gc<Lexical>,
        line: i32,
    ) -> Option<Gc<Method>> {
        if lexical.refinements.borrow().is_empty() || !self.may_be_refined(name) {
            return self.find_method(class, name);
        }
        let mut active = active_refinements(lexical, line);
        active.retain(|refinement| refinement.own_method(self, name).is_some());
        if active.is_empty() {
            return self.find_method(class, name);
        }
        let mut ancestors = class.ancestors();
        insert_refinements(&mut ancestors, 0, active);
        self.search(&ancestors, 0, name)
    }
}

/// Returns the index in `ancestors` at which `super` in `method` starts to search.
fn get_super_start(ancestors: &[RModule], method: &Method) -> Option<usize> {
    let find =
        |module: RModule, skipped: usize| (0..ancestors.len()).filter(|&index| ancestors[index] == module).nth(skipped);
    if let ModuleKind::Refinement(target) = method.home.kind.get() {
        return find(*target.own_ancestors().first()?, 0).or_else(|| find(target, 0));
    }
    let owner_index = find(method.owner, 0);
    // If a module is among the ancestors twice, an alias refers to the occurrence that its own class sees.
    let alias_start = owner_index.filter(|_| method.is_alias && method.owner != method.home);
    let aliased_index =
        alias_start.and_then(|start| (start..ancestors.len()).find(|&index| ancestors[index] == method.home));
    let index = aliased_index.or_else(|| find(method.home, method.occurrence.into())).or(owner_index);
    // A method of a module can be bound to an object that does not include it.
    Some(index.map_or(0, |index| index + 1))
}

/// Inserts each of `refinements`, which are listed newest first, before its target and that module's prepends. Only
/// `ancestors[start..]` changes.
fn insert_refinements(ancestors: &mut Vec<RModule>, start: usize, refinements: Vec<RModule>) {
    for refinement in refinements.into_iter().rev() {
        let ModuleKind::Refinement(target) = refinement.kind.get() else { continue };
        let segment = target.own_ancestors();
        let Some(mut index) = (start..ancestors.len()).find(|&index| ancestors[index] == target) else { continue };
        while index > start
            && (segment.contains(&ancestors[index - 1]) || ancestors[index - 1].kind.get() == refinement.kind.get())
        {
            index -= 1;
        }
        ancestors.insert(index, refinement);
    }
}

/// Newest first.
fn active_refinements(lexical: Gc<Lexical>, line: i32) -> Vec<RModule> {
    lexical.refinements.borrow().iter().rev().filter(|active| active.0 <= line).map(|active| active.1).collect()
}
