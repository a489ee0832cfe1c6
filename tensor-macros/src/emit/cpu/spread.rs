//! Emits a loop that threads share.

use proc_macro2::TokenStream;

use super::{Emitter, Uniform};
use crate::emit::names::{self, Width, code};
use crate::ir::{Relaid, Spread, Var};

impl Emitter<'_> {
    pub(super) fn spread(
        &mut self,
        Spread { cuts, work, ends_in_lanes, grain, private, relaid, is_heavy, body, merge }: &Spread,
    ) -> TokenStream {
        let range = |ends: [Var; 2]| {
            let [start, end] = ends.map(|var| self.name(var));
            code!((#start, #end))
        };
        let whole: Vec<_> = cuts.iter().map(|cut| range([cut.start, cut.end])).collect();
        let part: Vec<_> = cuts.iter().map(|cut| range([cut.part_start, cut.part_end])).collect();
        self.explain("threads share this loop, if it has enough work");
        let outer = std::mem::replace(&mut self.private, *private);
        let (work, body) = (self.name(*work), self.in_closure(|e| e.block(body)));
        self.private = outer;
        let value = merge.as_ref().map_or(code!(()), |(_, value, _)| self.name(*value));
        let (inline, packed) = (names::inline(), self.packed.iter().map(|it| names::memory(*it)));
        // A closure's copy of a view does not know its constant stride.
        let body = code!(#(let #packed = #packed.with_unit_stride();)* #body);
        let mut run = code!(__rt::Lanes::enter(l, #inline move || { let updater = cx.updater(); #body __rt::Some(#value) }));
        if let Some(view) = private.map(names::memory) {
            run = code!(cx.with_private_sums(#view, [#(#part),*], #work, &|cx, #view| #run));
        }
        let views: Vec<_> = relaid.iter().map(|it| names::memory(it.view)).collect();
        let are_dense = code!(true #(&& #views.is_packed([]))*);
        if !relaid.is_empty() {
            let positions = 0..relaid.len();
            let described =
                relaid.iter().zip(&views).map(|(Relaid { cuts, is_written, .. }, view)| {
                    let cuts = cuts
                        .as_ref()
                        .map_or(code!(__rt::None), |cuts| code!(__rt::Some(&[#(#cuts),*])));
                    code!(#view.relaid(#cuts, #is_written))
                });
            run = code!({
                let views = if #are_dense { __rt::None } else { __rt::Some(&[#(#described),*] as &[_]) };
                let blocks = &mut cx.blocks([[#(#whole),*], [#(#part),*]], [#ends_in_lanes, #is_heavy], #work, views);
                while let __rt::Some([#(#part),*]) = blocks.next_block() {
                    #(let #views = (&*blocks).view(#positions, #views);)*
                    #run?;
                }
                __rt::Some(())
            });
        }
        let (preferred, inner_parts) =
            (grain.preferred_len, grain.inner_parts.map_or(code!(0), |it| self.name(it)));
        let grain = code!(__rt::Grain { is_lanes: #ends_in_lanes, preferred: #preferred, inner_parts: #inner_parts, is_relaid: !(#are_dense) });
        let arguments = code!([#(#whole),*], #work, #grain, &|cx, [#(#part),*]| #run);
        let Some((combiner, _, merged)) = merge else {
            return code!(cx.spread(#arguments)?;);
        };
        let (identity, combine) =
            (self.name(combiner.identity), self.lambda(&combiner.combine, Width::Single, None));
        self.define(*merged, code!(cx.spread_and_merge(#identity, #arguments, #combine)?), Uniform)
    }
}
