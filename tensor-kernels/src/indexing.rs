//! Operations whose indices come from memory. An index that is out of range is a fault.

use tensor_core::prelude::*;
use tensor_core::{Input, Integer, Output};

use crate::arguments::Call;

/// The terms that add to one partial sum, unless `out` is longer. As in `sum`, this bounds the drift.
const BLOCK: usize = 1024;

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
/// Floats are accumulated in at least 32 bits, and a long axis in blocks. Either takes scratch memory
/// of at most the sizes of `x` and `out` together.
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
    let (x, index) = (x.as_view(), index.as_view());
    let is_plain = size_of::<T>() == size_of::<T::Acc>() && x.dim(axis) <= BLOCK.max(out.dim(axis));
    // Integers wrap alike at any width, and in any order.
    let is_integer = T::of(0.5) == T::ZERO;
    if is_plain || is_integer || out.is_empty() || x.shape() != index.shape() {
        scatter_add(x, axis, index, out)
    } else {
        scatter_in_blocks(x, axis, index, out)
    }
}

/// Each block of the axis adds to zeros of its own, and those are then summed into `out`.
fn scatter_in_blocks<T: Number, I: Integer, const R: usize>(
    x: Slice<'_, T, R>,
    axis: usize,
    index: Slice<'_, I, R>,
    mut out: SliceMut<'_, T, R>,
) -> Result<(), Error> {
    #[kernel]
    fn scatter_add<T: Number, I: Integer, const R: usize>(
        #[shape(..dims)] x: Slice<T, R>,
        axis: usize,
        #[shape(..dims)] index: Slice<I, R>,
        out: Slice<T, R>,
        block_bits: u32,
        mut partials: SliceMut<T::Acc, R>,
    ) {
        let bins = out.dim(axis);
        for p in par(dims) {
            let (mut target, bin) = (p, index[p].cast::<usize>());
            if bin >= bins {
                // It faults as it would without blocks.
                target[axis] = bin;
                let _ = out[target];
            }
            target[axis] = (p[axis] >> block_bits).wrapping_mul(bins).wrapping_add(bin);
            partials.atomic_add(target, x[p].widen());
        }
    }

    #[kernel]
    fn add_blocks<T: Number, const R: usize>(
        partials: Slice<T::Acc, R>,
        axis: usize,
        blocks: usize,
        #[shape(..dims)] mut out: SliceMut<T, R>,
    ) {
        let bins = dims[axis];
        for p in par(dims) {
            let terms = par(blocks).map(|block| {
                let mut source = p;
                source[axis] += block * bins;
                partials[source]
            });
            let total = terms.sum().cast::<T::Acc>();
            if total != T::Acc::ZERO {
                out[p] = (out[p].widen() + total).cast();
            }
        }
    }

    let mut shape = index.shape();
    let block = BLOCK.max(out.dim(axis).next_power_of_two());
    let blocks = shape[axis].div_ceil(block);
    for other in (0..R).filter(|other| *other != axis) {
        out = out.narrow(other, 0..shape[other])?;
    }
    shape[axis] = blocks * out.dim(axis);
    let mut partials = Tensor::zeros(shape, &out.device())?;
    scatter_add(x, axis, index, &out, block.ilog2(), &mut partials)?;
    add_blocks(&partials, axis, blocks, out)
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
