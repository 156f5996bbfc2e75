//! Assignments to constants under the magic comment `shareable_constant_value`.

use jrun_bytecode::{CallKind, Operand, Operation, Register, Symbol, sym};
use ruby_prism::{ConstantPathNode, Node, ShareableConstantNode};

use super::Compiler;
use super::operands::{AsOperand, Target};

/// The directive for the assignment that is being compiled.
#[derive(Clone)]
pub enum Sharing {
    /// Literals are frozen, and any other value must be shareable. It holds the constant's path, for the error.
    Literal(Vec<u8>),
    Everything,
    Copy,
}

fn format_path(path: &ConstantPathNode<'_>) -> Vec<u8> {
    let scope = match path.parent() {
        None => Vec::new(),
        Some(parent) if let Some(outer) = parent.as_constant_path_node() => format_path(&outer),
        Some(parent) if let Some(read) = parent.as_constant_read_node() => read.name().as_slice().to_vec(),
        Some(_) => b"...".to_vec(),
    };
    [&scope[..], b"::", path.name().map_or(&[][..], |name| name.as_slice())].concat()
}

/// Returns the constant that `write` assigns, as error messages name it.
fn format_constant(write: &Node<'_>) -> Vec<u8> {
    match write {
        _ if let Some(node) = write.as_constant_write_node() => node.name().as_slice().to_vec(),
        _ if let Some(node) = write.as_constant_and_write_node() => node.name().as_slice().to_vec(),
        _ if let Some(node) = write.as_constant_or_write_node() => node.name().as_slice().to_vec(),
        _ if let Some(node) = write.as_constant_operator_write_node() => node.name().as_slice().to_vec(),
        _ if let Some(node) = write.as_constant_path_write_node() => format_path(&node.target()),
        _ if let Some(node) = write.as_constant_path_and_write_node() => format_path(&node.target()),
        _ if let Some(node) = write.as_constant_path_or_write_node() => format_path(&node.target()),
        _ if let Some(node) = write.as_constant_path_operator_write_node() => format_path(&node.target()),
        _ => Vec::new(),
    }
}

impl<'a> Compiler<'a> {
    pub fn compile_shareable_constant(&mut self, node: &ShareableConstantNode<'a>, target: Target) {
        let write = node.write();
        let sharing = match node {
            _ if node.is_literal() => Sharing::Literal(format_constant(&write)),
            _ if node.is_experimental_copy() => Sharing::Copy,
            _ => Sharing::Everything,
        };
        self.compile_assignment(&write, Some(&sharing), target);
    }

    /// Evaluates the right side `node`, and applies `sharing` to it.
    pub fn compile_shareable_value(&mut self, node: &Node<'a>, sharing: &Sharing) -> Operand {
        let value = match sharing {
            Sharing::Literal(path) => self.compile_checked_literal(node, path),
            Sharing::Everything | Sharing::Copy => self.pinned(node),
        };
        let method =
            if matches!(sharing, Sharing::Copy) { sym!("make_shareable_copy") } else { sym!("make_shareable") };
        self.call_primitive(method, [value]).operand()
    }

    fn call_primitive<const N: usize>(&mut self, name: Symbol, operands: [Operand; N]) -> Register {
        let module = self.performed(Operation::PrimitiveModule, []);
        self.send(CallKind::Functional, module, name, operands, Target::Into(module));
        module
    }

    /// Evaluates `node`, and checks that each of its parts that is not a literal is shareable.
    fn compile_checked_literal(&mut self, node: &Node<'a>, path: &[u8]) -> Operand {
        let result = self.code.temporary();
        self.nested(|this| match node {
            Node::StringNode { .. } | Node::InterpolatedStringNode { .. } | Node::SourceFileNode { .. } => {
                this.expression(node, Target::Into(result));
            }
            _ if let Some(array) = node.as_array_node() => {
                this.array(&[], Target::Into(result));
                for element in &array.elements() {
                    this.nested(|this| this.append_checked_element(result, &element, path));
                }
            }
            _ if let Some(hash) = node.as_hash_node() => {
                this.perform(Operation::NewHash, [], Target::Into(result));
                for element in &hash.elements() {
                    this.nested(|this| this.insert_checked_pair(result, &element, path));
                }
            }
            _ => {
                let value = this.pinned(node);
                let checked = this.ensure_shareable(value, path);
                this.deliver(checked, Target::Into(result));
            }
        });
        result.operand()
    }

    fn ensure_shareable(&mut self, value: Operand, path: &[u8]) -> Register {
        let path = self.frozen_string(path, self.encoding);
        self.call_primitive(sym!("ensure_shareable"), [value, path.operand()])
    }

    fn append_checked_element(&mut self, array: Register, element: &Node<'a>, path: &[u8]) {
        let items = if element.as_splat_node().is_some() {
            let items = self.array_of(std::slice::from_ref(element));
            self.send(CallKind::Functional, items, sym!("freeze"), [], Target::Discard);
            self.ensure_shareable(items.operand(), path)
        } else {
            let item = self.compile_checked_literal(element, path);
            self.new_array([item])
        };
        self.append_splat(array, items);
    }

    fn insert_checked_pair(&mut self, hash: Register, element: &Node<'a>, path: &[u8]) {
        if let Some(pair) = element.as_assoc_node() {
            let key = self.compile_checked_literal(&pair.key(), path);
            let value = self.compile_checked_literal(&pair.value(), path);
            self.perform(Operation::HashInsert, [hash.operand(), key, value], Target::Discard);
        } else if let Some(splat) = element.as_assoc_splat_node() {
            let other = match splat.value() {
                Some(value) => self.compile_checked_literal(&value, path),
                None => self.double_splatted(&splat),
            };
            self.perform(Operation::HashMerge, [hash.operand(), other], Target::Discard);
        }
    }
}
