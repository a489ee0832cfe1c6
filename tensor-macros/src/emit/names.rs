//! The names in generated code. Their hygiene keeps them apart from the user's.
//!
//! Methods have no hygiene. A receiver in generated code has exactly the type of the method's `self`,
//! since Rust would try the user's traits before it borrowed one.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote_spanned};
use syn::ext::IdentExt;
use syn::{Ident, Lifetime};

pub use crate::ir::helpers::name as helper;
use crate::ir::{
    BuiltIn, Function, Kind, Label, MemoryId, Op, Problem, Question, Var, Variant, Write,
};

/// `quote!` for generated code. `at span =>` makes rustc point its errors at the user's tokens.
macro_rules! code {
    (at $span:expr => $($tokens:tt)*) => {
        quote::quote_spanned!($crate::emit::names::hidden($span)=> $($tokens)*)
    };
    ($($tokens:tt)*) => {
        quote::quote_spanned!(proc_macro2::Span::mixed_site()=> $($tokens)*)
    };
}
pub(crate) use code;

pub fn hidden(span: Span) -> Span {
    Span::mixed_site().located_at(span)
}

/// A numbered local.
pub fn local(name: &str, number: usize) -> Ident {
    format_ident!("{name}_{number}", span = Span::mixed_site())
}

/// A local that belongs to one of the user's parameters.
pub fn part_of(parameter: &Ident, part: &str) -> Ident {
    format_ident!("{}_{part}", parameter.unraw(), span = Span::mixed_site())
}

pub fn variable(function: &Function, var: Var) -> Ident {
    let variable = &function.variables[var];
    let name = variable.name.as_deref().unwrap_or("value").trim_start_matches("r#");
    format_ident!("{name}_v{}", var.0, span = hidden(variable.span))
}

pub fn memory(id: MemoryId) -> Ident {
    local("memory", id.0)
}

/// How many values a function that a helper is given works on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Width {
    Single,
    Vector,
    Group,
}

/// The function through which a helper reads, writes or locates a view's elements.
pub fn accessor(id: MemoryId, verb: &str, width: Width) -> Ident {
    callback(&part_of(&memory(id), verb), width)
}

pub fn callback(closure: &Ident, width: Width) -> Ident {
    let suffix = match width {
        Width::Single => "single",
        Width::Vector => "vector",
        Width::Group => "group",
    };
    part_of(closure, suffix)
}

/// The method through which a kernel finds the forms of one.
pub fn look_up(method: &Ident) -> Ident {
    format_ident!("__kernel_{}", method.unraw(), span = hidden(method.span()))
}

/// What a marked trait requires of its impls. rustc shows the name if one is not marked.
pub fn promise() -> Ident {
    format_ident!("put_kernel_inline_on_this_impl")
}

pub fn label(name: &str, Label(number): Label) -> Lifetime {
    Lifetime::new(&format!("'{name}_{number}"), Span::mixed_site())
}

/// The type that the analyses have taken an index to have. Stating it makes rustc confirm it.
pub fn index_type(kind: Kind) -> Option<TokenStream> {
    match kind {
        Kind::Usize => Some(code!(__Usize)),
        Kind::Isize => Some(code!(__Isize)),
        _ => None,
    }
}

/// The method that applies `op` to this many operands, and the value that stands for `op`.
pub fn operation(
    (op, target): (Op, Option<&syn::Type>),
    kind: Kind,
    operands: usize,
    checked: bool,
    span: Span,
) -> (Ident, TokenStream) {
    let name = match (op, kind) {
        (Op::Add | Op::Sub | Op::Mul, Kind::Usize | Kind::Isize) if !checked => {
            format!("wrapping_{}", op.name())
        }
        (Op::Div | Op::Rem, Kind::Usize) if !checked => format!("unchecked_{}", op.name()),
        _ => op.name().into(),
    };
    let span = hidden(span);
    let name = Ident::new(&name, span);
    let value = match target {
        Some(target) => quote_spanned!(span=> __rt::op::#name::<#target>::NEW),
        None => quote_spanned!(span=> __rt::op::#name),
    };
    (format_ident!("{}{operands}", if checked { "try" } else { "op" }, span = span), value)
}

pub fn identity(of: BuiltIn) -> TokenStream {
    match of {
        BuiltIn::Sum => code!(zero),
        BuiltIn::Max => code!(lowest),
        BuiltIn::Min => code!(highest),
    }
}

pub fn variant(how: Variant) -> TokenStream {
    match how {
        Variant::Is => code!(is_variant),
        Variant::Payload => code!(payload),
        Variant::FromPayload => code!(of_payload),
    }
}

/// The method that answers it, with its arguments.
pub fn question(question: Question, operands: &[TokenStream]) -> TokenStream {
    let method = match question {
        Question::MultipliesPlainly => code!(multiplies_plainly),
        Question::BlockRows => code!(block_rows),
        Question::LongestTape => code!(longest_tape),
        Question::HasDotInstruction => code!(has_dot_instruction::<__L>),
        Question::IsAmong(types) => {
            let types = types.iter().map(|it| format_ident!("{it}"));
            return code!(is_among::<_, { 0 #(| 1 << __rt::ElementType::#types as __rt::Bits)* }>(#(#operands),*));
        }
    };
    code!(#method(#(#operands),*))
}

pub fn problem(problem: Problem) -> TokenStream {
    match problem {
        Problem::Assertion => code!(__rt::Problem::Assertion),
        Problem::Shape => code!(__rt::Problem::Shape),
        Problem::Race => code!(__rt::Problem::Race),
    }
}

pub fn write(how: Write) -> TokenStream {
    let name = format_ident!("{}", format!("{how:?}"));
    if how == Write::Forwarded { code!(how) } else { code!(__rt::Write::#name) }
}

/// Vector code must be inlined into a function that has the instruction set switched on. A debug
/// build would only get huge stack frames from that.
pub fn inline() -> TokenStream {
    code!(#[cfg_attr(not(debug_assertions), inline(always))])
}
