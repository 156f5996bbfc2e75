//! Method calls, `yield` and `super`.

use jrun_bytecode::{
    BlockArgument, Call, CallKeywords, CallKind, Condition, Immediate, Instruction, KeywordRest, MatchPart, Operand,
    Operation, Register, Symbol, Variable, sym,
};
use ruby_prism::{CallNode, ForwardingSuperNode, MatchWriteNode, Node, SuperNode, YieldNode};

use super::Compiler;
use super::arguments::{Arguments, Plan, argument_nodes};
use super::operands::{AsOperand, NIL, Target, is_inert, parenthesized};

/// Only a literal `self` may be the receiver of a private method.
pub fn call_kind(receiver: Option<&Node<'_>>) -> CallKind {
    match receiver {
        None | Some(Node::SelfNode { .. }) => CallKind::Functional,
        Some(_) => CallKind::Explicit,
    }
}

/// Whether the call looks like one that needs its caller's locals.
fn suggests_boxing(call: &CallNode<'_>, name: &[u8]) -> bool {
    let count = || call.arguments().map_or(0, |arguments| arguments.arguments().len());
    let is_kernel = |node: Node<'_>| node.as_constant_read_node().is_some_and(|c| c.name().as_slice() == b"Kernel");
    match name {
        b"binding" => count() == 0 && call.receiver().is_none_or(is_kernel),
        b"eval" => count() == 1 && call.receiver().is_none_or(is_kernel),
        b"instance_eval" | b"class_eval" | b"module_eval" => count() > 0,
        _ => false,
    }
}

fn is_sum(call: &CallNode<'_>) -> bool {
    call.name().as_slice() == b"+" && !call.is_safe_navigation()
}

/// The name of the core method that the call looks like, if that is one which keeps its block.
fn proc_maker(call: &CallNode<'_>, name: Symbol) -> Option<Symbol> {
    match name.bytes() {
        b"proc" | b"lambda" | b"at_exit" | b"trap" if call.receiver().is_none() => Some(name),
        b"define_method" | b"define_singleton_method" => Some(name),
        b"new" => {
            let class = call.receiver()?.as_constant_read_node()?.name().as_slice();
            let keepers = ["Proc", "Thread", "Fiber", "Enumerator", "Hash"];
            keepers
                .into_iter()
                .find(|keeper| keeper.as_bytes() == class)
                .map(|keeper| name.affixed(&format!("{keeper}."), ""))
        }
        _ => None,
    }
}

impl<'a> Compiler<'a> {
    pub fn invoke(&mut self, kind: CallKind, receiver: Register, name: Symbol, arguments: Arguments, target: Target) {
        let Arguments { operands, splat, keywords, block } = arguments;
        let operands = operands.into();
        self.produce(target, |dst| {
            let call = Call { dst, kind, receiver, name, operands, splat, keywords, block, continues_sum: false };
            Instruction::Call(Box::new(call))
        });
    }

    /// A call with positional arguments only.
    pub fn send<const N: usize>(
        &mut self,
        kind: CallKind,
        receiver: Register,
        name: Symbol,
        operands: [Operand; N],
        target: Target,
    ) {
        self.invoke(kind, receiver, name, Arguments::plain(operands), target);
    }

    /// An implicit call, which ignores visibility, into a new temporary.
    pub fn sent<const N: usize>(&mut self, receiver: Register, name: Symbol, operands: [Operand; N]) -> Register {
        let result = self.code.temporary();
        self.send(CallKind::Functional, receiver, name, operands, Target::Into(result));
        result
    }

    /// Like [`Self::register`], for a use that does not need a `&block` to be a Proc.
    pub fn peek(&mut self, node: &Node<'a>) -> Register {
        match self.variable_read_by(node) {
            Some(variable) => self.peek_local(variable),
            None => self.register(node),
        }
    }

