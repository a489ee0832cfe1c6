//! The values on which the two iterations of a supposed collision agree.

use crate::analyse::atoms::Atoms;
use crate::analyse::polynomial::{Atom, Level, Poly};

/// How many definitions are followed from one atom.
const MAX_DEFINITIONS: usize = 32;

#[derive(Clone, Copy)]
pub struct Pins<'a> {
    /// That of the loop. Atoms from outside it need no pin.
    pub level: Level,
    /// Each equals its twin.
    pub atoms: &'a [Atom],
}

impl Pins<'_> {
    /// Replaces by its original each twin that the pins fix.
    pub fn apply(self, atoms: &Atoms, value: &Poly) -> Poly {
        if self.atoms.is_empty() {
            return value.clone();
        }
        value.substitute(|atom| {
            let original = atom.original();
            (atom != original && self.fix(atoms, original)).then(|| original.into())
        })
    }

    /// Whether `atom` is pinned, or is computed from pinned atoms alone.
    pub fn fix(self, atoms: &Atoms, atom: Atom) -> bool {
        let mut pending = vec![atom];
        for _ in 0..MAX_DEFINITIONS {
            pending.retain(|atom| atom.level() >= self.level && !self.atoms.contains(atom));
            let Some(next) = pending.pop() else { return true };
            let Some(definition) = &atoms[next].definition else { break };
            pending.extend(definition.operands.iter().flat_map(Poly::atoms));
        }
        false
    }
}

/// Zero when `atom` equals its twin.
pub fn gap(atom: Atom) -> Poly {
    &Poly::from(atom.twin()) - &atom.into()
}
