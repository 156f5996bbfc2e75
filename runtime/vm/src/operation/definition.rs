//! `def`, `class` and `module`.

use jrun_bytecode::{ChildIndex, Symbol, sym};

use super::Performer;
use crate::frame::{Context, Function, Lexical};
use crate::module::{Body, Constant, Module, ModuleKind};
use crate::{Error, Gc, Method, RModule, Result, Value, Visibility, Vm};

impl Vm {
    pub(super) fn define_method(
        &mut self,
        frame: Performer,
        name: Symbol,
        body: Gc<Function>,
        object: Option<Value>,
    ) -> Result {
        let owner = object.map_or_else(|| frame.context.definee.module(self), |object| self.singleton_class(object))?;
        let mut method = Method::new(owner, name, Visibility::Public, Body::Ruby(body));
        method.definee = frame.context.definee;
        match object {
            Some(_) => self.add_method(method).map(drop)?,
            None => self.add_method_in(frame.context, method)?,
        }
        Ok(name.into())
    }

    pub(super) fn run_body(&mut self, opener: Gc<Function>, body: ChildIndex, module: RModule) -> Result {
        let (lexical, context) = (Lexical::new(self, module, Some(opener.lexical)), Context::for_body(self, module));
        self.run_chunk(opener.chunk.children[body as usize].clone(), lexical, context, module.value(), Value::NIL)
    }

    /// Returns the module in which code in `lexical` defines `Name`, or `scope::Name`.
    pub(super) fn get_constant_owner(&mut self, lexical: Gc<Lexical>, scope: Option<Value>) -> Result<RModule> {
        let (module, classes) = (lexical.module, self.classes());
        let is_own_singleton = [classes.nil_class, classes.true_class, classes.false_class].contains(&module);
        match scope {
            Some(scope) => self.constant_scope(scope),
            None if lexical.is_instance_eval && !module.is_singleton() && !is_own_singleton => {
                Err(self.type_error("can't define singleton"))
            }
            None => Ok(module),
        }
    }

    /// The module that holds the constant which `class` or `module` names, and the constant if it is there.
    fn reopened(
        &mut self,
        lexical: Gc<Lexical>,
        name: Symbol,
        scope: Option<Value>,
    ) -> Result<(RModule, Option<Constant>)> {
        let outer = self.get_constant_owner(lexical, scope)?;
        match self.load_constant(outer, name)? {
            Some(constant) if constant.private && scope.is_some() => Err(self.name_error(
                format!("private constant {}::{name} referenced", outer.display_name(self)),
                outer,
                name,
            )),
            constant => Ok((outer, constant)),
        }
    }

    fn wrong_kind_error(&self, name: Symbol, kind: &str, constant: &Constant) -> Error {
        let earlier = constant.position.as_ref().map(|(source, line)| {
            format!("\n{}:{line}: previous definition of {name} was here", String::from_utf8_lossy(&source.path))
        });
        self.type_error(format!("{name} is not a {kind}{}", earlier.unwrap_or_default()))
    }

    pub(super) fn open_class(
        &mut self,
        lexical: Gc<Lexical>,
        name: Symbol,
        scope: Option<Value>,
        superclass: Option<Value>,
    ) -> Result<RModule> {
        if let Some(superclass) =
            superclass.filter(|superclass| !superclass.as_module().is_some_and(|module| module.is_class()))
        {
            self.check_inheritable(superclass)?;
        }
        let (outer, existing) = self.reopened(lexical, name, scope)?;
        if let Some(constant) = existing {
            let class = constant.value.as_module().filter(|module| module.is_class());
            let class = class.ok_or_else(|| self.wrong_kind_error(name, "class", &constant))?;
            if superclass.is_some_and(|superclass| superclass != class.superclass().into()) {
                return Err(self.type_error(format!("superclass mismatch for class {name}")));
            }
            return Ok(class);
        }
        let superclass =
            superclass.map_or(Ok(self.classes().object), |superclass| self.check_inheritable(superclass))?;
        let class = Module::allocate_class(self, superclass);
        self.set_constant(outer, name, class.value())?;
        self.call(superclass.value(), sym!("inherited"), &[class.value()])?;
        Ok(class)
    }

    pub(super) fn open_module(&mut self, lexical: Gc<Lexical>, name: Symbol, scope: Option<Value>) -> Result<RModule> {
        let (outer, existing) = self.reopened(lexical, name, scope)?;
        if let Some(constant) = existing {
            return constant
                .value
                .as_module()
                .filter(|module| !module.is_class())
                .ok_or_else(|| self.wrong_kind_error(name, "module", &constant));
        }
        let module = Module::allocate(self, self.classes().module, ModuleKind::Module, None);
        self.set_constant(outer, name, module.value())?;
        Ok(module)
    }
}
