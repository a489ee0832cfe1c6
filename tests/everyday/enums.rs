//! Enums and `Option`.

use tensor_core::ErrorKind;
use tensor_core::prelude::*;

use crate::support::{as_in_rust, assert_each, assert_fails, everywhere, iota, poisoned, vector};

#[derive(Clone, Copy, Debug, PartialEq, Value)]
enum Shape {
    Point,
    Circle(f32),
    Box { sides: [u8; 2], is_open: bool },
    Maybe(Option<i16>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Value)]
#[repr(u8)]
enum Level {
    Mid = 7,
    #[default]
    Low = 2,
    High = 200,
}

#[derive(Clone, Copy, Value)]
enum Either<A, B> {
    Left(A),
    Right(B),
}

#[kernel(inline)]
fn shape_of(v: u32) -> Shape {
    match v % 5 {
        0 => Shape::Point,
        1 => Shape::Circle(v as f32),
        2 => Shape::Box { sides: [v as u8, 3], is_open: v > 99 },
        3 => Shape::Maybe(None),
        _ => Shape::Maybe(Some(-(v as i16))),
    }
}

#[kernel(inline)]
fn half(v: u32) -> Option<u32> {
    (v % 2 == 0).then_some(v / 2)
}

#[kernel(inline)]
fn quarter_less_three(v: u32) -> Option<u32> {
    half(half(v)?)?.checked_sub(3)
}

#[kernel(inline)]
fn code<T: Number>(option: Option<T>) -> i64 {
    option.map_or(-999, |value| value.cast())
}

as_in_rust! {
    fn match_takes_payloads_apart(v: u32) -> i32 {
        match shape_of(v) {
            Shape::Circle(radius) if radius > 100.0 => -1,
            Shape::Circle(radius) => radius as i32,
            Shape::Box { sides: [side @ 0..50, _], .. } | Shape::Box { sides: [_, side], is_open: true } => side as i32,
            Shape::Maybe(Some(inner)) => inner.into(),
            Shape::Point | Shape::Maybe(None) => 1000,
            _ => 2000,
        }
    }

    fn variants_are_imported(v: u32) -> u32 {
        use Shape::{Circle, Point};
        let shape = if v % 3 == 0 { Point } else { Circle(v as f32) };
        let radius = if let Circle(radius) = shape { radius } else { 0.0 };
        radius as u32 + u32::from(matches!(shape_of(v), Point))
    }

    fn a_payload_is_changed_in_place(v: u32) -> u32 {
        let mut shape = shape_of(v);
        match &mut shape {
            Shape::Circle(radius) => *radius *= 2.0,
            Shape::Box { sides, .. } => sides[1] = 9,
            other => *other = Shape::Circle(1.0),
        }
        match shape {
            Shape::Circle(radius) => radius as u32,
            Shape::Box { sides: [a, b], .. } => a as u32 * b as u32,
            _ => unreachable!(),
        }
    }

    fn enums_are_compared_and_cast(v: u32) -> u32 {
        let level = [Level::Mid, Level::default(), Level::High][v as usize % 3];
        let is_same = shape_of(v) == shape_of(v % 10);
        level as u32 + 1000 * u32::from(level < Level::Mid) + 2000 * u32::from(is_same)
    }

    fn generic_enums(v: u32) -> f32 {
        let either = if v % 3 == 0 { Either::Left(v) } else { Either::Right((v as f32, 0.5)) };
        match either {
            Either::Left(whole) => whole as f32,
            Either::Right((a, b)) => a * b,
        }
    }

    fn the_question_mark_leaves_a_helper_or_a_closure(v: u32) -> i64 {
        let third = |v: u32| Some(half(v)? / 3);
        code(quarter_less_three(v)) + 10_000 * code(third(v))
    }

    fn a_variant_is_a_function(v: u32) -> u32 {
        let circles = (0..v % 4).map(|k| k as f32).map(Shape::Circle);
        let own = half(v).map(|h| h as f32).map(Shape::Circle);
        circles.filter(|&circle| Some(circle) != own).count() as u32
    }

    fn while_let(v: u32) -> u32 {
        let mut rest = v + 1;
        while let Some(next) = half(rest) && next > 2 {
            rest = next;
        }
        rest
    }

    fn options_are_tested_and_opened(v: u32) -> u32 {
        let it = half(v);
        let tests = [it.is_some(), it.is_none(), it.is_some_and(|h| h > 9), it.is_none_or(|h| h > 9), it == Some(4), it < Some(9)];
        let bits = tests.iter().fold(0, |all, &it| 2 * all + it as u32);
        bits + 64 * (it.unwrap_or(3) + it.unwrap_or_else(|| v.pow(2)) + it.unwrap_or_default() + it.map_or_else(|| 1, |h| h * h))
    }

    fn options_are_combined(v: u32) -> i64 {
        let (a, b) = (half(v), half(v / 3));
        let all = [a.and(b), a.or(b), a.xor(b), a.and_then(half), a.or_else(|| half(v + 1)), a.filter(|h| h % 3 == 0), Some(b).filter(|_| v > 9).flatten(), a.zip(b).map(|(a, b)| a - b)];
        all.iter().fold(0, |hash, &it| hash * 31 + code(it))
    }

    fn an_option_is_taken_and_replaced(v: u32) -> i64 {
        let mut slot = half(v);
        let first = if v % 3 == 0 { slot.take() } else { slot.replace(7) };
        if let Some(inner) = slot.as_mut() {
            *inner += 1;
        }
        code(first) * 1000 + code(slot)
    }

    fn checked_arithmetic(v: u32) -> i64 {
        let (a, b) = (v as i8, (v * 7 % 11) as i8 - 2);
        let all = [a.checked_add(b * 9), a.checked_sub(b * 9), a.checked_mul(b), a.checked_div(b), a.checked_rem(b), a.checked_neg(), a.checked_abs(), a.checked_pow(v % 4), a.checked_shl(v % 10)];
        all.iter().fold(0i64, |hash, &it| hash.wrapping_mul(31).wrapping_add(code(it)))
    }

    fn checked_arithmetic_on_long_integers(v: u32) -> u64 {
        let (big, index) = (u64::MAX / 200 * (v as u64 % 200), v as usize);
        let (product, overflows) = (big as i64).overflowing_mul(v as i64 % 5 - 2);
        big.checked_mul(3).unwrap_or(1) ^ big.checked_add(big).unwrap_or(2) ^ product as u64 ^ overflows as u64
            ^ index.checked_sub(9).or(index.checked_add_signed(-3)).unwrap_or(77) as u64
    }
}

