//! Batch norm and group norm, of views `[batch, channels, ..]`.
//!
//! Each copies a view whose last axes it cannot read as one.

use tensor_core::prelude::*;
use tensor_core::{Input, Output};

use crate::arguments::Call;
use crate::gradient::{add_through, backward, pair};
use crate::reshaping::{Reshaped, write_through};

/// `(x - mean) / sqrt(variance + epsilon) * weight + bias`, with those four given for each channel.
///
/// # Errors
/// If the shapes disagree, or `x` has fewer than two axes.
pub fn batch_norm<T: Float, const R: usize>(
    x: impl Input<T, R>,
    mean: impl Input<T, 1>,
    variance: impl Input<T, 1>,
    weight: impl Input<T, 1>,
    bias: impl Input<T, 1>,
    epsilon: f64,
    mut out: impl Output<T, R>,
) -> Result<(), Error> {
    let (x, out) = (x.as_view(), out.as_view_mut());
    let shape = by_channels(Call("batch_norm"), x.shape(), out.shape())?;
    let (x, epsilon) = (Reshaped::new(x, shape)?, T::Acc::of(epsilon));
    write_through(out, shape, |out| {
        kernels::batch_norm(
            x.view(),
            mean.as_view(),
            variance.as_view(),
            weight.as_view(),
            bias.as_view(),
            epsilon,
            out,
        )
    })
}

/// [`batch_norm()`] with the batch's own mean and variance, as in training. The running ones move towards
/// those by the share `momentum`, and their variance is the unbiased one.
///
/// # Errors
/// As [`batch_norm()`], and if a channel has fewer than two values.
pub fn batch_norm_training<T: Float, const R: usize>(
    x: impl Input<T, R>,
    (mut running_mean, mut running_variance): (impl Output<T, 1>, impl Output<T, 1>),
    weight: impl Input<T, 1>,
    bias: impl Input<T, 1>,
    momentum: f64,
    epsilon: f64,
    mut out: impl Output<T, R>,
) -> Result<(), Error> {
    let (x, out) = (x.as_view(), out.as_view_mut());
    let shape = for_training(Call("batch_norm_training"), x.shape(), out.shape())?;
    let (x, scalars) = (Reshaped::new(x, shape)?, [momentum, epsilon].map(T::Acc::of));
    let (mean, variance) = (running_mean.as_view_mut(), running_variance.as_view_mut());
    write_through(out, shape, |out| {
        kernels::batch_norm_training(
            x.view(),
            mean,
            variance,
            weight.as_view(),
            bias.as_view(),
            scalars,
            out,
        )
    })
}

/// Normalises each of `groups` runs of channels in each sample, and then applies each channel's weight and bias.
///
/// # Errors
/// As [`batch_norm()`], and if `groups` does not divide the channels.
pub fn group_norm<T: Float, const R: usize>(
    x: impl Input<T, R>,
    groups: usize,
    weight: impl Input<T, 1>,
    bias: impl Input<T, 1>,
    epsilon: f64,
    mut out: impl Output<T, R>,
) -> Result<(), Error> {
    let (call, x, out) = (Call("group_norm"), x.as_view(), out.as_view_mut());
    let shape = in_groups(call, x.shape(), groups, out.shape())?;
    let [weight, bias] = per_channel(call, [weight.as_view(), bias.as_view()], [groups, shape[2]])?;
    let x = Reshaped::new(x, shape)?;
    write_through(out, shape, |out| {
        kernels::group_norm(x.view(), weight, bias, T::Acc::of(epsilon), out)
    })
}

