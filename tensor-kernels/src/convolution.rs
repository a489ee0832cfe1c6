//! Two-dimensional convolution, as a matrix product whose right operand is computed as it is read.

use tensor_core::prelude::*;
use tensor_core::{Input, Output};

use crate::arguments::Call;
use crate::gradient::{Reshaped, add_through, backward, pair};
use crate::products::matmul_block;

/// The options of [`conv2d()`]. Each pair is for the height and the width.
///
/// ```
/// let options = tensor_kernels::Conv2d::default().padding([1, 1]).groups(4);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Conv2d {
    stride: [usize; 2],
    padding: [usize; 2],
    dilation: [usize; 2],
    groups: usize,
}

impl Default for Conv2d {
    fn default() -> Self {
        Self { stride: [1; 2], padding: [0; 2], dilation: [1; 2], groups: 1 }
    }
}

impl Conv2d {
    /// The distance between windows. The default is 1.
    #[must_use]
    pub fn stride(self, stride: [usize; 2]) -> Self {
        Self { stride, ..self }
    }

    /// The zeros on each side of the picture. The default is none.
    #[must_use]
    pub fn padding(self, padding: [usize; 2]) -> Self {
        Self { padding, ..self }
    }

    /// The distance between a filter's taps. The default is 1.
    #[must_use]
    pub fn dilation(self, dilation: [usize; 2]) -> Self {
        Self { dilation, ..self }
    }

    /// How many separate groups the channels form. The default is 1.
    #[must_use]
    pub fn groups(self, groups: usize) -> Self {
        Self { groups, ..self }
    }

    /// The output's shape for pictures and filters of these shapes.
    ///
    /// # Errors
    /// If an option is zero, the groups do not divide the channels, or the filter does not fit.
    pub fn output_shape(
        self,
        [batch, channels, h, w]: [usize; 4],
        [filters, depth, kh, kw]: [usize; 4],
    ) -> Result<[usize; 4], Error> {
        let (call, groups) = (Call("conv2d"), self.groups);
        call.positive("dilation", self.dilation)?;
        call.positive("the size of `filter`", [kh, kw])?;
        let divides =
            groups > 0 && channels.is_multiple_of(groups) && filters.is_multiple_of(groups);
        call.require(
            divides,
            format_args!(
                "`groups` is {groups}, which must divide {channels} channels and {filters} filters"
            ),
        )?;
        call.shape("filter", [filters, depth, kh, kw], [filters, channels / groups, kh, kw])?;
        let span = [0, 1]
            .map(|axis| self.dilation[axis].saturating_mul([kh, kw][axis] - 1).saturating_add(1));
        let [down, across] = call.windows([h, w], span, self.padding, self.stride)?;
        Ok([batch, filters, down, across])
    }
}

/// Cross-correlates pictures `[batch, channels, h, w]` with filters `[filters, channels / groups, kh, kw]`,
/// as `torch.nn.functional.conv2d` with no bias.
///
/// It copies the filters if they are not contiguous, and needs no other memory than its tiles and a few
/// tables, with an entry for each weight of one filter or each pixel of one channel.
///
/// # Errors
/// As [`Conv2d::output_shape`], and if `out` has another shape.
pub fn conv2d<T: Float>(
    x: impl Input<T, 4>,
    filter: impl Input<T, 4>,
    options: Conv2d,
    mut out: impl Output<T, 4>,
) -> Result<(), Error> {
    let (x, filter, out) = (x.as_view(), filter.as_view(), out.as_view_mut());
    Call("conv2d").shape("out", out.shape(), options.output_shape(x.shape(), filter.shape())?)?;
    if out.is_empty() {
        return Ok(());
    }
    let copied = (!filter.is_contiguous()).then(|| filter.to_contiguous()).transpose()?;
    let filter = copied.as_ref().map_or(filter, Tensor::view);
    let ([batch, filters, down, across], [_, depth, kh, kw], groups) =
        (out.shape(), filter.shape(), options.groups);
    let filter = filter.reshape([groups, filters / groups, depth * kh * kw])?;
    let ([.., h, w], steps) = (x.shape(), [options.stride, options.padding, options.dilation]);
    let x = x.reshape([batch, groups, depth, h, w])?;
    let mut out = out.reshape([batch, groups, filters / groups, down, across])?;
    // No offset within a picture then wraps onto another pixel.
    let is_short = |len: usize, padding| i32::try_from(len.saturating_add(padding)).is_ok();
    // Where the rows of both line up, a picture is one long row, and short rows leave no tile empty.
    if options.stride == [1, 1]
        && across == w
        && is_short(h, options.padding[0])
        && is_short(w, options.padding[1])
        && let Ok(x) = x.reshape([batch, groups, depth, 1, h * w])
        && let Ok(out) = out.reborrow().reshape([batch, groups, filters / groups, 1, down * w])
    {
        return convolve(x, filter, [kh, kw], steps, w, out);
    }
    convolve(x, filter, [kh, kw], steps, 0, out)
}

