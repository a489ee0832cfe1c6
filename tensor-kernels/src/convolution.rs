//! Two-dimensional convolution, as a matrix product whose right operand is computed as it is read.

use tensor_core::prelude::*;
use tensor_core::{Input, Output};

use crate::arguments::Call;
use crate::matmul::matmul_block;

/// The options of [`conv2d`]. Each pair is for the height and the width.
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
/// It copies the filters if they are not contiguous, and needs no other memory than its tiles.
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
    let copied = (!filter.is_contiguous()).then(|| filter.to_contiguous()).transpose()?;
    let filter = copied.as_ref().map_or(filter, Tensor::view);
    let ([batch, filters, down, across], [_, depth, kh, kw], groups) =
        (out.shape(), filter.shape(), options.groups);
    let filter = filter.reshape([groups, filters / groups, depth * kh * kw])?;
    let x = x.reshape([batch, groups, depth, x.dim(2), x.dim(3)])?;
    by_rows(
        x,
        filter,
        [kh, kw],
        [options.stride, options.padding, options.dilation],
        out.reshape([batch, groups, filters / groups, down, across])?,
    )
}

#[kernel(cpu(M = 132, N = 64, K = 192), gpu(M = 64, N = 64, K = 16))]
fn by_rows<T: Float, const M: usize, const N: usize, const K: usize>(
    #[shape(batch, groups, _, _, _)] x: Slice<T, 5>,
    #[shape(groups, filters, taps)] filter: Slice<T, 3>,
    [kh, kw]: [usize; 2],
    [stride, padding, dilation]: [[usize; 2]; 3],
    #[shape(batch, groups, filters, down, across)] mut out: SliceMut<T, 5>,
) {
    // Tables, so that the inner loop divides nothing. What wraps is outside, and so reads as zero.
    let channels = par(taps).map(|tap| tap / kw / kh).collect();
    let rows =
        par(taps).map(|tap| (tap / kw % kh * dilation[0]).wrapping_sub(padding[0])).collect();
    let columns = par(taps).map(|tap| (tap % kw * dilation[1]).wrapping_sub(padding[1])).collect();
    for [b, g, f, i, j] in par([batch, groups, filters, down, across]).step_by([1, 1, M, 1, N]) {
        let patches = par([taps, across]).map(|[tap, j]| {
            let row = (i * stride[0]).wrapping_add(rows.read(tap));
            let column = j.wrapping_mul(stride[1]).wrapping_add(columns.read(tap));
            x.read_masked([b, g, channels.read(tap), row, column], T::ZERO)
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
