//! Three kernels that find the edges in a grey picture.

use tensor_core::prelude::*;

/// A 5 by 5 binomial blur, so that noise does not count as an edge.
#[kernel]
pub fn blur(#[shape(h, w)] picture: Slice<f32, 2>, #[shape(h, w)] mut out: SliceMut<f32, 2>) {
    const WEIGHTS: [f32; 5] = [0.0625, 0.25, 0.375, 0.25, 0.0625];
    for [i, j] in par([h, w]) {
        out[[i, j]] = par([5, 5])
            .map(|[di, dj]| {
                let at = [(i + di) as isize - 2, (j + dj) as isize - 2];
                // Beyond the border, the centre pixel stands in.
                WEIGHTS[di] * WEIGHTS[dj] * picture.read_masked(at, picture[[i, j]])
            })
            .sum();
    }
}

/// How steeply the brightness changes at each pixel, by the Sobel operator.
#[kernel]
pub fn sobel(#[shape(h, w)] picture: Slice<f32, 2>, #[shape(h, w)] mut out: SliceMut<f32, 2>) {
    for [i, j] in par([h, w]) {
        let near =
            |di, dj| picture.read_masked([i as isize + di, j as isize + dj], picture[[i, j]]);
        let across = |d| near(-1, d) + 2.0 * near(0, d) + near(1, d);
        let down = |d| near(d, -1) + 2.0 * near(d, 0) + near(d, 1);
        let (x, y) = (across(1) - across(-1), down(1) - down(-1));
        out[[i, j]] = (x * x + y * y).sqrt();
    }
}

/// Scales a picture so that its brightest pixel is 1. The second stage waits for the first.
#[kernel]
pub fn normalise(#[shape(h, w)] mut picture: SliceMut<f32, 2>) {
    // The floor keeps a flat picture black, rounding errors and all.
    let peak = par([h, w]).map(|[i, j]| picture[[i, j]]).max().max(0.01);
    for [i, j] in par([h, w]) {
        picture[[i, j]] /= peak;
    }
}
