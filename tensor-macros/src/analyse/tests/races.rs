//! What the race proof accepts, checks and refuses.

use super::{analysed, assert_rows, gather, kernel};
use crate::ir::{Action, Problem};

#[derive(Debug, PartialEq)]
enum Verdict {
    Accepted,
    Checked(Vec<String>),
    Refused(Vec<String>),
}

fn verdict(source: &str) -> Verdict {
    let function = match analysed(source) {
        Ok(function) => function,
        Err(errors) => return Verdict::Refused(errors),
    };
    let checks = gather(&function, |statement| match &statement.action {
        Action::Fail { problem: Problem::Race, message } => Some(message.clone()),
        _ => None,
    });
    if checks.is_empty() { Verdict::Accepted } else { Verdict::Checked(checks) }
}

fn assert_verdicts(bodies: &[&str], is_right: impl Fn(&Verdict) -> bool) {
    assert_rows(bodies, |body| {
        let verdict = verdict(&kernel(body));
        (!is_right(&verdict)).then(|| format!("{body}\n{verdict:?}"))
    });
}

#[test]
fn separate_indices_are_accepted() {
    let bodies = [
        "for i in par(n) { out[[i]] += x[[i]]; }",
        "for i in par(n) { out[[n - 1 - i]] = x[[i]]; }",
        "for i in par(a) { out[[2 * i + 1]] = out[[2 * i]]; }",
        "for i in par(h) { grid[[i, index[[i]] as usize]] += 1.0; }",
        "for i in par(a) { for j in 0..B { out[[i * B + j]] = 0.0; } }",
        "for i in par(a) { for j in 0..b { out[[i * b + j]] = 0.0; } }",
        "for i in par(a) { for j in (0..b).rev() { out[[i * b + j]] = 0.0; } }",
        "for i in par(a) { for j in 0..=b { out[[i * (b + 1) + j]] = 0.0; } }",
        "for i in par(a) { for j in 0..b { out[[j * a + i]] = 0.0; }
                           for j in 0..k { out[[j * a + i]] += 1.0; } }",
        "for i in par(a) { for j in (i..n).step_by(a) { out[[j]] = 0.0; } }",
        "for i in par(n).step_by(B) { for j in 0..B { out[[i + j]] = 0.0; } }",
        "for i in par(n).step_by(B) { for j in i..(i + B).min(n) { out[[j]] = 0.0; } }",
        "for i in par(n).step_by(4) { out.store::<4>([i], out.load::<4>([i])); }",
        "for [i, j, c] in par([a, b, k]) { out[[(i * b + j) * k + c]] = 0.0; }",
        "for [i, j] in par([h, w]) { grid[[i, index[[i]] as usize + j]] = 0.0; }",
        "for p in par(h * w) { grid[[p / w, p % w]] = 0.0; }",
        "for i in par(n) { out[[(i + k) % n]] = x[[i]]; }",
        "for i in par(n) { if i % 2 == 0 { out[[i / 2]] = 0.0; } }",
        "for i in par(n) { if i == 0 { out[[0]] = 1.0; } }",
        "for i in par(n / 2) { (out[[i]], out[[n - 1 - i]]) = (out[[n - 1 - i]], out[[i]]); }",
        "for [i, j] in par([h, h]) { if j < i { grid[[i, j]] = grid[[j, i]]; } }",
        "for i in par(n) { out.write_checked([i as isize - 1], 0.0); }",
        "for i in par(n) { if flag { out[[i]] = 0.0; } else { out[[i + 1]] = 0.0; } }",
        "if a > 0 { for i in par(n) { out[[a * i]] = 0.0; } }",
        "for i in par(h) { for j in par(w) { grid[[i, j]] = 0.0; } grid[[i, 0]] = 1.0; }",
        "let mut t = grid.transpose(0, 1).unwrap(); for [i, j] in par([w, h]) { t[[i, j]] = 0.0; }",
        "let mut t = out.reshape([a, b]).unwrap(); for [i, j] in par([a, b]) { t[[i, j]] = 0.0; }",
        "let mut t = grid.reshape([a]).unwrap(); for i in par(a) { t[[i]] = 0.0; }",
        "let mut t = out.flip(0).unwrap(); for i in par(n) { t[[i]] = 0.0; }",
        "for i in par(h) { fill(grid.at_mut(i), &x); }",
        "for i in par(a) { fill(out.narrow(0, i * b..(i + 1) * b).unwrap()); }",
        "let mut pairs = [(0, 0); 8]; for i in par(7) { pairs[i].0 = pairs[i + 1].1; }",
        "let mut buf = [0.0; 8]; for i in par(8) { bump(&mut buf[i]); }",
        "for i in par(h) { let t = par(1..w).step_by(2).map(|j| image[[i, j]]).collect(); }",
        "for i in par(n) { out[[i ^ k]] = 0.0; }",
        "for i in unsafe { par_unchecked(n) } { out[[index[[i]] as usize]] = 0.0; }",
    ];
    assert_verdicts(&bodies, |verdict| *verdict == Verdict::Accepted);
}

