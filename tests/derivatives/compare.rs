//! What the tests of derivatives share.

use tensor_core::GradientCheck;
use tensor_core::prelude::*;

use crate::support::random;

/// The same values in `-1..1` for the same seed.
pub fn sample<const R: usize>(
    shape: [usize; R],
    seed: u64,
    device: &Device,
) -> Result<Tensor<f64, R>, Error> {
    let values = random(shape, seed).to_vec()?.into_iter().map(f64::from);
    Tensor::from_vec(values.collect(), shape)?.to(device)
}

/// Only CUDA is sure to add to an `f64` atomically.
pub fn passes(device: &Device, check: Result<GradientCheck, Error>) -> Result<(), Error> {
    match check {
        Err(error)
            if device.backend() != "cuda" && error.to_string().contains("no 64-bit atomics") =>
        {
            Ok(())
        }
        other => other.map(drop),
    }
}

/// Makes a test of each kernel, which checks its derivatives everywhere on the arguments after it. There
/// `view!` gives random numbers of a shape.
macro_rules! checked {
    ($(#[kernel $options:tt] fn $name:ident $(<$(const $constant:ident: usize),*>)? ($($parameters:tt)*) $(-> $output:ty)? $body:block |$device:ident| ($($argument:expr),*);)*) => {$(
        #[test]
        fn $name() {
            #[kernel $options]
            fn subject $(<$(const $constant: usize),*>)? ($($parameters)*) $(-> $output)? $body

            $crate::support::everywhere(|$device| $crate::compare::passes($device, subject::check($($argument),*)));
        }
    )*};
}
pub(crate) use checked;

/// Each call is on its own line or column, and so has its own seed.
macro_rules! view {
    ($device:ident $(, $extent:expr)*) => {
        &$crate::compare::sample([$($extent),*], u64::from(line!() * 1000 + column!()), $device)?
    };
}
pub(crate) use view;

/// The same for a function of one number, at enough points to fill the lanes.
macro_rules! each_checked {
    ($(fn $name:ident($v:ident) $body:block)*) => {
        $crate::compare::checked! {$(
            #[kernel(grad(x))]
            fn $name(#[shape(n)] x: Slice<f64, 1>, #[shape(n)] mut out: SliceMut<f64, 1>) {
                for i in par(n) {
                    let $v = x[[i]];
                    out[[i]] = $body;
                }
            }
            |d| ($crate::compare::view!(d, 37), $crate::compare::view!(d, 37));
        )*}
    };
}
pub(crate) use each_checked;
