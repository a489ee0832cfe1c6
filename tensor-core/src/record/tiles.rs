//! Records the loads and the products of tiles.

use std::collections::HashMap;
use std::marker::PhantomData;

use super::memory::RecordedView;
use super::node::Node;
use super::{Recorder, Symbol, index_constant};
use crate::Element;
use crate::element::{ElementType, Scalar};
use crate::program::{Address, Array, Axis, Block, Matrix, Operand, Primitive, Statement, Var};

impl Recorder {
    fn array_of<T>(&self, tile: &RecordedView<T, 2>) -> (Array, [usize; 2]) {
        let constant = |extent| match extent {
            Operand::Constant(extent) => extent.get(),
            Operand::Var(_) => unreachable!("a tile's extents are constants"),
        };
        let (Some(Node::Stored(array, _)), &[rows, columns]) =
            (tile.first().map(|it| self.node(it)), &self.flatten(&self.node(tile.shape()))[..])
        else {
            unreachable!("a tile is scratch memory with two axes");
        };
        (array, [constant(rows), constant(columns)])
    }

    /// `copy` records a `Par` over the first `live` rows and columns, or nothing. The rest is zeroed.
    pub fn fill_tile<T: Element>(
        &self,
        tile: &RecordedView<T, 2>,
        live: Symbol<[usize; 2]>,
        copy: &dyn Fn(),
    ) {
        let ((to, shape), live) = (self.array_of(tile), self.flatten(&self.node(live)));
        let (mut setup, ()) = self.nested(copy);
        let (mut axes, copy) = match setup.pop() {
            Some(Statement::Par { axes, body }) => (axes, body),
            _ => (
                self.axes(
                    &Node::Repeat(Box::new(Node::Operand(index_constant(0))), 2),
                    &self.node(tile.shape()),
                )
                .0,
                Block::new(),
            ),
        };
        setup.into_iter().for_each(|statement| self.push(statement));
        if let Some((view, origin)) = self.plain_copy(&axes, &copy) {
            let lens = std::iter::repeat_n(index_constant(1), origin.len() - 2).chain(live);
            let ends =
                origin.iter().zip(lens).map(|(start, len)| self.sum([*start, len])).collect();
            return self.push(Statement::LoadTile { to, view, origin, ends, shape });
        }
        // One loop over the whole tile, so that no barrier parts the padding from the rest.
        axes.iter_mut().zip(shape).for_each(|(axis, extent)| axis.end = index_constant(extent));
        let [row, column] = [0, 1].map(|axis| Operand::Var(axes[axis].counter));
        let (body, ()) = self.nested(|| {
            let index = self.position(row, index_constant(shape[1]), column);
            let value = Operand::Constant(Scalar { ty: T::TYPE, raw: 0 });
            let zero = Statement::Store { to: Address::Array { array: to, index }, value };
            if copy.is_empty() {
                return self.push(zero);
            }
            let inside = [[row, live[0]], [column, live[1]]]
                .map(|pair| self.primitive(Primitive::Lt, ElementType::Bool, &pair));
            let condition = self.primitive(Primitive::And, ElementType::Bool, &inside);
            self.push(Statement::If { condition, then: copy, otherwise: vec![zero] });
        });
        self.push(Statement::Par { axes, body });
    }

    fn sum(&self, terms: impl IntoIterator<Item = Operand>) -> Operand {
        let sum = terms
            .into_iter()
            .reduce(|a, b| self.primitive(Primitive::Add, ElementType::Usize, &[a, b]));
        sum.unwrap_or(index_constant(0))
    }

    /// The view and the origin, if `copy` just moves a block of its last two axes. Whether that is
    /// so shows only here, once helpers and their callers' views have been inlined.
    fn plain_copy(&self, axes: &[Axis], copy: &Block) -> Option<(usize, Vec<Operand>)> {
        // What each variable is the sum of, or `None` if it is anything else.
        let mut sums = HashMap::<Var, Option<Vec<Operand>>>::new();
        let terms = |sums: &HashMap<_, Option<_>>, operand| match operand {
            Operand::Var(var) if sums.contains_key(&var) => sums[&var].clone(),
            _ => Some(vec![operand]),
        };
        let (mut loaded, (last, rest)) = (None, copy.split_last()?);
        for statement in rest {
            match statement {
                Statement::Let { to, op, inputs, .. }
                    if matches!(op, Primitive::Add | Primitive::Mul | Primitive::Copy) =>
                {
                    let parts =
                        inputs.iter().map(|input| terms(&sums, *input)).collect::<Option<Vec<_>>>();
                    sums.insert(*to, parts.filter(|_| *op != Primitive::Mul).map(|it| it.concat()));
                }
                Statement::Load { to, from: Address::View { view, index } } if loaded.is_none() => {
                    loaded = Some((Operand::Var(*to), *view, index));
                    sums.insert(*to, None);
                }
                _ => return None,
            }
        }
        let (_, view, index) = loaded.filter(
            |(element, ..)| matches!(last, Statement::Store { value, .. } if value == element),
        )?;
        let counters = [0, 1].map(|axis| Operand::Var(axes[axis].counter));
        let leading = index.len().checked_sub(2)?;
        let origin = index.iter().enumerate().map(|(axis, coordinate)| {
            let (moving, fixed): (Vec<_>, Vec<_>) =
                terms(&sums, *coordinate)?.into_iter().partition(|it| counters.contains(it));
            (moving == axis.checked_sub(leading).map(|axis| counters[axis]).as_slice())
                .then_some(fixed)
        });
        let origin = origin.collect::<Option<Vec<_>>>()?;
        Some((view, origin.into_iter().map(|terms| self.sum(terms)).collect()))
    }

    pub fn multiplies_plainly<T: Element>(&self, _: PhantomData<T>) -> Symbol<bool> {
        self.constant(T::TYPE.multiplies_plainly())
    }

    /// Each operand comes with whether it is transposed.
    pub fn multiply<A, T>(
        &self,
        total: &RecordedView<A, 2>,
        operands: [(&RecordedView<T, 2>, bool); 2],
        live: Symbol<[usize; 3]>,
        tf32: bool,
    ) {
        let live = self.flatten(&self.node(live)).try_into().expect("it has three numbers");
        let (array, [m, n]) = self.array_of(total);
        let [(left, [_, k]), (right, _)] = operands.map(|(tile, transposed)| {
            let (array, [rows, columns]) = self.array_of(tile);
            let (strides, shape) = if transposed {
                ([1, columns], [columns, rows])
            } else {
                ([columns, 1], [rows, columns])
            };
            (Matrix { array, strides }, shape)
        });
        self.push(Statement::Mma {
            accumulator: Matrix { array, strides: [n, 1] },
            left,
            right,
            m,
            n,
            k,
            live,
            tf32,
        });
    }
}