#[test]
fn atomics_that_commute_are_accepted() {
    let bodies = [
        "for i in par(n) { bins.atomic_add([index[[i]] as usize], 1); }",
        "for i in par(n) { bins.atomic_add([0], 1); bins.fetch_add([k], 1); }",
        "for i in par(n) { bins.atomic_min([0], 1); bins.atomic_max([1], 1); }",
        "for i in par(h) {
            for j in par(w) { grid[[i, j]] = 0.0; }
            for j in par(n) { grid.atomic_add([i, index[[j]] as usize], 1.0); }
        }",
    ];
    assert_verdicts(&bodies, |verdict| *verdict == Verdict::Accepted);
}

#[test]
fn classic_algorithms_need_no_check() {
    let bodies = [
        // Cholesky.
        "for c in 0..h {
            grid[[c, c]] = grid[[c, c]].sqrt();
            for i in par(c + 1..h) { grid[[i, c]] /= grid[[c, c]]; }
            for i in par(c + 1..h) {
                for j in c + 1..=i { grid[[i, j]] -= grid[[i, c]] * grid[[j, c]]; }
            }
        }",
        "for c in 0..h { for i in par(c + 1..h) {
            grid[[i, c]] -= par(c).map(|p| grid[[i, p]] * grid[[c, p]]).sum();
        } }",
        // Floyd-Warshall.
        "for c in 0..h { for [i, j] in par([h, h]) { if i != c && j != c {
            grid[[i, j]] = grid[[i, j]].min(grid[[i, c]] + grid[[c, j]]);
        } } }",
        "for c in 0..h { for i in par(h) { if i == c { continue; } for j in par(h) { if j != c {
            grid[[i, j]] = grid[[i, j]].min(grid[[i, c]] + grid[[c, j]]);
        } } } }",
        // The butterflies of an FFT or a bitonic sort.
        "let mut half = 1;
        while half < n {
            for [g, j] in par([n / (2 * half), half]) {
                let low = g * 2 * half + j;
                let (p, q) = (out[[low]], out[[low + half]]);
                out[[low]] = p + q;
                out[[low + half]] = p - q;
            }
            half *= 2;
        }",
        "for stage in 0..k { let half = 1 << stage; for t in par(n / 2) {
            let low = t / half * 2 * half + t % half;
            if out[[low]] > out[[low + half]] {
                (out[[low]], out[[low + half]]) = (out[[low + half]], out[[low]]);
            }
        } }",
        // Stream compaction.
        "for (i, kept) in par(n).map(|i| (x[[i]] > 0.0) as usize).scan(0, |p, q| p + q) {
            if x[[i]] > 0.0 { out.scatter([kept - 1], x[[i]]); }
            if i == n - 1 { bins[[0]] = kept as u32; }
        }",
        "for (i, total) in par(n).map(|i| out[[i]]).scan(0.0, |p, q| p + q) { out[[i]] = total; }",
        // Tiles.
        "for [i, j] in par([h, w]).step_by([B, C]) { for r in 0..B { for c in 0..C {
            if i + r < h && j + c < w { grid[[i + r, j + c]] += 1.0; }
        } } }",
        // A tree reduction.
        "for i in par(h) {
            let mut buf = [0.0; 64];
            for t in par(64) { buf[t] = image[[i, t]]; }
            let mut half = 32;
            while half > 0 { for t in par(half) { buf[t] += buf[t + half]; } half /= 2; }
            out[[i]] = buf[0];
        }",
    ];
    assert_verdicts(&bodies, |verdict| *verdict == Verdict::Accepted);
}

