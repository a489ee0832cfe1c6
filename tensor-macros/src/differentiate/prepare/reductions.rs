//! Writes each reduction and scan that has a derivative in terms of sums and plain loops.

use std::collections::HashMap;
use std::mem;

use super::super::activity::Activity;
use super::super::draft::{Draft, Writes, renamed_domain};
use super::super::forms::Definitions;
use crate::ir::{
    Action, Block, BuiltIn, Combiner, Dispatch, Domain, Elements, Expr, Kind, Op, Origin, Point,
    Reduce, Renaming, Scan, Step, Var, any_statement,
};
use crate::loops::serial::nest;
use crate::loops::whole::Rows;

pub struct Reductions<'a, 'd> {
    pub d: &'a mut Draft<'d>,
    pub activity: &'a Activity,
    pub definitions: Definitions,
    /// What a launch knows.
    pub known: &'a [Var],
    pub may_fuse: bool,
    pub carriers: HashMap<Var, Var>,
}

impl<'d> Writes<'d> for Reductions<'_, 'd> {
    fn draft(&mut self) -> &mut Draft<'d> {
        self.d
    }
}

impl Reductions<'_, '_> {
    pub fn block(&mut self, block: Block) -> Block {
        let (block, ()) = self.inner(|it| {
            for mut statement in block {
                for inner in statement.action.blocks_mut() {
                    *inner = it.block(mem::take(inner));
                }
                (it.d.b.span, it.d.b.source) = (statement.span, None);
                let touches = it.activity.touches(&statement);
                match statement.action {
                    Action::Reduce(reduce) if it.activity.has(reduce.result) => it.reduce(*reduce),
                    Action::Scan(scan) if touches => it.scan(*scan),
                    _ => it.d.b.extend(vec![statement]),
                }
            }
        });
        block
    }

    fn adds(&self, combiner: &Combiner) -> bool {
        combiner.built_in == Some(BuiltIn::Sum)
            || (!self.activity.has(combiner.identity) && adds_parts(combiner))
    }

    fn is_bounded(&self, domain: &Domain) -> bool {
        let bounds = match domain {
            Domain::Axes(axes) => axes.iter().flat_map(|it| [it.start, it.end]).collect(),
            Domain::Whole { extents, .. } => vec![*extents],
        };
        bounds.into_iter().all(|it| self.definitions.is_bounded(self.d.b.variables, self.known, it))
    }

    fn reduce(&mut self, mut reduce: Reduce) {
        if self.adds(&reduce.combiner) {
            return self.d.b.push(Action::Reduce(Box::new(reduce)));
        }
        if reduce.combiner.built_in.is_none() {
            return self.fold(reduce);
        }
        // An element is found again by its value, so two computations of it must round alike.
        let may_round_apart = any_statement(&reduce.elements.body, |it| match it {
            Action::Let { value: Expr::Op { op, dispatch, .. }, .. } => {
                *dispatch != Dispatch::Number || (self.may_fuse && *op != Op::Widen)
            }
            Action::Let { value: Expr::Call { .. } | Expr::Invoke { .. }, .. } => true,
            other => matches!(other, Action::Reduce(_) | Action::Scan(_) | Action::Tiles { .. }),
        });
        if may_round_apart {
            if !self.is_bounded(&reduce.domain) {
                return self.running_extreme(reduce);
            }
            (reduce.domain, reduce.elements) = self.stored(reduce.domain, reduce.elements);
        }
        self.extreme(reduce);
    }

