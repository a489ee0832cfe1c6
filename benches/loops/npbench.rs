//! Ten of NPBench's workloads, written from their formulas.
//!
//! A case has one output buffer, which is split where a kernel writes several arrays.

use tensor_core::prelude::*;

use crate::Case;
use crate::measure::random;
use crate::plain::{Times, versus};

pub const CASES: &[Case<Times>] = &[
    ("jacobi_2d", jacobi_2d_case),
    ("heat_3d", heat_3d_case),
    ("gemver", gemver_case),
    ("atax", atax_case),
    ("gesummv", gesummv_case),
    ("syrk", syrk_case),
    ("covariance", covariance_case),
    ("doitgen", doitgen_case),
    ("floyd_warshall", floyd_warshall_case),
    ("arc_distance", arc_distance_case),
];

const ALPHA: f64 = 1.5;
const BETA: f64 = 1.2;

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn add_scaled(y: &mut [f64], scale: f64, x: &[f64]) {
    y.iter_mut().zip(x).for_each(|(y, x)| *y += scale * x);
}

#[kernel]
fn jacobi_2d(#[shape(n, n)] a: Slice<f64, 2>, #[shape(n, n)] mut b: SliceMut<f64, 2>) {
    for [i, j] in par([1..n - 1, 1..n - 1]) {
        b[[i, j]] =
            0.2 * (a[[i, j]] + a[[i, j - 1]] + a[[i, j + 1]] + a[[i + 1, j]] + a[[i - 1, j]]);
    }
}

fn jacobi_2d_case() -> Times {
    let (n, steps) = (1500, 4);
    versus(
        random::<f64>(2 * n * n),
        |state| {
            let (mut a, mut b) = state.split_at_mut(n * n);
            for _ in 0..steps {
                jacobi_2d(Slice::new(a, [n, n])?, SliceMut::new(b, [n, n])?)?;
                (a, b) = (b, a);
            }
            Ok(())
        },
        |state| {
            let (mut a, mut b) = state.split_at_mut(n * n);
            for _ in 0..steps {
                for i in 1..n - 1 {
                    for j in 1..n - 1 {
                        let p = i * n + j;
                        b[p] = 0.2 * (a[p] + a[p - 1] + a[p + 1] + a[p + n] + a[p - n]);
                    }
                }
                (a, b) = (b, a);
            }
        },
    )
}

#[kernel]
fn heat_3d(#[shape(n, n, n)] a: Slice<f64, 3>, #[shape(n, n, n)] mut b: SliceMut<f64, 3>) {
    for [i, j, k] in par([1..n - 1, 1..n - 1, 1..n - 1]) {
        let here = a[[i, j, k]];
        b[[i, j, k]] = 0.125 * (a[[i + 1, j, k]] - 2.0 * here + a[[i - 1, j, k]])
            + 0.125 * (a[[i, j + 1, k]] - 2.0 * here + a[[i, j - 1, k]])
            + 0.125 * (a[[i, j, k + 1]] - 2.0 * here + a[[i, j, k - 1]])
            + here;
    }
}

fn heat_3d_case() -> Times {
    let (n, steps) = (70, 8);
    versus(
        random::<f64>(2 * n * n * n),
        |state| {
            let (mut a, mut b) = state.split_at_mut(n * n * n);
            for _ in 0..steps {
                heat_3d(Slice::new(a, [n; 3])?, SliceMut::new(b, [n; 3])?)?;
                (a, b) = (b, a);
            }
            Ok(())
        },
        |state| {
            let (mut a, mut b) = state.split_at_mut(n * n * n);
            for _ in 0..steps {
                for i in 1..n - 1 {
                    for j in 1..n - 1 {
                        for k in 1..n - 1 {
                            let p = (i * n + j) * n + k;
                            let along =
                                |step: usize| 0.125 * (a[p + step] - 2.0 * a[p] + a[p - step]);
                            b[p] = along(n * n) + along(n) + along(1) + a[p];
                        }
                    }
                }
                (a, b) = (b, a);
            }
        },
    )
}

#[kernel]
fn gemver(
    #[shape(2, n)] u: Slice<f64, 2>,
    #[shape(2, n)] v: Slice<f64, 2>,
    #[shape(n)] y: Slice<f64, 1>,
    #[shape(n)] z: Slice<f64, 1>,
    #[shape(n, n)] mut a: SliceMut<f64, 2>,
    #[shape(n)] mut x: SliceMut<f64, 1>,
    #[shape(n)] mut w: SliceMut<f64, 1>,
) {
    for [i, j] in par([n, n]) {
        a[[i, j]] += u[[0, i]] * v[[0, j]] + u[[1, i]] * v[[1, j]];
    }
    for j in par(n) {
        x[[j]] += BETA * par(n).map(|i| y[[i]] * a[[i, j]]).sum() + z[[j]];
    }
    for i in par(n) {
        w[[i]] += ALPHA * par(n).map(|j| a[[i, j]] * x[[j]]).sum();
    }
}