/// Replaces `STENCIL` and `SWAP` in each body by what they stand for.
fn assert_sweeps(bodies: &[&str], is_right: impl Fn(&Verdict) -> bool) {
    let stencil = "grid[[i, j]] += grid[[i - 1, j]] + grid[[i + 1, j]] + grid[[i, j - 1]] + grid[[i, j + 1]];";
    let swap = "if out[[i]] > out[[j]] { (out[[i]], out[[j]]) = (out[[j]], out[[i]]); }";
    let bodies: Vec<_> =
        bodies.iter().map(|it| it.replace("STENCIL", stencil).replace("SWAP", swap)).collect();
    assert_verdicts(&bodies.iter().map(String::as_str).collect::<Vec<_>>(), is_right);
}

fn is_refused(verdict: &Verdict) -> bool {
    matches!(verdict, Verdict::Refused(errors) if errors[0].starts_with("data race"))
}

/// Runs `body` at each inner cell, for the colours `c`.
fn at_inner_cells(body: &str) -> String {
    format!("for c in 0..2 {{ for [i, j] in par([1..h - 1, 1..w - 1]) {{ {body} }} }}")
}

#[test]
fn a_cell_may_read_its_neighbours_of_other_colours() {
    let bodies = [
        "if (i + j) % 2 == 0 { STENCIL }",
        "if (i + j) % 2 == 1 { STENCIL }",
        "if (i + j) % 2 != 0 { STENCIL }",
        "if (i + j) % 2 != 1 { STENCIL }",
        "if (i + j) % 2 == k { STENCIL }",
        "if (i + j) % 2 == c { STENCIL }",
        "if (i + j) % 2 != c { STENCIL }",
        "if (i + j) % 2 == k % 2 { STENCIL }",
        "if (i + j) % 2 == flag as usize { STENCIL }",
        "if (i + j + k) % 2 == 0 { STENCIL }",
        "if (i + j) & 1 == k { STENCIL }",
        "if (i + j + k) & 1 != 0 { STENCIL }",
        "if (i ^ j) & 1 == k { STENCIL }",
        "if (i ^ j ^ k) & 1 == 1 { STENCIL }",
        "if (i & 1) ^ (j & 1) == k { STENCIL }",
        "if i % 2 == j % 2 { STENCIL }",
        "if i % 2 != j % 2 { STENCIL }",
        "if (i + j) % 2 != k { continue; } STENCIL",
        "if (i + j + k).is_multiple_of(2) { STENCIL }",
        "if !(i + j).is_multiple_of(2) { STENCIL }",
        "if (i + j) % 2 == k && image[[i, j]] > 0.0 { STENCIL }",
        "if (i as isize - j as isize).rem_euclid(2) == s { STENCIL }",
        "if (i + j) % 3 == k { STENCIL grid[[i, j]] += grid[[i + 2, j]]; }",
        "if i % 2 == a && j % 2 == b { STENCIL grid[[i, j]] += grid[[i - 1, j + 1]]; }",
        "if (i + j) % 2 == k { out[[i * w + j]] = out[[i * w + j - 1]] + out[[(i + 1) * w + j]]; }",
        "if (i + j) % 2 == k { grid[[i, j]] = grid.read_masked([i as isize - 1, j as isize], 0.0); }",
    ]
    .map(at_inner_cells);
    assert_sweeps(&bodies.each_ref().map(String::as_str), |it| *it == Verdict::Accepted);
    let bodies = [
        "for i in par(1..n - 1) { if i % 2 == k { out[[i]] = out[[i - 1]] + out[[i + 1]]; } }",
        "for i in par(1..h - 1) { for j in par(1..w - 1) { if (i + j) % 2 == k { STENCIL } } }",
        "for i in par(1..h - 1) { for j in 1..w - 1 { if (i + j) % 2 == k { STENCIL } } }",
        "for [i, t] in par([1..h - 1, 1..w / 2]) { let j = 2 * t + (i + k) % 2; STENCIL }",
        "for [i, t] in par([1..h - 1, 1..w / 2]) { let j = 2 * t + ((i ^ k) & 1); STENCIL }",
        "for i in par(1..h - 1) { for j in par(1 + (i + k) % 2..w - 1).step_by(2) { STENCIL } }",
        "for i in par(1..h - 1) { for j in (1 + (i + k) % 2..w - 1).step_by(2) { STENCIL } }",
        "for i in par(1..h - 1) {
            let first = if (i + k) % 2 == 0 { 1 } else { 2 };
            for j in par(first..w - 1).step_by(2) { STENCIL }
        }",
        "for i in par(1..h - 1) { for j in par(2 - (i + k) % 2..w - 1).step_by(2) { STENCIL } }",
        "assert!(h % 2 == 0 && w % 2 == 0);
        for [i, j] in par([h, w]) { if (i + j) % 2 == k {
            grid[[i, j]] = grid[[(i + 1) % h, j]] + grid[[i, (j + w - 1) % w]];
        } }",
        "assert!(n % 2 == 0);
        for i in par(n) { if i % 2 == k { out[[i]] = out[[(i + 1) % n]] + out[[(i + n - 1) % n]]; } }",
        // Odd-even transposition sort.
        "for c in 0..n { for i in par(n - 1) { if i % 2 == c % 2 { let j = i + 1; SWAP } } }",
        "for c in 0..n { for i in par(c % 2..n - 1).step_by(2) { let j = i + 1; SWAP } }",
        "for c in 0..n { for t in par(n / 2) { let i = 2 * t + c % 2; let j = i + 1; if j < n { SWAP } } }",
    ];
    assert_sweeps(&bodies, |it| *it == Verdict::Accepted);
    let cube = "fn kernel(colour: usize, #[shape(d, h, w)] mut u: SliceMut<f32, 3>) {
        for [i, j, k] in par([1..d - 1, 1..h - 1, 1..w - 1]) { if (i + j + k) % 2 == colour {
            u[[i, j, k]] = u[[i - 1, j, k]] + u[[i + 1, j, k]] + u[[i, j - 1, k]]
                + u[[i, j + 1, k]] + u[[i, j, k - 1]] + u[[i, j, k + 1]];
        } }
    }";
    assert_eq!(verdict(cube), Verdict::Accepted);
}

