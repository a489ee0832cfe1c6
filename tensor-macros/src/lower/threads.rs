//! Gives a loop to the threads.

use std::mem;

use super::Lowerer;
use crate::ir::{
    Action, Axis, Block, Builder, Combiner, Cut, Grain, Kind, MemoryId, Origin, Relaid, Spread,
    Var, Write, accesses,
};

/// How a loop is shared. The fields are those of `Spread`.
pub struct Sharing {
    pub work: Var,
    pub ends_in_lanes: bool,
    pub grain: Grain,
    pub relaid: Vec<Relaid>,
    pub is_heavy: bool,
    pub merge: Option<(Combiner, Var, Var)>,
}

impl Sharing {
    pub fn by(work: Var) -> Self {
        Self {
            work,
            ends_in_lanes: false,
            grain: Grain::default(),
            relaid: Vec::new(),
            is_heavy: false,
            merge: None,
        }
    }
}

impl Lowerer<'_> {
    /// Gives `fill` one thread's part of `axes`.
    pub(super) fn spread(
        &mut self,
        b: &mut Builder<'_>,
        mut axes: Vec<Axis>,
        Sharing { work, ends_in_lanes, grain, relaid, is_heavy, merge }: Sharing,
        fill: impl FnOnce(&mut Self, &mut Builder<'_>, Vec<Axis>),
    ) {
        let cuts = axes.iter_mut().map(|axis| {
            let [part_start, part_end] = [(); 2].map(|()| b.fresh(Kind::Usize));
            let (start, end) =
                (mem::replace(&mut axis.start, part_start), mem::replace(&mut axis.end, part_end));
            Cut { start, end, part_start, part_end }
        });
        let cuts = cuts.collect();
        let body = b.nested(|b| fill(self, b, axes));
        let private = self.private_view(&body);
        b.push(Action::Spread(Box::new(Spread {
            cuts,
            work,
            ends_in_lanes,
            grain,
            private,
            relaid,
            is_heavy,
            body,
            merge,
        })));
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
