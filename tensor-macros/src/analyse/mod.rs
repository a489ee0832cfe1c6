//! What can be proved about a function: the kinds of its values, its bounds, and its races.

mod arithmetic;
mod atoms;
pub mod coverage;
mod interior;
mod kinds;
mod overloads;
mod polynomial;
mod prover;
mod race;
mod recompute;
#[cfg(test)]
mod tests;
mod types;
mod values;
mod variability;
mod walk;

use proc_macro2::Span;

use crate::ir::Function;
pub use kinds::infer;
pub use overloads::Claims;
pub use variability::{Variability, Variation};

/// Once kinds are inferred, refuses races, adds the checks that the race proof needs at loop entry, and marks
/// what cannot fault as `Proved`.
///
/// A mark holds where its statement stands: it may rest on an enclosing guard or loop, or on an
/// earlier check that passed. An operation that never faults, by `Op::can_fault`, gets no mark.
pub fn analyse(function: &mut Function) -> syn::Result<()> {
    crate::errors::all(race::lending::check(function))?;
    let errors = walk::walk(function, Some(race::Races::new())).ok_or_else(|| {
        syn::Error::new(Span::call_site(), "this kernel is too large to check; split it")
    })?;
    crate::errors::all(errors)
}

/// Finds the interior of each lane loop, and marks what cannot fault there.
pub fn find_interiors(function: &mut Function) {
    walk::walk(function, None);
}
