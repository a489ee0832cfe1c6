//! Pins how the CPU form of small kernels is scheduled. `UPDATE_EXPECT=1` accepts a change.

use std::collections::BTreeSet;

use expect_test::{Expect, expect};

use super::checked;
use crate::ir::outline;

fn assert_schedule(kernel: &str, expected: Expect) {
    let function = crate::pipeline::cpu(&checked(kernel));
    let applied = function.optimisations.iter().map(|(name, _)| format!("with {name}\n"));
    let applied: BTreeSet<_> = applied.collect();
    expected.assert_eq(&(outline(&function) + &String::from_iter(applied)));
}

#[test]
fn an_elementwise_loop_takes_threads_and_lanes() {
    assert_schedule(
        "fn k(a: f32, #[shape(n)] x: Slice<f32, 1>, #[shape(n)] mut y: SliceMut<f32, 1>) {
            for i in par(n) { y[[i]] += a * x[[i]]; }
        }",
        expect![[r#"
            threads over 1 axes, relaying x, relaying y
              version by length, packed x y
                lanes x2 i
              else
                for i
            with ShortLoops
        "#]],
    );
}

#[test]
fn a_long_sum_is_kept_in_blocks() {
    assert_schedule(
        "fn k(#[shape(n)] x: Slice<f32, 1>) -> f32 {
            par(n).map(|i| x[[i]]).sum()
        }",
        expect![[r#"
            threads over 1 axes
              version by length, packed x
                for
                  folding lanes x4 i
              else
                for
                  for i
            with ShortLoops
        "#]],
    );
}

#[test]
fn row_sums_fold_along_the_rows() {
    assert_schedule(
        "fn k(#[shape(m, n)] x: Slice<f32, 2>, #[shape(m)] mut out: SliceMut<f32, 1>) {
            for i in par(m) { out[[i]] = par(n).map(|j| x[[i, j]]).sum(); }
        }",
        expect![[r#"
            version by length
              threads over 1 axes
                version, packed x out
                  if
                    for
                      for
                        threads over 1 axes
                          for
                            for
                              lanes x4 i
                                for j
                        lanes x4 i
                          for
                else
                  for i
                    for
                      for j
            else
              for
                threads over 2 axes, relaying x
                  version by length, packed x out
                    if
                      for
                        for i
                          for j
                  else
                    if
                      for
                        for i
                          block
                            version by length, packed x
                              for
                                folding lanes x4 j
                            else
                              for
                                for j
                            if
                              for
            with DividedLines
            with ShortLoops
            with SwappedAxes
            with SweptRows
        "#]],
    );
}

#[test]
fn column_sums_sweep_the_rows() {
    assert_schedule(
        "fn k(#[shape(m, n)] x: Slice<f32, 2>, #[shape(n)] mut out: SliceMut<f32, 1>) {
            for j in par(n) { out[[j]] = par(m).map(|i| x[[i, j]]).sum(); }
        }",
        expect![[r#"
            threads over 1 axes
              version, packed x out
                if
                  for
                    for
                      threads over 1 axes
                        for
                          for
                            lanes x4 j
                              for i
                      lanes x4 j
                        for
              else
                for j
                  for
                    for i
            with SweptRows
        "#]],
    );
}

#[test]
fn a_transpose_goes_through_a_tile() {
    assert_schedule(
        "fn k(#[shape(m, n)] x: Slice<f32, 2>, #[shape(n, m)] mut out: SliceMut<f32, 2>) {
            for [i, j] in par([m, n]) { out[[j, i]] = x[[i, j]]; }
        }",
        expect![[r#"
            threads over 2 axes
              if
                for
                  for
                    transpose
                    version by length, packed out
                      if
                        for j
                          lanes x2 i
                    else
                      if
                        for j
                          for i
            with ShortLoops
        "#]],
    );
}

#[test]
fn a_softmax_keeps_its_exponentials() {
    assert_schedule(
        "fn k(#[shape(m, n)] mut x: SliceMut<f32, 2>, #[shape(m, n)] y: Slice<f32, 2>) {
            for i in par(m) {
                let weight = par(n).map(|j| y[[i, j]].exp());
                let total = weight.sum();
                for j in par(n) { x[[i, j]] = weight.read(j) / total; }
            }
        }",
        expect![[r#"
            for
              threads over 2 axes, relaying y, relaying x
                version by length, packed x y
                  if
                    for
                      for i
                        for j
                        for j
                else
                  if
                    for
                      for i
                        block
                          version by length, packed y
                            for
                              folding lanes x2 j
                          else
                            for
                              for j
                          if
                            for
                          version by length, packed y x
                            lanes x2 j
                          else
                            for j
            with DividedLines
            with KeptValues
            with PrefetchedRows
            with ShortLoops
        "#]],
    );
}

#[test]
fn a_padded_stencil_has_an_interior() {
    assert_schedule(
        "fn k(#[shape(n)] x: Slice<f32, 1>, #[shape(n)] mut out: SliceMut<f32, 1>) {
            for i in par(n) { out[[i]] = x[[i]] + x.read_checked([i + 1]); }
        }",
        expect![[r#"
            threads over 1 axes, relaying out
              version by length, packed x out
                lanes x2, with an interior, i
              else
                for i
            with ShortLoops
        "#]],
    );
}

#[test]
fn a_plain_product_shares_its_loads() {
    assert_schedule(
        "fn k(#[shape(m, k)] a: Slice<f32, 2>, #[shape(k, n)] b: Slice<f32, 2>,
              #[shape(m, n)] mut c: SliceMut<f32, 2>) {
            for [i, j] in par([m, n]) { c[[i, j]] = par(k).map(|p| a[[i, p]] * b[[p, j]]).sum(); }
        }",
        expect![[r#"
            if
              threads over 2 axes
                version by length, packed b c
                  if
                    for
                      lanes x2 j
                        for
                          for p
                        for
                else
                  if
                    for
                      for j
                        for
                          for p
                        for
            else
              threads over 2 axes
                if
                  for
                    for
                      fill
                      for
                        fill
                          version by length, packed b
                            if
                              for
                                lanes x2
                          else
                            if
                              for
                                for
                        multiply 516usize x 128usize x 256usize, left in place
                          fill
                            version by length, packed a
                              if
                                for
                                  lanes x2
                            else
                              if
                                for
                                  for
                      version by length, packed c
                        if
                          for
                            lanes x2
                      else
                        if
                          for
                            for
            with SharedLoads
            with ShortLoops
            with TiledProduct
        "#]],
    );
}

#[test]
fn a_tiled_product_reads_its_left_operand_in_place() {
    assert_schedule(
        "fn k(#[shape(m, 64)] a: Slice<f32, 2>, #[shape(64, 64)] b: Slice<f32, 2>,
              #[shape(m, 64)] mut c: SliceMut<f32, 2>) {
            for i in par(m).step_by(64) {
                let mut total = Tile::<f32, 64, 64>::zeros();
                total.mma(&a.tile::<64, 64>([i, 0]), &b.tile::<64, 64>([0, 0]));
                c.store_tile([i, 0], &total);
            }
        }",
        expect![[r#"
            threads over 1 axes
              for
                fill
                fill
                  version by length, packed b
                    if
                      for
                        lanes x2
                  else
                    if
                      for
                        for
                multiply 64 x 64 x 64, left in place
                  fill
                    version by length, packed a
                      if
                        for
                          lanes x2
                    else
                      if
                        for
                          for
                version by length, packed c
                  if
                    for
                      lanes x2
                else
                  if
                    for
                      for
            with ShortLoops
        "#]],
    );
}

#[test]
fn an_outermost_scan_takes_two_passes() {
    assert_schedule(
        "fn k(#[shape(n)] x: Slice<u32, 1>, #[shape(n)] mut out: SliceMut<u32, 1>) {
            for (i, total) in par(n).map(|i| x[[i]]).scan(0, |a, b| a + b) { out[[i]] = total; }
        }",
        expect![[r#"
            threads over 1 axes
              for
                version by length
                  version, packed x
                    folding lanes x4 i
                  else
                    for i
                else
                  for i
            for
            threads over 1 axes
              for
                version by length, packed x out
                  scanning lanes x1 i
                else
                  for i
            with ShortLoops
            with TwoPassScan
        "#]],
    );
}

#[test]
fn a_histogram_stays_scalar() {
    assert_schedule(
        "fn k(#[shape(n)] x: Slice<u32, 1>, mut bins: SliceMut<u32, 1>) {
            for i in par(n) { bins.atomic_add([x[[i]] as usize], 1); }
        }",
        expect![[r#"
            threads over 1 axes
              version, packed x bins
                for i
              else
                for i
            with ConstantStrides
        "#]],
    );
}

#[test]
fn a_serial_loop_in_lanes_loads_once() {
    assert_schedule(
        "fn k(#[shape(n)] x: Slice<f32, 1>, #[shape(n)] mut out: SliceMut<f32, 1>) {
            for i in par(n) {
                let mut total = 0.0;
                for j in 0..n { total += (x[[j]] - x[[i]]).abs(); }
                out[[i]] = total;
            }
        }",
        expect![[r#"
            threads over 1 axes, relaying out
              version by length, packed x out
                lanes x4 i
                  if
                    for j
              else
                for i
                  for j
            with HoistedLoads
            with ShortLoops
        "#]],
    );
}

#[test]
fn a_generic_rank_runs_as_rows() {
    assert_schedule(
        "fn k<const R: usize>(#[shape(..dims)] mut x: SliceMut<f32, R>) {
            for p in par(dims) { x[p] += 1.0; }
        }",
        expect![[r#"
            block
              for
              threads over 2 axes, relaying x
                version by length, packed x
                  if
                    for
                      for
                      lanes x2
                else
                  if
                    for
                      for
                      for
            with ShortLoops
        "#]],
    );
}
