//! Plane operations, also where a driver chooses the size of a plane for each shader.
//!
//! There a shader's planes have the `least` size that the device has, so several may lie side by
//! side in a real one. They take their own branches, and none may see another's values.

use cubecl::ir::{BinaryOperator, Builtin, Plane, Scope, UnaryOperator, Variable};

use super::translate::{apply, compute, element, scalar_type, word};
use crate::element::ElementType::{Bool, U32};
use crate::program::Primitive::{And, Lt, Or, Select, Xor};

fn real_lane() -> Variable {
    Variable::builtin(Builtin::UnitPosPlane, element(U32).into())
}

pub fn shuffle(scope: &mut Scope, least: Option<u32>, value: Variable, lane: Variable) -> Variable {
    let lane = least.map_or(lane, |size| {
        let first = apply(scope, And, U32, &[real_lane(), word(!(size - 1) as usize)]);
        let inside = apply(scope, And, U32, &[lane, word(size as usize - 1)]);
        apply(scope, Or, U32, &[first, inside])
    });
    compute(scope, scalar_type(U32), Plane::Shuffle(BinaryOperator { lhs: value, rhs: lane }))
}

pub fn any(scope: &mut Scope, least: Option<u32>, holds: Variable) -> Variable {
    let Some(size) = least else {
        return compute(scope, scalar_type(Bool), Plane::Any(UnaryOperator { input: holds }));
    };
    let mut seen = apply(scope, Select, U32, &[holds, word(1), word(0)]);
    for step in 0..size.ilog2() {
        let partner = apply(scope, Xor, U32, &[real_lane(), word(1 << step)]);
        let theirs = shuffle(scope, None, seen, partner);
        seen = apply(scope, Or, U32, &[seen, theirs]);
    }
    apply(scope, Lt, Bool, &[word(0), seen])
}
