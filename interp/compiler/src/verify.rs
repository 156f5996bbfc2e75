//! Checks the rules that the tiers rely on:
//!
//! - Every register lies in the window, `self` is never written, and every index names something.
//! - Only `Loop` jumps backwards, no jump enters a loop past its first instruction, and no path runs off the end.
//! - A handler's range is not empty, and its code follows it.
//! - Every instruction can be reached, and a temporary is written on every path before it is read.
//! - A local that a nested chunk uses has a capture mode that admits the use.

use jrun_bytecode::{
    BlockArgument, Capture, Chunk, Handler, HandlerKind, Instruction, Operation, Pc, Register, Variable,
};

/// Checks a chunk and those in it, and describes the first rule that is broken.
pub fn verify(chunk: &Chunk) -> Result<(), String> {
    verify_within(chunk, &[])
}

fn verify_within(chunk: &Chunk, parents: &[&Chunk]) -> Result<(), String> {
    let describe = |(pc, rule): Violation| format!("{} (line {}) at {pc}: {rule}", chunk.label, chunk.first_line);
    check_handlers(chunk).map_err(describe)?;
    for (instruction, pc) in chunk.code.iter().zip(0..) {
        check_instruction(chunk, parents, instruction, pc).map_err(|rule| describe((pc, rule)))?;
    }
    check_loops(chunk).map_err(describe)?;
    check_temporaries(chunk).map_err(describe)?;
    let chain = [parents, &[chunk]].concat();
    chunk.children.iter().try_for_each(|child| verify_within(child, if child.kind.is_nested() { &chain } else { &[] }))
}

type Violation = (Pc, &'static str);

fn require(holds: bool, rule: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(rule) }
}

fn successors(instruction: &Instruction, pc: Pc) -> Vec<Pc> {
    let mut successors = Vec::new();
    instruction.for_each_successor(pc, |next| successors.push(next));
    successors
}

fn inputs(instruction: &Instruction) -> Vec<Register> {
    let mut inputs = Vec::new();
    instruction.for_each_input(|input| inputs.push(input));
    inputs
}

fn check_handlers(chunk: &Chunk) -> Result<(), Violation> {
    let length = chunk.code.len() as Pc;
    if length == 0 || chunk.positions.len() != chunk.code.len() {
        return Err((0, "the code is empty or lacks positions"));
    }
    let broken = chunk.handlers.iter().find(|handler| {
        let has_code = handler.kind == HandlerKind::RestoreErrorInfo || (handler.end..length).contains(&handler.target);
        let has_registers = (chunk.local_end()..chunk.window_size as usize - 1).contains(&handler.register.index());
        !(handler.start < handler.end && handler.end <= length && has_code && has_registers)
    });
    broken.map_or(Ok(()), |handler| Err((handler.start, "a handler is malformed")))
}

fn check_instruction(chunk: &Chunk, parents: &[&Chunk], instruction: &Instruction, pc: Pc) -> Result<(), &'static str> {
    let mut registers = inputs(instruction).into_iter().chain(instruction.destination());
    require(registers.all(|register| register.0 < chunk.window_size), "a register lies outside the window")?;
    require(instruction.destination() != Some(Register::SELF), "self is written")?;
    for next in successors(instruction, pc) {
        require((next as usize) < chunk.code.len(), "a path runs off the end")?;
        require((next <= pc) == matches!(instruction, Instruction::Loop { .. }), "a jump goes the wrong way")?;
    }
    let captured = |variable: Variable, least| match parents.len().checked_sub(variable.depth as usize) {
        // The frames around an eval are not known here.
        Some(index) if variable.depth > 0 => require(
            parents[index].local(variable.slot).is_some_and(|local| local.capture >= least),
            "a capture is missed",
        ),
        _ => Ok(()),
    };
    let child = |index: u32| require((index as usize) < chunk.children.len(), "a child is missing");
    match *instruction {
        Instruction::GetOuter { variable, .. } => captured(variable, Capture::Read),
        Instruction::SetOuter { variable, .. }
        | Instruction::PeekBlockParameter { variable, .. }
        | Instruction::GetBlockParameter { variable, .. } => captured(variable, Capture::Written),
        Instruction::Call(ref call) if let BlockArgument::Literal(index) = call.block => child(index),
        Instruction::Perform { operation, .. } => match operation {
            Operation::Literal(literal) | Operation::NewString { literal, .. } => {
                require((literal as usize) < chunk.literals.len(), "a literal is missing")
            }
            Operation::GetOnce(cell) | Operation::SetOnce(cell) => {
                require(cell < chunk.once_cells, "a cell is missing")
            }
            Operation::NewLambda(body)
            | Operation::AtExit(body)
            | Operation::DefineMethod { body, .. }
            | Operation::OpenClass { body, .. }
            | Operation::OpenModule { body, .. }
            | Operation::OpenSingletonClass { body } => child(body),
            _ => Ok(()),
        },
        _ => Ok(()),
    }
}

/// The handlers that the instruction at `pc` may jump to.
fn catchers(chunk: &Chunk, pc: Pc) -> impl Iterator<Item = &Handler> {
    chunk.handlers_at(pc).filter(|handler| handler.kind != HandlerKind::RestoreErrorInfo)
}

fn check_loops(chunk: &Chunk) -> Result<(), Violation> {
    let numbered = || chunk.code.iter().zip(0..);
    let loops = numbered().filter_map(|(instruction, pc)| match instruction {
        Instruction::Loop { target } => Some(*target..=pc),
        _ => None,
    });
    for body in loops {
        for (instruction, pc) in numbered().filter(|(_, pc)| !body.contains(pc)) {
            let mut targets = successors(instruction, pc).into_iter().chain(catchers(chunk, pc).map(|h| h.target));
            if targets.any(|target| target != *body.start() && body.contains(&target)) {
                return Err((pc, "a jump enters the middle of a loop"));
            }
        }
    }
    Ok(())
}

/// One pass is enough: a loop is entered only at its head, and going round it only writes more.
fn check_temporaries(chunk: &Chunk) -> Result<(), Violation> {
    let mut written_at: Vec<Option<Vec<bool>>> = vec![None; chunk.code.len()];
    written_at[0] = Some((0..chunk.window_size as usize).map(|index| index < chunk.local_end()).collect());
    for (instruction, pc) in chunk.code.iter().zip(0..) {
        let Some(mut written) = written_at[pc as usize].take() else { return Err((pc, "it cannot be reached")) };
        let mut flow = |target: Pc, written: &[bool]| match &mut written_at[target as usize] {
            Some(known) => known.iter_mut().zip(written).for_each(|(known, written)| *known &= written),
            unknown => *unknown = Some(written.to_vec()),
        };
        if inputs(instruction).iter().any(|input| !written[input.index()]) {
            return Err((pc, "a temporary is read before it is written"));
        }
        for handler in catchers(chunk, pc) {
            let mut caught = written.clone();
            caught[handler.register.index()..][..2].fill(true);
            flow(handler.target, &caught);
        }
        if let Some(dst) = instruction.destination() {
            written[dst.index()] = true;
        }
        successors(instruction, pc).into_iter().filter(|&next| next > pc).for_each(|next| flow(next, &written));
    }
    Ok(())
}
