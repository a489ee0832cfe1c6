//! What the test modules share.

use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use tensor_core::ErrorKind;
use tensor_core::prelude::*;

/// 0, 1, 2, .. in row-major order, on the host.
pub fn iota<const R: usize>(shape: [usize; R]) -> Tensor<i32, R> {
    Tensor::from_vec((0..).take(shape.iter().product()).collect(), shape).unwrap()
}

/// Asserts an error of this kind, whose message holds each of `parts`.
#[track_caller]
pub fn assert_refused<T: Debug>(result: Result<T, Error>, kind: ErrorKind, parts: &[&str]) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    for part in parts {
        assert!(error.to_string().contains(part), "`{part}` is not in: {error}");
    }
}

#[track_caller]
pub fn assert_panics<T>(body: impl FnOnce() -> T, part: &str) {
    let payload = catch_unwind(AssertUnwindSafe(body)).err().expect("it did not panic");
    let message = payload.downcast::<String>().unwrap();
    assert!(message.contains(part), "`{part}` is not in: {message}");
}

/// A file that `scripts/make_fixtures.py` wrote.
pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/views/fixtures").join(name)
}

/// Asserts that `tensor` holds 0 to 5 as a `[2, 3]` matrix of `T`.
#[track_caller]
pub fn assert_table<T: Number>(tensor: &DynTensor) {
    let expected = Tensor::from_fn([2, 3], |[i, j]| (3 * i + j).cast::<T>()).unwrap();
    assert_eq!(tensor.view::<T, 2>().unwrap(), expected.view());
}
