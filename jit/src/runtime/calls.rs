//! The calls from compiled code into Rust that may run Ruby code. Each goes on to the VM's own slow path.

use jrun_vm::bytecode::{CallKind, Instruction};
use jrun_vm::call::CallSite;
use jrun_vm::frame::{Context, Function};
use jrun_vm::module::{Body, ConstantSearch};
use jrun_vm::operation::Performer;
use jrun_vm::{Arguments, Block, Gc, Method, RArray, Result, Value, Vm};

use crate::Jit;
use crate::ir::Action;
use crate::unit::Site;

type Helper = extern "C" fn(&mut Vm, usize, &'static Site, *const Value) -> u64;

#[inline(always)]
fn anchored(vm: &mut Vm, pointer: usize, site: usize, body: impl FnOnce(&mut Vm) -> Result) -> u64 {
    let jit = Jit::of(vm);
    let epoch = jit.epoch.get();
    vm.with_anchor(pointer, site, |vm, anchor| {
        let result = body(vm);
        jit.give_back(vm, anchor, result, epoch != jit.epoch.get())
    })
}

macro_rules! helper {
    (|$vm:ident, $site:pat_param, $action:pat_param, $words:ident| $body:expr) => {{
        extern "C" fn helper(vm: &mut Vm, pointer: usize, site: &'static Site, words: *const Value) -> u64 {
            #[allow(irrefutable_let_patterns)]
            let Some(($action, count)) = site.action else { unreachable!("the helper was chosen by the action") };
            // SAFETY: the code has stored that many words in its frame, where they stay during the call.
            let ($site, $words) = (site, unsafe { std::slice::from_raw_parts(words, count) });
            anchored(vm, pointer, std::ptr::from_ref(site) as usize, |$vm| $body)
        }
        helper as Helper as usize
    }};
}

fn arguments(words: &[Value]) -> Arguments<'_> {
    Arguments { values: &words[2..], keywords: false, block: Block::from_slot(words[1]) }
}

/// The address of the function that performs `action`.
pub fn call_helper(action: Action) -> usize {
    match action {
        Action::Native(_) => helper!(|vm, _, Action::Native(method), words| {
            // SAFETY: the action's value is a method, which the unit keeps alive.
            let method = unsafe { Gc::<Method>::from_value(method) };
            match method.loaded_body() {
                Body::Native(native) => vm.call_native(method, native, words[0], &arguments(words)),
                _ => vm.call_method(method, words[0], &arguments(words)),
            }
        }),
        Action::Method(_) => helper!(|vm, _, Action::Method(method), words| vm.call_method(
            // SAFETY: as above.
            unsafe { Gc::from_value(method) },
            words[0],
            &arguments(words)
        )),
        Action::Send { .. } => helper!(|vm, _, Action::Send { name, private }, words| {
            if private {
                vm.call_with(words[0], name, arguments(words))
            } else {
                vm.call_public(words[0], name, arguments(words))
            }
        }),
        Action::Yield => helper!(|vm, _, _, words| Block::from_slot(words[0])
            .ok_or_else(|| vm.no_block_error())
            .and_then(|block| vm.call_block(block, &words[1..]))),
        Action::ToProc => {
            helper!(|vm, _, _, words| Ok(Block::from_slot(words[0]).map(|block| block.to_proc(vm)).into()))
        }
        Action::Instruction | Action::Ruby(_) | Action::Function => {
            helper!(|vm, site, _, words| run_instruction(vm, site, words))
        }
    }
}

fn run_instruction(vm: &mut Vm, site: &Site, words: &[Value]) -> Result {
    let ((function, pc), &[context, this, extra, block, ref operands @ ..]) = (site.position(), words) else {
        unreachable!("the action has these four words")
    };
    // SAFETY: the first word is the level's context.
    let context = unsafe { Gc::<Context>::from_value(context) };
    match function.data().chunk.code[pc as usize] {
        Instruction::Call(ref call) if matches!(call.kind, CallKind::Yield { .. }) => {
            vm.perform_yield(call, operands, Block::from_slot(extra))
        }
        Instruction::Call(ref call) => {
            let block = vm.block_from(block)?;
            let call_site = CallSite { call, function, pc, context, caller: this };
            if block.is_some() {
                vm.check_block_use(call_site, extra)?;
            }
            vm.perform_call(call_site, extra, operands, block)
        }
        Instruction::Perform { operation, .. } => {
            vm.perform(Performer { function, context, this, record: extra.as_stack_record() }, operation, operands)
        }
        Instruction::GetIvar { name, .. } => vm.load_ivar(this, name),
        Instruction::SetIvar { name, .. } => vm.store_ivar(this, name, operands[0]).map(|()| operands[0]),
        Instruction::GetConstant { scope: None, name, .. } => {
            vm.constant(ConstantSearch::Lexical(function.lexical), name)
        }
        Instruction::GetConstant { name, .. } => {
            vm.constant_scope(extra).and_then(|scope| vm.constant(ConstantSearch::Scoped(scope), name))
        }
        Instruction::ReturnFromMethod { .. } if let Some(record) = extra.as_stack_record() => {
            Err(vm.return_from(record, operands[0]))
        }
        Instruction::Break { .. } if let Some(record) = extra.as_stack_record() => {
            Err(vm.break_from(record, operands[0]))
        }
        Instruction::Destructure { .. } => vm.destructure(operands[0]).map(RArray::value),
        _ => Ok(RArray::from_slice(vm, operands).value()),
    }
}

/// Runs the function in the mailbox, which has no compiled code, for the stub at `pointer`. `words` are the stub's own
/// six arguments.
pub extern "C" fn interpret_callee(vm: &mut Vm, pointer: usize, words: &[Value; 6]) -> u64 {
    // SAFETY: the caller has put the function in the mailbox, and has followed the convention of `Entry`.
    let (function, context) =
        unsafe { (Gc::<Function>::from_value(Jit::of(vm).mailbox.callee.get()), Gc::from_value(words[0])) };
    let count = function.parameter_end as usize - 1;
    let mut slots = smallvec::SmallVec::<Value, 8>::from(&words[3..3 + count.min(3)]);
    if count > 3 {
        slots.pop();
        // SAFETY: as above.
        slots.extend(unsafe { std::slice::from_raw_parts(words[5].bits() as *const Value, count - 2) });
    }
    anchored(vm, pointer, 0, |vm| {
        vm.poll().and_then(|()| vm.invoke_bound(function, context, words[1], words[2], &slots))
    })
}
