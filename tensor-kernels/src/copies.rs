//! Copies between element types and between memory orders.

use tensor_core::prelude::*;
use tensor_core::{Input, Output};

use crate::arguments::Call;
use crate::blocks::{densest_axis, in_blocks, order_ending_in};
use crate::elementwise::back_to_one;
use crate::gradient::{backward, pair};

/// Copies `x`, broadcast to the shape of `out`.
///
/// # Errors
/// If `x` does not broadcast to that shape.
pub fn copy<T: Element, const X: usize, const R: usize>(
    x: impl Input<T, X>,
    mut out: impl Output<T, R>,
) -> Result<(), Error> {
    #[kernel]
    fn copy<T: Element, const R: usize>(
        #[shape(..dims)] x: Slice<T, R>,
        #[shape(..dims)] mut out: SliceMut<T, R>,
    ) {
        for p in par(dims) {
            out[p] = x[p];
        }
    }

    #[kernel]
    fn transpose<T: Element>(
        #[shape(p, q, m, n)] x: Slice<T, 4>,
        #[shape(p, q, n, m)] mut out: SliceMut<T, 4>,
    ) {
        for [a, b, j, i] in par([p, q, n, m]) {
            out[[a, b, j, i]] = x[[a, b, i, j]];
        }
    }

    let out = out.as_view_mut();
    let x = Call("copy").broadcast("x", x.as_view(), out.shape())?;
    match [x.strides(), out.strides()].map(|strides| densest_axis(out.shape(), strides)) {
        [Some(read), Some(written)] if read != written && out.dim(written) >= 8 => {
            let order = order_ending_in(out.strides(), &[read, written]);
            in_blocks([x.permute(order)?], out.permute(order)?, &mut |[x], out| {
                transpose(x.transpose(2, 3)?, out)
            })
        }
        _ => copy(x, out),
    }
}

/// Copies `x` with its axes `a` and `b` swapped.
///
/// # Errors
/// If there is no such axis, or `out` has another shape.
pub fn transpose<T: Element, const R: usize>(
    x: impl Input<T, R>,
    a: usize,
    b: usize,
    mut out: impl Output<T, R>,
) -> Result<(), Error> {
    let (call, out) = (Call("transpose"), out.as_view_mut());
    copy(swapped(call, x.as_view(), [a, b], out.shape())?, out)
}

fn swapped<T: Element, const R: usize>(
    call: Call,
    x: Slice<'_, T, R>,
    [a, b]: [usize; 2],
    out: [usize; R],
) -> Result<Slice<'_, T, R>, Error> {
    call.require(a.max(b) < R, format_args!("`a` and `b` are {a} and {b}, but `x` has rank {R}"))?;
    let swapped = x.transpose(a, b)?;
    call.shape("out", out, swapped.shape())?;
    Ok(swapped)
}

/// Converts each element as `as` does.
///
/// # Errors
/// If `x` does not broadcast to the shape of `out`.
pub fn cast<T: Number, U: Number, const X: usize, const R: usize>(
    x: impl Input<T, X>,
    mut out: impl Output<U, R>,
) -> Result<(), Error> {
    let out = out.as_view_mut();
    kernels::cast(Call("cast").broadcast("x", x.as_view(), out.shape())?, out)
}

/// It has the name of its operation, which faults show.
mod kernels {
    use super::*;

    #[kernel(grad(x))]
    pub fn cast<T: Number, U: Number, const R: usize>(
        #[shape(..dims)] x: Slice<T, R>,
        #[shape(..dims)] mut out: SliceMut<U, R>,
    ) {
        for p in par(dims) {
            out[p] = x[p].cast();
        }
    }
}

backward!(
    fn copy<T: Float, const X: usize, const R: usize>(
        x: pair!(T, X),
        out: impl Input<T, R>,
    ) -> Result<(), Error> {
        let out = out.as_view();
        back_to_one(Call("copy::backward"), x, out.shape(), |x| kernels::cast::backward(x, out))
    }
);

backward!(
    fn transpose<T: Float, const R: usize>(
        mut x: pair!(T, R),
        a: usize,
        b: usize,
        out: impl Input<T, R>,
    ) -> Result<(), Error> {
        let (call, out) = (Call("transpose::backward"), out.as_view());
        let (x, gradient) = call.paired("x", &mut x)?;
        let x = swapped(call, x, [a, b], out.shape())?;
        kernels::cast::backward((x, gradient.transpose(a, b)?), out)
    }
);

backward!(
    fn cast<T: Float, U: Float, const X: usize, const R: usize>(
        x: pair!(T, X),
        out: impl Input<U, R>,
    ) -> Result<(), Error> {
        let out = out.as_view();
        back_to_one(Call("cast::backward"), x, out.shape(), |x| kernels::cast::backward(x, out))
    }
);
