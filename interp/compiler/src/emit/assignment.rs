//! Assignment: plain, with an operator, conditional, and multiple.

use jrun_bytecode::{CallKind, Condition, Definition, Instruction, Operand, Operation, Symbol, Variable};
use ruby_prism::{MultiWriteNode, Node};

use super::Compiler;
use super::collections::is_splat;
use super::operands::{AsOperand, NIL, Target, is_inert};
use super::places::{Accessor, Place, Places};
use super::shareable::Sharing;

/// A longer list on the right of a multiple assignment becomes an Array, not a register for each value.
const MAX_PARALLEL_VALUES: usize = 256;

enum Form {
    Plain,
    Operator(Symbol),
    And,
    Or,
}

/// Lists Prism's assignment nodes: for each kind of place, its `+=`, `&&=`, `||=` and `=` forms.
macro_rules! assignment_nodes {
    ($($operator:ident, $and:ident, $or:ident $(, $plain:ident)? => |$this:ident, $n:ident| $place:expr;)*) => {
        pub fn is_assignment(node: &Node<'_>) -> bool {
            $(node.$operator().is_some() || node.$and().is_some() || node.$or().is_some()
                $(|| node.$plain().is_some())?)||*
        }

        /// Evaluates the left side of an assignment, and gives its form and its right side.
        fn left_side<'a>(compiler: &mut Compiler<'a>, node: &Node<'a>) -> Option<(Place, Form, Node<'a>)> {
            $(
                let $this = &mut *compiler;
                if let Some($n) = node.$operator() {
                    return Some(($place, Form::Operator($this.symbol($n.binary_operator())), $n.value()));
                }
                if let Some($n) = node.$and() {
                    return Some(($place, Form::And, $n.value()));
                }
                if let Some($n) = node.$or() {
                    return Some(($place, Form::Or, $n.value()));
                }
                $(if let Some($n) = node.$plain() {
                    return Some(($place, Form::Plain, $n.value()));
                })?
            )*
            None
        }
    };
}

assignment_nodes! {
    as_local_variable_operator_write_node, as_local_variable_and_write_node,
    as_local_variable_or_write_node, as_local_variable_write_node
        => |this, n| Place::Local(this.find_assigned_variable(n.name(), n.depth()));
    as_instance_variable_operator_write_node, as_instance_variable_and_write_node,
    as_instance_variable_or_write_node, as_instance_variable_write_node
        => |this, n| Place::Instance(this.symbol(n.name()));
    as_global_variable_operator_write_node, as_global_variable_and_write_node,
    as_global_variable_or_write_node, as_global_variable_write_node
        => |this, n| Place::Global(this.symbol(n.name()));
    as_class_variable_operator_write_node, as_class_variable_and_write_node,
    as_class_variable_or_write_node, as_class_variable_write_node
        => |this, n| Place::Class(this.symbol(n.name()));
    as_constant_operator_write_node, as_constant_and_write_node,
    as_constant_or_write_node, as_constant_write_node
        => |this, n| this.lexical_constant(n.name());
    as_constant_path_operator_write_node, as_constant_path_and_write_node,
    as_constant_path_or_write_node, as_constant_path_write_node
        => |this, n| this.scoped_constant(n.target().parent(), n.target().name());
    as_call_operator_write_node, as_call_and_write_node,
    as_call_or_write_node
        => |this, n| this.attribute(n.receiver(), n.read_name(), n.write_name(), n.is_safe_navigation());
    as_index_operator_write_node, as_index_and_write_node,
    as_index_or_write_node
        => |this, n| this.element(n.receiver(), n.arguments());
}

impl<'a> Compiler<'a> {
    /// Compiles `node` if it assigns to one place, and says whether it does.
    pub fn assignment(&mut self, node: &Node<'a>, target: Target) -> bool {
        self.compile_assignment(node, None, target)
    }

    /// Like [`Self::assignment`]. `sharing` is the directive of a magic comment, for an assignment to a constant.
    pub fn compile_assignment(&mut self, node: &Node<'a>, sharing: Option<&Sharing>, target: Target) -> bool {
        let Some((mut place, form, value)) = left_side(self, node) else { return false };
        let skip = self.code.label();
        if let Place::Accessor(Accessor { receiver, safe: safe @ true, .. }) = &mut place {
            self.code.branch(Condition::Nil, *receiver, skip);
            *safe = false;
        }
        match form {
            Form::Plain => self.assign(&place, &value, sharing, target),
            Form::Operator(operator) => self.update(&place, operator, &value, sharing, target),
            Form::And => self.assign_unless(Condition::Falsy, &place, &value, sharing, target),
            Form::Or => self.assign_unless(Condition::Truthy, &place, &value, sharing, target),
        }
        if self.code.is_used(skip) {
            self.deliver_at(skip, NIL, target);
        }
        true
    }

