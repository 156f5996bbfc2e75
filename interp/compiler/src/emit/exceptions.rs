//! `rescue`, `else` and `ensure`.

use jrun_bytecode::{Condition, HandlerKind, Instruction, Operation, Register};
use ruby_prism::{BeginNode, Node, RescueModifierNode, RescueNode, StatementsNode};

use super::Compiler;
use super::builder::Label;
use super::collections::is_splat;
use super::jumps::Control;
use super::operands::{AsOperand, Target};

/// `ensure` bodies within `ensure` bodies multiply, so the number of copies in one source is limited.
const MAX_ENSURE_COPIES: u32 = 500_000;

/// One `rescue` clause, in either syntax.
struct Clause<'a> {
    line: i32,
    classes: Vec<Node<'a>>,
    reference: Option<Node<'a>>,
    body: Option<Node<'a>>,
}

impl<'a> Compiler<'a> {
    /// Compiles `body` under a handler whose registers are the next two temporaries, and gives the handler's label.
    pub fn protect(
        &mut self,
        kind: HandlerKind,
        ensure: Option<StatementsNode<'a>>,
        body: impl FnOnce(&mut Self),
    ) -> Label {
        let region = self.code.open_region(kind, Register(self.code.top as u16));
        let handler = region.target;
        self.cover(Control::Covered { region, ensure, retry: None }, body);
        handler
    }

    /// Compiles the code at `handler`, which is given the register of what was caught.
    pub fn handle(&mut self, handler: Label, retry: Option<Label>, body: impl FnOnce(&mut Self, Register)) {
        self.nested(|this| {
            let (error, _saved) = (this.code.temporary(), this.code.temporary());
            this.code.bind(handler);
            let region = this.code.open_region(HandlerKind::RestoreErrorInfo, error);
            this.cover(Control::Covered { region, ensure: None, retry }, |this| body(this, error));
        });
    }

    fn cover(&mut self, control: Control<'a>, body: impl FnOnce(&mut Self)) {
        self.controls.push(control);
        self.nested(body);
        if let Some(Control::Covered { region, .. }) = self.controls.pop() {
            self.code.close_region(&region);
        }
    }

    pub fn ensure_body(&mut self, body: &StatementsNode<'a>) {
        self.ensure_copies += 1;
        if self.ensure_copies > MAX_ENSURE_COPIES {
            self.fail("ensure clauses are nested too deeply");
        }
        self.expression(&body.as_node(), Target::Discard);
    }

    pub fn begin(&mut self, begin: &BeginNode<'a>, target: Target) {
        let ensure = || begin.ensure_clause()?.statements();
        let Some(cleanup) = ensure() else { return self.begin_without_ensure(begin, target) };
        let (holder, end) = (self.holder(target), self.code.label());
        let handler = self.protect(HandlerKind::Ensure, ensure(), |this| this.begin_without_ensure(begin, holder));
        self.ensure_body(&cleanup);
        self.release(holder, target);
        self.code.jump(end);
        self.handle(handler, None, |this, error| {
            this.ensure_body(&cleanup);
            this.code.emit(Instruction::Rethrow { error });
        });
        self.code.bind(end);
    }

    fn begin_without_ensure(&mut self, begin: &BeginNode<'a>, target: Target) {
        let clauses = std::iter::successors(begin.rescue_clause(), RescueNode::subsequent).map(|clause| Clause {
            line: self.line(&clause.location()),
            classes: clause.exceptions().iter().collect(),
            reference: clause.reference(),
            body: clause.statements().map(|body| body.as_node()),
        });
        let clauses: Vec<_> = clauses.collect();
        if clauses.is_empty() {
            return self.statements(begin.statements(), target);
        }
        let body = begin.statements().map(|body| body.as_node());
        self.rescue(body, clauses, begin.else_clause().map(|clause| clause.as_node()), target);
    }

    pub fn rescue_modifier(&mut self, node: &RescueModifierNode<'a>, target: Target) {
        let line = self.line(&node.keyword_loc());
        let clause = Clause { line, classes: Vec::new(), reference: None, body: Some(node.rescue_expression()) };
        self.rescue(Some(node.expression()), vec![clause], None, target);
    }

    fn rescue(&mut self, body: Option<Node<'a>>, clauses: Vec<Clause<'a>>, success: Option<Node<'a>>, target: Target) {
        let (retry, end, start) = (self.code.label(), self.code.label(), self.code.here());
        let body_target = if success.is_some() { Target::Discard } else { target };
        let handler = self.protect(HandlerKind::Rescue, None, |this| this.optional(body, body_target));
        if let Some(success) = success {
            self.expression(&success, target);
        }
        self.code.jump(end);
        self.handle(handler, Some(retry), |this, error| {
            for clause in clauses {
                this.nested(|this| this.rescue_clause(clause, error, end, target));
            }
            this.code.emit(Instruction::Rethrow { error });
        });
        self.code.repeat_from(retry, start);
        self.code.bind(end);
    }

    /// Falls through if the clause does not take `error`.
    fn rescue_clause(&mut self, clause: Clause<'a>, error: Register, end: Label, target: Target) {
        let (taken, refused) = (self.code.label(), self.code.label());
        self.code.line = clause.line;
        if clause.classes.is_empty() {
            let matches = self.performed(Operation::RescueMatches, [error.operand()]);
            self.code.branch(Condition::Truthy, matches, taken);
        }
        for class in clause.classes {
            self.nested(|this| {
                let (operation, class) = match is_splat(&class) {
                    true => (Operation::RescueMatchesAny, this.array_of(&[class]).operand()),
                    false => (Operation::RescueMatches, this.operand(&class)),
                };
                let matches = this.performed(operation, [error.operand(), class]);
                this.code.branch(Condition::Truthy, matches, taken);
            });
        }
        self.code.jump(refused);
        self.code.bind(taken);
        if let Some(reference) = clause.reference {
            let place = self.place(&reference);
            self.write_place(&place, error.operand());
        }
        let holder = self.holder(target);
        self.optional(clause.body, holder);
        self.restore_error_info(error);
        self.release(holder, target);
        self.code.jump(end);
        self.code.bind(refused);
    }
}