#[test]
fn views_and_results_hold_enums() {
    #[kernel]
    fn grow(
        #[shape(n)] mut shapes: SliceMut<Shape, 1>,
        #[shape(n)] mut levels: SliceMut<Level, 1>,
    ) -> Option<Shape> {
        for i in par(n) {
            if let Shape::Circle(radius) = &mut shapes[[i]] {
                *radius += 0.5;
                levels[[i]] = Level::High;
            }
        }
        (n > 2).then(|| shapes[[2]])
    }

    everywhere(|device| {
        let mut shapes = vector((0..70).map(shape_of), device)?;
        let mut levels = Tensor::zeros([70], device)?;
        assert_eq!(grow(&mut shapes, &mut levels)?, Some(shape_of(2)));
        let grown = |i| if i % 5 == 1 { Shape::Circle(i as f32 + 0.5) } else { shape_of(i as u32) };
        assert_each(&shapes, |[i]| grown(i));
        assert_each(&levels, |[i]| if i % 5 == 1 { Level::High } else { Level::Mid });
        Ok(())
    });
}

#[test]
fn unwrapping_none_is_a_fault() {
    #[kernel]
    fn halves(step: u32, #[shape(n)] mut out: SliceMut<u32, 1>) {
        for i in par(n) {
            out[[i]] = half(i as u32 * step).expect("it is even");
        }
    }

    everywhere(|device| {
        let mut out = poisoned([40], device)?;
        halves(2, &mut out)?;
        assert_each(&out, |[i]| i as u32);
        assert_fails(halves(3, &mut out), device, ErrorKind::Assertion, &["it is even"]);
        Ok(())
    });
}

#[test]
fn a_view_may_be_optional() {
    #[kernel]
    fn affine(
        #[shape(n)] bias: Option<Slice<f32, 1>>,
        scale: Option<f32>,
        #[shape(n)] mut x: SliceMut<f32, 1>,
        #[shape(n)] mut before: Option<SliceMut<f32, 1>>,
    ) {
        for i in par(n) {
            if let Some(before) = &mut before {
                before[[i]] = x[[i]];
            }
            x[[i]] = x[[i]] * scale.unwrap_or(1.0) + bias.map_or(0.5, |bias| bias[[i]]);
        }
    }

    everywhere(|device| {
        let (bias, mut x) = (iota([35], device)?, iota([35], device)?);
        affine(Some(bias.view()), Some(2.0), &mut x, None)?;
        assert_each(&x, |[i]| 3.0 * i as f32);
        let mut before = poisoned([35], device)?;
        affine(None, None, &mut x, Some(before.view_mut()))?;
        assert_each(&x, |[i]| 3.0 * i as f32 + 0.5);
        assert_each(&before, |[i]| 3.0 * i as f32);
        let short = iota([34], device)?;
        let launch = affine(Some(short.view()), None, &mut x, None);
        assert_fails(launch, device, ErrorKind::Shape, &["`bias`", "34", "35"]);
        Ok(())
    });
}
