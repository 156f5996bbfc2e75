//! The dispatch loop. Calls between interpreted functions stay inside it.
//!
//! Invariant: the frame's position is stored before anything that can raise or run Ruby code, and the address of its
//! window is read again afterwards, because the record may have moved to the heap.
//!
//! The loop is one `unsafe` block. It rests on what the compiler guarantees: registers lie in the window, jumps stay in
//! the code, and an op's payload is what its opcode says.

use std::mem::MaybeUninit;

use jrun_vm::bytecode::{Call, Instruction, sym};
use jrun_vm::call::BlockTarget;
use jrun_vm::frame::{Context, Frame, Function, Handling, state};
use jrun_vm::heap::flags;
use jrun_vm::object::ShapeId;
use jrun_vm::tier::{LoopOutcome, Resumption};
use jrun_vm::{Arguments, Block, Error, Event, Gc, RArray, RObject, RString, Result, Value, Vm};

use crate::Operator;
use crate::code::{Code, MOST_OPERANDS, Op, Opcode};
use crate::general::{self, Flow};
use crate::operator::outcome;
use crate::profile::{BlockSource, Kinds, Site, Target};
use crate::specialize::specialize;

/// Runs the frame on top of the stack from its start, and pops it.
pub fn interpret(vm: &mut Vm, frame: Frame) -> Result {
    let function = frame.function();
    if function.code.get() == 0 {
        Code::of(function);
        frame.set_pc(0);
    }
    if !counts_down(function) || function.starts_boxed || vm.assumptions.tracing.get() {
        if function.countdown.get() <= 0 {
            report_heat(vm, function);
        }
        if let Some(entry) = function.entry.get() {
            let record = frame.record();
            vm.pop_frame(frame);
            // SAFETY: the parameters stay intact until the compiled code has read them.
            let slots =
                unsafe { std::slice::from_raw_parts(record.window().add(1), function.parameter_end as usize - 1) };
            return vm.call_entry(entry, record.context, record.self_value(), record.outer.get(), slots);
        }
        if function.starts_boxed {
            box_frame(vm, frame);
        }
        if !function.is_builtin()
            && let Err(error) = vm.report(Event::Enter)
        {
            return resume(vm, frame, Resumption::After(Err(error)));
        }
    }
    run(vm, frame, frame)
}

/// Goes on in the frame on top of the stack, which compiled code has left, until `base` ends.
pub fn resume(vm: &mut Vm, base: Frame, resumption: Resumption) -> Result {
    match settle(vm, base, resumption) {
        Ok(frame) => run(vm, base, frame),
        Err(result) => result,
    }
}

/// Tells whether the function may stay in the interpreter for now.
#[inline(always)]
fn counts_down(function: Gc<Function>) -> bool {
    function.countdown.update(|count| count.wrapping_sub(1));
    function.countdown.get() > 0
}

#[cold]
fn report_heat(vm: &mut Vm, function: Gc<Function>) {
    function.countdown.set(Function::first_countdown(vm));
    if let Some(tier) = vm.compiled_tier() {
        tier.function_is_hot(vm, function);
    }
}

#[inline(never)]
fn box_frame(vm: &Vm, frame: Frame) {
    frame.record().to_heap(vm).set_state(state::BOXED, true);
}

/// The frame to go on in, or the result of `base`.
type Continuation = std::result::Result<Frame, Result>;

fn top_frame(vm: &Vm) -> Frame {
    // SAFETY: the dispatch loop runs only while an interpreted frame is the innermost activation.
    unsafe { Frame::at(vm.execution.activation.get()) }
}

