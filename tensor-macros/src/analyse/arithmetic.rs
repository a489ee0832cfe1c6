//! The value of each operation, when it cannot fault, and what holds once it has passed.

use std::rc::Rc;

use super::atoms::{Case, Rule, USIZE_MAX, fits};
use super::polynomial::Poly;
use super::prover::{Basis, Fact};
use super::walk::Walker;
use crate::ir::{Kind, Op, Safety, Var};

impl Walker<'_> {
    /// The result, of kind `kind`, of one operation.
    pub fn operate(&mut self, kind: Kind, op: Op, operands: &[Var], safety: &mut Safety) -> Poly {
        let from = self.kind(operands[0]);
        if from == Kind::Float {
            return self.unknown(kind);
        }
        let value = if op.is_comparison() {
            self.compare(op, operands[0], operands[1])
        } else if !kind.is_index() {
            self.operate_on_others(op, operands, safety)
        } else if matches!(op, Op::Cast | Op::Signed | Op::CastSigned | Op::CastUnsigned) {
            let operand = self.value(operands[0]);
            Some(if from.is_index() {
                self.wrap(kind, &[operand], |it| it[0].clone())
            } else {
                self.derive(kind, Rule::Cast, vec![operand])
            })
        } else if from.is_index() {
            self.operate_on_indices(kind, op, operands, safety)
        } else {
            None
        };
        value.unwrap_or_else(|| self.unknown(kind))
    }

    fn compare(&mut self, op: Op, a: Var, b: Var) -> Option<Poly> {
        let excess = self.difference(a, b)?;
        let (rule, operand) = match op {
            Op::Lt => (Rule::NonNegative, -&excess - 1),
            Op::Le => (Rule::NonNegative, -&excess),
            Op::Gt => (Rule::NonNegative, excess - 1),
            Op::Ge => (Rule::NonNegative, excess),
            _ => (Rule::Zero, excess),
        };
        let test = self.derive(Kind::Unknown, rule, vec![operand]);
        Some(if op == Op::Ne { self.derive(Kind::Unknown, Rule::Not, vec![test]) } else { test })
    }

    /// Operations whose result is no index. Those on `bool` matter, and a rule of logic is looked
    /// at only if a branch shows that it was applied to `bool`s.
    fn operate_on_others(&mut self, op: Op, operands: &[Var], safety: &mut Safety) -> Option<Poly> {
        let mut values: Vec<_> = operands.iter().map(|it| self.value(*it)).collect();
        let rule = match op {
            Op::Not => Rule::Not,
            Op::And => Rule::All,
            Op::Or => Rule::Any,
            Op::IsNegative if self.kind(operands[0]).is_index() => {
                values[0] = -&values[0] - 1;
                Rule::NonNegative
            }
            Op::IsMultipleOf
                if operands.iter().all(|it| self.kind(*it) == Kind::Usize)
                    && self.prover.proves(&(values[1].clone() - 1)) =>
            {
                values = vec![self.floor_division(Kind::Usize, &values[0], &values[1], true)];
                Rule::Zero
            }
            Op::Div | Op::Rem
                if self.variables[operands[1]].literal.is_some_and(is_small_divisor) =>
            {
                self.discharge(Vec::new(), safety);
                return None;
            }
            _ => return None,
        };
        Some(self.derive(Kind::Unknown, rule, values))
    }

    fn operate_on_indices(
        &mut self,
        kind: Kind,
        op: Op,
        operands: &[Var],
        safety: &mut Safety,
    ) -> Option<Poly> {
        let from = self.kind(operands[0]);
        if matches!(op, Op::Shl | Op::Shr) {
            return Some(self.shift(kind, op, operands[0], operands[1]));
        }
        if !operands.iter().all(|it| self.kind(*it).is_index()) {
            return None;
        }
        let values: Vec<_> = operands.iter().map(|it| self.value(*it)).collect();
        let own = |w: &mut Self| w.derive(kind, Rule::Op(op, from), values.clone());
        let zero = Poly::default();
        Some(match (op, &values[..]) {
            (Op::Widen | Op::Term, [a]) => a.clone(),
            (Op::Add, [a, b]) => self.checked(kind, &[a + b], safety),
            (Op::Sub, [a, b]) => self.checked(kind, &[a - b], safety),
            (Op::Mul, [a, b]) => self.checked(kind, &[a * b], safety),
            (Op::Neg, [a]) => self.checked(kind, &[-a], safety),
            (Op::ProductPlus, [a, b, c]) => self.checked(kind, &[a * b, &(a * b) + c], safety),
            (Op::ProductMinus, [a, b, c]) => self.checked(kind, &[a * b, &(a * b) - c], safety),
            (Op::MinusProduct, [a, b, c]) => self.checked(kind, &[a * b, c - &(a * b)], safety),
            (Op::WrappingAdd | Op::Advance, _) => self.wrap(kind, &values, |it| &it[0] + &it[1]),
            (Op::WrappingSub | Op::Retreat, _) => self.wrap(kind, &values, |it| &it[0] - &it[1]),
            (Op::WrappingMul, _) => self.wrap(kind, &values, |it| &it[0] * &it[1]),
            (Op::Div | Op::Rem | Op::DivCeil | Op::DivEuclid | Op::RemEuclid, [a, b]) => {
                self.division(kind, op, a, b, safety)?
            }
            (Op::Min, [a, b]) => self.extreme(-1, a, b, own),
            (Op::Max, [a, b]) => self.extreme(1, a, b, own),
            (Op::Clamp, [a, low, high]) => {
                self.require(vec![high - low], safety);
                let rule = |op| Rule::Op(op, kind);
                let raised = self
                    .extreme(1, a, low, |w| w.derive(kind, rule(Op::Max), values[..2].to_vec()));
                let operands = vec![raised.clone(), high.clone()];
                let clamped =
                    self.extreme(-1, &raised, high, |w| w.derive(kind, rule(Op::Min), operands));
                self.prover.define(&clamped - low);
                clamped
            }
            (Op::Span, [a, b]) => self.extreme(1, &(b - a), &zero, own),
            (Op::SpanInclusive, [a, b]) if self.prover.proves(&(a - b + (USIZE_MAX - 1))) => {
                self.extreme(1, &(b - a + 1), &zero, own)
            }
            (Op::SaturatingSub, [a, b]) if kind == Kind::Usize => {
                self.extreme(1, &(a - b), &zero, own)
            }
            (Op::SaturatingAdd, [a, b]) if kind == Kind::Usize => {
                self.extreme(-1, &(a + b), &USIZE_MAX.into(), own)
            }
            (Op::SaturatingMul, [a, b]) if kind == Kind::Usize => {
                self.extreme(-1, &(a * b), &USIZE_MAX.into(), own)
            }
            (Op::AbsDiff, [a, b]) => self.extreme(1, &(a - b), &(b - a), own),
            (Op::UnsignedAbs, [a]) => self.extreme(1, a, &-a, own),
            (Op::Abs, [a]) if kind == Kind::Isize => {
                self.require(fits(&-a, kind).into(), safety);
                self.extreme(1, a, &-a, own)
            }
            (Op::And, _) => {
                let masked = own(self);
                for mask in &values {
                    if kind == Kind::Usize || self.prover.proves(mask) {
                        self.prover.define(masked.clone());
                        self.prover.define(mask - &masked);
                    }
                }
                masked
            }
            (Op::Or | Op::Xor | Op::Midpoint, [a, b]) if kind == Kind::Usize => {
                let result = own(self);
                let scale = Poly::from(if op == Op::Midpoint { 2 } else { 1 });
                self.prover.define((a + b).plus_product(-1, &scale, &result));
                result
            }
            _ => own(self),
        })
    }

    /// Marks an operation that faults unless all `goals` are non-negative. They are afterwards.
    fn require(&mut self, goals: Vec<Poly>, safety: &mut Safety) {
        // One that came marked may fail where its value is not used, so it teaches nothing.
        if *safety != Safety::Proved {
            for goal in self.discharge(goals, safety) {
                self.prover.assume(goal, Basis::Check);
            }
        }
    }

    /// The last of `steps`, each of which faults unless it fits.
    fn checked(&mut self, kind: Kind, steps: &[Poly], safety: &mut Safety) -> Poly {
        self.require(steps.iter().flat_map(|step| fits(step, kind)).collect(), safety);
        steps[steps.len() - 1].clone()
    }

    /// Arithmetic modulo 2^64, which is exact where the result provably fits.
    fn wrap(&mut self, kind: Kind, operands: &[Poly], apply: impl Fn(&[Poly]) -> Poly) -> Poly {
        let unwrapped: Vec<_> = operands.iter().map(|it| self.prover.atoms.unwrapped(it)).collect();
        let exact = apply(&unwrapped);
        if self.prover.proves_all(&fits(&exact, kind)) {
            return exact;
        }
        if unwrapped != operands {
            let direct = apply(operands);
            if self.prover.proves_all(&fits(&direct, kind)) {
                return direct;
            }
        }
        self.derive(kind, Rule::Wrapped, vec![exact])
    }

    /// The greater of two values, or the lesser if `sign` is negative.
    fn extreme(
        &mut self,
        sign: i128,
        a: &Poly,
        b: &Poly,
        op: impl FnOnce(&mut Self) -> Poly,
    ) -> Poly {
        let lead = |a: &Poly, b: &Poly| if sign > 0 { a - b } else { b - a };
        for (winner, loser) in [(a, b), (b, a)] {
            if self.prover.proves(&lead(winner, loser)) {
                return winner.clone();
            }
        }
        let result = op(self);
        self.prover.define(lead(&result, a));
        self.prover.define(lead(&result, b));
        if let Some(atom) = result.as_atom() {
            let case = |winner: &Poly, loser| Case {
                value: winner.clone(),
                given: vec![Fact::new(lead(winner, loser), Basis::Definition)],
            };
            self.prover.atoms[atom].cases = Some(Rc::new([case(a, b), case(b, a)]));
        }
        result
    }

    fn division(
        &mut self,
        kind: Kind,
        op: Op,
        a: &Poly,
        b: &Poly,
        safety: &mut Safety,
    ) -> Option<Poly> {
        let positive = b.clone() - 1;
        if kind == Kind::Usize && *safety != Safety::Proved {
            self.require(vec![positive], safety);
        } else if self.prover.proves(&positive) {
            self.discharge(Vec::new(), safety);
        } else {
            return None;
        }
        let rounds_down = kind == Kind::Usize
            || matches!(op, Op::DivEuclid | Op::RemEuclid)
            || self.prover.proves(a);
        if rounds_down && op != Op::DivCeil {
            return Some(self.floor_division(kind, a, b, matches!(op, Op::Rem | Op::RemEuclid)));
        }
        let result = self.derive(kind, Rule::Op(op, kind), vec![a.clone(), b.clone()]);
        match op {
            Op::DivCeil => {
                let excess = &(b * &result) - a;
                self.prover.define(b - &excess - 1);
                self.prover.define(excess);
                if b.as_constant().is_none() {
                    self.prover.define(a - &result);
                }
            }
            Op::Rem => {
                self.prover.define(b - &result - 1);
                self.prover.define(b + &result - 1);
            }
            _ => {}
        }
        Some(result)
    }

    /// The quotient, rounded down, or what it leaves. The divisor is positive.
    fn floor_division(&mut self, kind: Kind, a: &Poly, b: &Poly, wants_rest: bool) -> Poly {
        let (whole, rest) = a.divide(b);
        if self.prover.proves(&rest) && self.prover.proves(&(b - &rest - 1)) {
            return if wants_rest { rest } else { whole };
        }
        let [div, rem] = floor_division_rules(kind);
        let quotient = self.derive(kind, div, vec![a.clone(), b.clone()]);
        let left = a.plus_product(-1, b, &quotient);
        if kind == Kind::Usize && b.as_constant().is_none() {
            self.prover.define(a - &quotient);
        }
        self.prover.define(b - &left - 1);
        self.prover.define(left.clone());
        if !wants_rest {
            return quotient;
        }
        let rest = self.derive(kind, rem, vec![a.clone(), b.clone()]);
        self.prover.define(&left - &rest);
        self.prover.define(&rest - &left);
        self.prover.define(rest.clone());
        self.prover.define(b - &rest - 1);
        rest
    }

    fn shift(&mut self, kind: Kind, op: Op, value: Var, amount: Var) -> Poly {
        let (value, by) = (self.value(value), self.value(amount));
        let literal = self.variables[amount].literal.or(by.as_constant());
        if let Some(bits) = literal.filter(|bits| (0..63).contains(bits)) {
            let scale = Poly::from(1 << bits);
            if op == Op::Shl {
                return self.wrap(kind, &[value], |it| &it[0] * &scale);
            }
            return self.floor_division(kind, &value, &scale, false);
        }
        let shifted = self.derive(kind, Rule::Op(op, kind), vec![value.clone(), by]);
        if kind == Kind::Usize && op == Op::Shr {
            self.prover.define(&value - &shifted);
        } else if kind == Kind::Usize && value.as_constant() == Some(1) {
            self.prover.define(shifted.clone() - 1);
        }
        shifted
    }
}

/// The rules of the quotient that is rounded down, and of its remainder.
pub fn floor_division_rules(kind: Kind) -> [Rule; 2] {
    let ops = if kind == Kind::Usize { [Op::Div, Op::Rem] } else { [Op::DivEuclid, Op::RemEuclid] };
    ops.map(|op| Rule::Op(op, kind))
}

/// Whether a literal is positive in every integer type, even one that it overflows.
fn is_small_divisor(literal: i128) -> bool {
    (1..=i8::MAX.into()).contains(&literal)
}
