//! Methods, associated items and operators of users' types.

use std::cmp::Ordering;
use std::ops::{Add, AddAssign, BitXor, Div, Mul, MulAssign, Neg, Not, Shl, Sub};

use tensor_core::ErrorKind;
use tensor_core::prelude::*;
use tensor_workspace::helpers::{Complex, Interval};

use crate::support::{as_in_rust, assert_each, assert_fails, everywhere, iota, poisoned, vector};

#[derive(Clone, Copy, Debug, Default, PartialEq, Value)]
struct Pair<T>(T, T);

#[kernel(inline)]
impl<T: Number> Pair<T> {
    const ORIGIN: Self = Self(T::ZERO, T::ZERO);

    fn splat(value: T) -> Self {
        Self(value, value)
    }

    fn dot(&self, other: &Self) -> T {
        self.0 * other.0 + self.1 * other.1
    }

    fn turn(&mut self) -> T {
        *self = Self(self.1, self.0);
        self.0
    }

    fn doubled(mut self) -> Self {
        self.0 += self.0;
        self.1 += self.1;
        self
    }

    fn map<U: Number>(self, change: impl Fn(T) -> U) -> Pair<U> {
        Pair(change(self.0), change(self.1))
    }

    fn at<const AXIS: usize>(self) -> T {
        if AXIS == 0 { self.0 } else { self.1 }
    }

    fn add_to(self, total: &mut T) {
        *total += self.0 + self.1;
    }

    // These share their names with methods of numbers, arrays and options.
    fn exp(self) -> Self {
        Self(self.0 + T::ONE, self.1)
    }

    fn max(self, other: Self) -> Self {
        Self(self.0.min(other.0), self.1.max(other.1))
    }

    fn abs(&mut self) {
        self.0 = T::ONE;
    }

    fn len(self) -> usize {
        7
    }

    fn unwrap(self) -> T {
        self.1
    }
}

#[kernel(inline)]
impl<T: Add<Output = T>> Add for Pair<T> {
    type Output = Self;

    fn add(self, other: Self) -> Self::Output {
        Self(self.0 + other.0, self.1 + other.1)
    }
}

#[kernel(inline)]
impl<T: Number> Sub<&Self> for Pair<T> {
    type Output = Self;

    fn sub(self, other: &Self) -> Self {
        Self(self.0 - other.0, self.1 - other.1)
    }
}

#[kernel(inline)]
impl<T: Number> AddAssign for Pair<T> {
    fn add_assign(&mut self, other: Self) {
        self.0 += other.0;
        self.1 += other.1;
    }
}

#[kernel(inline)]
impl<T: Number> MulAssign<T> for Pair<T> {
    fn mul_assign(&mut self, by: T) {
        *self = Self(self.0 * by, self.1 * by);
    }
}

#[kernel(inline)]
impl Mul<Pair<f32>> for f32 {
    type Output = Pair<f32>;

    fn mul(self, pair: Pair<f32>) -> Pair<f32> {
        Pair(self * pair.0, self * pair.1)
    }
}

#[kernel(inline)]
impl Mul for Pair<f32> {
    type Output = f32;

    fn mul(self, other: Self) -> f32 {
        self.dot(&other)
    }
}

#[kernel(inline)]
impl Div<u32> for Pair<u32> {
    type Output = Self;

    fn div(self, by: u32) -> Self {
        Self(self.0 / by, self.1 / by)
    }
}

#[kernel(inline)]
impl Neg for Pair<f32> {
    type Output = Self;

    fn neg(self) -> Self {
        Self(-self.0, -self.1)
    }
}

#[kernel(inline)]
impl From<u32> for Pair<u32> {
    fn from(value: u32) -> Self {
        Self(value & 15, value >> 4)
    }
}

#[derive(Clone, Copy, Value)]
struct Bits(u32);

#[kernel(inline)]
impl Not for Bits {
    type Output = Self;

    fn not(self) -> Self {
        Self(!self.0 & 255)
    }
}

#[kernel(inline)]
impl BitXor for Bits {
    type Output = Self;

    fn bitxor(self, other: Self) -> Self {
        Self(self.0 ^ other.0)
    }
}

#[kernel(inline)]
impl Shl<u32> for Bits {
    type Output = Self;

    fn shl(self, by: u32) -> Self {
        Self(self.0.rotate_left(by))
    }
}

#[kernel(inline)]
impl PartialEq for Bits {
    fn eq(&self, other: &Self) -> bool {
        self.0.count_ones() == other.0.count_ones()
    }
}

#[kernel(inline)]
impl PartialOrd for Bits {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.0.count_ones().cmp(&other.0.count_ones()))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Value)]
struct Version {
    major: u32,
    minor: u8,
}

