//! Computes a sum of products through tiles, where each factor is the same along one axis of the loop.
//!
//! Each factor is then computed once for a whole block, before any iteration of that block ends. That
//! is legal for a leading sum, since no iteration writes what another reads. No check may remain in
//! or before it, since the proof of one factor's access may rest on a check of the other's.

use super::leading::{Leading, around};
use super::slice::{needed_by, slice, with_shared_types};
use super::split::{assume_inside, part_of, parts_of};
use crate::ir::{
    Action, Axis, Block, Builder, BuiltIn, Dispatch, Domain, Expr, Kind, Memory, MemoryId, Op,
    Point, Product, Question, Renaming, Statement, TileOp, Var, Variables, accesses, any_statement,
    assigned_variables, has_loops, used_variables,
};

#[derive(Clone, Copy)]
pub struct Contraction {
    /// Of the sum in the body.
    position: usize,
    /// The axes that give the product's rows and its columns, and the factor that changes along each.
    pub axes: [usize; 2],
    factors: [Var; 2],
    pub depth: Axis,
}

/// How a device wants the blocks.
#[derive(Clone, Copy)]
pub struct Blocks {
    /// `M`, `N` and `K`.
    pub sizes: [usize; 3],
    /// Whether a launch may take fewer rows, so that each thread has a block.
    pub fits_threads: bool,
    /// A product that is shorter on any axis, or has fewer terms, stays as it was written.
    pub least: usize,
    pub fewest_terms: usize,
}

impl Contraction {
    pub fn find(
        variables: &Variables,
        memories: &[Memory],
        axes: &[Axis],
        body: &Block,
    ) -> Option<Self> {
        let Leading { position, reduce, axes: &[depth] } = Leading::find(variables, axes, body)?
        else {
            return None;
        };
        let terms = [&body[..position], &reduce.elements.body].concat();
        let operands_of = |result: Var, wanted: Op| {
            terms.iter().enumerate().find_map(|(at, it)| match &it.action {
                Action::Let {
                    var,
                    value: Expr::Op { op, operands, dispatch: Dispatch::Number, .. },
                } if (*var, *op) == (result, wanted) => Some((at, operands)),
                _ => None,
            })
        };
        let (_, product) = operands_of(reduce.elements.value, Op::Term)?;
        let (multiplication, factors) = operands_of(product[0], Op::Mul)?;
        let mut factors = [factors[0], factors[1]];
        let checks = any_statement(&terms, |it| match it {
            Action::Let {
                value: Expr::Op { operands, dispatch: Dispatch::Number, .. }, ..
            } if !variables[operands[0]].kind.is_index() => false,
            Action::Let { value: Expr::Op { dispatch, .. }, .. }
                if *dispatch != Dispatch::Number =>
            {
                false
            }
            Action::Let { value: Expr::Call { .. }, .. } => !it.only_computes(),
            other => other.may_fault(variables, memories),
        });
        let needed = needed_by(&terms, &factors);
        let drops_fault = (position..terms.len()).any(|at| {
            at != multiplication
                && !needed.contains(&at)
                && any_statement(&terms[at..=at], |it| it.may_fault(variables, memories))
        });
        let is_plain = reduce.combiner.built_in == Some(BuiltIn::Sum)
            && !has_loops(&terms)
            && !has_loops(&body[position + 1..])
            && assigned_variables(body).is_empty()
            && factors.iter().all(|it| !variables[*it].kind.is_index() && !variables[*it].mutable);
        if checks || drops_fault || !is_plain {
            return None;
        }
        let uses = factors.map(|factor| used_variables(&slice(&terms, &[factor])));
        let own_axis = |side: usize| {
            let is_own = |it: &Axis| {
                uses[side].contains_key(&it.counter) && !uses[1 - side].contains_key(&it.counter)
            };
            axes.iter().rposition(is_own)
        };
        let mut sides = [own_axis(0)?, own_axis(1)?];
        // The columns go the way that the results are stored.
        let stored = accesses(&body[position + 1..]).into_iter().find(|(.., how)| how.is_some());
        let last = stored.and_then(|(_, index, _)| index.vars().last().copied());
        let rank = |side: usize| (last == Some(axes[sides[side]].counter), sides[side]);
        if rank(0) > rank(1) {
            sides.reverse();
            factors.reverse();
        }
        Some(Self { position, axes: sides, factors, depth })
    }

