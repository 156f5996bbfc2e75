//! The slow path of [`Operation`]s, which both tiers call.

mod definition;
mod literal;

use jrun_bytecode::{Definition, Operation, Symbol, sym};

use crate::call::Resolution;
use crate::frame::{Context, Function, Record};
use crate::module::ConstantSearch;
use crate::object::Proc;
use crate::{Gc, RArray, RHash, RRange, RString, Result, Value, Visibility, Vm};

/// What an operation knows of the frame that performs it.
#[derive(Clone, Copy)]
pub struct Performer {
    pub function: Gc<Function>,
    pub context: Gc<Context>,
    pub this: Value,
    /// Present if the operation makes a closure.
    pub record: Option<Record>,
}

impl Vm {
    pub fn perform(&mut self, frame: Performer, operation: Operation, operands: &[Value]) -> Result {
        let Performer { function, context, .. } = frame;
        let first = operands.first().copied().unwrap_or(Value::UNDEFINED);
        let done = |result: Result<()>| result.map(|()| Value::NIL);
        let cell = |index: u32| function.chunk.literals.len() + index as usize;
        match operation {
            Operation::Literal(index) => self.literal(function, index),
            Operation::NewString { literal, chilled } => {
                let template = self.literal(function, literal)?;
                Ok(self.coerce::<RString>(template)?.instantiate(self, chilled).value())
            }
            Operation::Stringify => self.interpolation_part(first),
            Operation::Interpolate(encoding) => self.interpolate(encoding, operands).map(RString::value),
            Operation::InterpolateRegexp(options) => self.new_regexp(operands, options, true),
            Operation::Intern => self.coerce::<RString>(first)?.intern(self),
            Operation::Imaginary => Ok(self.complex(Value::fixnum(0), first)),
            Operation::NewRange { exclusive } => {
                RRange::check_ends(self, first, operands[1])?;
                Ok(RRange::new(self, first, operands[1], exclusive).value())
            }
            Operation::NewHash => self.insert_pairs(RHash::with_capacity(self, operands.len() / 2), operands),
            Operation::HashInsert => self.coerce(first).and_then(|hash| self.insert_pairs(hash, &operands[1..])),
            Operation::HashMerge => self.merge_into_literal(first, operands[1]),
            Operation::ArrayAppendSplat => {
                let (array, added) = (self.coerce::<RArray>(first)?, self.splat(operands[1])?);
                array.extend(self, added.items(self));
                Ok(first)
            }
            Operation::ArrayAppendKeywords => {
                let (array, keywords) = (self.coerce::<RArray>(first)?, self.coerce::<RHash>(operands[1])?);
                if !keywords.is_empty() {
                    array.push(self, keywords);
                }
                Ok(first)
            }
            Operation::ArrayMiddle { front, back } => {
                let array = self.coerce::<RArray>(first)?;
                let start = array.len().min(front as usize);
                Ok(array.slice(self, start..array.len().saturating_sub(back as usize).max(start)).value())
            }
            Operation::ArrayAfterSplat { front, back, index } => {
                let array = self.coerce::<RArray>(first)?;
                Ok(array.get(array.len().saturating_sub(back as usize).max(front as usize) + index as usize).into())
            }
            Operation::NewLambda(index) | Operation::AtExit(index) => {
                let record = frame.record.ok_or_else(|| self.runtime_error("a closure needs its frame"))?.to_heap(self);
                let block = function.child(self, index);
                if operation == Operation::NewLambda(index) {
                    return Ok(Proc::of_block(self, block.as_lambda(self), record).value());
                }
                let block = Proc::of_block(self, block, record);
                self.hooks.at_exit.into_iter().for_each(|register| register(self, block));
                Ok(Value::NIL)
            }

            Operation::GetOnce(index) => Ok(function.cells[cell(index)].get()),
            Operation::AwaitOnce(index) => {
                self.wait_for_once_initializer(function, index)?;
                Ok(function.cells[cell(index)].get())
            }
            Operation::SetOnce(index) => {
                function.write(self).cells[cell(index)].set(first);
                Ok(first)
            }
            Operation::GetFlipFlop(id) => Ok(self.flip_flop(id).into()),
            Operation::SetFlipFlop(id) => {
                self.set_flip_flop(id, first.is_truthy());
                Ok(first)
            }

            Operation::GetGlobal(name) => self.check_global_access(name).and_then(|()| self.global(name)),
            Operation::SetGlobal(name) => {
                done(self.check_global_access(name).and_then(|()| self.set_global(name, first)))
            }
            Operation::AliasGlobal { .. } if !self.is_main_ractor() => {
                Err(self.create_isolation_error("can not access global variables from non-main Ractors"))
            }
            Operation::AliasGlobal { new, old } => {
                self.alias_global(new, old);
                Ok(Value::NIL)
            }
            Operation::GetMatchPart(part) => self.match_part(part),
            Operation::GetClassVariable(name) => {
                function.lexical.class_variable_scope(self)?.class_variable(self, name)
            }
            Operation::SetClassVariable(name) => {
                done(function.lexical.class_variable_scope(self)?.set_class_variable(self, name, first))
            }
            Operation::SetConstant(name) => {
                let module = self.get_constant_owner(function.lexical, operands.get(1).copied())?;
                done(self.set_constant(module, name, first))
            }
            Operation::ObjectClass => Ok(self.classes().object.value()),
            Operation::PrimitiveModule => Ok(self.classes().primitive.value()),
            Operation::IsDefined(definition) => self.is_defined(frame, definition, first).map(Value::from),

            Operation::DefineMethod { name, body } => {
                self.define_method(frame, name, function.child(self, body), first.defined())
            }
            Operation::AliasMethod => {
                let (new, old) = (self.coerce(first)?, self.coerce(operands[1])?);
                done(self.alias_method(context.definee.module(self)?, new, old))
            }
            Operation::UndefineMethod => {
                let name = self.coerce(first)?;
                done(self.undefine_method(context.definee.module(self)?, name))
            }
            Operation::OpenClass { name, body } => {
                let class = self.open_class(function.lexical, name, first.defined(), operands[1].defined())?;
                self.run_body(function, body, class)
            }
            Operation::OpenModule { name, body } => {
                let module = self.open_module(function.lexical, name, first.defined())?;
                self.run_body(function, body, module)
            }
            Operation::OpenSingletonClass { body } => {
                self.run_body(function, body, self.visible_singleton_class(first)?)
            }

            Operation::RescueMatches => {
                let class = operands.get(1).copied().unwrap_or(self.classes().standard_error.value());
                self.rescue_matches(first, class).map(Value::from)
            }
            Operation::RescueMatchesAny => self.any_of(operands[1], |vm, class| vm.rescue_matches(first, class)),
            Operation::RestoreErrorInfo => {
                self.set_error_info(first);
                Ok(Value::NIL)
            }
            Operation::WhenMatchesAny => self.any_of(first, |vm, pattern| match operands.get(1) {
                Some(&subject) => Ok(vm.call(pattern, sym!("==="), &[subject])?.is_truthy()),
                None => Ok(pattern.is_truthy()),
            }),

            Operation::Deconstruct => match self.deconstruct(first, sym!("deconstruct"), &[])? {
                Some(other) if other.as_array().is_none() => Err(self.type_error("deconstruct must return Array")),
                array => Ok(array.into()),
            },
            Operation::DeconstructKeys => match self.deconstruct(first, sym!("deconstruct_keys"), &operands[1..])? {
                Some(other) if other.as_hash().is_none() => Err(self.type_error("deconstruct_keys must return Hash")),
                hash => Ok(hash.into()),
            },
            Operation::NoMatchingPattern => {
                let shown = self.inspect_text(first)?;
                let reason = operands
                    .get(1)
                    .and_then(|reason| reason.as_string())
                    .map(|reason| format!(": {}", reason.text(self)));
                Err(self.error(self.classes().no_matching_pattern_error, shown + &reason.unwrap_or_default()))
            }
            Operation::NoMatchingPatternKey => {
                let message =
                    format!("{}: key not found: {}", self.inspect_text(first)?, self.inspect_text(operands[2])?);
                let error = self.error(self.classes().no_matching_pattern_key_error, message);
                Err(error.with(self, sym!("matchee"), operands[1]).with(self, sym!("key"), operands[2]))
            }
        }
    }

