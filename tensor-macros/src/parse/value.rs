//! What an expression stands for while the body is read.

use std::rc::Rc;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};

use super::chain::Chain;
use super::derived::Derivation;
use super::location::Location;
use super::reduction::Prefixes;
use super::view::View;
use super::{Parsed, Parser, Stop};
use crate::ir::{Action, Expr, Kind, Place, Step, Var};
use crate::signature::bare;
use crate::source::{may_be_same, same_hygiene};

#[derive(Clone)]
pub enum Val {
    /// A value that never changes.
    Data(Var),
    /// Kept apart, so that each field is analysed alone and may be a view.
    Tuple(Vec<Val>),
    /// A `let mut`. Only a scope holds one.
    Variable(Var),
    Reference(Location),
    View(Rc<View>),
    /// What a view method gives on the host: a `Result` that has yet to be unwrapped.
    Fallible(Rc<Derivation>),
    /// The same, for a call that has already been made.
    Done(Box<Val>),
    /// An `Option`: whether it is `Some`, and what it then holds.
    Optional(Var, Box<Val>),
    Group(Rc<Group>),
    U128 {
        low: Var,
        /// Unless it is zero.
        high: Option<Var>,
    },
    Chain(Chain),
    Prefixes(Rc<Prefixes>),
    Closure(Rc<Closure>),
    /// A helper or a number method, by name.
    Function(Box<syn::ExprPath>),
    /// A helper's closure parameter, with its number of arguments.
    Callback(syn::Ident, usize),
    Device,
    /// Its definition was refused, so its uses add no error.
    Poison,
}

impl Val {
    pub const UNIT: Self = Self::Tuple(Vec::new());

    pub fn is_unit(&self) -> bool {
        matches!(self, Self::Tuple(fields) if fields.is_empty())
    }

    pub fn is_data(&self) -> bool {
        match self {
            Self::Data(_) => true,
            Self::Tuple(fields) => fields.iter().all(Self::is_data),
            Self::Optional(_, value) => value.is_data(),
            _ => false,
        }
    }
}

/// A struct of views.
pub struct Group {
    pub ty: syn::Type,
    /// In the order of `signature::groups::sorted`.
    pub fields: Vec<(syn::Member, Val)>,
}

pub struct Closure {
    pub source: syn::ExprClosure,
    pub scope: Scope,
    /// One for each parameter. Each expansion is tied to them, so all get the same types.
    pub witnesses: Vec<Var>,
}

/// The length of an array, as far as the source shows it.
#[derive(Clone)]
pub enum Len {
    Literal(usize),
    Constant(TokenStream),
    /// Only rustc knows it.
    Unknown,
}

impl Len {
    /// Those of the part at `path` of an array that has these.
    pub fn along(lengths: &[Self], path: &[Step]) -> Vec<Self> {
        let only_indices = path.iter().all(|it| matches!(it, Step::Index(_)));
        lengths.get(path.len()..).filter(|_| only_indices).unwrap_or_default().to_vec()
    }

    pub fn of(len: &impl ToTokens) -> Self {
        match syn::parse2::<syn::LitInt>(len.to_token_stream()).and_then(|it| it.base10_parse()) {
            Ok(len) => Self::Literal(len),
            Err(_) if len.to_token_stream().to_string() == "_" => Self::Unknown,
            Err(_) => Self::Constant(len.to_token_stream()),
        }
    }

    pub fn of_type(ty: &syn::Type) -> Vec<Self> {
        match bare(ty) {
            syn::Type::Array(array) if !matches!(array.len, syn::Expr::Infer(_)) => {
                [vec![Self::of(&array.len)], Self::of_type(&array.elem)].concat()
            }
            _ => Vec::new(),
        }
    }
}

/// The names in scope, innermost first. A closure keeps the one from where it was written.
#[derive(Clone, Default)]
pub struct Scope(Option<Rc<(syn::Ident, Val, Scope)>>);

impl Scope {
    pub fn with(&self, name: syn::Ident, value: Val) -> Self {
        Self(Some(Rc::new((name, value, self.clone()))))
    }

    pub fn bindings(&self) -> impl Iterator<Item = (&syn::Ident, &Val)> {
        std::iter::successors(self.0.as_deref(), |link| link.2.0.as_deref())
            .map(|(name, value, _)| (name, value))
    }

    pub fn find(&self, name: &syn::Ident) -> Option<Val> {
        let mut named = self.bindings().filter(|(other, _)| may_be_same(other, name));
        let innermost = named.next()?;
        let mut candidates = [innermost].into_iter().chain(named);
        let (_, value) =
            candidates.find(|(other, _)| same_hygiene(other, name)).unwrap_or(innermost);
        Some(value.clone())
    }
}

