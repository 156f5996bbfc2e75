//! What stands between the attribute's parentheses.

use quote::format_ident;
use syn::parse::{Parse, ParseStream};
use syn::{Ident, LitInt, LitStr, Path, Token};

pub struct Options {
    pub owner: String,
    pub names: Vec<LitStr>,
    pub placement: Ident,
    pub visibility: Ident,
    pub role: Ident,
    pub effect: Option<Ident>,
    pub arity: Option<i8>,
    pub feature: String,
    pub shortcut: Option<syn::Expr>,
    pub mutates: bool,
}

impl Parse for Options {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let owner = if input.peek(LitStr) {
            input.parse::<LitStr>()?.value()
        } else {
            let path: Path = input.parse()?;
            path.segments.iter().map(|segment| segment.ident.to_string()).collect::<Vec<_>>().join("::")
        };
        let mut options = Self {
            owner,
            names: Vec::new(),
            placement: format_ident!("Instance"),
            visibility: format_ident!("Public"),
            role: format_ident!("Ordinary"),
            effect: None,
            arity: None,
            feature: String::new(),
            shortcut: None,
            mutates: false,
        };
        while input.parse::<Option<Token![,]>>()?.is_some() && !input.is_empty() {
            if input.peek(LitStr) {
                options.names.push(input.parse()?);
                continue;
            }
            let key: Ident = input.parse()?;
            input.parse::<Option<Token![=]>>()?;
            match key.to_string().as_str() {
                "singleton" => options.placement = format_ident!("Singleton"),
                "module_function" => options.placement = format_ident!("ModuleFunction"),
                "private" => options.visibility = format_ident!("Private"),
                "protected" => options.visibility = format_ident!("Protected"),
                "shortcut" => options.shortcut = Some(input.parse()?),
                "mutates" => options.mutates = true,
                "role" => options.role = input.parse()?,
                "arity" => options.arity = Some(input.parse::<LitInt>()?.base10_parse()?),
                "feature" => options.feature = input.parse::<LitStr>()?.value(),
                "effect" => options.effect = Some(parse_effect(&input.parse()?)?),
                _ => return Err(syn::Error::new(key.span(), "unknown option")),
            }
        }
        if options.names.is_empty() { Err(input.error("expected the method's name")) } else { Ok(options) }
    }
}

fn parse_effect(effect: &Ident) -> syn::Result<Ident> {
    match effect.to_string().as_str() {
        "pure" => Ok(Ident::new("Pure", effect.span())),
        "reads" => Ok(Ident::new("Reads", effect.span())),
        "leaf" => Ok(Ident::new("Leaf", effect.span())),
        _ => Err(syn::Error::new(effect.span(), "expected `pure`, `reads` or `leaf`")),
    }
}
