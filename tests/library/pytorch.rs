//! Each operation and its `backward` against PyTorch's, which `scripts/make_library_cases.py` has saved.

use std::sync::LazyLock;

use tensor_core::SafeTensors;
use tensor_core::prelude::*;
use tensor_kernels::Interpolation::{Bicubic, Bilinear, Nearest, NearestExact};
use tensor_kernels::{
    self as library, Activation, Attention, Conv1d, Conv2d, Conv3d, CrossEntropy, First, Mask,
    Pool2d, Reduction,
};

use crate::support::{Outcome, assert_close, assert_each, everywhere, poisoned};
use crate::{assert_refused, reversed};

/// What each gradient holds at first, since a `backward` adds to it.
const BEFORE: f32 = 0.5;
const TOLERANCE: f64 = 2e-5;

/// One case on one device, with its arrays in one order.
struct Case<'a> {
    name: &'a str,
    device: &'a Device,
    is_turned: bool,
}

/// An array whose axes are reversed in memory if the case is turned.
struct Stored<T, const R: usize>(Tensor<T, R>, [usize; R]);

impl<T: Element, const R: usize> Stored<T, R> {
    fn view(&self) -> Slice<'_, T, R> {
        self.0.view().permute(self.1).unwrap()
    }

    fn view_mut(&mut self) -> SliceMut<'_, T, R> {
        self.0.view_mut().permute(self.1).unwrap()
    }

    fn fetched(&self) -> Tensor<T, R> {
        let host = self.0.to(&Device::cpu()).unwrap();
        host.view().permute(self.1).unwrap().to_contiguous().unwrap()
    }
}

impl Case<'_> {
    fn run(name: &str, test: impl Fn(&Case<'_>) -> Outcome) {
        everywhere(|device| {
            [false, true]
                .into_iter()
                .try_for_each(|is_turned| test(&Case { name, device, is_turned }))
        });
    }

    fn saved<T: Element, const R: usize>(&self, part: impl std::fmt::Display) -> Tensor<T, R> {
        static FILE: LazyLock<SafeTensors> =
            LazyLock::new(|| SafeTensors::load("tests/library/pytorch.safetensors").unwrap());
        FILE.get(&format!("{}.{part}", self.name))
            .unwrap()
            .view::<T, R>()
            .unwrap()
            .to_contiguous()
            .unwrap()
    }

    fn stored<T: Element, const R: usize>(&self, values: &Tensor<T, R>) -> Stored<T, R> {
        let axes = std::array::from_fn(|axis| axis);
        let axes = if self.is_turned { reversed(axes) } else { axes };
        Stored(
            values.view().permute(axes).unwrap().to_contiguous().unwrap().to(self.device).unwrap(),
            axes,
        )
    }

    fn input<T: Element, const R: usize>(&self, position: usize) -> Stored<T, R> {
        self.stored(&self.saved(position))
    }

    fn indices<const R: usize>(&self, position: usize) -> Stored<i64, R> {
        self.input(position)
    }

    fn output<T: Number, const R: usize>(&self, shape: [usize; R]) -> Stored<T, R> {
        self.stored(&poisoned(shape, &Device::cpu()).unwrap())
    }
}

