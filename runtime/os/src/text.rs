//! What only the C library knows about text.

use std::ffi::{CStr, CString, c_char, c_void};

/// The name of the character set of the locale that the environment selects.
pub fn locale_charmap() -> String {
    // SAFETY: the locale is this thread's own while it is in use, and the name is copied before it is freed.
    unsafe {
        let locale = libc::newlocale(libc::LC_CTYPE_MASK, c"".as_ptr(), std::ptr::null_mut());
        let previous = libc::uselocale(locale);
        let name = CStr::from_ptr(libc::nl_langinfo(libc::CODESET)).to_string_lossy().into_owned();
        if !locale.is_null() {
            libc::uselocale(previous);
            libc::freelocale(locale);
        }
        name
    }
}

/// The result of `crypt(3)`. Its library is loaded here so that other programs do not pay for it at start.
pub fn crypt(key: &[u8], salt: &[u8]) -> Option<Vec<u8>> {
    type Crypt = unsafe extern "C" fn(*const c_char, *const c_char) -> *const c_char;
    let library = if cfg!(target_os = "macos") { c"libSystem.dylib" } else { c"libcrypt.so.1" };
    let (key, salt) = (CString::new(key).ok()?, CString::new(salt).ok()?);
    // SAFETY: `crypt` has this signature, and its static result is copied at once by the one thread that runs Ruby.
    unsafe {
        let library = std::ptr::NonNull::new(libc::dlopen(library.as_ptr(), libc::RTLD_LAZY))?;
        let crypt =
            std::mem::transmute::<*mut c_void, Option<Crypt>>(libc::dlsym(library.as_ptr(), c"crypt".as_ptr()))?;
        let hash = crypt(key.as_ptr(), salt.as_ptr());
        (!hash.is_null()).then(|| CStr::from_ptr(hash).to_bytes().to_vec())
    }
}
