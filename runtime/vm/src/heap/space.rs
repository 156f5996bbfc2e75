//! The address range that cells live in: blocks, size classes, bump allocation and mark bits.
//!
//! A block holds cells of one size, or is part of one large cell. Mark bits are sticky: between collections a set bit
//! means an old cell, and allocation bumps through the runs between them. So sweeping never touches a dead cell.
//!
//! Invariant: a cell is allocated exactly if it is marked, or lies in a block that allocation has entered since the last
//! collection and before its size class's cursor. This is what lets the stack be scanned conservatively.

use std::cell::{Cell, RefCell};

use rustix::process::{Resource, getrlimit};

use super::out_of_memory;

const BLOCK: usize = 32 * 1024;
/// The most memory that the heap can ever hold.
const MOST_CAPACITY: usize = 64 << 30;
const MARK_WORDS_PER_BLOCK: usize = BLOCK / 8 / 64;
/// Up to this size there is a class for every multiple of eight.
pub const LARGEST_EXACT: usize = 256;
const ROUNDED_SIZES: [usize; 22] = [
    320, 384, 448, 512, 640, 768, 896, 1024, 1280, 1536, 1816, 2048, 2520, 2976, 3640, 4096, 4680, 5456, 6552, 8192,
    10920, 16384,
];
const CLASS_COUNT: usize = LARGEST_EXACT / 8 + 1 + ROUNDED_SIZES.len();

/// The free run that a size class allocates from. Compiled code bumps it inline.
#[derive(Default)]
#[repr(C)]
pub struct Run {
    pub cursor: Cell<usize>,
    pub limit: Cell<usize>,
}

#[derive(Clone, Copy, Default)]
struct Block {
    /// Zero for a free block. For every block of a large cell, the size of that cell.
    cell_size: usize,
    /// `2^32 / cell_size` rounded up, which divides exactly within a block. Zero for a large cell.
    reciprocal: u32,
    /// For a large cell, how many blocks before this one it starts.
    distance: u32,
    marked_cells: u32,
    entered: bool,
    resident: bool,
}

#[derive(Default)]
struct Blocks {
    all: Vec<Block>,
    /// One bit for each block, set if it is free.
    free: Vec<u64>,
    /// No word of `free` before this one has a bit set.
    first_free_word: usize,
    /// For each size class, old blocks with room in them.
    recyclable: Vec<Vec<u32>>,
    entered: Vec<u32>,
    old_bytes: usize,
    most: usize,
}

#[repr(C)]
pub struct Space {
    pub runs: [Run; CLASS_COUNT],
    base: usize,
    pub capacity: usize,
    marks: *mut u64,
    blocks: RefCell<Blocks>,
}

