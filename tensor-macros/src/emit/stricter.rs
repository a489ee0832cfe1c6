//! Adjusts the kernel as written, so that rustc accepts it exactly if it accepts the other forms.
//!
//! Ordinary Rust can hold any type and overload any operator. A mistake of that kind would
//! otherwise surface in each generated form.

use std::collections::{HashMap, HashSet};

use proc_macro2::{Delimiter, Group, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{BinOp, Expr, Token, UnOp};

use super::dispatch;
use super::names::code;
use crate::ir::{Action, Dispatch, Expr as Value, Function, Kind, Op, for_each_statement};
use crate::signature::Signature;
use crate::source::{
    Spot, is_compound_assignment, is_constant_name, is_variant_path, matches_arguments, spot, text,
    ungrouped,
};

pub fn adjust(signature: &Signature, function: &Function, body: &mut syn::Block) {
    let seen = signature.parameters.iter().map(|parameter| parameter.name.to_string()).collect();
    let (mut open, mut constructors) = (HashMap::new(), HashSet::new());
    for_each_statement(&function.body, &mut |statement| {
        if let Action::Let { value: Value::Struct { path, .. }, .. } = &statement.action {
            constructors.insert(spot(path.span()));
        }
        if let Action::Let { value: Value::Op { op, dispatch, .. }, .. } = statement.action
            && matches!(dispatch, Dispatch::Operator | Dispatch::Assignment)
            && op != Op::Cast
        {
            open.entry(spot(statement.span)).or_insert_with(Vec::new).push((op, dispatch));
        }
    });
    // The tokens that a macro makes may all have one place, which then says nothing.
    let open = open.into_iter().filter(|(_, all)| all.iter().all(|it| *it == all[0]));
    let open = open.map(|(at, all)| (at, all[0])).collect();
    let [claimed, tries, indexed] = [&function.claimed, &function.tries, &function.indexed]
        .map(|it| it.iter().map(|it| spot(*it)).collect());
    Stricter { seen, constructors, open, claimed, tries, indexed }.visit_block_mut(body);
}

struct Stricter {
    /// The variables, and the constants and structs that have been checked once.
    seen: HashSet<String>,
    /// The paths that make a struct or a variant, and so are no values themselves.
    constructors: HashSet<Spot>,
    /// The operators that may be overloaded.
    open: HashMap<Spot, (Op, Dispatch)>,
    claimed: HashSet<Spot>,
    tries: HashSet<Spot>,
    indexed: HashSet<Spot>,
}

impl Stricter {
    fn is_new(&mut self, path: &syn::Path) -> bool {
        path.segments.last().is_some_and(|last| is_constant_name(&last.ident))
            && self.seen.insert(text(path))
    }

    /// Gives whether the value of `expr` has a type that comes from outside the kernel.
    fn brings_a_type(&mut self, expr: &mut Expr) -> bool {
        match expr {
            Expr::Path(path) => {
                !self.constructors.contains(&spot(path.span())) && self.is_new(&path.path)
            }
            // The others are structs of views.
            Expr::Struct(literal)
                if literal.rest.is_some()
                    || self.constructors.contains(&spot(literal.path.span())) =>
            {
                self.is_new(&literal.path)
            }
            Expr::Call(call) => match ungrouped(&call.func) {
                Expr::Path(path) => self.is_new(&path.path),
                _ => false,
            },
            _ => false,
        }
    }
}

impl VisitMut for Stricter {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let brings_a_type = self.brings_a_type(expr);
        match expr {
            Expr::Const(_) => {}
            Expr::Repeat(repeat) => self.visit_expr_mut(&mut repeat.expr),
            _ => visit_mut::visit_expr_mut(self, expr),
        }
        match expr {
            _ if brings_a_type => pass_through("value", expr),
            // In a kernel `?` makes a view's error a fault, though the function has no `Result`.
            Expr::Try(syn::ExprTry { expr: value, question_token, .. })
                if !self.tries.contains(&spot(question_token.span)) =>
            {
                *expr = Expr::Verbatim(quote_spanned!(question_token.span=> #value.unwrap()));
            }
            Expr::Binary(syn::ExprBinary { op: BinOp::And(_) | BinOp::Or(_), .. }) => {}
            Expr::Binary(_)
            | Expr::Unary(syn::ExprUnary { op: UnOp::Neg(_) | UnOp::Not(_), .. }) => {
                self.check_operator(expr);
            }
            Expr::MethodCall(call) if self.claimed.contains(&spot(call.method.span())) => {
                if call.method == "sum" || call.method == "product" {
                    pass_through("total", expr);
                } else {
                    check_operand(&mut call.receiver);
                }
            }
            Expr::Index(syn::ExprIndex { expr: array, index, bracket_token, .. })
                if self.indexed.remove(&spot(bracket_token.span.join())) =>
            {
                **index = Expr::Verbatim(
                    quote_spanned!(array.span()=> { __rt::rules::array(&#array); #index }),
                );
            }
            Expr::Path(path) => name_the_trait(path),
            Expr::Let(test) => OnlyBindings.visit_pat_mut(&mut test.pat),
            Expr::Match(choice) => {
                choice.arms.iter_mut().for_each(|arm| OnlyBindings.visit_pat_mut(&mut arm.pat));
            }
            _ => {}
        }
    }

    fn visit_local_mut(&mut self, local: &mut syn::Local) {
        visit_mut::visit_local_mut(self, local);
        if local.init.as_ref().is_some_and(|init| init.diverge.is_some()) {
            OnlyBindings.visit_pat_mut(&mut local.pat);
        }
    }

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        let name = call.path.segments.last().map(|it| it.ident.to_string()).unwrap_or_default();
        if name == "matches"
            && let Ok((value, mut pattern, guard)) = call.parse_body_with(matches_arguments)
        {
            OnlyBindings.visit_pat_mut(&mut pattern);
            let guard = guard.into_iter();
            return call.tokens = quote!(#value, #pattern #(if #guard)*);
        }
        let parsed = call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated);
        let (Ok(arguments), true) = (parsed, name.contains("assert")) else { return };
        let mut arguments: Vec<_> = arguments.into_iter().collect();
        arguments.iter_mut().for_each(|argument| self.visit_expr_mut(argument));
        if let ([left, right, ..], false) = (&mut arguments[..], name.ends_with("assert")) {
            // The macro itself would also ask for `Debug`, which a kernel does not need.
            let at = call.path.span();
            let sign = if name.ends_with("_eq") {
                BinOp::Eq(Token![==](at))
            } else {
                BinOp::Ne(Token![!=](at))
            };
            let mut test = syn::parse_quote!((#left) #sign (#right));
            self.check_operator(&mut test);
            (*left, *right) = (test, syn::parse_quote!(true));
        }
        call.tokens = quote!(#(#arguments),*);
    }

    fn visit_pat_mut(&mut self, pattern: &mut syn::Pat) {
        match pattern {
            syn::Pat::Ident(name) => self.seen.extend([name.ident.to_string()]),
            syn::Pat::Range(_) | syn::Pat::Const(_) => {}
            _ => visit_mut::visit_pat_mut(self, pattern),
        }
    }

    // The expressions in these are constants, which no form computes.
    fn visit_type_mut(&mut self, _: &mut syn::Type) {}
    fn visit_generic_argument_mut(&mut self, _: &mut syn::GenericArgument) {}
    fn visit_attribute_mut(&mut self, _: &mut syn::Attribute) {}
}

/// The macro takes a lower-case name in a pattern for a new variable. Written as `name @ _`, it is
/// an error if Rust would have compared with a constant of that name.
struct OnlyBindings;

impl VisitMut for OnlyBindings {
    /// With braces, a constant that is spelled as a variant is an error too.
    fn visit_pat_mut(&mut self, pattern: &mut syn::Pat) {
        match pattern {
            syn::Pat::Path(path) if path.qself.is_none() && is_variant_path(&path.path) => {
                *pattern = syn::parse_quote_spanned!(path.span()=> #path {});
            }
            _ => visit_mut::visit_pat_mut(self, pattern),
        }
    }

    fn visit_pat_ident_mut(&mut self, name: &mut syn::PatIdent) {
        visit_mut::visit_pat_ident_mut(self, name);
        if !is_constant_name(&name.ident) && name.subpat.is_none() {
            let span = name.ident.span();
            name.subpat = Some((Token![@](span), syn::parse_quote_spanned!(span=> _)));
        }
    }

    fn visit_field_pat_mut(&mut self, field: &mut syn::FieldPat) {
        field.colon_token.get_or_insert_default();
        self.visit_pat_mut(&mut field.pat);
    }
}

impl Stricter {
    /// An overload must be marked, and what the proofs took for a number must be one.
    fn check_operator(&self, expr: &mut Expr) {
        let written = match expr {
            Expr::Binary(it) => Op::of_operator(it.op),
            Expr::Unary(it) => Some((
                if matches!(it.op, UnOp::Neg(_)) { Op::Neg } else { Op::Not },
                Dispatch::Operator,
            )),
            _ => None,
        };
        let (sign, mut operands, assigns) = match expr {
            Expr::Binary(it) => (
                it.op.to_token_stream(),
                vec![&mut *it.left, &mut *it.right],
                is_compound_assignment(it.op),
            ),
            Expr::Unary(it) => (it.op.to_token_stream(), vec![&mut *it.expr], false),
            _ => return,
        };
        let at = sign.span();
        let Some(&(op, dispatch)) = self.open.get(&spot(at)).filter(|it| Some(**it) == written)
        else {
            if self.claimed.contains(&spot(at)) {
                if assigns {
                    let left = operands.remove(0);
                    let (first, _) = ends(left);
                    *left = Expr::Verbatim(quote_spanned!(first=> &mut #left));
                    pass_through("updated", left);
                    *left = Expr::Verbatim(quote_spanned!(first=> *#left));
                }
                operands.into_iter().for_each(check_operand);
            }
            return;
        };
        let name = dispatch::operator(op, dispatch);
        let named = |name, operand: &Expr| {
            syn::Ident::new(name, Span::mixed_site().located_at(operand.span()))
        };
        *expr = Expr::Verbatim(match &operands[..] {
            [left, right] => {
                let (a, b) = (named("left", left), named("right", right));
                if assigns {
                    code!(at at => (match (#right,) { (#b,) => __rt::rules::binary(#name, #left, #b, #left #sign #b) }))
                } else {
                    code!(at at => (match (#left, #right) { (#a, #b) => __rt::rules::binary(#name, #a, #b, #a #sign #b) }))
                }
            }
            operands => {
                let (operand, a) = (&operands[0], named("operand", operands[0]));
                code!(at at => (match (#operand,) { (#a,) => __rt::rules::unary(#name, #a, #sign #a) }))
            }
        });
    }
}

/// Whether it is a literal, or an operator that has been checked itself.
fn is_number(expr: &Expr) -> bool {
    match ungrouped(expr) {
        Expr::Unary(unary) => !matches!(unary.op, UnOp::Deref(_)),
        other => matches!(other, Expr::Lit(_) | Expr::Binary(_) | Expr::Cast(_)),
    }
}

fn check_operand(expr: &mut Expr) {
    if !is_number(expr) {
        pass_through("operand", expr);
    }
}

/// Wraps `expr` in an identity function that has a bound. The call covers the same source text.
fn pass_through(function: &str, expr: &mut Expr) {
    let (first, last) = ends(expr);
    let mut argument = Group::new(Delimiter::Parenthesis, ungrouped(expr).to_token_stream());
    argument.set_span(last);
    let function = syn::Ident::new(function, first);
    *expr = Expr::Verbatim(quote_spanned!(first=> __rt::rules::#function #argument));
}

fn ends(expr: &Expr) -> (Span, Span) {
    let mut spans = expr.to_token_stream().into_iter().map(|token| token.span());
    let first = spans.next().unwrap_or_else(Span::call_site);
    (first, spans.last().unwrap_or(first))
}

/// `u32::min` is ambiguous once the trait that gives `T::Acc` its `min` is in scope.
fn name_the_trait(path: &mut syn::ExprPath) {
    let segments: Vec<_> = path.path.segments.iter().collect();
    let Some((function, owner @ [.., last])) = segments.split_last() else { return };
    let is_a_number =
        last.ident == "Acc" || Kind::of_name(&last.ident.to_string()) != Kind::Unknown;
    if is_a_number
        && path.qself.is_none()
        && ["min", "max", "clamp"].iter().any(|name| function.ident == name)
    {
        let (colons, span) = (path.path.leading_colon, function.ident.span());
        let owner: TokenStream = quote!(#colons #(#owner)::*);
        *path = syn::parse_quote_spanned!(span=> <#owner as __rt::Ordered>::#function);
    }
}
