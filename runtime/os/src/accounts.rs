//! Users and groups. Each entry is copied out of the C library's buffer before the next lookup.

use std::ffi::{CStr, CString, c_char};

use crate::checked;

/// What a lookup is by.
pub enum Key {
    Name(CString),
    Id(u32),
    /// The entry after the last one.
    Next,
}

impl Key {
    pub fn name(name: &[u8]) -> Option<Self> {
        CString::new(name).ok().map(Self::Name)
    }
}

pub type Field = Option<Vec<u8>>;

pub struct User {
    pub name: Field,
    pub password: Field,
    pub id: u32,
    pub group: u32,
    pub comment: Field,
    pub home: Field,
    pub shell: Field,
}

pub struct Group {
    pub name: Field,
    pub password: Field,
    pub id: u32,
    pub members: Vec<Vec<u8>>,
}

/// # Safety
/// `field` is null or a C string.
unsafe fn copy(field: *const c_char) -> Field {
    // SAFETY: the caller's promise.
    (!field.is_null()).then(|| unsafe { CStr::from_ptr(field) }.to_bytes().to_vec())
}

pub fn user(key: &Key) -> Option<User> {
    // SAFETY: a name is a C string, and so is each field of an entry that is not null.
    unsafe {
        let entry = match key {
            Key::Name(name) => libc::getpwnam(name.as_ptr()),
            Key::Id(id) => libc::getpwuid(*id),
            Key::Next => libc::getpwent(),
        };
        let entry = entry.as_ref()?;
        let [name, password, comment, home, shell] =
            [entry.pw_name, entry.pw_passwd, entry.pw_gecos, entry.pw_dir, entry.pw_shell].map(|field| copy(field));
        Some(User { name, password, id: entry.pw_uid, group: entry.pw_gid, comment, home, shell })
    }
}

pub fn group(key: &Key) -> Option<Group> {
    // SAFETY: as for a user. The list of members ends with a null pointer, and is not read past that.
    unsafe {
        let entry = match key {
            Key::Name(name) => libc::getgrnam(name.as_ptr()),
            Key::Id(id) => libc::getgrgid(*id),
            Key::Next => libc::getgrent(),
        };
        let entry = entry.as_ref()?;
        let members = (0..).map_while(|index| copy(*entry.gr_mem.add(index))).collect();
        Some(Group { name: copy(entry.gr_name), password: copy(entry.gr_passwd), id: entry.gr_gid, members })
    }
}

pub fn rewind_users() {
    // SAFETY: it has no preconditions.
    unsafe { libc::endpwent() }
}

pub fn rewind_groups() {
    // SAFETY: it has no preconditions.
    unsafe { libc::endgrent() }
}

pub fn set_groups(groups: &[u32]) -> std::io::Result<i32> {
    // SAFETY: it reads as many ids as there are.
    checked(unsafe { libc::setgroups(groups.len() as _, groups.as_ptr()) })
}

pub fn initialize_groups(user: &[u8], group: u32) -> std::io::Result<i32> {
    let user = std::ffi::CString::new(user)?;
    // SAFETY: the name is a C string.
    checked(unsafe { libc::initgroups(user.as_ptr(), group as _) })
}
