//! Whole algorithms, against answers that plain Rust reaches another way.

use std::f64::consts::{PI, TAU};

use tensor_core::prelude::*;
use tensor_workspace::helpers::{Complex, hash, product};

use crate::support::{assert_close, assert_each, everywhere, integers, poisoned, random, vector};

#[test]
fn cholesky() {
    /// Leaves the factor in the lower triangle.
    #[kernel]
    fn factorise(#[shape(n, n)] mut a: SliceMut<f32, 2>) {
        for k in 0..n {
            assert!(a[[k, k]] > 0.0, "the matrix is not positive definite");
            a[[k, k]] = a[[k, k]].sqrt();
            for i in par(k + 1..n) {
                a[[i, k]] /= a[[k, k]];
            }
            for i in par(k + 1..n) {
                for j in par(k + 1..=i) {
                    a[[i, j]] -= a[[i, k]] * a[[j, k]];
                }
            }
        }
    }

    const N: usize = 37;
    let noise = random([N, N], 1);
    let factor = |i, j| {
        if j < i {
            f64::from(noise[[i, j]])
        } else if j == i {
            4.0
        } else {
            0.0
        }
    };
    let square = |i, j| (0..N).map(|k| factor(i, k) * factor(j, k)).sum::<f64>();
    everywhere(|device| {
        let mut a = Tensor::from_fn([N, N], |[i, j]| square(i, j) as f32)?.to(device)?;
        factorise(&mut a)?;
        assert_close(&a, 1e-4, |[i, j]| if j <= i { factor(i, j) } else { square(i, j) });
        Ok(())
    });
}

#[test]
fn floyd_warshall() {
    #[kernel]
    fn shortest_paths(#[shape(n, n)] mut distance: SliceMut<u32, 2>) {
        for k in 0..n {
            for [i, j] in par([n, n]) {
                if i != k && j != k {
                    let through = distance[[i, k]].saturating_add(distance[[k, j]]);
                    distance[[i, j]] = distance[[i, j]].min(through);
                }
            }
        }
    }

    const N: usize = 23;
    let weights = integers(N * N, 400, 2);
    let edge = |[i, j]: [usize; 2]| match weights[i * N + j] {
        _ if i == j => 0,
        weight @ ..40 => weight,
        _ => u32::MAX,
    };
    // Bellman-Ford from each source.
    let mut expected = Tensor::from_fn([N, N], edge).unwrap();
    for [source, _, from, to] in par([N; 4]) {
        let through = expected[[source, from]].saturating_add(edge([from, to]));
        expected[[source, to]] = expected[[source, to]].min(through);
    }
    everywhere(|device| {
        let mut distance = Tensor::from_fn([N, N], edge)?.to(device)?;
        shortest_paths(&mut distance)?;
        assert_each(&distance, |p| expected[p]);
        Ok(())
    });
}

#[test]
fn radix_2_fft() {
    #[kernel]
    fn fft(#[shape(n, 2)] x: Slice<f32, 2>, #[shape(n, 2)] mut out: SliceMut<f32, 2>) {
        assert!(n.is_power_of_two() && n > 1);
        for i in par(n) {
            let reversed = (i as u32).reverse_bits() >> (32 - n.ilog2());
            out.store::<2>([i, 0], x.load::<2>([reversed as usize, 0]));
        }
        let mut half = 1;
        while half < n {
            for [group, k] in par([n / (2 * half), half]) {
                let low = group * 2 * half + k;
                let (im, re) = (-std::f32::consts::PI * k as f32 / half as f32).sin_cos();
                let (even, odd) = (out.load::<2>([low, 0]), out.load::<2>([low + half, 0]));
                let turned = product(Complex { re, im }, Complex { re: odd[0], im: odd[1] });
                out.store([low, 0], [even[0] + turned.re, even[1] + turned.im]);
                out.store([low + half, 0], [even[0] - turned.re, even[1] - turned.im]);
            }
            half *= 2;
        }
    }

    const N: usize = 128;
    let x = random([N, 2], 3);
    let term = |k: usize, t: usize| {
        let (sin, cos) = (-TAU * (k * t) as f64 / N as f64).sin_cos();
        let [re, im] = x.load([t, 0]).map(f64::from);
        [re * cos - im * sin, re * sin + im * cos]
    };
    everywhere(|device| {
        let mut out = poisoned([N, 2], device)?;
        fft(&x.to(device)?, &mut out)?;
        assert_close(&out, 2e-5, |[k, part]| (0..N).map(|t| term(k, t)[part]).sum());
        Ok(())
    });
}

#[test]
fn bitonic_sort() {
    #[kernel]
    fn sort(#[shape(n)] mut keys: SliceMut<u32, 1>) {
        for merge in 1..=n.ilog2() {
            for pass in (0..merge).rev() {
                let gap = 1usize << pass;
                for pair in par(n / 2) {
                    let low = pair / gap * 2 * gap + pair % gap;
                    let (a, b) = (keys[[low]], keys[[low + gap]]);
                    if (a > b) == ((low >> merge) & 1 == 0) {
                        (keys[[low]], keys[[low + gap]]) = (b, a);
                    }
                }
            }
        }
    }

    everywhere(|device| {
        for n in [1, 2, 512] {
            let mut expected = integers(n, 300, 4);
            let mut keys = vector(expected.clone(), device)?;
            sort(&mut keys)?;
            expected.sort_unstable();
            assert_eq!(keys.to_vec()?, expected);
        }
        Ok(())
    });
}

#[test]
fn stream_compaction() {
    #[kernel]
    fn keep_odd(#[shape(n)] x: Slice<u32, 1>, #[shape(n)] mut out: SliceMut<u32, 1>) -> usize {
        let kept = par(n).map(|i| x[[i]] as usize % 2);
        for (i, count) in kept.scan(0, |a, b| a + b) {
            if kept.read(i) == 1 {
                out.scatter([count - 1], x[[i]]);
            }
        }
        kept.sum()
    }

    everywhere(|device| {
        for n in [0, 131, 70_000] {
            let (mut expected, mut out) = (integers(n, 1000, 5), poisoned([n], device)?);
            let count = keep_odd(&vector(expected.clone(), device)?, &mut out)?;
            expected.retain(|v| v % 2 == 1);
            assert_eq!(out.to_vec()?[..count], expected);
        }
        Ok(())
    });
}

#[test]
fn monte_carlo_with_a_counter_based_generator() {
    #[kernel]
    fn hits(seed: u32, streams: usize, draws: u32) -> u32 {
        let stream = |id: usize| {
            let (key, mut inside) = (hash(seed ^ id as u32), 0);
            for counter in 0..draws {
                let bits = hash(key + counter);
                let (x, y) = (bits >> 17, bits & 0x7fff);
                inside += u32::from(x * x + y * y < 1 << 30);
            }
            inside
        };
        par(streams).map(stream).sum()
    }

    let point = |[id, counter]: [usize; 2]| hash(hash(9 ^ id as u32).wrapping_add(counter as u32));
    let radius = |bits: u32| f64::from(bits >> 17).hypot(f64::from(bits & 0x7fff));
    let expected = par([300, 20]).into_iter().filter(|p| radius(point(*p)) < 32_768.0).count();
    assert!((expected as f64 / 1500.0 - PI).abs() < 0.07);
    everywhere(|device| {
        assert_eq!(hits(device, 9, 300, 20)? as usize, expected);
        Ok(())
    });
}