fn gemver_case() -> Times {
    let n = 2100;
    let [u, v, y, z] = [2 * n, 2 * n, n, n].map(random::<f64>);
    versus(
        random::<f64>(n * n + 2 * n),
        |state| {
            let (a, rest) = state.split_at_mut(n * n);
            let (x, w) = rest.split_at_mut(n);
            let (u, v) = (Slice::new(&u, [2, n])?, Slice::new(&v, [2, n])?);
            let (a, x, w) =
                (SliceMut::new(a, [n, n])?, SliceMut::new(x, [n])?, SliceMut::new(w, [n])?);
            gemver(u, v, Slice::from(&y), Slice::from(&z), a, x, w)
        },
        |state| {
            let (a, rest) = state.split_at_mut(n * n);
            let (x, w) = rest.split_at_mut(n);
            for (i, row) in a.chunks_exact_mut(n).enumerate() {
                for ((a, v0), v1) in row.iter_mut().zip(&v[..n]).zip(&v[n..]) {
                    *a += u[i] * v0 + u[n + i] * v1;
                }
            }
            a.chunks_exact(n).zip(&y).for_each(|(row, y)| add_scaled(x, BETA * y, row));
            add_scaled(x, 1.0, &z);
            a.chunks_exact(n).zip(w).for_each(|(row, w)| *w += ALPHA * dot(row, x));
        },
    )
}

#[kernel]
fn atax(
    #[shape(m, n)] a: Slice<f64, 2>,
    #[shape(n)] x: Slice<f64, 1>,
    #[shape(n)] mut y: SliceMut<f64, 1>,
) {
    let ax = par(m).map(|i| par(n).map(|j| a[[i, j]] * x[[j]]).sum()).collect();
    for j in par(n) {
        y[[j]] = par(m).map(|i| ax.read(i) * a[[i, j]]).sum();
    }
}

fn atax_case() -> Times {
    let (m, n) = (2000, 2500);
    let [a, x] = [m * n, n].map(random::<f64>);
    versus(
        vec![0.0; n],
        |y| atax(Slice::new(&a, [m, n])?, Slice::from(&x), SliceMut::new(y, [n])?),
        |y| {
            let ax: Vec<_> = a.chunks_exact(n).map(|row| dot(row, &x)).collect();
            y.fill(0.0);
            a.chunks_exact(n).zip(ax).for_each(|(row, ax)| add_scaled(y, ax, row));
        },
    )
}

#[kernel]
fn gesummv(
    #[shape(n, n)] a: Slice<f64, 2>,
    #[shape(n, n)] b: Slice<f64, 2>,
    #[shape(n)] x: Slice<f64, 1>,
    #[shape(n)] mut y: SliceMut<f64, 1>,
) {
    for i in par(n) {
        y[[i]] = ALPHA * par(n).map(|j| a[[i, j]] * x[[j]]).sum()
            + BETA * par(n).map(|j| b[[i, j]] * x[[j]]).sum();
    }
}

fn gesummv_case() -> Times {
    let n = 2000;
    let [a, b, x] = [n * n, n * n, n].map(random::<f64>);
    versus(
        vec![0.0; n],
        |y| {
            gesummv(
                Slice::new(&a, [n, n])?,
                Slice::new(&b, [n, n])?,
                Slice::from(&x),
                SliceMut::new(y, [n])?,
            )
        },
        |y| {
            for ((y, a), b) in y.iter_mut().zip(a.chunks_exact(n)).zip(b.chunks_exact(n)) {
                *y = ALPHA * dot(a, &x) + BETA * dot(b, &x);
            }
        },
    )
}

#[kernel]
fn syrk(#[shape(n, m)] a: Slice<f64, 2>, #[shape(n, n)] mut c: SliceMut<f64, 2>) {
    for i in par(n) {
        for j in par(0..=i) {
            c[[i, j]] = BETA * c[[i, j]] + ALPHA * par(m).map(|k| a[[i, k]] * a[[j, k]]).sum();
        }
    }
}

fn syrk_case() -> Times {
    let (n, m) = (300, 250);
    let a = random::<f64>(n * m);
    versus(
        random(n * n),
        |c| syrk(Slice::new(&a, [n, m])?, SliceMut::new(c, [n, n])?),
        |c| {
            for i in 0..n {
                for j in 0..=i {
                    let product = dot(&a[i * m..][..m], &a[j * m..][..m]);
                    c[i * n + j] = BETA * c[i * n + j] + ALPHA * product;
                }
            }
        },
    )
}

