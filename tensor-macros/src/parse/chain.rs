//! Iterator chains. Each becomes a serial loop, in which an item passes through the stages in turn.

use std::rc::Rc;

use proc_macro2::TokenStream;
use quote::ToTokens;

use super::control::reported;
use super::sequence::{Change, Indexed};
use super::value::Val;
use super::{Parsed, Parser};
use crate::ir::{Action, Label, Op, Var};

#[derive(Clone)]
pub enum Chain {
    Indexed(Indexed),
    Staged(Rc<Chain>, Rc<Stage>, TokenStream),
}

pub enum Stage {
    Map(Val),
    Filter(Val),
    FilterMap(Val),
    FlatMap(Val),
    TakeWhile(Val),
    SkipWhile(Val),
    Take(Var),
    Skip(Var),
    StepBy(Var),
    /// With whether those items come first in each pair.
    Zip(Indexed, bool),
    Then(Chain),
}

/// What is done with each item.
pub type Sink<'s, 'p> = &'s mut dyn FnMut(&mut Parser<'p>, Val) -> Parsed<()>;

impl<'p> Parser<'p> {
    /// What `into_iter` would give.
    pub(super) fn chain_of(&mut self, value: Val, at: &impl ToTokens) -> Parsed<Chain> {
        let is_mutable = match &value {
            Val::Chain(chain) => return Ok(chain.clone()),
            Val::View(view) => view.writable,
            other => matches!(other, Val::Reference(_)),
        };
        self.elements_of(value, is_mutable, at).map(Chain::Indexed)
    }

    pub(super) fn chain_method(&mut self, chain: Chain, call: &syn::ExprMethodCall) -> Parsed<Val> {
        let (name, arguments): (_, Vec<_>) = (call.method.to_string(), call.args.iter().collect());
        let stage = match (name.as_str(), &arguments[..]) {
            ("copied" | "cloned" | "into_iter" | "clone", []) => return Ok(Val::Chain(chain)),
            ("rev", []) => return self.reversed(&chain, call).map(Val::Chain),
            ("enumerate", []) => Stage::Zip(Indexed::Range(self.positions_below(None)), true),
            ("zip", [other]) => {
                let value = self.eval(other)?;
                match (self.chain_of(value, other)?, &chain) {
                    (Chain::Indexed(other), _) => Stage::Zip(other, false),
                    (staged, Chain::Indexed(own)) => {
                        return Ok(self.staged(staged, Stage::Zip(own.clone(), true), call));
                    }
                    _ => return self.error(
                        other,
                        "only one side of a `zip` can be filtered in a kernel; filter the pairs",
                    ),
                }
            }
            ("chain", [other]) => {
                Stage::Then(self.eval(other).and_then(|it| self.chain_of(it, other))?)
            }
            ("take", [count]) => Stage::Take(self.eval_index(count)?),
            ("skip", [count]) => Stage::Skip(self.eval_index(count)?),
            ("step_by", [step]) => Stage::StepBy(self.eval_index(step)?),
            (
                "map" | "filter" | "filter_map" | "flat_map" | "take_while" | "skip_while",
                [function],
            ) => {
                self.refuse_type_arguments(call)?;
                let function = self.eval_function(function)?;
                match name.as_str() {
                    "map" => Stage::Map(function),
                    "filter" => Stage::Filter(function),
                    "filter_map" => Stage::FilterMap(function),
                    "flat_map" => Stage::FlatMap(function),
                    "take_while" => Stage::TakeWhile(function),
                    _ => Stage::SkipWhile(function),
                }
            }
            _ => return self.consume(&chain, call),
        };
        Ok(self.staged(chain, stage, call))
    }

    /// Items keep their positions for as long as they can, since a counted loop is the quickest.
    pub(super) fn staged(&mut self, chain: Chain, stage: Stage, call: &syn::ExprMethodCall) -> Val {
        let source = call.args.to_token_stream();
        Val::Chain(Chain::Indexed(match (chain, stage) {
            (Chain::Indexed(items), Stage::Map(function)) => {
                Indexed::Map(Rc::new(items), Rc::new(function), source)
            }
            (Chain::Indexed(own), Stage::Zip(other, true)) => self.zipped([other, own]),
            (Chain::Indexed(own), Stage::Zip(other, false)) => self.zipped([own, other]),
            (Chain::Indexed(items), Stage::Take(most)) => self.changed(&items, Change::Take(most)),
            (Chain::Indexed(items), Stage::Skip(by)) if !items.runs_closures() => {
                self.changed(&items, Change::Skip(by))
            }
            (Chain::Indexed(items), Stage::StepBy(by)) if !items.runs_closures() => {
                self.changed(&items, Change::StepBy(by))
            }
            (chain, stage) => {
                if let Stage::StepBy(step) = stage {
                    self.require_step(step);
                }
                return Val::Chain(Chain::Staged(Rc::new(chain), Rc::new(stage), source));
            }
        }))
    }

    pub(super) fn reversed(&mut self, chain: &Chain, call: &syn::ExprMethodCall) -> Parsed<Chain> {
        match chain {
            Chain::Indexed(items) if self.count_of(items).is_some() => Ok(Chain::Indexed(self.changed(items, Change::Reverse))),
            Chain::Staged(inner, stage, source) => match &**stage {
                Stage::Map(_) | Stage::Filter(_) | Stage::FilterMap(_) => {
                    Ok(Chain::Staged(Rc::new(self.reversed(inner, call)?), stage.clone(), source.clone()))
                }
                Stage::Then(later) => {
                    let (first, second) = (self.reversed(later, call)?, self.reversed(inner, call)?);
                    Ok(Chain::Staged(Rc::new(first), Rc::new(Stage::Then(second)), source.clone()))
                }
                _ => self.error(&call.method, "a kernel cannot reverse this chain; put `map` and `filter` after what skips items"),
            },
            Chain::Indexed(_) => self.error(&call.method, "this range has no end to start from"),
        }
    }

