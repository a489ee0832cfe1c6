//! Decides when a loop in lanes gains by taking its iterations in another order.

use super::Nest;
use super::cost::{Model, WIDTH, size, trips};
use crate::analyse::Variability;
use crate::ir::{
    Action, Axis, MemoryId, Origin, Statement, Write, accesses, any_statement, has_loops,
};
use crate::loops::jam::Jam;
use crate::loops::leading::Leading;
use crate::loops::stage::Staging;

/// With two vectors in flight, their totals take half of the fewest registers that a CPU has.
const TOGETHER: usize = 4;
/// Terms with more work than this are not limited by their loads.
const MOST_WORK: usize = 28;
/// The same for the terms of a row, of which only one is shared.
const ROW_WORK: usize = 14;
/// So few rows are streams that the hardware follows.
const FEW_ROWS: f64 = 32.0;

/// A leading reduction that goes down the columns along which the lanes run.
#[derive(Clone, Copy)]
pub struct Sweep {
    pub position: usize,
    pub rows: Axis,
    /// Whether another loop follows, which one thread would run if the others had only shared rows.
    pub is_followed: bool,
    /// A view that it goes down, and along which axis.
    pub down: (MemoryId, usize),
}

impl Model<'_> {
    fn is_plain_par(nest: &Nest<'_>) -> bool {
        nest.combiner.is_none() && !nest.ordered
    }

    /// If loads that would be gathers along `lane` can come from tiles.
    pub(super) fn staging(
        self,
        nest: &Nest<'_>,
        along: &[Variability],
        lane: usize,
    ) -> Option<Staging> {
        let is_long = |axis: &usize| trips(self.variables, &nest.axes[*axis]) >= 2.0 * WIDTH;
        if !Self::is_plain_par(nest) || !is_long(&lane) {
            return None;
        }
        (0..along.len()).filter(|row| *row != lane && is_long(row)).find_map(|row| {
            Staging::find(
                self.variables,
                self.memories,
                nest.blocks[0],
                [row, lane],
                [&along[row], &along[lane]],
            )
        })
    }

    /// An axis whose iterations load the same vectors, and differ in what all lanes share.
    pub(super) fn jam(self, nest: &Nest<'_>, lane: usize, lanes: &Variability) -> Option<Jam> {
        let body = nest.blocks[0];
        let Leading { position, reduce, .. } =
            Leading::find(self.variables, &nest.axes[lane..=lane], body)
                .filter(|_| Self::is_plain_par(nest))?;
        let is_straight = !any_statement(&reduce.elements.body, |it| {
            !it.blocks().is_empty() && !matches!(it, Action::If { .. })
        });
        if size(&body[..=position]) > MOST_WORK || !is_straight {
            return None;
        }
        let loads = accesses(&reduce.elements.body);
        let changed = |along: &Variability| {
            loads.iter().map(|(_, index, _)| along.changes(index.vars())).collect()
        };
        let in_lanes: Vec<bool> = changed(lanes);
        let axes = (0..nest.axes.len()).rev().filter(|axis| {
            let in_axis: Vec<bool> = changed(&self.along(nest, *axis));
            trips(self.variables, &nest.axes[*axis]) >= TOGETHER as f64
                && in_axis.contains(&true)
                && in_lanes.contains(&true)
                && !in_axis.iter().zip(&in_lanes).any(|(outer, inner)| *outer && *inner)
        });
        axes.filter_map(|axis| Jam::find(self.variables, nest.axes, body, [axis, TOGETHER])).next()
    }

    /// For a loop whose iterations each reduce a row with little arithmetic, and have no other loop.
    /// Memory serves several distant rows quicker than one, and their ends overlap.
    pub(super) fn jam_of_rows(self, nest: &Nest<'_>) -> Option<Jam> {
        let (body, axis) = (nest.blocks[0], nest.axes.len().checked_sub(1)?);
        let Leading { position, reduce, axes: &[columns] } =
            Leading::find(self.variables, nest.axes, body)?
        else {
            return None;
        };
        let (terms, down) = (&reduce.elements.body, self.along(nest, axis));
        let along = Variability::along(self.variables, self.memories, columns.counter, &[terms]);
        let loads = accesses(terms);
        let reads_rows = loads.iter().any(|(_, index, _)| down.changes(index.vars()))
            && loads.iter().all(|(view, index, _)| {
                self.memories[view.0].origin == Origin::Argument
                    && matches!(along.last_step(index.vars()), Some(0 | 1))
            });
        let is_light = size(&body[..=position]) <= ROW_WORK
            && accesses(&body[..position]).is_empty()
            && !any_statement(terms, |it| !it.blocks().is_empty())
            && !has_loops(&body[position + 1..]);
        // A lane would take one byte, where a row alone takes four to each.
        let is_of_bytes =
            loads.len() > 1 && loads.iter().all(|(view, ..)| self.memories[view.0].is_narrow);
        let is_large = trips(self.variables, &nest.axes[axis]) > FEW_ROWS
            && trips(self.variables, &columns) >= WIDTH;
        let pays = Self::is_plain_par(nest) && reads_rows && is_light && is_large && !is_of_bytes;
        let jam = Jam::find(self.variables, nest.axes, body, [axis, TOGETHER]).filter(|_| pays)?;
        Some(Jam { is_spread: true, ..jam })
    }

    /// For a loop whose iterations each run along a row of `views`: the axis of each that this loop goes along.
    pub(super) fn swaps(
        self,
        nest: &Nest<'_>,
        views: &[MemoryId],
    ) -> Option<Vec<(MemoryId, usize)>> {
        let (body, columns) =
            (nest.blocks[0], nest.axes.len().checked_sub(1).filter(|_| Self::is_plain_par(nest))?);
        let is_line = |one: &[Statement]| {
            Nest::of(&one[0].action)
                .is_some_and(|it| it.axes.len() == 1 && !it.blocks.iter().any(|it| has_loops(it)))
        };
        let has_scratch = any_statement(body, |it| matches!(it, Action::Scratch { .. }));
        if has_scratch || !body.chunks(1).filter(|it| has_loops(it)).all(is_line) {
            return None;
        }
        let (across, mut swaps) = (self.along(nest, columns), Vec::new());
        for (view, index, how) in
            accesses(body).into_iter().filter(|(view, ..)| views.contains(view))
        {
            let Some(axis) = index.vars().iter().position(|it| across.changes(&[*it])) else {
                continue;
            };
            let is_crosswise = across.step(index.vars()[axis]) == Some(1)
                && axis + 1 < index.vars().len()
                && !across.changes(&index.vars()[axis + 1..])
                && self.memories[view.0].origin == Origin::Argument
                && matches!(how, None | Some(Write::Plain));
            if !is_crosswise || swaps.iter().any(|(it, other)| *it == view && *other != axis) {
                return None;
            }
            swaps.extend((!swaps.contains(&(view, axis))).then_some((view, axis)));
        }
        Some(swaps)
    }

    pub(super) fn sweep(self, nest: &Nest<'_>, lane: usize, lanes: &Variability) -> Option<Sweep> {
        let body = nest.blocks[0];
        let Leading { position, reduce, axes: &[rows] } =
            Leading::find(self.variables, &nest.axes[lane..=lane], body)
                .filter(|_| nest.combiner.is_none())?
        else {
            return None;
        };
        let down = Variability::along(
            self.variables,
            self.memories,
            rows.counter,
            &[&reduce.elements.body],
        );
        let down = accesses(&reduce.elements.body).into_iter().find_map(|(view, index, _)| {
            let axis = index.vars().iter().position(|it| down.changes(&[*it]))?;
            let goes_down = self.memories[view.0].origin == Origin::Argument
                && lanes.last_step(index.vars()) == Some(1)
                && down.last_step(index.vars()).is_none();
            goes_down.then_some((view, axis))
        })?;
        let is_followed = has_loops(&body[position + 1..]);
        // Terms with loops of their own take long enough for memory to keep up.
        (trips(self.variables, &rows) > FEW_ROWS && !has_loops(&reduce.elements.body))
            .then_some(Sweep { position, rows, is_followed, down })
    }
}