    /// The same elements, from memory that now holds them.
    fn stored(
        &mut self,
        domain: Domain,
        Elements { mut body, value }: Elements,
    ) -> (Domain, Elements) {
        let d = &mut *self.d;
        let extents = match &domain {
            Domain::Axes(axes) => Point::Axes(axes.iter().map(|it| d.count(*it)).collect()),
            Domain::Whole { extents, .. } => Point::Whole(*extents),
        };
        let index = |d: &mut Draft<'_>, domain: &Domain| match domain {
            Domain::Axes(axes) => Point::Axes(axes.iter().map(|it| d.steps(*it)).collect()),
            Domain::Whole { point, .. } => Point::Whole(*point),
        };
        let memory = d.scratch("elements", Origin::Scratch, extents, d.is_number(value));
        let again = renamed_domain(&mut d.b, &domain, &mut Renaming::default());
        body.extend(
            d.inner(|d| {
                let index = index(d, &domain);
                d.b.push(Action::store(memory, index, value));
            })
            .0,
        );
        d.b.push(Action::Par { domain, body, proved: true });
        let (body, value) = d.inner(|d| {
            let index = index(d, &again);
            let loaded = d.load(memory, index);
            d.like(loaded, value)
        });
        (again, Elements { body, value })
    }

    /// The derivative of a maximum or a minimum is that of the mean of the elements that reach it.
    fn extreme(&mut self, reduce: Reduce) {
        let (d, result) = (&mut *self.d, reduce.result);
        let (domain, elements) = (reduce.domain.clone(), reduce.elements.clone());
        let best = d.b.variables.add_like(result);
        d.b.push(Action::Reduce(Box::new(Reduce { result: best, ..reduce })));
        let [count, total] = [true, false].map(|counts| {
            let names = &mut Renaming::default();
            let domain = renamed_domain(&mut d.b, &domain, names);
            let (body, value) = d.inner(|d| {
                let body = d.copy(&elements.body, names, &mut HashMap::new());
                d.b.extend(body);
                let value = names.of(elements.value);
                let (reaches, witness) = (reaches(d, value, best), d.b.witness());
                let (wide, zero) = (d.apply(Op::Widen, &[value]), d.define(true, Expr::Blank));
                let term = if counts { one(d) } else { wide };
                [wide, zero, term].into_iter().for_each(|it| d.b.same_type(witness, it));
                let chosen = d.mutable(zero);
                d.b.when(reaches, |b| b.assign(chosen, term));
                d.read(chosen)
            });
            d.sum(domain, body, value)
        });
        self.with_mean(result, best, [total, count]);
    }

    /// The same in one pass, which starts the mean again at each new extreme.
    fn running_extreme(&mut self, Reduce { domain, elements, combiner, result, .. }: Reduce) {
        let (best, wide) =
            (self.d.mutable(combiner.identity), self.d.apply(Op::Widen, &[combiner.identity]));
        let witness = self.d.witness_of(wide);
        let zero = self.d.blank(witness);
        let sums = [(); 2].map(|()| self.d.mutable(zero));
        let (step, ()) = self.inner(|it| {
            it.d.b.extend(elements.body);
            let (before, value) = (it.d.read(best), elements.value);
            it.combine(&combiner, best, value);
            let (after, d) = (it.d.read(best), &mut *it.d);
            let tests = [Op::Lt, Op::Gt].map(|op| d.b.op(op, &[before, after]));
            let is_new = d.b.op(Op::Or, &tests);
            d.b.when(is_new, |b| sums.into_iter().for_each(|sum| b.assign(sum, zero)));
            let (terms, condition) =
                ([d.apply(Op::Widen, &[value]), one(d)], reaches(d, value, after));
            let (then, ()) = d.inner(|d| {
                for (sum, term) in sums.into_iter().zip(terms) {
                    let (so_far, term) = (d.read(sum), d.typed(term, witness));
                    let next = d.plus(so_far, term);
                    d.b.assign(sum, next);
                }
            });
            d.b.push(Action::If { condition, then, otherwise: Block::new() });
        });
        in_order(self.d, domain, step);
        let (best, sums) = (self.d.read(best), sums.map(|it| self.d.read(it)));
        self.with_mean(result, best, sums);
    }

    /// Defines `result` as `best`, with the derivative of the mean.
    fn with_mean(&mut self, result: Var, best: Var, [total, count]: [Var; 2]) {
        let (at_least, d) = (one(self.d), &mut *self.d);
        let count = d.apply(Op::Max, &[count, at_least]);
        let mean = d.apply(Op::Div, &[total, count]);
        d.b.alias(result, best);
        self.carriers.insert(result, mean);
    }

    /// The extremes in `block` have been rewritten already, and their copies need carriers too.
    fn copy(&mut self, block: &Block, names: &mut Renaming) -> Block {
        let copy = self.d.copy(block, names, &mut HashMap::new());
        let renamed = self.carriers.iter().map(|(var, it)| (names.of(*var), names.of(*it)));
        let added: Vec<_> = renamed.filter(|(var, _)| !self.carriers.contains_key(var)).collect();
        self.carriers.extend(added);
        copy
    }

    fn combine(&mut self, Combiner { combine, .. }: &Combiner, total: Var, value: Var) {
        let (so_far, names) = (self.d.read(total), &mut Renaming::default());
        for (parameter, argument) in combine.parameters.iter().zip([so_far, value]) {
            let own = names.fresh(self.d.b.variables, *parameter);
            self.d.b.alias(own, argument);
        }
        let body = self.copy(&combine.body, names);
        self.d.b.extend(body);
        self.d.b.assign(total, names.of(combine.result));
    }

    fn fold(&mut self, Reduce { domain, elements, combiner, result, .. }: Reduce) {
        let total = self.d.mutable(combiner.identity);
        let (step, ()) = self.inner(|it| {
            it.d.b.extend(elements.body);
            it.combine(&combiner, total, elements.value);
        });
        in_order(self.d, domain, step);
        self.d.b.alias(result, total);
    }

    /// Leaves only scans of sums from one memory to another.
    fn scan(&mut self, Scan { axis, elements, combiner, initial, total, body }: Scan) {
        let domain = Domain::Axes(vec![axis]);
        let is_plain =
            !self.activity.has(total) || (self.adds(&combiner) && self.d.is_number(total));
        if !is_plain || !self.is_bounded(&domain) {
            let running = self.d.mutable(initial);
            let (step, ()) = self.inner(|it| {
                it.d.b.extend(elements.body);
                it.combine(&combiner, running, elements.value);
                it.d.b.alias(total, running);
                it.d.b.extend(body);
            });
            return in_order(self.d, domain, step);
        }
        let names = &mut Renaming::default();
        let first = renamed_domain(&mut self.d.b, &domain, names);
        let each =
            Elements { body: self.copy(&elements.body, names), value: names.of(elements.value) };
        let (Domain::Axes(axes), elements) = self.stored(first, each) else {
            unreachable!("it has one axis")
        };
        let d = &mut *self.d;
        let count = d.count(axis);
        let totals =
            d.scratch("totals", Origin::Scratch, Point::Axes(vec![count]), d.is_number(total));
        let prefix = d.b.variables.add_like(total);
        let (store, ()) = d.inner(|d| {
            let index = Point::Axes(vec![d.steps(axes[0])]);
            d.b.push(Action::store(totals, index, prefix));
        });
        d.b.push(Action::Scan(Box::new(Scan {
            axis: axes[0],
            elements,
            combiner,
            initial,
            total: prefix,
            body: store,
        })));
        let (body, ()) = d.inner(|d| {
            let index = Point::Axes(vec![d.steps(axis)]);
            d.b.push(Action::Let { var: total, value: Expr::load(totals, index) });
            d.b.extend(body);
        });
        d.b.push(Action::Par { domain, body, proved: true });
    }
}