    pub fn call(&mut self, call: &CallNode<'a>, target: Target) {
        if self.request.source.builtin && self.primitive(call, target) {
            return;
        }
        if call.is_attribute_write() {
            return self.attribute_write(call, target);
        }
        self.lend(target);
        let top = self.code.top;
        let name = self.symbol(call.name());
        let plan = self.plan(argument_nodes(call.arguments()), call.block(), true);
        let receiver = match call.receiver() {
            None => Register::SELF,
            Some(node) if name == sym!("call") && plan.is_inert() && plan.is_plain() => self.peek(&node),
            Some(node)
                if let Some(string) = node.as_string_node()
                    && name == sym!("freeze")
                    && call.arguments().is_none() =>
            {
                self.frozen_literal(&string)
            }
            Some(node) => {
                let receiver = self.register_before(&node, plan.is_inert());
                if is_sum(call)
                    && parenthesized(&node).unwrap_or(node).as_call_node().is_some_and(|inner| is_sum(&inner))
                {
                    self.code.last_call().into_iter().for_each(|inner| inner.continues_sum = true);
                }
                receiver
            }
        };
        self.finish_call(call, receiver, plan, top, target);
    }

    /// Compiles a call whose receiver has been evaluated.
    pub fn call_on(&mut self, call: &CallNode<'a>, receiver: Register, target: Target) {
        let plan = self.plan(argument_nodes(call.arguments()), call.block(), true);
        self.finish_call(call, receiver, plan, self.code.top, target);
    }

    /// The temporaries from `top` on are free once the call has read its operands.
    fn finish_call(&mut self, call: &CallNode<'a>, receiver: Register, plan: Plan<'a>, top: usize, target: Target) {
        let skip = self.code.label();
        if call.is_safe_navigation() {
            self.code.branch(Condition::Nil, receiver, skip);
        }
        let arguments = self.arguments(plan);
        let name = self.symbol(call.name());
        let kind = if call.is_variable_call() { CallKind::Variable } else { call_kind(call.receiver().as_ref()) };
        if let Some(message) = call.message_loc().or_else(|| call.opening_loc()) {
            self.locate(&message);
        }
        if suggests_boxing(call, name.bytes()) {
            self.hint_boxing(name);
        }
        if let (BlockArgument::Literal(_), Some(cause)) = (&arguments.block, proc_maker(call, name)) {
            self.hint_proc(cause);
        }
        self.code.top = top;
        self.invoke(kind, receiver, name, arguments, target);
        if call.is_safe_navigation() {
            self.deliver_at(skip, NIL, target);
        }
    }

    /// `receiver.name = value` and `receiver[index] = value`, whose result is the value.
    fn attribute_write(&mut self, call: &CallNode<'a>, target: Target) {
        let mut nodes = argument_nodes(call.arguments());
        let (Some(receiver_node), Some(value)) = (call.receiver(), nodes.pop()) else {
            return self.fail("unexpected syntax in an assignment");
        };
        let only_values = nodes.iter().all(|node| node.as_splat_node().is_none());
        let plan = self.plan(nodes, None, only_values && is_inert(&value));
        let receiver = self.register_before(&receiver_node, plan.is_inert());
        let skip = self.code.label();
        if call.is_safe_navigation() {
            self.code.branch(Condition::Nil, receiver, skip);
        }
        let mut arguments = self.arguments(plan);
        let value = self.operand_before(&value, target == Target::Discard);
        self.push_argument(&mut arguments, value);
        let name = self.symbol(call.name());
        if let Some(message) = call.message_loc() {
            self.locate(&message);
        }
        self.invoke(call_kind(Some(&receiver_node)), receiver, name, arguments, Target::Discard);
        self.deliver(value, target);
        if call.is_safe_navigation() {
            self.deliver_at(skip, NIL, target);
        }
    }

