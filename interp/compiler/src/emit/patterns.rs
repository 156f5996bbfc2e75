//! Pattern matching. The code of a pattern falls through when it matches.
//!
//! When a lone pattern fails, the error says why. The reason is that of the last test that failed, so a test whose
//! failure is final raises on the spot, and a match that succeeds pays nothing for the message.

use jrun_bytecode::{CallKind, Condition, Encoding, Immediate, Instruction, Operand, Operation, Register, Symbol, sym};
use ruby_prism::{
    ArrayPatternNode, CaseMatchNode, FindPatternNode, HashPatternNode, MatchPredicateNode, MatchRequiredNode, Node,
    StatementsNode,
};

use super::Compiler;
use super::builder::Label;
use super::operands::{AsOperand, NIL, Target, UNDEFINED, integer, parenthesized};

/// What a mismatch does.
#[derive(Clone, Copy)]
enum Failure {
    Jump(Label),
    /// Raises an error about the value of the whole match.
    Raise(Register),
}

/// The value that a pattern is matched against.
#[derive(Clone, Copy)]
struct Subject {
    value: Register,
    /// Where its `deconstruct` is kept for later patterns: undefined until it has been called.
    deconstructed: Option<Register>,
}

impl Subject {
    fn uncached(value: Register) -> Self {
        Self { value, deconstructed: None }
    }
}

fn guarded<'a>(statements: Option<StatementsNode<'a>>) -> Node<'a> {
    statements.and_then(|statements| statements.body().first()).expect("a guard follows a pattern")
}

fn symbol(name: Symbol) -> Operand {
    Operand::Immediate(Immediate::Symbol(name))
}

impl<'a> Compiler<'a> {
    fn subject(&mut self, node: &Node<'a>) -> Subject {
        Subject { value: self.pinned_register(node), deconstructed: Some(self.in_register(UNDEFINED)) }
    }

    /// `value in pattern`
    pub fn match_predicate(&mut self, node: &MatchPredicateNode<'a>, no: Label) {
        let subject = self.subject(&node.value());
        self.pattern(&node.pattern(), subject, Failure::Jump(no));
    }

    /// `value => pattern`
    pub fn required_match(&mut self, node: &MatchRequiredNode<'a>, target: Target) {
        let subject = self.subject(&node.value());
        self.pattern(&node.pattern(), subject, Failure::Raise(subject.value));
        self.deliver(NIL, target);
    }

    pub fn case_in(&mut self, case: &CaseMatchNode<'a>, target: Target) {
        let Some(predicate) = case.predicate() else { return self.fail("expected a value to match") };
        let subject = self.subject(&predicate);
        let is_lone = case.conditions().len() == 1 && case.else_clause().is_none();
        let end = self.code.label();
        for clause in case.conditions().iter().filter_map(|clause| clause.as_in_node()) {
            let next = self.code.label();
            let failure = if is_lone { Failure::Raise(subject.value) } else { Failure::Jump(next) };
            self.pattern(&clause.pattern(), subject, failure);
            self.statements(clause.statements(), target);
            self.code.jump(end);
            self.code.bind(next);
        }
        match case.else_clause() {
            Some(clause) => self.statements(clause.statements(), target),
            None => self.raise(Operation::NoMatchingPattern, &[subject.value.operand()]),
        }
        self.code.bind(end);
    }

    /// Performs an operation that always raises. The `Rethrow` never runs: it shows the tiers that the path ends.
    fn raise(&mut self, operation: Operation, operands: &[Operand]) {
        let error = self.performed(operation, operands);
        self.code.emit(Instruction::Rethrow { error });
    }

    /// Goes on if `outcome` is truthy. Each `%` of `reason` stands for the `inspect` of the next of `shown`.
    fn expect(&mut self, outcome: Register, failure: Failure, reason: &str, shown: &[Register]) {
        self.expect_or(outcome, failure, |this, whole| this.raise_mismatch(whole, reason, shown));
    }

    fn expect_or(&mut self, outcome: Register, failure: Failure, raise: impl FnOnce(&mut Self, Register)) {
        match failure {
            Failure::Jump(label) => self.code.branch(Condition::Falsy, outcome, label),
            Failure::Raise(whole) => {
                let matched = self.code.label();
                self.code.branch(Condition::Truthy, outcome, matched);
                self.nested(|this| raise(this, whole));
                self.code.bind(matched);
            }
        }
    }

    fn raise_mismatch(&mut self, whole: Register, reason: &str, shown: &[Register]) {
        let mut parts = Vec::new();
        for (index, text) in reason.split('%').enumerate() {
            if !text.is_empty() {
                parts.push(self.frozen_string(text.as_bytes(), Encoding::UTF_8).operand());
            }
            if let Some(&value) = shown.get(index) {
                let inspected = self.sent(value, sym!("inspect"), []);
                self.perform(Operation::Stringify, [inspected.operand()], Target::Into(inspected));
                parts.push(inspected.operand());
            }
        }
        let reason = self.performed(Operation::Interpolate(Encoding::UTF_8), parts);
        self.raise(Operation::NoMatchingPattern, &[whole.operand(), reason.operand()]);
    }

