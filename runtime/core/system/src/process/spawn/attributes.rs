//! The options of `spawn` and `exec` that set attributes of the process.

use std::ffi::CString;
use std::io;

use jrun_objects::FilePath;
use jrun_vm::prelude::*;
use rustix::fs::Mode;
use rustix::thread::{Gid, Uid};

use crate::process::{account, limit, resource_named};
use crate::sys;

#[derive(Default)]
pub struct Attributes {
    /// Zero makes the process the leader of a new group.
    process_group: Option<i32>,
    limits: Vec<(i32, (u64, u64))>,
    umask: Option<Mode>,
    directory: Option<CString>,
    group_id: Option<u32>,
    user_id: Option<u32>,
    /// The controlling terminal of a new session.
    pub terminal: Option<std::os::fd::RawFd>,
}

/// A failure of [`Attributes::apply`], and what its message names.
pub struct AttributeError<'a> {
    pub error: io::Error,
    pub subject: &'a [u8],
}

fn name_failure<'a, T, E: Into<io::Error>>(
    subject: &'a [u8],
    result: std::result::Result<T, E>,
) -> std::result::Result<(), AttributeError<'a>> {
    result.map(drop).map_err(|error| AttributeError { error: error.into(), subject })
}

impl Attributes {
    /// Adds the option `name: value`, or raises if there is no such option.
    pub fn add_option(&mut self, vm: &mut Vm, name: Symbol, value: Value) -> Result<()> {
        match name.bytes() {
            b"chdir" => self.directory = CString::new(vm.coerce::<FilePath>(value)?.bytes(vm)).ok(),
            b"umask" => self.umask = Some(Mode::from_bits_truncate(vm.coerce::<i32>(value)? as _)),
            b"uid" => self.user_id = Some(account(vm, value, false)? as u32).filter(|&id| id != u32::MAX),
            b"gid" => self.group_id = Some(account(vm, value, true)? as u32).filter(|&id| id != u32::MAX),
            b"pgroup" if !value.is_truthy() => {}
            b"pgroup" => match if value == Value::TRUE { 0 } else { vm.coerce::<i32>(value)? } {
                group @ ..0 => return Err(vm.argument_error(format!("negative process group ID : {group}"))),
                group => self.process_group = Some(group),
            },
            _ => self.add_limit(vm, name, value)?,
        }
        Ok(())
    }

    fn add_limit(&mut self, vm: &mut Vm, name: Symbol, value: Value) -> Result<()> {
        let text = name.text();
        let Some(resource_name) = text.strip_prefix("rlimit_") else {
            return Err(vm.argument_error(format!("wrong exec option symbol: {name}")));
        };
        let resource =
            resource_named(&resource_name.to_uppercase()).filter(|_| resource_name.to_lowercase() == resource_name);
        let resource = resource.ok_or_else(|| vm.argument_error(format!("wrong exec rlimit option: {name}")))?;
        let (soft, hard) = match vm.try_array(value)? {
            Some(limits) if matches!(limits.len(), 1 | 2) => (limits.at(0), limits.at(-1)),
            Some(_) => return Err(vm.argument_error("wrong exec rlimit option")),
            None => (value, value),
        };
        self.limits.push((resource, (limit(vm, soft)?, limit(vm, hard)?)));
        Ok(())
    }

    /// Sets the attributes in the process that is about to execute the program.
    pub fn apply(&self) -> std::result::Result<(), AttributeError<'_>> {
        if let Some(terminal) = self.terminal {
            name_failure(b"setsid", rustix::process::setsid())?;
            name_failure(b"ioctl(TIOCSCTTY)", rustix::process::ioctl_tiocsctty(sys::borrow(terminal)))?;
        }
        if let Some(group) = self.process_group {
            name_failure(b"setpgid", sys::setpgid(0, group.into()))?;
        }
        for &(resource, limit) in &self.limits {
            name_failure(b"setrlimit", sys::set_resource_limit(resource, limit))?;
        }
        if let Some(mask) = self.umask {
            rustix::process::umask(mask);
        }
        if let Some(directory) = &self.directory {
            name_failure(directory.to_bytes(), rustix::process::chdir(directory.as_c_str()))?;
        }
        // The C library's functions would also signal the threads of the parent, whose memory the child shares.
        if let Some(id) = self.group_id {
            name_failure(b"setgid", rustix::thread::set_thread_gid(Gid::from_raw(id)))?;
        }
        if let Some(id) = self.user_id {
            name_failure(b"setuid", rustix::thread::set_thread_uid(Uid::from_raw(id)))?;
        }
        Ok(())
    }
}
