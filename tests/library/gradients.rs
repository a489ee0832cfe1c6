//! Each `backward` against PyTorch's, which `scripts/make_gradients.py` has saved.

use tensor_core::SafeTensors;
use tensor_core::prelude::*;
use tensor_kernels::{self as library, Activation, Conv2d, Mask, Pool2d};

use crate::assert_refused;
use crate::support::{Outcome, assert_close, everywhere};

/// What each gradient holds at first, since a `backward` adds to it.
const BEFORE: f32 = 0.5;

fn saved<T: Element, const R: usize>(name: &str, device: &Device) -> Result<Tensor<T, R>, Error> {
    let file = SafeTensors::load("tests/library/gradients.safetensors")?;
    file.get(name)?.view::<T, R>()?.to(device)
}

/// An input of a case, with its gradient.
struct Varying<const R: usize> {
    values: Tensor<f32, R>,
    gradient: Tensor<f32, R>,
    expected: Tensor<f32, R>,
}

impl<const R: usize> Varying<R> {
    fn new(case: &str, position: usize, device: &Device) -> Result<Self, Error> {
        let values = saved(&format!("{case}.{position}"), device)?;
        let gradient = Tensor::from_fn(values.shape(), |_| BEFORE)?.to(device)?;
        Ok(Self {
            values,
            gradient,
            expected: saved(&format!("{case}.d{position}"), &Device::cpu())?,
        })
    }

    fn pair(&mut self) -> (&Tensor<f32, R>, &mut Tensor<f32, R>) {
        (&self.values, &mut self.gradient)
    }
}

/// Each case has its inputs' ranks, its output's, and the call, in which `given` reads any other input.
macro_rules! cases {
    ($($name:ident($($input:ident $position:literal: $rank:literal),*) -> $out:ident: $out_rank:literal $(, $given:ident)? => $call:expr;)*) => {$(
        #[test]
        fn $name() {
            everywhere(|device| {
                let case = stringify!($name);
                $(let mut $input = Varying::<$rank>::new(case, $position, device)?;)*
                let $out = &saved::<f32, $out_rank>(&format!("{case}.out"), device)?;
                $(let $given = |position: usize| (format!("{case}.{position}"), device);)?
                {
                    $(let $input = $input.pair();)*
                    $call?;
                }
                $(assert_close(&$input.gradient, 2e-5, |at| f64::from($input.expected[at] + BEFORE));)*
                Ok(())
            });
        }
    )*};
}

fn other<T: Element, const R: usize>((name, device): (String, &Device)) -> Tensor<T, R> {
    saved(&name, device).unwrap()
}

fn pool() -> Pool2d {
    Pool2d::new([3, 2]).stride([2, 1]).padding([1, 1])
}

fn convolution() -> Conv2d {
    Conv2d::default().stride([2, 1]).padding([1, 2]).dilation([1, 2]).groups(2)
}

