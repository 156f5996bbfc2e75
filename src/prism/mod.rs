//! The native half of the prism library, on the parser that jrun itself uses, and Ripper on top of that library.

use jrun_compiler::parse::{self, Content, EnclosingScope, ParseOptions, SyntaxVersion};
use jrun_vm::prelude::*;

pub fn install(vm: &Vm) {
    vm.provide_feature("prism/prism.so", |vm| vm.run_builtin("prism.rb", include_str!("prism.rb")).map(drop));
    for name in ["ripper", "ripper/core", "ripper/lexer", "ripper/sexp"] {
        vm.provide_feature(name, |vm| vm.run_builtin("ripper.rb", include_str!("ripper.rb")).map(drop));
    }
}

/// Converts the options that `prism.rb` has validated and normalised.
fn convert_options(vm: &mut Vm, options: RHash) -> Result<ParseOptions> {
    let options = Keywords(Some(options));
    let line = vm.coerce(options.get(vm, sym!("line")).into())?;
    let heap: &Heap = vm;
    let get_option = |name: &str| Value::from(options.get(heap, Symbol::new(name)));
    let get_bytes = |text: Value| text.as_string().map(|text| text.bytes(heap).to_vec()).unwrap_or_default();
    let get_flags = |flags: Value| flags.as_fixnum().unwrap_or(0) as u8;
    let iterate = |list: Value| list.as_array().into_iter().flat_map(RArray::iter);
    let convert_scope = |scope: RArray| EnclosingScope {
        local_names: iterate(scope.at(0)).map(get_bytes).collect(),
        forwarding_flags: get_flags(scope.at(1)),
    };
    Ok(ParseOptions {
        filepath: get_bytes(get_option("filepath")),
        line,
        encoding: get_bytes(get_option("encoding")),
        frozen_string_literal: get_option("frozen_string_literal").non_nil().map(Value::is_truthy),
        command_line: get_flags(get_option("command_line")),
        version: match &get_bytes(get_option("version"))[..] {
            b"3.3" => SyntaxVersion::Ruby3_3,
            b"3.4" => SyntaxVersion::Ruby3_4,
            b"3.5" | b"4.0" => SyntaxVersion::Ruby4_0,
            b"4.1" => SyntaxVersion::Ruby4_1,
            _ => SyntaxVersion::Latest,
        },
        encoding_locked: get_option("encoding") == Value::FALSE,
        main_script: get_option("main_script").is_truthy(),
        partial_script: get_option("partial_script").is_truthy(),
        scopes: iterate(get_option("scopes")).filter_map(Value::as_array).map(convert_scope).collect(),
    })
}

/// `content` is `:parse`, `:lex` or `:parse_lex`.
#[method(Primitive, "serialize_ruby", singleton)]
fn serialize_ruby(vm: &mut Vm, text: RString, options: RHash, content: Symbol) -> Result<RString> {
    let options = convert_options(vm, options)?;
    let content = match content.bytes() {
        b"lex" => Content::Tokens,
        b"parse_lex" => Content::TreeAndTokens,
        _ => Content::Tree,
    };
    let bytes = parse::serialize(text.bytes(vm), &options, content).map_err(|message| vm.runtime_error(message))?;
    Ok(RString::binary(vm, bytes))
}
