//! Emits branches and loops. Where the lanes disagree, each path runs under a mask.
//!
//! Code runs only while a lane is active, unless it is harmless and too short to be worth a test.

use proc_macro2::TokenStream;

use super::{Emitter, Uniform, Varying};
use crate::emit::names::{self, code};
use crate::ir::{
    Action, Axis, Block, Dispatch, Expr, Label, Op, Var, any_statement, for_each_statement,
    has_loops, jumps_out,
};

/// A branch with more operations than this is skipped when no lane takes it.
const SHORT_BRANCH: usize = 8;
/// So is one with an operation that costs more than this.
const COSTLIEST_STEP: usize = 4;

impl Emitter<'_> {
    fn is_divergent(&self, label: Label) -> bool {
        self.known().is_some_and(|known| known.is_divergent(label))
    }

    /// Emits a block that some lanes may skip or leave. It ends early once all have.
    fn divergent(&mut self, block: &Block) -> TokenStream {
        let rejoin = names::label("rejoin", Label(self.number()));
        self.region.iter_mut().for_each(|region| region.rejoins.push(rejoin.clone()));
        let body = self.block(block);
        self.region.iter_mut().for_each(|region| drop(region.rejoins.pop()));
        code!(#rejoin: { #body })
    }

    fn rejoin(&self) -> TokenStream {
        let rejoin = self.region.as_ref().and_then(|region| region.rejoins.last());
        code!(break #rejoin;)
    }

    /// Gives the lanes that entered a construct back after it, but for those that have jumped
    /// further. If any can, `arrived` has the others.
    fn after(
        &self,
        may_jump_further: bool,
        entered: &syn::Ident,
        arrived: &TokenStream,
    ) -> TokenStream {
        if !may_jump_further {
            return code!(on.mask = #entered;);
        }
        let rejoin = self.rejoin();
        code!(on.mask = #arrived; if !on.mask.any() { #rejoin })
    }

    pub(super) fn branch(
        &mut self,
        condition: Var,
        then: &Block,
        otherwise: &Block,
    ) -> TokenStream {
        let test = self.name(condition);
        if self.are_uniform([condition]) {
            // rustc generates no code for a branch that it can see is never taken.
            let constant =
                self.function.variables[condition].constant.as_ref().map(|it| code!(const { #it }));
            let [then, otherwise] = [(then, code!()), (otherwise, code!(!))].map(|(block, not)| {
                let outer = self.sites.conditions.len();
                self.sites.conditions.extend(constant.iter().map(|it| code!(#not #it)));
                let block = self.block(block);
                self.sites.conditions.truncate(outer);
                block
            });
            let test = constant.unwrap_or(code!(#test));
            return code!(if #test { #then } else { #otherwise });
        }
        let [entered, left_then] =
            ["entered", "left_then"].map(|name| names::local(name, self.number()));
        let may_jump_further = jumps_out(then, None) || jumps_out(otherwise, None);
        let [then, otherwise] = [then, otherwise].map(|block| {
            let body = self.divergent(block);
            if self.needs_no_active_lane(block) {
                code!(#body)
            } else {
                code!(if on.mask.any() { #body })
            }
        });
        let after = self.after(may_jump_further, &entered, &code!(on.mask | #left_then));
        code! {
            let (#entered, taken) = (on.mask, #test);
            on.mask = #entered & taken;
            #then
            let #left_then = on.mask;
            on.mask = #entered & !taken;
            #otherwise
            #after
        }
    }

    fn needs_no_active_lane(&self, block: &Block) -> bool {
        let (mut operations, mut is_harmless) = (0, true);
        for_each_statement(block, &mut |statement| {
            is_harmless &= match &statement.action {
                // The user's own may fault or loop whatever the mask.
                Action::Let { value: Expr::Op { op, dispatch, .. }, .. }
                    if !matches!(
                        dispatch,
                        Dispatch::Number | Dispatch::Pattern | Dispatch::Fused
                    ) && *op != Op::Cast =>
                {
                    false
                }
                Action::Let { value: Expr::Op { op, operands, safety, .. }, .. } => {
                    operations += 1;
                    let may_fault = op.can_fault(self.function.variables[operands[0]].kind)
                        && self.must_check(*safety);
                    // A vector operation faults only in an active lane.
                    let is_safe = !(may_fault && self.are_uniform(operands.clone()));
                    is_safe && op.cost() <= COSTLIEST_STEP
                }
                Action::Let { value: Expr::Read(place), .. } | Action::Assign { place, .. } => {
                    place.indices().next().is_none()
                }
                Action::Let { value: Expr::Load { memory, index, .. }, .. } => {
                    self.function.memories[memory.0].is_number && self.is_masked_run(*memory, index)
                }
                Action::Let { value, .. } => {
                    !matches!(value, Expr::Call { .. } | Expr::Invoke { .. })
                }
                Action::CheckIndex { safety, .. } => !self.must_check(*safety),
                Action::If { .. }
                | Action::Labelled { .. }
                | Action::Break(_)
                | Action::Assume { .. }
                | Action::Ascribe { .. }
                | Action::SameType { .. }
                | Action::Witness(_) => true,
                _ => false,
            };
        });
        is_harmless && operations <= SHORT_BRANCH
    }

    pub(super) fn labelled(&mut self, label: Label, body: &Block) -> TokenStream {
        if !self.is_divergent(label) {
            let (label, body) = (names::label("block", label), self.block(body));
            return code!(#label: { #body });
        }
        let (entered, waiting) =
            (names::local("entered", self.number()), names::local("waiting", label.0));
        let after = self.after(jumps_out(body, Some(label)), &entered, &code!(on.mask | #waiting));
        let body = self.divergent(body);
        code! {
            let (#entered, mut #waiting) = (on.mask, on.none());
            #body
            #after
        }
    }

    pub(super) fn leave(&self, label: Label) -> TokenStream {
        if !self.is_divergent(label) {
            let label = names::label("block", label);
            return code!(break #label;);
        }
        let (waiting, rejoin) = (names::local("waiting", label.0), self.rejoin());
        code!(#waiting = #waiting | on.mask; on.mask = on.none(); #rejoin)
    }

    pub(super) fn counted_loop(
        &mut self,
        Axis { counter, start, end }: Axis,
        body: &Block,
    ) -> TokenStream {
        if self.are_uniform([start, end]) {
            let is_open = self.function.variables[end].constant.is_none();
            // LLVM would vectorise the stores of fields as scatters.
            let stores_parts = self.watching.is_none()
                && self.region.is_none()
                && any_statement(body, |it| {
                    matches!(it, Action::Store { .. }) && it.reaches_part()
                });
            let as_written = ((self.is_fallback || stores_parts) && is_open && !has_loops(body))
                .then(|| {
                    let is_costly = any_statement(body, |it| matches!(it, Action::Let { value: Expr::Op { op, .. }, .. } if op.is_costly()));
                    code!(cx.leave_as_written::<__L, #is_costly>();)
                });
            let (define, body) = (self.define(counter, code!(counter), Uniform), self.block(body));
            let (start, end) = (self.name(start), self.name(end));
            let is_index = self.function.variables[counter].kind.is_index();
            let range = if is_index { code!(#start..#end) } else { code!(cx.range(#start, #end)) };
            return code!(for counter in #range { #as_written #define #body });
        }
        let [entered, done, next] =
            ["entered", "done", "next"].map(|name| names::local(name, self.number()));
        let in_lanes = !self.are_uniform([start]);
        let (machine, current) =
            if in_lanes { (code!(on), code!(#next)) } else { (code!(cx), code!(on.splat(#next))) };
        let define = self.define(counter, code!(#next), if in_lanes { Varying } else { Uniform });
        let (start, end) = (self.value(start, in_lanes), self.wide(end));
        let after = self.after(jumps_out(body, None), &entered, &code!(#done));
        let body = self.divergent(body);
        code! {
            let (#entered, mut #done, mut #next) = (on.mask, on.none(), #start);
            loop {
                let goes_on = on.op2(__rt::op::lt, #current, #end);
                #done = #done | (on.mask & !goes_on);
                on.mask = on.mask & goes_on;
                if !on.mask.any() { break; }
                #define
                #body
                #next = #machine.successor(#next);
            }
            #after
        }
    }
}
