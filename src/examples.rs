//! The kernel language by example. The tests and the benchmarks run these.

use tensor_core::prelude::*;

/// Any rank, any number type. `..dims` names a whole shape, and `fma` lets `y + a * x` round once.
#[kernel(fma)]
pub fn axpy<T: Number, const R: usize>(
    a: T,
    #[shape(..dims)] x: Slice<T, R>,
    #[shape(..dims)] mut y: SliceMut<T, R>,
) {
    for p in par(dims) {
        y[p] += a * x[p];
    }
}

/// A helper: callable from kernels, from other helpers and from ordinary Rust.
#[kernel(inline)]
pub fn gelu(v: f32) -> f32 {
    0.5 * v * (1.0 + (0.797_884_6 * (v + 0.044_715 * v * v * v)).tanh())
}

#[kernel]
pub fn bias_gelu(
    #[shape(rows, cols)] x: Slice<f32, 2>,
    #[shape(cols)] bias: Slice<f32, 1>,
    #[shape(rows, cols)] mut out: SliceMut<f32, 2>,
) {
    for [i, j] in par([rows, cols]) {
        out[[i, j]] = gelu(x[[i, j]] + bias[[j]]);
    }
}

/// Nested `par`: rows go to cubes or threads, columns to units or vector lanes.
#[kernel]
pub fn softmax<T: Float>(
    #[shape(rows, cols)] x: Slice<T, 2>,
    #[shape(rows, cols)] mut out: SliceMut<T, 2>,
) {
    for i in par(rows) {
        let peak = par(cols).map(|j| x[[i, j]].widen()).max();
        let weight = par(cols).map(|j| (x[[i, j]].widen() - peak).exp());
        let total = weight.sum();
        for j in par(cols) {
            out[[i, j]] = (weight.read(j) / total).cast();
        }
    }
}

/// The contiguous axis belongs to the outer loop here, so the lanes must run along `j`.
#[kernel]
pub fn column_sum(#[shape(rows, cols)] x: Slice<f32, 2>, #[shape(cols)] mut out: SliceMut<f32, 1>) {
    for j in par(cols) {
        out[[j]] = par(rows).map(|i| x[[i, j]]).sum();
    }
}

/// A reduction over the whole device, returned to the caller. NaN wins, then the lowest index.
#[kernel]
pub fn argmax(#[shape(n)] x: Slice<f32, 1>) -> (f32, usize) {
    par(n).map(|i| (x[[i]], i)).reduce((f32::NEG_INFINITY, usize::MAX), |a, b| {
        let tie = b.0 == a.0 || (b.0.is_nan() && a.0.is_nan());
        let b_wins = if tie { b.1 < a.1 } else { b.0 > a.0 || b.0.is_nan() };
        if b_wins { b } else { a }
    })
}

#[kernel]
pub fn cumsum(
    #[shape(rows, cols)] x: Slice<f32, 2>,
    #[shape(rows, cols)] mut out: SliceMut<f32, 2>,
) {
    for i in par(rows) {
        for (j, total) in par(cols).map(|j| x[[i, j]]).scan(0.0, |a, b| a + b) {
            out[[i, j]] = total;
        }
    }
}

/// Stages run in order; each sees all that the last one wrote.
#[kernel]
pub fn jacobi(
    steps: usize,
    #[shape(h, w)] mut a: SliceMut<f32, 2>,
    #[shape(h, w)] mut b: SliceMut<f32, 2>,
) {
    if h < 3 || w < 3 {
        return;
    }
    for _ in 0..steps {
        for [i, j] in par([1..h - 1, 1..w - 1]) {
            b[[i, j]] = 0.25 * (a[[i - 1, j]] + a[[i + 1, j]] + a[[i, j - 1]] + a[[i, j + 1]]);
        }
        for [i, j] in par([1..h - 1, 1..w - 1]) {
            a[[i, j]] = 0.25 * (b[[i - 1, j]] + b[[i + 1, j]] + b[[i, j - 1]] + b[[i, j + 1]]);
        }
    }
}

/// Iterations that leave a loop at different times.
#[kernel]
pub fn mandelbrot(limit: u32, #[shape(h, w)] mut out: SliceMut<u32, 2>) {
    for [i, j] in par([h, w]) {
        let re = -2.0 + 3.0 * j as f32 / w as f32;
        let im = -1.5 + 3.0 * i as f32 / h as f32;
        let (mut x, mut y, mut n) = (0.0, 0.0, 0);
        while n < limit && x * x + y * y <= 4.0 {
            (x, y) = (x * x - y * y + re, 2.0 * x * y + im);
            n += 1;
        }
        out[[i, j]] = n;
    }
}

/// A fixed extent in a contract, a local array, and a serial loop inside each iteration.
#[kernel]
pub fn nbody(#[shape(n, 4)] body: Slice<f32, 2>, #[shape(n, 3)] mut accel: SliceMut<f32, 2>) {
    for i in par(n) {
        let mut pull = [0.0f32; 3];
        for j in 0..n {
            let d = [
                body[[j, 0]] - body[[i, 0]],
                body[[j, 1]] - body[[i, 1]],
                body[[j, 2]] - body[[i, 2]],
            ];
            let r2 = d[0] * d[0] + d[1] * d[1] + d[2] * d[2] + 1e-3;
            let scale = body[[j, 3]] / (r2 * r2.sqrt());
            for axis in 0..3 {
                pull[axis] += d[axis] * scale;
            }
        }
        for axis in 0..3 {
            accel[[i, axis]] = pull[axis];
        }
    }
}

/// `bins[[..]] += 1` would be a compile error: two iterations may hit one bin.
#[kernel]
pub fn histogram(#[shape(n)] values: Slice<u32, 1>, mut bins: SliceMut<u32, 1>) {
    for i in par(n) {
        bins.atomic_add([values[[i]] as usize], 1);
    }
}