impl Parser<'_> {
    /// The one variable that holds `value`.
    pub(super) fn data(&mut self, value: Val, at: &impl ToTokens) -> Parsed<Var> {
        let what = match value {
            Val::Data(var) => return Ok(var),
            Val::Variable(var) => return Ok(self.read_place(var.into())),
            Val::Tuple(fields) => {
                let fields =
                    fields.into_iter().map(|it| self.data(it, at)).collect::<Parsed<_>>()?;
                return Ok(self.b.define(Kind::Unknown, Expr::Tuple(fields)));
            }
            Val::Optional(is_some, value) => return self.close_option(is_some, *value, at),
            Val::U128 { .. } => return self.error(at, super::long_product::ONLY_PRODUCTS),
            Val::Poison => return Err(Stop::Reported),
            Val::Function(path) => {
                let name = crate::source::text(&path);
                let is_named = |it: &crate::signature::contract::Entry| matches!(it, crate::signature::contract::Entry::Name(it) if *it == name);
                let mut views = self.signature.views();
                if views.any(|(it, view)| {
                    it.name == name
                        || view.contract.iter().flat_map(|it| it.entries()).any(is_named)
                }) {
                    let message = format!(
                        "`{name}` is not known until a later argument; put that argument first"
                    );
                    return self.error(path, message);
                }
                return self.error(path, format!("there is no variable `{name}` here"));
            }
            Val::View(view) if view.space.is_some() => {
                "a computed tensor; take one element with `.read(..)`, or reduce it, as with `.sum()`"
            }
            Val::View(_) => "a view; index it, as in `x[[i]]`, or name it with a plain `let`",
            Val::Group(_) => "a struct of views; use its fields, or name it with a plain `let`",
            Val::Fallible(_) | Val::Done(_) => {
                "a `Result`; add `.unwrap()`, which makes a failure a fault"
            }
            Val::Chain(_) => {
                "an iterator; loop over it, or end it with a method such as `sum()` or `fold(..)`"
            }
            Val::Prefixes(_) => "a scan; loop over it with `for (i, total) in ..`",
            Val::Closure(_) | Val::Callback(..) => {
                "a closure; call it, or name it with a plain `let`"
            }
            Val::Reference(_) => {
                "a `&mut`; name it with a plain `let`, pass it to a helper, or read it with `*`"
            }
            Val::Device => "the device, which only says where the kernel runs",
        };
        self.error(at, format!("a plain value is needed here, and this is {what}"))
    }

    pub(super) fn eval_data(&mut self, expr: &syn::Expr) -> Parsed<Var> {
        let value = self.eval(expr)?;
        self.data(value, expr)
    }

    pub(super) fn eval_all<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e syn::Expr>,
    ) -> Parsed<Vec<Var>> {
        exprs.into_iter().map(|expr| self.eval_data(expr)).collect()
    }

    /// Evaluates something that only `usize` can stand for.
    pub(super) fn eval_index(&mut self, expr: &syn::Expr) -> Parsed<Var> {
        let var = self.eval_data(expr)?;
        Ok(self.as_index(var))
    }

    pub(super) fn as_index(&mut self, var: Var) -> Var {
        self.b.variables[var].kind = Kind::Usize;
        var
    }

    pub(super) fn array(&mut self, elements: Vec<Var>) -> Var {
        let array = self.b.define(Kind::Unknown, Expr::Array(elements.clone()));
        let inner =
            elements.first().map_or_else(Vec::new, |first| self.lengths_of(&(*first).into()));
        self.lengths.insert(array, [vec![Len::Literal(elements.len())], inner].concat());
        self.inherit_fixedness(array, &elements);
        self.parts.insert(array, elements);
        array
    }

    /// A mutable array whose elements are assigned before they are read.
    pub(super) fn blank_array(&mut self, len: &impl ToTokens) -> Var {
        let value = self.b.define(Kind::Unknown, Expr::Blank);
        let blanks =
            self.b.define(Kind::Unknown, Expr::Repeat { value, len: len.to_token_stream() });
        let array = self.b.mutable(blanks);
        self.lengths.insert(array, vec![Len::of(len)]);
        array
    }

    /// The first `count` elements of an array that has that many.
    pub(super) fn elements(&mut self, array: Var, count: usize) -> Vec<Var> {
        (0..count)
            .map(|position| {
                let index = self.b.index(position);
                self.read_place(Place::from(array).then(Step::Index(index)))
            })
            .collect()
    }

    pub(super) fn lengths_of(&self, place: &Place) -> Vec<Len> {
        Len::along(self.lengths.get(&place.var).map_or(&[], Vec::as_slice), &place.path)
    }

    pub(super) fn mutable_like(&mut self, initial: Var) -> Var {
        let (var, lengths) = (self.b.mutable(initial), self.lengths_of(&initial.into()));
        self.lengths.insert(var, lengths);
        var
    }

    /// What `&` makes of a value.
    pub(super) fn shared(&mut self, value: Val) -> Parsed<Val> {
        Ok(match value {
            Val::View(view) => Val::View(Rc::new(view.borrowed().read_only())),
            Val::Optional(is_some, value) => Val::Optional(is_some, Box::new(self.shared(*value)?)),
            Val::Group(group) => {
                let fields = group
                    .fields
                    .iter()
                    .map(|(member, it)| Ok((member.clone(), self.shared(it.clone())?)));
                Val::Group(Rc::new(Group {
                    fields: fields.collect::<Parsed<_>>()?,
                    ty: group.ty.clone(),
                }))
            }
            other => self.settle(other)?,
        })
    }

    pub(super) fn member_of(&mut self, group: &Group, member: &syn::Member) -> Parsed<Val> {
        match group.fields.iter().find(|(own, _)| own == member) {
            Some((_, Val::Data(var))) => {
                self.frozen.insert(*var, "a struct of views");
                Ok(Val::Data(*var))
            }
            Some((_, value)) => Ok(value.clone()),
            None => self
                .error(member, format!("`{}` has no such field", crate::source::text(&group.ty))),
        }
    }

    /// A constant generic argument.
    pub(super) fn size(&mut self, size: &impl ToTokens) -> Var {
        match Len::of(size) {
            Len::Literal(size) => self.b.index(size),
            _ => self.constant_size(size.to_token_stream()),
        }
    }

    /// A `const fn` may give another value at run time than it gave the type.
    fn constant_size(&mut self, size: TokenStream) -> Var {
        let is_path = syn::parse2::<syn::Path>(size.clone()).is_ok();
        self.b.constant(Kind::Usize, if is_path { size } else { quote!((const { #size })) })
    }

    pub(super) fn length(&mut self, array: &Place) -> Var {
        let known = self.lengths_of(array).first().and_then(|len| self.known_length(len));
        let len = known.unwrap_or_else(|| self.b.define(Kind::Usize, Expr::Len(array.clone())));
        self.fixed_at_launch.insert(len);
        len
    }

    pub(super) fn known_length(&mut self, len: &Len) -> Option<Var> {
        match len {
            Len::Literal(len) => Some(self.b.index(*len)),
            Len::Constant(tokens) => Some(self.constant_size(tokens.clone())),
            Len::Unknown => None,
        }
    }

    pub(super) fn read_place(&mut self, mut place: Place) -> Var {
        while let Some(&Step::Index(index)) = place.path.first()
            && let Some(position) = self.b.variables[index].literal
            && let Some(parts) = self.parts.get(&place.var)
            && let Some(part) = usize::try_from(position).ok().and_then(|at| parts.get(at))
        {
            place = Place { var: *part, path: place.path[1..].to_vec() };
        }
        if place.path.is_empty() && !self.b.variables[place.var].mutable {
            return place.var;
        }
        let lengths = self.lengths_of(&place);
        let sources: Vec<_> = place.indices().chain([place.var]).collect();
        let var = self.b.read(place);
        self.lengths.insert(var, lengths);
        self.inherit_fixedness(var, &sources);
        var
    }

    pub(super) fn is_fixed_at_launch(&self, var: Var) -> bool {
        self.fixed_at_launch.contains(&var) || self.b.variables[var].constant.is_some()
    }

    pub(super) fn inherit_fixedness(&mut self, var: Var, sources: &[Var]) {
        if sources.iter().all(|source| self.is_fixed_at_launch(*source)) {
            self.fixed_at_launch.insert(var);
        }
    }

    /// Passes on a type that the source gives, if it is the type of a plain value or a tile.
    pub(super) fn ascribe(&mut self, value: Val, ty: &syn::Type) -> Parsed<Val> {
        match (bare(ty), value) {
            (syn::Type::Reference(reference), value) => self.ascribe(value, &reference.elem),
            (syn::Type::Tuple(types), Val::Tuple(fields)) if types.elems.len() == fields.len() => {
                let fields = fields.into_iter().zip(&types.elems);
                Ok(Val::Tuple(fields.map(|(it, ty)| self.ascribe(it, ty)).collect::<Parsed<_>>()?))
            }
            (ty, Val::View(view)) if view.tile.is_some() => {
                self.ascribe_tile(&view, ty);
                Ok(Val::View(view))
            }
            (_, value) if value.is_data() => {
                let var = self.data(value, ty)?;
                self.note_type(var, ty);
                self.b.push(Action::Ascribe { var, ty: Box::new(ty.clone()) });
                Ok(Val::Data(var))
            }
            (_, value) => Ok(value),
        }
    }

    /// Passes on the arguments of a struct's path, if it has any.
    pub(super) fn ascribe_generics(&mut self, var: Var, path: &syn::Path) {
        if path.segments.last().is_some_and(|last| !last.arguments.is_none()) {
            self.b.push(Action::Ascribe { var, ty: syn::parse_quote!(#path) });
        }
    }

    pub(super) fn note_type(&mut self, var: Var, ty: &syn::Type) {
        self.declared.push((var, ty.clone()));
        let kind = &mut self.b.variables[var].kind;
        *kind = self.signature.kind_of(ty).max(*kind);
        let lengths = Len::of_type(ty);
        if !lengths.is_empty() {
            self.lengths.insert(var, lengths);
        }
    }
}
