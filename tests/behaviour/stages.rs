//! The top level of a kernel: several loops in order, the values between them, and results.

use tensor_core::prelude::*;

use crate::support::{assert_close, assert_each, everywhere, iota, poisoned, random, vector};

#[test]
fn scalars_pass_from_stage_to_stage() {
    #[kernel]
    fn standardise(#[shape(n)] mut x: SliceMut<f32, 1>, mut moments: SliceMut<f32, 1>) {
        let mean = par(n).map(|i| x[[i]]).sum() / n as f32;
        moments[[0]] = mean;
        let variance = par(n).map(|i| (x[[i]] - moments[[0]]).powi(2)).sum() / n as f32;
        moments[[1]] = variance;
        for i in par(n) {
            x[[i]] = (x[[i]] - mean) * variance.rsqrt();
        }
    }

    let input = random([1000], 1);
    let values = || input.view().iter().map(|v| f64::from(*v));
    let mean = values().sum::<f64>() / 1000.0;
    let variance = values().map(|v| (v - mean).powi(2)).sum::<f64>() / 1000.0;
    everywhere(|device| {
        let (mut x, mut moments) = (input.to(device)?, poisoned([2], device)?);
        standardise(&mut x, &mut moments)?;
        assert_close(&moments, 1e-5, |[k]| [mean, variance][k]);
        assert_close(&x, 1e-5, |p| (f64::from(input[p]) - mean) / variance.sqrt());
        Ok(())
    });
}

#[test]
fn a_reduction_steers_the_top_level() {
    #[kernel]
    fn halve_until(
        limit: u32,
        most_rounds: u32,
        #[shape(n)] mut x: SliceMut<u32, 1>,
    ) -> (u32, bool) {
        let mut rounds = 0;
        while par(n).map(|i| x[[i]]).max() > limit {
            if rounds == most_rounds {
                return (rounds, false);
            }
            for i in par(n) {
                x[[i]] /= 2;
            }
            rounds += 1;
        }
        (rounds, true)
    }

    everywhere(|device| {
        for (limit, most_rounds, expected) in
            [(10, 9, (4, true)), (10, 2, (2, false)), (99, 0, (0, true))]
        {
            let mut x = iota([100], device)?;
            assert_eq!(halve_until(limit, most_rounds, &mut x)?, expected);
            assert_each(&x, |[i]| i as u32 >> expected.0);
        }
        Ok(())
    });
}

#[test]
fn memory_sets_the_size_of_a_later_stage() {
    #[kernel]
    fn fill_prefix(#[shape(n)] x: Slice<u32, 1>, mut out: SliceMut<u32, 1>) {
        let count = par(n).map(|i| (x[[i]] % 3 == 0) as usize).sum();
        for i in par(count) {
            out[[i]] = 1;
        }
        for round in 0..x[[2]] {
            match round {
                0 => out[[count]] = 2,
                _ => {
                    for i in par(x[[5]] as usize..count) {
                        out[[i]] += 10;
                    }
                }
            }
        }
    }

    everywhere(|device| {
        let mut out = Tensor::zeros([40], device)?;
        fill_prefix(&iota([100], device)?, &mut out)?;
        assert_each(&out, |[i]| match i {
            ..5 => 1,
            5..34 => 11,
            34 => 2,
            _ => 0,
        });
        Ok(())
    });
}

#[test]
fn statements_around_an_inner_loop_run_once() {
    #[kernel]
    fn bracket(#[shape(h, w)] mut x: SliceMut<i32, 2>, #[shape(h)] mut visits: SliceMut<i32, 1>) {
        for i in par(h) {
            visits[[i]] += 1;
            let first = x[[i, 0]];
            x[[i, w - 1]] += 1000;
            for j in par(w) {
                x[[i, j]] -= first;
            }
            if i % 2 == 0 {
                for j in par(w / 2) {
                    (x[[i, j]], x[[i, w - 1 - j]]) = (x[[i, w - 1 - j]], x[[i, j]]);
                }
            }
            visits[[i]] += x[[i, 0]];
        }
    }

    everywhere(|device| {
        for w in [2, 131, 600] {
            let (mut x, mut visits) = (iota([5, w], device)?, Tensor::zeros([5], device)?);
            bracket(&mut x, &mut visits)?;
            let expected = |[i, j]: [usize; 2]| {
                let from = if i % 2 == 0 { w - 1 - j } else { j };
                (from + if from == w - 1 { 1000 } else { 0 }) as i32
            };
            assert_each(&x, expected);
            assert_each(&visits, |[i]| 1 + expected([i, 0]));
        }
        Ok(())
    });
}

#[test]
fn a_kernel_needs_no_par() {
    #[kernel]
    fn serial_prefix(#[shape(n)] mut x: SliceMut<i32, 1>) -> i32 {
        for i in 1..n {
            x[[i]] += x[[i - 1]];
        }
        x[[n - 1]]
    }

    everywhere(|device| {
        let mut x = vector([3, 1, 4, 1, 5], device)?;
        assert_eq!(serial_prefix(&mut x)?, 14);
        assert_eq!(x.to_vec()?, [3, 4, 8, 9, 14]);
        Ok(())
    });
}

#[test]
fn a_kernel_with_no_view_takes_a_device() {
    #[kernel]
    fn squares(n: usize) -> u32 {
        par(n).map(|i| (i * i) as u32).sum()
    }

    #[kernel]
    fn doubled(x: f32, _on: &Device) -> f32 {
        x + x
    }

    everywhere(|device| {
        assert_eq!((squares(device, 100)?, doubled(1.5, device)?), (328_350, 3.0));
        Ok(())
    });
}

#[test]
fn each_device_gets_its_own_constants() {
    #[kernel(cpu(B = 8), gpu(B = 4))]
    fn block_starts<const B: usize>(#[shape(n)] mut out: SliceMut<u32, 1>) -> usize {
        for i in par(n).step_by(B) {
            for j in i..(i + B).min(n) {
                out[[j]] = i as u32;
            }
        }
        B
    }

    everywhere(|device| {
        let mut out = poisoned([131], device)?;
        let block = block_starts(&mut out)?;
        assert_eq!(block, if device.is_gpu() { 4 } else { 8 });
        assert_each(&out, |[i]| (i / block * block) as u32);
        Ok(())
    });
}
