//! Constant folding and local rewrites. The builder applies them as it goes, and the passes whenever operands change.

use jrun_exec::Operator;
use jrun_vm::Value;

use super::{FloatFunction, Graph, Id, Op, Place, Repr, Type};

impl Graph {
    fn as_float(&self, id: Id) -> Option<f64> {
        if let Op::Float(bits) = self[id].op { Some(f64::from_bits(bits)) } else { None }
    }

    fn as_word(&self, id: Id) -> Option<u64> {
        if let Op::Word(word) = self[id].op { Some(word) } else { self.as_constant(id).map(Value::bits) }
    }

    /// The least and the greatest that an Int can be.
    pub fn range(&self, id: Id) -> (i64, i64) {
        self.range_within(id, 6)
    }

    fn range_within(&self, id: Id, depth: u32) -> (i64, i64) {
        const ALL: (i64, i64) = (Value::FIXNUM_MIN, Value::FIXNUM_MAX);
        let node = &self[id];
        match node.op {
            Op::Int(number) => (number, number),
            Op::Load(Place::Length, _) => (0, u32::MAX.into()),
            Op::Load(Place::ByteLength, _) => (0, 1 << 48),
            Op::LoadIndexed(Place::Byte) => (0, 255),
            _ if depth == 0 => ALL,
            Op::Guard | Op::Refine
                if self[node.args[0]].op == Op::Below && self[node.args[0]].args[0] == node.args[1] =>
            {
                (0, self.range_within(self[node.args[0]].args[1], depth - 1).1 - 1)
            }
            Op::Guard | Op::Refine => self.range_within(node.args[1], depth - 1),
            Op::IntArithmetic(operator) => {
                let (left, right) =
                    (self.range_within(node.args[0], depth - 1), self.range_within(node.args[1], depth - 1));
                let (low, high) = exact_range(operator, left, right).unwrap_or((ALL.0.into(), ALL.1.into()));
                (low.max(ALL.0.into()) as i64, high.min(ALL.1.into()) as i64)
            }
            _ => ALL,
        }
    }

    /// A simpler node that equals the operation, if there is one.
    pub fn fold(&mut self, op: Op, args: &[Id]) -> Option<Id> {
        if op.is_condition() {
            return self
                .decide(op, args)
                .map(|truth| self.float(Op::Bool(truth), &[]))
                .or_else(|| self.reduce_condition(op, args));
        }
        let number = match (op, args) {
            (Op::ToInt, &[value]) => return self.unboxed(value, Repr::Int),
            (Op::ToFloat, &[value]) => return self.unboxed(value, Repr::Float),
            (Op::Guard | Op::Refine, &[condition, ref value @ ..]) if self.as_bool(condition) == Some(true) => {
                return Some(value.first().copied().unwrap_or(condition));
            }
            (Op::Select, &[condition, yes, no]) => {
                return self.as_bool(condition).map(|truth| if truth { yes } else { no });
            }
            (Op::Load(Place::Kind, _), &[base]) => {
                return if let Type::Cell(kind) = self[base].ty { Some(self.word(kind as u64)) } else { None };
            }
            (Op::IntArithmetic(operator), &[left, right]) => return self.fold_integers(operator, left, right),
            (Op::IntToFloat, &[number]) => self.as_int(number)? as f64,
            (Op::FloatFunction(FloatFunction::Negate), &[number]) => -self.as_float(number)?,
            (Op::FloatArithmetic(operator), &[left, right]) => {
                let (left, right) = (self.as_float(left)?, self.as_float(right)?);
                match operator {
                    Operator::Add => left + right,
                    Operator::Subtract => left - right,
                    Operator::Multiply => left * right,
                    _ => jrun_vm::object::divide_floats(left, right),
                }
            }
            _ => return None,
        };
        Some(self.float(Op::Float(number.to_bits()), &[]))
    }

    fn fold_integers(&mut self, operator: Operator, left: Id, right: Id) -> Option<Id> {
        use Operator::*;
        match (operator, self.as_int(left), self.as_int(right)) {
            (_, Some(left), Some(right)) => Some(self.int(operator.on_integers(left, right)?.as_fixnum()?)),
            (Add | Subtract | Or | Xor | ShiftLeft | ShiftRight, _, Some(0)) | (Multiply | Divide, _, Some(1)) => {
                Some(left)
            }
            (Add | Or | Xor, Some(0), _) | (Multiply, Some(1), _) => Some(right),
            _ => None,
        }
    }

