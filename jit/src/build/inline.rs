//! Entering Ruby code that is known: binding its parameters, and inlining it if that pays.

use std::mem::offset_of;

use jrun_exec::Code;
use jrun_vm::bytecode::{CallKind, Pc};
use jrun_vm::call::{BindingPlan, SlotSource};
use jrun_vm::frame::{Function, Homes};
use jrun_vm::heap::{GcCell, Kind};
use jrun_vm::{Gc, RArray, Value};

use super::call::Send;
use super::path::{Misses, Shapes};
use super::{Builder, Trust};
use crate::ir::{Action, Effects, Id, Op, Place, Type};
use crate::runtime::helpers;
use crate::unit::FunctionData;

/// Sizes are in instructions that have run. A callee this small costs less than the call.
const TINY: usize = 12;
const LARGEST_CALLEE: usize = 110;
/// A callee that has been compiled is inlined only if it came to no more than this with its own inlining.
const LARGEST_UNIT_INLINED: usize = 240;
/// Past this size a unit inlines only tiny callees, and the blocks of what it has inlined.
const BUDGET: usize = 420;
const HARD_BUDGET: usize = 1200;
const DEEPEST: usize = 32;
const MOST_RECURSION: usize = 2;
const SMALL_RECURSIVE: usize = 30;

fn executed_size(function: Gc<Function>) -> usize {
    let code = Code::of(function);
    (0..function.chunk.code.len() as Pc).filter(|&pc| code.has_run(pc)).count()
}

