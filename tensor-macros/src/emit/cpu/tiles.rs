//! Emits the operations on whole tiles.

use proc_macro2::TokenStream;

use super::Emitter;
use crate::emit::names::{self, code};
use crate::ir::{Block, Point, Product, Strips, TileOp};

impl Emitter<'_> {
    pub(super) fn tiles(&mut self, op: &TileOp, body: &Block) -> TokenStream {
        match op {
            TileOp::Fill { tile, live, is_operand } => {
                let (tile, body) = (names::memory(*tile), self.block(body));
                let live = live
                    .map(|count| if self.region.is_some() { code!(0) } else { self.single(count) });
                let clear = if *is_operand { code!(clear_operand) } else { code!(clear_tile) };
                code!(cx.#clear(#tile, [#(#live),*]); #body)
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
                let Product { total, operands, sizes, live, strips, .. } = &**product;
                let strips = strips.map_or(code!(__rt::None), |strips| self.strips(strips, body));
                let operands = operands.map(|(tile, transposed)| {
                    let tile = names::memory(tile);
                    code!(__rt::Operand::<_, #transposed>(#tile))
                });
                let (total, live, site) =
                    (names::memory(*total), live.map(|count| self.name(count)), self.site(""));
                code!(at self.span => cx.multiply::<_, _, _, #(#sizes,)* _, _>(l, #total, (#(#operands),*), [#(#live),*], #strips, #site)?;)
            }
        }
    }

    fn strips(&mut self, Strips { rows, column }: Strips, load: &Block) -> TokenStream {
        self.explain("the left operand is loaded strip by strip, as the product uses it");
        let source = [0usize, 1]
            .map(|row| self.source(load, &[(rows.counter, code!(#row)), (column, code!(0usize))]));
        let (start, end, load, inline) =
            (self.name(rows.start), self.name(rows.end), self.block(load), names::inline());
        code!(__rt::Some(__rt::Strips {
            load: &|#start, #end| __rt::Lanes::enter(l, #inline move || { #load __rt::Some(()) }),
            source: [#(#source),*],
        }))
    }
}
