//! Where values go, and how an expression becomes the operand of an instruction.
//!
//! A local can be named as an operand only while everything that is evaluated after it is *inert*: it runs no Ruby
//! code and assigns nothing. Otherwise its value is *pinned* in a temporary.

use jrun_bytecode::{Immediate, Instruction, Operand, Operation, Register, Variable};
use ruby_prism::Node;

use super::Compiler;
use super::builder::Label;

pub const NIL: Operand = Operand::Immediate(Immediate::Nil);
pub const TRUE: Operand = Operand::Immediate(Immediate::True);
pub const FALSE: Operand = Operand::Immediate(Immediate::False);
pub const UNDEFINED: Operand = Operand::Immediate(Immediate::Undefined);

pub fn integer(value: i64) -> Operand {
    Operand::Immediate(Immediate::Integer(value))
}

/// What becomes of an expression's value.
#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    Discard,
    /// A temporary is the expression's to use as it likes. A local is written only as the very last step.
    Into(Register),
    /// It ends the frame, and nothing has to run first.
    Return,
}

/// A register or an operand, where either will do.
pub trait AsOperand: Copy {
    fn operand(self) -> Operand;
}

impl AsOperand for Operand {
    fn operand(self) -> Operand {
        self
    }
}

impl AsOperand for Register {
    fn operand(self) -> Operand {
        Operand::Register(self)
    }
}

/// The one expression between these parentheses.
pub fn parenthesized<'a>(node: &Node<'a>) -> Option<Node<'a>> {
    let body = node.as_parentheses_node()?.body()?;
    match body.as_statements_node() {
        Some(statements) => statements.body().first().filter(|_| statements.body().len() == 1),
        None => Some(body),
    }
}

/// Whether evaluating `node` certainly runs no Ruby code and assigns nothing.
pub fn is_inert(node: &Node<'_>) -> bool {
    /// Looking only a few levels down keeps the compiler linear.
    fn within(node: &Node<'_>, levels: u8) -> bool {
        match node {
            Node::LocalVariableReadNode { .. }
            | Node::ItLocalVariableReadNode { .. }
            | Node::InstanceVariableReadNode { .. }
            | Node::SelfNode { .. }
            | Node::NilNode { .. }
            | Node::TrueNode { .. }
            | Node::FalseNode { .. }
            | Node::IntegerNode { .. }
            | Node::FloatNode { .. }
            | Node::SymbolNode { .. }
            | Node::StringNode { .. }
            | Node::SourceFileNode { .. }
            | Node::SourceLineNode { .. } => true,
            _ if levels == 0 => false,
            _ if let Some(array) = node.as_array_node() => {
                array.elements().iter().all(|item| within(&item, levels - 1))
            }
            _ if let Some(implicit) = node.as_implicit_node() => within(&implicit.value(), levels - 1),
            _ => parenthesized(node).is_some_and(|inner| within(&inner, levels - 1)),
        }
    }
    within(node, 3)
}

impl<'a> Compiler<'a> {
    /// Emits the instruction that computes an expression's value.
    pub fn produce(&mut self, target: Target, instruction: impl FnOnce(Register) -> Instruction) {
        if let Target::Into(dst) = target {
            return self.code.emit(instruction(dst));
        }
        let dst = self.code.temporary();
        self.code.emit(instruction(dst));
        self.deliver(dst, target);
        self.code.top -= 1;
    }

    pub fn perform(&mut self, operation: Operation, operands: impl Into<Box<[Operand]>>, target: Target) {
        self.produce(target, |dst| Instruction::Perform { dst, operation, operands: operands.into() });
    }

    /// Performs `operation` into a new temporary.
    pub fn performed(&mut self, operation: Operation, operands: impl Into<Box<[Operand]>>) -> Register {
        let result = self.code.temporary();
        self.perform(operation, operands, Target::Into(result));
        result
    }