    /// `/(?<name>.)/ =~ text`
    pub fn named_captures(&mut self, write: &MatchWriteNode<'a>, target: Target) {
        let result = self.holder(target);
        self.expression(&write.call().as_node(), result);
        for local in write.targets().iter().filter_map(|local| local.as_local_variable_target_node()) {
            self.nested(|this| {
                let name = this.symbol(local.name());
                let variable = this.find_variable(name, local.depth());
                let group = this.performed(Operation::GetMatchPart(MatchPart::Named(name)), []);
                this.write_local(variable, group.operand());
            });
        }
        self.release(result, target);
    }

    pub fn yield_(&mut self, call: &YieldNode<'a>, target: Target) {
        let Some(depth) = self.method_depth() else { return self.fail("Invalid yield") };
        self.lend(target);
        let top = self.code.top;
        let plan = self.plan(argument_nodes(call.arguments()), None, true);
        let arguments = self.arguments(plan);
        self.code.top = top;
        self.invoke(CallKind::Yield { depth }, Register::SELF, sym!("yield"), arguments, target);
    }

    pub fn explicit_super(&mut self, call: &SuperNode<'a>, target: Target) {
        let plan = self.plan(argument_nodes(call.arguments()), call.block(), true);
        let arguments = self.arguments(plan);
        self.invoke_super(false, arguments, target);
    }

    pub fn bare_super(&mut self, call: &ForwardingSuperNode<'a>, target: Target) {
        let mut arguments = self.method_depth().map_or(Arguments::plain([]), |depth| self.own_arguments(depth));
        arguments.block = self.block_argument(call.block().map(|block| block.as_node()));
        self.invoke_super(true, arguments, target);
    }

    fn invoke_super(&mut self, implicit: bool, mut arguments: Arguments, target: Target) {
        if let (BlockArgument::None, Some(depth)) = (arguments.block, self.method_depth()) {
            arguments.block = BlockArgument::Inherited { depth };
        }
        self.invoke(CallKind::Super { implicit }, Register::SELF, sym!("super"), arguments, target);
    }

    /// The current values of the parameters of the method `depth` levels out.
    fn own_arguments(&mut self, depth: u16) -> Arguments {
        let parameters = self.scope_at(depth).parameters.clone();
        let gathers = parameters.rest && parameters.post > 0;
        let merges = parameters.keyword_rest == KeywordRest::Collect && !parameters.keywords.is_empty();
        let read = |slot| {
            let variable = Variable { depth, slot: Register(slot as u16) };
            if !gathers && !merges {
                return self.local_register(variable).operand();
            }
            // Gathering and merging may run `to_a` and `to_hash`.
            let value = self.code.temporary();
            self.read_local(variable, Target::Into(value));
            value.operand()
        };
        let mut positional: Vec<_> = (1..=parameters.slots()).map(read).collect();
        let mut keyword_values = positional.split_off(parameters.positional_slots());

        if gathers {
            let tail = positional.split_off((parameters.required + parameters.optional) as usize);
            let (array, post) = (self.new_array([]), self.new_array(&tail[1..]));
            self.append_splat(array, tail[0]);
            self.append_splat(array, post);
            positional.push(array.operand());
        }
        let names = parameters.keywords.iter().map(|keyword| keyword.name);
        if merges {
            let hash = self.performed(Operation::NewHash, []).operand();
            self.perform(Operation::HashMerge, [hash, keyword_values[names.len()]], Target::Discard);
            let keys = names.clone().map(|name| Operand::Immediate(Immediate::Symbol(name)));
            let pairs = keys.zip(keyword_values).flat_map(<[Operand; 2]>::from);
            self.perform(Operation::HashInsert, [hash].into_iter().chain(pairs).collect::<Vec<_>>(), Target::Discard);
            keyword_values = vec![hash];
        }
        let keywords = match parameters.keyword_rest {
            KeywordRest::Collect => CallKeywords::Splat,
            _ if keyword_values.is_empty() => CallKeywords::None,
            _ => CallKeywords::Named(names.collect()),
        };
        positional.extend(keyword_values);
        Arguments { operands: positional, splat: parameters.rest, keywords, block: BlockArgument::None }
    }
}
