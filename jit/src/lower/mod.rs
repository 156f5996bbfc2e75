//! From the graph to Cranelift's IR, and through Cranelift to position-independent bytes.
//!
//! Cranelift's own optimiser is off: ours has done that work, and compile time is what a short program waits for.

mod backend;
mod call;
mod condition;
mod heap;
mod node;
mod number;
mod state;
mod stubs;

use std::mem::offset_of;

use cranelift_codegen::ir::types::{F64, I8, I64};
use cranelift_codegen::ir::{
    self as clif, AbiParam, BlockArg, InstBuilder, MemFlagsData, Signature, SourceLoc, StackSlotData, StackSlotKind,
};
use cranelift_codegen::isa::CallConv;
use cranelift_frontend::{FunctionBuilder, Switch};
use foldhash::HashMap;
use jrun_vm::frame::RecordCell;
use jrun_vm::heap::Run;
use jrun_vm::{Value, Vm};

pub use self::backend::{Backend, host_isa};
use crate::ir::{BlockId, Cfg, Graph, Id, Op, Repr, Terminator};
use crate::runtime::Mailbox;
use crate::unit::ScopeLayout;

const TRUSTED: MemFlagsData = MemFlagsData::trusted();
/// An instruction's source location is the index of its site if it calls compiled code. For a profile, that of any other
/// is this plus its scope.
const FIRST_SCOPE_MARK: u32 = 1 << 30;

/// The addresses that code for one VM embeds.
#[derive(Clone, Copy)]
pub struct Target {
    vm: usize,
    limit: usize,
    /// Of the run for cells of no size; the others follow.
    runs: usize,
    mailbox: usize,
    stresses_guards: bool,
    is_checked: bool,
    /// Of the profiler's `Outcall`, if the code is to be profiled.
    outcall: Option<usize>,
}

impl Target {
    pub fn new(vm: &Vm, mailbox: &Mailbox) -> Self {
        debug_assert!(std::ptr::addr_eq(vm, &**vm), "the heap is the start of the VM");
        mailbox.guards_left.update(|left| if left > 0 { left } else { vm.options.deopt_stress.unwrap_or(0) as i64 });
        Self {
            vm: std::ptr::from_ref(vm) as usize,
            limit: vm.interrupts.limit.as_ptr() as usize,
            runs: std::ptr::from_ref::<Run>(vm.run_for(0)) as usize,
            mailbox: std::ptr::from_ref(mailbox) as usize,
            outcall: vm.options.profiles.then(|| std::ptr::from_ref(&vm.profiler.outcall) as usize),
            stresses_guards: vm.options.deopt_stress.is_some(),
            is_checked: cfg!(debug_assertions) || vm.options.deopt_stress.is_some(),
        }
    }
}

fn signature(convention: CallConv, params: &[clif::Type], returns: &[clif::Type]) -> Signature {
    let list = |types: &[clif::Type]| types.iter().map(|&ty| AbiParam::new(ty)).collect();
    Signature { params: list(params), returns: list(returns), call_conv: convention }
}

struct Lowering<'a, 'b> {
    b: &'a mut FunctionBuilder<'b>,
    graph: &'a Graph,
    cfg: Cfg,
    target: Target,
    convention: CallConv,
    block: BlockId,
    blocks: Vec<Option<clif::Block>>,
    values: Vec<Option<clif::Value>>,
    arguments: Vec<clif::Value>,
    signatures: HashMap<Signature, clif::SigRef>,
    /// The Floats that have been boxed, with the block in which that happened.
    boxes: HashMap<Id, (BlockId, clif::Value)>,
    scopes: Vec<ScopeLayout>,
    /// The frame's own area, and the one that exits and outgoing arguments share.
    areas: [clif::StackSlot; 2],
    frames: state::Frames,
}