/// Masked reads take signed coordinates, so a border needs no special case.
#[kernel]
pub fn conv3x3(
    #[shape(batch, cin, h, w)] x: Slice<f32, 4>,
    #[shape(cout, cin, 3, 3)] filter: Slice<f32, 4>,
    #[shape(batch, cout, h, w)] mut out: SliceMut<f32, 4>,
) {
    for [b, o, i, j] in par([batch, cout, h, w]) {
        out[[b, o, i, j]] = par([cin, 3, 3])
            .map(|[c, di, dj]| {
                let at = [b as isize, c as isize, (i + di) as isize - 1, (j + dj) as isize - 1];
                x.read_masked(at, 0.0) * filter[[o, c, di, dj]]
            })
            .sum();
    }
}
/// Tiles have compile-time shapes. Loads pad with zeros and stores clip, so any size works.
#[kernel(cpu(BM = 256, BN = 256, BK = 128), gpu(BM = 64, BN = 64, BK = 32))]
pub fn matmul<T: Float, const BM: usize, const BN: usize, const BK: usize>(
    #[shape(m, k)] a: Slice<T, 2>,
    #[shape(k, n)] b: Slice<T, 2>,
    #[shape(m, n)] mut c: SliceMut<T, 2>,
) {
    for [i, j] in par([m, n]).step_by([BM, BN]) {
        let mut acc = Tile::<T::Acc, BM, BN>::zeros();
        for p in (0..k).step_by(BK) {
            acc.mma(&a.tile::<BM, BK>([i, p]), &b.tile::<BK, BN>([p, j]));
        }
        c.store_tile([i, j], &acc);
    }
}

/// Causal attention with an online softmax, accumulated in `f32`. Tiles and arrays that an inner
/// `par` touches are shared memory on a GPU, and the barriers between inner loops are implicit.
#[kernel(cpu(B = 64), gpu(B = 32))]
pub fn attention<T: Float, const D: usize, const B: usize>(
    #[shape(heads, len, D)] q: Slice<T, 3>,
    #[shape(heads, len, D)] k: Slice<T, 3>,
    #[shape(heads, len, D)] v: Slice<T, 3>,
    #[shape(heads, len, D)] mut out: SliceMut<T, 3>,
) {
    let scale = 1.0 / (D as f32).sqrt();
    for [h, i] in par([heads, len]).step_by([1, B]) {
        let queries = q.tile::<B, D>([h, i, 0]);
        let mut acc = Tile::<f32, B, D>::zeros();
        let mut peak = [f32::NEG_INFINITY; B];
        let mut total = [0.0f32; B];
        for j in (0..i + B).step_by(B) {
            let mut score = Tile::<f32, B, B>::zeros();
            score.mma(&queries, &k.tile::<B, D>([h, j, 0]).t());
            for r in par(B) {
                for c in par(B) {
                    let visible = j + c <= i + r;
                    score[[r, c]] = if visible { score[[r, c]] * scale } else { f32::NEG_INFINITY };
                }
                let top = par(B).map(|c| score[[r, c]]).max().max(peak[r]);
                let decay = (peak[r] - top).exp();
                for c in par(B) {
                    score[[r, c]] = (score[[r, c]] - top).exp();
                }
                for d in par(D) {
                    acc[[r, d]] *= decay;
                }
                total[r] = total[r] * decay + par(B).map(|c| score[[r, c]]).sum();
                peak[r] = top;
            }
            // On the diagonal a weight of zero would not hide an infinity or a NaN.
            let values = v.tile::<B, D>([h, j, 0]);
            if j < i || par([B, D]).map(|at| u32::from(!values[at].is_finite())).max() == 0 {
                acc.mma(&score.cast::<T>(), &values);
            } else {
                for [r, d] in par([B, D]) {
                    for c in 0..=r {
                        acc[[r, d]] += score[[r, c]] * values[[c, d]].cast::<f32>();
                    }
                }
            }
        }
        for [r, d] in par([B, D]) {
            acc[[r, d]] /= total[r];
        }
        out.store_tile([h, i, 0], &acc);
    }
}

/// A kernel is called like a function, and runs where its arguments live.
pub fn calling() -> Result<(), Error> {
    let device = Device::best();
    let x = Tensor::from_fn([4, 8], |[i, j]| (i + j) as f32)?.to(&device)?;
    let mut out = Tensor::zeros([8, 4], &device)?;
    softmax(x.view().transpose(0, 1)?, &mut out)?;
    println!("{device}: {:?}", out.to_vec()?);

    // Memory that someone else owns is used in place.
    let (input, mut fast, mut plain) = ([1.0f32, 2.0, 3.0, 4.0], [0.0; 4], [0.0; 4]);
    softmax(Slice::new(&input, [2, 2])?, SliceMut::new(&mut fast, [2, 2])?)?;
    reference(|| softmax(Slice::new(&input, [2, 2])?, SliceMut::new(&mut plain, [2, 2])?))?;

    // With static extents, `shape![5]` for `sums` would not compile.
    let table = Tensor::<f32, 2>::zeros([100, 3], &device)?.with_shape::<shape![_, 3]>()?;
    let mut sums = Tensor::<f32, 1>::zeros([3], &device)?.with_shape::<shape![3]>()?;
    column_sum(&table, &mut sums)?;

    let mut square = Tensor::zeros([4, 4], &device)?;
    matmul(&x, &out, &mut square)?;

    // No parameter's type mentions `D`, so the caller names it.
    let heads = x.view().reshape([1, 4, 8])?;
    attention::<f32, 8>(heads, heads, heads, out.view_mut().reshape([1, 4, 8])?)?;
    device.sync()
}
