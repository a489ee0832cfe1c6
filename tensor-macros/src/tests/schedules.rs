//! Pins how the CPU form of small kernels is scheduled. `UPDATE_EXPECT=1` accepts a change.

use std::collections::BTreeSet;

use expect_test::{Expect, expect};

use super::checked;
use crate::ir::{Action, defined_variables, for_each_statement, outline};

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
                lanes x2 in streams i
              else
                in order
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
                  folding lanes x4 in streams i
              else
                in order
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
            version by length, packed x
              threads over 1 axes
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
              version by length, packed x
                threads over 1 axes
                  for
                    for
                      folding lanes x1 j
                    for
              else
                for
                  threads over 2 axes, relaying x
                    version by length, packed x out
                      in order
                    else
                      if
                        for
                          for i
                            block
                              version by length, packed x
                                for
                                  folding lanes x4 in streams j
                              else
                                in order
                              if
                                for
            with DividedLines
            with SharedLoads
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
              version by length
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
                in order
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
                      in order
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
            version by length, packed y x
              threads over 1 axes
                if
                  for
                    for
                      threads over 1 axes
                        for
                          for
                            lanes x2 i
                              for j
                      lanes x2 i
                        for
                        if
                          for j
            else
              for
                threads over 2 axes, relaying y, relaying x
                  version by length, packed x y
                    in order
                  else
                    if
                      for
                        for i
                          block
                            version by length, packed y
                              for
                                folding lanes x4 j
                            else
                              in order
                            if
                              for
                            version by length, packed y x
                              lanes x2 j
                            else
                              in order
            with DividedLines
            with KeptValues
            with PrefetchedRows
            with ShortLoops
            with SwappedAxes
            with SweptRows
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
                in order
            with ShortLoops
        "#]],
    );
}

#[test]
fn a_plain_product_gets_tiles_or_shares_its_loads() {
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
                  in order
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
                            in order
                        multiply 516usize x 128usize x 256usize, left in place
                          fill
                            version by length, packed a
                              if
                                for
                                  lanes x2
                            else
                              in order
                      version by length, packed c
                        if
                          for
                            lanes x2
                      else
                        in order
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
                    in order
                multiply 64 x 64 x 64, left in place
                  fill
                    version by length, packed a
                      if
                        for
                          lanes x2
                    else
                      in order
                version by length, packed c
                  if
                    for
                      lanes x2
                else
                  in order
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
                    folding lanes x4 in streams i
                  else
                    in order
                else
                  in order
            for
            threads over 1 axes
              for
                version by length, packed x out
                  scanning lanes x1 i
                else
                  in order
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
                in order
              else
                in order
            with ConstantStrides
            with SingleValues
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
                in order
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
                      lanes x2 in streams
                else
                  in order
            with ShortLoops
        "#]],
    );
}

