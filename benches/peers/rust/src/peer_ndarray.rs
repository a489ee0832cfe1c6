//! ndarray with rayon, written as its manual suggests.

use ndarray::linalg::general_mat_mul;
use ndarray::parallel::prelude::*;
use ndarray::{ArrayView1, ArrayView2, ArrayViewMut1, ArrayViewMut2, Axis, Zip, s};
use tensor_core::prelude::*;

use crate::{A, EPSILON, workloads};

/// The elements that one task takes.
const CHUNK: usize = 1 << 16;

workloads! {
    "saxpy" => |x: (f32, 1); y: (f32, 1)| {
        Zip::from(ArrayViewMut1::try_from(y)?).and(ArrayView1::try_from(x)?).par_for_each(|y, x| *y += A * x);
        Ok(())
    },
    "saxpy_small" => |x: (f32, 1); y: (f32, 1)| {
        ArrayViewMut1::try_from(y)?.scaled_add(A, &ArrayView1::try_from(x)?);
        Ok(())
    },
    "bias_gelu" => |x: (f32, 2), bias: (f32, 1); out: (f32, 2)| {
        let bias = ArrayView1::try_from(bias)?;
        by_rows(x, out, |x, out| {
            let gelu = |v: f32| 0.5 * v * (1.0 + (0.797_884_6 * (v + 0.044_715 * v * v * v)).tanh());
            Zip::from(out).and(x).and(bias).for_each(|out, x, bias| *out = gelu(x + bias));
        })
    },
    "softmax" => |x: (f32, 2); out: (f32, 2)| by_rows(x, out, |x, mut out| {
        let peak = x.fold(f32::NEG_INFINITY, |a, b| a.max(*b));
        out.zip_mut_with(&x, |out, x| *out = (x - peak).exp());
        out /= out.sum();
    }),
    "layer_norm" => |x: (f32, 2), weight: (f32, 1), bias: (f32, 1); out: (f32, 2)| {
        let (weight, bias) = (ArrayView1::try_from(weight)?, ArrayView1::try_from(bias)?);
        by_rows(x, out, |x, mut out| {
            let mean = x.sum() / x.len() as f32;
            out.zip_mut_with(&x, |out, x| *out = x - mean);
            let scale = (out.dot(&out) / x.len() as f32 + EPSILON).sqrt().recip();
            Zip::from(out).and(weight).and(bias).for_each(|out, w, b| *out = *out * scale * w + b);
        })
    },
    "sum" => |x: (f32, 1); out: (f32, 0)| {
        out.fill(ArrayView1::try_from(x)?.axis_chunks_iter(Axis(0), CHUNK).into_par_iter().map(|chunk| chunk.sum()).sum())
    },
    "column_sum" => |x: (f32, 2); out: (f32, 1)| {
        let x = ArrayView2::try_from(x)?;
        let parts = x.axis_chunks_iter(Axis(0), 256).into_par_iter().map(|rows| rows.sum_axis(Axis(0)));
        ArrayViewMut1::try_from(out)?.assign(&parts.reduce_with(|a, b| a + b).expect("there are rows"));
        Ok(())
    },
    "transpose" => |x: (f32, 2); out: (f32, 2)| by_rows(x.transpose(0, 1)?, out, |x, mut out| out.assign(&x)),
    "jacobi" => |x: (f32, 2); out: (f32, 2)| {
        let x = ArrayView2::try_from(x)?;
        let [centre, up, down, left, right] =
            [s![1..-1, 1..-1], s![..-2, 1..-1], s![2.., 1..-1], s![1..-1, ..-2], s![1..-1, 2..]].map(|part| x.slice(part));
        let cells = Zip::from(ArrayViewMut2::try_from(out)?).and(centre).and(up).and(down).and(left).and(right);
        cells.par_for_each(|out, a, b, c, d, e| *out = 0.2 * (a + b + c + d + e));
        Ok(())
    },
    "cumsum" => |x: (f32, 2); out: (f32, 2)| by_rows(x, out, |x, mut out| {
        let mut total = 0.0;
        out.zip_mut_with(&x, |out, x| {
            total += x;
            *out = total;
        });
    }),
    "gemv" => |a: (f32, 2), x: (f32, 1); y: (f32, 1)| {
        let x = ArrayView1::try_from(x)?;
        by_rows(a, y.insert_axis(1)?, |row, mut y| y[0] = row.dot(&x))
    },
    "matmul" => |a: (f32, 2), b: (f32, 2); c: (f32, 2)| {
        general_mat_mul(1.0, &ArrayView2::try_from(a)?, &ArrayView2::try_from(b)?, 0.0, &mut ArrayViewMut2::try_from(c)?);
        Ok(())
    },
}

fn by_rows(
    x: Slice<'_, f32, 2>,
    out: SliceMut<'_, f32, 2>,
    each: impl Fn(ArrayView1<'_, f32>, ArrayViewMut1<'_, f32>) + Send + Sync,
) -> Result<(), Error> {
    let (x, mut out) = (ArrayView2::try_from(x)?, ArrayViewMut2::try_from(out)?);
    Zip::from(x.rows()).and(out.rows_mut()).par_for_each(each);
    Ok(())
}
