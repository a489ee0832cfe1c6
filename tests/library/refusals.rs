//! Arguments whose shapes disagree are named.

use tensor_core::prelude::*;
use tensor_kernels::{self as k, Activation, Pool2d};

use crate::assert_refused;

fn zeros<T: Element, const R: usize>(shape: [usize; R]) -> Tensor<T, R> {
    Tensor::zeros(shape, &Device::cpu()).unwrap()
}

#[test]
fn a_vector_of_the_wrong_length() {
    let (x, mut out, good, bad) = (zeros::<f32, 2>([3, 3]), zeros([3, 3]), zeros([3]), zeros([2]));
    assert_refused(k::layer_norm(&x, &good, &bad, 0.0, &mut out), &["`layer_norm`", "`bias`"]);
    assert_refused(k::rms_norm(&x, &bad, 0.0, &mut out), &["`rms_norm`", "`weight`"]);
    assert_refused(k::linear(&x, &x, &bad, Activation::Relu, &mut out), &["`linear`", "`bias`"]);
    assert_refused(k::gemv(1.0, &x, &bad, 0.0, &mut zeros([3])), &["`gemv`", "[3, 2]"]);
    assert_refused(k::dot(&good, &bad).map(drop), &["`dot`", "`y`"]);
}

#[test]
fn axes_indices_windows_and_tables() {
    let (x, mut out, index) = (zeros::<f32, 2>([3, 3]), zeros([4, 3]), zeros::<u32, 2>([4, 3]));
    assert_refused(k::transpose(&x, 0, 2, &mut out), &["`transpose`", "rank 2"]);
    assert_refused(k::gather(&x, 1, &index, &mut out), &["`index`", "[4, 3]", "`x`"]);
    assert_refused(k::scatter_add(&out, 1, &index, &mut zeros([3, 3])), &["`index`", "`out`"]);

    let (x, mut out) = (zeros::<f32, 4>([1, 1, 3, 5]), zeros([1, 1, 3, 5]));
    assert_refused(k::max_pool2d(&x, Pool2d::new([0, 1]), &mut out), &["`window`", "zero"]);
    let still = Pool2d::new([1, 1]).stride([1, 0]);
    assert_refused(k::avg_pool2d(&x, still, &mut out), &["`stride`", "zero"]);
    let table = zeros([3, 2]);
    assert_refused(k::rotary_embedding(&x, &table, &table, &mut out), &["`x`", "2 * half"]);
}
