//! What becomes of additions that can neither stay nor be gathered. The first that applies:
//!
//! - Numbers whose index comes from memory are added atomically.
//! - If some axes of the loop keep its iterations apart, a copy of the loop runs the others in order.
//! - An outermost loop runs in chunks, each in order and with sums of its own.
//! - Other numbers are added atomically, but for those of scratch memory in an inner loop.
//! - The loop runs in order.

use std::collections::HashMap;

use super::super::draft::{Writes, renamed_domain};
use super::super::forms::Form;
use super::super::prepare::in_order;
use super::super::prune::{Roots, prune};
use super::Accumulator;
use super::sites::{Loop, Route, Site, Target, edited};
use crate::ir::{
    Action, Axis, Block, Domain, Expr, Kind, MemoryId, Op, Origin, Point, Renaming, Write,
    accesses, any_statement, assigned_variables, has_loops,
};

/// Enough chunks for a GPU, as long as all their sums together have no more elements than this.
const MOST_CHUNKS: usize = 256;
const MOST_SUMS: usize = 1 << 22;
/// So that a CPU's threads have some, however large the memory.
const FEWEST_CHUNKS: usize = 2;

pub enum Way {
    Atomic,
    /// With the counters that stay parallel, and the statements that give the additions.
    Apart(Vec<crate::ir::Var>, Block),
    Chunks,
}

impl Accumulator<'_, '_> {
    /// `None` if the loop must run in order. Each target comes with whether it has atomics already.
    pub(super) fn fallbacks(
        &self,
        whole: &Loop<'_>,
        left: &[(Target, Vec<Site>, bool)],
    ) -> Option<Vec<(MemoryId, Way)>> {
        let each = left.iter().map(|(target, sites, is_atomic)| {
            let Target::Memory(memory) = *target else { return None };
            let own = &self.d.memories[memory.0];
            if !self.may_defer(whole, memory, sites) && !is_atomic {
                return None;
            }
            let is_counted = |it| {
                self.is_fixed(whole, it)
                    || self.definitions.is_bounded(self.d.b.variables, self.known, it)
            };
            let is_from_memory =
                !sites.iter().flat_map(|it| &it.forms).all(|it| it.atoms().all(is_counted));
            let only_adds = only_adds(whole, memory);
            let has_chunks =
                self.may_chunk(whole, memory) && (only_adds || sites.iter().any(|it| it.is_lent));
            let is_view = matches!(own.origin, Origin::Argument | Origin::Passed);
            let way = match self.apart(whole, memory, sites).filter(|_| only_adds) {
                _ if own.is_number
                    && (*is_atomic || is_from_memory && !sites.iter().all(|it| it.is_lent)) =>
                {
                    Way::Atomic
                }
                Some(way) => way,
                None if has_chunks => Way::Chunks,
                None if own.is_number && (is_view || self.loops == 0) => Way::Atomic,
                None => return None,
            };
            Some((memory, way))
        });
        each.collect()
    }

    fn may_chunk(&self, whole: &Loop<'_>, memory: MemoryId) -> bool {
        let extents = &self.d.memories[memory.0].extents;
        self.loops == 0
            && !self.is_helper
            && matches!((whole.domain, extents), (Domain::Axes(_), Point::Axes(_)))
    }

    /// A loop that reduces each row has that row in its cache, where a gather would read them all again.
    pub(super) fn summed_by_rows(
        &self,
        whole: &Loop<'_>,
        target: Target,
        sites: &[Site],
    ) -> Option<MemoryId> {
        let Target::Memory(memory) = target else { return None };
        let is_line = |site: &Site| {
            let Action::Par { domain, body, .. } = &whole.body[site.route[0].0].action else {
                return false;
            };
            let is_own =
                |form: &Form| domain.counters().into_iter().any(|it| *form == Form::of(it));
            !has_loops(body) && !site.is_lent && site.forms.len() == 1 && is_own(&site.forms[0])
        };
        let reduces = whole.body.iter().any(|it| matches!(it.action, Action::Reduce(_)));
        let writes_rows = whole.written.iter().any(|it| {
            !whole.declared.contains(it) && self.d.memories[it.0].extents.vars().len() > 1
        });
        let pays = reduces && writes_rows && sites.iter().all(is_line);
        (pays && self.may_chunk(whole, memory) && only_adds(whole, memory)).then_some(memory)
    }

    fn apart(&self, whole: &Loop<'_>, memory: MemoryId, sites: &[Site]) -> Option<Way> {
        let counters = self.separating(whole, &sites.iter().collect::<Vec<_>>());
        let body = prune(
            self.d.b.variables,
            whole.body,
            Roots { memories: [memory].into(), ..Roots::default() },
        );
        let is_gone = |action: &Action| match action {
            Action::Let { value: Expr::Invoke { adds, .. }, .. } => *adds,
            other => other.access().is_some_and(|(it, ..)| {
                it != memory && whole.written.contains(&it) && !whole.declared.contains(&it)
            }),
        };
        let shares_array = !assigned_variables(&body).is_empty()
            || crate::ir::used_variables(&body)
                .keys()
                .any(|it| assigned_variables(whole.body).contains(it));
        (!counters.is_empty() && !any_statement(&body, is_gone) && !shares_array)
            .then_some(Way::Apart(counters, body))
    }

