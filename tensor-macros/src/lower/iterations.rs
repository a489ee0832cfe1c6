//! The iterations of a `Par` or a `Reduce`, and the serial loops that run them.

use std::mem;

use crate::ir::{Axis, Block, Builder, Combiner, MemoryId, Renaming, Var};
use crate::loops::accumulate::{accumulate, combine_into};
use crate::loops::serial::{Purpose, nest, serialise, unless_empty};

/// The iterations of a construct, over axes that are written out.
#[derive(Clone)]
pub struct Loops {
    pub axes: Vec<Axis>,
    /// Runs inside all but the last axis.
    pub setup: Block,
    pub body: Block,
    pub ordered: bool,
    /// What a reduction combines, and the value of each iteration.
    pub fold: Option<(Combiner, Var)>,
    /// The views of generic rank that have the loop's shape, and that only its point reaches.
    pub fused: Vec<MemoryId>,
}

impl Loops {
    pub fn copy(&self, b: &mut Builder<'_>) -> Self {
        let names = &mut Renaming::default();
        let axes = self
            .axes
            .iter()
            .map(|it| Axis { counter: names.fresh(b.variables, it.counter), ..*it });
        let (axes, setup) = (axes.collect(), b.copy(&self.setup, names));
        let body = b.copy(&self.body, names);
        let fold = self.fold.clone().map(|(combiner, value)| (combiner, names.of(value)));
        Self { axes, setup, body, fold, ordered: self.ordered, fused: self.fused.clone() }
    }

    /// Writes the loops round the last axis, and leaves that one to `inner`, with the total to add to.
    pub fn around(
        self,
        b: &mut Builder<'_>,
        total: Option<Var>,
        inner: impl FnOnce(&mut Builder<'_>, Option<Axis>, Block, Option<Var>),
    ) {
        let Self { axes, setup, body, fold, .. } = self;
        let outer = &axes[..axes.len().saturating_sub(1)];
        let mut rest = Some(|b: &mut Builder<'_>, total| {
            b.extend(setup);
            inner(b, axes.last().copied(), body, total);
        });
        let mut step = |b: &mut Builder<'_>, totals: &[Var]| {
            rest.take().expect("it runs once")(b, totals.first().copied())
        };
        unless_empty(b, &axes, |b| match fold.zip(total) {
            Some(((combiner, _), total)) => accumulate(b, outer, &combiner, &[total], &mut step),
            None => {
                let body = b.nested(|b| step(b, &[]));
                nest(b, outer, body);
            }
        });
    }

    /// Runs them one at a time. Its body must have been lowered.
    pub fn in_order(self, b: &mut Builder<'_>, total: Option<Var>) {
        let fold = self.fold.clone();
        self.around(b, total, |b, last, mut body, total| match fold.zip(total) {
            Some(((combiner, value), total)) => {
                accumulate(b, last.as_slice(), &combiner, &[total], &mut |b, totals| {
                    b.extend(mem::take(&mut body));
                    combine_into(b, &combiner, totals[0], value);
                })
            }
            None => nest(b, last.as_slice(), body),
        });
    }

    pub fn serially(mut self, b: &mut Builder<'_>, total: Option<Var>, purpose: Purpose) {
        self.body = serialise(b, self.body, purpose);
        self.in_order(b, total);
    }

    /// For a sole axis that is too short for a sum to drift.
    pub fn briefly(self, b: &mut Builder<'_>, total: Option<Var>) {
        let body = serialise(b, self.body, Purpose::Speed);
        b.repeat(self.axes[0], |b| {
            b.extend(body);
            if let Some(((combiner, value), total)) = self.fold.zip(total) {
                combine_into(b, &combiner, total, value);
            }
        });
    }
}