/// Applies the outcome of the top frame's current instruction, ending frames as needed.
#[inline(never)]
fn settle(vm: &mut Vm, base: Frame, resumption: Resumption) -> Continuation {
    let Resumption::After(mut outcome) = resumption else { return Ok(top_frame(vm)) };
    loop {
        let frame = top_frame(vm);
        let ending = match outcome {
            Ok(value) => {
                let (function, record) = (frame.function(), frame.record().current());
                let instruction = &function.chunk.code[frame.pc() as usize];
                instruction.destination().into_iter().for_each(|dst| record.slot(dst).set(value));
                // Compiled code has made the Proc, and left before storing it.
                if let Instruction::GetBlockParameter { variable, .. }
                | Instruction::PeekBlockParameter { variable, .. } = *instruction
                {
                    record.set(vm, variable, value);
                }
                frame.set_pc(frame.pc() + 1);
                return Ok(frame);
            }
            Err(error) => {
                let error = vm.finish_raising(error);
                match vm.handle(frame, error) {
                    Handling::Resume(pc) => {
                        frame.set_pc(pc);
                        return Ok(frame);
                    }
                    Handling::Return(value) => Ok(value),
                    Handling::Propagate => Err(error),
                }
            }
        };
        outcome = leave(vm, frame, ending);
        if frame == base {
            return Err(outcome);
        }
    }
}

fn leave(vm: &mut Vm, frame: Frame, mut result: Result) -> Result {
    if vm.assumptions.tracing.get() && !frame.function().is_builtin() {
        result = report_leave(vm, frame, result);
    }
    vm.pop_frame(frame);
    result.map(|value| if frame.record().has(state::CONSTRUCTOR) { frame.record().self_value() } else { value })
}

/// Reports that `frame` ends with `result`. The value of a block that ends in `break` is that of the `break`.
#[cold]
fn report_leave(vm: &mut Vm, frame: Frame, result: Result) -> Result {
    let is_break = matches!(frame.function().chunk.code[frame.pc() as usize], Instruction::Break { .. });
    let value =
        result.unwrap_or_else(|error| error.as_jump().filter(|_| is_break).map_or(Value::NIL, |jump| jump.value));
    vm.report(Event::Leave(value)).and(result)
}

fn finish_frame(vm: &mut Vm, base: Frame, frame: Frame, value: Value) -> Continuation {
    let result = leave(vm, frame, Ok(value));
    if frame == base { Err(result) } else { settle(vm, base, Resumption::After(result)) }
}

/// Runs the frame's current instruction by the general path, specialising it first unless it is to stay general.
#[inline(never)]
fn step(vm: &mut Vm, base: Frame, frame: Frame, respecialize: bool) -> Continuation {
    if respecialize {
        specialize(vm, frame);
    }
    match general::execute(vm, frame) {
        Ok(Flow::Next) => frame.set_pc(frame.pc() + 1),
        Ok(Flow::Jump(target)) => frame.set_pc(target),
        Ok(Flow::Return(value)) => return finish_frame(vm, base, frame, value),
        Err(error) => return settle(vm, base, Resumption::After(Err(error))),
    }
    Ok(frame)
}

/// The frame stands at the start of a loop that is hot, or that must poll.
#[inline(never)]
fn interrupt_loop(vm: &mut Vm, base: Frame, frame: Frame, header: *const Op) -> Continuation {
    if let Err(error) = vm.poll() {
        return settle(vm, base, Resumption::After(Err(error)));
    }
    frame.position.set(header as usize);
    let function = frame.function();
    if function.countdown.get() > 0 {
        return Ok(frame);
    }
    function.countdown.set(Function::first_countdown(vm));
    match vm.compiled_tier().map_or(LoopOutcome::NotEntered, |tier| tier.enter_loop(vm, frame, frame.pc())) {
        LoopOutcome::NotEntered => Ok(frame),
        LoopOutcome::Returned(value) => finish_frame(vm, base, frame, value),
        LoopOutcome::Resume(resumption) => settle(vm, base, resumption),
    }
}

/// A call at a site that has seen too many shapes, or whose arguments must be spread.
#[inline(never)]
fn call_method(
    vm: &mut Vm,
    call: &Call,
    method: Gc<jrun_vm::Method>,
    receiver: Value,
    operands: &[Value],
    block: Option<Block>,
) -> Result {
    vm.with_spread(call, operands, block, |vm, arguments| vm.call_after_spread(call, method, receiver, arguments))
}

