//! Ancestors, and how `include` and `prepend` change them.

use std::cell::RefCell;

use foldhash::HashMap;

use super::Module;
use crate::tier::Assumption;
use crate::{Heap, RArray, RModule, Result};

/// The subclasses of every class, newest first. It is made when it is asked for, and keeps nothing alive, so a collection
/// drops it as a new class does.
pub(crate) type SubclassIndex = RefCell<Option<HashMap<RModule, Vec<RModule>>>>;

impl RModule {
    pub fn subclasses(self, heap: &Heap) -> RArray {
        let mut index = heap.subclass_index.borrow_mut();
        let index = index.get_or_insert_with(|| {
            let mut index = HashMap::<_, Vec<_>>::default();
            for class in heap.all::<Module>().into_iter().rev().filter(|class| !class.is_singleton()) {
                class.superclass().into_iter().for_each(|parent| index.entry(parent).or_default().push(class));
            }
            index
        });
        RArray::collect(heap, index.get(&self).into_iter().flatten().copied())
    }

    /// Visits the ancestors in order until `visit` gives something. It must not change them.
    #[inline]
    pub fn find_ancestor<T>(self, mut visit: impl FnMut(RModule) -> Option<T>) -> Option<T> {
        let mut classes = std::iter::successors(Some(self), |class| class.superclass());
        classes.find_map(|class| class.segment.borrow().iter().find_map(|&module| visit(module)))
    }

    pub fn ancestors(self) -> Vec<RModule> {
        let mut all = Vec::with_capacity(16);
        self.find_ancestor(|module| -> Option<()> {
            all.push(module);
            None
        });
        all
    }

    /// Its prepends, itself and its includes.
    pub fn own_ancestors(self) -> Vec<RModule> {
        self.segment.borrow().to_vec()
    }

    #[inline]
    pub fn has_ancestor(self, other: RModule) -> bool {
        if other.is_class() {
            std::iter::successors(Some(self), |class| class.superclass()).any(|class| class == other)
        } else {
            self.find_ancestor(|module| (module == other).then_some(())).is_some()
        }
    }

    /// Includes one built-in module in another, before anything has been looked up in it.
    pub fn include_builtin(self, heap: &Heap, module: RModule) {
        module.is_mixed_in.set(true);
        self.write(heap).segment.borrow_mut().insert(1, module);
    }

    /// Adds `module` and its ancestors after this one, or before it. No hook is called.
    pub fn mix_in(self, heap: &Heap, module: RModule, prepend: bool) -> Result<()> {
        let added = module.own_ancestors();
        if added.contains(&self) {
            return Err(heap.argument_error(if prepend {
                "cyclic prepend detected"
            } else {
                "cyclic include detected"
            }));
        }
        let former = self.own_ancestors();
        self.insert_ancestors(heap, self, &former, &added, prepend);
        if self.is_mixed_in.get() {
            for host in
                heap.all::<Module>().into_iter().filter(|&host| host != self && host.segment.borrow().contains(&self))
            {
                host.insert_ancestors(heap, self, &former, &added, prepend);
            }
        }
        for &ancestor in &added {
            ancestor.is_mixed_in.set(true);
            if !ancestor.class_variables.borrow().is_empty() {
                heap.forget_class_variable_holders();
            }
            ancestor.method_names(heap).into_iter().for_each(|name| self.method_changed(heap, name));
            // `super` in an alias goes by the original name.
            let aliases = ancestor.own_methods(heap).into_iter().filter(|method| method.is_alias);
            aliases.for_each(|alias| heap.break_assumption(Assumption::Method(alias.original_name)));
            let constants: Vec<_> = ancestor.constants.borrow().keys().copied().collect();
            constants.into_iter().for_each(|name| heap.break_assumption(Assumption::Constant(name)));
        }
        // What `is_a?` answers has changed even if the module is empty.
        heap.break_assumption(Assumption::Ancestor(module.value()));
        added
            .iter()
            .filter(|&&other| other != module)
            .for_each(|other| heap.break_assumption(Assumption::Ancestor(other.value())));
        Ok(())
    }

    /// Changes this module's segment, in which `target` stands with the ancestors `former`.
    fn insert_ancestors(self, heap: &Heap, target: RModule, former: &[RModule], added: &[RModule], prepend: bool) {
        let mut segment = self.own_ancestors();
        let position = |segment: &[RModule], module| segment.iter().position(|&other| other == module);
        let Some(mut origin) = segment.iter().rposition(|&other| other == target) else { return };
        let prepends = &former[..position(former, target).unwrap_or(0)];
        let mut at = if prepend {
            origin - segment[..origin].iter().rev().take_while(|m| prepends.contains(m)).count()
        } else {
            origin + 1
        };
        for &module in added {
            let searched = if prepend { &segment[..origin] } else { &segment[..] };
            match position(searched, module) {
                Some(present) => at = at.max(present + 1),
                None if !prepend && self.superclass().is_some_and(|parent| parent.has_ancestor(module)) => {}
                None => {
                    segment.insert(at, module);
                    at += 1;
                    origin += usize::from(prepend);
                }
            }
        }
        *self.write(heap).segment.borrow_mut() = segment.into();
    }

    /// Takes the superclass and the mixins of `original`, as a copy of it does.
    pub fn copy_ancestry(self, heap: &Heap, original: RModule) {
        let segment = original.own_ancestors().into_iter().map(|module| if module == original { self } else { module });
        *self.write(heap).segment.borrow_mut() = segment.collect();
        self.superclass.set(original.superclass());
        heap.subclass_index.take();
        self.set_allocator(original.allocator());
        let fields = original.fields().to_vec();
        self.set_fields(&fields);
    }
}