#[test]
fn a_neighbour_that_may_have_the_same_colour_is_refused() {
    let bodies = [
        "if (i + j) % 2 == c { STENCIL grid[[i, j]] += grid[[i - 1, j + 1]]; }",
        "if (i + j) % 2 == c { grid[[i, j]] = grid[[i + 2, j]]; }",
        "if (i + j) % 2 == index[[i]] as usize { STENCIL }",
        "if (i + j) % 2 == i % 2 { STENCIL }",
        "if (i + j) % 2 != k { STENCIL }",
        "if (i + j) % 2 <= c { STENCIL }",
        "if (i + j) % 3 != 0 { STENCIL }",
        "if (i + j) % k == 0 { STENCIL }",
        "if (i + j).is_multiple_of(k) { STENCIL }",
        "if (i + j) & 2 == 0 { STENCIL }",
        "if (i | j) & 1 == c { STENCIL }",
        "if (i + 2 * j) % 2 == c { STENCIL }",
        "if (i + j) % 2 == c || flag { STENCIL }",
        "if (i + j) % 2 == c { STENCIL } else { STENCIL }",
        "for c in 0..2 { if (i + j) % 2 == c { STENCIL } }",
    ]
    .map(at_inner_cells);
    assert_sweeps(&bodies.each_ref().map(String::as_str), is_refused);
    let bodies = [
        "for i in par(n) { if i % 2 == k { out[[i]] = out[[(i + 1) % n]]; } }",
        "for [i, j] in par([h, w]) { if (i + j) % 2 == k { grid[[i, j]] = grid[[(i + 1) % h, j]]; } }",
        "for [i, t] in par([1..h - 1, 1..w / 2]) { let j = 2 * t + k % 2; STENCIL }",
        "for i in par(1..h - 1) { for j in par(1 + (2 * i + k) % 2..w - 1).step_by(2) { STENCIL } }",
        "for i in par(1..h - 1) {
            let first = if (i + k) % 2 == 0 { 1 } else { 2 };
            for j in par(first..w - 1).step_by(2) { grid[[i, j]] = grid[[i - 1, j - 1]]; }
        }",
        "for i in par(1..h - 1) { for j in (1 + (i + k) % 2..w - 1).step_by(2) {
            grid[[i, j]] = grid[[i - 1, j + 1]];
        } }",
        "for i in par(1..h - 1) { for j in par(1 + (i + k) % 2..w - 1).step_by(2) {
            grid[[i, j]] = grid[[i, j + 2]];
        } }",
        "for i in par(1..h - 1) { for j in par(1 + (i + k) % 2..w - 1).step_by(2) {
            grid[[i, j]] = grid[[i + 1, j + 1]];
        } }",
        "for i in par(1..h - 1) { for j in par(1 + (i + k) % 2..w - 1).step_by(2) {
            grid[[i, j]] = grid[[i + 2, j]];
        } }",
        "for [i, t] in par([1..h - 1, 1..w / 2]) {
            let j = 2 * t + (i + k) % 2;
            grid[[i, j]] = grid[[i - 1, j + 1]];
        }",
        "for [i, t] in par([1..h - 1, 1..w / 2]) {
            let j = 2 * t + (i + k) % 2;
            grid[[i, j]] = grid[[i - 2, j]];
        }",
        "for i in par(n - 2) { if i % 2 == k { let j = i + 2; SWAP } }",
    ];
    assert_sweeps(&bodies, is_refused);
}

