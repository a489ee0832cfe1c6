//! What can be read and assigned: local variables, the elements of views, and the parts of either.

use std::rc::Rc;

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::spanned::Spanned;

use super::late::Change;
use super::value::{Len, Val};
use super::view::{Backing, View};
use super::{Parsed, Parser};
use crate::ir::{Action, Expr, Kind, Place, Point, Safety, Step, Var, Variant, Write};
use crate::source::{text, ungrouped};

/// Its indices are evaluated and checked already.
#[derive(Clone)]
pub struct Location {
    root: Root,
    path: Vec<Step>,
    source: TokenStream,
}

#[derive(Clone)]
enum Root {
    Local(Var),
    Element(Rc<View>, Point),
    /// The fields of the variant that is known to be there.
    Payload(Rc<Location>, u64),
}

impl Location {
    pub fn local(var: Var, source: &impl ToTokens) -> Self {
        Self::new(Root::Local(var), source)
    }

    pub fn element(view: Rc<View>, index: Point, source: &impl ToTokens) -> Self {
        Self::new(Root::Element(view, index), source)
    }

    fn new(root: Root, source: &impl ToTokens) -> Self {
        Self { root, path: Vec::new(), source: source.to_token_stream() }
    }

    pub fn then(mut self, step: Step) -> Self {
        self.path.push(step);
        self
    }

    pub fn payload(self, variant: u64) -> Self {
        let source = self.source.clone();
        Self::new(Root::Payload(Rc::new(self), variant), &source)
    }

    pub fn written_as(self, source: &impl ToTokens) -> Self {
        Self { source: source.to_token_stream(), ..self }
    }

    pub fn span(&self) -> proc_macro2::Span {
        self.source.span()
    }

    pub fn place(&self) -> Option<Place> {
        let Root::Local(var) = self.root else { return None };
        Some(Place { var, path: self.path.clone() })
    }

    /// The variable that it is in.
    pub fn variable(&self) -> Option<Var> {
        match &self.root {
            Root::Local(var) => Some(*var),
            Root::Element(..) => None,
            Root::Payload(whole, _) => whole.variable(),
        }
    }
}

