//! The forms that only the runtime's own Ruby files have: `Primitive`, and a `block_given?` that is not a call.

use jrun_bytecode::{Instruction, Operand};
use ruby_prism::{CallNode, Node};

use super::Compiler;
use super::arguments::argument_nodes;
use super::operands::{FALSE, Target, UNDEFINED};

impl<'a> Compiler<'a> {
    pub fn is_primitive_module(&self, node: &Node<'a>) -> bool {
        self.request.source.builtin
            && node.as_constant_read_node().is_some_and(|constant| constant.name().as_slice() == b"Primitive")
    }

    /// The arguments of `node`, if it is `Primitive.name(...)`.
    pub fn primitive_arguments(&self, node: &Node<'a>, name: &str) -> Option<Vec<Node<'a>>> {
        let call = node.as_call_node()?;
        let matches = self.is_primitive_module(&call.receiver()?) && call.name().as_slice() == name.as_bytes();
        matches.then(|| argument_nodes(call.arguments()))
    }

    /// Compiles `call` if it stands for an instruction, and says whether it did.
    pub fn primitive(&mut self, call: &CallNode<'a>, target: Target) -> bool {
        let name = call.name().as_slice();
        match call.receiver() {
            None if name == b"block_given?" => self.block_given(target),
            Some(receiver) if self.is_primitive_module(&receiver) => {
                let nodes = argument_nodes(call.arguments());
                match (name, nodes.len()) {
                    (b"undefined", 0) => self.deliver(UNDEFINED, target),
                    (b"given?", 1) => self.truth_of(&call.as_node(), target),
                    (b"array_length", 1) => {
                        let array = self.register(&nodes[0]);
                        self.produce(target, |dst| Instruction::ArrayLength { dst, array });
                    }
                    (b"array_at", 2) => {
                        let operands = self.operands(&nodes);
                        let array = self.in_register(operands[0]);
                        self.produce(target, |dst| Instruction::ArrayAt { dst, array, index: operands[1] });
                    }
                    (b"array_push", 2) => {
                        let operands = self.operands(&nodes);
                        let (array, item) = (self.in_register(operands[0]), self.in_register(operands[1]));
                        self.code.emit(Instruction::ArrayPush { array, item });
                        self.deliver(Operand::Register(array), target);
                    }
                    _ => return false,
                }
            }
            _ => return false,
        }
        true
    }

    pub fn block_given(&mut self, target: Target) {
        match self.method_depth() {
            Some(depth) => self.produce(target, |dst| Instruction::BlockGiven { dst, depth }),
            None => self.deliver(FALSE, target),
        }
    }
}
