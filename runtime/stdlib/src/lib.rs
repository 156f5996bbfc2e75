//! The native parts of the standard library. Each is defined when a program requires it.
//!
//! Start at [`install`], which lists the features. Each has a module.

#![deny(unsafe_code)]

mod big_decimal;
mod console;
mod date;
mod digest;
mod escape;
mod json;
mod psych;
mod pty;
mod socket;
mod string_io;
mod string_scanner;
mod zlib;

use jrun_vm::prelude::*;

/// Tells `require` which features are built in.
pub fn install(vm: &mut Vm) {
    let features: [(&[&str], jrun_vm::Loader); _] = [
        (&["stringio"], string_io::load),
        (&["strscan"], string_scanner::load),
        (&["json", "json/common", "json/ext", "json/version"], json::load),
        (&["digest", "digest/md5", "digest/rmd160", "digest/sha1", "digest/sha2"], digest::load),
        (&["digest/bubblebabble"], digest::load_bubblebabble),
        (&["cgi/escape"], escape::load_cgi),
        (&["erb/escape"], escape::load_erb),
        (&["zlib"], zlib::load),
        (&["psych.so"], psych::load),
        (&["io/console"], console::load),
        (&["socket"], socket::load),
        (&["pty"], pty::load),
        (&["benchmark"], |vm| vm.run_builtin("benchmark.rb", include_str!("benchmark.rb")).map(drop)),
        (&["bigdecimal"], big_decimal::load),
        (&["bigdecimal/util"], big_decimal::load_conversions),
        (&["date"], date::load),
    ];
    for (names, loader) in features {
        names.iter().for_each(|name| vm.provide_feature(name, loader));
    }
}

/// Built-in Ruby code shares the `$~` of its caller, so a library that matches for its own ends must put it back.
#[method(Primitive, "keeping_last_match", singleton)]
fn keeping_last_match(vm: &mut Vm, block: Block) -> Result {
    let kept = vm.last_match();
    let result = vm.call_block(block, &[]);
    vm.set_last_match(kept);
    result
}