impl Parser<'_> {
    /// Evaluates `expr` without reading it: a `Reference` if it names a location.
    pub(super) fn locate(&mut self, expr: &syn::Expr) -> Parsed<Val> {
        let location = match ungrouped(expr) {
            syn::Expr::Path(path) => match self.path(path)? {
                Val::Variable(var) => Location::local(var, expr),
                other => return Ok(other),
            },
            syn::Expr::Unary(syn::ExprUnary { op: syn::UnOp::Deref(_), expr: inner, .. }) => {
                return self.locate(inner);
            }
            syn::Expr::Field(field) => match (self.locate(&field.base)?, &field.member) {
                (Val::Tuple(mut fields), syn::Member::Unnamed(at))
                    if (at.index as usize) < fields.len() =>
                {
                    return Ok(fields.swap_remove(at.index as usize));
                }
                (Val::Group(group), member) => return self.member_of(&group, member),
                (base, member) => {
                    self.location_of(base, &field.base)?.then(Step::Field(member.clone()))
                }
            },
            syn::Expr::Index(indexed) => match self.locate(&indexed.expr)? {
                Val::View(view)
                    if view.space.is_none() || matches!(view.backing, Backing::Collected(_)) =>
                {
                    let view = self.receiver_before(view, [&*indexed.index])?;
                    let index = self.eval_coordinates(&indexed.index, &view)?;
                    let index = self.as_point(index);
                    self.b.span = indexed.bracket_token.span.join();
                    self.check_index(&view, &index, Safety::Unknown);
                    Location::element(view, index, expr)
                }
                base => {
                    let array = self.location_of(base, &indexed.expr)?;
                    if let syn::Expr::Range(range) = ungrouped(&indexed.index) {
                        let message = "a kernel has no slices of arrays; use `.iter().skip(..).take(..)`, or a loop";
                        return self.error(range, message);
                    }
                    let index = self.eval_index(&indexed.index)?;
                    self.b.span = indexed.bracket_token.span.join();
                    // The tokens of a macro may all have one place, which then says nothing.
                    let is_named = matches!(ungrouped(&indexed.expr), syn::Expr::Path(it) if it.path.get_ident().is_some_and(|it| self.scope.find(it).is_some()));
                    if is_named
                        && self.lengths_at(&array).is_empty()
                        && self.b.span.source_text().is_some_and(|it| it.starts_with('['))
                    {
                        self.indexed.push(self.b.span);
                    }
                    self.checked_element(array, index, text(&indexed.expr))?
                }
            },
            // These know when a tile must be copied. A block or a call moves it.
            other @ (syn::Expr::MethodCall(_) | syn::Expr::Reference(_)) => {
                return self.eval(other);
            }
            other => return self.eval_snapshot(other),
        };
        Ok(Val::Reference(location.written_as(expr)))
    }

    pub(super) fn checked_element(
        &mut self,
        array: Location,
        index: Var,
        subject: String,
    ) -> Parsed<Location> {
        let len = self.length_at(&array)?;
        self.b.push(Action::CheckIndex {
            index: Point::Axes(vec![index]),
            extents: Point::Axes(vec![len]),
            subject,
            derived: false,
            safety: Safety::Unknown,
        });
        Ok(array.then(Step::Index(index)))
    }

    pub(super) fn location_of(&mut self, value: Val, at: &impl ToTokens) -> Parsed<Location> {
        match value {
            Val::Reference(location) => Ok(location),
            other => Ok(Location::local(self.data(other, at)?, at)),
        }
    }

    /// Those of an array, as far as the source shows them.
    pub(super) fn lengths_at(&self, array: &Location) -> Vec<Len> {
        let known = match &array.root {
            Root::Local(var) => self.lengths.get(var).cloned(),
            Root::Element(view, _) => self.argument_behind(view).map(|it| self.element_lengths(it)),
            Root::Payload(..) => None,
        };
        Len::along(&known.unwrap_or_default(), &array.path)
    }

    pub(super) fn length_at(&mut self, array: &Location) -> Parsed<Var> {
        if let Some(len) = self.lengths_at(array).first().and_then(|len| self.known_length(len)) {
            return Ok(len);
        }
        if let Root::Element(view, _) = &array.root
            && let Some(memory) = self.argument_behind(view)
        {
            return Ok(self
                .b
                .define(Kind::Usize, Expr::PartLen { memory, path: array.path.clone() }));
        }
        let place = self.in_variable(array)?;
        Ok(self.length(&place))
    }

    /// The same part of a variable, which is a copy unless the location is in one.
    fn in_variable(&mut self, location: &Location) -> Parsed<Place> {
        let var = match &location.root {
            Root::Local(var) => *var,
            Root::Element(view, index) => self.sourced(&location.source, |p| {
                p.load_element(view, index).and_then(|it| p.data(it, &location.source))
            })?,
            Root::Payload(whole, variant) => {
                let whole = self.load(whole)?;
                self.variant(Variant::Payload, *variant, whole)
            }
        };
        Ok(Place { var, path: location.path.clone() })
    }

    /// Reads what `locate` found.
    pub(super) fn settle(&mut self, located: Val) -> Parsed<Val> {
        match located {
            Val::Reference(location) => self.load(&location).map(Val::Data),
            other => Ok(other),
        }
    }

    pub(super) fn load(&mut self, location: &Location) -> Parsed<Var> {
        self.sourced(&location.source, |p| match &location.root {
            Root::Element(view, index) if p.argument_behind(view).is_some() => {
                Ok(p.load_part(view, index, &location.path))
            }
            _ => p.in_variable(location).map(|place| p.read_place(place)),
        })
    }

    pub(super) fn store(&mut self, location: &Location, mut value: Var) -> Parsed<()> {
        self.require_assignable(location)?;
        let Location { root, path, source } = location;
        self.sourced(source, |p| {
            match root {
                Root::Local(var) => {
                    p.changes.push(Change::Local(*var));
                    p.b.assign(Place { var: *var, path: path.clone() }, value);
                    return Ok(());
                }
                Root::Element(view, index) if p.argument_behind(view).is_some() => {
                    p.store_part(view, index, path, value);
                    return Ok(());
                }
                _ if path.is_empty() => {}
                _ => {
                    let whole = p.in_variable(location)?.var;
                    let changed = p.b.mutable(whole);
                    p.b.assign(Place { var: changed, path: path.clone() }, value);
                    value = p.b.read(changed);
                }
            }
            match root {
                Root::Payload(whole, variant) => {
                    let value = p.variant(Variant::FromPayload, *variant, value);
                    p.store(whole, value)
                }
                Root::Element(view, index) => {
                    p.store_element(view, index, (value, None), Write::Plain);
                    Ok(())
                }
                Root::Local(_) => unreachable!("it has been assigned"),
            }
        })
    }

    /// Why `location` cannot be written here.
    pub(super) fn refusal_to_assign(&self, location: &Location) -> Option<String> {
        let source = &location.source;
        match &location.root {
            Root::Element(view, _) => self.refusal_to_write(view, source),
            Root::Payload(whole, _) => self.refusal_to_assign(whole),
            Root::Local(var) if !self.b.variables[*var].mutable => {
                Some(self.why_fixed(Some(*var), source))
            }
            Root::Local(var) => {
                let is_captured = self.captured_below.is_some_and(|(own, _)| *var < own);
                (is_captured && !self.lent.contains(var)).then(|| impure_closure(source))
            }
        }
    }

    fn refusal_to_write(&self, view: &View, at: &impl ToTokens) -> Option<String> {
        let is_own = view.tile.is_some() || matches!(view.backing, Backing::Collected(_));
        if !view.writable {
            let fix = match view.backing {
                _ if is_own => "declare it with `let mut`",
                Backing::Memory(_) => "make it a `SliceMut`",
                _ => {
                    "take it from a `SliceMut`, with `at_mut` or `window_mut` where there is a choice"
                }
            };
            return Some(format!("`{}` is read-only; to write it, {fix}", view.name));
        }
        let is_captured = |(_, own)| {
            !is_own
                || !matches!(view.backing, Backing::Memory(it) | Backing::Collected(it) if it >= own)
        };
        self.captured_below.is_some_and(is_captured).then(|| impure_closure(at))
    }

    pub(super) fn require_assignable(&mut self, location: &Location) -> Parsed<()> {
        self.refusal_to_assign(location).map_or(Ok(()), |why| self.error(&location.source, why))
    }

    pub(super) fn require_writable(&mut self, view: &View, at: &impl ToTokens) -> Parsed<()> {
        self.refusal_to_write(view, at).map_or(Ok(()), |why| self.error(at, why))
    }

    pub(super) fn not_mutable<T>(&mut self, var: Option<Var>, at: &impl ToTokens) -> Parsed<T> {
        self.error(at, self.why_fixed(var, at))
    }

    fn why_fixed(&self, var: Option<Var>, at: &impl ToTokens) -> String {
        match var.and_then(|var| self.frozen.get(&var)) {
            Some(holder) => format!(
                "a kernel cannot change `{}` inside {holder}; keep it outside, in a `let mut`",
                text(at)
            ),
            None => format!("`{}` cannot be changed; declare it with `let mut`", text(at)),
        }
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
            Val::Data(_) if matches!(ungrouped(expr), syn::Expr::Unary(it) if matches!(*it.expr, syn::Expr::MethodCall(_))) => {
                self.error(expr, "in a kernel a method gives a value, and never a `&mut`; assign the variable itself")
            }
            Val::Data(var) => self.not_mutable(Some(var), expr),
            Val::Tuple(_) => self.not_mutable(None, expr),
            Val::View(_) => self.error(
                expr,
                "a view cannot be reassigned; name the new one with `let`, or exchange two with `mem::swap`",
            ),
            other => self.data(other, expr).and_then(|_| self.not_mutable(None, expr)),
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

fn impure_closure(at: &impl ToTokens) -> String {
    format!(
        "this closure cannot write `{}`, because it may run any number of times; return the value, or \
         write in a `for` loop",
        text(at)
    )
}
