//! Calls whose meaning depends on which item Rust picks, or on the order in which it works.

use std::cmp::{self, Ordering};
use std::ops::{Add, AddAssign};

use tensor_core::ErrorKind;
use tensor_core::prelude::*;

use crate::support::{as_in_rust, assert_each, assert_fails, everywhere, iota, vector};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Value)]
struct Counter(u32, u32);

#[kernel(inline)]
impl Counter {
    fn advance(&mut self) -> u32 {
        self.0 += 1;
        self.0
    }

    fn add_to(self, other: &mut Self) {
        other.0 += self.0 + 1;
    }

    fn spread(self, mut all: SliceMut<Self, 1>) {
        all.fill(Self(self.0 + 10, 0)).unwrap();
    }

    fn max(self, other: Self) -> Self {
        Self(self.0.max(other.0), self.1.max(other.1))
    }

    #[allow(clippy::should_implement_trait)]
    fn add(self, _: Self) -> Self {
        self
    }
}

#[kernel(inline)]
impl Add for Counter {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0, 0)
    }
}

#[kernel(inline)]
impl AddAssign for Counter {
    fn add_assign(&mut self, other: Self) {
        self.0 += other.0;
    }
}

#[derive(Clone, Copy, PartialEq, PartialOrd, Value)]
struct Total(f32);

impl Eq for Total {}

#[kernel(inline)]
#[allow(clippy::derive_ord_xor_partial_ord)]
impl Ord for Total {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.total_cmp(&other.0)
    }
}

#[derive(Clone, Copy, Value)]
#[repr(C, packed)]
struct Packed(u8, u32);

#[derive(Clone, Copy, Default, Value)]
struct Angle(f32);

#[kernel(inline)]
impl Angle {
    #[allow(clippy::should_implement_trait)]
    fn default() -> Self {
        Self(3.0)
    }

    fn unwrap(self) -> f32 {
        self.0.rem_euclid(6.25)
    }

    fn r#gen(self) -> f32 {
        self.0 * 2.0
    }

    fn radians(&self) -> &f32 {
        &self.0
    }
}

#[kernel(inline)]
trait System: Value {
    type State: Value + Add<Output = Self::State>;

    fn state(&self) -> Self::State;

    fn twice(&self) -> Self::State {
        self.state() + self.state()
    }
}

#[kernel(inline)]
impl System for Angle {
    type State = Counter;

    fn state(&self) -> Counter {
        Counter(self.0 as u32, 0)
    }
}

#[test]
fn a_method_that_gives_a_reference_is_left_to_ordinary_rust() {
    assert_eq!(Angle(2.0).radians(), &2.0);
}

as_in_rust! {
    fn inherent_methods_with_reserved_names(v: u32) -> f32 {
        Angle(-(v as f32)).unwrap() + Angle::default().r#gen() + <Angle as Default>::default().0
    }

    fn an_associated_type_has_its_operators(v: u32) -> u32 {
        Angle(v as f32).twice().0
    }

    fn an_array_gives_options(v: u32) -> u32 {
        let (mut own, table) = ([0; 3], [v, 5, v / 2]);
        own.copy_from_slice(&table);
        let order = (v % 2).cmp(&0).then_with(|| (v % 3).cmp(&1)) as i32 + 1;
        own.get(v as usize % 5).copied().unwrap_or(77) + own.first().unwrap() * *own.last().unwrap() + order as u32
    }

    fn a_receiver_that_is_copied_may_also_be_lent(v: u32) -> u32 {
        let (mut one, mut two) = (Counter(v, 0), [Counter(1, 0), Counter(v, 0)]);
        one.add_to(&mut one);
        two[0].add_to(&mut two[v as usize % 2]);
        one.0 + 1000 * (two[0].0 + 2 * two[1].0)
    }

    fn a_temporary_option_is_changed_through_a_reference(v: u32) -> u32 {
        let option = &mut v.checked_sub(1);
        option.take().unwrap_or(0) + u32::from(option.is_some())
    }

    fn a_path_with_a_trait_passes_over_an_inherent_method(v: u32) -> u32 {
        let (a, b) = (Counter(v % 5, 9), Counter(3, 1));
        a.max(b).1 + 10 * cmp::max(a, b).1 + 100 * <Counter as Ord>::min(a, b).1 + 1000 * (Add::add(a, b).0 + a.add(b).1)
    }

    fn an_order_that_is_written_out_beats_a_derived_one(v: u32) -> i32 {
        let (a, b) = (Total(if v % 2 == 0 { -0.0 } else { v as f32 }), Total(0.0));
        let least = (0..2).min_by_key(|&at| Total([b.0, a.0][at])).unwrap() as i32;
        a.cmp(&b) as i32 + 3 * least + 10 * a.max(Total(50.0)).0 as i32
    }

    fn an_overloaded_assignment_takes_its_left_side_first(v: u32) -> u32 {
        let (mut next, mut structs, mut numbers) = (Counter(v % 2, 0), [Counter(0, 0); 6], [0; 6]);
        structs[next.advance() as usize] += Counter(next.advance(), 0);
        numbers[next.advance() as usize] += next.advance();
        structs.iter().zip(numbers).fold(0, |all, (a, b)| 7 * all + a.0 + b)
    }

    fn a_packed_field_is_updated(v: u32) -> u32 {
        let mut packed = Packed(1, v);
        packed.1 += packed.1;
        packed.1 + packed.0 as u32
    }

    fn a_zip_asks_its_first_side_first(v: u32) -> u32 {
        let mut calls = 0;
        let pairs = (0..9).filter(|_| { calls += 1; true }).zip(0..v % 4).count();
        calls * 10 + pairs as u32
    }

    fn a_step_reaches_the_end_of_the_longest_range(v: u32) -> usize {
        (v as u64 % 2..=u64::MAX).step_by(usize::MAX / 5).count() + 10 * (3..=v).step_by(4).count()
    }
}

#[test]
fn a_method_that_does_not_change_an_element_does_not_write_it() {
    #[kernel]
    fn copy_first(#[shape(n)] mut x: SliceMut<Counter, 1>) {
        x[[0]].spread(x.reborrow());
        // SAFETY: no iteration writes the first element.
        for i in unsafe { par_unchecked(1..n) } {
            x[[i]].1 = x[[i / n]].add(x[[i]]).0;
        }
    }

    everywhere(|device| {
        let mut x = vector([Counter(1, 5); 40], device)?;
        copy_first(&mut x)?;
        assert_each(&x, |[i]| Counter(11, if i == 0 { 0 } else { 11 }));
        Ok(())
    });
}

#[test]
fn a_slice_cannot_wrap_round_to_be_empty() {
    #[kernel]
    fn len(last: usize, x: Slice<u32, 1>) -> usize {
        x.slice(s![..=last]).unwrap().len()
    }

    everywhere(|device| {
        assert_eq!(len(2, &iota([5], device)?)?, 3);
        assert_fails(
            len(usize::MAX, &iota([5], device)?),
            device,
            ErrorKind::Assertion,
            &["outside"],
        );
        Ok(())
    });
}