    /// Hands over a value that is already computed.
    pub fn deliver(&mut self, value: impl AsOperand, target: Target) {
        match (target, value.operand()) {
            (Target::Discard, _) => {}
            (Target::Into(dst), value) => self.code.copy(dst, value),
            (Target::Return, Operand::Register(value)) => self.code.emit(Instruction::Return { value }),
            (Target::Return, src) => self.produce(target, |dst| Instruction::Move { dst, src }),
        }
    }

    /// Ends a construct whose jumps to `label` give `value` instead.
    pub fn deliver_at(&mut self, label: Label, value: impl AsOperand, target: Target) {
        let end = self.code.label();
        if target != Target::Discard {
            self.code.jump(end);
        }
        self.code.bind(label);
        self.deliver(value, target);
        self.code.bind(end);
    }

    /// A temporary in which to build the value for `target`.
    pub fn scratch(&mut self, target: Target) -> Register {
        match target {
            Target::Into(register) if self.code.is_temporary(register) => register,
            _ => self.code.temporary(),
        }
    }

    /// Where to keep the value for `target` while other code runs. [`Self::release`] hands it over.
    pub fn holder(&mut self, target: Target) -> Target {
        if target == Target::Discard { target } else { Target::Into(self.scratch(target)) }
    }

    pub fn release(&mut self, holder: Target, target: Target) {
        if let Target::Into(value) = holder {
            self.deliver(value, target);
        }
    }

    /// Lets the operands of an expression use the temporary that its last instruction will write.
    pub fn lend(&mut self, target: Target) {
        if let Target::Into(register) = target
            && self.code.is_temporary(register)
            && register.index() + 1 == self.code.top
        {
            self.code.top -= 1;
        }
    }

    pub fn in_register(&mut self, value: Operand) -> Register {
        match value {
            Operand::Register(register) => register,
            Operand::Immediate(_) => {
                let register = self.code.temporary();
                self.code.copy(register, value);
                register
            }
        }
    }

    /// Evaluates `node` into a new temporary.
    pub fn evaluate(&mut self, node: &Node<'a>) -> Register {
        let register = self.code.temporary();
        self.expression(node, Target::Into(register));
        register
    }

    /// The value of `node`, valid for as long as only inert code follows.
    pub fn operand(&mut self, node: &Node<'a>) -> Operand {
        if let Some(variable) = self.variable_read_by(node) {
            return self.local_register(variable).operand();
        }
        if let Some(inner) = parenthesized(node) {
            return self.operand(&inner);
        }
        if let Some(write) = node.as_local_variable_write_node()
            && let Variable { depth: 0, slot } = self.variable(write.name(), write.depth())
        {
            self.expression(node, Target::Discard);
            return slot.operand();
        }
        self.pinned(node)
    }

    /// The value of `node`, valid whatever follows.
    pub fn pinned(&mut self, node: &Node<'a>) -> Operand {
        match node {
            Node::SelfNode { .. } => Register::SELF.operand(),
            _ if let Some(immediate) = self.immediate(node) => Operand::Immediate(immediate),
            _ => self.evaluate(node).operand(),
        }
    }

    pub fn operand_before(&mut self, node: &Node<'a>, rest_is_inert: bool) -> Operand {
        if rest_is_inert { self.operand(node) } else { self.pinned(node) }
    }

    pub fn register(&mut self, node: &Node<'a>) -> Register {
        self.register_before(node, true)
    }

    pub fn pinned_register(&mut self, node: &Node<'a>) -> Register {
        self.register_before(node, false)
    }

    pub fn register_before(&mut self, node: &Node<'a>, rest_is_inert: bool) -> Register {
        let value = self.operand_before(node, rest_is_inert);
        self.in_register(value)
    }

    /// The values of `nodes`, for an instruction that comes next.
    pub fn operands(&mut self, nodes: &[Node<'a>]) -> Vec<Operand> {
        let last_active = nodes.iter().rposition(|node| !is_inert(node)).unwrap_or(0);
        nodes.iter().enumerate().map(|(index, node)| self.operand_before(node, index >= last_active)).collect()
    }
}
