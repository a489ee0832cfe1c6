//! Operations whose indices come from memory. An index that is out of range is a fault.

use tensor_core::prelude::*;
use tensor_core::{Input, Integer, Output};

use crate::arguments::Call;

/// Adds one to `bins[v]` for each `v` in `values`.
///
/// # Errors
/// If a value is negative, or has no bin.
pub fn histogram<I: Integer, const R: usize>(
    values: impl Input<I, R>,
    mut bins: impl Output<u32, 1>,
) -> Result<(), Error> {
    #[kernel]
    fn histogram<I: Integer, const R: usize>(
        #[shape(..dims)] values: Slice<I, R>,
        mut bins: SliceMut<u32, 1>,
    ) {
        for p in par(dims) {
            bins.atomic_add([values[p].cast()], 1);
        }
    }
    histogram(values.as_view(), bins.as_view_mut())
}

/// `out[p] = x[p with index[p] on axis]`, as `torch.gather`.
///
/// # Errors
/// If there is no such axis, `index` and `out` differ in shape, or an index is out of range.
pub fn gather<T: Element, I: Integer, const R: usize>(
    x: impl Input<T, R>,
    axis: usize,
    index: impl Input<I, R>,
    mut out: impl Output<T, R>,
) -> Result<(), Error> {
    #[kernel]
    fn gather<T: Element, I: Integer, const R: usize>(
        x: Slice<T, R>,
        axis: usize,
        #[shape(..dims)] index: Slice<I, R>,
        #[shape(..dims)] mut out: SliceMut<T, R>,
    ) {
        for p in par(dims) {
            let mut source = p;
            source[axis] = index[p].cast();
            out[p] = x[source];
        }
    }
    let call = Call("gather");
    call.axis(axis, R)?;
    require_within(call, index.as_view().shape(), "x", x.as_view().shape(), axis)?;
    gather(x.as_view(), axis, index.as_view(), out.as_view_mut())
}

/// `out[p with index[p] on axis] += x[p]`, as `torch.scatter_add_`.
///
/// # Errors
/// If there is no such axis, `index` and `x` differ in shape, or an index is out of range.
pub fn scatter_add<T: Number, I: Integer, const R: usize>(
    x: impl Input<T, R>,
    axis: usize,
    index: impl Input<I, R>,
    mut out: impl Output<T, R>,
) -> Result<(), Error> {
    #[kernel]
    fn scatter_add<T: Number, I: Integer, const R: usize>(
        #[shape(..dims)] x: Slice<T, R>,
        axis: usize,
        #[shape(..dims)] index: Slice<I, R>,
        mut out: SliceMut<T, R>,
    ) {
        for p in par(dims) {
            let mut target = p;
            target[axis] = index[p].cast();
            out.atomic_add(target, x[p]);
        }
    }
    let (call, out) = (Call("scatter_add"), out.as_view_mut());
    call.axis(axis, R)?;
    require_within(call, index.as_view().shape(), "out", out.shape(), axis)?;
    scatter_add(x.as_view(), axis, index.as_view(), out)
}

fn require_within<const R: usize>(
    call: Call,
    index: [usize; R],
    name: &str,
    shape: [usize; R],
    axis: usize,
) -> Result<(), Error> {
    let fits = (0..R).all(|other| other == axis || index[other] <= shape[other]);
    call.require(
        fits,
        format_args!(
            "`index` has shape {index:?}, which exceeds {shape:?} of `{name}` off axis {axis}"
        ),
    )
}
