//! Operations whose indices come from memory. A negative index counts from the end of its axis, and one
//! that is out of range is a fault.

use tensor_core::prelude::*;
use tensor_core::{Input, Integer, Output};

use crate::arguments::Call;
use crate::gradient::{backward, pair};

/// About how many terms add to one partial sum. As in `sum`, this bounds the drift.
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
            assert!(values[p] >= I::ZERO, "a value is negative");
            bins.atomic_add([values[p].cast()], 1);
        }
    }
    histogram(values.as_view(), bins.as_view_mut())
}

/// `out[p] = x[p with index[p] on axis]`, as `torch.gather`. A negative index counts from the end.
///
/// # Errors
/// If there is no such axis, `index` and `out` differ in shape, or an index is out of range.
pub fn gather<T: Element, I: Integer, const R: usize>(
    x: impl Input<T, R>,
    axis: usize,
    index: impl Input<I, R>,
    mut out: impl Output<T, R>,
) -> Result<(), Error> {
    let call = Call("gather");
    call.axis(axis, R)?;
    require_within(call, index.as_view().shape(), "x", x.as_view().shape(), axis)?;
    kernels::gather(x.as_view(), axis, index.as_view(), out.as_view_mut())
}

/// `out[p with index[p] on axis] = x[p]`, as `torch.scatter_`. A negative index counts from the end.
///
/// If several go to one element, any of them may stay. The gradient of `x` is a [`gather()`] of that of `out`.
///
/// # Errors
/// As [`scatter_add()`].
pub fn scatter<T: Element, I: Integer, const R: usize>(
    x: impl Input<T, R>,
    axis: usize,
    index: impl Input<I, R>,
    mut out: impl Output<T, R>,
) -> Result<(), Error> {
    let (call, out) = (Call("scatter"), out.as_view_mut());
    call.axis(axis, R)?;
    require_within(call, index.as_view().shape(), "out", out.shape(), axis)?;
    kernels::scatter(x.as_view(), axis, index.as_view(), out)
}

/// `out[p with index[p] on axis] += x[p]`, as `torch.scatter_add_`. A negative index counts from the end.
///
/// Floats are accumulated in at least 32 bits, and many terms of one element in blocks. Either takes
/// scratch memory: three numbers for each element of `out`, and one for each 512 of `x`.
///
/// # Errors
/// If there is no such axis, `index` and `x` differ in shape, or an index is out of range.
pub fn scatter_add<T: Number, I: Integer, const R: usize>(
    x: impl Input<T, R>,
    axis: usize,
    index: impl Input<I, R>,
    mut out: impl Output<T, R>,
) -> Result<(), Error> {
    let (call, out) = (Call("scatter_add"), out.as_view_mut());
    call.axis(axis, R)?;
    require_within(call, index.as_view().shape(), "out", out.shape(), axis)?;
    let (x, index) = (x.as_view(), index.as_view());
    let is_plain = size_of::<T>() == size_of::<T::Acc>() && x.dim(axis) <= BLOCK;
    // Integers wrap alike at any width, and in any order.
    let is_integer = T::of(0.5) == T::ZERO;
    if is_plain || is_integer || out.is_empty() || x.shape() != index.shape() {
        kernels::scatter_add(x, axis, index, out)
    } else {
        scatter_in_blocks(x, axis, index, out)
    }
}

/// Counts the terms of each element, deals them out among enough partial sums, and adds those up.
fn scatter_in_blocks<T: Number, I: Integer, const R: usize>(
    x: Slice<'_, T, R>,
    axis: usize,
    index: Slice<'_, I, R>,
    mut out: SliceMut<'_, T, R>,
) -> Result<(), Error> {
    /// It faults in the same words as the plain kernel.
    #[kernel]
    fn scatter_add<I: Integer, const R: usize>(
        axis: usize,
        #[shape(..dims)] index: Slice<I, R>,
        mut out: SliceMut<u32, R>,
    ) {
        for p in par(dims) {
            let mut target = p;
            target[axis] = place(index[p], out.dim(axis));
            out.atomic_add(target, 1);
        }
    }

    /// An element with few terms has the partial sum at its own position. Others get some of the spare ones.
    #[kernel]
    fn reserve<const R: usize>(
        #[shape(..dims)] counts: Slice<u32, R>,
        #[shape(..dims)] mut spares: SliceMut<u32, R>,
        mut taken: SliceMut<u32, 1>,
    ) {
        for p in par(dims) {
            if blocks(counts[p]) > 1 {
                spares[p] = taken.fetch_add([0], blocks(counts[p]));
            }
        }
    }

    #[kernel]
    fn deal<T: Number, I: Integer, const R: usize>(
        #[shape(..dims)] x: Slice<T, R>,
        axis: usize,
        #[shape(..dims)] index: Slice<I, R>,
        #[shape(..bins)] counts: Slice<u32, R>,
        #[shape(..bins)] spares: Slice<u32, R>,
        mut partials: SliceMut<T::Acc, 1>,
    ) {
        for p in par(dims) {
            let mut target = p;
            target[axis] = place(index[p], bins[axis]);
            let count = blocks(counts[target]);
            // A hash, so that no pattern of positions favours one block. No device lacks 32 bits.
            let mixed = (p[axis] as u32).wrapping_mul(0x9e37_79b9);
            let block = ((mixed ^ mixed >> 15).wrapping_mul(0x85eb_ca6b) >> 8) % count;
            let first = first_partial(target, bins, count, spares[target]);
            partials.atomic_add([first + block as usize], x[p].widen());
        }
    }

    #[kernel]
    fn add_up<T: Number, const R: usize>(
        partials: Slice<T::Acc, 1>,
        #[shape(..bins)] counts: Slice<u32, R>,
        #[shape(..bins)] spares: Slice<u32, R>,
        #[shape(..bins)] mut out: SliceMut<T, R>,
    ) {
        for p in par(bins) {
            let count = blocks(counts[p]);
            let first = first_partial(p, bins, count, spares[p]);
            let total =
                par(count as usize).map(|block| partials[[first + block]]).sum().cast::<T::Acc>();
            if total != T::Acc::ZERO {
                out[p] = (out[p].widen() + total).cast();
            }
        }
    }

    for other in (0..R).filter(|other| *other != axis) {
        out = out.narrow(other, 0..index.dim(other))?;
    }
    let device = &out.device();
    let (mut counts, mut spares) =
        (Tensor::zeros(out.shape(), device)?, Tensor::zeros(out.shape(), device)?);
    let mut partials = Tensor::zeros([out.len() + 2 * x.len().div_ceil(BLOCK)], device)?;
    scatter_add(axis, index, &mut counts)?;
    reserve(&counts, &mut spares, &mut Tensor::zeros([1], device)?)?;
    deal(x, axis, index, &counts, &spares, &mut partials)?;
    add_up(&partials, &counts, &spares, out)
}

