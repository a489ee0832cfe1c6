//! The rotary position embedding that goes before attention.

use tensor_core::prelude::*;
use tensor_core::{Input, Output};

use crate::arguments::Call;
use crate::gradient::{backward, pair};

/// Rotates each pair `(x[d], x[d + half])` by its position's angle for `d`, as Llama does.
///
/// `x` has shape `[batch, heads, positions, 2 * half]`, and the tables have `[positions, half]`.
///
/// # Errors
/// If the shapes disagree.
pub fn rotary_embedding<T: Float>(
    x: impl Input<T, 4>,
    cos: impl Input<T, 2>,
    sin: impl Input<T, 2>,
    mut out: impl Output<T, 4>,
) -> Result<(), Error> {
    kernels::rotary_embedding(cos.as_view(), sin.as_view(), x.as_view(), out.as_view_mut())
}

/// It has the name of its operation, which faults show.
mod kernels {
    use super::*;

    #[kernel(fma, grad(x))]
    pub fn rotary_embedding<T: Float>(
        #[shape(positions, half)] cos: Slice<T, 2>,
        #[shape(positions, half)] sin: Slice<T, 2>,
        #[shape(batch, heads, positions, 2 * half)] x: Slice<T, 4>,
        #[shape(batch, heads, positions, 2 * half)] mut out: SliceMut<T, 4>,
    ) {
        for [b, h, i, d] in par([batch, heads, positions, half]) {
            let (first, second) = (x[[b, h, i, d]].widen(), x[[b, h, i, d + half]].widen());
            let (cos, sin) = (cos[[i, d]].widen(), sin[[i, d]].widen());
            out[[b, h, i, d]] = (first * cos - second * sin).cast();
            out[[b, h, i, d + half]] = (second * cos + first * sin).cast();
        }
    }
}

backward!(
    fn rotary_embedding<T: Float>(
        mut x: pair!(T, 4),
        cos: impl Input<T, 2>,
        sin: impl Input<T, 2>,
        out: impl Input<T, 4>,
    ) -> Result<(), Error> {
        kernels::rotary_embedding::backward(
            cos.as_view(),
            sin.as_view(),
            Call("rotary_embedding::backward").paired("x", &mut x)?,
            out.as_view(),
        )
    }
);
