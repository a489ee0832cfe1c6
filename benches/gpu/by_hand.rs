//! The kernels as one would write them in CubeCL, for dense rows whose lengths suit them.

use tensor_core::cube::cubecl::{self, prelude::*};

pub const UNITS: u32 = 256;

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
