//! Branches, loops and jumps, where neighbouring iterations take different paths.

use tensor_core::prelude::*;

use crate::support::{AWKWARD, as_in_rust, assert_each, everywhere, iota, poisoned, vector};

const SEVEN: u32 = 7;

as_in_rust! {
    fn nested_branches(v: u32) -> u32 {
        if v % 2 == 0 {
            if v > 100 { v / 2 } else if v % 3 == 0 { 1 } else { 0 }
        } else {
            let mut w = v;
            if w < 50 {
                w += 1000;
            }
            w
        }
    }

    fn match_on_literals_ranges_constants_and_guards(v: u32) -> i32 {
        match v {
            0 => -1,
            1 | 2 | SEVEN => -2,
            small @ 3..=20 => small as i32 * 2,
            odd if odd % 2 == 1 => match odd as i32 - 100 {
                -1 => 5,
                -40..-10 => 6,
                ..0 => 7,
                _ => 8,
            },
            200.. => 9,
            _ => 10,
        }
    }

    fn match_on_tuples_and_arrays(v: u32) -> u32 {
        let first = match (v % 3, v > 128) {
            (0, true) => 1,
            (rest, false) if rest > 0 => 10 + rest,
            (_, big) => 20 + big as u32,
        };
        let second = match [v % 2, v % 5, v % 7] {
            [0, 0, _] => 100,
            [1, .., last] => 200 + last,
            [.., middle, _] => 300 + middle,
        };
        first + second + matches!(v % 10, 2 | 4..=6 if v > 30) as u32 * 1000
    }

    fn a_long_chain_of_cases(v: u32) -> u32 {
        let mut total = 0;
        for w in v..v + 3 {
            if w < 9 { total += 1 } else if w < 20 { continue } else if w < 30 { break }
            else if let (0, third) = (w % 3, w / 3) { total += third } else if w < 50 { total += 2 }
            else if w < 60 { total += 3 } else if w < 70 { total += 4 } else if w < 80 { total += 5 }
            else if w < 90 { total += 6 }
            total *= 2;
        }
        total
    }

    fn alternatives_bind_the_same_name(v: u32) -> u32 {
        match (v % 3, v % 5) {
            (1, other) | (other, 2) if other != 2 => other + 1,
            _ => 0,
        }
    }

    fn conditional_bindings(v: u32) -> u32 {
        'value: {
            let (0, tens) = (v % 2, v / 10) else { break 'value 1 };
            if tens > 2 && let (1, units) = (tens % 3, v % 10) && units > 0 {
                break 'value 100 / units;
            }
            let mut pair = (tens % 4, 0);
            while let (left @ 1.., sum) = pair {
                pair = (left - 1, sum + left);
            }
            pair.1
        }
    }

    fn a_loop_gives_the_value_of_its_break(v: u32) -> u32 {
        let (mut x, mut steps) = (v + 1, 0);
        loop {
            if x == 1 {
                break steps;
            }
            steps += 1;
            if x % 2 == 0 {
                x /= 2;
                continue;
            }
            if steps > 40 {
                break 1000 + x;
            }
            x = 3 * x + 1;
        }
    }

    fn labels_leave_outer_loops(v: u32) -> u32 {
        let mut trace = 0;
        'rows: for row in 0..v % 7 {
            'columns: for column in row..6 {
                let mut depth = 0;
                while depth < 3 {
                    depth += 1;
                    match (v + row * 5 + column * 3 + depth) % 13 {
                        0 => break 'rows,
                        1 | 2 => continue 'rows,
                        3 => break 'columns,
                        4 | 5 => continue 'columns,
                        6 => break,
                        7 => continue,
                        _ => trace += 1,
                    }
                    trace += 10;
                }
                trace += 1000;
            }
            trace += 100_000;
        }
        trace
    }

    fn a_shared_counter_stops_where_each_lane_left(v: u32) -> u32 {
        let (mut last, mut count) = (0, 0);
        for k in 0..20 {
            last = k;
            if k * 13 > v {
                break;
            }
            count += 1;
        }
        last * 100 + count
    }

    fn ranges_run_backwards_and_in_steps(v: u32) -> i32 {
        let (top, mut trace) = (v as i32 % 11 - 3, 0i32);
        for k in (-2..=top).rev() {
            trace = trace.wrapping_mul(3).wrapping_add(k);
        }
        for k in (-5..top).step_by(v as usize % 3 + 1).rev() {
            trace = trace.wrapping_mul(5).wrapping_add(k);
        }
        for (position, k) in (0..top).rev().step_by(2).enumerate() {
            trace = trace.wrapping_mul(7).wrapping_add(k * position as i32);
        }
        for byte in (v as u8).max(250)..=u8::MAX {
            trace = trace.wrapping_add(byte as i32);
        }
        trace + (10..=20).contains(&v) as i32
    }

    fn loops_over_arrays(v: u32) -> u32 {
        let mut trace = 0;
        for (scale, shift) in [(1, v), (2, v / 2), (3, 5)] {
            trace += scale * shift;
        }
        let digits = [v % 10, v / 10 % 10, v / 100];
        for (position, &digit) in digits.iter().rev().enumerate() {
            if digit == 0 {
                continue;
            }
            trace += digit << position;
        }
        trace
    }

    fn short_circuits_guard_what_would_fault(v: u32) -> u32 {
        let divisor = v % 4;
        let mut calls = 0;
        let either = divisor == 0 || { calls += 1; 100 / divisor > 40 };
        let both = divisor != 0 && { calls += 10; v % divisor == 0 };
        either as u32 + 2 * both as u32 + 4 * calls
    }

    fn assignments_take_values_apart(v: u32) -> u32 {
        let (mut a, mut b) = (0, 1);
        for _ in 0..v % 9 {
            (a, b) = (b, a + b);
        }
        let late;
        if v > 77 {
            [a, b] = [b, a];
            late = 1;
        } else {
            (_, late) = (a, 2);
        }
        a * 1000 + b * 10 + late
    }

    fn operands_are_evaluated_from_the_left(v: u32) -> u32 {
        let mut a = v;
        let sum = a + { a += 5; a } * 2;
        let pair = (a, { a *= 2; a });
        sum + pair.0 + pair.1
    }

    fn unconstrained_literals_default_as_in_rust(v: u32) -> f32 {
        let mut count = 0;
        let half = 0.5;
        for _ in 0..3 {
            count -= 1;
        }
        (count / 2) as f32 + half * v as f32
    }
}

