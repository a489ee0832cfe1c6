//! The kernels as one would write them in CubeCL, for dense rows whose lengths suit them.

use tensor_core::cube::cubecl::{self, prelude::*};

pub const UNITS: u32 = 256;
/// The side of the block of a product that one cube computes, and the depth of each step.
pub const BLOCK: usize = 64;
const DEPTH: usize = 32;

#[cube(launch_unchecked)]
pub fn axpy<N: Size>(a: f32, x: &Tensor<Vector<f32, N>>, y: &mut Tensor<Vector<f32, N>>) {
    if ABSOLUTE_POS < y.len() {
        y[ABSOLUTE_POS] += Vector::new(a) * x[ABSOLUTE_POS];
    }
}

/// Gives every unit the sum, or the greatest, of the cube's values.
#[cube]
fn across_cube(value: f32, #[comptime] greatest: bool) -> f32 {
    let mut partials = SharedMemory::<f32>::new(64usize);
    let partial = if greatest { plane_max(value) } else { plane_sum(value) };
    if UNIT_POS_PLANE == 0 {
        partials[(UNIT_POS / PLANE_DIM) as usize] = partial;
    }
    sync_cube();
    let mut total = partials[0];
    for plane in 1..(UNITS / PLANE_DIM) as usize {
        total = if greatest { total.max(partials[plane]) } else { total + partials[plane] };
    }
    total
}

#[cube(launch_unchecked)]
pub fn softmax<N: Size>(x: &Tensor<Vector<f32, N>>, out: &mut Tensor<Vector<f32, N>>) {
    let len = x.shape(1) / 4;
    let (start, end) = (CUBE_POS * len + UNIT_POS as usize, (CUBE_POS + 1) * len);
    let mut peaks = Vector::<f32, N>::new(-3e38);
    for at in range_stepped(start, end, UNITS as usize) {
        peaks = peaks.max(x[at]);
    }
    let peak = Vector::new(across_cube(peaks[0].max(peaks[1]).max(peaks[2].max(peaks[3])), true));
    let mut sums = Vector::<f32, N>::new(0.0);
    for at in range_stepped(start, end, UNITS as usize) {
        sums += (x[at] - peak).exp();
    }
    let total = Vector::new(across_cube(sums[0] + sums[1] + sums[2] + sums[3], false));
    for at in range_stepped(start, end, UNITS as usize) {
        out[at] = (x[at] - peak).exp() / total;
    }
}

/// Each cube sums an equal share of `x`. A second launch, of one cube, sums those sums.
#[cube(launch_unchecked)]
pub fn sum<N: Size>(x: &Tensor<Vector<f32, N>>, out: &mut Tensor<f32>) {
    let len = x.len() / CUBE_COUNT;
    let mut sums = Vector::<f32, N>::new(0.0);
    for at in
        range_stepped(CUBE_POS * len + UNIT_POS as usize, (CUBE_POS + 1) * len, UNITS as usize)
    {
        sums += x[at];
    }
    let total = across_cube(sums[0] + sums[1] + sums[2] + sums[3], false);
    if UNIT_POS == 0 {
        out[CUBE_POS] = total;
    }
}

/// Square matrices, with tiles in shared memory and 4 x 4 sums in each unit.
#[cube(launch_unchecked)]
pub fn matmul(a: &Tensor<f32>, b: &Tensor<f32>, c: &mut Tensor<f32>) {
    let (side, unit) = (a.shape(0), UNIT_POS as usize);
    let (top, left) = (CUBE_POS_Y as usize * BLOCK, CUBE_POS_X as usize * BLOCK);
    let (row, column) = (unit / 16 * 4, unit % 16 * 4);
    let mut a_tile = SharedMemory::<f32>::new(BLOCK * DEPTH);
    let mut b_tile = SharedMemory::<f32>::new(DEPTH * BLOCK);
    let mut sums = Array::<f32>::new(16usize);
    #[unroll]
    for at in 0..16usize {
        sums[at] = 0.0;
    }
    for start in range_stepped(0, side, DEPTH) {
        for at in range_stepped(unit, BLOCK * DEPTH, UNITS as usize) {
            a_tile[at] = a[(top + at / DEPTH) * side + start + at % DEPTH];
            b_tile[at] = b[(start + at / BLOCK) * side + left + at % BLOCK];
        }
        sync_cube();
        for step in 0..DEPTH {
            #[unroll]
            for at in 0..16usize {
                sums[at] +=
                    a_tile[(row + at / 4) * DEPTH + step] * b_tile[step * BLOCK + column + at % 4];
            }
        }
        sync_cube();
    }
    #[unroll]
    for at in 0..16usize {
        c[(top + row + at / 4) * side + left + column + at % 4] = sums[at];
    }
}
