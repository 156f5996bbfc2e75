//! `crypt`, the one-way hash of Unix passwords.

use jrun_vm::prelude::*;

use crate::encoding::check_ascii_compatible;

#[method(String, "crypt")]
fn crypt(vm: &mut Vm, this: RString, salt: RString) -> Result<RString> {
    [this, salt].iter().try_for_each(|string| check_ascii_compatible(vm, string.encoding()))?;
    let (key, salt) = (this.bytes(vm), salt.bytes(vm).split(|&byte| byte == 0).next().unwrap_or_default());
    if salt.len() < 2 {
        return Err(vm.argument_error("salt too short (need >=2 bytes)"));
    }
    if key.contains(&0) {
        return Err(vm.argument_error("string contains null byte"));
    }
    if let Some(hash) = jrun_os::text::crypt(key, salt) {
        return Ok(RString::binary(vm, hash));
    }
    let arguments = [RString::ascii(vm, "crypt").value(), Value::fixnum(libc::EINVAL.into())];
    let exception = vm.call(vm.classes().system_call_error.value(), sym!("new"), &arguments)?;
    Err(vm.raise(exception))
}
