//! The attribute that declares a native method. Nothing else has to register it.

#![forbid(unsafe_code)]

mod options;
mod signature;

use proc_macro::TokenStream;
use quote::quote;
use syn::{ItemFn, parse_macro_input};

use options::Options;
use signature::{Access, Signature};

/// Declares a free function as a Ruby method: `#[method(Owner, "name", "alias", options...)]`.
///
/// `Owner` is the path of a module that was defined with `define_class` or `define_module`, such as `Thread::Mutex`.
///
/// | Option | Meaning |
/// | --- | --- |
/// | `singleton` | A method of `Owner` itself. |
/// | `private`, `protected`, `module_function` | As in Ruby. `initialize` and its kin are private anyway. |
/// | `effect = pure` | The result depends on the arguments only. |
/// | `effect = reads` | It also reads the heap, but changes nothing that already exists. |
/// | `arity = N` | What reflection reports, where it differs from the signature. |
/// | `feature = "name"` | The method appears only once `Vm::attach_feature` is called with this name. |
/// | `shortcut = function` | For a method that takes `&mut Vm`: a `fn(&Heap, Value, [Value; 3]) -> Option<Value>` that the tiers try first for a call with no block or keywords. Missing arguments are undefined. If it gives `None` it must have changed nothing. |
/// | `mutates` | The method changes its receiver, so a chilled String gets its warning first. |
/// | `role = Name` | The tiers may bypass the body: see `Role`. |
///
/// The signature gives arity and coercions. Each part is optional, in this order:
///
/// | Parameter | Meaning |
/// | --- | --- |
/// | `vm: &mut Vm` | The body may run Ruby code. |
/// | `heap: &Heap` | The body may write, allocate and fail, but runs no Ruby code. Compiled code calls it directly, and runs it again if it fails, so it must fail before it changes anything. |
/// | `this: T` | The receiver. |
/// | `T` | A required argument, for any `T: FromValue`: `i64` means `to_int`, `RString` means `to_str`. |
/// | `Option<T>` | An optional argument. `nil` is not absence. |
/// | `OrNil<T>` | An optional argument for which `nil` means absence. |
/// | `&[Value]` | The remaining arguments. |
/// | `Keywords` | The keyword arguments. Without it they arrive as a last positional Hash. |
/// | `Option<Block>`, `Block` | The block. If a plain `Block` is missing, the call raises LocalJumpError. |
/// | `Arguments` | All arguments and the block as they came, for passing on. |
///
/// The result is any `IntoValue`, or a `Result` of one.
#[proc_macro_attribute]
pub fn method(options: TokenStream, function: TokenStream) -> TokenStream {
    let options = parse_macro_input!(options as Options);
    let function = parse_macro_input!(function as ItemFn);
    expand(&options, &function).unwrap_or_else(syn::Error::into_compile_error).into()
}

fn expand(options: &Options, function: &ItemFn) -> syn::Result<proc_macro2::TokenStream> {
    let signature = Signature::parse(function)?;
    let Options { owner, names, placement, visibility, feature, role, .. } = options;
    let effect = match (&options.effect, signature.access) {
        (Some(effect), Access::Vm) => return Err(syn::Error::new(effect.span(), "`&mut Vm` may have any effect")),
        (Some(effect), _) => quote!(#effect),
        (None, Access::Vm) => quote!(Any),
        (None, _) => quote!(Leaf),
    };
    let arity = options.arity.unwrap_or_else(|| signature.arity());
    let entry = signature.entry(options.mutates);
    let direct = signature.direct_entry(options.shortcut.as_ref(), options.mutates);
    Ok(quote! {
        #function

        const _: () = {
            use ::jrun_vm::declare as __vm;

            #[__vm::linkme::distributed_slice(__vm::NATIVE_METHODS)]
            #[linkme(crate = __vm::linkme)]
            static DECLARATION: __vm::NativeMethod = __vm::NativeMethod {
                owner: #owner,
                group: __vm::group_key(#owner, #feature),
                names: &[#(#names),*],
                placement: __vm::Placement::#placement,
                visibility: __vm::Visibility::#visibility,
                effect: __vm::Effect::#effect,
                role: __vm::Role::#role,
                arity: #arity,
                entry: #entry,
                direct: #direct,
            };
        };
    })
}
