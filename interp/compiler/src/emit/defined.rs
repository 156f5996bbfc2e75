//! `defined?`. It evaluates only receivers and the scopes of constants, each once, and gives `nil` if they raise.

use jrun_bytecode::{Condition, Definition, Encoding, HandlerKind, Instruction, Operand, Operation, Register};
use ruby_prism::{CallNode, ConstantPathNode, Node};

use super::Compiler;
use super::arguments::argument_nodes;
use super::assignment::is_assignment;
use super::builder::Label;
use super::operands::{NIL, Target, parenthesized};

/// The one expression that parentheses or a plain `begin` hold.
fn wrapped<'a>(node: &Node<'a>) -> Option<Node<'a>> {
    match node {
        _ if let Some(implicit) = node.as_implicit_node() => Some(implicit.value()),
        _ if let Some(constant) = node.as_shareable_constant_node() => Some(constant.write()),
        _ if let Some(begin) = node.as_begin_node() => {
            let body = begin.statements()?.body();
            body.first()
                .filter(|_| body.len() == 1 && begin.rescue_clause().is_none() && begin.ensure_clause().is_none())
        }
        _ if node.as_parentheses_node()?.is_multiple_statements() => None,
        _ => parenthesized(node),
    }
}

/// A call that `defined?` looks into. One with a literal block is just an expression.
fn inspected_call<'a>(node: &Node<'a>) -> Option<CallNode<'a>> {
    node.as_call_node().filter(|call| call.block().is_none_or(|block| block.as_block_node().is_none()))
}

