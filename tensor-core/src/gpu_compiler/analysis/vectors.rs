//! Finds the views whose elements can move up to 16 bytes at a time.
//!
//! A buffer is bound with one type, so a view moves as vectors only if every access to its buffer
//! can. Either a unit takes several consecutive points of a loop, or the view is read as tiles.

use std::collections::BTreeMap;

use super::Argument;
use super::{Mapping, Team};
use crate::element::Scalar;
use crate::gpu_compiler::capabilities::Capabilities;
use crate::gpu_compiler::plan::walk::{self, Effects};
use crate::gpu_compiler::plan::{Stage, known};
use crate::program::{Address, Axis, Block, Operand, Primitive, Statement, Var};

const VECTOR_BYTES: usize = 16;
/// A loop's body is repeated for each lane, up to about this many statements.
const MOST_UNROLLED: usize = 2048;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Vectors {
    /// How many consecutive points of each of `loops` a unit takes at once.
    pub width: usize,
    /// Loops are named by the counter in which those points differ.
    pub loops: Vec<Var>,
    /// For each view, how many elements one access moves.
    pub views: Vec<usize>,
    /// The views whose tiles a copy engine could load.
    pub for_engine: Vec<usize>,
}

impl Vectors {
    pub fn none(views: usize) -> Self {
        Self { width: 1, loops: Vec::new(), views: vec![1; views], for_engine: Vec::new() }
    }

    /// How many values of `counter` a unit takes at once.
    pub fn width_along(&self, counter: Var) -> usize {
        if self.loops.contains(&counter) { self.width } else { 1 }
    }

    pub fn choose(
        stage: &Stage,
        (mapping, device): (&Mapping, &Capabilities),
        (views, inputs): (&[Argument<'_>], &[Scalar]),
        may_fault: bool,
    ) -> Self {
        let divisors = Divisors::of(stage, inputs);
        let search = Search { stage, mapping, views, divisors, may_fault };
        let in_loops = [16, 8, 4, 2].into_iter().find_map(|width| search.in_loops(width));
        let mut vectors = in_loops.unwrap_or_else(|| Self::none(views.len()));
        for view in search.views_where(|view, statement| search.is_aligned_tile(view, statement)) {
            vectors.views[view] = VECTOR_BYTES / views[view].ty.size();
        }
        if device.copies_tiles {
            vectors.for_engine =
                search.views_where(|view, it| search.suits_engine(view, it, inputs));
        }
        vectors
    }
}

/// For each variable, a power of two up to 16 that divides all its values.
struct Divisors(Vec<u64>);

impl Divisors {
    fn of(stage: &Stage, inputs: &[Scalar]) -> Self {
        let mut divisors = Self(vec![1; stage.variables.len()]);
        for (position, &input) in inputs.iter().enumerate() {
            divisors.0[position] = divisors.get(Operand::Constant(input));
        }
        divisors.counters(&stage.axes);
        walk::visit(&stage.body, &mut |statement| {
            divisors.counters(walk::axes(statement).unwrap_or_default());
            let Statement::Let { to, op, inputs, .. } = statement else { return };
            if !stage.variables[to.0].is_index() {
                return;
            }
            use Primitive as P;
            let input = |position: usize| divisors.get(inputs[position]);
            divisors.0[to.0] = match op {
                P::Add | P::Sub | P::CheckedAdd | P::CheckedSub | P::Min | P::Max | P::Rem => {
                    input(0).min(input(1))
                }
                P::Mul | P::CheckedMul => (input(0) * input(1)).min(16),
                P::Select => input(1).min(input(2)),
                _ => 1,
            };
        });
        divisors
    }

    fn counters(&mut self, axes: &[Axis]) {
        for axis in axes {
            self.0[axis.counter.0] = self.get(axis.start).min(self.get(axis.step));
        }
    }

    fn get(&self, operand: Operand) -> u64 {
        match operand {
            Operand::Var(var) => self.0[var.0],
            Operand::Constant(value) => 1 << value.raw.trailing_zeros().min(4),
        }
    }

    fn divides(&self, width: usize, operand: Operand) -> bool {
        self.get(operand) >= width as u64
    }
}

/// How a value differs among the points that a unit takes at once.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Lanes {
    Same,
    /// It counts up by one from a multiple of the width.
    Counting,
    Any,
}

/// A loop whose points could be taken several at once.
struct Candidate<'a> {
    counter: Var,
    blocks: Vec<&'a Block>,
    /// The accesses that could move a vector.
    aligned: Vec<&'a Statement>,
}

struct Search<'a> {
    stage: &'a Stage,
    mapping: &'a Mapping,
    views: &'a [Argument<'a>],
    divisors: Divisors,
    may_fault: bool,
}