fn reaches(d: &mut Draft<'_>, value: Var, best: Var) -> Var {
    let tests = [d.b.op(Op::Eq, &[value, best]), d.b.op(Op::Ne, &[value, value])];
    d.b.op(Op::Or, &tests)
}

fn one(d: &mut Draft<'_>) -> Var {
    let one = d.b.index(1);
    let one = d.b.convert(Op::Cast, syn::parse_quote!(_), one);
    (d.b.variables[one].kind, d.b.variables[one].is_number) = (Kind::Float, true);
    one
}

pub fn in_order(d: &mut Draft<'_>, domain: Domain, body: Block) {
    match domain {
        Domain::Axes(axes) => nest(&mut d.b, &axes, body),
        Domain::Whole { point, extents } => {
            let Rows { axes, each_row, each_point } = Rows::new(&mut d.b, point, extents);
            d.b.repeat(axes[0], |b| {
                b.extend(each_row);
                b.repeat(axes[1], |b| b.extend([each_point, body].concat()));
            });
        }
    }
}

/// Whether it adds numbers, or each part of a tuple or an array to the same part of the other.
fn adds_parts(Combiner { combine, .. }: &Combiner) -> bool {
    let mut values = HashMap::new();
    for statement in &combine.body {
        match &statement.action {
            Action::Let { var, value } => _ = values.insert(*var, value),
            other if other.is_remark() || matches!(other, Action::CheckIndex { .. }) => {}
            _ => return false,
        }
    }
    let position = |step: &Step| match step {
        Step::Field(syn::Member::Unnamed(at)) => Some(at.index.to_string()),
        Step::Field(syn::Member::Named(name)) => Some(name.to_string()),
        Step::Index(at) => match values.get(at)? {
            Expr::Constant(it) => Some(it.to_string().trim_end_matches("usize").to_owned()),
            _ => None,
        },
    };
    // The parameter that a value is a part of, and the way there.
    let origin = |mut var: Var| {
        let mut way = Vec::new();
        while let Some(Expr::Read(place)) = values.get(&var) {
            way = [place.path.iter().map(position).collect::<Option<_>>()?, way].concat();
            var = place.var;
        }
        Some((combine.parameters.iter().position(|it| *it == var)?, way))
    };
    let mut pending = vec![(combine.result, Vec::new())];
    while let Some((var, way)) = pending.pop() {
        let then = |step: String| [&way[..], &[step]].concat();
        match values.get(&var) {
            Some(Expr::Read(place)) if place.path.is_empty() => pending.push((place.var, way)),
            Some(Expr::Tuple(parts) | Expr::Array(parts)) => {
                pending
                    .extend(parts.iter().enumerate().map(|(at, it)| (*it, then(at.to_string()))));
            }
            Some(Expr::Op { op: Op::Add, operands, dispatch: Dispatch::Number, .. }) => {
                let mut sides = [0, 1].map(|side| origin(operands[side]));
                sides.sort();
                if sides != [0, 1].map(|side| Some((side, way.clone()))) {
                    return false;
                }
            }
            _ => return false,
        }
    }
    true
}
