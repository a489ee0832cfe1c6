//! Reads and assigns local variables and their parts.

use proc_macro2::TokenStream;

use super::{Emitter, Unit, Varying};
use crate::emit::names::code;
use crate::ir::{Action, Expr, Place, Step, Var, assigned_variables};

impl Emitter<'_> {
    /// `var` followed by `path`, with each index as `index` gives it.
    fn path(&self, var: Var, path: &[Step], index: impl Fn(Var) -> TokenStream) -> TokenStream {
        let unwrap = (self.variation(var) == Varying).then(|| code!(.0));
        let steps = path.iter().map(|step| match step {
            Step::Field(member) => code!(at self.span => #unwrap.#member),
            Step::Index(at) => {
                let at = index(*at);
                code!(at self.span => #unwrap[#at])
            }
        });
        let name = self.name(var);
        code!(#name #(#steps)*)
    }

    /// A place whose indices are the same in every lane.
    pub(super) fn place(&self, Place { var, path }: &Place) -> TokenStream {
        self.path(*var, path, |at| self.name(at))
    }

    fn place_in_one_lane(&self, Place { var, path }: &Place) -> TokenStream {
        self.path(*var, path, |at| self.in_one_lane(at))
    }

    pub(super) fn read(&self, place: &Place, in_lanes: bool) -> TokenStream {
        let is_wide = self.variation(place.var) == Varying;
        if !in_lanes || (is_wide && self.are_uniform(place.indices())) {
            return self.place(place);
        }
        if !is_wide && !self.are_uniform([place.var]) {
            // Indices that rise from lane to lane, which are held in short until now.
            let (wide, steps) =
                (self.wide(place.var), place.indices().map(|at| self.in_one_lane(at)));
            return match place.indices().next().filter(|at| self.are_uniform([*at])) {
                Some(_) => code!(#wide #(.0[#steps])*),
                None => by_lane(&code!(on.lane(&#wide, lane) #([#steps])*)),
            };
        }
        if let Some((suffix, address)) = self.shared_array(place, &code!(const)) {
            let load = quote::format_ident!("load{suffix}");
            return code!(on.#load(#address));
        }
        let element = self.place_in_one_lane(place);
        by_lane(&if is_wide { code!(on.lane(&#element, lane)) } else { element })
    }

    pub(super) fn track_outcomes(&mut self, action: &Action) {
        match action {
            Action::Let { var, value: Expr::Blank } if self.function.variables[*var].is_outcome => {
                self.unassigned.insert(*var);
            }
            Action::If { .. } | Action::Labelled { .. } => {}
            // Any other block may run again, after it has assigned.
            _ if !self.unassigned.is_empty() => {
                let assigned =
                    action.blocks().into_iter().flat_map(|block| assigned_variables(block));
                assigned.for_each(|var| _ = self.unassigned.remove(&var));
            }
            _ => {}
        }
    }

    pub(super) fn assign(&mut self, place: &Place, value: Var) -> TokenStream {
        let is_first = self.unassigned.remove(&place.var);
        let declared = self.known().and_then(|known| known.depth_of(place.var));
        let is_wide = self.variation(place.var) == Varying;
        if self.region.is_none() || (declared.is_some() && !is_wide) {
            let watch = self.watch_place(place, true);
            let (place, value) = (self.place(place), self.name(value));
            return code!(at self.span => #watch #place = #value;);
        }
        let wide = self.wide(value);
        if is_wide && self.are_uniform(place.indices()) {
            let place = self.place(place);
            // The lanes that have stopped since the declaration never see the variable again.
            return if is_first || declared == Some(self.depth()) {
                code!(at self.span => #place = #wide;)
            } else {
                code!(at self.span => on.assign(&mut #place, #wide);)
            };
        }
        if let Some((suffix, address)) = self.shared_array(place, &code!(mut)) {
            let store = quote::format_ident!("store{suffix}");
            return code!(on.#store(#address, #wide););
        }
        let (element, value) = (self.place_in_one_lane(place), self.in_one_lane(value));
        let write = if is_wide {
            code!(on.set_lane(&mut #element, lane, #value))
        } else {
            code!(#element = #value)
        };
        code!(for lane in on.active_lanes() { #write; })
    }

    /// Where each lane's element of an array that they share is, unless a field follows an index
    /// that differs. Also gives the suffix of the methods that take that form of address.
    fn shared_array(
        &self,
        Place { var, path }: &Place,
        mutability: &TokenStream,
    ) -> Option<(&'static str, TokenStream)> {
        let differs = |step: &Step| matches!(step, Step::Index(at) if !self.are_uniform([*at]));
        let (shared, rest) =
            path.split_at(path.iter().position(differs).filter(|_| self.are_uniform([*var]))?);
        let indices =
            rest.iter().map(|step| if let Step::Index(at) = step { Some(*at) } else { None });
        let indices = indices.collect::<Option<Vec<_>>>()?;
        let array = self.path(*var, shared, |at| self.name(at));
        if let [at] = indices[..]
            && self.variation(at) == Unit
        {
            let at = self.name(at);
            let first = code!(cx.element(&raw #mutability #array, #at));
            return Some(if self.every_lane_is_active() {
                ("_run", first)
            } else {
                ("", code!(on.addresses(#first, 1)))
            });
        }
        let start = code!(on.addresses(&raw #mutability #array, 0));
        Some((
            "",
            indices
                .into_iter()
                .map(|at| self.wide(at))
                .fold(start, |array, at| code!(on.element(#array, #at))),
        ))
    }
}

/// A vector of what `element` is for each active `lane`.
pub fn by_lane(element: &TokenStream) -> TokenStream {
    code!({
        let mut gathered = on.splat(cx.blank());
        for lane in on.active_lanes() {
            on.set_lane(&mut gathered, lane, #element);
        }
        gathered
    })
}
