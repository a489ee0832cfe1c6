//! The products that make up the derivative of `mma`.

use super::draft::{Draft, Writes};
use crate::ir::{Action, Expr, MemoryId, Op, Point, Product, TileOp, Var};

impl Draft<'_> {
    /// Appends `product`, with the loops that say what it does.
    pub fn multiply(&mut self, product: Product) {
        let (total, [rows, columns, depth]) = (product.total, product.live);
        let (body, ()) = self.inner(|d| {
            d.each_index(&Point::Axes(vec![rows, columns]), |d, index| {
                let (along, [row, column]) =
                    (d.b.axis_below(depth), [0, 1].map(|at| index.vars()[at]));
                let (initial, zero) = (d.load(total, index.clone()), d.define(true, Expr::Blank));
                let sum = d.mutable(initial);
                d.b.assign(sum, zero);
                let (body, ()) = d.inner(|d| {
                    let a = d.element(product.operands[0], [row, along.counter]);
                    let b = d.element(product.operands[1], [along.counter, column]);
                    let so_far = d.read(sum);
                    let next = d.apply(Op::Accumulate, &[so_far, a, b]);
                    d.b.assign(sum, next);
                });
                d.b.push(Action::For { axis: along, body });
                let sum = d.read(sum);
                let sum = d.plus(initial, sum);
                d.b.push(Action::store(total, index, sum));
            });
        });
        self.b.push(Action::Tiles { op: TileOp::Multiply(Box::new(product)), body });
    }

    fn element(&mut self, (tile, is_transposed): (MemoryId, bool), mut index: [Var; 2]) -> Var {
        if is_transposed {
            index.reverse();
        }
        self.load(tile, Point::Axes(index.into()))
    }
}
