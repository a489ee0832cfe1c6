//! Finds the operators that are the numbers' own. The proofs follow no other.
//!
//! That is certain if the operands are numbers. It is also claimed where an overload is far-fetched
//! and the proofs have much to gain, and rustc then confirms it.

use proc_macro2::Span;

use super::kinds::Inference;
use super::types::{Doubt, Part};
use crate::ir::{Dispatch, Kind, Op, Typing, Var};

/// An operation as the user wrote it.
#[derive(Clone)]
pub struct Open {
    pub result: Var,
    pub op: Op,
    pub dispatch: Dispatch,
    pub operands: Vec<Var>,
    pub span: Span,
}

/// What is claimed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Claims {
    Likely,
    /// All that is not plainly the user's, for a race proof that fails otherwise.
    Possible,
}

impl Inference {
    /// Leaves in `open` what rustc must look up, and gives the places of the claims.
    pub fn close_operators(&mut self, claims: Claims) -> Vec<Span> {
        let mut claimed = Vec::new();
        loop {
            while self.close(Self::is_certain).is_some() | self.settle() {}
            match self.close(|inference, open| inference.is_claimed(open, claims)) {
                Some(spans) => claimed.extend(spans),
                None => return claimed,
            }
        }
    }

    fn close(&mut self, is_closed: impl Fn(&mut Self, &Open) -> bool) -> Option<Vec<Span>> {
        let mut closed = Vec::new();
        for open in std::mem::take(&mut self.open) {
            if is_closed(self, &open) {
                self.operation(open.result, open.op, &open.operands);
                closed.push(open.span);
            } else {
                self.open.push(open);
            }
        }
        (!closed.is_empty()).then_some(closed)
    }

    fn is_number(&mut self, var: Var) -> bool {
        self.types.class(var.0).is_number
    }

    fn is_certain(&mut self, Open { result, dispatch, operands, .. }: &Open) -> bool {
        match dispatch {
            Dispatch::Into => self.is_number(operands[0]) && self.is_number(*result),
            Dispatch::Method => self.is_number(operands[0]),
            Dispatch::Pattern => operands.iter().any(|it| self.is_number(*it)),
            _ => operands.iter().all(|it| self.is_number(*it)),
        }
    }

    fn is_claimed(&mut self, open: &Open, claims: Claims) -> bool {
        let (typing, doubt) = (open.op.typing(), self.doubt_of(open));
        if open.op == Op::Cast || open.dispatch == Dispatch::Pattern {
            return false;
        }
        if claims == Claims::Possible {
            return doubt < Doubt::Structured;
        }
        let mut kinds =
            open.operands.iter().chain([&open.result]).map(|it| self.types.class(it.0).kind);
        let is_of_indices = match typing {
            Typing::Same | Typing::Alike => kinds.any(Kind::is_index),
            Typing::First => kinds.next_back().is_some_and(Kind::is_index),
            _ => false,
        };
        let has_number = open.operands.iter().any(|it| self.is_number(*it));
        let gives_number =
            open.dispatch != Dispatch::Method && has_number && self.is_number(open.result);
        doubt == Doubt::None && (is_of_indices || gives_number)
    }

    fn doubt_of(&mut self, open: &Open) -> Doubt {
        open.operands.iter().map(|it| self.types.doubt(it.0)).max().unwrap_or(Doubt::None)
    }

    /// Passes on what follows from what is now known. Gives whether anything did.
    fn settle(&mut self) -> bool {
        let mut changed = false;
        for open in self.open.clone() {
            let doubt = self.doubt_of(&open);
            let class = self.types.class(open.result.0);
            changed |= doubt > class.doubt;
            class.doubt = class.doubt.max(doubt);
        }
        // What has a field of its own is a struct, and so is its own payload.
        for (whole, payload) in self.payloads.clone() {
            if self.types.has(whole, |it| matches!(it, Part::Field(_))) {
                changed |= self.types.root(whole) != self.types.root(payload);
                self.types.unify(whole, payload);
            }
        }
        changed
    }
}
