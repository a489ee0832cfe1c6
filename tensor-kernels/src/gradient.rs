//! Brings the arguments of a `backward` to the shapes that its kernel has.
//!
//! It copies a view only where the strides rule out that shape, or where an input was broadcast.

use std::array::from_fn;

use tensor_core::prelude::*;

use crate::arguments::Call;
use crate::axes::Axes;
use crate::reshaping::Reshaped;
use crate::{axpy, cast, sum};

/// Lets `add` add to the gradient of an input that was broadcast to `full`, as a view of `shape`.
pub fn add_through<T: Float, const A: usize, const R: usize, const Q: usize>(
    mut gradient: SliceMut<'_, T, A>,
    full: [usize; R],
    shape: [usize; Q],
    add: impl FnOnce(SliceMut<'_, T, Q>) -> Result<(), Error>,
) -> Result<(), Error> {
    if let Ok(own) = gradient.reborrow().reshape(shape) {
        return add(own);
    }
    let (own, device) = (gradient.shape(), &gradient.device());
    let mut terms = Tensor::zeros(full, device)?;
    add(terms.view_mut().reshape(shape)?)?;
    let mut sums = Tensor::<T::Acc, R>::zeros(full, device)?;
    cast(&terms, &mut sums)?;
    for axis in (0..R)
        .filter(|axis| full[*axis] != 1 && (axis + A).checked_sub(R).is_none_or(|it| own[it] == 1))
    {
        let mut shorter = sums.shape();
        shorter[axis] = 1;
        let mut next = Tensor::zeros(shorter, device)?;
        sum(&sums, axis, &mut next)?;
        sums = next;
    }
    let mut narrowed = Tensor::zeros(own, device)?;
    cast(sums.view().reshape(own)?, &mut narrowed)?;
    axpy(T::ONE, &narrowed, gradient)
}

impl Call {
    /// Checks that a gradient has the shape of its input, and gives the two as views.
    pub fn paired<'a, T: Element, const R: usize>(
        self,
        name: &str,
        (input, gradient): &'a mut (impl tensor_core::Input<T, R>, impl tensor_core::Output<T, R>),
    ) -> Result<(Slice<'a, T, R>, SliceMut<'a, T, R>), Error> {
        let (input, gradient) = (input.as_view(), gradient.as_view_mut());
        self.shape(&format!("{name}_gradient"), gradient.shape(), input.shape())?;
        Ok((input, gradient))
    }

    /// As `by_lines` or `reduce_lines`, for a `backward`: `run` gets the input, its gradient and the output's cotangent.
    pub fn back_by_lines<T: Float, const R: usize>(
        self,
        (mut x, axes): ((impl tensor_core::Input<T, R>, impl tensor_core::Output<T, R>), impl Axes),
        (out, len): (Slice<'_, T, R>, Option<usize>),
        run: impl FnOnce((Slice<'_, T, 3>, SliceMut<'_, T, 3>), Slice<'_, T, 3>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let ((x, gradient), chosen) = (self.paired("x", &mut x)?, self.axes::<R>(axes)?);
        let expected = from_fn(|axis| len.filter(|_| chosen[axis]).unwrap_or(x.dim(axis)));
        self.shape("out", out.shape(), expected)?;
        // The chosen axes gather at the first of them, so that one alone needs no copy.
        let first = chosen.iter().take_while(|it| !**it).count();
        let part = |axis: usize| {
            if chosen[axis] {
                1
            } else if axis < first {
                0
            } else {
                2
            }
        };
        let mut order: [usize; R] = from_fn(|axis| axis);
        order.sort_by_key(|axis| part(*axis));
        let in_three = |shape: [usize; R]| {
            [0, 1, 2].map(|own| {
                (0..R).filter(|axis| part(*axis) == own).map(|axis| shape[axis]).product()
            })
        };
        let (shape, x, gradient) =
            (in_three(x.shape()), x.permute(order)?, gradient.permute(order)?);
        let (lines, out) =
            (Reshaped::new(x, shape)?, Reshaped::new(out.permute(order)?, in_three(expected))?);
        add_through(gradient, x.shape(), shape, |gradient| {
            run(
                (lines.view().transpose(1, 2)?, gradient.transpose(1, 2)?),
                out.view().transpose(1, 2)?,
            )
        })
    }
}

/// Defines the module that shares an operation's name, and holds its `backward`.
macro_rules! backward {
    ($(#[$doc:meta])* fn $name:ident $($rest:tt)*) => {
        #[doc = concat!("The gradient of [`", stringify!($name), "()`](crate::", stringify!($name), "()).")]
        pub mod $name {
            #[allow(clippy::wildcard_imports)]
            use super::*;

            /// Takes the operation's arguments, with each input in a pair with its gradient, and the cotangent of the
            /// output in its place. It adds to the gradients.
            $(#[$doc])*
            ///
            /// # Errors
            /// As the operation, and if a gradient has another shape than its input.
            pub fn backward $($rest)*
        }
    };
}
pub(crate) use backward;

/// The type of an input with its gradient.
macro_rules! pair {
    ($T:ty, $R:tt) => { (impl tensor_core::Input<$T, $R>, impl tensor_core::Output<$T, $R>) };
}
pub(crate) use pair;