    /// Writes the copies of the loop, and gives the memories that need chunks.
    pub(super) fn fall_back(
        &mut self,
        domain: &Domain,
        body: &mut Block,
        ways: Vec<(MemoryId, Way)>,
    ) -> Vec<MemoryId> {
        let mut chunked = Vec::new();
        for (memory, way) in ways {
            match way {
                Way::Atomic => self.d.make_atomic(body, memory, self.twin_types[&memory]),
                Way::Chunks => chunked.push(memory),
                Way::Apart(counters, own) => {
                    let names = &mut Renaming::default();
                    let Domain::Axes(axes) = renamed_domain(&mut self.d.b, domain, names) else {
                        unreachable!("a whole point is one counter")
                    };
                    let (parallel, serial) = axes
                        .into_iter()
                        .partition(|axis| counters.iter().any(|it| names.of(*it) == axis.counter));
                    let own = self.d.copy(&own, names, &mut HashMap::new());
                    let (own, ()) = self.d.inner(|d| in_order(d, Domain::Axes(serial), own));
                    self.learn_and_finish(Action::Par {
                        domain: Domain::Axes(parallel),
                        body: own,
                        proved: true,
                    });
                    let is_site =
                        |it: &Action| matches!(it.access(), Some((own, ..)) if own == memory);
                    *body = edited(body, &mut Route::new(), &mut |_, it| {
                        (!is_site(&it.action)).then_some(it).into_iter().collect()
                    });
                }
            }
        }
        chunked
    }

    fn learn_and_finish(&mut self, action: Action) {
        let mut block = self.d.b.nested(|b| b.push(action));
        self.definitions.learn(self.d.b.variables, &block);
        self.finish(block.remove(0).action);
    }

    pub(super) fn in_chunks(&mut self, domain: Domain, body: Block, memories: &[MemoryId]) {
        let Domain::Axes(mut axes) = domain else { unreachable!("only these have chunks") };
        let (d, first) = (&mut *self.d, axes.remove(0));
        let (count, one) = (d.count(first), d.b.index(1));
        let elements = memories.iter().fold(one, |sum, it| {
            let own = d.product(&d.memories[it.0].extents.clone());
            d.b.op(Op::SaturatingAdd, &[sum, own])
        });
        let b = &mut d.b;
        let [most_sums, fewest, most] =
            [MOST_SUMS, FEWEST_CHUNKS, MOST_CHUNKS].map(|it| b.index(it));
        let room = b.exact(Op::Div, &[most_sums, elements]);
        let room = b.op(Op::Max, &[room, fewest]);
        let wanted = b.op(Op::Min, &[room, most]);
        let len = b.exact(Op::DivCeil, &[count, wanted]);
        let len = b.op(Op::Max, &[len, one]);
        let chunks = b.exact(Op::DivCeil, &[count, len]);
        let chunk = b.axis_below(chunks);

        let partials: HashMap<_, _> = (memories.iter())
            .map(|&memory| {
                let own = d.memories[memory.0].clone();
                let extents = Point::Axes([&[chunks], own.extents.vars()].concat());
                let partial = d.scratch("partial", Origin::Scratch, extents, own.is_number);
                d.clear(partial, self.twin_types[&memory]);
                (memory, partial)
            })
            .collect();
        let body = edited(&body, &mut Route::new(), &mut |_, mut statement| {
            if let Action::Store { memory, index: Point::Axes(index), .. }
            | Action::Let {
                value: Expr::Load { memory, index: Point::Axes(index), .. }, ..
            } = &mut statement.action
                && let Some(partial) = partials.get(memory)
            {
                *memory = *partial;
                index.insert(0, chunk.counter);
            }
            vec![statement]
        });
        let (each, ()) = d.inner(|d| {
            let done = d.b.exact(Op::Mul, &[chunk.counter, len]);
            let left = d.b.op(Op::Span, &[done, count]);
            let own = d.b.op(Op::Min, &[len, left]);
            let start = d.b.exact(Op::Add, &[first.start, done]);
            let end = d.b.exact(Op::Add, &[start, own]);
            let (turn, ()) = d.inner(|d| {
                d.b.push(Action::Assume { low: first.start, gap: 0, high: first.counter });
                d.b.push(Action::Assume { low: first.counter, gap: 1, high: first.end });
                in_order(d, Domain::Axes(axes), body);
            });
            d.b.push(Action::For { axis: Axis { start, end, ..first }, body: turn });
        });
        self.definitions.axes.remove(&first.counter);
        self.twin_types.extend(
            partials
                .iter()
                .map(|(it, partial)| (*partial, self.twin_types[it]))
                .collect::<Vec<_>>(),
        );
        self.learn_and_finish(Action::Par {
            domain: Domain::Axes(vec![chunk]),
            body: each,
            proved: true,
        });
        for &memory in memories {
            let extents = self.d.memories[memory.0].extents.clone();
            self.d.each_index(&extents, |d, index| {
                let axis = Axis { counter: d.b.fresh(Kind::Usize), ..chunk };
                let (body, value) = d.inner(|d| {
                    d.load(partials[&memory], Point::Axes([&[axis.counter], index.vars()].concat()))
                });
                let value = d.sum(Domain::Axes(vec![axis]), body, value);
                d.b.push(Action::Store {
                    memory,
                    index,
                    path: Vec::new(),
                    value,
                    how: Write::Pending,
                    expected: None,
                    old: None,
                });
            });
        }
    }
}

fn only_adds(whole: &Loop<'_>, memory: MemoryId) -> bool {
    accesses(whole.body).iter().all(|it| it.0 != memory || it.2 == Some(Write::Pending))
}
