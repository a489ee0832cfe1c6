//! Gives a loop to the threads.

use std::mem;

use super::iterations::Loops;
use super::{Lowerer, work};
use crate::ir::{
    Action, Axis, Block, Builder, Cut, Grain, Kind, MemoryId, Op, Origin, Relaid, Spread, Var,
    Write, accesses, assigned_variables, written_memories,
};
use crate::loops::relay;
use crate::schedule::{SHORT, cost};

/// Enough iterations to dwarf the merging of a private copy of what they add to.
const PRIVATE_LEN: usize = 1 << 22;

/// What threads must know of a loop, beyond its axes and its body.
#[derive(Default)]
pub struct Shape {
    /// The views that lanes want dense.
    pub dense: Vec<MemoryId>,
    pub ends_in_lanes: bool,
    pub grain: Grain,
    /// How many iterations share the work that the body shows.
    pub parts: Option<Var>,
}

impl Lowerer<'_> {
    /// Gives `fill` each thread's share of the iterations, or all of them, and the total to add to.
    pub(super) fn share(
        &mut self,
        b: &mut Builder<'_>,
        loops: Loops,
        total: Option<Var>,
        Shape { dense, ends_in_lanes, mut grain, parts }: Shape,
        fill: impl FnOnce(&mut Self, &mut Builder<'_>, Loops, Option<Var>),
    ) {
        // A local array is on one thread's stack.
        if !self.is_outermost
            || loops.axes.is_empty()
            || !assigned_variables(&loops.body).is_empty()
        {
            return self.inside(|it| fill(it, b, loops, total));
        }
        let counters: Vec<_> = loops.axes.iter().map(|axis| axis.counter).collect();
        let mut work = work::estimate(b, &counters, &[&loops.body], ends_in_lanes);
        parts.into_iter().for_each(|parts| work = b.exact(Op::Div, &[work, parts]));
        // A cut would hide the length of a short axis from LLVM.
        let is_long =
            |axis: &Axis| axis.literal_count(b.variables).is_none_or(|it| it > SHORT as i128);
        let mut cut = loops.axes.clone();
        let whole = cut.split_off(cut.iter().rposition(is_long).map_or(cut.len(), |last| last + 1));
        for axis in &whole {
            let count = b.count(axis.start, axis.end);
            work = b.op(Op::SaturatingMul, &[work, count]);
        }
        let ends_in_lanes = ends_in_lanes && whole.is_empty();
        let writes: Vec<_> =
            accesses(&loops.body).into_iter().filter_map(|(.., how)| how).collect();
        if loops.fold.is_none() && writes.contains(&Write::Add) {
            grain.preferred_len = grain.preferred_len.max(PRIVATE_LEN);
        }
        let may_relay =
            loops.fold.is_none() && whole.is_empty() && writes.iter().all(|it| *it == Write::Plain);
        let relaid = dense
            .into_iter()
            .filter(|view| may_relay && self.memories[view.0].is_number)
            .filter_map(|view| {
                if loops.setup.is_empty() {
                    return relay::in_blocks(
                        self.memories,
                        &loops.body,
                        view,
                        &counters,
                        ends_in_lanes,
                    );
                }
                let is_written = written_memories(&loops.body).contains(&view);
                (loops.fused.contains(&view) && ends_in_lanes).then_some(Relaid {
                    view,
                    cuts: None,
                    is_written,
                })
            });
        let (relaid, is_heavy) = (relaid.collect(), cost::is_heavy(&loops.body));
        let [of_part, merged] = [(); 2].map(|()| b.fresh(Kind::Unknown));
        let merge =
            loops.fold.as_ref().map(|(combiner, _)| (b.copy_combiner(combiner), of_part, merged));
        let spread = self.spread(b, cut, work, |it, b, part| {
            let own = loops.fold.as_ref().map(|(combiner, _)| b.mutable(combiner.identity));
            it.inside(|it| fill(it, b, Loops { axes: [part, whole].concat(), ..loops }, own));
            own.into_iter().for_each(|own| b.alias(of_part, own));
        });
        b.push(Action::Spread(Box::new(Spread {
            ends_in_lanes,
            grain,
            relaid,
            is_heavy,
            merge,
            ..spread
        })));
        total.into_iter().for_each(|total| b.assign(total, merged));
    }

    /// A serial loop that threads share. One iteration takes `work`.
    pub(super) fn share_each(
        &mut self,
        b: &mut Builder<'_>,
        axis: Axis,
        work: Var,
        fill: impl FnOnce(&mut Self, &mut Builder<'_>),
    ) {
        let spread =
            self.spread(b, vec![axis], work, |it, b, part| b.repeat(part[0], |b| fill(it, b)));
        b.push(Action::Spread(Box::new(spread)));
    }

    /// Gives `fill` one thread's part of `axes`.
    fn spread(
        &mut self,
        b: &mut Builder<'_>,
        mut axes: Vec<Axis>,
        work: Var,
        fill: impl FnOnce(&mut Self, &mut Builder<'_>, Vec<Axis>),
    ) -> Spread {
        let cuts = axes.iter_mut().map(|axis| {
            let [part_start, part_end] = [(); 2].map(|()| b.fresh(Kind::Usize));
            let (start, end) =
                (mem::replace(&mut axis.start, part_start), mem::replace(&mut axis.end, part_end));
            Cut { start, end, part_start, part_end }
        });
        let (cuts, grain, relaid) = (cuts.collect(), Grain::default(), Vec::new());
        let body = b.nested(|b| fill(self, b, axes));
        let private = self.private_view(&body);
        Spread {
            cuts,
            work,
            ends_in_lanes: false,
            grain,
            private,
            relaid,
            is_heavy: false,
            body,
            merge: None,
        }
    }

    /// The view of which a thread may keep its own copy: one that `body` only adds to, provided that
    /// it updates nothing else atomically.
    fn private_view(&self, body: &Block) -> Option<MemoryId> {
        let accesses = accesses(body);
        let &(view, ..) = accesses.iter().find(|(.., how)| *how == Some(Write::Add))?;
        let allows = |(memory, _, how): &(MemoryId, _, _)| {
            if *memory == view {
                *how == Some(Write::Add)
            } else {
                matches!(how, None | Some(Write::Plain))
            }
        };
        (self.memories[view.0].origin == Origin::Argument && accesses.iter().all(allows))
            .then_some(view)
    }
}
