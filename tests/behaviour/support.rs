//! Runs a test on every target, and compares numbers.

use std::fmt::Debug;
use std::sync::Once;

use tensor_core::__private::lanes::Level;
use tensor_core::__private::with_candidate;
use tensor_core::ErrorKind;
use tensor_core::prelude::*;

pub type Outcome = Result<(), Error>;

/// Lengths around the width of a vector, and of a group of them.
pub const AWKWARD: [usize; 8] = [0, 1, 3, 16, 17, 63, 64, 131];

/// Runs `test` in the reference form, at each SIMD level, and on each GPU.
pub fn everywhere(test: impl Fn(&Device) -> Outcome) {
    on_the_host(&test);
    for gpu in gpus() {
        // Timing every candidate at every size would take most of the run.
        run(&gpu.to_string(), || with_candidate(0, || test(&gpu)));
    }
}

pub fn on_the_host(test: impl Fn(&Device) -> Outcome) {
    run("the reference form", || reference(|| test(&Device::cpu())));
    for level in Level::available() {
        run(&level.to_string(), || level.force(|| test(&Device::cpu())));
    }
}

pub fn gpus() -> Vec<Device> {
    static NOTICE: Once = Once::new();
    let gpus: Vec<_> = Device::all().into_iter().filter(Device::is_gpu).collect();
    if gpus.is_empty() {
        assert!(std::env::var_os("TENSOR_REQUIRE_GPU").is_none(), "there is no GPU to test on");
        // Not `eprintln!`, which the test harness would swallow.
        NOTICE.call_once(|| {
            drop(std::io::Write::write_all(
                &mut std::io::stderr(),
                b"no GPU: its forms are not tested\n",
            ))
        });
    }
    gpus
}

fn run(target: &str, test: impl FnOnce() -> Outcome) {
    println!("on {target}");
    test().unwrap_or_else(|error| panic!("on {target}: {error}"));
}

/// The same values in `-1..1` for the same seed.
pub fn random<const R: usize>(shape: [usize; R], seed: u64) -> Tensor<f32, R> {
    let mut generator = fastrand::Rng::with_seed(seed);
    Tensor::from_fn(shape, |_| generator.f32() * 2.0 - 1.0).unwrap()
}

pub fn vector<T: Value>(
    values: impl IntoIterator<Item = T>,
    device: &Device,
) -> Result<Tensor<T, 1>, Error> {
    let values: Vec<_> = values.into_iter().collect();
    let len = values.len();
    Tensor::from_vec(values, [len])?.to(device)
}

/// An output in which an element that was not written shows.
pub fn poisoned<T: Number, const R: usize>(
    shape: [usize; R],
    device: &Device,
) -> Result<Tensor<T, R>, Error> {
    Tensor::from_fn(shape, |_| T::of(if T::of(0.5) == T::ZERO { 113.0 } else { f64::NAN }))?
        .to(device)
}

/// Compares each element within `tolerance`, which is relative for values above one.
#[track_caller]
pub fn assert_close<T: Number, const R: usize>(
    actual: &Tensor<T, R>,
    tolerance: f64,
    expected: impl Fn([usize; R]) -> f64,
) {
    for (point, value) in par(actual.shape()).into_iter().zip(actual.to_vec().unwrap()) {
        let (value, expected) = (value.cast::<f64>(), expected(point));
        let is_close =
            expected.is_finite() && (value - expected).abs() <= tolerance * expected.abs().max(1.0);
        let is_same = value == expected || (value.is_nan() && expected.is_nan());
        assert!(
            is_close || is_same,
            "{point:?} of {:?} is {value}, not {expected}",
            actual.shape()
        );
    }
}

#[track_caller]
pub fn assert_each<T: Value + PartialEq + Debug, const R: usize>(
    actual: &Tensor<T, R>,
    expected: impl Fn([usize; R]) -> T,
) {
    for (point, value) in par(actual.shape()).into_iter().zip(actual.to_vec().unwrap()) {
        assert_eq!(value, expected(point), "at {point:?} of {:?}", actual.shape());
    }
}

/// The error of a launch, which a GPU reports later.
#[track_caller]
pub fn failure<T: Debug>(launch: Result<T, Error>, device: &Device) -> Error {
    launch.and_then(|value| device.sync().map(|()| value)).expect_err("the kernel should fail")
}

#[track_caller]
pub fn assert_mentions(error: &Error, parts: &[&str]) {
    let message = error.to_string();
    for part in parts {
        assert!(message.contains(part), "`{part}` is missing from: {message}");
    }
}

/// Makes a test of each function: a kernel with its body must compute what rustc makes of it.
/// Neighbouring lanes get unrelated arguments below 256, so they part ways at each branch.
macro_rules! as_in_rust {
    ($($(#[$lints:meta])* fn $name:ident($v:ident: u32) -> $output:ty $body:block)*) => {$(
        #[test]
        $(#[$lints])*
        fn $name() {
            fn plain($v: u32) -> $output $body

            #[kernel]
            fn each(#[shape(n)] x: Slice<u32, 1>, #[shape(n)] mut out: SliceMut<$output, 1>) {
                for i in par(n) {
                    let $v = x[[i]];
                    out[[i]] = $body;
                }
            }

            $crate::support::compare_each(|x, out| each(x, out), plain);
        }
    )*};
}
pub(crate) use as_in_rust;

pub fn compare_each<T: Number>(
    kernel: fn(&Tensor<u32, 1>, &mut Tensor<T, 1>) -> Outcome,
    plain: fn(u32) -> T,
) {
    // In the last stretch all lanes agree, so whole branches are skipped.
    let argument = |i: usize| if i < 256 { i * 91 % 256 } else { i / 64 } as u32;
    everywhere(|device| {
        let mut out = poisoned([389], device)?;
        kernel(&vector((0..389).map(argument), device)?, &mut out)?;
        assert_each(&out, |[i]| plain(argument(i)));
        Ok(())
    });
}

/// Each element is its own position in row-major order.
pub fn iota<T: Number, const R: usize>(
    shape: [usize; R],
    device: &Device,
) -> Result<Tensor<T, R>, Error> {
    let values = (0..shape.iter().product()).map(|position: usize| position.cast());
    Tensor::from_vec(values.collect(), shape)?.to(device)
}

/// The same values below `limit` for the same seed.
pub fn integers(len: usize, limit: u32, seed: u64) -> Vec<u32> {
    let mut generator = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| generator.u32(..limit)).collect()
}

/// Checks that a launch fails with this kind of error, and that its message has these parts.
#[track_caller]
pub fn assert_fails<T: Debug>(
    launch: Result<T, Error>,
    device: &Device,
    kind: ErrorKind,
    parts: &[&str],
) {
    let error = failure(launch, device);
    assert_eq!(error.kind(), kind, "{error}");
    assert_mentions(&error, parts);
}
