//! Class variables.

use jrun_bytecode::Symbol;

use crate::frame::Lexical;
use crate::{Heap, RModule, Result, Value};

impl Lexical {
    /// The module whose class variables the code sees. At the top level there is none.
    pub fn class_variable_scope(&self, heap: &Heap) -> Result<RModule> {
        let module = self
            .bodies()
            .find(|scope| !scope.is_instance_eval && !scope.module.is_singleton())
            .map(|scope| scope.module);
        module.ok_or_else(|| heap.runtime_error("class variable access from toplevel"))
    }
}

impl Heap {
    pub(super) fn forget_class_variable_holders(&self) {
        self.assumptions.class_variables.update(|version| version + 1);
    }
}

impl RModule {
    /// The modules whose class variables it sees.
    pub fn class_variable_holders(self) -> Vec<RModule> {
        match self.attached_object().and_then(Value::as_module) {
            Some(attached) => [vec![self], attached.ancestors()].concat(),
            None => self.ancestors(),
        }
    }

    /// The module that holds the variable. Two that hold it are an error.
    pub fn class_variable_holder(self, heap: &Heap, name: Symbol) -> Result<Option<RModule>> {
        let version = heap.assumptions.class_variables.get();
        if let Some(&(_, holder)) = self.known_holders.borrow().get(&name).filter(|known| known.0 == version) {
            return Ok(Some(holder));
        }
        let holder = self.search_holder(heap, name)?;
        self.known_holders.borrow_mut().extend(holder.map(|holder| (name, (version, holder))));
        Ok(holder)
    }

    #[cold]
    fn search_holder(self, heap: &Heap, name: Symbol) -> Result<Option<RModule>> {
        let mut holders = self.class_variable_holders();
        holders.retain(|module| module.class_variables.borrow().contains_key(&name));
        match (holders.first(), holders.last()) {
            (Some(first), Some(last)) if first != last => {
                let (first, last) = (first.display_name(heap), last.display_name(heap));
                Err(heap.runtime_error(format!("class variable {name} of {first} is overtaken by {last}")))
            }
            (holder, _) => Ok(holder.copied()),
        }
    }

    pub fn class_variable(self, heap: &Heap, name: Symbol) -> Result {
        heap.check_class_variable_access(self, name)?;
        let value = self
            .class_variable_holder(heap, name)?
            .and_then(|holder| holder.class_variables.borrow().get(&name).copied());
        value.ok_or_else(|| {
            heap.name_error(format!("uninitialized class variable {name} in {}", self.display_name(heap)), self, name)
        })
    }

    pub fn set_class_variable(self, heap: &Heap, name: Symbol, value: Value) -> Result<()> {
        heap.check_class_variable_access(self, name)?;
        let holder = self.class_variable_holder(heap, name)?.unwrap_or(self);
        heap.check_frozen(holder)?;
        if holder.write(heap).class_variables.borrow_mut().insert(name, value).is_none() {
            heap.forget_class_variable_holders();
        }
        Ok(())
    }

    pub fn remove_class_variable(self, heap: &Heap, name: Symbol) -> Option<Value> {
        heap.forget_class_variable_holders();
        self.class_variables.borrow_mut().shift_remove(&name)
    }

    pub fn own_class_variables(self) -> Vec<Symbol> {
        self.class_variables.borrow().keys().copied().collect()
    }

    pub fn copy_class_variables(self, heap: &Heap, original: RModule) {
        heap.forget_class_variable_holders();
        let variables = original.class_variables.borrow().clone();
        *self.write(heap).class_variables.borrow_mut() = variables;
    }
}
