//! `did_you_mean`. CRuby loads it before every program; here the first use of an error's suggestions does.

use jrun_objects::DetailedMessageHook;
use jrun_vm::call::MissReason;
use jrun_vm::prelude::*;

use crate::installation::get_installation;

/// Whether `did_you_mean` is loaded, being loaded or disabled.
#[derive(Default)]
struct IsDecided(bool);

trace_fields!(IsDecided);

pub fn install(vm: &mut Vm) {
    vm.autoload_builtin(vm.classes().object, "DidYouMean", |vm| load_did_you_mean(vm).map(drop));
    vm.state::<DetailedMessageHook>().get_mut(vm).0 =
        Some(|vm, exception, arguments| load_and_call(vm, exception, sym!("detailed_message"), arguments));
}

/// Implements `--disable-did_you_mean`.
pub fn disable_suggestions(vm: &Vm) {
    vm.cancel_builtin_autoload(vm.classes().object, sym!("DidYouMean"));
    vm.state::<IsDecided>().get_mut(vm).0 = true;
}

/// Returns whether this call loaded the library.
fn load_did_you_mean(vm: &mut Vm) -> Result<bool> {
    let was_decided = vm.state::<IsDecided>().get(vm).0;
    disable_suggestions(vm);
    if was_decided || get_installation().is_err() {
        return Ok(false);
    }
    match crate::require::require_silently(vm, "did_you_mean") {
        // Some distributions package it separately.
        Err(error) if error.is_a(vm, vm.classes().load_error) => Ok(false),
        result => result.map(|()| true),
    }
}

/// If the library is not loaded yet and extends the class of `exception`, loads it and calls its method `name`.
fn load_and_call(vm: &mut Vm, exception: Value, name: Symbol, arguments: Arguments<'_>) -> Result<Option<Value>> {
    let classes = vm.classes();
    let extended = [classes.name_error, classes.key_error, classes.load_error, classes.no_matching_pattern_key_error];
    let Some(class) = extended.into_iter().find(|&class| vm.is_a(exception, class)) else { return Ok(None) };
    let method = load_did_you_mean(vm)?.then(|| vm.find_method(class, name)).flatten();
    method.map(|method| vm.call_method(method, exception, &arguments)).transpose()
}

macro_rules! define_forwarders {
    ($($name:literal),*) => {$(
        const _: () = {
            #[method(NameError, $name)]
            #[method(KeyError, $name)]
            #[method(LoadError, $name)]
            #[method(NoMatchingPatternKeyError, $name)]
            fn forward(vm: &mut Vm, this: Value) -> Result {
                let result = load_and_call(vm, this, sym!($name), Arguments::default())?;
                result.ok_or_else(|| vm.missing_method_error(this, sym!($name), MissReason::Undefined, &[]))
            }
        };
    )*};
}

define_forwarders!("corrections", "original_message", "spell_checker");
