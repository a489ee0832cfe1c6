//! The ceiling for kernels that arithmetic limits.

use tensor_core::prelude::*;

const STEPS: usize = 1 << 12;
/// For each element: four chains, each step of which is two operations.
pub const OPERATIONS: usize = 8 * STEPS;

/// Nothing but independent fused multiply-adds.
#[kernel]
pub fn fma_peak(#[shape(n)] mut x: SliceMut<f32, 1>) {
    for i in par(n) {
        let factor = x[[i]] * 0.25;
        let (mut a, mut b, mut c, mut d) = (1.0f32, 2.0f32, 3.0f32, 4.0f32);
        for _ in 0..STEPS {
            (a, b) = (a * factor + 0.5, b * factor + 0.5);
            (c, d) = (c * factor + 0.5, d * factor + 0.5);
        }
        x[[i]] = (a + b + c + d).min(2.0);
    }
}
