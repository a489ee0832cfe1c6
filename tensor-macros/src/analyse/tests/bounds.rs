//! Which checks are removed, and which kinds are inferred.

use super::{analysed, assert_rows, gather, kernel};
use crate::ir::{Action, Expr, Function, Kind, Safety, Var};

/// The name of each check, test and operation that may still fail.
pub fn unproved(function: &Function) -> Vec<String> {
    gather(function, |statement| match &statement.action {
        Action::CheckIndex { safety: Safety::Unknown, subject, .. } => Some(subject.clone()),
        Action::Let { value: Expr::Contains { safety: Safety::Unknown, .. }, .. } => {
            Some("contains".into())
        }
        Action::Let { value: Expr::Op { op, operands, safety: Safety::Unknown, .. }, .. } => {
            op.can_fault(function.variables[operands[0]].kind).then(|| op.name().into())
        }
        _ => None,
    })
}

fn assert_unproved(rows: &[(&str, &str)], source: impl Fn(&str) -> String) {
    assert_rows(rows, |(text, expected)| {
        let left = analysed(&source(text)).map(|function| unproved(&function).join(" "));
        (left.as_deref() != Ok(expected)).then(|| format!("{text}\n{left:?}"))
    });
}

#[test]
fn ranges_and_guards_remove_checks() {
    let bodies = [
        "for i in par(1..n) { out[[i]] = x[[i - 1]]; }",
        "for i in par(n) { out[[i]] = x[[n - 1 - i]]; }",
        "for i in (0..n).rev() { out[[i]] = 0.0; }",
        "for i in (1..n).step_by(3).rev() { out[[i - 1]] = 0.0; }",
        "for i in 0..n { for j in 0..=i { out[[i - j]] = 0.0; } }",
        "for i in par(n / 2) { out[[i]] = x[[2 * i + 1]]; }",
        "for i in par(n) { out[[i]] = x[[i / 2]] + x[[i >> 1]] + x[[i & k]] + x[[k % n]]; }",
        "for i in par(n) { out[[i]] = x[[(i + 1).min(n - 1)]] + x[[i.saturating_sub(1)]]; }",
        "for i in par(n) { out[[i]] = x[[(i as isize - 2).clamp(0, n as isize - 1) as usize]]; }",
        "for i in par(n) { out[[i]] = x[[s.rem_euclid(n as isize) as usize]]; }",
        "for i in par(n) { out[[i]] = x[[if i + 1 < n { i + 1 } else { 0 }]]; }",
        "for i in par(n) { if i > 0 && i + 1 < n { out[[i]] = x[[i - 1]] + x[[i + 1]]; } }",
        "for i in par(n) { if i == 0 || i == n - 1 { continue; } out[[i]] = x[[i - 1]] + x[[i + 1]]; }",
        "for i in par(n) { let j = i as isize - 1; if j >= 0 { out[[i]] = x[[j as usize]]; } }",
        "for i in par(n) { let j = index[[i]] as usize; if j < n { out[[i]] = x[[j]]; } }",
        "for i in par(n) { out[[i]] = x.read_masked([i], 0.0); }",
        "for i in par(n).step_by(B) { for j in i..n.min(i.saturating_add(B)) { out[[j]] = 0.0; } }",
        "assert!(k < n); out[[k]] = 0.0;",
        "if n == 0 { return; } out[[n - 1]] = 0.0;",
        "let mut i = 0; while i < n { out[[i]] = 0.0; i += 1; }",
        "let mut buf = [0.0; B]; for i in 0..B { buf[i] = 1.0; }",
    ];
    assert_unproved(&bodies.map(|body| (body, "")), kernel);
}

#[test]
fn what_may_fail_keeps_its_check() {
    let rows = [
        ("for i in par(n) { out[[i]] = x[[i + 1]]; }", "x"),
        ("for i in par(n) { out[[i]] = x[[i - 1]]; }", "sub"),
        ("for i in par(n) { out[[i]] = other[[i]] + other[[i]]; }", "other"),
        ("for i in par(n) { out[[i]] = x[[i % k]]; }", "rem"),
        ("for i in par(n) { out[[i]] = x[[i.wrapping_sub(1)]]; }", "x"),
        ("for i in par(n) { out[[i]] = x[[i as i8 as usize]]; }", "x"),
        ("for i in 0..=n { out[[i]] = 0.0; }", "out"),
        ("for p in par(h * w) { grid[[p / w, p % w]] = 0.0; }", "mul"),
        ("if k < n || flag { out[[k]] = 0.0; }", "out"),
        ("if k < n { out[[k]] = 0.0; } out[[k]] = 1.0;", "out"),
        ("for i in 0..a { out[[k]] = 0.0; } out[[k]] = 1.0;", "out out"),
        ("'skip: { if flag { break 'skip; } assert!(k < n); } out[[k]] = 1.0;", "out"),
        ("let mut i = 0; if i < n { i = k; out[[i]] = 0.0; }", "out"),
        ("let mut i = 0; if i < n { loop { out[[i]] = 0.0; i = k; } }", "out"),
        ("let mut i = 0; if i < n { bump(&mut i); out[[i]] = 0.0; }", "out"),
        (
            "if (bins[[0]] as usize) < n { bins[[0]] = 9; out[[bins[[0]] as usize]] = 0.0; }",
            "bins out",
        ),
        ("let q = s / -1; let r = s as usize + 1;", "div add"),
        ("let mut i = 0; for j in (0..n).step_by(2).rev() { i = j; } out[[0]] = 0.0;", "out"),
    ];
    assert_unproved(&rows, kernel);
}