fn per_channel<T: Float>(
    call: Call,
    [weight, bias]: [Slice<'_, T, 1>; 2],
    shape: [usize; 2],
) -> Result<[Slice<'_, T, 2>; 2], Error> {
    call.shape("weight", weight.shape(), [shape[0] * shape[1]])?;
    call.shape("bias", bias.shape(), weight.shape())?;
    Ok([weight.reshape(shape)?, bias.reshape(shape)?])
}

fn by_channels<const R: usize>(
    call: Call,
    x: [usize; R],
    out: [usize; R],
) -> Result<[usize; 3], Error> {
    call.shape("out", out, x)?;
    match &x[..] {
        [batch, channels, rest @ ..] => Ok([*batch, *channels, rest.iter().product()]),
        _ => Err(call.refuse(format_args!("`x` has rank {R}, and needs a batch and channels"))),
    }
}

fn for_training<const R: usize>(
    call: Call,
    x: [usize; R],
    out: [usize; R],
) -> Result<[usize; 3], Error> {
    let shape @ [batch, _, pixels] = by_channels(call, x, out)?;
    call.require(
        batch * pixels > 1,
        format_args!("`x` has shape {x:?}, and needs two values for each channel"),
    )?;
    Ok(shape)
}

fn in_groups<const R: usize>(
    call: Call,
    x: [usize; R],
    groups: usize,
    out: [usize; R],
) -> Result<[usize; 4], Error> {
    let [batch, channels, pixels] = by_channels(call, x, out)?;
    call.require(
        groups > 0 && channels.is_multiple_of(groups),
        format_args!("`groups` is {groups}, which must divide {channels} channels"),
    )?;
    Ok([batch, groups, channels / groups, pixels])
}

/// The mean and the variance.
#[kernel(inline, grad)]
fn moments<T: Float>(#[shape(m, n)] x: Slice<T, 2>) -> (T::Acc, T::Acc) {
    // Measured from its first element, constant data is all zeros, at any magnitude.
    let (first, count) = (detach(x.read_checked([0, 0]).widen()), (m * n).cast::<T::Acc>());
    let mean = first + par([m, n]).map(|at| x[at].widen() - first).sum().cast::<T::Acc>() / count;
    (
        mean,
        par([m, n]).map(|at| x[at].widen() - mean).map(|it| it * it).sum().cast::<T::Acc>() / count,
    )
}

/// They have the names of their operations, which faults show.
mod kernels {
    use super::*;

    #[kernel(fma, grad(x, weight, bias))]
    pub fn batch_norm<T: Float>(
        #[shape(batch, channels, pixels)] x: Slice<T, 3>,
        #[shape(channels)] mean: Slice<T, 1>,
        #[shape(channels)] variance: Slice<T, 1>,
        #[shape(channels)] weight: Slice<T, 1>,
        #[shape(channels)] bias: Slice<T, 1>,
        epsilon: T::Acc,
        #[shape(batch, channels, pixels)] mut out: SliceMut<T, 3>,
    ) {
        let scale = par(channels)
            .map(|c| weight[[c]].widen() * (variance[[c]].widen() + epsilon).rsqrt())
            .collect();
        for [b, c, i] in par([batch, channels, pixels]) {
            out[[b, c, i]] = ((x[[b, c, i]].widen() - mean[[c]].widen()) * scale[[c]]
                + bias[[c]].widen())
            .cast();
        }
    }

    #[kernel(fma)]
    pub fn batch_norm_training<T: Float>(
        #[shape(batch, channels, pixels)] x: Slice<T, 3>,
        #[shape(channels)] mut running_mean: SliceMut<T, 1>,
        #[shape(channels)] mut running_variance: SliceMut<T, 1>,
        #[shape(channels)] weight: Slice<T, 1>,
        #[shape(channels)] bias: Slice<T, 1>,
        [momentum, epsilon]: [T::Acc; 2],
        #[shape(batch, channels, pixels)] mut out: SliceMut<T, 3>,
    ) {
        let moved = |old: T, new: T::Acc| {
            ((T::Acc::ONE - momentum) * old.widen() + momentum * new).cast::<T>()
        };
        let count = (batch * pixels).cast::<T::Acc>();
        for c in par(channels) {
            let (mean, variance) = moments(x.index_axis(1, c)?);
            running_mean[[c]] = moved(running_mean[[c]], mean);
            running_variance[[c]] =
                moved(running_variance[[c]], variance * count / (count - T::Acc::ONE));
            let scale = weight[[c]].widen() * (variance + epsilon).rsqrt();
            for [b, i] in par([batch, pixels]) {
                out[[b, c, i]] = ((x[[b, c, i]].widen() - mean) * scale + bias[[c]].widen()).cast();
            }
        }
    }

    #[kernel(fma, grad(x, weight, bias))]
    pub fn group_norm<T: Float>(
        #[shape(batch, groups, members, pixels)] x: Slice<T, 4>,
        #[shape(groups, members)] weight: Slice<T, 2>,
        #[shape(groups, members)] bias: Slice<T, 2>,
        epsilon: T::Acc,
        #[shape(batch, groups, members, pixels)] mut out: SliceMut<T, 4>,
    ) {
        for [b, g] in par([batch, groups]) {
            let (mean, variance) = moments(x.at(b).at(g));
            let scale = (variance + epsilon).rsqrt();
            for [c, i] in par([members, pixels]) {
                let normal = (x[[b, g, c, i]].widen() - mean) * scale;
                out[[b, g, c, i]] = (normal * weight[[g, c]].widen() + bias[[g, c]].widen()).cast();
            }
        }
    }
}

backward!(
    /// The mean and the variance have no gradient.
    fn batch_norm<T: Float, const R: usize>(
        mut x: pair!(T, R),
        mean: impl Input<T, 1>,
        variance: impl Input<T, 1>,
        mut weight: pair!(T, 1),
        mut bias: pair!(T, 1),
        epsilon: f64,
        out: impl Input<T, R>,
    ) -> Result<(), Error> {
        let (call, out) = (Call("batch_norm::backward"), out.as_view());
        let ((x, of_x), weight, bias) = (
            call.paired("x", &mut x)?,
            call.paired("weight", &mut weight)?,
            call.paired("bias", &mut bias)?,
        );
        let shape = by_channels(call, x.shape(), out.shape())?;
        let (own, out) = (Reshaped::new(x, shape)?, Reshaped::new(out, shape)?);
        add_through(of_x, x.shape(), shape, |of_x| {
            kernels::batch_norm::backward(
                (own.view(), of_x),
                mean.as_view(),
                variance.as_view(),
                weight,
                bias,
                T::Acc::of(epsilon),
                out.view(),
            )
        })
    }
);

backward!(
    /// It takes neither the running statistics nor the momentum, on which the output does not depend.
    fn batch_norm_training<T: Float, const R: usize>(
        mut x: pair!(T, R),
        mut weight: pair!(T, 1),
        mut bias: pair!(T, 1),
        epsilon: f64,
        out: impl Input<T, R>,
    ) -> Result<(), Error> {
        let (call, out) = (Call("batch_norm_training::backward"), out.as_view());
        let ((x, of_x), (weight, of_weight), (bias, of_bias)) = (
            call.paired("x", &mut x)?,
            call.paired("weight", &mut weight)?,
            call.paired("bias", &mut bias)?,
        );
        let [batch, channels, pixels] = for_training(call, x.shape(), out.shape())?;
        // Each channel is a group, whose members are the samples.
        let (shape, members) = ([1, batch, channels, pixels], [channels, batch]);
        let (own, out) = (Reshaped::new(x, shape)?, Reshaped::new(out, shape)?);
        let [weight, bias] = per_channel(call, [weight, bias], [channels, 1])?;
        let (weight, bias) = (weight.broadcast_to(members)?, bias.broadcast_to(members)?);
        add_through(of_x, x.shape(), shape, |of_x| {
            add_through(of_weight.reshape([channels, 1])?, members, members, |of_weight| {
                add_through(of_bias.reshape([channels, 1])?, members, members, |of_bias| {
                    let x = (own.view().transpose(1, 2)?, of_x.transpose(1, 2)?);
                    kernels::group_norm::backward(
                        x,
                        (weight, of_weight),
                        (bias, of_bias),
                        T::Acc::of(epsilon),
                        out.view().transpose(1, 2)?,
                    )
                })
            })
        })
    }
);

backward!(
    fn group_norm<T: Float, const R: usize>(
        mut x: pair!(T, R),
        groups: usize,
        mut weight: pair!(T, 1),
        mut bias: pair!(T, 1),
        epsilon: f64,
        out: impl Input<T, R>,
    ) -> Result<(), Error> {
        let (call, out) = (Call("group_norm::backward"), out.as_view());
        let ((x, of_x), (weight, of_weight), (bias, of_bias)) = (
            call.paired("x", &mut x)?,
            call.paired("weight", &mut weight)?,
            call.paired("bias", &mut bias)?,
        );
        let shape = in_groups(call, x.shape(), groups, out.shape())?;
        let (own, out, members) =
            (Reshaped::new(x, shape)?, Reshaped::new(out, shape)?, [groups, shape[2]]);
        let [weight, bias] = per_channel(call, [weight, bias], members)?;
        let (weight, bias) =
            ((weight, of_weight.reshape(members)?), (bias, of_bias.reshape(members)?));
        add_through(of_x, x.shape(), shape, |of_x| {
            kernels::group_norm::backward(
                (own.view(), of_x),
                weight,
                bias,
                T::Acc::of(epsilon),
                out.view(),
            )
        })
    }
);
