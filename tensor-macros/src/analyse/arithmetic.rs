//! The value of each operation, when it cannot fault, and what holds once it has passed.

use std::rc::Rc;

use super::atoms::{Case, Rule, USIZE_MAX, fits};
use super::polynomial::Poly;
use super::prover::{Basis, Fact};
use super::walk::Walker;
use crate::ir::{Kind, Op, Safety, Var};

impl Walker<'_> {
    /// The result, of kind `kind`, of one operation.
    pub fn operate(&mut self, kind: Kind, op: &Op, operands: &[Var], safety: &mut Safety) -> Poly {
        let (name, from) = (op.name.as_str(), self.kind(operands[0]));
        if from == Kind::Float {
            return self.unknown(kind);
        }
        let value = if op.is_comparison() {
            self.compare(name, operands[0], operands[1])
        } else if !kind.is_index() {
            self.operate_on_others(name, operands, safety)
        } else if matches!(name, "cast" | "from" | "signed" | "cast_signed" | "cast_unsigned") {
            let operand = self.value(operands[0]);
            Some(if from.is_index() {
                self.wrap(kind, &[operand], |it| it[0].clone())
            } else {
                self.derive(kind, Rule::Cast, vec![operand])
            })
        } else if from.is_index() {
            self.operate_on_indices(kind, name, operands, safety)
        } else {
            None
        };
        value.unwrap_or_else(|| self.unknown(kind))
    }

    fn compare(&mut self, name: &str, a: Var, b: Var) -> Option<Poly> {
        let excess = self.difference(a, b)?;
        let (rule, operand) = match name {
            "lt" => (Rule::NonNegative, -&excess - 1),
            "le" => (Rule::NonNegative, -&excess),
            "gt" => (Rule::NonNegative, excess - 1),
            "ge" => (Rule::NonNegative, excess),
            _ => (Rule::Zero, excess),
        };
        let test = self.derive(Kind::Unknown, rule, vec![operand]);
        Some(if name == "ne" { self.derive(Kind::Unknown, Rule::Not, vec![test]) } else { test })
    }

    /// Operations whose result is no index. Those on `bool` matter, and a rule of logic is looked
    /// at only if a branch shows that it was applied to `bool`s.
    fn operate_on_others(
        &mut self,
        name: &str,
        operands: &[Var],
        safety: &mut Safety,
    ) -> Option<Poly> {
        let mut values: Vec<_> = operands.iter().map(|it| self.value(*it)).collect();
        let rule = match name {
            "not" => Rule::Not,
            "and" => Rule::All,
            "or" => Rule::Any,
            "is_negative" if self.kind(operands[0]).is_index() => {
                values[0] = -&values[0] - 1;
                Rule::NonNegative
            }
            "div" | "rem" if self.variables[operands[1]].literal.is_some_and(is_small_divisor) => {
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
        name: &str,
        operands: &[Var],
        safety: &mut Safety,
    ) -> Option<Poly> {
        let from = self.kind(operands[0]);
        if matches!(name, "shl" | "shr") {
            return Some(self.shift(kind, name, operands[0], operands[1]));
        }
        if !operands.iter().all(|it| self.kind(*it).is_index()) {
            return None;
        }
        let values: Vec<_> = operands.iter().map(|it| self.value(*it)).collect();
        let own = |w: &mut Self| w.derive(kind, Rule::Op(name.into(), from), values.clone());
        let zero = Poly::default();
        Some(match (name, &values[..]) {
            ("widen" | "term", [a]) => a.clone(),
            ("add", [a, b]) => self.checked(kind, &[a + b], safety),
            ("sub", [a, b]) => self.checked(kind, &[a - b], safety),
            ("mul", [a, b]) => self.checked(kind, &[a * b], safety),
            ("neg", [a]) => self.checked(kind, &[-a], safety),
            ("product_plus", [a, b, c]) => self.checked(kind, &[a * b, &(a * b) + c], safety),
            ("product_minus", [a, b, c]) => self.checked(kind, &[a * b, &(a * b) - c], safety),
            ("minus_product", [a, b, c]) => self.checked(kind, &[a * b, c - &(a * b)], safety),
            ("wrapping_add" | "advance", _) => self.wrap(kind, &values, |it| &it[0] + &it[1]),
            ("wrapping_sub" | "retreat", _) => self.wrap(kind, &values, |it| &it[0] - &it[1]),
            ("wrapping_mul", _) => self.wrap(kind, &values, |it| &it[0] * &it[1]),
            ("div" | "rem" | "div_ceil" | "div_euclid" | "rem_euclid", [a, b]) => {
                self.division(kind, name, a, b, safety)?
            }
            ("min", [a, b]) => self.extreme(-1, a, b, own),
            ("max", [a, b]) => self.extreme(1, a, b, own),
            ("clamp", [a, low, high]) => {
                self.require(vec![high - low], safety);
                let op = |name: &str| Rule::Op(name.into(), kind);
                let raised =
                    self.extreme(1, a, low, |w| w.derive(kind, op("max"), values[..2].to_vec()));
                let operands = vec![raised.clone(), high.clone()];
                let clamped =
                    self.extreme(-1, &raised, high, |w| w.derive(kind, op("min"), operands));
                self.prover.define(&clamped - low);
                clamped
            }
            ("span", [a, b]) => self.extreme(1, &(b - a), &zero, own),
            ("span_inclusive", [a, b]) if self.prover.proves(&(a - b + (USIZE_MAX - 1))) => {
                self.extreme(1, &(b - a + 1), &zero, own)
            }
            ("saturating_sub", [a, b]) if kind == Kind::Usize => {
                self.extreme(1, &(a - b), &zero, own)
            }
            ("saturating_add", [a, b]) if kind == Kind::Usize => {
                self.extreme(-1, &(a + b), &USIZE_MAX.into(), own)
            }
            ("saturating_mul", [a, b]) if kind == Kind::Usize => {
                self.extreme(-1, &(a * b), &USIZE_MAX.into(), own)
            }
            ("abs_diff", [a, b]) => self.extreme(1, &(a - b), &(b - a), own),
            ("unsigned_abs", [a]) => self.extreme(1, a, &-a, own),
            ("abs", [a]) if kind == Kind::Isize => {
                self.require(fits(&-a, kind).into(), safety);
                self.extreme(1, a, &-a, own)
            }
            ("and", _) => {
                let masked = own(self);
                for mask in &values {
                    if kind == Kind::Usize || self.prover.proves(mask) {
                        self.prover.define(masked.clone());
                        self.prover.define(mask - &masked);
                    }
                }
                masked
            }
            ("or" | "xor" | "midpoint", [a, b]) if kind == Kind::Usize => {
                let result = own(self);
                let scale = Poly::from(if name == "midpoint" { 2 } else { 1 });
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
        name: impl FnOnce(&mut Self) -> Poly,
    ) -> Poly {
        let lead = |a: &Poly, b: &Poly| if sign > 0 { a - b } else { b - a };
        for (winner, loser) in [(a, b), (b, a)] {
            if self.prover.proves(&lead(winner, loser)) {
                return winner.clone();
            }
        }
        let result = name(self);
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
        name: &str,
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
        let rounds_down = kind == Kind::Usize || name.ends_with("euclid") || self.prover.proves(a);
        if rounds_down && name != "div_ceil" {
            return Some(self.floor_division(kind, a, b, name.starts_with("rem")));
        }
        let result = self.derive(kind, Rule::Op(name.into(), kind), vec![a.clone(), b.clone()]);
        match name {
            "div_ceil" => {
                let excess = &(b * &result) - a;
                self.prover.define(b - &excess - 1);
                self.prover.define(excess);
                if b.as_constant().is_none() {
                    self.prover.define(a - &result);
                }
            }
            "rem" => {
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

    fn shift(&mut self, kind: Kind, name: &str, value: Var, amount: Var) -> Poly {
        let (value, by) = (self.value(value), self.value(amount));
        let literal = self.variables[amount].literal.or(by.as_constant());
        if let Some(bits) = literal.filter(|bits| (0..63).contains(bits)) {
            let scale = Poly::from(1 << bits);
            if name == "shl" {
                return self.wrap(kind, &[value], |it| &it[0] * &scale);
            }
            return self.floor_division(kind, &value, &scale, false);
        }
        let shifted = self.derive(kind, Rule::Op(name.into(), kind), vec![value.clone(), by]);
        if kind == Kind::Usize && name == "shr" {
            self.prover.define(&value - &shifted);
        } else if kind == Kind::Usize && value.as_constant() == Some(1) {
            self.prover.define(shifted.clone() - 1);
        }
        shifted
    }
}

/// The rules of the quotient that is rounded down, and of its remainder.
pub fn floor_division_rules(kind: Kind) -> [Rule; 2] {
    let names = if kind == Kind::Usize { ["div", "rem"] } else { ["div_euclid", "rem_euclid"] };
    names.map(|name| Rule::Op(name.into(), kind))
}

/// Whether a literal is positive in every integer type, even one that it overflows.
fn is_small_divisor(literal: i128) -> bool {
    (1..=i8::MAX.into()).contains(&literal)
}
