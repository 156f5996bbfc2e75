//! Reading compiled frames without changing them.

use std::mem::offset_of;
use std::ops::ControlFlow;

use jrun_vm::frame::{Activity, Anchor, CompiledFrame, Context, Function, Place, Record, RecordCell, SpecialSlot};
use jrun_vm::profile::CodePoint;
use jrun_vm::{Gc, Value};

use crate::Jit;
use crate::ir::Repr;
use crate::unit::{Location, Site};

/// A machine frame that is stopped at a site.
#[derive(Clone, Copy)]
pub struct MachineFrame {
    pub pointer: usize,
    pub site: &'static Site,
}

impl MachineFrame {
    /// # Safety
    /// `site` must be the address of the site at which the frame at `pointer` is stopped.
    pub unsafe fn new(pointer: usize, site: usize) -> Self {
        // SAFETY: the caller's promise, and a frame keeps its unit alive.
        Self { pointer, site: unsafe { &*(site as *const Site) } }
    }

    pub fn of(frame: CompiledFrame) -> Self {
        // SAFETY: only `visit_levels` makes one, and an activity is used only while its frame is stopped.
        unsafe { Self::new(frame.frame_pointer, frame.site) }
    }

    pub fn address(self, offset: i32, is_scratch: bool) -> usize {
        self.pointer.wrapping_add_signed(self.site.unit().installed().areas[usize::from(is_scratch)] + offset as isize)
    }

    pub fn word(self, offset: i32, is_scratch: bool) -> u64 {
        // SAFETY: the code has stored the word before it reached the site.
        unsafe { *(self.address(offset, is_scratch) as *const u64) }
    }

    /// The context (0), the outer word (1) or a register (from 2) of a level.
    pub fn location(self, level: usize, index: usize) -> Location {
        self.site.location(self.site.values[self.site.levels[level].start as usize + index])
    }

    /// The value, if having it takes no allocation.
    #[inline]
    pub fn peek(self, location: Location) -> Option<Value> {
        match location {
            Location::Constant(value) => Some(value),
            Location::Stack { offset, is_scratch, repr: Repr::Tagged } => {
                // SAFETY: the word is a value.
                Some(unsafe { Value::from_bits(self.word(offset, is_scratch)) })
            }
            Location::Stack { offset, is_scratch, repr: Repr::Int } => {
                Some(Value::fixnum(self.word(offset, is_scratch) as i64 >> 1))
            }
            _ => None,
        }
    }

    fn is_adopted(self, level: usize) -> bool {
        level == 0 && self.site.unit().is_loop_entry()
    }

    /// The level's stack record, if it is filled in.
    #[inline(always)]
    pub fn stub(self, level: usize) -> Option<Record> {
        let offset = self.site.scope(level).offset;
        let address = match self.is_adopted(level) {
            true => Some(self.word(offset, false) as usize),
            false => self.site.levels[level].in_record.then(|| self.address(offset, false)),
        };
        // SAFETY: the record lives as long as the frame.
        address.map(|address| unsafe { Record::at(address) })
    }

    /// Where the level keeps `$~` while its record is not filled in.
    pub fn bare_special(self, level: usize) -> Option<*const std::cell::Cell<Value>> {
        let layout = self.site.scope(level);
        layout
            .scope
            .has_special
            .then(|| self.address(layout.offset + offset_of!(RecordCell, special) as i32, false) as _)
    }
}

enum Home {
    Record(Record),
    /// A level that has no record.
    Level(MachineFrame, usize),
}

impl Jit {
    /// The frames from the anchor's down to the first that Rust has called. With no site, its own is left out.
    #[inline]
    pub(crate) fn machine_frames(&self, anchor: &Anchor) -> impl Iterator<Item = MachineFrame> {
        let caller_of = |pointer: usize| {
            // SAFETY: compiled code keeps the caller's frame pointer and the return address at its own frame pointer.
            let [caller, return_address] = unsafe { *(pointer as *const [usize; 2]) };
            self.registry.site_returning_to(return_address).map(|site| MachineFrame { pointer: caller, site })
        };
        let first = if anchor.site == 0 {
            caller_of(anchor.frame_pointer)
        } else {
            // SAFETY: an anchor is made with its frame's site.
            Some(unsafe { MachineFrame::new(anchor.frame_pointer, anchor.site) })
        };
        let mut next = Err(first);
        std::iter::from_fn(move || {
            let frame = next.map_or_else(|first| first, caller_of)?;
            next = Ok(frame.pointer);
            Some(frame)
        })
    }