pub const CONV3X3: &str = "fn conv3x3(
    #[shape(batch, cin, h, w)] x: Slice<f32, 4>,
    #[shape(cout, cin, 3, 3)] filter: Slice<f32, 4>,
    #[shape(batch, cout, h, w)] mut out: SliceMut<f32, 4>,
) {
    for [b, o, i, j] in par([batch, cout, h, w]) {
        out[[b, o, i, j]] = par([cin, 3, 3]).map(|[c, di, dj]| {
            let at = [b as isize, c as isize, (i + di) as isize - 1, (j + dj) as isize - 1];
            x.read_masked(at, 0.0) * filter[[o, c, di, dj]]
        }).sum();
    }
}";

#[test]
fn typical_kernels_keep_no_check() {
    let axpy = "fn axpy<T: Float, const R: usize>(
        a: T, #[shape(..dims)] x: Slice<T, R>, #[shape(..dims)] mut y: SliceMut<T, R>,
    ) { for p in par(dims) { y[p] += a * x[p]; } }";
    let softmax = "fn softmax<T: Float>(
        #[shape(rows, cols)] x: Slice<T, 2>, #[shape(rows, cols)] mut out: SliceMut<T, 2>,
    ) {
        for i in par(rows) {
            let peak = par(cols).map(|j| x[[i, j]].widen()).max();
            let weight = par(cols).map(|j| (x[[i, j]].widen() - peak).exp());
            let total = weight.sum();
            for j in par(cols) { out[[i, j]] = (weight.read(j) / total).cast(); }
        }
    }";
    let nbody = "fn nbody(
        #[shape(n, 4)] body: Slice<f32, 2>, #[shape(n, 3)] mut accel: SliceMut<f32, 2>,
    ) {
        for i in par(n) {
            let mut pull = [0.0f32; 3];
            for j in 0..n {
                let d = [body[[j, 0]] - body[[i, 0]], body[[j, 1]], body[[j, 2]]];
                let r2 = d[0] * d[0] + d[1] * d[1] + d[2] * d[2] + 1e-3;
                let scale = body[[j, 3]] / (r2 * r2.sqrt());
                for axis in 0..3 { pull[axis] += d[axis] * scale; }
            }
            for axis in 0..3 { accel[[i, axis]] = pull[axis]; }
        }
    }";
    let rows = [(axpy, ""), (softmax, ""), (nbody, ""), (CONV3X3, "contains")];
    assert_unproved(&rows, str::to_owned);

    let bodies = [
        "for [i, j] in par([h, w]) { grid[[i, j]] = gelu(image[[i, j]] + 1.0) * 2.0; }",
        "if h < 3 || w < 3 { return; }
        for _ in 0..k { for [i, j] in par([1..h - 1, 1..w - 1]) {
            grid[[i, j]] = image[[i - 1, j]] + image[[i + 1, j]] + image[[i, j - 1]] + image[[i, j + 1]];
        } }",
        "for i in par(h) {
            for (j, total) in par(w).map(|j| image[[i, j]]).scan(0.0, |p, q| p + q) {
                grid[[i, j]] = total;
            }
        }",
        "for [i, j] in par([h, w]) {
            let re = -2.0 + 3.0 * j as f32 / w as f32;
            let (mut p, mut q, mut count) = (0.0, 0.0, 0);
            while count < 9u32 && p * p + q * q <= 4.0 {
                (p, q) = (p * p - q * q + re, 2.0 * p * q);
                count += 1;
            }
            grid[[i, j]] = count as f32;
        }",
    ];
    assert_unproved(&bodies.map(|body| (body, "")), kernel);
}

#[test]
fn kinds_flow_through_tuples_arrays_and_assignments() {
    let function = analysed(&kernel(
        "let mut pair = (Z, [Z; 2]);
         pair.0 = k;
         pair.1[0] = x[[0]];
         let (position, [real, _]) = pair;
         let narrow = Z + index[[0]];
         let offset = -Z * s;
         let anything = Z + Z;",
    ))
    .unwrap();
    let kind = |name: &str| {
        let all = (0..function.variables.next().0).map(|var| &function.variables[Var(var)]);
        all.filter(|it| it.name.as_deref() == Some(name)).map(|it| it.kind).next()
    };
    assert_eq!(
        ["position", "real", "narrow", "offset", "anything"].map(kind),
        [Kind::Usize, Kind::Float, Kind::Wrapping, Kind::Isize, Kind::Unknown].map(Some)
    );
}
