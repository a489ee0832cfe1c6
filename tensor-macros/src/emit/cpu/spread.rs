//! Emits a loop that threads share.

use proc_macro2::TokenStream;

use super::{Emitter, Uniform};
use crate::emit::names::{self, Width, code};
use crate::ir::{Block, MemoryId, Origin, Spread, Var, Write, accesses};

impl Emitter<'_> {
    pub(super) fn spread(
        &mut self,
        Spread { cuts, work, ends_in_lanes, grain, body, merge }: &Spread,
    ) -> TokenStream {
        let range = |ends: [Var; 2]| {
            let [start, end] = ends.map(|var| self.name(var));
            code!((#start, #end))
        };
        let whole: Vec<_> = cuts.iter().map(|cut| range([cut.start, cut.end])).collect();
        let part: Vec<_> = cuts.iter().map(|cut| range([cut.part_start, cut.part_end])).collect();
        self.explain("threads share this loop, if it has enough work");
        let (private, outer) = (self.private_view(body), self.private);
        self.private = private;
        let (work, body) = (self.name(*work), self.in_closure(|e| e.block(body)));
        self.private = outer;
        let value = merge.as_ref().map_or(code!(()), |(_, value, _)| self.single(*value));
        let inline = names::inline();
        let mut run = code!(__rt::Lanes::enter(l, #inline move || { let updater = cx.updater(); #body __rt::Some(#value) }));
        if let Some(view) = private.map(names::memory) {
            run = code!(cx.with_private_sums(#view, [#(#part),*], #work, &|cx, #view| #run));
        }
        let (preferred, inner_parts) =
            (grain.preferred_len, grain.inner_parts.map_or(code!(0), |it| self.single(it)));
        let grain = code!(__rt::Grain { is_lanes: #ends_in_lanes, preferred: #preferred, inner_parts: #inner_parts });
        let arguments = code!([#(#whole),*], #work, #grain, &|cx, [#(#part),*]| #run);
        let Some((combiner, _, merged)) = merge else {
            return code!(cx.spread(#arguments)?;);
        };
        let (identity, combine) =
            (self.name(combiner.identity), self.lambda(&combiner.combine, Width::Single, None));
        self.define(*merged, code!(cx.spread_and_merge(#identity, #arguments, #combine)?), Uniform)
    }

    /// The view of which a thread may keep its own copy: one that `body` only adds to, provided that
    /// it updates nothing else atomically.
    fn private_view(&self, body: &Block) -> Option<MemoryId> {
        let accesses = accesses(body);
        let &(view, ..) = accesses.iter().find(|(.., how)| *how == Some(Write::Add))?;
        let allows = |(memory, _, how): &(MemoryId, _, _)| {
            if *memory == view {
                *how == Some(Write::Add)
            } else {
                matches!(how, None | Some(Write::Plain))
            }
        };
        (self.function.memories[view.0].origin == Origin::Argument && accesses.iter().all(allows))
            .then_some(view)
    }
}
