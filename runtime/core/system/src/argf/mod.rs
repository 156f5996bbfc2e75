//! ARGF, which is written in Ruby and loaded on first use, and the methods of Kernel that read from it.

use jrun_objects::globals::stored;
use jrun_vm::module::ConstantSearch;
use jrun_vm::prelude::*;

pub fn install(vm: &mut Vm) {
    vm.autoload_builtin(vm.classes().object, "ARGF", |vm| vm.run_builtin("argf.rb", include_str!("argf.rb")).map(drop));
    vm.define_global("$<", |vm, _| argf(vm), None);
    vm.define_global("$FILENAME", |vm, _| forward(vm, sym!("filename"), Arguments::default()), None);
    let set_extension =
        |vm: &mut Vm, _, extension| forward(vm, sym!("inplace_mode="), Arguments::new(&[extension])).map(drop);
    vm.define_global("$-i", |vm, _| forward(vm, sym!("inplace_mode"), Arguments::default()), Some(set_extension));
}

fn argf(vm: &mut Vm) -> Result {
    vm.constant(ConstantSearch::Own(vm.classes().object), sym!("ARGF"))
}

/// Makes ARGF count on from `number`, if it is loaded.
pub fn set_line_number(heap: &Heap, number: Value) {
    let constant = heap.classes().object.own_constant(sym!("ARGF"));
    if let Some(argf) = constant.and_then(|constant| constant.value.defined()?.as_object()) {
        heap.force_ivar(argf, sym!("@lineno"), number);
    }
}

fn forward(vm: &mut Vm, name: Symbol, arguments: Arguments<'_>) -> Result {
    argf(vm).and_then(|argf| vm.call_with(argf, name, arguments))
}

#[method(Kernel, "gets", module_function)]
fn gets(vm: &mut Vm, arguments: Arguments) -> Result {
    // Until something has used ARGF, and with no file named, it is only standard input.
    let is_unused =
        vm.classes().object.own_constant(sym!("ARGF")).is_some_and(|constant| constant.value.is_undefined());
    if is_unused && crate::program::arguments(vm).is_empty() {
        return stored(vm, sym!("$stdin"))
            .and_then(|input| vm.call_with(input, sym!("gets"), arguments))
            .inspect(|&line| vm.set_last_line(line));
    }
    forward(vm, sym!("gets"), arguments)
}

#[method(Kernel, "readline", module_function)]
fn read_line(vm: &mut Vm, arguments: Arguments) -> Result {
    forward(vm, sym!("readline"), arguments)
}

#[method(Kernel, "readlines", module_function)]
fn read_lines(vm: &mut Vm, arguments: Arguments) -> Result {
    forward(vm, sym!("readlines"), arguments)
}

#[method(Primitive, "warn", singleton)]
fn warn(vm: &mut Vm, message: RString) -> Result<()> {
    let bytes = message.bytes(vm).to_vec();
    vm.warn(bytes)
}

#[method(Primitive, "name_argf_class", singleton)]
fn name_class(class: RModule) {
    class.set_name(Some(sym!("ARGF.class")), true);
}

/// The methods that `-n` and `-p` add, which change `$_`.
pub fn define_line_editing(vm: &mut Vm) {
    vm.attach_feature("line editing");
}

fn edit_line(vm: &mut Vm, name: Symbol, arguments: Arguments<'_>) -> Result {
    let line = vm.last_line();
    if line.as_string().is_none() {
        return Err(vm.type_error(format!("$_ value need to be String ({} given)", vm.type_name(line))));
    }
    vm.call_with(line, name, arguments).inspect(|&edited| vm.set_last_line(edited))
}

macro_rules! line_editing {
    ($($name:literal)*) => {$(
        const _: () = {
            #[method(Kernel, $name, module_function, feature = "line editing")]
            fn edit(vm: &mut Vm, arguments: Arguments) -> Result {
                edit_line(vm, sym!($name), arguments)
            }
        };
    )*};
}

line_editing!("chomp" "chop" "sub" "gsub");
