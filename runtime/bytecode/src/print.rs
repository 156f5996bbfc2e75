//! The text form of bytecode, for `--dump=bytecode` and tests.

use std::fmt::{self, Display, Formatter};

use crate::{
    BlockArgument, Call, CallKeywords, CallKind, Capture, Chunk, Condition, Handler, HandlerKind, Immediate,
    Instruction, Literal, Operand, Operation, Register, Variable,
};

fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

impl fmt::Debug for Register {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "r{}", self.0)
    }
}

impl Display for Register {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if *self == Self::SELF { f.write_str("self") } else { write!(f, "{self:?}") }
    }
}

/// One `^` for each level out.
impl Display for Variable {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", "^".repeat(self.depth.into()), self.slot)
    }
}

impl Display for Immediate {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nil => f.write_str("nil"),
            Self::True => f.write_str("true"),
            Self::False => f.write_str("false"),
            Self::Undefined => f.write_str("undefined"),
            Self::Integer(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Symbol(name) => write!(f, "{name:?}"),
        }
    }
}

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Register(register) => register.fmt(f),
            Self::Immediate(immediate) => immediate.fmt(f),
        }
    }
}

impl Display for Literal {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::String { bytes, .. } => write!(f, "\"{}\"", bytes.escape_ascii()),
            Self::BigInteger(value) => write!(f, "{value}"),
            Self::Rational { numerator, denominator } => write!(f, "{numerator}/{denominator}r"),
            Self::Regexp { source, .. } => write!(f, "/{}/", String::from_utf8_lossy(source).replace('\n', "\\n")),
            Self::Encoding(encoding) => f.write_str(encoding.name()),
        }
    }
}

impl Display for Call {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { dst, receiver, name, .. } = self;
        match self.kind {
            CallKind::Explicit => write!(f, "{dst} = call {receiver}.{name}"),
            CallKind::Functional => write!(f, "{dst} = call_private {receiver}.{name}"),
            CallKind::Variable => write!(f, "{dst} = call_variable {receiver}.{name}"),
            CallKind::Super { implicit: true } => write!(f, "{dst} = bare_super"),
            CallKind::Super { implicit: false } => write!(f, "{dst} = super"),
            CallKind::Yield { depth } => write!(f, "{dst} = {}yield", "^".repeat(depth.into())),
        }?;
        let positional = self.positional_count();
        let operands = self.operands.iter().enumerate().map(|(index, operand)| match &self.keywords {
            _ if self.splat && index + 1 == positional => format!("*{operand}"),
            CallKeywords::Named(names) if index >= positional => format!("{}: {operand}", names[index - positional]),
            CallKeywords::Splat if index >= positional => format!("**{operand}"),
            _ => operand.to_string(),
        });
        let block = match self.block {
            BlockArgument::None => None,
            BlockArgument::Literal(child) => Some(format!("&child {child}")),
            BlockArgument::Symbol(name) => Some(format!("&{name:?}")),
            BlockArgument::Value(value) => Some(format!("&{value}")),
            BlockArgument::Inherited { depth } => Some(format!("&{}inherited", "^".repeat(depth.into()))),
        };
        write!(f, "({})", list(operands.chain(block)))
    }
}

