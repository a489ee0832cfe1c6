//! 8-bit floats and complex numbers, from files to kernels.

use num_complex::Complex;
use tensor_core::prelude::*;
use tensor_core::{ElementType, F8E4M3, F8E5M2, SafeTensors, Spec};

use crate::support::{Outcome, assert_close, assert_each, everywhere};

fn saved(name: &str) -> Result<DynTensor, Error> {
    SafeTensors::load("tests/views/fixtures/sharded.safetensors.index.json")?.get(name)
}

macro_rules! as_in_pytorch {
    ($($name:ident: $type:ident;)*) => {$(
        #[test]
        fn $name() -> Outcome {
            #[kernel]
            fn decode(#[shape(n)] x: Slice<$type, 1>, #[shape(n)] mut out: SliceMut<f32, 1>) {
                for i in par(n) {
                    out[[i]] = x[[i]].to_f32();
                }
            }

            #[kernel]
            fn encode(#[shape(n)] x: Slice<f32, 1>, #[shape(n)] mut out: SliceMut<$type, 1>) {
                for i in par(n) {
                    out[[i]] = $type::from_f32(x[[i]]);
                }
            }

            let part = |part: &str| saved(&format!("{}.{part}", stringify!($name)));
            let (values, rounded) = (part("values")?.to_vec::<f32>()?, part("rounded")?.to_vec::<$type>()?);
            let bits = |it: $type| (!it.to_f32().is_nan()).then_some(it.to_bits());
            everywhere(|device| {
                let mut out = Tensor::zeros([256], device)?;
                decode(part("every")?.to(device)?.view()?, &mut out)?;
                assert_close(&out, 0.0, |[i]| values[i].into());

                let mut out = DynTensor::zeros(part("rounded")?.spec(), device)?;
                encode(part("near")?.to(device)?.view()?, out.view_mut()?)?;
                assert!(out.to_vec()?.into_iter().map(bits).eq(rounded.iter().copied().map(bits)));
                Ok(())
            });
            assert_eq!(part("every")?.narrow(0, 0..1)?.to_string(), "[0.]");
            Ok(())
        }
    )*};
}

as_in_pytorch! {
    e4m3: F8E4M3;
    e5m2: F8E5M2;
}

#[test]
fn complex_files_reach_kernels() -> Outcome {
    #[kernel]
    fn square(
        #[shape(n)] x: Slice<Complex<f32>, 1>,
        #[shape(n)] mut out: SliceMut<Complex<f32>, 1>,
    ) {
        for i in par(n) {
            out[[i]] = x[[i]] * x[[i]];
        }
    }

    let (x, values) = (saved("complex")?, [Complex::new(1.5, -2.0), Complex::new(-30.0, 0.25)]);
    assert_eq!(x, DynTensor::load_npy("tests/views/fixtures/complex.npy")?);
    assert_eq!(x.to_string(), "[  1.5-2.j   -30. +0.25j]");
    let wide = DynTensor::load_npy("tests/views/fixtures/complex_f64.npy")?;
    let mut file = Vec::new();
    wide.write_npy(&mut file)?;
    assert_eq!(DynTensor::read_npy(std::io::Cursor::new(file))?.to_vec::<Complex<f64>>()?, values);
    everywhere(|device| {
        let mut out = DynTensor::zeros(Spec::new(ElementType::ComplexF32, &[1])?, device)?;
        square(x.to(device)?.narrow(0, 1..2)?.view()?, out.view_mut()?)?;
        assert_each(&out.into_tensor::<_, 1>()?, |_| Complex::new(899.9375_f32, -15.0));
        Ok(())
    });
    Ok(())
}
