//! View operations at two sizes, and host indexing and iteration beside ndarray's.

use std::hint::black_box;

use criterion::{BenchmarkId, Criterion, criterion_group, criterion_main};
use ndarray::{ArrayView2, ArrayViewMut2};
use tensor_core::prelude::*;

/// The loops are timed and not the memory: the matrix fits the cache, and a side that is not a power
/// of two spreads each column over the cache's sets.
const SIDE: usize = 120;

fn operations(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("operation");
    for side in [4, 4096] {
        let tensor = Tensor::<f32, 3>::zeros([4, side, side], &Device::cpu()).unwrap();
        macro_rules! time {
            ($($name:literal: |$view:ident| $operation:expr;)*) => {$(
                group.bench_function(BenchmarkId::new($name, side), |bencher| {
                    let view = tensor.view();
                    bencher.iter(|| {
                        let $view = *black_box(&view);
                        black_box(&$operation);
                    });
                });
            )*};
        }
        time! {
            "at": |view| view.at(1);
            "transpose": |view| view.transpose(0, 2);
            "slice": |view| view.slice(s![1..4;2, .., ..;-1]);
            "reshape": |view| view.reshape([4 * side, side]);
            "broadcast_to": |view| view.broadcast_to([2, 4, side, side]);
            "split_at": |view| view.split_at(1, 2);
        }
    }
    group.finish();
}

/// Each loop is written once, and compiled for both libraries' views of the same memory.
macro_rules! loops {
    ($module:ident, $View:ty, $ViewMut:ty) => {
        mod $module {
            use super::*;

            #[inline(never)]
            pub fn index(view: $View) -> u32 {
                let mut sum = 0_u32;
                for i in 0..view.shape()[0] {
                    for j in 0..view.shape()[1] {
                        sum = sum.wrapping_add(view[[i, j]]);
                    }
                }
                sum
            }

            #[inline(never)]
            pub fn for_loop(view: $View) -> u32 {
                let mut sum = 0_u32;
                for &element in view.iter() {
                    sum = sum.wrapping_add(element);
                }
                sum
            }

            #[inline(never)]
            pub fn fold(view: $View) -> u32 {
                view.iter().fold(0, |sum, &element| sum.wrapping_add(element))
            }

            #[inline(never)]
            pub fn index_mut(mut view: $ViewMut) {
                for i in 0..view.shape()[0] {
                    for j in 0..view.shape()[1] {
                        view[[i, j]] ^= 1;
                    }
                }
            }

            #[inline(never)]
            pub fn for_loop_mut(mut view: $ViewMut) {
                for element in view.iter_mut() {
                    *element ^= 1;
                }
            }
        }
    };
}

loops!(ours, Slice<u32, 2>, SliceMut<u32, 2>);
loops!(theirs, ArrayView2<u32>, ArrayViewMut2<u32>);

fn elements(criterion: &mut Criterion) {
    let mut tensor = Tensor::from_fn([SIDE, SIDE], |[i, j]| (i ^ j) as u32).unwrap();
    for layout in ["contiguous", "block", "transposed"] {
        let whole = tensor.view_mut();
        let mut view = match layout {
            "block" => whole.narrow(1, 8..SIDE - 8).unwrap(),
            "transposed" => whole.transpose(0, 1).unwrap(),
            _ => whole,
        };
        let mut group = criterion.benchmark_group(layout);
        macro_rules! compare {
            ($($name:ident $borrow:ident),*) => {$(
                group.bench_function(BenchmarkId::new(stringify!($name), "ours"), |bencher| {
                    bencher.iter(|| ours::$name(black_box(view.$borrow())));
                });
                group.bench_function(BenchmarkId::new(stringify!($name), "ndarray"), |bencher| {
                    bencher.iter(|| theirs::$name(black_box(view.$borrow().try_into().unwrap())));
                });
            )*};
        }
        compare!(index view, for_loop view, fold view, index_mut reborrow, for_loop_mut reborrow);
        group.finish();
    }
}

criterion_group!(benches, operations, elements);
criterion_main!(benches);
