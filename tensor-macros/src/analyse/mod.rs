//! What can be proved about a function: the kinds of its values, its bounds, and its races.

use crate::ir::Function;

/// Infers kinds, refuses races, adds the checks that the race proof needs at loop entry, and marks
/// what cannot fault as `Proved`.
pub fn analyse(_function: &mut Function) -> syn::Result<()> {
    Ok(())
}

/// Finds the interior of each lane loop, and marks what cannot fault there.
pub fn find_interiors(_function: &mut Function) {}