    fn pattern(&mut self, node: &Node<'a>, subject: Subject, failure: Failure) {
        self.nested(|this| {
            this.locate(&node.location());
            match node {
                _ if let Some(inner) = parenthesized(node) => this.pattern(&inner, subject, failure),
                _ if let Some(implicit) = node.as_implicit_node() => this.pattern(&implicit.value(), subject, failure),
                Node::LocalVariableTargetNode { .. } => this.bind_variable(node, subject.value),
                _ if let Some(capture) = node.as_capture_pattern_node() => {
                    this.pattern(&capture.value(), subject, failure);
                    this.bind_variable(&capture.target().as_node(), subject.value);
                }
                _ if let Some(either) = node.as_alternation_pattern_node() => {
                    let (second, matched) = (this.code.label(), this.code.label());
                    this.pattern(&either.left(), subject, Failure::Jump(second));
                    this.code.jump(matched);
                    this.code.bind(second);
                    this.pattern(&either.right(), subject, failure);
                    this.code.bind(matched);
                }
                _ if let Some(guard) = node.as_if_node() => {
                    this.pattern(&guarded(guard.statements()), subject, failure);
                    this.guard(&guard.predicate(), true, failure);
                }
                _ if let Some(guard) = node.as_unless_node() => {
                    this.pattern(&guarded(guard.statements()), subject, failure);
                    this.guard(&guard.predicate(), false, failure);
                }
                _ if let Some(array) = node.as_array_pattern_node() => this.array_pattern(&array, subject, failure),
                _ if let Some(find) = node.as_find_pattern_node() => this.find_pattern(&find, subject, failure),
                _ if let Some(hash) = node.as_hash_pattern_node() => this.hash_pattern(&hash, subject.value, failure),
                _ if let Some(pin) = node.as_pinned_variable_node() => {
                    this.value_pattern(&pin.variable(), subject.value, failure);
                }
                _ if let Some(pin) = node.as_pinned_expression_node() => {
                    this.value_pattern(&pin.expression(), subject.value, failure);
                }
                _ => this.value_pattern(node, subject.value, failure),
            }
        });
    }

    fn bind_variable(&mut self, node: &Node<'a>, value: Register) {
        let place = self.place(node);
        self.write_place(&place, value.operand());
    }

    fn guard(&mut self, predicate: &Node<'a>, truth: bool, failure: Failure) {
        match failure {
            Failure::Jump(label) => self.jump_if(predicate, !truth, label),
            Failure::Raise(whole) => {
                let passed = self.code.label();
                self.jump_if(predicate, truth, passed);
                self.raise_mismatch(whole, "guard clause does not return true", &[]);
                self.code.bind(passed);
            }
        }
    }

    fn value_pattern(&mut self, node: &Node<'a>, value: Register, failure: Failure) {
        let pattern = self.register_before(node, matches!(failure, Failure::Jump(_)));
        let matches = self.sent(pattern, sym!("==="), [value.operand()]);
        self.expect(matches, failure, "% === % does not return true", &[pattern, value]);
    }

    fn constant_pattern(&mut self, constant: Option<Node<'a>>, value: Register, failure: Failure) {
        if let Some(constant) = constant {
            self.nested(|this| this.value_pattern(&constant, value, failure));
        }
    }

    /// The subject's Array and its length, which is `count`, or at least that if `open`.
    fn deconstruct(&mut self, subject: Subject, count: usize, open: bool, failure: Failure) -> (Register, Register) {
        let known = self.code.label();
        let array = subject.deconstructed.unwrap_or_else(|| self.code.temporary());
        if subject.deconstructed.is_some() {
            self.code.branch(Condition::Given, array, known);
        }
        self.perform(Operation::Deconstruct, [subject.value.operand()], Target::Into(array));
        self.code.bind(known);
        self.expect(array, failure, "% does not respond to #deconstruct", &[subject.value]);

        let length = self.code.temporary();
        self.code.emit(Instruction::ArrayLength { dst: length, array });
        let (comparison, more) = if open { (sym!(">="), "+") } else { (sym!("=="), "") };
        let fits = self.sent(length, comparison, [integer(count as i64)]);
        self.expect(fits, failure, &format!("% length mismatch (given %, expected {count}{more})"), &[array, length]);
        (array, length)
    }

    fn element_pattern(&mut self, node: &Node<'a>, array: Register, index: Operand, failure: Failure) {
        self.nested(|this| {
            let dst = this.code.temporary();
            this.code.emit(Instruction::ArrayAt { dst, array, index });
            this.pattern(node, Subject::uncached(dst), failure);
        });
    }

