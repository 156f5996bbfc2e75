//! Why compiled code was left, in the terms of the program's source, for `--profile`.

use jrun_exec::{Code, Kinds};
use jrun_vm::bytecode::{CallKind, Instruction, Pc};
use jrun_vm::frame::Function;
use jrun_vm::object::ShapeId;
use jrun_vm::tier::Assumption;
use jrun_vm::{Gc, Heap};

use crate::ir::ExitReason;
use crate::unit::{Entrance, Site, Unit};

/// `origin` is the instruction whose guard has failed.
pub fn note_exit(heap: &Heap, site: &Site, origin: (Gc<Function>, Pc)) {
    // A guard in one of the runtime's own methods is reported at the program's call of it.
    let callers = (0..site.levels.len()).rev().map(|level| (site.scope(level).scope.function, site.levels[level].pc));
    let Some(place) = std::iter::once(origin).chain(callers).find(|place| !place.0.is_builtin()) else { return };
    if place != origin {
        let method = origin.0.chunk.label;
        heap.note_deoptimization(place, "inside", move |_| format!("`{method}` met a new case"));
    } else if site.reason == ExitReason::Unreached {
        heap.note_deoptimization(place, "unreached", |_| "this code had not run before it was compiled".to_owned());
    } else {
        heap.note_deoptimization(place, "guard", move |heap| failed_guard(heap, origin));
    }
}

fn failed_guard(heap: &Heap, (function, pc): (Gc<Function>, Pc)) -> String {
    let site = Code::of(function).site(pc);
    let shapes: Vec<_> = site.iter().flat_map(|site| site.shapes()).map(|shape| shape.0).collect();
    let mut classes: Vec<_> = shapes.iter().map(|&shape| class_name(heap, shape)).collect();
    classes.sort();
    classes.dedup();
    let arguments = site.map(jrun_exec::Site::argument_kinds).unwrap_or_default();
    let kinds = [(Kinds::FIXNUM, "Integer"), (Kinds::FLOAT, "Float"), (Kinds::OTHER, "other objects")];
    let arguments: Vec<_> = kinds.into_iter().filter(|kind| kind.0.is_within(arguments)).map(|kind| kind.1).collect();
    match &function.chunk.code[pc as usize] {
        Instruction::Call(call) if matches!(call.kind, CallKind::Yield { .. }) => {
            "`yield` met another block".to_owned()
        }
        Instruction::Call(call) if classes.len() > 1 => format!("`{}` was called on {}", call.name, classes.join(", ")),
        Instruction::Call(call) if shapes.len() > 1 => {
            format!("`{}` was called on objects with different instance variables", call.name)
        }
        Instruction::Call(call) if arguments.len() > 1 => format!("`{}` was given {}", call.name, arguments.join(", ")),
        Instruction::Call(call) if !call.name.bytes().iter().any(u8::is_ascii_alphabetic) => {
            format!("`{}` left its usual case, as by an overflow or an index out of range", call.name)
        }
        Instruction::Call(call) => format!("`{}` met a new case", call.name),
        Instruction::GetIvar { name, .. } | Instruction::SetIvar { name, .. } => {
            format!("`{name}` was used in a {} with other instance variables", classes.join(" or "))
        }
        Instruction::Branch { .. } | Instruction::Switch { .. } => "a branch was taken for the first time".to_owned(),
        _ => "a value was of another kind than before".to_owned(),
    }
}

fn class_name(heap: &Heap, shape: ShapeId) -> String {
    heap.shapes.class_if_alive(shape).map(|class| class.real_class().display_name(heap)).unwrap_or_default()
}

pub fn note_invalidation(heap: &Heap, unit: Gc<Unit>, cause: Assumption) {
    let place = match unit.slot.entrance {
        Entrance::Call => (unit.slot.function, 0),
        Entrance::Loop { header, block } => block.map_or((unit.slot.function, header), |block| (block, 0)),
    };
    let (kind, change) = match cause {
        Assumption::Method(name) => ("method", format!("a method `{name}` was defined or removed")),
        Assumption::Constant(name) => ("constant", format!("the constant `{name}` changed")),
        Assumption::StableShape(shape) => {
            ("shape", format!("a {} gained a variable or a method, or was frozen", class_name(heap, shape)))
        }
        Assumption::Ancestor(_) => ("ancestor", "a module was included".to_owned()),
        Assumption::Homes(_) => ("homes", "a Proc or a Binding took a frame to the heap".to_owned()),
        Assumption::Everything => ("everything", "tracing began, or a basic operator was redefined".to_owned()),
    };
    if !place.0.is_builtin() {
        heap.note_deoptimization(place, kind, move |_| format!("its code was discarded: {change}"));
    }
}
