//! Emits a loop whose iterations run in lanes.
//!
//! Its body appears twice. The interior has whole vectors, unit strides and fewer checks. The rest
//! goes one masked vector at a time, and is right for any iteration.

use std::collections::BTreeSet;

use proc_macro2::TokenStream;
use quote::format_ident;

use super::memory::runs_along_last_axis;
use super::variability::Variability;
use super::{Emitter, Uniform, Unit, Varying};
use crate::emit::names::{self, code};
use crate::ir::{
    Action, Block, Expr, Flow, LaneLoop, MemoryId, Origin, Requirement, for_each_statement,
};

impl Emitter<'_> {
    pub(super) fn lane_loop(&mut self, lanes: &LaneLoop) -> TokenStream {
        let LaneLoop { axis, flow, in_flight, interior, .. } = lanes;
        let name = self.function.variables[axis.counter]
            .name
            .as_ref()
            .map_or("this loop".into(), |name| format!("`{name}`"));
        self.explain(&format!("lanes run along {name}, with {in_flight} vector(s) in flight"));
        let [inner, general] =
            [true, false].map(|is_interior| self.variability(lanes, is_interior));
        let dense: Vec<_> =
            self.dense_views(lanes, &inner).into_iter().map(names::memory).collect();
        let requirements: Vec<_> = (interior.iter())
            .map(|Requirement { slope, plus, minus }| {
                let (plus, minus) = (self.name(*plus), self.name(*minus));
                code!(walk.require_linear(#slope, #plus, #minus);)
            })
            .collect();
        let [inner, general] =
            [inner, general].map(|known| self.in_lanes(known, |e| e.iteration(lanes)));
        let (start, end) = (self.name(axis.start), self.name(axis.end));
        let doublings = (0..in_flight.ilog2()).map(|_| code!(.twice()));
        let walk = code! {
            let (mut walk, is_large) = (cx.walk(#start, #end), cx.is_large());
            #(walk.require(#dense.has_unit_stride());)*
            #(#requirements)*
            let group = cx.vector(l) #(#doublings)*;
            walk.trim_interior(group.width());
            loop {
                let (mut first, stop) = walk.take_interior();
                while first < stop {
                    let mut on = group;
                    #(let #dense = #dense.with_unit_stride();)*
                    #inner
                    first += group.width();
                }
                let mut on = cx.vector(l);
                let __rt::Some(first) = walk.next_partial(&mut on) else { break };
                #general
            }
        };
        let (Flow::Fold { combiner, result, .. } | Flow::Prefix { combiner, result, .. }) = flow
        else {
            return code!({ #walk });
        };
        let (identity, combine) =
            (self.name(combiner.identity), self.lambda(&combiner.combine, true, None));
        let (setup, outcome) = match flow {
            Flow::Prefix { initial, .. } => {
                let initial = self.name(*initial);
                (code!(let mut carry = #initial;), code!(carry))
            }
            _ => (code!(), code!(fold.merge::<#in_flight>()?; fold.total()?)),
        };
        let value = code!({
            let mut fold = cx.vector(l).fold(#identity, #combine);
            #setup
            #walk
            #outcome
        });
        self.define(*result, value, Uniform)
    }

    fn variability(&self, lanes: &LaneLoop, is_interior: bool) -> Variability {
        let mut known = Variability::default();
        known.is_interior = is_interior;
        let mut given = vec![(lanes.axis.counter, Unit)];
        if let Flow::Prefix { total, .. } = lanes.flow {
            given.push((total, Varying));
        }
        known.analyse(self.function, &given, &blocks(lanes));
        known
    }

    /// The views whose last stride must be one in the interior.
    fn dense_views(&self, lanes: &LaneLoop, known: &Variability) -> BTreeSet<MemoryId> {
        let mut views = BTreeSet::new();
        for block in blocks(lanes) {
            for_each_statement(block, &mut |statement| {
                if let Action::Let { value: Expr::Load { memory, index }, .. }
                | Action::Store { memory, index, .. } = &statement.action
                    && self.function.memories[memory.0].origin != Origin::Passed
                    && !known.is_per_lane(*memory)
                    && runs_along_last_axis(known, index)
                {
                    views.insert(*memory);
                }
            });
        }
        views
    }

    fn iteration(
        &mut self,
        LaneLoop { axis, body, flow, in_flight, .. }: &LaneLoop,
    ) -> TokenStream {
        let (counter, body) = (self.define(axis.counter, code!(first), Unit), self.block(body));
        let pass_on = match flow {
            Flow::Nothing => code!(),
            Flow::Fold { value, .. } => {
                let (value, add) = (self.wide(*value), format_ident!("add{in_flight}"));
                if self.is_interior() {
                    code!(fold.#add(#value)?;)
                } else {
                    code!(fold.add_partial(on, #value)?;)
                }
            }
            Flow::Prefix { value, total, rest, .. } => {
                let value = self.wide(*value);
                let total = self.define(*total, code!(fold.scan(&mut carry, on, #value)?), Varying);
                let rest = self.block(rest);
                code!(#total #rest)
            }
        };
        code!(#counter #body #pass_on)
    }
}

fn blocks(lanes: &LaneLoop) -> Vec<&Block> {
    match &lanes.flow {
        Flow::Prefix { rest, .. } => vec![&lanes.body, rest],
        _ => vec![&lanes.body],
    }
}
