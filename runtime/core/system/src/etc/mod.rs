//! The etc and fcntl libraries: the system's users, groups and constants.

use jrun_concurrency::ractor::reject_unsafe_call;
use jrun_os::accounts::{self, Field, Key};
use jrun_vm::prelude::*;

use crate::external_string;
use crate::sys::SystemResult;

pub fn install(vm: &mut Vm) {
    vm.provide_feature("etc", |vm| {
        let module = vm.define_module("Etc");
        LIMITS.iter().for_each(|&(name, value)| module.define_constant(vm, &name[1..], value));
        vm.run_builtin("etc.rb", include_str!("etc.rb")).map(drop)
    });
    vm.provide_feature("fcntl", |vm| {
        let module = vm.define_module("Fcntl");
        CONTROLS.iter().for_each(|&(name, value)| module.define_constant(vm, name, value));
        Ok(())
    });
}

const LIMITS: &[(&str, i32)] = crate::named! {
    _SC_ARG_MAX _SC_CHILD_MAX _SC_CLK_TCK _SC_HOST_NAME_MAX _SC_LOGIN_NAME_MAX _SC_NGROUPS_MAX _SC_NPROCESSORS_CONF
    _SC_NPROCESSORS_ONLN _SC_OPEN_MAX _SC_PAGESIZE _SC_PHYS_PAGES _SC_RE_DUP_MAX _SC_STREAM_MAX _SC_SYMLOOP_MAX
    _SC_TTY_NAME_MAX _SC_TZNAME_MAX _SC_VERSION _SC_AVPHYS_PAGES _SC_IOV_MAX _SC_LINE_MAX _SC_PAGE_SIZE
    _CS_PATH _CS_GNU_LIBC_VERSION _CS_GNU_LIBPTHREAD_VERSION
};

const CONTROLS: &[(&str, i32)] = crate::named! {
    F_DUPFD F_DUPFD_CLOEXEC F_GETFD F_SETFD F_GETFL F_SETFL F_GETLK F_SETLK F_SETLKW F_RDLCK F_WRLCK F_UNLCK FD_CLOEXEC
    O_ACCMODE O_APPEND O_CREAT O_EXCL O_NDELAY O_NOCTTY O_NONBLOCK O_RDONLY O_RDWR O_TRUNC O_WRONLY
};

fn text(heap: &Heap, field: Field) -> Value {
    field.map(|bytes| external_string(heap, &bytes)).into()
}

/// An id, a name, or `nil` for the next entry.
fn key(heap: &Heap, value: Value) -> Result<Key> {
    let name = || Key::name(value.as_string()?.bytes(heap));
    let key = value.as_fixnum().map(|id| Key::Id(id as u32)).or_else(name).or(value.is_nil().then_some(Key::Next));
    key.ok_or_else(|| heap.argument_error("invalid name or id"))
}

#[method(Primitive, "user_entry", singleton)]
fn user_entry(vm: &mut Vm, wanted: Value) -> Result<Option<Vec<Value>>> {
    reject_unsafe_call(vm)?;
    let heap: &Heap = vm;
    Ok(accounts::user(&key(heap, wanted)?).map(|user| {
        let [name, password, comment, home, shell] =
            [user.name, user.password, user.comment, user.home, user.shell].map(|field| text(heap, field));
        vec![name, password, user.id.into(), user.group.into(), comment, home, shell]
    }))
}

#[method(Primitive, "group_entry", singleton)]
fn group_entry(vm: &mut Vm, wanted: Value) -> Result<Option<Vec<Value>>> {
    reject_unsafe_call(vm)?;
    let heap: &Heap = vm;
    Ok(accounts::group(&key(heap, wanted)?).map(|group| {
        let members = RArray::collect(heap, group.members.iter().map(|name| external_string(heap, name)));
        vec![text(heap, group.name), text(heap, group.password), group.id.into(), members.value()]
    }))
}

#[method(Etc, "setpwent", "endpwent", module_function)]
fn rewind_users() {
    accounts::rewind_users()
}

#[method(Etc, "setgrent", "endgrent", module_function)]
fn rewind_groups() {
    accounts::rewind_groups()
}

#[method(Etc, "sysconf", module_function)]
fn limit(name: i32) -> Option<i64> {
    jrun_os::process::limit(name)
}

#[method(Etc, "confstr", module_function)]
fn get_configuration_string(heap: &Heap, name: i32) -> Result<Option<RString>> {
    Ok(jrun_os::configuration::get_string(name).at(heap, "", "confstr")?.map(|bytes| RString::binary(heap, bytes)))
}

/// The processors that this process may run on. As in CRuby, a quota of CPU time does not lower the count.
#[method(Etc, "nprocessors", module_function)]
fn processor_count() -> u32 {
    rustix::thread::sched_getaffinity(None).map_or(1, |processors| processors.count())
}

#[method(Etc, "uname", module_function)]
fn system_names(heap: &Heap) -> RHash {
    let (system, names) = (rustix::system::uname(), RHash::new(heap));
    let parts = [system.sysname(), system.nodename(), system.release(), system.version(), system.machine()];
    for (key, part) in ["sysname", "nodename", "release", "version", "machine"].into_iter().zip(parts) {
        names.insert_plain(heap, Symbol::new(key), RString::binary(heap, part.to_bytes()));
    }
    names
}

/// Converts an id as a native method's parameter would be.
#[method(Primitive, "implicit_integer", singleton)]
fn convert_id(id: i64) -> i64 {
    id
}