/// Each case has its inputs' ranks, its output's, and the call, in which `case` reads any other input.
/// That of `backward` follows if its arguments differ.
macro_rules! cases {
    ($($name:ident $inputs:tt -> $out:ident: $rank:literal $(, $case:ident)? => $operation:ident $arguments:tt $(back $others:tt)?;)*) => {$(
        cases!(@one $name $inputs $out $rank [$($case)? case] $operation $arguments [$($others)? $arguments]);
    )*};
    (@one $name:ident ($($input:ident $position:literal: $input_rank:literal),*) $out:ident $rank:literal
        [$case:ident $($_:ident)?] $operation:ident $forwards:tt [$backwards:tt $($same:tt)?]) => {
        #[test]
        fn $name() {
            Case::run(stringify!($name), |$case| {
                $(let $input = $case.input::<f32, $input_rank>($position);)*
                let expected = $case.saved::<f32, $rank>("result");
                let mut result = $case.output::<f32, $rank>(expected.shape());
                {
                    let ($($input,)* $out) = ($($input.view(),)* result.view_mut());
                    library::$operation $forwards?;
                }
                assert_close(&result.fetched(), TOLERANCE, |at| expected[at].into());

                $(let mut $input = ($case.stored(&Tensor::from_fn($input.view().shape(), |_| BEFORE)?), $input);)*
                {
                    let cotangent = $case.stored(&$case.saved::<f32, $rank>("out"));
                    let ($($input,)* $out) = ($(($input.1.view(), $input.0.view_mut()),)* cotangent.view());
                    library::$operation::backward $backwards?;
                }
                $(
                    let expected = $case.saved::<f32, $input_rank>(concat!("d", $position));
                    assert_close(&$input.0.fetched(), TOLERANCE, |at| f64::from(expected[at] + BEFORE));
                )*
                Ok(())
            });
        }
    };
}

macro_rules! elementwise {
    ([$($unary:ident)*] [$($binary:ident)*]) => {
        cases! {
            $($unary(x 0: 2) -> out: 2 => $unary(x, out);)*
            $($binary(a 0: 3, b 1: 2) -> out: 3 => $binary(a, b, out);)*
        }
    };
}

elementwise! {
    [neg abs sign relu sigmoid silu gelu gelu_tanh exp exp2 expm1 log log2 log10 log1p
    sqrt rsqrt reciprocal sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf erfc floor ceil trunc round]
    [add sub mul div maximum minimum remainder fmod pow atan2]
}

fn zeroed<const R: usize>(mut out: SliceMut<'_, f32, R>) -> SliceMut<'_, f32, R> {
    out.fill(0.0).unwrap();
    out
}

fn pool() -> Pool2d {
    Pool2d::new([3, 2]).stride([2, 1]).padding([1, 1])
}

fn line() -> Conv1d {
    Conv1d::default().stride([2]).dilation([2]).uneven_padding([3], [1])
}

fn picture() -> Conv2d {
    Conv2d::default().stride([2, 1]).padding([1, 2]).dilation([1, 2]).groups(2)
}

fn volume() -> Conv3d {
    Conv3d::default().stride([2, 1, 1]).uneven_padding([2, 1, 0], [0, 1, 1]).groups(2)
}

fn spread_line() -> Conv1d {
    line().stride([4]).uneven_padding([7], [1])
}

fn spread_volume() -> Conv3d {
    volume().padding([0, 1, 1]).groups(1)
}

fn smoothed(weight: &Stored<f32, 1>) -> CrossEntropy<'_, f32> {
    CrossEntropy::default().weight(weight.view()).ignore_index(3).label_smoothing(0.2)
}

struct Masks(Stored<f32, 3>, Stored<bool, 2>, Stored<u32, 1>);

impl Masks {
    fn new(case: &Case<'_>) -> Self {
        let lengths = case.saved::<i64, 1>(5);
        Self(
            case.input(3),
            case.input(4),
            case.stored(&Tensor::from_fn([3], |at| lengths[at] as u32).unwrap()),
        )
    }

    fn options(&self) -> Attention<'_, f32> {
        let options = Attention::new(Mask::CausalFromEnd).scale(0.75).soft_cap(2.0).window(9);
        options.bias(self.0.view()).visible(self.1.view()).lengths(self.2.view())
    }
}

