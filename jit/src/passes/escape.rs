//! Partial escape analysis: an object is allocated only on the paths where it escapes, and only at that point.
//!
//! Until then it is *virtual*: its slots are values, loads and stores on it disappear, and a frame state describes it
//! instead of pointing to it. No code can hold its address, so nothing else can read or change it. The first other use
//! allocates it with the slots that it has by then, and from there on that allocation is its identity.

use std::collections::BTreeMap;

use foldhash::HashMap;
use jrun_vm::Value;
use jrun_vm::heap::flags;
use jrun_vm::object::{ObjectCell, ShapeId};

use crate::ir::{BlockId, Cfg, Graph, Id, Layout, Loop, Op, Place, Repr, StateId, Terminator};

#[derive(Clone, PartialEq)]
enum Object {
    Virtual(Layout, Vec<Id>),
    Allocated(Id),
}

/// By the node that first allocated them.
type Objects = BTreeMap<Id, Object>;

struct Escape<'a> {
    graph: &'a mut Graph,
    cfg: &'a Cfg,
    /// The block that nodes are appended to.
    block: BlockId,
    objects: Objects,
    /// For each load of a virtual Array's storage, the Array and the load's operation.
    storages: HashMap<Id, (Id, Op)>,
    /// The last translation of each state, with the objects that it was made for.
    translated: HashMap<StateId, (Objects, StateId)>,
}

pub fn run(graph: &mut Graph) {
    let cfg = &Cfg::new(graph);
    if !cfg.order.iter().flat_map(|&block| &graph[block].nodes).any(|&id| matches!(graph[id].op, Op::Allocate(_))) {
        return;
    }
    let mut at_end: Vec<Objects> = vec![Objects::new(); graph.blocks.len()];
    let mut pass = Escape {
        graph,
        cfg,
        block: Graph::ENTRY,
        objects: Objects::new(),
        storages: HashMap::default(),
        translated: HashMap::default(),
    };
    for &block in &cfg.order {
        pass.merge(block, &mut at_end);
        pass.block = block;
        for id in std::mem::take(&mut pass.graph[block].nodes) {
            if pass.graph[id].op == Op::LoopEntry {
                pass.prepare_for_loop();
            }
            pass.visit(id);
        }
        pass.finish();
        at_end[block.index()] = std::mem::take(&mut pass.objects);
    }
}

fn slot_at(offset: i32) -> Option<usize> {
    (offset as usize).checked_sub(size_of::<ObjectCell>()).map(|bytes| bytes / 8)
}