#[test]
fn one_of_two_partners_by_xor_may_use_both_elements() {
    let bodies = [
        "for i in par(n) { let j = i ^ k; if i < j { SWAP } }",
        "for i in par(n) { let j = k ^ i; if j > i { SWAP } }",
        "for i in par(n) { let j = i ^ 1; if j < i { SWAP } }",
        "for i in par(n) { let j = i ^ k; if i <= j { SWAP } }",
        "for i in par(n) { if i < i ^ k { let j = k ^ i; SWAP } }",
        "for i in par(n) { let j = i ^ k; if j <= i { continue; } SWAP }",
        "for i in par(n) { let j = i ^ k; if i < j && j < n { SWAP } }",
        "for i in par(n) { let j = i ^ k; if i & k == 0 { SWAP } }",
        "for i in par(n) { if i < i ^ k && i ^ k < n { out[[i ^ k]] += out[[i]]; out[[i]] = 0.0; } }",
        "for c in 0..k { for i in par(n) { let j = i ^ (1 << c); if i < j { SWAP } } }",
        "for [r, i] in par([h, w]) {
            let j = i ^ index[[r]] as usize;
            if i < j { (grid[[r, i]], grid[[r, j]]) = (grid[[r, j]], grid[[r, i]]); }
        }",
        "let mut size = 2;
        while size <= n {
            let mut bit = size / 2;
            while bit > 0 {
                for i in par(n) {
                    let j = i ^ bit;
                    if j > i && (out[[i]] > out[[j]]) == (i & size == 0) {
                        (out[[i]], out[[j]]) = (out[[j]], out[[i]]);
                    }
                }
                bit /= 2;
            }
            size *= 2;
        }",
    ];
    assert_sweeps(&bodies, |it| *it == Verdict::Accepted);
    let bodies = [
        "for i in par(n) { let j = i ^ k; SWAP }",
        "for i in par(n) { let j = i ^ 1; SWAP }",
        "for i in par(n) { out[[i]] = out[[i ^ k]]; }",
        "for i in par(n) { let j = i ^ k; if i != j { SWAP } }",
        "for i in par(n) { let j = i ^ k; if j < n { SWAP } }",
        "for i in par(n) { let j = i ^ k; if i < j + 2 { SWAP } }",
        "for i in par(n) { let j = i ^ k; if i & a == 0 { SWAP } }",
        "for i in par(n) { let j = i ^ index[[i]] as usize; if i < j { SWAP } }",
        "for i in par(n) { let j = i ^ (i + 1); if i < j { SWAP } }",
        "for i in par(n) { for c in 0..k { let j = i ^ (1 << c); if i < j { SWAP } } }",
        "for i in par(n) { let j = i ^ a; if i < i ^ b { SWAP } }",
        "for i in par(n) { let j = i | k; if i < j { SWAP } }",
    ];
    assert_sweeps(&bodies, is_refused);
}

