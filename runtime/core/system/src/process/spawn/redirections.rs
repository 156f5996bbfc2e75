//! The options of `spawn` and `exec` that choose the new program's descriptors.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};

use jrun_concurrency::blocking::retry_after_collection;
use jrun_vm::prelude::*;
use rustix::io::FdFlags;

use crate::io::mode::Opening;
use crate::io::{open, stream, try_convert};
use crate::sys::{self, SystemResult};

const DEFAULT_PERMISSIONS: i32 = 0o644;

#[derive(Clone, Copy, PartialEq)]
enum Source {
    /// A descriptor of this process.
    Parent(RawFd),
    /// Another descriptor of the new program, after its own redirection.
    Child(RawFd),
    Closed,
}

#[derive(Default)]
pub struct Redirections {
    /// The source of each of the new program's descriptors. They all take effect at once.
    entries: Vec<(RawFd, Source)>,
    /// The descriptors that were opened only to be sources.
    owned: Vec<OwnedFd>,
    pub closes_others: bool,
}

fn parse_descriptor(vm: &mut Vm, value: Value, is_key: bool) -> Result<RawFd> {
    let fd = match value.as_symbol().map(Symbol::bytes) {
        Some(b"in") => libc::STDIN_FILENO,
        Some(b"out") => libc::STDOUT_FILENO,
        Some(b"err") => libc::STDERR_FILENO,
        None if value.is_fixnum() => vm.coerce(value)?,
        _ => {
            let message = if is_key { "wrong exec redirect" } else { "wrong exec redirect action" };
            let io = try_convert(vm, value)?.ok_or_else(|| vm.argument_error(message))?;
            if io.get(vm).write_half.is_some() {
                return Err(vm.argument_error("duplex IO doesn't correspond to a fd"));
            }
            stream::sync_position(vm, io)?.as_raw_fd()
        }
    };
    if fd < 0 { Err(vm.argument_error("negative file descriptor")) } else { Ok(fd) }
}

fn set_inherited(fd: RawFd, is_inherited: bool) -> rustix::io::Result<()> {
    rustix::io::fcntl_setfd(sys::borrow(fd), if is_inherited { FdFlags::empty() } else { FdFlags::CLOEXEC })
}

impl Redirections {
    fn find_source(&self, target: RawFd) -> Option<Source> {
        self.entries.iter().find(|entry| entry.0 == target).map(|entry| entry.1)
    }

    fn insert(&mut self, heap: &Heap, target: RawFd, source: Source) -> Result<()> {
        if self.find_source(target).is_some() {
            return Err(heap.argument_error(format!("fd {target} specified twice")));
        }
        self.entries.push((target, source));
        Ok(())
    }

    pub fn redirect(&mut self, heap: &Heap, target: RawFd, source: RawFd) -> Result<()> {
        self.insert(heap, target, Source::Parent(source))
    }

    /// Like [`Self::redirect`], unless an option has already redirected `target`.
    pub fn redirect_by_default(&mut self, target: RawFd, source: RawFd) {
        if self.find_source(target).is_none() {
            self.entries.push((target, Source::Parent(source)));
        }
    }

    fn adopt(&mut self, file: OwnedFd) -> Source {
        Source::Parent(self.owned.push_mut(file).as_raw_fd())
    }

