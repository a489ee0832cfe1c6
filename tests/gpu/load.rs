//! Many cubes, many threads and many launches.

use tensor_core::prelude::*;
use tensor_workspace::examples::axpy;

use crate::support::{Outcome, counting, gather, gpus, on_each_gpu, total};

#[test]
fn a_launch_may_need_more_than_65535_cubes() {
    #[kernel]
    fn number(#[shape(n)] mut out: SliceMut<u32, 1>) {
        for i in par(n) {
            if i > 0 {
                out[[i]] += i as u32;
            }
        }
    }
    // The `if` gives each element a unit of its own.
    const LEN: u64 = 65_536 * 256 + 1001;
    for device in &gpus() {
        let mut out = Tensor::zeros([LEN as usize], device).unwrap();
        number(&mut out).unwrap();
        assert_eq!(total(&out).unwrap(), (LEN * (LEN - 1) / 2) as u32);
    }
}

#[test]
fn eight_threads_launch_at_once() {
    on_each_gpu(|device| {
        let shared = counting(100, device)?;
        let work = |scale: u32| -> Outcome {
            let (mut sums, mut copy) =
                (Tensor::zeros([100], device)?, Tensor::zeros([100], device)?);
            for turn in 1..=20 {
                axpy(scale, &shared, &mut sums)?;
                gather(&sums, &shared, &mut copy)?;
                assert_eq!(total(&copy)?, 4950 * scale * turn);
            }
            device.sync()
        };
        std::thread::scope(|scope| {
            let threads: Vec<_> = (1..=8).map(|scale| scope.spawn(move || work(scale))).collect();
            threads.into_iter().try_for_each(|thread| thread.join().unwrap())
        })
    });
}

#[test]
fn work_is_ordered_from_one_thread_to_the_next() {
    on_each_gpu(|device| {
        let (x, mut y) = (counting(1000, device)?, counting(1000, device)?);
        for _ in 0..10 {
            std::thread::scope(|scope| scope.spawn(|| axpy(1, &x, &mut y)).join()).unwrap()?;
        }
        assert_eq!(total(&y)?, 11 * 499_500);
        Ok(())
    });
}

#[test]
fn tensors_may_be_dropped_while_work_is_in_flight() {
    on_each_gpu(|device| {
        let mut sums = Tensor::<u32, 1>::zeros([4096], device)?;
        for turn in 0..50 {
            // Each is freed at once, and its memory is there for the next to take.
            let mut step = Tensor::zeros([4096], device)?;
            step.view_mut().fill(turn)?;
            axpy(1, &step, &mut sums)?;
        }
        assert_eq!(sums.to_vec()?, [1225; 4096]);
        Ok(())
    });
}

#[cfg(target_os = "linux")]
#[test]
fn ten_thousand_launches_do_not_grow_memory() {
    fn resident_bytes() -> usize {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let line = status.lines().find(|line| line.starts_with("VmRSS")).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap() << 10
    }
    let test = |device: &Device| {
        let x = counting(64, device)?;
        // Making an output is a launch too.
        let launch = |times: usize| {
            for _ in 0..times / 2 {
                gather(&x, &x, &mut Tensor::zeros([64], device)?)?;
            }
            device.sync().map(|()| resident_bytes())
        };
        let (before, after) = (launch(4000)?, launch(10_000)?);
        assert!(after < before + (4 << 20), "from {before} bytes to {after}");
        Ok(())
    };
    crate::support::alone(&[], || on_each_gpu(test));
}