/// Reserves zeroed memory, which costs nothing until it is touched.
pub fn reserve(bytes: usize) -> Option<usize> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: a new anonymous mapping aliases nothing.
    let address = unsafe { libc::mmap(std::ptr::null_mut(), bytes, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
    (address != libc::MAP_FAILED).then_some(address as usize)
}

#[inline(always)]
fn class_of(size: usize) -> usize {
    if size <= LARGEST_EXACT { size / 8 } else { LARGEST_EXACT / 8 + 1 + ROUNDED_SIZES.partition_point(|&s| s < size) }
}

/// The size of the cell that a request for `bytes` gets.
#[inline(always)]
pub fn cell_size(bytes: usize) -> usize {
    if bytes <= LARGEST_EXACT {
        bytes.next_multiple_of(8).max(16)
    } else {
        let rounded = ROUNDED_SIZES.get(ROUNDED_SIZES.partition_point(|&size| size < bytes));
        rounded.copied().unwrap_or_else(|| bytes.next_multiple_of(BLOCK))
    }
}

impl Space {
    pub fn new() -> Self {
        const HUGE_PAGE: usize = 2 << 20;
        // Under `ulimit -v` or `-d` the heap takes half, and leaves the rest for stacks, code and Rust's own memory.
        let limits = [Resource::As, Resource::Data].into_iter().filter_map(|resource| getrlimit(resource).current);
        let capacity = limits.fold(MOST_CAPACITY, |least, limit| least.min(limit as usize / 2)) / BLOCK * BLOCK;
        let base = reserve(capacity + HUGE_PAGE).unwrap_or_else(|| out_of_memory()).next_multiple_of(HUGE_PAGE);
        // Short programs stay within the first small pages; for the others, huge pages save most page faults.
        #[cfg(target_os = "linux")]
        // SAFETY: the range lies in our own mapping, and the advice does not change its contents.
        unsafe {
            libc::madvise((base + HUGE_PAGE) as _, capacity.saturating_sub(HUGE_PAGE), libc::MADV_HUGEPAGE)
        };
        Self {
            runs: std::array::from_fn(|_| Run::default()),
            base,
            capacity,
            marks: reserve(capacity / 64).unwrap_or_else(|| out_of_memory()) as *mut u64,
            blocks: RefCell::new(Blocks {
                recyclable: vec![Vec::new(); CLASS_COUNT],
                most: capacity / BLOCK,
                ..Blocks::default()
            }),
        }
    }

    /// Takes a cell of `size`, which came from [`cell_size`], if the current run has one.
    #[inline(always)]
    pub(crate) fn bump(&self, size: usize) -> Option<usize> {
        let run = self.runs.get(class_of(size))?;
        let cell = run.cursor.get();
        (cell < run.limit.get()).then(|| {
            run.cursor.set(cell + size);
            cell
        })
    }

    /// Takes a cell from a new run. Also gives the length of the run, which is one cell if `single`.
    pub(crate) fn refill(&self, size: usize, single: bool) -> (usize, usize) {
        let blocks = &mut *self.blocks.borrow_mut();
        let class = class_of(size);
        let Some(run) = self.runs.get(class) else { return (self.allocate_large(blocks, size), size) };
        let mut start = run.cursor.get();
        // The cursor stands at the end of a cell, which may be the end of its block.
        let mut end = if start == 0 { 0 } else { (start - 1) / BLOCK * BLOCK + BLOCK / size * size };
        loop {
            while start < end && self.is_marked(start) {
                start += size;
            }
            if start < end {
                break;
            }
            let index = blocks.recyclable[class].pop().unwrap_or_else(|| {
                let index = blocks.take_free(1);
                let reciprocal = (1u64 << 32).div_ceil(size as u64) as u32;
                blocks.all[index] = Block { cell_size: size, reciprocal, resident: true, ..Block::default() };
                index as u32
            });
            blocks.all[index as usize].entered = true;
            blocks.entered.push(index);
            start = self.base + index as usize * BLOCK;
            end = start + BLOCK / size * size;
        }
        let limit = if single { start + size } else { self.next_marked(start, end) };
        run.cursor.set(start + size);
        run.limit.set(limit);
        (start, limit - start)
    }

    fn allocate_large(&self, blocks: &mut Blocks, size: usize) -> usize {
        let first = blocks.take_free(size / BLOCK);
        for (distance, block) in blocks.all[first..first + size / BLOCK].iter_mut().enumerate() {
            *block = Block { cell_size: size, distance: distance as u32, resident: true, ..Block::default() };
        }
        blocks.all[first].entered = true;
        blocks.entered.push(first as u32);
        self.base + first * BLOCK
    }

    #[inline(always)]
    fn mark_word(&self, address: usize) -> (&Cell<u64>, u64) {
        let granule = (address - self.base) / 8;
        debug_assert!(granule < self.capacity / 8);
        // SAFETY: the bitmap has a bit for every word of the space, and only this thread uses it.
        (unsafe { &*self.marks.add(granule / 64).cast() }, 1 << (granule % 64))
    }

    #[inline(always)]
    pub(crate) fn is_marked(&self, cell: usize) -> bool {
        let (word, bit) = self.mark_word(cell);
        word.get() & bit != 0
    }

    /// Marks the cell, and tells whether it was unmarked.
    #[inline(always)]
    pub fn mark(&self, cell: usize) -> bool {
        let (word, bit) = self.mark_word(cell);
        word.replace(word.get() | bit) & bit == 0
    }

    pub(crate) fn unmark(&self, cell: usize) {
        let (word, bit) = self.mark_word(cell);
        word.set(word.get() & !bit);
    }

    fn next_marked(&self, mut address: usize, end: usize) -> usize {
        while address < end {
            let (word, bit) = self.mark_word(address);
            let ahead = word.get() >> bit.trailing_zeros();
            if ahead != 0 {
                return end.min(address + ahead.trailing_zeros() as usize * 8);
            }
            address = (address + 1).next_multiple_of(64 * 8);
        }
        end
    }

    /// The start of the cell that `address` points into, allocated or not.
    #[inline]
    pub(crate) fn cell_containing(&self, address: usize) -> Option<usize> {
        let offset = address.wrapping_sub(self.base);
        let block = *self.blocks.borrow().all.get(offset / BLOCK).filter(|block| block.cell_size != 0)?;
        let start = self.base + (offset / BLOCK - block.distance as usize) * BLOCK;
        let within = (((offset % BLOCK) * block.reciprocal as usize) >> 32) * block.cell_size;
        (block.reciprocal == 0 || within + block.cell_size <= BLOCK).then_some(start + within)
    }

    /// The allocated cell that an arbitrary word points into.
    pub(crate) fn allocated_cell(&self, address: usize) -> Option<usize> {
        let cell = self.cell_containing(address)?;
        let block = self.blocks.borrow().all[(cell - self.base) / BLOCK];
        let cursor = self.runs.get(class_of(block.cell_size)).map_or(0, |run| run.cursor.get());
        let ahead_of_cursor = cell >= cursor && cursor.wrapping_sub(1) / BLOCK == cell / BLOCK;
        (self.is_marked(cell) || (block.entered && !ahead_of_cursor)).then_some(cell)
    }

    fn block_marks(&self, index: usize) -> &[Cell<u64>] {
        // SAFETY: as in `mark_word`.
        unsafe { std::slice::from_raw_parts(self.marks.add(index * MARK_WORDS_PER_BLOCK).cast(), MARK_WORDS_PER_BLOCK) }
    }

    pub(crate) fn clear_marks(&self) {
        for (index, block) in self.blocks.borrow().all.iter().enumerate() {
            if block.marked_cells != 0 {
                self.block_marks(index).iter().for_each(|word| word.set(0));
            }
        }
    }

    /// Every marked cell.
    pub(crate) fn marked_cells(&self) -> Vec<usize> {
        let end = self.base + self.blocks.borrow().all.len() * BLOCK;
        let next = |from: usize| Some(self.next_marked(from, end)).filter(|&cell| cell < end);
        std::iter::successors(next(self.base), |&cell| next(cell + 8)).collect()
    }

    /// Every cell that has been allocated since the last collection.
    pub(crate) fn young_cells(&self) -> Vec<usize> {
        let blocks = self.blocks.borrow();
        let cells = blocks.entered.iter().flat_map(|&index| {
            let (start, size) = (self.base + index as usize * BLOCK, blocks.all[index as usize].cell_size);
            (0..(BLOCK / size).max(1)).map(move |nth| start + nth * size)
        });
        cells.filter(|&cell| !self.is_marked(cell) && self.allocated_cell(cell).is_some()).collect()
    }

    pub(crate) fn size_of_cell(&self, cell: usize) -> usize {
        self.blocks.borrow().all[(cell - self.base) / BLOCK].cell_size
    }

    /// Sorts blocks into free, recyclable and full after marking, and gives the bytes in marked cells.
    pub fn sweep(&self, major: bool) -> usize {
        let blocks = &mut *self.blocks.borrow_mut();
        for run in &self.runs {
            run.cursor.set(0);
            run.limit.set(0);
        }
        let mut indices = std::mem::take(&mut blocks.entered);
        if major {
            blocks.recyclable.iter_mut().for_each(Vec::clear);
            let starts_cells =
                |&index: &u32| matches!(blocks.all[index as usize], Block { cell_size: 1.., distance: 0, .. });
            indices = (0..blocks.all.len() as u32).filter(starts_cells).collect();
        }
        for &index in indices.iter().rev() {
            let marked: u32 = self.block_marks(index as usize).iter().map(|word| word.get().count_ones()).sum();
            let block = &mut blocks.all[index as usize];
            let size = block.cell_size;
            blocks.old_bytes = blocks.old_bytes + marked as usize * size - block.marked_cells as usize * size;
            (block.marked_cells, block.entered) = (marked, false);
            if marked == 0 {
                blocks.release(index as usize, size.div_ceil(BLOCK));
            } else if marked as usize * size <= BLOCK * 5 / 8 {
                blocks.recyclable[class_of(size)].push(index);
            }
        }
        blocks.old_bytes
    }

    /// Gives the system back the free blocks beyond the first `keep` bytes of them.
    pub fn trim(&self, keep: usize) {
        let all = &mut self.blocks.borrow_mut().all;
        let is_idle = |block: &Block| block.cell_size == 0 && block.resident;
        let Some((mut start, _)) = all.iter().enumerate().filter(|(_, block)| is_idle(block)).nth(keep / BLOCK) else {
            return;
        };
        for run in all[start..].chunk_by_mut(|a, b| is_idle(a) == is_idle(b)) {
            if is_idle(&run[0]) && run.len() >= 64 {
                run.iter_mut().for_each(|block| block.resident = false);
                // SAFETY: the blocks are free, so nothing reads what they held.
                unsafe { libc::madvise((self.base + start * BLOCK) as _, run.len() * BLOCK, libc::MADV_DONTNEED) };
            }
            start += run.len();
        }
    }
}

impl Blocks {
    /// Takes the lowest `count` adjacent free blocks, growing the space if there are none.
    fn take_free(&mut self, count: usize) -> usize {
        while self.free.get(self.first_free_word) == Some(&0) {
            self.first_free_word += 1;
        }
        let mut first = (self.first_free_word * 64).min(self.all.len());
        let mut index = first;
        while index < self.all.len() && index - first < count {
            let ahead = self.free[index / 64] >> (index % 64);
            if ahead & 1 == 0 {
                index = self.all.len().min(index + (ahead.trailing_zeros() as usize).min(64 - index % 64));
                first = index;
            } else {
                index += 1;
            }
        }
        if first + count > self.most {
            out_of_memory();
        }
        self.all.resize(self.all.len().max(first + count), Block::default());
        self.free.resize(self.all.len().div_ceil(64), 0);
        (first..first + count).for_each(|index| self.free[index / 64] &= !(1 << (index % 64)));
        first
    }

    fn release(&mut self, first: usize, count: usize) {
        for index in first..first + count {
            self.all[index] = Block { resident: true, ..Block::default() };
            self.free[index / 64] |= 1 << (index % 64);
        }
        self.first_free_word = self.first_free_word.min(first / 64);
    }
}
