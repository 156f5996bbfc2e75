//! Reads a native method's Rust signature, and writes the entry points that unpack arguments for it.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{FnArg, Ident, ItemFn, Pat};

/// How many arguments a direct entry takes in registers.
const DIRECT_ARGUMENTS: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Nothing,
    Heap,
    Vm,
}

#[derive(Clone, Copy, PartialEq)]
enum Parameter {
    Receiver,
    Required,
    Optional,
    OrNil,
    Rest,
    Keywords,
    OptionalBlock,
    Block,
    Everything,
}

pub struct Signature {
    name: Ident,
    pub access: Access,
    parameters: Vec<Parameter>,
}

impl Signature {
    pub fn parse(function: &ItemFn) -> syn::Result<Self> {
        let mut signature = Self { name: function.sig.ident.clone(), access: Access::Nothing, parameters: Vec::new() };
        for input in &function.sig.inputs {
            let FnArg::Typed(input) = input else {
                return Err(syn::Error::new_spanned(input, "name the receiver `this`"));
            };
            let is_receiver = matches!(&*input.pat, Pat::Ident(name) if name.ident == "this" || name.ident == "_this");
            let parameter = match input.ty.to_token_stream().to_string().replace(' ', "").replace("<'_>", "").as_str() {
                access @ ("&mutVm" | "&Heap") => {
                    signature.access = if access == "&Heap" { Access::Heap } else { Access::Vm };
                    continue;
                }
                _ if is_receiver => Parameter::Receiver,
                "&[Value]" => Parameter::Rest,
                "Keywords" => Parameter::Keywords,
                "Option<Block>" => Parameter::OptionalBlock,
                "Block" => Parameter::Block,
                "Arguments" => Parameter::Everything,
                other if other.starts_with("Option<") => Parameter::Optional,
                other if other.starts_with("OrNil<") => Parameter::OrNil,
                _ => Parameter::Required,
            };
            signature.parameters.push(parameter);
        }
        Ok(signature)
    }

    fn count(&self, kinds: &[Parameter]) -> usize {
        self.parameters.iter().filter(|parameter| kinds.contains(parameter)).count()
    }

    /// The least and the most positional arguments.
    fn bounds(&self) -> (usize, usize) {
        let required = self.count(&[Parameter::Required]);
        match self.count(&[Parameter::Rest, Parameter::Everything]) {
            0 => (required, required + self.count(&[Parameter::Optional, Parameter::OrNil])),
            _ => (required, usize::MAX),
        }
    }

    pub fn arity(&self) -> i8 {
        let (least, most) = self.bounds();
        if least == most && self.count(&[Parameter::Keywords]) == 0 { least as i8 } else { -1 }
    }

    /// Binds each parameter to what `unpack` gives for it and its position, in order, and calls the function.
    fn body(&self, unpack: impl Fn(Parameter, usize) -> TokenStream) -> TokenStream {
        let names: Vec<_> = (0..self.parameters.len()).map(|index| format_ident!("__p{index}")).collect();
        let mut position = 0;
        let values = self.parameters.iter().map(|&parameter| {
            let value = unpack(parameter, position);
            position += matches!(parameter, Parameter::Required | Parameter::Optional | Parameter::OrNil) as usize;
            value
        });
        let name = &self.name;
        let access = (self.access != Access::Nothing).then(|| quote!(__context,));
        quote! {
            #(let #names = #values;)*
            let __result = #name(#access #(#names),*);
        }
    }

    /// The entry that every tier can call: it checks the arity, and coerces.
    pub fn entry(&self, mutates: bool) -> TokenStream {
        let (least, most) = self.bounds();
        let split = match self.count(&[Parameter::Keywords]) {
            0 => quote!(let __values = __arguments.values;),
            _ => quote!(let (__values, __keywords) = __arguments.split_keywords();),
        };
        let body = self.body(|parameter, at| match parameter {
            Parameter::Receiver => quote!(__vm::receiver(__context, __this)?),
            Parameter::Required => quote!(__context.coerce(__values[#at])?),
            Parameter::Optional => quote!(__vm::optional(__context, __values, #at)?),
            Parameter::OrNil => quote!(__vm::or_nil(__context, __values, #at)?),
            Parameter::Rest => quote!(__values.get(#at..).unwrap_or_default()),
            Parameter::Keywords => quote!(__keywords),
            Parameter::OptionalBlock => quote!(__arguments.block),
            Parameter::Block => quote!(__vm::required_block(__context, __arguments.block)?),
            Parameter::Everything => quote!(__arguments.skip(#at)),
        });
        let warning = mutates.then(|| quote!(__context.warn_if_chilled(__this)?;));
        quote!(|__context, __this, __arguments| {
            #split
            __context.check_arity(__values.len(), #least, #most)?;
            #warning
            #body
            __vm::IntoValue::into_value(__result, __context)
        })
    }

    /// The entry for compiled code, which gives up instead of coercing or raising.
    pub fn direct_entry(&self, shortcut: Option<&syn::Expr>, mutates: bool) -> TokenStream {
        let (least, most) = self.bounds();
        let fits = most <= DIRECT_ARGUMENTS && self.count(&[Parameter::Keywords, Parameter::Block]) == 0;
        if shortcut.is_none() && (self.access == Access::Vm || !fits) {
            return quote!(None);
        }
        let body = self.body(|parameter, at| match parameter {
            Parameter::Receiver => quote!(__vm::FromValue::exactly(__context, __this)?),
            Parameter::Required => quote!(__vm::FromValue::exactly(__context, __values[#at])?),
            Parameter::Optional => quote!(__vm::optional_exactly(__context, __values[#at])?),
            Parameter::OrNil => quote!(__vm::or_nil_exactly(__context, __values[#at])?),
            _ => quote!(None),
        });
        let body = match shortcut {
            Some(shortcut) => quote! {
                let __shortcut: fn(&__vm::Heap, __vm::Value, [__vm::Value; 3]) -> Option<_> = #shortcut;
                let __result = __shortcut(__context, __this, __values)?;
            },
            None => body,
        };
        let guard = mutates.then(|| {
            quote!(if __context.needs_chilled_warning(__this) {
                return None;
            })
        });
        let (least, most) = (least as u8, most.min(DIRECT_ARGUMENTS) as u8);
        quote!({
            #[inline(always)]
            fn __attempt(__context: &__vm::Heap, __this: __vm::Value, __values: [__vm::Value; 3]) -> Option<__vm::Value> {
                #guard
                #body
                __vm::IntoValue::into_value(__result, __context).ok()
            }
            extern "C" fn __direct(
                heap: &__vm::Heap, this: __vm::Value, a: __vm::Value, b: __vm::Value, c: __vm::Value,
            ) -> __vm::Value {
                __attempt(heap, this, [a, b, c]).unwrap_or(__vm::Value::UNDEFINED)
            }
            Some(__vm::DirectEntry { call: __direct, least: #least, most: #most })
        })
    }
}
