//! Decides whether two accesses, in two iterations of one loop, can reach one element.
//!
//! It supposes that they do, which gives an equation for each coordinate, and looks for a
//! contradiction, or for a proof that the two iterations are one. The second iteration's values are
//! twin atoms. An atom is *pinned* once it is known to equal its twin.

use super::condition::{Condition, Purpose};
use super::pins::{Pins, gap};
use super::{congruence, xor};
use crate::analyse::arithmetic::floor_division_rules;
use crate::analyse::atoms::{Rule, USIZE_MAX};
use crate::analyse::polynomial::{Atom, Level, Poly};
use crate::analyse::prover::{Basis, Fact, Prover};
use crate::analyse::walk::Counter;

/// How many strides of one index may rest on a run-time check.
const MAX_CHECKED_STRIDES: usize = 3;
const MAX_ROUNDS: usize = 32;

pub struct Collision<'a> {
    pub prover: &'a mut Prover,
    pub level: Level,
    /// `None` if the accesses must not meet even within one iteration.
    pub counters: Option<&'a [Counter]>,
}

/// What follows so far from the supposed collision.
#[derive(Clone, Default)]
struct Supposition {
    /// Each is zero.
    equations: Vec<Poly>,
    pinned: Vec<Atom>,
    /// How many of the pins the prover knows.
    told: usize,
}

/// An equation as `stride * steps + rest`. Both parts are zero if `|rest| < |stride|`.
struct Split {
    equation: usize,
    stride: Poly,
    steps: Poly,
    rest: Poly,
}

impl Split {
    /// For each sign of the stride, two polynomials that show the above if both are non-negative.
    fn goals(&self) -> [[Poly; 2]; 2] {
        [self.stride.clone(), -&self.stride].map(|it| [&it - &self.rest - 1, &it + &self.rest - 1])
    }

    /// Whether another equation makes the rest a whole stride or more. A check could then pass only
    /// for a loop too short to span that distance.
    fn is_hopeless(&self, equations: &[Poly]) -> bool {
        let Some(stride) = self.stride.as_constant() else { return false };
        let values = equations.iter().flat_map(|it| [&self.rest - it, &self.rest + it]);
        values.filter_map(|it| it.as_constant()).any(|rest| rest.abs() >= stride.abs())
    }

    fn applied_to(&self, supposition: &Supposition) -> Supposition {
        let mut next = supposition.clone();
        next.equations[self.equation] = self.steps.clone();
        next.equations.push(self.rest.clone());
        next
    }
}

