//! Emits the forms that rustc compiles for the host: the CPU form and the reference form.
//!
//! In generated code `cx` computes single values, `on` computes a value in each active lane, and
//! `l` is the instruction set. Whatever faults returns `None`.

mod call;
mod control;
mod expression;
mod frame;
mod lane_loop;
mod locate;
mod memory;
mod parts;
mod place;
mod spread;
mod tiles;
mod versions;
mod watch;

use std::collections::{HashMap, HashSet};
use std::mem;

use proc_macro2::{Span, TokenStream};
use syn::Lifetime;

use super::names::{self, Width, code};
use super::sites::Sites;
use crate::analyse::Variability;
use crate::analyse::Variation::{self, Uniform, Unit, UnitLast, Varying};
use crate::ir::{
    Action, Block, Function, Laws, MemoryId, Point, Safety, Skeleton, Statement, Var,
    used_variables, written_memories,
};
use frame::Frame;
use watch::Watching;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Reference,
    Cpu,
    /// A helper whose caller has the lanes: every parameter has a value in each.
    WithinLanes,
    /// The same, but the first parameter is held once.
    Sharing,
    /// It is only there for its types, and never runs.
    Skeleton,
}

struct Emitter<'a> {
    function: &'a Function,
    sites: &'a mut Sites,
    uses: HashMap<Var, usize>,
    /// The memories that it may change anywhere.
    written: HashSet<MemoryId>,
    frame: Frame,
    /// Only in the reference form.
    watching: Option<Watching>,
    /// Only where code runs in lanes.
    region: Option<Region>,
    /// The view that the enclosing shared loop adds to through `updater`.
    private: Option<MemoryId>,
    /// The views whose last stride the enclosing version has found to be one.
    packed: Vec<MemoryId>,
    /// Whether this is a version for the unusual case, which `TENSOR_EXPLAIN` leaves out.
    is_fallback: bool,
    /// The outcomes that no lane has assigned so far. The first assignment needs no mask.
    unassigned: HashSet<Var>,
    span: Span,
    next_number: usize,
}

/// A stretch of code that runs in lanes.
struct Region {
    known: Variability,
    /// Which of the functions that a helper is given fit these lanes.
    width: Width,
    /// Those of the lane loop whose body it is, which starts with the lowest lanes active. A closure has none.
    streams: usize,
    /// One for each divergent construct that is open: where to go once no lane is active.
    rejoins: Vec<Lifetime>,
}