#[kernel]
fn covariance(#[shape(n, m)] mut data: SliceMut<f64, 2>, #[shape(m, m)] mut cov: SliceMut<f64, 2>) {
    for j in par(m) {
        let mean = par(n).map(|k| data[[k, j]]).sum() / n as f64;
        for k in par(n) {
            data[[k, j]] -= mean;
        }
    }
    for i in par(m) {
        for j in par(i..m) {
            cov[[i, j]] = par(n).map(|k| data[[k, i]] * data[[k, j]]).sum() / (n - 1) as f64;
        }
    }
    for i in par(m) {
        for j in par(i) {
            cov[[i, j]] = cov[[j, i]];
        }
    }
}

fn covariance_case() -> Times {
    let (n, m) = (300, 250);
    versus(
        random::<f64>(n * m + m * m),
        |state| {
            let (data, cov) = state.split_at_mut(n * m);
            covariance(SliceMut::new(data, [n, m])?, SliceMut::new(cov, [m, m])?)
        },
        |state| {
            let (data, cov) = state.split_at_mut(n * m);
            let mut sums = vec![0.0; m];
            data.chunks_exact(m).for_each(|row| add_scaled(&mut sums, 1.0, row));
            data.chunks_exact_mut(m).for_each(|row| add_scaled(row, -1.0 / n as f64, &sums));
            for i in 0..m {
                for j in i..m {
                    let sum: f64 = data.chunks_exact(m).map(|row| row[i] * row[j]).sum();
                    cov[i * m + j] = sum / (n - 1) as f64;
                    cov[j * m + i] = cov[i * m + j];
                }
            }
        },
    )
}

#[kernel]
fn doitgen(#[shape(np, np)] c4: Slice<f64, 2>, #[shape(nr, nq, np)] mut a: SliceMut<f64, 3>) {
    for [r, q] in par([nr, nq]) {
        let row = par(np).map(|p| par(np).map(|s| a[[r, q, s]] * c4[[s, p]]).sum()).collect();
        for p in par(np) {
            a[[r, q, p]] = row.read(p);
        }
    }
}

fn doitgen_case() -> Times {
    let (nr, nq, np) = (30, 30, 120);
    let c4 = random::<f64>(np * np);
    versus(
        random(nr * nq * np),
        |a| doitgen(Slice::new(&c4, [np, np])?, SliceMut::new(a, [nr, nq, np])?),
        |a| {
            let mut sums = vec![0.0; np];
            for row in a.chunks_exact_mut(np) {
                sums.fill(0.0);
                row.iter()
                    .zip(c4.chunks_exact(np))
                    .for_each(|(&a, c4)| add_scaled(&mut sums, a, c4));
                row.copy_from_slice(&sums);
            }
        },
    )
}

#[kernel]
fn floyd_warshall(#[shape(n, n)] mut path: SliceMut<i32, 2>) {
    for k in 0..n {
        for i in par(n) {
            // Row `k` cannot improve, and writing it would be a race.
            if i != k {
                let to_k = path[[i, k]];
                for j in par(n) {
                    path[[i, j]] = path[[i, j]].min(to_k + path[[k, j]]);
                }
            }
        }
    }
}

fn floyd_warshall_case() -> Times {
    let n = 220;
    versus(
        random::<i32>(n * n),
        |path| floyd_warshall(SliceMut::new(path, [n, n])?),
        |path| {
            for k in 0..n {
                for i in 0..n {
                    let to_k = path[i * n + k];
                    for j in 0..n {
                        path[i * n + j] = path[i * n + j].min(to_k + path[k * n + j]);
                    }
                }
            }
        },
    )
}

#[kernel]
fn arc_distance(
    #[shape(2, n)] theta: Slice<f64, 2>,
    #[shape(2, n)] phi: Slice<f64, 2>,
    #[shape(n)] mut out: SliceMut<f64, 1>,
) {
    for i in par(n) {
        let (t0, t1) = (theta[[0, i]], theta[[1, i]]);
        let h = ((t1 - t0) / 2.0).sin().powi(2)
            + t0.cos() * t1.cos() * ((phi[[1, i]] - phi[[0, i]]) / 2.0).sin().powi(2);
        out[[i]] = 2.0 * h.sqrt().atan2((1.0 - h).sqrt());
    }
}

fn arc_distance_case() -> Times {
    let n = 100_000;
    let [theta, phi] = [2 * n; 2].map(random::<f64>);
    versus(
        vec![0.0; n],
        |out| {
            arc_distance(
                Slice::new(&theta, [2, n])?,
                Slice::new(&phi, [2, n])?,
                SliceMut::new(out, [n])?,
            )
        },
        |out| {
            for (i, out) in out.iter_mut().enumerate() {
                let (t0, t1) = (theta[i], theta[n + i]);
                let h = ((t1 - t0) / 2.0).sin().powi(2)
                    + t0.cos() * t1.cos() * ((phi[n + i] - phi[i]) / 2.0).sin().powi(2);
                *out = 2.0 * h.sqrt().atan2((1.0 - h).sqrt());
            }
        },
    )
}
