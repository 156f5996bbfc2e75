//! Memory for machine code: packed into one reservation, reused, and never writable and executable at once.

use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use cranelift_codegen::ir::Signature;
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_jit::{BranchProtection, JITBuilder, JITMemoryKind, JITMemoryProvider, JITModule};
use cranelift_module::{Module, ModuleError, ModuleResult, default_libcall_names};
use range_alloc::RangeAllocator;

const ALIGNMENT: usize = 32;

struct Arena {
    addresses: Range<usize>,
    free: RangeAllocator<usize>,
    /// What has been handed out since the last batch was made executable.
    writable: Vec<Range<usize>>,
}

#[derive(Clone)]
pub struct CodeMemory(Arc<Mutex<Arena>>);

/// Changes the protection of the pages that hold these bytes of the arena.
fn protect(bytes: &Range<usize>, protection: libc::c_int) -> io::Result<()> {
    let start = bytes.start / rustix::param::page_size() * rustix::param::page_size();
    // SAFETY: the pages are ours. Only this thread runs compiled code, and it is here.
    let status = unsafe { libc::mprotect(start as _, bytes.end - start, protection) };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

fn make_executable(bytes: Range<usize>) -> io::Result<()> {
    // SAFETY: the range has just been written.
    let flushed = unsafe { wasmtime_internal_jit_icache_coherence::clear_cache(bytes.start as _, bytes.len()) };
    flushed.map_err(|_| io::ErrorKind::Other.into()).and(protect(&bytes, libc::PROT_READ | libc::PROT_EXEC))
}

impl JITMemoryProvider for CodeMemory {
    fn allocate(&mut self, size: usize, _: u64, _: JITMemoryKind) -> io::Result<*mut u8> {
        let mut arena = self.arena();
        let bytes =
            arena.free.allocate_range(size.next_multiple_of(ALIGNMENT)).map_err(|_| io::ErrorKind::OutOfMemory)?;
        arena.writable.push(bytes.clone());
        protect(&bytes, libc::PROT_READ | libc::PROT_WRITE).map(|()| bytes.start as *mut u8)
    }

    unsafe fn free_memory(&mut self) {}

    fn finalize(&mut self, _: BranchProtection) -> ModuleResult<()> {
        self.arena().writable.drain(..).try_for_each(make_executable).map_err(|err| ModuleError::Allocation { err })
    }
}

impl CodeMemory {
    /// Room for `budget` bytes of code.
    pub fn new(budget: usize) -> Option<Self> {
        let addresses = jrun_vm::heap::reserve(budget).map(|base| base..base + budget)?;
        let free = RangeAllocator::new(addresses.clone());
        Some(Self(Arc::new(Mutex::new(Arena { addresses, free, writable: Vec::new() }))))
    }

    fn arena(&self) -> MutexGuard<'_, Arena> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn addresses(&self) -> Range<usize> {
        self.arena().addresses.clone()
    }

    /// Makes position-independent functions executable, and gives their places. Past the budget they have none.
    pub fn install(&self, isa: OwnedTargetIsa, functions: &[&[u8]]) -> Vec<Option<Range<usize>>> {
        let signature = Signature::new(isa.default_call_conv());
        let mut builder = JITBuilder::with_isa(isa, default_libcall_names());
        builder.memory_provider(Box::new(self.clone()));
        // A module never forgets a function, so each batch gets its own.
        let mut module = JITModule::new(builder);
        let define = |bytes: &&[u8]| {
            let id = module.declare_anonymous_function(&signature).ok()?;
            module.define_function_bytes(id, ALIGNMENT as u64, bytes, &[]).ok()?;
            self.arena().writable.last().cloned()
        };
        let places = functions.iter().map(define).collect();
        if module.finalize_definitions().is_err() {
            // Earlier code shares a page with this, and cannot run any more.
            jrun_vm::heap::out_of_memory();
        }
        places
    }

    /// Takes back a place that [`Self::install`] gave. No frame may be running its code.
    pub fn free(&self, place: Range<usize>) {
        self.arena().free.free_range(place);
    }
}
