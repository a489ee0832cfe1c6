//! Emits the test that picks one of two versions of a loop.

use proc_macro2::TokenStream;

use super::Emitter;
use crate::emit::names::{self, code};
use crate::ir::{Action, Kind, Needs, Versions, any_statement};

impl Emitter<'_> {
    pub(super) fn versions(
        &mut self,
        Versions { needs: Needs { lanes: needs_lanes, condition, packed }, then, otherwise }: &Versions,
    ) -> TokenStream {
        let views: Vec<_> = packed.iter().map(|(view, _)| names::memory(*view)).collect();
        let extents = packed.iter().map(|(_, extents)| self.values(extents, false));
        let extents: Vec<_> = extents.map(|it| code!([#(#it),*])).collect();
        let condition = condition.map(|it| self.name(it)).into_iter();
        // rustc generates no code for a branch that it can see is never taken.
        let has_lanes = needs_lanes.then(|| code!(const { <__L as __rt::Lanes>::RUNS_KERNELS } &&));

        // A scalar loop's quick version is also the one that needs no atomics.
        let is_alone = self.private.is_some() && !needs_lanes && !packed.is_empty();
        let (is_alone, alone) = is_alone
            .then(|| (code!(&&updater.is_alone()), code!(let updater = __rt::Updater::ALONE;)))
            .unzip();

        let outer = self.packed.len();
        self.packed.extend(packed.iter().map(|(view, _)| *view));
        let (was_fallback, is_second_main) =
            (self.is_fallback, any_statement(otherwise, |it| matches!(it, Action::Lanes(_))));
        // The version for short rows has constant strides, and so gains from LLVM's vectors unless it adds floats.
        let is_short = !packed.is_empty()
            && !any_statement(then, |it| match it {
                Action::Assign { place, .. } => {
                    self.function.variables[place.var].kind == Kind::Float
                }
                other => matches!(other, Action::Lanes(_)),
            });
        self.is_fallback = was_fallback || is_second_main && !is_short;
        let then = self.block(then);
        self.packed.truncate(outer);
        self.is_fallback = was_fallback || !is_second_main;
        let otherwise = self.block(otherwise);
        self.is_fallback = was_fallback;
        code! {
            if #has_lanes true #(&& #condition)* #(&& #views.is_packed(#extents))* #is_alone {
                #alone
                #(let #views = #views.packed(#extents);)*
                #then
            } else {
                #otherwise
            }
        }
    }
}