#[test]
fn what_depends_on_run_time_values_is_checked() {
    let bodies = [
        "for i in par(n) { out[[a * i]] = 0.0; }",
        "for i in par(n) { out[[i * index[[0]] as usize]] = 0.0; }",
        "for i in par(n) { out[[i * (a / b)]] = 0.0; }",
        "for t in par(a) { out[[t]] += out[[t + k]]; }",
        "for [i, j] in par([a, b]) { out[[i * k + j]] = 0.0; }",
        "for i in par(a) { for j in 0..C { out[[i * B + j]] = 0.0; } }",
        "for i in par(n).step_by(B) { out.store::<4>([i], [0.0; 4]); }",
        "for i in par(a..b) { for j in 0..w { grid[[i, j]] -= grid[[k, j]]; } }",
        "for i in par(n) { out[[i % k]] = 0.0; }",
        "for i in par(a) { for j in i..b { out[[i * k + j]] = 0.0; } }",
        "for i in par(a) { for j in (i % 2..b).step_by(2) { out[[i * 8 + j]] = 0.0; } }",
        "for [i, j] in par([a, b]) { if (i + j) % 2 == 0 { out[[i * k + j]] = out[[i * k + k + j]]; } }",
    ];
    assert_verdicts(&bodies, |verdict| matches!(verdict, Verdict::Checked(_)));
}

#[test]
fn each_race_gets_one_error() {
    let bodies = [
        "for i in par(1..n) { out[[i]] += out[[i - 1]]; }",
        "for i in par(n) { out[[i]] = out[[i + 4]]; }",
        "for i in par(n).step_by(2) { out[[i]] = out[[i + 4]]; }",
        "for i in par(n) { out[[a * i]] = out[[a * i + a]]; }",
        "for i in par(n) { out[[0]] = 0.0; }",
        "for i in par(n) { out[[k]] += 1.0; }",
        "for i in par(n) { out[[i]] = out[[0]]; }",
        "for i in par(n) { out[[i]] = out[[n - 1 - i]]; }",
        "for i in par(n) { out[[i]] /= par(n).map(|j| out[[j]]).sum(); }",
        "for i in par(n) { out[[index[[i]] as usize]] = 0.0; }",
        "for i in par(n) { out[[i]] = out[[index[[i]] as usize]]; }",
        "for i in par(n) { out[[i * a + index[[i]] as usize]] = 0.0; }",
        "for i in par(n) { out[[i + bins[[0]] as usize]] = 0.0; bins.fetch_add([1], 1); }",
        "for i in par(n) { out[[i | k]] = 0.0; }",
        "for i in par(n) { out[[i / 2]] = 0.0; }",
        "for i in par(n) { out[[i as u8 as usize]] = 0.0; }",
        "for i in par(n) { out[[i.wrapping_mul(1 << 63)]] = 0.0; }",
        "for i in par(n) { let mut j = i; j += 1; out[[j]] = 0.0; }",
        "for i in par(n) { for j in 0..w { out[[i + j]] = 0.0; } }",
        "for i in par(n) { for j in 0..B + 1 { out[[i * B + j]] = 0.0; } }",
        "for i in par(n).step_by(2) { out.store::<4>([i], [0.0; 4]); }",
        "for [i, j] in par([h, w]) { out[[i]] = 0.0; }",
        "for [i, j] in par([h, w]) { out[[i + j]] = 0.0; }",
        "for [i, j] in par([h, h]) { grid[[i, j]] = grid[[j, i]]; }",
        "for i in par(h) { for j in par(w) { out[[j]] = 0.0; } }",
        "for i in par(h) { for j in par(w) { out[[0]] = 0.0; } }",
        "for i in par(h) { for j in unsafe { par_unchecked(w) } { out[[j]] = 0.0; } }",
        "for c in 0..h { for [i, j] in par([h, h]) { if i != c { grid[[i, j]] = grid[[i, c]]; } } }",
        "let mut buf = [0; 8]; for i in par(8) { let all = buf; buf[i] = all[0]; }",
        "let mut buf = [0; 8]; for i in par(8) { clear(&mut buf); }",
        "let mut total = 0; for i in unsafe { par_unchecked(n) } { total += i; }",
        "for (i, t) in par(a).map(|i| out[[i + 1]]).scan(0.0, |p, q| p + q) { out[[i]] = t; }",
        "for (i, t) in par(n).map(|i| x[[i]]).scan(0.0, |p, q| p + out[[0]]) { out[[i]] = t; }",
        "for i in par(n) { bins.atomic_add([i], 1); let seen = bins[[i]]; }",
        "for i in par(n) { bins.atomic_min([k], 1); bins.atomic_max([k], 1); }",
        "for i in par(n) { bins.scatter([0], 1); bins.atomic_add([0], 1); }",
        "for i in par(n) { out[[i]] = apply(|j| out[[j]]); }",
        "copy(out.reborrow(), par(n).map(|i| out[[n - 1 - i]]));",
        "let mut buf = [0; 8]; fill(&mut buf, |i| buf[i]);",
    ];
    assert_verdicts(&bodies, |it| matches!(it, Verdict::Refused(errors) if errors.len() == 1));
}

