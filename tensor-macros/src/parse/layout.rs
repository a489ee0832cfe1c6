//! Views through a `Layout`, whose methods are helpers.

use std::rc::Rc;

use super::value::{Len, Val};
use super::view::{Backing, View};
use super::{Parsed, Parser};
use crate::ir::{Action, Expr, Kind, Point, Safety, Var, Write};
use crate::source::text;

#[derive(Clone)]
pub struct Laid {
    parent: Rc<View>,
    parent_shape: Var,
    /// A copy of its own, which also marks where the view was made.
    layout: Var,
    is_injective: bool,
}

impl Parser<'_> {
    pub(super) fn through(
        &mut self,
        parent: &Rc<View>,
        layout: &syn::Expr,
        call: &syn::ExprMethodCall,
    ) -> Parsed<Val> {
        let writable = call.method == "through_mut";
        if writable {
            self.require_writable(parent, call)?;
        }
        let layout = self.eval_data(layout)?;
        self.b.span = call.method.span();
        let laid = self.lay(parent.clone(), layout, writable);
        let shape = self.call_built_in("shape_of", &[laid.layout, laid.parent_shape]);
        self.inherit_fixedness(shape, &[parent.extents.vars(), &[layout]].concat());
        // Only the layout's type has the new rank, unless the call names it.
        let extents = match call.turbofish.as_ref().and_then(|it| it.args.first()).map(Len::of) {
            Some(Len::Literal(rank)) => self.axes_with_rank(shape, rank),
            _ => {
                self.lengths.insert(shape, vec![Len::Unknown]);
                Point::Whole(shape)
            }
        };
        Ok(Val::View(Rc::new(laid.into_view(text(call), extents))))
    }

    pub(super) fn lay(&mut self, parent: Rc<View>, layout: Var, is_injective: bool) -> Laid {
        let parent_shape = self.point_as_array(&parent.extents);
        Laid { parent, parent_shape, layout: self.b.read(layout), is_injective }
    }

    pub(super) fn axes_with_rank(&mut self, array: Var, rank: usize) -> Point {
        self.b.push(Action::Ascribe { var: array, ty: syn::parse_quote!([_; #rank]) });
        self.axes_of(array, rank)
    }

    /// Runs `access` on the parent's element, or gives zero where there is none.
    fn if_stored(
        &mut self,
        laid: &Laid,
        index: &Point,
        access: impl FnOnce(&mut Self, &Point) -> Parsed<Var>,
    ) -> Parsed<Val> {
        let operands = [laid.layout, self.point_as_array(index), laid.parent_shape];
        let is_stored = self.call_built_in("is_stored", &operands);
        let stored = |p: &mut Self| {
            let located = p.call_built_in(
                if laid.is_injective { "locate_injectively" } else { "locate" },
                &operands,
            );
            let outer = match &laid.parent.extents {
                Point::Axes(axes) => p.axes_of(located, axes.len()),
                Point::Whole(_) => Point::Whole(located),
            };
            p.check_index(&laid.parent, &outer, Safety::Unknown);
            if laid.is_injective {
                let index = p
                    .parts
                    .get(&operands[1])
                    .map_or_else(|| index.clone(), |axes| Point::Axes(axes.clone()));
                p.b.push(Action::Injected { view: laid.layout, index, of: None });
            }
            access(p, &outer).map(Val::Data)
        };
        let at = syn::Ident::new("layout", self.b.span);
        self.either(is_stored, &at, stored, |p| {
            Ok(Val::Data(p.b.define(Kind::Unknown, Expr::Blank)))
        })
    }

    pub(super) fn load_through(&mut self, laid: &Laid, index: &Point) -> Parsed<Val> {
        self.if_stored(laid, index, |p, outer| {
            let element = p.load_element(&laid.parent, outer)?;
            p.data(element, &syn::Ident::new("layout", p.b.span))
        })
    }

    pub(super) fn store_through(
        &mut self,
        laid: &Laid,
        index: &Point,
        value: (Var, Option<Var>),
        how: Write,
    ) -> Option<Var> {
        let old = self.if_stored(laid, index, |p, outer| {
            Ok(p.store_element(&laid.parent, outer, value, how).unwrap_or(value.0))
        });
        match old {
            Ok(Val::Data(old)) if how.gives_old() => Some(old),
            _ => None,
        }
    }
}

impl Laid {
    pub fn into_view(self, name: String, extents: Point) -> View {
        View {
            name,
            extents,
            writable: self.is_injective,
            backing: Backing::Laid(self),
            space: None,
            tile: None,
        }
    }
}