#[kernel(inline)]
fn place<I: Integer>(index: I, len: usize) -> usize {
    if index >= I::ZERO {
        return index.cast();
    }
    let back = index.cast::<isize>().unsigned_abs();
    assert!(back <= len, "a negative index reaches before the start of its axis");
    len - back
}

#[kernel(inline)]
fn blocks(terms: u32) -> u32 {
    terms.div_ceil(BLOCK as u32).max(1)
}

#[kernel(inline)]
fn first_partial<const R: usize>(
    at: [usize; R],
    shape: [usize; R],
    blocks: u32,
    spare: u32,
) -> usize {
    let (mut position, mut len) = (0, 1);
    for axis in 0..R {
        (position, len) = (position * shape[axis] + at[axis], len * shape[axis]);
    }
    if blocks > 1 { len + spare as usize } else { position }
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

/// They have the names of their operations, which faults show.
mod kernels {
    use super::*;

    #[kernel(grad(x))]
    pub fn gather<T: Element, I: Integer, const R: usize>(
        x: Slice<T, R>,
        axis: usize,
        #[shape(..dims)] index: Slice<I, R>,
        #[shape(..dims)] mut out: SliceMut<T, R>,
    ) {
        for p in par(dims) {
            let mut source = p;
            source[axis] = place(index[p], x.dim(axis));
            out[p] = x[source];
        }
    }

    #[kernel]
    pub fn scatter<T: Element, I: Integer, const R: usize>(
        #[shape(..dims)] x: Slice<T, R>,
        axis: usize,
        #[shape(..dims)] index: Slice<I, R>,
        mut out: SliceMut<T, R>,
    ) {
        for p in par(dims) {
            let mut target = p;
            target[axis] = place(index[p], out.dim(axis));
            out.scatter(target, x[p]);
        }
    }

    #[kernel(grad(x))]
    pub fn scatter_add<T: Number, I: Integer, const R: usize>(
        #[shape(..dims)] x: Slice<T, R>,
        axis: usize,
        #[shape(..dims)] index: Slice<I, R>,
        mut out: SliceMut<T, R>,
    ) {
        for p in par(dims) {
            let mut target = p;
            target[axis] = place(index[p], out.dim(axis));
            out.atomic_add(target, x[p]);
        }
    }
}

backward!(
    fn gather<T: Float, I: Integer, const R: usize>(
        mut x: pair!(T, R),
        axis: usize,
        index: impl Input<I, R>,
        out: impl Input<T, R>,
    ) -> Result<(), Error> {
        let (call, index) = (Call("gather::backward"), index.as_view());
        let x = call.paired("x", &mut x)?;
        call.axis(axis, R)?;
        require_within(call, index.shape(), "x", x.0.shape(), axis)?;
        kernels::gather::backward(x, axis, index, out.as_view())
    }
);

backward!(
    fn scatter_add<T: Float, I: Integer, const R: usize>(
        mut x: pair!(T, R),
        axis: usize,
        index: impl Input<I, R>,
        out: impl Input<T, R>,
    ) -> Result<(), Error> {
        let (call, index, out) = (Call("scatter_add::backward"), index.as_view(), out.as_view());
        call.axis(axis, R)?;
        require_within(call, index.shape(), "out", out.shape(), axis)?;
        kernels::scatter_add::backward(call.paired("x", &mut x)?, axis, index, out)
    }
);