    /// Whether `Instruction::Switch` may take its shortcut.
    #[inline]
    pub fn can_switch_on(&self, value: Value) -> bool {
        (value.is_fixnum() || value.is_symbol()) && !self.assumptions.operators_redefined.get()
    }

    /// `Instruction::ArrayAt`
    pub fn array_at(&mut self, array: Value, index: Value) -> Result {
        let (array, index) = (self.coerce::<RArray>(array)?, self.coerce(index)?);
        Ok(array.at(index))
    }

    /// Calls one of the methods that patterns use, as refined, if the subject responds to it.
    fn deconstruct(&mut self, subject: Value, name: Symbol, values: &[Value]) -> Result<Option<Value>> {
        if !self.responds_to(subject, name)? {
            return Ok(None);
        }
        match self.find_method_for_caller(subject, name) {
            Some(method) => self.call_method(method, subject, &crate::Arguments::new(values)).map(Some),
            None => self.call(subject, name, values).map(Some),
        }
    }

    fn any_of(&mut self, splatted: Value, mut test: impl FnMut(&mut Self, Value) -> Result<bool>) -> Result {
        for item in self.splat(splatted)?.iter() {
            if test(self, item)? {
                return Ok(Value::TRUE);
            }
        }
        Ok(Value::FALSE)
    }

