//! Places: what can be assigned to. Making one evaluates its receiver and indices, once, as Ruby does before it
//! evaluates the right side.

use jrun_bytecode::{CallKind, Condition, Instruction, Operand, Operation, Register, Symbol, Variable, sym};
use ruby_prism::{ArgumentsNode, ConstantId, Node, NodeList};

use super::Compiler;
use super::arguments::{Arguments, argument_nodes};
use super::calls::call_kind;
use super::operands::{AsOperand, NIL, Target, integer};

pub enum Place {
    Local(Variable),
    Instance(Symbol),
    Global(Symbol),
    Class(Symbol),
    Constant {
        scope: Option<Register>,
        name: Symbol,
    },
    Accessor(Accessor),
    /// `(a, *b, c)`
    Multiple(Places),
    /// A bare `*`.
    Nowhere,
}

/// `receiver.name` or `receiver[indices]`.
pub struct Accessor {
    pub kind: CallKind,
    pub receiver: Register,
    pub reader: Symbol,
    pub writer: Symbol,
    pub indices: Arguments,
    /// It is written with `&.`.
    pub safe: bool,
}

pub struct Places {
    pub front: Vec<Place>,
    pub rest: Option<Box<Place>>,
    pub back: Vec<Place>,
}

impl Places {
    pub fn iter(&self) -> impl Iterator<Item = &Place> {
        self.front.iter().chain(self.rest.as_deref()).chain(&self.back)
    }
}

impl Place {
    /// Whether writing to it certainly runs no Ruby code.
    pub fn is_inert(&self) -> bool {
        matches!(self, Self::Local(_) | Self::Instance(_) | Self::Nowhere)
    }
}

impl<'a> Compiler<'a> {
    /// The place that a target of a multiple assignment, a `for`, a `rescue` or a destructuring parameter names.
    pub fn place(&mut self, node: &Node<'a>) -> Place {
        match node {
            _ if let Some(n) = node.as_local_variable_target_node() => {
                Place::Local(self.find_assigned_variable(n.name(), n.depth()))
            }
            _ if let Some(n) = node.as_required_parameter_node() => {
                Place::Local(self.find_assigned_variable(n.name(), 0))
            }
            _ if let Some(n) = node.as_instance_variable_target_node() => Place::Instance(self.symbol(n.name())),
            _ if let Some(n) = node.as_global_variable_target_node() => Place::Global(self.symbol(n.name())),
            _ if let Some(n) = node.as_class_variable_target_node() => Place::Class(self.symbol(n.name())),
            _ if let Some(n) = node.as_constant_target_node() => self.lexical_constant(n.name()),
            _ if let Some(n) = node.as_constant_path_target_node() => self.scoped_constant(n.parent(), n.name()),
            _ if let Some(n) = node.as_call_target_node() => {
                self.attribute(Some(n.receiver()), n.name(), n.name(), n.is_safe_navigation())
            }
            _ if let Some(n) = node.as_index_target_node() => self.element(Some(n.receiver()), n.arguments()),
            _ if let Some(n) = node.as_multi_target_node() => {
                Place::Multiple(self.places(&n.lefts(), n.rest(), &n.rights()))
            }
            _ if let Some(n) = node.as_splat_node() => n.expression().map_or(Place::Nowhere, |rest| self.place(&rest)),
            Node::ImplicitRestNode { .. } => Place::Nowhere,
            _ => {
                self.fail("unexpected syntax in an assignment");
                Place::Nowhere
            }
        }
    }

    pub fn places(&mut self, front: &NodeList<'a>, rest: Option<Node<'a>>, back: &NodeList<'a>) -> Places {
        Places {
            front: front.iter().map(|node| self.place(&node)).collect(),
            rest: rest.map(|node| Box::new(self.place(&node))),
            back: back.iter().map(|node| self.place(&node)).collect(),
        }
    }

    pub fn lexical_constant(&mut self, name: ConstantId<'a>) -> Place {
        Place::Constant { scope: None, name: self.symbol(name) }
    }

    pub fn scoped_constant(&mut self, parent: Option<Node<'a>>, name: Option<ConstantId<'a>>) -> Place {
        Place::Constant { scope: Some(self.constant_scope(parent)), name: self.constant_name(name) }
    }

    /// What stands before `::`.
    pub fn constant_scope(&mut self, parent: Option<Node<'a>>) -> Register {
        match parent {
            Some(parent) => self.pinned_register(&parent),
            None => self.performed(Operation::ObjectClass, []),
        }
    }

    pub fn constant_name(&mut self, name: Option<ConstantId<'a>>) -> Symbol {
        self.symbol(name.expect("only a tree with errors lacks the name"))
    }

