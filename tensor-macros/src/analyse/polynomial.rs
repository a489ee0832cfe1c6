//! Polynomials with integer coefficients, over the values that the analyses cannot see into.

use std::cmp::Ordering;
use std::ops::{Add, Mul, Neg, Sub};

/// How many loops a value may change with. Zero is outside them all.
pub type Level = u32;

/// An unknown. Atoms are ordered by level and then by age, so each follows those that define it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Atom(u32);

const LEVEL_SHIFT: u32 = 23;

impl Atom {
    pub const LEVELS: Level = 1 << (u32::BITS - LEVEL_SHIFT);
    pub const NUMBERS: usize = 1 << (LEVEL_SHIFT - 1);

    /// Number zero is no atom: it sorts before all those of its level.
    pub fn new(level: Level, number: usize) -> Self {
        Self(level << LEVEL_SHIFT | (number as u32) << 1)
    }

    pub fn level(self) -> Level {
        self.0 >> LEVEL_SHIFT
    }

    pub fn number(self) -> usize {
        self.slot() / 2
    }

    /// A small index that tells twins apart.
    pub fn slot(self) -> usize {
        (self.0 & ((1 << LEVEL_SHIFT) - 1)) as usize
    }

    /// The same value in another iteration.
    pub fn twin(self) -> Self {
        Self(self.0 | 1)
    }

    pub fn original(self) -> Self {
        Self(self.0 & !1)
    }
}

/// A product of up to four atoms, the latest in the highest bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Monomial(u128);

impl Monomial {
    const ONE: Self = Self(0);

    fn first(self) -> Option<Atom> {
        if self.0 == 0 { None } else { Some(Atom((self.0 >> 96) as u32)) }
    }

    fn rest(self) -> Self {
        Self(self.0 << 32)
    }

    pub fn factors(mut self) -> impl Iterator<Item = Atom> {
        std::iter::from_fn(move || {
            let first = self.first();
            self = self.rest();
            first
        })
    }

    fn times(mut self, mut other: Self) -> Option<Self> {
        if self.0 == 0 || other.0 == 0 {
            return Some(Self(self.0 | other.0));
        }
        let mut product = 0;
        for shift in [0, 32, 64, 96] {
            let later = if self.0 > other.0 { &mut self } else { &mut other };
            product |= later.0 >> 96 << 96 >> shift;
            *later = later.rest();
        }
        (self.0 == 0 && other.0 == 0).then_some(Self(product))
    }

    fn over(self, mut divisor: Self) -> Option<Self> {
        let mut quotient = Self::ONE;
        for factor in self.factors() {
            if divisor.first() == Some(factor) {
                divisor = divisor.rest();
            } else {
                quotient = quotient.times(factor.into())?;
            }
        }
        (divisor == Self::ONE).then_some(quotient)
    }
}

impl From<Atom> for Monomial {
    fn from(atom: Atom) -> Self {
        Self(u128::from(atom.0) << 96)
    }
}

const MAX_TERMS: usize = 32;
/// Leaves room to add two coefficients, or to negate one.
const MAX_COEFFICIENT: i128 = 1 << 125;

/// Arithmetic that outgrows the representation gives a *lost* polynomial. Like NaN, it spreads to
/// whatever is computed from it, and nothing can be proved of it or learnt from it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Poly {
    /// In descending order, with no zero coefficient.
    terms: Vec<(Monomial, i128)>,
    is_lost: bool,
}

impl From<i128> for Poly {
    fn from(value: i128) -> Self {
        Self::term(Monomial::ONE, value)
    }
}

impl From<Atom> for Poly {
    fn from(atom: Atom) -> Self {
        Self::term(atom.into(), 1)
    }
}

impl Poly {
    const LOST: Self = Self { terms: Vec::new(), is_lost: true };

    fn term(monomial: Monomial, coefficient: i128) -> Self {
        let terms = if coefficient == 0 { Vec::new() } else { vec![(monomial, coefficient)] };
        Self { terms, is_lost: false }
    }

