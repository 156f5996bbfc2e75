//! Conditions, which compile to branches instead of values, and the constructs that choose: `if`, `&&`, `||`, `case`.

use foldhash::HashSet;
use jrun_bytecode::{Condition, Immediate, Instruction, Operand, Operation, Register, sym};
use ruby_prism::{CaseNode, FlipFlopNode, Node, StatementsNode, WhenNode};

use super::Compiler;
use super::builder::Label;
use super::collections::is_splat;
use super::operands::{AsOperand, FALSE, TRUE, Target, parenthesized};

fn condition(truth: bool) -> Condition {
    if truth { Condition::Truthy } else { Condition::Falsy }
}

impl<'a> Compiler<'a> {
    /// Jumps to `label` if the truth of `node` is `truth`, and otherwise falls through.
    pub fn jump_if(&mut self, node: &Node<'a>, truth: bool, label: Label) {
        self.nested(|this| {
            this.locate(&node.location());
            match node {
                _ if let Some(inner) = parenthesized(node) => this.jump_if(&inner, truth, label),
                _ if let Some(both) = node.as_and_node() => {
                    this.junction(&both.left(), false, &both.right(), truth, label)
                }
                _ if let Some(any) = node.as_or_node() => this.junction(&any.left(), true, &any.right(), truth, label),
                _ if let Some(value) = this.immediate(node) => {
                    if truth != matches!(value, Immediate::Nil | Immediate::False) {
                        this.code.jump(label);
                    }
                }
                _ if let Some(flip_flop) = node.as_flip_flop_node() => {
                    this.test(truth, label, |this, no| this.flip_flop(&flip_flop, no));
                }
                _ if let Some(predicate) = node.as_match_predicate_node() => {
                    this.test(truth, label, |this, no| this.match_predicate(&predicate, no));
                }
                _ if let Some(defined) = node.as_defined_node() => this.test(truth, label, |this, no| {
                    this.require_defined(&defined.value(), no);
                }),
                _ if let Some([parameter]) = this.primitive_arguments(node, "given?").as_deref() => {
                    let value = this.register(parameter);
                    this.test(!truth, label, |this, given| this.code.branch(Condition::Given, value, given));
                }
                _ => {
                    let value = this.peek(node);
                    this.code.branch(condition(truth), value, label);
                }
            }
        });
    }

    /// Adapts a test that falls through when it holds, and jumps to the label that it is given when it does not.
    fn test(&mut self, truth: bool, label: Label, test: impl FnOnce(&mut Self, Label)) {
        if !truth {
            return test(self, label);
        }
        let no = self.code.label();
        test(self, no);
        self.code.jump(label);
        self.code.bind(no);
    }

    /// `&&` or `||` as a condition. A left side whose truth is `decisive` settles it.
    fn junction(&mut self, left: &Node<'a>, decisive: bool, right: &Node<'a>, truth: bool, label: Label) {
        let settled = self.code.label();
        self.jump_if(left, decisive, if decisive == truth { label } else { settled });
        self.jump_if(right, truth, label);
        self.code.bind(settled);
    }

    /// The value of a node that is only ever compiled as a condition.
    pub fn truth_of(&mut self, node: &Node<'a>, target: Target) {
        let no = self.code.label();
        self.jump_if(node, false, no);
        self.deliver(TRUE, target);
        self.deliver_at(no, FALSE, target);
    }

    /// `&&` or `||` as a value.
    pub fn short_circuit(&mut self, left: &Node<'a>, decisive: bool, right: &Node<'a>, target: Target) {
        let settled = self.code.label();
        if target == Target::Discard {
            self.jump_if(left, decisive, settled);
            self.expression(right, target);
            return self.code.bind(settled);
        }
        let top = self.code.top;
        let value = match target {
            Target::Into(value) if self.code.is_temporary(value) => {
                self.expression(left, target);
                value
            }
            _ => self.register(left),
        };
        self.code.branch(condition(decisive), value, settled);
        self.code.top = top;
        self.expression(right, target);
        self.deliver_at(settled, value, target);
    }

    /// `if` when `truth` holds, and `unless` when it does not.
    pub fn conditional(
        &mut self,
        predicate: &Node<'a>,
        truth: bool,
        body: Option<StatementsNode<'a>>,
        otherwise: Option<Node<'a>>,
        target: Target,
    ) {
        let (other, end) = (self.code.label(), self.code.label());
        self.jump_if(predicate, !truth, other);
        self.statements(body, target);
        if otherwise.is_some() || target != Target::Discard {
            self.code.jump(end);
        }
        self.code.bind(other);
        // An `elsif` has a line event of its own.
        self.code.starts_statement |= matches!(otherwise, Some(Node::IfNode { .. }));
        self.optional(otherwise, target);
        self.code.bind(end);
    }