cases! {
    clamp(x 0: 2) -> out: 2 => clamp(x, -1.0, 1.0, out);
    axpy(x 0: 2) -> out: 2 => axpy(0.5, x, zeroed(out)) back (0.5, x, out);
    select(a 1: 2, b 2: 1) -> out: 2, case => select(case.input::<bool, 2>(0).view(), a, b, out);
    copy(x 0: 2) -> out: 3 => copy(x, out);
    transpose(x 0: 3) -> out: 3 => transpose(x, 0, 2, out);
    cast(x 0: 1) -> out: 2 => cast(x, out);

    sum(x 0: 3) -> out: 3 => sum(x, 1, out);
    mean(x 0: 3) -> out: 3 => mean(x, 1, out);
    variance(x 0: 3) -> out: 3 => variance(x, 1, 1, out);
    max(x 0: 3) -> out: 3 => max(x, 1, out);
    min(x 0: 3) -> out: 3 => min(x, 1, out);
    product(x 0: 3) -> out: 3 => product(x, 1, out);
    logsumexp(x 0: 3) -> out: 3 => logsumexp(x, [0, 2], out);
    two_sums(x 0: 3) -> out: 3 => sum(x, [2, 0], out);
    two_variances(x 0: 3) -> out: 3 => variance(x, &[1, 2][..], 1, out);
    whole_max(x 0: 3) -> out: 3 => max(x, [], out);
    cumsum(x 0: 3) -> out: 3 => cumsum(x, 1, out);
    softmax(x 0: 3) -> out: 3 => softmax(x, 1, out);
    log_softmax(x 0: 3) -> out: 3 => log_softmax(x, 1, out);

    layer_norm(x 0: 2, w 1: 1, b 2: 1) -> out: 2 => layer_norm(x, w, b, 1e-5, out);
    rms_norm(x 0: 2, w 1: 1) -> out: 2 => rms_norm(x, w, 1e-5, out);
    group_norm(x 0: 4, w 1: 1, b 2: 1) -> out: 4 => group_norm(x, 2, w, b, 1e-5, out);
    batch_norm(x 0: 4, w 3: 1, b 4: 1) -> out: 4, case => batch_norm(x, case.input(1).view(), case.input(2).view(), w, b, 1e-5, out);
    training(x 0: 4, w 1: 1, b 2: 1) -> out: 4, case =>
        batch_norm_training(x, (case.output([4]).view_mut(), case.output([4]).view_mut()), w, b, 0.1, 1e-5, out) back (x, w, b, 1e-5, out);

    gather(x 0: 2) -> out: 2, case => gather(x, 1, case.indices(1).view(), out);
    from_the_end(x 0: 2) -> out: 2, case => gather(x, 1, case.indices(1).view(), out);
    scatter_add(x 0: 2) -> out: 2, case => scatter_add(x, 1, case.indices(1).view(), zeroed(out)) back (x, 1, case.indices(1).view(), out);

    mean_loss(x 0: 2) -> out: 0, case => cross_entropy(x, case.indices(1).view(), CrossEntropy::default(), out);
    each_loss(x 0: 2) -> out: 1, case => cross_entropy(x, case.indices(1).view(), CrossEntropy::default().reduction(Reduction::None), out);
    smoothed_mean(x 0: 2) -> out: 0, case => cross_entropy(x, case.indices(1).view(), smoothed(&case.input(2)), out);
    smoothed_sum(x 0: 2) -> out: 0, case => cross_entropy(x, case.indices(1).view(), smoothed(&case.input(2)).reduction(Reduction::Sum), out);

    gemv(a 0: 2, x 1: 1) -> out: 1 => gemv(0.5, a, x, 0.0, out) back (0.5, a, x, out);
    gemm(a 0: 2, b 1: 3) -> out: 3 => gemm(0.5, a, b, 0.0, out) back (0.5, a, b, out);
    matmul(a 0: 3, b 1: 2) -> out: 3 => matmul(a, b, out);
    linear(a 0: 3, b 1: 2, bias 2: 1) -> out: 3 => linear(a, b, bias, Activation::Gelu, out);

    attention(q 0: 4, k 1: 4, v 2: 4) -> out: 4 => attention(q, k, v, Mask::None, out);
    causal(q 0: 4, k 1: 4, v 2: 4) -> out: 4 => attention(q, k, v, Mask::Causal, out);
    window(q 0: 4, k 1: 4, v 2: 4) -> out: 4 => attention(q, k, v, Attention::new(Mask::None).window(5).scale(-0.5), out);
    many_masked(q 0: 4, k 1: 4, v 2: 4) -> out: 4, case => attention(q, k, v, Masks::new(case).options(), out);
    few_masked(q 0: 4, k 1: 4, v 2: 4) -> out: 4, case => attention(q, k, v, Masks::new(case).options(), out);
    rotary_embedding(x 0: 4) -> out: 4, case => rotary_embedding(x, case.input(1).view(), case.input(2).view(), out);

    conv1d(x 0: 3, w 1: 3, b 2: 1) -> out: 3 => conv1d(x, w, line().bias(b), out) back (x, w, b, line(), out);
    conv2d(x 0: 4, w 1: 4, b 2: 1) -> out: 4 => conv2d(x, w, picture().bias(b), out) back (x, w, b, picture(), out);
    conv3d(x 0: 5, w 1: 5, b 2: 1) -> out: 5 => conv3d(x, w, volume().bias(b), out) back (x, w, b, volume(), out);
    conv_transpose1d(x 0: 3, w 1: 3, b 2: 1) -> out: 3 => conv_transpose1d(x, w, spread_line().bias(b), out) back (x, w, b, spread_line(), out);
    conv_transpose2d(x 0: 4, w 1: 4, b 2: 1) -> out: 4 =>
        conv_transpose2d(x, w, picture().stride([2, 3]).bias(b), out) back (x, w, b, picture().stride([2, 3]), out);
    conv_transpose3d(x 0: 5, w 1: 5, b 2: 1) -> out: 5 => conv_transpose3d(x, w, spread_volume().bias(b), out) back (x, w, b, spread_volume(), out);

    max_pool2d(x 0: 4) -> out: 4 => max_pool2d(x, pool(), out);
    avg_pool2d(x 0: 4) -> out: 4 => avg_pool2d(x, pool(), out);
    dilated_max(x 0: 4) -> out: 4 => max_pool2d(x, Pool2d::new([2, 3]).stride([3, 2]).padding([1, 1]).dilation([2, 2]).ceil_mode(true), out);
    ceiling_mean(x 0: 4) -> out: 4 => avg_pool2d(x, pool().stride([2, 2]).ceil_mode(true), out);
    nearest(x 0: 4) -> out: 4 => resize(x, Nearest, out);
    nearest_exact(x 0: 4) -> out: 4 => resize(x, NearestExact, out);
    bilinear(x 0: 4) -> out: 4 => resize(x, Bilinear { align_corners: false }, out);
    aligned_bilinear(x 0: 4) -> out: 4 => resize(x, Bilinear { align_corners: true }, out);
    bicubic(x 0: 4) -> out: 4 => resize(x, Bicubic { align_corners: false }, out);
    aligned_bicubic(x 0: 4) -> out: 4 => resize(x, Bicubic { align_corners: true }, out);
}

