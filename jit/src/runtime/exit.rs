//! Entering compiled code in a loop, and leaving it for the interpreter.

use jrun_vm::bytecode::HandlerKind;
use jrun_vm::frame::{Anchor, Frame, Homes, Record, state};
use jrun_vm::tier::{FAILED, LoopOutcome, Resumption};
use jrun_vm::{Error, Gc, JumpKind, Result, Value, Vm};

use super::Rebuilt;
use super::walk::MachineFrame;
use crate::Jit;
use crate::ir::ExitReason;
use crate::unit::{Site, Unit};

/// What code for a loop gives when it has put the interpreter's frames back. Like `FAILED`, it is not a value.
const LEFT_LOOP: u64 = 0x44;

/// Ends a compiled frame in the interpreter. `origin` is the guard that failed, among those of the site.
pub extern "C" fn exit(vm: &mut Vm, pointer: usize, site: usize, origin: usize) -> u64 {
    // SAFETY: the code passes its own frame pointer and site.
    let (jit, frame) = (Jit::of(vm), unsafe { MachineFrame::new(pointer, site) });
    let (site, is_suspect, epoch) = (frame.site, jit.mailbox.is_suspect.take() != 0, jit.epoch.get());
    let outcome = match (site.action, jit.mailbox.is_forced.take()) {
        (None, _) => None,
        (Some(_), true) => Some(Ok(vm.pending.get())),
        (Some(_), false) => Some(Err(Error::from_value(vm.pending.get()))),
    };
    let known = jit.rebuilt.borrow().iter().position(|rebuilt| rebuilt.pointer == pointer);
    if known.is_none() && matches!(outcome, Some(Err(error)) if is_transparent(frame, error)) {
        jit.mailbox.is_suspect.set(is_suspect.into());
        return FAILED;
    }

    let rebuilt = known.map_or_else(|| Rebuilt::new(vm, frame), |index| jit.rebuilt.borrow_mut().swap_remove(index));
    let resumption = match (outcome, rebuilt.result) {
        (Some(Err(error)), _) => Resumption::After(Err(error)),
        (_, Some(result)) | (Some(Ok(result)), None) => Resumption::After(Ok(result)),
        (None, None) => Resumption::Retry,
    };
    if matches!(site.reason, ExitReason::Guard | ExitReason::Unreached) {
        jit.note_deoptimization(vm, site, origin);
    }
    // SAFETY: the code for a loop runs on the record of the interpreted frame that entered it.
    let adopted = frame.stub(0).filter(|_| site.unit().is_loop_entry()).map(|record| unsafe { Frame::around(record) });
    let enter = |vm: &mut Vm| {
        let base = rebuilt.push_frames(vm, frame, adopted)?;
        let arriving = if let Resumption::After(Err(error)) = resumption { Some(error) } else { None };
        let jumps = rebuilt.jumps.iter().copied().chain(arriving).filter_map(Error::as_jump);
        for jump in jumps.filter(|jump| jump.kind != JumpKind::Native) {
            // SAFETY: the target is a record that is still in use.
            jump.target.update(|target| unsafe { Record::at(target.bits() as usize) }.current().value());
        }
        drop(rebuilt);
        let polled = if matches!(site.reason, ExitReason::Poll | ExitReason::EntryPoll) { vm.poll() } else { Ok(()) };
        if let (Err(error), ExitReason::EntryPoll) = (polled, site.reason) {
            let error = vm.finish_raising(error);
            vm.pop_frame(base);
            return Err(error);
        }
        Ok((base, polled.err().map_or(resumption, |error| Resumption::After(Err(error)))))
    };
    if let Some(adopted) = adopted {
        vm.set_innermost(&*adopted);
        // The loop is still hot, so it goes back into compiled code at its next turn.
        adopted.function().countdown.set(1);
        let resumption = enter(vm).map_or_else(|error| Resumption::After(Err(error)), |entered| entered.1);
        jit.mailbox.resumption.set(Some(resumption));
        return LEFT_LOOP;
    }
    vm.with_anchor(pointer, 0, |vm, anchor| {
        let result = enter(vm).and_then(|(base, resumption)| jrun_exec::resume(vm, base, resumption));
        jit.give_back(vm, anchor, result, is_suspect || epoch != jit.epoch.get())
    })
}

/// Whether the call that has just given `FAILED` has raised an exception, and the code may go on to handle it.
pub extern "C" fn has_only_raised(vm: &Vm) -> u64 {
    catchable_error(vm).and_then(Error::exception).is_some().into()
}

