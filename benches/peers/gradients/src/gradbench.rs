//! Five of GradBench's problems, in `f64`, written from their definitions.

use tensor_core::prelude::*;

use crate::{Files, Outcome, clear, compare, time, zeros};

#[kernel(grad(x))]
fn lse(#[shape(n)] x: Slice<f64, 1>) -> f64 {
    let peak = par(n).map(|i| x[[i]]).max();
    peak + par(n).map(|i| (x[[i]] - peak).exp()).sum().ln()
}

/// How far the polynomial with the coefficients `x` is from the sign function, at `n` points of `-1..=1`.
#[kernel(grad(x))]
fn llsq(#[shape(m)] x: Slice<f64, 1>, n: usize) -> f64 {
    let squares = par(n).map(|i| {
        let t = -1.0 + i as f64 * 2.0 / (n - 1) as f64;
        let (mut rest, mut power) = (if t == 0.0 { 0.0 } else { t.signum() }, 1.0);
        for j in 0..m {
            rest -= x[[j]] * power;
            power *= t;
        }
        rest * rest
    });
    0.5 * squares.sum()
}

/// The log posterior of a Gaussian mixture, without its constant terms, for a Wishart prior with
/// `gamma = 1` and `m = 0`. Each precision's factor has `exp(q)` on its diagonal, and `l` below, by columns.
#[kernel(grad(alpha, mu, q, l))]
fn gmm(
    #[shape(k)] alpha: Slice<f64, 1>,
    #[shape(k, d)] mu: Slice<f64, 2>,
    #[shape(k, d)] q: Slice<f64, 2>,
    #[shape(k, d * (d - 1) / 2)] l: Slice<f64, 2>,
    #[shape(n, d)] x: Slice<f64, 2>,
) -> f64 {
    let entry = |[c, column, row]: [usize; 3]| match row {
        _ if row < column => 0.0,
        _ if row == column => q[[c, row]].exp(),
        _ => l[[c, column * (2 * d - column - 1) / 2 + row - column - 1]],
    };
    let factor = par([k, d, d]).map(entry).collect();
    let apart = par([k, n, d]).map(|[c, i, j]| x[[i, j]] - mu[[c, j]]).collect();
    let scaled = par([k, n, d])
        .map(|[c, i, row]| par(d).map(|j| apart[[c, i, j]] * factor[[c, j, row]]).sum())
        .collect();
    let level = par(k).map(|c| alpha[[c]] + par(d).map(|j| q[[c, j]]).sum()).collect();
    let score = par([k, n])
        .map(|[c, i]| {
            level[[c]] - 0.5 * par(d).map(|row| scaled[[c, i, row]] * scaled[[c, i, row]]).sum()
        })
        .collect();
    let likelihood = par(n).map(|i| {
        let peak = par(k).map(|c| score[[c, i]]).max();
        peak + par(k).map(|c| (score[[c, i]] - peak).exp()).sum().ln()
    });
    let peak = par(k).map(|c| alpha[[c]]).max();
    let weights = peak + par(k).map(|c| (alpha[[c]] - peak).exp()).sum().ln();
    let prior = par([k, d, d]).map(|at| factor[at] * factor[at]).sum();
    likelihood.sum() - n as f64 * weights - 0.5 * prior
}

const LAYERS: usize = 4;

#[kernel(inline, grad)]
fn sigmoid(v: f64) -> f64 {
    1.0 / (1.0 + (-v).exp())
}

/// The loss of an LSTM whose matrices are diagonal. Each layer has four weights and then four biases.
#[kernel(grad(main, extra))]
fn lstm(
    #[shape(LAYERS, 8, b)] main: Slice<f64, 3>,
    #[shape(3, b)] extra: Slice<f64, 2>,
    #[shape(LAYERS, 2, b)] start: Slice<f64, 3>,
    #[shape(c, b)] sequence: Slice<f64, 2>,
) -> f64 {
    let mut predicted = par([c - 1, b]).map(|_| 0.0).collect();
    for j in par(b) {
        let mut hidden: [f64; LAYERS] = std::array::from_fn(|layer| start[[layer, 0, j]]);
        let mut cell: [f64; LAYERS] = std::array::from_fn(|layer| start[[layer, 1, j]]);
        for t in 0..c - 1 {
            let mut input = sequence[[t, j]] * extra[[0, j]];
            for layer in 0..LAYERS {
                let gate = |at: usize, v: f64| v * main[[layer, at, j]] + main[[layer, at + 4, j]];
                let (forget, admit) = (sigmoid(gate(0, input)), sigmoid(gate(1, hidden[layer])));
                let (show, change) = (sigmoid(gate(2, input)), gate(3, hidden[layer]).tanh());
                cell[layer] = cell[layer] * forget + admit * change;
                hidden[layer] = show * cell[layer].tanh();
                input = hidden[layer];
            }
            predicted[[t, j]] = input * extra[[1, j]] + extra[[2, j]];
        }
    }
    let fits = par(c - 1).map(|t| {
        let level = (par(b).map(|j| predicted[[t, j]].exp()).sum() + 2.0).ln();
        par(b).map(|j| sequence[[t + 1, j]] * (predicted[[t, j]] - level)).sum()
    });
    -fits.sum() / ((c - 1) * b) as f64
}