    fn rescue_matches(&mut self, exception: Value, class: Value) -> Result<bool> {
        class.as_module().ok_or_else(|| self.type_error("class or module required for rescue clause"))?;
        let matches = self.call(class, sym!("==="), &[exception])?.is_truthy();
        if matches {
            self.report(crate::Event::Rescue(exception))?;
        }
        Ok(matches)
    }

    fn is_defined(&mut self, frame: Performer, definition: Definition, operand: Value) -> Result<bool> {
        let lexical = frame.function.lexical;
        Ok(match definition {
            Definition::InstanceVariable(name) => self.ivar(frame.this, name).is_some(),
            Definition::ClassVariable(name) => {
                let scope = lexical.class_variable_scope(self).unwrap_or(lexical.module);
                !matches!(scope.class_variable_holder(self, name), Ok(None))
            }
            Definition::Global(name) => self.is_global_defined(name),
            Definition::Constant(name) if operand.is_undefined() => {
                self.is_constant_defined(ConstantSearch::Lexical(lexical), name)
            }
            Definition::Constant(name) => {
                operand.as_module().is_some_and(|scope| self.is_constant_defined(ConstantSearch::Scoped(scope), name))
            }
            Definition::Method { name, functional } => match self.find_method_for_caller(operand, name) {
                Some(method) if functional || method.visibility == Visibility::Public => true,
                Some(method) => {
                    method.visibility == Visibility::Protected
                        && self.may_call_protected(method, self.class_of(frame.this))
                }
                None => {
                    let result =
                        self.try_call(operand, sym!("respond_to_missing?"), &[name.into(), functional.into()])?;
                    result.is_some_and(Value::is_truthy)
                }
            },
            Definition::Super => {
                match (self.resolve_super(frame.context, false, self.class_of(frame.this)), frame.context.method) {
                    (Ok(Resolution::Found(_)), _) => true,
                    (Ok(_), Some(method))
                        if let Some(hook) =
                            self.find_method(self.class_of(frame.this), sym!("respond_to_missing?")) =>
                    {
                        let values = [method.original_name.into(), Value::TRUE];
                        self.call_method(hook, frame.this, &crate::Arguments::new(&values))?.is_truthy()
                    }
                    _ => false,
                }
            }
        })
    }
}