    fn array_pattern(&mut self, node: &ArrayPatternNode<'a>, subject: Subject, failure: Failure) {
        self.constant_pattern(node.constant(), subject.value, failure);
        let (front, back) = (node.requireds().len(), node.posts().len());
        let (array, _) = self.deconstruct(subject, front + back, node.rest().is_some(), failure);
        for (element, index) in node.requireds().iter().zip(0..) {
            self.element_pattern(&element, array, integer(index), failure);
        }
        if let Some(rest) = node.rest() {
            let (place, middle) =
                (self.place(&rest), Operation::ArrayMiddle { front: front as u32, back: back as u32 });
            self.compute_into(&place, |this, target| this.perform(middle, [array.operand()], target));
        }
        for (element, index) in node.posts().iter().zip(-(back as i64)..) {
            self.element_pattern(&element, array, integer(index), failure);
        }
    }

    fn find_pattern(&mut self, node: &FindPatternNode<'a>, subject: Subject, failure: Failure) {
        self.constant_pattern(node.constant(), subject.value, failure);
        let count = node.requireds().len();
        let (array, length) = self.deconstruct(subject, count, true, failure);
        let last_start = self.sent(length, sym!("-"), [integer(count as i64)]);
        let start = self.in_register(integer(0));

        let (advance, found, head) = (self.code.label(), self.code.label(), self.code.here());
        let remains = self.sent(start, sym!("<="), [last_start.operand()]);
        self.expect(remains, failure, "% does not match to find pattern", &[array]);
        for (element, offset) in node.requireds().iter().zip(0..) {
            let index = if offset == 0 { start } else { self.sent(start, sym!("+"), [integer(offset)]) };
            self.element_pattern(&element, array, index.operand(), Failure::Jump(advance));
        }
        self.code.jump(found);
        self.code.bind(advance);
        self.send(CallKind::Functional, start, sym!("+"), [integer(1)], Target::Into(start));
        self.code.emit(Instruction::Loop { target: head });
        self.code.bind(found);

        let (before, after) = (self.place(&node.left().as_node()), self.place(&node.right()));
        self.compute_into(&before, |this, target| {
            this.send(CallKind::Functional, array, sym!("[]"), [integer(0), start.operand()], target);
        });
        self.compute_into(&after, |this, target| {
            let end = this.sent(start, sym!("+"), [integer(count as i64)]);
            this.send(CallKind::Functional, array, sym!("[]"), [end.operand(), length.operand()], target);
        });
    }

    fn hash_pattern(&mut self, node: &HashPatternNode<'a>, value: Register, failure: Failure) {
        self.constant_pattern(node.constant(), value, failure);
        let pairs = node.elements().iter().filter_map(|pair| pair.as_assoc_node());
        let pairs: Vec<_> = pairs.filter_map(|pair| Some((self.symbol_literal(&pair.key())?, pair.value()))).collect();
        if pairs.len() < node.elements().len() {
            return self.fail("expected a plain symbol as the key of a hash pattern");
        }
        let rest = node.rest();
        let forbids_rest = matches!(rest, Some(Node::NoKeywordsParameterNode { .. }));
        let named_rest = rest.as_ref().and_then(Node::as_assoc_splat_node).and_then(|rest| rest.value());
        let is_empty = pairs.is_empty() && rest.is_none();
        let removes_keys = forbids_rest || named_rest.is_some();

        let keys = match removes_keys || is_empty {
            true => NIL,
            false => self.new_array(pairs.iter().map(|pair| symbol(pair.0)).collect::<Vec<_>>()).operand(),
        };
        let mut hash = self.performed(Operation::DeconstructKeys, [value.operand(), keys]);
        self.expect(hash, failure, "% does not respond to #deconstruct_keys", &[value]);
        if removes_keys {
            hash = self.sent(hash, sym!("dup"), []);
        }
        for &(key, _) in &pairs {
            self.nested(|this| {
                let present = this.sent(hash, sym!("key?"), [symbol(key)]);
                this.expect_or(present, failure, |this, whole| {
                    this.raise(Operation::NoMatchingPatternKey, &[whole.operand(), hash.operand(), symbol(key)]);
                });
            });
        }
        for (key, pattern) in &pairs {
            self.nested(|this| {
                let entry = this.sent(hash, if removes_keys { sym!("delete") } else { sym!("[]") }, [symbol(*key)]);
                this.pattern(pattern, Subject::uncached(entry), failure);
            });
        }
        if let Some(rest) = named_rest {
            self.bind_variable(&rest, hash);
        } else if forbids_rest || is_empty {
            let empty = self.sent(hash, sym!("empty?"), []);
            self.expect(empty, failure, if is_empty { "% is not empty" } else { "rest of % is not empty" }, &[hash]);
        }
    }
}