/// Each observation's camera, point and weight, as one column.
#[kernel]
fn observe(
    cameras: Slice<f64, 2>,
    points: Slice<f64, 2>,
    #[shape(p)] weights: Slice<f64, 1>,
    #[shape(p, 2)] seen: Slice<u32, 2>,
    #[shape(15, p)] mut columns: SliceMut<f64, 2>,
) {
    for [row, i] in par([15, p]) {
        columns[[row, i]] = match row {
            0..11 => cameras[[seen[[i, 0]] as usize, row]],
            11..14 => points[[seen[[i, 1]] as usize, row - 11]],
            _ => weights[[i]],
        };
    }
}

/// The two errors of each projection, and that of its weight.
#[kernel(grad(columns))]
fn ba(
    #[shape(15, p)] columns: Slice<f64, 2>,
    #[shape(p, 2)] features: Slice<f64, 2>,
    #[shape(3, p)] mut errors: SliceMut<f64, 2>,
) {
    for i in par(p) {
        let own = |row: usize| columns[[row, i]];
        let (turn, from) =
            ([own(0), own(1), own(2)], [own(11) - own(3), own(12) - own(4), own(13) - own(5)]);
        let dot = |a: [f64; 3], b: [f64; 3]| a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
        let cross = [
            turn[1] * from[2] - turn[2] * from[1],
            turn[2] * from[0] - turn[0] * from[2],
            turn[0] * from[1] - turn[1] * from[0],
        ];
        let square = dot(turn, turn);
        let (stays, across, along) = if square == 0.0 {
            (1.0, 1.0, 0.0)
        } else {
            let (sin, cos) = square.sqrt().sin_cos();
            (cos, sin / square.sqrt(), dot(turn, from) * (1.0 - cos) / square)
        };
        let turned = |axis: usize| from[axis] * stays + cross[axis] * across + turn[axis] * along;
        let (u, v) = (turned(0) / turned(2), turned(1) / turned(2));
        let radius = u * u + v * v;
        let zoom = (1.0 + own(9) * radius + own(10) * radius * radius) * own(6);
        errors[[0, i]] = own(14) * (u * zoom + own(7) - features[[i, 0]]);
        errors[[1, i]] = own(14) * (v * zoom + own(8) - features[[i, 1]]);
        errors[[2, i]] = 1.0 - own(14) * own(14);
    }
}

/// The Jacobian's blocks. The errors of one observation depend on its column alone, so one backward gives
/// a row of every block.
fn bundle_adjustment(files: &Files) -> Outcome {
    let (cameras, points, weights) = (files.input(0)?, files.input(1)?, files.input(2)?);
    let (seen, features, p) = (files.input(3)?, files.input(4)?, weights.len());
    let (mut columns, mut blocks) = (zeros([15, p])?, zeros([3, 15, p])?);
    let rows = Tensor::from_fn([3, 3, p], |[row, error, _]| f64::from(row == error))?;
    time("gradient", || {
        observe(&cameras, &points, &weights, &seen, &mut columns)?;
        clear(&mut blocks)?;
        (0..3).try_for_each(|row| {
            ba::backward((&columns, blocks.view_mut().at_mut(row)), &features, rows.view().at(row))
        })
    })?;
    files.save(0, &blocks)
}

pub fn run(name: &str, files: &Files) -> Option<Outcome> {
    let run: fn(&Files) -> Outcome = match name {
        "lse" => |files| {
            let x = files.input(0)?;
            let mut dx = zeros(x.shape())?;
            compare!(files, [dx], lse(&x), lse::backward((&x, &mut dx), 1.0))
        },
        "llsq" => |files| {
            let (x, n) = (files.input(0)?, files.input::<f64, 1>(1)?.len());
            let mut dx = zeros(x.shape())?;
            compare!(files, [dx], llsq(&x, n), llsq::backward((&x, &mut dx), n, 1.0))
        },
        "gmm" => |files| {
            let (alpha, mu, q, l, x) = (
                files.input(0)?,
                files.input(1)?,
                files.input(2)?,
                files.input(3)?,
                files.input(4)?,
            );
            let (mut da, mut dmu, mut dq, mut dl) =
                (zeros(alpha.shape())?, zeros(mu.shape())?, zeros(q.shape())?, zeros(l.shape())?);
            compare!(
                files,
                [da, dmu, dq, dl],
                gmm(&alpha, &mu, &q, &l, &x),
                gmm::backward(
                    (&alpha, &mut da),
                    (&mu, &mut dmu),
                    (&q, &mut dq),
                    (&l, &mut dl),
                    &x,
                    1.0
                )
            )
        },
        "lstm" => |files| {
            let (main, extra, start, sequence) =
                (files.input(0)?, files.input(1)?, files.input(2)?, files.input(3)?);
            let (mut dmain, mut dextra) = (zeros(main.shape())?, zeros(extra.shape())?);
            compare!(
                files,
                [dmain, dextra],
                lstm(&main, &extra, &start, &sequence),
                lstm::backward((&main, &mut dmain), (&extra, &mut dextra), &start, &sequence, 1.0)
            )
        },
        "ba" => bundle_adjustment,
        _ => return None,
    };
    Some(run(files))
}