impl Display for Instruction {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Move { dst, src } => write!(f, "{dst} = {src}"),
            Self::GetOuter { dst, variable } => write!(f, "{dst} = {variable}"),
            Self::SetOuter { variable, src } => write!(f, "{variable} = {src}"),
            Self::GetIvar { dst, name } | Self::GetConstant { dst, scope: None, name } => write!(f, "{dst} = {name}"),
            Self::SetIvar { name, src } => write!(f, "{name} = {src}"),
            Self::GetConstant { dst, scope: Some(scope), name } => write!(f, "{dst} = {scope}::{name}"),
            Self::BlockGiven { dst, depth } => write!(f, "{dst} = {}block_given", "^".repeat((*depth).into())),
            Self::PeekBlockParameter { dst, variable } => write!(f, "{dst} = peek_block {variable}"),
            Self::GetBlockParameter { dst, variable } => write!(f, "{dst} = get_block {variable}"),
            Self::NewArray { dst, items } => write!(f, "{dst} = [{}]", list(items)),
            Self::ArrayLength { dst, array } => write!(f, "{dst} = array_length {array}"),
            Self::ArrayAt { dst, array, index } => write!(f, "{dst} = array_at {array}, {index}"),
            Self::ArrayPush { array, item } => write!(f, "array_push {array}, {item}"),
            Self::Destructure { dst, src } => write!(f, "{dst} = destructure {src}"),
            Self::Call(call) => call.fmt(f),
            Self::Perform { dst, operation, operands } if operands.is_empty() => write!(f, "{dst} = {operation:?}"),
            Self::Perform { dst, operation, operands } => write!(f, "{dst} = {operation:?} {}", list(operands)),
            Self::Jump { target } => write!(f, "jump {target}"),
            Self::Branch { condition, value, target } => {
                let condition = match condition {
                    Condition::Truthy => "if",
                    Condition::Falsy => "unless",
                    Condition::Nil => "if_nil",
                    Condition::NotNil => "unless_nil",
                    Condition::Given => "if_given",
                };
                write!(f, "jump {target} {condition} {value}")
            }
            Self::Switch { value, cases, otherwise } => {
                let cases = list(cases.iter().map(|(key, target)| format!("{key} => {target}")));
                write!(f, "switch {value} {{{cases}}} else {otherwise}")
            }
            Self::Loop { target } => write!(f, "loop {target}"),
            Self::Return { value } => write!(f, "return {value}"),
            Self::ReturnFromMethod { value } => write!(f, "return_from_method {value}"),
            Self::Break { value } => write!(f, "break {value}"),
            Self::Rethrow { error } => write!(f, "rethrow {error}"),
        }
    }
}

impl Display for Handler {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { start, end, target, register, .. } = self;
        match self.kind {
            HandlerKind::Rescue => write!(f, "rescue {start}...{end} at {target} in {register}"),
            HandlerKind::Ensure => write!(f, "ensure {start}...{end} at {target} in {register}"),
            HandlerKind::RestoreErrorInfo => write!(f, "handling {start}...{end} in {register}"),
        }
    }
}

impl Chunk {
    fn print(&self, f: &mut Formatter<'_>, indent: &str) -> fmt::Result {
        write!(f, "{:?} {} (line {}, {} registers", self.kind, self.label, self.first_line, self.window_size)?;
        if let Some(crate::Hint { line, .. }) = self.boxing_hint {
            write!(f, ", starts boxed for line {line}")?;
        }
        writeln!(f, ")")?;
        if !self.parameters.described.is_empty() {
            let parameters = self.parameters.described.iter().map(|(kind, name)| match name {
                Some(name) => format!("{kind:?} {name}"),
                None => format!("{kind:?}"),
            });
            let spreads = if self.parameters.spreads { " (spreads)" } else { "" };
            writeln!(f, "{indent}  parameters: {}{spreads}", list(parameters))?;
        }
        if !self.locals.is_empty() {
            let locals = self.locals.iter().zip(1..).map(|(local, slot): (_, u32)| match local.capture {
                Capture::Uncaptured => format!("r{slot} {}", local.name),
                Capture::Read => format!("r{slot} {} (captured, read)", local.name),
                Capture::Written => format!("r{slot} {} (captured, written)", local.name),
            });
            writeln!(f, "{indent}  locals: {}", list(locals))?;
        }
        for (pc, instruction) in self.code.iter().enumerate() {
            write!(f, "{indent}{pc:4}  {instruction}")?;
            if let Instruction::Perform {
                operation: Operation::Literal(literal) | Operation::NewString { literal, .. },
                ..
            } = instruction
            {
                write!(f, "  # {}", self.literals[*literal as usize])?;
            }
            writeln!(f)?;
        }
        self.handlers.iter().try_for_each(|handler| writeln!(f, "{indent}  {handler}"))?;
        for (index, child) in self.children.iter().enumerate() {
            write!(f, "{indent}  child {index}: ")?;
            child.print(f, &format!("{indent}  "))?;
        }
        Ok(())
    }
}

impl Display for Chunk {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.print(f, "")
    }
}