/// An expression for the `Option` that `function` gives. `before` and `after` go round its statements.
pub fn body(
    function: &Function,
    form: Form,
    [before, after]: [&TokenStream; 2],
    sites: &mut Sites,
) -> TokenStream {
    if form == Form::Cpu {
        function.optimisations.iter().for_each(|applied| sites.note(*applied));
    }
    let skeleton = skeleton(function, sites);
    let mut emitter = Emitter {
        function,
        sites,
        uses: used_variables(&function.body),
        written: written_memories(&function.body),
        frame: Frame::new(function, form),
        watching: matches!(form, Form::Reference | Form::Skeleton).then(|| Watching::new(function)),
        region: None,
        private: None,
        packed: Vec::new(),
        is_fallback: false,
        unassigned: HashSet::new(),
        span: Span::call_site(),
        next_number: 0,
    };
    let (body, result) = if matches!(form, Form::WithinLanes | Form::Sharing) {
        let mut known = Variability::default();
        known.is_lent = true;
        let mut inputs: Vec<_> = function.inputs.iter().map(|var| (*var, Varying)).collect();
        if form == Form::Sharing {
            inputs[0].1 = Uniform;
        }
        known.analyse(&function.variables, &function.memories, &inputs, &[&function.body]);
        emitter
            .in_lanes(known, Width::Vector, |e| (e.block(&function.body), e.wide(function.result)))
    } else {
        (emitter.block(&function.body), emitter.name(function.result))
    };
    // The launcher has checked the contracts, and each access is checked or proved.
    let body =
        emitter.with_rooms(form, code!({ #before unsafe { #body #after __rt::Some(#result) } }));
    if skeleton.is_some() { code!({ #skeleton #body }) } else { body }
}

/// The statements that give a derivative's witnesses their types.
pub fn skeleton(function: &Function, sites: &mut Sites) -> Option<TokenStream> {
    let Skeleton { witnesses, function } = function.skeleton.as_deref()?;
    let names = witnesses.iter().map(|var| names::variable(function, *var));
    let body = body(function, Form::Skeleton, [&code!(); 2], sites);
    Some(code!(#(let #names = __rt::PhantomData;)* let _ = |cx: &__Context| #body;))
}

impl Emitter<'_> {
    fn in_lanes<T>(
        &mut self,
        known: Variability,
        width: Width,
        emit: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = self.region.replace(Region { known, width, streams: 0, rejoins: Vec::new() });
        let emitted = emit(self);
        self.region = outer;
        emitted
    }

    fn width(&self, in_lanes: bool) -> Width {
        self.region.as_ref().filter(|_| in_lanes).map_or(Width::Single, |region| region.width)
    }

    fn known(&self) -> Option<&Variability> {
        self.region.as_ref().map(|region| &region.known)
    }

    fn variation(&self, var: Var) -> Variation {
        self.known().map_or(Uniform, |known| known.of(var))
    }

    fn are_uniform(&self, vars: impl IntoIterator<Item = Var>) -> bool {
        vars.into_iter().all(|var| self.variation(var) == Uniform)
    }

    fn depth(&self) -> usize {
        self.region.as_ref().map_or(0, |region| region.rejoins.len())
    }

    fn is_interior(&self) -> bool {
        self.known().is_some_and(|known| known.is_interior)
    }

    fn every_lane_is_active(&self) -> bool {
        self.is_interior() && self.depth() == 0
    }

    fn must_check(&self, safety: Safety) -> bool {
        match safety {
            Safety::Unknown => true,
            Safety::Promised => self.watching.is_some(),
            Safety::InInterior => !self.is_interior(),
            Safety::Proved => false,
        }
    }

    fn number(&mut self) -> usize {
        self.next_number += 1;
        self.next_number
    }

    fn site(&mut self, subject: &str) -> TokenStream {
        self.sites.at(self.span, subject)
    }

    /// A variable as it is held. For one that rises from lane to lane, that is the first lane's value.
    /// A constant index is written out at each use, since a closure that captured it would hide it from LLVM.
    fn name(&self, var: Var) -> TokenStream {
        let name = names::variable(self.function, var);
        match self.function.variables[var].constant_index() {
            Some(tokens) => code!(cx.constant::<__Usize>(#tokens)),
            None => code!(#name),
        }
    }

    /// A variable with a value in each lane.
    fn wide(&self, var: Var) -> TokenStream {
        let (value, variation) = (self.name(var), self.variation(var));
        match (variation == Uniform).then(|| self.room_for(var)).flatten() {
            Some(room) => code!(on.splat_in(#room, #value)),
            None => widened(value, variation),
        }
    }

    fn value(&self, var: Var, in_lanes: bool) -> TokenStream {
        if in_lanes { self.wide(var) } else { self.name(var) }
    }

    /// A variable's value in the lane that generated code calls `lane`.
    fn in_one_lane(&self, var: Var) -> TokenStream {
        let wide = self.wide(var);
        if self.variation(var) == Uniform { self.name(var) } else { code!(on.lane(&#wide, lane)) }
    }

    /// A point as an array.
    fn point(&self, point: &Point, in_lanes: bool) -> TokenStream {
        let parts = point.vars().iter().map(|var| self.value(*var, in_lanes));
        match point {
            Point::Whole(_) => code!(#(#parts)*),
            Point::Axes(_) if in_lanes => code!(on.array([#(#parts),*])),
            Point::Axes(_) => code!([#(#parts),*]),
        }
    }

    fn type_of(&self, var: Var) -> TokenStream {
        let name = self.name(var);
        if self.variation(var) == Varying {
            code!(on.type_of(&#name))
        } else {
            code!(cx.type_of(&#name))
        }
    }

    /// Defines `var` as `value`, which was computed in the given form.
    fn define(&self, var: Var, value: TokenStream, computed: Variation) -> TokenStream {
        let (name, variable) = (names::variable(self.function, var), &self.function.variables[var]);
        let mutability = variable.mutable.then(|| code!(mut));
        let is_wide = self.variation(var) == Varying;
        let value = if is_wide { widened(value, computed) } else { value };
        let ty = names::index_type(variable.kind)
            .map(|ty| if is_wide { code!(: __rt::Wide<#ty, _>) } else { code!(: #ty) });
        let measure = self.measure(var);
        code!(at self.span => let #mutability #name #ty = #value; #measure)
    }

    fn block(&mut self, block: &Block) -> TokenStream {
        block.iter().map(|statement| self.statement(statement)).collect()
    }

    fn statement(&mut self, statement: &Statement) -> TokenStream {
        let outer = mem::replace(&mut self.span, statement.span);
        let mut emitted = self.measure_operands(&statement.action);
        self.track_outcomes(&statement.action);
        emitted.extend(self.action(&statement.action));
        self.span = outer;
        emitted
    }

    fn action(&mut self, action: &Action) -> TokenStream {
        match action {
            Action::Let { var, .. } if self.function.variables[*var].constant_index().is_some() => {
                code!()
            }
            Action::Let { var, value } => self.let_statement(*var, value),
            Action::Assign { place, value } => self.assign(place, *value),
            Action::Store { memory, index, path, value, .. } if !path.is_empty() => {
                self.store_part(*memory, (index, path), *value)
            }
            Action::Store { memory, index, value, how, expected, old, .. } => {
                self.store(*memory, index, (*value, *expected), *how, *old)
            }
            Action::Scratch { memory, extents, element } => {
                self.scratch(*memory, extents, element.as_deref())
            }
            Action::CheckIndex { index, extents, subject, safety, .. }
                if self.must_check(*safety) =>
            {
                self.check_index(index, extents, subject)
            }
            Action::Fail { problem, message } => {
                let (problem, site) = (names::problem(*problem), self.site(message));
                // The test keeps what follows reachable, so that rustc infers the same types.
                code!(if cx.constant(true) { cx.fail(#problem, #site); return __rt::None; })
            }
            Action::Ascribe { var, ty } => {
                let found = self.type_of(*var);
                code!(at self.span => cx.same_type(__rt::PhantomData::<#ty>, #found);)
            }
            Action::Witness(var) if self.uses.contains_key(var) => {
                let name = self.name(*var);
                code!(let #name = __rt::PhantomData;)
            }
            Action::SameType { witness, var } => {
                let (witness, found) = (self.name(*witness), self.type_of(*var));
                code!(at self.span => cx.same_type(#witness, #found);)
            }
            Action::If { condition, then, otherwise } => self.branch(*condition, then, otherwise),
            Action::Labelled { label, body } => self.labelled(*label, body),
            Action::Break(label) => self.leave(*label),
            Action::Loop(body) => {
                let body = self.block(body);
                code!(loop { #body })
            }
            Action::For { axis, body } => self.counted_loop(*axis, body),
            Action::Print { body, name, names, arguments } => {
                let body = self.block(body);
                if self.watching.is_none() {
                    // It still tells rustc about types.
                    return code!(if false { #body });
                }
                let (names, values): (Vec<_>, Vec<_>) =
                    names.iter().map(|(name, var)| (name, self.name(*var))).unzip();
                code!(if cx.is_reference() { #body #(let #names = #values;)* ::std::#name!(#arguments); })
            }
            Action::Tiles { op, body } => self.tiles(op, body),
            Action::Prefetch { memory, index, is_along } => {
                self.prefetch(*memory, index, *is_along)
            }
            Action::Watch(event) => self.watch_loop(*event),
            Action::TestLaws(laws) => self.test_laws(laws),
            Action::Spread(spread) => self.spread(spread),
            Action::Lanes(lanes) => self.lane_loop(lanes),
            Action::Versions(versions) => self.versions(versions),
            Action::CheckIndex { .. }
            | Action::Assume { .. }
            | Action::Injected { .. }
            | Action::Witness(_) => TokenStream::new(),
            Action::Par { .. }
            | Action::Reduce(_)
            | Action::Scan(_)
            | Action::Accumulate { .. } => {
                unreachable!("earlier passes have replaced these")
            }
        }
    }

    fn test_laws(&mut self, Laws { combiner, commutes, values }: &Laws) -> TokenStream {
        let site = self.site(if *commutes {
            "this operator is not associative and commutative with this identity, so devices would \
             disagree; change the elements with `map`, or keep their order with `reduce_ordered`"
        } else {
            "this operator is not associative with this identity, so devices would disagree; \
             change the elements with `map`, or write a `for` loop"
        });
        let (identity, values) = (self.name(combiner.identity), values.map(|it| self.name(it)));
        let combine = self.lambda(&combiner.combine, Width::Single, None);
        code!(cx.test_laws(#identity, [#(#values),*], #commutes, #combine, #site)?;)
    }

    fn explain(&mut self, decision: &str) {
        if !self.is_fallback {
            self.sites.explain(self.span, decision);
        }
    }

    fn note(&mut self, optimisation: &'static str) {
        self.sites.note((optimisation, self.span));
    }
}

fn widened(value: TokenStream, from: Variation) -> TokenStream {
    match from {
        Uniform => code!(on.splat(#value)),
        Unit => code!(on.count_from(#value)),
        UnitLast => code!(on.count_last_from(#value)),
        Varying => value,
    }
}
