//! The ceiling for kernels that arithmetic limits.

use tensor_core::prelude::*;

const STEPS: usize = 1 << 12;
/// For each element: three chains, each step of which is two operations.
pub const OPERATIONS: usize = 6 * STEPS;

/// Nothing but independent fused multiply-adds, and few enough for AVX2's registers.
#[kernel(fma)]
pub fn fma_peak(#[shape(n)] mut x: SliceMut<f32, 1>) {
    for i in par(n) {
        let (mut a, mut b, mut c) = (x[[i]], x[[i]] + 1.0, x[[i]] + 2.0);
        for _ in 0..STEPS {
            (a, b, c) = (a * 0.25 + 0.5, b * 0.25 + 0.5, c * 0.25 + 0.5);
        }
        x[[i]] = a + b + c;
    }
}
