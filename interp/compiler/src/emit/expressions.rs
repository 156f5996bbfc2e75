//! Statements, and the dispatch from each kind of node to the code that compiles it.

use jrun_bytecode::{Instruction, MatchPart, Operation, Register};
use ruby_prism::{ConstantPathNode, Node, StatementsNode};

use super::Compiler;
use super::jumps::{IterationJump, JumpValue};
use super::operands::{NIL, Target, parenthesized};

impl<'a> Compiler<'a> {
    pub fn statements(&mut self, statements: Option<StatementsNode<'a>>, target: Target) {
        let Some(body) = statements.map(|statements| statements.body()).filter(|body| !body.is_empty()) else {
            return self.deliver(NIL, target);
        };
        for (index, statement) in body.iter().enumerate() {
            self.code.starts_statement = true;
            self.expression(&statement, if index + 1 == body.len() { target } else { Target::Discard });
            self.code.starts_statement = false;
        }
    }

    /// An expression that is `nil` when it is absent.
    pub fn optional(&mut self, node: Option<Node<'a>>, target: Target) {
        match node {
            Some(node) => self.expression(&node, target),
            None => self.deliver(NIL, target),
        }
    }

    pub fn expression(&mut self, node: &Node<'a>, target: Target) {
        self.nested(|this| {
            this.locate(&node.location());
            this.dispatch(node, target);
        });
    }

