//! Products with a vector, which memory bandwidth limits.

use tensor_core::prelude::*;
use tensor_core::{Input, Output};

use crate::arguments::Call;
use crate::gradient::{backward, pair};

/// The dot product, in a type of at least 32 bits.
///
/// # Errors
/// If the lengths differ.
pub fn dot<T: Number>(x: impl Input<T, 1>, y: impl Input<T, 1>) -> Result<T::Acc, Error> {
    kernels::dot(x.as_view(), y.as_view())
}

/// `y = alpha * a x + beta * y`. If `beta` is zero, `y` is not read.
///
/// # Errors
/// If the shapes disagree.
pub fn gemv<T: Float>(
    alpha: f64,
    a: impl Input<T, 2>,
    x: impl Input<T, 1>,
    beta: f64,
    mut y: impl Output<T, 1>,
) -> Result<(), Error> {
    let (call, a, x, y) = (Call("gemv"), a.as_view(), x.as_view(), y.as_view_mut());
    call.shape("a", a.shape(), [y.len(), x.len()])?;
    kernels::gemv(T::Acc::of(alpha), a, x, T::Acc::of(beta), y)
}

/// They have the names of their operations, which faults show.
mod kernels {
    use super::*;

    #[kernel(grad(x, y))]
    pub fn dot<T: Number>(#[shape(n)] x: Slice<T, 1>, #[shape(n)] y: Slice<T, 1>) -> T::Acc {
        par(n).map(|i| x[[i]].widen() * y[[i]].widen()).sum().cast()
    }

    #[kernel(fma, grad(a, x))]
    pub fn gemv<T: Float>(
        alpha: T::Acc,
        #[shape(m, n)] a: Slice<T, 2>,
        #[shape(n)] x: Slice<T, 1>,
        beta: T::Acc,
        #[shape(m)] mut y: SliceMut<T, 1>,
    ) {
        for i in par(m) {
            let product =
                alpha * par(n).map(|j| a[[i, j]].widen() * x[[j]].widen()).sum().cast::<T::Acc>();
            y[[i]] =
                if beta == T::Acc::ZERO { product } else { product + beta * y[[i]].widen() }.cast();
        }
    }
}

backward!(
    fn dot<T: Float>(mut x: pair!(T, 1), mut y: pair!(T, 1), result: T::Acc) -> Result<(), Error> {
        let call = Call("dot::backward");
        kernels::dot::backward(call.paired("x", &mut x)?, call.paired("y", &mut y)?, result)
    }
);

backward!(
    /// It has no `beta`, since what `y` held has no gradient here.
    fn gemv<T: Float>(
        alpha: f64,
        mut a: pair!(T, 2),
        mut x: pair!(T, 1),
        y: impl Input<T, 1>,
    ) -> Result<(), Error> {
        let call = Call("gemv::backward");
        let (a, x) = (call.paired("a", &mut a)?, call.paired("x", &mut x)?);
        kernels::gemv::backward(T::Acc::of(alpha), a, x, T::Acc::ZERO, y.as_view())
    }
);