fn view_of(statement: &Statement) -> Option<usize> {
    match (statement, walk::address(statement)) {
        (&Statement::LoadTile { view, .. }, _) | (_, Some(&Address::View { view, .. })) => {
            Some(view)
        }
        _ => None,
    }
}

impl<'a> Search<'a> {
    /// The views for whose buffers every access passes `test`.
    fn views_where(&self, test: impl Fn(usize, &Statement) -> bool) -> Vec<usize> {
        let (owners, mut views) = (&self.mapping.owners, self.stage.views().collect::<Vec<_>>());
        walk::visit(&self.stage.body, &mut |statement| {
            if let Some(failed) = view_of(statement).filter(|&view| !test(view, statement)) {
                views.retain(|&view| owners[view] != owners[failed]);
            }
        });
        views
    }

    /// Whether the view's vectors along `axis` start at multiples of their size.
    fn is_aligned(&self, view: usize, axis: usize, width: usize) -> bool {
        let Argument { offset, shape, strides, .. } = self.views[view];
        let suits = |(other, &stride): (usize, &isize)| match other == axis {
            true => stride == 1,
            false => shape[other] == 1 || stride % width as isize == 0,
        };
        offset % width == 0 && strides.iter().enumerate().all(suits)
    }

    /// Each vector must lie wholly inside the view or wholly outside it.
    fn is_aligned_tile(&self, view: usize, statement: &Statement) -> bool {
        let Statement::LoadTile { origin, ends, shape, .. } = statement else { return false };
        let (side, width) =
            (self.mapping.dense_side(view), VECTOR_BYTES / self.views[view].ty.size());
        let axis = origin.len() - 2 + side;
        self.is_aligned(view, axis, width)
            && shape[side] % width == 0
            && [origin[axis], ends[axis]].into_iter().all(|it| self.divisors.divides(width, it))
    }

    /// A copy engine takes aligned row-major views that are not empty, with `i32` coordinates.
    fn suits_engine(&self, view: usize, statement: &Statement, inputs: &[Scalar]) -> bool {
        let Statement::LoadTile { ends, .. } = statement else { return false };
        let is_inside = |(&end, &extent): (&Operand, &usize)| {
            known(end, inputs).is_some_and(|end| (1..=extent.min(1 << 30) as u64).contains(&end))
        };
        self.is_aligned_tile(view, statement)
            && self.mapping.dense_side(view) == 1
            && ends.len() <= 5
            && nested_strides(self.views[view]).is_some()
            && ends.iter().zip(self.views[view].shape).all(is_inside)
    }

    fn in_loops(&self, width: usize) -> Option<Vectors> {
        let stage = self.stage;
        let mut candidates = Vec::new();
        if self.mapping.team == Team::Unit {
            candidates.extend(self.candidate(&stage.axes, (vec![&stage.body], &[]), false, width));
        } else {
            walk::visit_serial(&stage.body, &mut |statement| {
                let (blocks, totals, ordered) = match statement {
                    Statement::Par { body, .. } => (vec![body], &[][..], false),
                    Statement::Reduce { elements, ordered, .. } => {
                        (vec![&elements.body], &[][..], *ordered)
                    }
                    Statement::Scan { elements, totals, body, .. } => {
                        (vec![&elements.body, body], &totals[..], true)
                    }
                    _ => return,
                };
                let axes = walk::axes(statement).unwrap_or_default();
                candidates.extend(self.candidate(axes, (blocks, totals), ordered, width));
            });
        }
        let moved = self.views_where(|_, statement| {
            candidates.iter().flat_map(|it| &it.aligned).any(|&it| std::ptr::eq(it, statement))
        });
        let is_moved =
            |statement: &Statement| view_of(statement).is_some_and(|it| moved.contains(&it));
        candidates.retain(|candidate| candidate.aligned.iter().any(|it| is_moved(it)));

        // Single stores a vector apart would cost more than the vectors gain.
        let mut stores_singly = false;
        for block in candidates.iter().flat_map(|it| &it.blocks) {
            walk::visit(block, &mut |it| {
                stores_singly |= matches!(it, Statement::Store { to: Address::View { .. }, .. })
                    && !is_moved(it);
            });
        }
        let fits = |&view: &usize| {
            (size_of::<u32>()..=VECTOR_BYTES).contains(&(self.views[view].ty.size() * width))
        };
        (!moved.is_empty() && !stores_singly && moved.iter().all(fits)).then(|| Vectors {
            width,
            for_engine: Vec::new(),
            loops: candidates.iter().map(|it| it.counter).collect(),
            views: (0..self.views.len())
                .map(|it| if moved.contains(&it) { width } else { 1 })
                .collect(),
        })
    }