    fn assign(&mut self, place: &Place, value: &Node<'a>, sharing: Option<&Sharing>, target: Target) {
        if let Place::Local(Variable { depth: 0, slot }) = *place {
            self.expression(value, Target::Into(slot));
            return self.deliver(slot, target);
        }
        let value = match sharing {
            Some(sharing) => self.compile_shareable_value(value, sharing),
            None => self.operand_before(value, place.is_inert() || target == Target::Discard),
        };
        self.write_place(place, value);
        self.deliver(value, target);
    }

    /// `place += value`
    fn update(&mut self, place: &Place, operator: Symbol, value: &Node<'a>, sharing: Option<&Sharing>, target: Target) {
        let current = match *place {
            Place::Local(variable) if is_inert(value) => self.local_register(variable),
            _ => {
                let current = self.code.temporary();
                self.read_place(place, Target::Into(current));
                current
            }
        };
        let value = match sharing {
            Some(sharing) => self.compile_shareable_value(value, sharing),
            None => self.operand(value),
        };
        let result = match *place {
            Place::Local(Variable { depth: 0, slot }) => slot,
            _ => current,
        };
        self.send(CallKind::Explicit, current, operator, [value], Target::Into(result));
        self.write_place(place, result.operand());
        self.deliver(result, target);
    }

    /// `place ||= value` and `place &&= value`: a current value that meets `keep` stays.
    fn assign_unless(
        &mut self,
        keep: Condition,
        place: &Place,
        value: &Node<'a>,
        sharing: Option<&Sharing>,
        target: Target,
    ) {
        let (missing, kept) = (self.code.label(), self.code.label());
        let definition = match *place {
            Place::Global(name) => Some((Definition::Global(name), None)),
            Place::Class(name) => Some((Definition::ClassVariable(name), None)),
            Place::Constant { scope, name } => Some((Definition::Constant(name), scope)),
            _ => None,
        };
        if let (Condition::Truthy, Some((definition, scope))) = (keep, definition) {
            let defined = self.performed(Operation::IsDefined(definition), scope.map(Operand::Register).as_slice());
            self.code.branch(Condition::Falsy, defined, missing);
        }
        let current = match *place {
            Place::Local(variable) => self.local_register(variable),
            _ => {
                let current = self.scratch(target);
                self.read_place(place, Target::Into(current));
                current
            }
        };
        self.code.branch(keep, current, kept);
        self.code.bind(missing);
        self.assign(place, value, sharing, target);
        self.deliver_at(kept, current, target);
    }

    pub fn multiple_assignment(&mut self, write: &MultiWriteNode<'a>, target: Target) {
        let places = self.places(&write.lefts(), write.rest(), &write.rights());
        let value = write.value();
        if let Some(list) = value.as_array_node().map(|array| array.elements())
            && list.len() <= MAX_PARALLEL_VALUES
            && !list.iter().any(|node| is_splat(&node))
        {
            let values: Vec<_> = list.iter().map(|node| self.pinned(&node)).collect();
            self.assign_in_parallel(&places, &values);
            if target != Target::Discard {
                let array = self.new_array(values);
                self.deliver(array, target);
            }
        } else {
            let value = self.operand_before(&value, target == Target::Discard);
            self.destructure(&places, value);
            self.deliver(value, target);
        }
    }

    fn assign_in_parallel(&mut self, places: &Places, values: &[Operand]) {
        let (front, others) = values.split_at(places.front.len().min(values.len()));
        let (middle, back) = others.split_at(others.len().saturating_sub(places.back.len()));
        let assign = |this: &mut Self, places: &[Place], values: &[Operand]| {
            for (index, place) in places.iter().enumerate() {
                this.write_place(place, values.get(index).copied().unwrap_or(NIL));
            }
        };
        assign(self, &places.front, front);
        if let Some(rest) = &places.rest {
            self.compute_into(rest, |this, target| {
                this.produce(target, |dst| Instruction::NewArray { dst, items: middle.into() });
            });
        }
        assign(self, &places.back, back);
    }
}
