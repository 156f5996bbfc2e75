//! One pinned node at a time, and calls.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F64, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder, SourceLoc};
use jrun_vm::Value;
use jrun_vm::frame::{Function, Record, RecordCell, state};
use jrun_vm::heap::{GcCell, Kind};
use jrun_vm::object::{Proc, ProcBlock};

use super::condition::Destination;
use super::{Lowering, TRUSTED};
use crate::ir::{Action, ExitReason, Id, Op, Place, ScopeId, StateId, slot_offset};
use crate::runtime::{Mailbox, call_helper, helpers};

const PROC: usize = offset_of!(GcCell<Proc>, data);

impl Lowering<'_, '_> {
    /// Gives the node's result, if it has one.
    pub(super) fn node(&mut self, id: Id) -> Option<clif::Value> {
        let node = &self.graph[id];
        let args = &node.args[..];
        self.share_boxes(args);
        let mut arg = |index: usize| self.value(args[index]);
        Some(match node.op {
            Op::Argument(index) => self.arguments[index as usize],
            Op::Refine => arg(1),
            Op::Guard => {
                let (exit, next) = (self.exit_of(id, ExitReason::Guard), self.b.create_block());
                self.branch(args[0], next.into(), exit);
                self.b.switch_to_block(next);
                self.value(*args.get(1)?)
            }
            Op::ToInt | Op::ToFloat | Op::FloatToInt => {
                let value = arg(0);
                match node.op {
                    Op::ToInt => self.unbox_int(id, value),
                    Op::ToFloat => self.unbox_float(id, value),
                    _ => self.float_to_int(id, value),
                }
            }
            Op::IntArithmetic(operator) => self.int_arithmetic(id, operator),
            Op::FloatArithmetic(operator) => {
                let (left, right) = (arg(0), arg(1));
                self.float_arithmetic(operator, left, right)
            }
            Op::FloatFunction(function) => {
                let args = self.values_of(args);
                self.float_function(function, &args)
            }
            Op::IntToFloat => {
                let number = self.halved(args[0]);
                self.b.ins().fcvt_from_sint(F64, number)
            }
            Op::Select => {
                let (yes, no, condition) = (arg(1), arg(2), arg(0));
                self.b.ins().select(condition, yes, no)
            }
            Op::Load(place, offset) => {
                let base = arg(0);
                self.load(place, base, offset)
            }
            Op::LoadIndexed(place) => {
                let (base, offset) = self.indexed(place, args[0], args[1]);
                self.load(place, base, offset)
            }
            Op::Allocate(layout) => self.allocate(layout, args),
            Op::BlockFunction | Op::BlockParent => {
                let block = arg(0);
                self.block_part(node.op, block)
            }
            Op::Helper(function, _) => {
                let args = self.values_of(args);
                self.call_rust(function, &args)
            }
            Op::Call(action) => self.call(action, args, node.state?),
            _ => {
                self.effect(id);
                return None;
            }
        })
    }

    fn effect(&mut self, id: Id) {
        let node = &self.graph[id];
        let args = &node.args[..];
        match node.op {
            Op::Store(place, offset) => {
                let base = self.value(args[0]);
                self.store(place, base, offset, args[1]);
            }
            Op::StoreElement => {
                let (base, offset) = self.indexed(Place::Element, args[0], args[1]);
                self.store(Place::Element, base, offset, args[2]);
            }
            Op::Barrier => {
                let owner = self.value(args[0]);
                self.barrier(owner, args[1], |lowering| lowering.call_preserving(helpers::remember as _, &[owner]));
            }
            Op::ElementBarrier => {
                let array = self.value(args[0]);
                self.barrier(array, args[3], |lowering| {
                    let (base, offset) = lowering.indexed(Place::Element, args[1], args[2]);
                    let slot = lowering.b.ins().iadd_imm_s(base, i64::from(offset));
                    lowering.call_preserving(helpers::remember_element as _, &[array, slot])
                });
            }
            Op::Push => {
                let array = self.value(args[0]);
                self.push(array, args[1]);
            }
            Op::EnterScope(scope) => {
                let nil = self.word(Value::NIL.bits());
                self.store_in_frame(
                    nil,
                    self.scopes[scope.index()].offset + offset_of!(RecordCell, special) as i32,
                    false,
                );
            }
            Op::FillRecord(scope) => self.fill_record(scope, args),
            Op::CheckValid => {
                let exit = self.exit_of(id, ExitReason::AfterCall);
                let is_suspect = self.load_mailbox(offset_of!(Mailbox, is_suspect));
                self.leave_if(is_suspect, exit);
            }
            Op::Poll { at_entry } => {
                let exit = self.exit_of(id, if at_entry { ExitReason::EntryPoll } else { ExitReason::Poll });
                self.poll(at_entry, Some(exit))
            }
            Op::PollQuietly => self.poll(false, None),
            _ => {}
        }
    }

