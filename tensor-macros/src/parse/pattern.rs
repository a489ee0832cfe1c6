//! Patterns: taking values apart, and testing them.

use std::rc::Rc;

use quote::ToTokens;
use syn::Pat;
use syn::spanned::Spanned;
use syn::visit::Visit;

use super::value::{Closure, Len, Val};
use super::view::{Backing, View};
use super::{Parsed, Parser};
use crate::ir::{Dispatch, Expr, Kind, Op, Place, Step, Var, Variant};
use crate::signature::bare;
use crate::source::{is_constant_name, is_variant_path, name_of, variant_of};

pub const NO_RESULTS: &str = "a kernel has no `Result`; use an `Option`, or an enum of your own";

/// What must hold for a pattern to match. One that always matches has none, and names no constant.
type Tests = Option<Vec<Var>>;

impl Parser<'_> {
    /// Binds a pattern that always matches.
    pub(super) fn bind_pattern(&mut self, pattern: &Pat, value: Val) -> Parsed<()> {
        self.destructure(pattern, value, &mut None)
    }

    /// Binds a pattern's names, which cannot fault, and gives whether it matches.
    pub(super) fn test_pattern(&mut self, pattern: &Pat, value: Val) -> Parsed<Var> {
        let mut tests = Some(Vec::new());
        self.destructure(pattern, value, &mut tests)?;
        let all = tests.into_iter().flatten().reduce(|a, b| self.b.op(Op::And, &[a, b]));
        Ok(all.unwrap_or_else(|| self.b.boolean(true)))
    }

    pub(super) fn poison(&mut self, pattern: &Pat) {
        for name in names_in(pattern) {
            self.bind(name, Val::Poison);
        }
    }

    /// `let pattern;`, to be assigned later.
    pub(super) fn declare(&mut self, pattern: &Pat) -> Parsed<()> {
        let Pat::Type(typed) = pattern else {
            for name in names_in(pattern) {
                let var = self.blank();
                self.b.variables[var].name = Some(name.to_string());
                self.bind(name, Val::Variable(var));
            }
            return Ok(());
        };
        // Each name starts as its part of a zero, and so has its part of the type.
        let zero = self.zero_of(&typed.ty);
        self.bind_pattern(pattern, zero)?;
        for name in names_in(pattern) {
            if let Some(part @ (Val::Data(_) | Val::Tuple(_))) = self.scope.find(name) {
                self.bind_one(name, true, part)?;
            }
        }
        Ok(())
    }

    fn zero_of(&mut self, ty: &syn::Type) -> Val {
        match bare(ty) {
            syn::Type::Tuple(tuple) => {
                Val::Tuple(tuple.elems.iter().map(|it| self.zero_of(it)).collect())
            }
            _ => Val::Data(self.b.define(Kind::Unknown, Expr::Blank)),
        }
    }

    fn destructure(&mut self, pattern: &Pat, value: Val, tests: &mut Tests) -> Parsed<()> {
        match pattern {
            Pat::Wild(_) => Ok(()),
            Pat::Paren(inner) => self.destructure(&inner.pat, value, tests),
            Pat::Reference(inner) => {
                let value = self.settle(value)?;
                self.destructure(&inner.pat, value, tests)
            }
            Pat::Type(typed) => {
                let value = self.ascribe(value, &typed.ty)?;
                self.destructure(&typed.pat, value, tests)
            }
            // A variable's name is no constant's, so the pattern binds it anew.
            Pat::Ident(name)
                if tests.is_some()
                    && is_constant_name(&name.ident)
                    && self.scope.find(&name.ident).is_none() =>
            {
                let ident = &name.ident;
                self.compare_with_path(value, &syn::parse_quote!(#ident), tests)
            }
            Pat::Ident(name) => {
                if name.by_ref.is_some() && name.mutability.is_some() {
                    return self.error(
                        name,
                        "`ref mut` is not in the kernel language; write `&mut` on the value",
                    );
                }
                if let Some((_, inner)) = &name.subpat {
                    self.destructure(inner, value.clone(), tests)?;
                }
                self.bind_one(&name.ident, name.mutability.is_some(), value)
            }
            Pat::Tuple(tuple) => self.positional(&tuple.elems, value, pattern, tests),
            Pat::TupleStruct(syn::PatTupleStruct { path, elems, .. }) => {
                let payload = self.payload_of(value, path, tests)?;
                self.positional(elems, payload, pattern, tests)
            }
            Pat::Struct(named) => {
                let payload = self.payload_of(value, &named.path, tests)?;
                named.fields.iter().try_for_each(|field| {
                    let part = match &payload {
                        Val::Group(group) => self.member_of(group, &field.member)?,
                        other => self.part_of(other, Step::Field(field.member.clone()), pattern)?,
                    };
                    self.destructure(&field.pat, part, tests)
                })
            }
            Pat::Slice(slice) => {
                let array = if matches!(value, Val::Reference(_)) {
                    value
                } else {
                    Val::Data(self.data(value, pattern)?)
                };
                let whole = self.location_of(array.clone(), pattern)?;
                let known = match self.lengths_at(&whole).first() {
                    Some(Len::Literal(len)) => Some(*len),
                    _ => None,
                };
                for (position, part) in self.positions(&slice.elems, known)? {
                    let index = self.b.index(position);
                    let element = self.part_of(&array, Step::Index(index), pattern)?;
                    self.destructure(part, element, tests)?;
                }
                Ok(())
            }
            Pat::Lit(literal) => {
                // A pattern's minus sign is part of its literal.
                let tokens = literal.to_token_stream().to_string();
                let constant = match tokens.strip_prefix('-').map(syn::parse_str::<syn::Lit>) {
                    Some(Ok(mut magnitude)) => {
                        magnitude.set_span(literal.lit.span());
                        syn::parse_quote!(-#magnitude)
                    }
                    _ => syn::Expr::Lit(literal.clone()),
                };
                self.compare(Op::Eq, value, &constant, tests)
            }
            Pat::Path(path) => self.compare_with_path(value, path, tests),
            Pat::Range(range) => {
                let below = if matches!(range.limits, syn::RangeLimits::Closed(_)) {
                    Op::Le
                } else {
                    Op::Lt
                };
                let mut ends = [(Op::Ge, &range.start), (below, &range.end)].into_iter();
                ends.try_for_each(|(op, end)| match end {
                    Some(end) => self.compare(op, value.clone(), end, tests),
                    None => Ok(()),
                })
            }
            Pat::Or(cases) => {
                if let Some(name) = first_binding(pattern) {
                    return self.error(
                        name,
                        "`|` binds names only between the whole patterns of a `match` arm; write it so",
                    );
                }
                let mut any = self.b.boolean(false);
                for case in &cases.cases {
                    let matches = self.test_pattern(case, value.clone())?;
                    any = self.b.op(Op::Or, &[any, matches]);
                }
                tests.iter_mut().for_each(|tests| tests.push(any));
                Ok(())
            }
            _ => self.error(pattern, "the kernel language has no such pattern"),
        }
    }

    pub(super) fn bind_one(&mut self, name: &syn::Ident, mutable: bool, value: Val) -> Parsed<()> {
        self.b.span = name.span();
        let value = match value {
            _ if mutable && (value.is_data() || matches!(value, Val::Tuple(_))) => {
                let initial = self.data(value, name)?;
                Val::Variable(self.mutable_like(initial))
            }
            Val::View(view) if let Backing::Collected(memory) = view.backing => {
                self.memories[memory.0].is_mutable |= mutable;
                Val::View(Rc::new(View {
                    name: name.to_string(),
                    writable: mutable || view.writable,
                    ..(*view).clone()
                }))
            }
            Val::View(view) if view.tile.is_some() => {
                Val::View(Rc::new(self.own_tile(&view, name, mutable)?))
            }
            Val::View(view) => Val::View(self.swappable(name, view)),
            Val::Closure(closure) if closure.witnesses.is_empty() => {
                let witnesses = closure.source.inputs.iter().map(|_| self.b.witness()).collect();
                let (source, scope) = (closure.source.clone(), closure.scope.clone());
                Val::Closure(Rc::new(Closure { source, scope, witnesses }))
            }
            other => other,
        };
        if let Val::Data(var) | Val::Variable(var) = value {
            self.b.variables[var].name.get_or_insert_with(|| name.to_string());
        }
        self.bind(name, value);
        Ok(())
    }

    /// A part of a value, or a reference to the part of a location.
    fn part_of(&mut self, whole: &Val, step: Step, at: &impl ToTokens) -> Parsed<Val> {
        if let Val::Reference(location) = whole {
            return Ok(Val::Reference(location.clone().then(step)));
        }
        let whole = self.data(whole.clone(), at)?;
        Ok(Val::Data(self.read_place(Place::from(whole).then(step))))
    }

    /// Tests that `value` is the struct or the variant at `path`, and gives its fields.
    fn payload_of(&mut self, value: Val, path: &syn::Path, tests: &mut Tests) -> Parsed<Val> {
        let name = variant_of(path);
        match value {
            Val::Group(_) => return Ok(value),
            Val::Optional(is_some, value) if ["Some", "None"].map(name_of).contains(&name) => {
                let is_named =
                    if name == name_of("Some") { is_some } else { self.b.op(Op::Not, &[is_some]) };
                tests.iter_mut().for_each(|tests| tests.push(is_named));
                return Ok(Val::Tuple(vec![*value]));
            }
            _ if ["Ok", "Err"].iter().any(|it| path.is_ident(it)) => {
                return self.error(path, NO_RESULTS);
            }
            _ => {}
        }
        let whole = self.settle(value.clone()).and_then(|it| self.data(it, path))?;
        self.b.span = path.span();
        self.ascribe_generics(whole, path);
        if let Some(tests) = tests {
            tests.push(self.variant(Variant::Is, name, whole));
        }
        Ok(match value {
            Val::Reference(location) => Val::Reference(location.payload(name)),
            _ => {
                let payload = self.variant(Variant::Payload, name, whole);
                self.inherit_fixedness(payload, &[whole]);
                Val::Data(payload)
            }
        })
    }

    /// A variant's tag is the quickest test, but only its spelling tells it from a constant.
    fn compare_with_path(
        &mut self,
        value: Val,
        with: &syn::ExprPath,
        tests: &mut Tests,
    ) -> Parsed<()> {
        if with.path.segments.last().is_some_and(|it| it.ident == "None")
            || is_variant_path(&with.path)
        {
            return self.payload_of(value, &with.path, tests).map(drop);
        }
        self.compare(Op::Eq, value, &syn::Expr::Path(with.clone()), tests)
    }

    fn compare(&mut self, op: Op, value: Val, with: &syn::Expr, tests: &mut Tests) -> Parsed<()> {
        let operands = [self.operand(value, with)?, self.eval_data(with)?];
        let holds = if op == Op::Eq {
            self.overloadable(op, Dispatch::Pattern, &operands)
        } else {
            self.b.op(op, &operands)
        };
        tests.iter_mut().for_each(|tests| tests.push(holds));
        Ok(())
    }

    fn positional(
        &mut self,
        parts: &syn::punctuated::Punctuated<Pat, syn::Token![,]>,
        value: Val,
        whole: &Pat,
        tests: &mut Tests,
    ) -> Parsed<()> {
        let known = if let Val::Tuple(fields) = &value { Some(fields.len()) } else { None };
        let positions = self.positions(parts, known)?;
        let count = known.filter(|_| positions.len() < parts.len()).unwrap_or(positions.len());
        let fields = self.fields(value, count, whole)?;
        positions
            .into_iter()
            .try_for_each(|(at, part)| self.destructure(part, fields[at].clone(), tests))
    }

    /// Each part with its position, given that one may be `..`.
    fn positions<'p>(
        &mut self,
        parts: &'p syn::punctuated::Punctuated<Pat, syn::Token![,]>,
        len: Option<usize>,
    ) -> Parsed<Vec<(usize, &'p Pat)>> {
        let rest =
            parts.iter().position(|part| matches!(part, Pat::Rest(_))).unwrap_or(parts.len());
        let after = parts.len().saturating_sub(rest + 1);
        let resume = match len.and_then(|len| len.checked_sub(after)) {
            Some(resume) if resume >= rest => resume,
            _ if after == 0 => rest,
            _ => {
                return self.error(
                    &parts[rest],
                    "`..` must come last here; write `_` for each value skipped",
                );
            }
        };
        let before = parts.iter().take(rest).enumerate();
        Ok(before.chain((resume..).zip(parts.iter().skip(rest + 1))).collect())
    }

    /// The first `count` fields of a tuple.
    pub(super) fn fields(
        &mut self,
        value: Val,
        count: usize,
        at: &impl ToTokens,
    ) -> Parsed<Vec<Val>> {
        if let Val::Tuple(fields) = value {
            if fields.len() == count {
                return Ok(fields);
            }
            return self.error(
                at,
                format!("this pattern has {count} parts, and the tuple has {}", fields.len()),
            );
        }
        if matches!(value, Val::Reference(_)) {
            return (0..count)
                .map(|position| self.part_of(&value, Step::Field(position.into()), at))
                .collect();
        }
        let whole = self.data(value, at)?;
        if !self.lengths_of(&whole.into()).is_empty() {
            return self
                .error(at, "this value is an array, so its pattern has brackets, as in `[i, j]`");
        }
        let field = |position: usize| Place::from(whole).then(Step::Field(position.into()));
        Ok((0..count).map(|position| Val::Data(self.read_place(field(position)))).collect())
    }
}

/// In a pattern that may fail to match, an upper-case name is a constant.
pub fn first_binding(pattern: &Pat) -> Option<&syn::Ident> {
    names_in(pattern).into_iter().find(|name| !is_constant_name(name))
}

fn names_in(pattern: &Pat) -> Vec<&syn::Ident> {
    struct Names<'a>(Vec<&'a syn::Ident>);
    impl<'a> Visit<'a> for Names<'a> {
        fn visit_pat_ident(&mut self, name: &'a syn::PatIdent) {
            self.0.push(&name.ident);
            syn::visit::visit_pat_ident(self, name);
        }
    }
    let mut names = Names(Vec::new());
    names.visit_pat(pattern);
    names.0
}
