//! Which sums of products are added many at a time.

use super::checked;
use crate::ir::{Function, listing};
use crate::pipeline;

fn has_dots(form: fn(&Function) -> Function, value: &str) -> bool {
    let kernel = format!(
        "fn k(zero: i32, x: [i8; 32], #[shape(m, n)] a: Slice<u8, 2>, #[shape(n)] b: Slice<i8, 1>,
            #[shape(m)] words: Slice<u32, 1>, #[shape(m)] mut y: SliceMut<i32, 1>) {{
            for i in par(m) {{ y[[i]] = {value}; }}
        }}"
    );
    listing(&form(&checked(&kernel))).lines().any(|it| it.trim_start().starts_with("dot "))
}

fn in_loop(range: &str, step: &str) -> String {
    format!(
        "{{ let (mut total, mut other) = (0, 0); for k in {range} {{ {step} }} total + other }}"
    )
}

#[test]
fn each_spelling_of_a_long_sum() {
    for value in [
        "par(n).map(|k| a[[i, k]] as i32 * b[[k]] as i32).sum()",
        "par(n).map(|k| i32::from(a[[i, k]]) * i32::from(b[[k]])).sum()",
        "(0..n).map(|k| a[[i, k]].cast::<i32>() * b[[k]].cast::<i32>()).sum()",
        "a.at(i).iter().zip(b.iter()).map(|(a, b)| *a as i32 * *b as i32).sum()",
        "(0..n).fold(0, |total, k| total + (a[[i, k]] as i32 - zero) * b[[k]] as i32)",
        &in_loop(
            "0..n",
            "let (p, q) = (a[[i, k]] as i32, b[[k]] as i32); total += p * q; other += q * q;",
        ),
        &in_loop("0..n", "total = ((a[[i, k]] as i32 >> 4) - 8) * b[[k]] as i32 + total;"),
    ] {
        assert!(has_dots(pipeline::cpu, value), "{value}");
    }
}

#[test]
fn short_sums_in_lanes_and_on_a_gpu() {
    for value in [
        "par(4).map(|k| words[[i]].to_le_bytes()[k] as i32 * x[k] as i32).sum()",
        &in_loop("0..8", "total += (words[[i]] >> (4 * k) & 15) as i32 * x[k] as i32;"),
        &in_loop("0..LEN", "total += (words[[i]] >> (8 * k)) as i8 as i32 * x[k] as i32;"),
    ] {
        assert!(has_dots(pipeline::cpu, value) && has_dots(pipeline::gpu, value), "{value}");
    }
}

#[test]
fn not_where_the_total_is_seen_or_the_loop_may_end() {
    for step in [
        "total += a[[i, k]] as i32 * b[[k]] as i32; other ^= total;",
        "total += a[[i, k]] as i32 * b[[k]] as i32; if b[[k]] == 0 { break; }",
        "total = 2 * total + a[[i, k]] as i32 * b[[k]] as i32;",
        "total += (a[[i, k]] as i32 - other) * b[[k]] as i32; other += 1;",
        "total += a[[i, k]] as i32 * zero;",
    ] {
        assert!(!has_dots(pipeline::cpu, &in_loop("0..n", step)), "{step}");
    }
}