    pub fn is_lost(&self) -> bool {
        self.is_lost
    }

    pub fn is_zero(&self) -> bool {
        self.terms.is_empty() && !self.is_lost
    }

    pub fn terms(&self) -> &[(Monomial, i128)] {
        &self.terms
    }

    /// The terms other than the constant one.
    pub fn varying_terms(&self) -> &[(Monomial, i128)] {
        &self.terms[..self.terms.len() - usize::from(self.offset() != 0)]
    }

    /// The constant term.
    pub fn offset(&self) -> i128 {
        match self.terms.last() {
            Some(&(Monomial(0), value)) => value,
            _ => 0,
        }
    }

    pub fn as_constant(&self) -> Option<i128> {
        if self.is_lost || self.latest().is_some() { None } else { Some(self.offset()) }
    }

    pub fn as_atom(&self) -> Option<Atom> {
        match self.terms[..] {
            [(monomial, 1)] if monomial.rest().0 == 0 => monomial.first(),
            _ => None,
        }
    }

    pub fn latest(&self) -> Option<Atom> {
        self.terms.first()?.0.first()
    }

    pub fn level(&self) -> Level {
        self.latest().map_or(0, Atom::level)
    }

    /// Each atom, as often as it occurs.
    pub fn atoms(&self) -> impl Iterator<Item = Atom> {
        self.terms.iter().flat_map(|(monomial, _)| monomial.factors())
    }

    /// `self + scale * monomial * other`
    fn plus_scaled(&self, other: &Self, monomial: Monomial, scale: i128) -> Option<Self> {
        if self.is_lost || other.is_lost {
            return None;
        }
        let mut terms = Vec::with_capacity(self.terms.len() + other.terms.len());
        let mut own = &self.terms[..];
        for &(factor, coefficient) in &other.terms {
            let (product, mut sum) = (factor.times(monomial)?, coefficient.checked_mul(scale)?);
            while let [first, rest @ ..] = own {
                match first.0.0.cmp(&product.0) {
                    Ordering::Greater => terms.push(*first),
                    Ordering::Equal => sum = sum.checked_add(first.1)?,
                    Ordering::Less => break,
                }
                own = rest;
            }
            if sum.unsigned_abs() > MAX_COEFFICIENT as u128 {
                return None;
            }
            if sum != 0 {
                terms.push((product, sum));
            }
        }
        terms.extend_from_slice(own);
        (terms.len() <= MAX_TERMS).then_some(Self { terms, is_lost: false })
    }

    /// `self + sign * a * b`
    pub fn plus_product(&self, sign: i128, a: &Self, b: &Self) -> Self {
        if a.is_lost || b.is_lost {
            return Self::LOST;
        }
        let mut sum = None;
        for &(monomial, scale) in &a.terms {
            let next = sum.as_ref().unwrap_or(self).plus_scaled(b, monomial, sign * scale);
            sum = Some(next.unwrap_or(Self::LOST));
        }
        sum.unwrap_or_else(|| self.clone())
    }

    /// The `c` in `self = c * atom + rest`, where `rest` is free of `atom`.
    pub fn coefficient(&self, atom: Atom) -> Self {
        let mut terms = Vec::new();
        for &(monomial, coefficient) in &self.terms {
            match monomial.first() {
                Some(first) if first.0 == atom.0 => terms.push((monomial.rest(), coefficient)),
                Some(first) if first.0 > atom.0 => {
                    terms.extend(monomial.over(atom.into()).map(|it| (it, coefficient)));
                }
                _ => break,
            }
        }
        Self { terms, is_lost: self.is_lost }
    }

