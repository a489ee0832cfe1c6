//! Lets kernels compare a type part by part, if its own comparisons are derived and so do the same.

use proc_macro2::{Span, TokenStream};
use quote::format_ident;
use syn::{Data, DeriveInput, Type};

use crate::emit::names::code;
use crate::methods::hiding;
use crate::source::names_in;

pub fn by_parts(input: &DeriveInput, types: &[&Type]) -> TokenStream {
    let later = input.attrs.iter().filter(|it| it.path().is_ident("derive")).flat_map(names_in);
    let derived: Vec<_> =
        later.chain(listed_beside().into_iter().flat_map(|it| names_in(&it))).collect();
    // Unless an enum can be cast, its tags count the variants, whatever their discriminants.
    let is_reordered = matches!(&input.data, Data::Enum(it)
        if !super::enums::has_discriminants_as_tags(input, it) && it.variants.iter().any(|it| it.discriminant.is_some()));
    let (name, generics) = (&input.ident, super::bounded(input, types.iter().copied()));
    let ((parameters, arguments, _), bounds) = (generics.split_for_impl(), &generics.where_clause);
    let bounds: Vec<_> = bounds.iter().flat_map(|it| &it.predicates).collect();
    let impls = [
        ("PartialEq", "EqualByParts", "EqualByParts"),
        ("PartialOrd", "OrderedByParts", "OrderedByParts"),
        ("Ord", "TotalByParts", "TotalByParts"),
    ];
    let impls = impls.into_iter().filter(|(own, ..)| {
        derived.iter().any(|it| it == own) && (*own == "PartialEq" || !is_reordered)
    });
    let impls = impls.map(|names| {
        let [own, marker, of_parts] = <[_; 3]>::from(names).map(|it| format_ident!("{it}"));
        let ordered = match names.0 {
            "Ord" => code!(+ __rt::OrderedByParts),
            "PartialOrd" => code!(+ __rt::EqualByParts),
            _ => code!(),
        };
        // With `for`, a bound that does not hold leaves the impl out, and is no error.
        code! {
            impl #parameters __rt::#marker for #name #arguments
            where #(#bounds,)* for<'a> Self: ::core::cmp::#own #ordered, #(for<'a> #types: __rt::#of_parts,)* {}
        }
    });
    let extremes = derived.iter().any(|it| it == "Ord").then(|| {
        let methods = ["min", "max", "clamp"].map(|it| format_ident!("{it}"));
        let probe = hiding::probe(&syn::parse_quote!(#name #arguments), &input.generics, &methods, true);
        let is_clear = probe.as_ref().map(|_| code!(+ __rt::Holds<{ without_traits::ARE_MARKED }>));
        let message = probe.iter().map(|_| "Rust would call the `min`, `max` or `clamp` of `Ord` before one that takes `&self`; take `self`");
        code! {
            #probe
            #(const _: () = ::core::assert!(without_traits::TAKE_SELF_ALIKE, #message);)*
            impl #parameters __rt::Compound for #name #arguments where #(#bounds,)* for<'a> Self: __rt::TotalByParts #is_clear {}
        }
    });
    impls.chain(extremes).collect()
}

/// The list in which this derive stands. rustc hides it from the macro, and no stable trait tells a
/// derived `PartialEq` from one that means something else. Without it, the comparisons are refused.
fn listed_beside() -> Option<TokenStream> {
    let at = Span::call_site();
    let (source, start) = (std::fs::read_to_string(at.local_file()?).ok()?, at.start());
    let line: usize =
        source.split_inclusive('\n').take(start.line.checked_sub(1)?).map(str::len).sum();
    let (column, _) = source[line..].char_indices().nth(start.column)?;
    let (before, after) = source.split_at(line + column);
    let (head, earlier) = before.rsplit_once('(')?;
    let (later, _) = after.split_once(')')?;
    (head.trim_end().ends_with("derive") && !earlier.contains(')'))
        .then(|| [earlier, later].concat().parse().ok())?
}
