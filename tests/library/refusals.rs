//! Arguments whose shapes disagree are named.

use tensor_core::prelude::*;
use tensor_kernels::{self as k, Activation, Attention, Conv2d, CrossEntropy, First, Mask, Pool2d};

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

#[test]
fn options_that_mean_nothing() {
    let (x, mut out, line) = (zeros::<f32, 4>([1, 2, 3, 5]), zeros([1, 2, 3, 5]), zeros([3]));
    assert_refused(k::sum(&x, [1, 1], &mut out), &["`sum`", "1 twice"]);
    assert_refused(k::group_norm(&x, 3, &line, &line, 0.0, &mut out), &["`groups` is 3"]);
    assert_refused(k::group_norm(&x, 2, &line, &line, 0.0, &mut out), &["`weight`", "[3]"]);
    let mut attend = |options| k::attention(&x, &x, &x, options, &mut out);
    assert_refused(attend(Attention::new(Mask::None).window(0)), &["`window`"]);
    assert_refused(attend(Attention::new(Mask::None).soft_cap(0.0)), &["`soft_cap`"]);
    assert_refused(attend(Attention::new(Mask::None).bias(x.view())), &["`bias`", "[1, 2, 3, 3]"]);

    let filter = zeros([2, 2, 1, 1]);
    assert_refused(
        k::conv2d(&x, &filter, Conv2d::default().bias(line.view()), &mut out),
        &["`bias`"],
    );
    let spread = k::conv_transpose2d(&x, &filter, Conv2d::default().stride([2, 2]), &mut out);
    assert_refused(spread, &["`out`", "from [1, 2, 5, 9] to [1, 2, 6, 10]"]);
    let sorted = k::topk(&line, 0, First::Largest, &mut zeros([4]), &mut zeros([4]));
    assert_refused(sorted, &["`topk`", "`values`", "[3]"]);
    let loss = k::cross_entropy(
        &zeros::<f32, 2>([3, 2]),
        &zeros::<u8, 1>([3]),
        CrossEntropy::default(),
        &mut zeros([3]),
    );
    assert_refused(loss, &["`cross_entropy`", "`out`"]);
}
