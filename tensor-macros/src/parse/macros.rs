//! The standard macros that a kernel may use.

use proc_macro2::TokenStream;
use quote::quote;
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Expr as Source, Token};

use super::value::Val;
use super::{Parsed, Parser, Stop};
use crate::ir::{Action, Dispatch, Kind, Named, Op, Problem, Var};
use crate::source::{matches_arguments, text};

impl Parser<'_> {
    pub(super) fn expand(&mut self, call: &syn::Macro) -> Parsed<Val> {
        let name = call.path.segments.last().map(|it| it.ident.to_string()).unwrap_or_default();
        self.b.span = call.path.span();
        let is_standard = match call.path.segments.iter().collect::<Vec<_>>()[..] {
            [root, _] => root.ident == "std" || root.ident == "core",
            ref segments => segments.len() == 1,
        };
        if let Some(bare) = call.path.get_ident() {
            self.note_built_in(Named::Macro(bare.clone()));
        }
        match name.as_str() {
            _ if !is_standard => self.unknown_macro(call),
            "matches" => self.matches(call),
            "cfg" => {
                let predicate = &call.tokens;
                Ok(Val::Data(self.b.constant(Kind::Unknown, quote!(::core::cfg!(#predicate)))))
            }
            "assert" | "assert_eq" | "assert_ne" => self.assert(&name, call),
            "debug_assert" | "debug_assert_eq" | "debug_assert_ne" => {
                let enabled =
                    self.b.constant(Kind::Unknown, quote!(::core::cfg!(debug_assertions)));
                self.either(
                    enabled,
                    call,
                    |p| p.assert(&name["debug_".len()..], call),
                    |_| Ok(Val::UNIT),
                )
            }
            "panic" | "unreachable" | "todo" | "unimplemented" => {
                let message = message_in(self.arguments(call)?.first());
                let message = message.unwrap_or_else(|| format!("`{name}!` was reached"));
                self.b.push(Action::Fail { problem: Problem::Assertion, message });
                Err(Stop::Diverged)
            }
            "println" | "print" | "eprintln" | "eprint" => self.print(&name, call),
            "vec" => self.error(
                &call.path,
                "a kernel cannot allocate a `Vec`; use an array, or `par(..).map(..).collect()`",
            ),
            _ => self.unknown_macro(call),
        }
    }

    fn unknown_macro(&mut self, call: &syn::Macro) -> Parsed<Val> {
        let message = format!(
            "a kernel cannot see into `{}!`; it knows `assert!` and its kin, `matches!` and \
             `println!`, and calls `#[kernel(inline)]` helpers",
            text(&call.path)
        );
        self.error(&call.path, message)
    }

    pub(super) fn body<T>(
        &mut self,
        call: &syn::Macro,
        parse: impl FnOnce(ParseStream) -> syn::Result<T>,
    ) -> Parsed<T> {
        call.parse_body_with(parse).map_err(|error| {
            self.errors.push(error);
            Stop::Reported
        })
    }

    fn arguments(&mut self, call: &syn::Macro) -> Parsed<Vec<Source>> {
        Ok(self
            .body(call, Punctuated::<Source, Token![,]>::parse_terminated)?
            .into_iter()
            .collect())
    }

    fn matches(&mut self, call: &syn::Macro) -> Parsed<Val> {
        let (value, pattern, guard) = self.body(call, matches_arguments)?;
        let value = self.eval(&value)?;
        self.scoped(|p| {
            let matched = p.test_pattern(&pattern, value)?;
            guard.map_or(Ok(matched), |guard| {
                p.short_circuit(matched, true, |p| p.eval_data(&guard))
            })
        })
        .map(Val::Data)
    }

    fn assert(&mut self, name: &str, call: &syn::Macro) -> Parsed<Val> {
        let arguments = self.arguments(call)?;
        let (condition, claim, rest) = match (name, &arguments[..]) {
            ("assert", [condition, rest @ ..]) => {
                (self.eval_data(condition)?, text(condition), rest)
            }
            ("assert_eq" | "assert_ne", [left, right, rest @ ..]) => {
                let sign = if name == "assert_eq" { "==" } else { "!=" };
                let sides =
                    [self.eval_through_reference(left)?, self.eval_through_reference(right)?];
                self.b.span = call.path.span();
                let holds = self.overloadable(
                    if sign == "==" { Op::Eq } else { Op::Ne },
                    Dispatch::Operator,
                    &sides,
                );
                (holds, format!("{} {sign} {}", text(left), text(right)), rest)
            }
            _ => return self.error(call, format!("`{name}!` needs something to test")),
        };
        let message = format!("assertion failed: {}", message_in(rest.first()).unwrap_or(claim));
        self.b.span = call.path.span();
        self.b.require(condition, Problem::Assertion, message);
        Ok(Val::UNIT)
    }

    fn eval_through_reference(&mut self, expr: &Source) -> Parsed<Var> {
        let value = self.eval(expr)?;
        self.operand(value, expr)
    }

    fn print(&mut self, name: &str, call: &syn::Macro) -> Parsed<Val> {
        let sources = self.arguments(call)?;
        let was_printing = std::mem::replace(&mut self.is_printing, true);
        let (body, parsed) = self.inner(|p| {
            let (mut names, mut arguments) = (Vec::new(), Vec::<TokenStream>::new());
            for (position, source) in sources.iter().enumerate() {
                let (key, value) = match source {
                    Source::Assign(named) => (Some(&named.left), &*named.right),
                    other => (None, other),
                };
                let key = key.map(|key| quote!(#key =));
                if let Source::Lit(literal) = value {
                    arguments.push(quote!(#key #literal));
                } else {
                    let name = quote::format_ident!("__printed_{position}");
                    arguments.push(quote!(#key #name));
                    names.push((name, p.eval_through_reference(value)?));
                }
            }
            let format = message_in(sources.first()).unwrap_or_default().replace("{{", "");
            let fields = format.split('{').skip(1).filter_map(|field| field.split('}').next());
            for field in fields {
                let (captured, options) = field.split_once(':').unwrap_or((field, ""));
                let widths = options.split_inclusive('$').filter_map(|it| it.strip_suffix('$'));
                let widths = widths
                    .filter_map(|it| it.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next());
                for word in widths.chain([captured]) {
                    if let Ok(mut name) = syn::parse_str::<syn::Ident>(word)
                        && let Some(value) = p.scope.find(&name)
                    {
                        name.set_span(sources[0].span());
                        let value = p.settle(value)?;
                        names.push((name, p.data(value, &sources[0])?));
                    }
                }
            }
            Ok((names, quote!(#(#arguments),*)))
        });
        self.is_printing = was_printing;
        let (names, arguments) = parsed?;
        if !crate::ir::assigned_variables(&body).is_empty() || writes_memory(&body) {
            return self.error(
                call,
                "printing is dropped outside the reference form, so its arguments cannot write",
            );
        }
        let name = syn::Ident::new(name, call.path.span());
        self.b.push(Action::Print { body, name, names, arguments });
        Ok(Val::UNIT)
    }
}

/// A device cannot format, so a message is kept as it was written.
fn message_in(argument: Option<&Source>) -> Option<String> {
    match argument? {
        Source::Lit(syn::ExprLit { lit: syn::Lit::Str(message), .. }) => Some(message.value()),
        _ => None,
    }
}

fn writes_memory(block: &crate::ir::Block) -> bool {
    let mut writes = false;
    crate::ir::for_each_statement(block, &mut |it| {
        writes |= matches!(it.action, Action::Store { .. })
    });
    writes
}
