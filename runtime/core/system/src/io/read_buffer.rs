//! Bytes that have been read or converted, and that the program has not consumed yet.

#[derive(Default)]
pub struct ReadBuffer {
    bytes: Vec<u8>,
    /// The offset of the first byte that has not been consumed.
    start: usize,
    version: u64,
}

impl ReadBuffer {
    #[inline]
    pub fn as_slice(&self) -> &[u8] {
        &self.bytes[self.start..]
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.bytes.len() - self.start
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Returns how many bytes fit before the first one without moving it.
    pub fn get_consumed_count(&self) -> usize {
        self.start
    }

    /// Returns a number that changes whenever offsets into the buffer become invalid, as when another Thread reads.
    #[inline]
    pub fn get_version(&self) -> u64 {
        self.version
    }

    /// Consumes and returns at most `count` bytes.
    #[inline]
    pub fn take(&mut self, count: usize) -> &[u8] {
        let start = self.start;
        self.start += count.min(self.len());
        self.version += 1;
        &self.bytes[start..self.start]
    }

    /// Discards the bytes, and frees their memory.
    pub fn clear(&mut self) {
        *self = Self { version: self.version + 1, ..Self::default() };
    }

    pub fn push_front(&mut self, bytes: &[u8]) {
        let start = self.start.saturating_sub(bytes.len());
        self.bytes.splice(start..self.start, bytes.iter().copied());
        self.start = start;
        self.version += 1;
    }

    pub fn append(&mut self, bytes: Vec<u8>) {
        if self.is_empty() {
            self.bytes = bytes;
            self.start = 0;
        } else {
            self.compact().extend_from_slice(&bytes);
        }
    }

    /// Drops the consumed bytes, and returns the others for appending.
    pub fn compact(&mut self) -> &mut Vec<u8> {
        self.bytes.drain(..std::mem::take(&mut self.start));
        &mut self.bytes
    }
}
