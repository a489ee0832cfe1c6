//! A convolution as a matrix product whose right operand is computed as it is read.

use tensor_core::prelude::*;

use crate::products::matmul_block;

#[derive(Clone, Copy, Value)]
pub struct Steps {
    pub stride: [usize; 3],
    /// The padding. It wraps where the first window starts inside the picture.
    pub before: [usize; 3],
    pub dilation: [usize; 3],
}

/// Pictures are `[batch, groups, channels, ..]`, and filters `[groups, filters, channels, ..]`.
pub fn correlate<T: Float>(
    x: Slice<'_, T, 6>,
    filter: Slice<'_, T, 6>,
    bias: Option<Slice<'_, T, 2>>,
    steps: Steps,
    mut out: SliceMut<'_, T, 6>,
) -> Result<(), Error> {
    let ([batch, groups, filters, deep, down, across], [.., depth, kd, kh, kw], [.., d, h, w]) =
        (out.shape(), filter.shape(), x.shape());
    let copied = (!filter.is_contiguous()).then(|| filter.to_contiguous()).transpose()?;
    let filter = copied.as_ref().map_or(filter, Tensor::view);
    let filter = filter.reshape([groups, filters, depth * kd * kh * kw])?;
    // No offset within a picture then wraps onto another pixel.
    let is_short = |len: usize, padding| i32::try_from(len.saturating_add(padding)).is_ok();
    // Where the rows of both line up, a picture is one long row, and short rows leave no tile empty.
    if steps.stride[1..] == [1, 1]
        && across == w
        && is_short(h, steps.before[1])
        && is_short(w, steps.before[2])
        && is_short(w, steps.dilation[2].saturating_mul(kw))
        && let Ok(x) = x.reshape([batch, groups, depth, d, 1, h * w])
        && let Ok(out) = out.reborrow().reshape([batch, groups, filters, deep, 1, down * w])
    {
        return convolve(x, filter, bias, [kd, kh, kw], steps, w, out);
    }
    convolve(x, filter, bias, [kd, kh, kw], steps, 0, out)
}

/// Unless `joined` is zero, each row of the views is a whole picture, whose own rows are that long.
#[kernel(cpu(M = 132, N = 256, K = 192), gpu(M = [64, 128], N = [64, 128], K = 16))]
fn convolve<T: Float, const M: usize, const N: usize, const K: usize>(
    #[shape(batch, groups, _, _, _, _)] x: Slice<T, 6>,
    #[shape(groups, filters, taps)] filter: Slice<T, 3>,
    bias: Option<Slice<T, 2>>,
    [kd, kh, kw]: [usize; 3],
    Steps { stride, before, dilation }: Steps,
    joined: usize,
    #[shape(batch, groups, filters, deep, down, across)] mut out: SliceMut<T, 6>,
) {
    // Tables, so that the inner loop divides nothing. What wraps is outside, and so reads as zero.
    let row_of = |tap: usize| (tap / kw % kh * dilation[1]).wrapping_sub(before[1]);
    let column_of = |tap: usize| (tap % kw * dilation[2]).wrapping_sub(before[2]);
    let channels = par(taps).map(|tap| tap / kw / kh / kd).collect();
    let planes =
        par(taps).map(|tap| (tap / kw / kh % kd * dilation[0]).wrapping_sub(before[0])).collect();
    let rows = par(taps).map(|tap| if joined == 0 { row_of(tap) } else { 0 }).collect();
    let starts = par(taps)
        .map(|tap| row_of(tap).wrapping_mul(joined).wrapping_add(column_of(tap)))
        .collect();
    let sideways =
        par(taps).map(|tap| if joined == 0 { 0 } else { column_of(tap) as u32 }).collect();
    let width = joined.max(1);
    let columns = par(across).map(|j| (j % width) as u32).collect();
    for [b, g, f, z, i, j] in
        par([batch, groups, filters, deep, down, across]).step_by([1, 1, M, 1, 1, N])
    {
        let patches = par([taps, across]).map(|[tap, j]| {
            let plane = (z * stride[0]).wrapping_add(planes.read(tap));
            let row = (i * stride[1]).wrapping_add(rows.read(tap));
            let column = j.wrapping_mul(stride[2]).wrapping_add(starts.read(tap));
            let value = x.read_masked([b, g, channels.read(tap), plane, row, column], T::ZERO);
            // A tap that leaves its row must not reach the next one.
            if columns.read(j) + sideways.read(tap) < width as u32 { value } else { T::ZERO }
        });
        let mut row = out.reborrow().slice(s![b, g, .., z, i, ..])?;
        matmul_block::<T, M, N, K, false>(
            filter.at(g),
            patches,
            [f, j],
            |[f, _], total| bias.map_or(total, |it| total + it[[g, f]].widen()),
            T::Acc::ZERO,
            row.window_mut([f, j], [M, N]),
        );
    }
}
