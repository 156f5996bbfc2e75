//! Frame states: storing their values where the runtime can find them, and the code that exits with them.
//!
//! Before a call, each value of its state is stored in a slot of its own, unless a store that dominates the call has
//! done that. A guard stores nothing until it fails.

use std::cell::Cell;
use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self as clif, InstBuilder};
use foldhash::HashMap;
use indexmap::IndexSet;
use smallvec::SmallVec;

use super::Lowering;
use super::condition::Destination;
use crate::ir::{Action, BlockId, Catch, Effects, ExitReason, Id, Op, Repr, StateId};
use crate::runtime::Mailbox;
use crate::unit::{Location, LocationId, Site};

/// The slot of each value that has one, and the blocks that store it.
type Spills = HashMap<Id, (i32, SmallVec<BlockId, 2>)>;

struct PendingExit {
    block: clif::Block,
    /// The first block that exits through it.
    owner: BlockId,
    site: usize,
    stores: Vec<(Id, i32)>,
}

#[derive(Default)]
pub(super) struct Frames {
    #[allow(clippy::vec_box)]
    pub sites: Vec<Box<Site>>,
    pub locations: IndexSet<Location, foldhash::fast::RandomState>,
    spills: Spills,
    exits: Vec<PendingExit>,
    exits_by_state: HashMap<(StateId, ExitReason), usize>,
    /// It takes a site and an origin, and calls the runtime.
    shared_exit: Option<clif::Block>,
}

/// A site under construction.
struct Description {
    site: Site,
    /// The values to store in the shared area first. For a call there are none: they go to slots of their own.
    stores: Option<Vec<(Id, i32)>>,
    known: HashMap<Id, Location>,
}

impl Lowering<'_, '_> {
    /// Makes room in the frame's own area.
    pub(super) fn reserve(&mut self, bytes: u32) -> i32 {
        let size = &mut self.b.func.sized_stack_slots[self.areas[0]].size;
        *size += bytes;
        (*size - bytes) as i32
    }

    pub(super) fn store_in_frame(&mut self, value: clif::Value, offset: i32, is_scratch: bool) {
        let area = self.areas[usize::from(is_scratch)];
        let size = &mut self.b.func.sized_stack_slots[area].size;
        *size = (*size).max(offset as u32 + 8);
        self.b.ins().stack_store(I64, value, area, offset);
    }

    fn locate_all(&mut self, ids: &[Id], description: &mut Description) -> Box<[LocationId]> {
        let number = |&id: &Id| {
            let location = self.locate(id, description);
            self.frames.locations.insert_full(location).0 as LocationId
        };
        ids.iter().map(number).collect()
    }

    fn locate(&mut self, id: Id, description: &mut Description) -> Location {
        if id == Id::DEAD {
            return Location::Dead;
        }
        let graph = self.graph;
        let id = graph.identity(id);
        // A number is stored as it is, unless it was taken from a box that is stored anyway.
        let inner = [Repr::Int, Repr::Float]
            .into_iter()
            .find_map(|repr| graph.unboxed(id, repr))
            .map(|inner| graph.identity(inner));
        let id = match (graph.as_constant(id), inner.map(|inner| graph[inner].op), graph[id].op) {
            (Some(constant), ..) => return Location::Constant(constant),
            (_, Some(Op::Float(bits)), _) => return Location::Float(bits),
            (.., op @ (Op::RecordOf(scope) | Op::BlockOf(scope, _))) => {
                let level = description.site.levels.iter().position(|level| level.scope == scope);
                return level.map_or(Location::Dead, |level| {
                    Location::Record(level, if let Op::BlockOf(_, block) = op { Some(block) } else { None })
                });
            }
            _ => inner.unwrap_or(id),
        };
        if let Some(&known) = description.known.get(&id) {
            return known;
        }
        if let Op::Virtual(layout) = graph[id].op {
            let index = description.site.virtuals.len();
            description.site.virtuals.push((layout, Box::default()));
            description.known.insert(id, Location::Virtual(index));
            description.site.virtuals[index].1 = self.locate_all(&graph[id].args, description);
            return Location::Virtual(index);
        }
        let spill = self.frames.spills.get(&id);
        let stored = spill
            .filter(|spill| spill.1.iter().any(|&block| self.cfg.dominates(block, self.block)))
            .map(|spill| spill.0);
        let (offset, is_scratch) = match (stored, &mut description.stores) {
            (Some(offset), _) => (offset, false),
            (None, Some(stores)) => {
                stores.push((id, stores.len() as i32 * 8));
                (stores.len() as i32 * 8 - 8, true)
            }
            (None, None) => {
                let offset = spill.map(|spill| spill.0).unwrap_or_else(|| self.reserve(8));
                self.frames.spills.entry(id).or_insert((offset, SmallVec::new())).1.push(self.block);
                let value = self.value(id);
                self.store_in_frame(value, offset, false);
                (offset, false)
            }
        };
        *description.known.entry(id).or_insert(Location::Stack { offset, is_scratch, repr: graph[id].repr })
    }

    /// Adds a site, and gives its index with the stores that it still needs.
    fn describe(
        &mut self,
        state: StateId,
        reason: ExitReason,
        action: Option<(Action, usize)>,
    ) -> (usize, Vec<(Id, i32)>) {
        let state = &self.graph.states[state.index()];
        let site = Site {
            unit: Cell::new(None),
            reason,
            action,
            levels: state.levels[..].into(),
            values: Box::default(),
            virtuals: Vec::new(),
            has_result: state.has_result,
            origins: state.origins[..].into(),
            is_speculative: state.is_speculative,
            exits: Cell::new(0),
        };
        let mut description = Description { site, stores: action.is_none().then(Vec::new), known: HashMap::default() };
        description.site.values = self.locate_all(&state.values, &mut description);
        self.frames.sites.push(Box::new(description.site));
        (self.frames.sites.len() - 1, description.stores.unwrap_or_default())
    }