macro_rules! arms_for {
    ($($key:literal)*) => {
        as_in_rust! {
            fn a_match_with_too_many_arms_to_nest(v: u32) -> u32 {
                match (v % 3, v / 3) { $((0, $key) => v + 1, (1, $key) => v << 1,)* _ => v }
            }
        }
    };
}

arms_for! {
    0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34
    35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63 64 65
}

#[test]
fn continue_ends_one_iteration_of_a_par() {
    #[kernel]
    fn sieve(#[shape(rows, cols)] mut out: SliceMut<u32, 2>) {
        'rows: for i in par(rows) {
            for k in 2..4 {
                if i % k == 0 {
                    continue 'rows;
                }
            }
            for j in par(cols) {
                if j % 3 == 1 {
                    continue;
                }
                out[[i, j]] = 1;
            }
        }
    }

    everywhere(|device| {
        for cols in AWKWARD {
            let mut out = Tensor::zeros([8, cols], device)?;
            sieve(&mut out)?;
            assert_each(&out, |[i, j]| u32::from(i % 2 != 0 && i % 3 != 0 && j % 3 != 1));
        }
        Ok(())
    });
}

#[test]
fn a_guard_keeps_a_load_in_bounds() {
    #[kernel]
    fn run_starts(#[shape(n)] x: Slice<u32, 1>, #[shape(n)] mut out: SliceMut<u32, 1>) {
        for i in par(n) {
            let starts = i == 0 || x[[i - 1]] != x[[i]];
            let next = if i + 1 < n { x[[i + 1]] } else { 9 };
            let far = x[[i]] as usize * 1000;
            out[[i]] = starts as u32 + 2 * next + if far < n { x[[far]] + 100 } else { 0 };
        }
    }

    everywhere(|device| {
        for n in AWKWARD {
            let mut out = poisoned([n], device)?;
            run_starts(&vector((0..n as u32).map(|i| i / 3), device)?, &mut out)?;
            assert_each(&out, |[i]| {
                let next = if i + 1 < n { (i as u32 + 1) / 3 } else { 9 };
                u32::from(i % 3 == 0) + 2 * next + if i < 3 { 100 } else { 0 }
            });
        }
        Ok(())
    });
}

