//! Turns byte offsets into line numbers.

use std::cell::Cell;

pub struct Lines<'a> {
    /// Where each line starts. The first is 0.
    starts: &'a [usize],
    first_line: i32,
    /// The index of the last answer, which is usually the next one too.
    recent: Cell<usize>,
}

impl<'a> Lines<'a> {
    pub fn new(starts: &'a [usize], first_line: i32) -> Self {
        Self { starts, first_line, recent: Cell::new(0) }
    }

    pub fn at(&self, offset: usize) -> i32 {
        let recent = self.recent.get();
        if offset < self.starts[recent] || self.starts.get(recent + 1).is_some_and(|&next| next <= offset) {
            self.recent.set(self.starts.partition_point(|&start| start <= offset) - 1);
        }
        self.first_line.wrapping_add(self.recent.get() as i32)
    }
}