    fn candidate(
        &self,
        axes: &[Axis],
        (blocks, totals): (Vec<&'a Block>, &[Var]),
        ordered: bool,
        width: usize,
    ) -> Option<Candidate<'a>> {
        let axis =
            if ordered { axes.last()? } else { &axes[*self.mapping.arrange(axes).last()?] };
        let mut statements = 0;
        blocks.iter().for_each(|block| walk::visit(block, &mut |_| statements += 1));
        let is_flat = |block: &&Block| {
            let effects = Effects::of(block);
            !(effects.parallel || effects.loops)
        };
        let allowed = matches!(axis.step, Operand::Constant(step) if step.raw == 1)
            && [axis.start, axis.end].into_iter().all(|it| self.divisors.divides(width, it))
            && statements * width <= MOST_UNROLLED
            && blocks.iter().all(is_flat);
        if !allowed {
            return None;
        }
        let mut lanes: BTreeMap<_, _> = totals.iter().map(|&var| (var, Lanes::Any)).collect();
        lanes.insert(axis.counter, Lanes::Counting);
        let mut aligned = Vec::new();
        for block in &blocks {
            walk::visit(block, &mut |statement| self.follow(statement, width, &mut lanes));
            aligned.extend(block.iter().filter(|it| self.moves_vector(it, width, &lanes)));
        }
        // Elements wait in registers between the load and the store, so none may have two names.
        let accesses = aligned.clone();
        aligned.retain(|&one| {
            let is_written =
                view_of(one).is_some_and(|it| self.stage.effects.views_written.contains(&it));
            let agrees = |&other: &&Statement| {
                view_of(other) != view_of(one) || walk::address(other) == walk::address(one)
            };
            !is_written || accesses.iter().all(agrees)
        });
        Some(Candidate { counter: axis.counter, blocks, aligned })
    }

    /// Variables from outside the loop are not in `lanes`.
    fn follow(&self, statement: &Statement, width: usize, lanes: &mut BTreeMap<Var, Lanes>) {
        use Primitive as P;
        let of = |operand: Operand| lanes_of(lanes, operand);
        let is_step = |it: Operand| of(it) == Lanes::Same && self.divisors.divides(width, it);
        let is_shift = |a: Operand, b: Operand| of(a) == Lanes::Counting && is_step(b);
        let found = match statement {
            Statement::Let { .. } | Statement::Load { from: Address::View { .. }, .. }
                if walk::reads(statement).all(|var| of(Operand::Var(var)) == Lanes::Same) =>
            {
                Lanes::Same
            }
            Statement::Let { op, inputs, .. } => match (op, &inputs[..]) {
                (P::Add | P::CheckedAdd, &[a, b]) if is_shift(a, b) || is_shift(b, a) => {
                    Lanes::Counting
                }
                (P::Sub | P::CheckedSub | P::Rem, &[a, b]) if is_shift(a, b) => Lanes::Counting,
                (P::Div, &[a, b]) if is_shift(a, b) => Lanes::Same,
                _ => Lanes::Any,
            },
            _ => Lanes::Any,
        };
        lanes.extend(walk::definitions(statement).into_iter().map(|var| (var, found)));
    }

    fn moves_vector(
        &self,
        statement: &Statement,
        width: usize,
        lanes: &BTreeMap<Var, Lanes>,
    ) -> bool {
        let (Statement::Load { from: Address::View { view, index }, .. }
        | Statement::Store { to: Address::View { view, index }, .. }) = statement
        else {
            return false;
        };
        let mut varying =
            (0..index.len()).filter(|&axis| lanes_of(lanes, index[axis]) != Lanes::Same);
        let (Some(axis), None) = (varying.next(), varying.next()) else { return false };
        // Only the first lane's index has been checked when the vector is read.
        lanes_of(lanes, index[axis]) == Lanes::Counting
            && self.is_aligned(*view, axis, width)
            && (!self.may_fault || self.views[*view].shape[axis].is_multiple_of(width))
    }
}

/// The strides of a view in which each axis spans the next. An axis of extent 1 is given one.
pub fn nested_strides(Argument { shape, strides, .. }: Argument<'_>) -> Option<Vec<usize>> {
    let (mut nested, mut span) = (vec![1; shape.len()], *shape.last()?);
    for axis in (0..shape.len() - 1).rev() {
        nested[axis] = match shape[axis] {
            1 => span.checked_next_multiple_of(VECTOR_BYTES)?,
            _ => usize::try_from(strides[axis]).ok().filter(|&stride| stride >= span)?,
        };
        span = nested[axis].checked_mul(shape[axis]).filter(|&span| span < 1 << 36)?;
    }
    Some(nested)
}

fn lanes_of(lanes: &BTreeMap<Var, Lanes>, operand: Operand) -> Lanes {
    walk::variable(operand).and_then(|var| lanes.get(&var)).copied().unwrap_or(Lanes::Same)
}
