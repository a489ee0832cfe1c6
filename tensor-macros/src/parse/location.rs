//! What can be read and assigned: local variables, their parts, and the elements of views.

use std::rc::Rc;

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::spanned::Spanned;

use super::late::Change;
use super::value::Val;
use super::view::{Backing, View};
use super::{Parsed, Parser};
use crate::ir::{Action, Place, Point, Safety, Step, Var, Write};
use crate::source::{text, ungrouped};

/// Its indices are evaluated and checked already.
#[derive(Clone)]
pub struct Location {
    target: Target,
    source: TokenStream,
}

#[derive(Clone)]
enum Target {
    Local(Place),
    Element(Rc<View>, Point),
}

impl Location {
    pub fn local(place: Place, source: &impl ToTokens) -> Self {
        Self { target: Target::Local(place), source: source.to_token_stream() }
    }

    pub fn place(&self) -> Option<&Place> {
        match &self.target {
            Target::Local(place) => Some(place),
            Target::Element(..) => None,
        }
    }
}

impl Parser<'_> {
    /// Evaluates `expr` without reading it: a `Reference` if it names a location.
    pub(super) fn locate(&mut self, expr: &syn::Expr) -> Parsed<Val> {
        match ungrouped(expr) {
            syn::Expr::Path(path) => Ok(match self.path(path)? {
                Val::Variable(var) => Val::Reference(Location::local(var.into(), expr)),
                other => other,
            }),
            syn::Expr::Unary(syn::ExprUnary { op: syn::UnOp::Deref(_), expr: inner, .. }) => {
                self.locate(inner)
            }
            syn::Expr::Field(field) => match (self.locate(&field.base)?, &field.member) {
                (Val::Tuple(mut fields), syn::Member::Unnamed(at))
                    if (at.index as usize) < fields.len() =>
                {
                    Ok(fields.swap_remove(at.index as usize))
                }
                (base, member) => {
                    let place = self.place_of(base, &field.base)?.then(Step::Field(member.clone()));
                    Ok(Val::Reference(Location::local(place, expr)))
                }
            },
            syn::Expr::Index(indexed) => {
                let target = match self.locate(&indexed.expr)? {
                    Val::View(view) if view.space.is_none() => {
                        let view = self.receiver_before(view, [&*indexed.index])?;
                        let index = self.eval_point(&indexed.index, &view)?;
                        self.b.span = indexed.bracket_token.span.join();
                        self.check_index(&view, &index, Safety::Unknown);
                        Target::Element(view, index)
                    }
                    base => {
                        let array = self.place_of(base, &indexed.expr)?;
                        let index = self.eval_index(&indexed.index)?;
                        self.b.span = indexed.bracket_token.span.join();
                        Target::Local(self.checked_element(array, index, text(&indexed.expr)))
                    }
                };
                Ok(Val::Reference(Location { target, source: expr.to_token_stream() }))
            }
            // These know when a tile must be copied. A block or a call moves it.
            other @ (syn::Expr::MethodCall(_) | syn::Expr::Reference(_)) => self.eval(other),
            other => self.eval_snapshot(other),
        }
    }

    pub(super) fn checked_element(&mut self, array: Place, index: Var, subject: String) -> Place {
        let len = self.length(&array);
        self.b.push(Action::CheckIndex {
            index: Point::Axes(vec![index]),
            extents: Point::Axes(vec![len]),
            subject,
            derived: false,
            safety: Safety::Unknown,
        });
        array.then(Step::Index(index))
    }

    pub(super) fn place_of(&mut self, value: Val, at: &impl ToTokens) -> Parsed<Place> {
        match value {
            Val::Reference(Location { target: Target::Local(place), .. }) => Ok(place),
            other => {
                let value = self.settle(other)?;
                Ok(self.data(value, at)?.into())
            }
        }
    }

    /// Reads what `locate` found.
    pub(super) fn settle(&mut self, located: Val) -> Parsed<Val> {
        match located {
            Val::Reference(location) => self.load(&location).map(Val::Data),
            other => Ok(other),
        }
    }

    pub(super) fn load(&mut self, location: &Location) -> Parsed<Var> {
        self.sourced(&location.source, |p| match &location.target {
            Target::Local(place) => Ok(p.read_place(place.clone())),
            Target::Element(view, index) => {
                let value = p.load_element(view, index)?;
                p.data(value, &location.source)
            }
        })
    }

    pub(super) fn store(&mut self, location: &Location, value: Var) -> Parsed<()> {
        self.require_assignable(location)?;
        self.sourced(&location.source, |p| match &location.target {
            Target::Local(place) => {
                p.changes.push(Change::Local(place.var));
                p.b.assign(place.clone(), value);
            }
            Target::Element(view, index) => {
                p.store_element(view, index, value, Write::Plain);
            }
        });
        Ok(())
    }

    pub(super) fn require_assignable(&mut self, location: &Location) -> Parsed<()> {
        match &location.target {
            Target::Element(view, _) => self.require_writable(view, &location.source),
            Target::Local(place) if !self.b.variables[place.var].mutable => {
                self.not_mutable(&location.source)
            }
            Target::Local(place) if self.lent.contains(&place.var) => Ok(()),
            Target::Local(place) if self.captured_below.is_some_and(|(own, _)| place.var < own) => {
                self.impure_closure(&location.source)
            }
            Target::Local(_) => Ok(()),
        }
    }

    pub(super) fn require_writable(&mut self, view: &View, at: &impl ToTokens) -> Parsed<()> {
        if !view.writable {
            let name = &view.name;
            let fix = match view.backing {
                _ if view.tile.is_some() => "declare it with `let mut`",
                Backing::Memory(_) => "make it a `SliceMut`",
                _ => {
                    "take it from a `SliceMut`, with `at_mut` or `window_mut` where there is a choice"
                }
            };
            return self.error(at, format!("`{name}` is read-only; to write it, {fix}"));
        }
        let is_captured = |(_, own)| {
            view.tile.is_none() || !matches!(view.backing, Backing::Memory(it) if it >= own)
        };
        if self.captured_below.is_some_and(is_captured) {
            return self.impure_closure(at);
        }
        Ok(())
    }

    fn impure_closure<T>(&mut self, at: &impl ToTokens) -> Parsed<T> {
        let message = format!(
            "a closure cannot write `{}`, because it may run any number of times; return the \
             value, or write in a `for` loop",
            text(at)
        );
        self.error(at, message)
    }

    pub(super) fn not_mutable<T>(&mut self, at: &impl ToTokens) -> Parsed<T> {
        self.error(at, format!("`{}` cannot be changed; declare it with `let mut`", text(at)))
    }

    /// Marks the accesses that `emit` makes as coming from `source`.
    pub(super) fn sourced<T>(
        &mut self,
        source: &impl ToTokens,
        emit: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let tokens = source.to_token_stream();
        self.b.span = tokens.span();
        let outer = self.b.source.replace(tokens);
        let emitted = emit(self);
        self.b.source = outer;
        emitted
    }

    pub(super) fn locate_mutable(&mut self, expr: &syn::Expr) -> Parsed<Location> {
        match self.locate(expr)? {
            Val::Reference(location) => Ok(location),
            Val::Data(_) | Val::Tuple(_) => self.not_mutable(expr),
            Val::View(_) => {
                self.error(expr, "a view cannot be reassigned; name the new one with `let`")
            }
            other => self.data(other, expr).and_then(|_| self.not_mutable(expr)),
        }
    }

    /// `target = value`, where the target may take a tuple or an array apart.
    pub(super) fn assign(&mut self, target: &syn::Expr, value: Val) -> Parsed<()> {
        match ungrouped(target) {
            syn::Expr::Infer(_) => Ok(()),
            syn::Expr::Tuple(tuple) => {
                let fields = self.fields(value, tuple.elems.len(), target)?;
                tuple
                    .elems
                    .iter()
                    .zip(fields)
                    .try_for_each(|(part, field)| self.assign(part, field))
            }
            syn::Expr::Array(array) => {
                let whole = self.data(value, target)?;
                let elements = self.elements(whole, array.elems.len());
                array
                    .elems
                    .iter()
                    .zip(elements)
                    .try_for_each(|(part, it)| self.assign(part, Val::Data(it)))
            }
            _ => {
                if let Val::View(tile) = &value
                    && tile.tile.is_some()
                    && let Val::View(variable) = self.locate(target)?
                    && variable.tile.is_some()
                {
                    if variable.is_borrowed_tile()
                        && matches!(ungrouped(target), syn::Expr::Path(_))
                    {
                        return self.error(target, "a reference to a tile cannot be reassigned; name the new one with `let`");
                    }
                    return self.assign_tile(&variable, tile, target);
                }
                if matches!(value, Val::Reference(_)) {
                    return self.error(
                        target,
                        "a `&mut` cannot be reassigned; name the new one with `let`",
                    );
                }
                let value = self.data(value, target)?;
                let location = self.locate_mutable(target)?;
                self.store(&location, value)
            }
        }
    }
}
