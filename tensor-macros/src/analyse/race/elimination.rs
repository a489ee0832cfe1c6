//! Shows that polynomials cannot all be zero among the integers, by eliminating their atoms.

use crate::analyse::polynomial::{Atom, Poly};

const MAX_STEPS: usize = 128;

/// `true` is a proof, and `false` says nothing. Dropping an equation only adds solutions.
pub fn have_no_solution(mut equations: Vec<Poly>, steps_left: &mut usize) -> bool {
    for _ in 0..MAX_STEPS.min(*steps_left) {
        *steps_left -= 1;
        if equations.iter().any(Poly::is_indivisible) {
            return true;
        }
        equations.retain(|it| it.latest().is_some());
        equations = equations.into_iter().map(Poly::reduced).collect();
        let Some((position, atom, scale)) = pivot(&equations) else { break };
        // If the scale is 1 or -1 this solves for the atom. Otherwise it is a step of Euclid's
        // algorithm: a change of variable that leaves the equation with smaller coefficients.
        let (old, whole) = (Poly::from(atom), equations[position].whole_part(scale));
        let new = match scale {
            1 | -1 => &old - &whole,
            _ if whole == old => {
                equations.swap_remove(position);
                continue;
            }
            _ => &old - &(&whole - &old),
        };
        for equation in equations.iter_mut().filter(|it| it.atoms().any(|it| it == atom)) {
            *equation = equation.substitute(|it| (it == atom).then(|| new.clone()));
        }
    }
    false
}

/// The equation and the atom with the smallest constant coefficient, and that coefficient.
fn pivot(equations: &[Poly]) -> Option<(usize, Atom, i128)> {
    let mut best = None;
    for (position, equation) in equations.iter().enumerate() {
        for atom in equation.atoms() {
            let Some(scale) = equation.coefficient(atom).as_constant() else { continue };
            if scale.abs() == 1 {
                return Some((position, atom, scale));
            } else if best.is_none_or(|(_, _, least): (_, _, i128)| scale.abs() < least.abs()) {
                best = Some((position, atom, scale));
            }
        }
    }
    best
}
