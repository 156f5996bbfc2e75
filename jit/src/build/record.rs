//! The homes of locals in compiled code.
//!
//! | `Homes` | Uncaptured locals | Captured locals |
//! | --- | --- | --- |
//! | `Stack` | registers | registers; written to the stack record only around a call that is given one of the blocks |
//! | `Heap` | registers; written to the record at the end, if it has moved | the record, wherever it is now |
//! | `Boxed` | a heap record | the same |

use std::mem::offset_of;

use jrun_exec::Code;
use jrun_vm::bytecode::{Capture, Pc, Register, Variable};
use jrun_vm::frame::{Function, Homes, RecordCell};
use jrun_vm::heap::Kind;
use jrun_vm::{Gc, Value};

use super::{Builder, Level};
use crate::ir::{Action, Effects, Id, Op, Place, Scope, ScopeId, Type, slot_offset};
use crate::runtime::helpers;
use crate::unit::{Dependency, FunctionData};

/// A frame that is lexically around the current one.
#[derive(Clone, Copy)]
pub(super) enum Enclosing {
    Level(usize),
    /// It is not part of this unit. This is its current record.
    Record(Id),
}

impl Builder<'_> {
    fn new_level(&mut self, function: Gc<Function>, context: Id, outer: Id, frequency: f32) -> usize {
        let (homes, scope) = (function.homes.get(), ScopeId(self.graph.scopes.len() as u32));
        let record_size = slot_offset(function.chunk.window_size as usize) as u32;
        let in_record = homes != Homes::Stack;
        self.graph.scopes.push(Scope {
            function,
            caller: self.levels.last().map(|level| level.scope),
            homes,
            constructor: false,
            record_size,
            has_record: in_record,
            has_special: in_record,
        });
        self.depend(Dependency::Homes(function));
        let (code, liveness, base) =
            (Code::of(function), FunctionData::of(function).liveness(&function), self.path.slots.len());
        self.path.slots.resize(base + function.chunk.window_size as usize, Id::DEAD);
        let exits = Vec::new();
        self.levels.push(Level {
            scope,
            function,
            code,
            liveness,
            homes,
            base,
            pc: 0,
            context,
            outer,
            boxed: None,
            exits,
            caught: Vec::new(),
            open_loops: 0,
            frequency,
        });
        self.levels.len() - 1
    }

    /// Starts an activation, with its other locals `nil`.
    pub(super) fn push_level(
        &mut self,
        function: Gc<Function>,
        context: Id,
        this: Id,
        outer: Id,
        parameters: &[Id],
        frequency: f32,
    ) {
        if function.homes.get() != Homes::Stack {
            self.expose(outer, &mut Vec::new());
        }
        let index = self.new_level(function, context, outer, frequency);
        let Level { scope, homes, base, .. } = self.levels[index];
        self.path.slots[base] = this;
        self.emit(Op::EnterScope(scope), &[]);
        if homes != Homes::Stack {
            self.emit(Op::FillRecord(scope), &[context, this, outer]);
        }
        let mut record = self.emit(Op::RecordOf(scope), &[]);
        if homes == Homes::Boxed {
            record = self.emit(
                Op::Helper(helpers::start_boxed as *const () as usize, Effects::Place(Place::Forward)),
                &[record],
            );
            self.levels[index].boxed = Some(record);
        }
        let nil = self.value(Value::NIL);
        for register in 1..function.local_end as usize {
            let value = parameters.get(register - 1).copied().unwrap_or(nil);
            if homes != Homes::Stack && self.is_in_record(index, register) && (homes == Homes::Heap || value != nil) {
                self.emit(Op::Store(Place::Local(register as u16), slot_offset(register)), &[record, value]);
            }
            self.path.slots[base + register] = if self.is_in_register(index, register) { value } else { Id::DEAD };
        }
        // Boxing has moved the records that this one leads to, which their compiled frames may not expect.
        if homes == Homes::Boxed && !function.starts_boxed {
            self.emit_guarded(Op::CheckValid, &[]);
        }
    }

    /// Takes over the interpreted frame whose record is `stub`.
    pub(super) fn adopt_frame(&mut self, function: Gc<Function>, stub: Id, pc: Pc) {
        let record = self.current_record(stub);
        let context = self.emit(Op::Load(Place::Fixed, offset_of!(RecordCell, context) as i32), &[stub]);
        let outer = self.outer_of(record, function.chunk.kind.is_nested());
        self.new_level(function, context, outer, 1.0);
        (self.graph.scopes[0].has_record, self.graph.scopes[0].has_special) = (true, true);
        self.levels[0].pc = pc;
        self.levels[0].boxed = (self.levels[0].homes == Homes::Boxed).then_some(record);
        for register in 0..function.chunk.window_size as usize {
            if self.level().liveness.is_live(pc, register, false) && self.is_in_register(0, register) {
                self.path.slots[register] =
                    self.emit(Op::Load(Place::Local(register as u16), slot_offset(register)), &[record]);
            }
        }
    }

    /// Leaves in a level's heap record, if it has one, what a Binding may ask for later.
    pub(super) fn finish_level(&mut self, index: usize) {
        let Level { scope, homes, base, function, .. } = self.levels[index];
        let finish = Op::Helper(helpers::finish_record as *const () as usize, Effects::Place(Place::Link));
        if homes == Homes::Stack {
            return;
        }
        let (stub, record) = (self.emit(Op::RecordOf(scope), &[]), self.record_of(index));
        let stays = self.emit(Op::Same, &[stub, record]);
        let moved = if homes == Homes::Boxed { self.graph.float(Op::Bool(true), &[]) } else { self.graph.not(stays) };
        let mut edges: Vec<_> = self.fork(moved).into_iter().collect();
        for register in
            (1..function.local_end as usize).filter(|&register| !self.is_in_record(index, register)).collect::<Vec<_>>()
        {
            self.emit(
                Op::Store(Place::Local(register as u16), slot_offset(register)),
                &[record, self.path.slots[base + register]],
            );
        }
        self.emit(finish, &[record]);
        edges.extend(self.suspend(Id::DEAD));
        self.merge(edges);
    }

    fn capture(&self, level: usize, register: usize) -> Option<Capture> {
        self.levels[level].function.chunk.local(Register(register as u16)).map(|local| local.capture)
    }

    /// Whether the level's record holds the register whenever that record is filled in.
    pub(super) fn is_in_record(&self, level: usize, register: usize) -> bool {
        self.capture(level, register)
            .is_some_and(|capture| capture != Capture::Uncaptured || self.levels[level].homes == Homes::Boxed)
    }

    /// Whether the path's slots hold the register.
    fn is_in_register(&self, level: usize, register: usize) -> bool {
        self.capture(level, register).is_none_or(|capture| match self.levels[level].homes {
            Homes::Stack => true,
            Homes::Heap => capture != Capture::Written,
            Homes::Boxed => false,
        })
    }

    fn current_record(&mut self, record: Id) -> Id {
        self.emit(Op::Load(Place::Forward, offset_of!(RecordCell, forward) as i32), &[record])
    }

    fn record_of(&mut self, level: usize) -> Id {
        self.levels[level].boxed.unwrap_or_else(|| {
            let stub = self.emit(Op::RecordOf(self.levels[level].scope), &[]);
            self.current_record(stub)
        })
    }

    fn outer_of(&mut self, record: Id, is_nested: bool) -> Id {
        let outer = self.emit(Op::Load(Place::Fixed, offset_of!(RecordCell, outer) as i32), &[record]);
        self.graph[outer].ty = if is_nested { Type::Pointer } else { Type::Block };
        outer
    }

    /// The level whose record or block `word` is.
    pub(super) fn level_behind(&self, word: Id) -> Option<usize> {
        let (Op::RecordOf(scope) | Op::BlockOf(scope, _)) = self.graph[word].op else { return None };
        self.levels.iter().position(|level| level.scope == scope)
    }

    pub(super) fn enclosing(&mut self, depth: u16) -> Enclosing {
        (0..depth).fold(Enclosing::Level(self.levels.len() - 1), |frame, _| {
            let outer = match frame {
                Enclosing::Level(index) => self.levels[index].outer,
                Enclosing::Record(record) => self.outer_of(record, true),
            };
            self.level_behind(outer).map_or_else(|| Enclosing::Record(self.current_record(outer)), Enclosing::Level)
        })
    }

    /// The word of the block that the method `depth` levels out was given.
    pub(super) fn block_word(&mut self, depth: u16) -> Id {
        match self.enclosing(depth) {
            Enclosing::Level(index) => self.levels[index].outer,
            Enclosing::Record(record) => self.outer_of(record, false),
        }
    }

    pub(super) fn read(&mut self, register: Register) -> Id {
        self.read_variable(Variable { depth: 0, slot: register })
    }

    pub(super) fn read_variable(&mut self, Variable { depth, slot }: Variable) -> Id {
        let record = match self.enclosing(depth) {
            Enclosing::Level(index) if self.is_in_register(index, slot.index()) => {
                return self.path.refined(&self.graph, self.path.slots[self.levels[index].base + slot.index()]);
            }
            Enclosing::Level(index) => self.record_of(index),
            Enclosing::Record(record) => record,
        };
        self.emit(Op::Load(Place::Local(slot.0), slot_offset(slot.index())), &[record])
    }

    pub(super) fn write_variable(&mut self, Variable { depth, slot }: Variable, value: Id) {
        let record = match self.enclosing(depth) {
            Enclosing::Level(index) => {
                if self.is_in_register(index, slot.index()) {
                    self.path.slots[self.levels[index].base + slot.index()] = value;
                }
                if self.levels[index].homes == Homes::Stack || !self.is_in_record(index, slot.index()) {
                    return;
                }
                self.record_of(index)
            }
            Enclosing::Record(record) => record,
        };
        self.store(Place::Local(slot.0), slot_offset(slot.index()), record, value);
    }

    /// A store with its write barrier.
    pub(super) fn store(&mut self, place: Place, offset: i32, owner: Id, value: Id) {
        self.emit(Op::Store(place, offset), &[owner, value]);
        self.barrier(owner, value);
    }

    pub(super) fn barrier(&mut self, owner: Id, value: Id) {
        if self.graph[value].ty.may_be_pointer() {
            self.emit(Op::Barrier, &[owner, value]);
        }
    }

    /// Fills in the records that code outside the unit can reach from `word`, and notes their levels.
    fn expose(&mut self, word: Id, exposed: &mut Vec<usize>) {
        let Some(index) = self.level_behind(word) else { return };
        let Level { scope, homes, base, function, context, outer, .. } = self.levels[index];
        let record = self.emit(Op::RecordOf(scope), &[]);
        if homes == Homes::Stack && !exposed.contains(&index) {
            exposed.push(index);
            self.expose(outer, exposed);
            (self.graph.scopes[scope.index()].has_record, self.graph.scopes[scope.index()].has_special) = (true, true);
            if index > 0 || !self.graph.is_loop_entry {
                self.emit(Op::FillRecord(scope), &[context, self.path.slots[base], outer]);
            }
            for register in (1..function.local_end as usize)
                .filter(|&register| self.is_in_record(index, register))
                .collect::<Vec<_>>()
            {
                self.emit(
                    Op::Store(Place::Local(register as u16), slot_offset(register)),
                    &[record, self.path.slots[base + register]],
                );
            }
        }
        if let Op::BlockOf(_, block) = self.graph[word].op {
            let block = self.value(block);
            self.emit(Op::Store(Place::Link, offset_of!(RecordCell, link) as i32), &[record, block]);
        }
    }

    /// Whether passing `word` to code outside the unit means filling in a record.
    pub(super) fn is_in_registers(&self, word: Id) -> bool {
        self.level_behind(word).is_some_and(|index| self.levels[index].homes == Homes::Stack)
    }

    /// Makes a call that may run Ruby code, and that completes the current instruction.
    pub(super) fn call(&mut self, action: Action, args: &[Id], result: Option<Id>) -> Id {
        let mut exposed = Vec::new();
        args.iter().for_each(|&arg| self.expose(arg, &mut exposed));
        if !matches!(action, Action::Ruby(callee) if callee.as_gc::<Function>().is_some_and(|callee| !callee.is_builtin()))
        {
            self.provide_special();
        }
        let value = self.emit_completing(Op::Call(action), args, &exposed, result);
        for &index in &exposed {
            let (base, record) = (self.levels[index].base, self.emit(Op::RecordOf(self.levels[index].scope), &[]));
            for register in (1..self.levels[index].function.local_end as usize)
                .filter(|&at| self.capture(index, at) == Some(Capture::Written))
                .collect::<Vec<_>>()
            {
                self.path.slots[base + register] =
                    self.emit(Op::Load(Place::Local(register as u16), slot_offset(register)), &[record]);
            }
        }
        let result = result.unwrap_or(value);
        let Some((state, catch)) =
            self.graph[value].state.and_then(|state| Some((state, self.expected_failure(&exposed)?)))
        else {
            return result;
        };
        self.graph.states[state.index()].catches = Some(catch);
        self.catch_from(value, catch, result)
    }

    /// Gives `$~` a place in the frame that a native method would take as its caller.
    fn provide_special(&mut self) {
        let mut next = self.levels.iter().rposition(|level| !level.function.is_builtin());
        while let Some(level) = next.map(|index| &self.levels[index]) {
            if !level.function.chunk.kind.is_nested() {
                self.graph.scopes[level.scope.index()].has_special = true;
                return;
            }
            next = self.level_behind(level.outer);
        }
    }

    /// The `self` and the context of a block whose parent record is `parent`.
    pub(super) fn environment_of(&mut self, parent: Id) -> (Id, Id) {
        match self.level_behind(parent) {
            Some(index) => (self.path.slots[self.levels[index].base], self.levels[index].context),
            None => {
                let this = self.emit(Op::Load(Place::Fixed, slot_offset(0)), &[parent]);
                (this, self.emit(Op::Load(Place::Fixed, offset_of!(RecordCell, context) as i32), &[parent]))
            }
        }
    }

    pub(super) fn is_block_word(&self, id: Id) -> bool {
        matches!(self.graph[id].ty, Type::Block | Type::Cell(Kind::StackRecord | Kind::Proc))
            || self.graph.as_constant(id) == Some(Value::NIL)
    }
}