impl Collision<'_> {
    /// A condition on values from outside the loop under which there is no race. `facts` has what
    /// holds at each access.
    pub fn rule_out(mut self, equations: Vec<Poly>, facts: [&[Fact]; 2]) -> Condition {
        let mut supposition = Supposition { equations, ..Supposition::default() };
        if self.simplify(&mut supposition) {
            return Condition::ALWAYS;
        }
        let mark = self.prover.mark();
        self.prover.twin_level = self.level;
        let cost = facts[0].len() + facts[1].len();
        self.prover.steps_left = self.prover.steps_left.saturating_sub(cost);
        facts[0].iter().for_each(|fact| self.prover.record(fact.clone()));
        for fact in facts[1] {
            if fact.value.level() < self.level && !fact.is_disequality {
                self.prover.assume((*fact.value).clone(), fact.basis);
            } else {
                self.prover.record(fact.twin(self.level));
            }
        }
        let condition = self.solve(supposition, MAX_CHECKED_STRIDES);
        self.prover.forget(mark);
        condition
    }

    fn solve(&mut self, mut supposition: Supposition, strides_left: usize) -> Condition {
        let mark = self.prover.mark();
        let condition = if self.deduce(&mut supposition) {
            Condition::ALWAYS
        } else {
            self.conditions(&supposition, strides_left)
        };
        self.prover.forget(mark);
        condition
    }

    /// Draws the conclusions that need no check. Gives whether they rule out a race.
    fn deduce(&mut self, supposition: &mut Supposition) -> bool {
        for _ in 0..MAX_ROUNDS {
            if self.simplify(supposition) {
                return true;
            }
            for atom in &supposition.pinned[supposition.told..] {
                self.prover.assume_zero(&gap(*atom), Basis::Definition);
            }
            supposition.told = supposition.pinned.len();
            let is_nonzero = |it: &Poly| self.prover.refutes(it) || self.prover.refutes(&-it);
            if supposition.equations.iter().any(is_nonzero) {
                return true;
            }
            let splits = self.splits(supposition);
            let is_sure = |it: &&Split| it.goals().iter().any(|it| self.prover.proves_all(it));
            if let Some(split) = splits.iter().find(is_sure) {
                *supposition = split.applied_to(supposition);
                continue;
            }
            match self.combine_with_facts(supposition) {
                None => return true,
                Some(pins) if pins.is_empty() => {}
                Some(pins) => {
                    supposition.equations.extend(pins.into_iter().map(gap));
                    continue;
                }
            }
            // These come last, so that the loops which need neither do not pay for them.
            let pins = self.pins(supposition);
            if congruence::contradicts(self.prover, &supposition.equations, pins) {
                return true;
            }
            let more = xor::consequences(self.prover, &supposition.equations, pins);
            if more.is_empty() {
                break;
            }
            supposition.equations.extend(more);
        }
        false
    }

    /// Takes the equations as facts. Gives the counters that they pin, unless they are absurd.
    fn combine_with_facts(&mut self, supposition: &Supposition) -> Option<Vec<Atom>> {
        let mark = self.prover.mark();
        for equation in &supposition.equations {
            self.prover.assume_zero(equation, Basis::Guard);
        }
        let disequalities: Vec<_> =
            self.prover.facts().iter().filter(|fact| fact.is_disequality).cloned().collect();
        let is_absurd = self.prover.is_absurd()
            || disequalities.iter().any(|fact| self.prover.proves_zero(&fact.value));
        let pins = (!is_absurd).then(|| {
            let free = self.free_counters(supposition).into_iter().map(|counter| counter.atom);
            free.filter(|atom| self.prover.proves_zero(&gap(*atom))).collect()
        });
        self.prover.forget(mark);
        pins
    }

    fn free_counters(&self, supposition: &Supposition) -> Vec<Counter> {
        let all = self.counters.into_iter().flatten();
        all.filter(|counter| !supposition.pinned.contains(&counter.atom)).cloned().collect()
    }

    /// Pins what the equations pin by their form alone. Gives whether that rules out a race.
    fn simplify(&mut self, supposition: &mut Supposition) -> bool {
        loop {
            let pins = supposition.pinned.len();
            for equation in std::mem::take(&mut supposition.equations) {
                let equation = self.pins(supposition).apply(&self.prover.atoms, &equation);
                if equation.is_indivisible() {
                    return true;
                }
                let equation = equation.reduced();
                match equation.latest().map(Atom::original) {
                    Some(atom) if equation == gap(atom) || equation == -&gap(atom) => {
                        supposition.pinned.push(atom);
                        supposition.equations.extend(self.operand_equation(atom));
                    }
                    Some(_) => supposition.equations.push(equation),
                    None => {}
                }
            }
            if self.counters.is_some() && self.free_counters(supposition).is_empty() {
                return true;
            }
            if supposition.pinned.len() == pins {
                return false;
            }
        }
    }

    fn pins<'s>(&self, supposition: &'s Supposition) -> Pins<'s> {
        Pins { level: self.level, atoms: &supposition.pinned }
    }

    /// What it says of their operands when both iterations compute `atom` and get one value.
    fn operand_equation(&mut self, atom: Atom) -> Option<Poly> {
        let kind = self.prover.atoms[atom].kind;
        let definition = self.prover.atoms[atom].definition.clone()?;
        let [div, rem] = floor_division_rules(kind);
        let change = |value: &Poly| value - &value.twin(self.level);
        match &definition.operands[..] {
            [a, b] if definition.rule == rem => {
                let quotient = self.prover.atoms.defined(kind, div, definition.operands.clone());
                Some(change(&a.plus_product(-1, b, &quotient.into())))
            }
            [exact] if definition.rule == Rule::Wrapped => {
                let change = change(exact);
                let is_small = [change.clone() + USIZE_MAX, -&change + USIZE_MAX];
                self.prover.proves_all(&is_small).then_some(change)
            }
            _ => None,
        }
    }

    fn splits(&self, supposition: &Supposition) -> Vec<Split> {
        let (mut splits, pins) = (Vec::new(), self.pins(supposition));
        for (position, equation) in supposition.equations.iter().enumerate() {
            let mut strides = Vec::new();
            for atom in equation.atoms().filter(|atom| atom.level() >= self.level) {
                let slope = equation.coefficient(atom);
                let is_negative = slope.terms().first().is_some_and(|(_, it)| *it < 0);
                let stride = if is_negative { -&slope } else { slope };
                let is_shared = stride.atoms().all(|it| pins.fix(&self.prover.atoms, it));
                if is_shared && stride.as_constant() != Some(1) && !strides.contains(&stride) {
                    strides.push(stride);
                }
            }
            for stride in strides {
                // An offset of whole strides may count as steps, or may cancel part of the rest.
                let mut choices = vec![equation.divide(&stride).0];
                choices.push(equation.part_from(self.level).divide(&stride).0);
                choices.dedup();
                for steps in choices.into_iter().filter(|steps| steps.latest().is_some()) {
                    let rest = equation.plus_product(-1, &stride, &steps);
                    splits.push(Split { equation: position, stride: stride.clone(), steps, rest });
                }
            }
        }
        splits
    }

    /// Each way in which facts about values from outside the loop would finish the proof.
    fn conditions(&mut self, supposition: &Supposition, strides_left: usize) -> Condition {
        let mut ways = Vec::new();
        for equation in &supposition.equations {
            for beyond in [equation.clone() - 1, -equation - 1] {
                ways.push(self.condition_for(&beyond, Purpose::Distance));
            }
        }
        let splits = if strides_left > 0 { self.splits(supposition) } else { Vec::new() };
        for split in splits.into_iter().filter(|it| !it.is_hopeless(&supposition.equations)) {
            let signs = if self.prover.proves(&split.stride) { 1 } else { 2 };
            let goals = split.goals();
            let dominates =
                goals[..signs].iter().map(|it| self.conditions_for(it, Purpose::Stride));
            let dominates = Condition::any(dominates);
            if dominates != Condition::NEVER {
                let no_steps = [-&split.steps, split.steps.clone()];
                let no_steps = self.conditions_for(&no_steps, Purpose::Trivial);
                let rest = self.solve(split.applied_to(supposition), strides_left - 1);
                ways.push(Condition::all([Condition::any([dominates, no_steps]), rest]));
            }
        }
        if self.counters.is_some() {
            let single = self.free_counters(supposition).into_iter().map(|counter| {
                let spare = counter.count().map(|count| -&count + 1);
                spare.map_or(Condition::NEVER, |it| Condition::non_negative(it, Purpose::Trivial))
            });
            ways.push(Condition::all(single));
        }
        Condition::any(ways)
    }

    fn conditions_for(&mut self, goals: &[Poly], purpose: Purpose) -> Condition {
        Condition::all(goals.iter().map(|goal| self.condition_for(goal, purpose)))
    }

    fn condition_for(&mut self, goal: &Poly, purpose: Purpose) -> Condition {
        if self.prover.proves(goal) {
            return Condition::ALWAYS;
        }
        let found = self.prover.conditions(goal, Atom::new(self.level, 0));
        Condition::any(found.into_iter().map(|it| Condition::non_negative(it, purpose)))
    }
}