    pub(crate) fn describe_point(&self, point: CodePoint) -> Vec<Gc<Function>> {
        let of_site = |site: &Site| (0..site.levels.len()).map(|level| site.scope(level).scope.function).collect();
        match point {
            // SAFETY: it was an anchor's, and there has been no collection since its frame was running.
            CodePoint::Site(site) => of_site(unsafe { &*(site as *const Site) }),
            CodePoint::Address(address) => self.registry.site_returning_to(address).map(of_site).unwrap_or_else(|| {
                self.registry.unit_at(address).map(|unit| unit.installed().functions_at(address)).unwrap_or_default()
            }),
        }
    }

    #[inline(always)]
    fn record_of(&self, frame: MachineFrame, level: usize) -> Option<Record> {
        let rebuilt = self
            .rebuilt
            .borrow()
            .iter()
            .find(|rebuilt| rebuilt.pointer == frame.pointer)
            .map(|rebuilt| rebuilt.records[level]);
        rebuilt.or_else(|| frame.stub(level)).map(Record::current)
    }

    pub(crate) fn visit_levels(
        &self,
        frame: MachineFrame,
        visit: &mut dyn FnMut(Activity) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        (0..frame.site.levels.len()).rev().try_for_each(|level| {
            let record = self.record_of(frame, level);
            // SAFETY: the first value of a level is its context.
            let context =
                frame.peek(frame.location(level, 0)).map(|context| unsafe { Gc::<Context>::from_value(context) });
            visit(Activity {
                function: Some(frame.site.scope(level).scope.function),
                context,
                method: context.and_then(|context| context.method),
                pc: frame.site.levels[level].pc,
                receiver: record
                    .map(Record::self_value)
                    .or_else(|| frame.peek(frame.location(level, 2)))
                    .unwrap_or(Value::UNDEFINED),
                record,
                place: Place::Compiled(CompiledFrame {
                    frame_pointer: frame.pointer,
                    site: std::ptr::from_ref(frame.site) as usize,
                    level,
                }),
            })
        })
    }

    /// The method, or other scope that is not nested, whose `$~` and block a frame sees.
    #[inline(always)]
    fn home(&self, frame: MachineFrame, mut level: usize) -> Home {
        loop {
            if let Some(record) = self.record_of(frame, level) {
                return Home::Record(record.home());
            }
            match frame.location(level, 1) {
                _ if !frame.site.scope(level).scope.function.chunk.kind.is_nested() => {
                    return Home::Level(frame, level);
                }
                Location::Record(parent, _) => level = parent,
                outer => {
                    // SAFETY: the outer word of a nested frame is a record.
                    let parent = unsafe { Record::at(frame.peek(outer).unwrap_or_default().bits() as usize) };
                    return Home::Record(parent.home());
                }
            }
        }
    }

    pub(crate) fn find_special(&self, anchor: &Anchor) -> Option<SpecialSlot> {
        let (frame, level) = self.machine_frames(anchor).find_map(|frame| {
            let is_own = |&level: &usize| !frame.site.scope(level).scope.function.is_builtin();
            Some((frame, (0..frame.site.levels.len()).rfind(is_own)?))
        })?;
        Some(match self.home(frame, level) {
            Home::Record(record) => SpecialSlot::Record(record),
            // Only a frame that calls nothing but a program's own Ruby has no place, and nothing asks for that.
            Home::Level(frame, level) => SpecialSlot::Bare(frame.bare_special(level).unwrap_or(&self.mailbox.callee)),
        })
    }

    pub(crate) fn finds_block(&self, place: CompiledFrame) -> bool {
        match self.home(MachineFrame::of(place), place.level) {
            Home::Record(record) => record.block().is_some(),
            Home::Level(frame, level) => frame.peek(frame.location(level, 1)) != Some(Value::NIL),
        }
    }

    /// Whether a frame from the anchor's on must not go on in its code.
    pub(super) fn must_leave(&self, anchor: &Anchor) -> bool {
        let is_rebuilt = |pointer| self.rebuilt.borrow().iter().any(|rebuilt| rebuilt.pointer == pointer);
        self.machine_frames(anchor).any(|frame| !frame.site.unit().is_valid.get() || is_rebuilt(frame.pointer))
    }
}