#[allow(clippy::too_many_lines)]
fn run(vm: &mut Vm, base: Frame, mut frame: Frame) -> Result {
    let mut ip = frame.position.get() as *const Op;
    let mut window = frame.record().current().window();
    let mut buffer = [MaybeUninit::<Value>::uninit(); MOST_OPERANDS];

    // SAFETY: see the top of the file.
    unsafe {
        'dispatch: loop {
            macro_rules! r {
                ($field:ident) => {
                    *window.add((*ip).$field as usize)
                };
            }
            macro_rules! advance {
                ($distance:expr) => {{
                    ip = ip.offset($distance as isize);
                    continue 'dispatch;
                }};
            }
            macro_rules! produce {
                ($value:expr) => {{
                    let value = $value;
                    r!(dst) = value;
                    advance!(1)
                }};
            }
            macro_rules! save {
                () => {
                    frame.position.set(ip as usize)
                };
            }
            macro_rules! proceed {
                ($continuation:expr) => {{
                    frame = match $continuation {
                        Ok(frame) => frame,
                        Err(result) => return result,
                    };
                    ip = frame.position.get() as *const Op;
                    window = frame.record().current().window();
                    continue 'dispatch;
                }};
            }
            // Takes the result of something that may have run Ruby code.
            macro_rules! complete {
                ($result:expr) => {
                    match $result {
                        Ok(value) => {
                            window = frame.record().current().window();
                            produce!(value)
                        }
                        Err(error) => {
                            let error: Error = error;
                            proceed!(settle(vm, base, Resumption::After(Err(error))))
                        }
                    }
                };
            }
            macro_rules! site {
                () => {
                    &*((*ip).payload as *const Site)
                };
            }
            macro_rules! right_side {
                () => {
                    if (*ip).flag & 1 != 0 { Value::from_bits((*ip).payload) } else { r!(b) }
                };
            }
            macro_rules! operands {
                ($site:expr) => {{
                    let values = buffer.as_mut_ptr().cast::<Value>();
                    for (index, source) in $site.operands.iter().enumerate() {
                        values.add(index).write_volatile(source.read(window));
                    }
                    std::slice::from_raw_parts(values, $site.operands.len())
                }};
            }
            macro_rules! on_integers {
                ($operator:ident) => {
                    if let (Some(left), Some(right)) = (r!(a).as_fixnum(), right_side!().as_fixnum())
                        && let Some(result) = Operator::$operator.on_integers(left, right)
                    {
                        produce!(result)
                    }
                };
            }
            // Adds or subtracts without untagging.
            macro_rules! on_tagged {
                ($checked:ident) => {{
                    let (left, right) = (r!(a).bits() as i64, right_side!().bits() as i64);
                    if left & right & 1 == 1
                        && let Some(result) = left.$checked(right - 1)
                    {
                        produce!(Value::from_bits(result as u64))
                    }
                }};
            }
            macro_rules! on_floats {
                ($operator:path) => {
                    if let (Some(left), Some(right)) = (r!(a).as_flonum(), right_side!().as_flonum()) {
                        produce!(vm.float($operator(left, right)))
                    }
                };
            }
            // Calls a function, whose parameters `$fill` writes to `$slots`.
            macro_rules! enter {
                ($function:expr, $context:expr, $this:expr, $outer:expr, $state:expr, $may_compile:expr, |$slots:ident| $fill:expr) => {{
                    let (function, context, this, outer): (Gc<Function>, Gc<Context>, Value, Value) =
                        ($function, $context, $this, $outer);
                    let callee = match vm.next_frame(function) {
                        Ok(callee) => callee,
                        Err(error) => complete!(Err(error)),
                    };
                    let $slots = callee.record().window().add(1);
                    $fill;
                    if let Some(entry) = function.entry.get()
                        && $may_compile
                    {
                        let slots = std::slice::from_raw_parts($slots, function.parameter_end as usize - 1);
                        complete!(vm.call_entry(entry, context, this, outer, slots).map(|value| if $state == 0 {
                            value
                        } else {
                            this
                        }))
                    }
                    vm.push_frame(callee, function, context, this, outer, $state);
                    frame = callee;
                    if !counts_down(function) | vm.must_poll() | function.starts_boxed {
                        proceed!(start_slowly(vm, base, frame))
                    }
                    ip = function.code.get() as *const Op;
                    window = frame.record().window();
                    continue 'dispatch;
                }};
            }
            macro_rules! copy_operands {
                ($site:expr, $slots:expr) => {
                    for (index, source) in $site.operands.iter().enumerate() {
                        $slots.add(index).write_volatile(source.read(window));
                    }
                };
            }
            macro_rules! enter_method {
                ($site:expr, $callee:expr, $this:expr, $block:expr, $state:expr) => {
                    // A built-in iterator stays here, so that a long loop in it is compiled together with its block.
                    enter!(
                        $callee.function,
                        $callee.context,
                        $this,
                        Block::to_slot($block),
                        $state,
                        !matches!($site.block, BlockSource::Literal(_)) || !$callee.function.is_builtin(),
                        |slots| match &$callee.plan {
                            None => copy_operands!($site, slots),
                            Some(plan) => {
                                let operands = operands!($site);
                                plan.0
                                    .iter()
                                    .enumerate()
                                    .for_each(|(index, source)| slots.add(index).write(source.value(vm, operands)));
                            }
                        }
                    )
                };
            }
            macro_rules! call_block {
                ($site:expr, $block:expr) => {
                    if let Some(block) = $block {
                        let target = block.target();
                        if $site.many_blocks.get()
                            || target.is_some_and(|target| Some(target.function) == $site.called_block.get())
                        {
                            let count = $site.operands.len();
                            if let Some(BlockTarget { function, parent }) = target
                                && function.code.get() != 0
                            {
                                // Surplus arguments of a block are dropped.
                                let arity = function.plain_arity as usize;
                                if arity == count
                                    || (arity < count && !function.is_lambda && !function.chunk.parameters.packs)
                                {
                                    enter!(
                                        function,
                                        parent.context,
                                        parent.self_value(),
                                        parent.value(),
                                        0,
                                        true,
                                        |slots| {
                                            for (index, source) in $site.operands[..arity].iter().enumerate() {
                                                slots.add(index).write_volatile(source.read(window));
                                            }
                                        }
                                    )
                                }
                            }
                            complete!(vm.call_block(block, operands!($site)))
                        }
                    }
                };
            }

            match (*ip).code {
                Opcode::Fresh | Opcode::Stale => {}
                Opcode::General => {
                    save!();
                    proceed!(step(vm, base, frame, false))
                }
                Opcode::Move => produce!(r!(a)),
                Opcode::Load => produce!(Value::from_bits((*ip).payload)),
                Opcode::GetOuter => produce!(*frame.record().ancestor((*ip).b).window().add((*ip).a as usize)),
                Opcode::SetOuter => {
                    let (record, value) = (frame.record().ancestor((*ip).b), r!(a));
                    *record.window().add((*ip).dst as usize) = value;
                    vm.write_barrier(&record.header, value);
                    advance!(1)
                }
                Opcode::GetIvar => {
                    let this = *window;
                    if this.header().is_some_and(|header| header.shape.get().0 == (*ip).payload as u32) {
                        produce!(*((this.bits() + u64::from((*ip).b)) as *const Value))
                    }
                }
                Opcode::GetIvarPolymorphic => {
                    let (site, this) = (site!(), *window);
                    match (site.case(this.shape().0.into()).map(|case| &case.target), this.as_ivar_holder()) {
                        (Some(&Target::Read(slot)), Some(object)) => {
                            produce!(slot.map_or(Value::NIL, |slot| object.field(slot as usize)))
                        }
                        (None, _) if !site.megamorphic.get() => {}
                        _ if let Ok(value) = vm.read_ivar(this, site.name) => produce!(value),
                        _ => {}
                    }
                }
                Opcode::SetIvar => {
                    let (this, value) = (*window, r!(a));
                    if let Some(header) = this.header().filter(|header| header.shape.get().0 == (*ip).payload as u32) {
                        header.shape.set(ShapeId(((*ip).payload >> 32) as u32));
                        *((this.bits() + u64::from((*ip).b)) as *mut Value) = value;
                        vm.write_barrier(header, value);
                        advance!(1)
                    }
                }
                Opcode::SetIvarPolymorphic => {
                    let (site, this) = (site!(), *window);
                    match site.case(this.shape().0.into()).map(|case| &case.target) {
                        Some(&Target::Write(slot, shape)) if write_slot(vm, this, slot, shape, r!(a)) => advance!(1),
                        None if !site.megamorphic.get() => {}
                        _ if vm.write_ivar(this, site.name, r!(a)).is_ok() => advance!(1),
                        _ => {}
                    }
                }
                Opcode::GetConstant => {
                    if let Some(value) = site!().get_constant(vm, ((*ip).flag != 0).then(|| r!(a))) {
                        produce!(value)
                    }
                }
                Opcode::GetUnshareableConstant => {
                    if vm.is_main_ractor()
                        && let Some(value) = site!().get_constant(vm, ((*ip).flag != 0).then(|| r!(a)))
                    {
                        produce!(value)
                    }
                }
                Opcode::BlockGiven => produce!((!frame.record().ancestor((*ip).b).outer.get().is_nil()).into()),
                Opcode::NewString => {
                    let template: RString = Value::from_bits((*ip).payload).as_string().unwrap_unchecked();
                    produce!(template.instantiate(vm, (*ip).flag != 0).value())
                }
                Opcode::NewArray => produce!(RArray::from_slice(vm, operands!(site!())).value()),
                Opcode::ArrayLength => {
                    if let Some(array) = r!(a).as_array() {
                        produce!(array.len().into())
                    }
                }
                Opcode::ArrayAt => {
                    if let (Some(array), Some(index)) = (r!(a).as_array(), right_side!().as_fixnum()) {
                        produce!(array.at(index))
                    }
                }
                Opcode::ArrayPush => {
                    if let Some(array) = r!(a).as_array() {
                        array.push(vm, r!(b));
                        advance!(1)
                    }
                }
                Opcode::Destructure => {
                    if r!(a).as_array().is_some() {
                        produce!(r!(a))
                    }
                }
                Opcode::Perform => {
                    let site = site!();
                    if let Instruction::Perform { operation, .. } = *site.instruction {
                        save!();
                        complete!(vm.perform(general::performer(frame), operation, operands!(site)))
                    }
                }
                Opcode::Jump => advance!((*ip).payload),
                Opcode::BranchOnTruth => {
                    if r!(a).is_truthy() == ((*ip).flag != 0) {
                        advance!((*ip).payload)
                    }
                    stay_a_branch();
                    advance!(1)
                }
                Opcode::BranchOnIdentity => {
                    if (r!(a).bits() == u64::from((*ip).b)) == ((*ip).flag != 0) {
                        advance!((*ip).payload)
                    }
                    stay_a_branch();
                    advance!(1)
                }
                Opcode::Switch => {
                    let (jumps, value) = (&site!().jumps, r!(a));
                    if !vm.can_switch_on(value) {
                        advance!(1)
                    }
                    advance!(
                        jumps
                            .binary_search_by_key(&value.bits(), |jump| jump.0)
                            .map_or((*ip).b.into(), |index| jumps[index].1)
                    )
                }
                Opcode::Loop => {
                    if !counts_down(frame.function()) | vm.must_poll() {
                        save!();
                        proceed!(interrupt_loop(vm, base, frame, ip.offset((*ip).payload as isize)))
                    }
                    advance!((*ip).payload)
                }
                Opcode::Return => {
                    if vm.must_poll() {
                        save!();
                        proceed!(step(vm, base, frame, false))
                    }
                    let value = if frame.record().has(state::CONSTRUCTOR) { *window } else { r!(a) };
                    vm.pop_frame(frame);
                    if frame == base {
                        return Ok(value);
                    }
                    frame = Frame::at(frame.previous);
                    ip = frame.position.get() as *const Op;
                    window = frame.record().current().window();
                    produce!(value)
                }
                Opcode::Call => 'miss: {
                    let (site, receiver) = (site!(), r!(a));
                    save!();
                    if (*ip).flag != 0 && site.guard.get() != frame.record().context.value() {
                        break 'miss;
                    }
                    let Instruction::Call(call) = &*site.instruction else { break 'miss };
                    let key = u64::from(vm.assumptions.methods.of(site.name)) << 32 | u64::from(receiver.shape().0);
                    let block = match site.block {
                        BlockSource::None => None,
                        BlockSource::Literal(function) => Block::literal(frame.record(), function),
                        BlockSource::Other => match general::plain_block_of(vm, frame, call) {
                            Some(block) => block,
                            None => {
                                proceed!(step(vm, base, frame, site.case(key).is_none() && !site.megamorphic.get()))
                            }
                        },
                    };
                    let Some(case) = site.case(key) else {
                        if site.megamorphic.get() && (*ip).flag == 0 {
                            complete!(general::call_megamorphic(vm, frame, call, receiver, operands!(site), block))
                        }
                        break 'miss;
                    };
                    case.hits.update(|hits| hits.saturating_add(1));
                    match case.target {
                        Target::Ruby(ref callee) => enter_method!(site, callee, receiver, block, 0),
                        Target::Construct { ref callee, version } => {
                            if version == vm.assumptions.methods.of(sym!("initialize"))
                                && let Some(class) = receiver.as_module()
                            {
                                enter_method!(site, callee, RObject::new(vm, class).value(), block, state::CONSTRUCTOR)
                            }
                        }
                        Target::Direct(method, native, direct) => {
                            let argument = |index: usize| {
                                site.operands.get(index).map_or(Value::UNDEFINED, |source| source.read(window))
                            };
                            match (direct.call)(vm, receiver, argument(0), argument(1), argument(2)).defined() {
                                Some(value) => produce!(value),
                                None => {
                                    site.unusual.set(true);
                                    complete!(vm.call_native(
                                        method,
                                        native,
                                        receiver,
                                        &Arguments::new(operands!(site))
                                    ))
                                }
                            }
                        }
                        Target::Native(method, native) => {
                            let arguments = Arguments { values: operands!(site), keywords: false, block };
                            complete!(vm.poll().and_then(|()| vm.call_native(method, native, receiver, &arguments)))
                        }
                        Target::Read(slot) => {
                            let object = receiver.as_ivar_holder().unwrap_unchecked();
                            produce!(slot.map_or(Value::NIL, |slot| object.field(slot as usize)))
                        }
                        Target::Write(slot, shape) => {
                            let value = site.operands[0].read(window);
                            if write_slot(vm, receiver, slot, shape, value) {
                                produce!(value)
                            }
                        }
                        Target::Identity => produce!((receiver == site.operands[0].read(window)).into()),
                        Target::Not => produce!((!receiver.is_truthy()).into()),
                        Target::CallProc => call_block!(site, Block::from_slot(receiver)),
                        Target::BlockGiven(depth) => {
                            produce!((!frame.record().ancestor(depth).outer.get().is_nil()).into())
                        }
                        Target::Method(method) => {
                            complete!(call_method(vm, call, method, receiver, operands!(site), block))
                        }
                        Target::Uncached => proceed!(step(vm, base, frame, false)),
                    }
                }
                Opcode::Yield => {
                    let site = site!();
                    save!();
                    call_block!(site, Block::from_slot(frame.record().ancestor((*ip).b).outer.get()))
                }
                Opcode::Add => on_tagged!(checked_add),
                Opcode::Subtract => on_tagged!(checked_sub),
                Opcode::Multiply => on_integers!(Multiply),
                Opcode::Divide => on_integers!(Divide),
                Opcode::Modulo => on_integers!(Modulo),
                Opcode::And => on_integers!(And),
                Opcode::Or => on_integers!(Or),
                Opcode::Xor => on_integers!(Xor),
                Opcode::ShiftLeft => on_integers!(ShiftLeft),
                Opcode::ShiftRight => on_integers!(ShiftRight),
                Opcode::Compare => {
                    let (left, right) = (r!(a).bits() as i64, right_side!().bits() as i64);
                    if left & right & 1 == 1 {
                        produce!(((*ip).flag >> 1 & outcome(left, right) != 0).into())
                    }
                }
                Opcode::CompareAndBranch => {
                    let (left, right) = (r!(a).bits() as i64, right_side!().bits() as i64);
                    if left & right & 1 == 1 {
                        let holds = (*ip).flag >> 1 & outcome(left, right) != 0;
                        r!(dst) = holds.into();
                        ip = ip.add(1);
                        if holds == ((*ip).flag != 0) {
                            advance!((*ip).payload)
                        }
                        stay_a_branch();
                        advance!(1)
                    }
                }
                Opcode::AddFloats => on_floats!(std::ops::Add::add),
                Opcode::SubtractFloats => on_floats!(std::ops::Sub::sub),
                Opcode::MultiplyFloats => on_floats!(std::ops::Mul::mul),
                Opcode::DivideFloats => on_floats!(jrun_vm::object::divide_floats),
                Opcode::CompareFloats => {
                    if let (Some(left), Some(right)) = (r!(a).as_flonum(), right_side!().as_flonum()) {
                        produce!(((*ip).flag >> 1 & outcome(left, right) != 0).into())
                    }
                }
                Opcode::Arithmetic => {
                    let site = site!();
                    let (left, right) = (r!(a), site.operands[0].read(window));
                    if Kinds::of(left).is_within(site.receiver_kinds.get())
                        && Kinds::of(right).is_within(site.argument_kinds.get())
                        && let Some(result) = site.operator.and_then(|operator| operator.on_numbers(vm, left, right))
                    {
                        produce!(result)
                    }
                }
                Opcode::Index => {
                    if let (Some(array), Some(index)) = (plain_array(r!(a)), right_side!().as_fixnum())
                        && let Some(item) = array.get(index as usize)
                    {
                        produce!(item)
                    }
                }
                Opcode::SetIndex => {
                    let operands = &site!().operands;
                    if let (Some(array), Some(index)) =
                        (plain_array(r!(a)), operands.get_unchecked(0).read(window).as_fixnum())
                        && (index as usize) < array.len()
                        && !array.header().has(flags::FROZEN)
                    {
                        let value = operands.get_unchecked(1).read(window);
                        array.set(vm, index as usize, value);
                        produce!(value)
                    }
                }
                Opcode::Append => {
                    if let Some(array) = plain_array(r!(a)).filter(|array| !array.header().has(flags::FROZEN)) {
                        array.push(vm, right_side!());
                        produce!(array.value())
                    }
                }
            }
            save!();
            proceed!(step(vm, base, frame, true))
        }
    }
}