    /// Adds the option `key => value`.
    pub fn add_option(&mut self, vm: &mut Vm, key: Value, value: Value) -> Result<()> {
        let keys = key.as_array().unwrap_or_else(|| RArray::from_slice(vm, &[key]));
        let targets = keys.iter().map(|key| parse_descriptor(vm, key, true)).collect::<Result<Vec<_>>>()?;
        let source = match value.as_array() {
            _ if value == sym!("close").into() => Source::Closed,
            Some(parts) if parts.at(0) == sym!("child").into() => match parts.len() {
                2 => Source::Child(parse_descriptor(vm, parts.at(1), true)?),
                _ => return Err(vm.argument_error("wrong exec redirect child fd")),
            },
            Some(parts) => {
                let path = vm.coerce(parts.at(0))?;
                let flags = Opening::parse(vm, parts.get(1), libc::O_RDONLY, Keywords(None))?.mode.flags;
                let permissions = parts.at(2).non_nil().map_or(Ok(DEFAULT_PERMISSIONS), |bits| vm.coerce(bits))?;
                self.adopt(open::open_descriptor(vm, path, flags, Some(permissions))?)
            }
            None if value.as_string().is_some() => {
                let is_output =
                    targets.iter().all(|&target| matches!(target, libc::STDOUT_FILENO | libc::STDERR_FILENO));
                let flags = if is_output { libc::O_WRONLY | libc::O_CREAT | libc::O_TRUNC } else { libc::O_RDONLY };
                let path = vm.coerce(value)?;
                self.adopt(open::open_descriptor(vm, path, flags, Some(DEFAULT_PERMISSIONS))?)
            }
            None if let Some(name) =
                value.as_symbol().filter(|name| !matches!(name.bytes(), b"in" | b"out" | b"err")) =>
            {
                return Err(vm.argument_error(format!("wrong exec redirect symbol: {name}")));
            }
            None => Source::Parent(parse_descriptor(vm, value, false)?),
        };
        targets.into_iter().try_for_each(|target| self.insert(vm, target, source))
    }

    /// Follows `[:child, fd]` entries from `target` to a descriptor of this process.
    fn resolve_source(&self, heap: &Heap, target: RawFd) -> Result<Source> {
        let mut current = target;
        for _ in 0..=self.entries.len() {
            match self.find_source(current) {
                Some(Source::Child(next)) => current = next,
                Some(source) if source != Source::Closed || current == target => return Ok(source),
                _ => return Err(heap.argument_error(format!("child fd {current} is not redirected"))),
            }
        }
        Err(heap.argument_error(format!("cyclic child fd redirection from {target}")))
    }

    /// Duplicates `fd` to a number that no redirection overwrites.
    fn duplicate_outside_targets(&self, vm: &mut Vm, fd: RawFd) -> Result<OwnedFd> {
        let mut min_number = libc::STDERR_FILENO + 1;
        loop {
            let duplicate =
                |_: &mut Vm| Ok(rustix::io::fcntl_dupfd_cloexec(sys::borrow(fd), min_number).map_err(Into::into));
            let copy = retry_after_collection(vm, duplicate)?.at(vm, "", "dup")?;
            if self.find_source(copy.as_raw_fd()).is_none() {
                return Ok(copy);
            }
            min_number = copy.as_raw_fd() + 1;
        }
    }

    /// Rewrites the entries so that [`Self::apply`] can perform them one after the other.
    pub fn prepare(&mut self, vm: &mut Vm) -> Result<()> {
        let sources = self.entries.iter().map(|entry| self.resolve_source(vm, entry.0)).collect::<Result<Vec<_>>>()?;
        for (index, mut source) in sources.into_iter().enumerate() {
            if let Source::Parent(fd) = source
                && fd != self.entries[index].0
                && self.find_source(fd).is_some()
            {
                let copy = self.duplicate_outside_targets(vm, fd)?;
                source = self.adopt(copy);
            }
            self.entries[index].1 = source;
        }
        if self.closes_others {
            let listing = retry_after_collection(vm, |_| Ok(std::fs::read_dir("/dev/fd")))?.at(vm, "", "/dev/fd")?;
            let open_descriptors: Vec<RawFd> =
                listing.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
            let is_inherited = |fd| rustix::io::fcntl_getfd(sys::borrow(fd)) == Ok(FdFlags::empty());
            for fd in open_descriptors {
                if fd > libc::STDERR_FILENO && self.find_source(fd).is_none() && is_inherited(fd) {
                    self.entries.push((fd, Source::Closed));
                }
            }
        }
        Ok(())
    }

    /// Performs the redirections in the process that is about to execute the program.
    pub fn apply(&self) -> io::Result<()> {
        for &(target, source) in &self.entries {
            match source {
                Source::Parent(fd) if fd == target => set_inherited(fd, true)?,
                Source::Parent(fd) => sys::duplicate(fd, target)?,
                // It fails only if the descriptor is closed already.
                _ => set_inherited(target, false).unwrap_or_default(),
            }
        }
        for fd in libc::STDIN_FILENO..=libc::STDERR_FILENO {
            // Most programs cannot use standard streams that do not block. It fails only for one that is closed.
            rustix::io::ioctl_fionbio(sys::borrow(fd), false).unwrap_or_default();
        }
        Ok(())
    }
}
