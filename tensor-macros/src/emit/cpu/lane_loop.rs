//! Emits a loop whose iterations run in lanes.
//!
//! The interior has whole vectors, unit strides and fewer checks. The rest goes one masked vector at
//! a time, and is right for any iteration. A loop with wide edges has a third copy of its body,
//! between those two: all the vectors in flight, under a mask.

use std::collections::BTreeSet;

use proc_macro2::TokenStream;
use quote::format_ident;

use super::memory::runs_along_last_axis;
use super::{Emitter, Uniform, Unit, Varying};
use crate::analyse::Variability;
use crate::emit::names::{self, Width, code};
use crate::ir::{
    Action, Block, Expr, Flow, LaneLoop, MemoryId, Origin, Requirement, for_each_statement,
};

impl Emitter<'_> {
    pub(super) fn lane_loop(&mut self, lanes: &LaneLoop) -> TokenStream {
        let LaneLoop {
            axis, flow, in_flight, is_one_group, streams, has_wide_edges, interior, ..
        } = lanes;
        let name = self.function.variables[axis.counter]
            .name
            .as_ref()
            .map_or("this loop".into(), |name| format!("`{name}`"));
        let vectors = if *is_one_group { "all".into() } else { in_flight.to_string() };
        self.explain(&format!("lanes run along {name}, with {vectors} vector(s) in flight"));
        if !interior.is_empty() {
            self.note("Interior");
        }
        let [inner, edge, general] = [(true, true), (false, true), (false, false)]
            .map(|(is_interior, is_dense)| self.variability(lanes, is_interior, is_dense));
        let dense = self.dense_views(lanes, &inner);
        let may_be_strided = !dense.is_empty();
        let dense: Vec<_> = dense.into_iter().map(names::memory).collect();
        let requirements: Vec<_> = (interior.iter())
            .map(|Requirement { slope, plus, minus }| {
                let (plus, minus) = (self.name(*plus), self.name(*minus));
                code!(walk.require_linear(#slope, #plus, #minus);)
            })
            .collect();
        let width = if *in_flight == 4 { Width::Group } else { Width::Vector };
        let inner = self.in_lanes(inner, width, |e| e.iteration(lanes));
        let mut partial = |known, width, vector| {
            let body = self.in_lanes(known, width, |e| e.iteration(lanes));
            code! {
                let mut on = #vector;
                let __rt::Some(first) = walk.next_partial(&mut on) else { break };
                #body
            }
        };
        let unit_strides = code!(#(let #dense = #dense.with_unit_stride();)*);
        let edge = has_wide_edges.then(|| partial(edge, width, code!(group)));
        let general = (edge.is_none() || may_be_strided)
            .then(|| partial(general, Width::Vector, code!(cx.vector(l))));
        let rest = match (edge, general) {
            (Some(edge), Some(general)) => {
                code!(if is_dense { #unit_strides #edge } else { #general })
            }
            (edge, general) => code!(#edge #general),
        };
        let (start, end) = (self.name(axis.start), self.name(axis.end));
        let doublings = (0..in_flight.ilog2()).map(|_| code!(.twice()));
        let doublings = doublings.chain(is_one_group.then(|| code!(.sixteen())));
        let vectors = |step| code!(while first < stop { let mut on = group; #unit_strides #inner first += #step; });
        let whole_vectors = if *streams == 1 {
            vectors(code!(group.width()))
        } else {
            let round = vectors(code!(step));
            code! {
                let (step, end) = (&*walk).streams(is_large, first, stop, group.width(), #streams);
                while first < end { { let mut first = first; #round } first += group.width(); }
            }
        };
        let whole_vectors = code!(let (mut first, stop) = walk.take_interior(); #whole_vectors);
        // With no requirement, nothing comes before the interior.
        let loops = if interior.is_empty() {
            code!(#whole_vectors loop { #rest })
        } else {
            code!(loop { #whole_vectors #rest })
        };
        let walk = code! {
            let (walk, is_large) = (&mut cx.walk(#start, #end), cx.is_large());
            let is_dense = true #(&& #dense.has_unit_stride())*;
            walk.require(is_dense);
            #(#requirements)*
            let group = cx.vector(l) #(#doublings)*;
            walk.trim_interior(group.width());
            #loops
        };
        let (Flow::Fold { combiner, .. } | Flow::Prefix { combiner, .. }) = flow else {
            return code!({ #walk });
        };
        let (identity, combine) =
            (self.name(combiner.identity), self.lambda(&combiner.combine, Width::Vector, None));
        let (setup, outcome) = match flow {
            Flow::Prefix { initial, .. } => {
                let initial = self.name(*initial);
                (code!(let mut carry = #initial;), code!((carry,)))
            }
            _ => {
                let positions = 0..flow.results().len();
                (code!(), code!(fold.merge::<#in_flight>()?; (#((&*fold).total(#positions)?,)*)))
            }
        };
        let mut code = code! {
            let folded = {
                let fold = &mut cx.vector(l).fold(#identity, #combine);
                #setup
                #walk
                #outcome
            };
        };
        for (position, result) in flow.results().iter().enumerate() {
            let position = syn::Index::from(position);
            code.extend(self.define(*result, code!(folded.#position), Uniform));
        }
        code
    }

    fn variability(&self, lanes: &LaneLoop, is_interior: bool, is_dense: bool) -> Variability {
        let mut known = Variability::default();
        (known.is_interior, known.is_dense) = (is_interior, is_dense);
        let mut given = vec![(lanes.axis.counter, Unit)];
        if let Flow::Prefix { total, .. } = lanes.flow {
            given.push((total, Varying));
        }
        known.analyse(&self.function.variables, &self.function.memories, &given, &blocks(lanes));
        known
    }

    /// The views whose last stride must be one in the interior, and may not be.
    fn dense_views(&self, lanes: &LaneLoop, known: &Variability) -> BTreeSet<MemoryId> {
        let mut views = BTreeSet::new();
        for block in blocks(lanes) {
            for_each_statement(block, &mut |statement| {
                if let Action::Let { value: Expr::Load { memory, index, .. }, .. }
                | Action::Store { memory, index, .. } = &statement.action
                    && self.function.memories[memory.0].origin == Origin::Argument
                    && !self.packed.contains(memory)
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
        LaneLoop { axis, body, flow, in_flight, streams, .. }: &LaneLoop,
    ) -> TokenStream {
        self.region.iter_mut().for_each(|region| region.streams = *streams);
        let (counter, body) = (self.define(axis.counter, code!(first), Unit), self.block(body));
        let pass_on = match flow {
            Flow::Nothing => code!(),
            Flow::Fold { values, .. } => {
                let values: Vec<_> = values.iter().map(|it| self.wide(*it)).collect();
                let (add, positions) = (format_ident!("add{in_flight}"), 0..values.len());
                if self.is_interior() {
                    code!(#(fold.#add(#positions, #values)?;)*)
                } else {
                    code!(#(fold.add_partial(#positions, on, #values)?;)*)
                }
            }
            Flow::Prefix { value, total, rest, .. } => {
                let value = self.wide(*value);
                let total =
                    self.define(*total, code!((&*fold).scan(&mut carry, on, #value)?), Varying);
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
