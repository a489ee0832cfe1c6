//! The traits of `std` whose methods a kernel reaches through an operator, and what a bound on one implies.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{GenericArgument, Generics, PathArguments, PathSegment, Type, parse_quote};

use super::derived::convention;
use super::{bare, bound_name, is_number_parameter};
use crate::ir::{Mode, Op};
use crate::source::{name_of, runtime};

/// Each trait with its method. The trait and the method of `+=` and its kin end in "assign".
const ARITHMETIC: [(&str, &str, Op); 12] = [
    ("Add", "add", Op::Add),
    ("Sub", "sub", Op::Sub),
    ("Mul", "mul", Op::Mul),
    ("Div", "div", Op::Div),
    ("Rem", "rem", Op::Rem),
    ("BitAnd", "bitand", Op::And),
    ("BitOr", "bitor", Op::Or),
    ("BitXor", "bitxor", Op::Xor),
    ("Shl", "shl", Op::Shl),
    ("Shr", "shr", Op::Shr),
    ("Neg", "neg", Op::Neg),
    ("Not", "not", Op::Not),
];

/// One of those methods, as the run time's `Method` names it.
pub struct Operator {
    pub method: String,
    pub name: TokenStream,
    pub form: Form,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Unary,
    Binary,
    /// It gives the left operand's new value.
    Assignment,
    Comparison,
    Conversion,
}

/// The arithmetic operator whose method this is.
pub fn operator_named(method: &str) -> Option<Op> {
    ARITHMETIC.into_iter().find(|(_, own, _)| *own == method).map(|(.., op)| op)
}

/// The operators that an `impl` of this trait gives.
pub fn operators_of(name: &str) -> Vec<Operator> {
    let runtime = runtime();
    let named = |method: String, wrapper: &str, op: Op, form| {
        let (wrapper, op) = (format_ident!("{wrapper}"), format_ident!("{}", op.name()));
        Operator {
            method,
            name: quote!(#runtime::__private::#wrapper<#runtime::__private::op::#op>),
            form,
        }
    };
    let comparisons = |ops: &[Op]| {
        ops.iter().map(|op| named(op.name().into(), "Comparing", *op, Form::Comparison)).collect()
    };
    match name {
        "PartialEq" => return comparisons(&[Op::Eq, Op::Ne]),
        "PartialOrd" => return comparisons(&[Op::Lt, Op::Le, Op::Gt, Op::Ge]),
        "From" => {
            let (method, hash) = ("from".to_owned(), name_of("from"));
            return vec![Operator {
                method,
                name: quote!(#runtime::__private::Named<#hash>),
                form: Form::Conversion,
            }];
        }
        _ => {}
    }
    let found =
        ARITHMETIC.into_iter().filter_map(|(own, method, op)| match name.strip_prefix(own)? {
            "" if matches!(op, Op::Neg | Op::Not) => {
                Some(named(method.into(), "Applied", op, Form::Unary))
            }
            "" => Some(named(method.into(), "Applied", op, Form::Binary)),
            "Assign" => Some(named(format!("{method}_assign"), "Assigning", op, Form::Assignment)),
            _ => None,
        });
    found.collect()
}

impl Operator {
    /// The trait that says that it is compiled, or that its derivative is. `other` is the type on the
    /// right, or the one converted.
    pub fn compiled(&self, [owner, other, output]: [&Type; 3], mode: Option<Mode>) -> TokenStream {
        let (runtime, name) = (runtime(), &self.name);
        let (unit, boolean): (Type, Type) =
            (parse_quote!(()), parse_quote!(::core::primitive::bool));
        let (tag, inputs, output) = match self.form {
            Form::Unary => (&unit, vec![owner], output),
            Form::Binary => (other, vec![owner, other], output),
            Form::Assignment => {
                (other, vec![owner, other], if mode.is_some() { &unit } else { owner })
            }
            Form::Comparison => (other, vec![owner, other], &boolean),
            Form::Conversion => (other, vec![other], owner),
        };
        let Some(mode) = mode else {
            return quote!(#runtime::__private::Method<#tag, #name, (#(#inputs,)*), #output>);
        };
        let ((last, output), mode) = (convention(mode, &inputs, output, &unit), mode.type_name());
        quote!(#runtime::__private::Method<#tag, (#runtime::__private::#mode, #name), (#(#inputs,)* #last), #output>)
    }
}

/// What a kernel needs of `owner` to use the operators that `bound` gives it, or these derivatives of them.
pub fn implied_bounds(
    owner: &Type,
    bound: &PathSegment,
    modes: &[Option<Mode>],
) -> Vec<TokenStream> {
    let (mut other, mut output) = (owner, None);
    if let PathArguments::AngleBracketed(list) = &bound.arguments {
        for argument in &list.args {
            match argument {
                GenericArgument::Type(ty) => other = ty,
                GenericArgument::AssocType(it) => output = Some(&it.ty),
                _ => {}
            }
        }
    }
    let name = bound.ident.to_string();
    let traits = match name.as_str() {
        "Ord" | "PartialOrd" => vec!["PartialEq", "PartialOrd"],
        "Eq" => vec!["PartialEq"],
        own => vec![own],
    };
    let operators = traits.into_iter().flat_map(operators_of).filter(|it| {
        let is_typed = output.is_some() || !matches!(it.form, Form::Unary | Form::Binary);
        is_typed && !matches!(bare(other), Type::Reference(_))
    });
    let mut bounds = Vec::new();
    for operator in operators {
        let modes = modes.iter().filter(|it| it.is_none() || operator.form != Form::Comparison);
        bounds.extend(
            modes.map(|mode| operator.compiled([owner, other, output.unwrap_or(owner)], *mode)),
        );
    }
    bounds
}

/// Adds those bounds for each type parameter that is not a number, which has them all.
pub fn add_implied_bounds(generics: &mut Generics) {
    add_bounds(generics, &[None]);
}

pub fn add_derivative_bounds(generics: &mut Generics) {
    add_bounds(generics, &Mode::BOTH.map(Some));
}

fn add_bounds(generics: &mut Generics, modes: &[Option<Mode>]) {
    let declared = generics.type_params().map(|it| (it.ident.to_token_stream(), &it.bounds));
    let in_clause =
        generics.where_clause.iter().flat_map(|it| &it.predicates).filter_map(|it| match it {
            syn::WherePredicate::Type(it) if it.lifetimes.is_none() => {
                Some((it.bounded_ty.to_token_stream(), &it.bounds))
            }
            _ => None,
        });
    let (runtime, mut added) = (runtime(), Vec::<syn::WherePredicate>::new());
    for (owner, bounds) in declared.chain(in_clause) {
        let is_number =
            syn::parse2(owner.clone()).is_ok_and(|name| is_number_parameter(&name, generics));
        let owner: Type = parse_quote!(#owner);
        let implied: Vec<_> = bounds
            .iter()
            .filter_map(bound_name)
            .flat_map(|it| implied_bounds(&owner, it, modes))
            .collect();
        if !is_number && !implied.is_empty() && matches!(bare(&owner), Type::Path(_)) {
            added.push(parse_quote!(#owner: #runtime::Value #(+ #implied)*));
        }
    }
    if !added.is_empty() {
        generics.make_where_clause().predicates.extend(added);
    }
}
