//! Turning a compiled frame back into interpreted ones.
//!
//! It takes two steps, because a Binding can ask for a frame long before control returns to it. The first gives each
//! level a complete record, and allocates the objects that were optimised away; it happens once. The second, when control
//! returns, copies those records that are still on a stack into frames of the interpreter.

use jrun_vm::bytecode::Register;
use jrun_vm::frame::{CompiledFrame, Frame, Homes, Record, state};
use jrun_vm::heap::flags;
use jrun_vm::{Error, Gc, Heap, JumpKind, RArray, RObject, Result, Tracer, Value, Vm};

use super::walk::MachineFrame;
use crate::Jit;
use crate::ir::Layout;
use crate::unit::Location;

pub struct Rebuilt {
    pub pointer: usize,
    /// The stack record of each level, which may have moved since.
    pub records: Vec<Record>,
    /// The storage of those that have no place in the machine frame.
    _buffers: Vec<Box<[Value]>>,
    /// What the current instruction gives, whatever its call does.
    pub result: Option<Value>,
    /// The jumps in its registers, whose targets are among its records.
    pub jumps: Vec<Error>,
    /// It keeps the machine frame's stack alive.
    coroutine: Value,
}

struct Rebuilder<'a> {
    heap: &'a Heap,
    frame: MachineFrame,
    records: Vec<Record>,
    objects: Vec<Option<Value>>,
    jumps: Vec<Error>,
}

impl Rebuilder<'_> {
    fn value(&mut self, location: Location) -> Option<Value> {
        self.frame.peek(location).or_else(|| match location {
            Location::Float(bits) => Some(self.heap.float(f64::from_bits(bits))),
            Location::Stack { offset, is_scratch, .. } => {
                Some(self.heap.float(f64::from_bits(self.frame.word(offset, is_scratch))))
            }
            Location::Record(level, block) => {
                block.into_iter().for_each(|block| self.records[level].link.set(block));
                Some(self.records[level].value())
            }
            Location::Virtual(index) => Some(self.objects[index].unwrap_or_else(|| self.allocate(index))),
            Location::Dead | Location::Constant(_) => None,
        })
    }

    fn allocate(&mut self, index: usize) -> Value {
        let (heap, site) = (self.heap, self.frame.site);
        let (layout, slots) = &site.virtuals[index];
        let object = match *layout {
            Layout::Jump { returns } => {
                let [target, value] =
                    [slots[0], slots[1]].map(|slot| self.value(site.location(slot)).unwrap_or_default());
                let jump = Error::jump(heap, if returns { JumpKind::Return } else { JumpKind::Break }, target, value);
                self.jumps.push(jump);
                return jump.value();
            }
            Layout::Array => RArray::with_capacity(heap, slots.len()).value(),
            Layout::Object { shape, frozen } => {
                let object = RObject::with_shape(heap, shape, slots.len() as u16);
                object.header().set(flags::FROZEN, frozen);
                object.value()
            }
        };
        self.objects[index] = Some(object);
        for (at, &slot) in slots.iter().enumerate() {
            let value = self.value(site.location(slot)).unwrap_or_default();
            object.as_array().into_iter().for_each(|array| array.push(heap, value));
            object.as_object().into_iter().for_each(|object| object.set_field(heap, at, value));
        }
        object
    }
}

