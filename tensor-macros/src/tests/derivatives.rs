//! Pins the loops and the stores of some backwards. `UPDATE_EXPECT=1` accepts a change.

use expect_test::{Expect, expect};

use crate::ir::{Function, listing};
use crate::pipeline;
use crate::signature::Signature;

fn backward(options: &str, kernel: &str) -> Function {
    let item = syn::parse_str(kernel).unwrap();
    let signature = Signature::parse(options.parse().unwrap(), &item).unwrap();
    pipeline::backward(&item, &signature).unwrap()
}

/// Also gives the optimisations of its CPU form.
fn assert_loops(options: &str, kernel: &str, expected: Expect) -> Vec<&'static str> {
    let (function, mut shown) = (backward(options, kernel), String::new());
    for line in listing(&function).lines() {
        let words: Vec<_> = line.split([' ', '.']).filter(|it| !it.is_empty()).collect();
        let kept = match words[0] {
            "par" | "for" | "reduce" => 1,
            "store" => 3,
            _ => continue,
        };
        let indent = &line[..line.len() - line.trim_start().len()];
        shown += &format!("{indent}{}\n", words[..kept].join(" "));
    }
    expected.assert_eq(&shown);
    pipeline::cpu(&function).optimisations.iter().map(|(name, _)| *name).collect()
}

#[test]
fn a_softmax_adds_to_its_gradient_once() {
    let applied = assert_loops(
        "grad(x)",
        "fn softmax(#[shape(m, n)] x: Slice<f32, 2>, #[shape(m, n)] mut out: SliceMut<f32, 2>) {
            for i in par(m) {
                let peak = par(n).map(|j| x[[i, j]]).max();
                let weight = par(n).map(|j| (x[[i, j]] - peak).exp());
                let scale = weight.sum().recip();
                for j in par(n) {
                    out[[i, j]] = weight.read(j) * scale;
                }
            }
        }",
        expect![[r#"
            par
              reduce
              reduce
              reduce
              reduce
              reduce
              par
                store Plain x_gradient
        "#]],
    );
    assert!(applied.contains(&"KeptValues"), "{applied:?}");
}

#[test]
fn the_weights_of_a_norm_are_summed_in_chunks_of_rows() {
    assert_loops(
        "grad(x, weight)",
        "fn rms_norm(
            #[shape(m, n)] x: Slice<f32, 2>,
            #[shape(n)] weight: Slice<f32, 1>,
            #[shape(m, n)] mut out: SliceMut<f32, 2>,
        ) {
            for i in par(m) {
                let scale = (par(n).map(|j| x[[i, j]] * x[[i, j]]).sum() / n as f32 + 1e-5).rsqrt();
                for j in par(n) {
                    out[[i, j]] = x[[i, j]] * scale * weight[[j]];
                }
            }
        }",
        expect![[r#"
            par
              store Plain partial
            par
              for
                reduce
                reduce
                par
                  store Plain partial
                  store Plain x_gradient
            par
              reduce
              store Plain weight_gradient
        "#]],
    );
}

#[test]
fn a_stencil_gathers() {
    assert_loops(
        "grad(x)",
        "fn stencil(#[shape(m + 2, n + 2)] x: Slice<f32, 2>, #[shape(m, n)] mut out: SliceMut<f32, 2>) {
            for [i, j] in par([m, n]) {
                let sides = x[[i, j + 1]] + x[[i + 2, j + 1]] + x[[i + 1, j]] + x[[i + 1, j + 2]];
                out[[i, j]] = 0.2 * (x[[i + 1, j + 1]] + sides);
            }
        }",
        expect![[r#"
            par
              store Plain x_gradient
        "#]],
    );
}

#[test]
fn a_product_gives_two_whose_operands_are_read_in_place() {
    let kernel = "fn matmul(
            #[shape(m, k)] a: Slice<f32, 2>,
            #[shape(k, n)] b: Slice<f32, 2>,
            #[shape(m, n)] mut c: SliceMut<f32, 2>,
        ) {
            for [i, j] in par([m, n]) {
                c[[i, j]] = par(k).map(|l| a[[i, l]] * b[[l, j]]).sum();
            }
        }";
    let applied = assert_loops(
        "grad(a, b)",
        kernel,
        expect![[r#"
            par
              reduce
              store Plain a_gradient
            par
              reduce
              store Plain b_gradient
        "#]],
    );
    assert!(applied.contains(&"TiledProduct"), "{applied:?}");
    let code = crate::expand("grad(a, b)".parse().unwrap(), kernel.parse().unwrap()).unwrap();
    assert!(code.to_string().contains("if_same_type"));
}

#[test]
fn forces_between_pairs_take_one_pass_for_each_side() {
    assert_loops(
        "grad(position, mass)",
        "fn nbody(
            #[shape(3, n)] position: Slice<f32, 2>,
            #[shape(n)] mass: Slice<f32, 1>,
            #[shape(3, n)] mut accel: SliceMut<f32, 2>,
        ) {
            for i in par(n) {
                let mut pull = [0.0f32; 3];
                for j in 0..n {
                    let apart = |axis| position[[axis, j]] - position[[axis, i]];
                    let d = [apart(0), apart(1), apart(2)];
                    let r2 = d[0] * d[0] + d[1] * d[1] + d[2] * d[2] + 1e-2;
                    let scale = mass[[j]] / (r2 * r2.sqrt());
                    for axis in 0..3 {
                        pull[axis] += d[axis] * scale;
                    }
                }
                for axis in 0..3 {
                    accel[[axis, i]] = pull[axis];
                }
            }
        }",
        expect![[r#"
            par
              for
              for
              store Plain kept
              for
                for
                store Plain position_gradient
                store Plain position_gradient
                store Plain position_gradient
            par
              reduce
                for
                store Plain position_gradient
                store Plain position_gradient
                store Plain position_gradient
              store Plain mass_gradient
        "#]],
    );
}

#[test]
fn a_cotangent_that_is_added_to_once_is_not_cleared() {
    assert_loops(
        "grad(x)",
        "fn k(#[shape(n)] x: Slice<f32, 1>) -> f32 {
            let sines = par(n).map(|i| x[[i]].sin()).collect();
            par(n).map(|i| sines[[i]] * sines[[i]]).sum()
        }",
        expect![[r#"
            par
              store Plain scratch
            par
              store Plain cotangent
            par
              store Plain x_gradient
        "#]],
    );
}

#[test]
fn only_an_index_from_memory_takes_atomics() {
    assert_loops(
        "grad(x)",
        "fn k(x: Slice<f32, 1>, #[shape(n)] from: Slice<u32, 1>) -> f32 {
            par(n).map(|i| x[[from[[i]] as usize]]).sum()
        }",
        expect![[r#"
            par
              store Add x_gradient
        "#]],
    );
}
