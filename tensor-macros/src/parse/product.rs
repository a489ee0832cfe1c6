//! `mma`: the loops that say what it does, and the operation that lets a device do better.

use syn::Expr as Source;

use super::tile::{memory_of, tile_of};
use super::value::Val;
use super::view::{Backing, View};
use super::{Parsed, Parser};
use crate::ir::{Action, Axis, Expr, Kind, MemoryId, Op, Origin, Point, Product, TileOp, Write};

impl Parser<'_> {
    /// The scratch memory behind a tile, and whether the tile is its transpose.
    pub(super) fn stored(&self, tile: &View) -> Option<(MemoryId, bool)> {
        match &tile.backing {
            Backing::Memory(memory) => {
                (self.memories[memory.0].origin == Origin::Tile).then_some((*memory, false))
            }
            Backing::Derived { parent, .. } => {
                self.stored(parent).map(|(memory, transposed)| (memory, !transposed))
            }
            _ => None,
        }
    }

    pub(super) fn multiply(
        &mut self,
        target: &View,
        operands: [&Source; 2],
        call: &syn::ExprMethodCall,
    ) -> Parsed<Val> {
        self.require_writable(target, &call.receiver)?;
        let mut tiles = Vec::new();
        for (value, source) in self.eval_arguments(operands)?.into_iter().zip(operands) {
            let tile = self.as_tile(value, source)?;
            let is_usable = self
                .stored(&tile)
                .is_some_and(|(memory, _)| Some((memory, false)) != self.stored(target));
            tiles.push(if is_usable { (*tile).clone() } else { self.copied(&tile)? });
        }
        let (left, right) = (&tiles[0], &tiles[1]);
        for pair in [[(target, 0), (left, 0)], [(target, 1), (right, 1)], [(left, 1), (right, 0)]] {
            self.require_same_size(pair);
        }
        // A helper reaches its caller's tile only through functions.
        let is_own = self.stored(target).is_some_and(|(_, transposed)| !transposed);
        let total = if is_own { target.clone() } else { self.copied(target)? };
        let ([rows, left_depth], [right_depth, columns]) =
            (tile_of(left).live, tile_of(right).live);
        let depth = self.b.op(Op::Min, &[left_depth, right_depth]);
        let (body, multiplied) = self.sourced(call, |p| {
            p.inner(|p| {
                p.each_element(&total, [rows, columns], |p, index| {
                    let along = p.b.axis_below(depth);
                    p.add_products(&total, [left, right], index, along)
                })
            })
        });
        multiplied?;
        let [m, n] = tile_of(target).sizes.clone();
        let product = Product {
            total: memory_of(&total),
            operands: [left, right]
                .map(|tile| self.stored(tile).expect("it was copied if it was not")),
            sizes: [m, n, tile_of(left).sizes[1].clone()],
            live: [rows, columns, depth],
            tf32: call.method == "mma_tf32",
            strips: None,
            window: None,
        };
        self.b.push(Action::Tiles { op: TileOp::Multiply(Box::new(product)), body });
        if !is_own {
            self.assign_tile(target, &total, &call.receiver)?;
        }
        Ok(Val::UNIT)
    }

    fn add_products(
        &mut self,
        total: &View,
        [left, right]: [&View; 2],
        index: &Point,
        along: Axis,
    ) -> Parsed<()> {
        let initial = self.element_of(total, index)?;
        // The products are summed apart from the total, as on every device, so that a long loop drifts less.
        let (sum, zero) = (self.b.mutable(initial), self.b.define(Kind::Unknown, Expr::Blank));
        self.b.assign(sum, zero);
        let (body, added) = self.inner(|p| {
            let a = p.element_of(left, &Point::Axes(vec![index.vars()[0], along.counter]))?;
            let b = p.element_of(right, &Point::Axes(vec![along.counter, index.vars()[1]]))?;
            let so_far = p.b.read(sum);
            let next = p.b.exact(Op::Accumulate, &[so_far, a, b]);
            p.b.assign(sum, next);
            Ok(())
        });
        self.b.push(Action::For { axis: along, body });
        let (sum, one) = (self.b.read(sum), self.b.index(1));
        let one = self.b.convert(Op::Cast, syn::parse_quote!(_), one);
        let sum = self.b.exact(Op::Accumulate, &[initial, sum, one]);
        self.store_element(total, index, (sum, None), Write::Plain);
        added
    }
}
