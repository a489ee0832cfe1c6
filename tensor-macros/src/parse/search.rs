//! What a computed tensor does with a test: `filter`, `any`, `all`, `count`, `argmax` and `argmin`.

use std::rc::Rc;

use quote::{ToTokens, quote};

use super::value::Val;
use super::view::{Backing, View};
use super::{Parsed, Parser};
use crate::ir::{BuiltIn, Combiner, Expr, Kind, Op, Place, Point, Problem, Step, Var};

impl View {
    /// Each of its elements is then a `Val::Optional`.
    pub fn is_filtered(&self) -> bool {
        match &self.backing {
            Backing::Mapped { parent, filters, .. } => *filters || parent.is_filtered(),
            _ => false,
        }
    }
}

impl Parser<'_> {
    /// The element of a computed tensor whose parent has `input`.
    pub(super) fn mapped_element(&mut self, view: &View, input: Val) -> Parsed<Val> {
        let Backing::Mapped { parent, function, source, filters } = &view.backing else {
            unreachable!("only these have a function");
        };
        let (is_kept, input) = match input {
            Val::Optional(is_kept, value) if parent.is_filtered() => (Some(is_kept), *value),
            other => (None, other),
        };
        let apply = |p: &mut Self| p.apply(function, vec![input.clone()], source);
        let test = |p: &mut Self| apply(p).and_then(|it| p.data(it, source));
        Ok(match (is_kept, filters) {
            (None, false) => apply(self)?,
            (None, true) => Val::Optional(test(self)?, Box::new(input)),
            (Some(is_kept), false) => {
                Val::Optional(is_kept, Box::new(self.map_if(is_kept, source, apply)?))
            }
            (Some(is_kept), true) => {
                Val::Optional(self.short_circuit(is_kept, true, test)?, Box::new(input))
            }
        })
    }

    pub(super) fn mapped(
        &mut self,
        parent: &Rc<View>,
        filters: bool,
        call: &syn::ExprMethodCall,
    ) -> Parsed<Rc<View>> {
        self.refuse_type_arguments(call)?;
        let (function, source) = (self.eval_function(&call.args[0])?, call.args.to_token_stream());
        let backing = Backing::Mapped { parent: parent.clone(), function, source, filters };
        Ok(Rc::new(View {
            backing,
            name: "the computed tensor".into(),
            writable: false,
            ..(**parent).clone()
        }))
    }

    pub(super) fn any_or_all(
        &mut self,
        view: &Rc<View>,
        call: &syn::ExprMethodCall,
    ) -> Parsed<Val> {
        let (tests, is_all) = (self.mapped(view, false, call)?, call.method == "all");
        let identity = self.b.boolean(is_all);
        let combine =
            self.lambda(2, |p, sides| Ok(p.b.op(if is_all { Op::And } else { Op::Or }, sides)))?;
        self.reduce(&tests, Combiner { built_in: None, identity, combine }, false, call)
    }

    pub(super) fn count_kept(
        &mut self,
        view: &Rc<View>,
        call: &syn::ExprMethodCall,
    ) -> Parsed<Val> {
        let combiner = self.built_in_combiner(BuiltIn::Sum, call)?;
        self.reduce_with(view, (combiner, false), call, |p, _, _| Ok(p.b.index(1)))
    }

    /// The point of the first of the greatest or the least elements. A NaN beats every number.
    pub(super) fn arg_best(&mut self, view: &Rc<View>, call: &syn::ExprMethodCall) -> Parsed<Val> {
        let (worst, beats) =
            if call.method == "argmax" { (BuiltIn::Max, Op::Gt) } else { (BuiltIn::Min, Op::Lt) };
        self.written_axes(&view.extents, call)?;
        let pair =
            |p: &mut Self, parts: [Var; 2]| p.b.define(Kind::Unknown, Expr::Tuple(parts.into()));
        let parts = |p: &mut Self, pair: Var| {
            [0, 1].map(|at| p.b.read(Place::from(pair).then(Step::Field(at.into()))))
        };
        let (worst, nowhere) = (
            self.b.define(Kind::Unknown, Expr::Identity(worst)),
            self.b.constant(Kind::Usize, quote!(__rt::Usize::MAX)),
        );
        let identity = pair(self, [worst, nowhere]);
        let combine = self.lambda(2, |p, sides| {
            let [[a, a_at], [b, b_at]] = [sides[0], sides[1]].map(|it| parts(p, it));
            // Whether each is strictly better than the other.
            let [a_wins, b_wins] = [[a, b], [b, a]].map(|[own, other]| {
                let [is_nan, is_number] =
                    [p.b.op(Op::Ne, &[own, own]), p.b.op(Op::Eq, &[other, other])];
                let by = [p.b.op(beats, &[own, other]), p.b.op(Op::And, &[is_nan, is_number])];
                p.b.op(Op::Or, &by)
            });
            let tie = [p.b.op(Op::Not, &[a_wins]), p.b.op(Op::Lt, &[b_at, a_at])];
            let comes_first = p.b.op(Op::And, &tie);
            let takes_b = p.b.op(Op::Or, &[b_wins, comes_first]);
            Ok(p.b.choose(takes_b, [sides[1], sides[0]]))
        })?;
        let best = self.reduce_with(
            view,
            (Combiner { built_in: None, identity, combine }, false),
            call,
            |p, point, value| {
                let position = p.flat_index(view, point).vars()[0];
                p.data(value, call).map(|value| pair(p, [value, position]))
            },
        )?;
        let best = self.data(best, call)?;
        let position = parts(self, best)[1];
        let position = self.as_index(position);
        let is_found = self.b.op(Op::Ne, &[position, nowhere]);
        self.b.require(
            is_found,
            Problem::Assertion,
            format!("`{}` was given no elements", call.method),
        );
        let positions = self.unravel(position, view.extents.vars());
        let point = self.point_at(view, Point::Axes(positions));
        self.load_element(&View { backing: Backing::Points, ..(**view).clone() }, &point)
    }
}