cases! {
    neg(x 0: 2) -> out: 2 => library::neg::backward(x, out);
    abs(x 0: 2) -> out: 2 => library::abs::backward(x, out);
    relu(x 0: 2) -> out: 2 => library::relu::backward(x, out);
    sigmoid(x 0: 2) -> out: 2 => library::sigmoid::backward(x, out);
    silu(x 0: 2) -> out: 2 => library::silu::backward(x, out);
    gelu(x 0: 2) -> out: 2 => library::gelu::backward(x, out);
    gelu_tanh(x 0: 2) -> out: 2 => library::gelu_tanh::backward(x, out);
    add(a 0: 3, b 1: 2) -> out: 3 => library::add::backward(a, b, out);
    sub(a 0: 3, b 1: 2) -> out: 3 => library::sub::backward(a, b, out);
    mul(a 0: 3, b 1: 2) -> out: 3 => library::mul::backward(a, b, out);
    div(a 0: 3, b 1: 2) -> out: 3 => library::div::backward(a, b, out);
    maximum(a 0: 3, b 1: 2) -> out: 3 => library::maximum::backward(a, b, out);
    minimum(a 0: 3, b 1: 2) -> out: 3 => library::minimum::backward(a, b, out);
    axpy(x 0: 2) -> out: 2 => library::axpy::backward(0.5, x, out);
    select(a 1: 2, b 2: 1) -> out: 2, given => library::select::backward(&other::<bool, 2>(given(0)), a, b, out);

    sum(x 0: 3) -> out: 3 => library::sum::backward(x, 1, out);
    mean(x 0: 3) -> out: 3 => library::mean::backward(x, 1, out);
    variance(x 0: 3) -> out: 3 => library::variance::backward(x, 1, 1, out);
    max(x 0: 3) -> out: 3 => library::max::backward(x, 1, out);
    min(x 0: 3) -> out: 3 => library::min::backward(x, 1, out);
    cumsum(x 0: 3) -> out: 3 => library::cumsum::backward(x, 1, out);
    softmax(x 0: 3) -> out: 3 => library::softmax::backward(x, 1, out);
    log_softmax(x 0: 3) -> out: 3 => library::log_softmax::backward(x, 1, out);
    layer_norm(x 0: 2, w 1: 1, b 2: 1) -> out: 2 => library::layer_norm::backward(x, w, b, 1e-5, out);
    rms_norm(x 0: 2, w 1: 1) -> out: 2 => library::rms_norm::backward(x, w, 1e-5, out);
    gather(x 0: 2) -> out: 2, given => library::gather::backward(x, 1, &other::<i64, 2>(given(1)), out);
    scatter_add(x 0: 2) -> out: 2, given => library::scatter_add::backward(x, 1, &other::<i64, 2>(given(1)), out);

    dot(x 0: 1, y 1: 1) -> out: 0 => library::dot::backward(x, y, out.to_vec()?[0]);
    gemv(a 0: 2, x 1: 1) -> out: 1 => library::gemv::backward(0.5, a, x, out);
    gemm(a 0: 2, b 1: 3) -> out: 3 => library::gemm::backward(0.5, a, b, out);
    matmul(a 0: 3, b 1: 2) -> out: 3 => library::matmul::backward(a, b, out);
    linear(a 0: 3, b 1: 2, bias 2: 1) -> out: 3 => library::linear::backward(a, b, bias, Activation::Gelu, out);
    attention(q 0: 4, k 1: 4, v 2: 4) -> out: 4 => library::attention::backward(q, k, v, Mask::None, out);
    causal(q 0: 4, k 1: 4, v 2: 4) -> out: 4 => library::attention::backward(q, k, v, Mask::Causal, out);
    rotary_embedding(x 0: 4) -> out: 4, given => library::rotary_embedding::backward(x, &other(given(1)), &other(given(2)), out);

    conv2d(x 0: 4, filter 1: 4) -> out: 4 => library::conv2d::backward(x, filter, convolution(), out);
    max_pool2d(x 0: 4) -> out: 4 => library::max_pool2d::backward(x, pool(), out);
    avg_pool2d(x 0: 4) -> out: 4 => library::avg_pool2d::backward(x, pool(), out);

    copy(x 0: 2) -> out: 3 => library::copy::backward(x, out);
    transpose(x 0: 3) -> out: 3 => library::transpose::backward(x, 0, 2, out);
    cast(x 0: 1) -> out: 2 => library::cast::backward(x, out);
}

#[test]
fn a_gradient_may_have_any_strides() {
    everywhere(|device| {
        let x = Varying::<3>::new("softmax", 0, device)?;
        let mut turned = Tensor::zeros([3, 19, 2], device)?;
        let out = saved::<f32, 3>("softmax.out", device)?;
        library::softmax::backward((&x.values, turned.view_mut().transpose(0, 2)?), 1, &out)?;
        assert_close(&turned, 2e-5, |[k, j, i]| x.expected[[i, j, k]].into());
        Ok(())
    });
}

#[test]
fn a_gradient_of_another_shape_is_refused() -> Outcome {
    let zeros = |shape| Tensor::<f32, 2>::zeros(shape, &Device::cpu());
    let (x, mut gradient) = (zeros([2, 3])?, zeros([3, 2])?);
    let outcome = library::softmax::backward((&x, &mut gradient), 1, &x);
    assert_refused(outcome, &["softmax::backward", "x_gradient", "[3, 2]"]);
    Ok(())
}
