//! Emits the accesses to views and to scratch memory, and their bounds checks.

use proc_macro2::TokenStream;

use super::expression::machine;
use super::{Emitter, Uniform, Unit, UnitLast, Varying};
use crate::analyse::Variability;
use crate::emit::names::{self, code};
use crate::ir::{MemoryId, Origin, Point, Var, Write};

/// Whether the lanes access consecutive elements, if the last stride is one.
pub fn runs_along_last_axis(known: &Variability, index: &Point) -> bool {
    match index {
        Point::Whole(array) => known.of(*array) == UnitLast,
        Point::Axes(axes) => axes.split_last().is_some_and(|(last, rest)| {
            known.of(*last) == Unit && known.joint(rest.to_vec()) == Uniform
        }),
    }
}

impl Emitter<'_> {
    pub(super) fn is_passed(&self, memory: MemoryId) -> bool {
        self.function.memories[memory.0].origin == Origin::Passed
    }

    fn is_per_lane(&self, memory: MemoryId) -> bool {
        self.known().is_some_and(|known| known.is_per_lane(memory))
    }

    pub(super) fn pointer(&self, memory: MemoryId, index: &Point) -> TokenStream {
        let (view, index) = (names::memory(memory), self.point(index, false));
        code!(#view.pointer(#index))
    }

    /// Whether one whole vector is accessed. The interior has made sure of the stride.
    pub(super) fn is_run(&self, memory: MemoryId, index: &Point) -> bool {
        let is_run = |known: &Variability| {
            if known.is_per_lane(memory) {
                self.are_uniform(index.vars().to_vec())
            } else {
                runs_along_last_axis(known, index)
            }
        };
        self.every_lane_is_active() && self.known().is_some_and(is_run)
    }

    /// Whether consecutive elements are accessed under the mask, so that no lane need be active.
    pub(super) fn is_masked_run(&self, memory: MemoryId, index: &Point) -> bool {
        self.known().is_some_and(|known| {
            let is_dense = match self.function.memories[memory.0].origin {
                Origin::Argument => known.is_dense || self.packed.contains(&memory),
                Origin::Passed => false,
                Origin::Scratch | Origin::Tile => !known.is_per_lane(memory),
            };
            is_dense && runs_along_last_axis(known, index)
        })
    }

    fn addresses(&self, memory: MemoryId, index: &Point) -> TokenStream {
        let view = names::memory(memory);
        let own_copy = self.is_per_lane(memory).then(|| code!(.wrapping_add(1)));
        let axes = match index {
            Point::Axes(axes) => axes,
            Point::Whole(array) => {
                let (first, wide) = (self.pointer(memory, index), self.wide(*array));
                let copies = isize::from(self.is_per_lane(memory));
                return match self.variation(*array) {
                    Uniform => code!(on.addresses(#first, #copies)),
                    UnitLast => code!(on.addresses(#first, #view.last_stride() #own_copy)),
                    _ => code!(on.addresses_in(#view, #wide, #copies)),
                };
            }
        };
        let having = |variation| {
            (0..axes.len()).filter(move |axis| self.variation(axes[*axis]) == variation)
        };
        let first = axes
            .iter()
            .map(|at| if self.variation(*at) == Varying { code!(0) } else { self.name(*at) });
        let rising = having(Unit);
        let step = code!(0isize #(.wrapping_add(#view.stride(#rising)))* #own_copy);
        let start = code!(on.addresses(#view.pointer([#(#first),*]), #step));
        having(Varying).fold(start, |so_far, axis| {
            let at = self.name(axes[axis]);
            code!(on.advance(#so_far, #at, #view.stride(#axis)))
        })
    }

    pub(super) fn prefetch(&self, memory: MemoryId, index: &Point, is_along: bool) -> TokenStream {
        if !self.is_run(memory, index) {
            return code!();
        }
        let first = self.location(memory, &self.point(index, false));
        let streams = self.region.as_ref().filter(|_| is_along).map_or(0, |it| it.streams);
        code!(if is_large { on.prefetch(#first, #streams); })
    }

    pub(super) fn explain_access(&mut self, memory: MemoryId, index: &Point) {
        let is_run = self.known().is_some_and(|known| runs_along_last_axis(known, index));
        if self.is_interior() && !is_run && !self.are_uniform(index.vars().to_vec()) {
            let name = &self.function.memories[memory.0].name;
            self.explain(&format!("each lane reaches `{name}` on its own: a gather or a scatter"));
        }
    }

    pub(super) fn load(&self, memory: MemoryId, index: &Point, in_lanes: bool) -> TokenStream {
        if self.is_passed(memory) {
            let (read, index) = (
                names::accessor(memory, "read", self.width(in_lanes)),
                self.point(index, in_lanes),
            );
            let machine = machine(in_lanes);
            return code!(#read(#machine, (#index,))?);
        }
        let pointer = self.pointer(memory, index);
        if !in_lanes {
            code!(cx.load(#pointer))
        } else if self.is_run(memory, index) {
            code!(on.load_run(#pointer))
        } else if self.is_masked_run(memory, index) {
            code!(on.load_part(#pointer))
        } else {
            let addresses = self.addresses(memory, index);
            code!(on.load(#addresses))
        }
    }

    pub(super) fn store(
        &mut self,
        memory: MemoryId,
        index: &Point,
        (value, expected): (Var, Option<Var>),
        how: Write,
        old: Option<Var>,
    ) -> TokenStream {
        let in_lanes = self.region.is_some();
        let compared = self.value(expected.unwrap_or(value), in_lanes);
        let (machine, value, kind) =
            (machine(in_lanes), self.value(value, in_lanes), names::write(how));
        let store = if self.is_passed(memory) {
            let (write, index) = (
                names::accessor(memory, "write", self.width(in_lanes)),
                self.point(index, in_lanes),
            );
            code!(at self.span => #write(#machine, (#kind, #index, #value, #compared))?)
        } else if how == Write::Plain && self.is_run(memory, index) {
            let pointer = self.pointer(memory, index);
            code!(at self.span => on.store_run(#pointer, #value))
        } else if how == Write::Plain && self.is_masked_run(memory, index) {
            let pointer = self.pointer(memory, index);
            let is_tail =
                self.depth() == 0 && self.region.as_ref().is_some_and(|it| it.streams > 0);
            code!(at self.span => on.store_part::<_, #is_tail>(#pointer, #value))
        } else {
            let to =
                if in_lanes { self.addresses(memory, index) } else { self.pointer(memory, index) };
            match how {
                Write::Plain => code!(at self.span => #machine.store(#to, #value)),
                _ if expected.is_some() => {
                    code!(at self.span => #machine.exchange(#kind, #to, #value, #compared))
                }
                _ if !in_lanes && self.private == Some(memory) => {
                    code!(at self.span => updater.update(#kind, #to, #value))
                }
                _ => code!(at self.span => #machine.update(#kind, #to, #value)),
            }
        };
        let watch = self.watch_element(memory, (index, &[]), Some(how));
        let store = match old {
            Some(old) => self.define(old, store, if in_lanes { Varying } else { Uniform }),
            None => code!(#store;),
        };
        self.explain_access(memory, index);
        code!(#watch #store)
    }

    pub(super) fn scratch(
        &mut self,
        memory: MemoryId,
        extents: &[Var],
        element: Option<&syn::Type>,
    ) -> TokenStream {
        self.watch_scratch(memory);
        let extents = extents.iter().map(|&len| {
            let wide = self.wide(len);
            if self.are_uniform([len]) { self.name(len) } else { code!(on.largest(#wide)) }
        });
        let shape = code!([#(#extents),*]);
        let copies = if self.region.is_some() { code!(on.width()) } else { code!(1) };
        let (view, site) = (names::memory(memory), self.site(""));
        let element = element.map_or(code!(_), |ty| code!(#ty));
        code! {
            let storage = &cx.scratch::<#element, _>(#shape, #copies, #site)?;
            let #view = storage.view();
        }
    }

    pub(super) fn check_index(
        &mut self,
        index: &Point,
        extents: &Point,
        subject: &str,
    ) -> TokenStream {
        let in_lanes = !self.are_uniform([index.vars(), extents.vars()].concat());
        if self.is_interior() || (self.region.is_none() && self.watching.is_none()) {
            self.explain(&format!("a bounds check on `{subject}` remains"));
        }
        let (inside, site) = (self.contains(index, extents, in_lanes), self.site(subject));
        let [index, extents] = [index, extents].map(|point| {
            let parts = point.vars().iter().map(|var| self.in_one_lane(*var));
            if matches!(point, Point::Whole(_)) { code!(#(#parts)*) } else { code!([#(#parts),*]) }
        });
        let fault =
            code!({ cx.out_of_bounds(&{ #index }, &{ #extents }, #site); return __rt::None; });
        if in_lanes {
            code!(if let __rt::Some(lane) = on.first_failing(#inside) #fault)
        } else {
            code!(if !#inside #fault)
        }
    }
}
