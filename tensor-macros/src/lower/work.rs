//! Code that estimates, as a loop starts, the work of one iteration.

use std::collections::HashSet;

use crate::ir::{
    Action, Axis, Block, Builder, Domain, Expr, Kind, Op, TileOp, Var, defined_variables, helpers,
};
use crate::loops::stage;
use crate::schedule::cost::own;

/// Where the count is computed inside the loop.
const UNKNOWN_TRIPS: usize = 32;
/// Where a helper loops over its views. Sharing too soon costs less than sharing too late.
const HELPER_TRIPS: usize = 1 << 15;
/// An operation outside the lanes takes as long as this many inside.
const SCALAR: usize = 8;

/// In operations on single values. `counters` are those of the loop itself.
pub fn estimate(b: &mut Builder<'_>, counters: &[Var], blocks: &[&Block], in_lanes: bool) -> Var {
    let mut inside: HashSet<_> = blocks.iter().flat_map(|block| defined_variables(block)).collect();
    inside.extend(counters);
    Estimator { b, inside }.blocks(blocks, if in_lanes { 1 } else { SCALAR })
}

struct Estimator<'a, 'b> {
    b: &'a mut Builder<'b>,
    inside: HashSet<Var>,
}

impl Estimator<'_, '_> {
    fn blocks(&mut self, blocks: &[&Block], weight: usize) -> Var {
        let (mut straight, mut loops) = (1, Vec::new());
        for block in blocks {
            self.add(block, weight, &mut straight, &mut loops);
        }
        let straight = self.b.index(straight * weight);
        loops.into_iter().fold(straight, |sum, it| self.b.op(Op::SaturatingAdd, &[sum, it]))
    }

    fn add(&mut self, block: &Block, weight: usize, straight: &mut usize, loops: &mut Vec<Var>) {
        for statement in block {
            let action = &statement.action;
            let (trips, weight) = match action {
                Action::For { axis, .. } => (vec![self.trips(axis)], weight),
                Action::Tiles { op: TileOp::Multiply(product), .. } => {
                    let sizes =
                        product.sizes.clone().map(|size| self.b.constant(Kind::Usize, size));
                    loops.extend(
                        sizes
                            .into_iter()
                            .reduce(|work, it| self.b.op(Op::SaturatingMul, &[work, it])),
                    );
                    continue;
                }
                Action::Tiles { op: TileOp::Transpose { .. }, .. } => {
                    *straight += stage::BLOCK.iter().product::<usize>();
                    continue;
                }
                Action::Loop(_) => (vec![self.b.index(UNKNOWN_TRIPS)], weight),
                Action::Par { domain, .. } => (self.points(domain), 1),
                Action::Reduce(it) => (self.points(&it.domain), 1),
                Action::Scan(it) => (vec![self.trips(&it.axis)], 4),
                Action::Let { value: Expr::Call { callee, .. }, .. } if action.lends_view() => {
                    let has_long_loops = helpers::any_has_long_loops(callee.helper());
                    let trips = quote::quote!(if #has_long_loops { #HELPER_TRIPS } else { 4 });
                    (vec![self.b.constant(Kind::Usize, trips)], 1)
                }
                _ => {
                    *straight += own(action);
                    action
                        .blocks()
                        .into_iter()
                        .for_each(|it| self.add(it, weight, straight, loops));
                    continue;
                }
            };
            let once = self.blocks(&action.blocks(), weight);
            loops.push(
                trips.into_iter().fold(once, |work, it| self.b.op(Op::SaturatingMul, &[work, it])),
            );
        }
    }

    fn points(&mut self, domain: &Domain) -> Vec<Var> {
        match domain {
            Domain::Axes(axes) => axes.iter().map(|axis| self.trips(axis)).collect(),
            Domain::Whole { .. } => vec![self.b.index(UNKNOWN_TRIPS)],
        }
    }

    fn trips(&mut self, axis: &Axis) -> Var {
        if let Some(count) = axis.literal_count(self.b.variables) {
            return self.b.index(usize::try_from(count).unwrap_or(usize::MAX));
        }
        match (self.outside(axis.start), self.outside(axis.end)) {
            (Some(start), Some(end)) if self.is_number(start, end) => {
                self.b.op(Op::Span, &[start, end])
            }
            // A triangle is about as much work as its square.
            (None, Some(end)) if self.b.variables[end].kind == Kind::Usize => end,
            _ => self.b.index(UNKNOWN_TRIPS),
        }
    }

    /// A copy of a bare literal would get a type of its own, which may be too narrow for it.
    fn is_number(&self, start: Var, end: Var) -> bool {
        self.b.variables[start].literal.is_none() || self.b.variables[end].literal.is_none()
    }

    /// The same value before the loop starts, if it can be had there.
    fn outside(&mut self, var: Var) -> Option<Var> {
        if !self.inside.contains(&var) {
            return Some(var);
        }
        let (kind, constant) =
            (self.b.variables[var].kind, self.b.variables[var].constant.clone()?);
        Some(self.b.constant(kind, constant))
    }
}
