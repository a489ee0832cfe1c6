//! Runs a workload of `workloads.py` on arrays that Python owns.

mod best;
#[expect(dead_code, reason = "some examples are no workload")]
#[path = "../../../../src/examples.rs"]
mod examples;
#[cfg(feature = "faer")]
mod peer_faer;
#[cfg(feature = "ndarray")]
mod peer_ndarray;
mod plain;

use std::ffi::{CStr, c_char, c_void};
use std::time::Instant;

use tensor_core::prelude::*;

const A: f32 = 0.5;
const EPSILON: f32 = 1e-5;
const MAX_ITERATIONS: u32 = 256;
const SOFTENING: f32 = 1e-3;

/// A NumPy array of four-byte elements, with its strides in elements.
#[repr(C)]
pub struct Array {
    origin: *mut c_void,
    shape: [usize; 4],
    strides: [isize; 4],
}

/// The inputs of a workload, and then its output.
#[derive(Clone, Copy)]
struct Arrays<'a>(&'a [Array]);

impl<'a> Arrays<'a> {
    fn input<T: Element, const R: usize>(self, position: usize) -> Result<Slice<'a, T, R>, Error> {
        let Array { origin, shape, strides } = &self.0[position];
        // SAFETY: the caller of `run` promises it.
        unsafe {
            Slice::from_raw_parts_with_strides(origin.cast(), leading(shape), leading(strides))
        }
    }

    /// A workload calls this once.
    fn output<T: Element, const R: usize>(self) -> Result<SliceMut<'a, T, R>, Error> {
        let Array { origin, shape, strides } = &self.0[self.0.len() - 1];
        // SAFETY: the caller of `run` promises it, and no other view of the output is made.
        unsafe {
            SliceMut::from_raw_parts_with_strides(origin.cast(), leading(shape), leading(strides))
        }
    }
}

fn leading<T: Copy, const R: usize>(all: &[T; 4]) -> [T; R] {
    std::array::from_fn(|axis| all[axis])
}

/// The seconds that a workload took, or `None` if the variant does not have it.
type Timed = Result<Option<f64>, Error>;

fn time(calls: usize, mut call: impl FnMut() -> Result<(), Error>) -> Timed {
    let start = Instant::now();
    for _ in 0..calls {
        std::hint::black_box(&mut call)()?;
    }
    Ok(Some(start.elapsed().as_secs_f64()))
}

/// Gives the seconds that `calls` calls took, -1 if the variant lacks the workload, or NaN on an error.
///
/// # Safety
///
/// The names are C strings. `arrays` has `count` entries, which describe the workload's inputs and
/// then its output, and nothing else uses those meanwhile.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn run(
    variant: *const c_char,
    workload: *const c_char,
    arrays: *const Array,
    count: usize,
    calls: usize,
) -> f64 {
    // SAFETY: the caller's promise.
    let (variant, workload, arrays) = unsafe {
        (
            CStr::from_ptr(variant),
            CStr::from_ptr(workload),
            std::slice::from_raw_parts(arrays, count),
        )
    };
    let run = match variant.to_bytes() {
        b"best" => best::run,
        b"plain" => plain::run,
        #[cfg(feature = "faer")]
        b"faer" => peer_faer::run,
        #[cfg(feature = "ndarray")]
        b"ndarray" => peer_ndarray::run,
        _ => return f64::NAN,
    };
    match run(&workload.to_string_lossy(), Arrays(arrays), calls) {
        Ok(seconds) => seconds.unwrap_or(-1.0),
        Err(error) => {
            eprintln!("{error}");
            f64::NAN
        }
    }
}

/// A `match` on the workload's name. Each arm names its inputs and its output, and makes one call.
macro_rules! workloads {
    ($($name:pat => |$($input:ident: ($I:ty, $R:literal)),*; $out:ident: ($O:ty, $Q:literal)| $call:expr,)*) => {
        pub fn run(workload: &str, arrays: $crate::Arrays<'_>, calls: usize) -> $crate::Timed {
            let mut positions = 0..;
            match workload {
                $($name => {
                    $(let $input = arrays.input::<$I, $R>(positions.next().unwrap_or_default())?;)*
                    let mut out = arrays.output::<$O, $Q>()?;
                    $crate::time(calls, || {
                        #[allow(unused_mut)]
                        let mut $out = out.reborrow();
                        $call
                    })
                })*
                _ => Ok(None),
            }
        }
    };
}
use workloads;
