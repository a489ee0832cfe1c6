//! Conditions on the values that a loop does not change.

use crate::analyse::polynomial::Poly;
use crate::analyse::recompute::Recomputer;
use crate::ir::{Op, Var};

/// What an inequality would show.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// A step of a counter moves an index further than everything else can.
    Stride,
    /// One access lies wholly before the other.
    Distance,
    /// There are too few iterations for a race. It lets a check pass, but justifies none.
    Trivial,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Condition {
    NonNegative(Poly, Purpose),
    All(Vec<Self>),
    Any(Vec<Self>),
}

impl Condition {
    pub const ALWAYS: Self = Self::All(Vec::new());
    pub const NEVER: Self = Self::Any(Vec::new());

    pub fn non_negative(value: Poly, purpose: Purpose) -> Self {
        match value.as_constant() {
            Some(0..) => Self::ALWAYS,
            Some(_) => Self::NEVER,
            None => Self::NonNegative(value, purpose),
        }
    }

    pub fn all(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::join(parts, true)
    }

    pub fn any(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::join(parts, false)
    }

    fn join(parts: impl IntoIterator<Item = Self>, needs_all: bool) -> Self {
        let mut kept = Vec::new();
        for part in parts {
            let flattened = match (part, needs_all) {
                (Self::All(inner), true) | (Self::Any(inner), false) => inner,
                (decisive, _) if decisive == Self::ALWAYS || decisive == Self::NEVER => {
                    return decisive;
                }
                (other, _) => vec![other],
            };
            for part in flattened {
                if !kept.contains(&part) {
                    kept.push(part);
                }
            }
        }
        match (kept.len(), needs_all) {
            (1, _) => kept.remove(0),
            (_, true) => Self::All(kept),
            (_, false) => Self::Any(kept),
        }
    }

    /// Takes each inequality that `keep` refuses to be false.
    pub fn retain(self, keep: &mut impl FnMut(&Poly, Purpose) -> bool) -> Self {
        match self {
            Self::NonNegative(ref value, purpose) if keep(value, purpose) => self,
            Self::NonNegative(..) => Self::NEVER,
            Self::All(parts) => Self::all(parts.into_iter().map(|part| part.retain(keep))),
            Self::Any(parts) => Self::any(parts.into_iter().map(|part| part.retain(keep))),
        }
    }

    /// Whether it can hold for some reason other than a lack of iterations.
    pub fn can_hold_in_earnest(&self) -> bool {
        match self {
            Self::NonNegative(_, purpose) => *purpose != Purpose::Trivial,
            Self::All(parts) => parts.iter().all(Self::can_hold_in_earnest),
            Self::Any(parts) => parts.iter().any(Self::can_hold_in_earnest),
        }
    }

    pub fn compute(&self, code: &mut Recomputer<'_>) -> Var {
        let (op, parts) = match self {
            Self::NonNegative(value, _) => return code.is_non_negative(value),
            Self::All(parts) => (Op::And, parts),
            Self::Any(parts) => (Op::Or, parts),
        };
        let joined = parts.iter().fold(None, |so_far, part| {
            let next = part.compute(code);
            code.fold(op, so_far, next)
        });
        joined.unwrap_or_else(|| code.b.boolean(op == Op::And))
    }
}