    fn fill_record(&mut self, scope: ScopeId, args: &[Id]) {
        let layout = &self.scopes[scope.index()];
        let (offset, function) = (layout.offset, layout.scope.function.value());
        let words = [
            (0, self.word(Record::stack_header(state::PARTIAL).bits())),
            (offset_of!(RecordCell, forward), self.b.ins().stack_addr(I64, self.areas[0], offset)),
            (offset_of!(RecordCell, function), self.word(function.bits())),
            (offset_of!(RecordCell, context), self.value(args[0])),
            (slot_offset(0) as usize, self.value(args[1])),
            (offset_of!(RecordCell, outer), self.value(args[2])),
        ];
        words.into_iter().for_each(|(field, word)| self.store_in_frame(word, offset + field as i32, false));
    }

    /// A block is a stack record or a Proc, and each is large enough to be read as the other.
    fn block_part(&mut self, op: Op, block: clif::Value) -> clif::Value {
        let (of_record, in_proc) = match op {
            Op::BlockFunction => (
                self.b.ins().load(I64, TRUSTED, block, offset_of!(RecordCell, link) as i32),
                offset_of!(Proc, function),
            ),
            _ => (block, offset_of!(Proc, block) + offset_of!(ProcBlock, record)),
        };
        let of_proc = self.b.ins().load(I64, TRUSTED, block, (PROC + in_proc) as i32);
        let is_record = self.has_kind(block, Kind::StackRecord);
        self.b.ins().select(is_record, of_record, of_proc)
    }

    fn poll(&mut self, at_entry: bool, exit: Option<Destination>) {
        let address = self.word(self.target.limit as u64);
        let limit = self.b.ins().load(I64, TRUSTED, address, 0);
        let is_due = if at_entry {
            let stack = self.b.ins().get_stack_pointer(I64);
            self.b.ins().icmp(IntCC::UnsignedLessThan, stack, limit)
        } else {
            self.b.ins().icmp_imm_s(IntCC::Equal, limit, -1)
        };
        let next = self.b.create_block();
        self.leave_coldly(is_due, false, next.into());
        let must_exit = self.call_preserving(helpers::poll as _, &[]);
        match exit {
            Some(exit) => self.branch_on(must_exit, exit, next.into()),
            None => _ = self.b.ins().jump(next, &[]),
        }
        self.b.switch_to_block(next);
    }

    /// Stores words in the shared area, and gives their address.
    fn outgoing(&mut self, words: &[clif::Value]) -> clif::Value {
        (0..).zip(words).for_each(|(index, &word)| self.store_in_frame(word, index * 8, true));
        self.b.ins().stack_addr(I64, self.areas[1], 0)
    }

    fn call(&mut self, action: Action, args: &[Id], state: StateId) -> clif::Value {
        let site = self.prepare_call(state, action, args.len());
        let words = self.values_of(args);
        let result = match action {
            Action::Ruby(function) => {
                let function = self.word(function.bits());
                self.call_function(function, words, site)
            }
            Action::Function => self.call_function(words[0], words[1..].to_vec(), site),
            _ => {
                let args = [self.outgoing(&words), self.b.ins().get_frame_pointer(I64), self.site_address(site)];
                self.call_rust(call_helper(action), &[args[1], args[2], args[0]])
            }
        };
        self.check_call(result, site, self.graph.states[state.index()].catches);
        result
    }

    fn call_function(&mut self, function: clif::Value, mut words: Vec<clif::Value>, site: usize) -> clif::Value {
        if words.len() > 6 {
            let beyond = words.split_off(5);
            words.push(self.outgoing(&beyond));
        }
        let entry = self.b.ins().load(
            I64,
            TRUSTED,
            function,
            (offset_of!(GcCell<Function>, data) + offset_of!(Function, entry)) as i32,
        );
        let entry = self.unless_cold(entry, entry, |lowering| {
            lowering.store_mailbox(offset_of!(Mailbox, callee), function);
            lowering.load_mailbox(offset_of!(Mailbox, interpreting_stub))
        });
        // The source location is how the return address finds its site.
        let mark = self.b.srcloc();
        self.b.set_srcloc(SourceLoc::new(site as u32));
        let result = self.call_address(entry, self.convention, &words, &[I64]);
        self.b.set_srcloc(mark);
        result.unwrap_or(entry)
    }
}