impl Rebuilt {
    pub fn new(heap: &Heap, frame: MachineFrame) -> Self {
        let site = frame.site;
        let mut rebuilder =
            Rebuilder { heap, frame, records: Vec::new(), objects: vec![None; site.virtuals.len()], jumps: Vec::new() };
        let mut buffers = Vec::new();
        for level in 0..site.levels.len() {
            let scope = &site.scope(level).scope;
            let stub = frame.stub(level).unwrap_or_else(|| {
                let [context, outer] =
                    [0, 1].map(|index| rebuilder.value(frame.location(level, index)).unwrap_or_default());
                let mut buffer = vec![Value::NIL; scope.record_size as usize / 8].into_boxed_slice();
                // SAFETY: the buffer has the size of the record and outlives its use; the first value is a context.
                let record = unsafe {
                    Record::initialize(buffer.as_mut_ptr() as usize, scope.function, Gc::from_value(context), outer, 0)
                };
                // SAFETY: the frame is running, and keeps that word valid.
                frame
                    .bare_special(level)
                    .into_iter()
                    .for_each(|special| record.special.set(unsafe { (*special).get() }));
                buffers.push(buffer);
                record
            });
            rebuilder.records.push(stub);
            let record = stub.current();
            for register in 0..scope.function.chunk.window_size {
                let value = rebuilder.value(frame.location(level, 2 + register as usize));
                value.into_iter().for_each(|value| record.slot(Register(register)).set(value));
            }
            [stub, record].into_iter().for_each(|record| record.set_state(state::PARTIAL, false));
            stub.set_state(state::CONSTRUCTOR, scope.constructor || stub.has(state::CONSTRUCTOR));
            heap.remember(&record.header);
        }
        let result =
            site.values.last().filter(|_| site.has_result).and_then(|&result| rebuilder.value(site.location(result)));
        Self {
            pointer: frame.pointer,
            records: rebuilder.records,
            jumps: rebuilder.jumps,
            _buffers: buffers,
            result,
            coroutine: heap.running.get(),
        }
    }

    pub fn scan(&self, tracer: &mut Tracer<'_>) {
        self.records.iter().for_each(|record| record.current().scan_window(tracer));
        for value in [self.coroutine, self.result.unwrap_or_default()] {
            tracer.mark_word(value.bits() as usize);
        }
    }

    /// Pushes a frame for each level, and gives the outermost. `adopted` is the frame that the first level still has.
    ///
    /// A record's old place forwards to its new one for as long as `self` lives.
    pub fn push_frames(&self, vm: &Vm, frame: MachineFrame, adopted: Option<Frame>) -> Result<Frame> {
        let mut frames: Vec<Frame> = Vec::with_capacity(self.records.len());
        let needed: usize = self.records.iter().map(|record| record.function.frame_size as usize).sum();
        if vm.execution.top.get() + needed > vm.execution.window_limit {
            return Err(vm.stack_overflow_error());
        }
        for (level, &stub) in self.records.iter().enumerate() {
            let (function, record) = (stub.function, stub.current());
            let new = adopted.filter(|_| level == 0).map_or_else(|| vm.next_frame(function), Ok)?;
            frames.push(new);
            let relocate = |word: Value| {
                self.records
                    .iter()
                    .position(|old| old.value() == word)
                    .map_or(word, |owner| frames[owner].record().value())
            };
            if new.record() != stub {
                vm.push_frame(
                    new,
                    function,
                    stub.context,
                    record.self_value(),
                    relocate(stub.outer.get()),
                    stub.header.extra.get(),
                );
                new.record().special.set(stub.special.get());
                new.record().link.set(stub.link.get());
                new.record().forward.set(if record.is_in_heap() { record } else { new.record() });
            }
            let moved = new.record().current();
            for register in (1..function.chunk.window_size).map(Register) {
                let value = record.slot(register).get();
                // A temporary may hold the word of a block.
                let is_block = matches!(frame.location(level, 2 + register.index()), Location::Record(..));
                moved.slot(register).set(if is_block { relocate(value) } else { value });
            }
            stub.forward.set(moved);
            new.set_pc(frame.site.levels[level].pc);
        }
        Ok(frames[0])
    }
}

impl Jit {
    pub(crate) fn move_to_heap(&self, heap: &Heap, place: CompiledFrame) -> Record {
        let frame = MachineFrame::of(place);
        let known = self
            .rebuilt
            .borrow()
            .iter()
            .find(|rebuilt| rebuilt.pointer == frame.pointer)
            .map(|rebuilt| rebuilt.records[place.level]);
        let is_boxed = frame.site.scope(place.level).scope.homes == Homes::Boxed;
        let record = known.or_else(|| frame.stub(place.level).filter(|_| is_boxed)).unwrap_or_else(|| {
            let rebuilt = Rebuilt::new(heap, frame);
            let record = rebuilt.records[place.level];
            self.rebuilt.borrow_mut().push(rebuilt);
            self.alert();
            record
        });
        record.to_heap(heap)
    }
}