    /// Appends the loop as it was, for small products and for types that `mma` widens, and the tiled one.
    pub fn apply(
        self,
        b: &mut Builder<'_>,
        memories: &mut Vec<Memory>,
        axes: Vec<Axis>,
        body: Block,
        blocks: Blocks,
    ) {
        b.note("TiledProduct");
        let (before, mut reduce, after) = around(body, self.position);
        let [of_factor, of_total] = [(); 2].map(|()| b.witness());
        let before = with_shared_types(b, before);
        reduce.elements.body = with_shared_types(b, reduce.elements.body);
        let terms = [&before[..], &reduce.elements.body].concat();
        reduce.elements.body.extend(b.nested(|b| b.same_type(of_factor, self.factors[0])));
        let (result, loaded) = (reduce.result, self.unconverted(memories, &terms));
        let after = [b.nested(|b| b.same_type(of_total, result)), after].concat();

        let mut is_worth =
            b.define(Kind::Unknown, Expr::Ask(Question::MultipliesPlainly, vec![of_factor]));
        let whole = [axes[self.axes[0]], axes[self.axes[1]], self.depth];
        let lens = whole.map(|axis| b.count(axis.start, axis.end));
        let all = lens.into_iter().reduce(|all, it| b.op(Op::SaturatingMul, &[all, it]));
        let terms_too = all.zip(Some(blocks.fewest_terms).filter(|it| *it > 0));
        for (len, least) in lens.map(|it| (it, blocks.least)).into_iter().chain(terms_too) {
            let operands = [len, b.index(least)];
            let is_long = b.op(Op::Ge, &operands);
            is_worth = b.op(Op::And, &[is_worth, is_long]);
        }
        let then = b.nested(|b| {
            let sum = b.nested(|b| b.push(Action::Reduce(Box::new(reduce))));
            let body = [&before[..], &sum, &after].concat();
            let original = Action::Par { domain: Domain::Axes(axes.clone()), body, proved: true };
            let copy = b.copy_action(original, &mut Renaming::default());
            b.push(copy);
        });
        let otherwise = b.nested(|b| {
            let (outer, sizes) = self.outer_axes(b, axes, blocks);
            let body = b.nested(|b| {
                let [rows, columns] = [0, 1].map(|side| {
                    let position = outer[outer.len() - 2 + side].counter;
                    Part::new(b, whole[side], position, sizes[side])
                });
                let total = b.tile(memories, [sizes[0], sizes[1]]);
                let live = [b.index(0); 2];
                let op = TileOp::Fill { tile: total, live, is_operand: false, window: None };
                b.push(Action::Tiles { op, body: Block::new() });
                let steps = parts_of(b, self.depth, sizes[2]);
                b.repeat(steps, |b| {
                    let depth = Part::new(b, self.depth, steps.counter, sizes[2]);
                    let operands =
                        [(0, [rows, depth]), (1, [depth, columns])].map(|(side, parts)| {
                            let factor = loaded[side];
                            (load(b, memories, parts, &slice(&terms, &[factor]), factor), false)
                        });
                    let product = Product {
                        total,
                        operands,
                        sizes: blocks.sizes.map(|size| quote::quote!(#size)),
                        live: [rows, columns, depth].map(|it| it.live),
                        tf32: false,
                        strips: None,
                        window: None,
                    };
                    b.push(Action::Tiles {
                        op: TileOp::Multiply(Box::new(product)),
                        body: Block::new(),
                    });
                });
                each_element(b, [rows, columns], |b, index, names| {
                    b.paste(&before, names);
                    let sum = b.define(b.variables[result].kind, Expr::load(total, index));
                    names.set(result, sum);
                    b.paste(&after, names);
                });
            });
            b.push(Action::Par { domain: Domain::Axes(outer), body, proved: true });
        });
        let condition = b.op(Op::Not, &[is_worth]);
        b.push(Action::If { condition, then, otherwise });
    }

    /// What goes into the tiles. `mma` converts as `as` does, and is quicker from narrow integers of one type.
    fn unconverted(self, memories: &[Memory], terms: &[Statement]) -> [Var; 2] {
        let value = |of: Var| {
            terms.iter().find_map(|it| match &it.action {
                Action::Let { var, value } if *var == of => Some(value),
                _ => None,
            })
        };
        let sources = self.factors.map(|factor| {
            let Expr::Op { op: Op::Cast, operands, dispatch: Dispatch::Number, .. } =
                value(factor)?
            else {
                return None;
            };
            let Expr::Load { memory, path, .. } = value(operands[0])? else { return None };
            let Memory { is_narrow, written_type, .. } = &memories[memory.0];
            (*is_narrow && path.is_empty())
                .then(|| (operands[0], quote::quote!(#written_type).to_string()))
        });
        match sources {
            [Some((a, of_a)), Some((b, of_b))] if of_a == of_b && !of_a.is_empty() => [a, b],
            _ => self.factors,
        }
    }

    /// The batches, and then the blocks of rows and of columns. Also gives the sizes of a block.
    fn outer_axes(
        self,
        b: &mut Builder<'_>,
        axes: Vec<Axis>,
        blocks: Blocks,
    ) -> (Vec<Axis>, [Var; 3]) {
        let ([rows, columns], mut sizes) =
            (self.axes.map(|it| axes[it]), blocks.sizes.map(|it| b.index(it)));
        let mut outer: Vec<_> =
            (0..axes.len()).filter(|it| !self.axes.contains(it)).map(|it| axes[it]).collect();
        let across = parts_of(b, columns, sizes[1]);
        if blocks.fits_threads {
            let others = outer.iter().fold(across.end, |others, axis| {
                let count = b.count(axis.start, axis.end);
                b.op(Op::SaturatingMul, &[others, count])
            });
            let [count, depth] = [rows, self.depth].map(|axis| b.count(axis.start, axis.end));
            let work = b.op(Op::SaturatingMul, &[depth, sizes[1]]);
            sizes[0] = b.define(
                Kind::Usize,
                Expr::Ask(Question::BlockRows, vec![count, others, work, sizes[0]]),
            );
        }
        outer.extend([parts_of(b, rows, sizes[0]), across]);
        (outer, sizes)
    }
}

/// The run of an axis that one side of a tile covers.
#[derive(Clone, Copy)]
struct Part {
    whole: Axis,
    start: Var,
    live: Var,
    size: Var,
}

impl Part {
    fn new(b: &mut Builder<'_>, whole: Axis, position: Var, size: Var) -> Self {
        let (Axis { start, end, .. }, _) = part_of(b, whole, position, size);
        Self { whole, start, live: b.count(start, end), size }
    }
}

/// Gives `visit` each index in the live part of a tile, and what then stands for the loop's counters.
fn each_element(
    b: &mut Builder<'_>,
    parts: [Part; 2],
    visit: impl FnOnce(&mut Builder<'_>, Point, &mut Renaming),
) {
    let axes = parts.map(|part| b.axis_below(part.live));
    let body = b.nested(|b| {
        let names = &mut Renaming::default();
        for (part, axis) in parts.into_iter().zip(axes) {
            let at = b.exact(Op::Add, &[part.start, axis.counter]);
            assume_inside(b, at, part.whole);
            names.set(part.whole.counter, at);
        }
        visit(b, Point::Axes(axes.map(|axis| axis.counter).into()), names);
    });
    b.push(Action::Par { domain: Domain::Axes(axes.into()), body, proved: true });
}

/// A new tile of the values that `code` gives `factor`.
fn load(
    b: &mut Builder<'_>,
    memories: &mut Vec<Memory>,
    parts: [Part; 2],
    code: &[Statement],
    factor: Var,
) -> MemoryId {
    let tile = b.tile(memories, parts.map(|it| it.size));
    let body = b.nested(|b| {
        each_element(b, parts, |b, index, names| {
            b.paste(code, names);
            b.push(Action::store(tile, index, names.of(factor)));
        });
    });
    let op = TileOp::Fill { tile, live: parts.map(|it| it.live), is_operand: false, window: None };
    b.push(Action::Tiles { op, body });
    tile
}
