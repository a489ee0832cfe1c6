//! Inner loops that are short or ragged.

use tensor_core::prelude::*;

use crate::Case;
use crate::measure::{indices, random};
use crate::plain::{Times, versus};

pub const CASES: &[Case<Times>] = &[
    ("csr", csr_case),
    ("segment_max", segment_max_case),
    ("fft_passes", fft_passes_case),
    ("row_sums", row_sums_case),
    ("row_norms", row_norms_case),
    ("short_softmax", short_softmax_case),
];

/// Where each of `rows` rows of 1 to `longest` entries starts, and where the last one ends.
fn ragged(rows: usize, longest: u32) -> Vec<u32> {
    let mut starts = vec![0];
    for i in 0..rows {
        starts.push(starts[i] + fastrand::u32(1..=longest));
    }
    starts
}

#[kernel]
fn csr(
    #[shape(rows)] mut y: SliceMut<f32, 1>,
    #[shape(rows + 1)] starts: Slice<u32, 1>,
    #[shape(entries)] columns: Slice<u32, 1>,
    #[shape(entries)] values: Slice<f32, 1>,
    x: Slice<f32, 1>,
) {
    for i in par(rows) {
        y[[i]] = par(starts[[i]] as usize..starts[[i + 1]] as usize)
            .map(|e| values[[e]] * x[[columns[[e]] as usize]])
            .sum();
    }
}

fn csr_case() -> Times {
    let n = 200_000;
    let starts = ragged(n, 7);
    let entries = starts[n] as usize;
    let (columns, values, x) = (indices(entries, n), random::<f32>(entries), random::<f32>(n));
    versus(
        vec![0.0; n],
        |y| {
            csr(
                SliceMut::new(y, [n])?,
                Slice::from(&starts),
                Slice::from(&columns),
                Slice::from(&values),
                Slice::from(&x),
            )
        },
        |y| {
            for (y, row) in y.iter_mut().zip(starts.windows(2)) {
                *y = (row[0] as usize..row[1] as usize)
                    .map(|e| values[e] * x[columns[e] as usize])
                    .sum();
            }
        },
    )
}

#[kernel]
fn segment_max(
    #[shape(n)] mut out: SliceMut<f32, 1>,
    #[shape(n + 1)] starts: Slice<u32, 1>,
    x: Slice<f32, 1>,
) {
    for i in par(n) {
        out[[i]] = par(starts[[i]] as usize..starts[[i + 1]] as usize).map(|e| x[[e]]).max();
    }
}

fn segment_max_case() -> Times {
    let n = 900_000;
    let starts = ragged(n, 16);
    let x = random::<f32>(starts[n] as usize);
    versus(
        vec![0.0; n],
        |out| segment_max(SliceMut::new(out, [n])?, Slice::from(&starts), Slice::from(&x)),
        |out| {
            for (out, ends) in out.iter_mut().zip(starts.windows(2)) {
                let segment = &x[ends[0] as usize..ends[1] as usize];
                *out = segment.iter().copied().fold(f32::NEG_INFINITY, f32::max);
            }
        },
    )
}

#[kernel]
fn fft_pass(
    #[shape(half, 2)] twiddle: Slice<f32, 2>,
    #[shape(n)] mut re: SliceMut<f32, 1>,
    #[shape(n)] mut im: SliceMut<f32, 1>,
) {
    let groups = n / (2 * half);
    for [g, j] in par([groups, half]) {
        let a = g * 2 * half + j;
        let b = a + half;
        let (c, s) = (twiddle[[j, 0]], twiddle[[j, 1]]);
        let (tr, ti) = (c * re[[b]] - s * im[[b]], c * im[[b]] + s * re[[b]]);
        re[[b]] = re[[a]] - tr;
        im[[b]] = im[[a]] - ti;
        re[[a]] += tr;
        im[[a]] += ti;
    }
}

fn fft_passes_case() -> Times {
    let n = 1 << 20;
    let twiddles = [1, 2, 4, 8].map(|half| {
        let angles = (0..half).map(|j| -std::f32::consts::PI * j as f32 / half as f32);
        angles.map(|angle| [angle.cos(), angle.sin()]).collect::<Vec<_>>()
    });
    versus(
        random::<f32>(2 * n),
        |signal| {
            let (re, im) = signal.split_at_mut(n);
            for twiddle in &twiddles {
                let twiddle = Slice::new(twiddle.as_flattened(), [twiddle.len(), 2])?;
                fft_pass(twiddle, SliceMut::new(re, [n])?, SliceMut::new(im, [n])?)?;
            }
            Ok(())
        },
        |signal| {
            let (re, im) = signal.split_at_mut(n);
            for twiddle in &twiddles {
                let half = twiddle.len();
                for group in (0..n).step_by(2 * half) {
                    for (j, [c, s]) in twiddle.iter().enumerate() {
                        let (a, b) = (group + j, group + j + half);
                        let (tr, ti) = (c * re[b] - s * im[b], c * im[b] + s * re[b]);
                        (re[b], im[b]) = (re[a] - tr, im[a] - ti);
                        re[a] += tr;
                        im[a] += ti;
                    }
                }
            }
        },
    )
}

#[kernel]
fn row_sums(#[shape(rows, cols)] x: Slice<f32, 2>, #[shape(rows)] mut out: SliceMut<f32, 1>) {
    for i in par(rows) {
        out[[i]] = par(cols).map(|j| x[[i, j]]).sum();
    }
}

fn row_sums_case() -> Times {
    let (rows, cols) = (1_000_000, 3);
    let x = random::<f32>(rows * cols);
    versus(
        vec![0.0; rows],
        |out| row_sums(Slice::new(&x, [rows, cols])?, SliceMut::new(out, [rows])?),
        |out| {
            for (out, row) in out.iter_mut().zip(x.chunks_exact(cols)) {
                *out = row.iter().sum();
            }
        },
    )
}

#[kernel]
fn row_norms(#[shape(rows, cols)] x: Slice<f32, 2>, #[shape(rows)] mut out: SliceMut<f32, 1>) {
    for i in par(rows) {
        out[[i]] = par(cols).map(|j| x[[i, j]] * x[[i, j]]).sum().sqrt();
    }
}

fn row_norms_case() -> Times {
    let (rows, cols) = (2_000_000, 6);
    let x = random::<f32>(rows * cols);
    versus(
        vec![0.0; rows],
        |out| row_norms(Slice::new(&x, [rows, cols])?, SliceMut::new(out, [rows])?),
        |out| {
            for (out, row) in out.iter_mut().zip(x.chunks_exact(cols)) {
                *out = row.iter().map(|v| v * v).sum::<f32>().sqrt();
            }
        },
    )
}

fn short_softmax_case() -> Times {
    let (rows, cols) = (100_000, 10);
    let x = random::<f32>(rows * cols);
    versus(
        vec![0.0; rows * cols],
        |out| {
            crate::spellings::softmax::plain(
                Slice::new(&x, [rows, cols])?,
                SliceMut::new(out, [rows, cols])?,
            )
        },
        |out| {
            for (out, row) in out.chunks_exact_mut(cols).zip(x.chunks_exact(cols)) {
                let peak = row.iter().copied().fold(f32::NEG_INFINITY, f32::max);
                out.iter_mut().zip(row).for_each(|(out, v)| *out = (v - peak).exp());
                let total: f32 = out.iter().sum();
                out.iter_mut().for_each(|out| *out /= total);
            }
        },
    )
}