#[test]
fn a_constant_stride_is_left_to_llvm() {
    assert_schedule(
        "fn k(#[shape(n, 2)] z: Slice<f32, 2>, #[shape(n)] mut out: SliceMut<f32, 1>) {
            for i in par(n) { out[[i]] = z[[i, 0]] * z[[i, 1]]; }
        }",
        expect![[r#"
            threads over 1 axes
              version, packed z out
                in order
              else
                in order
            with ConstantStrides
            with SingleValues
        "#]],
    );
}

#[test]
fn a_light_gather_stays_scalar() {
    assert_schedule(
        "fn k(x: Slice<f32, 1>, #[shape(n)] at: Slice<u32, 1>, #[shape(n)] mut out: SliceMut<f32, 1>) {
            for i in par(n) { out[[i]] = x[[at[[i]] as usize]]; }
        }",
        expect![[r#"
            threads over 1 axes
              version, packed x at out
                in order
              else
                in order
            with ConstantStrides
            with SingleValues
        "#]],
    );
}

const MATRICES: &str =
    "#[shape(m, n)] mut c: SliceMut<f32, 2>, #[shape(m + 1, n + 1)] a: Slice<f32, 2>,
    #[shape(n + 1, m + 1)] b: Slice<f32, 2>, #[shape(n, n)] s: Slice<f32, 2>";

#[test]
fn a_plain_product_gets_tiles_on_a_gpu() {
    let body =
        "for [i, j] in par([m, n]) { c[[i, j]] = par(n).map(|p| a[[i, p]] * s[[p, j]]).sum(); }";
    let function = crate::pipeline::gpu(&checked(&format!("fn k({MATRICES}) {{ {body} }}")));
    expect![[r#"
        if
        else
          par
            fill
            for
              fill
              fill
              multiply 64usize x 64usize x 16usize
    "#]]
    .assert_eq(&outline(&function));
}

#[test]
fn a_spelling_changes_no_schedule() {
    for spellings in [
        [
            "for [i, j] in par([m, n]) { c[[i, j]] = par(n).map(|p| a[[i, p]] * s[[p, j]]).sum(); }",
            "for i in par(m) { for j in par(n) { let mut t = 1.0; t += par(n).map(|p| a[[i, p]] * s[[p, j]]).sum(); c[[i, j]] = t; } }",
            "for [i, j] in par([m, n]) { c[[i, j]] = par(n).map(|p| { let u = a[[i + 1, p + 1]]; let v = s[[p, j]]; u * v }).sum(); }",
        ],
        [
            "for [i, j] in par([m, n]) { c[[i, j]] = b[[j, i]]; }",
            "for i in par(m) { let row = i + 1; for j in par(n) { c[[i, j]] = b[[j, row]]; } }",
            "for [i, j] in par([m, n]) { let mut v = b[[j + 1, i]]; v *= 2.0; c[[i, j]] = v; }",
        ],
    ] {
        let outlines = spellings.map(|body| {
            outline(&crate::pipeline::cpu(&checked(&format!("fn k({MATRICES}) {{ {body} }}"))))
        });
        assert_eq!([&outlines[1], &outlines[2]], [&outlines[0]; 2], "for `{}`", spellings[0]);
    }
}

#[test]
fn an_index_that_wraps_round_leaves_lanes_between_the_ends() {
    assert_schedule(
        "fn k(#[shape(n)] x: Slice<f32, 1>, #[shape(n)] mut y: SliceMut<f32, 1>) {
            for i in par(n) { y[[i]] = x[[(i + 1) % n]] - x[[i.saturating_sub(1)]]; }
        }",
        expect![[r#"
            threads over 1 axes, relaying y
              version by length, packed x y
                lanes x2 in streams i
              else
                in order
            for
              threads over 1 axes
                version, packed x y
                  in order
                else
                  in order
            with ConstantStrides
            with ShortLoops
            with SingleValues
            with SplitBorders
        "#]],
    );
}

#[test]
fn an_elementwise_loop_of_two_axes_may_fuse_them() {
    assert_schedule(
        "fn k(#[shape(m, n)] x: Slice<f32, 2>, #[shape(m, n)] mut y: SliceMut<f32, 2>) {
            for [i, j] in par([m, n]) { y[[i, j]] += x[[i, j]]; }
        }",
        expect![[r#"
            block
              for
              threads over 2 axes, relaying x, relaying y
                version by length, packed x y
                  if
                    for
                      for
                      lanes x2 in streams
                else
                  in order
            with ShortLoops
        "#]],
    );
}

#[test]
fn a_loop_keeps_the_variables_that_nothing_else_reads() {
    let function = crate::pipeline::cpu(&checked(
        "fn k(#[shape(n)] x: Slice<f32, 1>, #[shape(n)] mut y: SliceMut<u32, 1>) {
            for i in par(n) {
                let (mut inner, mut outer) = (x[[i]], 0);
                while inner < 9.0 { inner = inner * inner + 1.0; outer += 1; }
                y[[i]] = outer;
            }
        }",
    ));
    let mut declared = BTreeSet::new();
    for_each_statement(&function.body, &mut |statement| {
        if let Action::Labelled { body, .. } = &statement.action {
            let names = defined_variables(body).into_iter().map(|it| &function.variables[it].name);
            declared.extend(names.flatten().cloned());
        }
    });
    assert_eq!(declared, ["inner".to_owned()].into());
}

#[test]
fn a_short_last_axis_stores_after_it_has_loaded() {
    assert_schedule(
        "fn k(#[shape(n, 4)] x: Slice<f32, 2>, #[shape(n, 4)] mut y: SliceMut<f32, 2>) {
            for [i, j] in par([n, 4]) { y[[i, j]] = x[[i, j]] * x[[i, 0]]; }
        }",
        expect![[r#"
            threads over 1 axes
              version, packed x y
                in order
              else
                in order
            with ConstantStrides
            with DelayedStores
            with HoistedLoads
            with SingleValues
        "#]],
    );
}

#[test]
fn structs_options_and_chains_take_lanes() {
    assert_schedule(
        "fn k(#[shape(n)] x: Slice<Vec3, 1>, #[shape(n)] mut y: SliceMut<Vec3, 1>) {
            for i in par(n) {
                let hits = (0..n).filter_map(|j| x[[j]].hit(x[[i]]));
                y[[i]] = hits.fold(x[[i]], |total, hit| total + hit);
            }
        }",
        expect![[r#"
            threads over 1 axes
              version, packed x y
                lanes x4 i
                  if
                    for j
              else
                in order
            with HoistedLoads
        "#]],
    );
}

#[test]
fn sixteen_columns_go_down_their_rows_together() {
    assert_schedule(
        "fn k(#[shape(m, n, 16)] x: Slice<f32, 3>, #[shape(m, 16)] mut y: SliceMut<f32, 2>) {
            for [i, j] in par([m, 16]) {
                let mut level = 0.0;
                for k in 0..n { level = 0.5 * level + x[[i, k, j]]; }
                y[[i, j]] = level;
            }
        }",
        expect![[r#"
            threads over 1 axes
              version, packed x y
                for i
                  lanes all j
                    for k
              else
                in order
        "#]],
    );
}