    fn decide(&self, op: Op, args: &[Id]) -> Option<bool> {
        let (first, ty) = (args[0], self[args[0]].ty);
        let is_known = !matches!(ty, Type::Any | Type::Pointer | Type::Block);
        match op {
            Op::Not => self.as_bool(first).map(|truth| !truth),
            Op::Or => args.iter().any(|&arg| self.as_bool(arg) == Some(true)).then_some(true),
            Op::IsTruthy => self
                .as_constant(first)
                .map(Value::is_truthy)
                .or((ty != Type::Special && (is_known || ty.is_pointer())).then_some(true)),
            Op::IsFixnum => (ty != Type::Any).then_some(ty == Type::Fixnum),
            Op::IsFloat => is_known.then_some(ty == Type::Float),
            Op::IsSymbol => self
                .as_constant(first)
                .map(|value| value.is_symbol())
                .or((ty != Type::Special && (is_known || ty.is_pointer())).then_some(false)),
            Op::IsPointer => ty.is_pointer().then_some(true).or((!ty.may_be_pointer()).then_some(false)),
            Op::HasBits(mask) => self.as_word(first).map(|word| word & mask != 0),
            Op::Same if self.identity(first) == self.identity(args[1]) && ty != Type::Float => Some(true),
            Op::Same => match (self.as_word(first), self.as_word(args[1]), ty, self[args[1]].ty) {
                (Some(left), Some(right), ..) => Some(left == right),
                (.., Type::Any | Type::Block, _) | (.., Type::Any | Type::Block) => None,
                (.., Type::Special, Type::Special) if self.unboxed(first, Repr::Bool).is_some() => self
                    .as_constant(args[1])
                    .filter(|&other| other != Value::TRUE && other != Value::FALSE)
                    .map(|_| false),
                (.., left, right) => {
                    (left != right && !(left.may_be_pointer() && right.may_be_pointer())).then_some(false)
                }
            },
            Op::IntCompare(operator) => {
                let (left, right) = (self.range(first), self.range(args[1]));
                // The outcome is the same everywhere if it is the same at the two extremes and cannot pass through equality.
                let [low, high] = [(left.0, right.1), (left.1, right.0)]
                    .map(|(a, b)| operator.on_integers(a, b) == Some(Value::TRUE));
                let is_monotonic = !matches!(operator, Operator::Equal | Operator::NotEqual)
                    || left.1 < right.0
                    || right.1 < left.0
                    || (left == right && left.0 == left.1);
                (low == high && is_monotonic).then_some(low)
            }
            Op::Below => {
                let (index, bound) = (self.range(first), self.range(args[1]));
                (index.0 >= 0 && index.1 < bound.0)
                    .then_some(true)
                    .or((index.1 < 0 || index.0 >= bound.1).then_some(false))
            }
            _ => None,
        }
    }

    fn reduce_condition(&mut self, op: Op, args: &[Id]) -> Option<Id> {
        let first = args[0];
        match (op, self[first].op) {
            (Op::Not, Op::Not) => Some(self[first].args[0]),
            (Op::IsTruthy, Op::Box) => self.unboxed(first, Repr::Bool),
            (Op::Or, Op::Bool(false)) => Some(args[1]),
            (Op::Or, _) if self.as_bool(args[1]) == Some(false) => Some(first),
            (Op::Same, Op::Box) => {
                let (left, right) = (self.unboxed(first, Repr::Int)?, self.unboxed(args[1], Repr::Int)?);
                Some(self.float(Op::IntCompare(Operator::Equal), &[left, right]))
            }
            _ => None,
        }
    }

    /// Whether a node with a state can no longer exit.
    pub fn cannot_fail(&self, op: Op, args: &[Id]) -> bool {
        match op {
            Op::ToInt => self[args[0]].ty == Type::Fixnum,
            Op::ToFloat => self[args[0]].ty == Type::Float,
            Op::IntArithmetic(
                operator @ (Operator::Add | Operator::Subtract | Operator::Multiply | Operator::ShiftLeft),
            ) => {
                let exact = exact_range(operator, self.range(args[0]), self.range(args[1]));
                exact.is_some_and(|(low, high)| low >= Value::FIXNUM_MIN.into() && high <= Value::FIXNUM_MAX.into())
            }
            Op::IntArithmetic(_) => true,
            _ => false,
        }
    }
}

/// The bounds of the mathematical result.
fn exact_range(operator: Operator, left: (i64, i64), right: (i64, i64)) -> Option<(i128, i128)> {
    let (a, b, c, d) = (i128::from(left.0), i128::from(left.1), i128::from(right.0), i128::from(right.1));
    let corners = |all: [i128; 4]| Some((all.into_iter().min()?, all.into_iter().max()?));
    match operator {
        Operator::Add => Some((a + c, b + d)),
        Operator::Subtract => Some((a - d, b - c)),
        Operator::Multiply => corners([a * c, a * d, b * c, b * d]),
        Operator::Divide => Some((a.min(0), b.max(0))),
        Operator::Modulo => Some((0, d.max(1) - 1)),
        Operator::And if a >= 0 || c >= 0 => Some((
            0,
            if a < 0 {
                d
            } else if c < 0 {
                b
            } else {
                b.min(d)
            },
        )),
        Operator::Or | Operator::Xor if a >= 0 && c >= 0 => {
            Some((0, (b.max(d) as u128 + 1).next_power_of_two() as i128 - 1))
        }
        Operator::ShiftLeft if c >= 0 && d < 62 => corners([a << c, a << d, b << c, b << d]),
        Operator::ShiftRight if c >= 0 && d < 62 => corners([a >> c, a >> d, b >> c, b >> d]),
        _ => None,
    }
}
