//! The input of `Marshal.load`: a String, or an object that has `getbyte` and `read`.

use jrun_vm::prelude::*;

use crate::io_needed_error;

/// The maximum number of bytes that are read from a port before they are needed.
const MAX_READ_AHEAD: usize = 8192;

pub struct Source {
    /// The whole input, or the bytes last read from the port.
    buffer: RString,
    offset: usize,
    /// It is never read past the end of the object.
    port: Option<Value>,
    /// The number of items that are known to follow the current one. Each has at least one byte.
    pub pending_count: usize,
}

#[cold]
fn create_truncation_error(heap: &Heap) -> Error {
    heap.argument_error("marshal data too short")
}

impl Source {
    pub fn open(vm: &mut Vm, input: Value) -> Result<Self> {
        if let Some(buffer) = vm.try_string(input)? {
            return Ok(Self { buffer, offset: 0, port: None, pending_count: 0 });
        }
        if !vm.responds_to(input, sym!("getbyte"))? || !vm.responds_to(input, sym!("read"))? {
            return Err(io_needed_error(vm));
        }
        vm.try_call(input, sym!("binmode"), &[])?;
        Ok(Self { buffer: RString::binary(vm, ""), offset: 0, port: Some(input), pending_count: 0 })
    }

    /// Reads from the port until the buffer holds `length` unread bytes.
    #[cold]
    fn fill_buffer(&mut self, vm: &mut Vm, length: usize) -> Result<()> {
        let port = self.port.ok_or_else(|| create_truncation_error(vm))?;
        let missing_count = length - (self.buffer.len() - self.offset);
        let read_count = missing_count + self.pending_count.min(MAX_READ_AHEAD);
        let bytes = vm.call(port, sym!("read"), &[read_count.into()])?;
        let bytes: RString =
            bytes.non_nil().ok_or_else(|| create_truncation_error(vm)).and_then(|bytes| vm.coerce(bytes))?;
        if bytes.len() < missing_count {
            return Err(create_truncation_error(vm));
        }
        self.buffer = RString::binary(vm, &self.buffer.bytes(vm)[self.offset..]);
        self.buffer.push_bytes(vm, bytes.bytes(vm));
        self.offset = 0;
        Ok(())
    }

    #[inline]
    pub fn read_byte(&mut self, vm: &mut Vm) -> Result<u8> {
        if self.offset >= self.buffer.len() {
            if let Some(port) = self.port.filter(|_| self.pending_count == 0) {
                let byte = vm.call(port, sym!("getbyte"), &[])?;
                let byte = byte.non_nil().ok_or_else(|| vm.error(vm.classes().eof_error, "end of file reached"))?;
                return Ok(vm.coerce::<i64>(byte)? as u8);
            }
            self.fill_buffer(vm, 1)?;
        }
        self.offset += 1;
        Ok(self.buffer.bytes(vm)[self.offset - 1])
    }

    pub fn read_number(&mut self, vm: &mut Vm) -> Result<i64> {
        let first = i64::from(self.read_byte(vm)? as i8);
        if first.abs() > 4 {
            return Ok(first - 5 * first.signum());
        }
        let mut bytes = [if first < 0 { 0xff } else { 0 }; 8];
        for byte in &mut bytes[..first.unsigned_abs() as usize] {
            *byte = self.read_byte(vm)?;
        }
        Ok(i64::from_le_bytes(bytes))
    }

    pub fn read_count(&mut self, vm: &mut Vm) -> Result<usize> {
        usize::try_from(self.read_number(vm)?).map_err(|_| vm.argument_error("negative string size (or size too big)"))
    }

    pub fn read_exactly(&mut self, vm: &mut Vm, length: usize) -> Result<RString> {
        if self.offset + length > self.buffer.len() {
            self.fill_buffer(vm, length)?;
        }
        self.offset += length;
        Ok(RString::binary(vm, &self.buffer.bytes(vm)[self.offset - length..self.offset]))
    }

    /// Reads a length, and that many bytes.
    pub fn read_bytes(&mut self, vm: &mut Vm) -> Result<RString> {
        let length = self.read_count(vm)?;
        self.read_exactly(vm, length)
    }
}
