//! Array, Hash and Range literals. Long ones are built in batches, so that they need few registers.

use jrun_bytecode::{Immediate, Instruction, Operand, Operation, Register, sym};
use ruby_prism::{AssocNode, AssocSplatNode, Node, NodeList, RangeNode};

use super::Compiler;
use super::operands::{AsOperand, NIL, Target, is_inert};

const BATCH: usize = 64;

/// Returns whether `node` stands for any number of positional values: `*value`, or that part of `...`.
pub fn is_splat(node: &Node<'_>) -> bool {
    matches!(node, Node::SplatNode { .. } | Node::ForwardingArgumentsNode { .. })
}

/// Returns whether `node` is a list of double splats without braces, which adds no element if the result is empty.
fn is_double_splat_list(node: &Node<'_>) -> bool {
    let is_double_splat = |element: Node<'_>| element.as_assoc_splat_node().is_some();
    node.as_keyword_hash_node().is_some_and(|hash| hash.elements().iter().all(is_double_splat))
}

/// Returns how many of `nodes` can go into the next instruction: those before the first splat, up to a batch.
fn batch_length(nodes: &[Node<'_>]) -> usize {
    let is_single =
        |node: &&Node<'_>| !is_splat(node) && node.as_assoc_splat_node().is_none() && !is_double_splat_list(node);
    nodes.iter().take(BATCH).take_while(is_single).count()
}

impl<'a> Compiler<'a> {
    pub fn array(&mut self, elements: &[Node<'a>], target: Target) {
        if target == Target::Discard && !elements.iter().any(is_splat) {
            return elements.iter().for_each(|element| self.expression(element, target));
        }
        let (first, mut rest) = elements.split_at(batch_length(elements));
        if rest.is_empty() {
            return self.plain_array(first, target);
        }
        let array = self.scratch(target);
        self.plain_array(first, Target::Into(array));
        while let Some(next) = rest.first() {
            let batch;
            (batch, rest) = rest.split_at(batch_length(rest).max(1));
            self.nested(|this| match batch {
                _ if is_splat(next) => {
                    let items = this.splatted(next);
                    this.append_splat(array, items);
                }
                _ if is_double_splat_list(next) => {
                    let hash = this.operand(next);
                    this.perform(Operation::ArrayAppendKeywords, [array.operand(), hash], Target::Discard);
                }
                [only] => {
                    let item = this.register(only);
                    this.code.emit(Instruction::ArrayPush { array, item });
                }
                _ => {
                    let items = this.code.temporary();
                    this.plain_array(batch, Target::Into(items));
                    this.append_splat(array, items);
                }
            });
        }
        self.deliver(array, target);
    }

    fn plain_array(&mut self, elements: &[Node<'a>], target: Target) {
        self.nested(|this| {
            this.lend(target);
            let top = this.code.top;
            let items = this.operands(elements).into();
            this.code.top = top;
            this.produce(target, |dst| Instruction::NewArray { dst, items });
        });
    }

    /// A new Array of `elements` in a new temporary.
    pub fn array_of(&mut self, elements: &[Node<'a>]) -> Register {
        let array = self.code.temporary();
        self.nested(|this| this.array(elements, Target::Into(array)));
        array
    }

    pub fn new_array(&mut self, items: impl Into<Box<[Operand]>>) -> Register {
        let dst = self.code.temporary();
        self.code.emit(Instruction::NewArray { dst, items: items.into() });
        dst
    }

    pub fn append_splat(&mut self, array: Register, items: impl AsOperand) {
        self.perform(Operation::ArrayAppendSplat, [array.operand(), items.operand()], Target::Discard);
    }

    /// The value after a `*`.
    fn splatted(&mut self, splat: &Node<'a>) -> Operand {
        match splat.as_splat_node().and_then(|splat| splat.expression()) {
            Some(value) => self.operand(&value),
            None => {
                let rest = self.anonymous_parameter(sym!("*"));
                self.local_register(rest).operand()
            }
        }
    }

    /// The value after a `**`.
    pub fn double_splatted(&mut self, splat: &AssocSplatNode<'a>) -> Operand {
        match splat.value() {
            Some(value) => self.operand(&value),
            None => {
                let rest = self.anonymous_parameter(sym!("**"));
                self.local_register(rest).operand()
            }
        }
    }

    pub fn hash(&mut self, elements: &NodeList<'a>, target: Target) {
        let elements: Vec<_> = elements.iter().collect();
        let (first, mut rest) = elements.split_at(batch_length(&elements));
        if rest.is_empty() {
            return self.plain_hash(first, target);
        }
        let hash = self.scratch(target);
        self.plain_hash(first, Target::Into(hash));
        while let Some(next) = rest.first() {
            let batch;
            (batch, rest) = rest.split_at(batch_length(rest).max(1));
            self.nested(|this| {
                if let Some(splat) = next.as_assoc_splat_node() {
                    let other = this.double_splatted(&splat);
                    this.perform(Operation::HashMerge, [hash.operand(), other], Target::Discard);
                } else {
                    let mut operands = this.pairs(batch);
                    operands.insert(0, hash.operand());
                    this.perform(Operation::HashInsert, operands, Target::Discard);
                }
            });
        }
        self.deliver(hash, target);
    }

    fn plain_hash(&mut self, pairs: &[Node<'a>], target: Target) {
        self.nested(|this| {
            this.lend(target);
            let top = this.code.top;
            let operands = this.pairs(pairs);
            this.code.top = top;
            this.perform(Operation::NewHash, operands, target);
        });
    }

    fn pairs(&mut self, pairs: &[Node<'a>]) -> Vec<Operand> {
        let pairs = pairs.iter().filter_map(Node::as_assoc_node);
        let nodes: Vec<_> = pairs.flat_map(|pair: AssocNode<'a>| [pair.key(), pair.value()]).collect();
        let last_active = nodes.iter().rposition(|node| !is_inert(node)).unwrap_or(0);
        let operands = nodes.iter().enumerate().map(|(index, node)| match node.as_string_node() {
            Some(key) if index % 2 == 0 => self.frozen_literal(&key).operand(),
            _ => self.operand_before(node, index >= last_active),
        });
        operands.collect()
    }

    pub fn range(&mut self, range: &RangeNode<'a>, target: Target) {
        let (first, last) = (range.left(), range.right());
        let is_fixed = |end: &Node<'a>| matches!(self.immediate(end), Some(Immediate::Integer(_) | Immediate::Nil));
        let fixed = first.iter().chain(&last).all(is_fixed);
        let build = |this: &mut Self, target| {
            let first = first.map_or(NIL, |first| this.operand_before(&first, last.as_ref().is_none_or(is_inert)));
            let last = last.map_or(NIL, |last| this.operand(&last));
            this.perform(Operation::NewRange { exclusive: range.is_exclude_end() }, [first, last], target);
        };
        match (fixed, target) {
            (true, Target::Discard) => {}
            (true, _) => self.once(&range.as_node(), target, build),
            (false, _) => build(self, target),
        }
    }
}