    fn dispatch(&mut self, node: &Node<'a>, target: Target) {
        match node {
            _ if let Some(call) = node.as_call_node() => self.call(&call, target),
            _ if let Some(variable) = self.variable_read_by(node) => self.read_local(variable, target),
            _ if let Some(statements) = node.as_statements_node() => self.statements(Some(statements), target),
            _ if let Some(group) = node.as_parentheses_node() => {
                self.optional(parenthesized(node).or_else(|| group.body()), target);
            }
            _ if let Some(implicit) = node.as_implicit_node() => self.expression(&implicit.value(), target),
            _ if let Some(constant) = node.as_shareable_constant_node() => {
                self.compile_shareable_constant(&constant, target)
            }
            Node::SelfNode { .. } => self.deliver(Register::SELF, target),

            _ if let Some(read) = node.as_instance_variable_read_node() => {
                let name = self.symbol(read.name());
                if target != Target::Discard {
                    self.produce(target, |dst| Instruction::GetIvar { dst, name });
                }
            }
            _ if self.is_primitive_module(node) => self.perform(Operation::PrimitiveModule, [], target),
            _ if let Some(read) = node.as_constant_read_node() => {
                let name = self.symbol(read.name());
                self.produce(target, |dst| Instruction::GetConstant { dst, scope: None, name });
            }
            _ if let Some(path) = node.as_constant_path_node() => self.constant_path(&path, target),
            _ if let Some(read) = node.as_global_variable_read_node() => {
                let name = self.symbol(read.name());
                self.perform(Operation::GetGlobal(name), [], target);
            }
            _ if let Some(read) = node.as_class_variable_read_node() => {
                let name = self.symbol(read.name());
                self.perform(Operation::GetClassVariable(name), [], target);
            }
            _ if let Some(read) = node.as_numbered_reference_read_node() => match read.number() {
                // Prism's mark for a number that is too large to be a group.
                0 => self.deliver(NIL, target),
                number => self.perform(Operation::GetMatchPart(MatchPart::Group(number)), [], target),
            },
            _ if let Some(read) = node.as_back_reference_read_node() => {
                let part = match read.name().as_slice() {
                    b"$`" => MatchPart::Before,
                    b"$'" => MatchPart::After,
                    b"$+" => MatchPart::LastGroup,
                    _ => MatchPart::Group(0),
                };
                self.perform(Operation::GetMatchPart(part), [], target);
            }

            _ if let Some(array) = node.as_array_node() => {
                self.array(&array.elements().iter().collect::<Vec<_>>(), target);
            }
            _ if let Some(hash) = node.as_hash_node() => self.hash(&hash.elements(), target),
            _ if let Some(hash) = node.as_keyword_hash_node() => self.hash(&hash.elements(), target),
            _ if let Some(range) = node.as_range_node() => self.range(&range, target),

            _ if let Some(choice) = node.as_if_node() => {
                self.conditional(&choice.predicate(), true, choice.statements(), choice.subsequent(), target);
            }
            _ if let Some(choice) = node.as_unless_node() => {
                let otherwise = choice.else_clause().map(|clause| clause.as_node());
                self.conditional(&choice.predicate(), false, choice.statements(), otherwise, target);
            }
            _ if let Some(clause) = node.as_else_node() => self.statements(clause.statements(), target),
            _ if let Some(both) = node.as_and_node() => self.short_circuit(&both.left(), false, &both.right(), target),
            _ if let Some(any) = node.as_or_node() => self.short_circuit(&any.left(), true, &any.right(), target),
            _ if let Some(case) = node.as_case_node() => self.case(&case, target),
            _ if let Some(case) = node.as_case_match_node() => self.case_in(&case, target),
            _ if let Some(required) = node.as_match_required_node() => self.required_match(&required, target),
            Node::MatchPredicateNode { .. } | Node::FlipFlopNode { .. } => self.truth_of(node, target),
            _ if let Some(defined) = node.as_defined_node() => self.defined(&defined.value(), target),

            _ if let Some(repeat) = node.as_while_node() => {
                self.repeat(&repeat.predicate(), true, repeat.statements(), repeat.is_begin_modifier(), target);
            }
            _ if let Some(repeat) = node.as_until_node() => {
                self.repeat(&repeat.predicate(), false, repeat.statements(), repeat.is_begin_modifier(), target);
            }
            _ if let Some(each) = node.as_for_node() => self.for_loop(&each, target),
            _ if let Some(jump) = node.as_return_node() => self.return_(jump.arguments()),
            _ if let Some(jump) = node.as_break_node() => {
                self.emit_iteration_jump(IterationJump::Break, JumpValue::Arguments(jump.arguments()));
            }
            _ if let Some(jump) = node.as_next_node() => {
                self.emit_iteration_jump(IterationJump::Next, JumpValue::Arguments(jump.arguments()));
            }
            Node::RedoNode { .. } => self.emit_iteration_jump(IterationJump::Redo, JumpValue::Arguments(None)),
            Node::RetryNode { .. } => self.retry(),
            _ if let Some(begin) = node.as_begin_node() => self.begin(&begin, target),
            _ if let Some(rescue) = node.as_rescue_modifier_node() => self.rescue_modifier(&rescue, target),

            _ if let Some(call) = node.as_yield_node() => self.yield_(&call, target),
            _ if let Some(call) = node.as_super_node() => self.explicit_super(&call, target),
            _ if let Some(call) = node.as_forwarding_super_node() => self.bare_super(&call, target),
            _ if let Some(write) = node.as_match_write_node() => self.named_captures(&write, target),
            _ if let Some(write) = node.as_multi_write_node() => self.multiple_assignment(&write, target),

            _ if let Some(lambda) = node.as_lambda_node() => self.lambda(&lambda, target),
            _ if let Some(method) = node.as_def_node() => self.method(&method, target),
            _ if let Some(class) = node.as_class_node() => self.class(&class, target),
            _ if let Some(module) = node.as_module_node() => self.module(&module, target),
            _ if let Some(class) = node.as_singleton_class_node() => self.singleton_class(&class, target),
            _ if let Some(alias) = node.as_alias_method_node() => self.alias_method(&alias, target),
            _ if let Some(alias) = node.as_alias_global_variable_node() => self.alias_global(&alias, target),
            _ if let Some(undef) = node.as_undef_node() => self.undefine(&undef, target),
            _ if let Some(end) = node.as_post_execution_node() => self.end_block(&end, target),
            // Its body has been moved to the start of the program.
            Node::PreExecutionNode { .. } => self.deliver(NIL, target),

            _ => {
                if !self.literal(node, target) && !self.assignment(node, target) {
                    self.fail("unexpected syntax in an expression");
                }
            }
        }
    }

    fn constant_path(&mut self, path: &ConstantPathNode<'a>, target: Target) {
        self.lend(target);
        let scope = Some(self.constant_scope(path.parent()));
        let name = self.constant_name(path.name());
        self.produce(target, |dst| Instruction::GetConstant { dst, scope, name });
    }
}
