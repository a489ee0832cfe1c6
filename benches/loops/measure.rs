//! Makes data, and compares and times the sides of a case.

use std::fmt::Debug;
use std::hint::black_box;
use std::iter::repeat_with;
use std::time::Instant;

use rayon_core::{ThreadPool, ThreadPoolBuilder};
use tensor_core::prelude::*;

pub type Outcome = Result<(), Error>;
/// A name, the threads to run on, and a call that updates the case's output.
pub type Side<'a, T> = (&'a str, &'a ThreadPool, &'a (dyn Fn(&mut [T]) -> Outcome + Sync));

pub trait Datum: Copy + Debug + Send + Into<f64> {
    /// Allows for sums in another order.
    const TOLERANCE: f64;
    fn random() -> Self;
}

macro_rules! data {
    ($($type:ty: $tolerance:expr, $random:expr;)*) => {$(
        impl Datum for $type {
            const TOLERANCE: f64 = $tolerance;
            fn random() -> Self {
                $random
            }
        }
    )*};
}

data! {
    f32: 1e-3, fastrand::f32() * 2.0 - 1.0;
    f64: 1e-9, fastrand::f64() * 2.0 - 1.0;
    u8: 0.0, fastrand::u8(..);
    i16: 0.0, fastrand::i16(-500..=500);
    i32: 0.0, fastrand::i32(1..1000);
    u32: 0.0, fastrand::u32(..);
}

pub fn random<T: Datum>(len: usize) -> Vec<T> {
    repeat_with(T::random).take(len).collect()
}

pub fn indices(len: usize, limit: usize) -> Vec<u32> {
    repeat_with(|| fastrand::u32(..limit as u32)).take(len).collect()
}

/// Zero asks for all of them.
pub fn threads(count: usize) -> ThreadPool {
    ThreadPoolBuilder::new().num_threads(count).build().unwrap()
}

/// Each side's least time in milliseconds, over about `seconds` in all.
///
/// # Panics
/// If a side fails, or makes something else of `start` than the first does.
pub fn race<T: Datum>(seconds: f64, start: &[T], sides: &[Side<T>]) -> Vec<f64> {
    // Every run begins with the same values at the same address, so that none drifts or is favoured.
    let mut out = start.to_vec();
    let time = |&(name, pool, call): &Side<T>, out: &mut [T]| {
        out.copy_from_slice(start);
        pool.install(|| {
            let clock = Instant::now();
            // Opaque, or Rust's loops could be specialised for sizes that a kernel sees at run time.
            black_box(call)(out).unwrap_or_else(|error| panic!("`{name}`: {error}"));
            clock.elapsed().as_secs_f64() * 1e3
        })
    };

    let clock = Instant::now();
    let mut least = vec![time(&sides[0], &mut out)];
    let expected = out.clone();
    // An element near zero carries the error of the terms that cancelled in it.
    let usual = out.iter().map(|&v| v.into().abs()).sum::<f64>() / out.len() as f64;
    for side in &sides[1..] {
        least.push(time(side, &mut out));
        for (i, (&a, &b)) in out.iter().zip(&expected).enumerate() {
            let close = (a.into() - b.into()).abs() <= T::TOLERANCE * (usual + b.into().abs());
            assert!(close, "element {i} is {a:?} by `{}` and {b:?} by `{}`", side.0, sides[0].0);
        }
    }

    // A shared machine can be slow for a while, so the sides take turns.
    let mut rounds = 0;
    while rounds < 2 || clock.elapsed().as_secs_f64() < seconds {
        for (side, least) in sides.iter().zip(&mut least) {
            *least = least.min(time(side, &mut out));
        }
        rounds += 1;
    }
    least
}