/// What `defined?` says about `node` when it is defined.
fn description(node: &Node<'_>) -> &'static str {
    match node {
        _ if let Some(inner) = wrapped(node) => description(&inner),
        Node::NilNode { .. } => "nil",
        Node::SelfNode { .. } => "self",
        Node::TrueNode { .. } => "true",
        Node::FalseNode { .. } => "false",
        Node::LocalVariableReadNode { .. } | Node::ItLocalVariableReadNode { .. } => "local-variable",
        Node::InstanceVariableReadNode { .. } => "instance-variable",
        Node::ClassVariableReadNode { .. } => "class variable",
        Node::GlobalVariableReadNode { .. }
        | Node::BackReferenceReadNode { .. }
        | Node::NumberedReferenceReadNode { .. } => "global-variable",
        Node::ConstantReadNode { .. } | Node::ConstantPathNode { .. } => "constant",
        Node::YieldNode { .. } => "yield",
        Node::SuperNode { .. } | Node::ForwardingSuperNode { .. } => "super",
        Node::MultiWriteNode { .. } => "assignment",
        _ if is_assignment(node) => "assignment",
        _ if inspected_call(node).is_some() => "method",
        _ if node.as_parentheses_node().is_some_and(|group| group.body().is_none()) => "nil",
        _ if let Some(begin) = node.as_begin_node()
            && begin.statements().is_none()
            && begin.rescue_clause().is_none()
            && begin.ensure_clause().is_none() =>
        {
            "nil"
        }
        _ => "expression",
    }
}

impl<'a> Compiler<'a> {
    pub fn defined(&mut self, node: &Node<'a>, target: Target) {
        if target == Target::Discard {
            return;
        }
        let no = self.code.label();
        self.require_defined(node, no);
        let answer = self.frozen_string(description(node).as_bytes(), Encoding::US_ASCII);
        self.deliver(answer, target);
        self.deliver_at(no, NIL, target);
    }

    /// Jumps to `no` unless `node` is defined.
    pub fn require_defined(&mut self, node: &Node<'a>, no: Label) {
        let evaluates_nothing = !matches!(description(node), "method" | "constant" | "expression");
        if evaluates_nothing || node.as_constant_read_node().is_some() {
            return self.check_defined(node, no);
        }
        let yes = self.code.label();
        let handler = self.protect(HandlerKind::Rescue, None, |this| this.check_defined(node, no));
        self.code.jump(yes);
        self.handle(handler, None, |this, error| {
            this.restore_error_info(error);
            this.code.jump(no);
        });
        self.code.bind(yes);
    }

    fn check_defined(&mut self, node: &Node<'a>, no: Label) {
        self.nested(|this| match node {
            _ if let Some(inner) = wrapped(node) => this.check_defined(&inner, no),
            _ if let Some(read) = node.as_instance_variable_read_node() => {
                let name = this.symbol(read.name());
                this.ask(Definition::InstanceVariable(name), None, no);
            }
            _ if let Some(read) = node.as_class_variable_read_node() => {
                let name = this.symbol(read.name());
                this.ask(Definition::ClassVariable(name), None, no);
            }
            _ if let Some(read) = node.as_global_variable_read_node() => {
                let name = this.symbol(read.name());
                this.ask(Definition::Global(name), None, no);
            }
            _ if let Some(read) = node.as_constant_read_node() => {
                let name = this.symbol(read.name());
                this.ask(Definition::Constant(name), None, no);
            }
            _ if let Some(path) = node.as_constant_path_node() => _ = this.defined_scope(&path, no),
            _ if let Some(call) = inspected_call(node) => _ = this.defined_receiver(&call, no),
            Node::BackReferenceReadNode { .. } | Node::NumberedReferenceReadNode { .. } => {
                let part = this.evaluate(node);
                this.code.branch(Condition::Nil, part, no);
            }
            Node::YieldNode { .. } => {
                let given = this.code.temporary();
                this.block_given(Target::Into(given));
                this.code.branch(Condition::Falsy, given, no);
            }
            Node::SuperNode { .. } | Node::ForwardingSuperNode { .. } => this.ask(Definition::Super, None, no),
            _ if let Some(array) = node.as_array_node() => this.check_all(&array.elements(), no),
            _ if let Some(hash) = node.as_hash_node() => this.check_all(&hash.elements(), no),
            _ if let Some(hash) = node.as_keyword_hash_node() => this.check_all(&hash.elements(), no),
            _ if let Some(pair) = node.as_assoc_node() => this.check_all([pair.key(), pair.value()], no),
            _ if let Some(splat) = node.as_splat_node() => this.check_all(splat.expression(), no),
            _ if let Some(splat) = node.as_assoc_splat_node() => this.check_all(splat.value(), no),
            _ => {}
        });
    }

    fn check_all(&mut self, nodes: impl IntoIterator<Item = Node<'a>>, no: Label) {
        nodes.into_iter().for_each(|node| self.check_defined(&node, no));
    }

    fn ask(&mut self, definition: Definition, subject: Option<Register>, no: Label) {
        let answer = self.performed(Operation::IsDefined(definition), subject.map(Operand::Register).as_slice());
        self.code.branch(Condition::Falsy, answer, no);
    }

    /// Checks a constant, and gives its scope.
    fn defined_scope(&mut self, path: &ConstantPathNode<'a>, no: Label) -> Register {
        let scope = match path.parent() {
            Some(parent) => self.defined_value(&parent, no),
            None => self.constant_scope(None),
        };
        let name = self.constant_name(path.name());
        self.ask(Definition::Constant(name), Some(scope), no);
        scope
    }

    /// Checks a call, and gives its receiver.
    fn defined_receiver(&mut self, call: &CallNode<'a>, no: Label) -> Register {
        self.check_all(argument_nodes(call.arguments()), no);
        let receiver = call.receiver().map_or(Register::SELF, |receiver| self.defined_value(&receiver, no));
        let name = self.symbol(call.name());
        let functional = call.receiver().is_none();
        self.ask(Definition::Method { name, functional }, Some(receiver), no);
        receiver
    }

    /// Checks `node`, and evaluates it without repeating what the check evaluated.
    fn defined_value(&mut self, node: &Node<'a>, no: Label) -> Register {
        let value = self.code.temporary();
        self.nested(|this| {
            if let Some(call) = inspected_call(node).filter(|call| !call.is_attribute_write()) {
                let receiver = this.defined_receiver(&call, no);
                this.call_on(&call, receiver, Target::Into(value));
            } else if let Some(path) = node.as_constant_path_node() {
                let (scope, name) = (Some(this.defined_scope(&path, no)), this.constant_name(path.name()));
                this.code.emit(Instruction::GetConstant { dst: value, scope, name });
            } else {
                this.check_defined(node, no);
                this.expression(node, Target::Into(value));
            }
        });
        value
    }
}
