//! Pins what is known of an output. A false "filled" would show memory that nothing has written.

use super::checked;
use crate::analyse::coverage::coverage;
use crate::ir::MemoryId;

const MATRIX: &str =
    "fn k(#[shape(m, n)] mut y: SliceMut<f32, 2>, #[shape(m, n)] x: Slice<f32, 2>, c: usize)";

fn assert_found(head: &str, expected: &str, bodies: &[&str]) {
    for body in bodies {
        let found = coverage(&checked(&format!("{head} {{ {body} }}")));
        let sets = [("filled", found.filled), ("read", found.read), ("lent", found.lent)];
        let names: Vec<_> =
            sets.iter().filter(|it| it.1.contains(&MemoryId(0))).map(|it| it.0).collect();
        assert_eq!(names.join(" "), expected, "{body}");
    }
}

#[test]
fn loops_over_every_axis_fill() {
    let bodies = [
        "for p in par([m, n]) { y[p] = x[p]; }",
        "for p in par(y.shape()) { y[p] = x[p]; }",
        "for [j, i] in par([n, m]) { y[[i, j]] = 1.0; }",
        "for i in par(m) { let mut row = y.at_mut(i); for j in 0..n { row[[j]] = 1.0; } }",
        "for p in par([m, n]) { if x[p] > 0.0 { y[p] = 1.0; } else { y[p] = 0.0; } }",
        "for p in par([m, n]) { y[p] = 1.0; if x[p] > 0.0 { continue; } y[p] += 1.0; }",
        "for i in par(m) { for j in par(n) { y[[i, j]] = 1.0; } for j in par(n) { y[[i, j]] *= 2.0; } }",
        "for i in par(m) { for (j, sum) in par(n).map(|j| x[[i, j]]).scan(0.0, |a, b| a + b) { y[[i, j]] = sum; } }",
        "y.fill(0.0).unwrap(); for p in par([m, n]) { y.atomic_add([0, c], x[p]); }",
    ];
    assert_found(MATRIX, "filled", &bodies);
}

#[test]
fn so_do_loops_over_a_batch_or_a_whole_shape() {
    let rows = "for b in par(batch) { let mut row = y.last_axes_mut::<1>(b); for j in par(n) { row[[j]] = 1.0; } }";
    for head in [
        "fn k<const R: usize>(#[shape(..batch, n)] mut y: SliceMut<f32, R>, c: usize)",
        "fn k(#[shape(..batch, n)] mut y: SliceMut<f32, 3>, c: usize)",
    ] {
        assert_found(head, "filled", &[rows]);
        assert_found(head, "", &[&rows.replace("par(n)", "par(c)")]);
    }
    let head = "fn k<const R: usize>(#[shape(..dims)] mut y: SliceMut<f32, R>, x: Slice<f32, R>)";
    assert_found(head, "filled", &["for p in par(dims) { y[p] = 1.0; }"]);
    assert_found(head, "", &["for p in par(x.shape()) { y[p] = 1.0; }"]);
}

#[test]
fn a_loop_that_may_skip_an_element_does_not() {
    let bodies = [
        "for p in par([m, c]) { y[p] = 1.0; }",
        "for p in par([n, m]) { y[p] = 1.0; }",
        "for p in par([1..m, 0..n]) { y[p] = 1.0; }",
        "for p in par([m, n]).step_by([1, 2]) { y[p] = 1.0; }",
        "for i in par(m) { y[[i, i]] = 1.0; }",
        "for i in par(m) { y[[i, 0]] = 1.0; }",
        "for p in par([m, n]) { if x[p] > 0.0 { y[p] = 1.0; } }",
        "for p in par([m, n]) { if x[p] > 0.0 { continue; } y[p] = 1.0; }",
        "for i in par(m) { for j in 0..n { y[[i, j]] = 1.0; if j == c { break; } } }",
        "for i in par(m) { for j in 0..n { let mut k = j; k /= 2; y[[i, k]] = 1.0; } }",
        "if c == 0 { return; } for p in par([m, n]) { y[p] = 1.0; }",
        "for _ in 0..c { for p in par([m, n]) { y[p] = 1.0; } }",
        "let mut n = n; n /= 2; for p in par([m, n]) { y[p] = 1.0; }",
        "for p in par([m, n]) { y.scatter([0, c], x[p]); }",
    ];
    assert_found(MATRIX, "", &bodies);
}

#[test]
fn an_update_reads_what_was_there() {
    assert_found(MATRIX, "filled read", &["for p in par([m, n]) { y[p] += x[p]; }"]);
    assert_found(MATRIX, "read", &["for p in par([m, n]) { y.atomic_add([0, c], x[p]); }"]);
    let ahead = "for i in par(m) { for j in 0..n { y[[i, j]] = 1.0; y[[i, j]] = y[[i, c]]; } }";
    assert_found(MATRIX, "filled read", &[ahead]);
    assert_found(MATRIX, "lent", &["for i in par(m) { helper(y.at_mut(i)); }"]);
}