#[test]
fn each_iteration_searches_for_as_long_as_it_needs() {
    #[kernel]
    fn lower_bound(
        #[shape(len)] sorted: Slice<u32, 1>,
        #[shape(n)] keys: Slice<u32, 1>,
        #[shape(n)] mut out: SliceMut<u32, 1>,
    ) {
        for i in par(n) {
            let (mut low, mut high) = (0, len);
            while low < high {
                let middle = (low + high) / 2;
                if sorted[[middle]] < keys[[i]] { low = middle + 1 } else { high = middle }
            }
            out[[i]] = low as u32;
        }
    }

    everywhere(|device| {
        for len in [0, 1, 11] {
            let squares: Vec<_> = (0..len).map(|i| i * i).collect();
            let mut out = poisoned([131], device)?;
            lower_bound(&vector(squares.clone(), device)?, &iota([131], device)?, &mut out)?;
            assert_each(&out, |[i]| squares.partition_point(|it| *it < i as u32) as u32);
        }
        Ok(())
    });
}

#[test]
fn par_takes_ranges_and_steps() {
    #[kernel]
    fn mark(step: usize, #[shape(h, w)] mut out: SliceMut<u32, 2>) {
        for [i, j] in par([1..h, 2..w]).step_by([2, step]) {
            out[[i, j]] += 1;
        }
        for j in par(3..=w - 2) {
            out[[0, j]] += 2;
        }
        for j in par(w..3) {
            out[[0, j]] += 4;
        }
        for [] in par([0; 0]) {
            out[[0, 0]] += 8;
        }
    }

    everywhere(|device| {
        for step in [1, 3, 1000] {
            let mut out = Tensor::zeros([6, 70], device)?;
            mark(step, &mut out)?;
            assert_each(&out, |point| match point {
                [0, 0] => 8,
                [0, 3..=68] => 2,
                [i, j] => u32::from(i % 2 == 1 && j >= 2 && (j - 2) % step == 0),
            });
        }
        Ok(())
    });
}

/// Runs itself in another process, whose output it reads.
#[test]
fn only_the_reference_form_prints() {
    #[kernel]
    fn announce(#[shape(n)] x: Slice<u32, 1>) {
        for i in par(n) {
            let (width, pair) = (3, (i, [x[[i]]; 2]));
            println!("element {i} is {:width$}, {label}: {pair:?}", x[[i]] * 2, label = "pair");
        }
    }

    if std::env::var_os("TENSOR_TEST_PRINTS").is_some() {
        return everywhere(|device| announce(&vector([7, 8], device)?));
    }
    // Under qemu, this program cannot be started on its own.
    let runner = std::env::var("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER");
    let runner = runner.ok().filter(|_| cfg!(target_arch = "aarch64")).unwrap_or_default();
    let this = std::env::current_exe().unwrap();
    let mut words = runner.split_whitespace().map(std::ffi::OsStr::new).chain([this.as_os_str()]);
    let mut test = std::process::Command::new(words.next().unwrap());
    test.args(words);
    test.args(["only_the_reference_form_prints", "--nocapture"]).env("TENSOR_TEST_PRINTS", "1");
    let output = String::from_utf8(test.output().unwrap().stdout).unwrap();
    let printed: Vec<_> = output.lines().filter(|line| line.starts_with("element")).collect();
    assert_eq!(
        printed,
        ["element 0 is  14, pair: (0, [7, 7])", "element 1 is  16, pair: (1, [8, 8])"]
    );
}

/// A driver may turn each exit into one more level of nesting, and lose count of them.
#[test]
fn many_early_exits_are_right_or_refused() {
    macro_rules! exits {
        ($name:ident: $($tens:literal)*) => {
            exits!($name @ $($tens 0 $tens 1 $tens 2 $tens 3 $tens 4 $tens 5 $tens 6 $tens 7 $tens 8 $tens 9)*)
        };
        ($name:ident @ $($tens:literal $ones:literal)*) => {
            #[kernel]
            fn $name(#[shape(n)] mut x: SliceMut<u32, 1>) {
                for i in par(n) {
                    let v = x[[i]];
                    x[[i]] = 'found: {
                        $(if v == $tens * 10 + $ones { break 'found 1000 + $tens * 10 + $ones; })*
                        v
                    };
                }
            }
        };
    }
    exits!(seventy: 0 1 2 3 4 5 6);
    exits!(twice_that: 0 1 2 3 4 5 6 7 8 9 10 11 12 13);
    for device in crate::support::gpus() {
        let [mut few, mut many] = [(); 2].map(|()| iota([150], &device).unwrap());
        let found_below =
            |end| move |[i]: [usize; 1]| if i < end { 1000 + i as u32 } else { i as u32 };
        seventy(&mut few).unwrap();
        assert_each(&few, found_below(70));
        match twice_that(&mut many) {
            Ok(()) => assert_each(&many, found_below(140)),
            Err(error) => assert_eq!(error.kind(), tensor_core::ErrorKind::Limit, "{error}"),
        }
    }
}