impl<'a, 'b> Lowering<'a, 'b> {
    fn new(b: &'a mut FunctionBuilder<'b>, graph: &'a Graph, target: Target, convention: CallConv) -> Self {
        let areas = [(); 2].map(|()| b.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, 0, 3)));
        let (blocks, values, cfg) = (vec![None; graph.blocks.len()], vec![None; graph.node_count()], Cfg::new(graph));
        let (arguments, signatures, boxes, scopes, frames) = Default::default();
        Self {
            b,
            graph,
            cfg,
            target,
            convention,
            block: Graph::ENTRY,
            blocks,
            values,
            arguments,
            signatures,
            boxes,
            scopes,
            areas,
            frames,
        }
    }

    fn run(mut self) -> (state::Frames, Vec<ScopeLayout>, [clif::StackSlot; 2]) {
        let graph = self.graph;
        for (index, scope) in graph.scopes.iter().enumerate() {
            let offset = match (scope.has_record, scope.has_special) {
                _ if index == 0 && graph.is_loop_entry => self.reserve(8),
                (true, _) => self.reserve(scope.record_size),
                (false, true) => self.reserve(8) - offset_of!(RecordCell, special) as i32,
                (false, false) => 0,
            };
            self.scopes.push(ScopeLayout { scope: scope.clone(), offset });
        }
        let entry = self.b.create_block();
        self.b.append_block_params_for_function_params(entry);
        self.b.switch_to_block(entry);
        self.arguments = self.b.block_params(entry).to_vec();
        if graph.is_loop_entry {
            self.store_in_frame(self.arguments[0], self.scopes[0].offset, false);
        }
        for block in self.cfg.order.clone() {
            self.block = block;
            if block != Graph::ENTRY {
                let lowered = self.clif_block(block);
                self.b.switch_to_block(lowered);
            }
            for &id in &graph[block].nodes {
                if let Some(scope) = graph[id].scope.filter(|_| self.target.outcall.is_some()) {
                    self.b.set_srcloc(SourceLoc::new(FIRST_SCOPE_MARK + scope.0));
                }
                self.values[id.index()] = self.node(id);
            }
            self.terminator(&graph[block].terminator);
        }
        self.finish_exits();
        (self.frames, self.scopes, self.areas)
    }

    fn clif_type(repr: Repr) -> clif::Type {
        match repr {
            Repr::Float => F64,
            Repr::Bool => I8,
            _ => I64,
        }
    }

    fn clif_block(&mut self, block: BlockId) -> clif::Block {
        self.blocks[block.index()].unwrap_or_else(|| {
            let lowered = if self.graph[block].cold { self.cold_block() } else { self.b.create_block() };
            for &param in &self.graph[block].params {
                self.values[param.index()] =
                    Some(self.b.append_block_param(lowered, Self::clif_type(self.graph[param].repr)));
            }
            *self.blocks[block.index()].insert(lowered)
        })
    }

    fn cold_block(&mut self) -> clif::Block {
        let block = self.b.create_block();
        self.b.set_cold_block(block);
        block
    }

    fn jump(&mut self, block: clif::Block, args: &[clif::Value]) {
        self.b.ins().jump(block, &args.iter().map(|&arg| BlockArg::Value(arg)).collect::<Vec<_>>());
    }

    fn terminator(&mut self, terminator: &Terminator) {
        match *terminator {
            Terminator::Jump(target, ref args) => {
                let (args, target) = (self.values_of(args), self.clif_block(target));
                self.jump(target, &args);
            }
            Terminator::Branch(condition, targets) => {
                let [yes, no] = targets.map(|target| self.clif_block(target).into());
                self.branch(condition, yes, no);
            }
            Terminator::Switch(value, ref cases, ref targets) => {
                let (mut value, default) = (self.value(value), self.clif_block(targets[targets.len() - 1]));
                // Without their tag, consecutive Integers make a table. Rotating it away keeps other values apart.
                let rotation = u32::from(cases.iter().all(|case| case.0.is_fixnum()));
                if rotation == 1 {
                    value = self.b.ins().bxor_imm_s(value, 1);
                    value = self.b.ins().rotr_imm_s(value, 1);
                }
                let mut switch = Switch::new();
                for &(key, target) in cases {
                    switch.set_entry(
                        (key.bits() ^ u64::from(rotation)).rotate_right(rotation).into(),
                        self.clif_block(targets[target as usize]),
                    );
                }
                switch.emit(self.b, value, default);
            }
            Terminator::Return(value) => {
                let value = self.value(value);
                self.b.ins().return_(&[value]);
            }
            Terminator::Exit(state, reason) => {
                let origin = self.word(0);
                self.emit_exit(state, reason, origin);
            }
            Terminator::Unfinished => unreachable!("the graph has been verified"),
        }
    }

    fn word(&mut self, word: u64) -> clif::Value {
        self.b.ins().iconst(I64, word as i64)
    }

    fn values_of(&mut self, ids: &[Id]) -> Vec<clif::Value> {
        ids.iter().map(|&id| self.value(id)).collect()
    }

    /// A pinned node's result, or a floating node computed here.
    fn value(&mut self, id: Id) -> clif::Value {
        let node = &self.graph[id];
        match node.op {
            Op::Constant(value) => self.word(value.bits()),
            Op::Int(number) => self.word((number << 1) as u64),
            Op::Word(word) => self.word(word),
            Op::Float(bits) => self.b.ins().f64const(f64::from_bits(bits)),
            Op::Bool(flag) => self.b.ins().iconst(I8, i64::from(flag)),
            Op::Box => match self.graph.as_constant(id) {
                Some(constant) => self.word(Value::bits(constant)),
                None => self.boxed(node.args[0]),
            },
            Op::RecordOf(scope) | Op::BlockOf(scope, _) if scope.0 == 0 && self.graph.is_loop_entry => {
                self.arguments[0]
            }
            Op::RecordOf(scope) | Op::BlockOf(scope, _) => {
                self.b.ins().stack_addr(I64, self.areas[0], self.scopes[scope.index()].offset)
            }
            op if op.is_condition() => self.condition(id),
            _ => self.values[id.index()].unwrap_or_else(|| unreachable!("the graph has been verified")),
        }
    }
}