    /// A quotient and a remainder: the quotient takes each term that the divisor's first divides.
    pub fn divide(&self, divisor: &Self) -> (Self, Self) {
        let (mut quotient, mut rest) = (Self::default(), self.clone());
        let Some(&(leading, scale)) = divisor.terms.first() else { return (quotient, rest) };
        for _ in 0..MAX_TERMS {
            let step = rest.terms.iter().find_map(|&(monomial, coefficient)| {
                let monomial = monomial.over(leading).filter(|_| coefficient % scale == 0)?;
                Some(Self::term(monomial, coefficient / scale))
            });
            let Some(step) = step else { break };
            rest = rest.plus_product(-1, &step, divisor);
            quotient = &quotient + &step;
        }
        if quotient.is_lost { (quotient, Self::LOST) } else { (quotient, rest) }
    }

    /// Replaces each atom for which `replacement` has a value.
    pub fn substitute(&self, replacement: impl Fn(Atom) -> Option<Self>) -> Self {
        let mut sum = Self { terms: Vec::new(), is_lost: self.is_lost };
        for &(monomial, coefficient) in &self.terms {
            let mut product = Self::from(coefficient);
            for factor in monomial.factors() {
                product = &product * &replacement(factor).unwrap_or_else(|| factor.into());
            }
            sum = &sum + &product;
        }
        sum
    }

    /// The same value in another iteration of the loop at `level`. It must hold no twin yet.
    pub fn twin(&self, level: Level) -> Self {
        let mut twin = self.clone();
        for (monomial, _) in &mut twin.terms {
            for shift in [0, 32, 64, 96] {
                if Atom((monomial.0 >> shift) as u32).level() >= level {
                    monomial.0 |= 1 << shift;
                }
            }
        }
        twin
    }

    /// The terms that change with the loop at `level`.
    pub fn part_from(&self, level: Level) -> Self {
        let changes = |it: &&(Monomial, i128)| it.0.first().is_some_and(|it| it.level() >= level);
        Self { terms: self.terms.iter().filter(changes).copied().collect(), ..*self }
    }

    /// The greatest common divisor of the varying terms, or zero if there is none.
    pub fn content(&self) -> i128 {
        let mut divisor = 0;
        for &(_, coefficient) in self.varying_terms() {
            let mut other = coefficient.abs();
            while other != 0 && divisor != 1 {
                (divisor, other) = (other, divisor % other);
            }
        }
        divisor
    }

    /// Whether it is never zero, because the varying terms cannot add up to the constant one.
    pub fn is_indivisible(&self) -> bool {
        self.offset().checked_rem(self.content()).unwrap_or(self.offset()) != 0
    }

    /// Each coefficient over `divisor`, rounded towards zero.
    pub fn whole_part(&self, divisor: i128) -> Self {
        let terms = self.terms.iter().map(|&(monomial, it)| (monomial, it / divisor));
        Self { terms: terms.filter(|(_, it)| *it != 0).collect(), ..*self }
    }

    /// The polynomial with the smallest coefficients that is non-negative exactly when this is.
    pub fn reduced(mut self) -> Self {
        let content = self.content();
        if content > 1 {
            for (_, coefficient) in &mut self.terms {
                *coefficient = coefficient.div_euclid(content);
            }
            self.terms.retain(|(_, coefficient)| *coefficient != 0);
        }
        self
    }
}

impl Add for &Poly {
    type Output = Poly;

    fn add(self, other: Self) -> Poly {
        self.plus_scaled(other, Monomial::ONE, 1).unwrap_or(Poly::LOST)
    }
}

impl Sub for &Poly {
    type Output = Poly;

    fn sub(self, other: Self) -> Poly {
        self.plus_scaled(other, Monomial::ONE, -1).unwrap_or(Poly::LOST)
    }
}

impl Mul for &Poly {
    type Output = Poly;

    fn mul(self, other: Self) -> Poly {
        Poly::default().plus_product(1, self, other)
    }
}

impl Neg for &Poly {
    type Output = Poly;

    fn neg(self) -> Poly {
        &Poly::default() - self
    }
}

impl Add<i128> for Poly {
    type Output = Self;

    fn add(self, value: i128) -> Self {
        &self + &Self::from(value)
    }
}

impl Sub<i128> for Poly {
    type Output = Self;

    fn sub(self, value: i128) -> Self {
        &self - &Self::from(value)
    }
}
