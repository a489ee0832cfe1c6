//! The free functions of `std` that a kernel may call.

use quote::{ToTokens, quote};
use syn::parse_quote;

use super::location::Location;
use super::value::{Len, Val};
use super::{Parsed, Parser};
use crate::ir::{Kind, Named};
use crate::source::{first_type_argument, text};

/// Its module and its name, if the path says that it is one of `std`'s.
pub fn standard_name(path: &syn::Path) -> Option<(String, String)> {
    let names: Vec<_> = path.segments.iter().map(|it| it.ident.to_string()).collect();
    let (module, name) = match names.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [name @ ("size_of" | "align_of")] => ("mem", name),
        [module @ "cmp", name @ ("min" | "max")]
        | [module @ "mem", name @ ("swap" | "replace" | "take" | "size_of" | "align_of")]
        | [module @ "array", name @ "from_fn"] => (module, name),
        ["std" | "core", module, name] if !module.starts_with(char::is_uppercase) => (module, name),
        _ => return None,
    };
    Some((module.into(), name.into()))
}

impl Parser<'_> {
    /// `expected` is the type that a `let` gives to the result.
    pub(super) fn standard_function(
        &mut self,
        path: &syn::Path,
        arguments: Vec<Val>,
        (sources, expected): (&[&syn::Expr], Option<&syn::Type>),
    ) -> Parsed<Val> {
        let ((module, name), last) =
            standard_name(path).zip(path.segments.last()).expect("the caller has checked");
        let (own, byte) = (&last.ident, quote!(::core::primitive::u8));
        let mut confirm = |generics| {
            let module = quote::format_ident!("{module}");
            self.note_built_in(Named::Standard(
                path.clone(),
                parse_quote!(::core::#module::#own::<#generics>),
            ));
        };
        match (&*module, &*name, &arguments[..]) {
            ("mem", "size_of" | "align_of", []) => {
                Ok(Val::Data(self.b.constant(Kind::Usize, quote!((const { #path() })))))
            }
            ("cmp", "min" | "max", [first, _]) => {
                confirm(byte);
                let first = self.ascribe(
                    first.clone(),
                    &first_type_argument(last).unwrap_or_else(|| parse_quote!(_)),
                )?;
                self.as_method(own, vec![first, arguments[1].clone()], sources)
            }
            ("mem", "swap", [Val::Reference(a), Val::Reference(b)]) => {
                confirm(byte);
                self.exchange([a, b]).map(|()| Val::UNIT)
            }
            ("mem", "swap", [Val::View(a), Val::View(b)]) => {
                confirm(byte);
                self.swap_views([a, b], sources, path).map(|()| Val::UNIT)
            }
            ("mem", "replace" | "take", [Val::Reference(location), rest @ ..]) => {
                confirm(byte);
                let new = match rest {
                    [new] => new.clone(),
                    _ => self.default_of(quote!(::core::default::Default::default), own)?,
                };
                let (new, old) = (self.data(new, path)?, self.load(location)?);
                self.store(location, new).map(|()| Val::Data(old))
            }
            ("array", "from_fn", [function]) => {
                confirm(quote!(#byte, 0, fn(__rt::Usize) -> #byte));
                let given = match &last.arguments {
                    syn::PathArguments::AngleBracketed(list) => {
                        list.args.get(1).map(|it| it.to_token_stream())
                    }
                    _ => None,
                };
                let len = given.or_else(|| match Len::of_type(expected?).into_iter().next()? {
                    Len::Literal(len) => {
                        Some(proc_macro2::Literal::usize_unsuffixed(len).to_token_stream())
                    }
                    Len::Constant(tokens) => Some(tokens),
                    Len::Unknown => None,
                });
                let element = first_type_argument(last).unwrap_or_else(|| parse_quote!(_));
                self.array_from(&len.unwrap_or(quote!(_)), |p, at| {
                    let value = p.apply_in_order(function, vec![Val::Data(at)], path)?;
                    p.ascribe(value, &element).and_then(|it| p.data(it, path))
                })
            }
            _ => {
                let message = format!(
                    "a kernel cannot call `{}` on these; of the free functions of `std` it has `cmp::min`, \
                     `cmp::max`, `mem::swap`, `mem::replace`, `mem::take`, `size_of` and `array::from_fn`",
                    text(path)
                );
                self.error(path, message)
            }
        }
    }

    pub(super) fn exchange(&mut self, [a, b]: [&Location; 2]) -> Parsed<()> {
        let (first, second) = (self.load(a)?, self.load(b)?);
        self.store(a, second)?;
        self.store(b, first)
    }
}