    /// Runs what `emit` gives, which may jump to its end.
    pub(super) fn leavable(
        &mut self,
        emit: impl FnOnce(&mut Self, Label) -> Parsed<()>,
    ) -> Parsed<()> {
        let label = self.b.variables.label();
        let (body, parsed) = self.inner(|p| emit(p, label));
        self.b.push(Action::Labelled { label, body });
        reported(&parsed)
    }

    pub(super) fn holds_for(&mut self, test: &Val, item: Val, at: &impl ToTokens) -> Parsed<Var> {
        let outcome = self.apply_in_order(test, vec![item], at)?;
        self.data(outcome, at)
    }

    /// Gives a counter's value, and adds one to it.
    pub(super) fn count_up(&mut self, counter: Var) -> Var {
        let [now, one] = [self.b.read(counter), self.b.index(1)];
        let next = self.b.op(Op::WrappingAdd, &[now, one]);
        self.b.assign(counter, next);
        now
    }

    pub(super) fn counter(&mut self) -> Var {
        let zero = self.b.index(0);
        self.b.mutable(zero)
    }

    pub(super) fn drive(&mut self, chain: &Chain, sink: Sink<'_, 'p>) -> Parsed<()> {
        let (inner, stage, at) = match chain {
            Chain::Indexed(items) => return self.serial_loop(items, sink),
            Chain::Staged(inner, stage, source) => (&**inner, &**stage, source),
        };
        match stage {
            Stage::Map(function) => self.drive(inner, &mut |p, item| {
                let item = p.apply_in_order(function, vec![item], at)?;
                sink(p, item)
            }),
            Stage::Filter(test) => self.drive(inner, &mut |p, item| {
                let is_kept = p.holds_for(test, item.clone(), at)?;
                p.only_if(is_kept, |p| sink(p, item))
            }),
            Stage::FilterMap(function) => self.drive(inner, &mut |p, item| {
                let option = p.apply_in_order(function, vec![item], at)?;
                let (is_kept, item) = p.open_option(option, at)?;
                p.only_if(is_kept, |p| sink(p, item))
            }),
            Stage::FlatMap(function) => self.drive(inner, &mut |p, item| {
                let items = p.apply_in_order(function, vec![item], at)?;
                let items = p.chain_of(items, at)?;
                p.drive(&items, sink)
            }),
            Stage::Then(later) => self.drive(inner, sink).and_then(|()| self.drive(later, sink)),
            Stage::TakeWhile(test) => self.leavable(|p, end| {
                p.drive(inner, &mut |p, item| {
                    let goes_on = p.holds_for(test, item.clone(), at)?;
                    p.leave_unless(goes_on, end);
                    sink(p, item)
                })
            }),
            Stage::SkipWhile(test) => {
                let yes = self.b.boolean(true);
                let skips = self.b.mutable(yes);
                self.drive(inner, &mut |p, item| {
                    let skipped = p.b.read(skips);
                    let still =
                        p.short_circuit(skipped, true, |p| p.holds_for(test, item.clone(), at))?;
                    p.b.assign(skips, still);
                    let is_kept = p.b.op(Op::Not, &[still]);
                    p.only_if(is_kept, |p| sink(p, item))
                })
            }
            Stage::Skip(number) | Stage::StepBy(number) => {
                let seen = self.counter();
                self.drive(inner, &mut |p, item| {
                    let operands = [p.count_up(seen), *number];
                    let is_kept = p.b.op(
                        if matches!(stage, Stage::Skip(_)) { Op::Ge } else { Op::IsMultipleOf },
                        &operands,
                    );
                    p.only_if(is_kept, |p| sink(p, item))
                })
            }
            Stage::Take(most) => {
                self.drive_counted(inner, (Some(*most), true), &mut |p, item, _| sink(p, item))
            }
            Stage::Zip(other, comes_first) => {
                let count = self.count_of(other);
                self.drive_counted(inner, (count, *comes_first), &mut |p, own, position| {
                    let other = p.item_at(other, position)?;
                    sink(
                        p,
                        Val::Tuple(if *comes_first { vec![other, own] } else { vec![own, other] }),
                    )
                })
            }
        }
    }

    /// As in Rust, one more item than is wanted is computed, unless the count is asked first.
    fn drive_counted(
        &mut self,
        chain: &Chain,
        (most, asks_first): (Option<Var>, bool),
        sink: &mut dyn FnMut(&mut Self, Val, Var) -> Parsed<()>,
    ) -> Parsed<()> {
        let seen = self.counter();
        self.leavable(|p, end| {
            let stop_if_done = |p: &mut Self| {
                let Some(most) = most else { return };
                let so_far = p.b.read(seen);
                let wants_more = p.b.op(Op::Lt, &[so_far, most]);
                p.leave_unless(wants_more, end);
            };
            asks_first.then(|| stop_if_done(p));
            p.drive(chain, &mut |p, item| {
                (!asks_first).then(|| stop_if_done(p));
                let position = p.count_up(seen);
                sink(p, item, position)?;
                asks_first.then(|| stop_if_done(p));
                Ok(())
            })
        })
    }

    pub(super) fn leave_unless(&mut self, condition: Var, label: Label) {
        let otherwise = self.b.nested(|b| b.push(Action::Break(label)));
        self.b.push(Action::If { condition, then: Vec::new(), otherwise });
    }
}
