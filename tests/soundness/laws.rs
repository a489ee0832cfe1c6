//! The reference form refuses an operator on which the other forms would disagree.

use tensor_core::ErrorKind;
use tensor_core::prelude::*;

use crate::support::{assert_fails, everywhere, random, vector};

#[kernel(inline)]
fn add_square(total: f32, value: f32) -> f32 {
    total + value * value
}

#[kernel]
fn sum_of_squares(#[shape(n)] x: Slice<f32, 1>) -> f32 {
    par(n).map(|i| x[[i]]).reduce(0.0, add_square)
}

#[kernel]
fn count_large(#[shape(n)] x: Slice<u32, 1>, #[shape(n)] mut out: SliceMut<u32, 1>) {
    for (i, count) in
        par(n).map(|i| x[[i]]).scan(0, |count, v| if v > 4 { count + 1 } else { count })
    {
        out[[i]] = count;
    }
}

#[kernel]
fn sum_from(start: u32, #[shape(n)] x: Slice<u32, 1>) -> u32 {
    par(n).map(|i| x[[i]]).reduce(start, |a, b| a + b)
}

#[kernel]
fn last_nonzero(ordered: bool, #[shape(n)] x: Slice<u32, 1>) -> u32 {
    let (values, later) = (par(n).map(|i| x[[i]]), |a: u32, b: u32| if b == 0 { a } else { b });
    if ordered { values.reduce_ordered(0, later) } else { values.reduce(0, later) }
}

#[test]
fn a_broken_law_is_an_error() -> Result<(), Error> {
    let (cpu, kind) = (&Device::cpu(), ErrorKind::Assertion);
    let (twos, x, mut out) =
        (vector([2.0; 100], cpu)?, vector([7, 5, 0], cpu)?, vector([0; 3], cpu)?);
    reference(|| {
        assert_fails(sum_of_squares(&twos), cpu, kind, &["not associative", "`map`"]);
        assert_fails(count_large(&x, &mut out), cpu, kind, &["not associative"]);
        assert_fails(sum_from(1, &x), cpu, kind, &["identity"]);
        assert_fails(last_nonzero(false, &x), cpu, kind, &["`reduce_ordered`"]);
        assert_eq!((sum_from(0, &x)?, last_nonzero(true, &x)?), (12, 5));
        Ok(())
    })
}

#[kernel]
fn lawful(#[shape(n)] x: Slice<f32, 1>) -> (f32, f32, i32) {
    let values = par(n).map(|i| x[[i]]);
    let (sum, peak) = (values.reduce(0.0, |a, b| a + b), values.reduce(0.0, f32::max));
    (sum, peak, par(n).map(|_| 2).reduce(1, |a, b| a + (b - 1)))
}

#[test]
fn rounding_and_uneven_spellings_break_no_law() {
    let x = random([5000], 1);
    let values = x.to_vec().unwrap();
    everywhere(|device| {
        let (sum, peak, count) = lawful(&x.to(device)?)?;
        assert!((sum - values.iter().sum::<f32>()).abs() < 1e-2);
        assert_eq!((peak, count), (values.iter().copied().fold(0.0, f32::max), 5001));
        Ok(())
    });
}
