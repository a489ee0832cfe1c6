//! Moving values between lanes, and masks.

use super::at_every_level;
use super::form::Form;
use super::table::TABLES;
use crate::cpu::lanes::arch::portable::Portable;
use crate::cpu::lanes::{Lanes, Mask, Twice, Wide, Widen, split};
use crate::ops::tests::accuracy::Source;
use crate::{Element, ElementType};

/// Any values but the NaNs of half floats, whose payload lanes may lose.
pub fn any_values(source: &mut Source, form: &Form, count: usize) -> Vec<u128> {
    let valid = if form.name.ends_with("f16") { form.valid & !(1 << 10) } else { form.valid };
    let mut any = || u128::from(source.bits().swap_bytes());
    (0..count).map(|_| (any() << 64 | any()) & valid).collect()
}

#[test]
fn values_move_between_lanes_unchanged() {
    let mut source = Source(8);
    for table in TABLES.iter() {
        for form in table.forms() {
            let (width, methods) = (table.width, &form.methods);
            let what = format!("{} on {}", form.name, table.name);
            let [values, others] = [(); 2].map(|()| any_values(&mut source, form, width));
            let (wide, fill) = (form.pack(&values), others[0]);
            assert_eq!(form.unpack(&methods.splat(fill)), vec![fill; width], "{what}");

            for lane in 0..width {
                assert_eq!(methods.lane(&wide, lane), values[lane], "{what}");
                let mut expected = values.clone();
                expected[lane] = others[lane];
                let found = methods.with_lane(&wide, lane, others[lane]);
                assert_eq!(form.unpack(&found), expected, "{what}");
            }

            for by in (0..width.ilog2()).map(|bit| 1 << bit) {
                let pairs =
                    values.chunks(2 * by).map(|pair| [vec![fill; by], vec![pair[by - 1]; by]]);
                let expected = pairs.flatten().collect::<Vec<_>>().concat();
                assert_eq!(form.unpack(&methods.hand_up(&wide, by, fill)), expected, "{what}");
            }

            for on in [0, u64::MAX, source.bits(), source.bits(), source.bits()] {
                let chosen = |k: usize| if on >> k & 1 == 1 { values[k] } else { others[k] };
                let found = methods.select(&table.mask(on), &wide, &form.pack(&others));
                assert_eq!(form.unpack(&found), Vec::from_iter((0..width).map(chosen)), "{what}");
            }
        }
    }
}

#[test]
fn lines_move_between_lanes_as_other_values_do() {
    for table in TABLES.iter() {
        let form = table.form(ElementType::Usize);
        let line = table.linear(ElementType::Usize, 7, 3u64.wrapping_neg());
        let mut values: Vec<_> =
            (0..table.width as u64).map(|k| u128::from(7u64.wrapping_sub(3 * k))).collect();
        assert_eq!(form.unpack(&line), values, "{}", table.name);
        assert_eq!(form.methods.lane(&line, 3), values[3], "{}", table.name);
        let handed: Vec<_> = values.chunks(4).flat_map(|it| [9, 9, it[1], it[1]]).collect();
        assert_eq!(form.unpack(&form.methods.hand_up(&line, 2, 9)), handed, "{}", table.name);
        values[1] = 9;
        assert_eq!(form.unpack(&form.methods.with_lane(&line, 1, 9)), values, "{}", table.name);
    }
}

#[test]
fn empty_tuples_and_arrays_have_lanes() {
    let (l, value) = (Portable, ((), [0u8; 0], 5u8));
    let wide = Widen::__hand_up(l, Widen::__splat(l, value), 1, ((), [], 6));
    assert_eq!([0, 1].map(|lane| Widen::__lane(l, &wide, lane)), [((), [], 6), value]);
}

#[test]
fn split_gives_the_lower_lanes_and_then_the_upper() {
    fn check_halves<T: Element, L: Lanes>(l: L, whole: Wide<T, Twice<L>>) {
        let halves = split(whole);
        for lane in 0..2 * L::WIDTH {
            let found = T::__lane(l, &halves[lane / L::WIDTH], lane % L::WIDTH);
            assert!(found == T::__lane(Twice(l), &whole, lane), "lane {lane} of {}", T::TYPE);
        }
    }

    fn check<T: Element, L: Lanes>(l: L) {
        let values: [T; 64] = std::array::from_fn(|k| T::__from_raw((k * (k % 3)) as u64));
        // SAFETY: no level has more than 64 lanes.
        check_halves(l, unsafe { T::__load(Twice(l), values.as_ptr()) });
    }

    fn check_kinds<L: Lanes>(l: L) {
        check::<f32, L>(l);
        check::<f64, L>(l);
        check::<i8, L>(l);
        check::<u64, L>(l);
        check::<usize, L>(l);
        check::<bool, L>(l);
        check_halves(l, Wide::linear(Twice(l), usize::MAX - 5, 3));
    }

    at_every_level!(l => check_kinds(l));
    check_kinds(Twice(Portable));
}

#[test]
fn masks_are_sets_of_lanes() {
    fn check<L: Lanes>(l: L) {
        let every = u64::MAX >> (64 - L::WIDTH);
        assert_eq!([Mask::all(l).bits(), Mask::none(l).bits()], [every, 0]);
        assert_eq!(Mask::first(l, usize::MAX).bits(), every);
        assert_eq!(Mask::first(l, 1 << 32).bits(), every);
        let (half, half_bits) = (Mask::first(l, L::WIDTH / 2), every >> (L::WIDTH / 2));
        for n in 0..=L::WIDTH {
            let (first, bits) = (Mask::first(l, n), ((1u128 << n) - 1) as u64);
            let next = Mask::first(l, n + 1) ^ first;
            let expected = [
                (first, bits),
                (!first, every & !bits),
                (first & half, bits & half_bits),
                (first | half, bits | half_bits),
                (next, bits.wrapping_add(1) & every),
                (!next, !bits.wrapping_add(1) & every),
            ];
            for (mask, bits) in expected {
                assert_eq!(
                    (mask.bits(), mask.any(), mask.is_full()),
                    (bits, bits != 0, bits == every)
                );
            }
        }
    }
    at_every_level!(l => {
        check(l);
        check(Twice(l));
        check(Twice(Twice(l)));
    });
}