    pub(super) fn site_address(&mut self, site: usize) -> clif::Value {
        self.word(std::ptr::from_ref::<Site>(&self.frames.sites[site]) as u64)
    }

    /// Stores the state of a call, and gives the index of its site.
    pub(super) fn prepare_call(&mut self, state: StateId, action: Action, words: usize) -> usize {
        self.describe(state, ExitReason::AfterCall, Some((action, words))).0
    }

    fn shared_exit(&mut self) -> clif::Block {
        self.frames.shared_exit.unwrap_or_else(|| {
            let block = self.cold_block();
            self.b.append_block_param(block, I64);
            self.b.append_block_param(block, I64);
            *self.frames.shared_exit.insert(block)
        })
    }

    /// Exits if a call has given `FAILED`, unless the only reason is one that the code `catches`.
    pub(super) fn check_call(&mut self, result: clif::Value, site: usize, catches: Option<Catch>) {
        let failed = self.b.ins().icmp_imm_u(IntCC::Equal, result, jrun_vm::tier::FAILED as i64);
        let (exit, next) = (self.cold_block(), self.b.create_block());
        self.b.ins().brif(failed, exit, &[], next, &[]);
        self.b.switch_to_block(exit);
        if let Some(catch) = catches {
            let is_catchable = match catch {
                Catch::Exception => self.call_rust(crate::runtime::has_only_raised as *const () as usize, &[]),
                Catch::Jump { level, returns } => {
                    let args = [
                        self.b.ins().get_frame_pointer(I64),
                        self.site_address(site),
                        self.word(level as u64),
                        self.word(returns.into()),
                    ];
                    self.call_rust(crate::runtime::take_jump as *const () as usize, &args)
                }
            };
            self.leave_coldly(is_catchable, true, next.into());
        }
        self.leave(site, &[], result);
        self.b.switch_to_block(next);
    }

    fn leave(&mut self, site: usize, stores: &[(Id, i32)], origin: clif::Value) {
        for &(id, offset) in stores {
            let value = self.value(id);
            self.store_in_frame(value, offset, true);
        }
        let (site, exit) = (self.site_address(site), self.shared_exit());
        self.jump(exit, &[site, origin]);
    }

    pub(super) fn emit_exit(&mut self, state: StateId, reason: ExitReason, origin: clif::Value) {
        let (site, stores) = self.describe(state, reason, None);
        self.leave(site, &stores, origin);
    }

    /// Where the node goes if it fails. Guards with one state share the code.
    pub(super) fn exit_of(&mut self, id: Id, reason: ExitReason) -> Destination {
        let node = &self.graph[id];
        let state = node.state.unwrap_or_else(|| unreachable!("a node that can fail has a state"));
        let shared = self.frames.exits_by_state.get(&(state, reason)).map(|&index| &self.frames.exits[index]);
        let block = shared
            .filter(|exit| self.cfg.dominates(exit.owner, self.block))
            .map(|exit| exit.block)
            .unwrap_or_else(|| {
                let ((site, stores), block) = (self.describe(state, reason, None), self.cold_block());
                self.b.append_block_param(block, I64);
                self.frames.exits_by_state.insert((state, reason), self.frames.exits.len());
                self.frames.exits.push(PendingExit { block, owner: self.block, site, stores });
                block
            });
        let exit = Destination { block, origin: Some(node.origin) };
        if self.target.stresses_guards && reason == ExitReason::Guard && !self.tests_a_write(id) {
            let left = self.load_mailbox(offset_of!(Mailbox, guards_left));
            let left = self.b.ins().iadd_imm_s(left, -1);
            self.store_mailbox(offset_of!(Mailbox, guards_left), left);
            let is_due = self.b.ins().icmp_imm_s(IntCC::SignedLessThanOrEqual, left, 0);
            self.leave_if(is_due, exit);
        }
        exit
    }

    /// Whether the guard asks if a helper that writes has succeeded. Failing it on purpose would repeat the write.
    fn tests_a_write(&self, guard: Id) -> bool {
        let operand = |&id: &Id| self.graph[id].args.first().copied();
        let mut tested = std::iter::successors(operand(&guard), operand);
        let tested = tested.find(|&id| !matches!(self.graph[id].op, Op::Not | Op::Same));
        tested.is_some_and(|id| matches!(self.graph[id].op, Op::Helper(_, Effects::Objects)))
    }

    pub(super) fn finish_exits(&mut self) {
        for PendingExit { block, owner, site, stores } in std::mem::take(&mut self.frames.exits) {
            self.b.switch_to_block(block);
            self.block = owner;
            self.boxes.clear();
            self.leave(site, &stores, self.b.block_params(block)[0]);
        }
        if let Some(block) = self.frames.shared_exit {
            self.b.switch_to_block(block);
            let args =
                [self.b.ins().get_frame_pointer(I64), self.b.block_params(block)[0], self.b.block_params(block)[1]];
            let result = self.call_rust(crate::runtime::exit as *const () as usize, &args);
            self.b.ins().return_(&[result]);
        }
    }
}
