//! The methods that run an iterator chain, and give a value.

use quote::{ToTokens, quote};

use super::chain::{Chain, Stage};
use super::value::Val;
use super::{Parsed, Parser};
use crate::ir::{Action, Guess, Kind, Op, Owner, Var, Variant};
use crate::source::{name_of, ungrouped};

/// These take `&mut self`, and so may leave items for later.
const RESUMABLE: [&str; 8] =
    ["next", "nth", "any", "all", "position", "find", "find_map", "by_ref"];

/// A value that a loop may or may not come to.
#[derive(Clone, Copy)]
struct Found {
    is_found: Var,
    value: Var,
}

impl Parser<'_> {
    pub(super) fn consume(&mut self, chain: &Chain, call: &syn::ExprMethodCall) -> Parsed<Val> {
        let (name, arguments): (_, Vec<_>) = (call.method.to_string(), call.args.iter().collect());
        if RESUMABLE.contains(&&*name) && matches!(ungrouped(&call.receiver), syn::Expr::Path(_)) {
            let message = format!(
                "an iterator in a kernel cannot be resumed, so `{name}` goes on the chain itself; to \
                 resume, keep the position in a `let mut`"
            );
            return self.error(&call.method, message);
        }
        match (name.as_str(), &arguments[..], chain) {
            ("contains", [item], Chain::Indexed(items))
                if let Some(range) = items.plain_range() =>
            {
                let item = self.eval_data(item)?;
                let above = self.b.op(Op::Le, &[range.start, item]);
                let Some(end) = range.end else { return Ok(Val::Data(above)) };
                let below = self.b.op(if range.inclusive { Op::Le } else { Op::Lt }, &[item, end]);
                Ok(Val::Data(self.b.op(Op::And, &[above, below])))
            }
            ("len", [], Chain::Indexed(items)) if let Some(count) = self.count_of(items) => {
                Ok(Val::Data(count))
            }
            ("is_empty", [], Chain::Indexed(items)) if let Some(count) = self.count_of(items) => {
                let zero = self.b.index(0);
                Ok(Val::Data(self.b.op(Op::Eq, &[count, zero])))
            }
            ("count", [], _) => {
                let count = self.counter();
                self.drive(chain, &mut |p, _| Ok(_ = p.count_up(count)))?;
                Ok(Val::Data(self.b.read(count)))
            }
            ("sum" | "product", [], _) => self.total(chain, call),
            ("fold", [initial, function], _) => {
                let (initial, function) = (self.eval_data(initial)?, self.eval_function(function)?);
                self.folded(chain, initial, &mut |p, so_far, item| {
                    let next =
                        p.apply_in_order(&function, vec![Val::Data(so_far), item], &call.args)?;
                    p.data(next, &call.args)
                })
            }
            ("for_each", [function], _) => {
                let function = self.eval_function(function)?;
                self.drive(chain, &mut |p, item| {
                    p.apply_in_order(&function, vec![item], &call.args).map(drop)
                })?;
                Ok(Val::UNIT)
            }
            ("next", [], _) => self.search(chain, None, call),
            ("nth", [position], _) => {
                let position = self.eval_index(position)?;
                let rest = self.staged(chain.clone(), Stage::Skip(position), call);
                self.chain_of(rest, call).and_then(|rest| self.search(&rest, None, call))
            }
            ("any" | "all" | "position" | "find" | "find_map", [function], _) => {
                let function = self.eval_function(function)?;
                self.search(chain, Some(&function), call)
            }
            ("last" | "min" | "max", [], _) => self.best(chain, None, call),
            ("reduce" | "min_by" | "max_by" | "min_by_key" | "max_by_key", [function], _) => {
                let function = self.eval_function(function)?;
                self.best(chain, Some(&function), call)
            }
            _ => {
                let fix = match name.as_str() {
                    "collect" => "make an array with `array::from_fn`, or write to a view",
                    _ => "write a `for` loop",
                };
                self.error(
                    &call.method,
                    format!("an iterator in a kernel has no such `{name}`; {fix}"),
                )
            }
        }
    }

    fn folded(
        &mut self,
        chain: &Chain,
        initial: Var,
        step: &mut dyn FnMut(&mut Self, Var, Val) -> Parsed<Var>,
    ) -> Parsed<Val> {
        let total = self.mutable_like(initial);
        self.drive(chain, &mut |p, item| {
            let so_far = p.read_place(total.into());
            step(p, so_far, item).map(|next| p.b.assign(total, next))
        })?;
        Ok(Val::Data(self.read_place(total.into())))
    }

    fn total(&mut self, chain: &Chain, call: &syn::ExprMethodCall) -> Parsed<Val> {
        self.claimed.push(call.method.span());
        // Rust's sum of floats starts from minus zero.
        let (op, initial) =
            if call.method == "sum" { (Op::Add, quote!((-0f64))) } else { (Op::Mul, quote!(1f64)) };
        let initial = self.b.constant(Kind::Float, initial);
        let initial = self.convert(Op::Of, syn::parse_quote!(_), initial);
        if let Some(ty) = super::method::type_argument(call) {
            self.ascribe(Val::Data(initial), &ty)?;
        }
        self.folded(chain, initial, &mut |p, so_far, item| {
            let item = p.settle(item).and_then(|it| p.data(it, call))?;
            p.b.span = call.method.span();
            Ok(p.b.op(op, &[so_far, item]))
        })
    }

    fn not_found(&mut self) -> Found {
        let no = self.b.boolean(false);
        Found { is_found: self.b.mutable(no), value: self.blank() }
    }

    fn find(
        &mut self,
        Found { is_found, value }: Found,
        found: Val,
        at: &impl ToTokens,
    ) -> Parsed<()> {
        if matches!(found, Val::Reference(_)) {
            return self.error(at, "a kernel cannot choose a `&mut` as it runs; find its `position`, and index with that");
        }
        let (yes, found) = (self.b.boolean(true), self.data(found, at)?);
        let lengths = self.lengths_of(&found.into());
        self.lengths.insert(value, lengths);
        self.b.assign(is_found, yes);
        self.b.assign(value, found);
        Ok(())
    }

    fn outcome(&mut self, Found { is_found, value }: Found) -> Val {
        Val::Optional(self.b.read(is_found), Box::new(Val::Data(self.read_place(value.into()))))
    }

    /// Stops at the first item that decides the answer.
    fn search(
        &mut self,
        chain: &Chain,
        function: Option<&Val>,
        call: &syn::ExprMethodCall,
    ) -> Parsed<Val> {
        let (name, found, at) = (call.method.to_string(), self.not_found(), &call.args);
        let seen = (name == "position").then(|| self.counter());
        self.leavable(|p, end| {
            p.drive(chain, &mut |p, item| {
                let (stops, value) = match (name.as_str(), function) {
                    (_, None) => (p.b.boolean(true), item),
                    ("find_map", Some(function)) => {
                        let option = p.apply_in_order(function, vec![item], at)?;
                        p.open_option(option, at)?
                    }
                    ("find", Some(test)) => (p.holds_for(test, item.clone(), at)?, item),
                    (_, Some(test)) => {
                        let holds = p.holds_for(test, item, at)?;
                        let stops = if name == "all" { p.b.op(Op::Not, &[holds]) } else { holds };
                        (stops, seen.map_or(Val::UNIT, |seen| Val::Data(p.count_up(seen))))
                    }
                };
                p.only_if(stops, |p| {
                    p.find(found, value, call).map(|()| p.b.push(Action::Break(end)))
                })
            })
        })?;
        let is_found = self.b.read(found.is_found);
        Ok(match name.as_str() {
            "any" => Val::Data(is_found),
            "all" => Val::Data(self.b.op(Op::Not, &[is_found])),
            _ => self.outcome(found),
        })
    }

    /// Starts from the first item. Of equals, as in Rust, the first is the least and the last the greatest.
    fn best(
        &mut self,
        chain: &Chain,
        function: Option<&Val>,
        call: &syn::ExprMethodCall,
    ) -> Parsed<Val> {
        let (name, found, at) = (call.method.to_string(), self.not_found(), &call.args);
        let best_key = name.ends_with("_key").then(|| self.blank());
        self.drive(chain, &mut |p, item| {
            let item = p.data(item, call)?;
            let key = match function.filter(|_| best_key.is_some()) {
                Some(function) => p
                    .apply_in_order(function, vec![Val::Data(item)], at)
                    .and_then(|it| p.data(it, at))?,
                None => item,
            };
            let take = |p: &mut Self| {
                best_key.inspect(|best| p.b.assign(*best, key));
                p.find(found, Val::Data(item), call)
            };
            let later = |p: &mut Self| {
                let best = p.read_place(best_key.unwrap_or(found.value).into());
                let pair = vec![Val::Data(best), Val::Data(item)];
                let is_less = match (name.as_str(), function) {
                    ("last", _) => return take(p),
                    ("reduce", Some(function)) => {
                        return p
                            .apply_in_order(function, pair, at)
                            .and_then(|it| p.find(found, it, at));
                    }
                    ("min_by" | "max_by", Some(function)) => {
                        let order =
                            p.apply_in_order(function, pair, at).and_then(|it| p.data(it, at))?;
                        p.variant(Variant::Is, name_of("Greater"), order)
                    }
                    // A struct's `Ord` may be written out beside a derived `<`.
                    _ if !p.may_be_built_in(call.method.span()) => {
                        let order = p
                            .call_owned(
                                Owner::Receiver,
                                &syn::Ident::new("order_by_ord", call.method.span()),
                                vec![Val::Data(best), Val::Data(key)],
                                &[],
                            )
                            .and_then(|it| p.data(it, call))?;
                        p.variant(Variant::Is, name_of("Greater"), order)
                    }
                    _ => {
                        p.guess(call.method.span(), Guess::NoStruct(key));
                        p.b.span = call.method.span();
                        p.overloadable(Op::Lt, crate::ir::Dispatch::Operator, &[key, best])
                    }
                };
                let wins =
                    if name.starts_with("min") { is_less } else { p.b.op(Op::Not, &[is_less]) };
                p.only_if(wins, take)
            };
            // The first item comes first here too, so that rustc knows the type of the best.
            let is_later = p.b.read(found.is_found);
            let is_first = p.b.op(Op::Not, &[is_later]);
            p.either(
                is_first,
                call,
                |p| take(p).map(|()| Val::UNIT),
                |p| later(p).map(|()| Val::UNIT),
            )
            .map(drop)
        })?;
        Ok(self.outcome(found))
    }
}
