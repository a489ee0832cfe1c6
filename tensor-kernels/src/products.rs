//! Matrix products. The tiled body serves convolution too.

use tensor_core::prelude::*;
use tensor_core::{Input, Output};

use crate::activation::{Activation, activate};
use crate::arguments::Call;
use crate::blocks::{densest_axis, in_blocks};
use crate::gradient::{add_through, backward, pair};
use crate::reshaping::Reshaped;
use crate::vectors::gemv;

/// A product this long on every axis is worth cutting up for many threads.
const LARGE: usize = 64;

/// One block of a matrix product.
///
/// `c` is the window of at most `[M, N]` that starts at `[i, j]` of the product of `a` and `b`. It
/// becomes `epilogue(point, product) + beta * c`, and is not read if `beta` is zero. The inputs may
/// be computed tensors. If `B_IS_TRANSPOSED`, `b` is given as its transpose.
#[kernel(inline, fma)]
pub fn matmul_block<
    T: Float,
    const M: usize,
    const N: usize,
    const K: usize,
    const B_IS_TRANSPOSED: bool,
>(
    #[shape(_, k)] a: impl View<T, 2>,
    b: impl View<T, 2>,
    [i, j]: [usize; 2],
    epilogue: impl Fn([usize; 2], T::Acc) -> T::Acc,
    beta: T::Acc,
    #[shape(rows, cols)] mut c: SliceMut<T, 2>,
) {
    let mut total = Tile::<T::Acc, M, N>::zeros();
    for p in (0..k).step_by(K) {
        if B_IS_TRANSPOSED {
            total.mma(&a.tile::<M, K>([i, p]), &b.tile::<N, K>([j, p]).t());
        } else {
            total.mma(&a.tile::<M, K>([i, p]), &b.tile::<K, N>([p, j]));
        }
    }
    for [row, col] in par([rows, cols]) {
        let value = epilogue([i + row, j + col], total[[row, col]]);
        c[[row, col]] =
            if beta == T::Acc::ZERO { value } else { value + beta * c[[row, col]].widen() }.cast();
    }
}

/// `c = activation(alpha * a b + bias) + beta * c`. `bias` may be empty.
///
/// The CPU copies only the tiles of `b`, so a tall block copies least. `M` is whole strips of six rows.
#[kernel(cpu(M = 516, N = 128, K = 256), gpu(M = [64, 128], N = [64, 128], K = [16, 32]))]
fn batched<
    T: Float,
    const B_IS_TRANSPOSED: bool,
    const M: usize,
    const N: usize,
    const K: usize,
>(
    [alpha, beta]: [T::Acc; 2],
    #[shape(p, q, m, _)] a: Slice<T, 4>,
    #[shape(p, q, _, _)] b: Slice<T, 4>,
    bias: Slice<T, 1>,
    activation: u32,
    #[shape(p, q, m, n)] mut c: SliceMut<T, 4>,
) {
    for [u, v, i, j] in par([p, q, m, n]).step_by([1, 1, M, N]) {
        let epilogue = |[_, col]: [usize; 2], total: T::Acc| {
            activate(activation, alpha * total + bias.read_masked([col], T::ZERO).widen())
        };
        let mut stack = c.at_mut(u);
        let mut matrix = stack.at_mut(v);
        let window = matrix.window_mut([i, j], [M, N]);
        matmul_block::<T, M, N, K, B_IS_TRANSPOSED>(
            a.at(u).at(v),
            b.at(u).at(v),
            [i, j],
            epilogue,
            beta,
            window,
        );
    }
}

/// As [`batched`], in blocks that the compiler fits to the CPU's threads. It would round narrow products.
#[kernel(fma)]
fn plain<T: Float>(
    [alpha, beta]: [T::Acc; 2],
    #[shape(p, q, m, k)] a: Slice<T, 4>,
    #[shape(p, q, k, n)] b: Slice<T, 4>,
    bias: Slice<T, 1>,
    activation: u32,
    #[shape(p, q, m, n)] mut c: SliceMut<T, 4>,
) {
    for [u, v, i, j] in par([p, q, m, n]) {
        let total = par(k).map(|l| a[[u, v, i, l]] * b[[u, v, l, j]]).sum().cast::<T::Acc>();
        let value = activate(activation, alpha * total + bias.read_masked([j], T::ZERO).widen());
        c[[u, v, i, j]] =
            if beta == T::Acc::ZERO { value } else { value + beta * c[[u, v, i, j]].widen() }
                .cast();
    }
}

/// `c = alpha * a b + beta * c`, over the last two axes. If `beta` is zero, `c` is not read.
///
/// The other axes are batches, to which `a` and `b` are broadcast. Sums are kept in at least 32 bits.
///
/// # Errors
/// If the shapes disagree, or a view has fewer than two axes.
pub fn gemm<T: Float, const A: usize, const B: usize, const R: usize>(
    alpha: f64,
    a: impl Input<T, A>,
    b: impl Input<T, B>,
    beta: f64,
    mut c: impl Output<T, R>,
) -> Result<(), Error> {
    product(Call("gemm"), [alpha, beta], a.as_view(), b.as_view(), None, c.as_view_mut())
}