impl Escape<'_> {
    fn append(&mut self, op: Op, args: &[Id]) -> Id {
        let id = self.graph.add(op, args, None);
        self.graph[self.block].nodes.push(id);
        id
    }

    fn virtual_object(&mut self, id: Id) -> Option<(&mut Layout, &mut Vec<Id>)> {
        match self.objects.get_mut(&id)? {
            Object::Virtual(layout, slots) => Some((layout, slots)),
            Object::Allocated(_) => None,
        }
    }

    /// A node that real code can use in place of `id`.
    fn materialize(&mut self, id: Id) -> Id {
        let id = self.graph.resolve(id);
        if let Some(&(array, load)) = self.storages.get(&id) {
            let array = self.materialize(array);
            return self.append(load, &[array]);
        }
        let (layout, slots) = match self.objects.get(&id).cloned() {
            Some(Object::Allocated(real)) => return real,
            Some(Object::Virtual(layout, slots)) => (layout, slots),
            None => return self.materialize_operands(id),
        };
        // While it is being allocated it stands for itself, and a slot that leads back to it is stored afterwards.
        let real = self.graph.add(Op::Allocate(layout), &[], None);
        self.objects.insert(id, Object::Allocated(real));
        let mut late = Vec::new();
        for (index, &slot) in slots.iter().enumerate() {
            let is_cyclic = layout != Layout::Array && self.leads_to(slot, id, &mut Vec::new());
            late.extend(is_cyclic.then_some(index));
            let value = if is_cyclic { self.graph.constant(Value::NIL) } else { self.materialize(slot) };
            self.graph[real].args.push(value);
        }
        self.graph[self.block].nodes.push(real);
        for index in late {
            let value = self.materialize(slots[index]);
            self.append(Op::Store(Place::Overflow, (size_of::<ObjectCell>() + index * 8) as i32), &[real, value]);
        }
        real
    }

    fn leads_to(&self, from: Id, target: Id, seen: &mut Vec<Id>) -> bool {
        let Some(Object::Virtual(_, slots)) = self.objects.get(&from).filter(|_| !seen.contains(&from)) else {
            return from == target;
        };
        seen.push(from);
        slots.iter().any(|&slot| self.leads_to(slot, target, seen))
    }

    fn materialize_operands(&mut self, id: Id) -> Id {
        let (op, args) = (self.graph[id].op, self.graph[id].args.clone());
        if !op.is_floating() || args.is_empty() {
            return id;
        }
        // No other value can be an object that has not escaped.
        if op == Op::Same && args.iter().any(|&arg| self.virtual_object(arg).is_some()) {
            return self.graph.float(Op::Bool(args[0] == args[1]), &[]);
        }
        let args: Vec<_> = args.iter().map(|&arg| self.materialize(arg)).collect();
        self.graph.float(op, &args)
    }

    fn visit(&mut self, id: Id) {
        self.graph.resolve_args(id);
        let (op, args) = (self.graph[id].op, self.graph[id].args.clone());
        if let Some(result) = self.graph.fold(op, &args).or_else(|| self.on_virtual(id, op, &args)) {
            return self.graph.replace(id, result);
        }
        self.graph[id].args = args.iter().map(|&arg| self.materialize(arg)).collect();
        self.graph[id].state = self.graph[id].state.map(|state| self.translate(state));
        self.graph[self.block].nodes.push(id);
    }

    /// Performs a node on a virtual object, and gives its result or, if it has none, the node itself.
    fn on_virtual(&mut self, id: Id, op: Op, args: &[Id]) -> Option<Id> {
        match op {
            Op::Allocate(layout) => {
                self.objects.insert(id, Object::Virtual(layout, args.to_vec()));
                return Some(id);
            }
            Op::Refine => return self.virtual_object(args[1]).map(|_| args[1]),
            Op::LoadIndexed(_) => {
                let (array, index) = (self.storages.get(&args[0])?.0, self.graph.as_int(args[1])?);
                return self.virtual_object(array)?.1.get(usize::try_from(index).ok()?).copied();
            }
            _ => {}
        }
        let stored_shape = args
            .get(1)
            .and_then(|&arg| if let Op::Word(shape) = self.graph[arg].op { Some(ShapeId(shape as u32)) } else { None });
        let holds_array = matches!(op, Op::Store(..)) && self.reaches_array(args[1], &mut Vec::new());
        let (layout, slots) = self.virtual_object(*args.first()?)?;
        let word = match (op, &mut *layout) {
            (Op::Load(Place::Shape | Place::StableShape(_), _), Layout::Object { shape, .. }) => shape.0.into(),
            (Op::Load(Place::Shape | Place::StableShape(_), _), Layout::Array) => ShapeId::ARRAY.0.into(),
            (Op::Load(Place::Flags, _), layout) => {
                if matches!(layout, Layout::Object { frozen: true, .. }) {
                    flags::FROZEN.into()
                } else {
                    0
                }
            }
            (Op::Load(Place::Length, _), Layout::Array) => {
                let length = slots.len() as i64;
                return Some(self.graph.int(length));
            }
            (Op::Load(Place::Items, _), Layout::Array) => {
                self.storages.insert(id, (args[0], op));
                return Some(id);
            }
            (Op::Load(Place::Ivar(_) | Place::Field(_) | Place::Fixed, offset), Layout::Object { .. }) => {
                return slots.get(slot_at(offset)?).copied();
            }
            (Op::Store(Place::Ivar(_) | Place::Field(_), offset), Layout::Object { .. }) if !holds_array => {
                *slots.get_mut(slot_at(offset)?)? = args[1];
                return Some(id);
            }
            (Op::Store(Place::Shape, _), Layout::Object { shape, .. }) => {
                *shape = stored_shape?;
                return Some(id);
            }
            (Op::Store(Place::Flags, _), Layout::Object { frozen, .. }) => {
                *frozen = true;
                return Some(id);
            }
            (Op::Barrier, _) => return Some(id),
            _ => return None,
        };
        Some(self.graph.word(word))
    }

    /// Whether `id` leads to a virtual Array that itself holds virtual objects.
    ///
    /// An Array cannot be completed after its allocation, so such a value is never stored where it could close a cycle.
    fn reaches_array(&self, id: Id, seen: &mut Vec<Id>) -> bool {
        let Some(Object::Virtual(layout, slots)) = self.objects.get(&id).filter(|_| !seen.contains(&id)) else {
            return false;
        };
        seen.push(id);
        let is_virtual = |slot: &Id| matches!(self.objects.get(slot), Some(Object::Virtual(..)));
        (*layout == Layout::Array && slots.iter().any(is_virtual))
            || slots.iter().any(|&slot| self.reaches_array(slot, seen))
    }

    fn translate(&mut self, state: StateId) -> StateId {
        if self.objects.is_empty() {
            return state;
        }
        if let Some(known) = self.translated.get(&state).filter(|known| known.0 == self.objects) {
            return known.1;
        }
        let mut copy = self.graph.states[state.index()].clone();
        let mut described = HashMap::default();
        copy.values.iter_mut().for_each(|value| *value = self.describe(*value, &mut described));
        let unchanged = copy.values == self.graph.states[state.index()].values;
        let copy = if unchanged { state } else { self.graph.add_state(copy) };
        self.translated.insert(state, (self.objects.clone(), copy));
        copy
    }

    /// A node that a frame state can use in place of `id`.
    fn describe(&mut self, id: Id, described: &mut HashMap<Id, Id>) -> Id {
        let id = self.graph.resolve(id);
        match (described.get(&id), self.objects.get(&id).cloned()) {
            _ if id == Id::DEAD => id,
            (Some(&known), _) | (_, Some(Object::Allocated(known))) => known,
            (None, None) if matches!(self.graph[id].op, Op::Virtual(_)) => {
                let args: Vec<_> =
                    self.graph[id].args.clone().into_iter().map(|arg| self.describe(arg, described)).collect();
                self.graph.add(self.graph[id].op, &args, None)
            }
            (None, None) => self.materialize_operands(id),
            (None, Some(Object::Virtual(layout, slots))) => {
                let description = self.graph.add(Op::Virtual(layout), &[], None);
                described.insert(id, description);
                self.graph[description].args = slots.iter().map(|&slot| self.describe(slot, described)).collect();
                description
            }
        }
    }

    fn finish(&mut self) {
        self.prepare_for_loop();
        let mut terminator = std::mem::replace(&mut self.graph[self.block].terminator, Terminator::Unfinished);
        terminator.args_mut().iter_mut().for_each(|arg| *arg = self.materialize(*arg));
        if let Terminator::Exit(state, _) = &mut terminator {
            *state = self.translate(*state);
        }
        self.graph[self.block].terminator = terminator;
    }

    /// If the block enters a loop, allocates the objects that the loop takes as arguments or may change or let escape.
    fn prepare_for_loop(&mut self) {
        let Terminator::Jump(header, args) = self.graph[self.block].terminator.clone() else { return };
        let Some(Loop { blocks, .. }) = self.cfg.loop_at(header).filter(|looping| looping.preheader == self.block)
        else {
            return;
        };
        let mut used = args;
        for block in blocks {
            for id in self.graph[block].nodes.clone() {
                self.graph.resolve_args(id);
                let (op, args) = (self.graph[id].op, self.graph[id].args.clone());
                match (op, args.first().and_then(|&object| self.virtual_object(object))) {
                    // What it reads may be an object too.
                    (Op::Load(place, _), Some((_, slots))) if place != Place::Items => used.extend(slots.iter()),
                    _ => used.extend(args),
                }
            }
            used.extend(self.graph[block].terminator.args());
        }
        for id in used {
            let id = self.graph.resolve(id);
            let mut inputs = Vec::new();
            self.graph.all_inputs(id, &mut |input| {
                inputs.push(self.storages.get(&input).map_or(input, |storage| storage.0));
                true
            });
            inputs
                .into_iter()
                .filter(|input| self.objects.contains_key(input))
                .collect::<Vec<_>>()
                .into_iter()
                .for_each(|object| {
                    self.materialize(object);
                });
        }
    }

    /// Works out the objects at the start of `block`, allocating in its predecessors those on which they disagree.
    fn merge(&mut self, block: BlockId, at_end: &mut [Objects]) {
        let sources: Vec<_> =
            self.cfg.predecessors(block).iter().copied().filter(|&from| !self.cfg.is_backward(from, block)).collect();
        let Some((&first, others)) = sources.split_first() else { return };
        let common: Vec<Id> = at_end[first.index()]
            .keys()
            .copied()
            .filter(|id| others.iter().all(|from| at_end[from.index()].contains_key(id)))
            .collect();
        let mut changed = !others.is_empty();
        while std::mem::take(&mut changed) {
            for &id in &common {
                let versions: Vec<Object> = sources.iter().map(|from| at_end[from.index()][&id].clone()).collect();
                let agree = versions.iter().all(|version| matches!((version, &versions[0]), (Object::Virtual(a, _), Object::Virtual(b, _)) if a == b));
                for (&from, version) in sources.iter().zip(&versions) {
                    let Object::Virtual(_, slots) = version else { continue };
                    let differs = |index: usize| {
                        versions
                            .iter()
                            .any(|other| !matches!(other, Object::Virtual(_, theirs) if theirs[index] == slots[index]))
                    };
                    let escaping: Vec<Id> = if agree {
                        (0..slots.len()).filter(|&index| differs(index)).map(|index| slots[index]).collect()
                    } else {
                        vec![id]
                    };
                    (self.block, self.objects) = (from, std::mem::take(&mut at_end[from.index()]));
                    for escaping in escaping {
                        if self.virtual_object(escaping).is_some() {
                            self.materialize(escaping);
                            changed = true;
                        }
                    }
                    at_end[from.index()] = std::mem::take(&mut self.objects);
                }
            }
        }
        self.objects = Objects::new();
        for id in common {
            let mut join = |pick: &dyn Fn(&Object) -> Id| {
                let values: Vec<Id> = sources.iter().map(|from| pick(&at_end[from.index()][&id])).collect();
                if values.iter().all(|&value| value == values[0]) {
                    return values[0];
                }
                for (&from, value) in sources.iter().zip(values) {
                    let real = if let Some(&Object::Allocated(real)) = at_end[from.index()].get(&value) {
                        real
                    } else {
                        value
                    };
                    self.graph.jump_args(from).push(real);
                }
                self.graph.add_param(block, Repr::Tagged)
            };
            let part = |index: usize| {
                move |object: &Object| match object {
                    Object::Virtual(_, slots) => slots[index],
                    Object::Allocated(real) => *real,
                }
            };
            let merged = match &at_end[first.index()][&id] {
                Object::Virtual(layout, slots) => {
                    Object::Virtual(*layout, (0..slots.len()).map(|index| join(&part(index))).collect())
                }
                Object::Allocated(_) => Object::Allocated(join(&part(0))),
            };
            self.objects.insert(id, merged);
        }
    }
}
