//! What every form emits for the operators and the methods that only rustc can tell apart.

use std::collections::BTreeSet;

use proc_macro2::{Span, TokenStream};
use quote::format_ident;
use syn::ext::IdentExt;

use super::names::{self, code};
use crate::ir::{
    Action, Argument, Callee, Dispatch, Expr, Function, Method, Op, Owner, for_each_statement,
};
use crate::source::name_of;

/// The value that names an operator for the run time's `Method`.
pub fn operator(op: Op, dispatch: Dispatch) -> TokenStream {
    let name = format_ident!("{}", op.name());
    match dispatch {
        Dispatch::Pattern => code!(__rt::Matching),
        Dispatch::Assignment => code!(__rt::Assigning(__rt::op::#name)),
        _ if op.is_comparison() => code!(__rt::Comparing(__rt::op::#name)),
        _ => code!(__rt::Applied(__rt::op::#name)),
    }
}

/// Any operation but a method, and whether it takes the site of a fault.
pub fn operation(
    (op, dispatch): (Op, Dispatch),
    target: Option<&syn::Type>,
    machine: &TokenStream,
    operands: &[TokenStream],
    (site, span): (&TokenStream, Span),
) -> (TokenStream, bool) {
    let (name, method) =
        (format_ident!("{}", op.name()), format_ident!("operate{}", operands.len()));
    match (dispatch, operands) {
        (Dispatch::Fused, [a, b, c, apart]) => {
            (code!(at span => #machine.fuse_any(__rt::op::#name, (#a, #b, #c), #apart)), false)
        }
        (Dispatch::Parts, _) => (code!(at span => #machine.#name(#(#operands),*)), false),
        (_, [operand]) if op == Op::Cast => {
            (code!(at span => #machine.cast_any::<#target, _>(#operand)), false)
        }
        _ => {
            let name = operator(op, dispatch);
            (code!(at span => #machine.#method(#name, #(#operands,)* #site)), true)
        }
    }
}

pub fn number_method(op: Op, span: Span) -> Callee {
    Callee::Method(Box::new(Method::new(syn::Ident::new(op.name(), span), Owner::Receiver)))
}

/// The call of a form of a method, on `values`, which is an expression for their tuple.
pub struct Call<'a> {
    pub method: &'a Method,
    pub span: Span,
    /// It has `type_of`.
    pub machine: TokenStream,
    pub values: TokenStream,
    pub takes_more: bool,
    /// A first value that all lanes share. `values` then has `()` for it.
    pub shared: Option<TokenStream>,
}

impl Call<'_> {
    /// Binds `values` and `forms`.
    pub fn look_up(&self) -> TokenStream {
        let Self { method, span, machine, values, takes_more, shared } = self;
        let (mut types, look_up) = (code!(#machine.type_of(&values)), names::look_up(&method.name));
        if let Some(first) = shared {
            types = code!(__rt::with_first(&#first, #types));
        }
        let forms = match &method.owner {
            Owner::Default(ty) => code!(at *span => __rt::DefaultOf(#ty)),
            Owner::Receiver => {
                code!(at *span => __rt::forms_of(__rt::first(#types), |mut it| it.#look_up()))
            }
            Owner::Type(ty) => code!(at *span => __rt::forms_of(#ty, |mut it| it.#look_up())),
            Owner::Operator(op, dispatch) => operator(*op, *dispatch),
        };
        let forms = method.derivative.map_or(forms.clone(), |mode| {
            let position = syn::Index::from(mode as usize);
            code!(at *span => __rt::rules::derivatives_of(#forms).#position)
        });
        let check = match (takes_more, method.only_reads) {
            (true, false) => code!(at *span => .taking_more()),
            (true, true) => code!(at *span => .taking_more().reading(#types)),
            (false, true) => code!(at *span => .reading(#types)),
            (false, false) => code!(at *span => .taking(#types)),
        };
        let changes =
            method.lends_receiver.then(|| code!(at *span => let changes = forms.changes(#types);));
        code!(let mut values = #values; let forms = #forms #check; #changes)
    }
}

/// The traits through which a probe finds what is not marked, for each name that `function` looks up.
pub fn fallbacks(function: &Function) -> TokenStream {
    let mut names = BTreeSet::new();
    for_each_statement(&function.body, &mut |statement| match &statement.action {
        Action::Let { value: Expr::Op { op, dispatch: Dispatch::Method, .. }, .. } => {
            names.extend([op.name().to_owned()])
        }
        Action::Let { value: Expr::Call { callee, arguments, .. }, .. } => {
            let passed = arguments.iter().filter_map(|it| {
                if let Argument::Named(callee, _) = it { Some(callee) } else { None }
            });
            names.extend(passed.chain([callee]).filter_map(|callee| match callee {
                Callee::Method(method) => Some(method.name.unraw().to_string()),
                Callee::Helper(_) => None,
            }));
        }
        _ => {}
    });
    let import = (!names.is_empty()).then(|| {
        code!(
            #[allow(unused)]
            use __rt::methods::*;
        )
    });
    let traits = names.iter().map(|name| {
        let (look_up, hash) = (names::look_up(&format_ident!("r#{name}")), name_of(name));
        let [unmarked, of_numbers] = ["Unmarked", "OfNumbers"].map(|it| format_ident!("__{it}_{name}"));
        let of_numbers = Op::method(name).map(|_| {
            let op = format_ident!("{name}");
            code! {
                #[allow(unused, nonstandard_style)]
                trait #of_numbers: ::core::marker::Sized { fn #look_up(self) -> __rt::Applied<__rt::op::#op> { ::core::default::Default::default() } }
                impl<T: __rt::Element> #of_numbers for __rt::Probe<T> {}
            }
        });
        code! {
            #of_numbers
            #[allow(unused, nonstandard_style)]
            trait #unmarked: ::core::marker::Sized { fn #look_up(&mut self) -> __rt::Unmarked<Self, #hash> { ::core::default::Default::default() } }
            impl<T: __rt::Value> #unmarked for T {}
        }
    });
    code!(#import #(#traits)*)
}