as_in_rust! {
    fn each_form_of_self(v: u32) -> u32 {
        let mut pair = Pair(v, v / 3).doubled();
        let first = if v % 2 == 0 { pair.turn() } else { 1 };
        let mut total = first;
        pair.add_to(&mut total);
        total + pair.dot(&Pair::splat(3)) + Pair::<u32>::ORIGIN.1 + Pair::dot(&pair, &pair)
    }

    fn a_part_of_a_variable_is_changed_in_place(v: u32) -> u32 {
        let mut pairs = ([Pair(v, 1), Pair(2, v)], 5);
        pairs.0[v as usize % 2].turn();
        pairs.0[0].0 * 1000 + pairs.0[1].0 + pairs.1
    }

    fn generic_methods_take_closures_and_constants(v: u32) -> f32 {
        let pair = Pair(v, v + 9).map(|part| part as f32 / 4.0);
        pair.at::<0>() - 3.0 * pair.at::<1>()
    }

    fn a_method_may_share_a_name_with_a_built_in(v: u32) -> u32 {
        let mut pair = Pair(v, 3).exp().max(Pair(40, v));
        let before = pair.0;
        pair.abs();
        before * 100 + pair.0 + pair.unwrap() + pair.len() as u32 + v.max(9)
    }

    #[allow(clippy::op_ref)]
    fn operators_take_mixed_types(v: u32) -> f32 {
        let a = Pair(v as f32, 1.5);
        let mut b = 2.0 * a + -a - &Pair::splat(0.25);
        b += a;
        b *= 0.5;
        a * b + 1.0
    }

    fn operators_nest(v: u32) -> u32 {
        let sum = Pair(Pair(v, 1), Pair(2, v)) + Pair(Pair(3, 4), Pair(v, v));
        sum.0.0 + 10 * sum.1.1 + Add::add(sum.0, sum.1).add(Pair::default()).1
    }

    fn bit_operators(v: u32) -> u32 {
        (!Bits(v) ^ Bits(v) << 27).0
    }

    fn conversions(v: u32) -> u32 {
        let (a, b): (_, Pair<u32>) = (Pair::from(v), (v + 1).into());
        a.dot(&b)
    }

    fn comparisons_that_are_written_out(v: u32) -> u32 {
        let (a, b) = (Bits(v), Bits(15));
        [a == b, a != b, a < b, a <= b, a > b, a >= b].iter().fold(0, |all, &it| 2 * all + it as u32)
    }

    fn derived_comparisons(v: u32) -> u32 {
        let (a, b) = (Version { major: v % 3, minor: v as u8 }, Version { major: 1, minor: 100 });
        let order = a.cmp(&b) as i32 + 1;
        u32::from(a == b) + 2 * u32::from(a < b) + 4 * a.max(b).minor as u32 + 4096 * order as u32
    }

    fn methods_of_another_crate(v: u32) -> f32 {
        let mut around = Interval::around(v as f32) + Interval::UNIT;
        around.widen(0.5);
        around.width() + around.clamp(3.0) + (Complex { re: 2.0, im: 1.0 } * v as f32).im
    }
}

#[test]
fn a_method_changes_an_element_of_a_view() {
    #[kernel]
    fn turn_odd(#[shape(n)] mut pairs: SliceMut<Pair<u32>, 1>) {
        for i in par(n) {
            if pairs[[i]].dot(&Pair(1, 0)) % 2 == 1 {
                pairs[[i]].turn();
            }
            pairs[[i]] *= 2;
        }
    }

    everywhere(|device| {
        let mut pairs = vector((0..70).map(|i| Pair(i, 100)), device)?;
        turn_odd(&mut pairs)?;
        assert_each(&pairs, |[i]| [Pair(2 * i as u32, 200), Pair(200, 2 * i as u32)][i % 2]);
        Ok(())
    });
}

#[kernel(inline)]
impl Pair<f32> {
    fn fit(self, #[shape(n)] x: Slice<f32, 1>, #[shape(n)] mut out: SliceMut<f32, 1>) -> f32 {
        for i in par(n) {
            out[[i]] = self.0 * x[[i]] + self.1;
        }
        par(n).map(|i| x[[i]]).sum()
    }
}

#[test]
fn a_method_takes_views_and_has_parallel_loops() {
    #[kernel]
    fn fit_rows(#[shape(m, n)] x: Slice<f32, 2>, #[shape(m, n)] mut out: SliceMut<f32, 2>) {
        for i in par(m) {
            let total = Pair(2.0, i as f32).fit(x.at(i), out.at_mut(i));
            out[[i, 0]] = total;
        }
    }

    everywhere(|device| {
        let mut out = poisoned([3, 20], device)?;
        fit_rows(&iota([3, 20], device)?, &mut out)?;
        assert_each(&out, |[i, j]| if j == 0 { 400 * i + 190 } else { 41 * i + 2 * j } as f32);
        Ok(())
    });
    let mut out = [0.0; 2];
    let total = Pair(2.0, 1.0).fit(Slice::from(&[3.0, 4.0]), SliceMut::from(&mut out));
    assert_eq!((total, out), (7.0, [7.0, 9.0]));
}

#[test]
fn a_fault_in_an_operator_is_reported_unless_its_branch_is_not_taken() {
    #[kernel]
    fn divide(is_guarded: bool, #[shape(n)] mut out: SliceMut<u32, 1>) {
        for i in par(n) {
            let by = i as u32 % 5;
            out[[i]] = if is_guarded && by == 0 { 0 } else { (Pair(60, 0) / by).0 };
        }
    }

    everywhere(|device| {
        let mut out = poisoned([40], device)?;
        divide(true, &mut out)?;
        assert_each(&out, |[i]| [0, 60, 30, 20, 15][i % 5]);
        assert_fails(divide(false, &mut out), device, ErrorKind::Arithmetic, &["methods.rs"]);
        Ok(())
    });
}

#[test]
fn an_overloaded_sum_is_checked_as_any_index_is() {
    #[derive(Clone, Copy, Value)]
    struct Far;

    #[kernel(inline)]
    impl Add<Far> for usize {
        type Output = usize;

        fn add(self, _: Far) -> usize {
            self + 1000
        }
    }

    #[kernel]
    fn read(far: Far, #[shape(n)] x: Slice<f32, 1>, #[shape(n)] mut out: SliceMut<f32, 1>) {
        for i in par(n) {
            out[[i]] = x[[i + far]];
        }
    }

    everywhere(|device| {
        let launch = read(Far, &iota([40], device)?, &mut poisoned([40], device)?);
        assert_fails(launch, device, ErrorKind::OutOfBounds, &["`x`"]);
        Ok(())
    });
}
