//! Cross-entropy.

use tensor_core::prelude::*;
use tensor_core::{Input, Integer, Output};

use crate::arguments::Call;
use crate::gradient::{backward, pair};

/// What becomes of the samples' losses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Value)]
pub enum Reduction {
    /// Their sum over that of their targets' weights, in a view of rank 0.
    Mean,
    /// Their sum, in a view of rank 0.
    Sum,
    /// Each sample's, in a view of rank 1.
    None,
}

/// The options of [`cross_entropy()`].
#[derive(Clone, Copy)]
pub struct CrossEntropy<'a, T> {
    reduction: Reduction,
    ignored: i64,
    smoothing: f64,
    weight: Option<Slice<'a, T, 1>>,
}

impl<T> Default for CrossEntropy<'_, T> {
    fn default() -> Self {
        Self { reduction: Reduction::Mean, ignored: -100, smoothing: 0.0, weight: None }
    }
}

impl<'a, T: Float> CrossEntropy<'a, T> {
    /// The default is the mean.
    #[must_use]
    pub fn reduction(self, reduction: Reduction) -> Self {
        Self { reduction, ..self }
    }

    /// The target of the samples that have no loss and no weight. The default is -100.
    #[must_use]
    pub fn ignore_index(self, ignored: i64) -> Self {
        Self { ignored, ..self }
    }

    /// The share of each target that is spread over all the classes. The default is none.
    #[must_use]
    pub fn label_smoothing(self, smoothing: f64) -> Self {
        Self { smoothing, ..self }
    }

    /// A weight for each class. The default is 1.
    #[must_use]
    pub fn weight(self, weight: Slice<'a, T, 1>) -> Self {
        Self { weight: Some(weight), ..self }
    }

    fn checked<I: Integer>(
        self,
        call: Call,
        samples: usize,
        out: &[usize],
    ) -> Result<(Reduction, Option<I>, T::Acc), Error> {
        let expected = if self.reduction == Reduction::None { &[samples][..] } else { &[] };
        call.require(
            out == expected,
            format_args!("`out` has shape {out:?}, but must have {expected:?}"),
        )?;
        let smoothing = self.smoothing;
        call.require(
            (0.0..=1.0).contains(&smoothing),
            format_args!("`label_smoothing` is {smoothing}, and must be from 0 to 1"),
        )?;
        let ignored = self.ignored.cast::<I>();
        let fits =
            ignored.cast::<i64>() == self.ignored && (ignored < I::ZERO) == (self.ignored < 0);
        Ok((self.reduction, fits.then_some(ignored), T::Acc::of(smoothing)))
    }
}

/// The loss of `logits`, which are `[samples, classes]`, for each sample's class in `targets`, as
/// `torch.nn.functional.cross_entropy`.
///
/// # Errors
/// If the shapes disagree, or a target is neither a class nor ignored.
pub fn cross_entropy<T: Float, I: Integer, const R: usize>(
    logits: impl Input<T, 2>,
    targets: impl Input<I, 1>,
    options: CrossEntropy<'_, T>,
    mut out: impl Output<T, R>,
) -> Result<(), Error> {
    let (logits, out) = (logits.as_view(), out.as_view_mut());
    let (settings, len) =
        (options.checked(Call("cross_entropy"), logits.dim(0), &out.shape())?, out.len());
    kernels::cross_entropy(logits, targets.as_view(), options.weight, settings, out.reshape([len])?)
}

/// It has the name of its operation, which faults show.
mod kernels {
    use super::*;

    #[kernel(grad(logits))]
    pub fn cross_entropy<T: Float, I: Integer>(
        #[shape(samples, classes)] logits: Slice<T, 2>,
        #[shape(samples)] targets: Slice<I, 1>,
        #[shape(classes)] weight: Option<Slice<T, 1>>,
        (reduction, ignored, smoothing): (Reduction, Option<I>, T::Acc),
        mut out: SliceMut<T, 1>,
    ) {
        let counts = |i: usize| ignored.is_none_or(|it| it != targets[[i]]);
        let weight_of = |class: usize| weight.map_or(T::Acc::ONE, |it| it[[class]].widen());
        let mut losses = par(samples).map(|_| T::Acc::ZERO).collect();
        for i in par(samples) {
            if counts(i) {
                assert!(
                    targets[[i]] >= I::ZERO,
                    "a target is negative, and is not the ignored one"
                );
                let own = |class: usize| logits[[i, class]].widen();
                let peak = detach(par(classes).map(own).max());
                let level =
                    par(classes).map(|class| (own(class) - peak).exp()).sum().ln().cast::<T::Acc>();
                let surprise = |class: usize| (peak - own(class) + level) * weight_of(class);
                let spread = if smoothing == T::Acc::ZERO {
                    T::Acc::ZERO
                } else {
                    par(classes).map(surprise).sum().cast::<T::Acc>() / classes.cast::<T::Acc>()
                };
                losses[[i]] =
                    (T::Acc::ONE - smoothing) * surprise(targets[[i]].cast()) + smoothing * spread;
            }
        }
        if matches!(reduction, Reduction::None) {
            for i in par(samples) {
                out[[i]] = losses[[i]].cast();
            }
        } else {
            let weights = par(samples)
                .map(|i| if counts(i) { weight_of(targets[[i]].cast()) } else { T::Acc::ZERO });
            let divisor = if matches!(reduction, Reduction::Mean) {
                weights.sum().cast()
            } else {
                T::Acc::ONE
            };
            out[[0]] = (par(samples).map(|i| losses[[i]]).sum().cast::<T::Acc>() / divisor).cast();
        }
    }
}

backward!(
    fn cross_entropy<T: Float, I: Integer, const R: usize>(
        mut logits: pair!(T, 2),
        targets: impl Input<I, 1>,
        options: CrossEntropy<'_, T>,
        out: impl Input<T, R>,
    ) -> Result<(), Error> {
        let (call, out) = (Call("cross_entropy::backward"), out.as_view());
        let logits = call.paired("logits", &mut logits)?;
        let settings = options.checked(call, logits.0.dim(0), &out.shape())?;
        kernels::cross_entropy::backward(
            logits,
            targets.as_view(),
            options.weight,
            settings,
            out.reshape([out.len()])?,
        )
    }
);