    fn flip_flop(&mut self, node: &FlipFlopNode<'a>, no: Label) {
        // Evals share the flip-flops of the frame that they run in, so a place in the text is not enough.
        static NEXT_ID: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);
        let id = NEXT_ID.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        let (active, yes) = (self.code.label(), self.code.label());
        let state = self.performed(Operation::GetFlipFlop(id), []);
        self.code.branch(Condition::Truthy, state, active);
        self.flip_flop_end(node.left(), no);
        self.perform(Operation::SetFlipFlop(id), [TRUE], Target::Discard);
        if node.is_exclude_end() {
            self.code.jump(yes);
        }
        self.code.bind(active);
        self.flip_flop_end(node.right(), yes);
        self.perform(Operation::SetFlipFlop(id), [FALSE], Target::Discard);
        self.code.bind(yes);
    }

    /// An Integer literal here is compared with the number of the last line read.
    fn flip_flop_end(&mut self, end: Option<Node<'a>>, no: Label) {
        match end {
            None => self.code.jump(no),
            Some(number @ Node::IntegerNode { .. }) => {
                let number = self.register(&number);
                let line = self.performed(Operation::GetGlobal(sym!("$.")), []);
                let same = self.sent(number, sym!("=="), [line.operand()]);
                self.code.branch(Condition::Falsy, same, no);
            }
            Some(end) => self.jump_if(&end, false, no),
        }
    }

    pub fn case(&mut self, case: &CaseNode<'a>, target: Target) {
        let top = self.code.top;
        let subject = case.predicate().map(|subject| self.pinned_register(&subject));
        let clauses = case.conditions().iter().filter_map(|clause| clause.as_when_node());
        let clauses: Vec<_> = clauses.map(|clause| (clause, self.code.label())).collect();
        let (otherwise, end) = (self.code.label(), self.code.label());
        if let Some(subject) = subject {
            self.switch(subject, &clauses, otherwise);
        }
        for (clause, body) in &clauses {
            for pattern in &clause.conditions() {
                self.nested(|this| this.when(pattern, subject, *body));
            }
        }
        self.code.top = top;
        self.code.bind(otherwise);
        self.statements(case.else_clause().and_then(|clause| clause.statements()), target);
        for (clause, body) in clauses {
            self.code.jump(end);
            self.code.bind(body);
            self.statements(clause.statements(), target);
        }
        self.code.bind(end);
    }

    /// Emits the shortcut, if every pattern is a small Integer or a Symbol.
    fn switch(&mut self, value: Register, clauses: &[(WhenNode<'a>, Label)], otherwise: Label) {
        let mut seen = HashSet::default();
        let mut cases = Vec::new();
        for (clause, body) in clauses {
            for pattern in &clause.conditions() {
                let (key, identity) = match self.immediate(&pattern) {
                    Some(key @ Immediate::Integer(number)) => (key, (Some(number), None)),
                    Some(key @ Immediate::Symbol(name)) => (key, (None, Some(name))),
                    _ => return,
                };
                if seen.insert(identity) {
                    cases.push((key, *body));
                }
            }
        }
        let cases = cases.into_iter().map(|(key, body)| (key, self.code.refer_to(body))).collect();
        let otherwise = self.code.refer_to(otherwise);
        self.code.emit(Instruction::Switch { value, cases, otherwise });
    }

    fn when(&mut self, pattern: Node<'a>, subject: Option<Register>, body: Label) {
        self.locate(&pattern.location());
        let matches = match subject {
            _ if is_splat(&pattern) => {
                let patterns = self.array_of(&[pattern]);
                let operands: Vec<_> = [patterns].into_iter().chain(subject).map(Operand::Register).collect();
                self.performed(Operation::WhenMatchesAny, operands)
            }
            None => return self.jump_if(&pattern, true, body),
            Some(subject) => {
                let pattern = match pattern.as_string_node() {
                    Some(string) => self.frozen_literal(&string),
                    None => self.register(&pattern),
                };
                self.sent(pattern, sym!("==="), [subject.operand()])
            }
        };
        self.code.branch(Condition::Truthy, matches, body);
    }
}