/// Each has its operation, the positions of its inputs, and that of its result, with their types.
macro_rules! exact_cases {
    ($($name:ident: $operation:ident($($position:literal),*): $type:ty, $rank:literal -> $last:literal: $result:ty;)*) => {$(
        #[test]
        fn $name() {
            Case::run(stringify!($name), |case| {
                let expected = case.saved::<$result, $rank>($last);
                let mut out = case.stored(&Tensor::zeros(expected.shape(), &Device::cpu())?);
                library::$operation($(case.input::<$type, $rank>($position).view(),)* out.view_mut())?;
                assert_each(&out.fetched(), |at| expected[at]);
                Ok(())
            });
        }
    )*};
}

exact_cases! {
    bitwise_and: bitwise_and(0, 1): i8, 2 -> 2: i8;
    bitwise_or: bitwise_or(0, 1): i8, 2 -> 2: i8;
    bitwise_xor: bitwise_xor(0, 1): i8, 2 -> 2: i8;
    bitwise_not: bitwise_not(0): i8, 2 -> 1: i8;
    bitwise_left_shift: bitwise_left_shift(0, 1): i8, 2 -> 2: i8;
    bitwise_right_shift: bitwise_right_shift(0, 1): i8, 2 -> 2: i8;
    logical_xor: bitwise_xor(0, 1): bool, 2 -> 2: bool;
    integer_remainder: remainder(0, 1): i8, 2 -> 2: i8;
    integer_fmod: fmod(0, 1): i8, 2 -> 2: i8;
    isnan: isnan(0): f32, 3 -> 1: bool;
    isinf: isinf(0): f32, 3 -> 1: bool;
}

