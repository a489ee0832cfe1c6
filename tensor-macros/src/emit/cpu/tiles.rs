//! Emits the operations on whole tiles.

use proc_macro2::TokenStream;

use super::Emitter;
use crate::emit::names::{self, Width, code};
use crate::ir::{Block, Point, Product, Strips, TileOp, Var, Window};

impl Emitter<'_> {
    pub(super) fn tiles(&mut self, op: &TileOp, body: &Block) -> TokenStream {
        match op {
            TileOp::Fill { tile, live, is_operand, window } => {
                let tile = names::memory(*tile);
                let body = match window {
                    Some(window) => {
                        let may_lack = self.is_passed(window.source) || window.widens;
                        let otherwise = may_lack.then(|| self.block(body));
                        let window = self.tile_window(window, *live);
                        code!(if let __rt::Some(window) = #window { cx.fill_tile(l, #tile, window); } else { #otherwise })
                    }
                    None => self.block(body),
                };
                let live = live
                    .map(|count| if self.region.is_some() { code!(0) } else { self.name(count) });
                let clear = if *is_operand { code!(clear_operand) } else { code!(clear_tile) };
                code!(cx.#clear(#tile, [#(#live),*]); #body)
            }
            TileOp::Transpose { tile, window, live } => {
                self.note("StagedTranspose");
                let (tile, window) = (names::memory(*tile), self.tile_window(window, *live));
                code!(if let __rt::Some(window) = #window { cx.fill_tile(l, #tile, window); })
            }
            TileOp::Multiply(_) if self.region.is_some() || self.watching.is_some() => {
                self.block(body)
            }
            TileOp::Multiply(product) => {
                let Product { total, operands, sizes, live, strips, window, .. } = &**product;
                let strips = strips.map_or(code!(__rt::None), |strips| self.strips(strips, body));
                let window = window.as_ref().map_or(code!(__rt::None), |(window, live)| {
                    self.note("OperandInPlace");
                    self.tile_window(window, *live)
                });
                let operands = operands.map(|(tile, transposed)| {
                    let tile = names::memory(tile);
                    code!(__rt::Operand::<_, #transposed>(#tile))
                });
                let (total, live, site) =
                    (names::memory(*total), live.map(|count| self.name(count)), self.site(""));
                code!(at self.span => cx.multiply::<_, _, _, #(#sizes,)* _, _>(l, #total, (#(#operands),*), [#(#live),*], (#strips, #window), #site)?;)
            }
        }
    }

    fn tile_window(&self, window: &Window, live: [Var; 2]) -> TokenStream {
        let view = self.window(window, &self.point(&Point::Axes(live.into()), false));
        if window.widens { code!(__rt::if_same_type(#view)) } else { view }
    }

    /// An `Option` of the window as a view of this shape.
    pub(super) fn window(
        &self,
        Window { source, corner, axes, .. }: &Window,
        shape: &TokenStream,
    ) -> TokenStream {
        // The corner of an empty window may be anywhere.
        let corner = corner.iter().map(|terms| {
            let terms = terms.iter().map(|term| self.name(*term));
            code!(0usize #(.wrapping_add(#terms))*)
        });
        let arguments = code!([#(#corner),*], [#(#axes),*], #shape);
        let (view, passed) =
            (names::memory(*source), names::accessor(*source, "window", Width::Single));
        if self.is_passed(*source) {
            code!(#passed.map(|view| view.window(#arguments)))
        } else {
            code!(__rt::Some(#view.window(#arguments)))
        }
    }

    fn strips(&mut self, Strips { rows, column }: Strips, load: &Block) -> TokenStream {
        self.note("OperandInStrips");
        let source = [0usize, 1]
            .map(|row| self.source(load, &[(rows.counter, code!(#row)), (column, code!(0usize))]));
        let (start, end, load, inline) = (
            self.name(rows.start),
            self.name(rows.end),
            self.in_closure(|e| e.block(load)),
            names::inline(),
        );
        code!(__rt::Some(__rt::Strips {
            load: &|#start, #end| __rt::Lanes::enter(l, #inline move || { #load __rt::Some(()) }),
            source: [#(#source),*],
        }))
    }
}
