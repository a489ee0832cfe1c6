//! Decides which loops have their ends split off: those in which that turns gathers into runs.

use crate::analyse::Variability;
use crate::ir::{Action, Axis, Block, Builder, Domain, Memory, accesses, any_statement};
use crate::loops::border::Border;
use crate::loops::collapse::each_outermost;

/// Fewer iterations do not repay the passes over the two ends.
const FEWEST: usize = 12;

pub fn split_borders(b: &mut Builder<'_>, memories: &[Memory], block: Block) -> Block {
    each_outermost(b, block, &mut |b, action| {
        let Action::Par { domain: Domain::Axes(axes), body, proved } = action else {
            return b.push(action);
        };
        let gathers = |b: &Builder<'_>, axis: &Axis, body: &Block| {
            let along = Variability::along(b.variables, memories, axis.counter, &[body]);
            accesses(body).iter().filter(|(_, at, _)| along.last_step(at.vars()).is_none()).count()
        };
        let is_long =
            |axis: &&Axis| axis.literal_count(b.variables).is_none_or(|it| it > FEWEST as i128);
        let before = axes.last().filter(is_long).map_or(0, |axis| gathers(b, axis, &body));
        let may_gain =
            before > 0 && !any_statement(&body, |it| matches!(it, Action::Scratch { .. }));
        let found = may_gain.then(|| Border::find(b, &axes, &body, FEWEST)).flatten();
        match found.filter(|it| gathers(b, &it.axis, &it.body) < before) {
            Some(border) => border.apply(b, axes, body, FEWEST),
            None => b.push(Action::Par { domain: Domain::Axes(axes), body, proved }),
        }
    })
}
