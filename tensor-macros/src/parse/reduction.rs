//! The reductions and scans of a computed tensor.

use std::rc::Rc;

use syn::Expr as Source;

use super::value::Val;
use super::view::View;
use super::{Parsed, Parser};
use crate::ir::{
    Action, Axis, BuiltIn, Combiner, Domain, Elements, Expr, Kind, Label, Lambda, Op, Point,
    Reduce, Renaming, Scan, Var,
};

/// A scan that waits for its `for`.
pub struct Prefixes {
    pub view: Rc<View>,
    pub combiner: Combiner,
    pub source: proc_macro2::TokenStream,
    /// How many writes came before it.
    pub since: usize,
    /// Those of the loops that begin later are greater.
    pub label: Label,
}

impl Parser<'_> {
    pub(super) fn combiner(&mut self, identity: &Source, op: &Source) -> Parsed<Combiner> {
        let identity = self.eval_data(identity)?;
        let function = self.eval_function(op)?;
        let lengths = self.lengths_of(&identity.into());
        let combine = self.lambda(2, |p, operands| {
            p.lengths.extend(operands.iter().map(|it| (*it, lengths.clone())));
            let value =
                p.apply(&function, operands.iter().map(|it| Val::Data(*it)).collect(), op)?;
            p.data(value, op)
        })?;
        if super::fold::is_fold(&combine) {
            let message = "this is a fold, but either operand may be a partial result, so the operator \
                           must be associative; change the elements with `map`, and then combine them, \
                           as in `.map(|v| v * v).reduce(0.0, |a, b| a + b)`";
            return self.error(op, message);
        }
        Ok(Combiner { built_in: None, identity, combine })
    }

    pub(super) fn lambda(
        &mut self,
        arity: usize,
        parse: impl FnOnce(&mut Self, &[Var]) -> Parsed<Var>,
    ) -> Parsed<Lambda> {
        let parameters: Vec<_> = (0..arity).map(|_| self.b.fresh(Kind::Unknown)).collect();
        let (body, result) = self.inner(|p| parse(p, &parameters));
        Ok(Lambda { parameters, body, result: result? })
    }

    pub(super) fn built_in(
        &mut self,
        view: &Rc<View>,
        which: BuiltIn,
        call: &syn::ExprMethodCall,
    ) -> Parsed<Val> {
        let combiner = self.built_in_combiner(which, call)?;
        self.reduce(view, combiner, false, call)
    }

    pub(super) fn built_in_combiner(
        &mut self,
        which: BuiltIn,
        call: &syn::ExprMethodCall,
    ) -> Parsed<Combiner> {
        self.b.span = call.method.span();
        let identity = self.b.define(Kind::Unknown, Expr::Identity(which));
        let op = match which {
            BuiltIn::Sum => Op::Add,
            BuiltIn::Max => Op::NanMax,
            BuiltIn::Min => Op::NanMin,
        };
        let combine = self.lambda(2, |p, operands| Ok(p.b.op(op, operands)))?;
        Ok(Combiner { built_in: Some(which), identity, combine })
    }

    /// Reduces what `element` gives at each point of one axis.
    pub(super) fn reduce_axis(
        &mut self,
        axis: Axis,
        which: BuiltIn,
        call: &syn::ExprMethodCall,
        element: impl FnOnce(&mut Self) -> Parsed<Var>,
    ) -> Parsed<Var> {
        let combiner = self.built_in_combiner(which, call)?;
        let (body, value) = self.inner(|p| {
            element(p).map(|it| if which == BuiltIn::Sum { p.b.op(Op::Term, &[it]) } else { it })
        });
        let (elements, result) = (Elements { body, value: value? }, self.b.fresh(Kind::Unknown));
        let domain = Domain::Axes(vec![axis]);
        self.b.push(Action::Reduce(Box::new(Reduce {
            domain,
            elements,
            combiner,
            ordered: false,
            result,
        })));
        Ok(result)
    }

    pub(super) fn reduce(
        &mut self,
        view: &Rc<View>,
        combiner: Combiner,
        ordered: bool,
        call: &syn::ExprMethodCall,
    ) -> Parsed<Val> {
        let widens = combiner.built_in == Some(BuiltIn::Sum);
        self.reduce_with(view, (combiner, ordered), call, |p, _, element| {
            let element = p.data(element, call)?;
            Ok(if widens { p.b.op(Op::Term, &[element]) } else { element })
        })
    }

    /// Reduces what `term` makes of each element that is kept.
    pub(super) fn reduce_with(
        &mut self,
        view: &Rc<View>,
        (combiner, ordered): (Combiner, bool),
        call: &syn::ExprMethodCall,
        term: impl FnOnce(&mut Self, &Point, Val) -> Parsed<Var>,
    ) -> Parsed<Val> {
        self.b.span = call.method.span();
        let (domain, body, value) =
            self.over_points(view, |p, point| match p.load_element(view, point)? {
                Val::Optional(is_kept, element) if view.is_filtered() => {
                    let value = p.mutable_like(combiner.identity);
                    p.only_if(is_kept, |p| {
                        term(p, point, *element).map(|it| p.b.assign(value, it))
                    })?;
                    Ok(p.read_place(value.into()))
                }
                element => term(p, point, element),
            })?;
        let result = self.b.fresh(Kind::Unknown);
        let lengths = self.lengths_of(&value.into());
        self.lengths.insert(result, lengths);
        let elements = Elements { body, value };
        self.b.push(Action::Reduce(Box::new(Reduce {
            domain,
            elements,
            combiner,
            ordered,
            result,
        })));
        Ok(Val::Data(result))
    }

    pub(super) fn scan_loop(
        &mut self,
        scan: &Prefixes,
        run: impl FnOnce(&mut Self, Val) -> Parsed<()>,
    ) -> Parsed<()> {
        let Prefixes { view, combiner, source, since, label } = scan;
        if self.is_in_loop_since(*label) {
            let message = "an earlier turn of the loop round this scan's `for` could write what it \
                           reads; write the scan in the `for` itself";
            return self.error(source, message);
        }
        let changes = self.changes[*since..].to_vec();
        let total = self.b.fresh(Kind::Unknown);
        // Both blocks need the user's coordinate, so each starts with the statements that give it.
        let (domain, prologue, (elements, body)) = self.over_points(view, |p, point| {
            let (body, value) =
                p.inner(|p| p.load_element(view, point).and_then(|it| p.data(it, source)));
            let elements = Elements { body, value: value? };
            p.require_unchanged(scan, &changes, [&elements.body, &combiner.combine.body])?;
            let item = Val::Tuple(vec![Val::Data(point.vars()[0]), Val::Data(total)]);
            let (body, parsed) = p.inner(|p| run(p, item));
            parsed.map(|()| (elements, body))
        })?;
        let Domain::Axes(axes) = domain else {
            unreachable!("a scan has one axis");
        };
        let names = &mut Renaming::default();
        let each = self.b.copy(&[prologue.clone(), elements.body].concat(), names);
        let combiner = self.b.copy_combiner(combiner);
        self.b.push(Action::Scan(Box::new(Scan {
            axis: axes[0],
            elements: Elements { body: each, value: names.of(elements.value) },
            initial: combiner.identity,
            combiner,
            total,
            body: [prologue, body].concat(),
        })));
        Ok(())
    }
}
