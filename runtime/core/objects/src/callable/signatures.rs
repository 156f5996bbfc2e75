//! The parameters of the built-in methods whose own signatures do not tell them. Libraries look at these to learn what a Ruby supports.

use jrun_vm::bytecode::ParameterKind;
use jrun_vm::prelude::*;

use super::parameters::Parameter;

/// The module, the names of the method, and its parameters: `optional=`, `*rest`, `keyword:` and `&block`.
const SIGNATURES: &[(&str, &str, &str)] = &[
    ("Array", "pack", "fmt buffer:"),
    ("Array", "sample", "n= random:"),
    ("Array", "shuffle", "random:"),
    ("Array", "shuffle!", "random:"),
    ("Dir", "glob", "pattern _flags= flags: base: sort:"),
    ("Dir", "initialize", "name encoding:"),
    ("Dir", "open", "name encoding: &block"),
    ("Enumerator::Generator", "initialize", "*"),
    ("Enumerator::Lazy", "each_with_index", ""),
    ("Hash", "initialize", "ifnone= capacity: &block"),
    ("IO", "read_nonblock", "len buf= exception:"),
    ("IO", "write_nonblock", "buf exception:"),
    ("Kernel", "Float", "arg exception:"),
    ("Kernel", "Integer", "arg base= exception:"),
    ("Kernel", "clone", "freeze:"),
    ("Kernel", "warn", "*msgs uplevel: category:"),
    ("Marshal", "load", "source proc= freeze:"),
    ("Pathname", "fnmatch fnmatch?", "pattern *"),
    ("String", "unpack unpack1", "fmt offset:"),
    ("Struct", "select filter", "*"),
    ("Thread::ConditionVariable", "wait", "mutex timeout="),
    ("Thread::Queue", "pop shift deq", "non_block= timeout:"),
    ("Thread::SizedQueue", "pop shift deq", "non_block= timeout:"),
    ("Thread::SizedQueue", "push << enq", "object non_block= timeout:"),
    ("Time", "at", "time subsec= unit= in:"),
    ("Time", "now", "in:"),
];

/// The parameters of the built-in method `name` of `home`, which may be a singleton class.
pub fn find(heap: &Heap, home: RModule, name: Symbol) -> Option<Vec<Parameter>> {
    let module = home.attached_object().and_then(Value::as_module).unwrap_or(home);
    let (.., parameters) = SIGNATURES.iter().find(|entry| {
        entry.1.split(' ').any(|listed| listed.as_bytes() == name.bytes()) && entry.0 == module.display_name(heap)
    })?;
    let parse = |text: &str| {
        let kind = match text.as_bytes() {
            [b'*', ..] => ParameterKind::Rest,
            [b'&', ..] => ParameterKind::Block,
            [.., b'='] => ParameterKind::Optional,
            [.., b':'] => ParameterKind::Keyword,
            _ => ParameterKind::Required,
        };
        (kind, Some(text.trim_matches(['*', '&', '=', ':'])).filter(|name| !name.is_empty()).map(Symbol::new))
    };
    Some(parameters.split_whitespace().map(parse).collect())
}