#[test]
fn dot() {
    Case::run("dot", |case| {
        let [x, y] = [0, 1].map(|at| case.input::<f32, 1>(at));
        let [mut dx, mut dy] = [(); 2].map(|()| Tensor::zeros([37], case.device).unwrap());
        library::dot::backward(
            (x.view(), &mut dx),
            (y.view(), &mut dy),
            case.saved::<f32, 0>("out")[[]],
        )?;
        for (found, part) in [(dx, "d0"), (dy, "d1")] {
            let expected = case.saved::<f32, 1>(part);
            assert_close(&found, TOLERANCE, |at| expected[at].into());
        }
        Ok(())
    });
}

#[test]
fn argmin() {
    Case::run("argmin", |case| {
        let (expected, mut out) = (case.saved::<i64, 3>(1), case.output([3, 1, 2]));
        library::argmin(case.input::<f32, 3>(0).view(), 1, out.view_mut())?;
        assert_each(&out.fetched(), |at| expected[at] as usize);
        Ok(())
    });
}

#[test]
fn scatter() {
    Case::run("scatter", |case| {
        let (expected, mut out) = (case.saved::<f32, 2>(3), case.input::<f32, 2>(2));
        library::scatter(case.input(0).view(), 1, case.indices(1).view(), out.view_mut())?;
        assert_each(&out.fetched(), |at| expected[at]);
        Ok(())
    });
}

#[test]
fn sort_and_topk() {
    for (name, first) in [("ascending", First::Smallest), ("descending", First::Largest)] {
        Case::run(name, |case| {
            let (x, sorted, places) =
                (case.input::<f32, 3>(0), case.saved::<f32, 3>(1), case.saved::<i64, 3>(2));
            for wanted in [1, 7, 40, 150] {
                let (mut values, mut indices) =
                    (case.output([3, wanted, 2]), case.output([3, wanted, 2]));
                let run = if wanted == 150 { library::sort } else { library::topk };
                run(x.view(), 1, first, values.view_mut(), indices.view_mut())?;
                assert_each(&indices.fetched(), |at| places[at] as usize);
                assert_close(&values.fetched(), 0.0, |at| sorted[at].into());
            }
            Ok(())
        });
    }
}

#[test]
fn running_statistics() {
    Case::run("running", |case| {
        let (x, weight) = (case.input::<f32, 4>(0), case.input(2));
        let (mut running, mut out) =
            ([1, 2].map(|at| case.input(at)), case.output(x.view().shape()));
        let [mean, variance] = running.each_mut().map(Stored::view_mut);
        library::batch_norm_training(
            x.view(),
            (mean, variance),
            weight.view(),
            weight.view(),
            0.25,
            1e-5,
            out.view_mut(),
        )?;
        for (found, position) in running.iter().zip([3, 4]) {
            let expected = case.saved::<f32, 1>(position);
            assert_close(&found.fetched(), TOLERANCE, |at| expected[at].into());
        }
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