/// Keeps the optimiser from choosing the next instruction with a conditional move, which defeats branch prediction.
#[inline(always)]
fn stay_a_branch() {
    // SAFETY: it is empty.
    unsafe { std::arch::asm!("", options(nomem, nostack, preserves_flags)) }
}

#[inline(always)]
fn plain_array(value: Value) -> Option<RArray> {
    value.header().filter(|header| header.shape.get() == ShapeId::ARRAY)?;
    // SAFETY: only Arrays have that shape.
    Some(unsafe { value.as_array().unwrap_unchecked() })
}

/// Tells whether the object could be written.
#[inline(always)]
fn write_slot(vm: &Vm, object: Value, slot: u32, shape: ShapeId, value: Value) -> bool {
    let Some(holder) = object.as_ivar_holder().filter(|_| !object.is_frozen()) else { return false };
    holder.header().shape.set(shape);
    holder.set_field(vm, slot as usize, value);
    true
}

/// The frame has just been pushed, and is hot, must poll or starts boxed.
#[inline(never)]
fn start_slowly(vm: &mut Vm, base: Frame, frame: Frame) -> Continuation {
    let function = frame.function();
    if function.countdown.get() <= 0 {
        report_heat(vm, function);
    }
    if function.starts_boxed {
        box_frame(vm, frame);
    }
    match vm.poll() {
        Ok(()) => Ok(frame),
        // No handler of the frame applies before its first instruction.
        Err(error) => {
            let result = Err(vm.finish_raising(error));
            vm.pop_frame(frame);
            settle(vm, base, Resumption::After(result))
        }
    }
}
