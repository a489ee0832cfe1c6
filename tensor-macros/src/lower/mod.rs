//! Lays the parallel constructs on threads and lanes, as `schedule` decides.
//!
//! Afterwards there is no `Par`, `Reduce` or `Scan`: only `Spread`, `Versions`, `Lanes` and serial loops.

mod iterations;
mod nest;
mod outer;
mod prefetch;
mod scan;
mod sweep;
mod threads;
mod work;

use std::mem;

use crate::ir::helpers::any_has_long_loops;
use crate::ir::{
    Action, Axis, Block, Builder, Expr, Flow, Kind, LaneLoop, Memory, Op, Renaming, Var,
    for_each_statement,
};
use crate::loops::operands;
use crate::loops::serial::{Purpose, serialise, serialise_for_lanes};
use crate::schedule::cost::LONGEST_ARRAY;
use crate::schedule::flight::{self, Flight};
use crate::schedule::{Model, Nest, Schedule};
use crate::source::literal_len;
pub use prefetch::ask_ahead;

pub fn lower(b: &mut Builder<'_>, memories: &mut Vec<Memory>, body: Block) -> Block {
    Lowerer { memories, is_outermost: true, has_short_version: false, is_swapped: false }
        .block(b, body)
}

struct Lowerer<'a> {
    memories: &'a mut Vec<Memory>,
    is_outermost: bool,
    /// Whether the loop round this one has a version of its own for short inner loops.
    has_short_version: bool,
    /// Whether this is the version for transposed views, which needs no others of its own.
    is_swapped: bool,
}

impl Lowerer<'_> {
    fn block(&mut self, b: &mut Builder<'_>, block: Block) -> Block {
        let block = operands::load_as_used(b, self.memories, block);
        b.rewrite(block, |b, action| match action {
            Action::Par { .. } | Action::Reduce(_) => self.construct(b, action),
            Action::Scan(it) => self.scan(b, *it),
            mut other => {
                // A closure may be called from any lane, and only the reference form prints.
                let is_serial = matches!(other, Action::Let { .. } | Action::Print { .. });
                for inner in other.blocks_mut() {
                    let block = mem::take(inner);
                    *inner = if is_serial {
                        serialise(b, block, Purpose::Speed)
                    } else {
                        self.block(b, block)
                    };
                }
                b.push(other);
            }
        })
    }

    fn inside<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        let was_outermost = mem::replace(&mut self.is_outermost, false);
        let lowered = lower(self);
        self.is_outermost = was_outermost;
        lowered
    }

    fn schedule(&self, b: &Builder<'_>, nest: &Nest<'_>, may_take_lanes: bool) -> Schedule {
        Model { variables: b.variables, memories: self.memories }.schedule(nest, may_take_lanes)
    }

    /// A helper with long loops over its views makes better use of the lanes than its caller, and a
    /// long array takes too much stack with a copy for each. Only rustc can see into a helper or a
    /// constant, so such a `Par` or `Reduce` is lowered both ways, and rustc compiles one.
    fn construct(&mut self, b: &mut Builder<'_>, construct: Action) {
        let (mut helpers, mut lens, mut has_scratch) = (Vec::new(), Vec::new(), false);
        for_each_statement(construct.blocks()[0], &mut |statement| match &statement.action {
            action @ Action::Let { value: Expr::Call { callee, .. }, .. }
                if action.lends_view() =>
            {
                helpers.extend(callee.helper())
            }
            Action::Let { value: Expr::Repeat { len, .. }, .. }
                if literal_len(len).is_none() && len.to_string() != "_" =>
            {
                lens.push(len)
            }
            Action::Scratch { memory, .. } => has_scratch |= !self.memories[memory.0].is_tape,
            _ => {}
        });
        let outcome = match &construct {
            Action::Reduce(it) => Some((it.result, b.mutable(it.combiner.identity))),
            _ => None,
        };
        let total = outcome.map(|(_, total)| total);
        // Scratch memory keeps the lanes away by itself.
        if helpers.is_empty() && (lens.is_empty() || has_scratch) {
            self.nest(b, construct, total, true);
        } else {
            let (has_long_loops, longest) = (any_has_long_loops(helpers), LONGEST_ARRAY);
            let condition = b.constant(
                Kind::Unknown,
                quote::quote!((#has_long_loops) #(|| (#lens) > #longest)*),
            );
            let copy = b.copy_action(construct.clone(), &mut Renaming::default());
            let [then, otherwise] =
                [(copy, false), (construct, true)].map(|(version, may_take_lanes)| {
                    b.nested(|b| self.nest(b, version, total, may_take_lanes))
                });
            b.push(Action::If { condition, then, otherwise });
        }
        outcome.into_iter().for_each(|(result, total)| b.alias(result, total));
    }

    fn lane_loop(&self, b: &mut Builder<'_>, axis: Axis, body: Block, flow: Flow) {
        let body = serialise_for_lanes(b, self.memories, body);
        let Flight { in_flight, is_one_group, streams, has_wide_edges } =
            flight::choose(b.variables, self.memories, &axis, &body, &flow);
        let lanes = LaneLoop {
            axis,
            body,
            flow,
            in_flight,
            is_one_group,
            streams,
            has_wide_edges,
            interior: Vec::new(),
        };
        b.push(Action::Lanes(Box::new(lanes)));
    }
}

/// Whether `axis` has `fewest` iterations, unless that is no question.
fn is_long(b: &mut Builder<'_>, axis: Axis, fewest: usize) -> Option<Var> {
    (fewest > 1 && axis.literal_count(b.variables).is_none()).then(|| {
        b.note("ShortLoops");
        let operands = [b.count(axis.start, axis.end), b.index(fewest)];
        b.op(Op::Ge, &operands)
    })
}
