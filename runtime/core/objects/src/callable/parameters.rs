//! The parameters of Procs and methods, as a program sees and marks them.

use jrun_vm::bytecode::{KeywordRest, ParameterKind};
use jrun_vm::frame::Function;
use jrun_vm::prelude::*;

pub type Parameter = (ParameterKind, Option<Symbol>);

/// The parameters of Ruby code, or the nameless ones that the arity of native code implies.
pub fn describe_parameters(function: Option<Gc<Function>>, arity: i32) -> Vec<Parameter> {
    let Some(function) = function else {
        let required =
            std::iter::repeat_n(ParameterKind::Required, if arity < 0 { -arity - 1 } else { arity } as usize);
        return required.chain((arity < 0).then_some(ParameterKind::Rest)).map(|kind| (kind, None)).collect();
    };
    let mut described = function.chunk.parameters.described.to_vec();
    if function.ruby2_keywords.get() && described.iter().all(|parameter| parameter.0 != ParameterKind::KeywordRest) {
        let at = described.iter().take_while(|parameter| parameter.0 != ParameterKind::Block).count();
        described.insert(at, (ParameterKind::KeywordRest, Some(sym!("**"))));
    }
    described
}

/// Unless the code `is_strict`, no positional parameter is required.
pub fn parameter_list(heap: &Heap, parameters: &[Parameter], is_strict: bool) -> RArray {
    let entry = |&(kind, name): &Parameter| {
        let kind = match kind {
            ParameterKind::Required if is_strict => sym!("req"),
            ParameterKind::Required | ParameterKind::Optional => sym!("opt"),
            ParameterKind::Rest => sym!("rest"),
            ParameterKind::RequiredKeyword => sym!("keyreq"),
            ParameterKind::Keyword => sym!("key"),
            ParameterKind::KeywordRest => sym!("keyrest"),
            ParameterKind::NoKeywords => sym!("nokey"),
            ParameterKind::Block => sym!("block"),
        };
        RArray::collect(heap, [kind].into_iter().chain(name))
    };
    RArray::collect(heap, parameters.iter().map(entry))
}

/// Makes a function pass keywords through its splat, if its parameters allow that.
pub fn mark_ruby2_keywords(function: Gc<Function>) -> bool {
    let parameters = &function.chunk.parameters;
    let fits = parameters.rest
        && parameters.post == 0
        && parameters.keywords.is_empty()
        && parameters.keyword_rest != KeywordRest::Collect;
    function.ruby2_keywords.set(fits);
    fits
}