impl Builder<'_> {
    /// How often the current instruction runs, compared with the busiest call of the unit around it.
    fn frequency(&self) -> f32 {
        let level = self.level();
        let hits = |pc| level.code.site(pc).map_or(0, jrun_exec::Site::hits);
        let busiest = (0..level.function.chunk.code.len() as Pc).map(hits).max().unwrap_or(0);
        // The profile of a shared iterator says nothing about one of its callers.
        if level.function.is_builtin() || hits(level.pc) == 0 {
            level.frequency
        } else {
            level.frequency * hits(level.pc) as f32 / busiest as f32
        }
    }

    fn should_inline(&self, function: Gc<Function>, outer: Id) -> bool {
        let is_possible = self.vm.options.inlining
            && self.trust > Trust::Nothing
            && function.code.get() != 0
            && super::can_compile(&function);
        // A record that may move would take the records that it leads to along.
        if !is_possible
            || self.levels.len() >= DEEPEST
            || (function.homes.get() != Homes::Stack && self.is_in_registers(outer))
        {
            return false;
        }
        let (size, is_block) = (executed_size(function), function.chunk.kind.is_nested());
        let recursion = self.levels.iter().filter(|level| level.function == function && !function.is_builtin()).count();
        let is_ours = is_block && self.level_behind(outer).is_some();
        if size == 0
            || self.size + size > HARD_BUDGET
            || (recursion > 0 && (recursion > MOST_RECURSION || size > SMALL_RECURSIVE || self.size > BUDGET / 3))
        {
            return false;
        }
        let takes_our_block = !is_block && self.level_behind(outer).is_some();
        let compiled_size =
            if takes_our_block || recursion > 0 { 0 } else { FunctionData::of(function).inlined_size.get() };
        let in_loop = self.levels.iter().any(|level| level.open_loops > 0);
        let budget = if in_loop || takes_our_block { BUDGET * 3 / 2 } else { BUDGET };
        is_ours
            || (size <= TINY && compiled_size <= LARGEST_UNIT_INLINED && self.size <= budget * 3 / 2)
            || (size <= LARGEST_CALLEE
                && compiled_size <= LARGEST_UNIT_INLINED
                && self.size + size.max(compiled_size) <= budget
                && self.frequency() >= 0.01)
    }

    pub(super) fn plan(&self, function: Gc<Function>, send: Send<'_>) -> Option<BindingPlan> {
        let plan = BindingPlan::new(&function, send.args.len() - send.keywords.len(), send.keywords)?;
        plan.0
            .iter()
            .all(|source| !matches!(source, SlotSource::Rest(range) if range.len() > RArray::MOST_INLINE))
            .then_some(plan)
    }

    fn bind(&mut self, plan: &BindingPlan, args: &[Id]) -> Vec<Id> {
        let value_of = |source: &SlotSource| match source {
            SlotSource::Argument(index) => args[*index],
            SlotSource::Rest(range) => self.new_array(&args[range.clone()]),
            SlotSource::Nil => self.value(Value::NIL),
            SlotSource::Undefined => self.value(Value::UNDEFINED),
            SlotSource::EmptyHash => self.emit(Op::Helper(helpers::new_hash as *const () as usize, Effects::None), &[]),
        };
        plan.0.iter().map(value_of).collect()
    }

    /// The number of elements that a call's splat is likely to have.
    fn expected_splat(&self, function: Gc<Function>, send: Send<'_>) -> Option<usize> {
        let array = self.graph.identity(*send.args.last().filter(|_| send.keywords.is_empty())?);
        match self.graph[array].op {
            Op::Allocate(crate::ir::Layout::Array) => Some(self.graph[array].args.len()),
            _ => (function.plain_arity as usize)
                .checked_sub(send.args.len() - 1)
                .filter(|_| function.plain_arity != u16::MAX),
        }
    }

    /// The plan for the other arguments, if those of the splat are exactly what the `*rest` parameter gets.
    fn plan_with_splat_as_rest(&self, function: Gc<Function>, send: Send<'_>) -> Option<BindingPlan> {
        let (parameters, spelled) = (&function.chunk.parameters, send.args.split_last()?.1);
        let is_exact = parameters.rest && parameters.post == 0 && parameters.positional_slots() == spelled.len() + 1;
        (is_exact && function.is_strict() && send.keywords.is_empty()).then_some(())?;
        self.plan(function, Send { args: spelled, ..send })
    }

    /// The arguments with a last `*array` of `count` elements spelled out.
    fn spread(&mut self, args: &[Id], count: usize, misses: &mut Misses<'_>) -> Option<Vec<Id>> {
        let (&array, before) = args.split_last()?;
        let array = self.require_kind(array, Kind::Array, misses)?;
        let elements = self.exact_elements(array, count, misses)?;
        // A last Hash may be keywords that `ruby2_keywords` packed.
        if let Some(&last) = elements.last() {
            let mut others = Vec::new();
            if self.require_kind(last, Kind::Hash, &mut Some(&mut others)).is_some() {
                let never = self.graph.float(Op::Bool(false), &[]);
                self.require(never, misses);
            }
            self.merge(others)?;
        }
        Some([before, &elements].concat())
    }

    /// Calls a function. `slow` makes the call if its arguments cannot be bound here.
    pub(super) fn enter(
        &mut self,
        function: Gc<Function>,
        context: Id,
        this: Id,
        outer: Id,
        send: Send<'_>,
        slow: impl FnOnce(&mut Self) -> Option<Id>,
    ) -> Option<Id> {
        let parameters = &function.chunk.parameters;
        let run = |builder: &mut Self, plan: &BindingPlan, args: &[Id]| {
            let parameters = builder.bind(plan, args);
            builder.run_function(function, context, this, outer, &parameters, send.constructs)
        };
        if send.splat {
            let Some(count) = self.expected_splat(function, send) else {
                let Some((plan, (&array, spelled))) =
                    self.plan_with_splat_as_rest(function, send).zip(send.args.split_last())
                else {
                    return slow(self);
                };
                let copy = |builder: &mut Self, misses: &mut Misses<'_>| {
                    let rest =
                        builder.emit(Op::Helper(helpers::splat_to_rest as *const () as usize, Effects::None), &[array]);
                    let is_copied = builder.is_not_value(rest, Value::UNDEFINED);
                    let rest = builder.refine(is_copied, rest, Type::Cell(Kind::Array), misses)?;
                    let mut parameters = builder.bind(&plan, spelled);
                    parameters[spelled.len()] = rest;
                    builder.run_function(function, context, this, outer, &parameters, send.constructs)
                };
                return self.speculate(copy, slow);
            };
            let placeholders = vec![this; send.args.len() - 1 + count];
            let Some(plan) = self.plan(function, Send { args: &placeholders, ..send }) else { return slow(self) };
            return self.speculate(
                |builder, misses| builder.spread(send.args, count, misses).and_then(|args| run(builder, &plan, &args)),
                slow,
            );
        }
        if let Some(plan) = self.plan(function, send) {
            return run(self, &plan, send.args);
        }
        let count = parameters.required as usize;
        let is_spread = !function.is_strict() && send.is_plain() && send.args.len() == 1 && parameters.is_plain();
        let Some(plan) = BindingPlan::for_spread(&function, count).filter(|_| is_spread) else { return slow(self) };
        let take_apart = |builder: &mut Self, misses: &mut Misses<'_>| {
            let array = builder.require_kind(send.args[0], Kind::Array, misses)?;
            let elements = builder.first_elements(array, count, misses)?;
            run(builder, &plan, &elements)
        };
        self.speculate(take_apart, slow)
    }

    fn run_function(
        &mut self,
        function: Gc<Function>,
        context: Id,
        this: Id,
        outer: Id,
        parameters: &[Id],
        constructs: Option<Id>,
    ) -> Option<Id> {
        if !self.should_inline(function, outer) {
            return Some(self.call(
                Action::Ruby(function.value()),
                &[&[context, this, outer], parameters].concat(),
                constructs,
            ));
        }
        self.push_level(function, context, this, outer, parameters, self.frequency());
        let scope = self.level().scope;
        self.graph.scopes[scope.index()].constructor = constructs.is_some();
        self.run_level(0);
        let exits = self.levels.pop()?.exits;
        self.merge(exits)
    }

    /// Calls the block whose word, or Proc, is `block`.
    pub(super) fn call_block(&mut self, block: Id, send: Send<'_>) -> Option<Id> {
        let slow = |builder: &mut Self| match send.is_plain() {
            true => Some(builder.call(Action::Yield, &[&[block], send.args].concat(), None)),
            false => builder.slow_instruction(Some(block), Some(send.block), send.args),
        };
        let enter = |builder: &mut Self, function: Gc<Function>, parent: Id| {
            let (this, context) = builder.environment_of(parent);
            builder.enter(function, context, this, parent, send, slow)
        };
        let constant = self.graph.as_constant(self.graph.identity(block));
        if let Op::BlockOf(scope, function) = self.graph[block].op {
            let parent = self.emit(Op::RecordOf(scope), &[]);
            return enter(self, function.as_gc()?, parent);
        }
        if let Some(known) = constant.and_then(Value::as_proc).and_then(|constant| constant.block) {
            let parent = self.value(known.record.value());
            return enter(self, known.function, parent);
        }
        if let (Some(name), [receiver, args @ ..], true) =
            (constant.and_then(Value::as_symbol), send.args, send.is_plain())
        {
            let forwarded = Send { name, kind: CallKind::Explicit, args, is_instruction: false, ..send };
            return self.send(*receiver, forwarded, (Shapes::new(), false));
        }
        if let Some((_, function)) = self.known_block.filter(|known| known.0 == block) {
            let parent = self.emit(Op::BlockParent, &[block]);
            return enter(self, function, parent);
        }

        let expected = self
            .site()
            .and_then(jrun_exec::Site::only_block)
            .filter(|_| self.may_speculate() && !self.level().function.is_builtin());
        let fast = |builder: &mut Self, misses: &mut Misses<'_>| {
            let block = builder.require_pointer(block, misses)?;
            let function = builder.emit(Op::BlockFunction, &[block]);
            if let Some(expected) = expected {
                let is_expected = builder.is_value(function, expected.value());
                let block = builder.refine(is_expected, block, Type::Pointer, misses)?;
                let parent = builder.emit(Op::BlockParent, &[block]);
                return enter(builder, expected, parent);
            }
            let exists = builder.is_not_value(function, Value::FALSE);
            let function = builder.refine(exists, function, Type::Pointer, misses)?;
            let arity = builder.emit(
                Op::Load(Place::Arity, (offset_of!(GcCell<Function>, data) + offset_of!(Function, plain_arity)) as i32),
                &[function],
            );
            let fits = builder.is_word(arity, send.args.len() as u64);
            let block = builder.refine(fits, block, Type::Pointer, misses)?;
            let parent = builder.emit(Op::BlockParent, &[block]);
            let (this, context) = builder.environment_of(parent);
            Some(builder.call(Action::Function, &[&[function, context, this, parent], send.args].concat(), None))
        };
        match expected {
            Some(_) => fast(self, &mut None),
            None if send.is_plain() => self.with_fallback(fast, slow),
            None => slow(self),
        }
    }
}
