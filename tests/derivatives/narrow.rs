//! Derivatives of `f16` and `bf16` add up in `f32`, whatever holds them and wherever they are passed.
//!
//! Each kernel adds thousands of ones, which would stall at 256 in `bf16`.

use std::ops::Add;

use num_complex::Complex;
use tensor_core::prelude::*;

use crate::support::{assert_close, everywhere, vector};

const N: usize = 2048;

#[derive(Clone, Copy, Value)]
struct Pair {
    weight: bf16,
    id: u8,
}

#[derive(Clone, Copy, Value)]
struct Nested<T: Float> {
    pair: (Pair, [T; 2]),
}

#[derive(Clone, Copy, Value)]
enum Source {
    Absent,
    Plain(bf16),
    Named { pair: Pair },
}

#[kernel(inline, grad)]
impl Pair {
    fn kept(self) -> Self {
        self
    }

    fn gain(&mut self, by: bf16) {
        self.weight += by;
    }
}

#[kernel(inline, grad)]
impl Add<bf16> for Pair {
    type Output = Self;

    fn add(self, other: bf16) -> Self {
        Self { weight: self.weight + other, ..self }
    }
}

#[kernel(inline, grad)]
fn plus<T: Add<Output = T> + Value>(a: T, b: T) -> T {
    a + b
}

#[kernel(inline, grad)]
fn through(value: bf16, change: impl Fn(bf16) -> bf16) -> bf16 {
    change(value)
}

#[kernel(inline, grad)]
fn second<T: Float>(nested: Nested<T>) -> T {
    nested.pair.1[1]
}

/// Kernels that give each output the one weight.
macro_rules! spreading {
    ($($name:ident |$weight:ident, $n:ident, $out:ident| $body:block)*) => {$(
        #[test]
        fn $name() {
            #[kernel(grad($weight))]
            fn spread($weight: bf16, #[shape($n)] mut $out: SliceMut<bf16, 1>) $body

            everywhere(|device| {
                let mut gradient = Tensor::zeros([], device)?;
                spread::backward((bf16::ONE, &mut gradient), &vector([bf16::ONE; N], device)?)?;
                assert_eq!(gradient.to_vec()?[0].to_f32(), N as f32, "on {device}");
                Ok(())
            });
        }
    )*};
}

spreading! {
    an_array |weight, n, out| {
        let both = [weight, weight];
        for i in par(n) { out[[i]] = both[i % 2]; }
    }
    a_generic_struct |weight, n, out| {
        let nested = Nested { pair: (Pair { weight, id: 1 }, [weight; 2]) };
        for i in par(n) { out[[i]] = if i % 2 == 0 { nested.pair.0.weight } else { second(nested) }; }
    }
    enums |weight, n, out| {
        let all = [Source::Plain(weight), Source::Named { pair: Pair { weight, id: 1 } }, Source::Absent];
        let other = Some(weight);
        for i in 0..n {
            out[[i]] = match all[i % 3] {
                Source::Plain(own) => own,
                Source::Named { pair } => pair.weight,
                Source::Absent => other.unwrap_or(bf16::ZERO),
            };
        }
    }
    a_number_carried_through_calls |weight, n, out| {
        let mut own = weight;
        for i in 0..n {
            out[[i]] = own;
            own = through(plus(own, bf16::ZERO), |it| it);
        }
    }
    a_struct_carried_through_methods |weight, n, out| {
        let mut pair = Pair { weight, id: 1 };
        for i in 0..n {
            out[[i]] = pair.weight;
            pair = pair.kept() + bf16::ZERO;
            pair.gain(bf16::ZERO);
        }
    }
    a_complex_number |weight, n, out| {
        let mut z = Complex::new(weight, bf16::ZERO);
        for i in 0..n {
            out[[i]] = z.re;
            z = z.conj();
        }
    }
}

#[test]
fn a_view_of_structs() {
    #[kernel(grad(pairs))]
    fn spread(pairs: Slice<Pair, 1>, #[shape(n)] mut out: SliceMut<bf16, 1>) {
        for i in par(n) {
            out[[i]] = pairs[[0]].weight + pairs[[i % 2]].kept().weight;
        }
    }

    everywhere(|device| {
        let pairs = |weight| vector([Pair { weight: bf16::from_f32(weight), id: 0 }; 2], device);
        let mut gradient = pairs(32.0)?;
        spread::backward((&pairs(1.0)?, &mut gradient), &vector([bf16::ONE; N], device)?)?;
        let found: Vec<_> = gradient.to_vec()?.iter().map(|it| it.weight.to_f32()).collect();
        assert_eq!(found, [3104.0, 1056.0], "on {device}");
        Ok(())
    });
}

#[test]
fn tangents() {
    #[kernel(grad(x))]
    fn totals(#[shape(n)] x: Slice<bf16, 1>) -> [bf16; 3] {
        let (mut number, mut pair) = (bf16::ZERO, Pair { weight: bf16::ZERO, id: 1 });
        let mut source = Source::Plain(bf16::ZERO);
        for i in 0..n {
            number = plus(number, x[[i]]);
            pair = pair + x[[i]];
            if let Source::Plain(so_far) = source {
                source = Source::Plain(so_far + x[[i]]);
            }
        }
        [number, pair.weight, if let Source::Plain(sum) = source { sum } else { bf16::ZERO }]
    }

    everywhere(|device| {
        let (x, ones) = (vector([bf16::ZERO; N], device)?, vector([bf16::ONE; N], device)?);
        assert_eq!(totals::tangent((&x, &ones))?.1.map(bf16::to_f32), [N as f32; 3], "on {device}");
        Ok(())
    });
}

#[test]
fn a_gather() {
    #[kernel(grad(table, gain))]
    fn look_up<T: Float>(
        table: Slice<T, 1>,
        #[shape(n)] at: Slice<u32, 1>,
        gain: T,
        #[shape(n)] mut out: SliceMut<T, 1>,
    ) {
        for i in par(n) {
            out[[i]] = table[[at[[i]] as usize]] * gain;
        }
    }

    fn run<T: Float>(device: &Device) -> Result<(), Error> {
        // Ones would stop adding up at 2048 in `f16`, and at 256 in `bf16`.
        let (table, at) = (vector([T::ONE; 2], device)?, vector([1; 8192], device)?);
        let (mut dtable, mut dgain) = (Tensor::zeros([2], device)?, Tensor::zeros([], device)?);
        look_up::backward(
            (&table, &mut dtable),
            &at,
            (T::ONE, &mut dgain),
            &vector([T::ONE; 8192], device)?,
        )?;
        assert_close(&dtable, 0.0, |[i]| 8192.0 * i as f64);
        assert_close(&dgain, 0.0, |_| 8192.0);
        Ok(())
    }
    everywhere(|device| run::<f16>(device).and(run::<bf16>(device)));
}
