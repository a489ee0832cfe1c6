//! Emits the operations on whole tiles.

use proc_macro2::TokenStream;

use super::Emitter;
use crate::emit::names::{self, code};
use crate::ir::{Block, Point, Product, TileOp};

impl Emitter<'_> {
    pub(super) fn tiles(&mut self, op: &TileOp, body: &Block) -> TokenStream {
        match op {
            TileOp::Fill { tile, live } => {
                let (tile, body) = (names::memory(*tile), self.block(body));
                let live = live
                    .map(|count| if self.region.is_some() { code!(0) } else { self.single(count) });
                code!(cx.clear_tile(#tile, [#(#live),*]); #body)
            }
            TileOp::Transpose { tile, source, origin, across, live } => {
                self.explain("an input is transposed block by block, so that no lane gathers it");
                let first = self.pointer(*source, &Point::Axes(origin.clone()));
                let (tile, source, live) = (
                    names::memory(*tile),
                    names::memory(*source),
                    live.map(|count| self.name(count)),
                );
                code!(cx.fill_transposed(l, #tile, #first, [#source.last_stride(), #source.stride(#across)], [#(#live),*]);)
            }
            TileOp::Multiply(_) if self.region.is_some() || self.watching.is_some() => {
                self.block(body)
            }
            TileOp::Multiply(product) => {
                let Product { total, operands, sizes, live, .. } = &**product;
                let operands = operands.map(|(tile, transposed)| {
                    let tile = names::memory(tile);
                    code!(__rt::Operand::<_, #transposed>(#tile))
                });
                let (total, live, site) =
                    (names::memory(*total), live.map(|count| self.name(count)), self.site(""));
                code!(at self.span => cx.multiply::<_, _, _, #(#sizes,)* _, _>(l, #total, (#(#operands),*), [#(#live),*], #site)?;)
            }
        }
    }
}