/// Unless `joined` is zero, each row of the views is a whole picture, whose own rows are that long.
#[kernel(cpu(M = 132, N = 256, K = 192), gpu(M = [64, 128], N = [64, 128], K = 16))]
fn convolve<T: Float, const M: usize, const N: usize, const K: usize>(
    #[shape(batch, groups, _, _, _)] x: Slice<T, 5>,
    #[shape(groups, filters, taps)] filter: Slice<T, 3>,
    [kh, kw]: [usize; 2],
    [stride, padding, dilation]: [[usize; 2]; 3],
    joined: usize,
    #[shape(batch, groups, filters, down, across)] mut out: SliceMut<T, 5>,
) {
    // Tables, so that the inner loop divides nothing. What wraps is outside, and so reads as zero.
    let row_of = |tap: usize| (tap / kw % kh * dilation[0]).wrapping_sub(padding[0]);
    let column_of = |tap: usize| (tap % kw * dilation[1]).wrapping_sub(padding[1]);
    let channels = par(taps).map(|tap| tap / kw / kh).collect();
    let rows = par(taps).map(|tap| if joined == 0 { row_of(tap) } else { 0 }).collect();
    let starts = par(taps)
        .map(|tap| row_of(tap).wrapping_mul(joined).wrapping_add(column_of(tap)))
        .collect();
    let sideways =
        par(taps).map(|tap| if joined == 0 { 0 } else { column_of(tap) as u32 }).collect();
    let width = joined.max(1);
    let columns = par(across).map(|j| (j % width) as u32).collect();
    for [b, g, f, i, j] in par([batch, groups, filters, down, across]).step_by([1, 1, M, 1, N]) {
        let patches = par([taps, across]).map(|[tap, j]| {
            let row = (i * stride[0]).wrapping_add(rows.read(tap));
            let column = j.wrapping_mul(stride[1]).wrapping_add(starts.read(tap));
            let value = x.read_masked([b, g, channels.read(tap), row, column], T::ZERO);
            // A tap that leaves its row must not reach the next one.
            if columns.read(j) + sideways.read(tap) < width as u32 { value } else { T::ZERO }
        });
        let mut picture = out.at_mut(b);
        let mut by_row = picture.at_mut(g).transpose(0, 1)?;
        let mut row = by_row.at_mut(i);
        let window = row.window_mut([f, j], [M, N]);
        matmul_block::<T, M, N, K, false>(
            filter.at(g),
            patches,
            [f, j],
            |_, total| total,
            T::Acc::ZERO,
            window,
        );
    }
}

/// The same as one product for each picture and group, whose derivative is two more.
#[kernel(grad(x, filter))]
fn unfolded<T: Float>(
    #[shape(batch, groups, _, _, _)] x: Slice<T, 5>,
    #[shape(groups, filters, taps)] filter: Slice<T, 3>,
    [kh, kw, across]: [usize; 3],
    [stride, padding, dilation]: [[usize; 2]; 3],
    #[shape(batch, groups, filters, pixels)] mut out: SliceMut<T, 4>,
) {
    let patch = |[b, g, tap, pixel]: [usize; 4]| {
        let row =
            (pixel / across * stride[0] + tap / kw % kh * dilation[0]).wrapping_sub(padding[0]);
        let column = (pixel % across * stride[1] + tap % kw * dilation[1]).wrapping_sub(padding[1]);
        x.read_checked([b, g, tap / kw / kh, row, column]).widen()
    };
    let patches = par([batch, groups, taps, pixels]).map(patch).collect();
    for [b, g, f, pixel] in par([batch, groups, filters, pixels]) {
        out[[b, g, f, pixel]] = par(taps)
            .map(|tap| filter[[g, f, tap]].widen() * patches[[b, g, tap, pixel]])
            .sum()
            .cast();
    }
}

backward!(
    /// It takes two numbers of memory for each tap of a filter at each pixel of the output.
    fn conv2d<T: Float>(
        mut x: pair!(T, 4),
        mut filter: pair!(T, 4),
        options: Conv2d,
        out: impl Input<T, 4>,
    ) -> Result<(), Error> {
        let (call, out) = (Call("conv2d::backward"), out.as_view());
        let ((x, of_x), (filter, of_filter)) =
            (call.paired("x", &mut x)?, call.paired("filter", &mut filter)?);
        call.shape("out", out.shape(), options.output_shape(x.shape(), filter.shape())?)?;
        let ([batch, filters, down, across], [_, depth, kh, kw], groups) =
            (out.shape(), filter.shape(), options.groups);
        let (pictures, taps) = (
            [batch, groups, depth, x.dim(2), x.dim(3)],
            [groups, filters / groups, depth * kh * kw],
        );
        let (own_x, own_filter) = (Reshaped::new(x, pictures)?, Reshaped::new(filter, taps)?);
        let out = Reshaped::new(out, [batch, groups, filters / groups, down * across])?;
        let steps = [options.stride, options.padding, options.dilation];
        add_through(of_x, x.shape(), pictures, |of_x| {
            add_through(of_filter, filter.shape(), taps, |of_filter| {
                unfolded::backward(
                    (own_x.view(), of_x),
                    (own_filter.view(), of_filter),
                    [kh, kw, across],
                    steps,
                    out.view(),
                )
            })
        })
    }
);