/// The same for a `return` from one of the frame's levels, or a `break` to it. Its value then takes the error's place.
pub extern "C" fn take_jump(vm: &Vm, pointer: usize, site: usize, level: usize, returns: u64) -> u64 {
    // SAFETY: the code passes its own frame pointer and site.
    let target = unsafe { MachineFrame::new(pointer, site) }.stub(level).map(Record::value);
    let kind = if returns != 0 { JumpKind::Return } else { JumpKind::Break };
    let jump = catchable_error(vm)
        .and_then(Error::as_jump)
        .filter(|jump| jump.kind == kind && Some(jump.target.get()) == target);
    jump.inspect(|jump| vm.pending.set(jump.value)).is_some().into()
}

/// The error of the call that has just given `FAILED`, unless the code must be left anyway.
fn catchable_error(vm: &Vm) -> Option<Error> {
    let mailbox = &Jit::of(vm).mailbox;
    (!mailbox.is_forced.get() && mailbox.is_suspect.get() == 0).then(|| Error::from_value(vm.pending.get()))
}

/// Whether an error passes through the frame with nothing to do: no handler, no record to finish, and not its target.
fn is_transparent(frame: MachineFrame, error: Error) -> bool {
    let (site, target) = (frame.site, error.as_jump().map(|jump| jump.target.get()));
    let has_work = |level: usize| {
        let mut handlers = site.scope(level).scope.function.data().chunk.handlers_at(site.levels[level].pc);
        handlers.any(|handler| handler.kind != HandlerKind::Rescue || target.is_none())
            || frame.stub(level).is_some_and(|stub| stub.current() != stub || Some(stub.value()) == target)
    };
    !site.unit().is_loop_entry() && !(0..site.levels.len()).any(has_work)
}

impl Jit {
    /// What a call from compiled code gives. If `is_suspect`, the frames below may have to leave their code.
    #[inline(always)]
    pub(super) fn give_back(&self, vm: &mut Vm, anchor: &Anchor, result: Result, is_suspect: bool) -> u64 {
        match result {
            Ok(value) if !is_suspect => value.bits(),
            _ => self.give_back_slowly(vm, anchor, result, is_suspect),
        }
    }

    #[cold]
    fn give_back_slowly(&self, vm: &mut Vm, anchor: &Anchor, result: Result, is_suspect: bool) -> u64 {
        let epoch = self.epoch.get();
        let result = result.map_err(|error| vm.finish_raising(error));
        let must_leave = (is_suspect || epoch != self.epoch.get()) && self.must_leave(anchor);
        self.mailbox.is_suspect.set(must_leave.into());
        if let (Ok(value), false) = (result, must_leave) {
            return value.bits();
        }
        self.mailbox.is_forced.set(result.is_ok());
        vm.pending.set(result.unwrap_or_else(Error::value));
        FAILED
    }

    fn note_deoptimization(&self, vm: &Vm, site: &Site, origin: usize) {
        vm.statistics.deopts.update(|count| count + 1);
        if let Some(period) = vm.options.deopt_stress.filter(|_| self.mailbox.guards_left.get() <= 0) {
            return self.mailbox.guards_left.set(period as i64);
        }
        let guard = site.origins.get(origin).filter(|_| site.reason == ExitReason::Guard);
        let (function, pc) = guard.map_or(site.position(), |origin| (origin.0, origin.1));
        if vm.options.profiles {
            crate::tier::explain::note_exit(vm, site, (function, pc));
        }
        if vm.options.log_deoptimization && (site.exits.get() + 1).is_power_of_two() {
            let (path, line, count) =
                (String::from_utf8_lossy(&function.chunk.source.path), function.line(pc), site.exits.get() + 1);
            eprintln!(
                "deopt: {}: {:?} at {path}:{line}, instruction {pc}, {count} times",
                site.unit().name(),
                site.reason
            );
        }
        self.consider_exit(vm, site, origin);
    }

    /// Runs the rest of `frame`, which is on top and stands at the start of the unit's loop.
    pub(crate) fn run_loop(&self, vm: &mut Vm, frame: Frame, unit: Gc<Unit>) -> LoopOutcome {
        let (stub, is_boxed) = (frame.record(), frame.function().homes.get() == Homes::Boxed);
        let record = if is_boxed { stub.to_heap(vm) } else { stub.current() };
        if !unit.is_valid.get() {
            return LoopOutcome::NotEntered;
        }
        record.set_state(state::PARTIAL, !is_boxed);
        // The interpreter has written it without a barrier, and the collector is about to lose sight of the frame.
        vm.remember(&record.header);
        vm.set_innermost(frame.previous);
        std::hint::black_box(&mut *vm);
        // SAFETY: code for a loop takes the frame's record, and gives a value or `LEFT_LOOP`.
        let bits = unsafe { (unit.installed().entry)(stub.address() as u64, 0, 0, 0, 0, 0) };
        if let Some(resumption) = self.mailbox.resumption.take().filter(|_| bits == LEFT_LOOP) {
            return LoopOutcome::Resume(resumption);
        }
        vm.set_innermost(&*frame);
        // SAFETY: see above.
        LoopOutcome::Returned(unsafe { Value::from_bits(bits) })
    }
}
