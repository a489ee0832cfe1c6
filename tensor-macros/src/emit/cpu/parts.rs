//! Loads and stores one part of an element, and touches no other, which another thread may be writing.

use proc_macro2::TokenStream;

use super::place::by_lane;
use super::{Emitter, Uniform};
use crate::emit::names::{self, code};
use crate::ir::{MemoryId, Point, Step, Var, Write};

impl Emitter<'_> {
    /// Its address, with each index as `value` gives it.
    pub(super) fn part_pointer(
        &self,
        memory: MemoryId,
        (index, path): (&Point, &[Step]),
        value: impl Fn(Var) -> TokenStream,
    ) -> TokenStream {
        let (view, coordinates) = (names::memory(memory), index.vars().iter().map(|it| value(*it)));
        let index = if matches!(index, Point::Whole(_)) {
            code!(#(#coordinates)*)
        } else {
            code!([#(#coordinates),*])
        };
        path.iter().fold(code!(#view.pointer(#index)), |whole, step| match step {
            Step::Field(member) => code!(at self.span => { let whole = #whole; cx.field(whole, cx.fields(whole).#member) }),
            Step::Index(at) => {
                let at = value(*at);
                code!(at self.span => cx.element(#whole, #at))
            }
        })
    }

    pub(super) fn load_part(
        &self,
        memory: MemoryId,
        (index, path): (&Point, &[Step]),
        in_lanes: bool,
    ) -> TokenStream {
        let pointer = self.part_pointer(memory, (index, path), |it| self.in_one_lane(it));
        if !in_lanes {
            return code!(cx.load_field(#pointer));
        }
        let gathered = by_lane(&code!(cx.load_field(#pointer)));
        let steps = path.iter().map(|step| match step {
            Step::Field(member) => Some(code!(.0.#member)),
            Step::Index(at) => {
                let name = self.name(*at);
                (self.variation(*at) == Uniform).then(|| code!(.0[#name]))
            }
        });
        match steps.collect::<Option<Vec<_>>>() {
            Some(steps) if self.is_run(memory, index) && !self.written.contains(&memory) => {
                let first = self.pointer(memory, index);
                code!(match on.load_plain_run(#first) { __rt::Some(whole) => whole #(#steps)*, __rt::None => #gathered })
            }
            _ => gathered,
        }
    }

    pub(super) fn store_part(
        &mut self,
        memory: MemoryId,
        part: (&Point, &[Step]),
        value: Var,
    ) -> TokenStream {
        let (pointer, value) =
            (self.part_pointer(memory, part, |it| self.in_one_lane(it)), self.in_one_lane(value));
        let (watch, store) = (
            self.watch_element(memory, part, Some(Write::Plain)),
            code!(at self.span => cx.store_field(#pointer, #value);),
        );
        if self.region.is_some() {
            code!(for lane in on.active_lanes() { #store })
        } else {
            code!(#watch #store)
        }
    }
}