#[test]
fn a_whole_point_must_be_the_loops_own() {
    let with = |body| {
        verdict(&format!(
            "fn kernel<const R: usize>(q: [usize; R], #[shape(..dims)] mut y: SliceMut<f32, R>) {{
                for p in par(dims) {{ {body} }}
            }}"
        ))
    };
    assert_eq!(with("y[p] += 1.0;"), Verdict::Accepted);
    for body in ["y[q] = 1.0;", "y[p] = y[q];", "let mut r = p; r[0] = 0; y[r] = 1.0;"] {
        assert!(matches!(with(body), Verdict::Refused(_)), "{body}");
    }
}

#[test]
fn a_helper_is_proved_by_itself() {
    let with = |body| {
        verdict(&format!(
            "fn helper(from: Slice<f32, 1>, #[shape(n)] to: &mut SliceMut<f32, 1>, sum: &mut f32) {{
                for i in par(n) {{ {body} }}
            }}"
        ))
    };
    assert_eq!(with("to[[i]] = from[[i + 1]];"), Verdict::Accepted);
    for body in ["to[[i]] = to[[i + 1]];", "*sum += from[[i]];"] {
        assert!(matches!(with(body), Verdict::Refused(_)), "{body}");
    }
}

#[test]
fn messages_show_both_accesses_and_the_ways_out() {
    let refused = |message: &str| Verdict::Refused(vec![message.into()]);
    let rows = [
        (
            "for i in par(1..n) { out[[i]] += out[[i - 1]]; }",
            refused(
                "data race: one iteration writes `out[[i]]` and another reads `out[[i - 1]]`, \
                 which may be the same element; write to a second buffer, or use an atomic such \
                 as `atomic_add` or a reduction such as `par(n).map(|i| ..).sum()`; if they never \
                 meet, say so with `unsafe { par_unchecked(..) }`",
            ),
        ),
        (
            "let mut total = 0.0; for i in par(n) { total += x[[i]]; }",
            refused(
                "data race: each iteration assigns `total`, which comes from outside the loop; \
                 compute it with a reduction such as `par(n).map(|i| ..).sum()`, or declare it \
                 inside the loop",
            ),
        ),
        (
            "for i in par(n) { fill(&mut out); }",
            refused(
                "data race: one iteration lets a helper write all of `&mut out` and another does \
                 too, which may be the same element; pass only this iteration's part, as in \
                 `out.at_mut(i)`, or make any atomic updates in the kernel itself; \
                 if they never meet, say so with `unsafe { par_unchecked(..) }`",
            ),
        ),
        (
            "for i in par(n) { bins.atomic_add([0], bins[[i]]); }",
            refused(
                "data race: this loop calls `bins.atomic_add([0], bins[[i]])` and reads \
                 `bins[[i]]`, which may be the same element; an element that is updated \
                 atomically admits only that operation, so move one of them to a loop of its own \
                 or to a second buffer; if they never meet, say so with \
                 `unsafe { par_unchecked(..) }`",
            ),
        ),
        (
            "fill(&mut out, |i| out[[i]]);",
            refused(
                "this call lets the helper write `out`, so no other argument may use it; read \
                 what is needed before the call, or write to a second buffer",
            ),
        ),
        (
            "for t in par(a) { out[[t]] += out[[t + k]]; }",
            Verdict::Checked(vec![
                "data race: one iteration writes `out[[t]]` and another reads `out[[t + k]]`, \
                 which with these values may be the same element"
                    .into(),
            ]),
        ),
    ];
    assert_rows(&rows, |(body, expected)| {
        let verdict = verdict(&kernel(body));
        (verdict != *expected).then(|| format!("{body}\n{verdict:?}"))
    });
}