    fn accessor(&mut self, receiver: Option<Node<'a>>, reader: Symbol, writer: Symbol, safe: bool) -> Accessor {
        let kind = call_kind(receiver.as_ref());
        let receiver = receiver.map_or(Register::SELF, |node| self.pinned_register(&node));
        Accessor { kind, receiver, reader, writer, indices: Arguments::plain([]), safe }
    }

    pub fn attribute(
        &mut self,
        receiver: Option<Node<'a>>,
        reader: ConstantId<'a>,
        writer: ConstantId<'a>,
        safe: bool,
    ) -> Place {
        let (reader, writer) = (self.symbol(reader), self.symbol(writer));
        Place::Accessor(self.accessor(receiver, reader, writer, safe))
    }

    pub fn element(&mut self, receiver: Option<Node<'a>>, indices: Option<ArgumentsNode<'a>>) -> Place {
        let accessor = self.accessor(receiver, sym!("[]"), sym!("[]="), false);
        let plan = self.plan(argument_nodes(indices), None, false);
        Place::Accessor(Accessor { indices: self.arguments(plan), ..accessor })
    }

    pub fn read_place(&mut self, place: &Place, target: Target) {
        match *place {
            Place::Local(variable) => self.read_local(variable, target),
            Place::Instance(name) => self.produce(target, |dst| Instruction::GetIvar { dst, name }),
            Place::Global(name) => self.perform(Operation::GetGlobal(name), [], target),
            Place::Class(name) => self.perform(Operation::GetClassVariable(name), [], target),
            Place::Constant { scope, name } => {
                self.produce(target, |dst| Instruction::GetConstant { dst, scope, name })
            }
            Place::Accessor(ref it) => self.invoke(it.kind, it.receiver, it.reader, it.indices.clone(), target),
            Place::Multiple(_) | Place::Nowhere => self.deliver(NIL, target),
        }
    }

    /// Writes a place, which must be its last use.
    pub fn write_place(&mut self, place: &Place, value: Operand) {
        self.nested(|this| match *place {
            Place::Local(variable) => this.write_local(variable, value),
            Place::Instance(name) => {
                let src = this.in_register(value);
                this.code.emit(Instruction::SetIvar { name, src });
            }
            Place::Global(name) => this.perform(Operation::SetGlobal(name), [value], Target::Discard),
            Place::Class(name) => this.perform(Operation::SetClassVariable(name), [value], Target::Discard),
            Place::Constant { scope, name } => {
                let operands: Vec<_> = [value].into_iter().chain(scope.map(Operand::Register)).collect();
                this.perform(Operation::SetConstant(name), operands, Target::Discard);
            }
            Place::Accessor(ref accessor) => {
                let skip = this.code.label();
                if accessor.safe {
                    this.code.branch(Condition::Nil, accessor.receiver, skip);
                }
                let mut arguments = accessor.indices.clone();
                this.push_argument(&mut arguments, value);
                this.invoke(accessor.kind, accessor.receiver, accessor.writer, arguments, Target::Discard);
                this.code.bind(skip);
            }
            Place::Multiple(ref places) => this.destructure(places, value),
            Place::Nowhere => {}
        });
    }

    /// Writes the result of one instruction to a place, straight into its register if it has one.
    pub fn compute_into(&mut self, place: &Place, compute: impl FnOnce(&mut Self, Target)) {
        self.nested(|this| match *place {
            Place::Local(Variable { depth: 0, slot }) => compute(this, Target::Into(slot)),
            Place::Nowhere => {}
            _ => {
                let value = this.code.temporary();
                compute(this, Target::Into(value));
                this.write_place(place, value.operand());
            }
        });
    }

    /// Spreads `value` over `places`.
    pub fn destructure(&mut self, places: &Places, value: Operand) {
        let (src, array) = (self.in_register(value), self.code.temporary());
        self.code.emit(Instruction::Destructure { dst: array, src });
        let (front, back) = (places.front.len() as u32, places.back.len() as u32);
        let extract = |this: &mut Self, position: u32, target| match position.checked_sub(front) {
            None => this.produce(target, |dst| Instruction::ArrayAt { dst, array, index: integer(position.into()) }),
            Some(0) => this.perform(Operation::ArrayMiddle { front, back }, [array.operand()], target),
            Some(after) => {
                this.perform(Operation::ArrayAfterSplat { front, back, index: after - 1 }, [array.operand()], target);
            }
        };
        if places.iter().all(Place::is_inert) {
            for (place, position) in places.iter().zip(0..) {
                self.compute_into(place, |this, target| extract(this, position, target));
            }
            return;
        }
        // A writer could change the Array, so every element is taken out first.
        let mut values = Vec::new();
        for (place, position) in places.iter().zip(0..).filter(|(place, _)| !matches!(place, Place::Nowhere)) {
            let value = self.code.temporary();
            extract(self, position, Target::Into(value));
            values.push((place, value));
        }
        values.into_iter().for_each(|(place, value)| self.write_place(place, value.operand()));
    }
}
