//! The options of a convolution, and the shapes that follow from them.

use std::array::from_fn;

use tensor_core::prelude::*;

use crate::arguments::Call;

/// The options of a convolution along `D` axes. Each array has an entry for each of those.
///
/// ```
/// let options = tensor_kernels::Conv2d::default().padding([1, 1]).groups(4);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Conv<const D: usize> {
    pub(super) stride: [usize; D],
    /// Before the picture, and after it.
    pub(super) padding: [[usize; D]; 2],
    pub(super) dilation: [usize; D],
    pub(super) groups: usize,
}

/// A convolution's options, and a bias for each channel of its output if it has one.
#[derive(Clone, Copy)]
pub struct ConvWithBias<'a, T, const D: usize> {
    pub(super) options: Conv<D>,
    pub(super) bias: Option<Slice<'a, T, 1>>,
}

impl<T, const D: usize> From<Conv<D>> for ConvWithBias<'_, T, D> {
    fn from(options: Conv<D>) -> Self {
        Self { options, bias: None }
    }
}

impl<const D: usize> Default for Conv<D> {
    fn default() -> Self {
        Self { stride: [1; D], padding: [[0; D]; 2], dilation: [1; D], groups: 1 }
    }
}

impl<const D: usize> Conv<D> {
    /// The distance between windows. The default is 1.
    #[must_use]
    pub fn stride(self, stride: [usize; D]) -> Self {
        Self { stride, ..self }
    }

    /// The zeros on each side of the picture. The default is none.
    #[must_use]
    pub fn padding(self, padding: [usize; D]) -> Self {
        self.uneven_padding(padding, padding)
    }

    /// The zeros before the picture, and those after it.
    #[must_use]
    pub fn uneven_padding(self, before: [usize; D], after: [usize; D]) -> Self {
        Self { padding: [before, after], ..self }
    }

    /// The distance between a filter's taps. The default is 1.
    #[must_use]
    pub fn dilation(self, dilation: [usize; D]) -> Self {
        Self { dilation, ..self }
    }

    /// How many separate groups the channels form. The default is 1.
    #[must_use]
    pub fn groups(self, groups: usize) -> Self {
        Self { groups, ..self }
    }

    /// Adds a number to each channel of the output. It comes after the other options.
    #[must_use]
    pub fn bias<T>(self, bias: Slice<'_, T, 1>) -> ConvWithBias<'_, T, D> {
        ConvWithBias { options: self, bias: Some(bias) }
    }

    /// The same with three axes, of which the new ones come first and are one long.
    pub(super) fn in_three(self) -> Conv<3> {
        let Self { stride, padding, dilation, groups } = self;
        Conv {
            stride: padded(&stride, 1),
            padding: padding.map(|it| padded(&it, 0)),
            dilation: padded(&dilation, 1),
            groups,
        }
    }

    fn span(self, call: Call, filter: &[usize]) -> Result<[usize; D], Error> {
        let taps = spatial(filter);
        call.positive("the size of `filter`", taps)?;
        call.span(taps, self.dilation)
    }

    fn require_groups(self, call: Call, channels: usize, filters: usize) -> Result<(), Error> {
        let groups = self.groups;
        call.require(
            groups > 0 && channels.is_multiple_of(groups) && filters.is_multiple_of(groups),
            format_args!(
                "`groups` is {groups}, which must divide {channels} channels and {filters} filters"
            ),
        )
    }

    pub(super) fn checked_shape<const R: usize>(
        self,
        call: Call,
        x: [usize; R],
        filter: [usize; R],
    ) -> Result<[usize; R], Error> {
        let span = self.span(call, &filter)?;
        self.require_groups(call, x[1], filter[0])?;
        call.shape(
            "filter",
            filter,
            joined([filter[0], x[1] / self.groups], spatial::<D>(&filter)),
        )?;
        Ok(joined([x[0], filter[0]], call.windows(spatial(&x), span, self.padding, self.stride)?))
    }

    /// The smallest shape of a transposed convolution's output, and the largest.
    pub(super) fn transposed_shapes<const R: usize>(
        self,
        call: Call,
        x: [usize; R],
        filter: [usize; R],
    ) -> Result<[[usize; R]; 2], Error> {
        let (span, picture) = (self.span(call, &filter)?, spatial::<D>(&x));
        call.positive("stride", self.stride)?;
        call.positive("the size of `x`", picture)?;
        self.require_groups(call, x[1], filter[0])?;
        call.shape("filter", filter, joined([x[1], filter[1]], spatial::<D>(&filter)))?;
        let least: [_; D] = from_fn(|axis| {
            let full =
                (picture[axis] - 1).checked_mul(self.stride[axis])?.checked_add(span[axis])?;
            full.checked_sub(self.padding[0][axis])?.checked_sub(self.padding[1][axis])
        });
        let channels = filter[1].checked_mul(self.groups);
        call.require(
            !least.contains(&None) && channels.is_some(),
            "the padding is wider than the output, or its size overflows",
        )?;
        let least = least.map(Option::unwrap_or_default);
        let most: [_; D] = from_fn(|axis| {
            least[axis].saturating_add(self.stride[axis].max(self.dilation[axis]) - 1)
        });
        Ok([least, most].map(|it| joined([x[0], channels.unwrap_or_default()], it)))
    }
}

fn spatial<const D: usize>(shape: &[usize]) -> [usize; D] {
    from_fn(|axis| shape[axis + 2])
}

fn joined<const D: usize, const R: usize>(first: [usize; 2], rest: [usize; D]) -> [usize; R] {
    from_fn(|axis| if axis < 2 { first[axis] } else { rest[axis - 2] })
}

/// The last of three, after as many of `filler` as that takes.
pub(super) fn padded(last: &[usize], filler: usize) -> [usize; 3] {
    from_fn(|axis| (axis + last.len()).checked_sub(3).map_or(filler, |own| last[own]))
}
