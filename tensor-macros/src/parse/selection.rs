//! `x.slice(s![..])`.

use std::rc::Rc;

use quote::ToTokens;
use syn::parse::ParseStream;
use syn::{Expr as Source, Token};

use super::derived::Mapping;
use super::value::Val;
use super::view::{Coordinate, View};
use super::{Parsed, Parser};
use crate::ir::{BuiltIn, Expr, Kind, Op, Point, Problem, Safety, Var};
use crate::source::ungrouped;

/// Each entry, with its step.
fn entries(input: ParseStream) -> syn::Result<Vec<(Source, Option<Source>)>> {
    let entry = |input: ParseStream| {
        Ok((
            input.parse()?,
            input.parse::<Option<Token![;]>>()?.map(|_| input.parse()).transpose()?,
        ))
    };
    Ok(input.parse_terminated(entry, Token![,])?.into_iter().collect())
}

impl Parser<'_> {
    pub(super) fn select(
        &mut self,
        parent: &Rc<View>,
        selection: &Source,
        call: &syn::ExprMethodCall,
    ) -> Parsed<Val> {
        let entries = match ungrouped(selection) {
            Source::Macro(it) if it.mac.path.segments.last().is_some_and(|it| it.ident == "s") => {
                self.body(&it.mac, entries)?
            }
            _ => {
                return self
                    .error(selection, "in a kernel, write the `s![..]` in the call of `slice`");
            }
        };
        let old = self.written_axes(&parent.extents, call)?.to_vec();
        let is_new = |entry: &Source| matches!(entry, Source::Path(it) if it.path.segments.last().is_some_and(|it| it.ident == "NewAxis"));
        let count = entries.iter().filter(|(entry, _)| !is_new(entry)).count();
        if count != old.len() {
            return self.error(
                selection,
                format!(
                    "`{}` has rank {}, and this selects from {count} axes",
                    parent.name,
                    old.len()
                ),
            );
        }
        let mut mapping = Mapping { extents: Vec::new(), coordinates: Vec::new() };
        for (entry, step) in &entries {
            if is_new(entry) {
                mapping.extents.push(self.b.index(1));
                continue;
            }
            let (axis, own) = (mapping.coordinates.len(), mapping.extents.len());
            let Source::Range(range) = ungrouped(entry) else {
                let at = self.position(entry, old[axis], 0)?;
                let line = View { extents: Point::Axes(vec![old[axis]]), ..(**parent).clone() };
                self.check_index(&line, &Point::Axes(vec![at]), Safety::Unknown);
                mapping.coordinates.push(Coordinate::Fixed(at));
                continue;
            };
            let (start, count) =
                self.part_of_axis(range, old[axis], &format!("axis {axis} of `{}`", parent.name))?;
            let (count, coordinate) = match step {
                None => (count, Coordinate::Shifted(own, start)),
                Some(step) => {
                    let (magnitude, descends) = self.step(step)?;
                    let (first, one) = (self.b.exact(Op::Add, &[start, count]), self.b.index(1));
                    let first = if descends { self.b.exact(Op::Sub, &[first, one]) } else { start };
                    (
                        self.stepped_count(count, magnitude),
                        Coordinate::Stepped { axis: own, first, step: magnitude, descends },
                    )
                }
            };
            mapping.extents.push(count);
            mapping.coordinates.push(coordinate);
        }
        Ok(Val::Done(Box::new(mapping.into_view(parent, call))))
    }

    /// Its start, and how many it has.
    fn part_of_axis(
        &mut self,
        range: &syn::ExprRange,
        extent: Var,
        subject: &str,
    ) -> Parsed<(Var, Var)> {
        let start = range.start.as_ref().map(|it| self.position(it, extent, 0)).transpose()?;
        let beyond = usize::from(matches!(range.limits, syn::RangeLimits::Closed(_)));
        let end = range.end.as_ref().map(|it| self.position(it, extent, beyond)).transpose()?;
        for bound in start.into_iter().chain(end) {
            let is_inside = self.b.op(Op::Le, &[bound, extent]);
            self.b.require(
                is_inside,
                Problem::Assertion,
                format!("the range of `slice` is outside {subject}"),
            );
        }
        let start = start.unwrap_or_else(|| self.b.index(0));
        Ok((start, self.b.count(start, end.unwrap_or(extent))))
    }

    /// A negative one counts from the end. `beyond` is added.
    fn position(&mut self, source: &Source, extent: Var, beyond: usize) -> Parsed<Var> {
        let given = self.eval_data(source)?;
        let further = |p: &mut Self, op, from| match beyond {
            0 => from,
            _ => {
                let by = p.b.index(beyond);
                p.b.op(op, &[from, by])
            }
        };
        if self.b.variables[given].kind == Kind::Usize {
            return Ok(further(self, Op::SaturatingAdd, given));
        }
        if let Some(literal) = self.b.variables[given].literal {
            let magnitude = self.b.index(literal.unsigned_abs() as usize);
            if literal >= 0 {
                return Ok(further(self, Op::SaturatingAdd, magnitude));
            }
            let from_end = self.b.op(Op::WrappingSub, &[extent, magnitude]);
            return Ok(further(self, Op::WrappingAdd, from_end));
        }
        let (plain, zero) = (
            self.b.op(Op::Signed, &[given]),
            self.b.define(Kind::Unknown, Expr::Identity(BuiltIn::Sum)),
        );
        let (is_negative, from_end) =
            (self.b.op(Op::Lt, &[given, zero]), self.b.op(Op::WrappingAdd, &[extent, plain]));
        let both =
            [further(self, Op::WrappingAdd, from_end), further(self, Op::SaturatingAdd, plain)];
        Ok(self.b.choose(is_negative, both))
    }

    /// Its magnitude, and whether it is negative.
    fn step(&mut self, source: &Source) -> Parsed<(Var, bool)> {
        let (magnitude, descends) = match ungrouped(source) {
            Source::Unary(syn::ExprUnary { op: syn::UnOp::Neg(_), expr, .. }) => (&**expr, true),
            other => (other, false),
        };
        let given = self.eval_data(magnitude)?;
        let variable = &self.b.variables[given];
        match variable.literal {
            Some(literal @ 0..) => Ok((self.b.index(literal as usize), descends)),
            _ if variable.kind == Kind::Usize || variable.constant.is_some() && !descends => Ok((self.as_index(given), descends)),
            _ => self.error(source.to_token_stream(), "in a kernel, a step is a literal or a `usize`; add `as usize`, and `flip` to reverse"),
        }
    }
}