/// `c = a b`, as [`gemm()`].
///
/// # Errors
/// As [`gemm()`].
pub fn matmul<T: Float, const A: usize, const B: usize, const R: usize>(
    a: impl Input<T, A>,
    b: impl Input<T, B>,
    mut c: impl Output<T, R>,
) -> Result<(), Error> {
    product(Call("matmul"), [1.0, 0.0], a.as_view(), b.as_view(), None, c.as_view_mut())
}

/// `c = activation(a b + bias)`, with no temporary. `bias` has an element for each column, or none.
///
/// PyTorch stores the weights of a linear layer transposed, so pass `weight.transpose(0, 1)?`.
///
/// # Errors
/// As [`gemm()`].
pub fn linear<T: Float, const R: usize>(
    a: impl Input<T, R>,
    b: impl Input<T, 2>,
    bias: impl Input<T, 1>,
    activation: Activation,
    mut c: impl Output<T, R>,
) -> Result<(), Error> {
    let (call, b, bias) = (Call("linear"), b.as_view(), bias.as_view());
    if !bias.is_empty() {
        call.shape("bias", bias.shape(), [b.dim(1)])?;
    }
    product(call, [1.0, 0.0], a.as_view(), b, Some((bias, activation)), c.as_view_mut())
}

fn product<T: Float, const A: usize, const B: usize, const R: usize>(
    call: Call,
    [alpha, beta]: [f64; 2],
    a: Slice<'_, T, A>,
    b: Slice<'_, T, B>,
    epilogue: Option<(Slice<'_, T, 1>, Activation)>,
    c: SliceMut<'_, T, R>,
) -> Result<(), Error> {
    let (inputs, [m, n, k]) = batches(call, a, b, c.shape())?;
    in_blocks(inputs, c, &mut |[a, b]: [Slice<'_, T, 4>; 2], mut c| {
        let is_single = c.shape()[..2] == [1, 1];
        match epilogue {
            None if is_single && m == 1 => {
                return gemv(
                    alpha,
                    b.at(0).at(0).transpose(0, 1)?,
                    a.reshape([k])?,
                    beta,
                    c.reshape([n])?,
                );
            }
            None if is_single && n == 1 => {
                return gemv(alpha, a.at(0).at(0), b.reshape([k])?, beta, c.reshape([m])?);
            }
            // A narrower type would round the product before the bias is added.
            Some((bias, activation)) if is_single && m == 1 && size_of::<T>() >= 4 => {
                gemv(
                    alpha,
                    b.at(0).at(0).transpose(0, 1)?,
                    a.reshape([k])?,
                    beta,
                    c.reborrow().reshape([n])?,
                )?;
                return finish_row(bias, activation as u32, c.reshape([n])?);
            }
            _ => {}
        }
        // An empty view of `a` is on the right device.
        let nothing = a.window([0; 4], [0; 4]).reshape([0])?;
        let (bias, activation) = epilogue.unwrap_or((nothing, Activation::Identity));
        let scales = [alpha, beta].map(T::Acc::of);
        if const { size_of::<T>() >= 4 } && !c.device().is_gpu() && m.min(n).min(k) >= LARGE {
            return plain(scales, a, b, bias, activation as u32, c);
        }
        match densest_axis(b.shape(), b.strides()) {
            Some(2) => {
                batched::<T, true>(scales, a, b.transpose(2, 3)?, bias, activation as u32, c)
            }
            _ => batched::<T, false>(scales, a, b, bias, activation as u32, c),
        }
    })
}

/// The operands with the batches of `c`, and the sizes `[m, n, k]` of each product.
fn batches<'a, T: Float, const A: usize, const B: usize, const R: usize>(
    call: Call,
    a: Slice<'a, T, A>,
    b: Slice<'a, T, B>,
    c: [usize; R],
) -> Result<([Slice<'a, T, R>; 2], [usize; 3]), Error> {
    let shapes = (a.shape(), b.shape());
    let (Some(&[m, k]), Some(&[depth, n]), Some(&result)) =
        (shapes.0.last_chunk(), shapes.1.last_chunk(), c.last_chunk())
    else {
        return Err(call.refuse(format_args!(
            "`a`, `b` and `c` have ranks {A}, {B} and {R}, and each needs two axes"
        )));
    };
    let message = format_args!(
        "`a` has shape {:?} and `b` has {:?}, so `c` cannot have {c:?}",
        shapes.0, shapes.1
    );
    call.require(k == depth && result == [m, n], message)?;
    let batch_of = |matrix: [usize; 2]| {
        std::array::from_fn::<_, R, _>(
            |axis| if axis < R - 2 { c[axis] } else { matrix[axis + 2 - R] },
        )
    };
    Ok((
        [call.broadcast("a", a, batch_of([m, k]))?, call.broadcast("b", b, batch_of([k, n]))?],
        [m, n, k],
    ))
}

#[kernel]
fn finish_row<T: Float>(bias: Slice<T, 1>, activation: u32, #[shape(n)] mut row: SliceMut<T, 1>) {
    for j in par(n) {
        row[[j]] =
            activate(activation, row[[j]].widen() + bias.read_masked([j], T::ZERO).widen()).cast();
    }
}

/// Only its derivative runs, which the compiler makes two tiled products of.
#[kernel(grad(a, b))]
fn stacked<T: Float>(
    alpha: T::Acc,
    #[shape(p, m, k)] a: Slice<T, 3>,
    #[shape(p, k, n)] b: Slice<T, 3>,
    #[shape(p, m, n)] mut c: SliceMut<T, 3>,
) {
    for [u, i, j] in par([p, m, n]) {
        let total = par(k).map(|l| a[[u, i, l]].widen() * b[[u, l, j]].widen()).sum();
        c[[u, i, j]] = (alpha * total.cast::<T::Acc>()).cast();
    }
}

/// The same for [`linear()`]. With an activation, it runs the product again too.
#[kernel(grad(a, b, bias))]
fn affine<T: Float>(
    #[shape(m, k)] a: Slice<T, 2>,
    #[shape(k, n)] b: Slice<T, 2>,
    bias: Slice<T, 1>,
    activation: u32,
    #[shape(m, n)] mut c: SliceMut<T, 2>,
) {
    let term = |i: usize, j: usize| {
        par(k).map(|l| a[[i, l]].widen() * b[[l, j]].widen()).sum().cast::<T::Acc>()
            + bias.read_checked([j]).widen()
    };
    const IDENTITY: u32 = Activation::Identity as u32;
    if activation == IDENTITY {
        for [i, j] in par([m, n]) {
            c[[i, j]] = term(i, j).cast();
        }
    } else {
        let sums = par([m, n]).map(|[i, j]| term(i, j)).collect();
        for at in par([m, n]) {
            c[at] = activate(activation, sums[at]).cast();
        }
    }
}

fn back_through_product<T: Float, const A: usize, const B: usize, const R: usize>(
    call: Call,
    alpha: f64,
    (mut a, mut b): (pair!(T, A), pair!(T, B)),
    c: Slice<'_, T, R>,
) -> Result<(), Error> {
    let ((a, of_a), (b, of_b)) = (call.paired("a", &mut a)?, call.paired("b", &mut b)?);
    let ([a, b], [m, n, k]) = batches(call, a, b, c.shape())?;
    let p = c.shape()[..R - 2].iter().product();
    let (left, right, c) =
        (Reshaped::new(a, [p, m, k])?, Reshaped::new(b, [p, k, n])?, Reshaped::new(c, [p, m, n])?);
    add_through(of_a, a.shape(), [p, m, k], |of_a| {
        add_through(of_b, b.shape(), [p, k, n], |of_b| {
            stacked::backward(
                T::Acc::of(alpha),
                (left.view(), of_a),
                (right.view(), of_b),
                c.view(),
            )
        })
    })
}

backward!(
    /// It has no `beta`, since what `c` held has no gradient here.
    fn gemm<T: Float, const A: usize, const B: usize, const R: usize>(
        alpha: f64,
        a: pair!(T, A),
        b: pair!(T, B),
        c: impl Input<T, R>,
    ) -> Result<(), Error> {
        back_through_product(Call("gemm::backward"), alpha, (a, b), c.as_view())
    }
);

backward!(
    fn matmul<T: Float, const A: usize, const B: usize, const R: usize>(
        a: pair!(T, A),
        b: pair!(T, B),
        c: impl Input<T, R>,
    ) -> Result<(), Error> {
        back_through_product(Call("matmul::backward"), 1.0, (a, b), c.as_view())
    }
);

backward!(
    fn linear<T: Float, const R: usize>(
        mut a: pair!(T, R),
        mut b: pair!(T, 2),
        mut bias: pair!(T, 1),
        activation: Activation,
        c: impl Input<T, R>,
    ) -> Result<(), Error> {
        let (call, c) = (Call("linear::backward"), c.as_view());
        let ((a, of_a), b, bias) =
            (call.paired("a", &mut a)?, call.paired("b", &mut b)?, call.paired("bias", &mut bias)?);
        let ([a, _], [_, n, k]) = batches(call, a, b.0, c.shape())?;
        if !bias.0.is_empty() {
            call.shape("bias", bias.0.shape(), [n])?;
        }
        let rows = c.shape()[..R - 1].iter().product();
        let (left, c) = (Reshaped::new(a, [rows, k])?, Reshaped::new(c, [rows, n])?);
        add_through(of_a, a.shape(), [rows, k], |of_a| {
            affine::backward((left.view(), of_a), b, bias, activation as u32, c.view())
        })
    }
);
